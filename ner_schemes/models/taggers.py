"""Loads and runs a transformers token-classification model, which gives each token a tag."""

import dataclasses
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, indexes_of_runs, lengths_of, new_vocabulary
from ner_schemes.corpus.decoding import read_tag
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import CLOSERS
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.models.encoding import Window, count_virtual_tokens
from ner_schemes.options import Options

# On a CPU, a larger batch only adds padding. A GPU needs large batches to stay busy.
_SUB_WORDS_PER_CPU_BATCH = 512
_SUB_WORDS_PER_GPU_BATCH = 8192
# For each prefix that continues an entity, the prefix that starts a new one instead.
_OPENING_PREFIX = {"I": "B", "M": "B", "E": "S", "L": "U"}


def load_model(name: str) -> Any:
    """Load a model from the Hub or a folder, onto a GPU if there is one. Only safetensors are read, never pickles."""
    transformers = _import_transformers()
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
    """Load a tokenizer from the Hub or a folder."""
    tokenizer = _import_transformers().AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # a folder without tokenizer files gives an empty vocabulary
        raise InputError(f"{name} holds no tokenizer. Pass the model's tokenizer as ", Setting("tokenizer"), ".")
    return tokenizer


def _import_transformers() -> Any:
    try:
        import transformers
    except ImportError as error:
        raise ImportError("Running a model by name needs the train extra: pip install transformers torch") from error
    return transformers


def saved_labels(model: Any) -> list[str] | None:
    """Return the tags in the model's configuration, or None if they are only LABEL_0, LABEL_1 and so on."""
    names = [name for _, name in sorted(model.config.id2label.items())]
    return None if all(re.fullmatch(r"LABEL_\d+", name) for name in names) else names


def choose_labels(model: Any, id2label: Sequence[str | None] | None) -> list[str]:
    """Return the tag of each of the model's label ids.

    The model's saved tags win over `id2label`, which the user may have given for the label ids of the references.
    """
    if names := saved_labels(model):
        return names
    count = len(model.config.id2label)
    if id2label is None or len(id2label) != count or None in id2label:  # not every label id has a name
        problem = f"The model's {count} labels have no names. Give the tag of each label, in order, with "
        raise InputError(problem, Setting("id2label"), ".")
    return list(map(str, id2label))


@contextmanager
def evaluation_mode(model: Any) -> Iterator[None]:
    """Turn dropout and gradients off, and afterwards put each part of the model back in the mode that it was in."""
    import torch

    modes = [(module, module.training) for module in model.modules()]
    model.eval()
    try:
        # After inference_mode, a model that caches tensors could not continue training. After no_grad it can.
        with torch.no_grad() if any(is_training for _, is_training in modes) else torch.inference_mode():
            yield
    finally:
        for module, is_training in modes:
            module.training = is_training


def _input_device(model: Any) -> Any:
    """Return the device to put the model's inputs on.

    Layers that Accelerate has offloaded are on the device `meta`, which holds no data. Accelerate moves the inputs to
    wherever it runs those layers, so any real device will do.
    """
    import torch

    return next((each.device for each in model.parameters() if not each.is_meta), torch.device("cpu"))


def make_batches(model: Any, windows: Iterable[Window], batch_size: int | None) -> list[list[Window]]:
    """Group windows of similar length, so that they need little padding.

    The longest windows come first, so that a lack of memory shows at once.
    """
    sub_words_per_batch = _SUB_WORDS_PER_CPU_BATCH if _input_device(model).type == "cpu" else _SUB_WORDS_PER_GPU_BATCH
    longest_first = sorted(windows, key=lambda window: -len(window.input_ids))
    batches, first = [], 0
    while first < len(longest_first):
        size = max(1, sub_words_per_batch // len(longest_first[first].input_ids))
        if batch_size is not None:
            size = min(size, batch_size)
        batches.append(longest_first[first : first + size])
        first += size
    return batches


def predict_labels(model: Any, batches: Iterable[list[Window]], token_count: int, pad_id: int) -> tuple[Array, Array]:
    """Return each token's label id and the probability of that label, as predicted for its first sub-word."""
    labels = np.zeros(token_count, np.int64)
    probabilities = np.zeros(token_count)
    with evaluation_mode(model):
        for batch in batches:
            input_ids = [window.input_ids for window in batch]
            lengths = lengths_of(input_ids)
            mask = np.arange(lengths.max()) < lengths[:, None]  # [window, sub-word]
            padded_ids = np.full(mask.shape, pad_id)
            padded_ids[mask] = flatten(input_ids)
            # Keep only the last positions, because the logits of any virtual tokens come first.
            logits = compute_logits(model, padded_ids, mask)[:, -mask.shape[1] :]  # [window, sub-word, label]

            positions = [window.positions for window in batch]
            tokens_per_window = lengths_of(positions)
            token_logits = logits[np.arange(len(batch)).repeat(tokens_per_window), flatten(positions)]  # [token, label]
            tokens = indexes_of_runs(np.array([window.first_token for window in batch]), tokens_per_window)
            labels[tokens] = token_logits.argmax(-1).numpy()
            probabilities[tokens] = token_logits.softmax(-1).amax(-1).numpy()
    if np.isnan(probabilities).any():
        raise InputError("The model's logits hold NaN. Use a checkpoint from before its training diverged.")
    return labels, probabilities


def compute_logits(model: Any, ids: Array, mask: Array) -> Any:
    """Run the model on one batch, and return logits of the shape [window, sub-word, label] on the CPU.

    If the model has virtual tokens, their logits may come before those of the sub-words.
    """
    import torch

    device = _input_device(model)
    inputs = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
    output = model(**{name: torch.from_numpy(values).to(device) for name, values in inputs.items()})
    logits = output.get("logits") if hasattr(output, "keys") else output[0]
    has_logits_per_token = logits is not None and logits.ndim == 3
    if not has_logits_per_token or logits.shape[2] != len(model.config.id2label):
        raise InputError("The model does not give each token a label. Load it with AutoModelForTokenClassification.")
    extra_positions = logits.shape[1] - ids.shape[1]
    if extra_positions not in (0, count_virtual_tokens(model)):
        raise InputError(
            f"The model gives {logits.shape[1]} labels for {ids.shape[1]} sub-words, so the labels cannot be matched "
            "to tokens. Pass a function that takes a text and returns its spans instead."
        )
    return logits.float().cpu()


def end_entities_at_cuts(tags: CodedRows, cuts: Sequence[int], options: Options) -> CodedRows:
    """End any predicted entity at a cut between two windows. With a cut between them, B-X I-X becomes B-X B-X.

    The Trainer's hook gets each window as a separate sentence, so this makes `evaluate_model` agree with it.
    """
    if not cuts or options.has_no_prefixes:
        return tags
    strings = tags.flat()
    for cut in cuts:
        before, after = (read_tag(each, options) for each in strings[cut - 1 : cut + 1])
        if before is None or after is None or after.type != before.type:
            continue
        continues_across_cut = after.prefix in _OPENING_PREFIX and before.prefix not in CLOSERS
        if continues_across_cut:
            prefix = _OPENING_PREFIX[after.prefix]
            strings[cut] = strings[cut][:-1] + prefix if options.suffix else prefix + strings[cut][1:]
    vocabulary = new_vocabulary()
    return dataclasses.replace(tags, values=encode(strings, vocabulary), strings=tuple(vocabulary))
