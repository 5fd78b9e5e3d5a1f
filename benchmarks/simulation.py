"""Simulates how often confidence intervals hold the true value, and how often tests and gates raise a false alarm.

Run `python benchmarks/simulation.py` for all tables, or name some of them, as in `simulation.py gate collapse`.
"""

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
    """Return predictions and references for mostly easy sentences and some hard ones, so that errors cluster."""
    return [*zip(*corpora.tagged(16_000, seed=1, wrong=0.08)), *zip(*corpora.tagged(4_000, seed=2, wrong=0.6))]


def rows_of(sample: list[Any], **options: Any) -> dict[tuple[str, str], Any]:
    """Score a sample, and return the row of each type and scheme."""
    predictions, references = zip(*sample)
    result = ner_schemes.score(predictions=predictions, references=references, **options)
    return {
        (name, scheme): row[scheme]
        for name, row in [("all", result), *result["per_type"].items()]
        for scheme in SCHEMES
    }


def coverage(sentences: int, runs: int) -> dict[tuple[str, str, str], float]:
    """Return, for each type, scheme and score, the share of 95% intervals that hold the population's value."""
    rng, truth = random.Random(0), rows_of(population())
    covered: Counter[tuple[str, str, str]] = Counter()
    for _ in range(runs):
        for key, row in rows_of(rng.choices(population(), k=sentences), confidence_level=0.95).items():
            for score in SCORES:
                low, high = row[f"{score}_ci"]
                covered[(*key, score)] += low <= truth[key][score] <= high
    return {key: times / runs for key, times in covered.items()}


def false_alarms(sentences: int, runs: int) -> float:
    """Return the share of comparisons of two equally good systems that give a p-value of at most 0.05."""
    rng, alarms = random.Random(0), 0
    for run in range(runs):
        flawed, references = zip(*rng.choices(population(), k=sentences))
        systems = {name: [rng.choice(choices) for choices in zip(flawed, references)] for name in "ab"}
        result = ner_schemes.compare(systems, references, n_trials=999, seed=run)
        alarms += result["pairs"][0]["p_value"] <= 0.05
    return alarms / runs


def as_tags(found: Any, name: str = "X") -> list[list[str]]:
    """Make a sentence of one token for each value. The token is an entity if the value is true."""
    return [[f"B-{name}" if each else "O"] for each in np.ravel(found)]


def rare_type_coverage(sizes: tuple[int, ...] = (8, 8, 8), score: str = "recall", **options: Any) -> float:
    """Return an interval's lowest coverage at any true recall, for a type that occurs in a few of 60 documents.

    `sizes` has the number of its entities in each of those documents. The system finds either all or none of the
    entities in a document. Every outcome is scored once and weighted by its probability, so the result is exact.
    """
    documents = [*np.arange(len(sizes)).repeat(sizes).tolist(), *list(range(60)) * 5]
    common, rates = as_tags([True] * 300, "COMMON"), np.linspace(0.001, 0.999, 999)
    truth = rates if score == "recall" else 2 * rates / (1 + rates)  # F1, given that the precision is 1
    covered = np.zeros(len(rates))
    references = as_tags([True] * sum(sizes)) + common
    for found in product([False, True], repeat=len(sizes)):
        given: Any = {"predictions": as_tags(np.repeat(found, sizes)) + common, "references": references}
        result = ner_schemes.score(**given, documents=documents, confidence_level=0.95, **options)
        low, high = result["per_type"]["X"]["strict"]["recall_ci" if score == "recall" else "f1_ci"]
        chance = math.prod(rates if each else 1 - rates for each in found)
        covered += chance * ((low <= truth) & (truth <= high))
    return float(covered.min())


def recall_in_documents(count: int, size: int, correlation: float, runs: int, **options: Any) -> tuple[float, float]:
    """Return the coverage and mean width of the interval for a recall of 0.8, in `count` documents of one `size`."""
    rng, documents, intervals = np.random.default_rng(0), np.arange(count).repeat(size).tolist(), []
    for _ in range(runs):
        rates = rng.beta(0.8 * (1 / correlation - 1), 0.2 * (1 / correlation - 1), (count, 1)) if correlation else 0.8
        given: Any = {
            "predictions": as_tags(rng.random((count, size)) < rates),
            "references": as_tags([1] * count * size),
        }
        result = ner_schemes.score(**given, documents=documents, confidence_level=0.95, **options)
        intervals.append(result["strict"]["recall_ci"])
    low, high = np.transpose(intervals)
    return float(np.mean((low <= 0.8) & (high >= 0.8))), float(np.mean(high - low))


def document_alarms(runs: int, **options: Any) -> float:
    """Return the rate of false alarms for equally good systems that each find different documents difficult."""
    rng, documents, alarms = np.random.default_rng(0), np.arange(30).repeat(10).tolist(), 0
    for run in range(runs):
        systems = {name: as_tags(rng.random((30, 10)) < rng.beta(1.6, 0.4, (30, 1))) for name in "ab"}
        settings = {"n_trials": 999, "seed": run, **options}
        result = ner_schemes.compare(systems, as_tags([True] * 300), documents=documents, **settings)
        alarms += result["pairs"][0]["significant"]
    return alarms / runs


def difference_coverage(sentences: int, runs: int) -> float:
    """Return the coverage of a difference's interval, if one system gets every second sentence fully right."""
    triples = [
        (predicted, reference if index % 2 else predicted, reference)
        for index, (predicted, reference) in enumerate(population())
    ]

    def compare_on(sample: list[Any]) -> Any:
        a, b, references = zip(*sample)
        return ner_schemes.compare({"a": a, "b": b}, references, n_trials=20)["pairs"][0]

    rng, truth = random.Random(0), compare_on(triples)["difference"]
    intervals = (compare_on(rng.choices(triples, k=sentences))["interval"] for _ in range(runs))
    return sum(low <= truth <= high for low, high in intervals) / runs


def runs_alarms(
    spread: float, advantage: float, repeats: int, run_share: float = 0.3, sizes: tuple[int, int] = (3, 3)
) -> float:
    """Return how often two recipes differ significantly on 500 sentences, at recalls of 0.75 and 0.75 + `advantage`.

    `spread` is the standard deviation of a run's true recall, and `sizes` has each recipe's number of runs. Each
    sentence has a random difficulty. Each recipe draws it again for half of the sentences, and each run draws it
    again for the share `run_share` of the sentences.
    """
    rng, references, alarms = np.random.default_rng(0), as_tags([True] * 500), 0

    def redrawn(difficulty: Any, share: float) -> Any:
        return np.where(rng.random(500) < share, rng.random(500), difficulty)

    for repeat in range(repeats):
        shared, systems = rng.random(500), {}
        for name, recall, size in zip("ab", (0.75, 0.75 + advantage), sizes):
            difficulty = redrawn(shared, 0.5)
            systems[name] = ner_schemes.Runs(
                as_tags(redrawn(difficulty, run_share) < each) for each in rng.normal(recall, spread, size)
            )
        alarms += ner_schemes.compare(systems, references, seed=repeat)["pairs"][0]["significant"]
    return alarms / repeats


# Each row has the first system's recall on the commonest and the rarest type, the same for the second system, and the
# share of entities that are equally difficult for both.
SCENARIOS = {
    "all types": ((0.85, 0.85), (0.75, 0.75), 0.5),
    "rare types": ((0.9, 0.7), (0.9, 0.2), 0.5),
    "few mistakes": ((0.97, 0.97), (0.93, 0.93), 0.8),
    "none": ((0.85, 0.7), (0.85, 0.7), 0.0),
}


def zipf_types(rng: Any, types: int, entities: int, exponent: float, scenario: str) -> list[Any]:
    """Draw each entity's type in the references and for two systems, with type frequencies that follow Zipf's law.

    Half of the errors are misses. A miss has the number `types` in place of a type.
    """
    shares = np.arange(1.0, types + 1) ** -exponent
    draw = partial(rng.choice, types, entities, p=shares / shares.sum())
    *recalls, shared_share = SCENARIOS[scenario]
    drawn_types, difficulty = [draw()], rng.random(entities)
    for recall_range in recalls:
        system_difficulty = np.where(rng.random(entities) < shared_share, difficulty, rng.random(entities))
        wrong = np.where(rng.random(entities) < 0.5, draw(), types)
        drawn_types.append(
            np.where(system_difficulty < np.linspace(*recall_range, types)[drawn_types[0]], drawn_types[0], wrong)
        )
    return drawn_types


def zipf_comparison(rng: Any, types: int, entities: int, exponent: float, scenario: str, **options: Any) -> Any:
    """Draw two systems with `zipf_types`, and compare them."""
    tags = np.array([*(f"B-T{number}" for number in range(types)), "O"])
    references, a, b = (tags[codes, None].tolist() for codes in zipf_types(rng, types, entities, exponent, scenario))
    with collect_warnings():  # a rare type may be predicted although no reference has it
        return ner_schemes.compare({"a": a, "b": b}, references, **options)


def macro_coverage(types: int, entities: int, exponent: float, scenario: str, samples: int) -> tuple[float, float]:
    """Return the coverage and mean width for a difference in macro F1. Two million entities give the true value."""
    rng = np.random.default_rng(0)
    expected, *systems = zipf_types(rng, types, 2_000_000, exponent, scenario)
    # Compute each system's true macro F1. A type's F1 is twice its hits, divided by its references and predictions.
    a, b = (
        np.mean(
            2 * np.bincount(predicted[predicted == expected]) / (np.bincount(expected) + np.bincount(predicted)[:types])
        )
        for predicted in systems
    )
    results = (
        zipf_comparison(rng, types, entities, exponent, scenario, average="macro", n_trials=20) for _ in range(samples)
    )
    low, high = np.transpose([result["pairs"][0]["interval"] for result in results])
    return float(np.mean((low <= a - b) & (a - b <= high))), float(np.mean(high - low))


def gate_passes(types: int, entities: int, samples: int, **options: Any) -> float:
    """Return how often a system passes the gate against an equally good one whose errors are independent."""
    rng = np.random.default_rng(0)
    gate = partial(
        zipf_comparison, rng, types, entities, exponent=1, scenario="none", against_first=True, n_trials=999, **options
    )
    return sum(not gate(seed=sample)["worse"] for sample in range(samples)) / samples


def bursty_systems(rng: Any, types: int, entities: int, recall: float, correlation: float) -> tuple[Any, Any, Any]:
    """Draw two equally good systems on 100 documents, in which each type comes in bursts of about 14 entities.

    Each system has its own random recall on each burst, so its errors within a burst have the given correlation. The
    errors of the two systems are independent, which is the hardest case for a gate.

    Returns:
        Each entity's type, each entity's document, and whether each system finds it, with the shape [system, entity].
    """
    shares = 1 / np.arange(1, types + 1)
    bursts = entities // 14
    sizes = rng.geometric(1 / 14, bursts)
    concentration = 1 / correlation - 1
    recalls = rng.beta(recall * concentration, (1 - recall) * concentration, (2, bursts)).repeat(sizes, axis=1)
    type_of_burst = rng.choice(types, bursts, p=shares / shares.sum())
    return (
        type_of_burst.repeat(sizes),
        rng.integers(100, size=bursts).repeat(sizes),
        rng.random(recalls.shape) < recalls,
    )


def false_collapses(bounds: list[tuple[int, float, float]], samples: int, *setting: Any) -> list[float]:
    """Return how often some type of an equally good system would count as collapsed, under each choice of bounds.

    The bounds are the fewest references, the share of its score that the type must lose, and the smallest drop.
    `setting` is passed on to `bursty_systems`.
    """
    rng, alarms = np.random.default_rng(0), np.zeros(len(bounds))
    fewest, share, drop = np.transpose(bounds)[..., None]
    for _ in range(samples):
        entity_type, _, found = bursty_systems(rng, *setting)
        references = np.bincount(entity_type)
        hits = np.array([np.bincount(entity_type, each) for each in found])
        # These are each system's F1 for each type. The systems make no false positives.
        old, new = 2 * hits / np.maximum(references + hits, 1)
        alarms += ((references >= fewest) & (old - new > np.maximum(share * old, drop))).any(axis=1)
    return list(alarms / samples)


def gate_passes_in_documents(samples: int, *setting: Any) -> tuple[float, float]:
    """Return how often the gate passes an equally good system from `bursty_systems`, and how often a type collapses."""
    rng, entries = np.random.default_rng(1), []
    for sample in range(samples):
        entity_type, documents, found = bursty_systems(rng, *setting)
        references = np.char.add("B-T", entity_type.astype(str))[:, None]
        systems = {name: np.where(hits[:, None], references, "O").tolist() for name, hits in zip("ab", found)}
        settings = {"against_first": True, "n_trials": 999, "seed": sample, "documents": documents.tolist()}
        with collect_warnings():
            entries += ner_schemes.compare(systems, references.tolist(), **settings)["gate"]
    collapses = sum("most of its score" in entry["reason"] for entry in entries)
    return sum(entry["is_met"] for entry in entries) / samples, collapses / samples


def failing_documents(documents: int, samples: int) -> tuple[float, float]:
    """Return the coverage of our interval and of a bootstrap's, if recall is 0 in 5% of documents and else 0.95."""
    rng, truth, covered = np.random.default_rng(0), 0.95 * 0.95, np.zeros(2)
    references, names = as_tags([True] * 20 * documents), np.arange(documents).repeat(20).tolist()
    for _ in range(samples):
        found = (rng.random((documents, 20)) < 0.95) & (rng.random((documents, 1)) >= 0.05)
        given: Any = {"predictions": as_tags(found), "references": references}
        ours = ner_schemes.score(**given, documents=names, confidence_level=0.95)["strict"]["recall_ci"]
        bootstrap = np.quantile(rng.choice(found.mean(axis=1), (1000, documents)).mean(axis=1), [0.025, 0.975])
        covered += [low <= truth <= high for low, high in (ours, bootstrap)]
    return covered[0] / samples, covered[1] / samples


def mean_over_sets(samples: int, runs: int) -> tuple[float, float]:
    """Return the coverage and the rate of false alarms for equal recipes on sets of 50, 200 and 800 sentences.

    With several runs, their true recall has a standard deviation of 0.03, and each run has the same on all sets.
    """
    rng, sizes, pairs = np.random.default_rng(0), (50, 200, 800), []
    references = {str(size): as_tags([True] * size) for size in sizes}
    for sample in range(samples):
        recalls = {name: rng.normal(0.75, 0.03 if runs > 1 else 0, runs) for name in "ab"}
        systems = {
            name: {
                str(size): ner_schemes.Runs(as_tags(rng.random(size) < each) for each in run_recalls) for size in sizes
            }
            for name, run_recalls in recalls.items()
        }
        pairs += ner_schemes.benchmark(systems, references, n_trials=999, seed=sample, progress=False)["pairs"]
    covered = sum(pair["interval"][0] <= 0 <= pair["interval"][1] for pair in pairs)
    return covered / samples, sum(pair["significant"] for pair in pairs) / samples


def best_against_worst(systems: int, **options: Any) -> Any:
    """Compare many systems, and return the test of a perfect system against one that finds nothing."""
    references = as_tags([True] * 40)
    given = {str(number): as_tags([number == 0] * 40) for number in range(systems)}
    return ner_schemes.compare(given, references, **options)["pairs"][0]


def print_sentences() -> None:
    """Print the coverage of intervals and the rate of false alarms, for test sets of several sizes."""
    print("| Sentences | Coverage, all types | Coverage, each type | Coverage, difference | False alarms at 5% |")
    for size in (30, 100, 300, 1000):
        rates = coverage(size, 1000)
        groups = ([rate for key, rate in rates.items() if (key[0] == "all") == is_total] for is_total in (True, False))
        ranges = " | ".join(f"{min(group):.1%} to {max(group):.1%}" for group in groups)
        print(f"| {size:,} | {ranges} | {difference_coverage(size, 500):.1%} | {false_alarms(size, 500):.1%} |")


def print_documents() -> None:
    """Print how resampling by document compares with resampling by sentence when errors cluster in documents."""
    for sizes in ((8, 8, 8), (1, 1, 1), (2, 5, 30), (8,) * 5, (8,) * 8):
        lowest = (rare_type_coverage(sizes, resample=each) for each in ("document", "sentence"))
        print("A rare type, {}: at least {:.1%} by document, {:.1%} by sentence".format(sizes, *lowest))
    print("| Documents | Entities in each | Correlation | By document | Width | By sentence | Width |")
    for correlation, (count, size) in product((0, 0.3), ((60, 10), (20, 10), (3, 20))):
        both = (recall_in_documents(count, size, correlation, 1000, resample=each) for each in ("document", "sentence"))
        print(f"| {count} | {size} | {correlation} |", *(f"{share:.1%} | {width:.3f} |" for share, width in both))
    alarms = (document_alarms(1000, resample=each) for each in ("document", "sentence"))
    print("False alarms in documents: {:.1%} by document, {:.1%} by sentence".format(*alarms))
    for count in (30, 100):
        rates = failing_documents(count, 1000)
        print("{} documents, of which 5% fail entirely: {:.1%}, and {:.1%} for a bootstrap".format(count, *rates))


def print_systems() -> None:
    """Print the false alarms and the power of comparisons between systems that have several training runs."""
    print("33 systems, best against worst:", best_against_worst(33))
    print("| Deviation of runs | Own difficulty | False alarms | Power, 5 points | Power, 10 points |")
    for spread, run_share in ((0, 0.02), (0, 1), (0.01, 0.3), (0.03, 0.3), (0.03, 1), (0.08, 0.3)):
        rates = (
            runs_alarms(spread, advantage, repeats, run_share)
            for advantage, repeats in ((0, 1000), (0.05, 200), (0.1, 200))
        )
        print(f"| {spread} | {run_share:.0%} |", *(f"{rate:.1%} |" for rate in rates))
    print(f"Three runs against one, deviation 0.08: {runs_alarms(0.08, 0, 1000, sizes=(3, 1)):.1%} false alarms")


def print_macro() -> None:
    """Print the coverage and the width of the interval for a difference in macro F1."""
    scenarios = [scenario for scenario in SCENARIOS if scenario != "none"]
    print("| Types | Entities | Exponent |", *(f"{scenario} | Width |" for scenario in scenarios))
    for types, entities, exponent in ((18, 300, 1), (18, 300, 1.5), (66, 2000, 1), (66, 2000, 1.5), (4, 2000, 0)):
        rates = (macro_coverage(types, entities, exponent, scenario, 200) for scenario in scenarios)
        print(f"| {types} | {entities:,} | {exponent} |", *(f"{share:.1%} | {width:.3f} |" for share, width in rates))


def print_gate() -> None:
    """Print how often an equally good system passes the gate."""
    print("| Types | Entities | Passes, micro | Passes, macro |")
    for types, entities in ((4, 2000), (18, 2000), (66, 2000), (4, 300)):
        rates = (gate_passes(types, entities, 200, average=average) for average in ("micro", "macro"))
        print(f"| {types} | {entities:,} |", *(f"{rate:.1%} |" for rate in rates))


def print_collapse() -> None:
    """Print how often a type of an equally good system counts as collapsed, under several choices of bounds."""
    bounds = [(20, 0.5, 0.0), (20, 0.5, 0.3), (50, 0.5, 0.3), (10, 0.75, 0.3), (20, 0.75, 0.0), (20, 0.75, 0.3)]
    print("False collapses under each choice of (references, share lost, drop), and then the whole gate as it is")
    print("| Types | Entities | Recall | Correlation |", *(f"{each} |" for each in bounds), "Collapses | Passes |")
    for size, recall, correlation in product(((4, 2000), (18, 2000), (66, 5000)), (0.85, 0.6, 0.3), (0.1, 0.3)):
        setting = (*size, recall, correlation)
        passes, collapses = gate_passes_in_documents(100, *setting)
        rates = [*false_collapses(bounds, 1000, *setting), collapses, passes]
        print("|", *(f"{value} |" for value in setting), *(f"{rate:.1%} |" for rate in rates))


def print_sets() -> None:
    """Print the coverage and the rate of false alarms for the mean over several test sets."""
    for runs in (1, 3):
        print("Three sets, {} runs: coverage {:.1%}, false alarms {:.1%}".format(runs, *mean_over_sets(400, runs)))


if __name__ == "__main__":
    for table in sys.argv[1:] or ("sentences", "documents", "systems", "macro", "gate", "collapse", "sets"):
        globals()[f"print_{table}"]()
