"""Builds the result of the Score tab."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.analysis.error_analysis import KINDS, ErrorAnalysis, errors
from ner_schemes.analysis.slices import BUILT_IN, built_in_breakdowns
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Origin
from ner_schemes.formats.answers.read_answers import read_answers
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.read_file import open_input, read_file
from ner_schemes.jobs.breakdown import slice_analysis
from ner_schemes.jobs.files import read_corpora_to_score
from ner_schemes.jobs.settings import Settings
from ner_schemes.messages import (
    PREDICTIONS,
    REFERENCES,
    SIDES,
    InputError,
    Notice,
    Setting,
    collect_warnings,
    defer_warnings,
)
from ner_schemes.options import DEFAULT_CONFIDENCE_LEVEL, OPTIONS, READ_FILE_OPTIONS, SCORE_OPTIONS, only
from ner_schemes.render import pages, views
from ner_schemes.render.markup import element, fragment, note, table_html
from ner_schemes.render.passage_html import passages_html
from ner_schemes.render.passages import error_passages, leak_passages
from ner_schemes.render.summaries import KIND_LABELS, describe_reading
from ner_schemes.result_types import Listing, view_of
from ner_schemes.web.advice import as_control, message_html
from ner_schemes.web.inputs import Files, PastedText, prefix_equal_names
from ner_schemes.web.llm_answers import LLM_ANSWERS, holds_bare_answers, split_answers
from ner_schemes.web.results import (
    Choices,
    Downloads,
    MissingInputError,
    Section,
    ToolResult,
    choose,
    choose_type,
    paginate,
    prompt_on_error,
    view_downloads,
)

_MIN_ITEMS_FOR_INTERVALS = 20  # with fewer items, there are intervals only if the visitor sets a level
_MAX_PASSAGES_ABOVE_SCORES = 3
_MAX_CODE_SHOWN = 20_000  # characters


class _Inputs(NamedTuple):
    """Holds the two corpora, and the Python code that reads them in the same way."""

    references: Corpus
    predictions: Corpus
    reading_code: str
    arguments_code: str  # passes the two corpora to `score`


def score(settings: Settings, references: Files, predictions: Files = (), train: Files = ()) -> ToolResult:
    """Score the predictions. Without a file of predictions, the file of references must hold both."""
    if holds_bare_answers(settings) and not predictions:
        raise MissingInputError("Now add the LLM's answers as the predictions.")
    files = prefix_equal_names([*references, *predictions], SIDES)
    read = _read_with_answers if holds_bare_answers(settings) else _read_files
    with defer_warnings() as warnings, prompt_on_error("the predictions", may_be_missing=not predictions):
        inputs = read(files, settings)
        options = only(SCORE_OPTIONS, settings)
        if len(inputs.references) >= _MIN_ITEMS_FOR_INTERVALS:
            options.setdefault("confidence_level", DEFAULT_CONFIDENCE_LEVEL)
        scheme = settings.get("scheme", "strict")
        analysis = errors(references=inputs.references, predictions=inputs.predictions, scheme=scheme, **options)

    names = ["the pasted text" if isinstance(file, PastedText) else file.name for file in files]
    unit = analysis.evaluation.alignment.unit
    sources = [
        describe_reading("References", names[0], inputs.references, unit),
        describe_reading("Predictions", names[-1], inputs.predictions, unit),
        *(f"Training data: {file.name}." for file in train),
    ]
    title = " against ".join(dict.fromkeys(reversed(names)))
    downloads: Downloads = {
        "report.html": partial(_report, analysis, title, warnings, train, settings),
        **view_downloads("scores", views.score_view(analysis.result)),
    }
    whole_text = _whole_text_if_short(analysis)
    sections = _sections(analysis, with_text=not whole_text)
    sections["Slices"] = partial(_slices_section, analysis, train, settings)
    sections["In Python"] = lambda _: _python_section(files, inputs, options)
    body = fragment(whole_text, pages.scores_html(analysis.result))
    return ToolResult(pages.opening_html(analysis), body, sources, downloads, sections, analysis.result["signature"])


def _read_files(files: Files, settings: Settings) -> _Inputs:
    """Read the references and the predictions, each in the format that it is detected to have."""
    options = only(READ_FILE_OPTIONS, settings)
    predictions = files[1] if len(files) > 1 else None
    try:
        corpora = read_corpora_to_score(files[0], predictions, options)
    except InputError as error:
        is_about_predictions = predictions is not None and (error.place or "").startswith(predictions.name)
        if is_about_predictions and "prediction_format" not in settings:
            error.args += (" If these are an LLM's raw answers, use ", Setting("prediction_format", LLM_ANSWERS), ".")
        raise
    code = f"files = ner_schemes.read_files({', '.join(map(_file_code, files))}{_keywords_code(options)})"
    return _Inputs(corpora[REFERENCES], corpora[PREDICTIONS], code, "**files.sides")


def _read_with_answers(files: Files, settings: Settings) -> _Inputs:
    """Read the references, and an LLM's answer for each of their items."""
    # An option with a value for each file has the references' value first.
    options = {
        name: value[0] if OPTIONS[name].is_sided else value for name, value in only(READ_FILE_OPTIONS, settings).items()
    }
    references = read_file(files[0], **options)
    answers = split_answers(open_input(files[1], PREDICTIONS, settings), len(references), settings)
    # The origin makes a message say "predictions, answer 3", counting from 1.
    origin = Origin(files[1].name, LLM_ANSWERS, counted="answer")
    predictions = read_answers(answers).replaced(origin=origin, lines=np.arange(1, len(answers) + 1))
    code = (
        f"references = ner_schemes.read_file({_file_code(files[0])}{_keywords_code(options)})\n"
        f"answers = {answers!r}\n"
        "predictions = ner_schemes.read_answers(answers)"
    )
    return _Inputs(references, predictions, code, "references=references, predictions=predictions")


def _whole_text_if_short(analysis: ErrorAnalysis) -> str:
    """Return all the text with its highlights, if it is short enough to stand above the scores."""
    if analysis.sentences > _MAX_PASSAGES_ABOVE_SCORES:
        return ""
    found = list(error_passages(analysis, rows=analysis, with_correct=True))
    found.sort(key=lambda passage: passage.heading)  # so that an item with no error keeps its place
    return passages_html(found) if len(found) <= _MAX_PASSAGES_ABOVE_SCORES else ""


def _sections(analysis: ErrorAnalysis, with_text: bool) -> dict[str, Callable[[Choices], Section]]:
    """Return the sections about the errors, leaving out those that would be empty."""
    result = analysis.result
    sections: dict[str, Callable[[Choices], Section]] = {}
    if "coverage" in result:
        sections["Leaks"] = partial(_leaks_section, analysis)
    if with_text:
        sections["Errors in the text"] = partial(_errors_section, analysis)
    if analysis:
        sections["What to fix"] = lambda _: Section(pages.fixes_html(analysis))
    if result.get("not_in_text"):
        sections["Not in the text"] = lambda choices: _list_section("not-in-text", analysis.made_up, choices)
    if result.get("unparsed"):
        sections["Unparsed answers"] = lambda choices: _list_section("unparsed", analysis.unparsed, choices)
    sections["Types"] = lambda _: Section(
        fragment(pages.types_html(result, analysis.scheme), pages.confusion_html(analysis))
    )
    return sections


def _errors_section(analysis: ErrorAnalysis, choices: Choices) -> Section:
    """Show the errors in their sentences. With no filter, the sentences that have no error follow."""
    entity_type, type_filter = choose_type(choices, analysis.types)
    of_type = analysis.filter([entity_type] if entity_type else None)
    counts = Counter(row.kind for row in of_type)
    labels = {kind: f"{KIND_LABELS[kind]} ({counts[kind]:,})" for kind in KINDS}
    kind, kind_filter = choose(choices, "Kind of error", {"": f"all ({len(of_type):,})", **labels})
    rows = of_type.filter(kinds=[kind] if kind else None)
    on_page, page_buttons = paginate(choices, error_passages(analysis, rows, with_correct=not kind and not entity_type))
    return Section(fragment(kind_filter, type_filter, passages_html(on_page), page_buttons))


def _leaks_section(analysis: ErrorAnalysis, choices: Choices) -> Section:
    """Show the coverage of each type, and then the references that are not fully covered, in their sentences."""
    coverage = table_html(views.coverage_table(analysis.result))
    leaks = analysis.leaks
    if not leaks:
        return Section(fragment(coverage, note("Every reference is fully covered.")))
    entity_type, type_filter = choose_type(choices, sorted({row.type for row in leaks}))
    rows = [row for row in leaks if entity_type in ("", row.type)]
    on_page, page_buttons = paginate(choices, leak_passages(leaks, rows))
    html = fragment(
        coverage,
        element("h2", leaks.title),
        type_filter,
        passages_html(on_page),
        page_buttons,
    )
    return Section(html, view_downloads("leaks", view_of(leaks)))


def _list_section(name: str, rows: Listing[Any], choices: Choices) -> Section:
    """Show one page of a list as a table. The downloads hold the whole list."""
    on_page, page_buttons = paginate(choices, rows)
    table = pages.view_html(view_of(Listing(rows.title, rows.row_type, on_page, rows.note)))
    return Section(fragment(table, page_buttons), view_downloads(name, view_of(rows)))


def _slices_section(analysis: ErrorAnalysis, train: Files, settings: Settings, choices: Choices) -> Section:
    """Show the scores by entity length, by a field of the records, or by whatever else the visitor chooses."""
    labels = {name: name.replace("_", " ") for name in BUILT_IN} | {"seen": "seen in training"}
    for corpus in analysis.evaluation.alignment.corpora.values():
        labels |= {name: f"the field {name}" for name in _field_names(corpus) if name not in labels}
    by, slice_filter = choose(choices, "Slice by", labels)
    if by == "seen" and not train:
        advice = "Choose “My own data” and upload the training data, to see the scores of seen and unseen entities."
        return Section(fragment(slice_filter, message_html(advice)))
    try:
        with collect_warnings() as warnings:
            slices, corpora = slice_analysis(analysis, train[0] if by == "seen" else None, {**settings, "by": by})
    except InputError as error:
        return Section(fragment(slice_filter, message_html(error, settings=settings)))
    assert slices is not None
    result = ToolResult.from_view("slices", views.breakdown_view(slices, analysis.scheme), corpora)
    messages = (message_html(warning, settings=settings) for warning in warnings)
    html = fragment(slice_filter, result.opening, messages, result.body, map(note, result.sources))
    return Section(html, result.downloads)


def _field_names(corpus: Corpus) -> list[str]:
    """Return the fields to offer for slicing: those that hold a single value in the first item."""
    first = corpus.meta[0] if corpus.meta else {}
    nested = [first[key] for key in ("meta", "metadata") if isinstance(first.get(key), dict)]
    names = [name for part in (first, *nested) for name, value in part.items() if isinstance(value, str | int | float)]
    return names if corpus.documents is None else [*names, "document"]


def _report(analysis: ErrorAnalysis, title: str, warnings: Sequence[Notice], train: Files, settings: Settings) -> str:
    """Write the HTML report, with the slice by training data if there is any."""
    breakdowns = list(built_in_breakdowns(analysis.evaluation))
    texts = [warning.worded(as_control) for warning in warnings]
    try:
        seen, _ = slice_analysis(analysis, train[0] if train else None, settings)
    except InputError as error:
        texts.append(f"The slice by training data is left out. {error.worded(as_control)}")
    else:
        breakdowns += [] if seen is None else [seen]
    return pages.report_page(analysis, title, breakdowns, texts)


def _python_section(files: Files, inputs: _Inputs, options: Settings) -> Section:
    """Show a script that gives the same scores. On a Space, the script needs only the package `evaluate`."""
    if space := os.environ.get("SPACE_ID"):
        lines = ["import evaluate", "", f'ner_schemes = evaluate.load("{space}")']
    else:
        lines = ["import ner_schemes", ""]
    if any("/" in file.name or file.is_folder for file in files):
        lines.append("# Put your files in the folders that are named here, or change the paths.")
    lines += [inputs.reading_code, f"result = ner_schemes.score({inputs.arguments_code}{_keywords_code(options)})", ""]
    script = "\n".join(lines)
    if len(script) > _MAX_CODE_SHOWN:
        html = note("The script holds all your text, so it is too long to show. Download it instead.")
    else:
        html = element("pre", script)
    return Section(html, {"scores.py": lambda: script})


def _file_code(file: InputFile) -> str:
    return repr(file.content if isinstance(file, PastedText) else file.name)


def _keywords_code(options: Settings) -> str:
    return "".join(f", {name}={value!r}" for name, value in options.items())
