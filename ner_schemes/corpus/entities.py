"""The entity table, and the options that act on it before pairing."""

from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, offsets_of, ranks_within
from ner_schemes.corpus.spans import SpanBatch, Triple
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError
from ner_schemes.scoring.options import Options

MAX_POSITIONS = 10_000_000
POSITIONS_PER_SPAN = 100


class EntityTable(NamedTuple):
    """The references, then the predictions, with all sentences laid end to end on one line of positions."""

    start: Array
    end: Array
    type: Array  # indexes `types`
    references: int  # how many of the rows are references
    types: tuple[str, ...]
    offsets: Array  # where each sentence starts on the line, then where the last one ends
    input_row: Array | None = None  # for spans: each row's place in the input, counted through both sides

    def take(self, rows: Array) -> "EntityTable":
        """The given rows, which must list the references first."""
        return self._replace(
            start=self.start.take(rows),
            end=self.end.take(rows),
            type=self.type.take(rows),
            references=int(np.count_nonzero(rows < self.references)),
            input_row=None if self.input_row is None else self.input_row.take(rows),
        )

    def sentences(self, rows: Array | None = None) -> Array:
        return self.offsets.searchsorted(self.start if rows is None else self.start[rows], "right") - 1

    def triples(self, rows: Array) -> tuple[Triple, ...]:
        """The given rows as spans, with offsets from the start of their own sentences."""
        shift = self.offsets[self.sentences(rows)]
        names = [self.types[number] for number in self.type[rows].tolist()]
        return tuple(zip((self.start[rows] - shift).tolist(), (self.end[rows] - shift).tolist(), names))

    def sort_keys(self) -> Array:
        """One integer for each row, ordered by start, end and type, and equal only for identical entities."""
        length = self.end - self.start
        stride = (int(length.max(initial=0)) + 1) * len(self.types)
        start = self.start
        if stride * int(self.offsets[-1]) >= 2**62:
            start, length = start.astype(object), length.astype(object)
        keys: Array = start * stride + length * len(self.types) + self.type
        return keys

    def fault(self, problem: str, row: int) -> InputError:
        side = REFERENCES if row < self.references else PREDICTIONS
        return InputError(problem, side, int(self.sentences()[row]))


def entities_from_spans(batch: SpanBatch) -> EntityTable:
    sentences = np.arange(len(batch.lengths))
    sentence = np.concatenate([sentences.repeat(batch.reference_counts), sentences.repeat(batch.prediction_counts)])
    start, end = np.concatenate([batch.reference_bounds, batch.prediction_bounds], axis=1)
    extents = np.zeros(len(sentences), np.int64)
    np.maximum.at(extents, sentence, end)
    if extents.sum(dtype=float) >= 2**62:
        raise ValueError("The sentences' last offsets add up to more than 2**62. Count from each sentence's start.")
    offsets = offsets_of(extents)
    shift = offsets[sentence]
    types = np.concatenate([batch.reference_types, batch.prediction_types]).astype(np.int64)
    references = len(batch.reference_types)
    return EntityTable(start + shift, end + shift, types, references, batch.types, offsets, np.arange(len(types)))


def select_types(entities: EntityTable, options: Options) -> EntityTable:
    """Renames and filters types, and numbers them by name so that no tie depends on which was seen first."""
    names = options.final_types(entities.types)
    types = tuple(sorted({name for name in names if name is not None}))
    if tuple(names) == types:
        return entities
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(types)}
    renumbered = np.array([numbers.get(name, -1) for name in names], np.int64).take(entities.type)
    entities = entities._replace(type=renumbered, types=types)
    return entities.take((renumbered >= 0).nonzero()[0]) if None in names else entities


def in_scoring_units(entities: EntityTable, mode: str) -> EntityTable:
    """Whole entities or single positions, with each side in the order of `sort_keys`."""
    if mode == "token":
        entities = _split_into_positions(entities)
    if entities.input_row is None:  # tags come in order and never overlap
        return entities
    keys, split = entities.sort_keys(), entities.references
    sides = [keys[:split].argsort(kind="stable"), keys[split:].argsort(kind="stable") + split]
    if mode == "token":
        sides = [rows[np.diff(keys[rows], prepend=-1) != 0] for rows in sides]
    return entities.take(np.concatenate(sides))


def _split_into_positions(entities: EntityTable) -> EntityTable:
    length = entities.end - entities.start
    if entities.input_row is not None and length.sum(dtype=float) > MAX_POSITIONS + POSITIONS_PER_SPAN * len(length):
        raise entities.fault(
            f"a span covers {length.max():,} positions, and all spans together pass token mode's limit of "
            f"{MAX_POSITIONS:,} positions plus {POSITIONS_PER_SPAN} for each span. "
            'Check the offsets or use mode="span".',
            int(length.argmax()),
        )
    positions = entities.take(np.arange(len(length)).repeat(length))
    start = positions.start + ranks_within(length)
    return positions._replace(start=start, end=start + 1)
