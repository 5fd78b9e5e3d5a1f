"""Runs a transformers token-classification model, and reads its tags and their probabilities."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, indexes_of_runs, new_vocabulary
from ner_schemes.corpus.decoding import read_tag
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import CLOSERS
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.models.encoding import Window, virtual_tokens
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
        raise ImportError("Running a model by name needs transformers and torch: install the train extra.") from error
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
def evaluating(model: Any) -> Iterator[None]:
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
    with evaluating(model):
        for batch in _batches(windows, batch_size, _SUB_WORDS_ON_CPU if device.type == "cpu" else _SUB_WORDS_ELSEWHERE):
            lengths, counts, firsts = np.array([(len(w.input_ids), len(w.positions), w.first_token) for w in batch]).T
            mask = np.arange(lengths.max()) < lengths[:, None]  # [window, sub-word]
            ids = np.full(mask.shape, padding)
            ids[mask] = flatten(window.input_ids for window in batch)
            logits = logits_of(model, ids, mask)[:, -ids.shape[1] :]
            own = logits[np.arange(len(batch)).repeat(counts), flatten(window.positions for window in batch)]
            tokens = indexes_of_runs(firsts, counts)
            labels[tokens], probabilities[tokens] = own.argmax(-1).numpy(), own.softmax(-1).amax(-1).numpy()
            advance(len(tokens))
    if np.isnan(probabilities).any():
        raise InputError("The model's logits hold NaN. Use a checkpoint from before its training diverged.")
    return labels, probabilities


def logits_of(model: Any, ids: Array, mask: Array) -> Any:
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
