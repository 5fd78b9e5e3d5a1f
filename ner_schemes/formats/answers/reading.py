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
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.words import words_of
from ner_schemes.formats.answers.markup import marked
from ner_schemes.formats.answers.values import Entity, UnreadableError, listed_mentions
from ner_schemes.messages import InputError, quoted
from ner_schemes.options import CHARACTER

MAX_ANSWER = 1_000_000  # characters, not counting the model's thinking
_START_OF_THINKING, _END_OF_THINKING = (
    re.compile(f"<{slash}(?:think|thinking|thought|reasoning)>") for slash in ("", "/")
)


class Answers(NamedTuple):
    spans: SpanTable
    unread: tuple[str | None, ...]  # each item's answer, if it could not be read


def read_answers(answers: Any, texts: Any = None) -> Corpus:
    """Reads a language model's raw answers, for use as `predictions`.

    An answer is JSON or a Python literal, bare or in a code fence or amid prose: a list of objects, a list of
    (words, type) pairs, or a dict of lists by type. Or it is the text with marks, as in <PER>Ann</PER>.

    Args:
        answers: a string for each item, or None where the model gave none.
        texts: each item's text. With it, marks in a faithful copy give positions; all else gives mentions.

    Returns:
        A corpus. An answer that cannot be read predicts nothing, and is listed in its `unparsed`.

    Raises:
        InputError: for lists of unequal length, or an object that is no answer. Never for what a string says.

    >>> corpus = read_answers(['Sure: {"LOC": ["Oslo"]}', '{"LOC": ["Ber'])
    >>> corpus[0], corpus.unparsed
    ([{'text': 'Oslo', 'label': 'LOC'}], {1: '{"LOC": ["Ber'})
    """
    given = listed(answers, "answers")
    empty = Corpus([[]] * len(given), texts, unit=CHARACTER)
    spans, unread = parsed_answers(given, empty.texts)
    return empty.replaced(annotations=spans, unread_answers=unread)


def parsed_answers(answers: Sequence[Any], texts: Sequence[str] | None) -> Answers:
    rows: list[list[Entity]] = []
    unread: list[str | None] = []
    for index, given in enumerate(answers):
        answer = _as_text(given, index)
        try:
            entities = _entities(answer, texts[index] if texts else "")
        except UnreadableError:
            rows.append([])
            unread.append(answer)
        else:
            rows.append(entities)
            unread.append(None)
    return Answers(read_spans(rows, "answers"), tuple(unread))


def _as_text(answer: Any, index: int) -> str:
    if isinstance(answer, str):
        return answer
    if answer is None or (isinstance(answer, float) and np.isnan(answer)):
        return ""
    with suppress(TypeError, ValueError, RecursionError):  # structured output that the client has parsed already
        return json.dumps(answer, ensure_ascii=False)
    raise InputError(f"found {quoted(answer)}. Give the string that the model wrote.", side="answers", sentence=index)


def _entities(answer: str, source: str) -> list[Entity]:
    answer = _END_OF_THINKING.split(answer)[-1].strip()
    if not answer or len(answer) > MAX_ANSWER or _START_OF_THINKING.search(answer):
        raise UnreadableError
    with suppress(UnreadableError):
        if source and (spans := marked(answer, source).spans_in(source)) is not None:
            return spans
    values, prose = listed_mentions(answer)
    try:
        markup = marked(prose, source)
    except UnreadableError:
        if not any(values):
            raise
    else:
        if markup.marks and not markup.stops_short_of(source):
            values.append(markup.mentions())
    if not values or (len(values) > 1 and len(set(map(_essence, values))) > 1):
        raise UnreadableError
    return values[0]


def _essence(mentions: list[Entity]) -> frozenset[Any]:
    return frozenset(Counter((words_of(each["text"]), each["label"]) for each in mentions).items())
