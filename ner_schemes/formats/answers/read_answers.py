"""Turns what a language model wrote into a corpus. Nothing in an answer is executed."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.corpus.containers import listed
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.span_reading import read_spans
from ner_schemes.corpus.status import Status
from ner_schemes.corpus.values import as_plain
from ner_schemes.corpus.word_splitting import words_of
from ner_schemes.formats.answers.api_responses import UnreadableError, is_envelope, written_in
from ner_schemes.formats.answers.markup import TAG, Marked, marked
from ner_schemes.formats.answers.values import Entity, listed_mentions
from ner_schemes.formats.literals import whole_value
from ner_schemes.messages import InputError, quoted

MAX_ANSWER = 1_000_000  # characters, not counting the model's thinking
MAX_PARTS = 20_000  # brackets and marks, each of which takes far longer to read than a character
_START_OF_THINKING, _END_OF_THINKING = (
    re.compile(f"<{slash}(?:think|thinking|thought|reasoning)>") for slash in ("", "/")
)
_OBJECT = re.compile(r"\s*(\[\s*)?\{")
_OF_ENVELOPES = re.compile(r"role|finish_reason|status_code|error|object|type")


class Answer(NamedTuple):
    mentions: list[Entity]
    copy: Marked | None = None  # where the mentions are its marks, in their order


def read_answers(answers: Any, texts: Any = None) -> Corpus:
    """Reads a language model's raw answers, for use as `predictions`.

    An answer is JSON or a Python literal, bare or in a code fence or amid prose: a list of objects, a list of
    (words, type) pairs, or a dict of lists by type. Or it is the text with marks, as in <PER>Ann</PER>.

    Args:
        answers: for each item a string, parsed output, or a chat API's messages, blocks, response or row of a batch.
            None and requests that failed are unanswered.
        texts: each item's text, which some answers need. Left out, those are read again when they are scored.

    Returns:
        A corpus of mentions. An answer that cannot be read predicts nothing, and is listed in its `unparsed`.

    Raises:
        InputError: for lists of unequal length, or an object that is no answer. Never for what a string says.

    >>> corpus = read_answers(['Sure: {"LOC": ["Oslo"]}', '{"LOC": ["Ber'])
    >>> corpus[0], corpus.unparsed
    ([{'text': 'Oslo', 'label': 'LOC'}], {1: '{"LOC": ["Ber'})
    """
    written = unwrapped(listed(answers, "answers"))
    return with_answers(Corpus([[]] * len(written), texts), written)


def unwrapped(answers: Sequence[Any]) -> tuple[str | None, ...]:
    """What the model wrote for each item, or None where it gave no answer."""
    return tuple(_unwrapped(answer, index) for index, answer in enumerate(answers))


def with_answers(corpus: Corpus, answers: Sequence[str | None]) -> Corpus:
    """The same items, annotated with the mentions that the answers give for their texts."""
    texts = corpus.plain_texts or ("",) * len(answers)
    read = [Answer([]) if answer is None else read_answer(answer, text) for answer, text in zip(answers, texts)]
    return corpus.replaced(
        annotations=read_spans([each.mentions if each else [] for each in read], "answers"),
        answers=tuple(zip(answers, texts)),
        unread_answers=tuple(None if each else answer for each, answer in zip(read, answers)),
    ).with_status(Status.UNANSWERED, np.array([answer is None for answer in answers], bool))


def read_answer(answer: str, source: str) -> Answer | None:
    """None for one that cannot be read. `source` is the text that was answered, or ""."""
    try:
        return _read(_END_OF_THINKING.split(answer)[-1].strip(), source)
    except UnreadableError:
        return None


def without_marks(answer: str) -> str:
    """The words that an answer with marks copied, whether or not it can be read."""
    return TAG.sub("", _END_OF_THINKING.split(answer)[-1])


def _unwrapped(answer: Any, index: int) -> str | None:
    if answer is None or (isinstance(answer, float) and np.isnan(answer)):
        return None
    try:
        if not isinstance(answer, str):
            value = as_plain(answer)
        elif _OBJECT.match(answer) and len(answer) <= MAX_ANSWER and _OF_ENVELOPES.search(answer):
            value = whole_value(answer.strip())  # perhaps an envelope that was saved as a string
        else:
            return answer
        with suppress(UnreadableError):
            if is_envelope(value):
                return written_in(value)
        return answer if isinstance(answer, str) else json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError):
        if isinstance(answer, str):
            return answer
    raise InputError(f"found {quoted(answer)}. Give the string that the model wrote.", side="answers", sentence=index)


def _read(answer: str, source: str) -> Answer:
    if not answer or len(answer) > MAX_ANSWER or _START_OF_THINKING.search(answer):
        raise UnreadableError
    if sum(map(answer.count, ("[", "{", "(", "</"))) > MAX_PARTS:
        raise UnreadableError
    with suppress(UnreadableError):
        if source and (copy := marked(answer, source)).copies(source):
            return Answer(copy.mentions(), copy)
    values, prose, has_loose_empty = listed_mentions(answer, source)
    readings = list(map(Answer, values))
    try:
        copy = marked(prose, source)
    except UnreadableError:
        if not any(values):
            raise
    else:
        if has_loose_empty and copy.text.strip():
            raise UnreadableError  # as in "PER: [Ann]" and "ORG: []", where it is only a part
        if copy.marks and not copy.stops_short_of(source):
            readings.append(Answer(copy.mentions(), copy))
    if not readings or (len(readings) > 1 and len({_essence(each.mentions) for each in readings}) > 1):
        raise UnreadableError
    return readings[0]


def _essence(mentions: list[Entity]) -> frozenset[Any]:
    return frozenset(Counter((words_of(each["text"]), each["label"]) for each in mentions).items())
