"""Reads the cells of an .xlsx workbook as text."""

import datetime
import io
import re
import zlib
from collections import Counter
from typing import Any

from ner_schemes.formats.columns.cells import Row
from ner_schemes.formats.interface import InputFile
from ner_schemes.limits import SizeLimit
from ner_schemes.messages import InputError, quoted

_BYTES_PER_CELL = 48  # What a cell takes in calamine, and then in two Python lists.
_FILLED_CELL = re.compile(rb"""[<:]c\s[^>]*?\br=["']([A-Z]{1,9})(\d{1,9})["'][^>]*(?<!/)>""")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si\b")
_SHARED_STRING_USE = re.compile(rb"""t=["']s["'][^>]*>\s*<[\w:]+>(\d{1,9})<""")


def is_workbook(file: InputFile) -> bool:
    """Recognise a workbook by its content, because an upload or standard input may have any name."""
    return not file.is_folder and file.data.startswith(b"PK\x03\x04") and b"xl/workbook.xml" in file.data


def sheets_in(file: InputFile) -> dict[str, list[Row]]:
    """Return the rows of each sheet that is neither hidden nor empty, by the sheet's name."""
    import zipfile

    try:
        from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum
    except ImportError as error:
        raise ImportError("Reading .xlsx needs the excel extra: pip install python-calamine (Python 3.11+)") from error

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
        name: [(n, list(map(_cell_text, row))) for n, row in enumerate(rows, 1)]
        for name, rows in sheets.items()
        if rows
    }


def only_sheet(sheets: dict[str, list[Row]], file: InputFile) -> list[Row]:
    """Return the rows of the only sheet, or raise an error if there are several."""
    if len(sheets) > 1:
        problem = f"the sheets {quoted(list(sheets))} may each hold the table. Hide or delete all but one."
        raise InputError(problem, place=file.name)
    return next(iter(sheets.values()), [])


def _check_size(archive: Any, file: InputFile) -> None:
    """Refuse a workbook that unpacks to too much, before calamine reads it.

    The sizes that the archive declares can be trusted: a part that is longer is cut off there, and fails its checksum.
    """
    file.unpacked_size_limit().count(sum(part.file_size for part in archive.infolist()))
    limit = file.unpacked_size_limit()
    string_lengths: list[int] = []
    string_uses: Counter[bytes] = Counter()
    for part in archive.infolist():
        with archive.open(part) as opened:
            xml = opened.read(part.file_size + 1)  # Reading past the end makes zipfile verify the checksum.
        if part.filename.lower().endswith("sharedstrings.xml"):
            string_lengths = list(map(len, _SHARED_STRING.split(xml)[1:]))  # Skip the XML before the first string.
        else:
            _count_cells(xml, limit)
            string_uses.update(_SHARED_STRING_USE.findall(xml))
    # calamine copies a shared string into every cell that uses it.
    limit.count(sum(string_lengths[int(n)] * uses for n, uses in string_uses.items() if int(n) < len(string_lengths)))


def _count_cells(sheet: bytes, limit: SizeLimit) -> None:
    """Count the memory that calamine takes for a sheet. It fills the sheet's whole rectangle, even the empty cells."""
    if cells := _FILLED_CELL.findall(sheet):
        columns = {letters for letters, _ in cells}
        rows = {number for _, number in cells}
        width, height = max(map(_column_number, columns)), max(map(int, rows))
        if _BYTES_PER_CELL * width * height > limit.max_bytes:
            problem = f"a sheet spans {height:,} rows of {width:,} columns, which is too many cells."
            raise InputError(problem, " Delete stray cells, or split the sheet.", place=limit.name)
        limit.count(_BYTES_PER_CELL * width * height)


def _column_number(letters: bytes) -> int:
    """Return the number of a column: A is 1 and AA is 27."""
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))


def _cell_text(value: Any) -> str:
    """Return a cell as a spreadsheet shows it. For example, the number 7 is stored as 7.0 and shown as 7."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, int | float | datetime.date):
        return str(value)
    return str(getattr(value, "value", value))  # An error such as #N/A has its text in `value`.
