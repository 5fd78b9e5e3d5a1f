"""Writes the predictions that a filter kept, in the same form that they were read in."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.span_keys import SpanOptions, as_dict
from ner_schemes.corpus.tags import OPENERS, OUTSIDE, TAG_RULES
from ner_schemes.formats.records.answers import CONFIDENCE
from ner_schemes.messages import PREDICTIONS, InputError
from ner_schemes.options import IGNORED_ID, Options
from ner_schemes.review.tables import Row


def kept_records(corpus: Corpus, kept: Sequence[Row], options: Options) -> list[Row]:
    """Return a record for every item, even one with nothing left, so that the output can still be scored."""
    by_sentence: list[list[Row]] = [[] for _ in range(len(corpus))]
    for row in kept:
        by_sentence[row["_sentence"]].append(row)
    keys = SpanOptions.of(options, PREDICTIONS)
    options = _with_label_names(options, corpus)
    return [_filtered_record(corpus, index, rows, options, keys) for index, rows in enumerate(by_sentence)]


def _with_label_names(options: Options, corpus: Corpus) -> Options:
    """Return the options with `id2label` set to the names that came with the corpus's label ids, if it has ids."""
    tags = corpus.tags
    if tags is None or not tags.are_ids:
        return options
    if OUTSIDE not in (tags.strings or ()):
        raise InputError(
            f"No label id stands for {OUTSIDE}, so a rejected entity cannot be removed from the tags. "
            "Convert the tags to spans first."
        )
    return options.updated(id2label=tags.strings)


def _filtered_record(corpus: Corpus, index: int, kept: list[Row], options: Options, keys: SpanOptions) -> Row:
    """Return one item's record, with only the kept predictions."""
    record, key = _original_record(corpus, index)
    is_unanswered = corpus.is_unanswered is not None and corpus.is_unanswered[index]
    answers = corpus.unparsed_answers  # None unless the predictions are raw answers
    if answers and (is_unanswered or answers[index] is not None):
        # Write the answer's text, or null, so that the item is still counted as unparsed or unanswered.
        return _with_value(record, key, answers[index])
    if is_unanswered:
        return record if corpus.records else record | {key: None}
    tags = corpus.tags
    if tags is None:
        return _with_value(record, key, [_kept_span(row, keys) for row in kept])
    labels = (
        tags.values[tags.item_bounds[index] : tags.item_bounds[index + 1]].tolist() if tags.are_ids else tags[index]
    )
    labels, confidences = _kept_tags(labels, kept, options)
    return _with_value(record, key, labels) | {CONFIDENCE: confidences}


def _original_record(corpus: Corpus, index: int) -> tuple[Row, str]:
    """Return an item's record, and the key in that record that holds the predictions.

    The record is a copy of the one that was read. If the file had no records, as in CoNLL, a new record is made.
    """
    origin = corpus.origin
    if origin and corpus.records:
        record, key = dict(corpus.records[index]), origin.field
    else:
        columns = {"id": corpus.ids, "doc_id": corpus.documents, "text": corpus.texts, "tokens": corpus.tokens}
        record = {name: values[index] for name, values in columns.items() if values}
        key = "spans" if corpus.tags is None else "tags"
    if origin and origin.duplicate_field:
        # The record has its entities both as tags and as spans, and only one of the two is filtered. Rename the other,
        # so that nobody reads the unfiltered entities from the output by accident.
        record = {
            f"unfiltered_{name}" if name == origin.duplicate_field else name: value for name, value in record.items()
        }
    return record, key


def _kept_span(row: Row, keys: SpanOptions) -> Row:
    """Return a kept extraction's span as a dict, with its calibrated confidence if it has one."""
    span = as_dict(row["_span"], keys)
    return span | {CONFIDENCE: row[CONFIDENCE]} if CONFIDENCE in row else span


def _with_value(record: Row, path: str, value: Any) -> Row:
    """Return a copy of the record with a value set at a path, such as `model.entities` or `runs.0`."""
    outer, _, inner = path.partition(".")
    container = record.get(outer) if inner and path not in record else None
    if isinstance(container, dict):
        return record | {outer: _with_value(container, inner, value)}
    if isinstance(container, list) and container:
        # Treat the list as a dict with the keys "0", "1" and so on. The remainder turns -1 into the last index.
        index, dot, rest = inner.partition(".")
        by_index = {str(number): element for number, element in enumerate(container)}
        changed = _with_value(by_index, f"{int(index) % len(container)}{dot}{rest}", value)
        return record | {outer: list(changed.values())}
    return record | {path: value}


def _kept_tags(labels: list[Any], kept: list[Row], options: Options) -> tuple[list[Any], list[float | None]]:
    """Return the labels with each rejected entity changed to O, and the confidence at each token."""
    scored_positions = [position for position, label in enumerate(labels) if label != IGNORED_ID]
    are_ids = bool(scored_positions) and not isinstance(labels[scored_positions[0]], str)
    outside = (options.id2label or ()).index(OUTSIDE) if are_ids else OUTSIDE
    tags = [label if label == IGNORED_ID else outside for label in labels]
    confidences: list[float | None] = [None] * len(labels)
    for row in kept:
        start, end = row["_span"][:2]  # these offsets do not count ignored tokens
        for position in scored_positions[start:end]:
            tags[position], confidences[position] = labels[position], row[CONFIDENCE]
    separator = TAG_RULES[options.tag_format].separator if options.tag_format in TAG_RULES else ""
    if separator:
        # IOB1 allows B only after another entity, and IOE1 allows E only before one. If that other entity was removed,
        # the B or the E must become I. So the neighbour is the previous token for IOB1, and the next token for IOE1.
        for position, neighbour in pairwise(scored_positions[::-1] if separator in OPENERS else scored_positions):
            if confidences[position] is not None and confidences[neighbour] is None:
                tags[position] = _as_inside(tags[position], options)
    return tags, confidences


def _as_inside(label: Any, options: Options) -> Any:
    """Return the tag or the label id that has the same type and the prefix I."""
    if isinstance(label, str):
        return f"{label[:-1]}I" if options.suffix else f"I{label[1:]}"
    names = options.id2label or ()
    return names.index(_as_inside(names[label], options))
