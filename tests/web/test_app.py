"""The app's Score, Compare and Agreement tabs in real Chromium."""

import csv
import json

import pytest
from app_page import (
    ANSWER,
    ERROR,
    SECTIONS,
    SPACE_ID,
    box,
    copy_example,
    download,
    dropdown,
    expect,
    is_on_screen,
    paste,
    pick,
    press,
    reproduced,
    shows,
    upload,
)
from support import SIMULATED

from ner_schemes.options import OPTIONS

REFERENCES, SYSTEMS = SIMULATED / "references.jsonl", sorted(SIMULATED.glob("system_*"))
PHONE = {"width": 390, "height": 844}


def saved(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, "utf-8")
    return folder / name


@pytest.mark.filterwarnings("ignore::ner_schemes.Notice")
def test_examples_have_their_own_settings_and_survive_a_reload(visit):
    page = visit()
    press(page, "My own data", "radio")
    shows(page, ANSWER, "Add your data")
    press(page, "token", "radio")
    for name, answer, highlight in [
        ("By span", "F1 is 0.00%", "too short"),
        ("By token", "F1 is 50.00%", "missed"),
        ("A wrong type", "The football club", "wrong type"),
        ("A split entity", "the other piece", "spurious"),
        ("Nested spans", "Spans may be nested", "too long"),
        ("PII redaction", "33.33%", "missed"),
        ("An LLM's answers", "could not be parsed", "Bergen"),
    ]:
        press(page, name, "radio")
        shows(page, ANSWER, answer)
        shows(page, f"{ANSWER} article", highlight)
        assert is_on_screen(page, page.locator(f"{ANSWER} article"))
        assert "f1_ci" not in reproduced(page)["strict"]
    page.reload()
    shows(page, ANSWER, "Three invented answers")
    with page.expect_response("**/queue/join*"):
        press(page, "Score")
    for title, listed in (("Not in the text", "Bergen"), ("Unparsed answers", '[["Gal')):
        press(page, title)
        shows(page, SECTIONS, listed)
    press(page, "Metric card", "tab")
    shows(page, "#card", 'evaluate.load("someone/ner_schemes_metric"')


def test_an_example_is_copied_into_the_boxes_and_can_then_be_changed(visit):
    page = visit()
    copy_example(page)
    shows(page, "#score-predictions", "system_b")
    box(page, "Entity types").fill("LOC")
    shows(page, ANSWER, "“Entity types” set to “LOC”")
    press(page, "By token", "radio")
    shows(page, ANSWER, "F1 is 50.00%")
    copy_example(page)
    expect(box(page, "Entity types")).to_have_value("")
    expect(page.get_by_role("radio", name="token", exact=True)).to_be_checked()
    assert box(page, "Predictions").input_value().startswith("New O")
    press(page, "span", "radio")
    shows(page, ANSWER, "F1 is 0.00%")


def test_on_a_space_the_script_needs_only_evaluate(visit, space):
    page = visit()
    press(page, "An LLM's answers", "radio")
    shows(page, ANSWER, "Three invented answers")
    press(page, "In Python")
    script = download(page, "scores.py")
    assert "import ner_schemes" not in script
    with pytest.warns(match="could not be parsed"):
        exec(script.replace(SPACE_ID, (space / "ner_schemes_metric.py").as_posix()), names := {})
    assert names["result"] == json.loads(download(page, "scores.json"))


def test_upload_filter_page_slice_and_download(visit, cli, monkeypatch):
    page, neighbour = visit(), visit()
    press(neighbour, "By span", "radio")
    upload(page, "score-references", REFERENCES)
    shows(page, ANSWER, "Now add the predictions.")  # and no score against the example's
    assert page.get_by_role("alert").count() == page.get_by_role("button", name="scores.json").count() == 0
    for system in SYSTEMS[:2]:  # the second replaces the first
        upload(page, "score-predictions", system)
        shows(page, ANSWER, f"Predictions: {system.name}")
    press(page, "Next page")
    shows(page, SECTIONS, "Page 2")
    pick(page, "Kind of error", "missed")
    pick(page, "Type", "PER")
    passages = page.locator(f"{SECTIONS} article").all_inner_texts()
    assert passages and all("PER · missed" in text for text in passages)
    press(page, "token", "radio")
    shows(page, ANSWER, "“Mode” set to “token”")
    assert [each.input_value() for each in page.locator(f"{SECTIONS} select").all()] == ["missed", "PER"]
    press(page, "span", "radio")
    shows(page, ANSWER, "Settings: the defaults")

    monkeypatch.chdir(SIMULATED)
    files = [REFERENCES, SYSTEMS[1]]
    assert reproduced(page) == cli("score", *files, "--confidence-level", 0.95, "--format", "json")[0]
    assert download(page, "scores.csv").startswith("type,scheme,")
    assert "system_b.jsonl against references.jsonl" in download(page, "report.html")
    upload(page, "score-train", REFERENCES)
    shows(page, ANSWER, "Training data: references.jsonl")
    shows(page, SECTIONS, "ner_schemes.score(")  # the section that was open
    report = download(page, "report.html")
    assert "<h2>By seen" in report
    assert "<h2>By entity length" in report
    press(page, "Slices")
    for by, flags in (("group", ["--by", "group"]), ("seen", ["--train", REFERENCES])):
        pick(page, "Slice by", by)
        assert json.loads(download(page, "slices.json")) == cli("breakdown", *files, *flags, "--format", "json")[0]
    assert json.loads(download(neighbour, "scores.json"))["strict"]["possible"] == 1


def test_the_call_reproduces_every_kind_of_input(visit, tmp_path, monkeypatch):
    page = visit()
    monkeypatch.chdir(tmp_path)
    paste(page, "y_true = [['B-PER', 'B-LOC']]", "y_pred = [['B-PER', 'O']]")
    shows(page, ".headline", "F1 66.67")
    reproduced(page)
    paste(page, "Zoë B-PER\nin O\nOslo B-LOC", 'Sure:\n\n{"PER": ["Zoë"], "LOC": ["Oslo"]}\n\nAnything else?')
    shows(page, ERROR, "“Predictions are read as” set to “LLM answers”")
    press(page, "LLM answers", "radio")
    shows(page, ".headline", "F1 100.0")
    reproduced(page)
    box(page, "References").fill("Zoë B-PER\n\nOslo B-LOC")
    shows(page, ERROR, "2 items, but with “How answers are separated” set to “one on each line”")
    box(page, "Predictions").fill('Sure:\n{"PER": ["Zoë"]}\n\nNo idea')
    page.get_by_label("How answers are separated").click()
    press(page, "blank lines between them", "option")
    shows(page, ANSWER, "1 answer could not be parsed")
    press(page, "Unparsed answers")
    shows(page, SECTIONS, "predictions, answer 2")
    press(page, "Detect the format", "radio")
    expect(page.get_by_label("How answers are separated")).to_be_hidden()

    upload(page, "score-references", saved(tmp_path, "references/test.conll", "Zoë B-PER\nOslo B-LOC"))
    upload(page, "score-predictions", saved(tmp_path, "predictions/test.conll", "Zoë B-PER\nOslo ??"))
    shows(page, ANSWER, "predictions/test.conll, line 2")
    upload(page, "score-predictions", saved(tmp_path, "predictions/test.conll", "Zoë B-PER\nOslo O"))
    shows(page, ".headline", "F1 66.67")
    reproduced(page)

    for side, second in (("references", "LOC"), ("predictions", "PER")):
        texts = {"a.txt": "Oslo", "b.txt": "Oslo", "a.ann": "T1\tLOC 0 4\tOslo", "b.ann": f"T1\t{second} 0 4\tOslo"}
        upload(page, f"score-{side}", *(saved(tmp_path / side, *each) for each in texts.items()))
    shows(page, ".headline", "F1 50.0")
    assert "ner-upload" not in page.locator("#score").text_content() + download(page, "report.html")
    with pytest.warns(match="never use"):
        reproduced(page)


def test_the_latest_input_wins_and_a_brat_document_may_come_in_two_steps(visit, write):
    page = visit()
    paste(page, "Ada B-PER\nOslo B-LOC", "Ada B-PER\nOslo O")
    shows(page, ".headline", "F1 66.67")
    name = "test_predictions_of_the_seventeenth_run_with_a_long_name.txt"
    upload(page, "score-predictions", write(name, "Ada B-PER\nOslo B-LOC"))
    shows(page, ".headline", "F1 100.0")
    note = "field => getComputedStyle(field.closest('.code'), '::after').content"
    assert "The file below is used" in box(page, "Predictions").evaluate(note)
    is_cut = "parts => parts.some(part => part.scrollWidth > part.clientWidth && part.clientWidth > 0)"
    assert not page.locator("#score-predictions :is(.filename, .stem)").evaluate_all(is_cut)
    box(page, "Predictions").fill("Ada O\nOslo O")
    shows(page, ".headline", "F1 0.00")
    expect(page.locator("#score-predictions .file-preview")).to_have_count(0)

    box(page, "Predictions").fill('{"text": "Ada Oslo", "spans": [[0, 3, "PER"]]}')
    upload(page, "score-references", write("a.txt", "Ada Oslo"))
    upload(page, "score-references", write("a.ann", "T1\tPER 0 3\tAda\nT2\tLOC 4 8\tOslo"))
    shows(page, ANSWER, "References: references/a.ann")
    upload(page, "score-references", write("a.ann", "T1\tPER 0 3\tAda"))  # a correction keeps the text
    shows(page, ".headline", "F1 100.0")
    shows(page, ANSWER, "References: references/a.ann")
    upload(page, "score-references", write("b.txt", "Ada B-PER\nOslo B-LOC"))
    shows(page, ANSWER, "References: b.txt")


def test_an_expired_upload_is_asked_for_until_it_is_uploaded_again(visit, write, upload_folder):
    page, path = visit(), write("expiring.conll", "Ada B-PER B-PER")
    upload(page, "score-references", path)
    shows(page, ANSWER, "References: expiring.conll")
    (stored,) = upload_folder.rglob(path.name)
    stored.unlink()
    press(page, "Score")
    shows(page, "#score", "Upload it again")
    shows(page, ANSWER, "Add your data")
    upload(page, "score-references", path)
    shows(page, ".headline", "F1 100.0")
    expect(page.locator("#score")).not_to_contain_text("Upload it again")


def test_a_reload_keeps_text_and_uploads_or_says_that_it_could_not(visit, write):
    page = visit()
    box(page, "References").press_sequentially("Ada B-PER\nOslo B-LOC")
    upload(page, "score-predictions", write("mine.conll", "Ada O\nOslo B-LOC"))
    box(page, "Entity types").fill("LOC")
    shows(page, ".headline", "F1 100.0")
    page.reload()  # as the page does by itself after a network cut
    shows(page, ANSWER, "Predictions: mine.conll")
    shows(page, ".headline", "F1 100.0")
    press(page, "Nested spans", "radio")
    shows(page, ANSWER, "Spans may be nested")
    press(page, "Score")
    box(page, "Entity types").fill("all")
    shows(page, ".headline", "F1 66.67")

    page.evaluate("sessionStorage.ballast = 'x'.repeat(5_200_000)")  # so that a modest text is too long
    box(page, "References").fill("long" * 20_000 + " B-PER")
    shows(page, ANSWER, "Error")
    page.reload()
    shows(page, "#score", "too long to keep")
    shows(page, ANSWER, "Now add the references")
    assert box(page, "References").input_value() == ""


def test_advice_keeps_the_visitors_map_and_an_error_opens_the_panel_that_it_names(visit):
    page = visit()
    paste(page, "Ada B-PER\nOslo B-LOC", "Ada B-person\nOslo B-place")
    press(page, "Add to “Rename types”")
    shows(page, ANSWER, "“Rename types” set to “person=PER,place=LOC”")
    shows(page, ".headline", "F1 100.0")
    paste(page, "Ada B-PER\nin 0\nold none\nOslo B-LOC", "Ada B-person\nin O\nold O\nOslo B-place")
    for renames in ("person=PER,place=LOC,0=O", "person=PER,place=LOC,0=O,none=O"):
        page.locator(f'{ANSWER} button[data-settings*="{renames}"]').click()
    shows(page, ".headline", "F1 100.0")
    box(page, "Rename types").fill("")  # the errors opened its panel
    paste(page, "Ada PER-B\nLovelace PER-I", "Ada PER-B\nLovelace PER-I")
    shows(page, ERROR, "“Tags are written PER-B” set to “yes”")
    expect(page.locator("#score .control-suffix")).to_have_css("outline-style", "solid")
    assert is_on_screen(page, page.locator(ERROR))
    page.locator("#score fieldset", has_text="Tags are written PER-B").get_by_role("radio", name="yes").click()
    shows(page, ".headline", "F1 100.0")
    for name, option in OPTIONS.items():
        if name not in ("flat", "keys"):
            page.locator("#score").get_by_text(option.label, exact=True).first.wait_for(timeout=5000)


def test_the_visitor_picks_the_columns_of_a_table_that_is_not_recognised(visit, write):
    page = visit()
    rows = ["Wort;Anna;Ben;Modell", "Ada;B-PER;B-PER;B-PER", "in;O;O;O", "Oslo;B-LOC;B-ORG;O"]
    sheet = write("sheet.csv", "\n".join(rows))
    upload(page, "score-references", sheet)
    shows(page, f"{ANSWER} .picker table", "Oslo")
    dropdown(page, "Tags or spans of the references").select_option("Anna")
    dropdown(page, "Tags or spans of the predictions").select_option("Modell")
    dropdown(page, "Tokens").select_option("Wort")
    press(page, "Use these columns")
    shows(page, ".headline", "F1 66.67")
    shows(page, ANSWER, "“Tag column or key” set to “Anna,Modell”")

    press(page, "Agreement", "tab")
    upload(page, "agreement-annotators", sheet)
    for name in ("Anna", "Ben"):
        press(page, name, "checkbox")
    press(page, "Use these columns")
    shows(page, f"{ANSWER} .lead", "50.00%")
    assert [(pair["a"], pair["b"]) for pair in json.loads(download(page, "agreement.json"))["pairs"]] == [
        ("Anna", "Ben")
    ]


def test_bad_input_and_markup(visit, write):
    page, markup = visit(), "<img/src=x/onerror=document.title=1>"
    paste(page, f"{markup} B-{markup}\nb O", f"{markup} O\nb {markup}")
    shows(page, ERROR, f"predictions, line 2: cannot read the tag '{markup}'")
    box(page, "Predictions").fill(f"{markup} O\nb B-X")
    shows(page, ANSWER, "share no type")
    shows(page, f"{ANSWER} mark", markup)
    assert page.locator("img[src=x]").count() == 0
    page.set_input_files("#score-references input[type=file]", write("big.txt", "a O\n" * 5_500_000))
    shows(page, ".toast-body", "20")


def test_compare(visit, cli, tmp_path):
    page = visit()
    press(page, "Compare", "tab")
    shows(page, ANSWER, "Example: Three simulated")
    upload(page, "compare-references", REFERENCES)
    shows(page, ANSWER, "Now add the predictions")
    upload(page, "compare-systems", *SYSTEMS)
    shows(page, f"{ANSWER} .lead", "system_a.jsonl has the highest")
    pick(page, "New system", "system_c.jsonl")
    press(page, "token", "radio")
    shows(page, ANSWER, "“Mode” set to “token”")
    page.reload()
    shows(page, ANSWER, "“Mode” set to “token”")
    expect(dropdown(page, "New system")).to_have_value("system_c.jsonl")
    flags = ["--mode", "token", "--format", "json"]
    assert json.loads(download(page, "comparison.json")) == cli("compare", REFERENCES, *SYSTEMS, *flags)[0]
    assert "mode:token" in download(page, "comparison.csv")
    expected = cli("compare", REFERENCES, SYSTEMS[0], SYSTEMS[2], "--changes", *flags)[0]
    shows(page, SECTIONS, f"fixed {expected['fixed']} entities and broke {expected['broken']}")
    assert all(SYSTEMS[number].name in page.locator(f"{SECTIONS} .lead").inner_text() for number in (0, 2))
    assert page.locator(f"{SECTIONS} article:has(mark)").count() == 10
    shows(page, ANSWER, "95% confidence interval")
    assert {"rank", "precision", "recall"} <= {
        part for name in download(page, "comparison.csv").splitlines()[0].split(",") for part in name.split("_")
    }
    listed = csv.DictReader(download(page, "changes.csv").splitlines())
    assert [row["text"] for row in listed] == [row["text"] for row in expected["rows"]]

    page.locator("#compare-systems").get_by_role("button", name="Clear").click()
    upload(page, "compare-systems", *(saved(tmp_path, f"{n}/run.jsonl", SYSTEMS[n].read_text()) for n in (2, 1, 0)))
    shows(page, f"{ANSWER} .lead", "run (3).jsonl has the highest")
    page.locator("#compare-systems").get_by_role("button", name="Remove this file").first.click()
    shows(page, f"{ANSWER} .lead", "run (3).jsonl is significantly better than run (2).jsonl")


def test_agreement(visit, cli, write):
    page = visit()
    press(page, "Agreement", "tab")
    files = [write(name, f"Ada B-PER\nOslo {tag}") for name, tag in (("a", "B-LOC"), ("b", "B-ORG"), ("c", "B-LOC"))]
    upload(page, "agreement-annotators", files[0])
    shows(page, ANSWER, "Now add a second annotator")
    upload(page, "agreement-annotators", *files[1:])
    shows(page, ANSWER, "Annotator: c")
    assert page.locator(f"{SECTIONS} mark").all_text_contents() == ["OsloLOC", "OsloORG", "OsloLOC"]
    assert json.loads(download(page, "agreement.json")) == cli("agree", *files, "--format", "json")[0]
    assert download(page, "vote.jsonl") == cli("vote", *files)[0]
    box(page, "votes").fill("4")
    shows(page, ERROR, "set to “3”")


def test_each_tab_opens_with_its_answer_and_fits_a_phone(visit):
    page = visit()
    leads = {"Score": "F1 is", "Compare": "highest", "Agreement": "agree", "Confidence": "threshold"}
    for tab, lead in (leads | {"Threshold for recall": "coverage", "Audit judged sheets": "interval"}).items():
        press(page, tab, "tab")
        shows(page, f"{ANSWER} .lead", lead)
        for size in ({"width": 1280, "height": 800}, PHONE):
            page.set_viewport_size(size)
            assert is_on_screen(page, page.locator(f"{ANSWER} .lead"))
            edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
            assert max(page.locator(".tool :is(td, dd, p, img):visible").evaluate_all(edges)) <= size["width"]
        targets = page.locator(":is([role=tab], .ner button, .ner select, .examples label):visible")
        assert min(targets.evaluate_all("targets => targets.map(each => each.offsetHeight)")) >= 44
    page.reload()
    shows(page, ANSWER, "A sheet with simulated judgements")
    press(page, "Score", "tab")
    for example, text in (("By span", "York"), ("An LLM's answers", "Ibsen")):
        press(page, example, "radio")
        shows(page, f"{ANSWER} article", text)
        assert is_on_screen(page, page.locator(f"{ANSWER} article dd"))
