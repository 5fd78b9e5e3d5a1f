"""Named-entity scoring under the four SemEval-2013 schemes. It needs NumPy, and loads nothing heavier until asked to.

The public names are those of `ner_schemes.public`. They load at first use, so that a command loads only what it runs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ner_schemes.version import VERSION

__version__ = VERSION

if TYPE_CHECKING:
    from ner_schemes.public import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name == "__all__" or not name.startswith("_"):
            public = import_module(".public", __name__)
            globals().update({each: getattr(public, each) for each in ("__all__", *public.__all__)})
        if name not in globals():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__getattr__("__all__"), "__version__"]
