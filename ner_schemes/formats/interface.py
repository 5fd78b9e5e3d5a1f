"""What a format is given, and what it must supply."""

import dataclasses
import io
import os
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.options import ReadingOptions
from ner_schemes.messages import InputError, Setting, quoted

MAX_BYTES = 1_000_000_000

PathLike = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class InputFile:
    """A file or a folder, or `content` that is already in memory."""

    name: str  # for messages
    path: Path | None = None
    content: bytes | None = dataclasses.field(default=None, repr=False)
    encoding: str | None = None  # UTF-8 unless it is named

    @property
    def suffix(self) -> str:
        return Path(self.name).suffix.lower()

    @property
    def is_folder(self) -> bool:
        return self.content is None and self.path is not None and self.path.is_dir()

    @cached_property
    def data(self) -> bytes:
        if self.content is not None:
            return self.content
        if self.path and self.path.stat().st_size > MAX_BYTES:
            raise self._too_large()
        with self.path.open("rb") if self.path else sys.stdin.buffer as file:
            data = file.read() if self.path and self.path.is_file() else file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise self._too_large()
        return data

    @cached_property
    def text(self) -> str:
        """With no byte order mark, and with \\n for every line end."""
        return self.decoded(newline=None).removeprefix("\ufeff")

    def decoded(self, newline: str | None = "") -> str:
        """By default exactly as written, for offsets that count every character."""
        try:
            return io.TextIOWrapper(io.BytesIO(self.data), self.encoding or "utf-8", newline=newline).read()
        except LookupError:
            raise InputError(
                Setting("encoding"), f" {quoted(self.encoding)} is unknown. Try cp1252 or utf-16."
            ) from None
        except UnicodeError as error:
            line = self.data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"this is not {self.encoding or 'UTF-8'} text. Save it as UTF-8, or name its encoding with ",
                Setting("encoding"),
                ".",
                place=f"{self.name}, line {line}",
            ) from None

    def _too_large(self) -> InputError:
        return InputError(f"{self.name} is over {MAX_BYTES:,} bytes. Split it, and add up the parts with count.")


Source = PathLike | bytes | InputFile


def as_input_file(source: Source, encoding: str | None = None) -> InputFile:
    """The path "-" is standard input."""
    if isinstance(source, InputFile):
        return dataclasses.replace(source, encoding=encoding) if encoding and encoding != source.encoding else source
    if isinstance(source, bytes):
        return InputFile("the given bytes", None, source, encoding)
    if source == "-":
        return InputFile("standard input", encoding=encoding)
    return InputFile(os.fspath(source), Path(source), None, encoding)


class Wanted(NamedTuple):
    """One corpus that is asked of a file."""

    side: str | None = None  # None for a file that is read for itself
    field: str | None = None  # the column or key, if the user named it


class Request(NamedTuple):
    wanted: Sequence[Wanted]  # one, or both sides from a file on its own
    options: ReadingOptions = ReadingOptions()
    # Waits for the references that predictions are read against, since the files are read side by side.
    references: Callable[[], Corpus | None] = lambda: None
    token_column: str | None = None  # the column or key of the tokens, if the user named it
    text_column: str | None = None
    id_column: str | None = None
    document_column: str | None = None


class Format(NamedTuple):
    name: str  # what `input_format` calls it
    summary: str
    claims: Callable[[InputFile], bool]
    read: Callable[[InputFile, Request], list[Corpus]]  # a corpus for each that is wanted
    companions: Callable[[InputFile], Sequence[Path]] = lambda file: ()  # other files that it reads
