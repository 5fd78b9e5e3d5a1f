"""One corpus by itself: its entities, and the same in every form, as tags on tokens and as spans of characters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ner_schemes.align.alignment import Alignment, align_corpora
from ner_schemes.arrays import encode, indexes_of_runs, new_vocabulary
from ner_schemes.corpus.corpus import Corpus, located
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import character_spans, token_spans
from ner_schemes.corpus.tags import OUTSIDE, TAG_RULES
from ner_schemes.corpus.text_line import TextLine, texts_and_tokens
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, quoted
from ner_schemes.options import TOKEN, Options


class OwnEntities(NamedTuple):
    alignment: Alignment
    entities: EntityTable  # after `type_map`, in reading order


class Tagged(NamedTuple):
    texts: Sequence[str]
    tokens: CodedRows
    tags: CodedRows
    spans: SpanTable  # in characters


def entities_of(corpus: Corpus, options: Options, side: str | None = None) -> OwnEntities:
    """With no `side`, tags must be well-formed as references are, and spans may lack a place as predictions may."""
    alignment = align_corpora({side or (PREDICTIONS if corpus.tags is None else REFERENCES): corpus}, options)
    names = options.renamed(alignment.entities.types)
    entities = alignment.entities.renamed([None if name == OUTSIDE else name for name in names])
    return OwnEntities(alignment, entities.take(entities.sort_keys().argsort(kind="stable")))


def entities_to_write(corpus: Corpus, options: Options) -> OwnEntities:
    """Refuses what no other form could say: an open unit, and tokens that are marked to be ignored."""
    own = entities_of(corpus, options)
    own.alignment.sentences  # noqa: B018  (raises where the unit is open)
    decoded, marks = own.alignment.decoded, corpus.is_annotated
    if marks is not None:
        has_ignored = marks.where(marks.values).lengths != marks.lengths
    else:
        has_ignored = decoded.batch.lengths != corpus.annotations.lengths if decoded else np.zeros(1, bool)
    if has_ignored.any():
        problem = "some of its tokens are marked to be ignored, which other forms cannot say. Tag or remove them."
        raise InputError(problem, place=corpus.place("annotations", int(has_ignored.argmax())))
    return own


def tagged(corpus: Corpus, options: Options) -> Tagged:
    """Tags stay as they are written. Spans give IOB2 tags, and cut a token in two where they end inside it."""
    texts, tokens = texts_and_tokens(corpus)
    with located({REFERENCES: corpus}):
        if corpus.tags is None:
            cut, entities = in_tokens(corpus, options)
            assert cut is not None
            lengths = np.bincount(entities.sentences(), minlength=len(corpus))
            spans = SpanTable(lengths, *entities.bounds(entities.rows_of(0)), entities.type, entities.types)
            return Tagged(
                texts, cut, tags_of(entities), character_spans(spans, corpus.replaced(tokens=cut), REFERENCES)
            )
        spans, _, is_scored, decoded = token_spans(corpus.tags, corpus, REFERENCES, options)
        kept = tokens if is_scored is None else tokens.where(is_scored)
        tags = CodedRows(decoded.codes[0], kept.lengths, tuple(tag or OUTSIDE for tag in decoded.tags))
        return Tagged(texts, kept, tags, character_spans(spans, corpus, REFERENCES))


def tags_of(entities: EntityTable, tag_format: str = "IOB2") -> CodedRows:
    """The tags of entities that count tokens, are in order and do not overlap."""
    start, end, types = entities.start, entities.end, entities.type
    touches = (end[:-1] == start[1:]) & (types[:-1] == types[1:]) & (np.diff(entities.sentences()) == 0)
    if tag_format == "IO" and touches.any():
        problem = "two entities of one type touch, which tags with no prefix cannot express. Use "
        raise entities.error(int(touches.argmax()), problem, Setting("to", "IOB2"), ".")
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


def in_tokens(corpus: Corpus, options: Options) -> tuple[CodedRows | None, EntityTable]:
    """Entities that tags can express, on tokens that are cut in two where a span ends inside one."""
    with located({PREDICTIONS: corpus}):
        if corpus.has_mentions:
            problem = "mentions have no positions, which tags need. Place them with spans_from_mentions."
            raise InputError(problem, side=PREDICTIONS)
        alignment, entities = entities_to_write(corpus, options)
        _check_flat(entities)
        if not corpus.has_words:
            return None, entities
        texts, tokens = texts_and_tokens(corpus)
        return (tokens, entities) if alignment.unit == TOKEN else _in_cut_tokens(TextLine(texts), tokens, entities)


def _check_flat(entities: EntityTable) -> None:
    def named(row: int) -> str:
        own = np.array([row])
        return quoted((*(int(each[0]) for each in entities.bounds(own)), *entities.type_names(own)))

    advice = "which tags cannot express. Keep the spans as they are, as a .jsonl file does, or"
    if len(lost := np.flatnonzero(~entities.is_placed())):
        raise entities.error(lost[0], f"a span lies on no word of the text, {advice} remove it.")
    if entities.shape is not None and len(broken := np.flatnonzero(entities.shape)):
        raise entities.error(broken[0], f"the span {named(broken[0])} is discontinuous, {advice} split it.")
    if len(clashes := (entities.start[1:] < entities.end[:-1]).nonzero()[0]):
        one, other = clashes[0], clashes[0] + 1
        raise entities.error(one, f"the spans {named(one)} and {named(other)} overlap, {advice} keep one.")


def _in_cut_tokens(line: TextLine, tokens: CodedRows, entities: EntityTable) -> tuple[CodedRows, EntityTable]:
    start, end = line.token_bounds(tokens, PREDICTIONS)
    cuts = np.unique(np.append(entities.start, entities.end))
    token = start.searchsorted(cuts) - 1
    is_inside = (token >= 0) & (cuts < np.append(end, 0)[token])
    if is_inside.any():
        cuts, token = cuts[is_inside], token[is_inside]
        start, end = np.insert(start, token + 1, cuts), np.insert(end, token, cuts)
        text, vocabulary = " ".join(line.texts), new_vocabulary()
        codes = encode([text[first:last].strip() for first, last in zip(start.tolist(), end.tolist())], vocabulary)
        tokens = CodedRows(codes, np.diff(start.searchsorted(line.offsets)), tuple(vocabulary))
    first, last = end.searchsorted(entities.start, "right"), start.searchsorted(entities.end)
    if len(lost := np.flatnonzero(first >= last)):
        raise entities.error(lost[0], "a span lies on none of the tokens. Give tokens for all of the text.")
    return tokens, entities._replace(start=first, end=last, offsets=tokens.offsets)
