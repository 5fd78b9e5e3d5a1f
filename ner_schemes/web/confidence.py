"""What the Confidence tab's tools show."""

import dataclasses
import io
import shlex
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ner_schemes.checks import whole_number
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.read_file import open_side
from ner_schemes.jobs.confidence import (
    audit_sheets,
    draw_sheet,
    filter_file,
    holds_sheet,
    learn_confidence,
    type_options,
)
from ner_schemes.jobs.scoring import sweep_files
from ner_schemes.jobs.settings import TAKES, Settings, as_flag
from ner_schemes.messages import REFERENCES, SIDES, InputError, Setting
from ner_schemes.options import OPTIONS, only
from ner_schemes.render.markup import Html, data_url, element, folded, fragment, image
from ner_schemes.render.pages import view_html
from ner_schemes.render.plots import calibration_figure, draw_curve, draw_reliability, sweep_figure
from ner_schemes.render.summaries import calibration_lead, highest_threshold
from ner_schemes.result_types import view_of
from ner_schemes.review.calibration import CalibrationReport
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.sampling import count_sentences
from ner_schemes.web.inputs import Files, in_folders
from ner_schemes.web.results import Section, Shown, WaitingError, waiting_for

if TYPE_CHECKING:
    from matplotlib.figure import Figure

READING = [name for name in TAKES["filter"] if name in OPTIONS]
_MAX_RATERS = 20  # each one multiplies the rows that a shared server holds
_ESTIMATOR = "estimator.json"
_PLOTS = {"Precision against the share kept": draw_curve, "Reliability diagram": draw_reliability}


def draw(settings: Settings, predictions: Files) -> Shown:
    raters, name = settings.get("raters", 1), f"sheet.{settings.get('sheet_format', 'csv')}"
    whole_number("raters", raters if isinstance(raters, int) else len(raters), 1, _MAX_RATERS)
    with tempfile.TemporaryDirectory() as folder:
        sheet, content = draw_sheet(predictions[0], Path(folder, name), settings), Path(folder, name).read_bytes()
    lead = _lead(f"Your sheet has {count_sentences(sheet):,} sentences, drawn at random.")
    steps = "Download it, have good or bad written under judgement in each row with an extraction, and then audit it."
    return Shown(lead, element("p", steps), [f"Predictions: {predictions[0].name}."], {name: lambda: content})


def audit(settings: Settings, sheets: Files) -> Shown:
    shown = Shown.of("audit", view_of(audit_sheets(sheets, None, settings)), ())
    return shown._replace(sources=[f"Judged sheets: {_listed(sheets)}."])


def threshold(settings: Settings, references: Files, predictions: Files) -> Shown:
    if "recall" not in settings:
        raise WaitingError("Enter the recall wanted.")
    expected, predicted = in_folders([*references, *predictions], SIDES)
    result, read = sweep_files(expected, predicted, only(TAKES["sweep"], settings))
    figure = "coverage" if settings.get("coverage") else settings.get("scheme", "strict")
    shown = Shown.of("thresholds", view_of(result), read)
    point = result["highest"][figure]
    lead = _lead(highest_threshold(figure, result["recall"], dict(point) if point else None))
    curves = sweep_figure(result)
    if point:
        curves.axes[0].axvline(point["threshold"], color="grey", label="the threshold found")
        curves.axes[0].legend()
    plot = element("div", _plot(curves, "Scores by threshold"), class_="plots")
    return shown._replace(lead=lead, body=fragment(plot, folded("Every threshold", shown.body)))


def learn(settings: Settings, judged: Files, predictions: Files, unseen: Files) -> Shown:
    """As `ner-schemes calibrate --save`, then `ner-schemes filter` on `unseen` or else on `predictions`."""
    target = next(iter([*unseen, *predictions]), None)
    sheets = [open_side(file, REFERENCES, settings) for file in judged]
    if any(map(holds_sheet, sheets)):
        if predictions and unseen:
            raise InputError("Judged sheets need only the predictions to filter. Remove the other predictions.")
        # The options for reading are then meant for the file that is filtered.
        for_sheets = type_options(settings) | only(["precision"], settings) if target else settings
        report, estimator = learn_confidence(sheets, None, for_sheets)
        source = f"the judged sheets {_listed(judged)}"
    elif len(judged) > 1:
        raise InputError(f"{_listed(judged)} are not judged sheets. Keep one as the references, and remove the rest.")
    else:
        sides = in_folders([*judged, *predictions], SIDES)
        with waiting_for("the predictions", not predictions):
            report, estimator = learn_confidence(sides, None, settings)
        source = " against ".join(file.name for file in reversed(sides))

    lead, body = _estimate(report)
    kept = Section(Html())
    if estimator.threshold is not None and target is None:
        kept = Section(element("p", "Upload predictions to have them filtered."))
    elif estimator.threshold is not None and target is not None:
        kept = _filtered(only(READING, settings), estimator, target, "to filter" if unseen else "predictions")
    plots = [_plot(calibration_figure(report, [panel]), description) for description, panel in _PLOTS.items()]
    tables = element("div", plots, class_="plots"), folded("Every threshold", view_html(view_of(report)))
    downloads = {**kept.downloads, _ESTIMATOR: lambda: _saved(estimator.save)}
    return Shown(lead, fragment(body, kept.html, tables), [f"Learnt from {source}."], downloads)


def _estimate(report: CalibrationReport) -> tuple[Html, Html]:
    if "wanted_precision" not in report:
        return _lead("Enter the precision wanted to get a threshold and the predictions that it keeps."), Html()
    wanted = " ".join(calibration_lead(report))
    if not (point := report["operating_point"]):
        return _lead(f"{wanted} Ask for less, or judge more."), Html()
    kept = round(point["kept"] * report["extractions"])
    estimate = (
        f"With each extraction rated by an estimator that had not seen it, {kept:,} of {report['extractions']:,} "
        f"passed, and {round(point['precision'] * kept):,} of those were good. Expect a little less on new data. "
        "The threshold is on the estimator's confidence, and not on the model's own score."
    )
    return _lead(wanted), element("p", element("strong", "That is an estimate. "), estimate, class_="told")


def _filtered(options: Settings, estimator: Estimator, file: InputFile, box: str) -> Section:
    """Says how many were kept, and which command writes the same file."""
    named = dataclasses.replace(file, name=f"{box}/{file.name}")  # another box may hold a file of this name
    text, description, loaded = filter_file(estimator, named, options)
    name = f"kept-{Path(file.name).stem}.{'jsonl' if loaded.is_json else 'csv'}"
    typed = {name: value for name, value in options.items() if name not in estimator.options}
    if "id2label" in typed:  # a pasted config.json, as the list that the flag takes
        typed["id2label"] = loaded.options.id2label
    flags = [as_flag(Setting(*option)) for option in typed.items()]
    source = f"./{file.name}" if file.name.startswith("-") else file.name
    command = " ".join([shlex.join(["ner-schemes", "filter", _ESTIMATOR, source, "-o", name]), *flags])
    done = (
        f"{description} That is {file.name} filtered by the final estimator, which learnt from all the data, so "
        "its count and its precision may differ from the estimate."
    )
    html = element("p", element("strong", "The download: "), done)
    return Section(fragment(html, folded("The command that writes it", element("pre", command))), {name: lambda: text})


def _saved(save: Callable[[Path], object]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        save(Path(folder, _ESTIMATOR))
        return Path(folder, _ESTIMATOR).read_bytes()


def _lead(text: str) -> Html:
    return element("p", text, class_="lead")


def _listed(files: Files) -> str:
    return ", ".join(file.name for file in files)


def _plot(figure: "Figure", description: str) -> Html:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=130)
    return image(data_url(png.getvalue(), "image/png"), description)
