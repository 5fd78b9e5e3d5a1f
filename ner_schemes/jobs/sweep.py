"""Defines the `sweep` command, which finds a threshold on a model's own confidence scores."""

from argparse import Namespace
from typing import Any

from ner_schemes.analysis.thresholds import Sweep, sweep
from ner_schemes.checks import parse_number, split_names
from ner_schemes.formats.interface import Source
from ner_schemes.jobs.command import FORMAT, PLOT, PREDICTIONS_FILE, REFERENCES_FILE, Argument, Command, Outcome
from ner_schemes.jobs.files import CorporaRead, read_corpora_to_score, with_roles
from ner_schemes.jobs.settings import (
    EXTRA_SCORE_SETTINGS,
    PAIRING_SETTINGS,
    Settings,
    job_setting,
    number_setting,
    without,
)
from ner_schemes.options import split_options
from ner_schemes.render.plots import save_figure, sweep_figure
from ner_schemes.result_types import view_of


def sweep_files(references: Source, predictions: Source | None, settings: Settings) -> tuple[Sweep, CorporaRead]:
    """Read the files, and score the predictions at each threshold."""
    corpora = read_corpora_to_score(references, predictions, settings)
    _, keywords = split_options(settings)
    return sweep(**corpora, **keywords), with_roles(corpora)


def _parse_thresholds(text: str) -> int | list[Any]:
    """Parse a count such as 50, or a list such as 0.5,0.9. A lone 0 is a threshold, because it cannot be a count."""
    is_count = text.isdecimal() and text != "0"
    return int(text) if is_count else list(map(parse_number, split_names(text)))


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Sweep the thresholds, and draw the plot if --plot asks for one."""
    result, _ = sweep_files(arguments.references, arguments.predictions, settings)
    messages = []
    if arguments.plot:
        save_figure(sweep_figure(result), arguments.plot)
        messages.append(f"Wrote {arguments.plot}.")
    view = view_of(result)
    if view.short_tables and not arguments.full:
        view = view._replace(tables=view.short_tables)
        if arguments.format != "csv":
            view = view._replace(notes=[*view.notes, "Add --full to see every threshold."])
    return Outcome(view, messages=messages)


COMMAND = Command(
    summary="Find the best threshold on the model's scores.",
    details="At each threshold, it scores only the predictions whose own score is at least that high.",
    examples=["sweep gold.jsonl pred.jsonl --recall 0.95"],
    arguments=[
        REFERENCES_FILE,
        PREDICTIONS_FILE,
        FORMAT,
        PLOT,
        Argument("--full", action="store_true", help="Show every threshold. CSV and JSON always have them all."),
    ],
    settings={
        **without(PAIRING_SETTINGS, "alignment_mode"),  # a sweep takes the spans as they are
        **EXTRA_SCORE_SETTINGS,
        "recall": number_setting(
            "Target recall",
            "Find the highest threshold that keeps at least this recall, under each scheme and for any coverage.",
            example="0.95",
        ),
        "thresholds": job_setting(
            "Thresholds", "How many thresholds to try, or a list such as 0.5,0.9.", 100, parse=_parse_thresholds
        ),
        "score_key": job_setting("Key of the scores", "The key under which each span keeps its score.", "score"),
    },
    run=run,
)
