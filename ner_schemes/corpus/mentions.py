"""Lines two sides up by their words, for entities that come with no position."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ner_schemes.arrays import Array, encode, merge_codes, owners_of, unflatten
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.joining import characters_of
from ner_schemes.corpus.options import TOKEN
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.text_line import TextLine
from ner_schemes.corpus.units import Reading, unit_needed, unit_setting
from ner_schemes.corpus.words import Words, occurrences, words_of
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted


def with_words(readings: dict[str, Reading], other: Corpus, side: str) -> SpanTable:
    """One side's entities, each with the words that it has or that its offsets point at."""
    reading = next(iter(readings.values()))
    spans = reading.spans
    if not len(spans.start):
        return spans
    if reading.sentences is None:
        if spans.words is None or None in spans.words[spans.piece_counts > 0]:
            problem = "mentions are compared by their words, and these entities have none. Give ", Setting("texts")
            raise InputError(*problem, " or ", Setting("tokens"), ".", side=side)
        return spans
    if len(readings) > 1:
        raise unit_needed(side, {unit: unit_setting(side, unit, other) for unit in readings})

    found = _pointed_at(reading, other, side)
    if spans.pieces is None:
        return dataclasses.replace(spans, words=np.array(found, object))
    order = np.lexsort([spans.start, owners_of(spans.pieces)]).tolist()
    words = np.array(list(map(" ".join, unflatten([found[piece] for piece in order], spans.pieces))), object)
    return dataclasses.replace(
        spans, words=words if spans.words is None else np.where(spans.pieces > 0, words, spans.words)
    )


def mention_table(expected: SpanTable, predicted: SpanTable) -> EntityTable:
    sides = expected, predicted
    strings = _own_words(expected) + _own_words(predicted)
    wording_of = {string: words_of(string or "") for string in set(strings)}
    wordings = list(map(wording_of.__getitem__, strings))
    split, is_lost = len(expected.type), np.concatenate([spans.is_unfound for spans in sides])
    for row in is_lost.nonzero()[0].tolist():
        wordings[row] = ()
    if () in wordings[:split]:
        row = wordings.index(())
        fault = "was not found in the text" if is_lost[row] else "has no words"
        span = quoted(expected.spans(np.array([row]))[0])
        raise expected.error(row, REFERENCES, f"the reference {span} {fault}. Correct or remove it.")
    types, names = merge_codes([(spans.type, spans.types) for spans in sides])
    sentence, rows = np.concatenate([owners_of(spans.lengths) for spans in sides]), np.arange(len(types))
    table = EntityTable(rows, rows, types.astype(np.int64), split, names, np.arange(len(expected) + 1), rows, sentence)
    return worded(table, wordings)


def worded(entities: EntityTable, wordings: Sequence[Words]) -> EntityTable:
    """Gives each sentence a position for every distinct wording, so that the same words are the same bounds.

    With the wordings (a,) and (b,), a mention of b in sentence 3 stands at 3 * 2 + 1.
    """
    distinct = tuple(sorted(set(wordings) - {()}))
    number = encode(wordings, {(): len(distinct)} | {words: rank for rank, words in enumerate(distinct)})
    offsets, is_empty = np.arange(len(entities.offsets)) * max(1, len(distinct)), number == len(distinct)
    start = np.where(is_empty, offsets[-1] + np.arange(len(number)), offsets[entities.sentences()] + number)
    return entities._replace(start=start, end=start + 1, offsets=offsets, wordings=distinct)


def word_by_word(entities: EntityTable) -> EntityTable:
    """A mention with no words stays one."""
    wordings = [words or (None,) for words in entities.wordings_of(np.arange(len(entities.start)))]
    rows = owners_of(np.fromiter(map(len, wordings), np.int64, len(wordings)))
    return worded(entities.take(rows), [() if word is None else (word,) for words in wordings for word in words])


def count_not_in_text(entities: EntityTable, is_known: Array, texts: Sequence[str]) -> int:
    """The predictions whose words their sentence does not hold. `is_known` marks rows that were read from it."""
    rows = np.arange(entities.references, len(entities.start))
    rows = rows[
        ~np.isin(entities.start[rows], entities.start[is_known]) & (entities.start[rows] < entities.offsets[-1])
    ]
    sentences, counts = np.unique(entities.sentences(rows), return_counts=True)
    wordings = unflatten(entities.wordings_of(rows[entities.sentences(rows).argsort(kind="stable")]), counts)
    lacking = 0
    for sentence, wanted in zip(sentences.tolist(), wordings):
        found = occurrences(words_of(texts[sentence]), wanted)
        lacking += sum(words not in found for words in wanted)
    return lacking


def _own_words(spans: SpanTable) -> list[str | None]:
    return [None] * len(spans.type) if spans.words is None else spans.words.tolist()


def _pointed_at(reading: Reading, other: Corpus, side: str) -> list[str]:
    """Each piece's words. Tokens are looked up in the text if it spells them: "do" and "n't" are other words."""
    spans, sentence, texts = reading.spans, reading.spans.sentence_of_pieces(), reading.texts
    if reading.unit == TOKEN:
        tokens, texts = reading.tokens, other.texts if texts is None else texts
        assert tokens is not None
        first, last = spans.start + tokens.offsets[sentence], spans.end + tokens.offsets[sentence]
        if texts is None or list(map(characters_of, texts)) != list(map(characters_of, tokens)):
            return tokens.phrases(first, last)
        start, end = TextLine(texts).token_bounds(tokens, side)
        start, end = start[first], end[last - 1]
    else:
        shift = TextLine(texts or ()).offsets[sentence]
        start, end = spans.start + shift, spans.end + shift
    line = " ".join(texts or ())
    return [line[first:last] for first, last in zip(start.tolist(), end.tolist())]
