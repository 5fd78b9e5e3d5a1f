"""Works out what one side's offsets count. This is the only place that does."""

import dataclasses
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, lengths_of, offsets_of, unflatten
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.options import CHARACTER, TOKEN, UTF16
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.text_line import TextLine, joined_by_spaces, split_on_spaces
from ner_schemes.corpus.words import words_of
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, quoted

UNIT_WORDS = {TOKEN: "tokens", CHARACTER: "characters", UTF16: "UTF-16 units"}


class Reading(NamedTuple):
    """One side's spans in tokens or in characters, with the words that they point into where those are known."""

    spans: SpanTable
    unit: str
    texts: Sequence[str] | None
    tokens: CodedRows | None
    is_scored: Array | None = None  # for each token, where the references ignore some

    @property
    def sentences(self) -> Sequence[Any] | None:
        return self.tokens if self.unit == TOKEN else self.texts


def possible_readings(corpus: Corpus, other: Corpus, side: str, named: str | None) -> dict[str, Reading]:
    """The readings that the rules allow and the data does not rule out, by unit. No two give the same entities."""
    spans = corpus.spans
    assert spans is not None
    named = (named or corpus.unit) if corpus.unread_answers is None else CHARACTER  # we counted those ourselves
    can_borrow = len(corpus) == len(other)
    lender = other if can_borrow and not corpus.has_words else corpus
    by_words = (CHARACTER,) * (lender.texts is not None) + (TOKEN,) * (lender.tokens is not None)
    if lender is other and other.tags is not None and other.texts is None:
        by_words = ()  # tags come with tokens whatever the spans count
    if lender is other and other.tags is None and other.unit and by_words:
        by_words = tuple(dict.fromkeys((*by_words, other.unit)))
    if (
        named == UTF16
        and lender.texts is None
        and other.texts is None
        and other.tags is None
        and other.unit == CHARACTER
    ):
        raise InputError(
            "UTF-16 units can face characters only where the text is known. Give ", Setting("texts"), ".", side=side
        )
    by_format = (corpus.origin and corpus.origin.units) or spans.units
    allowed = (named,) if named else by_format or by_words or (CHARACTER, TOKEN)

    def reading(unit: str, is_named: bool) -> Reading:
        texts, tokens = lender.texts, lender.tokens
        if unit == TOKEN and tokens is None:
            tokens = other.tokens if can_borrow else None
            tokens = split_on_spaces(texts) if tokens is None and texts is not None else tokens
        if unit != TOKEN and texts is None:
            texts = other.texts if can_borrow else None
            texts = (
                joined_by_spaces(tokens)
                if texts is None and (is_named or (lender is other and unit == other.unit)) and tokens is not None
                else texts
            )
        own, tokens = spans, tokens if unit == TOKEN else corpus.tokens
        if unit == UTF16 and texts is not None:
            line, sentence = TextLine(texts), spans.sentence_of_pieces()
            own = dataclasses.replace(
                spans, start=line.from_utf16(sentence, spans.start), end=line.from_utf16(sentence, spans.end)
            )
        is_scored = corpus.is_annotated.values if corpus.is_annotated and side == REFERENCES else None
        return Reading(own, TOKEN if unit == TOKEN else CHARACTER, texts, tokens, is_scored)

    def limits(each: Reading) -> Array | None:
        if each.unit == TOKEN and each.tokens is None and can_borrow and other.tags is not None:
            return other.tags.lengths
        sentences = each.sentences
        return (
            None
            if sentences is None
            else sentences.lengths
            if isinstance(sentences, CodedRows)
            else lengths_of(sentences)
        )

    def misfit(unit: str, each: Reading, is_named: bool) -> tuple[int, str] | None:
        return _first_past_end(each, spans, limits(each), unit) or (None if is_named else _first_off_its_words(each))

    readings = {unit: reading(unit, bool(named)) for unit in allowed}
    misfits = {unit: misfit(unit, each, bool(named)) for unit, each in readings.items()}
    if not named and misfits.get(CHARACTER) and UTF16 not in allowed and spans.words is not None:
        readings[UTF16] = reading(UTF16, False)
        has_moved = (readings[UTF16].spans.end != spans.end) & (spans.words != None).repeat(spans.piece_counts)  # noqa: E711
        misfits[UTF16] = misfit(UTF16, readings[UTF16], False) if has_moved.any() else misfits[CHARACTER]
    left = {unit: each for unit, each in readings.items() if not misfits[unit]}
    if CHARACTER in left and UTF16 in left and np.array_equal(left[UTF16].spans.end, spans.end):
        del left[UTF16]
    if CHARACTER in left and TOKEN in left and _are_alike(left[CHARACTER], left[TOKEN]):
        del left[TOKEN]
    if left:
        return left

    span, problem = misfits[allowed[0]] or (0, "")
    fitting = [
        unit
        for unit in dict.fromkeys((*allowed, CHARACTER, UTF16, TOKEN))
        if limits(each := reading(unit, True)) is not None and not misfit(unit, each, True)
    ]
    advice: list[Part] = [" Correct the offsets"]
    if fitting:
        joined = (
            " of the tokens joined by spaces"
            if fitting[0] != TOKEN and lender.texts is None and other.texts is None
            else ""
        )
        advice += [
            f" or, to trust them as {UNIT_WORDS[fitting[0]]}{joined}, use ",
            unit_setting(side, fitting[0], other),
        ]
    raise spans.error(span, side, problem, *advice, ".")


def padded_alike(readings: dict[str, Reading]) -> SpanTable:
    """The spans as written, with the white space at their edges that every one of the readings shows."""
    spans = readings[CHARACTER].spans
    if TOKEN in readings or readings[CHARACTER].texts is None:
        return spans
    found = [_stretches(reading) for reading in readings.values()]
    padding = [
        [[len(own) - len(strip(own)) if own.strip() else 0 for own in each] for strip in (str.lstrip, str.rstrip)]
        for each in found
    ]
    return dataclasses.replace(spans, padding=np.array(padding, np.int64).min(axis=0))


def unit_setting(side: str, unit: str, other: Corpus) -> Setting:
    """For one side alone, unless the other holds tags, which no unit concerns."""
    if other.tags is not None and other.as_spans is None:
        return Setting("unit", unit)
    others = (other.as_spans or other).unit
    return Setting("unit", (unit, others) if side == REFERENCES else (others, unit))


def unit_needed(side: str, settings: dict[str, Setting]) -> InputError:
    choices: list[Part] = []
    for unit, setting in settings.items():
        choices += [" or " if choices else "", setting, f" for {UNIT_WORDS[unit]}"]
    either = " or ".join(UNIT_WORDS[unit] for unit in settings)
    return InputError(f"the spans' offsets may count {either}, and the data fits both. Use ", *choices, ".", side=side)


def _are_alike(by_character: Reading, by_token: Reading) -> bool:
    """As they are where every character is a token, in Chinese for one."""
    texts, tokens, spans = by_character.texts, by_token.tokens, by_token.spans
    if texts is None or tokens is None or not len(spans.start):
        return False
    sentence = spans.sentence_of_pieces()
    sizes, first = offsets_of(lengths_of(tokens.strings or ())[tokens.values]), tokens.offsets[sentence]
    if not all(np.array_equal(sizes[first + edge] - sizes[first], edge) for edge in (spans.start, spans.end)):
        return False
    heads = tokens.phrases(first, first + spans.end)
    return all(texts[row].startswith(head.replace(" ", "")) for row, head in zip(sentence.tolist(), heads))


def _first_past_end(reading: Reading, written: SpanTable, limits: Array | None, unit: str) -> tuple[int, str] | None:
    if limits is None:
        return None
    spans, sentence = reading.spans, reading.spans.sentence_of_pieces()
    is_split = np.minimum(spans.start, spans.end) < 0
    is_wrong = (spans.end > limits[sentence]) | is_split
    if not is_wrong.any():
        return None
    piece = int(is_wrong.argmax())
    span = spans.span_of_piece(piece)
    named = quoted((int(written.start[piece]), int(written.end[piece]), spans.types[spans.type[span]]))
    size = f"{limits[sentence[piece]]:,} {UNIT_WORDS[reading.unit]}"
    fault = "cuts a character in two" if is_split[piece] else f"ends past the text's {size}"
    return span, f"counted in {UNIT_WORDS[unit]}, the span {named} {fault}."


def _first_off_its_words(reading: Reading) -> tuple[int, str] | None:
    spans, sentences = reading.spans, reading.sentences
    if spans.words is None or sentences is None or not len(spans.start):
        return None
    found = _stretches(reading)
    if spans.pieces is not None:
        found = list(map(" ".join, unflatten(found, spans.pieces)))
    for span, (own, there) in enumerate(zip(spans.words.tolist(), found)):
        if own != there and own and there and "".join(words_of(own)) != "".join(words_of(there)):
            return span, f"the span says {quoted(own)}, but its offsets point at {quoted(there)}."
    return None


def _stretches(reading: Reading) -> list[str]:
    """What each piece points at."""
    spans, sentences, sentence = reading.spans, reading.sentences, reading.spans.sentence_of_pieces()
    assert sentences is not None
    if isinstance(sentences, CodedRows):
        return sentences.phrases(spans.start + sentences.offsets[sentence], spans.end + sentences.offsets[sentence])
    return [
        sentences[row][start:end]
        for row, start, end in zip(sentence.tolist(), spans.start.tolist(), spans.end.tolist())
    ]
