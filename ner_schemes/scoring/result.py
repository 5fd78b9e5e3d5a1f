"""Declares the keys of the metric's result, and builds the result from a tally of entity states."""

from functools import cache
from itertools import compress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypedDict, overload

import numpy as np
from typing_extensions import NotRequired

from ner_schemes.arrays import Array
from ner_schemes.result_types import ResultDict
from ner_schemes.scoring.schemes import COUNTS, POSSIBLE, SCHEMES, Scheme, measures_of, score_names, scores_of

Result = dict[str, Any]  # a result, or a part of one, whose keys are known only at run time


class SchemeScores(TypedDict):
    """Holds one scheme's counts and scores. Intervals need `confidence_level`, and only the total has averages."""

    correct: int
    incorrect: int
    partial: int
    missed: int
    spurious: int
    possible: int
    actual: int
    precision: float
    recall: float
    f1: float
    fbeta: "NotRequired[float]"
    precision_ci: "NotRequired[list[float]]"
    recall_ci: "NotRequired[list[float]]"
    f1_ci: "NotRequired[list[float]]"
    fbeta_ci: "NotRequired[list[float]]"
    precision_macro: "NotRequired[float]"
    recall_macro: "NotRequired[float]"
    f1_macro: "NotRequired[float]"
    fbeta_macro: "NotRequired[float]"
    precision_weighted: "NotRequired[float]"
    recall_weighted: "NotRequired[float]"
    f1_weighted: "NotRequired[float]"
    fbeta_weighted: "NotRequired[float]"


class CoverageScores(TypedDict):
    """Holds how many references the predictions cover fully, partly or not at all. Only the total has `precision`."""

    covered: int
    partly: int
    exposed: int
    recall: float
    recall_ci: "NotRequired[list[float]]"
    precision: "NotRequired[float]"


class TypeScores(TypedDict):
    """Holds the scores of one entity type or one slice, for each scheme."""

    strict: SchemeScores
    exact: SchemeScores
    partial: SchemeScores
    ent_type: SchemeScores
    coverage: "NotRequired[CoverageScores]"


class Scores(ResultDict):
    """Holds the result of `score`, which lists its keys. It is a dict that `json.dumps` accepts."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Scheme) -> SchemeScores: ...
        @overload
        def __getitem__(self, key: Literal["per_type"]) -> dict[str, TypeScores]: ...
        @overload
        def __getitem__(self, key: Literal["coverage"]) -> CoverageScores: ...
        @overload
        def __getitem__(
            self, key: Literal["overall_precision", "overall_recall", "overall_f1", "overall_fbeta", "overall_accuracy"]
        ) -> float: ...
        @overload
        def __getitem__(
            self,
            key: Literal["overall_precision_macro", "overall_recall_macro", "overall_f1_macro", "overall_fbeta_macro"],
        ) -> float: ...
        @overload
        def __getitem__(self, key: Literal["discarded", "unparsed", "unanswered", "not_in_text"]) -> int: ...
        @overload
        def __getitem__(self, key: Literal["resample", "signature"]) -> str: ...


class _Keys(NamedTuple):
    """Holds the result's keys, in the order of the arrays that fill them."""

    row: tuple[str, ...]  # correct, ..., precision, recall, f1
    averages: tuple[str, ...]  # precision_macro, ..., f1_weighted
    intervals: tuple[str, ...]  # precision_ci, ...
    overall: dict[str, str]  # from overall_f1 and so on to the key in the strict row


@cache
def _keys(scores: tuple[str, ...]) -> _Keys:
    """Return the names of the result's keys for these scores, such as ("precision", "recall", "f1")."""
    macro, weighted, intervals = (tuple(f"{score}_{kind}" for score in scores) for kind in ("macro", "weighted", "ci"))
    return _Keys((*COUNTS, *scores), macro + weighted, intervals, {f"overall_{name}": name for name in scores + macro})


def _with_total(tally: Array) -> Array:
    """Return the rows of a [type, state] tally for the types that occur, followed by a row with their sum."""
    return np.concatenate([tally[tally.any(axis=1)], tally.sum(axis=0, keepdims=True)])


def build_result(
    types: tuple[str, ...], tally: Array, accuracy: float | None, intervals: Array | None, beta: float | None
) -> Result:
    """Build the nested result from a tally of the shape [type, state].

    `intervals` has the shape [row, scheme, score, 2], where the last axis holds the low and the high end. There is one
    row for each entity type that occurs, and a last row for the total of all types.
    """
    keys = _keys(score_names(beta))
    measures = measures_of(_with_total(tally))  # [row, scheme, measure]
    scores = scores_of(measures, beta).transpose(1, 2, 0)  # [row, scheme, score]
    rows = _rows(measures, scores, keys)
    total = rows[-1]
    _add_averages(total, measures, scores, keys)
    if intervals is not None:
        _add_intervals(rows, intervals, keys)

    result: Result = {key: total["strict"][name] for key, name in keys.overall.items()}
    if accuracy is not None:
        result["overall_accuracy"] = accuracy
    result.update(total)
    # Only the types that occur have a row. `zip` stops before the last row, which is the total.
    result["per_type"] = dict(zip(compress(types, tally.sum(axis=1).tolist()), rows))
    return result


def total_row(tally: Array, intervals: Array, beta: float | None, has_averages: bool) -> Result:
    """Return each scheme's counts, scores and intervals for all the tally's types together, with no `per_type`.

    `tally` has the shape [type, state], and `intervals` has the shape [scheme, score, 2].
    """
    keys = _keys(score_names(beta))
    measures = measures_of(_with_total(tally))  # [row, scheme, measure]; the last row is the total
    scores = scores_of(measures, beta).transpose(1, 2, 0)  # [row, scheme, score]
    (total,) = _rows(measures[-1:], scores[-1:], keys)
    if has_averages:
        _add_averages(total, measures, scores, keys)
    _add_intervals([total], intervals[None], keys)
    return total


def _rows(measures: Array, scores: Array, keys: _Keys) -> list[Result]:
    """Make a dict of the form {scheme: {key: value}} for each row, that is, for each entity type or the total.

    `measures` has the shape [row, scheme, measure], and `scores` has the shape [row, scheme, score].
    """
    return [
        {
            scheme: dict(zip(keys.row, counts + values))
            for scheme, counts, values in zip(SCHEMES, row_counts, row_scores)
        }
        for row_counts, row_scores in zip(measures[..., : len(COUNTS)].astype(np.int64).tolist(), scores.tolist())
    ]


def _add_averages(total: Result, measures: Array, scores: Array, keys: _Keys) -> None:
    """Add to `total` each score's plain mean over the types (macro), and its mean weighted by the types' references.

    The first axis of `measures` and `scores` has the types and then the total, which `[:-1]` leaves out.
    """
    type_scores, references_per_type = scores[:-1], measures[:-1, :, POSSIBLE, None]
    macro = type_scores.sum(axis=0) / max(len(type_scores), 1)
    weighted = (type_scores * references_per_type).sum(axis=0) / max(total["strict"]["possible"], 1)
    for row, plain_means, weighted_means in zip(total.values(), macro.tolist(), weighted.tolist()):
        row.update(zip(keys.averages, plain_means + weighted_means))


def _add_intervals(rows: list[Result], intervals: Array, keys: _Keys) -> None:
    """Add keys such as `f1_ci` to each scheme of each row. `intervals` has the shape [row, scheme, score, 2]."""
    for by_scheme, row_intervals in zip(rows, intervals.tolist()):
        for row, ends in zip(by_scheme.values(), row_intervals):
            row.update(zip(keys.intervals, ends))


def add_coverage(result: Result, coverage: Result) -> None:
    """Add the key "coverage" to the total and to each type of a result.

    The argument `coverage` has the layout of a normal result. Its strict counts correct, incorrect and missed are the
    numbers of covered, partly covered and exposed references. See `STATE_OF_STATUS` in coverage.py.
    """
    strict_key_of = {
        "covered": "correct",
        "partly": "incorrect",
        "exposed": "missed",
        "recall": "recall",
        "recall_ci": "recall_ci",
    }

    def row(by_scheme: Result | None) -> Result:
        if by_scheme is None:  # a type that is only predicted gets no recall, since 0 would look like a total leak
            return {"covered": 0, "partly": 0, "exposed": 0}
        return {name: by_scheme["strict"][key] for name, key in strict_key_of.items() if key in by_scheme["strict"]}

    result["coverage"] = row(coverage) | {"precision": coverage["in_references"] / max(coverage["predicted"], 1)}
    for name, by_scheme in result["per_type"].items():
        by_scheme["coverage"] = row(coverage["per_type"].get(name))


def flatten_result(result: Result) -> Result:
    """Return only the numbers of a result, under flat keys such as strict_f1, PER_strict_f1 and strict_f1_ci_low."""
    flat = {key: value for key, value in result.items() if isinstance(value, int | float)}
    prefixed_types = [(f"{entity_type}_", by_scheme) for entity_type, by_scheme in result["per_type"].items()]
    for prefix, by_scheme in [("", result), *prefixed_types]:
        for scheme in (*SCHEMES, "coverage"):
            for name, value in by_scheme.get(scheme, {}).items():
                key = f"{prefix}{scheme}_{name}"
                if isinstance(value, list):  # a confidence interval
                    flat[f"{key}_low"], flat[f"{key}_high"] = value
                else:
                    flat[key] = value
    return flat
