"""JSON and JSON Lines, as written by Dataset.to_json, pipelines and annotation tools, or printed by Python."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.span_keys import ANY_TYPE_KEYS
from ner_schemes.corpus.values import Values
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.answers.api_responses import is_envelope
from ner_schemes.formats.interface import Format, InputFile, Request, Wanted
from ner_schemes.formats.literals import parse_values
from ner_schemes.formats.names import plain_name
from ner_schemes.formats.records.json_lines import parse_lines
from ner_schemes.formats.records.keys import (
    EMPTY,
    SPANS,
    TAGS,
    detect_form,
    find_start_key,
    is_annotation_key,
    is_triple,
)
from ner_schemes.formats.records.layouts import LAYOUTS, Layout, read_records
from ner_schemes.formats.records.table import BARE_KEY, ID_KEYS, TOKEN_KEYS, RecordTable, is_documented_key
from ner_schemes.messages import PREDICTIONS, InputError, Part, Setting, quoted
from ner_schemes.options import Options

ARROW_FROM_BYTES = 2_000_000  # below this, importing Arrow takes longer than it saves
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_WRAPPERS = 4
# A column file may start with a bracket too, but not with one that opens a string, a key or a list of numbers.
_OPENING = re.compile(
    r"""\s*(?:
        (?:\[\s*)* \{\s*(?:["']|\}\s*[,\]\n])
      | \[\s*\(["']
      | \[?\s*(?:null[,\s]+)+(?:[\[{]|(?:null\s*\]\s*)?\Z|\]|n(?:ul?)?\n\Z)
      | \[[\s\[(]* (?: "[^"\n]*"\s*[,\]] | '[^'\n]*'\s*[,\]] | -?\d+(?:\s*,|\s*\]\s*[,\]\n]) | \]\s*[,\]\n] )
    )""",
    re.VERBOSE,
)


def record_table(file: InputFile, request: Request = Request([Wanted()])) -> RecordTable:  # noqa: B008
    """The file's records, whatever their keys."""
    path = request.named("records")
    is_large = file.encoding is None and len(file.data) >= ARROW_FROM_BYTES
    if is_large and (parsed := parse_lines(file.data)) and not (path and parsed[0].at(path).kinds):
        return RecordTable(parsed[0], Items(Origin(file.name, JSON.name), lines=parsed[2], records=parsed[1]))
    values, lines = parse_values(file.text, file.name)
    try:
        inner = _named_records(values, path, request) if path else None
        if inner is None and len(values) == 1:
            inner = _inner_records(values[0], request)
    except InputError as error:
        raise error.moved(place=file.name) from None
    items = Items(Origin(file.name, JSON.name), lines=np.array(lines))
    if inner is not None:
        values, items = inner, items.with_origin(counted="record").replaced(lines=np.arange(len(inner)) + 1)
    if not values:
        raise InputError(f"{file.name} holds no records. Write an object for each sentence.")
    records = [_as_record(value) for value in values]
    may_be_null = request.wanted[0].side == PREDICTIONS
    for index, value in enumerate(values):
        if not isinstance(value, dict | list) and not (value is None and may_be_null):
            problem = f"{quoted(value)} is not a record. Write an object for each sentence."
            raise InputError(problem, place=items.place("", index))
    return RecordTable.of(records, items)


def _as_record(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {} if value is None else {BARE_KEY: value}


def _named_records(values: list[Any], path: str, request: Request) -> list[Any] | None:
    """Those under the path in every value. None for a file that needs no path, which is then meant for the other."""
    holders = Values(values).at(path)
    if holders.kinds and holders.kinds <= {list, dict} and not holders.has_missing:
        return [each for own in holders.to_list() for each in (own if isinstance(own, list) else _keyed_by_id(own))]
    is_one_object = len(values) == 1 and isinstance(values[0], dict) and not _is_record(values[0], request)
    if holders.kinds or is_one_object:
        found = [each for each, _ in _lists_of_records(values[0], request.options)] if is_one_object else []
        advice = [" Use ", *_path_choices(found, request), "."] if found else []
        raise InputError(f"there are no records under {quoted(path)}, which ", Setting("records"), " names.", *advice)
    return None


def _inner_records(value: Any, request: Request) -> list[Any] | None:
    """The records in a file's only value, unless that value is itself one sentence."""
    if isinstance(value, list):
        first: Any = next((each for each in value if each is not None), {} if value else None)
        return None if not isinstance(first, list | dict) or is_triple(first) else value
    if not isinstance(value, dict) or not value or _is_record(value, request):
        return None
    options = request.options
    if (rows := _rows_of_columns(value, options)) is not None:
        return rows
    if any(name.partition(".")[0] in value for name in request.headings):
        return None
    if not any(map(is_documented_key, value)):
        if _are_items(list(value.values()), options):
            return _keyed_by_id(value)
        if _are_answers_by_id(value, request):
            return _keyed_by_id({key: {"prediction": answer} for key, answer in value.items()})
    found = dict(_lists_of_records(value, options))
    if len(found) > 1:
        problem = f"there are records under each of {quoted(list(found))}. Use "
        raise InputError(problem, *_path_choices(list(found), request), ".")
    return next(iter(found.values()), None)


def _path_choices(paths: list[str], request: Request) -> list[Part]:
    return suggest_values(request.wanted[0].side, paths, "records")


def _is_record(value: dict[str, Any], request: Request) -> bool:
    """Whether a key that is listed or named holds one sentence's annotations."""
    named = [each.field for each in request.wanted if each.field]
    held = [Values([value]).at(path) for path in (*filter(is_annotation_key, value), *named)]
    if is_envelope(value) or any(is_envelope(each.to_list()[0]) for each in held):
        return True
    return any(_holds_annotations(each, request.options, True) for each in held)


def _holds_annotations(values: Values, options: Options, is_expected: bool) -> bool:
    return detect_form(values, options, is_expected) in (TAGS, SPANS) and not _are_records(values.items, options)


def _are_records(values: Values, options: Options, may_be_bare: bool = False) -> bool:
    """Dicts with annotations of their own or, if they `may_be_bare` of those, with words and no type."""
    if values.kinds != {dict} or find_start_key(values, options):
        return False
    children = values.children
    if any(detect_form(child, options, False) in (TAGS, SPANS) for child in children.values()):
        return True
    if any(str in children[key].kinds for key in values.keys.intersection(ANY_TYPE_KEYS)):
        return False
    listed = [child for key, child in children.items() if is_annotation_key(key)]
    if any(
        child.kinds & {list, dict} and detect_form(child, options, True) in (TAGS, SPANS, EMPTY) for child in listed
    ):
        return True
    return may_be_bare and any(plain_name(key) in TOKEN_KEYS or is_annotation_key(key) for key in values.keys)


def _are_spans_with_ids(values: Values, options: Options) -> bool:
    return bool(find_start_key(values, options)) and any(plain_name(key) in ID_KEYS for key in values.keys)


def _are_items(values: list[Any], options: Options) -> bool:
    """Whether all are records, or all one sentence's annotations."""
    column = Values(values)
    if column.kinds != {list}:
        return _are_records(column, options, may_be_bare=True)
    is_expected = column.items.kinds == {list}
    if detect_form(column, options, is_expected) == EMPTY:
        return True
    if _may_be_spans(column.items, options):
        return True
    return not _are_records(column.items, options) and all(
        detect_form(Values([each]), options, is_expected) in (TAGS, SPANS, EMPTY) for each in values
    )


def _may_be_spans(items: Values, options: Options) -> bool:
    """Under unknown keys. Reading them as spans refuses them, and asks for the keys."""
    kinds = [child.kinds for child in items.children.values()]
    return kinds.count(frozenset({float})) > 1 and not (
        find_start_key(items, options) or _are_records(items, options, True)
    )


def _are_answers_by_id(value: dict[str, Any], request: Request) -> bool:
    """Only the references' ids tell them from one record of strings."""
    references = request.references() if Values(list(value.values())).kinds == {str} else None
    return references is not None and not value.keys().isdisjoint(map(str, references.ids or ()))


def _keyed_by_id(value: dict[str, Any]) -> list[Any]:
    """A record's own id stays, under another name, for joining to find."""
    records = ((key, _as_record(each)) for key, each in value.items())
    return [
        {"own_id" if name == "id" else name: each for name, each in own.items()} | {"id": key} for key, own in records
    ]


def _rows_of_columns(value: dict[str, Any], options: Options) -> list[Any] | None:
    """For a dict with a list for each key, beside which may stand notes such as a model's name."""
    columns = {key: each for key, each in value.items() if isinstance(each, list)}
    if len(set(map(len, columns.values()))) != 1 or any(map(is_documented_key, value.keys() - columns.keys())):
        return None
    rows = [dict(zip(columns, row)) for row in zip(*columns.values())]
    table = Values(rows)
    if any(_holds_annotations(Values([each]), options, False) for each in columns.values()):
        return None
    has_lists = any(list in each.kinds or _holds_annotations(each, options, False) for each in table.children.values())
    return rows if _are_spans_with_ids(table, options) or has_lists else None


def _lists_of_records(value: dict[str, Any], options: Options, depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    """Each with its path, in the object or in those that it holds."""
    for key, held in value.items():
        if isinstance(held, list):
            column = Values(held)
            if _are_spans_with_ids(column, options) or _are_records(
                column, options, may_be_bare=not is_annotation_key(key)
            ):
                yield key, held
        elif isinstance(held, dict) and held and depth < _MAX_WRAPPERS:
            if not any(map(is_documented_key, held)) and _are_records(Values(list(held.values())), options):
                yield key, _keyed_by_id(held)
            else:
                yield from ((f"{key}.{path}", own) for path, own in _lists_of_records(held, options, depth + 1))


def _claims(file: InputFile) -> bool:
    if file.is_folder:
        return False
    return file.suffix in _SUFFIXES or bool(_OPENING.match(file.start[:4096] + "\n"))


def _read(file: InputFile, request: Request, layout: Layout | None = None) -> list[Corpus]:
    request.references()  # Arrow uses every core already, and two files at once would double the memory
    return read_records(record_table(file, request), request, layout)


JSON: Format = Format("json", "JSON or JSON Lines records with tags or spans", _claims, _read, takes_records=True)
# JSON claims their files, and finds the layout once it has parsed them.
JSON_LAYOUTS = [
    JSON._replace(name=each.name, summary=each.summary, claims=lambda file: False, read=partial(_read, layout=each))
    for each in LAYOUTS
]
