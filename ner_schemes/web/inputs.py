"""What a visitor typed or uploaded, as sources for the readers."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.checks import split_names
from ner_schemes.formats.interface import InputFile, Source
from ner_schemes.messages import InputError

MAX_MEGABYTES = 20
MAX_SYSTEMS = 12
LENIENT = "lenient"


class Choices(NamedTuple):
    """The option widgets, as they stand."""

    mode: str = "span"
    types: str = ""
    tag_format: str = LENIENT
    tag_column: str = ""

    @property
    def options(self) -> dict[str, Any]:
        """Those that differ from the defaults."""
        given = {
            "mode": self.mode != "span" and self.mode,
            "entity_types": split_names(self.types),
            "tag_format": self.tag_format != LENIENT and self.tag_format,
            "tag_column": self.tag_column.strip() and [name.strip() or None for name in self.tag_column.split(",")],
        }
        return {name: value for name, value in given.items() if value}


def uploaded(path: str) -> InputFile:
    file = Path(path)
    if not file.is_file():
        raise InputError(f"{file.name} has been cleared from the server. Upload it again.")
    return InputFile(file.name, content=file.read_bytes(), max_bytes=MAX_MEGABYTES * 2**20)


@contextmanager
def one_side(typed: str | None, uploads: Sequence[str] | None, side: str) -> Iterator[Source | None]:
    """The uploads if there are any, or else the typed text. Several files must be brat's, and make a folder."""
    if not uploads:
        if len(typed or "") > MAX_MEGABYTES * 2**20:
            raise InputError(f"The {side} are over {MAX_MEGABYTES} MB. Score them with the command line.")
        yield InputFile(side, content=typed.encode(errors="replace")) if typed and typed.strip() else None
    elif len(uploads) == 1:
        yield uploaded(uploads[0])
    elif not any(path.lower().endswith(".ann") for path in uploads):
        raise InputError(f"Upload one file of {side}, or brat's .ann and .txt files together.")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, side)
            folder.mkdir()
            for path in uploads:
                shutil.copy(path, folder)
            documents = [path for path in folder.iterdir() if path.suffix.lower() == ".ann"]
            yield folder if len(documents) > 1 else documents[0]
