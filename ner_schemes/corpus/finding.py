"""Finds where in a text its mentions are."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ner_schemes.corpus.words import Words, folded, occurrences, word_pattern, words_of

Bounds = tuple[int, int]
_MAX_CHOICES = 100  # for one mention, in the search for the order of the list


class _Choice(NamedTuple):
    mention: int
    bounds: Bounds
    before: "_Choice | None"


def find_mentions(text: str, mentions: Sequence[tuple[str, str]]) -> list[Bounds | None]:
    """A place for each (words, type), or None.

    As many as can be are placed in the order of the list. The rest take what is free, or else what a mention with other
    words or another type has taken.
    """
    words, starts, ends = _located_words(text)
    wordings = [words_of(string) for string, _ in mentions]
    listed: dict[Words, list[int]] = {}
    for index, wording in enumerate(wordings):
        listed.setdefault(wording, []).append(index)
    found = occurrences(words, listed)
    places = {own: [(starts[at], ends[at + len(own) - 1]) for at in found.get(own, ())] for own in listed}

    # An occurrence inside one of a longer mention is a choice only if there are too few others.
    longest = np.zeros(len(words), np.int64)
    choices: list[list[Bounds]] = [[] for _ in mentions]
    for own in sorted(found, key=len, reverse=True):
        outside = [
            bounds for at, bounds in zip(found[own], places[own]) if longest[at : at + len(own)].max() <= len(own)
        ]
        usable = outside if len(outside) >= len(listed[own]) else places[own]
        for nth, index in enumerate(listed[own]):
            choices[index] = usable[nth : nth + min(_MAX_CHOICES, max(1, len(usable) - len(listed[own]) + 1))]
        for at in found[own]:
            longest[at : at + len(own)] = np.maximum(longest[at : at + len(own)], len(own))

    placed = _in_order(
        choices, [[_merit(text[a:b], string) for a, b in own] for own, (string, _) in zip(choices, mentions)]
    )
    is_taken, taken = np.zeros(len(text), bool), set()
    for index, bounds in placed.items():
        is_taken[slice(*bounds)] = True
        taken.add((bounds, mentions[index][1]))
    for index in sorted(set(range(len(mentions))) - placed.keys(), key=lambda index: (-len(wordings[index]), index)):
        left = (
            bounds
            for bounds in (*choices[index], *places[wordings[index]])
            if (bounds, mentions[index][1]) not in taken
        )
        overlapped = None
        for bounds in left:
            if not is_taken[slice(*bounds)].any():
                break
            overlapped = overlapped or bounds
        else:
            if overlapped is None:
                continue
            bounds = overlapped
        placed[index], is_taken[slice(*bounds)] = bounds, True
        taken.add((bounds, mentions[index][1]))
    return [placed.get(index) for index in range(len(mentions))]


def _merit(written: str, mention: str) -> float:
    """One for being placed, and a little for being spelled alike. Names are more often capitalised than other words."""
    is_alike = written == mention.strip() and not mention.islower()
    return 1 + (2 * is_alike + (not written.islower())) / 1e6


def _in_order(choices: list[list[Bounds]], merits: list[list[float]]) -> dict[int, Bounds]:
    """The heaviest chain of choices that runs from left to right, and of those the earliest.

    `ends` and `best` are a staircase: the best chain that ends by each position, with better ones ending later.
    """
    ends, best = [0], [0.0]
    chains: list[_Choice | None] = [None]
    for mention, (own, own_merits) in enumerate(zip(choices, merits)):
        steps = [bisect_right(ends, start) - 1 for start, _ in own]
        grown = [
            (best[step] + merit, _Choice(mention, bounds, chains[step]))
            for step, bounds, merit in zip(steps, own, own_merits)
        ]
        for total, chain in grown:
            end = chain.bounds[1]
            if total > best[bisect_right(ends, end) - 1] + 1e-9:
                beaten = slice(first := bisect_left(ends, end), bisect_right(best, total + 1e-9, first))
                ends[beaten], best[beaten], chains[beaten] = [end], [total], [chain]
    placed, last = {}, chains[-1]
    while last:
        placed[last.mention], last = last.bounds, last.before
    return placed


def _located_words(text: str) -> tuple[list[str], list[int], list[int]]:
    """The text's words, and where each starts and ends in it. Folding may change a character's length."""
    parts: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    for chunk in re.finditer(r"\S+|\s+", text):
        if (plain := folded(chunk[0])) and len(plain) == len(chunk[0]):
            parts.append(plain)
            starts += range(chunk.start(), chunk.end())
            ends += range(chunk.start() + 1, chunk.end() + 1)
            continue
        cuts = [
            at for at in range(chunk.start(), chunk.end()) if at == chunk.start() or not _joins_the_one_before(text[at])
        ]
        for start, end in zip(cuts, [*cuts[1:], chunk.end()]):
            parts.append(plain := folded(text[start:end]))
            starts += [start] * len(plain)
            ends += [end] * len(plain)
    plain = "".join(parts)
    found = list(word_pattern(plain).finditer(plain))
    return (
        [word[0] for word in found],
        [starts[word.start()] for word in found],
        [ends[word.end() - 1] for word in found],
    )


def _joins_the_one_before(character: str) -> bool:
    """Marks, and the vowels and finals of a Korean syllable that is written in parts."""
    return (
        unicodedata.category(unicodedata.normalize("NFKC", character)[0])[0] == "M" or "\u1160" <= character <= "\u11ff"
    )
