"""Learns the layout of a table from its first lines, and checks single lines against that layout."""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum

from ner_schemes.corpus.tags import OUTSIDE, UNANNOTATED, UNTYPED
from ner_schemes.formats.columns.cells import LABEL_KINDS, PLACEHOLDER, Cells, Kind, is_clear_tag, kind_of, type_of
from ner_schemes.formats.columns.lines import WHITE_SPACE, Block, LineSource
from ner_schemes.messages import InputError, Part, Setting, pluralize, quoted
from ner_schemes.options import Options

FIRST_LINES = 100
_LINES_TO_FIND_AN_ENTITY = 2000
_MAX_OMITTED_CELLS = 100  # This keeps a very wide header from making each short line take a lot of memory.

DOCUMENT_START = "-DOCSTART-"
SUGGEST_TAG_LINES = (" If each line holds a sentence's tags, use ", Setting("input_format", "tag_lines"), ".")
_METADATA_COMMENT = re.compile(r"#+ *[\w.:-][\w.: -]*=( |$)|# ?(newdoc|newpar)$|#(begin|end) document")
_DOCUMENT_COMMENT = re.compile(r"# ?newdoc( |$)|#begin document")
_DOCUMENT_START = re.compile(rf"(^|[\s,;|]){DOCUMENT_START}($|[\s,;|])")
_SENTENCE_END = re.compile(r"-X-($|[\s,;|])")


class LineKind(IntEnum):
    """Names what a line of a table is."""

    TOKEN = 0
    BLANK = 1
    SENTENCE_END = 2  # -X-, or a repeated header
    DOCUMENT_START = 3
    COMMENT = 4
    TOKEN_OR_COMMENT = 5  # It starts with # and has no valid tag. It is a token if it comes right after a token.


def first_lines(lines: Iterable[str], count: int = FIRST_LINES) -> list[str]:
    """Return the first lines that may be tokens. Lines that start with # are kept, but do not count toward `count`."""
    chosen = []
    for line in lines:
        text = line.strip()
        is_marker = _METADATA_COMMENT.match(text) or DOCUMENT_START in text or _SENTENCE_END.match(text)
        if is_marker or not text.strip("\0\t,;| "):
            continue
        chosen.append(line.rstrip("\n"))
        count -= not text.startswith("#")
        if count == 0 or len(chosen) == _LINES_TO_FIND_AN_ENTITY:
            break
    return chosen


@dataclasses.dataclass(frozen=True)
class Layout:
    """Holds what the first lines say about every line of a table.

    `tag_columns` and `word_column` serve only to recognise a token's line. `roles.py` chooses the columns to score.

    Attributes:
        separator, delimiter: See `LineSource`.
        width: The number of columns.
        min_width: The fewest cells that a line may have. The columns after these are usually empty.
        tag_columns: The columns of tags, or else of label ids, or else the last column.
        word_column: The column in which a cell may contain a space or be the separator.
        known_tags: The cells that the first tokens have in `tag_columns`, their types, and the names in `type_map`.
        has_plain_names: Whether the tags may be names with no prefix, so that any word could be a tag.
        example: The cells of a line that fits, for messages.
        header: The cells of the header as written, which concatenated files repeat.
    """

    separator: str
    delimiter: str
    width: int = 0
    min_width: int = 0
    tag_columns: Sequence[int] = ()
    word_column: int = 0
    known_tags: frozenset[str] = frozenset()
    has_plain_names: bool = False
    example: Sequence[str] = ()
    header: Sequence[str] = ()

    @property
    def is_spaced(self) -> bool:
        return self.delimiter == WHITE_SPACE

    def with_width(self, width: int) -> "Layout":
        """Return the layout with at least this many columns."""
        width = max(width, self.width)
        return dataclasses.replace(self, width=width, min_width=max(self.min_width, width - _MAX_OMITTED_CELLS))

    def split(self, line: str) -> Cells:
        """Split a line into cells, without the empty cells at its end."""
        if self.is_spaced:
            return line.split()
        cells = [cell.strip() for cell in line.split(self.delimiter)]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def count_cells(self, line: str) -> int:
        """Count the cells of a line, including the empty cells at its end."""
        return len(line.split()) if self.is_spaced else line.count(self.delimiter) + 1

    def as_written(self, line: str) -> str:
        """Return a line with the file's own separator, and without empty cells at its end."""
        text = line.strip().rstrip(self.delimiter)
        return text if self.delimiter == self.separator else text.replace(self.delimiter, self.separator)

    def has_table_width(self, line: str) -> bool:
        return self.count_cells(line) >= self.min_width and len(self.split(line)) <= self.width

    def is_tagged(self, cells: Cells) -> bool:
        """Return whether a line has a tag in any of the columns of tags."""
        # A token that contains a space moves the later cells to the right.
        shift = len(cells) - self.width if self.is_spaced else 0
        indexes = (index + shift if index > self.word_column else index for index in self.tag_columns)
        return any(self._is_tag(cells[index]) for index in indexes if 0 <= index < len(cells))

    def find_marker(self, line: str) -> LineKind | None:
        """Return the kind of a line that is never a token in any table, such as a blank line, or else None."""
        text = self.as_written(line)
        if _METADATA_COMMENT.match(text):
            return LineKind.DOCUMENT_START if _DOCUMENT_COMMENT.match(text) else LineKind.COMMENT
        if not line.replace(self.delimiter, "").strip():
            return LineKind.BLANK
        if _DOCUMENT_START.search(text):
            return LineKind.DOCUMENT_START
        return LineKind.SENTENCE_END if _SENTENCE_END.match(text) else None

    def read_line(self, line: str) -> tuple[LineKind, Cells]:
        """Return what a line is and, if it may be a token, one cell for each column.

        Raises:
            InputError: If the line does not fit the layout. The caller adds the line's number.
        """
        if (marker := self.find_marker(line)) is not None:
            return marker, []
        cells = self.split(line)
        if cells == self.header:
            return LineKind.SENTENCE_END, []
        if cells[0].startswith("#"):
            kind = self._classify_hash_line(line, cells)
            if kind != LineKind.TOKEN:
                return kind, [] if kind == LineKind.COMMENT else self._pad(cells)
        return LineKind.TOKEN, self._fit(line, cells)

    def _classify_hash_line(self, line: str, cells: Cells) -> LineKind:
        """Tell a token such as "#nyc" or "#" from a comment."""
        uses_spaces = self.separator == WHITE_SPACE
        starts_like_a_comment = cells[0].startswith("# ") or (uses_spaces and not cells[0].strip("#"))
        if uses_spaces and starts_like_a_comment and len(cells) > self.width:
            return LineKind.COMMENT
        if len(cells) > 1 and self.is_tagged(cells):
            return LineKind.TOKEN
        fills_every_column = self.width > 1 and self.min_width <= len(cells) <= self.width
        if fills_every_column and self.has_plain_names:
            if uses_spaces and starts_like_a_comment:
                raise InputError(
                    f"{quoted(self.as_written(line))} may be a comment, or a token with a tag that has no prefix. "
                    "If it is a comment, delete it. If it is a token, separate the file's columns with tabs."
                )
            return LineKind.TOKEN
        is_lone_hash = not cells[0].strip("#") and not fills_every_column
        if starts_like_a_comment or is_lone_hash or len(cells) > self.width:
            return LineKind.COMMENT
        return LineKind.TOKEN_OR_COMMENT

    def _fit(self, line: str, cells: Cells) -> Cells:
        """Return one cell for each column. Only the token itself can explain another number of cells."""
        extra = self.count_cells(line) - self.width
        is_token_white_space = self.is_spaced and extra == -1 and self.word_column == 0 and line[0].isspace()
        if is_token_white_space:
            return ["", *cells]
        start, end = self.word_column, self.word_column + extra + 1
        if extra > 0 and self.width > len(self.tag_columns) and len(cells) >= end:
            joined = [*cells[:start], self.separator.join(cells[start:end]), *cells[end:]]
            if self._is_one_token(cells[start:end]) and (self.is_tagged(joined) or not self.is_spaced):
                return self._pad(joined)
        if self.has_table_width(line):
            return self._pad(cells)
        raise self._wrong_width(line, cells)

    def _is_one_token(self, pieces: Cells) -> bool:
        """Return whether some cells are one token: either words with spaces between them, or the separator itself."""
        if not self.is_spaced:
            return not any(pieces)
        # The piece that is furthest from the tags is certainly part of the token, whatever it looks like.
        doubtful = pieces[1:] if self.word_column < self.tag_columns[-1] else pieces[:-1]
        return not any(is_clear_tag(piece) or piece in self.known_tags - {UNANNOTATED} for piece in doubtful)

    def _wrong_width(self, line: str, cells: Cells) -> InputError:
        """Build the error for a line with too few or too many cells."""
        example = quoted(self.separator.join(self.example))
        problem = (
            f"{quoted(self.as_written(line))} has {pluralize(len(cells), 'cell')}, "
            f"but the table has {pluralize(self.width, 'column')}, as in {example}. "
        )
        advice: list[Part]
        if self.is_spaced and cells[0] in self.known_tags and cells.count(OUTSIDE) > 1:
            advice = ["Write one token and its tag on each line.", *SUGGEST_TAG_LINES]
        elif len(cells) < self.width:
            advice = ["Add the missing cells, or start the line with # if it is a comment."]
        elif sum(map(is_clear_tag, cells)) > len(self.tag_columns):
            advice = ["It has several tags. For nested entities, give each layer a column, with O where it is empty."]
        elif self.is_spaced:
            advice = ["If a token or an entity type contains a space, separate the file's columns with tabs."]
        else:
            advice = ["Remove the extra cells, or put quotation marks around a token that contains the separator."]
        return InputError(problem, *advice)

    def _is_tag(self, cell: str) -> bool:
        if kind_of(cell) == Kind.NUMBER:
            return any(kind_of(known) == Kind.NUMBER for known in self.known_tags)
        if cell in ("B", "I", "b", "i") and UNTYPED in self.known_tags:
            return True
        return is_clear_tag(cell) or cell in self.known_tags or cell == PLACEHOLDER or kind_of(cell) == Kind.LABEL

    def _pad(self, cells: Cells) -> Cells:
        return cells + [""] * (self.width - len(cells))


def find_layout(source: LineSource, block: Block, options: Options) -> Layout:
    """Learn a table's layout from its first block. The layout has no columns if that block holds no token."""
    layout = _measure(source, first_lines(block.iterate_lines()), options)
    if layout.known_tags <= {OUTSIDE, PLACEHOLDER, UNANNOTATED, "", *options.new_names}:
        # The first lines have no entity, so they do not show how tags are written.
        layout = _measure(source, first_lines(block.iterate_lines(), _LINES_TO_FIND_AN_ENTITY), options)
    return layout


def _measure(source: LineSource, lines: list[str], options: Options) -> Layout:
    """Return the layout that most of these lines have."""
    layout = Layout(source.separator, source.delimiter)
    split_lines = [(line, layout.split(line)) for line in lines]
    without_comments = [
        (line, cells)
        for line, cells in split_lines
        if cells and (not cells[0].startswith("#") or any(kind_of(cell) == Kind.TAG for cell in cells))
    ]
    split_lines = without_comments or split_lines
    if not split_lines:
        return layout

    # A line with a tag counts twice, so that a title or a header does not decide the width of a short file.
    voters = split_lines + [(line, cells) for line, cells in split_lines if Kind.TAG in map(kind_of, cells)]
    width = _most_common(layout.count_cells(line) for line, _ in voters)
    min_width = min(width, _most_common(len(cells) for _, cells in voters))
    rows = [
        cells + [""] * (width - len(cells))
        for line, cells in split_lines
        if len(cells) <= width and layout.count_cells(line) >= min_width
    ]
    # The rows above the first tag or label id may be a title and a header.
    first_token = next((n for n, row in enumerate(rows) if any(kind_of(cell) in LABEL_KINDS for cell in row)), 0)
    columns = list(zip(*rows[first_token:]))
    tag_columns = _find_tag_columns(columns) or [max(min_width, 1) - 1]
    others = [index for index in range(width) if index not in tag_columns]
    word_columns = [index for index in others if not _is_mostly(columns[index], Kind.NUMBER)]

    tags = _collect_tags(rows, tag_columns)
    types = {type_of(tag) or "" for tag in tags if kind_of(tag) == Kind.TAG} - {""}
    has_ids = any(kind_of(tag) in (Kind.NUMBER, Kind.LABEL) for tag in tags)
    return dataclasses.replace(
        layout,
        min_width=min_width,
        tag_columns=tag_columns,
        word_column=(word_columns or others or [0])[0],
        known_tags=frozenset({*tags, *types, *options.new_names, UNANNOTATED} - {""}),
        has_plain_names=options.has_no_prefixes or not (types or has_ids),
        example=rows[first_token][:min_width],
    ).with_width(width)


def _find_tag_columns(columns: Sequence[Sequence[str]]) -> list[int]:
    """Return the columns of tags or, if there are none, the columns after the first that may hold label ids."""
    with_tags = [index for index, cells in enumerate(columns) if _is_mostly(cells, Kind.TAG, Kind.LABEL)]
    return with_tags or [index for index, cells in enumerate(columns) if index > 0 and _is_mostly(cells, Kind.NUMBER)]


def _collect_tags(rows: list[Cells], tag_columns: list[int]) -> set[str]:
    """Return the cells in the columns of tags, from the first row that is certainly a token. Skip repeated headers."""
    tags = [[row[index] for index in tag_columns] for row in rows]
    with_a_tag = (n for n, cells in enumerate(tags) if any(map(is_clear_tag, cells)))
    with_a_label = (n for n, cells in enumerate(tags) if any(kind_of(cell) in LABEL_KINDS for cell in cells))
    first_token = next(with_a_tag, next(with_a_label, len(rows)))
    top_rows = rows[:first_token]
    return {cell for row, cells in zip(rows, tags) if row not in top_rows for cell in cells}


def _is_mostly(cells: Sequence[str], *kinds: Kind) -> bool:
    """Return whether more than half of the cells are of these kinds. Placeholders are not counted."""
    cell_kinds = [kind_of(cell) for cell in cells if cell != PLACEHOLDER]
    return 2 * sum(map(cell_kinds.count, kinds)) > len(cell_kinds)


def _most_common(widths: Iterable[int]) -> int:
    """Return the most common width, and the smallest one in a tie."""
    counts = Counter(widths)
    return max(sorted(counts), key=counts.__getitem__)
