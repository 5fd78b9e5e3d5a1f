"""Holds the groups of corpora that are aligned with each other, and finds what one corpus knows about the others."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, pluralize
from ner_schemes.options import POSITION

# Any number of corpora, each under the name that messages use for it. The first corpus gives the order of the items
# and the sentence breaks. If its name is REFERENCES, it is the ground truth. Otherwise the corpora are annotators.
Corpora = Mapping[str, Corpus]


class ReferencesAndPredictions(NamedTuple):
    """Holds the two corpora of an evaluation.

    Attributes:
        references: The ground truth.
        predictions: What the system predicted.
    """

    references: Corpus
    predictions: Corpus

    @property
    def sides(self) -> dict[str, Any]:
        """Both corpora as keyword arguments, for `score(**files.sides)`."""
        return {REFERENCES: self.references, PREDICTIONS: self.predictions}

    @property
    def texts(self) -> Sequence[str] | None:
        """The text of each item, if either corpus has it."""
        return known_texts(self.sides)

    @property
    def tokens(self) -> CodedRows | None:
        """The tokens of each item, if either corpus has them."""
        return known_tokens(self.sides)

    def _repr_html_(self) -> str:
        return self.references._repr_html_() + self.predictions._repr_html_()


class CorpusPair(NamedTuple):
    """Holds the first corpus and one that is compared with it. Usually these are the references and the predictions."""

    first_name: str
    first: Corpus
    second_name: str
    second: Corpus

    @property
    def is_order_forced(self) -> bool:
        """Whether the user asked to join by position, so that no id or text may raise a doubt about the order."""
        return self.second.join_by == POSITION

    @property
    def has_equal_lengths(self) -> bool:
        return len(self.first) == len(self.second)

    @property
    def both_have_text(self) -> bool:
        return self.first.has_text and self.second.has_text

    def place_in_first(self, item: int | None = None, position: int | None = None) -> str:
        return self.first.place(self.first_name, item, position)

    def place_in_second(self, item: int | None = None, position: int | None = None) -> str:
        return self.second.place(self.second_name, item, position)

    def check_equal_lengths(self) -> None:
        """Raise an error unless both corpora have the same number of items."""
        if self.has_equal_lengths:
            return
        if self.first.origin is None and self.second.origin is None:
            raise unequal_counts_error(len(self.second), len(self.first), self.second_name, self.first_name)
        fewer, more = sorted([len(self.first), len(self.second)])
        if len(self.first) == fewer:
            shorter_corpus, first_extra_item = self.place_in_first(), self.place_in_second(fewer)
        else:
            shorter_corpus, first_extra_item = self.place_in_second(), self.place_in_first(fewer)
        raise InputError(
            f"this is sentence {fewer + 1:,} of {more:,}, but {shorter_corpus} ends after {fewer:,}. "
            "Make sure that both have the same sentences.",
            place=first_extra_item,
        )


def pair_with_first(corpora: Corpora) -> list[CorpusPair]:
    """Return a `CorpusPair` of the first corpus and each of the other corpora."""
    first, *others = corpora.items()
    return [CorpusPair(*first, *other) for other in others]


def check_same_counts(corpora: Corpora) -> None:
    """Raise an error unless all corpora have the same number of items."""
    for pair in pair_with_first(corpora):
        pair.check_equal_lengths()


def unequal_counts_error(
    given: int, expected: int, name: str = PREDICTIONS, first_name: str = REFERENCES
) -> InputError:
    """Return the error for two Python lists with different numbers of items."""
    return InputError(
        f"{name} and {first_name} differ in length: {name} has {pluralize(given, 'sentence')}, but {first_name} has "
        f"{expected:,}. "
        "Give both an entry for every sentence, and use [] for a sentence with no spans."
    )


def corpora_with_same_items(corpora: Corpora) -> list[Corpus]:
    """Return the first corpus and every corpus that has as many items. After joining, these have the same items."""
    listed = list(corpora.values())
    return [corpus for corpus in listed if len(corpus) == len(listed[0])]


def known_texts(corpora: Corpora) -> Sequence[str] | None:
    """Return the texts of the first corpus's items, from whichever corpus has them."""
    return next((corpus.texts for corpus in corpora_with_same_items(corpora) if corpus.texts is not None), None)


def known_tokens(corpora: Corpora) -> CodedRows | None:
    """Return the tokens of the first corpus's items, from whichever corpus has them."""
    return next((corpus.tokens for corpus in corpora_with_same_items(corpora) if corpus.tokens is not None), None)


def find_other_corpus(corpora: Corpora, name: str) -> Corpus | None:
    """Return a corpus other than the named one. A corpus with texts or tokens is preferred, since it can lend them."""
    others = [corpus for other_name, corpus in corpora.items() if other_name != name]
    if not others:
        return None
    return next((corpus for corpus in others if corpus.has_text), others[0])


def names_that_may_ignore_tokens(corpora: Corpora) -> Collection[str]:
    """Return the names of the corpora in which -100 or "-" excludes a token: the references, or else all annotators."""
    return (REFERENCES,) if REFERENCES in corpora else tuple(corpora)
