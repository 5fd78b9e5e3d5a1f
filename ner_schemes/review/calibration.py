"""Trains the confidence estimator, and measures it on extractions that it has not seen."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np

from ner_schemes.analysis.thresholds import choose_evenly_by_rank
from ner_schemes.arrays import Array, encode, flatten, lengths_of, new_vocabulary, offsets_of
from ner_schemes.checks import share, whole_number
from ner_schemes.messages import InputError
from ner_schemes.result_types import ResultDict
from ner_schemes.review.estimator import (
    CATEGORY,
    TRANSFORMS,
    Estimator,
    choose_features,
    length_units,
    read_categories,
    read_numbers,
)
from ner_schemes.review.judgements import Key, Sheets, gather_judgements
from ner_schemes.review.tables import Row, RowTable, as_table, cell

if TYPE_CHECKING:
    from pandas import DataFrame

FOLDS = 5
BINS = 10
MIN_EXTRACTIONS = 30
MIN_OF_EACH_CLASS = 5
MIN_KEPT = 10  # a precision that is measured on fewer extractions is too uncertain to choose a threshold
_CURVE_POINTS = 201


class CurvePoint(TypedDict):
    """Holds the precision at one threshold, and the share of the extractions that the threshold keeps."""

    threshold: float
    precision: float
    kept: float


class ReliabilityBin(TypedDict):
    """Holds the mean confidence and the measured precision of the extractions in one range of confidence."""

    confidence: float
    precision: float
    extractions: int


class CalibrationReport(ResultDict):
    """Reports how well the estimator does on extractions that it was not trained on.

    It is a dict with these keys:

    - `extractions`, `judgements`: How many extractions were judged, and how many judgements they got.
    - `precision`: The share of the extractions that are good, before any filtering.
    - `features`: The names of the features that the estimator uses.
    - `ece`: The expected calibration error over 10 equal bins. It is the mean gap between confidence and precision.
    - `reliability`: The `confidence`, `precision` and number of `extractions` in each of those bins.
    - `ece_raw`, `reliability_raw`: The same for the model's own score, or None if it has no score from 0 to 1.
    - `curve`: The `precision` and the share `kept` at each `threshold`.
    - `wanted_precision`, `operating_point`: If you asked for a precision, that precision and the point of the curve
      that reaches it. The point is None if no threshold does.
    """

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
    """Holds what `calibrate` returns.

    Attributes:
        report: How well the estimator does, measured by cross-validation.
        estimator: The estimator, trained on all the judgements.
        confidence: The cross-validated confidence of each extraction, by its group and its `extraction_id`.
    """

    report: CalibrationReport
    estimator: Estimator
    confidence: dict[tuple[str, str], float]

    def __repr__(self) -> str:
        return repr(self.report)

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def to_pandas(self) -> "DataFrame":
        """Return the report's curve as a DataFrame."""
        return self.report.to_pandas()


class _Votes(NamedTuple):
    """Holds the judged extractions. Each array has one value for each row of the table."""

    table: RowTable
    good: Array  # how many raters judged the extraction good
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
    """Learn from judged extractions how likely a new extraction is to be good.

    The estimator is a logistic regression that is trained on each rater's separate judgement. It is measured against
    the raters' majority, where a tie counts as bad, by 5-fold cross-validation that keeps each sentence in one fold.

    The built-in features are the type, the length of the span and of the sentence, the number of extractions in the
    sentence, and the model's `score` if there is one. At least 30 judged extractions are needed, with 5 good and 5 bad.

    Args:
        judged: The path of a judged sheet, a list of such paths, or the rows that `extractions` makes with references.
        features: More columns to learn from. Text is read as a category, and `a|b` or a list as several categories.
        categorical: The columns to treat as categories even if they hold numbers.
        precision: Find the lowest threshold that reaches this precision and keeps at least 10 extractions. The
            threshold is chosen on the same data, so expect a slightly lower precision on new data.
        seed: The seed for dividing the sentences into folds.
        key: Known answers with which to test the raters: a sheet, or a dict from `extraction_id` to judgement.
        min_accuracy: Exclude the raters who get a smaller share of the known answers right.

    Returns:
        A named tuple of the `report`, the `estimator`, and the cross-validated `confidence` of each extraction.

    Raises:
        InputError: If an option or a judgement is invalid, a feature is missing, or there are too few extractions.
        ImportError: If scikit-learn is not installed.

    Examples:
        >>> rows = [{"extraction_id": n, "score": n / 100, "judgement": n >= 30} for n in range(100)]
        >>> report, estimator, confidence = calibrate(rows, precision=0.95)
        >>> report["precision"], report["operating_point"]["precision"] >= 0.95
        (0.7, True)

    See Also:
        `Estimator.filter` applies the threshold, and `sweep` finds a threshold on the model's own score.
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
    """Do the work of `calibrate`, without building its dict of confidences, which is slow on a large file.

    Returns:
        The report, the estimator, the judged extractions, and an array with the confidence of each.
    """
    wanted_precision = None if precision is None else share("precision", precision)
    votes = _count_votes(judged, key, share("min_accuracy", min_accuracy))
    table, is_good = votes.table, votes.good > votes.bad
    fold = _assign_folds(votes.sentence, is_good, whole_number("seed", seed, low=0))
    feature_kinds = choose_features(table, features, categorical)
    training = _Training(votes, feature_kinds)

    confidence = np.zeros(len(table))
    for number in range(FOLDS):
        confidence[fold == number] = training.fit(fold != number).predict(table.take(fold == number))
    score_is_probability = feature_kinds.get("score") == "logit"
    raw_bins = _reliability(read_numbers(table, "score"), is_good) if score_is_probability else None
    calibrated_bins = _reliability(confidence, is_good)
    report = {
        "extractions": len(table),
        "judgements": int(votes.good.sum() + votes.bad.sum()),
        "precision": float(is_good.mean()),
        "features": list(feature_kinds),
        "ece_raw": None if raw_bins is None else _calibration_error(raw_bins),
        "ece": _calibration_error(calibrated_bins),
        "curve": _curve_points(confidence, is_good, np.array(choose_evenly_by_rank(confidence, _CURVE_POINTS))),
        "reliability_raw": raw_bins,
        "reliability": calibrated_bins,
    }
    estimator = training.fit(is_used=np.ones(len(table), bool))
    if wanted_precision is not None:
        operating_point = _find_operating_point(confidence, is_good, wanted_precision)
        report |= {"wanted_precision": wanted_precision, "operating_point": operating_point}
        estimator.threshold = operating_point["threshold"] if operating_point else None
    return CalibrationReport(report), estimator, table, confidence


def _count_votes(judged: Sheets, key: Key | None, min_accuracy: float) -> _Votes:
    """Count the good and the bad judgements of each extraction that has any."""
    if isinstance(judged, RowTable) and key is None:  # the rows come from `extraction_table`, with one judgement each
        table = judged.only_extractions()
        good = np.array(table.values("judgement"), int)
        _, sentence = np.unique(table.values("_sentence"), return_inverse=True)
        return _Votes(table, good, bad=1 - good, sentence=sentence)
    extractions = [each for each in gather_judgements(judged, key, min_accuracy).extractions if each.votes]
    good = np.array([sum(each.votes.values()) for each in extractions], int)
    # An extraction with no `sentence_id` counts as a sentence by itself.
    sentences = [(each.group, each.sentence or cell(each.row, "extraction_id")) for each in extractions]
    bad = np.array([len(each.votes) for each in extractions], int) - good
    return _Votes(as_table([each.row for each in extractions]), good, bad, encode(sentences, new_vocabulary()))


class _Training:
    """Holds the features and judgements of all extractions, so that an estimator can be fitted on any subset."""

    def __init__(self, votes: _Votes, kinds: dict[str, str]) -> None:
        from scipy import sparse

        table = votes.table
        self._good, self._bad = votes.good, votes.bad
        self._kinds = kinds
        self._numeric = [name for name, kind in kinds.items() if kind != CATEGORY]
        columns = [TRANSFORMS[kinds[name]](read_numbers(table, name)) for name in self._numeric]
        self._numbers = np.array(columns).reshape(len(columns), len(table)).T  # [extraction, numeric feature]
        self._categories: list[tuple[str, str]] = []  # the feature and the category of each column of the indicators
        # Each categorical feature adds a block of columns. The empty block lets `hstack` work if there is none.
        blocks = [sparse.csr_matrix((len(table), 0))]
        for name in (name for name in kinds if name not in self._numeric):
            list_of_row, category_lists = read_categories(table, name)
            categories = new_vocabulary()
            codes = encode(flatten(category_lists), categories)
            ones, row_offsets = np.ones(len(codes)), offsets_of(lengths_of(category_lists))
            by_list = sparse.csr_matrix((ones, codes, row_offsets), shape=(len(category_lists), len(categories)))
            blocks.append(by_list[list_of_row])
            self._categories += [(name, category) for category in categories]
        self._indicators = sparse.hstack(blocks, "csr")  # [extraction, category]: 1 where it has that category
        units = length_units(table)
        if len(units) > 1:
            raise InputError(
                "Some extractions have their lengths in tokens, and others in characters. Calibrate them separately."
            )
        self._unit = units.pop() if units else None

    def fit(self, is_used: Array) -> Estimator:
        """Fit an estimator on the extractions for which `is_used` is true."""
        from scipy import sparse

        try:
            from sklearn.linear_model import LogisticRegression
        except ImportError as error:
            raise ImportError("Calibration needs the confidence extra: pip install scikit-learn") from error

        values = self._numbers[is_used]
        mean, spread = values.mean(axis=0), values.std(axis=0)
        spread[spread < 1e-12] = 1  # a constant feature must not cause a division by zero
        inputs = sparse.hstack([sparse.csr_matrix((values - mean) / spread), self._indicators[is_used]], "csr")
        # Each extraction gives up to two training examples: a good one, weighted by its number of good votes, and a bad
        # one, weighted by its number of bad votes. The first half of `votes` has the good votes.
        votes = np.concatenate([self._good[is_used], self._bad[is_used]])
        examples = votes.nonzero()[0]
        extraction, is_good_vote = examples % len(values), examples < len(values)
        model = LogisticRegression(max_iter=1000).fit(inputs[extraction], is_good_vote, sample_weight=votes[examples])

        # Undo the standardisation, so that the saved weights apply to the features as they are.
        slopes = model.coef_[0, : len(self._numeric)] / spread
        features: dict[str, Row] = {name: {"kind": kind} for name, kind in self._kinds.items()}
        for name, slope in zip(self._numeric, slopes.tolist()):
            features[name]["weight"] = slope
        for name in self._kinds.keys() - self._numeric:
            features[name]["weights"] = {}
        for (name, value), weight in zip(self._categories, model.coef_[0, len(self._numeric) :].tolist()):
            features[name]["weights"][value] = weight
        return Estimator(float(model.intercept_[0] - slopes @ mean), features, self._unit)


def _assign_folds(sentence: Array, is_good: Array, seed: int) -> Array:
    """Assign each extraction to a fold. All extractions of one sentence get the same fold."""
    good, bad = int(is_good.sum()), int((~is_good).sum())
    if len(is_good) < MIN_EXTRACTIONS or min(good, bad) < MIN_OF_EACH_CLASS:
        has_one_class = len(is_good) > 0 and min(good, bad) == 0
        problem = "Only one class occurs" if has_one_class else "There are too few examples"
        raise InputError(
            f"{problem}: {good} good and {bad} bad extractions. Calibration needs {MIN_EXTRACTIONS} judged "
            f"extractions, of which at least {MIN_OF_EACH_CLASS} are good and {MIN_OF_EACH_CLASS} are bad. "
            "Judge more extractions."
        )
    # Sort the sentences by their share of good extractions, and give them to the folds in turn. Each fold then gets
    # its part of the rarer class.
    # scikit-learn's StratifiedGroupKFold does the same in a Python loop over the sentences, a thousand times slower.
    share_good = np.bincount(sentence, is_good) / np.bincount(sentence)
    order = np.lexsort([np.random.default_rng(seed).random(len(share_good)), share_good])
    fold: Array = (order.argsort() % FOLDS)[sentence]
    training_lacks_a_class = any(len(set(is_good[fold != number].tolist())) < 2 for number in range(FOLDS))
    if len(share_good) < FOLDS or training_lacks_a_class:
        raise InputError(
            f"There are too few sentences with good extractions, or with bad extractions, to make {FOLDS} folds for "
            "cross-validation. Judge more sentences."
        )
    return fold


def _kept_and_precision(confidence: Array, is_good: Array, thresholds: Array) -> tuple[Array, Array]:
    """Return, for each threshold, how many extractions it keeps and what share of those is good."""
    order = confidence.argsort()
    kept = len(order) - confidence[order].searchsorted(thresholds)
    good_so_far = is_good[order[::-1]].cumsum()  # from the most confident extraction down
    return kept, good_so_far[kept - 1] / kept


def _find_operating_point(confidence: Array, is_good: Array, wanted_precision: float) -> CurvePoint | None:
    """Find the lowest threshold that reaches the wanted precision, or None if no threshold does."""
    thresholds = np.unique(confidence)
    kept, precisions = _kept_and_precision(confidence, is_good, thresholds)
    sufficient = thresholds[(kept >= MIN_KEPT) & (precisions >= wanted_precision)]
    if not len(sufficient):
        return None
    (point,) = _curve_points(confidence, is_good, sufficient.min(keepdims=True))
    return point


def _curve_points(confidence: Array, is_good: Array, thresholds: Array) -> list[CurvePoint]:
    """Return, for each threshold, the precision and the share of the extractions that is kept."""
    kept, precision = _kept_and_precision(confidence, is_good, thresholds)
    columns = thresholds.tolist(), precision.tolist(), (kept / len(confidence)).tolist()
    return [CurvePoint(threshold=threshold, precision=good, kept=share) for threshold, good, share in zip(*columns)]


def _reliability(confidence: Array, is_good: Array) -> list[ReliabilityBin]:
    """Group the extractions into equal ranges of confidence, and measure the precision in each range that has any."""
    bins = np.minimum((confidence * BINS).astype(int), BINS - 1)  # a confidence of exactly 1 goes in the last bin
    return [
        {
            "confidence": float(confidence[is_in_bin].mean()),
            "precision": float(is_good[is_in_bin].mean()),
            "extractions": int(is_in_bin.sum()),
        }
        for is_in_bin in (bins == number for number in np.unique(bins))
    ]


def _calibration_error(bins: list[ReliabilityBin]) -> float:
    """Return the expected calibration error: the mean gap between confidence and precision."""
    gaps = [abs(each["confidence"] - each["precision"]) for each in bins]
    return float(np.average(gaps, weights=[each["extractions"] for each in bins]))
