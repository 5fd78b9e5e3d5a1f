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
        written = set().union(*dicts)
        if len(written) > _FEW_KEYS:  # then a search for each would take quadratic time
            return frozenset(key for key, values in self.children.items() if values.kinds)
        nulls = [key for key in written if dicts[0].get(key) is None and all(each.get(key) is None for each in dicts)]
        return frozenset(written.difference(nulls))

    def under(self, key: str) -> "Values":
        """Return each value's part under a key of a dict or an index of a list, or None where it has no such part."""
        if self._types == {dict}:
            return Values(list(map(dict.get, self._values, repeat(key))))
        index = int(key) if isinstance(key, str) and key.removeprefix("-").isdecimal() else None
        if index is not None and self._types <= {list, tuple}:
            try:
                return Values(list(map(itemgetter(index), self._values)))
            except IndexError:
                pass
        return Values([_get_part(each, key, index) for each in self._values])

    def at(self, path: str) -> "Values":
        """Follow a path such as "choices.0.text". A key that itself contains dots is tried first."""
        if "." not in path or path in self.keys:
            return self.under(path)
        first, _, rest = path.partition(".")
        return self.under(first).at(rest)

    def take(self, rows: Array) -> "Values":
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
        """Return lists of strings or integers. They come as CodedRows if they are already stored in arrays."""
        return self.to_list()

    def _of_kind(self, *kinds: type) -> list[Any]:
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
        if str(self._values.type) == "double":
            return bool((abs(_as_numpy(self._values.drop_null())) >= _EXACT_FLOATS_BELOW).any())
        return any(child.may_be_rounded for child in self.children.values())

    @cached_property
    def elements(self) -> Values:
        import pyarrow.compute as pc

        return ArrowValues(pc.list_flatten(self._values)) if list in self.kinds else Values([])

    @cached_property
    def children(self) -> dict[str, Values]:
        if dict not in self.kinds:
            return {}
        return {field.name: ArrowValues(each) for field, each in zip(self._values.type, self._values.flatten())}

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(key for key, values in self.children.items() if values.kinds)

    def under(self, key: str) -> Values:
        if list in self.kinds:
            return Values(self.to_list()).under(key)
        return self.children[key] if key in self.children else Values.missing(len(self))

    def take(self, rows: Array) -> Values:
        import pyarrow as pa

        indexes = pa.py_buffer(np.ascontiguousarray(rows, np.int64))
        needed = self._values[: int(rows.max(initial=0)) + 1]  # Arrow joins all the chunks that it is given
        return ArrowValues(needed.take(pa.Array.from_buffers(pa.int64(), len(rows), [None, indexes])))

    def to_list(self) -> list[Any]:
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
        if self.kinds == {str}:
            return self._coded[1]
        return self._values.drop_null().unique().to_pylist() if self.kinds & {float, bool} else ()

    def is_missing(self) -> Array:
        return _as_numpy(self._values.is_null().cast("uint8")).astype(bool)

    def lengths(self) -> Array:
        import pyarrow.compute as pc

        lengths = np.zeros(len(self), np.int64)
        if self.kinds:
            lengths[~self.is_missing()] = _as_numpy(pc.list_value_length(self._values).drop_null())
        return lengths

    def numbers(self) -> Array | None:
        is_plain = str(self._values.type).startswith(("int", "uint", "float", "double")) and not self.has_missing
        return _as_numpy(self._values) if is_plain else None

    def coded(self) -> tuple[Array, tuple[str, ...]]:
        return self._coded

    def as_lists(self) -> CodedRows | list[Any]:
        items = self.elements
        if items.kinds and items.are_all(str) and not self.has_missing:
            codes, strings = items.coded()
            return CodedRows(codes, self.lengths(), strings)
        ids = items.numbers() if items.kinds and not self.has_missing else None
        if ids is None or ids.dtype.kind == "f":
            return self.to_list()
        return CodedRows(_narrow(ids), self.lengths())

    @cached_property
    def _coded(self) -> tuple[Array, tuple[str, ...]]:
        """The codes of the strings that are not missing, and the distinct strings of all chunks."""
        import pyarrow as pa
        import pyarrow.compute as pc

        strings = self._values.drop_null() if self.has_missing else self._values
        if pa.types.is_dictionary(strings.type):
            chunks = strings.unify_dictionaries().chunks
            used, codes = np.unique(_as_numpy(pa.chunked_array([each.indices for each in chunks])), return_inverse=True)
            return codes, tuple(chunks[0].dictionary[index].as_py() for index in used.tolist())
        # With the system's allocator, NumPy can reuse the memory of these temporary codes.
        chunks = pc.dictionary_encode(strings, memory_pool=pa.system_memory_pool()).chunks
        names = tuple(chunks[-1].dictionary.to_pylist())  # all chunks share one dictionary
        indices = [np.from_dlpack(chunk.indices) for chunk in chunks if len(chunk)]
        return np.concatenate(indices, dtype=np.min_scalar_type(len(names)), casting="unsafe"), names


def as_plain(value: Any) -> Any:
    """Return a value as JSON would hold it. A dataclass or a pydantic model becomes a dict, and an Enum its value."""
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
    """Return whether the value is a dataclass, or a model of pydantic 1 or 2."""
    return any(hasattr(type(value), name) for name in ("__dataclass_fields__", "model_dump", "__fields_set__"))


@lru_cache(maxsize=256)
def _kinds_of(types: frozenset[type]) -> frozenset[type]:
    return frozenset(_KINDS.get(kind, kind) for kind in types) - {NoneType}


def _kind_in_arrow(arrow_type: Any) -> type:
    import pyarrow as pa

    if pa.types.is_dictionary(arrow_type):
        return _kind_in_arrow(arrow_type.value_type)
    if pa.types.is_nested(arrow_type):
        return dict if pa.types.is_struct(arrow_type) else list
    if pa.types.is_boolean(arrow_type):
        return bool
    return str if str(arrow_type).endswith("string") else float


def _get_part(value: Any, key: str, index: int | None) -> Any:
    if isinstance(value, dict):
        return value.get(key)
    is_list = isinstance(value, Sequence | np.ndarray) and not isinstance(value, str)
    return value[index] if is_list and index is not None and -len(value) <= index < len(value) else None


def _as_numpy(chunked: Any) -> Array:
    return np.concatenate([np.from_dlpack(chunk) for chunk in chunked.chunks if len(chunk)] or [np.zeros(0, np.int64)])


def _narrow(ids: Array) -> Array:
    """Return label ids in the smallest signed type that holds them, which is usually one byte."""
    bound = max(int(ids.max()) + 1, -int(ids.min()))
    return ids.astype(np.min_scalar_type(-bound), copy=False) if bound < 2**31 else ids
