"""Where records stand in a file, rows for single entities, and a seeded test that nothing is passed over."""

import csv
import io
import json
import random

import pytest
from support import follow, workbook

from ner_schemes import InputError, corpus_of_table, read_file, read_files, score
from ner_schemes.corpus.status import Status
from ner_schemes.formats.records import json_files

TEXTS = ["Tovin met Elsbet in Marsk.", "Tovin left Marsk for Marsk Bay.", "Rain fell."]
SPANS = [[(0, 5, "PER"), (20, 25, "LOC")], [(11, 16, "LOC")], []]
IDS = ["u1", "u2", "u3"]
DICTS = [[dict(zip(("start", "end", "label"), span)) for span in row] for row in SPANS]
RECORDS = [{"id": name, "text": text, "entities": row} for name, text, row in zip(IDS, TEXTS, DICTS)]


def dumped(value):
    return json.dumps(value).encode()


def lines(records):
    return b"\n".join(map(dumped, records))


def strict(references, predictions=None, **options):
    row = score(**read_files(references, predictions, **options).sides)["strict"]
    return row["correct"], row["possible"], row["actual"]


def entities(corpus):
    spans = corpus.spans
    flat = iter(zip(spans.start.tolist(), spans.end.tolist(), (spans.types[code] for code in spans.type)))
    return [[next(flat) for _ in range(length)] for length in spans.lengths]


WRAPPED = {
    "under a key": {"name": "demo", "labels": ["PER", "LOC"], "sentences": RECORDS},
    "under a listed key": {"model": "m", "predictions": RECORDS},
    "two keys deep": {"kind": "EntityRecognition", "results": {"documents": RECORDS, "errors": []}},
    "records by id": {each["id"]: {"text": each["text"], "entities": each["entities"]} for each in RECORDS[::-1]},
    "spans by id": dict(zip(IDS[::-1], DICTS[::-1])),
    "triples by id": dict(zip(IDS[::-1], SPANS[::-1])),
    "by id under a key": {"version": 2, "docs": {each["id"]: {"spans": each["entities"]} for each in RECORDS[::-1]}},
    "columns beside a note": {"model": "m", "id": IDS[::-1], "predictions": DICTS[::-1]},
}


@pytest.mark.parametrize("name", WRAPPED)
def test_records_in_one_object(name):
    fewer = lines([RECORDS[0] | {"entities": DICTS[0][:1]}, *RECORDS[1:]])
    assert strict(fewer, dumped(WRAPPED[name])) == (2, 2, 3)


def test_several_lists_of_records_are_a_choice():
    splits = dumped({"train": RECORDS[:1], "test": RECORDS})
    assert [len(follow(read_file, choice, source=splits)) for choice in (0, 1)] == [1, 3]
    assert strict(lines(RECORDS), splits, records="test") == (3, 3, 3)
    assert len(follow(read_file, source=splits, records="tset")) == 1
    assert len(read_file(lines([{"batch": RECORDS[:2]}, {"batch": RECORDS[2:]}]), records="batch")) == 3


def test_one_record_is_no_wrapper():
    assert entities(read_file(dumped(RECORDS[0] | {"sentences": [{"text": "Tovin"}]}))) == SPANS[:1]
    assert entities(read_file(dumped({"model": {"entities": DICTS[0]}}), "model.entities")) == SPANS[:1]


def test_a_path_indexes_lists():
    runs = lines({"runs": [{"found": []}, {"found": row}]} for row in DICTS)
    assert entities(read_file(runs, "runs.1.found")) == entities(read_file(runs, "runs.-1.found")) == SPANS
    with pytest.raises(InputError, match="no key"):
        read_file(runs, "runs.2.found")


ROWS = [
    {"doc_id": "u1", "start": 0, "end": 5, "label": "PER", "text": "Tovin", "score": 0.5},
    {"doc_id": "u2", "start": 11, "end": 16, "label": "LOC", "text": "Marsk", "score": 0.25},
    {"doc_id": "u1", "start": 20, "end": 25, "label": "LOC", "text": "Marsk", "score": 1},
]


def as_csv(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue().encode()


def as_parquet(rows):
    import pyarrow as pa
    import pyarrow.parquet

    pyarrow.parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


def as_frame(rows):
    return pytest.importorskip("pandas").DataFrame(rows)


CONTAINERS = {
    "JSON Lines": lambda rows: read_file(lines(rows)),
    "array": lambda rows: read_file(dumped(rows)),
    "under a key": lambda rows: read_file(dumped({"run": 1, "rows": rows})),
    "columns": lambda rows: read_file(dumped({key: [row[key] for row in rows] for key in rows[0]})),
    "CSV": lambda rows: read_file(as_csv(rows)),
    "TSV in capitals": lambda rows: read_file(as_csv([{k.title(): v for k, v in row.items()} for row in rows], "\t")),
    "Excel": lambda rows: read_file(workbook({"a": [list(rows[0]), *(list(row.values()) for row in rows)]})),
    "Parquet": lambda rows: read_file(as_parquet(rows)),
    "DataFrame": lambda rows: corpus_of_table(as_frame(rows)),
    "DataFrame with an index": lambda rows: corpus_of_table(as_frame(rows).set_index("doc_id")),
}


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_row_for_each_entity(name):
    corpus = CONTAINERS[name]([*ROWS, dict.fromkeys(ROWS[0]) | {"doc_id": "u3"}])
    assert (entities(corpus), list(corpus.ids), corpus.texts) == (SPANS, IDS, None)
    assert corpus.spans.scores.tolist() == [0.5, 1, 0.25]
    assert corpus.unlisted_status is Status.ANNOTATED


def test_rows_name_their_own_line_and_take_the_options():
    with pytest.raises(InputError, match=r"line 4: the span .* is reversed"):
        read_file(as_csv([*ROWS[:2], ROWS[2] | {"end": 3}]))
    rows = [{"file": row["doc_id"], "b": row["start"], "e": row["end"] - 1, "Type": row["label"]} for row in ROWS]
    options = {"span_keys": {"start": "b", "end": "e"}, "ends": "inclusive"}
    assert entities(follow(read_file, source=as_csv(rows), **options)) == SPANS[:2]


def test_rows_whose_item_is_in_doubt_are_refused():
    numbered = dumped([row | {"id": number} for number, row in enumerate(ROWS)])
    assert [len(follow(read_file, choice, source=numbered)) for choice in (0, 1)] == [3, 2]
    with pytest.raises(InputError, match="an id of its own"):
        read_file(dumped([row | {"sentence_id": 0} for row in ROWS]), id_column="sentence_id")
    with pytest.raises(InputError, match="Add a column"):
        read_file(lines(DICTS[0]))


def test_tokens_with_offsets_and_passages_with_times_are_no_entities():
    tokens = [{"sentence_id": 1, "token": "in", "start": 0, "end": 2, "label": "O"}]
    assert list(read_file(as_csv([*tokens, tokens[0] | {"label": "B-LOC"}]))) == [["O", "B-LOC"]]
    passages = [record | {"start": 0, "end": 9, "type": "speech"} for record in RECORDS]
    assert entities(read_file(lines(passages))) == SPANS
    assert (
        entities(read_file(as_csv([each | {"entities": json.dumps(each["entities"])} for each in passages]))) == SPANS
    )


@pytest.mark.parametrize("turned", [False, True])
def test_mentions_as_a_dict_of_strings(turned):
    def side(*rows):
        return [dict(pair[:: -1 if turned else 1] for pair in row) for row in rows]

    gold, found = side([("Tovin", "PER"), ("Marsk", "LOC")], []), side([("Tovin", "PER")], [("Orlen", "LOC")])
    references = lines({"text": text, "gold": row} for text, row in zip(TEXTS, gold))
    assert strict(references, lines({"entities": row} for row in found)) == (1, 2, 2)
    with pytest.raises(InputError, match="do not show whether"):
        read_file(lines({"entities": row} for row in found))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("CLUENER", [{"text": "林小舟去了", "label": {"name": {"林小舟": [[0, 2]]}}}]),
        ("W2NER", [{"sentence": ["in", "Oslo"], "ner": [{"index": [1], "type": "LOC"}]}]),
        ("MRC", [{"context": "in Oslo", "entity_label": "LOC", "start_position": [1], "end_position": [1]}] * 2),
        ("Snips", {"Weather": [{"data": [{"text": "in "}, {"text": "Oslo", "entity": "city"}]}]}),
        ("none of the keys", [{"text": "in Oslo", "year": 1999}]),
    ],
)
def test_layouts_that_are_not_read_show_one_that_is(name, content):
    with pytest.raises(InputError, match=name) as refusal:
        read_file(dumped(content))
    assert not refusal.value.settings
    example = str(refusal.value).partition("a record such as ")[2].partition(" on each line")[0]
    assert entities(read_file(example.encode())) == [[(3, 7, "LOC")]]


def test_a_sentence_of_flair():
    span = {"text": "Tovin", "start_pos": 0, "end_pos": 5, "labels": [{"value": "PER", "confidence": 0.5}]}
    tokens = [{"text": word, "labels": []} for word in TEXTS[0].split()]
    record = {"text": TEXTS[0], "labels": span["labels"], "entities": [span], "relations": [], "tokens": tokens}
    assert strict(lines(RECORDS[:1]), dumped(record)) == (1, 2, 1)


@pytest.mark.parametrize(
    ("content", "line"), [("[['O'],\n ['O'],\n ['B-X, 'O'],\n ['O']]", 3), ("['O']\n['O']\n['O]\n['O']", 3)]
)
def test_a_fault_in_a_python_list_is_found(content, line):
    with pytest.raises(InputError, match=f"line {line}, .*Python"):
        read_file(content.encode())


def test_records_that_failed_predict_nothing_whatever_they_lack():
    result = score(**read_files(lines(RECORDS), lines([None, RECORDS[1], {"id": "u3", "error": "timeout"}])).sides)
    assert (result["strict"]["correct"], result["strict"]["possible"], result["unanswered"]) == (1, 3, 2)
    tagged = [{"tokens": ["in", "Oslo"], "tags": ["O", "B-LOC"]}, {"tokens": ["Ann"], "tags": ["B-PER"]}]
    for failed in (None, {"tokens": tagged[0]["tokens"]}):
        assert strict(lines(tagged), lines([failed, tagged[1]])) == (1, 2, 1)
    assert strict(lines(tagged), dumped([None, ["B-PER"]])) == (1, 2, 1)


def test_a_reference_with_no_value_has_no_spans_however_it_was_read():
    corpus = read_file(lines([*RECORDS[:2], RECORDS[2] | {"entities": None}]))
    result = score(references=corpus, predictions=SPANS)
    assert (result["overall_f1"], result.get("unanswered", 0)) == (1, 0)


def test_a_table_with_no_entities_at_all():
    with pytest.raises(InputError, match="add a row with only an id"):
        read_file(b"id,start,end,label\n")
    assert strict(lines(RECORDS), b"id,start,end,label\nu1,,,\n") == (0, 3, 0)


def test_ids_that_a_table_of_entities_lacks_are_empty_items():
    assert strict(lines(RECORDS), as_csv(ROWS[1:2])) == (1, 3, 1)
    assert strict(as_csv(ROWS[1:2]), lines(RECORDS)) == (1, 1, 3)


def test_shards(write):
    for name in ("test-00001-of-00002", "train-00000-of-00001"):
        folder = write(f"data/{name}.parquet", as_parquet(RECORDS[1:])).parent
    with pytest.raises(InputError, match="not one whole split"):
        read_file(folder, records="test")
    write("data/test-00000-of-00002.parquet", as_parquet(RECORDS[:1]))
    for corpus in (follow(read_file, source=folder), read_file(folder.parent, records="test")):
        assert entities(corpus) == SPANS
        assert corpus.place("", 2).endswith("test-00001-of-00002.parquet, row 2")
    for number in (10, 9):
        folder = write(f"dask/part.{number}.parquet", as_parquet([RECORDS[number - 9]])).parent
    assert entities(read_file(folder)) == SPANS[:2]
    write("dask/run2.parquet", as_parquet(RECORDS))
    with pytest.raises(InputError, match="splits"):
        read_file(folder)


def test_null_is_a_missing_key_in_a_file_of_any_size():
    span = {"start": 1, "end": 2, "label": "LOC", "start_char": None, "end_char": None}
    record = {"tokens": ["in", "Oslo"], "spans": [span]}
    for size in (3, 30_000):
        assert (len(data := lines([record] * size)) > json_files.ARROW_FROM_BYTES) == (size > 3)
        assert score(references=read_file(data), predictions=[["O", "B-LOC"]] * size)["overall_f1"] == 1


NAMES = {
    "start": ["start_char", "start_offset", "begin", "startPos", "from", "offset", "s"],
    "end": ["end_char", "end_offset", "stop", "endPos", "to", "e"],
    "label": ["type", "entity_type", "category", "entity", "kind", "ner_label", "name", "value"],
    "text": ["word", "mention", "surface", "entity_value", "span"],
    "entities": ["spans", "ents", "found", "ners", "output", "predictions"],
    "id": ["uid", "doc_id", "example_id"],
}
EXTRAS = {"score": 0.5, "rank": 3, "note": "sure", "start_char": None, "meta": {"n": 1}, "box": [1, 2], "ok": True}


def disguised(rng):
    """The records with keys renamed, added and reordered, in another order and any container."""
    names = {key: rng.choice(others) for key, others in NAMES.items() if rng.random() < 0.3}
    added = [dict(rng.sample(list(EXTRAS.items()), rng.choice([0, 0, 1, 2]))) for _ in "ab"]

    def changed(fields, extras, kept=()):
        renamed = extras | {key if key in kept else names.get(key, key): value for key, value in fields.items()}
        return dict(rng.sample(list(renamed.items()), len(renamed)))

    has_text, records = rng.random() < 0.7, []
    for record in rng.sample(RECORDS, len(RECORDS)):
        # One span lies on another occurrence of its words, so comparing words would give another score.
        spans = [span | {"start": 21, "end": 26} if span["start"] == 11 else span for span in record["entities"]]
        spans = [span | ({"text": record["text"][span["start"] : span["end"]]} if has_text else {}) for span in spans]
        records.append(changed(record | {"entities": [changed(span, added[0]) for span in spans]}, added[1], ["text"]))
    by_id = {record[names.get("id", "id")]: record for record in records}
    return rng.choice([lines, lines, dumped, lambda own: dumped({"v": 1, "all": own}), lambda _: dumped(by_id)])(
        records
    )


def test_every_disguise_gives_the_right_entities_or_a_refusal_from_both_parsers(monkeypatch):
    def outcome(data, threshold):
        monkeypatch.setattr(json_files, "ARROW_FROM_BYTES", threshold)
        try:
            return strict(lines(RECORDS), data)
        except InputError as error:
            return error.place, error.settings

    rng, scored = random.Random(0), 0
    for _ in range(400):
        found = outcome(data := disguised(rng), 10**9)
        assert found == (2, 3, 3) or len(found) == 2, data
        assert outcome(data, 1) == found, data
        scored += found == (2, 3, 3)
    assert 100 < scored < 350


@pytest.mark.parametrize("key", ["predicted_label", "type", "model"])
def test_rows_take_their_types_from_the_key_that_is_named(key):
    references = b"id,start,end,label\na,0,3,PER\nb,0,3,LOC\n"
    predictions = f"id,start,end,label,{key}\na,0,3,PER,LOC\nb,0,3,LOC,LOC\n".encode()
    assert score(**read_files(references, predictions, tag_column=(None, key)).sides)["overall_f1"] == 0.5
    if key == "predicted_label":
        assert score(**follow(read_files, references=references, predictions=predictions).sides)["overall_f1"] == 0.5


def test_an_id_that_no_two_rows_share_may_be_the_entitys():
    rows = b"id,filename,start,end,label\n1,a,0,3,PER\n2,a,5,8,LOC\n3,b,0,4,ORG\n"
    assert list(follow(read_file, 1, source=rows).ids) == ["a", "b"]


def test_rows_with_their_offsets_in_a_list():
    rows = lines([{"id": "a", "span": [0, 3], "kind": "PER"}, {"id": "a", "span": [5, 8], "kind": "LOC"}])
    keys = {"start": "span.0", "end": "span.1", "type": "kind"}
    references = lines([{"id": "a", "spans": [[0, 3, "PER"], [5, 8, "LOC"]]}])
    assert score(**read_files(references, rows, span_keys=keys).sides)["overall_f1"] == 1
