"""Measures the commands that write long lists: python benchmarks/long_lists.py"""

import tempfile
from pathlib import Path

import corpora
from lists import three_systems
from timing import against, header, row, run_command

SENTENCES = 35_000
COPIES = 10  # of those sentences in each file

if __name__ == "__main__":
    systems, references = three_systems(SENTENCES)
    tokens = corpora.words_for(references)
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, f"{name}.conll") for name in ("references", *systems)]
        for file, tags in zip(files, (references, *systems.values())):
            file.write_text(f"{corpora.as_conll(tokens, tags).rstrip()}\n\n" * COPIES)
        commands: dict[str, tuple[str | Path, ...]] = {
            "agree --disagreements, three annotators": ("agree", *files[1:], "--disagreements"),
            "The same as CSV": ("agree", *files[1:], "--disagreements", "--format", "csv"),
            "errors": ("errors", *files[:2]),
        }
        header(f"{SENTENCES * COPIES:,} sentences", "Seconds", "Peak memory")
        for name, arguments in commands.items():
            cost = run_command(*arguments)
            row(name, f"{cost.seconds:.1f}", against(cost.peak_bytes / 1e9, ceiling=4, unit=" GB"))
