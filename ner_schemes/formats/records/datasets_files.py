"""Parquet files, and the folders that `save_to_disk` of `datasets` writes."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import Format, InputFile, Request, as_input_file
from ner_schemes.formats.records.arrow_tables import read_arrow
from ner_schemes.messages import InputError, quoted

_STATE, _SPLITS = "state.json", "dataset_dict.json"
_ROWS_AT_ONCE = 1024


def _read_parquet(file: InputFile, request: Request) -> list[Corpus]:
    data = file.data
    with _opening(file, "Parquet"):
        import pyarrow as pa
        from pyarrow.parquet import ParquetFile

        parquet = ParquetFile(pa.BufferReader(data))
        groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
        _check_size(sum(group.total_byte_size for group in groups), file)
        table = pa.Table.from_batches(_within_limit(parquet.iter_batches(_ROWS_AT_ONCE), file), parquet.schema_arrow)
        table.validate(full=True)
    return read_arrow(table, file.name, PARQUET.name, request)


def _read_folder(file: InputFile, request: Request) -> list[Corpus]:
    with _opening(file, "a folder from save_to_disk"):
        import pyarrow as pa

        folders = _split_folders(file)
        if len(folders) > 1:
            splits = [each.name for each in folders]
            problem = f"this holds the splits {quoted(splits)}. Name one's own folder, such as {folders[-1]}."
            raise InputError(problem, place=file.name)
        shards = [pa.ipc.open_stream(pa.memory_map(str(path))) for path in _shard_paths(folders[0])]
        batches = _within_limit((batch for shard in shards for batch in shard), file)
        table = pa.Table.from_batches(batches, shards[0].schema) if shards else pa.table({})
        table.validate(full=True)
        features = _json_in(folders[0] / "dataset_info.json").get("features")
    return read_arrow(table, file.name, DATASETS.name, request, features)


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


def _within_limit(batches: Iterable[Any], file: InputFile) -> list[Any]:
    kept, size = [], 0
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


def _shard_paths(folder: Path) -> list[Path]:
    """As listed, since an earlier save may have left other shards behind."""
    return [folder / Path(each["filename"]).name for each in _json_in(folder / _STATE)["_data_files"]]


def _is_saved_dataset(file: InputFile) -> bool:
    layouts = ([_SPLITS], [_STATE, "dataset_info.json"])
    return file.is_folder and any(all(Path(file.path or "", name).is_file() for name in own) for own in layouts)


def _companions(file: InputFile) -> list[Path]:
    paths = file.path.rglob("*") if file.path and _is_saved_dataset(file) else ()
    return [path for path in paths if path.suffix == ".arrow" or path.name in (_STATE, _SPLITS, "dataset_info.json")]


def _is_parquet(file: InputFile) -> bool:
    return not file.is_folder and (file.suffix == ".parquet" or file.data[:4] == file.data[-4:] == b"PAR1")


PARQUET: Format = Format("parquet", "records with tags or spans", _is_parquet, _read_parquet)
DATASETS: Format = Format("datasets", "a folder from save_to_disk", _is_saved_dataset, _read_folder, _companions)
