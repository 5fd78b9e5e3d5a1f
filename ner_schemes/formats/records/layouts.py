"""Records in a layout of their own. They are told by their keys once parsed, so no file is parsed twice."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.status import Status
from ner_schemes.formats.interface import Request
from ner_schemes.formats.names import OMITS_EMPTY_ITEMS_KEY, OTHER_LAYER_NAMES
from ner_schemes.formats.records.keys import A_LAYOUT
from ner_schemes.formats.records.label_studio import LABEL_STUDIO, holds_tasks, read_tasks
from ner_schemes.formats.records.spacy_files import holds_training_tuples, read_tuples
from ner_schemes.formats.records.span_rows import are_span_rows, read_span_rows
from ner_schemes.formats.records.table import BARE_KEY, RecordTable
from ner_schemes.formats.records.to_corpus import read_by_keys
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.options import EXCLUSIVE, TOKEN

_GLINER, _GLINER_TOKENS = "gliner", "tokenized_text"
_PRESIDIO_KEYS = ({"entity_type", "start_position", "entity_value"}, {"entity_type", "start", "score"})


class Layout(NamedTuple):
    name: str
    summary: str
    claims: Callable[[RecordTable, Request], bool]
    read: Callable[[RecordTable, Request], list[Corpus]]


def read_records(table: RecordTable, request: Request, layout: Layout | None = None) -> list[Corpus]:
    """In the given layout, or the one that claims the records, or else by the rules for all records."""
    try:
        layout = layout or next((each for each in LAYOUTS if each.claims(table, request)), None)
        if layout is not None:
            return layout.read(dataclasses.replace(table, items=table.items.with_origin(format=layout.name)), request)
        if not all(each.field for each in request.wanted) and (found := _unread_layout(table)):
            raise InputError(f"the records have {found}. That is not read, so convert them. {A_LAYOUT}")
        if are_span_rows(table.values, request):
            return read_span_rows(table, request)
        if OMITS_EMPTY_ITEMS_KEY in table.values.children and all(table.column(OMITS_EMPTY_ITEMS_KEY).to_list()):
            table = dataclasses.replace(table, items=table.items.with_origin(unlisted_status=Status.ANNOTATED))
        return read_by_keys(table, request)
    except InputError as error:
        raise error.moved(place=error.place or table.place(error.sentence, error.position)) from None


def _holds_presidio(table: RecordTable, request: Request) -> bool:
    found = (table.column(key).items.keys for key in ("spans", BARE_KEY) if key in table.values.children)
    return any(own <= keys for keys in found for own in _PRESIDIO_KEYS)


def _holds_gliner(table: RecordTable, request: Request) -> bool:
    """Predictions need only one of the two keys where the references are GLiNER's."""
    found = sum(key in table.values.children for key in (_GLINER_TOKENS, "ner"))
    return found == 2 or (found == 1 and request.origin_of_references().format == _GLINER)


def _read_gliner(table: RecordTable, request: Request) -> list[Corpus]:
    """Each entity is its first token, its last token and its type."""
    records, inclusive_keys = list(map(dict, table.records)), set()
    for key in table.values.children.keys() - {_GLINER_TOKENS, *OTHER_LAYER_NAMES}:
        column = table.lists(key)
        if list in column.items.kinds and any(map(_is_gliner_entity, column.items.to_list())):
            inclusive_keys.add(key)
            for index, (record, row) in enumerate(zip(records, column.to_list())):
                record[key] = [_gliner_span(each, index) for each in row] if isinstance(row, list) else row
    for field in filter(None, (each.field for each in request.wanted)):
        if field not in table.values.children and any(map(_is_gliner_entity, table.lists(field).items.to_list())):
            raise InputError(f"GLiNER's entities stand under a key of the record itself. Move {quoted(field)} there.")
    own = request._replace(options=dataclasses.replace(request.options, ends=None))
    if _GLINER_TOKENS in table.values.children:
        own = own.with_default("token_column", _GLINER_TOKENS)
    corpora = read_by_keys(RecordTable.of(records, table.items), own)
    return [
        _in_tokens(each, request.options.for_side("ends", side))
        if each.origin and each.origin.field in inclusive_keys
        else each
        for each, (side, _) in zip(corpora, request.wanted)
    ]


def _is_gliner_entity(item: Any) -> bool:
    return isinstance(item, list) and len(item) in (3, 4) and isinstance(item[0], int | float) and type(item[2]) is str


def _gliner_span(entity: Any, index: int) -> dict[str, Any]:
    if not (_is_gliner_entity(entity) and isinstance(entity[1], int | float) and entity[0] <= entity[1]):
        problem = f'cannot read {quoted(entity)}. GLiNER writes [first token, last token, "TYPE"].'
        raise InputError(problem, sentence=index)
    return dict(zip(("start", "end", "label", "score"), (entity[0], entity[1] + 1, *entity[2:])))


def _in_tokens(corpus: Corpus, ends: str | None) -> Corpus:
    """With ends that nothing moves again, and no records to write back, since those would be misread."""
    if ends == EXCLUSIVE:
        raise InputError("GLiNER's ends are inclusive. Leave this side out of ", Setting("ends"), ".")
    assert corpus.spans is not None
    spans = dataclasses.replace(corpus.spans, options=None)
    return corpus.with_origin(units=(TOKEN,)).replaced(annotations=spans, records=None)


LAYOUTS = (
    Layout(LABEL_STUDIO, "Label Studio's JSON, JSON-MIN or CSV", holds_tasks, read_tasks),
    Layout(_GLINER, "tokenized_text and ner, with inclusive ends", _holds_gliner, _read_gliner),
    Layout("spacy_tuples", "spaCy's training tuples", holds_training_tuples, read_tuples),
    Layout("presidio", "Presidio's dataset, or its analyzer's results", _holds_presidio, read_by_keys),
)


def _unread_layout(table: RecordTable) -> str | None:
    """What the records hold, if they are in a known layout that no option would read."""
    by_words = (each for by_type in table.column("label").children.values() for each in by_type.children.values())
    if any(list in each.items.kinds for each in by_words):
        return "offsets under each type and its words, as CLUENER has"
    if "index" in (spans := table.column("ner").items).keys and list in spans.under("index").kinds:
        return "a list of token indexes for each entity, as W2NER has"
    if "context" in table.values.children and list in table.column("start_position").kinds:
        return "a record for each text and type, with lists of starts and ends, as MRC has"
    if (pieces := table.column("data").items.keys) >= {"text", "entity"} and "start" not in pieces:
        return "a text in pieces, of which some are entities, as Snips has"
    return None
