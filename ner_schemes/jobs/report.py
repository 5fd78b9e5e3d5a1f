"""Defines the `report` command, which writes one system's scores and errors as an HTML page."""

from argparse import Namespace
from pathlib import Path

from ner_schemes.analysis.slices import built_in_breakdowns
from ner_schemes.formats.interface import as_input_file
from ner_schemes.jobs import breakdown
from ner_schemes.jobs.command import OUTPUT, PREDICTIONS_FILE, REFERENCES_FILE, Command, Outcome
from ner_schemes.jobs.errors import find_errors
from ner_schemes.jobs.progress import report_step
from ner_schemes.jobs.settings import Settings, as_flag
from ner_schemes.messages import defer_warnings
from ner_schemes.options import DEFAULT_CONFIDENCE_LEVEL
from ner_schemes.render.pages import report_page

REPORT_DEFAULTS = {"confidence_level": DEFAULT_CONFIDENCE_LEVEL}


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Make the page. It shows the warnings too, and a requested breakdown before the built-in ones."""
    breakdown.check_train_column_is_used(arguments, settings)
    with defer_warnings() as warnings:
        analysis, _ = find_errors(arguments.references, arguments.predictions, {**REPORT_DEFAULTS, **settings})
        requested, _ = breakdown.slice_analysis(analysis, arguments.train, settings)
    report_step("Making the report")
    breakdowns = list(built_in_breakdowns(analysis.evaluation))
    if requested is not None:
        breakdowns = [requested, *(each for each in breakdowns if each["by"] != requested["by"])]
    sources = filter(None, (arguments.predictions, arguments.references))
    title = " against ".join(Path(as_input_file(source).name).name for source in sources)
    return Outcome(text=report_page(analysis, title, breakdowns, [warning.worded(as_flag) for warning in warnings]))


COMMAND = Command(
    summary="Write the scores and errors as one HTML page.",
    details="The page needs no other file and runs no script, so you can pass it on. It quotes your texts.",
    examples=["report gold.conll pred.conll -o report.html"],
    arguments=[REFERENCES_FILE, PREDICTIONS_FILE, breakdown.TRAINING_FILE, OUTPUT],
    settings=breakdown.COMMAND.settings,
    run=run,
)
