"""The confidence estimator and its features: a logistic model kept as plain numbers, which NumPy alone can apply."""

import dataclasses
import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.checks import are_names, invalid, share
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


@dataclasses.dataclass
class Estimator:
    """Tells how likely an extraction is to be good. `calibrate` makes one.

    Args:
        intercept: the log-odds before any feature.
        features: by name, each one's `kind`, and its `weight` or its categories' `weights`.
        length_unit: what the lengths counted in training.
        threshold: the one found for the wanted precision.
        options: `entity_types` and `type_map` in training.

    Raises:
        InputError: for a weight that is no finite number, an unknown kind, or a threshold outside 0 to 1.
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
        if not _is_weight(self.intercept):
            raise invalid("intercept", "a finite number", self.intercept)
        if not isinstance(self.features, dict) or not all(map(_is_feature, self.features.values())):
            raise invalid("features", "a dict of features, each with a known kind and finite weights", self.features)
        DEFAULTS.updated(**self.options)

    def predict(self, rows: Iterable[Row] | RowTable) -> Array:
        """The probability that each row's extraction is good.

        Args:
            rows: extractions, with the features that the estimator learnt from.

        Returns:
            A number from 0 to 1 for each row.

        Raises:
            InputError: where a feature is missing, or is on another scale than in training.
        """
        table = as_table(rows)
        units, names = length_units(table) - {self.length_unit}, table.names()
        if units and self.length_unit:
            raise InputError(
                f"The estimator learnt lengths in {self.length_unit}, but these count {units.pop()}. "
                "Give the predictions in the form it was trained on."
            )
        log_odds = np.full(len(table), float(self.intercept))
        for name, feature in self.features.items():
            if len(table) and name not in names:
                raise InputError(
                    f"The estimator needs the feature {quoted(name)}, which these extractions lack. Add it."
                )
            if feature["kind"] == CATEGORY:
                codes, present = categories(table, name)
                log_odds += np.array([sum(feature["weights"].get(each, 0.0) for each in own) for own in present])[codes]
                if unseen := {value for values in present for value in values}.difference(feature["weights"]):
                    warn(f"The estimator never saw {name} {quoted(sorted(unseen))}, and gives them no weight.")
                continue
            values = numbers(table, name)
            if feature["kind"] == "logit" and not _are_probabilities(values):
                raise InputError(f"The estimator learnt {name} from 0 to 1, but these lie outside. Use the same scale.")
            log_odds += feature["weight"] * TRANSFORMS[feature["kind"]](values)
        probabilities: Array = np.exp(-np.logaddexp(0, -log_odds))
        return probabilities

    def filter(self, rows: Iterable[Row] | RowTable, threshold: float | None = None) -> list[Row]:
        """Keeps the extractions that are likely enough to be good.

        Args:
            rows: as `extractions` returns. Those with a blank `extraction_id` are left out.
            threshold: the least confidence to keep; by default the estimator's own.

        Returns:
            The rows that reach it, each with its `calibrated_confidence` added.

        Raises:
            InputError: as `predict` does, and where there is no threshold or no `extraction_id`.
        """
        if threshold is None and self.threshold is None:
            raise InputError(
                *("The estimator holds no threshold. Give one with ", Setting("threshold")),
                *(", or calibrate with a ", Setting("precision"), " that can be reached."),
            )
        least = share("threshold", self.threshold if threshold is None else threshold)
        table = as_table(rows)
        if table is not rows:  # they are the caller's own
            _check_have_ids(table.rows())
        table = table.only_extractions()
        confidence = self.predict(table)
        kept = (confidence >= least).nonzero()[0]
        return [row | {CONFIDENCE: value} for row, value in zip(table.take(kept).rows(), confidence[kept].tolist())]

    def save(self, path: PathLike) -> None:
        """Writes the estimator as JSON, whole or not at all.

        Args:
            path: a file that exists is replaced.

        Raises:
            OSError: where it cannot be written.
        """
        stored = {"format": FORMAT, "version": FORMAT_VERSION, **dataclasses.asdict(self)}
        write_file(path, json.dumps(stored, indent=1).encode() + b"\n")

    @classmethod
    def load(cls, path: PathLike) -> "Estimator":
        """Reads an estimator.

        Args:
            path: a file that `save` wrote, in this version or an earlier one.

        Returns:
            The estimator.

        Raises:
            InputError: for any other file.
            OSError: where it cannot be read.
        """
        file = as_input_file(path)
        text, problem = file.text, "is not a saved estimator, or is damaged. Calibrate again, and save the estimator."
        with suppress(AttributeError, KeyError, OverflowError, RecursionError, TypeError, ValueError):
            stored = json.loads(text)
            if stored.pop("format") == FORMAT:
                if (version := stored.pop("version")) <= FORMAT_VERSION:
                    return cls(**stored)
                problem = f"is in format version {version}. Upgrade ner_schemes_metric to read it."
        raise InputError(f"{file.name} {problem}")


def _check_have_ids(rows: list[Row]) -> None:
    for row in rows:
        if row and not row.keys() & {"extraction_id", "sentence_id"}:  # it cannot stand even for a sentence
            raise InputError(f"{quoted(row)} has no extraction_id. Give every extraction one.")


def _is_feature(feature: object) -> bool:
    if not isinstance(feature, dict):
        return False
    if feature.get("kind") == CATEGORY:
        return isinstance(weights := feature.get("weights"), dict) and all(map(_is_weight, weights.values()))
    return feature.get("kind") in TRANSFORMS and _is_weight(feature.get("weight"))


def _is_weight(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)


def choose_features(table: RowTable, features: str | Iterable[str], categorical: str | Iterable[str]) -> dict[str, str]:
    """Each feature's kind: the built-in ones that the rows have, then the user's."""
    features, categorical = _names("features", features), _names("categorical", categorical)
    columns = [name for name in table.names() if not name.startswith("_") and name not in _NOT_FEATURES]
    kinds = {name: kind for name, kind in _BUILT_IN.items() if name in columns and table.is_filled(name)}
    if "score" in kinds and not _are_probabilities(numbers(table, "score")):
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


def _are_probabilities(values: Array) -> bool:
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


def _categories(value: object) -> set[str]:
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
