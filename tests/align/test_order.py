"""Tests that a counter never reorders a file, the text reveals a wrong order, and `join_by` overrides both."""

import json
import random

import pytest
from support import follow

from ner_schemes import Corpus, InputError, agreement, compare, read_answers, read_file, read_files, score, score_each

pytestmark = pytest.mark.filterwarnings("ignore::ner_schemes.Notice")

NAMES = ["Ada", "Boris", "Cyril", "Dagny", "Emeka", "Farah"]
TEXTS = [f"{'so ' * n}{name} sang" for n, name in enumerate(NAMES)]
SPANS = [[[3 * n, 3 * n + len(name), "PER"]] for n, name in enumerate(NAMES)]
SHUFFLED = [3, 0, 5, 1, 2, 4]
ANSWERS = [json.dumps({"PER": [name]}) for name in NAMES]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def references(ids):
    return lines({"id": name, "text": text, "spans": spans} for name, text, spans in zip(ids, TEXTS, SPANS))


def correct(references, predictions, **options):
    """The options are given only for reading, so the corpora must remember them."""
    return score(**read_files(references, predictions, **options).sides)["strict"]["correct"]


def test_a_counter_does_not_reorder_a_file():
    predictions = lines({"row": n, "spans": spans} for n, spans in enumerate(SPANS))
    with pytest.raises(InputError) as refusal:
        correct(references(SHUFFLED), predictions)
    assert refusal.value.settings == (("join_by", "position"), ("id_column", ("id", "row")))
    assert correct(references(SHUFFLED), predictions, join_by="position") == 6


def test_integers_join_files_once_they_are_named():
    predictions = lines({"row": n, "spans": SPANS[n]} for n in SHUFFLED)
    assert follow(correct, references=references(range(6)), predictions=predictions) == 6


@pytest.mark.parametrize("key", ["row", "id"])
def test_the_same_texts_outweigh_other_numbers(key):
    first = 0 if key == "row" else 10
    predictions = lines({key: first + n, "text": TEXTS[n], "spans": SPANS[n]} for n in range(6))
    assert correct(references(SHUFFLED), predictions) == 6


def test_ids_that_the_texts_contradict_can_be_ignored():
    assert follow(correct, references=references(SHUFFLED), predictions=references(range(6))) == 6


def test_join_by_works_when_reading_one_file_and_when_scoring():
    expected = read_file(references(SHUFFLED))
    counted = lines({"id": n, "spans": spans} for n, spans in enumerate(SPANS))
    assert score(predictions=read_file(counted, join_by="position"), references=expected)["overall_f1"] == 1
    assert score(predictions=read_file(counted), references=expected, join_by="position")["overall_f1"] == 1
    systems = compare({"a": read_file(counted), "b": SPANS}, expected, join_by="position")["systems"]
    assert systems["a"]["f1"] == 1


def test_join_by_works_with_texts_that_are_given_apart():
    corpora = {"predictions": Corpus(SPANS, ids=list("abcdef")), "references": Corpus(SPANS, ids=range(6))}
    assert follow(score, **corpora, texts=TEXTS)["overall_f1"] == 1


@pytest.mark.parametrize(
    "form",
    [
        lambda n: [(NAMES[n], "PER")],
        lambda n: [(NAMES[n].upper(), "PER")],
        lambda n: [{"start": 0, "end": 3, "label": "PER", "text": NAMES[n]}],
    ],
)
@pytest.mark.parametrize("column", ["texts", "tokens"])
def test_shuffled_python_lists_are_refused(form, column):
    expected = [[(name, "PER")] for name in NAMES]
    given = {column: TEXTS if column == "texts" else [text.split() for text in TEXTS]}
    with pytest.raises(InputError, match=r"(?i)sentence 0: 'Dagny' is not in .* sentence 3.* wrong order"):
        score(predictions=list(map(form, SHUFFLED)), references=expected, **given)


def test_the_text_is_checked_after_a_join_by_ids_too():
    predictions = lines({"id": n, "prediction": ANSWERS[other]} for n, other in enumerate(SHUFFLED))
    with pytest.raises(InputError, match="wrong order"):
        correct(references(range(6)), predictions)
    assert correct(references(range(6)), predictions, join_by="position") == 0


def test_score_each_does_not_check_the_order():
    each = score_each(predictions=[ANSWERS[n] for n in SHUFFLED], references=SPANS, texts=TEXTS)
    assert (each.scores, each.unread) == ([0] * 6, {})


@pytest.mark.parametrize(
    ("predictions", "expected"),
    [
        ([[("Ada", "PER")]] * 6, 1),  # one answer for every item
        ([[("Ada", "PER"), ("Boris", "PER"), ("Cyril", "PER")]] * 6, 3),
        ([[], [], *[[("Ada", "PER"), ("Boris", "PER")]] * 4], 0),  # one answer, except where it would be right
        ([[(f"{name}son", "PER")] for name in NAMES], 0),  # not in any text
        ([[(NAMES[n][:2], "PER")] for n in SHUFFLED], 0),  # only parts of words in other items
        ([[(name, "PER") for name in NAMES[1:]], [], [], [], [], []], 0),  # the errors of a single item
    ],
)
def test_a_bad_model_is_scored(predictions, expected):
    assert score(predictions=predictions, references=SPANS, texts=TEXTS)["strict"]["correct"] == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_large_corpus_is_refused_only_when_it_is_shuffled(seed):
    rng = random.Random(seed)
    names = [[f"n{int(rng.paretovariate(0.2))}" for _ in range(2)] for _ in range(2000)]
    texts, expected = [" met ".join(pair) for pair in names], [[(name, "X") for name in pair] for pair in names]
    answers = [json.dumps({"X": [pair[0], rng.choice(names)[1] if n % 3 else pair[1]]}) for n, pair in enumerate(names)]
    assert score(predictions=read_answers(answers), references=expected, texts=texts)["overall_f1"] > 0.6
    rng.shuffle(answers)
    with pytest.raises(InputError, match="wrong order"):
        score(predictions=read_answers(answers), references=expected, texts=texts)


def test_a_counter_from_one_agrees_with_ids_from_zero():
    assert correct(references(range(6)), lines({"row": n + 1, "spans": SPANS[n]} for n in range(6))) == 6


@pytest.mark.parametrize("name", ["a", "c"])
def test_any_annotator_may_be_the_one_that_is_shuffled(name):
    annotators = {name: [[(NAMES[n], "PER")] for n in SHUFFLED], "b": SPANS}
    with pytest.raises(InputError, match=f"annotator '{name}'.* wrong order"):
        agreement(annotators, texts=TEXTS)
    assert agreement(annotators, texts=TEXTS, join_by="position")
