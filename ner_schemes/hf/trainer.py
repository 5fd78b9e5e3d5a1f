"""For a transformers Trainer: a dataset in the form that it takes, and its `compute_metrics` hook."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from typing_extensions import Unpack

from ner_schemes.align.batches import read_batch
from ner_schemes.arrays import locate
from ner_schemes.corpus.containers import NAN_ID
from ner_schemes.corpus.corpus import Corpus, tagged_spans
from ner_schemes.corpus.tags import UNANNOTATED
from ner_schemes.hf.dataset import label_names, stored_entities
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, quoted
from ner_schemes.models.data import has_tags, read_data
from ner_schemes.models.encoding import IN_ENTITY, cut_fitness, window_length, windows_of
from ner_schemes.options import IGNORED_ID, Options, TagKeywords, tag_options
from ner_schemes.scoring.counts import Counts
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.result import flattened
from ner_schemes.scoring.schemes import COUNTS


def align_labels(
    dataset: Any,
    tokenizer: Any,
    *,
    max_length: int | None = None,
    split_words: bool = False,
    token_column: str | None = None,
    tag_column: str | None = None,
    **options: Unpack[TagKeywords],
) -> Any:
    """Encodes a dataset as `predict` does, and puts each token's label on its first sub-word.

    A long text becomes several rows, which overlap for context and are cut between entities.

    Args:
        dataset: a dataset of tokens and tags, or a dict of splits, which then share their ids.
        tokenizer, max_length, split_words: as for `predict`.
        token_column, tag_column: for columns with unusual names.
        options: `tag_format` and `suffix`, for reading the tags, and `id2label`, which gives each tag its id. Left
            out, the ids are those of the dataset's ClassLabel, or else follow from its entities.

    Returns:
        A Dataset, or a DatasetDict, of `input_ids`, `attention_mask` and `labels`. The ids' names are in
        `features["labels"].feature.names`.

    Raises:
        InputError: for a dataset with no tags, a tag that `id2label` lacks, or an entity longer than a window.
    """
    settings, length = tag_options(options), window_length(tokenizer, max_length)
    has_splits = isinstance(dataset, Mapping) and all(hasattr(each, "features") for each in dataset.values())
    splits = dict(dataset) if has_splits else {"": dataset}
    for_reading = {**options, "token_column": token_column, "tag_column": tag_column}
    corpora = {name: read_data(split, for_reading, needs_references=True) for name, split in splits.items()}
    if not all(map(has_tags, corpora.values())):
        raise InputError("Training needs a tag for each token. Make them from spans with create_dataset.")
    reading = dataclasses.replace(settings, id2label=None)
    names = _names(list(splits.values()), list(corpora.values()), reading)
    if settings.id2label is not None:
        names = [f"LABEL_{number}" if name is None else name for number, name in enumerate(settings.id2label)]
    aligned = {key: _aligned(each, names, tokenizer, length, split_words, reading) for key, each in corpora.items()}
    return datasets.DatasetDict(aligned) if has_splits else aligned[""]


def _names(splits: list[Any], corpora: list[Corpus], options: Options) -> list[str]:
    types = {name for corpus in corpora for name in tagged_spans(corpus, options).types_in_use()}
    if (tags := corpora[0].tags) is not None and tags.are_ids and tags.strings:  # those of a ClassLabel
        return list(tags.strings)
    declared = [each.name for split in splits if hasattr(split, "features") for each in stored_entities(split) or ()]
    used = {tag for corpus in corpora if corpus.tags for tag in corpus.tags.flat()} - {UNANNOTATED, IGNORED_ID}
    return label_names(sorted(used), list(dict.fromkeys([*declared, *sorted(types)])), options)


def _aligned(corpus: Corpus, names: list[str], tokenizer: Any, length: int, split_words: bool, options: Options) -> Any:
    tags, fitness = corpus.tags, cache(lambda: cut_fitness(corpus, options))
    assert tags is not None

    def error(token: int, *parts: Part) -> InputError:
        return InputError(*parts, place=corpus.place(REFERENCES, *locate(token, tags.lengths)))

    ids = {IGNORED_ID: IGNORED_ID, UNANNOTATED: IGNORED_ID} | {name: number for number, name in enumerate(names)}
    written = tags.flat()
    if (token := next((token for token, tag in enumerate(written) if tag not in ids), None)) is not None:
        raise error(token, f"the tag {quoted(written[token])} has no id. Add it to ", Setting("id2label"), ".")
    columns: dict[str, list[Any]] = {"input_ids": [], "attention_mask": [], "labels": []}
    for input_ids, positions, first, follows_a_cut in windows_of(corpus, tokenizer, length, split_words, fitness):
        if follows_a_cut and fitness()[first] == IN_ENTITY:
            raise error(first, f"this entity does not fit a window of {length}. Raise ", Setting("max_length"), ".")
        labels = np.full(len(input_ids), IGNORED_ID)
        labels[positions] = [ids[tag] for tag in written[first : first + len(positions)]]
        for column, row in zip(columns.values(), (input_ids, np.ones(len(input_ids), np.int8), labels)):
            column.append(row)
    features = datasets.Features(
        input_ids=datasets.List(datasets.Value("int32")),
        attention_mask=datasets.List(datasets.Value("int8")),
        labels=datasets.List(datasets.ClassLabel(names=names)),
    )
    # Dataset.from_dict would refuse -100 as a ClassLabel.
    return datasets.Dataset(pa.table(columns, features.arrow_schema), datasets.DatasetInfo(features=features))


class TrainerHook:
    """Scores an evaluation that arrives whole or, with `batch_eval_metrics=True`, a batch at a time."""

    def __init__(self, options: Options, per_type: bool) -> None:
        if options.id2label is None:
            raise InputError("The hook needs id2label, such as model.config.id2label.")
        self._options = options.nested()
        self._per_type = per_type
        self._so_far: Counts | None = None

    def __call__(self, evaluation: Any, compute_result: bool = True) -> dict[str, float]:
        # Taken out first, so that an evaluation that fails here leaves nothing for the next one.
        earlier, self._so_far = self._so_far, None
        predictions, labels = evaluation[0], evaluation[1]
        if isinstance(labels, tuple):
            raise InputError('The Trainer passed several label tensors. Set label_names=["labels"] in its arguments.')
        is_per_batch = isinstance(labels, list) and bool(labels) and getattr(labels[0], "ndim", 1) == 2
        pairs = zip(predictions, labels, strict=True) if is_per_batch else [(predictions, labels)]
        counts = count_batches([read_batch(_logits_of(outputs), ids) for outputs, ids in pairs], self._options)
        if earlier is not None:
            counts = earlier + counts
        if not compute_result:
            self._so_far = counts
            return {}
        result = counts.scores()
        if not self._per_type:
            result["per_type"] = {}
        return {key: value for key, value in flattened(result).items() if key.rpartition("_")[2] not in COUNTS}

    def reset(self) -> None:
        """Forgets the batches of an evaluation that was interrupted."""
        self._so_far = None


def preprocess_logits_for_metrics(logits: Any, labels: Any = None) -> Any:
    """Reduces logits to label ids on their device, so that the Trainer gathers one number for each token."""
    logits = _logits_of(logits)
    if logits.ndim == 2:  # the model has decoded already, as a CRF does
        return logits
    best, ids = logits.max(dim=-1)
    return ids.masked_fill(best.isnan(), NAN_ID)


def _logits_of(outputs: Any) -> Any:
    is_bundle = isinstance(outputs, tuple | list) and bool(outputs) and getattr(outputs[0], "ndim", 0) >= 2
    return outputs[0] if is_bundle and (isinstance(outputs, tuple) or outputs[0].ndim == 3) else outputs
