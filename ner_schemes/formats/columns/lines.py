"""Delivers the lines of a table in blocks, in the same form for plain text, quoted CSV and workbooks."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.formats.columns.arrow_strings import split_lines, to_arrow
from ner_schemes.formats.columns.cells import Row
from ner_schemes.formats.interface import InputFile
from ner_schemes.messages import InputError

if TYPE_CHECKING:
    from pyarrow import StringArray

BLOCK_CHARACTERS = 1 << 20
BLOCK_ROWS = 1 << 15
WHITE_SPACE = " "  # As a separator, this stands for any run of white space.
# A quoted cell may contain the file's separator, so parsed cells are joined with a character that no text contains.
CELL_BREAK = "\0"
_BYTE_ORDER_MARK = re.compile(r"\A\ufeff|^\ufeff(?=\S)", re.MULTILINE)  # Concatenated files have one each.


# Consecutive lines, each with a line break at its end, and the number of each line in the file.
Block = tuple["StringArray", Array]


class InvalidCsvError(InputError):
    """Says that a file's quotation marks do not follow the rules of CSV."""


class LineSource(NamedTuple):
    """Holds the lines of a table, and says where to split them."""

    file: InputFile
    blocks: Iterator[Block]
    separator: str  # What the file has between cells.
    delimiter: str  # What the lines in `blocks` have between cells: the separator or CELL_BREAK.
    counted: str = "line"  # What messages call a line. In a workbook it is a "row".

    def take_first_block(self) -> Block:
        """Remove the first block from `blocks` and return it. An empty file gives a block with no lines."""
        return next(self.blocks, (to_arrow([]), np.zeros(0, np.int32)))

    def place(self, line_number: int) -> str:
        return f"{self.file.name}, {self.counted} {line_number}"


def text_blocks(file: InputFile) -> Iterator[str]:
    """Yield a file's text in blocks that end with a line break, so that the whole text is never in memory twice."""
    with file.opened() as stream:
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
            yield lines, np.arange(next_number, next_number + len(lines), dtype=np.int32)
            next_number += len(lines)

    return LineSource(file, blocks(), separator, separator)


def joined_lines(file: InputFile, rows: Iterator[Row], separator: str, counted: str = "line") -> LineSource:
    """Turn the rows of a quoted file or a worksheet into lines, by joining their cells with CELL_BREAK."""

    def read_block() -> Block | None:
        lines, numbers = [], []
        for number, cells in islice(rows, BLOCK_ROWS):
            lines.append(CELL_BREAK.join(cells) + "\n")
            numbers.append(number)
        return (to_arrow(lines), np.array(numbers, np.int32)) if lines else None

    return LineSource(file, iter(read_block, None), separator, CELL_BREAK, counted)


def csv_rows(
    name: str, lines: Iterable[str], separator: str, has_padding: bool, first_number: int = 1, are_tokens: bool = False
) -> Iterator[Row]:
    """Yield the rows of a file with CSV quoting, or raise `InvalidCsvError`.

    Args:
        name: The file's name, for the error.
        lines: The file's lines.
        separator: What the file has between cells.
        has_padding: Whether to skip the spaces that follow a separator.
        first_number: The line number of the first of `lines`.
        are_tokens: Whether each row is a token. Two unquoted `"` tokens also make valid CSV, in which one cell
            swallows all the rows between them. So a token may not contain both a line break and the separator.
    """
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=has_padding, strict=True)
    number = first_number
    try:
        for cells in reader:
            next_number = first_number + reader.line_num
            is_multiline_token = are_tokens and next_number > number + 1
            if is_multiline_token and any("\n" in cell and separator in cell for cell in cells):
                raise csv.Error("a quoted cell holds whole rows")
            yield number, cells
            number = next_number
    except csv.Error as error:
        problem = f"this is not valid CSV ({error}). Check its quotation marks."
        raise InvalidCsvError(problem, place=f"{name}, line {number}") from None
