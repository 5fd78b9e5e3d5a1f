"""Tests which values are accepted as offsets, label ids, scores and types."""

import numpy as np
import pytest
from support import counts, tags

from ner_schemes import Corpus, InputError, score

ADA, BOB = {"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 11, "label": "PER"}


@pytest.mark.parametrize("unusable", ["high", "0.9", float("inf")])
def test_a_score_that_is_no_number_does_not_pass_for_one(unusable):
    spans = [ADA | {"score": unusable}, BOB | {"score": "x", "label": "X"}]
    with pytest.raises(InputError, match="needs a score"):
        score(predictions=[spans], references=[[ADA]], min_score={"PER": 0.5})


def test_fragments_may_be_dicts_and_lie_within_each_other():
    pieces = [{"start": 0, "end": 6}, {"start": 1, "end": 2}, {"start": 3, "end": 4}]
    result = score(predictions=[[{"fragments": pieces, "label": "X"}]], references=[[(0, 6, "X")]])
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_the_type_of_a_mention_may_be_called_entity():
    result = score(predictions=[[{"text": "Ada", "entity": "PER"}]], references=[[("Ada", "PER")]])
    assert counts(result["strict"]) == (1, 0, 0, 0, 0)


def test_rows_of_logits_must_be_as_wide_as_the_names():
    with pytest.raises(InputError, match="each token has 2 logits"):
        score(predictions=[[[0.1, 0.9]]], references=[[1]], id2label=["O", "B-X", "I-X"])


def test_predictions_cannot_mark_a_token_to_be_ignored():
    tokens = tags("aa bb")
    with pytest.raises(InputError, match="'-'"):
        score(predictions=Corpus(tags("- O"), tokens=tokens), references=Corpus(tags("B-X O"), tokens=tokens))


def test_an_offset_with_a_fraction_is_not_rounded():
    with pytest.raises(InputError, match="whole numbers"):
        score(predictions=[[ADA | {"end": 3.5}]], references=[[ADA]])


def test_ids_may_be_floats_only_if_they_are_whole():
    given = {"references": np.array([[0, 1]]), "id2label": ["O", "B-X"]}
    assert counts(score(predictions=np.array([[0.0, 1.0]]), **given)["strict"]) == (1, 0, 0, 0, 0)
    with pytest.raises(InputError, match="not a label id"):
        score(predictions=np.array([[0.0, 1.5]]), **given)


def test_the_id_after_the_last_name_has_none():
    with pytest.raises(InputError, match="the id 2 is not in"):
        score(predictions=[[0, 2]], references=[[0, 1]], id2label=["O", "B-X"])


def test_an_unknown_key_that_holds_zero_may_be_an_offset():
    with pytest.raises(InputError, match="offsets under unknown keys"):
        score(predictions=[[{"text": "Ada", "label": "PER", "where": 0}]], references=[[("Ada", "PER")]])
