"""The widgets and wiring of the Compare and Agreement tabs."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from ner_schemes.render.pages import messages, panel
from ner_schemes.web import widgets
from ner_schemes.web.comparing import agree_uploads, compare_uploads
from ner_schemes.web.controls import FOR_COMPARE, READING, Control
from ner_schemes.web.inputs import Choices


def compare_tab(blocks: gr.Blocks, simulated: Path) -> None:
    gr.Markdown("Ranks systems by F1, and tests each difference with a randomisation test and Holm's correction.")
    uploads = {"compare-references": "References", "systems": "Predictions, a file for each system"}
    example = [[str(simulated / "references.jsonl")], _systems(simulated)]
    _tab(blocks, "comparison", "Compare systems", compare_uploads, uploads, FOR_COMPARE, example)


def agreement_tab(blocks: gr.Blocks, simulated: Path) -> None:
    gr.Markdown("Scores each annotator against each other one. For one file, list their columns in “More options”.")
    uploads = {"annotators": "Annotations, a file for each annotator"}
    _tab(blocks, "agreement", "Measure agreement", agree_uploads, uploads, {}, [_systems(simulated)])


def _systems(simulated: Path) -> list[str]:
    return [str(path) for path in sorted(simulated.glob("system_*.jsonl"))]


def _tab(
    blocks: gr.Blocks,
    name: str,
    action: str,
    work: Callable[..., str],
    labels: Mapping[str, str],
    controls: Mapping[str, Control],
    example_files: list[list[str]],
) -> None:
    example = widgets.example_widget([f"A simulated {name}"])
    with gr.Row():
        uploads = [widgets.file_widget(label, widget) for widget, label in labels.items()]
    options = widgets.option_widgets(controls)
    run = gr.Button(action, variant="primary", size="md", elem_id=f"run-{name}")
    result = gr.HTML(elem_id=name)

    def show(values: dict[Any, Any]) -> str:
        if not values[example]:
            return work(*(values[upload] for upload in uploads), widgets.choices_of(options, values))
        settings = Choices(**{option: values[each] for option, each in options.items() if option not in READING})
        label = f"Example: simulated data, not your own. For your files, press “{action}”."
        return panel(messages([label])) + work(*example_files, settings)

    widgets.keep_current(show, str, [example, *uploads, *options.values()], [result], run)
    widgets.leave_example(example, [run.click, *(upload.upload for upload in uploads)])
    widgets.keep_in_browser(blocks, name, [example, *options.values()])
