"""Recognises the layouts of particular tools, such as Label Studio and GLiNER, and sends records to the right reader.

A layout is recognised by its keys after parsing, so no file is parsed twice.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.status import Status
from ner_schemes.formats.advice import CONVERT_THE_FILE
from ner_schemes.formats.interface import Request
from ner_schemes.formats.names import OMITS_EMPTY_ITEMS_KEY, OTHER_LAYER_NAMES
from ner_schemes.formats.records.label_studio import LABEL_STUDIO, holds_tasks, read_tasks
from ner_schemes.formats.records.spacy_files import holds_training_tuples, read_tuples
from ner_schemes.formats.records.span_rows import are_span_rows, read_span_rows
from ner_schemes.formats.records.table import BARE_KEY, RecordTable
from ner_schemes.formats.records.to_corpus import read_by_keys
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.options import EXCLUSIVE, TOKEN

_GLINER = "gliner"
_GLINER_TOKENS = "tokenized_text"
# The keys of a span in Presidio's dataset, and in the results of its analyzer.
_PRESIDIO_KEYS = ({"entity_type", "start_position", "entity_value"}, {"entity_type", "start", "score"})


class Layout(NamedTuple):
    """Describes one tool's way of writing records."""

    name: str  # what `input_format` calls it
    summary: str
    claims: Callable[[RecordTable, Request], bool]  # whether the records are in this layout
    read: Callable[[RecordTable, Request], list[Corpus]]


def read_records(table: RecordTable, request: Request, layout: Layout | None = None) -> list[Corpus]:
    """Read records with the reader for their layout, which is detected unless `layout` is given.

    Records in no tool's layout are read as a row for each entity, or else as a record for each item.
    """
    try:
        layout = layout or next((each for each in LAYOUTS if each.claims(table, request)), None)
        if layout is not None:
            return layout.read(dataclasses.replace(table, items=table.items.with_origin(format=layout.name)), request)
        are_keys_named = all(each.tag_column for each in request.corpora)
        if not are_keys_named and (description := _describe_unsupported_layout(table)):
            raise InputError(f"the records have {description}. No option reads this layout. {CONVERT_THE_FILE}")
        if are_span_rows(table.values, request):
            return read_span_rows(table, request)
        # In a file with this flag, an item that is not listed has no entities, and is not a missing prediction.
        if OMITS_EMPTY_ITEMS_KEY in table.values.children and all(table.column(OMITS_EMPTY_ITEMS_KEY).to_list()):
            table = dataclasses.replace(table, items=table.items.with_origin(unlisted_status=Status.ANNOTATED))
        return read_by_keys(table, request)
    except InputError as error:
        raise table.locate(error) from None


def _holds_presidio(table: RecordTable, request: Request) -> bool:
    """Return whether the records' spans have the keys of Presidio's dataset or of its analyzer's results."""
    span_keys = (table.column(key).elements.keys for key in ("spans", BARE_KEY) if key in table.values.children)
    return any(needed <= keys for keys in span_keys for needed in _PRESIDIO_KEYS)


def _holds_gliner(table: RecordTable, request: Request) -> bool:
    """Return whether the records have GLiNER's keys "tokenized_text" and "ner".

    One of the two keys is enough if the references are in GLiNER's layout.
    """
    count = sum(key in table.values.children for key in (_GLINER_TOKENS, "ner"))
    return count == 2 or (count == 1 and request.origin_of_references().format == _GLINER)


def _read_gliner(table: RecordTable, request: Request) -> list[Corpus]:
    """Read GLiNER's training data, in which an entity is a list of its first token, its last token and its type."""
    for path in filter(None, (each.tag_column for each in request.corpora)):
        if path not in table.values.children and _holds_gliner_entities(table, path):
            problem = f"GLiNER's entities cannot be read from the nested path {quoted(path)}."
            raise InputError(problem, ' Move them to a top-level key of each record, as in {"ner": [[0, 1, "LOC"]]}.')
    keys = table.values.children.keys() - {_GLINER_TOKENS, *OTHER_LAYER_NAMES}
    entity_keys = [key for key in keys if _holds_gliner_entities(table, key)]
    records = list(map(dict, table.records))
    for key in entity_keys:
        for index, (record, row) in enumerate(zip(records, table.lists(key).to_list())):
            record[key] = [_convert_gliner_entity(entity, index) for entity in row] if isinstance(row, list) else row

    # GLiNER's ends are inclusive, and the loop above added 1 to each: [0, 1, "LOC"] now has the end 2. So the
    # converted records are read without the option `ends`, which could add 1 again.
    request_without_ends = request._replace(options=dataclasses.replace(request.options, ends=None))
    if _GLINER_TOKENS in table.values.children:
        request_without_ends = request_without_ends.with_default("token_column", _GLINER_TOKENS)
    corpora = read_by_keys(RecordTable.of(records, table.items), request_without_ends)
    for index, (corpus, requested) in enumerate(zip(corpora, request.corpora)):
        if corpus.origin and corpus.origin.field in entity_keys:
            corpora[index] = _finalize_token_offsets(corpus, request.options.for_side("ends", requested.name))
    return corpora


def _holds_gliner_entities(table: RecordTable, path: str) -> bool:
    elements = table.lists(path).elements
    return list in elements.kinds and any(map(_is_gliner_entity, elements.to_list()))


def _is_gliner_entity(value: Any) -> bool:
    """Return whether a value looks like [first token, last token, type], with or without a score after the type."""
    if not isinstance(value, list) or len(value) not in (3, 4):
        return False
    return isinstance(value[0], int | float) and type(value[2]) is str


def _convert_gliner_entity(entity: Any, index: int) -> dict[str, Any]:
    """Turn [first token, last token, type] or [first token, last token, type, score] into a span."""
    is_valid = _is_gliner_entity(entity) and isinstance(entity[1], int | float) and entity[0] <= entity[1]
    if not is_valid:
        problem = f'cannot read the entity {quoted(entity)}. Write it as [first token, last token, "TYPE"].'
        raise InputError(problem, sentence=index)
    first_token, last_token, *label_and_score = entity
    exclusive_end = last_token + 1
    return dict(zip(("start", "end", "label", "score"), (first_token, exclusive_end, *label_and_score)))


def _finalize_token_offsets(corpus: Corpus, ends: str | None) -> Corpus:
    """Mark converted GLiNER spans as final token offsets, which no option changes again.

    The records are dropped. If `filter` wrote them back with exclusive ends, they would be misread next time.
    """
    if ends == EXCLUSIVE:
        raise InputError("GLiNER's end offsets are inclusive. Leave out ", Setting("ends"), " for this file.")
    assert corpus.spans is not None
    spans = dataclasses.replace(corpus.spans, options=None)  # None stops `ends` from being applied later.
    return corpus.with_origin(units=(TOKEN,)).replaced(annotations=spans, records=None)


LAYOUTS = (
    Layout(LABEL_STUDIO, "Label Studio's JSON, JSON-MIN or CSV", holds_tasks, read_tasks),
    Layout(_GLINER, "tokenized_text and ner, with inclusive ends", _holds_gliner, _read_gliner),
    Layout("spacy_tuples", "spaCy's training tuples", holds_training_tuples, read_tuples),
    Layout("presidio", "Presidio's dataset, or its analyzer's results", _holds_presidio, read_by_keys),
)


def _describe_unsupported_layout(table: RecordTable) -> str | None:
    """Describe the records if they are in a well-known layout that no option can read."""
    by_type = table.column("label").children.values()  # as in {"name": {"Ada": [[0, 2]]}}
    if any(list in offsets.elements.kinds for by_text in by_type for offsets in by_text.children.values()):
        return "offsets under each entity's type and text, as in CLUENER"
    entities = table.column("ner").elements
    if "index" in entities.keys and list in entities.under("index").kinds:
        return "a list of token indexes for each entity, as in W2NER"
    if "context" in table.values.children and list in table.column("start_position").kinds:
        return "lists of starts and ends for one text and one type, as in MRC"
    piece_keys = table.column("data").elements.keys
    if piece_keys >= {"text", "entity"} and "start" not in piece_keys:
        return "a text in pieces, some of which are entities, as in Snips"
    return None
