"""Reads CoNLL-style columns: a token on each line, and a blank line after each sentence.

Most lines of a corpus are repeats, so each distinct line is split once and the rest is array work.
"""

import re
from collections.abc import Sequence

import numpy as np

from ner_schemes.core.arrays import Array, encode, new_vocabulary, offsets_of
from ner_schemes.core.containers import CodedSentences
from ner_schemes.core.faults import shown
from ner_schemes.core.options import Options
from ner_schemes.files.columns import (
    DOCUMENT_START,
    NO_TAG,
    Row,
    choose_splitter,
    choose_tag_column,
    columns_with_tags,
    find_header,
    looks_like_tag,
    named_column,
    usual_width,
)
from ner_schemes.files.source import Annotated, Notify

_BREAK, _TOKEN, _COMMENT = range(3)
_METADATA = re.compile(r"#+ ?[\w.: -]+ ?= ")
_SAMPLE_LINES = 5000


class ColumnFile:
    def __init__(self, text: str, name: str, options: Options, notify: Notify) -> None:
        self._name, self._options, self._notify = name, options, notify
        distinct = new_vocabulary()
        self._codes = encode(text.split("\n"), distinct)
        self._lines: list[str] = list(distinct)
        split = choose_splitter([line for line in self._lines[:_SAMPLE_LINES] if not line.startswith("#")])
        self._rows = list(map(split, self._lines))
        self._kinds = np.array([_TOKEN if row and row[0] != DOCUMENT_START else _BREAK for row in self._rows], np.int8)
        self._hashed = [code for code, line in enumerate(self._lines) if line.startswith(("#", '"#'))]

        header = find_header([self._rows[code] for code in self._codes[:50]])
        self._first_line = 0 if header is None else header + 1
        self._header: Row = [] if header is None else self._rows[self._codes[header]]
        if header is not None:
            self._kinds[self._codes[header]] = _BREAK  # files joined end to end repeat it
            notify(f"{name}: line {header + 1} is a header, so the data starts below it.")

        codes = self._codes[self._first_line :]
        codes = codes[self._kinds[codes] == _TOKEN]
        plain = codes[~np.isin(codes, self._hashed)]
        sampled = plain if len(plain) else codes
        self._sample = [self._rows[code] for code in sampled[:: len(sampled) // _SAMPLE_LINES + 1].tolist()]
        self._width = usual_width(self._sample)
        if not self._width:
            raise ValueError(f"{name} holds no tokens. Write one token and its tag on each line.")

    def read(self, tag_column: str | int | None) -> Annotated:
        if tag_column is None:
            return self._read([choose_tag_column(self._sample, self._width, self._name, self._notify)])[0]
        return self._read([named_column(tag_column, self._width, self._header, self._name)])[0]

    def read_both(self, tag_columns: Sequence[str | int] | None) -> list[Annotated]:
        """The references and the predictions, which are the last two columns unless others are named."""
        if tag_columns:
            return self._read([named_column(each, self._width, self._header, self._name) for each in tag_columns])
        last_two = [self._width - 2, self._width - 1]
        padded = [["", *row] for row in self._sample]  # here even the first column may hold tags
        found = [column - 1 for column in columns_with_tags(padded, self._width + 1)]
        if self._width < 2 or (found and found[-2:] != last_two):
            raise ValueError(
                f"{self._name}: a file on its own needs the reference and the prediction in its last two columns. "
                "Name a second file, or the two columns as in --tag-column 2,3."
            )
        if self._header and self._header[-2].lower().startswith("pred"):
            raise ValueError(f"{self._name}: the prediction stands before the reference. Pass --tag-column=-1,-2.")
        return self._read(last_two)

    def _read(self, columns: list[int]) -> list[Annotated]:
        # Columns that end the line are counted from its end, since a token may hold a space.
        is_last = max(columns) == self._width - 1
        indexes = [column - self._width if is_last else column for column in columns]
        token_lines, lengths = self._sentences(indexes[-1])
        codes, offsets = self._codes[token_lines], offsets_of(lengths)
        is_used = np.bincount(codes, minlength=len(self._rows)) > 0
        rows = self._complete_rows(is_used.nonzero()[0].tolist(), self._width if is_last else max(columns) + 1)
        codes = (is_used.cumsum() - 1)[codes]

        def place(sentence: int, position: int | None) -> str:
            return f"{self._name}, line {token_lines[offsets[sentence] + (position or 0)] + 1}"

        is_numbered = min(columns) > 1 and all(row[0].isdigit() for row in self._sample[:100])
        word = int(is_numbered)
        tokens = CodedSentences(codes, lengths, tuple([row[word] for row in rows])) if min(columns) else None
        sides = [self._tags([row[index] for row in rows], codes, lengths) for index in indexes]
        return [Annotated(self._name, place, tags=tags, tokens=tokens) for tags in sides]

    def _sentences(self, tag_index: int) -> tuple[Array, Array]:
        """The line of each token, and the length of each sentence."""
        kinds = self._kinds.copy()
        known = {NO_TAG, "B", "I", *(row[tag_index] for row in self._sample if len(row) == self._width)}
        doubtful = []
        for code in self._hashed:
            row = self._rows[code]
            fits = len(row) == self._width > 1 and not _METADATA.match(self._lines[code])
            if not fits or not (row[tag_index] in known or looks_like_tag(row[tag_index])):
                kinds[code] = _COMMENT
                if row[0] != "#" and (len(row) <= self._width or looks_like_tag(row[-1])):
                    doubtful.append(code)
        by_line = kinds[self._codes]
        by_line[: self._first_line] = _BREAK
        # Inside a sentence, a line such as "#tag B-" is a token with a fault, which must not vanish as a comment.
        by_line[1:][np.isin(self._codes[1:], doubtful) & (by_line[:-1] == _TOKEN)] = _TOKEN
        token_lines = (by_line == _TOKEN).nonzero()[0]
        lengths = np.bincount((by_line == _BREAK).cumsum()[token_lines])
        if not len(token_lines):
            raise ValueError(f"{self._name} holds only comments. Write one token and its tag on each line.")
        return token_lines, lengths[lengths > 0]

    def _complete_rows(self, codes: list[int], needed: int) -> list[Row]:
        rows = [self._rows[code] for code in codes]
        for index in [index for index, row in enumerate(rows) if len(row) < needed]:
            line = self._lines[codes[index]]
            if len(rows[index]) < needed - 1 or not line[0].isspace():
                number = self._first_line + int((self._codes[self._first_line :] == codes[index]).argmax()) + 1
                raise ValueError(
                    f"{self._name}, line {number}: {shown(line)} has {len(rows[index])} of the {self._width} columns. "
                    "Fill in the rest, or start the line with # if it is a comment."
                )
            rows[index] = [line[0], *rows[index]]  # the token is itself white space
        return rows

    def _tags(self, cells: list[str], codes: Array, lengths: Array) -> CodedSentences:
        distinct = new_vocabulary()
        codes = encode(cells, distinct)[codes]
        tags = tuple(self._spelled_out(cell) for cell in distinct)
        if len(lengths) == len(codes) > 20 and any(tag.startswith("I-") for tag in tags):
            raise ValueError(f"{self._name}: a blank line follows every token. Leave them only between sentences.")
        return CodedSentences(codes, lengths, tags)

    def _spelled_out(self, cell: str) -> str:
        names = self._options.id2label or ()
        if cell.isdecimal() and int(cell) < len(names):
            return names[int(cell)] or cell
        return "O" if cell == NO_TAG else cell
