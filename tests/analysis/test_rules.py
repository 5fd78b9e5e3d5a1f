"""Tests the rules that scores must meet."""

import json

import pytest
from support import ROOT

from ner_schemes import (
    InputError,
    check_rules,
    score,
)

FILES = [ROOT / "examples" / name for name in ("references.conll", "predictions.conll")]


def test_a_gate_passes_misses_or_is_an_error(capsys, cli):
    from ner_schemes.cli.main import main

    assert "Passed: PER_strict_recall is 0.5" in cli("score", *FILES, "--require", "PER_strict_recall >= 0.5")[1]
    rules = ["PER_strict_recall>=0.98", "strict_missed<=1", "strict_f1_ci_low>0.7", "coverage_recall==1"]
    assert main(["score", *map(str, FILES), "--format", "json", *(f"--require={rule}" for rule in rules)]) == 3
    out, said = capsys.readouterr()
    assert [line.split()[1] for line in said.splitlines()] == ["Failed:", "Passed:", "Failed:", "Failed:"]
    assert "PER_strict_recall is 0.5 (rule: PER_strict_recall>=0.98).\n" in said
    assert "f1_ci" in json.loads(out)["strict"]
    for rule, message in (
        ("per_strict_recall>=0", "nearest key is 'PER_strict_recall'"),
        ("strict_f1", "cannot be read"),
        ("strict_f1<=90", "from 0 to 1"),
        ("strict_f1>=nan", "cannot be read"),
        ("strict_fbeta>0", "--beta"),
    ):
        assert message in cli("score", *FILES, "--require", rule, status=1)[1]


def test_a_score_on_its_bound_meets_it():
    for found in range(1, 40):
        result = score(predictions=[["B-X"] * 2 * found + ["O"] * found], references=[["B-X"] * 3 * found])
        assert [verdict.is_met for verdict in check_rules(result, ["strict_f1>=0.8", "strict_f1>0.8"])] == [True, False]


def test_rules_take_the_short_keys(cli):
    result = score(predictions=[["B-PER", "O", "O", "O"]], references=[["B-PER", "O", "O", "B-LOC"]])
    verdicts = check_rules(result, ["precision>=1", "recall>=1", "f1>=0.6", "accuracy>=0.7"])
    assert [verdict.value for verdict in verdicts] == pytest.approx([1, 0.5, 2 / 3, 0.75])
    assert "Passed: f1 is 0." in cli("score", *FILES, "--require", "f1>=0.3")[0]
    assert "Passed: f1 of " in cli("compare", FILES[0], *FILES, "--require", "f1>=0.3")[0]
    with pytest.raises(InputError, match="nearest key is 'LOC_strict_f1'"):
        check_rules(result, "LOC_f1>=0.5")
    with pytest.raises(InputError, match="does not apply to this input"):
        check_rules(score(predictions=[[(0, 1, "X")]], references=[[(0, 1, "X")]]), "accuracy>=0.5")


@pytest.mark.parametrize(
    ("rule", "shown"), [("f1>=0.666", "0.6667"), ("f1<0.6667", "0.66667"), ("f1<0.66667", "0.666667")]
)
def test_a_value_has_more_decimals_only_if_its_verdict_needs_them(cli, write, rule, shown):
    path = write("both.txt", "Ada B-PER B-PER\nOslo B-LOC O\n")
    assert f"Passed: f1 is {shown} (rule" in cli("score", path, "--require", rule)[0]
