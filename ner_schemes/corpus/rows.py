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
    scores: Array | None = None  # for a model's tags: the probability of each

    @classmethod
    def of_strings(cls, rows: Sequence[Sequence[str]]) -> "CodedRows":
        vocabulary = new_vocabulary()
        codes = encode_rows(rows, vocabulary)
        return cls(codes, lengths_of(rows), tuple(vocabulary))

    @classmethod
    def concat(cls, parts: Sequence["CodedRows"]) -> "CodedRows":
        """The parts must be of one `kind`."""
        first, lengths = parts[0], np.concatenate([part.lengths for part in parts])
        if first.holds_ids:
            values, strings = np.concatenate([part.values for part in parts]), first.strings
        else:
            values, strings = merge_codes([(part.values, part.strings or ()) for part in parts])
        scores = None if first.scores is None else np.concatenate([part.scores for part in parts])
        return CodedRows(values, lengths, strings, first.are_ids, first.logit_width, scores)

    @property
    def kind(self) -> object:
        return self.holds_ids and (self.strings,), self.logit_width, self.scores is None

    @property
    def holds_ids(self) -> bool:
        return self.strings is None or self.are_ids

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.lengths)

    def take(self, order: Array) -> "CodedRows":
        lengths = self.lengths[order]
        return self._picked(indexes_of_runs(self.offsets[order], lengths), lengths)

    def cut(self, lengths: Array) -> "CodedRows":
        """The same values in rows of other lengths."""
        return self._picked(slice(None), lengths)

    def where(self, is_kept: Array) -> "CodedRows":
        return self._picked(is_kept, np.diff(offsets_of(is_kept)[self.offsets]))

    def _picked(self, chosen: Array | slice, lengths: Array) -> "CodedRows":
        scores = None if self.scores is None else self.scores[chosen]
        return CodedRows(self.values[chosen], lengths, self.strings, self.are_ids, self.logit_width, scores)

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
