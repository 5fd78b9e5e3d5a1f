"""The columns that every list of entities shares: their words, their items, their scores and their identity."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from math import isnan
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.joining import Corpora, item_for_item
from ner_schemes.align.placing import own_words
from ner_schemes.align.single_corpus import entities_of
from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.items import Items
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.word_splitting import Words, words_of
from ner_schemes.options import Options
from ner_schemes.result_types import Entry, frame_of

if TYPE_CHECKING:
    from pandas import DataFrame

Sentence = str | Sequence[str]  # as characters or as tokens, whichever the offsets count


class Identity(NamedTuple):
    """Equal for the same entity on any side. One that has no place in the text has words, and 0 for its bounds."""

    sentence: int
    start: int
    end: int
    shape: int
    words: Words
    type: str
    repeat: int  # how often its own side gave it before


def joined(stretch: Sentence) -> str:
    return stretch if isinstance(stretch, str) else " ".join(stretch)


def words_of_entities(alignment: Alignment, entities: EntityTable, rows: Array) -> list[str | None]:
    """From the sentences where those are known, and otherwise what each span says of itself, or None."""
    sentences, words = alignment.sentences, _words_as_given(alignment, entities, rows)
    if sentences is None or entities.wordings is not None:
        return words
    placed = entities.is_placed()[rows].nonzero()[0]
    counts, start, end = entities.pieces(rows[placed])
    if isinstance(sentences, CodedRows):
        found = sentences.phrases(start, end)
    else:
        line = " ".join(sentences)
        found = [line[first:last] for first, last in zip(start.tolist(), end.tolist())]
    edges = offsets_of(counts).tolist()
    for index, first, last in zip(placed.tolist(), edges, edges[1:]):
        words[index] = found[first] if last - first == 1 else " … ".join(found[first:last])
    return words


def _words_as_given(alignment: Alignment, entities: EntityTable, rows: Array) -> list[Any]:
    if alignment.spans is None or entities.input_row is None:
        return [None] * len(rows)
    return list(own_words(alignment.spans)[entities.input_row[rows]].tolist())


def entity_columns(alignment: Alignment, entities: EntityTable, rows: Array) -> list[list[Any]]:
    """Types, starts, ends and words. An entity that has no place in its sentence has None for its start and end."""
    bounds = np.array(entities.bounds(rows), object)
    bounds[:, ~entities.is_placed()[rows]] = None
    return [entities.type_names(rows), *bounds.tolist(), words_of_entities(alignment, entities, rows)]


def item_columns(corpora: Corpora, sentences: Array) -> list[list[Any]]:
    """Ids, documents, files and lines, each from the first side that has them, or None."""
    sides, numbers = item_for_item(corpora), sentences.tolist()
    ids = next((side.ids for side in sides if side.ids is not None), None)
    documents = next((side.documents for side in sides if side.documents is not None), None)
    read = next((side for side in sides if side.origin is not None), Items())

    def taken(column: Sequence[Any] | None, otherwise: str | None = None) -> list[Any]:
        return [otherwise] * len(numbers) if column is None else list(map(column.__getitem__, numbers))

    lines = taken(None) if read.lines is None else [line or None for line in read.lines[sentences].tolist()]
    return [taken(ids), taken(documents), taken(read.files, read.origin.name if read.origin else None), lines]


def score_column(alignment: Alignment, entities: EntityTable, rows: Array) -> list[float | None]:
    """None where a row has no score."""
    return [None if isnan(score) else score for score in alignment.scores_of(entities, rows).tolist()]


def described(
    row_type: type[Entry], alignment: Alignment, entities: EntityTable, rows: Array, **others: Iterable[Any]
) -> list[Entry]:
    """Fills each field from the column of its name: one of the entity's, of its item's, or of the `others`."""
    sentences = entities.sentences(rows)
    columns = {
        "sentence": sentences.tolist(),
        **dict(zip(("type", "start", "end", "text"), entity_columns(alignment, entities, rows))),
        **dict(zip(("id", "document", "file", "line"), item_columns(alignment.corpora, sentences))),
        **others,
    }
    return list(map(row_type._make, zip(*(columns[name] for name in row_type._fields))))


def identities(alignment: Alignment, entities: EntityTable, rows: Array) -> list[Identity]:
    """For rows of one side."""
    is_placed = entities.is_placed()[rows]
    start, end = (np.where(is_placed, edge, 0).tolist() for edge in entities.bounds(rows))
    shapes = [0] * len(rows) if entities.shape is None else entities.shape[rows].tolist()
    words: list[Words] = [()] * len(rows) if entities.wordings is None else entities.wordings_of(rows)
    lost = np.flatnonzero(entities.start[rows] >= entities.offsets[-1])
    for index, own in zip(lost.tolist(), _words_as_given(alignment, entities, rows[lost])):
        words[index] = words_of(own or "")
    own = zip(entities.sentences(rows).tolist(), start, end, shapes, words, entities.type_names(rows))
    repeats: dict[object, Iterator[int]] = defaultdict(count)
    return [Identity._make((*entity, next(repeats[entity]))) for entity in own]


@frame_of.register(Corpus)
def _entity_frame(corpus: Corpus, options: Options) -> "DataFrame":
    import pandas as pd

    alignment, entities = entities_of(corpus.with_scored_spans(), options)
    rows = entities.rows_of(0)
    sentences = entities.sentences(rows)
    items = zip(("id", "document"), item_columns(alignment.corpora, sentences), (corpus.ids, corpus.documents))
    columns: dict[str, Any] = {"sentence": sentences.tolist()}
    columns |= {name: values for name, values, is_known in items if is_known}
    types, start, end, words = entity_columns(alignment, entities, rows)
    columns |= {"start": pd.array(start, "Int64"), "end": pd.array(end, "Int64"), "type": types, "text": words}
    if alignment.spans and alignment.spans[0].scores is not None:
        columns["score"] = alignment.scores_of(entities, rows)
    return pd.DataFrame(columns)
