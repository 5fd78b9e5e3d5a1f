"""Confidence intervals from a Bayesian bootstrap over sentences. docs/statistics.md gives the reasons."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, offsets_of, ranks_within
from ner_schemes.scoring.options import Options
from ner_schemes.scoring.result import with_total
from ner_schemes.scoring.schemes import MEASURES_OF_STATE, SCORED, STATES, measures_of, scores_of

CELLS_AT_ONCE = 250_000
# Jeffreys' prior: about half an entity more of each of these. Rows: found, missed, spurious. Columns: SCORED.
_PRIOR = np.array([[1.0, 1, 1, 1], [1, 0, 0, 0], [0, 1, 0, 0]])


class SentenceCounts(NamedTuple):
    """The type and state of every entity, sentence by sentence. Sentences with no entity affect no score."""

    sizes: Array
    type: Array
    state: Array


def score_intervals(by_sentence: SentenceCounts, tally: Array, options: Options) -> Array:
    """[row, scheme, score, end] for the types that occur and then the total."""
    from scipy import sparse  # slow to import, so only for those who ask for intervals

    occurs = tally.any(axis=1)
    types = int(occurs.sum())
    cells = (occurs.cumsum() - 1)[by_sentence.type] * STATES + by_sentence.state
    sizes, cells, copies = _distinct_sentences(by_sentence.sizes, cells, types * STATES)
    states = sparse.csr_matrix((np.ones(len(cells)), cells, offsets_of(sizes)), (len(sizes), types * STATES))
    rows_of_type = sparse.hstack([sparse.identity(types), np.ones((types, 1))]) if types else np.zeros((0, 1))
    of_state = MEASURES_OF_STATE[..., SCORED]
    width = of_state[0].size
    to_measures = sparse.kron(rows_of_type, of_state.reshape(STATES, width), "csr")
    measures = (states @ to_measures).T.tocsr()  # [row, scheme and measure; sentence]

    observed = scores_of(measures_of(with_total(tally)), options.beta)
    rows_at_once = max(1, CELLS_AT_ONCE // options.n_resamples)
    intervals = []
    for first in range(0, types + 1, rows_at_once):
        random = np.random.default_rng(options.seed)
        block = measures[first * width : (first + rows_at_once) * width]
        sums = resampled_sums(block, sizes, copies, options, random)
        resampled = smoothed_scores(sums.reshape(-1, *of_state[0].shape, options.n_resamples), random, options.beta)
        intervals.append(interval_around(observed[:, first : first + rows_at_once], resampled, options))
    return np.concatenate(intervals, axis=1).transpose(1, 2, 0, 3)


def resampled_sums(
    measures: Any, sizes: Array, copies: Array, options: Options, random: "np.random.Generator"
) -> Array:
    """[measure, resample] from [measure, sentence], where each sentence holds `sizes` entities and has `copies`."""
    spread = _small_sample_spread(sizes, copies, options.confidence_level or 0.95)
    # Each copy has a gamma weight, and a sum of those is one gamma draw.
    shapes = copies[:, None] / spread
    draws = (random.standard_gamma(shapes, (len(copies), n)) for n in chunk_sizes(options.n_resamples, len(copies)))
    sums: Array = np.concatenate([measures @ weights for weights in draws], axis=1)
    return sums * spread


def smoothed_scores(sums: Array, random: "np.random.Generator", beta: float | None = None) -> Array:
    """[score, ..., resample] from [..., SCORED, resample], with the prior added."""
    smoothed = np.moveaxis(sums + _PRIOR.T @ random.standard_gamma(0.5, (len(_PRIOR), sums.shape[-1])), -2, -1)
    return scores_of(smoothed, beta)


def interval_around(observed: Array, resampled: Array, options: Options) -> Array:
    """The central share of the resamples in the last axis, stretched if need be to hold the observed value."""
    tail = (1 - (options.confidence_level or 0.95)) / 2
    ordered = np.sort(resampled, axis=-1)
    outside = max(0, int(tail * (ordered.shape[-1] + 1) + 1e-9) - 1)
    return np.stack([np.minimum(ordered[..., outside], observed), np.maximum(ordered[..., -1 - outside], observed)], -1)


def chunk_sizes(resamples: int, width: int) -> Iterator[int]:
    """Splits resamples into chunks, so that memory does not grow with their number."""
    size = max(1, CELLS_AT_ONCE // max(1, width))
    return (min(size, resamples - done) for done in range(0, resamples, size))


def _distinct_sentences(sizes: Array, cells: Array, cell_count: int) -> tuple[Array, Array, Array]:
    """Merges sentences with equal counts, in an order that does not depend on the order they came in."""
    starts = offsets_of(sizes)[:-1]
    marks = np.random.default_rng(0).integers(2**64, size=cell_count, dtype=np.uint64)
    fingerprints = np.add.reduceat(marks[cells], starts) if len(sizes) else marks[:0]
    _, first, copies = np.unique(fingerprints, return_index=True, return_counts=True)
    sizes = sizes[first]
    return sizes, cells[starts[first].repeat(sizes) + ranks_within(sizes)], copies


def _small_sample_spread(sizes: Array, copies: Array, confidence_level: float) -> float:
    """How much more the weights must vary for few sentences: what Student's t adds to the normal interval."""
    from scipy.special import ndtri, stdtrit

    # Kish's effective number: a few long sentences among many short ones count as few.
    sentences = float(copies @ sizes) ** 2 / max(1.0, float(copies @ sizes.astype(float) ** 2))
    freedom = max(sentences - 1, 0.5)
    quantile = (1 + confidence_level) / 2
    return float((freedom + 2) / freedom * (stdtrit(freedom, quantile) / ndtri(quantile)) ** 2)
