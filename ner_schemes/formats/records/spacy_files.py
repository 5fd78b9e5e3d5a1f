"""spaCy's files: the DocBin, which is msgpack packed by zlib and holds no pickle, and training tuples."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.tool_objects import groups_of, is_training_tuple, read_training_tuples
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.interface import Format, InputFile, Request
from ner_schemes.formats.records.table import BARE_KEY, RecordTable
from ner_schemes.messages import REFERENCES, InputError, quoted

_OF_DOCS, _OF_TUPLES = "ents", "entities"
_STEP = 1 << 14  # packed bytes, which unpack to 17 MB at most
_DAMAGED = "this is no DocBin, or it is damaged. Write it again with DocBin.to_disk."


def holds_training_tuples(table: RecordTable, request: Request) -> bool:
    return len(table.values.children) == 1 and is_training_tuple(_as_written(table.records[0]))


def read_tuples(table: RecordTable, request: Request) -> list[Corpus]:
    rows = list(map(_as_written, table.records))
    groups = list(dict.fromkeys(name for row in rows for name in groups_of(row)))
    has_entities = any(is_training_tuple(row) and (row[1].get(_OF_TUPLES) or row[1].get("ner")) for row in rows)
    corpora = []
    for field, rivals in _chosen_layers(request, _OF_TUPLES, has_entities, groups):
        items = table.items.with_origin(field=field, rival_fields=rivals).replaced(records=None)
        found = read_training_tuples(rows, field, None if field == _OF_TUPLES else field)
        corpora.append(corpus_of(items, found.annotations, unit=found.unit, texts=found.texts, tokens=found.tokens))
    return corpora


def _as_written(record: Any) -> Any:
    """A record that is only a list was put under a key."""
    return record.get(BARE_KEY, record)


def _chosen_layers(
    request: Request, entities: str, has_entities: bool, groups: Sequence[str]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    """For each side that the file can give: its entities or a span group, and the rivals that nobody ruled out."""
    is_named = all(each.field for each in request.wanted)
    layers = [*groups, entities]
    for side, field in request.wanted if is_named else request.wanted[:1]:
        if field and field not in layers:
            raise InputError(f"there is no span group {quoted(field)}. Use ", *suggest_values(side, layers), ".")
        if not field and groups and not has_entities:
            raise InputError("there are span groups but no entities. Use ", *suggest_values(side, layers), ".")
        yield field or entities, () if field or side == REFERENCES else tuple(groups)


def _read_doc_bin(file: InputFile, request: Request) -> list[Corpus]:
    docs = _docs(file)
    try:
        groups = list(dict.fromkeys(name for doc in docs for name, held in doc.spans.items() if len(held)))
        layers = list(_chosen_layers(request, _OF_DOCS, any(doc.ents for doc in docs), groups))
        items = [docs if name == _OF_DOCS else [doc.spans.setdefault(name, []) for doc in docs] for name, _ in layers]
        for doc in docs:
            doc.spans.clear()  # so that a choice of the entities stands
        corpora = []
        for (field, rivals), own, wanted in zip(layers, items, request.wanted):
            origin = Origin(file.name, SPACY.name, "record", field=field, rival_fields=rivals)
            corpora.append(corpus_of(Items(origin, lines=np.arange(len(docs)) + 1), own, wanted.side or field))
    except InputError as error:
        raise error.moved(place=error.place or file.name) from None
    return corpora


def _docs(file: InputFile) -> list[Any]:
    _check_size(file)
    try:
        from spacy.tokens import DocBin
        from spacy.vocab import Vocab
    except ImportError:
        problem = 'reading a DocBin needs spaCy. Install "ner_schemes_metric[spacy]".'
        raise InputError(problem, place=file.name) from None
    try:
        packed = DocBin().from_bytes(file.data)
        packed.user_data = []
        return list(packed.get_docs(Vocab()))
    except (ValueError, TypeError, LookupError, AttributeError, ZeroDivisionError):
        raise InputError(_DAMAGED, place=file.name) from None


def _check_size(file: InputFile) -> None:
    """spaCy would unpack it all at once."""
    data, unpacker, limit = file.data, zlib.decompressobj(), file.unpacked_size_limit()
    try:
        for start in range(0, len(data), _STEP):
            limit.count(len(unpacker.decompress(data[start : start + _STEP])))
            if unpacker.eof:
                return
    except zlib.error:
        pass
    raise InputError(_DAMAGED, place=file.name)


def _claims(file: InputFile) -> bool:
    return not file.is_folder and (file.suffix == ".spacy" or file.data.startswith(b"x\x9c"))


SPACY: Format = Format("spacy", "a DocBin", _claims, _read_doc_bin)
