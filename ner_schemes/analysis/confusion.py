"""Holds the confusion matrix of entity types."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.messages import pluralize
from ner_schemes.result_types import Displayed

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_DENSE_LABELS = 1000  # a larger matrix is never written out in full


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Confusion(Displayed):
    """Counts how often a reference of each type was paired with a prediction of each type.

    The matrix has a row for each reference label and a column for each predicted label. It can be unpacked, as in
    `labels, counts = confusion`.

    Attributes:
        labels: The entity types, followed by a label for "no entity". That label's column counts the missed
            references, and its row counts the spurious predictions.
        cells: The cells that are not zero, row by row, with the shape [3, cell]. Each cell has the index of its
            reference label, the index of its predicted label, and its count.
    """

    labels: list[str]
    cells: Array

    @classmethod
    def from_pairs(
        cls, labels: list[str], reference_labels: Array, predicted_labels: Array, weights: Array | None = None
    ) -> "Confusion":
        """Build the matrix from a reference label and a predicted label for each entry, as indexes into `labels`.

        Each entry counts once, or as many times as its weight.
        """
        cells, cell_of_entry = np.unique(reference_labels * len(labels) + predicted_labels, return_inverse=True)
        row, column = np.divmod(cells, len(labels))
        return cls(labels, np.array([row, column, np.bincount(cell_of_entry, weights)], np.int64))

    @property
    def counts(self) -> Sequence[list[int]]:
        """The matrix, as `counts[reference][prediction]`. With over 1,000 labels, each row is made when it is used."""
        rows = _LazyRows(self)
        return list(rows) if len(self.labels) <= MAX_DENSE_LABELS else rows

    @property
    def pairs(self) -> list[tuple[str, str, int]]:
        """The cells that are not zero, as (reference label, predicted label, count), with the largest count first."""
        _, _, counts = self.cells
        ordered = self.cells[:, (-counts).argsort(kind="stable")]
        return [(self.labels[row], self.labels[column], count) for row, column, count in ordered.T.tolist()]

    def most_confused(self, types: int) -> "Confusion":
        """Keep the given number of types that have the most errors, and merge all other types into one label."""
        size = len(self.labels)
        type_count = size - 1  # the last label means "no entity"
        if type_count <= types:
            return self
        row, column, count = self.cells
        errors_in_cell = count * (row != column)
        errors_of_type = (np.bincount(row, errors_in_cell, size) + np.bincount(column, errors_in_cell, size))[:-1]
        kept = np.sort((-errors_of_type).argsort(kind="stable")[:types])
        # The new labels are the kept types, then one label for all other types, and then "no entity".
        new_index = np.full(size, types)
        new_index[kept] = np.arange(types)
        new_index[-1] = types + 1
        labels = [*(self.labels[index] for index in kept), f"({type_count - types:,} others)", self.labels[-1]]
        return Confusion.from_pairs(labels, new_index[row], new_index[column], count)

    def to_pandas(self) -> "DataFrame":
        """Return the matrix as a data frame, which is sparse if there are over 1,000 labels."""
        import pandas as pd

        axes = pd.Index(self.labels, name="reference"), pd.Index(self.labels, name="prediction")
        if len(self.labels) <= MAX_DENSE_LABELS:
            return pd.DataFrame(self.counts, *axes)
        from scipy.sparse import coo_matrix

        row, column, count = self.cells
        matrix = coo_matrix((count, (row, column)), shape=(len(self.labels), len(self.labels)))
        return pd.DataFrame.sparse.from_spmatrix(matrix, *axes)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.labels, self.counts))

    def __repr__(self) -> str:
        row, column, count = self.cells
        off_diagonal = pluralize(int(count[row != column].sum()), "entity", "entities")
        return f"<Confusion of {pluralize(len(self.labels) - 1, 'type')}, with {off_diagonal} off the diagonal>"


class _LazyRows(Sequence[list[int]]):
    """Reads like the full matrix, but makes each row only when it is used."""

    def __init__(self, confusion: Confusion) -> None:
        self._cells = confusion.cells
        self._size = len(confusion.labels)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        """Return one row of the matrix, or a list of rows if the index is a slice."""
        chosen = range(self._size)[index]  # resolves negative indexes and slices, and raises IndexError
        if isinstance(chosen, range):
            return [self[row] for row in chosen]
        first, last = self._cells[0].searchsorted([chosen, chosen + 1])  # the cells are sorted by row
        _, column, count = self._cells[:, first:last]
        return np.bincount(column, count, self._size).astype(np.int64).tolist()
