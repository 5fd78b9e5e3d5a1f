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
    direction = _writing_direction(as_text(passage.content[passage.start : passage.end]), "ltr")
    lines = (
        fragment(element("dt", str(line.name)), element("dd", _line_html(passage, line, direction)))
        for line in passage.lines
    )
    findings = () if passage.are_findings_in_labels else map(note, passage.findings)
    return element("article", element("h3", passage.heading), element("dl", lines), findings)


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
    """Return a range of the text with its highlights, each inner one inside its outer one.

    `waiting` has the highlights that are not drawn yet, in reverse order. The ones in the range are removed from it.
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
    # An invisible character with the right direction, on each side of the highlight, prevents that.
    edge = "" if direction == line_direction else _DIRECTION_CHARACTERS[direction]
    return fragment(edge, element("mark", content, element("small", label), class_=style, dir=direction), edge)


def _writing_direction(text: str, default: str) -> str:
    """Return the direction of most letters. A browser uses the first letter, which is wrong for "@user" and Arabic."""
    if text.isascii() and default == "ltr":
        return default
    classes = Counter(map(unicodedata.bidirectional, text))
    right_to_left = classes["R"] + classes["AL"]
    if right_to_left == classes["L"]:
        return default
    return "rtl" if right_to_left > classes["L"] else "ltr"
