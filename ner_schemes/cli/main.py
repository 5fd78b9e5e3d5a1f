"""Runs a command: results to standard output, notices and errors to standard error."""

import csv
import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Sequence

from ner_schemes.cli.arguments import build_parser
from ner_schemes.cli.output import notify


def main(argv: Sequence[str] | None = None) -> int:
    arguments = build_parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Reading a corpus makes millions of small objects and no cycles, so collecting would only rescan them.
    gc.disable()
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: notify(_with_flags(str(message)))
            arguments.run(arguments)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        notify(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        return 1
    except (ImportError, ValueError, csv.Error) as error:
        notify(f"error: {_with_flags(str(error))}")
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        gc.enable()
    return 0


def _with_flags(message: str) -> str:
    """The library's advice names Python keywords; here the user needs the flags."""
    message = message.replace("Pass suffix=False", "Leave out --suffix").replace("suffix=True", "--suffix")
    message = re.sub(
        r'\b(tag_format|mode)="(\w+)"', lambda match: f"--{match[1].replace('_', '-')} {match[2]}", message
    )
    names = "tag_format|id2label|type_map|entity_types|min_overlap|confidence_level|n_resamples|n_trials|min_accuracy"
    return re.sub(rf"(?<![-'])\b({names})\b", lambda match: f"--{match[1].replace('_', '-')}", message)
