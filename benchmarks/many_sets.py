"""Times the benchmark command's job beside the usual script: python benchmarks/many_sets.py

The script reads each file once and calls seqeval's f1_score on each system's. It gives no intervals and no tests.
"""

import math
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import corpora
from corpora import Tags
from seqeval.metrics import f1_score
from timing import against, header, milliseconds, row

import ner_schemes
from ner_schemes.jobs.benchmark import benchmark_folders

SETS = {"a": (3500, 4), "b": (8000, 18), "c": (1300, 6), "d": (1000, 3), "e": (5000, 8)}  # sentences and types


def write_folders(folder: Path, systems: int, runs: int) -> list[Path]:
    """Write the test sets and the systems' runs. Each run has a poor system's errors in a random half of the items."""
    rng, folders = random.Random(0), [folder / f"system{number}" for number in range(systems)]
    (folder / "references").mkdir()
    for seed, (name, size) in enumerate(SETS.items()):
        poor, references = corpora.tagged(*size, seed=seed, wrong=0.3)
        words = corpora.words_for(references)
        (folder / "references" / f"{name}.conll").write_text(corpora.as_conll(words, references))
        for own in folders:
            (own / name).mkdir(parents=True)
            for run in range(runs):
                tags = [rng.choice(both) for both in zip(poor, references)]
                (own / name / f"{run}.conll").write_text(corpora.as_conll(words, tags))
    return folders


def read_tags(path: Path) -> Tags:
    sentences = path.read_text().strip().split("\n\n")
    return [[line.split()[-1] for line in sentence.split("\n")] for sentence in sentences]


def usual_script(references: Path, systems: list[Path]) -> list[float]:
    expected = {name: read_tags(references / f"{name}.conll") for name in SETS}
    return [
        statistics.mean(f1_score(expected[name], read_tags(run)) for name in SETS for run in (own / name).iterdir())
        for own in systems
    ]


def ours(references: Path, systems: list[Path]) -> list[float]:
    return [own["f1"] for own in benchmark_folders(references, systems, {})["systems"].values()]


def cpu_seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


if __name__ == "__main__":
    header("Five sets", "Processor ms", "Of which reading", "The usual script", "Times as fast")
    for count, runs in ((4, 1), (4, 3)):
        with tempfile.TemporaryDirectory() as scratch:
            sides = Path(scratch, "references"), write_folders(Path(scratch), count, runs)
            if not all(map(math.isclose, ours(*sides), usual_script(*sides))):
                raise SystemExit("seqeval gives another F1, so the times cannot be compared.")
            own, theirs = (min(cpu_seconds(partial(each, *sides)) for _ in range(3)) for each in (ours, usual_script))
            reading = sum(cpu_seconds(partial(ner_schemes.read_file, path)) for path in Path(scratch).rglob("*.conll"))
            row(f"{count} systems x {runs}", *map(milliseconds, (own, reading, theirs)), against(theirs / own, 5))
