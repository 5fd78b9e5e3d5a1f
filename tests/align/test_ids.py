"""Tests how the ids of references and predictions are compared."""

import io
from decimal import Decimal
from uuid import UUID

import pytest

from ner_schemes import Corpus, InputError, convert, read_file, read_files, score, vote

ADA, BOB = {"start": 0, "end": 3, "label": "PER"}, {"start": 8, "end": 11, "label": "PER"}


def test_a_prediction_with_an_unknown_id_is_refused_and_not_dropped(write):
    references = [{"id": "a", "text": "Ada left", "spans": [ADA]}, {"id": "b", "text": "Eve and Bob", "spans": [BOB]}]
    predictions = [*reversed(references), {"id": "c", "text": "Ida came", "spans": [ADA]}]
    with pytest.raises(InputError, match=r"line 3.*'c'"):
        score(**read_files(write("references.jsonl", references), write("predictions.jsonl", predictions)).sides)


def test_a_whole_id_that_is_written_with_a_point_is_the_same_id(write):
    corpus = read_file(write("a.jsonl", [{"id": name, "text": "Ada", "spans": [ADA]} for name in (7.0, 7.5, "x")]))
    assert list(map(str, corpus.ids)) == ["7", "7.5", "x"]


def entity_rows(*ids):
    return ("id,start,end,label\n" + "".join(f"{name},0,3,PER\n" for name in ids)).encode()


@pytest.mark.parametrize(
    ("one", "other"), [("007", "7"), ("doc07", "doc7"), ("Doc", "doc"), ("a.txt", "a"), ("a b", "a  b")]
)
def test_entity_rows_whose_ids_are_spelled_differently_are_refused(one, other):
    for expected, given in ((one, other), (other, one)):
        with pytest.raises(InputError, match=f"line 3: the id '{given}' is not in .* has '{expected}'"):
            read_files(entity_rows("x", expected), entity_rows("x", given))


def test_entity_rows_may_each_lack_some_ids():
    strict = score(**read_files(entity_rows("007", "7", "70"), entity_rows("7", "8", "700")).sides)["strict"]
    assert (strict["correct"], strict["possible"], strict["actual"]) == (1, 3, 3)


@pytest.mark.parametrize("kind", [lambda n: UUID(int=n), Decimal, lambda n: bytes([255, n])])
def test_ids_of_any_scalar_type_join_corpora_and_parquet_files(kind):
    import pyarrow as pa
    import pyarrow.parquet

    def parquet(ids, spans):
        column = pa.array([name.bytes for name in ids], pa.binary(16)) if isinstance(ids[0], UUID) else ids
        pyarrow.parquet.write_table(pa.table({"id": column, "spans": spans}), file := io.BytesIO())
        return file.getvalue()

    ids, spans = [kind(1), kind(2)], [[ADA], [BOB]]
    assert score(references=Corpus(spans, ids=ids), predictions=Corpus(spans[::-1], ids=ids[::-1]))["overall_f1"] == 1
    assert score(**read_files(parquet(ids, spans), parquet(ids[::-1], spans[::-1])).sides)["overall_f1"] == 1


@pytest.mark.parametrize("span_keys", [{"text": "entity", "type": "label"}, {"text": "entity"}])
def test_entity_rows_may_have_texts_and_no_offsets(span_keys):
    header = "key,text,entity,label\n"
    references = header + "a,Ada left Oslo,Ada,PER\nb,Rain,,\na,Ada left Oslo,Oslo,LOC\n"
    predictions = header + "a,Ada left Oslo,oslo,LOC\na,Ada left Oslo,Ada,ORG\n"
    files = read_files(references.encode(), predictions.encode(), span_keys=span_keys, id_column="key")
    strict = score(**files.sides)["strict"]
    assert (strict["correct"], strict["possible"], strict["actual"]) == (1, 2, 2)
    assert files.texts == ("Ada left Oslo", "Rain")


@pytest.mark.parametrize(("one", "other"), [("d1.s1", "d1.s2"), ("d1.title", "d1.body"), ("d1", "d1.a")])
def test_a_dot_in_an_id_need_not_start_a_file_extension(one, other):
    assert score(**read_files(entity_rows("x", one), entity_rows("x", other)).sides)["overall_f1"] == 0.5


def test_a_vote_on_entity_rows_may_lack_ids_as_they_do():
    elected = vote({name: read_file(entity_rows(*name)) for name in ("a", "ab", "ba")})
    references = Corpus([[ADA], [ADA], [BOB]], ids=list("abc"))
    for predictions in (elected, read_file(convert(elected).encode())):
        result = score(predictions=predictions, references=references)
        assert (result["overall_precision"], result["strict"]["missed"]) == (1, 1)
