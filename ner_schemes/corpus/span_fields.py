"""The ways in which spans are written, each seen as named columns with a value for every span."""

from collections.abc import Collection, Mapping, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any

import numpy as np

from ner_schemes.arrays import Array

START_KEYS = ("start", "start_offset", "start_char", "start_position")
END_KEYS = ("end", "end_offset", "end_char", "end_position")
TYPE_KEYS = ("label", "entity_group", "type", "entity_type")
WORDS_KEYS = ("text", "entity_value")
MENTION_KEYS = (*WORDS_KEYS, "mention", "word", "entity", "name", "span", "value")
MENTION_TYPE_KEYS = (*TYPE_KEYS, "category", "class", "tag", "entity_label")
POSITION_AND_TYPE_KEYS = frozenset((*START_KEYS, *END_KEYS, *TYPE_KEYS, "fragments", "token_start", "token_end"))
_TRIPLE = ("start", "end", "label")
_PAIR = ("text", "label")
_RECORD_KEYS = frozenset(("tokens", "words", "text", "tags", "ner_tags", "label", "labels", "spans", "entities"))


class SpanFields:
    """Spans as the user gave them. `column` has None where a span lacks the key."""

    def __init__(self, spans: list[Any]) -> None:
        self._spans = spans
        shapes = set(map(type, spans))
        sizes = set(map(len, spans)) if shapes <= {tuple, list} else {0}
        self._order = _TRIPLE if sizes <= {3} else _PAIR if sizes == {2} else ()
        self._dicts = spans if self._order or shapes == {dict} else list(map(_as_dict, spans))
        self.keys: Collection[str] = self._order or set().union(*self._dicts)

    def column(self, key: str) -> Sequence[Any] | Array:
        if self._order:
            return (
                list(map(itemgetter(self._order.index(key)), self._spans))
                if key in self._order
                else [None] * len(self._spans)
            )
        return list(map(dict.get, self._dicts, repeat(key)))

    def spans(self, rows: Array) -> list[Any]:
        return [dict(span) if type(span := self._spans[row]) is dict else span for row in rows.tolist()]

    def first_of(self, keys: Sequence[str]) -> Sequence[Any] | Array | None:
        """For each span, its value under the first of the keys that it has. None where no span has any."""
        values = None
        for key in filter(self.keys.__contains__, keys):
            if values is None:
                values = self.column(key)
            elif isinstance(values, list) and None in values:
                values = [other if value is None else value for value, other in zip(values, self.column(key))]
        return values


class ArrowSpans(SpanFields):
    """An Arrow array of structs. Its numbers never become Python objects."""

    def __init__(self, structs: Any) -> None:
        self._structs = structs
        self._fields = dict(zip((field.name for field in structs.type), structs.flatten()))
        self.keys = {key for key, field in self._fields.items() if field.null_count < len(field)}

    def column(self, key: str) -> Sequence[Any] | Array:
        if key not in self.keys:
            return [None] * len(self._structs)
        field = self._fields[key]
        if not field.null_count and str(field.type).startswith(("int", "uint", "float", "double")):
            return arrow_numbers(field)
        if not field.null_count and str(field.type).endswith("string"):
            coded = field.dictionary_encode()  # so that each distinct string is made once
            return list(np.array(coded.dictionary.to_pylist(), object)[arrow_numbers(coded.indices)].tolist())
        return list(field.to_pylist())

    def spans(self, rows: Array) -> list[Any]:
        if not len(rows):
            return []
        first = int(rows.min())
        around = self._structs[first : int(rows.max()) + 1].to_pylist()
        return [
            {key: value for key, value in around[row - first].items() if value is not None} for row in rows.tolist()
        ]


def arrow_numbers(array: Any) -> Array:
    """Arrow's own `to_numpy` imports pandas, which takes longer than reading most files."""
    return np.from_dlpack(array) if len(array) else np.zeros(0, np.int64)


def are_fields_of_mentions(keys: Collection[Any]) -> bool:
    """As opposed to names of types, among which may well be "name" and "type"."""
    others = set(keys).difference(MENTION_KEYS, MENTION_TYPE_KEYS, START_KEYS, END_KEYS, ("score", "confidence", "id"))
    return not others and all(any(key in own for key in keys) for own in (MENTION_KEYS, MENTION_TYPE_KEYS))


def spans_in_dict(sentence: Mapping[Any, Any]) -> list[Any] | None:
    """A sentence's entities where they are a dict of lists: one for each field, or one for each type."""
    columns: list[Any] = [
        [] if value is None else value.tolist() if hasattr(value, "tolist") else value for value in sentence.values()
    ]
    if not all(isinstance(column, list | tuple) for column in columns):
        return None
    keys = sentence.keys()
    if not keys.isdisjoint((*START_KEYS, "fragments")) or are_fields_of_mentions(keys):
        return [dict(zip(keys, span)) for span in zip(*columns)] if len(set(map(len, columns))) == 1 else None
    if not keys.isdisjoint(_RECORD_KEYS):
        return None
    return [
        {**each, "label": name} if isinstance(each, Mapping) else {"text": each, "label": name}
        for name, column in zip(keys, columns)
        for each in column
    ]


def _as_dict(span: Any) -> dict[str, Any]:
    """What is no span gets a start alone, which the checks then refuse."""
    if isinstance(span, Mapping):
        return dict(span)
    if isinstance(span, list | tuple | np.ndarray) and len(span) in (2, 3):
        return dict(zip(_TRIPLE if len(span) == 3 else _PAIR, span))
    return {"start": span}
