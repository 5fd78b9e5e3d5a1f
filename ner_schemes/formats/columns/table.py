"""Splits all the lines of a file by its layout, which gives a table with a row for each token.

Arrow splits each distinct line of a block once. Python looks only at the unusual lines, such as comments and lines
with another number of cells.
"""

import dataclasses
import re
from collections.abc import Collection, Sequence
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, flatten
from ner_schemes.formats.columns.arrow_strings import (
    encode_strings,
    first_bytes,
    match_strings,
    take_strings,
    to_arrow,
    to_numpy,
)
from ner_schemes.formats.columns.cells import Cells, Column, Kind
from ner_schemes.formats.columns.header import Header, find_header
from ner_schemes.formats.columns.layout import DOCUMENT_START, SUGGEST_TAG_LINES, Layout, LineKind, find_layout
from ner_schemes.formats.columns.lines import Block, LineSource
from ner_schemes.messages import InputError, Part
from ner_schemes.options import Options

if TYPE_CHECKING:
    from pyarrow import ListArray, StringArray

_MAX_COLUMNS = 16_384  # As in Excel.


@dataclasses.dataclass(frozen=True)
class Table:
    """Holds the tokens of a file as columns, and the lines between the tokens by their line numbers.

    Attributes:
        source: Where the lines came from.
        columns: Each has a cell for every token.
        lines: [tokens] The line number of each token.
        other_lines: [other lines] The line number of each line that is not a token.
        other_kinds: [other lines] The `LineKind` of each of those lines.
        comments: The text of each comment or document marker, by its line number.
        has_plain_names: Whether the tags may be names with no prefix.
        warning: What to tell the user about a skipped title or an unknown header.
    """

    source: LineSource
    columns: list[Column]
    lines: Array
    other_lines: Array
    other_kinds: Array
    comments: dict[int, str]
    has_plain_names: bool
    warning: Sequence[Part]

    @property
    def name(self) -> str:
        return self.source.file.name

    def place(self, row: int) -> str:
        return self.source.place(self.lines[row])

    def lines_of_kind(self, *kinds: LineKind) -> Array:
        """Return the numbers of the lines of these kinds."""
        is_wanted = np.array([kind in kinds for kind in LineKind])
        lines: Array = self.other_lines[is_wanted.take(self.other_kinds)]
        return lines

    def take(self, rows: Array) -> "Table":
        """Return the table with only some of its tokens."""
        columns = [column.take(rows) for column in self.columns]
        return dataclasses.replace(self, columns=columns, lines=self.lines[rows])


class _SplitBlock(NamedTuple):
    """Holds one block after splitting. Its fields mean the same as in `Table`."""

    columns: list[Column]
    lines: Array
    other_lines: Array
    other_kinds: Array
    comments: dict[int, str]
    doubtful_lines: Array  # The numbers of those `lines` that may be comments.


def read_table(
    source: LineSource, options: Options, named: Collection[str] = (), headings: Sequence[str] = ()
) -> Table:
    """Read a table with a row for each token.

    Args:
        source: The lines.
        options: The reading options. `tag_format` and `type_map` affect what counts as a tag.
        named: The headings that the user gave in options.
        headings: The headings of a format with fixed columns. If they are given, the file has no header.
    """
    import pyarrow as pa

    first_block = next(source.blocks, Block(to_arrow([]), np.zeros(0, np.int32)))
    layout = find_layout(source, first_block, options)
    if not layout.width:
        raise _no_tokens(source)
    header = Header(headings) if headings else find_header(source, first_block, layout, named)
    layout = dataclasses.replace(layout.with_width(len(header.headings)), header=header.cells)
    if layout.width > _MAX_COLUMNS:
        problem = f"the lines have {layout.width:,} cells. Write one token and its tag on each line."
        raise InputError(problem, *SUGGEST_TAG_LINES, place=source.file.name)

    if header.skipped:
        top = first_block.lines[: header.skipped[-1] + 1].to_pylist()
        top = ["\n" if index in header.skipped else line for index, line in enumerate(top)]
        first_block = first_block._replace(lines=pa.concat_arrays([to_arrow(top), first_block.lines[len(top) :]]))
    blocks = [_split_block(block, layout, source) for block in chain([first_block], source.blocks)]
    table = _join_blocks(blocks, layout, header, source, options)
    if not len(table.lines):
        raise _no_tokens(source)
    if len(blocks) > 1:  # Arrow would keep the memory that a large file needed.
        pa.default_memory_pool().release_unused()
    return table


def _no_tokens(source: LineSource) -> InputError:
    return InputError(f"{source.file.name} holds no tokens. Write one token and its tag on each line.")


def _split_block(block: Block, layout: Layout, source: LineSource) -> _SplitBlock:
    """Split a block's lines into cells, and raise an error for the first line that does not fit the layout.

    The lines "a O", "" and "a O" have the `distinct_lines` "a O" and "", and the `line_codes` 0, 1, 0.
    """
    distinct_lines, line_codes = _merge_equal_lines(block.lines)
    split_lines = _split_cells(distinct_lines, layout)
    widths = np.diff(to_numpy(split_lines.offsets))
    has_other_width = (widths < layout.min_width) | (widths > layout.width)

    unusual = np.flatnonzero(has_other_width | _find_special_lines(distinct_lines, layout))
    unusual_lines = take_strings(distinct_lines, unusual).to_pylist()
    readings: dict[str, tuple[LineKind, Cells]] = {}
    for line in dict.fromkeys(unusual_lines):
        try:
            readings[line] = layout.read_line(line)
        except InputError as error:
            first_position = np.argmax(line_codes == unusual[unusual_lines.index(line)])
            raise error.moved(place=source.place(block.numbers[first_position])) from None
    distinct_kinds = np.full(len(distinct_lines), LineKind.TOKEN.value, np.int8)
    distinct_kinds[unusual] = [readings[line][0] for line in unusual_lines]

    has_cells = _may_be_token(distinct_kinds)
    corrected_cells = flatten(readings[line][1] for line in unusual_lines)
    columns = _gather_columns(split_lines, has_cells, unusual[has_cells[unusual]], corrected_cells, layout)
    kinds = distinct_kinds.take(line_codes)
    is_token = _may_be_token(kinds)
    rows = (has_cells.cumsum() - 1).take(line_codes[is_token])  # [tokens] Indexes into the columns.

    is_comment = (kinds == LineKind.COMMENT.value) | (kinds == LineKind.DOCUMENT_START.value)
    comment_lines = map(unusual_lines.__getitem__, unusual.searchsorted(line_codes[is_comment]).tolist())
    return _SplitBlock(
        columns=[Column(column.strings, column.codes.take(rows)) for column in columns],
        lines=block.numbers[is_token],
        other_lines=block.numbers[~is_token],
        other_kinds=kinds[~is_token],
        comments=dict(zip(block.numbers[is_comment].tolist(), map(layout.as_written, comment_lines))),
        doubtful_lines=block.numbers[kinds == LineKind.TOKEN_OR_COMMENT.value],
    )


def _split_cells(lines: "StringArray", layout: Layout) -> "ListArray":
    import pyarrow.compute as pc

    if layout.is_spaced:
        return pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
    return pc.split_pattern(lines, layout.delimiter)


def _gather_columns(
    split_lines: "ListArray", is_wanted: Array, corrected: Array, corrected_cells: Cells, layout: Layout
) -> list[Column]:
    """Turn the cells of some lines into columns.

    Args:
        split_lines: [lines] The cells of each line.
        is_wanted: [lines] Whether each line becomes a row.
        corrected: The indexes of the lines that take their cells from `corrected_cells` instead.
        corrected_cells: [corrected * width] The cells of those lines, one line after another.
        layout: The table's layout.
    """
    import pyarrow as pa

    # The cells of line n are cells[starts[n] : starts[n] + widths[n]].
    cells, offsets = split_lines.values, to_numpy(split_lines.offsets)
    starts, widths = offsets[:-1].copy(), np.diff(offsets)
    empty_cell = len(cells)  # This one fills the columns that a short line leaves out.
    cells = pa.concat_arrays([cells, to_arrow(["", *corrected_cells])])
    starts[corrected] = empty_cell + 1 + layout.width * np.arange(len(corrected))
    widths[corrected] = layout.width
    starts, widths = starts[is_wanted], widths[is_wanted]
    cell_indexes = (np.where(index < widths, starts + index, empty_cell) for index in range(layout.width))
    return [Column.of_cells(take_strings(cells, indexes)) for indexes in cell_indexes]


def _merge_equal_lines(lines: "StringArray") -> tuple["StringArray", Array]:
    """Return the distinct lines, and each line's index among them. If few lines repeat, return all the lines."""
    sample = lines[:4000]
    if len(sample.unique()) > 0.8 * len(sample):
        return lines, np.arange(len(lines), dtype=np.int32)
    return encode_strings(lines)


def _find_special_lines(lines: "StringArray", layout: Layout) -> Array:
    """Return whether each line may be blank, a comment, a marker such as -DOCSTART-, or a repeated header."""
    gap = rf"[\s\pZ\x0b\x1c-\x1f\x85\x{ord(layout.delimiter):02x}]*"
    pattern = f"^{gap}(#|-X-|$)|{DOCUMENT_START}"
    if layout.header:
        pattern += f"|^{gap}" + gap.join(re.sub(r"\W", ".", heading) for heading in layout.header[:3])
    if DOCUMENT_START.encode() in lines.buffers()[2].to_pybytes():
        return match_strings(lines, pattern)

    # The regular expression is slow, and it cannot match a line that starts with an ASCII letter or digit.
    is_token_start = np.array([bytes([byte]).isalnum() for byte in range(256)])
    if layout.header and layout.header[0]:
        is_token_start[layout.header[0].encode(errors="replace")[0]] = False
    is_special: Array = ~is_token_start.take(first_bytes(lines))
    is_special[is_special] = match_strings(take_strings(lines, np.flatnonzero(is_special)), pattern)
    return is_special


def _may_be_token(kinds: Array) -> Array:
    may_be_token: Array = (kinds == LineKind.TOKEN.value) | (kinds == LineKind.TOKEN_OR_COMMENT.value)
    return may_be_token


def _join_blocks(
    blocks: list[_SplitBlock], layout: Layout, header: Header, source: LineSource, options: Options
) -> Table:
    """Build one table from the split blocks."""
    columns = []
    for heading in [*header.headings, *[""] * layout.width][: layout.width]:
        # Taking the parts out of the blocks frees their memory as soon as they are joined.
        columns.append(Column.concat([block.columns.pop(0) for block in blocks], heading))
    tag_columns = [columns[index] for index in layout.tag_columns]
    has_prefixes_or_ids = any(column.types or column.count(Kind.NUMBER, Kind.LABEL) for column in tag_columns)
    table = Table(
        source,
        columns,
        lines=np.concatenate([block.lines for block in blocks]),
        other_lines=np.concatenate([block.other_lines for block in blocks]),
        other_kinds=np.concatenate([block.other_kinds for block in blocks]),
        comments=dict(chain.from_iterable(block.comments.items() for block in blocks)),
        has_plain_names=options.has_no_prefixes or not has_prefixes_or_ids,
        warning=header.warning,
    )
    doubtful_lines = np.concatenate([block.doubtful_lines for block in blocks])
    return _remove_comments(table, doubtful_lines) if len(doubtful_lines) else table


def _remove_comments(table: Table, doubtful_lines: Array) -> Table:
    """Remove the doubtful lines, such as "#note here", except those that continue a sentence and so must be tokens."""
    is_token = np.ones(len(table.lines), bool)
    rows = table.lines.searchsorted(doubtful_lines)
    others_above = table.other_lines.searchsorted(table.lines[rows])
    follows_a_row = (rows > 0) & (others_above == table.other_lines.searchsorted(table.lines[rows - 1]))
    for row, follows in zip(rows.tolist(), follows_a_row.tolist()):
        is_token[row] = follows and is_token[row - 1]
    return table.take(is_token)
