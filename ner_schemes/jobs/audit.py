"""Defines the `audit` command, which estimates precision from judged sheets."""

from argparse import Namespace
from collections.abc import Sequence

from ner_schemes.formats.interface import InputFile, Source
from ner_schemes.formats.read_file import open_input
from ner_schemes.jobs.command import FORMAT, Argument, Command, Outcome, input_file
from ner_schemes.jobs.settings import Settings, check_used_with, job_setting, library_options, number_setting
from ner_schemes.messages import REFERENCES, Setting
from ner_schemes.options import only
from ner_schemes.result_types import view_of
from ner_schemes.review.precision import INTERVALS, Audit, audit

ANSWER_KEY = Argument(
    "--key", metavar="SHEET", role="input", help="A sheet with known answers, which is used to check the raters."
)
MIN_ACCURACY = number_setting(
    "Minimum accuracy", "Exclude the raters who get a smaller share of the answer key right.", 0.8
)


def audit_sheets(sheets: Sequence[Source], key: Source | None, settings: Settings) -> Audit:
    """Read judged sheets, and estimate the precision of the predictions that they were drawn from."""
    files = [open_input(sheet, REFERENCES, settings) for sheet in sheets]
    keywords = only(("interval", "confidence_level", "min_accuracy"), settings)
    return audit(files, key=open_answer_key(key, settings), **keywords)


def open_answer_key(source: Source | None, settings: Settings) -> InputFile | None:
    """Open the sheet of known answers, if there is one. Refuse `min_accuracy` if there is none."""
    check_used_with("min_accuracy", settings, needed=Setting("key"), has_needed=bool(source))
    return open_input(source, REFERENCES, settings) if source else None


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Audit the sheets."""
    return Outcome(view_of(audit_sheets(arguments.sheets, arguments.key, settings)))


COMMAND = Command(
    summary="Estimate precision from judged sheets.",
    details="It gives the precision of each group with a confidence interval, and says how well the raters agree.",
    examples=["audit sheet.xlsx"],
    arguments=[
        input_file("sheets", "A sheet that sample wrote and people have judged.", nargs="+", metavar="sheet"),
        ANSWER_KEY,
        FORMAT,
    ],
    settings={
        **library_options("encoding", "confidence_level"),
        "interval": job_setting(
            "Interval method",
            "How to compute the confidence interval. wilson allows for errors that cluster in sentences.",
            "wilson",
            choices=tuple(INTERVALS),
        ),
        "min_accuracy": MIN_ACCURACY,
    },
    run=run,
)
