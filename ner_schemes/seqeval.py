"""seqeval's functions, with its arguments and its values. What it would misread or ignore is an error.

>>> float(f1_score([["B-PER", "O", "B-LOC"]], [["B-PER", "O", "B-ORG"]]))
0.5
"""

from collections import Counter
from itertools import chain, compress
from operator import ne
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from ner_schemes.align.text_comparison import unequal_counts
from ner_schemes.arrays import Array, lengths_of, offsets_of, ratio
from ner_schemes.checks import invalid, one_of, whole_number
from ner_schemes.corpus.containers import is_ordered
from ner_schemes.corpus.decoding import decode
from ner_schemes.corpus.labels import LabelBatch, check_lengths, read_labels
from ner_schemes.corpus.tags import OUTSIDE, TAG_RULES, Tag, parse_tag
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Part, Setting, quoted, warn
from ner_schemes.options import DEFAULTS
from ner_schemes.scoring.counts import NO_INPUT
from ner_schemes.scoring.pairing import not_identical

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
_TAG_FORMATS = ("IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BILOU")  # what seqeval calls schemes
_UNTYPED = "_"


class _Counts(NamedTuple):
    """For each type that occurs."""

    types: list[str]
    correct: Array
    actual: Array
    possible: Array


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
    references, predictions = _sentences(y_true, y_pred, may_be_flat=True)
    check_lengths(lengths_of(predictions), lengths := lengths_of(references))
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
    references, predictions = _sentences(y_true, y_pred, may_be_flat=True)
    check_lengths(lengths_of(predictions), lengths_of(references))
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


def _sentences(y_true: Any, y_pred: Any, may_be_flat: bool) -> tuple[list[Any], list[Any]]:
    """A list for each sentence of each side. Flat lists are one sentence."""
    for side, given in ((REFERENCES, y_true), (PREDICTIONS, y_pred)):
        if not is_ordered(given):
            raise InputError(f"found {quoted(given)}. Give a list of tags for each sentence.", side=side)
    references, predictions = list(y_true), list(y_pred)
    if len(predictions) != len(references):
        raise unequal_counts(len(predictions), len(references))
    if not references:
        raise InputError(NO_INPUT)
    if may_be_flat and not is_ordered(references[0]) and not is_ordered(predictions[0]):
        return [references], [predictions]
    for side, rows in ((REFERENCES, references), (PREDICTIONS, predictions)):
        if set(map(type, rows)) != {list}:
            index = next(index for index, row in enumerate(rows) if type(row) is not list)
            problem = f"found {quoted(rows[index])} where a list belongs. Give a list of tags for each sentence."
            raise InputError(problem, side=side, sentence=index)
    return references, predictions


def _count(
    y_true: Any, y_pred: Any, suffix: bool, mode: str | None, scheme: Any, sample_weight: object, zero_division: object
) -> _Counts:
    if sample_weight is not None:
        raise InputError("seqeval ignores ", Setting("sample_weight"), ". Leave it out for the same value.")
    if zero_division not in ("warn", 0, 1):
        raise invalid("zero_division", '"warn", 0 or 1', zero_division)
    if mode is not None:
        one_of("mode", mode, ("default", "strict"))
    if scheme is not None:
        is_seqevals = isinstance(scheme, type) and scheme.__module__ == "seqeval.scheme"
        scheme = one_of("scheme", scheme.__name__ if is_seqevals else scheme, _TAG_FORMATS)
        if mode != "strict":
            problem = "seqeval ignores ", Setting("scheme"), " unless it has ", Setting("mode", "strict")
            raise InputError(*problem, ". Give both, or neither for the value that seqeval gave.")
    return _count_entities(y_true, y_pred, bool(suffix), mode == "strict", scheme)


def _score(counts: _Counts, score: str, average: str | None, zero_division: ZeroDivision) -> Any:
    correct, actual, possible = (each.sum(keepdims=True) if average == "micro" else each for each in counts[1:])
    fallback = np.float64(zero_division == 1)
    divisor = {_PRECISION: actual, _RECALL: possible, _F1: actual + possible}[score]
    if zero_division == "warn" and not divisor.all():
        warn(f"The {score} is set to 0 where it has no entity to count. Choose with ", Setting("zero_division"), ".")
    precision, recall = (np.where(total, ratio(correct, total), fallback) for total in (actual, possible))
    values = {_PRECISION: precision, _RECALL: recall, _F1: ratio(2 * precision * recall, precision + recall)}[score]
    if average is None:
        return values
    if average != "weighted":
        return values.mean() if len(values) else np.float64("nan")
    if possible.any():
        return np.average(values, weights=possible)
    return np.float64(0) if divisor.any() else fallback


def _count_entities(y_true: Any, y_pred: Any, suffix: bool, is_strict: bool, tag_format: str | None) -> _Counts:
    """Strict mode with no `tag_format` takes it from the references."""
    references, predictions = _sentences(y_true, y_pred, may_be_flat=False)
    batch = read_labels(predictions, references)
    written, predicted_tags = (side.tags for side in batch.sides)  # two sides of lists share one vocabulary
    if written is None or predicted_tags is None:
        problem = "found numbers where tags belong. Name them, or use ner_schemes.score with "
        side = REFERENCES if written is None else PREDICTIONS
        raise InputError(problem, Setting("id2label"), ".", side=side)

    tags = [_read(batch, written, code, suffix) for code in range(len(written))]
    if is_strict:
        tag_format = tag_format or _detected({tags[code].prefix for code in np.unique(batch.sides[0].values).tolist()})
    _check_prefixes(batch, written, tags, tag_format)
    if tag_format and TAG_RULES[tag_format].separator:
        _check_separators(batch, tags, tag_format)

    plain = tuple(f"{tag.prefix}-{tag.type}" if tag.type else OUTSIDE for tag in tags)
    batch = batch._replace(sides=tuple(side._replace(tags=plain) for side in batch.sides))
    entities = decode(batch, DEFAULTS.updated(tag_format=tag_format), drops_references=True).entities
    expected, predicted = np.split(entities.type, [entities.references])
    found = np.delete(entities.type, not_identical(entities.sort_keys(), entities.references))
    found = found[: len(found) // 2]  # each identical pair is on both sides
    counts = np.array([np.bincount(each, minlength=len(entities.types)) for each in (found, predicted, expected)])
    occurring = np.flatnonzero(counts.any(axis=0))
    return _Counts([entities.types[number] for number in occurring], *counts[:, occurring])


def _read(batch: LabelBatch, written: tuple[str, ...], code: int, suffix: bool) -> Tag:
    """Only a capital letter and a hyphen mean to seqeval what they mean here."""
    text = written[code]
    if text == OUTSIDE:
        return Tag(OUTSIDE, "")
    if text in tuple("BIESLU"):
        return Tag(text, _UNTYPED)
    tag = parse_tag(text, suffix)
    if tag and text == (f"{tag.type}-{tag.prefix}" if suffix else f"{tag.prefix}-{tag.type}"):
        return tag
    advice: list[Part]
    if tag:
        advice = ["Use ner_schemes.score, which reads it."]
    elif parse_tag(text, not suffix):
        advice = ["For tags written this way, ", "leave out " if suffix else "use ", Setting("suffix", True), "."]
    else:
        advice = [f"Write tags as {'PER-B, PER-I' if suffix else 'B-PER, I-PER'} and O. "]
        advice += ["For tags with no prefix, use ner_schemes.score with ", Setting("tag_format", "IO"), "."]
    raise _at_tag(batch, code, f"seqeval misreads the tag {quoted(text)}. ", *advice)


def _detected(prefixes: set[str]) -> str:
    """The first format that allows these prefixes, if the references show its marks."""
    for name, marks in (("IOB2", "B"), ("IOE2", "E"), ("IOBES", "BE"), ("BILOU", "BL")):
        if set(marks) <= prefixes <= _allowed(name) or prefixes == {TAG_RULES[name].single}:
            return name
    problem = f"the prefixes {', '.join(sorted(prefixes))} do not show the tag format. Name it with "
    raise InputError(problem, Setting("scheme"), ".", side=REFERENCES)


def _allowed(tag_format: str | None) -> set[str]:
    return {OUTSIDE, *"".join(TAG_RULES[tag_format or "IOBES"])}


def _check_prefixes(batch: LabelBatch, written: tuple[str, ...], tags: list[Tag], tag_format: str | None) -> None:
    allowed = _allowed(tag_format)
    for code, tag in enumerate(tags):
        advice: list[Part] = ["Use ner_schemes.score, which reads it."]
        if tag.prefix in allowed:
            if not tag_format or tag.type == tag.type.strip("-"):  # strict mode cuts hyphens off a type
                continue
        elif tag.prefix in "LU" and {each.prefix for each in tags} <= _allowed("BILOU"):
            advice = ["For these tags, use ", Setting("mode", "strict"), " and ", Setting("scheme", "BILOU"), "."]
        reading = f"strict {tag_format}" if tag_format else "default mode"
        raise _at_tag(batch, code, f"seqeval's {reading} cannot read the tag {quoted(written[code])}. ", *advice)


def _check_separators(batch: LabelBatch, tags: list[Tag], tag_format: str) -> None:
    """seqeval goes wrong around a B of IOB1 or an E of IOE1 that does not follow its own type.

    In IOB1 it keeps the tail of B-X I-X, and loses B-Y from I-Y B-Y B-X. In IOE1 it loses E-X from E-X I-X.
    """
    _, type_of = np.unique([tag.type for tag in tags], return_inverse=True)
    is_separator = np.array([tag.prefix == TAG_RULES[tag_format].separator for tag in tags], bool)
    adjoins = np.ones(batch.size + 1, bool)  # [gap before each token, and after the last]
    adjoins[offsets_of(batch.lengths)] = False
    for side, codes, *_ in batch.sides:
        types, separates = type_of[codes], is_separator[codes]
        is_one_type = adjoins.copy()
        is_one_type[1:-1] &= types[1:] == types[:-1]
        matters = is_one_type[1:]
        if tag_format == "IOB1":
            matters = (matters & ~np.roll(separates, -1)) | (adjoins[:-1] & np.roll(separates, 1))
        if (is_misread := separates & ~is_one_type[:-1] & matters).any():
            problem = f"seqeval's strict {tag_format} misreads the entities here. Use ner_schemes.score with "
            advice = Setting("tag_format", tag_format), ", or leave out ", Setting("mode"), " and ", Setting("scheme")
            raise batch.error(int(is_misread.argmax()), side, problem, *advice, ".")


def _at_tag(batch: LabelBatch, code: int, *parts: Part) -> InputError:
    side, codes, *_ = next(each for each in batch.sides if code in each.values)
    return batch.error(int((codes == code).argmax()), side, *parts)
