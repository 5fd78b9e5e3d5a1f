"""Converts tags, and entities that have no offsets, to spans."""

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
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import REFERENCES, InputError
from ner_schemes.options import TAG_OPTIONS, TagKeywords, tag_options

Span = dict[str, Any]


@document_arguments(TAG_OPTIONS)
def spans_from_tags(tags: Any, text: Any = None, tokens: Any = None, **options: Unpack[TagKeywords]) -> list[Any]:
    """Convert tags to spans, for one sentence or for a list of sentences.

    The offsets count tokens. If you give `text` or `tokens`, they count characters instead.

    Args:
        tags: The tags or label ids of one sentence, or a list of such lists.
        text: The sentence's text, or a list with the text of each sentence.
        tokens: The sentence's tokens, or a list with the tokens of each sentence. Give them if they are not the text
            split on white space. Without `text`, the text is the tokens joined by spaces.

    Returns:
        A dict for each entity, with the keys `start`, `end` (exclusive) and `label`. For several sentences, there is a
        list of such dicts for each sentence.

    Raises:
        InputError: If a tag cannot be read, or if the tokens do not match the tags or the text.

    Examples:
        >>> spans_from_tags(["O", "B-LOC", "I-LOC"], "in New York")
        [{'start': 3, 'end': 11, 'label': 'LOC'}]

    See Also:
        `spans_from_mentions` finds entities that have no offsets, and `convert` converts a whole corpus or file.
    """
    settings = tag_options(options)
    if not hasattr(tags, "__len__"):
        tags = list(tags)
    if _is_one_sentence(tags):
        texts = None if text is None else [text]
        token_lists = None if tokens is None else [tokens]
        spans_of_sentence: list[Span] = spans_from_tags([tags], texts, token_lists, **options)[0]
        return spans_of_sentence
    corpus = as_corpus(tags, REFERENCES).replaced(texts=None, tokens=None).with_columns(text, tokens)
    spans = tagged_spans(corpus, settings)
    if corpus.has_text:
        spans = character_spans(spans, corpus, REFERENCES)
    types = map(spans.types.__getitem__, spans.type.tolist())
    return unflatten(list(map(_make_span, spans.start.tolist(), spans.end.tolist(), types)), spans.lengths)


def _is_one_sentence(tags: Any) -> bool:
    """Tell whether the first value is a tag or a label id, and not a list of them. An empty list is one sentence."""
    beginning = tags[:1] if isinstance(tags, Corpus) else tags  # Iterating over a Corpus would convert all of it.
    first = next(iter(beginning), "O")
    is_scalar = not isinstance(first, Iterable) or getattr(first, "ndim", None) == 0
    return isinstance(first, str) or is_scalar


def spans_from_mentions(text: str, mentions: Any) -> list[Span]:
    """Find the character offsets of entities that have only a text and a type.

    An entity matches whole words, whatever their letter case, spacing and Unicode form. Entities that are listed in
    reading order are placed in that order. Each entity prefers an occurrence that no other entity has taken.

    Args:
        text: One sentence or document.
        mentions: Its entities, as `("York", "LOC")` pairs, as dicts with `text` and `label`, or as one dict with a list
            for each type, such as `{"LOC": ["York"]}`.

    Returns:
        A dict for each entity, with the keys `start`, `end` (exclusive) and `label`. If no occurrence is left for an
        entity, its dict also has `text` and `"found": False`, and its offsets lie past the end of the text. Such a
        prediction is always spurious.

    Raises:
        InputError: If an entity is invalid or already has offsets.

    Examples:
        >>> spans_from_mentions("Yorkshire, York", [("york", "LOC")])
        [{'start': 11, 'end': 15, 'label': 'LOC'}]

    See Also:
        `score` with `match="position"` places the entities of all items in this way.
    """
    if not isinstance(text, str) or isinstance(mentions, str | None):
        raise InputError('spans_from_mentions takes one text and a list of its entities, such as [("York", "LOC")].')
    table = read_again(read_spans(unwrap([mentions], "mentions"), "mentions"), "mentions", SpanOptions())
    if len(table.start):
        raise InputError("These entities have offsets already. spans_from_mentions takes only entities that have none.")
    entity_texts = [] if table.texts is None else [entity_text or "" for entity_text in table.texts.tolist()]
    entities = list(zip(entity_texts, map(table.types.__getitem__, table.type.tolist())))
    spans: list[Span] = []
    past_end = len(text) + 1
    for (entity_text, entity_type), bounds in zip(entities, find_entities(text, entities)):
        if bounds is None:  # These offsets only keep the span valid for other tools.
            span = _make_span(past_end, past_end + max(1, len(entity_text)), entity_type)
            spans.append(span | {"text": entity_text, "found": False})
            past_end = span["end"] + 1
        else:
            spans.append(_make_span(*bounds, entity_type))
    return spans


def _make_span(start: int, end: int, entity_type: str) -> Span:
    return {"start": start, "end": end, "label": entity_type}
