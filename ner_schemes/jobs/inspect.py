"""Defines the `inspect` command, which says how one file is read."""

from argparse import Namespace

from ner_schemes.analysis.inspection import inspect
from ner_schemes.jobs.command import FORMAT, Command, Outcome, input_file
from ner_schemes.jobs.settings import ONE_FILE_SETTINGS, Settings
from ner_schemes.result_types import view_of


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Inspect the file."""
    return Outcome(view_of(inspect(arguments.file, **settings)))


COMMAND = Command(
    summary="Say how a file is read, and what it holds.",
    details="It gives the format and the column or key, counts the entities, and lists invalid tags with their lines.",
    examples=["inspect gold.conll"],
    arguments=[input_file("file", "The file to inspect. Use - for standard input."), FORMAT],
    settings=ONE_FILE_SETTINGS,
    run=run,
)
