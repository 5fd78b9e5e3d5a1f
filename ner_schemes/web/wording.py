"""Errors and notices in the app's own terms."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from ner_schemes.messages import Setting, listening
from ner_schemes.web.controls import CONTROLS


def as_control(setting: Setting) -> str:
    if setting.name not in CONTROLS:
        return f"{setting} in Python"
    return f"“{CONTROLS[setting.name].label}”" + ("" if setting.value is None else f" set to “{_typed(setting.value)}”")


def _typed(value: Any) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{old}={new}" for old, new in value.items())
    if isinstance(value, list | tuple):
        return ",".join("" if each is None else str(each) for each in value)
    return "yes" if value is True else str(value)


@contextmanager
def hearing() -> Iterator[list[str]]:
    """The notices of this visitor's request."""
    notices: list[str] = []
    with listening(lambda notice: notices.append(notice.worded(as_control))):
        yield notices
