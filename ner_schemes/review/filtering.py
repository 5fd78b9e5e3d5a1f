"""Writes the extractions that an estimator kept, in the shape that they came in."""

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
    """A record for every sentence, so that they can still be scored."""
    by_sentence: list[list[Row]] = [[] for _ in range(len(corpus))]
    for row in kept:
        by_sentence[row["_sentence"]].append(row)
    options, keys = _with_label_names(options, corpus), SpanOptions.of(options, PREDICTIONS)
    return [_record(corpus, index, rows, options, keys) for index, rows in enumerate(by_sentence)]


def _with_label_names(options: Options, corpus: Corpus) -> Options:
    """A file may name its own label ids, as Parquet does."""
    tags = corpus.tags
    if tags is None or not tags.are_ids:
        return options
    if OUTSIDE not in (tags.strings or ()):
        raise InputError(f"No label id is named {OUTSIDE}, so nothing can be dropped. Convert the tags to spans first.")
    return options.updated(id2label=tags.strings)


def _record(corpus: Corpus, index: int, kept: list[Row], options: Options, keys: SpanOptions) -> Row:
    origin, tags = corpus.origin, corpus.tags
    if origin and corpus.records:
        record, key = dict(corpus.records[index]), origin.field
    else:
        parts = {"id": corpus.ids, "doc_id": corpus.documents, "text": corpus.texts, "tokens": corpus.tokens}
        record = {name: values[index] for name, values in parts.items() if values}
        key = "spans" if tags is None else "tags"
    if origin and origin.twin_field:  # it still holds what was dropped, and must not be taken for the predictions
        record = {f"unfiltered_{name}" if name == origin.twin_field else name: value for name, value in record.items()}
    is_unanswered = corpus.is_unanswered is not None and corpus.is_unanswered[index]
    if corpus.unread_answers and (is_unanswered or corpus.unread_answers[index] is not None):
        return _with_value(record, key, corpus.unread_answers[index])  # still counted as such, and out of its envelope
    if is_unanswered:
        return record if corpus.records else record | {key: None}
    if tags is not None:
        labels = tags.values[tags.offsets[index] : tags.offsets[index + 1]].tolist() if tags.are_ids else tags[index]
        labels, confidences = _kept_tags(labels, kept, options)
        return _with_value(record, key, labels) | {CONFIDENCE: confidences}
    spans = [as_dict(row["_span"], keys) | ({CONFIDENCE: row[CONFIDENCE]} if CONFIDENCE in row else {}) for row in kept]
    return _with_value(record, key, spans)


def _with_value(record: Row, path: str, value: Any) -> Row:
    """The path may lead through dicts and lists, as model.entities and runs.0 do."""
    outer, _, inner = path.partition(".")
    held = record.get(outer) if inner and path not in record else None
    if isinstance(held, dict):
        return record | {outer: _with_value(held, inner, value)}
    if isinstance(held, list) and held:
        place, dot, rest = inner.partition(".")
        changed = _with_value(
            {str(n): each for n, each in enumerate(held)}, f"{int(place) % len(held)}{dot}{rest}", value
        )
        return record | {outer: list(changed.values())}
    return record | {path: value}


def _kept_tags(labels: list[Any], kept: list[Row], options: Options) -> tuple[list[Any], list[float | None]]:
    """The labels with the dropped entities turned to O, and the confidence at each token."""
    scored = [position for position, label in enumerate(labels) if label != IGNORED_ID]
    are_ids = scored and not isinstance(labels[scored[0]], str)
    outside = (options.id2label or ()).index(OUTSIDE) if are_ids else OUTSIDE
    tags = [label if label == IGNORED_ID else outside for label in labels]
    confidences: list[float | None] = [None] * len(labels)
    for row in kept:
        for position in scored[row["_span"][0] : row["_span"][1]]:
            tags[position], confidences[position] = labels[position], row[CONFIDENCE]
    separator = TAG_RULES[options.tag_format].separator if options.tag_format in TAG_RULES else ""
    if separator:  # IOB1 and IOE1 allow it only beside another entity, which may be gone now
        for own, neighbour in pairwise(scored[::-1] if separator in OPENERS else scored):
            if confidences[own] is not None and confidences[neighbour] is None:
                tags[own] = _as_inside(tags[own], options)
    return tags, confidences


def _as_inside(label: Any, options: Options) -> Any:
    if isinstance(label, str):
        return f"{label[:-1]}I" if options.suffix else f"I{label[1:]}"
    names = options.id2label or ()
    return names.index(_as_inside(names[label], options))
