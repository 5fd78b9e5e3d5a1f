"""Writes passages as HTML, for the report, the app and notebooks."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from ner_schemes.analysis.entity_rows import as_text
from ner_schemes.render.markup import Html, element, fragment, note
from ner_schemes.result_types import Highlight, Passage, PassageLine

_SYMBOLS = {"correct": "✓ ", "wrong": "✗ "}
_DIRECTION_CHARACTERS = {"ltr": "\u200e", "rtl": "\u200f"}


def passages_html(passages: Iterable[Passage]) -> Html:
    """Return an article for each passage, in which each line has its entities highlighted and labelled."""
    return fragment(map(_passage_html, passages))


def _passage_html(passage: Passage) -> Html:
    """Return one passage: its heading, a highlighted line for each corpus, and its captions."""
    direction = _writing_direction(as_text(passage.content[passage.start : passage.end]), default="ltr")
    lines = (
        fragment(element("dt", str(line.name)), element("dd", _line_html(passage, line, direction)))
        for line in passage.lines
    )
    captions = () if passage.labels_replace_captions else map(note, passage.captions)
    return element("article", element("h3", passage.heading), element("dl", lines), captions)


def _line_html(passage: Passage, line: PassageLine, direction: str) -> Html:
    """Return the text with the line's inline entities, followed by a list of its other entities."""
    parts = []
    if passage.content:
        text = _text_html(passage.content, list(reversed(line.inline)), passage.start, passage.end, direction)
        opening = "… " if passage.start > 0 else ""
        closing = " …" if passage.end < len(passage.content) else ""
        parts.append(element("p", opening, text, closing, dir=direction))
    if line.listed:
        listed = [fragment(_highlight_html(each, each.text or "", direction), " ") for each in line.listed]
        parts.append(element("p", element("small", "Also: ") if line.inline else "", listed))
    if line.omitted:
        parts.append(element("p", f"and {line.omitted:,} more"))
    return fragment(parts)


def _text_html(content: str | Sequence[str], waiting: list[Any], start: int, end: int, direction: str) -> Html:
    """Return the text from `start` to `end` with its highlights. A nested highlight is drawn by a recursive call.

    `waiting` is a stack of the highlights that are not drawn yet, with the next highlight on top. This function pops
    the highlights that it draws.
    """
    parts: list[str] = []
    position = start
    while waiting and waiting[-1].start < end:
        highlight = waiting.pop()
        inside = _text_html(content, waiting, highlight.start, highlight.end, direction)
        parts += [as_text(content[position : highlight.start]), _highlight_html(highlight, inside, direction)]
        position = highlight.end
    parts.append(as_text(content[position:end]))
    separator = "" if isinstance(content, str) else " "
    return Html(separator.join(fragment(part) for part in parts if part))


def _highlight_html(highlight: Highlight, content: str, line_direction: str) -> Html:
    """Return one highlighted entity with its label, such as "✗ LOC · too short"."""
    remarks = [highlight.problem, "not in the text" if highlight.is_not_in_text else ""]
    label = " · ".join([_SYMBOLS.get(highlight.status, "") + highlight.type, *filter(None, remarks)])
    style = f"{highlight.status} made-up" if highlight.is_not_in_text else highlight.status
    direction = _writing_direction(highlight.text or "", line_direction)
    # A browser treats a highlight as having no direction, so inside Hebrew text "New <York>" would be shown swapped.
    # An invisible character with the right direction, before and after the highlight, prevents the swap.
    direction_character = "" if direction == line_direction else _DIRECTION_CHARACTERS[direction]
    return fragment(
        direction_character,
        element("mark", content, element("small", label), class_=style, dir=direction),
        direction_character,
    )


def _writing_direction(text: str, default: str) -> str:
    """Return the direction of most letters in a text, "ltr" or "rtl", or `default` if there is a tie.

    A browser would take the direction of the first letter, which is wrong for an Arabic post that starts with "@user".
    """
    if text.isascii() and default == "ltr":
        return default
    classes = Counter(map(unicodedata.bidirectional, text))
    left_to_right = classes["L"]
    right_to_left = classes["R"] + classes["AL"]  # Unicode's classes for letters such as Hebrew, and for Arabic
    if right_to_left == left_to_right:
        return default
    return "rtl" if right_to_left > left_to_right else "ltr"
