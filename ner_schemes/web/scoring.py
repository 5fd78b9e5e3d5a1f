"""What the Score tab shows."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ner_schemes.align.joining import Sides, join
from ner_schemes.analysis.mistakes import ErrorAnalysis, errors
from ner_schemes.findings import view_of
from ner_schemes.formats.interface import InputFile, Source, as_input_file
from ner_schemes.formats.reading import read_side, read_sides
from ner_schemes.messages import REFERENCES, SIDES, InputError, Setting
from ner_schemes.options import split_options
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
    slices_of,
    types_html,
    view_html,
)
from ner_schemes.render.passages import passages, passages_html
from ner_schemes.web.controls import FOR_SLICES, READING
from ner_schemes.web.inputs import Choices, Pasted, in_folders, pasted, without_scratch
from ner_schemes.web.lessons import LESSONS
from ner_schemes.web.results import downloads_html, folded, sources_html
from ner_schemes.web.wording import as_control, hearing

PAGE_SIZE = 10
CONFIDENCE_LEVEL = 0.95
_MAX_ROWS = 50  # of unread answers
_MAX_SHOWN_CALL = 20_000  # characters


class Scores(NamedTuple):
    analysis: ErrorAnalysis
    summary: Html
    slices: Html
    downloads: Html


def score_lesson(name: str, settings: Choices, train: InputFile | None = None) -> Scores:
    """The controls that describe the visitor's own files do not apply."""
    lesson = LESSONS[name]
    typed = {option: text for option, text in settings.typed.items() if option not in READING} | dict(lesson.settings)
    texts = dict(zip(SIDES, (lesson.references, lesson.predictions)))
    references, predictions = (pasted(text, side) for side, text in texts.items())
    label = f"the example “{name}”"
    try:
        scores = score_sources(references, predictions, Choices(**typed), train, label)
    except InputError as error:
        raise error.moved(place=label) from None
    data = folded("The example's data", *(fragment(side.title(), element("pre", text)) for side, text in texts.items()))
    return scores._replace(summary=fragment(panel(messages([f"Example: {lesson.point}"]), data), scores.summary))


def score_sources(
    references: Source | None,
    predictions: Source | None,
    settings: Choices,
    train: InputFile | None = None,
    text_name: str = "the typed text",
) -> Scores:
    if references is None:
        raise InputError("Paste or upload the references.")
    files = in_folders([as_input_file(source) for source in (references, predictions) if source], SIDES)
    names = [text_name if isinstance(file, Pasted) else file.name for file in files]
    chosen = settings.options
    given = {name: value for name, value in chosen.items() if name not in (*FOR_SLICES, "scheme")}
    for_files, options = split_options({"confidence_level": CONFIDENCE_LEVEL} | given)
    with hearing() as notices:
        read = Sides(*read_sides(files[0], files[1] if predictions else None, for_files))
        analysis = errors(**read.sides, scheme=chosen.get("scheme", "strict"), **options)
    result, unit = analysis.result, analysis.evaluation.lined_up.unit
    lines = [
        views.how_read("References", names[0], read.references, unit),
        views.how_read("Predictions", names[-1], read.predictions, unit),
    ]
    summary = panel(
        sources_html(lines, chosen),
        messages(notices),
        scores_html(result),
        coverage_html(analysis),
        _unread_answers(read) if result.get("unparsed") else "",
        table_html(view_of(analysis.fixes).sheet) if analysis else "",
        types_html(result, analysis.scheme),
        confusion_html(analysis),
    )
    call = _python_call(files, for_files, options)
    report = without_scratch(report_page(analysis, " against ".join(dict.fromkeys(reversed(names)))))
    shown = element("pre", call) if len(call) <= _MAX_SHOWN_CALL else "It holds all your text, so download it above."
    downloads = panel(
        downloads_html("scores", views.score_view(result), html=report, py=call),
        element("h2", "The same numbers in Python"),
        shown,
    )
    return Scores(analysis, summary, _slices(analysis, chosen, train), downloads)


def sentence_page(analysis: ErrorAnalysis, kinds: Sequence[str], types: Sequence[str], page: int) -> tuple[Html, int]:
    """One page of sentences, mistakes first, and its number, which is brought within range."""
    found = passages(analysis, analysis.filter(types or None, kinds or None), with_correct=not kinds and not types)
    pages = max(1, math.ceil(len(found) / PAGE_SIZE))
    page = min(max(1, page), pages)
    heading = f"Page {page} of {pages}" if found else "No mistake matches these filters."
    shown = passages_html(analysis, found[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
    return panel(element("p", heading, class_="note"), shown), page


def _slices(analysis: ErrorAnalysis, chosen: Mapping[str, Any], train: InputFile | None) -> Html:
    """A fault here leaves the scores standing."""
    if not (by := chosen.get("by") or (train and "seen")):
        return Html()
    for_train = {name: value for name, value in chosen.items() if name in ("tag_format", "suffix", "id2label")}
    with hearing() as notices:
        try:
            for_train["tag_column"] = chosen.get("train_column")
            known = read_side(train, REFERENCES, for_train) if train and by == "seen" else None
            found = slices_of(analysis, by, known)
        except InputError as error:
            return error_panel(error.worded(_as_slice_control))
    view = views.breakdown_view(found, analysis.scheme)
    source = [views.how_read("Training data", train.name, known)] if train and known else []
    return panel(messages([*source, *notices]), view_html(view), downloads_html("slices", view))


def _as_slice_control(setting: Setting) -> str:
    return as_control(setting._replace(name="train_column") if setting.name == "tag_column" else setting)


def _unread_answers(read: Sides) -> Html:
    table = views.unparsed_view(join(read.sides)["predictions"]).sheet
    cut = f"These are the first {_MAX_ROWS} of {len(table.rows):,}. The errors command lists all."
    note = element("p", cut, class_="note") if len(table.rows) > _MAX_ROWS else ""
    return fragment(table_html(table._replace(rows=table.rows[:_MAX_ROWS])), note)


def _python_call(files: Sequence[InputFile], for_files: Mapping[str, Any], options: Mapping[str, Any]) -> str:
    arguments = [repr(file.content if isinstance(file, Pasted) else file.name) for file in files]
    arguments += [f"{name}={value!r}" for name, value in for_files.items()]
    keywords = "".join(f", {name}={value!r}" for name, value in options.items())
    has_folders = any("/" in file.name or file.is_folder for file in files)
    advice = "# Put each side's files in the folder named here, or change the paths.\n" * has_folders
    reading = f"files = ner_schemes.read_files({', '.join(arguments)})"
    return f"import ner_schemes\n\n{advice}{reading}\nresult = ner_schemes.score(**files.sides{keywords})\n"
