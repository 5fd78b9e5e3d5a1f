"""Reads OntoNotes in the CoNLL-2012 format (Pradhan et al., 2012), with entities such as (PERSON*, *, *) and (GPE)."""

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
# An entity cell such as (ORG(GPE*): the entities that it opens, and a bracket for each entity that it closes.
_BRACKETS = re.compile(r"(?P<opened>(?:\([^\s()*|]+)*)\*?(?P<closed>\)*)")
# A document, a part number, a word number, seven more cells, and an entity cell.
_TOKEN_LINE = re.compile(r"^\S+[ \t]+\d+[ \t]+\d+(?:[ \t]+\S+){7}[ \t]+(?:\*\)*|\([^\s*)]+[*)]+)(?:\s|$)", re.MULTILINE)

Sentence = list[Row]  # Each token's line number and cells.
Entity = tuple[int, int, str, int]  # The start, the end, the type, and the number of the first line.


def _read(file: InputFile, request: Request) -> list[Corpus]:
    """Read a corpus of token spans from each requested column."""
    columns = _find_entity_columns(file, request)
    tokens, first_lines, documents, meta = [], [], [], []
    entities: dict[int, list[list[Entity]]] = {column: [] for column in columns}
    for sentence in _split_sentences(file):
        first_line, first_cells = sentence[0]
        tokens.append([cells[_WORD] for _, cells in sentence])
        first_lines.append(first_line)
        documents.append(first_cells[_DOCUMENT])
        meta.append({"part": first_cells[_PART]})
        for column in columns:
            entities[column].append(_read_entities(sentence, column, file.name))
    if not tokens:
        raise InputError(f"{file.name} holds no tokens.")

    corpora = []
    for column, by_sentence in entities.items():
        entity_lines = np.array([line for *_, line in flatten(by_sentence)], np.int64)
        origin = Origin(file.name, CONLL_2012.name, field=str(column))
        items = Items(
            origin, lines=np.array(first_lines), element_lines=CodedRows(entity_lines, lengths_of(by_sentence))
        )
        spans = [[(start, end, label) for start, end, label, _ in found] for found in by_sentence]
        corpora.append(corpus_of(items, spans, unit=TOKEN, tokens=tokens, documents=documents, meta=meta))
    return corpora


def _find_entity_columns(file: InputFile, request: Request) -> list[int]:
    """Return the numbers of the entity columns to read. `tag_column` is the only column option of this format."""
    for option in ("token_column", "text_column", "id_column", "document_column"):
        if request.named(option):
            raise InputError("CoNLL-2012's columns are fixed. Leave out ", Setting(option), ".", place=file.name)
    names = [requested.tag_column or str(ENTITY_COLUMN) for requested in request.corpora]
    if not all(re.fullmatch(r"-?[1-9]\d{0,3}", name) for name in names):
        problem = f"CoNLL-2012's entities are in column {ENTITY_COLUMN}. Give one column's number as "
        raise InputError(problem, Setting("tag_column"), ", or leave it out.", place=file.name)
    return list(dict.fromkeys(map(int, names)))


def _split_sentences(file: InputFile) -> Iterator[Sentence]:
    """Yield each sentence. A sentence ends at a blank line, at the end of a document, or before word number 0."""
    sentence: Sentence = []
    # Concatenated files have a byte order mark each. The extra blank line ends the last sentence.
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
            raise InputError(
                problem, "Write - in empty cells, and remove spaces inside cells.", place=f"{file.name}, line {number}"
            )
        sentence.append((number, cells))


def _read_entities(sentence: Sentence, column: int, name: str) -> list[Entity]:
    """Return a sentence's entities in order. A closing bracket ends the entity that was opened last."""
    entities, unclosed = [], []
    for position, (line, cells) in enumerate(sentence):
        # Columns count from 1, and negative numbers count from the end.
        cell = cells[column - 1 if column > 0 else column] if abs(column) <= len(cells) else ""
        if cell == "*":
            continue
        match = _BRACKETS.fullmatch(cell) if cell else None
        if not match:
            problem = f"column {column} holds {quoted(cell)}. "
            problem += "Write (PERSON* where an entity starts, *) where it ends, (GPE) for one token, and * elsewhere."
            raise InputError(problem, place=f"{name}, line {line}")
        unclosed += [(position, entity_type, line) for entity_type in match["opened"].split("(")[1:]]
        for _ in match["closed"]:
            if not unclosed:
                raise InputError(
                    f"{quoted(cell)} closes no entity. Start the entity with a cell such as (PERSON*, or write *.",
                    place=f"{name}, line {line}",
                )
            start, entity_type, first_line = unclosed.pop()
            entities.append((start, position + 1, entity_type, first_line))
    if unclosed:
        _, entity_type, line = unclosed[-1]
        raise InputError(
            f"the entity {quoted(entity_type)} is never closed. Write *) on its last token, in the same sentence.",
            place=f"{name}, line {line}",
        )
    # Sort by start. Of two entities with the same start, the longer one comes first.
    return sorted(entities, key=lambda entity: (entity[0], -entity[1]))


def _is_conll2012(file: InputFile) -> bool:
    """Return whether the file starts like CoNLL-2012. Looking for * or ( first avoids the slow pattern."""
    return ("*" in file.start or "(" in file.start) and bool(_TOKEN_LINE.search(file.start))


CONLL_2012: Format = Format("conll2012", "OntoNotes columns with entities in brackets", _is_conll2012, _read)
