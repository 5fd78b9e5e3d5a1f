"""Classifies the cells of a table as tags, numbers or words, and holds the cells of one column."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary, shrink
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.formats.columns.arrow_strings import encode_strings, match_strings, take_strings, to_arrow

if TYPE_CHECKING:
    from pyarrow import StringArray

PLACEHOLDER = "_"  # CoNLL-U writes this in a cell that has no value. In a column of tags it means O.
_LABEL_ID = re.compile(r"(LABEL_)?-?[0-9]{1,18}")
ANY_SEPARATOR = re.compile(r"[\t,;|]")
_SAMPLE_SIZE = 100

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


def is_unambiguous_tag(cell: str) -> bool:
    """Return whether a cell is O or a tag with a type. A single letter such as "I" is more often a word."""
    return cell == OUTSIDE or (len(cell) > 1 and kind_of(cell) == Kind.TAG)


def types_of(cells: Iterable[str]) -> set[str]:
    """Return the entity types of the cells that are tags. Bare B and I tags have the type ENTITY."""
    return {type_of(cell) or "" for cell in cells if kind_of(cell) == Kind.TAG} - {""}


def has_any(cells: Iterable[str], *kinds: Kind) -> bool:
    """Return whether at least one cell is of one of the given kinds."""
    return not set(map(kind_of, cells)).isdisjoint(kinds)


def is_mostly(counts: Mapping[str, int], *kinds: Kind) -> bool:
    """Return whether more than half of the cells are of the given kinds, not counting the placeholder `_`.

    `counts` says how many times each distinct cell occurs.
    """
    matching = sum(count for cell, count in counts.items() if kind_of(cell) in kinds)
    return 2 * matching > sum(counts.values()) - counts.get(PLACEHOLDER, 0)


def tags_may_lack_prefixes(tags: Collection[str]) -> bool:
    """Return whether these may be tags with no prefix, such as PER: none is like B-PER, and none is a label id."""
    return not (types_of(tags) or has_any(tags, Kind.NUMBER, Kind.LABEL))


def tag_name(cell: str, id2label: Sequence[str | None] | None) -> str:
    """Return the tag that a cell stands for: O for a placeholder, and a label id's name if it is known."""
    if id2label and kind_of(cell) in (Kind.NUMBER, Kind.LABEL) and 0 <= parse_label_id(cell) < len(id2label):
        return id2label[parse_label_id(cell)] or cell
    return OUTSIDE if cell == PLACEHOLDER else cell


def parse_label_id(cell: str) -> int:
    """Return the number in a cell such as 3 or LABEL_3."""
    return int(cell.removeprefix("LABEL_"))


def parse_label_ids(cells: Sequence[str], has_id2label: bool) -> Array | None:
    """Return the cells as numbers if all of them are label ids, or else None.

    A cell such as LABEL_3 counts as a label id only if the user gave `id2label`.
    """
    id_kinds = (Kind.NUMBER, Kind.LABEL) if has_id2label else (Kind.NUMBER,)
    if not all(kind_of(cell) in id_kinds for cell in cells):
        return None
    ids = np.array(list(map(parse_label_id, cells)))
    # 32 bits halve the memory. A huge id keeps 64 bits, so that it is not silently changed.
    return ids.astype(np.int32) if np.abs(ids).max() < 2**30 else ids


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """Holds one cell for each row of a table, and stores each distinct cell once.

    The cells O, B-X, O are stored as the `strings` O, B-X and the `codes` 0, 1, 0.

    What a column holds is judged by its `sample`: the first 100 distinct cells, wherever those occur. For a column
    of tags that is usually every cell, and for a column of words it is enough to see that they are words.
    """

    strings: "StringArray"
    codes: Array  # [rows]
    heading: str = ""

    @classmethod
    def concat(cls, parts: Sequence["Column"], heading: str) -> "Column":
        """Join the parts of a column, one below the other, and remove the white space at the edges of its cells."""
        import pyarrow as pa
        import pyarrow.compute as pc

        strings = pc.utf8_trim_whitespace(pa.concat_arrays([part.strings for part in parts]))
        if len(parts) > 1 and len(strings) == sum(len(part.codes) for part in parts):
            # Every cell is distinct within its part, as row numbers are. Looking for repeats would waste memory.
            new_codes = np.arange(len(strings), dtype=np.uint32)
        else:
            strings, new_codes = encode_strings(strings)
        # Translate each part's codes into indexes of the joined `strings`.
        new_codes_by_part = np.split(shrink(new_codes), np.cumsum([len(part.strings) for part in parts]))
        codes = np.concatenate([part_codes.take(part.codes) for part_codes, part in zip(new_codes_by_part, parts)])
        return cls(strings, codes, heading)

    def take(self, rows: Array) -> "Column":
        """Return the column with only some rows, which are given as indexes or as a mask."""
        codes = self.codes[rows]
        is_used = np.zeros(len(self.strings), bool)
        is_used[codes] = True
        # A string's new code is the number of used strings before it. The maximum keeps the unused codes from being -1.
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
        return dict(zip(cells, np.bincount(self.codes[self.codes < len(cells)]).tolist()))

    def is_all(self, *kinds: Kind) -> bool:
        """Return whether all sampled cells are of these kinds."""
        return all(kind_of(cell) in kinds for cell in self.sample)

    def is_empty(self) -> Array:
        """Return whether each row's cell is empty."""
        return match_strings(self.strings, "^$").take(self.codes)

    @property
    def is_counter(self) -> bool:
        """Return whether the column numbers the rows or tokens: it counts up from 0 or 1, as in 1, 2, 3, 1, 2."""
        cells = self.cells_at(slice(_SAMPLE_SIZE))
        if any(kind_of(cell) != Kind.NUMBER for cell in cells):
            return False
        numbers = np.array(cells, np.int64)
        goes_up = np.diff(numbers) == 1
        starts_again = numbers[1:] == numbers[0]
        return bool(numbers[0] in (0, 1) and goes_up.any() and (goes_up | starts_again).all())

    def read_tags(self, id2label: Sequence[str | None] | None) -> CodedRows:
        """Return the tags that the cells stand for, as one long sentence."""
        vocabulary = new_vocabulary()
        codes = encode([tag_name(cell, id2label) for cell in self.distinct], vocabulary)
        return CodedRows(codes[self.codes], np.array([len(self.codes)]), tuple(vocabulary))
