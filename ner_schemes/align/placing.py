"""Puts the spans of two sides on one line of positions, which count tokens or characters."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.joining import Sides, are_same_tokens, comparable, has_other_breaks
from ner_schemes.align.resolving import Reading
from ner_schemes.arrays import Array, encode, indexes_of_runs, merge_codes, offsets_of, owners_of, ranks_within
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.options import CHARACTER, TOKEN, ReadingOptions
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.corpus.text_line import Gaps, TextLine, joined_by_spaces
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, quoted


class Pieces(NamedTuple):
    """One side's spans on a line. A span may have lost all its pieces on the way."""

    start: Array
    end: Array
    span: Array  # the row of `spans` that each piece is part of, in order
    spans: SpanTable
    is_left_out: Array | None = None  # for each span: whether it lies wholly on ignored tokens

    def at(self, start: Array, end: Array) -> "Pieces":
        """The same pieces on another line, without those that are empty there, and with those that touch joined."""
        span = self.span
        if not (is_kept := start < end).all():
            start, end, span = start[is_kept], end[is_kept], span[is_kept]
        if self.spans.pieces is not None and len(span):
            order = np.lexsort([start, span])
            start, end = start[order], end[order]
            place = ranks_within(np.bincount(span))
            for later in range(1, place.max() + 1):  # each end becomes the furthest so far in its span
                rows = (place == later).nonzero()[0]
                end[rows] = np.maximum(end[rows], end[rows - 1])
            opens = np.append((place == 0) | (start > np.roll(end, 1)), True)
            start, end, span = start[opens[:-1]], end[opens[1:]], span[opens[:-1]]
        return self._replace(start=start, end=end, span=span)

    def moved(self, start: Array, end: Array) -> "Pieces":
        return self._replace(start=start, end=end)

    def without(self, ignored: Gaps) -> "Pieces":
        kept = self.at(ignored.rank(self.start), ignored.rank(self.end))
        return kept._replace(is_left_out=(self.counts() > 0) & (kept.counts() == 0))

    def counts(self) -> Array:
        return np.bincount(self.span, minlength=len(self.spans.type))


class Line(NamedTuple):
    references: Pieces
    predictions: Pieces
    offsets: Array
    unit: str | None
    sentences: Sequence[Any] | None  # each one's text or tokens, whichever the positions count
    keeps_sentences: bool = True  # whether each prediction stays in the item that it came in


def on_bare_line(expected: SpanTable, predicted: SpanTable, unit: str | None) -> Line:
    """Where no words are known, a sentence is as long as its spans reach."""
    extents = np.zeros(len(expected), np.int64)
    for spans in (expected, predicted):
        np.maximum.at(extents, spans.sentence_of_pieces(), spans.end)
    if extents.sum(dtype=float) >= 2**62:
        raise InputError("The sentences' last offsets add up to more than 2**62. Count from each sentence's start.")
    offsets = offsets_of(extents)
    references, predictions = (pieces_of(spans, offsets, has_text=False) for spans in (expected, predicted))
    return Line(references, predictions, offsets, unit, None)


def on_token_line(expected: Reading, predicted: Reading, lengths: Array) -> Line:
    """For sides with the same tokens. `lengths` are the references'."""
    offsets = offsets_of(lengths)
    own_offsets = offsets if predicted.tokens is None else predicted.tokens.offsets
    references, predictions = pieces_of(expected.spans, offsets), pieces_of(predicted.spans, own_offsets)
    line = Line(references, predictions, offsets, TOKEN, expected.tokens, np.array_equal(offsets, own_offsets))
    if expected.is_scored is None:
        return line
    ignored = Gaps((~expected.is_scored).nonzero()[0])
    tokens = expected.tokens and expected.tokens.where(expected.is_scored)
    return Line(
        references.without(ignored),
        predictions.without(ignored),
        ignored.rank(offsets),
        TOKEN,
        tokens,
        line.keeps_sentences,
    )


def shares_tokens(sides: Sides, expected: Reading, predicted: Reading) -> tuple[bool, Reading]:
    """Whether two sides that count tokens have the same ones, and the predictions with comparable tokens."""
    assert expected.tokens is not None
    assert predicted.tokens is not None
    tokens = comparable(sides, expected.tokens, predicted.tokens)
    return tokens is expected.tokens or are_same_tokens(expected.tokens, tokens), predicted._replace(tokens=tokens)


def on_character_line(
    sides: Sides, expected: Reading, predicted: Reading, tokens: CodedRows | None, merges_parts: bool
) -> Line:
    """Through each side's characters, white space aside. With `tokens`, entities are then widened to those."""
    texts, own_texts = _text_of(expected, predicted), _text_of(predicted, expected)
    own_texts = comparable(sides, texts, own_texts)
    line = TextLine(texts)
    own_line = line if own_texts is texts else TextLine(own_texts)
    references, predictions = _in_ranks(expected, line, REFERENCES), _in_ranks(predicted, own_line, PREDICTIONS)
    keeps_sentences = own_line is line or np.array_equal(line.ranked_offsets, own_line.ranked_offsets)

    if expected.is_scored is not None and expected.tokens is not None:
        start, end = (
            line.spaces.rank(each[~expected.is_scored]) for each in line.token_bounds(expected.tokens, REFERENCES)
        )
        ignored = Gaps(indexes_of_runs(start, end - start))
        predictions = predictions.without(ignored)
        predictions = predictions.moved(*ignored.bounds(predictions.start, predictions.end))
    placed = [each.moved(*line.spaces.bounds(each.start, each.end)) for each in (references, predictions)]
    if tokens is None:
        return Line(placed[0], placed[1], line.offsets, CHARACTER, texts, keeps_sentences)

    start, end = line.token_bounds(tokens, REFERENCES)
    if expected.is_scored is not None:
        tokens, start, end = tokens.where(expected.is_scored), start[expected.is_scored], end[expected.is_scored]
    references, predictions = (
        each.at(end.searchsorted(each.start, "right"), start.searchsorted(each.end)) for each in placed
    )
    if merges_parts:
        references, predictions = map(_once_for_each_word, (references, predictions), placed)
    return Line(references, predictions, tokens.offsets, TOKEN, tokens, keeps_sentences)


def entity_table(line: Line, options: ReadingOptions) -> EntityTable:
    _check_references_are_placed(line.references, options)
    sides = line.references, line.predictions
    types, names = merge_codes([(side.spans.type, side.spans.types) for side in sides])
    start, end = np.concatenate([side.start for side in sides]), np.concatenate([side.end for side in sides])
    sentence = np.concatenate([owners_of(side.spans.lengths) for side in sides])
    split, rows = len(line.references.spans.type), np.arange(len(types))
    table = EntityTable(start, end, types.astype(np.int64), split, names, line.offsets, rows, sentence)
    if any(side.spans.pieces is not None or len(side.span) < len(side.spans.type) for side in sides):
        table = _from_pieces(table, line)
    if not line.keeps_sentences:
        moved = line.offsets.searchsorted(table.start, "right") - 1
        # One with no place goes to the sentence of the prediction before it.
        before = np.maximum.accumulate(np.where(table.is_placed() & (rows >= split), moved, 0))
        table = table._replace(sentence=np.where(table.is_placed(), moved, before))
    if all(side.is_left_out is None for side in sides):
        return table
    is_left_out = [
        np.zeros(len(side.spans.type), bool) if side.is_left_out is None else side.is_left_out for side in sides
    ]
    return table.take(rows[~np.concatenate(is_left_out)])


def _check_references_are_placed(references: Pieces, options: ReadingOptions) -> None:
    spans = references.spans
    if spans.pieces is None and len(references.span) == len(spans.type):
        return
    is_entity = np.array([name != OUTSIDE for name in options.renamed(spans.types)], bool)[spans.type]
    for row in ((references.counts() == 0) & is_entity).nonzero()[0][:1].tolist():
        span = quoted(spans.spans(np.array([row]))[0] if spans.words is None else spans.words[row])
        fault = "lies on no word" if spans.piece_counts[row] else "was not found in the text"
        raise spans.error(
            row, REFERENCES, f"the reference {span} {fault}, so nothing could match it. Correct or remove it."
        )


def _from_pieces(table: EntityTable, line: Line) -> EntityTable:
    """From a table whose starts and ends are still those of pieces."""
    counts = np.concatenate([line.references.counts(), line.predictions.counts()])
    edges, is_placed = offsets_of(counts), counts > 0

    # In token mode, what was not found counts for as many positions as its words have.
    lost, words = (~is_placed).nonzero()[0], line.predictions.spans.words
    own_words = (
        [""] * len(lost)
        if words is None or not len(words)
        else [each or "" for each in words[(lost - table.references).clip(0)]]
    )
    beyond = offsets_of(
        np.array([max(1, len(each.split() if line.unit == TOKEN else each)) for each in own_words], np.int64)
    )
    start, end = np.empty((2, len(counts)), np.int64)
    start[is_placed], end[is_placed] = table.start[edges[:-1][is_placed]], table.end[edges[1:][is_placed] - 1]
    start[lost], end[lost] = line.offsets[-1] + beyond[:-1], line.offsets[-1] + beyond[1:]
    whole = table._replace(start=start, end=end)
    if not len(broken := (counts > 1).nonzero()[0]):
        return whole

    pieces, shift = indexes_of_runs(edges[broken], counts[broken]), start[broken].repeat(counts[broken])
    bounds = list(zip((table.start[pieces] - shift).tolist(), (table.end[pieces] - shift).tolist()))
    own_shapes = [tuple(bounds[first:last]) for first, last in pairwise(offsets_of(counts[broken]).tolist())]
    shapes = ((), *sorted(set(own_shapes)))
    shape = np.zeros(len(counts), np.int64)
    shape[broken] = encode(own_shapes, {each: number for number, each in enumerate(shapes)})
    return whole._replace(shape=shape, shapes=shapes)


def pieces_of(spans: SpanTable, offsets: Array, has_text: bool = True) -> Pieces:
    shift = offsets[spans.sentence_of_pieces()]
    start, end = spans.start + shift, spans.end + shift
    if spans.padding is not None and not has_text:
        start, end = start + spans.padding[0], end - spans.padding[1]
    pieces = Pieces(start, end, np.arange(len(start)) if spans.pieces is None else owners_of(spans.pieces), spans)
    return pieces if spans.pieces is None else pieces.at(start, end)


def _text_of(reading: Reading, other: Reading) -> Sequence[str]:
    """A side with only tokens takes the other's text if that has the same sentences."""
    if reading.unit == CHARACTER or (reading.texts is not None and other.unit == CHARACTER):
        return reading.texts or ()
    assert reading.tokens is not None
    if other.unit == CHARACTER and other.texts is not None and not has_other_breaks(reading.tokens, other.texts):
        return other.texts
    return joined_by_spaces(reading.tokens)


def _in_ranks(reading: Reading, line: TextLine, side: str) -> Pieces:
    if reading.unit == CHARACTER:
        pieces = pieces_of(reading.spans, line.offsets)
        # A text that stands in for an equally long one may end sooner, by white space.
        limit = line.offsets[1:][owners_of(reading.spans.lengths)[pieces.span]]
        start, end = pieces.start, np.minimum(pieces.end, limit)
    else:
        assert reading.tokens is not None
        pieces, (token_start, token_end) = (
            pieces_of(reading.spans, reading.tokens.offsets),
            line.token_bounds(reading.tokens, side),
        )
        start, end = token_start[pieces.start], token_end[pieces.end - 1]
    return pieces.at(line.spaces.rank(start), line.spaces.rank(end))


def _once_for_each_word(widened: Pieces, before: Pieces) -> Pieces:
    """Parts of one word that widen to the same entity are one; a span that was repeated stays repeated."""
    rows = (widened.counts() == 1).nonzero()[0]
    piece, old = offsets_of(widened.counts())[rows], offsets_of(before.counts())[rows]
    # Rows 0 and 1 are the bounds before widening, and rows 2 to 4 the entity after it.
    keys = np.array(
        [before.end[old], before.start[old], widened.spans.type[rows], widened.end[piece], widened.start[piece]]
    )
    order = np.lexsort(keys)
    keys = keys[:, order]
    opens = np.append(True, (keys[2:, 1:] != keys[2:, :-1]).any(axis=0))[: len(rows)]
    first = np.maximum.accumulate(np.where(opens, np.arange(len(rows)), 0))
    is_part = np.zeros(len(widened.spans.type), bool)
    is_part[rows[order]] = (keys[:2] != keys[:2, first]).any(axis=0)
    return widened._replace(is_left_out=is_part if widened.is_left_out is None else is_part | widened.is_left_out)
