"""How often an audit's interval covers the corpus's precision: python benchmarks/audit_simulation.py [RUNS]"""

import sys
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from timing import header, row

import ner_schemes
from ner_schemes.review.precision import Outcomes, wilson_interval

PRECISIONS = (0.5, 0.8, 0.9, 0.95, 0.98)
CORRELATIONS = (0, 0.05, 0.2, 0.5, 1)  # between two extractions of one item; at 1 it is all right or all wrong


class Design(NamedTuple):
    items: int  # drawn from each group
    sizes: Callable[[Any, int], Any]  # from a generator and a count to each item's extractions
    groups: tuple[tuple[int, float], ...] = ((10_000, 1),)  # each one's items, and its errors against the usual rate
    judged: float = 1  # the share of the last group's rows that are filled in


def each_of(size: int) -> Callable[[Any, int], Any]:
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
    """For each group: every extraction's item and verdict, and how many are judged. Items differ by a beta law."""
    groups = []
    for number, (_, factor) in enumerate(design.groups, 1):
        mean = factor * (1 - precision)
        if 0 < correlation < 1:
            rates = rng.beta(mean * (1 / correlation - 1), (1 - mean) * (1 / correlation - 1), design.items)
        else:
            rates = rng.random(design.items) < mean if correlation else np.full(design.items, mean)
        item = np.arange(design.items).repeat(design.sizes(rng, design.items))
        judged = round(len(item) * (design.judged if number == len(design.groups) else 1))
        groups.append((item, rng.random(len(item)) >= rates[item], judged))
    return groups


def as_sheet(design: Design, groups: list[tuple[Any, Any, int]]) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = []
    for group, ((item, is_good, judged), (population, _)) in enumerate(zip(groups, design.groups)):
        shared = {"group": f"g{group}", "corpus": f"c{group}", "sampled": f"{design.items} of {population}"}
        rows += [shared | {"sentence_id": f"s{own}"} for own in range(design.items)]
        rows += [
            shared | {"sentence_id": f"s{own}", "extraction_id": n, "judgement": is_good[n] if n < judged else ""}
            for n, own in enumerate(item)
        ]
    return rows


def as_outcomes(design: Design, groups: list[tuple[Any, Any, int]]) -> Outcomes:
    """What `audit` reads from the sheet, without the time that reading takes."""
    parts = [
        (is_good[:judged], np.full(judged, population * len(item) / judged), item[:judged] + group * design.items)
        for group, ((item, is_good, judged), (population, _)) in enumerate(zip(groups, design.groups))
    ]
    is_good, weight, item = map(np.concatenate, zip(*parts))
    items, sentence = np.unique(item, return_inverse=True)
    return Outcomes(is_good, weight, sentence, items // design.items, np.full(len(groups), design.items))


def simulate(design: Design, precision: float, correlation: float, runs: int) -> Any:
    """[by item and as if independent, coverage and mean width] of the 95% interval."""
    rng, intervals = np.random.default_rng(0), []
    for run in range(runs):
        outcomes = as_outcomes(design, groups := draw(design, precision, correlation, rng))
        each = np.arange(len(outcomes.sentence))
        independent = outcomes._replace(sentence=each, stratum=outcomes.stratum[outcomes.sentence])
        intervals.append([wilson_interval(outcomes, 0.95), wilson_interval(independent, 0.95)])
        if run < 2:
            audited = ner_schemes.audit(as_sheet(design, groups))["overall"]["interval"]
            assert audited is not None
            np.testing.assert_allclose(intervals[-1][0], audited, atol=1e-9)
    low, high = np.array(intervals).T
    return np.array([((low <= precision) & (precision <= high)).mean(axis=1), (high - low).mean(axis=1)]).T


def main(runs: int) -> None:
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
