"""brat standoff: an .ann file beside its .txt, or a folder of them. Each document is one item."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import flatten, lengths_of
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.options import CHARACTER
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.words import words_of
from ner_schemes.formats.interface import Format, InputFile, Request, as_input_file
from ner_schemes.messages import InputError, Setting, quoted

_OFFSETS = r"\d{1,15} +\d{1,15}"
_ENTITY = re.compile(rf"(?P<id>T\S+)\s+(?P<type>\S+) +(?P<offsets>{_OFFSETS}(?: *; *{_OFFSETS})*)(?:\s+(?P<words>.*))?")
_EVENT = re.compile(r"E\d\S*\s+\S+:(?P<trigger>T\S+)")
_OTHER = re.compile(r"[REAMN]\d\S*\s|[*#]")  # relations, events, attributes, links and notes
_FIRST_ENTITY = re.compile(rf"T\d+\t\S+ {_OFFSETS}(?:;{_OFFSETS})*\t".encode())
_MARK = "\ufeff"

Span = dict[str, Any]


class _Document(NamedTuple):
    name: str
    spans: list[Span]
    lines: list[int]
    text: str | None


def _read(file: InputFile, request: Request) -> list[Corpus]:
    if any(each.field for each in request.wanted):
        raise InputError(
            "brat has no columns or keys. For this file, leave out ", Setting("tag_column"), ".", place=file.name
        )
    ids, files = None, [file]
    if file.path and file.is_folder:
        if not (paths := _annotation_paths(file.path)):
            raise InputError(f"{file.name} holds no .ann files. Name a file, or a folder of brat annotations.")
        ids = [_unpacked(path).relative_to(file.path).with_suffix("").as_posix() for path in paths]
        files = [as_input_file(path, file.encoding) for path in paths]
    names, spans, lines, texts = zip(*map(_document, files))
    if None in texts and any(text is not None for text in texts):
        raise InputError(
            "its .txt file is missing, but other documents have one. Add it.", place=names[texts.index(None)]
        )
    part_lines = CodedRows(np.array(flatten(lines), np.int64), lengths_of(lines))
    items = Items(Origin(file.name, BRAT.name, units=(CHARACTER,)), files=names, part_lines=part_lines)
    return [corpus_of(items, spans, texts=None if None in texts else texts, ids=ids)]


def _document(file: InputFile) -> _Document:
    entities, triggers = [], set()
    for number, line in enumerate(map(str.strip, file.text.split("\n")), 1):
        if match := _ENTITY.fullmatch(line):
            entities.append((number, match))
        elif match := _EVENT.match(line):
            triggers.add(match["trigger"])
        elif line and not _OTHER.match(line):
            problem = f"cannot read {quoted(line)}. brat writes T1<tab>TYPE 0 8<tab>words."
            raise InputError(problem, place=f"{file.name}, line {number}")
    entities = [(number, match) for number, match in entities if match["id"] not in triggers]
    matches = [match for _, match in entities]
    path = next(_text_paths(file.path), None) if file.path else None
    # Offsets count every character of the text, so its line ends stay as they are.
    text = as_input_file(path, file.encoding).decoded() if path else None
    shift = 0
    if text is not None and text.startswith(_MARK):
        text = text[1:]
        shift = _counts_mark(matches, text, file.name)
    return _Document(file.name, [_span(match, shift) for match in matches], [number for number, _ in entities], text)


def _pieces(match: re.Match[str], shift: int) -> list[list[int]]:
    return [[max(0, int(offset) - shift) for offset in piece.split()] for piece in match["offsets"].split(";")]


def _span(match: re.Match[str], shift: int) -> Span:
    pieces = _pieces(match, shift)
    span = {"start": min(start for start, _ in pieces), "end": max(end for _, end in pieces), "label": match["type"]}
    return span | ({"text": match["words"]} if match["words"] else {}) | ({"fragments": pieces} if pieces[1:] else {})


def _counts_mark(matches: Sequence[re.Match[str]], text: str, name: str) -> bool:
    """Whether the offsets count the byte order mark that stood before the text, as the spans' words prove."""

    def found(shift: int) -> list[str]:
        return [" ".join(text[start:end] for start, end in _pieces(match, shift)) for match in matches]

    def misses(shift: int) -> list[bool]:
        pairs = zip(found(shift), matches)
        return [bool(own["words"]) and words_of(there) != words_of(own["words"]) for there, own in pairs]

    if matches and not any(match["words"] for match in matches):
        problem = "its text starts with a byte order mark, which the offsets may count or not. Add the entities' words."
        raise InputError(problem, place=name)
    # If neither fits, the one that fits for longer makes the later error name the span that is really wrong.
    return misses(1) < misses(0)


def _annotation_paths(folder: Path) -> list[Path]:
    """Hidden files and folders hold an editor's or a system's copies."""
    paths = (
        path for path in folder.rglob("*.[aA][nN][nN]*") if _unpacked(path).suffix.lower() == ".ann" and path.is_file()
    )
    return sorted(path for path in paths if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def _text_paths(annotations: Path) -> Iterator[Path]:
    if _unpacked(annotations).suffix.lower() == ".ann":
        suffixes = (f".{t}{x}{last}{packed}" for packed in ("", ".gz") for t in "tT" for x in "xX" for last in "tT")
        yield from filter(Path.is_file, map(_unpacked(annotations).with_suffix, suffixes))


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _companions(file: InputFile) -> list[Path]:
    paths = [] if file.path is None else _annotation_paths(file.path) if file.is_folder else [file.path]
    return [each for path in paths for each in (path, *_text_paths(path))]


def _claims(file: InputFile) -> bool:
    return (
        file.is_folder
        or file.suffix == ".ann"
        or bool(_FIRST_ENTITY.match(file.data[:4096].lstrip(b"\xef\xbb\xbf\r\n")))
    )


BRAT: Format = Format("brat", "an .ann file beside its .txt, or a folder of them", _claims, _read, _companions)
