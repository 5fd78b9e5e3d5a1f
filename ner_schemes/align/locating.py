"""Brings answers and mentions to their texts, which a side may have only once it is joined to another."""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import islice, pairwise

import numpy as np

from ner_schemes.arrays import flatten, lengths_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.text_search import Bounds, find_marks, find_mentions
from ner_schemes.corpus.values import as_plain
from ner_schemes.formats.answers.api_responses import BLOCKS, is_envelope
from ner_schemes.formats.answers.read_answers import read_answer, with_answers
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import CHARACTER


def answered(corpora: Mapping[str, Corpus]) -> dict[str, Corpus]:
    """Raw answers that were read with no texts are read again, with their own or another side's."""
    finished = dict(corpora)
    for side, corpus in corpora.items():
        if corpus.answers:
            answers, read_with = zip(*corpus.answers)
            if (texts := _texts_for(corpus, corpora)) and tuple(texts) != read_with:
                finished[side] = with_answers(corpus if corpus.has_words else corpus.replaced(texts=texts), answers)
        elif corpus.has_mentions:
            _refuse_envelopes(corpus, side)
    return finished


def with_positions(corpora: Mapping[str, Corpus]) -> dict[str, Corpus]:
    """Each mention becomes a span in characters, or one that was not found."""
    finished = dict(corpora)
    for side, corpus in corpora.items():
        if not corpus.has_mentions or corpus.spans is None:
            continue
        if (texts := _texts_for(corpus, corpora)) is None:
            problem = "placing mentions needs each item's words. Give "
            raise InputError(problem, Setting("texts"), " or ", Setting("tokens"), ".", side=side)
        if len(corpus.spans.start) and corpus.unit != CHARACTER:
            problem = "mentions are placed in characters. If the spans among them count those too, use "
            raise InputError(problem, Setting("unit", CHARACTER), ".", side=side)
        spans = _placed(corpus.spans, texts, [answer for answer, _ in corpus.answers or ()] or [None] * len(texts))
        finished[side] = corpus.replaced(annotations=spans, texts=texts, unit=CHARACTER, answers=None)
    return finished


def _refuse_envelopes(corpus: Corpus, side: str) -> None:
    """A chat API's block has a type, and a name or a text, so it would pass for a mention."""
    if corpus.spans is None or BLOCKS.keys().isdisjoint(corpus.spans.types):
        return
    for index, mentions in enumerate(corpus):
        if is_envelope(as_plain(mentions)):
            problem = "this is a chat API's envelope. Read it with read_answers or, for an entity, call its type label."
            raise InputError(problem, side=side, sentence=index)


def _texts_for(corpus: Corpus, corpora: Mapping[str, Corpus]) -> Sequence[str] | None:
    with_words = (each for each in (corpus, *corpora.values()) if each.has_words and len(each) == len(corpus))
    return next((each.plain_texts for each in with_words), None)


def _placed(spans: SpanTable, texts: Sequence[str], answers: Sequence[str | None]) -> SpanTable:
    if spans.is_mention is None:
        return spans
    words = [None] * len(spans.type) if spans.words is None else spans.words.tolist()
    names, is_mention = [spans.types[code] for code in spans.type.tolist()], spans.is_mention.tolist()
    bounds = iter(zip(spans.start.tolist(), spans.end.tolist()))
    pieces = [tuple(islice(bounds, count)) for count in spans.piece_counts.tolist()]
    for text, answer, (first, last) in zip(texts, answers, pairwise(spans.offsets.tolist())):
        rows = [row for row in range(first, last) if is_mention[row]]
        for row, found in zip(rows, _places(text, [(words[row] or "", names[row]) for row in rows], answer)):
            if found:
                pieces[row], words[row] = (found,), text[found[0] : found[1]]
    start, end = np.array(flatten(pieces), np.int64).reshape(-1, 2).T
    return dataclasses.replace(
        spans,
        start=start,
        end=end,
        pieces=lengths_of(pieces),
        words=np.array(words, object),
        padding=None,
        is_mention=None,
        options=None,
    )


def _places(text: str, mentions: list[tuple[str, str]], answer: str | None) -> list[Bounds | None]:
    if not mentions:
        return []
    read = read_answer(answer, text) if answer and "<" in answer else None
    if read and read.copy and len(read.copy.marks) == len(mentions):
        return find_marks(text, *read.copy)
    return find_mentions(text, mentions)
