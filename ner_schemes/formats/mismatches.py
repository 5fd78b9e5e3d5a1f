"""Finds the files that line up and yet would give a meaningless score."""

from collections.abc import Sequence
from itertools import repeat, zip_longest
from operator import eq
from typing import Any

import numpy as np

from ner_schemes.arrays import lengths_of, locate, merge_codes
from ner_schemes.corpus.containers import CodedSentences
from ner_schemes.corpus.spans import read_spans
from ner_schemes.formats.source import Annotated, Notify, located, side_named
from ner_schemes.messages import PREDICTIONS, REFERENCES, quoted

_TOO_MANY_FOR_CHANCE = 20


def check_contents(references: Annotated, system: Annotated, form: str, notify: Notify) -> None:
    _compare_words(references, system, form, notify)
    _check_not_a_copy(references, system, form)
    if form == "spans":
        _check_units(references, system)


def _check_not_a_copy(references: Annotated, system: Annotated, form: str) -> None:
    if side_named(system.keys.get(form, "")) == PREDICTIONS:
        return
    pairs: list[Any] = list(zip(system.records or (), references.records or repeat({})))
    added = [key for key in system.rivals(form) if any(own.get(key) != other.get(key) for own, other in pairs)]
    added += () if references.lookalikes else system.lookalikes
    if added and all(map(eq, getattr(system, form), getattr(references, form))):
        expected = added[0] if added[0] in references.candidates else references.keys.get(form, "COLUMN")
        raise ValueError(
            f"{system.name}: the {form} that would be scored only repeat the references, so the predictions may be in "
            f"{quoted(added)}. Name the column or key of each side, as in --tag-column {expected},{added[0]}."
        )


def _check_units(references: Annotated, system: Annotated) -> None:
    """Offsets that never pass the last token count tokens, and cannot face offsets that do."""
    tokens = references.tokens or system.tokens
    if not tokens:
        return
    with located({REFERENCES: references, PREDICTIONS: system}):
        batch = read_spans(list(system.spans or ()), list(references.spans or ()))
    lengths = lengths_of(tokens)
    expected = references, batch.reference_bounds[1] > lengths.repeat(batch.reference_counts)
    predicted = system, batch.prediction_bounds[1] > lengths.repeat(batch.prediction_counts)
    for (file, is_past), (other, other_is_past) in ((expected, predicted), (predicted, expected)):
        is_telling = len(is_past) >= (1 if file.tokens and not file.texts else _TOO_MANY_FOR_CHANCE)
        if is_telling and not is_past.any() and other_is_past.any() and other_is_past.mean() > 0.25:
            raise ValueError(
                f"The spans in {file.name} count tokens, but those in {other.name} count characters. "
                "Give both sides in one unit."
            )


def _compare_words(references: Annotated, system: Annotated, form: str, notify: Notify) -> None:
    if references.texts and system.texts and (form == "spans" or not (references.tokens and system.tokens)):
        _compare_texts(references, system, form, notify)
    elif references.tokens and system.tokens and references.tokens is not system.tokens:
        count, sentence, position = _token_differences(references.tokens, system.tokens)
        if count:
            own, expected = (
                quoted(" ".join(map(str, f[sentence][position : position + 1])))
                for f in (system.tokens, references.tokens)
            )
            notify(
                f"{count:,} tokens differ between the sides, first at {system.place(sentence, position)}: {own} for "
                f"{expected}. They are scored by position."
            )


def _token_differences(expected: Sequence[Any], predicted: Sequence[Any]) -> tuple[int, int, int]:
    """How many tokens differ, and the sentence and position of the first."""
    if isinstance(expected, CodedSentences) and isinstance(predicted, CodedSentences):
        codes, _ = merge_codes([(side.column.values, side.column.tags or ()) for side in (expected, predicted)])
        tokens = np.not_equal(*np.split(codes, 2)).nonzero()[0]
        return (len(tokens), *locate(tokens[0], expected.column.lengths)) if len(tokens) else (0, 0, 0)
    places = [
        (sentence, position)
        for sentence, rows in enumerate(zip(expected, predicted))
        if rows[0] != rows[1]
        for position, (one, other) in enumerate(zip_longest(*rows))
        if one != other
    ]
    return (len(places), *places[0]) if places else (0, 0, 0)


def _compare_texts(references: Annotated, system: Annotated, form: str, notify: Notify) -> None:
    pairs = enumerate(zip(references.texts or (), system.texts or ()))
    unlike = [(index, one, other) for index, (one, other) in pairs if one.rstrip() != other.rstrip()]
    for index, one, other in unlike:
        if form == "spans" and len(one.rstrip()) != len(other.rstrip()):
            raise ValueError(
                f"{system.place(index, None)}: the text is {quoted(other)}, but at {references.place(index, None)} "
                f"it is {quoted(one)}. Offsets agree only on the same text; check the records' order or ids."
            )
    if unlike:
        first = system.place(unlike[0][0], None)
        notify(f"{len(unlike):,} texts differ between the sides, first at {first}. They are scored by position.")
