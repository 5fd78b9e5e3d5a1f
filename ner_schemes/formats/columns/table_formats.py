"""The formats of tables: text with columns, a workbook, and lines of nothing but tags."""

import re
from functools import partial

import numpy as np

from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.formats.columns.cells import Kind, kind_of
from ner_schemes.formats.columns.grid import Grid, Row, row_blocks, text_blocks
from ner_schemes.formats.columns.header import MAX_TITLE_LINES
from ner_schemes.formats.columns.row_records import STRUCTURE, holds_records, record_headings, records_in
from ner_schemes.formats.columns.sentences import corpora_in, no_tags
from ner_schemes.formats.columns.separators import headed_rows, rows_from_header, tokens_in
from ner_schemes.formats.columns.tokens import Tokens
from ner_schemes.formats.columns.workbook import is_workbook, only_sheet, sheets_in
from ner_schemes.formats.interface import Format, InputFile, Request, foreign_kind, refuse_columns
from ner_schemes.formats.records.layouts import read_records
from ner_schemes.messages import InputError

_LABEL_KINDS = {Kind.TAG, Kind.NUMBER, Kind.LABEL}
_ANY_TAG = re.compile(
    r"""(?<![^\s,;|"])(?:[O_]|[BIELSU][-_]\w\S*|\w+-[BI]|LABEL_\d+)(?![^\s,;|"])|[\s,;|]\d+(?:\t|$)""", re.M
)


def _claims_text(file: InputFile) -> bool:
    """Any text that is not known to be something else."""
    return not file.is_folder and not foreign_kind(file.data, file.encoding)


def _read_text(file: InputFile, request: Request) -> list[Corpus]:
    if file.is_folder:
        raise InputError(f"{file.name} is a folder. Name a file in it.")
    rows = partial(headed_rows, file, record_headings(request))
    if holds_records(rows(), request):
        return read_records(records_in(rows(), Origin(file.name, COLUMNS.name)), request)
    try:
        return corpora_in(tokens_in(file, request.options, request.headings), request, COLUMNS.name)
    except InputError as error:
        is_told = request.options.has_no_prefixes or any(each.field for each in request.wanted)
        if is_told or not (error.place or "").startswith(file.name) or any(map(_ANY_TAG.search, text_blocks(file))):
            raise
        raise no_tags(file.name) from None


def _read_workbook(file: InputFile, request: Request) -> list[Corpus]:
    sheets = sheets_in(file)
    if len(sheets) > 1:
        sheets = {name: rows for name, rows in sheets.items() if _may_hold_annotations(rows)} or sheets
    rows = only_sheet(sheets, file)
    headed = rows_from_header(rows, record_headings(request))
    if holds_records(iter(headed), request):
        return read_records(records_in(iter(headed), Origin(file.name, XLSX.name, "row")), request)
    grid = Grid(row_blocks(iter(rows)), "\t", file, request.options, "row")
    return corpora_in(Tokens(grid, request.headings), request, XLSX.name)


def _may_hold_annotations(rows: list[Row]) -> bool:
    """A sheet of notes has no tag, id or list."""
    lines = ("\t" + "\t".join(cells) for _, cells in rows)
    return any(_ANY_TAG.search(line) or STRUCTURE.search(line) for line in lines)


def _claims_tag_lines(file: InputFile) -> bool:
    """Lines of one width may as well be tokens with several tags each."""
    kinds: set[Kind] = set()
    widths: set[int] = set()
    for line in file.start.split("\n")[:MAX_TITLE_LINES]:
        kinds.update(map(kind_of, line.split()[:-1]))  # the start may end inside a tag
    if len(kinds) > 1 or not kinds <= _LABEL_KINDS or not _claims_text(file):
        return False
    for text in text_blocks(file):
        kinds.update(map(kind_of, set(text.split())))
        if len(kinds) > 1 or not kinds <= _LABEL_KINDS:
            return False
        widths.update(len(line.split()) for line in set(text.split("\n")))
    return len(widths - {0}) > 1


def _read_tag_lines(file: InputFile, request: Request) -> list[Corpus]:
    """A blank line is a sentence with no tokens, so that an item's number is its line."""
    refuse_columns(file, request, "a file with a sentence's tags on each line")
    parts, count = [], 0
    for text in text_blocks(file):
        parts.append(CodedRows.of_strings([line.split() for line in text.removesuffix("\n").split("\n")]))
        count += len(parts[-1].values)
    if not count:
        raise InputError(f"{file.name} holds no tags. Write those of a sentence on each line.")
    tags = CodedRows.concat(parts)
    tags = tags.cut(np.trim_zeros(tags.lengths, "b"))
    kinds = set(map(kind_of, tags.strings or ()))
    if kinds == {Kind.NUMBER} or (request.options.id2label and kinds <= {Kind.NUMBER, Kind.LABEL}):
        ids = np.array([int(tag.removeprefix("LABEL_")) for tag in tags.strings or ()])
        tags = CodedRows(ids[tags.values], tags.lengths)
    return [corpus_of(Items(Origin(file.name, TAG_LINES.name), lines=np.arange(len(tags)) + 1), tags)]


COLUMNS: Format = Format("columns", "a token on each line, as in CoNLL, CSV and TSV", _claims_text, _read_text)
XLSX: Format = Format("xlsx", "a table in an Excel workbook", is_workbook, _read_workbook)
TAG_LINES: Format = Format("tag_lines", "a sentence's tags on each line", _claims_tag_lines, _read_tag_lines)
