"""The Confidence tab's widgets and wiring.

Every section reruns whenever one of its inputs changes, and keeps nothing between calls.
"""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from ner_schemes.checks import split_names
from ner_schemes.cli.output import as_flag
from ner_schemes.messages import InputError, Notice, Setting, listening
from ner_schemes.render.markup import Html, element
from ner_schemes.render.pages import error_panel, messages, panel
from ner_schemes.review.precision import INTERVALS
from ner_schemes.review.sampling import DEFAULT_SENTENCES
from ner_schemes.scoring.schemes import SCHEMES
from ner_schemes.web.confidence import Outcome, audit_sheets, draw_sheet, learn_threshold
from ner_schemes.web.inputs import uploaded

_SIMULATED = Path(__file__).resolve().parents[2] / "examples" / "simulated"
_OWN, _EXAMPLE = "My files", "Simulated example"
_READING = {"entity_types": "Entity types", "tag_column": "Tag column or key", "encoding": "Encoding"}


def confidence_tab(blocks: gr.Blocks) -> None:
    """Adds the tab's sections to the layout that is open in `blocks`."""
    gr.Markdown(
        "## Which predictions to trust\n"
        "Learns a confidence for each prediction, and keeps those that give the precision you want."
    )
    with gr.Row():
        boxes = {
            _upload("References, or judged sheets", "curve-references", several=True): ["references.jsonl"],
            _upload("Predictions", "curve-predictions"): ["system_b.jsonl"],
            _upload("Other predictions to filter (optional)", "curve-unseen"): [],
        }
    with gr.Row():
        controls: dict[str, Any] = {
            "precision": gr.Number(0.9, label="Precision wanted", info="From 0 to 1", step=0.01),
            "scheme": gr.Radio(list(SCHEMES), value="strict", label="Scheme", info="Used with references"),
        }
    _section(blocks, "curve", learn_threshold, boxes, controls, _READING)

    gr.Markdown("## Draw a review sheet\nWith no references, have people judge a random sample of the predictions.")
    boxes = {_upload("Predictions to judge", "sample-predictions"): ["system_b.jsonl"]}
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
        boxes = {_upload("Judged sheets", "sheets", several=True): ["judged.csv"]}
        controls = {"interval": gr.Radio(list(INTERVALS), value="wilson", label="Interval")}
    _section(blocks, "audit", audit_sheets, boxes, controls, {"encoding": "Encoding"})


def _upload(label: str, name: str, several: bool = False) -> gr.File:
    return gr.File(label=label, file_count="multiple" if several else "single", elem_id=name, elem_classes="upload")


def _section(
    blocks: gr.Blocks,
    name: str,
    job: Callable[..., Outcome],
    boxes: Mapping[gr.File, Sequence[str]],
    controls: Mapping[str, Any],
    reading: Mapping[str, str],
) -> None:
    """Adds a job's result, and wires it. `boxes` gives the example's files for each; `controls` are the job's keywords."""
    with gr.Accordion("How the files are read", open=False, elem_id=f"{name}-options"), gr.Row():
        rare = {option: gr.Textbox("", label=label, max_lines=1) for option, label in reading.items()}
    source = gr.Radio([_OWN, _EXAMPLE], value=_OWN, label="Use", elem_id=f"{name}-source")
    downloads = gr.File(
        label="Downloads", file_count="multiple", interactive=False, visible=False, elem_id=f"{name}-downloads"
    )
    command = gr.Code(
        language="shell",
        label="The command that applies the estimator",
        interactive=False,
        visible=False,
        wrap_lines=True,
        show_line_numbers=False,
        elem_id=f"{name}-command",
    )
    result = gr.HTML(elem_id=name)
    widgets = {**controls, **rare}
    labels = {option: widget.label for option, widget in widgets.items()}

    def worded(setting: Setting) -> str:
        if setting.name not in labels:
            return f"{as_flag(setting)} on the command line"
        return f"“{labels[setting.name]}”" + ("" if setting.value is None else f" set to “{_typed(setting.value)}”")

    def showing(html: str, files: Sequence[str] = (), line: str = "") -> list[Any]:
        return [html, gr.update(value=list(files), visible=bool(files)), gr.update(value=line, visible=bool(line))]

    def finished(values: dict[Any, Any], paths: Sequence[Sequence[str]]) -> list[Any]:
        notices: list[Notice] = []
        options = _options({option: values[widget] for option, widget in rare.items()})
        keywords = {option: values[widget] for option, widget in controls.items()}
        with tempfile.TemporaryDirectory() as folder, listening(notices.append):
            outcome = job(Path(folder), options, *([uploaded(path) for path in own] for own in paths), **keywords)
            # Gradio's cleaning removes what a widget has put in the cache.
            files = [str(downloads.move_resource_to_block_cache(path)) for path in sorted(Path(folder).iterdir())]
        settings = {widget.label: values[widget] for widget in widgets.values()}
        heading = _heading(values[source] == _EXAMPLE, outcome.files, settings)
        return showing(
            panel(heading, messages(notice.worded(worded) for notice in notices), outcome.body), files, outcome.command
        )

    def run(values: dict[Any, Any]) -> Iterator[list[Any]]:
        if values[source] == _EXAMPLE:
            paths = [[str(_SIMULATED / file) for file in files] for files in boxes.values()]
        else:
            paths = [[values[box]] if isinstance(values[box], str) else values[box] or [] for box in boxes]
        if not any(paths):
            yield showing("")
            return
        yield showing(panel(element("p", "Working…", class_="note")))
        try:
            yield finished(values, paths)
        except InputError as error:
            yield showing(error_panel(error.worded(worded)))
        except ImportError as error:
            yield showing(error_panel(str(error)))

    inputs = [*boxes, *widgets.values(), source]
    gr.on(
        [blocks.load, *(widget.change for widget in inputs)],
        run,
        set(inputs),
        [result, downloads, command],
        show_progress="hidden",
        trigger_mode="always_last",
        concurrency_limit=None,
    )
    gr.on([box.upload for box in boxes], None, None, source, js=f"() => {_OWN!r}")


def _options(typed: Mapping[str, str | None]) -> dict[str, Any]:
    given: dict[str, Any] = {name: text.strip() for name, text in typed.items() if text and text.strip()}
    if "entity_types" in given:
        given["entity_types"] = split_names(given["entity_types"])
    if "tag_column" in given:
        given["tag_column"] = [name.strip() or None for name in given["tag_column"].split(",")]
    return given


def _typed(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ",".join("" if each is None else str(each) for each in value)
    return "yes" if value is True else str(value)


def _heading(is_example: bool, files: str, settings: Mapping[str, Any]) -> Html:
    given = "; ".join(
        f"{label}: {_typed(value)}"
        for label, value in settings.items()
        if value not in (None, "") and value is not False
    )
    return element("p", element("strong", "Simulated example" if is_example else "Your files"), f": {files}. {given}.")
