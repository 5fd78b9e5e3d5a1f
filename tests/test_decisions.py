"""Slices, what to fix first, agreement, coverage and gates, each against a slow count from its definition."""

import json
import random
import statistics
from itertools import combinations

import numpy as np
import pytest
from support import ROOT, SCHEMES, SIMULATED, follow, random_spans, random_tags, read_leniently, tags

from ner_schemes import (
    Corpus,
    InputError,
    agreement,
    breakdown,
    check_rules,
    count,
    errors,
    read_file,
    read_files,
    report_page,
    score,
    sweep,
)

FILES = [ROOT / "examples" / name for name in ("references.conll", "predictions.conll")]


def sizes(result, scheme="strict"):
    return {
        name: [row[scheme][key] for key in ("correct", "possible", "actual")] for name, row in result["slices"].items()
    }


def test_slices_are_scored_after_pairing():
    result = breakdown(predictions=tags("B-X O B-X"), references=tags("B-X I-X B-X"), by="entity_length")
    one, two = (row["ent_type"] for row in result["slices"].values())
    assert (one["precision"], one["recall"], two["recall"], two["actual"]) == (1, 1, 1, 0)
    assert one["recall_ci"][0] < 1
    assert (
        one.keys()
        == score(predictions=tags("B-X"), references=tags("B-X"), confidence_level=0.95)["per_type"]["X"][
            "strict"
        ].keys()
    )


@pytest.mark.parametrize("mode", ["span", "token"])
def test_slices_of_items_equal_those_items_scored_alone(mode):
    rng = random.Random(0)
    predicted, expected = random_tags(rng, sentences=120)
    values, options = rng.choices([10, 9, "news"], k=120), {"mode": mode, "confidence_level": None}
    by_list = breakdown(predictions=predicted, references=expected, by=values, **options)["slices"]
    by_field = breakdown(predictions=predicted, references=Corpus(expected, meta={"x": values}), by="x", **options)[
        "slices"
    ]
    by_length = breakdown(predictions=predicted, references=expected, by="sentence_length", **options)["slices"]
    assert (by_list, list(by_list), len(by_length)) == (by_field, ["9", "10", "news"], 4)
    ranges = {name: range(int(name.split("-")[0]), int(name.split("-")[-1]) + 1) for name in by_length}
    chosen = {name: [n for n in range(120) if len(expected[n]) in own] for name, own in ranges.items()}
    assert all(18 <= len(own) <= 42 for own in chosen.values())
    for name, row in (by_list | by_length).items():
        own = chosen.get(name) if row is by_length.get(name) else [n for n in range(120) if str(values[n]) == name]
        alone = score(predictions=[predicted[n] for n in own], references=[expected[n] for n in own], mode=mode)
        assert all(row[scheme].items() <= alone[scheme].items() for scheme in SCHEMES)


def test_a_list_of_slices_follows_the_references_through_a_join():
    references = Corpus([[(0, 1, "X")], []], ids=["a", "b"])
    assert sizes(breakdown(predictions=references[::-1], references=references, by=["first", "second"])) == {
        "first": [1, 1, 1]
    }


def test_entity_length_counts_tokens_or_else_words():
    spans = {
        "predictions": [[(0, 8, "X")]],
        "references": [[(0, 8, "X")]],
        "texts": ["Jean-Luc left"],
        "by": "entity_length",
    }
    assert [list(sizes(breakdown(**spans, **own))) for own in ({}, {"tokens": tags("Jean-Luc left")})] == [["3"], ["1"]]
    with pytest.raises(InputError, match="needs the words"):
        breakdown(**spans | {"texts": None})


def test_long_entities_share_the_last_slice():
    spans = [[(0, length, "X")] for length in (1, 2, 3, 4, 9)]
    slices = breakdown(predictions=spans, references=spans, by="entity_length", unit="token")["slices"]
    assert {name: row["strict"]["possible"] for name, row in slices.items()} == {"1": 1, "2": 1, "3": 1, "4+": 2}


def test_seen_and_shape(cli, write):
    train = write("train.txt", "New B-GPE\nYork I-GPE\n\nAjax B-ORG\n\noslo B-GPE\n")
    test = write("test.txt", "New B-LOC B-LOC\nYork I-LOC I-LOC\nAjax B-PER B-ORG\nOslo B-LOC O\n")
    result, _ = cli("breakdown", test, "--by", "seen", "--train", train, "--type-map", "GPE=LOC", "--format", "json")
    assert sizes(result) == {"seen": [1, 1, 2], "unseen_type": [0, 1, 0], "unseen": [0, 1, 0]}
    assert result == breakdown(**read_files(test).sides, by="seen", train=train, type_map={"GPE": "LOC"})
    assert "--train" in cli("breakdown", test, "--by", "seen", status=1)[1]
    assert "entity_length" in cli("breakdown", test, "--by", "lenght", status=1)[1]
    spans = [[(0, 9, "X"), (1, 2, "X"), (3, 4, "X"), (11, 12, "X"), {"fragments": [(10, 11), (13, 14)], "label": "X"}]]
    assert sizes(breakdown(predictions=spans, references=spans, by="shape")) == {
        "flat": [1] * 3,
        "nested": [3] * 3,
        "discontinuous": [1] * 3,
    }


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("make", [random_tags, random_spans])
def test_each_fix_is_the_score_of_the_mended_predictions(scheme, make):
    predicted, expected = make(random.Random(3), sentences=150)
    found = errors(predictions=predicted, references=expected, scheme=scheme)
    spans = [list(map(read_leniently, side)) if make is random_tags else side for side in (predicted, expected)]
    for fix in found.fixes:
        mended = [list(own) for own in spans[0]]
        for row in found.filter(kinds=fix.kind):
            if row.prediction_type:
                mended[row.sentence].remove((row.prediction_start, row.prediction_end, row.prediction_type))
            if row.reference_type:
                mended[row.sentence].append((row.reference_start, row.reference_end, row.reference_type))
        f1 = score(predictions=mended, references=spans[1])[scheme]["f1"]
        assert (fix.f1, fix.gain) == pytest.approx((f1, f1 - found.result[scheme]["f1"]))
    assert sum(fix.mistakes for fix in found.fixes) == len(found)
    assert [fix.gain for fix in found.fixes] == sorted((fix.gain for fix in found.fixes), reverse=True)


def test_errors_and_the_report_open_with_what_to_fix(cli):
    assert cli("errors", *FILES)[0].startswith("What to fix first")
    assert cli("errors", *FILES, "--fixes", "--format", "json")[0][0].keys() == {"kind", "mistakes", "f1", "gain"}
    page = report_page(errors(**read_files(*FILES).sides), "Title")
    assert page.index("What to fix first") < page.index("By type")


def test_agreement(cli):
    rng = random.Random(4)
    expected = random_spans(rng, 60)[0]
    work = {
        name: [[span for span in own if rng.random() < 0.8] + extra for own in expected]
        for name, extra in (("a", []), ("b", []), ("c", [(20, 21, "W")]))
    }
    result = agreement(work, "partial")
    scores = [score(predictions=work[a], references=work[b]) for a, b in combinations(work, 2)]
    for row, values in (
        (result, [each["partial"]["f1"] for each in scores]),
        (result["per_type"]["X"], [each["per_type"]["X"]["partial"]["f1"] for each in scores]),
    ):
        assert [pair["f1"] for pair in row["pairs"]] == pytest.approx(values)
        assert (row["mean"], row["sd"]) == pytest.approx((statistics.mean(values), statistics.pstdev(values)))
    assert [(pair["a"], pair["b"]) for pair in result["per_type"]["W"]["pairs"]] == [("a", "c"), ("b", "c")]
    files = sorted(SIMULATED.glob("system_*"))
    assert cli("agree", *files, "--format", "json")[0] == agreement({path.name: read_file(path) for path in files})
    assert "(all)" in cli("agree", *files)[0]


def test_annotators_are_compared_on_the_items_they_share():
    one, other = Corpus([[(0, 1, "X")], [(0, 2, "X")]], ids=["a", "b"]), Corpus([[(0, 2, "X")], []], ids=["b", "c"])
    with pytest.warns(UserWarning, match="the 1 items that both have"):
        assert agreement({"one": one, "other": other})["mean"] == 1
    with pytest.raises(InputError, match="annotator 'b', sentence 0"):
        agreement({"a": tags("O"), "b": tags("?")})


@pytest.mark.parametrize(
    "options", [{}, {"entity_types": ["X", "Y"]}, {"mode": "token", "tokens": [["abc", "de", "fghij"]] * 200}]
)
def test_coverage_counts_positions(options, metric):
    predicted, expected = random_spans(random.Random(5), 200)
    predicted, expected = (
        [[span for span in own if span[:2] not in ((3, 4), (6, 7))] for own in side] for side in (predicted, expected)
    )
    statuses, hidden_in_all, inside = [], 0, 0
    for own, references in zip(predicted, expected):
        hidden = {at for span in own for at in range(*span[:2])} - {3, 6}
        wanted = [
            (set(range(a, b)) - {3, 6}, name) for a, b, name in references if name in options.get("entity_types", "XYZ")
        ]
        statuses += [
            (name, "covered" if at <= hidden else "partly" if at & hidden else "exposed") for at, name in wanted
        ]
        hidden_in_all, inside = (
            hidden_in_all + len(hidden),
            inside + len(hidden & set().union(*(range(a, b) for a, b, _ in references))),
        )
    given = {
        "predictions": predicted,
        "references": expected,
        "texts": ["abc de fghij"] * 200,
        "unit": "character",
        **options,
    }
    result = score(**given, coverage=True)
    names = ("covered", "partly", "exposed")
    totals = {name: sum(status == name for _, status in statuses) for name in names}
    assert result["coverage"] == totals | {
        "recall": totals["covered"] / len(statuses),
        "precision": inside / hidden_in_all,
    }
    assert [result["per_type"]["X"]["coverage"][name] for name in names] == [
        statuses.count(("X", name)) for name in names
    ]
    assert sorted((leak.type, leak.status) for leak in errors(**given).leaks) == sorted(
        each for each in statuses if each[1] != "covered"
    )
    per_item = ("predictions", "references", "texts", "tokens")
    shards = [
        {key: value[at : at + 7] if key in per_item else value for key, value in given.items()}
        for at in range(0, 200, 7)
    ]
    assert sum(count(**shard, coverage=True) for shard in shards).scores() == result


def test_leaks_show_what_is_left(cli, write):
    record = {"text": "ID 123-45-6789 of Ada Lind", "gold": [[3, 14, "ID"], [18, 26, "PER"]], "pred": [[7, 9, "X"]]}
    rows, _ = cli("errors", write("a.jsonl", [record]), "--leaks", "--format", "json")
    assert [(row["status"], row["showing"]) for row in rows] == [("partly", "123- … -6789"), ("exposed", "Ada Lind")]
    assert "Coverage" in cli("score", write("a.jsonl", [record]), "--coverage")[0]
    with pytest.raises(InputError, match="mentions have none"):
        score(predictions=[[("a", "X")]], references=[[("a", "X")]], coverage=True)


def test_leaks_come_in_reading_order():
    leaks = errors(predictions=[[]], references=[[(5, 6, "X"), (0, 2, "X"), (3, 4, "X")]]).leaks
    assert [leak.start for leak in leaks] == [0, 3, 5]


def test_beta_and_coverage_reach_the_hook_intervals_and_sweeps(metric):
    names, ids = ["O", "B-X", "B-Y"], (np.array([[1, 0, 1, 0]]), np.array([[2, 1, 1, 1]]))
    logged = metric.for_trainer(names, per_type=True, beta=2, coverage=True, confidence_level=0.9)(ids)
    assert logged["strict_fbeta"] == pytest.approx(5 * 0.5 * 0.25 / (4 * 0.5 + 0.25))
    assert (logged["coverage_recall"], logged["Y_coverage_recall"]) == (0.5, 1)
    assert logged["coverage_recall_ci_low"] < 0.5 < logged["coverage_recall_ci_high"]
    assert logged["strict_fbeta_ci_low"] < logged["overall_fbeta"]
    assert logged["strict_fbeta_macro"] == pytest.approx((logged["X_strict_fbeta"] + logged["Y_strict_fbeta"]) / 2)
    spans = [[{"start": n, "end": n + 1, "label": "X", "score": 1 - n / 10} for n in range(5)]]
    best = [
        sweep(predictions=spans, references=[[(0, 1, "X"), (4, 5, "X")]], beta=beta)["best"]["strict"]["kept"]
        for beta in (None, 3)
    ]
    assert best == [0.2, 1]


def test_a_gate_passes_misses_or_is_an_error(capsys, cli):
    from ner_schemes.cli.main import main

    assert "met: PER_strict_recall>=0.5" in cli("score", *FILES, "--require", "PER_strict_recall >= 0.5")[1]
    rules = ["PER_strict_recall>=0.98", "strict_missed<=1", "strict_f1_ci_low>0.7", "coverage_recall==1"]
    assert main(["score", *map(str, FILES), "--format", "json", *(f"--require={rule}" for rule in rules)]) == 3
    out, said = capsys.readouterr()
    assert [line.split()[1] for line in said.splitlines()] == ["MISSED:", "met:", "MISSED:", "MISSED:"]
    assert "PER_strict_recall>=0.98, and it is 0.5\n" in said
    assert "f1_ci" in json.loads(out)["strict"]
    for rule, message in (
        ("per_strict_recall>=0", " PER_strict_recall,"),
        ("strict_f1", "cannot read the rule"),
        ("strict_f1<=90", "from 0 to 1"),
        ("strict_f1>=nan", "cannot read"),
        ("strict_fbeta>0", "--beta"),
    ):
        assert message in cli("score", *FILES, "--require", rule, status=1)[1]


def test_a_score_on_its_bound_meets_it():
    for found in range(1, 40):
        result = score(predictions=[["B-X"] * 2 * found + ["O"] * found], references=[["B-X"] * 3 * found])
        assert [verdict.is_met for verdict in check_rules(result, ["strict_f1>=0.8", "strict_f1>0.8"])] == [True, False]


def test_known_answers(corpora):
    wnut = read_files(corpora / "wnut17/emerging.test.annotated", corpora / "wnut17/submissions/uh_ritual")
    assert sizes(breakdown(**wnut.sides, by="entity_length")) == {
        "1": [246, 718, 406],
        "2": [93, 220, 167],
        "3": [16, 74, 28],
        "4+": [0, 67, 16],
    }
    for references in ("bert_on_pud/gold.jsonl", "uner_en_pud/en_pud-ud-test.iob2"):
        coverage = score(
            **read_files(corpora / references, corpora / "bert_on_pud/predicted.jsonl").sides, coverage=True
        )["coverage"]
        assert coverage == {
            "covered": 1028,
            "partly": 46,
            "exposed": 1,
            "recall": 1028 / 1075,
            "precision": 9201 / 12815,
        }


def test_mentions_are_as_long_as_the_tokens_that_they_name():
    references = Corpus(tags("B-X O"), tokens=tags("Coca-Cola fell"))
    assert sizes(breakdown(predictions=[[("coca-cola", "X")]], references=references, by="entity_length")) == {
        "1": [1] * 3
    }


def test_annotators_in_one_file_and_on_other_tokens(cli, write):
    path = write("a.txt", "Ann B-X B-X O\nBo B-X O O\n")
    pairs = cli("agree", path, "--tag-column", "2,3,4", "--format", "json")[0]["pairs"]
    assert [round(pair["f1"], 2) for pair in pairs] == [0.67, 0, 0]
    assert "named twice" in cli("agree", path, path, "--tag-column", "2", status=1)[1]
    assert "--train-column 2" in cli("breakdown", *FILES, "--train", path, status=1)[1]
    assert "unseen" in cli("breakdown", *FILES, "--train", path, "--train-column", 2)[0]
    work = {"a": Corpus(tags("B-X"), tokens=tags("a-b")), "b": Corpus(tags("B-X I-X I-X"), tokens=tags("a - b"))}
    assert follow(agreement, annotations=work, mode="token")["mean"] == 1


def test_a_list_to_slice_by_needs_a_value_for_each_sentence():
    with pytest.raises(InputError, match="None for sentence 1"):
        breakdown(predictions=[["B-X"]] * 2, references=[["B-X"]] * 2, by=["news", None])
