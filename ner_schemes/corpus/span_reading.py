"""Checks spans and mentions, and reads them into a table by the table of their keys."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, lengths_of, locate, new_vocabulary, offsets_of
from ner_schemes.corpus.span_keys import (
    LISTS,
    OFFSET_KEYS,
    SCORE_KEYS,
    Source,
    SpanKeys,
    SpanOptions,
    as_dict,
    keys_of,
    rows_for,
    sources_for,
)
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tags import UNTYPED
from ner_schemes.corpus.values import ArrowValues, Values, as_plain
from ner_schemes.messages import PREDICTIONS, InputError, Part, Setting, quoted, warn
from ner_schemes.options import INCLUSIVE

MAX_OFFSET = 2**53
_NO_NUMBER = np.iinfo(np.int64).min
_SHAPE = 'Write a span as (start, end, "TYPE") or a dict with start, end and label, and a mention as ("words", "TYPE").'
_RAW_ANSWER_ADVICE = "If this is an LLM's message or parsed output, read it with read_answers in Python."
_NO_OFFSETS = "needs a start and an end that are whole numbers up to 2**53."
_HARMLESS_KEYS = frozenset(("id", "features", *SCORE_KEYS))
_WRITTEN_OFFSETS = re.compile(r"\W*\d+(\W+\d+)?\W*")  # "11", "11-16" or "[11, 16]"
_PLACES = {size: frozenset(map(str, range(size))) for size in LISTS}
_KEYS_OF_PIECES = ("fragments", "found")
_NO_OPTIONS = SpanOptions()
_NO_ROWS = np.zeros(0, np.int64)


def read_spans(rows: Sequence[Sequence[Any]], side: str) -> SpanTable:
    return spans_before_options(Values(flatten(rows)), lengths_of(rows), side)


def text_only_table(lengths: Array, texts: list[str], types: list[str], scores: list[Any]) -> SpanTable:
    """Make a table of text-only entities that need no checks. A type may be "", and a score may be None."""
    written: list[dict[str, Any]] = [{"text": text, "label": name or None} for text, name in zip(texts, types)]
    if not written:
        return span_table(Values(written), lengths, "", _NO_OPTIONS)
    score_values = Values(scores)
    if score_values.kinds:
        written = [entity if score is None else entity | {"score": score} for entity, score in zip(written, scores)]
    codes, names = Values([name or UNTYPED for name in types] if "" in types else types, [str]).coded()
    return SpanTable(
        lengths,
        _NO_ROWS,
        _NO_ROWS,
        codes,
        names,
        pieces=np.zeros(len(texts), np.int64),
        words=np.array(texts, object),
        is_mention=np.ones(len(texts), bool),
        scores=_scores(score_values),
        written=Values(written, [dict]),
        options=_NO_OPTIONS,
    )


def spans_before_options(written: Values, lengths: Array, side: str) -> SpanTable:
    """Spans that `span_keys` or `ends` might make right are left unread, since those options may still come."""
    try:
        return span_table(written, lengths, side, _NO_OPTIONS)
    except InputError as error:
        if not error.settings:
            raise
    zeros = np.zeros(len(written), np.int64)
    unread = SpanTable(lengths, _NO_ROWS, _NO_ROWS, zeros, (UNTYPED,), zeros, written=written, options=_NO_OPTIONS)
    return dataclasses.replace(unread, is_read=False)


def read_again(spans: SpanTable, side: str, given: SpanOptions) -> SpanTable:
    """The spans under further options. It starts from what was written, so no option is ever applied twice."""
    own = spans.options
    if own is None or spans.written is None or (spans.is_read and given == _NO_OPTIONS):
        return spans
    if own.both_ends and own.both_ends == given.both_ends:
        given = given._replace(ends=own.ends)
    if own.ends and given.ends and own.ends != given.ends:
        problem = f", so their ends cannot be {given.ends}. Say it once, or the same both times."
        raise InputError("the spans were read with ", Setting("ends", own.ends), problem, side=side)
    options = SpanOptions(
        tuple(dict.fromkeys(given.rows + own.rows)), own.ends or given.ends, given.both_ends or own.both_ends
    )
    if spans.is_read and (options.rows, options.ends) == (own.rows, own.ends):
        return spans if options == own else dataclasses.replace(spans, options=options)
    return span_table(spans.written, spans.lengths, side, options)


def check_keys_are_used(sides: Iterable[object], options: SpanOptions) -> None:
    """A slip in `span_keys` would otherwise leave the spans to the usual keys, without a word."""
    written = [spans.written for spans in sides if isinstance(spans, SpanTable) and spans.written]
    for row in options.rows if written else ():
        if not any(all(own.at(path).kinds for path in row.needs) for own in written):
            warn(
                "No span has all of the keys ", quoted(list(row.needs)), ", so ", Setting("span_keys"), " is not used."
            )


def span_table(written: Values, lengths: Array, side: str, options: SpanOptions) -> SpanTable:
    """Checks all that can be checked without the text."""
    if not len(written):  # as in many a sentence that is added alone
        return SpanTable(lengths, _NO_ROWS, _NO_ROWS, _NO_ROWS, (), written=written, options=options)
    return _SpanReader(written, lengths, side, options).table()


class _Role(NamedTuple):
    """Each span's value for one role, or None, and the rows that gave them, each with the spans that it served."""

    values: Values
    rows: dict[SpanKeys, Array | bool]  # True for all spans

    def is_from(self, rows: Iterable[SpanKeys]) -> Array:
        is_from = np.zeros(len(self.values), bool)
        for row in rows:
            is_from |= self.rows.get(row, False)
        return is_from


class _SpanReader:
    def __init__(self, written: Values, lengths: Array, side: str, options: SpanOptions) -> None:
        self._written, self._lengths, self._side, self._options = written, lengths, side, options
        self._columns: dict[str, Values] = {}
        self._nothing = _Role(Values.missing(len(written)), {})
        self._spans, self._added = written, options.rows
        sizes = set(map(len, written.to_list())) if written.are_all(list) else set()
        if sizes in ({2}, {3}):
            size = sizes.pop()
            self._keys, self._added = _PLACES[size], (*options.rows, LISTS[size])
        else:
            if not written.are_all(dict):
                self._spans = Values([as_dict(each, options) for each in written.to_list()])
            self._keys = self._spans.keys
        self._sources = sources_for(self._keys, self._added)

    def table(self) -> SpanTable:
        starts, ends, types, texts = map(self._role, ("start", "end", "type", "text"))
        is_mention = self._mentions(starts, types)
        names, words = (
            (types.values, texts.values) if is_mention is None else self._with_mentions(is_mention, types, texts)
        )
        codes, type_names = self._coded(names)
        start, end, pieces = self._bounds(starts, ends, is_mention)
        table = SpanTable(
            self._lengths,
            start,
            end,
            codes,
            type_names,
            pieces,
            _strings(words),
            units=next((row.units for row in starts.rows if row.units), ()),
            is_mention=is_mention,
            scores=_scores(self._role("score").values),
            written=self._written,
            options=self._options,
        )
        if np.count_nonzero(is_wrong := (start < 0) | (end <= start)):
            piece = int(is_wrong.argmax())
            raise self._wrong_bounds(table.span_of_piece(piece), int(start[piece]), int(end[piece]))
        padding = _padding(table, words if words.kinds else self._at("word"))
        return table if padding is None else dataclasses.replace(table, padding=padding)

    def _at(self, path: str) -> Values:
        if path not in self._columns:
            is_there = path in self._keys or "." in path
            self._columns[path] = self._spans.at(path) if is_there else self._nothing.values
        return self._columns[path]

    def _keys_of(self, *roles: str) -> frozenset[str]:
        return keys_of(rows_for(self._keys, self._added), *roles)

    def _role(self, role: str) -> _Role:
        found = self._nothing
        for source in self._sources[role]:
            values, misfits = self._at(source.path), self._misfits(source)
            if found is self._nothing and not misfits:
                return _Role(values, {source.row: True})
            takes = found.values.is_missing() & ~np.any([values.is_missing(), *misfits], axis=0)
            if takes.any():
                merged = map(_either, takes.tolist(), values.to_list(), found.values.to_list())
                found = _Role(Values(list(merged)), found.rows | {source.row: takes})
        return found

    def _misfits(self, source: Source) -> list[Array]:
        """For each reason why the row does not fit some spans, which those are."""
        row = source.row
        misfits = [column.is_missing() for column in map(self._at, source.needs) if column.has_missing]
        if row.unless and self._at(row.unless).kinds:
            misfits.append(~self._at(row.unless).is_missing())
        if row.type.isdecimal() and row not in LISTS.values() and self._at(row.type).kinds == {float}:
            misfits.append(np.ones(len(self._spans), bool))  # lists in another order, such as the other side's
        return misfits

    def _mentions(self, starts: _Role, types: _Role) -> Array | None:
        if not starts.values.has_missing:
            return None
        is_mention = starts.values.is_missing() & ~types.is_from(row for row in types.rows if row.is_unfound)
        for key in self._keys.intersection(_KEYS_OF_PIECES):
            is_mention &= self._at(key).is_missing()
        return is_mention if is_mention.any() else None

    def _with_mentions(self, is_mention: Array, types: _Role, texts: _Role) -> tuple[Values, Values]:
        """Every span's type and words. A mention may lack either, and still counts."""
        is_vouched_for = texts.is_from([row for row in self._options.rows if not row.start])
        other_words = self._role("words") if texts.values.has_missing else texts
        self._refuse_offsets((is_mention & ~is_vouched_for).nonzero()[0], (*texts.rows, *other_words.rows))
        loose = other_words.values
        is_plain = types.values.are_all(str) and loose.are_all(str)
        is_one_source = loose is texts.values or not texts.rows
        if is_plain and is_one_source and is_mention.all() and "" not in types.values.to_list():
            return types.values, loose
        names, words = list(types.values.to_list()), list(texts.values.to_list())
        others, spans = loose.to_list(), self._spans.to_list()
        for row in is_mention.nonzero()[0].tolist():
            words[row] = as_plain(others[row] if words[row] is None else words[row])
            span = spans[row] if isinstance(spans[row], dict) else {}
            if not isinstance(words[row], str | None):
                raise self._refusal(row, "has no string for its words", self._unexplained(span))
            if names[row] in (None, ""):
                names[row] = UNTYPED if is_vouched_for[row] else self._type_of_mention(row, span, words[row])
            if words[row] is None and (keys := self._unexplained(span)):
                raise self._refusal(row, "has neither offsets nor words under a known key", keys)
        return Values(names), Values(words)

    def _refuse_offsets(self, rows: Array, for_words: tuple[SpanKeys, ...]) -> None:
        """Comparing words would pass over the positions, and wrong ones would count as right."""
        keys = self._spans.keys - _HARMLESS_KEYS - self._keys_of("type", "score")
        suspects = []
        for key in sorted(keys, key=str):
            values, holds_words = self._at(key), key in keys_of(for_words, "text", "words")
            if holds_words and values.kinds == {str}:
                continue
            values = Values(as_plain(values.take(rows).to_list()))
            if _may_be_offsets(values, not holds_words) or (key in OFFSET_KEYS and values.kinds):
                suspects.append((int(rows[values.is_missing().argmin()]), key))
        if suspects:
            keys_found = [key for _, key in suspects]
            problem = (
                _NO_OFFSETS[:-1] if OFFSET_KEYS.intersection(keys_found) else "may have offsets under unknown keys"
            )
            raise self._refusal(min(row for row, _ in suspects), problem, keys_found)

    def _type_of_mention(self, row: int, span: dict[str, Any], words: Any) -> Any:
        """`entity` is the type where another key has the words."""
        if span.get("entity") not in (None, "", words):
            return span["entity"]
        others = {key: set(Values([as_plain(span[key])]).leaves()) - {words, ""} for key in self._unexplained(span)}
        if keys := [key for key, leaves in others.items() if leaves]:
            raise self._refusal(row, "may have its type under an unknown key", keys)
        return UNTYPED

    def _unexplained(self, span: dict[str, Any]) -> list[str]:
        explained = _HARMLESS_KEYS | self._keys_of("start", "end", "length", "type", "score")
        return [key for key, value in span.items() if value is not None and key not in explained]

    def _coded(self, names: Values) -> tuple[Array, tuple[str, ...]]:
        if not names.are_all(str):
            names = Values([name if isinstance(name, str) else "" for name in as_plain(names.to_list())])
        codes, distinct = names.coded()
        if "" in distinct:
            row = names.to_list().index("")
            span = self._spans.take(np.array([row])).to_list()[0]
            keys = self._unexplained(span) if isinstance(span, dict) else _places_of_strings(span)
            raise self._refusal(row, "has no type name", keys)
        if tuple(map(str.strip, distinct)) != distinct:  # as typed after a comma
            vocabulary = new_vocabulary()
            return encode([name.strip() or name for name in distinct], vocabulary)[codes], tuple(vocabulary)
        return codes, distinct

    def _bounds(self, starts: _Role, ends: _Role, is_mention: Array | None) -> tuple[Array, Array, Array | None]:
        """Each piece's start and exclusive end and, unless every span has one piece, how many each has."""
        first, last, pieces = starts.values, ends.values, None
        with_lengths = [row for row in ends.rows if row.length]
        if is_mention is not None and is_mention.all():
            return _NO_ROWS, _NO_ROWS, np.zeros(len(is_mention), np.int64)
        if first.has_missing or not self._keys.isdisjoint(_KEYS_OF_PIECES):
            bounds = list(map(_pieces, *(each.to_list() for each in (first, last, *map(self._at, _KEYS_OF_PIECES)))))
            pieces, flat = lengths_of(bounds), flatten(bounds)
            if not (set(map(type, flat)) <= {tuple, list} and set(map(len, flat)) <= {2}):
                flat = list(map(_as_pair, flat))
            start, end = _whole_numbers(Values(flatten(flat))).reshape(-1, 2).T
        else:
            start, end = _whole_numbers(first), _whole_numbers(last)
        if self._options.ends == INCLUSIVE or with_lengths:
            is_length = ends.is_from(with_lengths) & self._at("fragments").is_missing()
            is_length = is_length if pieces is None else is_length.repeat(pieces)
            added = np.where(is_length, start, int(self._options.ends == INCLUSIVE))
            end = np.where((start == _NO_NUMBER) | (end == _NO_NUMBER), _NO_NUMBER, end + added)
        return start, end, pieces

    def _wrong_bounds(self, row: int, start: int, end: int) -> InputError:
        if _NO_NUMBER in (start, end):
            return self._error(row, _NO_OFFSETS)
        if min(start, end) < 0:
            return self._error(row, "has a negative offset. Count from the start of the sentence.")
        if self._options.ends == INCLUSIVE:
            return self._error(row, "is reversed. Its end must not come before its start.")
        problem = f"is {'empty' if start == end else 'reversed'}. The end is exclusive, as in a Python slice."
        if start == end and self._options.ends is None:
            return self._error(
                row, problem, " If ends are last positions, say so for that side with ", Setting("ends"), "."
            )
        return self._error(row, problem)

    def _refusal(self, row: int, problem: str, keys: list[str]) -> InputError:
        """Offers `span_keys` only if there are keys that it could name."""
        span = self._spans.take(np.array([row])).copies()[0]
        if isinstance(span, dict) and _is_sub_word(span):
            return self._error(row, 'is one sub-word. Run the pipeline with aggregation_strategy="first".')
        may_be_response = isinstance(span, dict) and OFFSET_KEYS.isdisjoint(span) and self._side == PREDICTIONS
        shape = f"{_SHAPE} {_RAW_ANSWER_ADVICE}" if may_be_response else _SHAPE
        if not keys:
            return self._error(row, f"{problem}. {shape}")
        advice = f" Nothing explains {quoted(keys)}. Say which keys hold the start, end, type or text with "
        return self._error(row, f"{problem}.", advice, Setting("span_keys"), f". {shape}")

    def _error(self, row: int, *parts: Part) -> InputError:
        span = self._written.take(np.array([row])).copies()[0]
        sentence, position = locate(row, self._lengths)
        plain = as_plain(span)
        if isinstance(plain, dict) or (isinstance(plain, list) and len(plain) > 1):
            parts = (f"the span {quoted(span)} ", *parts)
        else:
            parts = (f"found {quoted(span)} among spans. {_SHAPE}",)
        return InputError(*parts, side=self._side, sentence=sentence, position=position)


def _either(takes_new: bool, new: Any, old: Any) -> Any:
    return new if takes_new else old


def _is_sub_word(span: dict[str, Any]) -> bool:
    return "entity" in span and ({"index", "word"} <= span.keys() or str(span["entity"]).startswith(("B-", "I-")))


def _places_of_strings(span: Sequence[Any]) -> list[str]:
    return [str(place) for place, each in enumerate(span) if isinstance(each, str) and each]


def _may_be_offsets(values: Values, may_be_strings: bool) -> bool:
    """Whole numbers from 0 up, at any depth, or nothing but strings that spell such."""
    leaves = [each for each in values.leaves() if not isinstance(each, bool)]
    numbers = [each for each in leaves if not isinstance(each, str)]
    if numbers and list not in values.kinds and dict not in values.kinds:
        return all(_is_whole(each) and each >= 0 for each in numbers)
    if numbers:
        return any(map(_is_whole, numbers))
    return may_be_strings and bool(leaves) and all(map(_WRITTEN_OFFSETS.fullmatch, leaves))


def _pieces(start: Any, end: Any, fragments: Any, found: Any) -> Any:
    if found is not None and not found:
        return ()
    if fragments is None:
        return () if start is None and end is None and found is None else ((start, end),)
    if not isinstance(fragments, (list, tuple, np.ndarray)):
        return (None,)
    return list(fragments) if isinstance(fragments, np.ndarray) else fragments or ((start, end),)


def _as_pair(piece: Any) -> Any:
    plain = as_plain(piece)
    if isinstance(plain, dict):
        return plain.get("start"), plain.get("end")
    return plain if isinstance(plain, list) and len(plain) == 2 else (None, None)


def _whole_numbers(values: Values) -> Array:
    numbers = values.numbers()
    # argmax takes a quarter of the time of max on the few spans of a sentence.
    if numbers is not None and len(numbers) and numbers.dtype.kind in "iu" and numbers[numbers.argmax()] <= MAX_OFFSET:
        return numbers.astype(np.int64, copy=False)
    return np.array([int(value) if _is_whole(value) else _NO_NUMBER for value in values.to_list()], np.int64)


def _is_whole(value: Any) -> bool:
    number: Any = value
    return isinstance(value, Real) and not isinstance(value, bool) and abs(number) <= MAX_OFFSET and not number % 1


def _strings(words: Values) -> Array | None:
    if not words.kinds:
        return None
    if words.are_all(str) and not isinstance(words, ArrowValues):
        return np.array(words.to_list(), object)
    if words.are_all(str):  # Each distinct string becomes a Python object only once.
        codes, distinct = words.coded()
        strings: Array = np.array(distinct, object)[codes]
        return strings
    return np.array([each if isinstance(each, str) else None for each in words.to_list()], object)


def _scores(values: Values) -> Array | None:
    if not values.kinds:
        return None
    if (numbers := values.numbers()) is not None:
        return numbers.astype(float, copy=False)
    usable = [each if isinstance(each, Real) and abs(each) < 1e300 else np.nan for each in values.to_list()]  # type: ignore[operator]
    return np.array(usable, float)


def _padding(table: SpanTable, shown: Values) -> Array | None:
    """RoBERTa's pipeline gives " Paris" with offsets that leave the space out, so the lengths must agree too."""
    if str not in shown.kinds or not len(table.start):
        return None
    with_space = {own for own in shown.distinct() if isinstance(own, str) and own != own.strip() != ""}
    if not with_space:
        return None
    words = shown.to_list()
    padded = [row for row, own in enumerate(words) if isinstance(own, str) and own in with_space]
    padding, counts = np.zeros((2, len(table.start)), np.int64), table.piece_counts
    for row, piece in zip(padded, offsets_of(counts)[padded].tolist()):
        if counts[row] == 1 and len(own := words[row]) == table.end[piece] - table.start[piece]:
            padding[:, piece] = len(own) - len(own.lstrip()), len(own) - len(own.rstrip())
    return padding
