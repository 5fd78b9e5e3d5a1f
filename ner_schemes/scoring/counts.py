"""Counts that add up across batches, shards and processes."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.scoring.intervals import SentenceCounts, score_intervals
from ner_schemes.scoring.options import Options
from ner_schemes.scoring.result import Result, build_result, check_types, flattened
from ner_schemes.scoring.schemes import STATES

NO_INPUT = "There is nothing to score. Pass predictions and references with at least one sentence."


@dataclasses.dataclass(eq=False)
class Counts:
    """What `count` returns. Add the counts of shards with `+` or `sum`, then call `scores`."""

    options: Options
    sentences: int
    types: tuple[str, ...]  # sorted; some may not occur
    tally: Array  # [type, state]
    dropped_types: frozenset[str]  # types that occur but are not among `entity_types`
    tokens: int | None  # None for spans
    correct_tokens: int
    discarded: int
    by_sentence: SentenceCounts | None  # kept only for intervals

    def __add__(self, other: Any) -> "Counts":
        if isinstance(other, Counts):
            return add_up([self, other])
        return self if isinstance(other, int) and other == 0 else NotImplemented

    __radd__ = __add__

    def scores(self) -> Result:
        """The metric's result for everything counted."""
        if not self.sentences:
            raise ValueError(NO_INPUT)
        options = self.options
        intervals = None if self.by_sentence is None else score_intervals(self.by_sentence, self.tally, options)
        accuracy = None if self.tokens is None else self.correct_tokens / (self.tokens or 1)
        result = build_result(self.types, self.tally, accuracy, intervals)
        check_types(result["per_type"], self.dropped_types, options)
        if options.tag_format:
            result["discarded"] = self.discarded
        result["signature"] = options.signature
        return flattened(result) if options.flat else result


def add_up(parts: Sequence[Counts]) -> Counts:
    if len(parts) == 1:
        return parts[0]
    options = parts[0].options
    for part in parts:
        if (part.options.signature, part.options.flat) != (options.signature, options.flat):
            described = " and ".join(f"{each.signature}|flat:{each.flat}" for each in (options, part.options))
            raise ValueError(f"Counts made with different options cannot be added: {described}.")
    tokens = [part.tokens for part in parts if part.tokens is not None]
    if tokens and any(part.tokens is None and part.tally.any() for part in parts):
        raise ValueError("Counts of tags cannot be added to counts of spans. Convert the tags with spans_from_tags.")
    types = tuple(sorted({name for part in parts for name in part.types}))
    numbers = {name: number for number, name in enumerate(types)}
    tally = np.zeros((len(types), STATES), np.int64)
    by_sentence = []
    for part in parts:
        renumbered = np.array([numbers[name] for name in part.types], np.int32)
        tally[renumbered] += part.tally
        if part.by_sentence is not None:
            by_sentence.append(part.by_sentence._replace(type=renumbered[part.by_sentence.type]))
    return Counts(
        options,
        sum(part.sentences for part in parts),
        types,
        tally,
        frozenset().union(*(part.dropped_types for part in parts)),
        sum(tokens) if tokens else None,
        sum(part.correct_tokens for part in parts),
        sum(part.discarded for part in parts),
        SentenceCounts(*map(np.concatenate, zip(*by_sentence))) if by_sentence else None,
    )
