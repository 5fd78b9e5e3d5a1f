"""What a visitor typed or uploaded, as settings and sources for the jobs."""

import dataclasses
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ner_schemes.formats.interface import InputFile
from ner_schemes.jobs.settings import SETTINGS, Settings, argument, parse_settings
from ner_schemes.messages import InputError
from ner_schemes.options import READ_FILE_OPTIONS, Option

MAX_MEGABYTES = 20
MAX_SYSTEMS = 12
KEEP_MINUTES = 30
_SCRATCH = "ner-upload-"

FOUND = "found by itself"
OF_FILES = [name for name in READ_FILE_OPTIONS if name != "type_map"]
CONTROLS = {
    **SETTINGS,
    "train": argument("Training data", "an upload, which messages name"),
    "sheet_format": argument("Sheet format", "the kind of file to write", "csv", choices=("csv", "xlsx")),
}


def choices_of(option: Option) -> Sequence[str]:
    """What a control offers, with the default first. Nothing for a box to type in."""
    if option.is_switch:
        return "no", "yes"
    if option.is_sided or not option.choices:
        return ()
    return list(dict.fromkeys([option.default or option.unset or FOUND, *option.choices]))


def chosen(typed: Mapping[str, str]) -> Settings:
    """The settings whose controls differ from the defaults."""
    given = {name: text for name, text in typed.items() if text not in ("", *choices_of(CONTROLS[name])[:1])}
    return parse_settings(given, CONTROLS)


def for_example(typed: Mapping[str, str]) -> dict[str, str]:
    """The controls that describe the visitor's own files do not apply to an example."""
    return {name: text for name, text in typed.items() if name not in OF_FILES}


def uploaded(path: str | Path) -> InputFile:
    file = _still_there(path)
    return InputFile(file.name, content=file.read_bytes(), max_bytes=MAX_MEGABYTES * 2**20)


def pasted(text: str, side: str) -> InputFile:
    if len(text) > MAX_MEGABYTES * 2**20:
        raise InputError(f"The {side} are over {MAX_MEGABYTES} MB. Score them with the command line.")
    return Pasted(side, content=text.encode(errors="replace"))


class Pasted(InputFile):
    """Text that is in no file of the visitor's."""


def in_folders(files: Sequence[InputFile], roles: Sequence[str]) -> list[InputFile]:
    """Files of one name are each named as if in a folder for its role, which keeps the ending that tells the format."""
    names = [file.name for file in files]
    return [
        dataclasses.replace(file, name=f"{role}/{file.name}") if names.count(file.name) > 1 else file
        for file, role in zip(files, roles)
    ]


@contextmanager
def one_side(typed: str | None, uploads: Sequence[str] | None, side: str) -> Iterator[InputFile | None]:
    """The uploads if there are any, or else the typed text. Several files make a folder."""
    if not uploads:
        yield pasted(typed, side) if typed and typed.strip() else None
        return
    if len(uploads) == 1:
        yield uploaded(uploads[0])
        return
    paths = list(map(_still_there, uploads))
    if not any(path.suffix.lower() in (".ann", ".arrow") for path in paths):
        raise InputError(f"Upload one file of {side}, brat's .ann and .txt files, or the files of a saved dataset.")
    if len({path.name for path in paths}) < len(paths):
        raise InputError(f"Two files of the {side} have one name. Remove or rename one.")
    with tempfile.TemporaryDirectory(prefix=_SCRATCH) as scratch:
        folder = Path(scratch, side)
        folder.mkdir()
        for path in paths:
            shutil.copy(path, folder)
        documents = [path for path in folder.iterdir() if path.suffix.lower() == ".ann"]
        source = documents[0] if len(documents) == 1 else folder
        yield InputFile(source.relative_to(scratch).as_posix(), source)


def without_scratch(text: str) -> str:
    """The files in a folder are named by their paths, of which the server's part means nothing to a visitor."""
    return re.sub(re.escape(str(Path(tempfile.gettempdir(), _SCRATCH))) + r"\w+[/\\]", "", text)


def _still_there(path: str | Path) -> Path:
    if not Path(path).is_file():
        raise InputError(f"{Path(path).name} has been cleared from the server. Upload it again.")
    return Path(path)
