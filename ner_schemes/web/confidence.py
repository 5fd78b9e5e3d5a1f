"""The jobs of the Confidence tab: draw a sheet, audit it, and learn which predictions to keep."""

import dataclasses
import io
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.checks import whole_number
from ner_schemes.cli.output import as_flag
from ner_schemes.formats.interface import InputFile
from ner_schemes.formats.reading import open_side, told_apart
from ner_schemes.messages import REFERENCES, InputError, Setting
from ner_schemes.render.markup import Html, data_url, element, fragment, image
from ner_schemes.render.pages import messages, view_html
from ner_schemes.render.plots import calibration_figure, draw_curve, draw_reliability
from ner_schemes.render.text import as_csv
from ner_schemes.render.views import audit_view, calibration_view, describe_wanted
from ner_schemes.review.calibration import CalibrationReport, calibrate
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.filtering import describe_kept, kept_text
from ner_schemes.review.loading import holds_sheet, load_extractions, load_for_raters, load_judged, type_options
from ner_schemes.review.precision import audit
from ner_schemes.review.sampling import count_sentences, sample
from ner_schemes.web.inputs import in_folders
from ner_schemes.writing import write_file

MAX_RATERS = 20  # each one multiplies the rows that a shared server holds
_ESTIMATOR = "estimator.json"
_PLOTS = {"Precision against the share kept": draw_curve, "Reliability diagram": draw_reliability}

Files = Sequence[InputFile]


class Outcome(NamedTuple):
    """What a job shows. Its downloads are the files that it leaves in its folder."""

    files: str  # what was read, in words
    answer: Html
    details: str = ""  # shown below the downloads


def draw_sheet(
    folder: Path,
    options: Mapping[str, Any],
    predictions: Files,
    *,
    sentences: int,
    per_group: bool,
    group_by: str,
    raters: int,
    seed: int,
    sheet_format: str,
) -> Outcome:
    """As `ner-schemes sample`."""
    whole_number("raters", raters, 1, MAX_RATERS)
    rows = load_for_raters(predictions[0], group_by.strip() or None, options)
    size: dict[str, Any] = {"per_group" if per_group else "sentences": sentences}
    sheet = sample(rows, folder / f"sheet.{sheet_format}", raters=raters, seed=seed, **size)
    drawn = (
        f"Drew {count_sentences(sheet):,} sentences. Have good or bad written under judgement in each row with an "
        "extraction, then audit the sheet below."
    )
    return Outcome(predictions[0].name, messages([drawn]))


def audit_sheets(folder: Path, options: Mapping[str, Any], sheets: Files, *, interval: str) -> Outcome:
    """As `ner-schemes audit`."""
    view = audit_view(audit([open_side(sheet, REFERENCES, options) for sheet in sheets], interval))
    write_file(folder / "audit.csv", as_csv(view.sheet).encode())
    return Outcome(_listed(sheets), view_html(view))


def learn_threshold(
    folder: Path,
    options: Mapping[str, Any],
    judged: Files,
    predictions: Files,
    unseen: Files,
    *,
    precision: float | None,
    scheme: str,
) -> Outcome:
    """As `ner-schemes calibrate --save`, then `ner-schemes filter` on `unseen` or else on `predictions`."""
    if not judged:
        raise InputError("Upload the references too, or judged sheets.")
    target = next(iter([*unseen, *predictions]), None)
    if any(holds_sheet(open_side(file, REFERENCES, options)) for file in judged):
        if predictions and unseen:
            raise InputError("Judged sheets need only the predictions to filter. Remove the other predictions.")
        # The options for reading are then meant for the file that is filtered.
        for_sheets = type_options(options) if target else options
        rows = load_judged([open_side(file, REFERENCES, options) for file in judged], scheme, for_sheets)
        files = f"judged sheets {_listed(judged)}"
    elif len(judged) > 1:
        raise InputError(f"{_listed(judged)} are not judged sheets. Keep one as the references, and remove the rest.")
    else:
        sides = in_folders([*judged, *predictions], ("references", "predictions"))
        rows = load_judged(sides, scheme, options)
        files = " against ".join(file.name for file in reversed(sides))
    report, estimator, _ = calibrate(rows, precision=precision)
    estimator.options = type_options(options)
    estimator.save(folder / _ESTIMATOR)

    answer = messages(_answer(report))
    if estimator.threshold is not None and target is None:
        answer = fragment(answer, messages(["Upload predictions to have them filtered."]))
    elif estimator.threshold is not None and target is not None:
        answer = fragment(answer, _filter(folder, options, estimator, target, "to filter" if unseen else "predictions"))
    plots = element("div", [_plot(report, description) for description in _PLOTS], class_="plots")
    return Outcome(files, answer, fragment(plots, view_html(calibration_view(report))))


def _answer(report: CalibrationReport) -> list[str]:
    if "wanted_precision" not in report:
        return ["Enter the precision wanted to get a threshold and the predictions that it keeps."]
    if not (point := report["operating_point"]):
        return [f"{describe_wanted(report)} Ask for less, or judge more."]
    kept = round(point["kept"] * report["extractions"])
    return [
        f"{describe_wanted(report)} That is {kept:,} of {report['extractions']:,} extractions, "
        f"{round(point['precision'] * kept):,} of them good. Expect a little less on new data.",
        "The threshold holds for the estimator's confidence, and not for the model's own score.",
    ]


def _filter(folder: Path, options: Mapping[str, Any], estimator: Estimator, file: InputFile, box: str) -> Html:
    """Writes the kept predictions. Says how many, and which command writes the same file."""
    named = dataclasses.replace(file, name=f"{box}/{file.name}")  # another box may hold a file of this name
    loaded = load_extractions(named, None, options, estimator.options)
    kept = estimator.filter(loaded.table)
    name = f"kept-{Path(file.name).stem}.{'jsonl' if loaded.is_json else 'csv'}"
    write_file(folder / name, kept_text(loaded, kept).encode(errors="backslashreplace"))
    typed = {name: value for name, value in options.items() if name not in estimator.options}
    if "id2label" in typed:  # a pasted config.json, as the list that the flag takes
        typed["id2label"] = loaded.options.id2label
    flags = [as_flag(Setting(*option)) for option in typed.items()]
    source = f"./{file.name}" if file.name.startswith("-") else file.name
    command = " ".join([shlex.join(["ner-schemes", "filter", _ESTIMATOR, source, "-o", name]), *flags])
    done = f"Filtered {file.name} with the estimator fitted on all the data. {describe_kept(loaded, kept)}"
    return fragment(messages([f"{done} This command does the same:"]), element("pre", command))


def _listed(files: Files) -> str:
    return ", ".join(told_apart([file.name for file in files]))


def _plot(report: CalibrationReport, description: str) -> Html:
    png = io.BytesIO()
    calibration_figure(report, [_PLOTS[description]]).savefig(png, format="png", dpi=130)
    return image(data_url(png.getvalue(), "image/png"), description)
