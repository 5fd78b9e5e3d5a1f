"""Reads what a caller passes as the two sides. Bare tags and ids skip the corpus, for speed."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ner_schemes.align.joining import Sides, unequal_counts
from ner_schemes.arrays import flatten
from ner_schemes.corpus.containers import unwrap
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.labels import LabelBatch, holds_labels, join_labels, read_labels
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tool_objects import holds_foreign
from ner_schemes.messages import PREDICTIONS, REFERENCES

Batch = LabelBatch | Sides


def read_batch(
    predictions: Any, references: Any, texts: Any = None, tokens: Any = None, documents: Any = None
) -> Batch:
    """Checks all that can be checked without the options. The batch shares no array with the caller."""
    predictions, references = adopted(predictions), adopted(references)
    expected = references if type(references) is Corpus else unwrap(references, REFERENCES)
    predicted = predictions if type(predictions) is Corpus else unwrap(predictions, PREDICTIONS)
    if type(expected) is not Corpus and type(predicted) is not Corpus:
        if len(predicted) != len(expected):
            raise unequal_counts(len(predicted), len(expected))
        forms = _holds_labels(expected), _holds_labels(predicted)
        if texts is None and tokens is None and documents is None and forms == (True, True):
            return read_labels(predicted, expected)  # type: ignore[arg-type]
    sides = Sides(as_corpus(predicted, PREDICTIONS), as_corpus(expected, REFERENCES))
    if texts is None and tokens is None and documents is None:
        return sides
    # They describe the references' items, and the predictions' too where those are the same.
    given = Corpus(sides.references.annotations, texts, tokens, documents=documents)
    described = sides.references.with_words(given.texts, given.tokens, given.documents)
    is_in_order = sides.predictions.ids is None or sides.references.ids in (None, sides.predictions.ids)
    if sides.predictions.has_words or len(sides.predictions) != len(described) or not is_in_order:
        return Sides(sides.predictions, described)
    return Sides(sides.predictions.with_words(given.texts, given.tokens), described)


def sentence_count(batch: Batch) -> int:
    return len(batch.lengths if isinstance(batch, LabelBatch) else batch.references)


def size_of(batch: Batch) -> int:
    """Its tags or spans."""
    if isinstance(batch, LabelBatch):
        return batch.size
    return sum(int(corpus.annotations.lengths.sum()) for corpus in batch)


def form_of(batch: Batch) -> str | None:
    """Such as "tags against spans". None for a batch of empty sentences, which fits any form."""
    if isinstance(batch, LabelBatch):
        return batch.form
    forms = ["spans" if side.tags is None else "ids" if side.tags.strings is None else "tags" for side in batch]
    return " against ".join(dict.fromkeys(forms)) if size_of(batch) else None


def join_batches(batches: Sequence[Batch]) -> list[Batch]:
    """Joins each run of batches that are read in the same way, so that a unit is worked out from all of them."""
    joined: list[Batch] = []
    for _, run in groupby(batches, _reading):
        alike: list[Any] = list(run)
        if len(alike) == 1:
            joined += alike
        elif isinstance(alike[0], LabelBatch):
            joined.append(join_labels(alike))
        else:
            joined.append(Sides(*map(_joined_corpus, zip(*alike))))
    return joined


def _joined_corpus(parts: Sequence[Corpus]) -> Corpus:
    first = parts[0]
    annotations: list[Any] = [part.annotations for part in parts]
    return first.replaced(
        annotations=type(first.annotations).joined(annotations),
        texts=None if first.texts is None else tuple(flatten(part.texts or () for part in parts)),
        tokens=None if first.tokens is None else CodedRows.joined([p.tokens for p in parts if p.tokens is not None]),
        documents=None if first.documents is None else tuple(flatten(part.documents or () for part in parts)),
        unread_answers=None if first.unread_answers is None else tuple(flatten(p.unread_answers or () for p in parts)),
        is_annotated=first.is_annotated and CodedRows.joined([p.is_annotated for p in parts if p.is_annotated]),
        meta=None,
    )


def _reading(batch: Batch) -> object:
    if isinstance(batch, LabelBatch):
        return batch.reference_tags is None, batch.prediction_tags is None, batch.id2label, batch.logit_width
    if len(batch.predictions) != len(batch.references) or any(side.origin or side.ids for side in batch):
        return object()  # its items are matched up by themselves
    return [
        (
            side.unit,
            side.spans is not None and side.spans.options,
            side.is_annotated is None,
            [each is None for each in (side.texts, side.tokens, side.documents, side.unread_answers)],
            (tags := side.tags) is not None and (tags.holds_ids, tags.holds_ids and tags.strings, tags.logit_width),
        )
        for side in batch
    ]


def _holds_labels(side: Any) -> bool | None:
    if isinstance(side, list):
        return False if holds_foreign(side) else holds_labels(side)
    return isinstance(side, CodedRows) if side.lengths.any() else None
