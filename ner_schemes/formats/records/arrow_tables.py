"""Tables in Arrow, from Parquet, `datasets` or pandas, read by the rules for records."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ner_schemes.corpus.class_labels import class_names, with_class_names
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.values import ArrowValues
from ner_schemes.formats.interface import Request
from ner_schemes.formats.records.dialects import read_in_dialect
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import InputError


class _Rows(Sequence[Mapping[str, Any]]):
    """The records, made only when they are looked at."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return self._table.slice(chosen, 1).to_pylist()[0]

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        return (record for batch in self._table.to_batches(1024) for record in batch.to_pylist())


def read_arrow(table: Any, name: str, format_name: str, request: Request, features: Any = None) -> list[Corpus]:
    """`features` are those of `datasets`, which are otherwise taken from the table's metadata."""
    import pyarrow as pa

    if not table.num_rows or not table.num_columns:
        raise InputError(f"{name} holds no records. Write a row for each sentence.")
    features = features or _features(table.schema)
    columns, names = {}, {}
    for key, column in zip(table.column_names, table.columns):
        # Tags stay ids, so that -100 is ignored and bare ids that face them take their names.
        names[key] = class_names(features.get(key)) if pa.types.is_nested(column.type) else None
        columns[key] = _plain(column) if names[key] else with_class_names(_plain(column), features.get(key))
    table = pa.table(columns)
    structs = pa.chunked_array([batch.to_struct_array() for batch in table.to_batches() if batch.num_rows])
    items = Items(Origin(name, format_name, "row"), lines=np.arange(table.num_rows) + 1, records=_Rows(table))
    corpora = read_in_dialect(RecordTable(ArrowValues(structs), items, names), request)
    return [each.with_label_names(names.get(each.origin.field) if each.origin else None) for each in corpora]


def _features(schema: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (TypeError, KeyError, ValueError, RecursionError):
        return {}


def _plain(column: Any) -> Any:
    """With only what JSON could hold. A column of anything else, such as images, keeps just the name of its type."""
    import pyarrow as pa

    try:
        kind = _plain_type(column.type)
        return column if kind == column.type else column.cast(kind)
    except (TypeError, pa.ArrowException):
        return pa.repeat(str(column.type)[:40], len(column))


def _plain_type(kind: Any) -> Any:
    import pyarrow as pa

    types = pa.types
    if types.is_dictionary(kind):
        return _plain_type(kind.value_type)
    if types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        as_list = pa.large_list if types.is_large_list(kind) else pa.list_
        return as_list(kind.value_field.with_type(_plain_type(kind.value_type)))
    if types.is_temporal(kind) or str(kind) in ("string_view", "extension<arrow.json>"):
        return pa.string()
    if types.is_primitive(kind) or types.is_null(kind) or str(kind).endswith("string"):
        return kind
    raise TypeError(kind)
