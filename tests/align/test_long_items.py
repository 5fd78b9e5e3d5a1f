"""Items with many copies of one entity, such as a model that loops writes."""

import random
from collections import Counter

import pytest
from support import SCHEMES, assert_optimal, counts, random_spans
from test_mentions import plain, random_fragments, random_mentions

from ner_schemes import Corpus, errors, score, spans_from_mentions
from ner_schemes.scoring import pairing

pytestmark = pytest.mark.filterwarnings("ignore")
KINDS = [random_mentions, random_fragments, lambda rng, most: random_spans(rng, 1, most=most)[0][0]]


def scored(predicted, expected, **options):
    return score(predictions=[predicted], references=[expected], **options)


@pytest.mark.parametrize("min_overlap", [0.0, 0.4])
@pytest.mark.parametrize("make", KINDS)
def test_pairing_by_counts_matches_exhaustive_search(make, min_overlap, monkeypatch):
    monkeypatch.setattr(pairing, "_SMALL_MATRIX", 0)  # only small inputs can be searched
    monkeypatch.setattr(pairing, "_CELLS_PER_CANDIDATE", 0)
    rng = random.Random(1)
    for _ in range(120):
        sides = [own and rng.choices(own, k=rng.randint(2, 5)) for own in (make(rng, 4), make(rng, 4))]
        result = scored(*sides, min_overlap=min_overlap)
        assert_optimal(result, *(sides if make is KINDS[-1] else map(plain, sides)), min_overlap)


@pytest.mark.parametrize("make", KINDS)
def test_copies_of_everything_multiply_the_counts_in_any_order(make):
    rng = random.Random(2)
    for _ in range(15):
        sides = make(rng, 8), make(rng, 8)
        predicted, expected = (rng.sample(own * 150, 150 * len(own)) for own in sides)
        once, result, swapped = scored(*sides), scored(predicted, expected), scored(expected, predicted)
        assert result == scored(sides[0] * 150, sides[1] * 150)
        for scheme in SCHEMES:
            assert counts(result[scheme]) == tuple(150 * count for count in counts(once[scheme]))
            for name, row in result["per_type"].items():
                assert row[scheme]["precision"] == swapped["per_type"][name][scheme]["recall"]


@pytest.mark.parametrize(("part", "whole"), [(("Lind",), ("Ada Lind",)), ((4, 8), (0, 8))])
def test_a_loop_is_paired_by_its_counts(part, whole):
    predicted = [(*part, "PER")] * 9000 + [(*part, "ORG")] * 3000 + [(*whole, "PER")] * 10
    expected = [(*whole, "PER")] * 5000 + [(*whole, "ORG")] * 5000
    result = scored(predicted, expected)
    assert counts(result["partial"]) == (10, 0, 9990, 0, 2010)
    assert counts(result["ent_type"]) == (8000, 2000, 0, 0, 2010)
    assert len(errors(predictions=[predicted], references=[expected], scheme="ent_type")) == 4010


def test_a_long_chain_of_wordings_pairs_to_its_end():
    predicted, expected = [(f"w{n}", "X") for n in range(1, 11_001)], [(f"w{n} w{n + 1}", "X") for n in range(11_000)]
    assert counts(scored(predicted, expected)["partial"]) == (0, 0, 11_000, 0, 0)


def test_a_word_listed_too_often_takes_each_place_once_for_each_type():
    spans = spans_from_mentions("Ada Lind " * 2000, [("Lind", "PER"), ("Lind", "ORG")] * 3000)
    places = Counter((span["start"], span["label"]) for span in spans if span.get("found", True))
    assert places == {(9 * n + 4, name): 1 for n in range(2000) for name in ("PER", "ORG")}


def test_mentions_that_many_tokens_lack_or_break_otherwise():
    tokens = [token for n in range(2000) for token in (f"a{n}", "b")]
    references = Corpus([["B-X", "I-X"] * 2000], tokens=[tokens])
    predicted = [(f"a{n}{ending}", "X") for n in range(2000) for ending in "bc"]
    result = score(predictions=[predicted], references=references)
    assert (counts(result["strict"]), result["not_in_text"]) == ((2000, 0, 0, 0, 2000), 2000)
