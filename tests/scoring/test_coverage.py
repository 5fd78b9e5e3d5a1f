"""Tests coverage and leaks against a slow count of positions."""

import random

import numpy as np
import pytest
from support import random_spans

from ner_schemes import (
    InputError,
    count,
    errors,
    score,
    sweep,
)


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
    with pytest.raises(InputError, match="text-only entities have none"):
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
