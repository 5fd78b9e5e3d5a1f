"""Builds the results of the Confidence tab: thresholds for precision and for recall, review sheets and audits."""

import dataclasses
import io
import shlex
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ner_schemes.checks import whole_number
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.read_file import open_input
from ner_schemes.jobs.audit import audit_sheets
from ner_schemes.jobs.calibrate import learn_confidence, type_options
from ner_schemes.jobs.catalog import load_command
from ner_schemes.jobs.extractions import holds_sheet
from ner_schemes.jobs.filter import filter_file
from ner_schemes.jobs.sample import draw_sheet
from ner_schemes.jobs.settings import Settings, as_flag
from ner_schemes.jobs.sweep import sweep_files
from ner_schemes.messages import PREDICTIONS, REFERENCES, SIDES, InputError, Setting, pluralize
from ner_schemes.options import OPTIONS, only
from ner_schemes.render import plots
from ner_schemes.render.markup import Html, data_url, element, folded, fragment, image
from ner_schemes.render.pages import view_html
from ner_schemes.render.summaries import describe_threshold, summarize_calibration
from ner_schemes.result_types import view_of
from ner_schemes.review.calibration import CalibrationReport
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.sampling import count_sentences
from ner_schemes.web.advice import message_html
from ner_schemes.web.inputs import Files, prefix_equal_names
from ner_schemes.web.results import MissingInputError, Section, ToolResult, prompt_on_error

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The options that read and select the predictions to filter.
FILTER_OPTIONS = [name for name in load_command("filter").settings if name in OPTIONS]
_MAX_RATERS = 20  # a sheet has a copy of its rows for each rater, and the server is shared
_ESTIMATOR_FILE = "estimator.json"
_CALIBRATION_PLOTS = {"Precision against the share kept": plots.draw_curve, "Reliability": plots.draw_reliability}
_SWEEP_PLOTS = {
    "Scores by threshold": plots.draw_scores_by_threshold,
    "Precision against recall": plots.draw_precision_against_recall,
}


def draw_review_sheet(settings: Settings, predictions: Files) -> ToolResult:
    """Draw a random sample of the predictions as a sheet for people to judge."""
    raters = settings.get("raters", 1)
    whole_number("raters", raters if isinstance(raters, int) else len(raters), low=1, high=_MAX_RATERS)
    name = f"sheet.{settings.get('sheet_format', 'csv')}"
    with tempfile.TemporaryDirectory() as folder:
        sheet = draw_sheet(predictions[0], Path(folder, name), settings)
        content = Path(folder, name).read_bytes()
    opening = _opening_paragraph(f"Your sheet has {pluralize(count_sentences(sheet), 'sentence')}, drawn at random.")
    next_steps = element(
        "p",
        "Download the sheet. In each row that has a prediction, ask your raters to write good or bad in the column "
        "“judgement”. Then upload the sheet under “Audit judged sheets”.",
    )
    return ToolResult(opening, next_steps, [f"Predictions: {predictions[0].name}."], {name: lambda: content})


def audit(settings: Settings, sheets: Files) -> ToolResult:
    """Estimate precision from judged sheets."""
    result = ToolResult.from_view("audit", view_of(audit_sheets(sheets, key=None, settings=settings)), corpora=())
    return result._replace(sources=[f"Judged sheets: {_names(sheets)}."])


def threshold_for_recall(settings: Settings, references: Files, predictions: Files) -> ToolResult:
    """Find the highest threshold on the model's scores that gives the target recall, and apply it."""
    if "recall" not in settings:
        raise MissingInputError("Enter the target recall.")
    references_file, predictions_file = prefix_equal_names([*references, *predictions], SIDES)
    sweep, corpora = sweep_files(references_file, predictions_file, only(load_command("sweep").settings, settings))
    scheme = "coverage" if settings.get("coverage") else settings.get("scheme", "strict")
    point = sweep["highest"][scheme]
    opening = _opening_paragraph(describe_threshold(sweep, scheme))
    kept = _keep_by_score(predictions[0], point["threshold"], settings) if point else Section(Html())
    images = [_plot(plots.sweep_figure(sweep, scheme, [draw]), title) for title, draw in _SWEEP_PLOTS.items()]
    result = ToolResult.from_view("thresholds", view_of(sweep), corpora)
    details = fragment(element("div", images, class_="plots"), folded("Every threshold", result.body))
    downloads = {**kept.downloads, **result.downloads}
    return result._replace(opening=opening, body=kept.html, downloads=downloads, details=details)


def _keep_by_score(file: InputFile, threshold: float, settings: Settings) -> Section:
    """Offer the predictions whose score is at least the threshold. If they cannot be written, say why."""
    if settings.get("score_key", "score") != "score":
        reason = "The kept predictions cannot be downloaded, because filtering does not take "
        return Section(message_html(InputError(reason, Setting("score_key"), ".")))
    options = only(FILTER_OPTIONS, settings)
    if settings.get("coverage"):  # predictions of every type cover the references, so none may be dropped for its type
        options.pop("entity_types", None)
    try:
        settings = {**options, "threshold": threshold}
        return _kept_predictions(file, box=PREDICTIONS, estimator=None, settings=settings, caveat="")
    except InputError as error:
        return Section(message_html(error, is_error=True))


def threshold_for_precision(settings: Settings, judged: Files, predictions: Files, unseen: Files) -> ToolResult:
    """Learn an estimator of confidence, find the threshold for the target precision, and filter predictions with it.

    This does the work of `ner-schemes calibrate --save`, followed by `ner-schemes filter`.

    Args:
        settings: The visitor's settings.
        judged: One file of references, or any number of judged sheets.
        predictions: The predictions for those references. They are also filtered, unless `unseen` has a file.
        unseen: Other predictions to filter.
    """
    report, estimator, source = _learn_estimator(settings, judged, predictions, unseen)
    opening, explanation = _describe_estimate(report)
    to_filter = [*unseen, *predictions]
    if estimator.threshold is None:
        kept = Section(Html())
    elif not to_filter:
        kept = Section(element("p", "Upload predictions to have them filtered."))
    else:
        caveat = (
            f" That is {to_filter[0].name} filtered by the final estimator, which learnt from all the data, so its "
            "count and its precision may differ from the estimate."
        )
        box = "to filter" if unseen else PREDICTIONS
        kept = _kept_predictions(to_filter[0], box, estimator, only(FILTER_OPTIONS, settings), caveat)
    images = [_plot(plots.calibration_figure(report, [draw]), title) for title, draw in _CALIBRATION_PLOTS.items()]
    table = folded("Every threshold", view_html(view_of(report)))
    details = fragment(element("div", images, class_="plots"), table)
    downloads = {**kept.downloads, _ESTIMATOR_FILE: lambda: _bytes_written_by(estimator.save)}
    return ToolResult(opening, fragment(explanation, kept.html), [f"Learnt from {source}."], downloads, details=details)


def _learn_estimator(
    settings: Settings, judged: Files, predictions: Files, unseen: Files
) -> tuple[CalibrationReport, Estimator, str]:
    """Return the calibration report, the estimator, and a phrase that names the files that it learnt from."""
    sheets = [open_input(file, REFERENCES, settings) for file in judged]
    if any(map(holds_sheet, sheets)):
        if predictions and unseen:
            raise InputError("Judged sheets need only the predictions to filter. Remove the other predictions.")
        if predictions or unseen:  # The options for reading are then meant for the predictions, and not for the sheets.
            settings = type_options(settings) | only(["precision"], settings)
        return *learn_confidence(sheets, None, settings), f"the judged sheets {_names(judged)}"
    if len(judged) > 1:
        raise InputError(f"{_names(judged)} are not judged sheets. Keep one as the references, and remove the rest.")
    files = prefix_equal_names([*judged, *predictions], SIDES)
    with prompt_on_error("the predictions", may_be_missing=not predictions):
        return *learn_confidence(files, None, settings), " against ".join(file.name for file in reversed(files))


def _describe_estimate(report: CalibrationReport) -> tuple[Html, Html]:
    """Return the opening sentence, and a paragraph that says how far its figures can be trusted."""
    if "wanted_precision" not in report:
        return _opening_paragraph(
            "Enter the target precision to get a threshold and the predictions that it keeps."
        ), Html()
    summary = " ".join(summarize_calibration(report))
    point = report["operating_point"]
    if not point:
        return _opening_paragraph(f"{summary} Ask for a lower precision, or add more judged predictions."), Html()
    kept = round(point["kept"] * report["extractions"])
    explanation = (
        f"When each prediction was rated by an estimator that had not seen it, {kept:,} of {report['extractions']:,} "
        f"passed, and {round(point['precision'] * kept):,} of those were correct. Expect a little less on new data. "
        "The threshold applies to the estimator's confidence, and not to the model's own score."
    )
    return _opening_paragraph(summary), element(
        "p", element("strong", "That is an estimate. "), explanation, class_="spaced"
    )


def _kept_predictions(
    file: InputFile, box: str, estimator: Estimator | None, settings: Settings, caveat: str
) -> Section:
    """Filter a file. Return the download, how many predictions it keeps, and the command that writes the same file.

    `box` names the upload box that the file is in. `caveat` is a sentence to show after the count, or "".
    """
    in_messages = dataclasses.replace(file, name=f"{box}/{file.name}")  # another box may hold a file of this name
    make_text, description, extractions = filter_file(estimator, in_messages, settings)
    output = f"kept-{Path(file.name).stem}.{'jsonl' if extractions.is_json else 'csv'}"
    saved_in_estimator = {} if estimator is None else estimator.options
    flags = {name: value for name, value in settings.items() if name not in saved_in_estimator}
    if "id2label" in flags:  # the visitor may have pasted a config.json, but the flag takes a list
        flags["id2label"] = extractions.options.id2label
    path = f"./{file.name}" if file.name.startswith("-") else file.name  # A leading dash would look like a flag.
    command = _filter_command([path] if estimator is None else [_ESTIMATOR_FILE, path], output, flags)
    html = element("p", element("strong", "The download: "), description, caveat)
    return Section(fragment(html, folded("The command that writes it", element("pre", command))), {output: make_text})


def _filter_command(inputs: Sequence[str], output: str, settings: Settings) -> str:
    flags = [as_flag(Setting(name, value)) for name, value in settings.items()]
    return " ".join([shlex.join(["ner-schemes", "filter", *inputs, "-o", output]), *flags])


def _bytes_written_by(save: Callable[[Path], object]) -> bytes:
    """Call a function that saves a file, and return the file's bytes."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, _ESTIMATOR_FILE)
        save(path)
        return path.read_bytes()


def _opening_paragraph(text: str) -> Html:
    return element("p", text, class_="lead")


def _names(files: Files) -> str:
    return ", ".join(file.name for file in files)


def _plot(figure: "Figure", description: str) -> Html:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=150)
    return image(data_url(png.getvalue(), "image/png"), description)
