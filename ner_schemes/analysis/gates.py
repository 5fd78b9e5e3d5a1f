"""Gates: rules that scores must meet, such as PER_strict_recall>=0.98, and that no type may fall."""

import difflib
import math
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

import numpy as np

from ner_schemes.analysis.differences import (
    TIE,
    Draws,
    difference_of,
    filled_clusters,
    group_f1,
    least_p_value,
    trials_for,
)
from ner_schemes.analysis.systems import Counted
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.result_types import Listing
from ner_schemes.scoring.result import Result, flattened

if TYPE_CHECKING:
    from typing_extensions import NotRequired

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
_RULE = re.compile(r"\s*(?P<key>.*[^\s<>=])\s*(?P<sign>>=|<=|==|>|<)\s*(?P<bound>[^\s<>=]+)\s*", re.DOTALL)
_SCORE_KEY = re.compile(r"(precision|recall|f1|fbeta|accuracy)(_macro|_weighted|_ci_low|_ci_high)?$")


class GateEntry(TypedDict):
    """A row of a result's "gate"."""

    rule: str
    is_met: bool
    reason: str
    system: "NotRequired[str]"
    value: "NotRequired[float]"


class Rule(NamedTuple):
    key: str
    sign: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Rule":
        match = _RULE.fullmatch(text) if isinstance(text, str) else None
        try:
            bound = float(match["bound"]) if match else math.nan
        except ValueError:
            bound = math.nan
        if match is None or not math.isfinite(bound):
            example = Setting("require", "strict_f1>=0.9")
            raise InputError(
                f"cannot read the rule {quoted(text)}. Write it as in ", example, ", with its quotes in a shell."
            )
        if _SCORE_KEY.search(match["key"]) and not 0 <= bound <= 1:
            raise InputError(f"the rule {quoted(text)} is outside the range of scores. Write a number from 0 to 1.")
        return cls(match["key"], match["sign"], bound)

    def __str__(self) -> str:
        return f"{self.key}{self.sign}{self.bound:.15g}"


class Verdict(NamedTuple):
    rule: str
    value: float
    is_met: bool

    def entry(self) -> GateEntry:
        return {"rule": self.rule, "is_met": self.is_met, "reason": f"it is {self.value:.12g}", "value": self.value}


def check_rules(result: Result, rules: str | Iterable[str]) -> Listing[Verdict]:
    """Holds a result to rules, as `score --require` does.

    Args:
        result: what `score` returns, flat or not.
        rules: each a flat key, one of >=, <=, >, < and ==, and a number.

    Returns:
        Each rule with its value and whether it is met.

    Raises:
        InputError: for a rule that cannot be read, or whose key the result lacks.

    >>> check_rules({"strict_f1": 0.75}, ["strict_f1>=0.8"])
    [Verdict(rule='strict_f1>=0.8', value=0.75, is_met=False)]
    """
    flat = flattened(result) if "per_type" in result else result
    if "overall_f1" in flat:  # the scores of a job in which nothing failed have no such count
        flat = {"unanswered": 0, **flat}
    verdicts = []
    for rule in map(Rule.parse, [rules] if isinstance(rules, str) else rules):
        if rule.key not in flat:
            close = difflib.get_close_matches(rule.key, flat, n=3)
            advice = f" The nearest keys are {', '.join(close)}." if close else ""
            needs = (" It needs ", Setting("beta"), ".") if "fbeta" in rule.key and "strict_fbeta" not in flat else ()
            problem = f"the result has no key {quoted(rule.key)}; a type that does not occur has none.{advice}"
            raise InputError(problem, *needs)
        value = flat[rule.key]
        rounded = rule.bound if abs(value - rule.bound) < TIE else value  # 4/5 may come out a hair under 0.8
        verdicts.append(Verdict(str(rule), value, _COMPARISONS[rule.sign](rounded, rule.bound)))
    return Listing("Rules", Verdict, verdicts)


def options_for(rules: Iterable[str]) -> dict[str, Any]:
    """The options without which the rules' keys would not be in the result."""
    keys = [Rule.parse(rule).key for rule in rules]
    needed: dict[str, Any] = {}
    if any(key.endswith(("_ci_low", "_ci_high")) for key in keys):
        needed["confidence_level"] = 0.95
    if any(re.search(r"(^|_)coverage_(recall|precision|covered|partly|exposed)", key) for key in keys):
        needed["coverage"] = True
    return needed


def fallen_types(
    sets: Mapping[str, Counted], baseline: str, system: str, max_drop: float, level: float, draws: Draws
) -> Iterator[str]:
    """Describes each type that fell by more than `max_drop`, significantly after Bonferroni's correction.

    The largest falls come first, and each set's types count as its own.
    """
    drops = []
    for name, counted in sets.items():
        old, new = (counted.measures(each, "macro", None) for each in (baseline, system))
        before, after = (np.mean([group_f1(run.totals) for run in runs], axis=0) for runs in (old, new))
        occurs = np.any([run.totals for run in (*old, *new)], axis=(0, 1))
        drops += [(before[at] - after[at], name, counted.types[at]) for at in occurs.nonzero()[0]]
    needed_p = (1 - level + TIE) / max(len(drops), 1)
    draws = draws._replace(trials=max(draws.trials, trials_for(needed_p)))
    for drop, name, entity_type in sorted(drops, reverse=True):
        if drop <= max_drop + TIE:
            return
        a, b = ([sets[name].measures(each, "micro", entity_type)] for each in (baseline, system))
        if least_p_value(filled_clusters(a, b)) > needed_p:
            continue
        if (p_value := difference_of(a, b, level, draws).p_value) <= needed_p:
            subject = f"{entity_type} on {name}" if len(sets) > 1 else entity_type
            yield f"{subject} fell by {100 * drop:.2f} points (corrected p = {p_value * len(drops):.2g})"
