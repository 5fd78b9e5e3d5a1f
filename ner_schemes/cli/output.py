"""Prints what a command has produced."""

import io
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterable

from ner_schemes.cli.progress import ProgressLine
from ner_schemes.escaping import printable
from ner_schemes.jobs.command import Outcome, output_path
from ner_schemes.jobs.settings import as_flag
from ner_schemes.messages import InputError
from ner_schemes.render.text import Display, format_in_pieces, sentences_beside_csv
from ner_schemes.render.views import describe_verdict
from ner_schemes.writing import write_file

_NARROWEST_SCREEN = 40  # columns


def prepare_standard_output() -> None:
    """Make standard output accept any character, and make it raise an error if a write is cut short."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        # With PYTHONUNBUFFERED=1, Python ignores that a full disk took only a part of a write. A buffered file raises.
        sys.stdout = open(sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, closefd=False)  # noqa: SIM115
    sys.stdout.reconfigure(errors="backslashreplace")


def say(message: str) -> None:
    """Print a message on standard error."""
    if sys.stderr is not None:  # If it is closed, `print` would use standard output.
        print(f"ner-schemes: {printable(message)}", file=sys.stderr)


def print_outcome(outcome: Outcome, arguments: Namespace, progress: ProgressLine) -> None:
    """Print or write the result, and then print the messages about it."""
    progress.set_step("Writing the result")
    messages = list(outcome.messages)
    if outcome.view is not None:
        pieces = format_in_pieces(outcome.view, arguments.format, _find_display())
        _write_to_standard_output((f"{piece}\n" for piece in pieces), progress)
        if arguments.format == "csv":
            messages += sentences_beside_csv(outcome.view, as_flag)
    if outcome.text is not None:
        path = output_path(arguments)
        if path is None:
            _write_to_standard_output([outcome.text], progress)
        else:
            write_file(path, outcome.text.encode(errors="backslashreplace"))
            messages.insert(0, f"Wrote {path}.")
    # The verdicts are repeated here for the log of a job whose standard output goes to a file.
    for message in dict.fromkeys([*messages, *map(describe_verdict, outcome.gate)]):  # without duplicates
        say(message)


def _find_display() -> Display:
    """Find out how wide the output may be, and whether it may have colour (see no-color.org)."""
    is_terminal = sys.stdout is not None and sys.stdout.isatty()
    has_width = is_terminal or "COLUMNS" in os.environ
    return Display(
        width=max(shutil.get_terminal_size().columns, _NARROWEST_SCREEN) if has_width else None,
        has_colour=is_terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb",
        spell=as_flag,
    )


def _write_to_standard_output(pieces: Iterable[str], progress: ProgressLine) -> None:
    """Write each piece of text as soon as it is made."""
    if sys.stdout is None:
        raise InputError("Standard output is closed, so the result has nowhere to go.")
    shares_the_screen = sys.stdout.isatty() or not sys.stdout.seekable()  # A pipe may lead to a pager.
    try:
        for piece in pieces:
            if shares_the_screen:
                progress.stop()
            sys.stdout.write(piece)
        sys.stdout.flush()
    except OSError:
        # Python would try to write the rest again as it exits, and would print that failure too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
