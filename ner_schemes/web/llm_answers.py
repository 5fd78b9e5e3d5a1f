"""Cuts a pasted or uploaded text into an LLM's answers, in the way that the visitor chose."""

import re
from collections.abc import Callable
from typing import Any

from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.literals import parse_single_value, parse_values
from ner_schemes.formats.names import corpus_named_by
from ner_schemes.jobs.settings import Settings, job_setting
from ner_schemes.messages import PREDICTIONS, InputError, Setting, pluralize, quoted, warn

DETECT = "Detect the format"
LLM_ANSWERS = "LLM answers"
RECORDS = "records with a key or column"  # such a file is read by the library's readers, like any other


def _split_at(pattern: str) -> Callable[[InputFile], list[Any]]:
    return lambda file: re.split(pattern, file.text.strip())


def _split_list(file: InputFile) -> list[Any]:
    """Return the elements of the one JSON or Python list that a file holds."""
    values, _ = parse_values(file.text, file.name)
    if len(values) != 1 or not isinstance(values[0], list):
        problem = "this is not one list. Put the answers between [ and ], or change "
        raise InputError(problem, Setting("answer_layout"), ".", place=file.name)
    return values[0]


_SPLITTERS = {
    "one on each line": _split_at(r"\n"),
    "blank lines between them": _split_at(r"\n\s*\n"),
    "a line of --- between them": _split_at(r"(?m)^-{3,}[ \t]*$"),
    "a JSON or Python list": _split_list,
}
_DEFAULT_LAYOUT = next(iter(_SPLITTERS))

ANSWER_CONTROLS = {
    "prediction_format": job_setting(
        "Predictions are read as", "How the predictions are read.", DETECT, choices=(DETECT, LLM_ANSWERS)
    ),
    "answer_layout": job_setting(
        "How answers are separated",
        "Give one answer for each item of the references. If they have only one item, the whole text is its answer.",
        _DEFAULT_LAYOUT,
        choices=(*_SPLITTERS, RECORDS),
    ),
}


def holds_bare_answers(settings: Settings) -> bool:
    """Tell whether the visitor said that the predictions are answers with no records around them."""
    return settings.get("prediction_format") == LLM_ANSWERS and settings.get("answer_layout") != RECORDS


def split_answers(file: InputFile, item_count: int, settings: Settings) -> list[Any]:
    """Return one answer for each of the references' items. With one item, the whole text is the answer."""
    if file.is_folder:
        raise InputError("Upload the answers as one file, or change ", Setting("prediction_format"), ".")
    layout = settings.get("answer_layout", _DEFAULT_LAYOUT)
    answers = [file.text] if item_count == 1 else _SPLITTERS[layout](file)
    if len(answers) != item_count:
        raise InputError(
            f"The references have {pluralize(item_count, 'item')}, but with ",
            Setting("answer_layout", layout),
            f" the predictions have {pluralize(len(answers), 'answer')}. Give one answer for each item, or choose "
            "how your answers are separated.",
        )
    _warn_about_record(answers[0] if answers else None)
    return answers


def _warn_about_record(answer: Any) -> None:
    """Warn if an answer is really a record, such as {"id": 7, "prediction": "..."}, whose keys would become types."""
    value = parse_single_value(answer.strip()) if isinstance(answer, str) else answer
    for key, content in value.items() if isinstance(value, dict) else ():
        is_key_of_records = key in ("id", "custom_id", "answer") or corpus_named_by(key) == PREDICTIONS
        if is_key_of_records and not isinstance(content, list):
            problem = f"The first answer has the key {quoted(key)}, so it may be a record. For records, use "
            warn(problem, Setting("answer_layout", RECORDS), ".")
            return
