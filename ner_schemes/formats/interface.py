"""Defines what a file format is given (an `InputFile` and a `Request`) and what it must supply (a `Format`)."""

import dataclasses
import io
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, TextIO

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Origin
from ner_schemes.formats.unsupported import describe_undecodable
from ner_schemes.limits import MAX_TEXT_BYTES, MAX_UNPACKED_BYTES, SizeLimit
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, quoted
from ner_schemes.options import Options

LAYER_JOINER = "+"  # as in tag_column="outer+inner"
# As the `tag_column` of a request, this asks for the texts and tokens only, which are the input for a model.
NO_ANNOTATIONS = "\0"
_GZIP_SIGNATURE = b"\x1f\x8b"
_PACKED_SIGNATURES = (b"PAR1", b"PK\x03\x04", b"x\x9c")  # how Parquet, a workbook and a .spacy file start
_GZIP_WBITS = 31  # tells zlib to expect a gzip header
_START_BYTES = 1 << 16  # how much of a file is examined to recognise it
_BLOCK_BYTES = 1 << 20

PathLike = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class InputFile:
    """Gives the bytes and the text of a file, within the size limits. A gzip file is unpacked first.

    Attributes:
        name: The name to use in messages.
        path: The path of the file or folder. If this and `content` are both None, standard input is read.
        content: The file's bytes, if they are already in memory.
        encoding: The text's encoding, if it is not UTF-8.
        max_bytes: The limit on the unpacked size. A shared server lowers it, and it then limits text files too.
    """

    name: str
    path: Path | None = None
    content: bytes | None = dataclasses.field(default=None, repr=False)
    encoding: str | None = None
    max_bytes: int = MAX_UNPACKED_BYTES

    @property
    def suffix(self) -> str:
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @property
    def is_folder(self) -> bool:
        return self.content is None and self.path is not None and self.path.is_dir()

    def files_within(self, pattern: str) -> list[Path]:
        """List a folder's matching files at any depth. Hidden ones are skipped, because they are often backups."""
        folder = self.path if self.is_folder else None
        if folder is None:
            return []
        paths = (path for path in folder.rglob(pattern) if path.is_file())
        return sorted(
            path for path in paths if not any(name.startswith(".") for name in path.relative_to(folder).parts)
        )

    def open_related(self, path: Path) -> "InputFile":
        """Return a file in this folder, or next to this file, with the same encoding and size limits."""
        return InputFile(os.fspath(path), path, encoding=self.encoding, max_bytes=self.max_bytes)

    def unpacked_size_limit(self) -> SizeLimit:
        """Return a new counter for the bytes that Parquet, a dataset, a workbook or a .spacy file unpacks to."""
        return SizeLimit(self.name, self.max_bytes, is_packed=True)

    def check_total_size(self, paths: Iterable[Path]) -> None:
        """Refuse this folder if the given text files are together over the size limit, after any gzip."""
        limit = self._choose_size_limit(first_bytes=b"")  # the limit for text files
        for path in paths:
            limit.count(len(self.open_related(path).data) if path.suffix.lower() == ".gz" else path.stat().st_size)

    @cached_property
    def data(self) -> bytes:
        """The file's bytes, after any gzip."""
        stored = self._read_stored()
        return self._unpack_gzip(stored) if stored.startswith(_GZIP_SIGNATURE) else stored

    @property
    def fingerprint(self) -> str:
        """The file's name and a checksum of its bytes. The checksum tells apart two inputs that have the same name."""
        return f"{self.name} {zlib.crc32(self.data):08x}"

    @cached_property
    def start(self) -> str:
        """The first lines, for recognising the format. It is empty for a folder, and never fails on binary content."""
        if self.is_folder:
            return ""
        try:
            with io.TextIOWrapper(io.BytesIO(self.data[:_START_BYTES]), self.encoding or "utf-8", "replace") as lines:
                return lines.read().removeprefix("\ufeff")
        except (LookupError, UnicodeError):
            return ""

    @cached_property
    def text(self) -> str:
        r"""The whole text, without a byte order mark and with \n for every line break."""
        return self.decoded(newline=None).removeprefix("\ufeff")

    def decoded(self, newline: str | None = "") -> str:
        """Return the text. By default its line breaks stay as they were written, because offsets count them."""
        with self.opened(newline) as stream:
            return stream.read()

    @contextmanager
    def opened(self, newline: str | None = None) -> Iterator[TextIO]:
        """Open the text as a stream, so that it need not all be in memory. A decoding error gives its line number."""
        try:
            stream = io.TextIOWrapper(io.BytesIO(self.data), self.encoding or "utf-8", newline=newline)
        except LookupError:
            problem = f" is {quoted(self.encoding)}, which is unknown. Use a name such as cp1252 or utf-16."
            raise InputError(Setting("encoding"), problem) from None
        try:
            yield stream
        except UnicodeError as error:
            raise self._explain_decoding_error(error, stream.buffer.tell()) from None

    def _explain_decoding_error(self, error: UnicodeError, bytes_read: int) -> InputError:
        """Return the error for bytes that cannot be decoded. It names the kind of file, or else the line."""
        if description := describe_undecodable(self.data, self.encoding):
            return InputError(f"this is in no known format. {description}", place=self.name)
        # `error.object` is the last block that was read, and `error.start` counts from the start of that block.
        position = bytes_read - len(error.object) + error.start if isinstance(error, UnicodeDecodeError) else 0
        line = self.data.count(b"\n", 0, max(0, position)) + 1
        return InputError(
            f"this is not {self.encoding or 'UTF-8'} text. Save it as UTF-8 "
            '(in Excel, as "CSV UTF-8" or .xlsx), or name its encoding with ',
            Setting("encoding"),
            ".",
            place=f"{self.name}, line {line}",
        )

    def _choose_size_limit(self, first_bytes: bytes, is_gzip: bool = False) -> SizeLimit:
        """Return a counter with the size limit for packed formats or for text, depending on how the file starts."""
        if first_bytes.startswith(_PACKED_SIGNATURES):
            return self.unpacked_size_limit()
        return SizeLimit(self.name, min(self.max_bytes, MAX_TEXT_BYTES), is_gzip)

    def _read_stored(self) -> bytes:
        """Return the bytes as they are stored. A file that is too large is refused without being read."""
        if self.content is not None:
            self._choose_size_limit(self.content).count(len(self.content))
            return self.content
        if self.path is not None and self.path.is_file():
            with self.path.open("rb") as file:
                self._choose_size_limit(first_bytes=file.read(4)).count(self.path.stat().st_size)
            return self.path.read_bytes()
        if self.path is None and sys.stdin is None:
            raise InputError('Standard input is closed. Give the path of a file in place of "-".')
        with self.path.open("rb") if self.path else sys.stdin.buffer as pipe:
            return self._read_stream(pipe)

    def _unpack_gzip(self, packed: bytes) -> bytes:
        """Unpack a gzip file. If the size that it declares is over the limit, refuse it without unpacking all of it."""
        import gzip

        try:
            # The last four bytes declare the unpacked size, but they are random in a truncated file. So the size is
            # also estimated from how well the start is compressed, doubled for safety, and the smaller number is used.
            declared_size = int.from_bytes(packed[-4:], "little")
            sample = zlib.decompressobj(wbits=_GZIP_WBITS).decompress(packed[:_START_BYTES])
            estimated_size = 2 * len(sample) * len(packed) // _START_BYTES
            self._choose_size_limit(sample, is_gzip=True).count(min(declared_size, estimated_size))
            with gzip.GzipFile(fileobj=io.BytesIO(packed)) as stream:
                return self._read_stream(stream, is_gzip=True)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(
                f"the gzip file is damaged ({error}). Copy or compress it again.", place=self.name
            ) from None

    def _read_stream(self, stream: IO[bytes] | io.BufferedIOBase, is_gzip: bool = False) -> bytes:
        """Read a stream whose size is not known in advance, and stop as soon as it is over the size limit."""
        content = io.BytesIO()
        block = stream.read(_BLOCK_BYTES)
        limit = self._choose_size_limit(block, is_gzip)
        while block:
            limit.count(content.write(block))
            block = stream.read(_BLOCK_BYTES)
        return content.getvalue()


Source = PathLike | bytes | InputFile


def as_input_file(source: Source, encoding: str | None = None) -> InputFile:
    """Return the InputFile for a path, for a file's bytes, or for "-", which means standard input."""
    if isinstance(source, InputFile):
        return dataclasses.replace(source, encoding=encoding) if encoding and encoding != source.encoding else source
    if isinstance(source, bytes):
        return InputFile("the given bytes", content=source, encoding=encoding)
    if source == "-":
        return InputFile("standard input", encoding=encoding)
    return InputFile(os.fspath(source), Path(source), encoding=encoding)


class RequestedCorpus(NamedTuple):
    """Describes one corpus to read from a file."""

    # "references" or "predictions", or None for a file that is not being scored, as in `convert`
    name: str | None = None
    tag_column: str | None = None  # the column or key of the annotations, if the user named it


class Request(NamedTuple):
    """Tells a format what to read from a file.

    Attributes:
        corpora: One corpus, or the references and the predictions if one file holds both.
        options: The user's reading options.
        references: A function that returns the references that these predictions will be scored against, or None.
            A call may block until another thread has finished reading the references.
    """

    corpora: Sequence[RequestedCorpus]
    options: Options = Options()
    references: Callable[[], Corpus | None] = lambda: None

    def named(self, option: str) -> str | None:
        """Return the user's value of an option for this file, such as the key that `text_column` names, or None."""
        value: str | None = self.options.for_side(option, self.corpora[0].name)
        return value

    def origin_of_references(self) -> Origin:
        """Return what is known about the references' file, or a blank Origin if there is no such file."""
        references = self.references()
        return references.origin if references is not None and references.origin else Origin("", "")

    def with_option(self, option: str, value: str | None) -> "Request":
        """Return a copy of the request in which an option has this value, as if the user had given it."""
        if option == "tag_column":
            return self._replace(corpora=[self.corpora[0]._replace(tag_column=value), *self.corpora[1:]])
        for_both_files = {option: (value, value)}  # for the references and for the predictions
        return self._replace(options=dataclasses.replace(self.options, **for_both_files))  # type: ignore[arg-type]

    def with_default(self, option: str, value: str | None) -> "Request":
        """Return a copy of the request in which an option has this value, unless the user gave the option."""
        return self.with_option(option, self.named(option) or value)

    @property
    def headings(self) -> list[str]:
        """The columns and keys that the user gave by name, not by number. "a+b" gives "a+b", "a" and "b"."""
        option_values = (
            *(each.tag_column for each in self.corpora),
            *map(self.named, ("token_column", "id_column", "document_column")),
        )
        names = (name for value in option_values if value for name in (value, *value.split(LAYER_JOINER)))
        return [name for name in names if not name.lstrip("-").isdecimal()]


def refuse_columns(file: InputFile, request: Request, format_name: str) -> None:
    """Raise an error if the user gave `tag_column` for a format that has no columns."""
    if any(each.tag_column for each in request.corpora):
        problem = f"{format_name} has no columns or keys. For this file, leave out "
        raise InputError(problem, Setting("tag_column"), ".", place=file.name)


def refuse_records(name: str, request: Request) -> None:
    """Refuse the option `records` for a file that holds only one table or one list of items."""
    if not request.named("records"):
        return
    advice: list[Part] = ["Leave it out."]
    corpus_name = request.corpora[0].name
    paths = request.options.records  # one for the references and one for the predictions
    is_one_of_two_files = corpus_name is not None and len(request.corpora) == 1
    if is_one_of_two_files and paths and all(paths):  # the option was given for both files
        for_other_file = (None, paths[1]) if corpus_name == REFERENCES else (paths[0], None)
        advice = ["Leave it out or, if it is meant for the other file, use ", Setting("records", for_other_file), "."]
    raise InputError(
        "this file holds only one table, so ", Setting("records"), " has nothing to choose from. ", *advice, place=name
    )


class Format(NamedTuple):
    """Describes a file format. `FORMATS` in read_file.py lists them all."""

    name: str  # what `input_format` calls it
    summary: str
    claims: Callable[[InputFile], bool]  # whether a file looks like this format
    read: Callable[[InputFile, Request], list[Corpus]]  # returns each requested corpus
    companions: Callable[[InputFile], Sequence[Path]] = lambda file: ()  # lists the other files that `read` opens
    takes_records: bool = False  # whether the option `records` can choose a split or a list of records in the file
