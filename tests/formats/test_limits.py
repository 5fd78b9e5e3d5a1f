"""The size limits, lowered. benchmarks/limits.py tries the real ones."""

import json

import pyarrow as pa
import pyarrow.parquet
import pytest

from ner_schemes import InputError, corpus_of_table, read_file
from ner_schemes.formats.records import json_files
from ner_schemes.formats.records.json_lines import parse_lines
from ner_schemes.limits import LIMITS

TAGGED = {"tokens": ["in", "Oslo"], "tags": ["O", "B-LOC"]}
SPANS = {"text": "in Oslo", "spans": [{"start": 3, "end": 7, "label": "LOC"}]}


def lines(record):
    return lambda count: f"{json.dumps(record)}\n".encode() * count


def as_parquet(table, **options):
    pyarrow.parquet.write_table(table, stream := pa.BufferOutputStream(), **options)
    return stream.getvalue().to_pybytes()


def parquet(record):
    return lambda count: as_parquet(pa.Table.from_pylist([record] * count))


CASES = [
    *(
        (what, form(TAGGED))
        for what in ("records", "tokens and tags", "tags other than O")
        for form in (lines, parquet)
    ),
    *((what, form(SPANS)) for what in ("spans", "characters", "strings and numbers") for form in (lines, parquet)),
    ("tags other than O", parquet({"tags": [0, 3, -100]})),
    ("lists and objects", lines(TAGGED)),
    ("spans", lines({"id": 1, "start": 3, "end": 7, "label": "LOC"})),
    ("lists and objects", parquet({"tags": '["O", "B-LOC"]'})),
    ("lists and objects", lambda count: b"tokens,tags\n" + b"['a'],['O']\n" * count),
    ("spans", lambda count: b"T1\tLOC 3 7\tOslo\n" * count),
    ("spans", lambda count: b"1|t|in Oslo\n" + b"1\t3\t7\tOslo\tLOC\n" * count),
    ("spans", lambda count: b"d 0 0 Oslo - * - - - - (LOC)\n" * count),
]


@pytest.mark.parametrize(("what", "content"), CASES)
def test_a_file_is_refused_for_what_it_holds(what, content, monkeypatch):
    monkeypatch.setitem(LIMITS, what, 300)
    assert len(read_file(content(3)))
    with pytest.raises(InputError, match=rf"(over|at least) [\d,]+ {what}.*Split it"):
        read_file(content(400))


def test_shares_add_up_and_so_do_shards(tmp_path, monkeypatch):
    monkeypatch.setitem(LIMITS, "records", 100)
    assert len(read_file(lines(SPANS)(60))) == 60
    monkeypatch.setitem(LIMITS, "spans", 100)
    with pytest.raises(InputError, match="Split it"):
        read_file(lines(SPANS)(60))
    monkeypatch.setitem(LIMITS, "bytes of data", 100_000)
    for number in range(2):
        (tmp_path / f"part.{number}.parquet").write_bytes(parquet({"tags": [0] * 7000})(1))
    assert len(read_file(tmp_path / "part.0.parquet")) == 1
    with pytest.raises(InputError, match="bytes of data"):
        read_file(tmp_path)


def test_raw_answers_count_as_the_spans_that_they_may_hold(monkeypatch):
    monkeypatch.setitem(LIMITS, "spans", 300)
    with pytest.raises(InputError, match="400 spans"):
        read_file(lines({"text": "in Oslo", "pred": "in <LOC>Oslo</LOC>"})(400), "pred")


def test_a_table_in_memory_has_no_limit(monkeypatch):
    monkeypatch.setitem(LIMITS, "records", 1)
    assert len(corpus_of_table([TAGGED] * 5)) == 5


def test_packed_strings_are_measured_before_they_are_spelled_out():
    tokens = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["a" * 1_000_000])  # 100 GB
    table = pa.table({"tokens": pa.ListArray.from_arrays([0, 100_000], tokens), "tags": [["O"]]})
    with pytest.raises(InputError, match=r"100,00\d,\d+,\d+ bytes of data"):
        read_file(as_parquet(table, store_schema=False))


def test_other_layers_are_read_only_when_they_are_asked_for(monkeypatch):
    record = TAGGED | {"input_ids": [7] * 5000, "pos_tags": ["B-X", "B-Y"]}
    content = parquet(record)(20)
    corpus = read_file(content)
    assert corpus.meta[3] == {"input_ids": [7] * 5000, "pos_tags": ["B-X", "B-Y"]} and corpus.records[3] == record
    monkeypatch.setitem(LIMITS, "bytes of data", 100_000)
    assert read_file(content, "pos_tags")[0] == ["B-X", "B-Y"]
    with pytest.raises(InputError, match="bytes of data"):
        read_file(content).meta.column("input_ids")


def test_images_are_not_read(monkeypatch):
    monkeypatch.setitem(LIMITS, "bytes of data", 100_000)
    assert len(read_file(parquet(TAGGED | {"image": {"bytes": bytes(500_000)}})(20))) == 20


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquet_in_any_encoding(encoding):
    records = [SPANS | {"note": f"n{number}"} for number in range(30)]
    encodings = dict.fromkeys(("text", "note", "spans.list.element.label"), encoding)
    content = as_parquet(
        pa.Table.from_pylist(records), use_dictionary=False, column_encoding=encodings, row_group_size=7
    )
    assert list(read_file(content).records) == records


def test_label_ids_are_compact_and_large_numbers_whole(monkeypatch):
    assert parse_lines(lines({"tags": [0, 3, -100]})(9))[0].under("tags").items.numbers().itemsize == 1
    monkeypatch.setattr(json_files, "ARROW_FROM_BYTES", 1)
    corpus = read_file(lines({"tags": [0, 3]})(9000) + lines({"tags": [300, 1]})(1))
    assert (corpus[0], corpus[9000]) == ([0, 3], [300, 1])


def test_a_workbook_is_measured_by_its_cells_and_their_shared_strings(tmp_path, monkeypatch):
    xlsxwriter = pytest.importorskip("xlsxwriter")
    pytest.importorskip("python_calamine")
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for row in range(200):
            sheet.write_row(row, 0, ["a" * 10_000, "B-X"])
    assert len(read_file(path, notify=lambda _: None)) == 1
    for what, limit in (("cells in a workbook", 399), ("bytes of data", 1_000_000)):
        with monkeypatch.context() as patch, pytest.raises(InputError, match=f"{what}.*Split it"):
            patch.setitem(LIMITS, what, limit)
            read_file(path)
