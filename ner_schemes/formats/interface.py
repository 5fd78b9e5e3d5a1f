"""What a format is given, and what it must supply."""

import codecs
import dataclasses
import io
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, TextIO

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Origin
from ner_schemes.limits import MAX_TEXT_BYTES, MAX_UNPACKED_BYTES, SizeLimit
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, quoted
from ner_schemes.options import Options

LAYER_JOINER = "+"
WORDS_ONLY = "\0"  # as the wanted field: read records for their words, whatever annotations they have or lack
_GZIP_MARK = b"\x1f\x8b"
_PACKED_MARKS = (b"PAR1", b"PK\x03\x04", b"x\x9c")  # how Parquet, a workbook and a .spacy file start
_START = 1 << 16

_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_EXPORT = "Export its entities as CoNLL, brat or JSON Lines."
_UNPACK = "Unpack it, and name the file or folder inside."
# How a file starts, what that makes it, and what to do.
_OPENINGS = (
    (rb"\s*\"?#FORMAT=WebAnno|\s*# ?(de\.tudarmstadt|webanno\.custom)\.", "WebAnno TSV", "Export it as CoNLL 2002."),
    (rb"(?i)\s*(<!doctype html|<html[^>]*>\s*<)", "HTML", "If it came from a link, download the raw file."),
    (rb"\s*(<\?xml\s+version|<!DOCTYPE \w+ [A-Z\[])", "XML", _EXPORT),
    (rb"%PDF-\d\.\d\s*[\r\n]", "a PDF", _EXPORT),
    (rb"\{\\rtf\d", "RTF", "Save it as plain text."),
    (rb"\x80[\x02-\x05]|\([ld]p\d\r?\n", "a pickle", "Loading one can run code, so save its data as JSON Lines."),
    (rb"\xd0\xcf\x11\xe0", "an old or encrypted Office file", "Save a table as .xlsx with no password."),
    (rb"(?s)PK\x03\x04.{26}mimetypeapplication/vnd\.oasis", "an OpenDocument file", "Save a table as .xlsx."),
    (rb"(?s)PK\x03\x04|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar[ \0]+\0", "an archive", _UNPACK),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the file itself with git lfs pull."),
)

PathLike = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class InputFile:
    """A file or a folder, or `content` that is already in memory. What gzip has packed is read as if it had not."""

    name: str  # for messages
    path: Path | None = None
    content: bytes | None = dataclasses.field(default=None, repr=False)
    encoding: str | None = None  # UTF-8 unless it is named
    max_bytes: int = MAX_UNPACKED_BYTES  # a smaller number lowers both size limits, as a shared server needs

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @property
    def is_folder(self) -> bool:
        return self.content is None and self.path is not None and self.path.is_dir()

    def files_within(self, pattern: str) -> list[Path]:
        """Of a folder, at any depth. Hidden files and folders hold an editor's or a system's copies."""
        folder = self.path if self.is_folder else None
        if folder is None:
            return []
        paths = (path for path in folder.rglob(pattern) if path.is_file())
        return sorted(path for path in paths if not any(part[0] == "." for part in path.relative_to(folder).parts))

    def open_related(self, path: Path) -> "InputFile":
        """Return a file in this folder, or next to this file, with the same encoding and size limits."""
        return InputFile(os.fspath(path), path, None, self.encoding, self.max_bytes)

    def unpacked_size_limit(self) -> SizeLimit:
        """Return a new counter for the bytes that Parquet, a dataset, a workbook or a .spacy file unpacks to."""
        return SizeLimit(self.name, self.max_bytes, is_packed=True)

    def check_total_size(self, paths: Iterable[Path]) -> None:
        """Refuse this folder if the given text files are together over the size limit, after any gzip."""
        limit = self._size_limit(b"")
        for path in paths:
            limit.count(len(self.open_related(path).data) if path.suffix.lower() == ".gz" else path.stat().st_size)

    def _size_limit(self, first_bytes: bytes, is_gzip: bool = False) -> SizeLimit:
        if first_bytes.startswith(_PACKED_MARKS):
            return self.unpacked_size_limit()
        return SizeLimit(self.name, min(self.max_bytes, MAX_TEXT_BYTES), is_gzip)

    @cached_property
    def data(self) -> bytes:
        stored = self._stored()
        return self._unpacked(stored) if stored.startswith(_GZIP_MARK) else stored

    @property
    def fingerprint(self) -> str:
        """What tells it from other files, also from those with no name of their own."""
        return f"{self.name} {zlib.crc32(self.data):08x}"

    @cached_property
    def start(self) -> str:
        """The first lines, for telling formats apart. It is empty for a folder, and never fails on binary content."""
        if self.is_folder:
            return ""
        try:
            with io.TextIOWrapper(io.BytesIO(self.data[:_START]), self.encoding or "utf-8", "replace") as lines:
                return lines.read().removeprefix("\ufeff")
        except (LookupError, UnicodeError):
            return ""

    def _unpacked(self, packed: bytes) -> bytes:
        import gzip

        try:
            with gzip.GzipFile(fileobj=io.BytesIO(packed)) as stream:
                return _read_within_limit(stream, self._size_limit(stream.peek(4), is_gzip=True))
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"the gzip file is damaged ({error}). Copy or pack it again.", place=self.name) from None

    def _stored(self) -> bytes:
        if self.content is not None:
            self._size_limit(self.content).count(len(self.content))
            return self.content
        if self.path is None and sys.stdin is None:
            raise InputError("Standard input is closed. Name a file.")
        if self.path is None or not self.path.is_file():  # a pipe, whose size is not known in advance
            with self.path.open("rb") if self.path else sys.stdin.buffer as stream:
                return _read_within_limit(stream, self._size_limit(b""))
        with self.path.open("rb") as stream:
            self._size_limit(stream.read(4)).count(self.path.stat().st_size)
        return self.path.read_bytes()

    @cached_property
    def text(self) -> str:
        """With no byte order mark, and with \\n for every line end."""
        return self.decoded(newline=None).removeprefix("\ufeff")

    def decoded(self, newline: str | None = "") -> str:
        """By default exactly as written, for offsets that count every character."""
        with self.opened(newline) as stream:
            return stream.read()

    @contextmanager
    def opened(self, newline: str | None = None) -> Iterator[TextIO]:
        """The text as a stream, for a reader that never holds all of it."""
        try:
            stream = io.TextIOWrapper(io.BytesIO(self.data), self.encoding or "utf-8", newline=newline)
        except LookupError:
            problem = f" {quoted(self.encoding)} is unknown. Try cp1252 or utf-16."
            raise InputError(Setting("encoding"), problem) from None
        try:
            yield stream
        except UnicodeError as error:
            if kind := foreign_kind(self.data, self.encoding) or (_is_binary(self.data) and "It is binary."):
                raise InputError(f"this is in no known format. {kind}", place=self.name) from None
            unread = len(error.object) - error.start if isinstance(error, UnicodeDecodeError) else len(self.data)
            line = self.data.count(b"\n", 0, max(0, stream.buffer.tell() - unread)) + 1
            raise InputError(
                f"this is not {self.encoding or 'UTF-8'} text. Save it as UTF-8 "
                '(in Excel, as "CSV UTF-8" or .xlsx), or name its encoding with ',
                Setting("encoding"),
                ".",
                place=f"{self.name}, line {line}",
            ) from None


def _read_within_limit(stream: IO[bytes] | io.BufferedIOBase, limit: SizeLimit) -> bytes:
    content = io.BytesIO()
    while block := stream.read(1 << 20):
        limit.count(content.write(block))
    return content.getvalue()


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


def foreign_kind(data: bytes, encoding: str | None = None) -> str | None:
    """What the file is and what to do, or None if it may be a text format.

    As for grep and git, a zero byte means binary content, except in the wide encodings.
    """
    start = data[:4096].removeprefix(codecs.BOM_UTF8)
    for opening, kind, advice in _OPENINGS:
        if re.match(opening, start):
            return f"It is {kind}. {advice}"
    if re.match(rb"\s*<[\w!][^>]*>", start) and re.search(rb"(</[\w:.-]+|/)>\s*\Z", data[-200:]):
        return f"It is XML or other markup. {_EXPORT}"
    return None if encoding or data.startswith(_WIDE_MARKS) or b"\0" not in data else "It is binary."


def _is_binary(data: bytes) -> bool:
    """For bytes that could not be decoded: text in an 8-bit encoding has no control characters either."""
    return not data.startswith(_WIDE_MARKS) and bool(re.search(rb"[\0-\x08\x0e-\x19]", data[:4096]))


class Wanted(NamedTuple):
    """One corpus that is asked of a file."""

    side: str | None = None  # None for a file that is read for itself
    field: str | None = None  # the column or key, if the user named it


class Request(NamedTuple):
    wanted: Sequence[Wanted]  # one, or both sides from a file on its own
    options: Options = Options()
    # Waits for the references that predictions are read against, since the files are read side by side.
    references: Callable[[], Corpus | None] = lambda: None
    is_trial: bool = False  # whether the file is read only to check a suggestion; see advice.py

    def named(self, option: str) -> str | None:
        """What the user gave for this file as an option such as `text_column`."""
        value: str | None = self.options.for_side(option, self.wanted[0].side)
        return value

    def origin_of_references(self) -> Origin:
        """A blank one unless predictions are read against a file."""
        references = self.references()
        return references.origin if references is not None and references.origin else Origin("", "")

    def with_option(self, option: str, value: str | None) -> "Request":
        """Return the request that the user would have made by giving this value for this file."""
        if option == "tag_column":
            return self._replace(wanted=[self.wanted[0]._replace(field=value), *self.wanted[1:]])
        return self._replace(options=dataclasses.replace(self.options, **{option: (value, value)}))  # type: ignore[arg-type]

    def with_default(self, option: str, value: str | None) -> "Request":
        """Return the request with a layout's usual key for an option, unless the user named another key."""
        return self.with_option(option, self.named(option) or value)

    @property
    def headings(self) -> list[str]:
        """The columns that the user named other than by number, with each layer of outer+inner."""
        named = (
            *(each.field for each in self.wanted),
            *map(self.named, ("token_column", "id_column", "document_column")),
        )
        names = (each for name in named if name for each in (name, *name.split(LAYER_JOINER)))
        return [name for name in names if not name.lstrip("-").isdecimal()]


def refuse_columns(file: InputFile, request: Request, kind: str) -> None:
    if any(each.field for each in request.wanted):
        problem = f"{kind} has no columns or keys. For this file, leave out "
        raise InputError(problem, Setting("tag_column"), ".", place=file.name)


def refuse_records(name: str, request: Request) -> None:
    """For a file that holds one table or one list of items."""
    if request.named("records"):
        advice: list[Part] = ["Leave it out."]
        side, pair = request.wanted[0].side, request.options.records
        if side and len(request.wanted) == 1 and pair and all(pair):
            other = (None, pair[1]) if side == REFERENCES else (pair[0], None)
            advice = ["Leave it out or, if it is meant for the other file, use ", Setting("records", other), "."]
        raise InputError("this has no parts for ", Setting("records"), " to choose among. ", *advice, place=name)


class Format(NamedTuple):
    name: str  # what `input_format` calls it
    summary: str
    claims: Callable[[InputFile], bool]
    read: Callable[[InputFile, Request], list[Corpus]]  # a corpus for each that is wanted
    companions: Callable[[InputFile], Sequence[Path]] = lambda file: ()  # other files that it reads
    takes_records: bool = False  # whether the option `records` can choose a part of such a file
