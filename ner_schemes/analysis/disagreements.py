"""Where annotators differ, with none of them called wrong."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from math import isnan
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.lining_up import LinedUp
from ner_schemes.analysis.peers import ballot_of
from ner_schemes.analysis.wording import Identity, Sentence, entity_columns, item_columns
from ner_schemes.arrays import new_vocabulary
from ner_schemes.corpus.words import Finder
from ner_schemes.findings import Listing
from ner_schemes.options import Options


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
    numbers: Sequence[int] | None  # each one's among the items of all annotators; None if these are all


class Disagreements(Listing[Disagreement]):
    """In reading order, with the rows that overlap together."""

    def __init__(self, parts: Sequence[SharedItems], options: Options) -> None:
        rows: list[Disagreement] = []
        self.annotators = sorted({name for part in parts for name in part.names}, key=str)
        self.entities = 0  # how many distinct ones were given, disputed or not
        self._items: dict[int, tuple[LinedUp, int]] = {}
        for part in parts:
            rows += self._rows_of(part, options)
        rows.sort(key=lambda row: (row.sentence, row.group))
        groups = new_vocabulary()
        numbered = (row._replace(group=groups[row.sentence, row.group]) for row in rows)
        note = f"{len(rows):,} disagreements among {self.entities:,} entities."
        super().__init__("Disagreements", Disagreement, numbered, note)

    def __repr__(self) -> str:
        return f"<{self.note.removesuffix('.')}>"

    def words(self, sentence: int) -> Sentence:
        """The text or the tokens of a row's sentence, whichever its offsets count. Empty where they are not known."""
        lined_up, index = self._items[sentence]
        return "" if lined_up.sentences is None else lined_up.sentences[index]

    def _rows_of(self, part: SharedItems, options: Options) -> Iterator[Disagreement]:
        names, lined_up, numbers = part
        entities, given = ballot_of(lined_up, options)
        self.entities += len(given)
        disputed = {entity: rows for entity, rows in given.items() if len(rows) < len(names)}
        firsts = np.array([rows[0] for rows in disputed.values()], np.int64)
        sides = entities.side_numbers().tolist()
        scores = lined_up.scores_of(entities, np.arange(len(sides))).tolist()
        groups = [group for _, own in groupby(disputed, lambda each: each.sentence) for group in _groups(list(own))]
        what = zip(*entity_columns(lined_up, entities, firsts))
        where = zip(*item_columns(lined_up.corpora, entities.sentences(firsts)))
        in_order = sorted(names, key=str)
        for (entity, rows), group, own, item in zip(disputed.items(), groups, what, where):
            sentence = entity.sentence if numbers is None else numbers[entity.sentence]
            self._items[sentence] = lined_up, entity.sentence
            givers = {names[sides[row]] for row in rows}
            given_by = tuple(name for name in in_order if name in givers)
            not_given_by = tuple(name for name in in_order if name not in givers)
            known = [scores[row] for row in rows if not isnan(scores[row])]
            score = fmean(known) if known else None
            yield Disagreement._make((sentence, group, *own, given_by, not_given_by, *item, score))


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
