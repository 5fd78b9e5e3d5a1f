"""How often intervals cover the truth, and tests and gates cry wolf: python benchmarks/simulation.py [TABLE...]"""

import math
import random
import sys
from collections import Counter
from functools import cache, partial
from itertools import product
from typing import Any

import corpora
import numpy as np

import ner_schemes
from ner_schemes.messages import collect_warnings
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
    for _ in range(runs):
        for key, row in rows_of(rng.choices(population(), k=sentences), confidence_level=0.95).items():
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
        result = ner_schemes.compare(systems, references, n_trials=999, seed=run)
        alarms += result["pairs"][0]["p_value"] <= 0.05
    return alarms / runs


def as_tags(found: Any, name: str = "X") -> list[list[str]]:
    """A sentence of one token for each value."""
    return [[f"B-{name}" if each else "O"] for each in np.ravel(found)]


def rare_type_coverage(sizes: tuple[int, ...] = (8, 8, 8), score: str = "recall", **options: Any) -> float:
    """The lowest coverage at any true rate, for a type that a few of 60 documents hold, found a document at a time.

    Every outcome is scored once and weighted by its chance, so the figure is exact.
    """
    documents = [*np.arange(len(sizes)).repeat(sizes).tolist(), *list(range(60)) * 5]
    common, rates = as_tags([True] * 300, "COMMON"), np.linspace(0.001, 0.999, 999)
    truth, covered = rates if score == "recall" else 2 * rates / (1 + rates), np.zeros(len(rates))
    references = as_tags([True] * sum(sizes)) + common
    for found in product([False, True], repeat=len(sizes)):
        sides: Any = {"predictions": as_tags(np.repeat(found, sizes)) + common, "references": references}
        result = ner_schemes.score(**sides, documents=documents, confidence_level=0.95, **options)
        low, high = result["per_type"]["X"]["strict"]["recall_ci" if score == "recall" else "f1_ci"]
        chance = math.prod(rates if each else 1 - rates for each in found)
        covered += chance * ((low <= truth) & (truth <= high))
    return float(covered.min())


def recall_in_documents(count: int, size: int, likeness: float, runs: int, **options: Any) -> tuple[float, float]:
    """Coverage and mean width for a recall of 0.8. `likeness` is the correlation within a document."""
    rng, documents, ends = np.random.default_rng(0), np.arange(count).repeat(size).tolist(), []
    for _ in range(runs):
        rates = rng.beta(0.8 * (1 / likeness - 1), 0.2 * (1 / likeness - 1), (count, 1)) if likeness else 0.8
        sides: Any = {
            "predictions": as_tags(rng.random((count, size)) < rates),
            "references": as_tags([1] * count * size),
        }
        result = ner_schemes.score(**sides, documents=documents, confidence_level=0.95, **options)
        ends.append(result["strict"]["recall_ci"])
    low, high = np.transpose(ends)
    return float(np.mean((low <= 0.8) & (high >= 0.8))), float(np.mean(high - low))


def document_alarms(runs: int, **options: Any) -> float:
    """False alarms between equally good systems, each with its own good and bad ones among 30 documents."""
    rng, documents, alarms = np.random.default_rng(0), np.arange(30).repeat(10).tolist(), 0
    for run in range(runs):
        systems = {name: as_tags(rng.random((30, 10)) < rng.beta(1.6, 0.4, (30, 1))) for name in "ab"}
        settings = {"n_trials": 999, "seed": run, **options}
        result = ner_schemes.compare(systems, as_tags([True] * 300), documents=documents, **settings)
        alarms += result["pairs"][0]["significant"]
    return alarms / runs


def difference_coverage(sentences: int, runs: int) -> float:
    """Of the interval for the lead of a system that gets every second sentence wholly right."""
    triples = [(own, right if index % 2 else own, right) for index, (own, right) in enumerate(population())]

    def pair(sample: list[Any]) -> Any:
        a, b, references = zip(*sample)
        return ner_schemes.compare({"a": a, "b": b}, references, n_trials=20)["pairs"][0]

    rng, truth = random.Random(0), pair(triples)["difference"]
    intervals = (pair(rng.choices(triples, k=sentences))["interval"] for _ in range(runs))
    return sum(low <= truth <= high for low, high in intervals) / runs


def runs_alarms(spread: float, lead: float, repeats: int, own: float = 0.3, sizes: tuple[int, int] = (3, 3)) -> float:
    """How often two recipes differ significantly on 500 sentences, at a recall of 0.75 and of `lead` more.

    `spread` is the deviation of a run's true recall. A run draws its own luck on the share `own` of the sentences,
    and elsewhere shares its recipe's, half of which both recipes share.
    """
    rng, references, alarms = np.random.default_rng(0), as_tags([True] * 500), 0

    def redrawn(luck: Any, share: float) -> Any:
        return np.where(rng.random(500) < share, rng.random(500), luck)

    for repeat in range(repeats):
        shared, systems = rng.random(500), {}
        for name, recall, size in zip("ab", (0.75, 0.75 + lead), sizes):
            luck = redrawn(shared, 0.5)
            systems[name] = ner_schemes.Runs(
                as_tags(redrawn(luck, own) < each) for each in rng.normal(recall, spread, size)
            )
        alarms += ner_schemes.compare(systems, references, seed=repeat)["pairs"][0]["significant"]
    return alarms / repeats


# Two systems' recall, from the commonest type to the rarest, and the share of entities on which they share their luck.
LEADS = {
    "all types": ((0.85, 0.85), (0.75, 0.75), 0.5),
    "rare types": ((0.9, 0.7), (0.9, 0.2), 0.5),
    "few mistakes": ((0.97, 0.97), (0.93, 0.93), 0.8),
    "none": ((0.85, 0.7), (0.85, 0.7), 0.0),
}


def zipf_types(rng: Any, types: int, entities: int, exponent: float, lead: str) -> list[Any]:
    """Each entity's type in the references and for two systems. Half the mistakes are misses, which are `types`."""
    shares = np.arange(1.0, types + 1) ** -exponent
    draw = partial(rng.choice, types, entities, p=shares / shares.sum())
    *recalls, sharing = LEADS[lead]
    sides, luck = [draw()], rng.random(entities)
    for ends in recalls:
        own = np.where(rng.random(entities) < sharing, luck, rng.random(entities))
        wrong = np.where(rng.random(entities) < 0.5, draw(), types)
        sides.append(np.where(own < np.linspace(*ends, types)[sides[0]], sides[0], wrong))
    return sides


def zipf_comparison(rng: Any, types: int, entities: int, exponent: float, lead: str, **options: Any) -> Any:
    tags = np.array([*(f"B-T{number}" for number in range(types)), "O"])
    references, a, b = (tags[side, None].tolist() for side in zipf_types(rng, types, entities, exponent, lead))
    with collect_warnings():  # a rare type may well be predicted and not occur
        return ner_schemes.compare({"a": a, "b": b}, references, **options)


def macro_coverage(types: int, entities: int, exponent: float, lead: str, samples: int) -> tuple[float, float]:
    """Coverage and mean width for a difference in macro F1. The truth is that of two million entities."""
    rng = np.random.default_rng(0)
    expected, *systems = zipf_types(rng, types, 2_000_000, exponent, lead)
    a, b = (
        np.mean(2 * np.bincount(own[own == expected]) / (np.bincount(expected) + np.bincount(own)[:types]))
        for own in systems
    )
    results = (
        zipf_comparison(rng, types, entities, exponent, lead, average="macro", n_trials=20) for _ in range(samples)
    )
    low, high = np.transpose([result["pairs"][0]["interval"] for result in results])
    return float(np.mean((low <= a - b) & (a - b <= high))), float(np.mean(high - low))


def gate_passes(types: int, entities: int, samples: int, **options: Any) -> float:
    """How often a system passes against one that is as good, and makes its mistakes independently."""
    rng = np.random.default_rng(0)
    gate = partial(zipf_comparison, rng, types, entities, 1, "none", against_first=True, n_trials=999, **options)
    return sum(not gate(seed=sample)["worse"] for sample in range(samples)) / samples


def failing_documents(documents: int, samples: int) -> tuple[float, float]:
    """Coverage of recall where 5% of documents fail whole and the rest have 0.95: ours, and a bootstrap's."""
    rng, truth, covered = np.random.default_rng(0), 0.95 * 0.95, np.zeros(2)
    references, names = as_tags([True] * 20 * documents), np.arange(documents).repeat(20).tolist()
    for _ in range(samples):
        found = (rng.random((documents, 20)) < 0.95) & (rng.random((documents, 1)) >= 0.05)
        sides: Any = {"predictions": as_tags(found), "references": references}
        ours = ner_schemes.score(**sides, documents=names, confidence_level=0.95)["strict"]["recall_ci"]
        theirs = np.quantile(rng.choice(found.mean(axis=1), (1000, documents)).mean(axis=1), [0.025, 0.975])
        covered += [low <= truth <= high for low, high in (ours, theirs)]
    return covered[0] / samples, covered[1] / samples


def mean_over_sets(samples: int, runs: int) -> tuple[float, float]:
    """Coverage and false alarms for equal recipes on sets of 50, 200 and 800 sentences.

    Several runs deviate by 0.03 in their true recall, and a run that is lucky on one set is so on all.
    """
    rng, sizes, pairs = np.random.default_rng(0), (50, 200, 800), []
    references = {str(size): as_tags([True] * size) for size in sizes}
    for sample in range(samples):
        recalls = {name: rng.normal(0.75, 0.03 if runs > 1 else 0, runs) for name in "ab"}
        systems = {
            name: {str(size): ner_schemes.Runs(as_tags(rng.random(size) < each) for each in own) for size in sizes}
            for name, own in recalls.items()
        }
        pairs += ner_schemes.benchmark(systems, references, n_trials=999, seed=sample, progress=False)["pairs"]
    covered = sum(pair["interval"][0] <= 0 <= pair["interval"][1] for pair in pairs)
    return covered / samples, sum(pair["significant"] for pair in pairs) / samples


def best_against_worst(systems: int, **options: Any) -> Any:
    """The pair of a perfect system and one that finds nothing, among many."""
    references = as_tags([True] * 40)
    given = {str(number): as_tags([number == 0] * 40) for number in range(systems)}
    return ner_schemes.compare(given, references, **options)["pairs"][0]


def print_sentences() -> None:
    print("| Sentences | Coverage, all types | Coverage, each type | Coverage, difference | False alarms at 5% |")
    for size in (30, 100, 300, 1000):
        rates = coverage(size, 1000)
        groups = ([rate for key, rate in rates.items() if (key[0] == "all") == is_total] for is_total in (True, False))
        ranges = " | ".join(f"{min(group):.1%} to {max(group):.1%}" for group in groups)
        print(f"| {size:,} | {ranges} | {difference_coverage(size, 500):.1%} | {false_alarms(size, 500):.1%} |")


def print_documents() -> None:
    for sizes in ((8, 8, 8), (1, 1, 1), (2, 5, 30), (8,) * 5, (8,) * 8):
        lowest = (rare_type_coverage(sizes, resample=each) for each in ("document", "sentence"))
        print("A rare type, {}: at least {:.1%} by document, {:.1%} by sentence".format(sizes, *lowest))
    print("| Documents | Entities in each | Correlation | By document | Width | By sentence | Width |")
    for likeness, (count, size) in product((0, 0.3), ((60, 10), (20, 10), (3, 20))):
        both = (recall_in_documents(count, size, likeness, 1000, resample=each) for each in ("document", "sentence"))
        print(f"| {count} | {size} | {likeness} |", *(f"{share:.1%} | {width:.3f} |" for share, width in both))
    alarms = (document_alarms(1000, resample=each) for each in ("document", "sentence"))
    print("False alarms in documents: {:.1%} by document, {:.1%} by sentence".format(*alarms))
    for count in (30, 100):
        rates = failing_documents(count, 1000)
        print("{} documents, of which 5% fail whole: {:.1%}, and {:.1%} for a bootstrap".format(count, *rates))


def print_systems() -> None:
    print("33 systems, best against worst:", best_against_worst(33))
    print("| Deviation of runs | Own luck | False alarms | Power, 5 points | Power, 10 points |")
    for spread, own in ((0, 0.02), (0, 1), (0.01, 0.3), (0.03, 0.3), (0.03, 1), (0.08, 0.3)):
        rates = (runs_alarms(spread, lead, n, own) for lead, n in ((0, 1000), (0.05, 200), (0.1, 200)))
        print(f"| {spread} | {own:.0%} |", *(f"{rate:.1%} |" for rate in rates))
    print(f"Three runs against one, deviation 0.08: {runs_alarms(0.08, 0, 1000, sizes=(3, 1)):.1%} false alarms")


def print_macro() -> None:
    leads = [lead for lead in LEADS if lead != "none"]
    print("| Types | Entities | Exponent |", *(f"{lead} | Width |" for lead in leads))
    for types, entities, exponent in ((18, 300, 1), (18, 300, 1.5), (66, 2000, 1), (66, 2000, 1.5), (4, 2000, 0)):
        rates = (macro_coverage(types, entities, exponent, lead, 200) for lead in leads)
        print(f"| {types} | {entities:,} | {exponent} |", *(f"{share:.1%} | {width:.3f} |" for share, width in rates))


def print_gate() -> None:
    print("| Types | Entities | Passes, micro | Passes, macro |")
    for types, entities in ((4, 2000), (18, 2000), (66, 2000), (4, 300)):
        rates = (gate_passes(types, entities, 200, average=average) for average in ("micro", "macro"))
        print(f"| {types} | {entities:,} |", *(f"{rate:.1%} |" for rate in rates))


def print_sets() -> None:
    for runs in (1, 3):
        print("Three sets, {} runs: coverage {:.1%}, false alarms {:.1%}".format(runs, *mean_over_sets(400, runs)))


if __name__ == "__main__":
    for table in sys.argv[1:] or ("sentences", "documents", "systems", "macro", "gate", "sets"):
        globals()[f"print_{table}"]()
