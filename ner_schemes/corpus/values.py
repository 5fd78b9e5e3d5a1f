"""Holds columns of JSON-like values, as Python objects or in Arrow, behind one interface.

The rules for records and spans are written once against `Values`, and work for both.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum
from functools import cached_property, lru_cache
from itertools import repeat
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, lengths_of, new_vocabulary
from ner_schemes.corpus.rows import CodedRows

_KINDS = {int: float, tuple: list}  # the types that count as another kind
_EXACT_FLOATS_BELOW = 2**53
_FEW_KEYS = 50
_SCALARS = frozenset((str, int, float, bool, NoneType))


class Values:
    """Holds a column of values such as JSON has. None stands for null, and also for a key that is absent.

    Examples:
        >>> records = Values([{"span": [3, 7]}, {"span": None}])
        >>> records.at("span.1").to_list(), records.under("span").elements.to_list()
        ([7, None], [3, 7])
    """

    kinds: frozenset[type]  # which of str, bool, list, dict and float (for any number) occur
    has_missing: bool

    def __init__(self, values: Any, types: Iterable[type] | None = None) -> None:
        """Wrap a list. A caller that knows the types of its values can pass `types`, which saves a pass."""
        self._values = values
        self._types = frozenset(map(type, values) if types is None else types)
        self.kinds = _kinds_of(self._types)
        self.has_missing = NoneType in self._types

    @staticmethod
    def missing(length: int) -> "Values":
        """Return a column of nulls."""
        return Values([None] * length, [NoneType] if length else [])

    def __len__(self) -> int:
        return len(self._values)

    def are_all(self, kind: type) -> bool:
        """Return whether every value is of this kind, and none is missing."""
        return not self.has_missing and self.kinds <= {kind}

    @property
    def may_be_rounded(self) -> bool:
        """Whether long integers may have lost digits, as happens when Arrow stores them as floats."""
        return False

    @cached_property
    def elements(self) -> "Values":
        """The elements of all the lists, concatenated."""
        return Values(flatten(self._of_kind(list, tuple)))

    @cached_property
    def children(self) -> dict[str, "Values"]:
        """The values under each key of the dicts.

        A dict that lacks the key adds no value, so a child can be shorter than this column. `under` keeps the length.
        """
        found = defaultdict(list)
        for each in self._of_kind(dict):
            for key, value in each.items():
                found[key].append(value)
        return {key: Values(values) for key, values in found.items()}

    @cached_property
    def keys(self) -> frozenset[str]:
        """The keys under which some dict has a value that is not null."""
        dicts = self._of_kind(dict)
        all_keys = set().union(*dicts)
        if len(all_keys) > _FEW_KEYS:  # Searching the dicts once for each key would take quadratic time.
            return frozenset(key for key, values in self.children.items() if values.kinds)
        # Looking at the first dict rules out most keys quickly.
        always_null = [
            key for key in all_keys if dicts[0].get(key) is None and all(each.get(key) is None for each in dicts)
        ]
        return frozenset(all_keys.difference(always_null))

    def under(self, key: str) -> "Values":
        """Return `value[key]` for each dict, and `value[int(key)]` for each list. Anything else gives None."""
        if self._types == {dict}:
            return Values(list(map(dict.get, self._values, repeat(key))))
        index = int(key) if isinstance(key, str) and key.removeprefix("-").isdecimal() else None
        if index is not None and self._types <= {list, tuple}:
            try:
                return Values(list(map(itemgetter(index), self._values)))
            except IndexError:  # Some list is too short. The slower way below gives None for it.
                pass
        return Values([_get_part(each, key, index) for each in self._values])

    def at(self, path: str) -> "Values":
        """Follow a path such as "choices.0.text". A key that itself contains dots is tried first."""
        if "." not in path or path in self.keys:
            return self.under(path)
        first, _, rest = path.partition(".")
        return self.under(first).at(rest)

    def take(self, rows: Array) -> "Values":
        """Return a column of the values at the given indexes."""
        return Values(list(map(self._values.__getitem__, rows.tolist())))

    def to_list(self) -> list[Any]:
        return self._values  # type: ignore[no-any-return]

    def copies(self) -> list[Any]:
        """Return the values with shallow copies of the dicts and lists, which the caller may change."""
        if self._types == {dict}:
            return list(map(dict.copy, self._values))
        return [each.copy() if type(each) in (dict, list) else each for each in self._values]

    def detach(self) -> None:
        """Copy the dicts and lists, so that later changes by the caller do not affect this column."""
        if isinstance(self._values, list):
            self._values = self.copies()

    def distinct(self) -> Collection[Any]:
        """Return the distinct strings and numbers."""
        if self._types <= {str, int, float}:
            return set(self._values)
        return {each for each in self._values if isinstance(each, str | int | float)}

    def leaves(self) -> Iterator[Any]:
        """Yield the strings and numbers at any depth."""
        waiting = [self]
        while waiting:
            values = waiting.pop()
            yield from values.distinct()
            waiting += values.children.values()
            if list in values.kinds:
                waiting.append(values.elements)

    def is_missing(self) -> Array:
        """Return whether each value is null."""
        if not self.has_missing or not self.kinds:  # no value is missing, or all are
            return np.full(len(self), self.has_missing)
        return np.array([each is None for each in self._values], bool)

    def lengths(self) -> Array:
        """Return the length of each list, with 0 for a missing one. The column must hold nothing else."""
        return lengths_of([each or () for each in self._values] if self.has_missing else self._values)

    def numbers(self) -> Array | None:
        """Return an array if all values are numbers that fit in 64 bits, or else None. Integers stay integers."""
        if not self._types <= {int, float, np.float32, np.float64}:
            return None
        try:
            return np.fromiter(self._values, np.int64 if self._types <= {int} else float, len(self._values))
        except OverflowError:
            return None

    def coded(self) -> tuple[Array, tuple[str, ...]]:
        """Return a code for each string, and the distinct strings. ["a", "b", "a"] gives [0, 1, 0] and ("a", "b")."""
        vocabulary = new_vocabulary()
        return encode(self._values, vocabulary), tuple(vocabulary)

    def as_lists(self) -> CodedRows | list[Any]:
        """Return a column of lists, such as tags, as a Python list. `ArrowValues` may return `CodedRows` instead."""
        return self.to_list()

    def _of_kind(self, *kinds: type) -> list[Any]:
        """Return only the values that have one of the given types."""
        if self._types.issubset(kinds):
            return self.to_list()
        return [] if self._types.isdisjoint(kinds) else [each for each in self._values if isinstance(each, kinds)]


class ArrowValues(Values):
    """Holds the values in one of Arrow's chunked arrays.

    To save memory, the chunks are never joined, and tags and numbers never become Python objects. The code avoids
    `pa.array` and `to_numpy`, because they import pandas, which is slow.
    """

    def __init__(self, values: Any) -> None:
        self._values = values
        self.has_missing = bool(values.null_count)
        self.kinds = frozenset([_kind_in_arrow(values.type)] if values.null_count < len(values) else [])

    @property
    def may_be_rounded(self) -> bool:
        """Whether this column, or a column under one of its keys, has a float too large to be an exact integer."""
        if str(self._values.type) == "double":
            return bool((abs(_as_numpy(self._values.drop_null())) >= _EXACT_FLOATS_BELOW).any())
        return any(child.may_be_rounded for child in self.children.values())

    @cached_property
    def elements(self) -> Values:
        """The elements of all the lists, concatenated."""
        import pyarrow.compute as pc

        return ArrowValues(pc.list_flatten(self._values)) if list in self.kinds else Values([])

    @cached_property
    def children(self) -> dict[str, Values]:
        """The column under each key of the dicts. In Arrow, each such column is as long as this column."""
        if dict not in self.kinds:
            return {}
        return {field.name: ArrowValues(each) for field, each in zip(self._values.type, self._values.flatten())}

    @cached_property
    def keys(self) -> frozenset[str]:
        """The keys under which some dict has a value that is not null."""
        return frozenset(key for key, values in self.children.items() if values.kinds)

    def under(self, key: str) -> Values:
        """Return `value[key]` for each dict, and `value[int(key)]` for each list. Anything else gives None."""
        if list in self.kinds:
            return Values(self.to_list()).under(key)
        return self.children[key] if key in self.children else Values.missing(len(self))

    def take(self, rows: Array) -> Values:
        """Return a column of the values at the given indexes."""
        import pyarrow as pa

        buffers = [None, pa.py_buffer(np.ascontiguousarray(rows, np.int64))]  # no mask of nulls, and the numbers
        indexes = pa.Array.from_buffers(pa.int64(), len(rows), buffers)
        # Arrow's `take` joins all the chunks that it is given, so leave out the values after the last index.
        needed = self._values[: int(rows.max(initial=0)) + 1]
        return ArrowValues(needed.take(indexes))

    def to_list(self) -> list[Any]:
        """Convert the values to Python objects."""
        is_dictionary = hasattr(self._values.type, "index_type")
        if is_dictionary and self.kinds == {str}:  # each distinct string becomes a Python object only once
            codes, names = self._coded
            strings = np.full(len(self), None)
            strings[~self.is_missing()] = np.array(names, object)[codes]
            return list(strings)
        return self._values.to_pylist()  # type: ignore[no-any-return]

    def copies(self) -> list[Any]:
        """Return the values, without the nulls that Arrow adds to each dict for the keys of all the other dicts."""
        if not any(child.has_missing for child in self.children.values()):
            return self.to_list()
        return [
            None if fields is None else {key: value for key, value in fields.items() if value is not None}
            for fields in self.to_list()
        ]

    def distinct(self) -> Collection[Any]:
        """Return the distinct strings and numbers."""
        if self.kinds == {str}:
            return self._coded[1]
        return self._values.drop_null().unique().to_pylist() if self.kinds & {float, bool} else ()

    def is_missing(self) -> Array:
        """Return whether each value is null. Arrow packs booleans into bits, so they go through bytes to NumPy."""
        return _as_numpy(self._values.is_null().cast("uint8")).astype(bool)

    def lengths(self) -> Array:
        """Return the length of each list, with 0 for a missing one."""
        import pyarrow.compute as pc

        lengths = np.zeros(len(self), np.int64)
        if self.kinds:
            lengths[~self.is_missing()] = _as_numpy(pc.list_value_length(self._values).drop_null())
        return lengths

    def numbers(self) -> Array | None:
        """Return an array if all values are integers or floats, or else None."""
        is_plain = str(self._values.type).startswith(("int", "uint", "float", "double")) and not self.has_missing
        return _as_numpy(self._values) if is_plain else None

    def coded(self) -> tuple[Array, tuple[str, ...]]:
        """Return a code for each string, and the distinct strings that the codes stand for."""
        return self._coded

    def as_lists(self) -> CodedRows | list[Any]:
        """Return lists of strings or of integers as `CodedRows`, and any other column as a Python list."""
        elements = self.elements
        if self.has_missing or not elements.kinds:
            return self.to_list()
        if elements.are_all(str):
            codes, strings = elements.coded()
            return CodedRows(codes, self.lengths(), strings)
        ids = elements.numbers()
        if ids is None or ids.dtype.kind == "f":
            return self.to_list()
        return CodedRows(_narrow(ids), self.lengths())

    @cached_property
    def _coded(self) -> tuple[Array, tuple[str, ...]]:
        """The codes of the strings that are not missing, and the distinct strings of all chunks."""
        import pyarrow as pa
        import pyarrow.compute as pc

        strings = self._values.drop_null() if self.has_missing else self._values
        if pa.types.is_dictionary(strings.type):  # Arrow has codes already, but its dictionary may have unused strings.
            chunks = strings.unify_dictionaries().chunks
            used, codes = np.unique(_as_numpy(pa.chunked_array([each.indices for each in chunks])), return_inverse=True)
            return codes, tuple(chunks[0].dictionary[index].as_py() for index in used.tolist())
        # With the system's allocator, NumPy can reuse the memory of these temporary codes.
        chunks = pc.dictionary_encode(strings, memory_pool=pa.system_memory_pool()).chunks
        names = tuple(chunks[-1].dictionary.to_pylist())  # all chunks share one dictionary
        indices = [np.from_dlpack(chunk.indices) for chunk in chunks if len(chunk)]
        return np.concatenate(indices, dtype=np.min_scalar_type(len(names)), casting="unsafe"), names


def as_plain(value: Any) -> Any:
    """Return a value as JSON would hold it. A dataclass or a pydantic object becomes a dict, and an Enum its value."""
    if type(value) in _SCALARS:
        return value
    if isinstance(value, Enum):
        return as_plain(value.value)
    if isinstance(value, np.ndarray | np.generic):
        return as_plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(value) if _SCALARS.issuperset(map(type, value)) else list(map(as_plain, value))
    if isinstance(value, Mapping):
        return {as_plain(key) if isinstance(key, Enum) else key: as_plain(each) for key, each in value.items()}
    if has_fields(value):
        names = [field.name for field in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else dict(value)
        return {name: as_plain(getattr(value, name)) for name in names if not name.startswith("_")}
    return str(value) if isinstance(value, str) else value


def has_fields(value: Any) -> bool:
    """Return whether the value is a dataclass instance or a pydantic object (of version 1 or 2)."""
    return any(hasattr(type(value), name) for name in ("__dataclass_fields__", "model_dump", "__fields_set__"))


@lru_cache(maxsize=256)
def _kinds_of(types: frozenset[type]) -> frozenset[type]:
    return frozenset(_KINDS.get(kind, kind) for kind in types) - {NoneType}


def _kind_in_arrow(arrow_type: Any) -> type:
    """Return which of str, bool, list, dict and float (for any number) an Arrow type corresponds to."""
    import pyarrow as pa

    if pa.types.is_dictionary(arrow_type):
        return _kind_in_arrow(arrow_type.value_type)
    if pa.types.is_nested(arrow_type):
        return dict if pa.types.is_struct(arrow_type) else list
    if pa.types.is_boolean(arrow_type):
        return bool
    return str if str(arrow_type).endswith("string") else float


def _get_part(value: Any, key: str, index: int | None) -> Any:
    """Return `value[key]` of a dict or `value[index]` of a list, or None if there is no such part."""
    if isinstance(value, dict):
        return value.get(key)
    is_list = isinstance(value, Sequence | np.ndarray) and not isinstance(value, str)
    return value[index] if is_list and index is not None and -len(value) <= index < len(value) else None


def _as_numpy(chunked: Any) -> Array:
    """Copy a chunked Arrow array of numbers, which must have no nulls, into one NumPy array."""
    chunks = [np.from_dlpack(chunk) for chunk in chunked.chunks if len(chunk)]
    return np.concatenate(chunks) if chunks else np.zeros(0, np.int64)


def _narrow(ids: Array) -> Array:
    """Return label ids in the smallest signed type that holds them, which is usually one byte."""
    bound = max(int(ids.max()) + 1, -int(ids.min()))  # A signed type that holds -bound also holds bound - 1.
    return ids.astype(np.min_scalar_type(-bound), copy=False) if bound < 2**31 else ids
