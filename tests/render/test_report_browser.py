"""The HTML report as a file in real Chromium."""

import io
import random
import shutil

import pytest
from support import SIMULATED

from ner_schemes import agreement, audit, compare, errors, read_file, read_files, report_page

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
CUT = """[document.documentElement, ...document.querySelectorAll(".scroll")]
    .filter(each => each.scrollWidth > each.clientWidth).map(each => each.textContent.slice(0, 60))"""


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


def many_types(count=18):
    rng, names = random.Random(0), [f"A_LONG_TYPE_NAME_{number}" for number in range(count)]
    references = [[f"B-{rng.choice(names)}"] for _ in range(3000)]
    predictions = [[f"B-{rng.choice(names)}"] if rng.random() < 0.2 else tags for tags in references]
    found = errors(references=references, predictions=predictions, confidence_level=0.95, coverage=True, beta=2)
    return report_page(found, "Many types").partition("<article>")[0]


def few_types():
    return many_types(4)


def other_results():
    references, *systems = (read_file(path) for path in sorted(SIMULATED.glob("*.jsonl")))
    named = {f"a_system_with_a_long_name_{number}.jsonl": system for number, system in enumerate(systems)}
    results = compare(named, references), audit([SIMULATED / "judged.csv"]), agreement(named)
    return '<meta charset="utf-8"><body class="ner-page">' + "".join(result._repr_html_() for result in results)


@pytest.mark.parametrize("make", [many_types, few_types, other_results])
def test_no_table_is_cut_at_any_width(opened, make):
    page = opened(make())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator(".scroll").count() >= 5
    for width in (390, 760, 1070, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CUT) == [], width


def test_on_a_phone_each_number_has_its_label(opened):
    row = opened(other_results(), width=390).locator("h2:has-text('Differences') + .scroll tbody tr").first
    labels = row.locator("td").evaluate_all("cells => cells.map(cell => getComputedStyle(cell, '::before').content)")
    assert labels[2:6] == ['"difference"', '"interval"', '"p"', '"corrected p"']


def test_on_a_phone_the_figures_of_a_column_line_up(opened):
    rows = opened(many_types(), width=390).locator("h2:has-text('By type') + .scroll tbody tr")
    edges = rows.evaluate_all("rows => rows.map(row => [...row.cells].map(each => each.getBoundingClientRect().right))")
    assert len(edges) == 18
    assert all(row == edges[0] for row in edges)


def test_the_first_screen_has_the_answer_and_bars_in_proportion(opened):
    files = read_files(SIMULATED / "references.jsonl", SIMULATED / "system_b.jsonl")
    found = errors(**files.sides, confidence_level=0.95)
    page, strict = opened(report_page(found, "Bars"), width=1280), found.result["strict"]
    assert f"{strict['f1']:.2%}" in page.locator(".lead").inner_text()
    assert not page.get_by_text("Signature").is_visible()
    correct, missed = (page.locator(f".schemes .bar .{each}").first.bounding_box() for each in ("correct", "missed"))
    assert correct["y"] < 800
    assert missed["width"] / correct["width"] == pytest.approx(strict["missed"] / strict["correct"], rel=0.02)

    drawn, row = page.locator("h2:has-text('By type') + .scroll .bar").first, found.result["per_type"]["LOC"]["strict"]
    score, whisker = (drawn.locator(part).bounding_box() for part in "ib")
    whole = drawn.bounding_box()
    assert score["width"] / whole["width"] == pytest.approx(row["f1"], abs=0.005)
    assert page.locator("h2:has-text('By type') + .scroll .axis span").all_inner_texts() == ["0%", "50%", "100%"]
    ends = [(x - whole["x"]) / whole["width"] for x in (whisker["x"], whisker["x"] + whisker["width"])]
    assert ends == pytest.approx(row["f1_ci"], abs=0.005)


@pytest.mark.parametrize(
    ("body", "system", "is_dark"),
    [("dark", "light", True), ("", "light", False), ("", "dark", False)],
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
