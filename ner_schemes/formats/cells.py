"""Splits a column file into cells with Arrow, which datasets installs. Each distinct line is split once.

Values go in and out as buffers, because Arrow's own conversions import pandas, which takes longer than the reading.
"""

import csv
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ner_schemes.arrays import Array
from ner_schemes.formats.columns import Row, looks_like_tag, usual_width

_SAMPLE_LINES = 5000


class Cells:
    """`codes` gives each line's number among the distinct lines, and everything else is indexed by those numbers."""

    def __init__(self, text: str) -> None:
        coded = _lines_of(text + "\n").dictionary_encode()
        self.codes: Array = np.from_dlpack(coded.indices)
        self._lines = lines = coded.dictionary
        if separator := _spreadsheet_separator(lines[:_SAMPLE_LINES].to_pylist()):
            lines = _lines_of("\n".join("\t".join(_csv_cells(line, separator)) for line in lines.to_pylist()))
        self._trimmed = pc.utf8_trim_whitespace(lines)
        rows = pc.utf8_split_whitespace(self._trimmed)
        if separator or "\t" in text:  # tabs, where a line has any, leave room for spaces inside a token
            lines = pc.utf8_rtrim_whitespace(lines)
            rows = pc.if_else(pc.match_substring(lines, "\t"), pc.split_pattern(lines, "\t"), rows)
        self._cells = pc.utf8_trim_whitespace(rows.values)
        self._first: Array = np.from_dlpack(rows.offsets)
        self.widths: Array = np.diff(self._first) * (np.from_dlpack(pc.binary_length(self._trimmed)) > 0)

    def line(self, code: int) -> str:
        return str(self._lines[code].as_py())

    def rows(self, codes: Iterable[int]) -> list[Row]:
        return [self._cells.slice(self._first[code], self.widths[code]).to_pylist() for code in codes]

    def starting_with(self, prefix: str) -> Array:
        return np.from_dlpack(pc.indices_nonzero(pc.starts_with(self._trimmed, prefix))).astype(np.int64)

    def column(self, codes: Array, indexes: Array) -> tuple[Array, tuple[str, ...]]:
        """A cell from each of the lines, as numbers and the strings they stand for. The index -1 gives a blank."""
        places = np.where(indexes < 0, self._first[self.codes[-1]], self._first[codes] + indexes).astype(np.int64)
        chosen = pa.Array.from_buffers(pa.int64(), len(places), [None, pa.py_buffer(places)])
        coded = self._cells.take(chosen).dictionary_encode()
        return np.from_dlpack(coded.indices), tuple(coded.dictionary.to_pylist())


def _lines_of(text: str) -> Any:
    data = text.encode(errors="replace")
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
    return pc.split_pattern(pa.Array.from_buffers(pa.large_string(), 1, buffers), "\n").values


def _spreadsheet_separator(lines: list[str]) -> str | None:
    """The one that divides most lines and lays the most tags bare; None for plain white space."""
    sample = [line for line in lines[:: len(lines) // 200 + 1] if not line.startswith("#")]

    def merit(separator: str | None) -> tuple[bool, int, bool]:
        rows = [_csv_cells(line, separator) if separator else line.split() for line in sample]
        tags = sum(looks_like_tag(cell.strip()) for row in rows for cell in row)
        return usual_width(rows) > 1, tags, bool(tags and separator and separator.strip())  # "Oslo, B-LOC" is CSV

    return max([None, *"\t;,| "], key=merit)


def _csv_cells(line: str, separator: str) -> Row:
    """Line by line, so that a stray quotation mark cannot swallow the lines below it."""
    cells = (
        next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        if '"' in line
        else line.split(separator)
    )
    while cells and not cells[-1].strip():
        cells.pop()
    return cells
