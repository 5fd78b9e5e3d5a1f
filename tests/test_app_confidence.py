"""The app's Confidence tab in real Chromium."""

import csv
import json
import shlex
import shutil

import pytest
from support import SIMULATED
from test_app import address, browser, press, shows, upload, visit  # noqa: F401

REFERENCES, SYSTEM, JUDGED = (SIMULATED / name for name in ("references.jsonl", "system_b.jsonl", "judged.csv"))


@pytest.fixture
def page(visit):  # noqa: F811
    opened = visit()
    press(opened, "Confidence", "tab")
    return opened


def fetch(page, section, name, folder):
    folder.mkdir(exist_ok=True)
    with page.expect_download() as started:
        page.locator(f'#{section}-downloads a[download="{name}"]').click()
    started.value.save_as(folder / name)
    return folder / name


def is_gone(page, selector):
    from playwright.sync_api import expect

    expect(page.locator(selector)).to_be_hidden()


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
    upload(page, "curve-references", REFERENCES)
    upload(page, "curve-predictions", SYSTEM)
    page.locator("#curve-options button").first.click()
    shows(page, "#curve", "Your files: system_b.jsonl")  # by now the fold's controls are mounted
    page.locator("#curve-options").get_by_label("Entity types").fill("LOC, ORG")
    page.locator("#curve-options").get_by_label("Encoding").fill("utf-8")
    page.get_by_label("Precision wanted").fill("0.88")
    shows(page, "#curve", "system_b.jsonl against references.jsonl. Settings: “Precision wanted” set to “0.88”")

    flags = ["--entity-types", "LOC,ORG", "--precision", 0.88, "--save", tmp_path / "expected.json", "--format", "json"]
    report, _ = cli("calibrate", REFERENCES, SYSTEM, *flags)
    point, total = report["operating_point"], report["extractions"]
    shows(page, "#curve", f"the threshold {point['threshold']:.4f}")
    kept = point["kept"] * total
    shows(page, "#curve", f"{kept:.0f} of {total} extractions, {kept * point['precision']:.0f} of them good")
    assert fetch(page, "curve", "estimator.json", tmp_path).read_text() == (tmp_path / "expected.json").read_text()
    downloaded = fetch(page, "curve", "kept-system_b.jsonl", tmp_path / "downloads")
    shutil.copy(SYSTEM, tmp_path)
    monkeypatch.chdir(tmp_path)
    program, *arguments = shlex.split(page.locator("#curve pre").inner_text())
    assert program == "ner-schemes"
    cli(*arguments)
    assert (tmp_path / downloaded.name).read_bytes() == downloaded.read_bytes()

    page.get_by_label("Precision wanted").fill("")
    shows(page, "#curve", "Enter the precision wanted")
    is_gone(page, "#curve pre")
    is_gone(page, '#curve-downloads a[download^="kept"]')
    page.get_by_label("Precision wanted").fill("90")
    shows(page, "#curve [role=alert]", "“Precision wanted”")
    is_gone(page, "#curve-downloads")


def test_an_example_is_labelled_and_never_mixed_with_an_upload(page, write):
    page.locator("#curve-source").get_by_label("Simulated example").click()
    shows(page, "#curve", "Simulated example: system_b.jsonl against references.jsonl")
    upload(page, "curve-predictions", write("system/test.conll", "a O\nb ???\n"))
    shows(page, "#curve [role=alert]", "Upload the references too")
    is_gone(page, "#curve-downloads")
    upload(page, "curve-references", write("gold/test.conll", "a O\nb B-X\n"))
    shows(page, "#curve [role=alert]", "predictions/test.conll")


def test_raters_own_sheets_are_audited_and_learnt_from(page, cli, tmp_path):
    sheets = sheets_by_rater(tmp_path)
    upload(page, "sheets", *sheets)
    shows(page, "#audit", "Your files: sheet.csv (1), sheet.csv (2), sheet.csv (3). Settings: the defaults")
    table = fetch(page, "audit", "audit.csv", tmp_path).read_text()
    assert table.split() == cli("audit", JUDGED, "--format", "csv")[0].split()
    assert {row["blank_judgements"] for row in csv.DictReader(table.splitlines())} == {"0"}
    press(page, "t", "radio")
    shows(page, "#audit", "Student's t")

    upload(page, "curve-references", *sheets)
    upload(page, "curve-predictions", SYSTEM)
    shows(page, "#curve", "Filtered system_b.jsonl")
    cli("calibrate", *sheets, "--precision", 0.9, "--save", tmp_path / "expected.json")
    saved = fetch(page, "curve", "estimator.json", tmp_path)
    assert json.loads(saved.read_text()) == json.loads((tmp_path / "expected.json").read_text())


@pytest.mark.parametrize(
    ("second", "message"),
    [("good", "sheet.csv (2) is the same sheet as sheet.csv (1)"), ("maybe", "sheet.csv (2), row 2")],
)
def test_a_repeated_or_bad_sheet_is_named(page, write, second, message):
    sheets = [
        write(f"{n}/sheet.csv", f"extraction_id,judgement\na,{word}\n") for n, word in enumerate(["good", second])
    ]
    for box, result in (("sheets", "audit"), ("curve-references", "curve")):
        upload(page, box, *sheets)
        shows(page, f"#{result} [role=alert]", message)


def test_a_sheet_is_drawn_and_retired_with_its_file(page, cli, tmp_path):
    upload(page, "sample-predictions", SYSTEM)
    page.get_by_role("textbox", name="Sentences").fill("7")
    page.get_by_role("textbox", name="Raters").fill("21")
    shows(page, "#sample [role=alert]", "“Raters”")
    page.get_by_role("textbox", name="Raters").fill("2")
    shows(page, "#sample", "“Sentences” set to “7”; “Raters” set to “2”")
    cli("sample", SYSTEM, "-n", 7, "--raters", 2, "-o", tmp_path / "expected.csv")
    assert fetch(page, "sample", "sheet.csv", tmp_path).read_bytes() == (tmp_path / "expected.csv").read_bytes()
    page.locator("#sample-predictions").get_by_label("Clear").click()
    is_gone(page, "#sample-downloads")
    is_gone(page, "#sample .ner")
