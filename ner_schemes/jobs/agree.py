"""Defines the `agree` command, which measures inter-annotator agreement."""

from argparse import Namespace
from collections.abc import Sequence

from ner_schemes.analysis.annotators import Agreement, agreement
from ner_schemes.formats.interface import Source
from ner_schemes.jobs.command import FORMAT, Argument, Command, Outcome, input_file
from ner_schemes.jobs.files import CorporaRead, read_annotators
from ner_schemes.jobs.settings import INTERVAL_SETTINGS, PAIRING_SETTINGS, SCHEME, Settings, check_resample_is_used
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import only, split_options
from ner_schemes.render import views

_F1_SETTINGS = INTERVAL_SETTINGS | {"scheme": SCHEME}


def measure_agreement(sources: Sequence[Source], settings: Settings) -> tuple[Agreement, CorporaRead]:
    """Read the annotators' work, and score every annotator against every other."""
    corpora = read_annotators(sources, settings)
    _, keywords = split_options(settings)
    return agreement(corpora, **keywords), [("Annotator", corpus) for corpus in corpora.values()]


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Show the agreement, or the disagreements."""
    if arguments.disagreements and (unused := list(only((*_F1_SETTINGS, "min_overlap"), settings))):
        raise InputError(
            "--disagreements lists every entity that is not identical for all annotators, so ",
            Setting(unused[0]),
            " has no effect on it. Leave out one of the two.",
        )
    check_resample_is_used(settings)
    result, _ = measure_agreement(arguments.files, settings)
    if arguments.disagreements:
        return Outcome(views.disagreements_view(result.disagreements_in_pieces))
    return Outcome(views.agreement_view(result))


COMMAND = Command(
    summary="Measure inter-annotator agreement.",
    details="Agreement is the F1 of each pair of annotators, overall and for each entity type.",
    examples=["agree anna.conll ben.conll", "agree sheet.csv --tag-column Anna,Ben --disagreements"],
    arguments=[
        input_file(
            "files",
            "One file for each annotator, or a single file together with --tag-column A,B,...",
            nargs="+",
            metavar="file",
        ),
        Argument(
            "--disagreements",
            action="store_true",
            help="Show the entities that only some of the annotators gave, in their sentences.",
        ),
        FORMAT,
    ],
    settings=PAIRING_SETTINGS | _F1_SETTINGS,
    run=run,
)
