"""Precision from judged samples, with each extraction weighted by how much of the corpus it stands for.

Its interval allows for whole sentences being drawn, whose extractions may be wrong together.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.checks import level, one_of
from ner_schemes.messages import InputError, Setting, warn
from ner_schemes.result_types import ResultDict
from ner_schemes.review.judgements import Judged, Judgements, Key, Qualification, Sheets, gather
from ner_schemes.review.tables import Row, cell

INTERVALS = ("wilson", "t")
_SAMPLED = re.compile(r"([1-9]\d*) of ([1-9]\d*)", re.IGNORECASE)
# A sample with few errors may have missed the sentences that are full of them. So the estimate of how errors cluster
# starts from this many of that kind. benchmarks/audit_simulation.py shows what it gains and costs.
_ASSUMED_ERRORS = 0.5


class Stratum(NamedTuple):
    """Sentences that were drawn from together: a corpus, or one group of it."""

    corpus: str
    size: int


class Outcomes(NamedTuple):
    is_good: Array  # [extraction]
    weight: Array  # [extraction]
    sentence: Array  # [extraction]: numbered from 0 with no gaps
    stratum: Array  # [sentence]: numbered likewise
    drawn: Array  # [stratum]: its sentences in the sample, also those with nothing judged

    @property
    def precision(self) -> float:
        return float(np.average(self.is_good, weights=self.weight))


class GroupPrecision(TypedDict):
    sentences: int | None
    extractions: int
    judged: int
    good: int
    ties: int
    blank_judgements: int
    precision: float | None
    interval: list[float] | None
    basis: str


class RaterAgreement(TypedDict):
    extractions: int
    observed: float
    krippendorff_alpha: float | None


class Audit(ResultDict):
    """What `audit` returns."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["groups"]) -> dict[str, GroupPrecision]: ...
        @overload
        def __getitem__(self, key: Literal["overall"]) -> GroupPrecision: ...
        @overload
        def __getitem__(self, key: Literal["agreement"]) -> RaterAgreement | None: ...
        @overload
        def __getitem__(self, key: Literal["rater_names"]) -> list[str]: ...
        @overload
        def __getitem__(self, key: Literal["raters"]) -> dict[str, Qualification]: ...
        @overload
        def __getitem__(self, key: Literal["interval", "unit"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["confidence_level"]) -> float: ...


def audit(
    sheets: Sheets,
    interval: str = "wilson",
    confidence_level: float = 0.95,
    key: Key | None = None,
    min_accuracy: float = 0.8,
) -> Audit:
    """Precision for each group and overall, by the raters' majority. Ties count as not good; blanks do not count.

    Args:
        sheets: a judged sheet's path, a list of paths, or rows.
        interval: "wilson", which allows for errors that cluster in sentences, or "t", which does not.
        confidence_level: of the intervals.
        key: known answers, as sheets are given or as a dict from extraction_id to judgement.
        min_accuracy: raters who get a smaller share of the key right are excluded.

    Returns:
        `groups` and `overall`, each with its counts, `precision`, `interval` and `basis`; the `rater_names` and their
        `agreement`; the `unit` that the intervals take as drawn, "sentence" or "extraction"; and, with a key, how
        the `raters` did on it.

    Raises:
        InputError: for a bad option, a judgement that cannot be read, or no judgement at all.

    >>> rows = [{"extraction_id": n, "judgement": "good" if n < 3 else "bad"} for n in range(4)]
    >>> audit(rows)["overall"]["precision"]
    0.75
    """
    interval_of = t_interval if one_of("interval", interval, INTERVALS) == "t" else wilson_interval
    confidence_level = level("confidence_level", confidence_level)
    found = gather(sheets, key, min_accuracy)
    if not any(judged.votes for judged in found.extractions):
        if found.raters:
            raise InputError(
                "There are no judgements to count: every rater is excluded by the key. Check it, or lower ",
                Setting("min_accuracy"),
                ".",
            )
        raise InputError("There are no judgements to count. Write good or bad in the judgement column.")
    sentences = Counter(cell(row, "group") for row in found.sentences)
    returned = Counter(map(_stratum_of, found.sentences))
    unreturned = _unreturned(found, returned)
    drawn = returned + unreturned
    parts = {(_stratum_of(row), cell(row, "group")) for row in found.sentences} if unreturned else set()
    by_group: dict[str, list[Judged]] = {group: [] for group in sentences}
    for judged in found.extractions:
        by_group.setdefault(judged.group, []).append(judged)

    def summary(groups: Sequence[str]) -> GroupPrecision:
        extractions = [judged for group in groups for judged in by_group[group]]
        voted = [judged for judged in extractions if judged.votes]
        weights, basis = _corpus_weights(extractions, drawn)
        outcomes = _outcomes(voted, weights, drawn) if voted else None
        elsewhere = {stratum for stratum, group in parts if group not in groups}
        empty = sum(count for stratum, count in unreturned.items() if stratum not in elsewhere)
        return {
            "sentences": sum(sentences[group] for group in groups) + empty if sentences else None,
            "extractions": len(extractions),
            "precision": outcomes.precision if outcomes else None,
            "interval": interval_of(outcomes, confidence_level) if outcomes else None,
            "judged": len(voted),
            "good": sum(judged.is_good for judged in voted),
            "ties": sum(judged.is_tie for judged in voted),
            "blank_judgements": sum(found.blanks[group] for group in groups),
            "basis": basis,
        }

    unnamed = "all" if len(by_group) == 1 else "(no group)"
    is_by_sentence = interval_of is wilson_interval and any(each.sentence for each in found.extractions if each.votes)
    result = {
        "groups": {group or unnamed: summary([group]) for group in sorted(by_group)},
        "overall": summary(sorted(by_group)),
        "agreement": _agreement(found.extractions),
        "rater_names": found.rater_names,
        "interval": interval,
        "unit": "sentence" if is_by_sentence else "extraction",
        "confidence_level": confidence_level,
    }
    return Audit(result) if key is None else Audit(result, raters=found.raters)


def _stratum_of(row: Row) -> Stratum | None:
    match = _SAMPLED.fullmatch(cell(row, "sampled"))
    return Stratum(cell(row, "corpus"), int(match[2])) if match and cell(row, "corpus") else None


def _stated_draw(row: Row) -> int:
    return int(cell(row, "sampled").split()[0])


def _unreturned(found: Judgements, returned: Counter[Stratum | None]) -> Counter[Stratum | None]:
    """How many sentences with no extraction were drawn and did not come back.

    Sheets of release 0.2 give their rows to no rater. Where any such row is back, what is missing was deleted.
    """
    if not found.is_split or not all(cell(row, "extraction_id") for row in found.sentences):
        return Counter()
    stated: Counter[Stratum | None] = Counter()
    for row in found.sentences:
        if stratum := _stratum_of(row):
            stated[stratum] = max(stated[stratum], _stated_draw(row))
    if missing := stated - returned:
        warn(
            f"{missing.total():,} of the sentences drawn are in no rater's sheet, and are taken to have no extraction. "
            "If rows were deleted instead, audit the sheet that was drawn together with these."
        )
    return missing


def _corpus_weights(extractions: Sequence[Judged], drawn: Counter[Stratum | None]) -> tuple[list[float], str]:
    """A weight for each extraction with votes, and what a mean with those weights is: see `basis` in the manual.

    `drawn` counts the sentences in the sheets, which after a second draw are more than any one sheet states.
    """
    found = Counter(judged.group for judged in extractions)
    voted = [judged.group for judged in extractions if judged.votes]
    parts = {(judged.group, _stratum_of(judged.row)): judged.row for judged in extractions}
    judged_in, equal = Counter(voted), [1.0] * len(voted)
    if len(parts) <= 1:
        return equal, "sample"
    if not len(judged_in) == len(found) == len(parts):  # a group is unjudged, or was drawn in ways that may overlap
        return equal, "pooled"
    is_one_draw, weights = len({stratum for _, stratum in parts}) == 1, {}
    for (group, stratum), row in parts.items():
        if stratum is None:
            return equal, "pooled"
        has_lost_rows = drawn[stratum] < _stated_draw(row)
        if has_lost_rows and not is_one_draw:
            return equal, "pooled"
        weights[group] = (1 if is_one_draw else stratum.size / drawn[stratum]) * (found[group] / judged_in[group])
    return (equal, "sample") if len(set(weights.values())) == 1 else ([weights[group] for group in voted], "weighted")


def _outcomes(voted: Sequence[Judged], weights: list[float], drawn: Counter[Stratum | None]) -> Outcomes:
    """An extraction that names no sentence counts as one of its own."""
    sentences, strata = new_vocabulary(), new_vocabulary()
    keys = [
        (_stratum_of(each.row), cell(each.row, "corpus"), each.group, each.sentence or index)
        for index, each in enumerate(voted)
    ]
    sentence = encode(keys, sentences)
    stratum = encode([key[0] for key in sentences], strata)
    sizes = np.maximum([drawn[each] for each in strata], np.bincount(stratum))
    return Outcomes(np.array([each.is_good for each in voted]), np.array(weights), sentence, stratum, sizes)


def _agreement(extractions: Sequence[Judged]) -> RaterAgreement | None:
    """Over extractions with several votes: the share of pairs of raters that agree, and Krippendorff's alpha."""
    tallies = [(sum(judged.votes.values()), len(judged.votes)) for judged in extractions if len(judged.votes) > 1]
    if not tallies:
        return None
    good, votes = np.array(tallies, float).T
    clashes, total = good * (votes - good), votes.sum()
    by_chance = good.sum() * (total - good.sum()) / (total - 1)
    return {
        "extractions": len(tallies),
        "observed": float(1 - clashes.sum() / (votes * (votes - 1) / 2).sum()),
        "krippendorff_alpha": float(1 - (clashes / (votes - 1)).sum() / by_chance) if by_chance else None,
    }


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
    if n <= 1:
        return [0.0, 1.0]
    margin = _t(n - 1, (1 + confidence_level) / 2) * math.sqrt(precision * (1 - precision) / (n - 1))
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
