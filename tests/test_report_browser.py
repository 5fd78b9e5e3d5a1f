"""The HTML report as a file in real Chromium."""

import io
import shutil

import pytest
from support import SIMULATED

from ner_schemes import errors, read_files, report_page

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
# The left and right edges of the first occurrence of some text in the predictions' line.
EDGES = """text => {
    const walker = document.createTreeWalker(document.querySelectorAll("article dd")[1], NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(text));
    const range = new Range(), at = walker.currentNode.data.indexOf(text);
    range.setStart(walker.currentNode, at);
    range.setEnd(walker.currentNode, at + text.length);
    const box = range.getBoundingClientRect();
    return [box.left, box.right];
}"""


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, write):
    def open_page(html, width=1200, **settings):
        page = browser.new_page(viewport={"width": width, "height": 800}, **settings)
        page.goto(write("report.html", html).as_uri())
        return page

    return open_page


@pytest.mark.parametrize(
    ("text", "entity", "from_the_left"),
    [
        ("@user زار محمد القاهرة أمس", "محمد", ["أمس", "القاهرة", "✗", "محمد", "زار", "user"]),
        ("@user محمد زار القاهرة", "محمد", ["القاهرة", "زار", "✗", "محمد", "user"]),
        ("הוא גר בעיר New York כבר שנים", "New York", ["כבר", "New", "York", "✗", "בעיר"]),
        ("הוא גר בעיר New York כבר שנים", "York", ["כבר", "New", "York", "✗", "בעיר"]),
    ],
)
def test_a_label_stays_beside_its_words(opened, text, entity, from_the_left):
    span = (text.index(entity), text.index(entity) + len(entity), "X")
    page = opened(report_page(errors(predictions=[[span]], references=[[]], texts=[text]), "Direction"))
    edges = [edge for words in from_the_left for edge in page.evaluate(EDGES, words)]
    assert edges == sorted(edges)
    label, words = page.locator("mark small").bounding_box(), page.evaluate(EDGES, entity)
    assert max(label["x"] - words[1], words[0] - label["x"] - label["width"]) > 2


def test_a_phone_shows_each_score_with_its_name(opened):
    files = read_files(SIMULATED / "references.jsonl", SIMULATED / "system_a.jsonl")
    found = errors(**files.sides, confidence_level=0.95, coverage=True, type_map={"PER": "A_VERY_LONG_NAME_" * 4})
    page = opened(report_page(found, "Phone"), width=390)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for title in ("What to fix first", "Coverage", "By type", "By entity"):
        row = page.locator(f"h2:has-text('{title}') + .scroll tbody tr").first
        box = row.locator("td", has_text="%").first.bounding_box()
        assert box["x"] + box["width"] <= 390, title
    assert f"{found.result['strict']['f1']:.2%}" in page.locator(".headline").first.inner_text()


@pytest.mark.parametrize(
    ("body", "system", "is_dark"),
    [("dark", "light", True), ("ner-page", "dark", True), ("ner-page", "light", False), ("", "dark", False)],
)
def test_plots_follow_the_theme(opened, body, system, is_dark):
    images = pytest.importorskip("PIL.Image")
    from ner_schemes.render.markup import data_url, element, image
    from ner_schemes.render.pages import panel
    from ner_schemes.render.stylesheet import STYLESHEET

    images.new("RGB", (20, 10), "white").save(white := io.BytesIO(), "png")
    plot = panel(element("div", image(data_url(white.getvalue(), "image/png"), "plot"), class_="plots"))
    background = "#111" if is_dark else "#fff"
    html = f"<style>{STYLESHEET}</style><body class='{body}' style='background:{background}'>{plot}"
    shot = images.open(io.BytesIO(opened(html, color_scheme=system).locator("img").screenshot()))
    assert (shot.convert("L").getpixel((50, 50)) < 64) == is_dark


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_text_stands_out_in_both_themes(opened, theme):
    images = pytest.importorskip("PIL.Image")
    page = opened(report_page(errors(predictions=[["O"]], references=[["B-X"]]), "Theme"), color_scheme=theme)
    heading = images.open(io.BytesIO(page.locator("h1").screenshot())).convert("L")
    darkest, lightest = heading.getextrema()
    assert lightest - darkest > 200
    assert (heading.getpixel((heading.width - 1, 0)) < 64) == (theme == "dark")
