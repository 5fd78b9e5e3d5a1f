"""Holds the whole ner_schemes library in one file, since evaluate.load makes two requests for each file it fetches.

Below this loader, each module's source stands unchanged under a line `if MODULE == "its/path.py":`. That condition is
never true, so importing this file runs no module. When a module is first imported, the loader runs its source as a
submodule of this file. An installed ner_schemes is therefore neither used nor changed.
"""

import builtins
import importlib
import re
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

MODULE = ""
__path__: list[str] = []  # makes this a package, so that pickle finds the modules inside it


class _Loader:
    """Finds and loads the modules that this file holds. Its methods are those that `sys.meta_path` requires."""

    def __init__(self, text: str) -> None:
        """Split this file's text into modules. For each module's name, keep whether it is a package, and its source."""
        self._modules: dict[str, tuple[bool, str]] = {}
        line, counted = 0, 0  # the number of lines before the character offset `counted`
        for found in re.finditer(r'^if MODULE == "(.*)\.py":\n((?:(?: .*)?\n)*)', text, re.MULTILINE):
            line, counted = line + text.count("\n", counted, found.start(2)), found.start(2)
            name = found[1].removesuffix("/__init__").replace("/", ".")
            # The blank lines in front make tracebacks point at the right line of this file.
            source = "\n" * line + re.sub(r"^    ", "", found[2], flags=re.MULTILINE)
            self._modules[f"{__name__}.{name}"] = found[1].endswith("/__init__"), source

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        return ModuleSpec(name, self, origin=__file__, is_package=self._modules[name][0])  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None  # Python then creates an ordinary module

    def exec_module(self, module: ModuleType) -> None:
        """Run a module's source, with `_import` in place of the built-in `__import__`."""
        vars(module).update(__file__=__file__, __builtins__=vars(builtins) | {"__import__": self._import})
        exec(compile(self._modules[module.__name__][1], __file__, "exec"), vars(module))

    def _import(self, name: str, scope: Any = None, _: Any = None, names: Sequence[str] = (), level: int = 0) -> Any:
        """Import like `__import__`, but take the library's modules from this file and not from an installed package."""
        top = f"{__name__}.{name.partition('.')[0]}"
        if level or top not in self._modules:
            return builtins.__import__(name, scope, None, names, level)
        module = builtins.__import__(f"{__name__}.{name}", fromlist=names)
        return module if names else sys.modules[top]  # `import a.b` binds the top package `a`


def public_names(module: str) -> dict[str, Any]:
    """Import one of this file's modules, and return what its `__all__` lists, by name."""
    loaded = importlib.import_module(f"{__name__}.{module}")
    return {name: getattr(loaded, name) for name in loaded.__all__}


sys.meta_path.append(_Loader(Path(__file__).read_text("utf-8")))
