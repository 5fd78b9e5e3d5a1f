"""A column file as a rectangle with a row for each token, once all that is no token has been set aside."""

import re
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.formats.columns.cells import Kind, kind_of, kinds_of
from ner_schemes.formats.columns.header import Top, read_top
from ner_schemes.formats.columns.shape import Shape
from ner_schemes.formats.columns.table import Cells
from ner_schemes.formats.names import TOKEN_NAMES, plain_name
from ner_schemes.messages import InputError, quoted

_SUB_TOKEN = re.compile(r"(?P<word>\d+)(?P<mark>[-.])\d+")  # CoNLL-U's 2-3 and 2.1


class Grid:
    """Raises an InputError for a table that is no such rectangle.

    Attributes:
        columns, headings: one for each column; a heading is empty where there is none.
        lines: for each token, its index among the table's lines.
        breaks: the indexes of the lines that end a sentence.
    """

    def __init__(self, shape: Shape, name: str, named: Collection[str] = (), top: Top | None = None) -> None:
        self.shape, self.name, self._table = shape, name, shape.table
        no_tokens = InputError(f"{name} holds no tokens. Write one token and its tag on each line.")
        if not shape.width:
            raise no_tokens
        self.top = top = top or read_top(shape, name, named)
        self.width = max(shape.width, len(top.headings))
        self.headings = top.headings + [""] * (self.width - len(top.headings))
        is_break = shape.is_break.copy()
        if top.header_row is not None:
            is_break[top.header_row] = True  # files joined end to end repeat it
        self.breaks = is_break.take(self._table.rows).nonzero()[0]
        is_token = (~is_break & ~shape.is_comment).take(self._table.rows)
        is_token[: top.start] = False
        self.lines = self._without_sub_tokens(self._without_comments(is_token).nonzero()[0])
        if not len(self.lines):
            raise no_tokens
        rows = self._table.rows.take(self.lines)
        self.columns = shape.columns_of(self._evened(rows), rows)

    def place(self, line: int) -> str:
        return self._table.place(self.name, line)

    def split_column(self, index: int, parts: Mapping[str, Sequence[str]]) -> None:
        """Puts new columns in its place. Each has a heading, and a cell for each of the old one's distinct cells."""
        self.columns[index : index + 1] = map(self.columns[index].rewritten, parts.values())
        self.headings[index : index + 1] = parts
        self.width = len(self.columns)

    def _without_comments(self, is_token: Array) -> Array:
        """A line that starts with # is a token if it has a tag. Inside a sentence it may be one with a faulty tag."""
        shape, table = self.shape, self._table
        judged: dict[int, bool] = {}
        for line in (is_token & shape.is_hashed.take(table.rows)).nonzero()[0].tolist():
            row = int(table.rows[line])
            if row not in judged:
                judged[row] = self._is_hashed_token(row)
            if judged[row]:
                continue
            cells, is_inside = table.cells_of(row), line > 0 and is_token[line - 1]
            is_lone_mark, fits = not cells[0].strip("#"), len(cells) >= shape.filled_width and shape.is_regular[row]
            if fits and shape.has_plain_names and shape.width > 1:
                if is_lone_mark and shape.is_spaced and not is_inside:
                    problem = (
                        f"{quoted(table.text_of(row))} may be a comment, or a token with a tag that has no prefix."
                    )
                    advice = " Delete it if it is a comment, or else put tabs between the columns."
                    raise InputError(problem, advice, place=self.place(line))
            else:
                is_word = not is_lone_mark and not cells[0].startswith("# ") and len(cells) <= shape.width
                is_token[line] = is_inside and (is_word or (fits and not shape.is_spaced and shape.width > 1))
        return is_token

    def _is_hashed_token(self, row: int) -> bool:
        cells = self._table.cells_of(row)
        is_prose = self.shape.is_spaced and len(cells) > self.shape.width and not cells[0].strip("#")
        return len(cells) > 1 and not is_prose and self.shape.is_tagged(row)

    def _without_sub_tokens(self, lines: Array) -> Array:
        """Where the tokens are numbered, 2-3 stands before token 2, and 2.1 after it."""
        shape = self.shape
        if shape.width < 3 or not shape.columns[0].count(Kind.NUMBER):
            return lines
        if shape.word_column != 1 and plain_name(self.headings[1]) not in TOKEN_NAMES:
            return lines
        first = shape.cells_at(0).take(self._table.rows.take(lines))
        is_numbered = shape.kinds.take(first) == Kind.NUMBER
        if shape.strings[first[is_numbered.argmax()]] != "1" or plain_name(self.headings[0]) in TOKEN_NAMES:
            return lines
        for index in map(int, (~is_numbered).nonzero()[0]):
            if not (match := _SUB_TOKEN.fullmatch(shape.strings[first[index]])):
                return lines
            neighbour = shape.strings[first[(index + (1 if match["mark"] == "-" else -1)) % len(first)]]
            if match["word"] not in ("0", neighbour.partition(".")[0]):
                return lines
        kept: Array = lines[is_numbered]
        return kept

    def _evened(self, rows: Array) -> list[Array]:
        """For each column, each of the table's rows' cell, with the rows of another width mended."""
        shape = self.shape
        columns = [shape.cells_at(index) for index in range(self.width)]
        is_odd = (shape.widths < shape.filled_width) | (self._table.filled_widths > self.width)
        odd = is_odd.take(rows).nonzero()[0]
        if not len(odd):
            return columns
        codes = {cell: code for code, cell in enumerate(shape.strings)}
        for token in odd[np.sort(np.unique(rows[odd], return_index=True)[1])].tolist():
            for column, cell in zip(columns, self._mended(int(rows[token]), int(self.lines[token]))):
                column[rows[token]] = codes.setdefault(cell, len(codes))
        shape.strings = list(codes)
        shape.kinds = np.append(shape.kinds, kinds_of(shape.strings[len(shape.kinds) :]))
        return columns

    def _mended(self, row: int, line: int) -> Cells:
        """Only the token can explain another width: it holds a space, is one, or is the separator."""
        shape, text = self.shape, self._table.text_of(row)
        cells, at = self._table.cells_of(row), shape.word_column
        extra = len(cells) - self.width
        pieces = cells[at : at + extra + 1]
        if extra > 0 and self.width > len(shape.tag_columns):
            has_second_tag = any(map(self._may_be_tag, pieces[1:] if at < shape.tag_columns[-1] else pieces[:-1]))
            if not has_second_tag if shape.is_spaced else not any(pieces):
                return [*cells[:at], self._table.separator.join(pieces), *cells[at + extra + 1 :]]
        if extra == -1 and shape.is_spaced and at == 0 and text[0].isspace():
            return ["", *cells]
        if extra < 0:
            problem = f"has {len(cells)} of the {self.width} columns. Fill in the rest, or start a comment with #."
        else:
            cure = "put tabs between the columns" if shape.is_spaced else "put quotes around a token with the separator"
            problem = f"has {len(cells)} cells for {self.width} columns. Take out the extra ones, or {cure}."
        raise InputError(f"{quoted(text)} {problem}", place=self.place(line))

    def _may_be_tag(self, cell: str) -> bool:
        columns = (self.shape.columns[index] for index in self.shape.tag_columns)
        return (kind_of(cell) == Kind.TAG and len(cell) > 1) or any(cell in column.distinct for column in columns)
