"""Parses large JSON Lines files with Arrow.

Arrow is given only files that it reads as the json module does. For any other file `parse_lines` returns None, and the
caller parses the file in Python, which also reports any syntax error.
"""

import codecs
import json
import re
import sys
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, shrink
from ner_schemes.corpus.lazy_sequence import LazySequence
from ner_schemes.corpus.values import ArrowValues

_BLOCK_BYTES = 1 << 19  # the bytes that one of Arrow's threads parses at a time
_PART_BYTES = 1 << 22  # the bytes that Arrow is given at a time
_FIRST_PART_BYTES = _PART_BYTES // 64
_MAX_DEPTH = 100  # of nested lists and objects; Arrow has no such limit, and crashes on very deep nesting
_MAX_FIELDS = 500  # Arrow gives every record a cell for every key that any record has
_MAX_GROWTH = 10  # the most memory per byte of the file; only records with many different keys need more
_SHORT_LINE_BYTES = 1000  # a line of this many bytes cannot be nested deeply enough to crash Arrow
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?')
_DEPTH_CHANGE = np.zeros(256, np.int8)  # for each byte
_DEPTH_CHANGE[list(b"[{")] = 1
_DEPTH_CHANGE[list(b"]}")] = -1


class LazyRecords(LazySequence[dict[str, Any]]):
    """Holds a file's bytes, and parses a record exactly as it was written when that record is asked for."""

    def __init__(self, data: bytes, starts: Array, ends: Array) -> None:
        self._data = data
        self._starts = starts
        self._ends = ends

    def __len__(self) -> int:
        return len(self._starts)

    def _make_element(self, index: int) -> Any:
        """Parse the record at this index."""
        return json.loads(self._data[self._starts[index] : self._ends[index]].decode())


class ParsedLines(NamedTuple):
    """Holds a JSON Lines file both as Arrow's columns and as records."""

    values: ArrowValues
    records: LazyRecords
    line_numbers: Array


def parse_lines(data: bytes) -> ParsedLines | None:
    """Parse UTF-8 with an object on each line, or return None if Arrow should not or cannot parse it."""
    starts, ends, line_numbers = _find_non_empty_lines(data)
    codes = np.frombuffer(data, np.uint8)
    if len(starts) < 2:  # a single object may be a wrapper around the records
        return None
    is_each_line_an_object = (codes[starts] == ord("{")).all() and (codes[ends - 1] == ord("}")).all()
    if not is_each_line_an_object:
        return None
    is_long = ends - starts > _SHORT_LINE_BYTES
    if any(_is_too_deep(data[start:end]) for start, end in zip(starts[is_long].tolist(), ends[is_long].tolist())):
        return None

    import pyarrow as pa

    try:
        table = _parse_in_parts(data, starts, ends)
    except (pa.ArrowException, OverflowError) as error:
        if isinstance(error, MemoryError):
            raise
        return None
    if table.num_rows != len(starts) or not table.num_columns:  # some line has two objects, or all objects are empty
        return None
    structs = pa.chunked_array([batch.to_struct_array() for batch in table.to_batches()])
    return ParsedLines(ArrowValues(structs), LazyRecords(data, shrink(starts), shrink(ends)), line_numbers)


def release_parser_memory() -> None:
    """Return the memory of the freed Arrow tables to the operating system. The allocator would otherwise keep it."""
    if "pyarrow" in sys.modules:
        sys.modules["pyarrow"].default_memory_pool().release_unused()


def _parse_in_parts(data: bytes, starts: Array, ends: Array) -> Any:
    """Return the lines as one Arrow table. Raise OverflowError if that table would be too wide, deep or large.

    The parser needs several times the memory of its result, so it gets one part of the file at a time. The first part
    is small, so that little time is lost on a file that Arrow cannot parse.
    """
    import pyarrow as pa

    part_offsets = np.arange(_FIRST_PART_BYTES, len(data), _PART_BYTES)
    # The index of each part's first line, followed by the number of lines.
    first_lines = sorted({0, *starts.searchsorted(part_offsets).tolist(), len(starts)})
    block_size = max(_BLOCK_BYTES, 2 * int((ends - starts).max()))  # a block must hold a whole line
    parts, size = [], 0
    for first, after_last in pairwise(first_lines):
        parts.append(_parse_part(pa.py_buffer(data)[int(starts[first]) : int(ends[after_last - 1])], block_size))
        size += parts[-1].get_total_buffer_size()
        if size > _MAX_GROWTH * len(data):
            raise OverflowError
    schema = pa.unify_schemas([part.schema for part in parts], promote_options="permissive")
    _with_times_as_strings(pa.struct(schema), visited=[])  # called only to check the total number of fields
    return pa.concat_tables(parts, promote_options="permissive")


def _parse_part(buffer: Any, block_size: int) -> Any:
    """Parse some lines. If Arrow took any strings for timestamps, parse them again with a schema that says string."""
    import pyarrow as pa
    from pyarrow.json import ParseOptions, ReadOptions, read_json

    read = partial(read_json, read_options=ReadOptions(block_size=block_size))
    table = read(pa.BufferReader(buffer))
    record_type = _with_times_as_strings(pa.struct(table.schema), visited=[])
    if record_type != pa.struct(table.schema):
        table = read(pa.BufferReader(buffer), parse_options=ParseOptions(explicit_schema=pa.schema(record_type)))
    table.validate(full=True)  # the parser does not check that strings are UTF-8
    return _with_compact_ids(table)


def _with_compact_ids(table: Any) -> Any:
    """Store lists of label ids with one byte for each id instead of eight, if they fit."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for index, field in enumerate(table.schema):
        if pa.types.is_list(field.type) and pa.types.is_int64(field.type.value_type):
            with suppress(pa.ArrowInvalid):  # an id does not fit in one byte, so the column stays as it is
                ids = pc.cast(table.column(index), pa.list_(pa.int8()))
                table = table.set_column(index, field.name, ids)
    return table


def _find_non_empty_lines(data: bytes) -> tuple[Array, Array, Array]:
    r"""Return the start, the end and the number of each line that is not empty. The line break is left out.

    For b"{}\r\n\n{}", the starts are [0, 5], the ends are [2, 7] and the numbers are [1, 3].
    """
    codes = np.frombuffer(data, np.uint8)
    breaks = [
        (codes[at : at + _BLOCK_BYTES] == ord("\n")).nonzero()[0] + at for at in range(0, len(data), _BLOCK_BYTES)
    ]
    ends = np.concatenate([*breaks, [len(data)]])
    first_start = len(codecs.BOM_UTF8) if data.startswith(codecs.BOM_UTF8) else 0
    starts = np.append(first_start, ends[:-1] + 1)
    ends -= codes[ends - 1] == ord("\r")  # subtracts 1 where the line ends in \r\n
    non_empty = (ends > starts).nonzero()[0]
    return starts[non_empty], ends[non_empty], non_empty + 1  # line numbers count from 1


def _is_too_deep(line: bytes) -> bool:
    """Tell whether the brackets of a line, outside its strings, are nested more than _MAX_DEPTH deep."""
    if line.count(b"[") + line.count(b"{") <= _MAX_DEPTH:
        return False
    outside_strings = np.frombuffer(_STRING.sub(b"", line), np.uint8)
    return bool(_DEPTH_CHANGE[outside_strings].cumsum().max() > _MAX_DEPTH)


def _with_times_as_strings(arrow_type: Any, visited: list[Any], depth: int = 0) -> Any:
    """Return an Arrow type with a string in place of each timestamp. Raise OverflowError if it is too wide or deep.

    `visited` collects the nested types, in order to count them.
    """
    import pyarrow as pa

    visited.append(arrow_type)
    if depth > _MAX_DEPTH or len(visited) > _MAX_FIELDS:
        raise OverflowError
    if pa.types.is_struct(arrow_type):
        return pa.struct([(field.name, _with_times_as_strings(field.type, visited, depth + 1)) for field in arrow_type])
    if pa.types.is_list(arrow_type):
        return pa.list_(_with_times_as_strings(arrow_type.value_type, visited, depth + 1))
    return pa.string() if pa.types.is_timestamp(arrow_type) else arrow_type
