"""The app's Confidence tab in real Chromium."""

import csv
import json
import shlex
import shutil

import pytest
from app_page import ANSWER, ERROR, box, copy_example, download, press, shows, unfold, upload
from support import SIMULATED

REFERENCES, SYSTEM, JUDGED = (SIMULATED / name for name in ("references.jsonl", "system_b.jsonl", "judged.csv"))


@pytest.fixture
def page(visit):
    opened = visit()
    press(opened, "Confidence", "tab")
    return opened


def sheets_by_rater(folder):
    """Each rater's own rows, all under one file name."""
    with JUDGED.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    paths = []
    for rater in sorted({row["rater"] for row in rows} - {""}):
        (folder / rater).mkdir()
        paths.append(folder / rater / "sheet.csv")
        with paths[-1].open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(row for row in rows if row["rater"] in (rater, ""))
    return paths


def test_the_threshold_and_downloads_are_the_command_lines(page, cli, tmp_path, monkeypatch):
    upload(page, "precision-references", REFERENCES)
    shows(page, ANSWER, "Now add the predictions")
    upload(page, "precision-predictions", SYSTEM)
    unfold(page)
    box(page, "Entity types").fill("LOC, ORG")
    box(page, "Target precision").fill("88")
    shows(page, ANSWER, "“Target precision” set to “0.88”")

    flags = ["--entity-types", "LOC,ORG", "--precision", 0.88, "--save", tmp_path / "estimator.json"]
    report, _ = cli("calibrate", REFERENCES, SYSTEM, *flags, "--format", "json")
    point, total = report["operating_point"], report["extractions"]
    shows(page, ANSWER, f"threshold {point['threshold']:.4f}")
    kept = point["kept"] * total
    shows(page, ANSWER, f"{kept:.0f} of {total} passed, and {kept * point['precision']:.0f} of those were correct")
    assert download(page, "estimator.json") == (tmp_path / "estimator.json").read_text()
    shutil.copy(SYSTEM, tmp_path)
    monkeypatch.chdir(tmp_path)
    program, *arguments = shlex.split(page.locator(f"{ANSWER} pre").text_content())
    assert program == "ner-schemes"
    cli(*arguments)
    filtered = download(page, "kept-system_b.jsonl")
    assert (tmp_path / "kept-system_b.jsonl").read_text() == filtered
    shows(page, ANSWER, f"The download: Kept {filtered.count('confidence')} of")

    box(page, "Target precision").fill("")
    shows(page, ANSWER, "Enter the target precision")
    assert page.get_by_role("button", name="kept").count() == 0
    box(page, "Target precision").fill("900")
    shows(page, ERROR, "“Target precision”")


def test_the_threshold_for_coverage_and_the_predictions_that_it_keeps(page, cli, tmp_path, monkeypatch):
    press(page, "Threshold for recall", "tab")
    result, _ = cli("sweep", REFERENCES, SYSTEM, "--coverage", "--recall", 0.8, "--format", "json")
    shows(page, f"{ANSWER} .lead", f"at 80.00% or more is {result['highest']['coverage']['threshold']}")
    assert json.loads(download(page, "thresholds.json")) == result

    copy_example(page)
    unfold(page)
    box(page, "Entity types").fill("LOC")
    shows(page, ANSWER, "“Entity types” set to “LOC”")
    shutil.copy(SYSTEM, tmp_path)
    monkeypatch.chdir(tmp_path)
    cli(*shlex.split(page.locator(f"{ANSWER} pre").text_content())[1:])
    kept = tmp_path / "kept-system_b.jsonl"
    assert download(page, kept.name) == kept.read_text()
    scores, _ = cli("score", REFERENCES, kept, "--coverage", "--entity-types", "LOC", "--format", "json")
    found = json.loads(download(page, "thresholds.json"))["highest"]["coverage"]
    assert scores["coverage"]["recall"] == found["recall"] >= 0.8


def test_raters_own_sheets_are_audited_and_learnt_from(page, cli, tmp_path, write):
    sheets = sheets_by_rater(tmp_path)
    upload(page, "precision-references", *sheets)
    upload(page, "precision-predictions", SYSTEM)
    shows(page, ANSWER, "sheet (3).csv")
    shows(page, ANSWER, "That is system_b.jsonl filtered")
    cli("calibrate", *sheets, "--precision", 0.9, "--save", tmp_path / "expected.json")
    assert json.loads(download(page, "estimator.json")) == json.loads((tmp_path / "expected.json").read_text())

    press(page, "Audit judged sheets", "tab")
    upload(page, "audit-sheets", *sheets)
    shows(page, ANSWER, "Judged sheets: sheet.csv, sheet (2).csv, sheet (3).csv.")
    assert download(page, "audit.csv").split() == cli("audit", JUDGED, "--format", "csv")[0].split()
    upload(page, "audit-sheets", write("more/sheet.csv", "extraction_id,judgement\na,maybe\n"))
    shows(page, ERROR, "sheet (4).csv, row 2")


def test_a_sheet_is_drawn_and_retired_with_its_file(page, cli, tmp_path):
    press(page, "Draw a review sheet", "tab")
    upload(page, "sample-predictions", SYSTEM)
    box(page, "Sentences").fill("7")
    box(page, "Raters").fill("21")
    shows(page, ERROR, "“Raters”")
    box(page, "Raters").fill("2")
    shows(page, ANSWER, "“Sentences” set to “7”; “Raters” set to “2”")
    cli("sample", SYSTEM, "-n", 7, "--raters", 2, "-o", tmp_path / "expected.csv")
    assert download(page, "sheet.csv").encode() == (tmp_path / "expected.csv").read_bytes()
    page.locator("#sample-predictions").get_by_label("Clear").click()
    shows(page, ANSWER, "Add your data")
    assert page.get_by_role("button", name="sheet.csv").count() == 0
