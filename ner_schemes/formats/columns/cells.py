"""What the cells of a table look like, one by one and as a column.

Strings stay in Arrow until a column is read, since Python takes 60 bytes for each. They pass as buffers, because
Arrow's own conversions import pandas, which takes longer than the reading.
"""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.arrays import Array, lengths_of, offsets_of, shrink
from ner_schemes.corpus.tags import OUTSIDE, UNTYPED, parse_tag
from ner_schemes.options import Options

if TYPE_CHECKING:
    from pyarrow import StringArray

NO_TAG = "_"
_ID = re.compile(r"(?P<label>LABEL_)?(?P<number>-?[0-9]{1,18})")
_SEPARATOR = re.compile(r"[\t,;|]")
_MAY_BE_NO_WORD = r"^.?$|^[A-Za-z][-_]|[-_][A-Za-z]$|^-[0-9]|^LABEL_"
_AT_ONCE = 1 << 18

Cells = list[str]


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


def kinds_of(strings: "StringArray") -> Array:
    """Most strings are words or plain numbers, and need no closer look."""
    kinds = matching(strings, "^[0-9]{1,18}$") * np.int8(Kind.NUMBER)
    is_odd = matching(strings, _MAY_BE_NO_WORD)
    kinds[is_odd] = list(map(kind_of, taken(strings, is_odd.nonzero()[0]).to_pylist()))
    return kinds


def type_in(cell: str) -> str | None:
    """Either way round, so that the column is found and scoring can propose `suffix`."""
    tag = parse_tag(cell) or parse_tag(cell, suffix=True)
    return tag and tag.type


def as_arrow(strings: Iterable[str]) -> "StringArray":
    import pyarrow as pa

    encoded = [each.encode(errors="replace") for each in strings]
    offsets = offsets_of(lengths_of(encoded)).astype(np.int32)
    return pa.Array.from_buffers(pa.string(), len(encoded), [None, *map(pa.py_buffer, (offsets, b"".join(encoded)))])


def taken(strings: "StringArray", indexes: Array) -> "StringArray":
    import pyarrow as pa

    buffer = pa.py_buffer(np.ascontiguousarray(indexes, np.int32))
    return strings.take(pa.Array.from_buffers(pa.int32(), len(indexes), [None, buffer]))


def matching(strings: "StringArray", pattern: str) -> Array:
    """Which of the strings hold the regular expression."""
    import pyarrow.compute as pc

    return as_numpy(pc.match_substring_regex(strings, pattern).cast("int8")).view(bool)


def as_numpy(numbers: Any) -> Array:
    return np.frombuffer(numbers.buffers()[1] or b"", str(numbers.type), len(numbers), numbers.offset)


def tally(values: Array, size: int, weights: Array | None = None) -> Array:
    """As bincount, which would first copy all of its input to 8 bytes a value."""
    counts = np.zeros(size, np.int32)
    for start in range(0, len(values), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        np.add.at(counts, values[part], np.int32(1) if weights is None else weights[part].astype(np.int32))
    return counts


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    """One cell for each of some of a grid's lines, among which equal ones share a row.

    The cells O, B-X, O may be `rows` 0, 2, 0 and `counts` 2, 0, 1, with `cells` 1, 2, 0 and `strings` B-X, O, Ann.
    """

    strings: "StringArray"  # which may repeat
    kinds: Array  # (strings,)
    cells: Array  # (the grid's rows,) indexes into `strings`
    rows: Array  # (lines,) or none, where the cells are only counted
    counts: Array  # (the grid's rows,) how often each is among `rows`
    heading: str = ""

    def __len__(self) -> int:
        return sum(self._kind_counts)

    def on(self, rows: Array) -> "Column":
        """The same column on other lines."""
        return dataclasses.replace(self, rows=rows, counts=tally(rows, len(self.cells)))

    def rewritten(self, heading: str, cells: Sequence[str]) -> "Column":
        """With another cell for each of `distinct`."""
        strings = as_arrow(cells)
        return Column(strings, kinds_of(strings), self._numbered[1][self.cells], self.rows, self.counts, heading)

    def cells_at(self, lines: Array | list[int]) -> Cells:
        return list(taken(self.strings, self.cells[self.rows[lines]]).to_pylist())

    @property
    def distinct(self) -> tuple[str, ...]:
        return self._numbered[0]

    @cached_property
    def values(self) -> Array:
        """Each cell's index in `distinct`."""
        values: Array = self._numbered[1][self.cells][self.rows]
        return values

    @cached_property
    def frequencies(self) -> dict[str, int]:
        counts = tally(self._numbered[1][self.cells], len(self.distinct), self.counts)
        return dict(zip(self.distinct, counts.tolist()))

    def indexes_in(self, cells: Iterable[str]) -> Array:
        """Each cell's place among the given ones, from 1, or else 0."""
        import pyarrow.compute as pc

        used = self._used()
        found = pc.index_in(taken(self.strings, used), value_set=as_arrow(cells))
        is_found = as_numpy(found.is_valid().cast("int8"))
        indexes: Array = self._by_string(used, shrink((as_numpy(found) + 1) * is_found))[self.cells][self.rows]
        return indexes

    def is_of(self, kind: Kind) -> Array:
        """Where such cells stand."""
        found: Array = (self.kinds == kind)[self.cells][self.rows]
        return found

    def count(self, *kinds: Kind) -> int:
        return sum(self._kind_counts[kind] for kind in kinds)

    def is_all(self, *kinds: Kind) -> bool:
        return self.count(*kinds) == len(self)

    def is_mostly(self, *kinds: Kind) -> bool:
        """A placeholder counts neither way, since CoNLL-U fills whole columns with them."""
        return 2 * self.count(*kinds) > len(self) - self.count(Kind.PLACEHOLDER)

    @property
    def is_constant(self) -> bool:
        return bool(self.indexes_in(self.cells_at([0])).all())

    @cached_property
    def types(self) -> set[str]:
        """Those that its tags name after a prefix."""
        tags = taken(self.strings, self._used(Kind.TAG)).unique().to_pylist()
        return {type_in(tag) or "" for tag in tags} - {""}

    @property
    def has_named_types(self) -> bool:
        return bool(self.types - {UNTYPED})

    @property
    def hides_tags(self) -> bool:
        """Whether every cell ends in a separator and a tag, as Oslo,O does."""
        cells = (self.strings[code].as_py() for code in self._used())
        pieces = map(_SEPARATOR.split, cells)
        return len(self) > 0 and all(len(each) > 1 and kind_of(each[-1]) == Kind.TAG for each in pieces)

    @cached_property
    def ids(self) -> Array:
        """The number in each cell, or else 0."""
        import pyarrow.compute as pc

        used = self._used(Kind.NUMBER, Kind.LABEL)
        numbers = as_numpy(pc.ascii_ltrim(taken(self.strings, used), "LABEL_").cast("int64"))
        is_small = np.abs(numbers).max(initial=0) < 2**30
        ids: Array = self._by_string(used, numbers.astype(np.int32) if is_small else numbers)[self.cells][self.rows]
        return ids

    @property
    def counts_rows(self) -> bool:
        """Whether it goes up by one, from 0 or 1, and otherwise only starts again."""
        if not self.is_all(Kind.NUMBER) or self.ids[0] not in (0, 1):
            return False
        goes_up = np.diff(self.ids) == 1
        return bool(goes_up.any() and (goes_up | (self.ids[1:] == self.ids[0])).all())

    def tag_names(self, options: Options) -> Cells:
        """`distinct`, with O for the placeholder and with a name for each id that has one."""
        names = dict(enumerate(options.id2label or ()))
        ids = zip(self.distinct, map(_ID.fullmatch, self.distinct))
        named = ((match and names.get(int(match["number"]))) or cell for cell, match in ids)
        return [OUTSIDE if cell == NO_TAG else cell for cell in named]

    @cached_property
    def _kind_counts(self) -> list[int]:
        return list(tally(self.kinds[self.cells], len(Kind), self.counts).tolist())

    @cached_property
    def _numbered(self) -> tuple[tuple[str, ...], Array]:
        """The distinct cells, and each string's index among them."""
        used = self._used()
        coded = taken(self.strings, used).dictionary_encode()
        return tuple(coded.dictionary.to_pylist()), self._by_string(used, shrink(as_numpy(coded.indices)))

    def _used(self, *kinds: Kind) -> Array:
        """The indexes of the strings that are its cells, or of those among them that are of some kinds."""
        is_used = np.zeros(len(self.kinds), bool)
        is_used[self.cells[self.counts > 0]] = True
        return (is_used & np.isin(self.kinds, kinds) if kinds else is_used).nonzero()[0]

    def _by_string(self, used: Array, values: Array) -> Array:
        by_string = np.zeros(len(self.kinds), values.dtype)
        by_string[used] = values
        return by_string
