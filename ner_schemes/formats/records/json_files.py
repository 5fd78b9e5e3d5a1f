"""Finds the records in a JSON or JSON Lines file, or in a file of lists and dicts as Python prints them."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.span_keys import ANY_TYPE_KEYS
from ner_schemes.corpus.tool_objects import is_training_tuple
from ner_schemes.corpus.values import Values
from ner_schemes.formats.advice import CONVERT_THE_FILE, advise_among
from ner_schemes.formats.answers.api_responses import is_api_response
from ner_schemes.formats.interface import Format, InputFile, Request, RequestedCorpus
from ner_schemes.formats.literals import parse_values
from ner_schemes.formats.names import plain_name
from ner_schemes.formats.records.json_lines import parse_lines, release_parser_memory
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

ARROW_FROM_BYTES = 2_000_000  # for a smaller file, importing Arrow takes longer than it saves
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_MAX_WRAPPERS = 4  # how many nested objects may stand around the records
# How JSON starts. A CoNLL file may also start with a bracket, as in "[CLS] O", but not in one of these ways.
_OPENING = re.compile(
    r"""\s*(?:
        (?:\[\s*)* \{\s*(?:["']|\}\s*[,\]\n])  # an object
      | \[\s*\(["']  # a list of tuples
      | \[?\s*(?:null[,\s]+)+(?:[\[{]|(?:null\s*\]\s*)?\Z|\]|n(?:ul?)?\n\Z)  # predictions that failed
      | \[[\s\[(]* (?: "[^"\n]*"\s*[,\]] | '[^'\n]*'\s*[,\]] | -?\d+(?:\s*,|\s*\]\s*[,\]\n]) | \]\s*[,\]\n] )  # a list
    )""",
    re.VERBOSE,
)


def read_record_table(file: InputFile, request: Request = Request([RequestedCorpus()])) -> RecordTable:  # noqa: B008
    """Parse the file and return its records, whatever keys they have."""
    origin = Origin(file.name, JSON.name)
    # Arrow parses only UTF-8, and is faster only for a large file.
    suits_arrow = file.encoding is None and len(file.data) >= ARROW_FROM_BYTES
    if suits_arrow and (parsed := parse_lines(file.data)):
        path = request.named("records")
        has_nested_records = bool(path and parsed.values.at(path).kinds)  # those are found in Python, below
        if not has_nested_records:
            return RecordTable(parsed.values, Items(origin, lines=parsed.line_numbers, records=parsed.records))
    values, line_numbers = parse_values(file.text, file.name)
    return _RecordFinder(values, Items(origin, lines=np.array(line_numbers))).make_table(request)


class _RecordFinder:
    """Finds the records among the parsed values of a file. JSON has one such value, and JSON Lines one per line."""

    def __init__(self, values: list[Any], items: Items) -> None:
        self._values = values
        self._items = items
        self._name = items.place("")

    def make_table(self, request: Request) -> RecordTable:
        """Return the file's records as a table.

        They are under the path that the option `records` names, or else inside the file's only JSON value. Otherwise
        each top-level value is a record, as in JSON Lines.
        """
        path = request.named("records")
        inner_records = self._find_under_path(path, request) if path else None
        if inner_records is None and len(self._values) == 1:
            inner_records = self._find_in_only_value(self._values[0], request)

        values, items = self._values, self._items
        if inner_records is not None:
            values = inner_records
            items = items.with_origin(counted="record").replaced(lines=np.arange(len(values)) + 1)
        if not values:
            raise InputError(f"{self._name} holds no records. Write a JSON object for each sentence.")
        may_be_null = request.corpora[0].name == PREDICTIONS  # null is a prediction that failed
        for index, value in enumerate(values):
            is_record = isinstance(value, dict | list) or (value is None and may_be_null)
            if not is_record:
                raise InputError(f"{quoted(value)} is not a record. {CONVERT_THE_FILE}", place=items.place("", index))
        return RecordTable.of(list(map(_as_record, values)), items)

    def _find_under_path(self, path: str, request: Request) -> list[Any] | None:
        """Return the records under the path in every value.

        Return None if this file needs no path, because the option is then meant for the other file.
        """
        containers = Values(self._values).at(path)
        are_lists_or_dicts = bool(containers.kinds) and containers.kinds <= {list, dict}
        if are_lists_or_dicts and not containers.has_missing:
            lists = (each if isinstance(each, list) else _records_by_id(each) for each in containers.to_list())
            return [record for records in lists for record in records]
        only_value = self._values[0] if len(self._values) == 1 else None
        is_wrapper = isinstance(only_value, dict) and not _is_one_record(only_value, request)
        if not containers.kinds and not is_wrapper:
            return None
        paths = list(dict(_find_lists_of_records(self._values[0], request.options))) if is_wrapper else []
        problem = f"there are no records under {quoted(path)}, which you gave as ", Setting("records"), "."
        raise InputError(*problem, *self._advise_among(paths, request), place=self._name)

    def _find_in_only_value(self, value: Any, request: Request) -> list[Any] | None:
        """Return the records inside a file's only value, or None if that value is itself one sentence."""
        if isinstance(value, list):
            return None if _is_one_sentence(value) else value
        is_filled_object = isinstance(value, dict) and bool(value)
        if not is_filled_object or _is_one_record(value, request):
            return None
        if (rows := _columns_as_records(value, request.options)) is not None:
            return rows
        if any(name.partition(".")[0] in value for name in request.headings):  # it has a key that the user named
            return None
        if not any(map(is_documented_key, value)):  # its keys may be ids
            if _are_records_or_annotations(list(value.values()), request.options):
                return _records_by_id(value)
            if _are_answers_by_id(value, request):
                return _records_by_id({key: {"prediction": answer} for key, answer in value.items()})
        found = dict(_find_lists_of_records(value, request.options))
        if len(found) > 1:
            problem = f"there are records under each of {quoted(list(found))}."
            raise InputError(problem, *self._advise_among(list(found), request), place=self._name)
        return next(iter(found.values()), None)

    def _advise_among(self, paths: list[str], request: Request) -> list[Part]:
        """Return a sentence that suggests the paths that work as the option `records`.

        A path is skipped if it cannot be followed, which can happen when one of its keys is empty or contains a dot.
        """
        nameable = [path for path in paths if path and Values(self._values).at(path).kinds & {list, dict}]
        return advise_among(request, "records", nameable, self._read)

    def _read(self, request: Request) -> list[Corpus]:
        return read_records(self.make_table(request), request)


def _as_record(value: Any) -> dict[str, Any]:
    """Return a value as a dict. A list is put under BARE_KEY, and null becomes an empty dict."""
    if isinstance(value, dict):
        return value
    return {} if value is None else {BARE_KEY: value}


def _is_one_sentence(values: list[Any]) -> bool:
    """Return whether a list holds one sentence's tags or spans, as ["O", "B-LOC"] and [[3, 7, "LOC"]] do."""
    first = next((value for value in values if value is not None), None)
    if first is None:
        return not values  # a list of nulls has a failed prediction for each sentence
    return not isinstance(first, list | dict) or is_triple(first)


def _is_one_record(value: dict[str, Any], request: Request) -> bool:
    """Return whether an object is an API response, or has one sentence's annotations under a known key."""
    paths = [*filter(is_annotation_key, value), *(each.tag_column for each in request.corpora if each.tag_column)]
    columns = [Values([value]).at(path) for path in paths]
    if is_api_response(value) or any(is_api_response(column.to_list()[0]) for column in columns):
        return True
    return any(_holds_annotations(column, request.options, is_expected=True) for column in columns)


def _holds_annotations(values: Values, options: Options, is_expected: bool) -> bool:
    """Return whether each value is one sentence's tags or spans, and not a list of records."""
    return detect_form(values, options, is_expected) in (TAGS, SPANS) and not _are_records(values.elements, options)


def _are_records(values: Values, options: Options, may_lack_annotations: bool = False) -> bool:
    """Return whether the values are dicts that each describe a sentence, as opposed to an entity.

    With `may_lack_annotations`, a dict that has a text or tokens and no entity type counts as a record too.
    """
    if values.kinds != {dict} or find_start_key(values, options):
        return False
    children = values.children
    if any(detect_form(child, options, is_expected=False) in (TAGS, SPANS) for child in children.values()):
        return True
    if any(str in children[key].kinds for key in values.keys.intersection(ANY_TYPE_KEYS)):
        return False  # A dict such as {"label": "LOC"} is an entity.
    containers = (child for key, child in children.items() if is_annotation_key(key) and child.kinds & {list, dict})
    if any(detect_form(child, options, is_expected=True) in (TAGS, SPANS, EMPTY) for child in containers):
        return True
    return may_lack_annotations and any(plain_name(key) in TOKEN_KEYS or is_annotation_key(key) for key in values.keys)


def _are_spans_with_ids(values: Values, options: Options) -> bool:
    """Return whether the values are the rows of a table with a row for each entity."""
    return bool(find_start_key(values, options)) and any(plain_name(key) in ID_KEYS for key in values.keys)


def _are_training_tuples(values: list[Any]) -> bool:
    """Return whether the values are spaCy's pairs of a text and its annotations, judging by the first."""
    return bool(values) and is_training_tuple(values[0]) and "entities" in values[0][1]


def _are_records_or_annotations(values: list[Any], options: Options) -> bool:
    """Return whether every value is a record, or every value is one sentence's tags or spans."""
    column = Values(values)
    if column.kinds != {list}:
        return _are_records(column, options, may_lack_annotations=True)
    is_expected = column.elements.kinds == {list}  # nested lists, such as [[3, 7, "LOC"]], are likely annotations
    if detect_form(column, options, is_expected) == EMPTY or _may_be_unknown_spans(column.elements, options):
        return True
    if _are_records(column.elements, options):
        return False
    return all(detect_form(Values([value]), options, is_expected) in (TAGS, SPANS, EMPTY) for value in values)


def _may_be_unknown_spans(elements: Values, options: Options) -> bool:
    """Return whether the dicts may have offsets under unknown keys. The span reader then asks for `span_keys`."""
    numeric_key_count = sum(child.kinds == {float} for child in elements.children.values())
    may_have_unknown_offsets = numeric_key_count > 1 and not find_start_key(elements, options)
    return may_have_unknown_offsets and not _are_records(elements, options, may_lack_annotations=True)


def _are_answers_by_id(value: dict[str, Any], request: Request) -> bool:
    """Return whether an object maps ids to an LLM's raw answers, as in {"doc-1": "[...]"}.

    It could also be one record whose values are all strings, so at least one key must be an id of the references.
    """
    references = request.references() if Values(list(value.values())).kinds == {str} else None
    return references is not None and not value.keys().isdisjoint(map(str, references.ids or ()))


def _records_by_id(value: dict[str, Any]) -> list[Any]:
    """Turn an object such as {"doc-1": {...}} into a list of records, each with its key as "id".

    If a record already has an "id", that is renamed to "own_id", so that it can still be used for joining.
    """
    return [
        {"own_id" if name == "id" else name: field for name, field in _as_record(record).items()} | {"id": key}
        for key, record in value.items()
    ]


def _columns_as_records(value: dict[str, Any], options: Options) -> list[Any] | None:
    """Turn an object such as {"tokens": [[...], [...]], "tags": [[...], [...]]} into records, or return None.

    The object may also have undocumented keys that hold no list, such as a model's name.
    """
    columns = {key: column for key, column in value.items() if isinstance(column, list)}
    are_equally_long = len(set(map(len, columns.values()))) == 1
    if not are_equally_long or any(map(is_documented_key, value.keys() - columns.keys())):
        return None
    for column in columns.values():
        # A list of training tuples, or of one sentence's tags or spans, is not a column.
        if _are_training_tuples(column) or _holds_annotations(Values([column]), options, is_expected=False):
            return None
    rows = [dict(zip(columns, row)) for row in zip(*columns.values())]
    table = Values(rows)
    has_lists = any(
        list in each.kinds or _holds_annotations(each, options, is_expected=False) for each in table.children.values()
    )
    return rows if has_lists or _are_spans_with_ids(table, options) else None


def _find_lists_of_records(value: dict[str, Any], options: Options, depth: int = 0) -> Iterator[tuple[str, list[Any]]]:
    """Yield each list of records in an object, or in the objects inside it, with its path."""
    for key, inner in value.items():
        if isinstance(inner, list):
            column = Values(inner)
            are_records = _are_records(column, options, may_lack_annotations=not is_annotation_key(key))
            if are_records or _are_spans_with_ids(column, options) or _are_training_tuples(inner):
                yield key, inner
        elif isinstance(inner, dict) and inner and depth < _MAX_WRAPPERS:
            may_have_ids_as_keys = not any(map(is_documented_key, inner))
            if may_have_ids_as_keys and _are_records(Values(list(inner.values())), options):
                yield key, _records_by_id(inner)
            else:
                for path, records in _find_lists_of_records(inner, options, depth + 1):
                    yield f"{key}.{path}", records


def _is_json(file: InputFile) -> bool:
    """Return whether a file has the suffix of JSON or starts like JSON."""
    # The line break is added because _OPENING expects one after a short value that ends the file.
    return not file.is_folder and (file.suffix in _SUFFIXES or bool(_OPENING.match(file.start[:4096] + "\n")))


def _read_json(file: InputFile, request: Request, layout: Layout | None = None) -> list[Corpus]:
    """Read a JSON or JSON Lines file. `layout` is given if the user named it with `input_format`."""
    # Wait for the references. Arrow uses every core already, and reading two files at once would double the memory.
    request.references()
    corpora = read_records(read_record_table(file, request), request, layout)
    if len(file.data) >= ARROW_FROM_BYTES:
        release_parser_memory()
    return corpora


JSON: Format = Format("json", "JSON or JSON Lines records with tags or spans", _is_json, _read_json, takes_records=True)
# These let `input_format` name a layout. Without that option, JSON takes the file and finds the layout after parsing.
JSON_LAYOUTS = [
    JSON._replace(name=each.name, summary=each.summary, claims=lambda _: False, read=partial(_read_json, layout=each))
    for each in LAYOUTS
]
