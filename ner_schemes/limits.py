"""What takes memory when a file is read and scored, and how much of it lets a pair of files fit in 8 GB.

A reader reports each thing before it makes it. benchmarks/limits.py and benchmarks/tables.py try the numbers.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from ner_schemes.messages import InputError

LIMITS = {
    # For `check_size`: each holds on its own, as in a table of tokens.
    "lines": 32_000_000,
    "tags": 32_000_000,  # where a line holds many
    "cells": 150_000_000,
    "columns": 16_384,
    "different values in a column": 5_000_000,
    "comments or irregular lines": 5_000_000,
    # For `spend`: each would fill a file's half of the memory, so their shares add up.
    "bytes of data": 2_000_000_000,
    "characters": 400_000_000,
    "tokens and tags": 120_000_000,
    "tags other than O": 28_000_000,
    "strings and numbers": 70_000_000,  # as Python objects
    "lists and objects": 22_000_000,
    "spans": 10_000_000,
    "records": 8_000_000,
    "cells in a workbook": 16_000_000,
    "tokens in a DocBin": 10_000_000,
    "Docs": 500_000,
}
SPLIT_IT = " Split it, and add up the parts with count."

_spent: ContextVar[Counter[str] | None] = ContextVar("spent", default=None)


class TooLargeError(Exception):
    """It is no InputError, since no other way to read the file is worth trying."""


@contextmanager
def limited(name: str) -> Iterator[None]:
    """What is spent inside counts toward one file, or toward the folder that is being read."""
    spent = _spent.get()
    token = _spent.set(Counter() if spent is None else spent)
    try:
        yield
    except TooLargeError as error:
        if spent is not None:
            raise
        raise InputError(f"{name} has {error}.", SPLIT_IT) from None
    finally:
        _spent.reset(token)


def check_size(what: str, count: int) -> None:
    if count > LIMITS[what]:
        raise TooLargeError(f"over {LIMITS[what]:,} {what}")


def spend(what: str, count: int) -> None:
    """Does nothing unless a file is being read: data that is in memory already has no limit."""
    if (spent := _spent.get()) is None:
        return
    spent[what] += int(count)
    if share_of(spent) > 1:
        largest = sorted(+spent, key=lambda each: -spent[each] / LIMITS[each])[:3]
        held = ", ".join(f"{spent[each]:,} {each}" for each in largest)
        raise TooLargeError(f"too much to score in 8 GB of memory: at least {held}")


def share_of(spent: Counter[str]) -> float:
    return sum(count / LIMITS[what] for what, count in spent.items())


def spend_on_parsing(text: str) -> None:
    """For JSON or a Python literal. Marks inside strings count too, since to tell them apart would be to parse it."""
    containers = sum(map(text.count, "[{("))
    spend("lists and objects", containers)
    spend("strings and numbers", text.count(",") + text.count("\n") + containers)
