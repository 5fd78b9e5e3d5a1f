"""Finds the header and the title above the first token of a table."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from ner_schemes.formats.columns.cells import Cells, Kind, is_clear_tag, kind_of
from ner_schemes.formats.columns.layout import Layout, LineKind
from ner_schemes.formats.columns.lines import Block, LineSource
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
from ner_schemes.messages import InputError, Part, Setting, quoted

MAX_TITLE_LINES = 20
TAG_HEADINGS = {*ANNOTATION_NAMES, *REFERENCE_NAMES, *PREDICTION_NAMES}
_GROUP_HEADINGS = {*SENTENCE_NAMES, *DOCUMENT_NAMES, *ID_NAMES}
HEADINGS = {*TAG_HEADINGS, *_GROUP_HEADINGS, *TOKEN_NAMES, *TEXT_NAMES, *OTHER_LAYER_NAMES}
_COLUMNS_COMMENT = "# global.columns ="  # CoNLL-U Plus names its columns in this comment.
_PIECE = re.compile(r"[^\s,;|]+")
_TAG_WITH_A_TYPO = re.compile(r"[\W\d_]*|\w[-_]?|\[\w+\]|<\w+>")  # Such as 0, X, B- or [CLS].


class Header(NamedTuple):
    """Describes what a table has above its first token."""

    headings: Sequence[str] = ()  # One for each column, or none.
    skipped: Sequence[int] = ()  # The indexes of the header's line and of the title's lines.
    cells: Sequence[str] = ()  # The header as it is written.
    warning: Sequence[Part] = ()  # Set if a line was skipped that has no known heading.


def find_header(source: LineSource, block: Block, layout: Layout, named: Collection[str]) -> Header:
    """Find the header and the title among the first lines of a table.

    A header is a line that has a known heading and no tag. `named` are the headings that the user gave in options,
    which count as known. All lines above a header are skipped.
    """
    named = set(map(plain_name, named))
    top_lines: list[int] = []
    header = None
    for index, line in enumerate(block.iterate_lines()):
        if line.startswith(_COLUMNS_COMMENT):
            header = Header(layout.as_written(line).removeprefix(_COLUMNS_COMMENT).split(), top_lines.copy())
        if layout.find_marker(line) is not None:
            continue
        cells = layout.split(line)
        is_comment = cells[0].startswith("#")
        if headings := _read_headings(cells, layout, named):
            header = Header(headings, [*top_lines, index], cells)
        elif is_comment and not (layout.has_table_width(line) and layout.is_tagged(cells)):
            continue
        elif _has_a_tag(line, layout) or (header and layout.has_plain_names):
            break
        top_lines.append(index)
        if len(top_lines) > MAX_TITLE_LINES:
            break
    if header or not top_lines:
        return header or Header()
    return _find_unknown_header(source, block.lines[: top_lines[-1] + 2].to_pylist(), top_lines, layout)


def _has_a_tag(line: str, layout: Layout) -> bool:
    """Return whether a line has a tag anywhere. Such a line is never skipped."""
    pieces = _PIECE.findall(layout.as_written(line))
    has_tag_elsewhere = any(is_clear_tag(piece) and piece[0].isupper() for piece in pieces)
    return has_tag_elsewhere or (layout.has_table_width(line) and layout.is_tagged(layout.split(line)))


def _read_headings(cells: Cells, layout: Layout, named: set[str]) -> Cells:
    """Return a heading for each column if the cells are a header with a known heading. Otherwise return no headings."""
    is_comment = cells[0].startswith("#")
    if is_comment and cells[0] == "#" and layout.is_spaced and len(cells) != layout.width:
        cells = cells[1:]
    elif is_comment:
        cells = [cells[0].lstrip("# "), *cells[1:]]
    names = list(map(plain_name, cells))
    known_count = sum(name in HEADINGS or name in named for name in names)
    is_one_cell = len(cells) == 1 and layout.width > 1
    if known_count < (2 if is_comment else 1) or is_one_cell or layout.is_tagged(cells):
        return []
    if len(cells) == layout.min_width - 1 and _lacks_heading_for_row_numbers(names, layout):
        return ["", *cells]
    if layout.is_spaced and (len(cells) != layout.width or _is_title_of_known_words(cells, layout)):
        return []
    if layout.has_plain_names and named.isdisjoint(names):
        # "word LOC" and "Paris ENTITY" are tokens, so one known heading is not enough.
        names_tags_or_groups = not (TAG_HEADINGS | _GROUP_HEADINGS).isdisjoint(names)
        if known_count < min(2, len(cells)) or not names_tags_or_groups:
            return []
    return cells


def _lacks_heading_for_row_numbers(names: Cells, layout: Layout) -> bool:
    """Return whether a header that is one cell short belongs one column further right, as R writes it."""
    if kind_of(layout.example[0]) != Kind.NUMBER:
        return False
    for index, name in enumerate(names):
        if name in TOKEN_NAMES:
            return kind_of(layout.example[index]) == Kind.NUMBER
    return all(index + 1 in layout.tag_columns for index, name in enumerate(names) if name in TAG_HEADINGS)


def _is_title_of_known_words(cells: Cells, layout: Layout) -> bool:
    """Recognise a title such as "Gold labels". As a header, it would say that the tokens are the references."""
    if not layout.is_spaced or len(cells) != layout.width or layout.word_column in layout.tag_columns:
        return False
    names = set(map(plain_name, cells))
    may_be_a_token = layout.has_plain_names and not names <= HEADINGS
    if may_be_a_token or not names.isdisjoint(TOKEN_NAMES):
        return False
    return [index for index, cell in enumerate(cells) if side_named(cell)] == [layout.word_column]


def _find_unknown_header(source: LineSource, lines: Sequence[str], top_lines: list[int], layout: Layout) -> Header:
    """Decide which of the untagged lines at the top are a title or a header, when no line has a known heading."""
    titles: list[int] = []
    for index in top_lines:
        if not _is_title(lines, index, layout):
            break
        _check_can_be_skipped(lines[index], layout, source.place(index + 1))
        titles.append(index)

    if len(top_lines) == len(titles) + 1 and _is_unknown_header(layout.split(lines[top_lines[-1]]), layout):
        line = lines[top_lines[-1]]
        warning = (
            f"{source.place(top_lines[-1] + 1)}: {quoted(layout.as_written(line))} has no tag, so it is read as a "
            "header. If one of its columns numbers the sentences, name that column with ",
            Setting("id_column"),
            ".",
        )
        return Header(layout.split(line), top_lines, layout.split(line), warning)
    if not titles:
        return Header()
    title = quoted(layout.as_written(lines[titles[0]]))
    return Header(skipped=titles, warning=[f"{source.place(titles[0] + 1)}: {title} has no tag, so it is skipped."])


def _is_title(lines: Sequence[str], index: int, layout: Layout) -> bool:
    """Return whether a line with no tag is a title: it has another width than the table, or a blank line below it."""
    if index + 1 == len(lines):
        return False
    cells = layout.split(lines[index])
    if len(cells) == 1 < layout.min_width or _is_title_of_known_words(cells, layout):
        return True
    if layout.has_plain_names or _has_a_number(cells, layout):  # It may have a tag or a label id.
        return False
    is_above_blank_line = layout.find_marker(lines[index + 1]) == LineKind.BLANK
    return is_above_blank_line or (layout.is_spaced and len(cells) > layout.width)


def _is_unknown_header(cells: Cells, layout: Layout) -> bool:
    """Return whether the line just above the first tag is a header, and not a token whose tag has a typo."""
    if layout.has_plain_names or not layout.min_width <= len(cells) <= layout.width:
        return False
    filled = [cell for cell in cells if cell]
    if len(filled) > 1 and filled == list(map(str, range(len(filled)))):
        return True  # pandas numbers the columns that have no names.
    if _has_a_number(cells, layout):
        return False
    tag_cells = [cells[index] for index in layout.tag_columns if index < len(cells)]
    are_types_without_prefix = "".join(tag_cells).isupper() and not "".join(cells).isupper()  # As in "Ada PER".
    return not are_types_without_prefix and not all(map(_TAG_WITH_A_TYPO.fullmatch, tag_cells))


def _has_a_number(cells: Cells, layout: Layout) -> bool:
    """Return whether a cell is a number. Between spaces that proves nothing, since a title may be "Run 3"."""
    return not layout.is_spaced and Kind.NUMBER in map(kind_of, cells)


def _check_can_be_skipped(line: str, layout: Layout, place: str) -> None:
    """Refuse to skip a title that may be a token, as "New York 3" may, or that names the references' column."""
    title = layout.as_written(line)
    if layout.is_tagged(layout.split(line)):
        problem = f"{quoted(title)} may be a title, or a token with its label. "
        advice = "If it is a title, delete it. If it is a token, separate the file's columns with tabs."
        raise InputError(problem, advice, place=place)
    pieces = _PIECE.findall(title)
    known_count = sum(plain_name(piece) in HEADINGS for piece in pieces)
    if len(layout.tag_columns) > 1 and known_count > 1 and any(map(side_named, pieces)):
        raise InputError(
            f"{quoted(title)} looks like a header, but it does not have one heading for each of the {layout.width} "
            "columns. Separate the headings as the rows are separated, with no space inside a heading.",
            place=place,
        )
