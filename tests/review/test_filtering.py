"""Filtering, and the commands that lead up to it."""

import json
import math

import pytest
from support import ROOT, SIMULATED
from test_calibration import rule_rows

from ner_schemes import Corpus, Estimator, InputError, audit, calibrate, extractions, read_file, score

FILES = [SIMULATED / "references.jsonl", SIMULATED / "system_b.jsonl"]


def test_calibrate_save_and_filter(cli, tmp_path):
    saved, plot, kept = (tmp_path / name for name in ("estimator.json", "plot.png", "kept.jsonl"))
    report, _ = cli("calibrate", *FILES, "--precision", 0.92, "--save", saved, "--plot", plot, "--format", "json")
    assert plot.read_bytes().startswith(b"\x89PNG")
    cli("filter", saved, FILES[1], "-o", kept)
    spans = [span for line in kept.read_text().splitlines() for span in json.loads(line)["spans"]]
    assert min(span["calibrated_confidence"] for span in spans) >= report["operating_point"]["threshold"]
    assert cli("score", FILES[0], kept, "--format", "json")[0]["overall_precision"] > 0.9 > report["precision"]
    assert "lengths in characters" in cli("filter", saved, ROOT / "examples/predictions.conll", status=1)[1]


def test_filtering_keeps_the_shape_of_the_predictions(cli, write, tmp_path):
    Estimator(0, {"type": {"kind": "category", "weights": {"X": 1, "Y": -1}}}, threshold=0.5).save(tmp_path / "e.json")
    arguments = ["filter", tmp_path / "e.json", "--id2label", "B-X,B-Y,O"]
    columns = write("a.txt", "a B-X\nb I-X\nc B-Y\n\nd O\n")
    cli(*arguments, columns, "-o", tmp_path / "kept.jsonl")
    strict = cli("score", columns, tmp_path / "kept.jsonl", "--format", "json")[0]["strict"]
    assert (strict["correct"], strict["missed"], strict["actual"]) == (1, 1, 1)

    confidence = pytest.approx(1 / (1 + math.exp(-1)))
    record = {"text": "a b c", "spans": [[0, 1, "Z"]], "predictions": [1, -100, 0]}
    assert json.loads(cli(*arguments, write("b.jsonl", [record]))[0]) == record | {
        "predictions": [2, -100, 0],
        "calibrated_confidence": [None, None, confidence],
    }
    span = {"start": 0, "end": 1, "label": "X", "confidence": 0.99}
    kept = json.loads(cli(*arguments, write("c.jsonl", [{"spans": [span], "tags": ["B-X"]}]))[0])
    assert kept == {"spans": [span | {"calibrated_confidence": confidence}], "unfiltered_tags": ["B-X"]}
    assert cli(*arguments[:2], write("d.csv", "extraction_id,_id,type\n1,a,X\n"))[0].startswith("extraction_id,_id,")


@pytest.mark.parametrize(
    ("tag_format", "before", "after"), [("IOB1", "I-X I-X B-X", "O O I-X"), ("IOE1", "E-X I-X I-X", "I-X O O")]
)
def test_filtered_tags_stay_well_formed(cli, write, tmp_path, tag_format, before, after):
    Estimator(1.5, {"span_length": {"kind": "number", "weight": -1}}, threshold=0.5).save(tmp_path / "e.json")
    kept, _ = cli("filter", tmp_path / "e.json", write("a", [{"tags": before.split()}]), "--tag-format", tag_format)
    assert json.loads(kept)["tags"] == after.split()


def test_any_extraction_goes_through_the_whole_workflow(cli, write, tmp_path):
    truth = rule_rows(300)
    source = write("rows.jsonl", [{key: value for key, value in row.items() if key != "judgement"} for row in truth])
    header, *lines = cli("sample", source, "-n", 80, "-o", "-")[0].splitlines()
    for index, cells in enumerate(line.split(",") for line in lines):
        cells[header.split(",").index("judgement")] = str(truth[int(cells[1])]["judgement"]).upper()
        lines[index] = ";".join(cells).replace(".", ",")
    sheet = write("sheet.csv", "\n".join([header.replace(",", ";"), *lines]))
    assert audit(sheet)["overall"]["extractions"] == 240
    cli("calibrate", sheet, "--features", "rules", "--save", tmp_path / "e.json")
    kept = [json.loads(line) for line in cli("filter", tmp_path / "e.json", source, "--threshold", 0.7)[0].splitlines()]
    assert [row["extraction_id"] for row in kept] == [
        row["extraction_id"] for row in truth if "conj" not in row["rules"]
    ]


@pytest.fixture
def keeps_x(tmp_path):
    Estimator(0, {"type": {"kind": "category", "weights": {"X": 1, "Y": -1}}}, threshold=0.5).save(tmp_path / "e.json")
    return tmp_path / "e.json"


def test_filtering_a_nested_key_keeps_every_record(cli, write, keeps_x):
    record = {"text": "a b", "answer": "reject", "model": {"name": "m", "entities": [[0, 1, "X"], [2, 3, "Y"]]}}
    lines = cli("filter", keeps_x, write("a", [record] * 2), "--tag-column", "model.entities")[0].splitlines()
    assert [[span["label"] for span in json.loads(line)["model"]["entities"]] for line in lines] == [["X"]] * 2


def test_filtering_brat(cli, write, tmp_path, keeps_x):
    write("a/one.txt", "a b")
    write("a/one.ann", "T1\tX 0 1\ta\nT2\tY 2 3\tb\n")
    cli("filter", keeps_x, tmp_path / "a", "-o", tmp_path / "kept.jsonl")
    strict = cli("score", tmp_path / "a", tmp_path / "kept.jsonl", "--format", "json")[0]["strict"]
    assert (strict["correct"], strict["missed"], strict["actual"]) == (1, 1, 1)


def test_rows_in_an_array_may_look_like_spans(cli, write, keeps_x):
    rows = [{"extraction_id": name, "start": 0, "end": 1, "type": name} for name in "XY"]
    assert json.loads(cli("filter", keeps_x, write("a", json.dumps(rows)))[0])["extraction_id"] == "X"


def test_sample_guards_its_input_and_its_groups(cli, write):
    path = write("a", [{"text": "a", "spans": []}, {"text": "b", "spans": [], "group": "news"}])
    assert "would be lost" in cli("sample", path, "-o", path, status=1)[1]
    assert "line 1: the field 'group' is null or missing" in cli("sample", path, "-o", "-", status=1)[1]
    path = write("b", [{"text": "a", "spans": [], "meta": {"site": n % 2}} for n in range(10)])
    assert len(cli("sample", path, "--group-by", "site", "--per-group", 2, "-o", "-")[0].splitlines()) == 5


def test_calibrate_gives_the_warnings_about_types(cli, write):
    predictions = write("a", FILES[1].read_text().replace('"PER"', '"per"'))
    assert "differ only in letter case" in cli("calibrate", FILES[0], predictions)[1]


def test_sheets_in_another_encoding(cli, write):
    rows = "".join(f"{n},é,X,{n % 2}\n" for n in range(60))
    sheet = write("a.csv", f"extraction_id,group,type,judgement\n{rows}".encode("cp1252"))
    assert list(cli("audit", sheet, "--encoding", "cp1252", "--format", "json")[0]["groups"]) == ["é"]
    assert cli("calibrate", sheet, "--encoding", "cp1252", "--format", "json")[0]["judgements"] == 60


def test_class_labels_in_parquet_are_filtered_by_their_own_names(cli, tmp_path):
    datasets = pytest.importorskip("datasets")
    tags = datasets.List(datasets.ClassLabel(names=["B-X", "B-Y", "O"]))
    features = datasets.Features(tokens=datasets.List(datasets.Value("string")), ner_tags=tags)
    data = datasets.Dataset.from_dict({"tokens": [["a", "b", "c"]], "ner_tags": [[0, 1, 2]]}, features)
    data.to_parquet(tmp_path / "in.parquet")
    Estimator(0, {"type": {"kind": "category", "weights": {"X": 1, "Y": -1}}}, threshold=0.5).save(tmp_path / "e.json")
    cli("filter", tmp_path / "e.json", tmp_path / "in.parquet", "-o", tmp_path / "kept.jsonl")
    assert json.loads((tmp_path / "kept.jsonl").read_text())["ner_tags"] == [0, 2, 2]
    strict = cli("score", tmp_path / "in.parquet", tmp_path / "kept.jsonl", "--format", "json")[0]["strict"]
    assert (strict["correct"], strict["missed"], strict["actual"]) == (1, 1, 1)


def test_label_ids_with_no_outside_label_cannot_be_filtered(cli, write, tmp_path):
    Estimator(0, {"type": {"kind": "category", "weights": {"X": 1, "Y": -1}}}, threshold=0.5).save(tmp_path / "e.json")
    source, names = write("a.jsonl", [{"tokens": ["a", "b"], "tags": [0, 1]}]), ["--id2label", "B-X,B-Y"]
    assert "to spans first" in cli("filter", tmp_path / "e.json", source, *names, status=1)[1]
    cli("convert", source, "-o", tmp_path / "spans.jsonl", *names)
    assert len(json.loads(cli("filter", tmp_path / "e.json", tmp_path / "spans.jsonl")[0])["spans"]) == 1


def as_message(answer):
    return answer and {"role": "assistant", "content": answer}


def as_blocks(answer):
    return answer and [{"type": "text", "text": answer}]


@pytest.mark.parametrize("wrapped", [lambda answer: answer, as_message, as_blocks])
def test_filtered_answers_read_back_as_they_were_written(cli, write, keeps_x, wrapped):
    answers = ['{"X": ["a"], "Y": ["b"]}', '{"X": ["a', None, "a <X>b</X>", '{"Y": ["b"]}']
    file = write("p.jsonl", [{"text": "a b", "prediction": wrapped(answer)} for answer in answers])
    kept = cli("filter", keeps_x, file)[0]
    corpus, written = read_file(write("kept.jsonl", kept)), [json.loads(line) for line in kept.splitlines()]
    assert list(corpus) == [written[0]["prediction"], [], [], written[3]["prediction"], []]
    assert [span["text"] for spans in corpus for span in spans if span["calibrated_confidence"]] == ["a", "b"]
    result = score(predictions=corpus, references=Corpus([["B-X", "O"]] * 5, ["a b"] * 5))
    assert (result["strict"]["correct"], result["unparsed"], result["unanswered"]) == (1, 1, 1)


def test_tags_have_no_scores_to_filter_by(cli, write):
    assert "needs a score" in cli("filter", write("p.conll", "Oslo B-LOC\n"), "--threshold", 0.5, status=1)[1]
    with pytest.raises(InputError, match="needs a score"):
        extractions(predictions=[["B-LOC"]], min_score=0.5)


def test_a_category_that_one_fold_lacks_is_learnt():
    pytest.importorskip("sklearn")
    rows = [{"extraction_id": n, "judgement": n % 2} for n in range(40)]
    rows[1]["rule"] = "rare"
    assert calibrate(rows, features="rule").estimator.features["rule"]["weights"]["rare"] > 0


@pytest.mark.parametrize(("kept", "reading"), [(30, {}), (0, {"tag_column": "response"})])
def test_an_envelope_that_was_not_read_leaves_the_filtered_ones_readable(cli, write, keeps_x, kept, reading):
    answers = ['{"X": ["a"]}'] * kept + ['{"Y": ["a"]}', '{"X": ["a']
    file = write("p.jsonl", [{"text": "a", "response": as_message(answer)} for answer in answers])
    corpus = read_file(write("kept.jsonl", cli("filter", keeps_x, file)[0]), **reading)
    assert (list(map(len, corpus)), corpus.unparsed) == ([1] * kept + [0, 0], {kept + 1: '{"X": ["a'})
