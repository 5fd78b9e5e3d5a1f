"""Tests that truncated predictions are refused by default, and score like padded ones with `missing="empty"`."""

import random
import warnings

import numpy as np
import pytest
from support import follow, random_tags, read_leniently, tags

from ner_schemes import Corpus, InputError, Notice, errors, read_files, score

NAMES = ["B-X", "I-X", "O", "B-Y", "I-Y", "B-Z", "I-Z"]


def as_ids(sentences):
    return [[NAMES.index(tag) for tag in sentence] for sentence in sentences]


def tokens_for(sentences):
    return [[f"w{item}x{position}" for position in range(len(sentence))] for item, sentence in enumerate(sentences)]


def as_character_spans(sentences):
    """Every token has four characters."""
    spans = [[(5 * start, 5 * end - 1, name) for start, end, name in read_leniently(row)] for row in sentences]
    return Corpus(spans, texts=list(map(" ".join, tokens_for(sentences))))


FORMS = {
    "tags": lambda sentences: sentences,
    "ids": as_ids,
    "tags with tokens": lambda sentences: Corpus(sentences, tokens=tokens_for(sentences)),
    "tags with texts": lambda sentences: Corpus(sentences, texts=list(map(" ".join, tokens_for(sentences)))),
    "character spans": as_character_spans,
}
PAIRS = [
    (predicted, expected)
    for predicted in FORMS
    for expected in FORMS
    # Where only one corpus has a text, nothing shows that the text or the spans are truncated.
    if not (predicted in ("tags", "ids") and expected == "character spans")
    and not (predicted not in ("tags", "ids") and expected in ("tags", "ids"))
]


@pytest.mark.parametrize(("predicted_form", "expected_form"), PAIRS)
def test_truncated_predictions_score_like_padded_ones(predicted_form, expected_form):
    rng = random.Random(predicted_form + expected_form)
    for _ in range(5):
        whole, expected = random_tags(rng)
        whole[0], expected[0] = ["B-X"] * 5, ["B-X"] * 5
        cut = [sentence[:3] for sentence in whole]
        padded = [short + ["O"] * (len(long) - len(short)) for short, long in zip(cut, whole)]
        given = {"references": FORMS[expected_form](expected), "id2label": NAMES}
        with pytest.raises(InputError, match=r'sentence 0: .*truncated.*missing="empty"'):
            score(predictions=FORMS[predicted_form](cut), **given)
        with pytest.warns(Notice, match=f"^{sum(len(row) > 3 for row in whole)} predicted sentence.* truncated"):
            result = score(predictions=FORMS[predicted_form](cut), missing="empty", **given)
        assert result == score(predictions=FORMS[predicted_form](padded), **given)


@pytest.mark.parametrize("tag_column", [None, "2+3"])
def test_truncated_files_need_the_option_only_for_reading(tag_column):
    references = b"Tova B-PER\nwent O\nto O\nBrill B-LOC\n\nOsk B-PER\nleft O\n"
    predictions = b"Tova B-PER\nwent O\n\nOsk B-PER\nleft O\n"
    if tag_column:
        predictions = b"Tova B-PER O\nwent O O\n\nOsk B-PER O\nleft O O\n"
    with pytest.warns(Notice, match="1 predicted sentence is truncated, first at the given bytes, line 1"):
        files = read_files(references, predictions, missing="empty", tag_column=(None, tag_column))
    assert [(row.kind, row.reference_text) for row in errors(**files.sides)] == [("missed", "Brill")]


@pytest.mark.filterwarnings("ignore::ner_schemes.Notice")
def test_tags_may_be_truncated_beside_all_the_tokens():
    given = {"predictions": tags("B-X"), "references": tags("B-X O B-X"), "tokens": tags("a b c")}
    assert follow(score, **given)["overall_recall"] == 0.5
    given = {"predictions": Corpus(tags("B-X"), tokens=tags("a b c")), "references": Corpus([[(4, 5, "X")]], ["a b c"])}
    assert follow(score, **given)["strict"]["missed"] == 1


@pytest.mark.filterwarnings("ignore::ner_schemes.Notice")
def test_a_text_may_be_cut_inside_a_word():
    given = {"predictions": Corpus([[(0, 3, "X")]], ["Ada in Os"]), "references": Corpus(tags("B-X O B-X"))}
    assert follow(score, **given, tokens=tags("Ada in Oslo"))["overall_recall"] == 0.5


def test_logits_may_be_narrower_than_padded_labels():
    labels = np.array([[0, 2, 2, 2, 0, -100], [0, -100, -100, -100, -100, -100]])
    logits = np.eye(len(NAMES))[[[0, 2, 2, 2], [0, 2, 2, 2]]]
    with pytest.warns(Notice, match="1 predicted sentence is truncated"):
        strict = score(predictions=logits, references=labels, id2label=NAMES, missing="empty")["strict"]
    assert (strict["correct"], strict["possible"], strict["actual"]) == (2, 3, 2)


@pytest.mark.parametrize(
    ("predictions", "references"),
    [
        ([[0], [0, 2, 2]], [[0, 2], [0, 2]]),  # one sentence is too long
        ([[0, 1]], [[-100, 0, 1, 2, -100]]),  # the labels may skip the ignored positions, as those of a CRF do
        ([[0, 1, 2, 0]], [[-100, 0, -100, 2, 0, -100]]),  # or skip only the special tokens
        ([[0], [0, 1]], [[2, 0, 2], [2, 0, 1, 2]]),  # the references have O for [CLS] and [SEP]
    ],
)
def test_other_differences_in_length_are_not_taken_for_truncation(predictions, references):
    with pytest.raises(InputError, match="its length is") as refusal:
        score(predictions=predictions, references=references, id2label=NAMES, missing="empty")
    assert not refusal.value.settings


def test_ids_cannot_be_padded_without_a_name_for_o():
    with pytest.raises(InputError, match="no label id is known to mean O"):
        score(predictions=[[0]], references=[[0, 0]], id2label=["B-X"], missing="empty")


@pytest.mark.parametrize("form", ["tags", "ids"])
def test_batches_need_the_option_at_loading_and_get_one_warning(load, form):
    convert = FORMS[form]
    with pytest.raises(ValueError, match=r'truncated.*missing="empty" in evaluate\.load'):
        load().add_batch(predictions=convert(tags("B-X")), references=convert(tags("B-X O B-X")))
    metric = load(missing="empty")
    for predicted in ("B-X O B-X", "B-X", "B-X O B-X", "B-X O"):
        metric.add_batch(predictions=convert(tags(predicted)), references=convert(tags("B-X O B-X")))
    with pytest.raises(ValueError, match=r"sentence 1: .*truncated"):
        metric.compute(id2label=NAMES, missing="error")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert metric.compute(id2label=NAMES)["overall_recall"] == 0.75
    assert [str(warning.message)[:35] for warning in caught] == ["2 predicted sentences are truncated"]


@pytest.mark.parametrize("ending", [".", " !?", "\u200b"])
def test_tokens_may_leave_out_the_punctuation_that_ends_a_text(ending):
    predictions = Corpus(tags("B-X O"), tokens=tags("Ada sang"))
    assert score(predictions=predictions, references=Corpus([[(0, 3, "X")]], [f"Ada sang{ending}"]))["overall_f1"] == 1
