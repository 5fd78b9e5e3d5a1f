"""Finds which entities overlap, and by how much.

This is all that differs between the three kinds of entity. Spans overlap if they share a position. Discontinuous spans
do too, but their gaps do not count. Text-only entities overlap if the words of one are an unbroken run in the other.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, flatten, indexes_of_runs, lengths_of, offsets_of, owners_of, ranks_within
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.word_splitting import WordFinder, Words


class Overlaps(NamedTuple):
    """Holds entities in groups, such that no entity overlaps one in another group.

    With one reference and two predictions in group 0, and one reference alone in group 1, `group_starts` is
    [[0, 1, 2], [2, 4, 4]] and `cells` is [2, 0].
    """

    rows: Array  # the references and then the predictions, each of them sorted by group
    group_starts: Array  # [corpus, group]: where each group's entities start in `rows`, and then the end
    cells: Array  # for each group, its number of references times its number of predictions
    candidates: Array  # for each group, how many of those pairs may overlap
    # Lists the candidates of the given groups, as indexes into `rows` of the shape [corpus, candidate].
    # It is None if every pair within a group is a candidate.
    find_candidates: Callable[[Array], Array] | None


def overlaps_among(entities: EntityTable, rows: Array, split: int) -> Overlaps:
    """Split the given rows into groups of overlapping entities.

    `rows` lists first the references and then the predictions, each sorted. `split` is the number of references in it.
    """
    if entities.normalized_texts is not None:
        return _overlaps_among_texts(entities, rows, split)
    start = entities.start.take(rows)
    order = start.argsort(kind="stable")
    # In order of start, an entity begins a new group if all earlier entities have ended.
    is_boundary = np.ones(len(rows) + 1, bool)
    is_boundary[1:-1] = start.take(order[1:]) >= np.maximum.accumulate(entities.end.take(rows.take(order[:-1])))
    entities_before = is_boundary.nonzero()[0]
    references_before = offsets_of(order < split).take(entities_before)
    group_starts = np.array([references_before, entities_before - references_before + split])
    sizes = group_starts[:, 1:] - group_starts[:, :-1]
    cells = sizes[0] * sizes[1]
    return Overlaps(rows, group_starts, cells, cells, None)


def _overlaps_among_texts(entities: EntityTable, rows: Array, split: int) -> Overlaps:
    """Group text-only entities, as the connected components of a graph.

    A node stands for all copies of one text in one sentence of one corpus. A link joins two nodes that overlap.
    """
    is_prediction = np.arange(len(rows)) >= split
    # The lowest bit of a key says whether the entity is a prediction.
    keys = 2 * entities.start[rows] + is_prediction  # `start` identifies the sentence and the text
    nodes, first_copy, copies = np.unique(keys, return_index=True, return_counts=True)
    texts = (*(entities.normalized_texts or ()), ())  # the empty text is for entities that have no text
    links = _link_nodes(nodes, entities.text_numbers(rows[first_copy]), texts)
    group_count, group_of_node = _number_components(links, len(nodes))

    group = group_of_node[nodes.searchsorted(keys)]
    order = np.lexsort([group, is_prediction])
    group_starts = np.array([offsets_of(np.bincount(each, minlength=group_count)) for each in np.split(group, [split])])
    group_starts[1] += split
    pairs_of_link = copies[links].prod(axis=0)
    group_of_link = group_of_node[links[0]]

    def find_candidates(groups: Array) -> Array:
        """Expand each link into every copy of its reference with every copy of its prediction."""
        chosen = np.isin(group_of_link, groups).nonzero()[0]
        chosen = chosen[group_of_link[chosen].argsort()]
        pair_nodes = links[:, chosen.repeat(pairs_of_link[chosen])]
        copy_numbers = np.divmod(ranks_within(pairs_of_link[chosen]), copies[pair_nodes[1]])
        places: Array = order.argsort()[first_copy][pair_nodes] + copy_numbers
        return places

    candidates = np.bincount(group_of_link, pairs_of_link, group_count).astype(np.int64)
    return Overlaps(rows[order], group_starts, np.diff(group_starts).prod(axis=0), candidates, find_candidates)


def _link_nodes(nodes: Array, text_of_node: Array, texts: Sequence[Words]) -> Array:
    """Link each node to the nodes of the other corpus, in the same sentence, whose texts it contains.

    Args:
        nodes: The sorted keys, each 2 * (the sentence's offset + the text's number), plus 1 for a prediction.
        text_of_node: Each node's index into `texts`.
        texts: The words of each distinct text.

    Returns:
        Indexes into `nodes` of the shape [2, link], with the reference above the prediction.
    """
    # Search each distinct text of each corpus only once, however many sentences have it.
    distinct, distinct_of_node = np.unique(2 * text_of_node + nodes % 2, return_inverse=True)
    contained = _find_contained_texts(texts, [divmod(each, 2) for each in distinct.tolist()])
    counts = lengths_of(contained)
    count_of_node = counts[distinct_of_node]
    # `outer` (a node) and `inner_text` (a text that the node contains) have one value for each such combination.
    outer = owners_of(count_of_node)
    inner_text = np.array(flatten(contained), np.int64)[
        indexes_of_runs(offsets_of(counts)[distinct_of_node], count_of_node)
    ]
    # Build the key that the contained text would have in the same sentence of the other corpus. `^ 1` swaps the corpus.
    inner_key = (nodes[outer] ^ 1) + 2 * (inner_text - text_of_node[outer])
    inner = nodes.searchsorted(inner_key).clip(max=len(nodes) - 1)
    is_outer_predicted = nodes[outer] % 2 == 1
    is_repeated_link = is_outer_predicted & (inner_text == text_of_node[outer])  # equal texts contain each other
    is_link = (nodes[inner] == inner_key) & ~is_repeated_link
    return np.where(is_outer_predicted, [inner, outer], [outer, inner])[:, is_link]


def _number_components(links: Array, node_count: int) -> tuple[int, Array]:
    """Number the groups of linked nodes in the order of their first nodes. Return their count and each node's group.

    `links` is [2, link]. Nearly always, every node of a group is linked directly to the group's first node. SciPy,
    which is slow to import and to call, is needed only for longer chains.
    """
    first_node = np.arange(node_count)
    # Point each node to the lowest of itself and its neighbours. If all linked nodes then agree, the groups are found.
    np.minimum.at(first_node, links.ravel(), links[::-1].ravel())
    if (first_node[links[0]] == first_node[links[1]]).all():
        numbers = offsets_of(first_node == np.arange(node_count))
        return int(numbers[-1]), numbers[first_node]
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    graph = csr_array((np.ones(links.shape[1]), tuple(links.astype(np.int32))), (node_count, node_count))
    count, group_of_node = connected_components(graph, directed=False)
    return count, group_of_node


def _find_contained_texts(texts: Sequence[Words], used: list[tuple[int, int]]) -> list[tuple[int, ...]]:
    """For each (text number, corpus number), return the numbers of the other corpus's texts that the text contains.

    Texts of the same corpus are never compared, because that would be very slow for an LLM that repeats itself.
    """
    number_of_text = {texts[number]: number for number, _ in used}
    finders = [WordFinder(texts[number] for number, corpus in used if corpus == searched) for searched in (0, 1)]
    return [tuple(map(number_of_text.__getitem__, finders[1 - corpus].find(texts[number]))) for number, corpus in used]


def measure(entities: EntityTable, pairs: Array) -> tuple[Array, Array]:
    """Return the size of the intersection and of the union for each pair of rows. `pairs` has the shape [2, pair].

    Two text-only entities must already be known to overlap. Spans that do not overlap give an intersection <= 0.
    """
    if entities.normalized_texts is not None:
        one, other = map(entities.sizes, pairs)
        return np.minimum(one, other), np.maximum(one, other)
    if entities.shape_index is not None and pairs.size:
        return _measure_discontinuous(entities, pairs)
    start, end = entities.start.take(pairs), entities.end.take(pairs)
    intersection = np.minimum(end[0], end[1]) - np.maximum(start[0], start[1])
    return intersection, np.maximum(end[0], end[1]) - np.minimum(start[0], start[1])


def _measure_discontinuous(entities: EntityTable, pairs: Array) -> tuple[Array, Array]:
    """Return the size of the intersection and of the union for pairs of entities that may have several pieces.

    The intersection is the sum of the intersections of every piece of one entity with every piece of the other entity.
    """
    (counts, start, end), (other_counts, other_start, other_end) = map(entities.pieces, pairs)
    first_piece, other_first_piece = offsets_of(counts), offsets_of(other_counts)
    combinations = counts * other_counts
    pair_number = owners_of(combinations)
    piece, other_piece = np.divmod(ranks_within(combinations), other_counts[pair_number])
    piece, other_piece = first_piece[pair_number] + piece, other_first_piece[pair_number] + other_piece
    shared = np.minimum(end[piece], other_end[other_piece]) - np.maximum(start[piece], other_start[other_piece])
    intersection = np.add.reduceat(np.maximum(shared, 0), offsets_of(combinations)[:-1])
    size = np.add.reduceat(end - start, first_piece[:-1])
    other_size = np.add.reduceat(other_end - other_start, other_first_piece[:-1])
    return intersection, size + other_size - intersection
