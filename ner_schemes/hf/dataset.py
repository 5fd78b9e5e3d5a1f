"""A `datasets.Dataset` that knows its entity types and their descriptions."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import datasets

from ner_schemes.corpus.corpus import as_corpus, tagged_spans
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import tag_options

# The entities are one line of `info.description`, the only place that map, select and save_to_disk all keep.
_MARKER = "ner_schemes entities: "
FORMAT_VERSION = 1
TAG_COLUMNS = ("ner_tags", "tags", "labels", "ner")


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
        known = stored_entities(dataset) if entities is None else as_entities(entities)
        if known is None:
            tags = as_corpus(dataset[_tag_column(dataset)], REFERENCES)
            known = as_entities(tagged_spans(tags, tag_options(options)).types_in_use())
        copy = cls._adopt(dataset.with_format(**_format_of(dataset)))
        other_lines = [line for line in copy.info.description.split("\n") if line and not line.startswith(_MARKER)]
        copy.info.description = "\n".join([*other_lines, describe(known)])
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
    def _adopt(cls, dataset: Any) -> "DatasetWithEntities":
        dataset.__class__ = cls
        adopted: DatasetWithEntities = dataset
        return adopted


def describe(entities: Iterable[Entity]) -> str:
    return _MARKER + json.dumps({"version": FORMAT_VERSION, "entities": [entity._asdict() for entity in entities]})


def as_entities(given: Iterable[Any]) -> list[Entity]:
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


def _tag_column(dataset: Any) -> str:
    if found := next((name for name in TAG_COLUMNS if name in dataset.column_names), None):
        return found
    problem = f"The dataset has no column {' or '.join(TAG_COLUMNS)}, only {quoted(dataset.column_names)}. Give "
    raise InputError(problem, Setting("entities"), ".")


def _format_of(dataset: Any) -> dict[str, Any]:
    current = dataset.format
    return {key: current[key] for key in ("type", "columns", "output_all_columns")} | dict(current["format_kwargs"])


def stored_entities(dataset: Any) -> list[Entity] | None:
    """Concatenated datasets hold a line from each part; the first description of a name stands."""
    lines = [line for line in dataset.info.description.split("\n") if line.startswith(_MARKER)]
    entities: dict[str, Entity] = {}
    for line in lines:
        stored = json.loads(line.removeprefix(_MARKER))
        if stored["version"] > FORMAT_VERSION:
            raise InputError(f"The dataset's entities are in format {stored['version']}. Upgrade ner_schemes_metric.")
        for entity in as_entities(stored["entities"]):
            if not entities.get(entity.name, Entity("")).description:
                entities[entity.name] = entity
    return list(entities.values()) if lines else None
