"""Which entities overlap, and by how much. This is all that differs between the kinds of entity."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, flatten, indexes_of_runs, lengths_of, offsets_of, owners_of, ranks_within
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.word_splitting import Finder, Words


class Overlaps(NamedTuple):
    """Entities in tangles: groups such that none overlaps one in another group."""

    rows: Array  # the references and then the predictions, each side tangle by tangle and in order within a tangle
    edges: Array  # [side, tangle]: where each tangle's entities start in `rows`, then where the last one's end
    cells: Array  # for each tangle: its references times its predictions
    candidates: Array  # how many of those pairs may overlap
    # From tangles to those pairs, tangle by tangle: [side, pair] places in `rows`. None where they are all its pairs.
    find_candidates: Callable[[Array], Array] | None


def overlaps_among(entities: EntityTable, rows: Array, split: int) -> Overlaps:
    """`rows` are in order, and the first `split` of them are references."""
    if entities.wordings is not None:
        return _among_mentions(entities, rows, split)
    start = entities.start.take(rows)
    order = start.argsort(kind="stable")
    opens = np.ones(len(rows) + 1, bool)
    opens[1:-1] = start.take(order[1:]) >= np.maximum.accumulate(entities.end.take(rows.take(order[:-1])))
    both = opens.nonzero()[0]
    references = offsets_of(order < split).take(both)
    edges = np.array([references, both - references + split])
    sizes = edges[:, 1:] - edges[:, :-1]
    cells = sizes[0] * sizes[1]
    return Overlaps(rows, edges, cells, cells, None)


def _among_mentions(entities: EntityTable, rows: Array, split: int) -> Overlaps:
    """Two mentions overlap if one's words are an unbroken run in the other's."""
    # A node is one wording in one sentence on one side. It links to the other side's nodes for the runs that it holds.
    sides = np.arange(len(rows)) >= split
    keys = 2 * entities.start[rows] + sides
    nodes, first, copies = np.unique(keys, return_index=True, return_counts=True)
    wordings, number = (*(entities.wordings or ()), ()), entities.wording_numbers(rows[first])
    used, place_in_used = np.unique(2 * number + nodes % 2, return_inverse=True)
    runs = _runs_of_other_side(wordings, [divmod(each, 2) for each in used.tolist()])
    sizes, inner = lengths_of(runs), np.array(flatten(runs), np.int64)
    outer = owners_of(sizes[place_in_used])
    held = inner[indexes_of_runs(offsets_of(sizes)[place_in_used], sizes[place_in_used])]
    wanted = (nodes[outer] ^ 1) + 2 * (held - number[outer])
    other, is_prediction = nodes.searchsorted(wanted).clip(max=len(nodes) - 1), nodes[outer] % 2 == 1
    is_link = (nodes[other] == wanted) & ~(is_prediction & (held == number[outer]))  # the same words link once
    links = np.where(is_prediction, [other, outer], [outer, other])[:, is_link]  # [side, link]
    count, tangle_of_node = _number_components(links, len(nodes))

    tangle = tangle_of_node[nodes.searchsorted(keys)]
    order = np.lexsort([tangle, sides])
    edges = np.array([offsets_of(np.bincount(own, minlength=count)) for own in np.split(tangle, [split])])
    edges[1] += split
    pairs_of_link, tangle_of_link = copies[links].prod(axis=0), tangle_of_node[links[0]]

    def find_candidates(tangles: Array) -> Array:
        """Each link stands for every copy of its reference with every copy of its prediction."""
        chosen = np.isin(tangle_of_link, tangles).nonzero()[0]
        chosen = chosen[tangle_of_link[chosen].argsort()]
        ends = links[:, chosen.repeat(pairs_of_link[chosen])]
        places: Array = order.argsort()[first][ends] + np.divmod(ranks_within(pairs_of_link[chosen]), copies[ends[1]])
        return places

    candidates = np.bincount(tangle_of_link, pairs_of_link, count).astype(np.int64)
    return Overlaps(rows[order], edges, np.diff(edges).prod(axis=0), candidates, find_candidates)


def _number_components(links: Array, node_count: int) -> tuple[int, Array]:
    """Number the groups of linked nodes in the order of their first nodes. Return their count and each node's group.

    `links` is [2, link]. Nearly always, every node of a group is linked directly to the group's first node. SciPy,
    which is slow to import and to call, is needed only for longer chains.
    """
    first_node = np.arange(node_count)
    np.minimum.at(first_node, links.ravel(), links[::-1].ravel())
    if (first_node[links[0]] == first_node[links[1]]).all():
        numbers = offsets_of(first_node == np.arange(node_count))
        return int(numbers[-1]), numbers[first_node]
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    graph = csr_array((np.ones(links.shape[1]), tuple(links.astype(np.int32))), (node_count, node_count))
    count, group_of_node = connected_components(graph, directed=False)
    return count, group_of_node


def _runs_of_other_side(wordings: Sequence[Words], used: list[tuple[int, int]]) -> list[tuple[int, ...]]:
    """For each (wording, side), the other side's wordings that it holds.

    A side is not searched for its own, which for a model that loops takes the fourth power of its repeats.
    """
    number_of = {wordings[number]: number for number, _ in used}
    finders = [Finder(wordings[number] for number, side in used if side == own) for own in (0, 1)]
    return [tuple(map(number_of.__getitem__, finders[1 - side].find(wordings[number]))) for number, side in used]


def measure(entities: EntityTable, pairs: Array) -> tuple[Array, Array]:
    """From [2, pair] rows to each pair's shared size and union. Pairs of mentions must be known to overlap."""
    if entities.wordings is not None:
        one, other = map(entities.sizes, pairs)
        return np.minimum(one, other), np.maximum(one, other)
    return (_of_spans if entities.shape is None or not pairs.size else _of_pieces)(entities, pairs)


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
