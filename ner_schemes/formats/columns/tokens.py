"""A grid as a rectangle with a row for each token, once all that is no token has been set aside."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary, shrink
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.formats.columns.cells import (
    Cells,
    Column,
    Kind,
    as_arrow,
    kind_of,
    kinds_of,
    tally,
    type_in,
)
from ner_schemes.formats.columns.grid import Grid
from ner_schemes.formats.columns.header import header_of
from ner_schemes.formats.names import TOKEN_NAMES, plain_name
from ner_schemes.messages import InputError, Part, Setting, quoted
from ner_schemes.options import Options

AS_TAG_LINES = (" If each line holds a sentence's tags, use ", Setting("input_format", "tag_lines"), ".")
_SUB_TOKEN = re.compile(r"(?P<word>\d+)(?P<mark>[-.])(?P<last>\d{1,9})")  # CoNLL-U's 2-3 and 2.1
# The prefixes of the first and last words of a multiword token, by its own. Any other is a middle one.
_FIRST_PREFIXES, _LAST_PREFIXES = {"B": "B", "S": "B", "U": "B"}, {"E": "E", "L": "L", "S": "E", "U": "L"}


class Tokens:
    """Raises an InputError for a grid that is no such rectangle.

    Attributes:
        columns: each with a cell for every token, and with its heading if it has one.
        lines: for each token, its index among the grid's lines.
        title: the place and the text of a line that was skipped although no header vouches for that.
        multiwords: for each of CoNLL-U's lines such as 2-3, its index, and its number of words.
    """

    def __init__(self, grid: Grid, named: Collection[str] = (), headings: Sequence[str] = ()) -> None:
        """`named` are the headings that the user gave. Formats whose columns are fixed give `headings`."""
        self.grid = grid
        no_tokens = InputError(f"{grid.file.name} holds no tokens. Write one token and its tag on each line.")
        if not grid.width:
            raise no_tokens
        skipped, headings = ([], headings) if headings else header_of(grid, named)
        self.title = None
        if skipped and not headings:
            self.title = f"{grid.place(skipped[0])}: {quoted(grid.text_of(grid.rows[skipped[0]]))}"
        self._is_break = grid.is_break
        if skipped and headings:  # files joined end to end repeat their header
            self._is_break = grid.is_break | grid.rows_like(grid.rows[skipped[-1]])
        is_token = (~self._is_break & ~grid.is_comment)[grid.rows]
        is_token[: max(skipped, default=-1) + 1] = False
        self._drop_comments(is_token)
        self.lines = np.arange(len(is_token), dtype=np.int32)[is_token]
        if not len(self.lines):
            raise no_tokens
        headings = [*headings, *[""] * (grid.width - len(headings))]
        self.multiwords = self._drop_sub_tokens(headings)
        self.columns = self._evened(headings)
        grid.forget_lines()

    def place(self, token: int) -> str:
        return self.grid.place(self.lines[token])

    def after_breaks(self, with_blank_lines: bool) -> Array:
        """The tokens that follow a line that ends a sentence."""
        is_break = self._is_break if with_blank_lines else self._is_break & (self.grid.filled_widths > 0)
        tokens: Array = self.lines.searchsorted(is_break[self.grid.rows].nonzero()[0].astype(np.int32))
        return tokens

    def tags(self, index: int, options: Options) -> CodedRows:
        """A column's tags, or the names of its ids, in one row."""
        column, vocabulary = self.columns[index], new_vocabulary()
        values = encode(column.tag_names(options), vocabulary)[column.values]
        if self.multiwords:
            values = self._with_multiword_tags(column, values.astype(np.uint32), vocabulary, options)
        return CodedRows(values, np.array([len(values)]), tuple(vocabulary))

    def labels(self, index: int) -> CodedRows:
        """A column's tags or ids, as they are scored."""
        column, options = self.columns[index], self.grid.options
        if column.is_all(Kind.NUMBER) or (options.id2label and column.is_all(Kind.NUMBER, Kind.LABEL)):
            return CodedRows(column.ids, np.array([len(column)]))
        # A stray number among tags is more likely a mistyped O than an id.
        return self.tags(index, options if column.is_mostly(Kind.NUMBER, Kind.LABEL) else Options())

    def _with_multiword_tags(
        self, column: Column, values: Array, vocabulary: dict[str, int], options: Options
    ) -> Array:
        """Stanza tags the line 2-3, and not the words 2 and 3."""
        lines, names = np.array(list(self.multiwords), np.int32), list(vocabulary)
        own = column.on((rows := self.grid.rows)[lines])
        tags = map(own.tag_names(options).__getitem__, own.values.tolist())
        middle = "M" if any(_prefix(tag) == "M" for tag in names) or self.grid.options.tag_format == "BMES" else "I"
        for (line, count), first, tag in zip(self.multiwords.items(), self.lines.searchsorted(lines).tolist(), tags):
            if tag in (OUTSIDE, "", "-"):
                continue
            words = slice(first, first + count)
            theirs = [names[value] for value in values[words].tolist() if names[value] not in (OUTSIDE, "")]
            if count < 1 or len(values[words]) < count or self._is_break[rows[line : self.lines[words][-1]]].any():
                raise InputError("this multiword token lacks some words. Add them.", place=self.grid.place(line))
            if not theirs:
                values[words] = [vocabulary[each] for each in _shared_out(tag, count, middle)]
            elif (type_in(tag) or tag) not in (type_in(each) or each for each in theirs):
                problem = f"the multiword token is {quoted(tag)}, but its words are {quoted(theirs)}. Tag only one."
                raise InputError(problem, place=self.grid.place(line))
        return shrink(values)

    def _drop_comments(self, is_token: Array) -> None:
        """A line that starts with # is a token if it has a tag. Inside a sentence it may be one with a faulty tag."""
        grid = self.grid
        is_unsure = grid.is_hashed & ~grid.is_comment
        for row in is_unsure.nonzero()[0].tolist():
            cells = grid.cells_of(row)
            is_prose = grid.is_spaced and len(cells) > grid.width and not cells[0].strip("#")
            is_unsure[row] = len(cells) < 2 or is_prose or not grid.is_tagged(row)
        for line in map(int, (is_token & is_unsure[grid.rows]).nonzero()[0]):
            row = grid.rows[line]
            cells, is_inside = grid.cells_of(row), is_token[line - 1]
            is_lone_mark, fits = not cells[0].strip("#"), len(cells) >= grid.filled_width and grid.is_regular[row]
            if not (fits and grid.has_plain_names and grid.width > 1):
                is_word = not is_lone_mark and not cells[0].startswith("# ") and len(cells) <= grid.width
                is_token[line] = is_inside and (is_word or (fits and not grid.is_spaced and grid.width > 1))
            elif is_lone_mark and grid.is_spaced and not is_inside:
                problem = f"{quoted(grid.text_of(row))} may be a comment, or a token with a tag that has no prefix."
                advice = " Delete it if it is a comment, or else put tabs between the columns."
                raise InputError(problem, advice, place=grid.place(line))

    def _drop_sub_tokens(self, headings: Cells) -> dict[int, int]:
        """Where the tokens are numbered, 2-3 stands before token 2, and 2.1 after it. Gives the multiwords."""
        grid = self.grid
        if grid.width < 3 or not grid.columns[0].count(Kind.NUMBER) or plain_name(headings[0]) in TOKEN_NAMES:
            return {}
        if grid.word_column != 1 and plain_name(headings[1]) not in TOKEN_NAMES:
            return {}
        first = grid.columns[0].on(grid.rows[self.lines])
        is_numbered = first.is_of(Kind.NUMBER)
        if first.cells_at([int(is_numbered.argmax())]) != ["1"]:
            return {}
        odd, multiwords = (~is_numbered).nonzero()[0], {}
        cells = (first.cells_at((odd + step) % len(first)) for step in (-1, 0, 1))
        for index, before, cell, after in zip(odd.tolist(), *cells):
            match = _SUB_TOKEN.fullmatch(cell)
            if not match or match["word"] not in ("0", (after if match["mark"] == "-" else before).partition(".")[0]):
                return {}
            if match["mark"] == "-":
                multiwords[int(self.lines[index])] = int(match["last"]) - int(match["word"]) + 1
        self.lines = self.lines[is_numbered]
        return multiwords

    def _evened(self, headings: Cells) -> list[Column]:
        """The columns, with the rows of another width mended."""
        import pyarrow as pa

        grid, width = self.grid, len(headings)
        strings, kinds, rows = grid.strings, grid.kinds, grid.rows[self.lines]
        columns = [grid.columns[n].cells if n < grid.width else grid.cells_at(n) for n in range(width)]
        is_odd = (grid.widths < grid.filled_width) | (grid.filled_widths > width)
        if len(odd := is_odd[rows].nonzero()[0]):
            odd = odd[np.sort(np.unique(rows[odd], return_index=True)[1])]
            mended = as_arrow(cell for token in odd.tolist() for cell in self._mended(rows[token], token, width))
            columns = [cells.copy() for cells in columns]
            for index, cells in enumerate(columns):
                cells[rows[odd]] = np.arange(index, len(mended), width) + len(strings)
            strings, kinds = pa.concat_arrays([strings, mended]), np.append(kinds, kinds_of(mended))
        counts = shrink(tally(rows, len(is_odd)))
        return [Column(strings, kinds, cells, rows, counts, heading) for cells, heading in zip(columns, headings)]

    def _mended(self, row: int, token: int, width: int) -> Cells:
        """Only the token can explain another width: it holds a space, is one, or is the separator."""
        grid = self.grid
        cells, at = grid.cells_of(row), grid.word_column
        extra = len(cells) - width
        pieces = cells[at : at + extra + 1]
        if extra > 0 and width > len(grid.tag_columns):
            has_second_tag = any(map(self._may_be_tag, pieces[1:] if at < grid.tag_columns[-1] else pieces[:-1]))
            if not has_second_tag if grid.is_spaced else not any(pieces):
                return [*cells[:at], grid.separator.join(pieces), *cells[at + extra + 1 :]]
        if extra == -1 and at == 0 and grid.is_indented(row):
            return ["", *cells]
        if extra < 0:
            problem = f"has {len(cells)} of the {width} columns. Fill in the rest, or start a comment with #."
        else:
            cure = "put tabs between the columns" if grid.is_spaced else "put quotes around a token with the separator"
            problem = f"has {len(cells)} cells for {width} columns. Take out the extra ones, or {cure}."
        starts_with_tags = grid.is_spaced and cells.count(OUTSIDE) > 1 and OUTSIDE in grid.columns[0].distinct
        advice: Sequence[Part] = AS_TAG_LINES if starts_with_tags else ()
        raise InputError(f"{quoted(grid.text_of(row))} {problem}", *advice, place=self.place(token))

    def _may_be_tag(self, cell: str) -> bool:
        columns = (self.grid.columns[index] for index in self.grid.tag_columns)
        return (kind_of(cell) == Kind.TAG and len(cell) > 1) or any(cell in column.frequencies for column in columns)


def _prefix(tag: str) -> str | None:
    parsed = parse_tag(tag) or parse_tag(tag, suffix=True)
    return parsed and parsed.prefix


def _shared_out(tag: str, words: int, middle: str) -> Cells:
    """The tags of a token's words.

    >>> _shared_out("S-PER", 3, "I"), _shared_out("PER-B", 2, "I"), _shared_out("PER", 2, "I")
    (['B-PER', 'I-PER', 'E-PER'], ['PER-B', 'PER-I'], ['PER', 'PER'])
    """
    prefix = _prefix(tag)
    if prefix is None or words == 1:
        return [tag] * words
    prefixes = [_FIRST_PREFIXES.get(prefix, middle), *[middle] * (words - 2), _LAST_PREFIXES.get(prefix, middle)]
    return [each + tag[1:] if parse_tag(tag) else tag[:-1] + each for each in prefixes]
