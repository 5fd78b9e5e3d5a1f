"""Checks spans and mentions, and reads them into a table."""

import dataclasses
from collections.abc import Callable, Sequence
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, lengths_of, locate, new_vocabulary, offsets_of
from ner_schemes.corpus.options import CHARACTER, UTF16
from ner_schemes.corpus.span_fields import (
    END_KEYS,
    MENTION_KEYS,
    MENTION_TYPE_KEYS,
    START_KEYS,
    TYPE_KEYS,
    WORDS_KEYS,
    SpanFields,
)
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import UNTYPED
from ner_schemes.messages import InputError, quoted

MAX_OFFSET = 2**53
_NO_NUMBER = np.iinfo(np.int64).min
_SHAPE = 'Write a span as (start, end, "TYPE") or a dict with start, end and label, and a mention as ("words", "TYPE").'
# Keys that only tools which count characters write. doccano runs in a browser, which counts UTF-16 units.
_UNITS_OF_KEY = {
    "start_offset": (CHARACTER, UTF16),
    **dict.fromkeys(("entity_group", "entity_type", "start_char", "start_position", "token_start"), (CHARACTER,)),
}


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
        if not isinstance(span, dict) and not (isinstance(span, list | tuple | np.ndarray) and len(span) in (2, 3)):
            problem = f"found {quoted(span)} among spans. {_SHAPE}"
        else:
            problem = f"the span {quoted(span)} {problem}"
        return InputError(problem, side=side, sentence=sentence, position=position)

    names, words = column(TYPE_KEYS), fields.first_of(WORDS_KEYS)
    starts, ends, pieces, is_mention = column(START_KEYS), column(END_KEYS), None, None
    if isinstance(starts, list) and None in starts:
        places = [
            own for keys in (START_KEYS, END_KEYS, ["fragments"], ["found"]) if (own := column(keys)) is not absent
        ]
        is_mention = np.ones(len(absent), bool)
        for values in places:
            is_mention &= [value is None for value in values]
        is_mention = is_mention if is_mention.any() else None
    if is_mention is not None:
        names, words = _of_mentions(
            fields, is_mention, column(MENTION_TYPE_KEYS), absent if words is None else words, error
        )
    if set(map(type, names)) != {str} or "" in names:
        for row, name in enumerate(names):
            if name is None and fields.column("entity")[row] is not None:
                raise error(row, 'is one sub-word. Run the pipeline with aggregation_strategy="first".')
            if not isinstance(name, str) or not name:
                raise error(row, f"has no type name. {_SHAPE}")
        names = list(map(str, names))
    vocabulary = new_vocabulary()
    codes = encode(names, vocabulary)
    if any(name != name.strip() for name in vocabulary):  # as typed after a comma
        vocabulary = new_vocabulary()
        codes = encode([name.strip() or name for name in names], vocabulary)

    if is_mention is not None and is_mention.all():
        starts, ends, pieces = [], [], np.zeros(len(names), np.int64)
    elif is_mention is not None or "fragments" in fields.keys or "found" in fields.keys:
        bounds = list(map(_pieces, starts, ends, column(["fragments"]), column(["found"])))
        pieces, flat = lengths_of(bounds), flatten(bounds)
        if not (set(map(type, flat)) <= {tuple, list} and set(map(len, flat)) <= {2}):
            flat = list(map(_as_pair, flat))
        starts, ends = (list(map(itemgetter(edge), flat)) for edge in (0, 1))
    start, end = _whole_numbers(starts), _whole_numbers(ends)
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
        is_mention=is_mention,
    )
    if (is_wrong := (start < 0) | (end <= start)).any():
        piece = int(is_wrong.argmax())
        raise error(table.span_of_piece(piece), _why_wrong(int(start[piece]), int(end[piece])))
    shown_words = fields.first_of((*WORDS_KEYS, "word"))
    padding = None if shown_words is None or not len(start) else _padding(table, shown_words)
    return table if padding is None else dataclasses.replace(table, padding=padding)


def _of_mentions(
    fields: SpanFields, is_mention: Array, names: Any, words: Any, error: Callable[[int, str], InputError]
) -> tuple[list[Any], list[Any]]:
    """Every span's type and words. A mention may lack either, and still counts."""
    own = fields.first_of(MENTION_KEYS)
    if (
        own is not None
        and is_mention.all()
        and set(map(type, own)) == set(map(type, names)) == {str}
        and "" not in names
    ):
        return names, list(own)
    names, words, entities = list(names), list(words), fields.column("entity")
    for row in is_mention.nonzero()[0].tolist():
        words[row] = None if own is None else own[row]
        if names[row] in (None, ""):  # `entity` is the type where another key has the words
            names[row] = entities[row] if entities[row] not in (None, "", words[row]) else UNTYPED
        if words[row] is None:
            span = fields.spans(np.array([row]))[0]
            is_empty = (
                not isinstance(span, dict)
                or not span.keys().isdisjoint(MENTION_KEYS)
                or span.keys() <= {*TYPE_KEYS, "score"}
            )
            if not is_empty:
                raise error(row, f"has neither offsets nor words under a known key. {_SHAPE}")
        elif not isinstance(words[row], str):
            raise error(row, f"has no string for its words. {_SHAPE}")
    return names, words


def _pieces(start: Any, end: Any, fragments: Any, found: Any) -> Any:
    if found is not None and not found:
        return ()
    if fragments is None:
        return () if start is None and end is None and found is None else ((start, end),)
    if not isinstance(fragments, (list, tuple, np.ndarray)):
        return (None,)
    return list(fragments) if isinstance(fragments, np.ndarray) else fragments or ((start, end),)


def _as_pair(piece: Any) -> Any:
    if isinstance(piece, dict):
        return piece.get("start"), piece.get("end")
    return piece if isinstance(piece, list | tuple | np.ndarray) and len(piece) == 2 else (None, None)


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
