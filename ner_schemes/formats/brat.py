"""Reads brat standoff: an .ann file beside its .txt, or a folder of them. Each document counts as one sentence."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.formats.source import Annotated, Notify, read_text
from ner_schemes.messages import quoted

ENTITY_LINE = re.compile(r"T\d+\s+(?P<type>\S+) +(?P<start>\d+) +(?P<end>\d+)(?:[\t ]+(?P<text>.*))?")
_OTHER_LINE = re.compile(r"[REAMN]\d+\s|[*#]")  # relations, events, attributes, links and notes


class _Document(NamedTuple):
    name: str
    spans: list[dict[str, Any]]
    lines: list[int]
    text: str | None


def read_brat_folder(folder: Path, notify: Notify) -> Annotated:
    paths = sorted(
        path for path in folder.rglob("*") if path.suffix.lower() == ".ann" and not path.name.startswith(".")
    )
    if not paths:
        raise ValueError(f"{folder} holds no .ann files. Name a file, or a folder of brat annotations.")
    documents = [_read_document(read_text(path), str(path), path, notify) for path in paths]
    return _annotated(str(folder), documents, [path.relative_to(folder).with_suffix("").as_posix() for path in paths])


def read_brat(annotations: str, name: str, path: Path | None, notify: Notify) -> Annotated:
    return _annotated(name, [_read_document(annotations, name, path, notify)], None)


def _annotated(name: str, documents: list[_Document], ids: list[str] | None) -> Annotated:
    def place(index: int, position: int | None) -> str:
        document = documents[index]
        return document.name if position is None else f"{document.name}, line {document.lines[position]}"

    texts = [document.text for document in documents if document.text is not None]
    spans = [document.spans for document in documents]
    return Annotated(name, place, spans=spans, texts=texts if len(texts) == len(documents) else None, ids=ids)


def _read_document(annotations: str, name: str, path: Path | None, notify: Notify) -> _Document:
    # Offsets count every character of the text, so its line ends must stay as they are.
    text_path = path.with_suffix(".txt") if path and path.suffix.lower() == ".ann" else None
    text = read_text(text_path, newline="") if text_path and text_path.is_file() else None
    spans, lines, misplaced = [], [], []
    for number, line in enumerate(map(str.strip, annotations.split("\n")), 1):
        if match := ENTITY_LINE.fullmatch(line):
            start, end = int(match["start"]), int(match["end"])
            spans.append({"start": start, "end": end, "label": match["type"]})
            lines.append(number)
            if text is not None and match["text"] and text[start:end].split() != match["text"].split():
                misplaced.append(number)
        elif re.match(r"T\d+\s+\S+ \d+ \d+;", line):
            raise ValueError(f"{name}, line {number}: the entity is discontinuous. Join or split its parts first.")
        elif line and not _OTHER_LINE.match(line):
            raise ValueError(
                f"{name}, line {number}: cannot read {quoted(line)}. brat writes T1<tab>TYPE 0 8<tab>words."
            )
    if misplaced:
        notify(
            f"{name}: the offsets of {len(misplaced)} entities miss their words in the text, "
            f"first on line {misplaced[0]}."
        )
    return _Document(name, spans, lines, text)
