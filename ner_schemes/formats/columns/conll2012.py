"""OntoNotes as CoNLL-2012 wrote it (Pradhan et al. 2012), with entities in brackets: (PERSON*, *, *) and (GPE)."""

import re
from collections.abc import Iterator

import numpy as np

from ner_schemes.arrays import flatten, lengths_of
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

Sentence = list[Row]  # each token's line number and cells


def _read(file: InputFile, request: Request) -> list[Corpus]:
    for option in ("token_column", "text_column", "id_column", "document_column"):
        if request.named(option):
            raise InputError("CoNLL-2012's columns are fixed. Leave out ", Setting(option), ".", place=file.name)
    fields = [each.field or str(ENTITY_COLUMN) for each in request.wanted]
    if not all(re.fullmatch(r"-?[1-9]\d{0,3}", field) for field in fields):
        problem = f"CoNLL-2012's entities are in column {ENTITY_COLUMN}. Give one column's number as "
        raise InputError(problem, Setting("tag_column"), ", or leave it out.", place=file.name)
    columns = list(dict.fromkeys(map(int, fields)))
    tokens, starts, firsts = [], [], []
    found: list[list[list[tuple[int, int, str, int]]]] = [[] for _ in columns]
    for sentence in _sentences(file):
        tokens.append([cells[_WORD] for _, cells in sentence])
        starts.append(sentence[0][0])
        firsts.append(sentence[0][1][:_WORD_NUMBER])
        for own, column in zip(found, columns):
            own.append(_entities(sentence, column, file.name))
    if not tokens:
        raise InputError(f"{file.name} holds no tokens.")
    documents, meta = [cells[_DOCUMENT] for cells in firsts], [{"part": cells[_PART]} for cells in firsts]
    corpora = []
    for own, column in zip(found, columns):
        lines = CodedRows(np.array([span[3] for span in flatten(own)], np.int64), lengths_of(own))
        items = Items(Origin(file.name, CONLL_2012.name, field=str(column)), lines=np.array(starts), part_lines=lines)
        spans = [[span[:3] for span in row] for row in own]
        corpora.append(corpus_of(items, spans, unit=TOKEN, tokens=tokens, documents=documents, meta=meta))
    return corpora


def _sentences(file: InputFile) -> Iterator[Sentence]:
    sentence: Sentence = []
    for number, line in enumerate([*file.text.replace("\n\ufeff", "\n").split("\n"), ""], 1):
        cells = [] if line.startswith("#") else line.split()
        if cells and (len(cells) < ENTITY_COLUMN or not (cells[_PART] + cells[_WORD_NUMBER]).isdecimal()):
            problem = (
                f"cannot read {quoted(line)}. CoNLL-2012 has a document, a part number, a word number and a word, "
                f"and its entities in column {ENTITY_COLUMN}. Start a comment with #."
            )
            raise InputError(problem, place=f"{file.name}, line {number}")
        if sentence and (cells[_WORD_NUMBER] == "0" if cells else not line.strip() or line.startswith("#end")):
            yield sentence
            sentence = []
        if cells and sentence and len(cells) != len(sentence[0][1]):
            problem = f"there are {len(cells)} cells, but {len(sentence[0][1])} in the sentence's first line. "
            raise InputError(problem, "Fill every cell, with no space in it.", place=f"{file.name}, line {number}")
        if cells:
            sentence.append((number, cells))


def _entities(sentence: Sentence, column: int, name: str) -> list[tuple[int, int, str, int]]:
    """Each one's start, end, type and line. A bracket closes the entity that was opened last."""
    entities, unclosed = [], []
    for position, (line, cells) in enumerate(sentence):
        cell = cells[column - (column > 0)] if abs(column) <= len(cells) else ""
        if cell == "*":
            continue
        match = _BRACKETS.fullmatch(cell) if cell else None
        if not match:
            problem = f"column {column} holds {quoted(cell)}. Entities are written (PERSON*, *, *) or (GPE)."
            raise InputError(problem, place=f"{name}, line {line}")
        unclosed += [(position, kind, line) for kind in match["opened"].split("(")[1:]]
        for _ in match["closed"]:
            if not unclosed:
                raise InputError(
                    f"{quoted(cell)} closes no entity. Open one, or write *.", place=f"{name}, line {line}"
                )
            start, kind, first_line = unclosed.pop()
            entities.append((start, position + 1, kind, first_line))
    if unclosed:
        _, kind, line = unclosed[-1]
        raise InputError(
            f"{quoted(kind)} is never closed. End it with *) in its sentence.", place=f"{name}, line {line}"
        )
    return sorted(entities, key=lambda entity: (entity[0], -entity[1]))


def _claims(file: InputFile) -> bool:
    return ("*" in file.start or "(" in file.start) and bool(_TOKEN_LINE.search(file.start))


CONLL_2012: Format = Format("conll2012", "OntoNotes columns with entities in brackets", _claims, _read)
