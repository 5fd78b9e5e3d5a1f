"""Results as aligned text, JSON, CSV, Markdown and LaTeX. Whatever a cell holds stays text in each."""

import csv
import io
import json
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from ner_schemes.checks import one_of
from ner_schemes.escaping import printable, spreadsheet_cell
from ner_schemes.render.summaries import in_words
from ner_schemes.result_types import RankedScore, Table, View, view_of

OUTPUT_FORMATS = ("table", "json", "csv", "markdown", "latex")
_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}", "*": "{*}"}
)


class _Marks(NamedTuple):
    """How a format writes a `RankedScore`."""

    best: str
    sd: str
    near_best: str


_TEXT_MARKS = _Marks("*{}", " ± {}", "†{}")  # in front, so that the digits line up
_MARKDOWN_MARKS = _Marks("**{}**", " ± {}", "{}†")
_LATEX_MARKS = _Marks(r"\textbf{{{}}}", r" $\pm$ {}", r"$^\dagger${}")


def format_report(result: object, full: bool = True, *, format: str = "table") -> str:
    """Lays a result out as the command line prints it.

    Args:
        result: a corpus, or what any function that scores, compares or lists returns. A plain dict is taken for the
            scores that `compute` returns, which must not be flat.
        full: False leaves out the scores of each type.
        format: "table" for aligned text, "markdown", "latex", "csv" or "json".

    Returns:
        The tables with their notes. CSV holds one table, and JSON the result itself.

    Raises:
        InputError: for anything else.
    """
    view = view_of(result)
    return formatted(view if full else view._replace(tables=view.brief or view.tables), format)


def formatted(view: View, format: str) -> str:
    if one_of("format", format, OUTPUT_FORMATS) == "json":
        return json.dumps(view.data, indent=2)
    if format == "csv":
        return as_csv(view.sheet)
    as_table, as_note = _STYLES[format]
    tables = [as_table(in_words(table)) for table in view.tables]
    return "\n\n".join(filter(None, [*tables, "\n".join(map(as_note, remarks(view)))]))


def remarks(view: View) -> list[str]:
    """They follow the tables, since a terminal leaves the end of the output in sight."""
    return [*view.lead, *view.notes, *([f"Signature: {view.signature}"] if view.signature else [])]


def as_text(table: Table) -> str:
    lines = [[cell_text(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    to_the_right = table.numeric_columns()
    padded = ("  ".join(map(_padded, line, widths, to_the_right)).rstrip() for line in lines)
    return "\n".join([printable(table.title), *padded])


def as_csv(table: Table) -> str:
    """Numbers keep all their digits, and an interval takes two columns."""
    _, header, rows, *_ = table.with_interval_ends()
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_cell, row) for row in (header, *rows))
    return text.getvalue().removesuffix("\n")


def as_markdown(table: Table) -> str:
    rule = ["--:" if is_numeric else ":--" for is_numeric in table.numeric_columns()]
    header, *rows = (
        [_escaped(cell, markdown_text, _MARKDOWN_MARKS) for cell in row] for row in (table.header, *table.rows)
    )
    return "\n".join(
        [f"**{markdown_text(table.title)}**", "", *(f"| {' | '.join(row)} |" for row in (header, rule, *rows))]
    )


def as_latex(table: Table) -> str:
    """A tabular for the booktabs package."""
    alignment = "".join("r" if is_numeric else "l" for is_numeric in table.numeric_columns())
    header, *rows = (
        " & ".join(_escaped(cell, _latex_text, _LATEX_MARKS) for cell in row) + r" \\"
        for row in (table.header, *table.rows)
    )
    body = [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([f"% {printable(table.title)}", rf"\begin{{tabular}}{{{alignment}}}", *body, r"\end{tabular}"])


def markdown_text(text: str) -> str:
    """An underscore inside a word is plain already, so ent_type stays readable."""
    return re.sub(r"[\\`*\[\]<>|&~$!#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def cell_text(cell: object, marks: _Marks = _TEXT_MARKS) -> str:
    if isinstance(cell, RankedScore):
        mark = marks.best if cell.is_best else marks.near_best if cell.is_near_best else "{}"
        spread = "" if cell.sd is None else marks.sd.format(f"{100 * cell.sd:.2f}")
        return mark.format(f"{100 * cell.score:.2f}") + spread
    if isinstance(cell, float):
        return f"{cell:.4f}"
    if isinstance(cell, list):
        return f"[{cell[0]:.3f}, {cell[1]:.3f}]"
    return "" if cell is None else printable(str(cell))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def _padded(text: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - _width(text))
    return padding + text if to_the_right else text + padding


def _latex_text(text: str) -> str:
    return printable(text).translate(_LATEX)


def _escaped(cell: object, escape: Callable[[str], str], marks: _Marks) -> str:
    return escape(cell) if isinstance(cell, str) else cell_text(cell, marks)


_STYLES: dict[str, tuple[Callable[[Table], str], Callable[[str], str]]] = {
    "table": (as_text, printable),
    "markdown": (as_markdown, lambda note: f"- {markdown_text(note)}"),
    "latex": (as_latex, lambda note: f"% {printable(note)}"),
}
