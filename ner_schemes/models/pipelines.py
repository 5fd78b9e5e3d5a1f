"""Runs a transformers token-classification pipeline that groups sub-words into entities, on texts of any length."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.messages import InputError, quoted
from ner_schemes.models.encoding import tokenize, window_length
from ner_schemes.models.taggers import compute_logits, evaluation_mode, saved_labels
from ner_schemes.options import OUTSIDE


class _Chunk(NamedTuple):
    """Holds the characters of a text that the pipeline reads at once."""

    start: int
    end: int
    kept: range  # a prediction is kept if it starts here; the rest of the chunk is only context


def ignored_label_ids(pipeline: Any) -> list[int]:
    """Return the ids of the labels in the pipeline's `ignore_labels`."""
    ignored = pipeline._postprocess_params.get("ignore_labels", ())
    return [number for number, name in pipeline.model.config.id2label.items() if name in ignored]


def returns_sub_word_tags(pipeline: Any) -> bool:
    """Run the pipeline on one word, and tell whether it returns a tag for each sub-word and not whole entities."""
    if pipeline.task not in ("ner", "token-classification", ""):
        raise InputError(f"The pipeline is for {quoted(pipeline.task)}. Pass a pipeline for token-classification.")
    ids = np.array(pipeline.tokenizer(["a"])["input_ids"])
    with evaluation_mode(pipeline.model):
        logits = compute_logits(pipeline.model, ids, mask=np.ones_like(ids))  # [text, position, label]
        if logits.shape[1] > ids.shape[1]:
            raise InputError(
                "A pipeline cannot run a model with virtual tokens (prompt tuning). Pass the model itself."
            )
        # A pipeline without aggregation uses the key "entity". With aggregation, the key is "entity_group".
        return any("entity" in output for output in pipeline("a", ignore_labels=[]))


def run_pipeline(
    pipeline: Any, batches: Iterable[Sequence[str]], max_length: int | None, labels: Sequence[str]
) -> Iterator[list[dict[str, Any]]]:
    """Yield the predicted spans of each text.

    A pipeline silently truncates a text that is too long for the model, so long texts are split into chunks first.
    """
    tokenizer = pipeline.tokenizer
    # A pipeline cuts at its tokenizer's limit, even if it is given a longer window.
    length = min(window_length(tokenizer, max_length, pipeline.model), tokenizer.model_max_length)
    capacity = length - tokenizer.num_special_tokens_to_add()
    if saved_labels(pipeline.model) is None:
        # `ignore_labels` lists names such as LABEL_3, which `labels` will replace. So turn those labels into O.
        labels = [OUTSIDE if number in ignored_label_ids(pipeline) else name for number, name in enumerate(labels)]
    for texts in batches:
        chunks_of_text = [_split_into_chunks(text, tokenizer, capacity) for text in texts]
        inputs = [text[chunk.start : chunk.end] for text, chunks in zip(texts, chunks_of_text) for chunk in chunks]
        batch_size = 1 if tokenizer.pad_token is None else len(texts)  # a batch needs padding
        outputs = iter(_call_with_labels(pipeline, inputs, batch_size, labels))
        for text, chunks in zip(texts, chunks_of_text):
            yield [span for chunk in chunks for span in _read_spans(next(outputs), text, chunk)]


def _call_with_labels(pipeline: Any, inputs: list[str], batch_size: int, labels: Sequence[str]) -> Any:
    """Call the pipeline with the model's `id2label` temporarily set to `labels`.

    The pipeline groups sub-words into entities by the names of their labels, so it needs B-PER and not LABEL_1.
    """
    if not inputs:
        return []
    config = pipeline.model.config
    original = config.id2label
    config.id2label = dict(enumerate(labels))
    try:
        with evaluation_mode(pipeline.model):
            return pipeline(inputs, batch_size=batch_size)
    finally:
        config.id2label = original


def _read_spans(entities: list[dict[str, Any]], text: str, chunk: _Chunk) -> Iterator[dict[str, Any]]:
    """Yield the entities that a chunk keeps, with offsets into the whole text and without white space around them.

    Some tokenizers count the space before a word as a part of that word.
    """
    for entity in entities:
        start, end, label = chunk.start + entity["start"], chunk.start + entity["end"], entity["entity_group"]
        stripped = text[start:end].strip()
        if stripped and label != OUTSIDE and start in chunk.kept:
            start = end - len(text[start:end].lstrip())
            score = float(entity["score"])
            yield {"start": start, "end": start + len(stripped), "label": label, "text": stripped, "score": score}


def _split_into_chunks(text: str, tokenizer: Any, capacity: int) -> list[_Chunk]:
    """Split a text into overlapping chunks of at most `capacity` sub-words.

    Only the predictions in the middle of each chunk are kept, so every prediction has context before and after it.
    """
    starts = _sub_word_starts(text, tokenizer)
    if len(starts) <= capacity:
        return [_Chunk(0, len(text), range(len(text)))] if starts else []
    step = max(1, capacity // 2)  # the sub-words in the middle of a chunk, whose predictions are kept
    context = capacity // 5  # the sub-words before and after the middle

    def offset_of(sub_word: int) -> int:
        """Return the character offset at which a sub-word starts, limited to the ends of the text."""
        if sub_word <= 0:
            return 0
        return starts[sub_word] if sub_word < len(starts) else len(text)

    def first_word_boundary(sub_words: range) -> int:
        """Return the offset of the first of these sub-words that starts a word, or else of the very first."""
        offsets = [offset_of(sub_word) for sub_word in sub_words]
        return next((at for at in offsets if at in (0, len(text)) or " " in text[at - 1 : at + 1]), offsets[0])

    chunks = []
    for first in range(0, len(starts), step):
        # Take as much context as possible in both directions, without cutting a word.
        start = first_word_boundary(range(first - context, first + 1))
        end = first_word_boundary(range(first + step + context, first + step - 1, -1))
        if len(_sub_word_starts(text[start:end], tokenizer)) > capacity:
            raise InputError(
                f"The part of a text from character {start} on cannot be cut to fit the model's window. "
                "Split the text into shorter texts first."
            )
        chunks.append(_Chunk(start, end, range(offset_of(first), offset_of(first + step))))
    return chunks


def _sub_word_starts(text: str, tokenizer: Any) -> list[int]:
    [(_, offsets)] = tokenize([text], tokenizer)
    return [start for start, _ in offsets]
