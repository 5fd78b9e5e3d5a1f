"""Reads brat and PubTator. Both give each entity a line with its character offsets into a text.

Each document becomes one item.
"""

import codecs
import dataclasses
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from ner_schemes.arrays import flatten, lengths_of
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.word_splitting import words_of
from ner_schemes.formats.advice import CONVERT_IF_THAT_FAILS
from ner_schemes.formats.interface import Format, InputFile, Request, refuse_columns
from ner_schemes.messages import InputError, Setting, pluralize, quoted, warn
from ner_schemes.options import CHARACTER

# brat's lines, such as "T1<tab>LOC 3 7<tab>Oslo". A discontinuous entity has several pairs of offsets: "0 4;9 12".
_OFFSETS = r"\d{1,15} +\d{1,15}"
_BRAT_ENTITY = re.compile(
    rf"(?P<id>T\S+)\s+(?P<type>\S+) +(?P<offsets>{_OFFSETS}(?: *; *{_OFFSETS})*)(?:\s+(?P<text>.*))?"
)
_BRAT_EVENT = re.compile(r"E\d\S*\s+\S+:(?P<trigger>T\S+)")
_BRAT_OTHER_LINE = re.compile(r"[REAMN]\d\S*\s|[*#]")  # relations, events, attributes, links and notes
_BRAT_OPENING = re.compile(rf"T\d+\t\S+ {_OFFSETS}(?:;{_OFFSETS})*\t".encode())
_BYTE_ORDER_MARK = "\ufeff"

# PubTator's lines: "ID|t|title", "ID|a|abstract" and "ID<tab>3<tab>7<tab>Oslo<tab>LOC".
_PUBTATOR_PASSAGE = re.compile(r"(?P<id>[^\s|]+)\|(?P<kind>[ta])\|(?P<text>.*)")
_PUBTATOR_ENTITY = re.compile(r"(?P<id>[^\s|]+)\t(\d{1,15})\t(\d{1,15})\t([^\t]*)\t([^\t]+)(?:\t.*)?")
_PUBTATOR_RELATION = re.compile(r"[^\s|]+\t[^\W\d][^\t]*\t[^\t]+\t.+")  # its second cell is not a number
_PUBTATOR_OPENING = re.compile(r"^([^\s|]+)\|t\|.*\n+\1(?:\|a\||\t\d)", re.MULTILINE)

Span = dict[str, Any]


@dataclasses.dataclass
class _Document:
    """Holds one document while its file is read."""

    file: str
    id: str = ""
    line: int = 0  # where it starts, or 0 if it is a whole file
    text: str | None = None
    spans: dict[int, Span] = dataclasses.field(default_factory=dict)  # by line number
    trigger_lines: set[int] = dataclasses.field(default_factory=set)  # the lines of the spans that trigger an event


def _make_corpus(documents: Sequence[_Document], origin: Origin, missing_text_error: str) -> Corpus:
    """Return the documents as a corpus. Either all of them must have a text, or none."""
    span_lines = [list(document.spans) for document in documents]
    items = Items(
        dataclasses.replace(origin, units=(CHARACTER,)),
        files=[document.file for document in documents],
        lines=np.array([document.line for document in documents]),
        element_lines=CodedRows(np.array(flatten(span_lines), np.int64), lengths_of(span_lines)),
    )
    texts = [document.text for document in documents]
    if None in texts and any(text is not None for text in texts):
        raise InputError(missing_text_error, place=items.place("", texts.index(None)))
    ids = [document.id for document in documents]
    spans = [list(document.spans.values()) for document in documents]
    return corpus_of(items, spans, texts=None if None in texts else texts, ids=ids if any(ids) else None)


def _read_brat(file: InputFile, request: Request) -> list[Corpus]:
    """Read one .ann file, or all those in a folder. In a folder, a document's id is its path without the suffix."""
    if file.path and file.is_folder:
        if not (paths := _list_annotation_files(file)):
            raise _explain_folder(file)
        file.check_total_size(_list_brat_files(file))
        ids = [_without_gz(path).relative_to(file.path).with_suffix("").as_posix() for path in paths]
        files: Iterable[tuple[str, InputFile]] = zip(ids, map(file.open_related, paths))
    else:
        files = [("", file)]
    refuse_columns(file, request, "brat")
    documents = [_read_brat_document(document_id, each) for document_id, each in files]
    if not request.options.keep_triggers:
        _drop_event_types(documents, file.name)
    missing_text_error = "its .txt file is missing, but the other .ann files have one. Add the .txt file next to it."
    return [_make_corpus(documents, Origin(file.name, BRAT.name), missing_text_error)]


def _explain_folder(folder: InputFile) -> InputError:
    """Return the error for a folder that no format reads. It says which kinds of file the folder holds."""
    suffixes = Counter(_without_gz(path).suffix.lower() for path in folder.files_within("*"))
    if not suffixes:
        return InputError(f"{folder.name} is an empty folder. Name a file, or a folder of brat's .ann files.")
    found = ", ".join(pluralize(count, f"{quoted(suffix)} file") for suffix, count in suffixes.most_common(3))
    problem = f"{folder.name} is a folder with {found}, but with no .ann files, Parquet files or saved dataset."
    if ".a1" in suffixes:
        return InputError(problem, " To convert BioNLP's .a1 files to brat, rename them so that they end in .ann.")
    return InputError(problem, f" If one file holds all the data, name that file. {CONVERT_IF_THAT_FAILS}")


def _drop_event_types(documents: Sequence[_Document], name: str) -> None:
    """Remove each type whose spans are all event triggers, with a warning. It is an event type, not an entity type."""
    spans = [(span["label"], line in each.trigger_lines) for each in documents for line, span in each.spans.items()]
    event_types = {label for label, _ in spans} - {label for label, is_trigger in spans if not is_trigger}
    if event_types:
        problem = f"{name}: every span of {quoted(sorted(event_types))} triggers an event, so these types are skipped. "
        warn(problem, "To score them, use ", Setting("keep_triggers", True), ".")
        for document in documents:
            document.spans = {line: span for line, span in document.spans.items() if span["label"] not in event_types}


def _read_brat_document(document_id: str, file: InputFile) -> _Document:
    """Read an .ann file, and the .txt file next to it if there is one."""
    entities, trigger_ids = {}, set()
    for number, line in enumerate(map(str.strip, file.text.split("\n")), 1):
        if match := _BRAT_ENTITY.fullmatch(line):
            entities[number] = match
        elif match := _BRAT_EVENT.match(line):
            trigger_ids.add(match["trigger"])
        elif line and not _BRAT_OTHER_LINE.match(line):
            problem = f"cannot read {quoted(line)}. Write an entity as brat does: T1<tab>LOC 3 7<tab>Oslo."
            raise InputError(problem, place=f"{file.name}, line {number}")
    text_path = next(_find_text_files(file.path), None) if file.path else None
    # Offsets count every character of the text, so its line breaks must stay as they are.
    text = file.open_related(text_path).decoded() if text_path else None
    shift = 0  # what to subtract from each offset: 1 if the offsets count a byte order mark
    if text is not None and text.startswith(_BYTE_ORDER_MARK):
        text = text[1:]
        shift = int(_offsets_count_byte_order_mark(list(entities.values()), text, file.name))
    spans = {number: _parse_span(match, shift) for number, match in entities.items()}
    trigger_lines = {number for number, match in entities.items() if match["id"] in trigger_ids}
    return _Document(file.name, document_id, text=text, spans=spans, trigger_lines=trigger_lines)


def _parse_fragments(entity: re.Match[str], shift: int) -> list[list[int]]:
    """Return the [start, end] of each fragment of an entity, less `shift`. "0 4;9 12" gives [[0, 4], [9, 12]]."""
    return [[max(0, int(offset) - shift) for offset in fragment.split()] for fragment in entity["offsets"].split(";")]


def _parse_span(entity: re.Match[str], shift: int) -> Span:
    """Return the span that a line of brat describes. A discontinuous entity also gets the key "fragments"."""
    fragments = _parse_fragments(entity, shift)
    starts, ends = zip(*fragments)
    span: Span = {"start": min(starts), "end": max(ends), "label": entity["type"]}
    if entity["text"]:
        span["text"] = entity["text"]
    if len(fragments) > 1:
        span["fragments"] = fragments
    return span


def _offsets_count_byte_order_mark(entities: Sequence[re.Match[str]], text: str, name: str) -> bool:
    """Return whether the offsets count the byte order mark that was removed from `text`.

    The offsets are tried with and without a shift of 1, to see which points at the text on each entity's line.
    """

    def is_wrong(entity: re.Match[str], shift: int) -> bool:
        found = " ".join(text[start:end] for start, end in _parse_fragments(entity, shift))
        return bool(entity["text"]) and words_of(found) != words_of(entity["text"])

    if entities and not any(entity["text"] for entity in entities):
        problem = "its .txt file starts with a byte order mark, and the offsets may or may not count that character."
        raise InputError(problem, " Add each entity's text to its line.", place=name)
    wrong_with_shift = [is_wrong(entity, shift=1) for entity in entities]
    wrong_without_shift = [is_wrong(entity, shift=0) for entity in entities]
    # Python compares lists at their first difference, and False < True. So the first entity that only one shift fits
    # decides. If a later entity does not fit that shift, the error about offsets names that entity.
    return wrong_with_shift < wrong_without_shift


def _list_annotation_files(folder: InputFile) -> list[Path]:
    return [path for path in folder.files_within("*.[aA][nN][nN]*") if _without_gz(path).suffix.lower() == ".ann"]


def _find_text_files(annotation_path: Path) -> Iterator[Path]:
    """Yield the .txt or .txt.gz files that belong to an .ann file. The suffix may be in any letter case."""
    if _without_gz(annotation_path).suffix.lower() == ".ann":
        suffixes = ("." + "".join(letters) + gz for gz in ("", ".gz") for letters in product("tT", "xX", "tT"))
        yield from filter(Path.is_file, map(_without_gz(annotation_path).with_suffix, suffixes))


def _without_gz(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _list_brat_files(file: InputFile) -> list[Path]:
    """List the .ann files that would be read, and their .txt files."""
    if file.path is None:
        return []
    annotation_paths = _list_annotation_files(file) if file.is_folder else [file.path]
    return [each for path in annotation_paths for each in (path, *_find_text_files(path))]


def _is_brat(file: InputFile) -> bool:
    """Return whether a file is in brat's format. Any folder counts, because the other formats were asked first."""
    if file.is_folder or file.suffix == ".ann":
        return True
    return bool(_BRAT_OPENING.match(file.data[:4096].lstrip(codecs.BOM_UTF8 + b"\r\n")))


def _read_pubtator(file: InputFile, request: Request) -> list[Corpus]:
    """Read PubTator. A document's title and abstract come first, and then a line for each entity or relation."""
    refuse_columns(file, request, "PubTator")
    documents: list[_Document] = []
    latest_by_id: dict[str, _Document] = {}
    for number, line in enumerate(file.text.split("\n"), 1):
        passage = _PUBTATOR_PASSAGE.fullmatch(line)
        match = passage or _PUBTATOR_ENTITY.fullmatch(line)
        if not match:
            if line.strip() and not _PUBTATOR_RELATION.fullmatch(line):
                problem = f"cannot read {quoted(line)}. Write an entity as ID<tab>3<tab>7<tab>Oslo<tab>LOC."
                raise InputError(problem, place=f"{file.name}, line {number}")
            continue
        document_id = match["id"]
        is_title = passage is not None and passage["kind"] == "t"
        if is_title or document_id not in latest_by_id:
            documents.append(_Document(file.name, document_id, number))
            latest_by_id[document_id] = documents[-1]
        document = latest_by_id[document_id]
        if passage:
            document.text = passage["text"] if document.text is None else f"{document.text} {passage['text']}"
        else:
            _id, start, end, text, label = match.groups()
            document.spans[number] = {"start": int(start), "end": int(end), "label": label.strip(), "text": text}
    missing_title_error = "this document has no title. Add a line ID|t|title above it."
    if not documents:
        raise InputError(missing_title_error, place=f"{file.name}, line 1")
    return [_make_corpus(documents, Origin(file.name, PUBTATOR.name), missing_title_error)]


def _is_pubtator(file: InputFile) -> bool:
    return file.suffix == ".pubtator" or ("|t|" in file.start and bool(_PUBTATOR_OPENING.search(file.start)))


BRAT: Format = Format("brat", "an .ann file beside its .txt, or a folder", _is_brat, _read_brat, _list_brat_files)
PUBTATOR: Format = Format("pubtator", "titles and abstracts with their entities", _is_pubtator, _read_pubtator)
