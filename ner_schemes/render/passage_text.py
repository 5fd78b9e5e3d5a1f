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

_NO_ENTITIES = PassageLine(name="", inline=(), listed=(), omitted=0)
# The brackets at one position of the text. A bracket is (index of its line, entity's type, entity's status), and the
# status, such as "correct" or "wrong", decides its colour.
_Brackets = tuple[tuple[int, str, str], ...]
# A piece of the text inside which no entity starts or ends. Its four parts are:
# - the space before it, which is " " between tokens and "" in a plain text;
# - its text;
# - the brackets that open before it, outermost first;
# - the brackets that close after it, innermost first.
_Segment = tuple[str, str, _Brackets, _Brackets]


def passage_lines(passage: Passage, width: int, has_colour: bool = False) -> list[str]:
    """Write a passage in lines that fit a width. Entities are in brackets, so the lines also work without colour."""
    lines = [_paint(line, "heading", has_colour) for line in wrap(printable(passage.heading), width, _INDENT)]
    # A margin is the name to the left of a line, such as "Reference". A wrapped line continues after a blank margin.
    *margins, text_margin, blank_margin = _write_margins((*map(_NAME, passage.lines), "Text", ""))
    text_width = max(width - len(blank_margin), _NARROWEST_TEXT)

    def add_wrapped(margin: str, text: str) -> None:
        for line_index, part in enumerate(wrap(text, text_width)):
            lines.append(((blank_margin if line_index else margin) + part).rstrip())

    has_inline = any(map(_INLINE, passage.lines))
    if has_inline:
        lines += _wrap_aligned_lines(_split_into_segments(passage, passage.lines), margins, text_width, has_colour)
    elif passage.content:  # The lines would all be the same, so the text is shown once.
        add_wrapped(text_margin, _line_text(passage, _NO_ENTITIES))
    for margin, line in zip(margins, passage.lines):
        if line.listed or line.omitted or not has_inline:
            add_wrapped(margin, _listed_text(line, has_inline))
    for caption in passage.captions:
        lines += [_INDENT + line for line in wrap(on_one_line(caption), width - len(_INDENT), _INDENT)]
    return lines


@lru_cache(maxsize=256)
def _write_margins(names: Sequence[object]) -> list[str]:
    """Pad each name, such as "Reference", to the width of the longest name, and indent it."""
    shortened = [_shorten(printable(str(name))) for name in names]
    name_width = max(map(display_width, shortened))
    return [f"{_INDENT}{pad(name, name_width)}{_INDENT}" for name in shortened]


def unaligned_lines(passage: Passage) -> Iterator[tuple[str, str]]:
    """Yield the name and the text of each line, for Markdown, where the browser wraps the lines."""
    has_inline = any(line.inline for line in passage.lines)
    if passage.content and not has_inline:
        yield "Text", _line_text(passage, _NO_ENTITIES)
    for line in passage.lines:
        parts = [_line_text(passage, line) if has_inline else "", _listed_text(line, has_inline)]
        yield str(line.name), " ".join(filter(None, parts))


def _line_text(passage: Passage, line: PassageLine) -> str:
    """Write one line of a passage with its inline entities, without aligning or wrapping it."""
    parts = []
    for gap, text, opening_brackets, closing_brackets in _split_into_segments(passage, [line]):
        parts += [gap, "[" * len(opening_brackets), text, *(_closing_bracket(name) for _, name, _ in closing_brackets)]
    return "".join(parts).strip()


def _listed_text(line: PassageLine, follows_text: bool) -> str:
    """Write the entities that are not drawn in the text, as in "also: [Oslo]LOC".

    If the list does not follow a line of text, it has no "also:", and an empty list is written as "(no entities)".
    """
    parts = [f"[{on_one_line(highlight.text or '')}{_closing_bracket(highlight.type)}" for highlight in line.listed]
    if line.omitted:
        parts.append(f"and {line.omitted:,} more")
    if follows_text:
        return " ".join(["also:", *parts]) if parts else ""
    return " ".join(parts) or "(no entities)"


def _closing_bracket(entity_type: str) -> str:
    return f"]{on_one_line(entity_type)}"


def _split_into_segments(passage: Passage, lines: Sequence[PassageLine]) -> list[_Segment]:
    """Cut the text wherever an entity of any line starts or ends. "…" stands for the text outside the passage."""
    # These hold the brackets by position. The passage's own start and end are cuts that need no brackets.
    opening_brackets: dict[int, _Brackets] = {passage.start: ()}
    closing_brackets: dict[int, _Brackets] = {passage.end: ()}
    for line_index, line in enumerate(lines):
        for highlight in line.inline:
            bracket = ((line_index, highlight.type, highlight.status),)
            opening_brackets[highlight.start] = opening_brackets.get(highlight.start, ()) + bracket
            closing_brackets[highlight.end] = bracket + closing_brackets.get(highlight.end, ())
    content = passage.content
    separator = "" if isinstance(content, str) else " "
    segments: list[_Segment] = [("", "… ", (), ())] if passage.start > 0 else []
    gap = ""
    for start, end in pairwise(sorted({*opening_brackets, *closing_brackets})):
        text = on_one_line(" ".join(content[start:end]) if separator else str(content[start:end]))
        segments.append((gap, text, opening_brackets.get(start, ()), closing_brackets.get(end, ())))
        gap = separator
    if passage.end < len(content):
        segments.append((" ", "…", (), ()))
    return segments


def _wrap_aligned_lines(
    segments: Sequence[_Segment], margins: Sequence[str], width: int, has_colour: bool
) -> list[str]:
    """Wrap the lines of a passage at `width`, all at the same words, and return the lines to print.

    A block is what stands between two wraps: one "Reference" line and one "Prediction" line, for example. A block is
    a list of pieces from left to right, and a piece has one string for each line. Text is the same in all lines, so
    its piece is a `repeat`.
    """
    line_count = len(margins)
    no_brackets = [""] * line_count
    statuses = _innermost_statuses(segments, line_count) if has_colour else repeat(())
    block: list[Iterable[str]] = [margins]
    blocks = [block]
    used_width = 0
    for (gap, text, opening_brackets, closing_brackets), status_by_line in zip(segments, statuses):
        opening_texts, opening_width = _align_brackets(
            opening_brackets, line_count, is_opening=True, has_colour=has_colour
        )
        closing_texts, closing_width = _align_brackets(
            closing_brackets, line_count, is_opening=False, has_colour=has_colour
        )
        while True:  # Each turn either places the rest of the segment, or starts a new block.
            is_new_block = used_width == 0
            if is_new_block:
                gap, text = "", text if opening_width else text.lstrip()
            room = width - used_width - len(gap) - opening_width
            text_width = display_width(text)
            fits = text_width + closing_width <= room
            if fits or (is_new_block and len(text) <= 1):  # A single character cannot be split any further.
                block += (
                    repeat(gap),
                    opening_texts,
                    _paint_each(text, status_by_line) if has_colour else repeat(text),
                    closing_texts,
                )
                used_width = width - room + text_width + closing_width
                break
            # The "- 1" keeps a character for the next block, so that a closing bracket never stands alone.
            if end := break_position(text, min(room, text_width - 1), may_split_word=is_new_block):
                head = text[:end]
                block += repeat(gap), opening_texts, _paint_each(head, status_by_line) if has_colour else repeat(head)
                text, opening_texts, opening_width = text[end:], no_brackets, 0
            block = [margins]
            blocks.append(block)
            used_width = 0
    if not used_width:  # The last block is empty.
        blocks.pop()
    return ["".join(parts).rstrip() for columns in blocks for parts in zip(*columns)]


def _innermost_statuses(segments: Sequence[_Segment], line_count: int) -> Iterator[list[str | None]]:
    """Yield a list for each segment. For each line, it has the status of the innermost open entity, or None."""
    open_statuses: list[list[str | None]] = [[None] for _ in range(line_count)]  # from the outside to the inside
    for _, _, opening_brackets, closing_brackets in segments:
        for line_index, _, status in opening_brackets:
            open_statuses[line_index].append(status)
        yield [stack[-1] for stack in open_statuses]
        for line_index, _, _ in closing_brackets:
            open_statuses[line_index].pop()


@lru_cache(maxsize=4096)  # The same few combinations of types occur in every sentence.
def _align_brackets(brackets: _Brackets, line_count: int, is_opening: bool, has_colour: bool) -> tuple[list[str], int]:
    """Write each line's opening or closing brackets at one position. Return the padded texts, and their width."""
    texts = [""] * line_count
    widths = [0] * line_count
    for line_index, entity_type, status in brackets:
        bracket = "[" if is_opening else _closing_bracket(entity_type)
        texts[line_index] += _paint(bracket, status, has_colour)
        widths[line_index] += display_width(bracket)
    paddings = [" " * (max(widths) - line_width) for line_width in widths]
    return [padding + text if is_opening else text + padding for text, padding in zip(texts, paddings)], max(widths)


def _paint_each(text: str, styles: Iterable[str | None]) -> list[str]:
    return [_paint(text, style, has_colour=True) for style in styles]


def _paint(text: str, style: str | None, has_colour: bool) -> str:
    """Colour a text for the terminal. `style` is an entity's status or "heading"; None leaves the text as it is."""
    return f"\x1b[{_ANSI_COLOURS[style]}m{text}\x1b[0m" if has_colour and style and text else text


def _shorten(name: str) -> str:
    half = _LONGEST_NAME // 2
    return name if len(name) <= _LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
