"""The scoring options, and the signature that records them."""

import dataclasses
import json
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any, ClassVar

from ner_schemes.checks import are_names, invalid, level, one_of, positive, share, switch, whole_number
from ner_schemes.corpus.options import SEQEVAL_ADVICE, Check, ReadingKeywords, ReadingOptions
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.scoring.clusters import RESAMPLED
from ner_schemes.version import VERSION

MODES = ("span", "token")
ALIGNMENT_MODES = ("strict", "expand")
REPEATS = ("count", "once")


class ScoringKeywords(ReadingKeywords, total=False):
    """The options of `score`; the manual's table of options says what each does."""

    mode: str
    entity_types: Iterable[Any] | None
    min_overlap: float
    alignment_mode: str
    match: str | None
    repeats: str
    beta: float | None
    coverage: bool
    confidence_level: float | None
    resample: str | None
    n_resamples: int
    seed: int
    flat: bool


def _entity_types(name: str, value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    names = [getattr(item, "name", item) for item in items]
    if not names or not are_names(names):
        raise invalid(name, 'a list of type names, such as ["LOC", "PER"]', value)
    return tuple(sorted(set(map(str, names))))


@dataclasses.dataclass(frozen=True)
class Options(ReadingOptions):
    mode: str = "span"
    entity_types: tuple[str, ...] | None = None
    min_overlap: float = 0.0
    alignment_mode: str = "strict"
    match: str | None = None
    repeats: str = "count"
    beta: float | None = None
    coverage: bool = False
    confidence_level: float | None = None
    resample: str | None = None
    n_resamples: int = 1000
    seed: int = 0
    flat: bool = False

    CHECKS: ClassVar[dict[str, Check]] = {
        "mode": lambda name, value: one_of(name, value, MODES, *SEQEVAL_ADVICE),
        "entity_types": _entity_types,
        **ReadingOptions.CHECKS,
        "min_overlap": share,
        "alignment_mode": lambda name, value: one_of(name, value, ALIGNMENT_MODES),
        "match": lambda name, value: one_of(name, value, ["words"]),
        "repeats": lambda name, value: one_of(name, value, REPEATS),
        "beta": positive,
        "coverage": switch,
        "confidence_level": level,
        "resample": lambda name, value: one_of(name, value, RESAMPLED),
        "n_resamples": lambda name, value: whole_number(name, value, 20, 1_000_000),
        "seed": lambda name, value: whole_number(name, value, 0),
        "flat": switch,
    }

    def nested(self) -> "Options":
        """For callers that read the result themselves, whatever the user asked of its layout."""
        return dataclasses.replace(self, flat=False)

    def final_types(self, types: Iterable[str]) -> list[str | None]:
        """Each type's name after `type_map`, or None where that or `entity_types` drops it."""
        renamed: list[Any] = self.renamed(types)
        if not self.entity_types and OUTSIDE not in renamed:
            return renamed
        kept = set(self.entity_types or renamed) - {OUTSIDE}
        return [name if name in kept else None for name in renamed]

    @property
    def compares_words(self) -> bool:
        return self.match is not None or self.repeats == "once"

    @property
    def depends_on_unit(self) -> bool:
        return self.mode == "token" or self.min_overlap > 0 or self.coverage

    def signature(self, **of_the_data: object) -> str:
        """`of_the_data` are settings that follow from the input, such as the unit. None leaves one out."""
        extra = "".join(f"|{name}:{value}" for name, value in of_the_data.items() if value is not None)
        return f"{self._settings}{extra}|version:{VERSION}"

    @cached_property
    def _settings(self) -> str:
        settings: dict[str, object] = {
            "mode": self.mode,
            "entity_types": ",".join(map(_signed, self.entity_types or ())) or "all",
            "type_map": ",".join(f"{_signed(old)}>{_signed(new)}" for old, new in self.type_map or ()) or "none",
            "tag_format": self.tag_format or "lenient",
            "suffix": "yes" if self.suffix else "no",
            "min_overlap": self.min_overlap,
        }
        if self.alignment_mode != "strict":
            settings["alignment_mode"] = self.alignment_mode
        if self.repeats != "count":
            settings["repeats"] = self.repeats
        if self.beta is not None:
            settings["beta"] = self.beta
        if self.coverage:
            settings["coverage"] = "yes"
        if self.confidence_level is not None:
            settings["confidence_level"] = self.confidence_level
        return "|".join(["ner_schemes", *(f"{name}:{value}" for name, value in settings.items())])


DEFAULTS = Options()


def _signed(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) and name != "all" else json.dumps(name)
