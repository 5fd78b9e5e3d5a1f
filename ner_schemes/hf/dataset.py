"""Builds a `datasets.Dataset` from tags or character spans, and stores its entity types and their descriptions."""

import json
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa
from typing_extensions import Unpack

from ner_schemes.align.missing_items import drop_rejected_items
from ner_schemes.align.single_corpus import convert_to_tags_and_spans
from ner_schemes.arrays import Array
from ner_schemes.corpus.containers import read_as_list
from ner_schemes.corpus.copies import adopt_corpus
from ner_schemes.corpus.corpus import Corpus, as_corpus, corpus_of, locate_errors, tagged_spans
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import TAG_RULES
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import REFERENCES, InputError, Setting, pluralize, quoted
from ner_schemes.options import CHARACTER, DEFAULTS, TAG_OPTIONS, Options, TagKeywords, tag_options

# The entity types are stored as one line of `info.description`. No other field survives map and save_to_disk.
_MARKER = "ner_schemes entities: "
FORMAT_VERSION = 1
_TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner")


class Entity(NamedTuple):
    """Describes an entity type of a dataset.

    Attributes:
        name: The type as the tags spell it, such as "LOC".
        description: What the type means, for example for a zero-shot model.
    """

    name: str
    description: str = ""


class DatasetWithEntities(datasets.Dataset):  # type: ignore[misc]
    """Extends `datasets.Dataset` with a list of its entity types. `create_dataset` returns one.

    The types survive `map`, `filter`, `select`, `train_test_split` and `save_to_disk`, but not Parquet. After
    `load_from_disk` you have a plain `Dataset`, so pass it to `from_dataset`.
    """

    @property
    def entities(self) -> list[Entity]:
        """The entity types, with their descriptions."""
        return stored_entities(self) or []

    @classmethod
    @document_arguments(TAG_OPTIONS)
    def from_dataset(cls, dataset: Any, entities: Iterable[Any] | None = None, **options: Any) -> "DatasetWithEntities":
        """Copy a plain dataset, and give the copy its entity types.

        Args:
            dataset: One split, as a `datasets.Dataset`.
            entities: The entity types, as `Entity` objects, dicts or names. By default they are those that are stored
                in the dataset, or else those that occur in its tags.

        Raises:
            InputError: If the types must come from the tags, and the dataset has no column of tags with a usual name.
        """
        if not isinstance(dataset, datasets.Dataset):
            raise InputError(f'Expected one Dataset, not a {type(dataset).__name__}. Choose a split: dataset["test"].')
        entity_types = stored_entities(dataset) if entities is None else _as_entities(entities)
        if entity_types is None:
            tags = as_corpus(dataset[_tag_column(dataset)], REFERENCES)
            entity_types = _as_entities(tagged_spans(tags, tag_options(options)).types_in_use())
        copy = cls._cast(deepcopy(dataset))
        other_lines = [line for line in copy.info.description.split("\n") if line and not line.startswith(_MARKER)]
        copy.info.description = "\n".join([*other_lines, _description_line(entity_types)])
        return copy

    # In the base class, the next four methods return a plain Dataset, which has no attribute `entities`. The methods
    # filter, shuffle, sort and train_test_split need no override, because they call map or select.
    def map(self, *args: Any, **kwargs: Any) -> "DatasetWithEntities":
        return self._cast(super().map(*args, **kwargs))

    def select(self, *args: Any, **kwargs: Any) -> "DatasetWithEntities":
        return self._cast(super().select(*args, **kwargs))

    def add_column(self, *args: Any, **kwargs: Any) -> "DatasetWithEntities":
        return self._cast(super().add_column(*args, **kwargs))

    def add_item(self, *args: Any, **kwargs: Any) -> "DatasetWithEntities":
        return self._cast(super().add_item(*args, **kwargs))

    @classmethod
    def _cast(cls, dataset: datasets.Dataset) -> "DatasetWithEntities":
        """Turn a plain `Dataset` into a `DatasetWithEntities`, without copying it."""
        dataset.__class__ = cls
        cast_dataset: DatasetWithEntities = dataset
        return cast_dataset


def _description_line(entities: Iterable[Entity]) -> str:
    return _MARKER + json.dumps({"version": FORMAT_VERSION, "entities": [entity._asdict() for entity in entities]})


def _as_entities(given: Iterable[Any]) -> list[Entity]:
    """Read entity types from names, dicts, objects with a name and a description, or a dict of name to description."""
    if isinstance(given, str):
        raise InputError(f"entities must be a list, such as [{quoted(given)}].")
    elements = [Entity(*element) for element in given.items()] if isinstance(given, Mapping) else given
    entities: dict[str, Entity] = {}
    for element in elements:
        if isinstance(element, Mapping):
            name, description = element.get("name"), element.get("description")
        else:
            name, description = getattr(element, "name", element), getattr(element, "description", None)
        is_description_valid = isinstance(description, str | None)
        if not (isinstance(name, str) and name and is_description_valid):
            raise InputError(f'Cannot read the entity {quoted(element)}. Write Entity("LOC", "A place") or "LOC".')
        if name in entities:
            raise InputError(f"The entity type {quoted(name)} is declared twice in entities. List it only once.")
        entities[name] = Entity(name, description or "")
    return list(entities.values())


def _tag_column(dataset: datasets.Dataset) -> str:
    if found := next((name for name in _TAG_COLUMNS if name in dataset.column_names), None):
        return found
    problem = f"The dataset has no column {' or '.join(_TAG_COLUMNS)}, only {quoted(dataset.column_names)}. "
    raise InputError(problem, "Name its entity types with ", Setting("entities"), ".")


def stored_entities(dataset: datasets.Dataset) -> list[Entity] | None:
    """Return the entity types that are stored in a dataset, or None if it has none.

    A concatenated dataset has a line from each part. The first description of each type is kept.
    """
    lines = [line for line in dataset.info.description.split("\n") if line.startswith(_MARKER)]
    entities: dict[str, Entity] = {}
    for line in lines:
        stored = json.loads(line.removeprefix(_MARKER))
        if stored["version"] > FORMAT_VERSION:
            problem = f"A newer release saved this dataset's entity types, in format {stored['version']}."
            raise InputError(f"{problem} Upgrade ner_schemes_metric.")
        for entity in _as_entities(stored["entities"]):
            is_described = entity.name in entities and entities[entity.name].description != ""
            if not is_described:
                entities[entity.name] = entity
    return list(entities.values()) if lines else None


@document_arguments(TAG_OPTIONS)
def create_dataset(
    gt: Any,
    sentences: Iterable[Any] | None = None,
    entities: Iterable[Any] | None = None,
    *,
    class_labels: bool = False,
    **options: Unpack[TagKeywords],
) -> DatasetWithEntities:
    """Build a dataset for training and scoring, which has both tags and character spans.

    If a span starts or ends inside a word, that word is split into several tokens.

    Args:
        gt: The ground truth: a `Corpus`, or for each sentence its tags or its character spans.
        sentences: Strings, which are split at white space, or lists of tokens, which are joined with spaces. Leave this
            out if `gt` is a corpus with texts or tokens.
        entities: The entity types, as `Entity` objects, dicts or names. By default they are the types that occur.
        class_labels: Store `ner_tags` as `ClassLabel` ids and not as strings. To give separate splits the same ids,
            pass them the same `entities`, and also `tag_format` unless the tags are IOB.

    Returns:
        A `DatasetWithEntities` with the columns `tokens`, `ner_tags`, `text` and `spans`.

    Raises:
        InputError: If a sentence has the wrong number of tags, a type that `entities` lacks, or spans that tags cannot
            express, such as overlapping spans.

    Examples:
        >>> dataset = create_dataset([[(3, 7, "LOC")]], ["In Oslo's port"])
        >>> dataset[0]["tokens"], dataset[0]["ner_tags"]
        (['In', 'Oslo', "'s", 'port'], ['O', 'B-LOC', 'O', 'O'])

    See Also:
        `align_labels` tokenizes the dataset for a Trainer, and `evaluate_model` scores a model on it.
    """
    settings = tag_options(options)
    corpus = _read_ground_truth(gt, sentences)
    try:
        converted = convert_to_tags_and_spans(corpus, settings)
    except InputError as error:
        raise error.moved(side="gt") from None
    declared_entities = _as_entities(converted.spans.types_in_use() if entities is None else entities)
    types = [entity.name for entity in declared_entities]
    with locate_errors({"gt": corpus}):
        _check_declared(converted.spans, types)

    string, offset = datasets.Value("string"), datasets.Value("int64")
    if class_labels:
        # The options describe the user's tags. Tags that were made from spans are always IOB2.
        tags, tag_feature = _class_label_column(converted.tags, types, DEFAULTS if corpus.tags is None else settings)
    else:
        tags, tag_feature = _string_column(converted.tags), string
    features = datasets.Features(
        tokens=datasets.List(string),
        ner_tags=datasets.List(tag_feature),
        text=string,
        spans=datasets.List({"start": offset, "end": offset, "label": string}),
    )
    # Dataset.from_dict would check every value again, which is slow.
    columns = [_string_column(converted.tokens), tags, converted.texts, _span_column(converted.spans)]
    table = pa.table(dict(zip(features, columns)), features.arrow_schema)
    info = datasets.DatasetInfo(description=_description_line(declared_entities), features=features)
    return DatasetWithEntities(table, info=info)


def _read_ground_truth(gt: Any, sentences: Iterable[Any] | None) -> Corpus:
    """Combine the arguments `gt` and `sentences` of `create_dataset` into one corpus that has texts or tokens."""
    gt = adopt_corpus(gt)
    if sentences is None:
        if not isinstance(gt, Corpus) or not gt.has_text:
            problem = "A dataset needs the text of each sentence. Give "
            raise InputError(problem, Setting("sentences"), ", or a corpus with texts or tokens.")
        return drop_rejected_items(gt)
    texts, tokens = _read_sentences(sentences)
    corpus = as_corpus(gt, "gt")
    if len(corpus) != len(texts):
        sizes = f"gt has {pluralize(len(corpus), 'item')} but sentences has {len(texts):,}."
        raise InputError(f"{sizes} Give one list of tags or spans for each sentence.")
    with_sentences = corpus_of(corpus, corpus, "gt", corpus.unit or CHARACTER, texts=texts, tokens=tokens)
    if not corpus.has_text or corpus.tags is not None:
        return drop_rejected_items(with_sentences)
    # The corpus has spans, whose offsets refer to the corpus's texts or tokens. So `sentences` must be the same.
    if with_sentences.texts != corpus.texts and with_sentences.tokens != corpus.tokens:
        both_texts = zip(corpus.plain_texts or (), texts)
        first_different = next((index for index, (in_gt, given) in enumerate(both_texts) if in_gt != given), None)
        problem = "the corpus in gt has a different text, and its spans refer to that text. Leave out "
        raise InputError(problem, Setting("sentences"), ".", side="sentences", sentence=first_different)
    return drop_rejected_items(corpus)


def _read_sentences(sentences: Iterable[Any]) -> tuple[list[str], list[tuple[str, ...]]]:
    """Return each sentence's text and its tokens. A sentence is given as a string or as a list of tokens."""
    if isinstance(sentences, str):
        raise InputError("sentences must be a list of strings or of token lists. Wrap a single sentence in a list.")
    texts, tokens = [], []
    for index, sentence in enumerate(read_as_list(sentences, "sentences")):
        try:
            tokens.append(tuple(sentence.split() if isinstance(sentence, str) else sentence))
            texts.append(sentence if isinstance(sentence, str) else " ".join(tokens[-1]))
        except TypeError:
            problem = f"found {quoted(sentence)}. Give each sentence as a string or as a list of strings."
            raise InputError(problem, side="sentences", sentence=index) from None
    return texts, tokens


def _check_declared(spans: SpanTable, types: list[str]) -> None:
    """Raise an error for the first span whose type is not among the declared types."""
    if undeclared := set(spans.types_in_use()).difference(types):
        row = int(np.array([name in undeclared for name in spans.types])[spans.type].argmax())
        name = quoted(spans.types[spans.type[row]])
        problem = f"the type {name} is not in entities, which lists {quoted(types)}. Add {name} to entities."
        raise spans.error(row, "gt", problem).moved(position=None)


def _class_label_column(tags: CodedRows, types: list[str], options: Options) -> tuple[pa.ListArray, Any]:
    """Return the tags as a column of label ids, and the `ClassLabel` that names those ids."""
    strings = tags.strings or ()
    used = [strings[code] for code in np.unique(tags.values).tolist()]
    feature = datasets.ClassLabel(names=label_names(used, types, options))
    id_of_tag = {tag: number for number, tag in enumerate(feature.names)}
    id_of_code = np.array([id_of_tag.get(tag, 0) for tag in strings], np.int64)  # an unused tag may have no id
    return _list_column(id_of_code[tags.values], tags), feature


def _string_column(rows: CodedRows) -> pa.ListArray:
    return _list_column(pa.array(rows.strings, pa.string()).take(rows.values), rows)


def _span_column(spans: SpanTable) -> pa.ListArray:
    labels = pa.array(spans.types, pa.string()).take(spans.type)
    return _list_column(pa.StructArray.from_arrays([spans.start, spans.end, labels], ["start", "end", "label"]), spans)


def _list_column(values: pa.Array | Array, rows: CodedRows | SpanTable) -> pa.ListArray:
    """Split flat values into one list for each sentence of `rows`."""
    return pa.ListArray.from_arrays(rows.item_bounds.astype(np.int32), values)


def label_names(used_tags: Sequence[str], types: list[str], options: Options) -> list[str]:
    """List the tag of each label id: O, then every tag that the tag format has for each type, then any other used tag.

    Two splits with the same types and tag format get the same list, even if one of them lacks some tags. For example,
    the used tag B-PER with the types PER and LOC gives O, B-PER, I-PER, B-LOC and I-LOC.
    """
    if options.has_no_prefixes:
        regular_tags = types
    else:
        prefixes = _prefixes_of_format(used_tags, options)
        pattern = "{type}-{prefix}" if options.suffix else "{prefix}-{type}"
        regular_tags = [pattern.format(type=name, prefix=prefix) for name in types for prefix in prefixes]
    return list(dict.fromkeys(["O", *regular_tags, *sorted(used_tags)]))


def _prefixes_of_format(used_tags: Sequence[str], options: Options) -> list[str]:
    """Return the tag prefixes of `tag_format`, such as B and I for IOB2.

    Without `tag_format`, use the first tag format that has all the prefixes of `used_tags`.
    """
    used_prefixes = {tag[-1] if options.suffix else tag[0] for tag in used_tags} - {"O"}
    for tag_format in [TAG_RULES[options.tag_format]] if options.tag_format else TAG_RULES.values():
        prefixes = [prefix for prefix in "BIMELSU" if prefix in "".join(tag_format)]  # in the order of the label ids
        if used_prefixes.issubset(prefixes):
            return prefixes
    return []
