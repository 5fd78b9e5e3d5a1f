"""Builds the advice in a reader's errors. An option's value is suggested only after the file has been read with it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import Request
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, collect_warnings

_HOW_TO_CONVERT = (
    "convert the data to JSON Lines, with a record such as "
    '{"text": "in Oslo", "entities": [{"start": 3, "end": 7, "label": "LOC"}]} on each line. '
    "docs/converting.md has recipes."
)
CONVERT_THE_FILE = f"Please {_HOW_TO_CONVERT}"  # ends a message about a file that no option can read
CONVERT_IF_THAT_FAILS = f"If that does not work, {_HOW_TO_CONVERT}"  # follows advice that may not fit the file
MAX_SUGGESTIONS = 4
MAX_TRIALS = 12  # the most values to try for one error, because each trial reads the records again

Reader = Callable[[Request], list[Corpus]]


class Trials(NamedTuple):
    """Holds the results of reading one file with each of several values of an option."""

    corpus_name: str | None
    option: str
    with_entities: list[str]  # the values that gave some tag or span
    without_entities: list[str]  # the values that gave no error but no entities, as with unparsed LLM answers
    errors: dict[str, InputError]  # for each value that gave an error

    @property
    def working(self) -> list[str]:
        return self.with_entities + self.without_entities

    def suggest(self, limit: int = MAX_SUGGESTIONS) -> list[Part]:
        """Return a sentence that suggests the working values, or [] if none works. Values with entities come first."""
        suggestions = suggest_values(self.corpus_name, self.working, self.option, limit)
        return [" Choose what to score with ", *suggestions, "."] if suggestions else []

    def explain_errors(self, values: Iterable[str]) -> list[Part]:
        """Return a sentence for each of these values, with the error that reading the file with it gave."""
        parts: list[Part] = []
        for value in values:
            error = self.errors[value]
            place = f"{error.place}: " if error.place else ""
            setting = suggest_values(self.corpus_name, [value], self.option)
            parts += [" With ", *setting, f", there is another problem: {place}", *error.args]
        return parts


def try_values(request: Request, option: str, candidates: Iterable[str], read: Reader) -> Trials:
    """Read the file once with each candidate value of an option, and give no warnings.

    Args:
        request: The request that failed.
        option: The option to try, such as "tag_column" or "records".
        candidates: The values to try, with the most likely first. Reading with a candidate must not call this function
            with the same candidates, or it would never end.
        read: Reads the same file for another request.
    """
    trials = Trials(request.corpora[0].name, option, with_entities=[], without_entities=[], errors={})
    for value in candidates:
        try:
            with collect_warnings():
                corpus = read(request.with_option(option, value))[0]
        except InputError as error:
            trials.errors[value] = error
        else:
            if corpus.annotations.lengths.any():
                trials.with_entities.append(value)
            else:
                trials.without_entities.append(value)
    return trials


def advise_among(request: Request, option: str, candidates: Sequence[str], read: Reader) -> list[Part]:
    """Try each candidate value of an option, and return a sentence that suggests the values that work.

    If no value works, the sentence gives the error of the first candidate.
    """
    trials = try_values(request, option, candidates[:MAX_TRIALS], read)
    return trials.suggest() or trials.explain_errors(candidates[:1])


def suggest_values(
    corpus_name: str | None, values: Sequence[str], option: str = "tag_column", limit: int = MAX_SUGGESTIONS
) -> list[Part]:
    """Return the parts of a message that offer the first few values, as in "--tag-column a or --tag-column b".

    `corpus_name` is "references" or "predictions" if the value is meant for that file only.
    """
    parts: list[Part] = []
    for value in values[:limit]:
        if corpus_name is None:
            setting = Setting(option, value)
        else:
            setting = Setting(option, (value, None) if corpus_name == REFERENCES else (None, value))
        parts += [" or ", setting]
    return parts[1:]  # without the first " or "
