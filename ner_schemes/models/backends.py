"""How each kind of model is run: a transformers model for tags, and a pipeline of transformers or spaCy for spans."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, indexes_of_runs, new_vocabulary
from ner_schemes.corpus.decoding import read_tag
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import CLOSERS, OUTSIDE
from ner_schemes.messages import InputError, Setting, quoted, warn
from ner_schemes.models.encoding import Window, encoded, virtual_tokens, window_length
from ner_schemes.options import Options

# Larger batches only add padding on a processor, whereas an accelerator needs them to keep busy.
_SUB_WORDS_ON_CPU, _SUB_WORDS_ELSEWHERE = 512, 8192
_AS_OPENER = {"I": "B", "M": "B", "E": "S", "L": "U"}


def load_model(name: str) -> Any:
    """From safetensors only, onto an accelerator if there is one."""
    transformers = _transformers()
    import torch

    try:
        model, report = transformers.AutoModelForTokenClassification.from_pretrained(
            name, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    except ValueError as error:
        raise InputError(f"Cannot load {name} for token classification: {str(error).splitlines()[0]}") from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"{name} has no weights for {quoted(missing)}, so it would tag at random. Fine-tune it first.")
    if torch.cuda.is_available():
        return model.to("cuda")
    return model.to("mps" if torch.backends.mps.is_available() else "cpu")


def load_tokenizer(name: str) -> Any:
    tokenizer = _transformers().AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what a folder with no tokenizer's files gives
        raise InputError(f"{name} holds no tokenizer. Give the model's own as ", Setting("tokenizer"), ".")
    return tokenizer


def _transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise ImportError("Running a model by name needs the train extra: pip install transformers torch") from error
    return transformers


def own_labels(model: Any) -> list[str] | None:
    """None for a model that was saved with LABEL_0, LABEL_1 and so on."""
    names = [name for _, name in sorted(model.config.id2label.items())]
    return None if all(re.fullmatch(r"LABEL_\d+", name) for name in names) else names


def labels_of(model: Any, id2label: Sequence[str | None] | None) -> list[str]:
    """The model's own names come first, since `id2label` may be there for the references' ids."""
    if names := own_labels(model):
        return names
    count = len(model.config.id2label)
    if id2label is None or len(id2label) != count or None in id2label:
        raise InputError(
            f"The model's {count} labels have no names. Name each, in order, with ", Setting("id2label"), "."
        )
    return list(map(str, id2label))


@contextmanager
def _evaluating(model: Any) -> Iterator[None]:
    """Turns dropout off, and leaves each part of the model in the mode that it was in."""
    import torch

    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        # Unlike inference_mode, this lets a model that caches tensors go on training afterwards.
        with torch.no_grad() if any(is_training for _, is_training in modes) else torch.inference_mode():
            yield
    finally:
        for module, is_training in modes:
            module.training = is_training


def run_model(
    model: Any, windows: Sequence[Window], padding: int, batch_size: int | None, advance: Callable[[int], object]
) -> tuple[Array, Array]:
    """Each token's label id, and the probability of that label."""
    device = next(model.parameters()).device
    total = sum(len(window.positions) for window in windows)
    labels, probabilities = np.zeros(total, np.int64), np.zeros(total)
    with _evaluating(model):
        for batch in _batches(windows, batch_size, _SUB_WORDS_ON_CPU if device.type == "cpu" else _SUB_WORDS_ELSEWHERE):
            lengths, counts, firsts = np.array([(len(w.input_ids), len(w.positions), w.first_token) for w in batch]).T
            mask = np.arange(lengths.max()) < lengths[:, None]  # [window, sub-word]
            ids = np.full(mask.shape, padding)
            ids[mask] = flatten(window.input_ids for window in batch)
            logits = _logits_of(model, ids, mask)[:, -ids.shape[1] :]
            own = logits[np.arange(len(batch)).repeat(counts), flatten(window.positions for window in batch)]
            tokens = indexes_of_runs(firsts, counts)
            labels[tokens], probabilities[tokens] = own.argmax(-1).numpy(), own.softmax(-1).amax(-1).numpy()
            advance(len(tokens))
    if np.isnan(probabilities).any():
        raise InputError("The model's logits hold NaN. Use a checkpoint from before its training diverged.")
    return labels, probabilities


def _logits_of(model: Any, ids: Array, mask: Array) -> Any:
    """[window, sub-word, label]. Those of virtual tokens, if the model gives any, come first."""
    import torch

    device = next(model.parameters()).device
    inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
    output = model(**{name: torch.from_numpy(values).to(device) for name, values in inputs.items()})
    logits = output.get("logits") if hasattr(output, "keys") else output[0]
    if logits is None or logits.ndim != 3 or logits.shape[2] != len(model.config.id2label):
        raise InputError("The model gives no label for each token. Load it with AutoModelForTokenClassification.")
    if logits.shape[1] - ids.shape[1] not in (0, virtual_tokens(model)):
        raise InputError(
            f"The model gives {logits.shape[1]} labels for {ids.shape[1]} sub-words, so it is unknown which is whose. "
            "Pass a function from a text to its spans instead."
        )
    return logits.float().cpu()


def _batches(windows: Sequence[Window], batch_size: int | None, sub_words: int) -> Iterator[Sequence[Window]]:
    """Windows of like length need little padding. The longest go first, so that a lack of memory shows at once."""
    ordered, first = sorted(windows, key=lambda window: -len(window.input_ids)), 0
    while first < len(ordered):
        size = min(max(1, sub_words // len(ordered[first].input_ids)), batch_size or sub_words)
        yield ordered[first : first + size]
        first += size


def parted_at(tags: CodedRows, cuts: Sequence[int], options: Options) -> CodedRows:
    """No entity runs on over a cut, as none can for the Trainer's hook, which gets each window as a sentence."""
    if not cuts or options.has_no_prefixes:
        return tags
    written = tags.flat()
    for cut in cuts:
        before, tag = (read_tag(each, options) for each in written[cut - 1 : cut + 1])
        if before and tag and tag.type == before.type and tag.prefix in _AS_OPENER and before.prefix not in CLOSERS:
            opener = _AS_OPENER[tag.prefix]
            written[cut] = written[cut][:-1] + opener if options.suffix else opener + written[cut][1:]
    vocabulary = new_vocabulary()
    return dataclasses.replace(tags, values=encode(written, vocabulary), strings=tuple(vocabulary))


class _Part(NamedTuple):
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
            warn(f"The pipeline's span groups {quoted(others)} are left out. To score one, pass {advice}")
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
    with _evaluating(pipeline.model):
        if _logits_of(pipeline.model, ids, np.ones_like(ids)).shape[1] > ids.shape[1]:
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
            with _evaluating(pipeline.model):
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


def _windows(text: str, tokenizer: Any, capacity: int) -> list[_Part]:
    """Each window keeps its middle half, so that every prediction is made with context on both sides."""
    starts = _sub_word_starts(text, tokenizer)
    if len(starts) <= capacity:
        return [_Part(0, len(text), range(len(text)))] if starts else []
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
        windows.append(_Part(start, end, range(offset(first), offset(first + step))))
    return windows


def _sub_word_starts(text: str, tokenizer: Any) -> list[int]:
    [(_, offsets)] = encoded([text], tokenizer)
    return [start for start, _ in offsets]
