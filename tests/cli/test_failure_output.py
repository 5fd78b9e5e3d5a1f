"""Failed predictions in each way of running a command: in its sentences, its CSV columns and its warnings."""

import csv
import io
import json

import pytest

ANSWERS = ['[["Ada", "PER"]]', '[["Rome", "LOC"]]', "<PER>Ada", "<PER>Ada"] * 4
SENTENCE = "8 answers could not be parsed and 4 predicted entities are not in the text"
COMMANDS = [
    "score gold/a.jsonl llm/a.jsonl",
    "score gold/a.jsonl llm/a.jsonl --require strict_f1>0",
    "errors gold/a.jsonl llm/a.jsonl",
    "errors gold/a.jsonl llm/a.jsonl --top 2",
    "errors gold/a.jsonl llm/a.jsonl --confusion",
    "errors gold/a.jsonl llm/a.jsonl --fixes",
    "breakdown gold/a.jsonl llm/a.jsonl --by entity_length",
    "compare gold/a.jsonl llm/a.jsonl good/a.jsonl",
    "compare gold/a.jsonl llm/a.jsonl good/a.jsonl --changes",
    "compare gold/a.jsonl llm/a.jsonl good/a.jsonl --changes --fail-if-worse --top 1",
    "benchmark gold good llm",
    "agree good/a.jsonl llm/a.jsonl",
    "agree good/a.jsonl llm/a.jsonl --disagreements",
]
LISTS_OF_ROWS = ("errors", "--changes", "--disagreements")  # their CSV has no column for a count


@pytest.fixture
def folder(write, tmp_path, monkeypatch):
    items = [{"id": number, "text": "Ada left"} for number in range(len(ANSWERS))]
    write("gold/a.jsonl", [item | {"spans": [[0, 3, "PER"]]} for item in items])
    write("good/a.jsonl", [item | {"prediction": ANSWERS[0]} for item in items])
    write("llm/a.jsonl", [item | {"prediction": answer} for item, answer in zip(items, ANSWERS)])
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("command", COMMANDS)
def test_failures_are_in_every_format(cli, command):
    words = command.split()
    for format in ("table", "markdown", "latex"):
        assert SENTENCE in cli(*words, "--format", format)[0]
    (sheet, said_with_csv), (data, said_with_json) = (cli(*words, "--format", each) for each in ("csv", "json"))
    assert said_with_csv.count(SENTENCE) == said_with_json.count(SENTENCE) == 1
    if not set(words) & set(LISTS_OF_ROWS):
        rows = csv.DictReader(io.StringIO(sheet))
        assert "8" in {cell for row in rows for name, cell in row.items() if name.startswith("unparsed")}
        assert '"unparsed": 8' in json.dumps(data)


@pytest.mark.usefixtures("folder")
def test_failures_are_in_a_report_a_vote_and_a_sweep(cli, write):
    assert SENTENCE in cli("report", "gold/a.jsonl", "llm/a.jsonl")[0]
    assert SENTENCE in cli("vote", "good/a.jsonl", "llm/a.jsonl")[1]
    write("scored.jsonl", [{"id": 0, "spans": [{"start": 0, "end": 3, "label": "PER", "score": 0.5}]}])
    arguments = "sweep", "gold/a.jsonl", "scored.jsonl", "--missing", "empty"
    assert "15 items have no answer" in cli(*arguments)[0]
    assert next(csv.DictReader(io.StringIO(cli(*arguments, "--format", "csv")[0])))["unanswered"] == "15"
