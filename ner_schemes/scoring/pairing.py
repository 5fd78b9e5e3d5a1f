"""Pairs references with predictions, one to one and optimally.

Identical entities pair first. The other entities form groups that are connected by overlap, and each group is a small
assignment problem. It is solved twice: by boundaries for strict, exact and partial, and by type for ent_type.

Nearly all groups are trivial, because no two entities want the same partner. Array operations solve those all at once,
and only the rest go to SciPy. A group's problem is usually a matrix with a cell for each pair. In a very large group,
one row stands for all copies of an entity, and the problem is solved as a flow instead.

overlaps.py decides which entities overlap, and by how much.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, offsets_of, owners_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.scoring.overlaps import Overlaps, measure, overlaps_among

# A candidate is a reference and a prediction that may overlap. One group may have this many distinct candidates.
MAX_CANDIDATES = 4_000_000
# A group is solved as a matrix if the matrix is small, or if it has few cells for each candidate.
_SMALL_MATRIX, _CELLS_PER_CANDIDATE = 10_000, 16

BY_BOUNDS, BY_TYPE = 0, 1  # the two pairings
# An entity's outcome is the sum of its result in the pairing by boundaries and its result in the pairing by type.
# The 4 results by boundaries are multiples of 3, so with the 3 results by type they give 12 different sums.
IDENTICAL, SAME_BOUNDS, OTHER_BOUNDS, UNPAIRED_BY_BOUNDS = 0, 3, 6, 9
SAME_TYPE, OTHER_TYPE, UNPAIRED_BY_TYPE = 0, 1, 2
OUTCOMES = 12


class Pairing(NamedTuple):
    """Holds the result of both pairings for each row of an entity table."""

    outcome: Array
    partner: Array  # [pairing, row]: the other entity's row, or -1 for unpaired and identical entities


class _Candidates(NamedTuple):
    """Holds the candidates of several groups as matrix cells, group by group and row by row.

    A group's matrix has a row for each entity of its smaller corpus, and a column for each entity of the other corpus.
    """

    entities: Array  # [2, cell]: the entities of the cell's row and column, as indexes into `Overlaps.rows`
    group_of_cell: Array  # counted from 0 among these groups
    group_bounds: Array  # the first cell of each group, followed by the number of cells
    heights: Array  # the number of rows of each group's matrix


def pair(entities: EntityTable, min_overlap: float) -> Pairing:
    """Pair the references with the predictions. The rows of each corpus must be sorted by `sort_keys`."""
    keys = entities.sort_keys()
    remaining_rows = not_identical(keys, entities.reference_count)
    outcome = np.zeros(len(keys), np.int8)  # 0 is IDENTICAL + SAME_TYPE
    outcome[remaining_rows] = UNPAIRED_BY_BOUNDS + UNPAIRED_BY_TYPE
    pairing = Pairing(outcome, np.full((2, len(keys)), -1, np.int32))
    split = int(remaining_rows.searchsorted(entities.reference_count))
    if 0 < split < len(remaining_rows):  # both references and predictions remain
        for overlaps, groups, copies in _find_groups(entities, keys, remaining_rows, split):
            for chunk in _split_into_chunks(entities, overlaps, groups):
                _pair_groups(entities, keys, overlaps, chunk, copies, min_overlap, pairing)
    return pairing


def not_identical(keys: Array, split: int) -> Array:
    """Return the rows that are left after identical entities have paired. The first `split` keys are references."""
    references, predictions = keys[:split], keys[split:]
    is_remaining = np.ones(len(keys), bool)
    if split:
        reference_row = references.searchsorted(predictions)
        if (predictions[1:] == predictions[:-1]).any():  # a repeated prediction needs the next copy of the reference
            reference_row += _copy_numbers(predictions)
        is_identical = (references.take(reference_row, mode="clip") == predictions) & (reference_row < split)
        is_remaining[reference_row[is_identical]] = False
        is_remaining[split:] = ~is_identical
    return is_remaining.nonzero()[0]


def _copy_numbers(values: Array) -> Array:
    """Count how often each value has come before: 7, 5, 7, 7 gives 0, 0, 1, 2."""
    order = values.argsort(kind="stable")
    numbers = np.empty(len(values), np.int64)
    numbers[order] = np.arange(len(values)) - values[order].searchsorted(values[order])
    return numbers


def _find_groups(
    entities: EntityTable, keys: Array, rows: Array, split: int
) -> list[tuple[Overlaps, Array, Array | None]]:
    """Find the groups that have both references and predictions, and choose how to solve each.

    Returns:
        One tuple (overlaps, group numbers, copies) for the groups that are solved as flows, if there may be any, and
        one for the groups that are solved as matrices. For flows, `copies` says how many identical entities each row
        stands for. For matrices it is None.
    """
    overlaps = overlaps_among(entities, rows, split)
    if overlaps.cells.max() <= _SMALL_MATRIX:
        return [(overlaps, overlaps.candidates.nonzero()[0], None)]
    # Identical entities are neighbours. A row is a first copy if it is the first row, or differs from the row before.
    first_copies = np.append(True, keys[rows[1:]] != keys[rows[:-1]]).nonzero()[0]
    copies = np.zeros(len(keys), np.int64)
    copies[rows[first_copies]] = np.diff(first_copies, append=len(rows))
    # These are the same groups in the same order, without the repeated entities.
    distinct = overlaps_among(entities, rows[first_copies], int(first_copies.searchsorted(split)))
    is_flow = overlaps.cells > np.maximum(_SMALL_MATRIX, _CELLS_PER_CANDIDATE * distinct.candidates)
    is_flow |= overlaps.candidates > MAX_CANDIDATES
    as_matrices = np.flatnonzero((overlaps.candidates > 0) & ~is_flow)
    return [(distinct, is_flow.nonzero()[0], copies), (overlaps, as_matrices, None)]


def _split_into_chunks(entities: EntityTable, overlaps: Overlaps, groups: Array) -> list[Array]:
    """Split the groups into chunks that are small enough to solve at once. Raise an error if a group is too large."""
    if not len(groups):
        return []
    candidates = overlaps.candidates.take(groups)
    chunk_size = MAX_CANDIDATES // 8  # limits the memory that the arrays of one chunk need
    if candidates.sum() <= chunk_size:
        return [groups]
    if candidates.max() > MAX_CANDIDATES:
        largest = groups[candidates.argmax()]
        references, predictions = np.diff(overlaps.group_starts)[:, largest]
        raise entities.error(
            int(overlaps.rows[overlaps.group_starts[0, largest]]),
            f"{references:,} references and {predictions:,} predictions form one group of overlapping spans, which is "
            "too large to pair. Check that entities belong to the right sentences, or split the text into shorter "
            "items.",
        )
    return np.split(groups, np.diff(candidates.cumsum() // chunk_size).nonzero()[0] + 1)


def _pair_groups(
    entities: EntityTable,
    keys: Array,
    overlaps: Overlaps,
    groups: Array,
    copies: Array | None,
    min_overlap: float,
    pairing: Pairing,
) -> None:
    """Choose the best pairs within each group, and record them in `pairing`.

    If `copies` is given, the groups are solved as flows (see `_find_groups`). Otherwise they are solved as matrices.
    """
    candidates = _list_candidates(keys, overlaps, groups)
    rows = overlaps.rows.take(candidates.entities)  # [2, cell]
    overlap, union = measure(entities, rows)
    types = entities.type.take(rows)
    may_pair = overlap / union >= min_overlap if min_overlap else overlap > 0
    same_bounds = overlap == union
    same_type = types[0] == types[1]

    chosen = np.array([may_pair, may_pair])  # [pairing, cell]: how many times each cell is used
    if copies is not None:
        weights = _weigh_candidates(candidates, overlap, same_bounds, same_type) * may_pair
        cells_of_groups = [slice(start, end) for start, end in pairwise(candidates.group_bounds)]
        chosen = np.hstack(
            [
                [_best_flow(of_pairing[cells], rows[:, cells], copies) for of_pairing in weights]
                for cells in cells_of_groups
            ]
        )
    elif len(may_pair) > len(groups):  # some group has more than one candidate
        weights = _weigh_candidates(candidates, overlap, same_bounds, same_type) * may_pair
        chosen &= _best_matching(weights, candidates.entities, candidates.group_bounds)

    for pairing_number, outcome_change in (
        (BY_BOUNDS, np.where(same_bounds, SAME_BOUNDS, OTHER_BOUNDS) - UNPAIRED_BY_BOUNDS),
        (BY_TYPE, np.where(same_type, SAME_TYPE, OTHER_TYPE) - UNPAIRED_BY_TYPE),
    ):
        cells = chosen[pairing_number].nonzero()[0] if copies is None else owners_of(chosen[pairing_number])
        pairs = rows.take(cells, axis=1)
        if copies is not None:  # an entity's other copies are in the rows right after its first copy
            pairs += _copy_numbers(pairs.ravel()).reshape(pairs.shape)
        pairing.outcome[pairs] += outcome_change.take(cells)
        pairing.partner[pairing_number][pairs] = pairs[::-1]  # each entity of a pair gets the other entity's row


def _list_candidates(sort_keys: Array, overlaps: Overlaps, group_indexes: Array) -> _Candidates:
    """List the pairs of entities that may be matched in the given groups, as the cells of one matrix for each group.

    Take a group whose 2 references have the indexes 0, 1 in `overlaps.rows`, and whose 3 predictions have 5, 6, 7.
    Its matrix has 2 rows and 3 columns, and its cells are listed as (0, 5), (0, 6), (0, 7), (1, 5), (1, 6), (1, 7).
    If `overlaps.find_candidates` is set, only the cells that it finds are listed.

    Args:
        sort_keys: The result of `EntityTable.sort_keys`.
        overlaps: All the groups of overlapping spans.
        group_indexes: The groups to list.
    """
    first_entities = overlaps.group_starts.take(group_indexes, axis=1)  # [corpus, group]
    sizes = overlaps.group_starts.take(group_indexes + 1, axis=1) - first_entities
    cell_counts = overlaps.candidates.take(group_indexes)
    group_bounds, group_of_cell = offsets_of(cell_counts), owners_of(cell_counts)
    # The corpus with fewer entities in a group gives the matrix's rows. If the numbers are equal, the corpus whose
    # first entity sorts first gives the rows. So swapping the references and the predictions gives the same pairs.
    first_keys = sort_keys.take(overlaps.rows.take(first_entities))
    do_predictions_sort_first = first_keys[0] > first_keys[1]
    # Adding True counts one more reference, which changes the comparison only if the sizes are equal.
    are_predictions_rows = sizes[0] + do_predictions_sort_first > sizes[1]
    # [2, cell]: the entities of the first row and the first column of each cell's matrix.
    top_left_entities = np.where(are_predictions_rows, first_entities[::-1], first_entities).take(group_of_cell, axis=1)
    heights, widths = np.minimum(sizes[0], sizes[1]), np.maximum(sizes[0], sizes[1])
    # `cells` is [2, cell]: the row and the column of each cell, counted from 0 in its matrix.
    if overlaps.find_candidates is None:
        index_in_matrix = np.arange(len(group_of_cell)) - group_bounds.take(group_of_cell)
        cells = np.array(np.divmod(index_in_matrix, widths.take(group_of_cell)))
    else:
        found_pairs = overlaps.find_candidates(group_indexes)
        cells = np.where(are_predictions_rows.take(group_of_cell), found_pairs[::-1], found_pairs) - top_left_entities
        cells = cells[:, np.lexsort([cells[1], cells[0], group_of_cell])]
    return _Candidates(top_left_entities + cells, group_of_cell, group_bounds, heights)


def _weigh_candidates(candidates: _Candidates, overlap: Array, same_bounds: Array, same_type: Array) -> Array:
    """Return weights of the shape [pairing, cell], such that the heaviest matching is the best one.

    The pairing by boundaries prefers, in this order: more pairs with equal boundaries, more pairs, more pairs with
    equal types, and more overlap. The pairing by type prefers more pairs with equal types, then more pairs, and then
    more overlap.

    The criteria work like the digits of a number: one point in a criterion outweighs all later criteria together.
    """
    # This is more than the number of pairs that a group can have.
    step = (candidates.heights + 1.0).take(candidates.group_of_cell)
    # This is more than the total overlap of any matching in the group.
    above_overlaps = step * np.maximum.reduceat(overlap, candidates.group_bounds[:-1]).take(candidates.group_of_cell)
    ranks = np.array([(same_bounds * step + 1) * step + same_type, same_type * step + 1])
    weights: Array = ranks * above_overlaps + overlap
    return weights


def _best_matching(weights: Array, entities: Array, group_bounds: Array) -> Array:
    """Choose at most one cell in each row and column of each group's matrix, so that the total weight is highest.

    The result is True for the chosen cells. How a tie is broken depends only on the group that has the tie.
    `weights` and the result have the shape [pairing, cell]. `entities` and `group_bounds` are as in `_Candidates`.
    """
    cell = np.arange(entities.shape[1])
    # Find where each matrix row starts, and then the first cell with the highest weight in each row.
    is_boundary = np.ones(len(cell) + 1, bool)
    is_boundary[1:-1] = entities[0, 1:] != entities[0, :-1]
    boundaries = is_boundary.nonzero()[0]
    row_starts, row_lengths = boundaries[:-1], boundaries[1:] - boundaries[:-1]
    is_best = weights == np.maximum.reduceat(weights, row_starts, axis=1).repeat(row_lengths, axis=1)
    best_of_row = np.minimum.reduceat(np.where(is_best, cell, len(cell)), row_starts, axis=1)
    chosen: Array = best_of_row.repeat(row_lengths, axis=1) == cell
    if len(row_lengths) == len(group_bounds) - 1:  # every matrix has a single row
        return chosen

    # Giving each row its best cell is optimal, unless two rows want the same column. Only then is a solver needed.
    for pairing_number in (BY_BOUNDS, BY_TYPE):
        best_columns = entities[1].take(best_of_row[pairing_number])
        contested = best_of_row[pairing_number][np.bincount(best_columns).take(best_columns) > 1]
        for group in set((group_bounds.searchsorted(contested, "right") - 1).tolist()):
            from scipy.optimize import linear_sum_assignment  # slow to import, and many inputs never need it

            cells = slice(group_bounds[group], group_bounds[group + 1])
            row, column = entities[:, cells] - entities[:, cells].min(axis=1, keepdims=True)
            matrix = np.zeros((row[-1] + 1, column.max() + 1))
            matrix[row, column] = -weights[pairing_number, cells]  # negative, because the solver minimizes
            chosen[pairing_number, cells] = linear_sum_assignment(matrix)[1].take(row) == column
    return chosen


def _best_flow(weights: Array, rows: Array, copies: Array) -> Array:
    """Pair one group in which entities have identical copies. Return how many pairs each cell (candidate) gives.

    Each copy pairs at most once, and the total weight is as high as possible. `weights` has the shape [cell], `rows`
    has the shape [2, cell], and `copies` gives the number of copies for each row of the entity table.

    This is the primal-dual method for a minimum-cost flow. The flow goes from a source to a cell's first entity (left),
    on to its second entity (right), and then to a sink. Each round fills all the cheapest paths at once, so the number
    of rounds does not grow with the number of copies.
    """
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import dijkstra, maximum_flow

    cells = weights.nonzero()[0]
    left_rows, left = np.unique(rows[0, cells], return_inverse=True)
    right_rows, right = np.unique(rows[1, cells], return_inverse=True)
    nodes = np.arange(len(left_rows) + len(right_rows))
    source, sink = len(nodes), len(nodes) + 1
    is_left = nodes < len(left_rows)
    # There is an arc for each cell, then one from the source or to the sink for each entity, and then their reverses.
    tails = np.append(left, np.where(is_left, source, nodes))
    heads = np.append(right + len(left_rows), np.where(is_left, nodes, sink))
    tails, heads = np.array([np.append(tails, heads), np.append(heads, tails)], np.int32)
    forward_capacity = copies[np.concatenate([rows[0, cells], left_rows, right_rows])]
    # The reverse arcs start with no capacity.
    capacity = np.pad(forward_capacity, (0, len(forward_capacity))).astype(np.int32)
    # A cell's cost is the highest weight minus the cell's weight. So a path that costs `gain` or more adds no weight.
    gain = weights.max()
    costs = np.pad(gain - weights[cells], (0, len(nodes)))
    costs = np.append(costs, -costs)

    def graph(values: Array, has_arc: Array) -> csr_matrix:
        return csr_matrix((values[has_arc], (tails[has_arc], heads[has_arc])), (sink + 1, sink + 1))

    while True:
        distance = dijkstra(graph(costs.clip(0), capacity > 0), indices=source)
        if distance[sink] >= gain:
            break
        distance = distance.clip(max=distance[sink])
        costs = costs + distance[tails] - distance[heads]  # the arcs of the cheapest paths now cost 0
        gain -= distance[sink]
        flow = maximum_flow(graph(capacity, (capacity > 0) & (costs <= 0)), source, sink).flow
        capacity -= np.asarray(flow[tails, heads]).ravel()
    uses = np.zeros(len(weights), np.int64)
    uses[cells] = capacity[len(forward_capacity) :][: len(cells)]  # a reverse arc's capacity is the flow on its arc
    return uses
