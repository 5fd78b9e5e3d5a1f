"""Finds which item of the predictions belongs to which of the references, and whether their words agree."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from ner_schemes.arrays import merge_codes
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.words import without_spaces
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, notify, quoted

Sentences = TypeVar("Sentences", bound=Sequence[Any])


class Sides(NamedTuple):
    """The two corpora of an evaluation."""

    predictions: Corpus
    references: Corpus

    @property
    def sides(self) -> dict[str, Any]:
        """As keywords, for `score(**files.sides)`."""
        return {PREDICTIONS: self.predictions, REFERENCES: self.references}

    @property
    def texts(self) -> Sequence[str] | None:
        return self._known("texts")  # type: ignore[no-any-return]

    @property
    def tokens(self) -> CodedRows | None:
        return self._known("tokens")  # type: ignore[no-any-return]

    def _repr_html_(self) -> str:
        return self.references._repr_html_() + self.predictions._repr_html_()

    def _known(self, name: str) -> Any:
        own = getattr(self.references, name)
        return getattr(self.predictions, name) if own is None and len(self.predictions) == len(self.references) else own


def join(sides: Sides) -> Sides:
    """Puts the predictions in the references' order, and leaves out the items that an annotator turned down."""
    predictions, references = sides
    predictions = _in_order_of(references, predictions)
    for side in (REFERENCES, PREDICTIONS):
        origin, is_paired = (
            (references if side == REFERENCES else predictions).origin,
            len(predictions) == len(references),
        )
        if origin is None or origin.is_set_aside is None or not origin.is_set_aside.any():
            continue
        if side == REFERENCES or (origin.sets_aside_both and is_paired):
            why = "have no annotation" if origin.sets_aside_both else "the annotator turned down"
            notify(f"{origin.name}: left out {origin.is_set_aside.sum():,} records that {why}.")
            kept = (~origin.is_set_aside).nonzero()[0]
            predictions, references = predictions.take(kept) if is_paired else predictions, references.take(kept)
    return Sides(predictions, references)


def comparable(sides: Sides, expected: Sentences, predicted: Sentences) -> Sentences:
    """The predictions' tokens or texts, made to have the references' characters. `expected` itself if all are its.

    Sentences with other characters are taken for the references' if they are equally long, with a notice.
    """
    unlike = _unlike_rows(expected, predicted)
    if len(expected) == len(predicted) and not unlike:
        return expected
    others = [row for row in unlike if characters_of(expected[row]) != characters_of(predicted[row])]
    if (not others and len(expected) == len(predicted)) or _all_characters(expected) == _all_characters(predicted):
        return predicted
    are_texts = not isinstance(expected, CodedRows)
    for row in others:
        own, other = (each[row].rstrip() if are_texts else each[row] for each in (predicted, expected))
        if len(own) != len(other):
            what = f"the text is {quoted(own)}" if are_texts else f"the {len(own)} tokens are {quoted(' '.join(own))}"
            theirs = f"it is {quoted(other)}" if are_texts else f"the {len(other)} are {quoted(' '.join(other))}"
            raise InputError(
                f"{what}, but at {sides.references.place(REFERENCES, row)} {theirs}. Neither their characters nor "
                "their lengths agree. Give both sides the same sentences in the same order.",
                side=PREDICTIONS,
                sentence=row,
            )
    check_same_count(sides)
    _notice_differences(sides, expected, predicted, others)
    if len(others) == len(unlike):
        return expected
    mixed = list(predicted)
    for row in others:
        mixed[row] = expected[row]
    return cast(Sentences, tuple(mixed) if are_texts else CodedRows.of_strings(mixed))


def has_other_breaks(expected: Sequence[Any], predicted: Sequence[Any]) -> bool:
    """Whether tokens or texts have the same characters overall, but not sentence by sentence."""
    if len(expected) != len(predicted):
        return True
    is_alike = map(str.__eq__, map(characters_of, expected), map(characters_of, predicted))
    return not all(is_alike) and _all_characters(expected) == _all_characters(predicted)


def are_same_tokens(expected: CodedRows, predicted: CodedRows) -> bool:
    """Whatever their sentence breaks."""
    return len(expected.values) == len(predicted.values) and not _token_differences(expected, predicted).any()


def have_same_characters(one: Corpus, other: Corpus) -> bool:
    """False where either has no words."""
    words = [corpus.texts or corpus.tokens for corpus in (one, other)]
    return bool(words[0] and words[1] and _all_characters(words[0]) == _all_characters(words[1]))


def characters_of(sentence: str | Sequence[str]) -> str:
    return without_spaces("".join(sentence))


def check_same_count(sides: Sides) -> None:
    predictions, references = sides
    if len(predictions) == len(references):
        return
    if not (predictions.origin or references.origin):
        raise unequal_counts(len(predictions), len(references))
    (_, shorter), (side, longer) = sorted(sides.sides.items(), key=lambda named: len(named[1]))
    raise InputError(
        f"this is sentence {len(shorter) + 1:,} of {len(longer):,}, but {shorter.place('the other side')} ends after "
        f"{len(shorter):,}. Give both sides the same sentences.",
        place=longer.place(side, len(shorter)),
    )


def unequal_counts(predicted: int, expected: int) -> InputError:
    return InputError(
        f"predictions and references differ in length: {predicted} sentences against {expected}. "
        "Give one item for each sentence on both sides, [] where it has no spans."
    )


def _in_order_of(references: Corpus, predictions: Corpus) -> Corpus:
    if references.ids is None or predictions.ids is None or references.ids == predictions.ids:
        return predictions
    expected, predicted = (list(map(str, corpus.ids or ())) for corpus in (references, predictions))
    if expected == predicted:
        return predictions
    index_of = {key: index for index, key in enumerate(predicted)}
    is_set_aside = references.origin.is_set_aside if references.origin else None
    optional = set() if is_set_aside is None else {expected[index] for index in is_set_aside.nonzero()[0]}
    known = set(expected)
    if len(index_of) == len(predicted) and len(known) == len(expected) and known - optional <= index_of.keys() <= known:
        return predictions.take([index_of.get(key, 0) for key in expected])
    # Each tool numbers the records its own way, so ids may differ where the words prove the order.
    if have_same_characters(references, predictions):
        return predictions
    for side, corpus, ids, others in (
        (REFERENCES, references, expected, index_of.keys() | optional),
        (PREDICTIONS, predictions, predicted, known),
    ):
        uses = Counter(ids)
        for index, key in enumerate(ids):
            if uses[key] > 1 or key not in others:
                other = predictions.place(PREDICTIONS) if side == REFERENCES else references.place(REFERENCES)
                fault = "occurs more than once" if uses[key] > 1 else f"is not in {other}"
                raise InputError(
                    f"the id {quoted(key)} {fault}. Records are joined by id, so give both sides one record for each; "
                    "without ids on one side they are joined by position.",
                    place=corpus.place(side, index),
                )
    raise AssertionError("ids that cannot be joined are repeated or missing")


def _unlike_rows(expected: Sequence[Any], predicted: Sequence[Any]) -> list[int]:
    if expected is predicted:
        return []
    if isinstance(expected, CodedRows) and isinstance(predicted, CodedRows):
        if np.array_equal(expected.lengths, predicted.lengths):
            rows = expected.offsets.searchsorted(_token_differences(expected, predicted).nonzero()[0], "right") - 1
            return list(dict.fromkeys(rows.tolist()))
    elif expected == predicted:
        return []
    return [row for row, (one, other) in enumerate(zip(expected, predicted)) if one != other]


def _token_differences(expected: CodedRows, predicted: CodedRows) -> Any:
    if expected.strings == predicted.strings:
        return expected.values != predicted.values
    codes, _ = merge_codes([(side.values, side.strings or ()) for side in (expected, predicted)])
    return np.not_equal(*np.split(codes, 2))


def _all_characters(sentences: Sequence[Any]) -> str:
    return characters_of(sentences.flat() if isinstance(sentences, CodedRows) else sentences)


def _notice_differences(sides: Sides, expected: Sequence[Any], predicted: Sequence[Any], rows: list[int]) -> None:
    if isinstance(expected, CodedRows):
        pairs = ((row, *numbered) for row in rows for numbered in enumerate(zip(predicted[row], expected[row])))
        unlike = [(row, position, own, other) for row, position, (own, other) in pairs if own != other]
        row, position, own, other = unlike[0]
        place = f"{sides.predictions.place(PREDICTIONS, row, position)}: {quoted(own)} for {quoted(other)}"
        notify(f"{len(unlike):,} tokens differ between the sides, first at {place}. They are scored by position.")
    else:
        place = sides.predictions.place(PREDICTIONS, rows[0])
        notify(f"{len(rows):,} texts differ between the sides, first at {place}. They are scored by position.")
