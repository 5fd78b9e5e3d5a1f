"""Tests the rules that scores must meet."""

import json

from support import ROOT

from ner_schemes import (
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
        ("per_strict_recall>=0", " PER_strict_recall,"),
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
