"""Errors, changes, leaks and disagreements in their sentences, as a terminal and Markdown show them."""

import csv
import io
import random
import re
import unicodedata
import warnings

import pytest

from ner_schemes import Notice, agreement, changes, errors, format_report

ENTITY = re.compile(r"\[([^\[\]]*)\]([A-Z]+)")


def columns_of(line):
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in line)


def lines_named(output, name):
    return re.findall(rf"^  {name} +(.*)$", output, re.MULTILINE)


def records(text, spans):
    return [{"text": text, "spans": spans}]


def test_the_reference_stands_above_the_prediction_with_the_words_aligned(cli, write):
    path = write("both.txt", "in O O\nNew B-LOC O\nYork I-LOC B-LOC\nnow O O\n")
    assert (
        "Sentence 1 · both.txt, line 1\n"
        "  Reference   in [New  York]LOC now\n"
        "  Prediction  in  New [York]LOC now\n"
        "  too short: “York” (LOC) instead of “New York” (LOC)\n"
    ) in cli("errors", path)[0]


@pytest.mark.parametrize("width", [40, 61, 100])
@pytest.mark.parametrize(("alphabet", "space"), [("abcde", " "), ("北京大学生", ""), ("ab北京e\u0301", " ")])
def test_passages_fit_the_terminal_and_lose_nothing(cli, write, monkeypatch, width, alphabet, space):
    rng = random.Random(width)
    words = ["x" + "".join(rng.choices(alphabet, k=rng.choice([1, 3, 8, 8, 70]))) for _ in range(200)]
    starts = [sum(len(word + space) for word in words[:count]) for count in range(len(words) + 1)]
    text = space.join(words)

    def draw_spans():
        chosen = rng.sample(range(0, 195, 5), 20)
        return [
            [starts[at], starts[at + rng.randint(1, 4)] - len(space), rng.choice(["LOC", "PERSON"])] for at in chosen
        ]

    spans = {"Reference": draw_spans(), "Prediction": draw_spans()}
    files = [write(f"{name}.jsonl", records(text, each)) for name, each in spans.items()]
    monkeypatch.setenv("COLUMNS", str(width))
    output = cli("errors", *files, "--unit", "character")[0].partition("Errors in their sentences")[2]
    assert max(map(columns_of, output.splitlines())) <= width
    for name, other in (("Reference", "Prediction"), ("Prediction", "Reference")):
        shown = ENTITY.findall("".join(lines_named(output, name)).replace(" ", ""))
        wrong = [span for span in spans[name] if span not in spans[other]]
        assert {(text[start:end].replace(" ", ""), label) for start, end, label in wrong} <= set(shown)


def test_a_long_document_is_shown_only_around_its_errors(cli, write):
    output, _ = cli("errors", write("long.txt", ("w O O\n" * 999 + "Lima B-LOC O\n") * 3))
    assert output.count("[Lima]LOC") == 3
    assert "Sentence 1, from token 980 · long.txt, line 980" in output
    assert len(output.splitlines()) < 60


def test_nested_crossing_and_discontinuous_entities():
    spans = [(0, 8, "A"), (3, 5, "B"), (6, 11, "C"), {"fragments": [(0, 2), (9, 11)], "label": "G"}]
    output = format_report(errors(references=[spans], predictions=[[]], texts=["aa bb cc dd"]))
    assert lines_named(output, "Reference") == ["[aa [bb]B cc]A dd", "also: [aa … dd]G [cc dd]C"]


def test_entities_with_no_position_or_no_text_are_listed():
    found = errors(references=[[("Oslo", "LOC")]], predictions=[[("Rome", "LOC")]], texts=["in Oslo"])
    output = format_report(found)
    assert [lines_named(output, name) for name in ("Text", "Reference", "Prediction")] == [
        ["in Oslo"],
        ["[Oslo]LOC"],
        ["[Rome]LOC"],
    ]
    assert "spurious: “Rome” (LOC), not in the text" in output
    output = format_report(errors(references=[["O", "B-X"]], predictions=[["O", "O"]]))
    assert lines_named(output, "Reference") + lines_named(output, "Prediction") == ["[1:2]X", "(no entities)"]


def test_changes_show_the_old_system_above_the_new():
    found = changes(old=[["B-X", "O"]], new=[["B-Y", "B-X"]], references=[["B-X", "B-X"]], tokens=[["Ada", "Bo"]])
    assert (
        "  Reference  [Ada]X [Bo]X\n"
        "  Old        [Ada]X  Bo\n"
        "  New        [Ada]Y [Bo]X\n"
        "  broken: “Ada” (X) is now predicted as “Ada” (Y)\n"
    ) in format_report(found)
    assert "fixed: “Bo” (X) was missed" in format_report(found)
    assert re.findall(r"<dt>(\w+)</dt>", found._repr_html_()) == ["Reference", "Old", "New"]


def test_leaks_show_what_is_still_visible(cli, write):
    text = "Call Mara Lind now"
    files = write("a.jsonl", records(text, [[5, 14, "NAME"]])), write("b.jsonl", records(text, [[5, 9, "MISC"]]))
    output, said = cli("errors", *files, "--leaks")
    assert lines_named(output, "Prediction") == ["Call [Mara]MISC Lind      now"]
    assert "partly covered: “Mara Lind” (NAME) still shows “… Lind”" in output
    assert "MISC=O" not in said


def test_disagreements_have_a_line_for_each_annotator_under_the_users_own_names():
    found = agreement({"actual": [["B-X", "O"]], "my_f1": [["B-X", "B-X"]]}, tokens=[["Ada", "Bo"]]).disagreements
    assert "  actual  Ada  Bo\n  my_f1   Ada [Bo]X\n  “Bo” (X): given by my_f1, not by actual" in format_report(found)


def test_errors_sorted_by_score_keep_their_order(cli, write):
    spans = [[{"start": 0, "end": 1, "label": "X", "score": score}] for score in (0.2, 0.9, 0.5)]
    predictions = write("b.jsonl", [{"text": "a b", "spans": each} for each in spans])
    references = write("a.jsonl", records("a b", [[2, 3, "X"]]) * 3)
    output, _ = cli("errors", references, predictions, "--sort", "score", "--kinds", "spurious")
    assert re.findall(r"Item (\d).*?score ([\d.]+)", output, re.DOTALL) == [("2", "0.9"), ("3", "0.5"), ("1", "0.2")]


def test_errors_sorted_by_score_keep_their_order_within_a_long_document():
    spans = [
        {"start": at, "end": at + 1, "label": "X", "score": score} for at, score in ((0, 0.5), (300, 0.2), (600, 0.9))
    ]
    found = errors(references=[[]], predictions=[spans], tokens=[["w"] * 700], unit="token", sort="score")
    assert re.findall(r"score (0\.\d)", format_report(found)) == ["0.9", "0.5", "0.2"]


def test_in_markdown_a_sentence_is_code_and_notifies_nobody():
    tokens = [["`x`", "@ada", "<b>", "\x1b[2J"]]
    output = format_report(
        errors(references=[["O", "B-X", "O", "O"]], predictions=[["O"] * 4], tokens=tokens), format="markdown"
    )
    assert "   - Reference: `` `x` [@ada]X <b> \\x1b[2J ``" in output
    assert "missed: “`@ada`” (X)" in output


@pytest.mark.parametrize("format", ["csv", "json", "latex", "markdown", "table"])
def test_a_list_that_is_written_in_pieces_is_the_whole_list(cli, write, format):
    path = write("a.tsv", "token\tAnna\tBen\n" + "Ada\tB-X\tO\nBo\tO\tB-Y\n\n" * 5200)
    output, _ = cli("agree", path, "--tag-column", "Anna,Ben", "--disagreements", "--format", format)
    if format in ("csv", "json"):
        rows = output if format == "json" else list(csv.DictReader(io.StringIO(output)))
        assert [int(row["sentence"]) for row in rows] == [number // 2 for number in range(10_400)]
        assert list(rows[-1].items())[-1] == ("context", "Ada Bo")
    else:
        assert output.count(r"Ada Bo \\" if format == "latex" else "given by") == 10_400


@pytest.mark.parametrize("seed", range(20))
def test_every_line_of_a_passage_holds_the_whole_text_whatever_the_entities(seed):
    rng = random.Random(seed)
    tokens = rng.choices(["a", "bb", "北京", "c" * 90, "d\u0301"], k=12)
    types = ["X", "北", "LONG" * 25]

    def draw_spans():
        starts = rng.choices(range(12), k=rng.randint(1, 8))
        return [(start, min(12, start + rng.randint(1, 5)), rng.choice(types)) for start in starts]

    options = {"tokens": [tokens], "unit": "token", "mode": rng.choice(["span", "token"])}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Notice)  # about types that only the predictions have
        output = format_report(errors(references=[draw_spans()], predictions=[draw_spans()], **options))
    for name in ("Reference", "Prediction"):
        line = "".join(text for text in lines_named(output, name) if not text.startswith("also:"))
        assert re.sub(rf"\]({'|'.join(types)})|[\[ ]", "", line) == "".join(tokens)


def test_token_mode_describes_neighbouring_characters_together(cli, write):
    text = "Red Cross in Oslo or Bergen"
    references = write("gold.jsonl", records(text, [[0, 9, "ORG"], [13, 17, "LOC"], [21, 27, "LOC"]]))
    predictions = write("new.jsonl", records(text, [[0, 9, "LOC"]]))

    def findings(*arguments):
        return re.findall(r"^  (.*“.*)$", cli(*arguments, "--mode", "token")[0], re.MULTILINE)

    assert findings("errors", references, predictions) == [
        "wrong type: “Red Cross” (LOC) instead of “Red Cross” (ORG)",
        "missed: “Oslo” (LOC)",
        "missed: “Bergen” (LOC)",
    ]
    assert findings("compare", references, references, predictions, "--changes") == [
        "broken: “Red Cross” (ORG) is now predicted as “Red Cross” (LOC)",
        "added a wrong prediction: “Red Cross” (LOC), wrong type",
        "broken: “Oslo” (LOC) is now missed",
        "broken: “Bergen” (LOC) is now missed",
    ]
    disputed = [finding.split(":")[0] for finding in findings("agree", references, predictions, "--disagreements")]
    assert disputed == ["“Red Cross” (LOC)", "“Red Cross” (ORG)", "“Oslo” (LOC)", "“Bergen” (LOC)"]
    assert "each character of an entity is counted" in cli("score", references, predictions, "--mode", "token")[0]


@pytest.mark.parametrize("format", ["table", "latex"])
@pytest.mark.parametrize("item_id", [{}, {"id": "a7"}])
def test_the_numbering_is_explained_only_where_items_have_numbers(cli, write, format, item_id):
    references = write("gold.jsonl", [{"text": "in Oslo", "spans": [[3, 7, "LOC"]], **item_id}])
    predictions = write("new.jsonl", [{"text": "in Oslo", "spans": [[0, 7, "LOC"]], **item_id}])
    output = cli("errors", references, predictions, "--format", format)[0]
    has_numbers = "Item 1 " in output or "item & " in output
    assert has_numbers == ("Items are numbered from 1" in output) == (not item_id)


def test_changes_say_whose_answer_failed(cli, write):
    references = write("gold.jsonl", records("in Oslo", [[3, 7, "LOC"]]) * 2)
    old = write("a.jsonl", [{"prediction": '{"LOC": ["Os'}, {"prediction": '{"LOC": ["Oslo"]}'}])
    new = write("b.jsonl", [{"prediction": '{"LOC": ["Oslo"]}'}, {"prediction": None}])
    output = cli("compare", references, old, new, "--changes")[0]
    assert "predictions of a.jsonl failed: 1 answer could not be parsed" in output
    assert "predictions of b.jsonl failed: 1 item has no answer" in output
    assert "line 1 · the old answer could not be parsed\n" in output
    assert "line 2 · the new answer is missing\n" in output
