"""Parses large JSON Lines files with Arrow. It declines any file that it would not read as the json module does."""

import codecs
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, shrink
from ner_schemes.corpus.values import ArrowValues

_BLOCK = 1 << 19
_PART = 1 << 22
_MAX_DEPTH = 100  # Arrow recurses without a limit of its own
_MAX_FIELDS = 500  # Arrow gives every record a cell for every key that any has
_MAX_GROWTH = 10  # Arrow's memory over the file's size, which only records with many different keys exceed
_SHORT_LINE = 1000  # too short to nest deeply enough to harm it
_STRING = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"?')
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


class Lines(Sequence[dict[str, Any]]):
    """The records as written, each parsed when it is looked at."""

    def __init__(self, data: bytes, starts: Array, ends: Array) -> None:
        self._data, self._starts, self._ends = data, starts, ends

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        return json.loads(self._data[self._starts[index] : self._ends[index]].decode())


def parse_lines(data: bytes) -> tuple[ArrowValues, Lines, Array] | None:
    """For UTF-8 with an object on each line: the values, the records, and their line numbers."""
    starts, ends, numbers = _filled_lines(data)
    codes = np.frombuffer(data, np.uint8)
    if len(starts) < 2 or (codes[starts] != ord("{")).any() or (codes[ends - 1] != ord("}")).any():
        return None
    is_long = ends - starts > _SHORT_LINE
    if any(_is_too_deep(data[start:end]) for start, end in zip(starts[is_long].tolist(), ends[is_long].tolist())):
        return None

    import pyarrow as pa

    # The parser needs several times the memory of its result, so it is given parts. The first is small, which makes
    # declining a file cheap.
    cuts = sorted({0, *starts.searchsorted(np.arange(_PART // 64, len(data), _PART)).tolist(), len(starts)})
    block_size = max(_BLOCK, 2 * int((ends - starts).max()))
    try:
        parts, size = [], 0
        for first, last in pairwise(cuts):
            parts.append(_table(pa.py_buffer(data)[int(starts[first]) : int(ends[last - 1])], block_size))
            size += parts[-1].get_total_buffer_size()
            if size > _MAX_GROWTH * len(data):
                return None
        _without_times(pa.struct(pa.unify_schemas([part.schema for part in parts], promote_options="permissive")), [])
        table = pa.concat_tables(parts, promote_options="permissive")
    except (pa.ArrowException, OverflowError):
        return None
    if table.num_rows != len(starts) or not table.num_columns:
        return None
    structs = pa.chunked_array([batch.to_struct_array() for batch in table.to_batches()])
    return ArrowValues(structs), Lines(data, shrink(starts), shrink(ends)), numbers


def _table(buffer: Any, block_size: int) -> Any:
    import pyarrow as pa
    from pyarrow.json import ParseOptions, ReadOptions, read_json

    # Arrow's own allocator would hold on to what the parser's threads have freed.
    read = partial(read_json, read_options=ReadOptions(block_size=block_size), memory_pool=pa.system_memory_pool())
    table = read(pa.BufferReader(buffer))
    if (plain := _without_times(pa.struct(table.schema), [])) != pa.struct(table.schema):
        table = read(pa.BufferReader(buffer), parse_options=ParseOptions(explicit_schema=pa.schema(plain)))
    table.validate(full=True)  # the parser does not check that strings are UTF-8
    return with_compact_ids(table)


def with_compact_ids(table: Any) -> Any:
    """Label ids take a byte each where they fit in one, and not eight."""
    import pyarrow as pa
    import pyarrow.compute as pc

    for index, field in enumerate(table.schema):
        if pa.types.is_list(field.type) and pa.types.is_int64(field.type.value_type):
            with suppress(pa.ArrowInvalid):
                ids = pc.cast(table.column(index), pa.list_(pa.int8()), memory_pool=pa.system_memory_pool())
                table = table.set_column(index, field.name, ids)
    return table


def _filled_lines(data: bytes) -> tuple[Array, Array, Array]:
    """Where each line that is not empty starts and ends, without its line end, and its number."""
    codes = np.frombuffer(data, np.uint8)
    breaks = [(codes[at : at + _BLOCK] == ord("\n")).nonzero()[0] + at for at in range(0, len(data), _BLOCK)]
    ends = np.concatenate([*breaks, [len(data)]])
    starts = np.append(len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8), ends[:-1] + 1)
    ends -= codes[ends - 1] == ord("\r")
    filled = (ends > starts).nonzero()[0]
    return starts[filled], ends[filled], filled + 1


def _is_too_deep(line: bytes) -> bool:
    if line.count(b"[") + line.count(b"{") <= _MAX_DEPTH:
        return False
    return bool(_STEPS[np.frombuffer(_STRING.sub(b"", line), np.uint8)].cumsum().max() > _MAX_DEPTH)


def _without_times(kind: Any, seen: list[Any], depth: int = 0) -> Any:
    """The type with strings where Arrow took them for times. Raises OverflowError for one too wide or too deep."""
    import pyarrow as pa

    seen.append(kind)
    if depth > _MAX_DEPTH or len(seen) > _MAX_FIELDS:
        raise OverflowError
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _without_times(field.type, seen, depth + 1)) for field in kind])
    if pa.types.is_list(kind):
        return pa.list_(_without_times(kind.value_type, seen, depth + 1))
    return pa.string() if pa.types.is_timestamp(kind) else kind
