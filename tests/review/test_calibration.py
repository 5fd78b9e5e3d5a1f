"""The confidence estimator."""

import math
import random

import numpy as np
import pytest
from support import ROOT, SIMULATED

from ner_schemes import Corpus, Estimator, InputError, audit, calibrate, extractions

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


def test_a_tied_judgement_counts_as_bad():
    votes = [(True, True)] * 30 + [(True, False)] * 20 + [(False, False)] * 10
    rows = [
        {"extraction_id": n, "rater": rater, "judgement": vote, "score": 1 - n / 100}
        for n, pair in enumerate(votes)
        for rater, vote in zip("ab", pair)
    ]
    report = calibrate(rows).report
    assert (report["extractions"], report["judgements"], report["precision"]) == (60, 120, 0.5)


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
    with pytest.raises(InputError, match=message):
        calibrate(rows, features)


def test_a_precision_out_of_reach(cli, write):
    sheet = write("a.csv", "extraction_id,type,judgement\n" + "".join(f"{n},X,{n % 2}\n" for n in range(100)))
    assert "No threshold reaches a precision of 90.0%" in cli("calibrate", sheet, "--precision", 0.9)[0]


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


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (calibrate, {"features": 0.9}),
        (calibrate, {"features": {"depth": "category"}}),
        (calibrate, {"categorical": True}),
        (calibrate, {"precision": 90}),
        (calibrate, {"seed": 0.5}),
        (calibrate, {"min_accuracy": 80}),
        (audit, {"min_accuracy": 80}),
    ],
)
def test_a_meaningless_option_is_named(function, options):
    with pytest.raises(InputError) as refusal:
        function(rule_rows(), **options)
    assert [setting.name for setting in refusal.value.settings] == list(options)


@pytest.mark.parametrize("field", [{"threshold": 90}, {"intercept": True}, {"features": {"a": {"kind": "cube"}}}])
def test_an_estimator_checks_its_fields(field, write):
    fields = {"intercept": 0, "features": {}} | field
    with pytest.raises(InputError, match=next(iter(field))):
        Estimator(**fields)
    with pytest.raises(InputError, match="damaged"):
        Estimator.load(write("e.json", [fields | {"format": "ner_schemes confidence estimator", "version": 1}]))


def test_the_advice_on_features_and_thresholds_works():
    rows = [{key: value for key, value in row.items() if key != "score"} for row in rule_rows()]
    with pytest.raises(InputError, match="Name some with features: sentence_id, rules, depth"):
        calibrate(rows)
    estimator = calibrate(rows, features="rules").estimator
    with pytest.raises(InputError, match="Give one with threshold, or calibrate with a precision"):
        estimator.filter(rows)
    sound = {row["extraction_id"] for row in rows if "conj" not in row["rules"]}
    assert {row["extraction_id"] for row in estimator.filter(rows, 0.7)} == sound
    kept = calibrate(rows, "rules", precision=0.9).estimator.filter(rows)
    assert np.mean([row["judgement"] for row in kept]) >= 0.9
    with pytest.raises(InputError, match="no extraction_id"):
        estimator.filter([{"rules": "subj"}], 0)
    assert estimator.predict(iter(rows)).tolist() == estimator.predict(rows).tolist()


def test_the_advice_when_every_rater_is_excluded_works():
    rows = [{"extraction_id": n, "judgement": "good"} for n in range(2)]
    with pytest.raises(InputError, match="lower min_accuracy"):
        audit(rows, key={0: "good", 1: "bad"})
    assert audit(rows, key={0: "good", 1: "bad"}, min_accuracy=0.5)["overall"]["good"] == 2


@pytest.mark.parametrize("seed", range(10))
def test_a_class_in_only_two_sentences_is_spread_over_the_folds(seed):
    rows = [{"extraction_id": n, "sentence_id": n // 3, "type": "X", "judgement": n >= 6} for n in range(30)]
    assert calibrate(rows, seed=seed).report["precision"] == 0.8


def scored(*parts):
    """From how many rows have each score and judgement."""
    rows = [{"score": score, "judgement": judgement} for count, score, judgement in parts for _ in range(count)]
    return [row | {"extraction_id": n} for n, row in enumerate(rows)]


@pytest.mark.parametrize(("good", "is_reached"), [(9, False), (10, True)])
def test_a_precision_counts_from_ten_kept(good, is_reached):
    report = calibrate(scored((good, 0.9, True), (40, 0.1, False)), precision=1).report
    assert (report["operating_point"] is not None) == is_reached


def test_a_score_of_one_is_in_the_top_bin():
    report = calibrate(scored((20, 1.0, False), (20, 0.92, True))).report
    assert report["ece_raw"] == pytest.approx(0.46)
    assert [each["extractions"] for each in report["reliability_raw"]] == [40]


def test_scores_on_another_scale_are_plain_numbers():
    rows = scored((80, 105, True), (20, 105, False), (30, 101, True), (70, 101, False))
    report, estimator, _ = calibrate(rows)
    assert report["ece_raw"] is None
    assert estimator.predict([{"score": 105}, {"score": 101}]) == pytest.approx([0.8, 0.3], abs=0.02)


def test_an_estimator_refuses_scores_on_another_scale():
    estimator = Estimator(0, {"score": {"kind": "logit", "weight": 1}})
    with pytest.raises(InputError, match="Use the same scale"):
        estimator.predict([{"score": 80}])
    assert estimator.predict([{"score": 0.8}, {"score": "0,25"}]) == pytest.approx([0.8, 0.25])


def test_a_given_threshold_wins_and_keeps_what_equals_it():
    estimator, rows = Estimator(0, {}, threshold=0.9), [{"extraction_id": "a"}]
    assert [len(estimator.filter(rows, threshold)) for threshold in (None, 0.5, 0)] == [0, 1, 1]


def test_half_credit_is_not_good():
    rows = extractions(
        predictions=[[(0, 2, "X"), (4, 5, "Y")]], references=[[(0, 3, "X"), (4, 5, "X")]], scheme="partial"
    )
    assert [(row["judgement"], row["extractions_in_sentence"]) for row in rows] == [(False, 2), (True, 2)]


def test_ids_and_groups_follow_predictions_that_are_joined_by_id():
    predictions, references = Corpus([["B-X"], ["B-Y"]], ids=["x", "y"]), Corpus([["B-Y"], ["B-X"]], ids=["y", "x"])
    rows = extractions(predictions=predictions, references=references, ids=["x", "y"], groups=["gx", "gy"])
    assert [(row["type"], row["sentence_id"], row["group"]) for row in rows] == [("Y", "y", "gy"), ("X", "x", "gx")]
