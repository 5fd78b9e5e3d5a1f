"""The Gradio Space: widgets and wiring. Run it with `python app.py`."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

for variable in ("HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"):
    os.environ.setdefault(variable, "1")

import gradio as gr

from ner_schemes.analysis.mistakes import ErrorAnalysis
from ner_schemes.corpus.options import TAG_FORMATS
from ner_schemes.messages import InputError
from ner_schemes.render.pages import error_panel, messages, panel
from ner_schemes.render.sentences import KIND_LABELS
from ner_schemes.render.stylesheet import STYLESHEET
from ner_schemes.review.precision import INTERVALS
from ner_schemes.scoring.options import MODES
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCHEMES
from ner_schemes.web.confidence import audit_uploads, calibrate_uploads, curve_at
from ner_schemes.web.inputs import LENIENT, MAX_MEGABYTES, Choices, one_side
from ner_schemes.web.lessons import LESSONS, Lesson
from ner_schemes.web.scoring import compare_uploads, score_sources, sentence_page
from ner_schemes.web.wording import as_control

ROOT = Path(__file__).resolve().parent
EXAMPLES = ROOT / "examples"
UPLOAD_MINUTES = 30
WIDGET_STYLE = """
.code textarea { font-family: var(--font-mono); }
.html-container { padding: 0 !important; }
.upload button .wrap {
  flex-direction: row; font-size: var(--text-md); gap: 0.4rem; min-height: 4.2rem; padding-top: 1.8rem;
}
.upload button .wrap .icon-wrap { display: none; }
@media (max-width: 32rem) { .app { padding: 0.6rem !important; } }
"""


def or_error(show: Callable[..., str], *arguments: Any) -> str:
    try:
        return show(*arguments)
    except InputError as error:
        return error_panel(error.worded(as_control))


def file_widget(label: str, name: str, several: bool = False) -> gr.File:
    return gr.File(label=label, file_count="multiple" if several else "single", elem_id=name, elem_classes="upload")


def option_widgets() -> list[Any]:
    with gr.Row():
        return [
            gr.Radio(list(MODES), value="span", label="Mode"),
            gr.Textbox(label="Entity types", placeholder="all, or LOC, ORG", max_lines=1),
            gr.Dropdown([LENIENT, *TAG_FORMATS], value=LENIENT, label="Tag format"),
            gr.Textbox(label="Tag column or key", placeholder="found by itself", max_lines=1),
        ]


def side_widgets(side: str) -> list[Any]:
    with gr.Column(min_width=260):
        typed = gr.Textbox(label=side, lines=5, max_lines=5, elem_classes="code", autoscroll=False)
        label = f"{side} file, used instead of the text"
        upload = file_widget(label, f"{side.lower()}-file", several=True)
    upload.upload(lambda: "", None, typed)
    return [typed, upload]


def score_tab(blocks: gr.Blocks) -> None:
    with gr.Row():
        lesson_buttons = {name: gr.Button(name, size="sm", min_width=150) for name in LESSONS}
    point = gr.HTML()
    with gr.Row():
        sides = [*side_widgets("References"), *side_widgets("Predictions")]
    options = option_widgets()
    run = gr.Button("Score", variant="primary", elem_id="score")
    summary = gr.HTML(elem_id="summary")
    with gr.Column(visible=False) as details:
        gr.Markdown("## Sentences, mistakes first")
        with gr.Row():
            kinds = gr.Dropdown(
                [(label, kind) for kind, label in KIND_LABELS.items()], multiselect=True, label="Only these mistakes"
            )
            types = gr.Dropdown([], multiselect=True, label="Only these types")
        sentences = gr.HTML(elem_id="sentences")
        with gr.Row():
            earlier, later = (gr.Button(name, size="sm", min_width=100) for name in ("Previous page", "Next page"))
        downloads = gr.HTML()
        call = gr.Code(
            language="python", label="The same numbers in Python", interactive=False, show_line_numbers=False
        )
    analysis, page = gr.State(), gr.State(1)
    results = [point, summary, details, kinds, types, sentences, downloads, call, analysis, page]

    def score(*values: Any) -> dict[Any, Any]:
        try:
            with (
                one_side(values[0], values[1], "references") as expected,
                one_side(values[2], values[3], "predictions") as predicted,
            ):
                scores = score_sources(expected, predicted, Choices(*values[4:]))
        except InputError as error:
            return {
                point: "",
                summary: error_panel(error.worded(as_control)),
                details: gr.update(visible=False),
                analysis: None,
            }
        return {
            point: "",
            summary: scores.summary,
            details: gr.update(visible=True),
            kinds: [],
            types: gr.update(choices=list(scores.analysis.types), value=[]),
            sentences: sentence_page(scores.analysis, [], [], 1)[0],
            downloads: scores.downloads,
            call: scores.python_call,
            analysis: scores.analysis,
            page: 1,
        }

    def teach(lesson: Lesson) -> dict[Any, Any]:
        values = [lesson.references, None, lesson.predictions, None, *Choices(lesson.mode)]
        return dict(zip(sides + options, values)) | score(*values) | {point: panel(messages([lesson.point]))}

    def turn(step: int, found: ErrorAnalysis | None, only_kinds: list[str], only_types: list[str], now: int) -> Any:
        return (
            sentence_page(found, only_kinds, only_types, now + step if step else 1) if found is not None else gr.skip()
        )

    rescoring = [run.click, options[0].input, options[1].submit, options[2].input, options[3].submit]
    gr.on(rescoring, score, sides + options, results, show_progress_on=summary, trigger_mode="always_last")
    for name, button in lesson_buttons.items():
        button.click(partial(teach, LESSONS[name]), None, sides + options + results, show_progress="hidden")
    blocks.load(partial(teach, next(iter(LESSONS.values()))), None, sides + options + results, show_progress="hidden")
    for step, triggers in ((0, [kinds.input, types.input]), (-1, [earlier.click]), (1, [later.click])):
        gr.on(
            triggers,
            partial(turn, step),
            [analysis, kinds, types, page],
            [sentences, page],
            show_progress="hidden",
            trigger_mode="always_last",
        )


def compare_tab() -> None:
    gr.Markdown(
        "Ranks systems by F1, and tests each difference with a paired randomisation test and Holm's correction."
    )
    with gr.Row():
        references = file_widget("References", "compare-references")
        systems = file_widget("Predictions, a file for each system", "systems", several=True)
    options = option_widgets()
    scheme = gr.Radio(list(SCHEMES), value="strict", label="Scheme")
    with gr.Row():
        run, example = gr.Button("Compare systems", variant="primary"), gr.Button("Compare the simulated example")
    result = gr.HTML(elem_id="comparison")

    def compare(expected: str | None, predicted: list[str] | None, chosen: str, *settings: str) -> str:
        return or_error(compare_uploads, expected, predicted, chosen, Choices(*settings))

    simulated = [str(path) for path in sorted(EXAMPLES.glob("simulated/system_*.jsonl"))]
    run.click(compare, [references, systems, scheme, *options], result)
    example.click(partial(compare, str(EXAMPLES / "simulated/references.jsonl"), simulated), [scheme, *options], result)


def curve_section() -> None:
    gr.Markdown(
        "## Which predictions to trust\nLearns a confidence for each prediction, and shows what a threshold buys."
    )
    with gr.Row():
        judged = file_widget("References, or a judged sheet", "curve-references")
        predicted = file_widget("Predictions, with references", "curve-predictions")
    types = gr.Textbox(label="Entity types to learn from", placeholder="all, or LOC, ORG", max_lines=1)
    with gr.Row():
        run, example = gr.Button("Draw the curve", variant="primary"), gr.Button("Draw the simulated example")
    threshold = gr.Slider(0, 1, 0.8, step=0.005, label="Threshold on the confidence", visible=False)
    plots, tables, report = gr.HTML(elem_id="curve"), gr.HTML(), gr.State()

    def draw(first: str | None, second: str | None, only_types: str, least: float) -> list[Any]:
        try:
            found, shown = calibrate_uploads([first, second], Choices(types=only_types))
        except InputError as error:
            return [None, error_panel(error.worded(as_control)), "", gr.update(visible=False)]
        return [found, curve_at(found, least), shown, gr.update(visible=True)]

    def move(found: Result | None, least: float) -> Any:
        return curve_at(found, least) if found else gr.skip()

    simulated = str(EXAMPLES / "simulated/references.jsonl"), str(EXAMPLES / "simulated/system_b.jsonl")
    outputs = [report, plots, tables, threshold]
    run.click(draw, [judged, predicted, types, threshold], outputs, show_progress_on=plots)
    example.click(partial(draw, *simulated), [types, threshold], outputs, show_progress_on=plots)
    threshold.change(move, [report, threshold], plots, show_progress="hidden", trigger_mode="always_last")


def audit_section() -> None:
    gr.Markdown("## Precision without references\nUpload sheets that `ner-schemes sample` drew and people have judged.")
    with gr.Row():
        sheets = file_widget("Judged sheets", "sheets", several=True)
        interval = gr.Radio(list(INTERVALS), value="wilson", label="Interval")
    with gr.Row():
        run, example = gr.Button("Audit", variant="primary"), gr.Button("Audit the simulated example")
    result = gr.HTML(elem_id="audit")
    run.click(partial(or_error, audit_uploads), [sheets, interval], result)
    example.click(partial(or_error, audit_uploads, [str(EXAMPLES / "simulated/judged.csv")]), interval, result)


def metric_card() -> str:
    """The README without its front matter and its links to files, which the app does not serve."""
    card = (ROOT / "README.md").read_text("utf-8").split("---\n", 2)[-1]
    return re.sub(r"\[([^\]]+)\]\((?!https?:)[^)]+\)", r"\1", re.sub(r"!\[[^\]]*\]\([^)]+\)", "", card))


with gr.Blocks(title="NER schemes", analytics_enabled=False, delete_cache=(60, UPLOAD_MINUTES * 60)) as demo:
    gr.Markdown(
        "# Named-entity scores under four schemes\n"
        f"Paste or upload CoNLL columns, JSON, JSON Lines or brat. Files may be up to {MAX_MEGABYTES} MB, "
        f"and are deleted after {UPLOAD_MINUTES} minutes."
    )
    with gr.Tab("Score"):
        score_tab(demo)
    with gr.Tab("Compare"):
        compare_tab()
    with gr.Tab("Confidence"):
        curve_section()
        audit_section()
    with gr.Tab("Metric card"):
        gr.Markdown(metric_card(), elem_id="card")

if __name__ == "__main__":
    demo.launch(
        theme=gr.themes.Default(
            primary_hue="blue", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
        ),
        css=STYLESHEET + WIDGET_STYLE,
        max_file_size=f"{MAX_MEGABYTES}mb",
        footer_links=[],
        ssr_mode=False,
    )
