"""Works out what each corpus's offsets count, which is the second step of alignment.

The span (0, 2) may mean two tokens, two characters or two UTF-16 units. Each possibility is a *reading*. The format
allows some readings, and the data rules some out: a span must not end past its item's text, and a span that comes with
a text must point at that text. If several readings are left and give different entities, the user must name the unit.
"""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from itertools import compress, count
from operator import ne
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.corpora import Corpora, find_other_corpus, names_that_may_ignore_tokens
from ner_schemes.arrays import Array, lengths_of, offsets_of, unflatten
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.layers import spans_of_layers
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import token_spans
from ner_schemes.corpus.tags import UNANNOTATED
from ner_schemes.corpus.text_line import TextLine, joined_by_spaces, split_on_spaces
from ner_schemes.corpus.word_splitting import words_of
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, quoted, warn
from ner_schemes.options import CHARACTER, INCLUSIVE, OUTSIDE, TOKEN, UTF16, Options

_UNIT_NAMES = {TOKEN: "tokens", CHARACTER: "characters", UTF16: "UTF-16 units"}
_MAX_SHARE_OF_SPACE_ENDS = 0.2  # Annotators do select the space after a name now and then.
_ADVICE_ON_ENDS: tuple[Part, ...] = (
    " If only the references or only the predictions have inclusive ends, give ",
    Setting("ends"),
    " two values, one for the references and then one for the predictions.",
)


class UnitReading(NamedTuple):
    """Holds one reading of a corpus's entities: its spans in one unit, with the text that they point into.

    Attributes:
        spans: The entities. Offsets in UTF-16 units have been converted to characters if the text is known.
        unit: TOKEN or CHARACTER.
        texts: Each item's text, if it is known.
        tokens: Each item's tokens, if they are known.
        is_scored: Whether each token is scored, if the corpus marks some tokens to be ignored.
        invalid_types: The type of each entity that `tag_format` dropped.
    """

    spans: SpanTable
    unit: str
    texts: Sequence[str] | None
    tokens: CodedRows | None
    is_scored: Array | None = None
    invalid_types: tuple[str, ...] = ()

    @property
    def sentences(self) -> Sequence[Any] | None:
        """Each item's tokens or text, whichever the offsets count."""
        return self.tokens if self.unit == TOKEN else self.texts

    @property
    def has_offsets(self) -> bool:
        return len(self.spans.start) > 0


ReadingsByUnit = dict[str, UnitReading]  # The possible readings of one corpus, by unit. No two give the same entities.


class _Misfit(NamedTuple):
    """Holds the index of a span that does not fit a reading, and a sentence that says why."""

    span: int
    problem: str


def resolve(corpora: Corpora, options: Options) -> dict[str, ReadingsByUnit]:
    """Return the possible readings of each corpus, without the predictions whose score is below `min_score`."""
    readings_by_corpus = {name: _find_readings(corpora, name, options) for name in corpora}
    _warn_if_swapped(readings_by_corpus)
    if options.min_score is None:
        return readings_by_corpus
    for name, by_unit in readings_by_corpus.items():
        if name != REFERENCES:
            is_kept = _compare_with_min_score(next(iter(by_unit.values())).spans, name, options)
            readings_by_corpus[name] = {
                unit: reading._replace(spans=reading.spans.where(is_kept)) for unit, reading in by_unit.items()
            }
    return readings_by_corpus


def settle_units(corpora: Corpora, readings_by_corpus: Mapping[str, ReadingsByUnit]) -> dict[str, ReadingsByUnit]:
    """Narrow down each corpus's possible units by comparing them with those of the other corpora.

    Afterwards, either each corpus has one reading, or all corpora have readings in the same several units.

    Raises:
        InputError: If a corpus is left with several readings that the other corpora do not share.
    """
    first, *others = corpora
    remaining = dict(readings_by_corpus)
    are_bare_spans = not any(corpus.has_text or corpus.tags is not None for corpus in corpora.values())
    # First narrow down the first corpus by each other corpus, and then each other corpus by the first.
    for name, other in [(first, other) for other in others] + [(other, first) for other in others]:
        # A corpus takes another's unit if it has no offsets, or if no text could show that their units differ.
        takes_other_unit = are_bare_spans or not _has_offsets(remaining[name])
        if takes_other_unit and len(remaining[name]) > 1:
            shared_units = [unit for unit in remaining[name] if unit in remaining[other]]
            remaining[name] = {unit: remaining[name][unit] for unit in shared_units or [CHARACTER]}

    have_same_units = all(by_unit.keys() == remaining[first].keys() for by_unit in remaining.values())
    if have_same_units:
        needs_one_unit = bool(others) and not are_bare_spans
        if needs_one_unit and not any(map(_has_offsets, remaining.values())):
            # With no offsets, any unit will do. `min` picks the same unit for every corpus.
            return {name: {min(by_unit): by_unit[min(by_unit)]} for name, by_unit in remaining.items()}
        return remaining
    for name, by_unit in remaining.items():
        if len(by_unit) > 1 and by_unit[CHARACTER].texts is None:
            raise missing_text_error(corpora, name, may_count_tokens=True)
        if len(by_unit) > 1:
            raise ambiguous_unit_error(corpora, name, by_unit)
    return remaining


def keep_shared_padding(readings: ReadingsByUnit) -> SpanTable:
    """Return spans whose unit is unknown, with `padding` set to the white space that is safe to trim from them.

    The offsets may count characters or UTF-16 units. White space at a span's start or end is trimmed only if the span
    has it in both readings.
    """
    spans = readings[CHARACTER].spans
    if TOKEN in readings or readings[CHARACTER].texts is None:
        return spans
    padding = [  # [reading, start or end, piece]
        [[len(text) - len(strip(text)) if text.strip() else 0 for text in texts] for strip in (str.lstrip, str.rstrip)]
        for texts in map(_cut_out_pieces, readings.values())
    ]
    return dataclasses.replace(spans, padding=np.array(padding, np.int64).min(axis=0))


def missing_score_message() -> list[Part]:
    """Return the message for a prediction that has no score although `min_score` is set."""
    problem = " needs a score for each prediction, but a prediction here has none. Give spans with scores."
    advice = " If the score is under an unusual key, name that key with "
    return [Setting("min_score"), problem, advice, Setting("span_keys"), "."]


def ambiguous_unit_error(
    corpora: Corpora, name: str, units: Collection[str], for_all_corpora: bool = False
) -> InputError:
    """Return the error that asks the user which of `units` the offsets of the named corpus count.

    With `for_all_corpora`, the error suggests one unit for all corpora, and not only for the named corpus.
    """
    advice: list[Part] = []
    for unit in units:
        setting = Setting("unit", unit) if for_all_corpora else _suggest_unit(corpora, name, unit)
        advice += [" or ", setting, f" for {_UNIT_NAMES[unit]}"]
    del advice[0]  # the " or " before the first choice
    either = " or ".join(_UNIT_NAMES[unit] for unit in units)
    problem = f"the spans' offsets may count {either}, and the data fits both. Use "
    return InputError(problem, *advice, ".", side=name)


def missing_text_error(corpora: Corpora, name: str, may_count_tokens: bool) -> InputError:
    """Return the error for spans that may count characters, but are compared with tokens and have no text."""
    parts: list[Part] = [
        "the spans are compared with tokens, but their offsets may count the characters of a text that is not given. "
        "Give the text as ",
        Setting("texts"),
        ".",
    ]
    if may_count_tokens:
        parts += [" If the offsets count tokens, use ", _suggest_unit(corpora, name, TOKEN), "."]
    other = find_other_corpus(corpora, name)
    if other is not None and other.tokens is not None:
        parts += [" If the text is the tokens joined by spaces, use ", _suggest_unit(corpora, name, CHARACTER), "."]
    return InputError(*parts, side=name)


def _suggest_unit(corpora: Corpora, name: str, unit: str) -> Setting:
    """Return the value of the option `unit` that gives the named corpus this unit, and leaves the other as it is.

    That takes a (references, predictions) tuple, unless the other corpus has tags, which the option does not affect.
    """
    other = find_other_corpus(corpora, name) if name == REFERENCES else corpora.get(REFERENCES)
    if other is None or other.tags is not None:
        return Setting("unit", unit)
    return Setting("unit", (unit, other.unit) if name == REFERENCES else (other.unit, unit))


def _has_offsets(readings: ReadingsByUnit) -> bool:
    return any(reading.has_offsets for reading in readings.values())


def _warn_if_swapped(readings_by_corpus: Mapping[str, ReadingsByUnit]) -> None:
    """Warn if the references look like a model's output. A swap keeps F1, but exchanges precision and recall."""
    spans = {name: next(iter(by_unit.values())).spans for name, by_unit in readings_by_corpus.items()}
    scores = spans.pop(REFERENCES).scores if REFERENCES in spans else None
    if scores is None or np.isnan(scores).any():
        return
    if not (scores < 1).any():  # Some tools give every human annotation the score 1.
        return
    if any(predicted.scores is None and len(predicted.type) for predicted in spans.values()):
        warn("Every reference has a model's score, and the predictions have none. Check that they are not swapped.")


def _compare_with_min_score(spans: SpanTable, name: str, options: Options) -> Array:
    """Return whether each span's score reaches the `min_score` of its type. A missing score is an error."""
    default = options.min_score if isinstance(options.min_score, float) else -np.inf
    by_type = [
        -np.inf if type_name == OUTSIDE else options.min_scores.get(type_name, default)
        for type_name in options.renamed(spans.types)
    ]
    thresholds = np.array(by_type, float).take(spans.type)
    scores = np.full(len(thresholds), np.nan) if spans.scores is None else spans.scores
    lacks_score = np.isnan(scores) & (thresholds > -np.inf)
    if lacks_score.any():
        raise spans.error(int(lacks_score.argmax()), name, *missing_score_message()).moved(position=None)
    return np.logical_not(scores < thresholds)  # Unlike >=, this keeps a span with no score and no threshold.


def _find_readings(corpora: Corpora, name: str, options: Options) -> ReadingsByUnit:
    """Return the possible readings of one corpus. Tags always count tokens, so they have only one."""
    corpus = corpora[name]
    if corpus.layers is not None:
        as_spans, invalid_types = spans_of_layers(corpus, name, options)
        token_reading = _UnitFinder({**corpora, name: as_spans}, name).find_readings()[TOKEN]
        return {TOKEN: token_reading._replace(invalid_types=invalid_types)}
    if corpus.tags is None:
        return _UnitFinder(corpora, name).find_readings()
    other = find_other_corpus(corpora, name)
    borrows_text = other is not None and not corpus.has_text and len(other) == len(corpus)
    text_source = other if other is not None and borrows_text else corpus
    reference_tags = None if name == REFERENCES else _find_tags_that_may_ignore(corpus.tags, corpora.get(REFERENCES))
    spans, tokens, is_scored, decoded = token_spans(
        corpus.tags, text_source, name, options, names_that_may_ignore_tokens(corpora), reference_tags
    )
    invalid_types = decoded.invalid_types[-1]  # This corpus comes after the references, if they were decoded too.
    return {TOKEN: UnitReading(spans, TOKEN, text_source.texts, tokens, is_scored, invalid_types)}


def _find_tags_that_may_ignore(predicted: CodedRows, references: Corpus | None) -> CodedRows | None:
    """Return the references' tags if they may contain -100 or "-", and each sentence is as long as its prediction."""
    tags = None if references is None else references.tags
    if tags is None or not np.array_equal(tags.lengths, predicted.lengths):
        return None
    return tags if tags.holds_ids or UNANNOTATED in (tags.strings or ()) else None


class _UnitFinder:
    """Finds the units that the offsets of one corpus's spans can count."""

    def __init__(self, corpora: Corpora, name: str) -> None:
        """Collect the named corpus's spans, and the texts and tokens that they can be checked against."""
        self._corpora = corpora
        self._name = name
        self._corpus = corpus = corpora[name]
        assert isinstance(corpus.annotations, SpanTable)
        self._spans = corpus.annotations
        other = find_other_corpus(corpora, name)
        self._other = other if other is not None and len(other) == len(corpus) else None
        # The corpus whose texts and tokens decide which units are allowed.
        self._text_source = corpus if corpus.has_text or self._other is None else self._other
        # A reading may also use the texts or tokens that only the other corpus has.
        self._texts, self._tokens = self._text_source.texts, self._text_source.tokens
        if self._other is not None and self._texts is None:
            self._texts = self._other.texts
        if self._other is not None and self._tokens is None:
            self._tokens = self._other.tokens

    def find_readings(self) -> ReadingsByUnit:
        """Return the readings that fit the data, and raise an error if there is none.

        If the user named the unit, the offsets are trusted even where they do not point at a span's stated text.
        """
        is_named = self._corpus.unit is not None
        allowed = {unit: self._read_in(unit, may_join_tokens=is_named) for unit in self._list_allowed_units()}
        misfits = {unit: self._find_misfit(unit, reading, is_named) for unit, reading in allowed.items()}
        fitting = {unit: reading for unit, reading in allowed.items() if misfits[unit] is None}
        is_settled = is_named or (bool(fitting) and all(map(_can_check_span_texts, fitting.values())))
        have_offsets_and_texts = self._spans.texts is not None and len(self._spans.start) > 0
        if have_offsets_and_texts and not is_settled:
            fitting = self._find_readings_proved_by_text() or fitting
        if not fitting:
            raise self._wrong_offsets_error(list(allowed), next(filter(None, misfits.values())))

        if CHARACTER in fitting:  # Drop the readings that give the same entities as characters do.
            if UTF16 in fitting and np.array_equal(fitting[UTF16].spans.end, self._spans.end):
                del fitting[UTF16]
            if TOKEN in fitting and _are_tokens_single_characters(fitting[CHARACTER], fitting[TOKEN]):
                del fitting[TOKEN]
            if self._has_inclusive_ends:
                self._warn_of_ends_on_spaces(fitting[CHARACTER])
        return fitting

    @property
    def _has_inclusive_ends(self) -> bool:
        return self._spans.options is not None and self._spans.options.ends == INCLUSIVE

    def _warn_of_ends_on_spaces(self, reading: UnitReading) -> None:
        """Warn if exclusive ends seem to have been read as inclusive.

        Each span then covers one more character. That is often a space, which is trimmed and so hides the error.
        """
        spans, texts = reading.spans, reading.texts
        if texts is None:
            return
        ends = zip(spans.sentence_of_pieces().tolist(), spans.end.tolist())
        on_spaces = sum(texts[sentence][end - 1 : end].isspace() for sentence, end in ends)
        if on_spaces > 1 and on_spaces > _MAX_SHARE_OF_SPACE_ENDS * len(spans.end):
            problem = f"{self._name}: {on_spaces:,} of {len(spans.end):,} inclusive ends fall on white space."
            warn(problem, *_ADVICE_ON_ENDS)

    def _list_allowed_units(self) -> Sequence[str]:
        """Return the unit that the user named, or else those of the format, or else those that the text allows."""
        corpus, source, other = self._corpus, self._text_source, self._other
        needs_conversion = corpus.unit == UTF16 and other is not None and other.unit == CHARACTER
        if needs_conversion and self._texts is None:
            problem = "offsets in UTF-16 units can be compared with characters only where the text is known. Give "
            raise InputError(problem, Setting("texts"), ".", side=self._name)
        if corpus.unit is not None:
            return [corpus.unit]
        if corpus.origin is not None and corpus.origin.units:
            return corpus.origin.units
        if self._spans.units:
            return self._spans.units
        # Tags always come with tokens, so those tokens say nothing about the spans that are compared with the tags.
        has_only_tagged_tokens = source.tags is not None and source.texts is None
        if not source.has_text or has_only_tagged_tokens:
            return [CHARACTER, TOKEN]
        units = [unit for unit, column in ((CHARACTER, source.texts), (TOKEN, source.tokens)) if column is not None]
        unit_of_source_spans = source.unit if source.tags is None else None
        if unit_of_source_spans is not None and unit_of_source_spans not in units:
            units.append(unit_of_source_spans)
        return units

    def _read_in(self, unit: str, may_join_tokens: bool) -> UnitReading:
        """Return the reading in one unit. With `may_join_tokens`, tokens joined by spaces replace a missing text."""
        corpus, source, spans = self._corpus, self._text_source, self._spans
        is_scored = None
        if corpus.is_annotated and self._name in names_that_may_ignore_tokens(self._corpora):
            is_scored = corpus.is_annotated.values
        if unit == TOKEN:
            tokens = self._tokens
            if tokens is None and source.texts is not None:
                tokens = split_on_spaces(source.texts)
            return UnitReading(spans, TOKEN, source.texts, tokens, is_scored)
        texts = self._texts
        joins_tokens = texts is None and (may_join_tokens or unit == source.unit)
        if joins_tokens and source.tokens is not None:
            texts = joined_by_spaces(source.tokens)
        if unit == UTF16 and texts is not None:
            spans = _convert_browser_offsets(spans, texts, counts_utf16=True, joins_crlf=False)
        return UnitReading(spans, CHARACTER, texts, corpus.tokens, is_scored)

    def _find_item_lengths(self, reading: UnitReading) -> Array | None:
        """Return the length of each item in the reading's unit, or None if it is not known."""
        sentences = reading.sentences
        if sentences is not None:
            return sentences.lengths if isinstance(sentences, CodedRows) else lengths_of(sentences)
        if reading.unit == TOKEN and self._other is not None and self._other.tags is not None:
            return self._other.tags.lengths
        return None

    def _find_misfit(self, unit: str, reading: UnitReading, trusts_offsets: bool) -> _Misfit | None:
        """Return the first span that rules out a reading, or None. `trusts_offsets` skips checking the spans' texts."""
        misfit = _find_span_past_end(reading, self._spans, self._find_item_lengths(reading), unit)
        if misfit is not None or trusts_offsets:
            return misfit
        return _find_span_with_other_text(reading)

    def _find_readings_proved_by_text(self) -> ReadingsByUnit:
        """Return the readings in which every span points at its stated text, even if the format does not allow them.

        This also tries the ways in which a browser counts: in UTF-16 units, with CRLF as one character, or both.
        """
        spans = self._spans
        has_text = np.repeat(spans.texts != None, spans.piece_counts)  # noqa: E711
        in_characters = self._read_in(CHARACTER, may_join_tokens=True)
        candidates = [in_characters, self._read_in(TOKEN, may_join_tokens=True)]
        if self._texts is not None:
            for counts_utf16, joins_crlf in ((True, False), (False, True), (True, True)):
                converted = _convert_browser_offsets(spans, self._texts, counts_utf16, joins_crlf)
                if ((converted.end != spans.end) & has_text).any():
                    candidates.append(in_characters._replace(spans=converted))
        proved: ReadingsByUnit = {}
        for reading in candidates:
            if reading.unit in proved or not _can_check_span_texts(reading):
                continue
            if self._find_misfit(reading.unit, reading, trusts_offsets=False) is None:
                proved[reading.unit] = reading
        return proved

    def _fits_with_inclusive_ends(self, unit: str) -> bool:
        """Tell whether every span would point at its stated text if the user had declared the ends inclusive."""
        if self._spans.options is None or self._spans.options.ends is not None:
            return False
        reading = self._read_in(unit, may_join_tokens=True)
        longer = reading._replace(spans=dataclasses.replace(reading.spans, end=reading.spans.end + 1))
        return _can_check_span_texts(longer) and self._find_misfit(unit, longer, trusts_offsets=False) is None

    def _wrong_offsets_error(self, allowed: Sequence[str], misfit: _Misfit) -> InputError:
        """Return the error for spans that fit no reading. It offers inclusive ends or a unit, if either would work."""
        if any(map(self._fits_with_inclusive_ends, allowed)):
            assert self._spans.options is not None
            # [references, predictions]
            ends: list[str | None] = list(self._spans.options.both_ends or (None, None))
            ends[0 if self._name == REFERENCES else 1] = INCLUSIVE
            problem = f"{misfit.problem} All spans fit their texts if the ends are inclusive, so use "
            return self._spans.error(misfit.span, self._name, problem, Setting("ends", tuple(ends)), ".")
        advice: list[Part] = [" Correct the offsets"]
        for unit in dict.fromkeys((*allowed, CHARACTER, UTF16, TOKEN)):
            reading = self._read_in(unit, may_join_tokens=True)
            if self._find_item_lengths(reading) is None or self._find_misfit(unit, reading, trusts_offsets=True):
                continue
            of_what = " of the tokens joined by spaces" if unit != TOKEN and self._texts is None else ""
            advice += [f" or, to trust them as {_UNIT_NAMES[unit]}{of_what}, use "]
            advice += [_suggest_unit(self._corpora, self._name, unit)]
            break
        on_ends = _ADVICE_ON_ENDS if self._has_inclusive_ends else ()
        return self._spans.error(misfit.span, self._name, misfit.problem, *advice, ".", *on_ends)


def _can_check_span_texts(reading: UnitReading) -> bool:
    """Tell whether the items' text is known, and some span has both offsets and a text of its own."""
    spans = reading.spans
    return reading.sentences is not None and spans.texts is not None and any(spans.texts[spans.piece_counts > 0])


def _convert_browser_offsets(spans: SpanTable, texts: Sequence[str], counts_utf16: bool, joins_crlf: bool) -> SpanTable:
    """Convert offsets to characters. A browser may count an emoji as two UTF-16 units, and CRLF as one character.

    An offset between the two halves of a character becomes -1.
    """
    sentence = spans.sentence_of_pieces()
    bounds = np.array([spans.start, spans.end])  # [start or end, piece]
    as_counted = TextLine([text.replace("\r\n", "\n") for text in texts] if joins_crlf else texts)
    if counts_utf16:
        bounds = as_counted.from_utf16(sentence, bounds)
    if joins_crlf:
        line = TextLine(texts)
        positions = np.array(line.carriage_returns.bounds(*(bounds + as_counted.item_bounds[sentence])))
        bounds = np.where(bounds < 0, -1, positions - line.item_bounds[sentence])
    return dataclasses.replace(spans, start=bounds[0], end=bounds[1])


def _are_tokens_single_characters(by_character: UnitReading, by_token: UnitReading) -> bool:
    """Tell whether both readings give the same entities because each character is a token, as is usual in Chinese.

    The token offsets of each span must equal its character offsets, and the text must have no spaces up to the span.
    """
    texts, tokens, spans = by_character.texts, by_token.tokens, by_token.spans
    if texts is None or tokens is None or not len(spans.start):
        return False
    sentence = spans.sentence_of_pieces()
    characters_before = offsets_of(lengths_of(tokens.strings or ())[tokens.values])  # for each token of the corpus
    first_token = tokens.item_bounds[sentence]
    for token_offset in (spans.start, spans.end):
        if not np.array_equal(
            characters_before[first_token + token_offset] - characters_before[first_token], token_offset
        ):
            return False
    beginnings = tokens.phrases(first_token, first_token + spans.end)
    return all(texts[item].startswith(text.replace(" ", "")) for item, text in zip(sentence.tolist(), beginnings))


def _find_span_past_end(reading: UnitReading, written: SpanTable, lengths: Array | None, unit: str) -> _Misfit | None:
    """Return the first span that ends past its item's end or inside a character, or None if there is no such span.

    `written` has the offsets as the user gave them, for the message. `lengths` has the length of each item.
    """
    if lengths is None:
        return None
    spans, sentence = reading.spans, reading.spans.sentence_of_pieces()
    splits_character = np.minimum(spans.start, spans.end) < 0  # `_convert_browser_offsets` gives -1 there.
    is_wrong = (spans.end > lengths[sentence]) | splits_character
    if not is_wrong.any():
        return None
    piece = int(is_wrong.argmax())
    span = spans.span_of_piece(piece)
    shown = quoted((int(written.start[piece]), int(written.end[piece]), spans.types[spans.type[span]]))
    if splits_character[piece]:
        fault = "cuts a character in two"
    else:
        fault = f"ends past the text's {lengths[sentence[piece]]:,} {_UNIT_NAMES[reading.unit]}"
    return _Misfit(span, f"counted in {_UNIT_NAMES[unit]}, the span {shown} {fault}.")


def _find_span_with_other_text(reading: UnitReading) -> _Misfit | None:
    """Return the first span whose offsets do not point at its stated text. Letter case and spacing may differ."""
    spans = reading.spans
    if spans.texts is None or reading.sentences is None or not len(spans.start):
        return None
    pointed_at = _cut_out_pieces(reading)
    if spans.stored_piece_counts is not None:
        pointed_at = list(map(" ".join, unflatten(pointed_at, spans.stored_piece_counts)))
    stated_texts = spans.texts.tolist()
    not_exactly_equal = compress(count(), map(ne, stated_texts, pointed_at))  # the indexes of those spans
    for span in not_exactly_equal:
        stated, found = stated_texts[span], pointed_at[span]
        if stated and found and "".join(words_of(stated)) != "".join(words_of(found)):
            return _Misfit(span, f"the span says {quoted(stated)}, but its offsets point at {quoted(found)}.")
    return None


def _cut_out_pieces(reading: UnitReading) -> list[str]:
    """Return the text that each piece of each span points at."""
    spans, sentences = reading.spans, reading.sentences
    assert sentences is not None
    sentence = spans.sentence_of_pieces()
    if isinstance(sentences, CodedRows):
        return sentences.phrases(
            spans.start + sentences.item_bounds[sentence], spans.end + sentences.item_bounds[sentence]
        )
    bounds = zip(sentence.tolist(), spans.start.tolist(), spans.end.tolist())
    return [sentences[item][start:end] for item, start, end in bounds]
