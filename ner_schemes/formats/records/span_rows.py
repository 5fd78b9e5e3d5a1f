"""Reads tables with a row for each entity. Rows with the same id form one item.

A row needs offsets and a type. With `span_keys` and `id_column`, the entity's text can stand in for the offsets.
"""

import re
from collections.abc import Collection, Sequence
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
from ner_schemes.formats.names import CUSTOM_ID, DOCUMENT_NAMES, SENTENCE_NAMES, plain_name, side_named
from ner_schemes.formats.records.keys import find_start_key, is_annotation_key
from ner_schemes.formats.records.table import ID_KEYS, TEXT_KEYS, RecordTable
from ner_schemes.messages import InputError, quoted

_NUMERIC_ROLES = ("start", "end", "length", "score")
_ALL_ROLES = (*_NUMERIC_ROLES, "type", "text", "words")
_KNOWN_KEYS = keys_of(TABLE, *_ALL_ROLES)
_TAG_OF_A_TOKEN = re.compile(r"[BI][-_].+|.+-[BI]|O|(LABEL_|-)?\d+")  # The prefix E is left out, for types like E-mail.


def are_span_rows(records: Values, request: Request) -> bool:
    """Tell whether each record is one entity. A table of tokens may have offsets too, but its types are tags."""
    for field in filter(None, (wanted.field for wanted in request.wanted)):
        if field not in records.children or _holds_lists(records.children[field]):
            return False
    names = _map_span_keys(records.children, request)
    if names is None:
        return False
    columns = {name: records.children[key] for name, key in names.items()}
    layouts = _find_layouts(columns, request)
    parts_of_span = {"labels", *keys_of(layouts, *_NUMERIC_ROLES)}  # flair keeps a span's type in a list of labels.
    for key, values in columns.items():
        if is_annotation_key(key) and key not in parts_of_span and _holds_lists(values):
            return False  # The record has entities of its own. Its start and end may be times in a recording.
    type_keys = keys_of(layouts, "type") - {"entity_group"}  # A pipeline's groups may have the type O.
    return not any(_TAG_OF_A_TOKEN.fullmatch(str(name)) for key in type_keys for name in columns[key].distinct())


def read_span_rows(table: RecordTable, request: Request) -> list[Corpus]:
    """Read a table with a row for each entity. The items come in the order in which their ids first occur."""
    text_key = _choose_text_key(table, request)
    entity_text_key = _named_entity_text_key(table.values.children, request)
    if entity_text_key is not None:  # The item's text must never stand in for an entity's missing text.
        request = request.with_default("text_column", text_key)
    spans = _rename_and_convert(table, request)
    layouts = _find_layouts(spans.children, request)
    _check_type_key(table.values.children, layouts, request.wanted[0])

    id_key = _choose_id_key(table, request, layouts)
    ids = table.read_ids(id_key) if id_key else [None] * len(spans)
    item_of_row = _number_items(ids)
    first_rows = np.unique(item_of_row, return_index=True)[1]
    document_key = request.named("document_column") or next(iter(table.keys_among(DOCUMENT_NAMES, str, float)), None)
    columns: dict[str, Any] = {"ids": [ids[row] for row in first_rows] if id_key else None}
    for name, option, key in (("texts", "text_column", text_key), ("documents", "document_column", document_key)):
        if key:
            columns[name] = _read_item_column(table, table.check_key(key, option), item_of_row, first_rows)

    # A row with nothing but an id stands for an item with no entities. pandas' `explode` writes such rows.
    essential_keys = [*keys_of(layouts, "start", "end", "type"), *filter(None, [entity_text_key])]
    is_blank = np.all([spans.under(key).is_missing() for key in essential_keys], axis=0)
    order = np.argsort(item_of_row, kind="stable")
    order = order[~is_blank[order]]
    lengths = np.bincount(item_of_row[order], minlength=len(first_rows))

    assert table.items.lines is not None
    items = table.items.take(first_rows).replaced(records=None, part_lines=CodedRows(table.items.lines[order], lengths))
    items = items.with_origin(id_field=id_key or "", unlisted_status=Status.ANNOTATED if id_key else None)
    span_options = SpanOptions.of(request.options, request.wanted[0].side)
    try:
        annotations = span_table(spans.take(order), lengths, "", span_options)
    except InputError as error:
        raise error.moved(place=items.place("", error.sentence, error.position)) from None
    return [corpus_of(items, annotations, **columns)]


def _holds_lists(values: Values) -> bool:
    """Tell whether a column holds lists or dicts, which a CSV file has as strings."""
    return bool(values.kinds & {list, dict}) or any(str(value).startswith(("[", "{")) for value in values.distinct())


def _find_layouts(keys: Collection[str], request: Request) -> tuple[SpanKeys, ...]:
    """Return the ways of writing a span that fit these keys."""
    return rows_for(frozenset(keys), SpanOptions.of(request.options, None).rows)


def _named_entity_text_key(keys: Collection[str], request: Request) -> str | None:
    """Return the key of the entities' texts, if the options say that the rows are entities without offsets."""
    text_key = dict(request.options.span_keys or ()).get("text")
    if text_key not in keys or not request.named("id_column"):
        return None
    has_offsets = any(layout.start for layout in _find_layouts([*keys, *map(plain_name, keys)], request))
    return None if has_offsets else text_key


def _map_span_keys(keys: Collection[str], request: Request) -> dict[str, str] | None:
    """Map the name that a span has for each key to the key itself, as in {"start": "Start"}.

    The result is None if the keys are not those of an entity.
    """
    named = dict(request.options.span_keys or ()).values()
    as_written = {key: key for key in keys}
    normalized = {plain_name(key) if plain_name(key) in _KNOWN_KEYS and key not in named else key: key for key in keys}
    are_text_only = _named_entity_text_key(keys, request) is not None
    for names in (as_written, normalized):
        type_keys = keys_of(_find_layouts(names, request), "type")
        if (are_text_only and type_keys) or find_start_key(Values([dict.fromkeys(names, 0)]), request.options):
            field = request.wanted[0].field  # `tag_column` names the key of the types.
            return names | dict.fromkeys(type_keys, field) if field else names
    return None


def _choose_text_key(table: RecordTable, request: Request) -> str | None:
    """Return the key of the item's text. The key "text" holds the entity's text, unless `span_keys` names another."""
    entity_text_key = _named_entity_text_key(table.values.children, request) or "text"
    keys = [key for key in table.keys_among(TEXT_KEYS, str) if plain_name(key) != plain_name(entity_text_key)]
    return request.named("text_column") or next(iter(keys), None)


def _check_type_key(keys: Collection[str], layouts: tuple[SpanKeys, ...], wanted: Wanted) -> None:
    """Raise an error if the types may be under two keys. Beside "pred", the key "label" may hold the references."""
    if wanted.field or wanted.side is None:
        return
    type_keys = keys_of(layouts, "type")
    candidates = [key for key in keys if side_named(key) == wanted.side and key not in type_keys]
    if candidates:
        candidates += [key for key in keys if key in type_keys or plain_name(key) in type_keys]
        problem = f"the keys {quoted(candidates)} may each hold the types. Name the right one with "
        raise InputError(problem, *suggest_values(wanted.side, candidates), ".")


def _rename_and_convert(table: RecordTable, request: Request) -> Values:
    """Return the records as spans, with the usual names for their keys, and numeric strings turned into numbers."""
    names = _map_span_keys(table.values.children, request) or {}
    columns = {name: table.values.under(key) for name, key in names.items() if key != request.named("text_column")}
    numeric_keys = keys_of(_find_layouts(columns, request), *_NUMERIC_ROLES)
    converted = {
        key: Values(list(map(_parse_number, columns[key].to_list())))
        for key in numeric_keys
        if str in columns[key].kinds
    }
    if not converted and list(columns) == list(names.values()) == list(table.values.children):
        return table.values
    columns |= converted
    return Values([dict(zip(columns, row)) for row in zip(*(values.to_list() for values in columns.values()))])


def _parse_number(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    try:
        return int(cell) if cell.isdecimal() else float(cell)
    except ValueError:
        return cell


def _choose_id_key(table: RecordTable, request: Request, layouts: tuple[SpanKeys, ...]) -> str | None:
    """Return the key that says which item each row is in, or None for a JSON array with one sentence's spans.

    Raises:
        InputError: If there is no such key, or if several keys would group the rows differently.
    """
    if named := request.named("id_column"):
        return table.check_key(named, "id_column")
    id_keys = list(dict.fromkeys(table.keys_among(ID_KEYS, str, float) + table.keys_among(SENTENCE_NAMES, float)))
    groupings = [_number_items(table.read_ids(key)) for key in id_keys]
    known_keys = {request.wanted[0].field, *id_keys, *keys_of(layouts, *_ALL_ROLES)}
    value_counts = {
        key: len(values.distinct())
        for key, values in table.values.children.items()
        if known_keys.isdisjoint((key, plain_name(key))) and values.kinds <= {str, float}
    }
    candidates = id_keys or [key for key, count in value_counts.items() if count > 1]
    if id_keys and all(np.array_equal(groupings[0], grouping) for grouping in groupings[1:]):
        # An "id" that is never repeated may be the entity's own. A key such as "filename" may then name the item.
        row_count = len(table.values)
        may_number_entities = list(map(plain_name, id_keys)) == ["id"] and groupings[0].max() + 1 == row_count
        conflicting = [key for key, count in value_counts.items() if may_number_entities and 1 < count < row_count]
        if not conflicting:
            references_key = request.origin_of_references().id_field
            return references_key if references_key in id_keys and CUSTOM_ID not in id_keys else id_keys[0]
        candidates = id_keys + conflicting

    if not candidates and table.items.origin and table.items.origin.counted == "record":
        return None
    problem = "there is a row for each entity, but it is not clear which sentence or document each entity is in."
    if not candidates:
        raise InputError(problem, ' Add a column "id" that says so.')
    choices = suggest_values(request.wanted[0].side, candidates, "id_column")
    raise InputError(problem, " Name the key that says so with ", *choices, ". If two keys are needed, merge them.")


def _number_items(ids: Sequence[Any]) -> Array:
    """Return the number of each row's item. The ids b, a, b give 0, 1, 0."""
    return encode(list(map(str, ids)), new_vocabulary()).astype(np.int64)


def _read_item_column(table: RecordTable, key: str, item_of_row: Array, first_rows: Array) -> list[Any]:
    """Return one value for each item, from a column that must be the same in all the item's rows."""
    values = table.read_ids(key)
    for row, first_row in enumerate(first_rows[item_of_row].tolist()):
        if values[row] != values[first_row]:
            problem = f"{quoted(key)} differs from an earlier row with the same id. Give each item an id of its own."
            raise InputError(problem, place=table.place(row))
    return [values[row] for row in first_rows]
