"""Lists the errors behind a score, and says which kinds of error matter most."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.batches import read_batch
from ner_schemes.analysis.confusion import Confusion
from ner_schemes.analysis.entity_rows import (
    ItemContent,
    context_column,
    describe_entities,
    entity_columns,
    fill_with_none,
    item_columns,
    make_rows,
    optional_entity_columns,
    score_column,
)
from ner_schemes.analysis.leaks import Leak, find_leaks
from ner_schemes.arrays import Array, indexes_of_runs, unflatten
from ner_schemes.checks import one_of
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import (
    PREDICTIONS,
    InputError,
    Notice,
    Setting,
    collect_warnings,
    defer_warnings,
    pluralize,
    quoted,
)
from ner_schemes.options import DEFAULTS, SCORE_OPTIONS, ScoringKeywords
from ner_schemes.result_types import Entry, Listing
from ner_schemes.scoring.evaluation import Evaluation, evaluate_alignment, evaluate_corpus, pair_selected
from ner_schemes.scoring.failures import failures_in
from ner_schemes.scoring.overlaps import measure
from ner_schemes.scoring.pairing import IDENTICAL
from ner_schemes.scoring.result import Scores
from ner_schemes.scoring.schemes import SCHEMES, STATES, credit_of, measures_of, pairing_of, scheme_number, scores_of

KINDS = ("wrong_type", "too_short", "too_long", "shifted", "both", "missed", "spurious")
CORRECT = -1  # in place of an index into KINDS
SORTS = ("position", "score")


class ErrorRow(NamedTuple):
    """Describes one error: a missed reference, a spurious prediction, or a pair that is not correct.

    Attributes:
        sentence: The index of the item, counted from 0.
        kind: "wrong_type", "too_short", "too_long", "shifted", "both" (wrong type and wrong boundaries), "missed"
            (a false negative) or "spurious" (a false positive).
        reference_type: The reference's type. All four `reference_` fields are None for a spurious prediction.
        reference_start: The reference's first position, or None for a text-only entity.
        reference_end: The position after its last one.
        reference_text: Its text, or None if the item's text is not known.
        prediction_type: The predicted type. All four `prediction_` fields are None for a missed reference.
        prediction_start: The prediction's first position, or None if it has no position in the text.
        prediction_end: The position after its last one.
        prediction_text: Its text, or None if that is not known.
        id: The item's id. Like the next three fields, it is None if it is not known.
        document: The document that the item belongs to.
        file: The file that the item was read from.
        line: The line on which the item starts.
        score: The prediction's confidence score, if it has one.
        made_up: Whether the predicted text is absent from the item (hallucinated). It is None unless the prediction
            is a text-only entity or comes from a raw answer.
        context: The text around the error, or None if the item's text is not known.
    """

    sentence: int
    kind: str
    reference_type: str | None
    reference_start: int | None
    reference_end: int | None
    reference_text: str | None
    prediction_type: str | None
    prediction_start: int | None
    prediction_end: int | None
    prediction_text: str | None
    id: Any
    document: Any
    file: str | None
    line: int | None
    score: float | None
    made_up: bool | None
    context: str | None


class NotInText(NamedTuple):
    """Describes a predicted entity that is not in the text. Its `context` is the start of its item."""

    sentence: int
    type: str
    text: str | None
    id: Any
    document: Any
    file: str | None
    line: int | None
    score: float | None
    context: str | None


class Unparsed(NamedTuple):
    """Describes a raw answer that could not be parsed. Its `place` says where it is among the predictions."""

    place: str
    answer: str
    sentence: int
    id: Any
    document: Any
    file: str | None
    line: int | None


class FrequentError(NamedTuple):
    """Describes an error and how many `times` it occurs with the same kind, types and texts."""

    times: int
    kind: str
    reference_type: str | None
    reference_text: str | None
    prediction_type: str | None
    prediction_text: str | None


class Fix(NamedTuple):
    """Holds the number of errors of one kind, the `f1` after fixing only those, and the `gain` over the present F1."""

    kind: str
    mistakes: int
    f1: float
    gain: float


class JudgedEntity(NamedTuple):
    """Describes an entity to highlight in its item. Its kind is "correct" or one of `KINDS`."""

    start: int | None  # None for a prediction that has no position in the text
    end: int | None
    type: str
    kind: str
    text: str | None
    has_gaps: bool  # whether the entity is discontinuous
    is_not_in_text: bool | None


class RowsOfAnalysis(Listing[Entry]):
    """Holds rows that come from an error analysis, and links to that analysis for their sentences and failures."""

    def __init__(
        self, title: str, row_type: type[Entry], rows: Iterable[Entry], note: str, source: "ErrorAnalysis"
    ) -> None:
        super().__init__(title, row_type, rows, note)
        self._source = source

    @property
    def analysis(self) -> "ErrorAnalysis":
        """The analysis that can show these rows in their sentences."""
        return self._source

    @property
    def failures(self) -> dict[str, dict[str, int]]:
        """The counts of failed predictions, such as `unparsed`, under the name "predictions"."""
        return {PREDICTIONS: failures_in(self._source.result)}


class Leaks(RowsOfAnalysis[Leak]):
    """Lists the references that the predictions do not fully cover, in reading order."""

    @cached_property
    def analysis(self) -> "ErrorAnalysis":
        """An analysis that can show the leaks in their sentences. Like coverage, it has whole entities of all types."""
        evaluation = self._source.evaluation
        options = dataclasses.replace(evaluation.options, mode="span", entity_types=None, join_adjacent=False)
        with collect_warnings():  # the first evaluation has already shown the same warnings
            return ErrorAnalysis(evaluate_alignment(evaluation.before_expansion(), options), self._source.scheme)


class ErrorList(RowsOfAnalysis[ErrorRow]):
    """Lists errors in reading order, unless they were sorted by score."""

    def __init__(self, rows: list[ErrorRow], source: "ErrorAnalysis") -> None:
        super().__init__("Errors", ErrorRow, rows, f"{pluralize(len(rows), 'error')}.", source)
        self.types: tuple[str, ...] = tuple(source.result["per_type"])

    def __repr__(self) -> str:
        return f"<{pluralize(len(self), 'error')}: {dict(Counter(row.kind for row in self).most_common())}>"

    def filter(self, types: Iterable[str] | None = None, kinds: Iterable[str] | None = None) -> "ErrorList":
        """Return only some of the errors.

        Args:
            types: Keep the errors whose reference or prediction has one of these entity types.
            kinds: Keep the errors of these kinds, such as "missed" or "wrong_type".

        Raises:
            InputError: If a kind is unknown, or no entity has one of the types.
        """
        rows: list[ErrorRow] = self
        if kinds is not None:
            kept_kinds = {one_of("kinds", kind, KINDS) for kind in _one_or_several(kinds)}
            rows = [row for row in rows if row.kind in kept_kinds]
        if types is not None:
            kept_types = set(_one_or_several(types))
            if unknown := kept_types.difference(self.types):
                raise InputError(f"No entity has the type {quoted(min(unknown))}. The types are {quoted(self.types)}.")
            rows = [row for row in rows if row.reference_type in kept_types or row.prediction_type in kept_types]
        return ErrorList(rows, self._source)

    def most_common(self, n: int | None = None) -> Listing[FrequentError]:
        """Count the errors that have the same kind, types and texts, and return the `n` most frequent, or all."""
        counts = Counter(
            (row.kind, row.reference_type, row.reference_text, row.prediction_type, row.prediction_text) for row in self
        )
        ranked = (FrequentError(times, *error) for error, times in counts.most_common(n))
        return RowsOfAnalysis("Most frequent errors", FrequentError, ranked, self.note, self._source)


class ErrorAnalysis(ErrorList):
    """Lists all errors under one scheme. This is what `errors` returns.

    It is a list of named tuples, with one for each incorrect, partial, missed or spurious count. Each has the fields
    `sentence`, `kind`, `reference_type`, `reference_start`, `reference_end`, `reference_text`, the same four for the
    prediction, `id`, `document`, `file`, `line`, `score`, `made_up` and `context`.

    Attributes:
        result: The scores, as `score` gives them.
        scheme: The scheme that decides what is an error.
        sentences: The number of items.
        types: The entity types that occur.
        notices: The warnings that were issued while the analysis was made.
    """

    notices: Sequence[Notice] = ()

    def __init__(self, evaluation: Evaluation, scheme: str, sort: str = "position") -> None:
        self.evaluation = evaluation
        self.scheme = scheme
        self.sentences = evaluation.counts.sentences
        self.result = Scores(evaluation.counts.unchecked_scores())
        self._entities = evaluation.entities
        # These three arrays have a value for each row of the entity table.
        self._partner = evaluation.pairing.partner[pairing_of(scheme)]
        self._item = evaluation.entities.sentences()
        self._kind = error_kinds(evaluation, scheme)
        rows = self._list_errors()
        super().__init__(self._sort_by_score(rows) if sort == "score" else rows, self)

    def item_content(self, sentence: int) -> ItemContent:
        """Return an item's text or its tokens, whichever the offsets count. It is "" if they are not known."""
        sentences = self.evaluation.alignment.sentences
        return "" if sentences is None else sentences[sentence]

    def entities_in_passages(
        self, sentences: Array, starts: Array, ends: Array, corpus: int
    ) -> list[list[JudgedEntity]]:
        """Return, for each passage, the entities that start in it. An entity with no position counts as starting at 0.

        Args:
            sentences: The index of each passage's item.
            starts: Where each passage starts in its item.
            ends: Where each passage ends.
            corpus: 0 for the references, or 1 for the predictions.
        """
        entities = self._entities
        rows = entities.rows_of(corpus)
        # Number the positions of all items in one sequence, and find each passage's entities by binary search. Each
        # item gets one extra position, so that even an empty item has room for entities that have no position.
        item_starts = entities.item_bounds + np.arange(len(entities.item_bounds))
        positions = item_starts[self._item[rows]] + np.where(entities.is_placed()[rows], entities.bounds(rows)[0], 0)
        order = positions.argsort(kind="stable")
        passage_bounds = np.minimum(item_starts[sentences] + [starts, ends], item_starts[sentences + 1])
        first, last = positions[order].searchsorted(passage_bounds)
        rows = rows[order[indexes_of_runs(first, last - first)]]

        columns = entity_columns(self.evaluation.alignment, entities, rows)
        columns["kind"] = ["correct" if kind == CORRECT else KINDS[kind] for kind in self._kind[rows].tolist()]
        columns["has_gaps"] = (
            [False] * len(rows) if entities.shape_index is None else (entities.shape_index[rows] > 0).tolist()
        )
        columns["is_not_in_text"] = self._are_not_in_text(rows)
        return unflatten(make_rows(JudgedEntity, columns), last - first)

    @cached_property
    def fixes(self) -> Listing[Fix]:
        """What to fix first: for each kind of error, the F1 after fixing only that kind. The largest gain is first."""
        present_f1 = self.result[SCHEMES[scheme_number(self.scheme)]]["f1"]
        counts = Counter(row.kind for row in self)
        f1_after = {kind: self._f1_after_fixing(kind) for kind in KINDS if kind in counts}
        fixes = [Fix(kind, counts[kind], f1, f1 - present_f1) for kind, f1 in f1_after.items()]
        title = f"What to fix first: {self.scheme} F1 with one kind of error fixed"
        return RowsOfAnalysis(title, Fix, sorted(fixes, key=lambda fix: -fix.gain), "", self)

    @cached_property
    def leaks(self) -> Leaks:
        """The references that predictions of any type do not fully cover. Use it to check PII redaction."""
        rows = find_leaks(self.evaluation)
        note = f"{pluralize(len(rows), 'reference is', 'references are')} not fully covered."
        return Leaks("Leaks", Leak, rows, note, self)

    @cached_property
    def made_up(self) -> Listing[NotInText]:
        """The predictions that are not in the text, which `not_in_text` counts, in the order they were given in."""
        alignment, entities = self.evaluation.alignment, self.evaluation.not_in_text
        listed = []
        if entities is not None and entities.input_row is not None:
            rows = entities.input_row.argsort()
            listed = describe_entities(
                NotInText, alignment, entities, rows, score=score_column(alignment, entities, rows)
            )
        note = f"{pluralize(len(listed), 'prediction is', 'predictions are')} not in the text."
        return RowsOfAnalysis("Predictions that are not in the text", NotInText, listed, note, self)

    @cached_property
    def suggested_type_map(self) -> dict[str, str] | None:
        """A suggested `type_map` for predicted types that the references never use. It includes the map you gave."""
        return self.evaluation.suggested_type_map()

    @cached_property
    def unparsed(self) -> Listing[Unparsed]:
        """The raw answers that could not be parsed, each with its place among the predictions."""
        corpora = self.evaluation.alignment.sides
        rows = []
        if corpora is not None:
            answers = corpora.predictions.unparsed
            # The id, file and line should be those of the answer, so the predictions are searched first.
            predictions_first = {PREDICTIONS: corpora.predictions} | corpora.sides
            items = item_columns(predictions_first, np.array(list(answers), np.int64))
            # A place is a text such as "answers.jsonl, line 3".
            answer_locations = [corpora.predictions.place(PREDICTIONS, index) for index in answers]
            rows = list(map(Unparsed, answer_locations, answers.values(), answers, *items))
        note = f"{len(rows):,} of {pluralize(self.sentences, 'answer')} could not be parsed."
        return RowsOfAnalysis("Answers that could not be parsed", Unparsed, rows, note, self)

    @cached_property
    def confusion(self) -> Confusion:
        """The confusion matrix of the types, from the same pairing as the scores."""
        entities, no_entity = self._entities, len(self.types)
        index_of = {name: index for index, name in enumerate(self.types)}
        label = np.array([index_of.get(name, no_entity) for name in entities.types], np.int64)[entities.type]
        partner_label = np.where(self._partner < 0, no_entity, label[self._partner])
        # The pairing stores no partner for an entity that has an identical match. That match has the same label.
        partner_label = np.where(self.evaluation.pairing.outcome == IDENTICAL, label, partner_label)

        references, predictions = entities.rows_of(0), entities.rows_of(1)
        spurious = predictions[partner_label[predictions] == no_entity]
        # Each reference is counted with its partner. Only the predictions that have no partner remain to be added.
        reference_labels = np.append(label[references], partner_label[spurious])
        predicted_labels = np.append(partner_label[references], label[spurious])
        labels = [*self.types, "(none)" if "none" in self.types else "none"]
        return Confusion.from_pairs(labels, reference_labels, predicted_labels)

    def _list_errors(self) -> list[ErrorRow]:
        """List each reference that is not correct with its partner, and each prediction that has no partner."""
        alignment, entities = self.evaluation.alignment, self._entities
        is_reference = np.arange(len(self._kind)) < entities.reference_count
        rows = np.flatnonzero((self._kind != CORRECT) & (is_reference | (self._partner < 0)))
        order_in_item = entities.start
        if entities.normalized_texts is not None and entities.input_row is not None:
            order_in_item = entities.input_row  # text-only entities stay in the order they were given in
        rows = rows[np.lexsort([order_in_item[rows], self._item[rows]])]

        # Each error has a row for its reference and a row for its prediction. The row -1 means that it has none.
        references = np.where(is_reference[rows], rows, -1)
        predictions = np.where(is_reference[rows], self._partner[rows], rows)
        has_prediction = predictions >= 0
        predicted = predictions[has_prediction]
        columns = {
            "sentence": self._item[rows].tolist(),
            "kind": map(KINDS.__getitem__, self._kind[rows].tolist()),
            **optional_entity_columns(alignment, entities, references, "reference_"),
            **optional_entity_columns(alignment, entities, predictions, "prediction_"),
            **dict(zip(("id", "document", "file", "line"), item_columns(alignment.corpora, self._item[rows]))),
            "score": fill_with_none(score_column(alignment, entities, predicted), has_prediction),
            "made_up": fill_with_none(self._are_not_in_text(predicted), has_prediction),
            "context": context_column(alignment, entities, rows),
        }
        return make_rows(ErrorRow, columns)

    def _are_not_in_text(self, rows: Array) -> list[bool | None]:
        """Tell, for each row, whether its entity is absent from the text. Give None if that was not checked."""
        not_in_text, input_row = self.evaluation.not_in_text, self._entities.input_row
        if not_in_text is None or not_in_text.input_row is None or input_row is None:
            return [None] * len(rows)
        return list(np.isin(input_row[rows], not_in_text.input_row).tolist())

    def _sort_by_score(self, rows: list[ErrorRow]) -> list[ErrorRow]:
        """Put the most confident predictions first, and the errors with no score last."""
        scores = self.evaluation.alignment.scores_of(self._entities, self._entities.rows_of(1))
        if len(scores) and np.isnan(scores).all():
            problem = 'No prediction has a score to sort by. Give spans with a "score", as `predict` and `vote` write'
            raise InputError(problem, ", or leave out ", Setting("sort"), ".")
        return sorted(rows, key=lambda row: np.inf if row.score is None else -row.score)

    def _f1_after_fixing(self, kind: str) -> float:
        """Return the F1 that the system would have if all its errors of one kind were fixed.

        The wrong predictions of that kind are removed, and the references of that kind are added as predictions.
        """
        references, predictions = self._entities.rows_of(0), self._entities.rows_of(1)
        is_fixed = self._kind == KINDS.index(kind)
        rows = np.concatenate([references, predictions[~is_fixed[predictions]], references[is_fixed[references]]])
        fixed = self._entities.take(rows)._replace(splits=(len(references),), input_row=rows)
        _, _, states = pair_selected(fixed, self.evaluation.options)
        _, _, f1_of_schemes = scores_of(measures_of(np.bincount(states, minlength=STATES)))
        return float(f1_of_schemes[scheme_number(self.scheme)])


@document_arguments(SCORE_OPTIONS)
def errors(
    *,
    predictions: Annotations,
    references: Annotations,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    scheme: str = "strict",
    sort: str = "position",
    **options: Unpack[ScoringKeywords],
) -> ErrorAnalysis:
    """List the errors behind a score: false positives, false negatives, wrong types and wrong boundaries.

    The rows show the entities' text if the corpora have texts or tokens, or if you pass `texts` or `tokens`. To check
    a PII redactor through `leaks`, pass `coverage=True`, so that no warning suggests dropping a predicted type.

    Args:
        scheme: The scheme that decides what is an error: "strict", "exact", "partial" or "ent_type".
        sort: "position" lists the errors in reading order. "score" lists the most confident predictions first, and
            the errors with no score last.

    Returns:
        A list with a row for each incorrect, partial, missed or spurious count. It also has these members.

        - `filter(types=, kinds=)`, `most_common(n)`, `to_pandas()`: Narrow, rank or convert the rows.
        - `fixes`: The F1 after fixing each kind of error, with the largest gain first.
        - `confusion`: The confusion matrix of the types.
        - `leaks`: The references that the predictions do not fully cover.
        - `made_up`: The predictions that are not in the text, which are also called hallucinated.
        - `unparsed`: The raw answers that could not be parsed.
        - `suggested_type_map`: A `type_map` for predicted types that the references never use.
        - `result`: The scores, as `score` gives them, with the counts of failed predictions.

    Raises:
        InputError: If the input is invalid or ambiguous, or an option is unknown. With texts or tokens, it must also
            be clear whether the offsets count tokens or characters.

    Examples:
        >>> references = [["O", "B-LOC", "I-LOC"]]
        >>> found = errors(predictions=[["O", "O", "B-LOC"]], references=references, texts=["in New York"])
        >>> found[0].kind, found[0].reference_text, found[0].prediction_text, found[0].context
        ('too_short', 'New York', 'York', 'in New York')

    See Also:
        `breakdown` scores slices of the data, and `changes` lists what a new system fixed and broke.
    """
    settings = DEFAULTS.updated(**options).nested()
    one_of("sort", sort, SORTS)
    with defer_warnings() as warnings:
        batch = read_batch(predictions, references, texts, tokens, documents)
        analysis = ErrorAnalysis(evaluate_corpus(batch, settings), scheme, sort)
    analysis.notices = warnings
    return analysis


def error_kinds(evaluation: Evaluation, scheme: str) -> Array:
    """Return each entity's kind of error as an index into `KINDS`, or `CORRECT`. Partners have the same kind."""
    entities = evaluation.entities
    partner = evaluation.pairing.partner[pairing_of(scheme)]
    kinds = np.full(len(partner), KINDS.index("spurious"))
    kinds[: entities.reference_count] = KINDS.index("missed")

    references = np.flatnonzero(partner[: entities.reference_count] >= 0)
    predictions = partner[references]
    shared_size, _ = measure(entities, np.array([references, predictions]))
    is_reference_inside = shared_size == entities.sizes(references)
    is_prediction_inside = shared_size == entities.sizes(predictions)
    conditions = {  # the first condition that is true gives the kind, and "shifted" is the default
        "wrong_type": is_reference_inside & is_prediction_inside,
        "both": entities.type[references] != entities.type[predictions],
        "too_short": is_prediction_inside,
        "too_long": is_reference_inside,
    }
    kinds_of_pairs = np.select(list(conditions.values()), list(map(KINDS.index, conditions)), KINDS.index("shifted"))
    kinds[references] = kinds[predictions] = kinds_of_pairs
    kinds[credit_of(evaluation.states, scheme) == 1] = CORRECT
    return kinds


def _one_or_several(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names
