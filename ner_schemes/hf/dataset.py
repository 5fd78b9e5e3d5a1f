"""A `datasets.Dataset` that knows its entity types and their descriptions, built from tags or character spans."""

import json
from collections.abc import Iterable, Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

import datasets
import numpy as np
import pyarrow as pa

from ner_schemes.align.joining import accepted
from ner_schemes.align.single_corpus import tagged
from ner_schemes.arrays import Array
from ner_schemes.corpus.containers import listed
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.corpus import Corpus, as_corpus, corpus_of, located, tagged_spans
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import TAG_RULES
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import CHARACTER, DEFAULTS, Options, TagKeywords, tag_options

if TYPE_CHECKING:
    from copy import deepcopy
from typing_extensions import Unpack

# The entities are one line of `info.description`, the only place that map, select and save_to_disk all keep.
_MARKER = "ner_schemes entities: "
FORMAT_VERSION = 1
_TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner")


class Entity(NamedTuple):
    name: str
    description: str = ""


class DatasetWithEntities(datasets.Dataset):  # type: ignore[misc]
    @property
    def entities(self) -> list[Entity]:
        return stored_entities(self) or []

    @classmethod
    def from_dataset(cls, dataset: Any, entities: Iterable[Any] | None = None, **options: Any) -> "DatasetWithEntities":
        """The same rows with `entities`, or else the entities stored in the dataset, or else those its tags name."""
        if not isinstance(dataset, datasets.Dataset):
            raise InputError(f'Expected one Dataset, not a {type(dataset).__name__}. Choose a split: dataset["test"].')
        known = stored_entities(dataset) if entities is None else _as_entities(entities)
        if known is None:
            tags = as_corpus(dataset[_tag_column(dataset)], REFERENCES)
            known = _as_entities(tagged_spans(tags, tag_options(options)).types_in_use())
        copy = cls._adopt(deepcopy(dataset))
        other_lines = [line for line in copy.info.description.split("\n") if line and not line.startswith(_MARKER)]
        copy.info.description = "\n".join([*other_lines, _describe(known)])
        return copy

    # filter, shuffle, sort and train_test_split build on these two.
    def map(self, *args: Any, **kwargs: Any) -> "DatasetWithEntities":
        return self._adopt(super().map(*args, **kwargs))

    def select(self, *args: Any, **kwargs: Any) -> "DatasetWithEntities":
        return self._adopt(super().select(*args, **kwargs))

    def add_column(self, *args: Any, **kwargs: Any) -> "DatasetWithEntities":
        return self._adopt(super().add_column(*args, **kwargs))

    def add_item(self, *args: Any, **kwargs: Any) -> "DatasetWithEntities":
        return self._adopt(super().add_item(*args, **kwargs))

    @classmethod
    def _adopt(cls, dataset: datasets.Dataset) -> "DatasetWithEntities":
        dataset.__class__ = cls
        adopted: DatasetWithEntities = dataset
        return adopted


def _describe(entities: Iterable[Entity]) -> str:
    return _MARKER + json.dumps({"version": FORMAT_VERSION, "entities": [entity._asdict() for entity in entities]})


def _as_entities(given: Iterable[Any]) -> list[Entity]:
    """From names, dicts, objects with a name and a description, or one dict from name to description."""
    if isinstance(given, str):
        raise InputError(f"entities must be a list, such as [{quoted(given)}].")
    items = [Entity(*item) for item in given.items()] if isinstance(given, Mapping) else given
    entities: dict[str, Entity] = {}
    for item in items:
        if isinstance(item, Mapping):
            name, description = item.get("name"), item.get("description")
        else:
            name, description = getattr(item, "name", item), getattr(item, "description", None)
        if not isinstance(name, str) or not name or not isinstance(description, str | None):
            raise InputError(f'Cannot read the entity {quoted(item)}. Write Entity("LOC", "A place") or just "LOC".')
        if name in entities:
            raise InputError(f"The entity {quoted(name)} is declared twice. Keep one.")
        entities[name] = Entity(name, description or "")
    return list(entities.values())


def _tag_column(dataset: datasets.Dataset) -> str:
    if found := next((name for name in _TAG_COLUMNS if name in dataset.column_names), None):
        return found
    problem = f"The dataset has no column {' or '.join(_TAG_COLUMNS)}, only {quoted(dataset.column_names)}. Give "
    raise InputError(problem, Setting("entities"), ".")


def stored_entities(dataset: datasets.Dataset) -> list[Entity] | None:
    """Concatenated datasets hold a line from each part; the first description of a name stands."""
    lines = [line for line in dataset.info.description.split("\n") if line.startswith(_MARKER)]
    entities: dict[str, Entity] = {}
    for line in lines:
        stored = json.loads(line.removeprefix(_MARKER))
        if stored["version"] > FORMAT_VERSION:
            raise InputError(f"The dataset's entities are in format {stored['version']}. Upgrade ner_schemes_metric.")
        for entity in _as_entities(stored["entities"]):
            if not entities.get(entity.name, Entity("")).description:
                entities[entity.name] = entity
    return list(entities.values()) if lines else None


def create_dataset(
    gt: Any,
    sentences: Iterable[Any] | None = None,
    entities: Iterable[Any] | None = None,
    *,
    class_labels: bool = False,
    **options: Unpack[TagKeywords],
) -> DatasetWithEntities:
    """Builds a dataset for training and scoring.

    Args:
        gt: a `Corpus`, or for each sentence its tags or its character spans.
        sentences: strings, which are split on white space, or lists of tokens, which are joined by spaces. A corpus
            brings its own.
        entities: the types, as `Entity` objects, dicts or names. Left out, they are those that occur.
        class_labels: store `ner_tags` as `ClassLabel` ids instead of strings.
        options: `tag_format`, `suffix` and `id2label`, for reading `gt`.

    Returns:
        A dataset with the columns `tokens`, `ner_tags`, `text` and `spans`, whose offsets count characters.

    Raises:
        InputError: for a wrong number of tags, an undeclared type, or spans that tags cannot express.
    """
    settings = tag_options(options)
    corpus = _corpus_of(gt, sentences)
    try:
        read = tagged(corpus, settings)
    except InputError as error:
        raise error.moved(side="gt") from None
    declared = _as_entities(read.spans.types_in_use() if entities is None else entities)
    names = [entity.name for entity in declared]
    with located({"gt": corpus}):
        _check_declared(read.spans, names)

    tags, tag_feature = _strings(read.tags), datasets.Value("string")
    if class_labels:
        used = [(read.tags.strings or ())[code] for code in np.unique(read.tags.values).tolist()]
        # The options tell how to read tags, and those made from spans are IOB2.
        tag_feature = datasets.ClassLabel(names=label_names(used, names, DEFAULTS if corpus.tags is None else settings))
        ids = {name: number for number, name in enumerate(tag_feature.names)}
        id_of_code = np.array([ids.get(tag, 0) for tag in read.tags.strings or ()], np.int64)
        tags = _lists(id_of_code[read.tags.values], read.tags)
    spans, text, offset = read.spans, datasets.Value("string"), datasets.Value("int64")
    labels = pa.array(spans.types, pa.string()).take(spans.type)
    span_structs = pa.StructArray.from_arrays([spans.start, spans.end, labels], ["start", "end", "label"])
    features = datasets.Features(
        tokens=datasets.List(text),
        ner_tags=datasets.List(tag_feature),
        text=text,
        spans=datasets.List({"start": offset, "end": offset, "label": text}),
    )
    # Dataset.from_dict would check every value again in Python.
    columns = [_strings(read.tokens), tags, read.texts, _lists(span_structs, spans)]
    table = pa.table(dict(zip(features, columns)), features.arrow_schema)
    return DatasetWithEntities(table, info=datasets.DatasetInfo(description=_describe(declared), features=features))


def _corpus_of(gt: Any, sentences: Iterable[Any] | None) -> Corpus:
    gt = adopted(gt)
    if sentences is None:
        if not isinstance(gt, Corpus) or not gt.has_words:
            raise InputError(
                "A dataset needs words. Give ", Setting("sentences"), ", or a corpus with texts or tokens."
            )
        return accepted(gt)
    if isinstance(sentences, str):
        raise InputError("sentences must be a list of strings or of token lists. Wrap a single sentence in a list.")
    texts, tokens = [], []
    for index, sentence in enumerate(listed(sentences, "sentences")):
        try:
            words = tuple(sentence.split() if isinstance(sentence, str) else sentence)
            texts.append(sentence if isinstance(sentence, str) else " ".join(words))
        except TypeError:
            problem = f"{quoted(sentence)} is no string and no list of strings."
            raise InputError(problem, side="sentences", sentence=index) from None
        tokens.append(words)
    corpus = as_corpus(gt, "gt")
    if len(corpus) != len(texts):
        raise InputError(f"gt has {len(corpus)} items but there are {len(texts)} sentences.")
    given = corpus_of(corpus, corpus, "gt", corpus.unit or CHARACTER, texts=texts, tokens=tokens)
    if corpus.has_words and corpus.tags is None:  # its offsets point into its own words
        if given.texts != corpus.texts and given.tokens != corpus.tokens:
            raise InputError("The corpus has other words of its own. Leave out ", Setting("sentences"), ".")
        given = corpus
    return accepted(given)


def _check_declared(spans: SpanTable, names: list[str]) -> None:
    if undeclared := set(spans.types_in_use()).difference(names):
        row = int(np.array([name in undeclared for name in spans.types])[spans.type].argmax())
        problem = f"the type {quoted(spans.types[spans.type[row]])} is not in entities {quoted(names)}. Add it."
        raise spans.error(row, "gt", problem).moved(position=None)


def _strings(rows: CodedRows) -> pa.ListArray:
    return _lists(pa.array(rows.strings, pa.string()).take(rows.values), rows)


def _lists(values: pa.Array | Array, rows: CodedRows | SpanTable) -> pa.ListArray:
    return pa.ListArray.from_arrays(rows.offsets.astype(np.int32), values)


def label_names(used: Sequence[str], names: list[str], options: Options) -> list[str]:
    """The same names for any two splits with the same entities and tag format, whichever tags each happens to use."""
    if options.tag_format == "IO":
        usual = names
    else:
        prefixes = {tag[-1] if options.suffix else tag[0] for tag in used} - {"O"}
        formats = [TAG_RULES[options.tag_format]] if options.tag_format else TAG_RULES.values()
        alphabets = ([letter for letter in "BIMELSU" if letter in "".join(each)] for each in formats)
        letters = next((each for each in alphabets if prefixes.issubset(each)), [])
        usual = [f"{name}-{letter}" if options.suffix else f"{letter}-{name}" for name in names for letter in letters]
    return list(dict.fromkeys(["O", *usual, *sorted(used)]))
