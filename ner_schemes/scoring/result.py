"""Lays the counts out as the metric's result."""

from itertools import compress
from typing import Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.scoring.schemes import COUNTS, POSSIBLE, SCHEMES, SCORES, measures_of, scores_of

Result = dict[str, Any]

_ROW = (*COUNTS, *SCORES)
_MACRO = tuple(f"{score}_macro" for score in SCORES)
_AVERAGES = (*_MACRO, *(f"{score}_weighted" for score in SCORES))
_INTERVALS = tuple(f"{score}_ci" for score in SCORES)
_OVERALL = {f"overall_{name}": name for name in (*SCORES, *_MACRO)}


def with_total(tally: Array) -> Array:
    """The rows of the types that occur, then their sum."""
    return np.concatenate([tally[tally.any(axis=1)], tally.sum(axis=0, keepdims=True)])


def build_result(types: tuple[str, ...], tally: Array, accuracy: float | None, intervals: Array | None) -> Result:
    """`intervals` is [row, scheme, score, end], for the rows of `with_total`."""
    measures = measures_of(with_total(tally))
    scores = scores_of(measures).transpose(1, 2, 0)
    rows = [
        {scheme: dict(zip(_ROW, counts + values)) for scheme, counts, values in zip(SCHEMES, row_counts, row_scores)}
        for row_counts, row_scores in zip(measures[..., : len(COUNTS)].astype(np.int64).tolist(), scores.tolist())
    ]
    total = rows[-1]
    macro = scores[:-1].sum(axis=0) / (len(rows) - 1 or 1)
    weighted = (scores[:-1] * measures[:-1, :, POSSIBLE, None]).sum(axis=0) / (total["strict"]["possible"] or 1)
    for row, plain_means, weighted_means in zip(total.values(), macro.tolist(), weighted.tolist()):
        row.update(zip(_AVERAGES, plain_means + weighted_means))
    if intervals is not None:
        for by_scheme, row_intervals in zip(rows, intervals.tolist()):
            for row, ends in zip(by_scheme.values(), row_intervals):
                row.update(zip(_INTERVALS, ends))

    result: Result = {key: total["strict"][name] for key, name in _OVERALL.items()}
    if accuracy is not None:
        result["overall_accuracy"] = accuracy
    result.update(total)
    result["per_type"] = dict(zip(compress(types, tally.sum(axis=1).tolist()), rows))
    return result


def flattened(result: Result) -> Result:
    """Only the numbers, on one level."""
    flat = {key: value for key, value in result.items() if isinstance(value, int | float)}
    for prefix, by_scheme in [("", result), *((f"{name}_", rows) for name, rows in result["per_type"].items())]:
        for scheme in SCHEMES:
            for name, value in by_scheme[scheme].items():
                key = f"{prefix}{scheme}_{name}"
                if isinstance(value, list):
                    flat[f"{key}_low"], flat[f"{key}_high"] = value
                else:
                    flat[key] = value
    return flat
