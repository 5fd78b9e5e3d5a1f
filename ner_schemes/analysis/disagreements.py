"""Where annotators differ, with none of them called wrong."""

from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.lining_up import LinedUp
from ner_schemes.analysis.peers import ballot_of
from ner_schemes.analysis.wording import Identity, Sentence, described, score_column
from ner_schemes.arrays import new_vocabulary
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.words import Finder
from ner_schemes.findings import Listing


class Disagreement(NamedTuple):
    """An entity that some annotators of its item gave, and others did not."""

    sentence: int
    group: int  # the same for rows that overlap, directly or through others
    type: str
    start: int | None
    end: int | None
    text: str | None
    given_by: tuple[str, ...]
    not_given_by: tuple[str, ...]
    id: Any
    document: Any
    file: str | None
    line: int | None
    score: float | None  # the mean of those that were given


class SharedItems(NamedTuple):
    """The items that the same annotators did."""

    names: tuple[str, ...]
    lined_up: LinedUp
    entities: EntityTable  # as they are scored
    numbers: Sequence[int]  # each item's among those of all annotators


class Disagreements(Listing[Disagreement]):
    """In reading order, with the rows that overlap together."""

    def __init__(self, parts: Sequence[SharedItems]) -> None:
        self.annotators = sorted({name for part in parts for name in part.names}, key=str)
        self.entities = 0  # how many distinct ones were given, disputed or not
        self._parts = parts
        rows = sorted((row for part in parts for row in self._rows_of(part)), key=lambda row: (row.sentence, row.group))
        groups = new_vocabulary()
        numbered = (row._replace(group=groups[row.sentence, row.group]) for row in rows)
        note = f"{len(rows):,} disagreements among {self.entities:,} entities."
        super().__init__("Disagreements", Disagreement, numbered, note)

    def __repr__(self) -> str:
        return f"<{self.note.removesuffix('.')}>"

    def words(self, sentence: int) -> Sentence:
        """The text or the tokens of a row's sentence, whichever its offsets count. Empty where they are not known."""
        part = next(part for part in self._parts if sentence in part.numbers)
        return "" if part.lined_up.sentences is None else part.lined_up.sentences[part.numbers.index(sentence)]

    def _rows_of(self, part: SharedItems) -> list[Disagreement]:
        names, lined_up, entities, numbers = part
        given = ballot_of(lined_up, entities)
        self.entities += len(given)
        disputed = {entity: rows for entity, rows in given.items() if len(rows) < len(names)}
        sides, in_order = entities.side_numbers().tolist(), sorted(names, key=str)
        scores = score_column(lined_up, entities, np.arange(len(sides)))
        givers = [{names[sides[row]] for row in rows} for rows in disputed.values()]
        known = [[score for row in rows if (score := scores[row]) is not None] for rows in disputed.values()]
        return described(
            Disagreement,
            lined_up,
            entities,
            np.array([rows[0] for rows in disputed.values()], np.int64),
            sentence=[numbers[entity.sentence] for entity in disputed],
            group=[group for _, own in groupby(disputed, lambda each: each.sentence) for group in _groups(list(own))],
            given_by=[tuple(name for name in in_order if name in own) for own in givers],
            not_given_by=[tuple(name for name in in_order if name not in own) for own in givers],
            score=[fmean(own) if own else None for own in known],
        )


def _groups(entities: Sequence[Identity]) -> list[int]:
    """For a sentence's sorted entities: a number that overlapping ones share. Mentions overlap if one holds another."""
    holders = {entity.words: {entity.words} for entity in entities if entity.words}
    finder = Finder(holders)
    for outer in holders:
        for inner in finder.find(outer):
            if holders[inner] is not holders[outer]:
                merged = holders[inner] | holders[outer]
                holders.update(dict.fromkeys(merged, merged))
    names: list[object] = []
    opening, reach = 0, 0
    for entity in entities:
        if entity.start >= reach:
            opening += 1
        reach = max(reach, entity.end)
        names.append(min(holders[entity.words]) if entity.words else opening)
    return list(map(new_vocabulary().__getitem__, names))
