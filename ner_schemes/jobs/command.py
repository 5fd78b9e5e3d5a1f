"""Defines how a command describes itself, and what it hands back to the command line."""

from argparse import Namespace
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ner_schemes.jobs.settings import Settings
from ner_schemes.options import Option
from ner_schemes.render.text import OUTPUT_FORMATS
from ner_schemes.result_types import View

if TYPE_CHECKING:
    from ner_schemes.analysis.gates import GateEntry

STANDARD_STREAM = "-"  # as a file name, it means standard input or standard output


class Argument:
    """Describes a positional argument of a command, or a flag that only the command line has.

    Args:
        names: The name of a positional argument, or the spellings of a flag.
        help: The help text, in whole sentences.
        role: Whether the argument names files that the command reads or writes. The command line refuses an output
            that is also an input.
        is_required: False for a positional argument that may be left out. Unlike argparse's `nargs="?"`, this still
            accepts a file that is named after a flag.
        keywords: Any other keywords of argparse's `add_argument`.
    """

    def __init__(
        self,
        *names: str,
        help: str,
        role: Literal["input", "output"] | None = None,
        is_required: bool = True,
        **keywords: Any,
    ) -> None:
        self.names = names
        self.help = help
        self.role = role
        self.is_required = is_required
        self.keywords = keywords
        self.destination: str = keywords.get("dest", names[-1].lstrip("-").replace("-", "_"))


class Outcome(NamedTuple):
    """Holds what a command has produced. The command line prints it."""

    view: View | None = None  # printed in the format that --format names
    text: str | None = None  # written to the file that --output names, or else to standard output
    messages: Sequence[str] = ()  # printed on standard error
    gate: Sequence["GateEntry"] = ()  # if an entry is not met, the exit status is 3


class Command(NamedTuple):
    """Describes one command of `ner-schemes`."""

    summary: str  # one short sentence, for the list of commands
    details: str  # follows the summary in the command's own help
    examples: Sequence[str]  # each as it is typed after `ner-schemes`
    arguments: Sequence[Argument]
    settings: Mapping[str, Option]  # each becomes a flag, and the app can make a control for it
    run: Callable[[Namespace, Settings], Outcome]


def input_file(name: str, meaning: str, **keywords: Any) -> Argument:
    """Describe a positional argument that names a file to read."""
    return Argument(name, help=meaning, role="input", **keywords)


def output_path(arguments: Namespace) -> str | None:
    """Return the file that --output names, or None for standard output."""
    path: str | None = arguments.output
    return None if path == STANDARD_STREAM else path


REFERENCES_FILE = input_file("references", "The file with the ground truth. Use - for standard input.")
PREDICTIONS_FILE = input_file(
    "predictions", "The file with the predictions. Leave it out if the first file holds them too.", is_required=False
)
FORMAT = Argument(
    "--format", default="table", help=f"How to print the result: {', '.join(OUTPUT_FORMATS)}. Default: table."
)
OUTPUT = Argument("-o", "--output", metavar="FILE", role="output", help="The file to write. Default: standard output.")
PLOT = Argument("--plot", metavar="FILE", role="output", help="Also draw the result in a .png, .svg or .pdf file.")
