"""Finds the separator of a text table from its first lines, and whether the table uses CSV quoting."""

import io
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from statistics import median_low
from typing import TypeVar

from ner_schemes.formats.columns.cells import ANY_SEPARATOR, Cells, Kind, has_any, is_unambiguous_tag
from ner_schemes.formats.columns.layout import first_lines
from ner_schemes.formats.columns.lines import (
    WHITE_SPACE,
    InvalidCsvError,
    LineSource,
    csv_rows,
    joined_lines,
    plain_lines,
    text_blocks,
)
from ner_schemes.formats.interface import InputFile

SEPARATORS = ("\t", ",", ";", "|")  # In order of preference. White space comes after all of them.
_QUOTED_CELL = re.compile(r'(?<!\S)"[^"\s]+"(?!\S)')
# Between tabs or spaces, only a CSV writer produces these cells.
_ESCAPED_CELL = re.compile(
    r"""
    "(?<!\S")                                 # A quotation mark opens the cell, which contains
    (?: [^"\t\n]* "" (?:[^"\n]|"")* "(?!\S)   # a doubled quotation mark, as in "5""x",
      | [^"\t\n]* \n [^"\t]* "\t              # or a line break,
      | [^"\t\n]+ \t [^"\t\n]+ "\t            # or a tab.
    )""",
    re.VERBOSE,
)

Result = TypeVar("Result")


def read_with_separator(file: InputFile, read: Callable[[LineSource], Result]) -> Result:
    """Find a text file's separator and quoting, and pass its lines to `read`.

    If the quoting turns out not to be valid CSV, the file is read again with `"` as an ordinary character.
    """
    with file.opened() as stream:
        lines = first_lines(line.removeprefix("\ufeff") for line in stream)
    lines = [line for line in lines if not line.startswith("#")] or lines
    # A separator must occur in at least a quarter of the lines.
    frequent = [each for each in SEPARATORS if 4 * sum(each in line for line in lines) >= len(lines)]
    separator = WHITE_SPACE
    if frequent:
        separator = max([*frequent, WHITE_SPACE], key=lambda each: _rate_separator(each, lines))
    if _may_be_quoted(file, separator, lines):
        has_padding = separator == WHITE_SPACE or any(f"{separator} " in line for line in lines)
        all_lines = chain.from_iterable(map(io.StringIO, text_blocks(file)))
        rows = csv_rows(file.name, all_lines, separator, has_padding, are_tokens=True)
        with suppress(InvalidCsvError):  # Then `"` is a token, and the file is read again below.
            return read(joined_lines(file, rows, separator))
    return read(plain_lines(file, separator))


def _rate_separator(separator: str, lines: list[str]) -> tuple[int, bool, bool]:
    """Rate how well a separator splits the lines. The separator with the largest rating is used.

    The rating has three parts, compared in order: the number of cells that are tags, whether most lines have a label id
    instead of a tag, and whether most lines have several cells.
    """
    tag_counts = []  # One for each line that has a tag or a label id.
    divided_lines = 0
    for line in lines:
        pieces = line.split() if separator == WHITE_SPACE else line.split(separator)
        if len(pieces) == 1:
            continue
        cells = [piece.strip().strip('"') or piece.strip() for piece in pieces]
        divided_lines += sum(map(bool, cells)) > 1
        tag_count = sum(map(is_unambiguous_tag, cells))
        has_label = tag_count > 0 or has_any(cells[1:], Kind.NUMBER, Kind.LABEL)
        if has_label and not _hides_a_tag(cells):
            tag_counts.append(tag_count)
    # A few tokens look like tags, so no line counts for more tags than a typical line has.
    usual_count = median_low(tag_counts or [0])
    revealed_tags = sum(min(count, usual_count) for count in tag_counts)
    has_label_ids = revealed_tags == 0 and 2 * len(tag_counts) > len(lines)
    return revealed_tags, has_label_ids, 2 * divided_lines > len(lines)


def _hides_a_tag(cells: Cells) -> bool:
    """Return whether a cell before the last one ends with another separator and a tag, as "Oslo,O" does."""
    return any(is_unambiguous_tag(ANY_SEPARATOR.split(cell)[-1]) for cell in cells[:-1] if ANY_SEPARATOR.search(cell))


def _may_be_quoted(file: InputFile, separator: str, lines: list[str]) -> bool:
    """Return whether to try CSV quoting. Between tabs or spaces, `"` is usually a token, so that needs evidence."""
    if b'"' not in file.data:
        return False
    if not separator.isspace():
        return True
    are_most_lines_quoted = 2 * sum(bool(_QUOTED_CELL.search(line)) for line in lines) > len(lines)
    return are_most_lines_quoted or any(map(_ESCAPED_CELL.search, text_blocks(file)))
