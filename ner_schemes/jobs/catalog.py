"""Lists the commands by purpose, in the order in which the help shows them."""

from importlib import import_module

from ner_schemes.jobs.command import Command
from ner_schemes.options import Option

COMMAND_GROUPS = {
    "Score one system": ("score", "errors", "breakdown", "report"),
    "Compare systems": ("compare", "benchmark"),
    "Compare annotators": ("agree", "vote"),
    "Choose a confidence threshold": ("sweep", "calibrate", "filter"),
    "Estimate precision without references": ("sample", "audit"),
    "Prepare files": ("inspect", "convert", "predict"),
}
COMMAND_NAMES = tuple(name for names in COMMAND_GROUPS.values() for name in names)


def load_command(name: str) -> Command:
    """Import the module of one command, so that a command does not pay for importing all the others."""
    command: Command = import_module(f"{__package__}.{name}").COMMAND
    return command


def all_settings() -> dict[str, Option]:
    """Return every setting that some command takes, by name."""
    return {name: option for command in COMMAND_NAMES for name, option in load_command(command).settings.items()}
