"""Defines the `filter` command, which keeps only the confident predictions."""

import json
from argparse import Namespace
from collections.abc import Callable, Sequence

from ner_schemes.align.missing_items import omits_empty_items
from ner_schemes.checks import invalid, is_finite_number
from ner_schemes.formats.interface import Source
from ner_schemes.formats.names import OMITS_EMPTY_ITEMS_KEY
from ner_schemes.formats.records.answers import CONFIDENCE
from ner_schemes.jobs.command import OUTPUT, Command, Outcome, input_file
from ner_schemes.jobs.extractions import EXTRACTION_SETTINGS, Extractions, read_extractions
from ner_schemes.jobs.progress import report_step
from ner_schemes.jobs.settings import Settings, number_setting
from ner_schemes.messages import InputError, Setting, pluralize
from ner_schemes.options import OPTIONS, only
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.filtering import kept_records
from ner_schemes.review.sheets import sheet_text
from ner_schemes.review.tables import Row, RowTable, as_list, as_table


def filter_file(
    estimator: Estimator | None, predictions: Source, settings: Settings
) -> tuple[Callable[[], str], str, Extractions]:
    """Filter predictions by an estimator's confidence or, without an estimator, by their own scores.

    Returns:
        A function that returns the text of the new file, a sentence that says how many predictions were kept, and
        the file as it was read. The text is made on demand, because making it takes half of the time, and the app
        needs it only for a download.
    """
    options = only(OPTIONS, settings)
    kept: Sequence[Row] | RowTable
    if estimator is not None:
        extractions = read_extractions(predictions, group_by=None, options=options, defaults=estimator.options)
        kept = estimator.filter(extractions.rows, settings.get("threshold"))
    elif ("threshold" in settings) == ("min_score" in options):  # both, or neither
        raise InputError("Give an estimator, or one of ", Setting("threshold"), " and ", Setting("min_score"), ".")
    else:
        options = {"min_score": settings.get("threshold"), **options}
        extractions = read_extractions(predictions, group_by=None, options=options, defaults={})
        kept = as_table(extractions.rows).only_extractions()
    return lambda: _format_kept(extractions, as_list(kept)), _describe_kept(extractions, len(kept)), extractions


def _format_kept(extractions: Extractions, kept: Sequence[Row]) -> str:
    """Write the kept extractions as CSV if they came from a sheet, and otherwise as JSON Lines."""
    report_step("Writing the kept predictions")
    if not extractions.is_json:
        return sheet_text(kept, [*as_table(extractions.rows).names(), CONFIDENCE])
    if extractions.corpus is None:
        records = [{key: value for key, value in row.items() if key != "_place"} for row in kept]
    else:
        records = kept_records(extractions.corpus, kept, extractions.options)
        if omits_empty_items(extractions.corpus):
            records = [record | {OMITS_EMPTY_ITEMS_KEY: True} for record in records]
    return "".join(json.dumps(record) + "\n" for record in records)


def _describe_kept(extractions: Extractions, kept_count: int) -> str:
    """Say how many extractions were kept, and of how many."""
    corpus, options = extractions.corpus, extractions.options
    is_filtered_by_score = options.min_score is not None
    if is_filtered_by_score and corpus and corpus.spans is not None:
        total = len(corpus.spans.type)  # Count the spans, since the rows already lack the predictions below min_score.
    else:
        total = len(as_table(extractions.rows).only_extractions())
    description = f"Kept {kept_count:,} of {pluralize(total, 'extraction')}."
    if options.entity_types:
        description += f" Types other than {', '.join(options.entity_types)} were left out."
    return description


def _check_threshold(name: str, value: object) -> object:
    if not is_finite_number(value):
        example = Setting("min_score", {"PER": 0.5, "LOC": 0.9})
        raise invalid(name, "one number", value, " For a threshold on each type's own scores, use ", example, ".")
    return value


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Filter the predictions. If only one file is named, it holds the predictions."""
    if arguments.predictions is None:  # argparse has put the only file under the first name, "estimator".
        make_text, description, _ = filter_file(None, arguments.estimator, settings)
    else:
        make_text, description, _ = filter_file(Estimator.load(arguments.estimator), arguments.predictions, settings)
    return Outcome(text=make_text(), messages=[description])


COMMAND = Command(
    summary="Keep only the confident predictions.",
    details="It filters by the confidence of an estimator that calibrate saved, or by the predictions' own scores.",
    examples=[
        "filter pred.jsonl --threshold 0.9 -o kept.jsonl",
        "filter estimator.json pred.jsonl -o kept.jsonl",
    ],
    arguments=[
        input_file("estimator", "A file from calibrate --save. Leave it out to filter by the predictions' own scores."),
        input_file("predictions", "The file with the predictions.", is_required=False),
        OUTPUT,
    ],
    settings={
        **EXTRACTION_SETTINGS,
        "threshold": number_setting(
            "Threshold",
            "Keep the predictions whose confidence, or whose own score if there is no estimator, is at least this.",
            unset="the threshold that calibrate found",
            check=_check_threshold,
        ),
    },
    run=run,
)
