"""What the app makes of pasted text and of long documents, with no browser."""

import gzip
import json
import re

import pytest

from ner_schemes.formats.interface import InputFile
from ner_schemes.messages import InputError, Setting
from ner_schemes.web import tools
from ner_schemes.web.advice import message_html
from ner_schemes.web.comparing import agree
from ner_schemes.web.controls import parse_controls
from ner_schemes.web.results import sections_html
from ner_schemes.web.running import Form, run_tool

ONE = '{"text": "Ada in Oslo", "spans": [[0, 3, "PER"], [7, 11, "LOC"]]}'
TWO = ONE + '\n{"text": "Bo left", "spans": [[0, 2, "PER"]]}'


ANSWERS = {"prediction_format": "LLM answers"}


def run(references, predictions, **typed):
    return run_tool(tools.SCORE, Form({"references": references, "predictions": predictions}, {}, typed))


def scores(outcome):
    assert outcome.result, outcome.html
    return json.loads(outcome.result.downloads["scores.json"]())


def counts(references, predictions, **typed):
    row = scores(run(references, predictions, **typed))["strict"]
    return row["correct"], row["actual"], row["possible"]


@pytest.mark.parametrize(
    "answer",
    [
        '{"PER": ["Ada"]}',
        'Sure!\n\n```json\n[{"text": "Ada", "label": "PER"}]\n```',
        "<PER>Ada</PER> in Oslo",
        '[["Ada", "PER"]]',
        '[{"text": "Ada", "label": "PER"}]',
        'Here you are.\n\n{"PER": ["Ada"]}\n\nAnything else?',
        '[{"text": "Ada", "start": 5, "end": 6, "label": "PER"}]',
    ],
)
def test_with_one_item_the_whole_text_is_one_answer_whether_pasted_or_uploaded(answer, write):
    assert counts(ONE, answer, **ANSWERS) == (1, 1, 2)
    uploaded = Form({"references": ONE}, {"predictions": [write("answer.json", answer)]}, ANSWERS)
    assert scores(run_tool(tools.SCORE, uploaded))["strict"]["correct"] == 1


@pytest.mark.parametrize(("answer", "unparsed"), [('{"PER": ["Ad', 1), ("I cannot help.", 1), (" \n", 1), ("[]", 0)])
def test_a_broken_or_empty_answer_is_scored(answer, unparsed):
    outcome = run(ONE, answer, **ANSWERS)
    assert outcome.html.count("1 answer could not be parsed") == unparsed
    result = scores(outcome)
    assert (result["unparsed"], result["strict"]["actual"]) == (unparsed, 0)


@pytest.mark.parametrize(
    ("layout", "answers"),
    [
        ("a JSON or Python list", json.dumps(['{"PER": ["Ada"]}', "<PER>Bo</PER> left"])),
        ("a JSON or Python list", """answers = ['{"PER": ["Ada"]}', 'Here: {"PER": ["Bo"]}']"""),
        ("a JSON or Python list", '[{"PER": ["Ada"]}, {"PER": ["Bo"]}]'),
        ("one on each line", '{"PER": ["Ada"]}\r\n{"PER": ["Bo"]}\r\n'),
        ("blank lines between them", 'Sure:\n{"PER": ["Ada"]}\n\nSure:\n{"PER": ["Bo"]}'),
        ("a line of --- between them", 'Sure:\n\n{"PER": ["Ada"]}\n---\nSure:\n\n{"PER": ["Bo"]}'),
        (
            "records with a key or column",
            '{"pred": "<PER>Ada</PER> in Oslo"}\n{"pred": "<PER>Bo</PER> left"}',
        ),
    ],
)
def test_an_answer_for_each_item(layout, answers):
    assert counts(TWO, answers, answer_layout=layout, **ANSWERS) == (2, 2, 3)


def test_answers_that_do_not_fit_their_layout_are_reported():
    assert "have 2 items, but" in run(TWO, '{"PER": ["Ada"]}', **ANSWERS).html
    assert "not one list" in run(TWO, '["a"]\n["b"]', answer_layout="a JSON or Python list", **ANSWERS).html
    assert "it may be a record" in run(TWO, '{"prediction": "a"}\n{"prediction": "b"}', **ANSWERS).html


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
    assert 'role="alert"' in run(references, predictions).html


def test_a_notebooks_lists_go_by_their_names():
    true, predicted = "y_true = [['B-X',\n 'B-X']]", "y_pred = [['B-X', 'O']]"
    assert (
        counts(true, predicted) == counts(f"{true}\n{predicted}", "") == counts("", f"{predicted}\n{true}") == (1, 1, 2)
    )
    assert run("a = [['B-X']]\nb = [['O']]", "").result is None
    assert "pasted as" not in run(true, predicted).html
    assert "y_pred was pasted as the references" in run(predicted, true).html
    assert "y_true was pasted as the predictions" in run(predicted, true).html


def test_a_typo_in_a_list_is_reported_on_its_line_of_the_box():
    broken = "y_pred = [['O'],\n ['O'],\n ['B-X]]"
    assert "predictions, line 5" in run("[['O'], ['O'], ['O']]", f"\n\n{broken}").html
    assert "predictions, line 4" in run(f"y_true = [['O'], ['O'], ['O']]\n{broken}", "").html


@pytest.mark.parametrize(("text", "share"), [("0.9", 0.9), ("90", 0.9), ("99.9 %", 0.999), ("1", 1), ("1%", 0.01)])
def test_a_share_may_be_typed_in_percent(text, share):
    assert parse_controls({"recall": text, "min_score": "90"}) == {"recall": share, "min_score": 90}


def test_advice_is_given_only_where_it_can_be_followed():
    error = InputError("Use ", Setting("type_map", {"0": "O"}), ".")
    assert "A=B,0=O" in message_html(error, settings={"type_map": {"A": "B"}})
    assert "<button" not in message_html(error, settings={"type_map": {"0": "O"}})
    assert "--type-map 0=O (on the command line).</p>" in message_html(error, available=())


def test_the_column_picker_is_folded_away_while_a_readable_file_waits_for_its_predictions():
    def is_picker_open(references):
        return 'class="picker"' in run(references, "").html.partition("<details")[0]

    assert not is_picker_open("Ada NNP B-PER\nin IN O")
    assert is_picker_open("word,Anna,Ben\nAda,B-PER,B-PER\nin,O,B-LOC")


def test_an_upload_may_unpack_to_100_megabytes(write):
    packed = write("large.conll.gz", gzip.compress(b"a O O\n" * 17_000_000, compresslevel=1))
    assert "100 MB" in run_tool(tools.SCORE, Form({}, {"references": [packed], "predictions": [packed]}, {})).html


def test_a_recall_that_cannot_be_reached_is_answered_with_the_highest_that_can():
    pytest.importorskip("matplotlib")
    predictions = '{"spans": [{"start": 0, "end": 3, "label": "PER", "score": 0.7}]}'

    def answer(recall):
        form = Form({"references": ONE, "predictions": predictions}, {}, {"recall": recall, "coverage": "yes"})
        return run_tool(tools.CONFIDENCE["Threshold for recall"], form).html

    assert re.search(r"No threshold.* is 50.00%", answer("90"))
    assert "kept-" not in answer("90")
    assert re.search(r"is 0.7 .*characters.*--threshold 0.7.*kept-", answer("50"))


def test_failed_answers_and_few_documents_are_reported_in_a_comparison(write):
    texts = [{"text": "Ada left", "spans": [[0, 3, "PER"]], "doc_id": number % 3} for number in range(30)]
    answers = {"good": '{"PER": ["Ada"]}', "cut": '{"PER": ["Ad'}
    systems = [write(f"{name}.jsonl", [{"prediction": answer}] * 30) for name, answer in answers.items()]
    html = run_tool(tools.COMPARE, Form({}, {"references": [write("gold.jsonl", texts)], "systems": systems}, {})).html
    assert re.search("cut.jsonl[^<]* failed: 30 answers could not be parsed", html)
    assert html.count("30 answers could not be parsed") == 1
    assert re.search("Few documents limit this test[^<]*“Independent units” set to “sentence”", html)


def test_every_leak_can_be_reached_and_downloaded():
    references = "\n".join(json.dumps({"text": f"Ada{n:03}", "spans": [[0, 6, "PER"]]}) for n in range(501))
    result = run(references, '{"spans": []}\n' * 501, coverage="yes").result
    for page in ("51", "99"):  # a page that no longer exists gives the last page
        html = sections_html(result, {"page": page})
        assert "Ada500" in html
        assert "Next page" not in html
    assert result.sections["Leaks"]({}).downloads["leaks.csv"]().count("exposed") == 501


def test_a_long_documents_disagreements_are_cut_into_passages():
    text = "word " * 300 + "Ada Lind " + "word " * 300 + "Bo"
    spans = {"a": [[1500, 1508, "PER"], [3009, 3011, "PER"]], "b": [[1500, 1503, "PER"]]}
    files = [InputFile(name, content=json.dumps({"text": text, "spans": own}).encode()) for name, own in spans.items()]
    html = sections_html(agree({}, files), {})
    marked = [re.findall("<mark[^>]*>([^<]*)", passage) for passage in html.split("<article")[1:]]
    assert marked == [["Ada Lind", "Ada"], ["Bo"]]
    assert html.count("word") < 300  # of 1,200 in the two whole lines
