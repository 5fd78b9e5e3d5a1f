"""Known answers on public corpora. They run only where NER_SCHEMES_CORPORA names the folder that holds them."""

import json
import subprocess
import sys
from functools import reduce

import pytest

from ner_schemes import (
    agreement,
    changes,
    errors,
    read_file,
    read_files,
    score,
    score_each,
    spans_from_mentions,
    spans_from_tags,
    sweep,
    vote,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GROUPS = ["reading", "formats", "analysis", "field", "redaction"]
PUD_TYPES = ["LOC", "ORG", "PER"]


@pytest.mark.parametrize("group", [None, *GROUPS])
def test_cases(corpora, metric, group):
    cases = json.loads((corpora.parent / ("call_cases.json" if group else "cases.json")).read_text("utf-8"))
    cases = [case for case in cases if case.get("group") == group]
    assert cases
    for case in cases:
        inputs = {"predictions": case["predictions"], "references": case["references"], **case.get("options", {})}
        if "error_mentions" in case:
            with pytest.raises(ValueError, match=case["error_mentions"]):
                metric.compute(**inputs)
        else:
            result = metric.compute(**inputs)
            found = {path: reduce(dict.get, path.split("."), result) for path in case["expect"]}
            assert found == pytest.approx(case["expect"], abs=1e-6), case["name"]


@pytest.mark.parametrize("group", ["reading", "formats", "field", "checks"])
def test_file_cases(corpora, group):
    command = [sys.executable, corpora.parent / "run_file_cases.py", corpora.parent / "file_cases.json", group]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_tags_face_a_models_character_spans(corpora, cli):
    predicted = corpora / "bert_on_pud/predicted.jsonl"
    by_tags, by_spans = (
        cli("score", corpora / name, predicted, "--entity-types", "LOC,ORG,PER", "--format", "json")[0]
        for name in ("uner_en_pud/en_pud-ud-test.iob2", "bert_on_pud/gold.jsonl")
    )
    assert [by_tags["strict"][key] for key in ("correct", "possible", "actual")] == [877, 1075, 1114]
    assert by_tags == by_spans


@pytest.mark.parametrize(
    ("repeats", "expected"),
    [("count", [1079, 617, 356, 448, 401, 77]), ("once", [1045, 601, 343, 433, 388, 76])],
)
def test_wnut_as_mentions(corpora, repeats, expected):
    files = read_files(corpora / "wnut17/emerging.test.annotated", corpora / "wnut17/submissions/uh_ritual")
    mentions = [
        [(" ".join(tokens[span["start"] : span["end"]]), span["label"]) for span in spans]
        for tokens, spans in zip(files.tokens, spans_from_tags(list(files.predictions)))
    ]
    result = score(predictions=mentions, references=files.references, repeats=repeats)
    correct = [result[scheme]["correct"] for scheme in ("strict", "exact", "ent_type")]
    assert [
        result["strict"]["possible"],
        result["strict"]["actual"],
        *correct,
        result["partial"]["partial"],
    ] == expected


@pytest.mark.parametrize("spelled", [str, str.lower])
@pytest.mark.parametrize(("size", "least"), [(1, 1075), (20, 1073)])
def test_puds_references_as_strings(corpora, spelled, size, least):
    gold, placed = read_file(corpora / "bert_on_pud/gold.jsonl"), 0
    for first in range(0, len(gold), size):
        text, spans = "", []
        for own, sentence in zip(gold[first : first + size], gold.texts[first : first + size]):
            spans += [span | {"start": span["start"] + len(text), "end": span["end"] + len(text)} for span in own]
            text += sentence + " "
        mentions = [(spelled(text[span["start"] : span["end"]]), span["label"]) for span in spans]
        placed += sum(map(dict.__eq__, spans_from_mentions(text, mentions), spans))
        assert not spans or score(predictions=[mentions], references=[spans], texts=[text])["overall_f1"] == 1
    assert placed >= least


def test_expected_counts_and_published_scores(corpora, cli):
    entries = json.loads((corpora / "expected.json").read_text())
    assert len(entries) == 5
    for name, entry in entries.items():
        types = ["--entity-types", ",".join(entry["entity_types"])] if "entity_types" in entry else []
        result, said = cli("score", corpora / entry["references"], corpora / name, *types, "--format", "json")
        assert all(counts.items() <= result[scheme].items() for scheme, counts in entry["counts"].items()), name
        assert round(100 * result["overall_f1"], 2) == entry.get("published_strict_f1_percent", 80.13)
        assert ("1,283 tokens differ" in said) == ("mic-cis" in name)


@pytest.mark.parametrize(("entry", "f1"), [("mic-cis.txt", 37.30), ("spinningbytes.txt", 41.31)])
def test_wnut_under_iob2(corpora, entry, f1):
    aligned = read_files(corpora / "wnut17/emerging.test.annotated", corpora / "wnut17/submissions" / entry)
    assert sum(token.startswith("#") for sentence in aligned.tokens for token in sentence) == 247
    assert round(100 * score(**aligned.sides, tag_format="IOB2")["overall_f1"], 2) == f1


@pytest.mark.parametrize(
    ("name", "entities"),
    [
        ("uner_en_pud/en_pud-ud-test.iob2", {"LOC": 426, "ORG": 235, "PER": 414}),
        ("sec_filings/FIN3.txt", {"LOC": 39, "MISC": 7, "ORG": 56, "PER": 216}),
        ("wikigold/wikigold.conll.txt", {"LOC": 1014, "MISC": 712, "ORG": 898, "PER": 934}),
        ("multileg/228262_en.jsonl", 508),
        ("litbank", 161),
        ("litbank/158_emma_brat.ann", 161),
    ],
)
def test_everything_reads_with_no_options(corpora, name, entities):
    result = score(**read_files(corpora / name, corpora / name).sides)
    by_type = {name: row["strict"]["correct"] for name, row in result["per_type"].items()}
    assert entities in (by_type, sum(by_type.values()))


def test_sweep_and_calibration_on_bert(corpora, cli):
    files = [corpora / "bert_on_pud" / name for name in ("gold.jsonl", "predicted.jsonl")]
    point = sweep(**read_files(*files).sides, thresholds=[0.9], entity_types=PUD_TYPES)["points"][0]
    assert (round(point["kept"] * 1114), round(100 * point["strict"]["f1"], 2)) == (1020, 80.38)
    report, _ = cli("calibrate", *files, "--entity-types", ",".join(PUD_TYPES), "--format", "json")
    assert round(report["ece_raw"], 2) == 0.18
    assert report["ece"] <= 0.05
    assert [point for point in report["curve"] if point["kept"] >= 0.3][-1]["precision"] >= 0.91


def test_a_published_model(corpora):
    transformers = pytest.importorskip("transformers")
    from ner_schemes_metric import create_dataset, evaluate_model

    gold, predicted = (read_file(corpora / "bert_on_pud" / name) for name in ("gold.jsonl", "predicted.jsonl"))
    pipeline = transformers.pipeline("ner", "dslim/bert-base-NER", aggregation_strategy="first")
    result = evaluate_model(pipeline, create_dataset(gold.spans[:60], gold.texts[:60]), entity_types=PUD_TYPES)
    stored = score(
        predictions=predicted.spans[:60], references=gold.spans[:60], texts=gold.texts[:60], entity_types=PUD_TYPES
    )
    assert result == stored


@pytest.fixture
def wnut(corpora):
    entries = {path.name: read_file(path) for path in (corpora / "wnut17/submissions").iterdir()}
    return read_file(corpora / "wnut17/emerging.test.annotated"), entries


def test_wnut_changes(wnut):
    references, entries = wnut
    found = changes(old=entries["uh_ritual"], new=entries["arcada"], references=references)
    assert [found[key] for key in ("fixed", "broken", "added", "removed")] == [90, 72, 330, 178]
    assert len(found.rows) == 670


@pytest.mark.parametrize(("min_votes", "expected"), [(2, [406, 656, 0.4680]), (None, [306, 389, 0.4169])])
def test_wnut_vote(wnut, min_votes, expected):
    references, entries = wnut
    strict = score(predictions=vote(entries, min_votes), references=references)["strict"]
    assert [strict["correct"], strict["actual"], round(strict["f1"], 4)] == expected


def test_wnut_disagreements(wnut):
    found = agreement({name: wnut[1][name] for name in ("arcada", "spinningbytes.txt", "uh_ritual")}).disagreements
    assert (len(found), found.entities) == (1151, 1430)


@pytest.mark.parametrize(("least", "covered"), [(0.9, 953), (0.99, 826)])
def test_coverage_at_a_threshold(corpora, least, covered):
    sides = read_files(corpora / "bert_on_pud/gold.jsonl", corpora / "bert_on_pud/predicted.jsonl").sides
    assert score(**sides, coverage=True, min_score=least)["coverage"]["covered"] == covered
    assert sweep(**sides, coverage=True, thresholds=[least])["points"][0]["coverage"]["recall"] == covered / 1075


def test_the_map_suggested_for_pud(corpora):
    files = read_files(corpora / "bert_on_pud/gold.jsonl", corpora / "bert_on_pud/predicted.jsonl")
    assert errors(**files.sides, type_map={"PER": "PERSON"}).suggested_type_map == {"PER": "PERSON", "MISC": "O"}


def test_each_sentences_f1(corpora):
    files = read_files(corpora / "wnut17/emerging.test.annotated", corpora / "wnut17/submissions/uh_ritual")
    scores = score_each(**files.sides).scores
    assert (len(scores), scores.count(1), scores.count(0)) == (1287, 701, 460)
    assert sum(scores) / len(scores) == pytest.approx(0.604049, abs=1e-6)


def test_a_real_models_outputs_score_singly_as_they_do_together(corpora):
    references, predictions = read_files(corpora / "bert_on_pud/gold.jsonl", corpora / "bert_on_pud/predicted.jsonl")
    together = score_each(predictions=predictions, references=references, entity_types=PUD_TYPES).scores
    for item, expected in enumerate(together):
        own = slice(item, item + 1)
        alone = score_each(predictions=predictions[own], references=references[own], entity_types=PUD_TYPES)
        assert (alone.scores, alone.unread) == ([expected], {})
    assert score_each(predictions=list(references), references=references).scores == [1] * 1000
