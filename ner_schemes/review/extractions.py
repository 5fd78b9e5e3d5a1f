"""Turns predicted entities into rows with features, which is the form that samples, audits and the estimator use."""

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
from ner_schemes.align.single_corpus import entities_of
from ner_schemes.analysis.entity_rows import ItemContent, as_text, entity_texts
from ner_schemes.arrays import Array
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.items import Fields
from ner_schemes.corpus.span_keys import POSITION_AND_TYPE_KEYS, TEXT_KEYS
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting
from ner_schemes.options import DEFAULTS, SCORE_OPTIONS, TOKEN, WORD, Options, ScoringKeywords
from ner_schemes.review.tables import Column, Row, RowTable
from ner_schemes.scoring.evaluation import check_options_fit, evaluate_corpus, tags_lack_scores_error
from ner_schemes.scoring.schemes import credit_of
from ner_schemes.scoring.selection import in_scoring_units, select_entities

_CONTEXT = {"tokens": 60, "characters": 400}  # how much is shown before an extraction, and again after it
_NOT_FEATURES = frozenset(
    {*POSITION_AND_TYPE_KEYS, *TEXT_KEYS, "word", "id", "features", "judgement", "rater", "group"}
)
_NO_ENTITY = -1

_Columns = dict[str, Callable[[Array], Column]]


@document_arguments(tuple(name for name in SCORE_OPTIONS if name != "mode"))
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
    """List the predicted entities as rows, for `sample`, `calibrate` and `Estimator.filter`.

    Args:
        references: The ground truth. If you give it, each row gets a `judgement` that says whether it is correct.
        ids: The id of each item.
        groups: The group of each item, such as its domain or its language.
        scheme: The scheme that decides whether a prediction is correct.

    Returns:
        A dict for each predicted entity, with its `extraction_id`, `sentence_id`, `sentence`, `extraction` (its text),
        `type` and lengths. A span's other keys, such as `score`, are included. An item with no predicted entity has one
        row with a blank `extraction_id`.

    Raises:
        InputError: If the input is invalid or ambiguous, or an option is unknown.

    Examples:
        >>> row, = extractions(predictions=[[(0, 3, "PER")]], texts=["Ada left."])
        >>> row["sentence"], row["type"]
        ('[[Ada]] left.', 'PER')

    See Also:
        `sample` draws rows for people to judge, and `calibrate` learns from judged rows.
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
    """Do the work of `extractions`, but return a table whose rows are made only when they are needed."""
    options = DEFAULTS.updated(**keywords).nested()
    item_columns = {"ids": ids, "groups": groups}
    if options.mode != "span":
        raise InputError("Extractions are whole entities. Leave out ", Setting("mode", "token"), ".")
    predicted = as_corpus(predictions, PREDICTIONS).with_scored_spans()
    # Store the ids and groups as the items' records, so that they move with their items if joining reorders them.
    given_columns = {
        name: _one_for_each_item(name, values, len(predicted))
        for name, values in item_columns.items()
        if values is not None
    }
    predicted = predicted.replaced(records=Fields.of_columns(given_columns, len(predicted)))
    if references is None:
        alignment, entities = _entities_without_references(predicted.with_columns(texts, tokens), options)
        is_correct = None
    else:
        evaluation = evaluate_corpus(read_batch(predicted, references, texts, tokens), options)
        alignment, entities = evaluation.alignment, evaluation.entities
        is_correct = credit_of(evaluation.states, scheme) == 1
    records = (alignment.sides.predictions if alignment.sides else predicted).records
    ordered_columns = {name: records.column(name) for name in given_columns} if isinstance(records, Fields) else {}
    if len(ordered_columns) < len(given_columns):  # joining added the missing items, and dropped the records
        arguments = " and ".join(f"`{name}`" for name in given_columns)
        raise InputError(
            f"The predictions lack some items of the references, so the values that you passed as {arguments} do not "
            f"cover every item. Add the missing items to the predictions, or leave out {arguments}."
        )
    return _ExtractionColumns(alignment, entities, is_correct, **ordered_columns).table()


def _entities_without_references(predictions: Corpus, options: Options) -> tuple[Alignment, EntityTable]:
    """Read and select the predicted entities when there are no references."""
    if predictions.tags is not None and options.min_score is not None:
        raise tags_lack_scores_error()
    try:
        alignment = entities_of(predictions, options).alignment
    except InputError as error:  # `entities_of` calls its only corpus the references, so correct that name
        raise error.moved(side=PREDICTIONS if error.side == REFERENCES else error.side) from None
    check_options_fit([alignment], options)
    return alignment, in_scoring_units(select_entities(alignment, options), options)


def _one_for_each_item(name: str, values: Iterable[object], item_count: int) -> list[object]:
    """Return the values of the argument `name` as a list, and check that there is one value for each item."""
    if isinstance(values, str) or len(listed := list(values)) != item_count:
        raise InputError(f"{name} must be a list with one value for each of the {item_count} sentences.")
    return listed


class _ExtractionColumns:
    """Computes the columns of a table with a row for each predicted entity, and one for each item that has none.

    In the methods, `chosen` indexes the rows of that table, and `rows` indexes the rows of the entity table.
    """

    def __init__(
        self,
        alignment: Alignment,
        entities: EntityTable,
        is_correct: Array | None,
        ids: Column | None = None,
        groups: Column | None = None,
    ) -> None:
        self._alignment = alignment
        self._entities = entities
        self._ids = ids
        self._sentences = alignment.sentences
        self._spans = None if alignment.spans is None or entities.input_row is None else alignment.spans[-1]
        self._unit = "tokens" if alignment.unit == TOKEN else "characters"
        predicted = entities.rows_of(-1)  # the predictions are the last corpus, with or without references
        entities_per_item = np.bincount(entities.sentences(predicted), minlength=len(entities.item_bounds) - 1)
        empty_items = np.flatnonzero(entities_per_item == 0)
        sentence = np.append(entities.sentences(predicted), empty_items)
        order = sentence.argsort(kind="stable")
        self._sentence = sentence[order]  # [row of the table]
        self._entity = np.append(predicted, np.full(len(empty_items), _NO_ENTITY))[order]  # [row of the table]
        self._is_extraction = self._entity != _NO_ENTITY

        self._columns_of_every_row: _Columns = {
            "extraction_id": lambda chosen: self._extraction_ids[chosen],
            "sentence_id": lambda chosen: list(map(str, _take(ids or self._sentence_keys, self._sentence[chosen]))),
            "_sentence": lambda chosen: self._sentence[chosen],
        }
        if groups is not None:
            self._columns_of_every_row["group"] = lambda chosen: _take(groups, self._sentence[chosen])
        self._columns_of_every_row["sentence"] = self._sentences_with_brackets
        self._columns_of_entities: _Columns = {
            "extraction": self._entity_texts,
            "type": entities.type_names,
            "span_length": self._span_lengths,
            "extractions_in_sentence": lambda rows: entities_per_item[entities.sentences(rows)],
            "_span": self._spans_as_given,
        }
        if alignment.decoded is not None or self._sentences is not None:
            self._columns_of_entities["sentence_length"] = lambda rows: self._sentence_lengths[entities.sentences(rows)]
            self._columns_of_entities["length_unit"] = lambda rows: [self._unit] * len(rows)
        if is_correct is not None:
            self._columns_of_entities["judgement"] = lambda rows: is_correct[rows]

    def table(self) -> RowTable:
        return RowTable(self._names, self._values, self._rows, self._is_extraction, np.arange(len(self._entity)))

    def _names(self) -> list[str]:
        return list(dict.fromkeys([*self._columns_of_every_row, *self._columns_of_entities, *self._features.names]))

    def _values(self, name: str, chosen: Array) -> Column:
        """Return one column at the chosen rows. For a column about entities, all those rows must be extractions."""
        if name in self._columns_of_every_row:
            return self._columns_of_every_row[name](chosen)
        rows = self._entity[chosen]
        if name in self._columns_of_entities:
            return self._columns_of_entities[name](rows)
        if name in _NOT_FEATURES or name not in self._features.names:
            return [None] * len(chosen)
        return _take(self._features.column(name), self._alignment.to_input_indexes(self._entities, rows))

    def _rows(self, chosen: Array) -> list[Row]:
        """Build the chosen rows as dicts."""
        rows, is_extraction = _rows_from_columns(self._columns_of_every_row, chosen), self._is_extraction[chosen]
        entities = _rows_from_columns(self._columns_of_entities, self._entity[chosen[is_extraction]])
        for row, entity in zip(compress(rows, is_extraction), entities):
            row.update(entity)
            for name, value in _features_of_span(entity["_span"]).items():
                row.setdefault(name, value)
        return rows

    @cached_property
    def _features(self) -> Fields:
        """The extra keys of the user's spans, such as "score", with a value for each span."""
        spans = self._spans
        if spans is None or spans.written is None:
            return Fields.of_records([])
        if "features" in spans.written.keys:
            return Fields.of_records(list(map(_features_of_span, spans.spans(np.arange(len(spans.type))))))
        names = sorted(set(spans.written.keys) - _NOT_FEATURES, key=str)
        return Fields(names, spans.column, len(spans.type), ())  # type: ignore[arg-type]

    @cached_property
    def _sentence_keys(self) -> list[str]:
        """A key for each sentence, such as "s1_9f3a2c". The hash of the content keeps different files' keys apart."""
        contents = zip(self._ids or repeat(None), self._sentences or [""] * (len(self._entities.item_bounds) - 1))
        return [f"s{number}_{_digest(content)}" for number, content in enumerate(contents, 1)]

    @cached_property
    def _extraction_ids(self) -> Array:
        """An id for each row, made of the sentence's key, the entity's position or text, and its type."""
        entities, rows = self._entities, self._entity[self._is_extraction]
        if self._alignment.unit == WORD:
            offset_labels: Iterable[str] = map(_digest, entity_texts(self._alignment, entities, rows))
        else:
            offset_labels = map("{}_{}".format, *(each.tolist() for each in entities.bounds(rows)))
        keys = _take(self._sentence_keys, entities.sentences(rows))
        names = list(map("_".join, zip(keys, offset_labels, entities.type_names(rows))))
        ids = np.full(len(self._entity), "", object)
        ids[self._is_extraction] = np.array(_make_unique(names), object)
        return ids

    @cached_property
    def _sentence_lengths(self) -> Array:
        return (
            np.diff(self._entities.item_bounds)
            if self._sentences is None
            else np.array(list(map(len, self._sentences)), int)
        )

    def _entity_texts(self, rows: Array) -> list[str]:
        return [text or "" for text in entity_texts(self._alignment, self._entities, rows)]

    def _span_lengths(self, rows: Array) -> Column:
        if self._alignment.unit == WORD:  # a text-only entity has no real offsets
            return list(map(len, self._entity_texts(rows)))
        lengths: Array = self._entities.end[rows] - self._entities.start[rows]
        return lengths

    def _sentences_with_brackets(self, chosen: Array) -> list[str]:
        """Return each row's sentence, with the entity in [[brackets]].

        If the row has no entity or the entity has no position, return the beginning of the sentence.
        """
        if not self._sentences:
            return [""] * len(chosen)
        context, rows = _CONTEXT[self._unit], self._entity[chosen]
        # `_NO_ENTITY` is the index -1, so it selects the appended False.
        placed_rows = rows[np.append(self._entities.is_placed(), False)[rows]]
        start, end = self._entities.bounds(placed_rows)
        bounds = dict(zip(placed_rows.tolist(), zip(start.tolist(), end.tolist())))
        return [
            _with_brackets(content, context, *bounds[row]) if row in bounds else as_text(content[: 2 * context])
            for content, row in zip(_take(self._sentences, self._sentence[chosen]), rows.tolist())
        ]

    def _spans_as_given(self, rows: Array) -> list[Any]:
        """Return the spans as the user gave them. For tags, return (start, end, type)."""
        if self._spans is None:
            return list(zip(*(each.tolist() for each in self._entities.bounds(rows)), self._entities.type_names(rows)))
        return self._spans.spans(self._alignment.to_input_indexes(self._entities, rows))


def _rows_from_columns(columns: _Columns, indexes: Array) -> list[Row]:
    """Compute each column at the given indexes, and return a dict of plain Python values for each index."""
    computed = (column(indexes) for column in columns.values())
    plain = (values.tolist() if isinstance(values, np.ndarray) else values for values in computed)
    return [dict(zip(columns, values)) for values in zip(*plain)]


def _features_of_span(span: object) -> Row:
    """Return a span's extra keys, such as "score", including the keys in its dict "features"."""
    if not isinstance(span, Mapping):
        return {}
    nested = span.get("features")
    features = {**span, **nested} if isinstance(nested, Mapping) else span
    return {key: value for key, value in features.items() if key not in _NOT_FEATURES}


def _make_unique(names: list[str]) -> list[str]:
    """Make repeated names unique: "a", "a", "b" become "a", "a_2", "b"."""
    if len(set(names)) == len(names):
        return names
    repeats: Counter[str] = Counter()
    numbered = []
    for name in names:
        repeats[name] += 1
        numbered.append(name if repeats[name] == 1 else f"{name}_{repeats[name]}")
    return numbered


def _take(values: Column, indexes: Array) -> Column:
    return values[indexes] if isinstance(values, np.ndarray) else list(map(values.__getitem__, indexes.tolist()))


def _digest(content: object) -> str:
    return hashlib.blake2b(ascii(content).encode(), digest_size=3).hexdigest()


def _with_brackets(content: ItemContent, context: int, start: int, end: int) -> str:
    """Write the entity in [[brackets]], with up to `context` tokens or characters before and after it."""
    if not content:
        return ""
    first = max(0, start - context)
    separator = "" if isinstance(content, str) else " "
    parts = [as_text(content[first:start]), f"[[{as_text(content[start:end])}]]", as_text(content[end : end + context])]
    prefix = "…" if first > 0 else ""
    suffix = "…" if end + context < len(content) else ""
    return prefix + separator.join(filter(None, parts)) + suffix
