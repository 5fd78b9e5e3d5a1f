"""The predictions of an evaluation as a table whose columns are worked out when they are asked for."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np

from ner_schemes.align.lining_up import LinedUp
from ner_schemes.analysis.wording import Sentence, joined, words_of_entities
from ner_schemes.arrays import Array, offsets_of, owners_of, ranks_within
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.span_keys import POSITION_AND_TYPE_KEYS, TEXT_KEYS
from ner_schemes.options import TOKEN, WORD
from ner_schemes.review.tables import Row, RowTable

_CONTEXT = {True: 60, False: 400}  # tokens or characters shown on each side of an extraction
_NOT_FEATURES = frozenset(
    {*POSITION_AND_TYPE_KEYS, *TEXT_KEYS, "word", "id", "features", "judgement", "rater", "group"}
)
_OF_SENTENCES = ("extraction_id", "sentence_id", "_sentence", "group", "sentence")
_NONE = -1

Column = Sequence[Any] | Array


class Predicted:
    """The columns of the predicted entities, which are numbered sentence by sentence.

    Each function in `columns` takes such numbers. `ids` and `groups` have a value for each sentence.
    """

    def __init__(
        self,
        lined_up: LinedUp,
        entities: EntityTable,
        ids: Column | None,
        groups: Column | None,
        is_correct: Array | None,
    ):
        self._lined_up, self._entities = lined_up, entities
        self.ids, self.groups, self._words = ids, groups, lined_up.sentences
        self._context = _CONTEXT[lined_up.unit == TOKEN]
        rows = entities.rows_of(-1)
        self._rows = rows = rows[entities.sentences(rows).argsort(kind="stable")]
        self.sentence = entities.sentences(rows)
        self.counts = np.bincount(self.sentence, minlength=len(entities.offsets) - 1)
        self._spans = None if lined_up.spans is None or entities.input_row is None else lined_up.spans[-1]
        unit = "tokens" if lined_up.unit == TOKEN else "characters"
        self.columns: dict[str, Callable[[Array], Column]] = {
            "extraction_id": self._names,
            "sentence": self._marked,
            "extraction": self._own_words,
            "type": lambda chosen: entities.type_names(rows[chosen]),
            "span_length": lambda chosen: np.subtract(*self._bounds(chosen)[::-1]),
            "extractions_in_sentence": lambda chosen: self.counts[self.sentence[chosen]],
            "_span": self._sources,
        }
        if lined_up.decoded is not None or self._words is not None:
            self.columns["sentence_length"] = lambda chosen: self._lengths[self.sentence[chosen]]
            self.columns["length_unit"] = lambda chosen: [unit] * len(chosen)
        if is_correct is not None:
            self.columns["judgement"] = lambda chosen: is_correct[rows[chosen]]

    @cached_property
    def keys(self) -> Array:
        """For each sentence. Those that follow from the content cannot collide when sheets are read together."""
        contents = zip(self.ids or repeat(None), self._words or [""] * len(self.counts))
        return np.array([f"s{number}_{_digest(content)}" for number, content in enumerate(contents, 1)], object)

    @cached_property
    def feature_names(self) -> list[str]:
        if self._nested_features is not None:
            return list(dict.fromkeys(name for each in self._nested_features for name in each))
        return sorted(self._span_keys - _NOT_FEATURES, key=str)

    def feature(self, name: str, chosen: Array) -> Column:
        if self._spans is None or name not in self.feature_names:
            return [None] * len(chosen)
        if self._nested_features is not None:
            return [each.get(name) for each in _taken(self._nested_features, chosen)]
        return _taken(self._spans.column(name), self._span_rows(chosen))

    def opening(self, sentence: int) -> str:
        return joined(self._words[sentence][: 2 * self._context]) if self._words else ""

    @cached_property
    def _span_keys(self) -> set[str]:
        return set(self._spans.written.keys) if self._spans is not None and self._spans.written else set()

    @cached_property
    def _nested_features(self) -> list[Row] | None:
        everything = np.arange(len(self._rows))
        return list(map(own_features, self._sources(everything))) if "features" in self._span_keys else None

    @cached_property
    def _lengths(self) -> Array:
        return np.diff(self._entities.offsets) if self._words is None else np.array(list(map(len, self._words)), int)

    def _own_words(self, chosen: Array) -> list[str]:
        return [words or "" for words in words_of_entities(self._lined_up, self._entities, self._rows[chosen])]

    def _bounds(self, chosen: Array) -> tuple[Array, Array]:
        if self._lined_up.unit == WORD:  # a mention's bounds only number its words among all the others
            return np.zeros(len(chosen), int), np.array(list(map(len, self._own_words(chosen))), int)
        return self._entities.bounds(self._rows[chosen])

    def _names(self, chosen: Array) -> list[str]:
        return list(self._all_names[chosen])

    @cached_property
    def _all_names(self) -> Array:
        rows, entities = self._rows, self._entities
        if self._lined_up.unit == WORD:
            places: Iterable[str] = map(_digest, words_of_entities(self._lined_up, entities, rows))
        else:
            places = map("{}_{}".format, *(each.tolist() for each in entities.bounds(rows)))
        names = list(map("_".join, zip(self.keys[self.sentence], places, entities.type_names(rows))))
        if len(set(names)) < len(names):
            repeats: Counter[str] = Counter()
            for index, name in enumerate(names):
                repeats[name] += 1
                names[index] = name if repeats[name] == 1 else f"{name}_{repeats[name]}"
        return np.array(names, object)

    def _marked(self, chosen: Array) -> list[str]:
        columns = self.sentence[chosen], self._entities.is_placed()[self._rows[chosen]], *self._bounds(chosen)
        return [
            _marked(self._words[sentence], start, end, self._context)
            if is_placed and self._words
            else self.opening(sentence)
            for sentence, is_placed, start, end in zip(*(each.tolist() for each in columns))
        ]

    def _span_rows(self, chosen: Array) -> Array:
        return self._lined_up.rows_as_given(self._entities, self._rows[chosen])

    def _sources(self, chosen: Array) -> list[Any]:
        """The spans as they were given, or else their bounds and types."""
        if self._spans is None:
            rows = self._rows[chosen]
            return list(zip(*(each.tolist() for each in self._entities.bounds(rows)), self._entities.type_names(rows)))
        return self._spans.spans(self._span_rows(chosen))


class EntityRows(RowTable):
    """Each row is a sentence's number with an entity's, or with -1 for a sentence that has none."""

    def __init__(self, predicted: Predicted, sentence: Array, entity: Array) -> None:
        self._predicted, self.sentence, self._entity = predicted, sentence, entity

    @classmethod
    def of(cls, predicted: Predicted) -> "EntityRows":
        """Counts of 2, 0 and 1 give the sentences 0, 0, 1, 2 and the entities 0, 1, -1, 2."""
        counts, sizes = predicted.counts, np.maximum(predicted.counts, 1)
        sentence = owners_of(sizes)
        entity = np.where(counts[sentence] > 0, offsets_of(counts)[sentence] + ranks_within(sizes), _NONE)
        return cls(predicted, sentence, entity)

    def __len__(self) -> int:
        return len(self.sentence)

    def names(self) -> list[str]:
        features = self._predicted.feature_names if self.is_extraction().any() else []
        return list(dict.fromkeys([*self._built_in(), *features]))

    def values(self, name: str) -> Column:
        predicted, is_extraction = self._predicted, self.is_extraction()
        if name == "_sentence":
            return self.sentence
        if name == "sentence_id":
            return list(map(str, _taken(predicted.keys if predicted.ids is None else predicted.ids, self.sentence)))
        if name == "group":
            return [None] * len(self) if predicted.groups is None else _taken(predicted.groups, self.sentence)
        chosen = self._entity[is_extraction]
        own = predicted.columns[name](chosen) if name in predicted.columns else predicted.feature(name, chosen)
        if len(chosen) == len(self):
            return own
        values = np.full(len(self), "" if name == "extraction_id" else None, object)
        values[is_extraction] = np.fromiter(own, object, len(chosen))
        if name == "sentence":
            values[~is_extraction] = list(map(predicted.opening, self.sentence[~is_extraction].tolist()))
        return list(values)

    def take(self, indexes: Array) -> "EntityRows":
        return EntityRows(self._predicted, self.sentence[indexes], self._entity[indexes])

    def is_extraction(self) -> Array:
        is_extraction: Array = self._entity != _NONE
        return is_extraction

    def first_without_ids(self) -> None:
        return None

    def rows(self) -> list[Row]:
        is_extraction = self.is_extraction()
        empty, filled = (iter(self.take(own.nonzero()[0])._alike_rows()) for own in (~is_extraction, is_extraction))
        return [next(filled if each else empty) for each in is_extraction.tolist()]

    def _built_in(self) -> list[str]:
        names = [name for name in _OF_SENTENCES if name != "group" or self._predicted.groups is not None]
        return list(dict.fromkeys([*names, *(self._predicted.columns if self.is_extraction().any() else ())]))

    def _alike_rows(self) -> list[Row]:
        """Where all are extractions, or none is."""
        if not len(self):
            return []
        names = self._built_in()
        columns = (each.tolist() if isinstance(each, np.ndarray) else each for each in map(self.values, names))
        rows = [dict(zip(names, values)) for values in zip(*columns)]
        for row in rows:
            for name, value in own_features(row.get("_span")).items():
                row.setdefault(name, value)
        return rows


def own_features(span: object) -> Row:
    if not isinstance(span, Mapping):
        return {}
    nested = span.get("features")
    features = {**span, **nested} if isinstance(nested, Mapping) else span
    return {key: value for key, value in features.items() if key not in _NOT_FEATURES}


def _taken(values: Column, indexes: Array) -> Column:
    return values[indexes] if isinstance(values, np.ndarray) else list(map(values.__getitem__, indexes.tolist()))


def _digest(content: object) -> str:
    return hashlib.blake2b(ascii(content).encode(), digest_size=3).hexdigest()


def _marked(units: Sentence, start: int, end: int, context: int) -> str:
    if not units:
        return ""
    first, gap = max(0, start - context), "" if isinstance(units, str) else " "
    parts = [joined(units[first:start]), f"[[{joined(units[start:end])}]]", joined(units[end : end + context])]
    opening, closing = "…" if first > 0 else "", "…" if end + context < len(units) else ""
    return opening + gap.join(filter(None, parts)) + closing
