"""Runs one command. Results go to standard output, and warnings and errors go to standard error."""

import gc
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from ner_schemes.checks import one_of
from ner_schemes.cli.arguments import is_label_file, parse_arguments, read_settings
from ner_schemes.cli.output import prepare_standard_output, print_outcome, say
from ner_schemes.cli.progress import show_progress
from ner_schemes.formats.read_file import list_input_paths
from ner_schemes.jobs.command import STANDARD_STREAM, Command
from ner_schemes.jobs.settings import as_flag
from ner_schemes.limits import OUT_OF_MEMORY
from ner_schemes.messages import InputError, redirect_warnings
from ner_schemes.render.text import OUTPUT_FORMATS
from ner_schemes.writing import STANDARD_INPUT, check_outputs

# Exit statuses. argparse exits with 2 for an unknown or missing argument.
BAD_INPUT = 1
GATE_FAILED = 3
INTERRUPTED = 130
BROKEN_PIPE = 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that the arguments name, and return its exit status. By default they are the process's."""
    prepare_standard_output()
    # Reading a corpus makes millions of small objects and no reference cycles, so collecting would only waste time.
    gc.disable()
    try:
        return _run(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:  # The reader of the output, such as `head`, has stopped reading.
        return BROKEN_PIPE
    except KeyboardInterrupt:
        return INTERRUPTED
    except InputError as error:
        say(f"error: {error.worded(as_flag)}")
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except ImportError as error:
        say(f"error: {error}")
    except MemoryError:
        say(f"error: {OUT_OF_MEMORY}")
    finally:
        gc.enable()
        if argv is None:  # The process is about to end, and Python would first search all its objects for cycles.
            gc.freeze()
    return BAD_INPUT


def _run(argv: Sequence[str]) -> int:
    """Check the arguments, run the command and print its outcome."""
    command, arguments = parse_arguments(argv)
    if "format" in arguments:
        one_of("format", arguments.format, OUTPUT_FORMATS)
    settings = read_settings(command, arguments)
    _check_output_files(command, arguments)
    # A progress line would overwrite what the user is typing.
    is_typing_input = STANDARD_STREAM in argv and sys.stdin is not None and sys.stdin.isatty()
    with (
        show_progress(is_enabled=not is_typing_input) as progress,
        redirect_warnings(lambda warning: say(warning.worded(as_flag))),
    ):
        outcome = command.run(arguments, settings)
        print_outcome(outcome, arguments, progress)
    return 0 if all(entry["is_met"] for entry in outcome.gate) else GATE_FAILED


def _check_output_files(command: Command, arguments: Namespace) -> None:
    """Refuse to run a command that would overwrite one of its inputs, or write two outputs to one file."""
    outputs = [name for name in _files_with_role("output", command, arguments) if name != STANDARD_STREAM]
    if not outputs:
        return
    sources = _files_with_role("input", command, arguments)
    sources += filter(is_label_file, vars(arguments).get("id2label") or ())
    inputs: list[Path | int] = [path for source in sources for path in list_input_paths(source)]
    if STANDARD_STREAM in sources:
        inputs.append(STANDARD_INPUT)
    check_outputs(outputs, inputs, uses_standard_output=True)


def _files_with_role(role: str, command: Command, arguments: Namespace) -> list[str]:
    """Return the file names that the user gave for the command's arguments with the role "input" or "output"."""
    values = [vars(arguments)[argument.destination] for argument in command.arguments if argument.role == role]
    return [name for value in values if value for name in (value if isinstance(value, list) else [value])]
