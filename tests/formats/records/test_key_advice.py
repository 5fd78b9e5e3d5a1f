"""Tests that an error about records offers only keys and paths that can be read, or else says to convert the file."""

import io
import json
import random
from datetime import date
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pyarrow.parquet
import pytest

from ner_schemes import InputError, corpus_of_table, read_file, read_files, score

TEXT = "Ada left Oslo"
SPANS = [{"start": 0, "end": 3, "label": "PER"}, {"start": 9, "end": 13, "label": "LOC"}]
REVERSED = [{"start": 3, "end": 0, "label": "PER"}]


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


REFERENCES = lines(*[{"text": TEXT, "spans": SPANS}] * 2)


def refusal(*files, **options):
    with pytest.raises(InputError) as caught:
        read_files(*files, **options)
    return caught.value


def offers(error):
    return [setting for setting in error.settings if setting.value is not None]


def f1(*files, **options):
    return score(**read_files(*files, **options).sides)["overall_f1"]


HOLDING_THE_ENTITIES = [
    {"model": {"found": SPANS}},
    {"output": "<PER>Ada</PER> left <LOC>Oslo</LOC>"},
    {"saved": repr(SPANS)},
    {"pairs": [["Ada", "PER"], ["Oslo", "LOC"]]},
]
HOLDING_NONE = {
    "keywords": ["travel", "cities"],
    "scores": [0.5, 0.25],
    "source": {"site": "news"},
    "links": [{"url": "a"}],
    "title": "A trip",
    "input_ids": [101, 7, 102],
}


@pytest.mark.parametrize("holder", HOLDING_THE_ENTITIES, ids=lambda holder: next(iter(holder)))
def test_only_the_key_that_holds_the_entities_is_offered(holder):
    rng = random.Random(0)
    for _ in range(10):
        fields = [*rng.sample(list(HOLDING_NONE.items()), rng.randint(0, 6)), *holder.items()]
        rng.shuffle(fields)
        predictions = lines(*[dict(fields)] * 2)
        (offer,) = offers(refusal(REFERENCES, predictions))
        assert f1(REFERENCES, predictions, **dict([offer])) == 1


def test_a_key_with_entities_comes_before_one_without():
    predictions = lines(*[{"note": "{'oops", "output": '{"PER": ["Ada"], "LOC": ["Oslo"]}'}] * 2)
    assert [offer.value[1] for offer in offers(refusal(REFERENCES, predictions))] == ["output", "note"]


def test_with_no_key_to_offer_the_error_shows_a_record_and_says_to_convert():
    error = refusal(REFERENCES, lines(*[HOLDING_NONE] * 2))
    assert not error.settings
    assert "The first record is {" in str(error) and "docs/converting.md" in str(error)


def test_a_key_that_cannot_be_read_comes_last_with_its_problem():
    predictions = lines({"first": SPANS, "second": SPANS}, {"first": REVERSED, "second": SPANS})
    error = refusal(REFERENCES, predictions)
    assert f1(REFERENCES, predictions, **dict(offers(error)[:1])) == 1
    assert "With tag_column=(None, 'first'), there is another problem: the given bytes, line 2" in str(error)


def test_spans_under_unknown_keys_get_both_options():
    error = refusal(REFERENCES, lines(*[{"found": [{"from": 0, "to": 3, "kind": "PER"}]}] * 2))
    assert [setting.name for setting in error.settings] == ["tag_column", "span_keys"]


def test_every_annotator_is_offered():
    record = {f"annotator{n}": ["O"] * n + ["B-X"] + ["O"] * (6 - n) for n in range(6)}
    with pytest.raises(InputError) as caught:
        read_file(lines(record, record))
    assert [offer.value for offer in offers(caught.value)] == list(record)


@pytest.mark.parametrize("output", [repr(SPANS), '{"PER": ["Ada"], "LOC": ["Oslo"]}'])
def test_one_file_with_two_undocumented_keys(output):
    both = lines(*[{"text": TEXT, "kinds": ["PER", "LOC"], "manual": SPANS, "llm": output}] * 2)
    (offer,) = offers(refusal(both))
    assert offer.value == ("manual", "llm") and f1(both, **dict([offer])) == 1
    assert "Name a second file" in str(refusal(REFERENCES))


def test_only_paths_with_annotations_are_offered_as_records():
    content = {"inputs": [{"text": TEXT}] * 3, "run": {"test": [{"text": TEXT, "spans": SPANS}] * 2}, "v": 1}
    for options in ({}, {"records": (None, "tset")}):
        (offer,) = offers(refusal(REFERENCES, lines(content), **options))
        assert offer.value == (None, "run.test") and f1(REFERENCES, lines(content), **dict([offer])) == 1


@pytest.mark.parametrize("classes", [["PER", "LOC"], ["PER", "LOC", "ORG"]])
def test_training_tuples_inside_an_object(classes):
    annotations = [[TEXT, {"entities": [[0, 3, "PER"], [9, 13, "LOC"]]}]] * 2
    assert f1(REFERENCES, lines({"classes": classes, "annotations": annotations})) == 1


@pytest.mark.parametrize(("name", "advice"), [("a.json", r"1 '\.json' file.*JSON Lines"), ("a.a1", r"end in \.ann")])
def test_a_folder_that_no_format_reads(write, name, advice):
    with pytest.raises(InputError, match=advice):
        read_file(write(f"folder/{name}", "{}").parent, "spans")


IDS = {
    "uuid": (pa.array([UUID(int=n).bytes for n in (1, 2)], pa.binary(16)), [str(UUID(int=n)) for n in (1, 2)]),
    "decimal": (pa.array([Decimal("7.00"), Decimal("7.50")]), [7, "7.50"]),
    "text as binary": (pa.array([b"doc-1", b"doc-2"]), ["doc-1", "doc-2"]),
    "binary": (pa.array([b"\xff\x01", b"\xff\x02"], pa.large_binary()), ["ff01", "ff02"]),
    "date": (pa.array([date(2020, 1, 1), date(2020, 1, 2)]), ["2020-01-01", "2020-01-02"]),
}
if hasattr(pa, "uuid"):
    IDS["uuid type"] = (IDS["uuid"][0].cast(pa.uuid()), IDS["uuid"][1])


@pytest.mark.parametrize("kind", IDS)
@pytest.mark.parametrize("key", ["id", "doc_id", "key"])
def test_ids_of_any_scalar_type_equal_those_in_json(kind, key):
    column, ids = IDS[kind]
    table = pa.table({key: column, "spans": [SPANS[:1], SPANS[1:]]})
    pyarrow.parquet.write_table(table, parquet := io.BytesIO())
    options = {"id_column": key} if key == "key" else {}
    predictions = lines({key: ids[1], "spans": SPANS[1:]}, {key: ids[0], "spans": SPANS[:1]})
    assert f1(parquet.getvalue(), predictions, **options) == 1
    for in_memory in (table, table.to_pylist()):
        corpus = corpus_of_table(in_memory, **options)
        assert list(corpus.ids) == list(map(str, ids))
        assert key != "doc_id" or len(set(corpus.documents)) == 2


def test_the_advice_inside_other_advice_is_checked_too():
    records = [{"text": TEXT, "first": REVERSED, "second": SPANS}] * 2
    content = {"run": records, "a.b": records, "": records, "v": 1}
    error = refusal(REFERENCES, lines(content))
    assert offers(error)[:2] == [("records", (None, "run")), ("tag_column", (None, "second"))]


def test_only_splits_that_can_be_read_are_offered(tmp_path):
    (tmp_path / "en").mkdir()
    for name, spans in (("dev", REVERSED), ("test", SPANS), ("en/test", SPANS[:1])):
        pyarrow.parquet.write_table(pa.table({"spans": [spans] * 2}), tmp_path / f"{name}.parquet")
    choices = offers(refusal(REFERENCES, tmp_path))
    assert [choice.value[1] for choice in choices] == ["en/test", "test"]
    assert f1(REFERENCES, tmp_path, **dict(choices[1:])) == 1


def test_only_span_groups_that_can_be_read_are_offered_first():
    tuples = lines(*[[TEXT, {"spans": {"broken": [[3, 0, "PER"]], "sc": [[0, 3, "PER"], [9, 13, "LOC"]]}}]] * 2)
    assert f1(REFERENCES, tuples, **dict(offers(refusal(REFERENCES, tuples))[:1])) == 1
