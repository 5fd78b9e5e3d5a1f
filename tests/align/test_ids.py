"""Tests how the ids of references and predictions are compared."""

import pytest

from ner_schemes import InputError, read_file, read_files, score

ADA, BOB = {"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 11, "label": "PER"}


def test_a_prediction_with_an_unknown_id_is_refused_and_not_dropped(write):
    references = [{"id": "a", "text": "Ada left", "spans": [ADA]}, {"id": "b", "text": "Eve and Bob", "spans": [BOB]}]
    predictions = [*reversed(references), {"id": "c", "text": "Ida came", "spans": [ADA]}]
    with pytest.raises(InputError, match=r"line 3.*'c'"):
        score(**read_files(write("references.jsonl", references), write("predictions.jsonl", predictions)).sides)


def test_a_whole_id_that_is_written_with_a_point_is_the_same_id(write):
    corpus = read_file(write("a.jsonl", [{"id": name, "text": "Ada", "spans": [ADA]} for name in (7.0, 7.5, "x")]))
    assert list(map(str, corpus.ids)) == ["7", "7.5", "x"]
