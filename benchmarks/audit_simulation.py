"""Simulates how often an audit's confidence interval holds the true precision of the corpus.

Run `python benchmarks/audit_simulation.py [RUNS]`.
"""

import sys
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from timing import header, row

import ner_schemes
from ner_schemes.review.precision import Outcomes, wilson_interval

PRECISIONS = (0.5, 0.8, 0.9, 0.95, 0.98)
CORRELATIONS = (0, 0.05, 0.2, 0.5, 1)  # between two extractions of an item; at 1, all are right or all are wrong


class Design(NamedTuple):
    """Describes how a sample is drawn and judged."""

    items: int  # how many items are drawn from each group
    sizes: Callable[[Any, int], Any]  # takes a random generator and a count of items, and gives their sizes
    # For each group: its number of items in the corpus, and the factor by which its error rate is multiplied.
    groups: tuple[tuple[int, float], ...] = ((10_000, 1),)
    judged: float = 1  # the share of the last group's rows that are filled in


def each_of(size: int) -> Callable[[Any, int], Any]:
    """Return a `sizes` function that gives every item the same number of extractions."""
    return lambda _, count: np.full(count, size)


DESIGNS = {
    "30 items of 20": Design(30, each_of(20)),
    "10 items of 20": Design(10, each_of(20)),
    "5 items of 20": Design(5, each_of(20)),
    "30 items of very unequal size": Design(30, lambda rng, count: rng.lognormal(2, 1, count).astype(int)),
    "100 sentences of about 1.6": Design(100, lambda rng, count: rng.poisson(1.6, count)),
    "Two weighted groups of 15 items of 20": Design(15, each_of(20), ((8_000, 0.8), (2_000, 1.8))),
    "The same, one group 40% judged": Design(15, each_of(20), ((8_000, 0.8), (2_000, 1.8)), 0.4),
}


def draw(design: Design, precision: float, correlation: float, rng: Any) -> list[tuple[Any, Any, int]]:
    """Draw one judged sample, in which the items' error rates follow a beta distribution.

    Return three things for each group: the item of each extraction, whether each extraction is good, and how many
    extractions are judged.
    """
    groups = []
    for number, (_, factor) in enumerate(design.groups, 1):
        mean_error_rate = factor * (1 - precision)
        if 0 < correlation < 1:
            error_rates = rng.beta(
                mean_error_rate * (1 / correlation - 1), (1 - mean_error_rate) * (1 / correlation - 1), design.items
            )
        elif correlation == 1:  # each item is wholly right or wholly wrong
            error_rates = rng.random(design.items) < mean_error_rate
        else:
            error_rates = np.full(design.items, mean_error_rate)
        item = np.arange(design.items).repeat(design.sizes(rng, design.items))
        judged = round(len(item) * (design.judged if number == len(design.groups) else 1))
        groups.append((item, rng.random(len(item)) >= error_rates[item], judged))
    return groups


def as_sheet(design: Design, groups: list[tuple[Any, Any, int]]) -> list[dict[str, Any]]:
    """Write a sample from `draw` as the rows of a judged sheet."""
    rows: list[dict[str, Any]] = []
    for group, ((item, is_good, judged), (population, _)) in enumerate(zip(groups, design.groups)):
        shared = {"group": f"g{group}", "corpus": f"c{group}", "sampled": f"{design.items} of {population}"}
        rows += [shared | {"sentence_id": f"s{item_number}"} for item_number in range(design.items)]
        rows += [
            shared
            | {"sentence_id": f"s{item_number}", "extraction_id": n, "judgement": is_good[n] if n < judged else ""}
            for n, item_number in enumerate(item)
        ]
    return rows


def as_outcomes(design: Design, groups: list[tuple[Any, Any, int]]) -> Outcomes:
    """Return the arrays that `audit` would read from the sample's sheet. This is much faster than using a sheet."""
    parts = [
        (is_good[:judged], np.full(judged, population * len(item) / judged), item[:judged] + group * design.items)
        for group, ((item, is_good, judged), (population, _)) in enumerate(zip(groups, design.groups))
    ]
    is_good, weight, item = map(np.concatenate, zip(*parts))
    items, sentence = np.unique(item, return_inverse=True)
    return Outcomes(is_good, weight, sentence, items // design.items, np.full(len(groups), design.items))


def simulate(design: Design, precision: float, correlation: float, runs: int) -> Any:
    """Return the coverage and the mean width of the 95% interval, as an array of two rows.

    The first row is for the audit's interval. The second is for an interval that treats extractions as independent.
    """
    rng, intervals = np.random.default_rng(0), []
    for run in range(runs):
        outcomes = as_outcomes(design, groups := draw(design, precision, correlation, rng))
        one_sentence_each = np.arange(len(outcomes.sentence))
        independent = outcomes._replace(sentence=one_sentence_each, stratum=outcomes.stratum[outcomes.sentence])
        intervals.append([wilson_interval(outcomes, 0.95), wilson_interval(independent, 0.95)])
        if run < 2:  # check on the first samples that the shortcut gives the same interval as `audit`
            audited = ner_schemes.audit(as_sheet(design, groups))["overall"]["interval"]
            assert audited is not None
            np.testing.assert_allclose(intervals[-1][0], audited, atol=1e-9)
    low, high = np.array(intervals).T
    return np.array([((low <= precision) & (precision <= high)).mean(axis=1), (high - low).mean(axis=1)]).T


def main(runs: int) -> None:
    """Print a table with the lowest coverage and the widths of the interval for each design."""
    shown = (0.5, 0.9, 0.98)
    print("In brackets: with the extractions taken as independent. Widths are in points, where errors do not cluster.")
    header("Sample", "Lowest coverage", *(f"Width at {precision:.0%}" for precision in shown))
    for name, design in DESIGNS.items():
        found = {case: 100 * simulate(design, *case, runs) for case in product(PRECISIONS, CORRELATIONS)}
        lowest = np.min(list(found.values()), axis=0)[:, 0]
        widths = ["{:.1f} ({:.1f})".format(*found[precision, 0][:, 1]) for precision in shown]
        row(name, "{:.1f}% ({:.0f}%)".format(*lowest), *widths)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)
