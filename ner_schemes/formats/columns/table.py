"""Splits all the lines of a file by its layout, which gives a table with a row for each token.

Arrow splits each distinct line of a block once. Python looks only at the unusual lines, such as comments and lines
with another number of cells.
"""

import dataclasses
import re
from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from ner_schemes.arrays import Array, flatten, lengths_of, offsets_of, shrink
from ner_schemes.formats.columns import arrow_strings as arrow
from ner_schemes.formats.columns.cells import Cells, Column, tags_may_lack_prefixes
from ner_schemes.formats.columns.header import find_header
from ner_schemes.formats.columns.layout import (
    DOCUMENT_START,
    SUGGEST_TAG_LINES,
    Layout,
    LineKind,
    find_layout,
    no_tokens_error,
)
from ner_schemes.formats.columns.lines import Block, LineSource
from ner_schemes.formats.interface import Request
from ner_schemes.messages import InputError, Part

if TYPE_CHECKING:
    from pyarrow import ListArray, StringArray

_MAX_COLUMNS = 16_384  # As in Excel.
_MAX_OMITTED_CELLS = 100  # This keeps a very wide header from making each short line take a lot of memory.
_STARTS_A_WORD = np.array([bytes([byte]).isalnum() for byte in range(256)])


@dataclasses.dataclass(frozen=True)
class Table:
    """Holds the tokens of a file as columns, and the lines between the tokens by their line numbers.

    Attributes:
        source: Where the lines came from.
        columns: Each has a cell for every token.
        lines: [tokens] The line number of each token.
        blank_lines: The numbers of the blank lines.
        break_lines: The numbers of the other lines that end a sentence, such as -X-.
        document_lines: The numbers of the lines that start a document.
        comments: The text of each comment or document marker, by its line number.
        may_lack_prefixes: Whether the tags may be names with no prefix.
        warning: What to tell the user about a skipped title or an unknown header.
    """

    source: LineSource
    columns: list[Column]
    lines: Array
    blank_lines: Array
    break_lines: Array
    document_lines: Array
    comments: dict[int, str]
    may_lack_prefixes: bool
    warning: Sequence[Part]

    @property
    def name(self) -> str:
        return self.source.file.name

    def place(self, row: int) -> str:
        return self.source.place(self.lines[row])

    def take(self, rows: Array) -> "Table":
        """Return the table with only some of its tokens."""
        columns = [column.take(rows) for column in self.columns]
        return dataclasses.replace(self, columns=columns, lines=self.lines[rows])


def read_table(source: LineSource, request: Request, headings: Sequence[str] = ()) -> Table:
    """Read a table with a row for each token. A format with fixed columns gives its `headings`, and has no header."""
    import pyarrow as pa

    first_block = source.take_first_block()
    layout = find_layout(source, first_block[0], request.options)
    if not headings:
        layout = find_header(source, map(str, first_block[0]), layout, request.headings)
        headings = layout.headings
    width = max(layout.width, len(headings))
    if width > _MAX_COLUMNS:
        problem = f"the lines have {width:,} cells. Write one token and its tag on each line."
        raise InputError(problem, *SUGGEST_TAG_LINES, place=source.file.name)
    layout = dataclasses.replace(layout, width=width, min_width=max(layout.min_width, width - _MAX_OMITTED_CELLS))

    comments: dict[int, str] = {}
    blocks = (_split_block(block, layout, source, comments) for block in chain([first_block], source.blocks))
    block_columns, block_kinds, block_numbers = zip(*blocks)
    # Taking the parts out of the blocks frees their memory as soon as they are joined.
    columns = [
        Column.concat([parts.pop(0) for parts in block_columns], heading)
        # Columns beyond the last heading get an empty heading.
        for heading in [*headings, *[""] * width][:width]
    ]
    if len(block_kinds) > 1:  # Arrow would keep the memory that a large file needed.
        pa.default_memory_pool().release_unused()
    kinds, numbers = np.concatenate(block_kinds), np.concatenate(block_numbers)
    has_row = _may_be_token(kinds)
    tags = [cell for index in layout.tag_columns for cell in columns[index].sample]
    table = Table(
        source,
        columns,
        lines=numbers[has_row],
        blank_lines=numbers[kinds == LineKind.BLANK.value],
        break_lines=numbers[kinds == LineKind.SENTENCE_END.value],
        document_lines=numbers[kinds == LineKind.DOCUMENT_START.value],
        comments=comments,
        may_lack_prefixes=request.options.has_no_prefixes or tags_may_lack_prefixes(tags),
        warning=layout.warning,
    )
    if LineKind.TOKEN_OR_COMMENT.value in kinds:
        table = table.take(_find_tokens(kinds)[has_row])
    if not len(table.lines):
        raise no_tokens_error(source)
    return table


def _split_block(
    block: Block, layout: Layout, source: LineSource, comments: dict[int, str]
) -> tuple[list[Column], Array, Array]:
    """Split a block's lines into cells, and raise an error for the first line that does not fit the layout.

    The lines "a O", "" and "a O" have the `distinct_lines` "a O" and "", and the `line_codes` 0, 1, 0.
    The block's comments are added to `comments`.

    Returns:
        The columns, with a row for each line that may be a token, then each line's `LineKind`, and its number.
    """
    import pyarrow.compute as pc

    lines, numbers = block
    distinct_lines, line_codes = arrow.encode_strings(lines)
    if layout.is_space_separated:
        split_lines = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(distinct_lines))
    else:
        split_lines = pc.split_pattern(distinct_lines, layout.delimiter)
    widths = np.diff(arrow.to_numpy(split_lines.offsets))
    has_other_width = (widths < layout.min_width) | (widths > layout.width)

    unusual = np.flatnonzero(has_other_width | _find_special_lines(distinct_lines, layout))
    unusual_lines = arrow.take_strings(distinct_lines, unusual).to_pylist()
    kinds_and_cells: list[tuple[LineKind, Cells]] = []
    try:
        for line in unusual_lines:
            kinds_and_cells.append(layout.read_line(line))
    except InputError as error:
        failed_code = unusual[len(kinds_and_cells)]  # The first line that the loop did not finish.
        first_occurrence = np.argmax(line_codes == failed_code)
        raise error.moved(place=source.place(numbers[first_occurrence])) from None
    distinct_kinds = np.full(len(distinct_lines), LineKind.TOKEN.value, np.int8)
    distinct_kinds[unusual] = [kind for kind, _ in kinds_and_cells]
    kinds = distinct_kinds.take(line_codes)

    is_comment = (kinds == LineKind.COMMENT.value) | (kinds == LineKind.DOCUMENT_START.value)
    comment_lines = map(unusual_lines.__getitem__, unusual.searchsorted(line_codes[is_comment]).tolist())
    comments.update(zip(numbers[is_comment].tolist(), map(layout.as_written, comment_lines)))

    has_cells = _may_be_token(distinct_kinds)
    columns = _gather_columns(split_lines, has_cells, unusual, [cells for _, cells in kinds_and_cells], layout.width)
    rows = (has_cells.cumsum() - 1).take(line_codes[_may_be_token(kinds)])  # [tokens] Indexes into the columns.
    return [Column(strings, shrink(codes).take(rows)) for strings, codes in columns], kinds, numbers


def _gather_columns(
    split_lines: "ListArray", becomes_row: Array, unusual: Array, unusual_cells: list[Cells], width: int
) -> list[tuple["StringArray", Array]]:
    """Turn the cells of some lines into columns, and return each column's distinct cells and codes.

    Args:
        split_lines: [lines] The cells of each line.
        becomes_row: [lines] Whether each line becomes a row.
        unusual: [unusual lines] The indexes of the lines that take their cells from `unusual_cells` instead.
        unusual_cells: [unusual lines] The cells of those lines.
        width: The number of columns. A line with fewer cells is filled up with empty cells.
    """
    import pyarrow as pa

    # The cells of line n are cells[starts[n] : starts[n] + widths[n]].
    offsets = arrow.to_numpy(split_lines.offsets)
    starts, widths = offsets[:-1].copy(), np.diff(offsets)
    cells = pa.concat_arrays([split_lines.values, arrow.to_arrow([*flatten(unusual_cells), ""])])
    widths[unusual] = lengths_of(unusual_cells)
    starts[unusual] = len(split_lines.values) + offsets_of(widths[unusual])[:-1]
    starts, widths = starts[becomes_row], widths[becomes_row]
    # The last element of `cells` is the empty string, which fills up the short lines.
    cell_indexes = (np.where(index < widths, starts + index, len(cells) - 1) for index in range(width))
    return [arrow.encode_strings(arrow.take_strings(cells, indexes)) for indexes in cell_indexes]


def _find_special_lines(lines: "StringArray", layout: Layout) -> Array:
    """Return whether each line may be blank, a comment, a marker such as -DOCSTART-, a title or a header."""
    gap = rf"[\s\pZ\x0b\x1c-\x1f\x85\x{ord(layout.delimiter):02x}]*"
    # The pattern only selects lines for `Layout.read_line`, so it may match too much. The start of a title or header is
    # enough: 50 characters of its first 3 cells, with any character in place of punctuation.
    skipped = [gap.join(re.sub(r"\W", "(?s:.)", cell[:50]) for cell in cells[:3]) for cells in layout.skipped]
    pattern = f"^{gap}({'|'.join(['#|-X-|$', *skipped])})|{DOCUMENT_START}"
    if skipped or DOCUMENT_START.encode() in lines.buffers()[2].to_pybytes():
        return arrow.match_strings(lines, pattern)
    # The regular expression is slow, and here it cannot match a line that starts with an ASCII letter or digit.
    is_special: Array = ~_STARTS_A_WORD.take(arrow.first_bytes(lines))
    is_special[is_special] = arrow.match_strings(arrow.take_strings(lines, np.flatnonzero(is_special)), pattern)
    return is_special


def _may_be_token(kinds: Array) -> Array:
    """Return whether each `LineKind` is TOKEN or TOKEN_OR_COMMENT."""
    return np.asarray(kinds <= LineKind.TOKEN_OR_COMMENT.value)


def _find_tokens(kinds: Array) -> Array:
    """Return whether each line is a token. A doubtful line, such as "#note here", is one if it follows a token."""
    is_token: Array = kinds == LineKind.TOKEN.value
    for line_above in np.flatnonzero(kinds[1:] == LineKind.TOKEN_OR_COMMENT.value).tolist():
        is_token[line_above + 1] = is_token[line_above]
    return is_token
