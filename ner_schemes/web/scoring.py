"""The Score and Compare tabs."""

import json
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.analysis.mistakes import ErrorAnalysis, errors
from ner_schemes.formats.alignment import Aligned
from ner_schemes.formats.reading import Source, Text, compare_files, read_files
from ner_schemes.formats.source import located
from ner_schemes.render.markup import Html, data_url, element
from ner_schemes.render.pages import confusion_html, messages, panel, report_page, scores_html, types_html, view_html
from ner_schemes.render.sentences import passages, passages_html
from ner_schemes.render.styles import as_csv
from ner_schemes.render.views import comparison_view, score_view
from ner_schemes.scoring.result import type_warnings
from ner_schemes.web.inputs import MAX_SYSTEMS, Settings, uploaded

PAGE_SIZE = 10
CONFIDENCE_LEVEL = 0.95
_MAX_WRITTEN_OUT = 1500  # characters of data that the Python call may spell out


class Scores(NamedTuple):
    analysis: ErrorAnalysis
    summary: Html
    downloads: Html
    python_call: str


def score_sources(metric: Any, references: Source | None, predictions: Source | None, settings: Settings) -> Scores:
    if references is None:
        raise ValueError("Paste or upload the references.")
    notices: list[str] = []
    aligned = read_files(references, predictions, settings.columns, notify=notices.append)
    options = settings.options | {"confidence_level": CONFIDENCE_LEVEL}
    with located(aligned.files):
        analysis = errors(**aligned.sides, **aligned.words, **settings.options)
        result = analysis.result = metric.compute(**aligned.sides, **options)
        contents = {
            "json": ("application/json", json.dumps(result, indent=2)),
            "csv": ("text/csv", as_csv(score_view(result).sheet)),
            "html": ("text/html", report_page(analysis, "Named-entity scores")),
        }
    notices += aligned.mode_notices(settings.mode) + type_warnings(result["per_type"])
    summary = panel(messages(notices), scores_html(result), types_html(result, "strict"), confusion_html(analysis))
    # The links hold their own content, so no result is ever a file on the server that another visitor could fetch.
    links = (
        element(
            "a",
            f"Download {kind.upper()}",
            href=data_url(text.encode(errors="replace"), media),
            download=f"scores.{kind}",
        )
        for kind, (media, text) in contents.items()
    )
    downloads = panel(element("p", links, class_="downloads"))
    return Scores(analysis, summary, downloads, _python_call(aligned, (references, predictions), settings, options))


def sentence_page(analysis: ErrorAnalysis, kinds: Sequence[str], types: Sequence[str], page: int) -> tuple[Html, int]:
    """One page of sentences, mistakes first, and its number, which is brought within range."""
    found = passages(analysis, analysis.filter(types or None, kinds or None), with_correct=not kinds and not types)
    pages = max(1, math.ceil(len(found) / PAGE_SIZE))
    page = min(max(1, page), pages)
    heading = f"Page {page} of {pages}" if found else "No mistake matches these filters."
    shown = passages_html(analysis, found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
    return panel(element("p", heading, class_="note"), shown), page


def compare_uploads(references: str | None, systems: Sequence[str] | None, scheme: str, settings: Settings) -> Html:
    if not references or not 2 <= len(systems or ()) <= MAX_SYSTEMS:
        raise ValueError(f"Upload the references and the predictions of 2 to {MAX_SYSTEMS} systems.")
    notices: list[str] = []
    sources = [uploaded(path) for path in systems or ()]
    comparison = compare_files(
        uploaded(references), sources, settings.columns, notices.append, scheme=scheme, **settings.options
    )
    return panel(messages(notices), view_html(comparison_view(comparison)))


def _python_call(
    aligned: Aligned, sources: Sequence[Source | None], settings: Settings, options: dict[str, Any]
) -> str:
    # A Space knows its own name, and is the metric's address.
    lines = [
        "import evaluate",
        "",
        f"metric = evaluate.load({os.environ.get('SPACE_ID', './ner_schemes_metric.py')!r})",
    ]
    sides = {side: repr(list(rows[:_MAX_WRITTEN_OUT])) for side, rows in aligned.sides.items()}
    if sum(map(len, sides.values())) > _MAX_WRITTEN_OUT:
        names = [repr(source.name if isinstance(source, Text) else Path(source).name) for source in sources if source]
        names += [f"tag_column={settings.columns!r}"] if settings.columns else []
        lines[1:1] = ["import ner_schemes"]
        lines.append(f"files = ner_schemes.read_files({', '.join(names)})")
        sides = {side: f"files.{side}" for side in sides}
    keywords = sides | {name: repr(value) for name, value in options.items()}
    return "\n".join(
        [*lines, "result = metric.compute(", *(f"    {name}={value}," for name, value in keywords.items()), ")"]
    )
