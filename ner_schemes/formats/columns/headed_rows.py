"""Finds the header of a CSV file, a TSV file or a worksheet by its headings, and returns the rows from there on."""

import csv
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from ner_schemes.formats.columns.cells import Cells, Row
from ner_schemes.formats.columns.header import MAX_TITLE_LINES
from ner_schemes.formats.columns.lines import csv_rows
from ner_schemes.formats.columns.separators import SEPARATORS
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.names import plain_name

_CHARACTERS_AT_START = 100_000  # This is less than the csv module allows in one cell.


def headed_rows(file: InputFile, headings: Collection[str]) -> Iterator[Row]:
    """Yield the header of a CSV or TSV file and the rows below it. Yield nothing if the file has no header.

    The header is recognised by the known `headings`, which must be normalized with `plain_name`.
    A cell keeps its spaces and line breaks, because character offsets count them.
    """
    with file.opened() as stream:
        lines = stream.read(_CHARACTERS_AT_START).removeprefix("\ufeff").split("\n", MAX_TITLE_LINES + 1)
    # Try each of the first lines with each separator that it contains, and as a single cell.
    attempts = [
        (index, separator)
        for index, line in enumerate(lines[: MAX_TITLE_LINES + 1])
        for separator in SEPARATORS
        if separator in line or separator == SEPARATORS[0]
    ]
    rows = [next(csv.reader([lines[index].replace("\0", "")], delimiter=separator)) for index, separator in attempts]
    best = _find_header(rows, headings)
    if best is None:
        return
    title_line_count, separator = attempts[best]
    has_padding = len(rows[best]) > 1 and all(cell.startswith(" ") for cell in rows[best][1:])
    with file.opened(newline="") as stream:
        if stream.read(1) != "\ufeff":  # Skip a byte order mark.
            stream.seek(0)
        yield from csv_rows(
            file.name, islice(stream, title_line_count, None), separator, has_padding, title_line_count + 1
        )


def rows_from_header(rows: list[Row], headings: Collection[str]) -> list[Row]:
    """Return the header of a worksheet and the rows below it, or no rows if it has no header."""
    best = _find_header((cells for _, cells in rows[: MAX_TITLE_LINES + 1]), headings)
    return [] if best is None else rows[best:]


def _find_header(rows: Iterable[Cells], headings: Collection[str]) -> int | None:
    """Return the index of the header, or None if no row has any of the known `headings`.

    The first row with at least two known headings wins, because a title often contains one by chance. If no row has
    two, a row with one known heading wins, preferably a row of several cells.
    """
    ranks = [(min(2, sum(plain_name(cell.strip(' "')) in headings for cell in row)), len(row) > 1) for row in rows]
    if not ranks or max(ranks)[0] == 0:
        return None
    return ranks.index(max(ranks))
