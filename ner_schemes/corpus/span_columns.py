"""Converts the values that spans have for one role, such as their starts or their scores, into arrays."""

from numbers import Real
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, flatten, lengths_of, offsets_of
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.values import ArrowValues, Values, as_plain

MAX_OFFSET = 2**53  # Above this, a float cannot hold every whole number.
_MAX_SCORE = 1e300  # A much larger Python integer cannot be converted to a float.
NOT_AN_OFFSET = np.iinfo(np.int64).min  # stands for a value that is missing or is not a whole number


def read_offsets(values: Values) -> Array:
    """Convert values to whole numbers. Any other value becomes `NOT_AN_OFFSET`."""
    numbers = values.numbers()
    if numbers is not None and len(numbers):
        are_integers = numbers.dtype.kind in "iu"
        # On the few spans of one sentence, argmax takes a quarter of the time that max takes.
        if are_integers and numbers[numbers.argmax()] <= MAX_OFFSET:
            return numbers.astype(np.int64, copy=False)
    return np.array([int(value) if is_whole_number(value) else NOT_AN_OFFSET for value in values.to_list()], np.int64)


def is_whole_number(value: Any) -> bool:
    """Tell whether a value is a number such as 7 or 7.0, and small enough to be an offset."""
    number: Any = value
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and abs(number) <= MAX_OFFSET and number % 1 == 0


def read_pieces(starts: Values, ends: Values, fragments: Values, found: Values) -> tuple[Array, Array, Array]:
    """Read spans that may have several pieces or none. Each argument has a value, or None, for each span.

    `fragments` and `found` hold the values under the spans' keys "fragments" and "found".

    Returns:
        The start and the end of each piece, and each span's number of pieces.
    """
    by_span = list(map(_list_pieces, starts.to_list(), ends.to_list(), fragments.to_list(), found.to_list()))
    pieces = flatten(by_span)
    are_plain_bounds = set(map(type, pieces)) <= {tuple, list} and set(map(len, pieces)) <= {2}
    if not are_plain_bounds:
        pieces = list(map(_read_start_and_end, pieces))
    start, end = read_offsets(Values(flatten(pieces))).reshape(-1, 2).T
    return start, end, lengths_of(by_span)


def _list_pieces(start: Any, end: Any, fragments: Any, found: Any) -> Any:
    """Return the (start, end) pieces of one span. A text-only entity has none, nor has a span with "found": False."""
    if found is not None and not found:
        return ()
    if fragments is None:
        is_text_only = start is None and end is None and found is None
        return () if is_text_only else ((start, end),)
    if isinstance(fragments, np.ndarray):
        return list(fragments)
    if not isinstance(fragments, (list, tuple)):
        return (None,)  # an invalid piece, which gets its error later
    return fragments if fragments else ((start, end),)


def _read_start_and_end(piece: Any) -> Any:
    """Return the start and the end of a piece that is a dict or a list. An invalid piece gives (None, None)."""
    plain = as_plain(piece)
    if isinstance(plain, dict):
        return plain.get("start"), plain.get("end")
    return plain if isinstance(plain, list) and len(plain) == 2 else (None, None)


def read_texts(values: Values) -> Array | None:
    """Return an array of the strings, with None for any other value. Return None if all values are missing."""
    if not values.kinds:
        return None
    if not values.are_all(str):
        return np.array([value if isinstance(value, str) else None for value in values.to_list()], object)
    if isinstance(values, ArrowValues):  # Each distinct string becomes a Python object only once.
        codes, distinct = values.coded()
        return np.array(distinct, object).take(codes)
    return np.array(values.to_list(), object)


def read_scores(values: Values) -> Array | None:
    """Return an array of the numbers, with NaN for any other value. Return None if all values are missing."""
    if not values.kinds:
        return None
    if (numbers := values.numbers()) is not None:
        return numbers.astype(float, copy=False)
    usable = [value if isinstance(value, Real) and abs(value) < _MAX_SCORE else np.nan for value in values.to_list()]  # type: ignore[operator]
    return np.array(usable, float)


def measure_padding(table: SpanTable, texts: Values) -> Array | None:
    """Count the white space at the start and the end of each span's text, as a [start or end, piece] array.

    A span with the text " Paris" and the offsets 2 to 8 has the padding (1, 0). RoBERTa's pipeline gives " Paris" with
    offsets that already leave the space out, so padding counts only if the text is exactly as long as the span.
    """
    if str not in texts.kinds or not len(table.start):
        return None
    padded_texts = {text for text in texts.distinct() if isinstance(text, str) and text.strip() not in (text, "")}
    if not padded_texts:
        return None
    strings = texts.to_list()
    rows = [row for row, text in enumerate(strings) if isinstance(text, str) and text in padded_texts]
    piece_counts = table.piece_counts
    padding = np.zeros((2, len(table.start)), np.int64)
    for row, piece in zip(rows, offsets_of(piece_counts)[rows].tolist()):
        text = strings[row]
        if piece_counts[row] == 1 and len(text) == table.end[piece] - table.start[piece]:
            padding[:, piece] = len(text) - len(text.lstrip()), len(text) - len(text.rstrip())
    return padding
