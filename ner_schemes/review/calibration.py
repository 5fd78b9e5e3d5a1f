"""Trains the confidence estimator, and measures it on extractions that it has not seen."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np

from ner_schemes.analysis.thresholds import evenly_ranked
from ner_schemes.arrays import Array, encode, flatten, lengths_of, new_vocabulary, offsets_of
from ner_schemes.checks import share, whole_number
from ner_schemes.messages import InputError
from ner_schemes.result_types import ResultDict
from ner_schemes.review.estimator import (
    CATEGORY,
    TRANSFORMS,
    Estimator,
    categories,
    choose_features,
    length_units,
    numbers,
)
from ner_schemes.review.judgements import Key, Sheets, gather
from ner_schemes.review.tables import Row, RowTable, as_table, cell

if TYPE_CHECKING:
    from pandas import DataFrame

FOLDS = 5
BINS = 10
MIN_EXTRACTIONS = 30
MIN_OF_EACH_CLASS = 5
MIN_KEPT = 10  # a precision measured on fewer is luck
_CURVE_POINTS = 201


class CurvePoint(TypedDict):
    threshold: float
    precision: float
    kept: float


class ReliabilityBin(TypedDict):
    confidence: float
    precision: float
    extractions: int


class CalibrationReport(ResultDict):
    """All figures are out of fold. Those that end in `_raw` are of the model's own score."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["extractions", "judgements"]) -> int: ...
        @overload
        def __getitem__(self, key: Literal["precision", "ece", "wanted_precision"]) -> float: ...
        @overload
        def __getitem__(self, key: Literal["ece_raw"]) -> float | None: ...
        @overload
        def __getitem__(self, key: Literal["features"]) -> list[str]: ...
        @overload
        def __getitem__(self, key: Literal["curve"]) -> list[CurvePoint]: ...
        @overload
        def __getitem__(self, key: Literal["operating_point"]) -> CurvePoint | None: ...
        @overload
        def __getitem__(self, key: Literal["reliability"]) -> list[ReliabilityBin]: ...
        @overload
        def __getitem__(self, key: Literal["reliability_raw"]) -> list[ReliabilityBin] | None: ...


class Calibration(NamedTuple):
    report: CalibrationReport
    estimator: Estimator  # fitted on everything
    confidence: dict[tuple[str, str], float]  # out of fold, by group and extraction_id

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def to_pandas(self) -> "DataFrame":
        """The report's curve."""
        return self.report.to_pandas()


class _Votes(NamedTuple):
    """The extractions that were judged, with a number for each in every array."""

    table: RowTable
    good: Array
    bad: Array
    sentence: Array  # numbered from 0 in order of appearance


def calibrate(
    judged: Sheets,
    features: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    precision: float | None = None,
    seed: int = 0,
    key: Key | None = None,
    min_accuracy: float = 0.8,
) -> Calibration:
    """Learns from each rater's judgement which extractions are good, and reports against the majority.

    Args:
        judged: a sheet's path, a list of paths, or rows such as `extractions` makes from references.
        features: more columns to learn from.
        categorical: those that are categories even if they look like numbers.
        precision: asks for the lowest threshold that reaches it.
        seed: fixes the folds.
        key: known answers, as sheets are given or as a dict from extraction_id to judgement.
        min_accuracy: raters who get a smaller share of the key right are excluded.

    Returns:
        The `report` and each extraction's `confidence`, both out of fold, and the `estimator`, fitted on everything.

    Raises:
        InputError: for a bad option or judgement, a missing feature, or too few extractions of either class.
        ImportError: without scikit-learn.
    """
    report, estimator, table, confidence = cross_validate(
        judged, features, categorical, precision, seed, key, min_accuracy
    )
    keys = zip(table.cells("group"), table.cells("extraction_id"))
    return Calibration(report, estimator, dict(zip(keys, confidence.tolist())))


def cross_validate(
    judged: Sheets,
    features: str | Iterable[str] = (),
    categorical: str | Iterable[str] = (),
    precision: float | None = None,
    seed: int = 0,
    key: Key | None = None,
    min_accuracy: float = 0.8,
) -> tuple[CalibrationReport, Estimator, RowTable, Array]:
    """As `calibrate`, but with the judged extractions and an array of their confidence, which needs no ids."""
    wanted = None if precision is None else share("precision", precision)
    votes = _votes(judged, key, share("min_accuracy", min_accuracy))
    table, is_good = votes.table, votes.good > votes.bad
    fold = _folds(votes.sentence, is_good, whole_number("seed", seed, 0))
    kinds = choose_features(table, features, categorical)
    training = _Training(votes, kinds)

    confidence = np.zeros(len(table))
    for number in range(FOLDS):
        confidence[fold == number] = training.fit(fold != number).predict(table.take(fold == number))
    raw = _reliability(numbers(table, "score"), is_good) if kinds.get("score") == "logit" else None
    calibrated = _reliability(confidence, is_good)
    report = {
        "extractions": len(table),
        "judgements": int(votes.good.sum() + votes.bad.sum()),
        "precision": float(is_good.mean()),
        "features": list(kinds),
        "ece_raw": raw and _calibration_error(raw),
        "ece": _calibration_error(calibrated),
        "curve": _points(confidence, is_good, np.array(evenly_ranked(confidence, _CURVE_POINTS))),
        "reliability_raw": raw,
        "reliability": calibrated,
    }
    estimator = training.fit(np.ones(len(table), bool))
    if wanted is not None:
        thresholds = np.unique(confidence)
        kept, precisions = _kept_and_precision(confidence, is_good, thresholds)
        lowest = thresholds[(kept >= MIN_KEPT) & (precisions >= wanted)][:1]
        reached = next(iter(_points(confidence, is_good, lowest)), None)
        report |= {"wanted_precision": wanted, "operating_point": reached}
        estimator.threshold = reached["threshold"] if reached else None
    return CalibrationReport(report), estimator, table, confidence


def _votes(judged: Sheets, key: Key | None, min_accuracy: float) -> _Votes:
    if isinstance(judged, RowTable) and key is None:  # the references cast one vote on each, so nothing is gathered
        table = judged.only_extractions()
        good = np.array(table.values("judgement"), int)
        return _Votes(table, good, 1 - good, np.unique(table.values("_sentence"), return_inverse=True)[1])
    extractions = [each for each in gather(judged, key, min_accuracy).extractions if each.votes]
    good = np.array([sum(each.votes.values()) for each in extractions], int)
    sentences = [(each.group, each.sentence or cell(each.row, "extraction_id")) for each in extractions]
    bad = np.array([len(each.votes) for each in extractions], int) - good
    return _Votes(as_table([each.row for each in extractions]), good, bad, encode(sentences, new_vocabulary()))


class _Training:
    """The features and votes of all extractions, ready to fit on any part of them."""

    def __init__(self, votes: _Votes, kinds: dict[str, str]) -> None:
        from scipy import sparse

        table, self._good, self._bad, self._kinds = votes.table, votes.good, votes.bad, kinds
        self._numeric = [name for name, kind in kinds.items() if kind != CATEGORY]
        columns = [TRANSFORMS[kinds[name]](numbers(table, name)) for name in self._numeric]
        self._numbers = np.array(columns).reshape(len(columns), len(table)).T
        self._levels: list[tuple[str, str]] = []  # the feature and the category of each column of the indicators
        blocks = [sparse.csr_matrix((len(table), 0))]
        for name in (name for name in kinds if name not in self._numeric):
            (codes, present), levels = categories(table, name), new_vocabulary()
            marked = encode(flatten(present), levels)
            parts = np.ones(len(marked)), marked, offsets_of(lengths_of(present))
            blocks.append(sparse.csr_matrix(parts, (len(present), len(levels)))[codes])
            self._levels += [(name, level) for level in levels]
        self._indicators = sparse.hstack(blocks, "csr")
        units = length_units(table)
        if len(units) > 1:
            raise InputError("Some lengths count tokens and others characters. Calibrate each kind on its own.")
        self._unit = units.pop() if units else None

    def fit(self, is_used: Array) -> Estimator:
        from scipy import sparse

        try:
            from sklearn.linear_model import LogisticRegression
        except ImportError as error:
            raise ImportError("Calibration needs the confidence extra: pip install scikit-learn") from error

        values = self._numbers[is_used]
        mean, spread = values.mean(axis=0), values.std(axis=0)
        spread[spread < 1e-12] = 1
        inputs = sparse.hstack([sparse.csr_matrix((values - mean) / spread), self._indicators[is_used]], "csr")
        # An extraction counts once as good for each good vote, and once as bad for each bad one.
        votes = np.concatenate([self._good[is_used], self._bad[is_used]])
        cast = votes.nonzero()[0]
        model = LogisticRegression(max_iter=1000).fit(inputs[cast % len(values)], cast < len(values), votes[cast])

        slopes = model.coef_[0, : len(self._numeric)] / spread
        features: dict[str, Row] = {name: {"kind": kind} for name, kind in self._kinds.items()}
        for name, slope in zip(self._numeric, slopes.tolist()):
            features[name]["weight"] = slope
        for name in self._kinds.keys() - self._numeric:
            features[name]["weights"] = {}
        for (name, value), weight in zip(self._levels, model.coef_[0, len(self._numeric) :].tolist()):
            features[name]["weights"][value] = weight
        return Estimator(float(model.intercept_[0] - slopes @ mean), features, self._unit)


def _folds(sentence: Array, is_good: Array, seed: int) -> Array:
    """A fold for each extraction, the same for all of one sentence."""
    good, bad = int(is_good.sum()), int((~is_good).sum())
    if len(is_good) < MIN_EXTRACTIONS or min(good, bad) < MIN_OF_EACH_CLASS:
        fault = "Only one class occurs" if len(is_good) and not min(good, bad) else "There are too few examples"
        raise InputError(
            f"{fault}: {good} good and {bad} bad extractions. Calibration needs {MIN_EXTRACTIONS} judged extractions, "
            f"{MIN_OF_EACH_CLASS} of each class among them. Judge more."
        )
    # Dealt like cards with the sentences sorted by class, so that each fold gets its share of the rarer one.
    # scikit-learn's StratifiedGroupKFold does the same in a Python loop over the sentences, a thousand times slower.
    share_good = np.bincount(sentence, is_good) / np.bincount(sentence)
    order = np.lexsort([np.random.default_rng(seed).random(len(share_good)), share_good])
    fold: Array = (order.argsort() % FOLDS)[sentence]
    if len(share_good) < FOLDS or any(len(set(is_good[fold != number].tolist())) < 2 for number in range(FOLDS)):
        raise InputError(f"There are too few sentences with each class to make {FOLDS} folds. Judge more sentences.")
    return fold


def _kept_and_precision(confidence: Array, is_good: Array, thresholds: Array) -> tuple[Array, Array]:
    order = confidence.argsort()
    kept = len(order) - confidence[order].searchsorted(thresholds)
    return kept, is_good[order[::-1]].cumsum()[kept - 1] / kept


def _points(confidence: Array, is_good: Array, thresholds: Array) -> list[CurvePoint]:
    kept, precision = _kept_and_precision(confidence, is_good, thresholds)
    columns = thresholds.tolist(), precision.tolist(), (kept / len(confidence)).tolist()
    return [CurvePoint(threshold=threshold, precision=good, kept=share) for threshold, good, share in zip(*columns)]


def _reliability(confidence: Array, is_good: Array) -> list[ReliabilityBin]:
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)
    inside = [bins == number for number in np.unique(bins)]
    return [
        {
            "confidence": float(confidence[own].mean()),
            "precision": float(is_good[own].mean()),
            "extractions": int(own.sum()),
        }
        for own in inside
    ]


def _calibration_error(bins: list[ReliabilityBin]) -> float:
    gaps = [abs(each["confidence"] - each["precision"]) for each in bins]
    return float(np.average(gaps, weights=[each["extractions"] for each in bins]))
