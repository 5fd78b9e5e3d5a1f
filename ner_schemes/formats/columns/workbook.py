"""The cells of an .xlsx workbook, as text."""

import datetime
import io
import re
import zlib
from typing import Any

from ner_schemes.formats.columns.grid import Row
from ner_schemes.formats.interface import InputFile
from ner_schemes.messages import InputError, quoted

BYTES_PER_CELL = 32  # the reader sets this much aside for each cell of a sheet's rectangle, filled or not
_FILLED_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Z]{1,9})(\d{1,9})["'][^>]*(?<!/)>""")


def is_workbook(file: InputFile) -> bool:
    """By its content, since an upload or standard input may have any name."""
    return not file.is_folder and file.data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in file.data


def sheets_in(file: InputFile) -> dict[str, list[Row]]:
    """The rows of each sheet that is neither hidden nor empty."""
    import zipfile

    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
    except ImportError as error:
        raise ImportError("Reading .xlsx needs python-calamine: install the excel extra, on Python 3.11+.") from error

    try:
        with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
            _check_size(archive, file)
        book = CalamineWorkbook.from_filelike(io.BytesIO(file.data))
        sheets: dict[str, list[Any]] = {
            each.name: book.get_sheet_by_name(each.name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            for each in book.sheets_metadata
            if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
        }
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, CalamineError) as error:
        raise InputError(f"the workbook is damaged ({error}). Save or copy it again.", place=file.name) from None
    return {
        name: [(n, list(map(_text, row))) for n, row in enumerate(rows, 1)] for name, rows in sheets.items() if rows
    }


def only_sheet(sheets: dict[str, list[Row]], file: InputFile) -> list[Row]:
    if len(sheets) > 1:
        problem = f"the sheets {quoted(list(sheets))} may each be the one to read. Hide or delete the others."
        raise InputError(problem, place=file.name)
    return next(iter(sheets.values()), [])


def _check_size(archive: Any, file: InputFile) -> None:
    """A part that unpacks to more than it declares is cut off there, and fails its checksum."""
    if sum(part.file_size for part in archive.infolist()) > file.max_bytes:
        raise file.too_large("unpacks to")
    for part in archive.infolist():
        with archive.open(part) as opened:
            cells = _FILLED_CELL.findall(opened.read(part.file_size + 1))
        if cells:
            columns, rows = ({cell[n] for cell in cells} for n in (0, 1))
            width, height = max(map(_column_number, columns)), max(map(int, rows))
            if width * height * BYTES_PER_CELL > file.max_bytes:
                problem = f"a sheet spans {height:,} rows of {width:,} columns, which is too many cells."
                raise InputError(problem, " Delete stray cells, or split it.", place=file.name)


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _text(value: Any) -> str:
    """A spreadsheet holds 7 as 7.0."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value if isinstance(value, int | float | datetime.date) else getattr(value, "value", value))
