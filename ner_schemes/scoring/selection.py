"""Applies the options that change the entities before they are paired, such as `entity_types` and token mode."""

from itertools import pairwise

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.by_text import split_into_words
from ner_schemes.arrays import Array, indexes_of_runs, owners_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.messages import REFERENCES, InputError, Part, Setting
from ner_schemes.options import TOKEN, Options

# To bound its memory, token mode refuses more positions than MAX_POSITIONS plus POSITIONS_PER_SPAN for each span.
MAX_POSITIONS = 10_000_000
POSITIONS_PER_SPAN = 100


def select_types(entities: EntityTable, options: Options) -> EntityTable:
    """Rename the types with `type_map`, and keep those that `entity_types` names."""
    return entities.renamed(options.final_types(entities.types))


def select_entities(alignment: Alignment, options: Options) -> EntityTable:
    """Return the whole entities to score, after `type_map`, `entity_types` and `join_adjacent`."""
    entities = select_types(alignment.entities, options)
    return join_adjacent_predictions(alignment, entities) if options.join_adjacent else entities


def require_positions(entities: EntityTable, needed_by: Part) -> None:
    """Raise an error if the entities are text-only. `needed_by` names what needs their positions."""
    if entities.normalized_texts is not None:
        problem = " needs positions, but text-only entities have none. To locate the entities in the texts, use "
        raise InputError(needed_by, problem, Setting("match", "position"), ".")


def join_adjacent_predictions(alignment: Alignment, entities: EntityTable) -> EntityTable:
    """Join predictions of one type that overlap, touch or have only white space between them.

    The first prediction of each run is extended to the end of the run, and the others are removed. References and
    discontinuous predictions stay as they are.
    """
    require_positions(entities, Setting("join_adjacent"))
    may_join = entities.is_placed()
    if entities.shape_index is not None:
        may_join = may_join & (entities.shape_index == 0)  # the shape 0 is a span without gaps
    if entities.sides[0] == REFERENCES:
        may_join[: entities.reference_count] = False

    # Sort the rows into groups of one corpus, type and sentence, and by start within each group.
    rows = may_join.nonzero()[0]
    group_keys = np.array([each[rows] for each in (entities.sentences(), entities.type, entities.corpus_numbers())])
    order = np.lexsort([entities.start[rows], *group_keys])
    rows, group_keys = rows[order], group_keys[:, order]
    # The first row continues no group. The final slice drops that False again if there are no rows.
    continues_group = np.append(False, (group_keys[:, 1:] == group_keys[:, :-1]).all(axis=0))[: len(rows)]

    # A prediction joins the current run if it is adjacent to the furthest end so far in its group.
    furthest_end = _running_maximum(entities.end[rows], restarts=~continues_group)
    joins_previous = continues_group.copy()
    previous_end = np.roll(furthest_end, 1)[continues_group]
    joins_previous[continues_group] = _are_adjacent(alignment, previous_end, entities.start[rows][continues_group])

    # Extend the first prediction of each run, and remove the other predictions.
    is_last_of_run = ~np.roll(joins_previous, -1)
    end = entities.end.copy()
    end[rows[~joins_previous]] = furthest_end[is_last_of_run]
    is_kept = np.ones(len(end), bool)
    is_kept[rows[joins_previous]] = False
    return entities._replace(end=end).take(is_kept.nonzero()[0])


def _running_maximum(values: Array, restarts: Array) -> Array:
    """Return the highest value so far, starting again wherever `restarts` is true.

    The values 5, 3, 2, 4 with the restarts True, False, True, False give 5, 5, 2, 4.
    """
    distinct, ranks = np.unique(values, return_inverse=True)
    shift = restarts.cumsum() * len(distinct)  # puts each group's ranks above those of all earlier groups
    maximum: Array = distinct[np.maximum.accumulate(ranks + shift) - shift]
    return maximum


def _are_adjacent(alignment: Alignment, end: Array, start: Array) -> Array:
    """Tell whether nothing but white space lies between each end and the next start."""
    is_adjacent: Array = start <= end
    if is_adjacent.all():
        return is_adjacent
    if alignment.spaces is not None:  # a rank is an offset that does not count white space
        return np.less_equal(alignment.spaces.rank(start), alignment.spaces.rank(end))
    if alignment.unit != TOKEN:
        raise InputError(
            Setting("join_adjacent"),
            " must know whether there is only white space between two predictions. Give ",
            Setting("texts"),
            " or, if the offsets count tokens, ",
            Setting("unit", TOKEN),
            ".",
        )
    return is_adjacent


def in_scoring_units(entities: EntityTable, options: Options) -> EntityTable:
    """Return the rows to pair: whole entities, or single positions in token mode.

    Each corpus's rows are sorted by `sort_keys`, as pairing requires. Repeats are removed where they count only once.
    """
    is_by_position = options.mode == "token" and entities.normalized_texts is None
    if options.mode == "token":
        entities = _split_into_positions(entities) if is_by_position else split_into_words(entities)
    if entities.input_row is None:  # entities from tags are already sorted, and never repeat
        return entities
    keys = entities.sort_keys()
    corpus_bounds = (0, *entities.splits, len(entities.start))
    rows_of_corpora = [keys[start:end].argsort(kind="stable") + start for start, end in pairwise(corpus_bounds)]
    if options.repeats == "once" or is_by_position:
        # Keep the first row of each run of equal keys. No key is -1, so the very first row is always kept.
        rows_of_corpora = [rows[np.diff(keys[rows], prepend=-1) != 0] for rows in rows_of_corpora]
    return entities.take(np.concatenate(rows_of_corpora))


def _split_into_positions(entities: EntityTable) -> EntityTable:
    """Replace each entity with one entity for each position that it covers: (2, 4) gives (2, 3) and (3, 4)."""
    piece_counts, start, end = entities.pieces(np.arange(len(entities.start)))
    length = end - start
    row_of_piece = owners_of(piece_counts)
    are_spans = entities.input_row is not None
    if are_spans and length.sum(dtype=float) > MAX_POSITIONS + POSITIONS_PER_SPAN * len(length):
        raise entities.error(
            int(row_of_piece[length.argmax()]),
            f"a span covers {length.max():,} positions, and all spans together exceed token mode's limit of "
            f"{MAX_POSITIONS:,} positions plus {POSITIONS_PER_SPAN} for each span. Check the offsets, or use ",
            Setting("mode", "span"),
            ".",
        )
    position = indexes_of_runs(start, length)
    return entities.take(row_of_piece.repeat(length))._replace(start=position, end=position + 1, shape_index=None)
