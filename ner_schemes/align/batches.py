"""Reads the predictions and references that a caller passes into a batch, and concatenates batches.

For speed, tags or label ids with no text become a `LabelBatch` of small arrays. Anything else becomes two corpora.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ner_schemes.align.corpora import CorpusPair, ReferencesAndPredictions, unequal_counts_error
from ner_schemes.align.id_matching import are_in_same_order
from ner_schemes.arrays import lengths_of
from ner_schemes.corpus.containers import unwrap
from ner_schemes.corpus.copies import adopt_corpus
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.labels import LabelBatch, concat_labels, holds_labels, read_labels
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tool_objects import holds_tool_objects
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError

Batch = LabelBatch | ReferencesAndPredictions


def read_batch(
    predictions: Any, references: Any, texts: Any = None, tokens: Any = None, documents: Any = None
) -> Batch:
    """Read the inputs of `score`, and check all that can be checked before the options are known.

    The batch shares no array with the caller, who may therefore reuse the inputs.
    """
    predictions, references = adopt_corpus(predictions), adopt_corpus(references)
    expected = references if type(references) is Corpus else unwrap(references, REFERENCES)
    predicted = predictions if type(predictions) is Corpus else unwrap(predictions, PREDICTIONS)
    has_only_annotations = texts is None and tokens is None and documents is None
    if type(expected) is not Corpus and type(predicted) is not Corpus:
        if len(predicted) != len(expected):
            raise unequal_counts_error(len(predicted), len(expected))
        are_bare_labels = has_only_annotations and _holds_labels(expected) and _holds_labels(predicted)
        if are_bare_labels:
            try:
                return read_labels(predicted, expected)  # type: ignore[arg-type]
            except InputError:
                # Truncated predictions are kept as corpora, because the option `missing` may still allow them.
                if not _may_be_truncated(predicted, expected):
                    raise
    corpora = ReferencesAndPredictions(as_corpus(expected, REFERENCES), as_corpus(predicted, PREDICTIONS))
    return corpora if has_only_annotations else _add_texts(corpora, texts, tokens, documents)


def sentence_count(batch: Batch) -> int:
    return len(batch.lengths if isinstance(batch, LabelBatch) else batch.references)


def size_of(batch: Batch) -> int:
    """Return the number of tags or spans in a batch, as a measure of its memory."""
    if isinstance(batch, LabelBatch):
        return batch.size
    both = batch.references.annotations, batch.predictions.annotations
    return sum(len(rows.type if isinstance(rows, SpanTable) else rows.values) for rows in both)


def concat_batches(batches: Sequence[Batch]) -> list[Batch]:
    """Concatenate consecutive batches that have the same form. The spans' unit is then inferred from all at once."""
    if any(map(_holds_truncated_labels, batches)):  # One warning then counts the truncated sentences of all batches.
        batches = [_as_corpora(batch) if isinstance(batch, LabelBatch) else batch for batch in batches]
    concatenated: list[Batch] = []
    for _, group in groupby(batches, _form_of):
        run: list[Any] = list(group)
        if len(run) == 1:
            concatenated += run
        elif isinstance(run[0], LabelBatch):
            concatenated.append(concat_labels(run))
        else:
            concatenated.append(ReferencesAndPredictions(*map(Corpus.concat, zip(*run))))
    return concatenated


def _add_texts(corpora: ReferencesAndPredictions, texts: Any, tokens: Any, documents: Any) -> ReferencesAndPredictions:
    """Add the texts, tokens and documents to the references.

    The predictions get the texts and tokens too, if they have none and their items are in the references' order.
    """
    references, predictions = corpora
    checked_corpus = Corpus(references.annotations, texts, tokens, documents=documents)
    references = references.with_columns(checked_corpus.texts, checked_corpus.tokens, checked_corpus.documents)
    pair = CorpusPair(REFERENCES, references, PREDICTIONS, predictions)
    can_borrow_text = not predictions.has_text and pair.has_equal_lengths
    if can_borrow_text and are_in_same_order(pair):
        predictions = predictions.with_columns(checked_corpus.texts, checked_corpus.tokens)
    return ReferencesAndPredictions(references, predictions)


def _form_of(batch: Batch) -> object:
    """Return a value that is equal for batches that can be concatenated."""
    if isinstance(batch, LabelBatch):
        return batch.kind
    may_have_ids = any(corpus.origin or corpus.ids or corpus.meta for corpus in batch)
    if may_have_ids or len(batch.predictions) != len(batch.references):
        return object()  # This equals no other value, so the batch's items are joined without other batches.
    return [corpus.layout for corpus in batch]


def _holds_labels(rows: Any) -> bool:
    """Tell whether unwrapped rows hold at least one tag or label id, and not spans or a tool's objects."""
    if isinstance(rows, list):
        return not holds_tool_objects(rows) and bool(holds_labels(rows))
    return isinstance(rows, CodedRows) and bool(rows.lengths.any())


def _may_be_truncated(predicted: Any, expected: Any) -> bool:
    """Tell whether some predicted sentences are shorter than their references, and none is longer."""
    predicted_lengths, reference_lengths = (
        rows.lengths if isinstance(rows, CodedRows) else lengths_of(rows) for rows in (predicted, expected)
    )
    return bool((predicted_lengths <= reference_lengths).all() and (predicted_lengths < reference_lengths).any())


def _holds_truncated_labels(batch: Batch) -> bool:
    """Tell whether a batch has tags but no text, and was kept as corpora because its predictions may be truncated."""
    if isinstance(batch, LabelBatch) or batch.references.has_text:
        return False
    predicted, expected = batch.predictions.tags, batch.references.tags
    if predicted is None or expected is None or len(predicted) != len(expected):
        return False
    return _may_be_truncated(predicted, expected)


def _as_corpora(batch: LabelBatch) -> ReferencesAndPredictions:
    """Convert a batch of labels to two corpora, so that it can be concatenated with other corpora."""
    corpora = []
    for labels in batch.sides:
        are_named_ids = batch.id2label is not None and labels.tags == batch.id2label
        rows = CodedRows(labels.values, batch.lengths, labels.tags, are_named_ids, labels.logit_width)
        corpora.append(Corpus(rows))
    return ReferencesAndPredictions(*corpora)
