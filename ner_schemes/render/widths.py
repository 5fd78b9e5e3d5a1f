"""Measures and wraps text by the columns that it fills in a terminal, where a CJK character fills two."""

import unicodedata
from functools import cache


@cache
def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):  # combining accents and invisible characters
        return 0
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def display_width(text: str) -> int:
    """Return how many columns of a terminal a text fills."""
    return len(text) if text.isascii() else sum(map(_character_width, text))


def pad(text: str, width: int, to_the_right: bool = False) -> str:
    """Fill a text up with spaces to a width. With `to_the_right`, the spaces go before it."""
    padding = " " * (width - display_width(text))
    return padding + text if to_the_right else text + padding


def break_position(text: str, width: int, may_split_word: bool) -> int:
    """Return how many characters of a text to put on a line that has `width` columns left.

    The line breaks beside a space or a CJK character. If there is no such place, the result is 0, unless
    `may_split_word` allows a break inside a word.

    >>> [break_position(text, 5, may_split_word=False) for text in ("New York", "北京大学", "Trondheim")]
    [4, 2, 0]
    """
    used = best = 0
    for position, character in enumerate(text):
        columns = _character_width(character)
        if position and columns:
            before = text[position - 1]
            if " " in (before, character) or 2 in (columns, _character_width(before)):
                best = position
        used += columns
        if used > width:
            return max(position, 1) if may_split_word and not best else best
    return len(text)


def wrap(text: str, width: int | None, indent: str = "") -> list[str]:
    """Split a text into lines of at most `width` columns. All lines but the first start with `indent`."""
    if width is None or display_width(text) <= width:
        return [text]
    lines: list[str] = []
    while text:
        prefix = indent if lines else ""
        end = break_position(text, width - len(prefix), may_split_word=True)
        lines.append(prefix + text[:end].rstrip())
        text = text[end:].lstrip()
    return lines
