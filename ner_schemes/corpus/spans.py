"""Reads spans, as dicts or triples, into a compact batch."""

from collections.abc import Mapping, Sequence
from numbers import Real
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, lengths_of, merge_codes, new_vocabulary
from ner_schemes.corpus.containers import Rows
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, quoted

MAX_OFFSET = 2**53
TYPE_KEYS = ("label", "entity_group", "type")
_SHAPE = 'Write a span as (start, end, "TYPE") or as a dict with start, end and one of label, entity_group or type.'

Triple = tuple[int, int, str]


class SpanBatch(NamedTuple):
    """Both sides' spans in the caller's order: `bounds` has a column for each, with its start above its end."""

    reference_counts: Array
    reference_bounds: Array
    reference_types: Array
    prediction_counts: Array
    prediction_bounds: Array
    prediction_types: Array
    types: tuple[str, ...]

    @property
    def lengths(self) -> Array:
        return self.reference_counts

    @property
    def form(self) -> str | None:
        """None for a batch of empty sentences, which fits any form."""
        return "spans" if self.size else None

    @property
    def size(self) -> int:
        return len(self.reference_types) + len(self.prediction_types)


def read_spans(predictions: Rows, references: Rows) -> SpanBatch:
    types = new_vocabulary()
    sides = (*_read_side(references, REFERENCES, types), *_read_side(predictions, PREDICTIONS, types))
    return SpanBatch(*sides, tuple(types))


def join_spans(batches: Sequence[SpanBatch]) -> SpanBatch:
    reference_counts, reference_bounds, reference_types, counts, bounds, types, names = zip(*batches)
    codes, merged = merge_codes([*zip(reference_types, names), *zip(types, names)])
    split = sum(map(len, reference_types))
    return SpanBatch(
        np.concatenate(reference_counts),
        np.concatenate(reference_bounds, axis=1),
        codes[:split],
        np.concatenate(counts),
        np.concatenate(bounds, axis=1),
        codes[split:],
        merged,
    )


def as_triple(span: Any) -> Triple:
    """One span in any accepted shape, checked. The caller adds the place to the message."""
    if isinstance(span, Mapping):
        start, end = span.get("start"), span.get("end")
        name = next((span[key] for key in TYPE_KEYS if span.get(key) is not None), None)
        if name is None and "entity" in span:
            raise ValueError(f'{quoted(span)} is one sub-word. Run the pipeline with aggregation_strategy="first".')
    elif isinstance(span, list | tuple | np.ndarray) and len(span) == 3:
        start, end, name = span
    else:
        raise ValueError(f"found {quoted(span)} among spans. {_SHAPE}")
    if not isinstance(name, str) or not name:
        raise ValueError(f"the span {quoted(span)} has no type name. {_SHAPE}")
    offsets = [_as_offset(offset, span) for offset in (start, end)]
    if offsets[0] >= offsets[1]:
        fault = "empty" if offsets[0] == offsets[1] else "reversed"
        raise ValueError(f"the span {quoted((*offsets, name))} is {fault}. The end is exclusive, as in a Python slice.")
    return offsets[0], offsets[1], str(name)


def as_triples(spans: Any, side: str, sentence: int) -> list[Triple]:
    triples: list[Triple] = []
    for span in spans:
        try:
            triples.append(as_triple(span))
        except ValueError as error:
            raise InputError(str(error), side, sentence, len(triples)) from None
    return triples


def _as_offset(offset: Any, span: Any) -> int:
    number: Any = offset
    is_number = type(offset) is int or (isinstance(offset, Real) and not isinstance(offset, bool))
    if not is_number or not abs(number) <= MAX_OFFSET or number % 1:
        raise ValueError(f"the span {quoted(span)} needs a start and an end that are whole numbers up to 2**53.")
    if number < 0:
        raise ValueError(f"the span {quoted(span)} has a negative offset. Count from the start of the sentence.")
    return int(number)


def _read_side(rows: Rows, side: str, types: dict[str, int]) -> tuple[Array, Array, Array]:
    columns = _plain_columns(flatten(rows))
    if columns is None:
        columns = _plain_columns(flatten(as_triples(row, side, sentence) for sentence, row in enumerate(rows)))
        assert columns is not None
    bounds, names = columns
    return lengths_of(rows), bounds, encode(names, types)


def _plain_columns(spans: list[Any]) -> tuple[Array, Sequence[str]] | None:
    """Bounds and type names where all spans are valid and of one plain shape; the rest is for `as_triple`."""
    shapes = set(map(type, spans))
    keys: Sequence[Any]
    if shapes <= {tuple, list} and set(map(len, spans)) <= {3}:
        keys = (0, 1, 2)
    elif shapes == {dict}:
        keys = ("start", "end", next(filter(set().union(*spans).__contains__, TYPE_KEYS), None))
    else:
        return None
    try:
        starts, ends, names = (list(map(itemgetter(key), spans)) for key in keys)
        if not (set(map(type, starts + ends)) <= {int} and set(map(type, names)) <= {str}) or "" in names:
            return None
        bounds = np.array([starts, ends], np.int64)
    except (KeyError, OverflowError):
        return None
    is_valid = not spans or (min(starts) >= 0 and max(ends) <= MAX_OFFSET and (bounds[0] < bounds[1]).all())
    return (bounds, names) if is_valid else None
