"""Encodes a dataset of tokens and tags as the input ids and labels that a transformers Trainer takes."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from typing_extensions import Unpack

from ner_schemes.arrays import locate
from ner_schemes.corpus.corpus import Corpus, tagged_spans
from ner_schemes.corpus.tags import UNANNOTATED
from ner_schemes.docstrings import document_arguments
from ner_schemes.hf.dataset import label_names, stored_entities
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, quoted
from ner_schemes.models.data import has_tags, read_data
from ner_schemes.models.encoding import IN_ENTITY, rate_cuts, split_into_windows, window_length
from ner_schemes.options import IGNORED_ID, TAG_OPTIONS, Options, TagKeywords, tag_options


@document_arguments(TAG_OPTIONS)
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
    """Tokenize a dataset for training, and put each token's label on its first sub-word.

    The other sub-words get the label -100, which the loss and the metric ignore. A text that is too long for the model
    becomes several rows, which overlap for context and are cut between entities. Each token is labeled exactly once.

    The label ids are those of `id2label`, if you give it. To continue training a model, give its `config.id2label`.
    Otherwise they are those of the dataset's `ClassLabel`, or else `O` followed by the tags of each entity type.

    `predict` and `evaluate_model` encode text in the same way, so with the same `max_length` and `split_words` they
    give the same counts as the Trainer's hook. Where a long text is cut into rows, the hook and these functions all end
    a predicted entity. At a cut, they may differ in `overall_accuracy`, and also in the counts if you set `tag_format`.

    Args:
        dataset: A dataset of tokens and tags, or a dict of such splits. Splits may hold different entity types, so pass
            them together to give them the same label ids.
        tokenizer: The model's tokenizer, which must be a fast one.
        max_length: The largest number of sub-words in a row. By default it is the tokenizer's limit.
        split_words: Tokenize each token separately, as `is_split_into_words=True` does, and not the running text.
        token_column: The name of the column of tokens, if it is unusual.
        tag_column: The name of the column of tags, if it is unusual.

    Returns:
        A `Dataset`, or a `DatasetDict`, with the columns `input_ids`, `attention_mask` and `labels`. The tag of each
        label id is in `features["labels"].feature.names`.

    Raises:
        InputError: If the dataset has no tags, `id2label` lacks a tag, or an entity is longer than a row.

    See Also:
        `create_dataset` makes a dataset of tags from spans or from a file.
    """
    settings = tag_options(options)
    length = window_length(tokenizer, max_length)
    has_splits = isinstance(dataset, Mapping) and all(hasattr(each, "features") for each in dataset.values())
    splits = dict(dataset) if has_splits else {"": dataset}
    for_reading = {**options, "token_column": token_column, "tag_column": tag_column}
    corpora = {name: read_data(split, for_reading, needs_references=True) for name, split in splits.items()}
    if not all(map(has_tags, corpora.values())):
        raise InputError("Training needs a tag for each token. To make tags from spans, use create_dataset.")
    without_ids = dataclasses.replace(settings, id2label=None)  # reading has already turned ids into tags
    labels = _choose_labels(list(splits.values()), list(corpora.values()), without_ids)
    if settings.id2label is not None:
        labels = [f"LABEL_{number}" if name is None else name for number, name in enumerate(settings.id2label)]
    encoded = {
        name: _encode_split(corpus, labels, tokenizer, length, split_words, without_ids)
        for name, corpus in corpora.items()
    }
    return datasets.DatasetDict(encoded) if has_splits else encoded[""]


def _choose_labels(splits: list[Any], corpora: list[Corpus], options: Options) -> list[str]:
    """Return the tag of each label id, for all splits together. Raise an error if a tag is invalid.

    The names of the dataset's `ClassLabel` are used if it has one. Otherwise the tags are made from the entity types:
    first the types that `create_dataset` stored, and then any other types that occur.
    """
    types = {name for corpus in corpora for name in tagged_spans(corpus, options).types_in_use()}
    tags = corpora[0].tags
    if tags is not None and tags.are_ids and tags.strings:  # label ids with names, as a ClassLabel gives
        return list(tags.strings)
    declared_types = [
        each.name for split in splits if hasattr(split, "features") for each in stored_entities(split) or ()
    ]
    used = {tag for corpus in corpora if corpus.tags for tag in corpus.tags.flat()} - {UNANNOTATED, IGNORED_ID}
    return label_names(sorted(used), list(dict.fromkeys([*declared_types, *sorted(types)])), options)


def _encode_split(
    corpus: Corpus, labels: list[str], tokenizer: Any, length: int, split_words: bool, options: Options
) -> Any:
    """Make a dataset with one row for each window of at most `length` sub-words."""
    tags = corpus.tags
    assert tags is not None
    cut_ratings = cache(lambda: rate_cuts(corpus, options))

    def error_at(token: int, *parts: Part) -> InputError:
        return InputError(*parts, place=corpus.place(REFERENCES, *locate(token, tags.lengths)))

    id_of_tag = {IGNORED_ID: IGNORED_ID, UNANNOTATED: IGNORED_ID} | {tag: number for number, tag in enumerate(labels)}
    all_tags = tags.flat()
    for token, tag in enumerate(all_tags):
        if tag not in id_of_tag:
            raise error_at(token, f"the tag {quoted(tag)} has no id. Add the tag to ", Setting("id2label"), ".")
    columns: dict[str, list[Any]] = {"input_ids": [], "attention_mask": [], "labels": []}
    for window in split_into_windows(corpus, tokenizer, length, split_words, cut_ratings):
        first = window.first_token
        if window.follows_a_cut and cut_ratings()[first] == IN_ENTITY:
            problem = f"the entity here does not fit in {length} sub-words. Increase "
            raise error_at(first, problem, Setting("max_length"), ".")
        label_ids = np.full(len(window.input_ids), IGNORED_ID)
        label_ids[window.positions] = [id_of_tag[tag] for tag in all_tags[first : first + len(window.positions)]]
        columns["input_ids"].append(window.input_ids)
        columns["attention_mask"].append(np.ones(len(label_ids), np.int8))
        columns["labels"].append(label_ids)
    features = datasets.Features(
        input_ids=datasets.List(datasets.Value("int32")),
        attention_mask=datasets.List(datasets.Value("int8")),
        labels=datasets.List(datasets.ClassLabel(names=labels)),
    )
    # Dataset.from_dict would refuse -100 as a ClassLabel.
    return datasets.Dataset(pa.table(columns, features.arrow_schema), datasets.DatasetInfo(features=features))
