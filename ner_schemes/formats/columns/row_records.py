"""Tables whose rows are records: a sentence with its tags, spans or raw answer in a cell, or one entity."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np

from ner_schemes.corpus.items import Items, Origin
from ner_schemes.corpus.span_keys import OFFSET_KEYS
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.corpus.values import Values
from ner_schemes.formats.columns.cells import Cells, Kind, Row, kind_of
from ner_schemes.formats.columns.header import HEADINGS, TAG_HEADINGS
from ner_schemes.formats.interface import WORDS_ONLY, Request
from ner_schemes.formats.names import TEXT_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.formats.records.span_rows import are_span_rows
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import InputError, quoted

# The start of a list or dict, or a closing mark such as </PER>. No tag holds one.
STRUCTURE = re.compile(r"""\[\s*(?:[\[\]{("']|-?\d)|\{\s*["'}]|</\w+>""")
_ITEM = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|-?\d+|\.\.\.)"""
_NUMPY_ARRAY = re.compile(rf"\[\s*{_ITEM}(?:\s+{_ITEM})+\s*\]")
_FIRST_ROWS = 50  # enough to pass over most tables of tokens; records are checked again when all are read
_LABEL_STUDIO_HEADING = "annotation_id"  # its other columns have the names that a project gave them


def record_headings(request: Request) -> set[str]:
    """Those by which a header is known."""
    named = (*request.headings, request.named("text_column") or "", *dict(request.options.span_keys or ()).values())
    return {*HEADINGS, *map(plain_name, OFFSET_KEYS), _LABEL_STUDIO_HEADING, *map(plain_name, named)} - {""}


def holds_records(rows: Iterator[Row], request: Request) -> bool:
    """Whether a header and the rows below it are records, and not tokens."""
    with suppress(InputError):  # among tokens, a quotation mark need not be CSV's
        header = [heading.strip() for heading in next(rows, (0, []))[1]]
        if header and request.wanted[0].field == WORDS_ONLY:
            return True
        if OUTSIDE in header:  # it is a token such as "label", with its tag
            return False
        first_rows = list(islice(rows, _FIRST_ROWS)) or [(0, [""] * len(header))]
        if are_span_rows(Values([dict(zip(header, map(str.strip, cells))) for _, cells in first_rows]), request):
            return True
        rows = chain(first_rows, rows)
        undecided = _annotation_columns(header, request) if sum(map(bool, header)) > 1 else []
        while undecided and (row := next(rows, None)):
            cells = {index: row[1][index].strip() for index in undecided if index < len(row[1])}
            if any(map(STRUCTURE.search, cells.values())):
                return True
            # A cell that is one tag or id shows that its column holds no sentences.
            undecided = [n for n in undecided if kind_of(cells.get(n, "")) not in (Kind.TAG, Kind.NUMBER, Kind.LABEL)]
    return False


def read_record_table(rows: Iterator[Row], origin: Origin) -> RecordTable:
    """The first row is the header, which may be repeated."""
    written = next(rows)[1]
    header = list(map(str.strip, written))
    if repeated := [heading for heading in header if heading and header.count(heading) > 1]:
        raise InputError(f"more than one column is headed {quoted(repeated[0])}. Rename one.", place=origin.name)
    filled = []
    for number, cells in rows:
        if any(map(str.strip, cells)) and cells != written:
            filled.append((number, cells))
    if not filled:
        raise InputError(f"{origin.name} has only a header. For no entities at all, add a row with nothing but an id.")
    records = [_record(header, cells, f"{origin.name}, {origin.counted} {number}") for number, cells in filled]
    return RecordTable(Values(records), Items(origin, lines=np.array([line for line, _ in filled]), records=records))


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
