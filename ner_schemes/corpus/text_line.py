"""All texts laid end to end, and the ways between their characters, their tokens and another side's characters."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property

import numpy as np

from ner_schemes.arrays import Array, lengths_of, offsets_of
from ner_schemes.corpus.items import Items
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.word_splitting import without_spaces
from ner_schemes.messages import InputError, quoted

_CHARACTERS_AT_ONCE = 1 << 18


class Gaps:
    """Positions that do not count, such as white space. A position's rank is how many that count come before it.

    With gaps at 1 and 2, as in "a  b", the positions 0 to 4 have the ranks 0, 1, 1, 1, 2, and rank 1 is at position 3.
    """

    def __init__(self, positions: Array) -> None:
        self._positions = positions
        self._ranks = positions - np.arange(len(positions))

    def __len__(self) -> int:
        return len(self._positions)

    def run_edges(self) -> Array:
        """The ranks at which the runs between gaps start, then where the last one ends. A gap must end the line."""
        ranks = np.append(0, self._ranks)
        return np.compress(np.append(True, ranks[1:] != ranks[:-1]), ranks)

    def rank(self, positions: Array) -> Array:
        ranks: Array = positions - self._positions.searchsorted(positions)
        return ranks

    def bounds(self, start: Array, end: Array) -> tuple[Array, Array]:
        """The positions of stretches given in ranks, with no gap at either edge."""
        return start + self._ranks.searchsorted(start, "right"), end + self._ranks.searchsorted(end - 1, "right")


class TextLine:
    """Each text is followed by one space."""

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.offsets = offsets_of(lengths_of(texts) + 1)

    @cached_property
    def spaces(self) -> Gaps:
        return Gaps(self._positions_of(_are_spaces))

    @property
    def carriage_returns(self) -> Gaps:
        """Those that stand before a line feed."""
        return Gaps(np.array([found.start() for found in re.finditer("\r\n", " ".join(self.texts))], np.int64))

    @cached_property
    def ranked_offsets(self) -> Array:
        return self.spaces.rank(self.offsets)

    def from_utf16(self, sentence: Array, offsets: Array) -> Array:
        """Offsets in characters, or -1 for one that falls between the halves of a character."""
        wide = self._wide_characters
        halves = wide + np.arange(len(wide)) + 1  # the second half of each, on a line that counts UTF-16 units
        start = self.offsets[sentence]
        at = offsets + start + wide.searchsorted(start)
        return np.where(np.isin(at, halves), -1, Gaps(halves).rank(at) - start)

    def token_ranks(self, tokens: CodedRows, side: str) -> tuple[Array, Array]:
        """Where each token starts and ends, in ranks of the characters that are not white space."""
        if isinstance(tokens, _SplitTexts) and tokens.line.texts is self.texts:
            return tokens.edges[:-1], tokens.edges[1:]
        solid = tokens.strings or ()
        if len(TextLine(solid).spaces) > len(solid):
            solid = tuple(map(without_spaces, solid))
        sizes = lengths_of(solid)[tokens.values]
        ends = offsets_of(sizes)
        shift = self.ranked_offsets[:-1] - ends[tokens.offsets[:-1]]
        first = ends[:-1] + shift.repeat(tokens.lengths)
        if shift.any() or not self._is_spelled_by("".join(map(solid.__getitem__, tokens.values.tolist()))):
            for sentence, (text, row) in enumerate(zip(self.texts, CodedRows(tokens.values, tokens.lengths, solid))):
                if (text := without_spaces(text)) != "".join(row):
                    own = slice(tokens.offsets[sentence], tokens.offsets[sentence + 1])
                    first[own] = np.array(_only_places(text, row, side, sentence)) + shift[sentence] + ends[own.start]
        return first, first + sizes

    def token_bounds(self, tokens: CodedRows, side: str) -> tuple[Array, Array]:
        """Where each token starts and ends on the line."""
        first, last = self.token_ranks(tokens, side)
        start, end = self.spaces.bounds(first, last)
        # A token of white space has no characters of its own, and stands where the one before it ends.
        end = np.maximum(end, self.offsets[:-1].repeat(tokens.lengths))
        return np.where(last > first, start, end), end

    def _is_spelled_by(self, characters: str) -> bool:
        done = 0
        for _, codes in self._parts():
            solid = codes[~_are_spaces(codes)]
            if not np.array_equal(solid, _codes_of(characters[done : done + len(solid)])):
                return False
            done += len(solid)
        return done == len(characters)

    @cached_property
    def _wide_characters(self) -> Array:
        return self._positions_of(lambda codes: codes > 0xFFFF)

    def _positions_of(self, test: Callable[[Array], Array]) -> Array:
        found = [test(codes).nonzero()[0] + first for first, codes in self._parts()]
        return np.concatenate([np.zeros(0, np.int64), *found])

    def _parts(self) -> Iterator[tuple[int, Array]]:
        """The characters' numbers, a stretch at a time, each with where it starts."""
        line = " ".join([*self.texts, ""])
        starts = range(0, len(line), _CHARACTERS_AT_ONCE)
        return ((first, _codes_of(line[first : first + _CHARACTERS_AT_ONCE])) for first in starts)


class _SplitTexts(CodedRows):
    """The words of texts. Scoring needs only where they are, so they become strings only if they are looked at."""

    line: TextLine
    edges: Array  # in ranks: where each word starts, then where the last one ends

    def __init__(self, texts: Sequence[str]) -> None:
        line = TextLine(texts)
        edges = line.spaces.run_edges()
        vars(self).update(line=line, edges=edges, lengths=np.diff(edges.searchsorted(line.ranked_offsets)))

    @cached_property
    def _spelled(self) -> CodedRows:
        return CodedRows.of_strings([tuple(text.replace("\ufeff", " ").split()) for text in self.line.texts])

    @property
    def values(self) -> Array:
        return self._spelled.values

    @property
    def strings(self) -> tuple[str, ...] | None:
        return self._spelled.strings


def line_of_texts(texts: Sequence[str], tokens: CodedRows | None) -> TextLine:
    """Tokens that were split from these texts have found their white space already."""
    return tokens.line if isinstance(tokens, _SplitTexts) and tokens.line.texts is texts else TextLine(texts)


def texts_and_tokens(items: Items) -> tuple[Sequence[str], CodedRows]:
    """Whichever is not known is made from the other."""
    tokens = split_on_spaces(items.texts or ()) if items.tokens is None else items.tokens
    return joined_by_spaces(tokens) if items.texts is None else items.texts, tokens


def split_on_spaces(texts: Sequence[str]) -> CodedRows:
    return _SplitTexts(texts)


def joined_by_spaces(tokens: CodedRows) -> tuple[str, ...]:
    return tuple(map(" ".join, tokens))


def _only_places(text: str, tokens: list[str], side: str, sentence: int) -> list[int]:
    """Where tokens that skip some of the text start in it: the same searched from the left and from the right."""
    starts, end = [], 0
    for position, token in enumerate(tokens):
        starts.append(start := text.find(token, end))
        if start < 0:
            problem = f"the token {quoted(token)} does not come next in the text, at {quoted(text[end : end + 30])}."
            raise InputError(
                f"{problem} Give the text that the tokens were cut from.",
                side=side,
                sentence=sentence,
                position=position,
            )
        end = start + len(token)
    if end > sum(map(len, tokens)):  # else they spell the text's beginning, as a truncated input does
        end = len(text)
        for position, token in reversed(list(enumerate(tokens))):
            end = text.rfind(token, 0, end)
            if token and end != starts[position]:
                problem = f"the tokens leave out part of the text, and {quoted(token)} fits in several places."
                raise InputError(
                    f"{problem} Give tokens for all of it.", side=side, sentence=sentence, position=position
                )
    return starts


def _codes_of(text: str) -> Array:
    if text.isascii():
        return np.frombuffer(text.encode(), np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _are_spaces(codes: Array) -> Array:
    return _space_table().take(codes, mode="clip")


@cache
def _space_table() -> Array:
    table = np.zeros(0x10000, bool)
    table[[*(code for code in range(0x3001) if chr(code).isspace()), 0xFEFF]] = True
    return table
