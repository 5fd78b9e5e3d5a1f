"""Tests the difference between two systems' F1, and gives its confidence interval. F1 is a mean over test sets.

These terms are used throughout.

- A *cluster* is the unit that is assumed to be independent of the others: a document, or else a sentence.
- A *group* is a set of entities that gets one F1. The F1 that is tested is the mean over the groups. Macro F1 has a
  group for each entity type, and any other F1 has a single group.
- The four *measures* are the sums from which F1 follows: the number of references, the number of predictions, the
  credit that the references earned, and the credit that the predictions earned.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, owners_of, ranks_within, ratio

Sparse = Any  # scipy.sparse has no type annotations

TIE = 1e-12  # two numbers this close differ only by rounding
MAX_TRIALS = 10_000_000
_TRIALS_MARGIN = 4  # make this many times the minimum of trials, so that no single trial decides significance
_CELLS_AT_ONCE = 250_000  # limits the memory that a batch of trials needs
_MAX_COIN_TOSSES = 128  # for more clusters than this, one binomial draw is faster than a random bit for each


class RunCounts:
    """Holds the measures of one run on one test set, summed for each cluster and group.

    A *cell* is a cluster and a group that have an entity in common. Cells with no entity are not stored.

    Args:
        cluster: Each entity's cluster, with the shape [entity].
        group: Each entity's group, with the shape [entity].
        measures: What each entity adds to the four measures, with the shape [measure, entity].
        cluster_count: A number above every value in `cluster`.
        group_count: A number above every value in `group`.

    Attributes:
        totals: The measures of each group, with the shape [measure, group].
        cluster_sizes: The number of references and predictions in each cluster.
        f1: The mean F1 of the groups.
    """

    def __init__(self, cluster: Array, group: Array, measures: Array, cluster_count: int, group_count: int) -> None:
        self._cluster_count = cluster_count
        self._group_count = group_count
        cells, cell_of_entity = np.unique(cluster * group_count + group, return_inverse=True)
        self._cluster_of_cell, self._group_of_cell = np.divmod(cells, group_count)
        self._cells = np.array([np.bincount(cell_of_entity, each) for each in measures], float)  # [measure, cell]
        self.totals = np.array([np.bincount(self._group_of_cell, each, group_count) for each in self._cells])
        self.cluster_sizes = self._sum_by_cluster(_entity_count(self._cells))
        self.f1 = float(_mean_f1(self.totals))

    @cached_property
    def leave_one_out_changes(self) -> Array:
        """For each cluster, the F1 without that cluster minus the F1 with all clusters.

        Suppose that each of two clusters has one reference, and the run finds only the first. The F1 is 2/3. It is 0
        without the first cluster and 1 without the second, so the changes are -2/3 and 1/3. If a cluster holds all
        entities of a group, leaving out the cluster also removes that group from the mean.
        """
        f1_of_groups = f1_of_measures(self.totals)
        without_cell = self.totals[:, self._group_of_cell] - self._cells  # [measure, cell]
        change_of_group = f1_of_measures(without_cell) - f1_of_groups[self._group_of_cell]  # [cell]
        f1_sums = f1_of_groups.sum() + self._sum_by_cluster(change_of_group)
        groups_lost = self._sum_by_cluster(_entity_count(without_cell) == 0)
        groups_left = np.count_nonzero(_entity_count(self.totals)) - groups_lost
        return ratio(f1_sums, groups_left) - self.f1

    @cached_property
    def matrix(self) -> Sparse:
        """The cells as a sparse matrix. Each cluster has a row, whose columns are laid out like `totals.ravel()`."""
        from scipy import sparse

        measure, cell = self._cells.nonzero()
        row, column = self._cluster_of_cell[cell], measure * self._group_count + self._group_of_cell[cell]
        shape = self._cluster_count, self.totals.size
        return sparse.csr_matrix((self._cells[measure, cell], (row, column)), shape)

    @cached_property
    def fingerprints(self) -> Array:
        """A 64-bit hash of each row of `matrix`, which makes rows quick to compare.

        The hash is a sum with fixed random weights. So the difference of two hashes is the hash of the difference of
        their rows, and an empty row has the hash 0.
        """
        weights = np.random.default_rng(0).integers(-(2**63), 2**63, size=self.totals.shape)
        whole_numbers = (2 * self._cells).astype(np.int64)  # a partial match earns a credit of 0.5
        fingerprints = np.zeros(self._cluster_count, np.int64)
        np.add.at(fingerprints, self._cluster_of_cell, (whole_numbers * weights[:, self._group_of_cell]).sum(axis=0))
        return fingerprints

    def _sum_by_cluster(self, values_of_cells: Array) -> Array:
        return np.bincount(self._cluster_of_cell, values_of_cells, self._cluster_count)


SystemCounts = Sequence[Sequence[RunCounts]]  # for each test set, each run of one system


class Trials(NamedTuple):
    """Says how many trials a randomisation test makes, and from which seed."""

    number: int
    seed: int


class Difference(NamedTuple):
    """Holds the first system's score minus the second's, with its confidence interval and its two-sided p-value."""

    difference: float
    interval: list[float]
    p_value: float


def estimate_difference(a: SystemCounts, b: SystemCounts, level: float, trials: Trials) -> Difference:
    """Estimate and test the difference in F1 between two systems. Swapping them changes only the signs.

    The interval is Student's t interval at the confidence `level`. The p-value comes from a paired randomisation test
    if each system has a single run, and otherwise from a t test.
    """
    from scipy.special import stdtr as t_cdf
    from scipy.special import stdtrit as t_quantile

    if all(map(_are_identical, a, b)):
        return Difference(difference=0.0, interval=[0.0, 0.0], p_value=1.0)
    difference = _system_f1(a) - _system_f1(b)
    parts = [
        *(_variance_from_clusters(runs_of_a, runs_of_b, len(a)) for runs_of_a, runs_of_b in zip(a, b)),
        *_variances_from_runs(a, b),
        *_variances_from_runs(b, a),
    ]
    variance = math.fsum(part.variance for part in parts)
    # This is Satterthwaite's formula. The lower limit keeps the t distribution defined for very little data.
    degrees_of_freedom = max(0.5, float(ratio(variance**2, math.fsum(part.satterthwaite_term for part in parts))))
    margin = variance**0.5 * float(t_quantile(degrees_of_freedom, (1 + level) / 2))
    if all(len(runs) == 1 for runs in (*a, *b)):
        p_value = _randomisation_p_value([(run_of_a, run_of_b) for (run_of_a,), (run_of_b,) in zip(a, b)], trials)
    else:
        p_value = 2 * float(t_cdf(degrees_of_freedom, -abs(difference) / variance**0.5))
    interval = [max(-1.0, difference - margin), min(1.0, difference + margin)]
    return Difference(difference, interval, max(p_value, smallest_p_value(count_clusters(a, b))))


def f1_of_measures(measures: Array) -> Array:
    """Compute F1 from an array whose first axis holds the four measures. The result has the remaining axes.

    Examples:
        With 4 references and 2 predictions, both correct, the recall is 1/2 and the precision is 1.

        >>> round(float(f1_of_measures(np.array([4, 2, 2, 2]))), 3)
        0.667
    """
    references, predictions, reference_credit, prediction_credit = measures
    denominator = reference_credit * predictions + prediction_credit * references
    return ratio(2 * reference_credit * prediction_credit, denominator)


def count_clusters(*systems: SystemCounts) -> int:
    """Count the clusters, over all test sets, that hold a reference or a prediction of any of the systems."""
    return sum(int(np.count_nonzero(_cluster_sizes(chain(*runs_on_set)))) for runs_on_set in zip(*systems))


def smallest_p_value(clusters: int) -> float:
    """Return the smallest p-value that a test on this many clusters can give.

    There are 2**clusters ways to swap the systems' outputs. Two of them, swapping none and swapping all, always give
    a difference as large as the observed one.
    """
    return min(1.0, 2.0 ** (1 - clusters))


def trials_needed(p_value: float) -> int:
    """Return enough trials to tell reliably whether a p-value is below the given one."""
    return min(MAX_TRIALS, _TRIALS_MARGIN * math.ceil(1 / p_value))


def compute_run_shares(scores: Sequence[Sequence[float]]) -> Iterator[tuple[list[int], Array]]:
    """Compute how much each run contributes to the mean score over all test sets.

    Sets with the same number of runs form a group. A run's share is the sum of its scores in the group, divided by the
    number of all sets. In the example, the first run scores 0.5 and 0.25 on two sets, so its share is 0.75 / 2.

    Sets are grouped because one checkpoint may have made the first run on all of them, so these scores are not
    independent. Sets with a single run are skipped.

    Args:
        scores: For each test set, the score of each run.

    Yields:
        For each group, the indexes of its sets and each run's share.

    Examples:
        >>> [(sets, runs.tolist()) for sets, runs in compute_run_shares([[0.5, 1.0], [0.25, 0.5]])]
        [([0, 1], [0.375, 0.75])]
    """
    for run_count in sorted(set(map(len, scores)) - {1}):
        sets = [index for index, runs in enumerate(scores) if len(runs) == run_count]
        yield sets, np.sum([scores[index] for index in sets], axis=0) / len(scores)


def _entity_count(measures: Array) -> Array:
    """Add the references and the predictions, in an array whose first axis holds the four measures."""
    count: Array = measures[0] + measures[1]
    return count


def _cluster_sizes(runs: Iterable[RunCounts]) -> Array:
    """Return the number of entities in each cluster, in all the runs together."""
    sizes: Array = np.sum([run.cluster_sizes for run in runs], axis=0)
    return sizes


def _mean_f1(measures: Array) -> Array:
    """Average F1 over the groups that hold an entity, from the shape [measure, group, ...] to the shape [...]."""
    return ratio(f1_of_measures(measures).sum(axis=0), (_entity_count(measures) > 0).sum(axis=0))


def _system_f1(system: SystemCounts) -> float:
    """Average F1 over the runs on each test set, and then over the sets."""
    return math.fsum(math.fsum(run.f1 for run in runs) / len(runs) for runs in system) / len(system)


def _are_identical(a: Sequence[RunCounts], b: Sequence[RunCounts]) -> bool:
    """Tell whether two systems have the same counts in every cluster of one test set, run by run."""
    # If the set has no entities, the systems are identical even if they have different numbers of runs.
    if not count_clusters([a], [b]):
        return True
    return len(a) == len(b) and all(np.array_equal(one.fingerprints, other.fingerprints) for one, other in zip(a, b))


class _VariancePart(NamedTuple):
    """Holds one independent part of the variance of a difference."""

    variance: float
    # The squared estimate divided by its degrees of freedom. Satterthwaite's formula sums these over all parts.
    satterthwaite_term: float


def _variance_from_clusters(a: Sequence[RunCounts], b: Sequence[RunCounts], set_count: int) -> _VariancePart:
    """Estimate the variance that comes from the sample of clusters in one test set.

    This is the jackknife variance, with two safeguards for samples that are too small to show their own variance.
    """
    if _are_identical(a, b):
        return _VariancePart(variance=0.0, satterthwaite_term=0.0)
    sizes = _cluster_sizes([*a, *b])
    # Kish's effective number of clusters: a few large clusters among many small ones count as few.
    effective_clusters = float(np.sum(sizes) ** 2 / np.sum(sizes**2))
    variance = _jackknife_variance(_mean_leave_one_out_changes(a) - _mean_leave_one_out_changes(b), sizes)
    # A few clusters that all favour one system would give no variance, so add half a cluster that favours the other.
    variance += 2 * ((_system_f1([a]) - _system_f1([b])) / effective_clusters) ** 2
    # The systems may agree on all rare types by chance. So the variance is never less than the variance that one
    # differing entity would cause. A group's size is the mean of its references and predictions over all runs.
    entities_of_groups = np.sum([_entity_count(run.totals) for run in (*a, *b)], axis=0) / (2 * (len(a) + len(b)))
    effect_of_one_entity = 1 / (entities_of_groups[entities_of_groups != 0] + 1)
    smallest_variance = float(np.mean(effect_of_one_entity**2)) / len(effect_of_one_entity) ** 2
    variance = max(variance, smallest_variance) / set_count**2

    degrees_of_freedom = max(effective_clusters - 1, 0.5)
    if len(a) == len(b) == 1:
        # Only the clusters where the systems differ add to the variance. A variance that is estimated from a count of
        # n rare events has about 2n degrees of freedom.
        differing_clusters = int(np.count_nonzero(a[0].fingerprints != b[0].fingerprints))
        degrees_of_freedom = min(degrees_of_freedom, 2 * differing_clusters)
    return _VariancePart(variance, variance**2 / degrees_of_freedom)


def _variances_from_runs(system: SystemCounts, other: SystemCounts) -> Iterator[_VariancePart]:
    """Estimate the variance that comes from the sample of a system's training runs."""
    for sets, scores in compute_run_shares([[run.f1 for run in runs] for runs in system]):
        between_runs = float(scores.var(ddof=1))
        # Runs also differ by chance on these particular clusters. `_variance_from_clusters` has counted that already.
        from_clusters = sum(_sampling_variance_between(system[index]) for index in sets) / len(system) ** 2
        # If the other system has a single run, that run is assumed to vary as much as these runs do.
        other_has_single_run = any(len(other[index]) == 1 for index in sets)
        weight = 1 / len(scores) + (1 if other_has_single_run else 0)
        variance = weight * max(0.0, between_runs - from_clusters)
        yield _VariancePart(variance, (weight * between_runs) ** 2 / (len(scores) - 1))


def _sampling_variance_between(runs: Sequence[RunCounts]) -> float:
    """Estimate how much equally good runs would differ in F1, just because the test set is a sample."""
    mean_changes, sizes = _mean_leave_one_out_changes(runs), _cluster_sizes(runs)
    return sum(_jackknife_variance(run.leave_one_out_changes - mean_changes, sizes) for run in runs) / (len(runs) - 1)


def _mean_leave_one_out_changes(runs: Sequence[RunCounts]) -> Array:
    """Return, for each cluster, how much the mean F1 of the runs changes if the cluster is left out."""
    mean: Array = np.mean([run.leave_one_out_changes for run in runs], axis=0)
    return mean


def _jackknife_variance(leave_one_out_changes: Array, cluster_sizes: Array) -> float:
    """Compute the jackknife variance over the clusters that hold an entity.

    The sums are exact, so the order of the clusters cannot change the result.
    """
    changes = leave_one_out_changes[cluster_sizes > 0]
    count = max(len(changes), 1)
    mean = math.fsum(changes.tolist()) / count
    return (count - 1) / count * math.fsum(((changes - mean) ** 2).tolist())


def _randomisation_p_value(runs_on_sets: Sequence[tuple[RunCounts, RunCounts]], trials: Trials) -> float:
    """Run a paired randomisation test. Each trial swaps the two systems' outputs on a random half of the clusters."""

    def sorted_swap_effects(pairs: Sequence[tuple[RunCounts, RunCounts]]) -> list[bytes]:
        return [np.sort(b.fingerprints - a.fingerprints).tobytes() for a, b in pairs]

    # Order the two systems by their outputs, so that the p-value is the same for (a, b) as for (b, a).
    runs_on_sets = min(runs_on_sets, [(b, a) for a, b in runs_on_sets], key=sorted_swap_effects)
    random = np.random.default_rng(trials.seed)
    differences = sum(_differences_after_swaps(a, b, trials.number, random) for a, b in runs_on_sets)
    observed = sum(a.f1 - b.f1 for a, b in runs_on_sets)
    at_least_as_large = int(np.count_nonzero(np.abs(differences) >= abs(observed) - TIE))
    # The observed outputs count as one more trial, so the p-value is never 0.
    return (1 + at_least_as_large) / (1 + trials.number)


def _differences_after_swaps(a: RunCounts, b: RunCounts, trials: int, random: "np.random.Generator") -> Array:
    """Return a's F1 minus b's F1 for each trial on one test set.

    Swapping a cluster adds its *effect*, which is b's measures there minus a's, to a's totals and subtracts it from
    b's. Many clusters have the same effect, so a trial only draws how many of them to swap.
    """
    fingerprints, first_cluster, copies = np.unique(
        b.fingerprints - a.fingerprints, return_index=True, return_counts=True
    )
    has_effect = fingerprints != 0
    first_cluster, copies = first_cluster[has_effect], copies[has_effect]
    effects = b.matrix[first_cluster] - a.matrix[first_cluster]  # [distinct effect, measure and group]

    # A common effect gets one binomial draw. A rare effect gets a random bit for each copy, and the bits are drawn in
    # blocks of 16. For example, 35 copies need three blocks, whose masks keep 16, 16 and 3 bits.
    is_common = copies > _MAX_COIN_TOSSES
    block_counts = np.where(is_common, 0, (copies + 15) // 16)
    bits_in_blocks = np.minimum(copies.repeat(block_counts) - 16 * ranks_within(block_counts), 16)
    masks = (2**bits_in_blocks - 1).astype(np.uint16)
    effects_of_blocks = effects[owners_of(block_counts)].T  # [measure and group, block]
    common_effects = effects[is_common].T  # [measure and group, common effect]

    trials_at_once = max(1, _CELLS_AT_ONCE // max(*effects.shape, len(masks)))
    differences = []
    for done in range(0, trials, trials_at_once):
        size = min(trials_at_once, trials - done)
        bits = random.integers(2**16, size=(len(masks), size), dtype=np.uint16) & masks[:, None]
        moved = effects_of_blocks @ _bit_counts().take(bits)
        moved += common_effects @ random.binomial(copies[is_common, None], 0.5, (common_effects.shape[1], size))
        moved = moved.reshape(*a.totals.shape, size)  # [measure, group, trial]
        differences.append(_mean_f1(a.totals[..., None] + moved) - _mean_f1(b.totals[..., None] - moved))
    return np.concatenate(differences)


@cache
def _bit_counts() -> Array:
    """Return a table of the number of bits that are 1 in each 16-bit integer."""
    bits = np.unpackbits(np.arange(2**16, dtype=np.uint16).view(np.uint8)).reshape(-1, 16)
    counts: Array = bits.sum(axis=1, dtype=np.uint8)
    return counts
