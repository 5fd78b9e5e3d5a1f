"""Precision and its interval from judged samples."""

import math
from collections import Counter
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np

from ner_schemes.checks import level, one_of
from ner_schemes.messages import InputError, Setting
from ner_schemes.review.judgements import Judged, Key, Sheets, cell, gather
from ner_schemes.review.weighting import corpus_weights, stratum_of
from ner_schemes.scoring.result import Result

INTERVALS = ("wilson", "t")


def audit(
    sheets: Sheets,
    interval: str = "wilson",
    confidence_level: float = 0.95,
    key: Key | None = None,
    min_accuracy: float = 0.8,
) -> Result:
    """Precision for each group and overall, by the raters' majority. Ties count as not good; blanks do not count.

    Args:
        sheets: a judged sheet's path, a list of paths, or rows.
        interval: "wilson" or "t".
        confidence_level: of the intervals.
        key: known answers, as sheets are given or as a dict from extraction_id to judgement.
        min_accuracy: raters who get a smaller share of the key right are excluded.

    Returns:
        `groups` and `overall`, each with its counts, `precision`, `interval` and `basis`; the raters' `agreement`;
        and, with a key, how the `raters` did on it.

    Raises:
        InputError: for a bad option, a judgement that cannot be read, or no judgement at all.

    >>> rows = [{"extraction_id": n, "judgement": "good" if n < 3 else "bad"} for n in range(4)]
    >>> audit(rows)["overall"]["precision"]
    0.75
    """
    method = one_of("interval", interval, INTERVALS), level("confidence_level", confidence_level)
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
    drawn = Counter(map(stratum_of, found.sentences))
    by_group: dict[str, list[Judged]] = {group: [] for group in sentences}
    for judged in found.extractions:
        by_group.setdefault(judged.group, []).append(judged)

    def summary(groups: Sequence[str]) -> Result:
        extractions = [judged for group in groups for judged in by_group[group]]
        voted = [judged for judged in extractions if judged.votes]
        weights, basis = corpus_weights(extractions, drawn)
        return {
            "sentences": sum(sentences[group] for group in groups) if sentences else None,
            "extractions": len(extractions),
            **_estimate([judged.is_good for judged in voted], weights, *method),
            "judged": len(voted),
            "good": sum(judged.is_good for judged in voted),
            "ties": sum(judged.is_tie for judged in voted),
            "blank_judgements": sum(found.blanks[group] for group in groups),
            "basis": basis,
        }

    unnamed = "all" if len(by_group) == 1 else "(no group)"
    result = {
        "groups": {group or unnamed: summary([group]) for group in sorted(by_group)},
        "overall": summary(sorted(by_group)),
        "agreement": _agreement(found.extractions),
        "interval": interval,
        "confidence_level": confidence_level,
    }
    return result | {"raters": found.raters} if key is not None else result


def _estimate(is_good: list[bool], weights: list[float], method: str, confidence_level: float) -> Result:
    if not is_good:
        return {"precision": None, "interval": None}
    precision = float(np.average(is_good, weights=weights))
    n = sum(weights) ** 2 / sum(weight**2 for weight in weights)  # Kish's effective size; the count, unweighted
    quantile = (1 + confidence_level) / 2
    if method == "t":
        from scipy.special import stdtrit

        centre = precision
        margin = float(stdtrit(n - 1, quantile)) * math.sqrt(precision * (1 - precision) / (n - 1)) if n > 1 else 1.0
    else:
        z = NormalDist().inv_cdf(quantile)
        centre = (n * precision + z**2 / 2) / (n + z**2)
        margin = z * math.sqrt(n * precision * (1 - precision) + z**2 / 4) / (n + z**2)
    ends = [max(0.0, min(precision, centre - margin)), min(1.0, max(precision, centre + margin))]
    return {"precision": precision, "interval": ends}


def _agreement(extractions: Sequence[Judged]) -> Result | None:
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
