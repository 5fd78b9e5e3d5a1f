"""What every reader starts from and returns."""

import dataclasses
import io
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, quoted

MAX_BYTES = 1_000_000_000
_SIDE_NAMES = {
    PREDICTIONS: re.compile(r"pred(?!icate)|(?<![a-z])(sys|system|hat|hyp|guess)(?![a-z])", re.IGNORECASE),
    REFERENCES: re.compile(r"(?<![a-z])(gold|true|truth|refs?|references?)(?![a-z])", re.IGNORECASE),
}

PathLike = str | os.PathLike[str]
Notify = Callable[[str], None]


@dataclasses.dataclass(frozen=True)
class Annotated:
    """One file's sentences. It holds tags, spans, or both for the same entities."""

    name: str
    place: Callable[[int, int | None], str]  # where a sentence, or a position in it, stands in the file
    tags: Sequence[Any] | None = None
    spans: Sequence[Any] | None = None
    tokens: Sequence[Any] | None = None
    texts: Sequence[str] | None = None
    ids: Sequence[str] | None = None
    records: Sequence[dict[str, Any]] | None = None  # JSON records as written
    keys: dict[str, str] = dataclasses.field(default_factory=dict)  # the records' keys for "tags" and "spans"
    candidates: tuple[str, ...] = ()  # the keys that might hold entities, unless the user named one
    lookalikes: tuple[str, ...] = ()  # in a column file: other columns with other tags of the same types

    def rivals(self, form: str) -> list[str]:
        return [key for key in self.candidates if key != self.keys[form]]

    def announce(self, form: str, notify: Notify) -> None:
        if rivals := self.rivals(form):
            notify(f"{self.name}: using {self.keys[form]!r} and not {quoted(rivals)}; --tag-column chooses another.")

    def __len__(self) -> int:
        return len(self.tags if self.tags is not None else self.spans or ())

    def take(self, order: Sequence[int]) -> "Annotated":
        parts: dict[str, Any] = {
            name: [values[index] for index in order]
            for name in ("tags", "spans", "tokens", "texts", "ids", "records")
            if (values := getattr(self, name)) is not None
        }
        return dataclasses.replace(
            self, place=lambda sentence, position: self.place(order[sentence], position), **parts
        )


@contextmanager
def located(files: Mapping[str, Annotated]) -> Iterator[None]:
    """Turns an error's sentence and position into a file and a line."""
    try:
        yield
    except InputError as error:
        file = files.get(error.side) or next(iter(files.values()))
        raise ValueError(f"{file.place(error.sentence, error.position)}: {error.problem}") from None


def side_named(name: str) -> str | None:
    """The side that a heading or a key names, as y_pred and gold_tags do."""
    return next((side for side, pattern in _SIDE_NAMES.items() if pattern.search(name)), None)


def name_of(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


def told_apart(names: Sequence[str]) -> list[str]:
    """A name that occurs more than once gets its place in the list."""
    return [name if names.count(name) == 1 else f"{name} ({place})" for place, name in enumerate(names, 1)]


def read_text(path: PathLike, newline: str | None = None) -> str:
    """A file, or standard input for "-". Line ends become \\n unless `newline` is ""."""
    if path != "-" and Path(path).stat().st_size > MAX_BYTES:
        raise _too_large(path)
    data = sys.stdin.buffer.read(MAX_BYTES + 1) if path == "-" else Path(path).read_bytes()
    if len(data) > MAX_BYTES:
        raise _too_large(path)
    return decode(data, name_of(path), newline)


def decode(data: bytes, name: str, newline: str | None = None) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline=newline).read()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"{name}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _too_large(path: PathLike) -> ValueError:
    return ValueError(f"{name_of(path)} is over {MAX_BYTES:,} bytes. Split it, and add up the parts with count.")
