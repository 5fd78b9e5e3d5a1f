"""Handles the lines of CoNLL-U that are not tokens: multiword tokens such as 2-3, and empty nodes such as 2.1.

Any table whose first column numbers the tokens of each sentence may have such lines.
"""

import re
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary, shrink
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, UNANNOTATED, parse_tag
from ner_schemes.formats.columns.arrow_strings import match_strings
from ner_schemes.formats.columns.cells import Cells, Kind, type_of
from ner_schemes.formats.columns.layout import LineKind
from ner_schemes.formats.columns.table import Table
from ner_schemes.formats.names import TOKEN_NAMES, plain_name
from ner_schemes.messages import InputError, quoted
from ner_schemes.options import Options

_SPECIAL_ID = re.compile(r"(?P<first>\d{1,9})(?P<sign>[-.])(?P<last>\d{1,9})")
# The prefix of a multiword token gives the prefixes of its first and last words. Any other word is in the middle.
_FIRST_PREFIXES = {"B": "B", "S": "B", "U": "B"}
_LAST_PREFIXES = {"E": "E", "L": "L", "S": "E", "U": "L"}


class Multiwords(NamedTuple):
    """Holds the lines such as 2-3, and the number of words that each of them stands for."""

    table: Table
    word_counts: list[int]


def remove_multiwords(table: Table) -> tuple[Table, Multiwords | None]:
    """Return the table without multiword tokens and empty nodes, and return the multiword tokens separately.

    Nothing is removed unless every such id is in its proper place: 2-3 just before token 2, and 2.1 just after it.
    """
    if not _numbers_its_tokens(table):
        return table, None
    ids = table.columns[0]
    is_special = ~match_strings(ids.strings, r"^-?[0-9]+$")[ids.codes]
    if not is_special.any() or ids.cells_at(np.flatnonzero(~is_special)[:1]) != ["1"]:
        return table, None

    rows = np.flatnonzero(is_special)
    ids_before, ids_after = ids.cells_at(rows - 1), ids.cells_at((rows + 1) % len(is_special))
    word_counts = {}
    for row, before, cell, after in zip(rows.tolist(), ids_before, ids.cells_at(rows), ids_after):
        match = _SPECIAL_ID.fullmatch(cell)
        if not match:
            return table, None
        is_multiword = match["sign"] == "-"
        neighbour = after if is_multiword else before
        if match["first"] not in ("0", neighbour.partition(".")[0]):
            return table, None
        if is_multiword:
            word_counts[row] = int(match["last"]) - int(match["first"]) + 1
    if not word_counts:
        return table.take(~is_special), None
    return table.take(~is_special), Multiwords(table.take(np.array(list(word_counts))), list(word_counts.values()))


def _numbers_its_tokens(table: Table) -> bool:
    """Return whether the table starts with a column of numbers, followed by the tokens."""
    if len(table.columns) < 3:
        return False
    first, second = table.columns[:2]
    if plain_name(first.heading) in TOKEN_NAMES or "1" not in first.sample:
        return False
    return plain_name(second.heading) in TOKEN_NAMES or not second.is_mostly(Kind.TAG, Kind.NUMBER)


def read_tags(table: Table, multiwords: Multiwords | None, index: int, options: Options) -> CodedRows:
    """Return a column's tags as one long sentence. Stanza tags a multiword token, and its words get that tag."""
    column, vocabulary = table.columns[index], new_vocabulary()
    codes = encode(column.tag_names(options.id2label), vocabulary)[column.codes]
    if multiwords:
        codes = _add_multiword_tags(codes.astype(np.uint32), vocabulary, table, multiwords, index, options)
    return CodedRows(codes, np.array([len(codes)]), tuple(vocabulary))


def _add_multiword_tags(
    codes: Array, vocabulary: dict[str, int], table: Table, multiwords: Multiwords, index: int, options: Options
) -> Array:
    """Give each multiword token's tag to its words, unless they already have tags of that type."""
    tag_names = list(vocabulary)
    column = multiwords.table.columns[index]
    multiword_tags = map(column.tag_names(options.id2label).__getitem__, column.codes.tolist())
    uses_middle_prefix = options.tag_format == "BMES" or any(_prefix_of(tag) == "M" for tag in tag_names)
    breaks = table.lines_of_kind(LineKind.BLANK, LineKind.SENTENCE_END, LineKind.DOCUMENT_START)

    for line, count, tag in zip(multiwords.table.lines, multiwords.word_counts, multiword_tags):
        if tag in (OUTSIDE, UNANNOTATED, ""):
            continue
        first = int(table.lines.searchsorted(line))
        words = slice(first, first + count)
        has_enough_words = 0 < count == len(codes[words])
        if not has_enough_words or breaks.searchsorted(line) != breaks.searchsorted(table.lines[words][-1]):
            problem = "this multiword token lacks some words. Add a line for each of its words."
            raise InputError(problem, place=table.source.place(line))
        word_tags = [tag_names[code] for code in codes[words].tolist() if tag_names[code] not in (OUTSIDE, "")]
        if not word_tags:
            codes[words] = [vocabulary[each] for each in _spread_tag(tag, count, "M" if uses_middle_prefix else "I")]
        elif (type_of(tag) or tag) not in (type_of(each) or each for each in word_tags):
            problem = f"the multiword token is {quoted(tag)}, but its words are {quoted(word_tags)}. "
            raise InputError(problem, "Tag either the token or its words.", place=table.source.place(line))
    return shrink(codes)


def _prefix_of(tag: str) -> str | None:
    parsed = parse_tag(tag) or parse_tag(tag, suffix=True)
    return None if parsed is None else parsed.prefix


def _spread_tag(tag: str, word_count: int, middle_prefix: str) -> Cells:
    """Return the tags for the words of a multiword token.

    >>> _spread_tag("S-PER", 3, "I"), _spread_tag("PER-B", 2, "I"), _spread_tag("PER", 2, "I")
    (['B-PER', 'I-PER', 'E-PER'], ['PER-B', 'PER-I'], ['PER', 'PER'])
    """
    prefix = _prefix_of(tag)
    if prefix is None or word_count == 1:
        return [tag] * word_count
    prefixes = [middle_prefix] * word_count
    prefixes[0] = _FIRST_PREFIXES.get(prefix, middle_prefix)
    prefixes[-1] = _LAST_PREFIXES.get(prefix, middle_prefix)
    return [each + tag[1:] if parse_tag(tag) else tag[:-1] + each for each in prefixes]
