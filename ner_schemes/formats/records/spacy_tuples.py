"""spaCy's training tuples, (text, {"entities": [...]}), as JSON or as Python prints them."""

from typing import Any

from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.tool_objects import groups_of, is_training_tuple, read_training_tuples
from ner_schemes.formats.interface import Request
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.formats.spacy_layers import chosen_layers

_ENTITIES = "entities"


def claims(table: RecordTable, request: Request) -> bool:
    return len(table.values.children) == 1 and is_training_tuple(_as_written(table.records[0]))


def read(table: RecordTable, request: Request) -> list[Corpus]:
    rows = list(map(_as_written, table.records))
    groups = list(dict.fromkeys(name for row in rows for name in groups_of(row)))
    has_entities = any(is_training_tuple(row) and (row[1].get(_ENTITIES) or row[1].get("ner")) for row in rows)
    corpora = []
    for field, rivals in chosen_layers(request, _ENTITIES, has_entities, groups):
        items = table.items.noting(field=field, rival_fields=rivals).replaced(records=None)
        found = read_training_tuples(rows, field, None if field == _ENTITIES else field)
        corpora.append(corpus_of(items, found.annotations, unit=found.unit, texts=found.texts, tokens=found.tokens))
    return corpora


def _as_written(record: Any) -> Any:
    """A record that is only a list was put under a key."""
    return record.get("annotations", record)
