"""Runs the steps of scoring in order: align the corpora, select entities, pair them and count the outcomes.

The steps produce an `Evaluation`. The scores, and every analysis of them, are computed from it.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np
from typing_extensions import Unpack

from ner_schemes.align.alignment import Alignment, align_corpora, align_tags
from ner_schemes.align.batches import Batch, read_batch
from ner_schemes.align.corpora import Corpora, ReferencesAndPredictions
from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import locate_errors, with_span_options
from ner_schemes.corpus.decoding import Decoded, Names, read_tag
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.labels import LabelBatch, split_labels
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, warn
from ner_schemes.options import CHARACTER, COMPUTE_OPTIONS, DEFAULTS, OUTSIDE, POSITION, WORD, ComputeKeywords, Options
from ner_schemes.scoring.counts import NO_INPUT, Counts, add_up, merge_score_ranges
from ner_schemes.scoring.coverage import STATE_OF_STATUS, Coverage, Redaction
from ner_schemes.scoring.failures import count_failures, find_entities_not_in_text, warn_about_failures
from ner_schemes.scoring.intervals import SentenceCounts
from ner_schemes.scoring.pairing import OUTCOMES, Pairing, pair
from ner_schemes.scoring.result import Scores
from ner_schemes.scoring.schemes import STATES
from ner_schemes.scoring.selection import in_scoring_units, select_entities
from ner_schemes.scoring.type_checks import (
    ScoreRange,
    check_min_score_range,
    check_named_types,
    suggest_type_map,
    warn_about_inclusive_ends,
)

_TOKENS_AT_ONCE = 65_536  # larger batches are split, because their arrays would not fit in the processor's cache


class PairedEntities(NamedTuple):
    """Holds the paired entities before they are counted. The reward functions need nothing more than this."""

    alignment: Alignment
    options: Options
    selected: EntityTable  # the whole entities of the chosen types
    entities: EntityTable  # the entities that are scored; in token mode, one for each position
    pairing: Pairing
    states: Array  # the state of each row of `entities`; see scoring/schemes.py


class Evaluation(NamedTuple):
    """Holds the references and the predictions, with everything that scoring found out about them."""

    alignment: Alignment  # the aligned corpora, with their unit, their texts and all their entities
    options: Options
    entities: EntityTable  # the entities that are scored: the chosen types, and in token mode one for each position
    pairing: Pairing
    states: Array  # the state of each row of `entities`; see scoring/schemes.py
    counts: Counts
    not_in_text: EntityTable | None  # the predictions that the text lacks, or None if that cannot be checked

    def check(self) -> None:
        """Raise an error or warn if the scores would be misleading, and warn about failed predictions.

        Unlike `Counts.check` alone, this has the entities, so a warning about type names can suggest a `type_map`.
        """
        self.counts.check(self.suggested_type_map)
        sides = self.alignment.sides
        warn_about_failures(self.counts.extra_counts, None if sides is None else sides.predictions)

    def suggested_type_map(self) -> dict[str, str] | None:
        return suggest_type_map(self.entities, self.counts.written_types, self.options)

    def before_expansion(self) -> Alignment:
        """Return the alignment from before token mode widened the spans to whole tokens.

        Coverage needs it, because a span that hides only a part of a token leaves the rest of that token visible.
        """
        return self.alignment.before_expansion or self.alignment


@document_arguments(COMPUTE_OPTIONS)
def score(
    *,
    predictions: Annotations | None = None,
    references: Annotations | None = None,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ComputeKeywords],
) -> Scores:
    """Score predictions against references under the four SemEval-2013 schemes.

    This gives the same result as the metric's `compute`, without importing `evaluate`.

    Returns:
        A dict with these keys. With `flat` or `keys`, it is a flat dict of numbers instead.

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
        >>> score(predictions=[["O", "B-LOC"]], references=[["B-LOC", "I-LOC"]], keys=["f1", "LOC_partial_f1"])
        {'f1': 0.0, 'LOC_partial_f1': 0.5}

    See Also:
        `errors` lists the errors behind a score, `compare` tests two systems, and `count` scores data in shards.
    """
    counts = count(
        predictions=predictions, references=references, texts=texts, tokens=tokens, documents=documents, **options
    )
    is_flat = counts.options.flat or counts.options.keys is not None
    return cast(Scores, counts.scores()) if is_flat else Scores(counts.scores())


@document_arguments(COMPUTE_OPTIONS)
def count(
    *,
    predictions: Annotations | None = None,
    references: Annotations | None = None,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ComputeKeywords],
) -> Counts:
    """Count the correct and wrong entities in one shard of the data, which may be empty.

    Use this to score data in parts, for example on a cluster. Give every shard the same options.

    Returns:
        The shard's `Counts`. Add the counts of all shards with `+` or `sum`, and then call `scores()`.

    Raises:
        InputError: If the input is invalid or ambiguous, or an option is unknown.

    Examples:
        >>> first = count(predictions=[["B-PER"]], references=[["B-PER"]])
        >>> second = count(predictions=[["O"]], references=[["B-LOC"]])
        >>> (first + second).scores()["overall_recall"]
        0.5

    See Also:
        `score` counts and scores in one call.
    """
    settings = DEFAULTS.checked(options, COMPUTE_OPTIONS)
    if predictions is None and references is None:
        raise InputError(NO_INPUT)
    return count_batches([read_batch(predictions, references, texts, tokens, documents)], settings)


def count_batches(batches: Sequence[Batch], options: Options) -> Counts:
    """Count several batches as one corpus. An error's sentence number counts from the start of the first batch."""
    if not batches:
        raise InputError(NO_INPUT)
    if len(batches) > 1 and any(_has_text_only_entities(batch, options) for batch in batches):
        # Within a batch, one text-only entity makes all entities be compared by text. Do the same across batches.
        options = options.updated(match=options.match or "words")
    parts: list[Counts] = []
    for batch in batches:
        try:
            small_batches = split_labels(batch, _TOKENS_AT_ONCE) if isinstance(batch, LabelBatch) else [batch]
            for small_batch in small_batches:
                evaluation = evaluate_batch(small_batch, options)
                parts.append(evaluation.counts)
        except InputError as error:
            if error.sentence is None:
                raise
            raise error.moved(sentence=error.sentence + sum(part.sentences for part in parts)) from None
    counts = add_up(parts)
    # The warning can say where the first failed prediction is only if all predictions are in one corpus.
    corpora = evaluation.alignment.sides if len(parts) == 1 else None
    warn_about_failures(counts.extra_counts, None if corpora is None else corpora.predictions)
    return counts


def _has_text_only_entities(batch: Batch, options: Options) -> bool:
    """Tell whether the batch's references or predictions have an entity with a text but no offsets."""
    if isinstance(batch, LabelBatch):
        return False
    for corpus_name, corpus in batch.sides.items():
        with suppress(InputError):  # scoring the batch raises the error again, with the right sentence number
            with_span_keys = with_span_options(corpus, corpus_name, options) if options.span_keys else corpus
            if with_span_keys.has_text_only_entities:
                return True
    return False


def evaluate_corpus(batch: Batch, options: Options) -> Evaluation:
    """Evaluate a whole corpus, and run the checks that need all the data."""
    evaluation = evaluate_batch(batch, options)
    evaluation.check()
    return evaluation


def evaluate_batch(batch: Batch, options: Options) -> Evaluation:
    """Align, pair and count one batch. It may be a part of a corpus, so `Evaluation.check` is not called."""
    return evaluate_alignment(align_batch(batch, options), options)


def align_batch(batch: Batch, options: Options) -> Alignment:
    """Align the references and the predictions of one batch, which may be two corpora or bare tags."""
    if isinstance(batch, ReferencesAndPredictions):
        return align_for_scoring(batch.sides, options)
    if options.compares_words:
        problem = "The options compare entities by their text, but tags alone have no text. Give "
        raise InputError(problem, Setting("texts"), " or ", Setting("tokens"), ".")
    if options.min_score is not None:
        raise tags_lack_scores_error()
    return align_tags(batch, options)


def tags_lack_scores_error() -> InputError:
    """Return the error for `min_score` with predictions that are tags."""
    return InputError(
        Setting("min_score"),
        ' needs a score for each prediction, but tags have no scores. Give spans that each have a "score".',
        side=PREDICTIONS,
    )


def align_for_scoring(corpora: Corpora, options: Options) -> Alignment:
    """Align any number of corpora in the unit that the scoring options ask for."""
    if options.match == POSITION and options.compares_words:
        raise InputError(
            Setting("repeats", "once"),
            " compares entities by their text, but ",
            Setting("match", POSITION),
            " compares them by position. Leave out one of these two options.",
        )
    by_token, expands = options.mode == "token", options.alignment_mode == "expand"
    alignment = align_corpora(corpora, options, by_token=by_token, expands=expands, by_text=options.compares_words)
    if by_token and alignment.unit == CHARACTER:
        warn("The references have no tokens, so token mode scores every character.")
    return alignment


def evaluate_alignment(two_corpora: Alignment, options: Options) -> Evaluation:
    """Pair and count the entities of two aligned corpora. If more were aligned, call `select_two` first."""
    with locate_errors(two_corpora.corpora):
        return count_paired(pair_aligned(two_corpora, options))


def pair_aligned(two_corpora: Alignment, options: Options) -> PairedEntities:
    """Select and pair the entities of two aligned corpora."""
    selected = select_entities(two_corpora, options)
    return PairedEntities(two_corpora, options, selected, *pair_selected(selected, options))


def pair_selected(selected: EntityTable, options: Options) -> tuple[EntityTable, Pairing, Array]:
    """Pair the selected entities. Return the entities that are scored, their pairing, and the state of each."""
    entities = in_scoring_units(selected, options)
    pairing = pair(entities, options.min_overlap)
    states = pairing.outcome.copy()
    # A prediction's state is its outcome plus OUTCOMES, which keeps it apart from a reference with the same outcome.
    states[entities.reference_count :] += OUTCOMES
    return entities, pairing, states


def tally_states(alignment: Alignment, entities: EntityTable, states: Array, options: Options) -> Counts:
    """Count how many entities of each type are in each state."""
    tally = np.bincount(entities.type * STATES + states, minlength=len(entities.types) * STATES)
    does_unit_matter = options.depends_on_unit or alignment.unit == WORD
    return Counts(
        options,
        sentences=len(entities.item_bounds) - 1,
        unit=(alignment.unit or "unstated") if does_unit_matter else None,
        types=entities.types,
        tally=tally.reshape(len(entities.types), STATES),
        by_sentence=None if options.confidence_level is None else _count_by_sentence(alignment, entities, states),
    )


def count_paired(paired: PairedEntities) -> Evaluation:
    """Count the paired entities. Also count the failed predictions, the correct tags and, if requested, coverage."""
    alignment, options, selected, entities, pairing, states = paired
    counts = tally_states(alignment, entities, states, options)
    not_in_text = find_entities_not_in_text(alignment, selected, options)
    evaluation = Evaluation(alignment, options, entities, pairing, states, counts, not_in_text)
    warn_about_inclusive_ends(alignment, entities, pairing)
    counts.written_types = written_types(alignment.entities, options)
    counts.score_range = None if options.min_score is None else score_range(alignment)
    counts.extra_counts = count_failures(alignment, not_in_text, options)
    if alignment.decoded is not None:
        counts.tokens = alignment.decoded.batch.size
        counts.correct_tokens = _count_correct_tokens(alignment.decoded, options)
    if options.coverage:
        counts.coverage = coverage_counts(evaluation, Redaction(evaluation.before_expansion(), options).coverage())
    return evaluation


def coverage_counts(evaluation: Evaluation, coverage: Coverage) -> Counts:
    """Count the references that are covered, partly covered and exposed, in the form that `add_coverage` reads."""
    states = STATE_OF_STATUS[coverage.status]
    counts = tally_states(evaluation.before_expansion(), coverage.references, states, evaluation.options.nested())
    counts.extra_counts = {"predicted": coverage.predicted, "in_references": coverage.in_references}
    return counts


def check_options_fit(alignments: Collection[Alignment], options: Options) -> None:
    """Raise an error if the options name types or thresholds that do not fit the data.

    `Counts.check` runs the same checks. This function is for code that has no counts of the whole data.
    """
    if options.min_score is not None:
        check_min_score_range(merge_score_ranges(map(score_range, alignments)), options)
    check_named_types({name for each in alignments for name in written_types(each.entities, options)}, options)


def written_types(entities: EntityTable, options: Options) -> frozenset[str]:
    """Return the entity types as the input spells them, before `type_map` renames them.

    They are needed only to check the options that name types. If no such option is set, return an empty set.
    """
    if options.min_scores:  # a threshold may have removed every entity of its type, but the table still lists the type
        return frozenset(entities.types)
    if options.entity_types or options.type_map:
        return frozenset(entities.types[number] for number in np.bincount(entities.type).nonzero()[0])
    return frozenset()


def score_range(alignment: Alignment) -> ScoreRange | None:
    """Return the lowest and the highest score of the predictions before `min_score`, or None if none has a score."""
    columns = [corpus.annotations.scores for name, corpus in alignment.corpora.items() if name != REFERENCES]
    known = [scores[~np.isnan(scores)] for scores in columns if scores is not None]
    return merge_score_ranges((float(scores.min()), float(scores.max())) for scores in known if len(scores))


def _count_correct_tokens(decoded: Decoded, options: Options) -> int:
    """Count the tokens whose predicted tag means the same as the reference's tag."""
    references, predictions = decoded.codes
    # Tags that are spelled alike are correct, so only the other tokens need a closer look.
    different = (references != predictions).nonzero()[0]
    meanings = _number_tag_meanings(decoded.tags, options)
    is_wrong = meanings.take(references.take(different)) != meanings.take(predictions.take(different))
    return len(references) - int(np.count_nonzero(is_wrong))


@lru_cache(maxsize=64)
def _number_tag_meanings(tags: Names, options: Options) -> Array:
    """Give each tag a number, which is equal for tags that accuracy counts as the same.

    For example, B-PER and I-PER are the same in token mode, and B-MISC is the same as O if `type_map` drops MISC.
    """
    parsed = [read_tag(tag, options) for tag in tags]
    types = options.final_types(tag.type if tag and tag.type else OUTSIDE for tag in parsed)
    do_prefixes_matter = options.mode == "span"
    # A tag of a dropped type means O, so it loses its prefix too.
    prefixes = [tag.prefix if do_prefixes_matter and tag and name else "" for tag, name in zip(parsed, types)]
    return encode(list(zip(types, prefixes)), new_vocabulary())


def _count_by_sentence(alignment: Alignment, entities: EntityTable, states: Array) -> SentenceCounts:
    """Record each entity's sentence, type and state, and each sentence's document, for the confidence intervals."""
    documents = None if alignment.sides is None else alignment.sides.references.documents
    if not documents:
        documents = (None,) * (len(entities.item_bounds) - 1)
    return SentenceCounts(entities.sentences().astype(np.int64), entities.type.astype(np.int32), states, documents)
