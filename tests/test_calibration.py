"""The confidence estimator."""

import json
import math
import random

import numpy as np
import pytest
from support import ROOT, SIMULATED

from ner_schemes import Estimator, audit, calibrate, extractions

FILES = [SIMULATED / "references.jsonl", SIMULATED / "system_b.jsonl"]


def rule_rows(count=600):
    """Extractions that are mostly good unless the rule "conj" fired, with scores that mean nothing."""
    rng = random.Random(0)
    rules = [rng.sample(["subj", "obj", "conj", "amod"], 2) for _ in range(count)]
    return [
        {
            "extraction_id": n,
            "sentence_id": n // 3,
            "rules": fired,
            "depth": rng.randrange(5),
            "score": rng.uniform(0.9, 1),
        }
        | {"judgement": rng.random() < (0.3 if "conj" in fired else 0.95)}
        for n, fired in enumerate(rules)
    ]


def test_users_features_and_the_reported_figures():
    rows = rule_rows()
    report, estimator, confidence = calibrate(rows, features=["rules", "depth"], precision=0.9)
    weights = estimator.features["rules"]["weights"]
    assert min(weights, key=weights.get) == "conj"
    assert report["ece"] < 0.06 < 0.25 < report["ece_raw"]
    assert report["ece_raw"] == pytest.approx(np.mean([row["score"] - row["judgement"] for row in rows]))
    for point in [*report["curve"], report["operating_point"]]:
        kept = [row["judgement"] for row in rows if confidence["", str(row["extraction_id"])] >= point["threshold"]]
        assert (point["kept"], point["precision"]) == pytest.approx((len(kept) / 600, np.mean(kept)))
    assert report["operating_point"]["precision"] >= 0.9
    assert report["operating_point"]["kept"] > 0.45


def test_figures_are_out_of_fold_and_folds_keep_sentences_whole():
    rng = random.Random(1)
    verdicts = [rng.random() < 0.5 for _ in range(60)]
    rows = [{"extraction_id": n, "sentence_id": n // 8, "judgement": verdicts[n // 8]} for n in range(480)]
    report, estimator, _ = calibrate(rows, categorical=["sentence_id"], precision=0.9)
    assert (estimator.predict(rows) > 0.5).tolist() == [row["judgement"] for row in rows]  # it can memorise
    assert report["operating_point"] is None


def test_it_learns_from_each_vote_and_is_measured_against_the_majority():
    votes = {"sure": "111", "split": "110", "poor": "000"}
    rows = [
        {"extraction_id": f"{kind}{n}", "type": kind, "rater": rater, "judgement": vote}
        for kind in votes
        for n in range(100)
        for rater, vote in enumerate(votes[kind])
    ]
    report, estimator, _ = calibrate(rows)
    assert estimator.predict([{"type": "split"}])[0] == pytest.approx(2 / 3, abs=0.02)
    assert (report["judgements"], report["precision"], report["ece_raw"]) == (900, pytest.approx(2 / 3), None)


def test_references_judge_by_the_chosen_scheme():
    sides = {"predictions": [[(0, 2, "X"), (4, 5, "Y")]], "references": [[(0, 3, "X"), (4, 5, "X")]]}
    verdicts = [[row["judgement"] for row in extractions(**sides, scheme=s)] for s in ("strict", "exact", "ent_type")]
    assert verdicts == [[False, False], [False, True], [True, False]]


@pytest.mark.parametrize(
    ("rows", "features", "message"),
    [
        (rule_rows(12), [], "too few examples"),
        ([row | {"judgement": "good"} for row in rule_rows()], [], "Only one class"),
        ([row | {"sentence_id": 1} for row in rule_rows()], [], "too few sentences"),
        (rule_rows(), ["rule"], "No extraction has the feature 'rule'"),
        ([*rule_rows(), {"extraction_id": "z", "judgement": "bad"}], [], "'z': score must be a number"),
    ],
)
def test_bad_training_data(rows, features, message):
    with pytest.raises(ValueError, match=message):
        calibrate(rows, features)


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
    kept = json.loads(cli(*arguments, write("c.jsonl", [{"spans": [span], "tags": ["B-Z"]}]))[0])
    assert kept == {"spans": [span | {"calibrated_confidence": confidence}], "unfiltered_tags": ["B-Z"]}
    assert cli(*arguments[:2], write("d.csv", "extraction_id,_id,type\n1,a,X\n"))[0].startswith("extraction_id,_id,")


@pytest.mark.parametrize(
    ("tag_format", "before", "after"), [("IOB1", "I-X I-X B-X", "O O I-X"), ("IOE1", "E-X I-X I-X", "I-X O O")]
)
def test_filtered_tags_stay_well_formed(cli, write, tmp_path, tag_format, before, after):
    Estimator(1.5, {"span_length": {"kind": "number", "weight": -1}}, threshold=0.5).save(tmp_path / "e.json")
    kept, _ = cli("filter", tmp_path / "e.json", write("a", [{"tags": before.split()}]), "--tag-format", tag_format)
    assert json.loads(kept)["tags"] == after.split()


def test_a_precision_out_of_reach(cli, write):
    sheet = write("a.csv", "extraction_id,type,judgement\n" + "".join(f"{n},X,{n % 2}\n" for n in range(100)))
    assert "No threshold reaches a precision of 90.0%" in cli("calibrate", sheet, "--precision", 0.9)[0]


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


def test_an_estimator_in_format_1_opens(write):
    path = ROOT / "tests/stored/estimator-1.json"
    row = {"extraction_id": "a", "type": "LOC", "span_length": 3, "score": 0.75, "depth": 2}
    log_odds = -1 + 0.5 - 0.25 * math.log(4) + 2 * math.log(3) + 0.125 * 2
    assert Estimator.load(path).filter([row, row | {"score": 0.1}]) == [
        row | {"calibrated_confidence": pytest.approx(1 / (1 + math.exp(-log_odds)))}
    ]
    for content, message in (
        (path.read_text().replace('"version": 1', '"version": 2'), "Upgrade"),
        ("[]", "not a saved"),
    ):
        with pytest.raises(ValueError, match=message):
            Estimator.load(write("e.json", content))
