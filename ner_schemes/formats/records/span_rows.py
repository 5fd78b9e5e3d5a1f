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
from ner_schemes.formats.interface import Request, RequestedCorpus
from ner_schemes.formats.names import CUSTOM_ID, DOCUMENT_NAMES, SENTENCE_NAMES, corpus_named_by, plain_name
from ner_schemes.formats.records.keys import find_start_key, is_annotation_key
from ner_schemes.formats.records.table import ID_KEYS, TEXT_KEYS, RecordTable
from ner_schemes.messages import InputError, quoted

# A role is what a key of a span holds. The roles are the fields of `SpanKeys`.
_NUMERIC_ROLES = ("start", "end", "length", "score")
_ALL_ROLES = (*_NUMERIC_ROLES, "type", "text", "words")
_KNOWN_KEYS = keys_of(TABLE, *_ALL_ROLES)
# Matches a tag such as B-PER, PER-B or O, or a label id. The prefix E is left out, because E-mail may be a type.
_TAG_OF_A_TOKEN = re.compile(r"[BI][-_].+|.+-[BI]|O|(LABEL_|-)?\d+")


def are_span_rows(records: Values, request: Request) -> bool:
    """Tell whether each record is one entity. A table of tokens may have offsets too, but its types are tags."""
    for type_key in filter(None, (requested.tag_column for requested in request.corpora)):
        # In a table of entities, `tag_column` can only name a column with one type in each row.
        if type_key not in records.children or _holds_lists(records.children[type_key]):
            return False
    key_by_name = _map_span_keys(records.children, request)
    if key_by_name is None:
        return False
    columns = {name: records.children[key] for name, key in key_by_name.items()}
    layouts = _find_layouts(columns, request)
    parts_of_span = {"labels", *keys_of(layouts, *_NUMERIC_ROLES)}  # flair keeps a span's type in a list of labels.
    for key, values in columns.items():
        may_list_entities = is_annotation_key(key) and key not in parts_of_span
        if may_list_entities and _holds_lists(values):
            return False  # The record is an item with a list of entities. Its start and end may be times in audio.
    type_keys = keys_of(layouts, "type") - {"entity_group"}  # A pipeline's groups may have the type O.
    return not any(_TAG_OF_A_TOKEN.fullmatch(str(name)) for key in type_keys for name in columns[key].distinct())


def read_span_rows(table: RecordTable, request: Request) -> list[Corpus]:
    """Read a table with a row for each entity. The items come in the order in which their ids first occur."""
    text_key = _choose_text_key(table, request)
    entity_text_key = _named_entity_text_key(table.values.children, request)
    if entity_text_key is not None:  # Reserve the key of the item's text, so that it is not read as an entity's text.
        request = request.with_default("text_column", text_key)
    spans = _rename_and_convert(table, request)
    layouts = _find_layouts(spans.children, request)
    _check_type_key(table.values.children, layouts, request.corpora[0])

    id_key = _choose_id_key(table, request, layouts)
    ids = table.read_ids(id_key) if id_key else [None] * len(spans)
    item_of_row = _number_items(ids)
    first_rows = np.unique(item_of_row, return_index=True)[1]  # for each item: the index of its first row
    document_key = request.named("document_column") or next(iter(table.keys_among(DOCUMENT_NAMES, str, float)), None)
    columns: dict[str, Any] = {"ids": [ids[row] for row in first_rows] if id_key else None}
    for name, option, key in (("texts", "text_column", text_key), ("documents", "document_column", document_key)):
        if key:
            columns[name] = _read_item_column(table, table.check_key(key, option), item_of_row, first_rows)

    # A row with nothing but an id stands for an item with no entities. pandas' `explode` writes such rows.
    essential_keys = [*keys_of(layouts, "start", "end", "type"), *filter(None, [entity_text_key])]
    is_blank = np.all([spans.under(key).is_missing() for key in essential_keys], axis=0)
    order = np.argsort(item_of_row, kind="stable")  # the rows, grouped by item
    order = order[~is_blank[order]]
    lengths = np.bincount(item_of_row[order], minlength=len(first_rows))  # each item's number of entities

    assert table.items.lines is not None
    # An item is made of several rows, so it has no single record that could be written back.
    items = table.items.take(first_rows).replaced(
        records=None, element_lines=CodedRows(table.items.lines[order], lengths)
    )
    # An item that the table does not list has no entities, so it counts as annotated and not as missing.
    items = items.with_origin(id_field=id_key or "", unlisted_status=Status.ANNOTATED if id_key else None)
    span_options = SpanOptions.of(request.options, request.corpora[0].name)
    try:
        annotations = span_table(spans.take(order), lengths, "", span_options)
    except InputError as error:
        raise error.moved(place=items.place("", error.sentence, error.position)) from None
    return [corpus_of(items, annotations, **columns)]


def _holds_lists(values: Values) -> bool:
    """Tell whether a column holds lists or dicts. In a CSV file, they are strings that start with a bracket."""
    return bool(values.kinds & {list, dict}) or any(str(value).startswith(("[", "{")) for value in values.distinct())


def _find_layouts(keys: Collection[str], request: Request) -> tuple[SpanKeys, ...]:
    """Return the known layouts of a span, such as (start, end, label), whose keys are all among these keys."""
    return rows_for(frozenset(keys), SpanOptions.of(request.options, None).rows)


def _named_entity_text_key(keys: Collection[str], request: Request) -> str | None:
    """Return the key of the entities' texts, if the options say that the rows are entities without offsets."""
    text_key = dict(request.options.span_keys or ()).get("text")
    if text_key not in keys or not request.named("id_column"):
        return None
    has_offsets = any(layout.start for layout in _find_layouts([*keys, *map(plain_name, keys)], request))
    return None if has_offsets else text_key


def _map_span_keys(keys: Collection[str], request: Request) -> dict[str, str] | None:
    """Map the standard name of each key to the key as the table spells it, as in {"start": "Start"}.

    The keys are tried as they are written, and then in lower case. Return None if they are not the keys of an entity.
    """
    named = dict(request.options.span_keys or ()).values()
    as_written = {key: key for key in keys}
    # Only known keys are normalized. A key that the user gave in `span_keys` keeps its spelling.
    normalized = {plain_name(key) if plain_name(key) in _KNOWN_KEYS and key not in named else key: key for key in keys}
    are_text_only = _named_entity_text_key(keys, request) is not None
    for key_by_name in (as_written, normalized):
        type_keys = keys_of(_find_layouts(key_by_name, request), "type")
        dummy_span = dict.fromkeys(key_by_name, 0)  # `find_start_key` looks only at the keys whose values are not None
        if (are_text_only and type_keys) or find_start_key(Values([dummy_span]), request.options):
            named_type_key = request.corpora[0].tag_column  # in this table, `tag_column` names the key of the types
            return key_by_name | dict.fromkeys(type_keys, named_type_key) if named_type_key else key_by_name
    return None


def _choose_text_key(table: RecordTable, request: Request) -> str | None:
    """Return the key of the item's text. The key "text" holds the entity's text, unless `span_keys` names another."""
    entity_text_key = _named_entity_text_key(table.values.children, request) or "text"
    keys = [key for key in table.keys_among(TEXT_KEYS, str) if plain_name(key) != plain_name(entity_text_key)]
    return request.named("text_column") or next(iter(keys), None)


def _check_type_key(keys: Collection[str], layouts: tuple[SpanKeys, ...], requested: RequestedCorpus) -> None:
    """Raise an error if it is unclear which key holds the entity types.

    For example, in a table of predictions with the keys "label" and "pred", "label" may hold the reference types.
    """
    if requested.tag_column or requested.name is None:
        return
    type_keys = keys_of(layouts, "type")
    candidates = [key for key in keys if corpus_named_by(key) == requested.name and key not in type_keys]
    if candidates:
        candidates += [key for key in keys if key in type_keys or plain_name(key) in type_keys]
        problem = f"the keys {quoted(candidates)} may each hold the types. Name the right one with "
        raise InputError(problem, *suggest_values(requested.name, candidates), ".")


def _rename_and_convert(table: RecordTable, request: Request) -> Values:
    """Return the records as spans, with the usual names for their keys, and numeric strings turned into numbers."""
    key_by_name = _map_span_keys(table.values.children, request) or {}
    columns = {
        name: table.values.under(key) for name, key in key_by_name.items() if key != request.named("text_column")
    }
    numeric_keys = keys_of(_find_layouts(columns, request), *_NUMERIC_ROLES)
    converted = {
        key: Values(list(map(_parse_number, columns[key].to_list())))
        for key in numeric_keys
        if str in columns[key].kinds
    }
    are_keys_unchanged = list(columns) == list(key_by_name.values()) == list(table.values.children)
    if are_keys_unchanged and not converted:
        return table.values
    columns |= converted
    return Values([dict(zip(columns, row)) for row in zip(*(values.to_list() for values in columns.values()))])


def _parse_number(cell: Any) -> Any:
    """Convert a string such as "3" or "0.9" to a number. Return any other value as it is."""
    if not isinstance(cell, str):
        return cell
    try:
        return int(cell) if cell.isdecimal() else float(cell)
    except ValueError:
        return cell


def _choose_id_key(table: RecordTable, request: Request, layouts: tuple[SpanKeys, ...]) -> str | None:
    """Return the key whose value says which sentence or document each row belongs to.

    Return None for a JSON array of spans without ids, which is read as one sentence.

    Raises:
        InputError: If no key holds ids, or if several keys would group the rows differently.
    """
    if named := request.named("id_column"):
        return table.check_key(named, "id_column")
    id_keys = list(dict.fromkeys(table.keys_among(ID_KEYS, str, float) + table.keys_among(SENTENCE_NAMES, float)))
    groupings = [_number_items(table.read_ids(key)) for key in id_keys]
    known_keys = {request.corpora[0].tag_column, *id_keys, *keys_of(layouts, *_ALL_ROLES)}
    # The number of distinct values under each other key. A key with more than one value could identify the items.
    distinct_counts = {
        key: len(values.distinct())
        for key, values in table.values.children.items()
        if known_keys.isdisjoint((key, plain_name(key))) and values.kinds <= {str, float}
    }
    candidates = id_keys or [key for key, count in distinct_counts.items() if count > 1]
    do_id_keys_agree = all(np.array_equal(groupings[0], grouping) for grouping in groupings[1:])
    if id_keys and do_id_keys_agree:
        # An "id" that is never repeated may number the entities. A key such as "filename" may then identify the item.
        row_count = len(table.values)
        item_count = groupings[0].max() + 1
        may_number_entities = list(map(plain_name, id_keys)) == ["id"] and item_count == row_count
        grouping_keys = [key for key, count in distinct_counts.items() if may_number_entities and 1 < count < row_count]
        if not grouping_keys:
            references_key = request.origin_of_references().id_field
            return references_key if references_key in id_keys and CUSTOM_ID not in id_keys else id_keys[0]
        candidates = id_keys + grouping_keys

    is_json_array = table.items.origin is not None and table.items.origin.counted == "record"
    if is_json_array and not candidates:
        return None
    problem = "there is a row for each entity, but it is not clear which sentence or document each entity is in."
    if not candidates:
        raise InputError(problem, ' Add a column "id" with the id of the sentence or document, such as "doc-1".')
    choices = suggest_values(request.corpora[0].name, candidates, "id_column")
    advice = " Name the key that holds the id of the sentence or document, with "
    raise InputError(problem, advice, *choices, ". If the id is spread over two keys, merge them into one.")


def _number_items(ids: Sequence[Any]) -> Array:
    """Return the number of each row's item. The ids b, a, b give 0, 1, 0."""
    return encode(list(map(str, ids)), new_vocabulary()).astype(np.int64)


def _read_item_column(table: RecordTable, key: str, item_of_row: Array, first_rows: Array) -> list[Any]:
    """Return one value for each item, from a column that must be the same in all the item's rows."""
    values = table.read_ids(key)
    for row, first_row in enumerate(first_rows[item_of_row].tolist()):
        if values[row] != values[first_row]:
            problem = (
                f"this row has the same id as an earlier row, but a different {quoted(key)}. "
                "Give each sentence or document an id of its own."
            )
            raise InputError(problem, place=table.place(row))
    return [values[row] for row in first_rows]
