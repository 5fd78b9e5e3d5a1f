"""The third step: puts the spans of all sides on one line of positions, which count tokens or characters."""

import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.joining import Corpora
from ner_schemes.align.resolving import Resolved, facing, no_text
from ner_schemes.align.text_comparison import are_same_tokens, check_same_counts, has_other_breaks, pairs_of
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

_PIECE = struct.Struct(">2q")  # a start and an end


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
    sides: Sequence[Pieces]
    offsets: Array
    unit: str | None
    sentences: Sequence[Any] | None  # each one's text or tokens, whichever the positions count
    keeps_sentences: bool = True  # whether each span stays in the item that it came in
    text_line: TextLine | None = None  # of `sentences`, where they are texts


def line_of(corpora: Corpora, sides: Sequence[Resolved]) -> Line:
    """Of tokens where all sides count the same ones, and otherwise of characters."""
    if any(side.sentences is None for side in sides):
        return _without_words(corpora, sides)
    if all(side.unit == TOKEN for side in sides):
        sides, are_shared = _with_comparable_tokens(corpora, sides)
        if are_shared and sides[0].tokens is not None:
            return _on_token_line(sides, sides[0].tokens.lengths)
    return _on_character_line(corpora, sides)


def on_bare_line(sides: Sequence[SpanTable], unit: str | None) -> Line:
    """Where no words are known, a sentence is as long as its spans reach."""
    extents = np.zeros(len(sides[0]), np.int64)
    for spans in sides:
        np.maximum.at(extents, spans.sentence_of_pieces(), spans.end)
    if extents.sum(dtype=float) >= 2**62:
        problem = "The sentences' last offsets add up to more than 2**62. Count from each sentence's start."
        raise InputError(problem, sentence=int(extents.argmax()))
    offsets = offsets_of(extents)
    return Line([pieces_of(spans, offsets, has_text=False) for spans in sides], offsets, unit, None)


def widened(line: Line, tokens: CodedRows, is_scored: Array | None, side: str, merges_parts: bool) -> Line:
    """From a line of characters to one of a side's tokens. An entity takes in every token that it touches."""
    assert line.text_line is not None
    start, end = line.text_line.token_bounds(tokens, side)
    if is_scored is not None:
        tokens, start, end = tokens.where(is_scored), start[is_scored], end[is_scored]
    sides = [each.at(end.searchsorted(each.start, "right"), start.searchsorted(each.end)) for each in line.sides]
    if merges_parts:
        sides = list(map(_once_for_each_word, sides, line.sides))
    return Line(sides, tokens.offsets, TOKEN, tokens, line.keeps_sentences)


def entity_table(line: Line, names: tuple[str, ...], options: Options) -> EntityTable:
    sides = line.sides
    if names[0] == REFERENCES:
        _check_references_are_placed(sides[0], options)
    start, end = np.concatenate([side.start for side in sides]), np.concatenate([side.end for side in sides])
    table = table_of([side.spans for side in sides], names, start, end, line.offsets)
    if any(side.spans.pieces is not None or len(side.span) < len(side.spans.type) for side in sides):
        table = _from_pieces(table, line)
    if not line.keeps_sentences:
        moved = np.where(table.is_placed(), line.offsets.searchsorted(table.start, "right") - 1, 0)
        # One with no place goes to the sentence of the one before it.
        before = np.concatenate([np.maximum.accumulate(own) for own in np.split(moved, table.splits)])
        table = table._replace(sentence=np.where(table.is_placed(), moved, before))
    if all(side.is_left_out is None for side in sides):
        return table
    is_left_out = [
        np.zeros(len(side.spans.type), bool) if side.is_left_out is None else side.is_left_out for side in sides
    ]
    return table.take(np.flatnonzero(~np.concatenate(is_left_out)))


def table_of(
    sides: Sequence[SpanTable], names: tuple[str, ...], start: Array, end: Array, offsets: Array
) -> EntityTable:
    """With a row for each span."""
    codes, types = merge_codes([(spans.type, spans.types) for spans in sides])
    sentence, rows = np.concatenate([owners_of(spans.lengths) for spans in sides]), np.arange(len(codes))
    splits = tuple(accumulate(len(spans.type) for spans in sides[:-1]))
    return EntityTable(start, end, codes.astype(np.int64), splits, types, offsets, rows, sentence, sides=names)


def own_words(sides: Sequence[SpanTable]) -> Array:
    """What each span says that its words are, or None."""
    return np.concatenate([np.full(len(spans.type), None) if spans.words is None else spans.words for spans in sides])


def _without_words(corpora: Corpora, sides: Sequence[Resolved]) -> Line:
    check_same_counts(corpora)
    units = {side.unit for side in sides if side.has_offsets}
    if len(units) > 1:
        name, own = next(each for each in zip(corpora, sides) if each[1].unit == CHARACTER and each[1].has_offsets)
        other = facing(corpora, name)
        rows = other.tokens or other.tags if other is not None else None
        is_too_far = rows and (own.spans.end > rows.lengths[own.spans.sentence_of_pieces()]).any()
        raise no_text(corpora, name, may_count_tokens=not is_too_far)
    tags = next((corpus.tags for corpus in corpora.values() if corpus.tags is not None), None)
    if tags is None or CHARACTER in units:
        return on_bare_line([side.spans for side in sides], units.pop() if units else sides[-1].unit)
    lengths = tags.lengths if sides[0].tokens is None else sides[0].tokens.lengths
    return _on_token_line([sides[0], *(side._replace(tokens=None) for side in sides[1:])], lengths)


def _with_comparable_tokens(corpora: Corpora, sides: Sequence[Resolved]) -> tuple[list[Resolved], bool]:
    """Also whether all have the same tokens."""
    comparable, expected, are_shared = [sides[0]], sides[0].tokens, True
    for pair, side in zip(pairs_of(corpora), sides[1:]):
        assert expected is not None
        assert side.tokens is not None
        tokens = pair.comparable(expected, side.tokens)
        comparable.append(side._replace(tokens=tokens))
        are_shared = are_shared and (tokens is expected or are_same_tokens(expected, tokens))
    return comparable, are_shared


def _on_token_line(sides: Sequence[Resolved], lengths: Array) -> Line:
    """`lengths` are those of the first side's sentences."""
    offsets, tokens = offsets_of(lengths), sides[0].tokens
    own_offsets = [offsets if side.tokens is None else side.tokens.offsets for side in sides]
    pieces = [pieces_of(side.spans, own) for side, own in zip(sides, own_offsets)]
    keeps_sentences = all(np.array_equal(offsets, own) for own in own_offsets)
    marks = [side.is_scored for side in sides if side.is_scored is not None]
    if not marks:
        return Line(pieces, offsets, TOKEN, tokens, keeps_sentences)
    is_scored = np.logical_and.reduce(marks)
    ignored = Gaps((~is_scored).nonzero()[0])
    pieces = [each.without(ignored) for each in pieces]
    return Line(pieces, ignored.rank(offsets), TOKEN, tokens and tokens.where(is_scored), keeps_sentences)


def _on_character_line(corpora: Corpora, sides: Sequence[Resolved]) -> Line:
    """Through each side's characters, white space aside."""
    in_characters = next((side for side in sides if side.unit == CHARACTER), None)
    line = line_of_texts(_text_of(sides[0], in_characters), next((side.tokens for side in sides if side.tokens), None))
    lines = [line]
    for pair, side in zip(pairs_of(corpora), sides[1:]):
        texts = pair.comparable(line.texts, _text_of(side, in_characters))
        lines.append(line if texts is line.texts else TextLine(texts))
    pieces = list(map(_in_ranks, sides, lines, corpora))
    if len(ranks := np.unique(np.concatenate(list(map(_ignored_ranks, sides, lines, corpora))))):
        ignored = Gaps(ranks)
        kept = (each.without(ignored) for each in pieces)
        pieces = [each.moved(*ignored.bounds(each.start, each.end)) for each in kept]
    keeps_sentences = all(own is line or np.array_equal(line.ranked_offsets, own.ranked_offsets) for own in lines)
    pieces = [each.moved(*line.spaces.bounds(each.start, each.end)) for each in pieces]
    return Line(pieces, line.offsets, CHARACTER, line.texts, keeps_sentences, line)


def _ignored_ranks(resolved: Resolved, line: TextLine, side: str) -> Array:
    if resolved.is_scored is None or resolved.tokens is None:
        return np.zeros(0, np.int64)
    start, end = (each[~resolved.is_scored] for each in line.token_ranks(resolved.tokens, side))
    return indexes_of_runs(start, end - start)


def _check_references_are_placed(references: Pieces, options: Options) -> None:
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
    counts = np.concatenate([side.counts() for side in line.sides])
    edges, is_placed = offsets_of(counts), counts > 0

    # In token mode, what was not found counts for as many positions as its words have.
    lost = (~is_placed).nonzero()[0]
    words = [each or "" for each in own_words([side.spans for side in line.sides])[lost]] if len(lost) else []
    sizes = [max(1, len(each.split() if line.unit == TOKEN else each)) for each in words]
    beyond = offsets_of(np.array(sizes, np.int64))
    start, end = np.empty((2, len(counts)), np.int64)
    start[is_placed], end[is_placed] = table.start[edges[:-1][is_placed]], table.end[edges[1:][is_placed] - 1]
    start[lost], end[lost] = line.offsets[-1] + beyond[:-1], line.offsets[-1] + beyond[1:]
    whole = table._replace(start=start, end=end)
    if not len(broken := (counts > 1).nonzero()[0]):
        return whole

    pieces, shift = indexes_of_runs(edges[broken], counts[broken]), start[broken].repeat(counts[broken])
    # Big-endian bytes sort as the numbers do and, unlike a tuple for each piece, cost the garbage collector nothing.
    bounds = np.column_stack([table.start[pieces] - shift, table.end[pieces] - shift]).astype(">i8").tobytes()
    outlines = unflatten(bounds, _PIECE.size * counts[broken])
    numbers = {outline: number for number, outline in enumerate(sorted(set(outlines)), 1)}
    shapes = ((), *(tuple(_PIECE.iter_unpack(outline)) for outline in numbers))
    shape = np.zeros(len(counts), np.int64)
    shape[broken] = encode(outlines, numbers)
    return whole._replace(shape=shape, shapes=shapes)


def pieces_of(spans: SpanTable, offsets: Array, has_text: bool = True) -> Pieces:
    shift = offsets[spans.sentence_of_pieces()]
    start, end = spans.start + shift, spans.end + shift
    if spans.padding is not None and not has_text:
        start, end = start + spans.padding[0], end - spans.padding[1]
    pieces = Pieces(start, end, np.arange(len(start)) if spans.pieces is None else owners_of(spans.pieces), spans)
    return pieces if spans.pieces is None else pieces.at(start, end)


def _text_of(side: Resolved, in_characters: Resolved | None) -> Sequence[str]:
    """A side with only tokens takes the text of one that counts characters, if that has the same sentences."""
    if in_characters is not None and side.texts is not None:
        return side.texts
    assert side.tokens is not None
    texts = in_characters and in_characters.texts
    return texts if texts is not None and not has_other_breaks(side.tokens, texts) else joined_by_spaces(side.tokens)


def _in_ranks(resolved: Resolved, line: TextLine, side: str) -> Pieces:
    if resolved.unit == TOKEN:
        assert resolved.tokens is not None
        pieces, (start, end) = (
            pieces_of(resolved.spans, resolved.tokens.offsets),
            line.token_ranks(resolved.tokens, side),
        )
        return pieces.at(start[pieces.start], end[pieces.end - 1])
    pieces = pieces_of(resolved.spans, line.offsets)
    # A text that stands in for an equally long one may end sooner, by white space.
    limit = line.offsets[1:][owners_of(resolved.spans.lengths)[pieces.span]]
    return pieces.at(line.spaces.rank(pieces.start), line.spaces.rank(np.minimum(pieces.end, limit)))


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
