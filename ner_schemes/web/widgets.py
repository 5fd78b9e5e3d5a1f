"""Lays out the tools with Gradio's components, and connects their events. Every change reruns the tool.

The functions whose names start with `ner` run in the browser, and are defined in `browser.py`.
"""

import json
import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from ner_schemes.options import READ_FILE_OPTIONS
from ner_schemes.render.markup import note
from ner_schemes.web import browser, inputs, running
from ner_schemes.web.advice import message_html
from ner_schemes.web.controls import AUTOMATIC, CONTROLS, choices_of, default_text
from ner_schemes.web.results import ToolResult
from ner_schemes.web.running import Form, finish_html
from ner_schemes.web.tools import Box, Tool

OWN_DATA = "My own data"

Values = dict[Any, Any]  # maps Gradio components to their values, or to their updates


class _Visit:
    """Holds what the server keeps for one visitor of one tool: the last result, for its sections and downloads."""

    result: ToolResult | None = None


def remember_tab(blocks: gr.Blocks, tabs: gr.Tabs, name: str) -> None:
    """Make a reload return to the tab that was open. Each tab needs an id."""
    for tab in tabs.children:
        assert isinstance(tab, gr.Tab)
        tab.select(fn=None, js=f"() => nerSaveTab({name!r}, {tab.id!r})")
    blocks.load(fn=None, js=f"() => nerRestoreTab({name!r})")


class ToolWidgets:
    """Adds a tool to the layout that is being built in `blocks`. The files of its examples are in `example_folder`."""

    def __init__(self, blocks: gr.Blocks, tool: Tool, example_folder: Path) -> None:
        self._tool = tool
        self._example_folder = example_folder
        self._visit = gr.State(_Visit())
        self._texts: dict[str, gr.Textbox] = {}
        self._uploads: dict[str, gr.File] = {}
        self._controls: dict[str, Any] = {}
        self._panel_of_control: dict[str, gr.Accordion] = {}
        self._add_layout()
        self._fields: list[Any] = [
            self._source,
            *self._texts.values(),
            *self._uploads.values(),
            *self._controls.values(),
        ]
        self._rerun_on_changes()
        self._switch_to_own_data_on_input()
        self._handle_buttons_in_results()
        self._keep_fields_on_reload(blocks)

    def _add_layout(self) -> None:
        """Add the row of examples, the form on the left, and the panels of options and the result on the right."""
        tool = self._tool
        with gr.Column(elem_id=tool.name, elem_classes="tool"):
            self._source = gr.Radio(
                [OWN_DATA, *tool.examples],
                value=next(iter(tool.examples)),
                label="Use your own data, or try an example",
                elem_classes="examples",
            )
            with gr.Row():
                with gr.Column(scale=1, min_width=280, elem_classes="input-column"):
                    self._add_form()
                with gr.Column(scale=3, min_width=320, elem_classes="result-column"):
                    self._add_option_panels()
                    self._lost_input = gr.HTML()
                    result_html = partial(gr.HTML, js_on_load=browser.RESULT_SCRIPT)
                    self._answer = result_html(finish_html(note("Working…")), elem_classes="answer")
                    self._sections = result_html(elem_classes="sections")
            # These three are hidden. The page's scripts use them to talk to the server.
            self._download = gr.HTML(js_on_load=browser.DOWNLOAD_SCRIPT, elem_classes="unseen")
            self._choices = gr.Textbox("{}", visible=False)
            self._rerun = gr.Button(elem_id=f"rerun-{tool.name}", elem_classes="unseen")

    def _add_form(self) -> None:
        """Add the input areas, the button and the main controls.

        An input area (a `Box`) takes uploaded files, and perhaps pasted text. The area for training data is an
        option, so it comes after the controls.
        """
        for box in self._tool.boxes:
            if box.name not in CONTROLS:
                self._add_box(box)
        self._button = gr.Button(self._tool.action, variant="primary", size="md")
        with gr.Column(elem_classes="options"):
            for name, text in self._tool.main_controls.items():
                self._add_control(name, text)
            for box in self._tool.boxes:
                if box.name in CONTROLS:
                    self._add_box(box)

    def _add_box(self, box: Box) -> None:
        """Add one input area: its text field if it has one, its upload field, and its controls."""
        with gr.Column(elem_classes="box"):
            if box.placeholder:
                self._texts[box.name] = gr.Textbox(
                    "", label=box.label, placeholder=box.placeholder, lines=3, max_lines=8, elem_classes="code"
                )
            upload = self._uploads[box.name] = gr.File(
                label="Or upload a file" if box.placeholder else box.label,
                file_count="multiple",
                elem_id=f"{self._tool.name}-{box.name}",
                elem_classes="upload",
            )
            for name in box.controls:
                self._add_control(name, info=CONTROLS[name].summary if name == "answer_layout" else None)
        if box.holds_many:
            upload.upload(partial(_rename_duplicates, upload), inputs=upload, outputs=upload, show_progress="hidden")
        else:
            upload.upload(fn=None, inputs=upload, outputs=upload, js="files => [nerReplaceUploads(files)]")

    def _add_option_panels(self) -> None:
        """Add the folded panels that hold the rest of the controls."""
        remaining = [name for name in self._tool.settings if name not in self._controls]
        for_reading = [name for name in remaining if name in READ_FILE_OPTIONS and name != "type_map"]
        panels = {
            "More options": [name for name in remaining if name not in for_reading],
            "How to read the files": for_reading,
        }
        with gr.Column(elem_classes=["options", "panels"]):
            for title, names in panels.items():
                with gr.Accordion(title, open=False) as panel:
                    if "tag_column" in names and len(self._tool.boxes) > 1:
                        gr.Markdown("To give the references and the predictions different values, write `A,B`.")
                    for name in names:
                        self._add_control(name)
                        self._panel_of_control[name] = panel

    def _add_control(self, name: str, text: str = "", info: str | None = None) -> None:
        """Add radio buttons for an option with two choices, a drop-down list for more choices, or else a text box."""
        option = CONTROLS[name]
        shared: dict[str, Any] = {"label": option.label, "info": info, "elem_classes": f"control-{name}"}
        if choices := choices_of(option):
            kind = gr.Radio if len(choices) == 2 else gr.Dropdown
            self._controls[name] = kind(list(choices), value=text or choices[0], **shared)
        else:
            self._controls[name] = gr.Textbox(text, placeholder=_placeholder(name), max_lines=1, **shared)

    def _on_any_change(self, script: str, *other_events: Any) -> None:
        """Run a script in the browser with the values of all fields, whenever a field changes or on `other_events`."""
        events = [*(field.change for field in self._fields), *other_events]
        gr.on(events, fn=None, inputs=self._fields, js=script)

    def _rerun_on_changes(self) -> None:
        """Rerun the tool when a field changes, when a file is uploaded again, and when its tab is first opened."""
        name = self._tool.name
        self._on_any_change(f"(...values) => nerRerunIfChanged({name!r}, values)", self._answer.input)
        gr.on([upload.upload for upload in self._uploads.values()], fn=None, js=f"() => nerRerun({name!r})")
        panels = dict.fromkeys(self._panel_of_control.values())
        outputs: list[Any] = [self._answer, self._sections, self._lost_input, *self._uploads.values(), *panels]
        run = self._rerun.click(
            self._run,
            [self._choices, self._visit, *self._fields],
            outputs,
            js=f"(_, ...rest) => [nerChoicesText({name!r}), ...rest]",
            trigger_mode="always_last",
            show_progress="minimal",
            show_progress_on=self._answer,
        )
        no_result = message_html("The server gave no result. Try again, or upload the files again.", is_error=True)
        show_error = f"() => [{json.dumps(finish_html(no_result))}, '']"
        run.failure(fn=None, outputs=[self._answer, self._sections], js=show_error)

    def _switch_to_own_data_on_input(self) -> None:
        """Leave the example when the visitor uploads or types. Typing in a box also removes the box's upload.

        An example is in the boxes only if the visitor copies it there. So an example never replaces the visitor's text
        by surprise, and the visitor's file is never scored against an example's file.
        """
        status = [self._source, self._lost_input]
        events = [upload.upload for upload in self._uploads.values()]
        events += [self._controls[name].input for box in self._tool.boxes for name in box.controls]
        gr.on(events, fn=None, outputs=status, js=f"() => [{OWN_DATA!r}, '']")
        for name, text in self._texts.items():
            # The event `input` misses a paste. `change` also follows a reload, but then the box has no focus.
            upload = self._uploads[name]
            box = json.dumps(f".box:has(#{self._tool.name}-{name}) textarea")
            script = f"(...now) => document.activeElement.matches({box}) ? [{OWN_DATA!r}, '', null] : now"
            text.change(fn=None, inputs=[*status, upload], outputs=[*status, upload], js=script)
        script = f"(source, ...data) => nerPress({self._tool.name!r}, data) ? {OWN_DATA!r} : source"
        boxes = [*self._texts.values(), *self._uploads.values()]
        self._button.click(fn=None, inputs=[self._source, *boxes], outputs=self._source, js=script)

    def _handle_buttons_in_results(self) -> None:
        """Connect the events that `browser.RESULT_SCRIPT` sends for the buttons and filters inside a result."""
        results = (self._answer, self._sections)
        with_choices: dict[str, Any] = {
            "inputs": [self._choices, self._visit],
            "js": f"(_, visit) => [nerChoicesText({self._tool.name!r}), visit]",
        }
        self._sections.select(
            self._open_section,
            outputs=self._sections,
            trigger_mode="always_last",
            show_progress="minimal",
            **with_choices,
        )
        gr.on(
            [each.submit for each in results],
            self._send_download,
            outputs=self._download,
            trigger_mode="multiple",
            show_progress="hidden",
            **with_choices,
        )
        controls = list(self._controls.values())
        gr.on([each.apply for each in results], self._apply_settings, outputs=controls, show_progress="hidden")
        self._answer.copy(self._copy_example, inputs=self._source, outputs=self._fields, show_progress="hidden")

    def _keep_fields_on_reload(self, blocks: gr.Blocks) -> None:
        """Save the fields in the browser on every change, and restore them when the page is loaded again."""
        # The number of fields is in the key, so that values saved by another version of the app are not restored.
        key = f"{self._tool.name} {len(self._fields)} fields"
        restore = f"(...values) => nerRestoreFields({key!r}, values)"
        blocks.load(fn=None, inputs=self._fields, outputs=[*self._fields, self._lost_input], js=restore)
        self._on_any_change(f"(...values) => nerSaveFields({key!r}, values)")

    def _run(self, choices: str, visit: _Visit, *field_values: Any) -> Values:
        """Run the tool on the chosen example or on the visitor's data, and return the components to update."""
        values = dict(zip(self._fields, field_values))
        example = self._tool.examples.get(values[self._source])
        updates: Values = {}
        if example:
            form = Form.from_example(example, self._example_folder)
        else:
            form, updates = self._read_form(values)
        outcome = running.run_tool(self._tool, form)
        updates[self._answer] = finish_html(running.example_html(example) if example else "", outcome.html)
        updates[self._sections] = ""
        if outcome.result:
            updates[self._sections] = finish_html(
                running.sections_html(self._tool, outcome.result, json.loads(choices))
            )
        for name in outcome.controls_to_show:
            if name in self._panel_of_control:
                updates[self._panel_of_control[name]] = gr.update(open=True)
        # This comes last, because while the tool runs, the buttons on screen still belong to the previous result.
        visit.result = outcome.result
        return updates

    def _read_form(self, values: Values) -> tuple[Form, Values]:
        """Return what the visitor entered, and the updates that remove expired uploads from their boxes."""
        uploads = {}
        expired = []
        updates: Values = {}
        for name, box in self._uploads.items():
            paths = values[box] or []
            uploads[name] = [path for path in paths if Path(path).is_file()]
            if len(uploads[name]) < len(paths):
                expired += [Path(path).name for path in paths if path not in uploads[name]]
                updates[box] = uploads[name] or None
        if expired:
            advice = "Upload it again." if len(expired) == 1 else "Upload them again."
            problem = f"The server has deleted {', '.join(expired)}, as it does within {inputs.KEEP_MINUTES} minutes."
            updates[self._lost_input] = finish_html(message_html(f"{problem} {advice}", is_error=True))
        texts = {name: values[box] or "" for name, box in self._texts.items()}
        typed = {name: (values[control] or "").strip() for name, control in self._controls.items()}
        return Form(texts, uploads, typed), updates

    def _open_section(self, choices: str, visit: _Visit) -> Any:
        """Return the sections of the last result, with the section that the visitor chose open."""
        result = visit.result
        html = finish_html(running.sections_html(self._tool, result, json.loads(choices)))
        return html if visit.result is result else gr.skip()  # a rerun may have replaced the result meanwhile

    def _send_download(self, choices: str, visit: _Visit, event: gr.EventData) -> str:
        """Return a link that holds the file which the visitor asked for. The browser then follows the link."""
        return finish_html(running.download_html(self._tool, visit.result, event.file_name, json.loads(choices)))

    def _apply_settings(self, event: gr.EventData) -> Values:
        """Write the settings from a message's button or from the column picker into their controls."""
        return {self._controls[name]: text for name, text in event.settings.items()}

    def _copy_example(self, source: str) -> Any:
        """Fill every box and control as the example needs, so that the visitor can change it."""
        if source not in self._tool.examples:
            return gr.skip()
        form = Form.from_example(self._tool.examples[source], self._example_folder)
        updates: Values = {self._source: OWN_DATA}
        for name, text in self._texts.items():
            updates[text] = form.texts.get(name, "")
        for name, upload in self._uploads.items():
            updates[upload] = [upload.move_resource_to_block_cache(path) for path in form.uploads.get(name, ())] or None
        for name, control in self._controls.items():
            updates[control] = form.typed.get(name, default_text(CONTROLS[name]))
        return updates


def _placeholder(name: str) -> str:
    """Return the hint in an empty text box: the choices, or else the default and an example."""
    option = CONTROLS[name]
    if option.choices:
        return ", ".join(option.choices)
    default = option.unset if option.default is None else str(option.default)
    example = f"such as {option.example}" if option.example else ""
    return ", or ".join(filter(None, [default, example])) or AUTOMATIC


def _rename_duplicates(upload: gr.File, paths: Sequence[str]) -> Any:
    """Give a new name to each upload whose name is taken. The box shows that name, and so do the results."""
    renamed: dict[str, str | None] = {}
    for path in paths:
        name = inputs.free_name(Path(path).name, list(renamed))
        if name == Path(path).name:
            renamed[name] = path
            continue
        with tempfile.TemporaryDirectory() as folder:
            renamed[name] = upload.move_resource_to_block_cache(shutil.copy(path, Path(folder, name)))
    return gr.skip() if list(renamed.values()) == paths else list(renamed.values())
