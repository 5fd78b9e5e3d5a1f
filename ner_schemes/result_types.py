"""What all results share: they are dicts and lists to a program, and tables to a person.

A result's type chooses how it is shown. The later layers register that with the three functions here.
"""

from collections.abc import Collection, Iterable, Sequence
from functools import singledispatch
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, get_type_hints

from ner_schemes.escaping import printable
from ner_schemes.messages import InputError, quoted

if TYPE_CHECKING:
    from pandas import DataFrame

    # The unknown base lets `dict(result)` and `**result` pass, although a result takes only its own keys.
    class _Dict(dict[str, Any], Any): ...  # type: ignore[misc]
else:
    _Dict = dict

Entry = TypeVar("Entry", bound=NamedTuple)


class RankedScore(NamedTuple):
    """A score as papers print it: in percent, with its deviation, and marked by how it stands to the best."""

    score: float
    sd: float | None
    is_best: bool
    is_near_best: bool  # not significantly worse


class Table(NamedTuple):
    """Cells are text, whole numbers, floats, [low, high] intervals, `RankedScore`s or None."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    shares: Collection[str] = ()  # the columns that pages show as percentages
    drawn: str | None = None  # the column that pages also draw as bars

    def with_interval_ends(self) -> "Table":
        """With two columns for each interval."""
        splits = [any(isinstance(row[column], list) for row in self.rows) for column in range(len(self.header))]

        def spread(row: Sequence[Any]) -> list[Any]:
            return [end for cell, split in zip(row, splits) for end in ((cell or [None, None]) if split else [cell])]

        header = spread(
            [[f"{name}_low", f"{name}_high"] if split else name for name, split in zip(self.header, splits)]
        )
        return Table(self.title, header, list(map(spread, self.rows)))

    def numeric_columns(self) -> list[bool]:
        return [not any(isinstance(row[column], str) for row in self.rows) for column in range(len(self.header))]


class View(NamedTuple):
    """What to show of a result, whichever format then shows it."""

    data: object  # for JSON
    sheet: Table  # for CSV and pandas, which hold one table
    tables: Sequence[Table]
    notes: Sequence[str] = ()
    summary: str = ""  # one line for a repr, where there is no lead
    brief: Sequence[Table] = ()  # in place of `tables` where less is asked for
    lead: Sequence[str] = ()  # the answer in a sentence or two
    signature: str | None = None


@singledispatch
def view_of(result: object) -> View:
    raise InputError(f"{quoted(result)} is no result of this library.")


@singledispatch
def html_of(result: object) -> str:
    """For a notebook."""
    raise InputError(f"{quoted(result)} is no result of this library.")


@singledispatch
def frame_of(result: object, **options: object) -> "DataFrame":
    import pandas as pd

    table = view_of(result).sheet.with_interval_ends()
    return pd.DataFrame(table.rows, columns=table.header)


class Displayed:
    __slots__ = ()

    def _repr_html_(self) -> str:
        return html_of(self)

    def to_pandas(self) -> "DataFrame":
        """A tidy frame: the table that `--format csv` prints."""
        return frame_of(self)


class ResultDict(Displayed, _Dict):
    """A dict of plain values. `dict(findings)` prints them all.

    A subclass tells type checkers its keys by overloading `__getitem__`, since a TypedDict can have no methods. The
    first overload has no key: mypy takes the type of the values in `dict(findings)` from it.
    """

    def __repr__(self) -> str:
        try:
            view = view_of(self)
        except (KeyError, ValueError):  # the caller has taken keys out
            return dict.__repr__(self)
        return f"<{view.summary or printable(' '.join(view.lead))}>"


class Listing(Displayed, list[Entry]):
    """A list of named tuples that shows itself as a table, with a note below it."""

    def __init__(self, title: str, row_type: type[Entry], rows: Iterable[Entry], note: str = "") -> None:
        super().__init__(rows)
        self.title, self.row_type, self.note = title, row_type, note

    def to_pandas(self) -> "DataFrame":
        """A frame with the same rows. Whole numbers stay whole where some are missing."""
        optional = [name for name, hint in get_type_hints(self.row_type).items() if hint == int | None]
        return frame_of(self).astype(dict.fromkeys(optional, "Int64"))
