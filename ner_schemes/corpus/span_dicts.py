"""Writes entities as the dicts that the readers take as spans."""

from typing import Any

import numpy as np

from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.entities import EntityTable


def span_dicts(entities: EntityTable, rows: Array, bounds: tuple[Array, Array] | None = None) -> list[dict[str, Any]]:
    """Return the offsets and the type of each of some entities.

    An entity gives {"start": 3, "end": 7, "label": "LOC"}. A discontinuous entity gives
    {"fragments": [[0, 7], [17, 21]], "label": "ADR"}.

    Args:
        entities: The table of all entities.
        rows: The rows to write.
        bounds: The start and the end of every fragment of those rows, within its item. Pass them to write the offsets
            in another unit than the table's.
    """
    fragment_counts, start, end = entities.pieces(rows)
    if bounds is None:
        item_starts = entities.offsets[entities.sentences(rows)].repeat(fragment_counts)
        bounds = start - item_starts, end - item_starts
    start, end = bounds
    edges = offsets_of(fragment_counts)  # where each entity's fragments start in `start` and `end`
    types = entities.type_names(rows)
    first_fragments = zip(start[edges[:-1]].tolist(), end[edges[:-1]].tolist(), types)
    spans: list[dict[str, Any]] = [
        {"start": first, "end": last, "label": name} for first, last, name in first_fragments
    ]
    for index in np.flatnonzero(fragment_counts > 1).tolist():
        fragments = slice(edges[index], edges[index + 1])
        spans[index] = {
            "fragments": np.column_stack([start[fragments], end[fragments]]).tolist(),
            "label": types[index],
        }
    return spans
