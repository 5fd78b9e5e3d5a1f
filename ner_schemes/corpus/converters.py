"""Conversions to spans: from tags, and from mentions that come without offsets."""

from collections.abc import Iterable
from typing import Any

from typing_extensions import Unpack

from ner_schemes.arrays import unflatten
from ner_schemes.corpus.containers import unwrap
from ner_schemes.corpus.corpus import Corpus, as_corpus, tagged_spans
from ner_schemes.corpus.span_keys import SpanOptions
from ner_schemes.corpus.span_reading import read_again, read_spans
from ner_schemes.corpus.tagging import character_spans
from ner_schemes.corpus.text_search import find_entities
from ner_schemes.messages import REFERENCES, InputError
from ner_schemes.options import TagKeywords, tag_options

Span = dict[str, Any]


def spans_from_tags(tags: Any, text: Any = None, tokens: Any = None, **options: Unpack[TagKeywords]) -> list[Any]:
    """Turns tags into spans.

    Args:
        tags: one sentence's tags or label ids, or a list of sentences.
        text: its string, or a list of them. With it, offsets count characters; without it and `tokens`, tokens.
        tokens: its tokens, where they are not the text split on white space.
        options: `tag_format`, `suffix` and `id2label`.

    Returns:
        A dict with start, exclusive end and label for each entity; for several sentences, a list for each.

    Raises:
        InputError: for a tag that cannot be read, or tokens that do not match the tags or the text.

    >>> spans_from_tags(["O", "B-LOC", "I-LOC"], "in New York")
    [{'start': 3, 'end': 11, 'label': 'LOC'}]
    """
    settings = tag_options(options)
    if not hasattr(tags, "__len__"):
        tags = list(tags)
    first = next(iter(tags[:1] if isinstance(tags, Corpus) else tags), "O")
    if isinstance(first, str) or not isinstance(first, Iterable) or getattr(first, "ndim", 1) == 0:
        wrapped = (None if value is None else [value] for value in (text, tokens))
        single: list[Span] = spans_from_tags([tags], *wrapped, **options)[0]
        return single
    corpus = as_corpus(tags, REFERENCES).replaced(texts=None, tokens=None).with_words(text, tokens)
    spans = tagged_spans(corpus, settings)
    if corpus.has_words:
        spans = character_spans(spans, corpus, REFERENCES)
    flat = list(
        map(as_span, spans.start.tolist(), spans.end.tolist(), map(spans.types.__getitem__, spans.type.tolist()))
    )
    return unflatten(flat, spans.lengths)


def spans_from_mentions(text: str, mentions: Any) -> list[Span]:
    """Finds mentions in their text, by the same words rule that compares them.

    Args:
        text: one sentence or document.
        mentions: (words, type) pairs, dicts with text and label, or a dict with a list for each type. Mentions that are
            listed in reading order are placed in it, and each prefers an occurrence that no other has taken.

    Returns:
        A character span for each mention. One with no occurrence left has `"found": False`, and is always spurious.

    Raises:
        InputError: for something that is no mention.

    >>> [(span["start"], span["end"]) for span in spans_from_mentions("Yorkshire, York", [("york", "LOC")])]
    [(11, 15)]
    """
    if not isinstance(text, str) or isinstance(mentions, str | None):
        raise InputError("spans_from_mentions takes one text and a list of its mentions.")
    table = read_again(read_spans(unwrap([mentions], "mentions"), "mentions"), "mentions", SpanOptions())
    if len(table.start):
        raise InputError("spans_from_mentions takes mentions, but these have offsets already.")
    strings = [] if table.words is None else [words or "" for words in table.words.tolist()]
    pairs = list(zip(strings, map(table.types.__getitem__, table.type.tolist())))
    spans: list[Span] = []
    beyond = len(text) + 1
    for (string, name), bounds in zip(pairs, find_entities(text, pairs)):
        if bounds is None:  # the offsets only keep the span well-formed for other tools
            spans.append(as_span(beyond, beyond + max(1, len(string)), name) | {"text": string, "found": False})
            beyond = spans[-1]["end"] + 1
        else:
            spans.append(as_span(*bounds, name))
    return spans


def as_span(start: int, end: int, name: str) -> Span:
    return {"start": start, "end": end, "label": name}
