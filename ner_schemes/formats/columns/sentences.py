"""The sentences of a column file, with their documents, texts and other fields."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, offsets_of
from ner_schemes.corpus.items import Fields
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.formats.columns.cells import Column
from ner_schemes.formats.columns.grid import Grid
from ner_schemes.formats.columns.layout import Layout

_TEXT_COMMENT = re.compile(r"# ?text ?= ?(.*)")
_DOCUMENT_NAME = re.compile(r"(?:# ?newdoc id ?=|#begin document) *(.+)")


def sentence_lengths(grid: Grid, layout: Layout) -> Array:
    """Tables number their sentences and documents instead of leaving blank lines, some only on the first token."""
    is_first = np.zeros(len(grid.lines) + 1, bool)
    is_first[grid.lines.searchsorted(grid.breaks)] = is_first[[0, -1]] = True
    for index in (*layout.sentences, *layout.documents):
        column = grid.columns[index]
        is_first[1:-1] |= (column.codes[1:] != column.codes[:-1]) & ~column.holds("")[1:]
    return np.diff(is_first.nonzero()[0])


def ids_of(grid: Grid, layout: Layout, lengths: Array) -> list[str] | None:
    """The sentence column's values, if no two sentences share one."""
    ids = _cells(grid.columns[layout.sentences[0]], offsets_of(lengths)[:-1]) if layout.sentences else []
    return ids if ids and len(set(ids)) == len(ids) else None


def documents_of(grid: Grid, layout: Layout, lengths: Array) -> Sequence[Any] | None:
    """Each sentence's document: its name where the file gives each its own, or else its number from 1."""
    starts, shape = offsets_of(lengths)[:-1], grid.shape
    if layout.documents:
        column = grid.columns[layout.documents[0]]
        last_filled = np.maximum.accumulate(np.arange(len(column.codes)) * ~column.holds(""))
        return _cells(column, last_filled[starts])
    marks = shape.starts_document.take(shape.table.rows).nonzero()[0]
    if not len(marks):
        return None
    numbers = marks.searchsorted(grid.lines[starts])
    matches = [_DOCUMENT_NAME.match(shape.comments.get(row, "")) for row in shape.table.rows[marks].tolist()]
    given = [match[1] for match in matches if match]
    if len(set(given)) == len(marks) and numbers[0]:
        return [given[number - 1] for number in numbers.tolist()]
    return list((np.cumsum(np.diff(numbers, prepend=-1) > 0)).tolist())


def texts_of(grid: Grid, tokens: CodedRows | None) -> list[str] | None:
    """From `# text =` comments, if every sentence has one that its tokens spell out."""
    shape = grid.shape
    by_row = {row: match[1] for row, comment in shape.comments.items() if (match := _TEXT_COMMENT.fullmatch(comment))}
    if tokens is None or not by_row:
        return None
    lines = np.isin(shape.table.rows, list(by_row)).nonzero()[0]
    if not np.array_equal(grid.lines.searchsorted(lines), tokens.offsets[:-1]):
        return None
    texts = [by_row[row] for row in shape.table.rows[lines].tolist()]
    spelled = ("".join(text.split()) == "".join("".join(words).split()) for text, words in zip(texts, tokens))
    return texts if all(spelled) else None


def fields_of(grid: Grid, layout: Layout, lengths: Array) -> Fields | None:
    """The headed columns that have one value in each sentence, on every token or on the first."""
    starts, fields = offsets_of(lengths)[:-1], {}
    for index, (heading, column) in enumerate(zip(grid.headings, grid.columns)):
        is_other = heading and index not in (*layout.tags, layout.words) and not column.holds("_").all()
        if is_other and np.all((column.codes == column.codes[starts].repeat(lengths)) | column.holds("")):
            fields[heading] = _cells(column, starts)
    return Fields.of_columns(fields, len(lengths)) if fields else None


def _cells(column: Column, tokens: Array) -> list[str]:
    return list(map(column.distinct.__getitem__, column.values[tokens].tolist()))
