"""Measures how fast a file over the size limits is refused, and the memory of each record format.

Run it as: python benchmarks/limits.py [refusals | memory]. benchmarks/tables.py measures tables of tokens.
"""

import json
import sys
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import corpora
import pyarrow as pa
import pyarrow.parquet
from timing import against, header, row, run_command

from ner_schemes.limits import MAX_TEXT_BYTES, MAX_UNPACKED_BYTES

GZIP, ZLIB = 31, 15  # the values of zlib's `wbits`


def conll_block() -> bytes:
    """Return a few megabytes of ordinary CoNLL."""
    tags = corpora.tagged(20_000)[1]
    sentences = (zip(words, labels) for words, labels in zip(corpora.words_for(tags), tags))
    return "\n".join("".join(f"{word} {tag}\n" for word, tag in sentence) for sentence in sentences).encode()


def write_repeated(path: Path, block: bytes, limit: int, wbits: int | None = None) -> None:
    """Repeat a block until it is just over the limit, and compress it if `wbits` is given."""
    packer = zlib.compressobj(1, wbits=wbits) if wbits else None
    with path.open("wb") as file:
        for _ in range(limit // len(block) + 1):
            file.write(packer.compress(block) if packer else block)
        file.write(packer.flush() if packer else b"")


def write_repeated_tokens(path: Path) -> None:
    tokens = pa.DictionaryArray.from_arrays(pa.repeat(0, 100_000), ["a" * 1_000_000])
    table = pa.table({"tokens": pa.ListArray.from_arrays([0, 100_000], tokens), "tags": [["O"]]})
    pyarrow.parquet.write_table(table, path, store_schema=False)


TOO_LARGE: dict[str, Callable[[Path], None]] = {
    "a.conll": lambda path: write_repeated(path, conll_block(), MAX_TEXT_BYTES),
    "a.conll.gz": lambda path: write_repeated(path, conll_block(), MAX_TEXT_BYTES, GZIP),
    "zeros.gz": lambda path: write_repeated(path, bytes(1 << 24), MAX_TEXT_BYTES, GZIP),
    "zeros.spacy": lambda path: write_repeated(path, bytes(1 << 24), MAX_UNPACKED_BYTES, ZLIB),
    "repeated.parquet": write_repeated_tokens,
}


def refusals() -> None:
    header("A file over the limit", "MB on disk", "Refused in")
    for name, write in TOO_LARGE.items():
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name))
            cost = run_command("score", path, path, expected_status=1)
            assert "the limit of" in cost.stderr, cost.stderr
            row(name, f"{path.stat().st_size / 1e6:,.1f}", against(cost.seconds, ceiling=2, unit=" s"))


def write_records(path: Path, records: list[dict[str, Any]]) -> int:
    """Write the records in the format of the path's suffix, and return the size that the limits apply to."""
    if path.suffix == ".parquet":
        pyarrow.parquet.write_table(table := pa.Table.from_pylist(records), path)
        return int(table.nbytes)
    return path.write_text(json.dumps(records) if path.suffix == ".json" else "\n".join(map(json.dumps, records)))


def memory() -> None:
    header("A pair of files", "MB each, unpacked", "Peak, MB", "Times their size")
    predictions, references = corpora.tagged(150_000)
    words = corpora.words_for(references)
    for suffix in (".jsonl", ".json", ".parquet"):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, name + suffix) for name in "ab"]
            size = sum(
                write_records(path, [{"tokens": tokens, "ner_tags": labels} for tokens, labels in zip(words, tags)])
                for path, tags in zip(paths, (references, predictions))
            )
            peak = run_command("score", *paths).peak_bytes
        row(suffix, f"{size / 2e6:.0f}", f"{peak / 1e6:,.0f}", against(peak / size))


if __name__ == "__main__":
    for part in (refusals, memory):
        if not sys.argv[1:] or part.__name__ in sys.argv:
            part()
