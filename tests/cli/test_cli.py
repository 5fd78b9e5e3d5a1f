"""The commands that score against references."""

import csv
import io
import subprocess
import sys

import pytest
from support import ROOT, SIMULATED

from ner_schemes import read_files

FILES = [ROOT / "examples" / name for name in ("references.conll", "predictions.conll")]
HOSTILE = "=1+<b>|\\x_&%\x1b[0m"


@pytest.fixture
def hostile(write):
    return write("both.txt", f"{HOSTILE} B-{HOSTILE} O\nb B-X B-X\n")


def test_json_is_exactly_the_metrics_result(cli, metric):
    flags = ["--mode", "token", "--entity-types", "LOC,PLACE", "--type-map", "ORG=PLACE", "--confidence-level", "0.9"]
    options = {"mode": "token", "entity_types": ["LOC", "PLACE"], "type_map": {"ORG": "PLACE"}, "confidence_level": 0.9}
    sides = {side: list(rows) for side, rows in read_files(*FILES).sides.items()}
    assert cli("score", *FILES, *flags, "--format", "json") == (metric.compute(**sides, **options), "")
    assert cli("score", *FILES, "--flat", "--format", "json")[0] == metric.compute(**sides, flat=True)


@pytest.mark.parametrize("command", ["score", "errors"])
@pytest.mark.parametrize(
    ("style", "written"),
    [
        ("table", "=1+<b>|\\x_&%\\x1b[0m"),
        ("csv", "'=1+<b>|\\x_&%\\x1b[0m"),
        ("markdown", r"=1+\<b\>\|\\x\_\&%\\x1b\[0m"),
        ("latex", r"=1+\textless{}b\textgreater{}\textbar{}\textbackslash{}x\_\&\%\textbackslash{}x1b{[}0m"),
    ],
)
def test_users_text_stays_text(cli, hostile, command, style, written):
    output, _ = cli(command, hostile, "--format", style)
    assert written in output
    assert "\x1b" not in output


def test_csv_is_one_table_at_full_precision(cli):
    result, _ = cli("score", *FILES, "--confidence-level", "0.9", "--format", "json")
    rows = list(csv.DictReader(io.StringIO(cli("score", *FILES, "--confidence-level", "0.9", "--format", "csv")[0])))
    assert len(rows) == 16
    assert [float(rows[0][key]) for key in ("f1", "f1_ci_low")] == [
        result["strict"]["f1"],
        result["strict"]["f1_ci"][0],
    ]


def test_a_bad_format_exits_as_any_bad_value_does_before_files_are_read(cli):
    assert "--format must be one of table, json" in cli("score", "absent.conll", "--format", "xml", status=1)[1]


def test_errors(cli):
    rows, _ = cli("errors", *FILES, "--kinds", "wrong_type,missed", "--types", "ORG", "--format", "json")
    assert [row["reference_text"] for row in rows] == ["Liverpool"]
    assert len(cli("errors", *FILES, "--top", "2", "--format", "json")[0]) == 2
    assert cli("errors", *FILES, "--confusion", "--format", "json")[0]["labels"] == ["LOC", "ORG", "PER", "none"]


@pytest.mark.parametrize("style", ["table", "csv", "markdown", "latex"])
def test_compare_and_sweep(cli, style):
    references, *systems = sorted(SIMULATED.glob("*.jsonl"))
    said = "".join(cli("compare", references, *systems, "--format", style)).replace("\\_", "_")
    assert "system_a.jsonl has the highest strict F1" in said
    assert "It is significantly better than system_b.jsonl and system_c.jsonl." in said
    assert "0.875" in cli("sweep", references, systems[0], "--thresholds", "0.5,0.875", "--format", style)[0]


def test_report(cli, hostile, tmp_path):
    cli("report", hostile, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "&lt;b&gt;" in page
    assert not any(part in page for part in ("<b>", "<script", "://", "src="))
    assert "also an input" in cli("report", hostile, "-o", hostile, status=1)[1]


def test_a_long_document_is_reported_in_passages(cli, write):
    page, _ = cli("report", write("long.txt", ("w O O\n" * 999 + "Lima B-LOC O\n") * 30))
    assert page.count("<article>") == page.count("✗ LOC · missed") == 30
    assert len(page) < 60_000


def test_bad_input_gives_a_short_message():
    done = subprocess.run([sys.executable, "-m", "ner_schemes", "score", "absent.txt"], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (
        1,
        "",
        "ner-schemes: error: absent.txt: No such file or directory\n",
    )
