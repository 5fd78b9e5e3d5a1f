"""What every reader starts from and returns."""

import dataclasses
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

MAX_BYTES = 1_000_000_000
PREDICTION_NAME = re.compile(r"pred(?!icate)", re.IGNORECASE)  # in a heading or a key: y_pred, predicted_tags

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


def name_of(path: PathLike) -> str:
    return "standard input" if path == "-" else os.fspath(path)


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
