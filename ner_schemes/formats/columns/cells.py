"""Classifies the cells of a table as tags, numbers or words, and holds the cells of one column."""

import dataclasses
import re
from collections import Counter
from collections.abc import Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary, shrink
from ner_schemes.corpus.tags import OUTSIDE, UNTYPED, parse_tag
from ner_schemes.formats.columns.arrow_strings import encode_strings, string_lengths, take_strings, to_arrow

if TYPE_CHECKING:
    from pyarrow import StringArray

PLACEHOLDER = "_"  # CoNLL-U writes this in a cell that has no value. In a column of tags it means O.
_LABEL_ID = re.compile(r"(LABEL_)?-?[0-9]{1,18}")
ANY_SEPARATOR = re.compile(r"[\t,;|]")
_SAMPLE_SIZE = 100
_ROWS_AT_ONCE = 1 << 18  # Counting copies the codes to 8 bytes each.

Cells = list[str]
Row = tuple[int, Cells]  # The number of the row's first line, and its cells.


class Kind(Enum):
    """Names what a cell looks like."""

    WORD = auto()
    EMPTY = auto()
    PLACEHOLDER = auto()  # _
    TAG = auto()  # B-PER, PER-B, B or O
    NUMBER = auto()  # 3 or -100
    LABEL = auto()  # LABEL_3


LABEL_KINDS = frozenset({Kind.TAG, Kind.NUMBER, Kind.LABEL})  # A label is a tag or a label id.


@lru_cache(maxsize=4096)
def kind_of(cell: str) -> Kind:
    """Return what a cell looks like."""
    if not cell:
        return Kind.EMPTY
    if cell == PLACEHOLDER:
        return Kind.PLACEHOLDER
    if _LABEL_ID.fullmatch(cell):
        return Kind.LABEL if cell.startswith("LABEL_") else Kind.NUMBER
    if type_of(cell) is None or ANY_SEPARATOR.search(cell):
        return Kind.WORD
    return Kind.TAG


def type_of(cell: str) -> str | None:
    """Return the entity type of a tag such as B-PER or PER-B. Return "" for O, and None for a cell that is no tag."""
    tag = parse_tag(cell) or parse_tag(cell, suffix=True)
    return None if tag is None else tag.type


def is_clear_tag(cell: str) -> bool:
    """Return whether a cell is O or a tag with a type. A single letter such as "I" is more often a word."""
    return cell == OUTSIDE or (len(cell) > 1 and kind_of(cell) == Kind.TAG)


def parse_label_id(cell: str) -> int:
    """Return the number in a cell such as 3 or LABEL_3."""
    return int(cell.removeprefix("LABEL_"))


def parse_label_ids(cells: Sequence[str], has_names: bool) -> Array | None:
    """Return the cells as numbers if all are label ids, or else None. LABEL_3 counts only if the ids have names."""
    id_kinds = (Kind.NUMBER, Kind.LABEL) if has_names else (Kind.NUMBER,)
    if not all(kind_of(cell) in id_kinds for cell in cells):
        return None
    ids = np.array(list(map(parse_label_id, cells)))
    return ids.astype(np.int32) if np.abs(ids).max() < 2**30 else ids


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """Holds one cell for each row of a table, and stores each distinct cell once.

    The cells O, B-X, O are stored as the `strings` O, B-X and the `codes` 0, 1, 0.

    The methods that count kinds of cells look only at the first 100 distinct cells, wherever those occur. For a
    column of tags that is usually every cell, and for a column of words it is enough to see that they are words.
    """

    strings: "StringArray"
    codes: Array  # [rows]
    heading: str = ""

    @classmethod
    def of_cells(cls, cells: "StringArray") -> "Column":
        """Build a column, and remove the white space at the edges of its cells."""
        import pyarrow.compute as pc

        strings, codes = encode_strings(cells)
        trimmed = pc.utf8_trim_whitespace(strings)
        if trimmed.equals(strings):
            return cls(strings, shrink(codes))
        strings, new_codes = encode_strings(trimmed)
        return cls(strings, shrink(new_codes).take(codes))

    @classmethod
    def concat(cls, parts: Sequence["Column"], heading: str) -> "Column":
        """Join the parts of a column, one below the other."""
        import pyarrow as pa

        if len(parts) == 1:
            return cls(parts[0].strings, parts[0].codes, heading)
        strings = pa.concat_arrays([part.strings for part in parts])
        if len(strings) == sum(len(part.codes) for part in parts):
            # No part repeats a cell, as with row numbers. To look for repeats between parts would only take memory.
            new_codes = np.arange(len(strings), dtype=np.uint32)
        else:
            strings, new_codes = encode_strings(strings)
        new_codes_by_part = np.split(shrink(new_codes), np.cumsum([len(part.strings) for part in parts[:-1]]))
        codes = np.concatenate([part_codes.take(part.codes) for part_codes, part in zip(new_codes_by_part, parts)])
        return cls(strings, codes, heading)

    def take(self, rows: Array) -> "Column":
        """Return the column with only some rows, which are given as indexes or as a mask."""
        codes = self.codes[rows]
        is_used = np.zeros(len(self.strings), bool)
        is_used[codes] = True
        new_codes = shrink(np.maximum(is_used.cumsum() - 1, 0))
        return Column(take_strings(self.strings, np.flatnonzero(is_used)), new_codes[codes], self.heading)

    def replace_cells(self, new_cells: Sequence[str], heading: str) -> "Column":
        """Return a column in which each of the `distinct` cells is replaced by the matching one of `new_cells`."""
        vocabulary = new_vocabulary()
        new_codes = encode(new_cells, vocabulary)
        return Column(to_arrow(vocabulary), new_codes[self.codes], heading)

    def cells_at(self, rows: Array | slice) -> Cells:
        """Return the cells of some rows."""
        return list(take_strings(self.strings, self.codes[rows]).to_pylist())

    @cached_property
    def distinct(self) -> tuple[str, ...]:
        """Return the distinct cells as Python strings, in the order of their codes."""
        return tuple(self.strings.to_pylist())

    @cached_property
    def sample(self) -> dict[str, int]:
        """Return the first distinct cells, each with the number of rows that hold it."""
        cells = self.strings[:_SAMPLE_SIZE].to_pylist()
        counts = np.zeros(len(cells), np.int64)
        for start in range(0, len(self.codes), _ROWS_AT_ONCE):
            codes = self.codes[start : start + _ROWS_AT_ONCE]
            counts += np.bincount(codes[codes < len(cells)], minlength=len(cells))
        return dict(zip(cells, counts.tolist()))

    def count(self, *kinds: Kind) -> int:
        """Count the sampled cells of these kinds."""
        return sum(self._kind_counts[kind] for kind in kinds)

    def is_all(self, *kinds: Kind) -> bool:
        """Return whether all sampled cells are of these kinds."""
        return self.count(*kinds) == self._kind_counts.total()

    def is_mostly(self, *kinds: Kind) -> bool:
        """Return whether more than half of the sampled cells are of these kinds. Placeholders are not counted."""
        return 2 * self.count(*kinds) > self._kind_counts.total() - self.count(Kind.PLACEHOLDER)

    def is_empty(self) -> Array:
        """Return whether each row's cell is empty."""
        is_empty: Array = (string_lengths(self.strings) == 0)[self.codes]
        return is_empty

    @cached_property
    def types(self) -> set[str]:
        """Return the entity types of the sampled tags. Bare B and I tags have the type ENTITY."""
        return {type_of(cell) or "" for cell in self.sample if kind_of(cell) == Kind.TAG} - {""}

    @property
    def has_named_types(self) -> bool:
        return bool(self.types - {UNTYPED})

    @property
    def is_counter(self) -> bool:
        """Return whether the first rows count up from 0 or 1, as in 1, 2, 3, 1, 2."""
        cells = self.cells_at(slice(_SAMPLE_SIZE))
        if any(kind_of(cell) != Kind.NUMBER for cell in cells):
            return False
        numbers = np.array(cells, np.int64)
        goes_up = np.diff(numbers) == 1
        starts_again = numbers[1:] == numbers[0]
        return bool(numbers[0] in (0, 1) and goes_up.any() and (goes_up | starts_again).all())

    def tag_names(self, id2label: Sequence[str | None] | None) -> Cells:
        """Return the tag that each distinct cell stands for: O for a placeholder, and a label id's name if known."""
        names = dict(enumerate(id2label or ()))

        def tag_name(cell: str) -> str:
            if kind_of(cell) in (Kind.NUMBER, Kind.LABEL):
                return names.get(parse_label_id(cell)) or cell
            return OUTSIDE if cell == PLACEHOLDER else cell

        return list(map(tag_name, self.distinct))

    @cached_property
    def _kind_counts(self) -> Counter[Kind]:
        counts: Counter[Kind] = Counter()
        for cell, count in self.sample.items():
            counts[kind_of(cell)] += count
        return counts
