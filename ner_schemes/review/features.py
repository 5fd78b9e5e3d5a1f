"""Turns the columns of rows into numbers for the estimator."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.checks import are_names, invalid
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.review.extractions import Row
from ner_schemes.review.judgements import cell
from ner_schemes.review.sheets import LIST_SEPARATOR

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


def choose_features(
    rows: Sequence[Row], features: str | Iterable[str], categorical: str | Iterable[str]
) -> dict[str, str]:
    """Each feature's kind: the built-in ones that the rows have, then the user's."""
    features, categorical = _names("features", features), _names("categorical", categorical)
    columns = [name for name in dict.fromkeys(key for row in rows for key in row) if not name.startswith("_")]
    usable = [name for name in columns if name not in _NOT_FEATURES and any(cell(row, name) for row in rows)]
    kinds = {name: kind for name, kind in _BUILT_IN.items() if name in usable}
    if "score" in kinds and not are_probabilities(numbers(rows, "score")):
        kinds["score"] = "number"
    for name in (*features, *categorical):
        if name not in usable:
            raise InputError(
                f"No extraction has the feature {quoted(name)}. Give ",
                Setting("features" if name in features else "categorical"),
                f" some of {', '.join(usable) or 'the columns that you add'}.",
            )
        is_numeric = all(_number(text, name) is not None for row in rows if (text := cell(row, name)))
        kinds[name] = CATEGORY if name in categorical or not is_numeric else kinds.get(name, "number")
    if not kinds:
        raise InputError(
            "There is no feature to learn from. Name some with ",
            Setting("features"),
            f": {', '.join(usable) or 'add columns'}.",
        )
    return kinds


def are_probabilities(values: Array) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def numbers(rows: Sequence[Row], name: str) -> Array:
    values = [_number(cell(row, name), name) for row in rows]
    if None in values:
        row = rows[values.index(None)]
        place = cell(row, "_place") or f"Extraction {quoted(cell(row, 'extraction_id'))}"
        raise InputError(
            f"{name} must be a number, not {quoted(row.get(name))}. Give every extraction one.", place=place
        )
    return np.array(values, float)


def categories(row: Row, name: str) -> set[str]:
    """A list, or text divided by |, gives several at once, such as the rules that fired."""
    value: Any = row.get(name)
    parts = value if isinstance(value, list | tuple | set | np.ndarray) else cell(row, name).split(LIST_SEPARATOR)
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
