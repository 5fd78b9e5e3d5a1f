"""The app in real Chromium, run from the folder that build_space.py writes."""

import csv
import json
import os
import runpy
import shutil
import subprocess
import sys
import threading
import time
import urllib.request

import pytest
from support import ROOT, SIMULATED, free_port

from ner_schemes.options import OPTIONS

ANSWER, SECTIONS = ".answer:visible", ".sections:visible"
REFERENCES, SYSTEMS = SIMULATED / "references.jsonl", sorted(SIMULATED.glob("system_*"))
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("gradio")
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=45_000)
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def address(browser, tmp_path_factory):
    space, port = tmp_path_factory.mktemp("space"), free_port()
    subprocess.run([sys.executable, ROOT / "scripts/build_space.py", space], check=True)
    variables = {"GRADIO_SERVER_PORT": str(port), "GRADIO_TEMP_DIR": str(tmp_path_factory.mktemp("uploads"))}
    variables["SPACE_ID"] = "someone/ner_schemes_metric"
    with subprocess.Popen([sys.executable, "app.py"], cwd=space, env=os.environ | variables) as server:
        try:
            for _ in range(240):
                assert server.poll() is None
                try:
                    urllib.request.urlopen(f"http://127.0.0.1:{port}").close()
                    break
                except OSError:
                    time.sleep(0.5)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


@pytest.fixture
def visit(browser, address):
    contexts, outside = [], []

    def open_page(**settings):
        contexts.append(browser.new_context(**settings))
        page = contexts[-1].new_page()
        page.route(
            lambda url: not url.startswith(address), lambda route: (outside.append(route.request.url), route.abort())
        )
        page.goto(address)
        shows(page, ANSWER, "The strict F1 is")
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert outside == []


def shows(page, selector, text):
    from playwright.sync_api import expect

    expect(page.locator(selector).first).to_contain_text(text)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


def upload(page, widget, *paths):
    page.set_input_files(f"#{widget} input[type=file]", list(paths))
    page.wait_for_selector(f"#{widget} .file-preview")


def download(page, name):
    with page.expect_download() as started:
        press(page, name)
    assert started.value.suggested_filename == name
    return started.value.path().read_bytes().decode()


def box(page, name):
    return page.get_by_role("textbox", name=name).first


def paste(page, references, predictions):
    box(page, "References").fill(references)
    box(page, "Predictions").fill(predictions)


def unfold(page, name="More options"):
    page.get_by_role("button", name=name).click()


def pick(page, name, value):
    """From one of a section's lists. It returns when the server has drawn that choice."""
    choices = page.get_by_role("combobox", name=name, exact=True)
    choices.select_option(value)
    choices.locator(f'option[selected][value="{value}"]').wait_for(state="attached")


def reproduced(page):
    """The result of the Python call, after checking it against the screen and the download."""
    press(page, "In Python")
    exec(download(page, "scores.py"), names := {})
    assert names["result"] == json.loads(download(page, "scores.json"))
    shows(page, ".headline", f"F1 {100 * names['result']['strict']['f1']:.2f}")
    return names["result"]


def saved(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, "utf-8")
    return folder / name


@pytest.mark.filterwarnings("ignore::ner_schemes.Notice")
def test_examples_have_their_own_settings_and_survive_a_reload(visit):
    page = visit()
    press(page, "My own data", "radio")
    shows(page, ANSWER, "Add your files")
    press(page, "token", "radio")
    for name, answer, section in [
        ("By span", "F1 is 0.00%", "too short"),
        ("By token", "F1 is 50.00%", "missed"),
        ("A wrong type", "The club", "wrong type"),
        ("A split entity", "the other piece", "spurious"),
        ("Nested spans", "Spans may nest", "too long"),
        ("Redaction", "wholly cover 33.33%", "… Lindqvist"),
        ("A language model's answer", "raw answers", "made up"),
    ]:
        press(page, name, "radio")
        shows(page, ANSWER, answer)
        shows(page, SECTIONS, section)
        reproduced(page)
    page.reload()
    shows(page, ANSWER, "Made-up raw answers")
    with page.expect_response("**/queue/join*"):
        press(page, "Score")
    for title, listed in (("Made-up names", "Bergen"), ("Unread answers", '[["Gal')):
        press(page, title)
        shows(page, f"{SECTIONS} table", listed)
    press(page, "Metric card", "tab")
    shows(page, "#card", 'evaluate.load("someone/ner_schemes_metric"')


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
    pick(page, "Mistake", "missed")
    pick(page, "Type", "PER")
    passages = page.locator(f"{SECTIONS} article").all_inner_texts()
    assert passages and all("PER · missed" in text for text in passages)
    press(page, "token", "radio")
    shows(page, ANSWER, "“Mode” set to “token”")
    assert [each.input_value() for each in page.locator(f"{SECTIONS} select").all()] == ["", ""]
    press(page, "span", "radio")
    shows(page, ANSWER, "Settings: the defaults")

    monkeypatch.chdir(SIMULATED)
    files = [REFERENCES, SYSTEMS[1]]
    assert reproduced(page) == cli("score", *files, "--confidence-level", 0.95, "--format", "json")[0]
    assert download(page, "scores.csv").startswith("type,scheme,")
    assert "system_b.jsonl against references.jsonl" in download(page, "report.html")
    unfold(page)
    upload(page, "score-train", REFERENCES)
    shows(page, ANSWER, "Training data: references.jsonl")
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
    paste(page, "Zoë B-PER\nin O\nOslo B-LOC", 'Sure: {"PER": ["Zoë"], "LOC": ["Oslo"]}')
    shows(page, ".headline", "F1 100.0")
    reproduced(page)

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
    shows(page, ANSWER, "Spans may nest")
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


def test_a_message_names_a_control_or_has_a_button_that_mends_it(visit):
    page = visit()
    paste(page, "Ada B-PER\nOslo B-LOC", "Ada B-person\nOslo B-place")
    press(page, "Rename them")
    shows(page, ANSWER, "“Rename types” set to “person=PER,place=LOC”")
    shows(page, ".headline", "F1 100.0")
    unfold(page)
    box(page, "Rename types").fill("")
    paste(page, "Ada PER-B\nLovelace PER-I", "Ada PER-B\nLovelace PER-I")
    shows(page, f"{ANSWER} [role=alert]", "“Tags are written PER-B” set to “yes”")
    unfold(page, "How to read the files")
    page.locator("#score fieldset", has_text="Tags are written PER-B").get_by_role("radio", name="yes").click()
    shows(page, ".headline", "F1 100.0")
    for name, option in OPTIONS.items():
        if name != "flat":
            page.locator("#score").get_by_text(option.label, exact=True).first.wait_for(timeout=5000)


def test_bad_input_and_markup(visit, write):
    page, markup = visit(), "<img/src=x/onerror=document.title=1>"
    paste(page, f"{markup} B-{markup}\nb O", f"{markup} O\nb {markup}")
    shows(page, f"{ANSWER} [role=alert]", f"predictions, line 2: cannot read the tag '{markup}'")
    box(page, "Predictions").fill(f"{markup} O\nb B-X")
    shows(page, ANSWER, "share no type")
    shows(page, f"{SECTIONS} mark", markup)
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
    press(page, "token", "radio")
    shows(page, ANSWER, "“Mode” set to “token”")
    flags = ["--mode", "token", "--format", "json"]
    assert json.loads(download(page, "comparison.json")) == cli("compare", REFERENCES, *SYSTEMS, *flags)[0]
    assert "mode:token" in download(page, "comparison.csv")
    pick(page, "New system", "system_c.jsonl")
    expected = cli("compare", REFERENCES, SYSTEMS[0], SYSTEMS[2], "--changes", *flags)[0]
    shows(page, SECTIONS, f"fixed {expected['fixed']} references and broke {expected['broken']}")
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


def test_a_large_file_holds_up_nobody_and_idle_visitors_are_forgotten(browser, monkeypatch):
    from ner_schemes.web import scoring, widgets

    released, find_mistakes = threading.Event(), scoring.find_mistakes

    def slow(references, *arguments):
        assert b"Quillfeather" not in references.data or released.wait(60)
        return find_mistakes(references, *arguments)

    monkeypatch.setattr(scoring, "find_mistakes", slow)
    app = runpy.run_path(str(ROOT / "app.py"))
    demo, context = app["demo"], browser.new_context()
    address = demo.launch(server_port=free_port(), quiet=True, **app["LAUNCH"])[1]
    context.route(lambda url: not url.startswith(address), lambda route: route.abort())

    def is_remembered():
        return any("Quillfeather" in str(each.config_values) for each in list(demo.state_holder.session_data.values()))

    def until(condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline
            page.wait_for_timeout(50)

    try:
        page, neighbour = context.new_page(), context.new_page()
        page.goto(address)
        shows(page, ANSWER, "Example")
        with page.expect_response("**/queue/join*"):
            box(page, "References").fill("Quillfeather B-PER B-PER")
        neighbour.goto(address)
        shows(neighbour, ANSWER, "Example")
        neighbour.route("**/queue/data*", lambda route: None)  # so its next result is never fetched
        press(neighbour, "Redaction", "radio")
        released.set()
        shows(page, SECTIONS, "Quillfeather")
        waiting = demo._queue.pending_messages_per_session
        until(lambda: any(messages.qsize() > 2 for messages in list(waiting.values())))
        assert is_remembered()
        widgets.forget_idle_visitors(demo, 2)
        until(lambda: not is_remembered() and not waiting)
        press(page, "Types")
        shows(page, SECTIONS, "Press “Score” again")
        press(page, "Score")
        shows(page, SECTIONS, "Quillfeather")
    finally:
        released.set()
        context.close()
        demo.close()


def test_each_tab_opens_with_its_answer_and_no_figure_is_off_screen(visit):
    page = visit()
    leads = {"Score": "F1 is", "Compare": "highest", "Agreement": "agree", "Confidence": "threshold"}
    for tab, lead in (leads | {"Audit a sheet": "interval"}).items():
        press(page, tab, "tab")
        shows(page, f"{ANSWER} .lead", lead)
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 800})
            place = page.locator(f"{ANSWER} .lead").bounding_box()
            assert place["y"] + place["height"] < 800
            edges = "cells => cells.map(cell => cell.getBoundingClientRect().right)"
            assert max(page.locator(".tool :is(td, dd, p):visible").evaluate_all(edges)) <= width
