"""Finds where in a text its mentions are."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, chain
from typing import NamedTuple

from ner_schemes.corpus.word_splitting import Words, folded, occurrences, without_spaces, word_pattern, words_of

Bounds = tuple[int, int]
Places = tuple[Bounds, ...]
_MAX_CHOICES = 100  # for one mention, in the search for the order of the list
_MAX_STEPS = 2_000_000  # in aligning a copy with its text, which would otherwise take cubic time on repeated words
_CHUNK = re.compile(r"[\0-\x7f]+(?!\S)|\S+|\s+")  # ASCII folds letter for letter, so it needs no cutting at spaces
_VISIBLE = re.compile(r"[^\s\ufeff]")


class _Choice(NamedTuple):
    mention: int
    bounds: Bounds
    before: "_Choice | None"


def find_mentions(text: str, mentions: Sequence[tuple[str, str]]) -> list[Bounds | None]:
    """A place for each (words, type), or None.

    As many as can be are placed in the order of the list. The rest take what is free, or else what a mention with other
    words or another type has taken.
    """
    wordings = [words_of(string) for string, _ in mentions]
    places, choices = _places_and_choices(text, wordings)
    merits = ([_merit(text[a:b], string) for a, b in own] for own, (string, _) in zip(choices, mentions))
    placed = _in_order(choices, merits)
    is_taken, taken = bytearray(len(text)), set()

    def take(index: int, start: int, end: int) -> None:
        placed[index], is_taken[start:end] = (start, end), b"\1" * (end - start)
        taken.add(((start, end), mentions[index][1]))

    for index, bounds in placed.items():
        take(index, *bounds)
    # A place that was passed over never comes free, so each search goes on from where the last like it stopped.
    by_words = {wording: iter(own) for wording, own in places.items()}
    by_type: dict[tuple[Words, str], Iterator[Bounds]] = {}
    for index in sorted(set(range(len(mentions))) - placed.keys(), key=lambda index: (-len(wordings[index]), index)):
        wording, name = wordings[index], mentions[index][1]
        unseen = by_type.setdefault((wording, name), iter(places[wording]))
        free = ((a, b) for a, b in chain(choices[index], by_words[wording]) if 1 not in is_taken[a:b])
        shared = (bounds for bounds in chain(choices[index], unseen) if (bounds, name) not in taken)
        if found := next(chain(free, shared), None):
            take(index, *found)
    return [placed.get(index) for index in range(len(mentions))]


def _places_and_choices(text: str, wordings: list[Words]) -> tuple[dict[Words, Places], list[Places]]:
    """Where each wording occurs, and which of those places each mention could have in the order of the list."""
    words, starts, ends = _located_words(text)
    listed: dict[Words, list[int]] = {}
    for index, wording in enumerate(wordings):
        listed.setdefault(wording, []).append(index)
    found = occurrences(words, listed)
    places = {own: tuple((starts[at], ends[at + len(own) - 1]) for at in found.get(own, ())) for own in listed}

    # An occurrence inside one of a longer mention is a choice only if there are too few others.
    longest = [0] * len(words)
    for own in sorted(found, key=len):
        for at in found[own]:
            longest[at : at + len(own)] = [len(own)] * len(own)
    choices: list[Places] = [()] * len(wordings)
    for own, firsts in found.items():
        outside = [bounds for at, bounds in zip(firsts, places[own]) if max(longest[at : at + len(own)]) == len(own)]
        usable = tuple(outside) if len(outside) >= len(listed[own]) else places[own]
        for nth, index in enumerate(listed[own]):
            choices[index] = usable[nth : nth + min(_MAX_CHOICES, max(1, len(usable) - len(listed[own]) + 1))]
    return places, choices


def find_marks(text: str, copy: str, marks: Sequence[tuple[int, int, str]]) -> list[Bounds | None]:
    """A place for each (start, end, type) in a copy of the text, or None.

    Marks in a part that the copy has changed or moved are found as mentions are, in the text that the others leave.

    >>> find_marks("Oslo or Oslo Bay.", "Sure! oslo Bay", [(6, 10, "LOC")])
    [(8, 12)]
    """
    place = _aligned(copy, text)
    found: list[Bounds | None] = []
    rest = list(text)
    for start, end, _ in marks:
        first, last = place.get(start), place.get(end - 1)
        if first is None or last is None or _letters(text[first : last + 1]) != _letters(copy[start:end]):
            found.append(None)
        else:
            found.append((first, last + 1))
            rest[first : last + 1] = "\0" * (last + 1 - first)
    if None not in found:
        return found
    lost = [(copy[start:end], name) for (start, end, name), bounds in zip(marks, found) if bounds is None]
    others = iter(find_mentions("".join(rest), lost))
    return [bounds or next(others) for bounds in found]


def _letters(text: str) -> str:
    return without_spaces(folded(text))


def _aligned(copy: str, text: str) -> dict[int, int]:
    """Where the characters of the copy stand in the text, for those in words that it has kept."""
    if without_spaces(copy) == without_spaces(text):
        return dict(zip(*([each.start() for each in _VISIBLE.finditer(own)] for own in (copy, text))))
    (words, starts, ends), (theirs, their_starts, their_ends) = _located_words(copy), _located_words(text)
    place: dict[int, int] = {}
    for own, other in _same_words(words, theirs):
        place.update(zip(range(starts[own], ends[own]), range(their_starts[other], their_ends[other])))
        place[ends[own] - 1] = their_ends[other] - 1  # which folding may have moved
    return place


def _same_words(words: list[str], theirs: list[str]) -> Iterator[tuple[int, int]]:
    """The longest run that both have, and so on in the parts before and after it, for as long as the steps last."""
    matcher, uses = SequenceMatcher(None, words, theirs, autojunk=False), Counter(theirs)
    cost = [0, *accumulate(1 + uses[word] for word in words)]
    parts, steps = [(0, len(words), 0, len(theirs))], _MAX_STEPS
    while parts:
        start, end, their_start, their_end = part = parts.pop()
        if cost[end] - cost[start] > steps:
            continue
        steps -= cost[end] - cost[start]
        own, other, size = matcher.find_longest_match(*part)
        if size:
            yield from zip(range(own, own + size), range(other, other + size))
            parts += [(start, own, their_start, other), (own + size, end, other + size, their_end)]


def _merit(written: str, mention: str) -> float:
    """One for being placed, and a little for being spelled alike. Names are more often capitalised than other words."""
    is_alike = written == mention.strip() and not mention.islower()
    return 1 + (2 * is_alike + (not written.islower())) / 1e6


def _in_order(choices: list[Places], merits: Iterable[list[float]]) -> dict[int, Bounds]:
    """The heaviest chain of choices that runs from left to right, and of those the earliest.

    `ends` and `best` are a staircase: the best chain that ends by each position, with better ones ending later.
    """
    ends, best = [0], [0.0]
    chains: list[_Choice | None] = [None]
    for mention, (own, own_merits) in enumerate(zip(choices, merits)):
        steps = [bisect_right(ends, start) - 1 for start, _ in own]
        grown = [(best[step] + merit, chains[step]) for step, merit in zip(steps, own_merits)]
        for (start, end), (total, before) in zip(own, grown):
            if total > best[bisect_right(ends, end) - 1] + 1e-9:
                beaten = slice(first := bisect_left(ends, end), bisect_right(best, total + 1e-9, first))
                ends[beaten], best[beaten], chains[beaten] = [end], [total], [_Choice(mention, (start, end), before)]
    placed, last = {}, chains[-1]
    while last:
        placed[last.mention], last = last.bounds, last.before
    return placed


def _located_words(text: str) -> tuple[list[str], list[int], list[int]]:
    """The text's words, and where each starts and ends in it. Folding may change a character's length."""
    parts: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    for chunk in _CHUNK.finditer(text):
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
    pattern = word_pattern(plain)
    return (
        pattern.findall(plain),
        [starts[word.start()] for word in pattern.finditer(plain)],
        [ends[word.end() - 1] for word in pattern.finditer(plain)],
    )


def _joins_the_one_before(character: str) -> bool:
    """Marks, and the vowels and finals of a Korean syllable that is written in parts."""
    return (
        unicodedata.category(unicodedata.normalize("NFKC", character)[0])[0] == "M" or "\u1160" <= character <= "\u11ff"
    )
