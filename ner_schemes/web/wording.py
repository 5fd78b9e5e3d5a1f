"""Errors and notices in the app's own terms."""

from collections.abc import Iterator
from contextlib import contextmanager

from ner_schemes.messages import Setting, listening

CONTROLS = {
    "mode": "Mode",
    "entity_types": "Entity types",
    "tag_format": "Tag format",
    "tag_column": "Tag column or key",
}


def as_control(setting: Setting) -> str:
    if setting.name not in CONTROLS:
        return f"{setting} in Python"
    value = setting.value
    typed = ",".join("" if each is None else str(each) for each in value) if isinstance(value, list | tuple) else value
    return f"“{CONTROLS[setting.name]}”" + ("" if value is None else f" set to “{typed}”")


@contextmanager
def hearing() -> Iterator[list[str]]:
    """The notices of this visitor's request."""
    notices: list[str] = []
    with listening(lambda notice: notices.append(notice.worded(as_control))):
        yield notices
