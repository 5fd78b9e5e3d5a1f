"""For redaction: whether the predictions, whatever their types, leave anything of a reference showing."""

from typing import NamedTuple

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import CHARACTER, Options
from ner_schemes.scoring.pairing import IDENTICAL, OTHER_BOUNDS, UNPAIRED_BY_BOUNDS, UNPAIRED_BY_TYPE
from ner_schemes.scoring.selection import select_types

STATUSES = ("covered", "partly", "exposed")
# As these states they are strict's correct, incorrect and missed, so coverage is counted and resampled as recall is.
STATE_OF_STATUS = np.array([IDENTICAL, OTHER_BOUNDS, UNPAIRED_BY_BOUNDS + UNPAIRED_BY_TYPE], np.int8)


class Stretches(NamedTuple):
    """Positions as sorted stretches that do not overlap."""

    start: Array
    end: Array

    @classmethod
    def of(cls, start: Array, end: Array) -> "Stretches":
        order = start.argsort()
        start, end = start[order], np.maximum.accumulate(end[order])
        opens = np.ones(len(start) + 1, bool)
        opens[1:-1] = start[1:] > end[:-1]
        return cls(start[opens[:-1]], end[opens[1:]])

    def within(self, start: Array, end: Array) -> Array:
        """How many of the positions lie in each given stretch."""
        sizes = offsets_of(self.end - self.start)

        def before(position: Array) -> Array:
            last = self.end.searchsorted(position)  # the first stretch that is not wholly before it
            counts: Array = sizes[last] + np.maximum(position - np.append(self.start, np.iinfo(np.int64).max)[last], 0)
            return counts

        counts: Array = before(end) - before(start)
        return counts


class Coverage(NamedTuple):
    references: EntityTable  # whole, and of the chosen types
    status: Array  # for each, an index into STATUSES
    predicted: int  # positions, white space aside
    in_references: int  # those of them that lie in a reference of any type


class Redaction:
    """Both sides as positions that are not white space, for the coverage by any part of the predictions."""

    def __init__(self, alignment: Alignment, options: Options) -> None:
        entities = alignment.entities
        if entities.wordings is not None:
            problem = " is about positions, and mentions have none. Place them with "
            raise InputError(Setting("coverage"), problem, Setting("match", "position"), ".")
        is_worded = alignment.spans is not None and alignment.sentences is not None
        self._spaces = alignment.spaces if is_worded and alignment.unit == CHARACTER else None
        selected = select_types(entities, options)
        self._references = selected.take(selected.rows_of(0))
        counts, *self._expected = self._solid_pieces(self._references, self._references.rows_of(0))
        self._edges = offsets_of(counts)

        is_entity = np.array([name != OUTSIDE for name in options.renamed(entities.types)], bool)[entities.type]
        rows = (is_entity & entities.is_placed()).nonzero()[0]
        expected, self.predictions = np.split(rows, [rows.searchsorted(entities.references)])
        self._all_references = Stretches.of(*self._solid_pieces(entities, expected)[1:])
        self._counts, *self._predicted = self._solid_pieces(entities, self.predictions)

    def coverage(self, is_kept: Array | None = None) -> Coverage:
        """`is_kept` has a value for each of the rows in `predictions`."""
        pieces = slice(None) if is_kept is None else is_kept.repeat(self._counts)
        hidden, (start, end) = Stretches.of(*(edge[pieces] for edge in self._predicted)), self._expected
        covered, size = (np.diff(offsets_of(each)[self._edges]) for each in (hidden.within(start, end), end - start))
        status = (covered < size).astype(np.int64) + (covered == 0)
        inside = self._all_references.within(*hidden)
        return Coverage(self._references, status, int((hidden.end - hidden.start).sum()), int(inside.sum()))

    def _solid_pieces(self, entities: EntityTable, rows: Array) -> tuple[Array, Array, Array]:
        counts, start, end = entities.pieces(rows)
        return (
            (counts, start, end) if self._spaces is None else (counts, self._spaces.rank(start), self._spaces.rank(end))
        )
