"""Tags and type names: what is dropped, renamed, refused or warned of, in every interface."""

import warnings
from enum import Enum

import pytest
from support import follow, tags

import ner_schemes
from ner_schemes import InputError, Notice, compare, errors, extractions, score, sweep


def correct(**given):
    strict = score(**given)["strict"]
    return strict["correct"], strict["actual"]


@pytest.mark.parametrize("nothing", ["O", None])
def test_types_and_odd_tags_can_be_dropped(nothing, metric):
    sides = {"predictions": tags("B-PER [SEP] B-MISC I-MISC"), "references": tags("B-PER O O O")}
    metric.add_batch(**sides)
    result = metric.compute(type_map={"MISC": nothing, "[SEP]": nothing})
    assert (result["overall_f1"], result["overall_accuracy"], list(result["per_type"])) == (1, 1, ["PER"])
    assert correct(
        predictions=[[(0, 1, "X"), (1, 2, "O"), (2, 3, "Y")]], references=[[(0, 1, "X")]], type_map={"Y": nothing}
    ) == (1, 1)


@pytest.mark.parametrize(
    "tag", ["B-PER", "U-LOC", "S_LOC", "b_loc", "PER-B", "-", "7", "[SEP]", "<pad>", "LABEL_3", "name=O"]
)
def test_io_takes_plain_names_only(tag):
    with pytest.raises(InputError, match="cannot read the tag"):
        score(predictions=[[tag, "PER"]], references=tags("O PER"), tag_format="IO")
    with pytest.raises(InputError) as refusal:
        score(predictions=[[tag, "PER"]], references=tags("O PER"))
    assert ("tag_format", "IO") not in refusal.value.settings


def test_under_io_types_are_renamed_before_entities_are_read():
    sides = {"predictions": tags("FIRST LAST O"), "references": tags("PER PER O"), "tag_format": "IO"}
    assert correct(**sides, type_map={"FIRST": "PER", "LAST": "PER"}) == (1, 1)


@pytest.mark.parametrize("written", ["TOWN O", "X-B O", "B-X <pad>", "B-X 0"])
def test_advice_on_tags_works(written):
    assert follow(correct, predictions=tags(written), references=tags(written)) == (1, 1)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("OGR", "ORG"),
        ("loc", "LOC"),
        ("locaton", "location"),
        ("lokation", "location"),
        ("art_film", "art-film"),
        ("B-ORG", "ORG"),
    ],
)
def test_a_slip_in_a_type_name_is_offered_the_type(typed, meant):
    sides = dict.fromkeys(("predictions", "references"), tags(f"B-PER B-{meant}"))
    assert list(follow(score, **sides, entity_types=["PER", typed])["per_type"]) == sorted(["PER", meant])
    assert list(follow(score, **sides, type_map={typed: "X"})["per_type"]) == ["PER", "X"]
    assert correct(**sides, entity_types=[typed, meant]) == (1, 1)


@pytest.mark.parametrize(("absent", "present"), [("DNA", "RNA"), ("TYPE12", "TYPE1"), ("GPE", "PER"), ("RATE", "DATE")])
def test_a_type_that_is_merely_absent_is_fine(absent, present):
    sides = dict.fromkeys(("predictions", "references"), tags(f"B-X B-{present}"))
    assert correct(**sides, entity_types=["X", absent], type_map={absent: "Y"}) == (1, 1)


@pytest.mark.parametrize(
    "interface",
    [
        score,
        errors,
        sweep,
        extractions,
        lambda predictions, references: compare({"a": predictions, "b": references}, references),
    ],
)
@pytest.mark.parametrize(
    ("names", "notice"),
    [
        (["PERSON"], "share no type"),
        (["per", "LOC"], "differ only in letter case"),
        (["PER", "MISC"], r"never use .*\['MISC'\]"),
    ],
)
def test_every_interface_gives_every_notice(interface, names, notice):
    predictions = [[{"start": n, "end": n + 1, "label": name, "score": 0.5} for n, name in enumerate(names)]]
    with pytest.warns(Notice, match=notice) as heard:
        interface(predictions=predictions * 6, references=[[(0, 1, "PER"), (1, 2, "LOC")]] * 6)
    assert [each.filename for each in heard] == [__file__]
    assert heard[0].message.settings[0].name == "type_map"


def test_following_a_notice_silences_it():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        for cure in ({"type_map": {"MISC": "O"}}, {"entity_types": ["PER"]}):
            assert correct(predictions=tags("B-PER B-MISC"), references=tags("B-PER O"), **cure) == (1, 1)


def test_a_dash_marks_a_reference_to_ignore_unless_it_stands_for_o():
    predictions = tags("B-X B-X O")
    assert correct(predictions=predictions, references=tags("B-X - O")) == (1, 1)
    assert correct(predictions=[[(0, 1, "X"), (2, 3, "X")]], references=tags("U-X - -"), texts=["a b c"]) == (1, 1)
    assert follow(correct, predictions=predictions, references=tags("B-X - -")) == (1, 2)
    with pytest.raises(InputError, match="predictions, sentence 0, position 2: cannot read the tag '-'"):
        correct(predictions=tags("O O -"), references=tags("- O O"))


PII = {
    "texts": ["Ada Lind is Danish", "Bo Ek left Oslo", "Danish Oslo"],
    "references": [[(0, 8, "PERSON")], [(0, 5, "PERSON"), (11, 15, "LOC")], [(7, 11, "LOC")]],
    "predictions": [
        [(0, 3, "FIRSTNAME"), (4, 8, "LASTNAME"), (12, 18, "MISC")],
        [(0, 2, "FIRSTNAME"), (3, 5, "LASTNAME"), (11, 15, "LOC")],
        [(0, 6, "MISC"), (7, 11, "MISC")],
    ],
}


@pytest.mark.parametrize(
    "options", [{}, {"mode": "token", "alignment_mode": "expand"}, {"match": "words"}, {"min_overlap": 0.9}]
)
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (None, {"FIRSTNAME": "PERSON", "LASTNAME": "PERSON", "MISC": "O"}),
        ({"PERSON": "PER", "MISC": "O"}, {"PERSON": "PER", "FIRSTNAME": "PER", "LASTNAME": "PER", "MISC": "O"}),
        ({"MISC": "OTHER"}, {"FIRSTNAME": "PERSON", "LASTNAME": "PERSON", "MISC": "O"}),
    ],
)
def test_a_map_is_suggested_and_not_applied(options, given, expected):
    with pytest.warns(Notice) as heard:
        found = ner_schemes.errors(**PII, **options, type_map=given)
    assert found.suggested_type_map == heard[-1].message.settings[0].value == expected
    assert "FIRSTNAME" in found.result["per_type"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert ner_schemes.errors(**PII, **options, type_map=expected).suggested_type_map is None


@pytest.mark.parametrize("command", ["score", "errors"])
def test_the_suggested_flag_can_be_pasted(cli, write, command):
    files = [
        write(f"{side}.jsonl", ner_schemes.convert(ner_schemes.Corpus(PII[side], PII["texts"])))
        for side in ("references", "predictions")
    ]
    flag = "--type-map MISC=O,FIRSTNAME=PERSON,LASTNAME=PERSON"
    assert f" {flag} " in cli(command, *files)[1]
    assert cli(command, *files, *flag.split())[1] == ""


def test_an_enum_in_an_option_is_its_value():
    label = Enum("Label", {"NONE": "O", "FIRST": "B-per", "PERSON": "per", "PLACE": "loc"}, type=str)
    options = {"id2label": [label.NONE, label.FIRST], "type_map": {label.PERSON: label.PLACE}}
    result = score(predictions=[[1, 0]], references=[[1, 0]], entity_types=[label.PLACE], **options)
    assert list(result["per_type"]) == ["loc"]


@pytest.mark.parametrize("interface", [score, errors])
@pytest.mark.parametrize("given", [None, {"FIRSTNAME": "PERSON", "LASTNAME": "PERSON"}])
def test_with_coverage_no_warning_suggests_dropping_a_type(interface, given):
    with pytest.warns(Notice, match="MISC") as heard:
        interface(**PII, coverage=True, type_map=given)
    assert not any("drop" in str(each.message) or "'O'" in str(each.message) for each in heard)
    suggested = errors(**PII, coverage=True, type_map=given).suggested_type_map
    assert suggested == (None if given else {"FIRSTNAME": "PERSON", "LASTNAME": "PERSON"})
    assert score(**PII, coverage=True, type_map=suggested)["coverage"]["exposed"] == 0
