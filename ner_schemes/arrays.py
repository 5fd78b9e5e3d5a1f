"""Small array operations that several steps share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import count, pairwise
from operator import iadd, itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# These keep the temporary lists and tuples inside the processor's cache.
_LOOKUPS_AT_ONCE = 16_384
_ROWS_AT_ONCE = 512


def flatten(rows: Iterable[Iterable[Any]]) -> list[Any]:
    return reduce(iadd, rows, [])


def unflatten(values: Sequence[Any], lengths: Array) -> list[Any]:
    return [values[start:end] for start, end in pairwise(offsets_of(lengths).tolist())]


def lengths_of(rows: Sequence[Any]) -> Array:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def offsets_of(lengths: Array) -> Array:
    """Where each run starts when runs are laid end to end, followed by the total."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets


def ranks_within(lengths: Array) -> Array:
    """0, 1, ... within each run: lengths 2 and 3 give 0, 1, 0, 1, 2."""
    offsets = offsets_of(lengths)
    ranks: Array = np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)
    return ranks


def indexes_of_runs(starts: Array, lengths: Array) -> Array:
    """Starts 5 and 0 with lengths 2 and 3 give 5, 6, 0, 1, 2."""
    indexes: Array = starts.repeat(lengths) + ranks_within(lengths)
    return indexes


def owners_of(lengths: Array) -> Array:
    """The run that each value is in: lengths 2 and 3 give 0, 0, 1, 1, 1."""
    return np.arange(len(lengths)).repeat(lengths)


def locate(index: int, lengths: Array) -> tuple[int, int]:
    """The run that holds a flat index, and the place within it."""
    offsets = offsets_of(lengths)
    run = int(offsets.searchsorted(index, "right")) - 1
    return run, int(index - offsets[run])


def shrink(values: Array) -> Array:
    """Non-negative integers in the smallest type that holds them."""
    return values.astype(np.min_scalar_type(values.max(initial=0)), copy=False)


def new_vocabulary() -> dict[Any, int]:
    """A dict that numbers each key the first time it is looked up."""
    return defaultdict(count().__next__)


def encode(values: Sequence[Any], vocabulary: dict[Any, int]) -> Array:
    """Each value's number in the vocabulary. This pass is most of the time that scoring tags takes."""
    if len(values) > _LOOKUPS_AT_ONCE:
        starts = range(0, len(values), _LOOKUPS_AT_ONCE)
        return np.concatenate([encode(values[start : start + _LOOKUPS_AT_ONCE], vocabulary) for start in starts])
    # itemgetter and bytearray loop in C, at half the cost of map and fromiter.
    codes = itemgetter(*values)(vocabulary) if len(values) > 1 else [vocabulary[value] for value in values]
    return np.frombuffer(bytearray(codes), np.uint8) if len(vocabulary) <= 256 else np.array(codes, np.uint32)


def encode_rows(rows: Sequence[Iterable[Any]], vocabulary: dict[Any, int]) -> Array:
    if len(rows) > _ROWS_AT_ONCE:
        starts = range(0, len(rows), _ROWS_AT_ONCE)
        return np.concatenate([encode_rows(rows[start : start + _ROWS_AT_ONCE], vocabulary) for start in starts])
    return encode(flatten(rows), vocabulary)


def merge_codes(coded: Sequence[tuple[Array, tuple[Any, ...]]]) -> tuple[Array, tuple[Any, ...]]:
    """Concatenates arrays that each number their own names, under one numbering."""
    names = coded[0][1]
    if all(own == names for _, own in coded):
        return np.concatenate([codes for codes, _ in coded]), names
    vocabulary = new_vocabulary()
    numbers = {own: encode(own, vocabulary) for own in dict.fromkeys(own for _, own in coded)}
    return np.concatenate([numbers[own].take(codes) for codes, own in coded]), tuple(vocabulary)


def ratio(numerator: Any, denominator: Any) -> Array:
    """Division where the numerator is 0 whenever the denominator is, and 0/0 gives 0."""
    quotient: Array = numerator / (denominator + (denominator == 0))
    return quotient
