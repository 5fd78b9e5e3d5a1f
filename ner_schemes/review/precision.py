"""Estimates precision from a judged sample, with a confidence interval.

Each extraction is weighted by how much of the corpus it represents. The interval takes into account that whole
sentences were drawn, and that the extractions of one sentence are often wrong together.
"""

import math
import re
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.checks import level, one_of
from ner_schemes.messages import InputError, Setting, pluralize, warn
from ner_schemes.options import DEFAULT_CONFIDENCE_LEVEL
from ner_schemes.result_types import ResultDict
from ner_schemes.review.judgements import Judged, Judgements, Key, Qualification, Sheets, gather_judgements
from ner_schemes.review.tables import Row, cell

INTERVALS = ("wilson", "t")
_SAMPLED = re.compile(r"([1-9]\d*) of ([1-9]\d*)", re.IGNORECASE)
# A sample with few errors may have missed the sentences that are wholly wrong. So the estimate of clustering assumes
# this many extra errors that come from such sentences. benchmarks/audit_simulation.py measures the effect.
_ASSUMED_ERRORS = 0.5


class Stratum(NamedTuple):
    """Identifies a set of sentences from which one sample was drawn: a whole corpus, or one group in it."""

    corpus: str  # the fingerprint of its ids
    size: int  # in sentences


class Outcomes(NamedTuple):
    """Holds the judged extractions as arrays. The comments say what each array has one value for."""

    is_good: Array  # [extraction]
    weight: Array  # [extraction]
    sentence: Array  # [extraction]: numbered from 0 with no gaps
    stratum: Array  # [sentence]: numbered from 0 with no gaps
    drawn: Array  # [stratum]: how many of its sentences were drawn, including those with nothing judged

    @property
    def precision(self) -> float:
        return float(np.average(self.is_good, weights=self.weight))


class GroupPrecision(TypedDict):
    """Holds the counts and the precision of one group, or of all groups together."""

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
    """Holds the agreement between raters, over the extractions that several of them judged."""

    extractions: int
    observed: float
    krippendorff_alpha: float | None


class Audit(ResultDict):
    """Holds the precision of a judged sample. It is a dict, whose keys are listed under `audit`."""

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
    confidence_level: float = DEFAULT_CONFIDENCE_LEVEL,
    key: Key | None = None,
    min_accuracy: float = 0.8,
) -> Audit:
    """Estimate precision from a sample that people have judged, for each group and overall.

    An extraction is good if most of its raters say so. A tie counts as bad, and a blank judgement is left out.

    Args:
        sheets: The path of a judged sheet, a list of such paths, or rows. A sheet needs the columns `extraction_id` and
            `judgement`, and may have `sentence_id`, `group` and `rater`. If no rater is named, each sheet is one rater.
        interval: "wilson" takes into account that errors cluster in sentences. "t" does not, and can be too narrow.
        confidence_level: The level of the confidence intervals.
        key: Known answers with which to test the raters: a sheet, or a dict from `extraction_id` to judgement. These
            extractions still count towards precision.
        min_accuracy: Exclude the raters who get a smaller share of the known answers right.

    Returns:
        A dict with these keys.

        - `overall`, and each entry of `groups`: The counts `sentences`, `extractions`, `judged`, `good`, `ties` and
          `blank_judgements`, the `precision` with its `interval`, and the `basis`. A basis of "sample" or
          "weighted" means that the precision describes the corpus. With "pooled" it describes only the sample.
        - `rater_names`: The raters who were found.
        - `agreement`: The share of pairs of raters who agree (`observed`) and `krippendorff_alpha`, or None.
        - `raters`: With a key, how many known answers each rater `answered`, their `accuracy`, and whether they are
          `excluded`.
        - `unit`: What the intervals treat as independent: "sentence" or "extraction".
        - `interval`, `confidence_level`: The arguments that were used.

    Raises:
        InputError: If an option or a judgement is invalid, or there is no judgement at all.

    Examples:
        >>> rows = [{"extraction_id": n, "judgement": "good" if n < 3 else "bad"} for n in range(4)]
        >>> audit(rows)["overall"]["precision"]
        0.75

    See Also:
        `sample` draws the sheet, and `calibrate` learns from the same judgements which predictions to trust.
    """
    compute_interval = t_interval if one_of("interval", interval, INTERVALS) == "t" else wilson_interval
    confidence_level = level("confidence_level", confidence_level)
    judgements = gather_judgements(sheets, key, min_accuracy)
    if not any(judged.votes for judged in judgements.extractions):
        if judgements.raters:
            raise InputError(
                "There are no judgements to count: every rater is excluded by the key. Check the key, or lower ",
                Setting("min_accuracy"),
                ".",
            )
        raise InputError("There are no judgements to count. Write good or bad in the judgement column.")
    sentences_per_group = Counter(cell(row, "group") for row in judgements.sentences)
    # Count the sentences of each stratum: those that came back in a sheet, and those that were drawn but did not.
    returned = Counter(map(_stratum_of, judgements.sentences))
    unreturned = _count_unreturned_sentences(judgements, returned)
    drawn = returned + unreturned
    strata_and_groups = (
        {(_stratum_of(row), cell(row, "group")) for row in judgements.sentences} if unreturned else set()
    )
    by_group: dict[str, list[Judged]] = {group: [] for group in sentences_per_group}
    for judged in judgements.extractions:
        by_group.setdefault(judged.group, []).append(judged)

    def summarize(groups: Sequence[str]) -> GroupPrecision:
        """Compute the counts, the precision and its interval for these groups together."""
        extractions = [judged for group in groups for judged in by_group[group]]
        voted = [judged for judged in extractions if judged.votes]
        weights, basis = _corpus_weights(extractions, drawn)
        outcomes = _make_outcomes(voted, weights, drawn) if voted else None
        # An unreturned sentence has a stratum but no known group. Count it only if its whole stratum is in `groups`.
        strata_with_other_groups = {stratum for stratum, group in strata_and_groups if group not in groups}
        unreturned_count = sum(
            count for stratum, count in unreturned.items() if stratum not in strata_with_other_groups
        )
        sentence_count = sum(sentences_per_group[group] for group in groups) + unreturned_count
        return {
            "sentences": sentence_count if sentences_per_group else None,
            "extractions": len(extractions),
            "precision": outcomes.precision if outcomes else None,
            "interval": compute_interval(outcomes, confidence_level) if outcomes else None,
            "judged": len(voted),
            "good": sum(judged.is_good for judged in voted),
            "ties": sum(judged.is_tie for judged in voted),
            "blank_judgements": sum(judgements.blanks[group] for group in groups),
            "basis": basis,
        }

    name_for_no_group = "all" if len(by_group) == 1 else "(no group)"
    has_sentence_ids = any(each.sentence for each in judgements.extractions if each.votes)
    is_by_sentence = compute_interval is wilson_interval and has_sentence_ids
    summaries = [summarize([group]) for group in sorted(by_group)]
    result = {
        "groups": {group or name_for_no_group: each for group, each in zip(sorted(by_group), summaries)},
        "overall": deepcopy(summaries[0]) if len(summaries) == 1 else summarize(sorted(by_group)),
        "agreement": _measure_agreement(judgements.extractions),
        "rater_names": judgements.rater_names,
        "interval": interval,
        "unit": "sentence" if is_by_sentence else "extraction",
        "confidence_level": confidence_level,
    }
    return Audit(result) if key is None else Audit(result, raters=judgements.raters)


def _stratum_of(row: Row) -> Stratum | None:
    """Return the stratum that a row was drawn from, or None if its sheet does not say."""
    return _read_stratum(cell(row, "corpus"), cell(row, "sampled"))


@lru_cache(maxsize=256)  # Most rows of a sheet have the same two cells.
def _read_stratum(corpus: str, sampled: str) -> Stratum | None:
    """Read a stratum from a row's cells `corpus` and `sampled`. For "25 of 400", its size is 400."""
    match = _SAMPLED.fullmatch(sampled)
    return Stratum(corpus, int(match[2])) if match and corpus else None


def _stated_sample_size(row: Row) -> int:
    """Return how many sentences the row says were drawn. Its `sampled` cell reads like "25 of 400"."""
    return int(cell(row, "sampled").split()[0])


def _count_unreturned_sentences(judgements: Judgements, returned: Counter[Stratum | None]) -> Counter[Stratum | None]:
    """Count, for each stratum, the drawn sentences that have no extraction and are in no returned sheet.

    In a sheet from release 0.2, the row of a sentence with no extraction belongs to no rater. That row is lost when
    each rater returns only their own rows. But if a row with no extraction did come back, such rows were not lost.
    Any missing rows must then have been deleted, and they are not counted.
    """
    if not judgements.is_split:
        return Counter()
    has_empty_sentence = not all(cell(row, "extraction_id") for row in judgements.sentences)
    if has_empty_sentence:
        return Counter()
    stated: Counter[Stratum | None] = Counter()
    for row in judgements.sentences:
        if stratum := _stratum_of(row):
            stated[stratum] = max(stated[stratum], _stated_sample_size(row))
    if missing := stated - returned:
        warn(
            f"{pluralize(missing.total(), 'drawn sentence is', 'drawn sentences are')} in no rater's sheet, so the "
            "audit assumes that they had no extraction. If someone deleted rows, pass the original sheet as well."
        )
    return missing


def _corpus_weights(extractions: Sequence[Judged], drawn: Counter[Stratum | None]) -> tuple[list[float], str]:
    """Return a weight for each extraction that has votes, and the `basis` of a precision with those weights.

    The basis is "sample" if all extractions represent the same amount of the corpus, and "weighted" if the amounts
    differ and are known. Otherwise it is "pooled", and the weights are equal.

    `drawn` counts each stratum's sentences in all sheets together. If a stratum was sampled twice, that count is larger
    than the sample size that either sheet states.
    """
    voted_groups = [judged.group for judged in extractions if judged.votes]
    all_in_group = Counter(judged.group for judged in extractions)
    judged_in_group = Counter(voted_groups)
    row_by_group_and_stratum = {(judged.group, _stratum_of(judged.row)): judged.row for judged in extractions}
    equal_weights = [1.0] * len(voted_groups)
    if len(row_by_group_and_stratum) <= 1:
        return equal_weights, "sample"
    has_unjudged_group = len(judged_in_group) < len(all_in_group)
    has_group_from_two_strata = len(all_in_group) < len(
        row_by_group_and_stratum
    )  # the strata may overlap, so no weight is right
    if has_unjudged_group or has_group_from_two_strata:
        return equal_weights, "pooled"

    is_one_draw = len({stratum for _, stratum in row_by_group_and_stratum}) == 1
    weights = {}
    for (group, stratum), row in row_by_group_and_stratum.items():
        if stratum is None:
            return equal_weights, "pooled"
        has_lost_rows = drawn[stratum] < _stated_sample_size(row)
        if has_lost_rows and not is_one_draw:
            return equal_weights, "pooled"
        sentences_represented = 1 if is_one_draw else stratum.size / drawn[stratum]
        # If only a part of a group was judged, each judged extraction also stands for the unjudged ones.
        weights[group] = sentences_represented * (all_in_group[group] / judged_in_group[group])
    if len(set(weights.values())) == 1:
        return equal_weights, "sample"
    return [weights[group] for group in voted_groups], "weighted"


def _make_outcomes(voted: Sequence[Judged], weights: list[float], drawn: Counter[Stratum | None]) -> Outcomes:
    """Put the judged extractions into arrays. An extraction with no `sentence_id` is a sentence by itself."""
    sentences, strata = new_vocabulary(), new_vocabulary()
    keys = [
        (_stratum_of(each.row), cell(each.row, "corpus"), each.group, each.sentence or index)
        for index, each in enumerate(voted)
    ]
    sentence = encode(keys, sentences)
    stratum = encode([stratum_of_sentence for stratum_of_sentence, *_ in sentences], strata)

    # If the sheet does not say how many sentences were drawn, use the number that were judged.
    sizes = np.maximum([drawn[each] for each in strata], np.bincount(stratum))
    return Outcomes(np.array([each.is_good for each in voted]), np.array(weights), sentence, stratum, sizes)


def _measure_agreement(extractions: Sequence[Judged]) -> RaterAgreement | None:
    """Measure the share of pairs of raters who agree, and Krippendorff's alpha, where there are several votes."""
    tallies = [(sum(judged.votes.values()), len(judged.votes)) for judged in extractions if len(judged.votes) > 1]
    if not tallies:
        return None
    good, votes = np.array(tallies, float).T
    disagreeing_pairs = good * (votes - good)  # [extraction]: each good vote disagrees with each bad vote
    total = votes.sum()
    by_chance = good.sum() * (total - good.sum()) / (total - 1)  # the disagreement expected if votes were shuffled
    return {
        "extractions": len(tallies),
        "observed": float(1 - disagreeing_pairs.sum() / (votes * (votes - 1) / 2).sum()),
        "krippendorff_alpha": float(1 - (disagreeing_pairs / (votes - 1)).sum() / by_chance) if by_chance else None,
    }


def wilson_interval(outcomes: Outcomes, confidence_level: float) -> list[float]:
    """Return Wilson's interval on the effective sample size, after Korn and Graubard (1998).

    The effective size is the number of independent extractions that would give the same certainty. For 30 sentences of
    20 extractions it is nearly 600 if errors fall anywhere, and under 30 if errors fill whole sentences.
    """
    precision, quantile = outcomes.precision, (1 + confidence_level) / 2
    extractions = _kish_size(outcomes.weight)
    design_effect = _design_effect(outcomes, quantile)
    n = extractions / design_effect
    correction = (design_effect - 1) / (
        2 * extractions
    )  # a continuity correction, for errors that come several at a time
    z = NormalDist().inv_cdf(quantile)

    def bound(sign: int) -> float:
        """Return the lower bound of Wilson's interval for the sign -1, or the upper bound for the sign 1."""
        share = min(1.0, max(0.0, precision + sign * correction))
        return (n * share + z**2 / 2 + sign * z * math.sqrt(n * share * (1 - share) + z**2 / 4)) / (n + z**2)

    return _clip_interval(precision, bound(sign=-1), bound(sign=1))


def t_interval(outcomes: Outcomes, confidence_level: float) -> list[float]:
    """Return Student's t interval, as PredPatt's evaluation does. It treats the extractions as independent."""
    precision, n = outcomes.precision, _kish_size(outcomes.weight)
    if n <= 1:
        return [0.0, 1.0]
    margin = _t_quantile(n - 1, (1 + confidence_level) / 2) * math.sqrt(precision * (1 - precision) / (n - 1))
    return _clip_interval(precision, precision - margin, precision + margin)


def _design_effect(outcomes: Outcomes, quantile: float) -> float:
    """Return the factor by which the clustering of errors in sentences multiplies the variance.

    It lies between 1, for independent errors, and the number of extractions in a sentence.
    """
    if len(outcomes.stratum) == len(outcomes.sentence):  # every sentence has a single extraction
        return 1.0
    extractions = _kish_size(outcomes.weight)
    sentences = _kish_size(np.bincount(outcomes.sentence, outcomes.weight))
    precision = outcomes.precision
    largest_effect = extractions / sentences  # the effect if each sentence were wholly right or wholly wrong
    if sentences < 2:
        return largest_effect
    # Two variances of the number of errors: the one observed between sentences, and the one for independent errors.
    observed_variance = extractions**2 * _variance(outcomes)
    independent_variance = extractions * precision * (1 - precision)
    # A variance that comes from few sentences is uncertain, so it is enlarged.
    observed_variance *= (_t_quantile(sentences - 1, quantile) / _t_quantile(extractions - 1, quantile)) ** 2
    return max(
        1.0,
        min(
            largest_effect,
            (observed_variance + _ASSUMED_ERRORS * largest_effect) / (independent_variance + _ASSUMED_ERRORS),
        ),
    )


def _variance(outcomes: Outcomes) -> float:
    """Return the variance of the precision, estimated from how the sentences differ within each stratum."""
    is_good, weight, sentence, stratum, drawn = outcomes
    residual = np.bincount(sentence, weight * (is_good - outcomes.precision)) / weight.sum()  # [sentence]
    sums, squares = np.bincount(stratum, residual), np.bincount(stratum, residual**2)  # [stratum]
    around_mean = (drawn * squares - sums**2) / np.maximum(drawn - 1, 1)
    # A single sentence cannot vary around its stratum's mean, so its distance from the overall precision is used.
    return float(np.where(drawn > 1, around_mean, squares).sum())


def _kish_size(weights: Array) -> float:
    """Return Kish's effective sample size. With equal weights it is the number of weights."""
    return float(weights.sum() ** 2 / (weights**2).sum())


def _t_quantile(degrees_of_freedom: float, quantile: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(degrees_of_freedom, quantile))


def _clip_interval(precision: float, low: float, high: float) -> list[float]:
    """Return an interval that holds the precision and stays between 0 and 1."""
    return [max(0.0, min(precision, low)), min(1.0, max(precision, high))]
