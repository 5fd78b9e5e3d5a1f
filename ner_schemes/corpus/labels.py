"""Reads tags, label ids and logits into a compact batch. What the tags mean is left until the options are known."""

import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from enum import Enum
from itertools import compress, pairwise
from numbers import Real
from operator import ne
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import (
    Array,
    encode_rows,
    flatten,
    lengths_of,
    locate,
    merge_codes,
    new_vocabulary,
    offsets_of,
    owners_of,
    ranks_within,
    shrink,
)
from ner_schemes.corpus.containers import NAN_ID, Rows, best_labels
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.values import as_plain
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Part, Setting, quoted
from ner_schemes.options import IGNORED_ID, MAX_LABEL_ID

_SURE_TAG = re.compile(r"O\Z|[BI][-_].")


class Labels(NamedTuple):
    """One side of a batch."""

    side: str
    values: Array
    tags: tuple[str, ...] | None  # what the values stand for; None for bare ids
    logit_width: int = 0


class LabelBatch(NamedTuple):
    """Sides on the same tokens, the references first, at about a byte a token. Ignored positions are removed."""

    lengths: Array
    sides: tuple[Labels, ...]
    marking: Collection[str] = (REFERENCES,)  # the sides that may mark positions to ignore
    positions: Array | None = None  # each token's place in its sentence before removal
    id2label: tuple[str, ...] | None = None  # a ClassLabel column's names, for bare ids that face it

    @property
    def size(self) -> int:
        return len(self.sides[0].values)

    @property
    def kind(self) -> object:
        return [(side.tags is None, side.logit_width) for side in self.sides], self.id2label

    def picked(self, tokens: Array | slice, lengths: Array, positions: Array | None) -> "LabelBatch":
        sides = tuple(side._replace(values=side.values[tokens]) for side in self.sides)
        return self._replace(lengths=lengths, sides=sides, positions=positions)

    def error(self, token: int, side: str, *parts: Part) -> InputError:
        sentence, position = locate(token, self.lengths)
        position = position if self.positions is None else int(self.positions[token])
        return InputError(*parts, side=side, sentence=sentence, position=position)


def holds_labels(rows: Iterable[Sequence[Any]]) -> bool | None:
    """Whether the first thing in the rows is a tag, an id or logits, and not a span; None where all are empty."""
    for row in rows:
        if row:
            first = row[0]
            if isinstance(first, (str, int, dict)):
                return not isinstance(first, dict)
            return isinstance(first, Real | Enum | None) or getattr(first, "ndim", 1) == 0 or is_logit_row(first)
    return None


def tokens_and_tags(rows: Rows) -> tuple[Rows, Rows] | None:
    """For pairs such as ("York", "B-LOC"). They are mentions unless some label is O, or starts as B- or I- does."""
    first = next(filter(None, rows), [None])[0]
    if not isinstance(first, tuple | list) or len(first) != 2:
        return None
    pairs = flatten(rows)
    try:
        names = {name for _, name in pairs}
    except (TypeError, ValueError):
        return None
    if not any(isinstance(name, str) and _SURE_TAG.match(name) for name in map(as_plain, names)):
        return None
    return [[token for token, _ in row] for row in rows], [[tag for _, tag in row] for row in rows]


def read_labels(predictions: Rows | CodedRows, references: Rows | CodedRows) -> LabelBatch:
    if isinstance(predictions, list) and isinstance(references, list):
        both = None if _holds_logits(predictions) else _encode_both(predictions, references)
        if both is not None:
            return label_batch(both)
    return label_batch(
        {REFERENCES: as_labels(references, REFERENCES), PREDICTIONS: as_labels(predictions, PREDICTIONS)}
    )


def as_labels(rows: Rows | CodedRows, side: str) -> CodedRows:
    if isinstance(rows, CodedRows):
        return rows
    if side != REFERENCES and _holds_logits(rows):
        return _read_logit_rows(rows, side)
    vocabulary = new_vocabulary()
    try:
        codes = encode_rows(rows, vocabulary)
    except TypeError:
        raise _first_stranger((side, rows)) from None
    return _typed_column(codes, lengths_of(rows), tuple(vocabulary), rows, side)


def _holds_logits(rows: Rows) -> bool:
    first = next(filter(None, rows), "O")[0]
    return not isinstance(first, (str, int)) and is_logit_row(first)


def _read_logit_rows(rows: Rows, side: str) -> CodedRows:
    scores, lengths = flatten(rows), lengths_of(rows)
    width = len(scores[0])
    try:
        return CodedRows(best_labels(np.array(scores, float).reshape(len(scores), width)), lengths, logit_width=width)
    except (TypeError, ValueError):
        index = next((i for i, row in enumerate(scores) if not is_logit_row(row) or len(row) != width), 0)
        problem = f"found {quoted(scores[index])} among logits of {width} numbers each. Use one form throughout."
        sentence, position = locate(index, lengths)
        raise InputError(problem, side=side, sentence=sentence, position=position) from None


def is_logit_row(item: Any) -> bool:
    if hasattr(item, "tolist"):
        item = item.tolist()
    return isinstance(item, list | tuple) and bool(item) and all(isinstance(value, Real) for value in item)


def concat_labels(batches: Sequence[LabelBatch]) -> LabelBatch:
    """The batches must be of one `kind`."""
    sides = []
    for parts in zip(*(batch.sides for batch in batches)):
        values, tags = merge_codes([(part.values, part.tags or ()) for part in parts])
        sides.append(parts[0]._replace(values=values, tags=None if parts[0].tags is None else tags))
    positions = None
    if any(batch.positions is not None for batch in batches):
        each = [ranks_within(batch.lengths) if batch.positions is None else batch.positions for batch in batches]
        positions = shrink(np.concatenate(each))
    lengths = np.concatenate([batch.lengths for batch in batches])
    return batches[0]._replace(lengths=lengths, sides=tuple(sides), positions=positions)


def split_labels(batch: LabelBatch, tokens: int) -> list[LabelBatch]:
    """Whole sentences, in parts of about so many tokens."""
    if batch.size <= tokens:
        return [batch]
    offsets = offsets_of(batch.lengths)
    cuts = sorted({0, *offsets.searchsorted(np.arange(0, batch.size, tokens)).tolist(), len(batch.lengths)})
    parts = []
    for first, last in pairwise(cuts):
        own = slice(offsets[first], offsets[last])
        positions = None if batch.positions is None else batch.positions[own]
        parts.append(batch.picked(own, batch.lengths[first:last], positions))
    return parts


def _encode_both(predictions: Rows, references: Rows) -> dict[str, CodedRows] | None:
    """Looks up only the predicted sentences that differ from their references; comparing lists is far cheaper.

    None where the sentences' lengths differ.
    """
    vocabulary = new_vocabulary()
    try:
        reference_codes = encode_rows(references, vocabulary)
        differs = bytearray(map(ne, predictions, references))
        changed = list(compress(predictions, differs))
        changed_codes = encode_rows(changed, vocabulary)
    except (TypeError, ValueError):
        raise _first_stranger((REFERENCES, references), (PREDICTIONS, predictions)) from None
    lengths, is_changed = lengths_of(references), np.frombuffer(differs, bool)
    if lengths.compress(is_changed).tolist() != list(map(len, changed)):
        return None
    prediction_codes = reference_codes.astype(changed_codes.dtype)
    prediction_codes[is_changed.repeat(lengths)] = changed_codes
    labels = tuple(vocabulary)
    return {
        REFERENCES: _typed_column(reference_codes, lengths, labels, references, REFERENCES),
        PREDICTIONS: _typed_column(prediction_codes, lengths, labels, predictions, PREDICTIONS),
    }


def _typed_column(codes: Array, lengths: Array, labels: tuple[Any, ...], rows: Rows, side: str) -> CodedRows:
    """Settles whether a side is tags or ids from its distinct labels, so that no check visits every token."""
    if set(map(type, labels)) <= {str}:
        return CodedRows(codes, lengths, labels)
    labels = tuple(label.value if isinstance(label, Enum) else label for label in labels)
    forms = {_form_of(labels[code]) for code in np.bincount(codes).nonzero()[0].tolist()}
    if forms == {"tags"}:
        return CodedRows(codes, lengths, tuple(str(label) if isinstance(label, str) else "O" for label in labels))
    if forms == {"ids"}:
        return CodedRows(np.array([int(label) if _form_of(label) == "ids" else 0 for label in labels])[codes], lengths)
    raise _first_stranger((side, rows))


def _form_of(label: Any) -> str | None:
    if isinstance(label, str):
        return "tags"
    if getattr(label, "ndim", None) == 0:
        label = label.item()
    is_id = isinstance(label, int | float) and not isinstance(label, bool) and abs(label) < 2**63 and label % 1 == 0
    return "ids" if is_id else None


def _first_stranger(*sides: tuple[str, Rows]) -> InputError:
    for side, rows in sides:
        first_form = None
        for sentence, row in enumerate(rows):
            for position, label in enumerate(row):
                form = _form_of(label)
                first_form = first_form or form
                if form is None or form != first_form:
                    place = f"among {first_form}" if first_form else "where a tag or a label id belongs"
                    advice = "Give each sentence as a list of tags, of ids or of spans, in one form throughout."
                    return InputError(
                        f"found {quoted(label)} {place}. {advice}", side=side, sentence=sentence, position=position
                    )
    return InputError("The labels cannot be compared. Give tags as strings and label ids as integers.")


def check_lengths(predicted: Array, expected: Array, side: str = PREDICTIONS) -> None:
    if predicted is not expected and (unequal := (predicted != expected).nonzero()[0]).size:
        sentence = int(unequal[0])
        raise InputError(
            f"its length is {predicted[sentence]} but the reference's length is {expected[sentence]}. "
            "Give one label for each token on both sides.",
            side=side,
            sentence=sentence,
        )


def label_batch(columns: Mapping[str, CodedRows], marking: Collection[str] = (REFERENCES,)) -> LabelBatch:
    lengths, sides, is_kept = next(iter(columns.values())).lengths, [], None
    for side, column in columns.items():
        if is_kept is not None and not np.array_equal(column.lengths, lengths):
            column = _padded(column, CodedRows(is_kept, lengths))
        check_lengths(column.lengths, lengths, side)
        sides.append(Labels(side, column.values, column.strings, column.logit_width))
        if side in marking and column.holds_ids:
            is_own = column.values != IGNORED_ID
            is_kept = is_own if is_kept is None else is_kept & is_own
    batch = LabelBatch(lengths, tuple(sides), marking)
    if not any(column.holds_ids for column in columns.values()):
        return batch
    if is_kept is not None:
        batch = without_ignored(batch, is_kept)
    sides = [
        own._replace(values=_checked_ids(batch, own)) if column.holds_ids else own
        for own, column in zip(batch.sides, columns.values())
    ]
    names = next((column.strings for column in columns.values() if column.are_ids), None)
    has_bare_ids = any(side.tags is None for side in sides)
    return batch._replace(sides=tuple(sides), id2label=names if has_bare_ids else None)


def _padded(labels: CodedRows, is_kept: CodedRows) -> CodedRows:
    """Labels as a CRF returns them, made as long as references that are padded. Any others are left as they are.

    Either there is one for each position that is kept, or each sentence stops at its last such position, or one past it
    where it also opens with a special token.
    """
    kept, rank = is_kept.values, ranks_within(is_kept.lengths)
    reach = np.zeros(len(is_kept), np.int64)
    np.maximum.at(reach, owners_of(is_kept.lengths)[kept], rank[kept] + 1)
    has_specials = not kept[rank == 0].any()
    stops = [reach, np.minimum(reach + 1, is_kept.lengths)] if has_specials else [reach]
    if np.array_equal(labels.lengths, is_kept.where(kept).lengths):
        is_given = kept
    elif any(np.array_equal(labels.lengths, stop) for stop in stops):
        is_given = rank < labels.lengths.repeat(is_kept.lengths)
    else:
        return labels
    values = np.zeros(len(kept), labels.values.dtype)
    values[is_given] = labels.values
    return dataclasses.replace(labels, values=values, lengths=is_kept.lengths, scores=None)


def without_ignored(batch: LabelBatch, is_kept: Array) -> LabelBatch:
    kept = is_kept.nonzero()[0]
    if len(kept) == batch.size:
        return batch
    offsets = offsets_of(batch.lengths)
    lengths = np.diff(kept.searchsorted(offsets))
    positions = shrink(kept - offsets[:-1].repeat(lengths)) if batch.positions is None else batch.positions[kept]
    return batch.picked(kept, lengths, positions)


def unnamed_id(number: int) -> list[Part]:
    return [f"the id {number} is not in ", Setting("id2label"), ". Give all of the model's labels there."]


def _checked_ids(batch: LabelBatch, labels: Labels) -> Array:
    """A compact copy: the caller may reuse its array for the next batch."""
    side, ids = labels.side, labels.values
    highest = MAX_LABEL_ID if labels.tags is None else len(labels.tags) - 1
    is_id = (ids >= 0) & (ids <= highest)
    if ids.dtype.kind == "f":
        is_id &= ids == np.floor(ids)
    if is_id.all():
        return ids.astype(np.min_scalar_type(int(ids.max(initial=0))))
    token = int(is_id.argmin())
    value = ids[token].item()
    if value == NAN_ID and side != REFERENCES:
        problem = "the logits hold NaN. The model has diverged or overflowed."
    elif value == IGNORED_ID:
        problem = f"found {IGNORED_ID} where the reference has a label. Only references mark positions to ignore."
    elif highest < value <= MAX_LABEL_ID and value % 1 == 0:
        raise batch.error(token, side, *unnamed_id(value))
    else:
        problem = f"{value} is not a label id. Ids count from 0, and {IGNORED_ID} marks a reference to ignore."
    raise batch.error(token, side, problem)
