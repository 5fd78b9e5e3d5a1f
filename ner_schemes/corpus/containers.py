"""Unwraps the container that holds the predictions or the references, into plain lists or compact arrays.

A container is a list, a generator, or an object of NumPy, torch, pandas, Arrow or `datasets`. These objects are
recognized by their modules and methods, so that their libraries need not be imported.
"""

import dataclasses
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, lengths_of
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_keys import spans_in_dict
from ner_schemes.corpus.span_reading import spans_before_options
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tool_objects import is_tool_item
from ner_schemes.corpus.values import ArrowValues, as_plain, has_fields
from ner_schemes.messages import REFERENCES, SIDES, InputError, quoted

# The types of the public functions' arguments. Each has one entry for each sentence.
Annotations = Iterable[object]  # a Corpus, or a list, array, tensor or column of tags, ids, spans or a tool's objects
Texts = Iterable[str]
Tokens = Iterable[Iterable[str]]
Keys = Iterable[object]  # ids, or the names of documents, groups or slices

NAN_ID = -101  # the label id for logits that hold NaN, which are an error only at a position that is not ignored
_LOGITS_AT_ONCE = 1 << 18
Rows = list[list[Any]]  # one list of tags, label ids or spans for each sentence
Unwrapped = Rows | CodedRows | SpanTable


def unwrap(container: Any, corpus_name: str) -> Unwrapped:
    """Return the sentences as plain lists. Sentences that are already in arrays become `CodedRows` or a `SpanTable`.

    `corpus_name` is the name that messages use for the container, such as "predictions".
    """
    if type(container) is not list:
        container = _open_container(container, corpus_name)
        if type(container) is not list:
            compact: Unwrapped = container
            return compact
    rows: Rows = container
    if set(map(type, rows)) <= {list, tuple}:
        return rows
    arrays: list[Any] = rows
    are_arrays = all(_is_numeric(row) and row.ndim > 0 for row in arrays)
    if are_arrays and len({tuple(row.shape[1:]) for row in arrays}) == 1:  # all hold ids, or logits of one width
        values = np.concatenate([_ids_in(row, corpus_name) for row in arrays])
        are_logits = arrays[0].ndim > 1  # [token, label]
        return CodedRows(values, lengths_of(rows), logit_width=arrays[0].shape[1] if are_logits else 0)
    return [_as_list(sentence, corpus_name, index) for index, sentence in enumerate(rows)]


def best_labels(logits: Any) -> Array:
    """Reduce logits of the shape [token, label] to the label id of each token, or to `NAN_ID`.

    The work is done in parts, so that a 16-bit tensor is never converted to 32 bits all at once.
    """
    tokens_at_once = max(1, _LOGITS_AT_ONCE // logits.shape[1])
    ids = np.empty(len(logits), np.int32)
    for first in range(0, len(logits), tokens_at_once):
        part = _as_numpy(logits[first : first + tokens_at_once])
        best = part.argmax(axis=1)
        best[np.isnan(part[np.arange(len(best)), best])] = NAN_ID  # argmax picks a NaN if there is one
        ids[first : first + tokens_at_once] = best
    return ids


def read_as_list(values: Any, name: str) -> list[Any]:
    """Turn any container with one value for each sentence into a list. `name` is the argument's name in messages."""
    for method in ("to_pylist", "tolist"):
        if hasattr(values, method):
            return list(getattr(values, method)())
    if not is_ordered(values):
        is_path = name in SIDES and isinstance(values, str | PathLike)
        advice = " If that is a file, open it with read_file." if is_path else ""
        raise InputError(f"{name} must be a list with one item for each sentence, not {quoted(values)}.{advice}")
    # A column of a `Dataset` is much faster to slice than to iterate over.
    return list(values[:] if hasattr(values, "column_name") else values)


def is_ordered(value: Any) -> bool:
    """Tell whether a value can serve as a list: it is iterable, but not a string, a dict or a set."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | set | frozenset)


def _open_container(container: Any, corpus_name: str) -> Any:
    """Turn a container that is not a list into a list of sentences, `CodedRows` or a `SpanTable`."""
    if isinstance(container, CodedRows | SpanTable):
        return container
    library = type(container).__module__.partition(".")[0]
    if library == "datasets" and hasattr(container, "column_name"):
        return _open_dataset_column(container, corpus_name)
    if library == "pyarrow" and hasattr(container, "null_count"):
        return _open_arrow(container, corpus_name)
    if _is_numeric(container) and container.ndim >= 2:
        sentences, length, *label_axis = container.shape
        ids = _ids_in(container.reshape(sentences * length, *label_axis), corpus_name)
        return CodedRows(ids, np.full(sentences, length), logit_width=label_axis[0] if label_axis else 0)
    if hasattr(container, "columns"):
        raise InputError(f"{corpus_name} is a whole table. Give one column, or read it with corpus_of_table.")
    return read_as_list(container, corpus_name)


def _open_dataset_column(column: Any, corpus_name: str) -> Any:
    """Read a column of a `Dataset` straight from its Arrow data, together with the names of any ClassLabel."""
    dataset = column.source
    is_stored_as_arrow = hasattr(dataset, "format") and dataset.format["type"] != "custom"  # no `with_transform`
    if not is_stored_as_arrow:
        return list(column[:])
    array = dataset.with_format("arrow")[column.column_name]
    names = getattr(getattr(column.features, "feature", None), "names", None)
    if not names:
        array = with_class_names(array, dataset.features.to_dict()[column.column_name])
    opened = _open_arrow(array, corpus_name)
    if names and isinstance(opened, CodedRows):
        return dataclasses.replace(opened, strings=tuple(names), are_ids=True)
    return opened


def _open_arrow(array: Any, corpus_name: str) -> Any:
    """Read an Arrow array. Lists of tags, ids or spans stay in arrays, and anything else becomes Python objects."""
    import pyarrow as pa

    holds_lists = hasattr(array.type, "value_field") and not pa.types.is_map(array.type)
    if not holds_lists or len(array) == 0:
        return list(array.to_pylist())
    values = ArrowValues(array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array]))
    holds_dicts = bool(values.elements.kinds) and values.elements.are_all(dict)
    if holds_dicts and not values.has_missing:
        return spans_before_options(values.elements, values.lengths(), corpus_name)
    return values.as_lists()


def _ids_in(values: Any, corpus_name: str) -> Array:
    """Return the label ids of an array of ids, [token], or of predicted logits, [token, label]."""
    if values.ndim == 1:
        ids: Array = _as_numpy(values)
        return ids
    are_logits = values.ndim == 2 and values.shape[1] > 0
    if are_logits and corpus_name != REFERENCES:
        return best_labels(values)
    input_dimensions = values.ndim + 1  # `values` lacks the sentence axis of the user's input.
    raise InputError(
        f"{corpus_name} has {input_dimensions} dimensions. Give label ids with 2 dimensions (sentence, position). "
        "Only predictions may be logits, which have 3 dimensions (sentence, position, label)."
    )


def _as_list(sentence: Any, corpus_name: str, index: int) -> Any:
    """Turn one sentence into a list of tags, ids or spans. A tool's object is left for tool_objects.py to read."""
    if is_tool_item(sentence):
        return sentence
    if hasattr(sentence, "as_py"):
        sentence = sentence.as_py()
    elif hasattr(sentence, "tolist"):
        sentence = sentence.tolist()
    elif has_fields(sentence):
        sentence = as_plain(sentence)
    if isinstance(sentence, Mapping) and (spans := spans_in_dict(sentence)) is not None:
        return spans
    if not is_ordered(sentence):
        advice = (
            "Give [] for a sentence with nothing in it." if sentence is None else "Wrap a single sentence in a list."
        )
        if isinstance(sentence, Mapping) and set(map(type, sentence.values())) == {str}:
            advice = 'Write its entities as [("York", "LOC")] or {"LOC": ["York"]}.'
        if isinstance(sentence, str | Mapping | None) and corpus_name != REFERENCES:
            advice += " If these are the raw answers of an LLM, pass them through read_answers first."
        problem = f"found {quoted(sentence)} where a list of tags, ids or spans belongs. {advice}"
        raise InputError(problem, side=corpus_name, sentence=index)
    return list(sentence)


def _as_numpy(value: Any) -> Any:
    """Turn a torch tensor into a NumPy array. NumPy has no bfloat16, so 16-bit floats become 32-bit."""
    if not hasattr(value, "detach"):
        return value
    tensor = value.detach().cpu()
    is_short_float = tensor.is_floating_point() and tensor.element_size() < 4  # bytes
    return (tensor.float() if is_short_float else tensor).numpy()


def _is_numeric(value: Any) -> bool:
    """Tell whether a value is a torch tensor, or a NumPy array of integers or floats."""
    return hasattr(value, "detach") or (isinstance(value, np.ndarray) and value.dtype.kind in "iuf")


def class_names(feature: Any) -> list[str] | None:
    """Return the names of a ClassLabel or of a list of them. `feature` has the form that `datasets` writes as JSON."""
    feature = _strip_lists(feature)
    return feature.get("names") if feature.get("_type") == "ClassLabel" else None


def with_class_names(array: Any, feature: Any) -> Any:
    """Replace each ClassLabel id in an Arrow array, at any depth, with its name. An id with no name becomes null."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not _has_names(feature):
        return array
    if isinstance(array, pa.ChunkedArray):
        chunks = array.chunks or [array.combine_chunks()]  # Arrow needs at least one chunk to know the type.
        return pa.chunked_array([with_class_names(chunk, feature) for chunk in chunks])
    if pa.types.is_struct(array.type):
        keys, features = [field.name for field in array.type], _strip_lists(feature)
        fields = [with_class_names(field, features.get(key)) for key, field in zip(keys, array.flatten())]
        return pa.StructArray.from_arrays(fields, keys, mask=array.is_null())
    if hasattr(array, "value_lengths"):  # an array of lists, which is rebuilt around the replaced elements
        offsets = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(array.value_lengths().fill_null(0).cast("int64"))])
        return pa.LargeListArray.from_arrays(offsets, with_class_names(array.flatten(), feature), mask=array.is_null())
    if (names := class_names(feature)) and pa.types.is_integer(array.type):
        is_named = pc.and_(pc.greater_equal(array, 0), pc.less(array, len(names)))
        return pa.array(names).take(pc.if_else(is_named, array, None))
    return array


def _has_names(feature: Any) -> bool:
    """Tell whether a feature of `datasets` is a ClassLabel, or contains a ClassLabel at any depth."""
    return bool(class_names(feature)) or any(map(_has_names, _strip_lists(feature).values()))


def _strip_lists(feature: Any) -> dict[str, Any]:
    """Return the feature of a list's elements, through any depth of lists. A list of ClassLabel gives the ClassLabel.

    The feature does not show where the lists really are, because `datasets` stores a Sequence of dicts as a dict of
    lists. So callers look at the Arrow type to find the lists.
    """
    if isinstance(feature, list) and feature:
        return _strip_lists(feature[0])
    if not isinstance(feature, dict):
        return {}
    return _strip_lists(feature["feature"]) if "_type" in feature and "feature" in feature else feature
