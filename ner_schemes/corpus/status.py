"""Defines the status of an item, which says whether the item has an annotation and, if it has none, why not.

Readers record a status. `align/missing_items.py` acts on it.
"""

from enum import IntEnum


class Status(IntEnum):
    """Says how an item is scored.

    Attributes:
        ANNOTATED: The item is scored as usual. It may well have no entities.
        UNANSWERED: The prediction failed or never came. The item predicts nothing, and is counted in `unanswered`.
        REJECTED: An annotator rejected the item, as Prodigy allows. It is left out if it is a reference.
        SKIPPED: Nobody annotated the item, as with a skipped task in Label Studio. It is left out of every corpus.
    """

    ANNOTATED = 0
    UNANSWERED = 1
    REJECTED = 2
    SKIPPED = 3
