"""The app's control for each option: its label, and how what is typed there becomes the option's value."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ner_schemes.analysis.comparison import AVERAGES
from ner_schemes.checks import invalid, split_names, split_renames, split_sides
from ner_schemes.corpus.options import TAG_FORMATS, UNITS
from ner_schemes.formats.known import FORMATS
from ner_schemes.scoring.clusters import RESAMPLED
from ner_schemes.scoring.options import ALIGNMENT_MODES, MODES, REPEATS
from ner_schemes.scoring.schemes import SCHEMES

LENIENT = "lenient"
_FOUND = "found by itself"


class Control(NamedTuple):
    label: str
    hint: str = ""
    choices: Sequence[str] = ()  # the first is the default
    parse: Callable[[str], Any] = str

    @property
    def default(self) -> str:
        return self.choices[0] if self.choices else ""


def _number(text: str) -> Any:
    """What is no number stays text, for the option's own check to refuse."""
    for kind in (int, float):
        with suppress(ValueError):
            return kind(text)
    return text


def _labels(text: str) -> Any:
    """A list of tags, or a model's pasted config.json."""
    if not text.startswith(("{", "[")):
        return split_names(text)
    try:
        stored = json.loads(text)
    except (ValueError, RecursionError):
        raise invalid("id2label", "tags with commas between them, or valid JSON", text) from None
    return stored.get("id2label", stored) if isinstance(stored, dict) else stored


def _sided(label: str, hint: str = _FOUND) -> Control:
    return Control(label, hint, parse=split_sides)


def _switch(label: str) -> Control:
    return Control(label, choices=("no", "yes"), parse=bool)


MAIN = {
    "mode": Control("Mode", choices=MODES),
    "entity_types": Control("Entity types", "all, or LOC, ORG", parse=split_names),
}
READING = {
    "tag_column": _sided("Tag column or key"),
    "tag_format": Control("Tag format", choices=(LENIENT, *TAG_FORMATS)),
    "input_format": _sided("File format", ", ".join(FORMATS)),
    "encoding": _sided("Encoding", "utf-8"),
    "unit": _sided("Offsets count", ", ".join(UNITS)),
    "id2label": Control("Names of label ids", "O, B-PER, I-PER", parse=_labels),
    "suffix": _switch("Tags are written PER-B"),
    **{f"{name}_column": _sided(f"{name.title()} column or key") for name in ("token", "text", "id", "document")},
}
SCORING = {
    "scheme": Control("Scheme", choices=SCHEMES),
    "type_map": Control("Rename types", "PERSON=PER, MISC=O", parse=split_renames),
    "min_overlap": Control("Least overlap", "0 to 1", parse=_number),
    "alignment_mode": Control("Alignment to tokens", choices=ALIGNMENT_MODES),
    "match": Control("Match by", choices=("position", "words")),
    "repeats": Control("Repeated mentions", choices=REPEATS),
    "confidence_level": Control("Confidence level", "0.95", parse=_number),
    "resample": Control("Independent units", choices=(_FOUND, *RESAMPLED)),
}
FOR_SCORE = {"coverage": _switch("Coverage and leaks"), "beta": Control("Beta", "2 stresses recall", parse=_number)}
FOR_SLICES = {
    "by": Control("Slice by", "entity_length, sentence_length, shape, seen, or a field of the records"),
    "train_column": Control("Training data's column or key", _FOUND),
}
FOR_COMPARE = {
    "average": Control("Average", choices=AVERAGES),
    "entity_type": Control("Test one type", "all"),
    "n_trials": Control("Trials", "10000", parse=_number),
    "n_resamples": Control("Resamples", "1000", parse=_number),
    "seed": Control("Seed", "0", parse=_number),
}
CONTROLS = MAIN | READING | SCORING | FOR_SCORE | FOR_SLICES | FOR_COMPARE | {"train": Control("Training data")}
