"""Writes a review sheet as an Excel workbook."""

import io
import math
from collections.abc import Sequence
from typing import Any

from ner_schemes.escaping import printable
from ner_schemes.messages import InputError, quoted

MAX_ROWS, MAX_COLUMNS, MAX_CELL = 1_048_576, 16_384, 32_767  # Excel's
WIDEST = 80  # characters
CHOICES = ["good", "bad"]


def workbook_bytes(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> bytes:
    """Every cell is stored and formatted as text, so none runs as a formula or turns into a number or a date."""
    try:
        from xlsxwriter import Workbook
    except ImportError as error:
        raise ImportError("Writing .xlsx needs XlsxWriter: install the excel extra.") from error

    if len(rows) >= MAX_ROWS or len(header) > MAX_COLUMNS:
        raise InputError(f"Excel cannot hold {len(rows):,} rows of {len(header):,} columns. Write a .csv sheet.")
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        sheet = book.add_worksheet("review")
        as_text = book.add_format({"num_format": "@", "text_wrap": True, "valign": "top"})
        as_heading = book.add_format({"num_format": "@", "bold": True, "bottom": 1})
        for column, heading in enumerate(header):
            cells = [_text(heading), *(_text(row[column]) for row in rows)]
            if (longest := max(map(len, cells))) > MAX_CELL:
                problem = f"A cell under {quoted(heading)} has {longest:,} characters, and Excel holds {MAX_CELL:,}."
                raise InputError(problem, " Write a .csv sheet, or shorten it.")
            sheet.set_column(column, column, min(longest + 2, WIDEST), as_text)
            for row, cell in enumerate(cells):
                if cell:
                    _write_text(sheet, row, column, cell, as_text if row else as_heading)
        sheet.freeze_panes(1, 0)
        judgements = header.index("judgement")
        sheet.data_validation(1, judgements, len(rows), judgements, {"validate": "list", "source": CHOICES})
    return content.getvalue()


def _write_text(sheet: Any, row: int, column: int, cell: str, style: Any) -> None:
    """XlsxWriter takes a string in <r> and </r> for its own markup, and would write it unescaped."""
    if cell.startswith("<r>") and cell.endswith("</r>"):
        sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], style)
    else:
        sheet.write_string(row, column, cell, style)


def _text(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return printable(str(value).replace("\r", " ").replace("\n", " ").replace("\t", " "))
