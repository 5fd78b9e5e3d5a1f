"""Tells which form the input has, and reads it into a batch of labels or of spans."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from ner_schemes.corpus.containers import Column, Rows, unwrap
from ner_schemes.corpus.labels import LabelBatch, is_logit_row, join_labels, read_labels, read_logit_rows
from ner_schemes.corpus.spans import SpanBatch, join_spans, read_spans
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, quoted

Batch = LabelBatch | SpanBatch


def read_batch(predictions: Any, references: Any) -> Batch:
    """Checks all that can be checked without the options. The batch shares no memory with the caller's lists."""
    expected, predicted = unwrap(references, REFERENCES), unwrap(predictions, PREDICTIONS)
    if sentence_count(predicted) != sentence_count(expected):
        raise ValueError(
            f"predictions and references differ in length: {sentence_count(predicted)} sentences against "
            f"{sentence_count(expected)}. Give one item for each sentence on both sides, [] where it has no spans."
        )
    expected_form, predicted_form = form_of(expected), form_of(predicted)
    if "labels" not in (expected_form, predicted_form):
        return read_spans(_as_rows(predicted), _as_rows(expected))
    if "spans" not in (expected_form, predicted_form):
        return read_labels(predicted, expected)
    side, spans = (REFERENCES, expected) if expected_form == "spans" else (PREDICTIONS, predicted)
    rows = _as_rows(spans)
    sentence = next(index for index, row in enumerate(rows) if row)
    if side == PREDICTIONS and is_logit_row(rows[sentence][0]):
        return read_labels(read_logit_rows(rows), expected)
    raise InputError(
        f"found the span {quoted(rows[sentence][0])}, but the other side holds tags or ids, and a span's offsets "
        "may count tokens or characters. Convert the tags with spans_from_tags.",
        side,
        sentence,
        0,
    )


def join_batches(batches: Sequence[Batch]) -> list[Batch]:
    """Joins each run of batches that are read in the same way."""
    joined: list[Batch] = []
    for _, run in groupby(batches, _reading):
        alike: list[Any] = list(run)
        join = join_labels if isinstance(alike[0], LabelBatch) else join_spans
        joined.append(join(alike) if len(alike) > 1 else alike[0])
    return joined


def sentence_count(side: Rows | Column) -> int:
    return len(side.lengths if isinstance(side, Column) else side)


def form_of(side: Rows | Column) -> str | None:
    """Whether the first item is one of "labels" or of "spans"; None where every sentence is empty."""
    if isinstance(side, Column):
        return "labels" if len(side.values) else None
    for row in side:
        if row:
            if isinstance(row[0], str):
                return "labels"
            is_compound = isinstance(row[0], list | tuple | Mapping) or np.ndim(row[0]) > 0
            return "spans" if is_compound else "labels"
    return None


def _as_rows(side: Rows | Column) -> Rows:
    return [[]] * len(side.lengths) if isinstance(side, Column) else side


def _reading(batch: Batch) -> object:
    if isinstance(batch, SpanBatch):
        return None
    return batch.reference_tags is None, batch.prediction_tags is None, batch.id2label, batch.logit_width
