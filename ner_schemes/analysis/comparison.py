"""Whether one system really beats another: a paired randomisation test on micro F1."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, ratio
from ner_schemes.corpus.batches import read_batch
from ner_schemes.corpus.containers import unwrap
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError
from ner_schemes.scoring.evaluation import Scored, score_batch
from ner_schemes.scoring.intervals import chunk_sizes, interval_around, resampled_sums, smoothed_scores
from ner_schemes.scoring.options import DEFAULTS, Options, whole_number
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import ACTUAL, MEASURES_OF_STATE, POSSIBLE, REFERENCE_CREDIT, SCORED, scheme_number

MAX_TRIALS = 10_000_000
_TIE = 1e-12  # differences this close are one difference, rounded two ways


def compare(
    systems: Mapping[str, Any], references: Any, scheme: str = "strict", n_trials: int = 10_000, **options: Any
) -> Result:
    """Each system's scores and, under "pairs", a test of each difference in F1. The options are those of `score`.

    >>> tags = [["B-PER", "O"]] * 10
    >>> pair = compare({"a": tags, "b": tags}, tags)["pairs"][0]
    >>> pair["difference"], pair["p_value"]
    (0.0, 1.0)
    """
    settings = DEFAULTS.updated(**options).nested()
    settings = settings.updated(confidence_level=settings.confidence_level or 0.95)
    number, n_trials = scheme_number(scheme), whole_number("n_trials", n_trials, 20, MAX_TRIALS)
    if not isinstance(systems, Mapping) or len(systems) < 2:
        raise ValueError('systems must map two or more names to predictions, as in {"a": ..., "b": ...}.')
    references = unwrap(references, REFERENCES)
    scores, measures = {}, {}
    for name, predictions in systems.items():
        scored = _score_system(name, predictions, references, settings)
        scores[name] = scored.counts.scores()[scheme]
        measures[name] = _measures_by_sentence(scored, number)

    pairs: list[Result] = []
    for a, b in combinations(systems, 2):
        difference = scores[a]["f1"] - scores[b]["f1"]
        interval = _difference_interval(measures[a], measures[b], difference, settings)
        p_value = _p_value(measures[a], measures[b], n_trials, settings.seed)
        pairs.append({"a": a, "b": b, "difference": difference, "interval": interval, "p_value": p_value})
    corrected = 0.0
    for rank, pair in enumerate(sorted(pairs, key=lambda pair: pair["p_value"])):
        pair["p_holm"] = corrected = min(1.0, max(corrected, (len(pairs) - rank) * pair["p_value"]))
    for pair in pairs:
        pair["significant"] = pair["p_holm"] <= 1 - (settings.confidence_level or 0) + _TIE
    signature = f"{settings.signature}|scheme:{scheme}|n_trials:{n_trials}"
    return {"scheme": scheme, "systems": scores, "pairs": pairs, "signature": signature}


def system_side(name: str) -> str:
    return f"system {name!r}"


def _score_system(name: str, predictions: Any, references: Any, options: Options) -> Scored:
    try:
        return score_batch(read_batch(predictions, references), options)
    except InputError as error:
        raise error.on(system_side(name) if error.side == PREDICTIONS else error.side) from None
    except ValueError as error:
        raise ValueError(f"{system_side(name)}: {error}") from None


def _measures_by_sentence(scored: Scored, scheme: int) -> Array:
    """[sentence, SCORED]"""
    sentences = scored.entities.sentences()
    of_entity = MEASURES_OF_STATE[:, scheme, SCORED][scored.states]
    return np.stack([np.bincount(sentences, column, scored.counts.sentences) for column in of_entity.T], axis=1)


def _p_value(a: Array, b: Array, trials: int, seed: int) -> float:
    """Each trial swaps the two systems' outputs on a random half of the sentences."""
    needed = [REFERENCE_CREDIT, ACTUAL]
    possible, total_a, total_b = a[:, POSSIBLE].sum(), a[:, needed].sum(axis=0), b[:, needed].sum(axis=0)

    def gap(moved: Array) -> Array:
        f1_a, f1_b = (ratio(2 * t[..., 0], possible + t[..., 1]) for t in (total_a + moved, total_b - moved))
        return abs(f1_a - f1_b)

    # Sentences whose swap has the same effect differ only in how many of them are swapped: one binomial draw.
    effects, copies = _distinct_rows((b - a)[:, needed])
    random, observed = np.random.default_rng(seed), gap(np.zeros(2))
    draws = (
        random.binomial(copies[:, None], 0.5, (len(copies), n)).T @ effects for n in chunk_sizes(trials, len(copies))
    )
    return (1 + sum(int((gap(moved) >= observed - _TIE).sum()) for moved in draws)) / (1 + trials)


def _difference_interval(a: Array, b: Array, difference: float, options: Options) -> list[float]:
    both, copies = _distinct_rows(np.hstack([a, b]))
    random = np.random.default_rng(options.seed)
    sums = resampled_sums(both.T, both.sum(axis=1), copies, options, random)
    f1_a, f1_b = (smoothed_scores(half, random)[-1] for half in np.split(sums, 2))
    ends: list[float] = interval_around(np.array(difference), f1_a - f1_b, options).tolist()
    return ends


def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The distinct rows that are not all zero, sorted, and how often each occurs."""
    rows = rows[rows.any(axis=1)]
    rows = rows[np.lexsort(rows.T)]  # several times faster than np.unique(axis=0)
    first = np.flatnonzero(np.diff(rows, axis=0, prepend=np.inf).any(axis=1))
    return rows[first], np.diff(first, append=len(rows))
