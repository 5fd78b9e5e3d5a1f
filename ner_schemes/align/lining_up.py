"""Brings two corpora together: one table of entities, the unit that it counts, and the words behind it."""

import dataclasses
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ner_schemes.align.joining import (
    Sides,
    are_same_tokens,
    characters_of,
    check_same_count,
    comparable,
    has_other_breaks,
    join,
)
from ner_schemes.align.mentions import mention_table, with_words
from ner_schemes.align.placing import Line, entity_table, on_bare_line, on_character_line, on_token_line, shares_tokens
from ner_schemes.align.resolving import Reading, padded_alike, possible_readings, unit_needed, unit_setting
from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.corpus import Corpus, located, with_span_options
from ner_schemes.corpus.decoding import Decoded, decode, decode_side
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.labels import LabelBatch, read_labels
from ner_schemes.corpus.layers import spans_of_layers
from ner_schemes.corpus.options import CHARACTER, READING_OPTIONS, TOKEN, WORD, ReadingOptions
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.text_line import split_on_spaces
from ner_schemes.messages import PREDICTIONS, REFERENCES, SIDES, InputError, Part, Setting, notify, quoted

Sentences = Sequence[Any] | None


@dataclasses.dataclass
class LinedUp:
    entities: EntityTable
    unit: str | None  # None where the offsets may count either, and both sides' count the same
    sides: Sides | None = None  # joined; None for bare tags
    decoded: Decoded | None = None  # where tags face tags, token by token
    spans: tuple[SpanTable, SpanTable] | None = None  # the references and the predictions that `input_row` counts
    ill_formed: tuple[str, ...] = ()
    find_sentences: Callable[[], Sentences] | None = None

    @cached_property
    def sentences(self) -> Sentences:
        """Each sentence's text or tokens, whichever the entities count; None where they are not known."""
        with located(self.sides.sides if self.sides else {}):
            return self.find_sentences() if self.find_sentences else None


def line_up_labels(batch: LabelBatch, options: ReadingOptions, sides: Sides | None = None) -> LinedUp:
    decoded = decode(batch, options)
    find_sentences = None if sides is None else partial(_scored_tokens, sides, decoded.batch)
    return LinedUp(decoded.entities, TOKEN, sides, decoded, None, decoded.ill_formed, find_sentences)


def line_up(
    sides: Sides,
    options: ReadingOptions,
    *,
    by_token: bool = False,
    widens: bool = False,
    by_words: bool = False,
    needs_spans: bool = False,
) -> LinedUp:
    """`by_token` counts the references' tokens where they are known, and `widens` also where only their text is.

    `by_words` compares words even where neither side holds mentions. `needs_spans` prefers the spans, with their
    scores, of records that hold the same entities as tags too.
    """
    sides = join(sides)
    with located(sides.sides):
        sides = Sides(*(with_span_options(corpus, side, options) for side, corpus in sides.sides.items()))
    if options.unit:
        sides = Sides(*(corpus.with_unit(options.unit_of(side)) for side, corpus in sides.sides.items()))
    with located(sides.sides):
        if (unread := sides.references.unparsed) and sides.references.annotations is not sides.predictions.annotations:
            problem = "this answer cannot be read, so it cannot be a reference. Correct or remove it."
            raise InputError(problem, side=REFERENCES, sentence=min(unread))
        sides = Sides(
            _one_annotation(sides.predictions, PREDICTIONS, options, needs_spans),
            _one_annotation(sides.references, REFERENCES, options, False),
        )
    with located(sides.sides):
        if by_words or any(corpus.has_mentions for corpus in sides):
            lined_up = _by_words(sides, options)
        else:
            lined_up = _tags_by_position(sides, options) or _by_spans(sides, options, by_token, widens)
        _refuse_a_copy(sides, lined_up.entities)
    return lined_up


def check_early(sides: Sides, options: ReadingOptions) -> None:
    """Raises now what no option of the scoring could cure later."""
    try:
        line_up(sides, options)
    except InputError as error:
        if not any(setting.name in (*READING_OPTIONS, "texts", "tokens") for setting in error.settings):
            raise


def tag_reading(corpus: Corpus, other: Corpus | None, side: str, options: ReadingOptions) -> tuple[Reading, Decoded]:
    """Tags as spans of tokens. With no tokens of their own they take the other side's, or the text's words."""
    assert corpus.tags is not None
    spans, decoded = decode_side(corpus.tags, side, options)
    batch = decoded.batch
    lender = other if other is not None and not corpus.has_words and len(other) == len(corpus) else corpus
    tokens = lender.tokens if lender.tokens is not None or lender.texts is None else split_on_spaces(lender.texts)
    reading = Reading(spans, TOKEN, lender.texts, tokens)
    if batch.positions is None or (tokens is not None and np.array_equal(tokens.lengths, batch.lengths)):
        _check_tag_counts(batch.lengths, tokens, side)
        return reading, decoded
    _check_tag_counts(corpus.tags.lengths, tokens, side)
    positions, shift = batch.positions.astype(np.int64), offsets_of(batch.lengths)[spans.sentence_of_pieces()]
    spans = dataclasses.replace(spans, start=positions[spans.start + shift], end=positions[spans.end + shift - 1] + 1)
    return reading._replace(spans=spans, is_scored=_is_scored(batch, corpus.tags)), decoded


def _tags_by_position(sides: Sides, options: ReadingOptions) -> LinedUp | None:
    """For tags on the same tokens, which need no spans."""
    predictions, references = sides
    tags = predictions.tags
    if tags is None or references.tags is None:
        return None
    expected, predicted = references.tokens, predictions.tokens
    if expected is not None and predicted is not None:
        predicted = comparable(sides, expected, predicted)
        if predicted is not expected:
            if not (are_same_tokens(expected, predicted) and np.array_equal(predicted.lengths, tags.lengths)):
                return None
            origin = predictions.origin and predictions.origin.cut(predicted.lengths, expected.lengths)
            predictions = Corpus(tags.cut(expected.lengths), tokens=expected, origin=origin)
    elif references.has_words and predictions.has_words and references.texts != predictions.texts:
        if not np.array_equal(references.tags.lengths, tags.lengths):
            return None
        words = [map(characters_of, corpus.tokens or corpus.texts or ()) for corpus in sides]
        if unlike := [row for row, (one, other) in enumerate(zip(*words)) if one != other]:
            place = predictions.place(PREDICTIONS, unlike[0])
            notify(f"{len(unlike):,} texts differ between the sides, first at {place}. They are scored by position.")
    sides = Sides(predictions, references)
    check_same_count(sides)
    with located(sides.sides):
        return line_up_labels(read_labels(predictions.tags or tags, references.tags), options, sides)


def _readings(sides: Sides, options: ReadingOptions) -> tuple[list[dict[str, Reading]], tuple[str, ...]]:
    """The possible readings of the references and of the predictions, and the types of ill-formed predictions."""
    predictions, references = sides
    ill_formed: tuple[str, ...] = ()
    choices = []
    for side, corpus, other in ((REFERENCES, references, predictions), (PREDICTIONS, predictions, references)):
        if corpus.origin and corpus.origin.layers:
            layered, dropped = spans_of_layers(corpus, side, options)
            choices.append(possible_readings(layered, other, side, TOKEN))
            ill_formed += dropped
        elif corpus.tags is None:
            choices.append(possible_readings(corpus, other, side, options.unit_of(side)))
        else:
            reading, decoded = tag_reading(corpus, other, side, options)
            choices.append({TOKEN: reading})
            ill_formed += decoded.ill_formed
    return choices, ill_formed


def _by_words(sides: Sides, options: ReadingOptions) -> LinedUp:
    check_same_count(sides)
    predictions, references = sides
    texts, own_texts = references.plain_texts, predictions.plain_texts
    if (
        texts is not None
        and own_texts is not None
        and texts != own_texts
        and has_other_breaks(texts, comparable(sides, texts, own_texts))
    ):
        raise InputError("mentions need the references' sentence breaks, and these differ.", side=PREDICTIONS)
    (expected, predicted), ill_formed = _readings(sides, options)
    spans = with_words(expected, predictions, REFERENCES), with_words(predicted, references, PREDICTIONS)
    return LinedUp(
        mention_table(*spans, sides.tokens if sides.texts is None else None),
        WORD,
        sides,
        None,
        spans,
        ill_formed,
        partial(_given, sides.texts or texts or own_texts),
    )


def _by_spans(sides: Sides, options: ReadingOptions, by_token: bool, widens: bool) -> LinedUp:
    predictions, references = sides
    choices, ill_formed = _readings(sides, options)
    if not (references.has_words and predictions.has_words):
        check_same_count(sides)
    expected, predicted, open_choice = _chosen(sides, *choices)
    if open_choice:
        needed = unit_needed(REFERENCES, {unit: Setting("unit", unit) for unit in open_choice})
        has_words = references.has_words or predictions.has_words
        if has_words and (by_token or widens or not _have_same_words(sides, *choices)):
            raise needed
        line = on_bare_line(padded_alike(choices[0]), padded_alike(choices[1]), None)
        find_sentences = partial(_raise, needed) if has_words else None
    else:
        line = _line(sides, expected, predicted, by_token, widens)
        find_sentences = partial(_given, line.sentences)
    if widens and line.unit != TOKEN:
        raise InputError(
            Setting("alignment_mode", "expand"),
            " widens spans to tokens, but none are known. Give ",
            Setting("texts"),
            " or ",
            Setting("tokens"),
            ".",
        )
    return LinedUp(
        entity_table(line, options),
        line.unit,
        sides,
        None,
        (expected.spans, predicted.spans),
        ill_formed,
        find_sentences,
    )


def _chosen(
    sides: Sides, expected: dict[str, Reading], predicted: dict[str, Reading]
) -> tuple[Reading, Reading, list[str]]:
    """A reading of each side, and the choice of units if that is still open for both alike."""
    are_bare_spans = not any(corpus.has_words or corpus.tags is not None for corpus in sides)
    for own, other in ((expected, predicted), (predicted, expected)):
        # A side follows the other where it has no span to read differently, or where nothing could tell them apart.
        is_free = are_bare_spans or not len(next(iter(own.values())).spans.start)
        if is_free and len(own) > 1 and (len(other) == 1 or own.keys() != other.keys()):
            kept = [unit for unit in own if unit in other] or [CHARACTER if CHARACTER in own else TOKEN]
            for unit in own.keys() - kept:
                del own[unit]
    if len(expected) > 1 and expected.keys() == predicted.keys():
        return expected[CHARACTER], predicted[CHARACTER], list(expected)
    for side, own, facing in ((REFERENCES, expected, sides.predictions), (PREDICTIONS, predicted, sides.references)):
        if len(own) > 1:
            if own[CHARACTER].texts is None:
                raise _no_text(side, facing, may_count_tokens=True)
            raise unit_needed(side, {unit: unit_setting(side, unit, facing) for unit in own})
    return *expected.values(), *predicted.values(), []  # type: ignore[return-value]


def _line(sides: Sides, expected: Reading, predicted: Reading, by_token: bool, widens: bool) -> Line:
    tags = sides.references.tags or sides.predictions.tags
    if expected.sentences is None or predicted.sentences is None:
        check_same_count(sides)
        if expected.unit != predicted.unit and len(expected.spans.start) and len(predicted.spans.start):
            is_references = expected.unit == CHARACTER
            spans, other = (expected.spans, sides.predictions) if is_references else (predicted.spans, sides.references)
            lengths = (other.tokens or other.annotations).lengths
            fits = not (other.tokens or other.tags) or bool((spans.end <= lengths[spans.sentence_of_pieces()]).all())
            raise _no_text(SIDES[not is_references], other, fits)
        if tags is not None and all(each.unit == TOKEN or not len(each.spans.start) for each in (expected, predicted)):
            return on_token_line(
                expected,
                predicted._replace(tokens=None),
                tags.lengths if expected.tokens is None else expected.tokens.lengths,
            )
        return on_bare_line(
            expected.spans, predicted.spans, (expected if len(expected.spans.start) else predicted).unit
        )
    if expected.unit == predicted.unit == TOKEN:
        is_shared, predicted = shares_tokens(sides, expected, predicted)
        if is_shared:
            return on_token_line(expected, predicted, expected.tokens.lengths)  # type: ignore[union-attr]
    tokens = expected.tokens if by_token or widens else None
    if widens and tokens is None:
        tokens = split_on_spaces(expected.texts or ())
    return on_character_line(sides, expected, predicted, tokens, merges_parts=widens)


def _have_same_words(sides: Sides, expected: dict[str, Reading], predicted: dict[str, Reading]) -> bool:
    pairs = ((expected[unit].sentences, predicted[unit].sentences) for unit in expected)
    return all(own is None or other is None or comparable(sides, own, other) is own for own, other in pairs)


def _no_text(side: str, other: Corpus, may_count_tokens: bool) -> InputError:
    problem = "the spans face tokens, but their offsets may count characters of a text that is not given. Give it as "
    parts: list[Part] = [problem, Setting("texts"), "."]
    if may_count_tokens:
        parts += [" If they count tokens, use ", unit_setting(side, TOKEN, other), "."]
    if other.tokens is not None:
        parts += [" If the text is the tokens joined by spaces, use ", unit_setting(side, CHARACTER, other), "."]
    return InputError(*parts, side=side)


def _one_annotation(corpus: Corpus, side: str, options: ReadingOptions, needs_spans: bool) -> Corpus:
    """Records that hold both tags and spans must hold the same entities in both."""
    spans, tags = corpus.as_spans, corpus.replaced(as_spans=None)
    if spans is None or tags.tags is None:
        return corpus
    if tags.tags.strings is None and options.id2label is None:
        return spans
    lenient = dataclasses.replace(options, unit=None, tag_format="IO" if options.has_no_prefixes else None)
    for unit, reading in possible_readings(spans, tags, side, options.unit_of(side)).items():
        can_compare = unit == TOKEN or reading.texts is not None
        if (
            can_compare
            and _by_spans(Sides(spans.replaced(unit=unit), tags), lenient, False, False).entities.sides_are_equal()
        ):
            return spans.replaced(unit=unit) if needs_spans else tags
    fields = [each.origin.field if each.origin else "" for each in (tags, spans)]
    settings = [Setting("tag_column", (field, None) if side == REFERENCES else (None, field)) for field in fields]
    problem = f"{quoted(fields[0])} and {quoted(fields[1])} hold different entities. Name the one to score, with "
    raise InputError(problem, settings[0], " or ", settings[1], ".", side=side)


def _refuse_a_copy(sides: Sides, entities: EntityTable) -> None:
    """Predictions are often saved beside a copy of the references, and reading the copy would give a perfect score."""
    own, theirs = sides.predictions.origin, sides.references.origin
    if own is None or sides.predictions.annotations is sides.references.annotations:
        return
    shared = (*theirs.other_fields, *theirs.rival_fields, theirs.field) if theirs else ()
    suspects = list(dict.fromkeys([*own.rival_fields, *(name for name in own.other_fields if name not in shared)]))
    if suspects and entities.sides_are_equal():
        others = [part for name in own.rival_fields[1:4] for part in (" or ", Setting("tag_column", (None, name)))]
        raise InputError(
            f"{quoted(own.field)} only repeats the references, so the predictions may be in {quoted(suspects)}. Use ",
            Setting("tag_column", (None, suspects[0])),
            *others,
            " or, if the predictions are perfect, ",
            Setting("tag_column", (None, own.field)),
            ".",
            side=PREDICTIONS,
        )


def _scored_tokens(sides: Sides, batch: LabelBatch) -> CodedRows | None:
    tokens, texts, tags = sides.tokens, sides.texts, sides.references.tags
    if tokens is None and texts is not None:
        tokens = split_on_spaces(texts)
    if (
        tokens is not None
        and tags is not None
        and batch.positions is not None
        and np.array_equal(tokens.lengths, tags.lengths)
    ):
        tokens = tokens.where(_is_scored(batch, tags))
    _check_tag_counts(batch.lengths, tokens, SIDES[not sides.references.has_words])
    return tokens


def _is_scored(batch: LabelBatch, tags: CodedRows) -> Array:
    is_scored = np.zeros(len(tags.values), bool)
    is_scored[tags.offsets[:-1].repeat(batch.lengths) + batch.positions] = True
    return is_scored


def _check_tag_counts(lengths: Array, tokens: CodedRows | None, side: str) -> None:
    if tokens is not None and len(unequal := (tokens.lengths != lengths).nonzero()[0]):
        sentence = int(unequal[0])
        problem = f"there are {lengths[sentence]} tags for {tokens.lengths[sentence]} tokens. Give "
        raise InputError(problem, Setting("tokens"), ", with one token for each tag.", side=side, sentence=sentence)


def _given(sentences: Sentences) -> Sentences:
    return sentences


def _raise(error: InputError) -> Sentences:
    raise error
