"""seqeval's functions, with its arguments and its values. What it would misread or ignore is an error.

>>> float(f1_score([["B-PER", "O", "B-LOC"]], [["B-PER", "O", "B-ORG"]]))
0.5
"""

from collections import Counter
from itertools import chain, compress
from operator import ne
from typing import Any, Literal, Protocol

import numpy as np

from ner_schemes.arrays import Array, lengths_of, ratio
from ner_schemes.checks import invalid, one_of, whole_number
from ner_schemes.corpus.containers import is_ordered
from ner_schemes.corpus.labels import check_lengths
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.messages import InputError, Setting, notify, quoted
from ner_schemes.scoring.seqeval_counts import TAG_FORMATS, StrictCounts, both_listed, check_sentences, count_strictly

__all__ = [
    "accuracy_score",
    "classification_report",
    "f1_score",
    "performance_measure",
    "precision_score",
    "recall_score",
]

ZeroDivision = Literal["warn"] | float
_AVERAGES = ("micro", "macro", "weighted")
_PRECISION, _RECALL, _F1 = _SCORES = ("precision", "recall", "f1-score")
_COLUMNS = (*_SCORES, "support")


class _Scorer(Protocol):
    def __call__(
        self,
        y_true: Any,
        y_pred: Any,
        *,
        average: str | None = ...,
        suffix: bool = ...,
        mode: str | None = ...,
        sample_weight: None = ...,
        zero_division: ZeroDivision = ...,
        scheme: type | str | None = ...,
    ) -> Any: ...


def _scorer(name: str, score: str) -> _Scorer:
    def scorer(
        y_true: Any,
        y_pred: Any,
        *,
        average: str | None = "micro",
        suffix: bool = False,
        mode: str | None = None,
        sample_weight: None = None,
        zero_division: ZeroDivision = "warn",
        scheme: type | str | None = None,
    ) -> Any:
        """The score of entities whose bounds and type are both right.

        Args:
            y_true, y_pred: a list of tags for each sentence.
            average: "micro", "macro", "weighted", or None for each type's score, in sorted order.
            suffix: whether tags are written as PER-B.
            mode, scheme: "strict" with seqeval's class for a tag format, or its name, drops ill-formed entities.
            sample_weight: not supported.
            zero_division: 0 or 1 for a score with nothing to divide by. "warn" gives 0 and a warning.

        Returns:
            A NumPy float, or an array of them with no `average`.

        Raises:
            InputError: for tags that seqeval would misread, and options that it would ignore.
        """
        if average is not None:
            one_of("average", average, _AVERAGES)
        if mode == "strict" and scheme is None:
            problem = "Here seqeval ignores ", Setting("mode", "strict"), " unless it has ", Setting("scheme")
            raise InputError(*problem, ". Give both, or neither for the value that seqeval gave.")
        counts = _count(y_true, y_pred, suffix, mode, scheme, sample_weight, zero_division)
        return _score(counts, score, average, zero_division)

    scorer.__name__ = scorer.__qualname__ = name  # so that it pickles
    return scorer


precision_score = _scorer("precision_score", _PRECISION)
recall_score = _scorer("recall_score", _RECALL)
f1_score = _scorer("f1_score", _F1)


def accuracy_score(y_true: Any, y_pred: Any) -> float:
    """The share of tokens whose labels are equal as written.

    Args:
        y_true, y_pred: a list of labels for each sentence, or one flat list.

    Returns:
        A number from 0 to 1.

    Raises:
        InputError: if the lengths differ, or there is no token.
    """
    references, predictions, lengths = _sentences(y_true, y_pred)
    if not (tokens := int(lengths.sum())):
        raise InputError("Every sentence is empty. Accuracy needs at least one token.")
    differs = list(map(ne, references, predictions))
    wrong = sum(map(ne, *(chain.from_iterable(compress(side, differs)) for side in (references, predictions))))
    return float((tokens - wrong) / tokens)


def performance_measure(y_true: Any, y_pred: Any) -> dict[str, int]:
    """Counts tokens by how their tags compare as written.

    Args:
        y_true, y_pred: a list of tags for each sentence, or one flat list.

    Returns:
        "TN" where both are O, "TP" for other equal tags, "FN" where only the prediction is O, and "FP" for the rest.

    Raises:
        InputError: if the lengths differ, or for label ids, among which seqeval would find no O.
    """
    references, predictions, _ = _sentences(y_true, y_pred)
    counts = dict.fromkeys(("TP", "FP", "FN", "TN"), 0)
    for (expected, predicted), tokens in Counter(zip(chain(*references), chain(*predictions))).items():
        if not isinstance(expected, str) or not isinstance(predicted, str):
            raise InputError(f"Found {quoted([expected, predicted])} where tags belong. Give each label id's name.")
        if predicted == OUTSIDE:
            counts["TN" if expected == OUTSIDE else "FN"] += tokens
        else:
            counts["TP" if expected == predicted else "FP"] += tokens
    return counts


def classification_report(
    y_true: Any,
    y_pred: Any,
    digits: int = 2,
    suffix: bool = False,
    output_dict: bool = False,
    mode: str | None = None,
    sample_weight: None = None,
    zero_division: ZeroDivision = "warn",
    scheme: type | str | None = None,
) -> Any:
    """Precision, recall, F1 and support for each type, and their three averages.

    Args:
        y_true, y_pred, suffix, sample_weight, zero_division: as for `f1_score`.
        digits: the decimals to print.
        output_dict: whether to return the rows as a dict.
        mode, scheme: as for `f1_score`, but "strict" alone takes the tag format from `y_true`.

    Returns:
        The table as text, or {row: {column: value}}.

    Raises:
        InputError: as `f1_score` does, and for a printed table with no entity.
    """
    counts = _count(y_true, y_pred, suffix, mode, scheme, sample_weight, zero_division)
    by_type = list(zip(counts.types, *(_score(counts, name, None, zero_division) for name in _SCORES), counts.possible))
    averages = [
        (f"{average} avg", *(_score(counts, name, average, zero_division) for name in _SCORES), counts.possible.sum())
        for average in _AVERAGES
    ]
    if output_dict:
        return {name: dict(zip(_COLUMNS, values)) for name, *values in by_type + averages}
    if not by_type:
        raise InputError("There is no entity to print. For the averages, use ", Setting("output_dict", True), ".")
    digits = whole_number("digits", digits, 0)
    width = max(digits, *(len(row[0]) for row in by_type + averages))

    def line(name: str, *cells: str) -> str:
        return f"{name.rjust(width)}  {' '.join(cell.rjust(9) for cell in cells)}\n"

    tables = (
        "".join(line(name, *(f"{value:.{digits}f}" for value in values), str(total)) for name, *values, total in rows)
        for rows in (by_type, averages)
    )
    return "\n".join([line("", *_COLUMNS), *tables])


def _sentences(y_true: Any, y_pred: Any) -> tuple[list[Any], list[Any], Array]:
    """Both sides and their lengths. Flat lists are one sentence."""
    references, predictions = both_listed(y_true, y_pred)
    if not is_ordered(references[0]) and not is_ordered(predictions[0]):
        references, predictions = [references], [predictions]
    check_sentences(references, predictions)
    check_lengths(lengths_of(predictions), lengths := lengths_of(references))
    return references, predictions, lengths


def _count(
    y_true: Any, y_pred: Any, suffix: bool, mode: str | None, scheme: Any, sample_weight: Any, zero_division: Any
) -> StrictCounts:
    if sample_weight is not None:
        raise InputError("seqeval ignores ", Setting("sample_weight"), ". Leave it out for the same value.")
    if zero_division not in ("warn", 0, 1):
        raise invalid("zero_division", '"warn", 0 or 1', zero_division)
    if mode is not None:
        one_of("mode", mode, ("default", "strict"))
    if scheme is not None:
        is_seqevals = isinstance(scheme, type) and scheme.__module__ == "seqeval.scheme"
        scheme = one_of("scheme", scheme.__name__ if is_seqevals else scheme, TAG_FORMATS)
        if mode != "strict":
            problem = "seqeval ignores ", Setting("scheme"), " unless it has ", Setting("mode", "strict")
            raise InputError(*problem, ". Give both, or neither for the value that seqeval gave.")
    return count_strictly(y_true, y_pred, bool(suffix), mode == "strict", scheme)


def _score(counts: StrictCounts, score: str, average: str | None, zero_division: ZeroDivision) -> Any:
    correct, actual, possible = (each.sum(keepdims=True) if average == "micro" else each for each in counts[1:])
    fallback = np.float64(zero_division == 1)
    divisor = {_PRECISION: actual, _RECALL: possible, _F1: actual + possible}[score]
    if zero_division == "warn" and not divisor.all():
        notify(f"The {score} is set to 0 where it has no entity to count. Choose with ", Setting("zero_division"), ".")
    precision, recall = (np.where(total, ratio(correct, total), fallback) for total in (actual, possible))
    values: Array = {_PRECISION: precision, _RECALL: recall}.get(
        score, ratio(2 * precision * recall, precision + recall)
    )
    if average is None:
        return values
    if average != "weighted":
        return values.mean() if len(values) else np.float64("nan")
    if possible.any():
        return np.average(values, weights=possible)
    return np.float64(0) if divisor.any() else fallback
