"""Holds the settings that several commands share, and converts settings to and from the text that users type.

A setting is an option of the library (see `options.py`) or an argument of one job, such as `seed`. It is a flag on the
command line and a control in the app.
"""

import shlex
from collections.abc import Mapping
from functools import partial
from typing import Any

from ner_schemes.checks import parse_number, split_names
from ner_schemes.formats.read_file import FORMATS
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import FILE, OPTIONS, READ_FILE_OPTIONS, TAG_FORMATS, Option, only
from ner_schemes.scoring.schemes import SCHEMES

Settings = Mapping[str, Any]  # the settings that the user gave, with their values as the library takes them

# These three functions describe a setting that is an argument of one job. They take a label, a help text and a default.
# That default is only shown in the help and the app. The library function has the real default, and checks the value.
job_setting = partial(Option, "job")
number_setting = partial(job_setting, parse=parse_number)
names_setting = partial(job_setting, parse=split_names)

_LIBRARY_OPTIONS = OPTIONS | {"input_format": OPTIONS["input_format"]._replace(choices=tuple(FORMATS))}


def library_options(*names: str) -> dict[str, Option]:
    """Return the named options of the library as settings."""
    return only(names, _LIBRARY_OPTIONS)


def without(settings: Mapping[str, Option], *names: str) -> dict[str, Option]:
    """Return a group of settings without the named ones."""
    return {name: option for name, option in settings.items() if name not in names}


JOINING_SETTINGS = library_options("missing", "join_by")
ONE_FILE_SETTINGS = without(library_options(*READ_FILE_OPTIONS), *JOINING_SETTINGS)
EXTRA_SCORE_SETTINGS = library_options("beta", "coverage")
INTERVAL_SETTINGS = library_options("confidence_level", "resample")
# The options that decide which entities there are and how they are paired. A new option of the library belongs to
# this group, and so reaches every command that scores. `flat` and `keys` only lay out a result in Python.
PAIRING_SETTINGS = without(_LIBRARY_OPTIONS, *EXTRA_SCORE_SETTINGS, *INTERVAL_SETTINGS, "flat", "keys")

SCHEME = job_setting("Scheme", "The scheme that decides whether a prediction is correct.", "strict", choices=SCHEMES)
SEED = number_setting("Seed", "The seed for the random draws. The same seed gives the same result.", 0)
OUTPUT_LAYOUT = job_setting(
    "Write as",
    f"What to write: jsonl for spans, or CoNLL columns with tags in one of {', '.join(TAG_FORMATS)}.",
    unset="jsonl, or IOB2 if the output file does not end in .jsonl",
)

# These arguments of Python functions are given in another way on the command line.
_OTHER_SPELLINGS = {
    "against_first": "--fail-if-worse",
    "groups": "--group-by",
    "texts": 'a "text" key in each record',
    "tokens": 'a "tokens" key in each record',
}


def parse_settings(typed: Mapping[str, str], table: Mapping[str, Option]) -> dict[str, Any]:
    """Turn typed text into the values that the library takes, and validate what can be validated without the files.

    Args:
        typed: The text of each setting that was given. A switch is on whatever its text is.
        table: The description of each setting.
    """
    settings = {}
    for name, text in typed.items():
        option = table[name]
        settings[name] = True if option.is_switch else option.parsed(text)
        # The readers check the options for files, because only they know the limits: `agree` may name many columns.
        if option.step != FILE:
            option.checked(name, settings[name])
    return settings


def check_used_with(name: str, given: Settings, needed: Setting, has_needed: bool) -> None:
    """Refuse the setting `name` if it was given without the setting `needed`, because it would silently do nothing."""
    if name in given and not has_needed:
        raise InputError(
            Setting(name), " has no effect without ", needed, ". Add ", needed, ", or leave out ", Setting(name), "."
        )


def check_resample_is_used(settings: Settings) -> None:
    """Refuse `resample` if no confidence interval is computed."""
    has_interval = "confidence_level" in settings
    check_used_with("resample", settings, needed=Setting("confidence_level", 0.95), has_needed=has_interval)


def as_typed(value: Any) -> str:
    """Write a setting's value as a user would type it. For example, {"GPE": "LOC"} gives GPE=LOC."""
    if isinstance(value, Mapping):
        return ",".join(f"{old}={new}" for old, new in value.items())
    if isinstance(value, list | tuple):
        return ",".join("" if each is None else as_typed(each) for each in value)
    return "yes" if value is True else str(value)


def as_flag(setting: Setting) -> str:
    """Write a setting as it is typed in a shell, such as --tag-format IO."""
    flag = _OTHER_SPELLINGS.get(setting.name, f"--{setting.name.replace('_', '-')}")
    if setting.value is None or setting.value is True:
        return flag
    text = as_typed(setting.value)
    separator = "=" if text.startswith("-") else " "  # argparse would take a value with a leading dash for a flag
    return f"{flag}{separator}{shlex.quote(text)}"
