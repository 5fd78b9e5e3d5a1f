"""Stretches of the text with their entities highlighted, reference above prediction."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.analysis.annotators import Disagreement, Disagreements
from ner_schemes.analysis.entity_rows import Sentence, item_columns, joined
from ner_schemes.analysis.error_analysis import ErrorAnalysis, Mark, Mistakes
from ner_schemes.messages import REFERENCES
from ner_schemes.render.markup import Html, element, fragment
from ner_schemes.render.summaries import KIND_LABELS

_SENTENCE = attrgetter("sentence")
# The fault is the prediction's, so a reference says what became of it.
_REFERENCE_LABELS = KIND_LABELS | {
    "wrong_type": "found as another type",
    "too_short": "found in part",
    "too_long": "found with more",
    "shifted": "found shifted",
    "both": "found with another type and span",
}
_MAX_MARKS = 200  # on one side of one passage
_DIRECTION_MARKS = {"ltr": "\u200e", "rtl": "\u200f"}
_TOKENS, _CHARACTERS = 80, 500  # a longer sentence is shown as passages of about this size
_LONGEST_WORD = 100  # characters; a longer run with no space is a script that writes none


class Passage(NamedTuple):
    sentence: int
    start: int = 0
    end: int | None = None  # None for a sentence's opening, which is usually all of it


class Cutter:
    """Cuts sentences where no word and no entity of either side is split."""

    def __init__(self, analysis: ErrorAnalysis) -> None:
        self._analysis, entities = analysis, analysis.evaluation.entities
        rows = entities.is_placed().nonzero()[0]
        rows = rows[entities.start[rows].argsort()]
        self._offsets, self._starts = entities.offsets, entities.start[rows]
        self._reach = np.maximum.accumulate(entities.end[rows])  # of each entity and all that start before it
        if analysis.evaluation.options.mode == "token":  # neighbouring positions are shown as one highlight
            self._reach += 1

    def around(self, sentence: int, positions: list[int]) -> list[Passage]:
        """Passages that share no word and hold all the positions, which are sorted."""
        words = self._analysis.words(sentence)
        size = _size_of_passages(words)
        length = len(words) or int(self._offsets[sentence + 1] - self._offsets[sentence])
        if length <= size:
            return [Passage(sentence, 0, max(length, 1))]
        found, end = [], 0
        for position in positions:
            if position >= end:
                start = self._cut(sentence, words, position - size // 4, end, -1)
                end = self._cut(sentence, words, max(start + size, position + size // 4), length, 1)
                found.append(Passage(sentence, start, end))
        return found

    def _cut(self, sentence: int, words: Sentence, position: int, limit: int, step: int) -> int:
        """The first free place from a position up to a limit, going forwards (1) or backwards (-1)."""
        shift = int(self._offsets[sentence])
        while (limit - position) * step > 0:
            position = _word_edge(words, position, step)
            before = int(self._starts.searchsorted(position + shift))
            if not before or self._reach[before - 1] <= position + shift:
                break
            covering = self._starts[self._reach.searchsorted(position + shift, "right")]
            position = int(self._reach[before - 1] if step > 0 else covering) - shift
        return min(position, limit) if step > 0 else max(position, limit)


def passages(analysis: ErrorAnalysis, mistakes: Mistakes, with_correct: bool = False) -> Iterator[Passage]:
    """Where the mistakes are, in reading order, followed on request by the sentences that have none."""
    cutter = Cutter(analysis)
    for sentence, rows in groupby(sorted(mistakes, key=_SENTENCE), _SENTENCE):
        # An entity with no place in the text is shown with the sentence's opening.
        starts = ((row.prediction_start if row.reference_type is None else row.reference_start) or 0 for row in rows)
        yield from cutter.around(sentence, sorted(starts))
    if with_correct:
        wrong = {row.sentence for row in analysis}
        yield from (Passage(sentence) for sentence in range(analysis.sentences) if sentence not in wrong)


def heading_of(analysis: ErrorAnalysis, passage: Passage, words: Sentence, key: object) -> str:
    """Gives the id or counts from 1, and names the references' file and line where they came from one."""
    sentence, start, _ = passage
    sides = analysis.evaluation.alignment.sides
    # Tags come in sentences, while spans and mentions may be those of a whole document.
    is_sentence = sides is None or sides.references.tags is not None or sides.references.layers is not None
    heading = f"{'Sentence' if is_sentence else 'Item'} {sentence + 1:,}" if key is None else f"Item {key}"
    if start and isinstance(words, str) and (breaks := words.count("\n", 0, start)):
        heading += f", from line {breaks + 1:,} of its text"
    elif start:
        heading += (
            f", from {'position' if not words else 'character' if isinstance(words, str) else 'token'} {start + 1:,}"
        )
    if sides is None or (origin := sides.references.origin) is None:
        return heading
    references = sides.references
    lines = references.layers.lines if references.layers else references.tags and references.part_lines
    if start and lines is not None and not isinstance(words, str) and lines.lengths[sentence] == len(words):
        return f"{heading} · {origin.name}, {origin.counted} {lines[sentence][start]}"
    return f"{heading} · {references.place(REFERENCES, sentence)}"


def _word_edge(words: Sentence, position: int, step: int) -> int:
    if isinstance(words, str) and words:
        for edge in range(position, position + step * _LONGEST_WORD, step):
            if not 0 < edge < len(words) or words[edge - 1].isspace():
                return edge
    return position


def passages_html(analysis: ErrorAnalysis, shown: Sequence[Passage]) -> Html:
    cutter = Cutter(analysis)
    cut = [cutter.around(each.sentence, [0])[0] if each.end is None else each for each in shown]
    sentences, starts, ends = np.array(cut, np.int64).reshape(-1, 3).T
    ids = item_columns(analysis.evaluation.alignment.corpora, sentences)[0]
    marks = zip(*(analysis.marks(sentences, starts, ends, side) for side in (0, 1)))
    return fragment(_passage_html(analysis, *each) for each in zip(cut, ids, marks))


def _passage_html(analysis: ErrorAnalysis, passage: Passage, key: object, sides: Sequence[list[Mark]]) -> Html:
    words, start, end = analysis.words(passage.sentence), passage.start, passage.end or 0
    direction = _direction(joined(words[start:end]), "ltr")
    unplaced = "Not in the text: " if analysis.evaluation.entities.wordings is None else ""
    rows = []
    for (side, labels), marks in zip((("Reference", _REFERENCE_LABELS), ("Prediction", KIND_LABELS)), sides):
        placed = sorted((mark for mark in marks if mark.start is not None), key=_outermost_first)
        if analysis.evaluation.options.mode == "token":
            placed = sorted(_runs(placed, words), key=_outermost_first)
        lost = [mark for mark in marks if mark.start is None]
        line = _Line(words, labels, direction)
        content = [
            line.with_marks(placed[:_MAX_MARKS], start, end),
            line.listing("Also: " if words else "", line.left_over),
            line.listing(unplaced, lost[:_MAX_MARKS]),
        ]
        if more := len(placed[_MAX_MARKS:]) + len(lost[_MAX_MARKS:]):
            content.append(element("p", f"and {more:,} more"))
        rows += [element("dt", side), element("dd", content)]
    return element("article", element("h3", heading_of(analysis, passage, words, key)), element("dl", rows))


def _outermost_first(mark: Any) -> tuple[int, int]:
    return mark.start, -mark.end


def _runs(marks: Sequence[Any], words: Sentence) -> list[Mark]:
    """Token mode scores each position. Neighbours of one type and kind share a highlight, and so a label."""
    runs: dict[tuple[str, str], list[Any]] = {}
    for mark in marks:
        own = runs.setdefault((mark.type, mark.kind), [])
        if own and (own[-1].end >= mark.start or joined(words[own[-1].end : mark.start]).isspace()):
            own[-1] = own[-1]._replace(end=mark.end, words=None)
        else:
            own.append(mark)
    return [mark for own in runs.values() for mark in own]


class _Line:
    """One side of a passage. Its words are written once, with inner entities inside the outer ones."""

    def __init__(self, words: Sentence, labels: dict[str, str], direction: str) -> None:
        self._words, self._labels, self._direction = words, labels, direction
        self._gap = "" if isinstance(words, str) else " "
        self.left_over: list[Mark] = []  # those that cross another, have gaps, or lie in unknown words

    def with_marks(self, marks: Sequence[Mark], start: int, end: int) -> Html:
        """The marks come outermost first."""
        if not self._words:
            self.left_over += marks
            return Html()
        opening, closing = "… " if start > 0 else "", " …" if end < len(self._words) else ""
        parts = [opening, self._stretch(list(reversed(marks)), start, end), closing]
        return element("p", parts, dir=self._direction)

    def listing(self, lead: str, marks: Sequence[Mark]) -> Html:
        listed = [fragment(self._highlight(mark, self._own_words(mark), self._own_words(mark)), " ") for mark in marks]
        return element("p", element("small", lead), listed) if marks else Html()

    def _stretch(self, waiting: list[Any], position: int, end: int) -> Html:
        """Takes the marks that start in the stretch off the end of `waiting`."""
        parts: list[str] = []
        while waiting and waiting[-1].start < end:
            mark = waiting.pop()
            text = joined(self._words[mark.start : mark.end])
            if mark.end > end or mark.has_gaps:
                self.left_over.append(mark)
                continue
            inside = self._stretch(waiting, mark.start, mark.end)
            parts += [joined(self._words[position : mark.start]), self._highlight(mark, inside, text)]
            position = mark.end
        parts.append(joined(self._words[position:end]))
        return Html(self._gap.join(fragment(part) for part in parts if part))

    def _own_words(self, mark: Mark) -> str:
        if mark.words or mark.start is None:
            return mark.words or ""
        return joined(self._words[mark.start : mark.end]) or f"[{mark.start}:{mark.end}]"

    def _highlight(self, mark: Mark, content: str, text: str) -> Html:
        label = f"✓ {mark.type}" if mark.kind == "correct" else mark.type
        if mark.kind in self._labels:
            label = f"✗ {mark.type} · {self._labels[mark.kind]}"
        style = f"{mark.kind} made-up" if mark.is_made_up else mark.kind
        if mark.is_made_up:
            label += " · made up"
        direction = _direction(text, self._direction)
        # An isolated highlight has no direction for its neighbours, so "New <York>" would swap amid Hebrew.
        edge = "" if direction == self._direction else _DIRECTION_MARKS[direction]
        return fragment(edge, element("mark", content, element("small", label), class_=style, dir=direction), edge)


def _direction(text: str, otherwise: str) -> str:
    """That of most letters. A browser goes by the first, which in "@user" and then Arabic is the wrong one."""
    if text.isascii() and otherwise == "ltr":
        return otherwise
    classes = Counter(map(unicodedata.bidirectional, text))
    lead = classes["R"] + classes["AL"] - classes["L"]
    return "rtl" if lead > 0 else "ltr" if lead < 0 else otherwise


def disputes(found: Disagreements) -> Iterator[list[Disagreement]]:
    """The rows of each sentence or, in a long item, those that overlap."""
    for sentence, rows in groupby(found, _SENTENCE):
        words = found.words(sentence)
        if len(words) <= _size_of_passages(words):
            yield list(rows)
        else:
            yield from (list(group) for _, group in groupby(rows, attrgetter("group")))


def dispute_html(found: Disagreements, rows: Sequence[Disagreement]) -> Html:
    """The passage once for each annotator, with what that one gave."""
    first, words = rows[0], found.words(rows[0].sentence)
    size, start, end = _size_of_passages(words), 0, len(words)
    if end > size:
        bounds = [edge for row in rows for edge in (row.start, row.end) if edge is not None] or [0]
        start = max(0, _word_edge(words, min(bounds) - size // 4, -1))
        end = min(end, _word_edge(words, max(bounds) + size // 4, 1))
    direction, lines = _direction(joined(words[start:end]), "ltr"), []
    for name in sorted({*first.given_by, *first.not_given_by}):
        own = [row for row in rows if name in row.given_by][:_MAX_MARKS]
        marks = [Mark(row.start, row.end, row.type, "disputed", row.text, " … " in (row.text or "")) for row in own]
        line = _Line(words, {}, direction)
        text = line.with_marks(
            sorted((mark for mark in marks if mark.start is not None), key=_outermost_first), start, end
        )
        listed = line.listing("", [*line.left_over, *(mark for mark in marks if mark.start is None)])
        lines += [element("dt", name), element("dd", text, listed)]
    heading = f"Item {first.sentence + 1:,}" if first.id is None else f"Item {first.id}"
    place = f" · {first.file}, line {first.line}" if first.file and first.line else ""
    return element("article", element("h3", heading, place), element("dl", lines), class_="dispute")


def _size_of_passages(words: Sentence) -> int:
    return _CHARACTERS if words and isinstance(words, str) else _TOKENS
