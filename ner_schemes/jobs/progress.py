"""Lets a job say which step it has reached, so that the command line can show the progress of a slow job."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

READING = "Reading the files"
SCORING = "Scoring"

_listener: ContextVar[Callable[[str], None] | None] = ContextVar("step_listener", default=None)


def report_step(step: str) -> None:
    """Tell the listener, if there is one, that a step such as "Reading the files" has begun."""
    if listener := _listener.get():
        listener(step)


@contextmanager
def listen_to_steps(listener: Callable[[str], None]) -> Iterator[None]:
    """Call a function with each step that a job reports inside the block."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
