"""The options that say how annotations are read."""

import dataclasses
import difflib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, TypedDict, TypeVar

from ner_schemes.checks import are_names, invalid, one_of, switch
from ner_schemes.corpus.tags import OUTSIDE, TAG_RULES
from ner_schemes.messages import SIDES, InputError, Part, Setting, quoted

IGNORED_ID = -100
MAX_LABEL_ID = 1_000_000
TAG_FORMATS = (*TAG_RULES, "IO")
TOKEN, CHARACTER, UTF16 = UNITS = ("token", "character", "utf16")
WORD = "word"  # what mentions are compared by
SEQEVAL_ADVICE = (" For seqeval's strict mode with the scheme IOB2, pass ", Setting("tag_format", "IOB2"), " alone.")
_FORMAT_ALIASES = {"BIO": "IOB2", "BIOES": "IOBES"}

Check = Callable[[str, Any], Any]
AnyOptions = TypeVar("AnyOptions", bound="ReadingOptions")


class TagKeywords(TypedDict, total=False):
    tag_format: str | None
    suffix: bool
    id2label: Any


class ReadingKeywords(TagKeywords, total=False):
    type_map: Mapping[str, str | None] | None
    unit: str | Sequence[str | None] | None


def _tag_format(name: str, value: Any) -> str:
    spelled = value.upper() if isinstance(value, str) else value
    known = one_of(name, spelled, (*TAG_FORMATS, *_FORMAT_ALIASES))
    return _FORMAT_ALIASES.get(known, known)


def _type_map(name: str, value: Any) -> tuple[tuple[str, str], ...] | None:
    pairs = [(old, OUTSIDE if new is None else new) for old, new in value.items()] if hasattr(value, "items") else None
    if pairs is None or not all(map(are_names, pairs)):
        raise invalid(name, 'a dict of type names, such as {"PERSON": "PER", "MISC": "O"}', value)
    return tuple(sorted((str(old), str(new)) for old, new in pairs)) or None


def _id2label(name: str, value: Any) -> tuple[str | None, ...]:
    fault = invalid(name, f"a list of tags, a ClassLabel or a dict from id (0 to {MAX_LABEL_ID:,}) to tag", value)
    tags = getattr(getattr(value, "feature", value), "names", value)
    if isinstance(tags, str | set | frozenset) or not isinstance(tags, Iterable):
        raise fault
    given = list(tags.items() if hasattr(tags, "items") else enumerate(tags))
    if not all(re.fullmatch(rf"\d{{1,9}}|{IGNORED_ID}", str(key)) for key, _ in given):
        raise fault
    by_id = {int(key): tag for key, tag in given if int(key) != IGNORED_ID and tag is not None}
    if not by_id or not are_names(by_id.values()) or max(by_id) > MAX_LABEL_ID:
        raise fault
    return tuple(str(by_id[key]) if key in by_id else None for key in range(max(by_id) + 1))


def unit_named(name: str, value: Any) -> str:
    spelled = value.lower().replace("-", "").removesuffix("s") if isinstance(value, str) else value
    return one_of(name, CHARACTER if spelled == "char" else spelled, UNITS)


def _units(name: str, value: Any) -> tuple[str | None, str | None]:
    given = list(value) if isinstance(value, list | tuple) else [value]
    if len(given) not in (1, 2):
        raise invalid(name, "one unit, or two: the references' and then the predictions'", value)
    first, last = (None if each is None else unit_named(name, each) for each in (given[0], given[-1]))
    return first, last


@dataclasses.dataclass(frozen=True)
class ReadingOptions:
    """Checked options in hashable form. Build them with `updated`."""

    tag_format: str | None = None
    suffix: bool = False
    id2label: tuple[str | None, ...] | None = None  # None is a gap in the ids
    type_map: tuple[tuple[str, str], ...] | None = None
    unit: tuple[str | None, str | None] | None = None  # the references', then the predictions'

    CHECKS: ClassVar[dict[str, Check]] = {
        "tag_format": _tag_format,
        "suffix": switch,
        "id2label": _id2label,
        "type_map": _type_map,
        "unit": _units,
    }

    def updated(self: AnyOptions, **given: Any) -> AnyOptions:
        if not given:
            return self
        return dataclasses.replace(self, **{name: self._checked(name, value) for name, value in given.items()})

    def as_keywords(self) -> dict[str, Any]:
        """What `updated` takes to make these options again."""
        return {name: getattr(self, name) for name in self.CHECKS} | {"type_map": self.type_map and self.new_names}

    @cached_property
    def new_names(self) -> dict[str, str]:
        return dict(self.type_map or ())

    @property
    def has_no_prefixes(self) -> bool:
        return self.tag_format == "IO"

    def renamed(self, types: Iterable[str]) -> list[str]:
        """Each type's name after `type_map`, which is O for one that is dropped."""
        return [self.new_names.get(name, name) for name in types] if self.type_map else list(types)

    def unit_of(self, side: str) -> str | None:
        return self.unit[SIDES.index(side)] if self.unit else None

    def _checked(self, name: str, value: Any) -> Any:
        if name not in self.CHECKS:
            close = difflib.get_close_matches(name, self.CHECKS, n=1)
            advice: Sequence[Part] = (
                SEQEVAL_ADVICE if name == "scheme" else [f" Did you mean {close[0]!r}?"] if close else []
            )
            raise InputError(f"Unknown option {quoted(name)}. The options are {', '.join(self.CHECKS)}.", *advice)
        if value is None and getattr(type(self), name) is None:
            return None
        return self.CHECKS[name](name, value)


def tag_options(given: Mapping[str, Any]) -> ReadingOptions:
    """For functions that read tags and do no scoring."""
    allowed = TagKeywords.__annotations__
    if unknown := next((name for name in given if name not in allowed), None):
        raise InputError(f"Unknown option {quoted(unknown)}. The options here are {', '.join(allowed)}.")
    return ReadingOptions().updated(**given)
