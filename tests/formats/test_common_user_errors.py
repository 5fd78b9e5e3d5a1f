"""The slips of a first day: each is named, and the advice works."""

import warnings

import pytest

import ner_schemes
from ner_schemes.cli.main import main

TEXTS = ["Ada met Bo in Oslo, and left"]
SPANS = [[(0, 3, "PER"), (8, 10, "PER"), (14, 18, "LOC")]]
INCLUSIVE = [[(start, end - 1, label) for start, end, label in SPANS[0]]]


def scored(**keywords):
    with warnings.catch_warnings(record=True) as heard:
        warnings.simplefilter("always")
        return ner_schemes.score(**keywords)["overall_f1"], " ".join(str(each.message) for each in heard)


def test_inclusive_ends_said_of_both_sides_are_noticed():
    sides = {"predictions": INCLUSIVE, "references": SPANS, "texts": TEXTS}
    f1, notices = scored(**sides, ends="inclusive")
    assert f1 < 1 and "references: 2 of 3 inclusive ends fall on white space" in notices
    assert scored(**sides, ends=(None, "inclusive")) == (1, "")
    with pytest.raises(ner_schemes.InputError, match="give ends two values"):
        scored(predictions=[[(0, 2, "PER")]], references=[[(0, 3, "PER")]], texts=["Ada"], ends="inclusive")


def test_swapped_sides_are_noticed():
    found = [[{"start": 0, "end": 3, "label": "PER", "score": 0.9}]]
    gold = [[(0, 3, "PER")]]
    assert "swapped" in scored(predictions=gold, references=found)[1]
    for predictions, references in ((found, gold), (found, found), ([[]], found)):
        assert scored(predictions=predictions, references=references)[1] == ""


def test_a_gate_on_unanswered_items_passes_when_there_are_none():
    references = ner_schemes.Corpus([["B-PER"], ["O"]], ids=["a", "b"])
    for predictions, is_met in ((references, True), (ner_schemes.Corpus([["B-PER"]], ids=["a"]), False)):
        result = ner_schemes.score(predictions=predictions, references=references, missing="empty")
        assert ner_schemes.check_rules(result, "unanswered==0")[0].is_met == is_met
    with pytest.raises(ner_schemes.InputError, match="no key"):
        ner_schemes.check_rules({"strict_f1": 1.0}, "unanswered==0")


def test_a_null_field_is_told_from_an_unknown_one(cli, write):
    path = write("a.jsonl", [{"text": "a", "spans": [[0, 1, "X"]], "g": None}])
    assert "the field 'g' is null or missing" in cli("breakdown", path, path, "--by", "g", status=1)[1]
    assert "there is no field 'h', only ['g']" in cli("breakdown", path, path, "--by", "h", status=1)[1]


def test_a_mistyped_flag_shows_those_of_its_command(capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["score", "a", "b", "--covrage"])
    assert "--coverage" in capsys.readouterr().err


def test_a_path_in_place_of_a_side_points_to_the_reader():
    with pytest.raises(ner_schemes.InputError, match="read_file"):
        ner_schemes.score(predictions="a.jsonl", references="b.jsonl")


def test_a_single_run_has_no_number():
    systems = {"a": ner_schemes.Runs([[["O", "O"]]]), "b": ner_schemes.Runs([[["O"]]])}
    with pytest.raises(ner_schemes.InputError, match=r"^system 'a'"):
        ner_schemes.compare(systems, [["B-PER"]])
