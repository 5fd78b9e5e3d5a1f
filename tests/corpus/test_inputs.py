"""Every container and form gives one result, and bad input says where it is."""

import subprocess
import sys

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import tags

from ner_schemes import score

NAMES = ["O", "B-X", "I-X", "PAD"]
PREDICTED, EXPECTED = tags("B-X O B-X", "", "O B-X"), tags("B-X I-X O", "", "O B-X")
PREDICTED_IDS = [[3, 1, 0, 1], [0, 3, -100, 9], [0, 2, 1, -100]]
EXPECTED_IDS = [[-100, 1, 2, 0], [-100] * 4, [0, -100, 1, -100]]
RESULT = score(predictions=PREDICTED, references=EXPECTED)

CONTAINERS = {
    "tuples": lambda rows: tuple(map(tuple, rows)),
    "generators": lambda rows: (iter(row) for row in rows),
    "arrays": lambda rows: [np.array(row) for row in rows],
    "numpy scalars": lambda rows: [list(np.array(row)) for row in rows],
    "series": lambda rows: pd.Series(rows, index=[7, 3, 5]),
    "arrow": pa.array,
    "sliced chunks": lambda rows: pa.chunked_array([pa.array(rows[-1:] + rows)[1:2], pa.array(rows)[1:]]),
    "column": lambda rows: datasets.Dataset.from_dict({"x": rows[::-1]}).select([2, 1, 0])["x"],
    "numpy column": lambda rows: datasets.Dataset.from_dict({"x": rows}).with_format("numpy")["x"],
    "nested column": lambda rows: datasets.Dataset.from_list([{"x": {"y": row}} for row in rows])["x"]["y"],
}


def logits(ids):
    return np.eye(len(NAMES))[np.clip(ids, 0, len(NAMES) - 1)]


@pytest.mark.parametrize("wrap", CONTAINERS.values(), ids=CONTAINERS)
def test_containers(wrap):
    assert score(predictions=wrap(PREDICTED), references=wrap(EXPECTED)) == RESULT
    assert score(predictions=PREDICTED, references=wrap(EXPECTED)) == RESULT
    assert score(predictions=wrap(PREDICTED_IDS), references=wrap(EXPECTED_IDS), id2label=NAMES) == RESULT
    spans = [[], [{"start": 1, "end": 4, "entity_group": "X", "score": 0.5}], []]
    assert score(predictions=wrap(spans), references=[[], [(1, 4, "X")], []])["overall_f1"] == 1


@pytest.mark.parametrize(
    "id2label",
    [NAMES, dict(enumerate(NAMES)), {"2": "I-X", "1": "B-X", "0": "O", "7": "B-Y"}, datasets.ClassLabel(names=NAMES)],
)
def test_id2label(id2label):
    assert score(predictions=np.array(PREDICTED_IDS), references=np.array(EXPECTED_IDS), id2label=id2label) == RESULT


@pytest.mark.parametrize("form", [np.array, list, np.ndarray.tolist])
def test_logits(form):
    scores = logits(PREDICTED_IDS)
    scores[1] = np.nan  # ignored positions may hold anything
    assert score(predictions=form(scores), references=EXPECTED_IDS, id2label=NAMES) == RESULT


def test_torch():
    torch = pytest.importorskip("torch")
    scores = torch.tensor(logits(PREDICTED_IDS), dtype=torch.bfloat16, requires_grad=True)
    for predicted in (scores, list(scores), [list(row) for row in torch.tensor(PREDICTED_IDS)]):
        assert score(predictions=predicted, references=torch.tensor(EXPECTED_IDS), id2label=NAMES) == RESULT


def test_tags_face_ids():
    assert score(predictions=[[1, 0, 1], [], [0, 1]], references=EXPECTED, id2label=NAMES) == RESULT
    assert (
        score(predictions=tags("? B-X O B-X", "O O O O", "O O B-X O"), references=EXPECTED_IDS, id2label=NAMES)
        == RESULT
    )


def test_a_class_label_column_brings_its_own_names():
    features = datasets.Features(x=datasets.List(datasets.ClassLabel(names=NAMES)))
    column = datasets.Dataset.from_dict({"x": [[1, 2, 0], [], [0, 1]]}, features)["x"]
    assert score(predictions=[[1, 0, 1], [], [0, 1]], references=column) == RESULT
    assert score(predictions=[[0, 1, 0], [], [1, 0]], references=column, id2label=["B-X", "O"]) == RESULT


def test_span_shapes_mix():
    predicted = [
        [{"start": np.int64(0), "end": 2, "type": "X"}, {"start": 3, "end": 4, "label": "Y", "type": "Z"}, [5, 6, "X"]]
    ]
    assert score(predictions=predicted, references=[[(5, 6, "X"), (3, 4, "Y"), (0, 2, "X")]])["overall_f1"] == 1


GOOD, SPAN = tags("O O", "O B-X"), [[], [(0, 1, "X")]]


@pytest.mark.parametrize(
    ("predicted", "expected", "options", "message"),
    [
        (GOOD[:1], GOOD, {}, "predictions has 1 sentence, but references has 2"),
        (tags("O O", "O"), GOOD, {}, "predictions, sentence 1: its length is 1 but the reference's length is 2"),
        (tags("O O O", "O"), GOOD, {}, "predictions, sentence 0: its length is 3"),
        (tags("O O", "O TOWN"), GOOD, {}, "predictions, sentence 1, position 1: .*'TOWN'. Tags look like B-PER"),
        (GOOD, tags("O X-B", "O O"), {}, "references, sentence 0, position 1: .*'X-B'.*suffix=True"),
        (tags("O O", "O LABEL_3"), GOOD, {}, "'LABEL_3'.*id2label"),
        ([["O", "B-X "], ["O", "O"]], GOOD, {}, "'B-X '.*white space"),
        (GOOD, GOOD, {"tag_format": "IO"}, "'B-X'.*leave out tag_format"),
        ([["O", "O"], ["O", None]], GOOD, {}, "predictions, sentence 1, position 1: found None"),
        (pa.array([["O", "O"], ["O", None]]), GOOD, {}, "predictions, sentence 1, position 1: found None"),
        (GOOD, [["O", "O"], None], {}, "references, sentence 1: found None"),
        ([["O", "O"], [0, 1]], GOOD, {}, "predictions, sentence 1, position 0: found 0 among tags"),
        ([["O", "O"], ["O", [0, 1, "X"]]], GOOD, {}, r"sentence 1, position 1: found \[0, 1, 'X'\] among tags"),
        ([[(0, 1, "X")], ["O"]], SPAN, {}, "predictions, sentence 1, position 0: found 'O' among spans"),
        (["O", "B-X"], ["O", "B-X"], {}, "references, sentence 0: found 'O'.*Wrap a single sentence"),
        ("O B-X", GOOD, {}, "predictions must be a list"),
        (None, GOOD, {}, "predictions must be a list"),
        (None, None, {}, "nothing to score"),
        ([], [], {}, "nothing to score"),
        (SPAN, GOOD, {}, "predictions: the spans are compared with tokens, .* texts"),
        ([[0, 1]], [[0, 1]], {}, "Pass id2label"),
        (
            [[0, 0, 7]],
            [[-100, 0, 1]],
            {"id2label": NAMES},
            "predictions, sentence 0, position 2: the id 7 is not in id2label",
        ),
        ([[0, 1]], [[0, 0]], {"id2label": {0: "O", 2: "B-X"}}, "position 1: the id 1 is not in id2label"),
        ([[0, 0]], [[0, -1]], {"id2label": NAMES}, "references, sentence 0, position 1: -1 is not a label id"),
        ([[0, -100]], [[0, 0]], {"id2label": NAMES}, "predictions, sentence 0, position 1: found -100"),
        ([[0, 3]], [[0, 0]], {"id2label": NAMES}, "position 1: cannot read the tag 'PAD'"),
        (np.array([[0, 0.7]]), [[0, 0]], {"id2label": NAMES}, "position 1: 0.7 is not a label id"),
        (np.array([[[1, 0], [1, np.nan]]]), [[0, 0]], {"id2label": NAMES[:2]}, "position 1: the logits hold NaN"),
        (np.ones((1, 2, 1)), [[0, 0]], {"id2label": NAMES}, "has 1 logit, but id2label has 4 labels"),
        ([[], [(2, 2, "X")]], SPAN, {}, r"predictions, sentence 1, position 0: the span \(2, 2, 'X'\) is empty"),
        (SPAN, [[], [(0, 1, "X"), (3, 2, "X")]], {}, "references, sentence 1, position 1: .* is reversed"),
        ([[], [(-1, 2, "X")]], SPAN, {}, "negative"),
        ([[], [(0.5, 2, "X")]], SPAN, {}, "whole numbers"),
        ([[], [("0", 2, "X")]], SPAN, {}, "whole numbers"),
        ([[], [(0, 10**30, "X")]], SPAN, {}, "whole numbers"),
        ([[], [{"start": 0, "end": 2}]], SPAN, {}, "no type name"),
        ([[], [{"start": 0, "end": 2, "entity": "B-X"}]], SPAN, {}, "aggregation_strategy"),
        (GOOD, GOOD, {"mode": "strict"}, "tag_format"),
        (GOOD, GOOD, {"scheme": "IOB2"}, "pass tag_format"),
        (GOOD, GOOD, {"entity_type": ["X"]}, "Did you mean 'entity_types'"),
        (GOOD, GOOD, {"entity_types": ["x"]}, "No entity has the type 'x', but some have the type 'X'"),
        (GOOD, GOOD, {"tag_format": "BOI"}, "tag_format must be"),
        (GOOD, GOOD, {"min_overlap": 50}, "min_overlap must be"),
        (GOOD, GOOD, {"confidence_level": 95}, "confidence_level must be"),
        (GOOD, GOOD, {"suffix": "no"}, "suffix must be"),
        (GOOD, GOOD, {"id2label": {"O": 0}}, "id2label must be"),
        ([[(0, 10**9, "X")]], [[]], {"mode": "token"}, "predictions, sentence 0: .*token mode's limit"),
    ],
)
def test_bad_input(predicted, expected, options, message):
    with pytest.raises(ValueError, match=message):
        score(predictions=predicted, references=expected, **options)


def test_a_group_of_overlapping_spans_past_the_limit_is_refused_but_length_is_not():
    expected = [[(4 * n, 4 * n + 3, "X") for n in range(50_000)]]
    with pytest.raises(
        ValueError, match="50,000 references and 50,000 predictions form one group of overlapping spans"
    ):
        score(predictions=[[(start + 2, end + 2, name) for start, end, name in expected[0]]], references=expected)
    apart = [[(start + 1, end, name) for start, end, name in expected[0]]]
    assert score(predictions=apart, references=expected)["partial"]["partial"] == 50_000


def test_sides_that_share_no_type_get_a_warning():
    with pytest.warns(UserWarning, match="share no type.*type_map"):
        score(predictions=[["B-PERSON"]], references=[["B-PER"]])


def test_types_that_differ_only_in_case_get_a_warning():
    with pytest.warns(UserWarning, match="'PER', 'per'. differ only in letter case"):
        score(predictions=[["b-per", "B-LOC"]], references=[["B-PER", "B-LOC"]])


def test_importing_and_the_command_line_stay_light():
    program = """
import logging, sys, warnings, numpy
before = list(warnings.filters), list(logging.root.handlers), logging.root.level
import ner_schemes.cli.main
assert before == (list(warnings.filters), list(logging.root.handlers), logging.root.level)
ner_schemes.cli.main.main(["score", "-", "--confidence-level", "0.9"])
assert not {"evaluate", "datasets", "torch", "gradio", "pandas", "sklearn"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", program], input="a B-X B-X\n", capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "100.00%" in done.stdout
