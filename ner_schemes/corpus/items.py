"""Where a corpus came from, so that messages can name a file and a line."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.rows import CodedRows


class Layers(NamedTuple):
    """The columns of tags that a corpus's spans were read from."""

    tags: tuple[CodedRows, ...]
    lines: CodedRows  # each token's

    def take(self, order: Array) -> "Layers":
        return Layers(tuple(each.take(order) for each in self.tags), self.lines.take(order))


@dataclasses.dataclass(frozen=True, eq=False)
class Origin:
    """What a reader knows besides the annotations and their words."""

    name: str
    format: str
    numbers: Array  # of the line on which each item starts, or of its record, from 1; 0 where it is a whole file
    counted: str = "line"  # or "record" or "row"
    part_numbers: CodedRows | None = None  # the same for each token or span, where each has its own line
    files: Sequence[str] | None = None  # each item's own file, in a folder
    field: str = ""  # the column or key that was read, as `tag_column` would name it
    id_field: str = ""  # the key that the ids came from
    units: tuple[str, ...] = ()  # those that the format allows; empty where the text and tokens decide
    is_set_aside: Array | None = None  # items that an annotator turned down
    sets_aside_both: bool = False  # whether those have no annotation at all, and so are no predictions either
    records: Sequence[Mapping[str, Any]] | None = None  # the items as written, for writing them back
    # Both are empty where the user or a documented name chose `field` for the predictions.
    other_fields: tuple[str, ...] = ()  # unread, and might hold the predictions unless the references have them too
    rival_fields: tuple[str, ...] = ()  # unread, and hold other annotations
    layers: Layers | None = None

    def place(self, sentence: int | None, position: int | None = None) -> str:
        if sentence is None:
            return self.name
        name, number = self.files[sentence] if self.files else self.name, self.numbers[sentence]
        if position is not None and self.part_numbers is not None and position < self.part_numbers.lengths[sentence]:
            return f"{name}, {self.counted} {self.part_numbers[sentence][position]}"
        item = "" if position is None else f", item {position + 1}"
        return f"{name}, {self.counted} {number}{item}" if number else name

    def take(self, order: Array) -> "Origin":
        return dataclasses.replace(
            self,
            numbers=self.numbers[order],
            layers=None if self.layers is None else self.layers.take(order),
            part_numbers=None if self.part_numbers is None else self.part_numbers.take(order),
            files=None if self.files is None else Reordered(self.files, order),
            is_set_aside=None if self.is_set_aside is None else self.is_set_aside[order],
            records=None if self.records is None else Reordered(self.records, order),
        )

    def cut(self, old_lengths: Array, lengths: Array) -> "Origin":
        """For the same tokens in other sentences."""
        parts = self.part_numbers or CodedRows(self.numbers.repeat(old_lengths), old_lengths)
        parts = parts.cut(lengths)
        numbers = np.append(parts.values, 0)[parts.offsets[:-1]]
        return dataclasses.replace(
            self, numbers=numbers, part_numbers=parts, files=None, is_set_aside=None, records=None
        )


class Reordered(Sequence[Any]):
    """A view, since a reader's records may be parsed only when they are looked at."""

    def __init__(self, values: Sequence[Any], order: Array) -> None:
        self._values, self._order = values, order

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._order[index].tolist()
        return [self._values[each] for each in chosen] if isinstance(chosen, list) else self._values[chosen]
