"""Errors and notices. They keep the options that they mention as data, for each interface to word its own way."""

import reprlib
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

REFERENCES = "references"
PREDICTIONS = "predictions"
SIDES = (REFERENCES, PREDICTIONS)

_WHERE = ("side", "sentence", "position", "place")
_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80
_short.maxlist = _short.maxtuple = 12
_short.maxlevel = 2


def quoted(value: Any) -> str:
    """A value for a message: quoted, with control characters escaped, and of bounded length."""
    return _short.repr(value)


class Setting(NamedTuple):
    """An option under its Python name, with the value that a message proposes, if it proposes one."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        return (
            f'{self.name}="{self.value}"'
            if str(self.value).isalnum() and isinstance(self.value, str)
            else (f"{self.name}={self.value!r}")
        )


Part = str | Setting
Step = TypeVar("Step")
Spelling = Callable[[Setting], str]


class Message(Exception):
    """Text and settings, in the order in which they are read."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)

    @property
    def settings(self) -> tuple[Setting, ...]:
        return tuple(part for part in self.args if isinstance(part, Setting))

    def worded(self, spell: Spelling) -> str:
        return "".join(spell(part) if isinstance(part, Setting) else part for part in self.args)

    def __str__(self) -> str:
        return self.worded(str)


class InputError(Message, ValueError):
    """Input or an option that cannot be used.

    Attributes:
        settings: the options that the message names, each with a `name` and the proposed `value` or None.
        side, sentence, position: where the fault is, counted from 0, as far as that is known.
        place: the same in words, such as a file and a line.
    """

    def __init__(
        self,
        *parts: Part,
        side: str | None = None,
        sentence: int | None = None,
        position: int | None = None,
        place: str | None = None,
    ) -> None:
        super().__init__(*parts)
        self.side, self.sentence, self.position, self.place = side, sentence, position, place

    def worded(self, spell: Spelling) -> str:
        place = self.place or (self.side and place_in_list(self.side, self.sentence, self.position))
        return f"{place}: {super().worded(spell)}" if place else super().worded(spell)

    def moved(self, **where: Any) -> "InputError":
        """The same error with another `side`, `sentence`, `position` or `place`."""
        return InputError(*self.args, **{name: getattr(self, name) for name in _WHERE} | where)


class Notice(Message, UserWarning):
    """Something that did not stop the work, but that the user should know. It has `settings`, as an error has."""


def place_in_list(side: str, sentence: int | None, position: int | None = None) -> str:
    numbered = (f"{name} {n}" for name, n in (("sentence", sentence), ("position", position)) if n is not None)
    return ", ".join([side, *numbered])


_listener: ContextVar[Callable[[Notice], None] | None] = ContextVar("listener", default=None)
_LIBRARY = str(Path(__file__).parent)


def notify(*parts: Part) -> None:
    """Gives a notice to whoever is `listening`, or else warns at the line that called the library."""
    if listener := _listener.get():
        listener(Notice(*parts))
        return
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith((_LIBRARY, contextmanager.__code__.co_filename)):
        level, frame = level + 1, frame.f_back
    warnings.warn(Notice(*parts), stacklevel=level)


@contextmanager
def listening(listener: Callable[[Notice], None]) -> Iterator[None]:
    """Sends this thread's notices to a function, each once. Catching warnings instead would mix up threads."""
    heard: set[str] = set()

    def once(notice: Notice) -> None:
        if str(notice) not in heard:
            heard.add(str(notice))
            listener(notice)

    token = _listener.set(once)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def overhearing() -> Iterator[list[Notice]]:
    """Collects notices, and passes them on at the end."""
    notices: list[Notice] = []
    try:
        with listening(notices.append):
            yield notices
    finally:
        for notice in notices:
            notify(*notice.args)


@contextmanager
def speaking_of(subject: str, sides: Mapping[str | None, str]) -> Iterator[None]:
    """For one evaluation among several: its notices name the subject, and its errors give the sides other names."""
    notices: list[Notice] = []
    try:
        with listening(notices.append):
            yield
    except InputError as error:
        raise error.moved(side=sides.get(error.side, error.side or subject)) from None
    for notice in notices:
        notify(f"{subject}: ", *notice.args)


@contextmanager
def progress_bar(steps: Iterable[Step], doing: str, unit: str, is_shown: bool = True) -> Iterator[Iterable[Step]]:
    """On standard error, until the steps are done. Notices wait until then, so that they get lines of their own."""
    if not is_shown or sys.stderr is None:
        yield steps
        return
    from tqdm.auto import tqdm  # type: ignore[import-untyped, unused-ignore]

    with overhearing(), tqdm(steps, doing, unit=f" {unit}", leave=False) as bar:
        yield bar
