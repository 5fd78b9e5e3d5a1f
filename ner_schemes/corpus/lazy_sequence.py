"""Defines the base class of the read-only lists whose elements are made only when they are asked for."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, TypeVar

Element = TypeVar("Element")


class LazySequence(Sequence[Element]):
    """Accepts negative indexes and slices as a list does. A subclass defines `__len__` and `_make_element`."""

    @abstractmethod
    def _make_element(self, index: int) -> Element:
        """Return the element at an index that is in range and not negative."""

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        return list(map(self._make_element, chosen)) if isinstance(chosen, range) else self._make_element(chosen)
