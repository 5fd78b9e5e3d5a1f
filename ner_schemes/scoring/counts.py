"""Counts that add up across batches, shards and processes."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import POSITION, WORD, Options
from ner_schemes.scoring.intervals import SentenceCounts, score_intervals, total_intervals
from ner_schemes.scoring.pairing import OUTCOMES
from ner_schemes.scoring.result import Result, add_coverage, build_result, flattened, total_row
from ner_schemes.scoring.schemes import STATES
from ner_schemes.scoring.type_checks import check_named_types, notice_unmatched_types

NO_INPUT = "There is nothing to score. Pass predictions and references with at least one sentence."
_SIDE_OF_STATE = np.eye(2, dtype=np.int64).repeat(OUTCOMES, axis=0)  # [state, side]


@dataclasses.dataclass(eq=False)
class Counts:
    """What `count` returns. Add the counts of shards with `+` or `sum`, then call `scores`."""

    options: Options
    sentences: int
    unit: str | None  # what was compared, where that affects a score
    types: tuple[str, ...]  # sorted; some may not occur
    tally: Array  # [type, state]
    by_sentence: SentenceCounts | None  # kept only for intervals
    written_types: frozenset[str] = frozenset()  # those that occur before `type_map` and `entity_types`, if given
    tokens: int | None = None  # None unless tags faced tags
    correct_tokens: int = 0
    extra_counts: dict[str, int] = dataclasses.field(default_factory=dict)  # such as discarded, where they apply
    coverage: "Counts | None" = None  # of the references alone, in the states that stand for their coverage

    def __repr__(self) -> str:
        return f"<Counts of {self.sentences:,} sentences and {len(self.types):,} types>"

    def __add__(self, other: "Counts | int") -> "Counts":
        if isinstance(other, Counts):
            return add_up([self, other])
        return self if isinstance(other, int) and other == 0 else NotImplemented

    __radd__ = __add__

    @property
    def resampled(self) -> str | None:
        """What the intervals take to be independent: "sentence" or "document"."""
        return None if self.by_sentence is None else self.by_sentence.resampled(self.options.resample)

    @property
    def signature(self) -> str:
        if self.unit == WORD:
            return self.options.signature(resample=self.resampled, match="words")
        unit_of_coverage = self.coverage and self.coverage.unit
        return self.options.signature(
            resample=self.resampled,
            match=self.options.match,
            unit=self.unit,
            coverage_unit=None if unit_of_coverage == self.unit else unit_of_coverage,
        )

    def check(self, suggest_map: Callable[[], dict[str, str] | None] = lambda: None) -> None:
        """Refuses or warns of what would make any figure from these counts misleading."""
        if not self.sentences:
            raise InputError(NO_INPUT)
        check_named_types(self.written_types, self.options)
        expected, predicted = (self.tally @ _SIDE_OF_STATE).T.tolist()
        if 0 in expected or len(set(map(str.casefold, self.types))) < len(self.types):
            names = list(compress(self.types, expected)), list(compress(self.types, predicted))
            notice_unmatched_types(*names, suggest_map())

    def scores(self) -> Result:
        """The metric's result for everything counted.

        Raises:
            InputError: if nothing was counted, or a type named in the options is a slip for one that occurs.
        """
        self.check()
        return self.unchecked_scores()

    def unchecked_scores(self) -> Result:
        options = self.options
        intervals = None if self.by_sentence is None else score_intervals(self.by_sentence, self.tally, options)
        accuracy = None if self.tokens is None else self.correct_tokens / (self.tokens or 1)
        result = build_result(self.types, self.tally, accuracy, intervals, options.beta)
        if self.coverage is not None:
            add_coverage(result, self.coverage.unchecked_scores())
        result.update(self.extra_counts)
        if self.resampled:
            result["resample"] = self.resampled
        result["signature"] = self.signature
        return flattened(result) if options.flat else result

    def row(self, entity_type: str | None = None) -> Result:
        """Each scheme's scores for the total or for one type, without the work for all the other types."""
        assert self.by_sentence is not None
        is_kept = np.array([entity_type in (None, name) for name in self.types], bool)
        tally, entities = self.tally[is_kept], self.by_sentence
        intervals = total_intervals(entities, is_kept[entities.type], tally, self.options)
        return total_row(tally, intervals[0], self.options.beta, has_averages=entity_type is None)


def add_up(parts: Sequence[Counts]) -> Counts:
    if len(parts) == 1:
        return parts[0]
    options = parts[0].options
    for part in parts:
        if _settings(part.options) != _settings(options):
            described = f"{_settings(options)} and {_settings(part.options)}"
            raise InputError(f"Counts made with different options cannot be added: {described}.")
    filled = [part for part in parts if part.tally.any()] or parts[:1]
    tokens = [part.tokens for part in parts if part.tokens is not None]
    types = tuple(sorted({name for part in parts for name in part.types}))
    numbers = {name: number for number, name in enumerate(types)}
    tally = np.zeros((len(types), STATES), np.int64)
    by_sentence = []
    extra_counts: Counter[str] = Counter()
    for part in parts:
        extra_counts.update(part.extra_counts)
        renumbered = np.array([numbers[name] for name in part.types], np.int32)
        tally[renumbered] += part.tally
        if part.by_sentence is not None:
            by_sentence.append(dataclasses.replace(part.by_sentence, type=renumbered[part.by_sentence.type]))
    return Counts(
        options,
        sum(part.sentences for part in parts),
        _common_unit(filled),
        types,
        tally,
        SentenceCounts.joined(by_sentence) if by_sentence else None,
        frozenset().union(*(part.written_types for part in parts)),
        sum(tokens) if tokens and all(part.tokens is not None for part in filled if part.tally.any()) else None,
        sum(part.correct_tokens for part in parts),
        dict(extra_counts),
        add_up([part.coverage for part in parts if part.coverage]) if parts[0].coverage else None,
    )


def _settings(options: Options) -> str:
    return options.signature(resample=options.resample, flat=options.flat, placed=options.match == POSITION or None)


def _common_unit(parts: Sequence[Counts]) -> str | None:
    """Where one side has no entity, whole entities give the same counts however they would be compared."""
    units = {part.unit for part in parts}
    telling = {
        part.unit
        for part in parts
        if part.options.mode == "token" or part.options.coverage or (part.tally.sum(axis=0) @ _SIDE_OF_STATE).all()
    }
    if len(telling) > 1 or (WORD in units and telling - {WORD}):
        if WORD in units:
            problem = "Some parts compared words, and others positions, so their counts cannot be added. Give all "
            raise InputError(problem, Setting("match", "words"), ".")
        problem = (
            f"Counts in different units ({', '.join(sorted(map(str, telling)))}) cannot be added. Give every part "
        )
        raise InputError(problem, Setting("unit"), " and the same kind of words.")
    return WORD if WORD in units else telling.pop() if telling else parts[0].unit
