"""The width of a column file's rows and where their tags stand, by which its other lines are then judged."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.options import ReadingOptions
from ner_schemes.formats.columns.cells import Column, Kind, Selection, kind_of, kinds_of, strings_with
from ner_schemes.formats.columns.table import WHITE_SPACE, Cells, Table

DOCUMENT_START, SENTENCE_END = "-DOCSTART-", "-X-"
_SURE_COMMENT = re.compile(r"#+ *[\w.:-][\w.: -]*=( |$)|# ?(newdoc|newpar)$|#(begin|end) document")
_NEW_DOCUMENT = re.compile(r"# ?newdoc( |$)|#begin document")


class Shape:
    """A first look at a table, which never fails. Its masks have an entry for each of the table's rows."""

    def __init__(self, table: Table, options: ReadingOptions) -> None:
        self.table, self.options = table, options
        self.strings = table.strings if "" in table.strings else [*table.strings, ""]
        self.kinds = kinds_of(self.strings)
        self._cells = np.append(table.cells, np.int32(self.strings.index("")))  # with an empty one at the end
        self.is_spaced = table.separator == WHITE_SPACE
        self.widths = table.filled_widths if self.is_spaced else table.widths
        self._mark_rows()

        has_tag = table.rows_holding(self.kinds == Kind.TAG)
        is_data = ~(self.is_break | self.is_comment)
        is_plain = is_data & (has_tag | ~self.is_hashed)
        counts = np.bincount(table.rows, minlength=len(is_data)) * (is_plain if is_plain.any() else is_data)
        # Any other width has to be accounted for, so the commonest only decides which line an error names.
        self.width = _commonest(self.widths, counts, has_tag)
        self.filled_width = min(self.width, _commonest(table.filled_widths, counts, has_tag))
        self.is_regular = (self.widths >= self.filled_width) & (table.filled_widths <= self.width)
        regular = table.rows.compress((self.is_regular & (counts > 0)).take(table.rows))
        self._regular_lines = len(regular)
        may_be_header = len(regular) > 1 and {Kind.TAG, Kind.NUMBER}.isdisjoint(
            map(kind_of, table.cells_of(regular[0]))
        )
        self._regular = regular[1:] if may_be_header else regular
        self.columns = self.columns_of(map(self.cells_at, range(self.width)), self._regular)

    def _mark_rows(self) -> None:
        table = self.table
        marks = {n: self.strings[n] for n in strings_with(self.strings, first="#-")}

        def strings_where(test: re.Pattern[str]) -> Array:
            found = np.zeros(len(self.strings), bool)
            found[[n for n, cell in marks.items() if test.match(cell)]] = True
            return found

        first = self.cells_at(0)
        self.is_hashed = strings_where(re.compile("#")).take(first)
        self.starts_document = table.rows_holding(strings_where(re.compile(DOCUMENT_START + r"(\s|$)")))
        self.comments: dict[int, str] = {}
        for row in self.is_hashed.nonzero()[0].tolist():
            if _SURE_COMMENT.match(text := table.text_of(row).strip()):
                self.comments[row] = text
                self.starts_document[row] = bool(_NEW_DOCUMENT.match(text))
        self.is_comment = np.zeros(len(first), bool)
        self.is_comment[list(self.comments)] = True
        ends_sentence = strings_where(re.compile(SENTENCE_END + r"(\s|$)")).take(first)
        self.is_break = (table.filled_widths == 0) | self.starts_document | ends_sentence

    def cells_at(self, index: int) -> Array:
        """Each row's cell in a column, which is empty where the row ends before it."""
        return self._cells.take(np.where(self.table.widths > index, self.table.offsets[:-1] + index, -1))

    def columns_of(self, cells: Iterable[Array], rows: Array) -> list[Column]:
        """From each column's cell in every row, for the lines that have the given rows."""
        lines = Selection(rows, np.bincount(rows, minlength=len(self.widths)))
        return [Column(own, lines, self.strings, self.kinds) for own in cells]

    @cached_property
    def merit(self) -> tuple[int, int, int]:
        """The tags, or else the ids, and then the rows, that the separator lays bare. A wrong one hides some."""
        if any(column.hides_tags for column in self.columns[:-1]):
            return 0, 0, 0
        tags = sum(column.count(Kind.TAG) for column in self.columns if column.is_mostly(Kind.TAG))
        ids = sum(column.count(Kind.NUMBER, Kind.LABEL) for column in self.columns[1:] if not tags)
        return tags, ids, self._regular_lines * (sum(not column.is_all(Kind.EMPTY) for column in self.columns) > 1)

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
        places = ((n, n + extra * (n > self.word_column)) for n in self.tag_columns)
        return [(n, cells[place]) for n, place in places if 0 <= place < len(cells)]

    def is_tagged(self, row: int) -> bool:
        """Whether a row has, where the tags stand, a tag or else something that other rows have there."""
        own = int(np.count_nonzero(self._regular == row)) if self.has_plain_names and not self.is_hashed[row] else 0
        for index, cell in self.tag_cells(self.table.cells_of(row)):
            column, kind = self.columns[index], kind_of(cell)
            if kind == Kind.TAG:
                fits = len(cell) > 1 or cell == "O" or not column.has_named_types or cell in column.distinct
            elif kind in (Kind.WORD, Kind.EMPTY):
                fits = cell in column.types or (self.has_plain_names and column.holds(cell).sum() > own)
            else:
                fits = kind != Kind.NUMBER or column.count(Kind.NUMBER) > 0
            if fits:
                return True
        return False


def _commonest(widths: Array, counts: Array, has_tag: Array) -> int:
    """Among the rows with a tag first, since a title has none; the narrowest of equals."""
    plain, tagged = (np.bincount(widths, weights, 1) for weights in (counts, counts * has_tag))
    return int(np.lexsort((-tagged, -(plain + tagged)))[0])
