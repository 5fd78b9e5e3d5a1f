"""Pairs references with predictions, one to one and optimally.

Identical entities pair first. The rest fall into tangles: groups of entities joined by overlap. Each tangle is a small
assignment problem, solved twice: by boundaries for strict, exact and partial, and by type for ent_type. Which entities
overlap, and by how much, is the business of `overlaps`.
"""

from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, offsets_of, owners_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.scoring.overlaps import Overlaps, measure, overlaps_among

MAX_CANDIDATES = 4_000_000  # pairs in one tangle that may overlap
MAX_TANGLE = 100_000_000  # its references times its predictions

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
        overlaps = overlaps_among(entities, rest, split)
        for tangles in _tangles(entities, overlaps):
            _untangle(entities, keys, overlaps, tangles, min_overlap, pairing)
    return pairing


def not_identical(keys: Array, split: int) -> Array:
    references, predictions = keys[:split], keys[split:]
    is_left = np.ones(len(keys), bool)
    if split:
        twin = references.searchsorted(predictions)
        if (predictions[1:] == predictions[:-1]).any():  # the nth copy of a span pairs with the nth copy
            twin += np.arange(len(predictions)) - predictions.searchsorted(predictions)
        has_twin = (references.take(twin, mode="clip") == predictions) & (twin < split)
        is_left[twin[has_twin]] = False
        is_left[split:] = ~has_twin
    return is_left.nonzero()[0]


def _tangles(entities: EntityTable, overlaps: Overlaps) -> list[Array]:
    """The tangles with entities on both sides, in chunks small enough to solve at once."""
    candidates = overlaps.candidates
    two_sided = candidates.nonzero()[0]
    if candidates.sum() <= MAX_CANDIDATES // 8 and (
        overlaps.find_candidates is None or len(overlaps.rows) ** 2 <= MAX_TANGLE
    ):
        return [two_sided] if len(two_sided) else []
    references, predictions = np.diff(overlaps.edges)
    if (is_too_large := (candidates > MAX_CANDIDATES) | (references * predictions > MAX_TANGLE)).any():
        worst = is_too_large.argmax()
        raise entities.error(
            int(overlaps.rows[overlaps.edges[0, worst]]),
            f"{references[worst]:,} references and {predictions[worst]:,} predictions overlap in one tangle, which is "
            "past the limit. Check that entities belong to the right sentences, or split the text into shorter items.",
        )
    chunk_of = candidates[two_sided].cumsum() // (MAX_CANDIDATES // 8)
    return [chunk for chunk in np.split(two_sided, np.diff(chunk_of).nonzero()[0] + 1) if len(chunk)]


def _untangle(
    entities: EntityTable, keys: Array, overlaps: Overlaps, tangles: Array, min_overlap: float, pairing: Pairing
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
    if len(tangle) > len(sizes):
        # Each criterion outweighs all that the criteria after it could add up to within the tangle.
        step = (heights + 1.0).take(tangle)
        unit = step * np.maximum.reduceat(overlap, offsets[:-1]).take(tangle)
        ranks = np.array([(same_bounds * step + 1) * step + same_type, same_type * step + 1])
        weights = (ranks * unit + overlap) * may_pair
        chosen &= _heaviest_pairs(weights, corners + cells, offsets)

    by_bounds, by_type = chosen[BY_BOUNDS].nonzero()[0], chosen[BY_TYPE].nonzero()[0]
    for which, won, change in (
        (BY_BOUNDS, by_bounds, np.where(same_bounds, SAME_BOUNDS, OTHER_BOUNDS) - UNPAIRED_BY_BOUNDS),
        (BY_TYPE, by_type, np.where(same_type, SAME_TYPE, OTHER_TYPE) - UNPAIRED_BY_TYPE),
    ):
        pairs = rows.take(won, axis=1)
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
