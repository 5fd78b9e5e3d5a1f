"""The options that act on the entity table before pairing."""

import numpy as np

from ner_schemes.align.mentions import word_by_word
from ner_schemes.arrays import indexes_of_runs, owners_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.messages import Setting
from ner_schemes.options import Options

MAX_POSITIONS = 10_000_000
POSITIONS_PER_SPAN = 100


def select_types(entities: EntityTable, options: Options) -> EntityTable:
    return entities.renamed(options.final_types(entities.types))


def in_scoring_units(entities: EntityTable, options: Options) -> EntityTable:
    """Whole entities or single positions, with each side in the order of `sort_keys`."""
    if options.mode == "token":
        entities = _split_into_positions(entities) if entities.wordings is None else word_by_word(entities)
    if entities.input_row is None:  # tags come in order and never overlap
        return entities
    keys, starts = entities.sort_keys(), (0, *entities.splits)
    sides = [own.argsort(kind="stable") + start for own, start in zip(np.split(keys, entities.splits), starts)]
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
