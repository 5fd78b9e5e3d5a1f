"""Seeded random inputs against an exhaustive search, and the invariances that the rule promises."""

import pickle
import random

import pytest
from support import SCHEMES, assert_optimal, counts, random_spans, random_tags, read_leniently

from ner_schemes import count, score

pytestmark = pytest.mark.filterwarnings("ignore:.*share no type")


@pytest.mark.parametrize("min_overlap", [0.0, 0.4])
def test_nested_spans_match_exhaustive_search(min_overlap):
    for predicted, expected in zip(*random_spans(random.Random(1), 600)):
        result = score(predictions=[predicted], references=[expected], min_overlap=min_overlap)
        assert_optimal(result, predicted, expected, min_overlap)


@pytest.mark.parametrize("prefixes", ["BI", "BIII", "BIESLUM"])
def test_tags_match_exhaustive_search(prefixes):
    for predicted, expected in zip(*random_tags(random.Random(2), prefixes, 400, types="XY")):
        result = score(predictions=[predicted], references=[expected])
        assert_optimal(result, read_leniently(predicted), read_leniently(expected))


@pytest.mark.parametrize("mode", ["span", "token"])
def test_tags_equal_their_spans(mode):
    predicted, expected = random_tags(random.Random(3), "BIES", 300)
    by_tags = score(predictions=predicted, references=expected, mode=mode)
    del by_tags["overall_accuracy"]
    assert by_tags == score(
        predictions=map(read_leniently, predicted), references=map(read_leniently, expected), mode=mode, unit="token"
    )


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("mode", ["span", "token"])
def test_order_and_batching_change_nothing(seed, mode):
    rng, options = random.Random(seed), {"mode": mode, "confidence_level": 0.9}
    predicted, expected = random_spans(rng, 40, most=8)
    whole = score(predictions=predicted, references=expected, **options)
    pairs = [
        [rng.sample(spans, len(spans)) for spans in pair] for pair in rng.sample(list(zip(predicted, expected)), 40)
    ]
    assert score(predictions=[p for p, _ in pairs], references=[r for _, r in pairs], **options) == whole
    shards = [pickle.loads(pickle.dumps(count(predictions=[p], references=[r], **options))) for p, r in pairs]
    assert (sum(shards) + count(predictions=[], references=[], **options)).scores() == whole


@pytest.mark.parametrize("seed", range(10))
def test_mirroring_and_swapping(seed):
    predicted, expected = random_spans(random.Random(seed), 80, most=8)
    result, swapped = (
        score(predictions=predicted, references=expected),
        score(predictions=expected, references=predicted),
    )
    flipped = [
        [[(20 - end, 20 - start, name) for start, end, name in row] for row in side] for side in (predicted, expected)
    ]
    mirrored = score(predictions=flipped[0], references=flipped[1])
    for scheme in SCHEMES:
        assert counts(mirrored[scheme]) == counts(result[scheme])
        for one, other in [(result, swapped), *zip(result["per_type"].values(), swapped["per_type"].values())]:
            assert (one[scheme]["precision"], one[scheme]["recall"]) == (
                other[scheme]["recall"],
                other[scheme]["precision"],
            )


def test_large_inputs_are_paired_in_lots_with_the_same_result():
    rng = random.Random(4)
    predicted, expected = (
        [[(s, s + 500, rng.choice("XY")) for s in rng.sample(range(400), 150)] for _ in range(60)] for _ in "pr"
    )
    one_by_one = sum(count(predictions=[p], references=[r]) for p, r in zip(predicted, expected))
    assert score(predictions=predicted, references=expected) == one_by_one.scores()


def test_a_large_batch_is_scored_in_parts_like_a_small_one():
    predictions, references = random_tags(random.Random(0), sentences=70)
    small = score(predictions=predictions, references=references)
    large = score(predictions=predictions * 600, references=references * 600)
    assert all(counts(large[name]) == tuple(600 * n for n in counts(small[name])) for name in SCHEMES)
    assert large["overall_accuracy"] == small["overall_accuracy"]
    with pytest.raises(ValueError, match="predictions, sentence 42000, position 1"):
        score(predictions=[*predictions * 600, ["O", "X"]], references=[*references * 600, ["O", "O"]])


def test_counts_made_differently_do_not_add():
    sides = {"predictions": [["B-X"]], "references": [["B-X"]]}
    with pytest.raises(ValueError, match="different options"):
        count(**sides) + count(**sides, mode="token")
    with pytest.raises(ValueError, match="different units"):
        count(**sides, mode="token") + count(predictions=[[(0, 1, "X")]], references=[[]], mode="token")
    assert "overall_accuracy" not in (count(**sides) + count(predictions=[[(0, 1, "X")]], references=[[]])).scores()


def test_a_shard_may_lack_the_chosen_types():
    shards = [count(predictions=[[tag]], references=[[tag]], entity_types=["Y"]) for tag in ("B-X", "B-Y")]
    assert sum(shards).scores()["strict"]["correct"] == 1
