"""Lists of strings or label ids, stored end to end as numbers."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode_rows, indexes_of_runs, lengths_of, merge_codes, new_vocabulary, offsets_of


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class CodedRows(Sequence[list[Any]]):
    """Reads like a list of lists, but is scored without ever being spelled out.

    >>> list(CodedRows(np.array([1, 0, 0]), np.array([2, 1]), ("O", "B-LOC")))
    [['B-LOC', 'O'], ['O']]
    """

    values: Array
    lengths: Array
    strings: tuple[str, ...] | None = None  # what the values stand for; None for plain numbers
    are_ids: bool = False  # whether `strings` are the names of label ids, among which may be ignored ones
    logit_width: int = 0  # for ids that were picked from logits

    @classmethod
    def of_strings(cls, rows: Sequence[Sequence[str]]) -> "CodedRows":
        vocabulary = new_vocabulary()
        codes = encode_rows(rows, vocabulary)
        return cls(codes, lengths_of(rows), tuple(vocabulary))

    @classmethod
    def joined(cls, parts: Sequence["CodedRows"]) -> "CodedRows":
        """The parts must be all strings, or all ids with the same names."""
        lengths = np.concatenate([part.lengths for part in parts])
        if parts[0].holds_ids:
            return dataclasses.replace(parts[0], values=np.concatenate([p.values for p in parts]), lengths=lengths)
        values, strings = merge_codes([(part.values, part.strings or ()) for part in parts])
        return cls(values, lengths, strings)

    @property
    def holds_ids(self) -> bool:
        return self.strings is None or self.are_ids

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.lengths)

    def take(self, order: Array) -> "CodedRows":
        lengths = self.lengths[order]
        values = self.values[indexes_of_runs(self.offsets[order], lengths)]
        return dataclasses.replace(self, values=values, lengths=lengths)

    def cut(self, lengths: Array) -> "CodedRows":
        """The same values in rows of other lengths."""
        return dataclasses.replace(self, lengths=lengths)

    def where(self, is_kept: Array) -> "CodedRows":
        lengths = np.diff(offsets_of(is_kept)[self.offsets])
        return dataclasses.replace(self, values=self.values[is_kept], lengths=lengths)

    def flat(self, start: int = 0, end: int | None = None) -> list[Any]:
        values: list[Any] = self.values[start:end].tolist()
        strings = self.strings
        if strings is None:
            return values
        if self.are_ids:
            return [strings[value] if 0 <= value < len(strings) else value for value in values]
        return list(map(strings.__getitem__, values))

    def phrases(self, start: Array, end: Array) -> list[str]:
        """Stretches of the strings, counted through all rows, each joined by spaces."""
        stretches = CodedRows(self.values[indexes_of_runs(start, end - start)], end - start, self.strings)
        return list(map(" ".join, stretches))

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return self.flat(self.offsets[chosen], self.offsets[chosen + 1])

    def __iter__(self) -> Iterator[list[Any]]:
        flat = self.flat()
        return (flat[start:end] for start, end in pairwise(self.offsets.tolist()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, CodedRows | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} lists of {len(self.values):,} {'ids' if self.strings is None else 'strings'} in all>"
