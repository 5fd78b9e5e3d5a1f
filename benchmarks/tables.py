"""Measures the time and memory for scoring large tables of tokens: python benchmarks/tables.py [NAME...]"""

import sys
import tempfile
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import corpora
from timing import against, header, row, run_command

Lines = Callable[[int], Iterator[str]]  # Yields lines without end, for the references (0) or the predictions (1).


def repeat_corpus(line: str, header: str = "", after_sentence: str = "") -> Lines:
    """Write the usual corpus again and again, with `line` as the template for each token."""

    def lines(index: int) -> Iterator[str]:
        tags = corpora.tagged(70_000)[::-1]
        words, count = corpora.words_for(tags[0]), 0
        yield from [header] if header else []
        for sentence, (sentence_words, labels) in enumerate(cycle(zip(words, tags[index]))):
            for word, tag in zip(sentence_words, labels):
                yield line.format(row=(count := count + 1), sentence=sentence, word=word, tag=tag)
            yield from after_sentence

    return lines


CONLL = repeat_corpus("{word} {tag}\n", after_sentence="\n")
CSV = repeat_corpus("{sentence},{word},{tag}\n", "sentence_id,word,tag\n")
PAIRS = {
    "CoNLL": (CONLL, 6_500_000),
    "CSV": (CSV, 3_250_000),
    "CSV, quoted": (repeat_corpus('"{sentence}","{word}","{tag}"\n', '"sentence_id","word","tag"\n'), 2_300_000),
    "CSV with row numbers": (repeat_corpus("{row},{sentence},{word},{tag}\n", ",sentence_id,word,tag\n"), 2_150_000),
}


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
            cost = run_command("score", *paths)
        memory = f"{cost.peak_bytes / 1e6:,.0f}", against(cost.peak_bytes / size, ceiling=6)
        row(name, f"{size / 2e6:.0f}", f"{cost.cpu_seconds:.1f}", *memory)
