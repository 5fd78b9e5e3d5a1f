"""gzip, workbooks, review sheets in Excel, and files of other kinds."""

import csv
import datetime
import gzip
import io
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support import workbook

from ner_schemes import InputError, audit, read_file, sample
from ner_schemes.formats.interface import InputFile
from ner_schemes.review.sheets import read_sheets

SHEET = "extraction_id,sentence,judgement\na,Zoë,good\nb,x,bad\n"


def audited(path):
    """The sheet names no rater, so its own name stands for one."""
    result = audit(path)
    assert result.pop("rater_names") == [str(path)]
    return result


def zipped():
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr("a.conll", "a O\n")
    return content.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"#FORMAT=WebAnno TSV 3.3\n#T_SP=custom.Entity|value\n\n1-1\t0-3\tAda\tPER\n", "WebAnno"),
        (b'<?xml version="1.0"?>\n<a>\xe9</a>', "XML"),
        (b'<doc id="1">\n<e type="O"/>\n</doc>\n', "XML"),
        (b"<!DOCTYPE html>\n<p>a b", "HTML"),
        (b"%PDF-1.7\n%\xe2\xe3\n", "PDF"),
        (pickle.dumps([["O"]], 0), "pickle"),
        (pickle.dumps([["O"]]), "pickle"),
        (zipped(), "archive"),
        (b"\x9c\x01\x02\xff", "binary"),
        (b"name: demo\nsize: large\n", "no column holds tags"),
        (b"Dear all,\nthe results are in the other file.\nThanks\n", "no column holds tags"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_kinds_of_file_are_named(cli, write, content, kind):
    path = write("a.txt", content)
    _, message = cli("score", path, path, status=1)
    assert "no known format" in message and kind in message
    assert "UTF-8" not in message and "IO" not in message


def test_binary_content_is_named_whatever_the_suffix(write):
    with pytest.raises(InputError, match="pickle"):
        read_file(write("a.json", pickle.dumps([["O"]])))
    assert list(read_file(b"<s> O\nOslo B-LOC\n</s> O\n")) == [["O", "B-LOC", "O"]]


def test_gzip_around_any_text(write):
    assert read_file(write("a.JSONL.GZ", gzip.compress(b'["O"]\n["B-X"]'))) == [["O"], ["B-X"]]
    assert audited(write("s.csv.gz", gzip.compress(SHEET.encode()))) == audited(write("s.csv", SHEET))
    write("brat/a.txt.gz", gzip.compress(b"in Oslo"))
    corpus = read_file(write("brat/a.ann.gz", gzip.compress(b"T1\tLOC 3 7\tOslo\n")).parent)
    assert (corpus.ids, corpus.texts) == (("a",), ("in Oslo",))
    program = "import ner_schemes; print(list(ner_schemes.read_file('-')))"
    done = subprocess.run([sys.executable, "-c", program], input=gzip.compress(b"a B-X\n"), capture_output=True)
    assert done.stdout.strip() == b"[['B-X']]"


def test_gzip_is_limited_while_it_is_unpacked():
    cut_short = gzip.compress(b"a O\n" * 2_000_000)[:-20]
    with pytest.raises(InputError, match=r"unpacks to more than the limit of 0\.1 MB"):
        read_file(InputFile("a", content=cut_short, max_bytes=100_000))
    with pytest.raises(InputError, match="gzip file is damaged"):
        read_file(cut_short)


def test_cells_of_every_kind():
    rows = [[], ["word", "tag"], [7, 1], [2.5, 0], [True, 0], [datetime.date(2020, 3, 1), 0], [], [" a ", 1]]
    corpus = read_file(workbook({"data": rows, "empty": []}), id2label=["O", "B-X"])
    assert list(corpus.tokens) == [["7", "2.5", "TRUE", "2020-03-01"], ["a"]]
    assert list(corpus) == [["B-X", "O", "O", "O"], ["B-X"]]
    assert (corpus.origin.format, corpus.place("", 1)) == ("xlsx", "the given bytes, row 8")


def test_one_sheet_is_read():
    sheets = {"test": [["a", "B-X"]], "train": [["b", "O"]], "notes": [["Made by", "us"]]}
    with pytest.raises(InputError, match=r"'test', 'train'.*Hide or delete"):
        read_file(workbook(sheets))
    assert list(read_file(workbook(sheets, hidden=["train"]))) == [["B-X"]]
    with pytest.raises(InputError, match="holds no tokens"):
        read_file(workbook({"empty": []}))


def test_workbooks_that_are_too_large_or_damaged():
    content = workbook({"data": [["a", "O"]] * 2000})
    with pytest.raises(InputError, match="unpacks to more than"):
        read_file(InputFile("a", content=content, max_bytes=len(content)))
    with pytest.raises(InputError, match="1,000,001 rows of 100 columns"):
        read_file(workbook({"data": {0: ["a", "O"], 1_000_000: [""] * 99 + ["stray"]}}))
    with pytest.raises(InputError, match="workbook is damaged"):
        read_file(content[:-30])


def test_the_extra_is_named(monkeypatch, tmp_path):
    content = workbook({"data": [["a", "O"]]})
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    monkeypatch.setitem(sys.modules, "xlsxwriter", None)
    with pytest.raises(ImportError, match="excel extra"):
        read_file(content)
    with pytest.raises(ImportError, match="excel extra"):
        sample([{"extraction_id": "a", "sentence_id": "1"}], tmp_path / "a.xlsx")


def test_a_sheet_as_a_workbook(tmp_path):
    workbook({})
    ids = ["007", "1e5", "3-4", "12345678901234567890", "=1+1", "{=A1}", "_x0041_", "<r><t>a</t></r>"]
    rows = [{"extraction_id": each, "sentence_id": each} for each in ids]
    sample(rows, path := tmp_path / "sheet.XLSX")
    assert sorted(row["extraction_id"] for row in read_sheets(path)) == sorted(ids)
    with zipfile.ZipFile(path) as archive:
        written = archive.read("xl/worksheets/sheet1.xml").decode()
    assert "<f" not in written.replace("<formula1>", "") and written.count("<c ") == written.count('t="s"')
    assert 'state="frozen"' in written and 'sqref="I2:I9"' in written and '"good,bad"' in written
    with pytest.raises(InputError, match="already exists"):
        sample(rows, path)
    with pytest.raises(InputError, match=r"Write a \.csv sheet"):
        sample([rows[0] | {"sentence": "a" * 40_000}], tmp_path / "long.xlsx")


def test_judged_workbooks_give_the_result_of_their_csv(cli, write):
    judged = Path(__file__).parents[2] / "examples/simulated/judged.csv"
    rows = list(csv.reader(io.StringIO(judged.read_text("utf-8-sig"))))
    path = write("judged.xlsx", workbook({"notes": [["hard"]], "review": [["Round 1"], *rows]}))
    for command in ("audit", "calibrate"):
        assert cli(command, path, "--format", "json")[0] == cli(command, judged, "--format", "json")[0]


def test_plain_csv_from_excel_says_how_to_save(write):
    with pytest.raises(InputError, match=r'line 2: .*"CSV UTF-8" or \.xlsx'):
        audit(write("a.csv", SHEET.encode("cp1252")))
    rows = [["extraction_id", "judgement"], ["a", True], ["b", 0]]
    assert audited(write("b.csv", SHEET.encode("utf-8-sig"))) == audited(write("b.xlsx", workbook({"a": rows})))
