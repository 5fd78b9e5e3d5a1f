"""Computes the scores at each threshold on the model's own confidence, to choose a value for `min_score`."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np
from typing_extensions import NotRequired, Unpack

from ner_schemes.align.batches import read_batch
from ner_schemes.arrays import Array, owners_of
from ner_schemes.checks import invalid, is_finite_number, share, whole_number
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import as_corpus, locate_errors
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import PREDICTIONS, InputError, Setting, quoted
from ner_schemes.options import DEFAULTS, SCORE_OPTIONS, ScoringKeywords
from ner_schemes.result_types import ResultDict
from ner_schemes.scoring.coverage import STATUSES, Redaction
from ner_schemes.scoring.evaluation import Evaluation, evaluate_corpus, pair_selected
from ner_schemes.scoring.failures import failures_in
from ner_schemes.scoring.overlaps import overlaps_among
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCHEMES, STATES, measures_of, score_names, scores_of
from ner_schemes.scoring.selection import in_scoring_units, join_adjacent_predictions, select_types

MAX_THRESHOLDS = 100_000
_GROUPS_AT_ONCE = 100_000  # limits memory, since pairing needs several times as much as its entities
_UNUSED_OPTIONS = ("alignment_mode", "confidence_level", "resample", "flat")


class PointScores(TypedDict):
    """Holds one scheme's scores at one threshold."""

    precision: float
    recall: float
    f1: float
    fbeta: NotRequired[float]


class SweepPoint(TypedDict):
    """Holds all scores at one threshold, and the share of the predictions that is `kept`."""

    threshold: float
    kept: float
    strict: PointScores
    exact: PointScores
    partial: PointScores
    ent_type: PointScores
    coverage: NotRequired[dict[str, float]]


class BestPoint(PointScores):
    """Holds a chosen threshold, with one scheme's scores there."""

    threshold: float
    kept: float


class Sweep(ResultDict):
    """Holds what `sweep` returns: a dict with the scores at each threshold, and the best thresholds.

    `sweep` describes the keys. To restore a result that you saved as JSON, use `Sweep(json.loads(text))`.
    """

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
        def __getitem__(self, key: Literal["recall", "beta"]) -> float: ...
        @overload
        def __getitem__(self, key: Literal["signature"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["unanswered", "unparsed", "not_in_text", "discarded"]) -> int: ...


@document_arguments(tuple(name for name in SCORE_OPTIONS if name not in _UNUSED_OPTIONS))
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
    """Compute precision, recall and F1 at each threshold on the predictions' confidence scores.

    At each threshold, only the predictions that score at least the threshold are kept. Every prediction needs a score.

    Args:
        thresholds: A list of thresholds, or how many to choose. They are chosen among the scores, with about equally
            many predictions between each one and the next.
        score_key: The key under which each span has its score.
        recall: A recall to keep, from 0 to 1. With `coverage=True`, it is also the share of references to keep covered.

    Returns:
        A dict with these keys.

        - `points`: For each `threshold`, the share of predictions that is `kept`, and each scheme's `precision`,
          `recall` and `f1`. With the options `beta` and `coverage`, those scores are added.
        - `best`: For each scheme, the point with the highest F1. With `beta`, it is the highest F-beta instead.
        - `highest`: With `recall`, the highest threshold that keeps that recall, for each scheme and for coverage.
          It is None if no threshold does. This threshold may lie between two of the `points`.
        - `unanswered`, `unparsed`, `not_in_text`, `discarded`: The counts of failed predictions that apply.
        - `recall`, `beta`, `signature`: The settings. The first two are present only if you gave them.

    Raises:
        InputError: If a prediction has no score, the input is invalid or ambiguous, or an option is unknown.

    Examples:
        >>> right = {"start": 0, "end": 2, "label": "X", "score": 0.9}
        >>> wrong = {"start": 3, "end": 4, "label": "X", "score": 0.2}
        >>> sweep(predictions=[[right, wrong]], references=[[(0, 2, "X")]])["best"]["strict"]
        {'threshold': 0.9, 'kept': 0.5, 'precision': 1.0, 'recall': 1.0, 'f1': 1.0}

    See Also:
        `score` applies a threshold with `min_score`, and `calibrate` learns a better confidence score.
    """
    settings = DEFAULTS.updated(**options)
    if settings.confidence_level is not None:
        raise InputError("A sweep has no confidence intervals. Leave out ", Setting("confidence_level"), ".")
    if settings.alignment_mode != "strict":
        raise InputError("A sweep cannot widen spans to whole tokens. Leave out ", Setting("alignment_mode"), ".")
    scored = as_corpus(predictions, PREDICTIONS).with_scored_spans(settings if settings.tag_format else None)
    evaluation = evaluate_corpus(read_batch(scored, references, texts, tokens, documents), settings)
    curve = _Curve(evaluation, score_key)
    points = curve.compute_points(_choose_thresholds(thresholds, curve.sorted_scores))
    score_to_maximize = "f1" if settings.beta is None else "fbeta"
    best = {
        scheme: _select_scores(max(points, key=lambda point: point[scheme][score_to_maximize]), scheme)
        for scheme in SCHEMES
    }
    result = Sweep(points=points, best=best)
    if recall is not None:
        min_recall = share("recall", recall)
        names = [*SCHEMES, "coverage"] if settings.coverage else SCHEMES
        result.update(recall=min_recall, highest={name: curve.find_highest(name, min_recall, points) for name in names})
    if settings.beta is not None:
        result.update(beta=settings.beta)
    result.update(failures_in(evaluation.counts.extra_counts), signature=evaluation.counts.signature)
    return result


def choose_evenly_by_rank(values: Array, count: int) -> list[float]:
    """Choose at most `count` distinct values, from the lowest to the highest, at even steps of rank.

    Examples:
        >>> choose_evenly_by_rank(np.array([0.1, 0.7, 0.8, 0.9, 1.0]), 3)
        [0.1, 0.8, 1.0]
    """
    distinct = np.unique(values)
    if len(distinct) > count:
        distinct = np.unique(np.sort(values)[np.linspace(0, len(values) - 1, count).astype(int)])
    chosen: list[float] = distinct.tolist()
    return chosen


class _Curve:
    """Computes the scores at any threshold. `sorted_scores` has the confidence of each selected prediction."""

    def __init__(self, evaluation: Evaluation, score_key: str) -> None:
        alignment = evaluation.alignment
        if alignment.spans is None or alignment.corpora[PREDICTIONS].tags is not None:
            raise InputError(f"A sweep needs spans that each have a {score_key!r}, but tags carry no scores.")
        self._alignment = alignment
        self._options = evaluation.options
        references, predictions = alignment.spans
        with locate_errors(alignment.corpora):
            # The confidence of each span, by its `input_row`. References get infinity, so every threshold keeps them.
            self._confidence = np.append(np.full(len(references.type), np.inf), _read_scores(predictions, score_key))
        self._entities = select_types(alignment.entities, self._options)
        self.sorted_scores = np.sort(self._confidence[self._entities.input_row][self._entities.reference_count :])
        self._redaction = Redaction(evaluation.before_expansion(), self._options) if self._options.coverage else None
        if self._redaction is not None:  # coverage uses the predictions of all types, not only the selected ones
            confidence = self._confidence[evaluation.before_expansion().entities.input_row]
            self._redaction_scores = confidence[self._redaction.predictions]

    def compute_points(self, thresholds: Sequence[float]) -> list[Result]:
        """Return a `SweepPoint` for each threshold."""
        distinct, index_in_distinct = np.unique(thresholds, return_inverse=True)
        return list(map(self._make_point, thresholds, self._count_states(distinct)[index_in_distinct]))

    def find_highest(self, name: str, min_recall: float, points: Sequence[Result]) -> Result | None:
        """Find the highest threshold at which a scheme or "coverage" has at least `min_recall`, or None.

        The known `points` narrow the search. A binary search then tries the scores between the highest point that
        keeps the recall and the next point, which does not.
        """
        scores = np.unique(self._redaction_scores if name == "coverage" else self.sorted_scores).tolist()
        # Also try the lowest score, which keeps every prediction. With no predictions, any threshold will do.
        known = [*points, *self.compute_points(scores[:1] or [0.0])]
        passing = [point for point in known if point[name]["recall"] >= min_recall]
        if not passing:
            return None
        best = max(passing, key=lambda point: point["threshold"])
        next_failing = min(
            (point["threshold"] for point in known if point["threshold"] > best["threshold"]), default=np.inf
        )
        candidates = [score for score in scores if best["threshold"] < score < next_failing]

        def loses_recall(threshold: float) -> bool:
            if name == "coverage":
                return self._coverage_at(threshold)["recall"] < min_recall
            return self._scores_of(self._count_states(np.array([threshold]))[0])[name]["recall"] < min_recall

        first_failing = bisect_left(candidates, True, key=loses_recall)  # the first for which `loses_recall` is true
        if first_failing > 0:
            (best,) = self.compute_points([candidates[first_failing - 1]])
        return _select_scores(best, name)

    def _count_states(self, thresholds: Array) -> Array:
        """Count the entities in each state at each of the ascending thresholds, with the shape [threshold, state].

        Dropping a prediction can free its reference for another prediction, but only in a group of overlapping spans
        that has several predictions. Those groups are paired again at every threshold. Any other group is paired just
        twice: with its prediction, and without it.
        """
        if self._options.join_adjacent:  # which predictions are joined depends on which are kept
            return np.array([self._count_states_at(self._entities, threshold) for threshold in thresholds])
        entities = in_scoring_units(self._entities, self._options.updated(mode="span", repeats="count"))
        first_prediction = entities.reference_count
        group = _overlap_group_of_each(entities)
        group_count = group.max(initial=0) + 1
        has_several_predictions = np.bincount(group[first_prediction:], minlength=group_count)[group] > 1
        contested = entities.take(np.flatnonzero(has_several_predictions))
        counts = np.array([self._count_states_at(contested, threshold) for threshold in thresholds])

        # An entity's lifetime is the number of thresholds that keep the single prediction of its group. With the
        # thresholds 0.2, 0.5 and 0.8, a prediction that scores 0.6 and the references that it overlaps have 2.
        scores = self._confidence[entities.input_row][first_prediction:]
        lifetime_of_group = np.zeros(group_count, int)
        lifetime_of_group[group[first_prediction:]] = thresholds.searchsorted(scores, "right")
        lifetime = np.zeros(len(self._confidence), int)  # indexed by `input_row`
        lifetime[entities.input_row] = lifetime_of_group[group]

        def count_by_lifetime(rows: Array) -> Array:
            """Pair the rows, and count for each n and each state the entities whose lifetime is at most n."""
            scored, _, states = pair_selected(entities.take(rows), self._options)
            cells = lifetime[scored.input_row] * STATES + states
            return np.bincount(cells, minlength=(len(thresholds) + 1) * STATES).reshape(-1, STATES).cumsum(axis=0)

        batch = group // _GROUPS_AT_ONCE
        for number in range(batch.max(initial=0) + 1):
            rows = np.flatnonzero(~has_several_predictions & (batch == number))
            with_prediction = count_by_lifetime(rows)
            without_prediction = count_by_lifetime(rows[rows < first_prediction])
            # At threshold n, the groups with a lifetime above n still have their prediction, and the others do not.
            counts += with_prediction[-1] - with_prediction[:-1] + without_prediction[:-1]
        return counts

    def _count_states_at(self, entities: EntityTable, threshold: float) -> Array:
        """Drop the predictions that score below the threshold, pair the rest, and count the entities in each state."""
        kept = entities.take(np.flatnonzero(self._confidence[entities.input_row] >= threshold))
        if self._options.join_adjacent:
            kept = join_adjacent_predictions(self._alignment, kept)
        _, _, states = pair_selected(kept, self._options)
        return np.bincount(states, minlength=STATES)

    def _make_point(self, threshold: float, state_counts: Array) -> Result:
        """Compute the scores at one threshold from the number of entities in each state."""
        kept = len(self.sorted_scores) - int(self.sorted_scores.searchsorted(threshold))
        point: Result = {"threshold": threshold, "kept": kept / max(len(self.sorted_scores), 1)}
        point |= self._scores_of(state_counts)
        if self._redaction is not None:
            point["coverage"] = self._coverage_at(threshold)
        return point

    def _scores_of(self, state_counts: Array) -> dict[str, dict[str, float]]:
        """Return each scheme's scores."""
        beta = self._options.beta
        by_scheme = scores_of(measures_of(state_counts), beta).T.tolist()
        return {scheme: dict(zip(score_names(beta), scores)) for scheme, scores in zip(SCHEMES, by_scheme)}

    def _coverage_at(self, threshold: float) -> dict[str, float]:
        """Return the precision and the recall of coverage, using only the predictions that reach the threshold."""
        assert self._redaction is not None
        coverage = self._redaction.coverage(self._redaction_scores >= threshold)
        covered = int(np.count_nonzero(coverage.status == STATUSES.index("covered")))
        return {
            "precision": coverage.in_references / max(coverage.predicted, 1),
            "recall": covered / max(len(coverage.status), 1),
        }


def _select_scores(point: Result, name: str) -> Result:
    """Reduce a point to the scores of one scheme, or of coverage."""
    return {"threshold": point["threshold"], "kept": point["kept"], **point[name]}


def _overlap_group_of_each(entities: EntityTable) -> Array:
    """Return the number of each entity's group of overlapping spans.

    Text-only entities may be compared word by word as well as whole, so all those of one item form a single group.
    """
    if entities.normalized_texts is not None or not len(entities.start):
        return entities.sentences()
    overlaps = overlaps_among(entities, np.arange(len(entities.start)), entities.reference_count)
    references_per_group, predictions_per_group = np.diff(overlaps.group_starts)
    return np.append(owners_of(references_per_group), owners_of(predictions_per_group))


def _choose_thresholds(given: int | Iterable[float], scores: Array) -> list[float]:
    """Check a list of thresholds, or choose the given number of thresholds among the scores."""
    if not isinstance(given, Iterable):
        count = whole_number("thresholds", given, low=1, high=MAX_THRESHOLDS)
        return choose_evenly_by_rank(scores, count) or [0.0]  # even with no predictions, the sweep has one point
    listed = list(given)
    if not 0 < len(listed) <= MAX_THRESHOLDS or not all(map(is_finite_number, listed)):
        raise invalid("thresholds", f"a count or a list of up to {MAX_THRESHOLDS:,} numbers", listed)
    return [float(threshold) for threshold in listed]


def _read_scores(spans: SpanTable, key: str) -> Array:
    """Return each span's score, or raise an error that shows the first span that has none."""
    values = spans.scores if key == "score" and spans.scores is not None else spans.column(key)
    if isinstance(values, np.ndarray) or set(map(type, values)) <= {float, int, np.float32}:
        scores = np.array(values, float)
    else:
        scores = np.array([value if is_finite_number(value) else np.nan for value in values], float)
    if len(without_score := np.flatnonzero(~np.isfinite(scores))):
        problem = f"the span {quoted(spans.spans(without_score[:1])[0])} has no number under {key!r}."
        advice = " Give every prediction a score, or name the key of the scores with ", Setting("score_key"), "."
        raise spans.error(int(without_score[0]), PREDICTIONS, problem, *advice)
    return scores
