"""Intervals, checked by simulation and against the plain bootstrap."""

import pickle
import random

import numpy as np
import pytest
from scipy.stats import beta
from simulation import as_tags, coverage, rare_type_coverage, recall_in_documents
from support import SCHEMES, random_tags, tags

from ner_schemes import Corpus, InputError, agreement, breakdown, count, score

PREDICTED, EXPECTED = random_tags(random.Random(0), sentences=200)


def test_95_percent_intervals_cover_92_to_98_percent():
    rates = coverage(sentences=200, runs=800)
    assert len(rates) == 5 * 4 * 3
    assert 0.92 <= min(rates.values()) <= max(rates.values()) <= 0.98, rates


def test_intervals_match_the_plain_bootstrap_on_a_large_sample():
    rng = random.Random(1)
    draws = [rng.choices(range(200), k=200) for _ in range(600)]
    plain = [
        score(predictions=[PREDICTED[i] for i in d], references=[EXPECTED[i] for i in d])["partial"]["f1"]
        for d in draws
    ]
    ours = score(predictions=PREDICTED, references=EXPECTED, confidence_level=0.9)["partial"]["f1_ci"]
    assert ours == pytest.approx(np.quantile(plain, [0.05, 0.95]), abs=0.008)


@pytest.mark.parametrize("sentences", [tags("B-X O") * 20, [["B-X"] * 500]], ids=["few entities", "one document"])
def test_a_small_sample_with_no_errors_leaves_doubt(sentences):
    result = score(predictions=sentences, references=sentences, confidence_level=0.95)
    for row in (result, result["per_type"]["X"]):
        assert all(row[scheme]["recall_ci"][0] < 0.92 and row[scheme]["recall_ci"][1] == 1 for scheme in SCHEMES)


def strict_of(found, **options):
    sides = {"predictions": as_tags(found), "references": as_tags([True] * len(found))}
    return score(**sides, confidence_level=0.95, **options)["strict"]


@pytest.mark.parametrize("sizes", [(8, 8, 8), (1, 1, 1), (2, 5, 30), (4,) * 4, (3,) * 6])
@pytest.mark.parametrize("name", ["recall", "f1"])
def test_a_type_in_few_documents_is_covered_at_any_rate(sizes, name):
    assert rare_type_coverage(sizes, name) >= 0.9


def test_intervals_grow_only_where_mistakes_cluster():
    covered, width = recall_in_documents(60, 10, 0, runs=100)
    assert covered >= 0.92
    assert width < 1.06 * recall_in_documents(60, 10, 0, runs=100, resample="sentence")[1]
    assert recall_in_documents(20, 10, 0.3, runs=200)[0] >= 0.92
    assert recall_in_documents(20, 10, 0.3, runs=200, resample="sentence")[0] < 0.8


def test_few_documents_leave_their_variance_in_doubt():
    assert recall_in_documents(4, 200, 0.02, runs=300)[0] >= 0.93


def test_documents_that_are_right_or_wrong_as_a_whole_count_as_one_trial_each():
    whole = strict_of([True] * 30 + [False] * 10, documents=np.arange(4).repeat(10))["recall_ci"]
    assert whole == pytest.approx([beta.ppf(0.025, 3.25, 1.75), beta.ppf(0.975, 3.75, 1.25)])


def test_a_large_document_among_small_ones_counts_as_few():
    assert strict_of([True] * 220, documents=[0] * 200 + list(range(1, 21)))["recall_ci"][0] < 0.2


def test_a_score_with_no_denominator_may_be_anything():
    assert strict_of([False] * 5)["precision_ci"] == [0, 1]


@pytest.mark.parametrize(("scheme", "name"), [("exact", "f1"), ("strict", "fbeta"), ("partial", "precision")])
def test_a_types_interval_matches_the_plain_bootstrap_where_its_sides_differ(scheme, name):
    rng = random.Random(0)
    kinds = [(["B-X"], ["B-X"]), (["O"], ["B-X"]), (["B-X"], ["B-Y"]), (["B-X"], ["O"])]
    sample = rng.choices(kinds, [1, 1, 12, 1], k=1500)

    def row(pairs, **options):
        predictions, references = zip(*pairs)
        return score(predictions=predictions, references=references, beta=3, **options)["per_type"]["X"][scheme]

    plain = np.quantile([row(rng.choices(sample, k=1500))[name] for _ in range(300)], [0.05, 0.95])
    assert row(sample, confidence_level=0.9)[f"{name}_ci"] == pytest.approx(plain, abs=0.15 * np.ptp(plain))


def test_the_result_says_what_was_resampled():
    names = [index // 10 for index in range(200)]

    def scored(predictions=PREDICTED, references=EXPECTED, **options):
        return score(predictions=predictions, references=references, confidence_level=0.95, **options)

    by_sentence, by_document = scored(), scored(documents=names)
    assert (by_sentence["resample"], by_document["resample"]) == ("sentence", "document")
    assert "|resample:document|" in by_document["signature"]
    assert by_document["strict"] != by_sentence["strict"]
    assert scored(Corpus(PREDICTED, documents=names)) == by_document
    assert scored(Corpus(PREDICTED, documents=range(200)), Corpus(EXPECTED, documents=names)) == by_document
    assert scored(documents=names, resample="sentence") == scored(documents=["one"] * 200) == by_sentence
    assert scored(documents=["one"] * 200, resample="document")["resample"] == "document"
    assert scored(documents=["a", "b"] + [None] * 198)["strict"] == by_sentence["strict"]
    assert all(isinstance(value, int | float) for value in scored(documents=names, flat=True).values())
    assert "resample" not in score(predictions=PREDICTED, references=EXPECTED, documents=names)
    with pytest.raises(InputError, match="Give documents"):
        scored(resample="document")


def test_a_document_is_one_however_it_is_batched_or_ordered(metric):
    rows = [(*pair, f"d{index // 25}") for index, pair in enumerate(zip(PREDICTED, EXPECTED))]
    options = {"confidence_level": 0.95, "coverage": True}

    def inputs(part):
        return dict(zip(("predictions", "references", "documents"), map(list, zip(*part))))

    whole = score(**inputs(rows), **options)
    assert sum(count(**inputs(rows[at : at + 25]), **options) for at in range(0, 200, 25)).scores() == whole
    random.Random(0).shuffle(rows)
    parts = [inputs(rows[start : start + 7]) for start in range(0, 200, 7)]
    assert sum(pickle.loads(pickle.dumps(count(**part, **options))) for part in parts).scores() == whole
    for part in parts:
        metric.add_batch(**part)
    assert metric.compute(**options) == whole
    with pytest.raises(InputError, match="different options"):
        count(**parts[0], **options) + count(**parts[1], **options, resample="sentence")


def test_slices_coverage_and_agreement_follow_the_documents():
    found, documents = [True] * 30 + [False] * 10, np.arange(4).repeat(10).tolist()
    sides = {"predictions": as_tags(found), "references": as_tags([True] * 40), "documents": documents}
    ends = strict_of(found, documents=documents)["recall_ci"]
    sliced = breakdown(**sides, by="entity_length")
    assert (sliced["slices"]["1"]["strict"]["recall_ci"], sliced["resample"]) == (ends, "document")
    assert score(**sides, coverage=True, confidence_level=0.95)["coverage"]["recall_ci"] == ends
    annotators = {"a": as_tags(found), "b": as_tags(found), "c": Corpus(as_tags(found), documents=documents)}
    pairs = agreement(annotators, confidence_level=0.95)["pairs"]
    assert [pair["resample"] for pair in pairs] == ["document"] * 3


def test_a_file_that_marks_documents(cli, write):
    path = write("both.conll", "".join("-DOCSTART- O O\n\n" + f"w B-X {tag}\n\n" * 9 for tag in ("B-X", "O", "B-X")))
    flags = ("score", path, "--confidence-level", 0.95, "--format", "json")
    marked, plain = cli(*flags)[0], cli(*flags, "--resample", "sentence")[0]
    assert (marked["resample"], plain["resample"]) == ("document", "sentence")
    assert marked["strict"]["recall_ci"][0] < 0.2 < 0.4 < plain["strict"]["recall_ci"][0]
