"""Writes and reads review sheets, which are CSV files or Excel workbooks that raters fill in and send back."""

import dataclasses
import io
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ner_schemes.escaping import csv_text, printable, without_formula_guard
from ner_schemes.formats.columns.cells import Cells
from ner_schemes.formats.columns.cells import Row as NumberedRow
from ner_schemes.formats.columns.headed_rows import headed_rows, rows_from_header
from ner_schemes.formats.columns.workbook import is_workbook, only_sheet, sheets_in
from ner_schemes.formats.interface import InputFile, PathLike, Source, as_input_file
from ner_schemes.formats.names import plain_name
from ner_schemes.formats.read_file import number_repeated_names
from ner_schemes.messages import InputError, quoted
from ner_schemes.review.tables import Row, as_cell
from ner_schemes.writing import write_file

if TYPE_CHECKING:
    from xlsxwriter.format import Format
    from xlsxwriter.worksheet import Worksheet

FORMAT_VERSION = 1
LIST_SEPARATOR = "|"
# Excel needs a byte order mark, which some CSV readers add to the first column's name. So the first column is the
# version, which no script looks up.
LEADING_COLUMNS = (
    "sheet_format",
    "extraction_id",
    "sentence_id",
    "group",
    "rater",
    "sentence",
    "extraction",
    "type",
    "judgement",
)
_KNOWN_COLUMNS = {
    *LEADING_COLUMNS,
    *("sampled", "corpus", "score", "span_length", "sentence_length", "extractions_in_sentence", "length_unit"),
}
_ID_COLUMN = ("extraction_id",)
_JUDGED_COLUMNS = ("extraction_id", "judgement")
_INTERNAL = ("_place", "_sheet", "_sentence", "_span")
MAX_ROWS, MAX_COLUMNS, MAX_CELL = 1_048_576, 16_384, 32_767  # Excel's limits
MAX_COLUMN_WIDTH = 80  # characters
CHOICES = ["good", "bad"]


def write_sheet(rows: Sequence[Row], path: PathLike) -> None:
    """Write a new sheet. An existing file is never replaced, because it may hold someone's judgements."""
    if os.fspath(path).lower().endswith(".xlsx"):
        content = _workbook_bytes(*_header_and_cells(_with_format_version(rows), LEADING_COLUMNS))
    else:
        content = review_text(rows).encode("utf-8-sig")
    try:
        write_file(path, content, replace=False)
    except FileExistsError:
        raise InputError(f"{path} already exists and may hold judgements. Choose another name.") from None


def review_text(rows: Sequence[Row]) -> str:
    """Return a review sheet as CSV text."""
    return sheet_text(_with_format_version(rows), LEADING_COLUMNS)


def sheet_text(rows: Sequence[Row], leading: Iterable[str] = ()) -> str:
    """Return rows as CSV text, with the `leading` columns first."""
    header, cells = _header_and_cells(rows, leading)
    return csv_text([header, *cells], "\r\n")


def _with_format_version(rows: Sequence[Row]) -> list[Row]:
    return [row | {"sheet_format": FORMAT_VERSION} for row in rows]


def _header_and_cells(rows: Sequence[Row], leading: Iterable[str]) -> tuple[list[str], list[Sequence[object]]]:
    """Return the names of the columns, with the `leading` columns first, and the values of each row."""
    columns = [key for key in dict.fromkeys([*leading, *(key for row in rows for key in row)]) if key not in _INTERNAL]
    return columns, [[_join_if_list(row.get(column)) for column in columns] for row in rows]


def _workbook_bytes(header: Sequence[str], rows: Sequence[Sequence[object]]) -> bytes:
    """Make an Excel workbook in which every cell is text, so that no cell becomes a formula, a number or a date."""
    try:
        from xlsxwriter import Workbook
    except ImportError as error:
        raise ImportError("Writing .xlsx needs the excel extra: pip install XlsxWriter") from error

    if len(rows) >= MAX_ROWS or len(header) > MAX_COLUMNS:
        raise InputError(f"Excel cannot hold {len(rows):,} rows of {len(header):,} columns. Write a .csv sheet.")
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        worksheet = book.add_worksheet("review")
        as_text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        as_heading = book.add_format({"num_format": "@", "bold": True, "bottom": 1})
        for column, heading in enumerate(header):
            cells = [_cell_text(heading), *(_cell_text(row[column]) for row in rows)]
            if (longest := max(map(len, cells))) > MAX_CELL:
                problem = f"A cell under {quoted(heading)} has {longest:,} characters, and Excel holds {MAX_CELL:,}."
                raise InputError(problem, " Write a .csv sheet, or shorten that cell.")
            worksheet.set_column(column, column, min(longest + 2, MAX_COLUMN_WIDTH), as_text)
            for row, cell in enumerate(cells):
                if cell:
                    _write_text(worksheet, row, column, cell, as_text if row else as_heading)
        worksheet.freeze_panes(1, 0)  # keeps the header row in view
        judgement_column = header.index("judgement")
        # Offer "good" and "bad" in a drop-down list, in every row below the header.
        worksheet.data_validation(
            1, judgement_column, len(rows), judgement_column, {"validate": "list", "source": CHOICES}
        )
    return content.getvalue()


def _write_text(worksheet: "Worksheet", row: int, column: int, cell: str, style: "Format") -> None:
    """Write one cell as plain text.

    XlsxWriter would treat a string between <r> and </r> as XML. Writing such a string in three parts prevents that.
    """
    if cell.startswith("<r>") and cell.endswith("</r>"):
        worksheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], style)
    else:
        worksheet.write_string(row, column, cell, style)


def _cell_text(value: object) -> str:
    """Return a value as one line of printable text, or an empty string if the value is missing."""
    return printable(str(value).replace("\r", " ").replace("\n", " ").replace("\t", " ")) if as_cell(value) else ""


def read_sheets(*sources: Source) -> list[Row]:
    """Read the rows of one or more sheets, and refuse a sheet that is given twice."""
    files = list(map(as_input_file, sources))
    rows: list[Row] = []
    paths_seen = set()
    first_sheet_with_content: dict[frozenset[object], str] = {}
    for file, name in zip(files, number_repeated_names([file.name for file in files])):
        if file.path:
            if file.path.resolve() in paths_seen:
                raise InputError(f"{file.name} is named twice, which would count its judgements twice. Name it once.")
            paths_seen.add(file.path.resolve())
        sheet = read_rows(file if name == file.name else dataclasses.replace(file, name=name), _JUDGED_COLUMNS)
        if len(files) > 1 and any(row["judgement"] for row in sheet):
            # Two judged sheets with the same rows, in any order, are probably copies of one file.
            content = frozenset(
                frozenset((column, value) for column, value in row.items() if column not in _INTERNAL) for row in sheet
            )
            first_name = first_sheet_with_content.setdefault(content, name)
            if first_name != name:
                raise InputError(
                    f"{name} is the same sheet as {first_name}, so one rater would count as two. Give it only once. "
                    "If two people really gave the same judgements, put their names in a rater column."
                )
        rows += sheet
    return rows


def is_sheet(file: InputFile) -> bool:
    """Tell whether a file is a table with the column `extraction_id`."""
    if is_workbook(file):
        return bool(_worksheets_with_header(file))
    try:
        return not file.is_folder and any(headed_rows(file, _ID_COLUMN))
    except InputError:  # the file is not text, but another reader may know its format
        return False


def read_rows(file: InputFile, required: Sequence[str]) -> list[Row]:
    """Read one sheet, which must have the `required` columns."""
    rows = only_sheet(_worksheets_with_header(file), file) if is_workbook(file) else list(headed_rows(file, _ID_COLUMN))
    if not rows:
        problem = f"no header row with the columns {' and '.join(required)}. Add it above the data."
        raise InputError(problem, place=file.name)
    # Number the rows as a spreadsheet shows them. That differs from the lines of a CSV file if a cell has line breaks.
    header_number, _ = rows[0]
    return _rows_as_dicts(enumerate((cells for _, cells in rows), start=header_number), required, file.name)


def _worksheets_with_header(file: InputFile) -> dict[str, list[NumberedRow]]:
    """Return the rows, from the header on, of each worksheet with an `extraction_id` column. Skip other worksheets."""
    sheets = {name: rows_from_header(rows, _ID_COLUMN) for name, rows in sheets_in(file).items()}
    return {name: rows for name, rows in sheets.items() if rows}


def _rows_as_dicts(numbered: Iterable[NumberedRow], required: Sequence[str], name: str) -> list[Row]:
    """Turn rows of cells into dicts. The first row is the header."""
    header: Cells = []
    rows = []
    for number, written in numbered:
        place = f"{name}, row {number}"
        cells = list(map(str.strip, written))
        text = "".join(cells)
        if "'" in text or "\r" in text:  # Undo Windows line ends, and the quote that stops a cell from being a formula.
            cells = [without_formula_guard(cell.replace("\r\n", "\n")) for cell in cells]
        if not header:
            header = _read_header(cells, required, place)
        elif any(cells[len(header) :]):
            raise InputError(
                f"{place} has more cells than the header. If a cell's text contains the character that separates "
                'the cells, put quotes around that text, as in "Oslo, Norway".'
            )
        elif text and not _is_repeated_header(cells):
            row: Row = dict(zip(header, cells + [""] * len(header)), _place=place, _sheet=name)
            row.pop("", None)  # a column with no name
            if row.get("sheet_format", "").isdecimal() and int(row["sheet_format"]) > FORMAT_VERSION:
                raise InputError(
                    f"{place} is in sheet format {row['sheet_format']}. Upgrade ner_schemes_metric to read it."
                )
            rows.append(row)
    return rows


def _is_repeated_header(cells: list[str]) -> bool:
    """Tell whether a row is the header again, as in sheets that were pasted below each other."""
    first_cells = cells[:3]
    # The first test is only a quick way to rule out most rows.
    return "extraction" in "".join(first_cells).casefold() and "extraction_id" in map(_column_name, first_cells)


def _read_header(cells: list[str], required: Sequence[str], place: str) -> list[str]:
    """Return the names of the columns. Check that each `required` column is present, and that no name is repeated."""
    header = list(map(_column_name, cells))
    for name in dict.fromkeys([*required, *filter(None, header)]):
        if header.count(name) != 1:
            how_many = "more than one" if name in header else "no"
            raise InputError(f"{place}: the header has {how_many} column {quoted(name)}. It needs exactly one.")
    return header


def _column_name(cell: str) -> str:
    """Return the standard name for a heading, such as "judgement" for "Judgment". Keep an unknown heading as it is."""
    name = plain_name(cell.strip("\ufeff")).replace("judgment", "judgement")
    return name if name in _KNOWN_COLUMNS else cell


def _join_if_list(value: object) -> object:
    return LIST_SEPARATOR.join(map(str, value)) if isinstance(value, list | tuple | set) else value
