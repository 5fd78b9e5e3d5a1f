"""The Compare and Agreement tabs."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from ner_schemes.findings import Findings, view_of
from ner_schemes.jobs.scoring import Read, System, compare_files, measure_agreement
from ner_schemes.jobs.settings import COMPARING, TAKES, Settings
from ner_schemes.messages import REFERENCES, InputError, Setting
from ner_schemes.render.markup import Html
from ner_schemes.render.pages import messages, panel, view_html
from ner_schemes.render.words import how_read
from ner_schemes.web import widgets
from ner_schemes.web.inputs import MAX_SYSTEMS, chosen, for_example, in_folders, one_side, uploaded
from ner_schemes.web.results import downloads_html, hearing, sources_html

_MAX_TRIALS = 200_000  # the server is shared
_HEADINGS = {"a": "first", "b": "second"}

Outcome = tuple[Findings, Read]


def compare_tab(blocks: gr.Blocks, simulated: Path) -> None:
    gr.Markdown("Ranks systems by F1, and tests each difference with a randomisation test and Holm's correction.")
    uploads = {"compare-references": "References", "systems": "Predictions, a file for each system"}
    example = [[str(simulated / "references.jsonl")], _systems(simulated)]
    _tab(blocks, "comparison", "Compare systems", _compare, uploads, COMPARING, example)


def agreement_tab(blocks: gr.Blocks, simulated: Path) -> None:
    gr.Markdown("Scores each annotator against each other one. For one file, list their columns in “More options”.")
    uploads = {"annotators": "Annotations, a file for each annotator"}
    _tab(blocks, "agreement", "Measure agreement", _agree, uploads, TAKES["agree"], [_systems(simulated)])


def _systems(simulated: Path) -> list[str]:
    return [str(path) for path in sorted(simulated.glob("system_*.jsonl"))]


def _compare(references: Sequence[str], systems: Sequence[str], settings: Settings) -> Outcome:
    if not references or not 2 <= len(systems) <= MAX_SYSTEMS:
        raise InputError(f"Upload the references and the predictions of 2 to {MAX_SYSTEMS} systems.")
    if isinstance(settings.get("n_trials"), int) and settings["n_trials"] > _MAX_TRIALS:
        raise InputError(Setting("n_trials"), f" may be up to {_MAX_TRIALS:,} here. For more, use the command line.")
    roles = [REFERENCES, *(f"system {place}" for place in range(1, len(systems) + 1))]
    with one_side(None, references, REFERENCES) as source:
        first, *others = in_folders([file for file in (source, *map(uploaded, systems)) if file], roles)
        return compare_files(first, [System([file]) for file in others], settings)


def _agree(paths: Sequence[str], settings: Settings) -> Outcome:
    if max(len(paths), len(settings.get("tag_column", ()))) > MAX_SYSTEMS:
        raise InputError(f"The app takes up to {MAX_SYSTEMS} annotators. For more, use the command line.")
    roles = [f"annotator {place}" for place in range(1, len(paths) + 1)]
    return measure_agreement(in_folders(list(map(uploaded, paths)), roles), settings)


def _tab(
    blocks: gr.Blocks,
    name: str,
    action: str,
    job: Callable[..., Outcome],
    labels: Mapping[str, str],
    takes: Sequence[str],
    example_files: list[list[str]],
) -> None:
    example = widgets.example_widget([f"A simulated {name}"])
    with gr.Row():
        uploads = [widgets.file_widget(label, widget) for widget, label in labels.items()]
    controls = widgets.option_widgets(takes)
    run = gr.Button(action, variant="primary", size="md", elem_id=f"run-{name}")
    result = gr.HTML(elem_id=name)

    def answer(files: list[list[str]], settings: Settings) -> Html:
        with hearing() as notices:
            return _outcome_html(name, job(*files, settings), settings, notices)

    def show(values: dict[Any, Any]) -> str:
        typed = widgets.typed_into(controls, values)
        if not values[example]:
            return answer([values[upload] or [] for upload in uploads], chosen(typed))
        label = f"Example: simulated data, not your own. For your files, press “{action}”."
        return panel(messages([label])) + answer(example_files, chosen(for_example(typed)))

    widgets.keep_current(show, str, [example, *uploads, *controls.values()], [result], run)
    widgets.leave_example(example, [run.click, *(upload.upload for upload in uploads)])
    widgets.keep_in_browser(blocks, name, [example, *controls.values()])


def _outcome_html(name: str, outcome: Outcome, settings: Settings, notices: Sequence[str]) -> Html:
    result, read = outcome
    view = view_of(result)
    tables = [
        table._replace(
            title=table.title.replace("a minus b", "first minus second"),
            header=[_HEADINGS.get(column, column) for column in table.header],
        )
        for table in view.tables
    ]
    sources = sources_html([how_read(role, None, corpus) for role, corpus in read], settings)
    return panel(sources, messages(notices), view_html(view._replace(tables=tables)), downloads_html(name, view))
