"""Builds the columns that all lists of entities share: the entity, its context, its item and its score.

The lists are the errors, leaks, changes and disagreements. In this module, `rows` are always indexes into an
`EntityTable`, and each column is a list with one value for each of those rows.
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.corpora import Corpora, corpora_with_same_items
from ner_schemes.align.placing import collect_span_texts
from ner_schemes.align.single_corpus import entities_of
from ner_schemes.arrays import Array, indexes_of_runs, lengths_of, offsets_of, ranks_within, unflatten
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.items import Items
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.word_splitting import words_of
from ner_schemes.options import Options
from ner_schemes.result_types import Entry, frame_of

if TYPE_CHECKING:
    from pandas import DataFrame

ItemContent = str | Sequence[str]  # an item's text or its tokens, whichever the offsets count
Columns = dict[str, list[Any]]

CONTEXT_CHARACTERS = 80  # how much text a row's context shows before the entity, and again after it


def as_text(content: ItemContent) -> str:
    """Return a text as it is, or tokens joined by spaces."""
    return content if isinstance(content, str) else " ".join(content)


def make_rows(row_type: type[Entry], columns: Mapping[str, Iterable[Any]]) -> list[Entry]:
    """Make named tuples, taking each field from the column of the same name."""
    values = zip(*(columns[name] for name in row_type._fields))
    return list(map(tuple.__new__, repeat(row_type), values))  # twice as fast as `row_type._make`


def describe_entities(
    row_type: type[Entry], alignment: Alignment, entities: EntityTable, rows: Array, **columns: Iterable[Any]
) -> list[Entry]:
    """Make a named tuple for each row, with the entity, its item, its context and any other `columns`."""
    items = entities.sentences(rows)
    shared: dict[str, Iterable[Any]] = {"sentence": items.tolist()}
    shared |= entity_columns(alignment, entities, rows)
    shared |= zip(("id", "document", "file", "line"), item_columns(alignment.corpora, items))
    shared["context"] = context_column(alignment, entities, rows)
    return make_rows(row_type, shared | columns)


def entity_columns(alignment: Alignment, entities: EntityTable, rows: Array) -> Columns:
    """Return the columns "type", "start", "end" and "text". An entity with no position has None for its offsets."""
    bounds = np.array(entities.bounds(rows), object)
    bounds[:, ~entities.is_placed()[rows]] = None
    start, end = bounds.tolist()
    text = entity_texts(alignment, entities, rows)
    return {"type": entities.type_names(rows), "start": start, "end": end, "text": text}


def optional_entity_columns(alignment: Alignment, entities: EntityTable, rows: Array, prefix: str) -> Columns:
    """Return `entity_columns` under names with a prefix. The row -1 means no entity, and gives None in each column."""
    is_present = rows >= 0
    columns = entity_columns(alignment, entities, rows[is_present])
    return {prefix + name: fill_with_none(values, is_present) for name, values in columns.items()}


def fill_with_none(values: Sequence[Any], is_present: Array) -> list[Any]:
    """Put the values, in order, where `is_present` is true, and put None everywhere else.

    Examples:
        >>> fill_with_none(["a", "b"], np.array([True, False, True]))
        ['a', None, 'b']
    """
    filled = np.full(len(is_present), None)
    filled[is_present] = np.array(values, object)
    return list(filled.tolist())


def item_columns(corpora: Corpora, items: Array) -> list[list[Any]]:
    """Return four columns: the id, the document, the file and the line of each of the items.

    Each column comes from the first corpus that has it. If no corpus has it, its values are None.
    """
    candidates = corpora_with_same_items(corpora)
    ids = next((corpus.ids for corpus in candidates if corpus.ids is not None), None)
    documents = next((corpus.documents for corpus in candidates if corpus.documents is not None), None)
    from_file = next((corpus for corpus in candidates if corpus.origin is not None), Items())
    numbers = items.tolist()

    def take(column: Sequence[Any] | None, default: str | None = None) -> list[Any]:
        return [default] * len(numbers) if column is None else list(map(column.__getitem__, numbers))

    files = take(from_file.files, default=from_file.origin.name if from_file.origin else None)
    # The line number 0 means that the line is not known.
    lines = take(None) if from_file.lines is None else [line or None for line in from_file.lines[items].tolist()]
    return [take(ids), take(documents), files, lines]


def score_column(alignment: Alignment, entities: EntityTable, rows: Array) -> list[float | None]:
    """Return each row's confidence score, or None if it has none."""
    return nan_to_none(alignment.scores_of(entities, rows))


def nan_to_none(values: Array) -> list[float | None]:
    """Return the numbers as a list, with None in place of NaN."""
    return list(np.where(np.isnan(values), np.array(None), values).tolist())


def entity_texts(alignment: Alignment, entities: EntityTable, rows: Array) -> list[str | None]:
    """Return the text of each entity, with " … " between the fragments of a discontinuous entity.

    The text is cut from the entity's item. If the item's text is unknown or the entity has no position, it is the
    text that came with the span, or None.
    """
    texts = _texts_given_with_spans(alignment, entities, rows)
    if alignment.sentences is None or entities.normalized_texts is not None:
        return list(texts.tolist())
    is_placed = entities.is_placed()[rows]
    fragment_counts, start, end = entities.pieces(rows[is_placed])
    if isinstance(alignment.sentences, CodedRows):
        joined_text, start, end, _ = _join_tokens(alignment.sentences, start, end)
    else:
        joined_text = " ".join(alignment.sentences)
    fragments = [joined_text[first:last] for first, last in zip(start.tolist(), end.tolist())]
    if entities.shape_index is not None:
        fragments = list(map(" … ".join, unflatten(fragments, fragment_counts)))
    texts[is_placed] = np.array(fragments, object)
    return list(texts.tolist())


def _texts_given_with_spans(alignment: Alignment, entities: EntityTable, rows: Array) -> Array:
    """Return the text that the user gave with each row's span, as in {"text": "Oslo", ...}, or None."""
    if alignment.spans is None or entities.input_row is None:
        return np.full(len(rows), None)
    texts: Array = collect_span_texts(alignment.spans)[entities.input_row[rows]].astype(object)
    return texts


def _join_tokens(tokens: CodedRows, start: Array, end: Array) -> tuple[str, Array, Array, Array]:
    """Join some ranges of tokens into one string, with a space between every two tokens.

    `start` and `end` have the bounds of each range. They count the tokens of all items together.

    Returns:
        The string, the character offsets at which each range starts and ends, and the offset of each token.
        The ranges "in Oslo" and "Bo" start at 0 and 8 and end at 7 and 10, and their tokens start at 0, 3 and 8.
    """
    codes = tokens.values[indexes_of_runs(start, end - start)]
    strings = np.array(tokens.strings, object).take(codes).tolist()
    token_starts = offsets_of(lengths_of(strings) + 1)  # each token is followed by a space
    range_offsets = token_starts[offsets_of(end - start)]
    range_starts, next_starts = range_offsets[:-1], range_offsets[1:]
    range_ends = np.maximum(next_starts - 1, range_starts)  # without the last space, which an empty range lacks
    return " ".join(strings), range_starts, range_ends, token_starts


class _Excerpt(NamedTuple):
    """Holds some items as one string, and for each row the character offsets of its item and of its entity there."""

    text: str
    item_start: Array
    item_end: Array
    start: Array
    end: Array


def context_column(alignment: Alignment, entities: EntityTable, rows: Array) -> list[str | None]:
    """Return the text around each entity, including the entity, with "…" where the item's text was cut.

    An entity with no position gets the context of the first occurrence of its text, or else the start of its item.
    """
    if alignment.sentences is None:
        return [None] * len(rows)
    is_placed = entities.is_placed()[rows]
    start, end = (np.where(is_placed, offset, 0) for offset in entities.bounds(rows))
    text, item_start, item_end, start, end = _excerpt_of(alignment.sentences, entities.sentences(rows), start, end)

    unplaced = np.flatnonzero(~is_placed)
    given_texts = [given or "" for given in _texts_given_with_spans(alignment, entities, rows[unplaced]).tolist()]
    found_at = np.array(list(map(text.find, given_texts, item_start[unplaced].tolist(), item_end[unplaced].tolist())))
    start[unplaced] = np.maximum(found_at, item_start[unplaced])  # `find` gives -1 for a text that is absent
    end[unplaced] = start[unplaced] + lengths_of(given_texts)

    # Most items are short enough to be shown whole.
    is_cut = np.maximum(start - item_start, item_end - end) > CONTEXT_CHARACTERS
    whole = zip(item_start[~is_cut].tolist(), item_end[~is_cut].tolist())
    bounds_of_cut = (offsets[is_cut].tolist() for offsets in (item_start, start, end, item_end))
    contexts = np.full(len(rows), None)
    contexts[~is_cut] = np.array([text[first:last] for first, last in whole], object)
    contexts[is_cut] = np.array(list(map(_cut_context, repeat(text), *bounds_of_cut)), object)
    return list(contexts.tolist())


def _excerpt_of(sentences: Sequence[Any], items: Array, start: Array, end: Array) -> _Excerpt:
    """Join the given items into one string, and convert offsets within each item into offsets in that string."""
    distinct_items, item_of_row = np.unique(items, return_inverse=True)  # `item_of_row` indexes `distinct_items`
    if not isinstance(sentences, CodedRows):
        texts = [sentences[item] for item in distinct_items.tolist()]
        text_offsets = offsets_of(lengths_of(texts))
        item_start, item_end = text_offsets[item_of_row], text_offsets[item_of_row + 1]
        return _Excerpt("".join(texts), item_start, item_end, item_start + start, item_start + end)
    token_ranges = sentences.item_bounds[distinct_items], sentences.item_bounds[distinct_items + 1]
    text, item_start, item_end, token_starts = _join_tokens(sentences, *token_ranges)
    # For each row, find the first token of its item and of the next item, as indexes into `token_starts`.
    token_offsets = offsets_of(sentences.lengths[distinct_items])
    first_token, first_token_of_next = token_offsets[item_of_row], token_offsets[item_of_row + 1]
    entity_start = token_starts[first_token + start]
    entity_end = token_starts[np.minimum(first_token + end, first_token_of_next)] - 1  # without the last space
    return _Excerpt(text, item_start[item_of_row], item_end[item_of_row], entity_start, entity_end)


def _cut_context(text: str, item_start: int, start: int, end: int, item_end: int) -> str:
    """Return the entity from `start` to `end` with the text around it, cut at spaces if there are any."""
    prefix = suffix = ""
    if (first := start - CONTEXT_CHARACTERS) > item_start:
        space = text.find(" ", first - 1, start)
        item_start = first if space < 0 else space + 1
        prefix = "… "
    if (last := end + CONTEXT_CHARACTERS) < item_end:
        space = text.rfind(" ", end, last + 1)
        item_end = last if space < 0 else space
        suffix = " …"
    return f"{prefix}{text[item_start:item_end]}{suffix}"


def number_entities(alignment: Alignment, entities: EntityTable) -> Array:
    """Number the distinct entities in reading order, so that identical entities of different corpora share a number.

    An entity that one corpus repeats gets a number for each copy. If the first corpus has A, B, B and the second has
    B, C, the numbers are 0, 1, 2 and 1, 3. Entities with no position are identical if their item, text and type are.
    """
    numbers = _ranks(entities.sort_keys())
    # Entities with no position are stored after the end of the last item. Number them by their text and type.
    unplaced = np.flatnonzero(entities.start >= entities.item_bounds[-1])
    if len(unplaced):
        texts = _texts_given_with_spans(alignment, entities, unplaced).tolist()
        keys = list(zip((words_of(text or "") for text in texts), entities.type_names(unplaced)))
        rank_of_key = {key: rank for rank, key in enumerate(sorted(set(keys)))}
        numbers += len(rank_of_key)  # so that these entities come first in their item
        numbers[unplaced] = [rank_of_key[key] for key in keys]
        numbers = _ranks(entities.sentences() * (numbers.max() + 1) + numbers)

    # Rows with the same corpus and the same number are copies. `copy_number` counts them as 0, 1, 2 and so on.
    group_of_copies = entities.corpus_numbers() * len(numbers) + numbers
    copy_number = np.empty(len(numbers), np.int64)
    copy_number[group_of_copies.argsort(kind="stable")] = ranks_within(np.bincount(_ranks(group_of_copies)))
    if not copy_number.any():
        return numbers
    return _ranks(numbers * (copy_number.max() + 1) + copy_number)


def _ranks(values: Array) -> Array:
    """Replace each value by its rank among the distinct values: 70, 5, 70 gives 1, 0, 1."""
    # Asking for the indexes makes NumPy use a stable sort, which is faster on values that are mostly in order.
    ranks: Array = np.unique(values, return_index=True, return_inverse=True)[2]
    return ranks


@frame_of.register(Corpus)
def _entity_frame(corpus: Corpus, options: Options) -> "DataFrame":
    """Make the frame that `Corpus.to_pandas` returns, with a row for each entity."""
    import pandas as pd

    alignment, entities = entities_of(corpus.with_scored_spans(), options)
    rows = entities.rows_of(0)
    items = entities.sentences(rows)
    ids, documents, *_ = item_columns(alignment.corpora, items)
    columns: dict[str, Any] = {"sentence": items.tolist()}
    if corpus.ids:
        columns["id"] = ids
    if corpus.documents:
        columns["document"] = documents
    entity = entity_columns(alignment, entities, rows)
    columns |= {name: pd.array(entity[name], "Int64") for name in ("start", "end")}
    columns |= {name: entity[name] for name in ("type", "text")}
    if alignment.spans and alignment.spans[0].scores is not None:
        columns["score"] = alignment.scores_of(entities, rows)
    return pd.DataFrame(columns)
