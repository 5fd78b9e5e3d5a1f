"""Tests the two size limits, and the protection against small files that unpack to a lot."""

import gzip
import json
import random
import subprocess
import sys
import zlib

import pyarrow as pa
import pyarrow.parquet
import pytest
from support import workbook

from ner_schemes import InputError, read_file
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.records import json_files
from ner_schemes.formats.records.json_lines import parse_lines

TAGGED = {"tokens": ["in", "Oslo"], "tags": ["O", "B-LOC"]}
SPANS = {"text": "in Oslo", "spans": [{"start": 3, "end": 7, "label": "LOC"}]}


def lines(record):
    return lambda count: f"{json.dumps(record)}\n".encode() * count


def as_parquet(table, **options):
    pyarrow.parquet.write_table(table, stream := pa.BufferOutputStream(), **options)
    return stream.getvalue().to_pybytes()


def parquet(record):
    return lambda count: as_parquet(pa.Table.from_pylist([record] * count))


def within(max_bytes, content):
    return InputFile("a", content=content, max_bytes=max_bytes)


def test_text_over_500_mb_is_refused_without_being_read(tmp_path):
    with (tmp_path / "a.conll").open("wb") as file:
        file.truncate(500_000_001)
    with pytest.raises(InputError, match=r"a\.conll is larger than the limit of 500 MB\. Split"):
        read_file(tmp_path / "a.conll")


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_the_files_of_a_folder_add_up(write, suffix):
    pack = gzip.compress if suffix else bytes
    for name in "ab":
        write(f"brat/{name}.txt{suffix}", pack(b"in Oslo" + b" " * 600))
        folder = write(f"brat/{name}.ann", b"T1\tLOC 3 7\tOslo\n").parent
    assert len(read_file(InputFile("brat", folder, max_bytes=1300))) == 2
    with pytest.raises(InputError, match="brat is larger than the limit"):
        read_file(InputFile("brat", folder, max_bytes=1000))


def test_shards_add_up(tmp_path):
    for number in range(2):
        (tmp_path / f"part.{number}.parquet").write_bytes(parquet({"tags": [0] * 7000})(1))
    assert len(read_file(InputFile("a", tmp_path / "part.0.parquet", max_bytes=100_000))) == 1
    with pytest.raises(InputError, match="unpacks to more than"):
        read_file(InputFile("a", tmp_path, max_bytes=100_000))


def test_a_repeated_column_that_is_not_scored_is_not_unpacked():
    prompts = ["a" * 1000, None, "b" * 1000, "a" * 1000] * 1250
    content = as_parquet(pa.table({"prompt": prompts, "tags": [["B-X"]] * 5000}), row_group_size=2000)
    corpus = read_file(within(500_000, content))
    assert (corpus.meta.column("prompt"), corpus.records[2]["prompt"]) == (prompts, prompts[2])


def test_packed_strings_are_measured_before_they_are_spelled_out():
    tokens = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["a" * 1_000_000])  # 100 GB
    table = pa.table({"tokens": pa.ListArray.from_arrays([0, 100_000], tokens), "tags": [["O"]]})
    with pytest.raises(InputError, match="unpacks to more than the limit of 2 GB"):
        read_file(as_parquet(table, store_schema=False))


def test_other_layers_are_read_only_when_they_are_asked_for():
    record = TAGGED | {"input_ids": [7] * 5000, "pos_tags": ["B-X", "B-Y"]}
    content = parquet(record)(20)
    corpus = read_file(content)
    assert corpus.meta[3] == {"input_ids": [7] * 5000, "pos_tags": ["B-X", "B-Y"]} and corpus.records[3] == record
    content = within(100_000, content)
    assert read_file(content, "pos_tags")[0] == ["B-X", "B-Y"]
    with pytest.raises(InputError, match="unpacks to more than"):
        read_file(content).meta.column("input_ids")


def test_images_are_not_read():
    assert len(read_file(within(100_000, parquet(TAGGED | {"image": {"bytes": bytes(500_000)}})(20)))) == 20


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_in_any_encoding(encoding):
    records = [SPANS | {"note": f"n{number}"} for number in range(30)]
    encodings = dict.fromkeys(("text", "note", "spans.list.element.label"), encoding)
    content = as_parquet(
        pa.Table.from_pylist(records), use_dictionary=False, column_encoding=encodings, row_group_size=7
    )
    assert list(read_file(content).records) == records


def test_label_ids_are_compact_and_large_numbers_whole(monkeypatch):
    assert parse_lines(lines({"tags": [0, 3, -100]})(9))[0].under("tags").elements.numbers().itemsize == 1
    monkeypatch.setattr(json_files, "ARROW_FROM_BYTES", 1)
    corpus = read_file(lines({"tags": [0, 3]})(9000) + lines({"tags": [300, 1]})(1))
    assert (corpus[0], corpus[9000]) == ([0, 3], [300, 1])


def test_a_workbook_is_measured_by_its_cells_and_their_shared_strings(tmp_path):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    pytest.importorskip("python_calamine")
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row in range(200):
            sheet.write_row(row, 0, ["a" * 10_000, "B-X"])
    assert len(read_file(path, notify=lambda _: None)) == 1
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MB"):
        read_file(within(1_000_000, path.read_bytes()))


def test_gzip_that_declares_too_large_a_size_is_refused_before_the_damage_at_its_end():
    packed = bytearray(gzip.compress(random.Random(0).randbytes(300_000).hex().encode()))
    packed[-8] ^= 1  # the checksum
    with pytest.raises(InputError, match="gzip file is damaged"):
        read_file(within(600_000, bytes(packed)))
    with pytest.raises(InputError, match="unpacks to more than"):
        read_file(within(599_999, bytes(packed)))
    with pytest.raises(InputError, match="gzip file is damaged"):
        read_file(bytes(packed[:-4]) + b"\xff" * 4)


# Reads each file as the app does, and then the last one as the command line does, in 600 MB of memory.
UNDER_A_MEMORY_CAP = """
import pathlib, resource, sys
import pyarrow.parquet
from ner_schemes import InputError, read_file
from ner_schemes.cli.main import main
from ner_schemes.formats.interface import InputFile

resource.setrlimit(resource.RLIMIT_DATA, (600_000_000, 600_000_000))
for path in map(pathlib.Path, sys.argv[1:]):
    try:
        read_file(InputFile(path.name, path, max_bytes=100_000_000))
    except (InputError, MemoryError) as error:
        print(type(error).__name__, error)
sys.exit(main(["inspect", sys.argv[-1]]))
"""


def small_files_that_unpack_to_gigabytes():
    packer = zlib.compressobj()
    start, block = (packer.compress(bytes(10_000_000)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in range(2))
    tokens = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["a" * 100_000])
    with pyarrow.parquet.ParquetWriter(runs := pa.BufferOutputStream(), pa.schema({"tags": pa.null()})) as writer:
        writer.write_table(pa.table({"tags": pa.nulls(80_000_000)}))
    return {
        "a.gz": gzip.compress(b"a O\n" * 2_500_000) * 500,
        "a.spacy": start + block * 500,
        "dictionary.parquet": as_parquet(pa.table({"text": tokens, "tags": [["O"]] * 100_000}), store_schema=False),
        "binary.parquet": as_parquet(
            pa.table({"id": tokens.cast(pa.dictionary(pa.int32(), pa.binary())), "tags": [["O"]] * 100_000}),
            store_schema=False,
        ),
        "runs.parquet": runs.getvalue().to_pybytes(),
        "shared.xlsx": workbook({"a": [["a" * 30_000] * 100] * 300}),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limit on memory")
def test_under_a_memory_cap(write):
    packed = small_files_that_unpack_to_gigabytes()
    stray_cell = workbook({"a": {0: ["a", "O"], 1_000_000: [""] * 999 + ["stray"]}})
    many_lists = b"[" + b"[]," * 15_000_000 + b"[]]"  # within the limit, but a gigabyte as Python's lists
    paths = [write(*each) for each in (packed | {"stray.xlsx": stray_cell, "lists.json": many_lists}).items()]
    done = subprocess.run([sys.executable, "-c", UNDER_A_MEMORY_CAP, *paths], capture_output=True, text=True)
    *refusals, stray, out_of_memory = done.stdout.splitlines()
    assert [line.partition(". Split")[0] for line in refusals] == [
        f"InputError {name} unpacks to more than the limit of 100 MB" for name in packed
    ]
    assert "too many cells" in stray
    assert out_of_memory.startswith("MemoryError There is not enough memory for this input. Split")
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "not enough memory" in done.stderr
