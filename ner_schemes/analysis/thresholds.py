"""The scores at each threshold on the model's own confidence."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.batches import read_batch
from ner_schemes.corpus.containers import Column, unwrap
from ner_schemes.corpus.entities import entities_from_spans, select_types
from ner_schemes.corpus.spans import SpanBatch
from ner_schemes.messages import PREDICTIONS, InputError, quoted
from ner_schemes.scoring.evaluation import match, score_batch
from ner_schemes.scoring.options import DEFAULTS, invalid, whole_number
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCHEMES, SCORES, STATES, measures_of, scores_of

MAX_THRESHOLDS = 100_000


def sweep(
    *,
    predictions: Any,
    references: Any,
    thresholds: int | Iterable[float] = 100,
    score_key: str = "score",
    **options: Any,
) -> Result:
    """Precision, recall and F1 when only predictions that score at least a threshold are kept.

    `thresholds` is a list, or how many to spread evenly over the ranks of the scores. The result has a point for each
    under "points" and, under "best", each scheme's highest F1 among them.

    >>> spans = [{"start": 0, "end": 2, "label": "X", "score": 0.9}, {"start": 3, "end": 4, "label": "X", "score": 0.2}]
    >>> sweep(predictions=[spans], references=[[(0, 2, "X")]])["best"]["strict"]
    {'threshold': 0.9, 'kept': 0.5, 'precision': 1.0, 'recall': 1.0, 'f1': 1.0}
    """
    settings = DEFAULTS.updated(**options)
    if settings.confidence_level is not None:
        raise ValueError("A sweep has no intervals. Score the kept predictions with confidence_level instead.")
    rows = unwrap(predictions, PREDICTIONS)
    batch = read_batch(rows, references)
    if not isinstance(batch, SpanBatch) or isinstance(rows, Column):
        raise ValueError(f"A sweep needs spans with a {score_key!r} each; tags carry no scores.")
    score_batch(batch, settings).counts.scores()  # for its checks on the type names

    # References score infinitely high, so that every threshold keeps them.
    confidence = np.concatenate([np.full(len(batch.reference_types), np.inf), _scores(rows, score_key)])
    entities = select_types(entities_from_spans(batch), settings)
    confidence = confidence[entities.input_row]
    predicted = confidence[entities.references :]
    points = []
    for threshold in _thresholds(thresholds, predicted):
        # Dropping a prediction can free its reference for another, so each threshold is paired afresh.
        _, _, states = match(entities.take((confidence >= threshold).nonzero()[0]), settings)
        values = scores_of(measures_of(np.bincount(states, minlength=STATES))).T.tolist()
        point: Result = {"threshold": threshold, "kept": int((predicted >= threshold).sum()) / (len(predicted) or 1)}
        points.append(point | {scheme: dict(zip(SCORES, row)) for scheme, row in zip(SCHEMES, values)})
    best = {}
    for scheme in SCHEMES:
        top = points[int(np.argmax([point[scheme]["f1"] for point in points]))]
        best[scheme] = {"threshold": top["threshold"], "kept": top["kept"], **top[scheme]}
    return {"points": points, "best": best, "signature": settings.signature}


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


def _scores(rows: list[list[Any]], key: str) -> list[float]:
    scores = []
    for sentence, spans in enumerate(rows):
        for position, span in enumerate(spans):
            value: Any = span.get(key) if isinstance(span, Mapping) else None
            if not _is_number(value):
                problem = f"the span {quoted(span)} has no number under {key!r}. Give every prediction one."
                raise InputError(problem, PREDICTIONS, sentence, position)
            scores.append(float(value))
    return scores


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)
