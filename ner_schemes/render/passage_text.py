"""Writes a passage for a terminal, with the same words above each other in every line.

Sentence 3 · gold.conll, line 20
  Reference   She moved to [New  York]LOC last year .
  Prediction  She moved to  New [York]LOC last year .
  too short: “York” (LOC) instead of “New York” (LOC)
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise, repeat
from operator import attrgetter

from ner_schemes.escaping import on_one_line, printable
from ner_schemes.render.widths import break_position, display_width, pad, wrap
from ner_schemes.result_types import Passage, PassageLine

_ANSI_COLOURS = {"correct": "36", "wrong": "1;31", "disputed": "1;33", "plain": "1", "heading": "1"}
_INDENT = "  "
_LONGEST_NAME = 20  # columns; a longer name of an annotator is shortened in the middle
_NARROWEST_TEXT = 20  # columns
_NAME = attrgetter("name")
_INLINE = attrgetter("inline")

# Some brackets at one position. Each is given by the number of its line, and its entity's type and status.
_Brackets = tuple[tuple[int, str, str], ...]
# A piece of the text inside which no entity starts or ends. It has the space before it (a text has its own spaces), its
# text, the brackets that open before it (outermost first), and those that close after it (innermost first).
_Segment = tuple[str, str, _Brackets, _Brackets]


def passage_lines(passage: Passage, width: int, has_colour: bool = False) -> list[str]:
    """Write a passage in lines that fit a width. Entities are in brackets, so colour is only an extra."""
    lines = [_paint(line, "heading", has_colour) for line in wrap(printable(passage.heading), width, _INDENT)]
    *margins, text_margin, blank_margin = _write_margins((*map(_NAME, passage.lines), "Text", ""))
    text_width = max(width - len(blank_margin), _NARROWEST_TEXT)

    def add_wrapped(margin: str, text: str) -> None:
        for number, part in enumerate(wrap(text, text_width)):
            lines.append(((blank_margin if number else margin) + part).rstrip())

    has_inline = any(map(_INLINE, passage.lines))
    if has_inline:
        lines += _lay_out(_split_into_segments(passage, passage.lines), margins, text_width, has_colour)
    elif passage.content:  # The lines would all be the same, so the text is shown once.
        add_wrapped(text_margin, _line_text(passage, PassageLine("", (), (), 0)))
    for margin, line in zip(margins, passage.lines):
        if line.listed or line.omitted or not has_inline:
            add_wrapped(margin, _listed_text(line, has_inline))
    for finding in passage.findings:
        lines += [_INDENT + line for line in wrap(on_one_line(finding), width - len(_INDENT), _INDENT)]
    return lines


@lru_cache(maxsize=256)
def _write_margins(names: Sequence[object]) -> list[str]:
    """Write what stands to the left of each line's text. All these margins have the same width."""
    shortened = [_shorten(printable(str(name))) for name in names]
    name_width = max(map(display_width, shortened))
    return [f"{_INDENT}{pad(name, name_width)}{_INDENT}" for name in shortened]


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
    for gap, text, openings, closings in _split_into_segments(passage, [line]):
        parts += [gap, "[" * len(openings), text, *(_closing_bracket(name) for _, name, _ in closings)]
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


def _split_into_segments(passage: Passage, lines: Sequence[PassageLine]) -> list[_Segment]:
    """Cut the text wherever an entity of any line starts or ends."""
    openings: dict[int, _Brackets] = {passage.start: ()}
    closings: dict[int, _Brackets] = {passage.end: ()}
    for number, line in enumerate(lines):
        for highlight in line.inline:
            bracket = ((number, highlight.type, highlight.status),)
            openings[highlight.start] = openings.get(highlight.start, ()) + bracket
            closings[highlight.end] = bracket + closings.get(highlight.end, ())
    content = passage.content
    separator = "" if isinstance(content, str) else " "
    segments: list[_Segment] = [("", "… ", (), ())] if passage.start > 0 else []
    gap = ""
    for start, end in pairwise(sorted({*openings, *closings})):
        text = on_one_line(" ".join(content[start:end]) if separator else str(content[start:end]))
        segments.append((gap, text, openings.get(start, ()), closings.get(end, ())))
        gap = separator
    if passage.end < len(content):
        segments.append((" ", "…", (), ()))
    return segments


def _lay_out(segments: Sequence[_Segment], margins: Sequence[str], width: int, has_colour: bool) -> list[str]:
    """Fill the segments into blocks that are at most `width` columns wide, and return the lines of all blocks.

    A block has one line for each margin. It is built from columns, and a column has one string for each line.
    """
    line_count = len(margins)
    no_brackets = [""] * line_count
    statuses = _innermost_statuses(segments, line_count) if has_colour else repeat(())
    block: list[Iterable[str]] = [margins]
    blocks = [block]
    used = 0
    for (gap, text, openings, closings), status_by_line in zip(segments, statuses):
        before, before_width = _align_brackets(openings, line_count, True, has_colour)
        after, after_width = _align_brackets(closings, line_count, False, has_colour)
        while True:
            is_new_block = used == 0
            if is_new_block:
                gap, text = "", text if before_width else text.lstrip()
            room = width - used - len(gap) - before_width
            text_width = display_width(text)
            if text_width + after_width <= room or (is_new_block and len(text) <= 1):
                block += repeat(gap), before, _paint_each(text, status_by_line) if has_colour else repeat(text), after
                used = width - room + text_width + after_width
                break
            # At least one character is kept for the next block, beside its closing bracket.
            if end := break_position(text, min(room, text_width - 1), may_split_word=is_new_block):
                head = text[:end]
                block += repeat(gap), before, _paint_each(head, status_by_line) if has_colour else repeat(head)
                text, before, before_width = text[end:], no_brackets, 0
            block = [margins]
            blocks.append(block)
            used = 0
    if not used:
        blocks.pop()
    return ["".join(parts).rstrip() for columns in blocks for parts in zip(*columns)]


def _innermost_statuses(segments: Sequence[_Segment], line_count: int) -> Iterator[list[str | None]]:
    """Yield for each segment the status of the innermost entity that it is in, or None, for each line."""
    open_statuses: list[list[str | None]] = [[None] for _ in range(line_count)]  # from the outside to the inside
    for _, _, openings, closings in segments:
        for number, _, status in openings:
            open_statuses[number].append(status)
        yield [stack[-1] for stack in open_statuses]
        for number, _, _ in closings:
            open_statuses[number].pop()


@lru_cache(maxsize=4096)  # The same few combinations of types occur in every sentence.
def _align_brackets(brackets: _Brackets, line_count: int, is_opening: bool, has_colour: bool) -> tuple[list[str], int]:
    """Write each line's brackets at one edge of a segment. Return them padded to one width, and that width."""
    texts = [""] * line_count
    widths = [0] * line_count
    for number, entity_type, status in brackets:
        bracket = "[" if is_opening else _closing_bracket(entity_type)
        texts[number] += _paint(bracket, status, has_colour)
        widths[number] += display_width(bracket)
    paddings = [" " * (max(widths) - line_width) for line_width in widths]
    return [padding + text if is_opening else text + padding for text, padding in zip(texts, paddings)], max(widths)


def _paint_each(text: str, styles: Iterable[str | None]) -> list[str]:
    return [_paint(text, style, has_colour=True) for style in styles]


def _paint(text: str, style: str | None, has_colour: bool) -> str:
    return f"\x1b[{_ANSI_COLOURS[style]}m{text}\x1b[0m" if has_colour and style and text else text


def _shorten(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
