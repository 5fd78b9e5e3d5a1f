"""Defines `Counts`: all that is needed to compute the scores, in a form that adds up across batches and processes."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import compress

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.messages import InputError, Setting, pluralize
from ner_schemes.options import POSITION, WORD, Options
from ner_schemes.scoring.flat_keys import select_keys
from ner_schemes.scoring.intervals import SentenceCounts, score_intervals, total_intervals
from ner_schemes.scoring.pairing import OUTCOMES
from ner_schemes.scoring.result import Result, add_coverage, build_result, flatten_result, total_row
from ner_schemes.scoring.schemes import STATES
from ner_schemes.scoring.type_checks import (
    ScoreRange,
    check_min_score_range,
    check_named_types,
    warn_about_unmatched_types,
)

NO_INPUT = "There is nothing to score. Pass predictions and references with at least one sentence."
# The shape is [state, 2]. A tally times this matrix gives the numbers of references and of predictions.
_CORPUS_OF_STATE = np.eye(2, dtype=np.int64).repeat(OUTCOMES, axis=0)


@dataclasses.dataclass(eq=False)
class Counts:
    """Holds what `count` found in one shard of the data.

    Add the counts of several shards with `+` or `sum`, and then call `scores`. Shards may hold different entity types,
    but must be counted with the same options. You can pickle counts to send them between processes of one release.
    """

    options: Options
    sentences: int
    unit: str | None  # tokens, characters or (for text-only entities) words; None if no score depends on it
    types: tuple[str, ...]  # sorted; some of them may have no entity
    tally: Array  # [type, state]: the number of entities
    by_sentence: SentenceCounts | None  # kept only for confidence intervals
    written_types: frozenset[str] = frozenset()  # the types before `type_map`; kept only if an option names types
    tokens: int | None = None  # None unless tags were compared with tags
    correct_tokens: int = 0
    extra_counts: dict[str, int] = dataclasses.field(default_factory=dict)  # such as "discarded", where they apply
    coverage: "Counts | None" = None  # counts of covered, partly covered and exposed references
    score_range: ScoreRange | None = None  # kept only with `min_score`

    def __repr__(self) -> str:
        return f"<Counts of {pluralize(self.sentences, 'sentence')} and {pluralize(len(self.types), 'type')}>"

    def __add__(self, other: "Counts | int") -> "Counts":
        if isinstance(other, Counts):
            return add_up([self, other])
        # `sum` starts by adding the first counts to 0.
        is_start_of_sum = isinstance(other, int) and other == 0
        return self if is_start_of_sum else NotImplemented

    __radd__ = __add__

    @property
    def resampled(self) -> str | None:
        """The independent unit of the confidence intervals: "sentence" or "document"."""
        return None if self.by_sentence is None else self.by_sentence.resampled(self.options.resample)

    @property
    def signature(self) -> str:
        """Every setting that affects a score, and the version, as one string."""
        if self.unit == WORD:
            return self.options.signature(resample=self.resampled, match="words")
        coverage_unit = None if self.coverage is None else self.coverage.unit
        return self.options.signature(
            resample=self.resampled,
            match=self.options.match,
            unit=self.unit,
            coverage_unit=None if coverage_unit == self.unit else coverage_unit,
        )

    def check(self, suggest_map: Callable[[], dict[str, str] | None] = lambda: None) -> None:
        """Raise an error or warn if scores from these counts would be misleading.

        These checks need all the data, so they do not run on single shards.

        Args:
            suggest_map: Returns the `type_map` to suggest. It is called only if a warning may need it.
        """
        if not self.sentences:
            raise InputError(NO_INPUT)
        check_min_score_range(self.score_range, self.options)
        check_named_types(self.written_types, self.options)
        references_per_type, predictions_per_type = (self.tally @ _CORPUS_OF_STATE).T.tolist()
        has_case_variants = len(set(map(str.casefold, self.types))) < len(self.types)
        has_type_without_references = 0 in references_per_type
        if has_type_without_references or has_case_variants:
            reference_types = list(compress(self.types, references_per_type))
            predicted_types = list(compress(self.types, predictions_per_type))
            warn_about_unmatched_types(reference_types, predicted_types, suggest_map(), self.options)

    def scores(self) -> Result:
        """Compute the metric's result for everything that was counted.

        Returns:
            The same dict that `score` returns.

        Raises:
            InputError: If nothing was counted, or an option does not fit the data, such as a misspelled entity type.
        """
        self.check()
        return self.unchecked_scores()

    def unchecked_scores(self) -> Result:
        """Compute the result without calling `check`."""
        options = self.options
        intervals = None if self.by_sentence is None else score_intervals(self.by_sentence, self.tally, options)
        accuracy = None if self.tokens is None else self.correct_tokens / max(self.tokens, 1)
        result = build_result(self.types, self.tally, accuracy, intervals, options.beta)
        if self.coverage is not None:
            add_coverage(result, self.coverage.unchecked_scores())
        result.update(self.extra_counts)
        if self.resampled:
            result["resample"] = self.resampled
        result["signature"] = self.signature
        if options.keys:
            return select_keys(result, self.types, options)
        return flatten_result(result) if options.flat else result

    def row(self, entity_type: str | None = None) -> Result:
        """Compute each scheme's scores and confidence intervals for one entity type, or for all types together.

        This is faster than `scores`, which computes a row for every type. The counts must have been made with
        `confidence_level`.
        """
        assert self.by_sentence is not None
        is_kept = np.array([entity_type in (None, name) for name in self.types], bool)
        tally = self.tally[is_kept]
        intervals = total_intervals(self.by_sentence, is_kept[self.by_sentence.type], tally, self.options)
        return total_row(tally, intervals[0], self.options.beta, has_averages=entity_type is None)


def add_up(parts: Sequence[Counts]) -> Counts:
    """Add the counts of several parts of the data, which must have been counted with the same options."""
    if len(parts) == 1:
        return parts[0]
    _check_same_options(parts)
    types = tuple(sorted({name for part in parts for name in part.types}))
    tally, by_sentence = _add_tallies(parts, types)
    extra_counts: Counter[str] = Counter()
    for part in parts:
        extra_counts.update(part.extra_counts)
    coverages = [part.coverage for part in parts if part.coverage is not None]
    return Counts(
        options=parts[0].options,
        sentences=sum(part.sentences for part in parts),
        unit=_common_unit(parts),
        types=types,
        tally=tally,
        by_sentence=by_sentence,
        written_types=frozenset().union(*(part.written_types for part in parts)),
        tokens=_add_tokens(parts),
        correct_tokens=sum(part.correct_tokens for part in parts),
        extra_counts=dict(extra_counts),
        coverage=add_up(coverages) if coverages else None,
        score_range=merge_score_ranges(part.score_range for part in parts),
    )


def merge_score_ranges(ranges: Iterable[ScoreRange | None]) -> ScoreRange | None:
    """Return the smallest range that contains all the given ranges, or None if no range is given."""
    ends = [end for score_range in ranges if score_range is not None for end in score_range]
    return (min(ends), max(ends)) if ends else None


def _check_same_options(parts: Sequence[Counts]) -> None:
    """Raise an error if the parts were counted with different options."""
    first, *others = dict.fromkeys(map(describe_options, dict.fromkeys(part.options for part in parts)))
    if others:
        raise InputError(
            f"Counts made with different options cannot be added: {first} and {others[0]}. "
            "Count every shard with the same options."
        )


def describe_options(options: Options) -> str:
    """Return, as one string, the options that must be equal in all parts of the data.

    The string is like a result's signature, but also has the options that change only the layout of the result.
    """
    match = POSITION if options.match == POSITION else None  # `_common_unit` checks for match="words"
    return options.signature(resample=options.resample, flat=options.flat, keys=options.keys, match=match)


def _add_tallies(parts: Sequence[Counts], types: tuple[str, ...]) -> tuple[Array, SentenceCounts | None]:
    """Add the parts' tallies, and concatenate their counts by sentence.

    Each part has its own list of types, so its type numbers are first converted to indexes into `types`.
    """
    number_of_type = {name: number for number, name in enumerate(types)}
    tally = np.zeros((len(types), STATES), np.int64)
    by_sentence = []
    for part in parts:
        new_numbers = np.array([number_of_type[name] for name in part.types], np.int32)
        tally[new_numbers] += part.tally
        if part.by_sentence is not None:
            by_sentence.append(dataclasses.replace(part.by_sentence, type=new_numbers[part.by_sentence.type]))
    return tally, SentenceCounts.concat(by_sentence) if by_sentence else None


def _add_tokens(parts: Sequence[Counts]) -> int | None:
    """Return the total number of tokens for `overall_accuracy`, or None if some part has spans and so no accuracy."""
    tokens = [part.tokens for part in parts if part.tokens is not None]
    has_spans = any(part.tokens is None and part.tally.any() for part in parts)
    return sum(tokens) if tokens and not has_spans else None


def _common_unit(parts: Sequence[Counts]) -> str | None:
    """Return the unit (tokens, characters or words) in which the parts compared their entities.

    Raise an error if the units differ. Parts whose counts would be the same in any unit are ignored.
    """
    with_entities = [part for part in parts if part.tally.any()]
    if not with_entities:
        return parts[0].unit
    units = {part.unit for part in with_entities if _depends_on_unit(part)}
    if any(part.unit == WORD for part in with_entities):
        if units - {WORD}:
            numbered = [(number, part) for number, part in enumerate(parts, 1) if part.tally.any()]
            by_text = next(number for number, part in numbered if part.unit == WORD)
            by_position = next(number for number, part in numbered if part.unit != WORD and _depends_on_unit(part))
            raise InputError(
                f"The counts of several parts of the data cannot be added, because part {by_text} compared entities "
                f"by their text and part {by_position} by position. Count every part with ",
                Setting("match", "words"),
                ".",
            )
        return WORD
    if len(units) > 1:
        raise InputError(
            f"Counts in different units ({', '.join(sorted(map(str, units)))}) cannot be added. Give every part ",
            Setting("unit"),
            ". Also give either texts to every part, or tokens to every part.",
        )
    return units.pop() if units else with_entities[0].unit


def _depends_on_unit(part: Counts) -> bool:
    """Tell whether a part's counts could change with the unit.

    Token mode and coverage count positions, so the unit always matters to them. Otherwise the unit matters only if
    there are both references and predictions to compare.
    """
    has_references_and_predictions = bool((part.tally.sum(axis=0) @ _CORPUS_OF_STATE).all())
    return part.options.mode == "token" or part.options.coverage or has_references_and_predictions
