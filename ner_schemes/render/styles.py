"""Tables as CSV, Markdown and LaTeX. Whatever a cell holds stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from typing import Any

from ner_schemes.render.text import Table, as_text, cell_text, printable

_FORMULA_START = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+)?")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


def spreadsheet_cell(cell: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    if not isinstance(cell, str):
        return cell
    guard = "'" if _FORMULA_START.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else ""
    return guard + printable(re.sub(r"[\t\r\n]+", " ", cell))


def without_formula_guard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA_START.match(cell, 1) else cell


def as_csv(table: Table) -> str:
    """Numbers keep all their digits, and an interval takes two columns."""
    _, header, rows = table.with_interval_ends()
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_cell, row) for row in (header, *rows))
    return text.getvalue().removesuffix("\n")


def as_markdown(table: Table) -> str:
    rule = ["--:" if is_numeric else ":--" for is_numeric in table.numeric_columns()]
    header, *rows = ([_escaped(cell, markdown_text) for cell in row] for row in (table.header, *table.rows))
    return "\n".join(
        [f"**{markdown_text(table.title)}**", "", *(f"| {' | '.join(row)} |" for row in (header, rule, *rows))]
    )


def as_latex(table: Table) -> str:
    """A tabular for the booktabs package."""
    alignment = "".join("r" if is_numeric else "l" for is_numeric in table.numeric_columns())
    header, *rows = (
        " & ".join(_escaped(cell, _latex_text) for cell in row) + r" \\" for row in (table.header, *table.rows)
    )
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([f"% {printable(table.title)}", rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}"])


def markdown_text(text: str) -> str:
    """An underscore inside a word is plain already, so ent_type stays readable."""
    return re.sub(r"[\\`*\[\]<>|&~$!#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def render(tables: Sequence[Table], notes: Sequence[str], style: str) -> str:
    """Tables and the notes below them as "table", "markdown" or "latex"."""
    as_table, as_note = _STYLES[style]
    return "\n\n".join(filter(None, [*map(as_table, tables), "\n".join(map(as_note, notes))]))


def _latex_text(text: str) -> str:
    return printable(text).translate(_LATEX)


def _escaped(cell: Any, escape: Callable[[str], str]) -> str:
    return escape(cell) if isinstance(cell, str) else cell_text(cell)


_STYLES: dict[str, tuple[Callable[[Table], str], Callable[[str], str]]] = {
    "table": (as_text, printable),
    "markdown": (as_markdown, lambda note: f"- {markdown_text(note)}"),
    "latex": (as_latex, lambda note: f"% {printable(note)}"),
}
