"""Lists the leaks of a PII redactor: the references that its predictions do not fully cover."""

from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.analysis.entity_rows import as_text, describe_entities
from ner_schemes.arrays import Array, unflatten
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.scoring.coverage import STATUSES, PositionSet, Redaction
from ner_schemes.scoring.evaluation import Evaluation


class Leak(NamedTuple):
    """Describes a reference that the predictions do not fully cover.

    Attributes:
        sentence: The index of the item, counted from 0.
        status: "partly" if a part of the reference is covered, and "exposed" if none of it is.
        type: The reference's type.
        start: The reference's first position.
        end: The position after its last one.
        text: The reference's text. Like `showing` and `context`, it is None if the item's text is not known.
        showing: What is still visible after redaction, with "…" for each covered part.
        id: The item's id. Like the next three fields, it is None if it is not known.
        document: The document that the item belongs to.
        file: The file that the item was read from.
        line: The line on which the item starts.
        context: The text around the reference, not redacted.
    """

    sentence: int
    status: str
    type: str
    start: int
    end: int
    text: str | None
    showing: str | None
    id: Any
    document: Any
    file: str | None
    line: int | None
    context: str | None


def find_leaks(evaluation: Evaluation) -> list[Leak]:
    """Return the references that predictions of any type do not fully cover, in reading order."""
    alignment = evaluation.before_expansion()
    redaction = Redaction(alignment, evaluation.options)
    coverage = redaction.coverage()
    references = coverage.references
    rows = np.flatnonzero(coverage.status != STATUSES.index("covered"))
    rows = rows[np.lexsort([references.end[rows], references.start[rows]])]
    _, predicted_start, predicted_end = alignment.entities.pieces(redaction.predictions)
    showing = _visible_texts(alignment, references, rows, PositionSet.of(predicted_start, predicted_end))
    statuses = map(STATUSES.__getitem__, coverage.status[rows].tolist())
    return describe_entities(Leak, alignment, references, rows, status=statuses, showing=showing)


def _visible_texts(
    alignment: Alignment, references: EntityTable, rows: Array, covered: PositionSet
) -> list[str | None]:
    """Return what stays visible of each reference, such as "… Lovelace" if only "Ada" is covered."""
    if alignment.sentences is None:
        return [None] * len(rows)
    fragment_counts, start, end = references.pieces(rows)
    fragments_of_rows = unflatten(list(zip(start.tolist(), end.tolist())), fragment_counts)
    texts: list[str | None] = []
    for item, fragments in zip(references.sentences(rows).tolist(), fragments_of_rows):
        sentence, item_start = alignment.sentences[item], references.item_bounds[item]
        parts = [
            "…" if part is None else as_text(sentence[part[0] - item_start : part[1] - item_start]).strip()
            for first, last in fragments
            for part in _split_at_covered(first, last, covered)
        ]
        texts.append(" ".join(filter(None, parts)))
    return texts


def _split_at_covered(start: int, end: int, covered: PositionSet) -> list[tuple[int, int] | None]:
    """Split a span into the (start, end) of each visible part, with None for each covered part between them.

    If 3 to 5 is covered, the span from 0 to 8 gives (0, 3), None, (5, 8). A visible part may be empty.
    """
    parts: list[tuple[int, int] | None] = []
    for index in range(covered.end.searchsorted(start, "right"), covered.start.searchsorted(end)):
        parts += [(start, max(start, int(covered.start[index]))), None]
        start = min(end, int(covered.end[index]))
    return [*parts, (start, end)]
