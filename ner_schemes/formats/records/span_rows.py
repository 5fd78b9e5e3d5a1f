"""Tables with a row for each entity, which are grouped into items by their ids."""

import re
from collections.abc import Collection
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_keys import TABLE, SpanKeys, SpanOptions, keys_of, rows_for
from ner_schemes.corpus.span_reading import span_table
from ner_schemes.corpus.status import Status
from ner_schemes.corpus.values import Values
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.interface import Request, Wanted
from ner_schemes.formats.names import DOCUMENT_NAMES, SENTENCE_NAMES, plain_name, side_named
from ner_schemes.formats.records.keys import find_start_key, is_annotation_key
from ner_schemes.formats.records.table import ID_KEYS, TEXT_KEYS, RecordTable
from ner_schemes.messages import InputError, quoted

_NUMERIC_ROLES = ("start", "end", "length", "score")
_ALL_ROLES = (*_NUMERIC_ROLES, "type", "text", "words")
_KNOWN_KEYS = keys_of(TABLE, *_ALL_ROLES)
_ITEM_TEXT_KEYS = tuple(name for name in TEXT_KEYS if name != "text")  # which holds a span's own words
_TAG_OF_A_TOKEN = re.compile(r"[BI][-_].+|.+-[BI]|O|(LABEL_|-)?\d+")  # E-mail may be a type


def are_span_rows(records: Values, request: Request) -> bool:
    """Whether each record is one span. A table of tokens may have offsets too, but it has tags for types."""
    for field in filter(None, (each.field for each in request.wanted)):
        if field not in records.children or _holds_lists(records.children[field]):
            return False
    if (names := _usual_names(records.children, request)) is None:
        return False
    children = {name: records.children[key] for name, key in names.items()}
    rows = _rows(children, request)
    own = {"labels", *keys_of(rows, *_NUMERIC_ROLES)}
    if any(is_annotation_key(key) and key not in own and _holds_lists(values) for key, values in children.items()):
        return False  # the start and the end are the record's own, as of a passage in a recording
    types = keys_of(rows, "type") - {"entity_group"}  # a pipeline's groups may be of the type O
    return not any(_TAG_OF_A_TOKEN.fullmatch(str(each)) for key in types for each in children[key].distinct())


def read_span_rows(table: RecordTable, request: Request) -> list[Corpus]:
    spans = _as_spans(table, request)
    rows = _rows(spans.children, request)
    _check_type_key(table.values.children, rows, request.wanted[0])
    text_key = request.named("text_column") or next(iter(table.keys_among(_ITEM_TEXT_KEYS, str)), None)
    id_key = _id_key(table, request, rows)
    ids = table.read_ids(id_key) if id_key else [None] * len(spans)
    item = _numbered(ids)
    first_rows = np.unique(item, return_index=True)[1]
    document_key = request.named("document_column") or next(iter(table.keys_among(DOCUMENT_NAMES, str, float)), None)
    columns: dict[str, Any] = {
        name: _for_each_item(table, table.check_key(key, option), item, first_rows)
        for name, option, key in (("texts", "text_column", text_key), ("documents", "document_column", document_key))
        if key
    }

    # A row with nothing but its id stands for an item with no entities, as pandas' explode leaves it.
    is_blank = np.all([spans.under(key).is_missing() for key in keys_of(rows, "start", "end", "type")], axis=0)
    order = np.argsort(item, kind="stable")
    order = order[~is_blank[order]]
    lengths = np.bincount(item[order], minlength=len(first_rows))
    assert table.items.lines is not None
    items = table.items.take(first_rows).replaced(records=None, part_lines=CodedRows(table.items.lines[order], lengths))
    items = items.with_origin(id_field=id_key or "", unlisted_status=Status.ANNOTATED if id_key else None)
    side = request.wanted[0].side
    try:
        annotations = span_table(spans.take(order), lengths, "", SpanOptions.of(request.options, side))
    except InputError as error:
        raise error.moved(place=items.place("", error.sentence, error.position)) from None
    return [corpus_of(items, annotations, ids=[ids[row] for row in first_rows] if id_key else None, **columns)]


def _holds_lists(values: Values) -> bool:
    return bool(values.kinds & {list, dict}) or any(str(each).startswith(("[", "{")) for each in values.distinct())


def _rows(keys: Collection[str], request: Request) -> tuple[SpanKeys, ...]:
    return rows_for(frozenset(keys), SpanOptions.of(request.options, None).rows)


def _usual_names(keys: Collection[str], request: Request) -> dict[str, str] | None:
    """Each key under the name that a span has for it, in any letter case. None unless they are a span's."""
    named = dict(request.options.span_keys or ()).values()
    folded = {plain_name(key) if plain_name(key) in _KNOWN_KEYS and key not in named else key: key for key in keys}
    for names in ({key: key for key in keys}, folded):
        if find_start_key(Values([dict.fromkeys(names, 0)]), request.options):
            field = request.wanted[0].field  # holds the types, whichever key would otherwise
            return names | dict.fromkeys(keys_of(_rows(names, request), "type"), field) if field else names
    return None


def _check_type_key(keys: Collection[str], rows: tuple[SpanKeys, ...], wanted: Wanted) -> None:
    """Beside a key such as `pred`, `label` may be a copy of the other side's."""
    types = keys_of(rows, "type")
    rivals = [key for key in keys if wanted.side and side_named(key) == wanted.side and key not in types]
    if rivals and not wanted.field:
        rivals += [key for key in keys if key in types or plain_name(key) in types]
        problem = f"the keys {quoted(rivals)} may each hold the types. Name one, as in "
        raise InputError(problem, *suggest_values(wanted.side, rivals), ".")


def _as_spans(table: RecordTable, request: Request) -> Values:
    """The records under the usual names of their keys, with numbers where a text file has them as strings."""
    names = _usual_names(table.values.children, request) or {}
    columns = {name: table.values.under(key) for name, key in names.items() if key != request.named("text_column")}
    numeric = [key for key in keys_of(_rows(columns, request), *_NUMERIC_ROLES) if str in columns[key].kinds]
    if not numeric and list(columns) == list(names.values()) == list(table.values.children):
        return table.values
    columns |= {key: Values(list(map(_as_number, columns[key].to_list()))) for key in numeric}
    return Values([dict(zip(columns, row)) for row in zip(*(values.to_list() for values in columns.values()))])


def _as_number(cell: Any) -> Any:
    try:
        return (int(cell) if cell.isdecimal() else float(cell)) if isinstance(cell, str) else cell
    except ValueError:
        return cell


def _id_key(table: RecordTable, request: Request, rows: tuple[SpanKeys, ...]) -> str | None:
    """None for one sentence's list of spans. An `id` may be the entity's own, so rival keys must group alike."""
    if named := request.named("id_column"):
        return table.check_key(named, "id_column")
    keys = list(dict.fromkeys(table.keys_among(ID_KEYS, str, float) + table.keys_among(SENTENCE_NAMES, float)))
    groupings = [_numbered(table.read_ids(key)) for key in keys]
    explained = {request.wanted[0].field, *keys, *keys_of(rows, *_ALL_ROLES)}
    others = {
        key: len(values.distinct())
        for key, values in table.values.children.items()
        if explained.isdisjoint((key, plain_name(key))) and values.kinds <= {str, float}
    }
    if not keys:
        keys = [key for key, count in others.items() if count > 1]
    elif all(np.array_equal(groupings[0], each) for each in groupings[1:]):
        # Where no id is repeated, it may be the entity's own, and a key such as filename the item's.
        are_own = list(map(plain_name, keys)) == ["id"] and groupings[0].max() + 1 == len(table.values)
        rivals = [key for key, count in others.items() if are_own and 1 < count < len(table.values)]
        if not rivals:
            theirs = request.origin_of_references().id_field
            return theirs if theirs in keys else keys[0]
        keys += rivals
    if not keys and table.items.origin and table.items.origin.counted == "record":
        return None
    problem = "there is a row for each entity, but it is not clear which sentence or document each is in."
    if not keys:
        raise InputError(problem, ' Add a column "id" that says so.')
    choices = suggest_values(request.wanted[0].side, keys, "id_column")
    raise InputError(problem, " Name the key that says so, as in ", *choices, ". If it takes two, merge them.")


def _numbered(ids: list[Any]) -> Array:
    """Each row's item, counted in the order in which they first occur."""
    return encode(list(map(str, ids)), new_vocabulary()).astype(np.int64)


def _for_each_item(table: RecordTable, key: str, item: Array, first_rows: Array) -> list[Any]:
    values = table.read_ids(key)
    for row, first in enumerate(first_rows[item].tolist()):
        if values[row] != values[first]:
            problem = f"{quoted(key)} differs from an earlier row with the same id. Give each item an id of its own."
            raise InputError(problem, place=table.place(row))
    return [values[row] for row in first_rows]
