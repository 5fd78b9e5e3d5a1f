"""The options that act on the entity table before pairing."""

from itertools import pairwise

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.mentions import word_by_word
from ner_schemes.arrays import Array, indexes_of_runs, owners_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.messages import REFERENCES, InputError, Setting
from ner_schemes.options import TOKEN, Options

MAX_POSITIONS = 10_000_000
POSITIONS_PER_SPAN = 100


def select_types(entities: EntityTable, options: Options) -> EntityTable:
    return entities.renamed(options.final_types(entities.types))


def selected_entities(alignment: Alignment, options: Options) -> EntityTable:
    """Whole entities under their final names, of the chosen types, and joined where that is asked for."""
    entities = select_types(alignment.entities, options)
    return adjacent_joined(alignment, entities) if options.join_adjacent else entities


def adjacent_joined(alignment: Alignment, entities: EntityTable) -> EntityTable:
    """Each run of predictions of one type that overlap, touch or have only white space between them becomes its first.

    References and discontinuous predictions stay as they are.
    """
    if entities.wordings is not None:
        problem = " is about positions, and mentions have none. Place them with "
        raise InputError(Setting("join_adjacent"), problem, Setting("match", "position"), ".")
    may_join = entities.is_placed() if entities.shape is None else entities.is_placed() & (entities.shape == 0)
    if entities.sides[0] == REFERENCES:
        may_join[: entities.references] = False
    rows = may_join.nonzero()[0]
    groups = np.array([each[rows] for each in (entities.sentences(), entities.type, entities.side_numbers())])
    order = np.lexsort([entities.start[rows], *groups])
    rows, groups = rows[order], groups[:, order]
    follows = np.append(False, (groups[:, 1:] == groups[:, :-1]).all(axis=0))[: len(rows)]
    # Ranks of the ends, lifted above those of every earlier group, give each group its own running maximum.
    ends, rank = np.unique(entities.end[rows], return_inverse=True)
    lift = (~follows).cumsum() * len(ends)
    reach = ends[np.maximum.accumulate(rank + lift) - lift]
    follows[follows] = _are_adjacent(alignment, np.roll(reach, 1)[follows], entities.start[rows][follows])
    end, is_kept = entities.end.copy(), np.ones(len(entities.start), bool)
    end[rows[~follows]], is_kept[rows[follows]] = reach[~np.roll(follows, -1)], False
    return entities._replace(end=end).take(is_kept.nonzero()[0])


def _are_adjacent(alignment: Alignment, end: Array, start: Array) -> Array:
    """Whether nothing but white space lies between each end and the next start."""
    is_adjacent: Array = start <= end
    if is_adjacent.all():
        return is_adjacent
    if alignment.spaces is not None:
        return np.less_equal(alignment.spaces.rank(start), alignment.spaces.rank(end))
    if alignment.unit != TOKEN:
        problem = " must see what parts two predictions. Give ", Setting("texts"), " or, if the offsets count tokens, "
        raise InputError(Setting("join_adjacent"), *problem, Setting("unit", TOKEN), ".")
    return is_adjacent


def in_scoring_units(entities: EntityTable, options: Options) -> EntityTable:
    """Whole entities or single positions, with each side in the order of `sort_keys`."""
    if options.mode == "token":
        entities = _split_into_positions(entities) if entities.wordings is None else word_by_word(entities)
    if entities.input_row is None:  # tags come in order and never overlap
        return entities
    keys, edges = entities.sort_keys(), (0, *entities.splits, len(entities.start))
    sides = [keys[start:end].argsort(kind="stable") + start for start, end in pairwise(edges)]
    if options.repeats == "once" or (options.mode == "token" and entities.wordings is None):
        sides = [rows[np.diff(keys[rows], prepend=-1) != 0] for rows in sides]
    return entities.take(np.concatenate(sides))


def _split_into_positions(entities: EntityTable) -> EntityTable:
    counts, start, end = entities.pieces(np.arange(len(entities.start)))
    length, rows = end - start, owners_of(counts)
    if entities.input_row is not None and length.sum(dtype=float) > MAX_POSITIONS + POSITIONS_PER_SPAN * len(length):
        raise entities.error(
            int(rows[length.argmax()]),
            f"a span covers {length.max():,} positions, and all spans together pass token mode's limit of "
            f"{MAX_POSITIONS:,} positions plus {POSITIONS_PER_SPAN} for each span. Check the offsets, or use ",
            Setting("mode", "span"),
            ".",
        )
    position = indexes_of_runs(start, length)
    return entities.take(rows.repeat(length))._replace(start=position, end=position + 1, shape=None)
