"""Defines when two strings have the same words. Text-only entities are compared by this one rule.

A string is first folded, which removes differences of letter case, Unicode form, quotes and dashes. A word is then a
run of letters, combining marks and digits, or any other single character that is not white space.
"""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import compress, count

Words = tuple[str, ...]  # a normalized text, which is the folded words of a string, such as ("new", "york")

# These scripts are written without spaces, or join particles to names. So each of their characters is a word.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN", "IDEOGRAPHIC")
_PLAIN_PUNCTUATION = (
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2014\u2015\u2212", "-")
    | {"\ufeff": " "}
)
_FANCY_PUNCTUATION = re.compile(f"[{''.join(_PLAIN_PUNCTUATION)}]")
_ASCII_WORD = re.compile(r"[A-Za-z0-9]+|\S")
_ASTRAL_CHARACTER = re.compile("[\U00010000-\U0010ffff]")
_SEPARATOR = " A "  # No folded text has a capital letter, so this word can separate texts that are split together.


def fold_text(text: str) -> str:
    """Apply NFKC and case folding, and make curly quotes and dashes plain."""
    if text.isascii():
        return text.lower()
    lower_case = unicodedata.normalize("NFKC", text).casefold()
    return _make_punctuation_plain(unicodedata.normalize("NFKC", lower_case))  # Case folding can undo NFKC.


def _make_punctuation_plain(text: str) -> str:
    return _FANCY_PUNCTUATION.sub(lambda found: _PLAIN_PUNCTUATION[found[0]], text)  # faster than str.translate


def word_pattern(text: str) -> re.Pattern[str]:
    """Return the pattern that finds the words of a folded text. Most texts can use a pattern that is quick to build."""
    if text.isascii():
        return _ASCII_WORD
    return _compile_unicode_word(has_astral_characters=_ASTRAL_CHARACTER.search(text) is not None)


def words_of(text: str) -> Words:
    """Split a text into its folded words.

    Examples:
        >>> words_of("O\u2019Neil,  NEW york")
        ('o', "'", 'neil', ',', 'new', 'york')
    """
    folded = fold_text(text)
    return tuple(word_pattern(folded).findall(folded))


def phrases_of(texts: Sequence[str]) -> list[str]:
    """Return the words of each text, with one space before, between and after them.

    This does the work of `words_of` for many short texts at once. The strings that it returns sort in the same order as
    the tuples that `words_of` returns.

    Examples:
        >>> phrases_of(["O'Neil", "", "NEW  york"])
        [" o ' neil ", ' ', ' new york ']
    """
    line = _SEPARATOR.join(["", *map(fold_text, texts), ""])
    spaced_words = " ".join(word_pattern(line).findall(line))
    return spaced_words.split(_SEPARATOR.strip())[1:-1]  # The line starts and ends with a separator.


def words_as_written(text: str) -> Words:
    """Split a text as `words_of` does, but keep its letter case."""
    plain = text if text.isascii() else _make_punctuation_plain(unicodedata.normalize("NFKC", text))
    return tuple(word_pattern(plain).findall(plain))


class WordFinder:
    """Searches a text for many runs of consecutive words, such as ("new", "york"), in one pass."""

    def __init__(self, runs: Iterable[Words]) -> None:
        """Index the runs by their first word. An empty run is never found."""
        self._runs = set(runs) - {()}
        # For each first word: the lengths of the runs that start with it. Sets would keep the garbage collector busy.
        self._lengths: dict[str, tuple[int, ...]] = {}
        for run in self._runs:
            known_lengths = self._lengths.get(run[0], ())
            if len(run) not in known_lengths:
                self._lengths[run[0]] = (*known_lengths, len(run))

    def find(self, words: Sequence[str]) -> dict[Words, list[int]]:
        """Return the indexes in `words` at which each of the runs starts. Runs that do not occur are left out."""
        found: dict[Words, list[int]] = {}
        # Visit only the words that some run starts with.
        for start in compress(count(), map(self._lengths.__contains__, words)):
            for length in self._lengths[words[start]]:
                if start + length <= len(words) and (run := tuple(words[start : start + length])) in self._runs:
                    found.setdefault(run, []).append(start)
        return found


def without_spaces(text: str) -> str:
    """Remove all white space and byte order marks."""
    return "".join(text.split()).replace("\ufeff", "")


@cache
def _compile_unicode_word(has_astral_characters: bool) -> re.Pattern[str]:
    """Build the word pattern from Unicode's tables, because `re` has no class for combining marks."""
    basic = _character_class(0, 0xFFFF)
    if not has_astral_characters:
        return re.compile(rf"{basic}+|\S")
    # Astral characters are those above U+FFFF. Their class is slow to test, so a lookahead skips it for the others.
    # No character above U+1FFFF joins into a longer word.
    return re.compile(rf"(?:{basic}+|(?={_ASTRAL_CHARACTER.pattern}){_character_class(0x10000, 0x1FFFF)})+|\S")


def _character_class(first: int, last: int) -> str:
    """Write a regular expression's class of the characters, between two code points, that join into longer words."""

    def joins(character: str) -> bool:
        return unicodedata.category(character)[0] in "LMN" and not unicodedata.name(character, "").startswith(_UNSPACED)

    flags = bytes(map(joins, map(chr, range(first, last + 1))))  # Each run of ones becomes a range such as a-z.
    ranges = (f"{chr(first + run.start())}-{chr(first + run.end() - 1)}" for run in re.finditer(b"\x01+", flags))
    return f"[{''.join(ranges)}]"
