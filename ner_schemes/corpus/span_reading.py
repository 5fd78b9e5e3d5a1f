"""Checks spans and text-only entities, and reads them into a `SpanTable`.

The table in `span_keys.py` says which keys hold each role of a span: its start, end, type, text and score. Each role is
read as one column for all spans.
"""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, encode, flatten, lengths_of, locate, new_vocabulary
from ner_schemes.corpus.span_columns import (
    NOT_AN_OFFSET,
    is_whole_number,
    measure_padding,
    read_offsets,
    read_pieces,
    read_scores,
    read_texts,
)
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
from ner_schemes.corpus.values import Values, as_plain
from ner_schemes.messages import PREDICTIONS, InputError, Part, Setting, quoted, warn
from ner_schemes.options import INCLUSIVE

_HOW_TO_WRITE = (
    'Write a span as (start, end, "TYPE") or as a dict with start, end and label. '
    'Write an entity with no offsets as ("text", "TYPE").'
)
_RAW_ANSWER_ADVICE = "If this is an LLM's message or parsed output, read it with read_answers in Python."
_NEEDS_OFFSETS = "needs a start and an end that are whole numbers up to 2**53"
_HARMLESS_KEYS = frozenset(("id", "features", *SCORE_KEYS))  # their numbers are not offsets
_OFFSETS_IN_STRING = re.compile(r"\W*\d+(\W+\d+)?\W*")  # "11", "11-16" or "[11, 16]"
_KEYS_OF_LISTS = {size: frozenset(map(str, range(size))) for size in LISTS}  # a list's indexes serve as its keys
_KEYS_OF_PIECES = ("fragments", "found")
_NO_OPTIONS = SpanOptions()
_NO_ROWS = np.zeros(0, np.int64)


def read_spans(rows: Sequence[Sequence[Any]], corpus_name: str) -> SpanTable:
    """Read a list of spans for each item. `corpus_name` is the corpus's name in errors."""
    return spans_before_options(Values(flatten(rows)), lengths_of(rows), corpus_name)


def spans_before_options(written: Values, lengths: Array, corpus_name: str) -> SpanTable:
    """Read spans when the options `span_keys` and `ends` are not known yet.

    If one of those options could make invalid spans valid, no error is raised. The table then only keeps the spans as
    they were written, and `read_again` reads them later.
    """
    try:
        return span_table(written, lengths, corpus_name, _NO_OPTIONS)
    except InputError as error:
        if not error.settings:  # The error suggests no option, so no option can fix it.
            raise
    zeros = np.zeros(len(written), np.int64)
    return SpanTable(
        lengths,
        start=_NO_ROWS,
        end=_NO_ROWS,
        type=zeros,
        types=(UNTYPED,),
        stored_piece_counts=zeros,
        written=written,
        options=_NO_OPTIONS,
        is_read=False,
    )


def read_again(spans: SpanTable, corpus_name: str, given: SpanOptions) -> SpanTable:
    """Read spans again with the given `span_keys` and `ends`, in addition to the options that were applied before.

    The spans are read from their original form, so no option is ever applied twice.
    """
    earlier = spans.options
    if earlier is None or spans.written is None:  # This library computed the offsets, so no option applies.
        return spans
    if spans.is_read and given == _NO_OPTIONS:
        return spans
    if earlier.both_ends and earlier.both_ends == given.both_ends:
        given = given._replace(ends=earlier.ends)
    do_ends_conflict = earlier.ends and given.ends and earlier.ends != given.ends
    if do_ends_conflict:
        problem = f", so their ends cannot now be {given.ends}. Give this option only once, or give the same value."
        raise InputError("the spans were read with ", Setting("ends", earlier.ends), problem, side=corpus_name)
    rows = tuple(dict.fromkeys(given.rows + earlier.rows))
    options = SpanOptions(rows, earlier.ends or given.ends, given.both_ends or earlier.both_ends)
    if spans.is_read and (options.rows, options.ends) == (earlier.rows, earlier.ends):
        return spans if options == earlier else dataclasses.replace(spans, options=options)
    return span_table(spans.written, spans.lengths, corpus_name, options)


def check_keys_are_used(annotations: Iterable[object], options: SpanOptions) -> None:
    """Warn if no corpus has the keys that `span_keys` names. After a typo, the usual keys would silently be read."""
    input_spans = [spans.written for spans in annotations if isinstance(spans, SpanTable) and spans.written]
    if not input_spans:
        return
    for row in options.rows:
        if not any(all(spans.at(path).kinds for path in row.needs) for spans in input_spans):
            problem = f"No span has all of the keys {quoted(list(row.needs))}, so "
            warn(problem, Setting("span_keys"), " is not used. Check the spelling of the keys.")


def span_table(written: Values, lengths: Array, corpus_name: str, options: SpanOptions) -> SpanTable:
    """Read spans, and check all that can be checked without their texts.

    Args:
        written: The spans of all items, end to end.
        lengths: The number of spans in each item.
        corpus_name: The corpus's name in errors.
        options: The user's `span_keys` and `ends` for this corpus.
    """
    if not len(written):  # This is common when sentences are added one at a time.
        return SpanTable(
            lengths, start=_NO_ROWS, end=_NO_ROWS, type=_NO_ROWS, types=(), written=written, options=options
        )
    return _SpanReader(written, lengths, corpus_name, options).read()


def text_only_table(lengths: Array, texts: list[str], types: list[str], scores: list[Any]) -> SpanTable:
    """Make a table of text-only entities that need no checks. A type may be "", and a score may be None."""
    written: list[dict[str, Any]] = [{"text": text, "label": name or None} for text, name in zip(texts, types)]
    if not written:
        return span_table(Values(written), lengths, PREDICTIONS, _NO_OPTIONS)
    score_values = Values(scores)
    if score_values.kinds:
        written = [entity if score is None else entity | {"score": score} for entity, score in zip(written, scores)]
    type_names = [name or UNTYPED for name in types] if "" in types else types
    codes, distinct_types = Values(type_names, types=[str]).coded()
    return SpanTable(
        lengths,
        start=_NO_ROWS,
        end=_NO_ROWS,
        type=codes,
        types=distinct_types,
        stored_piece_counts=np.zeros(len(texts), np.int64),
        texts=np.array(texts, object),
        is_text_only=np.ones(len(texts), bool),
        scores=read_scores(score_values),
        written=Values(written, types=[dict]),
        options=_NO_OPTIONS,
    )


class _Role(NamedTuple):
    """Holds each span's value for one role, such as its start, and the layouts that the values were read with."""

    values: Values  # None for a span that has no value
    layouts: dict[SpanKeys, Array | bool]  # for each layout: a mask of the spans that used it, or True for all

    def is_from(self, layouts: Iterable[SpanKeys]) -> Array:
        """Return whether each span's value was read with one of the given layouts."""
        is_from = np.zeros(len(self.values), bool)
        for layout in layouts:
            is_from |= self.layouts.get(layout, False)
        return is_from


class _SpanReader:
    """Reads the spans of one corpus.

    A *layout* is one way of writing spans, which is a `SpanKeys` such as ("start_char", "end_char"). In this class,
    `row` is always the index of a span.
    """

    def __init__(self, written: Values, lengths: Array, corpus_name: str, options: SpanOptions) -> None:
        """Find the keys that the spans have. Spans in mixed or unusual forms are first converted to dicts."""
        self._written = written
        self._lengths = lengths
        self._side = corpus_name
        self._options = options
        self._columns: dict[str, Values] = {}
        self._absent = _Role(Values.missing(len(written)), {})
        self._spans = written  # all dicts, or all lists of one size
        self._added_layouts = options.rows
        sizes = set(map(len, written.to_list())) if written.are_all(list) else set()
        if sizes in ({2}, {3}):  # All are like ["Oslo", "LOC"], or all are like [3, 7, "LOC"].
            size = sizes.pop()
            self._keys = _KEYS_OF_LISTS[size]
            self._added_layouts = (*options.rows, LISTS[size])
        else:
            if not written.are_all(dict):
                self._spans = Values([as_dict(span, options) for span in written.to_list()])
            self._keys = self._spans.keys
        self._sources = sources_for(self._keys, self._added_layouts)

    def read(self) -> SpanTable:
        """Read every role, and raise an error for the first span that is invalid."""
        starts, ends, types, texts = map(self._read_role, ("start", "end", "type", "text"))
        is_text_only = self._find_text_only(starts, types)
        type_values, text_values = types.values, texts.values
        if is_text_only is not None:
            type_values, text_values = self._complete_text_only(is_text_only, types, texts)
        codes, type_names = self._encode_types(type_values)
        start, end, pieces = self._read_bounds(starts, ends, is_text_only)
        table = SpanTable(
            self._lengths,
            start,
            end,
            codes,
            type_names,
            pieces,
            read_texts(text_values),
            units=next((layout.units for layout in starts.layouts if layout.units), ()),
            is_text_only=is_text_only,
            scores=read_scores(self._read_role("score").values),
            written=self._written,
            options=self._options,
        )
        if np.count_nonzero(is_invalid := (start < 0) | (end <= start)):
            piece = int(is_invalid.argmax())
            raise self._bounds_error(table.span_of_piece(piece), int(start[piece]), int(end[piece]))
        # The pipeline of transformers has a span's text under "word".
        padding = measure_padding(table, text_values if text_values.kinds else self._column("word"))
        return table if padding is None else dataclasses.replace(table, padding=padding)

    def _column(self, path: str) -> Values:
        """Return each span's value under a key or a dotted path."""
        if path not in self._columns:
            may_exist = path in self._keys or "." in path
            self._columns[path] = self._spans.at(path) if may_exist else self._absent.values
        return self._columns[path]

    def _keys_of(self, *roles: str) -> frozenset[str]:
        """Return the keys under which these spans may have the given roles."""
        return keys_of(rows_for(self._keys, self._added_layouts), *roles)

    def _read_role(self, role: str) -> _Role:
        """Take each span's value for a role from the first layout that fits the span."""
        found = self._absent
        for source in self._sources[role]:
            values = self._column(source.path)
            misfits = self._find_misfits(source)
            if found is self._absent and not misfits:  # the usual case, in which one layout fits all spans
                return _Role(values, {source.row: True})
            is_unusable = np.any([values.is_missing(), *misfits], axis=0)  # [span]
            is_taken = found.values.is_missing() & ~is_unusable
            if is_taken.any():
                choices = zip(is_taken.tolist(), values.to_list(), found.values.to_list())
                merged = Values([new if takes_new else old for takes_new, new, old in choices])
                found = _Role(merged, found.layouts | {source.row: is_taken})
        return found

    def _find_misfits(self, source: Source) -> list[Array]:
        """Return masks of the spans that a layout does not fit, one for each reason. No mask means that it fits all."""
        layout = source.row
        misfits = [column.is_missing() for column in map(self._column, source.needs) if column.has_missing]
        if layout.unless and self._column(layout.unless).kinds:
            misfits.append(~self._column(layout.unless).is_missing())
        # `span_keys` may describe only the other corpus, with lists such as ["LOC", 3, 7]. If this corpus has numbers
        # at the index of the type, the layout fits none of its spans.
        is_users_list_layout = layout.type.isdecimal() and layout not in LISTS.values()
        if is_users_list_layout and self._column(layout.type).kinds == {float}:
            misfits.append(np.ones(len(self._spans), bool))
        return misfits

    def _find_text_only(self, starts: _Role, types: _Role) -> Array | None:
        """Mark the entities that have no position at all, or return None if there are none.

        A span that a tool searched for and did not find is not text-only. It is a span with no pieces.
        """
        if not starts.values.has_missing:
            return None
        is_not_in_text = types.is_from(layout for layout in types.layouts if layout.is_not_in_text)
        is_text_only = starts.values.is_missing() & ~is_not_in_text
        for key in self._keys.intersection(_KEYS_OF_PIECES):
            is_text_only &= self._column(key).is_missing()
        return is_text_only if is_text_only.any() else None

    def _complete_text_only(self, is_text_only: Array, types: _Role, texts: _Role) -> tuple[Values, Values]:
        """Return every span's type and text. A text-only entity may lack either, and still counts as an entity.

        A text-only entity may also take its text from a key such as "word". Spans with offsets do not use these *loose*
        texts, because the tool may have changed their spelling.
        """
        is_named_by_span_keys = texts.is_from([layout for layout in self._options.rows if not layout.start])
        loose_texts = self._read_role("words") if texts.values.has_missing else texts
        self._check_no_offsets(
            (is_text_only & ~is_named_by_span_keys).nonzero()[0], (*texts.layouts, *loose_texts.layouts)
        )
        are_all_strings = types.values.are_all(str) and loose_texts.values.are_all(str)
        has_one_text_column = loose_texts.values is texts.values or not texts.layouts
        are_uniform = are_all_strings and has_one_text_column and is_text_only.all()
        if are_uniform and "" not in types.values.to_list():  # the usual case, in which nothing has to be filled in
            return types.values, loose_texts.values

        type_list, text_list = list(types.values.to_list()), list(texts.values.to_list())
        loose_list, spans = loose_texts.values.to_list(), self._spans.to_list()
        for row in is_text_only.nonzero()[0].tolist():
            text = text_list[row] = as_plain(loose_list[row] if text_list[row] is None else text_list[row])
            span = spans[row] if isinstance(spans[row], dict) else {}
            if not isinstance(text, str | None):
                raise self._layout_error(row, "has a text that is not a string", self._list_unknown_keys(span))
            if type_list[row] in (None, ""):
                type_list[row] = UNTYPED if is_named_by_span_keys[row] else self._find_missing_type(row, span, text)
            if text is None and (keys := self._list_unknown_keys(span)):
                raise self._layout_error(row, "has neither offsets nor a text under a known key", keys)
        return Values(type_list), Values(text_list)

    def _check_no_offsets(self, rows: Array, text_layouts: tuple[SpanKeys, ...]) -> None:
        """Raise an error if entities that seem text-only have numbers that may be offsets.

        A comparison by text would ignore those offsets, so wrong ones would count as right.
        """
        first_row_by_key = {}
        for key in sorted(self._spans.keys - _HARMLESS_KEYS - self._keys_of("type", "score"), key=str):
            is_text_key = key in keys_of(text_layouts, "text", "words")
            if is_text_key and self._column(key).kinds == {str}:
                continue
            values = Values(as_plain(self._column(key).take(rows).to_list()))
            is_used_offset_key = key in OFFSET_KEYS and bool(values.kinds)
            if is_used_offset_key or _may_be_offsets(values, may_be_strings=not is_text_key):
                first_row_by_key[key] = int(rows[values.is_missing().argmin()])
        if first_row_by_key:
            has_usual_key = not OFFSET_KEYS.isdisjoint(first_row_by_key)
            problem = _NEEDS_OFFSETS if has_usual_key else "may have offsets under unknown keys"
            raise self._layout_error(min(first_row_by_key.values()), problem, list(first_row_by_key))

    def _find_missing_type(self, row: int, span: dict[str, Any], text: Any) -> Any:
        """Return the type of a text-only entity that has none under a usual key.

        The key "entity" holds the type if another key holds the text. Any other unknown value might be the type too,
        so it is an error.
        """
        if span.get("entity") not in (None, "", text):
            return span["entity"]
        keys = []
        for key in self._list_unknown_keys(span):
            values_besides_text = set(Values([as_plain(span[key])]).leaves()) - {text, ""}
            if values_besides_text:
                keys.append(key)
        if keys:
            raise self._layout_error(row, "may have its type under an unknown key", keys)
        return UNTYPED

    def _list_unknown_keys(self, span: dict[str, Any]) -> list[str]:
        """List the keys of a span that have a value, and are not known to hold its offsets, type, score or id."""
        known = _HARMLESS_KEYS | self._keys_of("start", "end", "length", "type", "score")
        return [key for key, value in span.items() if value is not None and key not in known]

    def _encode_types(self, names: Values) -> tuple[Array, tuple[str, ...]]:
        """Return a code for each span's type, and the type names that the codes index.

        White space around a name is removed, so "PER", "LOC", " PER" give the codes 0, 1, 0 and ("PER", "LOC").
        Raise an error for the first span whose type is empty or is not a string.
        """
        if not names.are_all(str):
            names = Values([name if isinstance(name, str) else "" for name in as_plain(names.to_list())])
        codes, distinct_names = names.coded()
        if "" in distinct_names:
            row = names.to_list().index("")  # The error lists the keys of this span that might hold its type.
            span = self._spans.take(np.array([row])).to_list()[0]
            keys = self._list_unknown_keys(span) if isinstance(span, dict) else _list_indexes_of_strings(span)
            raise self._layout_error(row, "has no type name", keys)
        if tuple(map(str.strip, distinct_names)) != distinct_names:
            stripped_names = [name.strip() or name for name in distinct_names]  # A name of only white space is kept.
            vocabulary = new_vocabulary()
            new_code_of_old_code = encode(stripped_names, vocabulary)
            return new_code_of_old_code[codes], tuple(vocabulary)
        return codes, distinct_names

    def _read_bounds(self, starts: _Role, ends: _Role, is_text_only: Array | None) -> tuple[Array, Array, Array | None]:
        """Return each piece's start and exclusive end, and each span's number of pieces (None if all have one)."""
        if is_text_only is not None and is_text_only.all():
            return _NO_ROWS, _NO_ROWS, np.zeros(len(is_text_only), np.int64)
        piece_counts = None
        if starts.values.has_missing or not self._keys.isdisjoint(_KEYS_OF_PIECES):
            start, end, piece_counts = read_pieces(starts.values, ends.values, *map(self._column, _KEYS_OF_PIECES))
        else:
            start, end = read_offsets(starts.values), read_offsets(ends.values)
        layouts_with_length = [layout for layout in ends.layouts if layout.length]
        if self._options.ends == INCLUSIVE or layouts_with_length:
            is_length = ends.is_from(layouts_with_length) & self._column("fragments").is_missing()
            if piece_counts is not None:
                is_length = is_length.repeat(piece_counts)
            # To get an exclusive end, add the start to a length, and 1 to an inclusive end.
            added = np.where(is_length, start, int(self._options.ends == INCLUSIVE))
            end = np.where((start == NOT_AN_OFFSET) | (end == NOT_AN_OFFSET), NOT_AN_OFFSET, end + added)
        return start, end, piece_counts

    def _bounds_error(self, row: int, start: int, end: int) -> InputError:
        """Explain what is wrong with a piece's start and exclusive end."""
        if NOT_AN_OFFSET in (start, end):
            return self._error(row, f"{_NEEDS_OFFSETS}.")
        if min(start, end) < 0:
            return self._error(row, "has a negative offset. Count from the start of the sentence.")
        if self._options.ends == INCLUSIVE:
            return self._error(row, "is reversed. Its end must not come before its start.")
        problem = f"is {'empty' if start == end else 'reversed'}. The end is exclusive, as in a Python slice."
        if start == end and self._options.ends is None:
            advice = " If your ends are the last position of each entity, declare them inclusive with "
            return self._error(row, problem, advice, Setting("ends"), ".")
        return self._error(row, problem)

    def _layout_error(self, row: int, problem: str, unknown_keys: list[str]) -> InputError:
        """Return the error for a span whose keys are not understood. It suggests `span_keys` if some are unknown."""
        span = self._spans.take(np.array([row])).copies()[0]
        if isinstance(span, dict) and _is_sub_word(span):
            return self._error(
                row, 'is a sub-word, and not a whole entity. Run the pipeline with aggregation_strategy="first".'
            )
        may_be_raw_answer = isinstance(span, dict) and OFFSET_KEYS.isdisjoint(span) and self._side == PREDICTIONS
        advice = f"{_HOW_TO_WRITE} {_RAW_ANSWER_ADVICE}" if may_be_raw_answer else _HOW_TO_WRITE
        if not unknown_keys:
            return self._error(row, f"{problem}. {advice}")
        are_indexes = all(str(key).isdecimal() for key in unknown_keys)
        noun = "list positions" if are_indexes else "keys"
        return self._error(
            row,
            f"{problem}. It is not known what its {noun} {quoted(unknown_keys)} hold. ",
            f"Say which {noun} hold the start, end, type or text with ",
            Setting("span_keys"),
            f". {advice}",
        )

    def _error(self, row: int, *parts: Part) -> InputError:
        """Make an error that shows a span as it was written, and says where it is."""
        span = self._written.take(np.array([row])).copies()[0]
        sentence, position = locate(row, self._lengths)
        plain = as_plain(span)
        if isinstance(plain, dict) or (isinstance(plain, list) and len(plain) > 1):
            parts = (f"the span {quoted(span)} ", *parts)
        else:
            parts = (f"found {quoted(span)} among spans. {_HOW_TO_WRITE}",)
        return InputError(*parts, side=self._side, sentence=sentence, position=position)


def _is_sub_word(span: dict[str, Any]) -> bool:
    """Tell whether a dict comes from transformers' pipeline with no aggregation."""
    return "entity" in span and ({"index", "word"} <= span.keys() or str(span["entity"]).startswith(("B-", "I-")))


def _list_indexes_of_strings(span: Sequence[Any]) -> list[str]:
    return [str(index) for index, value in enumerate(span) if isinstance(value, str) and value]


def _may_be_offsets(values: Values, may_be_strings: bool) -> bool:
    """Tell whether a column could hold offsets: as numbers, inside lists or dicts, or as strings such as "11-16".

    Strings are considered only if `may_be_strings` is set.
    """
    leaves = [leaf for leaf in values.leaves() if not isinstance(leaf, bool)]
    numbers = [leaf for leaf in leaves if not isinstance(leaf, str)]
    if not numbers:
        return may_be_strings and bool(leaves) and all(map(_OFFSETS_IN_STRING.fullmatch, leaves))
    if list in values.kinds or dict in values.kinds:
        return any(map(is_whole_number, numbers))
    return all(is_whole_number(number) and number >= 0 for number in numbers)
