"""Runs a transformers token-classification pipeline over texts of any length."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ner_schemes.messages import InputError

_UNBOUNDED = 10**9


class _Window(NamedTuple):
    """Characters that the model reads at once, and the part of them whose predictions are kept."""

    start: int
    end: int
    kept: range


def load_pipeline(name: str) -> Any:
    try:
        from transformers import pipeline
    except ImportError as error:
        raise ImportError("Scoring a model by name needs transformers and torch: install the train extra.") from error
    return pipeline("token-classification", model=name, model_kwargs={"use_safetensors": True})


def labels_sub_words(pipeline: Any) -> bool:
    """Whether the pipeline returns a tag for each sub-word, as opposed to whole entities."""
    if not pipeline.tokenizer.is_fast:
        raise InputError("The pipeline's tokenizer gives no character offsets. Load it with use_fast=True.")
    return any("entity" in output for output in pipeline("a", ignore_labels=[]))


def run_pipeline(pipeline: Any, texts: Sequence[str], batch_size: int) -> Iterator[list[dict[str, Any]]]:
    """Each text's outputs. The pipeline would drop what lies past its window, so long texts go through in parts."""
    tokenizer = pipeline.tokenizer
    # RoBERTa and its kin reserve two of their positions.
    positions = (getattr(pipeline.model.config, "max_position_embeddings", None) or _UNBOUNDED) - 2
    capacity = min(tokenizer.model_max_length, positions) - tokenizer.num_special_tokens_to_add()
    if tokenizer.pad_token is None:
        batch_size = 1
    for first in range(0, len(texts), batch_size):
        batch = texts[first : first + batch_size]
        windows = [_windows(text, tokenizer, capacity) for text in batch]
        parts = [text[window.start : window.end] for text, own in zip(batch, windows) for window in own]
        outputs = iter(pipeline(parts, batch_size=batch_size) if parts else ())
        for own in windows:
            yield [
                found | {"start": found["start"] + window.start, "end": found["end"] + window.start}
                for window in own
                for found in next(outputs)
                if found["start"] + window.start in window.kept
            ]


def _windows(text: str, tokenizer: Any, capacity: int) -> list[_Window]:
    """Each window keeps its middle half, so that every prediction is made with context on both sides."""
    starts = _sub_word_starts(text, tokenizer)
    if len(starts) <= capacity:
        return [_Window(0, len(text), range(len(text)))] if starts else []
    step, context = max(1, capacity // 2), capacity // 5

    def offset(sub_word: int) -> int:
        return 0 if sub_word <= 0 else starts[sub_word] if sub_word < len(starts) else len(text)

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
    encoded = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, truncation=False, verbose=False)
    return [start for start, _ in encoded["offset_mapping"]]
