"""Lists the app's controls, and turns what a visitor typed into them into settings."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from ner_schemes.jobs.catalog import all_settings
from ner_schemes.jobs.settings import Settings, job_setting, parse_settings
from ner_schemes.options import Option
from ner_schemes.web.llm_answers import ANSWER_CONTROLS

AUTOMATIC = "automatic"  # what a control shows for an option that has no default value
CONTROLS: dict[str, Option] = {
    **all_settings(),
    **ANSWER_CONTROLS,
    "train": job_setting("Training data", "The upload box for the training data. Messages refer to it by this name."),
    "sheet_format": job_setting("Sheet format", "The kind of file to write.", "csv", choices=("csv", "xlsx")),
}
_SHARES = ("precision", "recall", "confidence_level", "min_overlap")  # these may also be typed in percent
_NUMBER = re.compile(r"(\d+(?:\.\d*)?|\.\d+) *(%?)")

Typed = Mapping[str, str]  # the text in each control, by the name of its option


def choices_of(option: Option) -> Sequence[str]:
    """Return the choices that a control offers, with the default first. A control with no choices is a text box."""
    if option.is_switch:
        return "no", "yes"
    if option.is_sided or not option.choices:  # An option with a value for each file is typed as A,B.
        return ()
    return list(dict.fromkeys([option.default or option.unset or AUTOMATIC, *option.choices]))


def default_text(option: Option) -> str:
    """Return what a control holds before the visitor changes it."""
    choices = choices_of(option)
    return choices[0] if choices else ""


def parse_controls(typed: Typed) -> Settings:
    """Return the settings whose controls differ from their defaults.

    The visitor may also type the word that stands for no value, such as "all" for the entity types.
    """
    changed = {}
    for name, text in typed.items():
        option = CONTROLS[name]
        if text.lower() not in ("", option.unset) and text != default_text(option):
            changed[name] = _as_fraction(text) if name in _SHARES else text
    return parse_settings(changed, CONTROLS)


def _as_fraction(text: str) -> str:
    """Rewrite "90" and "90%" as "0.9". Any other text stays as it is, so that the option's check can quote it."""
    match = _NUMBER.fullmatch(text)
    if not match:
        return text
    number = Decimal(match[1])
    is_in_percent = match[2] == "%" or number > 1
    return str(number / 100) if is_in_percent and number <= 100 else text
