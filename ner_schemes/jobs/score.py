"""Defines the `score` command, which scores one file of predictions."""

from argparse import Namespace

from ner_schemes.align.corpora import ReferencesAndPredictions
from ner_schemes.analysis.gates import check_rules, options_needed_by
from ner_schemes.formats.interface import Source
from ner_schemes.jobs.command import FORMAT, PREDICTIONS_FILE, REFERENCES_FILE, Argument, Command, Outcome
from ner_schemes.jobs.files import CorporaRead, read_corpora_to_score, with_roles
from ner_schemes.jobs.settings import (
    EXTRA_SCORE_SETTINGS,
    INTERVAL_SETTINGS,
    PAIRING_SETTINGS,
    Settings,
    check_resample_is_used,
)
from ner_schemes.messages import InputError
from ner_schemes.options import DEFAULTS, SCORE_OPTIONS, only
from ner_schemes.render import views
from ner_schemes.render.summaries import describe_reading
from ner_schemes.scoring.evaluation import evaluate_corpus
from ner_schemes.scoring.result import Scores, flatten_result

# By the key of a count in the result, the hint to print if that count is not zero.
_HINTS = {
    "unparsed": "To see the answers that could not be parsed, run ner-schemes errors --unparsed on the same files.",
    "not_in_text": "To see the entities that are not in the text, run ner-schemes errors --made-up on the same files.",
}


def score_files(references: Source, predictions: Source | None, settings: Settings) -> tuple[Scores, CorporaRead]:
    """Read and score two files, or one file that holds both the references and the predictions."""
    by_role = read_corpora_to_score(references, predictions, settings)
    # `score` would keep only the counts. `evaluate_corpus` keeps the entities, so its warnings can suggest a type_map.
    evaluation = evaluate_corpus(ReferencesAndPredictions(**by_role), DEFAULTS.updated(**only(SCORE_OPTIONS, settings)))
    return Scores(evaluation.counts.unchecked_scores()), with_roles(by_role)


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Score the files, and check the rules of --require."""
    if arguments.flat and arguments.format != "json":
        raise InputError("--flat changes only the JSON output. Add --format json.")
    settings = {**options_needed_by(arguments.require), **settings}
    check_resample_is_used(settings)
    result, corpora = score_files(arguments.references, arguments.predictions, settings)
    gate = [verdict.entry() for verdict in check_rules(result, arguments.require)] if arguments.require else []

    view = views.score_view(result)
    if arguments.format == "table":
        notes = [describe_reading(role, None, corpus) for role, corpus in corpora]
        if not arguments.full:
            view = views.short_score_view(result)
            notes.append("Add --full to see the averages, and the counts of each type.")
        view = view._replace(notes=[*view.notes, *notes])
    if arguments.flat:
        view = view._replace(
            data=flatten_result(result) | {f"gate:{entry['rule']}": int(entry["is_met"]) for entry in gate}
        )
    elif gate:
        view = view._replace(data={**result, "gate": gate})
    hints = [hint for key, hint in _HINTS.items() if result.get(key)]
    return Outcome(views.with_gate(view, gate), messages=hints, gate=gate)


COMMAND = Command(
    summary="Score predictions against references.",
    details="It prints precision, recall and F1 under the four schemes, overall and for each entity type.",
    examples=[
        "score gold.conll pred.conll",
        "score gold.jsonl pred.jsonl --require 'PER_strict_recall>=0.98'",
    ],
    arguments=[
        REFERENCES_FILE,
        PREDICTIONS_FILE,
        FORMAT,
        Argument(
            "--require",
            action="append",
            default=[],
            metavar="RULE",
            help="Exit with status 3 unless the scores meet this rule, such as 'strict_f1>=0.9'. You may repeat it.",
        ),
        Argument("--full", action="store_true", help="Also print the averages, and each type under every scheme."),
        Argument("--flat", action="store_true", help="With --format json, print only numbers, on one level."),
    ],
    settings=PAIRING_SETTINGS | EXTRA_SCORE_SETTINGS | INTERVAL_SETTINGS,
    run=run,
)
