"""Which column of a column file holds the words, the sentence, the document and each side's tags."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import permutations

import numpy as np

from ner_schemes.arrays import encode, new_vocabulary
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.formats.columns.cells import Kind
from ner_schemes.formats.columns.tokens import AS_TAG_LINES, Tokens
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

# CoNLL-2000's, from Tjong Kim Sang and Buchholz (2000).
CHUNK_TYPES = {"NP", "VP", "PP", "ADVP", "SBAR", "ADJP", "PRT", "CONJP", "INTJ", "LST", "UCP"}


class Roles:
    """Columns are given by their index. `layers` has one or more for each corpus that is wanted."""

    def __init__(self, tokens: Tokens, request: Request) -> None:
        self._tokens, self._grid, self._columns, self._request = tokens, tokens.grid, tokens.columns, request
        self._name = tokens.grid.file.name
        self._headings = [plain_name(column.heading) for column in self._columns]
        self.sentences = self._named_or_headed("id_column", request.named("id_column"), SENTENCE_NAMES)
        self.documents = self._named_or_headed("document_column", request.named("document_column"), DOCUMENT_NAMES)
        self._words = self._named_or_headed("token_column", request.named("token_column"), TOKEN_NAMES)[:1]
        taken = {*self.sentences, *self.documents, *self._words, *self._headed(OTHER_LAYER_NAMES)}
        taken.update(self._headed(ID_NAMES))
        self._free = [n for n, column in enumerate(self._columns) if n not in taken and not column.is_all(Kind.EMPTY)]

        layers = [self._named_for(wanted.side, wanted.field) for wanted in request.wanted]
        self._named = [own[0] if own else None for own in layers]
        self._inner = [n for own in layers for n in own[1:]]
        self.layers = [own or [chosen] for own, chosen in zip(layers, self._chosen())]
        self.tags = [n for own in self.layers for n in own]
        left = [n for n in self._free if n not in self.tags]
        self.words = self._words[0] if self._words else self._first_words([n for n in left if n not in self._tagged])
        self.unread = [n for n in left if n != self.words]

    def field(self, index: int) -> str:
        """What `tag_column` would call it."""
        heading = self._headings[index]
        is_usable = heading and self._headings.count(heading) == 1 and not re.fullmatch(r"-?\d+|.*,.*", heading)
        return self._columns[index].heading if is_usable else str(index + 1)

    def is_vouched_for(self, wanted: int) -> bool:
        """Whether the user or a heading gave that corpus its column."""
        return self._named[wanted] is not None

    def possible_predictions(self, wanted: int) -> tuple[str, ...]:
        """The unread columns that might be the real predictions, if the chosen one only repeats the references."""
        chosen, *inner = self.layers[wanted]
        if inner or (self.is_vouched_for(wanted) and self._request.wanted[wanted].side == PREDICTIONS):
            return ()

        def is_possible(index: int) -> bool:
            column = self._columns[index]
            if column.is_all(Kind.NUMBER):
                return not column.counts_rows or (index > chosen and len(column.distinct) < 3)
            if column.is_all(Kind.PLACEHOLDER) or column.count(Kind.TAG, Kind.LABEL):
                return True
            # A model that has failed says one thing throughout, such as <unk>.
            return index > chosen and (self._grid.has_plain_names or column.is_constant)

        others = [n for n in self.unread if side_named(self._headings[n]) != REFERENCES and not self._is_chunks(n)]
        return tuple(self.field(n) for n in others if is_possible(n) and not self._are_alike([n, chosen]))

    def _headed(self, headings: Collection[str]) -> list[int]:
        return [n for n, heading in enumerate(self._headings) if heading in headings]

    def _named_or_headed(self, option: str, given: str | None, headings: Collection[str]) -> list[int]:
        return self._headed(headings) if given is None else [self._called(option, given)]

    def _called(self, option: str, given: str) -> int:
        width = len(self._columns)
        if re.fullmatch(r"-?\d{1,9}", given) and 0 < abs(int(given)) <= width:
            return int(given) - 1 if int(given) > 0 else width + int(given)
        if len(found := self._headed([plain_name(given)])) == 1:
            return found[0]
        headings = [column.heading for column in self._columns if column.heading]
        choices = f"a number from 1 to {width}" + (f" or one of {quoted(headings)}" if headings else "")
        problem = f"{self._name} has {'more than one' if found else 'no'} column {quoted(given)}. For "
        raise InputError(problem, Setting(option), f", give {choices}.")

    def _named_for(self, side: str | None, field: str | None) -> list[int]:
        if field is not None:
            parts = [field] if self._headed([plain_name(field)]) else field.split(LAYER_JOINER)
            return [self._called("tag_column", part.strip()) for part in parts]
        headed = [n for n, heading in enumerate(self._headings) if side and side_named(heading) == side]
        if not self._are_alike(headed):
            raise self._choice(f"the columns {self._listed(headed)} all hold {side}", side, headed)
        return headed[:1]

    @cached_property
    def _tagged(self) -> list[int]:
        """The columns most of whose cells are tags, or ids that have names. Row numbers come before the words."""
        id2label = self._request.options.id2label

        def is_tagged(index: int) -> bool:
            column = self._columns[index]
            if not id2label or not column.is_mostly(Kind.TAG, Kind.NUMBER, Kind.LABEL):
                return column.is_mostly(Kind.TAG)
            numbers_rows = column.counts_rows and (index == 0 or len(column.distinct) > len(id2label))
            return not numbers_rows and bool(2 * (column.ids < len(id2label)).sum() > len(column.ids))

        return [n for n in self._free if is_tagged(n)]

    def _first_words(self, among: Sequence[int]) -> int | None:
        worded = (n for n in among if not self._columns[n].is_all(Kind.NUMBER))
        return next(worded, among[-1] if among else None)

    def _candidates(self, needed: int) -> list[int]:
        """Where too few columns qualify, the nearest stand in, so that scoring can name the cell that is at fault."""
        words = self._words[0] if self._words else self._first_words([n for n in self._free if n not in self._tagged])
        rest = [n for n in self._free if n != words]
        found = self._tagged
        if self._grid.has_plain_names:
            found = sorted({*found, *self._with_plain_names(rest, words)})
        if words and not self._words and self._columns[words].is_all(Kind.PLACEHOLDER):
            found = sorted({*found, words})  # it may as well be tags, all outside
        found = [n for n in found if not self._is_chunks(n)] or found
        headed = [n for n in self._headed(ANNOTATION_NAMES) if n in self._free]
        if self._grid.has_plain_names or len(found) < needed:
            found = sorted({*found, *headed})
        later = [n for n in rest if n > (words or 0) and not self._is_chunks(n)]
        nearest = (
            [n for n in later if self._columns[n].count(Kind.TAG, Kind.LABEL)],
            [n for n in later if self._columns[n].is_all(Kind.NUMBER) and not found],
            [] if found and not self._request.options.has_no_prefixes else later or rest or self._free,
        )
        for columns in nearest:
            found = found if len(found) >= needed else sorted({*found, *columns})
        return found

    def _with_plain_names(self, among: Sequence[int], words: int | None) -> list[int]:
        """Any word reads as a tag with no prefix, so these are the columns with O or with such a column's types."""

        def holds_any(index: int, cells: Sequence[str]) -> bool:
            held = self._columns[index].indexes_in(cells)
            if words is not None and index != among[-1]:
                held[held == self._columns[words].indexes_in(cells)] = 0  # a lemma may repeat its word
            return bool(held.any())

        with_outside = [n for n in among if holds_any(n, [OUTSIDE])]
        cells = {cell for n in with_outside for cell in self._columns[n].distinct if parse_tag(cell, False, True)}
        found = [n for n in among if holds_any(n, list(cells))]
        # Which of two columns holds the words is open if the only O stands where words usually do.
        if words is not None and not self._words:
            is_all_outside = cells == {OUTSIDE} and not self._request.options.has_no_prefixes
            if found and found[-1] < words and not is_all_outside:
                return [*found, words]
            if not found and among and OUTSIDE in self._columns[words].distinct and not self._tagged:
                return [words, among[-1]]
        return found

    def _chosen(self) -> list[int]:
        sides = [wanted.side for wanted in self._request.wanted]
        named = [n for n in self._named if n is not None]
        if len(named) == len(sides):
            if len(set(named)) < len(named) and not self._inner:
                raise self._choice(f"column {self._listed(named[:1])} cannot be both sides", None, self._tagged)
            return named
        sided = [n for n, heading in enumerate(self._headings) if side_named(heading)] if sides[0] else []
        found = self._candidates(max(len(sides), len({*sided, *named}) + bool(named)))
        own = [n for n in found if n not in (*named, *self._inner, *sided)]
        if len(sides) == 1:
            return [self._only(own or found, sides[0], bool(sided))]
        if named and own:
            chosen = self._only(own, sides[self._named.index(None)], True)
            return [chosen if n is None else n for n in self._named]
        if len(found) < 2 or named:
            after = [n for n in self._free if n > max(found, default=n)]
            cells = [f"Column {n + 1} starts with {quoted(self._columns[n].cells_at([0])[0])}, no tag. " for n in after]
            raise InputError(
                "a file on its own needs a column of references and a column of predictions. ",
                *cells[-1:],
                "Name a second file, or the two columns with ",
                Setting("tag_column"),
                ".",
                place=self._name,
            )
        are_sure = set(found) <= set(self._tagged) and not self._grid.has_plain_names
        may_be_words = found[0] == self._free[0] and len(self._free) > 2 and not are_sure and not self._words
        if len(found) > 2 or may_be_words or (any(self._headings) and not self._are_alike(found)):
            raise self._choice(f"the columns {self._listed(found)} may each hold either side", None, found)
        return found

    def _only(self, found: list[int], side: str | None, is_other_side_named: bool) -> int:
        """The one column that a side's tags can be in."""
        if not found:
            raise InputError("no column holds tags. Name one with ", Setting("tag_column"), ".", place=self._name)
        are_ids = all(self._columns[n].is_all(Kind.NUMBER) for n in found)
        headed = [n for n in found if self._headings[n] in ANNOTATION_NAMES]
        if len(headed) == 1 and are_ids and (is_other_side_named or side != PREDICTIONS):
            return headed[0]  # counts and flags look like ids
        if len(found) == 1 or (len(found) < len(self._columns) and self._are_alike(found)):
            return found[-1]
        references = self._request.references()
        expected = references.tags if side == PREDICTIONS and references is not None else None
        if expected is not None and all(_same_tags(self._rows(n), expected) for n in found[:-1]):
            return found[-1]
        raise self._choice(f"the columns {self._listed(found)} may each hold the tags", side, found)

    def _is_chunks(self, index: int) -> bool:
        return bool(self._columns[index].types) and self._columns[index].types <= CHUNK_TYPES

    def _rows(self, index: int) -> CodedRows:
        return self._tokens.tags(index, self._request.options)

    def _are_alike(self, indexes: Sequence[int]) -> bool:
        return all(_same_tags(self._rows(indexes[0]), self._rows(other)) for other in indexes[1:])

    def _listed(self, indexes: Sequence[int]) -> str:
        return quoted([self.field(n) for n in indexes])

    def _choice(self, problem: str, side: str | None, among: Sequence[int]) -> InputError:
        fields = [self.field(n) for n in among]
        advice: list[Part] = [". Name it with ", Setting("tag_column")]
        if side is None and len(self._request.wanted) > 1:
            advice = [". Name the references and then the predictions with ", Setting("tag_column")]
            if len(fields) > 1:
                orders = (Setting("tag_column", pair) for pair in permutations(fields[:3], 2))
                advice[1:] = _either(orders)
        elif fields:
            expected = getattr(self._request.references(), "tags", None) if side == PREDICTIONS else None
            own = [field for n, field in zip(among, fields) if not (expected and _same_tags(self._rows(n), expected))]
            advice = [". Name the one to read: ", *_either(_naming(side, field) for field in own or fields)]
            if len(fields) > 1 and set(among) <= set(self._tagged):
                advice += [
                    ", or read them as layers of nested entities with ",
                    _naming(side, LAYER_JOINER.join(fields)),
                ]
        are_only_tags = self._grid.is_spaced and len(self._tagged) == len(self._columns) and not any(self._headings)
        return InputError(problem, *advice, ".", *(AS_TAG_LINES if are_only_tags else ()), place=self._name)


def _either(settings: Iterable[Setting]) -> list[Part]:
    return [part for setting in settings for part in (" or ", setting)][1:]


def _naming(side: str | None, field: str) -> Setting:
    return Setting("tag_column", field if side is None else (field, None) if side == REFERENCES else (None, field))


def _same_tags(one: CodedRows, other: CodedRows) -> bool:
    """Token by token, wherever the sentences end."""
    if len(one.values) != len(other.values):
        return False
    if one.holds_ids or other.holds_ids:
        return list(map(str, one.flat())) == list(map(str, other.flat()))
    vocabulary = new_vocabulary()
    first, second = (encode(rows.strings or (), vocabulary).take(rows.values) for rows in (one, other))
    return np.array_equal(first, second)
