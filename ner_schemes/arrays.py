"""Provides the small array operations that several steps share.

Lists of different lengths, such as the tags of each sentence, are stored end to end in one flat array. Each list is
then called a run, and a second array holds the length of each run.
"""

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
    """Concatenate lists into one list."""
    return reduce(iadd, rows, [])


def unflatten(values: Sequence[Any], lengths: Array) -> list[Any]:
    """Cut a flat sequence into runs of the given lengths."""
    return [values[start:end] for start, end in pairwise(offsets_of(lengths).tolist())]


def lengths_of(rows: Sequence[Any]) -> Array:
    return np.fromiter(map(len, rows), np.int64, len(rows))


def offsets_of(lengths: Array) -> Array:
    """Return where each run starts, followed by the total. The lengths 2 and 3 give 0, 2, 5."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, out=offsets[1:])
    return offsets


def ranks_within(lengths: Array) -> Array:
    """Return each value's index inside its run. The lengths 2 and 3 give 0, 1, 0, 1, 2."""
    offsets = offsets_of(lengths)
    ranks: Array = np.arange(offsets[-1]) - offsets[:-1].repeat(lengths)
    return ranks


def indexes_of_runs(starts: Array, lengths: Array) -> Array:
    """Return all indexes that the runs cover. The starts 5 and 0 with the lengths 2 and 3 give 5, 6, 0, 1, 2."""
    indexes: Array = starts.repeat(lengths) + ranks_within(lengths)
    return indexes


def owners_of(lengths: Array) -> Array:
    """Return the run that each value belongs to. The lengths 2 and 3 give 0, 0, 1, 1, 1."""
    return np.arange(len(lengths)).repeat(lengths)


def locate(index: int, lengths: Array) -> tuple[int, int]:
    """Return the run that holds a flat index, and the index inside that run."""
    offsets = offsets_of(lengths)
    run = int(offsets.searchsorted(index, "right")) - 1
    return run, int(index - offsets[run])


def shrink(values: Array) -> Array:
    """Convert non-negative integers to the smallest type that holds them."""
    return values.astype(np.min_scalar_type(values.max(initial=0)), copy=False)


def new_vocabulary() -> dict[Any, int]:
    """Make a dict that gives each key the next number when the key is first looked up."""
    return defaultdict(count().__next__)


def encode(values: Sequence[Any], vocabulary: dict[Any, int]) -> Array:
    """Return each value's number in the vocabulary. Most of the time for scoring tags is spent here."""
    if len(values) > _LOOKUPS_AT_ONCE:
        starts = range(0, len(values), _LOOKUPS_AT_ONCE)
        return np.concatenate([encode(values[start : start + _LOOKUPS_AT_ONCE], vocabulary) for start in starts])
    # itemgetter and bytearray loop in C, at half the cost of map and fromiter.
    codes = itemgetter(*values)(vocabulary) if len(values) > 1 else [vocabulary[value] for value in values]
    return np.frombuffer(bytearray(codes), np.uint8) if len(vocabulary) <= 256 else np.array(codes, np.uint32)


def encode_rows(rows: Sequence[Iterable[Any]], vocabulary: dict[Any, int]) -> Array:
    """Return the vocabulary's number for each value of each row, in one flat array."""
    if len(rows) > _ROWS_AT_ONCE:
        starts = range(0, len(rows), _ROWS_AT_ONCE)
        return np.concatenate([encode_rows(rows[start : start + _ROWS_AT_ONCE], vocabulary) for start in starts])
    return encode(flatten(rows), vocabulary)


def merge_codes(coded: Sequence[tuple[Array, tuple[Any, ...]]]) -> tuple[Array, tuple[Any, ...]]:
    """Concatenate arrays of codes that each have their own list of names, and number them by one shared list.

    The codes 0, 1 for ("PER", "LOC") and the code 0 for ("LOC",) give the codes 0, 1, 1 for ("PER", "LOC").
    """
    first_names = coded[0][1]
    if all(names == first_names for _, names in coded):
        return np.concatenate([codes for codes, _ in coded]), first_names
    vocabulary = new_vocabulary()
    new_codes = {names: encode(names, vocabulary) for names in dict.fromkeys(names for _, names in coded)}
    return np.concatenate([new_codes[names].take(codes) for codes, names in coded]), tuple(vocabulary)


def ratio(numerator: Any, denominator: Any) -> Array:
    """Divide, with 0 / 0 giving 0. The numerator must be 0 wherever the denominator is 0."""
    quotient: Array = numerator / (denominator + (denominator == 0))
    return quotient
