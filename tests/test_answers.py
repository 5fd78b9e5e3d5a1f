"""Raw answers, in Python and in files, and mentions in records."""

import json
import random
import time

import pytest
from support import ROOT, follow

from ner_schemes import InputError, count, extractions, read_answers, read_file, read_files, score
from ner_schemes.cli.main import main
from ner_schemes.formats.records import json_files

TEXT = "Ada Lind met Oslo staff"
SPANS = [[0, 8, "PER"], [13, 17, "LOC"]]
PAIRS = [["Ada Lind", "PER"], ["Oslo", "LOC"]]
OBJECTS = [{"text": words, "type": name} for words, name in PAIRS]
BY_TYPE = {"PER": ["Ada Lind"], "LOC": ["Oslo"]}
MARKED = "<PER>Ada Lind</PER> met <LOC>Oslo</LOC> staff"
VALUES = [PAIRS, OBJECTS, BY_TYPE, {"entities": OBJECTS}, {"text": TEXT, "entities": BY_TYPE}, {"found": OBJECTS}]
FRAMES = ["{}", "```json\n{}\n```", "See [1], it's [Ann's]: {} Done.", "<think>[{{</think>{}", "<answer>{}</answer>"]


@pytest.fixture(params=["json", "arrow"])
def saved(request, monkeypatch, tmp_path):
    monkeypatch.setattr(json_files, "ARROW_FROM_BYTES", 1 if request.param == "arrow" else 10**9)

    def save(name, records):
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records), "utf-8")
        return str(tmp_path / name)

    return save


def pairs(answer, text=TEXT):
    corpus = read_answers([answer], [text])
    return None if corpus.unparsed else [[each["text"], each["label"]] for each in corpus[0]]


@pytest.mark.parametrize("frame", FRAMES)
@pytest.mark.parametrize("value", VALUES)
def test_values_in_any_frame(value, frame):
    for written in (json.dumps(value), json.dumps(value, indent=2), repr(value)):
        assert pairs(frame.format(written)) == PAIRS


@pytest.mark.parametrize(
    "answer",
    [
        "\n".join(map(json.dumps, OBJECTS)),
        "[('Ada Lind', 'PER'), ('Oslo', 'LOC'),]",
        '[{"Entity": "Ada Lind", "Type": "PER", "start": 3, "end": 99}, ["Oslo", "LOC", 0, 1]]',
        '{"PER": [{"name": "Ada Lind", "location": "Rome"}], "LOC": ["Oslo"], "ORG": null}',
        '{"text": ["Ada Lind", "Oslo"], "label": ["PER", "LOC"]}',
        f'Of ["PER", "LOC"]: {PAIRS}, that is {BY_TYPE}',
        f"Here: {MARKED}",
        '<entity type="PER">Ada Lind</entity>, <LOC>Oslo</LOC></s>',
        BY_TYPE,
        json.dumps(BY_TYPE | {"LABEL": []}),
    ],
)
def test_other_shapes(answer):
    assert pairs(answer) == PAIRS


@pytest.mark.parametrize(
    "answer", ["[]", "```\n{}\n```", '{"entities": []}', '{"PER": []}', " Ada Lind met  Oslo staff"]
)
def test_answers_that_predict_nothing(answer):
    assert pairs(answer) == []


@pytest.mark.parametrize(
    "answer",
    [
        *(None, float("nan"), "", "No idea [1].", f"<think>{PAIRS}", '["Ada Lind", "Oslo"]', '{"error": "busy"}'),
        *(f"{PAIRS} or {PAIRS[:1]}", f"[] or {PAIRS}", f"{MARKED} {PAIRS[:1]}", 'PER: ["Ada"] LOC: []'),
        *('{"PER": ["a"], "PER": ["b"]}', "{'PER': ['a'], 'PER': ['b']}", '[["Ada", "PER"], 7]', json.dumps(SPANS)),
        *('[{"start": 0, "end": 8, "label": "PER"}]', '[["Ada", "B-PER"], ["met", "O"]]', "<A><B>Ada</A></B>"),
        *(f'{OBJECTS[0]}\n{{"text": Oslo}}', "<PER>Ada Lind</PER> met", "<PER>Ada Lind</PER> <LO"),
        "[(__import__('os').getcwd(), 'PER')]",
    ],
)
def test_unreadable_answers(answer):
    assert pairs(answer) is None


@pytest.mark.parametrize("value", VALUES)
def test_no_part_of_a_truncated_value_is_read(value):
    written = json.dumps(value)
    assert len(read_answers([written[:end] for end in range(len(written))]).unparsed) == len(written)


def test_marks_give_positions_in_the_source():
    text = "Bank  of Oslo, <b> [Oslo"
    corpus = read_answers(["```xml\n<ORG> Bank of <LOC>Oslo</LOC></ORG> , <b> [Oslo\n```"], [text])
    assert [(each["start"], each["end"], each["label"]) for each in corpus[0]] == [(0, 13, "ORG"), (9, 13, "LOC")]
    assert score(predictions=corpus, references=[[(0, 13, "ORG"), (20, 24, "LOC")]])["strict"]["correct"] == 1


def test_a_reversed_pair_is_made_up():
    predictions = read_answers(['[["LOC", "Oslo"]]'])
    with pytest.warns(UserWarning, match="Oslo"):
        assert score(predictions=predictions, references=[SPANS], texts=[TEXT])["not_in_text"] == 1


@pytest.mark.parametrize("piece", ["[", "[]", "[1] ", '["', "['a", "<a>", "<a ", "<", '{"a":', "[ ", "<a>x</a>", ", "])
def test_hostile_answers_are_quick(piece):
    started = time.process_time()
    assert len(read_answers([piece * 30_000, "[" + piece * 30_000, piece * 30_000 + "]" * 30_000], [TEXT] * 3)) == 3
    assert time.process_time() - started < 5


def test_noise_never_raises():
    rng = random.Random(0)
    bits = [*"[]{}(),:'\" \n1", '"text"', '"label"', '"entities"', '"a"', "null", "<A>", "</A>", "```", '"score"', "\0"]
    answers = ["".join(rng.choices(bits, k=rng.randint(1, 9))) for _ in range(5000)]

    def value(depth):
        keys = rng.sample(["text", "label", "entity", "entities", "score", "start", "PER", ""], rng.randint(0, 3))
        nested = [[value(depth - 1) for _ in keys], {key: value(depth - 1) for key in keys}] if depth else []
        return rng.choice(["a", "", "O", 1, None, True, *nested * 3])

    answers += [json.dumps(value(3)) for _ in range(300)]
    corpus = read_answers(answers, ["a"] * len(answers))
    assert 0 < len(corpus.unparsed) < len(corpus) == len(answers)


def test_batches_and_shards_agree_with_one_run(metric):
    answers = ["Oslo or <LOC>Oslo</LOC>", '{"LOC": ["Oslo"]}', "[]", "?"]
    shared = {"references": [[(0, 4, "LOC")]], "texts": ["Oslo or Oslo"]}
    whole = score(predictions=read_answers(answers, shared["texts"] * 4), references=shared["references"] * 4)
    parts = [shared | {"predictions": metric.read_answers([answer], shared["texts"])} for answer in answers]
    for part in parts:
        metric.add_batch(**part)
    assert (whole["strict"]["correct"], whole["unparsed"]) == (2, 1)
    assert metric.compute() == whole
    assert follow(lambda **options: sum(count(**part, **options) for part in parts).scores()) == whole


def test_raw_strings_are_sent_to_read_answers():
    with pytest.raises(InputError, match="read_answers"):
        score(predictions=[MARKED], references=[SPANS], texts=[TEXT])
    assert score(predictions=read_answers([MARKED]), references=[SPANS], texts=[TEXT])["overall_f1"] == 1
    with pytest.raises(InputError, match="cannot be a reference"):
        score(predictions=[PAIRS], references=read_answers(["?"]))
    with pytest.raises(InputError, match="string that the model wrote"):
        read_answers([object()])


def test_answers_take_the_references_texts_by_id(saved):
    references = [{"id": 1, "tokens": TEXT.split(), "spans": [[0, 2, "PER"]]}, {"id": 2, "tokens": ["Hi"], "spans": []}]
    predictions = [{"id": 2, "prediction": "Hi"}, {"id": 1, "prediction": "<PER>Ada Lind</PER> met Oslo staff"}]
    result = score(**read_files(saved("r", references), saved("p", predictions), unit="token").sides, unit="token")
    assert (result["overall_f1"], result["unparsed"], "match:words" in result["signature"]) == (1, 0, False)


def test_the_refusal_of_a_copy_leads_to_the_answers(saved):
    gold = {"text": TEXT, "spans": SPANS}
    files = saved("r", [gold] * 2), saved("p", [gold | {"reply": MARKED}, gold | {"reply": None}])
    result = follow(lambda **options: score(**read_files(*files, **options).sides))
    assert (result["strict"]["correct"], result["unparsed"]) == (2, 1)


def test_wrong_offsets_in_a_file_give_way_to_the_words(saved):
    answer = json.dumps([{"text": "Oslo", "label": "LOC", "start": 0, "end": 4}])
    file = saved("both", [{"text": TEXT, "gold": SPANS, "reply": answer}] * 2)
    assert score(**read_files(file, tag_column=("gold", "reply")).sides)["strict"]["correct"] == 2


@pytest.mark.parametrize("strings", [['["B-PER"]', '["B-PE'], ["B-PER O", "O O"]])
def test_tags_in_strings_are_not_taken_for_answers(saved, strings):
    with pytest.raises(InputError, match="must be a list"):
        read_file(saved("p", [{"out": each} for each in strings]), "out")


def test_keys_with_other_mentions_are_rivals(saved):
    with pytest.raises(InputError, match="may each hold"):
        read_file(saved("p", [{"entities": [["Ada", "PER"]], "mentions": [["Bo", "PER"]]}] * 2))


@pytest.mark.parametrize("seed", range(8))
def test_round_trip(saved, seed):
    rng = random.Random(seed)
    words = ["Ada", "O'Neil", "Åre", '"q"', "[1]", "a\\b", "{", "x<y", "東京"]
    rows = [[(rng.choice(words), rng.choice(["PER", "LOC", None])) for _ in range(rng.randint(1, 5))] for _ in range(9)]

    def mentions(row):
        return [[word, name] for word, name in row if name]

    def fragments(row):
        starts = [sum(len(word) + 1 for word, _ in row[:at]) for at in range(len(row))]
        return [{"fragments": [[at, at + len(word)]], "label": name} for at, (word, name) in zip(starts, row) if name]

    def by_type(row):
        return {name: [word for word, own in row if own == name] for _, name in row if name}

    forms = [
        mentions,
        fragments,
        by_type,
        lambda row: [{"text": word, "type": name} for word, name in mentions(row)],
        lambda row: [[word, f"B-{name}" if name else "O"] for word, name in row],
    ]
    answers = [
        lambda row: rng.choice(FRAMES).format(rng.choice([json.dumps, repr])(rng.choice([mentions, by_type])(row))),
        lambda row: " ".join(f"<{name}>{word}</{name}>" if name else word for word, name in row),
    ]
    total = sum(len(mentions(row)) for row in rows)
    for expected in forms:
        references = saved(
            "r", [{"text": " ".join(word for word, _ in row), "entities": expected(row)} for row in rows]
        )
        for predicted in forms + answers:
            result = score(**read_files(references, saved("p", [{"pred": predicted(row)} for row in rows])).sides)
            assert [result["strict"][key] for key in ("correct", "possible", "actual")] == [total] * 3
            assert not result.get("unparsed")


def test_the_notice_leads_to_the_unread_answers(capsys):
    arguments = [str(ROOT / "examples" / "answers.jsonl"), "--tag-column", "references,answer"]
    assert main(["score", *arguments]) == 0
    assert "errors --unparsed" in capsys.readouterr().err
    assert main(["errors", *arguments, "--unparsed", "--format", "json"]) == 0
    listed = json.loads(capsys.readouterr().out)
    assert [(row["place"], row["id"], row["line"], row["answer"]) for row in listed] == [
        (f"{arguments[0]}, line 3", 3, 3, "<PER>Kafka never left Prague for long.")
    ]


def test_a_mentions_row_does_not_depend_on_the_others():
    alone, among = (extractions(predictions=[each], texts=[TEXT])[-1] for each in (PAIRS[1:], PAIRS))
    other = extractions(predictions=[[["Ada", "LOC"]]], texts=[TEXT])[0]
    assert alone["extraction_id"] == among["extraction_id"] != other["extraction_id"]
    assert alone["span_length"] == len("Oslo")


@pytest.mark.parametrize("write", [list, json.dumps])
def test_sample_calibrate_and_filter(saved, tmp_path, write, capsys):
    pytest.importorskip("sklearn")
    records = [{"text": TEXT, "gold": SPANS, "pred": write([PAIRS[0], ["met", "LOC"]])}] * 40
    file, model, kept = saved("both.jsonl", records), str(tmp_path / "model.json"), str(tmp_path / "kept.jsonl")
    assert main(["sample", file, "-n", "1", "-o", "-"]) == 0
    assert f"{TEXT},Ada Lind,PER" in capsys.readouterr().out
    assert main(["calibrate", file, "--save", model]) == 0
    assert main(["filter", model, file, "--threshold", "0.5", "-o", kept]) == 0
    strict = score(**read_files(kept).sides)["strict"]
    assert (strict["correct"], strict["actual"]) == (40, 40)


@pytest.mark.parametrize(
    ("answer", "read"),
    [
        ('{"artist": ["Ann"], "label": []}', None),
        ('{"name": "Ann", "location": "Rio"}', None),
        ("<entity><text>Ann</text><type>PER</type></entity>", None),
        ('{"name": ["Ann"], "type": ["van"], "brand": ["Audi"]}', ["name", "type", "brand"]),
        ('<ENAMEX TYPE="WORK OF ART">Ann</ENAMEX>', ["WORK OF ART"]),
        ("<thinking>hm</thinking><medical condition>flu</medical condition>", ["medical condition"]),
    ],
)
def test_an_answer_is_read_whole_or_not_at_all(answer, read):
    corpus = read_answers([answer])
    assert (None if corpus.unparsed else [each["label"] for each in corpus[0]]) == read


def test_an_empty_answer_leaves_the_positions_of_the_others():
    answers = read_answers(["<P>Ann</P>", "[]"], ["Ann", "no"])
    assert score(predictions=answers, references=[[(0, 3, "P")], []], coverage=True)["coverage"]["covered"] == 1
