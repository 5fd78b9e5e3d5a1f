"""Defines what all results share: a program sees them as dicts and lists, and a person sees them as a `View`.

A view says what to show of a result, such as its tables and passages, but not in which format. The `render` package
registers a view for each type of result with `view_of`, and writes views as text, HTML and the other formats.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import singledispatch
from itertools import islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, get_type_hints

from ner_schemes.escaping import printable
from ner_schemes.messages import InputError, Notice, quoted

if TYPE_CHECKING:
    from pandas import DataFrame

    # The base `Any` makes mypy accept `dict(result)` and `**result`, although a result declares only its own keys.
    class _Dict(dict[str, Any], Any):  # type: ignore[misc]
        """Stands for a dict on which type checkers allow any attribute. At run time it is `dict` itself."""

else:
    DataFrame = Any  # pandas is optional, but `typing.get_type_hints` needs the name
    _Dict = dict

Entry = TypeVar("Entry", bound=NamedTuple)


class Points(float):
    """Marks a difference between two scores. It is shown in percentage points with its sign, such as -1.88."""


class RankedScore(NamedTuple):
    """Holds a score as a table in a paper shows it: with its standard deviation, and marked if it is the best."""

    score: float
    sd: float | None
    is_best: bool
    is_near_best: bool  # not significantly worse than the best


class LazyRows(Sequence[Any]):
    """Makes its rows anew each time they are read, so that a long list can be written without being kept in memory."""

    def __init__(self, make_rows: Callable[[], Iterable[Any]]) -> None:
        self._make_rows = make_rows

    def __iter__(self) -> Iterator[Any]:
        return iter(self._make_rows())

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, index: Any) -> Any:
        return list(iter(self))[index]  # `iter` stops `list` from calling `__len__`, which would make every row again


def in_batches(rows: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Yield the rows in lists of `size`. The last list may be shorter."""
    remaining = iter(rows)
    while batch := list(islice(remaining, size)):
        yield batch


class Table(NamedTuple):
    """Holds a table. A cell is a text, a number, `Points`, an interval [low, high], a `RankedScore` or None."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    percent_columns: Collection[
        str
    ] = ()  # the columns whose numbers lie between 0 and 1, and that people see in percent
    bar_column: str | None = None  # the column that an HTML page also draws as bars
    notes: Sequence[str | Notice] = ()  # shown directly below the table; a `Notice` may name an option

    def with_interval_ends(self) -> "Table":
        """Return the table with two columns, NAME_low and NAME_high, in place of each column of intervals."""
        is_interval = [
            (name == "interval" or str(name).endswith("_ci")) and any(isinstance(row[index], list) for row in self.rows)
            for index, name in enumerate(self.header)
        ]
        if not any(is_interval):
            return self

        def split_intervals(row: Sequence[Any]) -> list[Any]:
            cells: list[Any] = []
            for cell, has_two_ends in zip(row, is_interval):
                cells += (cell or [None, None]) if has_two_ends else [cell]
            return cells

        # The header is split like a row: each interval's name becomes a list of two names first.
        names = [
            [f"{name}_low", f"{name}_high"] if has_two_ends else name
            for name, has_two_ends in zip(self.header, is_interval)
        ]
        return Table(self.title, split_intervals(names), list(map(split_intervals, self.rows)))

    def numeric_columns(self) -> list[bool]:
        """Tell for each column whether it is free of text, and so is aligned to the right."""
        with_text = {index for row in self.rows for index, cell in enumerate(row) if isinstance(cell, str)}
        return [index not in with_text for index in range(len(self.header))]


class Highlight(NamedTuple):
    """Holds an entity as a passage shows it. The offsets are None if the entity has no position in the text."""

    start: int | None
    end: int | None
    type: str
    text: str | None
    status: Literal["correct", "wrong", "disputed", "plain"]
    problem: str = ""  # such as "too short"
    has_gaps: bool = False
    is_not_in_text: bool = False


class PassageLine(NamedTuple):
    """Holds the entities that one corpus has in a passage. The corpus is the references, a system or an annotator."""

    name: str
    inline: Sequence[Any]  # the highlights that are drawn in the text; they may nest, and the outer one comes first
    listed: Sequence[Highlight]  # the highlights that cannot be drawn in the text, such as those that cross another
    omitted: int  # how many highlights were left out, because the passage has too many


class Passage(NamedTuple):
    """Holds a sentence, or a part of a long document, with a line of highlighted entities for each corpus."""

    heading: str  # which item it is, and where in its file
    content: str | Sequence[str]  # the whole item's text or tokens, whichever the offsets count; empty if not known
    start: int
    end: int
    lines: Sequence[PassageLine]
    captions: Sequence[str]  # a phrase for each error, change, leak or disagreement that the passage is shown for
    labels_replace_captions: bool = False  # if so, HTML shows no captions, since its labels already say the same


class PassageList(NamedTuple):
    """Holds a list of rows, such as errors, that people see in their sentences. Nothing is made until it is shown."""

    title: str
    make_passages: Callable[[], Iterator[Passage]]
    make_table: Callable[[], Table]  # the same rows for LaTeX, which has no passages


class View(NamedTuple):
    """Holds what to show of a result, in any format.

    People see the opening sentences, the tables, the passages, the notes and the signature, in that order.
    """

    data: object  # what JSON holds
    csv_table: Table  # what CSV and pandas hold
    tables: Sequence[Table]
    notes: Sequence[str] = ()
    summary: str = ""  # one line for the result's repr; if it is empty, the opening sentences are used
    short_tables: Sequence[Table] = ()  # shown in place of `tables` if a short output is asked for
    opening_sentences: Sequence[str] = ()  # the answer in a few sentences
    signature: str | None = None
    passages: PassageList | None = None
    already_warned: Collection[str] = ()  # the opening sentences that the library has also issued as warnings


@singledispatch
def view_of(result: object) -> View:
    """Return what to show of a result."""
    raise _not_a_result_error(result)


@singledispatch
def html_of(result: object) -> str:
    """Return the HTML that a notebook shows for a result."""
    raise _not_a_result_error(result)


@singledispatch
def frame_of(result: object, **options: object) -> DataFrame:
    """Return a result as a pandas DataFrame."""
    import pandas as pd

    table = view_of(result).csv_table.with_interval_ends()
    # `iter` stops `list` from asking for the length, which would make `LazyRows` produce every row twice.
    return pd.DataFrame(list(iter(table.rows)), columns=table.header)


def _not_a_result_error(value: object) -> InputError:
    return InputError(f"{quoted(value)} is not a result of this library. Pass what a function such as score returned.")


class Displayed:
    """Lets a result show itself in a notebook, and turn itself into a DataFrame."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        return html_of(self)

    def to_pandas(self) -> DataFrame:
        """Return the result as a pandas DataFrame, with the table that `--format csv` prints."""
        return frame_of(self)


class ResultDict(Displayed, _Dict):
    """Holds a result as a dict of plain values. It prints as one line; print `dict(result)` to see every value."""

    # A TypedDict cannot have methods, so each subclass declares its keys to type checkers by overloading `__getitem__`.
    # The first overload has no key, because mypy takes the type of the values in `dict(result)` from it.

    def __repr__(self) -> str:
        """Return the result's summary in angle brackets."""
        try:
            view = view_of(self)
        except (KeyError, ValueError):  # The caller has removed keys.
            return dict.__repr__(self)
        return f"<{printable(view.summary or ' '.join(view.opening_sentences))}>"


class Listing(Displayed, list[Entry]):
    """Holds the rows of a result, such as its errors, as a list of named tuples that a notebook can show.

    Args:
        title: The heading under which the rows are shown.
        row_type: The class of the named tuples.
        rows: The rows.
        note: A sentence about the whole list, such as how many rows it has.
    """

    def __init__(self, title: str, row_type: type[Entry], rows: Iterable[Entry], note: str = "") -> None:
        super().__init__(rows)
        self.title = title
        self.row_type = row_type
        self.note = note

    def to_pandas(self) -> DataFrame:
        """Return the rows as a pandas DataFrame. A column of integers keeps its type even if some are missing."""
        optional_integers = [name for name, hint in get_type_hints(self.row_type).items() if hint == int | None]
        return frame_of(self).astype(dict.fromkeys(optional_integers, "Int64"))
