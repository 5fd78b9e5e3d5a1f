"""Checks the outcome of joining against the text, which catches predictions that were saved in another order.

The order is wrong if most of the distinct predicted strings are not in an item that they were predicted for, but are in
another item. A model that always gives the same answer is merely bad, and passes.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from itertools import compress
from math import ceil

from ner_schemes.align.corpora import Corpora
from ner_schemes.arrays import Array, owners_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.word_splitting import WordFinder, words_of
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import POSITION

_SAMPLE_SIZE = 200  # Checking at most this many distinct strings keeps the time linear in the size of the corpus.


def check_order_against_text(corpora: Corpora) -> None:
    """Raise an error if the texts of a corpus's entities show that its items are in the wrong order."""
    source_name = next((name for name, corpus in corpora.items() if corpus.has_text), None)
    if source_name is None or len(corpora) == 1 or len(corpora[source_name]) == 1:
        return
    for name, corpus in corpora.items():
        has_same_items = len(corpus) == len(corpora[source_name])
        if name != REFERENCES and corpus.join_by != POSITION and has_same_items:
            _check_corpus(corpus, name, corpora[source_name], source_name)


def _check_corpus(corpus: Corpus, name: str, source: Corpus, source_name: str) -> None:
    """Raise an error if most of the corpus's strings are in other items of `source`, the corpus that has the text."""
    spans = corpus.annotations
    if not isinstance(spans, SpanTable) or spans.texts is None:
        return
    predicted_for = _sample_strings(spans.texts.tolist(), spans.lengths)
    text_of = _text_reader(source)

    # Usually a quick search finds most strings in their own items, and no other item has to be read.
    absent = {
        string: items for string, items in predicted_for.items() if not any(string in text_of(item) for item in items)
    }
    if len(absent) <= len(predicted_for) / 2:
        return
    misplaced = _find_misplaced_strings(absent, text_of, len(source))
    # Strings that were predicted for exactly the same items are one answer, which may just be a model's error.
    answers = {tuple(predicted_for[string]) for string in misplaced}
    if len(misplaced) <= len(predicted_for) / 2 or len(answers) < 2:
        return
    example, found_in = next(iter(misplaced.items()))
    raise InputError(
        f"{quoted(example)} is not in the text of this item, but it is in the text at "
        f"{source.place(source_name, found_in)}. The same is true of most entities here, so the items seem to be in "
        "the wrong order. Put them in the same order in both, or give them matching ids. If you are sure that the "
        "order is right, set ",
        Setting("join_by"),
        ' to "position".',
        side=name,
        sentence=predicted_for[example][0],
    )


def _sample_strings(strings: list[str], lengths: Array) -> dict[str, list[int]]:
    """Map an evenly spaced sample of the distinct entity texts to all the items that have them.

    `lengths` says how many of the strings belong to each item.
    """
    distinct = list(filter(None, dict.fromkeys(strings)))
    sample = set(distinct[:: max(1, ceil(len(distinct) / _SAMPLE_SIZE))])
    items_of: dict[str, list[int]] = defaultdict(list)
    pairs = zip(strings, owners_of(lengths).tolist())
    for string, item in dict.fromkeys(compress(pairs, map(sample.__contains__, strings))):
        items_of[string].append(item)
    return items_of


def _text_reader(corpus: Corpus) -> Callable[[int], str]:
    """Return a function that gives an item's text. Tokens are joined only for the items that are asked for."""
    if corpus.texts is not None:
        return corpus.texts.__getitem__
    tokens = corpus.tokens
    assert tokens is not None
    return cache(lambda item: " ".join(tokens[item]))


def _find_misplaced_strings(
    predicted_for: Mapping[str, list[int]], text_of: Callable[[int], str], item_count: int
) -> dict[str, int]:
    """Map each string that occurs only in other items than its own to the first such item.

    Strings are compared as runs of whole words, whatever their letter case and spacing.
    """
    words = {string: words_of(string) for string in predicted_for}
    finder = WordFinder(words.values())
    found_in = defaultdict(list)
    for item in range(item_count):
        for run in finder.find(words_of(text_of(item))):
            found_in[run].append(item)
    return {
        string: found_in[run][0]
        for string, run in words.items()
        if run in found_in and set(predicted_for[string]).isdisjoint(found_in[run])
    }
