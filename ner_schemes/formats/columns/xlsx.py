"""A table in an Excel workbook, with a token or a whole sentence in each row."""

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.columns.grid import Grid
from ner_schemes.formats.columns.reading import ANY_TAG, corpora_in
from ner_schemes.formats.columns.row_records import STRUCTURE, records_in_rows
from ner_schemes.formats.columns.shape import Shape
from ner_schemes.formats.columns.table import Table
from ner_schemes.formats.columns.workbook import NumberedRows, is_workbook, only_sheet, sheets_in
from ner_schemes.formats.interface import Format, InputFile, Request
from ner_schemes.formats.records.dialects import read_in_dialect


def _read(file: InputFile, request: Request) -> list[Corpus]:
    sheets = sheets_in(file)
    if len(sheets) > 1:
        sheets = {name: rows for name, rows in sheets.items() if _may_hold_annotations(rows)} or sheets
    rows = only_sheet(sheets, file)
    if records := records_in_rows(iter(rows), file.name, XLSX.name, "row", request):
        return read_in_dialect(records, request)
    table = Table.of_rows(((number, list(map(str.strip, cells))) for number, cells in rows or [(1, [])]), counted="row")
    return corpora_in(Grid(Shape(table, request.options), file.name, request.headings), request, XLSX.name)


def _may_hold_annotations(rows: NumberedRows) -> bool:
    """A sheet of notes has no tag, id or list."""
    lines = ("\t" + "\t".join(cells) for _, cells in rows)
    return any(ANY_TAG.search(line) or STRUCTURE.search(line) for line in lines)


XLSX: Format = Format("xlsx", "a table in an Excel workbook", is_workbook, _read)
