"""Defines the table that holds the spans of one corpus, after they were checked."""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from ner_schemes.arrays import (
    Array,
    flatten,
    indexes_of_runs,
    locate,
    merge_codes,
    offsets_of,
    owners_of,
)
from ner_schemes.corpus.lazy_sequence import LazySequence
from ner_schemes.corpus.span_keys import POSITION_AND_TYPE_KEYS, SCORE_KEYS, SpanOptions, keys_of, rows_for
from ner_schemes.corpus.values import Values, as_plain
from ner_schemes.messages import InputError, Setting


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SpanTable(LazySequence[list[Any]]):
    """Holds the spans of one corpus as arrays. It behaves like the lists of spans that it was made from.

    A *piece* is one unbroken stretch of a span. Most spans have one piece, and a discontinuous span has several. A
    text-only entity has no pieces. Neither has a span that a tool did not find in the text.

    Attributes:
        lengths: [item] The number of spans in each item.
        start: [piece] Where each piece starts in its item.
        end: [piece] Where each piece ends, exclusively.
        type: [span] An index into `types`.
        types: The names of the types.
        stored_piece_counts: [span] The number of pieces, or None if all spans have one. See `piece_counts`.
        texts: [span] The text that the span itself gives, or None. It is None if no span gives a text.
        padding: [start or end, piece] How much white space the span's text has at its start and at its end.
        units: The units that the spans' keys allow. It is empty if the keys do not tell.
        is_text_only: [span] Whether the span is a text-only entity. It is None if no span is.
        scores: [span] The score, or NaN. It is None if no span has a score.
        written: [span] The spans as they were given.
        options: The options that the spans were read with. It is None if this library computed the offsets.
        is_read: False if `written` can be read only with options that are not known yet. The arrays then mean nothing.
    """

    lengths: Array
    start: Array
    end: Array
    type: Array
    types: tuple[str, ...]
    stored_piece_counts: Array | None = None
    texts: Array | None = None
    padding: Array | None = None
    units: tuple[str, ...] = ()
    is_text_only: Array | None = None
    scores: Array | None = None
    written: Values | None = None
    options: SpanOptions | None = None
    is_read: bool = True

    @cached_property
    def item_bounds(self) -> Array:
        """The index of each item's first span, followed by the number of spans."""
        return offsets_of(self.lengths)

    @property
    def piece_counts(self) -> Array:
        """The number of pieces of each span."""
        return np.ones(len(self.type), np.int64) if self.stored_piece_counts is None else self.stored_piece_counts

    @property
    def is_not_in_text(self) -> Array:
        """Whether each span was searched for in the text and not found."""
        has_no_pieces: Array = self.piece_counts == 0
        return has_no_pieces if self.is_text_only is None else has_no_pieces & ~self.is_text_only

    def types_in_use(self) -> list[str]:
        """Return the sorted types that some span has. `types` may list more, after spans were removed."""
        return sorted(self.types[code] for code in np.bincount(self.type).nonzero()[0].tolist())

    def sentence_of_pieces(self) -> Array:
        """Return the index of the item that each piece is in."""
        if not self.is_read:
            problem = "These spans have unknown keys, or their ends may be inclusive. Say how to read them with "
            raise InputError(problem, Setting("span_keys"), " or ", Setting("ends"), ".")
        sentences = owners_of(self.lengths)
        return sentences if self.stored_piece_counts is None else sentences.repeat(self.stored_piece_counts)

    def span_of_piece(self, piece: int) -> int:
        """Return the index of the span that a piece belongs to."""
        return piece if self.stored_piece_counts is None else locate(piece, self.stored_piece_counts)[0]

    def error(self, span: int, corpus_name: str, *parts: Any) -> InputError:
        """Make an error that points to a span's item and to its position in that item."""
        sentence, position = locate(span, self.lengths)
        return InputError(*parts, side=corpus_name, sentence=sentence, position=position)

    def column(self, path: str) -> Sequence[Any] | Array:
        """Return each span's value under a key or a dotted path, or None for a span that has none."""
        if self.written is None:
            return [None] * len(self.type)
        values = self.written.at(path)
        numbers = values.numbers()
        return values.to_list() if numbers is None else numbers

    def other_keys(self, rows: Array) -> list[dict[str, Any]]:
        """Return, for each given span, a dict of its fields other than its position and its type.

        These fields are kept when spans are written in a new form. A score that is under an unusual key is also added
        under "score".
        """
        if self.written is None:
            return [{} for _ in rows]
        user_layouts = self.options.rows if self.options else ()
        layouts = tuple(row for row in rows_for(self.written.keys, user_layouts) if row.start or row.is_not_in_text)
        position_and_type_keys = POSITION_AND_TYPE_KEYS | keys_of(
            layouts + user_layouts, "start", "end", "length", "type"
        )
        spans = (span if type(span) is dict else as_plain(span) for span in self.spans(rows))
        other_fields = [
            {key: span[key] for key in span if key not in position_and_type_keys} if type(span) is dict else {}
            for span in spans
        ]
        if self.scores is not None:
            for fields, score in zip(other_fields, self.scores[rows].tolist()):
                if fields.keys().isdisjoint(SCORE_KEYS) and not math.isnan(score):
                    fields["score"] = score
        return other_fields

    def spans(self, rows: Array) -> list[Any]:
        """Return some spans as they were given. If that is not known, return (start, end, type) or (text, type)."""
        if self.written is not None:
            return self.written.take(rows).copies()
        names = [self.types[code] for code in self.type[rows].tolist()]
        if self.stored_piece_counts is not None:  # Some spans may have no offsets, so all are shown by their text.
            texts = [None] * len(rows) if self.texts is None else self.texts[rows].tolist()
            return list(zip(texts, names))
        return list(zip(self.start[rows].tolist(), self.end[rows].tolist(), names))

    def take(self, order: Array) -> "SpanTable":
        """Return the items at the given indexes."""
        lengths = self.lengths[order]
        return self._take_spans(indexes_of_runs(self.item_bounds[order], lengths), lengths)

    def where(self, is_kept: Array) -> "SpanTable":
        """Return all items, with only the spans that a mask keeps."""
        kept_before_item = offsets_of(is_kept)[self.item_bounds]
        return self._take_spans(is_kept.nonzero()[0], lengths=np.diff(kept_before_item))

    def _take_spans(self, rows: Array, lengths: Array) -> "SpanTable":
        """Return the spans at the given indexes, divided into items of the given lengths."""
        pieces = (
            rows
            if self.stored_piece_counts is None
            else indexes_of_runs(offsets_of(self.stored_piece_counts)[rows], self.stored_piece_counts[rows])
        )
        return dataclasses.replace(
            self,
            lengths=lengths,
            start=self.start[pieces],
            end=self.end[pieces],
            type=self.type[rows],
            stored_piece_counts=None if self.stored_piece_counts is None else self.stored_piece_counts[rows],
            texts=None if self.texts is None else self.texts[rows],
            is_text_only=None if self.is_text_only is None else self.is_text_only[rows],
            padding=None if self.padding is None else self.padding[:, pieces],
            scores=None if self.scores is None else self.scores[rows],
            written=None if self.written is None else self.written.take(rows),
        )

    @classmethod
    def concat(cls, parts: Sequence["SpanTable"]) -> "SpanTable":
        """Return the items of all parts, one part after the other. The parts must have the same `options`."""

        def join_optional(name: str, make_default: Callable[[SpanTable], Array]) -> Array | None:
            """Concatenate a column that some parts may lack. Return None if all parts lack it."""
            columns = [getattr(part, name) for part in parts]
            if all(column is None for column in columns):
                return None
            filled = [make_default(part) if column is None else column for part, column in zip(parts, columns)]
            return np.concatenate(filled, axis=-1)

        lengths, start, end = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("lengths", "start", "end")
        )
        input_spans = [part.written for part in parts if part.written is not None]
        codes, types = merge_codes([(part.type, part.types) for part in parts])
        return cls(
            lengths,
            start,
            end,
            type=codes,
            types=types,
            stored_piece_counts=join_optional("stored_piece_counts", lambda part: part.piece_counts),
            texts=join_optional("texts", lambda part: np.full(len(part.type), None)),
            padding=join_optional("padding", lambda part: np.zeros((2, len(part.start)), np.int64)),
            units=max((part.units for part in parts), key=len),
            is_text_only=join_optional("is_text_only", lambda part: np.zeros(len(part.type), bool)),
            scores=join_optional("scores", lambda part: np.full(len(part.type), np.nan)),
            written=Values(flatten(values.to_list() for values in input_spans))
            if len(input_spans) == len(parts)
            else None,
            options=parts[0].options,
            is_read=all(part.is_read for part in parts),
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def _make_element(self, index: int) -> list[Any]:
        return self.spans(np.arange(self.item_bounds[index], self.item_bounds[index + 1]))

    def __iter__(self) -> Iterator[list[Any]]:
        flat = self.spans(np.arange(len(self.type)))
        return (flat[start:end] for start, end in pairwise(self.item_bounds.tolist()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SpanTable | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} lists of {len(self.type):,} spans in all>"
