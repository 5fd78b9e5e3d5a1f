"""Defines the library's errors and warnings.

A message keeps each option that it mentions as a `Setting`, so every interface can spell the option in its own way:
`tag_format="IO"` in Python, `--tag-format IO` on the command line, and the name of a control in the app.
"""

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
    """Quote a value for a message. Control characters are escaped, and a long value is shortened."""
    return _short.repr(value)


def pluralize(count: int, singular: str, plural: str | None = None) -> str:
    """Write a count with its noun in the right number.

    Examples:
        >>> pluralize(1, "prediction"), pluralize(1200, "prediction"), pluralize(2, "entity is", "entities are")
        ('1 prediction', '1,200 predictions', '2 entities are')
    """
    if count == 1:
        return f"1 {singular}"
    return f"{count:,} {plural or singular + 's'}"


class Setting(NamedTuple):
    """Names an option inside a message. If the message suggests a value for the option, it holds that too."""

    name: str
    value: Any = None

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        if isinstance(self.value, str) and self.value.isalnum():
            return f'{self.name}="{self.value}"'
        return f"{self.name}={self.value!r}"


Part = str | Setting
Step = TypeVar("Step")
Spelling = Callable[[Setting], str]


class Message(Exception):
    """Holds the parts of a message in reading order. Each part is a string or a `Setting`."""

    def __init__(self, *parts: Part) -> None:
        super().__init__(*parts)

    @property
    def settings(self) -> tuple[Setting, ...]:
        """The options that the message mentions."""
        return tuple(part for part in self.args if isinstance(part, Setting))

    def worded(self, spell: Spelling) -> str:
        """Write the message, using `spell` to write each option in the terms of one interface."""
        return "".join(spell(part) if isinstance(part, Setting) else part for part in self.args)

    def __str__(self) -> str:
        return self.worded(str)


class InputError(Message, ValueError):
    """Reports input or an option that cannot be used. It is a `ValueError`.

    Attributes:
        settings: The options that the message mentions. Each has a `name`, and a suggested `value` or None.
        side: The corpus that holds the problem, such as "references" or "predictions", or None.
        sentence: The index of the item that holds the problem, counting from 0, or None.
        position: The index of the tag or span inside that item, counting from 0, or None.
        place: The location as text, such as a file and a line, or None.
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
        place = self.place
        if not place and self.side:
            place = place_in_list(self.side, self.sentence, self.position)
        return f"{place}: {super().worded(spell)}" if place else super().worded(spell)

    def moved(self, **where: Any) -> "InputError":
        """Return the same error with another `side`, `sentence`, `position` or `place`."""
        return InputError(*self.args, **{name: getattr(self, name) for name in _WHERE} | where)


class Notice(Message, UserWarning):
    """Warns about something that did not stop the work, but that you should know. It is a `UserWarning`.

    To turn these warnings into errors, call `warnings.simplefilter("error", ner_schemes.Notice)`.

    Attributes:
        settings: The options that the message mentions. Each has a `name`, and a suggested `value` or None.
    """


def place_in_list(side: str, sentence: int | None, position: int | None = None) -> str:
    """Describe a location in data that came from no file, as in "predictions, sentence 3, position 0"."""
    numbered = (f"{name} {n}" for name, n in (("sentence", sentence), ("position", position)) if n is not None)
    return ", ".join([side, *numbered])


_warning_handler: ContextVar[Callable[[Notice], None] | None] = ContextVar("warning_handler", default=None)
_LIBRARY_FOLDER = str(Path(__file__).parent)


def warn(*parts: Part) -> None:
    """Issue a warning, which Python shows at the user's line that called the library.

    Inside `redirect_warnings`, the warning goes to that handler instead.
    """
    if handler := _warning_handler.get():
        handler(Notice(*parts))
        return
    level, frame = 1, sys._getframe()
    not_the_users_code = (_LIBRARY_FOLDER, contextmanager.__code__.co_filename)
    while frame.f_back and frame.f_code.co_filename.startswith(not_the_users_code):
        level, frame = level + 1, frame.f_back
    warnings.warn(Notice(*parts), stacklevel=level)


@contextmanager
def redirect_warnings(handler: Callable[[Notice], None]) -> Iterator[None]:
    """Send this thread's warnings to a function. A warning that is repeated is sent only once.

    `warnings.catch_warnings` cannot do this job, because it would also catch the warnings of other threads.
    """
    sent: set[str] = set()

    def send_once(warning: Notice) -> None:
        if str(warning) not in sent:
            sent.add(str(warning))
            handler(warning)

    token = _warning_handler.set(send_once)
    try:
        yield
    finally:
        _warning_handler.reset(token)


@contextmanager
def collect_warnings() -> Iterator[list[Notice]]:
    """Collect warnings in a list instead of issuing them. To mute warnings, ignore the list."""
    collected: list[Notice] = []
    with redirect_warnings(collected.append):
        yield collected


@contextmanager
def defer_warnings() -> Iterator[list[Notice]]:
    """Collect warnings in a list, and issue them when the block ends, even if it ends with an error."""
    collected: list[Notice] = []
    try:
        with collect_warnings() as collected:
            yield collected
    finally:
        for warning in collected:
            warn(*warning.args)


@contextmanager
def label_messages(label: str, corpus_names: Mapping[str | None, str]) -> Iterator[None]:
    """Make the errors and warnings of one evaluation among several say which evaluation they are about.

    Args:
        label: The text that starts each warning, such as "system 'bert'".
        corpus_names: New names for the corpora that errors point to, such as {"predictions": "system 'bert'"}.
    """
    try:
        with collect_warnings() as collected:
            yield
    except InputError as error:
        raise error.moved(side=corpus_names.get(error.side, error.side or label)) from None
    for warning in collected:
        warn(f"{label}: ", *warning.args)


@contextmanager
def progress_bar(steps: Iterable[Step], doing: str, unit: str, is_shown: bool = True) -> Iterator[Iterable[Step]]:
    """Show a progress bar on standard error while the steps are iterated.

    Warnings are held back until the end, so that they do not break the bar's line.
    """
    if not is_shown or sys.stderr is None:
        yield steps
        return
    from tqdm.auto import tqdm  # type: ignore[import-untyped, unused-ignore]

    with defer_warnings(), tqdm(steps, doing, unit=f" {unit}", leave=False) as bar:
        yield bar
