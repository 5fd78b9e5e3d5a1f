"""The app in real Chromium, run from the folder that build_space.py writes."""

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

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("gradio")
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=20_000)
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
        shows(page, "#summary", "the example")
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


def download(page, kind, within="#downloads"):
    with page.expect_download() as started:
        page.locator(within).get_by_role("link", name=f"Download {kind}", exact=True).click()
    return started.value.path().read_text("utf-8")


def clear(page, widget):
    page.locator(f"#{widget}").get_by_role("button", name="Clear").click()


def box(page, name):
    return page.get_by_role("textbox", name=name).first


def unfold(page, name="More options"):
    page.get_by_role("button", name=name).click()


def reproduced(page):
    """The result of the Python call, after checking it against the screen and the download."""
    exec(download(page, "Python"), names := {})
    assert names["result"] == json.loads(download(page, "JSON"))
    shows(page, ".headline", f"F1 {100 * names['result']['strict']['f1']:.2f}")
    return names["result"]


def saved(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text, "utf-8")
    return folder / name


@pytest.mark.filterwarnings("ignore::ner_schemes.Notice")
def test_examples_and_modes(visit):
    page = visit()
    shows(page, ".headline", "F1 0.0")
    press(page, "token", "radio")
    shows(page, ".headline", "F1 50.0")
    press(page, "span", "radio")
    for name, selector, seen in [
        ("A wrong type", "#sentences", "wrong type"),
        ("A split entity", "#sentences", "spurious"),
        ("Nested spans", "#sentences", "too long"),
        ("A language model's answer", "#summary", "raw answers in column or key prediction"),
        ("Redaction", "#summary", "… Lindqvist"),
    ]:
        press(page, name, "radio")
        shows(page, "#summary .sources", f"the example “{name}”")
        shows(page, selector, seen)
        reproduced(page)
    press(page, "Metric card", "tab")
    shows(page, "#card", 'evaluate.load("someone/ner_schemes_metric"')


def test_upload_filter_page_slice_and_download(visit, cli, monkeypatch):
    page, neighbour = visit(), visit()
    files = [SIMULATED / "references.jsonl", SIMULATED / "system_b.jsonl"]
    upload(page, "references-file", files[0])
    shows(page, "#summary", "Error")  # and no score against the example's predictions
    upload(page, "predictions-file", SIMULATED / "system_a.jsonl")
    shows(page, "#summary .sources", "Predictions: system_a.jsonl")
    clear(page, "predictions-file")
    shows(page, "#summary", "Error")
    assert page.get_by_role("link", name="Download JSON").count() == 0
    upload(page, "predictions-file", files[1])
    shows(page, "#summary .sources", "Predictions: system_b.jsonl")
    press(page, "Next page")
    shows(page, "#sentences", "Page 2 of")
    page.wait_for_function("Math.abs(document.getElementById('sentence-list').getBoundingClientRect().top) < 5")
    page.get_by_label("Only these mistakes").click()
    press(page, "missed", "option")
    shows(page, "#sentences", "Page 1 of")
    assert all("missed" in text for text in page.locator("#sentences article").all_inner_texts())
    page.keyboard.press("Escape")

    monkeypatch.chdir(SIMULATED)
    assert reproduced(page) == cli("score", *files, "--confidence-level", 0.95, "--format", "json")[0]
    assert download(page, "CSV").startswith("type,scheme,")
    assert "system_b.jsonl against references.jsonl" in download(page, "HTML")
    unfold(page, "Slices")
    box(page, "Slice by").fill("seen")
    shows(page, "#slices", "“Training data”")
    upload(page, "train-file", files[0])
    shows(page, "#slices", "Training data: references.jsonl")
    expected = cli("breakdown", *files, "--train", files[0], "--format", "json")[0]
    assert json.loads(download(page, "JSON", "#slices")) == expected

    press(neighbour, "Next page")
    assert json.loads(download(neighbour, "JSON"))["strict"]["possible"] == 1
    shows(neighbour, "#sentences", "York")


def test_the_call_reproduces_every_kind_of_input(visit, tmp_path, monkeypatch):
    page = visit(permissions=["clipboard-read", "clipboard-write"])
    monkeypatch.chdir(tmp_path)
    for side, tag in (("References", "O"), ("Predictions", "B-LOC")):
        page.evaluate("text => navigator.clipboard.writeText(text)", f"Zoë B-PER\nin {tag}\nOslo B-LOC\n\n" * 900)
        box(page, side).press("ControlOrMeta+v")
    shows(page, ".headline", "F1 80.0")
    reproduced(page)

    upload(page, "references-file", saved(tmp_path, "references/test.conll", "Zoë B-PER\nOslo B-LOC"))
    upload(page, "predictions-file", saved(tmp_path, "predictions/test.conll", "Zoë B-PER\nOslo ??"))
    shows(page, "#summary [role=alert]", "predictions/test.conll, line 2")
    clear(page, "predictions-file")
    upload(page, "predictions-file", saved(tmp_path, "predictions/test.conll", "Zoë B-PER\nOslo O"))
    shows(page, ".headline", "F1 66.67")
    reproduced(page)

    for side, second in (("references", "LOC"), ("predictions", "PER")):
        clear(page, f"{side}-file")
        texts = {"a.txt": "Oslo", "b.txt": "Oslo", "a.ann": "T1\tLOC 0 4\tOslo", "b.ann": f"T1\t{second} 0 4\tOslo"}
        upload(page, f"{side}-file", *(saved(tmp_path / side, *each) for each in texts.items()))
    shows(page, ".headline", "F1 50.0")
    reproduced(page)
    assert "ner-upload" not in page.locator("#sentences").inner_text() + download(page, "HTML")


def test_nothing_typed_is_lost(visit):
    page = visit()
    typed = {"References": "Ada B-PER\nOslo B-LOC", "Predictions": "Ada O\nOslo B-LOC", "Entity types": "LOC"}
    for name, text in typed.items():
        box(page, name).press_sequentially(text)
    shows(page, ".headline", "F1 100.0")
    press(page, "Redaction", "radio")
    shows(page, "#summary [role=alert]", "the example “Redaction”: No entity has a type")
    press(page, "Nested spans", "radio")
    shows(page, "#summary", "This is not your own data")
    upload(page, "references-file", SIMULATED / "references.jsonl")
    page.reload()
    shows(page, "#summary .sources", "References: the typed text")
    shows(page, ".headline", "F1 100.0")
    assert {name: box(page, name).input_value() for name in typed} == typed


def test_a_message_names_a_control_that_mends_it(visit):
    page = visit()
    box(page, "References").fill("Ada PER-B\nLovelace PER-I")
    box(page, "Predictions").fill("Ada PER-B\nLovelace PER-I")
    shows(page, "#summary [role=alert]", "“Tags are written PER-B” set to “yes”")
    unfold(page)
    page.locator("fieldset", has_text="Tags are written PER-B").get_by_role("radio", name="yes").click()
    shows(page, ".headline", "F1 100.0")


def test_every_option_has_a_control(visit):
    page = visit()
    unfold(page)
    for name, option in OPTIONS.items():
        if name != "flat":
            page.get_by_text(option.label, exact=True).first.wait_for(timeout=5000)


def test_bad_input_and_markup(visit):
    page, markup = visit(), "<img/src=x/onerror=document.title=1>"
    box(page, "References").fill(f"{markup} B-{markup}\nb O")
    box(page, "Predictions").fill(f"{markup} O\nb {markup}")
    shows(page, "#summary [role=alert]", f"predictions, line 2: cannot read the tag '{markup}'")
    box(page, "Predictions").fill(f"{markup} O\nb B-X")
    shows(page, "#sentences mark", markup)
    shows(page, "#summary", "share no type")
    assert page.locator(".ner img[src=x]").count() == 0


def test_an_upload_past_the_limit_is_refused(visit, write):
    page = visit()
    page.set_input_files("#references-file input[type=file]", write("big.txt", "a O\n" * 5_500_000))
    shows(page, ".toast-body", "20")


def test_compare_and_agreement(visit, cli):
    page, systems = visit(), sorted(SIMULATED.glob("system_*"))
    press(page, "Compare", "tab")
    press(page, "A simulated comparison", "radio")
    shows(page, "#comparison", "Example: simulated data")
    upload(page, "compare-references", SIMULATED / "references.jsonl")
    shows(page, "#comparison", "Error")
    upload(page, "systems", *systems)
    shows(page, "#comparison", "system_a.jsonl is significantly better than system_c.jsonl")
    press(page, "token", "radio")
    shows(page, "#comparison .sources", "“Mode” set to “token”")
    expected = cli("compare", SIMULATED / "references.jsonl", *systems, "--mode", "token", "--format", "json")[0]
    assert json.loads(download(page, "JSON", "#comparison")) == expected
    shows(page, "#comparison table", f"{100 * expected['systems']['system_a.jsonl']['f1']:.2f}")
    assert {"first", "second", "corrected p"} <= set(page.locator("#comparison th").all_inner_texts())

    press(page, "Agreement", "tab")
    upload(page, "annotators", *systems)
    shows(page, "#agreement .sources", "Annotator: system_c.jsonl")
    assert json.loads(download(page, "JSON", "#agreement")) == cli("agree", *systems, "--format", "json")[0]


def test_a_large_file_holds_up_nobody_and_idle_visitors_are_forgotten(browser, monkeypatch):
    from ner_schemes.web import score_tab, widgets

    started, released, score = threading.Event(), threading.Event(), score_tab.score_sources

    def slow(*arguments):
        started.set()
        released.wait(60)
        return score(*arguments)

    monkeypatch.setattr(score_tab, "score_sources", slow)
    demo = runpy.run_path(str(ROOT / "app.py"))["demo"]
    address = demo.launch(server_port=free_port(), prevent_thread_lock=True, quiet=True, ssr_mode=False)[1]
    context = browser.new_context()
    context.route(lambda url: not url.startswith(address), lambda route: route.abort())

    def is_remembered():
        return any("Quillfeather" in str(each.config_values) for each in list(demo.state_holder.session_data.values()))

    try:
        page, neighbour = context.new_page(), context.new_page()
        page.goto(address)
        shows(page, "#summary", "the example")
        box(page, "References").fill("Quillfeather B-PER B-PER")
        while not started.is_set() and page.locator("#summary [role=alert]").count() == 0:
            page.wait_for_timeout(100)
        neighbour.goto(address)
        shows(neighbour, "#summary", "the example")
        released.set()
        shows(page, "#sentences", "Quillfeather")
        assert is_remembered()
        widgets.forget_idle_visitors(demo, 2)
        page.wait_for_timeout(3000)
        assert not is_remembered()
        press(page, "Next page")
        shows(page, "#sentences", "Press Score again")
        press(page, "Score")
        shows(page, "#sentences", "Quillfeather")
    finally:
        released.set()
        context.close()
        demo.close()


def test_the_result_is_in_view_and_nothing_overflows_a_phone(visit):
    headline = visit(viewport={"width": 1280, "height": 900}).locator(".headline").first.bounding_box()
    assert headline["y"] + headline["height"] <= 900
    page = visit(viewport={"width": 380, "height": 800}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
