"""Extractions seen by column, so that a large file needs Python rows only for what is drawn or kept."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.checks import invalid

Row = dict[str, Any]


class RowTable:
    """Rows that are already dicts. A subclass may work out its columns and rows when they are asked for."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows

    def __len__(self) -> int:
        return len(self._rows)

    def names(self) -> list[str]:
        """The columns that any row has."""
        return list(dict.fromkeys(key for row in self._rows for key in row))

    def values(self, name: str) -> Sequence[Any] | Array:
        """With None where a row lacks the column."""
        return [row.get(name) for row in self._rows]

    def take(self, indexes: Array) -> "RowTable":
        return RowTable([self._rows[index] for index in indexes.tolist()])

    def rows(self) -> list[Row]:
        return list(self._rows)

    def is_extraction(self) -> Array:
        """False for a row that only stands for a sentence."""
        return np.fromiter(map(bool, self.cells("extraction_id")), bool, len(self))

    def first_without_ids(self) -> Row | None:
        """A row that has no column for either id, and so cannot stand even for a sentence."""
        return next((row for row in self._rows if row and not row.keys() & {"extraction_id", "sentence_id"}), None)

    def cells(self, name: str) -> list[str]:
        """`cell` of each row."""
        values = self.values(name)
        kinds = set(map(type, values))
        if kinds == {type(None)}:
            return [""] * len(self)
        return list(map(str.strip if kinds == {str} else as_cell, values))

    def is_filled(self, name: str) -> bool:
        """Whether any row has something in the column."""
        return any(map(as_cell, self.values(name)))

    def row(self, index: int) -> Row:
        return self.take(np.array([index])).rows()[0]


def as_table(rows: object) -> RowTable:
    """From dicts or a DataFrame."""
    if isinstance(rows, RowTable):
        return rows
    items = items_of(rows)
    if not all(isinstance(item, Mapping) for item in items):
        raise invalid("rows", "a list of dicts, such as extractions returns", rows)
    return RowTable(items)


def items_of(given: object) -> list[Any]:
    if isinstance(given, RowTable):
        return given.rows()
    if hasattr(given, "to_dict") and hasattr(given, "columns"):
        return list(given.to_dict("records"))
    if isinstance(given, Mapping):  # one row, or a dict of columns: neither is a list of names
        return [list(given)]
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def is_missing(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def as_cell(value: object) -> str:
    return "" if is_missing(value) else str(value).strip()


def cell(row: Row, column: str) -> str:
    return as_cell(row.get(column))


def place_of(row: Row, index: int) -> str:
    return cell(row, "_place") or f"row {index}"
