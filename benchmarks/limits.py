"""A pair of files at the size limit, in each format that is no table of tokens: python benchmarks/limits.py [NAME...]

Each pair is scored under a cap of 8 GB, and one that is 3% larger must be refused. It takes some minutes.
`--share 0.1` tries a tenth of the size.
"""

import argparse
import json
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from itertools import cycle, islice
from pathlib import Path
from typing import Any
from unittest import mock

import corpora
import pyarrow as pa
import pyarrow.parquet
from tables import scored
from timing import against, header, row

from ner_schemes import limits, read_file
from ner_schemes.formats.interface import MAX_BYTES

KINDS = 500  # of sentence, which are repeated
NAMES = corpora.tag_names(4)
TAGS = corpora.tagged(KINDS)[::-1]
WORDS = corpora.words_for(TAGS[0])

Record = Callable[[int, int], dict[str, Any]]  # of a kind, for the references (0) or the predictions (1)
Writer = Callable[[Path, int, int], None]  # of so many sentences, for a side


def tagged(n: int, side: int) -> dict[str, Any]:
    return {"tokens": WORDS[n], "ner_tags": TAGS[side][n]}


def ids(n: int, side: int) -> dict[str, Any]:
    return {"ner_tags": [NAMES.index(tag) for tag in TAGS[side][n]] * 10}


def all_wrong(n: int, side: int) -> dict[str, Any]:
    return {"ner_tags": [1 + 2 * side] * 100}


def spans(n: int, side: int) -> dict[str, Any]:
    starts = [sum(len(word) + 1 for word in WORDS[n][:index]) for index in range(len(WORDS[n]))]
    found = [each for each in zip(starts, WORDS[n], TAGS[side][n]) if each[2].startswith("B-")]
    entities = [{"start": at, "end": at + len(word), "label": tag[2:], "text": word} for at, word, tag in found]
    return {"text": " ".join(WORDS[n]), "entities": entities}


def long_text(n: int, side: int) -> dict[str, Any]:
    """One emoji makes Python keep every character in four bytes."""
    return {"text": "word " * 2000 + "\U0001f600", "entities": [{"start": 5 * side, "end": 9, "label": "X"}]}


def repeated(kinds: Iterable[Any], count: int) -> Iterable[tuple[str, Any]]:
    return ((f"{number:08}", each) for number, each in enumerate(islice(cycle(kinds), count)))


def text_file(text: Callable[[int, int], str], start: str = "", end: str = "") -> Writer:
    """@ stands for the sentence's id."""

    def write(path: Path, count: int, side: int) -> None:
        with path.open("w", encoding="utf-8") as file:
            file.write(start)
            kinds = [text(n, side) for n in range(KINDS)]
            file.writelines(each.replace("@", name) for name, each in repeated(kinds, count))
            file.write(end)

    return write


def json_lines(record: Record) -> Writer:
    return text_file(lambda n, side: json.dumps({"id": "@", **record(n, side)}, ensure_ascii=False) + "\n")


def json_list(record: Record) -> Writer:
    last = json.dumps({"id": "last", **record(0, 0)})
    return text_file(
        lambda n, side: json.dumps({"id": "@", **record(n, side)}, ensure_ascii=False) + ",\n", "[", last + "]"
    )


def arrow_table(record: Record, count: int, side: int) -> Any:
    kinds = pa.Table.from_pylist([record(n, side) for n in range(KINDS)])
    if record in (ids, all_wrong):
        kinds = kinds.cast(pa.schema({"ner_tags": pa.list_(pa.int8())}))
    return pa.concat_tables([kinds] * (count // KINDS + 1))[:count]


def parquet(record: Record, shards: int = 1) -> Writer:
    def write(path: Path, count: int, side: int) -> None:
        path.mkdir(exist_ok=True)
        for shard in range(shards):
            pyarrow.parquet.write_table(arrow_table(record, count // shards, side), path / f"test-{shard:05}.parquet")

    return write


def saved_dataset(path: Path, count: int, side: int) -> None:
    path.mkdir(exist_ok=True)
    table = arrow_table(tagged, count, side)
    with pa.ipc.new_stream(str(path / "data.arrow"), table.schema) as file:
        file.write_table(table)
    (path / "state.json").write_text('{"_data_files": [{"filename": "data.arrow"}]}')
    (path / "dataset_info.json").write_text("{}")


def doc_bin(path: Path, count: int, side: int) -> None:
    from spacy.tokens import Doc, DocBin
    from spacy.vocab import Vocab

    vocab = Vocab()
    docs = [Doc(vocab, words, ents=tags) for words, tags in zip(WORDS, TAGS[side])]
    packed, kinds = DocBin(["ENT_IOB", "ENT_TYPE"]), DocBin(["ENT_IOB", "ENT_TYPE"], docs=docs)
    for _ in range(count // KINDS):
        packed.merge(kinds)
    packed.to_disk(path)


def workbook(path: Path, count: int, side: int) -> None:
    """A token in each row, beside 17 other cells, since a sheet has a million rows at most."""
    import xlsxwriter

    with (
        tempfile.NamedTemporaryFile() as empty,
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
    ):
        with xlsxwriter.Workbook(empty.name) as first:
            first.add_worksheet().write_row(0, 0, ["token", "tag", "Oslo", "B-LOC", "O"])
        with zipfile.ZipFile(empty.name) as parts:
            for name in parts.namelist():
                if "worksheets/" not in name:
                    book.writestr(name, parts.read(name))
        with book.open("xl/worksheets/sheet1.xml", "w") as sheet:
            sheet.write(
                b'<worksheet><sheetData><row r="1"><c r="A1" t="s"><v>0</v></c><c r="B1" t="s"><v>1</v></c></row>'
            )
            others = "".join(f'<c r="{letter}@" t="s"><v>2</v></c>' for letter in "CDEFGHIJKLMNOPQRS")
            line = f'<row r="@"><c r="A@" t="s"><v>2</v></c><c r="B@" t="s"><v>#</v></c>{others}</row>'
            for number in range(2, count + 2):
                if number % 15:
                    sheet.write(line.replace("@", str(number)).replace("#", "43"[number % 7 == side]).encode())
            sheet.write(b"</sheetData></worksheet>")


def sentence_row(n: int, side: int) -> str:
    return f'@,"{WORDS[n]}","{TAGS[side][n]}"\n'


def pubtator(n: int, side: int) -> str:
    record = spans(n, side)
    lines = ("@\t{start}\t{end}\t{text}\t{label}\n".format(**each) for each in record["entities"])
    return f"@|t|{record['text']}\n{''.join(lines)}"


def brat(path: Path, count: int, side: int) -> None:
    """A thousand spans in each document."""
    path.mkdir(exist_ok=True)
    lines = "".join(f"T{n}\t{'XY'[n % 7 == side]} {20 * n} {20 * n + 4}\tOslo\n" for n in range(1000))
    for number in range(count // 1000):
        (path / f"{number}.ann").write_text(lines)
        (path / f"{number}.txt").write_text("Oslo is in a fjord. " * 1000)


def conll_2012(n: int, side: int) -> str:
    cells = [f"({tag[2:]})" if tag.startswith("B-") else "*" for tag in TAGS[side][n]]
    return (
        "".join(f"d 0 {at} {word} - * - - - - {cell}\n" for at, (word, cell) in enumerate(zip(WORDS[n], cells))) + "\n"
    )


# How to write it, and the size of a sample that shows what a sentence costs.
CASES: dict[str, tuple[Writer, int]] = {
    "Parquet, int8 ids": (parquet(ids), 5000),
    "Parquet, every tag a wrong entity": (parquet(all_wrong), 5000),
    "Parquet shards, spans": (parquet(spans, 4), 40_000),
    "Parquet, one long text repeated": (parquet(long_text), 500),
    "datasets folder, tokens and tags": (saved_dataset, 20_000),
    "JSON Lines, ids": (json_lines(ids), 10_000),
    "JSON Lines, tokens and tags": (json_lines(tagged), 20_000),
    "JSON Lines, spans": (json_lines(spans), 20_000),
    "JSON, tokens and tags": (json_list(tagged), 5000),
    "JSON, spans": (json_list(spans), 5000),
    "JSON, long texts": (json_list(long_text), 500),
    "CSV, a sentence in each row": (
        text_file(lambda n, side: sentence_row(n, side).replace("'", '""'), "id,tokens,tags\n"),
        5000,
    ),
    "spaCy": (doc_bin, 2000),
    "xlsx": (workbook, 15_000),
    "brat": (brat, 10_000),
    "PubTator": (text_file(pubtator), 5000),
    "CoNLL-2012": (text_file(conll_2012), 2000),
}
OPTIONS = {name: ["--id2label", ",".join(NAMES)] for name in CASES if "ids" in name or "wrong" in name}


def most_sentences(write: Writer, sample: int, path: Path) -> int:
    """From the largest share of the limits that a sample of either side takes."""
    shares, share_of = [], limits.share_of

    def watched(spent: Any) -> float:
        shares.append(share_of(spent))
        return shares[-1]

    for side in (0, 1):
        write(path, sample, side)
        shares.append(path.stat().st_size / MAX_BYTES)
        with mock.patch.object(limits, "share_of", watched):
            read_file(path)
    return int(sample / max(shares))


def main(names: list[str], share: float) -> None:
    header("A pair at the limit", "Sentences", "MB each", "CPU, s", "Peak, GB", "3% more is refused in, s")
    for name in names or CASES:
        (write, sample), options = CASES[name], OPTIONS.get(name, [])
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, each) for each in "ab"]
            count = int(0.99 * share * most_sentences(write, sample, Path(folder, "sample")))
            for side, path in enumerate(paths):
                write(path, count, side)
            size = sum(each.stat().st_size for each in (paths[0], *paths[0].glob("*")))
            seconds, peak, error = scored([*paths, *options])
            assert not error, error
            refusal = float("nan")
            if share == 1:
                write(paths[0], int(1.03 * count), 0)
                refusal, _, advice = scored([*paths, *options])
                assert "Split it" in advice, advice
        peaks = against(peak / 1e9, ceiling=8, unit="")
        row(name, f"{count:,}", f"{size / 1e6:.1f}", f"{seconds:.0f}", peaks, f"{refusal:.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*")
    parser.add_argument("--share", type=float, default=1)
    main(**vars(parser.parse_args()))
