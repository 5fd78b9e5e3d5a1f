"""Results that are plain dicts to a program, and short in a terminal or a notebook."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ner_schemes.render.views import View


class Displayed:
    """Shows itself through the views that the command line and the report use. They load only when asked for."""

    __slots__ = ()

    def _view(self) -> "View":
        from ner_schemes.render.dispatch import view_of

        return view_of(self)

    def _repr_html_(self) -> str:
        from ner_schemes.render.notebook import notebook_html

        return notebook_html(self)


class Findings(Displayed, dict[str, Any]):
    """A dict of plain values. `dict(findings)` prints them all."""

    def __repr__(self) -> str:
        try:
            return f"<{self._view().summary}>"
        except (KeyError, ValueError):  # the caller has taken keys out
            return dict.__repr__(self)

    def to_pandas(self) -> Any:
        """A tidy frame: the table that `--format csv` prints."""
        import pandas as pd

        table = self._view().sheet.with_interval_ends()
        return pd.DataFrame(table.rows, columns=table.header)
