"""The two commands that take one file."""

import json
import random

import pytest
from support import ROOT, follow, random_tags, read_leniently, tags

from ner_schemes import Corpus, InputError, convert, inspect, read_file, score

TAG_FORMATS = ["IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BILOU", "BMES"]
WORDS = ["a", "#", '"', ",", "O", "B-52", "New York", "😀", "token", "_", "1"]


@pytest.mark.parametrize("to", [*TAG_FORMATS, "jsonl"])
def test_every_target_holds_the_same_entities(to):
    rng = random.Random(0)
    _, rows = random_tags(rng, "BIES", 200)
    corpus = Corpus(
        rows, tokens=[rng.choices(WORDS, k=len(row)) for row in rows], documents=[n // 9 for n in range(200)]
    )
    read = read_file(convert(corpus, to=to).encode())
    result = score(predictions=read, references=corpus, tag_format=None)
    assert result["strict"]["correct"] == result["strict"]["actual"] == sum(len(read_leniently(row)) for row in rows)
    assert (read.tokens, len(set(read.documents))) == (corpus.tokens, 23)
    if to != "jsonl":
        assert inspect(read, tag_format=to)["ill_formed"] == []
        assert inspect(read)["tag_format"] == to


def test_spans_cut_tokens_and_keep_their_scores(cli, write, tmp_path):
    spans = [{"start": 3, "end": 8, "entity_group": "GPE", "score": 0.5}, {"start": 9, "end": 13, "entity_group": "X"}]
    source = write("a.jsonl", [{"id": 7, "text": "the Oslo-Rome line", "genre": "news", "spans": spans}])
    assert cli("convert", source, "--to", "bilou")[0] == "the\tO\nOslo\tU-GPE\n-\tO\nRome\tU-X\nline\tO\n\n"
    cli("convert", source, "--type-map", "GPE=LOC,X=O", "-o", tmp_path / "b.jsonl")
    assert json.loads((tmp_path / "b.jsonl").read_text()) == {
        "id": 7,
        "text": "the Oslo-Rome line",
        "spans": [{"start": 4, "end": 8, "label": "LOC", "text": "Oslo", "score": 0.5}],
        "genre": "news",
    }
    assert "also an input" in cli("convert", source, "-o", source, status=1)[1]
    with pytest.raises(InputError, match="also an input"):
        convert(source, source)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"text": "a b", "spans": [[0, 3, "X"], [2, 3, "Y"]]}, "overlap. Tags cannot express this"),
        ({"text": "a b c", "spans": [{"fragments": [[0, 1], [4, 5]], "label": "X"}]}, "is discontinuous"),
        ({"text": "", "spans": []}, "cannot hold the sentence"),
        ({"text": "-DOCSTART- b", "spans": []}, "cannot hold the sentence"),
    ],
)
def test_what_tags_cannot_hold_is_named_and_fits_in_spans(cli, write, tmp_path, second, message):
    source = write("a.jsonl", [{"text": "c", "spans": [[0, 1, "X"]]}, second])
    said = cli("convert", source, "-o", tmp_path / "b.conll", status=1)[1]
    assert "a.jsonl, line 2: " in said
    assert message in said
    assert not (tmp_path / "b.conll").exists()
    cli("convert", source, "-o", tmp_path / "b.jsonl")
    assert cli("score", source, tmp_path / "b.jsonl", "--format", "json")[0]["overall_f1"] == 1


def test_plain_names_mentions_and_ignored_tokens():
    touching = Corpus(tags("B-X B-X B-Y"), tokens=tags("a b c"))
    assert follow(convert, source=touching, to="IO") == "a\tB-X\nb\tB-X\nc\tB-Y\n\n"
    assert convert(Corpus(tags("B-X I-X B-Y"), tokens=tags("a b c")), to="IO") == "a\tX\nb\tX\nc\tY\n\n"
    mentions = Corpus([[("b", "Y"), ("a", "X")]], ["a b"])
    assert json.loads(convert(mentions))["spans"] == [{"text": "b", "label": "Y"}, {"text": "a", "label": "X"}]
    with pytest.raises(InputError, match="entities have no positions"):
        convert(mentions, to="IOB2")
    with pytest.raises(InputError, match="sentence 1: some tokens here are marked to be ignored"):
        convert(Corpus(tags("O", "- B-X")))


def test_the_flag_for_reading_tags_points_to_the_one_for_writing(cli):
    source = ROOT / "examples/references.conll"
    assert "--to BILOU" in cli("convert", source, "--tag-format", "BILOU", status=1)[1]


def test_inspect_lists_ill_formed_tags_by_line(cli, write):
    path = write("a.txt", "-DOCSTART- O\n\nAnn B-PER\nLee I-PER\nin O\nOslo I-LOC\n\n-DOCSTART- O\n\nBo B-PER\nx 0\n")
    found, said = cli("inspect", path, "--format", "json")
    assert [found[key] for key in ("format", "field", "unit", "tag_format")] == ["columns", "2", "token", "IOB2"]
    assert [found[key] for key in ("documents", "sentences", "tokens", "types")] == [2, 2, 6, {"LOC": 1, "PER": 2}]
    assert [(each["place"][-7:].strip(), each["tags"]) for each in found["ill_formed"]] == [
        ("line 6", ["I-LOC"]),
        ("line 11", ["0"]),
    ]
    assert "cannot read the tag '0'" in said
    assert "line 6   I-LOC" in cli("inspect", path)[0]


def test_inspect_says_when_the_unit_is_open(write):
    path = write("a.jsonl", [{"text": "Al is", "tokens": ["Al", "is"], "spans": [[0, 2, "X"], [0, 1, "Y"]]}])
    assert [(each["unit"], each["overlapping"]) for each in (inspect(path), inspect(path, unit="token"))] == [
        (None, 2),
        ("token", 2),
    ]


def test_real_corpora(corpora, tmp_path):
    wikigold, litbank = (inspect(corpora / name) for name in ("wikigold/wikigold.conll.txt", "litbank"))
    assert (wikigold["tag_format"], wikigold["entities"], wikigold["ill_formed"]) == ("IOB1", 3558, [])
    assert (litbank["entities"], litbank["overlapping"], litbank["unit"]) == (161, 64, "character")
    assert inspect(corpora / "wnut17/submissions/spinningbytes.txt")["ill_formed"]
    for name in ("wnut17/emerging.test.annotated", "uner_en_pud/en_pud-ud-test.iob2", "multileg/228262_en.jsonl"):
        for target in (tmp_path / "a.jsonl", tmp_path / "a.conll"):
            convert(corpora / name, target)
            assert score(predictions=read_file(target), references=read_file(corpora / name))["overall_f1"] == 1


def test_the_name_of_the_output_is_honoured_or_refused(tmp_path):
    corpus = Corpus(tags("B-X I-X I-X"), tokens=[["Ann", "\n", "Lee"]])
    convert(corpus, tmp_path / "a.conll.gz")
    assert list(read_file(tmp_path / "a.conll.gz")) == tags("B-X I-X")
    with pytest.raises(InputError, match=r"no \.parquet file"):
        convert(corpus, tmp_path / "a.parquet")


def test_each_layer_is_inspected(write):
    found = inspect(write("a", "a\tB-X\tO\nb\tO\tI-Y\n"), "2+3", tag_format="IOB2")
    assert (found["entities"], [each["place"][-6:] for each in found["ill_formed"]]) == (2, ["line 2"])


@pytest.mark.parametrize("command", [["convert"], ["filter", "--threshold", "0.5"]])
def test_what_is_written_from_entity_rows_scores_as_the_rows_do(cli, write, tmp_path, command):
    spans = [[[0, 3, "PER"]], [], [[0, 3, "LOC"]], [[0, 3, "PER"]]]
    references = write("a.jsonl", [{"id": f"s{n}", "text": "Ada ran", "spans": each} for n, each in enumerate(spans)])
    rows = write("b.csv", "id,start,end,label,score\ns3,0,3,PER,0.9\ns0,0,3,LOC,0.8\n")
    cli(*command, rows, "-o", tmp_path / "c.jsonl")
    cli(*command, tmp_path / "c.jsonl", "-o", tmp_path / "d.jsonl")
    expected = cli("score", references, rows, "--format", "json")[0]
    assert (expected["strict"]["correct"], expected["strict"]["possible"]) == (1, 3)
    assert all(
        cli("score", references, tmp_path / name, "--format", "json")[0] == expected for name in ("c.jsonl", "d.jsonl")
    )


def test_columns_from_entity_rows_warn_that_items_may_be_missing(cli, write):
    rows = write("b.csv", "id,sentence,start,end,label\ns3,Ada ran,0,3,PER\n")
    assert "--to jsonl" in cli("convert", rows, "--to", "IOB2")[1]
