"""Memory for tables of tokens: python benchmarks/tables.py [pairs | limits [NAME...]]

`limits` scores a pair at each size limit under a cap of 8 GB, and has one just past it refused. It takes some minutes.
"""

import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from itertools import cycle
from pathlib import Path

import corpora
from large import PEAK
from timing import against, header, row

from ner_schemes.formats.interface import MAX_BYTES
from ner_schemes.limits import LIMITS

CAP = 8 * 10**9
SCORING = f"import re, sys; from ner_schemes.cli.main import main; status = main(['score', *sys.argv[1:]]); {PEAK}"
LINES, CELLS = LIMITS["lines"], LIMITS["cells"]
DISTINCT, COMMENTS = LIMITS["different values in a column"], LIMITS["comments or irregular lines"]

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


def numbered(line: Callable[[int, int], str]) -> Lines:
    return lambda side: (line(number, side) for number in range(sys.maxsize))


CONLL = usual("{word} {tag}\n", after_sentence="\n")
CSV = usual("{sentence},{word},{tag}\n", "sentence_id,word,tag\n")
PAIRS = {
    "CoNLL": (CONLL, 6_500_000),
    "CSV": (CSV, 3_250_000),
    "CSV, quoted": (usual('"{sentence}","{word}","{tag}"\n', '"sentence_id","word","tag"\n'), 2_300_000),
    "CSV with row numbers": (usual("{row},{sentence},{word},{tag}\n", ",sentence_id,word,tag\n"), 2_150_000),
}
# The lines, and how many of them are at the limit.
AT_LIMITS = {
    "CoNLL": (CONLL, LINES),
    "CSV": (CSV, LINES),
    "Every token a wrong entity": (numbered(lambda n, side: f"a B-{'XY'[side]}\n" if n % 20 else "\n"), LINES),
    "Every token a sentence": (numbered(lambda n, side: "\n" if n % 2 else f"a B-{'XY'[side]}\n"), LINES),
    "Every word another": (numbered(lambda n, side: f"{n:_>80}x {'OB'[n % 9 == side]}\n"), DISTINCT),
    "Every line another": (numbered(lambda n, side: f"{n} a x {'OB'[n % 9 == side]}\n"), LINES),
    "Every sentence a comment": (numbered(lambda n, side: f"# text = {n}x\n{n}x {'OB'[n % 9 == side]}\n\n"), COMMENTS),
    "Wide lines": (numbered(lambda n, side: f"w{n % 999_983:x} {'x ' * 23}{'OB'[n % 9 == side]}\n"), CELLS // 25),
}


def scored(arguments: Iterable[Path | str]) -> tuple[float, int, str]:
    """The seconds of processor time, the peak in bytes and the error if there is one."""
    start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        [sys.executable, "-c", SCORING, *arguments],
        capture_output=True,
        text=True,
        check=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP)),
    )
    *said, peak = done.stderr.splitlines()
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
    return seconds, 1024 * int(peak), "".join(line for line in said if "error:" in line)


def written(folder: str, lines: Lines, count: int) -> tuple[list[Path], str]:
    """A pair of files with so many lines, or as many as a file has room for, and the line that would come next."""
    paths, size = [Path(folder, name) for name in "ab"], 0
    with paths[0].open("w") as first, paths[1].open("w") as second:
        for number, (line, other) in enumerate(zip(lines(0), lines(1))):
            if number == count or (size := size + len(line)) > MAX_BYTES:
                break
            first.write(line)
            second.write(other)
    return paths, line


def pairs(names: list[str]) -> None:
    header("A pair of tables", "MB each", "CPU, s", "Peak, MB", "Times their size")
    for name in names or PAIRS:
        with tempfile.TemporaryDirectory() as folder:
            paths, _ = written(folder, *PAIRS[name])
            size, (seconds, peak, error) = sum(path.stat().st_size for path in paths), scored(paths)
        assert not error, error
        row(name, f"{size / 2e6:.0f}", f"{seconds:.1f}", f"{peak / 1e6:,.0f}", against(peak / size, ceiling=6))


def limits(names: list[str]) -> None:
    header("A pair at the limit", "MB each", "CPU, s", "Peak, GB", "With one line more, refused in, s")
    for name in names or AT_LIMITS:
        with tempfile.TemporaryDirectory() as folder:
            paths, following = written(folder, *AT_LIMITS[name])
            size, (seconds, peak, error) = paths[0].stat().st_size, scored(paths)
            with paths[0].open("a") as file:
                file.write(following)
            refusal, _, advice = scored(paths)
        assert not error and "Split it" in advice, (error, advice)
        row(name, f"{size / 1e6:.0f}", f"{seconds:.0f}", against(peak / 1e9, ceiling=8, unit=""), f"{refusal:.1f}")


if __name__ == "__main__":
    (limits if sys.argv[1:2] == ["limits"] else pairs)(sys.argv[2:])
