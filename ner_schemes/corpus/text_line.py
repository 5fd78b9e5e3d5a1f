"""Lays all texts end to end on one line of positions, and converts between characters, tokens and UTF-16 units.

Two corpora may have the same text with different white space. So positions are compared by their rank, which is the
number of characters before them that are not white space.
"""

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
    """Holds positions that do not count, such as white space. A rank is a position with these gaps left out.

    With gaps at 1 and 2, as in "a  b", the positions 0 to 4 have the ranks 0, 1, 1, 1, 2, and rank 1 is at position 3.
    """

    def __init__(self, positions: Array) -> None:
        self._positions = positions
        self._ranks = positions - np.arange(len(positions))

    def __len__(self) -> int:
        return len(self._positions)

    def run_offsets(self) -> Array:
        """Return the rank at which each run between gaps starts, followed by the rank at which the last run ends.

        The line must end with a gap. For "ab c " the result is 0, 2, 3.
        """
        ranks = np.append(0, self._ranks)  # The first run starts at rank 0, and each other run starts after a gap.
        is_new_rank = np.append(True, ranks[1:] != ranks[:-1])  # Gaps that touch have the same rank.
        return np.compress(is_new_rank, ranks)

    def rank(self, positions: Array) -> Array:
        """Convert positions to ranks."""
        ranks: Array = positions - self._positions.searchsorted(positions)
        return ranks

    def bounds(self, start: Array, end: Array) -> tuple[Array, Array]:
        """Convert the starts and ends of spans from ranks to positions, so that no span starts or ends with a gap."""
        gaps_before_start = self._ranks.searchsorted(start, "right")
        gaps_before_last = self._ranks.searchsorted(end - 1, "right")  # The end is exclusive.
        return start + gaps_before_start, end + gaps_before_last


class TextLine:
    """Holds texts as one line, on which each text is followed by one space.

    `item_bounds` has where each text starts, followed by the line's length: 0, 3, 5 for "ab" and "c".
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = texts
        self.item_bounds = offsets_of(lengths_of(texts) + 1)

    @cached_property
    def spaces(self) -> Gaps:
        """The positions of the white space, including the space after each text."""
        return Gaps(self._positions_of(_are_spaces))

    @property
    def carriage_returns(self) -> Gaps:
        """The positions of the carriage returns that come before a line feed."""
        return Gaps(np.array([found.start() for found in re.finditer("\r\n", " ".join(self.texts))], np.int64))

    @cached_property
    def ranked_item_bounds(self) -> Array:
        """The same as `item_bounds`, in ranks."""
        return self.spaces.rank(self.item_bounds)

    def from_utf16(self, sentence: Array, offsets: Array) -> Array:
        """Convert offsets within the given sentences from UTF-16 units to characters.

        An emoji is one character but two units. An offset between its two halves gives -1.
        """
        wide = self._wide_characters
        # On a line that counts UTF-16 units, each wide character moves all later positions by one.
        second_halves = wide + np.arange(len(wide)) + 1
        sentence_start = self.item_bounds[sentence]
        in_units = offsets + sentence_start + wide.searchsorted(sentence_start)
        in_characters = Gaps(second_halves).rank(in_units) - sentence_start
        return np.where(np.isin(in_units, second_halves), -1, in_characters)

    def token_ranks(self, tokens: CodedRows, corpus_name: str) -> tuple[Array, Array]:
        """Return the ranks at which each token starts and ends. `corpus_name` names the tokens' corpus in errors.

        For the text "New York" and the tokens "New" and "York", the starts are 0, 3 and the ends are 3, 7.
        """
        if isinstance(tokens, _SplitTexts) and tokens.line.texts is self.texts:
            return tokens.rank_offsets[:-1], tokens.rank_offsets[1:]
        strings = tokens.strings or ()
        has_spaces_in_tokens = len(TextLine(strings).spaces) > len(strings)  # A line adds one space for each.
        if has_spaces_in_tokens:
            strings = tuple(map(without_spaces, strings))
        sizes = lengths_of(strings)[tokens.values]  # [token]
        characters_before = offsets_of(sizes)
        # Tokens usually spell their text exactly, so each token starts where the one before it ends.
        skipped_before = self.ranked_item_bounds[:-1] - characters_before[tokens.item_bounds[:-1]]  # [sentence]
        start = characters_before[:-1] + skipped_before.repeat(tokens.lengths)
        if skipped_before.any() or not self._is_spelled_by("".join(map(strings.__getitem__, tokens.values.tolist()))):
            # The tokens leave out some characters, so search for the tokens of each sentence that is affected.
            for sentence, (text, row) in enumerate(zip(self.texts, CodedRows(tokens.values, tokens.lengths, strings))):
                characters = without_spaces(text)
                if characters != "".join(row):
                    starts = (
                        np.array(_search_tokens(characters, row, corpus_name, sentence))
                        + self.ranked_item_bounds[sentence]
                    )
                    start[tokens.item_bounds[sentence] : tokens.item_bounds[sentence + 1]] = starts
        return start, start + sizes

    def token_bounds(self, tokens: CodedRows, corpus_name: str) -> tuple[Array, Array]:
        """Return the positions at which each token starts and ends on the line."""
        start_rank, end_rank = self.token_ranks(tokens, corpus_name)
        start, end = self.spaces.bounds(start_rank, end_rank)
        # A token of white space has no characters of its own. It is put where the token before it ends.
        end = np.maximum(end, self.item_bounds[:-1].repeat(tokens.lengths))
        return np.where(end_rank > start_rank, start, end), end

    def _is_spelled_by(self, characters: str) -> bool:
        """Tell whether the line, without its white space, is exactly these characters."""
        compared_count = 0
        for _, codes in self._chunks():
            expected = codes[~_are_spaces(codes)]
            if not np.array_equal(expected, _code_points(characters[compared_count : compared_count + len(expected)])):
                return False
            compared_count += len(expected)
        return compared_count == len(characters)

    @cached_property
    def _wide_characters(self) -> Array:
        """The positions of the characters that take two UTF-16 units, such as emoji."""
        return self._positions_of(lambda codes: codes > 0xFFFF)

    def _positions_of(self, test: Callable[[Array], Array]) -> Array:
        """Return the positions of the characters that pass a test, which maps code points to booleans."""
        found = [test(codes).nonzero()[0] + first for first, codes in self._chunks()]
        return np.concatenate([np.zeros(0, np.int64), *found])  # An empty line has no chunks.

    def _chunks(self) -> Iterator[tuple[int, Array]]:
        """Yield the line's code points in chunks, each with the position at which it starts. This bounds the memory."""
        line = " ".join([*self.texts, ""])
        starts = range(0, len(line), _CHARACTERS_AT_ONCE)
        return ((first, _code_points(line[first : first + _CHARACTERS_AT_ONCE])) for first in starts)


class _SplitTexts(CodedRows):
    """Holds texts split on white space. Scoring needs only the tokens' positions, so strings are made on demand."""

    line: TextLine
    rank_offsets: Array  # the rank at which each token starts, followed by the rank at which the last one ends

    def __init__(self, texts: Sequence[str]) -> None:
        line = TextLine(texts)
        rank_offsets = line.spaces.run_offsets()
        vars(self).update(
            line=line, rank_offsets=rank_offsets, lengths=np.diff(rank_offsets.searchsorted(line.ranked_item_bounds))
        )

    @cached_property
    def _as_strings(self) -> CodedRows:
        return CodedRows.of_strings([tuple(text.replace("\ufeff", " ").split()) for text in self.line.texts])

    @property
    def values(self) -> Array:
        return self._as_strings.values

    @property
    def strings(self) -> tuple[str, ...] | None:
        return self._as_strings.strings


def line_of_texts(texts: Sequence[str], tokens: CodedRows | None) -> TextLine:
    """Return the line of some texts. If the tokens were split from these texts, their line is reused."""
    return tokens.line if isinstance(tokens, _SplitTexts) and tokens.line.texts is texts else TextLine(texts)


def texts_and_tokens(items: Items) -> tuple[Sequence[str], CodedRows]:
    """Return the items' texts and tokens. If only one is known, the other is made by splitting or joining."""
    tokens = split_on_spaces(items.texts or ()) if items.tokens is None else items.tokens
    return joined_by_spaces(tokens) if items.texts is None else items.texts, tokens


def split_on_spaces(texts: Sequence[str]) -> CodedRows:
    return _SplitTexts(texts)


def joined_by_spaces(tokens: CodedRows) -> tuple[str, ...]:
    return tuple(map(" ".join, tokens))


def _search_tokens(text: str, tokens: list[str], corpus_name: str, sentence: int) -> list[int]:
    """Return where each token starts in a text, if the text also has characters that are in no token.

    Raises:
        InputError: If a token is not found, or a search from the left and one from the right find different places.
    """
    starts, end = [], 0
    for position, token in enumerate(tokens):
        start = text.find(token, end)
        if start < 0:
            problem = f"the token {quoted(token)} does not come next in the text, at {quoted(text[end : end + 30])}."
            advice = " Give the text that the tokens were made from."
            raise InputError(problem, advice, side=corpus_name, sentence=sentence, position=position)
        starts.append(start)
        end = start + len(token)
    are_start_of_text = end == sum(map(len, tokens))  # as the tokens of a truncated input do
    if are_start_of_text:
        return starts
    end = len(text)
    for position, token in reversed(list(enumerate(tokens))):
        end = text.rfind(token, 0, end)
        if token and end != starts[position]:
            problem = f"the tokens leave out part of the text, and {quoted(token)} fits in several places."
            advice = " Give tokens for all of the text."
            raise InputError(problem, advice, side=corpus_name, sentence=sentence, position=position)
    return starts


def _code_points(text: str) -> Array:
    """Return the Unicode code point of each character."""
    if text.isascii():
        return np.frombuffer(text.encode(), np.uint8)
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def _are_spaces(codes: Array) -> Array:
    return _space_table().take(codes, mode="clip")  # Higher code points take the last entry, which is False.


@cache
def _space_table() -> Array:
    """Return whether each code point up to U+FFFF is white space or a byte order mark. Higher ones never are."""
    table = np.zeros(0x10000, bool)
    last_space, byte_order_mark = 0x3000, 0xFEFF
    table[[code for code in range(last_space + 1) if chr(code).isspace()]] = True
    table[byte_order_mark] = True
    return table
