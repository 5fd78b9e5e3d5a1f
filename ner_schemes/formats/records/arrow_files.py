"""Reads Parquet files, folders of Parquet shards, and the folders that `Dataset.save_to_disk` writes.

A few bytes in such a file can stand for any number of values, so every part is measured before it is unpacked.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import flatten
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.formats.advice import Reader, advise_among
from ner_schemes.formats.interface import Format, InputFile, Request, refuse_records
from ner_schemes.formats.records.arrow_columns import (
    ROWS_AT_ONCE,
    features_in,
    has_json_type,
    may_hold_ids,
    placeholder_column,
    read_arrow,
    read_columns,
)
from ner_schemes.formats.records.table import is_documented_key
from ner_schemes.limits import SizeLimit
from ner_schemes.messages import InputError, quoted

# The files that `save_to_disk` writes next to the data.
_STATE = "state.json"
_INFO = "dataset_info.json"
_SPLITS = "dataset_dict.json"

_BYTES_PER_VALUE = 8  # for a number, or for the offset of a string
# How the Hub, Dask and Spark name shards: test-00001-of-00004, 0001, part.1 and part-00001-<hash>.snappy.
_SHARD_NAME = re.compile(
    r"(?P<split>.*?)(?:part[-.]|(?:^|-)(?=\d{4}\Z|\d{5}))(?P<number>\d+)(?:-of-(?P<count>\d+))?(?:[-.].*)?"
)


class _ColumnPlan(NamedTuple):
    """Says how one Parquet column is read."""

    kind: Any  # its Arrow type
    is_skipped: bool  # JSON could not hold it, as with images, so it is never read
    stays_dictionary: bool  # whether a repeated string, such as a prompt in every row, is stored only once


def _read_parquet(file: InputFile, request: Request) -> list[Corpus]:
    """Read a Parquet file, or one split of a folder of shards."""
    from pyarrow import BufferReader
    from pyarrow.parquet import ParquetFile

    if file.is_folder:
        paths = _find_shards(file, request)
        file.unpacked_size_limit().count(sum(path.stat().st_size for path in paths))
        shards = list(map(file.open_related, paths))
    else:
        refuse_records(file.name, request)
        shards = [file]
    schemas, row_counts = [], []
    for shard in shards:
        with _explain_damage(shard, "Parquet"):
            opened = ParquetFile(BufferReader(shard.data))
            schemas.append(opened.schema_arrow)
            row_counts.append(opened.metadata.num_rows)
        if not schemas[-1].equals(schemas[0]) or features_in(schemas[-1]) != features_in(schemas[0]):
            problem = f"its columns or label names differ from those of {shards[0].name}."
            raise InputError(problem, " Keep only the shards of one table in this folder.", place=shard.name)

    limit = file.unpacked_size_limit()
    limit.count(_BYTES_PER_VALUE * sum(row_counts))  # for the row numbers
    items = Items(
        Origin(file.name, PARQUET.name, counted="row"),
        lines=np.concatenate([np.arange(length) + 1 for length in row_counts]),
    )
    if file.is_folder:
        items = items.replaced(files=flatten([shard.name] * length for shard, length in zip(shards, row_counts)))
    plans = {field.name: _plan_column(field, request) for field in schemas[0]}
    return read_columns(schemas[0], partial(_read_parquet_column, shards, plans, limit), items, request, features=None)


def _plan_column(field: Any, request: Request) -> _ColumnPlan:
    """Decide whether a column is skipped, and whether its repeated strings stay in a dictionary to save memory."""
    import pyarrow as pa

    holds_ids = may_hold_ids(field, request)
    may_be_scored = is_documented_key(field.name) or field.name in (*request.headings, request.named("text_column"))
    must_be_expanded = may_be_scored or holds_ids or pa.types.is_nested(field.type)
    is_readable = holds_ids or has_json_type(field.type)
    return _ColumnPlan(field.type, is_skipped=not is_readable, stays_dictionary=not must_be_expanded)


def _read_parquet_column(shards: list[InputFile], plans: dict[str, _ColumnPlan], limit: SizeLimit, key: str) -> Any:
    """Return one column of all the shards as a chunked array."""
    import pyarrow as pa

    arrays = []
    for shard in shards:
        with _explain_damage(shard, "Parquet"):
            arrays += _read_column_of_shard(shard.data, key, plans[key], limit)
    return pa.chunked_array(arrays)


def _read_column_of_shard(data: bytes, key: str, plan: _ColumnPlan, limit: SizeLimit) -> list[Any]:
    """Return the arrays that make up one column of one file.

    The file's footer gives the number of values, but not the total length of repeated strings. So strings are first
    read as a dictionary, which stays small, and are measured before they are expanded.
    """
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(pa.BufferReader(data))
    metadata = file.metadata
    if plan.is_skipped:
        return [placeholder_column(plan.kind, metadata.num_rows)]
    # Parquet stores each field of a nested column on its own, as a leaf, and cuts it into a chunk for each row group.
    leaves = [index for index, path in enumerate(file.reader.column_paths) if path[0] == key]
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(leaf) for group in groups for leaf in leaves]
    # `length` is the size of a fixed-size value, such as a UUID.
    value_size = max([_BYTES_PER_VALUE, *(file.schema.column(leaf).length for leaf in leaves)])
    limit.count(sum(max(value_size * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks))

    # Arrow cannot read delta-encoded strings as a dictionary, so those are read a few rows at a time.
    has_deltas = any(name.endswith("_BYTE_ARRAY") for chunk in chunks for name in chunk.encodings)
    file = ParquetFile(pa.BufferReader(data), metadata=metadata, read_dictionary=None if has_deltas else leaves)
    return [
        _expand_strings(batch.column(key), plan, limit)
        for index, group in enumerate(groups)
        if group.num_rows
        for batch in file.iter_batches(
            batch_size=ROWS_AT_ONCE if has_deltas else group.num_rows, row_groups=[index], columns=[key]
        )
    ]


def _expand_strings(array: Any, plan: _ColumnPlan, limit: SizeLimit) -> Any:
    """Count an array's strings against the size limit, and then expand them, unless the plan keeps a dictionary."""
    array.validate(full=True)
    if plan.stays_dictionary:
        is_string = array.type in ("string", "large_string")
        limit.count(array.nbytes if is_string else 0)
        return array.dictionary_encode() if is_string else array
    limit.count(_measure_strings(array))
    return array.cast(plan.kind)


def _measure_strings(array: Any) -> int:
    """Return the bytes that an array's strings take, at any depth, once each repeated string is expanded."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_nested(array.type):
        if not has_json_type(array.type):
            return 0
        return sum(map(_measure_strings, array.flatten() if pa.types.is_struct(array.type) else [array.flatten()]))
    is_dictionary = pa.types.is_dictionary(array.type)
    strings = array.dictionary if is_dictionary else array
    if not str(strings.type).endswith(("string", "binary")):
        return 0
    lengths = pc.binary_length(strings)
    return pc.sum(lengths.take(array.indices) if is_dictionary else lengths).as_py() or 0  # None if all are null


def _list_parquet_files(folder: InputFile) -> list[Path]:
    """List a folder's Parquet files, except those that Spark keeps for itself under names such as _temporary."""
    paths = folder.files_within("*.parquet")
    return [
        path for path in paths if not any(part.startswith("_") for part in path.relative_to(folder.path or "").parts)
    ]


def _find_shards(folder: InputFile, request: Request) -> list[Path]:
    """Return the shards of the chosen split, in order. Raise an error if a shard is missing or repeated.

    Files whose names differ only in their shard number belong to one split.
    """
    # For each split, a list of (shard number, total number of shards, path). A number that the name lacks is 0.
    splits: dict[str, list[tuple[int, int, Path]]] = defaultdict(list)
    for path in _list_parquet_files(folder):
        parent = path.relative_to(folder.path or "").parent
        if shard := _SHARD_NAME.fullmatch(path.stem):
            splits[(parent / shard["split"]).as_posix()].append((int(shard["number"]), int(shard["count"] or 0), path))
        else:
            splits[(parent / path.stem).as_posix()].append((0, 0, path))
    split = _choose_split(list(splits), folder, request, partial(_read_parquet, folder))
    numbers, totals, paths = zip(*sorted(splits[split]))
    is_complete = set(totals) in ({0}, {len(paths)})
    has_repeated_number = len(set(numbers)) < len(paths)
    if has_repeated_number or not is_complete:
        problem = (
            f"the shards {quoted([path.name for path in paths])} are not one whole split, because a shard is missing "
            "or repeated. Download the split again."
        )
        raise InputError(problem, place=folder.name)
    return list(paths)


def _choose_split(splits: list[str], folder: InputFile, request: Request, read: Reader) -> str:
    """Return the split that the option `records` names, or the only split.

    `read` reads the folder again, so that an error suggests only the splits that can be read.
    """
    named = request.named("records")
    if named is not None and named in splits:
        return named
    # "test" also matches "data/test". Without the option, every split matches.
    matches = [name for name in splits if named in (None, name, name.rpartition("/")[2])]
    if len(matches) == 1:
        return matches[0]
    if not splits:
        raise InputError("this folder holds no data files. Name the folder that holds them.", place=folder.name)
    advice = advise_among(request, "records", list(filter(None, matches or splits)), read)
    raise InputError(f"this folder holds the splits {quoted(splits)}.", *advice, place=folder.name)


def _read_saved_dataset(file: InputFile, request: Request) -> list[Corpus]:
    """Read the folder of a Dataset, or one split from the folder of a DatasetDict."""
    import pyarrow as pa

    def read_json(path: Path) -> Any:
        return json.loads(file.open_related(path).text)

    with _explain_damage(file, "a folder from save_to_disk"):
        folder = Path(file.path or file.name)
        if (folder / _SPLITS).is_file():
            splits = [Path(name).name for name in read_json(folder / _SPLITS)["splits"]]
            folder /= _choose_split(splits, file, request, partial(_read_saved_dataset, file))
        else:
            refuse_records(file.name, request)
        # Read only the shards that are listed, because an earlier save may have left others behind.
        paths = [folder / Path(each["filename"]).name for each in read_json(folder / _STATE)["_data_files"]]
        file.unpacked_size_limit().count(sum(path.stat().st_size for path in paths))
        shards = [pa.ipc.open_stream(pa.memory_map(str(path))) for path in paths]
        limit = file.unpacked_size_limit()
        batches = [_check_batch(batch, limit) for shard in shards for batch in shard]
        table = pa.Table.from_batches(batches, shards[0].schema) if shards else pa.table({})
        features = read_json(folder / _INFO).get("features")
    return read_arrow(table, Items(Origin(file.name, DATASETS.name, counted="row")), request, features)


def _check_batch(batch: Any, limit: SizeLimit) -> Any:
    """Validate a record batch and count it against the size limit. Return the same batch."""
    batch.validate(full=True)
    limit.count(sum(max(column.nbytes, _measure_strings(column)) for column in batch.columns))
    return batch


@contextmanager
def _explain_damage(file: InputFile, expected: str) -> Iterator[None]:
    """Turn any error that a damaged file can cause in Arrow into an InputError."""
    import pyarrow as pa

    try:
        yield
    except (InputError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, TypeError, LookupError, AttributeError) as error:
        problem = f"this is not {expected}, or it is damaged: {quoted(str(error))}. Save it again."
        raise InputError(problem, place=file.name) from None


def _is_saved_dataset(file: InputFile) -> bool:
    """Tell whether this is a folder that `save_to_disk` wrote, for a DatasetDict or for a Dataset."""

    def has(name: str) -> bool:
        return Path(file.path or "", name).is_file()

    return file.is_folder and (has(_SPLITS) or (has(_STATE) and has(_INFO)))


def _list_dataset_files(file: InputFile) -> list[Path]:
    """List the data and metadata files of a saved dataset, or nothing for any other input."""
    paths = file.path.rglob("*") if file.path and _is_saved_dataset(file) else ()
    return [path for path in paths if path.suffix == ".arrow" or path.name in (_STATE, _SPLITS, _INFO)]


def _is_parquet(file: InputFile) -> bool:
    if file.is_folder:
        return bool(_list_parquet_files(file))
    return file.suffix == ".parquet" or file.data[:4] == file.data[-4:] == b"PAR1"  # Parquet starts and ends with this


PARQUET: Format = Format(
    "parquet", "a file, or a folder of shards", _is_parquet, _read_parquet, _list_parquet_files, takes_records=True
)
DATASETS: Format = Format(
    "datasets",
    "a folder from save_to_disk",
    _is_saved_dataset,
    _read_saved_dataset,
    _list_dataset_files,
    takes_records=True,
)
