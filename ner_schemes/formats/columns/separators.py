"""Finds the separator under which a whole column file is a rectangle with its tags laid bare."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice

from ner_schemes.corpus.options import ReadingOptions
from ner_schemes.formats.columns.grid import Grid
from ner_schemes.formats.columns.header import MAX_TITLE_LINES
from ner_schemes.formats.columns.shape import DOCUMENT_START, SENTENCE_END, Shape
from ner_schemes.formats.columns.table import SEPARATORS, WHITE_SPACE, Cells, Table, csv_rows
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.names import plain_name
from ner_schemes.messages import InputError

_TOP = 100_000  # characters, which is less than csv allows in a cell
_QUOTED_QUOTE = '""""'
_INNER_MARK = re.compile(r"\n\ufeff(?=\S)")  # of files joined end to end


def headed_rows(file: InputFile, headings: Collection[str]) -> Iterator[tuple[int, Cells]]:
    """A CSV or TSV table's header and the rows below it, each with its line; nothing if it has no header.

    The header and the separator are those that lay bare most of the `headings`, as `plain_name` spells them.
    Offsets count a cell's every character, so its spaces and line ends are kept.
    """
    with file.opened() as stream:
        lines = stream.read(_TOP).removeprefix("\ufeff").split("\n")[: MAX_TITLE_LINES + 1]
    splits = [(number, each) for number in range(len(lines)) for each in SEPARATORS[:-1]]
    rows = [next(csv.reader([lines[number].replace("\0", "")], delimiter=each)) for number, each in splits]
    if (found := header_among(rows, headings)) is None:
        return
    skipped, separator = splits[found]
    is_padded = len(rows[found]) > 1 and all(cell.startswith(" ") for cell in rows[found][1:])
    with file.opened(newline="") as stream:
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        yield from csv_rows(islice(stream, skipped, None), separator, file.name, skipped, is_exact=not is_padded)


def header_among(rows: Iterable[Cells], headings: Collection[str]) -> int | None:
    """The index of the first row with two of the headings, or else with one. A title may well have one."""
    ranks = [(min(2, sum(plain_name(cell.strip(' "')) in headings for cell in row)), len(row) > 1) for row in rows]
    return ranks.index(max(ranks)) if ranks and max(ranks)[0] else None


def text_of(file: InputFile) -> str:
    return _INNER_MARK.sub("\n", file.text) if "\ufeff" in file.text else file.text


def grid_of(file: InputFile, options: ReadingOptions, named: Collection[str]) -> Grid:
    """Of readings that lay as much bare, the first in the order of SEPARATORS that fits every line."""
    text = text_of(file)
    # A separator that fits every line is in the last one too, which spares splitting the file at the others.
    last = _last_token_line(text)
    likely = [each for each in SEPARATORS[:-1] if each in last]
    if not likely or (len(last.split()) > 1 and all(last.split() != last.split(each) for each in likely)):
        likely.append(WHITE_SPACE)
    may_quote = '"' in last or _QUOTED_QUOTE in text
    shapes = [Shape(table, options) for each in likely for table in _tables(text, each, may_quote)]
    if any(any(shape.merit) for shape in shapes):
        with suppress(InputError):  # the last line itself may be at fault
            return _best(shapes, file.name, named)
    present = [each for each in SEPARATORS if each in text or each == WHITE_SPACE]
    return _best([Shape(table, options) for each in present for table in _tables(text, each, True)], file.name, named)


def _best(shapes: list[Shape], name: str, named: Collection[str]) -> Grid:
    most, errors = max(shape.merit for shape in shapes), []
    for shape in shapes:
        if shape.merit == most:
            try:
                return Grid(shape, name, named)
            except InputError as error:
                errors.append(error)
    raise errors[0]


def _tables(text: str, separator: str, may_quote: bool) -> list[Table]:
    """Valid CSV is read as CSV. Between tabs or spaces a quotation mark may be a token even so, and usually is."""
    quoted = []
    if '"' in text and (may_quote or not separator.isspace()):
        with suppress(InputError):
            quoted = [Table.of_rows(_whole_rows(text, separator), separator)]
    if quoted and not separator.isspace():
        return quoted
    bare = [Table.of_lines(text, separator)]
    return quoted + bare if _QUOTED_QUOTE in text else bare + quoted


def _whole_rows(text: str, separator: str) -> Iterator[tuple[int, Cells]]:
    """Two bare quotation marks also make valid CSV, in which one cell swallows all the tokens between them."""
    for number, cells in csv_rows(io.StringIO(text, newline=""), separator, ""):
        joined = "".join(cells)
        if "\n" in joined and any("\n" in cell and separator in cell for cell in cells):
            raise InputError("A quoted cell holds whole rows.")
        yield number, list(map(str.strip, cells))


def _last_token_line(text: str) -> str:
    end = len(text)
    while end > 0:
        start = text.rfind("\n", 0, end) + 1
        line = text[start:end]
        if line.strip("".join(SEPARATORS)) and not line.startswith(("#", DOCUMENT_START, SENTENCE_END)):
            return line
        end = start - 1
    return ""
