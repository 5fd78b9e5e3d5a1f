"""Measures and wraps text by the columns that it fills in a terminal, where a CJK character fills two."""

import re
import unicodedata
from functools import cache
from itertools import accumulate, takewhile

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")


@cache
def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):  # combining accents and invisible characters
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1  # wide or full-width


def display_width(text: str) -> int:
    """Return how many columns of a terminal a text fills."""
    if text.isascii():
        return len(text)
    others = _NOT_ASCII.findall(text)
    return len(text) - len(others) + sum(map(_character_width, others))


def pad(text: str, width: int, align_right: bool = False) -> str:
    """Add spaces after a text until it has a width. With `align_right`, the spaces go before the text."""
    padding = " " * (width - display_width(text))
    return padding + text if align_right else text + padding


def break_position(text: str, width: int, may_split_word: bool) -> int:
    """Return how many characters of a text to put on a line that has `width` columns left.

    The line breaks beside a space or a CJK character. If there is no such place, the result is 0, unless
    `may_split_word` allows a break inside a word.

    >>> [break_position(text, 5, may_split_word=False) for text in ("New York", "北京大学", "Trondheim")]
    [4, 2, 0]
    """
    fitting = _count_fitting(text, width)
    if fitting == len(text):
        return fitting
    for position in range(fitting, 0, -1):
        before, after = text[position - 1], text[position]
        width_after = _character_width(after)  # 0 for an accent, which must stay with its letter
        is_beside_space = " " in (before, after)
        if width_after and (is_beside_space or 2 in (width_after, _character_width(before))):
            return position
    return max(fitting, 1) if may_split_word else 0


def _count_fitting(text: str, width: int) -> int:
    """Return how many characters at the start of a text fit into a width."""
    if text.isascii():
        return min(len(text), max(width, 0))
    running_widths = accumulate(map(_character_width, text))
    return len(list(takewhile(lambda used: used <= width, running_widths)))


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
