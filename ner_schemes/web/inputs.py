"""What a visitor typed or uploaded, as sources for the readers."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.formats.reading import Source, Text
from ner_schemes.formats.source import decode
from ner_schemes.scoring.options import split_names

MAX_MEGABYTES = 20
MAX_SYSTEMS = 12
LENIENT = "lenient"


class Settings(NamedTuple):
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
        }
        return {name: value for name, value in given.items() if value}

    @property
    def columns(self) -> list[str] | None:
        return split_names(self.tag_column) or None


def uploaded(path: str) -> Text:
    file = Path(path)
    if not file.is_file():
        raise ValueError(f"{file.name} has been cleared from the server. Upload it again.")
    return Text(decode(file.read_bytes(), file.name), file.name)


@contextmanager
def one_side(typed: str | None, uploads: Sequence[str] | None, side: str) -> Iterator[Source | None]:
    """The uploads if there are any, or else the typed text. Several files must be brat's, and make a folder."""
    if not uploads:
        if len(typed or "") > MAX_MEGABYTES * 2**20:
            raise ValueError(f"The {side} are over {MAX_MEGABYTES} MB. Score them with the command line.")
        yield Text(typed, side) if typed and typed.strip() else None
    elif len(uploads) == 1:
        yield uploaded(uploads[0])
    elif not any(path.lower().endswith(".ann") for path in uploads):
        raise ValueError(f"Upload one file of {side}, or brat's .ann and .txt files together.")
    else:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch, side)
            folder.mkdir()
            for path in uploads:
                shutil.copy(path, folder)
            documents = [path for path in folder.iterdir() if path.suffix.lower() == ".ann"]
            yield folder if len(documents) > 1 else documents[0]
