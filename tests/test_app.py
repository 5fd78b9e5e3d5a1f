"""The app in real Chromium, run from the folder that build_space.py writes."""

import json
import os
import shutil
import subprocess
import sys
import time
import urllib.request

import pytest
from support import ROOT, SIMULATED, free_port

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
        shows(page, "#sentences", "too short")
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


def download(page, kind):
    with page.expect_download() as started:
        press(page, f"Download {kind}", "link")
    return started.value.path().read_text("utf-8")


def test_examples_and_modes(visit):
    page = visit()
    shows(page, ".headline", "F1 0.0")
    press(page, "token", "radio")
    shows(page, ".headline", "F1 50.0")
    for name, seen in [("A wrong type", "wrong type"), ("A split entity", "spurious"), ("Nested spans", "too long")]:
        press(page, name)
        shows(page, "#sentences", seen)
    press(page, "Metric card", "tab")
    shows(page, "#card", "evaluate.load")


def test_upload_filter_page_and_download(visit, cli, monkeypatch):
    page, neighbour = visit(), visit()
    files = [SIMULATED / "references.jsonl", SIMULATED / "system_b.jsonl"]
    upload(page, "references-file", files[0])
    upload(page, "predictions-file", files[1])
    press(page, "Score")
    shows(page, "#sentences", "Page 1 of 16")
    press(page, "Next page")
    shows(page, "#sentences", "Page 2 of 16")
    page.get_by_label("Only these mistakes").click()
    press(page, "missed", "option")
    shows(page, "#sentences", "Page 1 of")
    assert all("missed" in text for text in page.locator("#sentences article").all_inner_texts())
    page.keyboard.press("Escape")

    result, _ = cli("score", *files, "--confidence-level", 0.95, "--format", "json")
    assert json.loads(download(page, "JSON")) == result
    assert download(page, "CSV").startswith("type,scheme,")
    assert "Confusion between types" in download(page, "HTML")
    call = "\n".join(page.locator(".cm-line").all_inner_texts())
    monkeypatch.chdir(SIMULATED)
    exec(call.replace("./ner_schemes_metric.py", str(ROOT / "ner_schemes_metric.py")), names := {})
    assert names["result"] == result

    press(neighbour, "Next page")
    assert json.loads(download(neighbour, "JSON"))["strict"]["possible"] == 1
    shows(neighbour, "#sentences", "Page 1 of 1Sentence 0")


def test_bad_input_and_markup(visit):
    page, markup = visit(), "<img/src=x/onerror=document.title=1>"
    references, predictions = (page.get_by_role("textbox", name=side) for side in ("References", "Predictions"))
    references.fill(f"{markup} B-{markup}\nb O")
    predictions.fill(f"{markup} O\nb {markup}")
    press(page, "Score")
    shows(page, "#summary [role=alert]", f"predictions, line 2: cannot read the tag '{markup}'")
    assert predictions.input_value() == f"{markup} O\nb {markup}"
    predictions.fill(f"{markup} O\nb B-X")
    press(page, "Score")
    shows(page, "#sentences mark", f"{markup}✗ {markup}")
    shows(page, "#summary", "share no type")
    assert page.locator(".ner img").count() == 0


def test_an_upload_past_the_limit_is_refused(visit, write):
    page = visit()
    page.set_input_files("#references-file input[type=file]", write("big.txt", "a O\n" * 5_500_000))
    shows(page, ".toast-body", "20")


def test_compare_and_confidence(visit):
    page = visit()
    press(page, "Compare", "tab")
    upload(page, "compare-references", SIMULATED / "references.jsonl")
    upload(page, "systems", *sorted(SIMULATED.glob("system_*")))
    press(page, "Compare systems")
    shows(page, "#comparison", "system_a.jsonl is significantly better than system_c.jsonl")
    press(page, "Confidence", "tab")
    press(page, "Draw the simulated example")
    shows(page, "#curve", "The threshold 0.80")
    page.get_by_role("spinbutton").fill("0")
    shows(page, "#curve", "keeps 100.0%")
    upload(page, "sheets", SIMULATED / "judged.csv")
    press(page, "Audit")
    shows(page, "#audit", "overall (weighted)")


def test_nothing_overflows_a_phone(visit):
    page = visit(viewport={"width": 380, "height": 800}, color_scheme="dark")
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
