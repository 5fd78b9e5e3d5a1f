"""Gives access to extractions by column, so that only the rows that are drawn or kept become Python dicts."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, flatten
from ner_schemes.checks import invalid

Row = dict[str, Any]
Column = Sequence[Any] | Array


@dataclass(frozen=True, eq=False)
class RowTable:
    """Holds some rows of a larger table of extractions, which is called the source.

    The three functions read from the source, and compute a value only when it is needed. So selecting rows is cheap.
    """

    names: Callable[[], list[str]]  # returns the names of the source's columns
    values_at: Callable[[str, Array], Column]  # returns one column at the given rows, with None for a missing value
    rows_at: Callable[[Array], list[Row]]  # returns the given rows as dicts
    is_extraction: Array  # [row of the source]: False for the row of a sentence with no extraction
    chosen: Array  # the indexes of the selected rows in the source

    def __len__(self) -> int:
        return len(self.chosen)

    def take(self, indexes: Array) -> "RowTable":
        return replace(self, chosen=self.chosen[indexes])

    def only_extractions(self) -> "RowTable":
        return self.take(self.is_extraction[self.chosen])

    def values(self, name: str) -> Column:
        return self.values_at(name, self.chosen)

    def cells(self, name: str) -> list[str]:
        """Return a column as text, with an empty string for a missing value."""
        return as_cells(self.values(name))

    def is_filled(self, name: str) -> bool:
        """Tell whether any row has a value in the column."""
        return any(map(as_cell, self.values(name)))

    def rows(self) -> list[Row]:
        return self.rows_at(self.chosen)

    def row(self, index: int) -> Row:
        return self.rows_at(self.chosen[[index]])[0]


def as_table(given: object) -> RowTable:
    """Make a table from a list of dicts or from a DataFrame."""
    if isinstance(given, RowTable):
        return given
    rows = as_list(given)
    if not all(isinstance(row, Mapping) for row in rows):
        raise invalid("rows", "a list of dicts, such as extractions returns", given)
    return RowTable(
        names=cache(lambda: list(dict.fromkeys(flatten(rows)))),
        values_at=lambda name, chosen: [rows[index].get(name) for index in chosen.tolist()],
        rows_at=lambda chosen: [rows[index] for index in chosen.tolist()],
        is_extraction=np.array([bool(cell(row, "extraction_id")) for row in rows], bool),
        chosen=np.arange(len(rows)),
    )


def as_list(given: object) -> list[Any]:
    """Turn an argument into a list: the rows of a table or a DataFrame, the elements of an iterable, or one value."""
    if isinstance(given, RowTable):
        return given.rows()
    if hasattr(given, "to_dict") and hasattr(given, "columns"):
        return list(given.to_dict("records"))
    if isinstance(given, Mapping):  # make it one invalid element, or its keys would be read as paths of sheets
        return [list(given)]
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def as_cell(value: object) -> str:
    """Return a value as the text of a cell, without surrounding spaces. None and NaN give an empty string."""
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value).strip()


def as_cells(values: Column) -> list[str]:
    """Apply `as_cell` to a whole column. That is much faster if the column holds only strings, as in a sheet."""
    return list(map(str.strip if set(map(type, values)) == {str} else as_cell, values))


def cell(row: Row, column: str) -> str:
    """Return a row's value in one column as text, or an empty string if the value is missing."""
    value = row.get(column, "")
    return value.strip() if isinstance(value, str) else as_cell(value)


def column_cells(rows: Iterable[Row], column: str) -> list[str]:
    """Return the value of each row in one column as text, with an empty string for a missing value."""
    return as_cells([row.get(column, "") for row in rows])


def place_of(row: Row, index: int) -> str:
    """Describe where a row came from, for an error message."""
    return cell(row, "_place") or f"row {index}"
