"""Which items belong together, and what a span's words prove about its offsets."""

import json
import pickle
import random
from decimal import Decimal

import numpy as np
import pytest
from support import follow

from ner_schemes import (
    Corpus,
    InputError,
    Notice,
    agreement,
    breakdown,
    count,
    read_answers,
    read_file,
    read_files,
    score,
)

TEXTS = ["Ada sang", "in Oslo", "Bo met Cy", "rain"]
SPANS = [[[0, 3, "PER"]], [[3, 7, "LOC"]], [[0, 2, "PER"], [7, 9, "PER"]], []]
REFERENCES = [{"id": f"s{n}", "text": text, "spans": spans} for n, (text, spans) in enumerate(zip(TEXTS, SPANS))]
ORDER = [2, 0, 3, 1]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def scored(references, predictions, **options):
    return score(**read_files(lines(references), lines(predictions), **options).sides)


def strict(result):
    return tuple(result["strict"][key] for key in ("correct", "possible", "actual"))


def predicted(order=ORDER, **keys):
    return [{"prediction": SPANS[n], **{key: name(n) for key, name in keys.items()}} for n in order]


def without_ids(**keys):
    return [{"text": TEXTS[n], "spans": SPANS[n], **{key: name(n) for key, name in keys.items()}} for n in range(4)]


@pytest.mark.parametrize(
    ("references", "predictions"),
    [
        (REFERENCES, predicted(request="s{}".format)),
        (REFERENCES, predicted(id="job-{}".format, request="s{}".format)),
        (REFERENCES, predicted(metadata=lambda n: {"id": f"s{n}"})),
        (REFERENCES, [{"request": f"s{n}", "spans": SPANS[n]} for n in ORDER]),
        (without_ids(pmid="s{}".format), predicted(id="s{}".format)),
        (without_ids(pmid="s{}".format), predicted(pmid="s{}".format)),
        (without_ids(id=int), predicted(id=float)),
        (without_ids(id=int), predicted(id="batch_req_{}".format, custom_id=str)),
        (without_ids(id=int), predicted(id=ORDER.index, custom_id=str)),
        (without_ids(id=int), predicted(id=int, row=ORDER.index)),
    ],
)
def test_ids_or_a_field_that_holds_them_join_the_files(cli, write, references, predictions):
    assert strict(scored(references, predictions)) == (4, 4, 4)
    out = cli("score", write("r.jsonl", references), write("p.jsonl", predictions))[0]
    assert "joined by the key" in out
    assert (
        strict(cli("score", write("r.jsonl", references), write("p.jsonl", predictions), "--format", "json")[0])[0] == 4
    )


def test_two_orders_are_a_choice():
    references = REFERENCES
    predictions = predicted(previous=lambda n: f"s{(n + 3) % 4}", source="s{}".format)
    files = follow(read_files, 1, references=lines(references), predictions=lines(predictions))
    assert strict(score(**files.sides)) == (4, 4, 4)


@pytest.mark.parametrize(
    ("references", "predictions", "message"),
    [
        (REFERENCES, predicted([0, 1, 2, 2], request="s{}".format), "line 3: the id 's2' occurs more than once"),
        (REFERENCES, predicted(request=lambda n: f"s{n + 1}"), "line 3: the id 's4' is not in"),
        (REFERENCES, predicted([0, 2], request="s{}".format), "line 2: the id 's1' is not in.*missing"),
        (without_ids(), predicted(n=lambda n: n + 1), "'n' looks like row numbers.*join_by"),
        (without_ids(id=int), predicted(n="request-{}".format), "'n' looks like row numbers.*join_by"),
        (without_ids(), [*predicted([2, 0, 1], n=int), None], "'n' looks like row numbers.*join_by"),
        (without_ids()[:2], [{"text": "Ada", "spans": []}, without_ids()[1]], "line 1: .*truncated"),
        (without_ids(), [without_ids()[n] for n in (0, 2, 1, 3)], "line 2: this is the text of .*line 3"),
    ],
)
def test_position_is_refused_where_the_data_speaks_against_it(references, predictions, message):
    with pytest.raises(InputError, match=message):
        scored(references, predictions)


def test_counts_and_flags_are_no_ids():
    assert strict(scored(without_ids(id=int), predicted(range(4), found=lambda n: len(SPANS[n])))) == (4, 4, 4)


@pytest.mark.parametrize("seed", range(20))
def test_absent_predictions_equal_empty_ones(seed):
    choose = random.Random(seed)
    tokens = [text.split() for text in TEXTS]
    tags = [[choose.choice(["O", "B-X", "I-X"]) for _ in row] for row in tokens]
    forms = [
        (tags, [["O"] * len(row) for row in tokens], {"tokens": tokens}),
        (tags, [["O"] * len(row) for row in tokens], {}),
        (SPANS, [[]] * 4, {"texts": TEXTS}),
        (SPANS, [[]] * 4, {"unit": "character"}),
    ]
    given, empty, words = choose.choice(forms)
    references = Corpus(choose.choice([SPANS, tags]), TEXTS, tokens, list("abcd"), unit="character")
    kept = choose.sample(range(4), choose.randint(1, 3))
    with pytest.warns(Notice, match=rf"{4 - len(kept)} items? ha(s|ve) no answer.*with the id"):
        result = score(
            predictions=Corpus(given, ids=list("abcd"), **words).take(kept), references=references, missing="empty"
        )
    filled = Corpus([given[n] if n in kept else empty[n] for n in range(4)], **words)
    assert result == score(predictions=filled, references=references) | {"unanswered": 4 - len(kept)}


def test_numbered_documents_belong_to_their_file():
    files = [read_file(f"-DOCSTART- O\n\nw{n} B-X\n\nv B-X\n\nu B-X\n".encode()) for n in range(10)]
    guesses = [[["B-X" if n % 2 else "O"]] * 3 for n in range(10)]

    def interval(parts):
        counts = (count(predictions=own, references=part, confidence_level=0.95) for own, part in parts)
        return sum(counts).scores()["strict"]["recall_ci"]

    named = [Corpus(list(file), documents=[n] * 3) for n, file in enumerate(files)]
    pieces = [
        (own[at], pickle.loads(pickle.dumps(file[at])))
        for own, file in zip(guesses, files)
        for at in (slice(1), slice(1, 3))
    ]
    assert interval(zip(guesses, files)) == interval(zip(guesses, named)) == interval(pieces)


@pytest.mark.parametrize("ends", [("inclusive", None), (None, "inclusive")])
def test_ends_that_are_one_short_bring_a_notice(ends):
    short = [[(start, end - 1, name) for start, end, name in spans] for spans in SPANS]
    sides = dict(zip(("references", "predictions"), (short, SPANS) if ends[0] else (SPANS, short)))
    with pytest.warns(Notice) as notices:
        score(**sides)
    assert notices[0].message.settings == (("ends", ends),)
    assert score(**sides, ends=ends)["overall_f1"] == 1


def test_spans_that_are_all_one_short_of_their_text_are_offered_inclusive_ends():
    predictions = [{"spans": [{"start": 3, "end": 6, "label": "LOC", "text": "Oslo"}]}]
    references = [{"text": "in Oslo", "spans": [[3, 7, "LOC"]]}]
    assert strict(follow(scored, references=references, predictions=predictions)) == (1, 1, 1)


@pytest.mark.filterwarnings("error")
def test_a_few_short_ends_bring_no_notice():
    assert strict(score(predictions=[[(0, 2, "PER")], [(3, 6, "LOC")], *SPANS[2:]], references=SPANS)) == (2, 4, 4)


@pytest.mark.parametrize("is_swapped", [False, True])
@pytest.mark.parametrize("span", [(3, 11), (1, 3)])
@pytest.mark.parametrize("other", [[["O", "B-LOC", "I-LOC"]], [[(1, 3, "LOC")]]])
def test_a_spans_words_settle_its_unit_on_either_side(span, other, is_swapped):
    sides = [
        Corpus(other, tokens=[["in", "New", "York"]]),
        [[{"start": span[0], "end": span[1], "label": "LOC", "text": "New York"}]],
    ]
    references, predictions = reversed(sides) if is_swapped else sides
    assert strict(score(predictions=predictions, references=references)) == (1, 1, 1)


@pytest.mark.parametrize(("opening", "counted"), [("a\r\nb\r\n", 4), ("\U0001f600\r\n", 3)])
def test_offsets_that_count_a_line_end_as_one_character(opening, counted):
    text = f"{opening}Ada\r\nLind sang"
    browser = Corpus([[{"start": counted, "end": counted + 8, "label": "PER", "text": "Ada\nLind"}]], [text])
    assert strict(score(predictions=[[(len(opening), len(opening) + 9, "PER")]], references=browser)) == (1, 1, 1)
    wrong = Corpus([[{"start": counted, "end": counted + 8, "label": "PER", "text": "Bo"}]], [text])
    with pytest.raises(InputError, match="says 'Bo'"):
        score(predictions=[[]], references=wrong)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("B-X I I I-X O", "B-X I-X I-X I-X O"),
        ("B-X I I-Y I O", "B-X I-X I-Y I-Y O"),
        ("S-X I I O I", "S-X B-ENTITY I-ENTITY O B-ENTITY"),
        ("B I B-X I B", "B-ENTITY I-ENTITY B-X I-X B-ENTITY"),
    ],
)
def test_a_bare_inside_continues_the_entity_before_it(written, meant):
    result = score(predictions=[["B-X"], ["I"], written.split()], references=[["B-X"], ["B"], meant.split()])
    assert result["overall_f1"] == 1


@pytest.mark.parametrize("predictions", [[[1, 2], [1]], [[0, 1, 0, 2], [0, 1]], [[0, 1, 0, 2, 0], [0, 1, 0]]])
def test_predictions_may_lack_the_padding(predictions):
    references = [[-100, 1, -100, 2, -100, -100], [-100, 1, -100, -100, -100, -100]]
    assert strict(score(predictions=predictions, references=references, id2label=["O", "B-X", "I-X"])) == (2, 2, 2)


@pytest.mark.parametrize(
    ("predictions", "references"),
    [([[1, 2, 0]], [[1, 2, -100, -100]]), ([[1, 2], [0, 1]], [[-100, 1, 2, -100], [-100, 1, -100, -100]])],
)
def test_other_lengths_are_refused(predictions, references):
    with pytest.raises(InputError, match="its length is"):
        score(predictions=predictions, references=references, id2label=["O", "B-X", "I-X"])


@pytest.mark.parametrize("key", ["id", "request"])
def test_null_records_stand_for_the_ids_that_are_lacking(key):
    with pytest.warns(Notice, match="line 1, with the id 's0'"):
        result = scored(REFERENCES, [None, *predicted([3, 1], **{key: "s{}".format}), None])
    assert (strict(result), result["unanswered"]) == ((1, 4, 1), 2)


@pytest.mark.parametrize("match", [None, "position"])
def test_an_absent_answer_takes_no_other_items(match):
    files = read_files(lines(REFERENCES), lines([{"id": "s2", "prediction": "<PER>Bo</PER> met Cy"}]), missing="empty")
    result = score(**files.sides, match=match)
    assert (strict(result), result["unanswered"], result["unparsed"]) == ((1, 4, 1), 3, 0)


def test_fields_of_other_names_in_another_order_are_offered_as_ids():
    references, predictions = without_ids(pmid=lambda n: 700 + 9 * n), predicted(job=lambda n: str(700 + 9 * n))
    files = follow(read_files, references=lines(references), predictions=lines(predictions))
    assert strict(score(**files.sides)) == (4, 4, 4)


def test_row_numbers_may_be_out_of_order_on_both_sides_alike():
    assert strict(scored(without_ids(row=ORDER.__getitem__), predicted(range(4), job=ORDER.__getitem__))) == (4, 4, 4)


@pytest.mark.parametrize("key", ["id", "job"])
def test_one_repeated_number_does_not_bring_back_position(key):
    references = [{key: 700 + 9 * n, "spans": []} for n in range(9)]
    predictions = [{"job": 700 + 9 * n, "prediction": []} for n in (2, 0, 1, 3, 4, 5, 6, 7, 7)]
    with pytest.raises(InputError, match="in another order"):
        scored(references, predictions)


@pytest.mark.parametrize("kind", [int, float, np.int64, np.float64, Decimal])
def test_texts_that_are_given_apart_prove_no_order(kind):
    references = Corpus(SPANS, ids=range(4))
    predictions = Corpus([SPANS[n] for n in ORDER], ids=list(map(kind, ORDER)))
    assert strict(score(predictions=predictions, references=references, texts=TEXTS)) == (4, 4, 4)
    with pytest.raises(InputError, match="different orders"):
        agreement({"a": references, "b": predictions}, texts=TEXTS)


def test_a_slice_of_entity_rows_does_not_take_the_rest_for_empty():
    rows = [{"id": f"s{n}", "start": a, "end": b, "label": name} for n in range(4) for a, b, name in SPANS[n]]
    with pytest.raises(InputError, match="the id 's2' is not in"):
        score(predictions=read_file(lines(rows[::-1]))[:2], references=read_file(lines(rows))[:2])


@pytest.mark.filterwarnings("ignore::ner_schemes.Notice")
class TestAbsentItems:
    @pytest.mark.parametrize("key", ["id", "pmid"])
    def test_sides_can_be_joined_again(self, key):
        predictions = lines(predicted([2, 0], **{key: "s{}".format}))
        files = read_files(lines(without_ids(pmid="s{}".format)), predictions, missing="empty")
        assert strict(score(predictions=files.predictions.take(ORDER), references=files.references)) == (3, 4, 3)

    def test_they_borrow_no_other_items_fields(self):
        predictions = read_file(lines(predicted([2, 0], id="s{}".format, genre=str)))
        with pytest.raises(InputError, match="genre"):
            breakdown(predictions=predictions, references=read_file(lines(REFERENCES)), by="genre", missing="empty")

    def test_beside_null_records(self):
        result = scored(REFERENCES, [*predicted([2, 0], id="s{}".format), None], missing="empty")
        assert (strict(result), result["unanswered"]) == ((3, 4, 3), 2)

    def test_all_may_be(self):
        result = score(predictions=Corpus([], ids=[]), references=Corpus(SPANS, ids=ORDER), missing="empty")
        assert (strict(result), result["unanswered"]) == ((0, 4, 0), 4)


@pytest.mark.parametrize("keys", [{}, {"sent_id": lambda n: n % 2}])
def test_documents_in_another_order_are_refused(keys):
    keys = keys | {"doc_id": lambda n: n // 2}
    assert strict(scored(without_ids(**keys), predicted(range(4), **keys))) == (4, 4, 4)
    with pytest.raises(InputError, match="documents are in another order"):
        scored(without_ids(**keys), predicted([2, 3, 0, 1], **keys))


def test_whole_numbers_as_pandas_writes_them_in_csv():
    table = "id,prediction\n" + "".join(f'{70 + 3 * n}.0,"{SPANS[n]}"\n' for n in ORDER)
    assert strict(score(**read_files(lines(without_ids(id=lambda n: 70 + 3 * n)), table.encode()).sides)) == (4, 4, 4)


def test_a_field_tells_items_with_the_same_words_apart():
    references = Corpus([[(0, 3, "PER")], []], texts=["May", "May"], ids=["a", "b"])
    predictions = Corpus([[], [(0, 3, "PER")]], texts=["May", "May"], meta={"request": ["b", "a"]})
    assert strict(score(predictions=predictions, references=references)) == (1, 1, 1)


def test_texts_given_beside_the_sides_are_in_the_references_order():
    references = Corpus([[(0, 3, "PER")], [(3, 7, "LOC")]], ids=["a", "b"])
    predictions = Corpus([[(3, 7, "LOC")], [(0, 3, "PER")]], ids=["b", "a"])
    assert strict(score(predictions=predictions, references=references, texts=["Ada", "in Oslo"])) == (2, 2, 2)


def test_absent_label_ids_take_the_id_of_outside():
    references, predictions = Corpus([[0, 1], [1, 0]], ids=["a", "b"]), Corpus([[1, 0]], ids=["b"])
    result = score(predictions=predictions, references=references, id2label=["B-PER", "O"], missing="empty")
    assert strict(result) == (1, 2, 1)


def test_absent_and_null_predictions_are_both_unanswered():
    predictions = [{"id": "s0", "prediction": SPANS[0]}, {"id": "s1", "prediction": None}]
    result = scored(REFERENCES, predictions, missing="empty")
    assert (strict(result), result["unanswered"]) == ((1, 4, 1), 3)


def test_the_words_choose_between_two_orders():
    predictions = [record | {"source": ORDER[n]} for n, record in enumerate(without_ids(id=int))]
    assert strict(scored(without_ids(id=int), predictions)) == (4, 4, 4)


def test_tags_with_texts_are_held_to_those_texts():
    tagged = [["B-PER", "O"], ["O", "B-LOC"]]
    references = Corpus(tagged, TEXTS[:2])
    with pytest.raises(InputError, match="another order"):
        score(predictions=Corpus(tagged, [TEXTS[1], TEXTS[0]]), references=references)
    with pytest.warns(Notice, match="1 text differs"):
        assert strict(score(predictions=Corpus(tagged, ["Ada sang", "in Rome"]), references=references)) == (2, 2, 2)


def test_ids_that_differ_in_leading_zeros_do_not_go_by_position():
    references = without_ids(id=lambda n: f"{7 * n:03}")
    assert strict(scored(references, predicted(range(4), request=lambda n: 7 * n))) == (4, 4, 4)
    with pytest.raises(InputError, match=r"which has '014'.*leading zeros"):
        follow(scored, references=references, predictions=predicted(request=lambda n: 7 * n))


@pytest.mark.parametrize("key", ["id", "sent_id"])
def test_ids_in_comments_join_the_sides(key):
    one, other = f"# {key} = a\nMay B-PER\n\n".encode(), f"# {key} = b\nMay O\n\n".encode()
    assert strict(score(**read_files(one + other, other + one).sides)) == (1, 1, 1)
    records = lines([{"id": "b", "tags": ["O"]}, {"id": "a", "tags": ["B-PER"]}])
    assert strict(score(**read_files(one + other, records).sides)) == (1, 1, 1)


def test_a_parser_may_number_its_own_sentences():
    references = b"# sent_id = 1\nAda B-PER\n\n# sent_id = 2\nsang O\n\n# sent_id = 3\nBo B-PER\n"
    predictions = b"# sent_id = 1\nAda B-PER\nsang O\n\n# sent_id = 2\nBo B-PER\n"
    assert strict(score(**read_files(references, predictions).sides)) == (2, 2, 2)


MARKED = ["<PER>Ada</PER> sang", "in <LOC>Oslo</LOC>", "<PER>Bo</PER> met <PER>Cy</PER>", "rain"]


@pytest.mark.parametrize("order", [ORDER, [1, 2, 3, 0]])
def test_answers_that_copy_other_items_are_refused(order):
    assert strict(scored(REFERENCES, [{"prediction": answer} for answer in MARKED])) == (4, 4, 4)
    with pytest.raises(InputError, match=r"line 1: .* wrong order"):
        scored(REFERENCES, [{"prediction": MARKED[n]} for n in order])
    with pytest.raises(InputError, match="wrong order"):
        score(predictions=read_answers([MARKED[n] for n in order]), references=SPANS, texts=TEXTS)


def test_an_answer_that_copies_another_item_under_its_own_id_is_only_wrong():
    predictions = [{"id": f"s{n}", "prediction": MARKED[other]} for n, other in enumerate([1, 0, 2, 3])]
    assert strict(scored(REFERENCES, predictions)) == (2, 4, 4)


def test_raw_answers_keyed_by_id():
    keyed = json.dumps({f"s{n}": MARKED[n] for n in ORDER}).encode()
    assert strict(score(**read_files(lines(REFERENCES), keyed).sides)) == (4, 4, 4)


@pytest.mark.parametrize("type_key", ["art", "label"])
def test_unknown_span_keys_by_id_ask_for_their_names(type_key):
    keyed = json.dumps({f"s{n}": [dict(zip(("von", "bis", type_key), span)) for span in SPANS[n]] for n in ORDER})
    rows = f"id,von,bis,{type_key}\n" + "".join(f"s{n},{a},{b},{name}\n" for n in ORDER for a, b, name in SPANS[n])
    for file in (keyed.encode(), rows.encode()):
        with pytest.raises(InputError, match="span_keys"):
            score(**read_files(lines(REFERENCES), file).sides)
        files = read_files(lines(REFERENCES), file, span_keys={"start": "von", "end": "bis", "type": type_key})
        assert strict(score(**files.sides)) == (4, 4, 4)


def test_numbered_sentences_in_another_order_within_their_documents_are_refused():
    keys = {"doc_id": lambda n: n // 2, "sentence_no": lambda n: n % 2}
    assert strict(scored(without_ids(**keys), predicted(range(4), **keys))) == (4, 4, 4)
    with pytest.raises(InputError, match="or their sentences are"):
        scored(without_ids(**keys), predicted([1, 0, 2, 3], **keys))
