"""Tables in Arrow, read by the rules for records: Parquet files and shards, and what `save_to_disk` writes."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ner_schemes.arrays import flatten
from ner_schemes.corpus.containers import class_names, with_class_names
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.values import ArrowValues
from ner_schemes.formats.interface import Format, InputFile, Request, as_input_file
from ner_schemes.formats.records.keys import key_choices
from ner_schemes.formats.records.layouts import read_records
from ner_schemes.formats.records.table import RecordTable, is_documented
from ner_schemes.messages import InputError, quoted

_STATE, _SPLITS, _INFO = "state.json", "dataset_dict.json", "dataset_info.json"
_ROWS_AT_ONCE = 1024
_SMALL_DICTIONARY = 100_000  # bytes, of which each batch of rows gets a copy
# As the Hub, Dask and Spark name them: test-00001-of-00004, 0001, part.1 and part-00001-<hash>.snappy.
_SHARD = re.compile(
    r"(?P<split>.*?)(?:part[-.]|(?:^|-)(?=\d{4}\Z|\d{5}))(?P<number>\d+)(?:-of-(?P<count>\d+))?(?:[-.].*)?"
)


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
        return (record for batch in self._table.to_batches(_ROWS_AT_ONCE) for record in batch.to_pylist())


def read_arrow(table: Any, items: Items, request: Request, features: Any = None) -> list[Corpus]:
    """`features` are those of `datasets`, which are otherwise taken from the table's metadata."""
    import pyarrow as pa

    if not table.num_rows or not table.num_columns:
        raise InputError(f"{items.place('')} holds no records. Write a row for each sentence.")
    features = features or _features(table.schema)
    columns, names = {}, {}
    for key, column in zip(table.column_names, table.columns):
        # Tags stay ids, so that -100 is ignored and bare ids that face them take their names.
        names[key] = class_names(features.get(key)) if pa.types.is_nested(column.type) else None
        columns[key] = _plain(column) if names[key] else with_class_names(_plain(column), features.get(key))
    table = pa.table(columns)
    structs = pa.chunked_array([batch.to_struct_array() for batch in table.to_batches() if batch.num_rows])
    lines = np.arange(table.num_rows) + 1 if items.lines is None else items.lines
    records = RecordTable(ArrowValues(structs), items.replaced(lines=lines, records=_Rows(table)), names)
    return [
        each.with_label_names(names.get(each.origin.field if each.origin else ""))
        for each in read_records(records, request)
    ]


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


def _read_parquet(file: InputFile, request: Request) -> list[Corpus]:
    shards = [as_input_file(path) for path in _shards_of_split(file, request)] if file.is_folder else [file]
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    tables: list[Any] = []
    notes = None
    for shard in shards:
        data, size = shard.data, sum(table.nbytes for table in tables)
        with _opening(shard, "Parquet"):
            metadata = ParquetFile(pa.BufferReader(data)).metadata
            groups = map(metadata.row_group, range(metadata.num_row_groups))
            _check_size(size + sum(group.total_byte_size for group in groups), file)
            notes = _repeated_notes(metadata, request) if notes is None else notes
            parquet = ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=notes)
            batches = _within_limit(parquet.iter_batches(_ROWS_AT_ONCE), file, size)
            tables.append(pa.Table.from_batches(batches, parquet.schema_arrow))
            tables[-1].validate(full=True)
        own, first = tables[-1].schema, tables[0].schema
        if not own.equals(first) or _features(own) != _features(first):
            problem = f"its columns or labels are not those of {shards[0].name}. Keep only one table's shards here."
            raise InputError(problem, place=shard.name)

    lines = np.concatenate([np.arange(len(table)) + 1 for table in tables])
    items = Items(Origin(file.name, PARQUET.name, "row"), lines=lines)
    if file.is_folder:
        items = items.replaced(files=flatten([shard.name] * len(table) for shard, table in zip(shards, tables)))
    return read_arrow(pa.concat_tables(tables), items, request)


def _repeated_notes(metadata: Any, request: Request) -> list[str]:
    """Columns of a few strings, such as a prompt in every row, that will not be scored. They are never spelled out."""
    named = {request.text_column, *request.headings}
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    notes = []
    for index in range(metadata.num_columns):
        column = metadata.schema.column(index)
        is_note = column.path == column.name and column.path not in named and not is_documented(column.path)
        if is_note and str(column.logical_type) == "String":
            sizes = (group.column(index).total_uncompressed_size for group in groups)
            notes += [column.path] if max(sizes, default=0) < _SMALL_DICTIONARY else []
    return notes


def _parquet_paths(file: InputFile) -> list[Path]:
    folder = file.path if file.is_folder else None
    if folder is None:
        return []
    paths = (path for path in folder.rglob("*.parquet") if path.is_file())
    return sorted(
        path for path in paths if not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    )


def _shards_of_split(file: InputFile, request: Request) -> list[Path]:
    """In order. Files that differ in more than their number are different splits, which are never run together."""
    splits: dict[str, list[tuple[int, int, Path]]] = defaultdict(list)
    for path in _parquet_paths(file):
        shard = _SHARD.fullmatch(path.stem)
        split = path.relative_to(file.path or "").parent / (shard["split"] if shard else path.stem)
        splits[split.as_posix()].append(
            (int(shard["number"]), int(shard["count"] or 0), path) if shard else (0, 0, path)
        )
    side = request.wanted[0].side
    named = request.options.for_side("records", side)
    chosen = [name for name in splits if len(splits) == 1 or named in (name, name.rpartition("/")[2])]
    if len(chosen) != 1:
        advice = [" Use ", *key_choices(side, list(splits), "records"), "."] if splits else []
        raise InputError(f"this holds the splits {quoted(list(splits))}.", *advice, place=file.name)
    numbers, counts, paths = zip(*sorted(splits[chosen[0]]))
    if len(set(numbers)) < len(paths) or set(counts) not in ({0}, {len(paths)}):
        problem = f"the shards {quoted([path.name for path in paths])} are not one whole split. Fetch it again."
        raise InputError(problem, place=file.name)
    return list(paths)


def _read_saved_dataset(file: InputFile, request: Request) -> list[Corpus]:
    with _opening(file, "a folder from save_to_disk"):
        import pyarrow as pa

        folders = _split_folders(file)
        if len(folders) > 1:
            splits = [each.name for each in folders]
            problem = f"this holds the splits {quoted(splits)}. Name one's own folder, such as {folders[-1]}."
            raise InputError(problem, place=file.name)
        # As listed, since an earlier save may have left other shards behind.
        paths = [folders[0] / Path(each["filename"]).name for each in _json_in(folders[0] / _STATE)["_data_files"]]
        shards = [pa.ipc.open_stream(pa.memory_map(str(path))) for path in paths]
        batches = _within_limit((batch for shard in shards for batch in shard), file)
        table = pa.Table.from_batches(batches, shards[0].schema) if shards else pa.table({})
        table.validate(full=True)
        features = _json_in(folders[0] / _INFO).get("features")
    return read_arrow(table, Items(Origin(file.name, DATASETS.name, "row")), request, features)


@contextmanager
def _opening(file: InputFile, what: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        problem = f"this is not {what}, or it is damaged: {quoted(str(error))}. Save it again."
        raise InputError(problem, place=file.name) from None


def _within_limit(batches: Iterable[Any], file: InputFile, size: int = 0) -> list[Any]:
    kept = []
    for batch in batches:
        _check_size(size := size + batch.nbytes, file)
        kept.append(batch)
    return kept


def _check_size(size: int, file: InputFile) -> None:
    if size > file.max_bytes:
        raise file.too_large("unpacks to")


def _json_in(path: Path) -> Any:
    return json.loads(as_input_file(path).text)


def _split_folders(file: InputFile) -> list[Path]:
    folder = Path(file.path or file.name)
    if not (folder / _SPLITS).is_file():
        return [folder]
    return [folder / Path(name).name for name in _json_in(folder / _SPLITS)["splits"]]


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


PARQUET: Format = Format("parquet", "a file, or a folder of shards", _is_parquet, _read_parquet, _parquet_paths)
DATASETS: Format = Format(
    "datasets", "a folder from save_to_disk", _is_saved_dataset, _read_saved_dataset, _saved_paths
)
