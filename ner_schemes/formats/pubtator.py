"""PubTator: each document's title and abstract, then a line for each mention or relation. A document is one item."""

import dataclasses
import re
from typing import Any

import numpy as np

from ner_schemes.arrays import flatten, lengths_of
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.options import CHARACTER
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.formats.interface import Format, InputFile, Request
from ner_schemes.messages import InputError, Setting, quoted

_PASSAGE = re.compile(r"([^\s|]+)\|([ta])\|(.*)")
_MENTION = re.compile(r"([^\s|]+)\t(\d{1,15})\t(\d{1,15})\t([^\t]*)\t([^\t]+)(?:\t.*)?")
_RELATION = re.compile(r"[^\s|]+\t[^\W\d][^\t]*\t[^\t]+\t.+")
_OPENING = re.compile(r"^([^\s|]+)\|t\|.*\n+\1(?:\|a\||\t\d)", re.MULTILINE)


@dataclasses.dataclass
class _Document:
    id: str
    line: int
    passages: list[str] = dataclasses.field(default_factory=list)
    spans: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    lines: list[int] = dataclasses.field(default_factory=list)


def _read(file: InputFile, request: Request) -> list[Corpus]:
    if any(each.field for each in request.wanted):
        problem = "PubTator has no columns or keys. For this file, leave out "
        raise InputError(problem, Setting("tag_column"), ".", place=file.name)
    documents = _documents(file)
    bare = [each for each in documents if not each.passages]
    if not documents or 0 < len(bare) < len(documents):
        place = f"{file.name}, line {bare[0].line if bare else 1}"
        raise InputError("this document has no title. Add a line ID|t|title above it.", place=place)
    lines = [each.lines for each in documents]
    items = Items(
        Origin(file.name, PUBTATOR.name, units=(CHARACTER,)),
        lines=np.array([each.line for each in documents]),
        part_lines=CodedRows(np.array(flatten(lines), np.int64), lengths_of(lines)),
    )
    texts = None if bare else [" ".join(each.passages) for each in documents]
    return [corpus_of(items, [each.spans for each in documents], texts=texts, ids=[each.id for each in documents])]


def _documents(file: InputFile) -> list[_Document]:
    documents: list[_Document] = []
    latest: dict[str, _Document] = {}
    for number, line in enumerate(file.text.split("\n"), 1):
        match = (passage := _PASSAGE.fullmatch(line)) or _MENTION.fullmatch(line)
        if not match:
            if line.strip() and not _RELATION.fullmatch(line):
                problem = f"cannot read {quoted(line)}. PubTator has an id, start, end, words and type between tabs."
                raise InputError(problem, place=f"{file.name}, line {number}")
            continue
        if match[1] not in latest or (passage and passage[2] == "t"):
            documents.append(_Document(match[1], number))
            latest[match[1]] = documents[-1]
        document = latest[match[1]]
        if passage:
            document.passages.append(passage[3])
        else:
            span = {"start": int(match[2]), "end": int(match[3]), "label": match[5].strip(), "text": match[4]}
            document.spans.append(span)
            document.lines.append(number)
    return documents


def _claims(file: InputFile) -> bool:
    return file.suffix == ".pubtator" or ("|t|" in file.start and bool(_OPENING.search(file.start)))


PUBTATOR: Format = Format("pubtator", "titles and abstracts with their mentions", _claims, _read)
