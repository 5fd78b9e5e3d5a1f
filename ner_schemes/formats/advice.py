"""Builds the advice in a reader's errors. An option's value is suggested only after the file has been read with it."""

from collections.abc import Callable, Iterable, Sequence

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
_MAX_TRIALS = 12  # each one reads the records again


def try_reading(request: Request, read: Callable[[Request], list[Corpus]]) -> list[Corpus] | None:
    """Return what `read` gives for a request that an error might suggest, or None if it is refused too.

    Warnings are muted. An error inside a trial is never shown, so it starts no trials of its own.
    """
    try:
        with collect_warnings():
            return read(request._replace(is_trial=True))
    except InputError:
        return None


def find_working_values(
    request: Request, option: str, candidates: Iterable[str], read: Callable[[Request], list[Corpus]]
) -> list[str]:
    """Return the first few candidates with which the file can be read. Those that give entities come first.

    Args:
        request: The request that failed.
        option: The option to try, such as "tag_column" or "records".
        candidates: The values to try, with the most likely first.
        read: Reads the same file for another request.
    """
    if request.is_trial:
        return []
    with_entities: list[str] = []
    without_entities: list[str] = []
    for value in list(dict.fromkeys(candidates))[:_MAX_TRIALS]:
        corpora = try_reading(request.with_option(option, value), read)
        if corpora is not None:
            (with_entities if has_entities(corpora[0]) else without_entities).append(value)
        if len(with_entities) == MAX_SUGGESTIONS:
            break
    return (with_entities + without_entities)[:MAX_SUGGESTIONS]


def has_entities(corpus: Corpus) -> bool:
    """Return whether a corpus holds any span or tag. LLM answers that were all unparsed hold none."""
    return bool(corpus.annotations.lengths.any())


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
