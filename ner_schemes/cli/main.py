"""Runs a command: results to standard output, notices and errors to standard error."""

import gc
import io
import sys
from argparse import Namespace
from collections.abc import Sequence

from ner_schemes.checks import holds_json, one_of
from ner_schemes.cli.arguments import parse_arguments
from ner_schemes.cli.output import label_file, say
from ner_schemes.formats.interface import as_input_file
from ner_schemes.jobs.settings import TAKES, Settings, as_flag, parse_settings
from ner_schemes.messages import InputError, Setting, redirect_warnings
from ner_schemes.render.text import OUTPUT_FORMATS


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_arguments(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Reading a corpus makes millions of small objects and no cycles, so collecting would only rescan them.
    gc.disable()
    try:
        with redirect_warnings(lambda notice: say(notice.worded(as_flag))):
            return arguments.run(arguments, _settings(arguments)) or 0
    except BrokenPipeError:  # the reader, such as head, has had enough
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


def _settings(arguments: Namespace) -> Settings:
    if "format" in arguments:
        one_of("format", arguments.format, OUTPUT_FORMATS)
    typed = {name: text for name in TAKES[arguments.job] if (text := getattr(arguments, name)) is not None}
    if path := label_file(arguments):
        typed["id2label"] = as_input_file(path).text
        if not holds_json(typed["id2label"]):
            raise InputError("the file of ", Setting("id2label"), " holds no JSON list or object.", place=path)
    return parse_settings(typed)
