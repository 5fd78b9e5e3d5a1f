"""Printing, and guarding the files that a command writes."""

import os
import shlex
import stat
import sys
from argparse import Namespace
from collections.abc import Hashable, Iterable
from pathlib import Path

from ner_schemes.cli.options import label_file
from ner_schemes.escaping import printable
from ner_schemes.findings import View
from ner_schemes.formats.reading import paths_read
from ner_schemes.messages import InputError, Setting
from ner_schemes.render.text import formatted
from ner_schemes.writing import descriptor_named, write_file

_STDIN, _STDOUT = 0, 1
# Python passes these values, and a command finds them in its files.
_OTHER_FLAGS = {
    "groups": "--group-by",
    "texts": 'a "text" key in each record',
    "tokens": 'a "tokens" key in each record',
}


def say(message: str) -> None:
    print(f"ner-schemes: {printable(message)}", file=sys.stderr)


def as_flag(setting: Setting) -> str:
    """A setting as it is typed in a shell."""
    flag, value = _OTHER_FLAGS.get(setting.name, f"--{setting.name.replace('_', '-')}"), setting.value
    if value is None or value is True:
        return flag
    if isinstance(value, dict):
        value = [f"{old}={new}" for old, new in value.items()]
    text = (
        ",".join("" if each is None else str(each) for each in value) if isinstance(value, list | tuple) else str(value)
    )
    return f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def show(view: View, style: str) -> None:
    print(formatted(view, style))
    if style == "csv":
        for note in view.notes:
            say(note)


def check_outputs(arguments: Namespace, outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuses an output that is, under any name, a file that the command reads or another that it writes.

    The files of --id2label and --key are inputs without being listed.
    """
    sources = [source for source in (*inputs, label_file(arguments), getattr(arguments, "key", None)) if source]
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


def write(content: str | bytes, path: str | None) -> None:
    """To a file, whole or not at all, or with no path or "-" to standard output."""
    sys.stdout.flush()
    if path is not None and path != "-":
        write_file(path, content.encode(errors="backslashreplace") if isinstance(content, str) else content)
        say(f"Wrote {path}.")
    elif isinstance(content, str):
        sys.stdout.write(content)
    else:
        sys.stdout.buffer.write(content)


def _identity(file: str | Path | int) -> Hashable:
    """The same for all names of one file. None for a device or a pipe, which holds nothing to lose."""
    try:
        status = os.fstat(file) if isinstance(file, int) else Path(file).stat()
    except OSError:
        return None if isinstance(file, int) else os.path.normcase(os.path.realpath(file))
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
