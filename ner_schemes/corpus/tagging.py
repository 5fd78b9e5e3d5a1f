"""One corpus in every form: tokens with tags, and texts with character spans."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, encode, indexes_of_runs, new_vocabulary
from ner_schemes.corpus.corpus import Corpus, located
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.joining import Sides
from ner_schemes.corpus.lining_up import line_up, tag_reading
from ner_schemes.corpus.options import TOKEN, ReadingOptions
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import OUTSIDE, TAG_RULES
from ner_schemes.corpus.text_line import TextLine, joined_by_spaces, split_on_spaces
from ner_schemes.corpus.units import Reading
from ner_schemes.messages import REFERENCES, InputError, quoted


class Tagged(NamedTuple):
    texts: Sequence[str]
    tokens: CodedRows
    tags: CodedRows
    spans: SpanTable  # in characters


def token_spans(corpus: Corpus, options: ReadingOptions) -> Reading:
    """The entities of a corpus of tags, with their types as written."""
    if corpus.tags is None:
        if corpus.annotations.lengths.any():
            raise InputError("Expected tags or label ids, but found spans.")
        corpus = corpus.replaced(annotations=CodedRows(np.zeros(0, np.uint8), corpus.annotations.lengths, ()))
    with located({REFERENCES: corpus}):
        return tag_reading(corpus, None, REFERENCES, options)[0]


def character_spans(corpus: Corpus, spans: SpanTable) -> SpanTable:
    """From the corpus's tokens to the characters of its text, or of those tokens joined by spaces."""
    texts, tokens = _words(corpus)
    line = TextLine(texts)
    with located({REFERENCES: corpus}):
        start, end = line.token_bounds(tokens, REFERENCES)
    sentence = spans.sentence_of_pieces()
    first, shift = tokens.offsets[sentence], line.offsets[sentence]
    return dataclasses.replace(spans, start=start[first + spans.start] - shift, end=end[first + spans.end - 1] - shift)


def tagged(corpus: Corpus, options: ReadingOptions) -> Tagged:
    """Tags stay as they are written. Spans give IOB2 tags, and cut a token in two where they end inside it."""
    texts, tokens = _words(corpus)
    if corpus.tags is None:
        return _from_spans(corpus, texts, tokens, options)
    with located({REFERENCES: corpus}):
        reading, decoded = tag_reading(corpus, None, REFERENCES, options)
    kept = tokens if reading.is_scored is None else tokens.where(reading.is_scored)
    tags = CodedRows(decoded.codes[: len(kept.values)], kept.lengths, tuple(tag or OUTSIDE for tag in decoded.tags))
    return Tagged(texts, kept, tags, character_spans(corpus, reading.spans))


def tags_of(entities: EntityTable, rows: Array, tag_format: str = "IOB2") -> CodedRows:
    """The tags of entities that count tokens, are in order and do not overlap."""
    start, end, types = entities.start[rows], entities.end[rows], entities.type[rows]
    rules, prefixes = TAG_RULES[tag_format], "BIMELSU"
    prefix = np.full(entities.offsets[-1], prefixes.index(rules.middle))
    prefix[start], prefix[end - 1] = prefixes.index(rules.first[0]), prefixes.index(rules.last[0])
    prefix[start[end - start == 1]] = prefixes.index(rules.single[0])
    if rules.separator:
        touches = (end[:-1] == start[1:]) & (types[:-1] == types[1:]) & (np.diff(entities.sentences(rows)) == 0)
        prefix[start[1:][touches] - (rules.separator == "E")] = prefixes.index(rules.separator)
    codes, inside = np.zeros(len(prefix), np.int64), indexes_of_runs(start, end - start)
    codes[inside] = 1 + types.repeat(end - start) * len(prefixes) + prefix[inside]
    names = (OUTSIDE, *(f"{letter}-{name}" for name in entities.types for letter in prefixes))
    return CodedRows(codes, np.diff(entities.offsets), names)


def _from_spans(corpus: Corpus, texts: Sequence[str], tokens: CodedRows, options: ReadingOptions) -> Tagged:
    lined_up = line_up(Sides(corpus, corpus), options)
    lined_up.sentences  # noqa: B018  (raises where the unit is open)
    entities = lined_up.entities
    rows = entities.sort_keys()[: entities.references].argsort(kind="stable")
    rows = rows[np.array([name != OUTSIDE for name in entities.types], bool)[entities.type[rows]]]
    with located({REFERENCES: corpus}):
        _check_flat(entities, rows)
        if lined_up.unit != TOKEN:
            tokens, entities = _in_cut_tokens(TextLine(texts), tokens, entities, rows)
    spans = SpanTable(
        np.bincount(entities.sentences(rows), minlength=len(corpus)),
        *entities.bounds(rows),
        entities.type[rows],
        entities.types,
    )
    return Tagged(texts, tokens, tags_of(entities, rows), character_spans(corpus.replaced(tokens=tokens), spans))


def _check_flat(entities: EntityTable, rows: Array) -> None:
    def named(row: int) -> str:
        own = np.array([row])
        return quoted((*(int(each[0]) for each in entities.bounds(own)), *entities.type_names(own)))

    advice = "which tags cannot express. Score the spans as they are, or"
    if entities.shape is not None and len(broken := rows[entities.shape[rows] > 0]):
        raise entities.error(broken[0], f"the span {named(broken[0])} is discontinuous, {advice} split it.")
    if len(clashes := (entities.start[rows[1:]] < entities.end[rows[:-1]]).nonzero()[0]):
        one, other = rows[clashes[0] : clashes[0] + 2]
        raise entities.error(one, f"the spans {named(one)} and {named(other)} overlap, {advice} keep one.")


def _in_cut_tokens(
    line: TextLine, tokens: CodedRows, entities: EntityTable, rows: Array
) -> tuple[CodedRows, EntityTable]:
    start, end = line.token_bounds(tokens, REFERENCES)
    cuts = np.unique(np.append(entities.start[rows], entities.end[rows]))
    token = start.searchsorted(cuts) - 1
    is_inside = (token >= 0) & (cuts < np.append(end, 0)[token])
    if is_inside.any():
        cuts, token = cuts[is_inside], token[is_inside]
        start, end = np.insert(start, token + 1, cuts), np.insert(end, token, cuts)
        text, vocabulary = " ".join(line.texts), new_vocabulary()
        codes = encode([text[first:last].strip() for first, last in zip(start.tolist(), end.tolist())], vocabulary)
        tokens = CodedRows(codes, np.diff(start.searchsorted(line.offsets)), tuple(vocabulary))
    first, last = end.searchsorted(entities.start, "right"), start.searchsorted(entities.end)
    if len(lost := rows[(first >= last)[rows]]):
        raise entities.error(lost[0], "a span lies on none of the tokens. Give tokens for all of the text.")
    return tokens, entities._replace(start=first, end=last, offsets=tokens.offsets)


def _words(corpus: Corpus) -> tuple[Sequence[str], CodedRows]:
    tokens = split_on_spaces(corpus.texts or ()) if corpus.tokens is None else corpus.tokens
    return joined_by_spaces(tokens) if corpus.texts is None else corpus.texts, tokens
