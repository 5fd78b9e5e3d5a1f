"""Gives the spans of all corpora positions that can be compared, which is the third step of alignment.

All items are laid end to end on one line of positions. With items of 3 and 2 tokens, the span (0, 1) of the second item
is at (3, 4). The positions count tokens if all corpora have the same tokens, and characters otherwise.

A span consists of pieces. An ordinary span has one piece, a discontinuous span has several, and a span that is not in
the text has none.
"""

import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.corpora import Corpora, check_same_counts, find_other_corpus, pair_with_first
from ner_schemes.align.resolving import UnitReading, missing_text_error
from ner_schemes.align.text_comparison import are_same_tokens, has_other_breaks, reconcile_sentences
from ner_schemes.arrays import (
    Array,
    encode,
    indexes_of_runs,
    merge_codes,
    offsets_of,
    owners_of,
    ranks_within,
    unflatten,
)
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.corpus.text_line import Gaps, TextLine, joined_by_spaces, line_of_texts
from ner_schemes.messages import REFERENCES, InputError, quoted
from ner_schemes.options import CHARACTER, TOKEN, Options

_PACKED_PIECE = struct.Struct(">2q")  # a start and an end


class Pieces(NamedTuple):
    """Holds the pieces of one corpus's spans, with their positions on the line.

    Attributes:
        start: Where each piece starts.
        end: Where each piece ends.
        span: For each piece, the index of its span in `spans`. These indexes are sorted.
        spans: The spans as they were read.
        is_left_out: For each span, whether it is not scored at all, as when it lies wholly on ignored tokens.
    """

    start: Array
    end: Array
    span: Array
    spans: SpanTable
    is_left_out: Array | None = None

    def move_and_merge(self, start: Array, end: Array) -> "Pieces":
        """Give the pieces new positions, drop those that become empty, and merge those of one span that touch.

        A span with the pieces (0, 2), (2, 3) and (5, 5) is left with the one piece (0, 3).
        """
        span = self.span
        is_kept = start < end
        if not is_kept.all():
            start, end, span = start[is_kept], end[is_kept], span[is_kept]
        if self.spans.stored_piece_counts is not None and len(span):
            order = np.lexsort([start, span])
            start, end = start[order], end[order]
            rank_in_span = ranks_within(np.bincount(span))
            for rank in range(1, rank_in_span.max() + 1):  # Each end becomes the furthest end so far in its span.
                rows = (rank_in_span == rank).nonzero()[0]
                end[rows] = np.maximum(end[rows], end[rows - 1])
            # A merged piece ends just before the next one starts. The extra True ends the last piece.
            is_new_piece = np.append((rank_in_span == 0) | (start > np.roll(end, 1)), True)
            is_first, is_last = is_new_piece[:-1], is_new_piece[1:]
            start, end, span = start[is_first], end[is_last], span[is_first]
        return self._replace(start=start, end=end, span=span)

    def move(self, start: Array, end: Array) -> "Pieces":
        return self._replace(start=start, end=end)

    def remove_ignored(self, ignored: Gaps) -> "Pieces":
        """Move the pieces to a line without the ignored positions. A span that loses all its pieces is left out."""
        kept = self.move_and_merge(ignored.rank(self.start), ignored.rank(self.end))
        return kept._replace(is_left_out=(self.counts() > 0) & (kept.counts() == 0))

    def counts(self) -> Array:
        """Return the number of pieces in each span."""
        return np.bincount(self.span, minlength=len(self.spans.type))


class Placement(NamedTuple):
    """Holds the spans of all corpora on one line of positions.

    Attributes:
        pieces: The pieces of each corpus.
        item_bounds: Where each item of the first corpus starts on the line, followed by where the last one ends.
        unit: What the positions count, or None if that is not known.
        sentences: Each item's text or tokens, whichever the positions count.
        has_same_breaks: Whether all corpora have the same sentence breaks, so that each span stays in its own item.
        text_line: The `TextLine` of `sentences`, if those are texts.
    """

    pieces: Sequence[Pieces]
    item_bounds: Array
    unit: str | None
    sentences: Sequence[Any] | None
    has_same_breaks: bool = True
    text_line: TextLine | None = None


def place_spans(corpora: Corpora, readings: Sequence[UnitReading]) -> Placement:
    """Put the spans of all corpora on one line of positions. `readings` has each corpus's spans and their unit.

    The positions count tokens if all corpora count the same tokens, and characters otherwise.
    """
    if any(reading.sentences is None for reading in readings):
        return _place_with_unknown_text(corpora, readings)
    if all(reading.unit == TOKEN for reading in readings):
        readings, have_same_tokens = _reconcile_tokens(corpora, readings)
        if have_same_tokens and readings[0].tokens is not None:
            return _place_on_tokens(readings, readings[0].tokens.lengths)
    return _place_on_characters(corpora, readings)


def place_without_text(span_tables: Sequence[SpanTable], unit: str | None) -> Placement:
    """Place spans by their offsets alone. Each item is taken to end where its last span does."""
    lengths = np.zeros(len(span_tables[0]), np.int64)
    for spans in span_tables:
        np.maximum.at(lengths, spans.sentence_of_pieces(), spans.end)
    if lengths.sum(dtype=float) >= 2**62:  # The positions could overflow 64-bit integers.
        problem = "The sentences' last offsets add up to more than 2**62. Count from the start of each sentence."
        raise InputError(problem, sentence=int(lengths.argmax()))
    offsets = offsets_of(lengths)
    pieces = [place_pieces(spans, offsets, has_text=False) for spans in span_tables]
    return Placement(pieces, offsets, unit, sentences=None)


def expand_to_tokens(
    placement: Placement, tokens: CodedRows, is_scored: Array | None, name: str, merges_parts: bool
) -> Placement:
    """Convert a placement on characters to one on tokens, in which each span covers every token that it touches.

    Args:
        placement: The spans on characters.
        tokens: The tokens of the first corpus.
        is_scored: Whether each token is scored, if some are ignored.
        name: The name of the first corpus, for errors.
        merges_parts: Whether different spans that expand to the same entity count only once.
    """
    assert placement.text_line is not None
    start, end = placement.text_line.token_bounds(tokens, name)
    if is_scored is not None:
        tokens, start, end = tokens.where(is_scored), start[is_scored], end[is_scored]
    # A piece covers the tokens that end after its start, and start before its end.
    expanded = [
        pieces.move_and_merge(end.searchsorted(pieces.start, "right"), start.searchsorted(pieces.end))
        for pieces in placement.pieces
    ]
    if merges_parts:
        expanded = list(map(_merge_parts_of_tokens, expanded, placement.pieces))
    return Placement(expanded, tokens.item_bounds, TOKEN, tokens, placement.has_same_breaks)


def build_entity_table(placement: Placement, names: tuple[str, ...], options: Options) -> EntityTable:
    """Build the table with a row for each span that is scored. `names` are the names of the corpora."""
    by_corpus = placement.pieces
    if names[0] == REFERENCES:
        _check_references_are_placed(by_corpus[0], options)
    start = np.concatenate([pieces.start for pieces in by_corpus])
    end = np.concatenate([pieces.end for pieces in by_corpus])
    table = tabulate_spans([pieces.spans for pieces in by_corpus], names, start, end, placement.item_bounds)
    if not all(map(_has_one_piece_for_each_span, by_corpus)):
        table = _combine_pieces(table, placement)
    if not placement.has_same_breaks:
        table = _assign_to_items(table)
    if all(pieces.is_left_out is None for pieces in by_corpus):
        return table
    is_left_out = [
        np.zeros(len(pieces.spans.type), bool) if pieces.is_left_out is None else pieces.is_left_out
        for pieces in by_corpus
    ]
    return table.take(np.flatnonzero(~np.concatenate(is_left_out)))


def tabulate_spans(
    span_tables: Sequence[SpanTable], corpus_names: tuple[str, ...], start: Array, end: Array, item_bounds: Array
) -> EntityTable:
    """Build a table with a row for each span of each corpus.

    Args:
        span_tables: The spans of each corpus.
        corpus_names: The name of each corpus.
        start: Where each span starts on the line of positions that all items share (see `EntityTable`).
        end: Where each span ends on that line.
        item_bounds: Where each item starts on that line, followed by where the last item ends.
    """
    codes, types = merge_codes([(spans.type, spans.types) for spans in span_tables])
    sentence = np.concatenate([owners_of(spans.lengths) for spans in span_tables])
    first_rows_of_later_corpora = tuple(accumulate(len(spans.type) for spans in span_tables[:-1]))
    return EntityTable(
        start=start,
        end=end,
        type=codes.astype(np.int64),
        splits=first_rows_of_later_corpora,
        types=types,
        item_bounds=item_bounds,
        input_row=np.arange(len(codes)),
        sentence=sentence,
        sides=corpus_names,
    )


def collect_span_texts(span_tables: Sequence[SpanTable]) -> Array:
    """Return the text that each span of each corpus was given with, or None for a span that has only offsets."""
    texts = [np.full(len(spans.type), None) if spans.texts is None else spans.texts for spans in span_tables]
    return np.concatenate(texts)


def place_pieces(spans: SpanTable, item_bounds: Array, has_text: bool = True) -> Pieces:
    """Put spans on a line whose items start at `item_bounds`.

    If the items have no text, a span that was given with a text such as " Paris" is trimmed to leave out that space.
    """
    shift = item_bounds[spans.sentence_of_pieces()]
    start, end = spans.start + shift, spans.end + shift
    if spans.padding is not None and not has_text:
        start, end = start + spans.padding[0], end - spans.padding[1]
    if spans.stored_piece_counts is None:
        return Pieces(start, end, np.arange(len(start)), spans)
    return Pieces(start, end, owners_of(spans.stored_piece_counts), spans).move_and_merge(start, end)


def _has_one_piece_for_each_span(pieces: Pieces) -> bool:
    return pieces.spans.stored_piece_counts is None and len(pieces.span) == len(pieces.spans.type)


def _place_with_unknown_text(corpora: Corpora, readings: Sequence[UnitReading]) -> Placement:
    """Place corpora of which some have no text. Their offsets cannot be converted, so all must count the same unit."""
    check_same_counts(corpora)
    units = {reading.unit for reading in readings if reading.has_offsets}
    if len(units) > 1:
        raise _mixed_units_error(corpora, readings)
    tags = next((corpus.tags for corpus in corpora.values() if corpus.tags is not None), None)
    if tags is None or CHARACTER in units:
        return place_without_text([reading.spans for reading in readings], units.pop() if units else readings[-1].unit)
    first, *others = readings  # All count tokens, and the tags show how many tokens each item has.
    lengths = tags.lengths if first.tokens is None else first.tokens.lengths
    return _place_on_tokens([first, *(reading._replace(tokens=None) for reading in others)], lengths)


def _mixed_units_error(corpora: Corpora, readings: Sequence[UnitReading]) -> InputError:
    """Return the error for character spans with no text that are compared with tokens."""
    name, spans = next(
        (name, reading.spans)
        for name, reading in zip(corpora, readings)
        if reading.unit == CHARACTER and reading.has_offsets
    )
    other = find_other_corpus(corpora, name)
    tokens = None if other is None else other.tokens or other.tags  # Only the number of tokens matters.
    may_count_tokens = not tokens or bool((spans.end <= tokens.lengths[spans.sentence_of_pieces()]).all())
    return missing_text_error(corpora, name, may_count_tokens)


def _reconcile_tokens(corpora: Corpora, readings: Sequence[UnitReading]) -> tuple[list[UnitReading], bool]:
    """Check each corpus's tokens against those of the first corpus, with `reconcile_sentences`.

    Returns:
        The readings with the checked tokens, and whether all corpora have the same sequence of tokens.
    """
    expected = readings[0].tokens
    assert expected is not None
    reconciled, have_same_tokens = [readings[0]], True
    for pair, reading in zip(pair_with_first(corpora), readings[1:]):
        assert reading.tokens is not None
        tokens = reconcile_sentences(pair, expected, reading.tokens)
        reconciled.append(reading._replace(tokens=tokens))
        if have_same_tokens and tokens is not expected:
            have_same_tokens = are_same_tokens(expected, tokens)
    return reconciled, have_same_tokens


def _place_on_tokens(readings: Sequence[UnitReading], lengths: Array) -> Placement:
    """Place spans that all count the same tokens. `lengths` has the token count of each item of the first corpus."""
    item_bounds, tokens = offsets_of(lengths), readings[0].tokens
    item_bounds_by_corpus = [
        item_bounds if reading.tokens is None else reading.tokens.item_bounds for reading in readings
    ]
    by_corpus = [place_pieces(reading.spans, starts) for reading, starts in zip(readings, item_bounds_by_corpus)]
    has_same_breaks = all(np.array_equal(item_bounds, starts) for starts in item_bounds_by_corpus)
    masks = [reading.is_scored for reading in readings if reading.is_scored is not None]
    if not masks:
        return Placement(by_corpus, item_bounds, TOKEN, tokens, has_same_breaks)
    is_scored = np.logical_and.reduce(masks)
    ignored = Gaps((~is_scored).nonzero()[0])
    by_corpus = [pieces.remove_ignored(ignored) for pieces in by_corpus]
    scored_tokens = None if tokens is None else tokens.where(is_scored)
    return Placement(by_corpus, ignored.rank(item_bounds), TOKEN, scored_tokens, has_same_breaks)


def _place_on_characters(corpora: Corpora, readings: Sequence[UnitReading]) -> Placement:
    """Place readings on the characters of the first corpus's text.

    The corpora may differ in their white space. So each offset is first converted to a rank, which counts only the
    other characters and is the same in all corpora. In "New York" and "New  York", the Y has the rank 3.
    """
    in_characters = next((reading for reading in readings if reading.unit == CHARACTER), None)
    tokens = next((reading.tokens for reading in readings if reading.tokens), None)
    line = line_of_texts(_choose_texts(readings[0], in_characters), tokens)
    lines = [line]
    for pair, reading in zip(pair_with_first(corpora), readings[1:]):
        texts = reconcile_sentences(pair, line.texts, _choose_texts(reading, in_characters))
        lines.append(line if texts is line.texts else TextLine(texts))

    by_corpus = list(map(_convert_to_ranks, readings, lines, corpora))
    ignored_ranks = np.unique(np.concatenate(list(map(_find_ignored_ranks, readings, lines, corpora))))
    if len(ignored_ranks):  # Trim the ignored tokens from the edges of each piece.
        ignored = Gaps(ignored_ranks)
        trimmed = (pieces.remove_ignored(ignored) for pieces in by_corpus)
        by_corpus = [pieces.move(*ignored.bounds(pieces.start, pieces.end)) for pieces in trimmed]
    # Convert the ranks back to positions in the first corpus's text.
    by_corpus = [pieces.move(*line.spaces.bounds(pieces.start, pieces.end)) for pieces in by_corpus]
    has_same_breaks = all(
        other is line or np.array_equal(line.ranked_item_bounds, other.ranked_item_bounds) for other in lines
    )
    return Placement(by_corpus, line.item_bounds, CHARACTER, line.texts, has_same_breaks, line)


def _choose_texts(reading: UnitReading, in_characters: UnitReading | None) -> Sequence[str]:
    """Return the texts in which to locate a reading's spans.

    `in_characters` is the reading of any corpus whose offsets count characters, or None. A reading that has only tokens
    borrows the texts of `in_characters` if their sentence breaks agree. Otherwise its tokens are joined by spaces.
    """
    if in_characters is not None and reading.texts is not None:
        return reading.texts
    assert reading.tokens is not None
    borrowed = None if in_characters is None else in_characters.texts
    if borrowed is None or has_other_breaks(reading.tokens, borrowed):
        return joined_by_spaces(reading.tokens)
    return borrowed


def _convert_to_ranks(reading: UnitReading, line: TextLine, name: str) -> Pieces:
    """Return a reading's pieces at positions that count only the characters that are not white space."""
    if reading.unit == TOKEN:
        assert reading.tokens is not None
        pieces = place_pieces(reading.spans, reading.tokens.item_bounds)
        token_start, token_end = line.token_ranks(reading.tokens, name)
        return pieces.move_and_merge(token_start[pieces.start], token_end[pieces.end - 1])
    pieces = place_pieces(reading.spans, line.item_bounds)
    # `line` may hold the first corpus's text, with less white space at its end. Keep each span inside its item.
    item_end = line.item_bounds[1:][owners_of(reading.spans.lengths)[pieces.span]]
    return pieces.move_and_merge(line.spaces.rank(pieces.start), line.spaces.rank(np.minimum(pieces.end, item_end)))


def _find_ignored_ranks(reading: UnitReading, line: TextLine, name: str) -> Array:
    """Return the rank of every character of the tokens that a reading marks as ignored."""
    if reading.is_scored is None or reading.tokens is None:
        return np.zeros(0, np.int64)
    start, end = (ranks[~reading.is_scored] for ranks in line.token_ranks(reading.tokens, name))
    return indexes_of_runs(start, end - start)


def _check_references_are_placed(references: Pieces, options: Options) -> None:
    """Raise an error for a reference that has no position, since no prediction could match it."""
    if _has_one_piece_for_each_span(references):
        return
    spans = references.spans
    is_entity = np.array([name != OUTSIDE for name in options.renamed(spans.types)], bool)[spans.type]
    lacks_position = (references.counts() == 0) & is_entity
    if not lacks_position.any():
        return
    row = int(lacks_position.argmax())
    shown = quoted(spans.spans(np.array([row]))[0] if spans.texts is None else spans.texts[row])
    fault = "lies on no word" if spans.piece_counts[row] else "was not found in the text"
    problem = f"the reference {shown} {fault}, so no prediction could match it. Correct or remove it."
    raise spans.error(row, REFERENCES, problem)


def _assign_to_items(table: EntityTable) -> EntityTable:
    """Assign each entity to the first corpus's item in which it starts.

    An entity with no position goes to the item of the entity before it.
    """
    is_placed = table.is_placed()
    last_item_started = table.item_bounds.searchsorted(table.start, "right") - 1
    item = np.where(is_placed, last_item_started, 0)
    # For each entity, the highest item so far in its corpus. The zeros of unplaced entities never raise this maximum.
    latest_item = np.concatenate([np.maximum.accumulate(items) for items in np.split(item, table.splits)])
    return table._replace(sentence=np.where(is_placed, item, latest_item))


def _combine_pieces(table: EntityTable, placement: Placement) -> EntityTable:
    """Give each span one start and one end, in a table whose `start` and `end` still have a value for each piece.

    A span reaches from the start of its first piece to the end of its last. A span with no piece is put past the end of
    the line, where it overlaps nothing.
    """
    counts = np.concatenate([pieces.counts() for pieces in placement.pieces])  # [span]
    first_piece, has_pieces = offsets_of(counts), counts > 0
    start, end = np.empty((2, len(counts)), np.int64)
    start[has_pieces] = table.start[first_piece[:-1][has_pieces]]
    last_piece = first_piece[1:] - 1
    end[has_pieces] = table.end[last_piece[has_pieces]]

    unplaced = (~has_pieces).nonzero()[0]
    if len(unplaced):  # Token mode counts positions, so make each unplaced span as long as its text.
        texts = [text or "" for text in collect_span_texts([pieces.spans for pieces in placement.pieces])[unplaced]]
        sizes = [max(1, len(text.split() if placement.unit == TOKEN else text)) for text in texts]
        past_end = placement.item_bounds[-1] + offsets_of(np.array(sizes, np.int64))
        start[unplaced], end[unplaced] = past_end[:-1], past_end[1:]

    discontinuous = (counts > 1).nonzero()[0]
    if not len(discontinuous):
        return table._replace(start=start, end=end)
    # A span's shape is its pieces, counted from its own start: (5, 7) and (9, 10) have the shape (0, 2), (4, 5).
    rows = indexes_of_runs(first_piece[discontinuous], counts[discontinuous])
    shift = start[discontinuous].repeat(counts[discontinuous])
    # Big-endian bytes sort as the numbers do and, unlike a tuple for each piece, cost the garbage collector nothing.
    packed = np.column_stack([table.start[rows] - shift, table.end[rows] - shift]).astype(">i8").tobytes()
    packed_shapes = unflatten(packed, _PACKED_PIECE.size * counts[discontinuous])
    # Shape 0 is the empty shape, which all continuous spans have.
    numbers = {packed_shape: number for number, packed_shape in enumerate(sorted(set(packed_shapes)), start=1)}
    shapes = ((), *(tuple(_PACKED_PIECE.iter_unpack(packed_shape)) for packed_shape in numbers))
    shape = np.zeros(len(counts), np.int64)
    shape[discontinuous] = encode(packed_shapes, numbers)
    return table._replace(start=start, end=end, shape_index=shape, shapes=shapes)


def _merge_parts_of_tokens(expanded: Pieces, original: Pieces) -> Pieces:
    """Keep only one of the different spans that have expanded to the same entity.

    The spans "Os" and "lo" both expand to "Oslo", and count once. A span that was given twice still counts twice.
    """
    rows = (expanded.counts() == 1).nonzero()[0]
    new_piece, old_piece = offsets_of(expanded.counts())[rows], offsets_of(original.counts())[rows]
    old_bounds = np.array([original.end[old_piece], original.start[old_piece]])  # [end or start, span]
    # [type or end or start, span]
    entities = np.array([expanded.spans.type[rows], expanded.end[new_piece], expanded.start[new_piece]])
    # Sorting groups the spans that expand to one entity. Each group keeps its first span, and exact copies of it.
    order = np.lexsort([*old_bounds, *entities])
    old_bounds, entities = old_bounds[:, order], entities[:, order]
    starts_group = np.ones(len(rows), bool)
    starts_group[1:] = (entities[:, 1:] != entities[:, :-1]).any(axis=0)
    first_in_group = np.maximum.accumulate(np.where(starts_group, np.arange(len(rows)), 0))
    is_left_out = np.zeros(len(expanded.spans.type), bool)
    is_left_out[rows[order]] = (old_bounds != old_bounds[:, first_in_group]).any(axis=0)
    if expanded.is_left_out is not None:
        is_left_out |= expanded.is_left_out
    return expanded._replace(is_left_out=is_left_out)
