"""Delivers the lines of a table in blocks, in the same form for plain text, quoted CSV and workbooks."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.formats.columns.arrow_strings import split_lines, to_arrow
from ner_schemes.formats.columns.cells import Row
from ner_schemes.formats.interface import InputFile

if TYPE_CHECKING:
    from pyarrow import StringArray

BLOCK_CHARACTERS = 1 << 20
BLOCK_ROWS = 1 << 15
WHITE_SPACE = " "  # As a separator, this stands for any run of white space.
# A quoted cell may contain the file's separator, so parsed cells are joined with a character that no text contains.
CELL_BREAK = "\0"
_BYTE_ORDER_MARK = re.compile(r"^\ufeff(?=\S)", re.MULTILINE)  # Concatenated files have one each.


class Block(NamedTuple):
    """Holds consecutive lines, each with a line break at its end, and the number of each line in the file."""

    lines: "StringArray"
    numbers: Array

    def iterate_lines(self) -> Iterator[str]:
        """Yield the lines as Python strings. They are converted a few at a time, since callers stop early."""
        for start in range(0, len(self.lines), 128):
            yield from self.lines[start : start + 128].to_pylist()


class LineSource(NamedTuple):
    """Holds the lines of a table, and says where to split them."""

    file: InputFile
    blocks: Iterator[Block]
    separator: str  # What the file has between cells.
    delimiter: str  # What the lines in `blocks` have between cells: the separator or CELL_BREAK.
    counted: str = "line"  # What messages call a line. In a workbook it is a "row".

    def place(self, line_number: int) -> str:
        return f"{self.file.name}, {self.counted} {line_number}"


def text_blocks(file: InputFile) -> Iterator[str]:
    """Yield a file's text in blocks that end with a line break, so that the whole text is never in memory twice."""
    with file.opened() as stream:
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        while text := stream.read(BLOCK_CHARACTERS) + stream.readline():
            if "\ufeff" in text:
                text = _BYTE_ORDER_MARK.sub("", text)
            yield text if text.endswith("\n") else text + "\n"


def plain_lines(file: InputFile, separator: str) -> LineSource:
    """Open a file in which a quotation mark is an ordinary character."""

    def blocks() -> Iterator[Block]:
        next_number = 1
        for text in text_blocks(file):
            lines = split_lines(text)
            yield Block(lines, np.arange(next_number, next_number + len(lines), dtype=np.int32))
            next_number += len(lines)

    return LineSource(file, blocks(), separator, separator)


def csv_lines(file: InputFile, separator: str, has_padding: bool) -> LineSource:
    """Open a file with CSV quoting. Reading its blocks raises `csv.Error` if the quoting is not valid.

    `has_padding` says that there may be spaces between a separator and an opening quotation mark.
    """

    def blocks() -> Iterator[Block]:
        text_lines = chain.from_iterable(map(io.StringIO, text_blocks(file)))
        reader = csv.reader(text_lines, delimiter=separator, skipinitialspace=has_padding, strict=True)
        lines_before = 0
        while rows := list(map(CELL_BREAK.join, islice(reader, BLOCK_ROWS))):
            heights = np.ones(len(rows), np.int32)  # How many lines of the file each row takes.
            if reader.line_num - lines_before > len(rows):
                heights += [_count_line_breaks(row, separator) for row in rows]
            yield Block(to_arrow(rows, "\n"), (lines_before + 1 + heights.cumsum() - heights).astype(np.int32))
            lines_before = reader.line_num

    return LineSource(file, blocks(), separator, CELL_BREAK)


def workbook_lines(file: InputFile, rows: Iterable[Row]) -> LineSource:
    """Present the rows of a worksheet as lines."""

    def blocks() -> Iterator[Block]:
        remaining = iter(rows)
        while block := list(islice(remaining, BLOCK_ROWS)):
            lines = to_arrow((CELL_BREAK.join(cells) for _, cells in block), "\n")
            yield Block(lines, np.array([number for number, _ in block], np.int32))

    return LineSource(file, blocks(), "\t", CELL_BREAK, "row")


def _count_line_breaks(row: str, separator: str) -> int:
    """Count the line breaks inside the quoted cells of a CSV row.

    Two unquoted `"` tokens also make valid CSV, in which one cell swallows all the rows between them.
    Such a cell has both a line break and the separator, and it shows that the file is not quoted.
    """
    if "\n" in row and any("\n" in cell and separator in cell for cell in row.split(CELL_BREAK)):
        raise csv.Error("a quoted cell holds whole rows")
    return row.count("\n")
