"""Normalizes the ids of items and documents, so that the same id is equal in every file format."""

import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

NO_ID = ""  # how `ids_as_strings` writes a null
_FRACTIONAL_TYPES = (float, Decimal, np.floating)
_INTEGER_WITH_POINT = re.compile(r"\d+\.0+")


def normalize_ids(ids: Sequence[Any]) -> Sequence[Any]:
    """Turn whole numbers such as 7.0 into 7. pandas writes integers as floats if their column has a null.

    In a CSV file, such an id is the string "7.0". Strings are changed only if all of them end in ".0", because a "7.0"
    beside a "7.1" is more likely the number of a section.

    Examples:
        >>> normalize_ids([7.0, 7.5, "x"]), normalize_ids(["7.0", None]), normalize_ids(["7.0", "7.1"])
        ([7, 7.5, 'x'], ['7', None], ['7.0', '7.1'])
    """
    fractional_types = {kind for kind in set(map(type, ids)) if issubclass(kind, _FRACTIONAL_TYPES)}
    if fractional_types:
        return [int(value) if type(value) in fractional_types and _is_whole(value) else value for value in ids]
    if all(isinstance(value, str) and _INTEGER_WITH_POINT.fullmatch(value) for value in ids if value not in (None, "")):
        return [value.partition(".")[0] if value else value for value in ids]
    return ids


def ids_as_strings(ids: Sequence[Any]) -> list[str]:
    """Return the strings by which ids are compared. The id 7 in a JSON file then equals "7" in a CSV file."""
    return [NO_ID if value is None else str(value) for value in normalize_ids(ids)]


def _is_whole(number: Any) -> bool:
    return float(number).is_integer() and bool(number == int(number))
