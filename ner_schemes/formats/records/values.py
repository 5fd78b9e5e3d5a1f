"""The values under one key, as Python objects or in Arrow. The rules for records see no difference between them."""

from collections import defaultdict
from collections.abc import Collection
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, flatten, lengths_of
from ner_schemes.corpus.labels import as_labels
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_fields import ArrowSpans, SpanFields, arrow_numbers

_KINDS = {int: float, tuple: list}


class Values:
    """None stands for null and for a key that is not there."""

    def __init__(self, values: Any) -> None:
        self._values = values

    @cached_property
    def kinds(self) -> Collection[type]:
        """Which of str, bool, list, dict and float (for any number) occur."""
        return {_KINDS.get(kind, kind) for kind in set(map(type, self._values))} - {type(None)}

    @cached_property
    def items(self) -> "Values":
        """What the lists hold, end to end."""
        return Values(flatten(self._of_kind(list)))

    @cached_property
    def children(self) -> dict[str, "Values"]:
        """What the dicts hold under each key. Only `under` keeps a place for the dicts that lack one."""
        found = defaultdict(list)
        for each in self._of_kind(dict):
            for key, value in each.items():
                found[key].append(value)
        return {key: Values(values) for key, values in found.items()}

    @cached_property
    def keys(self) -> Collection[str]:
        return set().union(*self._of_kind(dict))

    def under(self, key: str) -> "Values":
        if set(map(type, self._values)) == {dict}:
            return Values(list(map(dict.get, self._values, repeat(key))))
        return Values([each.get(key) if isinstance(each, dict) else None for each in self._values])

    def to_list(self) -> list[Any]:
        return self._values  # type: ignore[no-any-return]

    def distinct(self) -> Collection[Any]:
        """Of the strings or numbers."""
        return {each for each in self._values if isinstance(each, str | int | float)}

    def is_missing(self) -> Array:
        return np.array([each is None for each in self._values], bool)

    def lengths(self) -> Array:
        """This and the rest need every value to be a list or missing."""
        return lengths_of([each or () for each in self._values])

    def labels(self, side: str) -> CodedRows:
        return as_labels(self.to_list(), side)

    def strings(self) -> Any:
        """The lists, in a form that a corpus takes for tokens."""
        return self._values

    def span_fields(self) -> SpanFields:
        return SpanFields(self.items.to_list())

    def _of_kind(self, kind: type) -> list[Any]:
        return [each for each in self._values if isinstance(each, kind)] if kind in self.kinds else []


class ArrowValues(Values):
    """A chunked array. Its chunks are never joined and its tags never become Python objects.

    Whatever turns a Python value into Arrow, or Arrow into NumPy by `to_numpy`, would import pandas.
    """

    @cached_property
    def kinds(self) -> Collection[type]:
        import pyarrow as pa

        if self._values.null_count == len(self._values):
            return set()
        own = self._values.type
        if pa.types.is_nested(own):
            return {dict if pa.types.is_struct(own) else list}
        return {bool if pa.types.is_boolean(own) else str if str(own).endswith("string") else float}

    @cached_property
    def items(self) -> Values:
        import pyarrow.compute as pc

        return ArrowValues(pc.list_flatten(self._values)) if list in self.kinds else Values([])

    @cached_property
    def children(self) -> dict[str, Values]:
        if dict not in self.kinds:
            return {}
        return {field.name: ArrowValues(each) for field, each in zip(self._values.type, self._values.flatten())}

    @cached_property
    def keys(self) -> Collection[str]:
        return self.children.keys()

    def under(self, key: str) -> Values:
        return self.children.get(key) or Values([None] * len(self._values))

    def to_list(self) -> list[Any]:
        return self._values.to_pylist()  # type: ignore[no-any-return]

    def distinct(self) -> Collection[Any]:
        if self.kinds == {str}:
            return self._coded[1]
        return self._values.drop_null().unique().to_pylist() if self.kinds == {float} else ()

    def is_missing(self) -> Array:
        return _numbers(self._values.is_null().cast("uint8")).astype(bool)

    def lengths(self) -> Array:
        import pyarrow.compute as pc

        lengths = np.zeros(len(self._values), np.int64)
        if self.kinds:
            lengths[~self.is_missing()] = _numbers(pc.list_value_length(self._values).drop_null())
        return lengths

    def labels(self, side: str) -> CodedRows:
        items = self._whole_items()
        if items is not None and str(items._values.type).startswith(("int", "uint")):
            return CodedRows(_numbers(items._values), self.lengths())
        rows = self.strings()
        return rows if isinstance(rows, CodedRows) else as_labels(rows, side)

    def strings(self) -> Any:
        items = self._whole_items()
        if items is None or items.kinds != {str}:
            return self.to_list()
        return CodedRows(items._coded[0], self.lengths(), items._coded[1])

    def span_fields(self) -> SpanFields:
        items = self._whole_items()
        if items is None or items.kinds != {dict}:
            return super().span_fields()
        return ArrowSpans(items._values.combine_chunks())

    def _whole_items(self) -> "ArrowValues | None":
        items = self.items
        return items if isinstance(items, ArrowValues) and not items._values.null_count else None

    @cached_property
    def _coded(self) -> tuple[Array, tuple[str, ...]]:
        """All chunks share one dictionary."""
        import pyarrow as pa
        import pyarrow.compute as pc

        strings = self._values.drop_null() if self._values.null_count else self._values
        chunks = pc.dictionary_encode(strings, memory_pool=pa.system_memory_pool()).chunks
        names, indices = tuple(chunks[-1].dictionary.to_pylist()), [arrow_numbers(chunk.indices) for chunk in chunks]
        return np.concatenate(indices, dtype=np.min_scalar_type(len(names)), casting="unsafe"), names


def _numbers(chunked: Any) -> Array:
    return np.concatenate([arrow_numbers(chunk) for chunk in chunked.chunks] or [np.zeros(0, np.int64)])
