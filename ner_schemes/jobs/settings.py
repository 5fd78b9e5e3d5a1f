"""What can be typed into a flag or a control: the options, and the arguments of single jobs."""

import shlex
from collections.abc import Mapping
from functools import partial
from typing import Any

from ner_schemes.analysis.comparison import AVERAGES, USUAL_MAX_DROP, USUAL_TRIALS
from ner_schemes.analysis.error_analysis import KINDS, SORTS
from ner_schemes.checks import parse_number, split_names, whole_number
from ner_schemes.formats.read_file import FORMATS
from ner_schemes.messages import Setting
from ner_schemes.options import FILE, OPTIONS, READ_FILE_OPTIONS, TAG_FORMATS, Option
from ner_schemes.scoring.schemes import SCHEMES

Settings = Mapping[str, Any]  # those that were given, with their values as the library takes them


def _count_or_names(text: str) -> int | list[str]:
    return int(text) if text.isdecimal() else split_names(text)


def _count_or_numbers(text: str) -> int | list[Any]:
    return int(text) if text.isdecimal() and text != "0" else list(map(parse_number, split_names(text)))


# The function that takes each of these checks it and holds its default, which is repeated here only to be shown.
argument = partial(Option, "job")
_number = partial(argument, parse=parse_number)
_names = partial(argument, parse=split_names)

SETTINGS: dict[str, Option] = {
    **OPTIONS,
    "input_format": OPTIONS["input_format"]._replace(choices=tuple(FORMATS)),
    "scheme": argument("Scheme", "what counts as right", "strict", choices=SCHEMES),
    "types": _names("Only these types", "show mistakes with one of these types on either side", example="LOC,ORG"),
    "kinds": _names("Only these mistakes", f"show only these of {', '.join(KINDS)}"),
    "top": _number("Most frequent", "show so many of the most frequent mistakes", check=partial(whole_number, low=1)),
    "sort": argument("Sort by", "score puts the surest predictions first", "position", choices=SORTS),
    "min_votes": _number("Least votes", "how many must give an entity", unset="more than half", example="2"),
    "by": argument(
        "Slice by", "entity_length, sentence_length, seen, shape, or a field of the records", example="entity_length"
    ),
    "train_column": argument("Training data's column or key", "the column or key of the training data"),
    "average": argument("Average", "the F1 to test", "micro", choices=AVERAGES),
    "entity_type": argument("Test one type", "test this type's F1 instead", unset="all"),
    "n_trials": _number("Trials", "randomisation trials, of which many systems need more", USUAL_TRIALS),
    "max_drop": _number("Largest fall", "with --fail-if-worse: the most that a score may fall", USUAL_MAX_DROP),
    "reference_types_only": argument(
        "Only the references' types", "score each set on the types of its references", False
    ),
    "seed": _number("Seed", "fixes what is drawn at random", 0),
    "thresholds": argument("Thresholds", "how many, or a list such as 0.5,0.9", 100, parse=_count_or_numbers),
    "score_key": argument("Key of the scores", "the spans' key that holds their scores", "score"),
    "to": argument(
        "Write as", f"jsonl or the tags to write: {', '.join(TAG_FORMATS)}; by default jsonl, or IOB2 for other endings"
    ),
    "tokenizer": argument("Tokenizer", "a name or a folder", unset="the model's"),
    "batch_size": _number("Batch size", "the most texts at once"),
    "max_length": _number("Window", "the most sub-words in a window"),
    "split_words": argument("Split words", "for a model that was trained with is_split_into_words", False),
    "sentences": _number("Sentences", "how many to draw in all", 100),
    "per_group": _number("Or from each group", "how many to draw from each group instead", example="25"),
    "group_by": argument("Group key", "the key or column that holds the group", "group"),
    "raters": argument("Raters", "a number or names", 1, parse=_count_or_names),
    "interval": argument("Interval", "wilson allows for errors that cluster", "wilson", choices=("wilson", "t")),
    "min_accuracy": _number("Least accuracy", "exclude raters below this share on the key", 0.8),
    "features": _names("Features", "more columns or span keys to learn from"),
    "categorical": _names("Categories", "features that are categories, even if numbers"),
    "precision": _number("Precision wanted", "find the threshold that reaches this precision", example="0.9"),
    "recall": _number(
        "Recall wanted", "find the highest threshold that keeps this recall, or coverage", example="0.95"
    ),
    "threshold": _number(
        "Threshold", "on the estimator's confidence, by default the one that calibrate found; or else on the scores"
    ),
}

_ADDITIONS = ("beta", "coverage")
_INTERVALS = ("confidence_level", "resample")
_SLICES = ("by", "train_column")
_EXTRACTING = (*READ_FILE_OPTIONS, "entity_types", "min_score")
_PAIRING = tuple(name for name in OPTIONS if name not in (*_ADDITIONS, *_INTERVALS, "flat", "keys"))
COMPARING = (*_PAIRING, "coverage", *_INTERVALS, "scheme", "average", "entity_type", "n_trials", "seed")

# The settings of each job. A new row of `Options` reaches every job that scores.
TAKES: dict[str, tuple[str, ...]] = {
    "score": (*_PAIRING, *_ADDITIONS, *_INTERVALS),
    "errors": (*_PAIRING, "scheme", "types", "kinds", "top", "sort"),
    "breakdown": (*_PAIRING, *_ADDITIONS, *_INTERVALS, "scheme", *_SLICES),
    "report": (*_PAIRING, *_ADDITIONS, *_INTERVALS, "scheme", *_SLICES),
    "agree": (*_PAIRING, *_INTERVALS, "scheme"),
    "vote": (*(name for name in _PAIRING if name not in ("mode", "min_overlap")), "min_votes", "to"),
    "sweep": (*_PAIRING, *_ADDITIONS, "thresholds", "score_key", "recall"),
    "compare": (*COMPARING, "max_drop"),
    "benchmark": (*COMPARING, "max_drop", "reference_types_only"),
    "inspect": READ_FILE_OPTIONS,
    "convert": (*READ_FILE_OPTIONS, "to"),
    "predict": (*READ_FILE_OPTIONS, "tokenizer", "batch_size", "max_length", "split_words"),
    "sample": (*_EXTRACTING, "sentences", "per_group", "group_by", "raters", "seed"),
    "audit": ("encoding", "interval", "confidence_level", "min_accuracy"),
    "calibrate": (
        *(*_EXTRACTING, "min_overlap", "scheme"),
        *("features", "categorical", "precision", "seed", "min_accuracy"),
    ),
    "filter": (*_EXTRACTING, "threshold"),
}

# Python passes these values, and a command finds them in its files.
_OTHER_FLAGS = {
    "against_first": "--fail-if-worse",
    "groups": "--group-by",
    "texts": 'a "text" key in each record',
    "tokens": 'a "tokens" key in each record',
}


def parse_settings(typed: Mapping[str, str], table: Mapping[str, Option] = SETTINGS) -> dict[str, Any]:
    """Checks what can be checked before any file is read. A switch is on if it is there at all."""
    settings = {}
    for name, text in typed.items():
        option = table[name]
        settings[name] = True if option.is_switch else option.parsed(text)
        if option.step != FILE:  # annotators may have more than two columns
            option.checked(name, settings[name])
    return settings


def as_typed(value: Any) -> str:
    """The opposite of parsing."""
    if isinstance(value, Mapping):
        return ",".join(f"{old}={new}" for old, new in value.items())
    if isinstance(value, list | tuple):
        return ",".join("" if each is None else as_typed(each) for each in value)
    return "yes" if value is True else str(value)


def as_flag(setting: Setting) -> str:
    """A setting as it is typed in a shell."""
    flag = _OTHER_FLAGS.get(setting.name, f"--{setting.name.replace('_', '-')}")
    if setting.value is None or setting.value is True:
        return flag
    text = as_typed(setting.value)
    return f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
