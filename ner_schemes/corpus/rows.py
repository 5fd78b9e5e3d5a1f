"""Stores lists of strings or label ids, such as the tokens or tags of each sentence, in two flat arrays."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode_rows, indexes_of_runs, lengths_of, merge_codes, new_vocabulary, offsets_of


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CodedRows(Sequence[list[Any]]):
    """Holds a list of lists as numbers. It can be indexed like a list, but scoring works directly on its arrays.

    Attributes:
        values: [all values] The values of all rows, one row after another.
        lengths: [rows] The number of values in each row.
        strings: The string that each value stands for, or None if the values are plain numbers.
        are_ids: Whether the values are label ids and `strings` are their names. An id such as -100 has no name.
        logit_width: The number of labels in the logits, if the ids were chosen from logits.
        scores: [all values] The probability of each tag, if a model predicted the tags.

    >>> list(CodedRows(np.array([1, 0, 0]), np.array([2, 1]), ("O", "B-LOC")))
    [['B-LOC', 'O'], ['O']]
    """

    values: Array
    lengths: Array
    strings: tuple[str, ...] | None = None
    are_ids: bool = False
    logit_width: int = 0
    scores: Array | None = None

    @classmethod
    def of_strings(cls, rows: Sequence[Sequence[str]]) -> "CodedRows":
        """Encode lists of strings."""
        vocabulary = new_vocabulary()
        codes = encode_rows(rows, vocabulary)
        return cls(codes, lengths_of(rows), tuple(vocabulary))

    @classmethod
    def concat(cls, parts: Sequence["CodedRows"]) -> "CodedRows":
        """Return the rows of all parts, one part after another. The parts must have the same `kind`."""
        first = parts[0]
        lengths = np.concatenate([part.lengths for part in parts])
        if first.holds_ids:
            values, strings = np.concatenate([part.values for part in parts]), first.strings
        else:
            values, strings = merge_codes([(part.values, part.strings or ()) for part in parts])
        scores = None if first.scores is None else np.concatenate([part.scores for part in parts])
        return CodedRows(values, lengths, strings, first.are_ids, first.logit_width, scores)

    @property
    def kind(self) -> object:
        """Return a value that is equal for rows that can be concatenated."""
        id_names = self.strings if self.holds_ids else None
        return self.holds_ids, id_names, self.logit_width, self.scores is None

    @property
    def holds_ids(self) -> bool:
        return self.strings is None or self.are_ids

    @cached_property
    def item_bounds(self) -> Array:
        """Return where each row starts in `values`, followed by the number of values."""
        return offsets_of(self.lengths)

    def take(self, order: Array) -> "CodedRows":
        """Return the rows at the given indexes."""
        lengths = self.lengths[order]
        return self._select(indexes_of_runs(self.item_bounds[order], lengths), lengths)

    def cut(self, lengths: Array) -> "CodedRows":
        """Return the same values, divided into rows of other lengths."""
        return self._select(slice(None), lengths)

    def where(self, is_kept: Array) -> "CodedRows":
        """Return the same rows with only the values for which `is_kept` is true."""
        kept_before_row = offsets_of(is_kept)[self.item_bounds]
        return self._select(is_kept, lengths=np.diff(kept_before_row))

    def _select(self, chosen: Array | slice, lengths: Array) -> "CodedRows":
        scores = None if self.scores is None else self.scores[chosen]
        return CodedRows(self.values[chosen], lengths, self.strings, self.are_ids, self.logit_width, scores)

    def flat(self, start: int = 0, end: int | None = None) -> list[Any]:
        """Return the strings or ids between two positions, which count through all rows."""
        values: list[Any] = self.values[start:end].tolist()
        strings = self.strings
        if strings is None:
            return values
        if self.are_ids:
            return [strings[value] if 0 <= value < len(strings) else value for value in values]
        return list(map(strings.__getitem__, values))

    def phrases(self, start: Array, end: Array) -> list[str]:
        """Return the strings from each start to its end, joined by spaces. The positions count through all rows."""
        phrases = CodedRows(self.values[indexes_of_runs(start, end - start)], end - start, self.strings)
        return list(map(" ".join, phrases))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return self.flat(self.item_bounds[chosen], self.item_bounds[chosen + 1])

    def __iter__(self) -> Iterator[list[Any]]:
        flat = self.flat()
        return (flat[start:end] for start, end in pairwise(self.item_bounds.tolist()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CodedRows | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} lists of {len(self.values):,} {'ids' if self.strings is None else 'strings'} in all>"
