"""The parts of the HTML report, and the page that holds them."""

from collections.abc import Iterable

from ner_schemes.analysis.confusion import Confusion
from ner_schemes.analysis.mistakes import ErrorAnalysis
from ner_schemes.render.markup import Html, element, fragment, scrolling_table, table_html
from ner_schemes.render.sentences import passages, passages_html
from ner_schemes.render.stylesheet import STYLESHEET
from ner_schemes.render.text import cell_text, footnotes
from ner_schemes.render.views import MAX_CONFUSED_TYPES, View, fixes_view, mistakes_view
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import COUNTS, SCHEMES, SCORES

MAX_PASSAGES = 2000
MAX_TYPES = 200

_MEANINGS = {
    "strict": "boundaries and type",
    "exact": "boundaries, any type",
    "partial": "half credit for an overlap",
    "ent_type": "type, with any overlap",
}


def panel(*content: str) -> Html:
    return element("div", *content, class_="ner")


def messages(texts: Iterable[str]) -> Html:
    return fragment(element("p", text, class_="message") for text in texts)


def error_panel(message: str) -> Html:
    return panel(element("p", f"Error: {message}", class_="message error", role="alert"))


def report_page(analysis: ErrorAnalysis, title: str) -> str:
    """Writes the HTML report.

    Args:
        analysis: what `errors` returns.
        title: the page's heading.

    Returns:
        One page that needs no other file and runs no script.
    """
    found = passages(analysis, analysis)
    cut = f" The first {MAX_PASSAGES:,} of {len(found):,} passages follow; the errors command lists all." * (
        len(found) > MAX_PASSAGES
    )
    content = panel(
        element("h1", title),
        table_html(fixes_view(analysis).sheet) if analysis.rows else "",
        scores_html(analysis.result),
        types_html(analysis.result, analysis.scheme),
        confusion_html(analysis),
        table_html(mistakes_view(analysis, top=15).sheet) if analysis.rows else "",
        element("h2", "Mistakes in their sentences"),
        element("p", f"{len(analysis):,} mistakes under the {analysis.scheme} scheme.{cut}", class_="note"),
        passages_html(analysis, found[:MAX_PASSAGES]),
    )
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
    )
    head = element("head", head, element("title", title), element("style", Html(STYLESHEET)))
    return "<!doctype html>\n" + element("html", head, element("body", content, class_="ner-page"), lang="en") + "\n"


def view_html(view: View) -> Html:
    return fragment(map(table_html, view.tables), element("ul", (element("li", note) for note in view.notes)))


def scores_html(result: Result) -> Html:
    cards = []
    for scheme in SCHEMES:
        row = result[scheme]
        lines = [(score.capitalize(), _estimate(row, score)) for score in ("precision", "recall")]
        lines += [("Macro F1", fragment(_percent(row["f1_macro"])))]
        lines += [(count.capitalize(), fragment(f"{row[count]:,}")) for count in COUNTS[:5]]
        details = element("dl", (part for name, value in lines for part in (element("dt", name), element("dd", value))))
        headline = element("p", element("small", "F1 "), _estimate(row, "f1"), class_="headline")
        cards.append(
            element("section", element("h3", scheme), element("p", _MEANINGS[scheme], class_="note"), headline, details)
        )
    totals = f"References: {result['strict']['possible']:,}. Predictions: {result['strict']['actual']:,}."
    intervals = " Scores are percentages, with their confidence intervals in brackets." * ("f1_ci" in result["strict"])
    notes = (element("p", note, class_="note") for note in [totals + intervals, *footnotes(result)])
    return fragment(element("h2", "Scores"), element("div", cards, class_="schemes"), notes)


def types_html(result: Result, scheme: str, most: int = MAX_TYPES) -> Html:
    others = [other for other in SCHEMES if other != scheme]
    names = ["references", "predictions", *SCORES[:2], "F1", *(f"{other} F1" for other in others)]
    header = [
        element("th", "type"),
        element("th", "F1, 0 to 100"),
        *(element("th", name, class_="number") for name in names),
    ]
    rows = []
    per_type = result["per_type"]
    wrong = {
        name: row[scheme]["possible"] - row[scheme]["correct"] + row[scheme]["spurious"]
        for name, row in per_type.items()
    }
    shown = set(sorted(wrong, key=wrong.__getitem__, reverse=True)[:most])
    for name, by_scheme in ((name, row) for name, row in per_type.items() if name in shown):
        row = by_scheme[scheme]
        values = [f"{row['possible']:,}", f"{row['actual']:,}", *(_estimate(row, score) for score in SCORES)]
        values += [_percent(by_scheme[other]["f1"]) for other in others]
        cells = (element("td", value, class_="number") for value in values)
        rows.append([element("th", cell_text(name), scope="row"), element("td", _bar(row)), *cells])
    cut = f"These are the {most} of {len(per_type):,} types with the most mistakes."
    return fragment(
        element("h2", f"By type, under {scheme}"),
        element("p", cut, class_="note") if len(per_type) > most else "",
        scrolling_table(header, rows),
    )


def confusion_html(analysis: ErrorAnalysis) -> Html:
    heading = element("h2", "Confusion between types")
    note = 'References down, predictions across, for all pairs that overlap. "none" is a missed or spurious entity.'
    return fragment(
        heading, element("p", note, class_="note"), _heat_map(analysis.confusion.most_confused(MAX_CONFUSED_TYPES))
    )


def _heat_map(confusion: Confusion) -> Html:
    """Agreement and confusion are shaded on separate scales, or the diagonal would drown the mistakes."""
    cells = [(down == across, count) for down, row in enumerate(confusion.counts) for across, count in enumerate(row)]
    highest = {kind: max([1, *(count for same, count in cells if same == kind)]) for kind in (True, False)}
    rows = []
    for down, (label, counts) in enumerate(zip(*confusion)):
        row = [element("th", cell_text(label), scope="row")]
        for across, count in enumerate(counts):
            style, heat = "same" if down == across else "other", count / highest[down == across]
            row.append(element("td", f"{count:,}" if count else "·", class_=style, style=f"--heat:{heat**0.6:.2f}"))
        rows.append(row)
    return scrolling_table(
        [element("td"), *(element("th", cell_text(label)) for label in confusion.labels)], rows, "heat"
    )


def _bar(row: Result) -> Html:
    parts = [element("i", style=f"width:{row['f1']:.1%}")]
    if "f1_ci" in row:
        low, high = row["f1_ci"]
        parts.append(element("b", style=f"left:{low:.1%};width:{high - low:.1%}"))
    return element("div", parts, class_="bar", role="img", **{"aria-label": f"F1 {_percent(row['f1'])}"})


def _estimate(row: Result, score: str) -> Html:
    ends = row.get(f"{score}_ci")
    return fragment(
        _percent(row[score]), element("small", f" [{_percent(ends[0])}, {_percent(ends[1])}]") if ends else ""
    )


def _percent(value: float) -> str:
    return f"{100 * value:.1f}"
