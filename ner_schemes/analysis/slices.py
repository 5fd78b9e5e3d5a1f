"""Scores slices of the entities, such as the long ones or those that were never seen in training."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, overload

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.batches import read_batch
from ner_schemes.align.by_text import by_sentence, split_as_tokens
from ner_schemes.align.missing_items import drop_rejected_items
from ner_schemes.align.single_corpus import entities_of
from ner_schemes.analysis.entity_rows import entity_texts
from ner_schemes.arrays import Array, encode, new_vocabulary, owners_of
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens, read_as_list
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.items import Fields
from ner_schemes.corpus.text_line import TextLine
from ner_schemes.corpus.word_splitting import words_as_written, words_of
from ner_schemes.docstrings import document_arguments
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import read_corpus
from ner_schemes.messages import REFERENCES, InputError, Setting, pluralize, quoted
from ner_schemes.options import CHARACTER, DEFAULT_CONFIDENCE_LEVEL, DEFAULTS, SCORE_OPTIONS, TOKEN, ScoringKeywords
from ner_schemes.result_types import ResultDict
from ner_schemes.scoring.coverage import Coverage, Redaction
from ner_schemes.scoring.evaluation import Evaluation, coverage_counts, evaluate_corpus, tally_states
from ner_schemes.scoring.failures import failures_in
from ner_schemes.scoring.result import Result, TypeScores

_SENTENCE_LENGTH_RANGES = 4
_OPTIONS_FOR_TRAINING_FILE = ("tag_format", "suffix", "id2label")


class Slices(NamedTuple):
    """Assigns each entity of an evaluation, reference or prediction, to a slice."""

    slice_of_entity: Array  # indexes into `names`
    names: Sequence[str]


class Breakdown(ResultDict):
    """Holds what `breakdown` returns: a dict with the scores of each slice.

    `breakdown` describes the keys. To restore a result that you saved as JSON, use `Breakdown(json.loads(text))`.
    """

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["slices"]) -> dict[str, TypeScores]: ...
        @overload
        def __getitem__(self, key: Literal["by", "resample", "signature"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["unanswered", "unparsed", "not_in_text", "discarded"]) -> int: ...


@document_arguments(tuple(name for name in SCORE_OPTIONS if name != "flat"))
def breakdown(
    *,
    predictions: Annotations,
    references: Annotations,
    by: str | Keys,
    train: Annotations | Source | None = None,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ScoringKeywords],
) -> Breakdown:
    """Score slices of the data, such as long entities, unseen entities, or the items of each domain.

    The entities are paired first, and each then counts in its own slice, just as it counts under its own type. The
    default `confidence_level` is 0.95. Pass None to leave out the confidence intervals.

    Args:
        by: How to slice. "entity_length" gives entities of 1, 2, 3 and 4+ tokens, or words if there are no tokens.
            "sentence_length" gives four ranges with about equally many items. "shape" gives flat, nested and
            discontinuous entities. "seen" measures train-test overlap, and needs `train`. Any other string names a
            field of the items, such as "domain". You can also pass a list with a value for each item.
        train: The training data, as a path or as a corpus with texts or tokens. An entity is "seen" if its text is an
            entity of the same type there, "unseen_type" if it is only an entity of other types, and otherwise
            "unseen". Letter case counts.

    Returns:
        A dict with these keys.

        - `slices`: For each slice that holds an entity, the counts and scores of each scheme, in the same form as
          `per_type` in the result of `score`.
        - `unanswered`, `unparsed`, `not_in_text`, `discarded`: The counts of failed predictions that apply.
        - `by`, `resample`, `signature`: The settings.

    Raises:
        InputError: If the slices need texts or a field that the corpora lack, or the input is invalid or ambiguous.

    Examples:
        >>> references = [["B-X", "O", "B-X", "I-X"]]
        >>> result = breakdown(predictions=[["B-X", "O", "O", "O"]], references=references, by="entity_length")
        >>> {name: row["strict"]["recall"] for name, row in result["slices"].items()}
        {'1': 1.0, '2': 0.0}

    See Also:
        `errors` lists the errors themselves.
    """
    settings = DEFAULTS.updated(**{"confidence_level": DEFAULT_CONFIDENCE_LEVEL, **options}).nested()
    reference_corpus = as_corpus(references, REFERENCES)
    if not isinstance(by, str):
        reference_corpus = _add_field(reference_corpus, "value", read_as_list(by, "by"))
        by = "value"
    evaluation = evaluate_corpus(read_batch(predictions, reference_corpus, texts, tokens, documents), settings)
    return breakdown_of(evaluation, by, train)


def breakdown_of(evaluation: Evaluation, by: str, train: Annotations | Source | None = None) -> Breakdown:
    """Score the slices of data that has already been evaluated."""
    return _score_slices(evaluation, by, _assign_slices(evaluation, by, train))


def built_in_breakdowns(evaluation: Evaluation) -> Iterator[Breakdown]:
    """Yield each built-in breakdown that the data allows, unless it would put all entities in one slice."""
    for by in BUILT_IN:
        try:
            slices = _assign_slices(evaluation, by, None)
        except InputError:  # the data lacks the texts or positions that this breakdown needs
            continue
        if np.count_nonzero(np.bincount(slices.slice_of_entity)) > 1:
            yield _score_slices(evaluation, by, slices)


def _add_field(corpus: Corpus, name: str, values: Sequence[Any]) -> Corpus:
    """Return the corpus with a new field on its items, which holds the values that the user passed as `by`."""
    if len(values) != len(corpus):
        problem = f" has {pluralize(len(values), 'value')} for {pluralize(len(corpus), 'sentence')}."
        raise InputError(Setting("by"), problem, " Give one value for each sentence.")
    if lacking := [index for index, value in enumerate(values) if value is None]:
        raise InputError(Setting("by"), f" has None for sentence {lacking[0]}. Give every sentence a value.")
    fields = corpus.meta or Fields.of_columns({}, len(values))
    return corpus.replaced(meta=fields.with_column(name, values))


def _assign_slices(evaluation: Evaluation, by: str, train: Annotations | Source | None) -> Slices:
    """Check that `by` fits the other arguments, and assign each entity to its slice."""
    if (train is not None) != (by == "seen"):
        raise InputError(Setting("by", "seen"), " and ", Setting("train"), " go together. Give both or neither.")
    if by in ("entity_length", "seen", "shape") and evaluation.options.mode == "token":
        raise InputError(Setting("by", by), " applies to whole entities. Leave out ", Setting("mode", "token"), ".")
    if by == "seen":
        return _slice_by_seen(evaluation, train)
    return BUILT_IN[by](evaluation) if by in BUILT_IN else _slice_by_field(evaluation, by)


def _score_slices(evaluation: Evaluation, by: str, slices: Slices) -> Breakdown:
    """Count the paired entities again, with each entity's slice in place of its type."""
    entities = evaluation.entities._replace(type=slices.slice_of_entity.astype(np.int64), types=tuple(slices.names))
    counts = tally_states(evaluation.alignment, entities, evaluation.states, evaluation.options)
    if evaluation.options.coverage:
        counts.coverage = coverage_counts(evaluation, _coverage_by_slice(evaluation, entities))
    result = counts.unchecked_scores()
    settings: Result = {key: result[key] for key in ("resample", "signature") if key in result}
    return Breakdown(by=by, slices=result["per_type"], **failures_in(evaluation.counts.extra_counts), **settings)


def _coverage_by_slice(evaluation: Evaluation, sliced: EntityTable) -> Coverage:
    """Compute coverage, with each reference's slice in place of its type.

    Coverage has a separate table of references, so each reference's slice is looked up among the `sliced` entities.
    """

    def keys_of_references(entities: EntityTable) -> Array:
        reference_rows = entities.rows_of(0)
        if evaluation.options.mode == "token":  # in token mode, all entities of an item are in the same slice
            return entities.sentences(reference_rows)
        return reference_rows if entities.input_row is None else entities.input_row[reference_rows]

    coverage = Redaction(evaluation.before_expansion(), evaluation.options).coverage()
    sliced_keys, coverage_keys = keys_of_references(sliced), keys_of_references(coverage.references)
    order = sliced_keys.argsort()
    slices = sliced.type[order[sliced_keys.searchsorted(coverage_keys, sorter=order)]]
    return coverage._replace(references=coverage.references._replace(type=slices, types=sliced.types))


def _slice_by_entity_length(evaluation: Evaluation) -> Slices:
    """Slice the entities by their length: 1, 2, 3, or 4 and more tokens. Words are counted if there are no tokens."""
    alignment, entities = evaluation.alignment, evaluation.entities
    if entities.normalized_texts is not None:
        lengths = _lengths_of_text_only_entities(alignment, entities)
    elif alignment.unit == TOKEN:
        lengths = entities.sizes(np.arange(len(entities.start)))
    else:
        lengths = _lengths_of_character_spans(alignment, entities)
    return Slices(lengths.clip(1, 4) - 1, ("1", "2", "3", "4+"))


def _lengths_of_text_only_entities(alignment: Alignment, entities: EntityTable) -> Array:
    """Count the tokens of each entity's text in its item. If the item lacks the text, count the text's words."""
    rows = np.arange(len(entities.start))
    lengths = entities.sizes(rows)
    if alignment.sides is not None and (tokens := alignment.sides.references.tokens):
        normalized_texts = entities.normalized_texts_of(rows)
        for item, rows_of_item in by_sentence(entities.sentences(), rows):
            found = split_as_tokens([normalized_texts[row] for row in rows_of_item], tokens[item])
            token_counts = [count for _, count in found]
            # A count of 0 means that the item's tokens do not contain the text.
            lengths[rows_of_item] = np.where(token_counts, token_counts, lengths[rows_of_item])
    return lengths


def _lengths_of_character_spans(alignment: Alignment, entities: EntityTable) -> Array:
    """Count the references' tokens that each span touches. If there are no tokens, count the words of its text."""
    rows = np.arange(len(entities.start))
    lengths = _count_words(_require_texts(alignment, entities, rows, _no_text_error("entity_length")))
    tokens = None if alignment.sides is None else alignment.sides.references.tokens
    texts = alignment.sentences if alignment.unit == CHARACTER else None
    if tokens and texts is not None:
        token_start, token_end = TextLine(texts).token_bounds(tokens, REFERENCES)
        is_placed = entities.is_placed()
        fragment_counts, start, end = entities.pieces(rows[is_placed])
        tokens_of_fragments = token_start.searchsorted(end) - token_end.searchsorted(start, "right")
        lengths[is_placed] = np.bincount(owners_of(fragment_counts), tokens_of_fragments, len(fragment_counts))
    return lengths


def _slice_by_sentence_length(evaluation: Evaluation) -> Slices:
    """Split the items into ranges of length that hold about equally many items."""
    lengths = _sentence_lengths(evaluation)
    distinct_lengths, item_counts = np.unique(lengths, return_counts=True)
    # With 100 items, the ranges should end after 25, 50, 75 and 100 items. Each ends at the length nearest to that.
    ideal_ends = len(lengths) * np.arange(1, _SENTENCE_LENGTH_RANGES + 1) / _SENTENCE_LENGTH_RANGES
    ends = np.unique(abs(item_counts.cumsum() - ideal_ends[:, None]).argmin(axis=1))
    # `ends` indexes `distinct_lengths`. Each range starts at the length after the end of the range before it.
    shortest, longest = distinct_lengths[np.append(0, ends[:-1] + 1)], distinct_lengths[ends]
    names = [str(low) if low == high else f"{low}-{high}" for low, high in zip(shortest.tolist(), longest.tolist())]
    return Slices(longest.searchsorted(lengths)[evaluation.entities.sentences()], names)


def _sentence_lengths(evaluation: Evaluation) -> Array:
    """Return each item's length in tokens or, if there are no tokens, in words."""
    alignment = evaluation.alignment
    are_lengths_known = alignment.decoded is not None or alignment.sentences is not None  # from tags or from tokens
    if alignment.unit == TOKEN and are_lengths_known:
        return np.diff(evaluation.entities.item_bounds)
    if alignment.sides is not None:
        references = alignment.sides.references
        if per_token := references.tokens or references.tags:
            return per_token.lengths
    if alignment.sentences is None:
        raise _no_text_error("sentence_length")
    return _count_words(alignment.sentences)


def _count_words(texts: Sequence[str]) -> Array:
    """Count the words of each text. Most entities occur at least twice, so each distinct text is split only once."""
    distinct = new_vocabulary()
    codes = encode(texts, distinct)
    return np.array([len(words_of(text)) for text in distinct], np.int64).take(codes)


def _slice_by_shape(evaluation: Evaluation) -> Slices:
    """Tell flat, nested and discontinuous entities apart. An entity is nested if it overlaps another in its corpus."""
    entities = evaluation.entities
    if entities.normalized_texts is not None:
        problem = " needs positions, and text-only entities have none. To find their positions in the text, use "
        raise InputError(Setting("by", "shape"), problem, Setting("match", "position"), ".")
    names = ("flat", "nested", "discontinuous")
    is_nested = np.concatenate([entities.overlap_each_other(entities.rows_of(corpus)) for corpus in (0, 1)])
    shape = np.where(is_nested, names.index("nested"), names.index("flat"))
    if entities.shape_index is not None:
        shape[entities.shape_index > 0] = names.index("discontinuous")
    return Slices(shape, names)


def _slice_by_seen(evaluation: Evaluation, train: Annotations | Source | None) -> Slices:
    """Tell seen from unseen entities, as Tough Mentions Recall does (Tu and Lignos, 2021)."""
    seen_entities = _read_training_entities(evaluation, train)
    seen_spellings = {spelling for spelling, _ in seen_entities}
    names = ("seen", "unseen_type", "unseen")

    def slice_of(spelling: str, entity_type: str) -> int:
        if (spelling, entity_type) in seen_entities:
            return names.index("seen")
        return names.index("unseen_type" if spelling in seen_spellings else "unseen")

    entities = evaluation.entities
    rows = np.arange(len(entities.start))
    spellings = map(_spelling, _require_texts(evaluation.alignment, entities, rows, _no_text_error("seen")))
    return Slices(np.array(list(map(slice_of, spellings, entities.type_names(rows))), np.int64), names)


def _read_training_entities(evaluation: Evaluation, train: Annotations | Source | None) -> set[tuple[str, str]]:
    """Return the spelling and the type of each entity in the training data."""
    tag_format = "IO" if evaluation.options.has_no_prefixes else None
    options = evaluation.options.updated(unit=None, min_score=None, tag_format=tag_format)
    if isinstance(train, str | os.PathLike | bytes):
        train = read_corpus(train, REFERENCES, {name: getattr(options, name) for name in _OPTIONS_FOR_TRAINING_FILE})
    alignment, entities = entities_of(drop_rejected_items(as_corpus(train, "train")), options)
    rows = entities.rows_of(0)
    no_text = InputError(Setting("train"), " has no text. Give it as a corpus with texts or tokens.")
    return set(zip(map(_spelling, _require_texts(alignment, entities, rows, no_text)), entities.type_names(rows)))


def _slice_by_field(evaluation: Evaluation, name: str) -> Slices:
    """Make a slice for each value of a field. Whole numbers come first in numeric order, and then the other values."""

    def sort_key(value: str) -> tuple[int, int, str]:
        is_number = value.isdecimal() and len(value) < 20  # `int` refuses very long strings of digits
        return (0, int(value), value) if is_number else (1, 0, value)

    values = list(map(str, _read_field(evaluation, name)))
    names = sorted(set(values), key=sort_key)
    slice_of_item = encode(values, {value: index for index, value in enumerate(names)})
    return Slices(slice_of_item[evaluation.entities.sentences()], names)


def _read_field(evaluation: Evaluation, name: str) -> list[Any]:
    """Return each item's value of a field, from the references or else from the predictions."""
    corpora = evaluation.alignment.sides
    assert corpora is not None
    try:
        return corpora.references.field(name)
    except InputError as error:
        with suppress(InputError):  # if the predictions lack the field too, report the error about the references
            if len(values := corpora.predictions.field(name)) == len(corpora.references):
                return values
        advice = " Or set ", Setting("by"), f" to one of {quoted([*BUILT_IN, 'seen'])}."
        raise InputError(*error.args, *advice, place=error.place) from None


def _require_texts(alignment: Alignment, entities: EntityTable, rows: Array, error: InputError) -> list[str]:
    """Return the text of each entity, or raise the given error if some are not known."""
    texts = entity_texts(alignment, entities, rows)
    corpus_has_text = alignment.sentences is not None or entities.normalized_texts is not None
    if not corpus_has_text and None in texts:
        raise error
    return [text or "" for text in texts]


def _spelling(text: str) -> str:
    """Return an entity's text without spaces, because tokenisers split the same name in different places."""
    return "".join(words_as_written(text.replace(" … ", " ")))


def _no_text_error(by: str) -> InputError:
    return InputError(Setting("by", by), " needs the text. Give ", Setting("texts"), " or ", Setting("tokens"), ".")


BUILT_IN: dict[str, Callable[[Evaluation], Slices]] = {
    "entity_length": _slice_by_entity_length,
    "sentence_length": _slice_by_sentence_length,
    "shape": _slice_by_shape,
}
