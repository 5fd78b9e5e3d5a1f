"""The difference between two systems' F1: its interval, and the tests of it."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, ratio

# A run's measures: a sparse [cluster, SCORED and group]. The F1 that is tested is the mean over the groups, of which
# micro F1 and a type's F1 have one, and macro F1 has one for each type.
Measures = Any

TIE = 1e-12  # differences this close are one difference, rounded two ways
_CELLS_AT_ONCE = 250_000


class Draws(NamedTuple):
    trials: int
    resamples: int
    seed: int


class Uncertainty(NamedTuple):
    """Of a difference."""

    error: float
    freedom: float

    def interval(self, difference: float, level: float) -> list[float]:
        from scipy.special import stdtrit

        margin = self.error * float(stdtrit(self.freedom, (1 + level) / 2))
        return [max(-1.0, difference - margin), min(1.0, difference + margin)]

    def p_value(self, difference: float) -> float:
        from scipy.special import stdtr

        return 2 * float(stdtr(self.freedom, -abs(difference) / self.error)) if self.error else 1.0


def f1_of(sums: Array) -> Array:
    """From [SCORED and group, draw] to [draw]. A group with no entity is left out, as it is of macro F1."""
    possible, actual, found, right = sums.reshape(4, -1, sums.shape[-1])
    f1 = ratio(2 * found * right, found * actual + right * possible)
    return ratio(f1.sum(axis=0), (possible + actual > 0).sum(axis=0))


def observed_f1(run: Measures) -> float:
    return float(f1_of(_totals(run))[0])


def swap_p_value(a: Measures, b: Measures, trials: int, seed: int) -> float:
    """Each trial swaps the two systems' outputs on a random half of the clusters."""
    total_a, total_b = _totals(a), _totals(b)

    def gap(moved: Array) -> Array:
        return abs(f1_of(total_a + moved) - f1_of(total_b - moved))

    # Clusters whose swap has the same effect differ only in how many of them are swapped: one binomial draw.
    effects, copies = _distinct_rows(b - a)
    alone, alike, copies = effects[copies == 1].T, effects[copies > 1].T, copies[copies > 1, None]
    random, observed, as_large = np.random.default_rng(seed), gap(np.zeros(1)), 0
    for size in _chunk_sizes(trials, max(effects.shape)):
        moved = alone @ random.integers(2, size=(alone.shape[1], size), dtype=bool)
        moved += alike @ random.binomial(copies, 0.5, (len(copies), size))
        as_large += int((gap(moved) >= observed - TIE).sum())
    return (1 + as_large) / (1 + trials)


def uncertainty_of(a: Sequence[Measures], b: Sequence[Measures], drawing: Draws) -> Uncertainty:
    """Of the difference between two systems' mean F1, over both the clusters and the runs."""
    if len(a) == len(b) and not any((one != other).nnz for one, other in zip(a, b)):
        return Uncertainty(0.0, 1.0)
    resampled, clusters = _resampled_f1([*a, *b], drawing)
    draws = np.split(resampled, [len(a)])  # each [run, resample]
    scores = [np.array([observed_f1(run) for run in system]) for system in (a, b)]
    freedom = max(clusters - 1, 0.5)
    widening = (freedom + 2) / freedom  # random weights vary less than new samples would
    of_clusters = widening * np.var(draws[0].mean(axis=0) - draws[1].mean(axis=0), ddof=1)
    # Half a cluster that goes the other way, or a few clusters that all agree would leave no doubt.
    of_clusters += 2 * ((scores[0].mean() - scores[1].mean()) / max(clusters, 1)) ** 2

    if len(a) == len(b) == 1:  # the variance rests on the clusters that differ, and a count of n has 2n degrees
        freedom = min(freedom, 2 * int(np.count_nonzero(np.diff((a[0] != b[0]).indptr))))

    variance, unsteadiness = of_clusters, of_clusters**2 / freedom
    for own, drawn, others in zip(scores, draws, (len(b), len(a))):
        if len(own) > 1:
            weight = 1 / len(own) + (others == 1)  # a lone run is taken to vary as those that it faces do
            of_runs = own.var(ddof=1)
            # Runs also differ by their luck on these clusters, which is counted above.
            luck = widening * (drawn - drawn.mean(axis=0)).var(axis=1, ddof=1).sum() / (len(own) - 1)
            variance += weight * max(0.0, of_runs - luck)
            unsteadiness += (weight * of_runs) ** 2 / (len(own) - 1)
    # Satterthwaite's degrees of freedom
    return Uncertainty(float(variance) ** 0.5, max(0.5, float(ratio(variance**2, unsteadiness))))


def _resampled_f1(runs: Sequence[Measures], drawing: Draws) -> tuple[Array, float]:
    """[run, resample], with the same random weight on a cluster in every run, and Kish's number of clusters."""
    from scipy import sparse

    together, copies = _distinct_rows(sparse.hstack(runs, "csr"))
    random, chunks = np.random.default_rng(drawing.seed), []
    for size in _chunk_sizes(drawing.resamples, max(together.shape)):
        # Each copy has an exponential weight, and a sum of those is one gamma draw.
        sums = together.T @ random.standard_gamma(copies[:, None], (len(copies), size))
        chunks.append([f1_of(own) for own in np.split(sums, len(runs))])
    is_size = np.arange(together.shape[1]) % runs[0].shape[1] < runs[0].shape[1] // 2  # possible and actual
    sizes = together @ is_size.astype(float)
    return np.concatenate(chunks, axis=1), float(ratio((copies @ sizes) ** 2, copies @ sizes**2))


def _totals(run: Measures) -> Array:
    return np.asarray(run.sum(axis=0)).reshape(-1, 1)


def _distinct_rows(rows: Measures) -> tuple[Measures, Array]:
    """The distinct rows that are not all zero, in one order however they came, and how often each occurs."""
    marks = np.random.default_rng(0).integers(-(2**63), 2**63, size=rows.shape[1])
    fingerprints = (2 * rows).astype(np.int64) @ marks  # credits are halves
    distinct, first, copies = np.unique(fingerprints, return_index=True, return_counts=True)
    return rows[first[distinct != 0]], copies[distinct != 0]


def _chunk_sizes(draws: int, width: int) -> Iterator[int]:
    """Splits draws into chunks, so that memory does not grow with their number."""
    size = max(1, _CELLS_AT_ONCE // width)
    return (min(size, draws - done) for done in range(0, draws, size))
