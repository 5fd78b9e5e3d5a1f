"""One side's spans, checked and in columns."""

import dataclasses
import math
from collections.abc import Iterator, Sequence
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
from ner_schemes.corpus.span_keys import POSITION_AND_TYPE_KEYS, SCORE_KEYS, SpanOptions, keys_of, rows_for
from ner_schemes.corpus.values import Values, as_plain
from ner_schemes.messages import InputError, Setting


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SpanTable(Sequence[list[Any]]):
    """Reads like the lists of spans that it was made from.

    A span has one piece, or several if it is discontinuous, or none if it is a mention or was not found in the text.
    `start` and `end` have a value for each piece, and the other arrays one for each span.
    """

    lengths: Array  # spans in each sentence
    start: Array
    end: Array
    type: Array  # indexes `types`
    types: tuple[str, ...]
    pieces: Array | None = None  # None where every span has one
    words: Array | None = None  # what each span says that its own words are, or None
    padding: Array | None = None  # [edge, piece]: white space that those words show at each edge
    units: tuple[str, ...] = ()  # those that the spans' keys allow; empty where they tell nothing
    is_mention: Array | None = None  # None where none is
    scores: Array | None = None  # NaN for a span with none; None where none has one
    written: Values | None = None  # the spans as given
    options: SpanOptions | None = None  # those that they were read with; None where the offsets are the library's own
    is_read: bool = True  # False while `written` waits for options, and the other columns say nothing

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.lengths)

    @property
    def piece_counts(self) -> Array:
        return np.ones(len(self.type), np.int64) if self.pieces is None else self.pieces

    @property
    def is_unfound(self) -> Array:
        has_no_place: Array = self.piece_counts == 0
        return has_no_place if self.is_mention is None else has_no_place & ~self.is_mention

    def types_in_use(self) -> list[str]:
        return sorted(self.types[code] for code in np.bincount(self.type).nonzero()[0].tolist())

    def sentence_of_pieces(self) -> Array:
        if not self.is_read:
            raise InputError("These spans can be read only with ", Setting("span_keys"), " or ", Setting("ends"), ".")
        sentences = owners_of(self.lengths)
        return sentences if self.pieces is None else sentences.repeat(self.pieces)

    def span_of_piece(self, piece: int) -> int:
        return piece if self.pieces is None else locate(piece, self.pieces)[0]

    def error(self, span: int, side: str, *parts: Any) -> InputError:
        sentence, position = locate(span, self.lengths)
        return InputError(*parts, side=side, sentence=sentence, position=position)

    def column(self, path: str) -> Sequence[Any] | Array:
        """Each span's value under one of its keys, or None."""
        if self.written is None:
            return [None] * len(self.type)
        values = self.written.at(path)
        numbers = values.numbers()
        return values.to_list() if numbers is None else numbers

    def other_keys(self, rows: Array) -> list[dict[str, Any]]:
        """For writing the spans anew: all that each has besides its place and type, with its score under that name."""
        if self.written is None:
            return [{} for _ in rows]
        added = self.options.rows if self.options else ()
        layouts = tuple(row for row in rows_for(self.written.keys, added) if row.start or row.is_unfound)
        left_out = POSITION_AND_TYPE_KEYS | keys_of(layouts + added, "start", "end", "length", "type")
        spans = (span if type(span) is dict else as_plain(span) for span in self.spans(rows))
        others = [
            {key: span[key] for key in span if key not in left_out} if type(span) is dict else {} for span in spans
        ]
        for own, score in zip(others, () if self.scores is None else self.scores[rows].tolist()):
            if own.keys().isdisjoint(SCORE_KEYS) and not math.isnan(score):
                own["score"] = score
        return others

    def spans(self, rows: Array) -> list[Any]:
        """As they were given or, where that is not kept, in brief."""
        if self.written is not None:
            return self.written.take(rows).copies()
        names = [self.types[code] for code in self.type[rows].tolist()]
        if self.pieces is not None:
            return list(zip([None] * len(rows) if self.words is None else self.words[rows].tolist(), names))
        return list(zip(self.start[rows].tolist(), self.end[rows].tolist(), names))

    def take(self, order: Array) -> "SpanTable":
        lengths = self.lengths[order]
        return self._of_rows(indexes_of_runs(self.offsets[order], lengths), lengths)

    def where(self, is_kept: Array) -> "SpanTable":
        return self._of_rows(is_kept.nonzero()[0], np.diff(offsets_of(is_kept)[self.offsets]))

    def _of_rows(self, rows: Array, lengths: Array) -> "SpanTable":
        pieces = rows if self.pieces is None else indexes_of_runs(offsets_of(self.pieces)[rows], self.pieces[rows])
        return dataclasses.replace(
            self,
            lengths=lengths,
            start=self.start[pieces],
            end=self.end[pieces],
            type=self.type[rows],
            pieces=None if self.pieces is None else self.pieces[rows],
            words=None if self.words is None else self.words[rows],
            is_mention=None if self.is_mention is None else self.is_mention[rows],
            padding=None if self.padding is None else self.padding[:, pieces],
            scores=None if self.scores is None else self.scores[rows],
            written=None if self.written is None else self.written.take(rows),
        )

    @classmethod
    def concat(cls, parts: Sequence["SpanTable"]) -> "SpanTable":
        """The parts must have been read with the same options."""

        def optional(name: str, usual: Any) -> Array | None:
            given = [getattr(part, name) for part in parts]
            if all(each is None for each in given):
                return None
            return np.concatenate([usual(part) if own is None else own for part, own in zip(parts, given)], axis=-1)

        lengths, start, end = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("lengths", "start", "end")
        )
        written = [part.written for part in parts if part.written is not None]
        return cls(
            lengths,
            start,
            end,
            *merge_codes([(part.type, part.types) for part in parts]),
            optional("pieces", lambda part: part.piece_counts),
            optional("words", lambda part: np.full(len(part.type), None)),
            optional("padding", lambda part: np.zeros((2, len(part.start)), np.int64)),
            max((part.units for part in parts), key=len),
            optional("is_mention", lambda part: np.zeros(len(part.type), bool)),
            optional("scores", lambda part: np.full(len(part.type), np.nan)),
            Values(flatten(own.to_list() for own in written)) if len(written) == len(parts) else None,
            parts[0].options,
            all(part.is_read for part in parts),
        )

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return self.spans(np.arange(self.offsets[chosen], self.offsets[chosen + 1]))

    def __iter__(self) -> Iterator[list[Any]]:
        flat = self.spans(np.arange(len(self.type)))
        return (flat[start:end] for start, end in pairwise(self.offsets.tolist()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SpanTable | list) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self):,} lists of {len(self.type):,} spans in all>"
