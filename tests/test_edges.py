"""Cases at the edge of a rule, where a slip of one word in the code gives a plausible and wrong number."""

import json

import pytest
from support import counts

from ner_schemes import Corpus, InputError, Notice, breakdown, read_file, read_files, score

# The tokens touch, so each one's end is the next one's start.
TEXT, TOKENS = "(Oslo-Rome)", ["(", "Oslo", "-", "Rome", ")"]
ADA, BOB = {"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 11, "label": "PER"}


@pytest.mark.parametrize("bounds", [(1, 5), (1, 3), (3, 5), (2, 4)])
def test_widening_takes_in_no_token_that_a_span_only_touches(bounds):
    result = score(
        predictions=[[(*bounds, "LOC")]],
        references=[["O", "B-LOC", "O", "O", "O"]],
        texts=[TEXT],
        tokens=[TOKENS],
        unit="character",
        alignment_mode="expand",
    )
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


@pytest.mark.parametrize(("bounds", "length"), [((1, 5), "1"), ((1, 6), "2"), ((1, 10), "3"), ((4, 7), "3")])
def test_entity_length_counts_no_token_that_a_span_only_touches(bounds, length):
    spans = [[(*bounds, "LOC")]]
    words = {"texts": [TEXT], "tokens": [TOKENS], "unit": "character"}
    slices = breakdown(predictions=spans, references=spans, by="entity_length", **words)["slices"]
    assert {name: row["strict"]["possible"] for name, row in slices.items()} == {length: 1}


def test_a_prediction_with_an_unknown_id_is_refused_and_not_dropped(write):
    references = [{"id": "a", "text": "Ada left", "spans": [ADA]}, {"id": "b", "text": "Eve and Bob", "spans": [BOB]}]
    predictions = [*reversed(references), {"id": "c", "text": "Ida came", "spans": [ADA]}]
    with pytest.raises(InputError, match=r"line 3.*'c'"):
        score(**read_files(write("references.jsonl", references), write("predictions.jsonl", predictions)).sides)


@pytest.mark.parametrize("order", [1, -1])
def test_each_batch_keeps_its_own_unit(metric, order):
    words = {"texts": ["I met Ann Lee"], "tokens": [["I", "met", "Ann", "Lee"]]}
    references = Corpus([["O", "O", "B-PER", "O"]], **words)
    for unit, bounds in [("token", (2, 3)), ("character", (6, 9))][::order]:
        metric.add_batch(predictions=Corpus([[(*bounds, "PER")]], unit=unit, **words), references=references)
    assert counts(metric.compute()["strict"]) == (2, 0, 0, 0, 0)


def test_a_skipped_annotation_of_label_studio_is_no_annotation(write):
    def task(text, **flags):
        region = {"type": "labels", "value": {"start": 0, "end": 3, "labels": ["PER"]}}
        return {"data": {"text": text}, "annotations": [{"result": [] if flags else [region], **flags}]}

    export = write("export.json", json.dumps([task("Ada left"), task("Eve came", skipped=True)]))
    predictions = write("predictions.jsonl", [{"text": text, "spans": [ADA]} for text in ("Ada left", "Eve came")])
    with pytest.warns(Notice, match="left out 1 record"):
        result = score(predictions=read_file(predictions), references=read_file(export))
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


@pytest.mark.parametrize("options", [{}, {"tag_format": "BILOU"}, {"tag_format": "IO"}, {"suffix": True}])
def test_a_dataset_from_spans_names_every_label_of_its_entities(metric, options):
    dataset = metric.create_dataset([[ADA]], ["Ada left"], ["PER", "LOC"], class_labels=True, **options)
    assert dataset.features["ner_tags"].feature.names == ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
    assert list(dataset["ner_tags"]) == [[1, 0]]
