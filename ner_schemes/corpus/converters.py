"""Conversions to spans: from tags, and from mentions that come without offsets."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.arrays import unflatten
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.options import TagKeywords, tag_options
from ner_schemes.corpus.span_fields import TYPE_KEYS
from ner_schemes.corpus.tagging import character_spans, token_spans
from ner_schemes.messages import REFERENCES, InputError, quoted

if TYPE_CHECKING:
    from typing_extensions import Unpack

Span = dict[str, Any]

_MENTION_KEYS = ("text", "mention", "word", "entity")
# Scripts written without spaces, or with particles joined to names, have no word boundary to look for.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def spans_from_tags(tags: Any, text: Any = None, tokens: Any = None, **options: "Unpack[TagKeywords]") -> list[Any]:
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
    spans = token_spans(corpus, settings).spans
    if corpus.has_words:
        spans = character_spans(corpus, spans)
    flat = list(
        map(as_span, spans.start.tolist(), spans.end.tolist(), map(spans.types.__getitem__, spans.type.tolist()))
    )
    return unflatten(flat, spans.lengths)


def spans_from_mentions(text: str, mentions: Iterable[Any]) -> list[Span]:
    """Character spans for (string, type) pairs or dicts, as language models return them.

    Repeats take successive whole-word occurrences, and longer mentions choose first. A mention with no occurrence
    left is placed past the end of the text with `"found": False`, where it counts as spurious.

    >>> [(span["start"], span["end"]) for span in spans_from_mentions("Yorkshire, York", [("York", "LOC")] * 2)]
    [(11, 15), (16, 20)]
    """
    if not isinstance(text, str) or isinstance(mentions, str | Mapping | None):
        raise InputError("spans_from_mentions takes one text and a list of its mentions.")
    pairs = [_as_mention(mention, position) for position, mention in enumerate(mentions)]
    is_covered = np.zeros(len(text), bool)
    spans: dict[int, Span] = {}
    indexes: dict[str, list[int]] = {}
    for index, (string, _) in enumerate(pairs):
        indexes.setdefault(string, []).append(index)
    for string in sorted(indexes, key=len, reverse=True):
        # An occurrence inside a longer mention is taken only when no free one is left.
        starts = sorted(_occurrences(text, string), key=lambda start: is_covered[start : start + len(string)].any())
        for index, start in zip(indexes[string], sorted(starts[: len(indexes[string])])):
            spans[index] = as_span(start, start + len(string), pairs[index][1])
            is_covered[start : start + len(string)] = True
    beyond = len(text) + 1
    for index, (string, name) in enumerate(pairs):
        if index not in spans:
            spans[index] = as_span(beyond, beyond + max(1, len(string)), name) | {"text": string, "found": False}
            beyond = spans[index]["end"] + 1
    return [spans[index] for index in range(len(pairs))]


def as_span(start: int, end: int, name: str) -> Span:
    return {"start": start, "end": end, "label": name}


def _as_mention(mention: Any, position: int) -> tuple[str, str]:
    parts = mention
    if isinstance(mention, Mapping):
        parts = [next((mention[key] for key in keys if key in mention), None) for keys in (_MENTION_KEYS, TYPE_KEYS)]
    if not isinstance(parts, list | tuple) or len(parts) != 2 or not all(isinstance(part, str) for part in parts):
        raise InputError(
            f'Mention {position} is {quoted(mention)}. Write ("York", "LOC") or a dict with text and label.'
        )
    return parts[0].strip(), parts[1]


def _occurrences(text: str, string: str) -> Iterator[int]:
    start = text.find(string) if string else -1
    while start >= 0:
        end = start + len(string)
        is_whole = not _cuts_word(text, start) and not _cuts_word(text, end)
        if is_whole:
            yield start
        start = text.find(string, end if is_whole else start + 1)


def _cuts_word(text: str, offset: int) -> bool:
    return 0 < offset < len(text) and all(map(_is_word_character, text[offset - 1 : offset + 1]))


def _is_word_character(character: str) -> bool:
    is_letter = re.match(r"\w", character) or unicodedata.category(character).startswith("M")
    return bool(is_letter) and not unicodedata.name(character, "").startswith(_UNSPACED)
