"""Finds the header and the title above the first token of a table."""

import dataclasses
import re
from collections.abc import Collection, Iterable
from itertools import chain, pairwise
from typing import NamedTuple

from ner_schemes.formats import names
from ner_schemes.formats.columns.cells import Cells, Kind, has_any, is_unambiguous_tag
from ner_schemes.formats.columns.layout import Layout, LineKind
from ner_schemes.formats.columns.lines import LineSource
from ner_schemes.formats.names import corpus_named_by, plain_name
from ner_schemes.messages import InputError, Part, Setting, quoted

MAX_TITLE_LINES = 20
TAG_HEADINGS = {*names.ANNOTATION_NAMES, *names.REFERENCE_NAMES, *names.PREDICTION_NAMES}
_TAG_OR_GROUP_HEADINGS = {*TAG_HEADINGS, *names.SENTENCE_NAMES, *names.DOCUMENT_NAMES, *names.ID_NAMES}
HEADINGS = {*_TAG_OR_GROUP_HEADINGS, *names.TOKEN_NAMES, *names.TEXT_NAMES, *names.OTHER_LAYER_NAMES}
_COLUMNS_COMMENT = "# global.columns ="  # CoNLL-U Plus names its columns in this comment.
_PIECE = re.compile(r"[^\s,;|]+")
_TAG_WITH_A_TYPO = re.compile(r"[\W\d_]*|\w[-_]?|\[\w+\]|<\w+>")  # Such as 0, X, B- or [CLS].


class _TopLine(NamedTuple):
    """Holds a line with no tag above the first token."""

    line: str
    place: str
    is_above_blank_line: bool


def find_header(source: LineSource, lines: Iterable[str], layout: Layout, user_headings: Collection[str]) -> Layout:
    """Return the layout with the header and the title that the first lines of a table have.

    A header is a line that has a known heading and no tag. `user_headings` are the headings given in options,
    which count as known. All lines above a header are skipped.
    """
    user_headings = set(map(plain_name, user_headings))
    top_lines: list[_TopLine] = []
    # The extra "#" gives the last line a next line that is not blank.
    for number, (line, next_line) in enumerate(pairwise(chain(lines, ["#"])), 1):
        if line.startswith(_COLUMNS_COMMENT):
            headings = layout.as_written(line).removeprefix(_COLUMNS_COMMENT).split()
        elif layout.find_marker(line) is None:
            headings = _read_headings(line, layout, user_headings)
        else:
            continue
        is_comment = line.lstrip().startswith("#") and not _is_token(line, layout)
        if is_comment and not headings:
            continue
        # Tags with no prefix look like any other word, so the tokens are assumed to start right below the header.
        is_first_token = _has_a_tag(line, layout) or (layout.headings and layout.may_lack_prefixes)
        if len(top_lines) > MAX_TITLE_LINES or (is_first_token and not headings):
            break
        top_lines.append(_TopLine(line, source.place(number), layout.find_marker(next_line) == LineKind.BLANK))
        if headings:
            skipped = [layout.split(each.line) for each in top_lines]
            layout = dataclasses.replace(layout, headings=headings, skipped=skipped)
    return layout if layout.headings else _skip_unknown_lines(top_lines, layout)


def _is_token(line: str, layout: Layout) -> bool:
    return layout.has_table_width(line) and layout.is_tagged(layout.split(line))


def _has_a_tag(line: str, layout: Layout) -> bool:
    """Return whether a line has a tag anywhere. Such a line is never skipped."""
    pieces = _PIECE.findall(layout.as_written(line))
    return _is_token(line, layout) or any(is_unambiguous_tag(piece) and piece[0].isupper() for piece in pieces)


def _read_headings(line: str, layout: Layout, user_headings: set[str]) -> Cells:
    """Return a heading for each column if a line is a header with a known heading. Otherwise return no headings."""
    cells, cell_count = layout.split(line.lstrip("# ")), layout.count_cells(line.lstrip("# "))
    headings = list(map(plain_name, cells))
    known = [heading for heading in headings if heading in HEADINGS or heading in user_headings]
    # A comment may use a heading as an ordinary word, and "word LOC" is a token. Such lines need two headings.
    may_be_a_token = layout.may_lack_prefixes and user_headings.isdisjoint(known)
    needed = 2 if line.startswith("#") or (may_be_a_token and layout.width > 1) else 1
    is_more_likely_a_token = may_be_a_token and _TAG_OR_GROUP_HEADINGS.isdisjoint(known)
    if len(known) < needed or layout.is_tagged(cells) or is_more_likely_a_token:
        return []
    is_shifted_left = layout.token_column - 1 in _find_token_headings(cells)
    if cell_count == layout.width - 1 and is_shifted_left:
        return ["", *cells]  # R writes no heading above its row numbers.
    if layout.is_space_separated:
        return cells if len(cells) == layout.width and not _is_title_of_known_words(cells, layout) else []
    return cells if cell_count >= layout.min_width and len(cells) >= min(2, layout.width) else []


def _find_token_headings(cells: Cells) -> list[int]:
    return [index for index, cell in enumerate(cells) if plain_name(cell) in names.TOKEN_NAMES]


def _is_title_of_known_words(cells: Cells, layout: Layout) -> bool:
    """Recognise a title such as "Gold labels". As a header, it would say that the tokens are the references."""
    corpus_columns = [index for index, cell in enumerate(cells) if corpus_named_by(cell)]
    has_token_column = layout.token_column not in layout.tag_columns
    return has_token_column and corpus_columns == [layout.token_column] and not _find_token_headings(cells)


def _skip_unknown_lines(top_lines: list[_TopLine], layout: Layout) -> Layout:
    """Return the layout with the untagged lines at the top skipped, for a table that has no known header.

    Each line is skipped as a title, or the last line becomes a header with unknown headings. The first line that is
    neither is left to be read as a token. The warning describes one skipped line.
    """
    for line, place, is_above_blank_line in top_lines:
        cells = layout.split(line)
        message: list[Part]
        if _is_title(cells, is_above_blank_line, layout):
            _check_can_be_skipped(line, layout, place)
            message = [f"{place}: {quoted(layout.as_written(line))} has no tag, so it is skipped wherever it occurs."]
        elif place == top_lines[-1].place and _is_unknown_header(cells, layout):
            message = [
                f"{place}: {quoted(layout.as_written(line))} has no tag, so it is read as a header. "
                "If one of its columns numbers the sentences, name that column with ",
                Setting("id_column"),
                ".",
            ]
            layout = dataclasses.replace(layout, headings=cells, warning=())
        else:
            break
        warning = layout.warning or message
        layout = dataclasses.replace(layout, skipped=[*layout.skipped, cells], warning=warning)
    return layout


def _is_title(cells: Cells, is_above_blank_line: bool, layout: Layout) -> bool:
    """Return whether a line with no tag is a title: it has another width than the table, or a blank line below it."""
    if len(cells) == 1 and layout.min_width > 1:
        return True
    if layout.may_lack_prefixes and not HEADINGS.issuperset(map(plain_name, cells)):  # Any word may be a tag.
        return False
    if layout.is_space_separated:
        return is_above_blank_line or len(cells) > layout.width or _is_title_of_known_words(cells, layout)
    return is_above_blank_line and not has_any(cells, Kind.NUMBER)


def _is_unknown_header(cells: Cells, layout: Layout) -> bool:
    """Return whether the line just above the first tag is a header, and not a token whose tag has a typo."""
    if layout.may_lack_prefixes or not layout.min_width <= len(cells) <= layout.width:
        return False
    filled = list(filter(None, cells))
    if len(filled) > 1 and filled == list(map(str, range(len(filled)))):
        return True  # pandas numbers the columns that have no names.
    # A line with a number is a token, unless spaces separate the cells. Then it may be a title such as "Run 3".
    if has_any(cells, Kind.NUMBER) and not layout.is_space_separated:
        return False
    tag_cells = [cell for index, cell in enumerate(cells) if index in layout.tag_columns]
    are_types_without_prefix = "".join(tag_cells).isupper() and not "".join(cells).isupper()  # As in "Ada PER".
    return not are_types_without_prefix and not all(map(_TAG_WITH_A_TYPO.fullmatch, tag_cells))


def _check_can_be_skipped(line: str, layout: Layout, place: str) -> None:
    """Raise an error if a supposed title may matter to the scores.

    "New York 3" may be a token with a label id, and "word gold pred" may say which column holds the references.
    """
    pieces = _PIECE.findall(layout.as_written(line))
    may_be_a_header = sum(plain_name(piece) in HEADINGS for piece in pieces) > 1 and any(map(corpus_named_by, pieces))
    if layout.is_tagged(layout.split(line)) or (may_be_a_header and len(layout.tag_columns) > 1):
        raise InputError(
            f"{quoted(layout.as_written(line))} may be a title, a header or a token. If it is a title, delete it. "
            f"If it is a header, write one heading for each of the {layout.width} columns, and separate the headings "
            "as the rows are separated. If it is a token, separate the file's columns with tabs.",
            place=place,
        )
