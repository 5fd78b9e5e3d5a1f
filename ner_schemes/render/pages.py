"""Builds the HTML report from parts that the app also shows, and the shorter HTML that a notebook shows."""

import os
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import islice
from pathlib import Path

from ner_schemes.analysis.error_analysis import ErrorAnalysis
from ner_schemes.analysis.slices import built_in_breakdowns
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.messages import Spelling, pluralize
from ner_schemes.render import views
from ner_schemes.render.markup import (
    MAX_ROWS,
    Html,
    bar,
    cell,
    element,
    folded,
    fragment,
    grid,
    html_page,
    note,
    score_html,
    table_html,
)
from ner_schemes.render.passage_html import passages_html
from ner_schemes.render.passages import error_passages, leak_passages
from ner_schemes.render.stylesheet import STYLESHEET
from ner_schemes.render.summaries import describe_reading, summarize_errors, summarize_failures
from ner_schemes.render.text import cell_text
from ner_schemes.result_types import Displayed, Passage, Table, View, html_of, view_of
from ner_schemes.scoring.result import Result, Scores
from ner_schemes.scoring.schemes import COUNTS, SCHEMES

MAX_PASSAGES = 2000
MAX_TYPES = 200
_MAX_FAILURES_LISTED = 50  # of unparsed answers, and of entities that are not in the text
_COMMON_ERRORS_LISTED = 15
_LABELS_THAT_FIT_A_PHONE = 5  # in the confusion matrix
_NOTEBOOK_ROWS = 30
_NOTEBOOK_ITEMS = 5
_NOTEBOOK_CHARACTERS = 200
_OUTCOMES = COUNTS[:5]  # correct, incorrect, partial, missed and spurious
_NO_SCRIPTS_OR_REQUESTS = "default-src 'none'; style-src 'unsafe-inline'"
_SCHEME_MEANINGS = {
    "strict": "boundaries and type",
    "exact": "boundaries, any type",
    "partial": "half credit for an overlap",
    "ent_type": "type, with any overlap",
}


def panel(*content: str) -> Html:
    """Wrap content in the element to which the stylesheet applies."""
    return element("div", *content, class_="ner")


def opening_html(result: object) -> Html:
    """Return a paragraph with the opening sentences of a result, or of a result's view."""
    if isinstance(result, ErrorAnalysis):
        sentences: Sequence[str] = summarize_errors(result)
    else:
        sentences = (result if isinstance(result, View) else view_of(result)).opening_sentences
    return element("p", " ".join(sentences), class_="lead") if sentences else Html()


def how_computed_html(lines: Iterable[str], signature: str | None = None) -> Html:
    """Return the folded section "How this was computed": how each file was read, and then the signature."""
    notes = [*lines, f"Signature: {signature}"] if signature else list(lines)
    return folded("How this was computed", *map(note, notes)) if notes else Html()


def report_page(
    analysis: ErrorAnalysis,
    title: str,
    breakdowns: Sequence[Result] | None = None,
    notices: Sequence[str] | None = None,
) -> str:
    """Write an HTML report of one system's scores and errors.

    The report has the scores under all four schemes, the errors that cost most, the scores by type and by slice, and
    the errors in their sentences. If `errors` was called with `coverage=True`, it also lists the leaks.

    Args:
        analysis: The result of `errors`.
        title: The heading of the page.
        breakdowns: The results of `breakdown` to show. By default the report slices by entity length, sentence length
            and shape, as far as the data allows.
        notices: The warnings to show near the top. By default these are the warnings that `errors` issued.

    Returns:
        The text of one HTML page. It needs no other file and runs no script. It hides the folders of absolute
        paths, such as your home folder, but it does quote the text of your data.

    Examples:
        >>> from ner_schemes import errors
        >>> analysis = errors(predictions=[["B-LOC", "O"]], references=[["B-LOC", "B-PER"]], tokens=[["Oslo", "Ada"]])
        >>> page = report_page(analysis, "My model")
        >>> page.splitlines()[0], "<h1>My model</h1>" in page
        ('<!doctype html>', True)

    See Also:
        `errors` makes the analysis, and `format_report` writes any result as text, Markdown or LaTeX.
    """
    corpora = analysis.evaluation.alignment.corpora
    sources = [describe_reading(role.title(), None, corpus) for role, corpus in corpora.items()]
    warnings = map(str, analysis.notices) if notices is None else notices
    failure_tables = (view_of(rows).tables[0] for rows in (analysis.unparsed, analysis.made_up) if rows)
    if breakdowns is None:
        breakdowns = list(built_in_breakdowns(analysis.evaluation))
    content = panel(
        element("h1", title),
        opening_html(analysis),
        fragment(element("p", warning, class_="message") for warning in warnings),
        how_computed_html(sources, analysis.result["signature"]),
        scores_html(analysis.result),
        coverage_html(analysis),
        fixes_html(analysis),
        fragment(table_html(table, _MAX_FAILURES_LISTED) for table in failure_tables),
        types_html(analysis.result, analysis.scheme),
        confusion_html(analysis),
        fragment(table_html(views.breakdown_view(each, analysis.scheme).tables[0]) for each in breakdowns),
        table_html(view_of(analysis.most_common(_COMMON_ERRORS_LISTED)).tables[0]) if analysis else "",
        _errors_in_text_html(analysis),
    )
    return _hide_folders(html_page(title, STYLESHEET, content, _NO_SCRIPTS_OR_REQUESTS), corpora.values())


def _errors_in_text_html(analysis: ErrorAnalysis) -> Html:
    """Return the report's last section, which counts the errors and shows each error in its sentence."""
    total = f"{pluralize(len(analysis), 'error')} under the {analysis.scheme} scheme."
    if analysis and analysis[0].id is None:
        total += " Items are numbered from 1."
    passages = _first_passages_html(error_passages(analysis, rows=analysis), MAX_PASSAGES)
    return fragment(element("h2", "Errors in the text"), note(total), passages)


def _first_passages_html(passages: Iterator[Passage], limit: int) -> Html:
    """Return the first passages, and a note if there are more."""
    html = passages_html(islice(passages, limit))
    if next(passages, None) is None:
        return html
    advice = "To see every passage, use format_report or the command line."
    return fragment(html, note(f"These are the first {limit:,} passages. {advice}"))


def _hide_folders(page: str, corpora: Iterable[Corpus]) -> str:
    """Replace the paths of the input files by their names, wherever they occur in a page.

    People pass reports on, and a path such as /home/ada/data/test.conll reveals who made the report.
    """
    names = [corpus.origin.name for corpus in corpora if corpus.origin]
    for name in sorted(names, key=len, reverse=True):
        path = Path(name)
        is_outside_working_folder = path.is_absolute() or ".." in path.parts
        has_folders = len(path.parts) > 2  # The first part is the root or "..", and the last is the file's name.
        if is_outside_working_folder and has_folders:
            page = page.replace(escape(str(path)), escape(path.name)).replace(escape(name), escape(path.name))
    home = os.path.expanduser(f"~{os.sep}")  # noqa: PTH111 (unlike Path.home, this works for a user with no home)
    return page.replace(escape(home), f"~{os.sep}") if home != os.sep else page


@html_of.register
def _view_in_notebook(result: Displayed) -> str:
    view = view_of(result)
    return _notebook_cell(opening_html(view), view_html(view, _NOTEBOOK_ROWS), how_computed_html((), view.signature))


@html_of.register
def _scores_in_notebook(scores: Scores) -> str:
    tables = scores_html(scores), types_html(scores, "strict", _NOTEBOOK_ROWS)
    return _notebook_cell(opening_html(scores), *tables, how_computed_html((), scores["signature"]))


@html_of.register
def _corpus_in_notebook(corpus: Corpus) -> str:
    """Show the first items of a corpus. The result of a vote also reports the failed predictions of its voters."""
    head = corpus[:_NOTEBOOK_ITEMS]
    texts = head.plain_texts or [""] * len(head)
    rows = [[text[:_NOTEBOOK_CHARACTERS], str(item)[:_NOTEBOOK_CHARACTERS]] for text, item in zip(texts, head)]
    table = table_html(Table(repr(corpus).strip("<>"), ["text", "annotations"], rows))
    return _notebook_cell(*map(note, summarize_failures(corpus)), table)


def _notebook_cell(*parts: str) -> str:
    return str(fragment(element("style", Html(STYLESHEET)), panel(*parts)))


def view_html(view: View, max_rows: int = MAX_ROWS, spell: Spelling = str) -> Html:
    """Return a view's tables, first passages and notes. `spell` writes the options that a note names."""
    parts = [table_html(table, max_rows, spell) for table in view.tables]
    if view.passages and (passages := _first_passages_html(view.passages.make_passages(), _NOTEBOOK_ITEMS)):
        parts += [element("h2", view.passages.title), passages]
    return fragment(parts, map(note, view.notes))


def fixes_html(analysis: ErrorAnalysis) -> Html:
    """Return the table of how much F1 would rise if each kind of error were fixed."""
    return table_html(view_of(analysis.fixes).tables[0]) if analysis else Html()


def coverage_html(analysis: ErrorAnalysis) -> Html:
    """Return the coverage of each type and the leaks, or nothing if coverage was not computed."""
    if "coverage" not in analysis.result:
        return Html()
    coverage = table_html(views.coverage_table(analysis.result))
    if not analysis.leaks:
        return fragment(coverage, note("Every reference is fully covered."))
    passages = _first_passages_html(leak_passages(analysis.leaks, rows=analysis.leaks), MAX_PASSAGES)
    return fragment(coverage, element("h2", analysis.leaks.title), folded(analysis.leaks.note, passages))


def scores_html(result: Result) -> Html:
    """Return a card of scores for each of the four schemes, with the notes that apply to all four."""
    cards = element("div", (_scheme_card(scheme, result[scheme]) for scheme in SCHEMES), class_="schemes")
    return fragment(element("h2", "Scores"), cards, map(note, views.footnotes(result)))


def _scheme_card(scheme: str, row: Result) -> Html:
    """Return one scheme's scores, and a bar that is divided by outcome. The counts below the bar are its legend."""

    def score(key: str) -> Html:
        return score_html(row[key], row.get(f"{key}_ci"))

    labels = {"precision": "Precision", "recall": "Recall", "fbeta": "F-beta", "f1_macro": "Macro F1"}
    scores = [fragment(element("dt", label), element("dd", score(key))) for key, label in labels.items() if key in row]
    counts = [
        fragment(element("dt", outcome.title(), class_=outcome), element("dd", f"{row[outcome]:,}"))
        for outcome in _OUTCOMES
    ]
    total = max(1, sum(row[outcome] for outcome in _OUTCOMES))  # at least 1, to avoid a division by zero
    return element(
        "section",
        element("h3", scheme),
        note(_SCHEME_MEANINGS[scheme]),
        element("p", element("small", "F1 "), score("f1"), class_="headline"),
        element("dl", scores),
        bar({outcome: row[outcome] / total for outcome in _OUTCOMES}),
        element("dl", counts, class_="legend"),
    )


def types_html(result: Result, scheme: str, max_types: int = MAX_TYPES) -> Html:
    """Return the table of scores by type. If there are too many types, it keeps those with the most errors."""

    def count_errors(entity_type: str) -> int:
        row = result["per_type"][entity_type][scheme]
        return int(row["possible"] - row["correct"] + row["spurious"])

    per_type = result["per_type"]
    worst = set(sorted(per_type, key=count_errors, reverse=True)[:max_types])
    kept = {name: row for name, row in per_type.items() if name in worst}
    html = table_html(views.types_table({**result, "per_type": kept}, scheme))
    if len(kept) < len(per_type):
        return fragment(html, note(f"Of {len(per_type):,} types, only the {max_types} with the most errors are shown."))
    return html


def confusion_html(analysis: ErrorAnalysis) -> Html:
    """Return the confusion matrix of the types as a heat map.

    The diagonal is shaded on its own scale. On one scale, its large counts would leave every error almost white.
    """
    confusion = analysis.confusion.most_confused(views.MAX_CONFUSED_TYPES)
    labels = list(map(cell_text, confusion.labels))
    entries = [
        (row, column, "same" if row == column else "other", count)
        for row, counts in enumerate(confusion.counts)
        for column, count in enumerate(counts)
    ]
    highest = {"same": 1, "other": 1}  # the largest count on the diagonal and off it; 1 avoids a division by zero
    for _, _, style, count in entries:
        highest[style] = max(highest[style], count)
    rows = [[cell(label, "reference", "text")] for label in labels]
    for row, column, style, count in entries:
        heat = (count / highest[style]) ** 0.6  # the power makes small counts visible
        rows[row].append(cell(f"{count:,}" if count else "", labels[column], style, style=f"--heat:{heat:.2f}"))
    may_wrap = len(labels) > _LABELS_THAT_FIT_A_PHONE
    return fragment(
        element("h2", "Confusion between types"),
        note('Rows are reference types, and columns are predicted types. "none" is a missed or spurious entity.'),
        grid([element("td"), *(element("th", label) for label in labels)], rows, "heat", may_wrap),
    )
