"""Handles the items that a corpus lacks, whose prediction failed, or that an annotator rejected or skipped.

`corpus/status.py` defines what each case means for scoring.
"""

import dataclasses
from collections.abc import Sequence

import numpy as np

from ner_schemes.align.corpora import Corpora, CorpusPair
from ner_schemes.align.id_matching import IdColumn, IdMatch
from ner_schemes.align.truncation import pad_tags
from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import UNNAMED_CORPUS, Corpus, corpus_of
from ner_schemes.corpus.ids import ids_as_strings
from ner_schemes.corpus.items import Fields, Items
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.status import Status
from ner_schemes.corpus.text_line import texts_and_tokens
from ner_schemes.messages import REFERENCES, InputError, Setting, pluralize, quoted, warn
from ner_schemes.options import Options

_NEW_ITEM = -1  # in a list of indexes, an item that the corpus lacks; `IdMatch.find_order` uses the same value
_REASONS_TO_EXCLUDE = {Status.REJECTED: "the annotator rejected", Status.SKIPPED: "nobody annotated"}


def omits_empty_items(corpus: Corpus) -> bool:
    """Tell whether a corpus lists only the items that have entities, as a table with a row for each entity does."""
    return corpus.unlisted_status == Status.ANNOTATED


def add_unlisted_items(
    first: Corpus, pairs: Sequence[CorpusPair], matches: Sequence[IdMatch | None], options: Options
) -> tuple[Corpus, list[IdMatch | None]]:
    """Add an item with no entities to the first corpus for each id that only other corpora have.

    Returns:
        The longer corpus, and the matches with that corpus's longer list of ids.
    """
    ids = ids_as_strings(first.ids or ())
    for pair, match in zip(pairs, matches):
        if match is None:
            continue
        if extra_items := IdMatch(IdColumn("", ids, is_id=True), match.second).find_extra_items():
            order = np.append(np.arange(len(first)), np.full(len(extra_items), _NEW_ITEM))
            ids = ids + [match.second.values[index] for index in extra_items]
            first = _insert_empty_items(first, pair.first_name, order, pair.second.take(extra_items), options)
            first = first.replaced(ids=tuple(ids))
    return first, [
        None if match is None else IdMatch(dataclasses.replace(match.first, values=ids), match.second)
        for match in matches
    ]


def reorder_items(pair: CorpusPair, match: IdMatch, options: Options) -> Corpus:
    """Return the second corpus in the order of the first, with an empty item for each id that it lacks.

    Raises:
        InputError: If an id is lacking, and neither the format nor the option `missing` allows that.
    """
    first, second = pair.first, pair.second
    if match.is_in_order:
        return second
    if first.unlisted_status == Status.SKIPPED and (skipped := match.find_extra_items()):
        warn(f"{pair.place_in_second()}: left out {pluralize(len(skipped), 'record')} that the annotator skipped.")
    order = np.array(match.find_order(), np.int64)
    is_excluded = np.isin(Status.ANNOTATED if first.status is None else first.status, list(_REASONS_TO_EXCLUDE))
    is_missing = (order == _NEW_ITEM) & ~is_excluded
    if not is_missing.any():
        # Only rejected or skipped items are lacking. They are dropped later, so item 0 can be their placeholder.
        return second.take(order.clip(min=0))
    if not omits_empty_items(second) and options.missing != "empty":
        index = int(is_missing.argmax())
        raise InputError(
            f"the id {quoted(match.first.values[index])} is not in {pair.place_in_second()}. Add its record or, to "
            "count every missing record as predicting nothing, use ",
            Setting("missing", "empty"),
            ".",
            place=pair.place_in_first(index),
        )
    filled = _insert_empty_items(
        second, pair.second_name, order, first.take(np.flatnonzero(order == _NEW_ITEM)), options
    )
    return filled if omits_empty_items(second) else filled.with_status(Status.UNANSWERED, is_missing)


def fill_failed_items(pair: CorpusPair, options: Options) -> Corpus:
    """Return the second corpus, with a text and tags filled in for each failed prediction that lacks them.

    The text comes from the first corpus, and all the tags are O.
    """
    second, is_unanswered = pair.second, pair.second.is_unanswered
    if is_unanswered is None or not pair.has_equal_lengths:
        return second
    if second.answers is not None:  # LLM answers get their texts in `reread_answers`.
        return second
    columns = [column for column in (second.texts, second.tokens, second.tags) if column is not None]
    blank = [index for index in np.flatnonzero(is_unanswered).tolist() if not all(column[index] for column in columns)]
    if not blank:
        return second
    order = np.arange(len(second))
    order[blank] = _NEW_ITEM
    filled = _insert_empty_items(second, pair.second_name, order, pair.first.take(blank), options)
    unchanged = ("status", "files", "lines", "ids", "meta", "records")
    return filled.replaced(**{name: getattr(second, name) for name in unchanged})


def drop_excluded_items(corpora: Corpora) -> dict[str, Corpus]:
    """Leave the rejected and the skipped items out of all joined corpora, with a warning.

    An item that is rejected only in the predictions is still scored. Otherwise a system could choose its test items.
    """
    kept = dict(corpora)
    for name in corpora:
        are_predictions = REFERENCES in corpora and name != REFERENCES
        for status, reason in _REASONS_TO_EXCLUDE.items():
            corpus = kept[name]
            if corpus.status is None or status not in corpus.status:
                continue
            if are_predictions:
                # If the numbers of items differ, the same index does not mean the same item in the references.
                has_same_items = len(corpus) == len(kept[REFERENCES])
                if status == Status.REJECTED or not has_same_items:
                    continue
            rows = np.flatnonzero(corpus.status != status)
            warn(f"{corpus.place(name)}: left out {pluralize(len(corpus) - len(rows), 'record')} that {reason}.")
            # Drop the items from every corpus that has the same items. A different length is reported later.
            kept = {key: other.take(rows) if len(other) == len(corpus) else other for key, other in kept.items()}
    return kept


def drop_rejected_items(corpus: Corpus) -> Corpus:
    """Return a corpus without the items that its annotator rejected or skipped."""
    return drop_excluded_items({UNNAMED_CORPUS: corpus})[UNNAMED_CORPUS]


def _insert_empty_items(corpus: Corpus, name: str, order: Array, source: Corpus, options: Options) -> Corpus:
    """Return the items of a corpus in the given order, with an item that has no entities for each `_NEW_ITEM`.

    `source` has one item of another corpus for each `_NEW_ITEM`. The new items take their texts from `source`.
    """
    if len(corpus) == 0:
        return corpus_of(Items(corpus.origin), [[]] * len(order), name)
    if corpus.layers is not None:
        raise InputError("with nested tags, missing sentences cannot be filled in. Add them to the file.", side=name)
    # The added items have no original record and no `is_annotated` values, so both columns are dropped.
    corpus = corpus.replaced(records=None, is_annotated=None)
    if not source.has_text:
        corpus = corpus.replaced(texts=None, tokens=None)
    both = Corpus.concat([corpus, _make_empty_items(corpus, name, source, options)])
    is_new = order == _NEW_ITEM
    index_if_new = len(corpus) + is_new.cumsum() - 1  # In `both`, the new items follow the corpus's items.
    return both.take(np.where(is_new, index_if_new, order))


def _make_empty_items(corpus: Corpus, name: str, source: Corpus, options: Options) -> Corpus:
    """Make items with no entities that have the columns of `corpus` and the texts of `source`."""
    count = len(source)
    template = corpus.take(np.zeros(count, np.int64))  # copies of the first item, whose contents are replaced below
    texts, tokens = texts_and_tokens(source) if source.has_text else (None, None)
    keep_nothing = np.zeros(template.annotations.lengths.sum(), bool)
    annotations: CodedRows | SpanTable = template.annotations.where(keep_nothing)
    if isinstance(annotations, CodedRows):
        sentences = source.tags if corpus.tokens is None and source.tags is not None else tokens
        if sentences is None:
            problem = "the tags of a missing record cannot be filled in, because its number of tokens is unknown."
            raise InputError(problem, " Add the record.", side=name)
        annotations = pad_tags(annotations, sentences.lengths, source, name, options)
    columns = {
        "texts": texts,
        "tokens": tokens,
        "documents": source.documents or (None,) * count,
        "meta": Fields.of_columns({}, count),
        "files": (corpus.place(name),) * count,
        "lines": np.zeros(count, np.int64),
        "element_lines": CodedRows(np.zeros(0, np.int64), np.zeros(count, np.int64)),
        "answers": ((None, ""),) * count,
        "unparsed_answers": (None,) * count,
        "status": np.full(count, Status.ANNOTATED, np.uint8),
    }
    needed = {column: values for column, values in columns.items() if getattr(corpus, column) is not None}
    return template.replaced(annotations=annotations, **needed)
