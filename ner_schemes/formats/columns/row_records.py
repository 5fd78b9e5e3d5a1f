"""Tables whose rows are records: a sentence with its tags, spans or raw answer in a cell, or one entity."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.values import Values
from ner_schemes.formats.columns.cells import Cells, Kind, kind_of
from ner_schemes.formats.columns.grid import Row
from ner_schemes.formats.columns.header import HEADINGS, TAG_HEADINGS
from ner_schemes.formats.interface import WORDS_ONLY, Request
from ner_schemes.formats.names import DOCUMENT_NAMES, ID_NAMES, TEXT_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import InputError, quoted

# The start of a list or dict, or a closing mark such as </PER>. No tag holds one.
STRUCTURE = re.compile(r"""\[\s*(?:[\[\]{("']|-?\d)|\{\s*["'}]|</\w+>""")
_ITEM = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|-?\d+|\.\.\.)"""
_NUMPY_ARRAY = re.compile(rf"\[\s*{_ITEM}(?:\s+{_ITEM})+\s*\]")
_TOKEN_TAG = re.compile(r"O|[BI][-_].+|.+-[BI]")  # E-mail may be a type
_LABEL_STUDIO_HEADING = "annotation_id"  # its other columns have the names that a project gave them


def record_headings(request: Request) -> set[str]:
    """Those by which a header is known."""
    named = (*request.headings, request.text_column or "", *dict(request.options.span_keys or ()).values())
    return {*HEADINGS, "start", "end", _LABEL_STUDIO_HEADING, *map(plain_name, named)} - {""}


def holds_records(rows: Iterator[Row], request: Request) -> bool:
    """Whether a header and the rows below it are records, and not tokens."""
    with suppress(InputError):  # among tokens, a quotation mark need not be CSV's
        header = [heading.strip() for heading in next(rows, (0, []))[1]]
        if header and request.wanted[0].field == WORDS_ONLY:
            return True
        if is_entity_header(header, request):
            return not _tags_tokens(header, rows, request)
        undecided = _annotation_columns(header, request) if sum(map(bool, header)) > 1 else []
        while undecided and (row := next(rows, None)):
            cells = {index: row[1][index].strip() for index in undecided if index < len(row[1])}
            if any(map(STRUCTURE.search, cells.values())):
                return True
            # A cell that is one tag or id shows that its column holds no sentences.
            undecided = [n for n in undecided if kind_of(cells.get(n, "")) not in (Kind.TAG, Kind.NUMBER, Kind.LABEL)]
    return False


def records_in(rows: Iterator[Row], origin: Origin) -> RecordTable:
    """The first row is the header, which may be repeated."""
    written = next(rows)[1]
    header = list(map(str.strip, written))
    if repeated := [heading for heading in header if heading and header.count(heading) > 1]:
        raise InputError(f"more than one column is headed {quoted(repeated[0])}. Rename one.", place=origin.name)
    filled = [(number, cells) for number, cells in rows if any(map(str.strip, cells)) and cells != written]
    records = [_record(header, cells, f"{origin.name}, {origin.counted} {number}") for number, cells in filled]
    return RecordTable(Values(records), Items(origin, lines=np.array([line for line, _ in filled]), records=records))


def is_entity_header(header: Cells, request: Request) -> bool:
    """Whether it names an item and the offsets of one entity."""
    headings = set(map(plain_name, header))
    return {"start", "end"} <= headings and not headings.isdisjoint((*ID_NAMES, *DOCUMENT_NAMES))


def _tags_tokens(header: Cells, rows: Iterator[Row], request: Request) -> bool:
    """A table of tokens may give their offsets too. Its tags show that, or its label ids beside a column of words."""
    headings = list(map(plain_name, header))
    known = {*TAG_HEADINGS, "type", *(plain_name(each.field or "type") for each in request.wanted)}
    columns = [index for index, heading in enumerate(headings) if heading in known]
    id_kinds = () if set(headings).isdisjoint(TOKEN_NAMES) else (Kind.NUMBER, Kind.LABEL)
    cells = (row[index].strip() for _, row in rows for index in columns if index < len(row))
    return any(_TOKEN_TAG.fullmatch(cell) or kind_of(cell) in id_kinds for cell in cells)


def _annotation_columns(header: Cells, request: Request) -> list[int]:
    """Those that are named, or have a listed heading, or else stand beside a text."""
    headings = list(map(plain_name, header))
    if _LABEL_STUDIO_HEADING in headings:
        return list(range(len(header)))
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
