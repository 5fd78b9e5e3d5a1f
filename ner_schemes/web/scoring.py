"""The Score and Compare tabs."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.analysis.comparison import compare
from ner_schemes.analysis.mistakes import ErrorAnalysis, errors
from ner_schemes.formats.interface import Source, as_input_file
from ner_schemes.formats.reading import read_sides, read_systems, split_options
from ner_schemes.messages import InputError
from ner_schemes.render.markup import Html, data_url, element
from ner_schemes.render.pages import confusion_html, messages, panel, report_page, scores_html, types_html, view_html
from ner_schemes.render.sentences import passages, passages_html
from ner_schemes.render.styles import as_csv
from ner_schemes.render.views import comparison_view, score_view
from ner_schemes.web.inputs import MAX_SYSTEMS, Choices, uploaded
from ner_schemes.web.wording import hearing

PAGE_SIZE = 10
CONFIDENCE_LEVEL = 0.95
_MAX_WRITTEN_OUT = 1500  # characters of data that the Python call may spell out


class Scores(NamedTuple):
    analysis: ErrorAnalysis
    summary: Html
    downloads: Html
    python_call: str


def score_sources(references: Source | None, predictions: Source | None, settings: Choices) -> Scores:
    if references is None:
        raise InputError("Paste or upload the references.")
    for_files, options = split_options(settings.options | {"confidence_level": CONFIDENCE_LEVEL})
    with hearing() as notices:
        analysis = errors(**read_sides(references, predictions, for_files).sides, **options)
    result = analysis.result
    contents = {
        "json": ("application/json", json.dumps(result, indent=2)),
        "csv": ("text/csv", as_csv(score_view(result).sheet)),
        "html": ("text/html", report_page(analysis, "Named-entity scores")),
    }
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
    return Scores(analysis, summary, downloads, _python_call((references, predictions), for_files, options))


def sentence_page(analysis: ErrorAnalysis, kinds: Sequence[str], types: Sequence[str], page: int) -> tuple[Html, int]:
    """One page of sentences, mistakes first, and its number, which is brought within range."""
    found = passages(analysis, analysis.filter(types or None, kinds or None), with_correct=not kinds and not types)
    pages = max(1, math.ceil(len(found) / PAGE_SIZE))
    page = min(max(1, page), pages)
    heading = f"Page {page} of {pages}" if found else "No mistake matches these filters."
    shown = passages_html(analysis, found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
    return panel(element("p", heading, class_="note"), shown), page


def compare_uploads(references: str | None, systems: Sequence[str] | None, scheme: str, settings: Choices) -> Html:
    if not references or not 2 <= len(systems or ()) <= MAX_SYSTEMS:
        raise InputError(f"Upload the references and the predictions of 2 to {MAX_SYSTEMS} systems.")
    for_files, options = split_options(settings.options)
    with hearing() as notices:
        expected, corpora = read_systems(uploaded(references), [uploaded(path) for path in systems or ()], for_files)
        comparison = compare(corpora, expected, scheme, **options)
    return panel(messages(notices), view_html(comparison_view(comparison)))


def _python_call(sources: Sequence[Source | None], for_files: dict[str, Any], options: dict[str, Any]) -> str:
    files = [as_input_file(source) for source in sources if source]
    is_short = all(not file.is_folder and len(file.data) <= _MAX_WRITTEN_OUT for file in files)
    arguments = [repr(file.data if is_short else Path(file.name).name) for file in files]
    arguments += [f"{name}={value!r}" for name, value in for_files.items()]
    keywords = "".join(f", {name}={value!r}" for name, value in options.items())
    reading = f"files = ner_schemes.read_files({', '.join(arguments)})"
    return f"import ner_schemes\n\n{reading}\nresult = ner_schemes.score(**files.sides{keywords})"
