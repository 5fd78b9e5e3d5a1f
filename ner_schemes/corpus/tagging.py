"""One corpus in every form: tokens with tags, and texts with character spans."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ner_schemes.align.joining import Sides
from ner_schemes.align.lining_up import LinedUp, line_up, tag_reading
from ner_schemes.align.resolving import Reading
from ner_schemes.arrays import Array, encode, indexes_of_runs, new_vocabulary
from ner_schemes.corpus.corpus import Corpus, located
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.options import TOKEN, ReadingOptions
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import OUTSIDE, TAG_RULES
from ner_schemes.corpus.text_line import TextLine, joined_by_spaces, split_on_spaces
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, quoted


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
    texts, tokens = texts_and_tokens(corpus)
    line = TextLine(texts)
    with located({REFERENCES: corpus}):
        start, end = line.token_bounds(tokens, REFERENCES)
    sentence = spans.sentence_of_pieces()
    first, shift = tokens.offsets[sentence], line.offsets[sentence]
    return dataclasses.replace(spans, start=start[first + spans.start] - shift, end=end[first + spans.end - 1] - shift)


def tagged(corpus: Corpus, options: ReadingOptions) -> Tagged:
    """Tags stay as they are written. Spans give IOB2 tags, and cut a token in two where they end inside it."""
    texts, tokens = texts_and_tokens(corpus)
    if corpus.tags is None:
        cut, entities, rows = in_tokens(corpus, options)
        assert cut is not None
        lengths = np.bincount(entities.sentences(rows), minlength=len(corpus))
        spans = SpanTable(lengths, *entities.bounds(rows), entities.type[rows], entities.types)
        return Tagged(texts, cut, tags_of(entities, rows), character_spans(corpus.replaced(tokens=cut), spans))
    with located({REFERENCES: corpus}):
        reading, decoded = tag_reading(corpus, None, REFERENCES, options)
    kept = tokens if reading.is_scored is None else tokens.where(reading.is_scored)
    tags = CodedRows(decoded.codes[: len(kept.values)], kept.lengths, tuple(tag or OUTSIDE for tag in decoded.tags))
    return Tagged(texts, kept, tags, character_spans(corpus, reading.spans))


def tags_of(entities: EntityTable, rows: Array, tag_format: str = "IOB2") -> CodedRows:
    """The tags of entities that count tokens, are in order and do not overlap."""
    start, end, types = entities.start[rows], entities.end[rows], entities.type[rows]
    touches = (end[:-1] == start[1:]) & (types[:-1] == types[1:]) & (np.diff(entities.sentences(rows)) == 0)
    if tag_format == "IO" and touches.any():
        problem = "two entities of one type touch, which tags with no prefix cannot express. Use "
        raise entities.error(rows[touches.argmax()], problem, Setting("to", "IOB2"), ".")
    rules, prefixes = TAG_RULES.get(tag_format, TAG_RULES["IOB2"]), "BIMELSU"
    prefix = np.full(entities.offsets[-1], prefixes.index(rules.middle))
    prefix[start], prefix[end - 1] = prefixes.index(rules.first[0]), prefixes.index(rules.last[0])
    prefix[start[end - start == 1]] = prefixes.index(rules.single[0])
    if rules.separator:
        prefix[start[1:][touches] - (rules.separator == "E")] = prefixes.index(rules.separator)
    codes, inside = np.zeros(len(prefix), np.int64), indexes_of_runs(start, end - start)
    codes[inside] = 1 + types.repeat(end - start) * len(prefixes) + prefix[inside]
    names = (
        OUTSIDE,
        *(name if tag_format == "IO" else f"{letter}-{name}" for name in entities.types for letter in prefixes),
    )
    return CodedRows(codes, np.diff(entities.offsets), names)


def facing_nothing(corpus: Corpus) -> Sides:
    """A corpus as predictions, for reading it by itself. Tags face themselves, since they may mark tokens to ignore."""
    origin = corpus.origin and dataclasses.replace(corpus.origin, other_fields=(), rival_fields=(), is_set_aside=None)
    corpus = corpus.replaced(origin=origin)
    if corpus.tags is not None and corpus.as_spans is None:
        return Sides(corpus, corpus)
    none = np.zeros(0, np.int64)
    empty = SpanTable(np.zeros(len(corpus), np.int64), none, none, none, ())
    return Sides(corpus, Corpus(empty, corpus.texts, corpus.tokens, documents=corpus.documents))


def own_entities(
    corpus: Corpus, options: ReadingOptions, *, needs_spans: bool = False, needs_words: bool = True
) -> tuple[LinedUp, EntityTable, Array]:
    """One corpus's entities after `type_map`, and their rows in reading order."""
    unit = options.unit_of(PREDICTIONS)
    plain = corpus if needs_spans else corpus.replaced(as_spans=None)
    lined_up = line_up(facing_nothing(plain), options.updated(unit=unit), needs_spans=needs_spans)
    if needs_words:
        lined_up.sentences  # noqa: B018  (raises where the unit is open)
        marks, ignored = corpus.is_annotated, np.zeros(1, bool)
        if lined_up.decoded is not None or marks is not None:
            scored = marks.where(marks.values).lengths if marks else lined_up.decoded.batch.lengths  # type: ignore[union-attr]
            ignored = scored != (marks or corpus.annotations).lengths
        if ignored.any():
            sentence = int(ignored.argmax())
            problem = "some of its tokens are marked to be ignored, which other forms cannot say. Tag or remove them."
            raise InputError(problem, place=corpus.place("annotations", sentence))
    entities = lined_up.entities.renamed(
        [None if name == OUTSIDE else name for name in options.renamed(lined_up.entities.types)]
    )
    rows = entities.sort_keys()[entities.references :].argsort(kind="stable") + entities.references
    return lined_up, entities, rows


def in_tokens(corpus: Corpus, options: ReadingOptions) -> tuple[CodedRows | None, EntityTable, Array]:
    """Entities that tags can express, on tokens that are cut in two where a span ends inside one."""
    with located({PREDICTIONS: corpus}):
        if corpus.has_mentions:
            raise InputError(
                "mentions have no positions, which tags need. Place them with spans_from_mentions.", side=PREDICTIONS
            )
        lined_up, entities, rows = own_entities(corpus, options)
        _check_flat(entities, rows)
        if not corpus.has_words:
            return None, entities, rows
        texts, tokens = texts_and_tokens(corpus)
        if lined_up.unit != TOKEN:
            tokens, entities = _in_cut_tokens(TextLine(texts), tokens, entities, rows)
    return tokens, entities, rows


def _check_flat(entities: EntityTable, rows: Array) -> None:
    def named(row: int) -> str:
        own = np.array([row])
        return quoted((*(int(each[0]) for each in entities.bounds(own)), *entities.type_names(own)))

    advice = "which tags cannot express. Keep the spans as they are, or"
    if len(lost := rows[~entities.is_placed()[rows]]):
        raise entities.error(lost[0], f"a span lies on no word of the text, {advice} remove it.")
    if entities.shape is not None and len(broken := rows[entities.shape[rows] > 0]):
        raise entities.error(broken[0], f"the span {named(broken[0])} is discontinuous, {advice} split it.")
    if len(clashes := (entities.start[rows[1:]] < entities.end[rows[:-1]]).nonzero()[0]):
        one, other = rows[clashes[0] : clashes[0] + 2]
        raise entities.error(one, f"the spans {named(one)} and {named(other)} overlap, {advice} keep one.")


def _in_cut_tokens(
    line: TextLine, tokens: CodedRows, entities: EntityTable, rows: Array
) -> tuple[CodedRows, EntityTable]:
    start, end = line.token_bounds(tokens, PREDICTIONS)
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


def texts_and_tokens(corpus: Corpus) -> tuple[Sequence[str], CodedRows]:
    tokens = split_on_spaces(corpus.texts or ()) if corpus.tokens is None else corpus.tokens
    return joined_by_spaces(tokens) if corpus.texts is None else corpus.texts, tokens
