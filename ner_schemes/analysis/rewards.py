"""Gives each item a score and a line of feedback, for training or tuning a model.

An item's score must not depend on the other items, but scoring items one by one is slow. So items whose predictions are
written in the same form are scored together. If a group raises an error, it is halved until the bad item is alone.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.batches import Batch, read_batch
from ner_schemes.align.corpora import ReferencesAndPredictions
from ner_schemes.align.joining import join
from ner_schemes.align.resolving import resolve
from ner_schemes.analysis.error_analysis import ErrorAnalysis, ErrorRow
from ner_schemes.arrays import Array
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens, read_as_list, unwrap
from ner_schemes.corpus.copies import adopt_corpus
from ner_schemes.corpus.corpus import Corpus, as_corpus, locate_errors, with_span_options
from ner_schemes.corpus.labels import LabelBatch, holds_labels, tokens_and_tags
from ner_schemes.corpus.span_keys import OFFSET_KEYS
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.values import as_plain, has_fields
from ner_schemes.docstrings import document_arguments
from ner_schemes.formats.answers.api_responses import is_api_response
from ner_schemes.formats.answers.read_answers import convert_to_strings, read_entities, with_answers
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Message, Setting, collect_warnings, quoted, warn
from ner_schemes.options import DEFAULTS, SCORE_OPTIONS, Options, ScoringKeywords
from ner_schemes.result_types import Displayed
from ner_schemes.scoring.evaluation import (
    PairedEntities,
    align_batch,
    count_paired,
    evaluate_alignment,
    evaluate_batch,
    pair_aligned,
    score_range,
)
from ner_schemes.scoring.schemes import MEASURES_OF_STATE, SCORED, scheme_number, scores_of
from ner_schemes.scoring.type_checks import (
    check_for_typos,
    check_min_score_range,
    check_named_types,
)

MAX_ERRORS = 5  # how many errors one item's feedback names
MAX_FEEDBACK = 1500  # characters in one item's feedback

_RAW_ANSWER = "raw answer"  # the form of a prediction that is read as `read_answers` reads it
# These options change only the result of `score`. They are accepted, so that one dict of options serves both functions.
_UNUSED_OPTIONS = ("flat", "keys", "coverage", "confidence_level")


class _ScoredGroup(NamedTuple):
    """Holds the result for some items that were scored together."""

    items: Array  # their indexes among all items
    paired: PairedEntities | None  # None for one item whose prediction is invalid
    failures: dict[int, str]  # for each item that scores 0 without being compared: the reason


class ItemScores(Displayed):
    """Holds what `score_each` returns. Iterating over it gives the scores, in the order of the references.

    Attributes:
        scores: Each item's F1, or F-beta.
        unread: For each item that scores 0 without being compared, its index and the reason. Such an item has no
            answer, an unparsed answer or an invalid prediction.
        scheme: The scheme of the scores.
    """

    def __init__(self, groups: list[_ScoredGroup], scheme: str) -> None:
        self._groups = groups
        self.scheme = scheme
        self.unread = dict(sorted(failure for group in groups for failure in group.failures.items()))
        scores = np.zeros(sum(len(group.items) for group in groups))
        for items, paired, _ in groups:
            if paired is not None:
                scores[items] = _compute_item_scores(paired, scheme)
        scores[list(self.unread)] = 0
        self.scores: list[float] = scores.tolist()

    @cached_property
    def feedback(self) -> list[str]:
        """A sentence or two for each item, which say what was missed, wrong or not in the text.

        The feedback names up to five errors and counts the rest, in at most 1,500 characters.
        """
        errors: list[list[ErrorRow]] = [[] for _ in self.scores]
        for items, paired, _ in self._groups:
            if paired is None:
                continue
            for error in _list_errors(paired, self.scheme):
                item = items[error.sentence]
                if self.scores[item] < 1:
                    errors[item].append(error)
        return [(self.unread.get(item) or _write_feedback(errors[item]))[:MAX_FEEDBACK] for item in range(len(self))]

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[float]:
        return iter(self.scores)

    def __getitem__(self, index: int) -> float:
        return self.scores[index]

    def __repr__(self) -> str:
        mean = sum(self.scores) / max(1, len(self))
        return f"<{len(self):,} {self.scheme} scores with a mean of {mean:.4f}; invalid: {len(self.unread):,}>"


@document_arguments(name for name in SCORE_OPTIONS if name not in _UNUSED_OPTIONS)
def score_each(
    *,
    predictions: Annotations,
    references: Annotations,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    scheme: str = "strict",
    **options: Unpack[ScoringKeywords],
) -> ItemScores:
    """Score each item by itself, as a reward for training or as a metric for one example.

    An item's score is the F1 that `score` gives for that item alone. An item with no reference and no predicted
    entities scores 1. An item with no answer, an unparsed answer or an invalid prediction scores 0. So the mean of the
    scores is not the F1 of the corpus.

    Nothing that a model writes causes an error or a warning. You get a warning if `entity_types` matches no reference,
    or if `min_score` cannot be what you meant. These are not errors, because one small batch may lack a type.

    Args:
        predictions: One prediction for each item, in any form that `score` takes, or as any raw answer that
            `read_answers` takes. A list of spans with valid keys is compared by its offsets, as in `score`.
        scheme: The scheme whose F1 is the score: "strict", "exact", "partial" or "ent_type". With `beta`, the score is
            F-beta. With "partial" and "ent_type", set `min_overlap`, or tagging the whole text earns credit.

    Returns:
        An `ItemScores`, in the order of the references. Items that an annotator rejected are left out.

        - `scores`: A float for each item. You also get these by iterating over the result.
        - `feedback`: A sentence or two for each item, which say what was missed, wrong or not in the text.
        - `unread`: The index of each item that scores 0 without being compared, and the reason.

    Raises:
        InputError: If the references or the options are invalid, or if the predictions need `texts`, `unit` or
            `id2label` and the call does not give it.

    Examples:
        >>> each = score_each(predictions=['[["Oslo", "ORG"]]', "[]"], references=[[("Oslo", "LOC")], []])
        >>> each.scores, each.feedback
        ([0.0, 1.0], ["Gave 'Oslo' (ORG) instead of 'Oslo' (LOC).", 'No errors.'])

    See Also:
        `score` gives the scores of a whole corpus, and `read_answers` describes the forms of raw answers.
    """
    scheme_number(scheme)  # raises an error for an unknown scheme
    settings = DEFAULTS.updated(**options)
    if not options.keys().isdisjoint(_UNUSED_OPTIONS):
        settings = dataclasses.replace(settings, **{name: getattr(DEFAULTS, name) for name in _UNUSED_OPTIONS})
    with collect_warnings():  # nothing that a model writes may cause a warning
        groups = _score_groups(
            _as_reusable(predictions), _as_reusable(references), (texts, tokens, documents), settings
        )
    if settings.entity_types or settings.type_map or settings.min_score is not None:
        _check_options([group.paired.alignment for group in groups if group.paired is not None], settings)
    return ItemScores(groups, scheme)


def _check_options(alignments: list[Alignment], options: Options) -> None:
    """Raise an error for a typo in a type name, and warn about options that filter everything or nothing.

    Types are checked against the references alone, so that a model cannot cause an error or a warning.
    """
    tables = [alignment.entities for alignment in alignments]
    reference_types = {name for table in tables for name in table.type_names(table.rows_of(0))}
    check_for_typos(reference_types, dataclasses.replace(options, min_score=None))
    # Scores are taken to lie between 0 and 1, unless a prediction shows that they are on a larger scale.
    ranges = filter(None, map(score_range, alignments))
    assumed_range = (0.0, max([1.0, *(highest for _, highest in ranges)]))
    try:
        with collect_warnings():  # It is normal for a batch to lack some of the named types, so do not warn of that.
            check_named_types(reference_types, options)
            check_min_score_range(assumed_range, options)
    except InputError as error:
        warn("Check the options against the references of this batch. ", *error.args)


def _as_reusable(annotations: Any) -> Any:
    """Return the annotations in a form that can be read more than once."""
    return list(annotations) if isinstance(annotations, Iterator) else adopt_corpus(annotations)


def _score_groups(
    predictions: Any, references: Any, item_columns: tuple[Any, Any, Any], options: Options
) -> list[_ScoredGroup]:
    """Score all items, in groups. `item_columns` are the texts, the tokens and the documents."""
    are_lists = isinstance(predictions, list) and isinstance(references, list)
    are_bare_lists = are_lists and all(column is None for column in item_columns)
    if are_bare_lists and holds_labels(row for row in predictions if isinstance(row, list)):
        # Lists of tags with no texts are fastest as one batch. If a tag is invalid, the code below finds its item.
        with suppress(InputError):
            if isinstance(batch := read_batch(predictions, references), LabelBatch):
                return [_score_batch(batch, options)]
    unwrapped_predictions = _unwrap_predictions(predictions)
    if isinstance(unwrapped_predictions, list):
        has_other_length = isinstance(references, Corpus) and len(references) != len(unwrapped_predictions)
        if not has_other_length:
            # Any prediction may be invalid, so empty predictions are read now, and the real ones later in groups.
            batch = read_batch([[]] * len(unwrapped_predictions), references, *item_columns)
            return _Scorer(batch, rows=unwrapped_predictions, options=options).score_groups()
    batch = read_batch(as_corpus(unwrapped_predictions, PREDICTIONS), references, *item_columns)
    return _Scorer(batch, rows=None, options=options).score_groups()


def _unwrap_predictions(predictions: Any) -> Any:
    """Return the predictions as a list with an entry for each item, unless they are a corpus or arrays.

    Raw answers, such as strings, dicts and pydantic objects, stay exactly as they were given.
    """
    if isinstance(predictions, Corpus):
        return predictions
    if isinstance(predictions, list | tuple) and any(map(_is_text_or_object, predictions)):
        return list(predictions)
    # If one malformed prediction makes `unwrap` fail, the plain list is returned, so that only that item scores 0.
    with suppress(InputError, RecursionError):
        if not isinstance(unwrapped := unwrap(predictions, PREDICTIONS), list):
            return unwrapped
        if not any(map(_is_text_or_object, read_as_list(predictions, PREDICTIONS))):
            return unwrapped
    return read_as_list(predictions, PREDICTIONS)


def _is_text_or_object(prediction: Any) -> bool:
    return isinstance(prediction, str | dict) or has_fields(prediction)


class _Scorer:
    """Scores the items of two joined corpora in groups.

    If `rows` is given, it holds the predictions, which may be invalid. The corpus of predictions then has no entities.
    """

    def __init__(self, batch: Batch, rows: list[Any] | None, options: Options) -> None:
        assert isinstance(batch, ReferencesAndPredictions)
        if rows is not None:
            # Joining drops the items that an annotator rejected. Store each item's index in `lines`, to see which stay.
            batch = batch._replace(predictions=batch.predictions.replaced(lines=np.arange(len(rows))))
        self._corpora = ReferencesAndPredictions(**join(batch.sides, options))
        self._options = options
        kept_items = self._corpora.predictions.lines
        self._rows = None if rows is None or kept_items is None else [rows[item] for item in kept_items.tolist()]

    def score_groups(self) -> list[_ScoredGroup]:
        """Score all items, with one group for each form in which the predictions are written."""
        references, predictions = self._corpora
        if len(references) != len(predictions):
            # The corpora split the text into sentences differently, so their items cannot be taken one by one.
            return [_score_batch(self._corpora, self._options)]
        return [group for items, is_raw in self._group_by_form() for group in self._score(np.array(items), is_raw)]

    def _group_by_form(self) -> list[tuple[list[int], bool]]:
        """Group the items that are written in the same form, and say for each group whether it holds raw answers.

        In a mixed group, one text-only entity would make the spans of all other items be compared by their text.
        """
        references, predictions = self._corpora
        if self._rows is not None:
            raw = self._find_raw_answers(self._rows)
            forms = [_RAW_ANSWER if item in raw else _describe_form(row) for item, row in enumerate(self._rows)]
        elif predictions.unparsed_answers is not None:
            forms = [_RAW_ANSWER] * len(predictions)
        elif predictions.tags is not None:
            forms = [None] * len(predictions)
        else:
            forms = list(map(_describe_form, predictions))
        # The references are mixed if some are text-only entities and others have offsets.
        are_references_mixed = (
            references.has_text_only_entities and references.spans is not None and len(references.spans.start)
        )
        groups: dict[tuple[object, object], list[int]] = {}
        for item, form in enumerate(forms):
            reference_form = _describe_form(references[item]) if are_references_mixed else None
            groups.setdefault((form, reference_form), []).append(item)
        return [(items, form == _RAW_ANSWER) for (form, _), items in groups.items()]

    def _find_raw_answers(self, rows: list[Any]) -> set[int]:
        """Return the items whose prediction is an LLM's raw answer, and not a list of tags or spans.

        A raw answer is a string, None, an API response, or a dict or pydantic object that `read_answers` can parse.
        """
        raw_items, items_with_dicts = set(), []
        for item, prediction in enumerate(rows):
            with suppress(RecursionError):  # a prediction that is nested too deeply is reported when it is scored
                # A list's first element shows whether the list is an API response, so the rest is not converted.
                plain = as_plain(prediction[:1] if isinstance(prediction, list) else prediction)
                if isinstance(plain, str | None) or is_api_response(plain):
                    raw_items.add(item)
                elif isinstance(plain, dict) and not _has_offset_columns(plain):
                    items_with_dicts.append(item)
        return raw_items.union(self._select_parsable_answers(items_with_dicts))

    def _select_parsable_answers(self, items: list[int]) -> list[int]:
        """Return those of the items whose prediction can be parsed as a raw answer."""
        if not items or self._rows is None:
            return []
        answers: list[str | None] = [None] * len(items)
        for index, item in enumerate(items):
            with suppress(InputError):  # the answer then stays None
                answers[index] = convert_to_strings([self._rows[item]])[0]
        _, entities = read_entities(answers, [self._texts[item] if self._texts else "" for item in items])
        return list(compress(items, ~entities.is_unparsed))

    def _can_read_as_spans(self, item: int) -> bool:
        """Tell whether one item's prediction can be read as tags or spans without an error."""
        assert self._rows is not None
        try:
            with_span_options(as_corpus([self._rows[item]], PREDICTIONS), PREDICTIONS, self._options)
        except (InputError, RecursionError):
            return False
        return True

    def _score(self, items: Array, is_raw: bool) -> Iterator[_ScoredGroup]:
        """Score some items together. If that fails, score each half, until every invalid prediction is alone."""
        try:
            yield _score_batch(self._make_batch(items, is_raw), self._options_for(is_raw), items)
        except InputError as error:
            first = int(items[0])
            if self._is_callers_error(error, is_raw):
                raise error.moved(sentence=None if error.sentence is None else int(items[error.sentence])) from None
            if len(items) > 1:
                for half in np.array_split(items, 2):
                    yield from self._score(half, is_raw)
            elif not is_raw and self._select_parsable_answers([first]) and not self._can_read_as_spans(first):
                yield from self._score(items, is_raw=True)  # a list of parsed output, such as [{"Entity": "Ann"}]
            else:
                yield _ScoredGroup(items, None, {first: f"This cannot be scored: {Message.worded(error, str)}"})

    def _options_for(self, is_raw: bool) -> Options:
        """Return the options for a group. Its items are already joined, so their order is not checked again."""
        # Raw answers are compared by text, even if none of them names an entity.
        compared_by = "words" if is_raw and self._options.match is None else self._options.match
        return dataclasses.replace(self._options, match=compared_by, join_by="position")

    def _is_callers_error(self, error: InputError, is_raw: bool) -> bool:
        """Tell whether an error must be raised, because the caller and not the model caused it.

        The caller's errors are about a whole corpus, a reference or a missing argument. An error about a single
        prediction only makes that item score 0.
        """
        reference_tags = self._checked_references.tags
        if Setting("id2label") in error.settings:
            # Integers count as label ids only if every item has one for each token. Otherwise the model wrote nonsense.
            are_label_ids = self._rows is None or (
                reference_tags is not None and all(map(_are_label_ids, self._rows, reference_tags.lengths))
            )
            return are_label_ids and (self._options.id2label is None or error.position is None)
        if Setting("min_score") in error.settings:
            return not is_raw  # the caller must give spans with scores, but a model may leave a score out of its answer
        is_about_whole_corpus = error.sentence is None
        is_about_one_reference = error.side == REFERENCES and error.position is not None
        return is_about_whole_corpus or is_about_one_reference

    def _make_batch(self, items: Array, is_raw: bool) -> Batch:
        """Read the predictions of some items, and return them with their references."""
        references, predictions = self._corpora
        if len(items) < len(references):
            references = _take_as_separate_corpus(self._checked_references, items)
            predictions = _take_as_separate_corpus(predictions, items)
        if self._rows is None:
            return ReferencesAndPredictions(references, predictions)
        rows = [self._rows[item] for item in items.tolist()]
        if is_raw:
            empty = predictions.replaced(texts=references.plain_texts, tokens=None, lines=None)
            return ReferencesAndPredictions(references, with_answers(empty, convert_to_strings(rows)))
        try:
            return read_batch(rows, references, predictions.texts, predictions.tokens)
        except RecursionError:
            raise InputError("it is nested too deeply.", side=PREDICTIONS, sentence=0) from None

    @cached_property
    def _texts(self) -> Sequence[str] | None:
        return self._corpora.references.plain_texts

    @cached_property
    def _checked_references(self) -> Corpus:
        """The references, checked for errors by scoring them against empty predictions.

        If the offsets of all references together fit only one unit, the result records that unit. This is needed
        because the offsets in a small group of items might fit both tokens and characters.
        """
        references, predictions = self._corpora
        empty_predictions = Corpus([[]] * len(predictions), predictions.texts, predictions.tokens)
        alignment = evaluate_batch(
            ReferencesAndPredictions(references, empty_predictions), self._options_for(is_raw=False)
        ).alignment
        unit, *other_units = resolve(alignment.corpora, self._options)[REFERENCES]
        spans_have_texts = references.spans is not None and references.spans.texts is not None
        return references if other_units or spans_have_texts else references.with_unit(unit)


def _take_as_separate_corpus(corpus: Corpus, items: Array) -> Corpus:
    """Return some items as a corpus whose spans will be read again, as if there were no other items.

    A few predictions may well be perfect, so they are not checked for being a copy of the references.
    """
    taken = corpus.take(items).with_origin(other_fields=(), conflicting_fields=())
    spans = taken.annotations
    is_from_raw_answers = taken.unparsed_answers is not None
    if is_from_raw_answers:
        return taken
    if isinstance(spans, SpanTable) and spans.options is not None:
        return taken.replaced(annotations=dataclasses.replace(spans, is_read=False))
    return taken


def _are_label_ids(row: Any, token_count: int) -> bool:
    """Tell whether a prediction is a list with one integer for each token."""
    return isinstance(row, list) and len(row) == token_count and all(isinstance(each, int) for each in row)


def _has_offset_columns(prediction: dict[Any, Any]) -> bool:
    """Tell whether a dict holds spans as columns, as in {"start": [0], "end": [4], "label": ["LOC"]}."""
    columns = {key: value for key, value in prediction.items() if isinstance(value, list) and value}
    integer_columns = sum(type(column[0]) is int for column in columns.values())
    has_starts_and_ends = integer_columns >= 2
    return has_starts_and_ends or not columns.keys().isdisjoint((*OFFSET_KEYS, "fragments"))


def _describe_form(annotation: Any) -> object:
    """Return a key for grouping items: two items get equal keys if their tags or spans are read in the same way."""
    try:
        row = annotation if isinstance(annotation, list) else unwrap([annotation], PREDICTIONS)[0]
        if not isinstance(row, list | tuple):
            return type(row)
        return frozenset(map(_describe_span, row)), tokens_and_tags([list(row)]) is None
    except (InputError, RecursionError):
        return InputError  # the key that all unreadable items share


def _describe_span(span: Any) -> object:
    """Return the structure of a span without its values. For (0, 4, "LOC"), that is (int, int, str)."""
    plain = as_plain(span) if has_fields(span) else span
    if isinstance(plain, dict):
        return frozenset(zip(plain, map(type, plain.values())))
    return tuple(map(type, plain)) if isinstance(plain, list | tuple) else type(plain)


def _score_batch(batch: Batch, options: Options, items: Array | None = None) -> _ScoredGroup:
    """Pair the entities of a batch, and note its failed answers. `items` are its indexes among all items."""
    alignment = align_batch(batch, options)
    with locate_errors(alignment.corpora):
        paired = pair_aligned(alignment, options)
    if items is None:
        items = np.arange(len(paired.entities.item_bounds) - 1)
    failures: dict[int, str] = {}
    corpora = alignment.sides
    if corpora is not None and len(corpora.predictions) == len(items):
        failures |= dict.fromkeys(items[list(corpora.predictions.unparsed)].tolist(), "The answer could not be read.")
        if (is_unanswered := corpora.predictions.is_unanswered) is not None:
            failures |= dict.fromkeys(items[is_unanswered].tolist(), "There was no answer.")
    return _ScoredGroup(items, paired, failures)


def _compute_item_scores(paired: PairedEntities, scheme: str) -> Array:
    """Return each item's F1 or F-beta, or 1 for an item with no entities at all."""
    sentences = paired.entities.sentences()
    item_count = len(paired.entities.item_bounds) - 1
    # The measures are the credit and the number of the references and of the predictions.
    by_state = MEASURES_OF_STATE[:, scheme_number(scheme), SCORED].T  # [measure, state]
    by_entity = by_state.take(paired.states, axis=1)  # [measure, entity]
    by_item = np.array([np.bincount(sentences, measure, item_count) for measure in by_entity], float)  # [measure, item]
    f_scores = scores_of(by_item.T, paired.options.beta)[-1]  # the last score is F-beta if there is a beta, or else F1
    return np.where(by_item.any(axis=0), f_scores, 1.0)


def _list_errors(paired: PairedEntities, scheme: str) -> list[ErrorRow]:
    """List the errors for the feedback. They are whole entities even in token mode, which helps a model more."""
    with collect_warnings():
        if paired.options.mode == "token":
            with suppress(InputError):  # If too many whole entities overlap, list single tokens instead.
                evaluation = evaluate_alignment(paired.alignment, dataclasses.replace(paired.options, mode="span"))
                return ErrorAnalysis(evaluation, "strict")  # Only strict lists every error that lowers a token score.
        return ErrorAnalysis(count_paired(paired), scheme)


def _write_feedback(errors: list[ErrorRow]) -> str:
    """Write one item's feedback, which names the first few errors and counts the rest."""
    if not errors:
        return "No errors."
    named = list(Counter(map(_describe_error, errors)).items())[:MAX_ERRORS]
    sentence = "; ".join(clause if times == 1 else f"{clause} ({times:,} times)" for clause, times in named)
    unnamed = len(errors) - sum(times for _, times in named)
    return f"{sentence[0].upper()}{sentence[1:]}." + (f" Further errors: {unnamed:,}." if unnamed else "")


def _describe_error(error: ErrorRow) -> str:
    """Write the clause of the feedback that describes one error."""
    expected = _describe_entity(error.reference_type, error.reference_text, error.reference_start, error.reference_end)
    predicted_entity = _describe_entity(
        error.prediction_type, error.prediction_text, error.prediction_start, error.prediction_end
    )
    if error.kind == "missed":
        return f"missed {expected}"
    remark = ", which is not in the text" if error.made_up else ""
    if error.kind == "spurious":
        return f"wrongly added {predicted_entity}{remark}"
    return (
        f"gave {predicted_entity}{remark}, instead of {expected}"
        if remark
        else f"gave {predicted_entity} instead of {expected}"
    )


def _describe_entity(entity_type: str | None, text: str | None, start: int | None, end: int | None) -> str:
    """Write an entity as "'Oslo' (LOC)", or as "positions 0 to 4 (LOC)" if its text is not known."""
    name = f"positions {start} to {end}" if text is None and start is not None else quoted(text or "")
    escaped_type = quoted(entity_type)[1:-1]  # without the quotation marks
    return f"{name} ({escaped_type})"
