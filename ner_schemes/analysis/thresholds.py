"""The scores at each threshold on the model's own confidence."""

import math
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.batches import read_batch
from ner_schemes.arrays import Array, owners_of
from ner_schemes.checks import invalid, share, whole_number
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import as_corpus, located
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.messages import PREDICTIONS, InputError, Setting, quoted
from ner_schemes.options import DEFAULTS, ScoringKeywords
from ner_schemes.result_types import ResultDict
from ner_schemes.scoring.coverage import Redaction
from ner_schemes.scoring.evaluation import Evaluation, evaluation_of, match
from ner_schemes.scoring.failures import failures_in
from ner_schemes.scoring.overlaps import overlaps_among
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCHEMES, STATES, measures_of, score_names, scores_of
from ner_schemes.scoring.selection import adjacent_joined, in_scoring_units, select_types

if TYPE_CHECKING:
    from typing_extensions import NotRequired, Unpack

MAX_THRESHOLDS = 100_000
_TANGLES_AT_ONCE = 100_000  # pairing needs several times the memory of its entities


class PointScores(TypedDict):
    precision: float
    recall: float
    f1: float
    fbeta: "NotRequired[float]"


class SweepPoint(TypedDict):
    threshold: float
    kept: float
    strict: PointScores
    exact: PointScores
    partial: PointScores
    ent_type: PointScores
    coverage: "NotRequired[dict[str, float]]"


class BestPoint(PointScores):
    threshold: float
    kept: float


class Sweep(ResultDict):
    """What `sweep` returns."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["points"]) -> list[SweepPoint]: ...
        @overload
        def __getitem__(self, key: Literal["best"]) -> dict[str, BestPoint]: ...
        @overload
        def __getitem__(self, key: Literal["highest"]) -> dict[str, BestPoint | None]: ...
        @overload
        def __getitem__(self, key: Literal["recall"]) -> float: ...
        @overload
        def __getitem__(self, key: Literal["signature"]) -> str: ...


def sweep(
    *,
    predictions: Annotations,
    references: Annotations,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    thresholds: int | Iterable[float] = 100,
    score_key: str = "score",
    recall: float | None = None,
    **options: Unpack[ScoringKeywords],
) -> Sweep:
    """Precision, recall and F1 when only predictions that score at least a threshold are kept.

    Args:
        predictions, references, texts, tokens, documents, options: as for `score`. The predictions need scores.
        thresholds: a list, or how many to spread evenly over the ranks of the scores.
        score_key: the key of each span's score.
        recall: the recall that is wanted; with `coverage=True`, also the share of references to keep covered.

    Returns:
        A point for each threshold under "points" and, under "best", each scheme's highest F1 (or `fbeta`) of those.
        With `recall`, "highest" has each scheme's, and coverage's, highest threshold that keeps it, or None.

    Raises:
        InputError: as `score` does, and for a prediction with no score.

    >>> spans = [{"start": 0, "end": 2, "label": "X", "score": 0.9}, {"start": 3, "end": 4, "label": "X", "score": 0.2}]
    >>> sweep(predictions=[spans], references=[[(0, 2, "X")]])["best"]["strict"]
    {'threshold': 0.9, 'kept': 0.5, 'precision': 1.0, 'recall': 1.0, 'f1': 1.0}
    """
    settings = DEFAULTS.updated(**options)
    if settings.confidence_level is not None:
        raise InputError("A sweep has no intervals. Leave out ", Setting("confidence_level"), ".")
    if settings.alignment_mode != "strict":
        raise InputError("A sweep takes spans as they are. Leave out ", Setting("alignment_mode"), ".")
    scored = as_corpus(predictions, PREDICTIONS).with_scored_spans(settings if settings.tag_format else None)
    evaluation = evaluation_of(read_batch(scored, references, texts, tokens, documents), settings)
    curve = _Curve(evaluation, score_key)
    points, aim = curve.points(_thresholds(thresholds, curve.scores)), score_names(settings.beta)[-1]
    best = {scheme: _brief(max(points, key=lambda point: point[scheme][aim]), scheme) for scheme in SCHEMES}
    result = Sweep(points=points, best=best)
    if recall is not None:
        wanted, figures = share("recall", recall), [*SCHEMES, "coverage"] if settings.coverage else SCHEMES
        result.update(recall=wanted, highest={name: curve.highest(name, wanted, points) for name in figures})
    if settings.beta is not None:
        result.update(beta=settings.beta)
    result.update(failures_in(evaluation.counts.extra_counts), signature=curve.signature)
    return result


class _Curve:
    """The figures at any threshold."""

    def __init__(self, evaluation: Evaluation, score_key: str) -> None:
        self.signature, self._options = evaluation.counts.signature, evaluation.options
        self._lined_up = alignment = evaluation.alignment
        if alignment.spans is None or alignment.corpora[PREDICTIONS].tags is not None:
            raise InputError(f"A sweep needs spans with a {score_key!r} each; tags carry no scores.")
        # References score infinitely high, so that every threshold keeps them.
        with located(alignment.corpora):
            self._confidence = np.append(
                np.full(len(alignment.spans[0].type), np.inf), _scores(alignment.spans[1], score_key)
            )
        self._entities = select_types(alignment.entities, self._options)
        self.scores = np.sort(self._confidence[self._entities.input_row][self._entities.references :])
        self._redaction = Redaction(evaluation.unwidened(), self._options) if self._options.coverage else None
        if self._redaction is not None:  # to which predictions of every type add
            self._hiding = self._confidence[evaluation.unwidened().entities.input_row][self._redaction.predictions]

    def points(self, thresholds: Sequence[float]) -> list[Result]:
        distinct, places = np.unique(thresholds, return_inverse=True)
        return list(map(self._point, thresholds, self._tallies(distinct)[places]))

    def highest(self, figure: str, wanted: float, points: Sequence[Result]) -> Result | None:
        """Searches the scores between the highest point that keeps the recall and the next, which does not."""
        scores = np.unique(self._hiding if figure == "coverage" else self.scores).tolist()
        known = sorted([*points, *self.points(scores[:1] or [0.0])], key=lambda point: -point["threshold"])
        passing = next((point for point in known if point[figure]["recall"] >= wanted), None)
        if passing is None:
            return None
        failing = min(
            (point["threshold"] for point in known if point["threshold"] > passing["threshold"]), default=np.inf
        )
        between = [score for score in scores if passing["threshold"] < score < failing]
        first_short = bisect_left(between, True, key=lambda score: self.points([score])[0][figure]["recall"] < wanted)
        return _brief(self.points([between[first_short - 1]])[0] if first_short else passing, figure)

    def _tallies(self, thresholds: Array) -> Array:
        """[threshold, state], for rising thresholds.

        Dropping a prediction can free its reference for another, but only in a tangle with several predictions. Those
        are paired afresh at each threshold. Any other tangle is paired twice: with its prediction, and without.
        """
        if self._options.join_adjacent:  # what is joined depends on what is kept
            return np.array([self._tally(self._entities, threshold) for threshold in thresholds])
        entities = in_scoring_units(self._entities, self._options.updated(mode="span", repeats="count"))
        tangle, split = _tangle_of_each(entities), entities.references
        is_contested = np.bincount(tangle[split:], minlength=tangle.max(initial=0) + 1)[tangle] > 1
        # How many of the thresholds keep the one prediction of each entity's tangle.
        of_tangle, lasts = np.zeros(tangle.max(initial=0) + 1, int), np.zeros(len(self._confidence), int)
        of_tangle[tangle[split:]] = thresholds.searchsorted(self._confidence[entities.input_row][split:], "right")
        lasts[entities.input_row] = of_tangle[tangle]

        def by_lasting(rows: Array) -> Array:
            """[n, state]: the entities whose prediction lasts for at most n thresholds."""
            scored, _, states = match(entities.take(rows), self._options)
            cells = np.bincount(lasts[scored.input_row] * STATES + states, minlength=(len(thresholds) + 1) * STATES)
            return cells.reshape(-1, STATES).cumsum(axis=0)

        contested, part = entities.take(is_contested.nonzero()[0]), tangle // _TANGLES_AT_ONCE
        tallies = np.array([self._tally(contested, threshold) for threshold in thresholds])
        for number in range(part.max(initial=0) + 1):
            settled = (~is_contested & (part == number)).nonzero()[0]
            kept, dropped = by_lasting(settled), by_lasting(settled[settled < split])
            tallies += kept[-1] - kept[:-1] + dropped[:-1]
        return tallies

    def _tally(self, entities: EntityTable, threshold: float) -> Array:
        kept = entities.take((self._confidence[entities.input_row] >= threshold).nonzero()[0])
        if self._options.join_adjacent:
            kept = adjacent_joined(self._lined_up, kept)
        return np.bincount(match(kept, self._options)[2], minlength=STATES)

    def _point(self, threshold: float, tally: Array) -> Result:
        beta, kept = self._options.beta, len(self.scores) - int(self.scores.searchsorted(threshold))
        point: Result = {"threshold": threshold, "kept": kept / (len(self.scores) or 1)}
        for scheme, row in zip(SCHEMES, scores_of(measures_of(tally), beta).T.tolist()):
            point[scheme] = dict(zip(score_names(beta), row))
        if self._redaction is not None:
            _, status, predicted, in_references = self._redaction.coverage(self._hiding >= threshold)
            covered = int(np.count_nonzero(status == 0))
            point["coverage"] = {"precision": in_references / (predicted or 1), "recall": covered / (len(status) or 1)}
        return point


def _brief(point: Result, figure: str) -> Result:
    return {"threshold": point["threshold"], "kept": point["kept"], **point[figure]}


def evenly_ranked(values: Array, count: int) -> list[float]:
    """At most `count` of the values, from the lowest to the highest, at even steps of rank."""
    distinct = np.unique(values)
    if len(distinct) > count:
        distinct = np.unique(np.sort(values)[np.linspace(0, len(values) - 1, count).astype(int)])
    chosen: list[float] = distinct.tolist()
    return chosen


def _tangle_of_each(entities: EntityTable) -> Array:
    """Mentions may meet word by word as well as whole, so all those of a sentence count as one tangle."""
    if entities.wordings is not None or not len(entities.start):
        return entities.sentences()
    edges = overlaps_among(entities, np.arange(len(entities.start)), entities.references).edges
    return np.concatenate([owners_of(sizes) for sizes in np.diff(edges)])


def _thresholds(given: int | Iterable[float], scores: Array) -> list[float]:
    if not isinstance(given, Iterable):
        return evenly_ranked(scores, whole_number("thresholds", given, 1, MAX_THRESHOLDS)) or [0.0]
    listed = list(given)
    if not 0 < len(listed) <= MAX_THRESHOLDS or not all(map(_is_number, listed)):
        raise invalid("thresholds", f"a count or a list of up to {MAX_THRESHOLDS:,} numbers", listed)
    return [float(threshold) for threshold in listed]


def _scores(spans: SpanTable, key: str) -> Array:
    values = spans.scores if key == "score" and spans.scores is not None else spans.column(key)
    if isinstance(values, np.ndarray) or set(map(type, values)) <= {float, int, np.float32}:
        scores = np.array(values, float)
    else:
        scores = np.array([value if _is_number(value) else np.nan for value in values], float)
    if not (is_number := np.isfinite(scores)).all():
        row = is_number.argmin()
        problem = f"the span {quoted(spans.spans(np.array([row]))[0])} has no number under {key!r}."
        advice = " Give every prediction one, or name its key with ", Setting("score_key"), "."
        raise spans.error(int(row), PREDICTIONS, problem, *advice)
    return scores


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
