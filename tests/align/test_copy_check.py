"""Tests that a tool's perfect output is scored, while a copy of the references beside an empty key is refused."""

import json

import pytest

from ner_schemes import InputError, read_files, score

PLAIN = {"start": 0, "end": 3, "label": "PER"}
TOOLS = {
    "flair": {
        "labels": [],
        "entities": [{"text": "Ada", "start_pos": 0, "end_pos": 3, "labels": [{"value": "PER", "confidence": 0.9}]}],
        "relations": [],
    },
    "Azure": {
        "entities": [{"text": "Ada", "category": "PER", "offset": 0, "length": 3, "confidenceScore": 1.0}],
        "warnings": [],
    },
    "Rasa": {
        "entities": [{"entity": "PER", "start": 0, "end": 3, "value": "Ada", "extractor": "RegexEntityExtractor"}],
        "text_tokens": [[0, 3], [4, 8]],
        "intent_ranking": [{"name": "inform", "confidence": 0.9}],
        "response_selector": {"all_retrieval_intents": [], "default": {"ranking": []}},
    },
}


def f1(record, reference=PLAIN):
    files = (json.dumps({"text": "Ada sang", **fields}).encode() for fields in ({"entities": [reference]}, record))
    return score(**read_files(*files).sides)["overall_f1"]


@pytest.mark.parametrize("tool", TOOLS)
def test_a_tools_perfect_output_is_scored(tool):
    assert f1(TOOLS[tool]) == 1


@pytest.mark.parametrize("span", [PLAIN, {"start_offset": 0, "end_offset": 3, "label": "PER"}, PLAIN | {"score": 0.9}])
def test_a_copy_beside_a_model_that_found_nothing_is_refused(span):
    with pytest.raises(InputError, match=r"only repeats the references.*'model'"):
        f1({"entities": [span], "model": []}, span)


def test_a_tools_output_beside_other_entities_is_still_a_choice():
    with pytest.raises(InputError, match=r"may be in \['reply'\]"):
        f1(TOOLS["Azure"] | {"reply": "<PER>Ada</PER> sang"})
