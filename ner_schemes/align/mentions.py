"""Places entities by their words, for those that come with no position."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np

from ner_schemes.align.joining import Corpora
from ner_schemes.align.placing import own_words, pieces_of, table_of
from ner_schemes.align.resolving import Choices, Resolved, facing, unit_needed
from ner_schemes.align.text_comparison import characters_of
from ner_schemes.arrays import Array, encode, flatten, lengths_of, owners_of, unflatten
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.text_line import TextLine
from ner_schemes.corpus.word_splitting import Words, occurrences, words_of
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import TOKEN


def with_words(corpora: Corpora, side: str, choices: Choices) -> SpanTable:
    """One side's entities, each with the words that it has or that its offsets point at."""
    resolved = next(iter(choices.values()))
    spans = resolved.spans
    if not resolved.has_offsets:
        return spans
    if resolved.sentences is None:
        if spans.words is None or None in spans.words[spans.piece_counts > 0]:
            problem = "mentions are compared by their words, and these entities have none. Give ", Setting("texts")
            raise InputError(*problem, " or ", Setting("tokens"), ".", side=side)
        return spans
    if len(choices) > 1:
        raise unit_needed(corpora, side, choices)

    found, counts = _pointed_at(resolved, facing(corpora, side), side)
    if spans.pieces is None:
        return dataclasses.replace(spans, words=np.array(found, object))
    words = np.array(list(map(" ".join, unflatten(found, counts))), object)
    return dataclasses.replace(spans, words=words if spans.words is None else np.where(counts > 0, words, spans.words))


def mention_table(by_side: Mapping[str, SpanTable], tokens: CodedRows | None) -> EntityTable:
    """`tokens` are given where there is no text."""
    sides = list(by_side.values())
    strings = own_words(sides).tolist()
    wording_of = {string: words_of(string or "") for string in set(strings)}
    wordings, rows = list(map(wording_of.__getitem__, strings)), np.arange(len(strings))
    is_lost = np.concatenate([spans.is_unfound for spans in sides])
    for row in is_lost.nonzero()[0].tolist():
        wordings[row] = ()
    if (expected := by_side.get(REFERENCES)) is not None and () in wordings[: len(expected.type)]:
        row = wordings.index(())
        fault = "was not found in the text" if is_lost[row] else "has no words"
        span = quoted(expected.spans(np.array([row]))[0])
        raise expected.error(row, REFERENCES, f"the reference {span} {fault}. Correct or remove it.")
    table = worded(table_of(sides, tuple(by_side), rows, rows, np.arange(len(sides[0]) + 1)), wordings)
    if tokens is None:
        return table
    has_offsets = np.concatenate([spans.piece_counts > 0 for spans in sides])
    for number, own in by_sentence(table.sentences(), rows[~np.isin(table.start, table.start[has_offsets])]):
        for row, (wording, _) in zip(own, in_token_breaks([wordings[row] for row in own], tokens[number])):
            wordings[row] = wording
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


def rows_not_in_text(entities: EntityTable, is_known: Array, texts: Sequence[str]) -> list[int]:
    """The predictions whose words their sentence does not hold. `is_known` marks rows that were read from it."""
    rows = np.arange(entities.references, len(entities.start))
    rows = rows[
        ~np.isin(entities.start[rows], entities.start[is_known]) & (entities.start[rows] < entities.offsets[-1])
    ]
    wordings, lacking = dict(zip(rows.tolist(), entities.wordings_of(rows))), []
    for sentence, own in by_sentence(entities.sentences(), rows):
        wanted = [wordings[row] for row in own]
        found = occurrences(words_of(texts[sentence]), wanted)
        lacking += [row for row, words in zip(own, wanted) if words not in found]
    return lacking


def _pointed_at(resolved: Resolved, other: Corpus | None, side: str) -> tuple[list[str], Array]:
    """Each piece's words, and each span's number of pieces once those that touch are joined.

    Tokens are looked up in their sentence's text if it spells them, since "do" and "n't" are other words than "don't".
    """
    texts = resolved.texts
    if resolved.unit == TOKEN:
        tokens, texts = resolved.tokens, other.texts if texts is None and other is not None else texts
        assert tokens is not None
        pieces = pieces_of(resolved.spans, tokens.offsets)
        if texts is None:
            return tokens.phrases(pieces.start, pieces.end), pieces.counts()
        texts = [
            text if characters_of(text) == characters_of(own) else " ".join(own) for text, own in zip(texts, tokens)
        ]
        start, end = TextLine(texts).token_bounds(tokens, side)
        start, end = start[pieces.start], end[pieces.end - 1]
    else:
        pieces = pieces_of(resolved.spans, TextLine(texts or ()).offsets)
        start, end = pieces.start, pieces.end
    line = " ".join(texts or ())
    return [line[first:last] for first, last in zip(start.tolist(), end.tolist())], pieces.counts()


def in_token_breaks(wordings: Sequence[Words], tokens: Sequence[str]) -> list[tuple[Words, int]]:
    """Each wording as the tokens break it, and how many tokens it takes; itself and 0 where they do not hold it.

    Tokens do not say where the spaces were, so (don, ', t) is (do, n, ', t) among the tokens "do" and "n't".
    """
    by_token = list(map(words_of, tokens))
    words, token_of = flatten(by_token), owners_of(lengths_of(by_token)).tolist()
    runs = {wording: (at[0], at[0] + len(wording)) for wording, at in occurrences(words, wordings).items()}
    runs |= _runs_with_more_breaks(words, set(wordings) - {(), *runs})
    broken = {own: (tuple(words[a:b]), token_of[b - 1] - token_of[a] + 1) for own, (a, b) in runs.items()}
    return [broken.get(own, (own, 0)) for own in wordings]


def _runs_with_more_breaks(words: list[str], wordings: set[Words]) -> dict[Words, tuple[int, int]]:
    """The first run of words that has each wording's letters, and a break wherever the wording has one."""
    spelled: dict[str, list[Words]] = {}
    lengths: dict[str, set[int]] = {}  # by the first two letters, since such a run has at least two words
    for wording in wordings:
        letters = "".join(wording)
        spelled.setdefault(letters, []).append(wording)
        lengths.setdefault(letters[:2], set()).add(len(letters))
    line, runs = "".join(words), dict[Words, tuple[int, int]]()
    word_at = {offset: index for index, offset in enumerate(accumulate(map(len, words), initial=0))}
    for start in word_at:
        ends = (start + length for length in lengths.get(line[start : start + 2], ()))
        for end in filter(word_at.__contains__, ends):
            for wording in spelled.get(line[start:end], ()):
                if all(edge in word_at for edge in accumulate(map(len, wording), initial=start)):
                    runs.setdefault(wording, (word_at[start], word_at[end]))
    return runs


def by_sentence(sentences: Array, rows: Array) -> Iterator[tuple[int, list[int]]]:
    """The rows, grouped by their values in `sentences`."""
    numbers, counts = np.unique(sentences[rows], return_counts=True)
    return zip(numbers.tolist(), unflatten(rows[sentences[rows].argsort(kind="stable")].tolist(), counts))
