"""Defines the `convert` command, which rewrites one file in another format."""

from argparse import Namespace
from typing import Any

from ner_schemes.conversion import convert
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import Source
from ner_schemes.jobs.command import OUTPUT, Command, Outcome, input_file, output_path
from ner_schemes.jobs.progress import report_step
from ner_schemes.jobs.settings import ONE_FILE_SETTINGS, OUTPUT_LAYOUT, Settings
from ner_schemes.messages import InputError, Setting


def write_converted(source: Source | Corpus, arguments: Namespace, **options: Any) -> Outcome:
    """Convert annotations for --output. `convert` writes a named file itself, because the name chooses the format."""
    report_step("Converting")
    path = output_path(arguments)
    text = convert(source, path, **options)
    return Outcome(text=text) if path is None else Outcome(messages=[f"Wrote {path}."])


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Convert the file. If --tag-format was probably typed in place of --to, the error says so."""
    try:
        return write_converted(arguments.file, arguments, **settings)
    except InputError as error:
        is_about_tag_format = any(setting.name == "tag_format" for setting in error.settings)
        if is_about_tag_format and "tag_format" in settings and "to" not in settings:
            error.args += (" To choose the tags that are written, use ", Setting("to", settings["tag_format"]), ".")
        raise


COMMAND = Command(
    summary="Rewrite a file as JSON Lines or CoNLL columns.",
    details="JSON Lines hold character spans. CoNLL columns hold a token and its tag on each line.",
    examples=[
        "convert gold.conll -o gold.jsonl",
        "convert gold.jsonl --to BILOU -o gold.conll",
    ],
    arguments=[input_file("file", "The file to convert. Use - for standard input."), OUTPUT],
    settings=ONE_FILE_SETTINGS | {"to": OUTPUT_LAYOUT},
    run=run,
)
