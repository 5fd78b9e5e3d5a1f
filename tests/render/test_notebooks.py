"""Results are short when printed, render as HTML, make tidy frames, and stay the dicts that they were."""

import json
import pickle
import re
import tracemalloc

import pytest
from support import SIMULATED

import ner_schemes
from ner_schemes import Corpus, errors, format_report
from ner_schemes.analysis.disagreements import Disagreements
from ner_schemes.analysis.error_analysis import ErrorList
from ner_schemes.cli.main import main

MARKUP = "<img/src=x>"
FILES = ner_schemes.read_files(SIMULATED / "references.jsonl", SIMULATED / "system_b.jsonl")
GIVEN = FILES.sides | {"type_map": {"PER": MARKUP}}
BOTH = {MARKUP: FILES.predictions, "other": FILES.references}
RESULTS = {
    "scores": (lambda: ner_schemes.score(**GIVEN, confidence_level=0.9), "f1_ci_low"),
    "mistakes": (lambda: errors(**GIVEN), "reference_text"),
    "some mistakes": (lambda: errors(**GIVEN).filter(kinds="missed"), "kind"),
    "confusion": (lambda: errors(**GIVEN).confusion, "none"),
    "comparison": (lambda: ner_schemes.compare(BOTH, FILES.references), "p_holm"),
    "benchmark": (
        lambda: ner_schemes.benchmark({name: {MARKUP: own} for name, own in BOTH.items()}, {MARKUP: FILES.references}),
        "set",
    ),
    "breakdown": (lambda: ner_schemes.breakdown(**FILES.sides, by=[MARKUP] * 160), "slice"),
    "agreement": (lambda: ner_schemes.agreement(BOTH), "f1"),
    "disagreements": (lambda: ner_schemes.agreement(BOTH).disagreements, "given_by"),
    "changes": (
        lambda: ner_schemes.changes(
            old=FILES.references, new=FILES.predictions, references=FILES.references, type_map={"PER": MARKUP}
        ),
        "change",
    ),
    "item scores": (lambda: ner_schemes.score_each(**GIVEN), "feedback"),
    "sweep": (lambda: ner_schemes.sweep(**GIVEN), "strict_f1"),
    "audit": (lambda: ner_schemes.audit(SIMULATED / "judged.csv"), "interval_low"),
    "calibration": (lambda: ner_schemes.calibrate(SIMULATED / "judged.csv"), "threshold"),
    "calibration report": (lambda: ner_schemes.calibrate(SIMULATED / "judged.csv").report, "threshold"),
    "inspection": (lambda: ner_schemes.inspect(FILES.references), "entities"),
    "corpus": (lambda: FILES.predictions, "score"),
    "corpus of tags": (lambda: Corpus([["B-X"]], [MARKUP]), "text"),
}


@pytest.mark.parametrize(("make", "column"), RESULTS.values(), ids=RESULTS)
def test_every_result(make, column):
    result = make()
    assert len(repr(result)) < 200
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    page, frame, text = result._repr_html_(), result.to_pandas(), format_report(result)
    is_only_passages = isinstance(result, ErrorList | Disagreements) and not isinstance(
        result, ner_schemes.ErrorAnalysis
    )
    assert ("<article" if is_only_passages else "<table") in page
    assert len(page) < 40_000
    assert "<img" not in page
    assert column in frame.columns
    assert len(frame)
    assert not any(isinstance(cell, list | dict) for cell in frame.to_numpy().ravel())
    assert ("in their sentences" if is_only_passages else "\n--") in text
    if isinstance(result, dict):
        assert json.loads(json.dumps(result)) == result
        loaded = type(result)(json.loads(format_report(result, format="json")))
        assert format_report(loaded, format="csv") == format_report(result, format="csv")
        if isinstance(result, ner_schemes.Changes):  # JSON has the rows with their context, but not the whole sentences
            assert result.rows[0].context in format_report(loaded)
        else:
            assert format_report(loaded) == text
    assert re.search(
        r"^1\. " if is_only_passages else r"\| (:--|--:) \|", format_report(result, format="markdown"), re.MULTILINE
    )
    assert "\\toprule" in format_report(result, format="latex")
    assert "," in format_report(result, format="csv").partition("\n")[0]


def test_reports_are_what_the_command_line_prints_and_a_plain_dict_is_scores(capsys):
    paths = [str(SIMULATED / name) for name in ("references.jsonl", "system_b.jsonl")]
    for format in ("markdown", "latex", "csv", "json"):
        main(["score", *paths, "--format", format])
        assert capsys.readouterr().out == format_report(dict(ner_schemes.score(**FILES.sides)), format=format) + "\n"
    with pytest.raises(ner_schemes.InputError, match="type back"):
        format_report(dict(ner_schemes.agreement(BOTH)))
    with pytest.raises(ner_schemes.InputError, match="one of table, json"):
        format_report(FILES.references, format="html")


def test_every_list_of_rows_makes_a_frame_even_when_empty():
    found = errors(predictions=[["O", "B-X"]], references=[["B-X", "O"]])
    for rows in (found, found.leaks, found.fixes, found.most_common(), found.filter(kinds="both")):
        frame = rows.to_pandas()
        assert len(frame) == len(rows) == len(pickle.loads(pickle.dumps(rows)))
        assert list(frame.columns) == list(rows.row_type._fields)
    assert found.to_pandas()["reference_end"].dtype == "Int64"


def test_compute_returns_a_plain_dict_and_sides_print_short(metric):
    result = metric.compute(**GIVEN)
    assert type(result) is dict
    assert result == ner_schemes.score(**GIVEN)
    assert len(repr(FILES)) < 500
    assert len(repr(ner_schemes.count(**GIVEN))) < 200


def test_the_library_on_the_metric_takes_its_options_as_defaults(load):
    metric = load(mode="token", entity_types=["LOC"])
    assert metric.errors(**FILES.sides).result == metric.compute(**FILES.sides) != ner_schemes.score(**FILES.sides)
    assert metric.score(**FILES.sides, mode="span", entity_types=None) == ner_schemes.score(**FILES.sides)


@pytest.mark.parametrize(
    "options",
    [{"type_map": {"PER": "LOC", "ORG": "O"}, "flat": True}, {"id2label": {0: "O", 1: "B-X"}, "unit": (None, None)}],
)
def test_every_scoring_function_on_the_metric_agrees_with_compute(load, options):
    metric, sides = load(**options), FILES.sides
    assert metric.score(**sides) == metric.count(**sides).scores() == metric.compute(**sides)
    signature = metric.compute(**sides, flat=False)["signature"].partition("|version")[0]
    for result in (
        metric.sweep(**sides),
        metric.agreement(BOTH),
        metric.changes(old=FILES.references, new=FILES.predictions, references=FILES.references),
        metric.compare(BOTH, FILES.references),
        metric.breakdown(**sides, by="entity_length"),
    ):
        assert result["signature"].startswith(signature)


def test_confusion_among_thousands_of_types_follows_the_mistakes():
    expected = [[f"B-T{number}"] for number in range(12_000)] + [["B-T77"]] * 5
    found = errors(predictions=expected[:12_000] + [["B-T9000"]] * 5, references=expected)
    tracemalloc.start()
    confusion, page = found.confusion, ner_schemes.report_page(found, "Many types")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6
    assert confusion.pairs[0] == ("T77", "T9000", 5)
    assert confusion.counts[confusion.labels.index("T77")][confusion.labels.index("T9000")] == 5
    assert confusion.most_confused(2).counts == [[1, 5, 0, 0], [0, 1, 0, 0], [0, 0, 11_998, 0], [0, 0, 0, 0]]
    assert page.count(">T77<") >= 3
    assert len(page) < 300_000
