"""Times sweep, sample and calibrate as whole processes: python benchmarks/large_review.py"""

import argparse
import json
import random
import tempfile
from itertools import accumulate
from pathlib import Path
from typing import Any

import corpora
from timing import header, row, run_command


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
    """Write JSON Lines with an id, a text and spans. Correct predictions tend to get higher scores."""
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=int, default=350_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder), options.sentences)
        references, predictions = (f"{folder}/{side}.jsonl" for side in ("references", "predictions"))
        header(f"{options.sentences:,} sentences", "Seconds", "Processor seconds", "Peak memory")
        for arguments in (
            ["sweep", references, predictions],
            ["sample", predictions, "-o", "-"],
            ["calibrate", references, predictions],
        ):
            cost = run_command(*arguments)
            row(
                f"`{arguments[0]}`",
                f"{cost.seconds:.1f}",
                f"{cost.cpu_seconds:.1f}",
                f"{cost.peak_bytes / 1e6:,.0f} MB",
            )


if __name__ == "__main__":
    main()
