"""Rows of cells with their line numbers, for column files and review sheets alike."""

import csv
import dataclasses
from array import array
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, lengths_of, new_vocabulary, offsets_of, owners_of
from ner_schemes.messages import InputError

WHITE_SPACE = " "
SEPARATORS = ("\t", ",", ";", "|", WHITE_SPACE)

Cells = list[str]


@dataclasses.dataclass(frozen=True, eq=False)
class Table:
    """Equal lines may share one row, so that each is split and judged once. No cell has white space at its edges.

    The lines "a O", "" and "a O" are `rows` 0, 1, 0 with `widths` 2, 0, `cells` 0, 1 and `strings` "a", "O".
    """

    rows: Array  # (lines,)
    numbers: Array  # (lines,) from 1; a quoted line break makes them skip
    widths: Array  # (rows,)
    cells: Array  # (the sum of the widths,) indexes into `strings`
    strings: list[str]
    separator: str
    written: Any = None  # an Arrow array of the rows before they were split
    counted: str = "line"  # or "row"

    @classmethod
    def of_rows(cls, numbered: Iterable[tuple[int, Cells]], separator: str = "\t", counted: str = "line") -> "Table":
        """From cells that are already apart, each row with its number."""
        vocabulary, distinct, rows, numbers = new_vocabulary(), new_vocabulary(), array("q"), array("q")
        for number, cells in numbered:
            numbers.append(number)
            rows.append(distinct[tuple(map(vocabulary.__getitem__, cells))])
        codes, widths = np.fromiter(chain.from_iterable(distinct), np.int32), lengths_of(list(distinct))
        return cls(
            np.array(rows, np.intp), np.array(numbers), widths, codes, list(vocabulary), separator, None, counted
        )

    @classmethod
    def of_lines(cls, text: str, separator: str) -> "Table":
        """Splits at every separator: a quotation mark is a character like any other."""
        # Values pass as buffers, because Arrow's own conversions import pandas, which takes longer than the reading.
        import pyarrow as pa
        import pyarrow.compute as pc

        data = text.encode(errors="replace")
        buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int64)), pa.py_buffer(data)]
        lines = pc.split_pattern(pa.Array.from_buffers(pa.large_string(), 1, buffers), "\n").values.dictionary_encode()
        if separator == WHITE_SPACE:
            split = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines.dictionary))
        else:
            split = pc.split_pattern(lines.dictionary, separator)
        cells = (
            split.values if separator == WHITE_SPACE else pc.utf8_trim_whitespace(split.values)
        ).dictionary_encode()
        rows, offsets, codes = map(np.from_dlpack, (lines.indices, split.offsets, cells.indices))
        numbers, widths = np.arange(1, len(rows) + 1, dtype=np.int32), np.diff(offsets).astype(np.int64)
        strings = cells.dictionary.to_pylist()
        return cls(rows.astype(np.intp), numbers, widths, codes, strings, separator, lines.dictionary)

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.widths)

    @cached_property
    def filled_widths(self) -> Array:
        """Each row's width without the empty cells at its end."""
        empty = self.strings.index("") if "" in self.strings else -1
        widths = self.widths.copy()
        rows = widths.nonzero()[0]
        while len(rows := rows[self.cells.take(self.offsets.take(rows) + widths.take(rows) - 1) == empty]):
            widths[rows] -= 1
            rows = rows[widths[rows] > 0]
        return widths

    def rows_holding(self, is_wanted: Array) -> Array:
        """Which rows have a cell among the wanted strings."""
        holds = np.zeros(len(self.widths), bool)
        if is_wanted.any():
            holds[owners_of(self.widths)[is_wanted.take(self.cells)]] = True
        return holds

    def place(self, name: str, line: int) -> str:
        return f"{name}, {self.counted} {self.numbers[line]}"

    def cells_of(self, row: int) -> Cells:
        """Without the empty ones at its end."""
        start = self.offsets[row]
        return [self.strings[code] for code in self.cells[start : start + self.filled_widths[row]].tolist()]

    def text_of(self, row: int) -> str:
        return self.separator.join(self.cells_of(row)) if self.written is None else str(self.written[row].as_py())


def csv_rows(
    lines: Iterable[str], separator: str, name: str, skipped: int = 0, is_exact: bool = False
) -> Iterator[tuple[int, Cells]]:
    """Each row's first line and its cells, under CSV's quoting, from below the `skipped` lines.

    Spaces after a separator are dropped, unless the reading `is_exact`.
    """
    reader, number = csv.reader(lines, delimiter=separator, skipinitialspace=not is_exact, strict=True), skipped + 1
    try:
        for cells in reader:
            yield number, cells
            number = skipped + reader.line_num + 1
    except csv.Error as error:
        problem = f"not valid CSV ({error}). Check its quotation marks."
        raise InputError(problem, place=f"{name}, line {number}") from None
