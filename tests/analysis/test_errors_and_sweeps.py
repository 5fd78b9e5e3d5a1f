"""Lists of errors and threshold sweeps must agree with the metric."""

import random
from collections import Counter

import numpy as np
import pytest
from support import SCHEMES, random_spans, random_tags, tags

from ner_schemes import errors, score, sweep


@pytest.mark.parametrize(
    ("predicted", "kind"),
    [
        ((2, 5, "Y"), "wrong_type"),
        ((3, 5, "X"), "too_short"),
        ((2, 6, "X"), "too_long"),
        ((1, 4, "X"), "shifted"),
        ((2, 4, "Y"), "both"),
    ],
)
def test_kinds(predicted, kind):
    found = errors(
        predictions=[[(0, 1, "X")], [predicted]], references=[[], [(2, 5, "X"), (8, 9, "Y")]], texts=["z", "0123456789"]
    )
    start, end, name = predicted
    assert [row[:10] for row in found] == [
        (0, "spurious", None, None, None, None, "X", 0, 1, "z"),
        (1, kind, "X", 2, 5, "234", name, start, end, "0123456789"[start:end]),
        (1, "missed", "Y", 8, 9, "8", None, None, None, None),
    ]


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("mode", ["span", "token"])
@pytest.mark.parametrize("make", [random_tags, random_spans])
def test_rows_and_confusion_add_up_to_the_counts(scheme, mode, make):
    sides = dict(zip(("predictions", "references"), make(random.Random(5), sentences=150)), mode=mode)
    found, result = errors(**sides, scheme=scheme), score(**sides)
    labels, matrix = found.confusion.labels, np.array(found.confusion.counts)
    assert (labels, matrix[-1, -1]) == (["X", "Y", "Z", "none"], 0)
    rows = Counter(
        (m.reference_type or m.prediction_type, m.kind if m.kind in ("missed", "spurious") else "") for m in found
    )
    for index, name in enumerate(labels[:-1]):
        row = result["per_type"][name][scheme]
        assert rows[name, ""] == row["incorrect"] + row["partial"]
        assert rows[name, "missed"] == matrix[index, -1] == row["missed"]
        assert rows[name, "spurious"] == matrix[-1, index] == row["spurious"]
        assert (matrix[index].sum(), matrix[:, index].sum()) == (row["possible"], row["actual"])
        assert scheme != "ent_type" or matrix[index, index] == row["correct"]


def test_filter_rank_and_frames():
    sides = {"predictions": tags("O O", "B-Y O", "B-Y B-Z"), "references": tags("O B-Z", "B-X O", "B-X B-Z")}
    found = errors(**sides, tokens=tags("a b", "Ajax c", "Ajax d"))
    assert found.most_common(1) == [(2, "wrong_type", "X", "Ajax", "Y", "Ajax")]
    assert [
        len(found.filter(types=["Y"])),
        len(found.filter(kinds="missed")),
        len(found.filter(["Y"], ["missed"])),
    ] == [2, 1, 0]
    assert found.to_pandas()["reference_text"].tolist() == ["b", "Ajax", "Ajax"]
    assert found.confusion.to_pandas().loc["X", "Y"] == 2
    for wrong in ({"types": ["x"]}, {"kinds": ["lost"]}):
        with pytest.raises(ValueError, match=r"'x'|'lost'"):
            found.filter(**wrong)
    with pytest.raises(ValueError, match="2 tags for 1 token"):
        errors(**sides, texts=["a", "b", "c"])


@pytest.mark.parametrize("options", [{}, {"mode": "token"}, {"min_overlap": 0.4, "entity_types": ["X", "Z"]}])
def test_each_point_of_a_sweep_is_the_score_of_the_kept_predictions(options):
    rng = random.Random(6)
    predicted, expected = random_spans(rng, 60)
    predicted = [
        [{"start": s, "end": e, "label": t, "score": round(rng.random(), 1)} for s, e, t in row] for row in predicted
    ]
    result = sweep(predictions=predicted, references=expected, **options)
    assert len(result["points"]) == 11
    for point in result["points"]:
        kept = [[span for span in row if span["score"] >= point["threshold"]] for row in predicted]
        direct = score(predictions=kept, references=expected, **options)
        assert all(point[scheme].items() <= direct[scheme].items() for scheme in SCHEMES)
    assert result["best"]["exact"]["f1"] == max(point["exact"]["f1"] for point in result["points"])


def test_dropping_a_prediction_frees_its_reference():
    spans = [{"start": 0, "end": 4, "label": "X", "score": 0.2}, {"start": 0, "end": 2, "label": "X", "score": 0.8}]
    points = sweep(predictions=[spans], references=[[(0, 4, "X")]], thresholds=[0, 0.5, 0.9])["points"]
    assert [point["partial"]["recall"] for point in points] == [1, 0.5, 0]
    with pytest.raises(ValueError, match=r"sentence 0, position 2: .* no number under 'score'"):
        sweep(predictions=[[*spans, (5, 6, "X")]], references=[[]])


def test_a_sweep_with_beta_names_the_score_that_chose_its_threshold():
    scores = {0: 0.9, 1: 0.8, 2: 0.1, 5: 0.3, 6: 0.3, 7: 0.3}
    predictions = [[{"start": at, "end": at + 1, "label": "X", "score": score} for at, score in scores.items()]]
    references = [[(at, at + 1, "X") for at in range(3)]]
    for beta, expected in ((None, "0.8 gives the best strict F1, 80.00%"), (2, "0.1 gives the best strict F2, 83.33%")):
        assert expected in repr(sweep(predictions=predictions, references=references, beta=beta))
