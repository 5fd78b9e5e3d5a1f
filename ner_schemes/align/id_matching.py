"""Decides whether two corpora are joined by ids or by position. There are three rules:

1. If both corpora have ids, they are joined by them. Ids that do not match are an error, unless rule 2 applies or both
   corpora have the same text in the same order.
2. Another field joins the corpora if it holds the other corpus's ids. Integers in a field with an undocumented name
   may be a mere row counter, so they never reorder a corpus. If they suggest another order, the user must choose.
3. Otherwise the corpora are joined by position. Row numbers or documents that are out of order are then an error.

`order_check.py` checks the outcome against the text. The option `join_by="position"` turns all of this off.
"""

import dataclasses
import re
from collections import Counter
from functools import cached_property
from itertools import product
from string import digits
from typing import NamedTuple

import numpy as np

from ner_schemes.align.corpora import CorpusPair
from ner_schemes.align.text_comparison import have_same_characters
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.ids import NO_ID, ids_as_strings
from ner_schemes.corpus.status import Status
from ner_schemes.corpus.word_splitting import without_spaces
from ner_schemes.formats.names import CUSTOM_ID, ID_NAMES, SENTENCE_NAMES, plain_name
from ner_schemes.messages import InputError, Part, Setting, quoted
from ner_schemes.options import POSITION

_BY_POSITION = Setting("join_by", POSITION)
_MIN_SHARED = 0.8  # Two fields that share fewer of their values may be counts that are equal by chance.
_ROW_NUMBER = re.compile(r"\d{1,18}")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")
# Only these endings count, because a dot is also common in other ids, such as "doc1.s2" and "doc1.title".
_FILE_EXTENSION = re.compile(
    r"\.(txt|text|ann|a1|conllu?|bio|iob2?|[ct]sv|jsonl?|xm[il]|html?|md|pdf|docx?|rtf|eml|png|jpe?g|tiff?|wav|mp[34])$"
)


@dataclasses.dataclass(frozen=True)
class IdColumn:
    """Holds a column whose values may identify the items of a corpus. `is_id` is False for a field of the metadata."""

    name: str
    values: list[str]
    is_id: bool

    @cached_property
    def distinct(self) -> set[str]:
        return set(self.values)

    @cached_property
    def without_leading_zeros(self) -> "IdColumn":
        """The same column with "007" written as "7", and "000" as "0"."""
        return dataclasses.replace(self, values=[value.lstrip("0") or value[:1] for value in self.values])

    @property
    def is_unique(self) -> bool:
        return len(self.distinct) == len(self.values)


class _Columns:
    """Holds the columns of a corpus that might identify its items. Each is read when it is first needed."""

    def __init__(self, corpus: Corpus) -> None:
        """List the names of the columns. The ids come first, under the name that they have in their file, or "id"."""
        self._corpus = corpus
        self._read: dict[str, IdColumn] = {}
        self.id_name = None
        if corpus.ids is not None:
            self.id_name = corpus.origin.id_field if corpus.origin and corpus.origin.id_field else "id"
        self.field_names = [name for name in corpus.meta.keys if name != self.id_name] if corpus.meta else []
        self.names = self.field_names if self.id_name is None else [self.id_name, *self.field_names]

    def __getitem__(self, name: str) -> IdColumn:
        """Return the ids or a field of the metadata, with its values as strings."""
        if name not in self._read:
            is_id = name == self.id_name
            values = self._corpus.meta.column(name) if self._corpus.meta and not is_id else self._corpus.ids
            self._read[name] = IdColumn(name, ids_as_strings(values or ()), is_id)
        return self._read[name]


class IdMatch(NamedTuple):
    """Holds a column of the first corpus, and a column of the second corpus that may have the same ids."""

    first: IdColumn
    second: IdColumn

    @property
    def is_in_order(self) -> bool:
        return self.first.values == self.second.values

    @property
    def has_same_ids(self) -> bool:
        return self.is_in_order or self.first.distinct == self.second.distinct

    def find_order(self) -> list[int]:
        """Return, for each item of the first corpus, its index in the second corpus, or -1 if it is not there."""
        index_of = {value: index for index, value in enumerate(self.second.values)}
        return [index_of.get(value, -1) for value in self.first.values]

    def find_extra_items(self) -> list[int]:
        """Return the indexes of the items that only the second corpus has."""
        return [index for index, value in enumerate(self.second.values) if value not in self.first.distinct]


def find_id_match(pair: CorpusPair) -> IdMatch | None:
    """Return the columns by which two corpora are joined, or None if they are joined by position.

    Raises:
        InputError: If the ids do not match, or if the right order is in doubt.
    """
    if pair.is_order_forced:
        return None
    columns = _Columns(pair.first), _Columns(pair.second)
    candidates, doubtful = _find_candidates(pair, *columns)
    if not candidates and not doubtful:
        _check_join_by_position(pair, *columns)
        return None

    usable = [match for match in candidates if _can_join_by(match, pair)]
    conflicting = [match for match in usable[1:] if match.find_order() != usable[0].find_order()]
    is_clear_match = bool(usable) and not conflicting and usable[0].has_same_ids
    if is_clear_match:
        return usable[0]
    # Two tools may number the same records differently. So if the texts are in the same order, ignore the ids.
    if have_same_characters(pair.first, pair.second):
        return None
    if conflicting:
        raise _doubtful_order_error([usable[0], conflicting[0]], pair)
    if doubtful and not usable:
        raise _doubtful_order_error(doubtful[:1], pair)
    match = usable[0] if usable else candidates[0]
    _check_for_misspelled_ids(match, pair)
    if not usable:
        raise _mismatch_error(match, pair)
    return match  # One corpus lacks some ids. `missing_items.py` decides whether that is allowed.


def are_in_same_order(pair: CorpusPair) -> bool:
    """Tell whether two corpora are known to list the same items in the same order, so that they can share texts."""
    try:
        match = find_id_match(pair)
    except InputError:  # Joining raises it again, unless an option that is not known yet settles the order.
        return False
    return match is None or match.is_in_order


def _find_candidates(pair: CorpusPair, first: _Columns, second: _Columns) -> tuple[list[IdMatch], list[IdMatch]]:
    """Return the matches that may join the corpora, and the doubtful matches, which only suggest another order.

    The ids of both corpora are tried first. Other fields are tried if a corpus has no ids, or the ids do not match.
    """
    by_ids = _match_ids(pair, first, second)
    if by_ids is None:
        return _match_fields(pair, first, second)
    if _is_id_column_named(pair) or _can_join_by(by_ids, pair):
        return [by_ids], []
    by_fields, doubtful = _match_fields(pair, first, second)
    return [*by_fields, by_ids], doubtful


def _match_ids(pair: CorpusPair, first: _Columns, second: _Columns) -> IdMatch | None:
    """Return the id columns of both corpora as a match.

    The result is None if a corpus has no ids, or if both have the same list of ids and some id is repeated in it.
    """
    first_name, second_name = first.id_name, second.id_name
    if first_name is None or second_name is None:
        return None
    if not _is_id_column_named(pair):  # A file may have several id keys. Prefer the one that both files have.
        if second_name in first.field_names:
            first_name = second_name
        elif first_name in second.field_names and plain_name(second_name) != CUSTOM_ID:
            second_name = first_name
    match = _fill_ids_of_failed_items(IdMatch(first[first_name], second[second_name]), pair.second)
    return None if match.is_in_order and not match.first.is_unique else match


def _match_fields(pair: CorpusPair, first: _Columns, second: _Columns) -> tuple[list[IdMatch], list[IdMatch]]:
    """Return the matches of fields that may join the corpora, and the matches that only suggest another order."""
    joining, doubtful = [], []
    for first_name, second_name in product(first.names, second.names):
        id_count = (first_name == first.id_name) + (second_name == second.id_name)
        are_unrelated = id_count == 0 and first_name != second_name
        if id_count == 2:  # `_match_ids` compares the two id columns.
            continue
        # Comparing all fields is slow. If both corpora have texts, the texts reveal a wrong order anyway.
        if are_unrelated and pair.both_have_text:
            continue
        match = IdMatch(first[first_name], second[second_name])
        if not all(map(_may_identify_items, match)):
            continue
        match = _fill_ids_of_failed_items(match, pair.second)
        if _holds_ids(match, pair):
            joining.append(match)
        elif _suggests_another_order(match):
            doubtful.append(match)
    return joining, doubtful


def _holds_ids(match: IdMatch, pair: CorpusPair) -> bool:
    """Tell whether two columns really hold ids, and not row counters or values that are equal by chance."""
    first, second = match
    are_integers = all(map(str.isdecimal, (first.distinct & second.distinct) - {NO_ID}))
    has_ids = first.is_id or second.is_id
    # Even one shared id that is not a number, such as "doc-7", is no coincidence. A mismatch is then reported later.
    if has_ids and not are_integers:
        return True
    have_documented_names = all(column.is_id or plain_name(column.name) in ID_NAMES for column in match)
    is_same_key = first.name == second.name and (has_ids or not are_integers)
    return (have_documented_names or is_same_key) and _can_join_by(match, pair)


def _is_id_column_named(pair: CorpusPair) -> bool:
    """Tell whether the user gave the option `id_column` for either corpus."""
    return any(
        corpus.origin is not None and corpus.origin.must_join_by_id_field for corpus in (pair.first, pair.second)
    )


def _may_identify_items(column: IdColumn) -> bool:
    """Tell whether most values differ from each other, as ids do even if some jobs failed or were repeated."""
    null_count = column.values.count(NO_ID) if NO_ID in column.distinct else 0
    distinct_count = len(column.distinct) - (NO_ID in column.distinct)
    return distinct_count > (len(column.values) - null_count) / 2


def _fill_ids_of_failed_items(match: IdMatch, second: Corpus) -> IdMatch:
    """Give each failed prediction with no id one of the ids that the predictions lack.

    It does not matter which failed prediction gets which id, because all failed predictions predict nothing.
    """
    values, is_unanswered = match.second.values, second.is_unanswered
    if is_unanswered is None or NO_ID not in values:
        return match
    have_all_failed = is_unanswered[np.array(values, object) == NO_ID].all()  # all the predictions with no id
    if not have_all_failed:
        return match
    lacking = [value for value in match.first.values if value not in match.second.distinct]
    are_other_ids_known = match.second.distinct - {NO_ID} <= match.first.distinct
    if len(lacking) < values.count(NO_ID) or not are_other_ids_known:
        return match
    spare_ids = iter(lacking)
    filled = [next(spare_ids) if value == NO_ID else value for value in values]
    return IdMatch(match.first, dataclasses.replace(match.second, values=filled))


def _can_join_by(match: IdMatch, pair: CorpusPair) -> bool:
    """Tell whether the corpora can be joined by a match, because its ids are unique and fit each other.

    The second corpus may lack some ids. It may have extra ids only if the format of the first leaves out some items.
    """
    first, second = match
    if match.is_in_order:
        return first.is_unique
    if not (first.is_unique and second.is_unique):
        return False
    if second.distinct <= first.distinct:
        return True
    if pair.first.unlisted_status == Status.SKIPPED:
        # Unrelated numbers may include all of Label Studio's task ids by chance. So the key must have the same name,
        # or there must be texts, which would reveal a wrong match later.
        is_safe = pair.second.has_text or first.name == second.name
        return first.distinct < second.distinct and is_safe
    return pair.first.unlisted_status == Status.ANNOTATED and not first.distinct.isdisjoint(second.distinct)


def _suggests_another_order(match: IdMatch) -> bool:
    """Tell whether two columns share most of their values, but differ in their order or their length.

    Leading zeros are ignored. The columns 0, 1, 2 and 1, 2, 3 suggest no other order, because the shared values 1 and 2
    are in the same order in both.
    """
    first, second = (column.without_leading_zeros for column in match)
    shared = (first.distinct & second.distinct) - {NO_ID}
    if len(shared) <= _MIN_SHARED * min(len(first.values), len(second.values)):
        return False
    first_order, second_order = ([value for value in column.values if value in shared] for column in (first, second))
    return len(first.values) != len(second.values) or first_order != second_order


def _check_for_misspelled_ids(match: IdMatch, pair: CorpusPair) -> None:
    """Raise an error if an id that only one corpus has is another spelling of an id that only the other has."""
    if match.second.distinct <= match.first.distinct:
        return
    only_in_first = {_simplify_id(value): value for value in sorted(match.first.distinct - match.second.distinct)}
    for index in match.find_extra_items():
        value = match.second.values[index]
        if (similar := only_in_first.get(_simplify_id(value))) is not None:
            raise InputError(
                f"the id {quoted(value)} is not in {pair.place_in_first()}, which has {quoted(similar)}. Write the ids "
                "in the same way in both, with the same leading zeros, letter case, spaces and file extension.",
                place=pair.place_in_second(index),
            )


def _simplify_id(value: str) -> str:
    """Remove leading zeros, letter case, white space and a file extension, so that "Doc 007.txt" gives "doc7"."""
    return _LEADING_ZEROS.sub("", _FILE_EXTENSION.sub("", without_spaces(value).casefold()))


def _check_join_by_position(pair: CorpusPair, first_columns: _Columns, second_columns: _Columns) -> None:
    """Raise an error if something in the corpora shows that their items are not in the same order."""
    first, second = pair.first, pair.second
    named_corpora = ((pair.first_name, first), (pair.second_name, second))
    for (name, corpus), (other_name, other) in zip(named_corpora, reversed(named_corpora)):
        if corpus.unlisted_status == Status.ANNOTATED:
            other_file = other.place(other_name)
            problem = f"a table with a row for each entity is joined by id, but its ids are not in {other_file}. "
            advice = f"Add the ids to {other_file}, or name the key that holds them with "
            raise InputError(problem, advice, Setting("id_column"), ".", place=corpus.place(name))
    # The caller chose the order of a Python list, and a file that was joined before has been checked already.
    if second.origin is None or second.origin.joined_by:
        return
    if pair.both_have_text:  # A wrong order will show when the texts are compared.
        return

    shared_fields = [name for name in second_columns.field_names if name in first_columns.field_names]
    sentence_keys = [name for name in shared_fields if plain_name(name) in SENTENCE_NAMES]
    # An item's place is its document, followed by its sentence number if the files have one.
    first_places, second_places = (
        list(zip(ids_as_strings(corpus.documents or ()), *(columns[name].values for name in sentence_keys)))
        for corpus, columns in ((first, first_columns), (second, second_columns))
    )
    if first_places != second_places and Counter(first_places) == Counter(second_places):
        raise InputError(
            f"the documents are in another order than in {pair.place_in_first()}, or their sentences are. Sort both "
            "files in the same way, or give each record a unique id.",
            place=pair.place_in_second(),
        )
    for name in second_columns.names:
        values = second_columns[name].values
        if not _are_shuffled_row_numbers(values):
            continue
        if not any(values == first_columns[other].values for other in first_columns.names):
            raise InputError(
                f"{quoted(name)} looks like row numbers, but they are out of order, and {pair.place_in_first()} has "
                f"no key with these numbers. Sort the records by {quoted(name)}, or add {quoted(name)} to both files. "
                "If the records are already in the right order, use ",
                _BY_POSITION,
                ".",
                place=pair.place_in_second(),
            )


def _are_shuffled_row_numbers(values: list[str]) -> bool:
    """Tell whether the values are consecutive numbers out of order, as 2, 0, 1 or request-2, request-0, request-1."""
    present = [value for value in values if value != NO_ID]
    prefix = present[0].rstrip(digits) if present else ""
    if not present or not all(_ROW_NUMBER.fullmatch(value.removeprefix(prefix)) for value in present):
        return False
    numbers = [int(value.removeprefix(prefix)) for value in present]
    are_consecutive = len(set(numbers)) == len(numbers) and max(numbers) - min(numbers) < len(values)
    # A few numbers such as 3, 2, 4 may be consecutive by chance, for example if they are the lengths of sentences.
    may_be_counts = min(numbers) > 1 and len(numbers) <= 4
    return are_consecutive and not may_be_counts and numbers != sorted(numbers)


def _suggest_id_columns(match: IdMatch, pair: CorpusPair) -> Part:
    """Return the advice for joining by these columns: an option for files, or an argument for Python data."""
    names = []
    for column, corpus in zip(match, (pair.first, pair.second)):
        if corpus.origin is None and not column.is_id:
            return f"{quoted(column.name)} as the ids of its Corpus"
        has_id_key = corpus.origin is not None and bool(corpus.origin.id_field)
        names.append(column.name if has_id_key or not column.is_id else None)
    return Setting("id_column", tuple(names))


def _doubtful_order_error(matches: list[IdMatch], pair: CorpusPair) -> InputError:
    """Return the error that asks which field holds ids, or whether none does. The likelier answer comes first."""
    first, second = next(match for match in matches if not match.is_in_order)
    problem = (
        f"{quoted(second.name)} has the values of {quoted(first.name)} in {pair.place_in_first()}, but in "
        "another order."
    )
    choices = [part for match in matches for part in (" or ", _suggest_id_columns(match, pair))]
    del choices[0]  # the " or " before the first choice
    as_ids: list[Part] = [" To say which keys hold the ids, use ", *choices, "."]
    by_position = _suggest_join_by_position(pair)
    # Sorted values are probably a row counter. Sorting by length first puts "9" before "10".
    counts_upwards = second.values == sorted(second.values, key=lambda value: (len(value), value))
    advice = by_position + as_ids if counts_upwards else as_ids + by_position
    return InputError(problem, *advice, place=pair.place_in_second())


def _suggest_join_by_position(pair: CorpusPair) -> list[Part]:
    """Return the advice to use `join_by="position"`, or nothing if these corpora cannot be joined by position."""
    if not pair.has_equal_lengths or Status.ANNOTATED in (pair.first.unlisted_status, pair.second.unlisted_status):
        return []
    return [" If the items are already in the same order, use ", _BY_POSITION, "."]


def _mismatch_error(match: IdMatch, pair: CorpusPair) -> InputError:
    """Return the error for the first id that is repeated, or else for the first id that only the second corpus has."""
    advice: list[Part] = ["Items are joined by id, so each id must occur once in both corpora."]
    values = match.second.values
    may_be_unrelated = match.first.distinct.isdisjoint(values) or all(map(str.isdecimal, values))
    if may_be_unrelated and not _are_shuffled_row_numbers(values):
        advice += _suggest_join_by_position(pair)
    for column, place in zip(match, (pair.place_in_first, pair.place_in_second)):
        uses = Counter(column.values)
        for index, value in enumerate(column.values):
            if uses[value] > 1:
                return InputError(f"the id {quoted(value)} occurs more than once. ", *advice, place=place(index))
    if pair.first.unlisted_status == Status.SKIPPED:
        advice = [
            "That export has the ids of Label Studio's tasks, and leaves out the skipped tasks. Call the key "
            f"{match.first.name} in this file too if its values are task ids. Otherwise use the full JSON export."
        ]
    index = match.find_extra_items()[0]
    problem = f"the id {quoted(match.second.values[index])} is not in {pair.place_in_first()}. "
    return InputError(problem, *advice, place=pair.place_in_second(index))
