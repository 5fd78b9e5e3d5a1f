"""Which stretches of the text to show, and where in its file each stands."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from ner_schemes.analysis.mistakes import ErrorAnalysis, Mistakes
from ner_schemes.analysis.wording import Sentence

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
        size = _CHARACTERS if words and isinstance(words, str) else _TOKENS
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


def passages(analysis: ErrorAnalysis, mistakes: Mistakes, with_correct: bool = False) -> list[Passage]:
    """Where the mistakes are, in reading order, followed on request by the sentences that have none."""
    cutter, found = Cutter(analysis), []
    for sentence, rows in groupby(mistakes.rows, lambda row: row.sentence):
        # An entity with no place in the text is shown with the sentence's opening.
        starts = ((row.prediction_start if row.reference_type is None else row.reference_start) or 0 for row in rows)
        found += cutter.around(sentence, sorted(starts))
    if with_correct:
        wrong = {row.sentence for row in analysis.rows}
        found += [Passage(sentence) for sentence in range(analysis.sentences) if sentence not in wrong]
    return found


def heading_of(analysis: ErrorAnalysis, passage: Passage, words: Sentence) -> str:
    """Counts from 1, and names the references' file and line where they came from one."""
    sentence, start, _ = passage
    heading = f"Sentence {sentence + 1:,}"
    if start and isinstance(words, str) and (breaks := words.count("\n", 0, start)):
        heading += f", from line {breaks + 1:,} of its text"
    elif start:
        heading += (
            f", from {'position' if not words else 'character' if isinstance(words, str) else 'token'} {start + 1:,}"
        )
    sides = analysis.evaluation.lined_up.sides
    if sides is None or (origin := sides.references.origin) is None:
        return heading
    lines = origin.layers.lines if origin.layers else None if sides.references.tags is None else origin.part_numbers
    if start and lines is not None and not isinstance(words, str) and lines.lengths[sentence] == len(words):
        return f"{heading} · {origin.place(None)}, {origin.counted} {lines[sentence][start]}"
    return f"{heading} · {origin.place(sentence)}"


def _word_edge(words: Sentence, position: int, step: int) -> int:
    if isinstance(words, str) and words:
        for edge in range(position, position + step * _LONGEST_WORD, step):
            if not 0 < edge < len(words) or words[edge - 1].isspace():
                return edge
    return position
