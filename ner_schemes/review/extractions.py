"""Entity predictions as rows with features, the form that sampling, audits and the estimator share."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import compress, repeat
from typing import Any

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.batches import read_batch
from ner_schemes.align.resolving import no_score
from ner_schemes.align.single_corpus import entities_of
from ner_schemes.analysis.entity_rows import Sentence, joined, words_of_entities
from ner_schemes.arrays import Array
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.items import Fields
from ner_schemes.corpus.span_keys import POSITION_AND_TYPE_KEYS, TEXT_KEYS
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting
from ner_schemes.options import DEFAULTS, TOKEN, WORD, Options, ScoringKeywords
from ner_schemes.review.tables import Column, Row, RowTable
from ner_schemes.scoring.evaluation import evaluation_of, written_types
from ner_schemes.scoring.schemes import credit_of
from ner_schemes.scoring.selection import in_scoring_units, selected_entities
from ner_schemes.scoring.type_checks import check_named_types

_CONTEXT = {"tokens": 60, "characters": 400}  # shown on each side of an extraction
_NOT_FEATURES = frozenset(
    {*POSITION_AND_TYPE_KEYS, *TEXT_KEYS, "word", "id", "features", "judgement", "rater", "group"}
)
_NO_ENTITY = -1

_Columns = dict[str, Callable[[Array], Column]]


def extractions(
    *,
    predictions: Annotations,
    references: Annotations | None = None,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    ids: Keys | None = None,
    groups: Keys | None = None,
    scheme: str = "strict",
    **options: Unpack[ScoringKeywords],
) -> list[Row]:
    """A row for each predicted entity, and one with a blank `extraction_id` for each sentence that has none.

    Args:
        predictions, texts, tokens, options: as for `score`.
        references: with them, each row's `judgement` says whether `scheme` counts it as correct.
        ids, groups: a value for each sentence.

    Returns:
        Rows for `sample`, `calibrate` and `Estimator.filter`. A span's other keys, such as `score`, become columns.

    Raises:
        InputError: as `score` does.
    """
    return extraction_table(predictions, references, texts, tokens, ids, groups, scheme, **options).rows()


def extraction_table(
    predictions: Annotations,
    references: Annotations | None = None,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    ids: Keys | None = None,
    groups: Keys | None = None,
    scheme: str = "strict",
    **keywords: Unpack[ScoringKeywords],
) -> RowTable:
    """What `extractions` returns, before any row is made."""
    options, labels = DEFAULTS.updated(**keywords).nested(), {"ids": ids, "groups": groups}
    if options.mode != "span":
        raise InputError("Extractions are whole entities. Leave out ", Setting("mode", "token"), ".")
    predicted = as_corpus(predictions, PREDICTIONS).with_scored_spans()
    # As the items' records, the ids and groups follow their sentences when joining puts those in another order.
    given = {name: _checked(name, values, len(predicted)) for name, values in labels.items() if values is not None}
    predicted = predicted.replaced(records=Fields.of_columns(given, len(predicted)))
    if references is None:
        alignment, entities = _by_themselves(predicted.with_words(texts, tokens), options)
        is_correct = None
    else:
        evaluation = evaluation_of(read_batch(predicted, references, texts, tokens), options)
        alignment, entities = evaluation.alignment, evaluation.entities
        is_correct = credit_of(evaluation.states, scheme) == 1
    records = (alignment.sides.predictions if alignment.sides else predicted).records
    ordered = {name: records.column(name) for name in given} if isinstance(records, Fields) else {}
    if len(ordered) < len(given):  # joining made items up, and dropped the records
        raise InputError(f"{' and '.join(given)} cannot follow predictions that lack some sentences. Add those.")
    return _Predicted(alignment, entities, is_correct, **ordered).table()


def _by_themselves(predictions: Corpus, options: Options) -> tuple[Alignment, EntityTable]:
    if predictions.tags is not None and options.min_score is not None:
        raise InputError(*no_score(), side=PREDICTIONS)
    try:
        alignment = entities_of(predictions, options).alignment
    except InputError as error:
        raise error.moved(side=PREDICTIONS if error.side == REFERENCES else error.side) from None
    check_named_types(written_types(alignment.entities, options), options)
    return alignment, in_scoring_units(selected_entities(alignment, options), options)


def _checked(name: str, values: Iterable[object], sentences: int) -> list[object]:
    if isinstance(values, str) or len(listed := list(values)) != sentences:
        raise InputError(f"{name} must be a list with one item for each of the {sentences} sentences.")
    return listed


class _Predicted:
    """The source of a table with a row for each predicted entity, and one for each sentence that has none.

    `chosen` are rows of that table, and `rows` are rows of `entities`.
    """

    def __init__(
        self,
        alignment: Alignment,
        entities: EntityTable,
        is_correct: Array | None,
        ids: Column | None = None,
        groups: Column | None = None,
    ) -> None:
        self._lined_up, self._entities, self._ids, self._words = alignment, entities, ids, alignment.sentences
        self._spans = None if alignment.spans is None or entities.input_row is None else alignment.spans[-1]
        self._unit = "tokens" if alignment.unit == TOKEN else "characters"
        predicted = entities.rows_of(-1)
        counts = np.bincount(entities.sentences(predicted), minlength=len(entities.offsets) - 1)
        empty = np.flatnonzero(counts == 0)
        sentence = np.append(entities.sentences(predicted), empty)
        order = sentence.argsort(kind="stable")
        self._sentence, self._entity = sentence[order], np.append(predicted, np.full(len(empty), _NO_ENTITY))[order]
        self._is_extraction = self._entity != _NO_ENTITY

        self._of_all: _Columns = {
            "extraction_id": lambda chosen: self._extraction_ids[chosen],
            "sentence_id": lambda chosen: list(map(str, _taken(ids or self._keys, self._sentence[chosen]))),
            "_sentence": lambda chosen: self._sentence[chosen],
        }
        if groups is not None:
            self._of_all["group"] = lambda chosen: _taken(groups, self._sentence[chosen])
        self._of_all["sentence"] = self._shown
        self._of_entities: _Columns = {
            "extraction": self._own_words,
            "type": entities.type_names,
            "span_length": self._span_lengths,
            "extractions_in_sentence": lambda rows: counts[entities.sentences(rows)],
            "_span": self._as_given,
        }
        if alignment.decoded is not None or self._words is not None:
            self._of_entities["sentence_length"] = lambda rows: self._sentence_lengths[entities.sentences(rows)]
            self._of_entities["length_unit"] = lambda rows: [self._unit] * len(rows)
        if is_correct is not None:
            self._of_entities["judgement"] = lambda rows: is_correct[rows]

    def table(self) -> RowTable:
        return RowTable(self._names, self._values, self._rows, self._is_extraction, np.arange(len(self._entity)))

    def _names(self) -> list[str]:
        return list(dict.fromkeys([*self._of_all, *self._of_entities, *self._features.names]))

    def _values(self, name: str, chosen: Array) -> Column:
        """A column of entities is asked only of `only_extractions`."""
        if name in self._of_all:
            return self._of_all[name](chosen)
        rows = self._entity[chosen]
        if name in self._of_entities:
            return self._of_entities[name](rows)
        if name in _NOT_FEATURES or name not in self._features.names:
            return [None] * len(chosen)
        return _taken(self._features.column(name), self._lined_up.rows_as_given(self._entities, rows))

    def _rows(self, chosen: Array) -> list[Row]:
        rows, is_extraction = _rows_of(self._of_all, chosen), self._is_extraction[chosen]
        entities = _rows_of(self._of_entities, self._entity[chosen[is_extraction]])
        for row, entity in zip(compress(rows, is_extraction), entities):
            row.update(entity)
            for name, value in _own_features(entity["_span"]).items():
                row.setdefault(name, value)
        return rows

    @cached_property
    def _features(self) -> Fields:
        """Of the spans as they were given."""
        spans = self._spans
        if spans is None or spans.written is None:
            return Fields.of_records([])
        if "features" in spans.written.keys:
            return Fields.of_records(list(map(_own_features, spans.spans(np.arange(len(spans.type))))))
        names = sorted(set(spans.written.keys) - _NOT_FEATURES, key=str)
        return Fields(names, spans.column, len(spans.type), ())  # type: ignore[arg-type]

    @cached_property
    def _keys(self) -> list[str]:
        """For each sentence. Those that follow from the content cannot collide when sheets are read together."""
        contents = zip(self._ids or repeat(None), self._words or [""] * (len(self._entities.offsets) - 1))
        return [f"s{number}_{_digest(content)}" for number, content in enumerate(contents, 1)]

    @cached_property
    def _extraction_ids(self) -> Array:
        entities, rows = self._entities, self._entity[self._is_extraction]
        if self._lined_up.unit == WORD:
            places: Iterable[str] = map(_digest, words_of_entities(self._lined_up, entities, rows))
        else:
            places = map("{}_{}".format, *(each.tolist() for each in entities.bounds(rows)))
        keys = _taken(self._keys, entities.sentences(rows))
        names = list(map("_".join, zip(keys, places, entities.type_names(rows))))
        ids = np.full(len(self._entity), "", object)
        ids[self._is_extraction] = np.array(_numbered_if_repeated(names), object)
        return ids

    @cached_property
    def _sentence_lengths(self) -> Array:
        return np.diff(self._entities.offsets) if self._words is None else np.array(list(map(len, self._words)), int)

    def _own_words(self, rows: Array) -> list[str]:
        return [words or "" for words in words_of_entities(self._lined_up, self._entities, rows)]

    def _span_lengths(self, rows: Array) -> Column:
        if self._lined_up.unit == WORD:  # a mention's bounds only number its words among all the others
            return list(map(len, self._own_words(rows)))
        lengths: Array = self._entities.end[rows] - self._entities.start[rows]
        return lengths

    def _shown(self, chosen: Array) -> list[str]:
        """The sentence with its extraction marked or, where there is no place to mark, its opening."""
        if not self._words:
            return [""] * len(chosen)
        context, rows = _CONTEXT[self._unit], self._entity[chosen]
        placed = rows[np.append(self._entities.is_placed(), False)[rows]]
        start, end = self._entities.bounds(placed)
        bounds = dict(zip(placed.tolist(), zip(start.tolist(), end.tolist())))
        return [
            _marked(words, context, *bounds[row]) if row in bounds else joined(words[: 2 * context])
            for words, row in zip(_taken(self._words, self._sentence[chosen]), rows.tolist())
        ]

    def _as_given(self, rows: Array) -> list[Any]:
        """The spans or, for tags, their bounds and types."""
        if self._spans is None:
            return list(zip(*(each.tolist() for each in self._entities.bounds(rows)), self._entities.type_names(rows)))
        return self._spans.spans(self._lined_up.rows_as_given(self._entities, rows))


def _rows_of(columns: _Columns, indexes: Array) -> list[Row]:
    found = (column(indexes) for column in columns.values())
    plain = (values.tolist() if isinstance(values, np.ndarray) else values for values in found)
    return [dict(zip(columns, values)) for values in zip(*plain)]


def _own_features(span: object) -> Row:
    if not isinstance(span, Mapping):
        return {}
    nested = span.get("features")
    features = {**span, **nested} if isinstance(nested, Mapping) else span
    return {key: value for key, value in features.items() if key not in _NOT_FEATURES}


def _numbered_if_repeated(names: list[str]) -> list[str]:
    if len(set(names)) == len(names):
        return names
    repeats: Counter[str] = Counter()
    numbered = []
    for name in names:
        repeats[name] += 1
        numbered.append(name if repeats[name] == 1 else f"{name}_{repeats[name]}")
    return numbered


def _taken(values: Column, indexes: Array) -> Column:
    return values[indexes] if isinstance(values, np.ndarray) else list(map(values.__getitem__, indexes.tolist()))


def _digest(content: object) -> str:
    return hashlib.blake2b(ascii(content).encode(), digest_size=3).hexdigest()


def _marked(units: Sentence, context: int, start: int, end: int) -> str:
    if not units:
        return ""
    first, gap = max(0, start - context), "" if isinstance(units, str) else " "
    parts = [joined(units[first:start]), f"[[{joined(units[start:end])}]]", joined(units[end : end + context])]
    opening, closing = "…" if first > 0 else "", "…" if end + context < len(units) else ""
    return opening + gap.join(filter(None, parts)) + closing
