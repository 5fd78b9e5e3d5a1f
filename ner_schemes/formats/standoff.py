"""brat and PubTator, which give each entity a line with its offsets into a text. Each document is one item."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ner_schemes.arrays import flatten, lengths_of
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.word_splitting import words_of
from ner_schemes.formats.interface import Format, InputFile, Request, refuse_columns
from ner_schemes.messages import InputError, Setting, quoted, warn
from ner_schemes.options import CHARACTER

_OFFSETS = r"\d{1,15} +\d{1,15}"
_ENTITY = re.compile(rf"(?P<id>T\S+)\s+(?P<type>\S+) +(?P<offsets>{_OFFSETS}(?: *; *{_OFFSETS})*)(?:\s+(?P<words>.*))?")
_EVENT = re.compile(r"E\d\S*\s+\S+:(?P<trigger>T\S+)")
_OTHER = re.compile(r"[REAMN]\d\S*\s|[*#]")  # relations, events, attributes, links and notes
_FIRST_ENTITY = re.compile(rf"T\d+\t\S+ {_OFFSETS}(?:;{_OFFSETS})*\t".encode())
_MARK = "\ufeff"

_PASSAGE = re.compile(r"([^\s|]+)\|([ta])\|(.*)")
_MENTION = re.compile(r"([^\s|]+)\t(\d{1,15})\t(\d{1,15})\t([^\t]*)\t([^\t]+)(?:\t.*)?")
_RELATION = re.compile(r"[^\s|]+\t[^\W\d][^\t]*\t[^\t]+\t.+")  # a mention has a number in its second cell
_OPENING = re.compile(r"^([^\s|]+)\|t\|.*\n+\1(?:\|a\||\t\d)", re.MULTILINE)

Span = dict[str, Any]


@dataclasses.dataclass
class _Document:
    file: str
    id: str = ""
    line: int = 0  # on which it starts, unless it is a whole file
    text: str | None = None
    spans: dict[int, Span] = dataclasses.field(default_factory=dict)  # by line
    triggers: set[int] = dataclasses.field(default_factory=set)  # the lines of the spans that trigger an event


def _corpus(documents: Sequence[_Document], origin: Origin, no_text: str) -> list[Corpus]:
    lines = [list(each.spans) for each in documents]
    items = Items(
        dataclasses.replace(origin, units=(CHARACTER,)),
        files=[each.file for each in documents],
        lines=np.array([each.line for each in documents]),
        part_lines=CodedRows(np.array(flatten(lines), np.int64), lengths_of(lines)),
    )
    texts, ids = [each.text for each in documents], [each.id for each in documents]
    if None in texts and any(text is not None for text in texts):
        raise InputError(no_text, place=items.place("", texts.index(None)))
    spans = [list(each.spans.values()) for each in documents]
    return [corpus_of(items, spans, texts=None if None in texts else texts, ids=ids if any(ids) else None)]


def _read_brat(file: InputFile, request: Request) -> list[Corpus]:
    refuse_columns(file, request, "brat")
    files = [("", file)]
    if file.path and file.is_folder:
        if not (paths := _annotation_paths(file)):
            raise InputError(f"{file.name} holds no .ann files. Name a file, or a folder of brat annotations.")
        file.check_total_size(_companions(file))
        ids = [_unpacked(path).relative_to(file.path).with_suffix("").as_posix() for path in paths]
        files = [(name, file.open_related(path)) for name, path in zip(ids, paths)]
    documents = [_brat_document(*each) for each in files]
    if not request.options.keep_triggers:
        _drop_event_types(documents, file.name)
    no_text = "its .txt file is missing, but other documents have one. Add it."
    return _corpus(documents, Origin(file.name, BRAT.name), no_text)


def _drop_event_types(documents: Sequence[_Document], name: str) -> None:
    """A type whose every span triggers an event is an event's type, and no entity's."""
    spans = [(span["label"], line in each.triggers) for each in documents for line, span in each.spans.items()]
    if dropped := {kind for kind, _ in spans} - {kind for kind, is_trigger in spans if not is_trigger}:
        problem = f"{name}: every span of {quoted(sorted(dropped))} triggers an event, so they are skipped. "
        warn(problem, "To score them, use ", Setting("keep_triggers", True), ".")
        for each in documents:
            each.spans = {line: span for line, span in each.spans.items() if span["label"] not in dropped}


def _brat_document(name: str, file: InputFile) -> _Document:
    entities, triggers = {}, set()
    for number, line in enumerate(map(str.strip, file.text.split("\n")), 1):
        if match := _ENTITY.fullmatch(line):
            entities[number] = match
        elif match := _EVENT.match(line):
            triggers.add(match["trigger"])
        elif line and not _OTHER.match(line):
            problem = f"cannot read {quoted(line)}. brat writes T1<tab>TYPE 0 8<tab>words."
            raise InputError(problem, place=f"{file.name}, line {number}")
    path = next(_text_paths(file.path), None) if file.path else None
    # Offsets count every character of the text, so its line ends stay as they are.
    text = file.open_related(path).decoded() if path else None
    shift = 0
    if text is not None and text.startswith(_MARK):
        text = text[1:]
        shift = _counts_mark(list(entities.values()), text, file.name)
    spans = {number: _span(match, shift) for number, match in entities.items()}
    return _Document(file.name, name, 0, text, spans, {n for n, match in entities.items() if match["id"] in triggers})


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


def _annotation_paths(folder: InputFile) -> list[Path]:
    return [path for path in folder.files_within("*.[aA][nN][nN]*") if _unpacked(path).suffix.lower() == ".ann"]


def _text_paths(annotations: Path) -> Iterator[Path]:
    if _unpacked(annotations).suffix.lower() == ".ann":
        suffixes = (f".{t}{x}{last}{packed}" for packed in ("", ".gz") for t in "tT" for x in "xX" for last in "tT")
        yield from filter(Path.is_file, map(_unpacked(annotations).with_suffix, suffixes))


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _companions(file: InputFile) -> list[Path]:
    paths = [] if file.path is None else _annotation_paths(file) if file.is_folder else [file.path]
    return [each for path in paths for each in (path, *_text_paths(path))]


def _claims_brat(file: InputFile) -> bool:
    return (
        file.is_folder
        or file.suffix == ".ann"
        or bool(_FIRST_ENTITY.match(file.data[:4096].lstrip(b"\xef\xbb\xbf\r\n")))
    )


def _read_pubtator(file: InputFile, request: Request) -> list[Corpus]:
    """A document's title and abstract come first, and then a line for each mention or relation."""
    refuse_columns(file, request, "PubTator")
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
            documents.append(_Document(file.name, match[1], number))
            latest[match[1]] = documents[-1]
        document = latest[match[1]]
        if passage:
            document.text = passage[3] if document.text is None else f"{document.text} {passage[3]}"
        else:
            start, end, words, kind = match.groups()[1:]
            document.spans[number] = {"start": int(start), "end": int(end), "label": kind.strip(), "text": words}
    no_title = "this document has no title. Add a line ID|t|title above it."
    if not documents:
        raise InputError(no_title, place=f"{file.name}, line 1")
    return _corpus(documents, Origin(file.name, PUBTATOR.name), no_title)


def _claims_pubtator(file: InputFile) -> bool:
    return file.suffix == ".pubtator" or ("|t|" in file.start and bool(_OPENING.search(file.start)))


BRAT: Format = Format("brat", "an .ann file beside its .txt, or a folder", _claims_brat, _read_brat, _companions)
PUBTATOR: Format = Format("pubtator", "titles and abstracts with their mentions", _claims_pubtator, _read_pubtator)
