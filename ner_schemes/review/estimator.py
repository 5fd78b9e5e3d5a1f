"""Defines the confidence estimator and its features.

The estimator is a logistic model that is stored as plain numbers, so applying it needs only NumPy.
"""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, new_vocabulary
from ner_schemes.checks import are_names, invalid, is_finite_number, share
from ner_schemes.formats.interface import PathLike, as_input_file
from ner_schemes.formats.records.answers import CONFIDENCE
from ner_schemes.messages import InputError, Setting, quoted, warn
from ner_schemes.options import DEFAULTS
from ner_schemes.review.sheets import LIST_SEPARATOR
from ner_schemes.review.tables import Row, RowTable, as_cell, as_table, cell
from ner_schemes.writing import write_file

FORMAT = "ner_schemes confidence estimator"
FORMAT_VERSION = 1
CATEGORY = "category"
_EPSILON = 1e-6  # keeps the log-odds of 0 and 1 finite
TRANSFORMS: dict[str, Callable[[Array], Array]] = {
    "number": lambda values: values,
    "log": lambda values: np.log1p(np.maximum(values, 0)),
    "logit": lambda values: np.log(values.clip(_EPSILON, 1 - _EPSILON) / (1 - values.clip(_EPSILON, 1 - _EPSILON))),
}
_BUILT_IN = {
    "type": CATEGORY,
    "span_length": "log",
    "sentence_length": "log",
    "extractions_in_sentence": "log",
    "score": "logit",
}
_NOT_FEATURES = ("judgement", "rater", "extraction_id")


@dataclasses.dataclass
class Estimator:
    """Estimates how likely an extraction is to be good. Get one from `calibrate` or from `Estimator.load`.

    Args:
        intercept: The log-odds before any feature is added.
        features: For each feature's name, its `kind`, and its `weight` or the `weights` of its categories.
        length_unit: Whether lengths were counted in "tokens" or in "characters" during training.
        threshold: The threshold that reached the wanted precision, if you asked `calibrate` for one.
        options: The `entity_types` and `type_map` that were used during training.

    Raises:
        InputError: If a weight is not a finite number, a kind is unknown, or the threshold is outside 0 to 1.

    Examples:
        >>> estimator = Estimator(0.0, {"type": {"kind": "category", "weights": {"PER": 2.0, "ORG": -2.0}}})
        >>> rows = [{"extraction_id": "a", "type": "PER"}, {"extraction_id": "b", "type": "ORG"}]
        >>> [row["extraction_id"] for row in estimator.filter(rows, threshold=0.5)]
        ['a']
    """

    intercept: float
    features: dict[str, dict[str, Any]]
    length_unit: str | None = None
    threshold: float | None = None
    options: dict[str, Any] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.threshold is not None:
            share("threshold", self.threshold)
        if not isinstance(self.length_unit, str | None):
            raise invalid("length_unit", "tokens, characters or None", self.length_unit)
        if not is_finite_number(self.intercept):
            raise invalid("intercept", "a finite number", self.intercept)
        if not isinstance(self.features, dict) or not all(map(_is_feature, self.features.values())):
            raise invalid("features", "a dict of features, each with a known kind and finite weights", self.features)
        DEFAULTS.updated(**self.options)  # raises an error for an invalid option

    def predict(self, rows: Iterable[Row] | RowTable) -> Array:
        """Return the probability that each row's extraction is good.

        Args:
            rows: The extractions, with the features that the estimator was trained on.

        Returns:
            A NumPy array with a number from 0 to 1 for each row.

        Raises:
            InputError: If a feature is missing, or is on a different scale than during training.
        """
        table = as_table(rows)
        other_units = length_units(table) - {self.length_unit}
        if other_units and self.length_unit:
            raise InputError(
                f"The estimator was trained on lengths in {self.length_unit}, but these predictions have lengths in "
                f"{other_units.pop()}. Give the predictions in the same form as during training."
            )
        columns = table.names()
        log_odds = np.full(len(table), float(self.intercept))
        for name, feature in self.features.items():
            if len(table) and name not in columns:
                raise InputError(
                    f"The estimator needs the feature {quoted(name)}, which these extractions lack. "
                    "Add that feature to every prediction."
                )
            log_odds += _log_odds_of_feature(table, name, feature)
        probabilities: Array = np.exp(-np.logaddexp(0, -log_odds))  # the logistic function, without overflow
        return probabilities

    def filter(self, rows: Iterable[Row] | RowTable, threshold: float | None = None) -> list[Row]:
        """Keep the extractions that are likely enough to be good.

        Args:
            rows: The rows that `extractions` returns. A row with a blank `extraction_id` is left out.
            threshold: The lowest confidence to keep. By default it is the estimator's own threshold.

        Returns:
            The rows that reach the threshold, each with its `calibrated_confidence` added.

        Raises:
            InputError: If there is no threshold, a row has no `extraction_id`, or `predict` cannot use the rows.
        """
        if threshold is None and self.threshold is None:
            raise InputError(
                "The estimator holds no threshold. Give one with ",
                Setting("threshold"),
                ", or calibrate with a ",
                Setting("precision"),
                " that can be reached.",
            )
        minimum = share("threshold", self.threshold if threshold is None else threshold)
        table = as_table(rows)
        if table is not rows:  # the caller made these rows, so they may lack ids
            _check_have_ids(table.rows())
        table = table.only_extractions()
        confidence = self.predict(table)
        kept = (confidence >= minimum).nonzero()[0]
        return [row | {CONFIDENCE: value} for row, value in zip(table.take(kept).rows(), confidence[kept].tolist())]

    def save(self, path: PathLike) -> None:
        """Write the estimator as JSON. If writing fails, an existing file is left as it was.

        Args:
            path: The file to write. An existing file is replaced.

        Raises:
            OSError: If the file cannot be written.
        """
        stored = {"format": FORMAT, "version": FORMAT_VERSION, **dataclasses.asdict(self)}
        write_file(path, json.dumps(stored, indent=1).encode() + b"\n")

    @classmethod
    def load(cls, path: PathLike) -> "Estimator":
        """Read a saved estimator.

        Args:
            path: A file that `save` wrote, in this version or an earlier one.

        Returns:
            The estimator.

        Raises:
            InputError: If the file is not a saved estimator.
            OSError: If the file cannot be read.
        """
        file = as_input_file(path)
        text = file.text
        problem = "is not a saved estimator, or is damaged. Calibrate again, and save the estimator."
        # Any of these errors means that the file is not JSON of the expected shape, which is reported below.
        with suppress(AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
            stored = json.loads(text)
            if stored.pop("format") == FORMAT:
                if (version := stored.pop("version")) <= FORMAT_VERSION:
                    return cls(**stored)
                problem = f"is in format version {version}. Upgrade ner_schemes_metric to read it."
        raise InputError(f"{file.name} {problem}")


def _log_odds_of_feature(table: RowTable, name: str, feature: dict[str, Any]) -> Array:
    """Return what one feature adds to the log-odds of each row."""
    if feature["kind"] == CATEGORY:
        weights = feature["weights"]
        list_of_row, category_lists = read_categories(table, name)
        if unseen := set(flatten(category_lists)).difference(weights):
            warn(
                f"The estimator never saw {name} {quoted(sorted(unseen))} in training, so these values have no effect."
            )
        sums = [sum(weights.get(category, 0.0) for category in listed) for listed in category_lists]
        return np.array(sums).take(list_of_row)
    values = read_numbers(table, name)
    if feature["kind"] == "logit" and not _are_probabilities(values):
        raise InputError(
            f"The estimator was trained on values of {name} from 0 to 1, but some of the new values lie outside "
            "that range. Use the same scale as during training."
        )
    weighted: Array = feature["weight"] * TRANSFORMS[feature["kind"]](values)
    return weighted


def _check_have_ids(rows: list[Row]) -> None:
    """Check that each row has an `extraction_id`. A row with only a `sentence_id` is a sentence with no entity."""
    for row in rows:
        if row and row.keys().isdisjoint(("extraction_id", "sentence_id")):
            raise InputError(f"{quoted(row)} has no extraction_id. Give every extraction an extraction_id.")


def _is_feature(feature: object) -> bool:
    """Tell whether a stored feature has a known kind and finite weights."""
    if not isinstance(feature, dict):
        return False
    if feature.get("kind") == CATEGORY:
        return isinstance(weights := feature.get("weights"), dict) and all(map(is_finite_number, weights.values()))
    return feature.get("kind") in TRANSFORMS and is_finite_number(feature.get("weight"))


def choose_features(table: RowTable, features: str | Iterable[str], categorical: str | Iterable[str]) -> dict[str, str]:
    """Choose the features to learn from: the built-in features that the rows have, and then the user's features.

    Return a dict from each feature's name to its kind, which is `CATEGORY` or a key of `TRANSFORMS`.
    """
    features, categorical = _read_column_names("features", features), _read_column_names("categorical", categorical)
    columns = [name for name in table.names() if not name.startswith("_") and name not in _NOT_FEATURES]
    kinds = _built_in_kinds(table, columns)
    for name in (*features, *categorical):
        if name not in columns or not table.is_filled(name):
            option = Setting("features" if name in features else "categorical")
            raise InputError(
                f"No extraction has the feature {quoted(name)}. Name others with ",
                option,
                _list_possible_features(table, columns),
            )
        is_category = not _holds_only_numbers(table, name) or name in categorical
        kinds[name] = CATEGORY if is_category else kinds.get(name, "number")
    if not kinds:
        raise InputError(
            "There is no feature to learn from. Name some with ",
            Setting("features"),
            _list_possible_features(table, columns),
        )
    return kinds


def _built_in_kinds(table: RowTable, columns: list[str]) -> dict[str, str]:
    """Return the kind of each built-in feature that the rows have. A score outside 0 to 1 is a plain number."""
    kinds = {name: kind for name, kind in _BUILT_IN.items() if name in columns and table.is_filled(name)}
    if "score" in kinds and not _are_probabilities(read_numbers(table, "score")):
        kinds["score"] = "number"
    return kinds


def _holds_only_numbers(table: RowTable, name: str) -> bool:
    return all(_parse_number(text, name) is not None for text in dict.fromkeys(table.cells(name)) if text)


def _list_possible_features(table: RowTable, columns: list[str]) -> str:
    """Return the end of an error message, which lists the columns that could be used as features."""
    filled = list(filter(table.is_filled, columns))
    return f": {', '.join(filled)}." if filled else ", after adding them to the rows as columns."


def _are_probabilities(values: Array) -> bool:
    return bool(((values >= 0) & (values <= 1)).all())


def read_numbers(table: RowTable, name: str) -> Array:
    """Return a column as floats. A value that is not a finite number is an error."""
    column_values = table.values(name)
    if isinstance(column_values, np.ndarray) or set(map(type, column_values)) <= {float, np.float64}:
        values = np.array(column_values, float)
    else:
        values = np.array([_parse_number(as_cell(value), name) for value in column_values], float)  # None becomes NaN
    if not (is_number := np.isfinite(values)).all():
        row = table.row(int(is_number.argmin()))
        place = cell(row, "_place") or f"Extraction {quoted(cell(row, 'extraction_id'))}"
        raise InputError(
            f"{name} must be a number, not {quoted(row.get(name))}. Give every extraction a number.", place=place
        )
    return values


def read_categories(table: RowTable, name: str) -> tuple[Array, list[list[str]]]:
    """Return the categories of each row, as an array of indexes and the lists that the indexes point to.

    The values "a|b", "c" and "a|b" give the indexes 0, 1, 0 and the lists ["a", "b"] and ["c"].
    """
    values = table.values(name)
    if set(map(type, values)) != {str}:
        return np.arange(len(table)), [sorted(_split_categories(value)) for value in values]
    distinct = new_vocabulary()
    return encode(list(values), distinct), [sorted(_split_categories(value)) for value in distinct]


def length_units(table: RowTable) -> set[str]:
    """Return the units, "tokens" or "characters", in which the rows count their lengths."""
    return set(table.cells("length_unit")) - {""}


def _split_categories(value: object) -> set[str]:
    """Return the categories in one value. A list, or text such as "a|b", holds several."""
    parts = value if isinstance(value, list | tuple | set | np.ndarray) else as_cell(value).split(LIST_SEPARATOR)
    texts = (str(part).strip() for part in parts)
    # Spreadsheets rewrite True as TRUE, so the letter case of true and false is ignored.
    return {text.lower() if text.lower() in ("true", "false") else text for text in texts if text}


def _read_column_names(option: str, given: Any) -> list[str]:
    """Return an option that is one column's name, or several names, as a list."""
    names = list(given) if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]
    if not are_names(names):
        raise invalid(option, "a column's name or a list of them", given)
    return names


def _parse_number(text: str, name: str) -> float | None:
    """Parse a cell as a finite number, with a point or a comma for decimals. Return None if it is not one."""
    # A text such as "1,250" could mean 1250 or 1.25.
    if "," in text and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text):
        raise InputError(
            f"In the column {name}, the comma in {text} may mark decimals or thousands. "
            "Write decimals with a point, and thousands with no separator."
        )
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
