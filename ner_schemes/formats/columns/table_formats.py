"""Defines three formats: text with columns, Excel workbooks, and text with a sentence's tags on each line."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np

from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.formats.columns.cells import LABEL_KINDS, Cells, Row, is_unambiguous_tag, kind_of, parse_label_ids
from ner_schemes.formats.columns.headed_rows import headed_rows, rows_from_header
from ner_schemes.formats.columns.header import find_header
from ner_schemes.formats.columns.layout import find_layout
from ner_schemes.formats.columns.lines import LineSource, joined_lines, text_blocks
from ner_schemes.formats.columns.multiwords import remove_multiwords
from ner_schemes.formats.columns.roles import column_names
from ner_schemes.formats.columns.row_records import STRUCTURE, holds_records, read_record_table, record_headings
from ner_schemes.formats.columns.sentences import build_corpora
from ner_schemes.formats.columns.separators import read_with_separator
from ner_schemes.formats.columns.table import read_table
from ner_schemes.formats.columns.workbook import is_workbook, only_sheet, sheets_in
from ner_schemes.formats.interface import Format, InputFile, Request, refuse_columns
from ner_schemes.formats.records.layouts import read_records
from ner_schemes.formats.unsupported import describe_unsupported
from ner_schemes.messages import InputError
from ner_schemes.options import DEFAULTS, Options

# A cell that is a tag, or a number at the end of a cell, which may be a label id.
_ANY_LABEL = re.compile(
    r"""(?<![^\s,;|"])(?:[O_]|[BIELSU][-_]\w\S*|\w+-[BI]|LABEL_\d+)(?![^\s,;|"])|[\s,;|]\d+(?:\t|$)""", re.MULTILINE
)


def preview_table(file: InputFile, options: Options = DEFAULTS, rows: int = 5) -> tuple[Cells, list[Cells]] | None:
    """Return a table's column names, as `tag_column` accepts them, and its first rows. Return None for other files.

    This also works for a table that the reader refuses, so that an interface can let the user choose the columns.
    """

    def preview(source: LineSource) -> tuple[Cells, list[Cells]] | None:
        lines, _ = source.take_first_block()
        layout = find_header(source, map(str, lines), find_layout(source, lines, options), ())
        all_rows = (layout.split(line) for line in map(str, lines) if layout.find_marker(line) is None)
        # Take one more row, in case the first row turns out to be a header.
        data = list(islice((cells for cells in all_rows if cells not in layout.skipped), rows + 1))
        headings = list(layout.headings)
        starts_with_a_token = bool(data) and any(is_unambiguous_tag(cell) or cell.isdecimal() for cell in data[0])
        if data and not headings and not starts_with_a_token:
            headings = data.pop(0)  # The reader accepts any heading once an option names it.
        width = max(layout.width, len(headings))
        padded = [(cells + [""] * width)[:width] for cells in (headings, *data[:rows])]
        return (column_names(padded[0]), padded[1:]) if layout.width > 1 else None

    try:
        if is_workbook(file):
            return preview(joined_lines(file, iter(_choose_sheet(file)), separator="\t"))
        is_json = file.start.lstrip().startswith(("{", "["))
        return read_with_separator(file, preview) if _is_text(file) and not is_json else None
    except InputError:
        return None


def _is_text(file: InputFile) -> bool:
    return not file.is_folder and not describe_unsupported(file.data, file.encoding)


def _read_text(file: InputFile, request: Request) -> list[Corpus]:
    """Read a text table, whether its rows are tokens or records."""
    if file.is_folder:
        raise InputError(f"{file.name} is a folder. Name a file in it.")
    headings = record_headings(request)
    if holds_records(headed_rows(file, headings), request):
        return read_records(read_record_table(headed_rows(file, headings), Origin(file.name, COLUMNS.name)), request)
    table = read_with_separator(file, lambda source: read_table(source, request))
    return build_corpora(remove_multiwords(table, request.options), request, COLUMNS.name)


def _read_workbook(file: InputFile, request: Request) -> list[Corpus]:
    """Read the table in a workbook, whether its rows are tokens or records."""
    rows = _choose_sheet(file)
    from_header = rows_from_header(rows, record_headings(request))
    if holds_records(iter(from_header), request):
        return read_records(read_record_table(iter(from_header), Origin(file.name, XLSX.name, counted="row")), request)
    table = read_table(joined_lines(file, iter(rows), separator="\t", counted="row"), request)
    return build_corpora(remove_multiwords(table, request.options), request, XLSX.name)


def _choose_sheet(file: InputFile) -> list[Row]:
    """Return the rows of the only sheet that may hold annotations. A sheet of notes has no tag, label id or list."""

    def may_hold_annotations(rows: list[Row]) -> bool:
        lines = ("\t" + "\t".join(cells) for _, cells in rows)
        return any(_ANY_LABEL.search(line) or STRUCTURE.search(line) for line in lines)

    sheets = sheets_in(file)
    if len(sheets) > 1:
        sheets = {name: rows for name, rows in sheets.items() if may_hold_annotations(rows)} or sheets
    return only_sheet(sheets, file)


def _is_tag_lines(file: InputFile) -> bool:
    """Return whether a file holds only tags, or only label ids, on lines of different widths.

    If all lines had the same width, they could also be tokens with several tags each.
    """
    # The first cells rule out most files. The last of them is left out, because it may be cut short.
    if not _are_labels_of_one_kind(file.start[:1000].split()[:-1]) or not _is_text(file):
        return False
    cells: set[str] = set()
    widths: set[int] = set()
    for text in text_blocks(file):
        for row in map(str.split, set(text.split("\n"))):
            cells.update(row)
            widths.add(len(row))
    return len(widths - {0}) > 1 and _are_labels_of_one_kind(cells)


def _are_labels_of_one_kind(cells: Iterable[str]) -> bool:
    """Return whether the cells are all tags, all numbers, or all like LABEL_3."""
    kinds = set(map(kind_of, cells))
    return len(kinds) <= 1 and kinds <= LABEL_KINDS


def _read_tag_lines(file: InputFile, request: Request) -> list[Corpus]:
    """Read a sentence from each line. A blank line is an empty sentence, so a sentence's number is its line number."""
    refuse_columns(file, request, "a file with a sentence's tags on each line")
    parts = [CodedRows.of_strings([line.split() for line in text.split("\n")[:-1]]) for text in text_blocks(file)]
    if not any(len(part.values) for part in parts):
        raise InputError(f"{file.name} holds no tags. Write the tags of one sentence on each line.")
    tags = CodedRows.concat(parts)
    tags = tags.cut(np.trim_zeros(tags.lengths, trim="b"))  # Drop the blank lines at the end of the file.
    if (ids := parse_label_ids(tags.strings or (), bool(request.options.id2label))) is not None:
        tags = CodedRows(ids[tags.values], tags.lengths)
    return [corpus_of(Items(Origin(file.name, TAG_LINES.name), lines=np.arange(len(tags)) + 1), tags)]


COLUMNS: Format = Format("columns", "a token on each line, as in CoNLL, CSV and TSV", _is_text, _read_text)
XLSX: Format = Format("xlsx", "a table in an Excel workbook", is_workbook, _read_workbook)
TAG_LINES: Format = Format("tag_lines", "a sentence's tags on each line", _is_tag_lines, _read_tag_lines)
