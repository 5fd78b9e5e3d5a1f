"""Escapes a user's text, so that it cannot control a terminal or run as a formula in a spreadsheet."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable

# A spreadsheet runs a cell that starts with =, +, - or @, with their full-width forms, or with a tab or a return.
_FORMULA_START = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NEGATIVE_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+)?")
_LINE_BREAKS_AND_TABS = re.compile(r"[\t\r\n]+")


def printable(text: str) -> str:
    r"""Replace each character that would control a terminal or reorder a line by its escape, such as \x1b."""
    if text.isprintable():
        return text
    # `ascii` puts quotes around the escape, and [1:-1] removes them.
    return "".join(ascii(character)[1:-1] if _is_control(character) else character for character in text)


def _is_control(character: str) -> bool:
    """Tell whether a character is a control code, a lone surrogate, a line separator or an override of direction."""
    is_direction_override = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
    return is_direction_override or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")


def on_one_line(text: str) -> str:
    """Make a text printable, with a space in place of its line breaks and tabs."""
    return text if text.isprintable() else printable(_LINE_BREAKS_AND_TABS.sub(" ", text))


def csv_text(rows: Iterable[Iterable[object]], line_end: str) -> str:
    """Write rows as CSV in which no cell can run as a formula. Every row ends with `line_end`."""
    text = io.StringIO()
    csv.writer(text, lineterminator=line_end).writerows(map(_spreadsheet_cell, row) for row in rows)
    return text.getvalue()


def _spreadsheet_cell(cell: object) -> object:
    """Put an apostrophe before text that a spreadsheet would run as a formula. The apostrophe marks it as text."""
    if not isinstance(cell, str):
        return cell
    is_formula = _FORMULA_START.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell)
    return f"'{on_one_line(cell)}" if is_formula else on_one_line(cell)


def without_formula_guard(cell: str) -> str:
    """Remove the apostrophe that `csv_text` has put before a cell, when the file is read back."""
    return cell[1:] if cell.startswith("'") and _FORMULA_START.match(cell, 1) else cell
