"""Scores for slices of the entities, such as long ones or those never seen in training."""

import os
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.alignment import Alignment
from ner_schemes.align.batches import read_batch
from ner_schemes.align.joining import accepted
from ner_schemes.align.mentions import by_sentence, in_token_breaks
from ner_schemes.align.single_corpus import entities_of
from ner_schemes.analysis.entity_rows import words_of_entities
from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens, listed
from ner_schemes.corpus.corpus import as_corpus
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.items import Fields
from ner_schemes.corpus.text_line import TextLine
from ner_schemes.corpus.word_splitting import words_as_written, words_of
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import read_side
from ner_schemes.messages import REFERENCES, InputError, Setting, quoted
from ner_schemes.options import CHARACTER, DEFAULTS, TOKEN, ScoringKeywords
from ner_schemes.result_types import ResultDict
from ner_schemes.scoring.coverage import Coverage, Redaction
from ner_schemes.scoring.evaluation import Evaluation, coverage_counts, evaluation_of, tallied
from ner_schemes.scoring.failures import failures_in
from ner_schemes.scoring.result import Result, TypeScores

Slices = tuple[Array, Sequence[str]]  # an index for each entity, and the names
LENGTH_RANGES = 4
_READ_AS_SCORED = ("tag_format", "suffix", "id2label")  # the options that a training file takes


class Breakdown(ResultDict):
    """What `breakdown` returns."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["slices"]) -> dict[str, TypeScores]: ...
        @overload
        def __getitem__(self, key: Literal["by", "resample", "signature"]) -> str: ...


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
    """Scores slices as types are scored: after pairing, with each entity under its own slice.

    Args:
        predictions, references, texts, tokens, documents, options: as for `score`. `confidence_level` is 0.95 unless
            it is given, and None leaves the intervals out.
        by: "entity_length", "sentence_length", "seen", "shape", the name of a field of the items, or a list with a
            value for each item.
        train: for "seen": the training data, as a corpus with words or a path.

    Returns:
        Under "slices", each slice that holds an entity, with a row for each scheme as in `per_type`.

    Raises:
        InputError: as `score` does, and where the slices need words or a field that the corpora lack.

    >>> tags = [["B-X", "O", "B-X", "I-X"]]
    >>> slices = breakdown(predictions=[["B-X", "O", "O", "O"]], references=tags, by="entity_length")["slices"]
    >>> {name: row["strict"]["recall"] for name, row in slices.items()}
    {'1': 1.0, '2': 0.0}
    """
    settings = DEFAULTS.updated(**{"confidence_level": 0.95, **options}).nested()
    expected = as_corpus(references, REFERENCES)
    if not isinstance(by, str):
        values = listed(by, "by")
        if len(values) != len(expected):
            raise InputError(
                Setting("by"), f" has {len(values):,} values for {len(expected):,} sentences. Give one for each."
            )
        if lacking := [index for index, value in enumerate(values) if value is None]:
            raise InputError(Setting("by"), f" has None for sentence {lacking[0]}. Give every sentence a value.")
        fields = expected.meta or Fields.of_columns({}, len(values))
        expected, by = expected.replaced(meta=fields.with_column("value", values)), "value"
    return breakdown_of(evaluation_of(read_batch(predictions, expected, texts, tokens, documents), settings), by, train)


def breakdown_of(evaluation: Evaluation, by: str, train: Annotations | Source | None = None) -> Breakdown:
    return _scored(evaluation, by, *_slices(evaluation, by, train))


def built_in_breakdowns(evaluation: Evaluation) -> Iterator[Breakdown]:
    """Those that the data allows, and that part the entities into more than one slice."""
    for by in BUILT_IN:
        try:
            slice_of, names = _slices(evaluation, by, None)
        except InputError:  # the data lacks the words or positions that it needs
            continue
        if np.count_nonzero(np.bincount(slice_of)) > 1:
            yield _scored(evaluation, by, slice_of, names)


def _slices(evaluation: Evaluation, by: str, train: Annotations | Source | None) -> Slices:
    if (train is not None) != (by == "seen"):
        raise InputError(Setting("by", "seen"), " and ", Setting("train"), " go together. Give both or neither.")
    if by in ("entity_length", "seen", "shape") and evaluation.options.mode == "token":
        raise InputError(Setting("by", by), " is about whole entities. Leave out ", Setting("mode", "token"), ".")
    if by == "seen":
        return _seen(evaluation, train)
    return BUILT_IN[by](evaluation) if by in BUILT_IN else _by_field(evaluation, by)


def _scored(evaluation: Evaluation, by: str, slice_of: Array, names: Sequence[str]) -> Breakdown:
    entities = evaluation.entities._replace(type=slice_of.astype(np.int64), types=tuple(names))
    counts = tallied(evaluation.alignment, entities, evaluation.states, evaluation.options)
    if evaluation.options.coverage:
        counts.coverage = coverage_counts(evaluation, _sliced_coverage(evaluation, entities))
    result = counts.unchecked_scores()
    stated: Result = {key: result[key] for key in ("resample", "signature") if key in result}
    return Breakdown(by=by, slices=result["per_type"], **failures_in(evaluation.counts.extra_counts), **stated)


def _sliced_coverage(evaluation: Evaluation, sliced: EntityTable) -> Coverage:
    """With each reference under its slice. In token mode those are whole sentences."""

    def keys(entities: EntityTable) -> Array:
        rows = entities.rows_of(0)
        if evaluation.options.mode == "token":
            return entities.sentences(rows)
        return rows if entities.input_row is None else entities.input_row[rows]

    coverage = Redaction(evaluation.unwidened(), evaluation.options).coverage()
    own, wanted = keys(sliced), keys(coverage.references)
    order = own.argsort()
    slices = sliced.type[order[own.searchsorted(wanted, sorter=order)]]
    return coverage._replace(references=coverage.references._replace(type=slices, types=sliced.types))


def _entity_length(evaluation: Evaluation) -> Slices:
    alignment, entities = evaluation.alignment, evaluation.entities
    rows, is_placed = np.arange(len(entities.start)), entities.is_placed()
    tokens = alignment.sides and alignment.sides.references.tokens
    if alignment.unit == TOKEN or entities.wordings is not None:
        lengths = entities.sizes(rows)
        if tokens and entities.wordings is not None:
            wordings = entities.wordings_of(rows)
            for sentence, own in by_sentence(entities.sentences(), rows):
                taken = [count for _, count in in_token_breaks([wordings[row] for row in own], tokens[sentence])]
                lengths[own] = np.where(taken, taken, lengths[own])
    else:
        lengths = _word_counts(_words(alignment, entities, rows, "entity_length"))
        if tokens and alignment.unit == CHARACTER and alignment.sentences is not None:
            first, last = TextLine(alignment.sentences).token_bounds(tokens, REFERENCES)
            counts, start, end = entities.pieces(rows[is_placed])
            touched = first.searchsorted(end) - last.searchsorted(start, "right")
            lengths[is_placed] = np.bincount(np.arange(len(counts)).repeat(counts), touched, len(counts))
    return lengths.clip(1, 4) - 1, ("1", "2", "3", "4+")


def _sentence_length(evaluation: Evaluation) -> Slices:
    alignment, entities = evaluation.alignment, evaluation.entities
    references = alignment.sides.references if alignment.sides else None
    if alignment.unit == TOKEN and (alignment.decoded is not None or alignment.sentences is not None):
        lengths = np.diff(entities.offsets)
    elif references is not None and (references.tokens or references.tags):
        lengths = (references.tokens or references.annotations).lengths
    elif alignment.sentences is not None:
        lengths = _word_counts(alignment.sentences)
    else:
        raise _needs_words("sentence_length")
    distinct, copies = np.unique(lengths, return_counts=True)
    # Each range ends at the length that brings it nearest to its share of the sentences.
    shares = len(lengths) * np.arange(1, LENGTH_RANGES + 1) / LENGTH_RANGES
    ends = np.unique(abs(copies.cumsum() - shares[:, None]).argmin(axis=1))
    ranges = zip(distinct[np.append(0, ends[:-1] + 1)].tolist(), distinct[ends].tolist())
    names = [str(low) if low == high else f"{low}-{high}" for low, high in ranges]
    return distinct[ends].searchsorted(lengths)[entities.sentences()], names


def _word_counts(texts: Sequence[str]) -> Array:
    """Most names come at least twice, once on each side, and are parted only once."""
    distinct = new_vocabulary()
    codes = encode(texts, distinct)
    return np.array([len(words_of(text)) for text in distinct], np.int64).take(codes)


def _shape(evaluation: Evaluation) -> Slices:
    entities = evaluation.entities
    if entities.wordings is not None:
        raise InputError(Setting("by", "shape"), " is about positions, and mentions have none.")
    sides = np.split(np.arange(len(entities.start)), [entities.references])
    is_nested = np.concatenate([entities.overlap_each_other(rows) for rows in sides])
    shape = is_nested.astype(np.int64) if entities.shape is None else np.where(entities.shape > 0, 2, is_nested)
    return shape, ("flat", "nested", "discontinuous")


def _seen(evaluation: Evaluation, train: Annotations | Source | None) -> Slices:
    """The unseen slices of Tough Mentions Recall (Tu and Lignos, 2021)."""
    options = evaluation.options.updated(
        unit=None, min_score=None, tag_format="IO" if evaluation.options.has_no_prefixes else None
    )
    if isinstance(train, str | os.PathLike | bytes):
        train = read_side(train, REFERENCES, {name: getattr(options, name) for name in _READ_AS_SCORED})
    alignment, known = entities_of(accepted(as_corpus(train, "train")), options)
    rows = known.rows_of(0)
    trained = set(zip(map(_spelling, _words(alignment, known, rows, "train")), known.type_names(rows)))
    spellings = {spelling for spelling, _ in trained}

    def slice_of(spelling: str, entity_type: str) -> int:
        if (spelling, entity_type) in trained:
            return 0
        return 1 if spelling in spellings else 2

    entities, rows = evaluation.entities, np.arange(len(evaluation.entities.start))
    own = map(_spelling, _words(evaluation.alignment, entities, rows, "seen"))
    slices = list(map(slice_of, own, entities.type_names(rows)))
    return np.array(slices, np.int64), ("seen", "unseen_type", "unseen")


def _by_field(evaluation: Evaluation, name: str) -> Slices:
    sides = evaluation.alignment.sides
    assert sides is not None
    try:
        values = sides.references.field(name)
    except InputError as error:
        try:
            values = sides.predictions.field(name)
        except InputError:
            values = []
        if len(values) != len(sides.references):
            raise InputError(
                *error.args, " Or choose from ", Setting("by"), f" {quoted([*BUILT_IN, 'seen'])}.", place=error.place
            ) from None
    vocabulary = new_vocabulary()
    codes = encode(list(map(str, values)), vocabulary)
    names = sorted(
        vocabulary, key=lambda name: (0, int(name), name) if name.isdecimal() and len(name) < 20 else (1, 0, name)
    )
    return np.argsort([vocabulary[name] for name in names])[codes][evaluation.entities.sentences()], names


def _words(alignment: Alignment, entities: EntityTable, rows: Array, wanted_for: str) -> list[str]:
    words = words_of_entities(alignment, entities, rows)
    if alignment.sentences is None and entities.wordings is None and None in words:
        raise _needs_words(wanted_for)
    return [each or "" for each in words]


def _spelling(words: str) -> str:
    """Tokenisers part the same name in different places, so where the spaces fall does not count."""
    return "".join(words_as_written(words.replace(" … ", " ")))


def _needs_words(wanted_for: str) -> InputError:
    if wanted_for == "train":
        return InputError(Setting("train"), " has no words. Give it as a corpus with texts or tokens.")
    return InputError(
        Setting("by", wanted_for), " needs the words. Give ", Setting("texts"), " or ", Setting("tokens"), "."
    )


BUILT_IN: dict[str, Callable[[Evaluation], Slices]] = {
    "entity_length": _entity_length,
    "sentence_length": _sentence_length,
    "shape": _shape,
}
