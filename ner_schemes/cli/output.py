"""Printing, and guarding the files that a command writes."""

import os
import stat
import sys
from argparse import Namespace
from collections.abc import Hashable, Iterable
from pathlib import Path

from ner_schemes.escaping import printable
from ner_schemes.formats.read_file import paths_read
from ner_schemes.messages import InputError
from ner_schemes.render.text import formatted, remarks
from ner_schemes.result_types import View
from ner_schemes.writing import descriptor_named, write_file

_STDIN, _STDOUT = 0, 1


def say(message: str) -> None:
    if sys.stderr is not None:  # if it is closed, print would fall back on standard output
        print(f"ner-schemes: {printable(message)}", file=sys.stderr)


def show(view: View, style: str) -> None:
    write(formatted(view, style) + "\n")
    if style == "csv":
        for note in remarks(view):
            say(note)


def check_outputs(arguments: Namespace, outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuses an output that is, under any name, a file that the command reads or another that it writes.

    The file of --id2label is an input without being listed.
    """
    sources = [source for source in (*inputs, label_file(arguments)) if source]
    read: list[Path | int] = [path for source in sources for path in paths_read(source)]
    roles = {_identity(file): "an input" for file in read + [_STDIN] * ("-" in sources)}
    for output in outputs:
        if not output or output == "-" or (identity := _identity(output)) is None:
            continue
        if identity == _identity(_STDOUT) and descriptor_named(output) is None:
            roles.setdefault(identity, "standard output")
        if identity in roles:
            raise InputError(f"{output} is also {roles[identity]}, and would be lost. Choose another name.")
        roles[identity] = "another output"


def label_file(arguments: Namespace) -> str | None:
    """The file that --id2label names, if it names one."""
    given: str = getattr(arguments, "id2label", None) or ""
    return given if given.lower().endswith(".json") else None


def named_file(output: str | None) -> str | None:
    """None for standard output."""
    return None if output == "-" else output


def write(text: str, output: str | None = None) -> None:
    """To a file, whole or not at all, or to standard output."""
    if (path := named_file(output)) is not None:
        write_file(path, text.encode(errors="backslashreplace"))
        say(f"Wrote {path}.")
        return
    if sys.stdout is None:
        raise InputError("Standard output is closed, so the result has nowhere to go.")
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError:  # or else Python tries again as it exits, and prints that failure too
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _identity(file: str | Path | int) -> Hashable:
    """The same for all names of one file. None for a device or a pipe, which holds nothing to lose."""
    try:
        status = os.fstat(file) if isinstance(file, int) else Path(file).stat()
    except OSError:
        return None if isinstance(file, int) else os.path.normcase(os.path.realpath(file))
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
