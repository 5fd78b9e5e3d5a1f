"""Files from Label Studio, GLiNER, PubTator, Presidio and `datasets`, and tables in memory."""

import csv
import io
import json
import sys

import pytest
from support import follow

from ner_schemes import Corpus, InputError, Notice, corpus_of_table, read_file, read_files, score

TEXT = "Ada Lind met Oslo staff"
ADA, OSLO = (0, 8, "PER"), (13, 17, "LOC")


def strict(references, predictions=None, **options):
    row = score(**read_files(references, predictions, **options).sides)["strict"]
    return row["correct"], row["possible"], row["actual"]


def work(*spans, **fields):
    values = [{"start": start, "end": end, "labels": labels} for start, end, *labels in spans]
    return {"result": [{"to_name": "text", "type": "labels", "value": value} for value in values], **fields}


def export(*tasks):
    return json.dumps([{"id": n, "data": {"text": TEXT}, **task} for n, task in enumerate(tasks)]).encode()


def plain(*rows, text=TEXT):
    return "".join(json.dumps({"text": text, "spans": row}) + "\n" for row in rows).encode()


@pytest.mark.parametrize(
    ("path", "name", "field", "entities"),
    [
        ("label_studio/poner-json-min-20.json", "label_studio", "ner", 538),
        ("gliner/sample_data.json", "gliner", "ner", 236),
        ("spacy/dev.json", "spacy_tuples", "entities", 7),
        ("bc5cdr/CDR_sample.gold.PubTator", "pubtator", "", 934),
    ],
)
def test_real_samples(corpora, path, name, field, entities):
    corpus = read_file(corpora / path)
    assert (corpus.origin.format, corpus.origin.field) == (name, field)
    assert strict(corpora / path, corpora / path, input_format=name) == (entities,) * 3


def test_published_bc5cdr_figure(corpora):
    files = read_files(*(corpora / f"bc5cdr/CDR_sample.{name}.PubTator" for name in ("gold", "test.DNER")))
    row = score(**files.sides, entity_types=["Disease"])["strict"]
    assert (row["correct"], row["possible"], row["actual"], round(100 * row["f1"], 2)) == (303, 424, 408, 72.84)


def test_tasks_with_no_annotation_are_left_out_on_either_side():
    tasks = export(
        {"annotations": [work(OSLO, was_cancelled=True), work(ADA)]},
        {"annotations": [work(was_cancelled=True)]},
        {"annotations": []},
        {"annotations": [work()]},
    )
    other = plain([ADA], [ADA], [ADA], [OSLO])
    with pytest.warns(Notice, match="left out 2 records"):
        assert strict(tasks, other) == (1, 1, 2)
    assert strict(other, tasks) == (1, 2, 1)


def test_one_export_holds_both_sides():
    tasks = export({"annotations": [work(ADA, OSLO)], "predictions": [work(ADA)]}, {"annotations": [work(ADA)]})
    assert strict(tasks) == strict(tasks, tasks) == (1, 3, 1)
    assert read_files(tasks).predictions.is_unanswered.tolist() == [False, True]
    with pytest.raises(InputError, match="second file"):
        strict(export({"annotations": [work(ADA)], "predictions": []}))


def test_annotators_and_models_are_named():
    people = [work(ADA, completed_by=1), work(ADA, OSLO, completed_by={"id": 2})]
    models = [work(OSLO, model_version="v1.0"), work(model_version="v2.0")]
    tasks = export({"annotations": people, "predictions": models})
    assert follow(strict, 1, references=tasks, predictions=plain([ADA])) == (1, 2, 1)
    assert follow(strict, references=plain([OSLO]), predictions=tasks) == (1, 1, 1)
    assert strict(tasks, tag_column=("annotations:1", "annotations:2")) == (1, 1, 2)
    assert follow(strict, references=tasks, predictions=plain([ADA]), tag_column=("annotations:9", None)) == (1, 1, 1)
    with pytest.raises(InputError, match="Delete all but one"):
        read_file(export({"annotations": [people[0], work(completed_by=1)]}))


def test_json_min_repeats_a_task_for_each_annotator():
    region = {"start": 0, "end": 8, "labels": ["PER"]}
    rows = [
        {"id": 5, "text": TEXT, "annotator": 1, "annotation_id": 1, "label": [region]},
        {"id": 5, "text": TEXT, "annotator": 2, "annotation_id": 2},
        {"id": 6, "text": TEXT, "annotator": None, "annotation_id": None},
    ]
    given = {"references": json.dumps(rows).encode(), "predictions": plain([ADA], [OSLO])}
    assert [follow(strict, choice, **given) for choice in (0, 1)] == [(1, 1, 1), (0, 0, 1)]


def test_predictions_that_are_only_ids_are_not_replaced_by_the_annotations():
    tasks = export({"annotations": [work(ADA)], "predictions": [31]})
    assert strict(tasks, plain([ADA])) == follow(strict, references=plain([ADA]), predictions=tasks) == (1, 1, 1)


def test_predictions_added_to_an_export_are_not_passed_over():
    row = {"id": 5, "text": TEXT, "label": [{"start": 0, "end": 8, "labels": ["PER"]}]}
    assert strict(json.dumps([row | {"predictions": [OSLO]}]).encode()) == (0, 1, 1)
    added = json.dumps([row | {"model": [OSLO]}]).encode()
    assert follow(strict, references=added, predictions=added) == (0, 1, 1)
    with pytest.raises(InputError, match="has no result"):
        strict(export({"annotations": [work(ADA)], "predictions": [{"start": 0, "end": 8, "label": "PER"}]}))


def test_utf16_offsets_are_shown_by_the_words():
    own = work((6, 10, "LOC"))
    own["result"][0]["value"]["text"] = "Oslo"
    tasks = export({"data": {"text": "🙂 in Oslo now"}, "annotations": [own]})
    assert strict(tasks, plain([(5, 9, "LOC")], text="🙂 in Oslo now")) == (1, 1, 1)


def test_labels_and_other_results():
    own = work((0, 8, "PER", "AUTHOR"))
    own["result"] += [
        {"type": "choices", "value": {"choices": ["news"]}},
        {"type": "textarea", "value": {"start": 0, "end": 8, "text": ["a note"]}},
        {"type": "relation", "from_id": "a", "to_id": "b"},
    ]
    assert strict(export({"annotations": [own]}), plain([ADA])) == (1, 2, 1)
    own["result"].append({"type": "taxonomy", "value": {"start": 13, "end": 17, "taxonomy": [["LOC"]]}})
    with pytest.raises(InputError, match="record 1: cannot read the region"):
        read_file(export({"annotations": [own]}))


def test_an_address_is_no_text_and_several_texts_are_a_choice():
    tasks = export({"data": {"text": "s3://b/1"}, "annotations": [work(OSLO)]})
    assert read_file(tasks).texts is None
    assert strict(tasks, plain([OSLO])) == (1, 1, 1)
    own = work(ADA, OSLO)
    own["result"][1]["to_name"] = "body"
    tasks = export({"data": {"text": "Ada Lind", "body": TEXT}, "annotations": [own]})
    corpus = follow(read_file, source=tasks)
    assert (corpus.texts, [span["label"] for span in corpus[0]]) == ((TEXT,), ["LOC"])


@pytest.mark.parametrize("options", [{}, {"input_format": "json"}, {"tag_column": "ner"}])
def test_gliner_ends_are_inclusive_however_the_file_is_named(options):
    record = {"tokenized_text": TEXT.split(), "text": TEXT, "ner": [[0, 1, "PER"]]}
    references = json.dumps([record]).encode()
    result = score(references=read_file(references, **options), predictions=[[ADA]], unit=(None, "character"))
    assert result["strict"]["correct"] == 1
    assert strict(references, b'[{"ner": [[0, 1, "PER", 0.9]]}]') == (1, 1, 1)
    assert corpus_of_table([record])[0] == [{"start": 0, "end": 2, "label": "PER"}]


def test_pubtator(write):
    text = "7|t|Ada Lind\n7|a|met Oslo staff\n7\t13\t17\tOslo\tLOC\tD1|D2\tOs|lo\n7\tCID\tD1\tD2\n\n8|t|No\n8|a|\n"
    predictions = write("p.pubtator", "8|t|No\n\n7|t|Ada Lind\n7|a|met Oslo staff\n7\t13\t17\tOslo\tLOC\n")
    assert strict(text.encode(), predictions) == (1, 1, 1)
    with pytest.raises(InputError, match="line 3: the span says"):
        strict(text.replace("13\t17", "12\t15").encode(), predictions)
    with pytest.raises(InputError, match="line 3: cannot read"):
        read_file(text.replace("13\t17", "13 17").encode())


def test_presidio_results():
    result = pytest.importorskip("presidio_analyzer").RecognizerResult
    results = [[], [result("PER", 0, 8, 0.85), result("LOC", 13, 17, 0.3)]]
    assert score(predictions=results, references=[[], [ADA]])["strict"]["precision"] == 0.5
    assert [span["score"] for span in Corpus(results)[1]] == [0.85, 0.3]
    saved = json.dumps([[each.to_dict() for each in row] for row in results]).encode()
    assert read_file(saved).origin.format == "presidio"
    assert strict(plain([], [ADA]), saved) == (1, 1, 2)


@pytest.fixture(params=["list of dicts", "dict of lists"])
def spans(request):
    from datasets import ClassLabel, Dataset, Features, List, Value

    fields = {"start": Value("int32"), "end": Value("int32"), "label": ClassLabel(names=["LOC", "PER"])}
    rows = [[(13, 17, 0)], [], [(0, 8, 1), (13, 17, 0)]]
    if request.param == "list of dicts":
        feature, column = List(fields), [[dict(zip(fields, span)) for span in row] for row in rows]
    else:
        feature = {key: List(each) for key, each in fields.items()}
        column = [{key: [span[n] for span in row] for n, key in enumerate(fields)} for row in rows]
    features = Features({"text": Value("string"), "spans": feature, "scan": Value("binary")})
    return Dataset.from_dict({"text": [TEXT] * 3, "spans": column, "scan": [b"\xff"] * 3}, features).select([2, 1, 0])


def test_class_labels_of_spans_bring_their_names(spans, tmp_path):
    spans.to_parquet(tmp_path / "a.parquet")
    spans.save_to_disk(tmp_path / "saved", num_shards=3)
    files = read_file(tmp_path / "a.parquet"), read_file(tmp_path / "saved")
    assert [each.origin.format for each in files] == ["parquet", "datasets"]
    for references in (*files, spans["spans"], corpus_of_table(spans)):
        assert score(references=references, predictions=[[ADA, OSLO], [], [OSLO]])["strict"]["f1"] == 1


def test_class_labels_of_tags_ignore_and_name_ids(tmp_path):
    from datasets import ClassLabel, Dataset, Features, List, Value

    features = Features(labels=List(ClassLabel(names=["O", "B-LOC"])), predictions=List(Value("int8")))
    table = Dataset.from_dict({"labels": [[-100, 1, 0]], "predictions": [[1, 1, 1]]})
    table = table.data.table.replace_schema_metadata(features.arrow_schema.metadata)
    import pyarrow.parquet

    pyarrow.parquet.write_table(table, tmp_path / "a.parquet")
    assert strict(tmp_path / "a.parquet") == (1, 1, 2)


def test_a_split_is_named_by_its_folder(spans, tmp_path):
    from datasets import DatasetDict

    splits = DatasetDict(train=spans, test=spans.select([0]))
    splits.save_to_disk(tmp_path)
    with pytest.raises(InputError, match="splits") as refusal:
        read_file(tmp_path)
    assert len(read_file(tmp_path, **dict(refusal.value.settings[-1:]))) == len(read_file(tmp_path / "test")) == 1
    with pytest.raises(InputError, match="splits"):
        corpus_of_table(splits)


def test_parquet_that_is_damaged(write):
    with pytest.raises(InputError, match="not Parquet"):
        read_file(write("a.parquet", b"PAR1\xff"))


def test_a_data_frame():
    import numpy as np
    import pandas as pd

    frame = pd.DataFrame({"id": [4, 2], "text": TEXT, "gold": [[ADA], np.nan], "pred": [[ADA, OSLO], [OSLO]]})
    sides = {side: corpus_of_table(frame, side=side) for side in ("references", "predictions")}
    row = score(**sides)["strict"]
    assert (row["correct"], row["possible"], row["actual"], sides["references"].ids) == (1, 1, 3, (4, 2))
    assert follow(corpus_of_table, table=frame).origin.field == "gold"


def test_a_missing_extra_is_named(write, monkeypatch):
    import zlib

    monkeypatch.setitem(sys.modules, "spacy.tokens", None)
    with pytest.raises(InputError, match=r"ner_schemes_metric\[spacy\]"):
        read_file(write("a.spacy", zlib.compress(b"")))


def test_ground_truth_settles_which_annotation_counts():
    people = [work(OSLO, completed_by=1), work(ADA, completed_by=2, ground_truth=True)]
    tasks = export({"annotations": people})
    assert strict(tasks, plain([ADA])) == (1, 1, 1)
    assert strict(tasks, plain([ADA]), tag_column=("annotations:1", None)) == (0, 1, 1)


def test_an_export_on_its_own_lists_its_annotators():
    tasks = export({"annotations": [work(ADA, completed_by=3), work(ADA, OSLO, completed_by=8)]})
    assert follow(strict, references=tasks) == (1, 1, 2)


def test_a_second_export_with_annotations_of_its_own_is_a_choice():
    first, second = (export({"annotations": [own], "predictions": [work()]}) for own in (work(ADA), work(ADA, OSLO)))
    assert [follow(strict, choice, references=first, predictions=second) for choice in (0, 1)] == [(1, 1, 2), (0, 1, 0)]


def short_export(**fields):
    rows = [{"id": 40 + n, "annotator": 1, "annotation_id": n, "text": TEXT, **fields} for n in (0, 1)]
    return [row | {"ner": [{"start": a, "end": b, "labels": [name]}]} for row, (a, b, name) in zip(rows, (ADA, OSLO))]


def test_the_csv_export():
    text, rows = io.StringIO(), short_export()
    csv.writer(text).writerows([rows[0], *((row | {"ner": json.dumps(row["ner"])}).values() for row in rows)])
    assert read_file(text.getvalue().encode()).origin.format == "label_studio"
    assert strict(text.getvalue().encode(), json.dumps(rows[::-1]).encode()) == (2, 2, 2)


def test_json_min_has_the_ids_of_tasks_and_not_those_of_the_data():
    tasks = [
        {"id": 41 - n, "data": {"id": 40 + n, "text": "s3://texts/a"}, "annotations": [work(span)]}
        for n, span in enumerate((OSLO, ADA))
    ]
    assert strict(json.dumps(tasks).encode(), json.dumps(short_export()).encode()) == (2, 2, 2)
    assert strict(json.dumps(short_export()).encode(), json.dumps(tasks).encode()) == (2, 2, 2)


def test_gliner_ends_are_not_moved_twice():
    references = json.dumps([{"tokenized_text": TEXT.split(), "ner": [[0, 1, "PER"]]}]).encode()
    corpus = read_file(references, ends="inclusive")
    assert score(references=corpus, predictions=[[(0, 1, "PER")]], ends="inclusive")["overall_f1"] == 1
    with pytest.raises(InputError, match="are inclusive"):
        read_file(references, ends="exclusive")


def test_json_min_lacks_the_tasks_that_were_skipped():
    def predictions(key, **fields):
        rows = [{key: number, "spans": [span], **fields} for number, span in ((42, ADA), (41, OSLO), (40, ADA))]
        return json.dumps(rows).encode()

    tasks = json.dumps(short_export()).encode()
    for known in (predictions("id", text=TEXT), predictions("task_id")):
        with pytest.warns(Notice, match="left out 1 record "):
            assert strict(tasks, known) == (2, 2, 2)
    with pytest.raises(InputError, match="Call the key task_id"):
        strict(tasks, predictions("id"))
