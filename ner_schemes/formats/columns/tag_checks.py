"""Checks that a column really holds one tag for each token, and says what the table holds if it does not."""

import re
from itertools import pairwise

import numpy as np

from ner_schemes.corpus.tags import OUTSIDE, UNANNOTATED, parse_tag
from ner_schemes.formats.advice import CONVERT_THE_FILE
from ner_schemes.formats.columns.cells import Column, Kind, kind_of
from ner_schemes.formats.columns.layout import LineKind
from ner_schemes.formats.columns.table import Table
from ner_schemes.messages import InputError, Part, Setting, quoted
from ner_schemes.options import Options

_LIST_PUNCTUATION = re.compile(r"""[\s,;'"\[\]]+""")
_TYPE_NAME = re.compile(r"[\w./:-]+")


def holds_valid_tags(column: Column, options: Options) -> bool:
    """Return whether a column is worth suggesting: it holds only tags, only label ids, or only names and O."""
    if column.is_all(Kind.NUMBER, Kind.LABEL):
        return not column.is_counter
    if not (column.count(Kind.TAG, Kind.PLACEHOLDER) or has_outside_tag(column, options)):
        return False
    tags = {tag for tag in column.tag_names(options.id2label) if options.new_names.get(tag) != OUTSIDE} - {UNANNOTATED}
    spellings = ((False, False), (True, False), (False, True))  # B-PER, PER-B and PER
    return any(all(parse_tag(tag, suffix, is_plain) for tag in tags) for suffix, is_plain in spellings)


def has_outside_tag(column: Column, options: Options) -> bool:
    return OUTSIDE in options.renamed(column.distinct)


def check_tags(table: Table, index: int, is_chosen_by_name: bool, options: Options) -> None:
    """Refuse a column that holds something other than a tag for each token. Scoring reports single invalid tags."""
    column = table.columns[index]
    _check_one_tag_in_each_cell(table, column)
    if has_outside_tag(column, options):
        _check_first_row_is_a_token(table, index, options)
    elif column.is_all(Kind.WORD, Kind.EMPTY):
        # Without O, these may be the types in a table with a row for each entity, or any other words.
        are_type_names = is_chosen_by_name and all(map(_TYPE_NAME.fullmatch, column.distinct))
        if find_offset_columns(table) or not (options.has_no_prefixes or are_type_names):
            raise no_tags_error(table, index)


def no_tags_error(table: Table, index: int | None = None) -> InputError:
    """Build the error for a table without tags. `index` is the column that was expected to hold them."""
    found = ""
    if index is not None:
        column = table.columns[index]
        found = f" Column {quoted(column.heading or index + 1)} holds {quoted(list(column.sample)[:3])}."
    if offsets := find_offset_columns(table):
        return InputError(
            f"no column holds tags such as B-PER and O.{found} The table seems to have a row for each entity, "
            f"with offsets in {quoted(offsets[0])} and {quoted(offsets[1])}. To read it that way, use ",
            Setting("span_keys", {"start": offsets[0], "end": offsets[1]}),
            ". If each row is a token, name the label that means O with ",
            Setting("type_map"),
            ".",
            place=table.name,
        )
    return unknown_text_error(table.name, found)


def unknown_text_error(file_name: str, found: str = "") -> InputError:
    """Build the error for a text file in which nothing looks like an annotation."""
    advice: list[Part] = [" If a column holds tags with no prefix, name it with ", Setting("tag_column")]
    advice += [". If each row is an entity, name its columns with ", Setting("span_keys")]
    problem = f"this is in no known format: it is text, but no column holds tags such as B-PER and O.{found}"
    return InputError(problem, *advice, f". Otherwise no option can read it. {CONVERT_THE_FILE}", place=file_name)


def find_offset_columns(table: Table) -> tuple[str, str] | None:
    """Return the headings of two neighbouring columns of numbers in which the second number is always the larger."""
    for start, end in pairwise(table.columns):
        if not (start.heading and end.heading) or start.is_counter or end.is_counter:
            continue
        pairs = list(zip(start.cells_at(slice(100)), end.cells_at(slice(100))))
        if all(kind_of(a) == kind_of(b) == Kind.NUMBER and int(a) < int(b) for a, b in pairs):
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


def _check_first_row_is_a_token(table: Table, index: int, options: Options) -> None:
    """Refuse a first row that may be an unknown header, such as "Wort Klasse" above tags that have no prefix.

    Any word could be such a tag, so the row counts as a token only if another token has the same tag.
    """
    column = table.columns[index]
    first_row = [each.cells_at(slice(1))[0] for each in table.columns]
    tag = first_row[index]
    if not table.has_plain_names or column.heading or kind_of(tag) != Kind.WORD:
        return
    if tag in (*options.new_names, UNANNOTATED) or OUTSIDE in first_row[1:] or first_row[0].startswith("#"):
        return
    # Concatenated files repeat their header, so a copy of the first row at the start of a sentence proves nothing.
    is_copy = np.logical_and.reduce([each.codes == each.codes[0] for each in table.columns])
    is_inside_sentence = np.ones(len(table.lines) + 1, bool)
    is_inside_sentence[0] = False
    is_inside_sentence[table.lines.searchsorted(table.lines_of_kind(*LineKind))] = False
    if not np.any((column.codes == column.codes[0]) & (~is_copy | is_inside_sentence[:-1])):
        raise InputError(
            f"{quoted(table.source.separator.join(first_row))} may be a header, or a token with a tag that has no "
            "prefix. Start the file with a header that has the headings token and tag.",
            place=table.place(0),
        )
