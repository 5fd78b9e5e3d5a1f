"""Finds what parts a file's cells: the separator that lays bare its tags, or else the headings of its header."""

import csv
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from ner_schemes.formats.columns.cells import Cells
from ner_schemes.formats.columns.grid import (
    DOCUMENT_START,
    SENTENCE_END,
    WHITE_SPACE,
    Block,
    Grid,
    Row,
    cut_blocks,
    row_blocks,
    text_blocks,
)
from ner_schemes.formats.columns.header import MAX_TITLE_LINES
from ner_schemes.formats.columns.tokens import Tokens
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.names import plain_name
from ner_schemes.messages import InputError
from ner_schemes.options import Options

SEPARATORS = ("\t", ",", ";", "|", WHITE_SPACE)
_QUOTE, _QUOTED_QUOTE = '"', '""""'
_TOP = 100_000  # characters, which is less than csv allows in a cell


def headed_rows(file: InputFile, headings: Collection[str]) -> Iterator[Row]:
    """A CSV or TSV table's header and the rows below it, each with its line; nothing if it has no header.

    The header and the separator are those that lay bare most of the `headings`, as `plain_name` spells them.
    Offsets count a cell's every character, so its spaces and line ends are kept.
    """
    with file.opened() as stream:
        lines = stream.read(_TOP).removeprefix("\ufeff").split("\n")[: MAX_TITLE_LINES + 1]
    splits = [(number, each) for number in range(len(lines)) for each in SEPARATORS[:-1]]
    rows = [next(csv.reader([lines[number].replace("\0", "")], delimiter=each)) for number, each in splits]
    if (found := _header_among(rows, headings)) is None:
        return
    skipped, separator = splits[found]
    is_padded = len(rows[found]) > 1 and all(cell.startswith(" ") for cell in rows[found][1:])
    with file.opened(newline="") as stream:
        if stream.read(1) != "\ufeff":
            stream.seek(0)
        yield from _csv_rows(islice(stream, skipped, None), separator, file.name, skipped, is_exact=not is_padded)


def rows_from_header(rows: list[Row], headings: Collection[str]) -> list[Row]:
    """As `headed_rows`, for a workbook."""
    found = _header_among((cells for _, cells in rows[: MAX_TITLE_LINES + 1]), headings)
    return [] if found is None else rows[found:]


def _header_among(rows: Iterable[Cells], headings: Collection[str]) -> int | None:
    """The index of the first row with two of the headings, or else with one. A title may well have one."""
    ranks = [(min(2, sum(plain_name(cell.strip(' "')) in headings for cell in row)), len(row) > 1) for row in rows]
    return ranks.index(max(ranks)) if ranks and max(ranks)[0] else None


def tokens_in(file: InputFile, options: Options, named: Collection[str]) -> Tokens:
    """Of the readings that lay most tags bare, the first in the order of SEPARATORS that fits every line."""
    held, last = _survey(file)

    def grids(separators: Iterable[str], may_quote: bool) -> Iterator[Grid]:
        return chain.from_iterable(_grids(file, each, held, may_quote, options) for each in separators)

    # A separator that fits every line is in the last one too, which spares cutting the file at the others.
    likely = [each for each in SEPARATORS[:-1] if each in last]
    if not likely or (len(last.split()) > 1 and all(last.split() != last.split(each) for each in likely)):
        likely.append(WHITE_SPACE)
    best = _barest(grids(likely, may_quote=_QUOTE in last or _QUOTED_QUOTE in held))
    if any(best[0].laid_bare):
        with suppress(InputError):  # the last line itself may be at fault
            return _first_to_fit(best, named)
    best.clear()
    present = [each for each in SEPARATORS if each in held or each == WHITE_SPACE]
    return _first_to_fit(_barest(grids(present, may_quote=True)), named)


def _survey(file: InputFile) -> tuple[set[str], str]:
    """The separators and quotation marks that the file holds, and its last line with a token."""
    held, last = set(), ""
    for text in text_blocks(file):
        held |= {mark for mark in (*SEPARATORS, _QUOTE) if mark in text}
        if _QUOTE in text and _QUOTED_QUOTE in text:
            held.add(_QUOTED_QUOTE)
        last = _last_token_line(text) or last
    return held, last


def _last_token_line(text: str) -> str:
    end = len(text)
    while end > 0:
        start = text.rfind("\n", 0, end) + 1
        line = text[start:end]
        if line.strip("".join(SEPARATORS)) and not line.startswith(("#", DOCUMENT_START, SENTENCE_END)):
            return line
        end = start - 1
    return ""


def _grids(file: InputFile, separator: str, held: Collection[str], may_quote: bool, options: Options) -> list[Grid]:
    """Valid CSV is read as CSV. Between tabs or spaces a quotation mark may be a token even so, and usually is."""
    as_csv = []
    if _QUOTE in held and (may_quote or not separator.isspace()):
        with suppress(InputError):
            as_csv = [Grid(_csv_blocks(file, separator), separator, file, options)]
    if as_csv and not separator.isspace():
        return as_csv
    bare = [Grid(cut_blocks(file, separator), separator, file, options)]
    return as_csv + bare if _QUOTED_QUOTE in held else bare + as_csv


def _barest(grids: Iterable[Grid]) -> list[Grid]:
    best: list[Grid] = []
    for grid in grids:
        most = max(each.laid_bare for each in (*best, grid))
        best = [each for each in (*best, grid) if each.laid_bare == most]
    return best


def _first_to_fit(grids: Iterable[Grid], named: Collection[str]) -> Tokens:
    errors = []
    for grid in grids:
        try:
            return Tokens(grid, named)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _csv_blocks(file: InputFile, separator: str) -> Iterator[Block]:
    lines = chain.from_iterable(map(io.StringIO, text_blocks(file)))
    return row_blocks(_csv_rows(lines, separator, file.name), separator)


def _csv_rows(
    lines: Iterable[str], separator: str, name: str, skipped: int = 0, is_exact: bool = False
) -> Iterator[Row]:
    """`skipped` lines stood above these. Spaces after a separator are dropped, unless the reading `is_exact`."""
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=not is_exact, strict=True), skipped + 1
    try:
        for cells in reader:
            yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        problem = f"not valid CSV ({error}). Check its quotation marks."
        raise InputError(problem, place=f"{name}, line {number}") from None
