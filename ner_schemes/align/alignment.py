"""Brings any number of sides together: join, resolve, place. The result is one table of entities."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ner_schemes.align.joining import Corpora, Sides, join, known_texts, known_tokens, with_documents
from ner_schemes.align.locating import answered, with_positions
from ner_schemes.align.mentions import mention_table, with_words
from ner_schemes.align.placing import Line, entity_table, line_of, on_bare_line, widened
from ner_schemes.align.resolving import Choices, marking_sides, narrowed, padded_alike, resolve, unit_needed
from ner_schemes.align.text_comparison import (
    CorpusPair,
    are_same_tokens,
    check_same_counts,
    has_other_breaks,
    pairs_of,
    rows_of_other_characters,
)
from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.corpus import Corpus, corpus_of, located, with_span_options
from ner_schemes.corpus.decoding import Decoded, decode
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.items import Items
from ner_schemes.corpus.labels import LabelBatch, label_batch
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_keys import SpanOptions
from ner_schemes.corpus.span_reading import check_keys_are_used
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import check_tag_counts, mean_scores, scored_tokens
from ner_schemes.corpus.text_line import Gaps, TextLine, split_on_spaces
from ner_schemes.messages import REFERENCES, SIDES, InputError, Setting, quoted, warn
from ner_schemes.options import CHARACTER, POSITION, TOKEN, WORD, Options

Sentences = Sequence[Any] | None


@dataclasses.dataclass
class Alignment:
    entities: EntityTable
    unit: str | None  # None where the offsets may count either, and all sides' count the same
    corpora: Corpora  # joined; empty for bare tags
    ill_formed: Sequence[tuple[str, ...]]  # for each side, the type of each entity that `tag_format` dropped
    find_sentences: Callable[[], Sentences] | None
    decoded: Decoded | None = None  # where tags face tags, token by token
    spans: Sequence[SpanTable] | None = None  # otherwise: each side's, which `input_row` counts
    unwidened: "Alignment | None" = None  # in characters, where token mode has widened the spans to tokens

    @cached_property
    def sentences(self) -> Sentences:
        """Each sentence's text or tokens, whichever the entities count; None where they are not known."""
        with located(self.corpora):
            return self.find_sentences() if self.find_sentences else None

    @cached_property
    def spaces(self) -> Gaps | None:
        """The characters or tokens that are white space, where the words are known."""
        sentences = self.sentences
        if isinstance(sentences, CodedRows):
            is_blank = np.array([not token.strip() for token in sentences.strings or ()], bool)
            return Gaps(is_blank[sentences.values].nonzero()[0])
        return None if sentences is None else TextLine(sentences).spaces

    @property
    def sides(self) -> Sides | None:
        """The first corpus and the last."""
        corpora = list(self.corpora.values())
        return Sides(corpora[0], corpora[-1]) if corpora else None

    def rows_as_given(self, entities: EntityTable, rows: Array, side: int = -1) -> Array:
        """Where rows of one side stand in that side's `spans`."""
        assert self.spans is not None
        assert entities.input_row is not None
        return np.subtract(entities.input_row[rows], sum(len(each.type) for each in self.spans[:side]))

    def scores_of(self, entities: EntityTable, rows: Array) -> Array:
        """Each row's score, or NaN where it has none. `entities` are these, or a selection of them."""
        if self.spans is not None and entities.input_row is not None:
            sides = [np.full(len(own.type), np.nan) if own.scores is None else own.scores for own in self.spans]
            return np.concatenate(sides).take(entities.input_row[rows])
        scores, side_of_row = np.full(len(rows), np.nan), entities.side_numbers()[rows]
        for side, corpus in enumerate(self.corpora.values()):
            if self.decoded is not None and corpus.tags is not None and corpus.tags.scores is not None:
                own, kept = rows[side_of_row == side], scored_tokens(self.decoded.batch, corpus.tags)
                scores[side_of_row == side] = mean_scores(
                    corpus.tags.scores[kept], entities.start[own], entities.end[own]
                )
        return scores

    def select_two(self, one: int, other: int) -> "Alignment":
        """Two of the sides, as the references and the predictions."""
        both, corpora, decoded = [one, other], list(self.corpora.values()), self.decoded
        rows = [self.entities.rows_of(side) for side in both]
        entities = self.entities.take(np.concatenate(rows))._replace(splits=(len(rows[0]),), sides=SIDES)
        if self.spans is not None:
            own, theirs = (self.rows_as_given(self.entities, *each) for each in zip(rows, both))
            entities = entities._replace(input_row=np.append(own, theirs + len(self.spans[one].type)))
        return Alignment(
            entities,
            self.unit,
            dict(zip(SIDES, (corpora[one], corpora[other]))),
            [self.ill_formed[side] for side in both],
            partial(getattr, self, "sentences"),
            decoded and decoded._replace(entities=entities, codes=decoded.codes[both]),
            self.spans and [self.spans[side] for side in both],
            self.unwidened and self.unwidened.select_two(one, other),
        )


def align_corpora(
    corpora: Corpora, options: Options, *, by_token: bool = False, widens: bool = False, by_words: bool = False
) -> Alignment:
    """`by_token` counts the first side's tokens where they are known, and `widens` also where only its text is.

    `by_words` compares words even where no side holds mentions.
    """
    with located(corpora):
        corpora = {
            side: with_span_options(corpus, side, options).with_unit(options.unit_of(side))
            for side, corpus in corpora.items()
        }
    if len(corpora) > 1:
        if options.span_keys:
            check_keys_are_used([each.annotations for each in corpora.values()], SpanOptions.of(options, None))
        corpora = with_documents(join(corpora, options))
    with located(corpora):
        corpora = answered(corpora)
        _account_for_failures(corpora)
        if options.match == POSITION:
            corpora = with_positions(corpora)
        if by_words or any(corpus.has_mentions for corpus in corpora.values()):
            alignment = _by_words(corpora, options)
        else:
            alignment = _token_by_token(corpora, options) or _by_position(corpora, options, by_token, widens)
        if REFERENCES in corpora:
            _refuse_copies(corpora, alignment.entities)
    return alignment


def _account_for_failures(corpora: Corpora) -> None:
    """Refuse references with no usable answer, and warn of missing answers in a corpus that is read by itself.

    For corpora that are scored, `scoring/failures.py` gives the warning.
    """
    for side, corpus in corpora.items():
        if side == REFERENCES and (unread := corpus.unusable_answers):
            problem = "this answer is missing or cannot be read, so it cannot be a reference. Correct or remove it."
            raise InputError(problem, side=REFERENCES, sentence=min(unread))
        is_alone = side != REFERENCES and len(corpora) == 1
        if is_alone and corpus.is_unanswered is not None and corpus.is_unanswered.any():
            first, count = int(corpus.is_unanswered.argmax()), corpus.is_unanswered.sum()
            named = "" if corpus.ids is None else f" for the id {quoted(corpus.ids[first])}"
            warn(f"{corpus.place(side, first)}: there is no answer{named}. Such items ({count:,}) predict nothing.")


def align_tags(batch: LabelBatch, options: Options, corpora: Corpora | None = None) -> Alignment:
    """The short way, for tags on the same tokens: they need no spans."""
    decoded = decode(batch, options)
    find_sentences = None if corpora is None else partial(_scored_tokens, corpora, decoded.batch)
    return Alignment(decoded.entities, TOKEN, corpora or {}, decoded.ill_formed, find_sentences, decoded)


def _token_by_token(corpora: Corpora, options: Options) -> Alignment | None:
    """None unless all sides hold tags on the same tokens, and no entity is to be dropped by its score."""
    if options.min_score is not None or any(corpus.tags is None for corpus in corpora.values()):
        return None
    alike = dict(corpora)
    for pair in pairs_of(corpora):
        if (corpus := _in_first_sides_sentences(pair)) is None:
            return None
        alike[pair.side] = corpus
    check_same_counts(alike)
    with located(alike):
        tags = {side: corpus.tags for side, corpus in alike.items() if corpus.tags is not None}
        return align_tags(label_batch(tags, marking_sides(alike)), options, alike)


def _in_first_sides_sentences(pair: CorpusPair) -> Corpus | None:
    """None for tags on other tokens."""
    first, corpus = pair.first, pair.corpus
    if first.tokens is not None and corpus.tokens is not None:
        tokens = pair.comparable(first.tokens, corpus.tokens)
        if tokens is first.tokens:
            return corpus
        has_tag_each = np.array_equal(tokens.lengths, corpus.annotations.lengths)
        return _cut_as(corpus, first.tokens) if has_tag_each and are_same_tokens(first.tokens, tokens) else None
    if first.has_words and corpus.has_words and first.texts != corpus.texts:
        if not np.array_equal(first.annotations.lengths, corpus.annotations.lengths):
            return None
        expected, given = (list(each.tokens or each.texts or ()) for each in (first, corpus))
        if unlike := rows_of_other_characters(expected, given, range(len(first))):
            pair.check_order(expected, given, unlike)
            pair.notice_texts(unlike)
    return corpus


def _cut_as(corpus: Corpus, tokens: CodedRows) -> Corpus:
    """The same tags in other sentences, of which only the lines are known."""
    assert corpus.tags is not None
    items = Items(corpus.origin)
    if corpus.lines is not None:
        parts = corpus.part_lines or CodedRows(corpus.lines.repeat(corpus.tags.lengths), corpus.tags.lengths)
        lines = np.append(parts.values, 0)[offsets_of(tokens.lengths)[:-1]]
        items = items.replaced(lines=lines, part_lines=parts.cut(tokens.lengths))
    return corpus_of(items, corpus.tags.cut(tokens.lengths), tokens=tokens)


def _by_words(corpora: Corpora, options: Options) -> Alignment:
    check_same_counts(corpora)
    plain_texts = [corpus.plain_texts for corpus in corpora.values()]
    for pair, own in zip(pairs_of(corpora), plain_texts[1:]):
        texts = plain_texts[0]
        if texts and own and texts != own and has_other_breaks(texts, pair.comparable(texts, own)):
            raise InputError("mentions need the references' sentence breaks, and these differ.", side=pair.side)
    choices = resolve(corpora, options)
    spans, texts = [with_words(corpora, side, own) for side, own in choices.items()], known_texts(corpora)
    entities = mention_table(dict(zip(corpora, spans)), known_tokens(corpora) if texts is None else None)
    sentences = texts or next(filter(None, plain_texts), None)
    return Alignment(entities, WORD, corpora, _ill_formed(choices), partial(_given, sentences), spans=spans)


def _by_position(corpora: Corpora, options: Options, by_token: bool, widens: bool) -> Alignment:
    choices = resolve(corpora, options)
    for pair in pairs_of(corpora):
        if not (pair.first.has_words and pair.corpus.has_words):
            pair.check_same_count()
    choices = narrowed(corpora, choices)
    first = next(iter(choices.values()))

    def placed(line: Line) -> Alignment:
        spans, entities = [pieces.spans for pieces in line.sides], entity_table(line, tuple(corpora), options)
        return Alignment(
            entities, line.unit, corpora, _ill_formed(choices), partial(_given, line.sentences), spans=spans
        )

    if len(first) > 1:
        alignment = placed(on_bare_line(list(map(padded_alike, choices.values())), None))
        return _in_open_unit(alignment, choices, by_token, widens)
    resolved = [next(iter(own.values())) for own in choices.values()]
    line, tokens = line_of(corpora, resolved), resolved[0].tokens
    if line.unit == CHARACTER and line.sentences is not None:
        if widens:
            own = split_on_spaces(line.sentences) if tokens is None else tokens
            return placed(widened(line, own, resolved[0].is_scored, next(iter(corpora)), merges_parts=True))
        if by_token and tokens is not None:
            in_tokens = widened(line, tokens, resolved[0].is_scored, next(iter(corpora)), merges_parts=False)
            return dataclasses.replace(placed(in_tokens), unwidened=placed(line))
    if widens and line.unit != TOKEN:
        raise _nothing_to_widen_to()
    return placed(line)


def _in_open_unit(alignment: Alignment, choices: dict[str, Choices], by_token: bool, widens: bool) -> Alignment:
    """Where all sides have the same open choice, only what needs the words asks for the unit."""
    corpora = alignment.corpora
    if not any(corpus.has_words for corpus in corpora.values()):
        if widens:
            raise _nothing_to_widen_to()
        return alignment
    side, first = next(iter(choices.items()))
    needed = unit_needed(corpora, side, first, is_open_for_all=True)
    if by_token or widens:
        raise needed
    for pair in pairs_of(corpora):
        for unit in first:
            expected, given = first[unit].sentences, choices[pair.side][unit].sentences
            if expected is not None and given is not None and pair.comparable(expected, given) is not expected:
                raise needed
    return dataclasses.replace(alignment, find_sentences=partial(_raise, needed))


def _nothing_to_widen_to() -> InputError:
    problem = Setting("alignment_mode", "expand"), " widens spans to tokens, but none are known. Give "
    return InputError(*problem, Setting("texts"), " or ", Setting("tokens"), ".")


def _ill_formed(choices: dict[str, Choices]) -> list[tuple[str, ...]]:
    return [next(iter(own.values())).ill_formed for own in choices.values()]


def _refuse_copies(corpora: Corpora, entities: EntityTable) -> None:
    """Predictions are often saved beside a copy of the references, and reading the copy would give a perfect score."""
    for number, pair in enumerate(pairs_of(corpora), 1):
        own, theirs = pair.corpus.origin, pair.first.origin
        if own is None or pair.corpus.annotations is pair.first.annotations:
            continue
        shared = (*theirs.other_fields, *theirs.rival_fields, theirs.field, theirs.twin_field) if theirs else ()
        suspects = list(dict.fromkeys([*own.rival_fields, *(name for name in own.other_fields if name not in shared)]))
        if suspects and entities.sides_are_equal(0, number):
            others = [part for name in own.rival_fields[1:4] for part in (" or ", Setting("tag_column", (None, name)))]
            raise InputError(
                f"{quoted(own.field)} only repeats the references, so the predictions may be in {quoted(suspects)}. ",
                *("Use ", Setting("tag_column", (None, suspects[0])), *others),
                *(" or, if the predictions are perfect, ", Setting("tag_column", (None, own.field)), "."),
                side=pair.side,
            )


def _scored_tokens(corpora: Corpora, batch: LabelBatch) -> CodedRows | None:
    tokens, texts, tags = known_tokens(corpora), known_texts(corpora), next(iter(corpora.values())).tags
    if tokens is None:
        if texts is None:
            return None
        tokens = split_on_spaces(texts)
    if tags is not None and batch.positions is not None and np.array_equal(tokens.lengths, tags.lengths):
        tokens = tokens.where(scored_tokens(batch, tags))
    check_tag_counts(batch.lengths, tokens, next(side for side, corpus in corpora.items() if corpus.has_words))
    return tokens


def _given(sentences: Sentences) -> Sentences:
    return sentences


def _raise(error: InputError) -> Sentences:
    raise error
