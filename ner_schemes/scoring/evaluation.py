"""The steps in order: batch, entities, pairing, counts, result."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.batches import Batch, read_batch
from ner_schemes.corpus.decoding import Decoded, decode
from ner_schemes.corpus.entities import EntityTable, entities_from_spans, in_scoring_units, select_types
from ner_schemes.corpus.labels import LabelBatch, split_labels
from ner_schemes.messages import InputError
from ner_schemes.scoring.counts import NO_INPUT, Counts, add_up
from ner_schemes.scoring.intervals import SentenceCounts
from ner_schemes.scoring.options import DEFAULTS, Options
from ner_schemes.scoring.pairing import OUTCOMES, Pairing, pair
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import STATES

_TOKENS_AT_ONCE = 65_536  # the arrays of a larger part fall out of the processor's cache


class Scored(NamedTuple):
    """One batch with all that scoring found; errors, comparisons and curves are read from it."""

    entities: EntityTable
    pairing: Pairing
    states: Array
    counts: Counts


def score(*, predictions: Any = None, references: Any = None, **options: Any) -> Result:
    """Scores tags, label ids, logits or spans under all four schemes, as the metric's `compute` does.

    >>> result = score(predictions=[["O", "B-LOC"]], references=[["B-LOC", "I-LOC"]])
    >>> result["strict"]["f1"], result["partial"]["f1"], result["ent_type"]["f1"]
    (0.0, 0.5, 1.0)
    """
    return count(predictions=predictions, references=references, **options).scores()


def count(*, predictions: Any = None, references: Any = None, **options: Any) -> Counts:
    """The counts of one shard, which may be empty. They pickle, and add with `+`.

    >>> first = count(predictions=[["B-PER"]], references=[["B-PER"]])
    >>> second = count(predictions=[["O"]], references=[["B-LOC"]])
    >>> (first + second).scores()["overall_recall"]
    0.5
    """
    settings = DEFAULTS.updated(**options)
    if predictions is None and references is None:
        raise ValueError(NO_INPUT)
    return count_batches([read_batch(predictions, references)], settings)


def count_batches(batches: Sequence[Batch], options: Options) -> Counts:
    if not batches:
        raise ValueError(NO_INPUT)
    parts: list[Counts] = []
    for batch in batches:
        try:
            for part in split_labels(batch, _TOKENS_AT_ONCE) if isinstance(batch, LabelBatch) else [batch]:
                parts.append(score_batch(part, options).counts)
        except InputError as error:
            raise error.after(sum(part.sentences for part in parts)) from None
    return add_up(parts)


def find_entities(batch: Batch, options: Options) -> Decoded:
    return decode(batch, options) if isinstance(batch, LabelBatch) else Decoded(entities_from_spans(batch))


def score_batch(batch: Batch, options: Options) -> Scored:
    found = find_entities(batch, options)
    entities, pairing, states = match(select_types(found.entities, options), options)
    tally = np.bincount(entities.type * STATES + states, minlength=len(entities.types) * STATES)
    counts = Counts(
        options=options,
        sentences=len(batch.lengths),
        types=entities.types,
        tally=tally.reshape(len(entities.types), STATES),
        dropped_types=_dropped_types(found.entities, options),
        tokens=batch.size if isinstance(batch, LabelBatch) else None,
        correct_tokens=found.correct_tokens,
        discarded=found.discarded,
        by_sentence=None if options.confidence_level is None else _by_sentence(entities, states),
    )
    return Scored(entities, pairing, states, counts)


def match(selected: EntityTable, options: Options) -> tuple[EntityTable, Pairing, Array]:
    """The entities as they are scored, their pairing, and the state that each is left in."""
    entities = in_scoring_units(selected, options.mode)
    pairing = pair(entities, options.min_overlap)
    states = pairing.outcome.copy()
    states[entities.references :] += OUTCOMES
    return entities, pairing, states


def _dropped_types(entities: EntityTable, options: Options) -> frozenset[str]:
    if options.entity_types is None:
        return frozenset()
    occurring = [entities.types[number] for number in np.bincount(entities.type).nonzero()[0]]
    return frozenset(options.renamed(occurring)).difference(options.entity_types)


def _by_sentence(entities: EntityTable, states: Array) -> SentenceCounts:
    sentences = entities.sentences()
    order, sizes = sentences.argsort(kind="stable"), np.bincount(sentences)
    return SentenceCounts(sizes[sizes > 0], entities.type[order].astype(np.int32), states[order])
