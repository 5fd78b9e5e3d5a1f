"""Writes a passage for a terminal, with the same words above each other in every line.

Sentence 3 · gold.conll, line 20
  Reference   She moved to [New  York]LOC last year .
  Prediction  She moved to  New [York]LOC last year .
  too short: “York” (LOC) instead of “New York” (LOC)
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from ner_schemes.escaping import on_one_line, printable
from ner_schemes.render.widths import break_position, display_width, pad, wrap
from ner_schemes.result_types import Highlight, Passage, PassageLine

_ANSI_COLOURS = {"correct": "36", "wrong": "1;31", "disputed": "1;33", "plain": "1", "heading": "1"}
_INDENT = "  "
_LONGEST_NAME = 20  # columns; a longer name of an annotator is shortened in the middle
_NARROWEST_TEXT = 20  # columns


class _Segment(NamedTuple):
    """Holds a piece of the text inside which no entity starts or ends. Each list has an entry for each line."""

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
        for block in _lay_out(_split_into_segments(passage, passage.lines), text_width, has_colour):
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
    return "".join(
        "[" * len(segment.openings[0]) + segment.text + "".join(map(_closing_bracket, segment.closings[0]))
        for segment in _split_into_segments(passage, [line])
    ).strip()


def _listed_text(line: PassageLine, follows_text: bool) -> str:
    """Write the entities that are not drawn in the text. With no text to follow, an empty list is written too."""
    parts = [f"[{on_one_line(highlight.text or '')}{_closing_bracket(highlight)}" for highlight in line.listed]
    if line.omitted:
        parts.append(f"and {line.omitted:,} more")
    if follows_text:
        return " ".join(["also:", *parts]) if parts else ""
    return " ".join(parts) or "(no entities)"


def _closing_bracket(highlight: Highlight) -> str:
    return f"]{on_one_line(highlight.type)}"


def _split_into_segments(passage: Passage, lines: Sequence[PassageLine]) -> Iterator[_Segment]:
    """Cut the text wherever an entity of any line starts or ends. The space between two tokens is a segment too."""
    starting: list[dict[int, list[Highlight]]] = [defaultdict(list) for _ in lines]
    edges = {passage.start, passage.end}
    for by_start, line in zip(starting, lines):
        for highlight in line.inline:
            by_start[highlight.start].append(highlight)
            edges.update((highlight.start, highlight.end))
    open_entities: list[list[Highlight]] = [[] for _ in lines]
    no_brackets: list[list[Highlight]] = [[] for _ in lines]

    def statuses() -> list[str | None]:
        return [stack[-1].status if stack else None for stack in open_entities]

    if passage.start > 0:
        yield _Segment("… ", no_brackets, no_brackets, statuses())
    for start, end in pairwise(sorted(edges)):
        part = passage.content[start:end]
        if not isinstance(part, str) and start > passage.start:
            yield _Segment(" ", no_brackets, no_brackets, statuses())
        openings = [by_start.get(start, []) for by_start in starting]
        for stack, opened in zip(open_entities, openings):
            stack += opened
        inner_statuses = statuses()
        closings = [[each for each in reversed(stack) if each.end == end] for stack in open_entities]
        for stack, closed in zip(open_entities, closings):
            del stack[len(stack) - len(closed) :]
        yield _Segment(
            on_one_line(part if isinstance(part, str) else " ".join(part)), openings, closings, inner_statuses
        )
    if passage.end < len(passage.content):
        yield _Segment(" …", no_brackets, no_brackets, statuses())


def _lay_out(segments: Iterator[_Segment], width: int, has_colour: bool) -> Iterator[list[str]]:
    """Fill the segments into blocks of at most `width` columns. A block has one text for each line of the passage."""
    block: list[str] = []
    used = 0
    for text, openings, closings, statuses in segments:
        before, before_width = _align_brackets(openings, True, has_colour)
        after, after_width = _align_brackets(closings, False, has_colour)
        nothing = [""] * len(statuses)
        while True:
            if not used and not before_width:
                text = text.lstrip()
            room = width - used - before_width
            if display_width(text) + after_width <= room or (not used and len(text) <= 1):
                block = _append(block or nothing, before, text, after, statuses, has_colour)
                used += before_width + display_width(text) + after_width
                break
            # At least one character is kept for the next block, so that a closing bracket never stands alone.
            end = break_position(text, min(room, display_width(text) - 1), may_split_word=not used)
            if (end and room > 0) or not used:
                block = _append(block or nothing, before, text[:end], nothing, statuses, has_colour)
                text, before, before_width = text[end:], nothing, 0
            yield block
            block, used = [], 0
    if used:
        yield block


def _align_brackets(
    entities: Sequence[Sequence[Highlight]], is_opening: bool, has_colour: bool
) -> tuple[list[str], int]:
    """Write each line's brackets at one edge of a segment. Return them padded to one width, and that width."""
    if not any(entities):
        return [""] * len(entities), 0
    brackets = [["[" if is_opening else _closing_bracket(each) for each in line] for line in entities]
    widths = [display_width("".join(line)) for line in brackets]
    texts = []
    for line, line_brackets, line_width in zip(entities, brackets, widths):
        text = "".join(_paint(bracket, each.status, has_colour) for bracket, each in zip(line_brackets, line))
        padding = " " * (max(widths) - line_width)
        texts.append(padding + text if is_opening else text + padding)
    return texts, max(widths)


def _append(
    block: Sequence[str],
    before: Sequence[str],
    text: str,
    after: Sequence[str],
    statuses: Sequence[str | None],
    has_colour: bool,
) -> list[str]:
    return [
        f"{line}{opening}{_paint(text, status, has_colour)}{closing}"
        for line, opening, closing, status in zip(block, before, after, statuses)
    ]


def _paint(text: str, style: str | None, has_colour: bool) -> str:
    return f"\x1b[{_ANSI_COLOURS[style]}m{text}\x1b[0m" if has_colour and style and text else text


def _shorten(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
