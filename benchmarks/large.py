"""Measures large JSON Lines files, many entity types and 16-bit logits: python benchmarks/large.py [PART...]"""

import json
import sys
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import corpora
from corpora import Tags
from timing import against, header, milliseconds, process_seconds, row, run_command, run_process, seconds

import ner_schemes
from ner_schemes_metric import NerSchemesMetric

PARSING = "import json, sys; tags = [[json.loads(line)['ner_tags'] for line in open(path)] for path in sys.argv[1:]]"
# Prints its peak memory before and after scoring the logits, and then their size, all in kB.
LOGITS = """
import re, sys, torch, ner_schemes
peak = lambda: re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]
logits, labels = torch.empty(4000, 512, 37, dtype=torch.bfloat16).normal_(), torch.full((4000, 512), -100)
labels[:, :16] = 0
score = lambda n: ner_schemes.score(predictions=logits[:n], references=labels[:n], id2label=["O"] + ["B-X"] * 36)
score(2); before = peak(); score(4000); print(before, peak(), logits.nbytes // 1024, file=sys.stderr)
"""
metric = NerSchemesMetric()


def large_files() -> None:
    """Time `score` on two files of 350,000 sentences, and measure its peak memory."""
    predictions, references = corpora.tagged(350_000)
    words = corpora.words_for(references)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("a.jsonl", "b.jsonl")]
        for path, tags in zip(paths, (references, predictions)):
            records = ({"id": n, "tokens": words[n], "ner_tags": row_tags} for n, row_tags in enumerate(tags))
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        size = sum(path.stat().st_size for path in paths)
        score = partial(run_command, "score", *paths)
        ours, parsing = process_seconds(score, partial(run_process, sys.executable, "-c", PARSING, *paths), rounds=3)
        name = f"`score` on two JSON Lines files of {size / 2e6:.0f} MB"
        row(name, milliseconds(ours), "as fast as `json.loads` on each line", against(parsing / ours, 1.5))
        row("", "", "the two files' size in memory", against(score().peak_bytes / size, ceiling=3))


def in_batches(predictions: Tags, references: Tags) -> object:
    for start in range(0, len(references), 32):
        metric.add_batch(predictions=predictions[start : start + 32], references=references[start : start + 32])
    return metric.compute()


def comparison(types: int) -> Callable[[], object]:
    predictions, references = corpora.tagged(35_000, types)
    other = [found if n % 3 else expected for n, (found, expected) in enumerate(zip(predictions, references))]
    return lambda: ner_schemes.compare({"a": predictions, "b": other}, references)


def many_types() -> None:
    """Check that thousands of entity types do not slow down batches, intervals or comparisons."""
    few = comparison(4)
    for types in (1000, 12_000):
        predictions, references = corpora.tagged(35_000, types)
        compute = partial(metric.compute, predictions=predictions, references=references)
        tasks = compute, partial(in_batches, predictions, references), partial(compute, confidence_level=0.95)
        once, batched, resampled, on_many, on_few = seconds(*tasks, comparison(types), few, rounds=3)
        row(
            f"`add_batch` by 32, {types:,} types",
            milliseconds(batched),
            "one `compute`",
            against(batched / once, ceiling=3),
        )
        row(
            f"Intervals, {types:,} types",
            milliseconds(resampled),
            "one `compute`",
            against(resampled / once, ceiling=30),
        )
        row(
            f"`compare`, {types:,} types",
            milliseconds(on_many),
            "its time on 4 types",
            against(on_many / on_few, ceiling=5),
        )
    found = ner_schemes.errors(predictions=predictions, references=references)
    tracemalloc.start()
    pairs = len(found.confusion.pairs)
    row(
        f"Confusion of 12,000 types, {pairs:,} pairs",
        "",
        "peak memory",
        against(tracemalloc.get_traced_memory()[1] / 1e6, unit=" MB"),
    )
    tracemalloc.stop()


def logits() -> None:
    before, after, size = map(int, run_process(sys.executable, "-c", LOGITS).stderr.split()[-3:])
    row(
        f"bfloat16 logits of {size / 1024:.0f} MB",
        "",
        "their size in extra memory",
        against(100 * (after - before) / size, ceiling=10, unit="%"),
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Work", "ms", "Against", "Measured")
    for part in (large_files, many_types, logits):
        if not sys.argv[1:] or part.__name__ in sys.argv:
            part()
