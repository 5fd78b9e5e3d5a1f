"""One side's spans, checked and in columns."""

import dataclasses
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any

import numpy as np

from ner_schemes.arrays import (
    Array,
    encode,
    flatten,
    indexes_of_runs,
    lengths_of,
    locate,
    merge_codes,
    new_vocabulary,
    offsets_of,
    owners_of,
)
from ner_schemes.corpus.options import CHARACTER, UTF16
from ner_schemes.corpus.span_fields import END_KEYS, START_KEYS, TYPE_KEYS, WORDS_KEYS, SpanFields
from ner_schemes.messages import InputError, quoted

MAX_OFFSET = 2**53
_NO_NUMBER = np.iinfo(np.int64).min
_SHAPE = 'Write a span as (start, end, "TYPE") or as a dict with start, end and label.'
# Keys that only tools which count characters write. doccano runs in a browser, which counts UTF-16 units.
_UNITS_OF_KEY = {
    "start_offset": (CHARACTER, UTF16),
    **dict.fromkeys(("entity_group", "entity_type", "start_char", "start_position", "token_start"), (CHARACTER,)),
}

Triple = tuple[int, int, str]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class SpanTable(Sequence[list[Any]]):
    """Reads like the lists of spans that it was made from.

    A span has one piece, or several if it is discontinuous, or none if it was not found in the text. `start` and `end`
    have a value for each piece, and the other arrays one for each span.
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
    fields: SpanFields | None = None  # the spans as given
    field_rows: Array | None = None  # each span's row in `fields`, once they are in another order

    @cached_property
    def offsets(self) -> Array:
        return offsets_of(self.lengths)

    @property
    def piece_counts(self) -> Array:
        return np.ones(len(self.type), np.int64) if self.pieces is None else self.pieces

    def types_in_use(self) -> list[str]:
        return sorted(self.types[code] for code in np.bincount(self.type).nonzero()[0].tolist())

    def sentence_of_pieces(self) -> Array:
        sentences = owners_of(self.lengths)
        return sentences if self.pieces is None else sentences.repeat(self.pieces)

    def span_of_piece(self, piece: int) -> int:
        return piece if self.pieces is None else locate(piece, self.pieces)[0]

    def error(self, span: int, side: str, *parts: Any) -> InputError:
        sentence, position = locate(span, self.lengths)
        return InputError(*parts, side=side, sentence=sentence, position=position)

    def column(self, key: str) -> Sequence[Any] | Array:
        """Each span's value under a key such as `score`, or None."""
        values = self.fields.column(key) if self.fields else [None] * len(self.type)
        return values if self.field_rows is None else [values[row] for row in self.field_rows.tolist()]

    def spans(self, rows: Array) -> list[Any]:
        """As they were given or, for those read from tags, as triples."""
        if self.fields:
            return self.fields.spans(rows if self.field_rows is None else self.field_rows[rows])
        first = offsets_of(self.piece_counts)[rows]
        names = [self.types[code] for code in self.type[rows].tolist()]
        return list(zip(self.start[first].tolist(), self.end[first].tolist(), names))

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
            padding=None if self.padding is None else self.padding[:, pieces],
            field_rows=rows if self.field_rows is None else self.field_rows[rows],
        )

    @classmethod
    def joined(cls, parts: Sequence["SpanTable"]) -> "SpanTable":
        """All that scoring needs of the parts, which leaves out their `fields`."""

        def optional(name: str, usual: Any) -> Array | None:
            given = [getattr(part, name) for part in parts]
            if all(each is None for each in given):
                return None
            return np.concatenate([usual(part) if own is None else own for part, own in zip(parts, given)], axis=-1)

        lengths, start, end = (np.concatenate([getattr(part, name) for part in parts]) for name in _ALWAYS)
        return cls(
            lengths,
            start,
            end,
            *merge_codes([(part.type, part.types) for part in parts]),
            optional("pieces", lambda part: part.piece_counts),
            optional("words", lambda part: np.full(len(part.type), None)),
            optional("padding", lambda part: np.zeros((2, len(part.start)), np.int64)),
            max((part.units for part in parts), key=len),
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


_ALWAYS = ("lengths", "start", "end")


def read_spans(rows: Sequence[Sequence[Any]], side: str) -> SpanTable:
    return span_table(SpanFields(flatten(rows)), lengths_of(rows), side)


def span_table(fields: SpanFields, lengths: Array, side: str) -> SpanTable:
    """Checks all that can be checked without the text."""
    absent = [None] * int(lengths.sum())

    def column(keys: Sequence[str]) -> Any:
        values = fields.first_of(keys)
        return absent if values is None else values

    def error(row: int, problem: str) -> InputError:
        span = fields.spans(np.array([row]))[0]
        sentence, position = locate(row, lengths)
        if not isinstance(span, dict) and not (isinstance(span, list | tuple | np.ndarray) and len(span) == 3):
            problem = f"found {quoted(span)} among spans. {_SHAPE}"
        else:
            problem = f"the span {quoted(span)} {problem}"
        return InputError(problem, side=side, sentence=sentence, position=position)

    names = column(TYPE_KEYS)
    if set(map(type, names)) != {str} or "" in names:
        for row, name in enumerate(names):
            if name is None and fields.column("entity")[row] is not None:
                raise error(row, 'is one sub-word. Run the pipeline with aggregation_strategy="first".')
            if not isinstance(name, str) or not name:
                raise error(row, f"has no type name. {_SHAPE}")
        names = list(map(str, names))
    vocabulary = new_vocabulary()
    codes = encode(names, vocabulary)

    starts, ends, pieces = column(START_KEYS), column(END_KEYS), None
    if "fragments" in fields.keys or "found" in fields.keys:
        bounds = list(map(_pieces, starts, ends, column(["fragments"]), column(["found"])))
        pieces, flat = lengths_of(bounds), flatten(bounds)
        starts, ends = [start for start, _ in flat], [end for _, end in flat]
    start, end = _whole_numbers(starts), _whole_numbers(ends)
    words = fields.first_of(WORDS_KEYS)
    table = SpanTable(
        lengths,
        start,
        end,
        codes,
        tuple(vocabulary),
        pieces,
        None if words is None else np.array([each if isinstance(each, str) else None for each in words], object),
        units=next((units for key, units in _UNITS_OF_KEY.items() if key in fields.keys), ()),
        fields=fields,
    )
    if (is_wrong := (start < 0) | (end <= start)).any():
        piece = int(is_wrong.argmax())
        raise error(table.span_of_piece(piece), _why_wrong(int(start[piece]), int(end[piece])))
    shown_words = fields.first_of((*WORDS_KEYS, "word"))
    padding = None if shown_words is None else _padding(table, shown_words)
    return table if padding is None else dataclasses.replace(table, padding=padding)


def _pieces(start: Any, end: Any, fragments: Any, found: Any) -> list[tuple[Any, Any]]:
    if found is not None and not found:
        return []
    if fragments is None:
        return [(start, end)]
    listed = list(fragments) if isinstance(fragments, list | tuple | np.ndarray) else []
    pairs = [(each.get("start"), each.get("end")) if isinstance(each, dict) else each for each in listed]
    are_pairs = all(isinstance(each, list | tuple | np.ndarray) and len(each) == 2 for each in pairs)
    return pairs if pairs and are_pairs else [(start, end) if fragments is not None and not listed else (None, None)]


def _whole_numbers(values: Any) -> Array:
    is_plain = values.dtype.kind == "i" if isinstance(values, np.ndarray) else set(map(type, values)) == {int}
    try:
        numbers = np.array(values, np.int64) if is_plain else None
    except OverflowError:
        numbers = None
    if numbers is None or numbers.max(initial=0) > MAX_OFFSET:
        return np.array([int(value) if _is_whole(value) else _NO_NUMBER for value in values], np.int64)
    return numbers


def _is_whole(value: Any) -> bool:
    number: Any = value
    return isinstance(value, Real) and not isinstance(value, bool) and abs(number) <= MAX_OFFSET and not number % 1


def _why_wrong(start: int, end: int) -> str:
    if _NO_NUMBER in (start, end):
        return "needs a start and an end that are whole numbers up to 2**53."
    if min(start, end) < 0:
        return "has a negative offset. Count from the start of the sentence."
    return f"is {'empty' if start == end else 'reversed'}. The end is exclusive, as in a Python slice."


def _padding(table: SpanTable, words: Any) -> Array | None:
    """RoBERTa's pipeline gives " Paris" with offsets that leave the space out, so the lengths must agree too."""
    padded = [row for row, own in enumerate(words) if isinstance(own, str) and own != own.strip() != ""]
    if not padded:
        return None
    padding, counts = np.zeros((2, len(table.start)), np.int64), table.piece_counts
    for row, piece in zip(padded, offsets_of(counts)[padded].tolist()):
        if counts[row] == 1 and len(own := words[row]) == table.end[piece] - table.start[piece]:
            padding[:, piece] = len(own) - len(own.lstrip()), len(own) - len(own.rstrip())
    return padding
