"""Reads the objects of other libraries as items: those of spaCy, Presidio and Azure's Text Analytics SDK.

None of these libraries is imported. Their objects are recognised by their attributes.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import lengths_of
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, UNANNOTATED
from ner_schemes.corpus.values import has_fields
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, pluralize, quoted, warn
from ner_schemes.options import CHARACTER

_NOT_ANNOTATED = 0  # spaCy's ENT_IOB for a token that nobody annotated
_PLAIN_TYPES = frozenset((str, int, dict, tuple, list))


class Contents(NamedTuple):
    """Holds what was read from some items, in the forms that a corpus takes."""

    annotations: Any
    texts: list[str] | None = None
    tokens: list[list[str]] | None = None
    unit: str | None = None
    is_annotated: CodedRows | None = None  # for each token; None if all are


def is_tool_item(item: Any) -> bool:
    """Tell whether an object is a whole item: spaCy's Doc, Example or SpanGroup, or Azure's result for a document."""
    return _is_doc(item) or _is_example(item) or _is_span_group(item) or _is_azure_result(item)


def is_training_tuple(item: Any) -> bool:
    """Tell whether an item looks like spaCy's (text, {"entities": [...]})."""
    has_two_elements = isinstance(item, tuple | list) and len(item) == 2
    return has_two_elements and isinstance(item[0], str) and type(item[1]) is dict


def holds_tool_objects(rows: Sequence[Any]) -> bool:
    """Tell from the first item that is not empty whether the items are another library's objects."""
    for row in rows:
        if not isinstance(row, (list, tuple)):
            return is_tool_item(row)
        if row:
            if type(row[0]) in _PLAIN_TYPES:
                return is_training_tuple(row)
            return _is_spacy_span(row[0]) or _is_presidio_result(row[0]) or _is_azure_object(row[0])
    return False


def read_tool_objects(rows: Sequence[Any], corpus_name: str) -> Contents:
    """Convert the objects of another library to plain spans or tags, with any texts and tokens that they have."""
    if any(map(is_training_tuple, rows)):
        return read_training_tuples(rows, corpus_name)
    rows = [_open_item(row, corpus_name, index) for index, row in enumerate(rows)]
    docs = [_find_doc(row, corpus_name, index) for index, row in enumerate(rows)]
    spans = [list(map(_convert_span, row.ents if row is doc else row)) for row, doc in zip(rows, docs)]
    if all(doc is not None for doc in docs):
        texts, tokens = map(list, zip(*map(_read_text_and_tokens, docs)))
        return Contents(spans, texts, tokens, CHARACTER, _find_annotated_tokens(rows, docs, corpus_name))
    if any(map(_is_doc, rows)):
        index = next(index for index, doc in enumerate(docs) if doc is None)
        problem = "this item is a list, but others are spaCy Docs. Give a Doc for every item."
        raise InputError(problem, side=corpus_name, sentence=index)
    is_azure = any(_is_azure_object(span) for row in rows for span in row)  # Its offsets may also count UTF-16 units.
    return Contents(spans, unit=None if is_azure else CHARACTER)


def _find_annotated_tokens(rows: Sequence[Any], docs: Sequence[Any], corpus_name: str) -> CodedRows | None:
    """Return whether each token is annotated, or None if all are. In spaCy, an unannotated token is not even O."""
    by_item = [
        doc.to_array("ENT_IOB") != _NOT_ANNOTATED if row is doc else np.ones(len(doc), bool)
        for row, doc in zip(rows, docs)
    ]
    is_annotated = CodedRows(np.concatenate(by_item), lengths_of(by_item))
    if is_annotated.values.all():
        return None
    if not is_annotated.values.any():
        if group := next((name for doc in docs for name, spans in doc.spans.items() if len(spans)), None):
            problem = f"the Docs have span groups but no entities. For each Doc, give doc.spans[{quoted(group)}]."
            raise InputError(problem, side=corpus_name)
        if corpus_name == REFERENCES:
            warn("No token of these reference Docs is annotated, so all are ignored. Set doc.ents, even to [].")
    return is_annotated


def read_training_tuples(rows: Sequence[Any], corpus_name: str, group: str | None = None) -> Contents:
    """Read spaCy's training tuples, each of which is (text, {"entities": offsets or tags}).

    The dict may also have tokens under "words". If `group` is given, that span group under "spans" is read instead.
    """
    annotations = [_get_entities(row, group, corpus_name, index) for index, row in enumerate(rows)]
    texts = [text for text, _ in rows]
    given_tokens = [fields.get("words") for _, fields in rows]
    first_annotation = next(filter(None, annotations), None)
    are_tags = first_annotation is not None and isinstance(first_annotation[0], str | None)
    if not are_tags:
        return Contents(annotations, texts, None if None in given_tokens else given_tokens, CHARACTER)
    tokens = [text.split() if row is None else row for text, row in zip(texts, given_tokens)]
    all_tags = []
    for index, (annotation, row) in enumerate(zip(annotations, tokens)):
        tags = [UNANNOTATED if tag is None else tag for tag in annotation] if annotation else [OUTSIDE] * len(row)
        if len(tags) != len(row):
            counts = f"{pluralize(len(tags), 'tag')} for {pluralize(len(row), 'token')}"
            raise InputError(f'this item has {counts}. Put its tokens under "words".', side=corpus_name, sentence=index)
        all_tags.append(tags)
    return Contents(all_tags, texts, tokens)


def _get_entities(row: Any, group: str | None, corpus_name: str, index: int) -> Sequence[Any]:
    """Return the offsets or the tags of one training tuple."""
    if not is_training_tuple(row):
        problem = f'found {quoted(row)} among training tuples. Write each item as (text, {{"entities": [...]}}).'
        raise InputError(problem, side=corpus_name, sentence=index)
    entities = row[1].get("entities", row[1].get("ner")) if group is None else groups_of(row).get(group, [])
    if not isinstance(entities, list | tuple):
        problem = f'{quoted(row[1])} has no list under "entities". Give [] for a text with no entities.'
        raise InputError(problem, side=corpus_name, sentence=index)
    return entities


def groups_of(training_tuple: Any) -> Mapping[str, Any]:
    """Return the span groups of a training tuple, by name. Anything else has none."""
    groups = training_tuple[1].get("spans") if is_training_tuple(training_tuple) else None
    return groups if isinstance(groups, Mapping) else {}


def _is_doc(item: Any) -> bool:
    return hasattr(type(item), "set_ents")


def _is_example(item: Any) -> bool:
    return hasattr(type(item), "get_aligned_ner")


def _is_span_group(item: Any) -> bool:
    return hasattr(type(item), "has_overlap")


def _is_spacy_span(item: Any) -> bool:
    return hasattr(item, "start_char") and hasattr(item, "label_")


def _is_presidio_result(item: Any) -> bool:
    return hasattr(item, "entity_type") and hasattr(item, "start") and not has_fields(item)


def _is_azure_object(item: Any) -> bool:
    """Tell whether an object is from Azure's SDK, whose objects have the method `has_key` but are not a `Mapping`."""
    return hasattr(type(item), "has_key")


def _is_azure_result(item: Any) -> bool:
    """Tell whether an object is Azure's result for one document, which holds either entities or an error."""
    is_result = _is_azure_object(item) and "is_error" in item
    return is_result and (item["is_error"] or "entities" in item)


def _open_item(item: Any, corpus_name: str, index: int) -> Any:
    """Return the reference or predicted Doc of a spaCy Example, the entities of an Azure result, or else the item."""
    if _is_azure_result(item):
        if item["is_error"]:
            problem = f"Azure returned an error for this item: {quoted(item['error'])}. Send it again, or give []."
            raise InputError(problem, side=corpus_name, sentence=index)
        return item["entities"]
    if not _is_example(item):
        return item
    if corpus_name == REFERENCES:
        return item.reference
    if corpus_name == PREDICTIONS:
        return item.predicted
    problem = "a spaCy Example holds both references and predictions. Give example.reference or example.predicted."
    raise InputError(problem, side=corpus_name)


def _find_doc(row: Any, corpus_name: str, index: int) -> Any:
    """Return the spaCy Doc that an item is or belongs to. Return None for an empty list or another library's spans."""
    if _is_doc(row):
        return row
    if not _is_span_group(row):
        return row[0].doc if len(row) and _is_spacy_span(row[0]) else None
    try:
        return row.doc
    except RuntimeError:  # A span group holds only a weak reference to its Doc.
        problem = "the span group has outlived its Doc. Keep the Docs in a list while they are scored."
        raise InputError(problem, side=corpus_name, sentence=index) from None


def _read_text_and_tokens(doc: Any) -> tuple[str, list[str]]:
    """Read a Doc from its arrays, which is several times as fast as making a Token object for each token."""
    rows = doc.to_array(["ORTH", "SPACY"]).tolist()  # for each token: its string's key, and 1 if a space follows
    strings = doc.vocab.strings
    tokens = [strings[key] for key, _ in rows]
    return "".join([token + " " * has_space for token, (_, has_space) in zip(tokens, rows)]), tokens


def _convert_span(span: Any) -> Any:
    """Convert a span of spaCy, Presidio or Azure to a dict. Any other span is returned as it is."""
    if _is_spacy_span(span):
        return {"start": span.start_char, "end": span.end_char, "label": span.label_, "text": span.text}
    if _is_presidio_result(span):
        return {key: getattr(span, key, None) for key in ("start", "end", "entity_type", "score")}
    return dict(span) if _is_azure_object(span) else span
