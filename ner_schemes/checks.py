"""Validates the values of options, and parses them from the text that users type.

Each validator takes the option's name, for its error message, and the value. It returns the value in plain form.
"""

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

from ner_schemes.messages import InputError, Part, Setting, quoted

_LARGEST = 2**63 - 1


def invalid(name: str, wanted: str, value: Any, *advice: Part) -> InputError:
    """Make the error for an option whose value is not what is `wanted`."""
    return InputError(Setting(name), f" must be {wanted}, not {quoted(value)}.", *advice)


def one_of(name: str, value: Any, choices: Iterable[str], *advice: Part) -> str:
    if not isinstance(value, str) or value not in choices:
        raise invalid(name, f"one of {', '.join(choices)}", value, *advice)
    return value


def whole_number(name: str, value: Any, low: int, high: int = _LARGEST) -> int:
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not is_integer or not low <= int(value) <= high:
        upper = f" to {high:,}" if high < _LARGEST else ""
        raise invalid(name, f"a whole number from {low:,}{upper}", value)
    return int(value)


def share(name: str, value: Any) -> float:
    """Validate a number from 0 to 1, both included."""
    if not is_finite_number(value) or not 0 <= value <= 1:
        raise invalid(name, "a number from 0 to 1", value)
    return float(value)


def is_finite_number(value: Any) -> bool:
    """Tell whether a value is a real number that is neither NaN nor infinite. True and False are not numbers."""
    return isinstance(value, Real) and not isinstance(value, bool) and -math.inf < value < math.inf  # type: ignore[operator]


def positive(name: str, value: Any) -> float:
    if not is_finite_number(value) or not 0 < float(value) < 1e100:
        raise invalid(name, "a number above 0", value)
    return float(value)


def level(name: str, value: Any) -> float:
    """Validate a confidence level, which lies strictly between 0 and 1."""
    if not is_finite_number(value) or not 0 < value < 1:
        raise invalid(name, "a number between 0 and 1, such as 0.95", value)
    return float(value)


def switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise invalid(name, "True or False", value)
    return bool(value)


def are_names(values: Iterable[Any]) -> bool:
    """Tell whether every value is a string that is not empty."""
    return all(isinstance(value, str) and value for value in values)


def split_names(text: str | None) -> list[str]:
    """Split a typed list such as "LOC, ORG" into its names."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def split_sides(text: str) -> list[str | None]:
    """Split a typed value, or a pair of values for the references and the predictions.

    An empty value becomes None, so ",pred" sets the option only for the predictions.
    """
    return [value.strip() or None for value in text.split(",")]


def split_renames(text: str) -> dict[str, str]:
    return _split_pairs(text, "type_map", "OLD=NEW,OLD=NEW")


def split_roles(text: str) -> dict[str, str]:
    return _split_pairs(text, "span_keys", "ROLE=KEY,ROLE=KEY")


def _split_pairs(text: str, name: str, form: str) -> dict[str, str]:
    pairs = [pair.rpartition("=") for pair in split_names(text)]
    if not all(old and new for old, _, new in pairs):
        raise invalid(name, f"written {form}", text)
    return {old.strip(): new.strip() for old, _, new in pairs}


def parse_number(text: str) -> int | float | str:
    """Parse a number. Any other text is returned unchanged, so that the option's validator can refuse it."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def holds_json(text: str) -> bool:
    """Tell whether the text starts like a JSON object or a JSON list of tags."""
    return bool(re.match(r'\s*({|\[\s*("|null))', text))  # a text that starts with the tag [PAD] is not JSON


def parse_labels(text: str) -> Any:
    """Parse `id2label` from tags with commas between them, or from the text of a model's config.json."""
    if not holds_json(text):
        return split_names(text)
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError):
        raise invalid("id2label", "tags with commas between them, or valid JSON", text) from None
    return stored.get("id2label", stored) if isinstance(stored, dict) else stored
