"""Runs a command: results to standard output, notices and errors to standard error."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from ner_schemes.cli.arguments import build_parser
from ner_schemes.cli.output import as_flag, say
from ner_schemes.messages import InputError, listening


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Reading a corpus makes millions of small objects and no cycles, so collecting would only rescan them.
    gc.disable()
    try:
        with listening(lambda notice: say(notice.worded(as_flag))):
            status = getattr(import_module(f".{arguments.module}", __package__), f"run_{arguments.command}")(arguments)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except (ImportError, InputError) as error:
        say(f"error: {error.worded(as_flag) if isinstance(error, InputError) else error}")
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        gc.enable()
    return status or 0
