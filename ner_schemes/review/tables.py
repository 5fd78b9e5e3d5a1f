"""Extractions seen by column, so that a large file needs Python rows only for what is drawn or kept."""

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
    """Some rows of a source, which works out their values when they are asked for."""

    names: Callable[[], list[str]]  # of the source's columns
    values_at: Callable[[str, Array], Column]  # with None where a row lacks the column
    rows_at: Callable[[Array], list[Row]]
    is_extraction: Array  # [row of the source]: False for one that only stands for a sentence
    chosen: Array

    def __len__(self) -> int:
        return len(self.chosen)

    def take(self, indexes: Array) -> "RowTable":
        return replace(self, chosen=self.chosen[indexes])

    def only_extractions(self) -> "RowTable":
        return self.take(self.is_extraction[self.chosen])

    def values(self, name: str) -> Column:
        return self.values_at(name, self.chosen)

    def cells(self, name: str) -> list[str]:
        values = self.values(name)
        return list(map(str.strip if set(map(type, values)) == {str} else as_cell, values))

    def is_filled(self, name: str) -> bool:
        """Whether any row has something in the column."""
        return any(map(as_cell, self.values(name)))

    def rows(self) -> list[Row]:
        return self.rows_at(self.chosen)

    def row(self, index: int) -> Row:
        return self.rows_at(self.chosen[[index]])[0]


def as_table(given: object) -> RowTable:
    """From dicts or a DataFrame."""
    if isinstance(given, RowTable):
        return given
    rows = items_of(given)
    if not all(isinstance(row, Mapping) for row in rows):
        raise invalid("rows", "a list of dicts, such as extractions returns", given)
    return RowTable(
        names=cache(lambda: list(dict.fromkeys(flatten(rows)))),
        values_at=lambda name, chosen: [rows[index].get(name) for index in chosen.tolist()],
        rows_at=lambda chosen: [rows[index] for index in chosen.tolist()],
        is_extraction=np.array([bool(cell(row, "extraction_id")) for row in rows], bool),
        chosen=np.arange(len(rows)),
    )


def items_of(given: object) -> list[Any]:
    if isinstance(given, RowTable):
        return given.rows()
    if hasattr(given, "to_dict") and hasattr(given, "columns"):
        return list(given.to_dict("records"))
    if isinstance(given, Mapping):  # one row, or a dict of columns: neither is a list of names
        return [list(given)]
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def as_cell(value: object) -> str:
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value).strip()


def cell(row: Row, column: str) -> str:
    return as_cell(row.get(column))


def place_of(row: Row, index: int) -> str:
    return cell(row, "_place") or f"row {index}"
