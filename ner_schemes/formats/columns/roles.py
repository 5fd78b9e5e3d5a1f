"""Chooses which columns of a table hold the tokens, the sentences, the documents and the tags to read.

A column that the user names comes first, then a column with a known heading, and then a column's content.
If several columns could hold the tags and they differ, the user must choose.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import permutations

import numpy as np

from ner_schemes.arrays import encode, flatten, new_vocabulary
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.formats import names
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.columns.cells import LABEL_KINDS, Kind, has_any, is_mostly, kind_of, parse_label_id, types_of
from ner_schemes.formats.columns.layout import SUGGEST_TAG_LINES
from ner_schemes.formats.columns.lines import WHITE_SPACE
from ner_schemes.formats.columns.table import Table
from ner_schemes.formats.columns.tag_checks import find_offset_columns, holds_valid_tags, no_tags_error
from ner_schemes.formats.interface import LAYER_JOINER, Request
from ner_schemes.formats.names import corpus_named_by, plain_name
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Part, Setting, quoted

# The phrase types of CoNLL-2000 (Tjong Kim Sang and Buchholz, 2000). Their tags look like entity tags.
CHUNK_TYPES = {"NP", "VP", "PP", "ADVP", "SBAR", "ADJP", "PRT", "CONJP", "INTJ", "LST", "UCP"}
_MAX_SUGGESTIONS = 12  # `agree` lists the annotators of a table from these suggestions.


def column_names(headings: Sequence[str]) -> list[str]:
    """Return the name by which an option can choose each column: its heading if that works, or else its number.

    >>> column_names(["word", "", "tag", "Tag"])
    ['word', '2', '3', '4']
    """
    plain = list(map(plain_name, headings))
    return [
        heading if name and plain.count(name) == 1 and not re.fullmatch(r"-?\d+|.*,.*", name) else str(number)
        for number, (heading, name) in enumerate(zip(headings, plain), 1)
    ]


class Roles:
    """Holds the role of each column of a table. Columns are given by their index.

    Attributes:
        names: The name of each column, as `tag_column` accepts it.
        token_column: The column of tokens, or None if the table has only tags.
        sentences: The columns that name or number the sentences.
        documents: The columns that name or number the documents.
        layers: The columns of tags for each requested corpus. A corpus has several only for nested entities.
        tags: All the columns in `layers`.
    """

    def __init__(self, table: Table, request: Request) -> None:
        self._table = table
        self._columns = table.columns
        self._request = request
        self._headings = [plain_name(column.heading) for column in table.columns]
        self.names = column_names([column.heading for column in table.columns])

        self.sentences = self._find_columns("id_column", names.SENTENCE_NAMES)
        self.documents = self._find_columns("document_column", names.DOCUMENT_NAMES)
        # If several columns have a heading such as "word", the first one holds the tokens.
        self._named_tokens = self._find_columns("token_column", names.TOKEN_NAMES)[:1]
        never_tags = self._with_heading((*names.OTHER_LAYER_NAMES, *names.ID_NAMES))
        taken = {*self.sentences, *self.documents, *self._named_tokens, *never_tags}
        self._possible_tag_columns = [
            n for n, column in enumerate(table.columns) if n not in taken and not column.is_all(Kind.EMPTY)
        ]

        self._named_layers = [
            self._find_named_layers(requested.name, requested.tag_column) for requested in request.corpora
        ]
        self.layers = self._choose_layers()
        self.tags = flatten(self.layers)
        self.token_column = self._find_tokens(excluded=self.tags)

    def find_possible_predictions(self, corpus: int) -> tuple[str, ...]:
        """Return the names of the unused columns that may hold predictions, for the requested corpus at this index.

        A file of predictions often has a copy of the references too. If the chosen column turns out to be that copy,
        the error lists these names. There are none if the user named the predictions' column or several layers.
        """
        chosen, *inner_layers = self.layers[corpus]
        if inner_layers or (self._named_layers[corpus] and self._request.corpora[corpus].name == PREDICTIONS):
            return ()
        unused = [n for n in self._possible_tag_columns if n not in self.tags and n != self.token_column]
        possible = [n for n in unused if self._may_hold_predictions(n, chosen) and not self._are_equal([n, chosen])]
        return tuple(self.names[n] for n in possible)

    def _may_hold_predictions(self, index: int, chosen: int) -> bool:
        """Return whether the column at `index` could hold predictions, when the column at `chosen` was read."""
        column = self._columns[index]
        if corpus_named_by(column.heading) == REFERENCES or self._holds_chunks(index):
            return False
        if column.is_all(Kind.NUMBER):
            # The label ids 0, 1, 0, 1 look like a counter, so a later column with only two values may hold ids.
            return not column.is_counter or (index > chosen and len(column.strings) < 3)
        if column.is_all(Kind.PLACEHOLDER) or has_any(column.sample, Kind.TAG, Kind.LABEL):
            return True
        # A model that has failed may give the same output for every token, such as <unk>.
        return index > chosen and (self._table.may_lack_prefixes or len(column.strings) == 1)

    # Columns that are chosen by name

    def _with_heading(self, headings: Collection[str]) -> list[int]:
        return [index for index, heading in enumerate(self._headings) if heading in headings]

    def _find_columns(self, option: str, headings: Collection[str]) -> list[int]:
        """Return the column that an option names or, without the option, the columns with one of the headings."""
        name = self._request.named(option)
        return self._with_heading(headings) if name is None else [self._look_up(option, name)]

    def _look_up(self, option: str, name: str) -> int:
        """Return the column with a heading or a number. Numbers count from 1, and negative ones from the end."""
        width = len(self._columns)
        if re.fullmatch(r"-?\d{1,9}", name) and 0 < abs(int(name)) <= width:
            return int(name) - 1 if int(name) > 0 else width + int(name)
        matches = self._with_heading([plain_name(name)])
        if len(matches) == 1:
            return matches[0]
        headings = [column.heading for column in self._columns if column.heading]
        choices = f"a number from 1 to {width}" + (f" or one of {quoted(headings)}" if headings else "")
        problem = f"{self._table.name} has {'more than one' if matches else 'no'} column {quoted(name)}. For "
        raise InputError(problem, Setting(option), f", give {choices}.")

    def _find_named_layers(self, corpus_name: str | None, name: str | None) -> list[int]:
        """Return the columns that `tag_column` names, or else the column with a heading such as "gold", if any."""
        if name is not None:
            parts = [name] if self._with_heading([plain_name(name)]) else name.split(LAYER_JOINER)
            return [self._look_up("tag_column", part.strip()) for part in parts]
        headed = [
            n for n, heading in enumerate(self._headings) if corpus_name and corpus_named_by(heading) == corpus_name
        ]
        if not self._are_equal(headed):
            raise self._ask_for_one_column(
                f"the columns {self._quote_names(headed)} all hold {corpus_name}", corpus_name, headed
            )
        return headed[:1]  # The columns are equal, so the first is enough.

    # Columns that are chosen by content

    @cached_property
    def _columns_with_tags(self) -> list[int]:
        return list(filter(self._holds_tags, self._possible_tag_columns))

    def _holds_tags(self, index: int) -> bool:
        """Return whether most cells of a column are tags, or are label ids and not the numbers of the rows."""
        column, id2label = self._columns[index], self._request.options.id2label
        if not id2label:
            return is_mostly(column.sample, Kind.TAG)
        # A counter numbers the rows if it is the first column, or if it has more values than there are labels.
        if column.is_counter and (index == 0 or len(column.strings) > len(id2label)):
            return False
        ids = (cell for cell in column.sample if kind_of(cell) in (Kind.NUMBER, Kind.LABEL))
        unknown_id_count = sum(column.sample[cell] for cell in ids if parse_label_id(cell) >= len(id2label))
        return is_mostly(column.sample, *LABEL_KINDS) and 2 * unknown_id_count < sum(column.sample.values())

    def _holds_chunks(self, index: int) -> bool:
        """Return whether a column holds syntactic chunk tags such as B-NP, and no other types."""
        types = types_of(self._columns[index].sample)
        return bool(types) and types <= CHUNK_TYPES

    def _find_tokens(self, excluded: Collection[int] = ()) -> int | None:
        """Return the column of tokens: the named one, or else the first that holds neither tags nor only numbers."""
        if self._named_tokens:
            return self._named_tokens[0]
        untagged = [n for n in self._possible_tag_columns if n not in self._columns_with_tags and n not in excluded]
        likely = self._without_numbers(untagged) or untagged[-1:]  # Even the tokens may all be numbers.
        return likely[0] if likely else None

    def _without_numbers(self, indexes: Iterable[int]) -> list[int]:
        return [n for n in indexes if not self._columns[n].is_all(Kind.NUMBER)]

    def _find_candidates(self, needed: int, excluded: Collection[int]) -> list[int]:
        """Return the columns that may hold tags, apart from the `excluded` ones.

        If fewer than `needed` columns look like tags, the next most likely columns are added. Scoring can then
        report the cell that is not a valid tag, which helps the user more than "there are no tags".
        """
        token_column = self._find_tokens()
        headed = set(self._with_heading(names.ANNOTATION_NAMES)) & set(self._possible_tag_columns)
        candidates = set(self._columns_with_tags)
        if self._table.may_lack_prefixes:
            candidates.update(headed, self._find_columns_without_prefixes(token_column))
        if token_column and not self._named_tokens and self._columns[token_column].is_all(Kind.PLACEHOLDER):
            candidates.add(token_column)  # A column of only _ was guessed to be the tokens, but may be O tags.
        chunks = set(filter(self._holds_chunks, self._possible_tag_columns))
        if candidates - chunks:
            candidates -= chunks
        elif candidates.difference(excluded):
            self._check_chunks_are_the_only_tags(min(candidates), excluded)

        after_tokens = [n for n in self._possible_tag_columns if n > (token_column or 0) and n not in chunks]
        with_some_tags = (n for n in after_tokens if has_any(self._columns[n].sample, Kind.TAG, Kind.LABEL))
        for more in (headed, with_some_tags):
            if len(candidates.difference(excluded)) < needed:
                candidates.update(more)
        if not candidates:
            numbers = set(after_tokens).difference(self._without_numbers(after_tokens))
            candidates.update(
                numbers
                or after_tokens
                or set(self._possible_tag_columns) - {token_column}
                or self._possible_tag_columns
            )
        return sorted(candidates.difference(excluded))

    def _check_chunks_are_the_only_tags(self, chunk_column: int, excluded: Collection[int]) -> None:
        """Refuse to read chunk tags if a later column holds only `_`. That column may be entity tags that are all O."""
        for index in self._possible_tag_columns:
            if index > chunk_column and index not in excluded and self._columns[index].is_all(Kind.PLACEHOLDER):
                raise self._error(
                    f"column {self._quote_names([chunk_column])} holds chunk tags such as B-NP, and column "
                    f"{self._quote_names([index])} holds only _, which may mean that there are no entities. "
                    "Name the column to read with ",
                    Setting("tag_column"),
                    ".",
                )

    def _find_columns_without_prefixes(self, token_column: int | None) -> list[int]:
        """Return the columns that may hold tags with no prefix, such as PER and O.

        A column qualifies if it contains O, or if it shares a type with a column that contains O.
        """
        cells = {n: set(self._columns[n].distinct) for n in self._without_numbers(self._possible_tag_columns)}
        with_outside = [n for n in cells if OUTSIDE in cells[n]]
        # Tokens usually come first. If no later column has an O, it is unclear which column holds the tokens.
        if with_outside and token_column in cells and with_outside[-1] <= token_column:
            has_types = cells[with_outside[-1]] != {OUTSIDE} or self._request.options.has_no_prefixes
            return list(cells) if has_types else with_outside
        tags = {
            cell for n in with_outside if n != token_column for cell in cells[n] if parse_tag(cell, has_no_prefix=True)
        }
        return [n for n in cells if n != token_column and cells[n] & tags]

    def _choose_layers(self) -> list[list[int]]:
        """Return the columns of tags for each requested corpus."""
        named = flatten(self._named_layers)
        corpus_names = [
            requested.name for requested, layers in zip(self._request.corpora, self._named_layers) if not layers
        ]
        if not corpus_names:  # An option or a heading has chosen the columns of every corpus.
            if len(named) == len(self._named_layers) == 2 and named[0] == named[1]:
                problem = f"column {quoted(self.names[named[0]])} cannot hold both the references and the predictions"
                raise self._ask_for_two_columns(problem, self._columns_with_tags)
            return self._named_layers

        # A column with a heading such as "gold" or "pred" serves the other corpus only if there is no other column.
        reserved = [n for n, heading in enumerate(self._headings) if corpus_names[0] and corpus_named_by(heading)]
        candidates = self._find_candidates(len(corpus_names), excluded=[*named, *reserved])
        if len(self._named_layers) == 1:
            return [[self._choose_one(candidates or reserved, corpus_names[0], is_other_corpus_named=bool(reserved))]]
        if len(candidates) < len(corpus_names):
            last = self._columns[-1].cells_at(slice(1))[0]
            problem = "a file on its own needs a column of references and a column of predictions. "
            problem += f"Its last column starts with {quoted(last)}. Name a second file, or name the two columns with "
            raise self._error(problem, Setting("tag_column"), ".")
        if not named:
            return [[index] for index in self._choose_two(candidates)]
        chosen = self._choose_one(candidates, corpus_names[0], is_other_corpus_named=True)
        return [layers or [chosen] for layers in self._named_layers]

    def _choose_one(self, candidates: list[int], corpus_name: str | None, is_other_corpus_named: bool) -> int:
        """Return the candidate column that holds a corpus's tags, or raise an error that asks the user to choose.

        `is_other_corpus_named` says whether an option or a heading has already chosen a column for the other corpus.
        """
        if not candidates:
            raise no_tags_error(self._table, self._columns[-1])
        # Counts and flags look like label ids, so a heading such as "label" decides among columns of numbers.
        headed = [n for n in candidates if self._headings[n] in names.ANNOTATION_NAMES]
        are_numbers = not self._without_numbers(candidates)
        # In a file of predictions, a column headed "label" may be a copy of the references.
        can_trust_heading = is_other_corpus_named or corpus_name != PREDICTIONS
        if are_numbers and len(headed) == 1 and can_trust_heading:
            return headed[0]
        # If every column holds tags, each line may be a sentence's tags, so equal columns prove nothing.
        are_all_columns = len(candidates) == len(self._columns)
        if len(candidates) == 1 or (not are_all_columns and self._are_equal(candidates)):
            return candidates[-1]
        if corpus_name == PREDICTIONS and all(map(self._copies_references, candidates[:-1])):
            return candidates[-1]
        raise self._ask_for_one_column(
            f"the columns {self._quote_names(candidates)} may each hold the tags", corpus_name, candidates
        )

    def _choose_two(self, candidates: list[int]) -> list[int]:
        """Return the two columns of a file with no header: references and then predictions, as in conlleval."""
        are_clearly_tags = set(candidates) <= set(self._columns_with_tags) and not self._table.may_lack_prefixes
        is_first_column = candidates[0] == self._possible_tag_columns[0] and len(self._possible_tag_columns) > 2
        may_be_tokens = is_first_column and not are_clearly_tags and not self._named_tokens
        has_unknown_headings = any(self._headings) and not self._are_equal(candidates)
        if len(candidates) > 2 or may_be_tokens or has_unknown_headings:
            problem = f"the columns {self._quote_names(candidates)} may each hold the references or the predictions"
            raise self._ask_for_two_columns(problem, candidates)
        return candidates

    def _read_tags(self, index: int) -> CodedRows:
        return self._columns[index].read_tags(self._request.options.id2label)

    def _are_equal(self, indexes: Sequence[int]) -> bool:
        """Return whether all the given columns hold the same tags."""
        return all(_are_same_tags(self._read_tags(indexes[0]), self._read_tags(other)) for other in indexes[1:])

    def _copies_references(self, index: int) -> bool:
        """Return whether a column holds exactly the tags of the references."""
        references = self._request.references()
        if references is None or references.tags is None:
            return False
        return _are_same_tags(self._read_tags(index), references.tags)

    # Errors that ask the user to choose

    def _quote_names(self, indexes: Iterable[int]) -> str:
        return quoted([self.names[n] for n in indexes])

    def _find_suggestions(self, candidates: Sequence[int]) -> list[int]:
        """Return the candidates that can be read as tags, or raise an error if none can.

        Return an empty list if a candidate may be the tokens. Reading the tokens as tags would give a wrong score.
        """
        offset_headings = find_offset_columns(self._table) or ()
        not_offsets = [n for n in candidates if self._columns[n].heading not in offset_headings]
        valid = [n for n in not_offsets if holds_valid_tags(self._columns[n], self._request.options)]
        if candidates and not valid:
            raise no_tags_error(self._table, self._columns[(not_offsets or candidates)[0]])
        token_column = self._find_tokens()
        if self._named_tokens or any(self._headings):
            return [n for n in valid if n != token_column]
        are_tokens_first = (
            token_column is not None and self._without_numbers([token_column]) and token_column < min(valid, default=0)
        )
        return valid if are_tokens_first else []

    def _ask_for_one_column(self, problem: str, corpus_name: str | None, candidates: Sequence[int]) -> InputError:
        """Build an error that states the `problem` and suggests values of `tag_column` for one corpus."""
        valid = self._find_suggestions(candidates)
        not_copies = [n for n in valid if corpus_name != PREDICTIONS or not self._copies_references(n)]
        choices = suggest_values(corpus_name, [self.names[n] for n in not_copies or valid], limit=_MAX_SUGGESTIONS)
        advice = [". Name the one to read: ", *(choices or [Setting("tag_column")])]
        if 1 < len(valid) <= _MAX_SUGGESTIONS and set(valid) <= set(self._columns_with_tags):
            layers = LAYER_JOINER.join(self.names[n] for n in valid)
            advice += [" (or, to read them as layers of nested entities, ", *suggest_values(corpus_name, [layers]), ")"]
        return self._error(problem, *advice, ".")

    def _ask_for_two_columns(self, problem: str, candidates: Sequence[int]) -> InputError:
        """Build an error that states the `problem` and suggests columns for the references and the predictions."""
        valid = [self.names[n] for n in self._find_suggestions(candidates)[:3]]  # Three give six suggestions.
        settings = [Setting("tag_column", columns) for columns in permutations(valid, 2)] or [Setting("tag_column")]
        choices = [part for setting in settings for part in (" or ", setting)][1:]  # Drop the first "or".
        return self._error(problem, ". Name the references and then the predictions with ", *choices, ".")

    def _error(self, *parts: Part) -> InputError:
        """Build an error about the table. If every column holds tags, also suggest the `tag_lines` format."""
        is_space_separated = self._table.source.delimiter == WHITE_SPACE
        holds_only_tags = len(self._columns_with_tags) == len(self._columns) > 1 and not any(self._headings)
        extra_advice = SUGGEST_TAG_LINES if is_space_separated and holds_only_tags else ()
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
