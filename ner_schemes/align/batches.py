"""Reads what a caller passes as the two sides. Bare tags and ids skip the corpus, for speed."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ner_schemes.align.joining import Sides, stand_in_one_order
from ner_schemes.align.text_comparison import CorpusPair, unequal_counts
from ner_schemes.corpus.containers import unwrap
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.labels import LabelBatch, concat_labels, holds_labels, read_labels
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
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
    sides = Sides(as_corpus(expected, REFERENCES), as_corpus(predicted, PREDICTIONS))
    if texts is None and tokens is None and documents is None:
        return sides
    # They describe the references' items, and the predictions' too where those are the same.
    given = Corpus(sides.references.annotations, texts, tokens, documents=documents)
    described = sides.references.with_words(given.texts, given.tokens, given.documents)
    pair = CorpusPair(REFERENCES, described, PREDICTIONS, sides.predictions)
    if sides.predictions.has_words or len(sides.predictions) != len(described) or not stand_in_one_order(pair):
        return Sides(described, sides.predictions)
    return Sides(described, sides.predictions.with_words(given.texts, given.tokens))


def sentence_count(batch: Batch) -> int:
    return len(batch.lengths if isinstance(batch, LabelBatch) else batch.references)


def size_of(batch: Batch) -> int:
    """Its tags or spans."""
    if isinstance(batch, LabelBatch):
        return batch.size
    sides = batch.references.annotations, batch.predictions.annotations
    return sum(len(own.type if isinstance(own, SpanTable) else own.values) for own in sides)


def concat_batches(batches: Sequence[Batch]) -> list[Batch]:
    """Makes one of each run of batches that are read in the same way, so that a unit is worked out from all of them."""
    longer: list[Batch] = []
    for _, run in groupby(batches, _kind):
        alike: list[Any] = list(run)
        if len(alike) == 1:
            longer += alike
        elif isinstance(alike[0], LabelBatch):
            longer.append(concat_labels(alike))
        else:
            longer.append(Sides(*map(Corpus.concat, zip(*alike))))
    return longer


def _kind(batch: Batch) -> object:
    if isinstance(batch, LabelBatch):
        return batch.kind
    if len(batch.predictions) != len(batch.references) or any(side.origin or side.ids or side.meta for side in batch):
        return object()  # its items are joined by themselves
    return [side.layout for side in batch]


def _holds_labels(side: Any) -> bool | None:
    if isinstance(side, list):
        return False if holds_foreign(side) else holds_labels(side)
    return isinstance(side, CodedRows) if side.lengths.any() else None
