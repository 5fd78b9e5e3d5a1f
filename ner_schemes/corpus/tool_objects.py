"""Other libraries' objects as items: spaCy's documents, examples, spans and training tuples, and Presidio's results.

Neither library is imported. Their objects are known by their attributes.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import lengths_of
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, UNANNOTATED
from ner_schemes.corpus.values import has_fields
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, quoted, warn
from ner_schemes.options import CHARACTER

_MISSING = 0  # spaCy's ENT_IOB for a token that nobody annotated
_PLAIN = frozenset((str, int, dict, tuple, list))


class Contents(NamedTuple):
    """What items hold, in the forms that a corpus takes."""

    annotations: Any
    texts: list[str] | None = None
    tokens: list[list[str]] | None = None
    unit: str | None = None
    is_annotated: CodedRows | None = None


def is_spacy_item(item: Any) -> bool:
    """A Doc, an Example or a SpanGroup."""
    return _is_doc(item) or _is_example(item) or _is_group(item)


def is_training_tuple(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str) and type(item[1]) is dict


def holds_foreign(rows: Sequence[Any]) -> bool:
    """Looks no further than the first item that holds anything."""
    for row in rows:
        if not isinstance(row, (list, tuple)):
            return is_spacy_item(row)
        if row:
            if type(row[0]) in _PLAIN:
                return len(row) == 2 and is_training_tuple(row)
            return _is_span(row[0]) or _is_result(row[0])
    return False


def read_foreign(rows: Sequence[Any], side: str) -> Contents:
    if any(map(is_training_tuple, rows)):
        return read_training_tuples(rows, side)
    rows = [_doc_for(side, row) if _is_example(row) else row for row in rows]
    docs = [_doc_of(row, side, index) for index, row in enumerate(rows)]
    spans = [list(map(_as_plain_span, row.ents if row is doc else row)) for row, doc in zip(rows, docs)]
    if any(doc is None for doc in docs):
        if any(map(_is_doc, rows)):
            index = next(index for index, doc in enumerate(docs) if doc is None)
            raise InputError("found a list among Docs. Give a Doc for every sentence.", side=side, sentence=index)
        return Contents(spans, unit=CHARACTER)
    texts, tokens = map(list, zip(*map(_words_of, docs)))
    marks = [
        doc.to_array("ENT_IOB") != _MISSING if row is doc else np.ones(len(doc), bool) for row, doc in zip(rows, docs)
    ]
    is_annotated = CodedRows(np.concatenate(marks), lengths_of(marks))
    if is_annotated.values.all():
        return Contents(spans, texts, tokens, CHARACTER)
    if not is_annotated.values.any():
        if group := next((name for doc in docs for name, held in doc.spans.items() if len(held)), None):
            problem = f"the Docs have span groups but no entities. Give each one's doc.spans[{quoted(group)}]."
            raise InputError(problem, side=side)
        if side == REFERENCES:
            warn("No token of these reference Docs is annotated, so all are ignored. Set doc.ents, if only to [].")
    return Contents(spans, texts, tokens, CHARACTER, is_annotated)


def read_training_tuples(rows: Sequence[Any], side: str, group: str | None = None) -> Contents:
    """Each is (text, {"entities": offsets or tags}), perhaps with "words", and with span groups under "spans"."""
    annotations = []
    for index, row in enumerate(rows):
        if not is_training_tuple(row):
            problem = f'found {quoted(row)} among training tuples. Write each as (text, {{"entities": [...]}}).'
            raise InputError(problem, side=side, sentence=index)
        held = row[1].get("entities", row[1].get("ner")) if group is None else groups_of(row).get(group, [])
        if not isinstance(held, list | tuple):
            problem = f'{quoted(row[1])} has no list under "entities". Give [] for a text with none.'
            raise InputError(problem, side=side, sentence=index)
        annotations.append(held)
    texts, words = [row[0] for row in rows], [row[1].get("words") for row in rows]
    if not isinstance(next(filter(None, annotations), [()])[0], str | None):
        return Contents(annotations, texts, None if None in words else words, CHARACTER)
    tokens = [text.split() if own is None else own for text, own in zip(texts, words)]
    tags = [
        [UNANNOTATED if tag is None else tag for tag in row] or [OUTSIDE] * len(own)
        for row, own in zip(annotations, tokens)
    ]
    for index, (row, own) in enumerate(zip(tags, tokens)):
        if len(row) != len(own):
            problem = f'there are {len(row)} tags for {len(own)} tokens. Put the tokens under "words".'
            raise InputError(problem, side=side, sentence=index)
    return Contents(tags, texts, tokens)


def groups_of(training_tuple: Any) -> Mapping[str, Any]:
    groups = training_tuple[1].get("spans") if is_training_tuple(training_tuple) else None
    return groups if isinstance(groups, Mapping) else {}


def _is_doc(item: Any) -> bool:
    return hasattr(type(item), "set_ents")


def _is_example(item: Any) -> bool:
    return hasattr(type(item), "get_aligned_ner")


def _is_group(item: Any) -> bool:
    return hasattr(type(item), "has_overlap")


def _is_span(item: Any) -> bool:
    return hasattr(item, "start_char") and hasattr(item, "label_")


def _is_result(item: Any) -> bool:
    return hasattr(item, "entity_type") and hasattr(item, "start") and not has_fields(item)


def _doc_for(side: str, example: Any) -> Any:
    if side == REFERENCES:
        return example.reference
    if side == PREDICTIONS:
        return example.predicted
    raise InputError("an Example holds both sides. Give each one's reference, or its predicted.", side=side)


def _doc_of(row: Any, side: str, index: int) -> Any:
    """None for a list that is empty, or not of spaCy's spans."""
    if _is_doc(row):
        return row
    if not _is_group(row):
        return row[0].doc if len(row) and _is_span(row[0]) else None
    try:
        return row.doc
    except RuntimeError:  # a group holds only a weak reference
        problem = "the span group has outlived its Doc. Keep the Docs in a list while they are scored."
        raise InputError(problem, side=side, sentence=index) from None


def _words_of(doc: Any) -> tuple[str, list[str]]:
    """Several times as fast as making a Token of each."""
    rows, strings = doc.to_array(["ORTH", "SPACY"]).tolist(), doc.vocab.strings
    words = [strings[key] for key, _ in rows]
    return "".join([word + " " * has_space for word, (_, has_space) in zip(words, rows)]), words


def _as_plain_span(span: Any) -> Any:
    if _is_span(span):
        return {"start": span.start_char, "end": span.end_char, "label": span.label_, "text": span.text}
    if _is_result(span):
        return {key: getattr(span, key, None) for key in ("start", "end", "entity_type", "score")}
    return span
