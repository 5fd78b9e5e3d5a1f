"""Every option, declared once. Flags, the app's controls, the metric's description and the signature follow from it.

To add one, add a field to `Options`, and its type to the keywords of its step, which only editors and mypy read.
"""

# ruff: noqa: RUF009 (each of those calls makes a dataclass field)

import dataclasses
import difflib
import json
import math
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from enum import Enum
from functools import cached_property
from numbers import Real
from typing import Any, Literal, NamedTuple, TypedDict

from ner_schemes.checks import (
    are_names,
    invalid,
    level,
    one_of,
    parse_labels,
    parse_number,
    positive,
    share,
    split_names,
    split_renames,
    split_roles,
    split_sides,
    switch,
)
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, quoted
from ner_schemes.version import VERSION

OUTSIDE = "O"
IGNORED_ID = -100
MAX_LABEL_ID = 1_000_000
TAG_FORMATS = ("IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BILOU", "BMES", "IO")
TOKEN, CHARACTER, UTF16 = UNITS = ("token", "character", "utf16")
WORD = "word"  # what mentions are compared by
SENTENCE, DOCUMENT = RESAMPLED = ("sentence", "document")
EXCLUSIVE, INCLUSIVE = ENDS = ("exclusive", "inclusive")
SPAN_ROLES = ("start", "end", "length", "type", "text", "score")
POSITION = "position"
DEFAULT_CONFIDENCE_LEVEL = 0.95  # for the analyses that give intervals without being asked
MODES = ("span", "token")
_FORMAT_ALIASES = {"BIO": "IOB2", "BIOES": "IOBES"}
_SEQEVAL_ADVICE = (" For seqeval's strict mode with the scheme IOB2, pass ", Setting("tag_format", "IOB2"), " alone.")

# The step that takes an option. Those for tags and for reading apply to files and to lists alike.
FILE, TAGS, READING, SCORING = "file", "tags", "reading", "scoring"


class Option(NamedTuple):
    """One row of the table. The name and the type are those of its field in `Options`."""

    step: str
    label: str  # of the app's control
    summary: str  # for --help and the metric's description, so it names no flag and no Python value
    default: Any = None  # False makes a switch
    check: Callable[[str, Any], Any] | None = None  # gives the value in hashable form; by default one of the choices
    parse: Callable[[str], Any] = str  # from typed text to what the check takes
    choices: Sequence[str] = ()
    example: str = ""  # as it would be typed
    unset: str = ""  # what None is called
    is_sided: bool = False  # takes one value, or the references' and then the predictions'
    signed: Literal["always", "if set", "never"] = "never"

    @property
    def is_switch(self) -> bool:
        return self.default is False

    def parsed(self, text: str) -> Any:
        return split_sides(text) if self.is_sided else self.parse(text)

    def checked(self, name: str, value: Any) -> Any:
        if value is None and self.default is None:
            return None
        if not self.is_sided:
            return self._checked_once(name, value)
        given = list(value) if isinstance(value, list | tuple) else [value]
        if len(given) not in (1, 2):
            raise invalid(name, "one value, or two: the references' and then the predictions'", value)
        return tuple(None if each in (None, "") else self._checked_once(name, each) for each in (given[0], given[-1]))

    def _checked_once(self, name: str, value: Any) -> Any:
        if self.check is not None:
            return self.check(name, value)
        if self.is_switch:
            return switch(name, value)
        return one_of(name, value, self.choices) if self.choices else str(value)


def _row(step: str, label: str, summary: str, default: Any = None, **more: Any) -> Any:
    return dataclasses.field(default=default, metadata={"row": Option(step, label, summary, default, **more)})


def _column(of: str) -> Any:
    return _row(FILE, f"{of.title()} column or key", f"the column or key of the {of}s", is_sided=True)


def _mode(name: str, value: Any) -> str:
    return one_of(name, value, MODES, *_SEQEVAL_ADVICE)


def _spelled(name: object) -> str:
    """An Enum is its value, as it is in the data."""
    return str(name.value if isinstance(name, Enum) else name)


def _entity_types(name: str, value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    names = [item if isinstance(item, str) else getattr(item, "name", item) for item in items]
    if not names or not are_names(names):
        raise invalid(name, 'a list of type names, such as ["LOC", "PER"]', value)
    return tuple(sorted(set(map(_spelled, names))))


def _type_map(name: str, value: Any) -> tuple[tuple[str, str], ...] | None:
    pairs = [(old, OUTSIDE if new is None else new) for old, new in value.items()] if hasattr(value, "items") else None
    if pairs is None or not all(map(are_names, pairs)):
        raise invalid(name, 'a dict of type names, such as {"PERSON": "PER", "MISC": "O"}', value)
    return tuple(sorted((_spelled(old), _spelled(new)) for old, new in pairs)) or None


def _min_score(name: str, value: Any) -> float | tuple[tuple[str, float], ...] | None:
    by_type = dict(value) if isinstance(value, Mapping) else None
    numbers = [value] if by_type is None else list(by_type.values())
    are_numbers = all(isinstance(each, Real) and not isinstance(each, bool) and math.isfinite(each) for each in numbers)
    if not are_numbers or not are_names(by_type or ()):
        raise invalid(name, 'a number, or a dict of them by type, such as {"PER": 0.9}', value)
    if by_type is None:
        return float(value)
    return tuple(sorted((_spelled(kind), float(least)) for kind, least in by_type.items())) or None


def _parse_min_score(text: str) -> object:
    if "=" not in text:
        return parse_number(text)
    return {name: parse_number(least) for name, _, least in (each.rpartition("=") for each in split_names(text))}


def _tag_format(name: str, value: Any) -> str:
    spelled = value.upper() if isinstance(value, str) else value
    known = one_of(name, spelled, (*TAG_FORMATS, *_FORMAT_ALIASES))
    return _FORMAT_ALIASES.get(known, known)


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
    return tuple(_spelled(by_id[key]) if key in by_id else None for key in range(max(by_id) + 1))


def _span_keys(name: str, value: Any) -> tuple[tuple[str, str], ...] | None:
    paths = (
        {role: str(path) if type(path) is int else path for role, path in value.items()}
        if hasattr(value, "items")
        else None
    )
    if paths is None or not are_names(paths.values()) or not set(paths) <= set(SPAN_ROLES):
        raise invalid(name, f"a key or path for any of {', '.join(SPAN_ROLES)}", value)
    if ("start" in paths) != ("end" in paths) + ("length" in paths):
        raise InputError(Setting(name), " must name a start together with either an end or a length.")
    return tuple((role, paths[role]) for role in SPAN_ROLES if role in paths) or None


def unit_named(name: str, value: Any) -> str:
    spelled = value.lower().replace("-", "").removesuffix("s") if isinstance(value, str) else value
    return one_of(name, CHARACTER if spelled == "char" else spelled, UNITS)


Sided = tuple[str | None, str | None] | None  # the references', then the predictions'


@dataclasses.dataclass(frozen=True)
class Options:
    """Checked options in hashable form, in the order of the signature. Build them with `updated`."""

    mode: str = _row(
        SCORING, "Mode", "score whole entities or single tokens", "span", check=_mode, choices=MODES, signed="always"
    )
    entity_types: tuple[str, ...] | None = _row(
        SCORING,
        "Entity types",
        "keep only these types",
        check=_entity_types,
        parse=split_names,
        example="LOC,ORG",
        unset="all",
        signed="always",
    )
    type_map: tuple[tuple[str, str], ...] | None = _row(
        READING,
        "Rename types",
        "rename types on both sides; the new name O drops a type",
        check=_type_map,
        parse=split_renames,
        example="PERSON=PER,MISC=O",
        unset="none",
        signed="always",
    )
    tag_format: str | None = _row(
        TAGS,
        "Tag format",
        "drop predictions that are ill-formed in this format; IO reads tags with no prefix",
        check=_tag_format,
        choices=TAG_FORMATS,
        unset="lenient",
        signed="always",
    )
    suffix: bool = _row(TAGS, "Tags are written PER-B", "tags are written PER-B", False, signed="always")
    id2label: tuple[str | None, ...] | None = _row(  # None is a gap in the ids
        TAGS,
        "Names of label ids",
        "the names of label ids, as a list or as a model's config.json has them",
        check=_id2label,
        parse=parse_labels,
        example="O,B-PER,I-PER",
    )
    unit: Sided = _row(
        READING, "Offsets count", "what the spans' offsets count", check=unit_named, choices=UNITS, is_sided=True
    )
    ends: Sided = _row(
        READING,
        "Span ends",
        "inclusive says that a span's end is its last position",
        choices=ENDS,
        unset=EXCLUSIVE,
        is_sided=True,
        signed="if set",
    )
    span_keys: tuple[tuple[str, str], ...] | None = _row(
        READING,
        "Keys of spans",
        f"the keys or paths that hold a span's {', '.join(SPAN_ROLES)}",
        check=_span_keys,
        parse=split_roles,
        example="start=startPos,end=endPos,type=entity",
        signed="if set",
    )
    missing: str = _row(
        READING,
        "Absent predictions",
        "empty takes an id that the predictions lack to predict nothing",
        "error",
        choices=("error", "empty"),
    )
    join_by: str | None = _row(
        READING,
        "Join by",
        "With position, each prediction belongs to the reference at the same position, whatever their ids and texts.",
        choices=(POSITION,),
        unset="ids, or else position",
    )
    min_overlap: float = _row(
        SCORING,
        "Least overlap",
        "the least intersection over union for a pair",
        0.0,
        check=share,
        parse=parse_number,
        example="0.5",
        signed="always",
    )
    alignment_mode: str = _row(
        SCORING,
        "Alignment to tokens",
        "expand widens spans to whole tokens",
        "strict",
        choices=("strict", "expand"),
        signed="if set",
    )
    match: str | None = _row(
        SCORING,
        "Match by",
        "compare all entities by their words, or place mentions in their texts and compare by position",
        choices=("words", POSITION),
        unset="words for mentions",
    )
    repeats: str = _row(
        SCORING,
        "Repeated mentions",
        "once keeps one of each words and type in an item",
        "count",
        choices=("count", "once"),
        signed="if set",
    )
    min_score: float | tuple[tuple[str, float], ...] | None = _row(
        SCORING,
        "Least score",
        "keep the predictions that score at least this, overall or by type",
        check=_min_score,
        parse=_parse_min_score,
        example="0.9 or PER=0.5,ID=0.9",
        signed="if set",
    )
    join_adjacent: bool = _row(
        SCORING,
        "Join adjacent predictions",
        "join predictions of one type that touch or that only white space parts",
        False,
        signed="if set",
    )
    beta: float | None = _row(
        SCORING,
        "Beta",
        "add an F-score in which recall counts this many times",
        check=positive,
        parse=parse_number,
        example="2",
        signed="if set",
    )
    coverage: bool = _row(
        SCORING,
        "Coverage and leaks",
        "add how many references the predictions wholly take in, whatever their types",
        False,
        signed="if set",
    )
    confidence_level: float | None = _row(
        SCORING,
        "Confidence level",
        "give intervals at this level",
        check=level,
        parse=parse_number,
        example="0.95",
        signed="if set",
    )
    resample: str | None = _row(
        SCORING,
        "Independent units",
        "what statistics take to be independent; by default documents, if there are several",
        choices=RESAMPLED,
    )
    flat: bool = _row(SCORING, "Flat", "give only numbers, on one level, such as strict_f1 and PER_strict_f1", False)

    tag_column: Sided = _row(
        FILE, "Tag column or key", "a number from 1, a heading or a key; A+B joins layers", is_sided=True
    )
    input_format: Sided = _row(FILE, "File format", "found from the file by default", is_sided=True)
    encoding: Sided = _row(FILE, "Encoding", "the encoding of the file's text", unset="utf-8", is_sided=True)
    records: Sided = _row(
        FILE, "Records are under", "the path of the records in a JSON object, or a split among shards", is_sided=True
    )
    token_column: Sided = _column("token")
    text_column: Sided = _column("text")
    id_column: Sided = _column("id")
    document_column: Sided = _column("document")
    keep_triggers: bool = _row(FILE, "Keep event triggers", "read brat's event triggers as entities too", False)

    def updated(self, **given: Any) -> "Options":
        """With these keywords of `score`."""
        return self.checked(given, SCORE_OPTIONS)

    def checked(self, given: Mapping[str, Any], allowed: Sequence[str]) -> "Options":
        if not given:
            return self
        for name in given:
            if name not in allowed:
                raise _unknown(name, allowed)
        return dataclasses.replace(self, **{name: OPTIONS[name].checked(name, value) for name, value in given.items()})

    def as_keywords(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """What `updated` takes to make these options again, or only those named."""
        values = {name: getattr(self, name) for name in (SCORE_OPTIONS if names is None else names)}
        return {name: dict(value) if _holds_pairs(value) else value for name, value in values.items()}

    def for_side(self, name: str, side: str | None) -> Any:
        """One side's value. A file that is read for itself, with no side, takes the last."""
        pair = getattr(self, name)
        return pair and pair[0 if side == REFERENCES else 1]

    def unit_of(self, side: str | None) -> str | None:
        unit: str | None = self.for_side("unit", side)
        return unit

    def nested(self) -> "Options":
        """For callers that read the result themselves, whatever the user asked of its layout."""
        return dataclasses.replace(self, flat=False) if self.flat else self

    @cached_property
    def new_names(self) -> dict[str, str]:
        return dict(self.type_map or ())

    def renamed(self, types: Iterable[str]) -> list[str]:
        """Each type's name after `type_map`, which is O for one that is dropped."""
        return [self.new_names.get(name, name) for name in types] if self.type_map else list(types)

    def final_types(self, types: Iterable[str]) -> list[str | None]:
        """Each type's name after `type_map`, or None where that or `entity_types` drops it."""
        renamed: list[Any] = self.renamed(types)
        if not self.entity_types and OUTSIDE not in renamed:
            return renamed
        kept = set(self.entity_types or renamed) - {OUTSIDE}
        return [name if name in kept else None for name in renamed]

    @property
    def min_scores(self) -> dict[str, float]:
        """Where `min_score` goes by type."""
        return dict(self.min_score) if isinstance(self.min_score, tuple) else {}

    @property
    def has_no_prefixes(self) -> bool:
        return self.tag_format == "IO"

    @property
    def compares_words(self) -> bool:
        return self.match == "words" or self.repeats == "once"

    @property
    def depends_on_unit(self) -> bool:
        return self.mode == "token" or self.min_overlap > 0 or self.coverage

    def signature(self, **of_the_data: object) -> str:
        """`of_the_data` are settings that follow from the input, such as the unit. None leaves one out."""
        extra = "".join(f"|{name}:{value}" for name, value in of_the_data.items() if value is not None)
        return f"{self._settings}{extra}|version:{VERSION}"

    @cached_property
    def _settings(self) -> str:
        settings = ["ner_schemes"]
        for name, option in OPTIONS.items():
            value = getattr(self, name)
            if option.is_sided and value:
                value = tuple(each or option.unset for each in value)
            if option.signed == "always" or (option.signed == "if set" and value != option.default):
                settings.append(f"{name}:{option.unset if value is None else _signed(value)}")
        return "|".join(settings)


OPTIONS: dict[str, Option] = {field.name: field.metadata["row"] for field in dataclasses.fields(Options)}
DEFAULTS = Options()


def taken_by(*steps: str) -> tuple[str, ...]:
    return tuple(name for name, option in OPTIONS.items() if option.step in steps)


TAG_OPTIONS = taken_by(TAGS)
READING_OPTIONS = taken_by(TAGS, READING)
READ_FILE_OPTIONS = taken_by(TAGS, READING, FILE)
SCORE_OPTIONS = taken_by(TAGS, READING, SCORING)

ForEachSide = str | int | Sequence[str | int | None] | None


class TagKeywords(TypedDict, total=False):
    tag_format: str | None
    suffix: bool
    id2label: Any


class ReadingKeywords(TagKeywords, total=False):
    type_map: Mapping[str, str | None] | None
    unit: str | Sequence[str | None] | None
    missing: str
    join_by: str | None
    ends: str | Sequence[str | None] | None
    span_keys: Mapping[str, str | int] | None


class FileKeywords(ReadingKeywords, total=False):
    """The functions that take these have `tag_column` as an argument of their own."""

    input_format: ForEachSide
    encoding: ForEachSide
    records: ForEachSide
    token_column: ForEachSide
    text_column: ForEachSide
    id_column: ForEachSide
    document_column: ForEachSide
    keep_triggers: bool


class ScoringKeywords(ReadingKeywords, total=False):
    mode: str
    entity_types: Iterable[Any] | None
    min_overlap: float
    alignment_mode: str
    match: str | None
    repeats: str
    min_score: float | Mapping[str, float] | None
    join_adjacent: bool
    beta: float | None
    coverage: bool
    confidence_level: float | None
    resample: str | None
    flat: bool


def tag_options(given: Mapping[str, Any]) -> Options:
    """For functions that read tags and do no scoring."""
    return DEFAULTS.checked(given, TAG_OPTIONS)


def reading_options(given: Mapping[str, Any]) -> Options:
    """For functions that read files and do no scoring."""
    return DEFAULTS.checked(given, READ_FILE_OPTIONS)


def only(names: Container[str], given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name in names}


def split_options(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Those that the readers take, and the rest, for scoring to take or refuse. Some go to both."""
    for_files = taken_by(FILE)
    return only(READ_FILE_OPTIONS, given), {name: value for name, value in given.items() if name not in for_files}


def describe(option: Option) -> str:
    """The summary, with the choices and the default."""
    notes = [", ".join(option.choices)] if option.choices else []
    if option.is_sided:
        notes.append("one value, or the references' and the predictions'")
    default = option.unset if option.default is None else option.default
    if default != "" and not option.is_switch:
        notes.append(f"default {default}")
    return f"{option.summary} ({'; '.join(notes)})" if notes else option.summary


def _unknown(name: str, allowed: Sequence[str]) -> InputError:
    advice: Sequence[Part] = [f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, allowed, n=1)]
    if name == "scheme":
        advice = _SEQEVAL_ADVICE
    return InputError(f"Unknown option {quoted(name)}. The options are {', '.join(allowed)}.", *advice)


def _holds_pairs(value: Any) -> bool:
    """A dict is kept as a tuple of its pairs."""
    return isinstance(value, tuple) and all(isinstance(each, tuple) for each in value)


def _signed(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ",".join(">".join(map(_signed, each)) if isinstance(each, tuple) else _signed(each) for each in value)
    if isinstance(value, str) and (value == "all" or not re.fullmatch(r"[\w.-]+", value)):
        return json.dumps(value)
    return str(value)
