"""Tables in Arrow, read by the rules for records: Parquet files and shards, and what `save_to_disk` writes."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from ner_schemes.arrays import flatten
from ner_schemes.corpus.containers import class_names, with_class_names
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.values import ArrowValues
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.interface import Format, InputFile, Request, as_input_file, refuse_records
from ner_schemes.formats.names import OTHER_LAYER_NAMES, plain_name
from ner_schemes.formats.records.layouts import read_records
from ner_schemes.formats.records.table import RecordTable, is_documented_key
from ner_schemes.limits import SizeLimit
from ner_schemes.messages import InputError, quoted

_STATE, _SPLITS, _INFO = "state.json", "dataset_dict.json", "dataset_info.json"
_ROWS_AT_ONCE = 1024
_BYTES_PER_VALUE = 8
# As the Hub, Dask and Spark name them: test-00001-of-00004, 0001, part.1 and part-00001-<hash>.snappy.
_SHARD = re.compile(
    r"(?P<split>.*?)(?:part[-.]|(?:^|-)(?=\d{4}\Z|\d{5}))(?P<number>\d+)(?:-of-(?P<count>\d+))?(?:[-.].*)?"
)


class _Rows(Sequence[Mapping[str, Any]]):
    """The records as JSON would hold them. A column is read, and a record made, when it is first needed.

    `features` has every column's key, with the feature that names its ids or None.
    """

    def __init__(self, length: int, read: Callable[[str], Any], features: Mapping[str, Any]) -> None:
        self._length, self._read, self._features = length, read, features
        self._columns: dict[str, Any] = {}

    def table(self, keys: Collection[str]) -> Any:
        import pyarrow as pa

        for key in (key for key in keys if key not in self._columns):
            self._columns[key] = with_class_names(_plain(self._read(key)), self._features[key])
        return pa.table({key: self._columns[key] for key in keys})

    def values(self, key: str) -> ArrowValues:
        return ArrowValues(self.table([key]).column(0))

    @cached_property
    def _table(self) -> Any:
        return self.table(self._features)

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        return self._table.slice(chosen, 1).to_pylist()[0]

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        return (record for batch in self._table.to_batches(_ROWS_AT_ONCE) for record in batch.to_pylist())


def read_arrow(table: Any, items: Items, request: Request, features: Any) -> list[Corpus]:
    """`features` are those of `datasets`, which are otherwise taken from the table's metadata."""
    columns = dict(zip(table.column_names, table.columns))
    items = items.replaced(lines=np.arange(table.num_rows) + 1)
    return _read_columns(table.schema, columns.__getitem__, items, request, features)


def _read_columns(
    schema: Any, read: Callable[[str], Any], items: Items, request: Request, features: Any
) -> list[Corpus]:
    import pyarrow as pa

    assert items.lines is not None
    if not len(items.lines) or not schema.names:
        raise InputError(f"{items.place('')} holds no records. Write a row for each sentence.")
    features = features or _features(schema)
    # Tags stay ids, so that -100 is ignored and bare ids that face them take their names.
    names = {each.name: class_names(features.get(each.name)) for each in schema if pa.types.is_nested(each.type)}
    rows = _Rows(len(items.lines), read, {key: None if names.get(key) else features.get(key) for key in schema.names})
    needed = [field.name for field in schema if _is_needed(field, request)] or schema.names
    structs = pa.chunked_array([batch.to_struct_array() for batch in rows.table(needed).to_batches() if len(batch)])
    postponed = {key: partial(rows.values, key) for key in schema.names if key not in needed}
    corpora = read_records(RecordTable(ArrowValues(structs), items.replaced(records=rows), names, postponed), request)
    return [each.with_label_names(names.get(each.origin.field if each.origin else "")) for each in corpora]


def _is_needed(field: Any, request: Request) -> bool:
    """No rule looks at other layers, such as input_ids, or at embeddings and logits."""
    import pyarrow as pa

    kind = field.type
    if not pa.types.is_nested(kind) or is_documented_key(field.name):
        return True
    if any(
        field.name in (name, name.partition(".")[0]) for name in (*request.headings, request.named("text_column") or "")
    ):
        return True
    while hasattr(kind, "value_type"):
        kind = kind.value_type
    return plain_name(field.name) not in OTHER_LAYER_NAMES and kind not in (pa.float16(), pa.float32())


def _features(schema: Any) -> dict[str, Any]:
    try:
        return dict(json.loads(schema.metadata[b"huggingface"])["info"]["features"])
    except (TypeError, KeyError, ValueError, RecursionError):
        return {}


def _plain(column: Any) -> Any:
    """With only what JSON could hold. A column of anything else, such as images, keeps just the name of its type."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type) and pa.types.is_string(column.type.value_type):
        return column
    try:
        kind = _plain_type(column.type)
        return column if kind == column.type else column.cast(kind)
    except (TypeError, pa.ArrowException):
        return _name_of(column.type, len(column))


def _name_of(kind: Any, length: int) -> Any:
    import pyarrow as pa

    return pa.DictionaryArray.from_arrays(pa.repeat(pa.scalar(0, pa.int8()), length), [str(kind)[:40]])


def _is_plain(kind: Any) -> bool:
    try:
        _plain_type(kind)
    except TypeError:
        return False
    return True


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


def _read_parquet(file: InputFile, request: Request) -> list[Corpus]:
    if not file.is_folder:
        refuse_records(file.name, request)
    shards = [file.open_related(path) for path in _shards_of_split(file, request)] if file.is_folder else [file]
    from pyarrow import BufferReader
    from pyarrow.parquet import ParquetFile

    schemas, lengths, stored = [], [], file.unpacked_size_limit()
    for shard in shards:
        stored.count(len(shard.data))
        with _opening(shard, "Parquet"):
            opened = ParquetFile(BufferReader(shard.data))
            schemas.append(opened.schema_arrow)
            lengths.append(opened.metadata.num_rows)
        if not schemas[-1].equals(schemas[0]) or _features(schemas[-1]) != _features(schemas[0]):
            problem = f"its columns or labels are not those of {shards[0].name}. Keep only one table's shards here."
            raise InputError(problem, place=shard.name)
    limit = file.unpacked_size_limit()
    limit.count(_BYTES_PER_VALUE * sum(lengths))
    items = Items(Origin(file.name, PARQUET.name, "row"), lines=np.concatenate([np.arange(n) + 1 for n in lengths]))
    if file.is_folder:
        items = items.replaced(files=flatten([shard.name] * length for shard, length in zip(shards, lengths)))
    read = partial(_parquet_column, limit, shards, {*request.headings, request.named("text_column")})
    return _read_columns(schemas[0], read, items, request, None)


def _parquet_column(limit: SizeLimit, shards: list[InputFile], named: set[str | None], key: str) -> Any:
    import pyarrow as pa

    parts = []
    for shard in shards:
        with _opening(shard, "Parquet"):
            parts += _parts_of_column(shard.data, key, key in named or is_documented_key(key), limit)
    return pa.chunked_array(parts)


def _parts_of_column(data: bytes, key: str, may_be_scored: bool, limit: SizeLimit) -> list[Any]:
    """A few bytes may stand for any number of values, so each part is measured before it is unpacked."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(data))
    kind, metadata = file.schema_arrow.field(key).type, file.metadata
    if not _is_plain(kind):
        return [_name_of(kind, metadata.num_rows)]
    leaves = [index for index, path in enumerate(file.reader.column_paths) if path[0] == key]
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(leaf) for group in groups for leaf in leaves]
    limit.count(sum(max(_BYTES_PER_VALUE * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks))
    # Strings are read as dictionaries, which stay small. Arrow cannot do that with deltas, so it reads a few at a time.
    has_deltas = any(name.endswith("_BYTE_ARRAY") for chunk in chunks for name in chunk.encodings)
    file = ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=None if has_deltas else leaves)
    stays_packed = not may_be_scored and not pa.types.is_nested(kind)
    return [
        _unpacked(batch.column(key), None if stays_packed else kind, limit)
        for index, group in enumerate(groups)
        if group.num_rows
        for batch in file.iter_batches(_ROWS_AT_ONCE if has_deltas else group.num_rows, [index], [key])
    ]


def _unpacked(array: Any, kind: Any, limit: SizeLimit) -> Any:
    """With no type given, as for a prompt in every row that is not scored, repeated strings stay packed."""
    array.validate(full=True)
    if kind is None:
        limit.count(array.nbytes)
        return array.dictionary_encode() if array.type in ("string", "large_string") else array
    limit.count(_bytes_of_strings(array))
    return array.cast(kind)


def _bytes_of_strings(array: Any) -> int:
    """At any depth, once they are spelled out."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not _is_plain(array.type):
        return 0
    if pa.types.is_nested(array.type):
        return sum(map(_bytes_of_strings, array.flatten() if pa.types.is_struct(array.type) else [array.flatten()]))
    is_packed = pa.types.is_dictionary(array.type)
    strings = array.dictionary if is_packed else array
    if not str(strings.type).endswith("string"):
        return 0
    lengths = pc.binary_length(strings)
    return pc.sum(lengths.take(array.indices) if is_packed else lengths).as_py() or 0


def _parquet_paths(file: InputFile) -> list[Path]:
    """Spark keeps its own files under names such as _temporary."""
    paths = file.files_within("*.parquet")
    return [path for path in paths if not any(part[0] == "_" for part in path.relative_to(file.path or "").parts)]


def _shards_of_split(file: InputFile, request: Request) -> list[Path]:
    """In order. Files that differ in more than their number are different splits, which are never run together."""
    splits: dict[str, list[tuple[int, int, Path]]] = defaultdict(list)
    for path in _parquet_paths(file):
        shard = _SHARD.fullmatch(path.stem)
        split = path.relative_to(file.path or "").parent / (shard["split"] if shard else path.stem)
        splits[split.as_posix()].append(
            (int(shard["number"]), int(shard["count"] or 0), path) if shard else (0, 0, path)
        )
    numbers, counts, paths = zip(*sorted(splits[_chosen_split(list(splits), file, request)]))
    if len(set(numbers)) < len(paths) or set(counts) not in ({0}, {len(paths)}):
        problem = f"the shards {quoted([path.name for path in paths])} are not one whole split. Fetch it again."
        raise InputError(problem, place=file.name)
    return list(paths)


def _chosen_split(splits: list[str], file: InputFile, request: Request) -> str:
    named = request.named("records")
    chosen = [name for name in splits if named in (None, name, name.rpartition("/")[2])]
    if len(chosen) != 1:
        advice = [" Use ", *suggest_values(request.wanted[0].side, splits, "records"), "."] if splits else []
        raise InputError(f"this holds the splits {quoted(splits)}.", *advice, place=file.name)
    return chosen[0]


def _read_saved_dataset(file: InputFile, request: Request) -> list[Corpus]:
    with _opening(file, "a folder from save_to_disk"):
        import pyarrow as pa

        folder = Path(file.path or file.name)
        if (folder / _SPLITS).is_file():
            folder /= _chosen_split([Path(name).name for name in _json_in(folder / _SPLITS)["splits"]], file, request)
        else:
            refuse_records(file.name, request)
        # As listed, since an earlier save may have left other shards behind.
        paths = [folder / Path(each["filename"]).name for each in _json_in(folder / _STATE)["_data_files"]]
        shards = [pa.ipc.open_stream(pa.memory_map(str(path))) for path in paths]
        limit = file.unpacked_size_limit()
        batches = [_measured(batch, limit) for shard in shards for batch in shard]
        table = pa.Table.from_batches(batches, shards[0].schema) if shards else pa.table({})
        features = _json_in(folder / _INFO).get("features")
    return read_arrow(table, Items(Origin(file.name, DATASETS.name, "row")), request, features)


@contextmanager
def _opening(file: InputFile, what: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        problem = f"this is not {what}, or it is damaged: {quoted(str(error))}. Save it again."
        raise InputError(problem, place=file.name) from None


def _measured(batch: Any, limit: SizeLimit) -> Any:
    batch.validate(full=True)
    limit.count(sum(max(column.nbytes, _bytes_of_strings(column)) for column in batch.columns))
    return batch


def _json_in(path: Path) -> Any:
    return json.loads(as_input_file(path).text)


def _is_saved_dataset(file: InputFile) -> bool:
    layouts = ([_SPLITS], [_STATE, _INFO])
    return file.is_folder and any(all(Path(file.path or "", name).is_file() for name in own) for own in layouts)


def _saved_paths(file: InputFile) -> list[Path]:
    paths = file.path.rglob("*") if file.path and _is_saved_dataset(file) else ()
    return [path for path in paths if path.suffix == ".arrow" or path.name in (_STATE, _SPLITS, _INFO)]


def _is_parquet(file: InputFile) -> bool:
    if file.is_folder:
        return bool(_parquet_paths(file))
    return file.suffix == ".parquet" or file.data[:4] == file.data[-4:] == b"PAR1"


PARQUET: Format = Format(
    "parquet", "a file, or a folder of shards", _is_parquet, _read_parquet, _parquet_paths, takes_records=True
)
DATASETS: Format = Format(
    "datasets", "a folder from save_to_disk", _is_saved_dataset, _read_saved_dataset, _saved_paths, takes_records=True
)
