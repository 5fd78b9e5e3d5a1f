"""Lays out a tool, and wires it. Every change reruns it."""

import gc
import json
import logging
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from gradio.state_holder import SessionState

from ner_schemes.formats.interface import InputFile
from ner_schemes.messages import InputError
from ner_schemes.options import READ_FILE_OPTIONS
from ner_schemes.render.markup import Html, data_url, element, folded, fragment, note
from ner_schemes.render.pages import panel
from ner_schemes.web import browser, inputs, results
from ner_schemes.web.results import Shown, WaitingError, message_html
from ner_schemes.web.tools import Box, Example, Tool

OWN = "My own data"

Values = dict[Any, Any]  # by widget


class _Visit:
    """What the server keeps for one visitor of one tool."""

    shown: Shown | None = None


class ToolWidgets:
    """Adds a tool to the layout that is open in `blocks`. `simulated` holds its examples' files."""

    def __init__(self, blocks: gr.Blocks, tool: Tool, simulated: Path) -> None:
        self._tool, self._simulated, self._visit = tool, simulated, gr.State(_Visit())
        self._texts: dict[str, gr.Textbox] = {}
        self._uploads: dict[Box, gr.File] = {}
        with gr.Column(elem_id=tool.name, elem_classes="tool"):
            sources = [OWN, *tool.examples]
            self._source = gr.Radio(sources, value=sources[1], label="Data", container=False, elem_classes="examples")
            with gr.Row():
                with gr.Column(scale=1, min_width=280, elem_classes="given"):
                    self._add_form()
                with gr.Column(scale=3, min_width=320, elem_classes="shown"):
                    self._lost = gr.HTML()
                    result = partial(gr.HTML, js_on_load=browser.RESULT)
                    self._answer = result(panel(note("Working…")), elem_classes="answer")
                    self._sections, self._sent = result(elem_classes="sections"), result(elem_classes="sent")
        self._given: list[Any] = [
            self._source,
            *self._texts.values(),
            *self._uploads.values(),
            *self._controls.values(),
        ]
        self._keep_current()
        self._answer_requests()
        key = json.dumps(f"ner-schemes {tool.name} {len(self._given)}")
        blocks.load(None, self._given, [*self._given, self._lost], js=f"(...values) => nerRestore({key}, values)")
        gr.on(self._changes(), None, self._given, None, js=f"(...values) => nerSave({key}, values)")

    def _add_form(self) -> None:
        tool = self._tool
        later = [box for box in tool.boxes if box.name in inputs.CONTROLS]
        for box in tool.boxes:
            if box not in later:
                self._add_box(box)
        self._button = gr.Button(tool.action, variant="primary", size="md")
        with gr.Column(elem_classes="options"):
            self._controls = {name: _control(name, text) for name, text in tool.shown.items()}
            rest = [name for name in tool.settings if name not in tool.shown]
            of_files = [name for name in rest if name in READ_FILE_OPTIONS and name != "type_map"]
            with gr.Accordion("More options", open=False):
                self._controls |= {name: _control(name) for name in rest if name not in of_files}
                for box in later:
                    self._add_box(box)
            with gr.Accordion("How to read the files", open=False):
                gr.Markdown("`A,B` gives the references and the predictions each their own value.")
                self._controls |= {name: _control(name) for name in of_files}

    def _add_box(self, box: Box) -> None:
        if box.hint:
            self._texts[box.name] = gr.Textbox(
                "", label=box.label, placeholder=box.hint, lines=3, max_lines=8, elem_classes="code"
            )
        label = "Or a file, used instead" if box.hint else box.label
        upload = self._uploads[box] = gr.File(
            label=label, file_count="multiple", elem_id=f"{self._tool.name}-{box.name}", elem_classes="upload"
        )
        if box.holds_many:
            upload.upload(lambda paths: _named_apart(upload, paths), upload, upload, show_progress="hidden")
        else:
            upload.upload(None, upload, upload, js="files => [files.slice(-window.nerJustChosen)]")

    def _changes(self) -> list[Any]:
        return [widget.change for widget in self._given]

    def _keep_current(self) -> None:
        name, data = f"rerun-{self._tool.name}", [*self._texts.values(), *self._uploads.values()]
        rerun, shown = gr.Button(elem_id=name, elem_classes="rerun"), [self._answer, self._sections]
        run = rerun.click(
            self._run, {*self._given, self._visit}, shown, trigger_mode="always_last", show_progress="minimal"
        )
        refused = panel(message_html("The server gave no result. Try again, or upload the files again.", is_error=True))
        run.failure(None, None, shown, js=f"() => [{json.dumps(refused)}, '']")
        # Cleared as a run starts. At its end, that could wipe a download that was asked for meanwhile.
        rerun.click(None, None, self._sent, js="() => ''")
        opened = self._answer.input
        gr.on([*self._changes(), opened], None, self._given, None, js=f"(...values) => nerRerun({name!r}, values)")

        # An example never enters the visitor's boxes, so it cannot replace their text or be scored against it.
        status, own = [self._source, self._lost], f"[{OWN!r}, '']"
        gr.on([box.upload for box in self._uploads.values()], None, None, status, js=f"() => {own}")
        for box in self._texts.values():  # `input` misses a paste, and `change` also comes when a reload restores it
            box.change(None, status, status, js=f"(...now) => document.activeElement.closest('.code') ? {own} : now")
        pressed = f"(source, ...data) => nerPress({self._tool.name!r}, {OWN!r}, source, data)"
        self._button.click(None, [self._source, *data], self._source, js=pressed)

    def _answer_requests(self) -> None:
        """Those of the buttons and the lists that a result holds."""
        visit, holders = self._visit, (self._answer, self._sections)

        def look(visit: _Visit, event: gr.EventData) -> Any:
            shown = visit.shown
            html = self._about(shown, lambda shown: results.sections_html(shown, event._data))
            return html if visit.shown is shown else gr.skip()

        def send(visit: _Visit, event: gr.EventData) -> str:
            return self._about(visit.shown, lambda shown: _download_link(shown, event._data))

        def rename(event: gr.EventData) -> str:
            return str(event._data["type_map"])

        self._sections.select(look, visit, self._sections, trigger_mode="always_last", show_progress="minimal")
        gr.on(
            [each.submit for each in holders], send, visit, self._sent, trigger_mode="multiple", show_progress="hidden"
        )
        if control := self._controls.get("type_map"):
            gr.on([each.apply for each in holders], rename, None, control, show_progress="hidden")

    def _about(self, shown: Shown | None, make: Callable[[Shown], Html]) -> str:
        if shown is None:
            return panel(message_html(f"This has been cleared from the server. Press “{self._tool.action}” again."))
        with results.hearing():  # they were shown with the answer
            return _guarded(lambda: make(shown))

    def _run(self, values: Values) -> tuple[str, str]:
        example, shown = self._tool.examples.get(values[self._source]), None

        def answer() -> Html:
            nonlocal shown
            typed = {name: (values[widget] or "").strip() for name, widget in self._controls.items()}
            settings = inputs.chosen(example.settings if example else typed)
            with results.hearing() as notices:
                shown = self._tool.job(settings, *self._files(values, example))
            return results.answer_html(shown, notices, settings)

        html = (_example_html(example) if example else "") + _guarded(answer, self._tool.about)
        sections = self._about(shown, lambda shown: results.sections_html(shown, {})) if shown else ""
        values[self._visit].shown = shown  # until now the buttons on screen were those of the last result
        return html, sections

    def _files(self, values: Values, example: Example | None) -> list[list[InputFile]]:
        """Each box's uploads if it has any, or else its text."""
        if example:
            paths = {box: example.paths(box.name, self._simulated) for box in self._tool.boxes}
            texts = {name: text for name, text in example.files.items() if isinstance(text, str)}
        else:
            paths = {box: values[self._uploads[box]] for box in self._tool.boxes}
            texts = {box.name: values[self._texts[box.name]] or "" for box in paths if box.hint and not paths[box]}
        typed, files = inputs.pasted(texts), []
        for box, own in paths.items():
            if own:
                files.append(list(map(inputs.uploaded, own)) if box.holds_many else [inputs.one_side(own, box.name)])
            else:
                files.append([typed[box.name]] if box.name in typed else [])
        if not any(files):
            raise WaitingError("Add your files, or choose an example.")
        if lacking := [box for box, own in zip(paths, files) if box.is_needed and not own]:
            raise WaitingError(f"Now add the {lacking[0].label.lower()}.")
        return files


def _control(name: str, text: str = "") -> Any:
    option = inputs.CONTROLS[name]
    if choices := inputs.choices_of(option):
        kind = gr.Radio if len(choices) == 2 else gr.Dropdown
        return kind(list(choices), value=text or choices[0], label=option.label)
    usual = option.unset if option.default is None else str(option.default)
    hint = ", or ".join(filter(None, [usual, option.example and f"such as {option.example}"]))
    return gr.Textbox(
        text, label=option.label, placeholder=", ".join(option.choices) or hint or inputs.FOUND, max_lines=1
    )


def _named_apart(widget: gr.File, paths: Sequence[str]) -> Any:
    """A file whose name is taken gets another, which the box shows too, and which outlasts the removal of others."""
    files: dict[str, str | None] = {}
    for path in paths:
        with tempfile.TemporaryDirectory() as folder:
            name = inputs.free_name(Path(path).name, list(files))
            is_renamed = name != Path(path).name
            files[name] = (
                widget.move_resource_to_block_cache(shutil.copy(path, Path(folder, name))) if is_renamed else path
            )
    return gr.skip() if list(files.values()) == paths else list(files.values())


def _guarded(make: Callable[[], Html], about: str = "") -> str:
    """Any fault takes the place of what would have been shown."""
    try:
        html = make()
    except WaitingError as waiting:
        cause = waiting.__cause__
        why = folded("If this is all your data", message_html(cause)) if isinstance(cause, InputError) else ""
        html = element("div", element("p", str(waiting), class_="lead"), element("p", about), why, class_="waiting")
    except InputError as error:
        html = message_html(error, is_error=True)
    except ImportError as error:
        html = message_html(str(error), is_error=True)
    except Exception:
        logging.getLogger(__name__).exception("No result")
        html = message_html("This is a fault of the app. The command line may say more.", is_error=True)
    return inputs.without_scratch(panel(html))


def _example_html(example: Example) -> str:
    texts = [(name, text) for name, text in example.files.items() if isinstance(text, str)]
    data = [fragment(note(name.title()), element("pre", text)) for name, text in texts]
    caption = f"Example: {example.point}"
    return panel(element("div", folded(caption, *data) if data else caption, class_="example"))


def _download_link(shown: Shown, choices: Mapping[str, str]) -> Html:
    """It holds its own content, so no result is ever a file on the server that another visitor could fetch."""
    name = choices["download"]
    content = (shown.downloads if name in shown.downloads else results.open_section(shown, choices)[1].downloads)[
        name
    ]()
    data = inputs.without_scratch(content).encode(errors="backslashreplace") if isinstance(content, str) else content
    # The browser follows each new link, and the time makes a second one for the same file new.
    return element("a", href=data_url(data, "application/octet-stream"), download=name, **{"data-at": time.time()})


def forget_idle_visitors(blocks: gr.Blocks, seconds: float) -> None:
    """Gradio keeps each session's last values, and results that it never fetched. Call this once the app runs."""

    def watch() -> None:
        holder = blocks.state_holder
        while blocks.is_running:
            for session, used in list(holder.time_last_used.items()):
                if (datetime.now() - used).total_seconds() > seconds * 0.95:
                    with holder.lock:
                        holder.session_data[session] = SessionState(blocks)
                        holder.time_last_used.pop(session, None)
                    blocks._queue.pending_messages_per_session.pop(session, None)
                    gc.collect()
            time.sleep(seconds * 0.02)

    threading.Thread(target=watch, daemon=True).start()
