"""Which entities overlap, and by how much. This is all that differs between the kinds of entity."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, offsets_of, owners_of, ranks_within
from ner_schemes.corpus.entities import EntityTable


class Overlaps(NamedTuple):
    """Entities in groups, such that none overlaps one in another group."""

    rows: Array  # the references and then the predictions, each side group by group and in order within a group
    reference_edges: Array  # where each group's references start in `rows`, then where the last group's end
    prediction_edges: Array
    measure: Callable[[Array], tuple[Array, Array]]  # from [2, pair] rows to each pair's shared size and union


def overlaps_among(entities: EntityTable, rows: Array, split: int) -> Overlaps:
    """`rows` are in order, and the first `split` of them are references."""
    start = entities.start.take(rows)
    order = start.argsort(kind="stable")
    opens = np.ones(len(rows) + 1, bool)
    opens[1:-1] = start.take(order[1:]) >= np.maximum.accumulate(entities.end.take(rows.take(order[:-1])))
    edges = opens.nonzero()[0]
    reference_edges = offsets_of(order < split).take(edges)
    measure = _of_spans if entities.shape is None else _of_pieces
    return Overlaps(rows, reference_edges, edges - reference_edges + split, partial(measure, entities))


def _of_spans(entities: EntityTable, pairs: Array) -> tuple[Array, Array]:
    """Where two spans lie apart, the shared size is 0 or less."""
    start, end = entities.start.take(pairs), entities.end.take(pairs)
    shared = np.minimum(end[0], end[1]) - np.maximum(start[0], start[1])
    return shared, np.maximum(end[0], end[1]) - np.minimum(start[0], start[1])


def _of_pieces(entities: EntityTable, pairs: Array) -> tuple[Array, Array]:
    """Sets every piece of one entity against every piece of the other."""
    (counts, start, end), (other_counts, other_start, other_end) = map(entities.pieces, pairs)
    edges, other_edges, cells = offsets_of(counts), offsets_of(other_counts), counts * other_counts
    pair = owners_of(cells)
    down, across = np.divmod(ranks_within(cells), other_counts[pair])
    one, other = edges[pair] + down, other_edges[pair] + across
    common = np.minimum(end[one], other_end[other]) - np.maximum(start[one], other_start[other])
    shared = np.add.reduceat(np.maximum(common, 0), offsets_of(cells)[:-1])
    sizes = np.add.reduceat(end - start, edges[:-1]) + np.add.reduceat(other_end - other_start, other_edges[:-1])
    return shared, sizes - shared
