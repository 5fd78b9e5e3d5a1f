"""Writes entities as span dicts, such as {"start": 3, "end": 7, "label": "LOC"}."""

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
        item_starts = entities.item_bounds[entities.sentences(rows)].repeat(fragment_counts)
        bounds = start - item_starts, end - item_starts
    start, end = bounds
    fragment_offsets = offsets_of(fragment_counts)  # each entity's first index into `start` and `end`
    types = entities.type_names(rows)
    first_fragments = zip(start[fragment_offsets[:-1]].tolist(), end[fragment_offsets[:-1]].tolist(), types)
    spans: list[dict[str, Any]] = [
        {"start": first, "end": last, "label": name} for first, last, name in first_fragments
    ]
    for index in np.flatnonzero(fragment_counts > 1).tolist():
        fragments = slice(fragment_offsets[index], fragment_offsets[index + 1])
        spans[index] = {
            "fragments": np.column_stack([start[fragments], end[fragments]]).tolist(),
            "label": types[index],
        }
    return spans
