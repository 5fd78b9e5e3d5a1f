"""Results as a notebook shows them: the report's own parts, cut short."""

from typing import Any

from ner_schemes.analysis.mistakes import ErrorAnalysis
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.render.dispatch import view_of
from ner_schemes.render.markup import Html, element, fragment, table_html
from ner_schemes.render.pages import panel, scores_html, types_html, view_html
from ner_schemes.render.passages import passages
from ner_schemes.render.sentences import passages_html
from ner_schemes.render.stylesheet import STYLESHEET
from ner_schemes.render.text import Table
from ner_schemes.render.views import fixes_view

MAX_ROWS = 30
MAX_ITEMS = 5
_MAX_CHARACTERS = 200


def notebook_html(result: Any) -> str:
    return str(fragment(element("style", Html(STYLESHEET)), panel(*_parts(result))))


def _parts(result: Any) -> list[str]:
    if isinstance(result, dict) and "strict" in result:
        return [scores_html(result), types_html(result, "strict", MAX_ROWS)]
    if isinstance(result, ErrorAnalysis):
        first = passages_html(result, passages(result, result)[:MAX_ITEMS])
        return [table_html(fixes_view(result).sheet), element("p", repr(result), class_="note"), first]
    if isinstance(result, Corpus):
        head = result[:MAX_ITEMS]
        words = head.plain_texts or [""] * len(head)
        rows = [[text[:_MAX_CHARACTERS], str(item)[:_MAX_CHARACTERS]] for text, item in zip(words, head)]
        return [table_html(Table(repr(result).strip("<>"), ["words", "annotations"], rows))]
    view = view_of(result)
    tables = [table._replace(rows=table.rows[:MAX_ROWS]) for table in view.tables]
    is_cut = any(len(table.rows) > MAX_ROWS for table in view.tables)
    notes = [*view.notes[:MAX_ROWS], *[f"Tables stop after {MAX_ROWS} rows; to_pandas() has all."] * is_cut]
    return [view_html(view._replace(tables=tables, notes=notes))]
