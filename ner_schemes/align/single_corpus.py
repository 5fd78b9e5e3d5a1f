"""Finds the entities of a single corpus, and converts them between tags on tokens and spans of characters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ner_schemes.align.alignment import Alignment, align_corpora
from ner_schemes.arrays import encode, indexes_of_runs, new_vocabulary
from ner_schemes.corpus.corpus import UNNAMED_CORPUS, Corpus, locate_errors
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import character_spans, token_spans
from ner_schemes.corpus.tags import OUTSIDE, TAG_RULES
from ner_schemes.corpus.text_line import TextLine, texts_and_tokens
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, quoted
from ner_schemes.options import TOKEN, Options

_PREFIXES = "BIMELSU"


class CorpusEntities(NamedTuple):
    """Holds the alignment of one corpus, and its entities in reading order, with `type_map` applied."""

    alignment: Alignment
    entities: EntityTable


class TagsAndSpans(NamedTuple):
    """Holds one corpus in both forms: as tags on its tokens, and as spans of the characters of its texts."""

    texts: Sequence[str]
    tokens: CodedRows
    tags: CodedRows
    spans: SpanTable


def entities_of(corpus: Corpus, options: Options, corpus_name: str | None = None) -> CorpusEntities:
    """Return the entities of a corpus.

    `corpus_name` is REFERENCES or PREDICTIONS, and says how the corpus is checked. By default, tags are checked as
    references, so they must be valid in `tag_format`. Spans are checked as predictions, which may be missing from
    the text.
    """
    name = corpus_name or (PREDICTIONS if corpus.tags is None else REFERENCES)
    alignment = align_corpora({name: corpus}, options)
    types = options.renamed(alignment.entities.types)
    entities = alignment.entities.renamed([None if type_name == OUTSIDE else type_name for type_name in types])
    return CorpusEntities(alignment, entities.take(entities.sort_keys().argsort(kind="stable")))


def entities_to_write(corpus: Corpus, options: Options) -> CorpusEntities:
    """Return the entities of a corpus that is about to be converted to another form.

    Raises:
        InputError: If the unit of the offsets is unknown, or some tokens are marked to be ignored.
    """
    found = entities_of(corpus, options)
    _ = found.alignment.sentences  # This raises an error if the unit is unknown.
    decoded, is_annotated = found.alignment.decoded, corpus.is_annotated
    if is_annotated is not None:
        has_ignored_tokens = is_annotated.where(is_annotated.values).lengths != is_annotated.lengths
    elif decoded is not None:
        has_ignored_tokens = decoded.batch.lengths != corpus.annotations.lengths
    else:
        return found
    if has_ignored_tokens.any():
        problem = (
            'some tokens here are marked to be ignored (by the label -100, the tag "-" or a missing annotation in '
            "spaCy), which a conversion would lose. Tag or remove these tokens."
        )
        raise InputError(problem, place=corpus.place(UNNAMED_CORPUS, int(has_ignored_tokens.argmax())))
    return found


def convert_to_tags_and_spans(corpus: Corpus, options: Options) -> TagsAndSpans:
    """Return a corpus both as tags and as character spans.

    Tags stay as they were written. Spans give IOB2 tags, and a token is split in two where a span ends inside it.
    """
    texts, tokens = texts_and_tokens(corpus)
    with locate_errors({REFERENCES: corpus}):
        if corpus.tags is None:
            split_tokens, entities = convert_to_tokens(corpus, options)
            assert split_tokens is not None
            lengths = np.bincount(entities.sentences(), minlength=len(corpus))
            spans = SpanTable(lengths, *entities.bounds(entities.rows_of(0)), entities.type, entities.types)
            spans = character_spans(spans, corpus.replaced(tokens=split_tokens), REFERENCES)
            return TagsAndSpans(texts, split_tokens, encode_as_tags(entities), spans)
        spans, _, is_scored, decoded = token_spans(corpus.tags, corpus, REFERENCES, options)
        scored_tokens = tokens if is_scored is None else tokens.where(is_scored)
        tags = CodedRows(decoded.codes[0], scored_tokens.lengths, tuple(tag or OUTSIDE for tag in decoded.tags))
        return TagsAndSpans(texts, scored_tokens, tags, character_spans(spans, corpus, REFERENCES))


def encode_as_tags(entities: EntityTable, tag_format: str = "IOB2") -> CodedRows:
    """Write entities as tags. The entities must count tokens, be in reading order, and not overlap."""
    start, end, types = entities.start, entities.end, entities.type
    # For each entity but the last: whether the next entity has the same type and follows it directly.
    is_in_same_sentence = np.diff(entities.sentences()) == 0
    touches_next = (end[:-1] == start[1:]) & (types[:-1] == types[1:]) & is_in_same_sentence
    if tag_format == "IO" and touches_next.any():
        problem = "two entities of one type touch, which tags with no prefix cannot express. Use "
        raise entities.error(int(touches_next.argmax()), problem, Setting("to", "IOB2"), ".")

    rules = TAG_RULES.get(tag_format, TAG_RULES["IOB2"])
    prefix = np.full(entities.item_bounds[-1], _PREFIXES.index(rules.middle))  # [token]
    # Where a format allows several prefixes, the usual one is listed first.
    prefix[start] = _PREFIXES.index(rules.first[0])
    prefix[end - 1] = _PREFIXES.index(rules.last[0])
    prefix[start[end - start == 1]] = _PREFIXES.index(rules.single[0])
    if rules.separator:  # Where two entities touch, IOB1 puts B on the second, and IOE1 puts E on the first.
        start_of_second = start[1:][touches_next]
        separated_tokens = start_of_second - 1 if rules.separator == "E" else start_of_second
        prefix[separated_tokens] = _PREFIXES.index(rules.separator)

    # The code 0 is O. It is followed by every prefix of the first type, then every prefix of the second, and so on.
    codes = np.zeros(len(prefix), np.int64)
    inside = indexes_of_runs(start, end - start)
    codes[inside] = 1 + types.repeat(end - start) * len(_PREFIXES) + prefix[inside]
    tags = (name if tag_format == "IO" else f"{letter}-{name}" for name in entities.types for letter in _PREFIXES)
    return CodedRows(codes, np.diff(entities.item_bounds), (OUTSIDE, *tags))


def convert_to_tokens(corpus: Corpus, options: Options) -> tuple[CodedRows | None, EntityTable]:
    """Return a corpus's tokens, and its entities counted in those tokens, ready to be written as tags.

    A token is split in two where a span starts or ends inside it. The tokens are None if the corpus has no text.

    Raises:
        InputError: If tags cannot express an entity, because it overlaps another, is discontinuous or has no offsets.
    """
    with locate_errors({PREDICTIONS: corpus}):
        if corpus.has_text_only_entities:
            problem = "text-only entities have no positions, which tags need. Find them with spans_from_mentions."
            raise InputError(problem, side=PREDICTIONS)
        alignment, entities = entities_to_write(corpus, options)
        _check_tags_can_express(entities)
        if not corpus.has_text:
            return None, entities
        texts, tokens = texts_and_tokens(corpus)
        if alignment.unit == TOKEN:
            return tokens, entities
        return _split_tokens_at_entities(TextLine(texts), tokens, entities)


def _check_tags_can_express(entities: EntityTable) -> None:
    """Raise an error for the first entity that has no position, is discontinuous, or overlaps the next one."""

    def show(row: int) -> str:
        rows = np.array([row])
        start, end = entities.bounds(rows)
        return quoted((int(start[0]), int(end[0]), *entities.type_names(rows)))

    advice = "Tags cannot express this. Write spans instead, for example to a .jsonl file."
    if len(unplaced := np.flatnonzero(~entities.is_placed())):
        raise entities.error(unplaced[0], f"a span lies on no word of the text. {advice} Or remove this span.")
    if entities.shape_index is not None and len(discontinuous := np.flatnonzero(entities.shape_index)):
        row = discontinuous[0]
        raise entities.error(row, f"the span {show(row)} is discontinuous. {advice} Or split this span.")
    if len(overlapping := np.flatnonzero(entities.start[1:] < entities.end[:-1])):
        row = overlapping[0]
        raise entities.error(
            row, f"the spans {show(row)} and {show(row + 1)} overlap. {advice} Or keep only one of the spans."
        )


def _split_tokens_at_entities(
    line: TextLine, tokens: CodedRows, entities: EntityTable
) -> tuple[CodedRows, EntityTable]:
    """Convert entities from characters to tokens. The entity "Oslo" splits "Oslo-based" into "Oslo" and "-based"."""
    start, end = line.token_bounds(tokens, PREDICTIONS)
    boundaries = np.unique(np.append(entities.start, entities.end))
    token_before = start.searchsorted(boundaries) - 1  # the last token that starts before each boundary, or -1
    end_of_token_before = np.append(end, 0)[token_before]  # The extra 0 makes -1 a valid index even with no tokens.
    is_inside = (token_before >= 0) & (boundaries < end_of_token_before)
    if is_inside.any():
        cuts, cut_tokens = boundaries[is_inside], token_before[is_inside]
        start, end = np.insert(start, cut_tokens + 1, cuts), np.insert(end, cut_tokens, cuts)
        text = " ".join(line.texts)
        vocabulary = new_vocabulary()
        codes = encode([text[first:last].strip() for first, last in zip(start.tolist(), end.tolist())], vocabulary)
        tokens = CodedRows(codes, np.diff(start.searchsorted(line.item_bounds)), tuple(vocabulary))
    # An entity covers the tokens that end after its start, and start before its end. `last` is exclusive.
    first, last = end.searchsorted(entities.start, "right"), start.searchsorted(entities.end)
    if len(unplaced := np.flatnonzero(first >= last)):
        raise entities.error(unplaced[0], "a span lies on none of the tokens. Give tokens for all of the text.")
    return tokens, entities._replace(start=first, end=last, item_bounds=tokens.item_bounds)
