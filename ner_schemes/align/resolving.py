"""The second step: gives each side's entities as spans, and works out what their offsets count."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.joining import Corpora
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

UNIT_WORDS = {TOKEN: "tokens", CHARACTER: "characters", UTF16: "UTF-16 units"}
_USUAL_SHARE_OF_SPACE_ENDS = 0.2  # at most; annotators do select a space after a name now and then
_ONE_SIDE: tuple[Part, ...] = (
    " If only the other side's ends are inclusive, give ",
    Setting("ends"),
    " two values, the references' and then the predictions'.",
)


class Resolved(NamedTuple):
    """One side's spans in tokens or in characters, with the words that they point into where those are known."""

    spans: SpanTable
    unit: str
    texts: Sequence[str] | None
    tokens: CodedRows | None
    is_scored: Array | None = None  # for each token, where the side marks some to be ignored
    ill_formed: tuple[str, ...] = ()  # the type of each entity that `tag_format` dropped

    @property
    def sentences(self) -> Sequence[Any] | None:
        return self.tokens if self.unit == TOKEN else self.texts

    @property
    def has_offsets(self) -> bool:
        return len(self.spans.start) > 0


Choices = dict[str, Resolved]  # the units that the rules allow and the data fits. No two give the same entities.


class _Misfit(NamedTuple):
    span: int
    problem: str


def marking_sides(corpora: Corpora) -> Collection[str]:
    """Those that may mark tokens to ignore."""
    return (REFERENCES,) if REFERENCES in corpora else tuple(corpora)


def resolve(corpora: Corpora, options: Options) -> dict[str, Choices]:
    """Without the predictions that score less than `min_score`."""
    choices = {side: _choices(corpora, side, options) for side in corpora}
    _notice_swapped(choices)
    for side, own in choices.items():
        if options.min_score is not None and side != REFERENCES:
            is_kept = _reach_min_score(next(iter(own.values())).spans, side, options)
            choices[side] = {unit: each._replace(spans=each.spans.where(is_kept)) for unit, each in own.items()}
    return choices


def _notice_swapped(choices: Mapping[str, Choices]) -> None:
    """Swapped sides give the same F1, so nothing else shows that precision and recall have changed places."""
    spans = {side: next(iter(own.values())).spans for side, own in choices.items()}
    scores = spans.pop(REFERENCES).scores if REFERENCES in spans else None
    if scores is None or np.isnan(scores).any() or not (scores < 1).any():
        return
    if any(own.scores is None and len(own.type) for own in spans.values()):
        warn("Every reference has a model's score, and the predictions have none. Are the two sides swapped?")


def _reach_min_score(spans: SpanTable, side: str, options: Options) -> Array:
    overall = options.min_score if isinstance(options.min_score, float) else -np.inf
    by_type = [options.min_scores.get(name, overall) for name in options.renamed(spans.types)]
    least = np.where([name == OUTSIDE for name in options.renamed(spans.types)], -np.inf, by_type).take(spans.type)
    scores = np.full(len(least), np.nan) if spans.scores is None else spans.scores
    if len(unscored := (np.isnan(scores) & (least > -np.inf)).nonzero()[0]):
        raise spans.error(int(unscored[0]), side, *no_score()).moved(position=None)
    return np.logical_not(scores < least)


def no_score() -> list[Part]:
    problem = " needs a score for each prediction, and one here has none. Give spans with scores, and name an unusual "
    return [Setting("min_score"), problem, "key with ", Setting("span_keys"), "."]


def narrowed(corpora: Corpora, choices: Mapping[str, Choices]) -> dict[str, Choices]:
    """Leaves every side one unit, or all sides the same open choice. Anything else is an error."""
    (first, *others), left = corpora, dict(choices)
    are_bare_spans = not any(corpus.has_words or corpus.tags is not None for corpus in corpora.values())
    for own, other in [*((first, side) for side in others), *((side, first) for side in others)]:
        # A side follows another where it has no span to read differently, or where nothing could tell them apart.
        is_free = are_bare_spans or not any(each.has_offsets for each in left[own].values())
        if is_free and len(left[own]) > 1:
            shared = [unit for unit in left[own] if unit in left[other]]
            left[own] = {unit: left[own][unit] for unit in shared or [CHARACTER]}
    if all(own.keys() == left[first].keys() for own in left.values()):
        has_no_span = not any(each.has_offsets for own in left.values() for each in own.values())
        if has_no_span and others and not are_bare_spans:  # then either unit will do
            return {side: {min(own): own[min(own)]} for side, own in left.items()}
        return left
    for side, units in left.items():
        if len(units) > 1:
            has_text = units[CHARACTER].texts is not None
            raise unit_needed(corpora, side, units) if has_text else no_text(corpora, side, True)
    return left


def facing(corpora: Corpora, side: str) -> Corpus | None:
    """The other side that tells most about this one: the first that has words, if any has."""
    others = [corpus for name, corpus in corpora.items() if name != side]
    return next((corpus for corpus in others if corpus.has_words), others[0] if others else None)


def _choices(corpora: Corpora, side: str, options: Options) -> Choices:
    corpus = corpora[side]
    if corpus.layers is not None:
        layered, ill_formed = spans_of_layers(corpus, side, options)
        return {TOKEN: _Offsets({**corpora, side: layered}, side).choices()[TOKEN]._replace(ill_formed=ill_formed)}
    if corpus.tags is None:
        return _Offsets(corpora, side).choices()
    other = facing(corpora, side)
    words = other if other is not None and not corpus.has_words and len(other) == len(corpus) else corpus
    beside = _marks_for(corpus.tags, corpora.get(REFERENCES)) if side != REFERENCES else None
    spans, tokens, is_scored, decoded = token_spans(corpus.tags, words, side, options, marking_sides(corpora), beside)
    return {TOKEN: Resolved(spans, TOKEN, words.texts, tokens, is_scored, decoded.ill_formed[-1])}


def _marks_for(tags: CodedRows, references: Corpus | None) -> CodedRows | None:
    """The references' tags, if they may mark some of these to be ignored."""
    theirs = references.tags if references is not None else None
    if theirs is None or not np.array_equal(theirs.lengths, tags.lengths):
        return None
    return theirs if theirs.holds_ids or UNANNOTATED in (theirs.strings or ()) else None


class _Offsets:
    """One side's spans, whose offsets may count in several ways."""

    def __init__(self, corpora: Corpora, side: str) -> None:
        self._corpora, self._side, self._corpus = corpora, side, corpora[side]
        assert isinstance(self._corpus.annotations, SpanTable)
        self._spans = self._corpus.annotations
        other = facing(corpora, side)
        self._other = other if other is not None and len(other) == len(self._corpus) else None
        # A side with no words has those of the other.
        self._worded = self._corpus if self._corpus.has_words or self._other is None else self._other
        self._texts, self._tokens = self._worded.texts, self._worded.tokens
        if self._other is not None:
            self._texts = self._other.texts if self._texts is None else self._texts
            self._tokens = self._other.tokens if self._tokens is None else self._tokens

    def choices(self) -> Choices:
        """A unit that is named is trusted over the spans' own words."""
        is_named = self._corpus.unit is not None
        allowed = {unit: self._counted_in(unit, is_named) for unit in self._allowed_units()}
        misfits = {unit: self._misfit(unit, each, is_named) for unit, each in allowed.items()}
        left = {unit: each for unit, each in allowed.items() if not misfits[unit]}
        is_settled = is_named or (left and all(map(_is_checked, left.values())))
        if not is_settled and self._spans.words is not None and len(self._spans.start):
            left = self._proved_by_words() or left
        if not left:
            raise self._refusal(list(allowed), next(filter(None, misfits.values())))
        if CHARACTER in left and UTF16 in left and np.array_equal(left[UTF16].spans.end, self._spans.end):
            del left[UTF16]
        if CHARACTER in left and TOKEN in left and _are_alike(left[CHARACTER], left[TOKEN]):
            del left[TOKEN]
        if self._has_inclusive_ends and CHARACTER in left:
            self._notice_long_ends(left[CHARACTER])
        return left

    @property
    def _has_inclusive_ends(self) -> bool:
        return self._spans.options is not None and self._spans.options.ends == INCLUSIVE

    def _notice_long_ends(self, resolved: Resolved) -> None:
        """Exclusive ends, read as inclusive, take in the next character. Trimming hides that wherever it is a space."""
        spans, texts = resolved.spans, resolved.texts
        if texts is None:
            return
        ends = zip(spans.sentence_of_pieces().tolist(), spans.end.tolist())
        count = sum(texts[sentence][end - 1 : end].isspace() for sentence, end in ends)
        if count > 1 and count > _USUAL_SHARE_OF_SPACE_ENDS * len(spans.end):
            warn(f"{self._side}: {count:,} of {len(spans.end):,} inclusive ends fall on white space.", *_ONE_SIDE)

    def _allowed_units(self) -> Sequence[str]:
        corpus, worded, other = self._corpus, self._worded, self._other
        if corpus.unit == UTF16 and self._texts is None and other is not None and other.unit == CHARACTER:
            problem = "UTF-16 units can face characters only where the text is known. Give "
            raise InputError(problem, Setting("texts"), ".", side=self._side)
        if corpus.unit is not None:
            return [corpus.unit]
        if by_format := (corpus.origin and corpus.origin.units) or self._spans.units:
            return by_format
        # Tags come with tokens whatever the spans that face them count.
        if not worded.has_words or (worded.tags is not None and worded.texts is None):
            return [CHARACTER, TOKEN]
        units = [unit for unit, words in ((CHARACTER, worded.texts), (TOKEN, worded.tokens)) if words is not None]
        if worded.tags is None and worded.unit not in (None, *units):
            units.append(str(worded.unit))
        return units

    def _counted_in(self, unit: str, may_join_tokens: bool) -> Resolved:
        corpus, worded, spans = self._corpus, self._worded, self._spans
        is_marking = corpus.is_annotated is not None and self._side in marking_sides(self._corpora)
        is_scored = corpus.is_annotated.values if corpus.is_annotated and is_marking else None
        if unit == TOKEN:
            is_untokenised = self._tokens is None and worded.texts is not None
            tokens = split_on_spaces(worded.texts or ()) if is_untokenised else self._tokens
            return Resolved(spans, TOKEN, worded.texts, tokens, is_scored)
        texts = self._texts
        if texts is None and worded.tokens is not None and (may_join_tokens or unit == worded.unit):
            texts = joined_by_spaces(worded.tokens)
        if unit == UTF16 and texts is not None:
            spans = _in_characters(spans, texts, counts_utf16=True, joins_crlf=False)
        return Resolved(spans, CHARACTER, texts, corpus.tokens, is_scored)

    def _limits(self, resolved: Resolved) -> Array | None:
        """How far each item's offsets may reach."""
        sentences = resolved.sentences
        if sentences is not None:
            return sentences.lengths if isinstance(sentences, CodedRows) else lengths_of(sentences)
        if resolved.unit == TOKEN and self._other is not None and self._other.tags is not None:
            return self._other.tags.lengths
        return None

    def _misfit(self, unit: str, resolved: Resolved, is_named: bool) -> _Misfit | None:
        past_end = _first_past_end(resolved, self._spans, self._limits(resolved), unit)
        return past_end if past_end or is_named else _first_off_its_words(resolved)

    def _proved_by_words(self) -> Choices:
        """Any way of counting under which every span points at its own words, whatever the format allows."""
        spans = self._spans
        has_words = np.repeat(spans.words != None, spans.piece_counts)  # noqa: E711
        in_characters, in_tokens = self._counted_in(CHARACTER, True), self._counted_in(TOKEN, True)
        ways = [(CHARACTER, in_characters), (TOKEN, in_tokens)]
        if self._texts is not None:
            for counts_utf16, joins_crlf in ((True, False), (False, True), (True, True)):
                moved = _in_characters(spans, self._texts, counts_utf16, joins_crlf)
                if ((moved.end != spans.end) & has_words).any():
                    ways.append((CHARACTER, in_characters._replace(spans=moved)))
        proved: Choices = {}
        for unit, each in ways:
            if unit not in proved and _is_checked(each) and not self._misfit(unit, each, False):
                proved[unit] = each
        return proved

    def _refusal(self, allowed: Sequence[str], misfit: _Misfit) -> InputError:
        advice: list[Part] = [" Correct the offsets"]
        for unit in dict.fromkeys((*allowed, CHARACTER, UTF16, TOKEN)):
            resolved = self._counted_in(unit, True)
            if self._limits(resolved) is not None and not self._misfit(unit, resolved, True):
                joined = " of the tokens joined by spaces" if unit != TOKEN and self._texts is None else ""
                advice += [f" or, to trust them as {UNIT_WORDS[unit]}{joined}, use "]
                advice += [_unit_setting(self._corpora, self._side, unit)]
                break
        ends = _ONE_SIDE if self._has_inclusive_ends else ()
        return self._spans.error(misfit.span, self._side, misfit.problem, *advice, ".", *ends)


def _is_checked(resolved: Resolved) -> bool:
    """Whether some span has both offsets and words, and so was held to the sentences."""
    spans = resolved.spans
    return resolved.sentences is not None and spans.words is not None and any(spans.words[spans.piece_counts > 0])


def _in_characters(spans: SpanTable, texts: Sequence[str], counts_utf16: bool, joins_crlf: bool) -> SpanTable:
    """From offsets that count UTF-16 units, or a line end of two characters as one, as browsers may."""
    sentence, bounds = spans.sentence_of_pieces(), np.array([spans.start, spans.end])
    counted = TextLine([text.replace("\r\n", "\n") for text in texts] if joins_crlf else texts)
    if counts_utf16:
        bounds = counted.from_utf16(sentence, bounds)
    if joins_crlf:
        line = TextLine(texts)
        places = np.array(line.carriage_returns.bounds(*(bounds + counted.offsets[sentence])))
        bounds = np.where(bounds < 0, -1, places - line.offsets[sentence])
    return dataclasses.replace(spans, start=bounds[0], end=bounds[1])


def padded_alike(choices: Choices) -> SpanTable:
    """The spans as written, with the white space at their edges that every one of the choices shows."""
    spans = choices[CHARACTER].spans
    if TOKEN in choices or choices[CHARACTER].texts is None:
        return spans
    found = [_stretches(resolved) for resolved in choices.values()]
    padding = [
        [[len(own) - len(strip(own)) if own.strip() else 0 for own in each] for strip in (str.lstrip, str.rstrip)]
        for each in found
    ]
    return dataclasses.replace(spans, padding=np.array(padding, np.int64).min(axis=0))


def unit_needed(corpora: Corpora, side: str, units: Collection[str], is_open_for_all: bool = False) -> InputError:
    choices: list[Part] = []
    for unit in units:
        setting = Setting("unit", unit) if is_open_for_all else _unit_setting(corpora, side, unit)
        choices += [" or ", setting, f" for {UNIT_WORDS[unit]}"]
    either = " or ".join(UNIT_WORDS[unit] for unit in units)
    problem = f"the spans' offsets may count {either}, and the data fits both. Use "
    return InputError(problem, *choices[1:], ".", side=side)


def no_text(corpora: Corpora, side: str, may_count_tokens: bool) -> InputError:
    problem = "the spans face tokens, but their offsets may count characters of a text that is not given. Give it as "
    parts: list[Part] = [problem, Setting("texts"), "."]
    if may_count_tokens:
        parts += [" If they count tokens, use ", _unit_setting(corpora, side, TOKEN), "."]
    if (other := facing(corpora, side)) is not None and other.tokens is not None:
        parts += [" If the text is the tokens joined by spaces, use ", _unit_setting(corpora, side, CHARACTER), "."]
    return InputError(*parts, side=side)


def _unit_setting(corpora: Corpora, side: str, unit: str) -> Setting:
    """For the references or the predictions alone, unless the others hold tags, which no unit concerns."""
    other = facing(corpora, side) if side == REFERENCES else corpora.get(REFERENCES)
    if other is None or other.tags is not None:
        return Setting("unit", unit)
    return Setting("unit", (unit, other.unit) if side == REFERENCES else (other.unit, unit))


def _are_alike(by_character: Resolved, by_token: Resolved) -> bool:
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


def _first_past_end(resolved: Resolved, written: SpanTable, limits: Array | None, unit: str) -> _Misfit | None:
    if limits is None:
        return None
    spans, sentence = resolved.spans, resolved.spans.sentence_of_pieces()
    is_split = np.minimum(spans.start, spans.end) < 0
    is_wrong = (spans.end > limits[sentence]) | is_split
    if not is_wrong.any():
        return None
    piece = int(is_wrong.argmax())
    span = spans.span_of_piece(piece)
    named = quoted((int(written.start[piece]), int(written.end[piece]), spans.types[spans.type[span]]))
    size = f"{limits[sentence[piece]]:,} {UNIT_WORDS[resolved.unit]}"
    fault = "cuts a character in two" if is_split[piece] else f"ends past the text's {size}"
    return _Misfit(span, f"counted in {UNIT_WORDS[unit]}, the span {named} {fault}.")


def _first_off_its_words(resolved: Resolved) -> _Misfit | None:
    spans, sentences = resolved.spans, resolved.sentences
    if spans.words is None or sentences is None or not len(spans.start):
        return None
    found = _stretches(resolved)
    if spans.pieces is not None:
        found = list(map(" ".join, unflatten(found, spans.pieces)))
    for span, (own, there) in enumerate(zip(spans.words.tolist(), found)):
        if own != there and own and there and "".join(words_of(own)) != "".join(words_of(there)):
            return _Misfit(span, f"the span says {quoted(own)}, but its offsets point at {quoted(there)}.")
    return None


def _stretches(resolved: Resolved) -> list[str]:
    """What each piece points at."""
    spans, sentences, sentence = resolved.spans, resolved.sentences, resolved.spans.sentence_of_pieces()
    assert sentences is not None
    if isinstance(sentences, CodedRows):
        return sentences.phrases(spans.start + sentences.offsets[sentence], spans.end + sentences.offsets[sentence])
    return [
        sentences[row][start:end]
        for row, start, end in zip(sentence.tolist(), spans.start.tolist(), spans.end.tolist())
    ]
