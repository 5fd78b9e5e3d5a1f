"""Turns the columns of rows into numbers for the estimator."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.checks import are_names, invalid
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.review.sheets import LIST_SEPARATOR
from ner_schemes.review.tables import RowTable, as_cell, cell

CATEGORY = "category"
_EDGE = 1e-6  # keeps the log-odds of 0 and 1 finite
TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "number": lambda values: values,
    "log": lambda values: np.log1p(np.maximum(values, 0)),
    "logit": lambda values: np.log(values.clip(_EDGE, 1 - _EDGE) / (1 - values.clip(_EDGE, 1 - _EDGE))),
}
_BUILT_IN = {
    "type": CATEGORY,
    "span_length": "log",
    "sentence_length": "log",
    "extractions_in_sentence": "log",
    "score": "logit",
}
_NOT_FEATURES = ("judgement", "rater", "extraction_id")


def choose_features(table: RowTable, features: str | Iterable[str], categorical: str | Iterable[str]) -> dict[str, str]:
    """Each feature's kind: the built-in ones that the rows have, then the user's."""
    features, categorical = _names("features", features), _names("categorical", categorical)
    columns = [name for name in table.names() if not name.startswith("_") and name not in _NOT_FEATURES]
    kinds = {name: kind for name, kind in _BUILT_IN.items() if name in columns and table.is_filled(name)}
    if "score" in kinds and not are_probabilities(numbers(table, "score")):
        kinds["score"] = "number"
    for name in (*features, *categorical):
        if name not in columns or not table.is_filled(name):
            raise InputError(
                f"No extraction has the feature {quoted(name)}. Give ",
                Setting("features" if name in features else "categorical"),
                f" some of {', '.join(filter(table.is_filled, columns)) or 'the columns that you add'}.",
            )
        is_numeric = all(_number(text, name) is not None for text in dict.fromkeys(table.cells(name)) if text)
        kinds[name] = CATEGORY if name in categorical or not is_numeric else kinds.get(name, "number")
    if not kinds:
        raise InputError(
            "There is no feature to learn from. Name some with ",
            Setting("features"),
            f": {', '.join(filter(table.is_filled, columns)) or 'add columns'}.",
        )
    return kinds


def are_probabilities(values: Array) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def numbers(table: RowTable, name: str) -> Array:
    given = table.values(name)
    if isinstance(given, np.ndarray) or set(map(type, given)) <= {float, np.float64}:
        values = np.array(given, float)
    else:
        values = np.array([_number(as_cell(value), name) for value in given], float)  # None becomes NaN
    if not (is_number := np.isfinite(values)).all():
        row = table.row(int(is_number.argmin()))
        place = cell(row, "_place") or f"Extraction {quoted(cell(row, 'extraction_id'))}"
        raise InputError(
            f"{name} must be a number, not {quoted(row.get(name))}. Give every extraction one.", place=place
        )
    return values


def categories(table: RowTable, name: str) -> tuple[Array, list[list[str]]]:
    """For each row an index into the lists, which hold categories."""
    values = table.values(name)
    if set(map(type, values)) != {str}:
        return np.arange(len(table)), [sorted(_categories(value)) for value in values]
    distinct = new_vocabulary()
    return encode(list(values), distinct), [sorted(_categories(value)) for value in distinct]


def length_units(table: RowTable) -> set[str]:
    return set(table.cells("length_unit")) - {""}


def _categories(value: Any) -> set[str]:
    """A list, or text divided by |, gives several at once, such as the rules that fired."""
    parts = value if isinstance(value, list | tuple | set | np.ndarray) else as_cell(value).split(LIST_SEPARATOR)
    # Spreadsheets rewrite True as TRUE.
    return {
        text.lower() if text.lower() in ("true", "false") else text for part in parts if (text := str(part).strip())
    }


def _names(option: str, given: Any) -> list[str]:
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    if not are_names(names):
        raise invalid(option, "a column's name or a list of them", given)
    return names


def _number(text: str, name: str) -> float | None:
    if "," in text and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"In {name}, the comma of {text} may mark decimals or thousands. Write it with a point or none."
        )
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
