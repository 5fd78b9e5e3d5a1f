"""A file's lines cut into cells, with the width and the place of the tags by which each line is then judged."""

import re
from array import array
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary, shrink
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.formats.columns.cells import (
    Cells,
    Column,
    Kind,
    as_arrow,
    as_numpy,
    kind_of,
    kinds_of,
    matching,
    taken,
    tally,
)
from ner_schemes.formats.interface import InputFile
from ner_schemes.messages import InputError
from ner_schemes.options import Options

if TYPE_CHECKING:
    from pyarrow import StringArray

BLOCK_CHARACTERS, BLOCK_ROWS = 1 << 20, 1 << 15

WHITE_SPACE = " "
DOCUMENT_START, SENTENCE_END = "-DOCSTART-", "-X-"
_SURE_COMMENT = re.compile(r"#+ *[\w.:-][\w.: -]*=( |$)|# ?(newdoc|newpar)$|#(begin|end) document")
_NEW_DOCUMENT = re.compile(r"# ?newdoc( |$)|#begin document")
_OPENING_MARK = re.compile(r"^\ufeff(?=\S)", re.MULTILINE)  # files that were joined end to end have one each

Row = tuple[int, Cells]  # with the number of its first line


class Block(NamedTuple):
    """Some lines, cut into cells that have no white space at their edges. Equal lines may share one row.

    The lines "a O", "" and "a O" are `rows` 0, 1, 0 with `widths` 2, 0, `cells` 0, 1 and `strings` "a", "O".
    """

    rows: Array  # (lines,)
    widths: Array  # (rows,)
    cells: Array  # (the sum of the widths,)
    strings: "StringArray"
    lines: "StringArray | None" = None  # (rows,) before they were cut
    numbers: Array | None = None  # (lines,) where a quoted line break may make them skip


def text_blocks(file: InputFile) -> Iterator[str]:
    """Whole lines, a megabyte at a time, so that the text is never in memory twice."""
    with file.opened() as stream:
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        while text := stream.read(BLOCK_CHARACTERS) + stream.readline():
            yield _OPENING_MARK.sub("", text) if "\ufeff" in text else text


def cut_blocks(file: InputFile, separator: str) -> Iterator[Block]:
    """At every separator: a quotation mark is a character like any other."""
    texts, at_once = text_blocks(file), 1
    while text := "".join(islice(texts, at_once)):
        yield (block := _cut(text, separator))
        # Where most lines repeat, a longer block spares work. Where they do not, it only outgrows the cache.
        at_once = 8 if 2 * len(block.widths) < len(block.rows) else 1


def _cut(text: str, separator: str) -> Block:
    import pyarrow.compute as pc

    lines = pc.split_pattern(as_arrow([text.removesuffix("\n")]), "\n").values.dictionary_encode()
    if separator == WHITE_SPACE:
        cut = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines.dictionary))
    else:
        cut = pc.split_pattern(lines.dictionary, separator)
    cells = cut.values.dictionary_encode()
    rows, offsets, codes = map(as_numpy, (lines.indices, cut.offsets, cells.indices))
    return Block(rows, np.diff(offsets), codes, pc.utf8_trim_whitespace(cells.dictionary), lines.dictionary)


def row_blocks(rows: Iterator[Row], separator: str | None = None) -> Iterator[Block]:
    """From cells that a workbook, or CSV with this separator, has already set apart."""
    while True:
        numbers, widths, cells = [], [], []
        for number, own in islice(rows, BLOCK_ROWS):
            numbers.append(number)
            widths.append(len(own))
            cells += own
        if not numbers:
            return
        codes = encode(cells, vocabulary := new_vocabulary())
        # Two bare quotation marks also make valid CSV, in which one cell swallows all the tokens between them.
        if separator and any("\n" in cell and separator in cell for cell in vocabulary):
            raise InputError("A quoted cell holds whole rows.")
        strings = as_arrow(map(str.strip, vocabulary))
        yield Block(np.arange(len(widths)), np.array(widths), codes, strings, numbers=np.array(numbers))


class Grid:
    """A first look at a file under one separator, which fails only if it is too large.

    Attributes:
        rows: the row of line 1, 2 and so on, after a blank line 0. The other arrays have an entry for
            each row, so that equal lines are judged once.
        width: the number of columns; `filled_width` leaves out empty ones at the end.
        columns: which count the cells of the lines that have this width, without a possible header.
        comments: by row, the lines that are comments whatever else they hold.
    """

    def __init__(
        self, blocks: Iterable[Block], separator: str, file: InputFile, options: Options, counted: str = "line"
    ) -> None:
        self.separator, self.file, self.options, self.counted = separator, file, options, counted
        self.is_spaced = separator == WHITE_SPACE
        self._join(blocks)
        self._mark_rows()
        self._measure()

    def _join(self, blocks: Iterable[Block]) -> None:
        import pyarrow as pa

        # These grow in place, from a blank line 0 with one empty cell, which also serves the rows that end early.
        rows, offsets, cells, numbers = array("i", [0]), array("i", [0, 1]), array("i", [0]), array("i", [0])
        strings, kinds, is_indented = [as_arrow([""])], array("b", [Kind.EMPTY]), array("b", [False])
        self.comments: dict[int, str] = {}
        for block in blocks:
            _extend(rows, block.rows + (first_row := len(offsets) - 1))
            _extend(offsets, block.widths.cumsum() + len(cells))
            _extend(cells, block.cells.astype(np.int32) + len(kinds))
            _extend(kinds, kinds_of(block.strings))
            strings.append(block.strings)
            if block.numbers is not None:
                _extend(numbers, block.numbers)
            if block.lines is not None and self.is_spaced:
                _extend(is_indented, matching(block.lines, r"^[\s\pZ]"))
            self.comments |= {first_row + row: text for row, text in _comments(block, self.separator)}
        self.rows, self._offsets, self._cells, self._numbers = map(np.asarray, (rows, offsets, cells, numbers))
        self.strings, self.kinds = pa.concat_arrays(strings), np.asarray(kinds)
        strings.clear()
        pa.default_memory_pool().release_unused()
        self._is_indented = np.asarray(is_indented)

    def _mark_rows(self) -> None:
        self._written_widths = shrink(np.diff(self._offsets))
        self.filled_widths = self._written_widths.copy()
        is_empty = self.kinds == Kind.EMPTY
        rows = (is_empty[self._cells[self._offsets[1:] - 1]] & (self.filled_widths > 0)).nonzero()[0]
        while len(rows):
            self.filled_widths[rows] -= 1
            rows = rows[self.filled_widths[rows] > 0]
            rows = rows[is_empty[self._cells[self._offsets[rows] + self.filled_widths[rows] - 1]]]
        self.widths = self.filled_widths if self.is_spaced else self._written_widths

        first = self.cells_at(0)
        self.is_hashed = matching(self.strings, "^#")[first]
        self.is_comment = np.zeros(len(first), bool)
        self.is_comment[list(self.comments)] = True
        self.starts_document = self._rows_holding(matching(self.strings, rf"^{DOCUMENT_START}(\s|$)"))
        self.starts_document[list(self.comments)] = [bool(_NEW_DOCUMENT.match(each)) for each in self.comments.values()]
        ends_sentence = matching(self.strings, rf"^{SENTENCE_END}(\s|$)")[first]
        self.is_break = (self.filled_widths == 0) | self.starts_document | ends_sentence

    def _measure(self) -> None:
        has_tag = self._rows_holding(self.kinds == Kind.TAG)
        is_data = ~(self.is_break | self.is_comment)
        is_plain = is_data & (has_tag | ~self.is_hashed)
        counts = shrink(tally(self.rows, len(is_data))) * (is_plain if is_plain.any() else is_data)
        # Any other width has to be accounted for, so the commonest only decides which line an error names.
        self.width = _commonest(self.widths, counts, has_tag)
        self.filled_width = min(self.width, _commonest(self.filled_widths, counts, has_tag))
        self.is_regular = (self.widths >= self.filled_width) & (self.filled_widths <= self.width)
        counts *= self.is_regular
        self._regular_lines = int(counts.sum())
        first = self.rows[(counts > 0)[self.rows].argmax()]
        if self._regular_lines > 1 and {Kind.TAG, Kind.NUMBER}.isdisjoint(map(kind_of, self.cells_of(first))):
            counts[first] -= 1
        none = np.zeros(0, int)
        self.columns = [Column(self.strings, self.kinds, self.cells_at(n), none, counts) for n in range(self.width)]

    def _rows_holding(self, is_wanted: Array) -> Array:
        """Which rows have a cell among the wanted strings."""
        if not is_wanted.any():
            return np.zeros(len(self.widths), bool)
        is_held = np.logical_or.reduceat(np.append(is_wanted[self._cells], False), self._offsets[:-1])
        holds: Array = is_held & (self._written_widths > 0)
        return holds

    def cells_at(self, index: int) -> Array:
        """Each row's cell in a column, which is empty where the row ends before it."""
        cells: Array = self._cells[(self._offsets[:-1] + index) * (self._written_widths > index)]
        return cells

    def cells_of(self, row: int) -> Cells:
        """Without the empty ones at its end."""
        start = int(self._offsets[row])
        codes = self._cells[start : start + int(self.filled_widths[row])]
        return [self.strings[code].as_py() for code in codes.tolist()]

    def forget_lines(self) -> None:
        """Once the columns are made, the same cells line by line are only a second copy."""
        del self._cells, self._offsets

    def text_of(self, row: int) -> str:
        return self.separator.join(self.cells_of(row))

    def is_indented(self, row: int) -> bool:
        return len(self._is_indented) > 1 and bool(self._is_indented[row])

    def rows_like(self, row: int) -> Array:
        """Which rows have the same cells, as equal lines in different blocks do."""
        import pyarrow.compute as pc

        is_like: Array = self.filled_widths == self.filled_widths[row]
        for index, cell in enumerate(self.cells_of(row)):
            is_like &= as_numpy(pc.equal(self.strings, as_arrow([cell])[0]).cast("int8"))[self.cells_at(index)] > 0
            if np.count_nonzero(is_like) == 1:
                break
        return is_like

    def numbers_of(self, lines: Array) -> Array:
        return self._numbers[lines] if len(self._numbers) > 1 else lines

    def place(self, line: int) -> str:
        return f"{self.file.name}, {self.counted} {self.numbers_of(np.array(line))}"

    @cached_property
    def laid_bare(self) -> tuple[int, int, int]:
        """The tags, or else the ids, and then the rows, that the separator lays bare. A wrong one hides some."""
        if any(column.hides_tags for column in self.columns[:-1]):
            return 0, 0, 0
        tags = sum(column.count(Kind.TAG) for column in self.columns if column.is_mostly(Kind.TAG))
        ids = sum(column.count(Kind.NUMBER, Kind.LABEL) for column in self.columns[1:] if not tags)
        filled = sum(not column.is_all(Kind.EMPTY) for column in self.columns)
        return tags, ids, self._regular_lines if filled > 1 else 0

    @cached_property
    def tag_columns(self) -> list[int]:
        """Those that show whether a line is data: of tags or, failing that, of ids, or else the last."""
        columns = list(enumerate(self.columns))
        tags = [n for n, column in columns if column.is_mostly(Kind.TAG, Kind.LABEL)]
        ids = [n for n, column in columns[1:] if 2 * column.count(Kind.NUMBER) >= len(column)]
        return tags or ids or [self.filled_width - 1]

    @cached_property
    def word_column(self) -> int:
        """Where a token that holds a space stands."""
        others = [n for n in range(self.width) if n not in self.tag_columns]
        return next((n for n in others if not self.columns[n].is_mostly(Kind.NUMBER)), others[0] if others else 0)

    @cached_property
    def has_plain_names(self) -> bool:
        """Whether the tags may lack prefixes, so that any word could be one."""
        columns = [self.columns[n] for n in self.tag_columns]
        are_marked = any(column.types or column.count(Kind.NUMBER, Kind.LABEL) for column in columns)
        return self.options.has_no_prefixes or not are_marked

    def tag_cells(self, cells: Cells) -> list[tuple[int, str]]:
        """A row's cell in each column of tags. Those after the token are counted from the end if it holds a space."""
        extra = len(cells) - self.width if self.is_spaced else 0
        places = ((n, n + extra if n > self.word_column else n) for n in self.tag_columns)
        return [(n, cells[place]) for n, place in places if 0 <= place < len(cells)]

    def is_tagged(self, row: int) -> bool:
        """Whether a row has, where the tags stand, a tag or else something that other rows have there."""
        for index, cell in self.tag_cells(self.cells_of(row)):
            column, kind = self.columns[index], kind_of(cell)
            if kind == Kind.TAG:
                fits = len(cell) > 1 or cell == OUTSIDE or not column.has_named_types or cell in column.frequencies
            elif kind in (Kind.WORD, Kind.EMPTY):
                fits = cell in column.types or (self.has_plain_names and self._is_in_other_rows(cell, column, row))
            else:
                fits = kind != Kind.NUMBER or column.count(Kind.NUMBER) > 0
            if fits:
                return True
        return False

    def _is_in_other_rows(self, cell: str, column: Column, row: int) -> bool:
        own = 0 if self.is_hashed[row] else int(column.counts.sum(where=self.rows_like(row)))
        return column.frequencies.get(cell, 0) > own


def _extend(numbers: "array[int]", values: Array) -> None:
    numbers.frombytes(values.astype(numbers.typecode).tobytes())


def _comments(block: Block, separator: str) -> Iterator[tuple[int, str]]:
    is_hashed = matching(block.strings, "^#")
    if not is_hashed.any():
        return
    starts = block.widths.cumsum() - block.widths
    rows = (np.append(is_hashed[block.cells], False)[starts] & (block.widths > 0)).nonzero()[0]
    if block.lines is None:
        cells = (taken(block.strings, block.cells[starts[row] :][: block.widths[row]]).to_pylist() for row in rows)
        texts = [separator.join(each).rstrip(separator) for each in cells]
    else:
        texts = taken(block.lines, rows).to_pylist()
    yield from ((row, text) for row, text in zip(rows.tolist(), map(str.strip, texts)) if _SURE_COMMENT.match(text))


def _commonest(widths: Array, counts: Array, has_tag: Array) -> int:
    """Among the rows with a tag first, since a title has none; the narrowest of equals."""
    plain, tagged = (tally(widths, int(widths.max(initial=0)) + 1, each) for each in (counts, counts * has_tag))
    return int(np.lexsort((-tagged, -(plain + tagged)))[0])
