"""Measures coverage for PII redaction: whether the predictions, of any type, hide all of each reference.

Pairing plays no part here, and white space never needs to be hidden.
"""

from typing import NamedTuple

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.options import CHARACTER, Options
from ner_schemes.scoring.pairing import IDENTICAL, OTHER_BOUNDS, UNPAIRED_BY_BOUNDS, UNPAIRED_BY_TYPE
from ner_schemes.scoring.selection import require_positions, select_types

STATUSES = ("covered", "partly", "exposed")
# Each status is stored as a state that the strict scheme counts as correct, incorrect or missed, in that order.
# The share of covered references is then the strict recall, so coverage needs no counting code of its own.
STATE_OF_STATUS = np.array([IDENTICAL, OTHER_BOUNDS, UNPAIRED_BY_BOUNDS + UNPAIRED_BY_TYPE], np.int8)


class PositionSet(NamedTuple):
    """Holds a set of positions as sorted ranges that do not overlap."""

    start: Array
    end: Array

    @classmethod
    def of(cls, start: Array, end: Array) -> "PositionSet":
        """Merge ranges that overlap or touch: (0, 3), (2, 5) and (7, 8) give (0, 5) and (7, 8)."""
        order = start.argsort()
        start, furthest_end = start[order], np.maximum.accumulate(end[order])
        # A merged range ends wherever the next range starts after all earlier ranges have ended.
        is_boundary = np.ones(len(start) + 1, bool)
        is_boundary[1:-1] = start[1:] > furthest_end[:-1]
        return cls(start[is_boundary[:-1]], furthest_end[is_boundary[1:]])

    def count_within(self, start: Array, end: Array) -> Array:
        """For each range from `start` to `end`, count the positions of this set that lie in the range."""
        sizes_before = offsets_of(self.end - self.start)
        # The extra start is for positions after the last range. It is so large that it adds nothing to a count.
        starts = np.append(self.start, np.iinfo(np.int64).max)

        def count_before(position: Array) -> Array:
            current = self.end.searchsorted(position)  # the first range that does not end before the position
            counts: Array = sizes_before[current] + np.maximum(position - starts[current], 0)
            return counts

        counts: Array = count_before(end) - count_before(start)
        return counts


class Coverage(NamedTuple):
    """Holds each reference's status, and the two numbers that give the precision of a redaction."""

    references: EntityTable  # the whole references of the chosen types
    status: Array  # for each reference, an index into STATUSES
    predicted: int  # the number of predicted positions, without white space
    in_references: int  # how many of those positions lie in a reference of any type


class Redaction:
    """Prepares the references and the predictions once, so that a sweep can measure coverage at many thresholds.

    Attributes:
        predictions: The rows of `alignment.entities` whose predictions have a position in the text. They
            include the types that `entity_types` leaves out, because a prediction of any type hides text.
    """

    def __init__(self, alignment: Alignment, options: Options) -> None:
        entities = alignment.entities
        require_positions(entities, "Measuring coverage or finding leaks")
        has_texts = alignment.spans is not None and alignment.sentences is not None and alignment.unit == CHARACTER
        self._spaces = alignment.spaces if has_texts else None

        selected = select_types(entities, options)
        # The references to report on are those of the selected types. Corpus number 0 holds the references.
        self._references = selected.take(selected.rows_of(0))
        piece_counts, *self._reference_pieces = self._pieces(self._references, self._references.rows_of(0))
        self._first_piece_of_reference = offsets_of(piece_counts)

        # Precision uses the references and predictions of all types, except the types that `type_map` turns into O.
        is_entity = np.array([name != OUTSIDE for name in options.renamed(entities.types)], bool)[entities.type]
        rows = (is_entity & entities.is_placed()).nonzero()[0]
        all_references, self.predictions = np.split(rows, [rows.searchsorted(entities.reference_count)])
        _, reference_starts, reference_ends = self._pieces(entities, all_references)
        self._in_any_reference = PositionSet.of(reference_starts, reference_ends)
        self._pieces_per_prediction, *self._predicted_pieces = self._pieces(entities, self.predictions)

    def coverage(self, is_kept: Array | None = None) -> Coverage:
        """Measure the coverage by all predictions, or by those of `self.predictions` for which `is_kept` is true."""
        kept_pieces = slice(None) if is_kept is None else is_kept.repeat(self._pieces_per_prediction)
        hidden = PositionSet.of(*(offsets[kept_pieces] for offsets in self._predicted_pieces))
        start, end = self._reference_pieces
        covered = self._sum_by_reference(hidden.count_within(start, end))
        size = self._sum_by_reference(end - start)
        status = (covered < size).astype(np.int64) + (covered == 0)  # 0 is covered, 1 is partly, 2 is exposed
        in_references = self._in_any_reference.count_within(*hidden)
        return Coverage(self._references, status, int((hidden.end - hidden.start).sum()), int(in_references.sum()))

    def _sum_by_reference(self, value_of_piece: Array) -> Array:
        """Add up the values of each reference's pieces."""
        return np.diff(offsets_of(value_of_piece)[self._first_piece_of_reference])

    def _pieces(self, entities: EntityTable, rows: Array) -> tuple[Array, Array, Array]:
        """Return each row's number of pieces, and the starts and ends of all the pieces.

        A piece is one unbroken range: a plain span has one, and a discontinuous span has several. If the texts are
        known, the offsets count only the characters that are not white space.
        """
        counts, start, end = entities.pieces(rows)
        if self._spaces is None:
            return counts, start, end
        return counts, self._spaces.rank(start), self._spaces.rank(end)
