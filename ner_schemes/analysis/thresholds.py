"""The scores at each threshold on the model's own confidence."""

import math
from collections.abc import Iterable
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.checks import invalid, whole_number
from ner_schemes.corpus.batches import read_batch
from ner_schemes.corpus.corpus import located
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.messages import PREDICTIONS, InputError, Setting, quoted
from ner_schemes.scoring.evaluation import evaluation_of, match
from ner_schemes.scoring.options import DEFAULTS, ScoringKeywords
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCHEMES, STATES, measures_of, score_names, scores_of
from ner_schemes.scoring.selection import select_types

if TYPE_CHECKING:
    from typing_extensions import Unpack

MAX_THRESHOLDS = 100_000


def sweep(
    *,
    predictions: Any,
    references: Any,
    texts: Any = None,
    tokens: Any = None,
    thresholds: int | Iterable[float] = 100,
    score_key: str = "score",
    **options: "Unpack[ScoringKeywords]",
) -> Result:
    """Precision, recall and F1 when only predictions that score at least a threshold are kept.

    Args:
        predictions, references, texts, tokens, options: as for `score`. The predictions must be spans with scores.
        thresholds: a list, or how many to spread evenly over the ranks of the scores.
        score_key: the key of each span's score.

    Returns:
        A point for each threshold under "points" and, under "best", each scheme's highest F1 (or `fbeta`) of those.

    Raises:
        InputError: as `score` does, and for a prediction with no score.

    >>> spans = [{"start": 0, "end": 2, "label": "X", "score": 0.9}, {"start": 3, "end": 4, "label": "X", "score": 0.2}]
    >>> sweep(predictions=[spans], references=[[(0, 2, "X")]])["best"]["strict"]
    {'threshold': 0.9, 'kept': 0.5, 'precision': 1.0, 'recall': 1.0, 'f1': 1.0}
    """
    settings = DEFAULTS.updated(**options)
    if settings.confidence_level is not None:
        raise InputError("A sweep has no intervals. Leave out ", Setting("confidence_level"), ".")
    if settings.coverage:
        raise InputError("A sweep has no coverage. Leave out ", Setting("coverage"), ".")
    if settings.alignment_mode != "strict":
        raise InputError("A sweep takes spans as they are. Leave out ", Setting("alignment_mode"), ".")
    evaluation = evaluation_of(read_batch(predictions, references, texts, tokens), settings, needs_spans=True)
    lined_up = evaluation.lined_up
    if lined_up.spans is None or lined_up.sides is None or lined_up.sides.predictions.tags is not None:
        raise InputError(f"A sweep needs spans with a {score_key!r} each; tags carry no scores.")

    # References score infinitely high, so that every threshold keeps them.
    with located(lined_up.sides.sides):
        confidence = np.append(np.full(len(lined_up.spans[0].type), np.inf), _scores(lined_up.spans[1], score_key))
    entities = select_types(lined_up.entities, settings)
    confidence = confidence[entities.input_row]
    predicted = confidence[entities.references :]
    points, names = [], score_names(settings.beta)
    for threshold in _thresholds(thresholds, predicted):
        # Dropping a prediction can free its reference for another, so each threshold is paired afresh.
        _, _, states = match(entities.take((confidence >= threshold).nonzero()[0]), settings)
        values = scores_of(measures_of(np.bincount(states, minlength=STATES)), settings.beta).T.tolist()
        point: Result = {"threshold": threshold, "kept": int((predicted >= threshold).sum()) / (len(predicted) or 1)}
        points.append(point | {scheme: dict(zip(names, row)) for scheme, row in zip(SCHEMES, values)})
    best = {}
    for scheme in SCHEMES:
        top = points[int(np.argmax([point[scheme][names[-1]] for point in points]))]
        best[scheme] = {"threshold": top["threshold"], "kept": top["kept"], **top[scheme]}
    return {"points": points, "best": best, "signature": evaluation.counts.signature}


def evenly_ranked(values: Array, count: int) -> list[float]:
    """At most `count` of the values, from the lowest to the highest, at even steps of rank."""
    distinct = np.unique(values)
    if len(distinct) > count:
        distinct = np.unique(np.sort(values)[np.linspace(0, len(values) - 1, count).astype(int)])
    chosen: list[float] = distinct.tolist()
    return chosen


def _thresholds(given: Any, scores: Array) -> list[float]:
    if not isinstance(given, Iterable):
        return evenly_ranked(scores, whole_number("thresholds", given, 1, MAX_THRESHOLDS)) or [0.0]
    listed = list(given)
    if not 0 < len(listed) <= MAX_THRESHOLDS or not all(map(_is_number, listed)):
        raise invalid("thresholds", f"a count or a list of up to {MAX_THRESHOLDS:,} numbers", listed)
    return [float(threshold) for threshold in listed]


def _scores(spans: SpanTable, key: str) -> Array:
    values = spans.column(key)
    if isinstance(values, np.ndarray) or set(map(type, values)) <= {float, int, np.float32}:
        scores = np.array(values, float)
    else:
        scores = np.array([value if _is_number(value) else np.nan for value in values], float)
    if not (is_number := np.isfinite(scores)).all():
        row = is_number.argmin()
        problem = f"the span {quoted(spans.spans(np.array([row]))[0])} has no number under {key!r}."
        raise spans.error(
            int(row),
            PREDICTIONS,
            f"{problem} Give every prediction one, or name its key with ",
            Setting("score_key"),
            ".",
        )
    return scores


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
