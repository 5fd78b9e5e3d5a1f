"""The Confidence tab. Every section reruns whenever one of its inputs changes, and keeps nothing between calls."""

import dataclasses
import io
import shlex
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr

from ner_schemes.checks import whole_number
from ner_schemes.findings import view_of
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.reading import open_side, told_apart
from ner_schemes.jobs.confidence import (
    audit_sheets,
    draw_sheet,
    filter_file,
    holds_sheet,
    learn_confidence,
    type_options,
)
from ner_schemes.jobs.settings import TAKES, Settings, as_flag
from ner_schemes.messages import REFERENCES, SIDES, InputError, Setting
from ner_schemes.options import OPTIONS, only
from ner_schemes.render.markup import Html, data_url, element, fragment, image
from ner_schemes.render.pages import error_panel, messages, panel, view_html
from ner_schemes.render.plots import calibration_figure, draw_curve, draw_reliability
from ner_schemes.render.text import as_csv
from ner_schemes.render.words import calibration_lead
from ner_schemes.review.calibration import CalibrationReport
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.sampling import count_sentences
from ner_schemes.web import widgets
from ner_schemes.web.inputs import chosen, in_folders, uploaded
from ner_schemes.web.results import as_control, hearing, settings_in_words
from ner_schemes.writing import write_file

MAX_RATERS = 20  # each one multiplies the rows that a shared server holds
_OWN, _EXAMPLE = "My files", "Simulated example"
_ESTIMATOR = "estimator.json"
_PLOTS = {"Precision against the share kept": draw_curve, "Reliability diagram": draw_reliability}
_READING = [name for name in TAKES["filter"] if name in OPTIONS]

Files = Sequence[InputFile]


class Shown(NamedTuple):
    """What a section shows. Its downloads are the files that it leaves in its folder."""

    files: str  # what was read, in words
    answer: Html
    details: str = ""  # shown below the downloads


def confidence_tab(blocks: gr.Blocks, simulated: Path) -> None:
    """Adds the tab's sections to the layout that is open in `blocks`."""
    box, system = widgets.file_widget, simulated / "system_b.jsonl"
    gr.Markdown(
        "## Which predictions to trust\n"
        "Learns a confidence for each prediction, and keeps those that give the precision you want."
    )
    with gr.Row():
        boxes = {
            box("References, or judged sheets", "curve-references"): [simulated / "references.jsonl"],
            box("Predictions", "curve-predictions", several=False): [system],
            box("Other predictions to filter (optional)", "curve-unseen", several=False): [],
        }
    _section(blocks, "curve", _learn, boxes, widgets.control_row(["precision", "scheme"], precision="0.9"), _READING)

    gr.Markdown("## Draw a review sheet\nWith no references, have people judge a random sample of the predictions.")
    boxes = {box("Predictions to judge", "sample-predictions", several=False): [system]}
    controls = widgets.control_row(["sentences", "per_group", "group_by", "raters", "seed", "sheet_format"])
    _section(blocks, "sample", _draw, boxes, controls, _READING)

    gr.Markdown("## Precision without references\nUpload the judged sheets, from one rater or several.")
    boxes = {box("Judged sheets", "sheets"): [simulated / "judged.csv"]}
    _section(blocks, "audit", _audit, boxes, widgets.control_row(["interval"]), ["encoding"])


def _section(
    blocks: gr.Blocks,
    name: str,
    job: Callable[..., Shown],
    boxes: Mapping[gr.File, Sequence[Path]],
    own_controls: Mapping[str, Any],
    reading: Sequence[str],
) -> None:
    """Adds a job's result, and wires it. `boxes` has each one's example files."""
    with gr.Accordion("How the files are read", open=False, elem_id=f"{name}-options"):
        controls = {**own_controls, **widgets.control_row(reading)}
    with gr.Row(equal_height=True):
        source = gr.Radio([_OWN, _EXAMPLE], value=_OWN, label="Use", container=False, elem_id=f"{name}-source")
        again = gr.Button("Run again", size="sm", scale=0, elem_id=f"{name}-run")
    result = gr.HTML(elem_id=name)
    downloads = gr.File(
        label="Downloads", file_count="multiple", interactive=False, visible=False, elem_id=f"{name}-downloads"
    )
    details = gr.HTML(elem_id=f"{name}-details")

    def worded(setting: Setting) -> str:
        if setting.name == "groups":
            setting = Setting("group_by")
        return as_control(setting) if setting.name in controls else f"{as_flag(setting)} on the command line"

    def showing(html: str, files: Sequence[str] = (), more: str = "") -> list[Any]:
        return [html, gr.update(value=list(files), visible=bool(files)), more and panel(more)]

    def finished(values: dict[Any, Any], paths: Sequence[Sequence[str | Path]]) -> list[Any]:
        settings = chosen(widgets.typed_into(controls, values))
        with tempfile.TemporaryDirectory() as folder, hearing(worded) as notices:
            shown = job(Path(folder), settings, *([uploaded(path) for path in own] for own in paths))
            # Gradio's cleaning removes what a widget has put in the cache.
            files = [str(downloads.move_resource_to_block_cache(path)) for path in sorted(Path(folder).iterdir())]
        whose = _EXAMPLE if values[source] == _EXAMPLE else "Your files"
        heading = element("p", f"{whose}: {shown.files}. {settings_in_words(settings)}", class_="note")
        return showing(panel(heading, messages(notices), shown.answer), files, shown.details)

    def show(values: dict[Any, Any]) -> list[Any]:
        own = [[values[box]] if isinstance(values[box], str) else values[box] or [] for box in boxes]
        paths: Sequence[Sequence[str | Path]] = list(boxes.values()) if values[source] == _EXAMPLE else own
        try:
            return finished(values, paths) if any(paths) else showing("")
        except InputError as error:
            return showing(error_panel(error.worded(worded)))
        except ImportError as error:
            return showing(error_panel(str(error)))

    typed = [source, *controls.values()]
    widgets.keep_current(show, showing, [*boxes, *typed], [result, downloads, details], again)
    widgets.keep_in_browser(blocks, name, typed, _OWN)
    gr.on([box.upload for box in boxes], None, None, source, js=f"() => {_OWN!r}")


def _draw(folder: Path, settings: Settings, predictions: Files) -> Shown:
    raters = settings.get("raters", 1)
    whole_number("raters", raters if isinstance(raters, int) else len(raters), 1, MAX_RATERS)
    sheet = draw_sheet(predictions[0], folder / f"sheet.{settings.get('sheet_format', 'csv')}", settings)
    drawn = (
        f"Drew {count_sentences(sheet):,} sentences. Have good or bad written under judgement in each row with an "
        "extraction, then audit the sheet below."
    )
    return Shown(predictions[0].name, messages([drawn]))


def _audit(folder: Path, settings: Settings, sheets: Files) -> Shown:
    view = view_of(audit_sheets(sheets, None, settings))
    write_file(folder / "audit.csv", as_csv(view.sheet).encode())
    return Shown(_listed(sheets), view_html(view))


def _learn(folder: Path, settings: Settings, judged: Files, predictions: Files, unseen: Files) -> Shown:
    """As `ner-schemes calibrate --save`, then `ner-schemes filter` on `unseen` or else on `predictions`."""
    if not judged:
        raise InputError("Upload the references too, or judged sheets.")
    target = next(iter([*unseen, *predictions]), None)
    sheets = [open_side(file, REFERENCES, settings) for file in judged]
    if any(map(holds_sheet, sheets)):
        if predictions and unseen:
            raise InputError("Judged sheets need only the predictions to filter. Remove the other predictions.")
        # The options for reading are then meant for the file that is filtered.
        for_sheets = type_options(settings) | only(["precision"], settings) if target else settings
        report, estimator = learn_confidence(sheets, None, for_sheets)
        files = f"judged sheets {_listed(judged)}"
    elif len(judged) > 1:
        raise InputError(f"{_listed(judged)} are not judged sheets. Keep one as the references, and remove the rest.")
    else:
        sides = in_folders([*judged, *predictions], SIDES)
        report, estimator = learn_confidence(sides, None, settings)
        files = " against ".join(file.name for file in reversed(sides))
    estimator.save(folder / _ESTIMATOR)

    answer = messages(_answer(report))
    if estimator.threshold is not None and target is None:
        answer = fragment(answer, messages(["Upload predictions to have them filtered."]))
    elif estimator.threshold is not None and target is not None:
        box = "to filter" if unseen else "predictions"
        answer = fragment(answer, _filter(folder, only(_READING, settings), estimator, target, box))
    plots = element("div", [_plot(report, description) for description in _PLOTS], class_="plots")
    return Shown(files, answer, fragment(plots, view_html(view_of(report))))


def _answer(report: CalibrationReport) -> list[str]:
    if "wanted_precision" not in report:
        return ["Enter the precision wanted to get a threshold and the predictions that it keeps."]
    if not (point := report["operating_point"]):
        return [f"{calibration_lead(report)[0]} Ask for less, or judge more."]
    kept = round(point["kept"] * report["extractions"])
    return [
        f"{calibration_lead(report)[0]} That is {kept:,} of {report['extractions']:,} extractions, "
        f"{round(point['precision'] * kept):,} of them good. Expect a little less on new data.",
        "The threshold holds for the estimator's confidence, and not for the model's own score.",
    ]


def _filter(folder: Path, options: Settings, estimator: Estimator, file: InputFile, box: str) -> Html:
    """Writes the kept predictions. Says how many, and which command writes the same file."""
    named = dataclasses.replace(file, name=f"{box}/{file.name}")  # another box may hold a file of this name
    text, description, loaded = filter_file(estimator, named, options)
    name = f"kept-{Path(file.name).stem}.{'jsonl' if loaded.is_json else 'csv'}"
    write_file(folder / name, text.encode(errors="backslashreplace"))
    typed = {name: value for name, value in options.items() if name not in estimator.options}
    if "id2label" in typed:  # a pasted config.json, as the list that the flag takes
        typed["id2label"] = loaded.options.id2label
    flags = [as_flag(Setting(*option)) for option in typed.items()]
    source = f"./{file.name}" if file.name.startswith("-") else file.name
    command = " ".join([shlex.join(["ner-schemes", "filter", _ESTIMATOR, source, "-o", name]), *flags])
    done = f"Filtered {file.name} with the estimator fitted on all the data. {description}"
    return fragment(messages([f"{done} This command does the same:"]), element("pre", command))


def _listed(files: Files) -> str:
    return ", ".join(told_apart([file.name for file in files]))


def _plot(report: CalibrationReport, description: str) -> Html:
    png = io.BytesIO()
    calibration_figure(report, [_PLOTS[description]]).savefig(png, format="png", dpi=130)
    return image(data_url(png.getvalue(), "image/png"), description)
