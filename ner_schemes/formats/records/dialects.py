"""Records in a tool's own layout. They are told by their keys once parsed, so no file is parsed twice."""

import dataclasses
from collections.abc import Callable
from typing import NamedTuple

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import Request
from ner_schemes.formats.records.gliner import NAME as GLINER_NAME
from ner_schemes.formats.records.gliner import claims as claims_gliner
from ner_schemes.formats.records.gliner import read as read_gliner
from ner_schemes.formats.records.label_studio import claims as claims_label_studio
from ner_schemes.formats.records.label_studio import read as read_label_studio
from ner_schemes.formats.records.presidio import claims as claims_presidio
from ner_schemes.formats.records.reading import read_records
from ner_schemes.formats.records.spacy_tuples import claims as claims_spacy_tuples
from ner_schemes.formats.records.spacy_tuples import read as read_spacy_tuples
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import InputError


class Dialect(NamedTuple):
    name: str
    summary: str
    claims: Callable[[RecordTable, Request], bool]
    read: Callable[[RecordTable, Request], list[Corpus]]


DIALECTS = (
    Dialect("label_studio", "Label Studio's JSON or JSON-MIN", claims_label_studio, read_label_studio),
    Dialect(GLINER_NAME, "tokenized_text and ner, with inclusive ends", claims_gliner, read_gliner),
    Dialect("spacy_tuples", "spaCy's training tuples", claims_spacy_tuples, read_spacy_tuples),
    Dialect("presidio", "Presidio's dataset, or its analyzer's results", claims_presidio, read_records),
)


def read_in_dialect(table: RecordTable, request: Request, dialect: Dialect | None = None) -> list[Corpus]:
    """In the given dialect, or the one that claims the records, or else by the rules for all records."""
    dialect = dialect or next((each for each in DIALECTS if each.claims(table, request)), None)
    if dialect is None:
        return read_records(table, request)
    try:
        return dialect.read(dataclasses.replace(table, items=table.items.noting(format=dialect.name)), request)
    except InputError as error:
        raise error.moved(place=error.place or table.place(error.sentence, error.position)) from None
