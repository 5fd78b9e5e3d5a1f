"""The difference between two systems' scores, as a mean over test sets: its interval, and the tests of it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, owners_of, ranks_within, ratio

Sparse = Any  # scipy.sparse has no types

TIE = 1e-12  # differences this close are one difference, rounded two ways
MAX_TRIALS = 10_000_000
_SPARE_TRIALS = 4  # times the fewest that could reach significance, so that one unlucky trial does not decide
_CELLS_AT_ONCE = 250_000
_MOST_COINS = 128  # to toss more takes longer than a binomial draw


class Measures:
    """One run on one test set, in cells: a cell is what one cluster holds of one group.

    The F1 that is tested is the mean over the groups. Macro F1 has one for each type, and any other F1 just one.
    """

    def __init__(self, cluster: Array, group: Array, values: Array, shape: tuple[int, int]) -> None:
        """Takes each entity's cluster and group, `values` as [SCORED, entity], and how many there can be of each."""
        self.clusters, self.groups = shape
        cells, cell_of_entity = np.unique(cluster * self.groups + group, return_inverse=True)
        self.cluster, self.group = np.divmod(cells, self.groups)
        self.values = np.array([np.bincount(cell_of_entity, each) for each in values], float)  # [SCORED, cell]
        self.totals = np.array([np.bincount(self.group, each, self.groups) for each in self.values])  # [SCORED, group]
        self.sizes = np.bincount(self.cluster, _size(self.values), self.clusters)
        self.f1 = float(_mean_f1(self.totals))

    @cached_property
    def pulls(self) -> Array:
        """How far the F1 moves when each cluster is left out. A group that only this cluster holds leaves the mean."""
        own, rest = group_f1(self.totals), self.totals[:, self.group] - self.values
        sums = own.sum() + np.bincount(self.cluster, group_f1(rest) - own[self.group], self.clusters)
        groups = np.count_nonzero(_size(self.totals)) - np.bincount(self.cluster, _size(rest) == 0, self.clusters)
        return ratio(sums, groups) - self.f1

    @cached_property
    def rows(self) -> Sparse:
        """[cluster, SCORED and group]"""
        from scipy import sparse

        measure, cell = self.values.nonzero()
        places = self.cluster[cell], measure * self.groups + self.group[cell]
        return sparse.csr_matrix((self.values[measure, cell], places), (self.clusters, self.totals.size))

    @cached_property
    def fingerprints(self) -> Array:
        """A number for each cluster's row. They add and subtract as the rows do, so an empty row has 0."""
        marks = np.random.default_rng(0).integers(-(2**63), 2**63, size=self.totals.shape)
        of_cells = ((2 * self.values).astype(np.int64) * marks[:, self.group]).sum(axis=0)  # credits are halves
        prints = np.zeros(self.clusters, np.int64)
        np.add.at(prints, self.cluster, of_cells)
        return prints


Measured = Sequence[Sequence[Measures]]  # a system: [test set][run]


class Draws(NamedTuple):
    trials: int
    seed: int


class Difference(NamedTuple):
    """Of a's score minus b's."""

    difference: float
    interval: list[float]
    p_value: float


def group_f1(sums: Array) -> Array:
    """From [SCORED, ...] to [...]."""
    possible, actual, found, right = sums
    return ratio(2 * found * right, found * actual + right * possible)


def filled_clusters(*systems: Measured) -> int:
    """How many clusters of all sets hold an entity."""
    return sum(int(np.count_nonzero(_sizes(chain(*own)))) for own in zip(*systems))


def least_p_value(clusters: int) -> float:
    """Only no swap and all swaps are sure to give as large a difference."""
    return min(1.0, 2.0 ** (1 - clusters))


def trials_for(needed_p: float) -> int:
    return min(MAX_TRIALS, _SPARE_TRIALS * math.ceil(1 / needed_p))


def difference_of(a: Measured, b: Measured, level: float, draws: Draws) -> Difference:
    """Single runs get a randomisation test, and several a t test. Turning a pair round changes only the signs."""
    from scipy.special import stdtr, stdtrit

    if all(map(_are_identical, a, b)):
        return Difference(0.0, [0.0, 0.0], 1.0)
    difference = _score(a) - _score(b)
    variances = [*(_of_clusters(*own, len(a)) for own in zip(a, b)), *_of_runs(a, b), *_of_runs(b, a)]
    variance = math.fsum(each.size for each in variances)
    # Satterthwaite's degrees of freedom
    freedom = max(0.5, float(ratio(variance**2, math.fsum(each.unsteadiness for each in variances))))
    margin = variance**0.5 * float(stdtrit(freedom, (1 + level) / 2))
    if all(len(runs) == 1 for runs in (*a, *b)):
        p_value = _swap_p_value([(one, other) for (one,), (other,) in zip(a, b)], draws)
    else:
        p_value = 2 * float(stdtr(freedom, -abs(difference) / variance**0.5))
    interval = [max(-1.0, difference - margin), min(1.0, difference + margin)]
    return Difference(difference, interval, max(p_value, least_p_value(filled_clusters(a, b))))


def matched_runs(values: Sequence[Sequence[float]]) -> Iterator[tuple[list[int], Array]]:
    """From [set][run]: the sets that have the same number of runs, and what each run adds there to the mean over all.

    One checkpoint may have made the first run on all of those sets, so they are not taken to vary independently.
    """
    for count in sorted(set(map(len, values)) - {1}):
        sets = [number for number, own in enumerate(values) if len(own) == count]
        yield sets, np.sum([values[number] for number in sets], axis=0) / len(values)


def _size(sums: Array) -> Array:
    """From [SCORED, ...]: the number of references and predictions."""
    size: Array = sums[0] + sums[1]
    return size


def _sizes(runs: Iterable[Measures]) -> Array:
    """Of each cluster, in all runs together."""
    sizes: Array = np.sum([run.sizes for run in runs], axis=0)
    return sizes


def _mean_f1(sums: Array) -> Array:
    """From [SCORED, group, ...] to [...]. A group with no entity is left out, as it is of macro F1."""
    return ratio(group_f1(sums).sum(axis=0), (_size(sums) > 0).sum(axis=0))


def _score(system: Measured) -> float:
    return math.fsum(math.fsum(run.f1 for run in runs) / len(runs) for runs in system) / len(system)


def _are_identical(a: Sequence[Measures], b: Sequence[Measures]) -> bool:
    if not filled_clusters([a], [b]):
        return True
    return len(a) == len(b) and all(np.array_equal(one.fingerprints, other.fingerprints) for one, other in zip(a, b))


class _Variance(NamedTuple):
    size: float
    unsteadiness: float  # the square of its estimate, over the degrees of freedom


def _of_clusters(a: Sequence[Measures], b: Sequence[Measures], sets: int) -> _Variance:
    """What one test set's clusters add to the variance of the difference."""
    if _are_identical(a, b):
        return _Variance(0.0, 0.0)
    sizes = _sizes([*a, *b])
    clusters = float(np.sum(sizes) ** 2 / np.sum(sizes**2))  # Kish's number: a few large ones among small count as few
    variance = _jackknife(_mean_pulls(a) - _mean_pulls(b), sizes)
    # Half a cluster that goes the other way, or a few clusters that all agree would leave no doubt.
    variance += 2 * ((_score([a]) - _score([b])) / clusters) ** 2
    # Systems may agree on all rare types by chance: the least variance is that of one entity, of any group alike.
    entities = sum(_size(run.totals) for run in (*a, *b)) / (2 * (len(a) + len(b)))
    steps = 1 / (np.extract(entities, entities) + 1)
    variance = max(variance, float(np.mean(steps**2)) / len(steps) ** 2) / sets**2

    freedom = max(clusters - 1, 0.5)
    if len(a) == len(b) == 1:  # the variance rests on the clusters that differ, and a count of n has 2n degrees
        freedom = min(freedom, 2 * int(np.count_nonzero(a[0].fingerprints != b[0].fingerprints)))
    return _Variance(variance, variance**2 / freedom)


def _of_runs(system: Measured, other: Measured) -> Iterator[_Variance]:
    """What the system's runs add to the variance of the difference."""
    for sets, scores in matched_runs([[run.f1 for run in runs] for runs in system]):
        # Runs also differ by their luck on the clusters, which is counted with those.
        luck = sum(_luck(system[number]) for number in sets) / len(system) ** 2
        faces_lone_run = any(len(other[number]) == 1 for number in sets)  # which is taken to vary as these do
        weight, spread = 1 / len(scores) + faces_lone_run, float(scores.var(ddof=1))
        yield _Variance(weight * max(0.0, spread - luck), (weight * spread) ** 2 / (len(scores) - 1))


def _luck(runs: Sequence[Measures]) -> float:
    mean, sizes = _mean_pulls(runs), _sizes(runs)
    return sum(_jackknife(run.pulls - mean, sizes) for run in runs) / (len(runs) - 1)


def _mean_pulls(runs: Sequence[Measures]) -> Array:
    mean: Array = np.mean([run.pulls for run in runs], axis=0)
    return mean


def _jackknife(pulls: Array, sizes: Array) -> float:
    """Over the clusters that hold an entity. The sums are exact, so that their order changes nothing."""
    pulls = pulls[sizes > 0]
    count = max(len(pulls), 1)
    return (count - 1) / count * math.fsum(((pulls - math.fsum(pulls.tolist()) / count) ** 2).tolist())


def _swap_p_value(sets: Sequence[tuple[Measures, Measures]], draws: Draws) -> float:
    """Each trial swaps the two systems' outputs on a random half of each set's clusters."""

    def effects(pairs: Sequence[tuple[Measures, Measures]]) -> list[bytes]:
        return [np.sort(b.fingerprints - a.fingerprints).tobytes() for a, b in pairs]

    # The outputs decide which system comes first, so that the same swaps are drawn either way.
    sets = min(sets, [(b, a) for a, b in sets], key=effects)
    random = np.random.default_rng(draws.seed)
    gaps = sum(_swapped_gaps(a, b, draws.trials, random) for a, b in sets)
    observed = sum(a.f1 - b.f1 for a, b in sets)
    return (1 + int(np.count_nonzero(np.abs(gaps) >= abs(observed) - TIE))) / (1 + draws.trials)


def _swapped_gaps(a: Measures, b: Measures, trials: int, random: np.random.Generator) -> Array:
    """For each trial, a's F1 minus b's."""
    # Clusters whose swap has the same effect differ only in how many of them are swapped.
    distinct, first, copies = np.unique(b.fingerprints - a.fingerprints, return_index=True, return_counts=True)
    first, copies = first[distinct != 0], copies[distinct != 0]
    effects, is_many = b.rows[first] - a.rows[first], copies > _MOST_COINS
    # A few get a random bit each, 16 to a word: 35 copies take words of 16, 16 and 3. Many get one binomial draw.
    words = np.where(is_many, 0, (copies + 15) // 16)
    masks = (2 ** np.minimum(copies.repeat(words) - 16 * ranks_within(words), 16) - 1).astype(np.uint16)
    of_words, of_many = effects[owners_of(words)].T, effects[is_many].T
    at_once, gaps = max(1, _CELLS_AT_ONCE // max(*effects.shape, len(masks))), []
    for done in range(0, trials, at_once):
        size = min(at_once, trials - done)
        coins = random.integers(2**16, size=(len(masks), size), dtype=np.uint16) & masks[:, None]
        moved = of_words @ _set_bits().take(coins)
        moved += of_many @ random.binomial(copies[is_many, None], 0.5, (of_many.shape[1], size))
        moved = moved.reshape(*a.totals.shape, size)
        gaps.append(_mean_f1(a.totals[..., None] + moved) - _mean_f1(b.totals[..., None] - moved))
    return np.concatenate(gaps)


@cache
def _set_bits() -> Array:
    """How many each word of 16 bits has."""
    bits = np.unpackbits(np.arange(2**16, dtype=np.uint16).view(np.uint8)).reshape(-1, 16)
    counts: Array = bits.sum(axis=1, dtype=np.uint8)
    return counts
