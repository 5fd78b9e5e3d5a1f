"""One side's tags as spans: of its tokens, or of the characters of its text."""

import dataclasses
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, indexes_of_runs, merge_codes, offsets_of, unflatten
from ner_schemes.corpus.decoding import Decoded, decode_side
from ner_schemes.corpus.items import Items
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_reading import read_spans
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import parse_tag
from ner_schemes.corpus.text_line import TextLine, split_on_spaces, texts_and_tokens
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting
from ner_schemes.options import CHARACTER, TOKEN, UTF16, Options

WAYS_TO_READ = [(suffix, has_no_prefix) for has_no_prefix in (False, True) for suffix in (False, True)]


class TokenSpans(NamedTuple):
    spans: SpanTable
    tokens: CodedRows | None
    is_scored: Array | None  # for each token, where the tags ignore some
    decoded: Decoded


def token_spans(
    tags: CodedRows,
    words: Items,
    side: str,
    options: Options,
    marking: Collection[str] = (REFERENCES,),
    references: CodedRows | None = None,
) -> TokenSpans:
    """With no tokens, tags take the text's words. The tokens may include those that are ignored, or leave them out."""
    spans, decoded = decode_side(tags, side, options, marking, references)
    batch = decoded.batch
    if tags.scores is not None:
        entities, rows = decoded.entities, decoded.entities.rows_of(-1)
        scores = mean_scores(tags.scores[scored_tokens(batch, tags)], entities.start[rows], entities.end[rows])
        spans = dataclasses.replace(spans, scores=scores)
    tokens = words.tokens if words.tokens is not None or words.texts is None else split_on_spaces(words.texts)
    if batch.positions is None or (tokens is not None and np.array_equal(tokens.lengths, batch.lengths)):
        check_tag_counts(batch.lengths, tokens, side)
        return TokenSpans(spans, tokens, None, decoded)
    check_tag_counts(tags.lengths, tokens, side)
    positions, shift = batch.positions.astype(np.int64), offsets_of(batch.lengths)[spans.sentence_of_pieces()]
    spans = dataclasses.replace(spans, start=positions[spans.start + shift], end=positions[spans.end + shift - 1] + 1)
    return TokenSpans(spans, tokens, scored_tokens(batch, tags), decoded)


def scored_tokens(batch: LabelBatch, tags: CodedRows) -> Array:
    """Which of a side's tags are left in the batch."""
    if batch.positions is None:
        return np.ones(len(tags.values), bool)
    is_scored = np.zeros(len(tags.values), bool)
    is_scored[tags.offsets[:-1].repeat(batch.lengths) + batch.positions] = True
    return is_scored


def check_tag_counts(lengths: Array, tokens: CodedRows | None, side: str) -> None:
    if tokens is not None and len(unequal := (tokens.lengths != lengths).nonzero()[0]):
        sentence = int(unequal[0])
        problem = f"there are {lengths[sentence]} tags for {tokens.lengths[sentence]} tokens. Give "
        raise InputError(problem, Setting("tokens"), ", with one token for each tag.", side=side, sentence=sentence)


def character_spans(spans: SpanTable, words: Items, side: str) -> SpanTable:
    """From tokens to the characters of the text, or of those tokens joined by spaces."""
    texts, tokens = texts_and_tokens(words)
    line = TextLine(texts)
    start, end = line.token_bounds(tokens, side)
    sentence = spans.sentence_of_pieces()
    first, shift = tokens.offsets[sentence], line.offsets[sentence]
    return dataclasses.replace(spans, start=start[first + spans.start] - shift, end=end[first + spans.end - 1] - shift)


def mean_scores(token_scores: Array, start: Array, end: Array) -> Array:
    """An entity's score is the mean over its tokens."""
    sizes = end - start
    means: Array = np.add.reduceat(token_scores[indexes_of_runs(start, sizes)], offsets_of(sizes)[:-1]) / sizes
    return means


def scored_spans(tags: CodedRows, words: Items, options: Options) -> SpanTable:
    """The entities of a model's tags, in characters, each with its words and its score."""
    spans = token_spans(tags, words, PREDICTIONS, options).spans
    scores = spans.scores
    assert scores is not None
    placed, texts = character_spans(spans, words, PREDICTIONS), texts_and_tokens(words)[0]
    rows = zip(*(each.tolist() for each in (spans.sentence_of_pieces(), placed.start, placed.end, spans.type, scores)))
    flat = [
        {"start": start, "end": end, "label": spans.types[code], "text": texts[row][start:end], "score": score}
        for row, start, end, code, score in rows
    ]
    return read_spans(unflatten(flat, spans.lengths), PREDICTIONS)


def options_that_read(tags: CodedRows) -> Options:
    """The first way of writing tags that fits all those in use."""
    used = [(tags.strings or ())[code] for code in np.unique(tags.values).tolist()]
    ways = (way for way in WAYS_TO_READ if all(parse_tag(tag, *way) for tag in used))
    suffix, has_no_prefix = next(ways, WAYS_TO_READ[0])
    return Options(suffix=suffix, tag_format="IO" if has_no_prefix else None)


def leniently(options: Options) -> Options:
    """Options under which no entity is ill-formed."""
    return options if options.has_no_prefixes else dataclasses.replace(options, tag_format=None)


def unit_of_twin(tags: CodedRows, spans: SpanTable, words: Items, options: Options) -> str | None:
    """The unit in which the spans are the same entities as the tags, if there is one."""
    tagged = token_spans(tags, words, REFERENCES, leniently(options)).spans
    if not np.array_equal(tagged.lengths, spans.lengths) or (spans.piece_counts != 1).any():
        return None
    sentence = spans.sentence_of_pieces()
    own_types, types = np.split(merge_codes([(each.type, each.types) for each in (tagged, spans)])[0], 2)
    order = np.lexsort([spans.start, sentence])

    def are_same(expected: Array, given: Array) -> bool:
        return np.array_equal(own_types, types[order]) and np.array_equal(expected, given[:, order])

    bounds = np.array([spans.start, spans.end])
    if words.texts is not None or words.tokens is not None:
        line, placed = TextLine(texts_and_tokens(words)[0]), character_spans(tagged, words, REFERENCES)
        shift = line.offsets[sentence]
        expected = line.spaces.rank(np.array([placed.start, placed.end]) + shift)
        for unit, own in ((CHARACTER, bounds), (UTF16, line.from_utf16(sentence, bounds))):
            if are_same(expected, line.spaces.rank(own + shift)):
                return unit
    return TOKEN if are_same(np.array([tagged.start, tagged.end]), bounds) else None
