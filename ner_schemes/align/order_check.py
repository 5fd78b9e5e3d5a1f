"""Checks the outcome of joining against the text, which catches predictions that were saved in another order.

For example, "Oslo" may be predicted for item 1 although only item 2 contains it. The order is wrong if this is true of
most of the distinct entity texts. A model that always gives the same answer is merely bad, and passes the check.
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

_SAMPLE_SIZE = 200  # Checking at most this many entity texts keeps the time linear in the size of the corpus.


def check_order_against_text(corpora: Corpora) -> None:
    """Raise an error if the texts of a corpus's entities show that its items are in the wrong order."""
    source_name = next((name for name, corpus in corpora.items() if corpus.has_text), None)
    if source_name is None:
        return
    if len(corpora) == 1 or len(corpora[source_name]) == 1:  # A single corpus or item cannot be out of order.
        return
    for name, corpus in corpora.items():
        has_same_items = len(corpus) == len(corpora[source_name])
        may_be_out_of_order = name != REFERENCES and corpus.join_by != POSITION
        if may_be_out_of_order and has_same_items:
            _check_order_of_corpus(corpus, name, corpora[source_name], source_name)


def _check_order_of_corpus(corpus: Corpus, name: str, source: Corpus, source_name: str) -> None:
    """Raise an error if most entity texts occur only in other items than those that they were predicted for.

    `source` is the corpus that has the items' texts.
    """
    spans = corpus.annotations
    if not isinstance(spans, SpanTable) or spans.texts is None:
        return
    items_by_entity_text = _sample_entity_texts(spans.texts.tolist(), spans.lengths)
    text_of_item = _text_reader(source)

    # Usually a quick search finds most entities in the items that they were predicted for. No other item is then read.
    absent = {
        entity_text: items
        for entity_text, items in items_by_entity_text.items()
        if not any(entity_text in text_of_item(item) for item in items)
    }
    if len(absent) <= len(items_by_entity_text) / 2:
        return
    misplaced = _find_misplaced_texts(absent, text_of_item, len(source))
    are_most_misplaced = len(misplaced) > len(items_by_entity_text) / 2
    # Entities that were predicted for exactly the same items count as one answer. One wrong answer proves nothing.
    answers = {tuple(items_by_entity_text[entity_text]) for entity_text in misplaced}
    if not are_most_misplaced or len(answers) < 2:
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
        sentence=items_by_entity_text[example][0],
    )


def _sample_entity_texts(entity_texts: list[str], lengths: Array) -> dict[str, list[int]]:
    """Map an evenly spaced sample of the distinct entity texts to all the items that have them.

    `lengths` says how many of the entity texts belong to each item.
    """
    distinct = list(filter(None, dict.fromkeys(entity_texts)))
    step = max(1, ceil(len(distinct) / _SAMPLE_SIZE))
    sample = set(distinct[::step])
    items_by_entity_text: dict[str, list[int]] = defaultdict(list)
    texts_and_items = zip(entity_texts, owners_of(lengths).tolist())
    is_sampled = map(sample.__contains__, entity_texts)
    for entity_text, item in dict.fromkeys(compress(texts_and_items, is_sampled)):
        items_by_entity_text[entity_text].append(item)
    return items_by_entity_text


def _text_reader(corpus: Corpus) -> Callable[[int], str]:
    """Return a function that gives an item's text. Tokens are joined only for the items that are asked for."""
    if corpus.texts is not None:
        return corpus.texts.__getitem__
    tokens = corpus.tokens
    assert tokens is not None
    return cache(lambda item: " ".join(tokens[item]))


def _find_misplaced_texts(
    items_by_entity_text: Mapping[str, list[int]], text_of_item: Callable[[int], str], item_count: int
) -> dict[str, int]:
    """Find the entity texts that occur in some item, but in none of the items that they were predicted for.

    The result maps each of these texts to the first item that contains it. Texts are compared as whole words, whatever
    their letter case and spacing.
    """
    words = {entity_text: words_of(entity_text) for entity_text in items_by_entity_text}
    finder = WordFinder(words.values())
    found_in = defaultdict(list)
    for item in range(item_count):
        for run in finder.find(words_of(text_of_item(item))):
            found_in[run].append(item)
    return {
        entity_text: found_in[run][0]
        for entity_text, run in words.items()
        if run in found_in and set(items_by_entity_text[entity_text]).isdisjoint(found_in[run])
    }
