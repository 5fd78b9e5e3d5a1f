"""What the cells of a column file look like, one by one and as a column."""

import re
from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, encode, lengths_of, new_vocabulary, offsets_of
from ner_schemes.corpus.options import ReadingOptions
from ner_schemes.corpus.tags import OUTSIDE, UNTYPED, parse_tag

NO_TAG = "_"
_ID = re.compile(r"(?P<label>LABEL_)?(?P<number>-?[0-9]{1,18})")
_SEPARATOR = re.compile(r"[\t,;|]")


class Kind(IntEnum):
    WORD = 0
    EMPTY = 1
    PLACEHOLDER = 2  # _
    TAG = 3
    NUMBER = 4
    LABEL = 5  # LABEL_3


def kind_of(cell: str) -> Kind:
    if cell in ("", NO_TAG):
        return Kind.PLACEHOLDER if cell else Kind.EMPTY
    if match := _ID.fullmatch(cell):
        return Kind.LABEL if match["label"] else Kind.NUMBER
    return Kind.WORD if type_in(cell) is None or _SEPARATOR.search(cell) else Kind.TAG


def strings_with(strings: Sequence[str], first: str, anywhere: str = "", shorter_than: int = 0) -> list[int]:
    """The indexes of those that start with one of some characters, hold one of others, or are short."""
    lengths = lengths_of(strings)
    offsets = offsets_of(lengths)
    characters = np.frombuffer("".join([*strings, " "]).encode("utf-32-le", "replace"), np.uint32)
    is_found = (lengths < shorter_than) | np.isin(characters.take(offsets[:-1]), list(map(ord, first)), kind="table")
    for character in anywhere:
        is_found[offsets.searchsorted((characters == ord(character)).nonzero()[0], "right") - 1] = True
    return list(is_found.nonzero()[0].tolist())


def kinds_of(strings: Sequence[str]) -> Array:
    kinds = np.zeros(len(strings), np.int8)
    # Most strings are words, and need no closer look.
    odd = strings_with(strings, first="0123456789", anywhere="-_", shorter_than=2)
    kinds[odd] = [kind_of(strings[n]) for n in odd]
    return kinds


def type_in(cell: str) -> str | None:
    """Either way round, so that the column is found and scoring can propose `suffix`."""
    tag = parse_tag(cell) or parse_tag(cell, suffix=True)
    return tag and tag.type


def id_in(cell: str) -> int | None:
    match = _ID.fullmatch(cell)
    return int(match["number"]) if match else None


class Selection(NamedTuple):
    """Some of a table's lines."""

    rows: Array  # (lines,) the row of each
    counts: Array  # (the table's rows,) how often each is among them


class Column:
    """One cell for each line of a selection. `cells` has one for each of the table's rows, as an index in `strings`."""

    def __init__(self, cells: Array, lines: Selection, strings: Sequence[str], kinds: Array) -> None:
        self._cells, self._rows, self._strings, self._kinds = cells, lines.rows, strings, kinds
        counts = np.bincount(cells, lines.counts, len(strings))
        self._used = counts.nonzero()[0]
        self._counts = np.bincount(kinds[self._used], counts[self._used], len(Kind))

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def codes(self) -> Array:
        """Each cell's index in the table's strings, by which columns can be compared."""
        return self._cells.take(self._rows)

    @cached_property
    def distinct(self) -> tuple[str, ...]:
        return tuple(map(self._strings.__getitem__, self._used.tolist()))

    @cached_property
    def values(self) -> Array:
        """Each cell's index in `distinct`."""
        indexes = np.zeros(len(self._strings), np.min_scalar_type(len(self._used)))
        indexes[self._used] = np.arange(len(self._used))
        return indexes.take(self._cells).take(self._rows)

    @cached_property
    def types(self) -> set[str]:
        """Those that its tags name after a prefix."""
        tags = self._used[self._kinds[self._used] == Kind.TAG].tolist()
        return {type_in(self._strings[code]) or "" for code in tags} - {""}

    @property
    def has_named_types(self) -> bool:
        return bool(self.types - {UNTYPED})

    def count(self, *kinds: Kind) -> int:
        return int(sum(self._counts[kind] for kind in kinds))

    def is_all(self, *kinds: Kind) -> bool:
        return self.count(*kinds) == len(self)

    def is_mostly(self, *kinds: Kind) -> bool:
        """A placeholder counts neither way, since CoNLL-U fills whole columns with them."""
        return 2 * self.count(*kinds) > len(self) - self.count(Kind.PLACEHOLDER)

    @property
    def hides_tags(self) -> bool:
        """Whether every cell ends in a separator and a tag, as Oslo,O does."""
        pieces = (_SEPARATOR.split(self._strings[code]) for code in map(int, self._used))
        return len(self._used) > 0 and all(len(each) > 1 and kind_of(each[-1]) == Kind.TAG for each in pieces)

    def rewritten(self, cells: Sequence[str]) -> "Column":
        """With another cell for each of `distinct`. Its codes follow the table's, and so equal none of them."""
        vocabulary = new_vocabulary()
        codes = np.zeros(len(self._strings), np.intp)
        codes[self._used] = encode(cells, vocabulary).astype(np.intp) + len(self._strings)
        lines = Selection(self._rows, np.bincount(self._rows, minlength=len(self._cells)))
        kinds = np.append(self._kinds, kinds_of(list(vocabulary)))
        return Column(codes.take(self._cells), lines, [*self._strings, *vocabulary], kinds)

    def holds(self, cell: str) -> Array:
        """Where it stands."""
        return self.values == self.distinct.index(cell) if cell in self.distinct else np.zeros(len(self), bool)

    @cached_property
    def ids(self) -> Array:
        """For a column of numbers and labels."""
        return np.array([id_in(cell) or 0 for cell in self.distinct], np.int64).take(self.values)

    @property
    def counts_rows(self) -> bool:
        """Whether it goes up by one, from 0 or 1, and otherwise only starts again."""
        if not self.is_all(Kind.NUMBER) or self.ids[0] not in (0, 1):
            return False
        goes_up = np.diff(self.ids) == 1
        return bool(goes_up.any() and (goes_up | (self.ids[1:] == self.ids[0])).all())

    def tag_names(self, options: ReadingOptions) -> tuple[str, ...]:
        """`distinct`, with O for the placeholder and with a name for each id that has one."""
        names = dict(enumerate(options.id2label or ()))
        named = (cell if (number := id_in(cell)) is None else names.get(number) or cell for cell in self.distinct)
        return tuple(OUTSIDE if cell == NO_TAG else cell for cell in named)
