"""Reads OntoNotes in the CoNLL-2012 format (Pradhan et al., 2012), with entities such as (PERSON*, *, *) and (GPE)."""

import re
from collections.abc import Iterator

import numpy as np

from ner_schemes.arrays import lengths_of
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.formats.columns.cells import Row
from ner_schemes.formats.interface import Format, InputFile, Request
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.options import TOKEN

ENTITY_COLUMN = 11
_DOCUMENT, _PART, _WORD_NUMBER, _WORD = range(4)
_BRACKETS = re.compile(r"(?P<opened>(?:\([^\s()*|]+)*)\*?(?P<closed>\)*)")
_TOKEN_LINE = re.compile(r"^\S+[ \t]+\d+[ \t]+\d+(?:[ \t]+\S+){7}[ \t]+(?:\*\)*|\([^\s*)]+[*)]+)(?:\s|$)", re.MULTILINE)

Sentence = list[Row]  # Each token's line number and cells.
Entity = tuple[int, int, str]  # The start, the end and the type.


def _read(file: InputFile, request: Request) -> list[Corpus]:
    """Read a corpus of token spans from each requested column."""
    return [_read_column(file, column) for column in _find_entity_columns(file, request)]


def _read_column(file: InputFile, column: int) -> Corpus:
    """Read the entities in one column, with their tokens, documents and parts."""
    tokens, first_lines, documents, meta, spans, entity_lines = [], [], [], [], [], []
    for sentence in _split_sentences(file):
        first_line, first_cells = sentence[0]
        tokens.append([cells[_WORD] for _, cells in sentence])
        first_lines.append(first_line)
        documents.append(first_cells[_DOCUMENT])
        meta.append({"part": first_cells[_PART]})
        spans.append(_read_entities(sentence, column, file.name))
        entity_lines += [sentence[start][0] for start, _, _ in spans[-1]]
    if not tokens:
        raise InputError(f"{file.name} holds no tokens.")
    origin = Origin(file.name, CONLL_2012.name, field=str(column))
    part_lines = CodedRows(np.array(entity_lines, np.int64), lengths_of(spans))
    items = Items(origin, lines=np.array(first_lines), part_lines=part_lines)
    return corpus_of(items, spans, unit=TOKEN, tokens=tokens, documents=documents, meta=meta)


def _find_entity_columns(file: InputFile, request: Request) -> list[int]:
    """Return the numbers of the columns to read. The user cannot choose any other column in this format."""
    for option in ("token_column", "text_column", "id_column", "document_column"):
        if request.named(option):
            raise InputError("CoNLL-2012's columns are fixed. Leave out ", Setting(option), ".", place=file.name)
    names = [wanted.field or str(ENTITY_COLUMN) for wanted in request.wanted]
    if not all(re.fullmatch(r"-?[1-9]\d{0,3}", name) for name in names):
        problem = f"CoNLL-2012's entities are in column {ENTITY_COLUMN}. Give one column's number as "
        raise InputError(problem, Setting("tag_column"), ", or leave it out.", place=file.name)
    return list(dict.fromkeys(map(int, names)))


def _split_sentences(file: InputFile) -> Iterator[Sentence]:
    """Yield each sentence. A sentence ends at a blank line, at the end of a document, or before word number 0."""
    sentence: Sentence = []
    for number, line in enumerate([*file.text.replace("\n\ufeff", "\n").split("\n"), ""], 1):
        cells = [] if line.startswith("#") else line.split()
        if not cells:
            if sentence and (not line.strip() or line.startswith("#end")):
                yield sentence
                sentence = []
            continue
        if len(cells) < ENTITY_COLUMN or not (cells[_PART] + cells[_WORD_NUMBER]).isdecimal():
            problem = (
                f"cannot read {quoted(line)}. A line of CoNLL-2012 starts with a document, a part number, a word "
                f"number and a word, and has its entities in column {ENTITY_COLUMN}. Start a comment with #."
            )
            raise InputError(problem, place=f"{file.name}, line {number}")
        if sentence and cells[_WORD_NUMBER] == "0":
            yield sentence
            sentence = []
        if sentence and len(cells) != len(sentence[0][1]):
            problem = f"this line has {len(cells)} cells, but the sentence's first line has {len(sentence[0][1])}. "
            raise InputError(problem, "Fill every cell, with no space in it.", place=f"{file.name}, line {number}")
        sentence.append((number, cells))


def _read_entities(sentence: Sentence, column: int, name: str) -> list[Entity]:
    """Return a sentence's entities in order. A closing bracket ends the entity that was opened last."""
    entities, unclosed = [], []
    for position, (line, cells) in enumerate(sentence):
        cell = cells[column - 1 if column > 0 else column] if abs(column) <= len(cells) else ""
        if cell == "*":
            continue
        match = _BRACKETS.fullmatch(cell) if cell else None
        if match:
            unclosed += [(position, entity_type) for entity_type in match["opened"].split("(")[1:]]
        if not match or len(match["closed"]) > len(unclosed):
            problem = f"column {column} holds {quoted(cell)}, which is not a bracket or closes no entity. "
            raise InputError(problem, "Entities are written (PERSON*, *, *) or (GPE).", place=f"{name}, line {line}")
        for _ in match["closed"]:
            start, entity_type = unclosed.pop()
            entities.append((start, position + 1, entity_type))
    if unclosed:
        start, entity_type = unclosed[-1]
        problem = f"{quoted(entity_type)} is never closed. End it with *) in its sentence."
        raise InputError(problem, place=f"{name}, line {sentence[start][0]}")
    return sorted(entities, key=lambda entity: (entity[0], -entity[1]))


def _is_conll2012(file: InputFile) -> bool:
    return ("*" in file.start or "(" in file.start) and bool(_TOKEN_LINE.search(file.start))


CONLL_2012: Format = Format("conll2012", "OntoNotes columns with entities in brackets", _is_conll2012, _read)
