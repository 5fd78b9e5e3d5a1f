"""The Score tab's widgets and wiring."""

from functools import partial
from typing import Any

import gradio as gr

from ner_schemes.analysis.mistakes import ErrorAnalysis
from ner_schemes.jobs.settings import TAKES
from ner_schemes.messages import PREDICTIONS, REFERENCES, SIDES
from ner_schemes.render.pages import error_panel, messages, panel
from ner_schemes.render.words import KIND_LABELS
from ner_schemes.web import widgets
from ner_schemes.web.inputs import chosen, one_side, uploaded, without_scratch
from ner_schemes.web.lessons import LESSONS
from ner_schemes.web.scoring import ScorePanels, score_lesson, score_sources, sentence_page

_TO_TOP = "() => document.getElementById('sentence-list').scrollIntoView()"
_HINTS = {REFERENCES: "Ada B-PER\nwrote O", PREDICTIONS: "Leave empty if the references' file holds both sides."}


def score_tab(blocks: gr.Blocks) -> None:
    example = widgets.example_widget(list(LESSONS))
    boxes, uploads = {}, {}
    with gr.Row():
        for side in SIDES:
            with gr.Column(min_width=260):
                boxes[side] = gr.Textbox(
                    "", label=side.title(), placeholder=_HINTS[side], lines=3, max_lines=8, elem_classes="code"
                )
                uploads[side] = widgets.file_widget(f"{side.title()} file, used instead of the text", f"{side}-file")
    options = widgets.option_widgets(["scheme", *TAKES["score"]])
    run = gr.Button("Score", variant="primary", size="md", elem_id="score")
    summary = gr.HTML(elem_id="summary")
    with gr.Accordion("Slices", open=False):
        options |= widgets.control_row(["by", "train_column"])
        train = widgets.file_widget("Training data, to slice by seen", "train-file", several=False)
    with gr.Column(visible=False) as details:
        slices = gr.HTML(elem_id="slices")
        gr.Markdown("## Sentences, mistakes first", elem_id="sentence-list")
        with gr.Row():
            labels = [(label, kind) for kind, label in KIND_LABELS.items()]
            kinds = gr.Dropdown(labels, multiselect=True, label="Only these mistakes")
            types = gr.Dropdown([], multiselect=True, allow_custom_value=True, label="Only these types")
        sentences = gr.HTML(elem_id="sentences")
        with gr.Row():
            earlier, later = (gr.Button(name, size="sm", min_width=100) for name in ("Previous page", "Next page"))
    downloads = gr.HTML(elem_id="downloads")
    analysis, page = gr.State(), gr.State(1)

    def scores_of(values: dict[Any, Any]) -> ScorePanels:
        typed, known = widgets.typed_into(options, values), uploaded(values[train]) if values[train] else None
        if values[example]:
            return score_lesson(values[example], typed, known)
        with (
            one_side(values[boxes[REFERENCES]], values[uploads[REFERENCES]], REFERENCES) as expected,
            one_side(values[boxes[PREDICTIONS]], values[uploads[PREDICTIONS]], PREDICTIONS) as predicted,
        ):
            return score_sources(expected, predicted, chosen(typed), known)

    def show(values: dict[Any, Any]) -> dict[Any, Any]:
        scores = scores_of(values)
        has_own = values[example] and any(values[widget] for widget in (*boxes.values(), *uploads.values()))
        aside = panel(messages(["This is not your own data, which is kept above. Press Score to go back to it."]))
        return {
            summary: without_scratch((aside if has_own else "") + scores.summary),
            details: gr.update(visible=True),
            slices: scores.slices,
            kinds: [],
            types: gr.update(choices=list(scores.analysis.types), value=[]),
            sentences: without_scratch(sentence_page(scores.analysis, [], [], 1)[0]),
            downloads: scores.downloads,
            analysis: scores.analysis,
            page: 1,
        }

    def failed(message: str) -> dict[Any, Any]:
        return {summary: message, details: gr.update(visible=False), downloads: "", analysis: None}

    def turn(step: int, found: ErrorAnalysis | None, only_kinds: list[str], only_types: list[str], now: int) -> Any:
        if found is None:
            return error_panel("These sentences have been cleared from the server. Press Score again."), 1
        known = [name for name in only_types or () if name in found.types]
        shown, number = sentence_page(found, only_kinds, known, now + step if step else 1)
        return without_scratch(shown), number

    typed = [example, *boxes.values(), *options.values()]
    results = [summary, details, slices, kinds, types, sentences, downloads, analysis, page]
    widgets.keep_current(show, failed, [*typed, *uploads.values(), train], results, run)
    own_work = [run.click, *(box.change for box in boxes.values()), *(upload.upload for upload in uploads.values())]
    widgets.leave_example(example, own_work)
    widgets.keep_in_browser(blocks, "score", typed, next(iter(LESSONS)))
    for step, triggers in ((0, [kinds.input, types.input]), (-1, [earlier.click]), (1, [later.click])):
        inputs = [analysis, kinds, types, page]
        turned = gr.on(
            triggers, partial(turn, step), inputs, [sentences, page], show_progress="hidden", trigger_mode="always_last"
        )
        if step:
            turned.then(None, js=_TO_TOP)
