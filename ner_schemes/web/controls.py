"""The app's control for each option: its label, and how what is typed there becomes the option's value."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ner_schemes.analysis.comparison import AVERAGES
from ner_schemes.checks import parse_number
from ner_schemes.options import OPTIONS, READ_FILE_OPTIONS
from ner_schemes.scoring.schemes import SCHEMES

_FOUND = "found by itself"


class Control(NamedTuple):
    label: str
    hint: str = ""
    choices: Sequence[str] = ()  # the first is the default
    parse: Callable[[str], Any] = str

    @property
    def default(self) -> str:
        return self.choices[0] if self.choices else ""


def _control(name: str) -> Control:
    option = OPTIONS[name]
    if option.is_switch:
        return Control(option.label, choices=("no", "yes"), parse=bool)
    if option.is_sided or not option.choices:
        return Control(option.label, option.example or ", ".join(option.choices) or _FOUND, parse=option.parsed)
    return Control(option.label, choices=[*dict.fromkeys((option.default or option.unset or _FOUND, *option.choices))])


MAIN = {name: _control(name) for name in ("mode", "entity_types")}
FOR_SCORE = {name: _control(name) for name in ("coverage", "beta")}
READING = {name: _control(name) for name in READ_FILE_OPTIONS if name != "type_map"}
SCORING = {"scheme": Control("Scheme", choices=SCHEMES)} | {
    name: _control(name) for name in OPTIONS if name not in (*MAIN, *FOR_SCORE, *READING, "flat")
}
FOR_SLICES = {
    "by": Control("Slice by", "entity_length, sentence_length, shape, seen, or a field of the records"),
    "train_column": Control("Training data's column or key", _FOUND),
}
FOR_COMPARE = {
    "average": Control("Average", choices=AVERAGES),
    "entity_type": Control("Test one type", "all"),
    "n_trials": Control("Trials", "10000", parse=parse_number),
    "n_resamples": Control("Resamples", "1000", parse=parse_number),
    "seed": Control("Seed", "0", parse=parse_number),
}
CONTROLS = MAIN | READING | SCORING | FOR_SCORE | FOR_SLICES | FOR_COMPARE | {"train": Control("Training data")}
