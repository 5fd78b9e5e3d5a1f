"""Conversions to spans: from tags, and from mentions that come without offsets."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ner_schemes.arrays import unflatten
from ner_schemes.corpus.batches import Batch, read_batch
from ner_schemes.corpus.spans import TYPE_KEYS, Triple
from ner_schemes.messages import REFERENCES, InputError, quoted
from ner_schemes.scoring.evaluation import find_entities
from ner_schemes.scoring.options import DEFAULTS, Options

Span = dict[str, Any]
# What is kept for every sentence is a tuple, since the garbage collector scans lists again and again.
Offsets = tuple[int, ...]

_READING_OPTIONS = ("tag_format", "suffix", "id2label")
_MENTION_KEYS = ("text", "mention", "word", "entity")
# Scripts written without spaces, or with particles joined to names, have no word boundary to look for.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH", "HANGUL", "THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN")


def spans_from_tags(tags: Any, text: Any = None, tokens: Any = None, **options: Any) -> list[Any]:
    """The entities of one sentence, or of each in a list of sentences, as dicts with an exclusive end.

    Offsets count tokens or, given `text`, characters. The tokens are the text split on white space, unless `tokens`
    lists them. The options are `tag_format`, `suffix` and `id2label`.

    >>> spans_from_tags(["O", "B-LOC", "I-LOC"], "in New York")
    [{'start': 3, 'end': 11, 'label': 'LOC'}]
    """
    settings = reading_options(options)
    if not hasattr(tags, "__len__"):
        tags = list(tags)
    first = next(iter(tags), "O")
    if isinstance(first, str) or not isinstance(first, Iterable) or getattr(first, "ndim", 1) == 0:
        wrapped = (None if value is None else [value] for value in (text, tokens))
        single: list[Span] = spans_from_tags([tags], *wrapped, **options)[0]
        return single
    triples, lengths = token_spans(tags, settings)
    if text is None and tokens is None:
        return [[as_span(*triple) for triple in sentence] for sentence in triples]
    texts = [" ".join(words) for words in tokens] if text is None else list(text)
    split = [None] * len(texts) if tokens is None else list(tokens)
    if isinstance(text, str) or not len(texts) == len(split) == len(lengths):
        raise ValueError(f"There are tags for {len(lengths)} sentences. Give a list of as many texts or token lists.")
    spans = []
    for sentence, found in enumerate(triples):
        starts, ends = token_bounds(texts[sentence], split[sentence], sentence)
        check_tag_count(lengths[sentence], len(starts), sentence)
        spans.append([as_span(starts[start], ends[end - 1], name) for start, end, name in found])
    return spans


def spans_from_mentions(text: str, mentions: Iterable[Any]) -> list[Span]:
    """Character spans for (string, type) pairs or dicts, as language models return them.

    Repeats take successive whole-word occurrences, and longer mentions choose first. A mention with no occurrence
    left is placed past the end of the text with `"found": False`, where it counts as spurious.

    >>> [(span["start"], span["end"]) for span in spans_from_mentions("Yorkshire, York", [("York", "LOC")] * 2)]
    [(11, 15), (16, 20)]
    """
    if not isinstance(text, str) or isinstance(mentions, str | Mapping | None):
        raise ValueError("spans_from_mentions takes one text and a list of its mentions.")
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


def reading_options(options: Mapping[str, Any]) -> Options:
    for name in options:
        if name not in _READING_OPTIONS:
            raise ValueError(f"Unknown option {quoted(name)}. The options here are {', '.join(_READING_OPTIONS)}.")
    return DEFAULTS.updated(**options)


def token_spans(tags: Any, options: Options) -> tuple[list[Sequence[Triple]], list[int]]:
    """Each sentence's entities in token offsets, with their types as written, and its number of tokens."""
    batch = read_batch(tags, tags)
    return reference_spans(batch, options), batch.lengths.tolist()


def reference_spans(batch: Batch, options: Options) -> list[Sequence[Triple]]:
    if batch.form == "spans":
        raise ValueError("Expected tags or label ids, but found spans.")
    entities = find_entities(batch, options).entities
    rows = np.arange(entities.references)
    return unflatten(entities.triples(rows), np.bincount(entities.sentences(rows), minlength=len(batch.lengths)))


def token_bounds(text: str, tokens: Iterable[str] | None, sentence: int) -> tuple[Offsets, Offsets]:
    """Where each token starts and ends in the text."""
    if not isinstance(text, str):
        raise InputError(f"the text must be a string, not {quoted(text)}. Token lists go in tokens.", "text", sentence)
    starts, ends, end = [], [], 0
    for position, token in enumerate(text.split() if tokens is None else tokens):
        start = text.find(token, end)
        if start < 0 or (start > end and not text[end:start].isspace()):
            problem = f"the token {quoted(token)} does not come next in the text, at {quoted(text[end : end + 30])}."
            raise InputError(problem, "tokens", sentence, position)
        end = start + len(token)
        starts.append(start)
        ends.append(end)
    return tuple(starts), tuple(ends)


def check_tag_count(tags: int, tokens: int, sentence: int) -> None:
    if tags != tokens:
        problem = f"there are {tags} tags for {tokens} tokens, but their lengths must be equal. Give one tag for each."
        raise InputError(problem, REFERENCES, sentence)


def _as_mention(mention: Any, position: int) -> tuple[str, str]:
    parts = mention
    if isinstance(mention, Mapping):
        parts = [next((mention[key] for key in keys if key in mention), None) for keys in (_MENTION_KEYS, TYPE_KEYS)]
    if not isinstance(parts, list | tuple) or len(parts) != 2 or not all(isinstance(part, str) for part in parts):
        raise ValueError(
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
