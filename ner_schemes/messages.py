"""The error for bad input, which keeps its place so that a file reader can turn that into a line number."""

import reprlib
from typing import Any

REFERENCES = "references"
PREDICTIONS = "predictions"

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_short.maxlevel = 2


def quoted(value: Any) -> str:
    """A value for a message: quoted, with control characters escaped, and of bounded length."""
    return _short.repr(value)


class InputError(ValueError):
    """Bad input at a known place. Sentences and positions count from 0."""

    def __init__(self, problem: str, side: str, sentence: int, position: int | None = None) -> None:
        super().__init__(problem, side, sentence, position)
        self.problem = problem
        self.side = side
        self.sentence = sentence
        self.position = position

    def __str__(self) -> str:
        position = "" if self.position is None else f", position {self.position}"
        return f"{self.side}, sentence {self.sentence}{position}: {self.problem}"

    def on(self, side: str) -> "InputError":
        return InputError(self.problem, side, self.sentence, self.position)

    def after(self, earlier_sentences: int) -> "InputError":
        return InputError(self.problem, self.side, self.sentence + earlier_sentences, self.position)
