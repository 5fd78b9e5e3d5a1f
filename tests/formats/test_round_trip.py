"""Random corpora, written in every layout, come back with the same entities or are refused."""

import csv
import gzip
import io
import json
import os
import random
from collections.abc import Callable
from itertools import accumulate
from typing import NamedTuple

import pytest
from support import read_leniently, workbook
from tool_layouts import tool_layouts

from ner_schemes import InputError, read_file, read_files, score
from ner_schemes.options import split_options

SEEDS = int(os.environ.get("NER_SCHEMES_SEEDS", "25"))
ORDINARY = ["the", "Oslo", "saw", "Łódź", "river", "Ann"]
AWKWARD = [
    *("\"", "'", '"a"', "''", ",", "1,000", ";", "|", "_", "-", "=", "#", "#nyc", "##ing", "\\", "🙂", "New York"),
    *("O", "B", "I", "B-52", "I-95", "e-mail", "0", "1", "2", "2-3", "2.1", "token", "label", "word", "gold", "tag"),
]  # fmt: skip
TAG_LIKE = {"O", "B", "I", "B-52", "I-95", "e-mail", "_", "0", "1", "2"}
LABELS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]


class Layout(NamedTuple):
    """`write` takes each sentence's words and one or two sides' tags, and gives a file's text or a folder's files."""

    write: Callable
    suffix: str = ".txt"
    options: dict = {}  # noqa: RUF012
    holds_both: bool = True
    cannot_hold: str = ""  # characters that a token may not have if the file is to count as plain
    is_plain: bool = True  # so never refused, unless its words pass for tags


def columns(separator, *, quoting=None, header=None, lead=(), trail=(), before="", between=("",), spell=str, **rest):
    """`lead` and `trail` are the cells around the word, in which {s} and {n} count sentences and tokens."""

    def line(cells):
        if quoting is None:
            return separator.join(cells) + "\n"
        csv.writer(text := io.StringIO(), delimiter=separator, quoting=quoting).writerow(cells)
        return text.getvalue()

    def write(words, *sides):
        order = -1 if header else 1  # headings must win over the usual order
        text = before + (line([*header, *(["pred", "gold"] if sides[1:] else ["tag"])]) if header else "")
        for s, sentence in enumerate(words):
            for n, word in enumerate(sentence):
                cells = [[cell.format(s=s, n=n + 1) for cell in part] for part in (lead, trail)]
                text += line([*cells[0], word, *cells[1], *(spell(side[s][n]) for side in sides[::order])])
            text += "".join(each + "\n" for each in between)
        return text

    unwritable = "" if quoting is not None else separator.strip(" ") or " "
    return Layout(write, cannot_hold=unwritable, **rest)


def tag_first(words, tags):
    return "\n".join("".join(f"{tag}\t{word}\n" for word, tag in zip(*pair)) for pair in zip(words, tags))


def spans_in(sentence, row):
    """In characters of the words joined by spaces."""
    starts = [0, *accumulate(len(word) + 1 for word in sentence)]
    return [(starts[first], starts[last] - 1, name) for first, last, name in read_leniently(row)]


def records(annotate, key, words_key="text"):
    def write(words, *sides):
        keys = ["references", "predictions"] if sides[1:] else [key]
        return "".join(
            json.dumps(
                {words_key: " ".join(sentence) if words_key == "text" else sentence}
                | {name: annotate(sentence, row) for name, row in zip(keys, rows)}
            )
            + "\n"
            for sentence, *rows in zip(words, *sides)
        )

    return Layout(write, ".jsonl")


def brat(words, tags):
    files = {}
    for index, (sentence, row) in enumerate(zip(words, tags)):
        text = files[f"{index}.txt"] = " ".join(sentence)
        spans = enumerate(spans_in(sentence, row), 1)
        files[f"{index}.ann"] = "".join(f"T{n}\t{name} {a} {b}\t{text[a:b]}\n" for n, (a, b, name) in spans)
    return files


def conllu(words, *sides):
    keys, text = ["gold", "pred"] if sides[1:] else ["name"], ""
    for sentence, *rows in zip(words, *sides):
        text += f"# text = {' '.join(sentence)}\n"
        for n, (word, *own) in enumerate(zip(sentence, *rows), 1):
            items = [f"{key}={tag}" for key, tag in zip(keys, own) if tag != "O" or n == 1]
            text += f"{n}\t{word}\t{word}\tX\t_\t_\t0\tdep\t_\t{'|'.join(['Lang=en', *items])}\n"
        text += "\n"
    return text


def conll_2012(words, tags):
    text = "#begin document (a); part 000\n"
    for sentence, row in zip(words, tags):
        cells = ["*"] * len(row)
        for first, last, name in read_leniently(row):
            cells[first] = f"({name}*"
            cells[last - 1] = f"({name})" if last - first == 1 else "*)"
        lines = enumerate(zip(sentence, cells))
        text += "".join(f"a 0 {n} {word} NN (NP*) - - - - {cell} (V*) (3)\n" for n, (word, cell) in lines) + "\n"
    return text + "#end document\n"


def layers(words, tags):
    def line(word, tag):
        return "\t".join([word, *(tag if tag.endswith(name) else "O" for name in ("PER", "LOC"))]) + "\n"

    return "\n".join("".join(map(line, *pair)) for pair in zip(words, tags))


def sentence_rows(words, *sides):
    rows = [["", "text", *(["gold", "pred"] if sides[1:] else ["spans"])]]
    for index, (sentence, *own) in enumerate(zip(words, *sides)):
        rows.append([index, " ".join(sentence), *(str(spans_in(sentence, row)) for row in own)])
    csv.writer(text := io.StringIO()).writerows(rows)
    return text.getvalue()


def packed(layout, pack, suffix):
    return layout._replace(write=lambda *content: pack(layout.write(*content)), suffix=suffix)


def as_workbook(text):
    return workbook({"data": list(csv.reader(io.StringIO(text)))})


MINIMAL, ALL = csv.QUOTE_MINIMAL, csv.QUOTE_ALL
IO = {"spell": lambda tag: tag[2:] or tag, "options": {"tag_format": "IO"}}
IDS = {"spell": lambda tag: str(LABELS.index(tag)), "options": {"id2label": LABELS}}
LAYOUTS = {
    "spaces": columns(" "),
    "tabs": columns("\t"),
    "CoNLL-2003": columns(" ", trail=["NN", "B-NP"], before="-DOCSTART- -X- O O\n\n"),
    "conlleval": columns(" ", between=["-X- O O"]),
    "numbered": columns("\t", lead=["{n}"], before="# sent_id = 0\n", between=["", "# text = a, b O"]),
    "headed": columns(" ", header=["token"]),
    "titled": columns("\t", header=["Word"], before="Results of run 3\n\n"),
    "underscores": columns("\t", spell=lambda tag: "_" if tag == "O" else tag, is_plain=False),
    "tag first": Layout(tag_first, holds_both=False),
    "bare commas": columns(","),
    "bare pipes": columns("|"),
    "csv": columns(",", quoting=MINIMAL, suffix=".csv"),
    "semicolons": columns(";", quoting=MINIMAL, header=["word"], between=[";"]),
    "quoted tabs": columns("\t", quoting=MINIMAL, header=["word"]),
    "data frame": columns(",", quoting=MINIMAL, header=["", "sentence_id", "word"], lead=["{n}", "{s}"], between=[]),
    "R": columns(" ", quoting=ALL, header=["word"], lead=["{n}"]),
    "no prefixes": columns("\t", is_plain=False, **IO),
    "no prefixes, spaces": columns(" ", is_plain=False, **IO),
    "no prefixes, headed": columns(",", quoting=MINIMAL, header=["word"], **IO),
    "CoNLL-U": Layout(conllu, ".conllu"),
    "CoNLL-2012": Layout(conll_2012, holds_both=False, cannot_hold=" "),
    "layers": Layout(layers, options={"tag_column": "2+3"}, holds_both=False),
    "sentence rows": Layout(sentence_rows, ".csv"),
    "sentence rows in Excel": packed(Layout(sentence_rows), as_workbook, ".xlsx"),
    "Excel": packed(columns(",", quoting=MINIMAL, header=["word"]), as_workbook, ".xlsx"),
    "gzip": packed(columns("\t"), lambda text: gzip.compress(text.encode()), ".tsv.gz"),
    "ids": columns(" ", **IDS),
    "ids, headed": columns(",", quoting=MINIMAL, header=["sentence_id", "word"], lead=["{s}"], between=[], **IDS),
    "JSON tags": records(lambda sentence, row: row, "ner_tags", "tokens"),
    "JSON token spans": records(lambda sentence, row: read_leniently(row), "spans", "tokens"),
    "JSON character spans": records(spans_in, "spans"),
    "doccano": records(spans_in, "label")._replace(cannot_hold="🙂"),  # it may count UTF-16 units
    "brat": Layout(brat, "", holds_both=False),
}
LAYOUTS |= tool_layouts(Layout, spans_in)


def random_corpus(rng):
    """Words and two sides. No two entities of a type touch, so that tags with no prefix can hold them."""
    pool = rng.choice([ORDINARY + AWKWARD, AWKWARD, ORDINARY * 9 + AWKWARD])
    longest = rng.choice([1, 3, 12])
    words = [rng.choices(pool, k=rng.randint(1, longest)) for _ in range(rng.choice([1, 2, 6]))]

    def tags_for(sentence):
        row = ["O"]
        for name in rng.choices(["", "PER", "LOC"], [3, 1, 1], k=len(sentence)):
            row.append(f"{'I' if row[-1][2:] == name else 'B'}-{name}" if name else "O")
        return row[1:]

    return words, list(map(tags_for, words)), list(map(tags_for, words))


def entities(rows):
    return {(index, *span) for index, row in enumerate(rows) for span in read_leniently(row)}


def passes_for_tags(words):
    """Return whether so many tokens look like tags that no reader could tell which column holds the tags."""
    flat = [word for sentence in words for word in sentence]
    return 2 * sum(word in TAG_LIKE for word in flat) >= len(flat)


def must_be_read(layout, words, references):
    if layout.options.get("tag_format") == "IO" and not any("O" in row for row in references):
        return False
    flat = [word for sentence in words for word in sentence]
    is_writable = not any(character in word for word in flat for character in layout.cannot_hold)
    return layout.is_plain and is_writable and not passes_for_tags(words)


def save(layout, stem, *content):
    """Write a file or a folder in the layout, and return its path."""
    path, written = stem.with_suffix(layout.suffix), layout.write(*content)
    files = {path / name: text for name, text in written.items()} if isinstance(written, dict) else {path: written}
    for file, text in files.items():
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("name", LAYOUTS)
def test_round_trip(tmp_path, name):
    layout, scored = LAYOUTS[name], 0

    def saved(stem, *content):
        return save(layout, tmp_path / stem, *content)

    for seed in range(SEEDS):
        words, references, predictions = random_corpus(random.Random(f"{name} {seed}"))
        paths = saved(f"a{seed}", words, references), saved(f"b{seed}", words, predictions)
        ways = {"alone": paths[:1], "two files": paths}
        if layout.holds_both:
            ways["one file"] = [saved(f"c{seed}", words, references, predictions)]
            ways["beside a copy"] = [paths[0], *ways["one file"]]
        for way, files in ways.items():
            expected, predicted = entities(references), entities(references if way == "alone" else predictions)
            context = seed, way, [path.read_bytes() for path in files if path.is_file()]
            try:
                if way == "alone":
                    sides = {"references": read_file(files[0], **layout.options)}
                    sides["predictions"] = sides["references"]
                else:
                    sides = read_files(*files, **layout.options).sides
                result = score(**sides, **split_options(layout.options)[1])["strict"]
            except InputError as error:
                assert not must_be_read(layout, words, references), (*context, str(error))
                continue
            found = result["correct"], result["possible"], result["actual"], len(sides["references"])
            assert found == (len(expected & predicted), len(expected), len(predicted), len(words)), context
            scored += 1
    assert scored > SEEDS
