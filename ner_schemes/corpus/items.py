"""Holds what is known about each item besides its annotation: its text, its id, its place in a file and so on.

An item is a sentence or a document. `Items` has one column for each kind of fact, and `Corpus` adds the annotations.
"""

import dataclasses
from collections.abc import Callable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import numpy as np

from ner_schemes.arrays import Array, flatten
from ner_schemes.corpus.lazy_sequence import LazySequence
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.status import Status
from ner_schemes.messages import place_in_list

AnyItems = TypeVar("AnyItems", bound="Items")
_WHOLE_CORPUS_FIELDS = ("failures", "join_by", "origin", "unit")  # every other field has a value for each item
_ID_TYPES = (str, int, float, np.integer, bytes, Decimal, UUID, type(None))


@dataclasses.dataclass(frozen=True, eq=False)
class Origin:
    """Holds what a reader knows about a file as a whole.

    Attributes:
        name: The file's name, for messages.
        format: The name of the file's format.
        counted: What the items' `lines` count: "line", "record" or "row".
        field: The column or key that the annotations were read from, as `tag_column` would name it.
        duplicate_field: Another key that holds the same entities in the other form (tags beside spans, or the reverse).
        id_field: The column or key that the ids were read from.
        must_join_by_id_field: Whether joining must use `id_field`, for example because `id_column` names it.
        joined_by: How the file was joined to another one, such as "the key id". It is empty before joining.
        units: The units that the format allows for offsets. It is empty if the text and the tokens decide.
        unlisted_status: The status of an item whose id the file does not list, if the format gives that a meaning.
            A table with a row for each entity does not list the ANNOTATED items that have no entities. Label Studio's
            JSON-MIN export does not list the SKIPPED tasks.
        annotators: The annotators in an export that may have several, as `tag_column` would name each.
        other_fields: The fields that were not read, and that might hold the predictions.
        conflicting_fields: The fields that were not read, and that certainly hold other annotations. Both
            `other_fields` and `conflicting_fields` are empty if the user chose the predictions' field, or if that field
            has a documented name such as "pred".
    """

    name: str
    format: str
    counted: str = "line"
    field: str = ""
    duplicate_field: str = ""
    id_field: str = ""
    must_join_by_id_field: bool = False
    joined_by: str = ""
    units: tuple[str, ...] = ()
    unlisted_status: Status | None = None
    annotators: tuple[str, ...] = ()
    other_fields: tuple[str, ...] = ()
    conflicting_fields: tuple[str, ...] = ()

    def list_possible_predictions(self, references: "Origin | None") -> list[str]:
        """List the fields that may hold this file's real predictions, if `field` is only a copy of the references.

        All `conflicting_fields` are listed. One of the `other_fields` is listed only if the references' file lacks it.
        """
        fields_of_references: set[str] = set()
        if references is not None:
            fields_of_references = {
                references.field,
                references.duplicate_field,
                *references.other_fields,
                *references.conflicting_fields,
            }
        only_here = [name for name in self.other_fields if name not in fields_of_references]
        return list(dict.fromkeys([*self.conflicting_fields, *only_here]))


class DocumentNumber(int):
    """Numbers a document that has no name in its file.

    `scope` identifies the file, so that document 1 of two different files is not mistaken for one document.
    """

    scope: str


def scope_document_numbers(scope: str, documents: Sequence[Any]) -> tuple[DocumentNumber, ...]:
    """Mark each item's document number as belonging to the file that `scope` identifies."""
    numbers = {number: DocumentNumber(number) for number in set(documents)}
    for number in numbers.values():
        number.scope = scope
    return tuple(map(numbers.__getitem__, documents))


class Layers(NamedTuple):
    """Holds the tag columns that nested spans were read from, so that `tag_format` can still check the tags."""

    tags: tuple[CodedRows, ...]
    lines: CodedRows  # the line number of each token

    def take(self, order: Array) -> "Layers":
        return Layers(tuple(column.take(order) for column in self.tags), self.lines.take(order))

    @classmethod
    def concat(cls, parts: Sequence["Layers"]) -> "Layers":
        columns = zip(*(part.tags for part in parts))
        return cls(tuple(map(CodedRows.concat, columns)), CodedRows.concat([part.lines for part in parts]))


class Fields(LazySequence[dict[str, Any]]):
    """Holds the items' metadata. It behaves like a list with a dict for each item, in which nulls are left out.

    A column is read only when it is first needed.

    Attributes:
        names: The names of all fields.
        keys: The names of the fields that hold only strings and numbers, and so might hold ids.
    """

    def __init__(
        self, names: Sequence[str], read: Callable[[str], Sequence[Any]], length: int, keys: Sequence[str]
    ) -> None:
        """Store `read`, a function that returns each item's value of a named field. `length` counts the items."""
        self.names = tuple(names)
        self.keys = tuple(keys)
        self._read = read
        self._length = length
        self._columns: dict[str, Sequence[Any]] = {}

    @classmethod
    def of_columns(cls, columns: Mapping[str, Sequence[Any]], length: int) -> "Fields":
        """Make the fields from a list of values for each name. `length` is the number of items."""
        keys = [name for name, values in columns.items() if all(map(_is_id_type, set(map(type, values))))]
        return cls(list(columns), columns.__getitem__, length, keys)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, Any]]) -> "Fields":
        """Make the fields from a dict for each item."""
        names = dict.fromkeys(flatten(records))
        return cls.of_columns({name: [record.get(name) for record in records] for name in names}, len(records))

    @classmethod
    def concat(cls, parts: Sequence["Fields"]) -> "Fields":
        return cls.of_records(flatten(parts))

    def column(self, name: str) -> Sequence[Any]:
        """Return each item's value of a field, reading the column if it has not been read yet."""
        if name not in self._columns:
            self._columns[name] = self._read(name)
        return self._columns[name]

    def with_column(self, name: str, values: Sequence[Any]) -> "Fields":
        """Return a copy with one more column. The new column is left out of `keys`, so it is never used as ids."""
        keys = [key for key in self.keys if key != name]
        fields = Fields([*dict.fromkeys([*self.names, name])], self.column, self._length, keys)
        fields._columns[name] = values
        return fields

    def take(self, order: Array) -> "Fields":
        return Fields(self.names, partial(self._take_column, order), len(order), self.keys)

    def _take_column(self, order: Array, name: str) -> Sequence[Any]:
        return list(map(self.column(name).__getitem__, order.tolist()))

    def __len__(self) -> int:
        return self._length

    def _make_element(self, index: int) -> dict[str, Any]:
        return {name: value for name in self.names if (value := self.column(name)[index]) is not None}


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Items:
    """Holds columns with one value for each item. A column is None if its facts are not known.

    Attributes:
        origin: The file that the items were read from.
        texts: Each item's text.
        tokens: Each item's tokens.
        ids: Each item's id.
        documents: The document that each item belongs to.
        meta: Each item's other fields.
        files: The file that each item is in, if a folder was read.
        lines: The line on which each item starts, from 1. It is 0 for a whole file, or an item that the file lacks.
        element_lines: The line of each token or span, in formats that give each a line.
        records: Each item's record as it was written, so that it can be written back.
        layers: The tag columns that nested spans were read from.
        answers: Each LLM answer, with the text that it was read against. It is None once the entities have offsets.
        unparsed_answers: Each LLM answer that could not be parsed, and None for the others.
        status: Each item's `Status`. It is None if the format knows no other status than ANNOTATED.
        is_annotated: For spans, whether each token is annotated. Tags need no mask, as they have -100 and "-".
        failures: For the result of a vote, the counts of each voter's failed predictions.
        join_by: The option `join_by`, if it was given when the items were read or joined.
    """

    origin: Origin | None = None
    texts: Sequence[str] | None = None
    tokens: CodedRows | None = None
    ids: Sequence[Any] | None = None
    documents: Sequence[Any] | None = None
    meta: Fields | None = None
    files: Sequence[str] | None = None
    lines: Array | None = None
    element_lines: CodedRows | None = None
    records: Sequence[Mapping[str, Any]] | None = None
    layers: Layers | None = None
    answers: Sequence[tuple[str | None, str]] | None = None
    unparsed_answers: Sequence[str | None] | None = None
    status: Array | None = None
    is_annotated: CodedRows | None = None
    failures: Mapping[str, Mapping[str, int]] | None = None
    join_by: str | None = None

    @property
    def is_unanswered(self) -> Array | None:
        """Whether each item's prediction failed or never came. It is None if the items have no `status`."""
        return None if self.status is None else np.equal(self.status, Status.UNANSWERED)

    @property
    def unlisted_status(self) -> Status | None:
        """The status of an item whose id the file does not list. See `Origin`."""
        return self.origin.unlisted_status if self.origin else None

    def replaced(self: AnyItems, **changes: Any) -> AnyItems:
        """Return a copy with some fields replaced. The new values are neither checked nor converted."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **changes)
        return copy

    def with_origin(self: AnyItems, **changes: Any) -> AnyItems:
        """Return a copy with some fields of its origin replaced. `Origin` explains what each field means.

        Items with no origin are returned as they are.
        """
        return self.replaced(origin=dataclasses.replace(self.origin, **changes)) if self.origin else self

    def with_status(self: AnyItems, status: Status, is_chosen: Array) -> AnyItems:
        """Return a copy in which the chosen items have the given status. The other items keep theirs."""
        before = Status.ANNOTATED if self.status is None else self.status
        return self.replaced(status=np.where(is_chosen, status, before).astype(np.uint8))

    def take(self: AnyItems, order: Any) -> AnyItems:
        """Return the items at the given indexes."""
        order = np.asarray(order, np.int64)
        return self.replaced(**{name: _take_from(column, order) for name, column in self._columns()})

    @classmethod
    def concat(cls, parts: Sequence[AnyItems]) -> AnyItems:
        """Return the items of all parts, one part after the other. The parts must have the same `layout`."""
        names = [name for name, _ in parts[0]._columns()]
        return parts[0].replaced(**{name: _concatenate([getattr(part, name) for part in parts]) for name in names})

    @property
    def layout(self) -> object:
        """A value that is equal for two `Items` that can be concatenated.

        They must have the same columns, and the same value in each field that describes the whole corpus.
        """
        known = {name: value for name, value in vars(self).items() if value is not None}
        return {name: value if name in _WHOLE_CORPUS_FIELDS else True for name, value in known.items()}

    def place(self, corpus_name: str, item: int | None = None, position: int | None = None) -> str:
        """Say where an item is, or a token or span within it, for a message.

        This gives "test.conll, line 12" for a file, and "predictions, sentence 3" for a Python list.
        `corpus_name` is the name of that list.
        """
        if self.origin is None:
            return place_in_list(corpus_name, item, position)
        if item is None:
            return self.origin.name
        name = self.files[item] if self.files else self.origin.name
        if position is not None and self.element_lines is not None:
            lines_in_item = self.element_lines[item]
            if position < len(lines_in_item):
                return f"{name}, {self.origin.counted} {lines_in_item[position]}"
        if self.lines is None or not self.lines[item]:
            return name
        start = f"{name}, {self.origin.counted} {self.lines[item]}"
        return start if position is None else f"{start}, item {position + 1}"

    def _columns(self) -> Iterator[tuple[str, Any]]:
        """Yield the name and the values of each column that is known and has a value for each item."""
        for name, column in vars(self).items():
            if column is not None and name not in _WHOLE_CORPUS_FIELDS:
                yield name, column


def _is_id_type(kind: type) -> bool:
    return kind is not bool and issubclass(kind, _ID_TYPES)


def _take_from(column: Any, order: Array) -> Any:
    """Return the values of any kind of column at the given indexes."""
    if hasattr(column, "take"):
        return column.take(order)
    if isinstance(column, tuple | list):
        return tuple(map(column.__getitem__, order.tolist()))
    return _ReorderedView(column, order)


def _concatenate(parts: Sequence[Any]) -> Any:
    """Concatenate the parts of any kind of column."""
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    return parts[0].concat(parts) if hasattr(parts[0], "concat") else tuple(flatten(parts))


class _ReorderedView(LazySequence[Any]):
    """Shows a sequence in another order without copying it. A reader may parse a record only when it is accessed."""

    def __init__(self, values: Sequence[Any], order: Array) -> None:
        self._values = values
        self._order = order

    def __len__(self) -> int:
        return len(self._order)

    def _make_element(self, index: int) -> Any:
        return self._values[int(self._order[index])]
