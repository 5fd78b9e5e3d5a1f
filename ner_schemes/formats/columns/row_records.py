"""Tables with a sentence or document in each row, and its tags, spans or raw answer in a cell."""

import ast
import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import numpy as np

from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.values import Values
from ner_schemes.formats.columns.cells import Kind, kind_of
from ner_schemes.formats.columns.header import MAX_TITLE_LINES, TAG_HEADINGS
from ner_schemes.formats.columns.separators import headed_rows
from ner_schemes.formats.columns.table import Cells
from ner_schemes.formats.interface import InputFile, Request
from ner_schemes.formats.names import TEXT_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import InputError, quoted

# The start of a list or dict, or a closing mark such as </PER>. No tag holds one.
STRUCTURE = re.compile(r"""\[\s*(?:[\[\]{("']|-?\d)|\{\s*["'}]|</\w+>""")
_ITEM = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|-?\d+|\.\.\.)"""
_NUMPY_ARRAY = re.compile(rf"\[\s*{_ITEM}(?:\s+{_ITEM})+\s*\]")

Rows = Iterator[tuple[int, Cells]]


def records_in_text(file: InputFile, format_name: str, request: Request) -> RecordTable | None:
    """None for a table of tokens. Offsets count a cell's every character, so its spaces and line ends are kept."""
    known = {*TAG_HEADINGS, *TEXT_NAMES, *TOKEN_NAMES, *map(plain_name, request.headings)}
    try:
        lines = [cells for _, cells in islice(headed_rows(file, known), MAX_TITLE_LINES + 1)]
    except InputError:
        lines = []
    if (lines and _holds_tokens(lines[0], lines, request)) or not STRUCTURE.search(file.text):
        return None
    return records_in_rows(headed_rows(file, known), file.name, format_name, "line", request)


def records_in_rows(rows: Rows, name: str, format_name: str, counted: str, request: Request) -> RecordTable | None:
    """None unless some cell under a heading for annotations holds a list, a dict or markup."""
    seen = []
    try:
        top = (cells for _, cells in islice(rows, MAX_TITLE_LINES + 1) if sum(map(bool, cells)) > 1)
        header = next((list(map(str.strip, cells)) for cells in top if _annotation_columns(cells, request)), [])
        columns = _annotation_columns(header, request)
        for number, cells in rows if header else ():
            seen.append((number, cells))
            if any(STRUCTURE.search(cells[n]) for n in columns if n < len(cells)):
                break
        else:
            return None
    except InputError:  # among tokens, a quotation mark need not be CSV's
        return None
    if repeated := [heading for heading in header if heading and header.count(heading) > 1]:
        raise InputError(f"more than one column is headed {quoted(repeated[0])}. Rename one.", place=name)
    filled = [(number, cells) for number, cells in chain(seen, rows) if any(map(str.strip, cells)) and cells != header]
    records = [_record(header, cells, f"{name}, {counted} {number}") for number, cells in filled]
    items = Items(Origin(name, format_name, counted), lines=np.array([number for number, _ in filled]), records=records)
    return RecordTable(Values(records), items)


def _holds_tokens(header: Cells, lines: list[Cells], request: Request) -> bool:
    """A cell that is one tag shows that its column holds no sentences, which spares a search of the whole file."""
    rows = [cells for cells in lines if len(cells) == len(header)]
    columns = _annotation_columns(header, request)
    return all(
        any(kind_of(cells[n].strip()) in (Kind.TAG, Kind.NUMBER) for cells in rows if cells != header) for n in columns
    )


def _annotation_columns(header: Cells, request: Request) -> list[int]:
    """Those that are named, or have a listed heading, or else stand beside a text."""
    headings = list(map(plain_name, header))
    fields = [plain_name(each.field) for each in request.wanted if each.field]
    known = {*fields, *(() if len(fields) == len(request.wanted) else TAG_HEADINGS)}
    if found := [n for n, heading in enumerate(headings) if heading in known]:
        return found
    is_beside_text = not fields and set(headings) & set(TEXT_NAMES) and set(headings).isdisjoint(TOKEN_NAMES)
    return [n for n, heading in enumerate(headings) if is_beside_text and heading not in TEXT_NAMES]


def _record(header: Cells, cells: Cells, place: str) -> dict[str, Any]:
    if any(cells[len(header) :]) or any(header[len(cells) :]):
        problem = f"there are {len(cells)} cells for {len(header)} columns. Put quotes around text with the separator."
        raise InputError(problem, place=place)
    return {
        key: cell if plain_name(key) in TEXT_NAMES else _value(cell, place) for key, cell in zip(header, cells) if key
    }


def _value(cell: str, place: str) -> Any:
    """NumPy prints an array with no commas, and Python would take ['B-PER' 'O'] for the one tag B-PERO."""
    if cell.startswith("[{'"):
        return cell.replace("}\n {", "}, {")
    if not _NUMPY_ARRAY.fullmatch(cell.strip()):
        return cell if cell.strip() else None
    try:
        items = [ast.literal_eval(item) for item in re.findall(_ITEM, cell)]
    except (SyntaxError, ValueError):
        return cell
    if ... in items:
        raise InputError("an array was cut short at '...' when it was saved. Save it as a list.", place=place)
    return items
