"""Gives the API reference the same docstrings that `help()` shows.

mkdocstrings reads the source files, where the shared arguments and the options have not been added yet. This extension
of its parser imports each function that `document_arguments` decorates, and takes the completed docstring from it.
"""

from typing import Any

import griffe


class RuntimeDocstrings(griffe.Extension):
    """Replaces the docstring of each function that has the decorator `document_arguments`."""

    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        is_decorated = any("document_arguments" in str(decorator.value) for decorator in func.decorators)
        if is_decorated and func.docstring is not None:
            func.docstring.value = griffe.dynamic_import(func.path).__doc__
