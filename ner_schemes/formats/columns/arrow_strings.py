"""Moves strings and numbers between Python, NumPy and Arrow.

A table's strings stay in Arrow until they are needed, because Python takes about 60 bytes for each string.
These functions pass raw buffers, because Arrow's own conversions import pandas, which takes longer than the reading.
An Arrow array of strings has three buffers: 0 flags the missing values (we have none), 1 holds the offset at which
each string starts, and 2 holds the UTF-8 bytes. An array of integers has its values in buffer 1.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.arrays import Array, lengths_of, offsets_of

if TYPE_CHECKING:
    from pyarrow import StringArray


def to_arrow(strings: Iterable[str]) -> "StringArray":
    """Return Python strings as an Arrow array."""
    encoded = [string.encode(errors="replace") for string in strings]
    return _from_buffers(b"".join(encoded), offsets_of(lengths_of(encoded)))


def split_lines(text: str) -> "StringArray":
    """Return the lines of a text that ends with a line break. Each line keeps its line break."""
    encoded = text.encode(errors="replace")
    line_ends = np.flatnonzero(np.frombuffer(encoded, np.uint8) == ord("\n")) + 1
    return _from_buffers(encoded, offsets=np.append(0, line_ends))  # The first line starts at byte 0.


def take_strings(strings: "StringArray", indexes: Array) -> "StringArray":
    """Return the strings at the given indexes."""
    import pyarrow as pa

    buffer = pa.py_buffer(np.ascontiguousarray(indexes, np.int32))
    return strings.take(pa.Array.from_buffers(pa.int32(), len(indexes), [None, buffer]))


def join_strings(strings: "StringArray", offsets: Array) -> "StringArray":
    """Join the strings from each offset to the next. With the offsets 0, 2, 3, the strings a, b, c become ab, c."""
    return _from_buffers(strings.buffers()[2] or b"", _byte_offsets(strings)[offsets])


def encode_strings(strings: "StringArray") -> tuple["StringArray", Array]:
    """Return the distinct strings in the order of their first occurrence, and each string's index among them."""
    encoded = strings.dictionary_encode()
    return encoded.dictionary, to_numpy(encoded.indices)


def match_strings(strings: "StringArray", pattern: str) -> Array:
    """Return whether each string contains a match of a regular expression in RE2's syntax."""
    import pyarrow.compute as pc

    return to_numpy(pc.match_substring_regex(strings, pattern).cast("int8")).view(bool)


def first_bytes(strings: "StringArray") -> Array:
    """Return the first byte of each string. No string may be empty."""
    return np.frombuffer(strings.buffers()[2], np.uint8).take(_byte_offsets(strings)[:-1])


def to_numpy(integers: Any) -> Array:
    """Return a read-only view of an Arrow array of integers."""
    offset_in_bytes = integers.offset * integers.type.bit_width // 8
    return np.frombuffer(integers.buffers()[1] or b"", str(integers.type), len(integers), offset_in_bytes)


def _byte_offsets(strings: "StringArray") -> Array:
    """Return the byte at which each string starts, followed by the byte at which the last string ends."""
    return np.frombuffer(
        strings.buffers()[1], np.int32, count=len(strings) + 1, offset=np.int32().itemsize * strings.offset
    )


def _from_buffers(content: bytes, offsets: Array) -> "StringArray":
    """Build an Arrow array in which string n is `content[offsets[n] : offsets[n + 1]]`."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(content)]
    return pa.Array.from_buffers(pa.string(), len(offsets) - 1, buffers)
