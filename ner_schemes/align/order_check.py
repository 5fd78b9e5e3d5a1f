"""Checks the outcome of joining against the text, which catches predictions that were saved in another order.

The order is wrong if most of the distinct predicted strings are not in an item that they were predicted for, but are in
another item. A model that gives one answer for every item passes, because the answer's own item is among them.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import cache
from itertools import compress
from math import ceil

from ner_schemes.align.corpora import Corpora, CorpusPair, pair_with_first
from ner_schemes.arrays import owners_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.word_splitting import Finder, words_of
from ner_schemes.messages import InputError, Setting, quoted

_SAMPLE_SIZE = 200  # Checking at most this many distinct strings keeps the time linear in the size of the corpus.


def check_order_against_text(corpora: Corpora) -> None:
    """Raise an error if the texts of a corpus's entities show that its items are in the wrong order."""
    for pair in pair_with_first(corpora):
        spans = pair.second.annotations
        has_strings = isinstance(spans, SpanTable) and spans.words is not None
        if has_strings and pair.has_equal_lengths and len(pair.first) > 1 and not pair.is_order_forced:
            _check_pair(pair)


def _check_pair(pair: CorpusPair) -> None:
    source = pair.first if pair.first.has_text else pair.second
    if not source.has_text:
        return
    assert isinstance(pair.second.annotations, SpanTable)
    predicted_for = _sample_strings(pair.second.annotations)
    text_of = _text_reader(source)

    # Usually a quick search finds most strings in their own items, and no other item has to be read.
    absent = {
        string: items for string, items in predicted_for.items() if not any(string in text_of(item) for item in items)
    }
    if len(absent) <= len(predicted_for) / 2:
        return
    misplaced = _find_misplaced_strings(absent, text_of, len(source))
    affected_items = {item for string in misplaced for item in predicted_for[string]}
    # One string, or the strings of one item, may just be a model's error.
    if len(misplaced) <= len(predicted_for) / 2 or len(misplaced) < 2 or len(affected_items) < 2:
        return
    example, found_in = next(iter(misplaced.items()))
    raise InputError(
        f"{quoted(example)} is not in the text of this item, but it is in the text at {pair.place_in_first(found_in)}. "
        "The same is true of most entities here, so the items seem to be in the wrong order. Put them in the same "
        "order in both, or give them matching ids. If you are sure that the order is right, set ",
        Setting("join_by"),
        ' to "position".',
        side=pair.second_name,
        sentence=predicted_for[example][0],
    )


def _sample_strings(spans: SpanTable) -> dict[str, list[int]]:
    """Map an evenly spaced sample of the distinct entity texts to all the items that have them."""
    assert spans.words is not None
    strings = spans.words.tolist()
    distinct = list(filter(None, dict.fromkeys(strings)))
    sample = set(distinct[:: max(1, ceil(len(distinct) / _SAMPLE_SIZE))])
    items_of: dict[str, list[int]] = defaultdict(list)
    pairs = zip(strings, owners_of(spans.lengths).tolist())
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
    finder = Finder(words.values())
    found_in = defaultdict(list)
    for item in range(item_count):
        for run in finder.find(words_of(text_of(item))):
            found_in[run].append(item)
    return {
        string: found_in[run][0]
        for string, run in words.items()
        if run in found_in and set(predicted_for[string]).isdisjoint(found_in[run])
    }
