"""Whether sides that are joined have the same words, and so can stand on one line."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ner_schemes.arrays import Array, merge_codes
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.word_splitting import without_spaces
from ner_schemes.messages import InputError, quoted, warn

Sentences = TypeVar("Sentences", bound=Sequence[Any])


class CorpusPair(NamedTuple):
    """The first side and one other, for messages about the other."""

    first_side: str
    first: Corpus
    side: str
    corpus: Corpus

    def check_same_count(self) -> None:
        if len(self.corpus) == len(self.first):
            return
        if not (self.corpus.origin or self.first.origin):
            raise unequal_counts(len(self.corpus), len(self.first), self.side, self.first_side)
        (_, shorter), (side, longer) = sorted([self[:2], self[2:]], key=lambda named: len(named[1]))
        raise InputError(
            f"this is sentence {len(shorter) + 1:,} of {len(longer):,}, but {shorter.place('the other side')} ends "
            f"after {len(shorter):,}. Give both sides the same sentences.",
            place=longer.place(side, len(shorter)),
        )

    def comparable(self, expected: Sentences, given: Sentences) -> Sentences:
        """The other side's tokens or texts, made to have the first one's characters. `expected` itself if all are its.

        Sentences with other characters are taken for the first side's if they are equally long, with a notice.
        """
        unlike = _unlike_rows(expected, given)
        if len(expected) == len(given) and not unlike:
            return expected
        others = rows_of_other_characters(expected, given, unlike)
        if (not others and len(expected) == len(given)) or _all_characters(expected) == _all_characters(given):
            return given
        self.check_order(expected, given, others)
        for row in others:
            self._check_equally_long(row, expected[row], given[row])
        self.check_same_count()
        if isinstance(expected, CodedRows):
            self._notice_tokens(expected, given, others)
        else:
            self.notice_texts(others)
        if len(others) == len(unlike):
            return expected
        mixed = list(given)
        for row in others:
            mixed[row] = expected[row]
        return cast(Sentences, CodedRows.of_strings(mixed) if isinstance(expected, CodedRows) else tuple(mixed))

    def check_order(self, expected: Sequence[Any], given: Sequence[Any], rows: Sequence[int]) -> None:
        """Of the rows whose characters differ, none may have those of another of them."""
        row_of = {characters_of(expected[row]): row for row in reversed(rows)}
        for row in rows:
            if (own := characters_of(given[row])) and own in row_of:
                raise InputError(
                    f"these are the words of {self.first.place(self.first_side, row_of[own])}, so the sides are in "
                    "another order, or one lacks a sentence. Give both the same sentences in the same order, or ids.",
                    side=self.side,
                    sentence=row,
                )

    def notice_texts(self, rows: Sequence[int]) -> None:
        place = self.corpus.place(self.side, rows[0])
        warn(f"{len(rows):,} texts differ between the sides, first at {place}. They are scored by position.")

    def _notice_tokens(self, expected: CodedRows, given: Sequence[Sequence[str]], rows: Sequence[int]) -> None:
        pairs = ((row, *numbered) for row in rows for numbered in enumerate(zip(given[row], expected[row])))
        unlike = [(row, position, own, other) for row, position, (own, other) in pairs if own != other]
        row, position, own, other = unlike[0]
        place = f"{self.corpus.place(self.side, row, position)}: {quoted(own)} for {quoted(other)}"
        warn(f"{len(unlike):,} tokens differ between the sides, first at {place}. They are scored by position.")

    def _check_equally_long(self, row: int, expected: str | list[str], given: str | list[str]) -> None:
        if isinstance(expected, str) and isinstance(given, str):
            expected, given = expected.rstrip(), given.rstrip()
            own, theirs = f"the text is {quoted(given)}", f"it is {quoted(expected)}"
        else:
            own = f"the {len(given)} tokens are {quoted(' '.join(given))}"
            theirs = f"the {len(expected)} are {quoted(' '.join(expected))}"
        if len(given) == len(expected):
            return
        advice = "Neither their characters nor their lengths agree. Give both sides the same sentences in one order."
        if characters_of(expected).startswith(characters_of(given)):
            advice = "It is cut short, as a model's longest input truncates it. Predict all of the sentence."
        problem = f"{own}, but at {self.first.place(self.first_side, row)} {theirs}. {advice}"
        raise InputError(problem, side=self.side, sentence=row)


def pairs_of(corpora: Mapping[str, Corpus]) -> list[CorpusPair]:
    first, *others = corpora.items()
    return [CorpusPair(*first, *other) for other in others]


def check_same_counts(corpora: Mapping[str, Corpus]) -> None:
    for pair in pairs_of(corpora):
        pair.check_same_count()


def unequal_counts(given: int, expected: int, side: str = "predictions", first: str = "references") -> InputError:
    return InputError(
        f"{side} and {first} differ in length: {given} sentences against {expected}. "
        "Give one item for each sentence on both sides, [] where it has no spans."
    )


def has_other_breaks(expected: Sequence[Any], given: Sequence[Any]) -> bool:
    """Whether tokens or texts have the same characters overall, but not sentence by sentence."""
    if len(expected) != len(given):
        return True
    is_alike = map(str.__eq__, map(characters_of, expected), map(characters_of, given))
    return not all(is_alike) and _all_characters(expected) == _all_characters(given)


def are_same_tokens(expected: CodedRows, given: CodedRows) -> bool:
    """Whatever their sentence breaks."""
    return len(expected.values) == len(given.values) and not _token_differences(expected, given).any()


def have_same_characters(one: Corpus, other: Corpus) -> bool:
    """False where either has no words."""
    words = [corpus.texts or corpus.tokens for corpus in (one, other)]
    return bool(words[0] and words[1] and _all_characters(words[0]) == _all_characters(words[1]))


def rows_of_other_characters(expected: Sequence[Any], given: Sequence[Any], among: Sequence[int]) -> list[int]:
    return [row for row in among if characters_of(expected[row]) != characters_of(given[row])]


def characters_of(sentence: str | Sequence[str]) -> str:
    return without_spaces("".join(sentence))


def _unlike_rows(expected: Sequence[Any], given: Sequence[Any]) -> list[int]:
    if expected is given:
        return []
    if isinstance(expected, CodedRows) and isinstance(given, CodedRows):
        if np.array_equal(expected.lengths, given.lengths):
            rows = expected.offsets.searchsorted(_token_differences(expected, given).nonzero()[0], "right") - 1
            return list(dict.fromkeys(rows.tolist()))
    elif expected == given:
        return []
    return [row for row, (one, other) in enumerate(zip(expected, given)) if one != other]


def _token_differences(expected: CodedRows, given: CodedRows) -> Array:
    if expected.strings == given.strings:
        return np.not_equal(expected.values, given.values)
    codes, _ = merge_codes([(side.values, side.strings or ()) for side in (expected, given)])
    return np.not_equal(codes[: len(expected.values)], codes[len(expected.values) :])


def _all_characters(sentences: Sequence[Any]) -> str:
    return characters_of(sentences.flat() if isinstance(sentences, CodedRows) else sentences)
