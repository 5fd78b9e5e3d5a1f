"""The one rule for when two strings are the same words."""

import re
import sys
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import compress, count

Words = tuple[str, ...]

# Scripts written without spaces, or with particles joined to names, show no word boundaries.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "IDEOGRAPHIC")
_PLAIN = str.maketrans(
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | {"\ufeff": " "}
)
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+|\S")


def folded(text: str) -> str:
    """NFKC, case folding, and plain quotes and dashes."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold()).translate(_PLAIN)


def word_pattern(text: str) -> re.Pattern[str]:
    """Finds the words of a folded text: runs of letters, marks and digits, and single other characters."""
    return _ASCII_WORD if text.isascii() else _unicode_word(0xFFFF if max(text) <= "\uffff" else sys.maxunicode)


def words_of(text: str) -> Words:
    """
    >>> words_of("O\u2019Neil,  NEW york")
    ('o', "'", 'neil', ',', 'new', 'york')
    """
    plain = folded(text)
    return tuple(word_pattern(plain).findall(plain))


def words_as_written(text: str) -> Words:
    """The same, but for their letter case."""
    plain = text if text.isascii() else unicodedata.normalize("NFKC", text).translate(_PLAIN)
    return tuple(word_pattern(plain).findall(plain))


def occurrences(words: Sequence[str], wanted: Iterable[Words]) -> dict[Words, list[int]]:
    """Where each wanted run of words starts, for those that occur."""
    return Finder(wanted).find(words)


class Finder:
    """Looks for many runs of words in one pass."""

    def __init__(self, wanted: Iterable[Words]) -> None:
        self._wanted = set(wanted) - {()}
        self._lengths: dict[str, tuple[int, ...]] = {}  # a set for each word would keep the garbage collector busy
        for run in self._wanted:
            if len(run) not in (known := self._lengths.get(run[0], ())):
                self._lengths[run[0]] = (*known, len(run))

    def find(self, words: Sequence[str]) -> dict[Words, list[int]]:
        found: dict[Words, list[int]] = {}
        for at in compress(count(), map(self._lengths.__contains__, words)):
            for length in self._lengths[words[at]]:
                if at + length <= len(words) and (run := tuple(words[at : at + length])) in self._wanted:
                    found.setdefault(run, []).append(at)
        return found


def without_spaces(text: str) -> str:
    return "".join(text.split()).replace("\ufeff", "")


@cache
def _unicode_word(highest: int) -> re.Pattern[str]:
    """`re` has no class for marks, so the ranges come from Unicode's own tables."""

    def joins(character: str) -> bool:
        return unicodedata.category(character)[0] in "LMN" and not unicodedata.name(character, "").startswith(_UNSPACED)

    # Above the first two planes there are only ideographs and characters that are no letters.
    flags = bytes(map(joins, map(chr, range(min(highest, 0x1FFFF) + 1))))
    ranges = "".join(f"{chr(run.start())}-{chr(run.end() - 1)}" for run in re.finditer(b"\x01+", flags))
    return re.compile(rf"[{ranges}]+|\S")
