"""Defines the table that holds the entities of all aligned corpora. Pairing and every analysis work on it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, flatten, indexes_of_runs, lengths_of, offsets_of, owners_of
from ner_schemes.corpus.word_splitting import Words
from ner_schemes.messages import SIDES, InputError, Part

Shape = tuple[tuple[int, int], ...]  # the start and end of each piece of an entity, counted from the entity's start


class EntityTable(NamedTuple):
    """Holds a row for each entity. The rows of one corpus follow those of another, and the references come first.

    All sentences are laid end to end on one line of positions. With sentences of 3 and 2 tokens, `item_bounds` is
    0, 3, 5, and an entity on the first token of the second sentence has the start 3 and the end 4. A prediction that is
    not in the text is put past the end of the line, where it overlaps nothing.

    Attributes:
        start: Where each entity starts on the line.
        end: Where each entity ends. The end is exclusive.
        type: Each entity's type, as an index into `types`.
        splits: The row at which each corpus after the first starts.
        types: The names of the types.
        item_bounds: Where each sentence starts on the line, followed by where the last one ends.
        input_row: For spans, each entity's index in the input, counted through all corpora.
        sentence: For spans, each entity's sentence. For tags, the sentence follows from `start`.
        shape_index: Each entity's index into `shapes`. It is None if no entity is discontinuous.
        shapes: The distinct shapes of the entities, sorted. The first is empty, and stands for an entity in one piece.
        normalized_texts: If entities are compared by text, their distinct texts, each as a tuple of words. An entity
            with the text `normalized_texts[i]` is put at position i of its sentence, so equal texts are at one place.
        sides: The names of the corpora.
    """

    start: Array
    end: Array
    type: Array
    splits: tuple[int, ...]
    types: tuple[str, ...]
    item_bounds: Array
    input_row: Array | None = None
    sentence: Array | None = None
    shape_index: Array | None = None
    shapes: tuple[Shape, ...] = ()
    normalized_texts: tuple[Words, ...] | None = None
    sides: tuple[str, ...] = SIDES

    @property
    def reference_count(self) -> int:
        """The number of entities in the first corpus, which is the references."""
        return self.splits[0] if self.splits else len(self.start)

    def rows_of(self, corpus_number: int) -> Array:
        """Return the rows of one corpus. The number -1 means the last corpus."""
        starts, ends = (0, *self.splits), (*self.splits, len(self.start))
        return np.arange(starts[corpus_number], ends[corpus_number])

    def corpus_numbers(self) -> Array:
        """Return the number of each row's corpus, which is an index into `sides`."""
        return owners_of(np.diff([0, *self.splits, len(self.start)]))

    def take(self, rows: Array) -> "EntityTable":
        """Return a table of the given rows. In `rows`, each corpus's rows must come before those of the next corpus."""
        optional: dict[str, Any] = {
            name: values.take(rows)
            for name in ("input_row", "sentence", "shape_index")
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
        """Give each type a new name, and drop the entities of the types whose new name is None.

        The types are also sorted, so that ties in pairing never depend on the order in which the types first occur.
        """
        types = tuple(sorted({name for name in names if name is not None}))
        if tuple(names) == types:
            return self if types == self.types else self._replace(types=types)
        numbers: dict[str | None, int] = {name: number for number, name in enumerate(types)}
        renumbered = np.array([numbers.get(name, -1) for name in names], np.int64).take(self.type)
        entities = self._replace(type=renumbered, types=types)
        return entities.take((renumbered >= 0).nonzero()[0]) if None in names else entities

    def sentences(self, rows: Array | None = None) -> Array:
        """Return the sentence of each given row, or of all rows."""
        if self.sentence is not None:
            return self.sentence if rows is None else self.sentence[rows]
        # An entity is in the last sentence that starts at or before the entity's start.
        return self.item_bounds.searchsorted(self.start if rows is None else self.start[rows], "right") - 1

    def is_placed(self) -> Array:
        """Return whether each entity has a position in the text. Text-only entities have none."""
        placed: Array = (self.start < self.item_bounds[-1]) & (self.normalized_texts is None)
        return placed

    def bounds(self, rows: Array) -> tuple[Array, Array]:
        """Return the rows' starts and ends, each counted from the start of its own sentence."""
        shift = self.item_bounds[self.sentences(rows)]
        return self.start[rows] - shift, self.end[rows] - shift

    def text_numbers(self, rows: Array) -> Array:
        """Return each entity's index into `normalized_texts`. An entity with no text gets the index past the end."""
        has_text = self.start[rows] < self.item_bounds[-1]
        start_in_sentence, _ = self.bounds(rows)
        return np.where(has_text, start_in_sentence, len(self.normalized_texts or ()))

    def normalized_texts_of(self, rows: Array) -> list[Words]:
        """Return the normalized text of each entity, such as ("new", "york")."""
        texts = (*(self.normalized_texts or ()), ())  # The extra empty text is for entities with no text.
        return list(map(texts.__getitem__, self.text_numbers(rows).tolist()))

    def sizes(self, rows: Array) -> Array:
        """Return the number of positions that each entity covers, or the number of words of a text-only entity."""
        if self.normalized_texts is not None:
            word_counts = lengths_of((*self.normalized_texts, ()))  # The extra 0 is for entities with no text.
            return word_counts.take(self.text_numbers(rows))
        counts, start, end = self.pieces(rows)
        size_before_piece = offsets_of(end - start)
        return np.diff(size_before_piece[offsets_of(counts)])

    def type_names(self, rows: Array) -> list[str]:
        return list(map(self.types.__getitem__, self.type[rows].tolist()))

    def pieces(self, rows: Array) -> tuple[Array, Array, Array]:
        """Return the number of pieces of each row, and the start and the end of every piece.

        An entity from 5 to 10 with the shape (0, 2), (4, 5) gives the count 2, the starts 5, 9 and the ends 7, 10.
        """
        if self.shape_index is None:
            return np.ones(len(rows), np.int64), self.start[rows], self.end[rows]
        # An entity in one piece has the empty shape. It gets the piece (0, 0), whose end 0 means the entity's end.
        shapes = [shape or ((0, 0),) for shape in self.shapes]
        pieces_in_shape, shape = lengths_of(shapes), self.shape_index[rows]
        counts = pieces_in_shape[shape]
        row = rows[owners_of(counts)]  # [piece]
        pieces_of_shapes = np.array(flatten(shapes))  # [piece of a shape, start or end]
        start, end = pieces_of_shapes[indexes_of_runs(offsets_of(pieces_in_shape)[shape], counts)].T
        return counts, self.start[row] + start, np.where(end > 0, self.start[row] + end, self.end[row])

    def sort_keys(self) -> Array:
        """Return an integer for each row that sorts by start, end, shape and type. Equal keys mean equal entities."""
        start, length = self.start, self.end - self.start
        kind, kind_count = self.type, len(self.types)  # A kind is a type together with a shape.
        if self.shape_index is not None:
            kind = self.shape_index * kind_count + kind
            kind_count *= len(self.shapes)
        # A key is a number with three digits: start, length and kind. `stride` is the value of one step in `start`.
        stride = (int(length.max(initial=0)) + 1) * kind_count
        last_position = int(self.item_bounds[-1] if self.sentence is None else self.end.max(initial=0))
        if stride * (last_position + 1) >= 2**62:  # The keys could overflow 64 bits, so use Python's integers.
            start, length = start.astype(object), length.astype(object)
        keys: Array = start * stride + length * kind_count + kind
        return keys

    def overlap_each_other(self, rows: Array) -> Array:
        """Return, for each of the given rows, whether it shares a position with another of these rows."""
        counts, start, end = self.pieces(rows)
        order = start.argsort(kind="stable")
        start, end = start[order], end[order]
        overlaps = np.zeros(len(order), bool)  # [piece]
        overlaps[1:] = start[1:] < np.maximum.accumulate(end[:-1])  # It overlaps some earlier piece.
        overlaps[:-1] |= start[1:] < end[:-1]  # It overlaps the next piece.
        return np.bincount(owners_of(counts)[order], weights=overlaps, minlength=len(rows)) > 0

    def have_same_entities(self, one: int, other: int) -> bool:
        """Tell whether two corpora, given by their numbers, have exactly the same entities."""
        keys = self.sort_keys()
        return np.array_equal(np.sort(keys[self.rows_of(one)]), np.sort(keys[self.rows_of(other)]))

    def error(self, row: int, *parts: Part) -> InputError:
        """Return an error that points at the corpus and the sentence of a row."""
        return InputError(*parts, side=self.sides[self.corpus_numbers()[row]], sentence=int(self.sentences()[row]))
