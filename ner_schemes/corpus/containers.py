"""Unwraps whatever holds one side's sentences: lists, generators, NumPy, torch, pandas, Arrow or `datasets`.

None of those libraries but NumPy is imported; their objects are known by their modules and methods.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, lengths_of, offsets_of
from ner_schemes.messages import PREDICTIONS, InputError, quoted

NAN_ID = -101  # stands for logits that hold NaN, which is a fault only where the reference is not ignored


class Column(NamedTuple):
    """The tags or label ids of all sentences, end to end."""

    values: Array
    lengths: Array
    tags: tuple[str, ...] | None = None  # what the values stand for; None for bare ids
    is_class_label: bool = False
    logit_width: int = 0


Rows = list[list[Any]]


class CodedSentences(Sequence[Any]):
    """Reads like a list of lists of strings, but is scored without ever being spelled out."""

    def __init__(self, codes: Array, lengths: Array, strings: tuple[str, ...]) -> None:
        self.column = Column(codes, lengths, strings)
        self._strings = strings
        self._offsets = offsets_of(lengths)

    def __len__(self) -> int:
        return len(self.column.lengths)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        codes = self.column.values[self._offsets[chosen] : self._offsets[chosen + 1]]
        return [self._strings[code] for code in codes.tolist()]


def unwrap(container: Any, side: str) -> Rows | Column:
    """One side as plain lists or, where it already lies in arrays, as a column."""
    if type(container) is not list:
        container = _open(container, side)
        if isinstance(container, Column):
            return container
    rows: Rows = container
    if set(map(type, rows)) <= {list}:
        return rows
    sentences = [_as_numpy(sentence) for sentence in rows]
    if all(_is_numeric(sentence) and sentence.ndim for sentence in sentences):
        shapes = {sentence.shape[1:] for sentence in sentences}
        if len(shapes) == 1:
            return _column_of_numbers(np.concatenate(sentences), lengths_of(sentences), side)
    return [_as_list(sentence, side, index) for index, sentence in enumerate(sentences)]


def column_of_logits(logits: Array, lengths: Array) -> Column:
    ids = logits.argmax(axis=1)
    ids[np.isnan(logits[np.arange(len(ids)), ids])] = NAN_ID  # argmax stops at a NaN
    return Column(ids, lengths, logit_width=logits.shape[1])


def _open(container: Any, side: str) -> list[Any] | Column:
    if isinstance(container, Column):
        return container
    if isinstance(container, CodedSentences):
        return container.column
    library = type(container).__module__.partition(".")[0]
    if library == "datasets" and hasattr(container, "column_name"):
        return _open_dataset_column(container)
    if library == "pyarrow" and hasattr(container, "null_count"):
        return _open_arrow(container)
    container = _as_numpy(container)
    if _is_numeric(container) and container.ndim >= 2:
        sentences, length, *rest = container.shape
        return _column_of_numbers(container.reshape(sentences * length, *rest), np.full(sentences, length), side)
    if isinstance(container, np.ndarray):
        container = container.tolist()
    if not _is_ordered(container):
        raise ValueError(f"{side} must be a list with one item for each sentence, not {quoted(container)}.")
    return list(container)


def _open_dataset_column(column: Any) -> list[Any] | Column:
    dataset = column.source
    is_stored = hasattr(dataset, "format") and dataset.format["type"] != "custom"
    if not is_stored:
        return list(column[:])
    opened = _open_arrow(dataset.with_format("arrow")[column.column_name])
    names = getattr(getattr(column.features, "feature", None), "names", None)
    if names and isinstance(opened, Column):
        return opened._replace(tags=tuple(names), is_class_label=True)
    return opened


def _open_arrow(array: Any) -> list[Any] | Column:
    if hasattr(array, "combine_chunks"):
        array = array.combine_chunks()
    if hasattr(array, "value_lengths") and not array.null_count and not (values := array.flatten()).null_count:
        lengths = array.value_lengths().to_numpy().astype(np.int64)
        if str(values.type) in ("string", "large_string"):
            coded = values.dictionary_encode()
            return Column(coded.indices.to_numpy(), lengths, tuple(coded.dictionary.to_pylist()))
        if str(values.type).startswith(("int", "uint")):
            return Column(values.to_numpy(), lengths)
    return list(array.to_pylist())


def _column_of_numbers(values: Array, lengths: Array, side: str) -> Column:
    if values.ndim == 1:
        return Column(values, lengths)
    if values.ndim == 2 and values.shape[1] and side == PREDICTIONS:
        return column_of_logits(values, lengths)
    raise ValueError(
        f"{side} has {values.ndim + 1} dimensions. Label ids have 2 (sentence, position); "
        "only predictions may be logits, with 3 (sentence, position, label)."
    )


def _as_list(sentence: Any, side: str, index: int) -> list[Any]:
    if hasattr(sentence, "as_py"):
        sentence = sentence.as_py()
    elif isinstance(sentence, np.ndarray):
        sentence = sentence.tolist()
    if not _is_ordered(sentence):
        advice = (
            "Give [] for a sentence with nothing in it." if sentence is None else "Wrap a single sentence in a list."
        )
        raise InputError(f"found {quoted(sentence)} where a list of tags, ids or spans belongs. {advice}", side, index)
    return list(sentence)


def _as_numpy(value: Any) -> Any:
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    return (tensor.float() if tensor.is_floating_point() and tensor.element_size() < 4 else tensor).numpy()


def _is_numeric(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iuf"


def _is_ordered(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | set | frozenset)
