"""Reads tags, label ids and logits into a compact batch of integer arrays.

A label is a tag, such as "B-PER", or a label id. What a tag means depends on the options, so decoding.py interprets it.
"""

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
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Part, Setting, pluralize, quoted
from ner_schemes.options import IGNORED_ID, MAX_LABEL_ID

_CERTAINLY_A_TAG = re.compile(r"O\Z|[BI][-_].")


class Labels(NamedTuple):
    """Holds the labels of one corpus in a batch."""

    corpus_name: str  # for messages, such as "references"
    values: Array  # one number for each token of each sentence
    tags: tuple[str, ...] | None  # the tag that each number stands for; None for label ids without names
    logit_width: int = 0  # the number of logits for each token, if the labels came from logits


class LabelBatch(NamedTuple):
    """Holds the labels that several corpora give to the same tokens. Ignored positions (-100) are already removed."""

    lengths: Array  # the number of tokens in each sentence
    sides: tuple[Labels, ...]  # the labels of each corpus, with the references first
    may_ignore: Collection[str] = (REFERENCES,)  # the corpora in which -100 or "-" means "ignore this token"
    positions: Array | None = None  # each token's position in its sentence before the removal, if any was removed
    id2label: tuple[str, ...] | None = None  # the names of a ClassLabel column, which also name the other corpus's ids

    @property
    def size(self) -> int:
        """The number of tokens."""
        return len(self.sides[0].values)

    @property
    def kind(self) -> object:
        """A value that is equal for batches that `concat_labels` can join."""
        return [(labels.tags is None, labels.logit_width) for labels in self.sides], self.id2label

    def select(self, tokens: Array | slice, lengths: Array, positions: Array | None) -> "LabelBatch":
        """Return a batch of only the given tokens. `lengths` and `positions` are the new values of those fields."""
        all_labels = tuple(labels._replace(values=labels.values[tokens]) for labels in self.sides)
        return self._replace(lengths=lengths, sides=all_labels, positions=positions)

    def error(self, token: int, corpus_name: str, *parts: Part) -> InputError:
        """Make an error that points to a token, at the position that it had in the user's input."""
        sentence, position = locate(token, self.lengths)
        if self.positions is not None:
            position = int(self.positions[token])
        return InputError(*parts, side=corpus_name, sentence=sentence, position=position)


def holds_labels(rows: Iterable[Sequence[Any]]) -> bool | None:
    """Tell whether the first value in the rows is a tag, an id or logits, and not a span. Empty rows give None."""
    for row in rows:
        if row:
            first = row[0]
            if isinstance(first, (str, int, dict)):  # the usual cases, which are quick to test
                return not isinstance(first, dict)
            is_scalar = isinstance(first, Real | Enum | None) or getattr(first, "ndim", 1) == 0
            return is_scalar or _is_logit_row(first)
    return None


def tokens_and_tags(rows: Rows) -> tuple[Rows, Rows] | None:
    """Split tuples such as ("York", "B-LOC") into rows of tokens and rows of tags, or return None for other input.

    A tuple such as ("York", "LOC") is a text-only entity. So the labels count as tags only if at least one of them is
    O, or starts with B- or I-.
    """
    first = next((row[0] for row in rows if row), None)
    if not isinstance(first, tuple | list) or len(first) != 2:
        return None
    try:
        labels = {label for _, label in flatten(rows)}
    except (TypeError, ValueError):  # Some element is not a (token, label) tuple.
        return None
    if not any(isinstance(label, str) and _CERTAINLY_A_TAG.match(label) for label in map(as_plain, labels)):
        return None
    return [[token for token, _ in row] for row in rows], [[tag for _, tag in row] for row in rows]


def read_labels(predictions: Rows | CodedRows, references: Rows | CodedRows) -> LabelBatch:
    """Read predicted and reference labels, with the same number of sentences, into one batch."""
    # Plain lists of tags or label ids are encoded faster together than one by one.
    if isinstance(predictions, list) and isinstance(references, list) and not _holds_logits(predictions):
        columns = _encode_together(predictions, references)
        if columns is not None:
            return label_batch(columns)
    return label_batch(
        {REFERENCES: as_labels(references, REFERENCES), PREDICTIONS: as_labels(predictions, PREDICTIONS)}
    )


def as_labels(rows: Rows | CodedRows, corpus_name: str) -> CodedRows:
    """Encode one corpus's rows of tags, label ids or logits as integers."""
    if isinstance(rows, CodedRows):
        return rows
    if corpus_name != REFERENCES and _holds_logits(rows):
        return _read_logit_rows(rows, corpus_name)
    vocabulary = new_vocabulary()
    try:
        codes = encode_rows(rows, vocabulary)
    except TypeError:  # an unhashable value
        raise _invalid_label_error((corpus_name, rows)) from None
    return _as_tags_or_ids(codes, lengths_of(rows), tuple(vocabulary), rows, corpus_name)


def _holds_logits(rows: Rows) -> bool:
    """Tell whether the first token has a list of logits, and not a tag or a label id."""
    first_row = next(filter(None, rows), None)
    if first_row is None:
        return False
    first = first_row[0]
    return not isinstance(first, (str, int)) and _is_logit_row(first)


def _read_logit_rows(rows: Rows, corpus_name: str) -> CodedRows:
    """Reduce nested lists of logits, [sentence][token][label], to label ids."""
    logits, lengths = flatten(rows), lengths_of(rows)
    width = len(logits[0])
    try:
        return CodedRows(best_labels(np.array(logits, float).reshape(len(logits), width)), lengths, logit_width=width)
    except (TypeError, ValueError):
        token = next((index for index, row in enumerate(logits) if not _is_logit_row(row) or len(row) != width), 0)
        problem = (
            f"found {quoted(logits[token])} where a list of {pluralize(width, 'logit')} belongs. "
            "Give every token as many logits as the first token has."
        )
        sentence, position = locate(token, lengths)
        raise InputError(problem, side=corpus_name, sentence=sentence, position=position) from None


def _is_logit_row(value: Any) -> bool:
    """Tell whether a value is a list or an array of one or more numbers, as the logits of one token are."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(each, Real) for each in value)


def concat_labels(batches: Sequence[LabelBatch]) -> LabelBatch:
    """Join batches of the same `kind` into one."""
    all_labels = []
    for parts in zip(*(batch.sides for batch in batches)):
        values, tags = merge_codes([(part.values, part.tags or ()) for part in parts])
        all_labels.append(parts[0]._replace(values=values, tags=None if parts[0].tags is None else tags))
    positions = None
    if any(batch.positions is not None for batch in batches):
        positions_by_batch = [
            ranks_within(batch.lengths) if batch.positions is None else batch.positions for batch in batches
        ]
        positions = shrink(np.concatenate(positions_by_batch))
    lengths = np.concatenate([batch.lengths for batch in batches])
    return batches[0]._replace(lengths=lengths, sides=tuple(all_labels), positions=positions)


def split_labels(batch: LabelBatch, part_size: int) -> list[LabelBatch]:
    """Split a batch between sentences, into parts of about `part_size` tokens."""
    if batch.size <= part_size:
        return [batch]
    offsets = offsets_of(batch.lengths)
    first_sentences = offsets.searchsorted(np.arange(0, batch.size, part_size)).tolist()  # of each part
    cuts = sorted({0, *first_sentences, len(batch.lengths)})
    parts = []
    for first, last in pairwise(cuts):
        tokens = slice(offsets[first], offsets[last])
        positions = None if batch.positions is None else batch.positions[tokens]
        parts.append(batch.select(tokens, batch.lengths[first:last], positions))
    return parts


def _encode_together(predictions: Rows, references: Rows) -> dict[str, CodedRows] | None:
    """Encode both corpora with one vocabulary. Return None if some sentence has different lengths in the two.

    Comparing two lists is much faster than looking up their labels. So a predicted sentence that equals its reference
    copies the reference's codes, and only the other predicted sentences are looked up.
    """
    vocabulary = new_vocabulary()
    try:
        reference_codes = encode_rows(references, vocabulary)
        differs = bytearray(map(ne, predictions, references))
        different_rows = list(compress(predictions, differs))
        different_codes = encode_rows(different_rows, vocabulary)
    except (TypeError, ValueError):
        raise _invalid_label_error((REFERENCES, references), (PREDICTIONS, predictions)) from None
    lengths = lengths_of(references)
    is_different = np.frombuffer(differs, bool)
    if lengths.compress(is_different).tolist() != list(map(len, different_rows)):
        return None
    prediction_codes = reference_codes.astype(different_codes.dtype)
    prediction_codes[is_different.repeat(lengths)] = different_codes
    labels = tuple(vocabulary)
    return {
        REFERENCES: _as_tags_or_ids(reference_codes, lengths, labels, references, REFERENCES),
        PREDICTIONS: _as_tags_or_ids(prediction_codes, lengths, labels, predictions, PREDICTIONS),
    }


def _as_tags_or_ids(codes: Array, lengths: Array, labels: tuple[Any, ...], rows: Rows, corpus_name: str) -> CodedRows:
    """Decide whether encoded rows hold tags or label ids, and raise an error if they hold anything else, or both.

    `codes` are indexes into `labels`, the distinct labels. Only those are checked, which saves a pass over the tokens.
    The vocabulary may be shared, so `labels` may include some that only the other corpus uses.
    """
    if set(map(type, labels)) <= {str}:
        return CodedRows(codes, lengths, labels)
    labels = tuple(label.value if isinstance(label, Enum) else label for label in labels)
    forms = {_form_of(labels[code]) for code in np.bincount(codes).nonzero()[0].tolist()}
    # Below, "O" and 0 are placeholders for the labels that only the other corpus uses.
    if forms == {"tags"}:
        return CodedRows(codes, lengths, tuple(str(label) if isinstance(label, str) else "O" for label in labels))
    if forms == {"ids"}:
        return CodedRows(np.array([int(label) if _form_of(label) == "ids" else 0 for label in labels])[codes], lengths)
    raise _invalid_label_error((corpus_name, rows))


def _form_of(label: Any) -> str | None:
    """Return "tags" for a string, "ids" for a whole number, and None for anything else."""
    if isinstance(label, str):
        return "tags"
    if getattr(label, "ndim", None) == 0:
        label = label.item()
    is_number = isinstance(label, int | float) and not isinstance(label, bool)
    if not is_number:
        return None
    is_64_bit_integer = abs(label) < 2**63 and label % 1 == 0
    return "ids" if is_64_bit_integer else None


def _invalid_label_error(*corpora: tuple[str, Rows]) -> InputError:
    """Make the error for the first value that is not a label, or whose form differs from that of the first label."""
    for corpus_name, rows in corpora:
        first_form = None
        for sentence, row in enumerate(rows):
            for position, label in enumerate(row):
                form = _form_of(label)
                first_form = first_form or form
                if form is None or form != first_form:
                    place = f"among {first_form}" if first_form else "where a tag or a label id belongs"
                    advice = 'Give only tags, such as ["B-PER", "O"], only label ids, such as [1, 0], or only spans.'
                    return InputError(
                        f"found {quoted(label)} {place}. {advice}",
                        side=corpus_name,
                        sentence=sentence,
                        position=position,
                    )
    return InputError("The labels cannot be compared. Give tags as strings and label ids as integers.")


def check_lengths(predicted: Array, expected: Array, corpus_name: str = PREDICTIONS) -> None:
    """Raise an error for the first sentence that has another number of labels than its reference."""
    if predicted is not expected and (unequal := (predicted != expected).nonzero()[0]).size:
        sentence = int(unequal[0])
        raise InputError(
            f"its length is {predicted[sentence]} but the reference's length is {expected[sentence]}. "
            "Give one label for each token, in both the predictions and the references.",
            side=corpus_name,
            sentence=sentence,
        )


def label_batch(columns: Mapping[str, CodedRows], may_ignore: Collection[str] = (REFERENCES,)) -> LabelBatch:
    """Combine the labels of several corpora into a batch, remove the ignored positions, and validate the label ids.

    Args:
        columns: The labels of each corpus, by its name. The first corpus sets the sentence lengths.
        may_ignore: The names of the corpora in which the id -100 means that a position is ignored.
    """
    lengths = next(iter(columns.values())).lengths
    all_labels = []
    is_kept = None  # [token] False where a corpus has -100. It stays None if no corpus can have -100.
    for corpus_name, column in columns.items():
        if is_kept is not None and not np.array_equal(column.lengths, lengths):
            column = _restore_padding(column, CodedRows(is_kept, lengths))
        check_lengths(column.lengths, lengths, corpus_name)
        all_labels.append(Labels(corpus_name, column.values, column.strings, column.logit_width))
        if corpus_name in may_ignore and column.holds_ids:
            is_labeled = column.values != IGNORED_ID
            is_kept = is_labeled if is_kept is None else is_kept & is_labeled
    batch = LabelBatch(lengths, tuple(all_labels), may_ignore)
    if not any(column.holds_ids for column in columns.values()):
        return batch
    if is_kept is not None:
        batch = without_ignored(batch, is_kept)
    all_labels = [
        labels._replace(values=_validate_ids(batch, labels)) if column.holds_ids else labels
        for labels, column in zip(batch.sides, columns.values())
    ]
    class_names = next((column.strings for column in columns.values() if column.are_ids), None)
    has_unnamed_ids = any(labels.tags is None for labels in all_labels)
    return batch._replace(sides=tuple(all_labels), id2label=class_names if has_unnamed_ids else None)


def _restore_padding(labels: CodedRows, is_kept: CodedRows) -> CodedRows:
    """Pad the labels that a CRF has decoded, so that they are as long as the padded references.

    For the reference [-100, 1, -100, 2, -100, -100], a CRF may give 2 labels (one for each position that is kept),
    4 labels (up to the last such position) or 5 labels (with the closing special token too). All sentences must follow
    the same one of these conventions. Otherwise the labels are returned unchanged.
    """
    kept = is_kept.values
    position = ranks_within(is_kept.lengths)
    end_of_kept = np.zeros(len(is_kept), np.int64)  # [sentence] the position after the last one that is kept
    np.maximum.at(end_of_kept, owners_of(is_kept.lengths)[kept], position[kept] + 1)
    possible_lengths = [end_of_kept]
    starts_with_special_token = not kept[position == 0].any()
    if starts_with_special_token:
        possible_lengths.append(np.minimum(end_of_kept + 1, is_kept.lengths))

    if np.array_equal(labels.lengths, is_kept.where(kept).lengths):
        has_label = kept
    elif any(np.array_equal(labels.lengths, lengths) for lengths in possible_lengths):
        has_label = position < labels.lengths.repeat(is_kept.lengths)
    else:
        return labels
    values = np.zeros(len(kept), labels.values.dtype)
    values[has_label] = labels.values
    return dataclasses.replace(labels, values=values, lengths=is_kept.lengths, scores=None)


def without_ignored(batch: LabelBatch, is_kept: Array) -> LabelBatch:
    """Return the batch with only the tokens for which `is_kept` is true."""
    kept = is_kept.nonzero()[0]
    if len(kept) == batch.size:
        return batch
    offsets = offsets_of(batch.lengths)
    lengths = np.diff(kept.searchsorted(offsets))
    positions = shrink(kept - offsets[:-1].repeat(lengths)) if batch.positions is None else batch.positions[kept]
    return batch.select(kept, lengths, positions)


def describe_unnamed_id(number: int) -> list[Part]:
    return [f"the id {number} is not in ", Setting("id2label"), ". Pass a mapping with all of the model's labels."]


def _validate_ids(batch: LabelBatch, labels: Labels) -> Array:
    """Check that all values are label ids, and return a compact copy, since the caller may reuse its array."""
    corpus_name, ids = labels.corpus_name, labels.values
    highest = MAX_LABEL_ID if labels.tags is None else len(labels.tags) - 1
    is_id = (ids >= 0) & (ids <= highest)
    if ids.dtype.kind == "f":
        is_id &= ids == np.floor(ids)
    if is_id.all():
        return ids.astype(np.min_scalar_type(int(ids.max(initial=0))))
    token = int(is_id.argmin())
    value = ids[token].item()
    if value == NAN_ID and corpus_name != REFERENCES:
        problem = "the logits hold NaN. The model has diverged or overflowed, so check its training and precision."
    elif value == IGNORED_ID:
        problem = f"found {IGNORED_ID} where the reference has a label. Only references may mark positions to ignore."
    elif highest < value <= MAX_LABEL_ID and value % 1 == 0:
        raise batch.error(token, corpus_name, *describe_unnamed_id(value))
    else:
        problem = f"{value} is not a label id. Use whole numbers from 0, or {IGNORED_ID} to ignore a reference token."
    raise batch.error(token, corpus_name, problem)
