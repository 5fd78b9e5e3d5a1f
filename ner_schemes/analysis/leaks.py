"""What a redactor left showing."""

from typing import Any, NamedTuple

import numpy as np

from ner_schemes.analysis.wording import described, joined
from ner_schemes.arrays import unflatten
from ner_schemes.scoring.coverage import STATUSES, Redaction, Stretches
from ner_schemes.scoring.evaluation import Evaluation


class Leak(NamedTuple):
    """A reference that the predictions do not wholly take in. The texts are None where the words are not known."""

    sentence: int
    status: str  # "partly" or "exposed"
    type: str
    start: int
    end: int
    text: str | None
    showing: str | None  # with … for each hidden stretch
    id: Any
    document: Any
    file: str | None
    line: int | None


def leaks_of(evaluation: Evaluation) -> list[Leak]:
    lined_up = evaluation.unwidened()
    redaction = Redaction(lined_up, evaluation.options)
    coverage, hidden = redaction.coverage(), Stretches.of(*lined_up.entities.pieces(redaction.predictions)[1:])
    references, sentences = coverage.references, lined_up.sentences
    rows = coverage.status.nonzero()[0]
    rows = rows[np.lexsort([references.end[rows], references.start[rows]])]
    counts, start, end = references.pieces(rows)
    numbers, showing = references.sentences(rows).tolist(), []
    for sentence, pieces in zip(numbers, unflatten(list(zip(start.tolist(), end.tolist())), counts)):
        shift, words = references.offsets[sentence], () if sentences is None else sentences[sentence]
        parts = [
            None if part is None else joined(words[part[0] - shift : part[1] - shift]).strip()
            for first, last in pieces
            for part in _parts(first, last, hidden)
        ]
        showing.append(None if sentences is None else " ".join(part or "…" for part in parts if part != ""))
    statuses = map(STATUSES.__getitem__, coverage.status[rows].tolist())
    return described(Leak, lined_up, references, rows, status=statuses, showing=showing)


def _parts(start: int, end: int, hidden: Stretches) -> list[tuple[int, int] | None]:
    """A piece's stretches that show, with None for each that is hidden."""
    parts: list[tuple[int, int] | None] = []
    for index in range(hidden.end.searchsorted(start, "right"), hidden.start.searchsorted(end)):
        parts += [(start, max(start, int(hidden.start[index]))), None]
        start = min(end, int(hidden.end[index]))
    return [*parts, (start, end)]
