"""The names that `datasets` keeps for label ids, from features in the form that it writes as JSON."""

from typing import Any


def class_names(feature: Any) -> list[str] | None:
    """Those of a ClassLabel, or of a list of them."""
    feature = _within_lists(feature)
    return feature.get("names") if feature.get("_type") == "ClassLabel" else None


def with_class_names(array: Any, feature: Any) -> Any:
    """An Arrow array with the name in place of each ClassLabel id, at any depth. An id with no name becomes null."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not _has_names(feature):
        return array
    if isinstance(array, pa.ChunkedArray):
        return pa.chunked_array(
            [with_class_names(chunk, feature) for chunk in array.chunks or [array.combine_chunks()]]
        )
    if pa.types.is_struct(array.type):
        keys, features = [field.name for field in array.type], _within_lists(feature)
        fields = [with_class_names(field, features.get(key)) for key, field in zip(keys, array.flatten())]
        return pa.StructArray.from_arrays(fields, keys, mask=array.is_null())
    if hasattr(array, "value_lengths"):
        offsets = pa.concat_arrays([pa.array([0]), pc.cumulative_sum(array.value_lengths().fill_null(0).cast("int64"))])
        return pa.LargeListArray.from_arrays(offsets, with_class_names(array.flatten(), feature), mask=array.is_null())
    if (names := class_names(feature)) and pa.types.is_integer(array.type):
        is_named = pc.and_(pc.greater_equal(array, 0), pc.less(array, len(names)))
        return pa.array(names).take(pc.if_else(is_named, array, None))
    return array


def _has_names(feature: Any) -> bool:
    return bool(class_names(feature)) or any(map(_has_names, _within_lists(feature).values()))


def _within_lists(feature: Any) -> dict[str, Any]:
    """Where the lists stand is left to the Arrow type, since a Sequence of dicts is stored as a dict of lists."""
    if isinstance(feature, list) and feature:
        return _within_lists(feature[0])
    if not isinstance(feature, dict):
        return {}
    return _within_lists(feature["feature"]) if "_type" in feature and "feature" in feature else feature
