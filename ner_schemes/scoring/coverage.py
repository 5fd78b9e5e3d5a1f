"""For redaction: whether the predictions, whatever their types, leave anything of a reference showing."""

from typing import NamedTuple

import numpy as np

from ner_schemes.align.lining_up import LinedUp
from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.corpus.text_line import TextLine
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
    hidden: Stretches  # all that is predicted
    predicted: int  # positions, white space aside
    in_references: int


def coverage_of(lined_up: LinedUp, options: Options) -> Coverage:
    entities = lined_up.entities
    if entities.wordings is not None:
        problem = " is about positions, and mentions have none. Place them with "
        raise InputError(Setting("coverage"), problem, Setting("match", "position"), ".")
    selected = select_types(entities, options)
    references = selected.take(np.arange(selected.references))
    is_entity = np.array([name != OUTSIDE for name in options.renamed(entities.types)], bool)[entities.type]
    is_prediction = np.arange(len(is_entity)) >= entities.references
    _, *predicted = entities.pieces((is_entity & is_prediction & entities.is_placed()).nonzero()[0])
    counts, *expected = references.pieces(np.arange(references.references))
    hidden = Stretches.of(*predicted)
    if lined_up.spans is not None and lined_up.sentences is not None and lined_up.unit == CHARACTER:
        spaces = TextLine(lined_up.sentences).spaces
        predicted, expected = ([spaces.rank(edge) for edge in side] for side in (predicted, expected))

    solid = Stretches.of(*predicted)
    edges = offsets_of(counts)
    covered, size = (np.diff(offsets_of(each)[edges]) for each in (solid.within(*expected), expected[1] - expected[0]))
    status = (covered < size).astype(np.int64) + (covered == 0)
    inside = Stretches.of(*expected).within(*solid)
    return Coverage(references, status, hidden, int((solid.end - solid.start).sum()), int(inside.sum()))
