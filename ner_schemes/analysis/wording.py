"""Entities with their words."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.align.lining_up import LinedUp
from ner_schemes.align.one_side import entities_of
from ner_schemes.align.placing import own_words
from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.findings import frame_of
from ner_schemes.options import Options

if TYPE_CHECKING:
    from pandas import DataFrame

Sentence = str | Sequence[str]  # as characters or as tokens, whichever the offsets count


def joined(stretch: Sentence) -> str:
    return stretch if isinstance(stretch, str) else " ".join(stretch)


def words_of_entities(lined_up: LinedUp, entities: EntityTable, rows: Array) -> list[str | None]:
    """From the sentences where those are known, and otherwise what each span says of itself, or None."""
    sentences, words = lined_up.sentences, _words_as_given(lined_up, entities, rows)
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


def _words_as_given(lined_up: LinedUp, entities: EntityTable, rows: Array) -> list[Any]:
    if lined_up.spans is None or entities.input_row is None:
        return [None] * len(rows)
    return list(own_words(lined_up.spans)[entities.input_row[rows]].tolist())


def local_bounds(entities: EntityTable, rows: Array) -> tuple[list[Any], list[Any]]:
    """Starts and ends within the sentence, or None for an entity that has no place in it."""
    is_placed = entities.is_placed()[rows]
    start, end = (np.where(is_placed, each.astype(object), None).tolist() for each in entities.bounds(rows))  # type: ignore[call-overload]
    return start, end


@frame_of.register(Corpus)
def _entity_frame(corpus: Corpus, options: Options) -> "DataFrame":
    import pandas as pd

    lined_up, entities = entities_of(corpus.with_scored_spans(), options)
    rows = entities.rows_of(0)
    sentences = entities.sentences(rows).tolist()
    own = {"id": corpus.ids, "document": corpus.documents}
    columns = {"sentence": sentences} | {
        name: [values[each] for each in sentences] for name, values in own.items() if values
    }
    start, end = (pd.array(edge, "Int64") for edge in local_bounds(entities, rows))
    frame = pd.DataFrame(
        columns
        | {
            "start": start,
            "end": end,
            "type": entities.type_names(rows),
            "text": words_of_entities(lined_up, entities, rows),
        }
    )
    spans = lined_up.spans and lined_up.spans[0]
    if spans and spans.scores is not None and entities.input_row is not None:
        frame["score"] = spans.scores[entities.input_row[rows]]
    return frame
