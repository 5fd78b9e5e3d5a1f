"""A fitted confidence estimator: a logistic model kept as plain numbers, so that applying it needs only NumPy."""

import dataclasses
import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.formats.reading import warn
from ner_schemes.formats.source import Notify, PathLike, read_text
from ner_schemes.messages import quoted
from ner_schemes.review.extractions import Row
from ner_schemes.review.features import CATEGORY, TRANSFORMS, are_probabilities, categories, numbers
from ner_schemes.review.judgements import cell
from ner_schemes.scoring.options import DEFAULTS, share

FORMAT = "ner_schemes confidence estimator"
FORMAT_VERSION = 1
CONFIDENCE = "calibrated_confidence"  # not "confidence", which many models write themselves


@dataclasses.dataclass
class Estimator:
    intercept: float
    features: dict[str, dict[str, Any]]  # by name: its kind, and its weight or each category's
    length_unit: str | None = None
    threshold: float | None = None  # the one found for the wanted precision
    options: dict[str, Any] = dataclasses.field(default_factory=dict)  # entity_types and type_map in training

    def predict(self, rows: Sequence[Row], notify: Notify = warn) -> Array:
        """The probability that each row's extraction is good."""
        units = {cell(row, "length_unit") for row in rows} - {"", self.length_unit}
        if units and self.length_unit:
            raise ValueError(
                f"The estimator learnt lengths in {self.length_unit}, but these count {units.pop()}. "
                "Give the predictions in the form it was trained on."
            )
        log_odds = np.full(len(rows), float(self.intercept))
        for name, feature in self.features.items():
            if rows and not any(name in row for row in rows):
                raise ValueError(
                    f"The estimator needs the feature {quoted(name)}, which these extractions lack. Add it."
                )
            if feature["kind"] == CATEGORY:
                present = [sorted(categories(row, name)) for row in rows]
                log_odds += [sum(feature["weights"].get(value, 0.0) for value in values) for values in present]
                if unseen := {value for values in present for value in values}.difference(feature["weights"]):
                    notify(f"The estimator never saw {name} {quoted(sorted(unseen))}, and gives them no weight.")
                continue
            values = numbers(rows, name)
            if feature["kind"] == "logit" and not are_probabilities(values):
                raise ValueError(f"The estimator learnt {name} from 0 to 1, but these lie outside. Use the same scale.")
            log_odds += feature["weight"] * TRANSFORMS[feature["kind"]](values)
        probabilities: Array = np.exp(-np.logaddexp(0, -log_odds))
        return probabilities

    def filter(self, rows: Iterable[Row], threshold: float | None = None, notify: Notify = warn) -> list[Row]:
        """The extractions whose `calibrated_confidence`, which is added to them, reaches the threshold."""
        if threshold is None and self.threshold is None:
            raise ValueError("The estimator holds no threshold. Give one, or calibrate with a wanted precision.")
        least = share("threshold", self.threshold if threshold is None else threshold)
        extractions = [row for row in rows if cell(row, "extraction_id")]
        confidences = self.predict(extractions, notify).tolist()
        return [row | {CONFIDENCE: value} for row, value in zip(extractions, confidences) if value >= least]

    def save(self, path: PathLike) -> None:
        stored = {"format": FORMAT, "version": FORMAT_VERSION, **dataclasses.asdict(self)}
        Path(path).write_text(json.dumps(stored, indent=1) + "\n", "utf-8")

    @classmethod
    def load(cls, path: PathLike) -> "Estimator":
        text = read_text(path)
        try:
            stored = json.loads(text)
            is_ours, version = stored.pop("format") == FORMAT, stored.pop("version")
            estimator = cls(**stored) if is_ours and version <= FORMAT_VERSION else None
            if not is_ours or (estimator and not estimator._is_sound()):
                raise ValueError
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError):
            raise ValueError(
                f"{path} is not a saved estimator, or is damaged. Make one with calibrate --save."
            ) from None
        if estimator is None:
            raise ValueError(f"{path} is in format version {version}. Upgrade ner_schemes_metric to read it.")
        return estimator

    def _is_sound(self) -> bool:
        DEFAULTS.updated(**self.options)
        weights = [self.intercept]
        for feature in self.features.values():
            if feature["kind"] not in (CATEGORY, *TRANSFORMS):
                return False
            weights += feature["weights"].values() if feature["kind"] == CATEGORY else [feature["weight"]]
        return all(map(math.isfinite, weights))
