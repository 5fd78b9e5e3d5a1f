"""Converts one corpus's tags to spans, which count either its tokens or the characters of its text."""

import dataclasses
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, indexes_of_runs, merge_codes, offsets_of, unflatten
from ner_schemes.corpus.decoding import Decoded, decode_corpus
from ner_schemes.corpus.items import Items
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_reading import read_spans
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import parse_tag
from ner_schemes.corpus.text_line import TextLine, split_on_spaces, texts_and_tokens
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, pluralize
from ner_schemes.options import CHARACTER, TOKEN, UTF16, Options

# Every combination of the options that decide what a tag looks like: `suffix`, and `tag_format="IO"`.
WAYS_TO_READ = [(suffix, has_no_prefix) for has_no_prefix in (False, True) for suffix in (False, True)]


class TokenSpans(NamedTuple):
    """Holds the entities of a corpus of tags, as spans of its tokens."""

    spans: SpanTable
    tokens: CodedRows | None
    is_scored: Array | None  # for each token, if the tags mark some tokens to be ignored
    decoded: Decoded


def token_spans(
    tags: CodedRows,
    items: Items,
    corpus_name: str,
    options: Options,
    may_ignore: Collection[str] = (REFERENCES,),
    references: CodedRows | None = None,
) -> TokenSpans:
    """Decode tags into spans of tokens.

    Args:
        tags: The tags or label ids.
        items: The tokens that the tags lie on. They may include the ignored tokens or leave them out. If there are only
            texts, those are split on white space.
        corpus_name: The name of the tags' corpus.
        options: The options that say how tags are read.
        may_ignore: The names of the corpora whose tags may mark tokens to be ignored.
        references: The references' tags, if they may mark some of these tokens to be ignored.
    """
    spans, decoded = decode_corpus(tags, corpus_name, options, may_ignore, references)
    batch = decoded.batch
    if tags.scores is not None:
        entities = decoded.entities
        rows = entities.rows_of(-1)  # the last corpus, which is `tags`
        scores = mean_scores(tags.scores[scored_tokens(batch, tags)], entities.start[rows], entities.end[rows])
        spans = dataclasses.replace(spans, scores=scores)
    tokens = items.tokens
    if tokens is None and items.texts is not None:
        tokens = split_on_spaces(items.texts)
    if batch.positions is None or (tokens is not None and np.array_equal(tokens.lengths, batch.lengths)):
        # No token is ignored, or the given tokens already leave out the ignored ones.
        check_tag_counts(batch.lengths, tokens, corpus_name)
        return TokenSpans(spans, tokens, is_scored=None, decoded=decoded)

    # The tokens include the ignored ones, which the decoded offsets do not count yet.
    check_tag_counts(tags.lengths, tokens, corpus_name)
    positions = batch.positions.astype(np.int64)
    shift = offsets_of(batch.lengths)[spans.sentence_of_pieces()]
    first_token, last_token = spans.start + shift, spans.end + shift - 1  # Ends are exclusive.
    spans = dataclasses.replace(spans, start=positions[first_token], end=positions[last_token] + 1)
    return TokenSpans(spans, tokens, scored_tokens(batch, tags), decoded)


def scored_tokens(batch: LabelBatch, tags: CodedRows) -> Array:
    """Return whether each of a corpus's tags is still in the batch, from which the ignored tokens were removed."""
    if batch.positions is None:
        return np.ones(len(tags.values), bool)
    is_scored = np.zeros(len(tags.values), bool)
    is_scored[tags.item_bounds[:-1].repeat(batch.lengths) + batch.positions] = True
    return is_scored


def check_tag_counts(lengths: Array, tokens: CodedRows | None, corpus_name: str) -> None:
    """Raise an error unless each sentence has as many tokens as `lengths` says that it has tags."""
    if tokens is not None and len(unequal := (tokens.lengths != lengths).nonzero()[0]):
        sentence = int(unequal[0])
        tag_count = pluralize(int(lengths[sentence]), "tag")
        problem = f"the sentence has {tag_count} for {pluralize(int(tokens.lengths[sentence]), 'token')}. Give "
        raise InputError(
            problem, Setting("tokens"), ", with one token for each tag.", side=corpus_name, sentence=sentence
        )


def character_spans(spans: SpanTable, items: Items, corpus_name: str) -> SpanTable:
    """Convert spans from tokens to the characters of the text. With no text, the tokens are joined by spaces."""
    texts, tokens = texts_and_tokens(items)
    line = TextLine(texts)
    token_start, token_end = line.token_bounds(tokens, corpus_name)
    sentence = spans.sentence_of_pieces()
    first_token, first_character = tokens.item_bounds[sentence], line.item_bounds[sentence]
    start = token_start[first_token + spans.start] - first_character
    end = token_end[first_token + spans.end - 1] - first_character  # where the span's last token ends
    return dataclasses.replace(spans, start=start, end=end)


def mean_scores(token_scores: Array, start: Array, end: Array) -> Array:
    """Return each entity's score, which is the mean of its tokens' scores."""
    sizes = end - start
    means: Array = np.add.reduceat(token_scores[indexes_of_runs(start, sizes)], offsets_of(sizes)[:-1]) / sizes
    return means


def scored_spans(tags: CodedRows, items: Items, options: Options) -> SpanTable:
    """Convert a model's tags to character spans, each with its text and its score."""
    spans = character_spans(token_spans(tags, items, PREDICTIONS, options).spans, items, PREDICTIONS)
    assert spans.scores is not None
    texts, _ = texts_and_tokens(items)
    columns = spans.sentence_of_pieces(), spans.start, spans.end, spans.type, spans.scores
    records = [
        {"start": start, "end": end, "label": spans.types[code], "text": texts[item][start:end], "score": score}
        for item, start, end, code, score in zip(*(column.tolist() for column in columns))
    ]
    return read_spans(unflatten(records, spans.lengths), PREDICTIONS)


def detect_tag_options(tags: CodedRows) -> Options:
    """Return the first options under which every tag that occurs can be read, or else the default options."""
    used = [(tags.strings or ())[code] for code in np.unique(tags.values).tolist()]
    ways = (way for way in WAYS_TO_READ if all(parse_tag(tag, *way) for tag in used))
    suffix, has_no_prefix = next(ways, WAYS_TO_READ[0])
    return Options(suffix=suffix, tag_format="IO" if has_no_prefix else None)


def without_strict_format(options: Options) -> Options:
    """Return the options without a strict `tag_format`, so that no entity is dropped as invalid."""
    return options if options.has_no_prefixes else dataclasses.replace(options, tag_format=None)


def find_unit_matching_tags(tags: CodedRows, spans: SpanTable, items: Items, options: Options) -> str | None:
    """Return the unit in which the spans are the same entities as the tags, or None if there is no such unit."""
    from_tags = token_spans(tags, items, REFERENCES, without_strict_format(options)).spans
    if not np.array_equal(from_tags.lengths, spans.lengths) or (spans.piece_counts != 1).any():
        return None
    sentence = spans.sentence_of_pieces()
    order = np.lexsort([spans.start, sentence])  # The tags' entities are in this order already.
    type_codes, _ = merge_codes([(table.type, table.types) for table in (from_tags, spans)])
    tag_types, span_types = np.split(type_codes, 2)
    bounds = np.array([spans.start, spans.end])  # [start or end, span]

    def are_same(expected: Array, given: Array) -> bool:
        return np.array_equal(tag_types, span_types[order]) and np.array_equal(expected, given[:, order])

    if items.texts is not None or items.tokens is not None:
        line = TextLine(texts_and_tokens(items)[0])
        shift = line.item_bounds[sentence]
        in_characters = character_spans(from_tags, items, REFERENCES)
        # Ranks do not count white space, so a span may include a space that the tags' entity does not.
        expected_ranks = line.spaces.rank(np.array([in_characters.start, in_characters.end]) + shift)
        for unit, converted in ((CHARACTER, bounds), (UTF16, line.from_utf16(sentence, bounds))):
            if are_same(expected_ranks, line.spaces.rank(converted + shift)):
                return unit
    return TOKEN if are_same(np.array([from_tags.start, from_tags.end]), bounds) else None
