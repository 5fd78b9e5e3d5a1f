"""The steps in order: line up, select, pair, count. Every analysis is a function of the `Evaluation` that they give."""

from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.alignment import Alignment, align_corpora, align_tags
from ner_schemes.align.batches import Batch, read_batch
from ner_schemes.align.joining import Corpora, Sides
from ner_schemes.align.resolving import no_score
from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import Corpus, located, with_span_options
from ner_schemes.corpus.decoding import Decoded, Names, read_tag
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.labels import LabelBatch, split_labels
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import PREDICTIONS, InputError, Setting, warn
from ner_schemes.options import CHARACTER, DEFAULTS, POSITION, SCORE_OPTIONS, WORD, Options, ScoringKeywords
from ner_schemes.scoring.counts import NO_INPUT, Counts, add_up
from ner_schemes.scoring.coverage import STATE_OF_STATUS, Coverage, Redaction
from ner_schemes.scoring.failures import count_failures, find_entities_not_in_text, warn_about_failures
from ner_schemes.scoring.intervals import SentenceCounts
from ner_schemes.scoring.pairing import OUTCOMES, Pairing, pair
from ner_schemes.scoring.result import Scores
from ner_schemes.scoring.schemes import STATES
from ner_schemes.scoring.selection import in_scoring_units, selected_entities
from ner_schemes.scoring.type_checks import notice_short_ends, suggested_type_map

_TOKENS_AT_ONCE = 65_536  # the arrays of a larger part fall out of the processor's cache


class Evaluation(NamedTuple):
    """Two sides with all that scoring found."""

    alignment: Alignment  # the corpora, their unit and words, and all their entities
    options: Options
    entities: EntityTable  # as they are scored: of the chosen types, and in token mode one for each position
    pairing: Pairing
    states: Array  # for each of `entities`
    counts: Counts
    made_up: EntityTable | None  # the whole predictions that the text lacks; None where that cannot be, or be told

    def check(self) -> None:
        """Check the type names as `Counts.check` does, but with a suggested map, and warn of failed predictions."""
        self.counts.check(self.suggested_type_map)
        sides = self.alignment.sides
        warn_about_failures(self.counts.extra_counts, None if sides is None else sides.predictions)

    def suggested_type_map(self) -> dict[str, str] | None:
        return suggested_type_map(self.entities, self.counts.written_types, self.options)

    def unwidened(self) -> Alignment:
        """Token mode lets a span stand for all of a token that it touches, but the rest of that token still shows."""
        return self.alignment.unwidened or self.alignment


@document_arguments(SCORE_OPTIONS)
def score(
    *,
    predictions: Annotations | None = None,
    references: Annotations | None = None,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ScoringKeywords],
) -> Scores:
    """Score predictions against references under the four SemEval-2013 schemes.

    This gives the same result as the metric's `compute`, without importing `evaluate`.

    Returns:
        A dict with these keys.

            - `overall_precision`, `overall_recall`, `overall_f1`: The strict micro averages, as seqeval gives them.
              Each also exists with the suffix `_macro`.
            - `overall_accuracy`: The share of correct tags. It is present only when tags are compared with tags.
            - `strict`, `exact`, `partial`, `ent_type`: For each scheme, the counts `correct`, `incorrect`, `partial`,
              `missed`, `spurious`, `possible` and `actual`, and the scores `precision`, `recall` and `f1`. The scores
              also exist with the suffixes `_macro` and `_weighted`.
            - `per_type`: The same counts and scores for each entity type and scheme.
            - `coverage`: With the option `coverage`, how many references are `covered`, `partly` covered and
              `exposed`, with a `recall` and a `precision`.
            - `unanswered`, `unparsed`, `not_in_text`, `discarded`: The counts of failed predictions, where they apply.
            - `resample`: With confidence intervals, whether each "sentence" or each "document" was one unit.
            - `signature`: The settings and the version, to quote beside a score.

    Raises:
        InputError: If the input is invalid or ambiguous, or an option is unknown.

    Examples:
        >>> result = score(predictions=[["O", "B-LOC"]], references=[["B-LOC", "I-LOC"]])
        >>> result["strict"]["f1"], result["partial"]["f1"], result["ent_type"]["f1"]
        (0.0, 0.5, 1.0)

    See Also:
        `errors` lists the errors behind a score, `compare` tests two systems, and `count` scores data in shards.
    """
    counts = count(
        predictions=predictions, references=references, texts=texts, tokens=tokens, documents=documents, **options
    )
    return cast(Scores, counts.scores()) if counts.options.flat else Scores(counts.scores())


def count(
    *,
    predictions: Annotations | None = None,
    references: Annotations | None = None,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ScoringKeywords],
) -> Counts:
    """Counts one shard, which may be empty.

    Args:
        predictions, references, texts, tokens, documents, options: as for `score`.

    Returns:
        Counts that pickle, and add with `+`.

    Raises:
        InputError: as `score` does.

    >>> first = count(predictions=[["B-PER"]], references=[["B-PER"]])
    >>> second = count(predictions=[["O"]], references=[["B-LOC"]])
    >>> (first + second).scores()["overall_recall"]
    0.5
    """
    settings = DEFAULTS.updated(**options)
    if predictions is None and references is None:
        raise InputError(NO_INPUT)
    return count_batches([read_batch(predictions, references, texts, tokens, documents)], settings)


def count_batches(batches: Sequence[Batch], options: Options) -> Counts:
    if not batches:
        raise InputError(NO_INPUT)
    sides = (side for batch in batches if isinstance(batch, Sides) for side in batch.sides.items())
    if len(batches) > 1 and any(_has_mentions(corpus, side, options) for side, corpus in sides):
        options = options.updated(match=options.match or "words")
    parts: list[Counts] = []
    for batch in batches:
        try:
            for part in split_labels(batch, _TOKENS_AT_ONCE) if isinstance(batch, LabelBatch) else [batch]:
                evaluation = evaluate_batch(part, options)
                parts.append(evaluation.counts)
        except InputError as error:
            if error.sentence is None:
                raise
            raise error.moved(sentence=error.sentence + sum(part.sentences for part in parts)) from None
    counts = add_up(parts)
    sides_of_only_batch = evaluation.alignment.sides if len(parts) == 1 else None
    warn_about_failures(counts.extra_counts, None if sides_of_only_batch is None else sides_of_only_batch.predictions)
    return counts


def _has_mentions(corpus: Corpus, side: str, options: Options) -> bool:
    with suppress(InputError):  # scoring the batch raises it again, with the sentence's number among all
        return (with_span_options(corpus, side, options) if options.span_keys else corpus).has_mentions
    return False


def evaluation_of(batch: Batch, options: Options) -> Evaluation:
    """Of a whole corpus, so with the checks on its type names."""
    evaluation = evaluate_batch(batch, options)
    evaluation.check()
    return evaluation


def evaluate_batch(batch: Batch, options: Options) -> Evaluation:
    if isinstance(batch, Sides):
        return evaluated(align_for_scoring(batch.sides, options), options)
    if options.compares_words:
        raise InputError("Bare tags have no words to compare. Give ", Setting("texts"), " or ", Setting("tokens"), ".")
    if options.min_score is not None:
        raise InputError(*no_score(), side=PREDICTIONS)
    return _paired(align_tags(batch, options), options)


def align_for_scoring(corpora: Corpora, options: Options) -> Alignment:
    """Any number of sides, as the scoring options have them lined up."""
    if options.match == POSITION and options.compares_words:
        problem = Setting("repeats"), " is about the same words, and ", Setting("match"), " asks for positions."
        raise InputError(*problem, " Leave one out.")
    by_token, widens = options.mode == "token", options.alignment_mode == "expand"
    alignment = align_corpora(corpora, options, by_token=by_token, widens=widens, by_words=options.compares_words)
    if by_token and alignment.unit == CHARACTER:
        warn("The references have no tokens, so token mode scores every character.")
    return alignment


def evaluated(two_sides: Alignment, options: Options) -> Evaluation:
    """Of more sides, take two with `select_two`."""
    with located(two_sides.corpora):
        return _paired(two_sides, options)


def match(selected: EntityTable, options: Options) -> tuple[EntityTable, Pairing, Array]:
    """The entities as they are scored, their pairing, and the state that each is left in."""
    entities = in_scoring_units(selected, options)
    pairing = pair(entities, options.min_overlap)
    states = pairing.outcome.copy()
    states[entities.references :] += OUTCOMES
    return entities, pairing, states


def tallied(alignment: Alignment, entities: EntityTable, states: Array, options: Options) -> Counts:
    """The entities' states, counted under their types."""
    tally = np.bincount(entities.type * STATES + states, minlength=len(entities.types) * STATES)
    return Counts(
        options,
        sentences=len(entities.offsets) - 1,
        unit=(alignment.unit or "unstated") if options.depends_on_unit or alignment.unit == WORD else None,
        types=entities.types,
        tally=tally.reshape(len(entities.types), STATES),
        by_sentence=None if options.confidence_level is None else _by_sentence(alignment, entities, states),
    )


def _paired(alignment: Alignment, options: Options) -> Evaluation:
    selected = selected_entities(alignment, options)
    entities, pairing, states = match(selected, options)
    counts = tallied(alignment, entities, states, options)
    made_up = find_entities_not_in_text(alignment, selected, options)
    evaluation = Evaluation(alignment, options, entities, pairing, states, counts, made_up)
    counts.written_types = written_types(alignment.entities, options)
    notice_short_ends(alignment, entities, pairing)
    counts.extra_counts = count_failures(alignment, made_up, options)
    if decoded := alignment.decoded:
        counts.tokens, counts.correct_tokens = decoded.batch.size, _correct_tokens(decoded, options)
    if options.coverage:
        counts.coverage = coverage_counts(evaluation, Redaction(evaluation.unwidened(), options).coverage())
    return evaluation


def coverage_counts(evaluation: Evaluation, coverage: Coverage) -> Counts:
    states = STATE_OF_STATUS[coverage.status]
    counts = tallied(evaluation.unwidened(), coverage.references, states, evaluation.options.nested())
    counts.extra_counts = {"predicted": coverage.predicted, "in_references": coverage.in_references}
    return counts


def written_types(entities: EntityTable, options: Options) -> frozenset[str]:
    if not (options.entity_types or options.type_map or options.min_scores):
        return frozenset()
    return frozenset(entities.types[number] for number in np.bincount(entities.type).nonzero()[0])


def _correct_tokens(decoded: Decoded, options: Options) -> int:
    references, predictions = decoded.codes
    unlike, meaning = (references != predictions).nonzero()[0], _meanings(decoded.tags, options)
    wrong = meaning.take(references.take(unlike)) != meaning.take(predictions.take(unlike))
    return len(references) - int(np.count_nonzero(wrong))


@lru_cache(maxsize=64)
def _meanings(tags: Names, options: Options) -> Array:
    """A number for each tag, equal for those that accuracy counts as the same."""
    read = [read_tag(tag, options) for tag in tags]
    names = options.final_types(tag.type if tag and tag.type else "O" for tag in read)
    prefixes = [tag.prefix if tag and name and options.mode == "span" else "" for tag, name in zip(read, names)]
    return encode(list(zip(names, prefixes)), new_vocabulary())


def _by_sentence(alignment: Alignment, entities: EntityTable, states: Array) -> SentenceCounts:
    count = len(entities.offsets) - 1
    sides = alignment.sides
    documents = (sides.references.documents if sides else None) or (None,) * count
    return SentenceCounts(entities.sentences().astype(np.int64), entities.type.astype(np.int32), states, documents)
