"""Tells a column file's header and title from its first tokens."""

import re
from collections.abc import Collection

from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.formats.columns.cells import Cells, Kind, kind_of
from ner_schemes.formats.columns.grid import Grid
from ner_schemes.formats.names import (
    ANNOTATION_NAMES,
    DOCUMENT_NAMES,
    ID_NAMES,
    OTHER_LAYER_NAMES,
    PREDICTION_NAMES,
    REFERENCE_NAMES,
    SENTENCE_NAMES,
    TEXT_NAMES,
    TOKEN_NAMES,
    plain_name,
    side_named,
)
from ner_schemes.messages import InputError, quoted

MAX_TITLE_LINES = 20
_COLUMNS_COMMENT = "# global.columns ="
TAG_HEADINGS = {*ANNOTATION_NAMES, *REFERENCE_NAMES, *PREDICTION_NAMES}
HEADINGS = {
    *(*TAG_HEADINGS, *TOKEN_NAMES, *TEXT_NAMES, *ID_NAMES),
    *(*SENTENCE_NAMES, *DOCUMENT_NAMES, *OTHER_LAYER_NAMES),
}


def header_of(grid: Grid, named: Collection[str]) -> tuple[list[int], Cells]:
    """The index of the header's line and its headings, or else the indexes of a title's lines and no headings.

    `named` are the headings that the user gave, which count as documented.
    """
    known = HEADINGS | set(map(plain_name, named))
    above: list[int] = []
    header = None
    for line, row in enumerate(map(int, grid.rows)):
        if grid.is_break[row] or not grid.comments.get(row, _COLUMNS_COMMENT).startswith(_COLUMNS_COMMENT):
            continue
        if headings := _headings_in(grid, line, known, is_first=not above):
            header = [line], [] if _puts_tags_over_words(grid, headings) else headings
        elif grid.is_regular[row] and (grid.is_tagged(row) or (header and grid.has_plain_names)):
            break
        if not grid.is_hashed[row]:
            above.append(line)
        if len(above) > MAX_TITLE_LINES:
            break
    if header:
        return header
    for count, line in enumerate(above):
        if not _is_title(grid, line):
            _check_first_token(grid, line)
            return above[:count], []
        _check_no_header(grid, line, known)
    return above, []


def _headings_in(grid: Grid, line: int, known: set[str], is_first: bool) -> Cells:
    """A heading for each column if the line is a header, and otherwise none."""
    row = int(grid.rows[line])
    cells, place = grid.cells_of(row), grid.place(line)
    if grid.is_comment[row]:
        return grid.comments[row].removeprefix(_COLUMNS_COMMENT).split()
    if grid.is_hashed[row]:
        is_marker = cells[0] == "#" and grid.is_spaced and len(cells) != grid.width
        cells = cells[1:] if is_marker else [cells[0].lstrip("# "), *cells[1:]]
    documented = sum(plain_name(cell) in known for cell in cells)
    if not documented or (grid.is_hashed[row] and documented < 2) or (len(cells) == 1 < grid.width):
        return []
    if grid.is_tagged(row) and not (documented > 1 and _has_tag_heading(cells) and not grid.is_regular[row]):
        return []
    if len(cells) == grid.filled_width - 1 and _lacks_row_number(grid, cells):
        return ["", *cells]
    if grid.is_spaced and len(cells) != grid.width:
        if documented > 1 and len(grid.tag_columns) > 1 and any(map(side_named, cells)):
            problem = f"there are {len(cells)} headings for {grid.width} columns. Give each column one, with no space."
            raise InputError(problem, place=place)
        return []
    if grid.has_plain_names and not (_has_tag_heading(cells, known) and documented >= min(2, len(cells))):
        if not is_first or not grid.is_regular[row] or (documented < 2 and _recurs_inside_a_sentence(grid, line)):
            return []
        if documented < 2 or not _names_a_unit(cells):
            raise _may_be_header(grid, line)
    return cells


def _check_no_header(grid: Grid, line: int, known: set[str]) -> None:
    """Skipping a header as a title would lose which column is which side."""
    text = grid.text_of(grid.rows[line])
    words = re.findall(r"[^\s,;|]+", text)
    documented = sum(plain_name(each) in known for each in words)
    if len(grid.tag_columns) > 1 and documented > 1 and any(map(side_named, words)):
        problem = f"{quoted(text)} names the sides, but is not divided as the rows are. Make it so, or delete it."
        raise InputError(problem, place=grid.place(line))


def _may_be_header(grid: Grid, line: int) -> InputError:
    return InputError(
        f"{quoted(grid.text_of(grid.rows[line]))} may be a header, or a token with a tag that has no "
        "prefix. Make the first line a header in which the words are headed token and the tags tag.",
        place=grid.place(line),
    )


def _check_first_token(grid: Grid, line: int) -> None:
    """Any word passes for a tag with no prefix, so only another token with that tag shows that it is no heading."""
    row = int(grid.rows[line])
    has_outside = grid.has_plain_names and any(OUTSIDE in grid.columns[n].distinct for n in grid.tag_columns)
    if has_outside and grid.is_regular[row] and not grid.is_tagged(row):
        is_mapped = any(cell in grid.options.new_names for _, cell in grid.tag_cells(grid.cells_of(row)))
        if not is_mapped and not _recurs_inside_a_sentence(grid, line):
            raise _may_be_header(grid, line)


def _puts_tags_over_words(grid: Grid, headings: Cells) -> bool:
    """As a header, "Gold labels" would call the words the references. So it is a title."""
    words = grid.word_column
    if not grid.is_spaced or words in grid.tag_columns or len(headings) != grid.width:
        return False
    may_be_tags = grid.has_plain_names and OUTSIDE in grid.columns[words].distinct
    names_words = any(plain_name(heading) in TOKEN_NAMES for heading in headings)
    sided = [n for n, heading in enumerate(headings) if side_named(heading)]
    return sided == [words] and not may_be_tags and not names_words


def _recurs_inside_a_sentence(grid: Grid, line: int) -> bool:
    rows = grid.rows[line:]
    return bool((grid.rows_like(rows[0])[rows[1:]] & ~grid.is_break[rows[:-1]]).any())


def _has_tag_heading(cells: Cells, known: Collection[str] = TAG_HEADINGS) -> bool:
    return any(name in TAG_HEADINGS or (name in known and name not in HEADINGS) for name in map(plain_name, cells))


def _names_a_unit(cells: Cells) -> bool:
    return any(plain_name(cell) in (*SENTENCE_NAMES, *DOCUMENT_NAMES, *ID_NAMES) for cell in cells)


def _lacks_row_number(grid: Grid, cells: Cells) -> bool:
    """R writes no heading above the row numbers. A header that is short at its other end must not be moved."""
    first, headings = grid.columns[0], list(map(plain_name, cells))
    if not first.is_all(Kind.NUMBER) and first.count(Kind.NUMBER) < len(first) - 1:
        return False
    words = [n for n, heading in enumerate(headings) if heading in TOKEN_NAMES]
    if words:
        return grid.columns[words[0]].is_mostly(Kind.NUMBER)
    return all(n + 1 in grid.tag_columns for n, heading in enumerate(headings) if heading in TAG_HEADINGS)


def _is_title(grid: Grid, line: int) -> bool:
    """With no header below it, a title has no tag, and has another width or a blank line below it."""
    row = int(grid.rows[line])
    cells = grid.cells_of(row)
    if grid.is_tagged(row) or kind_of(cells[-1].split()[-1]) == Kind.TAG or line + 1 == len(grid.rows):
        return False
    stands_apart = bool(grid.filled_widths[grid.rows[line + 1]] == 0)
    if grid.has_plain_names:
        if len(cells) > grid.width and stands_apart:
            raise InputError(
                f"{quoted(grid.text_of(row))} may be a title, or a token with a tag that has no prefix. "
                "Delete it if it is a title, or else put a header above it, with the headings token and tag.",
                place=grid.place(line),
            )
        return len(cells) == 1 < grid.filled_width
    return stands_apart or len(cells) == 1 < grid.width or (grid.is_spaced and len(cells) > grid.width)
