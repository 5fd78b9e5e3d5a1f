"""Defines the `breakdown` command, which scores slices of the entities."""

from argparse import Namespace

from ner_schemes.analysis.error_analysis import ErrorAnalysis
from ner_schemes.analysis.slices import Breakdown, breakdown, breakdown_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import read_corpus
from ner_schemes.jobs.command import FORMAT, PREDICTIONS_FILE, REFERENCES_FILE, Argument, Command, Outcome
from ner_schemes.jobs.files import CorporaRead, read_corpora_to_score
from ner_schemes.jobs.settings import (
    EXTRA_SCORE_SETTINGS,
    INTERVAL_SETTINGS,
    PAIRING_SETTINGS,
    SCHEME,
    Settings,
    check_used_with,
    job_setting,
)
from ner_schemes.messages import REFERENCES, InputError, Setting
from ner_schemes.options import SCORE_OPTIONS, TAG_OPTIONS, only
from ner_schemes.render import views

TRAINING_FILE = Argument(
    "--train",
    metavar="FILE",
    role="input",
    help="The training data. Entities are then sliced by whether they occur in it (train-test overlap).",
)
_SLICE_SETTINGS = {
    "by": job_setting(
        "Slice by",
        "What to slice by: entity_length, sentence_length, seen, shape, or the name of a field of the records.",
        example="entity_length",
    ),
    "train_column": job_setting(
        "Training data's column or key", "The column or key that holds the entities in the training data."
    ),
}


def slice_analysis(
    analysis: ErrorAnalysis, train: Source | None, settings: Settings
) -> tuple[Breakdown | None, CorporaRead]:
    """Slice predictions that are already scored. The breakdown is None if the settings ask for no slices."""
    by, training_data = _read_slicing(train, settings)
    slices = None if by is None else breakdown_of(analysis.evaluation, by, training_data)
    return slices, [] if training_data is None else [("Training data", training_data)]


def _read_slicing(train: Source | None, settings: Settings) -> tuple[str | None, Corpus | None]:
    """Return what to slice by, and the training data if a file is given."""
    if train is None:
        return settings.get("by"), None
    options = only(TAG_OPTIONS, settings) | {"tag_column": settings.get("train_column")}
    try:
        return settings.get("by", "seen"), read_corpus(train, REFERENCES, options)
    except InputError as error:
        # The reader advises `tag_column`, but for this file the user must give `train_column`.
        error.args = tuple(
            Setting("train_column", part.value) if isinstance(part, Setting) and part.name == "tag_column" else part
            for part in error.args
        )
        raise


def check_train_column_is_used(arguments: Namespace, settings: Settings) -> None:
    """Refuse --train-column where there is no training file."""
    check_used_with("train_column", settings, needed=Setting("train"), has_needed=arguments.train is not None)


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Score the slices that --by or --train asks for."""
    check_train_column_is_used(arguments, settings)
    by, training_data = _read_slicing(arguments.train, settings)
    if by is None:
        raise InputError("Say how to slice the entities, as in ", Setting("by", "entity_length"), ".")
    corpora = read_corpora_to_score(arguments.references, arguments.predictions, settings)
    result = breakdown(**corpora, by=by, train=training_data, **only(SCORE_OPTIONS, settings))
    return Outcome(views.breakdown_view(result, settings.get("scheme", "strict")))


COMMAND = Command(
    summary="Score slices, such as long or unseen entities.",
    details="Use it to find out on which part of the data a system fails.",
    examples=[
        "breakdown gold.conll pred.conll --by entity_length",
        "breakdown gold.conll pred.conll --train train.conll",
    ],
    arguments=[REFERENCES_FILE, PREDICTIONS_FILE, TRAINING_FILE, FORMAT],
    settings=PAIRING_SETTINGS | EXTRA_SCORE_SETTINGS | INTERVAL_SETTINGS | {"scheme": SCHEME} | _SLICE_SETTINGS,
    run=run,
)
