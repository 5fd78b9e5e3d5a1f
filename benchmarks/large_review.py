"""Times sweep, sample and calibrate as whole processes: python benchmarks/large_review.py"""

import argparse
import json
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import corpora
from timing import header, row

ROOT = Path(__file__).resolve().parents[1]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def spans_of(tags: list[str], words: list[str]) -> list[dict[str, Any]]:
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    spans: list[dict[str, Any]] = []
    for position, tag in enumerate(tags):
        if tag.startswith("I") and position and tags[position - 1][1:] == tag[1:]:
            spans[-1]["end"] = starts[position + 1] - 1
        elif tag != "O":
            spans.append({"start": starts[position], "end": starts[position + 1] - 1, "label": tag[2:]})
    return spans


def write_inputs(folder: Path, sentences: int) -> None:
    """JSON Lines with an id, a text and spans. Correct predictions tend to score higher."""
    predictions, references = corpora.tagged(sentences)
    rng = random.Random(0)
    with (folder / "references.jsonl").open("w") as first, (folder / "predictions.jsonl").open("w") as second:
        for index, words in enumerate(corpora.words_for(references)):
            expected = spans_of(references[index], words)
            predicted = [
                span | {"score": rng.betavariate(6, 1) if span in expected else rng.betavariate(3, 2)}
                for span in spans_of(predictions[index], words)
            ]
            for file, spans in ((first, expected), (second, predicted)):
                print(json.dumps({"id": f"item-{index}", "text": " ".join(words), "spans": spans}), file=file)


def cost(arguments: list[str], rounds: int) -> Cost:
    """The fastest of several runs. `-m` takes the package from the folder that it runs in."""
    costs = []
    for _ in range(rounds):
        start, command = time.perf_counter(), [sys.executable, "-m", "ner_schemes", *arguments]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{arguments[0]} failed.")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        costs.append(Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6))
    return min(costs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=350_000)
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        # A child's peak memory starts at its parent's, so the inputs are made in another process.
        writer = multiprocessing.Process(target=write_inputs, args=(Path(folder), options.sentences))
        writer.start()
        writer.join()
        references, predictions = (f"{folder}/{side}.jsonl" for side in ("references", "predictions"))
        header(f"{options.sentences:,} sentences", "Seconds", "Processor seconds", "Peak memory")
        for arguments in (
            ["sweep", references, predictions],
            ["sample", predictions, "-o", "-"],
            ["calibrate", references, predictions],
        ):
            clock, cpu, megabytes = cost(arguments, options.rounds)
            row(f"`{arguments[0]}`", f"{clock:.1f}", f"{cpu:.1f}", f"{megabytes:,.0f} MB")


if __name__ == "__main__":
    main()
