"""Defines the `calibrate` command, which learns how likely each prediction is to be correct."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any

from ner_schemes.align.files import read_joined
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import open_input
from ner_schemes.jobs.audit import ANSWER_KEY, MIN_ACCURACY, open_answer_key
from ner_schemes.jobs.command import FORMAT, PLOT, Argument, Command, Outcome, input_file
from ner_schemes.jobs.extractions import EXTRACTION_ID, EXTRACTION_SETTINGS, holds_sheet, refuse_options
from ner_schemes.jobs.progress import READING, report_step
from ner_schemes.jobs.settings import (
    JOINING_SETTINGS,
    SCHEME,
    SEED,
    Settings,
    library_options,
    names_setting,
    number_setting,
)
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError
from ner_schemes.options import OPTIONS, only, split_options
from ner_schemes.render.plots import calibration_figure, save_figure
from ner_schemes.result_types import view_of
from ner_schemes.review.calibration import CalibrationReport, cross_validate
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.extractions import extraction_table
from ner_schemes.review.sheets import read_sheets
from ner_schemes.review.tables import Row, RowTable


def learn_confidence(
    judged: Sequence[Source], key: Source | None, settings: Settings
) -> tuple[CalibrationReport, Estimator]:
    """Train a confidence estimator on judged sheets, or on the references and the predictions."""
    report_step(READING)
    rows = _read_judged(judged, only((*OPTIONS, "scheme"), settings))
    report_step("Training the estimator")
    keywords = only(("features", "categorical", "precision", "seed", "min_accuracy"), settings)
    report, estimator, *_ = cross_validate(rows, key=open_answer_key(key, settings), **keywords)
    estimator.options = type_options(settings)
    return report, estimator


def type_options(settings: Settings) -> dict[str, Any]:
    """Return the options that select and rename types. An estimator stores them, and filtering applies them again."""
    return only(("entity_types", "type_map"), settings)


def _read_judged(sources: Sequence[Source], options: Settings) -> RowTable | list[Row]:
    """Read extractions that are marked as good or bad, by people in sheets or by comparison with references."""
    first = open_input(sources[0], REFERENCES, options)
    others = [open_input(source, PREDICTIONS, options) for source in sources[1:]]
    if holds_sheet(first):
        refuse_options(options, first)
        return read_sheets(first, *others)
    if len(others) > 1:
        raise InputError(
            f"{first.name} is not a judged sheet, because it has no {EXTRACTION_ID} column. Name either judged sheets, "
            "or one file of references and one of predictions."
        )
    file_options, keywords = split_options(options)
    joined = read_joined(first, others[0] if others else None, file_options)
    references, predictions = map(Corpus.without_records, joined)
    del first, others, joined  # Free the memory of the files' bytes before the table is built.
    return extraction_table(predictions=predictions, references=references, **keywords)


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Train the estimator, and write the files that --save and --plot ask for."""
    report, estimator = learn_confidence(arguments.files, arguments.key, settings)
    if arguments.save:
        estimator.save(arguments.save)
    if arguments.plot:
        save_figure(calibration_figure(report), arguments.plot)
    return Outcome(view_of(report), messages=[f"Wrote {path}." for path in (arguments.save, arguments.plot) if path])


COMMAND = Command(
    summary="Learn which predictions to trust.",
    details="It trains an estimator of the chance that a prediction is correct. Give the saved estimator to filter.",
    examples=["calibrate gold.jsonl pred.jsonl --save estimator.json"],
    arguments=[
        input_file("files", "Judged sheets, or the references and then the predictions.", nargs="+", metavar="file"),
        ANSWER_KEY,
        Argument("--save", metavar="FILE", role="output", help="Write the estimator to this JSON file."),
        FORMAT,
        PLOT,
    ],
    settings={
        **EXTRACTION_SETTINGS,
        **JOINING_SETTINGS,
        **library_options("min_overlap"),
        "precision": number_setting(
            "Target precision", "Find the threshold at which the kept predictions reach this precision.", example="0.9"
        ),
        "scheme": SCHEME,
        "features": names_setting("Features", "More columns, or keys of the spans, for the estimator to learn from."),
        "categorical": names_setting(
            "Categorical features", "The features to treat as categories, even if their values are numbers."
        ),
        "seed": SEED,
        "min_accuracy": MIN_ACCURACY,
    },
    run=run,
)
