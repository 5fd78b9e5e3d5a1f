"""Checks scores against fixed rules, such as PER_strict_recall>=0.98, to gate a release."""

import math
import operator
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from typing_extensions import NotRequired

from ner_schemes.analysis.differences import TIE
from ner_schemes.messages import PREDICTIONS, InputError, Part, Setting, quoted
from ner_schemes.options import DEFAULT_CONFIDENCE_LEVEL
from ner_schemes.result_types import Listing
from ner_schemes.scoring.failures import FAILURE_KEYS, FailureCounts, failures_in
from ner_schemes.scoring.flat_keys import SHORT_KEYS, suggest_key
from ner_schemes.scoring.result import Result, flatten_result

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
_RULE = re.compile(r"\s*(?P<key>.*[^\s<>=])\s*(?P<sign>>=|<=|==|>|<)\s*(?P<bound>[^\s<>=]+)\s*", re.DOTALL)
_SCORE_KEY = re.compile(r"(precision|recall|f1|fbeta|accuracy)(_macro|_weighted|_ci_low|_ci_high)?$")
_COVERAGE_KEY = re.compile(r"(^|_)coverage_(recall|precision|covered|partly|exposed)")


class GateEntry(FailureCounts):
    """Holds one verdict in a result's "gate".

    A verdict on a fixed rule has a `value`. A verdict on a system that was compared with a baseline has a `system`.
    """

    rule: str
    is_met: bool
    reason: str
    system: NotRequired[str]
    value: NotRequired[float]
    untested_types: NotRequired[list[str]]  # types that fell, but are in too few documents for a test


class Rule(NamedTuple):
    """Holds the three parts of a rule such as strict_f1>=0.9."""

    key: str
    sign: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """Read a rule from its text, or raise an `InputError` that shows how to write one."""
        parts = _RULE.fullmatch(text) if isinstance(text, str) else None
        bound = math.nan
        if parts is not None:
            with suppress(ValueError):  # the bound then stays NaN, which is refused below
                bound = float(parts["bound"])
        if parts is None or not math.isfinite(bound):
            problem = f"The rule {quoted(text)} cannot be read. Write a key, a comparison and a number, as in "
            raise InputError(problem, Setting("require", "strict_f1>=0.9"), ". In a shell, put quotes around it.")
        if _SCORE_KEY.search(parts["key"]) and not 0 <= bound <= 1:
            raise InputError(f"The rule {quoted(text)} is outside the range of scores. Write a number from 0 to 1.")
        return cls(parts["key"], parts["sign"], bound)

    def is_met_by(self, value: float) -> bool:
        """Tell whether a value meets the rule. A value that differs from the bound only by rounding equals it."""
        if abs(value - self.bound) < TIE:
            value = self.bound
        return bool(_COMPARISONS[self.sign](value, self.bound))

    def __str__(self) -> str:
        return f"{self.key}{self.sign}{self.bound:.15g}"


class Verdict(NamedTuple):
    """Says whether the `value` in a result meets a `rule`. A verdict is true only if the rule is met."""

    rule: str
    value: float
    is_met: bool

    def __bool__(self) -> bool:
        return self.is_met

    def entry(self) -> GateEntry:
        """Return the verdict as a row of a result's "gate"."""
        reason = f"{Rule.parse(self.rule).key} is {self.value:.12g}"
        return {"rule": self.rule, "is_met": self.is_met, "reason": reason, "value": self.value}


class Verdicts(Listing[Verdict]):
    """Lists the verdict on each rule. Its `failures` are the failed predictions of the result that was checked."""

    def __init__(self, verdicts: Iterable[Verdict], result: Mapping[str, Any]) -> None:
        super().__init__("Rules", Verdict, verdicts)
        self.failures = {PREDICTIONS: failures_in(result)}


def check_rules(result: Result, rules: str | Iterable[str]) -> Verdicts:
    """Check a result against rules such as "strict_f1>=0.9", as `ner-schemes score --require` does.

    Args:
        result: What `score` returns, with or without `flat=True`.
        rules: One rule or several. A rule is a flat key such as `PER_strict_recall`, one of the comparisons `>=`,
            `<=`, `>`, `<` and `==`, and a number. Scores run from 0 to 1. The short keys `precision`, `recall` and
            `f1` are the strict scores, and `accuracy` is the share of correct tags.

    Returns:
        A list with a named tuple for each rule, which has the fields `rule`, `value` and `is_met`. A tuple is true
        only if its rule is met, so `all(check_rules(...))` tells whether the result meets every rule.

    Raises:
        InputError: If a rule cannot be read, or the result does not have its key.

    Examples:
        >>> verdicts = check_rules({"strict_f1": 0.75}, ["strict_f1>=0.8"])
        >>> verdicts, all(verdicts)
        ([Verdict(rule='strict_f1>=0.8', value=0.75, is_met=False)], False)

    See Also:
        `compare` with `against_first=True` checks a new system against a baseline instead of a fixed number.
    """
    flat = flatten_result(result) if "per_type" in result else result
    is_result_of_score = "overall_f1" in flat
    if is_result_of_score:  # `score` leaves out "unanswered" if every item was answered, but a rule may still name it
        flat = {"unanswered": 0, **flat}
    flat = {short: flat[full] for short, full in SHORT_KEYS.items() if full in flat} | dict(flat)
    verdicts = []
    for rule in map(Rule.parse, [rules] if isinstance(rules, str) else rules):
        if rule.key not in flat:
            raise _unknown_key_error(rule.key, flat)
        verdicts.append(Verdict(str(rule), flat[rule.key], rule.is_met_by(flat[rule.key])))
    return Verdicts(verdicts, result)


def _unknown_key_error(key: str, flat: Result) -> InputError:
    """Return the error for a rule whose key is not in the flat result, with advice on how to fix the rule."""
    problem = f"The result has no key {quoted(key)}"
    if key in (*FAILURE_KEYS, "accuracy", SHORT_KEYS["accuracy"]):
        return InputError(f"{problem}, because that number does not apply to this input. Remove the rule.")
    parts: list[Part] = [f"{problem}. {suggest_key(key, flat)} An entity type that does not occur has no keys."]
    if "fbeta" in key and "strict_fbeta" not in flat:
        parts += [" To get F-beta scores, give ", Setting("beta"), "."]
    return InputError(*parts)


def options_needed_by(rules: Iterable[str]) -> dict[str, Any]:
    """Return the scoring options that are needed for the result to have the rules' keys."""
    keys = [Rule.parse(rule).key for rule in rules]
    needed: dict[str, Any] = {}
    if any(key.endswith(("_ci_low", "_ci_high")) for key in keys):
        needed["confidence_level"] = DEFAULT_CONFIDENCE_LEVEL
    if any(map(_COVERAGE_KEY.search, keys)):
        needed["coverage"] = True
    return needed
