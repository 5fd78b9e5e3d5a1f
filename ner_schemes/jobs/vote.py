"""Defines the `vote` command, which merges the work of several annotators or systems."""

from argparse import Namespace
from collections.abc import Sequence

from ner_schemes.analysis.voting import vote
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import Source
from ner_schemes.jobs.command import OUTPUT, Command, Outcome, input_file
from ner_schemes.jobs.convert import write_converted
from ner_schemes.jobs.files import CorporaRead, read_annotators
from ner_schemes.jobs.settings import OUTPUT_LAYOUT, PAIRING_SETTINGS, Settings, number_setting, without
from ner_schemes.messages import InputError
from ner_schemes.options import SCORE_OPTIONS, only


def take_vote(sources: Sequence[Source], settings: Settings) -> tuple[Corpus, CorporaRead]:
    """Read the voters' work, and keep the entities that enough voters gave.

    Options such as `type_map` are already applied to the result, so do not pass them to `convert` again.
    """
    corpora = read_annotators(sources, settings)
    merged = vote(corpora, **only((*SCORE_OPTIONS, "min_votes"), settings))
    return merged, [("Voter", corpus) for corpus in corpora.values()]


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Take the vote and write its result."""
    merged, _ = take_vote(arguments.files, settings)
    try:
        return write_converted(merged, arguments, to=settings.get("to"))
    except InputError as error:
        is_about_an_item_or_corpus = error.side is not None
        if not is_about_an_item_or_corpus:
            raise
        # The result of the vote is in no file yet, so the error cannot name a file and a line.
        place = "the vote" if error.sentence is None else f"the vote, item {error.sentence + 1:,} (counted from 1)"
        raise error.moved(place=place) from None


COMMAND = Command(
    summary="Merge annotators or systems by majority vote.",
    details="It writes each entity that enough voters gave, even if some of these entities overlap.",
    examples=["vote anna.conll ben.conll chris.conll -o merged.jsonl"],
    arguments=[
        input_file(
            "files",
            "One file for each voter, or a single file together with --tag-column A,B,...",
            nargs="+",
            metavar="file",
        ),
        OUTPUT,
    ],
    settings={
        **without(PAIRING_SETTINGS, "mode", "min_overlap"),  # votes are on whole, identical entities
        "min_votes": number_setting(
            "Minimum votes", "Keep an entity if at least this many voters gave it.", unset="more than half", example="2"
        ),
        "to": OUTPUT_LAYOUT,
    },
    run=run,
)
