"""Reads spaCy's training tuples and its .spacy files. A .spacy file is a DocBin: compressed msgpack, with no pickle."""

import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.tool_objects import groups_of, is_training_tuple, read_training_tuples
from ner_schemes.formats.advice import Reader, advise_among
from ner_schemes.formats.interface import Format, InputFile, Request, RequestedCorpus
from ner_schemes.formats.records.table import BARE_KEY, RecordTable
from ner_schemes.messages import REFERENCES, InputError, quoted

# What `tag_column` calls the entities, as opposed to a span group.
_DOC_ENTITIES = "ents"
_TUPLE_ENTITIES = "entities"
_ZLIB_SIGNATURE = b"x\x9c"
_PACKED_BYTES_AT_ONCE = 1 << 14  # these unpack to 17 MB at most
_DAMAGED = "this is not a DocBin, or it is damaged. Write it again with DocBin.to_disk."


class _Layer(NamedTuple):
    """Names the entities, or the span group, that one corpus is read from."""

    name: str
    other_groups: tuple[str, ...]  # span groups that may hold the real predictions


def holds_training_tuples(table: RecordTable, request: Request) -> bool:
    """Return whether the records are tuples such as ["in Oslo", {"entities": [[3, 7, "LOC"]]}]."""
    return len(table.values.children) == 1 and is_training_tuple(_unwrap(table.records[0]))


def read_tuples(table: RecordTable, request: Request) -> list[Corpus]:
    """Read the entities, or a span group, from training tuples."""
    rows = list(map(_unwrap, table.records))
    groups = list(dict.fromkeys(name for row in rows for name in groups_of(row)))
    annotation_dicts = (row[1] for row in rows if is_training_tuple(row))  # a tuple is (text, annotations)
    has_entities = any(each.get(_TUPLE_ENTITIES) or each.get("ner") for each in annotation_dicts)
    corpora = []
    layers = _choose_layers(request, _TUPLE_ENTITIES, has_entities, groups, partial(read_tuples, table))
    for name, other_groups in layers:
        # With no records, `filter` makes new records instead of copying the ones in this layout.
        items = table.items.with_origin(field=name, conflicting_fields=other_groups).replaced(records=None)
        span_group = None if name == _TUPLE_ENTITIES else name
        found = read_training_tuples(rows, name, span_group)
        corpora.append(corpus_of(items, found.annotations, unit=found.unit, texts=found.texts, tokens=found.tokens))
    return corpora


def _unwrap(record: Any) -> Any:
    """Return the list that the JSON reader put under BARE_KEY, or the record itself if it has no such key."""
    return record.get(BARE_KEY, record)


def _choose_layers(
    request: Request, entities_name: str, has_entities: bool, groups: Sequence[str], read: Reader
) -> list[_Layer]:
    """Choose whether each corpus is read from the entities or from one of the span `groups`.

    `entities_name` is what `tag_column` calls the entities, and `read` reads the file again to test a suggestion. One
    file gives two corpora only if the user names the layers of both.
    """
    are_all_named = all(each.tag_column for each in request.corpora)
    layers = []
    for corpus_name, layer_name in request.corpora if are_all_named else request.corpora[:1]:
        is_unknown = bool(layer_name) and layer_name not in (*groups, entities_name)
        has_only_groups = bool(groups) and not has_entities
        if is_unknown or (has_only_groups and not layer_name):
            problem = (
                f"there is no span group {quoted(layer_name)}."
                if layer_name
                else "there are span groups but no entities."
            )
            names = [*filter(None, groups), entities_name]
            raise InputError(
                problem,
                *advise_among(request._replace(corpora=[RequestedCorpus(corpus_name)]), "tag_column", names, read),
            )
        # Unless the choice is certain, the entities may be a copy of the references, and a span group the predictions.
        is_certain = bool(layer_name) or corpus_name == REFERENCES
        layers.append(_Layer(layer_name or entities_name, () if is_certain else tuple(groups)))
    return layers


def _read_doc_bin(file: InputFile, request: Request) -> list[Corpus]:
    """Read the entities, or a span group, from a .spacy file."""
    docs = _load_docs(file)
    try:
        groups = list(dict.fromkeys(name for doc in docs for name, spans in doc.spans.items() if len(spans)))
        layers = _choose_layers(
            request, _DOC_ENTITIES, any(doc.ents for doc in docs), groups, partial(_read_doc_bin, file)
        )
        annotations = [
            docs if layer.name == _DOC_ENTITIES else [doc.spans.setdefault(layer.name, []) for doc in docs]
            for layer in layers
        ]
        for doc in docs:
            doc.spans.clear()  # otherwise a Doc with span groups and no entities would be refused as ambiguous
        corpora = []
        for layer, rows, requested in zip(layers, annotations, request.corpora):
            origin = Origin(
                file.name, SPACY.name, counted="record", field=layer.name, conflicting_fields=layer.other_groups
            )
            corpora.append(corpus_of(Items(origin, lines=np.arange(len(docs)) + 1), rows, requested.name or layer.name))
    except InputError as error:
        raise error.moved(place=error.place or file.name) from None
    return corpora


def _load_docs(file: InputFile) -> list[Any]:
    """Return the Docs in a DocBin, without their user data."""
    _check_unpacked_size(file)
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError:
        problem = 'reading a DocBin needs spaCy. Install it with: pip install "ner_schemes_metric[spacy]"'
        raise InputError(problem, place=file.name) from None
    try:
        doc_bin = DocBin().from_bytes(file.data)
        doc_bin.user_data = []
        return list(doc_bin.get_docs(Vocab()))
    except (ValueError, TypeError, LookupError, AttributeError, ZeroDivisionError):
        raise InputError(_DAMAGED, place=file.name) from None


def _check_unpacked_size(file: InputFile) -> None:
    """Unpack the file piece by piece to measure it, because spaCy would unpack all of it at once."""
    unpacker = zlib.decompressobj()
    limit = file.unpacked_size_limit()
    try:
        for start in range(0, len(file.data), _PACKED_BYTES_AT_ONCE):
            limit.count(len(unpacker.decompress(file.data[start : start + _PACKED_BYTES_AT_ONCE])))
            if unpacker.eof:
                return
    except zlib.error:
        pass  # Invalid data gets the same error as data that ends too early.
    raise InputError(_DAMAGED, place=file.name)


def _is_doc_bin(file: InputFile) -> bool:
    return not file.is_folder and (file.suffix == ".spacy" or file.data.startswith(_ZLIB_SIGNATURE))


SPACY: Format = Format("spacy", "a DocBin", _is_doc_bin, _read_doc_bin)
