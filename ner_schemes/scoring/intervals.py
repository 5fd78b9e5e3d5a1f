"""Confidence intervals: a beta interval on each score's effective sample size. docs/statistics.md gives the reasons.

The clusters of entities that are taken to be independent are documents where there are several, or else sentences.
"""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations_with_replacement, repeat
from operator import is_not
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, new_vocabulary, offsets_of, ratio
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import DOCUMENT, SENTENCE, Options
from ner_schemes.scoring.schemes import MEASURES_OF_STATE, SCHEMES, SCORED, measures_of, scores_of

_PRIOR_MISTAKES = 0.5  # each is taken to spoil its whole cluster


@dataclasses.dataclass(eq=False)
class SentenceCounts:
    """Each entity's sentence, type and state, and each sentence's document."""

    sentence: Array
    type: Array
    state: Array
    documents: Sequence[Any]  # None for a sentence that is in none

    @classmethod
    def concat(cls, parts: Sequence["SentenceCounts"]) -> "SentenceCounts":
        starts = offsets_of(np.array([len(part.documents) for part in parts]))
        return cls(
            np.concatenate([part.sentence + start for part, start in zip(parts, starts)]),
            np.concatenate([part.type for part in parts]),
            np.concatenate([part.state for part in parts]),
            flatten(part.documents for part in parts),
        )

    @property
    def has_documents(self) -> bool:
        return any(map(is_not, self.documents, repeat(None)))

    def document_names(self) -> list[str | None]:
        """As they travel between processes: equal for the sentences of one document, and None for those in none."""
        return [None if _is_blank(name) else _spelled(name) for name in self.documents]

    def resampled(self, asked: str | None) -> str:
        """What a cluster is."""
        count = self._numbered_documents[1]
        if asked == DOCUMENT and not count:
            advice = " needs each sentence's document. Give ", Setting("documents"), ", or a file that marks them."
            raise InputError(Setting("resample", DOCUMENT), *advice)
        return asked or (DOCUMENT if count > 1 else SENTENCE)

    def clusters(self, asked: str | None) -> Array:
        """Each entity's cluster, as a number below the number of sentences."""
        return self._numbered_documents[0][self.sentence] if self.resampled(asked) == DOCUMENT else self.sentence

    @cached_property
    def _numbered_documents(self) -> tuple[Array, int]:
        """A number for each sentence's document, and how many have a name. A sentence in none stands by itself."""
        if not self.has_documents:
            return np.arange(len(self.documents)), 0
        keys = [index if name is None else name for index, name in enumerate(self.document_names())]
        vocabulary = new_vocabulary()
        return encode(keys, vocabulary).astype(np.int64), sum(isinstance(key, str) for key in vocabulary)


def _spelled(name: object) -> str:
    return f"{name} in {name.scope}" if hasattr(name, "scope") else str(name)


def _is_blank(name: Any) -> bool:
    return name is None or (isinstance(name, float) and bool(np.isnan(name)))


def score_intervals(by_sentence: SentenceCounts, tally: Array, options: Options) -> Array:
    """[row, scheme, score, end] for the types that occur and then the total."""
    occurs = tally.any(axis=1)
    rows = (occurs.cumsum() - 1)[by_sentence.type]
    products = _products(rows, int(occurs.sum()), by_sentence.clusters(options.resample), by_sentence.state)
    total = total_intervals(by_sentence, slice(None), tally, options)
    return np.concatenate([_intervals(tally[occurs], products, options), total])


def total_intervals(by_sentence: SentenceCounts, kept: Array | slice, tally: Array, options: Options) -> Array:
    """One such row for the `kept` entities together, which are those that `tally` counts."""
    clusters = by_sentence.clusters(options.resample)[kept]
    products = _products(np.zeros_like(clusters), 1, clusters, by_sentence.state[kept])
    return _intervals(tally.sum(axis=0, keepdims=True), products, options)


def _products(rows: Array, row_count: int, clusters: Array, states: Array) -> Array:
    """[row, scheme, SCORED, SCORED]: the product of each two measures of a cluster, summed over the row's clusters.

    These are sums of quarters, so they are exact, and the same in any order.
    """
    width = int(clusters.max(initial=0)) + 1
    cells, cell_of_entity = np.unique(rows * width + clusters, return_inverse=True)
    row_of_cell = cells // width
    products = np.zeros((row_count, len(SCHEMES), 4, 4))
    for scheme in range(len(SCHEMES)):
        sums = [np.bincount(cell_of_entity, each.take(states)) for each in MEASURES_OF_STATE[:, scheme, SCORED].T]
        for one, other in combinations_with_replacement(range(4), 2):
            summed = np.bincount(row_of_cell, sums[one] * sums[other], row_count)
            products[:, scheme, one, other] = products[:, scheme, other, one] = summed
    return products


def _intervals(tally: Array, products: Array, options: Options) -> Array:
    level, measures = options.confidence_level or 0.95, measures_of(tally)[..., SCORED]
    observed = scores_of(measures, options.beta)  # [score, row, scheme]
    successes, trials = _as_proportions(measures, options.beta)
    size, clusters = _effective_sizes(successes, trials, measures, products, level)
    # An F-score is 2J / (1 + J), where J is the share of hits among hits, misses and false alarms.
    share = np.concatenate([observed[:2], observed[2:] / (2 - observed[2:])])
    ends = np.stack([_lower_end(share, size, clusters, level), 1 - _lower_end(1 - share, size, clusters, level)])
    ends[:, 2:] = 2 * ends[:, 2:] / (1 + ends[:, 2:])
    return np.stack([np.minimum(ends[0], observed), np.maximum(ends[1], observed)], -1).transpose(1, 2, 0, 3)


def _as_proportions(measures: Array, beta: float | None) -> tuple[Array, Array]:
    """Each [score, row, scheme, SCORED]: the weights on a cluster's measures that give its successes and its trials.

    Recall has the successes (0, 0, 1, 0) and the trials (1, 0, 0, 0). F1 has (0, 0, ½, ½) and (1, 1, -½, -½).
    """
    # A type's two credits may differ. The side with less then weighs more, as it does in a harmonic mean.
    balance = (measures[..., 3] + 0.5) / (measures[..., 2] + 0.5)
    odds = [weight * balance for weight in ((1,) if beta is None else (1, beta**2))]
    recall = np.stack([np.zeros_like(balance), np.ones_like(balance), *(each / (1 + each) for each in odds)])
    none = np.zeros_like(recall)
    successes, trials = np.stack([none, none, recall, 1 - recall], -1), np.stack([recall, 1 - recall, none, none], -1)
    trials[2:] = 2 * trials[2:] - successes[2:]
    return successes, trials


def _effective_sizes(
    successes: Array, trials: Array, measures: Array, products: Array, level: float
) -> tuple[Array, Array]:
    """How many independent trials would tell as much, and the effective number of clusters."""
    from scipy.special import ndtri, stdtrit  # slow to import, so only for those who ask for intervals

    def sum_of_squares(weights: Array) -> Array:
        squares: Array = (weights[..., :, None] * products * weights[..., None, :]).sum(axis=(-2, -1))
        return squares.clip(0)

    total, squared = (trials * measures).sum(axis=-1), sum_of_squares(trials)
    share = ratio((successes * measures).sum(axis=-1), total)
    clusters = ratio(total**2, squared)  # Kish's number: a few large clusters among many small ones count as few
    # Few clusters say little about the variance between them, so it grows by as much as Student's t asks.
    freedom, index = np.unique(np.maximum(clusters - 1, 0.5), return_inverse=True)
    doubt = (freedom + 1) / freedom * (stdtrit(freedom, (1 + level) / 2) / ndtri((1 + level) / 2)) ** 2
    between = doubt[index].reshape(total.shape) * sum_of_squares(successes - share[..., None] * trials)
    independent = total * share * (1 - share)
    # With no mistakes, this is the size of a cluster.
    design_effect = (between + _PRIOR_MISTAKES * ratio(squared, total)) / (independent + _PRIOR_MISTAKES)
    # At worst every cluster is right or wrong as a whole, and is one trial.
    return np.maximum(ratio(total, design_effect), clusters), clusters


def _lower_end(share: Array, size: Array, clusters: Array, level: float) -> Array:
    """Clopper and Pearson's for one cluster, and nearer to Jeffreys' the more there are."""
    from scipy.special import betaincinv

    prior = (1 - np.maximum(clusters, 1) ** -0.5) / 2
    hits, ends = share * size, np.zeros_like(share)
    some = hits > 0
    ends[some] = betaincinv((hits + prior)[some], (size - hits + 1 - prior)[some], (1 - level) / 2)
    return ends
