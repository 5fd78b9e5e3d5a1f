"""GLiNER's records: `tokenized_text`, and under `ner` each entity's first token, last token and type."""

from typing import Any

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.values import Values
from ner_schemes.formats.interface import Request
from ner_schemes.formats.names import OTHER_LAYER_NAMES
from ner_schemes.formats.records.reading import read_records
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import InputError, quoted
from ner_schemes.options import TOKEN

NAME = "gliner"
_TOKENS, _ENTITIES = "tokenized_text", "ner"


def claims(table: RecordTable, request: Request) -> bool:
    """Predictions need only one of the two keys where the references are GLiNER's."""
    found = sum(key in table.values.children for key in (_TOKENS, _ENTITIES))
    references = request.references() if found == 1 else None
    return found == 2 or bool(references is not None and references.origin and references.origin.format == NAME)


def read(table: RecordTable, request: Request) -> list[Corpus]:
    records, inclusive_keys = list(map(dict, table.records)), set()
    for key in table.values.children.keys() - {_TOKENS, *OTHER_LAYER_NAMES}:
        column = table.lists(key)
        if list in column.items.kinds and any(map(_is_entity, column.items.to_list())):
            inclusive_keys.add(key)
            for index, (record, row) in enumerate(zip(records, column.to_list())):
                record[key] = [_as_span(each, index) for each in row] if isinstance(row, list) else row
    for field in filter(None, (each.field for each in request.wanted)):
        if field not in table.values.children and any(map(_is_entity, table.lists(field).items.to_list())):
            raise InputError(f"GLiNER's entities stand under a key of the record itself. Move {quoted(field)} there.")
    if _TOKENS in table.values.children:
        request = request._replace(token_column=request.token_column or _TOKENS)
    corpora = read_records(RecordTable(Values(records), table.items.replaced(records=records)), request)
    return [_in_tokens(each) if each.origin and each.origin.field in inclusive_keys else each for each in corpora]


def _is_entity(item: Any) -> bool:
    return isinstance(item, list) and len(item) in (3, 4) and isinstance(item[0], int | float) and type(item[2]) is str


def _as_span(entity: Any, index: int) -> dict[str, Any]:
    if not (_is_entity(entity) and isinstance(entity[1], int | float) and entity[0] <= entity[1]):
        problem = f'cannot read {quoted(entity)}. GLiNER writes [first token, last token, "TYPE"].'
        raise InputError(problem, sentence=index)
    return dict(zip(("start", "end", "label", "score"), (entity[0], entity[1] + 1, *entity[2:])))


def _in_tokens(corpus: Corpus) -> Corpus:
    """With no records to write back, since exclusive ends under GLiNER's keys would be misread."""
    return corpus.noting(units=(TOKEN,)).replaced(records=None)
