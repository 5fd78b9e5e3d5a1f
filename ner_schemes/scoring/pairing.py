"""Pairs references with predictions, one to one and optimally.

Identical entities pair first. The rest fall into tangles: groups of entities joined by overlap. Each tangle is a small
assignment problem, solved twice: by boundaries for strict, exact and partial, and by type for ent_type. Which entities
overlap, and by how much, is the business of `overlaps`. In a large tangle, one row stands for all copies of an entity.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, offsets_of, owners_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.scoring.overlaps import Overlaps, measure, overlaps_among

MAX_CANDIDATES = 4_000_000  # pairs of different entities in one tangle that may overlap
# A tangle is solved as a matrix if that is small, or at least has few cells for each such pair.
_SMALL_MATRIX, _CELLS_PER_CANDIDATE = 10_000, 16

BY_BOUNDS, BY_TYPE = 0, 1
# An entity's outcome is the sum of what befell it in the two pairings.
IDENTICAL, SAME_BOUNDS, OTHER_BOUNDS, UNPAIRED_BY_BOUNDS = 0, 3, 6, 9
SAME_TYPE, OTHER_TYPE, UNPAIRED_BY_TYPE = 0, 1, 2
OUTCOMES = 12


class Pairing(NamedTuple):
    outcome: Array
    partner: Array  # [pairing, row]: the other entity's row, or -1 for unpaired and identical entities


def pair(entities: EntityTable, min_overlap: float) -> Pairing:
    keys = entities.sort_keys()
    rest = not_identical(keys, entities.references)
    outcome = np.zeros(len(keys), np.int8)
    outcome[rest] = UNPAIRED_BY_BOUNDS + UNPAIRED_BY_TYPE
    pairing = Pairing(outcome, np.full((2, len(keys)), -1, np.int32))
    split = int(rest.searchsorted(entities.references))
    if 0 < split < len(rest):
        for overlaps, tangles, copies in _tangles(entities, keys, rest, split):
            for chunk in _chunks(entities, overlaps, tangles):
                _untangle(entities, keys, overlaps, chunk, copies, min_overlap, pairing)
    return pairing


def not_identical(keys: Array, split: int) -> Array:
    references, predictions = keys[:split], keys[split:]
    is_left = np.ones(len(keys), bool)
    if split:
        twin = references.searchsorted(predictions)
        if (predictions[1:] == predictions[:-1]).any():  # the nth copy of a span pairs with the nth copy
            twin += _copy_numbers(predictions)
        has_twin = (references.take(twin, mode="clip") == predictions) & (twin < split)
        is_left[twin[has_twin]] = False
        is_left[split:] = ~has_twin
    return is_left.nonzero()[0]


def _copy_numbers(values: Array) -> Array:
    """How often each value has come before: 7, 5, 7, 7 gives 0, 0, 1, 2."""
    order, numbers = values.argsort(kind="stable"), np.empty(len(values), np.int64)
    numbers[order] = np.arange(len(values)) - values[order].searchsorted(values[order])
    return numbers


def _tangles(entities: EntityTable, keys: Array, rows: Array, split: int) -> list[tuple[Overlaps, Array, Array | None]]:
    """The tangles with entities on both sides: those to solve as matrices, then the others, with each row's copies."""
    overlaps = overlaps_among(entities, rows, split)
    if overlaps.cells.max() <= _SMALL_MATRIX:
        return [(overlaps, overlaps.candidates.nonzero()[0], None)]
    firsts = np.append(True, keys[rows[1:]] != keys[rows[:-1]]).nonzero()[0]
    copies = np.zeros(len(keys), np.int64)
    copies[rows[firsts]] = np.diff(firsts, append=len(rows))
    different = overlaps_among(entities, rows[firsts], int(firsts.searchsorted(split)))  # the same tangles, in order
    is_counted = overlaps.cells > np.maximum(_SMALL_MATRIX, _CELLS_PER_CANDIDATE * different.candidates)
    is_counted |= overlaps.candidates > MAX_CANDIDATES
    as_matrices = np.flatnonzero((overlaps.candidates > 0) & ~is_counted)
    return [(different, is_counted.nonzero()[0], copies), (overlaps, as_matrices, None)]


def _chunks(entities: EntityTable, overlaps: Overlaps, tangles: Array) -> list[Array]:
    """The tangles, in chunks small enough to solve at once."""
    if not len(tangles):
        return []
    candidates = overlaps.candidates.take(tangles)
    if candidates.sum() <= MAX_CANDIDATES // 8:
        return [tangles]
    if candidates.max() > MAX_CANDIDATES:
        worst = tangles[candidates.argmax()]
        references, predictions = np.diff(overlaps.edges)[:, worst]
        raise entities.error(
            int(overlaps.rows[overlaps.edges[0, worst]]),
            f"{references:,} references and {predictions:,} predictions overlap in one tangle, which is "
            "past the limit. Check that entities belong to the right sentences, or split the text into shorter items.",
        )
    return np.split(tangles, np.diff(candidates.cumsum() // (MAX_CANDIDATES // 8)).nonzero()[0] + 1)


def _untangle(
    entities: EntityTable,
    keys: Array,
    overlaps: Overlaps,
    tangles: Array,
    copies: Array | None,
    min_overlap: float,
    pairing: Pairing,
) -> None:
    """Weighs the pairs that may overlap, as cells of each tangle's matrix, and records the best."""
    firsts = overlaps.edges.take(tangles, axis=1)  # [side, tangle]
    sides, sizes = overlaps.edges.take(tangles + 1, axis=1) - firsts, overlaps.candidates.take(tangles)
    offsets, tangle = offsets_of(sizes), owners_of(sizes)
    # A tangle's matrix has its smaller side down. A draw goes by the first entities, so swapped sides tie alike.
    first_keys = keys.take(overlaps.rows.take(firsts))
    is_flipped = sides[0] + (first_keys[0] > first_keys[1]) > sides[1]
    corners = np.where(is_flipped, firsts[::-1], firsts).take(tangle, axis=1)
    heights, widths = np.minimum(sides[0], sides[1]), np.maximum(sides[0], sides[1])
    if overlaps.find_candidates is None:
        cells = np.array(np.divmod(np.arange(len(tangle)) - offsets.take(tangle), widths.take(tangle)))
    else:
        places = overlaps.find_candidates(tangles)
        cells = np.where(is_flipped.take(tangle), places[::-1], places) - corners
        cells = cells[:, np.lexsort([cells[1], cells[0], tangle])]
    rows = overlaps.rows.take(corners + cells)
    (overlap, union), types = measure(entities, rows), entities.type.take(rows)
    may_pair = overlap / union >= min_overlap if min_overlap else overlap > 0
    same_bounds, same_type = overlap == union, types[0] == types[1]

    chosen = np.array([may_pair, may_pair])
    if len(tangle) > len(sizes) or copies is not None:
        # Each criterion outweighs all that the criteria after it could add up to within the tangle.
        step = (heights + 1.0).take(tangle)
        unit = step * np.maximum.reduceat(overlap, offsets[:-1]).take(tangle)
        ranks = np.array([(same_bounds * step + 1) * step + same_type, same_type * step + 1])
        weights = (ranks * unit + overlap) * may_pair
        if copies is None:
            chosen &= _heaviest_pairs(weights, corners + cells, offsets)
        else:
            parts = [slice(*edges) for edges in pairwise(offsets)]
            chosen = np.hstack([[_heaviest_flow(own[at], rows[:, at], copies) for own in weights] for at in parts])

    for which, change in (
        (BY_BOUNDS, np.where(same_bounds, SAME_BOUNDS, OTHER_BOUNDS) - UNPAIRED_BY_BOUNDS),
        (BY_TYPE, np.where(same_type, SAME_TYPE, OTHER_TYPE) - UNPAIRED_BY_TYPE),
    ):
        won = chosen[which].nonzero()[0] if copies is None else owners_of(chosen[which])
        pairs = rows.take(won, axis=1)
        if copies is not None:  # they stand in the rows that follow the first
            pairs += _copy_numbers(pairs.ravel()).reshape(pairs.shape)
        pairing.outcome[pairs] += change.take(won)
        pairing.partner[which][pairs] = pairs[::-1]


def _heaviest_pairs(weights: Array, places: Array, offsets: Array) -> Array:
    """Marks a heaviest matching in each tangle's matrix. Ties are settled by its own cells and by nothing else.

    `weights` is [pairing, cell], and `places` [down and across, cell] numbers every entity once. Cells go row by row.
    """
    opens = np.ones(places.shape[1] + 1, bool)
    opens[1:-1] = places[0, 1:] != places[0, :-1]
    edges, cell = opens.nonzero()[0], np.arange(places.shape[1])
    starts, lengths = edges[:-1], edges[1:] - edges[:-1]
    is_best = weights == np.maximum.reduceat(weights, starts, axis=1).repeat(lengths, axis=1)
    first_best = np.minimum.reduceat(np.where(is_best, cell, len(cell)), starts, axis=1)
    chosen: Array = first_best.repeat(lengths, axis=1) == cell
    if len(lengths) == len(offsets) - 1:
        return chosen

    # Nothing beats each row's own best. Only where two rows want one column does it take a solver.
    for which in (BY_BOUNDS, BY_TYPE):
        wanted = places[1].take(first_best[which])
        contested = first_best[which][np.bincount(wanted).take(wanted) > 1]
        for knot in set((offsets.searchsorted(contested, "right") - 1).tolist()):
            from scipy.optimize import linear_sum_assignment  # slow to import, and many inputs never need it

            own = slice(offsets[knot], offsets[knot + 1])
            down, across = places[:, own] - places[:, own].min(axis=1, keepdims=True)
            matrix = np.zeros((down[-1] + 1, across.max() + 1))
            matrix[down, across] = -weights[which, own]
            chosen[which, own] = linear_sum_assignment(matrix)[1].take(down) == across
    return chosen


def _heaviest_flow(weights: Array, rows: Array, copies: Array) -> Array:
    """How often a heaviest matching of one tangle takes each cell, where an entity may pair once for each copy.

    This is the primal-dual method for the cheapest flow from a source, through the cells' two `rows`, to a sink. Each
    round fills all the cheapest paths at once, so the rounds do not grow with the number of copies.
    """
    from scipy.sparse import csr_matrix
    from scipy.sparse.csgraph import dijkstra, maximum_flow

    cells = weights.nonzero()[0]
    (downs, down), (acrosses, across) = (np.unique(own[cells], return_inverse=True) for own in rows)
    nodes = np.arange(len(downs) + len(acrosses))
    source, sink, is_down = len(nodes), len(nodes) + 1, nodes < len(downs)
    # An arc for each cell, one from the source or to the sink for each entity, and then all their reverses.
    tails = np.append(down, np.where(is_down, source, nodes))
    heads = np.append(across + len(downs), np.where(is_down, nodes, sink))
    tails, heads = np.array([np.append(tails, heads), np.append(heads, tails)], np.int32)
    room = np.pad(copies[np.concatenate([rows[0, cells], downs, acrosses])], (0, len(tails) // 2)).astype(np.int32)
    # A cell costs what it weighs less than the heaviest, so a path that costs as much as `gain` adds nothing.
    gain = weights.max()
    costs = np.pad(gain - weights[cells], (0, len(nodes)))
    costs = np.append(costs, -costs)

    def graph(values: Array, has_arc: Array) -> csr_matrix:
        return csr_matrix((values[has_arc], (tails[has_arc], heads[has_arc])), (sink + 1, sink + 1))

    while True:
        distance = dijkstra(graph(costs.clip(0), room > 0), indices=source)
        if distance[sink] >= gain:
            break
        distance = distance.clip(max=distance[sink])
        costs, gain = costs + distance[tails] - distance[heads], gain - distance[sink]
        flow = maximum_flow(graph(room, (room > 0) & (costs <= 0)), source, sink).flow
        room -= np.asarray(flow[tails, heads]).ravel()
    taken = np.zeros(len(weights), np.int64)
    taken[cells] = room[len(room) // 2 :][: len(cells)]
    return taken
