"""Reads an Arrow table by the rules for records, after converting its columns to the types that JSON has."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ner_schemes.corpus.containers import class_names, with_class_names
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Items
from ner_schemes.corpus.lazy_sequence import LazySequence
from ner_schemes.corpus.values import ArrowValues
from ner_schemes.formats.interface import Request
from ner_schemes.formats.names import OTHER_LAYER_NAMES, plain_name
from ner_schemes.formats.records.layouts import read_records
from ner_schemes.formats.records.table import RecordTable, as_json_scalar, is_documented_key, is_id_key
from ner_schemes.messages import InputError

ROWS_AT_ONCE = 1024
_MAX_ID_BYTES = 64  # of a fixed-size value that may be an id, such as a UUID, a hash or a decimal

ColumnReader = Callable[[str], Any]  # returns the chunked array of a key


class _LazyRows(LazySequence[Mapping[str, Any]]):
    """Gives the rows as the records that JSON would hold. A column is read only when it is first needed."""

    def __init__(self, length: int, keys: Sequence[str], read_column: ColumnReader) -> None:
        self._length = length
        self._keys = keys
        self._read_column = read_column
        self._columns: dict[str, Any] = {}

    def select(self, keys: Collection[str]) -> Any:
        """Return an Arrow table of these columns."""
        import pyarrow as pa

        self._columns |= {key: self._read_column(key) for key in keys if key not in self._columns}
        return pa.table({key: self._columns[key] for key in keys})

    def values(self, key: str) -> ArrowValues:
        """Return one column, and read it if it has not been read yet."""
        return ArrowValues(self.select([key]).column(0))

    @cached_property
    def _table(self) -> Any:
        return self.select(self._keys)

    def __len__(self) -> int:
        return self._length

    def _make_element(self, index: int) -> Any:
        """Return the row at this index as a dict."""
        return self._table.slice(index, 1).to_pylist()[0]

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        """Yield each row as a dict. Converting a batch at a time is much faster than converting each row."""
        return (record for batch in self._table.to_batches(ROWS_AT_ONCE) for record in batch.to_pylist())


def read_arrow(table: Any, items: Items, request: Request, features: Any) -> list[Corpus]:
    """Read a table that is in memory. `features` are those of a Dataset, or None to use the table's metadata."""
    columns = dict(zip(table.column_names, table.columns))
    items = items.replaced(lines=np.arange(table.num_rows) + 1)
    return read_columns(table.schema, columns.__getitem__, items, request, features)


def read_columns(schema: Any, read: ColumnReader, items: Items, request: Request, features: Any) -> list[Corpus]:
    """Read the requested corpora from a table with this schema. `read` returns one column, given its name.

    Columns that cannot affect the scores, such as embeddings, are read only if the caller asks for them as metadata.
    """
    import pyarrow as pa

    assert items.lines is not None
    if not len(items.lines) or not schema.names:
        raise InputError(f"{items.place('')} holds no records. Write a row for each sentence.")
    features = features or features_in(schema)
    # Lists of ClassLabel ids stay ids, so that -100 is ignored and ids in the other corpus can take the same names.
    label_names = {each.name: class_names(features.get(each.name)) for each in schema if pa.types.is_nested(each.type)}
    other_features = {key: features.get(key) for key in schema.names if not label_names.get(key)}
    id_keys = {field.name for field in schema if may_hold_ids(field, request)}
    rows = _LazyRows(len(items.lines), schema.names, partial(_read_as_json, read, other_features, id_keys))

    needed_keys = [field.name for field in schema if _is_needed_now(field, request)] or schema.names
    batches = rows.select(needed_keys).to_batches()
    values = ArrowValues(pa.chunked_array([batch.to_struct_array() for batch in batches if len(batch)]))
    postponed = {key: partial(rows.values, key) for key in schema.names if key not in needed_keys}
    corpora = read_records(RecordTable(values, items.replaced(records=rows), label_names, postponed), request)
    return [each.with_label_names(label_names.get(each.origin.field if each.origin else "")) for each in corpora]


def features_in(schema: Any) -> dict[str, Any]:
    """Return the features that the `datasets` library stored in a schema, or an empty dict."""
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (TypeError, KeyError, ValueError, RecursionError):
        return {}


def _is_needed_now(field: Any, request: Request) -> bool:
    """Return whether a column may hold annotations, texts or ids. Embeddings, logits and `input_ids` do not."""
    import pyarrow as pa

    paths = (*request.headings, request.named("text_column") or "")
    is_named = any(field.name in (path, path.partition(".")[0]) for path in paths)
    is_scalar = not pa.types.is_nested(field.type)
    if is_scalar or is_documented_key(field.name) or is_named:
        return True
    innermost = field.type
    while hasattr(innermost, "value_type"):
        innermost = innermost.value_type
    holds_vectors = innermost in (pa.float16(), pa.float32())
    return not holds_vectors and plain_name(field.name) not in OTHER_LAYER_NAMES


def may_hold_ids(field: Any, request: Request) -> bool:
    """Return whether a column has a scalar type that JSON lacks, such as UUID, decimal or binary, and may hold ids.

    A binary column of variable size usually holds files, such as images. It counts only if its name is a name for ids.
    """
    import pyarrow as pa

    arrow_type = getattr(field.type, "storage_type", field.type)
    if pa.types.is_nested(arrow_type) or has_json_type(field.type):
        return False
    has_fixed_size = pa.types.is_fixed_size_binary(arrow_type) or pa.types.is_decimal(arrow_type)
    is_short = has_fixed_size and arrow_type.byte_width <= _MAX_ID_BYTES
    return is_short or is_id_key(field.name, request)


def _read_as_json(read: ColumnReader, features: Mapping[str, Any], id_keys: Collection[str], key: str) -> Any:
    """Return a column with only the types that JSON has, and with names in place of single ClassLabel ids."""
    import pyarrow as pa

    column = read(key)
    if key in id_keys:
        return pa.chunked_array([list(map(as_json_scalar, column.to_pylist()))], pa.large_string())
    is_string_dictionary = pa.types.is_dictionary(column.type) and pa.types.is_string(column.type.value_type)
    if not is_string_dictionary:
        try:
            arrow_type = _json_type(column.type)
            column = column if arrow_type == column.type else column.cast(arrow_type)
        except MemoryError:  # Arrow's MemoryError is also an ArrowException, which is caught below
            raise
        except (TypeError, pa.ArrowException):
            column = placeholder_column(column.type, len(column))
    return with_class_names(column, features.get(key))


def placeholder_column(arrow_type: Any, length: int) -> Any:
    """Return a column to use in place of one that JSON cannot hold, such as images. Every row has the type's name."""
    import pyarrow as pa

    type_name = str(arrow_type)[:40]  # the name of a nested type can be very long
    indices = pa.repeat(pa.scalar(0, pa.int8()), length)  # every row points to the only string
    return pa.DictionaryArray.from_arrays(indices, [type_name])


def has_json_type(arrow_type: Any) -> bool:
    """Return whether JSON could hold the values of an Arrow type. Dates and times count, as strings."""
    try:
        _json_type(arrow_type)
    except TypeError:
        return False
    return True


def _json_type(arrow_type: Any) -> Any:
    """Return the nearest Arrow type that holds only what JSON holds. Raise TypeError if there is none."""
    import pyarrow as pa

    types = pa.types
    if types.is_dictionary(arrow_type):
        return _json_type(arrow_type.value_type)
    if types.is_struct(arrow_type):
        return pa.struct([field.with_type(_json_type(field.type)) for field in arrow_type])
    if types.is_list(arrow_type) or types.is_large_list(arrow_type) or types.is_fixed_size_list(arrow_type):
        as_list = pa.large_list if types.is_large_list(arrow_type) else pa.list_
        return as_list(arrow_type.value_field.with_type(_json_type(arrow_type.value_type)))
    if types.is_temporal(arrow_type) or str(arrow_type) in ("string_view", "extension<arrow.json>"):
        return pa.string()
    is_scalar = types.is_primitive(arrow_type) or types.is_null(arrow_type) or str(arrow_type).endswith("string")
    if is_scalar and not types.is_fixed_size_binary(arrow_type):
        return arrow_type
    raise TypeError(arrow_type)
