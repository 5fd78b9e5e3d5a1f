"""Keeps a user's text from acting on a terminal or a spreadsheet."""

import re
import unicodedata

_FORMULA_START = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?([eE][-+]?\d+)?")


def printable(text: str) -> str:
    """Spells out the characters that would steer a terminal or reorder a line."""
    if text.isprintable():
        return text
    return "".join(ascii(character)[1:-1] if _steers(character) else character for character in text)


def _steers(character: str) -> bool:
    is_direction_override = "\u202a" <= character <= "\u202e" or "\u2066" <= character <= "\u2069"
    return is_direction_override or unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp")


def spreadsheet_cell(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text."""
    if not isinstance(cell, str):
        return cell
    guard = "'" if _FORMULA_START.match(cell) and not _PLAIN_NUMBER.fullmatch(cell) else ""
    return guard + printable(re.sub(r"[\t\r\n]+", " ", cell))


def without_formula_guard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA_START.match(cell, 1) else cell
