"""Handles the lines of CoNLL-U that are not tokens: multiword tokens such as 2-3, and empty nodes such as 2.1.

Any table whose first column numbers the tokens of each sentence may have such lines.
"""

import dataclasses
import re

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.formats.columns.arrow_strings import match_strings, take_strings, to_arrow
from ner_schemes.formats.columns.cells import Cells, Column, Kind, is_mostly, kind_of, tag_name, type_of
from ner_schemes.formats.columns.table import Table
from ner_schemes.formats.names import TOKEN_NAMES, plain_name
from ner_schemes.messages import InputError, quoted
from ner_schemes.options import Options

_SPECIAL_ID = re.compile(r"(?P<first>\d{1,9})(?P<sign>[-.])(?P<last>\d{1,9})")
# The prefix of a multiword token gives the prefixes of its first and last words. Any other word is in the middle.
_FIRST_PREFIXES = {"B": "B", "S": "B", "U": "B"}
_LAST_PREFIXES = {"E": "E", "L": "L", "S": "E", "U": "L"}


def remove_multiwords(table: Table, options: Options) -> Table:
    """Return the table without multiword tokens and empty nodes. A multiword token's tag goes to its words.

    Nothing is removed unless every such id is in its proper place: 2-3 just before token 2, and 2.1 just after it.
    """
    if not _numbers_its_tokens(table):
        return table
    ids = table.columns[0]
    is_special = ~match_strings(ids.strings, r"^-?[0-9]+$")[ids.codes]
    if not is_special.any():
        return table
    word_rows = np.flatnonzero(~is_special)
    if ids.cells_at(word_rows[:1]) != ["1"]:  # CoNLL-U numbers the words from 1.
        return table

    rows = np.flatnonzero(is_special)
    # The remainder keeps the row after the last one inside the table.
    ids_before, ids_after = ids.cells_at(rows - 1), ids.cells_at((rows + 1) % len(is_special))
    word_ids = {}  # The ids of each multiword token's words, by the token's row.
    for row, before, cell, after in zip(rows.tolist(), ids_before, ids.cells_at(rows), ids_after):
        match = _SPECIAL_ID.fullmatch(cell)
        if not match:
            return table
        is_multiword = match["sign"] == "-"
        neighbour = after if is_multiword else before
        # An empty node before the first word has the id 0.1, and no word to stand next to.
        if match["first"] not in ("0", neighbour.partition(".")[0]):
            return table
        if is_multiword:
            word_ids[row] = range(int(match["first"]), int(match["last"]) + 1)
    # The second column holds the tokens, unless tags with no prefix stand there and no later column has an O.
    second_column_may_hold_tags = table.may_lack_prefixes and not any(
        OUTSIDE in column.sample for column in table.columns[2:]
    )
    first_tag_column = 1 if second_column_may_hold_tags else 2
    columns = [_move_tags(table, column, word_ids, word_rows, options) for column in table.columns[first_tag_column:]]
    return dataclasses.replace(table, columns=[*table.columns[:first_tag_column], *columns]).take(word_rows)


def _numbers_its_tokens(table: Table) -> bool:
    """Return whether the table starts with a column of numbers, followed by the tokens."""
    if len(table.columns) < 3:
        return False
    first, second = table.columns[:2]
    if plain_name(first.heading) in TOKEN_NAMES or "1" not in first.sample:
        return False
    return plain_name(second.heading) in TOKEN_NAMES or not is_mostly(second.sample, Kind.TAG, Kind.NUMBER)


def _move_tags(table: Table, column: Column, word_ids: dict[int, range], word_rows: Array, options: Options) -> Column:
    """Return a column in which each multiword token's tag is copied to its words, if the words have no tags.

    Stanza tags only the multiword token. It is not yet known which columns hold tags, so this runs for every column.
    `word_ids` maps each multiword token's row to its words' ids, and `word_rows` lists the rows of all ordinary words.
    """
    rows = np.fromiter(word_ids, int)
    # Most multiword tokens have O, _, - or nothing in most columns.
    rows = rows[~match_strings(take_strings(column.strings, column.codes[rows]), "^[O_-]?$")]
    tags = {row: tag_name(cell, options.id2label) for row, cell in zip(rows.tolist(), column.cells_at(rows))}
    tags = {row: tag for row, tag in tags.items() if tag != OUTSIDE}
    if not tags:
        return column
    vocabulary = new_vocabulary()
    codes = encode(column.distinct, vocabulary)[column.codes].astype(np.uint32)
    uses_middle_prefix = options.tag_format == "BMES" or "M" in map(_prefix_of, column.sample)
    ids = table.columns[0]
    for row, tag in tags.items():
        words = word_rows[word_rows.searchsorted(row) :][: len(word_ids[row])]
        if not len(words) or ids.distinct[ids.codes[words[-1]]] != str(word_ids[row][-1]):
            problem = "this multiword token lacks some words. Add a line for each word: 2-3 needs the lines 2 and 3."
            raise InputError(problem, place=table.place(row))
        names = (tag_name(column.distinct[code], options.id2label) for code in column.codes[words].tolist())
        word_tags = [name for name in names if name not in (OUTSIDE, "")]
        holds_tags = kind_of(tag) == Kind.TAG or (table.may_lack_prefixes and OUTSIDE in column.sample)
        if not word_tags:
            codes[words] = [
                vocabulary[each] for each in _spread_tag(tag, len(words), "M" if uses_middle_prefix else "I")
            ]
        elif holds_tags and (type_of(tag) or tag) not in (type_of(each) or each for each in word_tags):
            problem = f"the multiword token has the tag {quoted(tag)}, but its words have {quoted(word_tags)}. "
            raise InputError(problem, "Tag either the token or its words.", place=table.place(row))
    return Column(to_arrow(vocabulary), codes, column.heading)


def _prefix_of(tag: str) -> str | None:
    """Return the B of B-PER or PER-B, or None for a tag with no prefix."""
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
