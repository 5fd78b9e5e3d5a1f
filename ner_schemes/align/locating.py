"""Finds text-only entities in their items' texts, and parses LLM answers again once those texts are known.

Predictions often come without texts, and get them from the references only after the two corpora are joined.
"""

import dataclasses
from collections.abc import Mapping, Sequence
from itertools import islice, pairwise
from operator import itemgetter

import numpy as np

from ner_schemes.arrays import flatten, lengths_of
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.text_search import Bounds, find_entities, find_tagged_spans
from ner_schemes.corpus.values import as_plain
from ner_schemes.formats.answers.api_responses import RESPONSE_TYPES, is_api_response
from ner_schemes.formats.answers.inline_tags import TaggedText
from ner_schemes.formats.answers.parsing import parse_answer
from ner_schemes.formats.answers.read_answers import with_answers
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import CHARACTER


def reread_answers(corpora: Mapping[str, Corpus]) -> dict[str, Corpus]:
    """Read raw answers again if their texts are now known, and were not known when the answers were first read."""
    updated = dict(corpora)
    for name, corpus in corpora.items():
        if corpus.answers:
            texts = _find_texts(corpus, corpora)
            earlier_texts = map(itemgetter(1), corpus.answers)  # Each element is (answer, text).
            if texts and tuple(texts) != tuple(earlier_texts):
                with_texts = corpus if corpus.has_text else corpus.replaced(texts=texts)
                updated[name] = with_answers(with_texts, [answer for answer, _ in corpus.answers])
        elif corpus.has_text_only_entities:
            _check_no_api_responses(corpus, name)
    return updated


def add_positions(corpora: Mapping[str, Corpus]) -> dict[str, Corpus]:
    """Turn each text-only entity into a span of characters, or mark it as not found in its text."""
    updated = dict(corpora)
    for name, corpus in corpora.items():
        if not corpus.has_text_only_entities or corpus.spans is None:
            continue
        texts = _find_texts(corpus, corpora)
        if texts is None:
            problem = "these entities have no offsets, and there is no text in which to find them. Give "
            raise InputError(problem, Setting("texts"), " or ", Setting("tokens"), ".", side=name)
        do_some_spans_have_offsets = len(corpus.spans.start) > 0
        if do_some_spans_have_offsets and corpus.unit != CHARACTER:
            problem = "the text-only entities will get character offsets. If the other spans count characters too, use "
            raise InputError(problem, Setting("unit", CHARACTER), ".", side=name)
        answers = [answer for answer, _ in corpus.answers] if corpus.answers else [None] * len(texts)
        spans = _add_offsets(corpus.spans, texts, answers)
        updated[name] = corpus.replaced(annotations=spans, texts=texts, unit=CHARACTER, answers=None)
    return updated


def _check_no_api_responses(corpus: Corpus, name: str) -> None:
    """Raise an error for a content block such as {"type": "text", "text": "Hi"}, which would pass for an entity."""
    if corpus.spans is None or RESPONSE_TYPES.isdisjoint(corpus.spans.types):
        return
    for index, entities in enumerate(corpus):
        if is_api_response(as_plain(entities)):
            problem = (
                "this is the response of an LLM's API, not a list of entities. Read it with read_answers. "
                'If it really is a list of entities, rename their key "type" to "label".'
            )
            raise InputError(problem, side=name, sentence=index)


def _find_texts(corpus: Corpus, corpora: Mapping[str, Corpus]) -> Sequence[str] | None:
    """Return the corpus's texts, or else those of the first other corpus that has texts for the same items."""
    candidates = (each for each in (corpus, *corpora.values()) if each.has_text and len(each) == len(corpus))
    return next((each.plain_texts for each in candidates), None)


def _add_offsets(spans: SpanTable, texts: Sequence[str], answers: Sequence[str | None]) -> SpanTable:
    """Give offsets to the text-only entities that are found in their texts. Spans that have offsets keep them."""
    if spans.is_text_only is None:
        return spans
    entity_texts = [None] * len(spans.type) if spans.texts is None else spans.texts.tolist()
    types = [spans.types[code] for code in spans.type.tolist()]
    is_text_only = spans.is_text_only.tolist()
    known_bounds = iter(zip(spans.start.tolist(), spans.end.tolist()))
    # For each span, the (start, end) of each of its pieces. A text-only entity has no pieces yet.
    pieces_by_span = [tuple(islice(known_bounds, count)) for count in spans.piece_counts.tolist()]
    for text, answer, item_rows in zip(texts, answers, pairwise(spans.item_bounds.tolist())):
        rows = [row for row in range(*item_rows) if is_text_only[row]]
        entities = [(entity_texts[row] or "", types[row]) for row in rows]
        for row, bounds in zip(rows, _find_in_item(text, entities, answer)):
            if bounds is not None:
                pieces_by_span[row] = (bounds,)
                entity_texts[row] = text[bounds[0] : bounds[1]]
    start, end = np.array(flatten(pieces_by_span), np.int64).reshape(-1, 2).T
    return dataclasses.replace(
        spans,
        start=start,
        end=end,
        stored_piece_counts=lengths_of(pieces_by_span),
        texts=np.array(entity_texts, object),
        padding=None,  # The old padding has a value for each old piece, so it does not fit the new pieces.
        is_text_only=None,  # An entity that was not found has no pieces, and now counts as not in the text.
        options=None,  # These offsets are computed, so `ends` and `span_keys` must not be applied to them.
    )


def _find_in_item(text: str, entities: list[tuple[str, str]], answer: str | None) -> list[Bounds | None]:
    """Find the entities of one item. If they came from inline tags, the tags show which occurrence is meant."""
    if not entities:
        return []
    parsed = parse_answer(answer, text) if answer and "<" in answer else None
    if isinstance(parsed, TaggedText) and len(parsed.spans) == len(entities):
        return find_tagged_spans(text, parsed.text, parsed.spans)
    return find_entities(text, entities)
