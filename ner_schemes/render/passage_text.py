"""Writes a passage for a terminal, with the same words above each other in every line.

Sentence 3 · gold.conll, line 20
  Reference   She moved to [New  York]LOC last year .
  Prediction  She moved to  New [York]LOC last year .
  too short: “York” (LOC) instead of “New York” (LOC)
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, repeat
from operator import attrgetter
from typing import NamedTuple

from ner_schemes.escaping import on_one_line, printable
from ner_schemes.render.widths import break_position, display_width, pad, wrap
from ner_schemes.result_types import Highlight, Passage, PassageLine

_ANSI_COLOURS = {"correct": "36", "wrong": "1;31", "disputed": "1;33", "plain": "1", "heading": "1"}
_INDENT = "  "
_LONGEST_NAME = 20  # columns; a longer name of an annotator is shortened in the middle
_NARROWEST_TEXT = 20  # columns
_STATUS = attrgetter("status")
_TYPE_AND_STATUS = attrgetter("type", "status")


class _Segment(NamedTuple):
    """Holds a piece of the text inside which no entity starts or ends. Each list has an entry for each line."""

    gap: str  # the space before a token; a text has its own spaces
    text: str
    openings: Sequence[Sequence[Highlight]]  # the entities that start here, outermost first
    closings: Sequence[Sequence[Highlight]]  # the entities that end here, innermost first
    statuses: Sequence[str | None]  # the status of the innermost entity that the piece is in


def passage_lines(passage: Passage, width: int, has_colour: bool = False) -> list[str]:
    """Write a passage in lines that fit a width. Entities are in brackets, so colour is only an extra."""
    lines = [_paint(line, "heading", has_colour) for line in wrap(printable(passage.heading), width, _INDENT)]
    names = [_shorten(printable(str(line.name))) for line in passage.lines]
    name_width = max(map(display_width, [*names, "Text"]))
    text_width = max(width - name_width - 2 * len(_INDENT), _NARROWEST_TEXT)

    def add(name: str, text: str) -> None:
        lines.append(f"{_INDENT}{pad(name, name_width)}{_INDENT}{text}".rstrip())

    has_inline = any(line.inline for line in passage.lines)
    if has_inline:
        for block in _lay_out(_split_into_segments(passage, passage.lines), len(names), text_width, has_colour):
            for name, text in zip(names, block):
                add(name, text)
    elif passage.content:  # The lines would all be the same, so the text is shown once.
        for number, text in enumerate(wrap(_line_text(passage, PassageLine("", (), (), 0)), text_width)):
            add("" if number else "Text", text)
    for name, line in zip(names, passage.lines):
        if listed := _listed_text(line, has_inline):
            for number, text in enumerate(wrap(listed, text_width)):
                add("" if number else name, text)
    for finding in passage.findings:
        lines += [_INDENT + line for line in wrap(on_one_line(finding), width - len(_INDENT), _INDENT)]
    return lines


def unaligned_lines(passage: Passage) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each line, for a format that wraps lines itself."""
    has_inline = any(line.inline for line in passage.lines)
    if passage.content and not has_inline:
        yield "Text", _line_text(passage, PassageLine("", (), (), 0))
    for line in passage.lines:
        parts = [_line_text(passage, line) if has_inline else "", _listed_text(line, has_inline)]
        yield str(line.name), " ".join(filter(None, parts))


def _line_text(passage: Passage, line: PassageLine) -> str:
    """Write one line of a passage with its inline entities, without aligning or wrapping it."""
    parts = []
    for gap, text, (opened,), (closed,), _ in _split_into_segments(passage, [line]):
        parts += [gap, "[" * len(opened), text, *(_closing_bracket(highlight.type) for highlight in closed)]
    return "".join(parts).strip()


def _listed_text(line: PassageLine, follows_text: bool) -> str:
    """Write the entities that are not drawn in the text. With no text to follow, an empty list is written too."""
    parts = [f"[{on_one_line(highlight.text or '')}{_closing_bracket(highlight.type)}" for highlight in line.listed]
    if line.omitted:
        parts.append(f"and {line.omitted:,} more")
    if follows_text:
        return " ".join(["also:", *parts]) if parts else ""
    return " ".join(parts) or "(no entities)"


def _closing_bracket(entity_type: str) -> str:
    return f"]{on_one_line(entity_type)}"


def _split_into_segments(passage: Passage, lines: Sequence[PassageLine]) -> Iterator[_Segment]:
    """Cut the text wherever an entity of any line starts or ends."""
    no_entities: list[Sequence[Highlight]] = [()] * len(lines)
    starting: dict[int, list[Sequence[Highlight]]] = defaultdict(no_entities.copy)
    ending: dict[int, list[Sequence[Highlight]]] = defaultdict(no_entities.copy)
    for number, line in enumerate(lines):
        for highlight in line.inline:
            starting[highlight.start][number] = (*starting[highlight.start][number], highlight)
            ending[highlight.end][number] = (highlight, *ending[highlight.end][number])
    # For each line, the statuses of the entities that are open, from the outside to the inside.
    open_statuses: list[list[str | None]] = [[None] for _ in lines]
    outside = [None] * len(lines)
    if passage.start > 0:
        yield _Segment("", "… ", no_entities, no_entities, outside)
    for start, end in pairwise(sorted({passage.start, passage.end, *starting, *ending})):
        openings, closings = starting.get(start, no_entities), ending.get(end, no_entities)
        statuses = []
        for stack, opened, closed in zip(open_statuses, openings, closings):
            stack += map(_STATUS, opened)
            statuses.append(stack[-1])
            del stack[len(stack) - len(closed) :]
        part = passage.content[start:end]
        if isinstance(part, str):
            yield _Segment("", on_one_line(part), openings, closings, statuses)
        else:
            gap = " " if start > passage.start else ""
            yield _Segment(gap, on_one_line(" ".join(part)), openings, closings, statuses)
    if passage.end < len(passage.content):
        yield _Segment(" ", "…", no_entities, no_entities, outside)


def _lay_out(segments: Iterator[_Segment], line_count: int, width: int, has_colour: bool) -> Iterator[list[str]]:
    """Fill the segments into blocks of at most `width` columns. A block has one text for each line of the passage."""
    empty = block = [""] * line_count
    used = 0
    for gap, text, openings, closings, statuses in segments:
        before, before_width = _align_brackets(openings, True, has_colour) if any(openings) else (empty, 0)
        after, after_width = _align_brackets(closings, False, has_colour) if any(closings) else (empty, 0)
        while True:
            is_new_block = used == 0
            if is_new_block:
                gap, text = "", text if before_width else text.lstrip()
            room = width - used - len(gap) - before_width
            text_width = display_width(text)
            fits = text_width + after_width <= room or (is_new_block and len(text) <= 1)
            # If the text does not fit, at least one character is kept for the next block, beside its closing bracket.
            end = len(text) if fits else break_position(text, min(room, text_width - 1), may_split_word=is_new_block)
            if fits or end:
                texts = [_paint(text[:end], each, True) for each in statuses] if has_colour else repeat(text[:end])
                block = list(map("".join, zip(block, repeat(gap), before, texts, after if fits else empty)))
            if fits:
                used += len(gap) + before_width + text_width + after_width
                break
            if end:
                text, before, before_width = text[end:], empty, 0
            yield block
            block, used = empty, 0
    if used:
        yield block


def _align_brackets(
    entities: Sequence[Sequence[Highlight]], is_opening: bool, has_colour: bool
) -> tuple[Sequence[str], int]:
    """Write each line's brackets at one edge of a segment. Return them padded to one width, and that width."""
    labels = tuple([tuple(map(_TYPE_AND_STATUS, line)) for line in entities])
    return _align_labels(labels, is_opening, has_colour)


@lru_cache(maxsize=4096)  # The same few combinations of types occur in every sentence.
def _align_labels(
    labels: Sequence[Sequence[tuple[str, str]]], is_opening: bool, has_colour: bool
) -> tuple[Sequence[str], int]:
    """Do the work of `_align_brackets` for the type and the status of each entity."""
    brackets = [[("[" if is_opening else _closing_bracket(name), status) for name, status in line] for line in labels]
    widths = [sum(display_width(bracket) for bracket, _ in line) for line in brackets]
    texts = []
    for line, line_width in zip(brackets, widths):
        text = "".join(_paint(bracket, status, has_colour) for bracket, status in line)
        padding = " " * (max(widths) - line_width)
        texts.append(padding + text if is_opening else text + padding)
    return texts, max(widths)


def _paint(text: str, style: str | None, has_colour: bool) -> str:
    return f"\x1b[{_ANSI_COLOURS[style]}m{text}\x1b[0m" if has_colour and style and text else text


def _shorten(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
