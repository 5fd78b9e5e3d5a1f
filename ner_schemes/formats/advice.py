"""Builds the advice in a reader's errors. An option's value is suggested only after the file has been read with it."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import Request
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, collect_warnings

# The end of a message about a file that no option can read.
CONVERT_THE_FILE = (
    "Please convert the data to JSON Lines, with a record such as "
    '{"text": "in Oslo", "entities": [{"start": 3, "end": 7, "label": "LOC"}]} on each line. '
    "docs/converting.md has recipes."
)
MAX_SUGGESTIONS = 4
MAX_TRIALS = 12  # for a long list of unlikely values, because each trial reads the records again

Reader = Callable[[Request], list[Corpus]]


class Trials(NamedTuple):
    """Holds the results of reading one file with each of several values of an option."""

    side: str | None
    option: str
    with_entities: list[str]  # the values that gave some tag or span
    without_entities: list[str]  # the values that were read but gave none, such as LLM answers that are all unparsed
    errors: dict[str, InputError]  # by the value that was refused

    @property
    def working(self) -> list[str]:
        return self.with_entities + self.without_entities

    def suggest(self, most: int = MAX_SUGGESTIONS) -> list[Part]:
        """Return a sentence that offers the values that work, or nothing. Those that gave entities come first."""
        offers = suggest_values(self.side, self.working, self.option, most)
        return [" Choose what to score with ", *offers, "."] if offers else []

    def explain_errors(self, values: Iterable[str]) -> list[Part]:
        """Return sentences that say why these values were refused."""
        parts: list[Part] = []
        for value in values:
            error = self.errors[value]
            place = f"{error.place}: " if error.place else ""
            setting = suggest_values(self.side, [value], self.option)
            parts += [" With ", *setting, f", there is another problem: {place}", *error.args]
        return parts


def try_values(request: Request, option: str, candidates: Iterable[str], read: Reader) -> Trials:
    """Read the file once with each candidate value of an option, and give no warnings.

    Args:
        request: The request that failed.
        option: The option to try, such as "tag_column" or "records".
        candidates: The values to try, with the most likely first. None of them may lead to this same trial again.
        read: Reads the same file for another request.
    """
    trials = Trials(request.wanted[0].side, option, [], [], {})
    for value in candidates:
        try:
            with collect_warnings():
                corpus = read(request.with_option(option, value))[0]
        except InputError as error:
            trials.errors[value] = error
        else:
            (trials.with_entities if corpus.annotations.lengths.any() else trials.without_entities).append(value)
    return trials


def advise_among(request: Request, option: str, candidates: Sequence[str], read: Reader) -> list[Part]:
    """Return a sentence that offers the candidates that can be read, or else says why the first cannot be."""
    trials = try_values(request, option, candidates[:MAX_TRIALS], read)
    return trials.suggest() or trials.explain_errors(candidates[:1])


def suggest_values(
    side: str | None, values: Sequence[str], option: str = "tag_column", most: int = MAX_SUGGESTIONS
) -> list[Part]:
    """Return the parts of a message that offer the first few values, as in "--tag-column a or --tag-column b".

    `side` is "references" or "predictions" if the value is meant for that file only.
    """
    parts: list[Part] = []
    for value in values[:most]:
        if side is None:
            setting = Setting(option, value)
        else:
            setting = Setting(option, (value, None) if side == REFERENCES else (None, value))
        parts += [" or ", setting]
    return parts[1:]
