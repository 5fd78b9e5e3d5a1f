"""Which types are taken for which."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.findings import Displayed

if TYPE_CHECKING:
    from pandas import DataFrame

MAX_DENSE_LABELS = 1000


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Confusion(Displayed):
    """References down and predictions across, kept as the cells that are not zero. The last label is for no entity."""

    labels: list[str]
    cells: Array  # [reference label, predicted label and count; cell], in order

    @classmethod
    def of_pairs(cls, labels: list[str], down: Array, across: Array, times: Array | None = None) -> "Confusion":
        keys, cell = np.unique(down * len(labels) + across, return_inverse=True)
        return cls(labels, np.array([*np.divmod(keys, len(labels)), np.bincount(cell, times)], np.int64))

    @property
    def counts(self) -> Sequence[list[int]]:
        """`counts[reference][prediction]`. With very many types, each row is made when it is looked at."""
        rows = _Rows(self)
        return list(rows) if len(self.labels) <= MAX_DENSE_LABELS else rows

    @property
    def pairs(self) -> list[tuple[str, str, int]]:
        """The reference's label, the prediction's and the count, most frequent first."""
        ordered = self.cells[:, (-self.cells[2]).argsort(kind="stable")]
        return [(self.labels[down], self.labels[across], count) for down, across, count in ordered.T.tolist()]

    def most_confused(self, types: int) -> "Confusion":
        """With only so many types, those in the most mistakes, and the rest as one."""
        size, (down, across, count) = len(self.labels), self.cells
        if size - 1 <= types:
            return self
        wrong = count * (down != across)
        mistakes = (np.bincount(down, wrong, size) + np.bincount(across, wrong, size))[:-1]
        kept = np.sort((-mistakes).argsort(kind="stable")[:types])
        number = np.full(size, types)
        number[kept], number[-1] = np.arange(types), types + 1
        labels = [*(self.labels[each] for each in kept), f"({size - 1 - types:,} others)", self.labels[-1]]
        return Confusion.of_pairs(labels, number[down], number[across], count)

    def to_pandas(self) -> "DataFrame":
        """The matrix, which is sparse where there are very many types."""
        import pandas as pd

        axes = pd.Index(self.labels, name="reference"), pd.Index(self.labels, name="prediction")
        if len(self.labels) <= MAX_DENSE_LABELS:
            return pd.DataFrame(self.counts, *axes)
        from scipy.sparse import coo_matrix

        return pd.DataFrame.sparse.from_spmatrix(
            coo_matrix((self.cells[2], tuple(self.cells[:2])), (len(self.labels),) * 2), *axes
        )

    def __iter__(self) -> Iterator[Any]:
        return iter((self.labels, self.counts))

    def __repr__(self) -> str:
        wrong = self.cells[2] @ (self.cells[0] != self.cells[1])
        return f"<Confusion of {len(self.labels) - 1:,} types, with {wrong:,} entities off the diagonal>"


class _Rows(Sequence[list[int]]):
    def __init__(self, confusion: Confusion) -> None:
        self._cells, self._size = confusion.cells, len(confusion.labels)

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        chosen = range(self._size)[index]
        if isinstance(chosen, range):
            return [self[each] for each in chosen]
        _, across, count = self._cells[:, slice(*self._cells[0].searchsorted([chosen, chosen + 1]))]
        return np.bincount(across, count, self._size).astype(np.int64).tolist()
