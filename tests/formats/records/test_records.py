"""JSON records. Every test runs under both parsers."""

import json
import pickle
import random
import subprocess
import sys

import pytest

from ner_schemes import InputError, read_file, read_files, score
from ner_schemes.formats.interface import as_input_file
from ner_schemes.formats.read_file import read_references_and_predictions
from ner_schemes.formats.records import json_files, json_lines
from ner_schemes.formats.records.json_lines import parse_lines

TEXTS = ["Ada saw #Lima", "# 1 New York"]
WORDS = [text.split() for text in TEXTS]
TAGS = [["B-PER", "O", "B-LOC"], ["O", "O", "B-LOC", "I-LOC"]]
SPANS = [[[0, 3, "PER"], [8, 13, "LOC"]], [[4, 12, "LOC"]]]
NONE = [["O"] * 3, ["O"] * 4]


@pytest.fixture(autouse=True, params=["json", "arrow"])
def parser(request, monkeypatch):
    monkeypatch.setattr(json_files, "ARROW_FROM_BYTES", 1 if request.param == "arrow" else 10**9)


ONCE = pytest.mark.parametrize("parser", ["json"], indirect=True)  # for tests that choose their own parser


def keyed(*keys):
    return [[dict(zip(keys, span)) for span in row] for row in SPANS]


def records(**columns):
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


DICTS = keyed("start", "end", "label")
GOLD = {"id": ["0", "1"], "text": TEXTS, "spans": DICTS}


@pytest.fixture
def strict(write):
    def run(references, predictions=None, **options):
        paths = [write(name, content) for name, content in zip("ab", (references, predictions)) if content is not None]
        row = score(**read_files(*paths, **options).sides)["strict"]
        return row["correct"], row["possible"], row["actual"]

    return run


def followed(run, *files, choice=0):
    """The result of taking an error's advice."""
    with pytest.raises(InputError) as caught:
        run(*files)
    setting = caught.value.settings[choice]
    return run(*files, **{setting.name: setting.value})


SHAPES = {
    "doccano": records(id=[0, 1], text=TEXTS, label=SPANS)[::-1],
    "doccano relations": records(entities=keyed("start_offset", "end_offset", "label"), relations=[[], []]),
    "pipeline": json.dumps(keyed("start", "end", "entity_group"), indent=2),
    "bare lines": SPANS,
    "bare tags": TAGS,
    "dict of lists": [{"spans": dict(zip(("start", "end", "label"), zip(*row)))} for row in SPANS],
    "by column": json.dumps({"text": TEXTS, "spans": SPANS}),
    "tags by column": json.dumps({"tokens": WORDS, "ner_tags": TAGS}),
    "array": json.dumps(records(**GOLD)),
    "pretty objects": "\n".join(json.dumps(record, indent=1) for record in records(**GOLD)),
    "windows": "\ufeff" + "\r\n\r\n".join(map(json.dumps, records(**GOLD))),
    "old mac": "\r".join(map(json.dumps, records(**GOLD))),
    "python lines": "\n".join(map(repr, records(spans=[list(map(tuple, row)) for row in SPANS], ok=[True, None]))),
    "python list": repr(TAGS).replace("], ", "],\n "),
    "numpy scores": repr(DICTS).replace("}", ", 'score': np.float32(0.5)}"),
    "lists in strings": records(tokens=map(repr, WORDS), tags=map(repr, TAGS)),
    "letter case": records(ID=[1, 0], Tokens=WORDS[::-1], NER_Tags=TAGS[::-1]),
    "ids from pandas": records(id=[1.0, 0.0], spans=DICTS[::-1]),
    "doc_id": records(doc_id=[1, 0], spans=DICTS[::-1]),
    "an unlisted key": records(tokens=WORDS, mine=TAGS, pos_tags=NONE, topics=[["sport"], []]),
    "tags and spans": records(text=TEXTS, tokens=WORDS, ner_tags=TAGS, spans=DICTS),
    "listed keys with other things": records(spans=DICTS, label=["good", "bad"], tags=[["news"], []]),
    "two keys alike": records(spans=SPANS, entities=DICTS),
    "only the other side's key": records(gold=DICTS),
    "spaCy": records(text=TEXTS, ents=DICTS, tokens=[[{"id": 0, "start": 0, "end": 3}]] * 2),
}


@pytest.mark.parametrize("name", SHAPES)
def test_shapes(strict, name):
    assert strict(records(**GOLD), SHAPES[name]) == (3, 3, 3)


@pytest.mark.parametrize(
    "content",
    [
        TAGS[0],
        {"ner_tags": TAGS[0], "boxes": [[0, 1]] * 3},
        {"ner_tags": [1, 0], "boxes": [[0], [1]]},
        SPANS[0],
        DICTS[0],
    ],
)
def test_one_sentence(write, content):
    assert list(read_file(write("a", [content]))) == [content["ner_tags"] if isinstance(content, dict) else content]


@pytest.mark.parametrize("line", ["[ O", "[\t[\tO", "[CLS] O", "{ O", "[1] O", "[ 0\n] 0", "[] O", '[ O\n" O', "[,O"])
def test_column_files_that_start_with_a_bracket_are_not_claimed(line):
    assert not json_files.JSON.claims(as_input_file(f"{line}\na O\n".encode()))


@pytest.mark.parametrize(
    "added", [{"y_pred": NONE}, {"Predicted Spans": [[], []]}, {"pred": NONE, "pred_spans": [[], []]}]
)
def test_predictions_beside_their_references(strict, added):
    both = records(**GOLD, **added)
    assert strict(records(**GOLD), both) == strict(both, both) == strict(both) == (0, 3, 0)


def test_the_references_key_is_not_read_for_the_predictions(strict):
    both = records(tokens=WORDS, gold=TAGS, mine=NONE)
    assert strict(both, both) == strict(both) == (0, 3, 0)


def test_a_record_with_no_prediction_is_unanswered(write):
    def unanswered(predictions):
        options = {"tag_column": (None, "out")} if "'out'" in str(predictions) else {}
        return read_references_and_predictions(write("a", records(**GOLD)), write("b", predictions), options)[
            1
        ].is_unanswered.tolist()

    assert unanswered(records(**GOLD, predictions=[None, None])) == [True, True]
    for first in ({"spans": DICTS[0]}, {"tokens": WORDS[0], "tags": TAGS[0]}, {"id": 0, "text": TEXTS[0], "out": []}):
        assert unanswered([first, {"error": "timeout"}]) == unanswered([first, None]) == [False, True]
    assert unanswered(json.dumps([None, SPANS[1]])) == [True, False]


def test_other_things_in_place_of_predictions_are_refused(strict):
    with pytest.raises(InputError, match="b, line 2: 'predictions' is"):
        strict(records(**GOLD), records(**GOLD, predictions=[DICTS[0], "timeout"]))
    with pytest.raises(InputError, match="b, line 1: 'prediction' is 'Ada'"):
        strict(records(**GOLD), records(**GOLD, prediction=["Ada", "York"]))


@pytest.mark.parametrize(
    "added",
    [
        {"mine": NONE},
        {"model": [{"run": {"entities": []}}] * 2},
        {"output": [repr(NONE[0]), repr(NONE[1])]},
        {"entities": [[], []]},
    ],
)
def test_a_copy_is_refused_even_if_both_files_have_the_other_key(strict, added):
    both = records(**GOLD, **added)
    assert followed(strict, both, both) == (0, 3, 0)
    assert followed(strict, both, both, choice=1) == (3, 3, 3)


def test_shared_keys_that_hold_no_other_annotation_are_harmless(strict):
    both = records(**GOLD, Comments=[["sure"], []], meta=[{"source": "web"}] * 2, copy=SPANS, chunk_tags=NONE)
    assert strict(both, both) == (3, 3, 3)


def test_rival_keys_are_offered(strict):
    both = records(tokens=WORDS, tags=TAGS, labels=NONE)
    assert [followed(strict, records(**GOLD), both, choice=n) for n in (0, 1)] == [(3, 3, 3), (0, 3, 0)]
    assert followed(strict, both, records(tags=TAGS), choice=1) == (0, 0, 3)
    assert followed(strict, both) == (0, 3, 0)
    assert followed(strict, records(spans=[[], []], mine=DICTS), records(spans=DICTS)) == (3, 3, 3)
    assert followed(strict, records(**GOLD), records(**GOLD, tags=NONE)) == (0, 3, 0)


def test_keys_that_the_user_names(write):
    path = write("a", records(body=TEXTS, toks=WORDS, key=["x", "y"], book=[7, 7], out=TAGS, tags=NONE, text=["", ""]))
    corpus = read_file(path, "out", text_column="body", token_column="toks", id_column="key", document_column="book")
    assert (list(corpus), list(corpus.tokens), list(corpus.texts)) == (TAGS, WORDS, TEXTS)
    assert (corpus.ids, corpus.documents, corpus.field("tags")) == (("x", "y"), (7, 7), NONE)
    assert pickle.loads(pickle.dumps(corpus)) == corpus
    with pytest.raises(InputError, match="no key 'bdy'"):
        read_file(path, text_column="bdy")


def test_ids(strict):
    references = records(**GOLD, doc_id=[1, 0])
    assert strict(references, records(doc_id=[0, 1], spans=DICTS[::-1])) == (3, 3, 3)
    assert strict(records(**GOLD), records(doc_id=[5, 5], spans=DICTS)) == (3, 3, 3)
    with pytest.raises(InputError, match=r"the id '[01]'"):
        strict(references, records(id=[0, 0], spans=DICTS))


@pytest.mark.parametrize("key", ["id", "text", "tokens", "doc_id", "tags"])
def test_a_key_that_one_record_lacks(write, key):
    rows = records(id=[0, 1], text=TEXTS, tokens=WORDS, doc_id=[0, 0], tags=TAGS)
    del rows[1][key]
    with pytest.raises(InputError, match=f"a, line 3: '{key}' is missing"):
        read_file(write("a", "\n\n".join(map(json.dumps, rows))))


def test_prodigy(strict):
    span, token = {"start": 0, "end": 1, "label": "PER"}, {"text": "A", "start": 0, "end": 1, "id": 0}
    kept = {
        "text": "A",
        "tokens": [token],
        "spans": [span, span | {"label": "ORG", "answer": "reject"}],
        "answer": "accept",
    }
    references = [kept | {"answer": "ignore"}, kept, {"text": "", "tokens": [], "answer": "accept"}]
    with pytest.warns(UserWarning, match="left out 1 record "):
        assert strict(references, [[], ["B-PER"], []]) == (1, 1, 1)


def test_doccano_may_count_utf16_units(strict):
    references = [{"text": "😀😀 Ann in Oslo", "label": [[12, 16, "LOC"]]}]
    assert strict(references, [{"text": "😀😀 Ann in Oslo", "spans": [[10, 14, "LOC"]]}]) == (1, 1, 1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"tags": ["O"]}\n{"tags": [O]}', "line 2, column 11: this is not valid JSON"),
        (
            "{'tags': ['O']}\n{'tags': __import__('os').getcwd()}",
            "line 2, column 10: this is neither JSON nor a Python literal",
        ),
        ('{"tags": ["O"]}\n{"a": ' + "[" * 100_000 + "}", "line 2: the JSON is nested too deeply"),
        ('{"a":\n' * 100_000, "nested too deeply"),
        ('{"tags": ["O"]}\nnull', "line 2: None is not a record"),
        (b'{"tags": ["O"]}\n{"tags": ["B-\xe9"]}', "line 2: this is not UTF-8"),
        ([{"tags": ["O"]}, {"tags": ["O", None]}], "line 2, item 2: found None"),
        ([{"spans": []}, {"spans": [{"start": 2, "end": 1, "label": "X"}]}], "line 2, item 1: the span .* is reversed"),
        ([{"spans": [[0, 2, 1]]}] * 2, "line 1, item 1: the span .* has no type name"),
        (json.dumps([{"tags": ["O"]}, {"tags": 3}]), "record 2: 'tags' is 3"),
        ([{"text": "a"}] * 2, "none of the keys"),
        ("\n", "holds no records"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_faults_name_their_line(write, content, message):
    with pytest.raises(InputError, match=message):
        read_file(write("a.jsonl", content))


AWKWARD = {
    "id": [["2020-01-01", "2020-01-02 10:00:00"], [1, 2.5, 3], [2**70, 2**70 + 1, 5], ["a", "b", 1], [1, 2, None]],
    "text": [["2020-01-01"], ["a 😀 \u2028 b", ""], ["ab", None]],
    "tokens": [[["2020-01-01", "1999-12-31"]], [[1, 2.5]], [["a", "[{"], []], [[None, "a"], [None]], [[{"text": "a"}]]],
    "tags": [
        [["O", "B-X"], []],
        [[0, 1.0], [-100, 2]],
        [[0, 1]],
        [[None, None], ["O"]],
        [[None, "O"]],
        [[True]],
        [[], None],
    ],
    "spans": [
        [
            [{"start": 0, "end": 1, "label": "2020-01-01", "score": 1}],
            [{"start": 0.0, "end": 2, "label": "2021-01-01"}],
        ],
        [[{"start": 0, "end": 1, "label": "X", "answer": "reject"}], None, []],
        [[None], [{"start": 0, "end": 1, "label": "X"}]],
        [{"start": [0], "end": [1], "label": ["X"]}, {"start": [], "end": [], "label": []}, None],
    ],
    "model": [[{"entities": [{"start": 0, "end": 1, "type": "Y"}]}, {}, None], ["<X>a</X>", "b"], [[[]], []]],
}


@ONCE
def test_both_parsers_read_alike(monkeypatch):
    def outcome(data, threshold):
        monkeypatch.setattr(json_files, "ARROW_FROM_BYTES", threshold)
        try:
            corpus = read_file(data)
        except InputError as error:
            return error.place
        origin = corpus.origin
        return corpus, repr(corpus.ids), origin.conflicting_fields, origin.other_fields, list(corpus.records)

    rng, read_by_arrow = random.Random(0), 0
    for _ in range(500):
        monkeypatch.setattr(json_lines, "_PART_BYTES", rng.choice([64, 1 << 22]))
        choices = {key: rng.choice(AWKWARD[key]) for key in rng.sample(list(AWKWARD), rng.randint(1, 4))}
        rows = [{key: rng.choice(values) for key, values in choices.items()} for _ in range(rng.randint(2, 4))]
        data = "\n".join(json.dumps(row, ensure_ascii=rng.random() < 0.5) for row in rows).encode()
        expected = outcome(data, 10**9)
        assert outcome(data, 1) == expected, data
        read_by_arrow += isinstance(expected, tuple) and parse_lines(data) is not None
    assert read_by_arrow > 50


def test_the_last_of_a_repeated_key_counts(write):
    assert list(read_file(write("a", '{"tags": ["O"], "tags": ["B-X"]}\n' * 2))) == [["B-X"]] * 2


@ONCE
def test_a_file_of_many_blocks_is_read_without_pandas(write):
    tail = {
        "id": -1,
        "date": "2020-01-01",
        "tokens": ["z"],
        "tags": ["B-Z"],
        "spans": [{"start": 0, "end": 1, "label": "Z"}],
    }
    path = write("a", [*({"id": n, "tokens": [f"w{n}", "b"], "tags": ["O", "O"]} for n in range(50_000)), tail])
    code = (
        "import sys, ner_schemes; corpus = ner_schemes.read_file(sys.argv[1]); "
        "print(corpus[-1], corpus.tokens[-2], corpus.origin.duplicate_field, "
        "'pyarrow' in sys.modules, 'pandas' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True)
    assert done.stdout.strip() == "['B-Z'] ['w49999', 'b'] spans True False", done.stderr


def test_an_array_as_numpy_prints_it_is_not_one_tag(write):
    with pytest.raises(ValueError, match=r"line 1|no key|none of"):
        read_file(write("a.jsonl", "{'ner_tags': ['B-PER' 'O']}\n"))


def test_white_space_around_a_type_is_no_part_of_it():
    assert score(predictions=[[(0, 1, " LOC")]], references=[[(0, 1, "LOC")]])["overall_f1"] == 1


@pytest.mark.parametrize(
    "extra",
    [
        {"doc_id": ["report 1", "report 2"]},
        {"model": ["bert-base"] * 2, "is_checked": [True, False], "error": [None] * 2},
        {"meta": [{"source": "news"}] * 2, "keywords": [["travel"], ["cities"]], "embedding": [[0.5, 0.25]] * 2},
    ],
)
def test_perfect_predictions_may_have_unrelated_keys(strict, extra):
    own = {"tokens": WORDS, "tags": TAGS}
    assert strict(records(**own), records(**own, **extra)) == (3, 3, 3)


@pytest.mark.parametrize("output", [["I found none."] * 2, [None] * 2, [{"Ada": "ORG"}, {"York": "ORG"}]])
def test_what_a_model_may_have_written_is_offered_and_can_be_read(strict, output):
    sides = records(**GOLD), records(**GOLD, model=["bert"] * 2, output=output)
    with pytest.raises(InputError, match=r"may be in \['output'\]") as refusal:
        strict(*sides)
    assert [strict(*sides, **dict([each]))[0] for each in refusal.value.settings] == [0, 3]


@pytest.mark.parametrize("failed", [None, {}, {"error": "timeout"}, {"id": None, "error": {"code": 500}}])
@pytest.mark.parametrize("as_list", [False, True])
def test_every_prediction_may_have_failed(failed, as_list):
    references = json.dumps([{"tokens": words, "tags": tags} for words, tags in zip(WORDS, TAGS)]).encode()
    predictions = json.dumps([failed] * 2) if as_list else f"{json.dumps(failed)}\n" * 2
    result = score(**read_files(references, predictions.encode(), notify=lambda _: None).sides)
    assert (result["unanswered"], result["strict"]["missed"]) == (2, 3)
    with pytest.raises(InputError):
        read_files(predictions.encode(), references)


def test_a_models_input_is_no_file_of_failures(strict):
    with pytest.raises(InputError, match="holds tags or spans"):
        strict(records(**GOLD), records(text=TEXTS))


def test_records_is_refused_by_a_format_with_no_parts():
    sides = b"in O\nOslo B-LOC\n", b'{"a": [{"tags": ["O", "O"]}], "b": [{"tags": ["O", "B-LOC"]}]}'
    with pytest.raises(InputError, match="only one table") as refusal:
        read_files(*sides, records="b")
    assert score(**read_files(*sides, **dict(refusal.value.settings[-1:])).sides)["overall_f1"] == 1
