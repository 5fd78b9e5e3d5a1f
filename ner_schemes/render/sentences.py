"""Sentences with their entities highlighted, reference above prediction."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ner_schemes.analysis.mistakes import ErrorAnalysis, Mark, Mistakes
from ner_schemes.analysis.wording import Sentence, joined
from ner_schemes.render.markup import Html, element, fragment

KIND_LABELS = {
    "wrong_type": "wrong type",
    "too_short": "too short",
    "too_long": "too long",
    "shifted": "shifted",
    "both": "wrong type and span",
    "missed": "missed",
    "spurious": "spurious",
}
_PASSAGE = {True: 80, False: 500}  # a longer sentence, in tokens or characters, is shown as passages
_MAX_MARKS = 200  # on one side of one passage


class Passage(NamedTuple):
    sentence: int
    start: int = 0
    end: int | None = None  # None for a sentence that is shown from its start


def passages(analysis: ErrorAnalysis, mistakes: Mistakes, with_correct: bool = False) -> list[Passage]:
    """Where the mistakes are, in reading order, followed on request by the sentences that have none."""
    size = _PASSAGE[analysis.counts_tokens]
    found: list[Passage] = []
    for row in mistakes.rows:
        start = min((offset for offset in (row.reference_start, row.prediction_start) if offset is not None), default=0)
        end = max(row.reference_end or 0, row.prediction_end or 0)
        last = found[-1] if found else None
        if last is None or last.sentence != row.sentence or end > (last.end or size):
            first = max(0, start - size // 4)
            found.append(Passage(row.sentence) if end <= size else Passage(row.sentence, first, max(first + size, end)))
    if with_correct:
        wrong = {row.sentence for row in analysis.rows}
        found += [Passage(sentence) for sentence in range(analysis.sentences) if sentence not in wrong]
    return found


def passages_html(analysis: ErrorAnalysis, shown: Sequence[Passage]) -> Html:
    return fragment(_passage_html(analysis, passage) for passage in shown)


def _passage_html(analysis: ErrorAnalysis, passage: Passage) -> Html:
    units = analysis.words(passage.sentence)
    start, end = passage.start, passage.end or _PASSAGE[analysis.counts_tokens]
    lines = []
    for side, marks in zip(("Reference", "Prediction"), analysis.marks(passage.sentence, start, end)):
        placed = [mark for mark in marks[:_MAX_MARKS] if mark.start is not None]
        layers = [_line(units, layer, start, end) for layer in _layers(placed)]
        if len(placed) < len(marks[:_MAX_MARKS]):
            lost = (
                fragment(_mark_html(mark, mark.words or ""), " ") for mark in marks[:_MAX_MARKS] if mark.start is None
            )
            layers.append(element("p", "Not in the text: " * (analysis.evaluation.entities.wordings is None), lost))
        more = element("p", f"and {len(marks) - _MAX_MARKS:,} more") if len(marks) > _MAX_MARKS else ""
        lines += [element("dt", side), element("dd", layers, more)]
    return element("article", element("h3", f"Sentence {passage.sentence}"), element("dl", lines))


def _layers(marks: Sequence[Any]) -> list[list[Any]]:
    """Overlapping entities go on separate lines, the outermost first."""
    layers: list[list[Any]] = [[]]
    for mark in sorted(marks, key=lambda mark: (mark.start, -mark.end)):
        free = next((layer for layer in layers if not layer or layer[-1].end <= mark.start), None)
        if free is None:
            layers.append([mark])
        else:
            free.append(mark)
    return layers


def _line(units: Sentence, marks: Sequence[Any], start: int, end: int) -> Html:
    def pieces() -> Iterator[str]:
        position = start
        yield "…" * (start > 0)
        for mark in marks:
            yield joined(units[position : max(position, mark.start)])
            words = joined(units[max(start, mark.start) : min(end, mark.end)]) or f"[{mark.start}:{mark.end}]"
            yield _mark_html(mark, words)
            position = mark.end
        yield joined(units[position:end])
        yield "…" * (end < len(units))

    gap = "" if isinstance(units, str) and units else " "
    return element("p", (part for piece in pieces() if piece for part in (piece, gap)), dir="auto")


def _mark_html(mark: Mark, words: str) -> Html:
    label = f"✓ {mark.type}" if mark.kind == "correct" else f"✗ {mark.type} · {KIND_LABELS[mark.kind]}"
    return element("mark", words, element("small", label), class_=mark.kind)
