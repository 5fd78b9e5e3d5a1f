"""A score and a line of feedback for each item, for training or tuning a model on.

Items are scored together, for speed. They part where one could change how another is read, and where one fails.
"""

import dataclasses
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.batches import Batch, read_batch
from ner_schemes.align.joining import Sides, join
from ner_schemes.align.resolving import resolve
from ner_schemes.analysis.error_analysis import ErrorAnalysis, Mistake
from ner_schemes.arrays import Array
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens, listed, unwrap
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.labels import LabelBatch, holds_labels, tokens_and_tags
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.values import as_plain, has_fields
from ner_schemes.formats.answers.api_responses import is_envelope
from ner_schemes.formats.answers.read_answers import read_answers
from ner_schemes.messages import (
    PREDICTIONS,
    REFERENCES,
    InputError,
    Message,
    Setting,
    collect_warnings,
    quoted,
)
from ner_schemes.options import DEFAULTS, Options, ScoringKeywords
from ner_schemes.result_types import Displayed
from ner_schemes.scoring.evaluation import Evaluation, evaluate_batch, evaluated
from ner_schemes.scoring.schemes import MEASURES_OF_STATE, SCORED, scheme_number, scores_of
from ner_schemes.scoring.type_checks import check_for_slips

MAX_MISTAKES, MAX_FEEDBACK = 5, 1500  # in one item's feedback: mistakes that it names, and characters
_RAW = "a raw answer"


class _Part(NamedTuple):
    items: Array
    evaluation: Evaluation | None
    unread: dict[int, str]  # for each item that scores 0 unseen, why


class ItemScores(Displayed):
    """What `score_each` returns, in the order of the references.

    Attributes:
        scores: each item's F1, or F-beta.
        unread: by index, why an item scores 0 without being compared.
    """

    def __init__(self, parts: list[_Part], scheme: str) -> None:
        self._parts, self.scheme = parts, scheme
        self.unread = dict(sorted(each for part in parts for each in part.unread.items()))
        scores = np.zeros(sum(len(part.items) for part in parts))
        for items, evaluation, _ in parts:
            scores[items] = _scores_of_items(evaluation, scheme) if evaluation else 0
        scores[list(self.unread)] = 0
        self.scores: list[float] = scores.tolist()

    @cached_property
    def feedback(self) -> list[str]:
        """For each item, a sentence or two on what was missed, wrong or made up."""
        mistakes: list[list[Mistake]] = [[] for _ in self.scores]
        for items, evaluation, _ in self._parts:
            for mistake in _mistakes(evaluation, self.scheme) if evaluation else ():
                if self.scores[item := items[mistake.sentence]] < 1:
                    mistakes[item].append(mistake)
        return [(self.unread.get(item) or _feedback(own))[:MAX_FEEDBACK] for item, own in enumerate(mistakes)]

    def __repr__(self) -> str:
        mean = sum(self.scores) / (len(self.scores) or 1)
        return f"<{len(self.scores):,} {self.scheme} scores with a mean of {mean:.4f}; unread: {len(self.unread):,}>"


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
    """Scores each item by itself, as a reward or as a metric for one example. It gives no notices.

    Args:
        predictions, references, texts, tokens, documents, options: as for `score`. A prediction may also be a raw
            answer, as `read_answers` takes it.
        scheme: the scheme whose F1 is the score. With `beta` it is F-beta.

    Returns:
        The `scores` and their `feedback`. An item with no entities on either side scores 1. One with no answer, or
        whose prediction cannot be read, scores 0.

    Raises:
        InputError: for a fault in the references or the options, or words or a unit that the call should have given.

    >>> each = score_each(predictions=[[("Oslo", "ORG")], []], references=[[("Oslo", "LOC")], []])
    >>> each.scores, each.feedback
    ([0.0, 1.0], ["Gave 'Oslo' (ORG) instead of 'Oslo' (LOC).", 'No mistakes.'])
    """
    scheme_number(scheme)
    settings = dataclasses.replace(DEFAULTS.updated(**options), flat=False, coverage=False, confidence_level=None)
    with collect_warnings():
        parts = _parts(_opened(predictions), _opened(references), (texts, tokens, documents), settings)
    if settings.entity_types or settings.type_map or settings.min_scores:
        tables = [part.evaluation.alignment.entities for part in parts if part.evaluation]
        check_for_slips({name for table in tables for name in table.type_names(table.rows_of(0))}, settings)
    return ItemScores(parts, scheme)


def _opened(side: Any) -> Any:
    """In a form that can be read more than once."""
    return list(side) if isinstance(side, Iterator) else adopted(side)


def _parts(predictions: Any, references: Any, words: tuple[Any, Any, Any], options: Options) -> list[_Part]:
    is_bare = isinstance(predictions, list) and isinstance(references, list) and all(each is None for each in words)
    if is_bare and holds_labels(row for row in predictions if isinstance(row, list)):
        with suppress(InputError):  # bare tags need no corpus, unless some are at fault
            if isinstance(batch := read_batch(predictions, references), LabelBatch):
                return [_part(batch, options)]
    try:
        given = predictions if isinstance(predictions, Corpus) else unwrap(predictions, PREDICTIONS)
    except (InputError, RecursionError):
        given = listed(predictions, PREDICTIONS)
    if isinstance(given, list) and not (isinstance(references, Corpus) and len(references) != len(given)):
        return _Items(read_batch([[]] * len(given), references, *words), given, options).parts()
    sides = read_batch(as_corpus(given, PREDICTIONS), references, *words)
    return _Items(sides, None, options).parts()


class _Items:
    """Two sides that can be scored in parts. `rows` are predictions that are not yet known to make a corpus."""

    def __init__(self, sides: Batch, rows: list[Any] | None, options: Options) -> None:
        assert isinstance(sides, Sides)
        if rows is not None:  # numbered, since joining leaves out the items that an annotator turned down
            sides = sides._replace(predictions=sides.predictions.replaced(lines=np.arange(len(rows))))
        self._sides, self._options = Sides(**join(sides.sides, options)), options
        kept = self._sides.predictions.lines
        self._rows = None if rows is None or kept is None else [rows[item] for item in kept.tolist()]

    def parts(self) -> list[_Part]:
        references, predictions = self._sides
        if len(references) != len(predictions):  # with other sentence breaks, no prediction is one item's own
            return [_part(self._sides, self._options)]
        return [part for items, is_raw in self._groups() for part in self._scored(np.array(items, np.int64), is_raw)]

    def _groups(self) -> list[tuple[list[int], bool]]:
        """Items that are written alike: one mention would have all spans compared by their words, for instance."""
        references, predictions = self._sides
        if self._rows is None and (predictions.unread_answers is not None or predictions.tags is not None):
            forms: list[object] = [None if predictions.unread_answers is None else _RAW] * len(predictions)
        else:
            forms = list(map(_form, predictions if self._rows is None else self._rows))
        is_mixed = references.has_mentions and references.spans is not None and len(references.spans.start)
        groups: dict[tuple[object, object], list[int]] = {}
        for item, form in enumerate(forms):
            groups.setdefault((form, _form(references[item]) if is_mixed else None), []).append(item)
        return [(items, form == _RAW) for (form, _), items in groups.items()]

    def _scored(self, items: Array, is_raw: bool) -> Iterator[_Part]:
        """Halves the items until each fault is alone."""
        options = self._options
        if is_raw and options.match is None:  # even where no answer holds a mention
            options = dataclasses.replace(options, match="words")
        try:
            yield _part(self._batch(items, is_raw), options, items)
        except InputError as error:
            if self._is_callers(error, is_raw):
                raise error.moved(sentence=None if error.sentence is None else int(items[error.sentence])) from None
            if len(items) == 1:
                yield _Part(items, None, {int(items[0]): f"This cannot be scored: {Message.worded(error, str)}"})
            else:
                for half in np.array_split(items, 2):
                    yield from self._scored(half, is_raw)

    def _is_callers(self, error: InputError, is_raw: bool) -> bool:
        """A model's fault is at some item. The caller's is about a whole side, a reference, or an option's needs."""
        tags = self._checked_references.tags
        if Setting("id2label") in error.settings:
            are_ids = self._rows is None or (tags is not None and all(map(_are_ids, self._rows, tags.lengths)))
            return are_ids and (self._options.id2label is None or error.position is None)
        if Setting("min_score") in error.settings:
            return not is_raw
        return error.sentence is None or (error.side == REFERENCES and error.position is not None)

    def _batch(self, items: Array, is_raw: bool) -> Batch:
        references, predictions = self._sides
        if len(items) < len(references):
            references, predictions = _taken(self._checked_references, items), _taken(predictions, items)
        if self._rows is None:
            return Sides(references, predictions)
        rows = [self._rows[item] for item in items.tolist()]
        if is_raw:
            return Sides(references, read_answers(rows, references.plain_texts))
        try:
            return read_batch(rows, references, predictions.texts, predictions.tokens)
        except RecursionError:
            raise InputError("it is nested too deeply.", side=PREDICTIONS, sentence=0) from None

    @cached_property
    def _checked_references(self) -> Corpus:
        """Scored against nothing, which raises for a fault of their own, and with the unit that they show together."""
        references, predictions = self._sides
        nothing = Corpus([[]] * len(predictions), predictions.texts, predictions.tokens)
        alignment = evaluate_batch(Sides(references.replaced(ids=None, meta=None), nothing), self._options).alignment
        unit, *others = resolve(alignment.corpora, self._options)[REFERENCES]
        has_own_proof = references.spans is not None and references.spans.words is not None
        return references if others or has_own_proof else references.with_unit(unit)


def _taken(corpus: Corpus, items: Array) -> Corpus:
    """To be read as if there were no others. They are joined already, and may be perfect without being a copy."""
    part = corpus.take(items).replaced(ids=None, meta=None).with_origin(other_fields=(), rival_fields=())
    if not isinstance(part.annotations, SpanTable) or not part.annotations.options or part.unread_answers is not None:
        return part
    return part.replaced(annotations=dataclasses.replace(part.annotations, is_read=False))


def _are_ids(row: Any, tokens: int) -> bool:
    return isinstance(row, list) and len(row) == tokens and all(isinstance(each, int) for each in row)


def _form(prediction: Any) -> object:
    """All that decides how an item is read, besides its words."""
    first = prediction[:1] if isinstance(prediction, list) else prediction
    try:
        if isinstance(prediction, str | None) or is_envelope(as_plain(first)):
            return _RAW
        row = prediction if isinstance(prediction, list) else unwrap([prediction], PREDICTIONS)[0]
    except (InputError, RecursionError):
        return InputError
    if not isinstance(row, list | tuple):
        return type(row)
    return frozenset(map(_shape, row)), tokens_and_tags([list(row)]) is None


def _shape(span: Any) -> object:
    plain = as_plain(span) if has_fields(span) else span
    if isinstance(plain, dict):
        return frozenset(zip(plain, map(type, plain.values())))
    return tuple(map(type, plain)) if isinstance(plain, list | tuple) else type(plain)


def _part(batch: Batch, options: Options, items: Array | None = None) -> _Part:
    evaluation = evaluate_batch(batch, options)
    items, unread = np.arange(evaluation.counts.sentences) if items is None else items, {}
    if (sides := evaluation.alignment.sides) and len(sides.predictions) == len(items):
        unread = dict.fromkeys(items[list(sides.predictions.unparsed)].tolist(), "The answer could not be read.")
        if sides.predictions.is_unanswered is not None:
            unread |= dict.fromkeys(items[sides.predictions.is_unanswered].tolist(), "There was no answer.")
    return _Part(items, evaluation, unread)


def _scores_of_items(evaluation: Evaluation, scheme: str) -> Array:
    sentences, count = evaluation.entities.sentences(), evaluation.counts.sentences
    added = MEASURES_OF_STATE[:, scheme_number(scheme), SCORED].T.take(evaluation.states, axis=1)  # [measure, entity]
    measures = np.array([np.bincount(sentences, each, count) for each in added], float)
    return np.where(measures.any(axis=0), scores_of(measures.T, evaluation.options.beta)[-1], 1.0)


def _mistakes(evaluation: Evaluation, scheme: str) -> list[Mistake]:
    """Of whole entities, since a list of single positions tells a model little."""
    if evaluation.options.mode == "token":
        with collect_warnings(), suppress(InputError):  # whole entities may tangle where positions did not
            evaluation = evaluated(evaluation.alignment, dataclasses.replace(evaluation.options, mode="span"))
            scheme = "strict"  # any other would hide differences that cost positions
    return ErrorAnalysis(evaluation, scheme)


def _feedback(mistakes: list[Mistake]) -> str:
    if not mistakes:
        return "No mistakes."
    named = list(Counter(map(_clause, mistakes)).items())[:MAX_MISTAKES]
    sentence = "; ".join(clause if times == 1 else f"{clause} {times:,} times" for clause, times in named)
    left = len(mistakes) - sum(times for _, times in named)
    return f"{sentence[0].upper()}{sentence[1:]}." + (f" Further mistakes: {left:,}." if left else "")


def _clause(row: Mistake) -> str:
    expected = _named(row.reference_type, row.reference_text, row.reference_start, row.reference_end)
    given = _named(row.prediction_type, row.prediction_text, row.prediction_start, row.prediction_end)
    if row.kind == "missed":
        return f"missed {expected}"
    if row.kind == "spurious":
        return f"{'made up' if row.made_up else 'wrongly added'} {given}"
    return f"{'made up' if row.made_up else 'gave'} {given} instead of {expected}"


def _named(entity_type: str | None, words: str | None, start: int | None, end: int | None) -> str:
    what = f"positions {start} to {end}" if words is None and start is not None else quoted(words or "")
    return f"{what} ({quoted(entity_type)[1:-1]})"
