"""Compares the texts or tokens of joined corpora, to make sure that their offsets refer to the same characters.

Here a sentence is a string or a list of tokens. Its characters are what is left when white space is removed.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, TypeVar, cast

import numpy as np

from ner_schemes.align.corpora import CorpusPair
from ner_schemes.arrays import Array, merge_codes, offsets_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.text_line import TextLine
from ner_schemes.corpus.word_splitting import without_spaces
from ner_schemes.messages import InputError, Part, Setting, pluralize, quoted, warn
from ner_schemes.options import POSITION

Sentences = TypeVar("Sentences", bound=Sequence[Any])
_SHOWN_CHARACTERS = 30


def reconcile_sentences(pair: CorpusPair, expected: Sentences, given: Sentences) -> Sentences:
    """Check the second corpus's sentences against those of the first, and return the sentences to use for the second.

    Differences in white space, tokenization and sentence breaks are allowed. A given sentence with other characters is
    replaced by the expected sentence, with a warning, if the two are equally long. This accepts the token "&amp;" in
    place of the token "&", for example.

    Args:
        pair: The two corpora, for messages.
        expected: The texts or tokens of the first corpus.
        given: The same for the second corpus.

    Returns:
        The sentences in which the second corpus's spans are located. If they equal `expected`, the result is that very
        object, so callers can test for it with `is`.

    Raises:
        InputError: If a sentence differs in both its characters and its length, or the order is wrong.
    """
    unequal = _find_unequal_sentences(expected, given)
    if len(expected) == len(given) and not unequal:
        return expected
    differing = find_differing_sentences(expected, given, unequal)
    differ_only_in_spacing = len(expected) == len(given) and not differing
    if differ_only_in_spacing or _all_characters(expected) == _all_characters(given):
        return given

    check_sentence_order(pair, expected, given, differing)
    for item in differing:
        _check_equally_long(pair, item, expected[item], given[item])
    pair.check_equal_lengths()
    if isinstance(expected, CodedRows):
        _warn_of_differing_tokens(pair, expected, given, differing)
    else:
        warn_of_differing_texts(pair, differing)
    if len(differing) == len(unequal):  # Every sentence that is not equal gets replaced.
        return expected
    mixed = list(given)
    for item in differing:
        mixed[item] = expected[item]
    return cast(Sentences, CodedRows.of_strings(mixed) if isinstance(expected, CodedRows) else tuple(mixed))


def check_sentence_order(pair: CorpusPair, expected: Sequence[Any], given: Sequence[Any], differing: list[int]) -> None:
    """Raise an error if a given sentence differs from the expected one, but equals another expected sentence.

    `differing` has the indexes at which `given` and `expected` have different characters.
    """
    if pair.is_order_forced:
        return
    # `reversed` lets the first of several equal sentences win.
    item_of = {characters_of(expected[item]): item for item in reversed(differing)}
    for item in differing:
        characters = characters_of(given[item])
        if not characters or characters not in item_of:
            continue
        problem = (
            f"this is the text of {pair.place_in_first(item_of[characters])}, so the sentences are in another order"
        )
        advice: list[Part] = [", or one is missing. Give both the same sentences in the same order, or give them ids."]
        if pair.first.ids is not None and pair.second.ids is pair.first.ids:  # They were joined by their ids.
            advice = [
                " than their ids say. Correct the ids or, to ignore them, use ",
                Setting("join_by", POSITION),
                ".",
            ]
        raise InputError(problem, *advice, side=pair.second_name, sentence=item)


def warn_of_differing_texts(pair: CorpusPair, differing: list[int]) -> None:
    warn(
        f"{pluralize(len(differing), 'text differs', 'texts differ')} from {pair.place_in_first()}, first at "
        f"{pair.place_in_second(differing[0])}. The entities are still compared by position."
    )


def has_other_breaks(expected: Sequence[Any], given: Sequence[Any]) -> bool:
    """Tell whether the number of sentences differs, or the same characters are split into sentences differently."""
    if len(expected) != len(given):
        return True
    if expected is given or np.array_equal(count_characters(expected), count_characters(given)):
        return False
    return _all_characters(expected) == _all_characters(given)


def are_same_tokens(expected: CodedRows, given: CodedRows) -> bool:
    """Tell whether two corpora have the same sequence of tokens, wherever their sentences break."""
    return len(expected.values) == len(given.values) and not _compare_tokens(expected, given).any()


def have_same_characters(one: Corpus, other: Corpus) -> bool:
    """Tell whether two corpora have the same characters in the same order. It is False if either has no text."""
    first, second = (corpus.texts or corpus.tokens for corpus in (one, other))
    if not first or not second:
        return False
    return _all_characters(first) == _all_characters(second)


def find_differing_sentences(expected: Sequence[Any], given: Sequence[Any], items: Sequence[int]) -> list[int]:
    """Return those of the items whose sentences differ in more than white space and tokenization."""
    return [item for item in items if characters_of(expected[item]) != characters_of(given[item])]


def characters_of(sentence: str | Sequence[str]) -> str:
    """Return the characters of a text or a list of tokens, without white space."""
    return without_spaces(sentence if isinstance(sentence, str) else "".join(sentence))


def count_characters(sentences: Sequence[Any]) -> Array:
    """Return the number of characters in each text or list of tokens, without white space."""
    if not isinstance(sentences, CodedRows):
        return np.diff(TextLine(sentences).ranked_item_bounds)
    token_sizes = count_characters(sentences.strings or ())[sentences.values]
    return np.diff(offsets_of(token_sizes)[sentences.item_bounds])


def _warn_of_differing_tokens(pair: CorpusPair, expected: CodedRows, given: Sequence[Any], items: list[int]) -> None:
    """Warn that the tokens of the given items differ, and show the first token that does."""
    differences = [
        (item, position, token, expected_token)
        for item in items
        for position, (token, expected_token) in enumerate(zip(given[item], expected[item]))
        if token != expected_token
    ]
    item, position, token, expected_token = differences[0]
    warn(
        f"{pluralize(len(differences), 'token differs', 'tokens differ')} from {pair.place_in_first()}, first at "
        f"{pair.place_in_second(item, position)}: {quoted(token)} instead of {quoted(expected_token)}. "
        "The entities are still compared by position."
    )


def _check_equally_long(pair: CorpusPair, item: int, expected: str | list[str], given: str | list[str]) -> None:
    """Raise an error that shows the first difference, unless two sentences with other characters are equally long."""
    if isinstance(expected, str) and isinstance(given, str):
        expected, given = expected.rstrip(), given.rstrip()
        if len(given) == len(expected):
            return
        position, unit = None, "character"
        first_difference = _find_first_difference(given, expected)
        # Show the texts from the start of the word that differs, unless that is too far back.
        earliest = max(0, first_difference - _SHOWN_CHARACTERS)
        last_space = given.rfind(" ", earliest, first_difference)
        start = last_space + 1 if last_space >= 0 else earliest
        given_part, expected_part = (
            quoted(text[start : first_difference + _SHOWN_CHARACTERS]) for text in (given, expected)
        )
        place = pair.place_in_first(item)
        problem = f"from offset {start:,} on, the text is {given_part}, but at {place} it is {expected_part}."
    else:
        if len(given) == len(expected):
            return
        position, unit = _find_first_difference(given, expected), "token"
        given_part = quoted(given[position]) if position < len(given) else "missing"
        expected_part = quoted(expected[position]) if position < len(expected) else "no more tokens"
        place = pair.place_in_first(item, position)
        problem = f"the first token that differs is {given_part}, where {place} has {expected_part}."
    raise InputError(
        f"{problem} This sentence has {pluralize(len(given), unit)} and the other sentence has {len(expected):,}, "
        "so they cannot be compared by position. Give both the same sentences in the same order.",
        side=pair.second_name,
        sentence=item,
        position=position,
    )


def _find_first_difference(one: Sequence[str], other: Sequence[str]) -> int:
    return next(index for index, (left, right) in enumerate(zip_longest(one, other)) if left != right)


def _find_unequal_sentences(expected: Sequence[Any], given: Sequence[Any]) -> list[int]:
    """Return the indexes of the sentences that are not exactly equal. Extra sentences at the end are ignored."""
    if expected is given:
        return []
    if isinstance(expected, CodedRows) and isinstance(given, CodedRows):
        if np.array_equal(expected.lengths, given.lengths):
            unequal_tokens = _compare_tokens(expected, given).nonzero()[0]
            # Find the sentence of each of these tokens.
            items = expected.item_bounds.searchsorted(unequal_tokens, "right") - 1
            return list(dict.fromkeys(items.tolist()))
    elif expected == given:
        return []
    return [item for item, (one, other) in enumerate(zip(expected, given)) if one != other]


def _compare_tokens(expected: CodedRows, given: CodedRows) -> Array:
    """Return whether each token differs. Both corpora must have the same number of tokens in total."""
    if expected.strings == given.strings:
        return np.not_equal(expected.values, given.values)
    codes, _ = merge_codes([(tokens.values, tokens.strings or ()) for tokens in (expected, given)])
    return np.not_equal(codes[: len(expected.values)], codes[len(expected.values) :])


def _all_characters(sentences: Sequence[Any]) -> str:
    return characters_of(sentences.flat() if isinstance(sentences, CodedRows) else sentences)
