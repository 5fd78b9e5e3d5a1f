"""From the parsed flags to the library's options."""

import json
from argparse import Namespace
from typing import Any

from ner_schemes.checks import split_names
from ner_schemes.formats.interface import as_input_file
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import DEFAULTS, OPTIONS, split_options


def options_of(arguments: Namespace) -> dict[str, Any]:
    """The file and scoring options that were given, checked before any corpus is read."""
    given = {name: getattr(arguments, name, None) for name in OPTIONS if name != "flat"}
    options = {name: value for name, value in given.items() if value is not None}
    for name, text in options.items():
        if isinstance(text, str):
            options[name] = _labels(text) if name == "id2label" else OPTIONS[name].parsed(text)
    DEFAULTS.updated(**split_options(options)[1])
    return options


def label_file(arguments: Namespace) -> str | None:
    """The file that --id2label names, if it names one."""
    given: str = getattr(arguments, "id2label", None) or ""
    return given if _is_file_name(given) else None


def _is_file_name(text: str) -> bool:
    return text.lower().endswith(".json")


def _labels(text: str) -> Any:
    if not _is_file_name(text):
        return split_names(text)
    try:
        stored = json.loads(as_input_file(text).text)
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError("the file of ", Setting("id2label"), f" is not valid JSON: {error}.", place=text) from None
    return stored.get("id2label", stored) if isinstance(stored, dict) else stored
