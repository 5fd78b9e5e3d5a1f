"""The gate fails every collapse, passes equals, and says why in every format."""

import csv
import io
import json

import numpy as np
import pytest
from simulation import as_tags, gate_passes, gate_passes_in_documents
from support import SIMULATED

from ner_schemes import Corpus, InputError, Runs, benchmark, check_rules, compare, format_report
from ner_schemes.analysis.comparison import few_documents_notes
from ner_schemes.cli.main import main

REFERENCES, GOOD, POOR = (str(SIMULATED / f"{name}.jsonl") for name in ("references", "system_a", "system_b"))


def finding(found, size, name="X"):
    return as_tags(np.arange(size) < found, name)


def gate(old, new, references, **options):
    return compare({"old": old, "new": new}, references, against_first=True, **options)


def test_a_collapse_in_few_documents_fails():
    references, documents = finding(3000, 3000), np.repeat(range(8), [1, 1, 1, 597, 600, 600, 600, 600])
    result = gate(references, finding(3, 3000), references, documents=documents)
    assert result["systems"]["new"]["f1"] == pytest.approx(0.002, abs=1e-4)
    assert result["pairs"][0]["p_value"] == pytest.approx(1 / 16, abs=0.01)
    assert result["worse"] == ["new"]
    assert "not significant but is more than the 5 points allowed" in result["gate"][0]["reason"]
    assert not gate(references, finding(3, 3000), references, documents=documents, max_drop=1)["worse"]


def test_unsteady_runs_that_collapse_fail():
    old, new = (Runs(finding(each, 500) for each in found) for found in ((490, 492, 488), (480, 40, 45)))
    result = gate(old, new, finding(500, 500))
    assert [round(row["f1"], 2) for row in result["systems"].values()] == [0.99, 0.43]
    assert not result["pairs"][0]["significant"]
    assert result["worse"] == ["new"]


@pytest.mark.parametrize("runs", [1, 3])
def test_a_lost_type_fails_although_the_whole_is_as_good(runs):
    old, new = finding(1700, 2000) + finding(20, 20, "RARE"), finding(1720, 2000) + finding(0, 20, "RARE")
    result = gate(Runs([old] * runs), Runs([new] * runs), finding(2000, 2000) + finding(20, 20, "RARE"))
    assert result["worse"] == ["new"]
    assert result["gate"][0]["reason"].startswith("RARE fell by 100.00 points")
    assert result["gate"][0]["reason"].endswith("; overall, F1 is unchanged")


@pytest.mark.parametrize(("others", "is_met"), [(1, False), (6, True)])
def test_a_type_is_corrected_for_the_number_of_types(others, is_met):
    """Losing all of 8 has p = 1/128, which is below 0.05 / 2 and above 0.05 / 7."""
    references = [[f"B-T{number % others}"] for number in range(600)]
    old, new = [["O"]] * 8 + references[8:] + finding(8, 8), references + finding(0, 8)
    assert gate(old, new, references + finding(8, 8))["gate"][0]["is_met"] == is_met


def type_in_five_documents(old_found, new_found, references=70, **options):
    """Gate two systems that differ only on the type RARE, whose references are in 5 of 100 documents."""
    common = finding(3000, 3000)
    documents = [*np.arange(3000) % 100, *np.arange(references) % 5]
    old, new, right = (common + finding(found, references, "RARE") for found in (old_found, new_found, references))
    return gate(old, new, right, documents=documents, **options)


def test_a_type_that_collapses_in_few_documents_fails_and_is_named():
    result = type_in_five_documents(70, 0)
    assert not result["pairs"][0]["significant"]
    assert result["worse"] == ["new"]
    assert result["gate"][0]["reason"] == (
        "RARE fell by 100.00 points, which is most of its score on 70 references; "
        "overall, F1 fell by 1.15 points, which is not significant and is within the 5 points allowed"
    )


@pytest.mark.parametrize(
    ("old_found", "new_found", "references", "is_met"),
    [
        (70, 9, 70, False),  # F1 falls from 1 to 0.23
        (70, 11, 70, True),  # to 0.27, which is more than a quarter
        (20, 0, 20, False),
        (19, 0, 19, True),
        (13, 0, 70, False),  # from 0.31
        (12, 0, 70, True),  # from 0.29
    ],
)
def test_the_bounds_of_a_collapse(old_found, new_found, references, is_met):
    assert type_in_five_documents(old_found, new_found, references)["gate"][0]["is_met"] == is_met


def test_a_type_that_fell_in_too_few_documents_for_a_test_gets_a_note():
    result = type_in_five_documents(70, 35)
    assert (result["worse"], result["gate"][0]["untested_types"]) == ([], ["RARE"])
    (note,) = few_documents_notes(result)
    assert "RARE" in str(note)
    assert str(note) in " ".join(format_report(result).split())
    assert type_in_five_documents(70, 35, **dict(note.settings))["worse"] == ["new"]


def test_a_set_with_few_documents_gets_a_note_beside_the_table():
    references = {
        "books": Corpus(finding(300, 300), documents=np.arange(300) % 3),
        "news": Corpus(finding(300, 300), documents=np.arange(300) % 50),
    }
    systems = {
        name: {"books": finding(found, 300), "news": finding(270, 300)} for name, found in (("a", 270), ("b", 150))
    }
    result = benchmark(systems, references, progress=False)
    assert not result["pairs"][0]["significant"]
    assert [row.get("few_documents") for row in result["sets"].values()] == [3, None]
    (note,) = few_documents_notes(result)
    assert "the set 'books' has entities in only 3 documents" in str(note)
    for format in ("table", "markdown", "latex"):
        assert "only 3 documents" in format_report(result, format=format)
    followed = benchmark(systems, references, progress=False, **dict(note.settings))
    assert followed["pairs"][0]["significant"]
    assert not few_documents_notes(followed)
    assert compare({name: sets["books"] for name, sets in systems.items()}, references["books"])["few_documents"] == 3


def test_all_is_false_if_a_rule_fails():
    assert all(check_rules({"f1": 0.75}, ["f1>0.7", "f1<0.8"]))
    assert not all(check_rules({"f1": 0.75}, ["f1>0.7", "f1>0.8"]))


def test_equal_systems_pass_although_each_type_is_in_few_documents():
    passes, collapses = gate_passes_in_documents(30, 18, 1000, 0.85, 0.1)
    assert (passes >= 0.9, collapses) == (True, 0)


def test_a_small_fall_fails_only_if_it_is_significant_overall():
    references = finding(1000, 1000) + finding(1000, 1000, "Y")
    assert gate(references, finding(980, 1000) + references[1000:], references)["gate"][0]["reason"].endswith(
        "which is significant (corrected p = 0.0001), and no significant fall is allowed"
    )
    traded = gate(references[:1000] + finding(980, 1000, "Y"), finding(980, 1000) + references[1000:], references)
    assert traded["gate"] == [
        {"rule": "new must be no worse than old", "is_met": True, "reason": "F1 is unchanged", "system": "new"}
    ]


def test_a_fall_of_just_max_drop_passes():
    references = finding(21, 21)
    assert not gate(references, finding(19, 21), references)["worse"]  # 38 / 40
    assert gate(references, finding(19, 21), references, max_drop=0.049)["worse"]


def test_max_drop_needs_the_gate_and_a_share():
    with pytest.raises(InputError, match="Add against_first=True"):
        compare({"a": [["O"]], "b": [["O"]]}, [["O"]], max_drop=0.05)
    with pytest.raises(InputError, match="from 0 to 1"):
        gate([["O"]], [["O"]], [["O"]], max_drop=5)


def test_equal_systems_pass():
    assert gate_passes(18, 2000, 60) >= 0.9


@pytest.mark.parametrize(
    ("command", "status", "words"),
    [
        (["compare", REFERENCES, GOOD, POOR, "--fail-if-worse"], 3, "which is significant"),
        (["compare", REFERENCES, POOR, GOOD, "--fail-if-worse", "--max-drop", "0.01"], 0, "F1 rose by 12."),
        (["score", REFERENCES, POOR, "--require", "strict_f1>=0.9", "--require", "exact_f1>0"], 3, " is 0.7"),
        (["score", REFERENCES, POOR, "--require", "strict_f1>=0.5"], 0, " is 0.7"),
    ],
)
def test_the_verdict_and_its_reason_are_in_every_format(command, status, words, capsys):
    verdict = "failed" if status else "passed"
    for format in ("table", "markdown", "latex", "csv", "json"):
        assert main([*command, "--format", format]) == status
        output = capsys.readouterr().out
        if format == "json":
            assert json.loads(output)["gate"][0]["is_met"] == (not status)
        elif format == "csv":
            assert {row["gate"] for row in csv.DictReader(io.StringIO(output))} == {verdict}
        else:
            assert f"The gate {verdict}" in output
        assert words in output


def test_flat_verdicts_are_numbers(cli):
    flat = cli("score", REFERENCES, POOR, "--require", "strict_f1>=0.5", "--format", "json", "--flat")[0]
    assert flat["gate:strict_f1>=0.5"] == 1
    assert all(isinstance(value, int | float) for value in flat.values())
    assert "0.7500 | False" in format_report(check_rules({"f1": 0.75}, "f1>0.8"), format="markdown")


def test_a_type_whose_coverage_fell_is_not_said_to_have_lost_f1():
    common = finding(3000, 3000)
    references, new = common + finding(30, 30, "RARE"), common + finding(0, 30, "RARE")
    assert (
        "coverage recall of RARE fell by 100.00"
        in gate(references, new, references, coverage=True)["gate"][0]["reason"]
    )
