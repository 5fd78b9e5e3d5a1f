"""Chooses which columns of a table hold the tokens, the sentences, the documents and the tags to read.

A column that the user names comes first, then a column with a known heading, and then a column's content.
If several columns could hold the tags and they differ, the user must choose.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import permutations

import numpy as np

from ner_schemes.arrays import encode, new_vocabulary
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.columns.cells import Kind, kind_of, parse_label_id
from ner_schemes.formats.columns.layout import SUGGEST_TAG_LINES
from ner_schemes.formats.columns.lines import WHITE_SPACE
from ner_schemes.formats.columns.multiwords import Multiwords, read_tags
from ner_schemes.formats.columns.table import Table
from ner_schemes.formats.columns.tag_checks import find_offset_columns, holds_valid_tags, no_tags_error
from ner_schemes.formats.interface import LAYER_JOINER, Request
from ner_schemes.formats.names import (
    ANNOTATION_NAMES,
    DOCUMENT_NAMES,
    ID_NAMES,
    OTHER_LAYER_NAMES,
    SENTENCE_NAMES,
    TOKEN_NAMES,
    plain_name,
    side_named,
)
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Part, Setting, quoted

# The phrase types of CoNLL-2000 (Tjong Kim Sang and Buchholz, 2000). Their tags look like entity tags.
CHUNK_TYPES = {"NP", "VP", "PP", "ADVP", "SBAR", "ADJP", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_MAX_SUGGESTIONS = 12  # `agree` lists the annotators of a sheet from these suggestions.


def column_names(headings: Sequence[str]) -> list[str]:
    """Return the name by which an option can choose each column: its heading if that works, or else its number.

    >>> column_names(["word", "", "tag", "Tag"])
    ['word', '2', '3', '4']
    """
    names = list(map(plain_name, headings))
    return [
        heading if name and names.count(name) == 1 and not re.fullmatch(r"-?\d+|.*,.*", name) else str(number)
        for number, (heading, name) in enumerate(zip(headings, names), 1)
    ]


class Roles:
    """Holds the role of each column of a table. Columns are given by their index.

    Attributes:
        names: The name of each column, as `tag_column` accepts it.
        words: The column of tokens, or None if the table has only tags.
        sentences: The columns that name or number the sentences.
        documents: The columns that name or number the documents.
        layers: The columns of tags for each requested corpus. A corpus has several only for nested entities.
        tags: All the columns in `layers`.
    """

    def __init__(self, table: Table, multiwords: Multiwords | None, request: Request) -> None:
        self._table = table
        self._columns = table.columns
        self._multiwords = multiwords
        self._request = request
        self._headings = [plain_name(column.heading) for column in table.columns]
        self.names = column_names([column.heading for column in table.columns])

        self.sentences = self._find_columns("id_column", SENTENCE_NAMES)
        self.documents = self._find_columns("document_column", DOCUMENT_NAMES)
        self._named_words = self._find_columns("token_column", TOKEN_NAMES)[:1]
        taken = {*self.sentences, *self.documents, *self._named_words, *self._headed((*OTHER_LAYER_NAMES, *ID_NAMES))}
        # The free columns are those that may hold tags.
        self._free = [n for n, column in enumerate(table.columns) if n not in taken and not column.is_all(Kind.EMPTY)]

        self._named_layers = [self._find_named_layers(wanted.side, wanted.field) for wanted in request.wanted]
        self.layers = self._choose_layers()
        self.tags = [index for layers in self.layers for index in layers]
        self.words = self._find_words(excluded=self.tags)

    def is_named(self, corpus: int) -> bool:
        """Return whether the user, or a heading such as "gold", chose the column of a requested corpus."""
        return bool(self._named_layers[corpus])

    def find_possible_predictions(self, corpus: int) -> tuple[str, ...]:
        """Name the unused columns that may be the real predictions if the chosen column copies the references."""
        chosen, *inner_layers = self.layers[corpus]
        if inner_layers or (self.is_named(corpus) and self._request.wanted[corpus].side == PREDICTIONS):
            return ()
        unused = [n for n in self._free if n not in self.tags and n != self.words]
        possible = [n for n in unused if self._may_hold_predictions(n, chosen) and not self._are_equal([n, chosen])]
        return tuple(self.names[n] for n in possible)

    def _may_hold_predictions(self, index: int, chosen: int) -> bool:
        column = self._columns[index]
        if side_named(column.heading) == REFERENCES or self._holds_chunks(index):
            return False
        if column.is_all(Kind.NUMBER):
            return not column.is_counter or (index > chosen and len(column.strings) < 3)
        if column.is_all(Kind.PLACEHOLDER) or column.count(Kind.TAG, Kind.LABEL):
            return True
        # A model that has failed may give the same output for every token, such as <unk>.
        return index > chosen and (self._table.has_plain_names or len(column.strings) == 1)

    # Columns that are chosen by name

    def _headed(self, headings: Collection[str]) -> list[int]:
        return [index for index, heading in enumerate(self._headings) if heading in headings]

    def _find_columns(self, option: str, headings: Collection[str]) -> list[int]:
        """Return the column that an option names or, without the option, the columns with one of the headings."""
        name = self._request.named(option)
        return self._headed(headings) if name is None else [self._look_up(option, name)]

    def _look_up(self, option: str, name: str) -> int:
        """Return the column with a heading or a number. Numbers count from 1, and negative ones from the end."""
        width = len(self._columns)
        if re.fullmatch(r"-?\d{1,9}", name) and 0 < abs(int(name)) <= width:
            return int(name) - 1 if int(name) > 0 else width + int(name)
        found = self._headed([plain_name(name)])
        if len(found) == 1:
            return found[0]
        headings = [column.heading for column in self._columns if column.heading]
        choices = f"a number from 1 to {width}" + (f" or one of {quoted(headings)}" if headings else "")
        problem = f"{self._table.name} has {'more than one' if found else 'no'} column {quoted(name)}. For "
        raise InputError(problem, Setting(option), f", give {choices}.")

    def _find_named_layers(self, side: str | None, name: str | None) -> list[int]:
        """Return the columns that `tag_column` names, or else the column with a heading such as "gold", if any."""
        if name is not None:
            parts = [name] if self._headed([plain_name(name)]) else name.split(LAYER_JOINER)
            return [self._look_up("tag_column", part.strip()) for part in parts]
        headed = [n for n, heading in enumerate(self._headings) if side and side_named(heading) == side]
        if not self._are_equal(headed):
            raise self._ask_for_one_column(f"the columns {self._list(headed)} all hold {side}", side, headed)
        return headed[:1]

    # Columns that are chosen by content

    @cached_property
    def _tagged(self) -> list[int]:
        """Return the free columns in which most cells are tags, or are label ids that `id2label` names."""
        return [n for n in self._free if self._columns[n].is_mostly(Kind.TAG) or self._holds_named_ids(n)]

    def _holds_named_ids(self, index: int) -> bool:
        column, id2label = self._columns[index], self._request.options.id2label
        if not id2label or not column.is_mostly(Kind.TAG, Kind.NUMBER, Kind.LABEL):
            return False
        if column.is_counter and (index == 0 or len(column.strings) > len(id2label)):
            return False
        ids = (cell for cell in column.sample if kind_of(cell) in (Kind.NUMBER, Kind.LABEL))
        unnamed_count = sum(column.sample[cell] for cell in ids if parse_label_id(cell) >= len(id2label))
        return 2 * unnamed_count < sum(column.sample.values())

    def _holds_chunks(self, index: int) -> bool:
        types = self._columns[index].types
        return bool(types) and types <= CHUNK_TYPES

    def _find_words(self, excluded: Collection[int] = ()) -> int | None:
        """Return the column of tokens: the named one, or else the first that holds neither tags nor only numbers."""
        if self._named_words:
            return self._named_words[0]
        untagged = [n for n in self._free if n not in self._tagged and n not in excluded]
        with_words = [n for n in untagged if not self._columns[n].is_all(Kind.NUMBER)]
        if with_words:
            return with_words[0]
        return untagged[-1] if untagged else None

    def _find_candidates(self, needed: int) -> list[int]:
        """Return the columns that may hold tags.

        If fewer than `needed` columns look like tags, the next most likely columns are added. Scoring can then
        report the cell that is not a valid tag, which helps the user more than "there are no tags".
        """
        words = self._find_words()
        found = set(self._tagged)
        if self._table.has_plain_names:
            found.update(self._find_plain_name_columns(words))
        if words and not self._named_words and self._columns[words].is_all(Kind.PLACEHOLDER):
            found.add(words)  # These may be tags that are all O.
        found = {n for n in found if not self._holds_chunks(n)} or found
        if self._table.has_plain_names or len(found) < needed:
            found.update(n for n in self._headed(ANNOTATION_NAMES) if n in self._free)

        others = [n for n in self._free if n != words]
        after_words = [n for n in others if n > (words or 0) and not self._holds_chunks(n)]
        takes_any_column = not found or self._request.options.has_no_prefixes
        fallbacks = (
            [n for n in after_words if self._columns[n].count(Kind.TAG, Kind.LABEL)],
            [n for n in after_words if self._columns[n].is_all(Kind.NUMBER) and not found],
            (after_words or others or self._free) if takes_any_column else [],
        )
        for fallback in fallbacks:
            if len(found) < needed:
                found.update(fallback)
        return sorted(found)

    def _find_plain_name_columns(self, words: int | None) -> list[int]:
        """Return the columns that may hold tags with no prefix: those with an O, or with a type from such a column."""
        others = [n for n in self._free if n != words and not self._columns[n].is_all(Kind.NUMBER)]
        cells = {n: set(self._columns[n].distinct) for n in others}
        with_outside = [n for n in others if OUTSIDE in cells[n]]
        tags = {cell for n in with_outside for cell in cells[n] if parse_tag(cell, has_no_prefix=True)}
        found = [n for n in others if cells[n] & tags]
        if words is None or self._named_words:
            return found
        # Tokens usually come first. If the O is in the first column, it is unclear which column holds the tokens.
        has_types = tags != {OUTSIDE} or self._request.options.has_no_prefixes
        if found and found[-1] < words and has_types:
            return [*found, words]
        if others and not found and not self._tagged and OUTSIDE in self._columns[words].distinct:
            return [words, others[-1]]
        return found

    def _choose_layers(self) -> list[list[int]]:
        """Return the columns of tags for each requested corpus."""
        sides = [wanted.side for wanted in self._request.wanted]
        named = [index for layers in self._named_layers for index in layers]
        if all(self._named_layers):
            if len(sides) == len(named) == 2 and named[0] == named[1]:
                problem = f"column {quoted(self.names[named[0]])} cannot hold both the references and the predictions"
                raise self._ask_for_two_columns(problem, self._tagged)
            return self._named_layers

        # A column with a heading such as "gold" or "pred" is never a candidate for the other corpus.
        reserved = {n for n, heading in enumerate(self._headings) if sides[0] and side_named(heading)}
        outer_layers = {layers[0] for layers in self._named_layers if layers}
        found = self._find_candidates(needed=max(len(sides), len(reserved | outer_layers) + bool(named)))
        available = [n for n in found if n not in named and n not in reserved]
        if len(sides) == 1:
            return [[self._choose_one(available or found, sides[0], is_other_corpus_named=bool(reserved))]]
        if named and available:
            side = sides[self._named_layers.index([])]
            chosen = self._choose_one(available, side, is_other_corpus_named=True)
            return [layers or [chosen] for layers in self._named_layers]
        if named or len(found) < 2:
            raise self._second_column_missing(found)
        return [[index] for index in self._choose_two(found)]

    def _choose_one(self, found: list[int], side: str | None, is_other_corpus_named: bool) -> int:
        """Return the only candidate that can hold a corpus's tags."""
        if not found:
            raise no_tags_error(self._table)
        # Counts and flags look like label ids, so a heading such as "label" decides among columns of numbers.
        headed = [n for n in found if self._headings[n] in ANNOTATION_NAMES]
        are_numbers = all(self._columns[n].is_all(Kind.NUMBER) for n in found)
        if are_numbers and len(headed) == 1 and (is_other_corpus_named or side != PREDICTIONS):
            return headed[0]
        are_all_columns = len(found) == len(self._columns)
        if len(found) == 1 or (not are_all_columns and self._are_equal(found)):
            return found[-1]
        if side == PREDICTIONS and all(map(self._copies_references, found[:-1])):
            return found[-1]
        raise self._ask_for_one_column(f"the columns {self._list(found)} may each hold the tags", side, found)

    def _choose_two(self, found: list[int]) -> list[int]:
        """Return the references and the predictions of a file with no header, in the order that conlleval uses."""
        are_clearly_tags = set(found) <= set(self._tagged) and not self._table.has_plain_names
        is_first_column = found[0] == self._free[0] and len(self._free) > 2
        may_be_words = is_first_column and not are_clearly_tags and not self._named_words
        has_unknown_headings = any(self._headings) and not self._are_equal(found)
        if len(found) > 2 or may_be_words or has_unknown_headings:
            problem = f"the columns {self._list(found)} may each hold the references or the predictions"
            raise self._ask_for_two_columns(problem, found)
        return found

    def _read_tags(self, index: int) -> CodedRows:
        return read_tags(self._table, self._multiwords, index, self._request.options)

    def _are_equal(self, indexes: Sequence[int]) -> bool:
        return all(_are_same_tags(self._read_tags(indexes[0]), self._read_tags(other)) for other in indexes[1:])

    def _copies_references(self, index: int) -> bool:
        references = self._request.references()
        if references is None or references.tags is None:
            return False
        return _are_same_tags(self._read_tags(index), references.tags)

    # Errors that ask the user to choose

    def _list(self, indexes: Iterable[int]) -> str:
        return quoted([self.names[n] for n in indexes])

    def _find_suggestions(self, candidates: Sequence[int]) -> list[int]:
        """Return the candidates that can be read as tags, or raise an error if none can.

        Return none if a candidate may be the tokens. Reading the tokens as tags would give a wrong score.
        """
        offset_headings = find_offset_columns(self._table) or ()
        not_offsets = [n for n in candidates if self._columns[n].heading not in offset_headings]
        valid = [n for n in not_offsets if holds_valid_tags(self._columns[n], self._request.options)]
        if candidates and not valid:
            raise no_tags_error(self._table, not_offsets[0] if not_offsets else None)
        words = self._find_words()
        if self._named_words or any(self._headings):
            return [n for n in valid if n != words]
        if words is None or self._columns[words].is_all(Kind.NUMBER):
            return []
        return valid if all(index > words for index in valid) else []

    def _ask_for_one_column(self, problem: str, side: str | None, candidates: Sequence[int]) -> InputError:
        valid = self._find_suggestions(candidates)
        not_copies = [n for n in valid if side != PREDICTIONS or not self._copies_references(n)]
        if not valid:
            return self._error(problem, ". Name the column of tags with ", Setting("tag_column"), ".")
        names = [self.names[n] for n in not_copies or valid]
        advice = [". Name the one to read: ", *suggest_values(side, names, most=_MAX_SUGGESTIONS)]
        if 1 < len(valid) <= _MAX_SUGGESTIONS and set(valid) <= set(self._tagged):
            layers = LAYER_JOINER.join(self.names[n] for n in valid)
            advice += [" (or, to read them as layers of nested entities, ", *suggest_values(side, [layers]), ")"]
        return self._error(problem, *advice, ".")

    def _ask_for_two_columns(self, problem: str, candidates: Sequence[int]) -> InputError:
        names = [self.names[n] for n in self._find_suggestions(candidates)[:3]]
        settings = [Setting("tag_column", pair) for pair in permutations(names, 2)] or [Setting("tag_column")]
        choices = [part for setting in settings for part in (" or ", setting)][1:]
        return self._error(problem, ". Name the references and then the predictions with ", *choices, ".")

    def _second_column_missing(self, found: list[int]) -> InputError:
        problem = "a file on its own needs a column of references and a column of predictions. "
        if found and self._free[-1] > found[-1]:
            first_cell = self._columns[self._free[-1]].cells_at(slice(1))[0]
            problem += f"Column {self._free[-1] + 1} starts with {quoted(first_cell)}, which is not a tag. "
        return self._error(problem, "Name a second file, or name the two columns with ", Setting("tag_column"), ".")

    def _error(self, *parts: Part) -> InputError:
        is_spaced = self._table.source.delimiter == WHITE_SPACE
        holds_only_tags = len(self._tagged) == len(self._columns) > 1 and not any(self._headings)
        extra_advice = SUGGEST_TAG_LINES if is_spaced and holds_only_tags else ()
        return InputError(*parts, *extra_advice, place=self._table.name)


def _are_same_tags(one: CodedRows, other: CodedRows) -> bool:
    """Compare two sequences of tags token by token, wherever their sentences end."""
    if len(one.values) != len(other.values):
        return False
    if one.holds_ids or other.holds_ids:
        return list(map(str, one.flat())) == list(map(str, other.flat()))
    vocabulary = new_vocabulary()
    first, second = (encode(rows.strings or (), vocabulary).take(rows.values) for rows in (one, other))
    return np.array_equal(first, second)
