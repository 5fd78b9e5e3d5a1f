"""Reads CoNLL-style columns: a token on each line, and a blank line after each sentence."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ner_schemes.arrays import Array, offsets_of, unflatten
from ner_schemes.corpus.containers import CodedSentences
from ner_schemes.formats.columns import (
    DOCUMENT_START,
    NO_TAG,
    UNIT_HEADING,
    WORD_HEADING,
    choose_tag_column,
    columns_headed,
    columns_with_tags,
    find_header,
    headed_column,
    lookalike_columns,
    looks_like_tag,
    named_column,
    usual_width,
)
from ner_schemes.formats.source import Annotated, Notify, side_named
from ner_schemes.messages import PREDICTIONS, REFERENCES, quoted
from ner_schemes.scoring.options import IGNORED_ID, Options

_BREAK, _TOKEN, _COMMENT = range(3)
_METADATA = re.compile(r"#+ ?[\w.: -]+ ?= ")
_DIVIDERS = re.compile(r"""[\s,;'"\[\]]+""")
_SAMPLE_LINES = 5000
_LONGEST_SENTENCE = 1000

Coded = tuple[Array, tuple[str, ...]]


class ColumnFile:
    def __init__(self, text: str, name: str, options: Options, notify: Notify) -> None:
        from ner_schemes.formats.cells import Cells  # loads Arrow, which scoring lists does not need

        self._name, self._options, self._notify = name, options, notify
        self._cells = cells = Cells(text)
        self._kinds = np.where(cells.widths > 0, _TOKEN, _BREAK).astype(np.int8)
        self._kinds[cells.starting_with(DOCUMENT_START)] = _BREAK
        self._hashed = cells.starting_with("#")

        header_line, header = find_header(cells.rows(cells.codes[:50])) or (-1, [])
        self._first_line = header_line + 1
        if header:
            self._kinds[cells.codes[header_line]] = _BREAK  # files joined end to end repeat it
            notify(f"{name}: line {header_line + 1} is a header, so the data starts below it.")

        codes = cells.codes[self._first_line :]
        codes = codes[self._kinds.take(codes) == _TOKEN]
        plain = codes[~np.isin(codes, self._hashed)]
        sampled = plain if len(plain) else codes
        self._sample = cells.rows(sampled[:: len(sampled) // _SAMPLE_LINES + 1])
        self._width = usual_width(self._sample)
        if not self._width:
            raise ValueError(f"{name} holds no tokens. Write one token and its tag on each line.")
        self._headings = header if len(header) == self._width else []  # others may be a mere title

    def read(self, tag_column: str | int | None, side: str | None) -> Annotated:
        if tag_column is not None:
            return self._read([named_column(tag_column, self._width, self._headings, self._name)])[0]
        with_tags = columns_with_tags(self._sample, self._width)
        column = choose_tag_column(self._width, with_tags, self._headings, side, self._name, self._notify)
        is_certain = self._headings and side_named(self._headings[column]) == PREDICTIONS
        lookalikes = [] if is_certain else lookalike_columns(self._sample, self._width, with_tags, column)
        return replace(self._read([column])[0], lookalikes=tuple(str(each + 1) for each in lookalikes))

    def read_both(self, tag_columns: Sequence[str | int] | None) -> list[Annotated]:
        """The references and the predictions, which are the last two columns unless others are named or headed."""
        if tag_columns:
            return self._read([named_column(each, self._width, self._headings, self._name) for each in tag_columns])
        last_two = [self._width - 2, self._width - 1]
        found = columns_with_tags(self._sample, self._width)
        headed = [headed_column(found, self._headings, side, self._name) for side in (REFERENCES, PREDICTIONS)]
        if headed != [None, None]:
            spare = [column for column in last_two if column not in headed]
            columns = [spare[-1] if column is None else column for column in headed]
            if columns != last_two:
                expected, predicted = (quoted(self._headings[column]) for column in columns)
                self._notify(f"{self._name}: scoring {predicted} against {expected}; --tag-column chooses others.")
            return self._read(columns)
        if self._width < 2 or (found and found[-2:] != last_two):
            raise ValueError(
                f"{self._name}: a file on its own needs the reference and the prediction in its last two columns. "
                "Name a second file, or the two columns as in --tag-column 2,3."
            )
        return self._read(last_two)

    def _read(self, columns: list[int]) -> list[Annotated]:
        # Columns that end the line are counted from its end, since a token may hold a space.
        is_last = max(columns) == self._width - 1
        token_lines, breaks = self._tokens_and_breaks(columns[-1] - self._width * is_last)
        codes, is_used = self._cells.codes.take(token_lines), np.zeros(len(self._kinds), bool)
        is_used[codes] = True
        used, among_used = is_used.nonzero()[0], (is_used.cumsum(dtype=np.int32) - 1).take(codes)
        word_column, unit_columns = self._word_column(columns), columns_headed(UNIT_HEADING, self._headings)
        lacks_token = self._lacks_token(used, 1 + max(*columns, word_column or 0, *unit_columns))

        def column(index: int, from_end: bool = False) -> Coded:
            shift = self._cells.widths[used] - self._width if from_end else -lacks_token.astype(int)
            numbers, strings = self._cells.column(used, index + shift)
            return numbers.take(among_used), strings

        lengths = self._sentence_lengths(token_lines.searchsorted(breaks), map(column, unit_columns), len(codes))
        offsets = offsets_of(lengths)

        def place(sentence: int, position: int | None) -> str:
            return f"{self._name}, line {token_lines[offsets[sentence] + (position or 0)] + 1}"

        tokens = None
        if word_column is not None:
            numbers, words = column(word_column)
            tokens = CodedSentences(numbers, lengths, words)
        sides = [self._tags(*column(index, is_last), lengths) for index in columns]
        return [Annotated(self._name, place, tags=tags, tokens=tokens) for tags in sides]

    def _word_column(self, tag_columns: list[int]) -> int | None:
        if headed := columns_headed(WORD_HEADING, self._headings):
            return headed[0]
        others = [column for column in range(self._width) if column not in tag_columns]
        is_numbered = others[:2] == [0, 1] and all(row[0].isdigit() for row in self._sample[:100])
        return others[is_numbered] if others else None

    def _tokens_and_breaks(self, tag_index: int) -> tuple[Array, Array]:
        """The lines that hold a token, and those that end a sentence."""
        cells, kinds = self._cells, self._kinds.copy()
        known = {NO_TAG, "B", "I", *(row[tag_index] for row in self._sample if len(row) == self._width)}
        # Ids and unprefixed tags look like any word, so among them only the usual comments are taken for comments.
        is_bare = not any(map(looks_like_tag, known - {"O"}))
        doubtful = []
        for code, row in zip(self._hashed.tolist(), cells.rows(self._hashed)):
            fits = len(row) == self._width > 1 and not _METADATA.match(cells.line(code))
            may_be_bare = is_bare and row[0].lstrip("#") not in ("", "begin", "end")
            if not fits or not (may_be_bare or row[tag_index] in known or looks_like_tag(row[tag_index])):
                kinds[code] = _COMMENT
                if row[0] != "#" and (len(row) <= self._width or looks_like_tag(row[-1])):
                    doubtful.append(code)
        by_line = kinds.take(cells.codes)
        by_line[: self._first_line] = _BREAK
        # Inside a sentence, a line such as "#tag B-" is a token with a fault, which must not vanish as a comment.
        by_line[1:][np.isin(cells.codes[1:], doubtful) & (by_line[:-1] == _TOKEN)] = _TOKEN
        token_lines = (by_line == _TOKEN).nonzero()[0]
        if not len(token_lines):
            raise ValueError(f"{self._name} holds only comments. Write one token and its tag on each line.")
        return token_lines, (by_line == _BREAK).nonzero()[0]

    def _lacks_token(self, codes: Array, needed: int) -> Array:
        """Which lines are a cell short because their token is itself white space. Other short lines are errors."""
        is_short: Array = self._cells.widths[codes] < needed
        for code in codes[is_short].tolist():
            line, width = self._cells.line(code), self._cells.widths[code]
            if width < needed - 1 or not line[0].isspace():
                number = self._first_line + int((self._cells.codes[self._first_line :] == code).argmax()) + 1
                raise ValueError(
                    f"{self._name}, line {number}: {quoted(line)} has {width} of the {self._width} columns. "
                    "Fill in the rest, or start the line with # if it is a comment."
                )
        return is_short

    def _sentence_lengths(self, breaks: Array, unit_ids: Iterable[Coded], tokens: int) -> Array:
        """Tables number sentences and documents instead of leaving blank lines, some only on the first token."""
        for numbers, ids in unit_ids:
            filled = np.array(list(map(bool, ids))).take(numbers).nonzero()[0]
            breaks = np.sort(np.concatenate([breaks, filled[np.diff(numbers[filled], prepend=-1) != 0]]))
        lengths = np.diff(breaks, prepend=0, append=tokens)
        if lengths.max() == tokens > _LONGEST_SENTENCE:
            self._notify(
                f"{self._name} has no sentence breaks, so intervals, tests and samples see one sentence. "
                "Put a blank line after each, or add a column headed sentence_id."
            )
        return lengths[lengths > 0]

    def _tags(self, codes: Array, cells: tuple[str, ...], lengths: Array) -> Sequence[Any]:
        if str(IGNORED_ID) in cells and all(cell.removeprefix("-").isdecimal() for cell in cells):
            return unflatten(np.array(list(map(int, cells)), object).take(codes).tolist(), lengths)
        tags = tuple(map(self._spelled_out, cells))
        if joined := next((tag for tag in tags if sum(map(looks_like_tag, _DIVIDERS.split(tag))) > 1), None):
            raise ValueError(
                f"{self._name}: the cell {quoted(joined)} holds several tags. Write one token and its tag on each line, "
                "or save the sentences as JSON Lines."
            )
        if len(lengths) == len(codes) > 20 and any(tag.startswith("I-") for tag in tags):
            raise ValueError(f"{self._name}: a blank line follows every token. Leave them only between sentences.")
        return CodedSentences(codes, lengths, tags)

    def _spelled_out(self, cell: str) -> str:
        names = self._options.id2label or ()
        if cell.isdecimal() and int(cell) < len(names):
            return names[int(cell)] or cell
        return "O" if cell == NO_TAG else cell
