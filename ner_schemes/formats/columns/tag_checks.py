"""Checks that a column really holds one tag for each token, and says what the table holds if it does not."""

import re
from itertools import pairwise

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.tags import OUTSIDE, UNANNOTATED, parse_tag
from ner_schemes.formats.columns.cells import Column, Kind, has_any, kind_of, tag_name
from ner_schemes.formats.columns.layout import NO_TAGS
from ner_schemes.formats.columns.table import Table
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.options import Options

_LIST_PUNCTUATION = re.compile(r"""[\s,;'"\[\]]+""")
_TYPE_NAME = re.compile(r"[\w./:-]+")


def holds_valid_tags(column: Column, options: Options) -> bool:
    """Return whether a column is worth suggesting: it holds only tags, only label ids, or only names and O."""
    if column.is_all(Kind.NUMBER, Kind.LABEL):
        return not column.is_counter
    if not (has_any(column.sample, Kind.TAG, Kind.PLACEHOLDER) or OUTSIDE in options.renamed(column.distinct)):
        return False
    not_mapped_to_outside = (cell for cell in column.distinct if options.new_names.get(cell) != OUTSIDE)
    tags = {tag_name(cell, options.id2label) for cell in not_mapped_to_outside} - {UNANNOTATED}
    return (
        all(parse_tag(tag) for tag in tags)  # B-PER
        or all(parse_tag(tag, suffix=True) for tag in tags)  # PER-B
        or all(parse_tag(tag, has_no_prefix=True) for tag in tags)  # PER
    )


def check_tags(
    table: Table, column_index: int, sentence_starts: Array, is_chosen_by_user: bool, options: Options
) -> None:
    """Raise an error if the column as a whole does not hold a tag for each token, for example if it holds words.

    One invalid tag among valid tags passes this check, because scoring reports it later.

    Args:
        table: The file's cells.
        column_index: The column to check.
        sentence_starts: The first row of each sentence.
        is_chosen_by_user: Whether the user named the column in an option.
        options: The options, which may rename a label to O or allow tags with no prefix.
    """
    column = table.columns[column_index]
    _check_one_tag_in_each_cell(table, column)
    if OUTSIDE in options.renamed(column.distinct):
        _check_first_row_is_a_token(table, column_index, sentence_starts, options)
    elif column.is_all(Kind.WORD, Kind.EMPTY):
        # Without O, these may be the types in a table with a row for each entity, or any other words.
        are_type_names = (is_chosen_by_user or column.heading) and all(map(_TYPE_NAME.fullmatch, column.distinct))
        may_be_tags_without_prefixes = options.has_no_prefixes or are_type_names
        if find_offset_columns(table) or not may_be_tags_without_prefixes:
            raise no_tags_error(table, column)


def no_tags_error(table: Table, column: Column) -> InputError:
    """Build the error for a table without tags. `column` is the one that was most likely to hold them."""
    name = column.heading or table.columns.index(column) + 1
    found = f"column {quoted(name)} holds {quoted(list(column.sample)[:3])}."
    if offsets := find_offset_columns(table):
        return InputError(
            f"{found} No column holds tags such as B-PER and O. The table seems to have a row for each entity, "
            f"with offsets in {quoted(offsets[0])} and {quoted(offsets[1])}. To read it that way, use ",
            Setting("span_keys", {"start": offsets[0], "end": offsets[1]}),
            ". If each row is a token, name the label that means O with ",
            Setting("type_map"),
            ".",
            place=table.name,
        )
    return InputError(found, *NO_TAGS, place=table.name)


def find_offset_columns(table: Table) -> tuple[str, str] | None:
    """Return the headings of two neighbouring columns of numbers in which the second number is always the larger."""
    for start, end in pairwise(table.columns):
        if not (start.heading and end.heading) or start.is_counter or end.is_counter:
            continue
        first_rows = list(zip(start.cells_at(slice(100)), end.cells_at(slice(100))))
        if all(kind_of(a) == kind_of(b) == Kind.NUMBER and int(a) < int(b) for a, b in first_rows):
            return start.heading, end.heading
    return None


def _check_one_tag_in_each_cell(table: Table, column: Column) -> None:
    """Refuse a cell such as "O LOC O". With tags that have no prefix, it would pass for the name of a type."""
    for code, cell in enumerate(column.distinct):
        if len(cell) > 1 and OUTSIDE in _LIST_PUNCTUATION.split(cell):
            raise InputError(
                f"the cell {quoted(cell)} holds several tags. Write one token and its tag on each line, "
                "or save the sentences as JSON Lines.",
                place=table.place(int(np.argmax(column.codes == code))),
            )


def _check_first_row_is_a_token(table: Table, index: int, starts: Array, options: Options) -> None:
    """Refuse a first row that may be an unknown header, such as "Wort Klasse" above tags that have no prefix.

    Any word could be such a tag, so the row counts as a token only if another token has the same tag.
    """
    column = table.columns[index]
    first_row = [each.cells_at(slice(1))[0] for each in table.columns]
    tag = first_row[index]
    if not table.may_lack_prefixes or column.heading or kind_of(tag) != Kind.WORD:
        return
    has_known_tag = tag in (*options.new_names, UNANNOTATED) or OUTSIDE in first_row[1:]
    if has_known_tag or first_row[0].startswith("#"):
        return
    # Concatenated files repeat their header, so a copy of the first row at the start of a sentence proves nothing.
    has_same_tag = column.codes == column.codes[0]
    differs_from_first_row = [each.codes[starts] != each.codes[0] for each in table.columns]  # [columns, sentences]
    has_same_tag[starts] &= np.any(differs_from_first_row, axis=0)
    if not has_same_tag.any():
        raise InputError(
            f"{quoted(table.source.separator.join(first_row))} may be a header, or a token with a tag that has no "
            "prefix. Start the file with a header that has the headings token and tag.",
            place=table.place(0),
        )
