"""A vote follows the majority on the text too, and warns of input that would silently lose votes."""

import pytest
from support import tags

from ner_schemes import Corpus, Notice, agreement, changes, compare, errors, read_answers, score, vote
from ner_schemes.messages import collect_warnings

TEXTS = ["Ada left Oslo", "Bo saw New York"]
SPANS = [[(0, 3, "PER"), (9, 13, "LOC")], [(0, 2, "PER"), (7, 15, "LOC")]]
INCLUSIVE = [[(start, end - 1, name) for start, end, name in item] for item in SPANS]
ANSWERS = ['{"PER": ["Ada"], "LOC": ["Oslo"]}', '{"PER": ["Bo"], "LOC": ["New York"]}']


def test_each_item_gets_the_text_of_the_majority():
    versions = {"a": ["Ada left Osla", TEXTS[1]], "b": [TEXTS[0], "Bo saw New Yerk"], "c": TEXTS}
    assert list(vote({name: Corpus(SPANS, texts) for name, texts in versions.items()}).texts) == TEXTS
    rows = [["B-PER", "O", "B-LOC"], ["B-PER", "O", "B-LOC", "I-LOC"]]
    elected = vote({name: Corpus(rows, tokens=list(map(str.split, texts))) for name, texts in versions.items()})
    assert list(map(" ".join, elected.tokens)) == TEXTS


def test_offsets_follow_the_white_space_of_the_majority():
    spaced = Corpus([[(1, 4, "PER"), (11, 15, "LOC")], SPANS[1]], [" Ada  left Oslo", TEXTS[1]])
    elected = vote({"a": spaced, "b": Corpus(SPANS, TEXTS), "c": Corpus(SPANS, TEXTS)}, min_votes=3)
    assert list(elected.texts) == TEXTS
    assert [[(span["start"], span["end"], span["label"]) for span in item] for item in elected] == SPANS


def test_a_text_only_entity_gets_the_spelling_of_the_majority():
    elected = vote({name: [[(text, "LOC")]] for name, text in zip("abc", ["oslo", "Oslo", "Oslo"])})
    assert elected[0] == [{"text": "Oslo", "label": "LOC", "score": 1.0}]


@pytest.mark.parametrize("function", [vote, agreement])
def test_types_that_differ_in_letter_case_get_one_warning(function):
    with collect_warnings() as warnings:
        function({"a": tags("B-PER"), "b": tags("B-per"), "c": tags("B-PER")})
    assert ["letter case" in str(warning) for warning in warnings] == [True]


@pytest.mark.parametrize("function", [vote, agreement])
@pytest.mark.parametrize("others", [Corpus(SPANS, TEXTS), read_answers(ANSWERS, TEXTS)], ids=["spans", "answers"])
def test_an_annotator_with_inclusive_ends_is_named(function, others):
    with collect_warnings() as warnings:
        function({"a": others, "b": Corpus(INCLUSIVE, TEXTS), "c": others})
    (warning,) = warnings
    assert "annotator 'b' end one short" in str(warning)


@pytest.mark.parametrize(
    "run",
    [
        lambda answers, **given: score(predictions=answers, **given),
        lambda answers, **given: errors(predictions=answers, **given),
        lambda answers, **given: changes(old=answers, new=answers, **given),
        lambda answers, **given: compare({"a": answers, "b": answers}, **given),
    ],
    ids=["score", "errors", "changes", "compare"],
)
def test_raw_answers_get_the_warnings_that_spans_get(run):
    answers = read_answers(ANSWERS, TEXTS)
    lower_case = read_answers([answer.replace("PER", "per") for answer in ANSWERS], TEXTS)
    for predictions, spans, expected in ((answers, INCLUSIVE, "one short"), (lower_case, SPANS, "letter case")):
        with collect_warnings() as warnings:
            run(predictions, references=Corpus(spans, TEXTS))
        assert any(expected in str(warning) for warning in warnings)
    with collect_warnings() as warnings:
        run(answers, references=Corpus(SPANS, TEXTS))
    assert not any("one short" in str(warning) for warning in warnings)


def test_the_advice_on_inclusive_ends_fixes_the_score_of_raw_answers():
    given = {"predictions": read_answers(ANSWERS, TEXTS), "references": Corpus(INCLUSIVE, TEXTS)}
    with pytest.warns(Notice, match="one short") as caught:
        assert score(**given)["overall_f1"] == 0
    assert score(**given, **dict(caught[0].message.settings))["overall_f1"] == 1


def test_annotators_can_be_joined_by_position_whatever_their_ids():
    work = {"a": Corpus(SPANS, ids=[1, 2]), "b": Corpus(SPANS, ids=[2, 3])}
    assert agreement(work)["mean"] < 1
    assert agreement(work, texts=TEXTS, join_by="position")["mean"] == 1
    assert list(map(len, vote(work, texts=TEXTS, join_by="position"))) == [2, 2]
