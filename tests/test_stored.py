"""Tests that files from earlier releases open whole. Release 0.3.0 wrote the votes, and 0.2.0 or 0.1.0 the rest.

Never make these samples again, because they stand for the files that users keep.
"""

import json

import pytest
from support import ROOT, counts

from ner_schemes import Corpus, Estimator, audit, extractions, read_file, score

STORED = ROOT / "tests" / "stored"
TEXTS = ["Ada Lind met Łódź staff.", "Nobody came", "🙂 Bo left Oslo"]
TOKENS = [["Ada", "Lind", "met", "Łódź", "staff", "."], ["Nobody", "came"], ["🙂", "Bo", "left", "Oslo"]]
TAGS = [["B-PER", "I-PER", "O", "B-LOC", "O", "O"], ["O", "O"], ["O", "B-PER", "O", "B-LOC"]]
KEPT = 0.7310585786300049  # the estimator gave every LOC this confidence, and dropped every PER


def strict(path, references=None, **reading):
    references = Corpus(TAGS, TEXTS, TOKENS) if references is None else references
    result = score(predictions=read_file(STORED / path, **reading), references=references)
    return counts(result["strict"])


@pytest.mark.parametrize("name", ["spans.jsonl", "spans.jsonl.gz", "from-columns.jsonl", "mentions.jsonl"])
def test_converted_to_records(name):
    assert strict(f"convert-1/{name}", tag_column="spans") == (4, 0, 0, 0, 0)


@pytest.mark.parametrize("tag_format", ["IOB1", "IOB2", "IOE1", "IOE2", "IOBES", "BILOU", "BMES", "IO"])
def test_converted_to_columns(tag_format):
    corpus = read_file(STORED / f"convert-1/{tag_format.lower()}.conll", tag_format=tag_format)
    references = Corpus([[(0, 8, "PER"), (13, 17, "LOC")], [], [(2, 4, "PER"), (10, 14, "LOC")]], TEXTS)
    result = score(predictions=corpus, references=references, tag_format=tag_format)
    assert (counts(result["strict"]), list(corpus.tokens)) == ((4, 0, 0, 0, 0), TOKENS)
    assert corpus.documents[0] == corpus.documents[1] != corpus.documents[2]


def test_converted_with_no_words():
    assert list(read_file(STORED / "convert-1/no-tokens.conll")) == TAGS
    assert strict("convert-1/no-text.jsonl", TAGS, unit="token") == (4, 0, 0, 0, 0)


def test_fragments_and_a_mention_that_was_not_found():
    arms = [[{"fragments": [(0, 4), (15, 18)], "label": "LOC"}, {"start": 9, "end": 18, "label": "LOC"}]]
    assert strict("convert-1/fragments.jsonl", arms) == (2, 0, 0, 0, 1)
    assert strict("filter-1/from-brat.jsonl", arms) == (2, 0, 0, 0, 0)
    assert strict("convert-1/not-found.jsonl", Corpus(TAGS[:1], TEXTS[:1], TOKENS[:1])) == (2, 0, 0, 0, 1)


@pytest.mark.parametrize("path", ["convert-1/spans.jsonl", "predict-1/from-records.jsonl", "filter-1/spans.jsonl"])
def test_records_keep_their_other_fields(path):
    corpus = read_file(STORED / path)
    assert (list(corpus.texts), list(corpus.tokens)) == (TEXTS, TOKENS)
    assert (list(corpus.ids), list(corpus.documents)) == (list("abc"), list("xxy"))
    assert [(fields["site"], fields["meta"]["year"]) for fields in corpus.meta] == [("news", 2020)] * 3


@pytest.mark.parametrize("name", ["from-columns", "from-records", "from-text"])
def test_predictions_keep_their_spans_and_scores(name):
    path = STORED / f"predict-1/{name}.jsonl"
    written = [json.loads(line)["spans"] for line in path.read_text("utf-8").splitlines()]
    assert list(read_file(path)) == written
    tagged = [["O", "B-X", "I-X", "B-Y", "O", "O"], ["B-X", "I-X"], ["O", "B-X", "I-X", "I-X"]]
    assert strict(path, Corpus(tagged, TEXTS, TOKENS), tag_column="spans") == (4, 0, 0, 0, 0)
    scores = [row["score"] for row in extractions(predictions=read_file(path))]
    assert scores == [span["score"] for spans in written for span in spans]


@pytest.mark.parametrize(
    ("name", "reading"),
    [
        *((name, {}) for name in ("spans", "beside-tags", "mentions", "answers", "marks", "tags", "from-columns")),
        ("nested-key", {"tag_column": "model.entities"}),
        ("ids", {"id2label": ["O", "B-PER", "I-PER", "B-LOC"]}),
    ],
)
def test_filtered_entities(name, reading):
    corpus = read_file(STORED / f"filter-1/{name}.jsonl", **reading)
    result = score(predictions=corpus, references=Corpus(TAGS, TEXTS, TOKENS))
    assert counts(result["strict"]) == (2, 0, 0, 2, 0)
    assert corpus.unparsed == ({1: "No idea"} if name in ("answers", "marks") else {})
    if name not in ("tags", "from-columns", "ids"):
        assert [span["calibrated_confidence"] for spans in corpus for span in spans] == [KEPT] * 2


@pytest.mark.parametrize("name", ["answers", "marks"])
def test_filtered_answers_keep_their_offsets_beside_one_that_was_not_read(name):
    path = STORED / f"filter-1/{name}.jsonl"
    first, _, last = (json.loads(line)["prediction"] for line in path.read_text("utf-8").splitlines())
    assert list(read_file(path)) == [first, [], last]
    result = score(predictions=read_file(path), references=Corpus(TAGS, TEXTS, TOKENS), match="position")
    assert (counts(result["strict"]), result["unparsed"]) == ((2, 0, 0, 2, 0), 1)


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_filtered_rows(cli, tmp_path, name):
    Estimator(0, {"calibrated_confidence": {"kind": "logit", "weight": 1}}, threshold=0.7).save(tmp_path / "e.json")
    kept, _ = cli("filter", tmp_path / "e.json", STORED / "filter-1" / name)
    assert ("Łódź" in kept or json.dumps("Łódź") in kept, "Oslo" in kept, kept.count("0.731058")) == (True, True, 2)


def test_a_workbook_that_was_judged():
    pytest.importorskip("python_calamine")
    overall = audit(STORED / "sheet-1.xlsx")["overall"]
    assert (overall["extractions"], overall["precision"]) == (4, 0.75)


def test_a_new_sheet_names_extractions_as_the_workbook_does(cli):
    sheet, _ = cli("sample", STORED / "convert-1/spans.jsonl", "-n", 3, "-o", "-")
    for name in ("s1_19cea7_0_8_PER", "s1_19cea7_13_17_LOC", "s3_fc0fee_2_4_PER", "s3_fc0fee_10_14_LOC", "c825e9192"):
        assert name in sheet


@pytest.mark.parametrize("name", ["spans.jsonl", "columns.conll", "mentions.jsonl"])
def test_votes(name):
    assert strict(f"vote-1/{name}") == (4, 0, 0, 0, 0)


def test_a_vote_keeps_its_ids_and_scores():
    vote = read_file(STORED / "vote-1/spans.jsonl")
    assert list(vote.ids) == ["s0", "s1", "s2"]
    assert [span["score"] for span in vote[0]] == pytest.approx([2 / 3, 1])
