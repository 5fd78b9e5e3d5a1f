"""What the app makes of pasted text and of long documents, with no browser."""

import json
import re

import pytest

from ner_schemes import InputError
from ner_schemes.formats.interface import InputFile
from ner_schemes.web.comparing import agree
from ner_schemes.web.inputs import pasted
from ner_schemes.web.results import hearing, sections_html
from ner_schemes.web.scoring import score

ONE = '{"text": "Ada in Oslo", "spans": [[0, 3, "PER"], [7, 11, "LOC"]]}'
TWO = ONE + '\n{"text": "Bo left", "spans": [[0, 2, "PER"]]}'


def counts(references, predictions):
    files = pasted({"references": references, "predictions": predictions})
    with hearing():
        shown = score({}, [files["references"]], [files["predictions"]] if "predictions" in files else [])
    row = json.loads(shown.downloads["scores.json"]())["strict"]
    return row["correct"], row["actual"], row["possible"]


@pytest.mark.parametrize(
    "answer",
    [
        '{"PER": ["Ada"]}',
        'Sure!\n\n```json\n[{"text": "Ada", "label": "PER"}]\n```',
        "<PER>Ada</PER> in Oslo",
        '[["Ada", "PER"]]',
        '[{"text": "Ada", "label": "PER"}]',
        '["<PER>Ada</PER> in Oslo"]',
    ],
)
def test_one_answer(answer):
    assert counts(ONE, answer) == (1, 1, 2)


@pytest.mark.parametrize(
    "answers",
    [
        json.dumps(['{"PER": ["Ada"]}', "<PER>Bo</PER> left"]),
        """answers = ['{"PER": ["Ada"]}', 'Here: {"PER": ["Bo"]}']""",
        '[{"PER": ["Ada"]}, {"PER": ["Bo"]}]',
        '{"PER": ["Ada"]}\n{"PER": ["Bo"]}\n',
        'Sure:\n{"PER": ["Ada"]}\n\nSure:\n{"PER": ["Bo"]}',
    ],
)
def test_an_answer_for_each_item(answers):
    assert counts(TWO, answers) == (2, 2, 3)


@pytest.mark.parametrize(
    ("references", "predictions"),
    [
        (TWO, '{"PER": ["Ada"]}'),
        (ONE, "Ada B-PER\nin O\nOslo ??"),
        (ONE, '[["B-PER", "X"]]'),
        (ONE, '{"text": "Ada in Oslo", "spans": [[0, 3, "PER"]'),
        (ONE, '{"text": "Ada in Oslo", "found": [{"at": 0}]}'),
        (ONE, '{"text": "Ada in Oslo", "label": "PER"'),
        (ONE, '{"tokens": ["Ada", "in", "Oslo"], "tags": ["B-PER", "O"]}'),
        (ONE, '{"tokens": ["Ada", "in", "Oslo"]}'),
        (ONE, '{"text": "Ada in Oslo"}'),
    ],
)
def test_a_faulty_file_does_not_pass_for_answers(references, predictions):
    with pytest.raises(InputError):
        counts(references, predictions)


def test_a_notebooks_lists_go_by_their_names():
    true, predicted = "y_true = [['B-X',\n 'B-X']]", "y_pred = [['B-X', 'O']]"
    assert (
        counts(true, predicted) == counts(f"{true}\n{predicted}", "") == counts("", f"{predicted}\n{true}") == (1, 1, 2)
    )
    with pytest.raises(InputError):
        counts("a = [['B-X']]\nb = [['O']]", "")


def test_a_long_documents_disagreements_are_cut_into_passages():
    text = "word " * 300 + "Ada Lind " + "word " * 300 + "Bo"
    spans = {"a": [[1500, 1508, "PER"], [3009, 3011, "PER"]], "b": [[1500, 1503, "PER"]]}
    files = [InputFile(name, content=json.dumps({"text": text, "spans": own}).encode()) for name, own in spans.items()]
    html = sections_html(agree({}, files), {})
    marked = [re.findall("<mark[^>]*>([^<]*)", passage) for passage in html.split("<article")[1:]]
    assert marked == [["Ada Lind", "Ada"], ["Bo"]]
    assert html.count("word") < 200
