"""Declares every option once, as a field of `Options`.

The command-line flags, the app's controls, the docstrings and the signature are all generated from this table.
To add an option, add a field to `Options`. Then add its type to the matching `...Keywords` class, which only editors
and type checkers read.
"""

# ruff: noqa: RUF009 (each of those calls makes a dataclass field)

import dataclasses
import difflib
import json
import re
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from enum import Enum
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypedDict

from ner_schemes.checks import (
    are_names,
    invalid,
    is_finite_number,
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
WORD = "word"  # the unit in which text-only entities are compared
SENTENCE, DOCUMENT = RESAMPLED = ("sentence", "document")
EXCLUSIVE, INCLUSIVE = ENDS = ("exclusive", "inclusive")
SPAN_ROLES = ("start", "end", "length", "type", "text", "score")
POSITION = "position"
DEFAULT_CONFIDENCE_LEVEL = 0.95  # for the analyses that give intervals without being asked
MODES = ("span", "token")
_FORMAT_ALIASES = {"BIO": "IOB2", "BIOES": "IOBES"}
_SEQEVAL_ADVICE = (" For seqeval's strict mode with the scheme IOB2, pass ", Setting("tag_format", "IOB2"), " alone.")

# Each option belongs to one step. The options for tags and for reading apply both to files and to Python lists.
FILE, TAGS, READING, SCORING = "file", "tags", "reading", "scoring"
RESULT = "result"  # taken only by the functions that return the metric's result, such as `score` and `compute`


class Option(NamedTuple):
    """Describes one option. Its name and its type are those of its field in `Options`."""

    step: str
    label: str  # of the app's control
    summary: str  # whole sentences, shown in --help and in docstrings, so they name no flag and no Python value
    default: Any = None  # a default of False makes the option an on/off switch
    check: Callable[[str, Any], Any] | None = None  # validates a value and returns it in hashable form
    parse: Callable[[str], Any] = str  # converts typed text to a value that `check` accepts
    choices: Sequence[str] = ()
    example: str = ""  # as it would be typed
    unset: str = ""  # how the value None is shown to users
    is_sided: bool = False  # whether the references and the predictions may each have their own value
    in_signature: Literal["always", "if set", "never"] = "never"

    @property
    def is_switch(self) -> bool:
        return self.default is False

    def parsed(self, text: str) -> Any:
        """Convert the text that a user typed into a flag or a control to the option's value."""
        return split_sides(text) if self.is_sided else self.parse(text)

    def checked(self, name: str, value: Any) -> Any:
        """Validate a value, and return it in the form that `Options` stores."""
        if value is None and self.default is None:
            return None
        if not self.is_sided:
            return self._checked_once(name, value)
        given = list(value) if isinstance(value, list | tuple) else [value]
        if len(given) not in (1, 2):
            raise invalid(
                name, "one value, or a pair with a value for the references and one for the predictions", value
            )
        return tuple(None if each in (None, "") else self._checked_once(name, each) for each in (given[0], given[-1]))

    def _checked_once(self, name: str, value: Any) -> Any:
        if self.check is not None:
            return self.check(name, value)
        if self.is_switch:
            return switch(name, value)
        return one_of(name, value, self.choices) if self.choices else str(value)


def _row(step: str, label: str, summary: str, default: Any = None, **more: Any) -> Any:
    """Make a dataclass field that carries its `Option`."""
    return dataclasses.field(default=default, metadata={"row": Option(step, label, summary, default, **more)})


def _column(of: str) -> Any:
    return _row(FILE, f"{of.title()} column or key", f"The column or key that holds the {of}s.", is_sided=True)


def _mode(name: str, value: Any) -> str:
    return one_of(name, value, MODES, *_SEQEVAL_ADVICE)


def _plain_name(name: object) -> str:
    """Return a name as a plain string. An Enum gives its value, since that is what the data holds."""
    return str(name.value if isinstance(name, Enum) else name)


def _entity_types(name: str, value: Any) -> tuple[str, ...]:
    items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    names = [item if isinstance(item, str) else getattr(item, "name", item) for item in items]
    if not names or not are_names(names):
        raise invalid(name, 'a list of type names, such as ["LOC", "PER"]', value)
    return tuple(sorted(set(map(_plain_name, names))))


def _keys(name: str, value: Any) -> tuple[str, ...]:
    keys = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not keys or not are_names(keys):
        raise invalid(name, 'a list of flat keys, such as ["f1", "PER_strict_f1"]', value)
    return tuple(keys)


def _type_map(name: str, value: Any) -> tuple[tuple[str, str], ...] | None:
    pairs = [(old, OUTSIDE if new is None else new) for old, new in value.items()] if hasattr(value, "items") else None
    if pairs is None or not all(map(are_names, pairs)):
        raise invalid(name, 'a dict of type names, such as {"PERSON": "PER", "MISC": "O"}', value)
    return tuple(sorted((_plain_name(old), _plain_name(new)) for old, new in pairs)) if pairs else None


def _min_score(name: str, value: Any) -> float | tuple[tuple[str, float], ...] | None:
    if is_finite_number(value):
        return float(value)
    if not (isinstance(value, Mapping) and are_names(value) and all(map(is_finite_number, value.values()))):
        raise invalid(name, 'a number, or a dict with a number for each type, such as {"PER": 0.9}', value)
    thresholds = sorted((_plain_name(entity_type), float(threshold)) for entity_type, threshold in value.items())
    return tuple(thresholds) if thresholds else None


def _parse_min_score(text: str) -> object:
    """Parse either one number, such as 0.9, or a number for each type, such as PER=0.5,ID=0.9."""
    if "=" not in text:
        return parse_number(text)
    pairs = (pair.rpartition("=") for pair in split_names(text))
    return {entity_type: parse_number(threshold) for entity_type, _, threshold in pairs}


def _tag_format(name: str, value: Any) -> str:
    spelled = value.upper() if isinstance(value, str) else value
    known = one_of(name, spelled, (*TAG_FORMATS, *_FORMAT_ALIASES))
    return _FORMAT_ALIASES.get(known, known)


def _id2label(name: str, value: Any) -> tuple[str | None, ...]:
    """Turn a list, a dict or a `ClassLabel` into a tuple of tags, with None for each id that has no tag."""
    error = invalid(name, f"a list of tags, a ClassLabel or a dict from id (0 to {MAX_LABEL_ID:,}) to tag", value)
    tags = getattr(getattr(value, "feature", value), "names", value)
    if isinstance(tags, str | set | frozenset) or not isinstance(tags, Iterable):
        raise error
    given = list(tags.items() if hasattr(tags, "items") else enumerate(tags))
    if not all(re.fullmatch(rf"\d{{1,9}}|{IGNORED_ID}", str(key)) for key, _ in given):
        raise error
    by_id = {int(key): tag for key, tag in given if int(key) != IGNORED_ID and tag is not None}
    if not by_id or not are_names(by_id.values()) or max(by_id) > MAX_LABEL_ID:
        raise error
    return tuple(_plain_name(by_id[key]) if key in by_id else None for key in range(max(by_id) + 1))


def _span_keys(name: str, value: Any) -> tuple[tuple[str, str], ...] | None:
    """Validate a dict from a span's roles to keys or paths, and return it as pairs in the order of the roles."""
    paths = (
        {role: str(path) if type(path) is int else path for role, path in value.items()}
        if hasattr(value, "items")
        else None
    )
    if paths is None or not are_names(paths.values()) or not set(paths) <= set(SPAN_ROLES):
        raise invalid(name, f"a key or path for any of {', '.join(SPAN_ROLES)}", value)
    if "end" in paths and "length" in paths:
        raise InputError(Setting(name), " names both an end and a length. Leave one of them out.")
    return tuple((role, paths[role]) for role in SPAN_ROLES if role in paths) or None


def unit_named(name: str, value: Any) -> str:
    """Return the unit that a name stands for. Spellings such as "chars" and "UTF-16" are accepted."""
    spelled = value.lower().replace("-", "").removesuffix("s") if isinstance(value, str) else value
    return one_of(name, CHARACTER if spelled == "char" else spelled, UNITS)


Sided = tuple[str | None, str | None] | None  # the references', then the predictions'


@dataclasses.dataclass(frozen=True)
class Options:
    """Holds validated options in hashable form, in the order of the signature. Build it with `updated`."""

    mode: str = _row(
        SCORING,
        "Mode",
        "Whether to score whole entities (span) or each labelled token on its own (token).",
        "span",
        check=_mode,
        choices=MODES,
        in_signature="always",
    )
    entity_types: tuple[str, ...] | None = _row(
        SCORING,
        "Entity types",
        "Score only these entity types. Other types are removed from the references and the predictions. For "
        "coverage, predictions of any type still count.",
        check=_entity_types,
        parse=split_names,
        example="LOC,ORG",
        unset="all",
        in_signature="always",
    )
    type_map: tuple[tuple[str, str], ...] | None = _row(
        READING,
        "Rename types",
        "Rename entity types in the references and the predictions. Renaming a type to O removes it. "
        "Other options use the new names.",
        check=_type_map,
        parse=split_renames,
        example="PERSON=PER,MISC=O",
        unset="none",
        in_signature="always",
    )
    tag_format: str | None = _row(
        TAGS,
        "Tag format",
        "Hold the tags to one format, as seqeval's strict mode does. A predicted entity that is invalid in this "
        "format is discarded. Use IO for tags that have no prefix.",
        check=_tag_format,
        choices=TAG_FORMATS,
        unset="lenient",
        in_signature="always",
    )
    suffix: bool = _row(
        TAGS,
        "Tags are written PER-B",
        "Read tags that have the type first, such as PER-B.",
        False,
        in_signature="always",
    )
    id2label: tuple[str | None, ...] | None = _row(  # None is a gap in the ids
        TAGS,
        "Names of label ids",
        "The tag for each label id, as a list or in the form that a model's config.json has.",
        check=_id2label,
        parse=parse_labels,
        example="O,B-PER,I-PER",
    )
    unit: Sided = _row(
        READING,
        "Offsets count",
        "What the offsets of spans count. It is needed only if the text does not show it.",
        check=unit_named,
        choices=UNITS,
        is_sided=True,
    )
    ends: Sided = _row(
        READING,
        "Span ends",
        "With inclusive, a span's end is its last position. With exclusive, it is one past it, as in a Python slice.",
        choices=ENDS,
        unset=EXCLUSIVE,
        is_sided=True,
        in_signature="if set",
    )
    span_keys: tuple[tuple[str, str], ...] | None = _row(
        READING,
        "Keys of spans",
        f"The keys or paths under which each span keeps its {', '.join(SPAN_ROLES)}. A role that you leave out keeps "
        "its usual keys.",
        check=_span_keys,
        parse=split_roles,
        example="start=startPos,end=endPos,type=entity",
        in_signature="if set",
    )
    missing: str = _row(
        READING,
        "Missing predictions",
        "With empty, an item that the predictions lack, or the end of a truncated sentence, counts as having no "
        "predicted entities.",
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
        "Minimum overlap",
        "A prediction is paired with a reference only if their intersection over union is at least this.",
        0.0,
        check=share,
        parse=parse_number,
        example="0.5",
        in_signature="always",
    )
    alignment_mode: str = _row(
        SCORING,
        "Alignment to tokens",
        "With expand, character spans are widened to whole tokens before they are compared. Spans that widen to the "
        "same entity count once.",
        "strict",
        choices=("strict", "expand"),
        in_signature="if set",
    )
    match: str | None = _row(
        SCORING,
        "Match by",
        "With words, entities are compared by their text alone. With position, text-only entities are first "
        "located in the item's text, and then compared by their offsets.",
        choices=("words", POSITION),
        unset="words for text-only entities",
    )
    repeats: str = _row(
        SCORING,
        "Repeated entities",
        "With once, an entity that occurs several times in an item counts only once.",
        "count",
        choices=("count", "once"),
        in_signature="if set",
    )
    min_score: float | tuple[tuple[str, float], ...] | None = _row(
        SCORING,
        "Minimum score",
        "Keep only the predictions whose confidence score is at least this. Give one number, or one for each "
        "type. A type that you leave out keeps all its predictions.",
        check=_min_score,
        parse=_parse_min_score,
        example="0.9 or PER=0.5,ID=0.9",
        in_signature="if set",
    )
    join_adjacent: bool = _row(
        SCORING,
        "Join adjacent predictions",
        "Merge predictions of the same type that overlap, touch or have only white space between them. This happens "
        "after renaming and thresholds. References and discontinuous predictions are never merged.",
        False,
        in_signature="if set",
    )
    beta: float | None = _row(
        SCORING,
        "Beta",
        "Also report the F-beta score, in which recall is this many times as important as precision.",
        check=positive,
        parse=parse_number,
        example="2",
        in_signature="if set",
    )
    coverage: bool = _row(
        SCORING,
        "Coverage and leaks",
        "Also report how many reference entities are fully covered by predictions of any type. Use it to evaluate "
        "PII redaction.",
        False,
        in_signature="if set",
    )
    confidence_level: float | None = _row(
        SCORING,
        "Confidence level",
        "Report confidence intervals at this level, such as 0.95.",
        check=level,
        parse=parse_number,
        example="0.95",
        in_signature="if set",
    )
    resample: str | None = _row(
        SCORING,
        "Independent units",
        "The unit that confidence intervals and significance tests treat as independent. By default it is the "
        "document if there are several, and otherwise the sentence.",
        choices=RESAMPLED,
    )
    flat: bool = _row(
        SCORING, "Flat", "Return a flat dict of numbers, with keys such as strict_f1 and PER_strict_f1.", False
    )
    keys: tuple[str, ...] | None = _row(
        RESULT,
        "Keys",
        "Return a flat dict with only these keys, in this order, such as f1, partial_f1 and PER_strict_f1. The keys "
        "precision, recall, f1 and accuracy are short for overall_precision and so on. The keys of an entity type "
        "that does not occur have the value 0.",
        check=_keys,
        parse=split_names,
        example="f1,partial_f1",
        unset="all",
    )

    tag_column: Sided = _row(
        FILE,
        "Tag column or key",
        "The column or key that holds the tags, spans or answers. Give its name, or its number counting from 1. "
        "A+B reads two columns as layers of nested entities.",
        is_sided=True,
    )
    input_format: Sided = _row(
        FILE, "File format", "The format of the file. By default it is detected from the content.", is_sided=True
    )
    encoding: Sided = _row(FILE, "Encoding", "The text encoding of the file.", unset="utf-8", is_sided=True)
    records: Sided = _row(
        FILE,
        "Records are under",
        "The path to the list of records inside a JSON object, or the name of a dataset's split.",
        is_sided=True,
    )
    token_column: Sided = _column("token")
    text_column: Sided = _column("text")
    id_column: Sided = _column("id")
    document_column: Sided = _column("document")
    keep_triggers: bool = _row(FILE, "Keep event triggers", "Also read brat's event triggers as entities.", False)

    def updated(self, **given: Any) -> "Options":
        """Return a copy with these keywords of `score` validated and applied."""
        return self.checked(given, SCORE_OPTIONS)

    def checked(self, given: Mapping[str, Any], allowed: Sequence[str]) -> "Options":
        """Return a copy with the given options validated and applied. A name outside `allowed` is an error."""
        if not given:
            return self
        for name in given:
            if name not in allowed:
                raise _unknown_option_error(name, allowed)
        return dataclasses.replace(self, **{name: OPTIONS[name].checked(name, value) for name, value in given.items()})

    def as_keywords(self, names: Iterable[str] | None = None) -> dict[str, Any]:
        """Return the options, or only the named ones, as keywords that `updated` accepts."""
        values = {name: getattr(self, name) for name in (SCORE_OPTIONS if names is None else names)}
        return {name: dict(value) if _holds_pairs(value) else value for name, value in values.items()}

    def for_side(self, name: str, side: str | None) -> Any:
        """Return an option's value for the references or for the predictions.

        Any corpus other than the references, such as a file that is read alone, gets the predictions' value.
        """
        pair = getattr(self, name)
        if pair is None:
            return None
        return pair[0 if side == REFERENCES else 1]

    def unit_of(self, side: str | None) -> str | None:
        unit: str | None = self.for_side("unit", side)
        return unit

    def nested(self) -> "Options":
        """Return the options without `flat` and `keys`, for code that needs to read the nested result itself."""
        return dataclasses.replace(self, flat=False, keys=None) if self.flat or self.keys else self

    @cached_property
    def new_names(self) -> dict[str, str]:
        return dict(self.type_map or ())

    def renamed(self, types: Iterable[str]) -> list[str]:
        """Return each type's name after `type_map`. A type that is removed gets the name O."""
        return [self.new_names.get(name, name) for name in types] if self.type_map else list(types)

    def final_types(self, types: Iterable[str]) -> list[str | None]:
        """Return each type's name after `type_map`, or None if `type_map` or `entity_types` removes the type."""
        renamed: list[Any] = self.renamed(types)
        if not self.entity_types and OUTSIDE not in renamed:
            return renamed
        kept = set(self.entity_types or renamed) - {OUTSIDE}
        return [name if name in kept else None for name in renamed]

    @property
    def min_scores(self) -> dict[str, float]:
        """The threshold for each type. It is empty unless `min_score` was given by type."""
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

    def signature(self, **from_data: object) -> str:
        """Write the one-line record of every setting that affects a score.

        `from_data` holds the settings that follow from the input, such as the unit. A value of None is left out.
        """
        extra = "".join(f"|{name}:{value}" for name, value in from_data.items() if value is not None)
        return f"{self._settings}{extra}|version:{VERSION}"

    @cached_property
    def _settings(self) -> str:
        settings = ["ner_schemes"]
        for name, option in OPTIONS.items():
            value = getattr(self, name)
            if option.is_sided and value:
                value = tuple(each or option.unset for each in value)
            is_set = value != option.default
            if option.in_signature == "always" or (option.in_signature == "if set" and is_set):
                settings.append(f"{name}:{option.unset if value is None else _signature_text(value)}")
        return "|".join(settings)


OPTIONS: dict[str, Option] = {field.name: field.metadata["row"] for field in dataclasses.fields(Options)}
DEFAULTS = Options()


def taken_by(*steps: str) -> tuple[str, ...]:
    """Return the names of the options that belong to these steps."""
    return tuple(name for name, option in OPTIONS.items() if option.step in steps)


TAG_OPTIONS = taken_by(TAGS)
READING_OPTIONS = taken_by(TAGS, READING)
READ_FILE_OPTIONS = taken_by(TAGS, READING, FILE)
SCORE_OPTIONS = taken_by(TAGS, READING, SCORING)
COMPUTE_OPTIONS = taken_by(TAGS, READING, SCORING, RESULT)

ForEachSide = str | int | Sequence[str | int | None] | None


class TagKeywords(TypedDict, total=False):
    """Lists the options for reading tags."""

    tag_format: str | None
    suffix: bool
    id2label: Any


class ReadingKeywords(TagKeywords, total=False):
    """Lists the options for reading any annotations."""

    type_map: Mapping[str, str | None] | None
    unit: str | Sequence[str | None] | None
    missing: str
    join_by: str | None
    ends: str | Sequence[str | None] | None
    span_keys: Mapping[str, str | int] | None


class FileKeywords(ReadingKeywords, total=False):
    """Lists the options for reading files, except `tag_column`, which is a named argument of each function."""

    input_format: ForEachSide
    encoding: ForEachSide
    records: ForEachSide
    token_column: ForEachSide
    text_column: ForEachSide
    id_column: ForEachSide
    document_column: ForEachSide
    keep_triggers: bool


class ScoringKeywords(ReadingKeywords, total=False):
    """Lists the options that scoring and the analyses share."""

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


class ComputeKeywords(ScoringKeywords, total=False):
    """Lists all options of `score` and `compute`."""

    keys: Iterable[str] | None


def tag_options(given: Mapping[str, Any]) -> Options:
    """Validate the options of a function that reads tags and does no scoring."""
    return DEFAULTS.checked(given, TAG_OPTIONS)


def reading_options(given: Mapping[str, Any]) -> Options:
    """Validate the options of a function that reads files and does no scoring."""
    return DEFAULTS.checked(given, READ_FILE_OPTIONS)


def only(names: Container[str], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of `given` that have one of these names."""
    return {name: value for name, value in given.items() if name in names}


def split_options(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Split options into those for the file readers and those for scoring. Some options go to both."""
    for_files = taken_by(FILE)
    return only(READ_FILE_OPTIONS, given), {name: value for name, value in given.items() if name not in for_files}


def describe(option: Option) -> str:
    """Write an option's help text: its summary, followed by its choices and its default."""
    sentences = [option.summary]
    if option.choices:
        sentences.append(f"Choices: {', '.join(option.choices)}.")
    if option.is_sided:
        sentences.append("Give one value, or two for the references and the predictions.")
    default = option.unset if option.default is None else option.default
    if default != "" and not option.is_switch:
        sentences.append(f"Default: {default}.")
    return " ".join(sentences)


def _unknown_option_error(name: str, allowed: Sequence[str]) -> InputError:
    advice: Sequence[Part] = [f" Did you mean {close!r}?" for close in difflib.get_close_matches(name, allowed, n=1)]
    if name == "scheme":
        advice = _SEQEVAL_ADVICE
    return InputError(f"Unknown option {quoted(name)}. The options are {', '.join(allowed)}.", *advice)


def _holds_pairs(value: Any) -> bool:
    """Tell whether a stored value stands for a dict. `Options` stores a dict as a tuple of its pairs."""
    return isinstance(value, tuple) and all(isinstance(each, tuple) for each in value)


def _signature_text(value: Any) -> str:
    """Write an option's value for the signature. A name that could be misread there is quoted."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ",".join(
            ">".join(map(_signature_text, each)) if isinstance(each, tuple) else _signature_text(each) for each in value
        )
    if isinstance(value, str) and (value == "all" or not re.fullmatch(r"[\w.-]+", value)):
        return json.dumps(value)
    return str(value)
