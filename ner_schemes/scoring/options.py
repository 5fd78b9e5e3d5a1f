"""The scoring options: their checks, and the signature that records them."""

import dataclasses
import difflib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any

from ner_schemes.messages import quoted
from ner_schemes.version import VERSION

IGNORED_ID = -100
MAX_LABEL_ID = 1_000_000
MODES = ("span", "token")
TAG_FORMATS = ("IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BILOU", "BMES", "IO")
_FORMAT_ALIASES = {"BIO": "IOB2", "BIOES": "IOBES"}
_SEQEVAL_ADVICE = 'For what seqeval calls mode="strict" with scheme="IOB2", pass tag_format="IOB2" alone.'


@dataclasses.dataclass(frozen=True)
class Options:
    """Checked options in hashable form. Build them with `Options().updated(...)`."""

    mode: str = "span"
    entity_types: tuple[str, ...] | None = None
    type_map: tuple[tuple[str, str], ...] | None = None
    tag_format: str | None = None
    suffix: bool = False
    id2label: tuple[str | None, ...] | None = None
    min_overlap: float = 0.0
    confidence_level: float | None = None
    n_resamples: int = 1000
    seed: int = 0
    flat: bool = False

    def updated(self, **given: Any) -> "Options":
        if not given:
            return self
        return dataclasses.replace(self, **{name: _checked(name, value) for name, value in given.items()})

    def nested(self) -> "Options":
        """For callers that read the result themselves, whatever the user asked of its layout."""
        return dataclasses.replace(self, flat=False)

    def final_types(self, types: Iterable[str]) -> list[str | None]:
        """Each type's name after `type_map`, or None where `entity_types` drops it."""
        renamed = self.renamed(types)
        kept = set(self.entity_types or renamed)
        return [name if name in kept else None for name in renamed]

    def renamed(self, types: Iterable[str]) -> list[str]:
        new_names = dict(self.type_map or ())
        return [new_names.get(name, name) for name in types]

    @cached_property
    def signature(self) -> str:
        settings: dict[str, object] = {
            "mode": self.mode,
            "entity_types": ",".join(map(_signed, self.entity_types or ())) or "all",
            "type_map": ",".join(f"{_signed(old)}>{_signed(new)}" for old, new in self.type_map or ()) or "none",
            "tag_format": self.tag_format or "lenient",
            "suffix": "yes" if self.suffix else "no",
            "min_overlap": self.min_overlap,
        }
        if self.confidence_level is not None:
            settings |= {"confidence_level": self.confidence_level, "n_resamples": self.n_resamples, "seed": self.seed}
        settings["version"] = VERSION
        return "|".join(["ner_schemes", *(f"{name}:{value}" for name, value in settings.items())])


DEFAULTS = Options()


def _signed(name: str) -> str:
    return name if re.fullmatch(r"[\w.-]+", name) and name != "all" else json.dumps(name)


def _checked(name: str, value: Any) -> Any:
    if name not in _CHECKS:
        close = difflib.get_close_matches(name, _CHECKS, n=1)
        advice = _SEQEVAL_ADVICE if name == "scheme" else f"Did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"Unknown option {quoted(name)}. The options are {', '.join(_CHECKS)}. {advice}".strip())
    if value is None and getattr(DEFAULTS, name) is None:
        return None
    return _CHECKS[name](name, value)


def split_names(text: str | None) -> list[str]:
    """A list as people type it: LOC, ORG."""
    return [name.strip() for name in (text or "").split(",") if name.strip()]


def invalid(name: str, wanted: str, value: Any, advice: str = "") -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {quoted(value)}. {advice}".strip())


def one_of(name: str, value: Any, choices: Iterable[str], advice: str = "") -> str:
    if not isinstance(value, str) or value not in choices:
        raise invalid(name, f"one of {', '.join(choices)}", value, advice)
    return value


def whole_number(name: str, value: Any, low: int, high: int = 2**63 - 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise invalid(name, f"a whole number from {low:,} to {high:,}", value)
    return int(value)


def share(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise invalid(name, "a number from 0 to 1", value)
    return float(value)


def level(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise invalid(name, "a number between 0 and 1, such as 0.95", value)
    return float(value)


def _switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise invalid(name, "True or False", value)
    return bool(value)


def _tag_format(name: str, value: Any) -> str:
    spelled = value.upper() if isinstance(value, str) else value
    known = one_of(name, spelled, (*TAG_FORMATS, *_FORMAT_ALIASES))
    return _FORMAT_ALIASES.get(known, known)


def _are_names(values: Iterable[Any]) -> bool:
    return all(isinstance(value, str) and value for value in values)


def _entity_types(name: str, value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    names = [getattr(item, "name", item) for item in items]
    if not names or not _are_names(names):
        raise invalid(name, 'a list of type names, such as ["LOC", "PER"]', value)
    return tuple(sorted(set(map(str, names))))


def _type_map(name: str, value: Any) -> tuple[tuple[str, str], ...] | None:
    if not isinstance(value, Mapping) or not _are_names([*value, *value.values()]):
        raise invalid(name, 'a dict of type names, such as {"PERSON": "PER"}', value, "entity_types drops types.")
    return tuple(sorted((str(old), str(new)) for old, new in value.items())) or None


def _id2label(name: str, value: Any) -> tuple[str | None, ...]:
    fault = invalid(name, f"a list of tags, a ClassLabel or a dict from id (0 to {MAX_LABEL_ID:,}) to tag", value)
    tags = getattr(getattr(value, "feature", value), "names", value)
    if isinstance(tags, str | set | frozenset) or not isinstance(tags, Iterable):
        raise fault
    given = list(tags.items() if hasattr(tags, "items") else enumerate(tags))
    if not all(re.fullmatch(rf"\d{{1,9}}|{IGNORED_ID}", str(key)) for key, _ in given):
        raise fault
    by_id = {int(key): tag for key, tag in given if int(key) != IGNORED_ID}
    if not by_id or not _are_names(by_id.values()) or max(by_id) > MAX_LABEL_ID:
        raise fault
    return tuple(str(by_id[key]) if key in by_id else None for key in range(max(by_id) + 1))


_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "mode": lambda name, value: one_of(name, value, MODES, _SEQEVAL_ADVICE),
    "entity_types": _entity_types,
    "type_map": _type_map,
    "tag_format": _tag_format,
    "suffix": _switch,
    "id2label": _id2label,
    "min_overlap": share,
    "confidence_level": level,
    "n_resamples": lambda name, value: whole_number(name, value, 20, 1_000_000),
    "seed": lambda name, value: whole_number(name, value, 0),
    "flat": _switch,
}
