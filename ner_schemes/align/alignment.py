"""Aligns any number of corpora, and returns one table with the entities of all of them.

After joining, the corpora are aligned in one of three ways:

- By text, if some corpus has text-only entities. Two entities then have the same position if their texts are equal.
- Token by token, if all corpora have tags on the same tokens. This is the fastest way.
- By offsets in all other cases. `resolving.py` finds the offsets' unit, and `placing.py` converts them.
"""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ner_schemes.align.by_text import add_entity_texts, build_table_by_text
from ner_schemes.align.copy_check import refuse_copied_references
from ner_schemes.align.corpora import (
    Corpora,
    CorpusPair,
    ReferencesAndPredictions,
    check_same_counts,
    known_texts,
    known_tokens,
    names_that_may_ignore_tokens,
    pair_with_first,
)
from ner_schemes.align.joining import join, share_documents
from ner_schemes.align.locating import add_positions, reread_answers
from ner_schemes.align.order_check import check_order_against_text
from ner_schemes.align.placing import Placement, build_entity_table, expand_to_tokens, place_spans, place_without_text
from ner_schemes.align.resolving import ReadingsByUnit, ambiguous_unit_error, keep_shared_padding, resolve, settle_units
from ner_schemes.align.text_comparison import (
    are_same_tokens,
    check_sentence_order,
    find_differing_sentences,
    has_other_breaks,
    reconcile_sentences,
    warn_of_differing_texts,
)
from ner_schemes.align.truncation import complete_truncated_predictions
from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.corpus import Corpus, corpus_of, locate_errors, with_span_options
from ner_schemes.corpus.decoding import Decoded, decode
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.items import Items
from ner_schemes.corpus.labels import LabelBatch, label_batch
from ner_schemes.corpus.outside_label import check_outside_label
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_keys import SpanOptions
from ner_schemes.corpus.span_reading import check_keys_are_used
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import check_tag_counts, mean_scores, scored_tokens
from ner_schemes.corpus.text_line import Gaps, TextLine, split_on_spaces
from ner_schemes.messages import REFERENCES, SIDES, InputError, Setting, pluralize, quoted, warn
from ner_schemes.options import CHARACTER, POSITION, TOKEN, WORD, Options

Sentences = Sequence[Any] | None  # the text or the tokens of each item, if they are known


@dataclasses.dataclass
class Alignment:
    """Holds the entities of aligned corpora, with what is needed to trace each entity back to its input.

    Attributes:
        entities: The entities of all corpora.
        unit: What the positions count. It is None if all corpora's offsets count the same, but unknown, unit.
        corpora: The joined corpora. It is empty if the input was tags or label ids with no text.
        invalid_types: For each corpus, the type of each entity that `tag_format` dropped as invalid.
        find_sentences: A function that gives `sentences`. It is called only if they are needed, and may raise.
        decoded: The decoded tags, if the corpora were aligned token by token.
        spans: Otherwise, the spans of each corpus. `entities.input_row` counts through them.
        before_expansion: The same alignment in characters, if token mode has expanded character spans to tokens.
    """

    entities: EntityTable
    unit: str | None
    corpora: Corpora
    invalid_types: Sequence[tuple[str, ...]]
    find_sentences: Callable[[], Sentences] | None
    decoded: Decoded | None = None
    spans: Sequence[SpanTable] | None = None
    before_expansion: "Alignment | None" = None

    @cached_property
    def sentences(self) -> Sentences:
        """Each item's text or tokens, whichever the positions count. It is None if they are not known."""
        with locate_errors(self.corpora):
            return self.find_sentences() if self.find_sentences else None

    @cached_property
    def spaces(self) -> Gaps | None:
        """The positions that hold only white space. It is None if the text is not known."""
        sentences = self.sentences
        if isinstance(sentences, CodedRows):
            is_blank = np.array([not token.strip() for token in sentences.strings or ()], bool)
            return Gaps(is_blank[sentences.values].nonzero()[0])
        return None if sentences is None else TextLine(sentences).spaces

    @property
    def sides(self) -> ReferencesAndPredictions | None:
        """The first corpus as the references, and the last as the predictions."""
        corpora = list(self.corpora.values())
        return ReferencesAndPredictions(corpora[0], corpora[-1]) if corpora else None

    def to_input_indexes(self, entities: EntityTable, rows: Array, corpus_number: int = -1) -> Array:
        """Convert rows of an entity table to indexes into one corpus's `spans`, by default the last corpus's."""
        assert self.spans is not None
        assert entities.input_row is not None
        spans_in_earlier_corpora = sum(len(spans.type) for spans in self.spans[:corpus_number])
        return np.subtract(entities.input_row[rows], spans_in_earlier_corpora)

    def scores_of(self, entities: EntityTable, rows: Array) -> Array:
        """Return the model's score for each row, or NaN. `entities` may be `self.entities` or a subset of its rows."""
        if self.spans is not None and entities.input_row is not None:
            parts = [np.full(len(spans.type), np.nan) if spans.scores is None else spans.scores for spans in self.spans]
            return np.concatenate(parts).take(entities.input_row[rows])
        scores = np.full(len(rows), np.nan)
        if self.decoded is None:
            return scores
        corpus_of_row = entities.corpus_numbers()[rows]
        for number, corpus in enumerate(self.corpora.values()):
            if corpus.tags is not None and corpus.tags.scores is not None:
                token_scores = corpus.tags.scores[scored_tokens(self.decoded.batch, corpus.tags)]
                chosen = rows[corpus_of_row == number]
                scores[corpus_of_row == number] = mean_scores(
                    token_scores, entities.start[chosen], entities.end[chosen]
                )
        return scores

    def select_two(self, references: int, predictions: int) -> "Alignment":
        """Return the alignment of two of the corpora, given by their numbers, as references and predictions."""
        numbers = [references, predictions]
        corpora = list(self.corpora.values())
        rows = [self.entities.rows_of(number) for number in numbers]
        entities = self.entities.take(np.concatenate(rows))._replace(splits=(len(rows[0]),), sides=SIDES)
        spans = decoded = None
        if self.spans is not None:
            spans = [self.spans[number] for number in numbers]
            reference_indexes = self.to_input_indexes(self.entities, rows[0], references)
            prediction_indexes = self.to_input_indexes(self.entities, rows[1], predictions)
            # `input_row` counts through the references' spans and then through the predictions' spans.
            input_row = np.append(reference_indexes, prediction_indexes + len(spans[0].type))
            entities = entities._replace(input_row=input_row)
        if self.decoded is not None:
            decoded = self.decoded._replace(entities=entities, codes=self.decoded.codes[numbers])
        return Alignment(
            entities,
            self.unit,
            corpora=dict(zip(SIDES, (corpora[references], corpora[predictions]))),
            invalid_types=[self.invalid_types[number] for number in numbers],
            find_sentences=partial(getattr, self, "sentences"),
            decoded=decoded,
            spans=spans,
            before_expansion=self.before_expansion.select_two(*numbers) if self.before_expansion else None,
        )


def align_corpora(
    corpora: Corpora, options: Options, *, by_token: bool = False, expands: bool = False, by_text: bool = False
) -> Alignment:
    """Join the corpora, check them against each other, and put their entities into one table.

    Args:
        corpora: The corpora by name, with the references first if there are any.
        options: The options for reading and scoring.
        by_token: Make the positions count the first corpus's tokens, if it has tokens. Token mode needs this.
        expands: Expand every span to whole tokens. A text with no tokens is split on white space.
        by_text: Compare the entities by their texts, even if all of them have offsets.
    """
    with locate_errors(corpora):
        corpora = {
            name: with_span_options(corpus, name, options).with_unit(options.unit_of(name))
            for name, corpus in corpora.items()
        }
    if REFERENCES in corpora:
        check_outside_label(corpora[REFERENCES], options)
    if len(corpora) > 1:
        if options.span_keys:
            check_keys_are_used([corpus.annotations for corpus in corpora.values()], SpanOptions.of(options, None))
        corpora = share_documents(join(corpora, options))
    with locate_errors(corpora):
        corpora = reread_answers(complete_truncated_predictions(corpora, options))
        _check_answers(corpora)
        check_order_against_text(corpora)
        if options.match == POSITION:
            corpora = add_positions(corpora)
        if by_text or any(corpus.has_text_only_entities for corpus in corpora.values()):
            alignment = _align_by_text(corpora, options)
        else:
            alignment = _align_token_by_token(corpora, options) or _align_by_offsets(
                corpora, options, by_token, expands
            )
        if REFERENCES in corpora:
            refuse_copied_references(corpora, alignment.entities)
    return alignment


def align_tags(batch: LabelBatch, options: Options, corpora: Corpora | None = None) -> Alignment:
    """Decode tags that lie on the same tokens straight into the entity table, without making spans of them first."""
    decoded = decode(batch, options)
    find_sentences = None if corpora is None else partial(_find_scored_tokens, corpora, decoded.batch)
    return Alignment(decoded.entities, TOKEN, corpora or {}, decoded.invalid_types, find_sentences, decoded)


def _check_answers(corpora: Corpora) -> None:
    """Refuse references with no usable answer, and warn of missing answers in a corpus that is read by itself.

    For corpora that are scored, `scoring/failures.py` gives the warning.
    """
    name, corpus = next(iter(corpora.items()))
    if name == REFERENCES:
        if unusable := corpus.unusable_answers:
            problem = "this answer is missing or cannot be parsed, so it cannot be a reference. Correct or remove it."
            raise InputError(problem, side=REFERENCES, sentence=min(unusable))
    elif len(corpora) == 1 and corpus.is_unanswered is not None and corpus.is_unanswered.any():
        first = int(corpus.is_unanswered.argmax())
        count = pluralize(int(corpus.is_unanswered.sum()), "item has", "items have")
        for_id = "" if corpus.ids is None else f" for the id {quoted(corpus.ids[first])}"
        warn(f"{corpus.place(name, first)}: there is no answer{for_id}. In all, {count} no answer, and so no entities.")


def _align_token_by_token(corpora: Corpora, options: Options) -> Alignment | None:
    """Align corpora that all have tags on the same tokens. Return None for any others, or if `min_score` is set."""
    if options.min_score is not None or any(corpus.tags is None for corpus in corpora.values()):
        return None
    aligned = dict(corpora)
    for pair in pair_with_first(corpora):
        corpus = _fit_tags_to_first_corpus(pair)
        if corpus is None:
            return None
        aligned[pair.second_name] = corpus
    check_same_counts(aligned)
    with locate_errors(aligned):
        tags = {name: corpus.tags for name, corpus in aligned.items() if corpus.tags is not None}
        return align_tags(label_batch(tags, names_that_may_ignore_tokens(aligned)), options, aligned)


def _fit_tags_to_first_corpus(pair: CorpusPair) -> Corpus | None:
    """Return the second corpus with the sentence breaks of the first, or None if its tags lie on other tokens."""
    first, second = pair.first, pair.second
    if first.tokens is not None and second.tokens is not None:
        tokens = reconcile_sentences(pair, first.tokens, second.tokens)
        if tokens is first.tokens:
            return second
        has_tag_for_each_token = np.array_equal(tokens.lengths, second.annotations.lengths)
        if has_tag_for_each_token and are_same_tokens(first.tokens, tokens):
            return _resplit_into_sentences(second, first.tokens)
        return None
    if pair.both_have_text and first.texts != second.texts:  # At least one corpus has texts but no tokens.
        if not np.array_equal(first.annotations.lengths, second.annotations.lengths):
            return None
        first_sentences, second_sentences = (list(corpus.tokens or corpus.texts or ()) for corpus in (first, second))
        if differing := find_differing_sentences(first_sentences, second_sentences, range(len(first))):
            check_sentence_order(pair, first_sentences, second_sentences, differing)
            warn_of_differing_texts(pair, differing)
    return second


def _resplit_into_sentences(corpus: Corpus, tokens: CodedRows) -> Corpus:
    """Return a corpus with the same tags, split into the sentences that `tokens` has.

    The result keeps the corpus's file name and line numbers, for messages. Other columns, such as ids, are dropped,
    because they describe the old sentences.
    """
    assert corpus.tags is not None
    items = Items(corpus.origin)
    if corpus.lines is not None:
        token_lines = corpus.element_lines or CodedRows(corpus.lines.repeat(corpus.tags.lengths), corpus.tags.lengths)
        first_tokens = offsets_of(tokens.lengths)[:-1]
        # An empty sentence at the end has no first token. It gets the appended 0, which means "no line".
        first_lines = np.append(token_lines.values, 0)[first_tokens]
        items = items.replaced(lines=first_lines, element_lines=token_lines.cut(tokens.lengths))
    return corpus_of(items, corpus.tags.cut(tokens.lengths), tokens=tokens)


def _align_by_text(corpora: Corpora, options: Options) -> Alignment:
    """Align corpora so that entities are compared by their texts, within each item."""
    check_same_counts(corpora)
    texts_of_corpora = [corpus.plain_texts for corpus in corpora.values()]
    expected = texts_of_corpora[0]
    for pair, given in zip(pair_with_first(corpora), texts_of_corpora[1:]):
        if not expected or not given:
            continue
        if expected != given and has_other_breaks(expected, reconcile_sentences(pair, expected, given)):
            raise InputError(
                f"the sentence breaks differ from the breaks in {pair.place_in_first()}. Text-only entities are "
                "compared sentence by sentence, so split both texts in the same way.",
                side=pair.second_name,
            )
    readings_by_corpus = resolve(corpora, options)
    spans = [add_entity_texts(corpora, name, readings) for name, readings in readings_by_corpus.items()]
    texts = known_texts(corpora)
    entities = build_table_by_text(dict(zip(corpora, spans)), known_tokens(corpora) if texts is None else None)
    sentences = texts or next(filter(None, texts_of_corpora), None)
    return Alignment(
        entities, WORD, corpora, _list_invalid_types(readings_by_corpus), partial(_return, sentences), spans=spans
    )


def _align_by_offsets(corpora: Corpora, options: Options, by_token: bool, expands: bool) -> Alignment:
    """Align corpora by converting the offsets of all their spans to one unit.

    With `by_token`, the positions count the first corpus's tokens, if it has any. With `expands`, every span is
    expanded to whole tokens.
    """
    readings_by_corpus = resolve(corpora, options)
    for pair in pair_with_first(corpora):
        if not pair.both_have_text:
            pair.check_equal_lengths()
    readings_by_corpus = settle_units(corpora, readings_by_corpus)
    first_name = next(iter(corpora))

    def make_alignment(placement: Placement) -> Alignment:
        entities = build_entity_table(placement, tuple(corpora), options)
        spans = [pieces.spans for pieces in placement.pieces]
        find_sentences = partial(_return, placement.sentences)
        return Alignment(
            entities, placement.unit, corpora, _list_invalid_types(readings_by_corpus), find_sentences, spans=spans
        )

    is_unit_unknown = len(readings_by_corpus[first_name]) > 1
    if is_unit_unknown:
        span_tables = list(map(keep_shared_padding, readings_by_corpus.values()))
        alignment = make_alignment(place_without_text(span_tables, unit=None))
        return _allow_unknown_unit(alignment, readings_by_corpus, by_token, expands)
    # Each corpus now has exactly one reading.
    readings = [next(iter(by_unit.values())) for by_unit in readings_by_corpus.values()]
    placement = place_spans(corpora, readings)
    tokens, is_scored = readings[0].tokens, readings[0].is_scored
    if placement.unit == CHARACTER and placement.sentences is not None:
        if expands:
            tokens = split_on_spaces(placement.sentences) if tokens is None else tokens
            return make_alignment(expand_to_tokens(placement, tokens, is_scored, first_name, merges_parts=True))
        if by_token and tokens is not None:
            in_tokens = expand_to_tokens(placement, tokens, is_scored, first_name, merges_parts=False)
            return dataclasses.replace(make_alignment(in_tokens), before_expansion=make_alignment(placement))
    if expands and placement.unit != TOKEN:
        raise _no_tokens_error()
    return make_alignment(placement)


def _allow_unknown_unit(
    alignment: Alignment, readings_by_corpus: dict[str, ReadingsByUnit], by_token: bool, expands: bool
) -> Alignment:
    """Accept offsets whose unit is unknown, but the same in all corpora, unless the result would depend on the unit.

    Spans can then be scored. Anything that needs their text later raises an error that asks for the unit.
    """
    corpora = alignment.corpora
    if not any(corpus.has_text for corpus in corpora.values()):
        if expands:
            raise _no_tokens_error()
        return alignment
    first_name, first_readings = next(iter(readings_by_corpus.items()))
    error = ambiguous_unit_error(corpora, first_name, first_readings, for_all_corpora=True)
    if by_token or expands:
        raise error
    for pair in pair_with_first(corpora):
        for unit, reading in first_readings.items():
            first_sentences, second_sentences = reading.sentences, readings_by_corpus[pair.second_name][unit].sentences
            if first_sentences is None or second_sentences is None:
                continue
            if reconcile_sentences(pair, first_sentences, second_sentences) is not first_sentences:
                # The texts differ, so the unit matters.
                raise error
    return dataclasses.replace(alignment, find_sentences=partial(_raise, error))


def _no_tokens_error() -> InputError:
    problem = Setting("alignment_mode", "expand"), " expands spans to whole tokens, but the tokens are not known. Give "
    return InputError(*problem, Setting("texts"), " or ", Setting("tokens"), ".")


def _list_invalid_types(readings_by_corpus: dict[str, ReadingsByUnit]) -> list[tuple[str, ...]]:
    """List, for each corpus, the types of the entities that `tag_format` dropped. All its readings have the same."""
    return [next(iter(by_unit.values())).invalid_types for by_unit in readings_by_corpus.values()]


def _find_scored_tokens(corpora: Corpora, batch: LabelBatch) -> CodedRows | None:
    """Return the tokens that the batch's tags lie on, without the ignored ones, or None if no corpus has a text."""
    tokens = known_tokens(corpora)
    if tokens is None:
        texts = known_texts(corpora)
        if texts is None:
            return None
        tokens = split_on_spaces(texts)
    tags = next(iter(corpora.values())).tags
    if tags is not None and batch.positions is not None:
        includes_ignored_tokens = np.array_equal(tokens.lengths, tags.lengths)
        if includes_ignored_tokens:
            tokens = tokens.where(scored_tokens(batch, tags))
    check_tag_counts(batch.lengths, tokens, next(name for name, corpus in corpora.items() if corpus.has_text))
    return tokens


# With `partial`, these two serve as `find_sentences`. Lambdas would stop an alignment from being pickled.
def _return(sentences: Sentences) -> Sentences:
    return sentences


def _raise(error: InputError) -> Sentences:
    raise error
