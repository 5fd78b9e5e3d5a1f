"""Writes entities as the dicts that the readers take as spans."""

from typing import Any

import numpy as np

from ner_schemes.arrays import Array, unflatten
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
    return [
        {"start": fragments[0][0], "end": fragments[0][1], "label": name}
        if len(fragments) == 1
        else {"fragments": fragments, "label": name}
        for fragments, name in zip(unflatten(np.array(bounds).T.tolist(), fragment_counts), entities.type_names(rows))
    ]
