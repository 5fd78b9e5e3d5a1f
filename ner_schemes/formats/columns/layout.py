"""Learns the layout of a table from its first lines, and checks single lines against that layout."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum
from statistics import mode
from typing import TYPE_CHECKING

from ner_schemes.corpus.tags import OUTSIDE, UNANNOTATED, UNTYPED
from ner_schemes.formats.advice import CONVERT_THE_FILE
from ner_schemes.formats.columns.cells import (
    LABEL_KINDS,
    PLACEHOLDER,
    Cells,
    Kind,
    has_any,
    is_mostly,
    is_unambiguous_tag,
    kind_of,
    tags_may_lack_prefixes,
    types_of,
)
from ner_schemes.formats.columns.lines import WHITE_SPACE, LineSource
from ner_schemes.messages import InputError, Part, Setting, pluralize, quoted
from ner_schemes.options import Options

if TYPE_CHECKING:
    from pyarrow import StringArray

FIRST_LINES = 100
_LINES_TO_FIND_AN_ENTITY = 2000

DOCUMENT_START = "-DOCSTART-"
SUGGEST_TAG_LINES = (" If each line holds a sentence's tags, use ", Setting("input_format", "tag_lines"), ".")
NO_TAGS = (
    " The file is in no known format: no column holds tags such as B-PER and O. If a column holds tags with no "
    "prefix, name it with ",
    Setting("tag_column"),
    ". If each row is an entity, name its columns with ",
    Setting("span_keys"),
    f". Otherwise no option can read it. {CONVERT_THE_FILE}",
)
_METADATA_COMMENT = re.compile(r"#+ *[\w.:-][\w.: -]*=( |$)|# ?(newdoc|newpar)$|#(begin|end) document")
_DOCUMENT_COMMENT = re.compile(r"# ?newdoc( |$)|#begin document")
_DOCUMENT_START = re.compile(rf"(^|[\s,;|]){DOCUMENT_START}($|[\s,;|])")
_SENTENCE_END = re.compile(r"-X-($|[\s,;|])")


class LineKind(IntEnum):
    """Names what a line of a table is. The kinds that may be tokens come first."""

    TOKEN = 0
    TOKEN_OR_COMMENT = 1  # It starts with # and has no valid tag. It is a token if it comes right after a token.
    BLANK = 2
    SENTENCE_END = 3  # -X-, a header or a title
    DOCUMENT_START = 4
    COMMENT = 5


def first_lines(lines: Iterable[str], count: int = FIRST_LINES) -> list[str]:
    """Return the first lines that may be tokens. Lines that start with # are kept, but do not count toward `count`."""
    chosen = []
    for line in lines:
        text = line.strip()
        is_marker = _METADATA_COMMENT.match(text) or DOCUMENT_START in text or _SENTENCE_END.match(text)
        if is_marker or not text.strip("\0\t,;| "):
            continue
        chosen.append(line.rstrip("\n"))
        if not text.startswith("#"):
            count -= 1
        if count == 0 or len(chosen) == _LINES_TO_FIND_AN_ENTITY:
            break
    return chosen


@dataclasses.dataclass(frozen=True)
class Layout:
    """Holds what the first lines say about every line of a table.

    `tag_columns` and `token_column` serve only to recognise a token's line. `roles.py` chooses the columns to score.

    Attributes:
        separator: What the file has between cells.
        delimiter: What to split a line at. It differs from `separator` only for quoted CSV and workbooks.
        width: The number of columns.
        min_width: The fewest cells that a line may have. The columns after these are usually empty.
        tag_columns: The columns of tags, or else of label ids, or else the last column.
        token_column: The column of tokens. Only there may a cell contain a space or be the separator.
        known_tags: The cells that the first tokens have in `tag_columns`, their types, and the names in `type_map`.
        may_lack_prefixes: Whether the tags may be names with no prefix, so that any word could be a tag.
        example: The cells of a line that fits, for messages.
        headings: The heading of each column, if the table has a header.
        skipped: The cells of the header and of each title line. Concatenated files repeat these lines.
        warning: What to tell the user about a skipped title or an unknown header.
    """

    separator: str
    delimiter: str
    width: int = 0
    min_width: int = 0
    tag_columns: Sequence[int] = ()
    token_column: int = 0
    known_tags: frozenset[str] = frozenset()
    may_lack_prefixes: bool = False
    example: Sequence[str] = ()
    headings: Sequence[str] = ()
    skipped: Sequence[Cells] = ()
    warning: Sequence[Part] = ()

    @property
    def is_space_separated(self) -> bool:
        return self.delimiter == WHITE_SPACE

    def split(self, line: str) -> Cells:
        """Split a line into cells, without the empty cells at its end."""
        if self.is_space_separated:
            return line.split()
        cells = [cell.strip() for cell in line.split(self.delimiter)]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def count_cells(self, line: str) -> int:
        """Count the cells of a line, including the empty cells at its end."""
        return len(line.split()) if self.is_space_separated else line.count(self.delimiter) + 1

    def as_written(self, line: str) -> str:
        """Return a line with the file's own separator, and without empty cells at its end."""
        return line.strip().rstrip(self.delimiter).replace(self.delimiter, self.separator)

    def has_table_width(self, line: str) -> bool:
        """Return whether a line has neither too few nor too many cells. Empty cells at its end are never too many."""
        return self.count_cells(line) >= self.min_width and len(self.split(line)) <= self.width

    def is_tagged(self, cells: Cells) -> bool:
        """Return whether a line has a tag in any of the columns of tags."""
        # A token that contains a space moves the later cells to the right.
        shift = len(cells) - self.width if self.is_space_separated else 0
        indexes = (index + shift if index > self.token_column else index for index in self.tag_columns)
        return any(self._is_tag(cells[index]) for index in indexes if 0 <= index < len(cells))

    def find_marker(self, line: str) -> LineKind | None:
        """Return the kind of a blank line, a metadata comment, -DOCSTART- or -X-. Return None for any other line."""
        text = self.as_written(line)
        if _METADATA_COMMENT.match(text):
            return LineKind.DOCUMENT_START if _DOCUMENT_COMMENT.match(text) else LineKind.COMMENT
        if not line.replace(self.delimiter, "").strip():
            return LineKind.BLANK
        if _DOCUMENT_START.search(text):
            return LineKind.DOCUMENT_START
        return LineKind.SENTENCE_END if _SENTENCE_END.match(text) else None

    def read_line(self, line: str) -> tuple[LineKind, Cells]:
        """Return what a line is and, if it may be a token, its cells.

        Raises:
            InputError: If the line does not fit the layout. The caller adds the line's number.
        """
        if (marker := self.find_marker(line)) is not None:
            return marker, []
        cells = self.split(line)
        if cells in self.skipped:
            return LineKind.SENTENCE_END, []
        kind = self._classify_hash_line(line, cells) if cells[0].startswith("#") else LineKind.TOKEN
        return kind, self._fit_to_columns(line, cells) if kind == LineKind.TOKEN else cells

    def _classify_hash_line(self, line: str, cells: Cells) -> LineKind:
        """Tell a token such as "#nyc" or "#" from a comment."""
        starts_like_a_comment = re.match(r"#+( |$)", self.as_written(line))
        if len(cells) > self.width and starts_like_a_comment:
            return LineKind.COMMENT
        if self.is_tagged(cells):
            return LineKind.TOKEN
        has_token_and_tag_cells = 1 < self.min_width <= len(cells) <= self.width
        if self.may_lack_prefixes and has_token_and_tag_cells:
            if starts_like_a_comment:
                raise InputError(
                    f"{quoted(self.as_written(line))} may be a comment, or a token with a tag that has no prefix. "
                    "If it is a comment, delete it. If it is a token, separate the file's columns with tabs."
                )
            return LineKind.TOKEN
        return LineKind.COMMENT if starts_like_a_comment or len(cells) > self.width else LineKind.TOKEN_OR_COMMENT

    def _fit_to_columns(self, line: str, cells: Cells) -> Cells:
        """Return the cells of a token's line, or raise an error if the line has too few or too many cells.

        Two cases are repaired. A token that is white space leaves the line one cell short. A token that contains the
        separator, such as "New York" or ",", was split into several cells, which are joined again.
        """
        extra_cells = self.count_cells(line) - self.width
        is_token_white_space = (
            self.is_space_separated and extra_cells == -1 and self.token_column == 0 and line[0].isspace()
        )
        if is_token_white_space:
            return ["", *cells]
        start, end = self.token_column, self.token_column + extra_cells + 1
        has_token_column = self.width > len(self.tag_columns)
        if extra_cells > 0 and has_token_column and len(cells) >= end:
            joined = [*cells[:start], self.separator.join(cells[start:end]), *cells[end:]]
            if self._is_one_token(cells[start:end]) and (self.is_tagged(joined) or not self.is_space_separated):
                return joined
        if self.has_table_width(line):
            return cells
        raise self._wrong_width_error(line, cells)

    def _is_one_token(self, pieces: Cells) -> bool:
        """Return whether some cells are one token: either words with spaces between them, or the separator itself."""
        if not self.is_space_separated:
            return not any(pieces)
        # The piece that is furthest from the tags is certainly part of the token, whatever it looks like.
        doubtful = pieces[1:] if self.token_column < self.tag_columns[-1] else pieces[:-1]
        return not any(is_unambiguous_tag(piece) or piece in self.known_tags - {UNANNOTATED} for piece in doubtful)

    def _wrong_width_error(self, line: str, cells: Cells) -> InputError:
        """Build the error for a line with too few or too many cells."""
        example = quoted(self.separator.join(self.example))
        problem = (
            f"{quoted(self.as_written(line))} has {pluralize(len(cells), 'cell')}, "
            f"but the table has {pluralize(self.width, 'column')}, as in {example}."
        )
        if self.may_lack_prefixes and not self.known_tags & {OUTSIDE, PLACEHOLDER}:
            return InputError(problem, *NO_TAGS)
        looks_like_a_row_of_tags = cells[0] in self.known_tags and cells.count(OUTSIDE) > 1
        if self.is_space_separated and looks_like_a_row_of_tags:
            return InputError(problem, " Write one token and its tag on each line.", *SUGGEST_TAG_LINES)
        if sum(map(is_unambiguous_tag, cells)) > len(self.tag_columns):
            return InputError(
                problem, " The line has several tags. For nested entities, give each layer its own column."
            )
        advice = " Fill every column, or start the line with # if it is a comment. If a token or an entity type "
        return InputError(problem, advice, "contains the separator, separate the file's columns with tabs.")

    def _is_tag(self, cell: str) -> bool:
        """Return whether a cell is a tag in this file. A number, B or I counts only if the first lines use one."""
        if kind_of(cell) == Kind.NUMBER:
            return has_any(self.known_tags, Kind.NUMBER)
        if cell in ("B", "I", "b", "i"):
            return UNTYPED in self.known_tags
        return cell in self.known_tags or kind_of(cell) in (Kind.TAG, Kind.LABEL, Kind.PLACEHOLDER)


def find_layout(source: LineSource, lines: "StringArray", options: Options) -> Layout:
    """Learn a table's layout from the lines of its first block, without looking for a header."""
    layout = _measure_layout(source, first_lines(map(str, lines)), options)
    if layout.known_tags <= {OUTSIDE, PLACEHOLDER, UNANNOTATED, *options.new_names}:
        # The first lines have no entity, so they do not show how tags are written.
        layout = _measure_layout(source, first_lines(map(str, lines), _LINES_TO_FIND_AN_ENTITY), options)
    return layout


def no_tokens_error(source: LineSource) -> InputError:
    return InputError(f"{source.file.name} holds no tokens. Write one token and its tag on each line.")


def _measure_layout(source: LineSource, lines: list[str], options: Options) -> Layout:
    """Return the layout that most of these lines have."""
    if not lines:
        raise no_tokens_error(source)
    layout = Layout(source.separator, source.delimiter)
    cells_of = {line: layout.split(line) for line in lines}
    with_tags = [line for line in lines if has_any(cells_of[line], Kind.TAG)]
    # Leave out the comments, unless the file has nothing else.
    lines = [line for line in lines if not line.lstrip().startswith("#") or line in with_tags] or lines

    # A line with a tag counts twice, so that a title or a header does not decide the width of a short file.
    # In a tie, the smallest width wins.
    width = mode(sorted(map(layout.count_cells, lines + with_tags)))
    min_width = min(width, mode(sorted(len(cells_of[line]) for line in lines + with_tags)))
    fitting = (
        cells_of[line] for line in lines if len(cells_of[line]) <= width and layout.count_cells(line) >= min_width
    )
    rows = [cells + [""] * (width - len(cells)) for cells in fitting]

    # The rows above the first tag or label id may be a title and a header.
    first_token = next((n for n, row in enumerate(rows) if has_any(row, *LABEL_KINDS)), 0)
    columns = list(map(Counter, zip(*rows[first_token:])))
    with_numbers = [n for n, cells in enumerate(columns) if is_mostly(cells, Kind.NUMBER)]
    tag_columns = [n for n, cells in enumerate(columns) if is_mostly(cells, Kind.TAG, Kind.LABEL)]
    if not tag_columns:  # Look for label ids. Numbers in the first column are more likely to count the rows.
        tag_columns = [n for n in with_numbers if n > 0]
    if not tag_columns:  # Tags with no prefix are usually in the last filled column.
        tag_columns = [max(min_width, 1) - 1]
    tags = _collect_tags(rows, tag_columns)
    return dataclasses.replace(
        layout,
        width=width,
        min_width=min_width,
        tag_columns=tag_columns,
        # The first column that holds neither tags nor numbers, if there is one.
        token_column=min(range(width), key=lambda n: (n in tag_columns, n in with_numbers)),
        known_tags=frozenset({*tags, *types_of(tags), *options.new_names, UNANNOTATED} - {""}),
        may_lack_prefixes=options.has_no_prefixes or tags_may_lack_prefixes(tags),
        example=rows[first_token][:min_width],
    )


def _collect_tags(rows: list[Cells], tag_columns: list[int]) -> set[str]:
    """Return the cells in the columns of tags, from the first row that is certainly a token. Skip repeated headers."""
    tags = [[row[index] for index in tag_columns] for row in rows]
    rows_with_a_tag = (n for n, cells in enumerate(tags) if any(map(is_unambiguous_tag, cells)))
    rows_with_a_label = (n for n, cells in enumerate(tags) if has_any(cells, *LABEL_KINDS))
    first_token = next(rows_with_a_tag, next(rows_with_a_label, len(rows)))
    title_and_header_rows = rows[:first_token]
    return {cell for row, cells in zip(rows, tags) if row not in title_and_header_rows for cell in cells}
