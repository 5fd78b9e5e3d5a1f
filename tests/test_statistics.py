"""Intervals and the significance test, checked by simulation and against exact enumeration."""

import itertools
import random

import numpy as np
import pytest
from simulation import coverage, false_alarms
from support import SCHEMES, random_tags, tags

from ner_schemes import compare, score

PREDICTED, EXPECTED = random_tags(random.Random(0), sentences=200)


def test_95_percent_intervals_cover_92_to_98_percent():
    rates = coverage(sentences=200, runs=800)
    assert len(rates) == 5 * 4 * 3
    assert 0.92 <= min(rates.values()) <= max(rates.values()) <= 0.98, rates


def test_the_test_keeps_its_size():
    assert 0.025 <= false_alarms(sentences=150, runs=600) <= 0.07


def test_intervals_are_seeded_and_leave_global_randomness_alone():
    before = random.getstate(), np.random.get_state()[1].tolist()  # noqa: NPY002
    first, again, other = (
        score(predictions=PREDICTED, references=EXPECTED, confidence_level=0.95, seed=s) for s in (1, 1, 2)
    )
    assert first == again
    assert first["strict"]["f1_ci"] != other["strict"]["f1_ci"]
    assert before == (random.getstate(), np.random.get_state()[1].tolist())  # noqa: NPY002


def test_intervals_match_the_plain_bootstrap_on_a_large_sample():
    rng = random.Random(1)
    draws = [rng.choices(range(200), k=200) for _ in range(600)]
    plain = [
        score(predictions=[PREDICTED[i] for i in d], references=[EXPECTED[i] for i in d])["partial"]["f1"]
        for d in draws
    ]
    ours = score(predictions=PREDICTED, references=EXPECTED, confidence_level=0.9)["partial"]["f1_ci"]
    assert ours == pytest.approx(np.quantile(plain, [0.05, 0.95]), abs=0.008)


@pytest.mark.parametrize("sentences", [tags("B-X O") * 20, [["B-X"] * 500]], ids=["few entities", "one document"])
def test_a_small_sample_with_no_errors_leaves_doubt(sentences):
    result = score(predictions=sentences, references=sentences, confidence_level=0.95)
    for row in (result, result["per_type"]["X"]):
        assert all(row[scheme]["recall_ci"][0] < 0.92 and row[scheme]["recall_ci"][1] == 1 for scheme in SCHEMES)


def test_many_types_and_resamples_are_taken_in_blocks():
    sentences = [[f"B-T{number % 30}"] for number in range(300)]
    result = score(predictions=sentences, references=sentences, confidence_level=0.95, n_resamples=20_000)
    lows = [row["strict"]["recall_ci"][0] for row in result["per_type"].values()]
    assert lows == pytest.approx([0.783] * 30, abs=0.015)  # Jeffreys' interval for 10 out of 10


@pytest.mark.parametrize("scheme", ["strict", "partial"])
def test_p_value_matches_all_swaps(scheme):
    a, expected = random_tags(random.Random(3), sentences=8)
    b = [sentence if index % 4 else ["O"] * len(sentence) for index, sentence in enumerate(expected)]

    def gap(swaps):
        sides = zip(*((y, x) if swap else (x, y) for x, y, swap in zip(a, b, swaps)))
        first, second = (score(predictions=side, references=expected)[scheme]["f1"] for side in sides)
        return first - second

    gaps = np.array([gap(swaps) for swaps in itertools.product([False, True], repeat=8)])
    pair = compare({"a": a, "b": b}, expected, scheme, n_trials=100_000)["pairs"][0]
    assert pair["difference"] == pytest.approx(gaps[0])
    assert pair["p_value"] == pytest.approx(np.mean(abs(gaps) >= abs(gaps[0]) - 1e-9), abs=0.006)


def test_compare_three_systems():
    result = compare({"a": PREDICTED, "twin": PREDICTED, "best": EXPECTED}, iter(EXPECTED), n_trials=999)
    same, worse, also_worse = result["pairs"]
    assert result["systems"]["a"] == score(predictions=PREDICTED, references=EXPECTED, confidence_level=0.95)["strict"]
    assert (same["p_value"], same["p_holm"], same["significant"]) == (1, 1, False)
    assert (worse["p_value"], worse["significant"]) == (0.001, True)
    assert worse["p_holm"] == also_worse["p_holm"] == 0.003
    assert worse["interval"][0] < worse["difference"] < worse["interval"][1] < 0
    with pytest.raises(ValueError, match="system 'short'"):
        compare({"a": PREDICTED, "short": PREDICTED[1:]}, EXPECTED)
