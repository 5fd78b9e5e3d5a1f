"""The parts of the HTML report, the page that holds them, and the same parts cut short for a notebook."""

import os
from collections.abc import Iterable, Sequence
from html import escape
from itertools import islice
from pathlib import Path

from ner_schemes.analysis.error_analysis import ErrorAnalysis
from ner_schemes.analysis.slices import built_in_breakdowns
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.messages import pluralize
from ner_schemes.render import views
from ner_schemes.render.markup import (
    MAX_ROWS,
    Html,
    bar,
    cell,
    element,
    estimate,
    folded,
    fragment,
    grid,
    note,
    percent,
    table_html,
)
from ner_schemes.render.passages import passages, passages_html
from ner_schemes.render.stylesheet import STYLESHEET
from ner_schemes.render.summaries import analysis_lead, how_read, score_lead
from ner_schemes.render.text import cell_text
from ner_schemes.result_types import Displayed, Table, View, html_of, view_of
from ner_schemes.scoring.result import Result, Scores
from ner_schemes.scoring.schemes import COUNTS, SCHEMES

MAX_PASSAGES = 2000
MAX_TYPES = 200
_MAX_LISTED = 50  # of unread answers and of made-up mentions
_NOTEBOOK_ROWS, _NOTEBOOK_ITEMS, _NOTEBOOK_CHARACTERS = 30, 5, 200
_OUTCOMES = COUNTS[:5]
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


def lead_html(result: object) -> Html:
    """The answer in a sentence or two, for any result or for its view."""
    if isinstance(result, ErrorAnalysis):
        sentences: Sequence[str] = analysis_lead(result)
    else:
        sentences = (result if isinstance(result, View) else view_of(result)).lead
    return element("p", " ".join(sentences), class_="lead") if sentences else Html()


def provenance_html(lines: Iterable[str], signature: str | None = None) -> Html:
    """A fold for how the files were read, and the signature."""
    said = [*lines, f"Signature: {signature}"] if signature else list(lines)
    return folded("How this was computed", *map(note, said)) if said else Html()


def report_page(
    analysis: ErrorAnalysis,
    title: str,
    breakdowns: Sequence[Result] | None = None,
    notices: Sequence[str] | None = None,
) -> str:
    """Writes the HTML report.

    Args:
        analysis: what `errors` returns.
        title: the page's heading.
        breakdowns: results of `breakdown` to show. By default, those by length and shape that the data allows.
        notices: shown below the answer. By default, those that `errors` gave.

    Returns:
        One page that needs no other file, runs no script and names files without their folders. With the option
        `coverage` it lists the leaks.
    """
    found = list(islice(passages(analysis, analysis), MAX_PASSAGES + 1))
    total = f"{pluralize(len(analysis), 'mistake')} under the {analysis.scheme} scheme."
    if len(found) > MAX_PASSAGES:
        total += f" The first {MAX_PASSAGES:,} passages follow; the errors command lists all."
    corpora = analysis.evaluation.alignment.corpora
    lines = [how_read(side.title(), None, corpus) for side, corpus in corpora.items()]
    content = panel(
        element("h1", title),
        lead_html(analysis),
        messages(map(str, analysis.notices) if notices is None else notices),
        provenance_html(lines, analysis.result["signature"]),
        analysis_html(analysis),
        slices_html(analysis, breakdowns),
        table_html(view_of(analysis.most_common(15)).tables[0]) if analysis else "",
        element("h2", "Mistakes in the text"),
        note(total),
        passages_html(analysis, found[:MAX_PASSAGES]),
    )
    head = Html(
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
    )
    head = element("head", head, element("title", title), element("style", Html(STYLESHEET)))
    page = element("html", head, element("body", content, class_="ner-page"), lang="en")
    return f"<!doctype html>\n{_without_folders(page, corpora.values())}\n"


def _without_folders(page: str, corpora: Iterable[Corpus]) -> str:
    """Reports get passed on, and a path tells who wrote them. It may stand in any heading, table or notice."""
    for name in sorted((corpus.origin.name for corpus in corpora if corpus.origin), key=len, reverse=True):
        path = Path(name)
        if len(path.parts) > 2 and (path.is_absolute() or ".." in path.parts):
            page = page.replace(escape(str(path)), escape(path.name)).replace(escape(name), escape(path.name))
    home = os.path.expanduser(f"~{os.sep}")  # noqa: PTH111 (it does not fail where there is no home)
    return page.replace(escape(home), f"~{os.sep}") if home != os.sep else page


@html_of.register
def _view_in_notebook(result: Displayed) -> str:
    view = view_of(result)
    return _notebook_cell(lead_html(view), view_html(view, _NOTEBOOK_ROWS), provenance_html((), view.signature))


@html_of.register
def _scores_in_notebook(scores: Scores) -> str:
    lead = element("p", " ".join(score_lead(scores)), class_="lead")
    tables = scores_html(scores), types_html(scores, "strict", _NOTEBOOK_ROWS)
    return _notebook_cell(lead, *tables, provenance_html((), scores["signature"]))


@html_of.register
def _analysis_in_notebook(analysis: ErrorAnalysis) -> str:
    first = passages_html(analysis, list(islice(passages(analysis, analysis), _NOTEBOOK_ITEMS)))
    return _notebook_cell(lead_html(analysis), fixes_html(analysis), note(repr(analysis)), first)


@html_of.register
def _corpus_in_notebook(corpus: Corpus) -> str:
    head = corpus[:_NOTEBOOK_ITEMS]
    words = head.plain_texts or [""] * len(head)
    rows = [[text[:_NOTEBOOK_CHARACTERS], str(item)[:_NOTEBOOK_CHARACTERS]] for text, item in zip(words, head)]
    return _notebook_cell(table_html(Table(repr(corpus).strip("<>"), ["words", "annotations"], rows)))


def _notebook_cell(*parts: str) -> str:
    return str(fragment(element("style", Html(STYLESHEET)), panel(*parts)))


def view_html(view: View, most: int = MAX_ROWS) -> Html:
    """The tables and their notes, without the lead and the signature."""
    return fragment((table_html(table, most) for table in view.tables), map(note, view.notes))


def analysis_html(analysis: ErrorAnalysis) -> Html:
    """All that is known of one system but its slices and its passages."""
    lists = (view_of(rows).tables[0] for rows in (analysis.unparsed, analysis.made_up) if rows)
    return fragment(
        scores_html(analysis.result),
        coverage_html(analysis),
        fixes_html(analysis),
        (table_html(table, _MAX_LISTED) for table in lists),
        types_html(analysis.result, analysis.scheme),
        confusion_html(analysis),
    )


def fixes_html(analysis: ErrorAnalysis) -> Html:
    return table_html(view_of(analysis.fixes).tables[0]) if analysis else Html()


def coverage_html(analysis: ErrorAnalysis) -> Html:
    """With the leaks. It is empty unless coverage was asked for."""
    if "coverage" not in analysis.result:
        return Html()
    leaks = (
        table_html(view_of(analysis.leaks).tables[0]) if analysis.leaks else note("Every reference is wholly covered.")
    )
    return fragment(table_html(views.coverage_table(analysis.result)), leaks)


def slices_html(analysis: ErrorAnalysis, breakdowns: Sequence[Result] | None = None) -> Html:
    """By default, the built-in breakdowns that part the entities into more than one slice."""
    shown = built_in_breakdowns(analysis.evaluation) if breakdowns is None else breakdowns
    return fragment(table_html(views.breakdown_view(each, analysis.scheme).tables[0]) for each in shown)


def scores_html(result: Result) -> Html:
    cards = element("div", (_card(scheme, result[scheme]) for scheme in SCHEMES), class_="schemes")
    notes = ["Confidence intervals are in brackets."] if "f1_ci" in result["strict"] else []
    return fragment(element("h2", "Scores"), cards, map(note, notes + views.footnotes(result, percent)))


def _card(scheme: str, row: Result) -> Html:
    """The counts below the bar are its legend."""
    total = sum(row[outcome] for outcome in _OUTCOMES) or 1
    scores = {"Precision": "precision", "Recall": "recall", "F-beta": "fbeta", "Macro F1": "f1_macro"}
    lines = [(element("dt", name), element("dd", _estimate(row, key))) for name, key in scores.items() if key in row]
    counts = [(element("dt", each.title(), class_=each), element("dd", f"{row[each]:,}")) for each in _OUTCOMES]
    return element(
        "section",
        element("h3", scheme),
        note(_MEANINGS[scheme]),
        element("p", element("small", "F1 "), _estimate(row, "f1"), class_="headline"),
        element("dl", *lines),
        bar({outcome: row[outcome] / total for outcome in _OUTCOMES}),
        element("dl", *counts, class_="legend"),
    )


def _estimate(row: Result, score: str) -> Html:
    return estimate(row[score], row.get(f"{score}_ci"))


def types_html(result: Result, scheme: str, most: int = MAX_TYPES) -> Html:
    rows = {name: row[scheme] for name, row in result["per_type"].items()}
    wrong = {name: row["possible"] - row["correct"] + row["spurious"] for name, row in rows.items()}
    shown = set(sorted(wrong, key=wrong.__getitem__, reverse=True)[:most])
    kept = {name: row for name, row in result["per_type"].items() if name in shown}
    cut = note(f"These are the {most} of {len(rows):,} types with the most mistakes.") if len(rows) > most else ""
    return fragment(table_html(views.types_table({**result, "per_type": kept}, scheme)), cut)


def confusion_html(analysis: ErrorAnalysis) -> Html:
    """Agreement and confusion are shaded on separate scales, or the diagonal would drown the mistakes."""
    confusion = analysis.confusion.most_confused(views.MAX_CONFUSED_TYPES)
    labels = list(map(cell_text, confusion.labels))
    cells = [(down == across, count) for down, row in enumerate(confusion.counts) for across, count in enumerate(row)]
    highest = {kind: max([1, *(count for same, count in cells if same == kind)]) for kind in (True, False)}
    rows = [[cell(label, "reference", "text")] for label in labels]
    for down, counts in enumerate(confusion.counts):
        for across, count in enumerate(counts):
            style, heat = (
                "same" if down == across else "other",
                f"--heat:{(count / highest[down == across]) ** 0.6:.2f}",
            )
            rows[down].append(cell(f"{count:,}" if count else "", labels[across], style, style=heat))
    return fragment(
        element("h2", "Confusion between types"),
        note('A row has what the references of a type were predicted as. "none" is a missed or spurious entity.'),
        grid([element("td"), *(element("th", label) for label in labels)], rows, "heat"),
    )
