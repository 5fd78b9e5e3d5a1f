"""spaCy's DocBin, the .spacy file. It is msgpack packed by zlib, and holds no pickle."""

import zlib
from typing import Any

import numpy as np

from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.formats.interface import Format, InputFile, Request
from ner_schemes.formats.spacy_layers import chosen_layers
from ner_schemes.messages import InputError

_ENTITIES = "ents"
_STEP = 1 << 14  # packed bytes, which unpack to 17 MB at most
_DAMAGED = "this is no DocBin, or it is damaged. Write it again with DocBin.to_disk."


def _read(file: InputFile, request: Request) -> list[Corpus]:
    docs = _docs(file)
    try:
        groups = list(dict.fromkeys(name for doc in docs for name, held in doc.spans.items() if len(held)))
        layers = list(chosen_layers(request, _ENTITIES, any(doc.ents for doc in docs), groups))
        items = [docs if name == _ENTITIES else [doc.spans.setdefault(name, []) for doc in docs] for name, _ in layers]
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
    data, unpacker, size = file.data, zlib.decompressobj(), 0
    try:
        for start in range(0, len(data), _STEP):
            size += len(unpacker.decompress(data[start : start + _STEP]))
            if size > file.max_bytes:
                raise file.too_large("unpacks to")
            if unpacker.eof:
                return
    except zlib.error:
        pass
    raise InputError(_DAMAGED, place=file.name)


def _claims(file: InputFile) -> bool:
    return not file.is_folder and (file.suffix == ".spacy" or file.data.startswith(b"x\x9c"))


SPACY: Format = Format("spacy", "a DocBin", _claims, _read)
