"""The parts of the HTML report, the page that holds them, and the same parts cut short for a notebook."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ner_schemes.analysis.confusion import Confusion
from ner_schemes.analysis.mistakes import ErrorAnalysis
from ner_schemes.analysis.slices import BUILT_IN, Breakdown, breakdown_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.findings import Displayed, Table, View, html_of, view_of
from ner_schemes.formats.interface import Source
from ner_schemes.inputs import Annotations
from ner_schemes.messages import InputError
from ner_schemes.render.markup import Html, element, estimate, fragment, percent, scrolling_table, table_html
from ner_schemes.render.passages import KIND_LABELS, passages, passages_html
from ner_schemes.render.stylesheet import STYLESHEET
from ner_schemes.render.text import cell_text
from ner_schemes.render.views import (
    MAX_CONFUSED_TYPES,
    breakdown_view,
    coverage_table,
    footnotes,
    reading_lines,
)
from ner_schemes.scoring.result import Result, Scores
from ner_schemes.scoring.schemes import COUNTS, SCHEMES, SCORES

MAX_PASSAGES = 2000
MAX_TYPES = 200
MAX_ROWS = 500
_NOTEBOOK_ROWS, _NOTEBOOK_ITEMS, _NOTEBOOK_CHARACTERS = 30, 5, 200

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


def report_page(analysis: ErrorAnalysis, title: str, breakdowns: Sequence[Result] | None = None) -> str:
    """Writes the HTML report.

    Args:
        analysis: what `errors` returns.
        title: the page's heading.
        breakdowns: results of `breakdown` to show. By default, those by length and shape that the data allows.

    Returns:
        One page that needs no other file and runs no script. With the option `coverage` it lists the leaks.
    """
    found = passages(analysis, analysis)
    total = f"{len(analysis):,} mistakes under the {analysis.scheme} scheme."
    if len(found) > MAX_PASSAGES:
        total += f" The first {MAX_PASSAGES:,} of {len(found):,} passages follow; the errors command lists all."
    content = panel(
        element("h1", title),
        reading_html(analysis),
        scores_html(analysis.result),
        _mistakes_table(view_of(analysis.fixes).sheet),
        coverage_html(analysis),
        types_html(analysis.result, analysis.scheme),
        slices_html(analysis, breakdowns),
        confusion_html(analysis),
        _mistakes_table(view_of(analysis.most_common(15)).sheet),
        element("h2", "Mistakes in their sentences"),
        element("p", total, class_="note"),
        passages_html(analysis, found[:MAX_PASSAGES]),
    )
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
    )
    head = element("head", head, element("title", title), element("style", Html(STYLESHEET)))
    return "<!doctype html>\n" + element("html", head, element("body", content, class_="ner-page"), lang="en") + "\n"


@html_of.register
def _view_in_notebook(result: Displayed) -> str:
    view = view_of(result)
    tables = [table._replace(rows=table.rows[:_NOTEBOOK_ROWS]) for table in view.tables]
    notes = list(view.notes[:_NOTEBOOK_ROWS])
    if any(len(table.rows) > _NOTEBOOK_ROWS for table in view.tables):
        notes.append(f"Tables stop after {_NOTEBOOK_ROWS} rows; to_pandas() has all.")
    return _notebook_cell(view_html(view._replace(tables=tables, notes=notes)))


@html_of.register
def _scores_in_notebook(scores: Scores) -> str:
    return _notebook_cell(scores_html(scores), types_html(scores, "strict", _NOTEBOOK_ROWS))


@html_of.register
def _analysis_in_notebook(analysis: ErrorAnalysis) -> str:
    first = passages_html(analysis, passages(analysis, analysis)[:_NOTEBOOK_ITEMS])
    return _notebook_cell(table_html(view_of(analysis.fixes).sheet), element("p", repr(analysis), class_="note"), first)


@html_of.register
def _corpus_in_notebook(corpus: Corpus) -> str:
    head = corpus[:_NOTEBOOK_ITEMS]
    words = head.plain_texts or [""] * len(head)
    rows = [[text[:_NOTEBOOK_CHARACTERS], str(item)[:_NOTEBOOK_CHARACTERS]] for text, item in zip(words, head)]
    return _notebook_cell(table_html(Table(repr(corpus).strip("<>"), ["words", "annotations"], rows)))


def _notebook_cell(*parts: str) -> str:
    return str(fragment(element("style", Html(STYLESHEET)), panel(*parts)))


def view_html(view: View) -> Html:
    return fragment(map(table_html, view.tables), element("ul", (element("li", note) for note in view.notes)))


def reading_html(analysis: ErrorAnalysis) -> Html:
    sides = analysis.evaluation.lined_up.sides
    return fragment(element("p", line, class_="note") for line in reading_lines(**sides.sides)) if sides else Html()


def coverage_html(analysis: ErrorAnalysis) -> Html:
    """With the leaks. It is empty unless coverage was asked for."""
    if "coverage" not in analysis.result:
        return Html()
    leaks = view_of(analysis.leaks).tables[0]
    columns = [leaks.header.index(name) for name in ("showing", "text", "type", "status", "sentence", "start", "end")]
    leaks = Table(
        leaks.title, [leaks.header[at] for at in columns], [[row[at] for at in columns] for row in leaks.rows]
    )
    return fragment(
        _first_rows(coverage_table(analysis.result)),
        _first_rows(leaks) if leaks.rows else element("p", "Every reference is wholly covered.", class_="note"),
    )


def slices_html(analysis: ErrorAnalysis, breakdowns: Sequence[Result] | None = None) -> Html:
    """By default, the built-in breakdowns that part the entities into more than one slice."""
    if breakdowns is None:
        possible = []
        for by in BUILT_IN:
            with suppress(InputError):  # the data lacks the words or positions that it needs
                possible.append(slices_of(analysis, by))
        breakdowns = [each for each in possible if len(each["slices"]) > 1]
    tables = (breakdown_view(each, analysis.scheme).tables[0] for each in breakdowns)
    return fragment(_first_rows(table._replace(title=table.title.replace("_length", " length"))) for table in tables)


def slices_of(analysis: ErrorAnalysis, by: str, train: Annotations | Source | None = None) -> Breakdown:
    evaluation = analysis.evaluation
    return breakdown_of(evaluation, by, train)


def _first_rows(table: Table) -> Html:
    cut = element("p", f"These are the first {MAX_ROWS:,} of {len(table.rows):,} rows.", class_="note")
    return fragment(table_html(table._replace(rows=table.rows[:MAX_ROWS])), cut if len(table.rows) > MAX_ROWS else "")


def _mistakes_table(table: Table) -> Html:
    """With the kinds named as the highlights name them."""
    at = table.header.index("kind")
    rows = [(*row[:at], KIND_LABELS[str(row[at])], *row[at + 1 :]) for row in table.rows]
    return table_html(table._replace(rows=rows)) if rows else Html()


def scores_html(result: Result) -> Html:
    cards = []
    for scheme in SCHEMES:
        row = result[scheme]
        lines = [(score.capitalize(), _estimate(row, score)) for score in ("precision", "recall")]
        lines += [("Macro F1", fragment(percent(row["f1_macro"])))]
        lines += [(count.capitalize(), fragment(f"{row[count]:,}")) for count in COUNTS[:5]]
        details = element("dl", (part for name, value in lines for part in (element("dt", name), element("dd", value))))
        headline = element("p", element("small", "F1 "), _estimate(row, "f1"), class_="headline")
        cards.append(
            element("section", element("h3", scheme), element("p", _MEANINGS[scheme], class_="note"), headline, details)
        )
    totals = f"References: {result['strict']['possible']:,}. Predictions: {result['strict']['actual']:,}."
    if "f1_ci" in result["strict"]:
        totals += " Confidence intervals are in brackets."
    notes = (element("p", note, class_="note") for note in [totals, *footnotes(result, percent)])
    return fragment(element("h2", "Scores"), element("div", cards, class_="schemes"), notes)


def types_html(result: Result, scheme: str, most: int = MAX_TYPES) -> Html:
    others = [other for other in SCHEMES if other != scheme]
    names = ["references", "predictions", *SCORES[:2], *(f"{other} F1" for other in others)]
    header = [
        element("th", "type"),
        element("th", "F1", class_="number"),
        element("td"),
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
        values = [f"{row['possible']:,}", f"{row['actual']:,}", *(_estimate(row, score) for score in SCORES[:2])]
        values += [percent(by_scheme[other]["f1"]) for other in others]
        cells = (element("td", value, class_="number") for value in values)
        f1 = element("td", _estimate(row, "f1"), class_="number")
        rows.append([element("th", cell_text(name), scope="row"), f1, element("td", _bar(row)), *cells])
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
    return element("div", parts, class_="bar", role="img", **{"aria-label": f"F1 {percent(row['f1'])}"})


def _estimate(row: Result, score: str) -> Html:
    return estimate(row[score], row.get(f"{score}_ci"))
