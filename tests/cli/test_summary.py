"""What the commands say first, and the summary for a pull request."""

import csv
import io
import json
import re

import pytest
from support import SIMULATED

from ner_schemes.cli.main import main

REFERENCES, BETTER, WORSE = (SIMULATED / f"{name}.jsonl" for name in ("references", "system_a", "system_b"))
SUMMARY = ["--fail-if-worse", "--require", "strict_f1>=0.3", "--changes", "--top", "10"]


@pytest.fixture
def run(capsys):
    """Runs a command whose gate may fail, and returns its exit status and its output."""

    def run_command(*arguments):
        return main(list(map(str, arguments))), capsys.readouterr().out

    return run_command


def test_the_summary_has_the_verdicts_the_scores_and_the_first_regressions(run, cli):
    status, output = run("compare", REFERENCES, BETTER, WORSE, *SUMMARY, "--format", "markdown")
    old, new = (cli("score", REFERENCES, system, "--format", "json")[0] for system in (BETTER, WORSE))
    changes = cli("compare", REFERENCES, BETTER, WORSE, "--changes", "--format", "json")[0]
    lines = output.replace("\\", "").splitlines()
    assert (status, lines[0]) == (3, "The gate failed.")
    assert lines[2].startswith("- Failed: F1 fell by")
    assert lines[3] == f"- Passed: strict_f1 of system_b.jsonl is {new['overall_f1']:.4f} (rule: strict_f1>=0.3)."
    assert f"fixed {changes['fixed']} entities and broke {changes['broken']}" in output
    for name, before, after in [("(all)", old, new), ("PER", old["per_type"]["PER"], new["per_type"]["PER"])]:
        f1s = before["strict"]["f1"], after["strict"]["f1"]
        cells = f"{before['strict']['possible']} | {f1s[0]:.2%} | {f1s[1]:.2%} | {100 * (f1s[1] - f1s[0]):+.2f}"
        assert f"| {name} | {cells} |" in output
    broken = [row["text"] for row in changes["rows"] if row["change"] == "broken"]
    assert re.findall(r"broken: “(.*?)”", output) == broken[:10]
    assert len(lines) <= 70


def test_the_summary_of_wnut_17_has_at_most_70_lines(run, corpora):
    files = [
        corpora / "wnut17" / name for name in ("emerging.test.annotated", "submissions/uh_ritual", "submissions/arcada")
    ]
    _, output = run("compare", *files, *SUMMARY, "--format", "markdown")
    assert output.count("broken: ") == 10
    assert len(output.splitlines()) <= 70


def test_the_summary_as_json_keeps_the_documented_sign(run):
    status, output = run("compare", REFERENCES, WORSE, BETTER, *SUMMARY, "--format", "json")
    summary = json.loads(output)
    assert (status, [entry["is_met"] for entry in summary["gate"]]) == (0, [True, True])
    assert summary["comparison"]["pairs"][0]["difference"] < 0
    assert 0 < len(summary["rows"]) <= 10
    assert {row["change"] for row in summary["rows"]} <= {"broken", "added"}


@pytest.mark.parametrize("flags", [[], ["--changes"], ["--fail-if-worse"]])
def test_a_rule_is_checked_on_the_new_system_only(run, cli, flags):
    f1s = [cli("score", REFERENCES, system, "--format", "json")[0]["overall_f1"] for system in (BETTER, WORSE)]
    rule = ["--require", f"strict_f1>={sum(f1s) / 2}", *flags]
    assert run("compare", REFERENCES, WORSE, BETTER, *rule)[0] == 0
    assert run("compare", REFERENCES, BETTER, WORSE, *rule)[0] == 3


def test_people_see_new_minus_old_in_points_and_csv_keeps_its_sign(run):
    arguments = "compare", REFERENCES, BETTER, WORSE, "--fail-if-worse"
    (row,) = csv.DictReader(io.StringIO(run(*arguments, "--format", "csv")[1]))
    fall, low, high = (100 * float(row[key]) for key in ("difference", "interval_low", "interval_high"))
    output = run(*arguments)[1]
    assert fall > 0
    assert "new minus old" in output
    assert re.search(rf"{-fall:.2f} +\[{-high:.2f}, {-low:.2f}\] .* system_a.jsonl is better", output)


def test_the_csv_of_a_comparison_has_each_systems_rank_precision_and_recall(cli):
    (row,) = csv.DictReader(io.StringIO(cli("compare", REFERENCES, WORSE, BETTER, "--format", "csv")[0]))
    systems = cli("compare", REFERENCES, WORSE, BETTER, "--format", "json")[0]["systems"]
    assert (row["rank_a"], row["rank_b"]) == ("2", "1")
    for which in "ab":
        assert all(float(row[f"{key}_{which}"]) == systems[row[which]][key] for key in ("precision", "recall", "f1"))


@pytest.mark.parametrize(
    ("flags", "named"), [(["--top", "3"], "--changes"), (["--changes", "--n-trials", "500"], "--fail-if-worse")]
)
def test_a_flag_of_compare_that_would_do_nothing_is_refused(cli, flags, named):
    assert named in cli("compare", REFERENCES, BETTER, WORSE, *flags, status=1)[1]


@pytest.mark.parametrize(
    ("arguments", "answer"),
    [
        (["score", REFERENCES, WORSE], "The strict F1 is "),
        (["errors", REFERENCES, WORSE, "--top", "3"], "The strict F1 is "),
        (["breakdown", REFERENCES, WORSE, "--by", "entity_length"], "By entity length"),
        (["compare", REFERENCES, WORSE, BETTER], "system_a.jsonl is significantly better"),
        (["benchmark", *sorted((SIMULATED / "sets").iterdir())], "system_a "),
        (["agree", WORSE, BETTER], "The strict F1 between the two annotators"),
        (["sweep", REFERENCES, WORSE, "--recall", "0.6"], "The highest threshold that keeps strict recall at 60.00%"),
        (["sweep", REFERENCES, WORSE, "--recall", "1"], "No threshold keeps strict recall at 100.00% or more. The h"),
        (["inspect", REFERENCES], "There are 160 items"),
        (["audit", SIMULATED / "judged.csv"], "The precision is "),
    ],
)
def test_output_leads_with_the_answer_and_is_short(cli, arguments, answer):
    output, _ = cli(*arguments)
    assert output.startswith(answer)
    assert len(output.splitlines()) < 45


def test_a_sweep_names_the_f_score_that_it_maximised(cli):
    arguments = "sweep", REFERENCES, WORSE, "--beta", "2"
    result = cli(*arguments, "--format", "json")[0]
    assert f"gives the best strict F2, {result['best']['strict']['fbeta']:.2%}," in cli(*arguments)[0].splitlines()[0]
    assert all(f"\n{point['threshold']!r} " in cli(*arguments, "--full")[0] for point in result["points"][1:3])


@pytest.mark.parametrize("format", ["table", "markdown", "latex"])
def test_the_note_on_few_documents_follows_its_table(cli, write, tmp_path, format):
    for name, tag in (("references", "B-X"), ("a", "B-X"), ("b", "O")):
        write(f"{name}/few.conll", ("-DOCSTART- O\n\n" + f"w {tag}\nv B-X\n\n" * 20) * 3)
    output, _ = cli("benchmark", *(tmp_path / name for name in ("references", "a", "b")), "--format", format)
    (note,) = [line for line in output.partition("Differences in")[0].splitlines() if "--resample sentence" in line]
    assert note.startswith("% ") == (format == "latex")


@pytest.mark.parametrize("width", [50, 80])
def test_tables_fit_a_narrow_terminal_and_lose_no_number(cli, monkeypatch, width):
    arguments = "score", REFERENCES, WORSE, "--confidence-level", "0.9", "--full"
    wide = cli(*arguments)[0].partition("Signature")[0]
    monkeypatch.setenv("COLUMNS", str(width))
    narrow = cli(*arguments)[0].partition("Signature")[0]
    assert max(map(len, narrow.splitlines())) <= width < max(map(len, wide.splitlines()))
    assert sorted(re.findall(r"\d+\.\d\d", narrow)) == sorted(re.findall(r"\d+\.\d\d", wide))


@pytest.mark.parametrize(("name", "escaped"), [("1. base", r"1\. base"), ("- base", r"\- base"), ("1.5b", "1.5b")])
def test_the_name_of_a_system_starts_no_list_in_markdown(run, write, name, escaped):
    _, output = run("compare", REFERENCES, write(name, BETTER.read_bytes()), WORSE, "--format", "markdown")
    assert output.startswith(f"{escaped} is significantly better")
    assert f"\n- {escaped} has the highest" in output


def test_a_sweep_for_coverage_opens_with_coverage_alone(run):
    _, output = run("sweep", REFERENCES, WORSE, "--coverage", "--recall", "0.8")
    (opening,) = output.split("\n\n")[0].splitlines()
    assert "coverage recall at 80.00%" in opening


def test_an_error_names_the_flag_that_was_typed(cli):
    message = cli("filter", WORSE, "--threshold", "PER=0.5,LOC=0.9", status=1)[1]
    assert "--threshold must be one number" in message
    assert "--min-score PER=0.5,LOC=0.9" in message
    message = cli("errors", REFERENCES, WORSE, "--leaks", "--match", "words", status=1)[1]
    assert "leaks needs positions" in message
    assert "--coverage" not in message
