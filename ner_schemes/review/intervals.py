"""The interval around a precision, where whole sentences were drawn and their extractions may be wrong together."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array

# A sample with few errors may have missed the sentences that are full of them. So the estimate of how errors cluster
# starts from this many of that kind. benchmarks/audit_simulation.py shows what it gains and costs.
_ASSUMED_ERRORS = 0.5


class Outcomes(NamedTuple):
    is_good: Array  # [extraction]
    weight: Array  # [extraction]
    sentence: Array  # [extraction]: numbered from 0 with no gaps
    stratum: Array  # [sentence]: numbered likewise
    drawn: Array  # [stratum]: its sentences in the sample, also those with nothing judged

    @property
    def precision(self) -> float:
        return float(np.average(self.is_good, weights=self.weight))


def wilson_interval(outcomes: Outcomes, confidence_level: float) -> list[float]:
    """On the number of independent extractions that would tell as much, after Korn and Graubard (1998).

    30 sentences of 20 are worth nearly 600 where errors fall anywhere, and under 30 where they fill whole sentences.
    """
    precision, quantile = outcomes.precision, (1 + confidence_level) / 2
    extractions, effect = _kish_size(outcomes.weight), _design_effect(outcomes, quantile)
    n = extractions / effect
    step = (effect - 1) / (2 * extractions)  # a continuity correction, for errors that come several at a time
    z = NormalDist().inv_cdf(quantile)

    def end(sign: int) -> float:
        share = min(1.0, max(0.0, precision + sign * step))
        return (n * share + z**2 / 2 + sign * z * math.sqrt(n * share * (1 - share) + z**2 / 4)) / (n + z**2)

    return _around(precision, end(-1), end(1))


def t_interval(outcomes: Outcomes, confidence_level: float) -> list[float]:
    """PredPatt's, which takes the extractions to be independent."""
    precision, n = outcomes.precision, _kish_size(outcomes.weight)
    margin = _t(n - 1, (1 + confidence_level) / 2) * math.sqrt(precision * (1 - precision) / (n - 1)) if n > 1 else 1.0
    return _around(precision, precision - margin, precision + margin)


def _design_effect(outcomes: Outcomes, quantile: float) -> float:
    """How many times clustering multiplies the variance: from 1 to the extractions in a sentence."""
    if len(outcomes.stratum) == len(outcomes.sentence):
        return 1.0
    extractions, sentences = _kish_size(outcomes.weight), _kish_size(np.bincount(outcomes.sentence, outcomes.weight))
    precision, worst = outcomes.precision, extractions / sentences
    if sentences < 2:
        return worst
    # Both are variances of the number of errors: as found between the sentences, and if they were independent.
    found, independent = extractions**2 * _variance(outcomes), extractions * precision * (1 - precision)
    found *= (_t(sentences - 1, quantile) / _t(extractions - 1, quantile)) ** 2  # few sentences leave it uncertain
    return max(1.0, min(worst, (found + _ASSUMED_ERRORS * worst) / (independent + _ASSUMED_ERRORS)))


def _variance(outcomes: Outcomes) -> float:
    """Of the precision, from how the sentences differ within each stratum."""
    is_good, weight, sentence, stratum, drawn = outcomes
    residual = np.bincount(sentence, weight * (is_good - outcomes.precision)) / weight.sum()  # [sentence]
    sums, squares = np.bincount(stratum, residual), np.bincount(stratum, residual**2)  # [stratum]
    return float(np.where(drawn > 1, (drawn * squares - sums**2) / np.maximum(drawn - 1, 1), squares).sum())


def _kish_size(weights: Array) -> float:
    """The count, where the weights are equal."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _t(degrees_of_freedom: float, quantile: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, quantile))


def _around(precision: float, low: float, high: float) -> list[float]:
    return [max(0.0, min(precision, low)), min(1.0, max(precision, high))]
