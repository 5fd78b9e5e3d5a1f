"""Tests the forms that tokens, tags and spans may take inside a record."""

import json

import pytest
from support import counts, tags

from ner_schemes import InputError, Notice, read_file, score

# The tokens touch, so each one's end is the next one's start.
TEXT, TOKENS = "(Oslo-Rome)", ["(", "Oslo", "-", "Rome", ")"]

ADA, BOB = {"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 11, "label": "PER"}


def test_a_skipped_annotation_of_label_studio_is_no_annotation(write):
    def task(text, **flags):
        region = {"type": "labels", "value": {"start": 0, "end": 3, "labels": ["PER"]}}
        return {"data": {"text": text}, "annotations": [{"result": [] if flags else [region], **flags}]}

    export = write("export.json", json.dumps([task("Ada left"), task("Eve came", skipped=True)]))
    predictions = write("predictions.jsonl", [{"text": text, "spans": [ADA]} for text in ("Ada left", "Eve came")])
    with pytest.warns(Notice, match="left out 1 record"):
        result = score(predictions=read_file(predictions), references=read_file(export))
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


@pytest.mark.parametrize(
    "tokens", [[{"text": "Ada"}, {"text": "left"}], [{"start": 0, "end": 3}, {"start": 4, "end": 8}]]
)
def test_tokens_may_be_dicts(write, tokens):
    corpus = read_file(write("a.jsonl", [{"text": "Ada left", "tokens": tokens, "tags": ["B-PER", "O"]}]))
    assert list(corpus.tokens) == [["Ada", "left"]]


def test_pairs_of_token_and_tag_in_records_are_tags(write):
    record = {"tags": [["New", "B-LOC"], ["York", "I-LOC"]]}
    assert list(read_file(write("a.jsonl", [record]))) == tags("B-LOC I-LOC")


@pytest.mark.parametrize("spans", [[ADA, BOB], [{"fragments": [[0, 3], [8, 11]], "label": "PER"}]])
def test_spans_beside_tags_may_not_hold_more_than_those(write, spans):
    record = {"text": "Eve and Bob", "tags": ["B-PER", "O", "O"], "spans": spans}
    with pytest.raises(InputError, match="hold different entities"):
        read_file(write("a.jsonl", [record]))


def test_spans_beside_tags_count_the_characters_of_the_text(write):
    record = {"text": TEXT, "tokens": TOKENS, "tags": ["O", "O", "O", "B-LOC", "O"], "spans": [[6, 10, "LOC"]]}
    assert list(read_file(write("a.jsonl", [record]))) == [record["tags"]]


def test_spans_beside_tags_need_the_same_bounds_as_well_as_types(write):
    record = {"text": "Eve and Bob", "tags": ["B-PER", "O", "O"], "spans": [BOB]}
    with pytest.raises(InputError, match="hold different entities"):
        read_file(write("a.jsonl", [record]))


@pytest.mark.parametrize("entities", [{"Ada": "PER"}, {"PER": "Ada"}])
def test_the_text_shows_which_half_of_a_dict_is_the_words(write, entities):
    predictions = read_file(write("a.jsonl", [{"text": "Ada left", "entities": entities}]))
    assert counts(score(predictions=predictions, references=[[("Ada", "PER")]])["strict"]) == (1, 0, 0, 0, 0)
