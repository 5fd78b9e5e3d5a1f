"""What the Score tab shows."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ner_schemes.analysis.mistakes import ErrorAnalysis
from ner_schemes.findings import view_of
from ner_schemes.formats.interface import InputFile
from ner_schemes.jobs.scoring import REPORT_DEFAULTS, find_mistakes, slice_mistakes, unparsed_answers
from ner_schemes.jobs.settings import Settings
from ner_schemes.messages import SIDES, InputError
from ner_schemes.options import READ_FILE_OPTIONS, SCORE_OPTIONS, only
from ner_schemes.render import views
from ner_schemes.render.markup import Html, element, fragment, table_html
from ner_schemes.render.pages import (
    confusion_html,
    coverage_html,
    error_panel,
    messages,
    panel,
    report_page,
    scores_html,
    types_html,
    view_html,
)
from ner_schemes.render.passages import passages, passages_html
from ner_schemes.render.words import how_read
from ner_schemes.web.inputs import Pasted, chosen, for_example, in_folders, pasted, without_scratch
from ner_schemes.web.lessons import LESSONS
from ner_schemes.web.results import as_control, downloads_html, folded, hearing, sources_html

PAGE_SIZE = 10
_MAX_ROWS = 50  # of unread answers
_MAX_SHOWN_CALL = 20_000  # characters


class ScorePanels(NamedTuple):
    analysis: ErrorAnalysis
    summary: Html
    slices: Html
    downloads: Html


def score_lesson(name: str, typed: Mapping[str, str], train: InputFile | None = None) -> ScorePanels:
    lesson = LESSONS[name]
    settings = chosen(for_example(typed) | dict(lesson.settings))
    texts = dict(zip(SIDES, (lesson.references, lesson.predictions)))
    references, predictions = (pasted(text, side) for side, text in texts.items())
    label = f"the example “{name}”"
    try:
        scores = score_sources(references, predictions, settings, train, label)
    except InputError as error:
        raise error.moved(place=label) from None
    data = folded("The example's data", *(fragment(side.title(), element("pre", text)) for side, text in texts.items()))
    return scores._replace(summary=fragment(panel(messages([f"Example: {lesson.point}"]), data), scores.summary))


def score_sources(
    references: InputFile | None,
    predictions: InputFile | None,
    settings: Settings,
    train: InputFile | None = None,
    text_name: str = "the typed text",
) -> ScorePanels:
    if references is None:
        raise InputError("Paste or upload the references.")
    files = in_folders([file for file in (references, predictions) if file], SIDES)
    names = [text_name if isinstance(file, Pasted) else file.name for file in files]
    given = {**REPORT_DEFAULTS, **settings}
    with hearing() as notices:
        analysis, read = find_mistakes(files[0], files[1] if predictions else None, given)
    result, unit = analysis.result, analysis.evaluation.lined_up.unit
    lines = [how_read(role, name, corpus, unit) for (role, corpus), name in zip(read, (names[0], names[-1]))]
    summary = panel(
        sources_html(lines, settings),
        messages(notices),
        scores_html(result),
        coverage_html(analysis),
        _unread_answers(analysis) if result.get("unparsed") else "",
        table_html(view_of(analysis.fixes).sheet) if analysis else "",
        types_html(result, analysis.scheme),
        confusion_html(analysis),
    )
    call = _python_call(files, given)
    report = without_scratch(report_page(analysis, " against ".join(dict.fromkeys(reversed(names)))))
    shown = element("pre", call) if len(call) <= _MAX_SHOWN_CALL else "It holds all your text, so download it above."
    downloads = panel(
        downloads_html("scores", views.score_view(result), html=report, py=call),
        element("h2", "The same numbers in Python"),
        shown,
    )
    return ScorePanels(analysis, summary, _slices(analysis, settings, train), downloads)


def sentence_page(analysis: ErrorAnalysis, kinds: Sequence[str], types: Sequence[str], page: int) -> tuple[Html, int]:
    """One page of sentences, mistakes first, and its number, which is brought within range."""
    found = passages(analysis, analysis.filter(types or None, kinds or None), with_correct=not kinds and not types)
    pages = max(1, math.ceil(len(found) / PAGE_SIZE))
    page = min(max(1, page), pages)
    heading = f"Page {page} of {pages}" if found else "No mistake matches these filters."
    shown = passages_html(analysis, found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
    return panel(element("p", heading, class_="note"), shown), page


def _slices(analysis: ErrorAnalysis, settings: Settings, train: InputFile | None) -> Html:
    """A fault here leaves the scores standing. The training data may stay in its box while other slices are shown."""
    with hearing() as notices:
        try:
            slices, read = slice_mistakes(analysis, train if settings.get("by", "seen") == "seen" else None, settings)
        except InputError as error:
            return error_panel(error.worded(as_control))
    if slices is None:
        return Html()
    lines = [how_read(role, None, corpus) for role, corpus in read]
    view = views.breakdown_view(slices, analysis.scheme)
    return panel(messages([*lines, *notices]), view_html(view), downloads_html("slices", view))


def _unread_answers(analysis: ErrorAnalysis) -> Html:
    table = unparsed_answers(analysis).sheet
    cut = f"These are the first {_MAX_ROWS} of {len(table.rows):,}. The errors command lists all."
    note = element("p", cut, class_="note") if len(table.rows) > _MAX_ROWS else ""
    return fragment(table_html(table._replace(rows=table.rows[:_MAX_ROWS])), note)


def _python_call(files: Sequence[InputFile], settings: Settings) -> str:
    arguments = [repr(file.content if isinstance(file, Pasted) else file.name) for file in files]
    arguments += [f"{name}={value!r}" for name, value in only(READ_FILE_OPTIONS, settings).items()]
    keywords = "".join(f", {name}={value!r}" for name, value in only(SCORE_OPTIONS, settings).items())
    has_folders = any("/" in file.name or file.is_folder for file in files)
    advice = "# Put each side's files in the folder named here, or change the paths.\n" if has_folders else ""
    reading = f"files = ner_schemes.read_files({', '.join(arguments)})"
    return f"import ner_schemes\n\n{advice}{reading}\nresult = ner_schemes.score(**files.sides{keywords})\n"
