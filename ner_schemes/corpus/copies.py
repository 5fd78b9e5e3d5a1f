"""Converts corpora from another copy of this library into this copy's classes.

A metric that is loaded from the Hub brings its own copy of the library. A user may pass it a corpus that an installed
copy has read. That corpus would otherwise be read as a plain list, and would silently lose its ids, texts and unit.
"""

import dataclasses
import sys
from typing import Any

from ner_schemes.messages import InputError

_THIS_PACKAGE = __name__.rpartition(".")[0]  # The Hub's copy has a prefix before the usual name.
_USUAL_PACKAGE = "ner_schemes.corpus"


def adopt_corpus(value: Any) -> Any:
    """Rebuild a `Corpus` from another copy of this library, and the tables in it, with the classes of this copy.

    Any other value is returned as it is.
    """
    given_class = type(value)
    if given_class is list:
        return value
    package, _, module = given_class.__module__.rpartition(".")
    if package == _THIS_PACKAGE or not package.endswith(_USUAL_PACKAGE):
        return value
    local_class = getattr(sys.modules.get(f"{_THIS_PACKAGE}.{module}"), given_class.__name__, None)
    if local_class is None or _field_names(local_class) != _field_names(given_class):
        raise InputError(
            f"This {given_class.__name__} comes from another version of ner_schemes. Read the references and the "
            "predictions with the version that scores them."
        )
    if not _field_names(local_class):
        return value
    fields = {name: adopt_corpus(getattr(value, name)) for name in _field_names(local_class)}
    if issubclass(local_class, tuple):
        return local_class(**fields)
    copy = object.__new__(local_class)  # The fields are already checked, so `__init__` is skipped.
    vars(copy).update(fields)
    return copy


def _field_names(kind: type) -> tuple[str, ...]:
    """Return the fields of a dataclass or a named tuple. Any other class has none."""
    if dataclasses.is_dataclass(kind):
        return tuple(field.name for field in dataclasses.fields(kind))
    return tuple(getattr(kind, "_fields", ()))
