"""The Confidence tab's widgets and wiring.

Every section reruns whenever one of its inputs changes, and keeps nothing between calls.
"""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from ner_schemes.cli.output import as_flag
from ner_schemes.messages import InputError, Notice, Setting, listening
from ner_schemes.render.markup import element
from ner_schemes.render.pages import error_panel, messages, panel
from ner_schemes.review.precision import INTERVALS
from ner_schemes.review.sampling import DEFAULT_SENTENCES
from ner_schemes.scoring.schemes import SCHEMES
from ner_schemes.web.confidence import Outcome, audit_sheets, draw_sheet, learn_threshold
from ner_schemes.web.controls import CONTROLS, READING
from ner_schemes.web.inputs import uploaded
from ner_schemes.web.widgets import choices_of, control_row, file_widget, keep_current, keep_in_browser
from ner_schemes.web.wording import as_control

_SIMULATED = Path(__file__).resolve().parents[2] / "examples" / "simulated"
_OWN, _EXAMPLE = "My files", "Simulated example"
_READING = ("entity_types", "type_map", *READING)


def confidence_tab(blocks: gr.Blocks) -> None:
    """Adds the tab's sections to the layout that is open in `blocks`."""
    gr.Markdown(
        "## Which predictions to trust\n"
        "Learns a confidence for each prediction, and keeps those that give the precision you want."
    )
    with gr.Row():
        boxes = {
            file_widget("References, or judged sheets", "curve-references"): ["references.jsonl"],
            file_widget("Predictions", "curve-predictions", several=False): ["system_b.jsonl"],
            file_widget("Other predictions to filter (optional)", "curve-unseen", several=False): [],
        }
    with gr.Row():
        controls: dict[str, Any] = {
            "precision": gr.Number(0.9, label="Precision wanted", info="From 0 to 1", step=0.01),
            "scheme": gr.Radio(list(SCHEMES), value="strict", label="Scheme", info="Used with references"),
        }
    _section(blocks, "curve", learn_threshold, boxes, controls, _READING)

    gr.Markdown("## Draw a review sheet\nWith no references, have people judge a random sample of the predictions.")
    boxes = {file_widget("Predictions to judge", "sample-predictions", several=False): ["system_b.jsonl"]}
    with gr.Row():
        controls = {
            "sentences": gr.Number(DEFAULT_SENTENCES, label="Sentences", min_width=100),
            "raters": gr.Number(1, label="Raters", min_width=100),
            "seed": gr.Number(0, label="Seed", min_width=100),
            "sheet_format": gr.Radio(["csv", "xlsx"], value="csv", label="Sheet format"),
            "group_by": gr.Textbox("", label="Group key", placeholder="group", max_lines=1),
            "per_group": gr.Checkbox(label="That many from each group"),
        }
    _section(blocks, "sample", draw_sheet, boxes, controls, _READING)

    gr.Markdown("## Precision without references\nUpload the judged sheets, from one rater or several.")
    with gr.Row():
        boxes = {file_widget("Judged sheets", "sheets"): ["judged.csv"]}
        controls = {"interval": gr.Radio(list(INTERVALS), value="wilson", label="Interval")}
    _section(blocks, "audit", audit_sheets, boxes, controls, ["encoding"])


def _section(
    blocks: gr.Blocks,
    name: str,
    job: Callable[..., Outcome],
    boxes: Mapping[gr.File, Sequence[str]],
    controls: Mapping[str, Any],
    reading: Sequence[str],
) -> None:
    """Adds a job's result, and wires it. `boxes` has each one's example files, and `controls` the job's keywords."""
    with gr.Accordion("How the files are read", open=False, elem_id=f"{name}-options"):
        rare = control_row({option: CONTROLS[option] for option in reading})
    with gr.Row(equal_height=True):
        source = gr.Radio([_OWN, _EXAMPLE], value=_OWN, label="Use", container=False, elem_id=f"{name}-source")
        again = gr.Button("Run again", size="sm", scale=0, elem_id=f"{name}-run")
    result = gr.HTML(elem_id=name)
    downloads = gr.File(
        label="Downloads", file_count="multiple", interactive=False, visible=False, elem_id=f"{name}-downloads"
    )
    details = gr.HTML(elem_id=f"{name}-details")

    def worded(setting: Setting) -> str:
        if setting.name in controls:
            return f"“{controls[setting.name].label}”"
        return as_control(setting) if setting.name in rare else f"{as_flag(setting)} on the command line"

    def showing(html: str, files: Sequence[str] = (), more: str = "") -> list[Any]:
        return [html, gr.update(value=list(files), visible=bool(files)), more and panel(more)]

    def finished(values: dict[Any, Any], paths: Sequence[Sequence[str]]) -> list[Any]:
        notices: list[Notice] = []
        options = choices_of(rare, values).options
        keywords = {option: values[widget] for option, widget in controls.items()}
        with tempfile.TemporaryDirectory() as folder, listening(notices.append):
            outcome = job(Path(folder), options, *([uploaded(path) for path in own] for own in paths), **keywords)
            # Gradio's cleaning removes what a widget has put in the cache.
            files = [str(downloads.move_resource_to_block_cache(path)) for path in sorted(Path(folder).iterdir())]
        whose = _EXAMPLE if values[source] == _EXAMPLE else "Your files"
        given = "; ".join(
            f"{widget.label}: {'yes' if value is True else value}"
            for widget, value in zip(controls.values(), keywords.values())
            if value not in (None, "") and value is not False
        )
        given += "".join(f"; {as_control(Setting(*option))}" for option in options.items())
        heading = element("p", f"{whose}: {outcome.files}. {given}.", class_="note")
        heard = messages(notice.worded(worded) for notice in notices)
        return showing(panel(heading, heard, outcome.answer), files, outcome.details)

    def show(values: dict[Any, Any]) -> list[Any]:
        if values[source] == _EXAMPLE:
            paths = [[str(_SIMULATED / file) for file in files] for files in boxes.values()]
        else:
            paths = [[values[box]] if isinstance(values[box], str) else values[box] or [] for box in boxes]
        try:
            return finished(values, paths) if any(paths) else showing("")
        except InputError as error:
            return showing(error_panel(error.worded(worded)))
        except ImportError as error:
            return showing(error_panel(str(error)))

    settings = [source, *controls.values(), *rare.values()]
    keep_current(show, showing, [*boxes, *settings], [result, downloads, details], again)
    keep_in_browser(blocks, name, settings, _OWN)
    gr.on([box.upload for box in boxes], None, None, source, js=f"() => {_OWN!r}")
