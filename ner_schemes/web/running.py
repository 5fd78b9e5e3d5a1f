"""Runs a tool on what a visitor entered, and turns its result or its error into HTML."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.read_file import read_corpus
from ner_schemes.jobs.settings import Settings
from ner_schemes.limits import OUT_OF_MEMORY
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Notice, collect_warnings
from ner_schemes.options import READ_FILE_OPTIONS, only
from ner_schemes.render.markup import Html, data_url, element, folded, fragment
from ner_schemes.render.pages import panel
from ner_schemes.web import inputs, results
from ner_schemes.web.advice import as_control, controls_named_in, message_html
from ner_schemes.web.column_picker import COLUMN_CONTENTS, column_picker
from ner_schemes.web.controls import Typed, parse_controls
from ner_schemes.web.examples import Example
from ner_schemes.web.llm_answers import holds_bare_answers
from ner_schemes.web.results import Choices, MissingInputError, ToolResult
from ner_schemes.web.tools import Tool

_LIMITS = (
    f"Each file may be up to {inputs.MAX_MEGABYTES} MB. The server deletes your data within {inputs.KEEP_MINUTES} "
    "minutes of your last action."
)


class Form(NamedTuple):
    """Holds what a visitor entered. Texts and uploads are listed by the name of their box."""

    texts: Mapping[str, str]
    uploads: Mapping[str, Sequence[str | Path]]
    typed: Typed

    @classmethod
    def from_example(cls, example: Example, folder: Path) -> "Form":
        uploads = {box: [folder / name for name in names] for box, names in example.files.items()}
        return cls(example.texts, uploads, example.typed)


class Outcome(NamedTuple):
    """Holds the outcome of one run: a result, a prompt for more input, or an error."""

    html: Html
    result: ToolResult | None = None
    controls_to_show: Sequence[str] = ()  # the controls that an error names, whose panels are opened


def run_tool(tool: Tool, form: Form) -> Outcome:
    """Run a tool. This never raises: an error takes the place of the result."""
    controls = tool.control_names
    settings: Settings = {}
    files: dict[str, list[InputFile]] = {}
    try:
        with collect_warnings() as warnings:
            settings = parse_controls(form.typed)
            files = _read_boxes(tool, form, settings)
            result = tool.job(settings, *files.values())
        messages = [
            message_html(warning, available=controls, settings=settings)
            for warning in _warnings_not_in_result(warnings, result)
        ]
        return Outcome(results.answer_html(result, messages, settings), result)
    except MissingInputError as prompt:
        return Outcome(_prompt_html(prompt, tool, files, settings))
    except InputError as error:
        message = message_html(error, is_error=True, available=controls, settings=settings)
        named = controls_named_in(error)
        if picker := _picker_html(error, tool, files, settings):  # The picker replaces the controls for columns.
            named = [name for name in named if name not in COLUMN_CONTENTS]
        return Outcome(fragment(message, picker), controls_to_show=named)
    except Exception as error:
        return Outcome(_failure_html(error))


def _warnings_not_in_result(warnings: Sequence[Notice], result: ToolResult) -> list[Notice]:
    """Leave out each warning whose first sentence the result already has, such as the count of failed answers."""
    shown_html = result.opening + result.body
    first_sentences = (fragment(warning.worded(as_control).partition(". ")[0]) for warning in warnings)
    return [warning for warning, sentence in zip(warnings, first_sentences) if sentence not in shown_html]


def _read_boxes(tool: Tool, form: Form, settings: Settings) -> dict[str, list[InputFile]]:
    """Return the files of each box. The text of a box is used only if the box has no upload.

    The visitor's latest input is always used, because the browser removes a box's upload when its text is edited.
    """
    texts = {name: text for name, text in form.texts.items() if not form.uploads.get(name)}
    pasted = inputs.read_pasted(texts)
    if holds_bare_answers(settings) and texts.get(PREDICTIONS):  # an answer may be nothing but white space
        pasted.setdefault(PREDICTIONS, inputs.PastedText(PREDICTIONS, content=b""))
    files = {}
    for box in tool.boxes:
        uploads = form.uploads.get(box.name)
        if not uploads:
            files[box.name] = [pasted[box.name]] if box.name in pasted else []
        elif box.holds_many:
            files[box.name] = list(map(inputs.read_upload, uploads))
        else:
            files[box.name] = [inputs.combine_uploads(uploads, box.name)]
    if not any(files.values()):
        raise MissingInputError("Add your data, or choose an example.")
    for box in tool.boxes:
        if box.is_required and not files[box.name]:
            raise MissingInputError(f"Now add the {box.label.lower()}.")
    return files


def _prompt_html(prompt: MissingInputError, tool: Tool, files: Mapping[str, inputs.Files], settings: Settings) -> Html:
    """Say what the visitor should add next.

    A single file may hold all the data. If reading it that way failed, also show why, and offer the column picker.
    """
    parts = [element("p", str(prompt), class_="lead"), element("p", tool.description), element("small", _LIMITS)]
    cause = prompt.__cause__
    if isinstance(cause, InputError):
        reason = message_html(cause, available=tool.control_names, settings=settings)
        picker = _picker_html(cause, tool, files, settings)
        title = "If this file holds all your data"
        if picker and not _is_readable_alone(
            next(role_files[0] for role_files in files.values() if role_files), settings
        ):
            parts.append(element("div", picker, folded(title, reason)))
        else:  # the file is fine as it is, so the visitor probably has a second file to add
            parts.append(folded(title, reason, picker))
    return element("div", parts, class_="waiting")


def _is_readable_alone(file: InputFile, settings: Settings) -> bool:
    """Tell whether a file can be read as a single corpus."""
    try:
        with collect_warnings():  # This is only a check, so its warnings are not shown.
            read_corpus(file, REFERENCES, only(READ_FILE_OPTIONS, settings))
    except InputError:
        return False
    return True


def _picker_html(error: InputError, tool: Tool, files: Mapping[str, inputs.Files], settings: Settings) -> Html:
    """Return the column picker for an error. An LLM's raw answers have no columns, so they are left out."""
    by_role = {box.role: files.get(box.name, []) for box in tool.boxes if box.role}
    if holds_bare_answers(settings):
        del by_role[PREDICTIONS]
    return column_picker(error, by_role, settings)


def _failure_html(error: Exception) -> Html:
    """Describe an error to the visitor. An unexpected error is logged, and its text stays on the server."""
    if isinstance(error, InputError):
        return message_html(error, is_error=True)
    if isinstance(error, MemoryError):
        return message_html(OUT_OF_MEMORY, is_error=True)
    if isinstance(error, ImportError):
        return message_html(str(error), is_error=True)
    logging.getLogger(__name__).error("A tool failed", exc_info=error)
    return message_html("The app failed because of a bug. The command line may give more detail.", is_error=True)


def example_html(example: Example) -> Html:
    """Return an example's caption, with the button that copies the example into the boxes."""
    button = element(
        "button", "Copy into the boxes", type="button", data_copy="", title="Replaces what is in the boxes"
    )
    return element("div", element("p", f"Example: {example.caption}"), button, class_="example")


def sections_html(tool: Tool, result: ToolResult | None, choices: Choices) -> Html:
    """Return a result's sections, with the chosen one open."""
    return _html_from_result(tool, result, lambda result: results.sections_html(result, choices))


def download_html(tool: Tool, result: ToolResult | None, name: str, choices: Choices) -> Html:
    """Return a link that holds the requested file itself, so the server keeps no file that others could fetch."""

    def make_link(result: ToolResult) -> Html:
        downloads = result.downloads if name in result.downloads else results.open_section(result, choices)[1].downloads
        content = downloads[name]()
        if isinstance(content, str):
            content = inputs.hide_temporary_folders(content).encode(errors="backslashreplace")
        return element("a", href=data_url(content, "application/octet-stream"), download=name)

    # The browser reacts only when the HTML changes, so the time makes each reply differ from the last.
    return element("div", _html_from_result(tool, result, make_link), data_time=time.time())


def _html_from_result(tool: Tool, result: ToolResult | None, make_html: Callable[[ToolResult], Html]) -> Html:
    """Call `make_html` on the visitor's last result. Return an error if that fails, or if the result has expired."""
    if result is None:
        return message_html(f"The server has deleted this result. Press “{tool.action}” again.", is_error=True)
    try:
        with collect_warnings():  # The warnings were already shown with the answer.
            return make_html(result)
    except Exception as error:
        return _failure_html(error)


def finish_html(*parts: str) -> str:
    """Prepare HTML for the page: apply the stylesheet to it, and hide the server's paths."""
    return inputs.hide_temporary_folders(panel(*parts))
