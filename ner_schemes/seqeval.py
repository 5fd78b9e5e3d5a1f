"""Provides drop-in replacements for the functions of `seqeval.metrics`, with the same arguments and values.

Input that seqeval would misread, and options that it would ignore, are errors here.

Examples:
    >>> float(f1_score([["B-PER", "O", "B-LOC"]], [["B-PER", "O", "B-ORG"]]))
    0.5
"""

from collections import Counter
from itertools import chain, compress
from operator import ne
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from ner_schemes.align.corpora import unequal_counts_error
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
    """Holds the counts for each type that occurs."""

    types: list[str]
    correct: Array
    actual: Array  # the number of predictions
    possible: Array  # the number of references


class _Scorer(Protocol):
    """Describes the signature that `precision_score`, `recall_score` and `f1_score` share, for type checkers."""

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
    """Make `precision_score`, `recall_score` or `f1_score`, which differ only in the score that they return."""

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
        """Return the score for entities whose boundaries and type are both correct, as seqeval does.

        Args:
            y_true: The reference tags, with a list for each sentence.
            y_pred: The predicted tags, with a list for each sentence.
            average: "micro", "macro" or "weighted". None gives the score of each type, in sorted order.
            suffix: Whether tags have the type first, such as PER-B.
            mode: "strict" discards the entities that are invalid in the tag format that `scheme` names.
            sample_weight: Not supported, because seqeval ignores it.
            zero_division: The score when there is nothing to divide by: 0, 1, or "warn" for 0 with a warning.
            scheme: The tag format for strict mode, as seqeval's class or as a name such as "IOB2".

        Returns:
            A NumPy float, or an array of floats if `average` is None.

        Raises:
            InputError: If seqeval would misread the tags or ignore an option.
        """
        if average is not None:
            one_of("average", average, _AVERAGES)
        if mode == "strict" and scheme is None:
            problem = (
                "In this function seqeval ignores ",
                Setting("mode", "strict"),
                " unless it has ",
                Setting("scheme"),
            )
            raise InputError(*problem, ". Give both options, or neither option to get the value that seqeval gave.")
        counts = _count(y_true, y_pred, suffix, mode, scheme, sample_weight, zero_division)
        return _score(counts, score, average, zero_division)

    scorer.__name__ = scorer.__qualname__ = name  # so that it pickles
    return scorer


precision_score = _scorer("precision_score", _PRECISION)
recall_score = _scorer("recall_score", _RECALL)
f1_score = _scorer("f1_score", _F1)


def accuracy_score(y_true: Any, y_pred: Any) -> float:
    """Return the share of tokens whose two labels are equal, exactly as they are written.

    Args:
        y_true: The reference labels, as a list for each sentence or as one flat list.
        y_pred: The predicted labels, in the same shape.

    Returns:
        A number from 0 to 1.

    Raises:
        InputError: If the lengths differ, or there is no token.
    """
    references, predictions = _sentences(y_true, y_pred, may_be_flat=True)
    lengths = lengths_of(references)
    check_lengths(lengths_of(predictions), lengths)
    tokens = int(lengths.sum())
    if not tokens:
        raise InputError("Every sentence is empty. Accuracy needs at least one token.")
    # For speed, compare whole sentences first, and single tokens only in the sentences that differ.
    sentence_differs = list(map(ne, references, predictions))
    reference_labels = chain.from_iterable(compress(references, sentence_differs))
    predicted_labels = chain.from_iterable(compress(predictions, sentence_differs))
    wrong = sum(map(ne, reference_labels, predicted_labels))
    return float((tokens - wrong) / tokens)


def performance_measure(y_true: Any, y_pred: Any) -> dict[str, int]:
    """Count true and false positives and negatives by token, comparing the tags exactly as they are written.

    Args:
        y_true: The reference tags, as a list for each sentence or as one flat list.
        y_pred: The predicted tags, in the same shape.

    Returns:
        A dict of counts. `TN` counts tokens where both tags are O, and `TP` other equal tags. `FN` counts tokens where
        only the prediction is O, and `FP` the rest.

    Raises:
        InputError: If the lengths differ, or the labels are ids, among which seqeval would find no O.
    """
    references, predictions = _sentences(y_true, y_pred, may_be_flat=True)
    check_lengths(lengths_of(predictions), lengths_of(references))
    counts = dict.fromkeys(("TP", "FP", "FN", "TN"), 0)
    for (expected, predicted), tokens in Counter(zip(chain(*references), chain(*predictions))).items():
        if not isinstance(expected, str) or not isinstance(predicted, str):
            raise InputError(f"Found {quoted([expected, predicted])} instead of tags. Turn each label id into a tag.")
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
    """Report precision, recall, F1 and support for each type, and their three averages.

    Args:
        y_true: The reference tags, with a list for each sentence.
        y_pred: The predicted tags, with a list for each sentence.
        digits: The number of decimals to print.
        output_dict: Whether to return a dict instead of text.
        suffix: Whether tags have the type first, such as PER-B.
        mode: "strict" discards the entities that are invalid in the tag format that `scheme` names. Without `scheme`,
            the format is detected from `y_true`.
        sample_weight: Not supported, because seqeval ignores it.
        zero_division: The score when there is nothing to divide by: 0, 1, or "warn" for 0 with a warning.
        scheme: The tag format for strict mode, as seqeval's class or as a name such as "IOB2".

    Returns:
        The table as text, or as a dict of the form `{row: {column: value}}`.

    Raises:
        InputError: If seqeval would misread the tags or ignore an option, or if there is no entity to print.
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
        raise InputError("There is no entity to print. To get the averages, use ", Setting("output_dict", True), ".")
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
    """Return the references and the predictions with a list for each sentence. A flat list is one sentence."""
    for corpus_name, given in ((REFERENCES, y_true), (PREDICTIONS, y_pred)):
        if not is_ordered(given):
            raise InputError(f"found {quoted(given)}. Give a list of tags for each sentence.", side=corpus_name)
    references, predictions = list(y_true), list(y_pred)
    if len(predictions) != len(references):
        raise unequal_counts_error(len(predictions), len(references))
    if not references:
        raise InputError(NO_INPUT)
    are_flat = not is_ordered(references[0]) and not is_ordered(predictions[0])
    if may_be_flat and are_flat:
        return [references], [predictions]
    for corpus_name, rows in ((REFERENCES, references), (PREDICTIONS, predictions)):
        if set(map(type, rows)) != {list}:
            index = next(index for index, row in enumerate(rows) if type(row) is not list)
            problem = f"found {quoted(rows[index])} instead of a list. Give a list of tags for each sentence."
            raise InputError(problem, side=corpus_name, sentence=index)
    return references, predictions


def _count(
    y_true: Any, y_pred: Any, suffix: bool, mode: str | None, scheme: Any, sample_weight: object, zero_division: object
) -> _Counts:
    """Validate seqeval's options, and then count the entities of each type."""
    if sample_weight is not None:
        raise InputError("seqeval ignores ", Setting("sample_weight"), ". Leave it out, which changes no score.")
    if zero_division not in ("warn", 0, 1):
        raise invalid("zero_division", '"warn", 0 or 1', zero_division)
    if mode is not None:
        one_of("mode", mode, ("default", "strict"))
    if scheme is not None:
        is_seqeval_class = isinstance(scheme, type) and scheme.__module__ == "seqeval.scheme"
        scheme = one_of("scheme", scheme.__name__ if is_seqeval_class else scheme, _TAG_FORMATS)
        if mode != "strict":
            problem = "seqeval ignores ", Setting("scheme"), " unless it has ", Setting("mode", "strict")
            raise InputError(*problem, ". Give both options, or neither option to get the value that seqeval gave.")
    return _count_entities(y_true, y_pred, bool(suffix), is_strict=mode == "strict", tag_format=scheme)


def _score(counts: _Counts, score: str, average: str | None, zero_division: ZeroDivision) -> Any:
    """Compute precision, recall or F1, for each type or as an average. A division by zero gives seqeval's value."""
    correct, actual, possible = counts.correct, counts.actual, counts.possible
    if average == "micro":  # treat all types as one
        correct, actual, possible = (each.sum(keepdims=True) for each in (correct, actual, possible))
    fallback = np.float64(1 if zero_division == 1 else 0)
    divisor = {_PRECISION: actual, _RECALL: possible, _F1: actual + possible}[score]
    if zero_division == "warn" and not divisor.all():
        entities = {_PRECISION: "predicted", _RECALL: "reference", _F1: "predicted or reference"}[score]
        where = "because there are" if average == "micro" else "for each type that has"
        problem = f"The {score} is undefined and is set to 0 {where} no {entities} entities. To choose the value, use "
        warn(problem, Setting("zero_division"), ".")
    precision, recall = (np.where(total, ratio(correct, total), fallback) for total in (actual, possible))
    values = {_PRECISION: precision, _RECALL: recall, _F1: ratio(2 * precision * recall, precision + recall)}[score]
    if average is None:
        return values
    if average != "weighted":
        return values.mean() if len(values) else np.float64("nan")
    if possible.any():
        return np.average(values, weights=possible)
    # There are no references, so a weighted average has no weights.
    return np.float64(0) if divisor.any() else fallback


def _count_entities(y_true: Any, y_pred: Any, suffix: bool, is_strict: bool, tag_format: str | None) -> _Counts:
    """Count the entities of each type. Strict mode with no `tag_format` detects the format from the references."""
    references, predictions = _sentences(y_true, y_pred, may_be_flat=False)
    batch = read_labels(predictions, references)
    written, predicted_tags = (labels.tags for labels in batch.sides)  # both are the same list of distinct tags
    if written is None or predicted_tags is None:
        problem = "found numbers instead of tags. Replace each id by its tag, or use ner_schemes.score with "
        raise InputError(problem, Setting("id2label"), ".", side=REFERENCES if written is None else PREDICTIONS)

    tags = [_parse_like_seqeval(batch, written, code, suffix) for code in range(len(written))]
    if is_strict and tag_format is None:
        reference_codes = np.unique(batch.sides[0].values).tolist()
        tag_format = _detect_tag_format({tags[code].prefix for code in reference_codes})
    _check_prefixes(batch, written, tags, tag_format)
    if tag_format and TAG_RULES[tag_format].separator:
        _check_separators(batch, tags, tag_format)

    # Rewrite every tag with its prefix first, so that decoding needs no `suffix`.
    plain = tuple(f"{tag.prefix}-{tag.type}" if tag.type else OUTSIDE for tag in tags)
    batch = batch._replace(sides=tuple(labels._replace(tags=plain) for labels in batch.sides))
    entities = decode(batch, DEFAULTS.updated(tag_format=tag_format), drops_references=True).entities
    reference_types, predicted_types = np.split(entities.type, [entities.reference_count])
    correct_types = np.delete(entities.type, not_identical(entities.sort_keys(), entities.reference_count))
    correct_types = correct_types[
        : len(correct_types) // 2
    ]  # each identical entity was listed as a reference and as a prediction
    counts = np.array(
        [np.bincount(each, minlength=len(entities.types)) for each in (correct_types, predicted_types, reference_types)]
    )
    occurring = np.flatnonzero(counts.any(axis=0))
    return _Counts([entities.types[number] for number in occurring], *counts[:, occurring])


def _parse_like_seqeval(batch: LabelBatch, written: tuple[str, ...], code: int, suffix: bool) -> Tag:
    """Parse one tag. It must have a capital prefix and a hyphen, because seqeval misreads any other form."""
    text = written[code]
    if text == OUTSIDE:
        return Tag(OUTSIDE, "")
    if text in tuple("BIESLU"):  # a prefix with no type
        return Tag(text, _UNTYPED)
    tag = parse_tag(text, suffix)
    if tag and text == (f"{tag.type}-{tag.prefix}" if suffix else f"{tag.prefix}-{tag.type}"):
        return tag
    advice: list[Part]
    if tag:
        advice = ["Use ner_schemes.score, which reads this tag correctly."]
    elif parse_tag(text, not suffix):
        advice = ["For tags written this way, ", "leave out " if suffix else "use ", Setting("suffix", True), "."]
    else:
        advice = [f"Write tags as {'PER-B, PER-I' if suffix else 'B-PER, I-PER'} and O. "]
        advice += ["For tags with no prefix, use ner_schemes.score with ", Setting("tag_format", "IO"), "."]
    raise _error_at_tag(batch, code, f"seqeval misreads the tag {quoted(text)}. ", *advice)


def _detect_tag_format(prefixes: set[str]) -> str:
    """Detect the tag format from the prefixes of the references, as seqeval's strict mode does.

    A format fits if it allows all the prefixes and its typical prefixes all occur. It also fits if the only prefix is
    the format's prefix for an entity of one token.
    """
    for name, typical in (("IOB2", "B"), ("IOE2", "E"), ("IOBES", "BE"), ("BILOU", "BL")):
        has_typical_prefixes = set(typical) <= prefixes <= _allowed_prefixes(name)
        if has_typical_prefixes or prefixes == {TAG_RULES[name].single}:
            return name
    problem = f"the prefixes {', '.join(sorted(prefixes))} do not show the tag format. Name it with "
    raise InputError(problem, Setting("scheme"), ".", side=REFERENCES)


def _allowed_prefixes(tag_format: str | None) -> set[str]:
    """Return the prefixes that a tag format allows. With no format, seqeval's default mode allows those of IOBES."""
    return {OUTSIDE, *"".join(TAG_RULES[tag_format or "IOBES"])}


def _check_prefixes(batch: LabelBatch, written: tuple[str, ...], tags: list[Tag], tag_format: str | None) -> None:
    """Refuse a tag that seqeval cannot read in this tag format, or in its default mode if there is no format."""
    allowed = _allowed_prefixes(tag_format)
    for code, tag in enumerate(tags):
        would_lose_hyphens = tag_format is not None and tag.type != tag.type.strip("-")  # strict mode strips them
        if tag.prefix in allowed and not would_lose_hyphens:
            continue
        advice: list[Part] = ["Use ner_schemes.score, which reads this tag correctly."]
        needs_bilou = tag.prefix not in allowed and tag.prefix in "LU"
        if needs_bilou and {each.prefix for each in tags} <= _allowed_prefixes("BILOU"):
            advice = ["For these tags, use ", Setting("mode", "strict"), " and ", Setting("scheme", "BILOU"), "."]
        mode_name = f"strict {tag_format}" if tag_format else "default mode"
        raise _error_at_tag(
            batch, code, f"seqeval's {mode_name} cannot read the tag {quoted(written[code])}. ", *advice
        )


def _check_separators(batch: LabelBatch, tags: list[Tag], tag_format: str) -> None:
    """Refuse IOB1 and IOE1 tags that seqeval's strict mode gets wrong.

    These formats use B or E only to separate two entities of one type. seqeval goes wrong when such a tag does not
    follow a tag of the same type. In IOB1 it keeps the end of `B-X I-X`, and loses `B-Y` from `I-Y B-Y B-X`. In IOE1 it
    loses `E-X` from `E-X I-X`.
    """
    _, type_of = np.unique([tag.type for tag in tags], return_inverse=True)
    is_separator = np.array([tag.prefix == TAG_RULES[tag_format].separator for tag in tags], bool)
    is_inside_sentence = np.ones(batch.size + 1, bool)  # [gap before each token]: False at a sentence break
    is_inside_sentence[offsets_of(batch.lengths)] = False
    for corpus_name, codes, *_ in batch.sides:
        types, separates = type_of[codes], is_separator[codes]  # [token]
        is_within_one_type = is_inside_sentence.copy()  # [gap]: whether the tags before and after have the same type
        is_within_one_type[1:-1] &= types[1:] == types[:-1]
        follows_same_type, precedes_same_type = is_within_one_type[:-1], is_within_one_type[1:]
        if tag_format == "IOB1":
            starts_longer_entity = precedes_same_type & ~np.roll(separates, -1)
            follows_separator = is_inside_sentence[:-1] & np.roll(separates, 1)
            changes_entities = starts_longer_entity | follows_separator
        else:
            changes_entities = precedes_same_type
        is_misread = separates & ~follows_same_type & changes_entities
        if is_misread.any():
            problem = f"seqeval's strict {tag_format} misreads the entities here. Use ner_schemes.score with "
            advice = Setting("tag_format", tag_format), ", or leave out ", Setting("mode"), " and ", Setting("scheme")
            raise batch.error(int(is_misread.argmax()), corpus_name, problem, *advice, ".")


def _error_at_tag(batch: LabelBatch, code: int, *parts: Part) -> InputError:
    """Make an error that points to the first place where a tag occurs."""
    corpus_name, codes, *_ = next(each for each in batch.sides if code in each.values)
    return batch.error(int((codes == code).argmax()), corpus_name, *parts)
