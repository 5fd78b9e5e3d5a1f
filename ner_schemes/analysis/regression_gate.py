"""Decides whether a new system is worse than a baseline, and says why.

A system fails this gate if any of the following holds.

- Its score is significantly lower than the baseline's.
- Its score fell by more than `max_drop`, whatever the test says.
- The score of one entity type fell by more than `max_drop`, and that fall is significant.
- One entity type collapsed, whatever the test says. This catches a type that is in too few documents for a test.
"""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from ner_schemes.analysis.differences import (
    TIE,
    SystemCounts,
    Trials,
    count_clusters,
    estimate_difference,
    f1_of_measures,
    smallest_p_value,
    trials_needed,
)
from ner_schemes.analysis.gates import GateEntry
from ner_schemes.analysis.systems import COVERAGE, SetCounts, Tested
from ner_schemes.options import DOCUMENT
from ner_schemes.scoring.failures import total_failures
from ner_schemes.scoring.result import Result

# A type has collapsed if it meets all three of these bounds. The table "collapse" of benchmarks/simulation.py shows how
# often an equally good system meets them by chance, and how much more often it meets looser bounds.
COLLAPSE_MIN_REFERENCES = 20
COLLAPSE_MIN_SHARE_LOST = 0.75  # of the baseline's score on that type
COLLAPSE_MIN_DROP = 0.3
_MAX_TYPES_NAMED = 3  # in one verdict


class _TypeChange(NamedTuple):
    """Holds the scores of one entity type on one test set under the baseline and under the new system."""

    set_name: str
    entity_type: str
    label: str  # the type's name, with the set's name if there are several sets
    reference_count: int
    old_score: float
    new_score: float

    @property
    def drop(self) -> float:
        return self.old_score - self.new_score

    @property
    def has_collapsed(self) -> bool:
        is_large_drop = self.drop > max(COLLAPSE_MIN_SHARE_LOST * self.old_score, COLLAPSE_MIN_DROP) + TIE
        return is_large_drop and self.reference_count >= COLLAPSE_MIN_REFERENCES


class RegressionGate(NamedTuple):
    """Judges systems against a baseline on the same test sets."""

    sets: Mapping[str, SetCounts]
    tested: Tested
    max_drop: float
    confidence_level: float
    trials: Trials

    def judge(self, test: Result) -> GateEntry:
        """Decide whether a system passes the gate, and say why.

        `test` is one of the "pairs" of a comparison. Its "a" is the baseline, and its "b" is the new system.
        """
        baseline, system, drop = test["a"], test["b"], test["difference"]
        is_significant_drop = test["significant"] and drop > 0
        is_worse_overall = is_significant_drop or drop > self.max_drop + TIE

        changes = self._list_type_changes(baseline, system) if self.tested.entity_type is None else []
        fallen = sorted((each for each in changes if each.drop > self.max_drop + TIE), key=lambda each: -each.drop)
        failed_types = list(islice(self._describe_failed_types(fallen, len(changes), test), _MAX_TYPES_NAMED))
        overall = self._describe_overall_change(test)
        # The reason starts with whatever made the system fail: some types, or the overall score.
        is_failed_by_types = failed_types and not is_worse_overall
        reasons = [*failed_types, f"overall, {overall}"] if is_failed_by_types else [overall, *failed_types]
        entry = {
            "rule": f"{system} must be no worse than {baseline}",
            "is_met": not is_worse_overall and not failed_types,
            "reason": "; ".join(reasons),
            "system": system,
            **total_failures(counts.count_failures(system) for counts in self.sets.values()),
        }
        if untested := [each.label for each in fallen if self._is_in_too_few_documents(each, len(changes), test)]:
            entry["untested_types"] = untested
        return cast(GateEntry, entry)

    def _describe_overall_change(self, test: Result) -> str:
        """Say how the tested score changed, as in "F1 rose by 1.20 points", and whether a fall is allowed."""
        drop = test["difference"]
        if drop == 0:
            return f"{self.tested} is unchanged"
        if drop < 0:
            return f"{self.tested} rose by {-100 * drop:.2f} points"
        is_too_large = drop > self.max_drop + TIE
        fall = f"{self.tested} fell by {100 * drop:.2f} points"
        size = f"is {'more than' if is_too_large else 'within'} the {100 * self.max_drop:g} points allowed"
        if not test["significant"]:
            return f"{fall}, which is not significant {'but' if is_too_large else 'and'} {size}"
        fall += f", which is significant (corrected p = {test['p_holm']:.2g})"
        return f"{fall} and {size}" if is_too_large else f"{fall}, and no significant fall is allowed"

    def _list_type_changes(self, baseline: str, system: str) -> list[_TypeChange]:
        """List the types that occur for either system. A type that is in several test sets is listed for each set."""
        changes = []
        for set_name, counts in self.sets.items():
            # Each has the shape [run, measure, type].
            old = np.array([run.totals for run in counts.counts_by_cluster(baseline, "macro", entity_type=None)])
            new = np.array([run.totals for run in counts.counts_by_cluster(system, "macro", entity_type=None)])
            old_scores, new_scores = (np.mean(list(map(f1_of_measures, runs)), axis=0).tolist() for runs in (old, new))
            reference_counts = old[0, 0].astype(int).tolist()  # the first measure, which is the same in every run
            for index in np.flatnonzero(old.any(axis=(0, 1)) | new.any(axis=(0, 1))).tolist():
                name = counts.types[index]
                label = f"{name} on {set_name}" if len(self.sets) > 1 else name
                changes.append(
                    _TypeChange(set_name, name, label, reference_counts[index], old_scores[index], new_scores[index])
                )
        return changes

    def _describe_failed_types(self, fallen: list[_TypeChange], type_count: int, test: Result) -> Iterator[str]:
        """Describe each type that fails the gate. `fallen` has the types whose score fell by more than `max_drop`.

        The collapsed types come first. Any other type fails only if its fall is significant.
        """
        for change in sorted(fallen, key=lambda change: not change.has_collapsed):
            subject = f"coverage recall of {change.label}" if self.tested.scheme == COVERAGE else change.label
            fall = f"{subject} fell by {100 * change.drop:.2f} points"
            if change.has_collapsed:
                yield f"{fall}, which is most of its score on {change.reference_count:,} references"
                continue
            old, new = self._counts_of_type(change, test)
            needed_p = self._needed_p_value(type_count)
            if smallest_p_value(count_clusters(old, new)) > needed_p:
                continue  # the type occurs in too few sentences or documents for any fall to be significant
            trials = self.trials._replace(number=max(self.trials.number, trials_needed(needed_p)))
            p_value = estimate_difference(old, new, self.confidence_level, trials).p_value
            if p_value <= needed_p:
                yield f"{fall}, which is significant (corrected p = {p_value * type_count:.2g})"

    def _is_in_too_few_documents(self, change: _TypeChange, type_count: int, test: Result) -> bool:
        """Tell whether a type whose score fell has many references, but in too few documents for a test."""
        if self.sets[change.set_name].resample != DOCUMENT:
            return False
        if change.has_collapsed or change.reference_count < COLLAPSE_MIN_REFERENCES:
            return False
        return smallest_p_value(count_clusters(*self._counts_of_type(change, test))) > self._needed_p_value(type_count)

    def _needed_p_value(self, type_count: int) -> float:
        """Return the largest p-value that is significant after Bonferroni's correction for the number of types."""
        return (1 - self.confidence_level + TIE) / type_count

    def _counts_of_type(self, change: _TypeChange, test: Result) -> tuple[SystemCounts, SystemCounts]:
        """Return the baseline's and the new system's counts for one type, in the form that the tests take."""
        counts = self.sets[change.set_name]
        old, new = (counts.counts_by_cluster(test[key], "micro", change.entity_type) for key in ("a", "b"))
        return [old], [new]
