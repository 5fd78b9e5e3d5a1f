"""Defines the `sample` command, which draws predictions for people to judge."""

from argparse import Namespace
from pathlib import Path

from ner_schemes.checks import split_names
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import open_input
from ner_schemes.jobs.command import Argument, Command, Outcome, input_file, output_path
from ner_schemes.jobs.extractions import EXTRACTION_SETTINGS, read_extractions
from ner_schemes.jobs.progress import report_step
from ner_schemes.jobs.settings import SEED, Settings, job_setting, number_setting
from ner_schemes.messages import PREDICTIONS, InputError, pluralize
from ner_schemes.options import OPTIONS, only
from ner_schemes.review.sampling import DEFAULT_SENTENCES, count_sentences, sample
from ner_schemes.review.sheets import review_text
from ner_schemes.review.tables import Row


def draw_sheet(predictions: Source, path: str | Path | None, settings: Settings) -> list[Row]:
    """Draw a random sample of sentences, and return the rows of its sheet. If a path is given, write the sheet too."""
    options = only(OPTIONS, settings)
    file = open_input(predictions, PREDICTIONS, options)
    rows, corpus, *_ = read_extractions(file, settings.get("group_by"), options, defaults={})
    if corpus is not None and not corpus.has_text:
        raise InputError(f"{file.name} holds no text for raters to read. Add text or tokens to its records.")
    del file, corpus  # Free the memory of the file's bytes before the sample is drawn.
    report_step("Drawing the sample")
    return sample(rows, path, **only(("sentences", "per_group", "raters", "seed"), settings))


def _parse_raters(text: str) -> int | list[str]:
    return int(text) if text.isdecimal() else split_names(text)


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Sample sentences at random, write them to a review sheet, and tell the user how to fill it in."""
    path = output_path(arguments)
    sheet = draw_sheet(arguments.predictions, path, settings)
    if path is None:
        return Outcome(text=review_text(sheet))
    summary = f"Wrote {pluralize(count_sentences(sheet), 'sentence')} to {path}."
    return Outcome(messages=[f"{summary} In each row with an extraction, write good or bad under judgement."])


COMMAND = Command(
    summary="Draw a random sample for people to judge.",
    details="It writes a sheet with a row for each predicted entity. When the sheet is judged, give it to audit.",
    examples=["sample pred.jsonl --sentences 200 -o sheet.xlsx"],
    arguments=[
        input_file("predictions", "The predictions, or CSV or JSON rows that each have an extraction_id."),
        Argument(
            "-o",
            "--output",
            default="sheet.csv",
            metavar="SHEET",
            role="output",
            help="A new .csv or .xlsx file, or - for standard output. Default: sheet.csv.",
        ),
    ],
    settings={
        **EXTRACTION_SETTINGS,
        "sentences": number_setting("Sentences", "How many sentences to draw in total.", DEFAULT_SENTENCES),
        "per_group": number_setting(
            "Sentences per group", "Draw this many sentences from each group, in place of a total.", example="25"
        ),
        "group_by": job_setting("Group key", "The key or column that holds each sentence's group.", "group"),
        "raters": job_setting("Raters", "How many people will judge, or their names.", 1, parse=_parse_raters),
        "seed": SEED,
    },
    run=run,
)
