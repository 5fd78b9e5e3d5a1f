"""Tests slices against a slow count that follows their definition."""

import random

import pytest
from support import SCHEMES, random_tags, tags

from ner_schemes import (
    Corpus,
    InputError,
    breakdown,
    read_files,
    score,
)


def sizes(result, scheme="strict"):
    return {
        name: [row[scheme][key] for key in ("correct", "possible", "actual")] for name, row in result["slices"].items()
    }


def test_slices_are_scored_after_pairing():
    result = breakdown(predictions=tags("B-X O B-X"), references=tags("B-X I-X B-X"), by="entity_length")
    one, two = (row["ent_type"] for row in result["slices"].values())
    assert (one["precision"], one["recall"], two["recall"], two["actual"]) == (1, 1, 1, 0)
    assert one["recall_ci"][0] < 1
    assert (
        one.keys()
        == score(predictions=tags("B-X"), references=tags("B-X"), confidence_level=0.95)["per_type"]["X"][
            "strict"
        ].keys()
    )


@pytest.mark.parametrize("mode", ["span", "token"])
def test_slices_of_items_equal_those_items_scored_alone(mode):
    rng = random.Random(0)
    predicted, expected = random_tags(rng, sentences=120)
    values, options = rng.choices([10, 9, "news"], k=120), {"mode": mode, "confidence_level": None}
    by_list = breakdown(predictions=predicted, references=expected, by=values, **options)["slices"]
    by_field = breakdown(predictions=predicted, references=Corpus(expected, meta={"x": values}), by="x", **options)[
        "slices"
    ]
    by_length = breakdown(predictions=predicted, references=expected, by="sentence_length", **options)["slices"]
    assert (by_list, list(by_list), len(by_length)) == (by_field, ["9", "10", "news"], 4)
    ranges = {name: range(int(name.split("-")[0]), int(name.split("-")[-1]) + 1) for name in by_length}
    chosen = {name: [n for n in range(120) if len(expected[n]) in own] for name, own in ranges.items()}
    assert all(18 <= len(own) <= 42 for own in chosen.values())
    for name, row in (by_list | by_length).items():
        own = chosen.get(name) if row is by_length.get(name) else [n for n in range(120) if str(values[n]) == name]
        alone = score(predictions=[predicted[n] for n in own], references=[expected[n] for n in own], mode=mode)
        assert all(row[scheme].items() <= alone[scheme].items() for scheme in SCHEMES)


def test_a_list_of_slices_follows_the_references_through_a_join():
    references = Corpus([[(0, 1, "X")], []], ids=["a", "b"])
    assert sizes(breakdown(predictions=references[::-1], references=references, by=["first", "second"])) == {
        "first": [1, 1, 1]
    }


def test_entity_length_counts_tokens_or_else_words():
    spans = {
        "predictions": [[(0, 8, "X")]],
        "references": [[(0, 8, "X")]],
        "texts": ["Jean-Luc left"],
        "by": "entity_length",
    }
    assert [list(sizes(breakdown(**spans, **own))) for own in ({}, {"tokens": tags("Jean-Luc left")})] == [["3"], ["1"]]
    with pytest.raises(InputError, match="needs the text"):
        breakdown(**spans | {"texts": None})


def test_long_entities_share_the_last_slice():
    spans = [[(0, length, "X")] for length in (1, 2, 3, 4, 9)]
    slices = breakdown(predictions=spans, references=spans, by="entity_length", unit="token")["slices"]
    assert {name: row["strict"]["possible"] for name, row in slices.items()} == {"1": 1, "2": 1, "3": 1, "4+": 2}


def test_seen_and_shape(cli, write):
    train = write("train.txt", "New B-GPE\nYork I-GPE\n\nAjax B-ORG\n\noslo B-GPE\n")
    test = write("test.txt", "New B-LOC B-LOC\nYork I-LOC I-LOC\nAjax B-PER B-ORG\nOslo B-LOC O\n")
    result, _ = cli("breakdown", test, "--by", "seen", "--train", train, "--type-map", "GPE=LOC", "--format", "json")
    assert sizes(result) == {"seen": [1, 1, 2], "unseen_type": [0, 1, 0], "unseen": [0, 1, 0]}
    assert result == breakdown(**read_files(test).sides, by="seen", train=train, type_map={"GPE": "LOC"})
    assert "--train" in cli("breakdown", test, "--by", "seen", status=1)[1]
    assert "entity_length" in cli("breakdown", test, "--by", "lenght", status=1)[1]
    spans = [[(0, 9, "X"), (1, 2, "X"), (3, 4, "X"), (11, 12, "X"), {"fragments": [(10, 11), (13, 14)], "label": "X"}]]
    assert sizes(breakdown(predictions=spans, references=spans, by="shape")) == {
        "flat": [1] * 3,
        "nested": [3] * 3,
        "discontinuous": [1] * 3,
    }


def test_known_answers(corpora):
    wnut = read_files(corpora / "wnut17/emerging.test.annotated", corpora / "wnut17/submissions/uh_ritual")
    assert sizes(breakdown(**wnut.sides, by="entity_length")) == {
        "1": [246, 718, 406],
        "2": [93, 220, 167],
        "3": [16, 74, 28],
        "4+": [0, 67, 16],
    }
    for references in ("bert_on_pud/gold.jsonl", "uner_en_pud/en_pud-ud-test.iob2"):
        coverage = score(
            **read_files(corpora / references, corpora / "bert_on_pud/predicted.jsonl").sides, coverage=True
        )["coverage"]
        assert coverage == {
            "covered": 1028,
            "partly": 46,
            "exposed": 1,
            "recall": 1028 / 1075,
            "precision": 9201 / 12815,
        }


def test_mentions_are_as_long_as_the_tokens_that_they_name():
    references = Corpus(tags("B-X O"), tokens=tags("Coca-Cola fell"))
    assert sizes(breakdown(predictions=[[("coca-cola", "X")]], references=references, by="entity_length")) == {
        "1": [1] * 3
    }


def test_a_list_to_slice_by_needs_a_value_for_each_sentence():
    with pytest.raises(InputError, match="None for sentence 1"):
        breakdown(predictions=[["B-X"]] * 2, references=[["B-X"]] * 2, by=["news", None])


# The tokens touch, so each one's end is the next one's start.
TEXT, TOKENS = "(Oslo-Rome)", ["(", "Oslo", "-", "Rome", ")"]


@pytest.mark.parametrize(("bounds", "length"), [((1, 5), "1"), ((1, 6), "2"), ((1, 10), "3"), ((4, 7), "3")])
def test_entity_length_counts_no_token_that_a_span_only_touches(bounds, length):
    spans = [[(*bounds, "LOC")]]
    words = {"texts": [TEXT], "tokens": [TOKENS], "unit": "character"}
    slices = breakdown(predictions=spans, references=spans, by="entity_length", **words)["slices"]
    assert {name: row["strict"]["possible"] for name, row in slices.items()} == {length: 1}
