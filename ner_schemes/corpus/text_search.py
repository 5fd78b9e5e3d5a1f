"""Finds the character offsets of text-only entities in their text."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate, chain
from typing import NamedTuple

from ner_schemes.corpus.word_splitting import WordFinder, Words, fold_text, without_spaces, word_pattern, words_of

Bounds = tuple[int, int]  # a start and an exclusive end, in characters
_Places = tuple[Bounds, ...]

_MAX_CANDIDATES = 100  # the occurrences that are tried for one entity, when entities are placed in the list's order
_TIE_BREAKER = 1e6  # Preferences are divided by this, so that they never outweigh placing one more entity.
_ROUNDING_ERROR = 1e-9  # Sums of weights that differ by less than this are equal.
_MAX_STEPS = 2_000_000  # for aligning a copy with its text, which would otherwise take cubic time on repeated words
_CHUNK = re.compile(r"[\0-\x7f]+(?!\S)|\S+|\s+")  # ASCII folds letter for letter, so it needs no cutting at spaces
_VISIBLE = re.compile(r"[^\s\ufeff]")


class _Chain(NamedTuple):
    """Holds the last link of a chain of entities that are placed from left to right."""

    entity: int
    bounds: Bounds
    previous: "_Chain | None"


class _LocatedWords(NamedTuple):
    """Holds the folded words of a text, and the character offsets of each word in the original text."""

    words: list[str]
    starts: list[int]
    ends: list[int]


def find_entities(text: str, entities: Sequence[tuple[str, str]]) -> list[Bounds | None]:
    """Return the offsets of each (text, type) entity, or None if no occurrence is left for it.

    First, as many entities as possible are placed in the order of the list. Each of the rest takes an occurrence that
    is still free. If none is, it may share an occurrence with an entity that has another text or another type.

    Examples:
        >>> find_entities("Oslo beat Oslo", [("beat", "X"), ("oslo", "LOC"), ("Rome", "LOC")])
        [(5, 9), (10, 14), None]
    """
    normalized_texts = [words_of(entity_text) for entity_text, _ in entities]
    places, candidates = _find_candidates(text, normalized_texts)
    weights = (
        [_weigh(text[start:end], entity_text) for start, end in bounds]
        for bounds, (entity_text, _) in zip(candidates, entities)
    )
    placed = _place_in_order(candidates, weights)
    is_taken = bytearray(len(text))  # 1 for each character that an entity covers, and 0 for the others
    taken_spans = set()

    def take(entity: int, start: int, end: int) -> None:
        """Place an entity, and record that its characters are taken."""
        placed[entity] = (start, end)
        is_taken[start:end] = b"\1" * (end - start)
        taken_spans.add(((start, end), entities[entity][1]))

    for entity, bounds in placed.items():
        take(entity, *bounds)
    # A taken place never becomes free again. So these iterators let each search go on from where the last one stopped.
    maybe_free = {normalized: iter(bounds) for normalized, bounds in places.items()}
    maybe_shared: dict[tuple[Words, str], Iterator[Bounds]] = {}
    unplaced = set(range(len(entities))) - placed.keys()
    # Longer entities choose first, so that "York" does not take a part of the only "New York".
    for entity in sorted(unplaced, key=lambda entity: (-len(normalized_texts[entity]), entity)):
        normalized, entity_type = normalized_texts[entity], entities[entity][1]
        for_this_type = maybe_shared.setdefault((normalized, entity_type), iter(places[normalized]))
        free = (
            bounds for bounds in chain(candidates[entity], maybe_free[normalized]) if 1 not in is_taken[slice(*bounds)]
        )
        shared = (each for each in chain(candidates[entity], for_this_type) if (each, entity_type) not in taken_spans)
        if found := next(chain(free, shared), None):
            take(entity, *found)
    return [placed.get(entity) for entity in range(len(entities))]


def _find_candidates(text: str, normalized_texts: list[Words]) -> tuple[dict[Words, _Places], list[_Places]]:
    """Find the occurrences of the entities' normalized texts.

    Returns:
        All occurrences of each normalized text, and the occurrences that each entity could take if the list is in
        reading order. If "Oslo" is listed twice and occurs three times, the first entity can take occurrence 1 or 2,
        and the second can take 2 or 3.
    """
    words, starts, ends = _locate_words(text)
    entities_by_text: dict[Words, list[int]] = {}
    for entity, normalized in enumerate(normalized_texts):
        entities_by_text.setdefault(normalized, []).append(entity)
    first_words = WordFinder(entities_by_text).find(words)
    bounds_by_text = {
        normalized: tuple(
            (starts[first], ends[first + len(normalized) - 1]) for first in first_words.get(normalized, ())
        )
        for normalized in entities_by_text
    }

    # An occurrence inside a longer entity, as of "York" in "New York", is a candidate only if there are too few others.
    longest = [0] * len(words)  # for each word: the number of words in the longest entity text that covers it
    for normalized in sorted(first_words, key=len):
        for first in first_words[normalized]:
            longest[first : first + len(normalized)] = [len(normalized)] * len(normalized)
    candidates: list[_Places] = [()] * len(normalized_texts)
    for normalized, first_word_indexes in first_words.items():
        size, entities = len(normalized), entities_by_text[normalized]
        not_nested = [
            bounds
            for first, bounds in zip(first_word_indexes, bounds_by_text[normalized])
            if max(longest[first : first + size]) == size
        ]
        usable = tuple(not_nested) if len(not_nested) >= len(entities) else bounds_by_text[normalized]
        # Each entity leaves one occurrence for every other entity with the same text.
        count = min(_MAX_CANDIDATES, max(1, len(usable) - len(entities) + 1))
        for rank, entity in enumerate(entities):
            candidates[entity] = usable[rank : rank + count]
    return bounds_by_text, candidates


def _weigh(occurrence: str, entity_text: str) -> float:
    """Return the weight of placing an entity at an occurrence, which is 1 plus a tiny bonus to break ties.

    The bonus is largest for an occurrence that is spelled like the entity, and smaller for one with a capital letter.
    """
    has_same_spelling = occurrence == entity_text.strip() and not entity_text.islower()
    return 1 + (2 * has_same_spelling + (not occurrence.islower())) / _TIE_BREAKER


def _place_in_order(candidates: list[_Places], weights: Iterable[list[float]]) -> dict[int, Bounds]:
    """Place as many entities as possible in the order of the list, and return the bounds of each placed entity.

    A *chain* is a choice of candidates that runs from left to right without overlap. The chain with the highest total
    weight wins, and the earliest wins a tie. `chains[i]` is the best chain that ends at or before `ends[i]`, and its
    weight is `totals[i]`. Both lists increase, so a binary search finds the best chain that a candidate can extend.
    """
    ends, totals = [0], [0.0]
    chains: list[_Chain | None] = [None]
    for entity, (places, place_weights) in enumerate(zip(candidates, weights)):
        # For each candidate, the index of the best chain that ends at or before the candidate's start.
        extended = [bisect_right(ends, start) - 1 for start, _ in places]
        longer = [(totals[index] + weight, chains[index]) for index, weight in zip(extended, place_weights)]
        for (start, end), (total, previous) in zip(places, longer):
            best_total_so_far = totals[bisect_right(ends, end) - 1]
            if total > best_total_so_far + _ROUNDING_ERROR:
                first = bisect_left(ends, end)
                # The new chain replaces the chains that end no earlier and weigh no more.
                beaten = slice(first, bisect_right(totals, total + _ROUNDING_ERROR, first))
                ends[beaten] = [end]
                totals[beaten] = [total]
                chains[beaten] = [_Chain(entity, (start, end), previous)]
    placed = {}
    link = chains[-1]
    while link:
        placed[link.entity] = link.bounds
        link = link.previous
    return placed


def find_tagged_spans(text: str, copy: str, spans: Sequence[tuple[int, int, str]]) -> list[Bounds | None]:
    """Return the offsets in `text` of each (start, end, type) span in a model's copy of that text, or None.

    If the copy changed or moved the part with a span, `find_entities` looks for the span in the rest of the text.

    Examples:
        >>> find_tagged_spans("Oslo or Oslo Bay.", "Sure! oslo Bay", [(6, 10, "LOC")])
        [(8, 12)]
    """
    position_in_text = _align_characters(copy, text)
    found: list[Bounds | None] = []
    rest = list(text)  # The characters of each span that is found are blanked out, so that no other span takes them.
    for start, end, _ in spans:
        first, last = position_in_text.get(start), position_in_text.get(end - 1)
        if first is None or last is None or not _are_alike(text[first : last + 1], copy[start:end]):
            found.append(None)
        else:
            found.append((first, last + 1))
            rest[first : last + 1] = "\0" * (last + 1 - first)
    if None not in found:
        return found
    unaligned = [(copy[start:end], name) for (start, end, name), bounds in zip(spans, found) if bounds is None]
    found_later = iter(find_entities("".join(rest), unaligned))
    return [next(found_later) if bounds is None else bounds for bounds in found]


def _are_alike(one: str, other: str) -> bool:
    """Tell whether two strings are equal apart from letter case, Unicode form and white space."""
    return without_spaces(fold_text(one)) == without_spaces(fold_text(other))


def _align_characters(copy: str, text: str) -> dict[int, int]:
    """Map positions in the copy to positions in the text, for the characters of the words that the copy has kept."""
    if without_spaces(copy) == without_spaces(text):
        return {one.start(): other.start() for one, other in zip(_VISIBLE.finditer(copy), _VISIBLE.finditer(text))}
    in_copy, in_text = _locate_words(copy), _locate_words(text)
    positions: dict[int, int] = {}
    for copy_word, text_word in _align_words(in_copy.words, in_text.words):
        copy_characters = range(in_copy.starts[copy_word], in_copy.ends[copy_word])
        text_characters = range(in_text.starts[text_word], in_text.ends[text_word])
        positions.update(zip(copy_characters, text_characters))
        positions[copy_characters[-1]] = text_characters[-1]  # The two spellings may differ in length, as ß and ss do.
    return positions


def _align_words(copy_words: list[str], text_words: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the indexes of the words that two lists share.

    The longest shared run is aligned first, and then the parts before and after it. A part is skipped if it would
    exceed `_MAX_STEPS`.
    """
    matcher = SequenceMatcher(None, copy_words, text_words, autojunk=False)
    frequency = Counter(text_words)
    # For each word of the copy, the matcher visits every occurrence of that word in the text.
    steps_before = [0, *accumulate(1 + frequency[word] for word in copy_words)]
    steps_left = _MAX_STEPS
    parts = [(0, len(copy_words), 0, len(text_words))]
    while parts:
        copy_start, copy_end, text_start, text_end = parts.pop()
        steps = steps_before[copy_end] - steps_before[copy_start]
        if steps > steps_left:
            continue
        steps_left -= steps
        in_copy, in_text, size = matcher.find_longest_match(copy_start, copy_end, text_start, text_end)
        if size:
            yield from zip(range(in_copy, in_copy + size), range(in_text, in_text + size))
            parts += [(copy_start, in_copy, text_start, in_text), (in_copy + size, copy_end, in_text + size, text_end)]


def _locate_words(text: str) -> _LocatedWords:
    """Return the folded words of a text, and where each starts and ends in the original text.

    Folding may change a character's length, so the original offsets of each folded character are tracked.
    """
    parts: list[str] = []
    starts: list[int] = []  # for each folded character
    ends: list[int] = []
    for chunk in _CHUNK.finditer(text):
        folded = fold_text(chunk[0])
        if len(folded) == len(chunk[0]):
            parts.append(folded)
            starts += range(chunk.start(), chunk.end())
            ends += range(chunk.start() + 1, chunk.end() + 1)
            continue
        # The length has changed, so fold one character at a time, together with its combining marks.
        cuts = [cut for cut in range(chunk.start() + 1, chunk.end()) if not _combines_with_previous(text[cut])]
        for start, end in zip([chunk.start(), *cuts], [*cuts, chunk.end()]):
            folded = fold_text(text[start:end])
            parts.append(folded)
            starts += [start] * len(folded)
            ends += [end] * len(folded)
    folded_text = "".join(parts)
    pattern = word_pattern(folded_text)
    return _LocatedWords(
        pattern.findall(folded_text),
        [starts[word.start()] for word in pattern.finditer(folded_text)],
        [ends[word.end() - 1] for word in pattern.finditer(folded_text)],
    )


def _combines_with_previous(character: str) -> bool:
    """Tell whether a character is a combining mark, or the vowel or final of a Korean syllable written in parts."""
    is_mark = unicodedata.category(unicodedata.normalize("NFKC", character)[0])[0] == "M"
    return is_mark or "\u1160" <= character <= "\u11ff"
