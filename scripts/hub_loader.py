"""The ner_schemes library in one file, since evaluate.load makes two requests for each file that it fetches.

Below this loader, each module's source stands unchanged under a line `if MODULE == "its/path.py":`. None of those runs
when this file is imported. The loader runs each as a module of its own when it is first needed, under this file's name,
so that an installed ner_schemes is neither used nor disturbed.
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
    def __init__(self, text: str) -> None:
        self._modules: dict[str, tuple[bool, str]] = {}
        line, counted = 0, 0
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
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(__file__=__file__, __builtins__=vars(builtins) | {"__import__": self._import})
        exec(compile(self._modules[module.__name__][1], __file__, "exec"), vars(module))

    def _import(self, name: str, scope: Any = None, _: Any = None, names: Sequence[str] = (), level: int = 0) -> Any:
        top = f"{__name__}.{name.partition('.')[0]}"
        if level or top not in self._modules:
            return builtins.__import__(name, scope, None, names, level)
        module = builtins.__import__(f"{__name__}.{name}", fromlist=names)
        return module if names else sys.modules[top]


def public_names(module: str) -> dict[str, Any]:
    loaded = importlib.import_module(f"{__name__}.{module}")
    return {name: getattr(loaded, name) for name in loaded.__all__}


sys.meta_path.append(_Loader(Path(__file__).read_text("utf-8")))
