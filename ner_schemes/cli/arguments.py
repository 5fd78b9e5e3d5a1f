"""The commands and their arguments. The flags of a job's settings come from their table."""

import argparse
from collections.abc import Callable, Sequence
from typing import Any

from ner_schemes.cli import commands
from ner_schemes.jobs.scoring import System
from ner_schemes.jobs.settings import SETTINGS, TAKES, as_flag
from ner_schemes.messages import Setting
from ner_schemes.options import Option, describe
from ner_schemes.render.text import OUTPUT_FORMATS
from ner_schemes.version import VERSION

_FILES = "a file in a known format (see --input-format); - is standard input"
_SHARED: dict[str, dict[str, Any]] = {
    "references": {"help": _FILES},
    "predictions": {"nargs": "?", "help": "leave out if the first file holds both sides"},
    "file": {"help": _FILES},
    "-o --output": {"metavar": "FILE", "help": "default: standard output"},
    "--format": {"default": "table", "help": f"{', '.join(OUTPUT_FORMATS)}; default table"},
    "--train": {"metavar": "FILE", "help": "the training data, for --by seen"},
    "--fail-if-worse": {"action": "store_true", "help": "exit with 3 if a system is worse than the one named first"},
    "--plot": {"metavar": "FILE", "help": "also draw the result, as .png, .svg or .pdf"},
    "--key": {"metavar": "SHEET", "help": "known answers that raters must match"},
}
_TWO_SIDES = ("references", "predictions")
_SHORT_FLAGS = {"sentences": ["-n"]}


class _AddSystems(argparse.Action):
    """Keeps plain files and runs in the order that they were given."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        added = [System(values[1:], values[0])] if option_string else [System([path]) for path in values]
        namespace.systems = [*(namespace.systems or ()), *added]


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """An unknown argument is refused by its command, whose usage lists the flags that it does take."""
    arguments, unknown = _build_parser().parse_known_args(argv)
    if unknown:
        arguments.refuse(f"unrecognized arguments: {' '.join(unknown)}")
    return arguments


def _build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ner-schemes", description="Score named entities under four schemes.")
    parser.add_argument("--version", action="version", version=f"ner-schemes {VERSION}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, summary: str, *shared: str) -> Callable[..., argparse.Action]:
        added = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        added.set_defaults(job=name, run=getattr(commands, f"run_{name}"), refuse=added.error)
        for names in shared:
            added.add_argument(*names.split(), **_SHARED[names])
        _add_settings(added, name)
        return added.add_argument

    add = command("score", "score predictions", *_TWO_SIDES, "--format")
    rule = "such as 'PER_strict_recall>=0.98'; a miss exits with 3"
    add("--require", action="append", default=[], metavar="RULE", help=rule)
    add("--full", action="store_true", help="also print the averages, and each type under every scheme")
    add("--flat", action="store_true", help="with --format json: only numbers, on one level")

    command("errors", "list the mistakes", *_TWO_SIDES, "--format")
    instead = subparsers.choices["errors"].add_mutually_exclusive_group().add_argument
    for name, (summary, _) in commands.INSTEAD_OF_MISTAKES.items():
        instead(f"--{name}", action="store_const", const=name, dest="instead", help=summary)

    command("breakdown", "score slices of the entities", *_TWO_SIDES, "--train", "--format")

    add = command("agree", "measure agreement between annotators", "--format")
    add("files", nargs="+", metavar="file", help="one for each annotator, or one with --tag-column A,B,...")
    add("--disagreements", action="store_true", help="list the entities that only some annotators gave instead")

    add = command("vote", "keep the entities that enough annotators or systems gave", "-o --output")
    add("files", nargs="+", metavar="file", help="one for each voter, or one with --tag-column A,B,...")

    add = command("compare", "test differences between systems", "references", "--fail-if-worse", "--format")
    # Optional, since --runs may name every system; nargs="*" would refuse files that follow a flag.
    add("systems", nargs="+", action=_AddSystems, metavar="predictions", help="a file for each system").required = False
    runs = "a system of several training runs; may be repeated"
    add("--runs", nargs="+", action=_AddSystems, dest="systems", metavar=("NAME FILE", "FILE"), help=runs)
    add("--changes", action="store_true", help="list what the second of two systems fixed and broke instead")

    add = command(
        "benchmark",
        "tabulate systems on several test sets, and test their means",
        "--fail-if-worse",
        "--format",
        "--plot",
    )
    add("references", help="a folder with a file for each test set")
    add("systems", nargs="+", metavar="system", help="a folder with a file, or a sub-folder of runs, for each set")

    command("report", "write an HTML report", *_TWO_SIDES, "--train", "-o --output")
    command("sweep", "score at each threshold on the spans' scores", *_TWO_SIDES, "--format", "--plot")
    command("inspect", "say how a file is read, and what it holds", "file", "--format")
    command("convert", "write a file as CoNLL columns or JSON Lines", "file", "-o --output")

    add = command("predict", "run a transformers model, and write its spans with their scores")
    add("model", help="a name on the Hugging Face Hub, or a folder")
    add("file", help=f"{_FILES}; or a text on each line (.txt, or --input-format text)")
    add("-o", "--output", metavar="FILE", help=".jsonl for spans, .conll for tags; default: standard output")

    add = command("sample", "draw sentences for people to judge")
    add("predictions", help=f"{_FILES}; or CSV or JSON rows with an extraction_id")
    sheet = "a new .csv or .xlsx file (default sheet.csv), or - for standard output"
    add("-o", "--output", default="sheet.csv", metavar="SHEET", help=sheet)

    add = command("audit", "report precision from judged sheets", "--key", "--format")
    add("sheets", nargs="+", metavar="sheet")

    add = command("calibrate", "learn which predictions to trust", "--key", "--format", "--plot")
    add("files", nargs="+", metavar="file", help="judged sheets, or the references and the predictions")
    add("--save", metavar="FILE", help="write the estimator as JSON")

    add = command("filter", "keep the predictions that an estimator trusts, or that score enough", "-o --output")
    add("estimator", help="written by calibrate --save; left out, the threshold is on the predictions' own scores")
    add("predictions").required = False  # nargs="?" would refuse a file that follows a flag
    return parser


def _add_settings(parser: argparse.ArgumentParser, job: str) -> None:
    """Each is kept as it was typed, or is None."""
    add = parser.add_argument_group("settings").add_argument
    for name in TAKES[job]:
        option, flags = SETTINGS[name], [*_SHORT_FLAGS.get(name, ()), as_flag(Setting(name))]
        if option.is_switch:
            add(*flags, action="store_const", const="yes", help=describe(option))
        else:
            add(*flags, metavar=_metavar(name, option), help=describe(option))


def _metavar(name: str, option: Option) -> str:
    """An example where the form matters. A number there would read as the default."""
    return option.example if "," in option.example else name.rpartition("_")[2].upper()
