"""Lists the entities that some annotators of an item gave and others did not."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.analysis.annotator_groups import AnnotatorGroup
from ner_schemes.analysis.entity_rows import ItemContent, describe_entities, nan_to_none, number_entities
from ner_schemes.arrays import Array, lengths_of, owners_of, ranks_within
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.messages import pluralize
from ner_schemes.result_types import Listing
from ner_schemes.scoring.overlaps import overlaps_among


class Disagreement(NamedTuple):
    """Describes an entity that some annotators of its item gave, and others did not.

    Attributes:
        sentence: The index of the item, counted from 0.
        group: A number that is the same for rows that overlap, directly or through other rows.
        type: The entity's type.
        start: The entity's first position, or None if it has no position.
        end: The position after its last one.
        text: Its text, or None if that is not known.
        given_by: The annotators who gave the entity.
        not_given_by: The annotators who did the item but did not give the entity.
        id: The item's id. Like the next three fields, it is None if it is not known.
        document: The document that the item belongs to.
        file: The file that the item was read from.
        line: The line on which the item starts.
        score: The mean of the confidence scores that the annotators gave the entity, if any did.
        context: The text around the entity, or None if the item's text is not known.
    """

    sentence: int
    group: int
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
    score: float | None
    context: str | None


class Disagreements(Listing[Disagreement]):
    """Lists disagreements in reading order, with the rows that overlap next to each other.

    Attributes:
        annotators: The names of all annotators.
        entities: The number of distinct entities that were given, whether or not they are disputed.
        failures: Each annotator's counts of failed predictions.
        mode: "span", or "token" if each row is about a single token or character.
    """

    def __init__(self, rows: list[Disagreement], finder: "DisagreementFinder") -> None:
        self._annotator_groups = finder.annotator_groups
        self.annotators = sorted(finder.failures, key=str)
        self.entities = finder.entity_count
        self.failures = finder.failures
        self.mode = finder.annotator_groups[0].options.mode
        among = pluralize(self.entities, "entity", "entities")
        note = f"{pluralize(finder.row_count, 'disagreement')} among {among}."
        super().__init__("Disagreements", Disagreement, rows, note)

    def __repr__(self) -> str:
        return f"<{self.note.removesuffix('.')}>"

    def item_content(self, sentence: int) -> ItemContent:
        """Return an item's text or its tokens, whichever the offsets count. It is "" if they are not known."""
        for group in self._annotator_groups:
            index = int(group.item_numbers.searchsorted(sentence))
            is_in_group = index < len(group.item_numbers) and group.item_numbers[index] == sentence
            if is_in_group and group.alignment.sentences is not None:
                return group.alignment.sentences[index]  # type: ignore[no-any-return]
        return ""


class DisagreementFinder:
    """Finds all disagreements as compact arrays, and turns them into rows all at once or piece by piece."""

    def __init__(self, groups: Sequence[AnnotatorGroup], failures: Mapping[str, Mapping[str, int]]) -> None:
        self.annotator_groups = groups
        self.failures = failures
        self._disputes = list(map(_find_disputes, groups))
        self.entity_count = sum(disputes.entity_count for disputes in self._disputes)

        # The next four arrays have a value for each disagreement, in the order of the final list.
        items = np.concatenate([disputes.items for disputes in self._disputes])
        order = items.argsort(kind="stable")
        sizes = lengths_of([disputes.rows for disputes in self._disputes])
        starts_overlap_group = np.concatenate([disputes.starts_overlap_group for disputes in self._disputes])
        self._item = items[order]
        self._annotator_group = owners_of(sizes)[order]
        self._index_in_disputes = ranks_within(sizes)[order]
        self._overlap_group = starts_overlap_group[order].cumsum() - 1
        self.row_count = len(items)

    def list_all(self) -> Disagreements:
        return self._make_list(slice(None))

    def list_in_pieces(self, rows_at_once: int) -> Iterator[Disagreements]:
        """Yield the disagreements in lists of about `rows_at_once` rows. Yield one empty list if there are none."""
        # Each piece's start is moved back to the first row of its item, so that no item is split.
        starts = np.unique(self._item.searchsorted(self._item[::rows_at_once])).tolist() or [0]
        for start, end in pairwise([*starts, self.row_count]):
            yield self._make_list(slice(start, end))

    def _make_list(self, piece: slice) -> Disagreements:
        """Make the rows for one slice of the final list, in reading order."""
        rows = []
        for number in np.unique(self._annotator_group[piece]).tolist():
            is_in_group = self._annotator_group[piece] == number
            chosen, overlap_group = self._index_in_disputes[piece][is_in_group], self._overlap_group[piece][is_in_group]
            rows += _make_rows(self.annotator_groups[number], self._disputes[number], chosen, overlap_group)
        if len(self.annotator_groups) > 1:
            rows.sort(key=attrgetter("sentence"))
        return Disagreements(rows, self)


class _Disputes(NamedTuple):
    """Holds the disputed entities of one group of annotators. Each array has a value for each of those entities."""

    rows: Array  # the row of the first annotator who gave the entity, in the group's entity table
    items: Array  # the item's number among the items of all annotators
    is_given_by: Array  # [entity, annotator]
    scores: Array  # the mean score, or NaN
    starts_overlap_group: Array  # whether the entity is the first of a group of overlapping entities
    entity_count: int  # of all distinct entities, disputed or not


def _find_disputes(group: AnnotatorGroup) -> _Disputes:
    """Find the entities that some annotators of a group gave and others did not.

    The entities are in reading order, except that entities that overlap are next to each other.
    """
    entities = group.entities
    numbers = number_entities(group.alignment, entities)  # identical entities of different annotators share a number
    _, first_rows = np.unique(numbers, return_index=True)
    is_given_by = np.zeros((len(first_rows), len(group.names)), bool)  # [distinct entity, annotator]
    is_given_by[numbers, entities.corpus_numbers()] = True

    disputed = np.flatnonzero(~is_given_by.all(axis=1))
    first_of_overlap_group = _first_of_overlap_groups(entities, first_rows[disputed])
    order = first_of_overlap_group.argsort(kind="stable")
    disputed = disputed[order]

    scores = group.alignment.scores_of(entities, np.arange(len(numbers)))
    with np.errstate(invalid="ignore"):  # an entity with no score gets 0 / 0, which is NaN
        mean_scores = np.bincount(numbers, np.nan_to_num(scores)) / np.bincount(numbers, ~np.isnan(scores))
    rows = first_rows[disputed]
    return _Disputes(
        rows=rows,
        items=group.item_numbers[entities.sentences(rows)],
        is_given_by=is_given_by[disputed],
        scores=mean_scores[disputed],
        starts_overlap_group=first_of_overlap_group[order] == order,
        entity_count=len(first_rows),
    )


def _first_of_overlap_groups(entities: EntityTable, rows: Array) -> Array:
    """Return, for each of the rows, the index of the first row that it overlaps, directly or through other rows.

    If only the first and the third of three rows overlap, the result is 0, 1, 0.
    """
    if not len(rows):
        return rows
    # `overlaps_among` groups references with predictions, so the rows are passed twice, once in each role.
    by_start = rows[entities.start[rows].argsort(kind="stable")]
    overlaps = overlaps_among(entities, np.append(by_start, by_start), len(rows))
    group_of_row = np.empty(len(entities.start), np.int64)
    group_of_row[overlaps.rows[: len(rows)]] = owners_of(np.diff(overlaps.group_starts[0]))
    _, first_of_group, group = np.unique(group_of_row[rows], return_index=True, return_inverse=True)
    return first_of_group.take(group)


def _make_rows(group: AnnotatorGroup, disputes: _Disputes, chosen: Array, overlap_group: Array) -> list[Disagreement]:
    """Make the rows for the chosen disputes of one group of annotators."""
    # Few combinations of annotators occur, so the names for each combination are looked up only once. To serve as a
    # dict key, a row such as [True, False, True] is viewed as the bytes 1, 0, 1.
    combinations = disputes.is_given_by[chosen].view(f"V{len(group.names)}").ravel().tolist()
    given_by = {key: tuple(sorted(compress(group.names, key), key=str)) for key in set(combinations)}
    not_given_by = {key: tuple(sorted(set(group.names) - set(names), key=str)) for key, names in given_by.items()}
    return describe_entities(
        Disagreement,
        group.alignment,
        group.entities,
        disputes.rows[chosen],
        sentence=disputes.items[chosen].tolist(),
        group=overlap_group.tolist(),
        given_by=map(given_by.__getitem__, combinations),
        not_given_by=map(not_given_by.__getitem__, combinations),
        score=nan_to_none(disputes.scores[chosen]),
    )
