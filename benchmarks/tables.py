"""Measures the time and memory for scoring large tables of tokens: python benchmarks/tables.py [NAME...]"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import corpora
from large import PEAK
from timing import against, header, row

SCORING = f"import re, sys; from ner_schemes.cli.main import main; status = main(['score', *sys.argv[1:]]); {PEAK}"

Lines = Callable[[int], Iterator[str]]  # endless, for the references (0) or the predictions (1)


def usual(line: str, header: str = "", after_sentence: str = "") -> Lines:
    def lines(side: int) -> Iterator[str]:
        tags = corpora.tagged(70_000)[::-1]
        words, count = corpora.words_for(tags[0]), 0
        yield from [header] if header else []
        for sentence, (own, labels) in enumerate(cycle(zip(words, tags[side]))):
            for word, tag in zip(own, labels):
                yield line.format(row=(count := count + 1), sentence=sentence, word=word, tag=tag)
            yield from after_sentence

    return lines


CONLL = usual("{word} {tag}\n", after_sentence="\n")
CSV = usual("{sentence},{word},{tag}\n", "sentence_id,word,tag\n")
PAIRS = {
    "CoNLL": (CONLL, 6_500_000),
    "CSV": (CSV, 3_250_000),
    "CSV, quoted": (usual('"{sentence}","{word}","{tag}"\n', '"sentence_id","word","tag"\n'), 2_300_000),
    "CSV with row numbers": (usual("{row},{sentence},{word},{tag}\n", ",sentence_id,word,tag\n"), 2_150_000),
}


def measure_scoring(paths: list[Path]) -> tuple[float, int]:
    """Score the files in a new process, and return its processor time in seconds and its peak memory in bytes."""
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([sys.executable, "-c", SCORING, *paths], capture_output=True, text=True, check=True)
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
    assert "error:" not in done.stderr, done.stderr
    return seconds, 1024 * int(done.stderr.splitlines()[-1])


def write_pair(folder: str, lines: Lines, count: int) -> list[Path]:
    """Write the references and the predictions, with `count` lines each."""
    paths = [Path(folder, "references"), Path(folder, "predictions")]
    for index, path in enumerate(paths):
        with path.open("w") as file:
            file.writelines(islice(lines(index), count))
    return paths


if __name__ == "__main__":
    header("A pair of tables", "MB each", "CPU, s", "Peak, MB", "Times their size")
    for name in sys.argv[1:] or PAIRS:
        with tempfile.TemporaryDirectory() as folder:
            paths = write_pair(folder, *PAIRS[name])
            size = sum(path.stat().st_size for path in paths)
            seconds, peak = measure_scoring(paths)
        row(name, f"{size / 2e6:.0f}", f"{seconds:.1f}", f"{peak / 1e6:,.0f}", against(peak / size, ceiling=6))
