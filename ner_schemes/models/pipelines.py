"""Runs the pipelines that give whole entities: spaCy's, and those of transformers that aggregate."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.messages import InputError, notify, quoted
from ner_schemes.models.encoding import encoded, window_length
from ner_schemes.models.tagger import evaluating, logits_of, own_labels


class _Window(NamedTuple):
    """Characters that the model reads at once, and the part of them whose predictions are kept."""

    start: int
    end: int
    kept: range


def spacy_spans(docs: Iterable[Any]) -> list[list[dict[str, Any]]]:
    """Each document's entities or, from a pipeline that sets none, the spans of its only group."""
    sets_entities, entities, groups = False, [], []
    for doc in docs:
        sets_entities = sets_entities or (len(doc) > 0 and doc.has_annotation("ENT_IOB"))
        entities.append(_spacy_layer(doc.ents))
        groups.append({name: _spacy_layer(group, group.attrs.get("scores")) for name, group in doc.spans.items()})
    names = sorted({name for own in groups for name, spans in own.items() if spans})
    advice = "a function that returns the start_char, end_char and label_ of each of a group's spans."
    if sets_entities or not names:
        if others := [name for name in names if [own.get(name, []) for own in groups] != entities]:
            notify(f"The pipeline's span groups {quoted(others)} are left out. To score one, pass {advice}")
        return entities
    if len(names) > 1:
        raise InputError(
            f"The pipeline sets no entities, and the span groups {quoted(names)}. To choose, pass {advice}"
        )
    return [own.get(names[0], []) for own in groups]


def _spacy_layer(spans: Sequence[Any], scores: Sequence[float] | None = None) -> list[dict[str, Any]]:
    """A span categorizer's scores no longer fit its group once another component has added to it."""
    if scores is None or len(scores) != len(spans):
        scores = [1.0] * len(spans)
    return [
        {"start": span.start_char, "end": span.end_char, "label": span.label_, "score": float(score)}
        for span, score in zip(spans, scores)
    ]


def ignored_ids(pipeline: Any) -> list[int]:
    """The labels that the pipeline was made to leave out, with its `ignore_labels`."""
    ignored = pipeline._postprocess_params.get("ignore_labels", ())
    return [number for number, name in pipeline.model.config.id2label.items() if name in ignored]


def labels_sub_words(pipeline: Any) -> bool:
    """Whether the pipeline returns a tag for each sub-word, as opposed to whole entities."""
    if pipeline.task not in ("ner", "token-classification", ""):
        raise InputError(f"The pipeline is for {quoted(pipeline.task)}. Pass one for token-classification.")
    ids = np.array(pipeline.tokenizer(["a"])["input_ids"])
    with evaluating(pipeline.model):
        if logits_of(pipeline.model, ids, np.ones_like(ids)).shape[1] > ids.shape[1]:
            raise InputError("A pipeline cannot run a model with virtual tokens. Pass the model itself.")
        return any("entity" in output for output in pipeline("a", ignore_labels=[]))


def run_pipeline(
    pipeline: Any, texts: Sequence[str], batch_size: int, max_length: int | None, labels: Sequence[str]
) -> Iterator[list[dict[str, Any]]]:
    """Each text's spans. The pipeline would drop what lies past its window, so long texts go through in parts."""
    tokenizer, config = pipeline.tokenizer, pipeline.model.config
    # Whatever it is given, the pipeline cuts at its tokenizer's limit.
    length = min(window_length(tokenizer, max_length, pipeline.model), tokenizer.model_max_length)
    capacity = length - tokenizer.num_special_tokens_to_add()
    if own_labels(pipeline.model) is None:  # under their new names, it would no longer know those to leave out
        labels = [OUTSIDE if number in ignored_ids(pipeline) else name for number, name in enumerate(labels)]
    if tokenizer.pad_token is None:
        batch_size = 1
    for first in range(0, len(texts), batch_size):
        batch = texts[first : first + batch_size]
        windows = [_windows(text, tokenizer, capacity) for text in batch]
        parts = [text[window.start : window.end] for text, own in zip(batch, windows) for window in own]
        # The pipeline groups sub-words by their labels' names, so it must have them beforehand.
        saved, config.id2label = config.id2label, dict(enumerate(labels))
        try:
            with evaluating(pipeline.model):
                outputs = iter(pipeline(parts, batch_size=batch_size) if parts else ())
        finally:
            config.id2label = saved
        for text, own in zip(batch, windows):
            placed = ((found, window) for window in own for found in next(outputs) if found["entity_group"] != OUTSIDE)
            spans = (_span(found, text, at.start) for found, at in placed if found["start"] + at.start in at.kept)
            yield [span for span in spans if span["text"]]


def _span(found: dict[str, Any], text: str, shift: int) -> dict[str, Any]:
    """Without the space that some tokenizers count as part of the next word."""
    words = text[found["start"] + shift : found["end"] + shift]
    start, words = found["end"] + shift - len(words.lstrip()), words.strip()
    label, score = found["entity_group"], float(found["score"])
    return {"start": start, "end": start + len(words), "label": label, "text": words, "score": score}


def _windows(text: str, tokenizer: Any, capacity: int) -> list[_Window]:
    """Each window keeps its middle half, so that every prediction is made with context on both sides."""
    starts = _sub_word_starts(text, tokenizer)
    if len(starts) <= capacity:
        return [_Window(0, len(text), range(len(text)))] if starts else []
    step, context = max(1, capacity // 2), capacity // 5

    def offset(sub_word: int) -> int:
        if sub_word <= 0:
            return 0
        return starts[sub_word] if sub_word < len(starts) else len(text)

    def between_words(candidates: range) -> int:
        offsets = [offset(sub_word) for sub_word in candidates]
        return next((at for at in offsets if at in (0, len(text)) or " " in text[at - 1 : at + 1]), offsets[0])

    windows = []
    for first in range(0, len(starts), step):
        start = between_words(range(first - context, first + 1))
        end = between_words(range(first + step + context, first + step - 1, -1))
        if len(_sub_word_starts(text[start:end], tokenizer)) > capacity:
            raise InputError(f"Cannot cut the text at character {start} to fit the model's window. Split it first.")
        windows.append(_Window(start, end, range(offset(first), offset(first + step))))
    return windows


def _sub_word_starts(text: str, tokenizer: Any) -> list[int]:
    [(_, offsets)] = encoded([text], tokenizer)
    return [start for start, _ in offsets]
