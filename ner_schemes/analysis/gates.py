"""Rules that a result must meet, such as PER_strict_recall>=0.98."""

import difflib
import math
import operator
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.scoring.result import Result, flattened

_COMPARISONS = {">=": operator.ge, "<=": operator.le, "==": operator.eq, ">": operator.gt, "<": operator.lt}
_RULE = re.compile(r"\s*(?P<key>.*[^\s<>=])\s*(?P<sign>>=|<=|==|>|<)\s*(?P<bound>[^\s<>=]+)\s*", re.DOTALL)
_SCORE_KEY = re.compile(r"(precision|recall|f1|fbeta|accuracy)(_macro|_weighted|_ci_low|_ci_high)?$")
_ROUNDING = 1e-12  # an F1 of 4/5 may come out a hair under 0.8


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


def check_rules(result: Result, rules: str | Iterable[str]) -> list[Verdict]:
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
    verdicts = []
    for rule in map(Rule.parse, [rules] if isinstance(rules, str) else rules):
        if rule.key not in flat:
            close = difflib.get_close_matches(rule.key, flat, n=3)
            advice = f" The nearest keys are {', '.join(close)}." if close else ""
            needs = (" It needs ", Setting("beta"), ".") if "fbeta" in rule.key and "strict_fbeta" not in flat else ()
            problem = f"the result has no key {quoted(rule.key)}; a type that does not occur has none.{advice}"
            raise InputError(problem, *needs)
        value = flat[rule.key]
        rounded = rule.bound if abs(value - rule.bound) < _ROUNDING else value
        verdicts.append(Verdict(str(rule), value, _COMPARISONS[rule.sign](rounded, rule.bound)))
    return verdicts


def options_for(rules: Iterable[str]) -> dict[str, Any]:
    """The options without which the rules' keys would not be in the result."""
    keys = [Rule.parse(rule).key for rule in rules]
    needed: dict[str, Any] = {}
    if any(key.endswith(("_ci_low", "_ci_high")) for key in keys):
        needed["confidence_level"] = 0.95
    if any(re.search(r"(^|_)coverage_(recall|precision|covered|partly|exposed)", key) for key in keys):
        needed["coverage"] = True
    return needed
