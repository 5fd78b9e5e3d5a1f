"""Review sheets: CSV that goes out to a spreadsheet and comes back changed."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import product
from pathlib import Path
from typing import Any

from ner_schemes.formats.reading import Source, Text, load
from ner_schemes.formats.source import PathLike
from ner_schemes.messages import quoted
from ner_schemes.render.styles import spreadsheet_cell, without_formula_guard
from ner_schemes.review.extractions import Row

FORMAT_VERSION = 1
LIST_SEPARATOR = "|"
# The version leads so that the byte order mark, which Excel needs, is not attached to a column that scripts look up.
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
_INTERNAL = ("_place", "_sheet", "_sentence", "_span")
_MAX_TITLE_ROWS = 20


def write_sheet(rows: Sequence[Row], path: PathLike) -> None:
    """Writes a new file; one that exists may hold someone's judgements, and is never replaced."""
    content = review_text(rows).encode("utf-8-sig")
    try:
        with Path(path).open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise ValueError(f"{path} already exists and may hold judgements. Choose another name.") from None


def review_text(rows: Sequence[Row]) -> str:
    return sheet_text([row | {"sheet_format": FORMAT_VERSION} for row in rows], LEADING_COLUMNS)


def sheet_text(rows: Sequence[Row], leading: Iterable[str] = ()) -> str:
    columns = [key for key in dict.fromkeys([*leading, *(key for row in rows for key in row)]) if key not in _INTERNAL]
    text = io.StringIO()
    lines = [columns, *([_joined(row.get(column)) for column in columns] for row in rows)]
    csv.writer(text).writerows([spreadsheet_cell(cell) for cell in line] for line in lines)
    return text.getvalue()


def read_sheets(*sources: Source) -> list[Row]:
    """The rows of one or more sheets. Where a sheet names no rater, the sheet is the rater."""
    rows: list[Row] = []
    seen = set()
    for text in map(load, sources):
        identity = text.path.resolve() if text.path else text.name
        if identity in seen:
            raise ValueError(f"{text.name} is named twice, which would count its judgements twice. Name it once.")
        seen.add(identity)
        rows += read_rows(text, ("extraction_id", "judgement"))
    return rows


def is_sheet(text: Text) -> bool:
    return _find_header(text.content) is not None


def read_rows(text: Text, required: Sequence[str]) -> list[Row]:
    if not (found := _find_header(text.content)):
        raise ValueError(
            f"{text.name}: no header row with the columns {' and '.join(required)}. Add it above the data."
        )
    first, separator = found
    lines = text.content.split("\n", first)[-1]
    reader = csv.reader(io.StringIO(lines), delimiter=separator, skipinitialspace=True, strict=True)
    header: list[str] = []
    rows, number = [], first
    try:
        for number, cells in enumerate(reader, first + 1):
            place = f"{text.name}, row {number}"
            cells = [without_formula_guard(cell.strip()) for cell in cells]
            if not header:
                header = _checked_header(cells, required, place)
            elif any(cells[len(header) :]):
                raise ValueError(f"{place} has more cells than the header. Put quotes around text with {separator!r}.")
            elif any(cells) and "extraction_id" not in map(_column_name, cells[:3]):  # joined sheets repeat the header
                row = dict(zip(header, cells + [""] * len(header)), _place=place, _sheet=text.name)
                row.pop("", None)
                if row.get("sheet_format", "").isdecimal() and int(row["sheet_format"]) > FORMAT_VERSION:
                    raise ValueError(f"{place} is in sheet format {row['sheet_format']}. Upgrade ner_schemes_metric.")
                rows.append(row)
    except csv.Error as error:
        raise ValueError(
            f"{text.name}, row {number + 1}: not valid CSV ({error}). Check its quotation marks."
        ) from None
    return rows


def _find_header(content: str) -> tuple[int, str] | None:
    """The header's line and its separator."""
    top = content[:100_000].split("\n")[:_MAX_TITLE_ROWS]
    for separator, (index, line) in product(",;\t|", enumerate(top)):
        names = [_column_name(cell.strip(' "')) for cell in line.split(separator)]
        if "extraction_id" in names and len(names) > 1:
            return index, separator
    return None


def _checked_header(cells: list[str], required: Sequence[str], place: str) -> list[str]:
    header = list(map(_column_name, cells))
    for name in dict.fromkeys([*required, *filter(None, header)]):
        if header.count(name) != 1:
            fault = "more than one" if name in header else "no"
            raise ValueError(f"{place}: the header has {fault} column {quoted(name)}. It needs exactly one.")
    return header


def _column_name(cell: str) -> str:
    name = re.sub(r"[\s-]+", "_", cell.strip("\ufeff").lower()).replace("judgment", "judgement")
    return name if name in _KNOWN_COLUMNS else cell


def _joined(value: Any) -> Any:
    return LIST_SEPARATOR.join(map(str, value)) if isinstance(value, list | tuple | set) else value
