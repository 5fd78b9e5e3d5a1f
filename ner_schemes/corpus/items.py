"""What is known of each item, a sentence or a document, besides its annotation."""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ner_schemes.arrays import Array, flatten
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.messages import place_in_list

AnyItems = TypeVar("AnyItems", bound="Items")
_OF_THE_WHOLE = ("failures", "origin", "unit")  # every other field is a column


@dataclasses.dataclass(frozen=True, eq=False)
class Origin:
    """What a reader knows of a file as a whole."""

    name: str
    format: str
    counted: str = "line"  # what the items' `lines` count: or "record" or "row"
    field: str = ""  # the column or key that was read, as `tag_column` would name it
    twin_field: str = ""  # one that holds the same entities in the other form, tags or spans
    id_field: str = ""  # the key that the ids came from
    is_id_named: bool = False  # by the user, which settles how the records are joined
    joined_by: str = ""  # once it is joined to another side: what gave the order, in words
    units: tuple[str, ...] = ()  # those that the format allows; empty where the text and tokens decide
    sets_aside_both: bool = False  # whether items that are set aside have no annotation, so are no predictions either
    omits_set_aside: bool = False  # as a short export lacks the tasks that were skipped
    omits_empty_items: bool = False  # as a table with a row for each entity must
    annotators: tuple[str, ...] = ()  # of an export that may have several, as `tag_column` would name each
    # Both are empty where the user or a documented name chose `field` for the predictions.
    other_fields: tuple[str, ...] = ()  # unread, and might hold the predictions unless the references have them too
    rival_fields: tuple[str, ...] = ()  # unread, and hold other annotations


class DocumentNumber(int):
    """The number of a document that its file does not name. Another file's document of that number is another one."""

    scope: str


def numbered_within(scope: str, documents: Sequence[Any]) -> tuple[DocumentNumber, ...]:
    numbers = {number: DocumentNumber(number) for number in set(documents)}
    for number in numbers.values():
        number.scope = scope
    return tuple(map(numbers.__getitem__, documents))


class Layers(NamedTuple):
    """The columns of tags that nested spans were read from, for `tag_format` to judge."""

    tags: tuple[CodedRows, ...]
    lines: CodedRows  # each token's

    def take(self, order: Array) -> "Layers":
        return Layers(tuple(each.take(order) for each in self.tags), self.lines.take(order))

    @classmethod
    def concat(cls, parts: Sequence["Layers"]) -> "Layers":
        columns = zip(*(part.tags for part in parts))
        return cls(tuple(map(CodedRows.concat, columns)), CodedRows.concat([part.lines for part in parts]))


class Fields(Sequence[dict[str, Any]]):
    """The items' other fields. It reads like a dict for each item, and each column is read when it is first needed.

    `keys` are those of the names that hold only strings and numbers, and so may be ids. A null is a missing value.
    """

    def __init__(
        self, names: Sequence[str], read: Callable[[str], Sequence[Any]], length: int, keys: Sequence[str]
    ) -> None:
        self.names, self.keys = tuple(names), tuple(keys)
        self._read, self._length = read, length
        self._columns: dict[str, Sequence[Any]] = {}

    @classmethod
    def of_columns(cls, columns: Mapping[str, Sequence[Any]], length: int) -> "Fields":
        keys = [name for name, values in columns.items() if all(map(_may_be_id, set(map(type, values))))]
        return cls(list(columns), columns.__getitem__, length, keys)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, Any]]) -> "Fields":
        names = dict.fromkeys(flatten(records))
        return cls.of_columns({name: [record.get(name) for record in records] for name in names}, len(records))

    @classmethod
    def concat(cls, parts: Sequence["Fields"]) -> "Fields":
        return cls.of_records(flatten(parts))

    def column(self, name: str) -> Sequence[Any]:
        if name not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def with_column(self, name: str, values: Sequence[Any]) -> "Fields":
        """One that is never taken for ids."""
        keys = [key for key in self.keys if key != name]
        fields = Fields([*dict.fromkeys([*self.names, name])], self.column, self._length, keys)
        fields._columns[name] = values
        return fields

    def take(self, order: Array) -> "Fields":
        return Fields(self.names, partial(self._taken, order), len(order), self.keys)

    def _taken(self, order: Array, name: str) -> Sequence[Any]:
        return list(map(self.column(name).__getitem__, order.tolist()))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._length)[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return {name: value for name in self.names if (value := self.column(name)[chosen]) is not None}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Items:
    """Equally long columns, each None where it is not known."""

    origin: Origin | None = None
    texts: Sequence[str] | None = None
    tokens: CodedRows | None = None
    ids: Sequence[Any] | None = None
    documents: Sequence[Any] | None = None
    meta: Fields | None = None
    files: Sequence[str] | None = None  # in a folder
    lines: Array | None = None  # where each starts, from 1; 0 for a whole file, or an item that the file lacks
    part_lines: CodedRows | None = None  # the same for each token or span, where each has its own line
    records: Sequence[Mapping[str, Any]] | None = None  # as written, for writing them back
    layers: Layers | None = None
    answers: Sequence[tuple[str | None, str]] | None = None  # until placed: a model's, and the text it was read with
    unread_answers: Sequence[str | None] | None = None  # for raw answers: each one that could not be read
    is_unanswered: Array | None = None  # for predictions that failed or never came
    is_set_aside: Array | None = None  # turned down by an annotator
    is_annotated: CodedRows | None = None  # for each token, where spans leave some unannotated; tags mark that
    failures: Mapping[str, Mapping[str, int]] | None = None  # for the result of a vote: each voter's failed predictions

    def replaced(self: AnyItems, **changes: Any) -> AnyItems:
        """A copy with other fields, which must already be in the form that is held here."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    def with_origin(self: AnyItems, **facts: Any) -> AnyItems:
        """A copy whose origin, if it has one, has these facts."""
        return self.replaced(origin=dataclasses.replace(self.origin, **facts)) if self.origin else self

    def take(self: AnyItems, order: Any) -> AnyItems:
        """The items at the given indexes."""
        order = np.asarray(order, np.int64)
        return self.replaced(**{name: _taken(column, order) for name, column in self._columns()})

    @classmethod
    def concat(cls, parts: Sequence[AnyItems]) -> AnyItems:
        """The items of parts that have the same `layout`, one after the other."""
        names = [name for name, _ in parts[0]._columns()]
        return parts[0].replaced(**{name: _concatenated([getattr(part, name) for part in parts]) for name in names})

    @property
    def layout(self) -> object:
        """True for each column that there is, and what holds for the whole."""
        return {name: name not in _OF_THE_WHOLE or own for name, own in vars(self).items() if own is not None}

    def place(self, side: str, item: int | None = None, position: int | None = None) -> str:
        """A file and a line or, for items that came from no file, the side and the indexes."""
        if self.origin is None:
            return place_in_list(side, item, position)
        if item is None:
            return self.origin.name
        name = self.files[item] if self.files else self.origin.name
        if position is not None and self.part_lines is not None and position < self.part_lines.lengths[item]:
            return f"{name}, {self.origin.counted} {self.part_lines[item][position]}"
        if self.lines is None or not self.lines[item]:
            return name
        start = f"{name}, {self.origin.counted} {self.lines[item]}"
        return start if position is None else f"{start}, item {position + 1}"

    def _columns(self) -> Iterator[tuple[str, Any]]:
        return ((name, own) for name, own in vars(self).items() if own is not None and name not in _OF_THE_WHOLE)


def _may_be_id(kind: type) -> bool:
    return kind is not bool and issubclass(kind, str | int | float | np.integer | None)


def _taken(column: Any, order: Array) -> Any:
    if hasattr(column, "take"):
        return column.take(order)
    if isinstance(column, tuple | list):
        return tuple(map(column.__getitem__, order.tolist()))
    return _Reordered(column, order)


def _concatenated(parts: Sequence[Any]) -> Any:
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return parts[0].concat(parts) if hasattr(parts[0], "concat") else tuple(flatten(parts))


class _Reordered(Sequence[Any]):
    """A view, since a reader's records may be parsed only when they are looked at."""

    def __init__(self, values: Sequence[Any], order: Array) -> None:
        self._values, self._order = values, order

    def __len__(self) -> int:
        return len(self._order)

    def __getitem__(self, index: Any) -> Any:
        chosen = self._order[index].tolist()
        return [self._values[each] for each in chosen] if isinstance(chosen, list) else self._values[chosen]
