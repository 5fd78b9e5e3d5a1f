"""Batches as bytes, with no pickle: a line of JSON, followed by the arrays that it mentions."""

import dataclasses
import io
import json
from collections.abc import Sequence
from typing import Any

import numpy as np

from ner_schemes.align.batches import Batch
from ner_schemes.align.joining import Sides
from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Origin
from ner_schemes.corpus.labels import LabelBatch
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.messages import InputError, quoted

_KINDS: dict[str, Any] = {kind.__name__: kind for kind in (LabelBatch, Sides, Corpus, CodedRows, SpanTable, Origin)}
_NOT_SCORED = {(SpanTable, "fields"), (Corpus, "meta"), (Origin, "records")}
_PLAIN = (str, int, float, bool, type(None))


def pack(batches: Sequence[Batch]) -> bytes:
    """Equal batches give equal bytes."""
    arrays: list[Array] = []
    packed = io.BytesIO()
    packed.write(json.dumps([_layout(batch, arrays) for batch in batches]).encode() + b"\n")
    for array in arrays:
        np.save(packed, array, allow_pickle=False)
    return packed.getvalue()


def unpack(content: bytes) -> list[Batch]:
    packed = io.BytesIO(content)

    def rebuilt(layout: dict[str, Any]) -> Any:
        ((name, parts),) = layout.items()
        if name == "array":  # they are met in the order in which they were written
            return np.load(packed, allow_pickle=False)
        if name == "objects":
            return np.fromiter(parts[1], object, len(parts[1])).reshape(parts[0])
        if name == "tuple":
            return tuple(parts)
        kind = _KINDS[name]
        if issubclass(kind, tuple):
            return kind(*parts)
        value = object.__new__(kind)  # its fields were checked when it was first made
        vars(value).update(zip((field.name for field in dataclasses.fields(kind)), parts))
        return value

    return list(json.loads(packed.readline(), object_hook=rebuilt))


def _layout(value: Any, arrays: list[Array]) -> Any:
    kind = type(value)
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, np.generic):
        return _layout(value.item(), arrays)
    if isinstance(value, np.ndarray):
        if value.dtype == object:
            return {"objects": [value.shape, [_layout(each, arrays) for each in value.flat]]}
        arrays.append(value)
        return {"array": None}
    if kind in _KINDS.values():
        names = kind._fields if isinstance(value, tuple) else [field.name for field in dataclasses.fields(kind)]
        parts = (None if (kind, name) in _NOT_SCORED else getattr(value, name) for name in names)
        return {kind.__name__: [_layout(part, arrays) for part in parts]}
    if isinstance(value, Sequence):
        return {"tuple": [each if type(each) in _PLAIN else _layout(each, arrays) for each in value]}
    raise InputError(f"{quoted(value)} cannot be sent between processes. Use strings or numbers for ids and documents.")
