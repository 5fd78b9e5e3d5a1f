"""Reads tables in which a row is a record and not a token.

A record is either one entity, or a sentence whose tags, spans or LLM answer are written in a single cell.
"""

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
from ner_schemes.formats.columns.cells import LABEL_KINDS, Cells, Row, kind_of
from ner_schemes.formats.columns.header import HEADINGS, TAG_HEADINGS
from ner_schemes.formats.interface import NO_ANNOTATIONS, Request
from ner_schemes.formats.names import TEXT_NAMES, TOKEN_NAMES, plain_name
from ner_schemes.formats.records.span_rows import are_span_rows
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import InputError, pluralize, quoted

# The start of a list or a dict, or an inline tag such as </PER>. A token's tag never contains any of these.
STRUCTURE = re.compile(r"""\[\s*(?:[\[\]{("']|-?\d)|\{\s*["'}]|</\w+>""")
_ELEMENT = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*"|-?\d+|\.\.\.)"""
_NUMPY_ARRAY = re.compile(rf"\[\s*{_ELEMENT}(?:\s+{_ELEMENT})+\s*\]")
_FIRST_ROWS = 50  # This is enough to recognise most tables of tokens. Records are checked again when all are read.
_LABEL_STUDIO_HEADING = "annotation_id"  # The other columns of its export can have any names.


def record_headings(request: Request) -> set[str]:
    """Return the headings by which the header of a table of records is recognised."""
    named = (*request.headings, request.named("text_column") or "", *dict(request.options.span_keys or ()).values())
    return {*HEADINGS, *map(plain_name, OFFSET_KEYS), _LABEL_STUDIO_HEADING, *map(plain_name, named)} - {""}


def holds_records(rows: Iterator[Row], request: Request) -> bool:
    """Return whether a header and the rows below it are records, and not tokens."""
    with suppress(InputError):  # Invalid CSV suggests a table of tokens, in which `"` is a token.
        _, written_header = next(rows, (0, []))  # A row is a line number and cells.
        header = [heading.strip() for heading in written_header]
        if header and request.corpora[0].tag_column == NO_ANNOTATIONS:
            return True
        if not header or OUTSIDE in header:  # With an O, the line is a token such as "label" and its tag.
            return False
        # A file with only a header is judged as if it had one empty row.
        first_rows = list(islice(rows, _FIRST_ROWS)) or [(0, [""] * len(header))]
        if are_span_rows(Values([dict(zip(header, map(str.strip, cells))) for _, cells in first_rows]), request):
            return True
        if sum(map(bool, header)) > 1:
            return _has_structured_cell(chain(first_rows, rows), _find_annotation_columns(header, request))
    return False


def _has_structured_cell(rows: Iterator[Row], columns: list[int]) -> bool:
    """Return whether some cell in the given columns holds a list, a dict or inline tags.

    A column is no longer searched once it has shown a single tag or label id, because it then has a row for each token.
    """
    while columns and (row := next(rows, None)):
        cells = {index: row[1][index].strip() for index in columns if index < len(row[1])}
        if any(map(STRUCTURE.search, cells.values())):
            return True
        columns = [index for index in columns if kind_of(cells.get(index, "")) not in LABEL_KINDS]
    return False


def read_record_table(rows: Iterator[Row], origin: Origin) -> RecordTable:
    """Turn rows into records. The first row is the header. Empty rows and repeats of the header are skipped."""
    _, written_header = next(rows)
    header = list(map(str.strip, written_header))
    if repeated := [heading for heading in header if heading and header.count(heading) > 1]:
        raise InputError(
            f"several columns are headed {quoted(repeated[0])}. Give each a different heading.", place=origin.name
        )
    filled = [(number, cells) for number, cells in rows if any(map(str.strip, cells)) and cells != written_header]
    if not filled:
        raise InputError(f"{origin.name} has only a header. If there are no entities, add a row with only an id.")
    records = [_make_record(header, cells, f"{origin.name}, {origin.counted} {number}") for number, cells in filled]
    return RecordTable(Values(records), Items(origin, lines=np.array([line for line, _ in filled]), records=records))


def _find_annotation_columns(header: Cells, request: Request) -> list[int]:
    """Return the columns that may hold a sentence's annotation.

    These are the columns that the user named or that have a known heading, or else all columns beside a text.
    """
    headings = list(map(plain_name, header))
    if _LABEL_STUDIO_HEADING in headings:
        return list(range(len(header)))
    named = [plain_name(requested.tag_column) for requested in request.corpora if requested.tag_column]
    known = set(named) if len(named) == len(request.corpora) else {*named, *TAG_HEADINGS}
    if found := [n for n, heading in enumerate(headings) if heading in known]:
        return found
    has_text_column = not set(headings).isdisjoint(TEXT_NAMES)
    has_token_column = not set(headings).isdisjoint(TOKEN_NAMES)
    if named or has_token_column or not has_text_column:
        return []
    return [n for n, heading in enumerate(headings) if heading not in TEXT_NAMES]


def _make_record(header: Cells, cells: Cells, place: str) -> dict[str, Any]:
    """Return a row as a dict with its headings as keys."""
    if any(cells[len(header) :]) or any(header[len(cells) :]):
        problem = f"the row has {pluralize(len(cells), 'cell')}, but the header has {len(header)}. "
        advice = "Fill every column, and put quotation marks around text that contains the separator."
        raise InputError(problem, advice, place=place)
    return {
        key: cell if plain_name(key) in TEXT_NAMES else _parse_cell(cell, place)
        for key, cell in zip(header, cells)
        if key
    }


def _parse_cell(cell: str, place: str) -> Any:
    """Return a cell's value: None if it is empty, a list if it is a printed NumPy array, and otherwise its text.

    NumPy prints an array without commas, and Python would read ['B-PER' 'O'] as the single tag B-PERO.
    """
    if cell.startswith("[{'"):  # NumPy prints an array of dicts with line breaks in place of commas.
        return cell.replace("}\n {", "}, {")
    if not _NUMPY_ARRAY.fullmatch(cell.strip()):
        return cell if cell.strip() else None
    try:
        elements = [ast.literal_eval(element) for element in re.findall(_ELEMENT, cell)]
    except (SyntaxError, ValueError):
        return cell
    if ... in elements:
        raise InputError(
            "a NumPy array was cut short at '...' when it was saved. Call .tolist() before saving.", place=place
        )
    return elements
