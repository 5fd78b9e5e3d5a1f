"""How often intervals cover the truth, and how often the test cries wolf: python benchmarks/simulation.py"""

import random
from collections import Counter
from functools import cache
from typing import Any

import corpora

import ner_schemes
from ner_schemes.scoring.schemes import SCHEMES, SCORES


@cache
def population() -> list[tuple[list[str], list[str]]]:
    """Mostly easy sentences and some hard ones, so that mistakes come in clusters."""
    return [*zip(*corpora.tagged(16_000, seed=1, wrong=0.08)), *zip(*corpora.tagged(4_000, seed=2, wrong=0.6))]


def rows_of(sample: list[Any], **options: Any) -> dict[tuple[str, str], Any]:
    predictions, references = zip(*sample)
    result = ner_schemes.score(predictions=predictions, references=references, **options)
    return {
        (name, scheme): row[scheme]
        for name, row in [("all", result), *result["per_type"].items()]
        for scheme in SCHEMES
    }


def coverage(sentences: int, runs: int) -> dict[tuple[str, str, str], float]:
    """For each type, scheme and score: the share of samples whose 95% interval holds the population's value."""
    rng, truth = random.Random(0), rows_of(population())
    covered: Counter[tuple[str, str, str]] = Counter()
    for run in range(runs):
        for key, row in rows_of(rng.choices(population(), k=sentences), confidence_level=0.95, seed=run).items():
            for score in SCORES:
                low, high = row[f"{score}_ci"]
                covered[(*key, score)] += low <= truth[key][score] <= high
    return {key: times / runs for key, times in covered.items()}


def false_alarms(sentences: int, runs: int) -> float:
    """The share of comparisons with p at most 0.05, between two systems that are equally good."""
    rng, alarms = random.Random(0), 0
    for run in range(runs):
        flawed, references = zip(*rng.choices(population(), k=sentences))
        systems = {name: [rng.choice(choices) for choices in zip(flawed, references)] for name in "ab"}
        result = ner_schemes.compare(systems, references, n_trials=999, n_resamples=20, seed=run)
        alarms += result["pairs"][0]["p_value"] <= 0.05
    return alarms / runs


if __name__ == "__main__":
    print("| Sentences | Coverage, all types | Coverage, each type | False alarms at 5% |\n|--:|--:|--:|--:|")
    for size in (30, 100, 300, 1000):
        rates = coverage(size, 2000)
        groups = ([rate for key, rate in rates.items() if (key[0] == "all") == is_total] for is_total in (True, False))
        ranges = " | ".join(f"{min(group):.1%} to {max(group):.1%}" for group in groups)
        print(f"| {size:,} | {ranges} | {false_alarms(size, 2000):.1%} |", flush=True)
