"""Presidio's dataset, and its analyzer's results. The rules for all records know their keys, so this names them."""

from ner_schemes.formats.interface import Request
from ner_schemes.formats.records.table import RecordTable

_OWN_KEYS = ({"entity_type", "start_position", "entity_value"}, {"entity_type", "start", "score"})


def claims(table: RecordTable, request: Request) -> bool:
    children = table.values.children
    found = (children[key].items.keys for key in ("spans", "annotations") if key in children)
    return any(own.issubset(keys) for keys in found for own in _OWN_KEYS)
