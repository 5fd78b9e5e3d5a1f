"""A metric from the Hub brings its own copy of the library, and may be given an installed copy's corpora."""

import dataclasses
import sys
from typing import Any

from ner_schemes.messages import InputError

_OWN_PACKAGE = __name__.rpartition(".")[0]
_PACKAGE = "ner_schemes.corpus"


def adopted(value: Any) -> Any:
    """The same object in this copy's classes. As a plain list it would silently lose its ids, words and unit."""
    kind = type(value)
    if kind is list:
        return value
    package, _, module = kind.__module__.rpartition(".")
    if package == _OWN_PACKAGE or not package.endswith(_PACKAGE):
        return value
    own = getattr(sys.modules.get(f"{_OWN_PACKAGE}.{module}"), kind.__name__, None)
    if own is None or _field_names(own) != _field_names(kind):
        raise InputError(f"This {kind.__name__} comes from another version of ner_schemes. Read both sides with one.")
    if not _field_names(own):
        return value
    parts = {name: adopted(getattr(value, name)) for name in _field_names(own)}
    if issubclass(own, tuple):
        return own(**parts)
    copy = object.__new__(own)
    vars(copy).update(parts)
    return copy


def _field_names(kind: type) -> tuple[str, ...]:
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return tuple(getattr(kind, "_fields", ()))
