"""Raw answers, in Python and in files, and mentions in records."""

import json
import random
import time
import warnings

import pytest
from support import ROOT, counts, follow

from ner_schemes import (
    Corpus,
    Estimator,
    InputError,
    convert,
    count,
    extractions,
    read_answers,
    read_file,
    read_files,
    score,
    spans_from_mentions,
)
from ner_schemes.cli.main import main
from ner_schemes.formats.records import json_files

TEXT = "Ada Lind met Oslo staff"
SPANS = [[0, 8, "PER"], [13, 17, "LOC"]]
PAIRS = [["Ada Lind", "PER"], ["Oslo", "LOC"]]
OBJECTS = [{"text": words, "type": name} for words, name in PAIRS]
BY_TYPE = {"PER": ["Ada Lind"], "LOC": ["Oslo"]}
MARKED = "<PER>Ada Lind</PER> met <LOC>Oslo</LOC> staff"
VALUES = [PAIRS, OBJECTS, BY_TYPE, {"entities": OBJECTS}, {"text": TEXT, "entities": BY_TYPE}, {"found": OBJECTS}]
OF_ENVELOPES = ["role", "content", "type", "name", "input", "function", "choices", "message", "error", "finish_reason"]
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
        '{"Ada Lind": "PER", "Oslo": "LOC"}',
        '{"entities": [{"Ada Lind": "PER"}, {"Oslo": "LOC"}]}',
        *(f"<{name}>{MARKED}</{name}>" for name in ("Output", "ANSWER", "sentence", "Text")),
        f'```xml\n<Response>\n<Sentence id="1">{MARKED}!</Sentence>\n</Response>\n```',
        f"<Answer>Here: {PAIRS}</Answer>",
        json.dumps(BY_TYPE | {"LABEL": []}),
        json.dumps({"entities": OBJECTS[:1], "LOC": ["Oslo"]}),
        json.dumps({"reasoning": "Two names.", "tokens": TEXT.split(), "entities": OBJECTS, "notes": []}),
    ],
)
def test_other_shapes(answer):
    assert pairs(answer) == PAIRS


@pytest.mark.parametrize(
    "answer",
    [
        "[]",
        "```\n{}\n```",
        '{"entities": []}',
        '{"PER": []}',
        " Ada Lind met  Oslo staff",
        "None:\n```json\n[ ]\n```\nBye.",
        "<Answer>[]</Answer>",
        "<think>hm</think> []</s>",
        f"<Output>{TEXT}</Output>",
    ],
)
def test_answers_that_predict_nothing(answer):
    assert pairs(answer) == []


@pytest.mark.parametrize(
    "answer",
    [
        *("", "No idea [1].", f"<think>{PAIRS}", '["Ada Lind", "Oslo"]', '{"error": "busy"}'),
        *(f"{PAIRS} or {PAIRS[:1]}", f"[] or {PAIRS}", f"{MARKED} {PAIRS[:1]}", 'PER: ["Ada"] LOC: []'),
        *('{"PER": ["a"], "PER": ["b"]}', "{'PER': ['a'], 'PER': ['b']}", '[["Ada", "PER"], 7]', json.dumps(SPANS)),
        *('[{"start": 0, "end": 8, "label": "PER"}]', '[["Ada", "B-PER"], ["met", "O"]]', "<A><B>Ada</A></B>"),
        *(f'{OBJECTS[0]}\n{{"text": Oslo}}', "<PER>Ada Lind</PER> met", "<PER>Ada Lind</PER> <LO"),
        *("PER: [Ada Lind]\nORG: []", "```\nPER: [Ada Lind]\nORG: []\n```", "ORG: {}", "[]\nAda Lind is a PER"),
        *('{"Bo": "PER"}', '{"Oslo": "staff"}', '{"PER": "Bo Berg"}', '{"Ada": "B-PER", "Lind": "I-PER"}'),
        json.dumps({"entities": OBJECTS[:1], "places": ["Oslo"]}),
        json.dumps({"content": json.dumps([["Bo", "PER"]])}),
        "[(__import__('os').getcwd(), 'PER')]",
    ],
)
def test_unreadable_answers(answer):
    assert pairs(answer) is None


@pytest.mark.parametrize("value", VALUES)
def test_no_part_of_a_truncated_value_is_read(value):
    written = json.dumps(value)
    assert len(read_answers([written[:end] for end in range(len(written))]).unparsed) == len(written)


def test_each_answer_is_read_as_if_it_were_alone():
    rng = random.Random(0)
    items = [*PAIRS, *OBJECTS, BY_TYPE, {"Oslo": "LOC"}, {"entities": OBJECTS}, OBJECTS[0] | {"score": 0.5}, 7]
    answers = [json.dumps(rng.choices(items, k=rng.randrange(4))) for _ in range(300)] + [MARKED, "?"]
    texts = rng.choices([TEXT, "Bergen"], k=len(answers))
    together = read_answers(answers, texts)
    alone = [read_answers([answer], [text]) for answer, text in zip(answers, texts)]
    assert list(together) == [corpus[0] for corpus in alone]
    assert list(together.unparsed) == [index for index, corpus in enumerate(alone) if corpus.unparsed]
    assert pairs(json.dumps([BY_TYPE, PAIRS[1], {"found": OBJECTS}, OBJECTS[0]])) == [
        *PAIRS,
        PAIRS[1],
        *PAIRS,
        PAIRS[0],
    ]


def test_a_text_that_is_json_may_be_copied_with_tags():
    assert pairs('{"name": "<PER>Ann</PER>"}', '{"name": "Ann"}') == [["Ann", "PER"]]


def test_not_in_text_goes_by_whole_words():
    rng = random.Random(0)
    pieces = ["a", "A", "b", "ab", "\u00e9", "\u0301", "\u6771", "\U0001d400", "\U00010400", *"  .,'-\u2019_\n"]
    for _ in range(20):
        texts = ["".join(rng.choices(pieces, k=8)) for _ in range(30)]
        entities = [[("a" + "".join(rng.choices(pieces, k=rng.randrange(3))), "X")] for _ in texts]
        absent = sum("found" in spans_from_mentions(text, each)[0] for text, each in zip(texts, entities))
        result = score(predictions=entities, references=[[]] * 30, texts=texts, join_by="position")
        assert 0 < result["not_in_text"] == absent


def test_marks_give_positions_only_when_asked():
    text = "Bank  of Oslo, <b> [Oslo"
    corpus = read_answers(["```xml\n<ORG> Bank of <LOC>Oslo</LOC></ORG> , <b> [Oslo\n```"], [text])
    assert corpus[0] == [{"text": "Bank of Oslo", "label": "ORG"}, {"text": "Oslo", "label": "LOC"}]
    sides = {"predictions": corpus, "references": [[(0, 13, "ORG"), (20, 24, "LOC")]]}
    assert [score(**sides, match=match)["strict"]["correct"] for match in (None, "position")] == [2, 1]


def test_a_reversed_pair_is_made_up():
    predictions = read_answers(['[["LOC", "Oslo"]]'])
    with pytest.warns(UserWarning, match="Oslo"):
        assert score(predictions=predictions, references=[SPANS], texts=[TEXT])["not_in_text"] == 1


@pytest.mark.parametrize("piece", ["[", "[]", "[1] ", '["', "['a", "<a>", "<a ", "<", '{"a":', "[ ", "<a>x</a>", ", "])
def test_hostile_answers_are_quick(piece):
    started = time.process_time()
    assert len(read_answers([piece * (990_000 // len(piece))], [TEXT])) == 1
    assert len(read_answers([piece * 9_000, "[" + piece * 9_000, piece * 9_000 + "]" * 9_000], [TEXT] * 3)) == 3
    assert time.process_time() - started < 5


def test_noise_never_raises():
    rng = random.Random(0)
    bits = [*"[]{}(),:'\" \n1", '"text"', '"label"', '"entities"', '"a"', "null", "<A>", "</A>", "```", '"score"', "\0"]
    answers = ["".join(rng.choices(bits, k=rng.randint(1, 9))) for _ in range(5000)]

    def value(depth):
        keys = rng.sample(
            ["text", "label", "entity", "entities", "score", "start", "PER", "", *OF_ENVELOPES], rng.randint(0, 3)
        )
        nested = [[value(depth - 1) for _ in keys], {key: value(depth - 1) for key in keys}] if depth else []
        return rng.choice(["a", "", "O", 1, None, True, "assistant", "text", "tool_use", "function", *nested * 5])

    answers += [json.dumps(value(3)) for _ in range(3000)]
    corpus = read_answers(answers, ["a"] * len(answers))
    assert 0 < len(corpus.unparsed) < len(corpus) == len(answers)
    for match in ("words", "position"):
        score(predictions=corpus, references=[[(0, 1, "A")]] * len(answers), match=match)


def test_batches_and_shards_agree_with_one_run(metric):
    answers = ["Oslo or <LOC>Oslo</LOC>", '{"LOC": ["Oslo"]}', "[]", "?"]
    shared = {"references": [[(0, 4, "LOC")]], "texts": ["Oslo or Oslo"]}
    whole = score(predictions=read_answers(answers, shared["texts"] * 4), references=shared["references"] * 4)
    parts = [shared | {"predictions": metric.read_answers([answer], shared["texts"])} for answer in answers]
    for part in parts:
        metric.add_batch(**part)
    assert (whole["strict"]["correct"], whole["unparsed"]) == (2, 1)
    assert metric.compute() == whole
    assert sum(count(**part) for part in parts).scores() == whole


def test_raw_strings_are_sent_to_read_answers():
    with pytest.raises(InputError, match="read_answers"):
        score(predictions=[MARKED], references=[SPANS], texts=[TEXT])
    assert score(predictions=read_answers([MARKED]), references=[SPANS], texts=[TEXT])["overall_f1"] == 1
    for unusable in ("?", None):
        with pytest.raises(InputError, match="cannot be a reference"):
            score(predictions=[PAIRS], references=read_answers([unusable]))
        with pytest.raises(InputError, match="would be written as an empty one"):
            convert(read_answers([unusable]))
    with pytest.raises(InputError, match=r"is not an answer.*string that the model wrote"):
        read_answers([object()])


def test_answers_take_the_references_texts_by_id(saved):
    references = [{"id": 1, "tokens": TEXT.split(), "spans": [[0, 2, "PER"]]}, {"id": 2, "tokens": ["Hi"], "spans": []}]
    predictions = [{"id": 2, "prediction": "Hi"}, {"id": 1, "prediction": "<PER>Ada Lind</PER> met Oslo staff"}]
    result = score(**read_files(saved("r", references), saved("p", predictions), unit="token").sides, unit="token")
    assert (result["overall_f1"], result["unparsed"], "match:words" in result["signature"]) == (1, 0, True)


def test_the_refusal_of_a_copy_leads_to_the_answers(saved):
    gold = {"text": TEXT, "spans": SPANS}
    files = saved("r", [gold] * 2), saved("p", [gold | {"reply": MARKED}, gold | {"reply": None}])
    result = follow(lambda **options: score(**read_files(*files, **options).sides))
    assert (result["strict"]["correct"], result["unparsed"], result["unanswered"]) == (2, 0, 1)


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
        lambda row: rng.choice(FRAMES if mentions(row) else FRAMES[:2]).format(
            rng.choice([json.dumps, repr])(rng.choice([mentions, by_type])(row))
        ),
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


@pytest.mark.parametrize("answered", [MARKED, {"role": "assistant", "content": MARKED}, PAIRS])
def test_filtering_leaves_failures_to_be_counted(saved, tmp_path, answered):
    model, kept = str(tmp_path / "model.json"), str(tmp_path / "kept.jsonl")
    Estimator(0, {"type": {"kind": "category", "weights": {"LOC": 1, "PER": -1}}}, threshold=0.5).save(model)
    file = saved("both", [{"text": TEXT, "gold": SPANS, "pred": each} for each in (answered, None)])
    assert main(["filter", model, file, "-o", kept]) == 0
    result = score(**read_files(kept).sides)
    assert (counts(result["strict"]), result["unanswered"]) == ((1, 0, 0, 3, 0), 1)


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


def test_a_mark_named_like_a_wrapper_is_a_type_elsewhere():
    assert pairs("<Sentence>Ada Lind</Sentence> met <Text>Oslo</Text> staff") == [
        ["Ada Lind", "Sentence"],
        ["Oslo", "Text"],
    ]
    assert pairs('<entity type="Text">Oslo</entity>', "Oslo") == [["Oslo", "Text"]]


def test_the_text_shows_which_side_of_a_dict_is_the_words():
    assert pairs('{"Ada": "person", "Oslo": "city"}', "Ada is a person in Oslo") == [
        ["Ada", "person"],
        ["Oslo", "city"],
    ]
    assert pairs('{"Ada": "PER", "Rome": "LOC"}') == [["Ada", "PER"], ["Rome", "LOC"]]
    assert pairs('{"Ada": "person"}', "Ada is a person") is None
    assert pairs('{"PER": "Ada Lind", "LOC": ""}') == [["Ada Lind", "PER"]]
    assert pairs('{"name": "Ada", "kind_of": "PER"}') is None
    assert pairs('{"name": "Ada", "type": "PER"}', "Her name, Ada, is of that type") == [["Ada", "PER"]]


@pytest.mark.parametrize("answer", ['{"Oslo": "LOC"}', TEXT, "<PER>Ada Lind</PER> met", MARKED, "?", None])
def test_texts_may_come_only_with_the_references(answer):
    early = score(predictions=read_answers([answer], [TEXT]), references=[SPANS], texts=[TEXT])
    assert score(predictions=read_answers([answer]), references=[SPANS], texts=[TEXT]) == early
    assert score(predictions=read_answers([answer]), references=Corpus([SPANS], [TEXT])) == early


def test_an_absent_answer_borrows_no_other(saved):
    references = saved("r", [{"id": key, "text": TEXT, "spans": SPANS} for key in "abc"])
    files = read_files(references, saved("p", [{"id": key, "pred": MARKED} for key in "cb"]), missing="empty")
    for match in (None, "position"):
        result = score(**files.sides, match=match)
        assert (counts(result["strict"]), result["unanswered"]) == ((4, 0, 0, 2, 0), 1)


def test_coverage_needs_positions_and_says_how_to_get_them():
    answers = read_answers(["<P>Ann</P>", "[]"], ["Ann", "no"])
    result = follow(score, predictions=answers, references=[[(0, 3, "P")], []], coverage=True)
    assert result["coverage"]["covered"] == 1


BAY = "Tovin left Marsk for Marsk Bay."
FIRST, SECOND = (11, 16, "LOC"), (21, 26, "LOC")


@pytest.mark.parametrize("match", [None, "position"])
def test_no_answer_decides_how_another_is_scored(match):
    answers = ["Tovin left Marsk for <LOC>Marsk</LOC> Bay.", "Tovin left Marsk for <LOC>Marsk</LOC> Bay!", "[]", "?"]
    answers += ['{"LOC": ["Marsk"]}', BAY]

    def counted(chosen):
        predictions = read_answers(chosen, [BAY] * len(chosen))
        return count(predictions=predictions, references=[[FIRST]] * len(chosen), match=match)

    alone = [counted([answer]) for answer in answers]
    assert sum(alone).scores() == counted(answers).scores()
    assert [each.scores()["strict"]["correct"] for each in alone] == ([0, 0] if match else [1, 1]) + [0, 0, 1, 0]
    assert {each.signature.partition("match:")[2].partition("|")[0] for each in alone} == {match or "words"}


@pytest.mark.parametrize(
    ("answer", "placed", "lost"),
    [
        ("Sure!\ntovin left Marsk for <LOC>MARSK</LOC> Bay", [SECOND], 0),
        ("left <LOC>Marsk</LOC>!", [FIRST], 0),
        ("<LOC>Marsk</LOC> Bay", [SECOND], 0),
        ("Tovin quit Marsk, for <LOC>Mar</LOC>sk Bay!", [(21, 24, "LOC")], 0),
        ("Tovin left Marsk for <ORG><LOC>Marsk</LOC> Bay</ORG>!", [(21, 30, "ORG"), SECOND], 0),
        ("Tovin left <LOC>Marks</LOC> for <LOC>Marsk</LOC> Bay.", [SECOND], 1),
        ("Tovin left Marsk for <LOC>Marsk old Bay</LOC>.", [], 1),
        ("Tovin left <LOC>Marsk</LOC> for <LOC>Marsk</LOC> Bay. Why <LOC>Marsk</LOC>?", [FIRST, SECOND], 1),
        ("For <LOC>Marsk Bay</LOC> <PER>Tovin</PER> went.", [(21, 30, "LOC"), (0, 5, "PER")], 0),
        ('{"LOC": ["marsk", "Marsk", "Marsk", "Orlen", "!?"]}', [FIRST, SECOND], 3),
    ],
)
def test_by_position(answer, placed, lost):
    result = score(predictions=read_answers([answer]), references=[placed], texts=[BAY], match="position")
    assert (counts(result["strict"]), result["not_in_text"]) == ((len(placed), 0, 0, 0, lost), lost)


@pytest.mark.parametrize("seed", range(5))
def test_marks_keep_their_places_in_a_copy_with_slips(seed):
    rng = random.Random(seed)
    words = [rng.choice(["Straße", "ﬁn", "東京"]) if n % 3 == 1 else f"w{n}" for n in range(300)]
    tags = [rng.choice(["O", "B-X"]) if n % 3 == 1 else "O" for n in range(300)]
    copy = [f"<X>{word.upper()}</X>" if tag != "O" else word for word, tag in zip(words, tags)]
    for at in rng.sample(range(0, 300, 3), 30):
        copy[at] = rng.choice(["", "other", f"{copy[at]} ,"])
    result = score(predictions=read_answers([" ".join(copy)]), references=[tags], tokens=[words], match="position")
    assert result["overall_f1"] == 1


def test_mentions_are_placed_as_spans_from_mentions_places_them(metric):
    rng = random.Random(0)
    mentions = [[(word, "LOC") for word in rng.choices(["Marsk", "Marsk Bay", "Orlen"], k=n % 4)] for n in range(40)]
    sides = {"references": [[SECOND]] * 40, "texts": [BAY] * 40}
    for options in ({}, {"mode": "token", "unit": "character"}, {"coverage": True}):
        expected = score(predictions=[spans_from_mentions(BAY, each) for each in mentions], **sides, **options)
        for each in mentions:
            metric.add(prediction=each, reference=[SECOND], texts=BAY)
        result = metric.compute(match="position", **options)
        assert result.pop("not_in_text") > 0
        assert result | {"signature": ""} == expected | {"signature": ""}


def test_what_positions_cannot_be_given_to():
    sides = {"predictions": [[("Marsk", "LOC")]], "match": "position"}
    assert score(**sides, references=[[("marsk", "LOC")]], texts=[BAY])["overall_f1"] == 1
    with pytest.raises(InputError, match="Give texts"):
        score(**sides, references=[[FIRST]])
    with pytest.raises(InputError, match="not found"):
        score(**sides, references=[[("Orlen", "LOC")]], texts=[BAY])
    with pytest.raises(InputError, match="repeats"):
        score(**sides, references=[[FIRST]], texts=[BAY], repeats="once")
    mixed = {"predictions": [[("Tovin", "PER"), SECOND]], "references": [[SECOND]], "texts": [BAY], "match": "position"}
    assert counts(follow(score, **mixed)["strict"]) == (1, 0, 0, 0, 1)


@pytest.mark.parametrize(
    "piece",
    ["<X>a</X> ", "a b <X>a</X> c ", '{"a": "X"}', '{"role": "user", "content": ', "['\\d'] ", "['a', 1if 2else 3]"],
)
def test_no_answer_takes_long_or_warns(piece):
    started, text = time.process_time(), "a b " * 1000
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        predictions = read_answers([piece * 9_000], [text])
    score(predictions=predictions, references=[[(0, 1, "X")]], match="position")
    assert (time.process_time() - started < 5, caught) == (True, [])
