"""The entities of all sides in one table."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, flatten, indexes_of_runs, lengths_of, offsets_of, owners_of
from ner_schemes.corpus.word_splitting import Words
from ner_schemes.messages import SIDES, InputError, Part

Outline = tuple[tuple[int, int], ...]


class EntityTable(NamedTuple):
    """One side after the other, the references first, with all sentences laid end to end on one line of positions.

    A prediction that has no place in the text stands by itself past the end of the line, where nothing overlaps it.
    """

    start: Array
    end: Array
    type: Array  # indexes `types`
    splits: tuple[int, ...]  # the row at which each side after the first starts
    types: tuple[str, ...]
    offsets: Array  # where each sentence starts on the line, then where the last one ends
    input_row: Array | None = None  # for spans: each row's place in the input, counted through all sides
    sentence: Array | None = None  # for spans
    shape: Array | None = None  # indexes `shapes`; None where no entity is discontinuous
    shapes: tuple[Outline, ...] = ()  # sorted; the pieces from the entity's start, or none for an unbroken entity
    wordings: tuple[Words, ...] | None = None  # for mentions: what each position of a sentence stands for
    sides: tuple[str, ...] = SIDES

    @property
    def references(self) -> int:
        """How many rows the first side has."""
        return self.splits[0] if self.splits else len(self.start)

    def rows_of(self, side: int) -> Array:
        edges = (0, *self.splits), (*self.splits, len(self.start))
        return np.arange(edges[0][side], edges[1][side])

    def side_numbers(self) -> Array:
        """For each row, an index into `sides`."""
        return owners_of(np.diff([0, *self.splits, len(self.start)]))

    def take(self, rows: Array) -> "EntityTable":
        """The given rows, which must keep the sides in their order."""
        optional: dict[str, Any] = {
            name: values.take(rows)
            for name in ("input_row", "sentence", "shape")
            if (values := getattr(self, name)) is not None
        }
        return self._replace(
            start=self.start.take(rows),
            end=self.end.take(rows),
            type=self.type.take(rows),
            splits=tuple(int(np.count_nonzero(rows < split)) for split in self.splits),
            **optional,
        )

    def renamed(self, names: Sequence[str | None]) -> "EntityTable":
        """With a new name for each type, or None to drop it. Types are sorted, so that no tie hangs on their order."""
        types = tuple(sorted({name for name in names if name is not None}))
        if tuple(names) == types:
            return self if types == self.types else self._replace(types=types)
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(types)}
        renumbered = np.array([numbers.get(name, -1) for name in names], np.int64).take(self.type)
        entities = self._replace(type=renumbered, types=types)
        return entities.take((renumbered >= 0).nonzero()[0]) if None in names else entities

    def sentences(self, rows: Array | None = None) -> Array:
        if self.sentence is not None:
            return self.sentence if rows is None else self.sentence[rows]
        return self.offsets.searchsorted(self.start if rows is None else self.start[rows], "right") - 1

    def is_placed(self) -> Array:
        """Whether each row has a place in the text. Mentions have none."""
        placed: Array = (self.start < self.offsets[-1]) & (self.wordings is None)
        return placed

    def bounds(self, rows: Array) -> tuple[Array, Array]:
        """Starts and ends, counted from the start of each row's own sentence."""
        shift = self.offsets[self.sentences(rows)]
        return self.start[rows] - shift, self.end[rows] - shift

    def wording_numbers(self, rows: Array) -> Array:
        """For mentions: indexes into `wordings`, or one past the last for those with no words."""
        return np.where(self.start[rows] < self.offsets[-1], self.bounds(rows)[0], len(self.wordings or ()))

    def wordings_of(self, rows: Array) -> list[Words]:
        return list(map((*(self.wordings or ()), ()).__getitem__, self.wording_numbers(rows).tolist()))

    def sizes(self, rows: Array) -> Array:
        """How many positions, or words, each row has."""
        if self.wordings is not None:
            return lengths_of((*self.wordings, ())).take(self.wording_numbers(rows))
        counts, start, end = self.pieces(rows)
        return np.diff(offsets_of(end - start)[offsets_of(counts)])

    def type_names(self, rows: Array) -> list[str]:
        return list(map(self.types.__getitem__, self.type[rows].tolist()))

    def pieces(self, rows: Array) -> tuple[Array, Array, Array]:
        """How many pieces each row has, and the start and end of every piece."""
        if self.shape is None:
            return np.ones(len(rows), np.int64), self.start[rows], self.end[rows]
        shapes = [shape or ((0, 0),) for shape in self.shapes]
        sizes, shape = lengths_of(shapes), self.shape[rows]
        counts = sizes[shape]
        owner = rows[owners_of(counts)]
        start, end = np.array(flatten(shapes))[indexes_of_runs(offsets_of(sizes)[shape], counts)].T
        return counts, self.start[owner] + start, np.where(end > 0, self.start[owner] + end, self.end[owner])

    def sort_keys(self) -> Array:
        """One integer for each row, ordered by start, end, shape and type, and equal only for identical entities."""
        length, kinds, kind = self.end - self.start, len(self.types), self.type
        if self.shape is not None:
            kinds, kind = kinds * len(self.shapes), self.shape * kinds + kind
        stride = (int(length.max(initial=0)) + 1) * kinds
        start = self.start
        if stride * (int(self.offsets[-1] if self.sentence is None else self.end.max(initial=0)) + 1) >= 2**62:
            start, length = start.astype(object), length.astype(object)
        keys: Array = start * stride + length * kinds + kind
        return keys

    def overlap_each_other(self, rows: Array) -> Array:
        """For rows of one side: whether each shares a position with another of them."""
        counts, start, end = self.pieces(rows)
        order = start.argsort(kind="stable")
        start, end, overlaps = start[order], end[order], np.zeros(len(order), bool)
        overlaps[1:] = start[1:] < np.maximum.accumulate(end[:-1])
        overlaps[:-1] |= start[1:] < end[:-1]
        return np.bincount(owners_of(counts)[order], overlaps, len(rows)) > 0

    def sides_are_equal(self, one: int, other: int) -> bool:
        keys = self.sort_keys()
        return np.array_equal(np.sort(keys[self.rows_of(one)]), np.sort(keys[self.rows_of(other)]))

    def error(self, row: int, *parts: Part) -> InputError:
        return InputError(*parts, side=self.sides[self.side_numbers()[row]], sentence=int(self.sentences()[row]))
