"""Pairs references with predictions, one to one and optimally.

Identical entities pair first. The rest fall into tangles: groups of entities joined by overlap. Each tangle is a small
assignment problem, solved twice: by boundaries for strict, exact and partial, and by type for ent_type. Which entities
overlap, and by how much, is the business of `overlaps`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.scoring.overlaps import Overlaps, overlaps_among

MAX_TANGLE = 4_000_000  # references times predictions

BY_BOUNDS, BY_TYPE = 0, 1
# An entity's outcome is the sum of what befell it in the two pairings.
IDENTICAL, SAME_BOUNDS, OTHER_BOUNDS, UNPAIRED_BY_BOUNDS = 0, 3, 6, 9
SAME_TYPE, OTHER_TYPE, UNPAIRED_BY_TYPE = 0, 1, 2
OUTCOMES = 12


class Pairing(NamedTuple):
    outcome: Array
    partner: Array  # [pairing, row]: the other entity's row, or -1 for unpaired and identical entities


class _Tangles(NamedTuple):
    """Tangles with entities on both sides, as ranges of the lists of unpaired rows."""

    first_reference: Array
    references: Array
    first_prediction: Array
    predictions: Array


def pair(entities: EntityTable, min_overlap: float) -> Pairing:
    keys = entities.sort_keys()
    rest = _not_identical(keys, entities.references)
    outcome = np.zeros(len(keys), np.int8)
    outcome[rest] = UNPAIRED_BY_BOUNDS + UNPAIRED_BY_TYPE
    pairing = Pairing(outcome, np.full((2, len(keys)), -1, np.int32))
    split = int(rest.searchsorted(entities.references))
    if 0 < split < len(rest):
        overlaps = overlaps_among(entities, rest, split)
        for tangles in _tangles(entities, overlaps):
            _untangle(entities, keys, overlaps, tangles, min_overlap, pairing)
    return pairing


def _not_identical(keys: Array, split: int) -> Array:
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


def _tangles(entities: EntityTable, overlaps: Overlaps) -> Iterator[_Tangles]:
    """All tangles, in chunks small enough to solve at once."""
    rest, reference_edges, prediction_edges = overlaps.rows, overlaps.reference_edges, overlaps.prediction_edges
    references, predictions = reference_edges[1:] - reference_edges[:-1], prediction_edges[1:] - prediction_edges[:-1]
    sizes = references * predictions
    two_sided = sizes.nonzero()[0]
    chunks = [two_sided] if len(two_sided) else []
    if sizes.sum() > MAX_TANGLE // 8:
        worst = sizes.argmax()
        if sizes[worst] > MAX_TANGLE:
            raise entities.error(
                int(rest[reference_edges[worst]]),
                f"{references[worst]:,} references and {predictions[worst]:,} predictions overlap in one tangle, and "
                f"the limit for their product is {MAX_TANGLE:,}. Check that offsets belong to the right sentences, "
                "or drop the least likely predictions.",
            )
        chunk_of = sizes[two_sided].cumsum() // (MAX_TANGLE // 8)
        chunks = np.split(two_sided, np.diff(chunk_of).nonzero()[0] + 1)
    for chunk in chunks:
        yield _Tangles(
            reference_edges.take(chunk), references.take(chunk), prediction_edges.take(chunk), predictions.take(chunk)
        )


def _untangle(
    entities: EntityTable, keys: Array, overlaps: Overlaps, tangles: _Tangles, min_overlap: float, pairing: Pairing
) -> None:
    """Weighs every reference against every prediction of its tangle, and records the best pairs."""
    rest, sizes = overlaps.rows, tangles.references * tangles.predictions
    offsets = offsets_of(sizes)
    tangle = np.arange(len(sizes)).repeat(sizes)
    # A tangle's matrix has its smaller side down. A draw goes by the first entities, so swapped sides tie alike.
    firsts = np.array([tangles.first_reference, tangles.first_prediction])
    first_keys = keys.take(rest.take(firsts))
    is_flipped = tangles.references + (first_keys[0] > first_keys[1]) > tangles.predictions
    down_first, across_first = np.where(is_flipped, firsts[::-1], firsts).take(tangle, axis=1)
    widths = np.maximum(tangles.references, tangles.predictions)
    down, across = np.divmod(np.arange(len(tangle)) - offsets.take(tangle), widths.take(tangle))
    rows = rest.take([down_first + down, across_first + across])
    (overlap, union), types = overlaps.measure(rows), entities.type.take(rows)
    may_pair = overlap / union >= min_overlap if min_overlap else overlap > 0
    same_bounds, same_type = overlap == union, types[0] == types[1]

    chosen = np.array([may_pair, may_pair])
    if len(tangle) > len(sizes):
        # Each criterion outweighs all that the criteria after it could add up to within the tangle.
        heights = sizes // widths
        step = (heights + 1.0).take(tangle)
        unit = step * np.maximum.reduceat(overlap, offsets[:-1]).take(tangle)
        ranks = np.array([(same_bounds * step + 1) * step + same_type, same_type * step + 1])
        weights = (ranks * unit + overlap) * may_pair
        chosen &= _heaviest_pairs(weights, heights, widths, offsets)

    by_bounds, by_type = chosen[BY_BOUNDS].nonzero()[0], chosen[BY_TYPE].nonzero()[0]
    for which, cells, change in (
        (BY_BOUNDS, by_bounds, np.where(same_bounds, SAME_BOUNDS, OTHER_BOUNDS) - UNPAIRED_BY_BOUNDS),
        (BY_TYPE, by_type, np.where(same_type, SAME_TYPE, OTHER_TYPE) - UNPAIRED_BY_TYPE),
    ):
        pairs = rows.take(cells, axis=1)
        pairing.outcome[pairs] += change.take(cells)
        pairing.partner[which][pairs] = pairs[::-1]


def _heaviest_pairs(weights: Array, heights: Array, widths: Array, offsets: Array) -> Array:
    """Marks a heaviest matching in each tangle's matrix. Ties are settled by its own cells and by nothing else."""
    lengths = widths.repeat(heights)
    starts, cell = offsets_of(lengths)[:-1], np.arange(offsets[-1])
    is_best = weights == np.maximum.reduceat(weights, starts, axis=1).repeat(lengths, axis=1)
    first_best = np.minimum.reduceat(np.where(is_best, cell, len(cell)), starts, axis=1)
    chosen: Array = first_best.repeat(lengths, axis=1) == cell
    if len(lengths) == len(widths):
        return chosen

    # Nothing beats each row's own best. Only where two rows want one column does it take a solver.
    for which in (BY_BOUNDS, BY_TYPE):
        wanted = np.sort(first_best[which] - starts + offsets[:-1].repeat(heights))
        contested = wanted[1:][wanted[1:] == wanted[:-1]]
        for knot in set((offsets.searchsorted(contested, "right") - 1).tolist()):
            from scipy.optimize import linear_sum_assignment  # slow to import, and many inputs never need it

            cells = slice(offsets[knot], offsets[knot + 1])
            matrix, marks = (array[which, cells].reshape(-1, widths[knot]) for array in (weights, chosen))
            marks.fill(False)
            marks[linear_sum_assignment(matrix, True)] = True
    return chosen
