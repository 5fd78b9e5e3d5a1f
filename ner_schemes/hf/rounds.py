"""Tells which round a process is in, so that rows of different rounds are never scored together."""

import hashlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from ner_schemes.align.batches import Batch, sentence_count
from ner_schemes.hf.packing import pack
from ner_schemes.messages import InputError

AFTER_A_FAILURE = "Then call compute again with the same rows, or give the round up with reset() in every process."
_GAVE_UP, _REPEATED, _CHANGED = "g", "r", "c"


class Round(NamedTuple):
    """Processes are in one round only if they have the same past."""

    last_scored: str  # a random name that process 0 gave to it; before the first, which load of the metric this is
    steps: str  # a letter for each thing that was done since about a failed round, except a plain retry

    def is_before(self, other: "Round") -> bool:
        return self != other and self.last_scored == other.last_scored and other.steps.startswith(self.steps)


# A program may load a new metric for every round, or several at once. The nth in each process belong together.
_loads: Counter[Hashable] = Counter()


class Rounds:
    def __init__(self, seat: Hashable) -> None:
        _loads[seat] += 1
        self.scored(f"load {_loads[seat]}")

    def scored(self, name: str) -> None:
        self._now = Round(name, "")
        self._is_open = False
        self._failed_rows: bytes | None = None  # their digest, if they could be read

    def give_up(self) -> None:
        """Goes on to the next round, if one has failed."""
        self._step(_GAVE_UP * self._is_open)
        self._is_open = False

    @contextmanager
    def attempt(self, read: Callable[[], Sequence[Batch]]) -> Iterator[tuple[Round, Sequence[Batch]]]:
        """One call of compute. The round stays open until it is `scored`, even if the rows cannot be read."""
        is_retry, earlier = self._is_open, self._failed_rows
        self._is_open, self._failed_rows = True, None
        try:
            batches = read()
            is_same = earlier is not None and _digest(batches) == earlier
            if is_retry and not is_same:
                raise InputError(
                    "The last compute failed, and these are not its rows, so it is unknown which round they belong to. "
                    "Call reset() in every process after a failed round, and then go on to the next."
                )
        except BaseException:
            self._step(_CHANGED * is_retry)
            raise
        if is_same and not is_retry and any(map(sentence_count, batches)):
            self._step(_REPEATED)  # perhaps a retry in spite of the reset, so all must have done the same
        try:
            yield self._now, batches
        except BaseException:
            self._failed_rows = _digest(batches)
            raise

    def _step(self, letter: str) -> None:
        self._now = self._now._replace(steps=self._now.steps + letter)


def _digest(batches: Sequence[Batch]) -> bytes:
    return hashlib.blake2b(pack(batches)).digest()
