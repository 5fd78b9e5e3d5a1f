"""The option `keys`."""

import pytest
from support import tags

import ner_schemes
from ner_schemes import InputError, count, score

SIDES = {"predictions": tags("B-PER O B-LOC B-MISC"), "references": tags("B-PER B-LOC I-LOC O")}
EVERYTHING = {"beta": 2, "confidence_level": 0.9, "coverage": True, "tag_format": "IOB2"}


def test_every_flat_key_can_be_chosen_in_any_order():
    flat = score(**SIDES, **EVERYTHING, flat=True)
    keys = list(flat)[::-1]
    assert list(score(**SIDES, **EVERYTHING, keys=keys).items()) == list(flat.items())[::-1]


def test_the_short_keys_are_the_overall_scores():
    names, result = ["accuracy", "f1", "recall", "precision"], score(**SIDES)
    assert score(**SIDES, keys=names) == {name: result[f"overall_{name}"] for name in names}
    assert score(**SIDES, keys="f1") == {"f1": 0.4}


def test_every_key_of_an_absent_type_is_zero():
    present = {key: value for key, value in score(**SIDES, **EVERYTHING, flat=True).items() if key.startswith("PER_")}
    absent = score(**SIDES, **EVERYTHING, keys=[key.replace("PER", "work_of_art") for key in present])
    assert [(value, type(value)) for value in absent.values()] == [(0, type(value)) for value in present.values()]
    assert score(**SIDES, keys=["unanswered", "unparsed"]) == {"unanswered": 0, "unparsed": 0}


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("strcit_f1", "nearest key is 'strict_f1'"),
        ("PER_f1", "nearest key is 'PER_strict_f1'"),
        ("f1_macro", "nearest key is 'strict_f1_macro'"),
        ("F1", "nearest key is 'f1'"),
        ("PER_f1", "unknown key"),
        ("signature", "unknown key"),
        ("overall_strict_f1", "unknown key"),
        ("per_strict_f1", "nearest key is 'PER_strict_f1'"),
        ("PER_strict_f1_macro", "unknown key"),
        ("strict_fbeta", "only with beta"),
        ("ORG_strict_f1_ci_low", "only with confidence_level"),
        ("coverage_recall", "only with coverage"),
        ("discarded", "only with tag_format"),
        ("not_in_text", "only when"),
        (3, "must be a list of flat keys"),
    ],
)
def test_a_key_that_cannot_be_given_is_an_error(key, message):
    with pytest.raises(InputError, match=message):
        score(**SIDES, keys=["f1", key])


def test_spans_have_no_accuracy():
    with pytest.raises(InputError, match="tags are compared with tags"):
        score(predictions=[[(0, 1, "X")]], references=[[(0, 1, "X")]], keys=["accuracy"])


def test_shards_must_have_the_same_keys():
    assert (count(**SIDES, keys=["strict_correct"]) + count(**SIDES, keys=["strict_correct"])).scores() == {
        "strict_correct": 2
    }
    with pytest.raises(InputError, match="different options"):
        count(**SIDES, keys=["f1"]) + count(**SIDES)


@pytest.mark.parametrize("name", ["errors", "extractions", "score_each", "sweep"])
def test_functions_that_would_ignore_keys_refuse_them(name):
    with pytest.raises(InputError, match="Unknown option 'keys'"):
        getattr(ner_schemes, name)(**SIDES, keys=["f1"])
