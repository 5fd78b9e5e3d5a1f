"""Tells a column file's header and title from its first tokens."""

import re
from collections.abc import Collection
from typing import NamedTuple

from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.formats.columns.cells import Kind, kind_of
from ner_schemes.formats.columns.shape import Shape
from ner_schemes.formats.columns.table import Cells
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
_HEADINGS = {
    *(*TAG_HEADINGS, *TOKEN_NAMES, *TEXT_NAMES, *ID_NAMES),
    *(*SENTENCE_NAMES, *DOCUMENT_NAMES, *OTHER_LAYER_NAMES),
}


class Top(NamedTuple):
    start: int  # the index of the first line that may be a token
    headings: Cells  # empty where there is no header
    header_row: int | None = None
    title_line: int | None = None  # the index of a title that no header vouches for


def read_top(shape: Shape, name: str, named: Collection[str]) -> Top:
    """`named` are the headings that the user gave, which count as documented."""
    table, known = shape.table, _HEADINGS | set(map(plain_name, named))
    above: list[int] = []
    header = None
    for line, row in enumerate(map(int, table.rows)):
        if shape.is_break[row] or not shape.comments.get(row, _COLUMNS_COMMENT).startswith(_COLUMNS_COMMENT):
            continue
        if headings := _headings_in(shape, line, known, name, is_first=not above):
            is_title = _puts_tags_over_words(shape, headings)
            header = Top(line + 1, [], title_line=line) if is_title else Top(line + 1, headings, row)
        elif shape.is_regular[row] and (shape.is_tagged(row) or (header and shape.has_plain_names)):
            break
        if not shape.is_hashed[row]:
            above.append(line)
        if len(above) > MAX_TITLE_LINES:
            break
    if header:
        return header
    start = 0
    for line in above:
        if not _is_title(shape, line, name):
            _check_first_token(shape, line, name)
            break
        _check_no_header(shape, line, name, known)
        start = line + 1
    return Top(start, [], title_line=above[0] if start else None)


def _headings_in(shape: Shape, line: int, known: set[str], name: str, is_first: bool) -> Cells:
    """A heading for each column if the line is a header, and otherwise none."""
    row = int(shape.table.rows[line])
    cells, place = shape.table.cells_of(row), shape.table.place(name, line)
    if shape.is_comment[row]:
        return shape.comments[row].removeprefix(_COLUMNS_COMMENT).split()
    if shape.is_hashed[row]:
        is_marker = cells[0] == "#" and shape.is_spaced and len(cells) != shape.width
        cells = cells[1:] if is_marker else [cells[0].lstrip("# "), *cells[1:]]
    documented = sum(plain_name(cell) in known for cell in cells)
    if not documented or (shape.is_hashed[row] and documented < 2) or (len(cells) == 1 < shape.width):
        return []
    if shape.is_tagged(row) and not (documented > 1 and _has_tag_heading(cells) and not shape.is_regular[row]):
        return []
    if len(cells) == shape.filled_width - 1 and _lacks_row_number(shape, cells):
        return ["", *cells]
    if shape.is_spaced and len(cells) != shape.width:
        if documented > 1 and len(shape.tag_columns) > 1 and any(map(side_named, cells)):
            problem = f"there are {len(cells)} headings for {shape.width} columns. Give each column one, with no space."
            raise InputError(problem, place=place)
        return []
    if shape.has_plain_names and not (_has_tag_heading(cells, known) and documented >= min(2, len(cells))):
        if not is_first or not shape.is_regular[row] or (documented < 2 and _recurs_inside_a_sentence(shape, line)):
            return []
        if documented < 2 or not _names_a_unit(cells):
            raise _may_be_header(shape, line, name)
    return cells


def _check_no_header(shape: Shape, line: int, name: str, known: set[str]) -> None:
    """Skipping a header as a title would lose which column is which side."""
    text = shape.table.text_of(shape.table.rows[line])
    words = re.findall(r"[^\s,;|]+", text)
    if (
        len(shape.tag_columns) > 1
        and any(map(side_named, words))
        and sum(plain_name(each) in known for each in words) > 1
    ):
        problem = f"{quoted(text)} names the sides, but is not divided as the rows are. Make it so, or delete it."
        raise InputError(problem, place=shape.table.place(name, line))


def _may_be_header(shape: Shape, line: int, name: str) -> InputError:
    return InputError(
        f"{quoted(shape.table.text_of(shape.table.rows[line]))} may be a header, or a token with a tag that has no "
        "prefix. Make the first line a header in which the words are headed token and the tags tag.",
        place=shape.table.place(name, line),
    )


def _check_first_token(shape: Shape, line: int, name: str) -> None:
    """Any word passes for a tag with no prefix, so only another token with that tag shows that it is no heading."""
    row = int(shape.table.rows[line])
    has_outside = any(OUTSIDE in shape.columns[n].distinct for n in shape.tag_columns)
    if shape.has_plain_names and has_outside and shape.is_regular[row] and not shape.is_tagged(row):
        is_mapped = any(cell in shape.options.new_names for _, cell in shape.tag_cells(shape.table.cells_of(row)))
        if not is_mapped and not _recurs_inside_a_sentence(shape, line):
            raise _may_be_header(shape, line, name)


def _puts_tags_over_words(shape: Shape, headings: Cells) -> bool:
    """As a header, "Gold labels" would call the words the references. So it is a title."""
    words = shape.word_column
    if not shape.is_spaced or words in shape.tag_columns or len(headings) != shape.width:
        return False
    may_be_tags = shape.has_plain_names and OUTSIDE in shape.columns[words].distinct
    names_words = any(plain_name(heading) in TOKEN_NAMES for heading in headings)
    sided = [n for n, heading in enumerate(headings) if side_named(heading)]
    return sided == [words] and not may_be_tags and not names_words


def _recurs_inside_a_sentence(shape: Shape, line: int) -> bool:
    rows = shape.table.rows[line:]
    return bool(((rows[1:] == rows[0]) & ~shape.is_break.take(rows[:-1])).any())


def _has_tag_heading(cells: Cells, known: Collection[str] = TAG_HEADINGS) -> bool:
    return any(name in TAG_HEADINGS or (name in known and name not in _HEADINGS) for name in map(plain_name, cells))


def _names_a_unit(cells: Cells) -> bool:
    return any(plain_name(cell) in (*SENTENCE_NAMES, *DOCUMENT_NAMES, *ID_NAMES) for cell in cells)


def _lacks_row_number(shape: Shape, cells: Cells) -> bool:
    """R writes no heading above the row numbers. A header that is short at its other end must not be moved."""
    first, headings = shape.columns[0], list(map(plain_name, cells))
    if not first.is_all(Kind.NUMBER) and first.count(Kind.NUMBER) < len(first) - 1:
        return False
    words = [n for n, heading in enumerate(headings) if heading in TOKEN_NAMES]
    if words:
        return shape.columns[words[0]].is_mostly(Kind.NUMBER)
    return all(n + 1 in shape.tag_columns for n, heading in enumerate(headings) if heading in TAG_HEADINGS)


def _is_title(shape: Shape, line: int, name: str) -> bool:
    """With no header below it, a title has no tag, and has another width or a blank line below it."""
    table = shape.table
    row = int(table.rows[line])
    cells = table.cells_of(row)
    if shape.is_tagged(row) or kind_of(cells[-1].split()[-1]) == Kind.TAG or line + 1 == len(table.rows):
        return False
    stands_apart = bool(table.filled_widths[table.rows[line + 1]] == 0)
    if shape.has_plain_names:
        if len(cells) > shape.width and stands_apart:
            raise InputError(
                f"{quoted(table.text_of(row))} may be a title, or a token with a tag that has no prefix. "
                "Delete it if it is a title, or else put a header above it, with the headings token and tag.",
                place=table.place(name, line),
            )
        return len(cells) == 1 < shape.filled_width
    return stands_apart or len(cells) == 1 < shape.width or (shape.is_spaced and len(cells) > shape.width)
