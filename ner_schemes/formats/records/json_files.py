"""JSON and JSON Lines, as written by Dataset.to_json, pipelines, Prodigy and doccano, or printed by Python."""

import re
from functools import partial
from typing import Any

import numpy as np

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.values import Values
from ner_schemes.formats.interface import Format, InputFile, Request
from ner_schemes.formats.literals import parse_values
from ner_schemes.formats.records.dialects import DIALECTS, Dialect, read_in_dialect
from ner_schemes.formats.records.json_lines import parse_lines
from ner_schemes.formats.records.keys import SPANS, TAGS, form_of, is_listed, is_span
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import InputError, quoted
from ner_schemes.options import DEFAULTS

ARROW_FROM_BYTES = 2_000_000  # below this, importing Arrow takes longer than it saves
_BARE = "annotations"  # the key given to a record that is only a list
_SUFFIXES = (".json", ".jsonl", ".ndjson")
# A column file may start with a bracket too, but not with one that opens a string, a key or a list of numbers.
_OPENING = re.compile(
    r"""\s*(?:
        (?:\[\s*)* \{\s*(?:["']|\}\s*[,\]\n])
      | \[\s*\(["']
      | \[[\s\[(]* (?: "[^"\n]*"\s*[,\]] | '[^'\n]*'\s*[,\]] | -?\d+(?:\s*,|\s*\]\s*[,\]\n]) | \]\s*[,\]\n] )
    )""",
    re.VERBOSE,
)


def record_table(file: InputFile, holds_sentences: bool = True) -> RecordTable:
    """The file's records, whatever their keys. If it `holds_sentences`, a lone list of spans is one record."""
    is_large = file.encoding is None and len(file.data) >= ARROW_FROM_BYTES
    if is_large and (parsed := parse_lines(file.data)):
        return RecordTable(parsed[0], Items(Origin(file.name, JSON.name), lines=parsed[2], records=parsed[1]))
    values, lines = parse_values(file.text, file.name)
    if not values:
        raise InputError(f"{file.name} holds no records. Write an object for each sentence.")
    counted = "line"
    if len(values) == 1 and (inner := _inner_records(values[0], holds_sentences)):
        values, lines, counted = inner, list(range(1, len(inner) + 1)), "record"
    records = [{_BARE: value} if isinstance(value, list) else value for value in values]
    items = Items(Origin(file.name, JSON.name, counted), lines=np.array(lines), records=records)
    for index, record in enumerate(records):
        if not isinstance(record, dict):
            problem = f"{quoted(record)} is not a record. Write an object for each sentence."
            raise InputError(problem, place=items.place("", index))
    return RecordTable(Values(records), items)


def _inner_records(value: Any, may_be_sentence: bool) -> list[Any] | None:
    """The records in a file's only value, unless that value is itself one sentence."""
    if isinstance(value, list):
        is_sentence = not value or not isinstance(value[0], list | dict) or is_span(value[0])
        return None if is_sentence and may_be_sentence else value
    columns: list[Any] = list(value.values()) if isinstance(value, dict) else []
    if not all(isinstance(column, list) for column in columns) or len(set(map(len, columns))) != 1:
        return None
    is_record = any(_holds_annotations([column], key) for key, column in value.items())
    is_table = not is_record and any(list in Values(each).kinds or _holds_annotations(each) for each in columns)
    return [dict(zip(value, row)) for row in zip(*columns)] if is_table else None


def _holds_annotations(values: list[Any], key: str = "") -> bool:
    return form_of(Values(values), DEFAULTS, is_listed(key)) in (TAGS, SPANS)


def _claims(file: InputFile) -> bool:
    if file.is_folder:
        return False
    start = file.text[:4096] if file.encoding else file.data[:4096].decode("utf-8-sig", "replace")
    return file.suffix in _SUFFIXES or bool(_OPENING.match(start.replace("\r", "\n") + "\n"))


def _read(file: InputFile, request: Request, dialect: Dialect | None = None) -> list[Corpus]:
    request.references()  # Arrow uses every core already, and two files at once would double the memory
    return read_in_dialect(record_table(file), request, dialect)


JSON: Format = Format("json", "JSON or JSON Lines records with tags or spans", _claims, _read)
# JSON claims their files, and finds the dialect once it has parsed them.
JSON_DIALECTS = [Format(each.name, each.summary, lambda file: False, partial(_read, dialect=each)) for each in DIALECTS]
