"""Thresholds, joined predictions and coverage, against doing each by hand."""

import json
import random

import pytest

from ner_schemes import Corpus, InputError, breakdown, errors, format_report, score, sweep

SCHEMES = ("strict", "exact", "partial", "ent_type")
RENAMES = {"A": "X", "B": "X"}


def sample(seed):
    choose = random.Random(seed)
    texts = ["".join(choose.choice(["a", "b ", "c  ", "-"]) for _ in range(12)) for _ in range(4)]

    def spans(text, types):
        solid = [at for at, character in enumerate(text) if character != " "]
        starts = [choose.randrange(len(solid) - 2) for _ in range(choose.randrange(5))]
        return [(solid[at], solid[at + choose.randrange(3)] + 1, choose.choice(types)) for at in starts]

    scored = [
        [
            dict(zip(("start", "end", "label", "score"), (*span, choose.randrange(10) / 10)))
            for span in spans(text, "ABY")
        ]
        for text in texts
    ]
    return scored, {"references": [spans(text, "XY") for text in texts], "texts": texts, "type_map": RENAMES}


def figures(result):
    return {key: value for key, value in result.items() if key != "signature"}


def joined_by_hand(spans, text):
    runs = []
    for name, start, end in sorted((RENAMES.get(span["label"], "Y"), span["start"], span["end"]) for span in spans):
        if runs and runs[-1][2] == name and not text[runs[-1][1] : start].strip():
            runs[-1][1] = max(end, runs[-1][1])
        else:
            runs.append([start, end, name])
    return runs


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("least", [0.5, {"X": 0.4}])
def test_min_score_equals_filtering_by_hand(seed, least):
    predictions, given = sample(seed)
    given |= random.Random(seed).choice(
        [
            {"coverage": True},
            {"mode": "token"},
            {"alignment_mode": "expand"},
            {"repeats": "once"},
            {"join_adjacent": True},
        ]
    )
    bound = {"A": 0.4, "B": 0.4, "Y": 0} if isinstance(least, dict) else dict.fromkeys("ABY", least)
    kept = [[span for span in row if span["score"] >= bound[span["label"]]] for row in predictions]
    result = score(predictions=predictions, **given, min_score=least)
    assert figures(result) == figures(score(predictions=kept, **given))
    assert f"min_score:{'X>0.4' if isinstance(least, dict) else least}" in result["signature"]


@pytest.mark.parametrize("seed", range(40))
def test_join_adjacent_equals_joining_by_hand(seed):
    predictions, given = sample(seed)
    result = score(predictions=predictions, **given, join_adjacent=True)
    assert figures(result) == figures(
        score(predictions=list(map(joined_by_hand, predictions, given["texts"])), **given)
    )
    assert "join_adjacent:yes" in result["signature"]


def test_tags_are_joined_within_a_sentence():
    sides = {"predictions": [["B-A", "B-B"], ["B-A", "O", "B-B"]], "references": [["B-X", "I-X"], ["B-X", "O", "B-X"]]}
    assert score(**sides, type_map=RENAMES, join_adjacent=True)["overall_f1"] == 1
    assert not errors(**sides, type_map=RENAMES, join_adjacent=True)


@pytest.mark.parametrize(
    ("predictions", "options", "message"),
    [
        ([["B-X"]], {"min_score": 0.5, "references": [["B-X"]]}, "needs a score"),
        ([["B-X"]], {"min_score": 0.5, "references": [["B-X"]], "texts": ["a"]}, "needs a score"),
        ([[(0, 1, "PER")]], {"min_score": 0.5}, "predictions, sentence 0: min_score needs a score"),
        ([[{"start": 0, "end": 1, "label": "PER", "score": 1}]], {"min_score": {"per": 0.5}}, "'PER': 0.5"),
        ([[(0, 1, "A")]], {"min_score": {"A": 0.5}, "type_map": {"A": "PER"}}, "new names"),
        ([[]], {"min_score": "high"}, "must be a number"),
        ([[(0, 1, "PER"), (2, 3, "PER")]], {"join_adjacent": True}, "Give texts"),
        ([[("a", "PER")]], {"join_adjacent": True, "texts": ["a b"]}, "text-only entities have none"),
    ],
)
def test_what_cannot_be_applied_is_refused(predictions, options, message):
    with pytest.raises(InputError, match=message):
        score(predictions=predictions, **{"references": [[(0, 3, "PER")]], **options})


def test_a_threshold_may_come_after_the_batches(metric):
    predictions, given = sample(3)
    for index in range(4):
        metric.add(prediction=predictions[index], reference=given["references"][index], texts=given["texts"][index])
    assert metric.compute(min_score=0.5, type_map=RENAMES) == score(predictions=predictions, **given, min_score=0.5)


def test_a_type_with_no_references_has_no_coverage_recall():
    result = score(predictions=[[(0, 3, "NAME")]], references=[[(0, 3, "PER")]], coverage=True)
    assert result["per_type"]["NAME"]["coverage"] == {"covered": 0, "partly": 0, "exposed": 0}
    (row,) = [line for line in format_report(result).split("Coverage")[1].splitlines() if line.startswith("NAME")][:1]
    assert row.split() == ["NAME", "0", "0", "0"]


@pytest.mark.parametrize("seed", range(12))
def test_each_point_of_a_sweep_is_a_score_with_that_threshold(seed):
    predictions, given = sample(seed)
    given |= {"coverage": True, "join_adjacent": bool(seed % 2), "entity_types": None if seed % 3 else ["X"]}
    at = {step / 10: score(predictions=predictions, **given, min_score=step / 10) for step in range(10)}
    result = sweep(predictions=predictions, **given, thresholds=list(at))
    for point in result["points"]:
        for figure in (*SCHEMES, "coverage"):
            assert point[figure].items() <= at[point["threshold"]][figure].items()
    if not given["join_adjacent"]:
        highest = sweep(predictions=predictions, **given, thresholds=2, recall=0.2)["highest"]
        for figure, point in highest.items():
            enough = [least for least, own in at.items() if own[figure]["recall"] >= 0.2]
            assert (point and point["threshold"]) == max(enough, default=None)


@pytest.mark.parametrize("mode", ["span", "token"])
def test_slices_have_the_coverage_of_their_references(mode):
    predictions, given = sample(5)
    given |= {"coverage": True, "mode": mode, "unit": "character", "tokens": [text.split() for text in given["texts"]]}
    result = breakdown(predictions=predictions, **given, by=list("abab"), confidence_level=None)
    for first, name in enumerate("ab"):
        own = {key: value[first::2] if isinstance(value, list) else value for key, value in given.items()}
        alone = score(predictions=predictions[first::2], **own)["coverage"]
        assert result["slices"][name]["coverage"] | {"precision": alone["precision"]} == alone
    assert "coverage_recall" in result.to_pandas()


def test_slices_of_entities_have_coverage():
    references = Corpus([[(4, 9, "X"), (0, 3, "X")]], ["Ada in Os"])
    slices = breakdown(predictions=[[(0, 3, "Y")]], references=references, by="entity_length", coverage=True)["slices"]
    assert {name: row["coverage"]["recall"] for name, row in slices.items()} == {"1": 1, "2": 0}


def test_the_commands_take_a_threshold(cli, write):
    spans = [{"start": 0, "end": 3, "label": "PER", "score": 0.9}, {"start": 4, "end": 6, "label": "ID", "score": 0.2}]
    both = write("p.jsonl", [{"text": "Ada 12", "spans": spans}, {"text": "no", "spans": []}])
    references = write(
        "r.jsonl", [{"text": "Ada 12", "spans": [[0, 3, "PER"]]}, {"text": "no", "spans": [[0, 2, "ID"]]}]
    )
    for flags in (["--threshold", "0.5"], ["--min-score", "ID=0.5"]):
        out, err = cli("filter", both, *flags)
        assert [json.loads(line)["spans"] for line in out.splitlines()] == [spans[:1], []]
        assert "Kept 1 of 2" in err
    assert "Give an estimator" in cli("filter", both, status=1)[1]
    assert cli("score", references, both, "--min-score", "ID=0.5", "--format", "json")[0]["overall_precision"] == 1
    output, _ = cli("sweep", references, both, "--coverage", "--recall", "0.5")
    assert "keeps coverage recall at 50.00% or more is 0.9" in output
    assert "No threshold keeps coverage" in cli("sweep", references, both, "--coverage", "--recall", "0.6")[0]
