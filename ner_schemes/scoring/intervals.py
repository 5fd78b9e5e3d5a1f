"""Computes confidence intervals for precision, recall and F-scores, without random resampling.

An interval shows how much a score could change on another test set of the same kind and size. Entities in one sentence
or document tend to be right or wrong together, so they tell less than the same number of independent entities would.
A cluster is the unit that is taken to be independent: a document if there are several, and otherwise a sentence.

The method, after Korn and Graubard (1998), has three steps:

1. Write each score as a proportion of successes among trials.
2. Find the effective sample size: how many independent trials would vary as much as these clusters do.
3. Take a beta interval for that proportion and that size.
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
from ner_schemes.options import DEFAULT_CONFIDENCE_LEVEL, DOCUMENT, SENTENCE, Options
from ner_schemes.scoring.schemes import MEASURES_OF_STATE, SCHEMES, SCORED, measures_of, scores_of

# A sample with no errors cannot show whether errors come in clusters. To be cautious, the design effect is computed as
# if the sample had this many more errors, each of which makes a whole cluster wrong.
_PRIOR_ERRORS = 0.5


@dataclasses.dataclass(eq=False)
class SentenceCounts:
    """Holds each entity's sentence, type and state, and each sentence's document."""

    sentence: Array
    type: Array
    state: Array
    documents: Sequence[Any]  # None for a sentence that is in no document

    @classmethod
    def concat(cls, parts: Sequence["SentenceCounts"]) -> "SentenceCounts":
        """Concatenate parts that use the same type numbers. Each part's sentence numbers follow the previous part's."""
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
        """Return each sentence's document as a string, or None if it has none. Strings can be sent as JSON."""
        return [None if _is_missing(document) else _name_document(document) for document in self.documents]

    def resampled(self, requested: str | None) -> str:
        """Return the intervals' independent unit, "sentence" or "document", given the option `resample`."""
        _, document_count = self._document_numbers
        if requested == DOCUMENT and not document_count:
            advice = " needs each sentence's document. Give ", Setting("documents"), ", or use a file with documents."
            raise InputError(Setting("resample", DOCUMENT), *advice)
        return requested or (DOCUMENT if document_count > 1 else SENTENCE)

    def clusters(self, requested: str | None) -> Array:
        """Return each entity's cluster, as a number below the number of sentences."""
        document_of_sentence, _ = self._document_numbers
        return document_of_sentence[self.sentence] if self.resampled(requested) == DOCUMENT else self.sentence

    @cached_property
    def _document_numbers(self) -> tuple[Array, int]:
        """The number of each sentence's document, and how many documents there are.

        A sentence without a document gets a number that no other sentence has, but does not count as a document.
        """
        if not self.has_documents:
            return np.arange(len(self.documents)), 0
        keys = [index if name is None else name for index, name in enumerate(self.document_names())]
        vocabulary = new_vocabulary()
        return encode(keys, vocabulary).astype(np.int64), sum(isinstance(key, str) for key in vocabulary)


def _name_document(document: object) -> str:
    """Return a document's name as a string.

    If a file gives its documents no names, the reader numbers them. Each number then has a `scope` that identifies the
    file, so that document 1 of one file differs from document 1 of another file.
    """
    return f"{document} in {document.scope}" if hasattr(document, "scope") else str(document)


def _is_missing(document: Any) -> bool:
    return document is None or (isinstance(document, float) and bool(np.isnan(document)))


def score_intervals(by_sentence: SentenceCounts, tally: Array, options: Options) -> Array:
    """Return intervals of the shape [row, scheme, score, 2], with rows for the types that occur and the total."""
    occurs = tally.any(axis=1)
    row_of_type = occurs.cumsum() - 1  # the types that occur get the rows 0, 1, 2 and so on
    row_of_entity = row_of_type[by_sentence.type]
    clusters = by_sentence.clusters(options.resample)
    products = _sum_products(row_of_entity, int(occurs.sum()), clusters, by_sentence.state)
    total = total_intervals(by_sentence, kept=slice(None), tally=tally, options=options)
    return np.concatenate([_compute_intervals(tally[occurs], products, options), total])


def total_intervals(by_sentence: SentenceCounts, kept: Array | slice, tally: Array, options: Options) -> Array:
    """Return intervals of the shape [1, scheme, score, 2] for the entities that `kept` selects, taken together.

    `tally` has the shape [type, state], and must count exactly those entities.
    """
    clusters = by_sentence.clusters(options.resample)[kept]
    products = _sum_products(np.zeros_like(clusters), row_count=1, clusters=clusters, states=by_sentence.state[kept])
    return _compute_intervals(tally.sum(axis=0, keepdims=True), products, options)


def _sum_products(rows: Array, row_count: int, clusters: Array, states: Array) -> Array:
    """Return the sums of products from which the variance between clusters is computed.

    Each cluster has four measures: its numbers of references and of predictions, and the credit of each. For every two
    measures a and b, this adds up a * b over all clusters. The result has the shape [row, scheme, 4, 4].

    `rows`, `clusters` and `states` have one value for each entity. A row is a row of the result, such as one entity
    type. All products are multiples of 1/4, so the sums are exact and do not depend on the order.
    """
    cluster_count = int(clusters.max(initial=0)) + 1
    # A cell holds the entities that have the same row and the same cluster.
    cells, cell_of_entity = np.unique(rows * cluster_count + clusters, return_inverse=True)
    rows_with_cells, first_cells = np.unique(cells // cluster_count, return_index=True)  # The cells are sorted by row.
    products = np.zeros((row_count, len(SCHEMES), 4, 4))
    for scheme in range(len(SCHEMES)):
        sums = [np.bincount(cell_of_entity, each.take(states)) for each in MEASURES_OF_STATE[:, scheme, SCORED].T]
        for one, other in combinations_with_replacement(range(4), 2):
            summed = np.add.reduceat(sums[one] * sums[other], first_cells)
            products[rows_with_cells, scheme, one, other] = products[rows_with_cells, scheme, other, one] = summed
    return products


def _compute_intervals(tally: Array, products: Array, options: Options) -> Array:
    """Return intervals of the shape [row, scheme, score, 2]. Each interval contains the observed score."""
    level = options.confidence_level or DEFAULT_CONFIDENCE_LEVEL
    measures = measures_of(tally)[..., SCORED]
    observed = scores_of(measures, options.beta)  # [score, row, scheme]; the F-scores start at index 2
    successes, trials = _as_proportions(measures, options.beta)
    size, clusters = _effective_sizes(successes, trials, measures, products, level)
    # F1 is 2J / (1 + J), where J = TP / (TP + FP + FN) is a proportion. So find the interval of J, and convert it.
    share = np.concatenate([observed[:2], observed[2:] / (2 - observed[2:])])
    # The shape is [lower or upper end, score, row, scheme]. The upper end for successes is 1 minus the lower end for
    # failures.
    ends = np.stack([_lower_end(share, size, clusters, level), 1 - _lower_end(1 - share, size, clusters, level)])
    ends[:, 2:] = 2 * ends[:, 2:] / (1 + ends[:, 2:])
    return np.stack([np.minimum(ends[0], observed), np.maximum(ends[1], observed)], -1).transpose(1, 2, 0, 3)


def _as_proportions(measures: Array, beta: float | None) -> tuple[Array, Array]:
    """Return the weights that turn a cluster's four measures into its successes, and those that give its trials.

    Both have the shape [score, row, scheme, 4]. For recall, the successes are (0, 0, 1, 0), which is the references'
    credit, and the trials are (1, 0, 0, 0), which is their number. For F1 they are (0, 0, ½, ½) and (1, 1, -½, -½).
    """
    # Within one type, the two credits may differ. The smaller then weighs more, as it does in a harmonic mean.
    reference_credit, prediction_credit = measures[..., 2], measures[..., 3]
    balance = (prediction_credit + 0.5) / (reference_credit + 0.5)  # adding 0.5 avoids a division by 0
    odds = [weight * balance for weight in ((1,) if beta is None else (1, beta**2))]
    # How much each score depends on recall: 0 for precision, 1 for recall, and in between for the F-scores.
    recall = np.stack([np.zeros_like(balance), np.ones_like(balance), *(each / (1 + each) for each in odds)])
    zero = np.zeros_like(recall)
    successes = np.stack([zero, zero, recall, 1 - recall], -1)
    trials = np.stack([recall, 1 - recall, zero, zero], -1)
    trials[2:] = 2 * trials[2:] - successes[2:]  # for the F-scores, the trials are TP + FP + FN
    return successes, trials


def _effective_sizes(
    successes: Array, trials: Array, measures: Array, products: Array, level: float
) -> tuple[Array, Array]:
    """Return the effective number of trials and the effective number of clusters, each as [score, row, scheme].

    The effective number of trials is the real number divided by the design effect, which is the variance between the
    clusters over the variance that independent trials would have.
    """
    from scipy.special import ndtri, stdtrit  # slow to import, so only for those who ask for intervals

    def sum_of_squares(weights: Array) -> Array:
        """Square a weighted sum of each cluster's measures, and add up over the clusters."""
        squares: Array = (weights[..., :, None] * products * weights[..., None, :]).sum(axis=(-2, -1))
        return squares.clip(0)

    total_trials = (trials * measures).sum(axis=-1)
    squared_trials = sum_of_squares(trials)
    share = ratio((successes * measures).sum(axis=-1), total_trials)
    clusters = ratio(total_trials**2, squared_trials)  # Kish's formula: clusters of unequal size count as fewer
    # With few clusters the variance is uncertain, so raise it by as much as Student's t widens a normal interval.
    # `stdtrit` is slow, so it is called once for each distinct number of degrees of freedom, which must be above 0.
    freedom, index = np.unique(np.maximum(clusters - 1, 0.5), return_inverse=True)
    inflation = (freedom + 1) / freedom * (stdtrit(freedom, (1 + level) / 2) / ndtri((1 + level) / 2)) ** 2
    variance = inflation[index].reshape(share.shape) * sum_of_squares(successes - share[..., None] * trials)
    independent_variance = total_trials * share * (1 - share)
    cluster_size = ratio(squared_trials, total_trials)
    design_effect = (variance + _PRIOR_ERRORS * cluster_size) / (independent_variance + _PRIOR_ERRORS)
    # At worst, every cluster is right or wrong as a whole, and so counts as one trial.
    return np.maximum(ratio(total_trials, design_effect), clusters), clusters


def _lower_end(share: Array, size: Array, clusters: Array, level: float) -> Array:
    """Return the lower end of the confidence interval for a proportion `share` that was observed in `size` trials.

    The end is a quantile of a beta distribution. With one cluster it is the cautious Clopper-Pearson interval. With
    more clusters, `prior` grows from 0 towards 1/2, which gives the narrower Jeffreys interval.
    """
    from scipy.special import betaincinv

    prior = (1 - np.maximum(clusters, 1) ** -0.5) / 2
    successes = share * size
    has_successes = successes > 0
    ends = np.zeros_like(share)
    ends[has_successes] = betaincinv(
        (successes + prior)[has_successes], (size - successes + 1 - prior)[has_successes], (1 - level) / 2
    )
    return ends
