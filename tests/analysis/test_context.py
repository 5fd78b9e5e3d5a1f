"""Every list of entities shows them in their context, and a change says what the other system predicted."""

import json
import pickle
import random

import pytest
from support import random_spans, tags

from ner_schemes import Agreement, Changes, Corpus, InputError, agreement, changes, errors, format_report, read_answers

BEFORE = [f"before{number}" for number in range(30)]
AFTER = [f"after{number}" for number in range(30)]
TOKENS = [["Hi"], [], [*BEFORE, "Oslo", *AFTER], ["Bo", "left"]]
TEXTS = list(map(" ".join, TOKENS))
OSLO = TEXTS[2].index("Oslo")
LONG_CONTEXT = " ".join(["…", *BEFORE[-8:], "Oslo", *AFTER[:11], "…"])


def every_list(references):
    nothing = [[] for _ in references]
    found = errors(predictions=nothing, references=references)
    yield found
    yield errors(predictions=references, references=Corpus(nothing, references.texts, references.tokens))
    yield changes(old=nothing, new=references, references=references).rows
    yield agreement({"a": references, "b": nothing}).disagreements
    if not references.has_text_only_entities:
        yield found.leaks


@pytest.mark.parametrize(
    "references",
    [
        Corpus([[], [], [(30, 31, "LOC")], [(0, 1, "PER")]], tokens=TOKENS),
        Corpus([[], [], [(OSLO, OSLO + 4, "LOC")], [(0, 2, "PER")]], texts=TEXTS),
        Corpus([[], [], [("Oslo", "LOC")], [("Bo", "PER")]], texts=TEXTS),
    ],
    ids=["tokens", "characters", "text-only"],
)
def test_the_last_field_is_the_text_around_the_entity(references):
    for rows in every_list(references):
        assert rows.row_type._fields[-1] == "context"
        assert [row.context for row in rows] == [LONG_CONTEXT, "Bo left"]


def test_there_is_no_context_without_a_text():
    for rows in every_list(Corpus([[(0, 1, "X")]])):
        assert [row.context for row in rows] == [None]


def test_a_text_with_no_spaces_is_cut_anywhere():
    (row,) = errors(predictions=[[]], references=[[(200, 202, "LOC")]], texts=["あ" * 200 + "東京" + "い" * 200])
    assert row.context == f"… {'あ' * 80}東京{'い' * 80} …"


def test_an_entity_that_is_not_in_the_text_gets_the_start_of_its_item():
    texts = ["Oslo", "Bo left"]
    found = errors(predictions=read_answers(["{}", '{"LOC": ["Oslo"]}'], texts), references=[[], []])
    assert [row.context for row in (*found, *found.made_up)] == ["Bo left", "Bo left"]


def test_a_change_says_what_the_other_system_predicted():
    references, old, new = (
        tags("B-LOC I-LOC I-LOC O B-PER O"),
        tags("B-LOC I-LOC I-LOC O O B-ORG"),
        tags("B-LOC I-LOC B-ORG O B-PER O"),
    )
    rows = changes(old=old, new=new, references=references, texts=["New York City and Bo left"]).rows
    assert [(row.change, row.text, row.other_type, row.other_start, row.other_end, row.other_text) for row in rows] == [
        ("broken", "New York City", "LOC", 0, 2, "New York"),
        ("added", "New York", "LOC", 0, 3, "New York City"),
        ("added", "City", "LOC", 0, 3, "New York City"),
        ("fixed", "Bo", None, None, None, None),
        ("removed", "left", None, None, None, None),
    ]


def test_the_other_prediction_is_absent_only_if_none_overlaps():
    rng = random.Random(0)
    (old, references), (new, _) = random_spans(rng, 200), random_spans(rng, 200)
    for row in changes(old=old, new=new, references=references).rows:
        others = (old if row.change in ("fixed", "added") else new)[row.sentence]
        if row.other_type is None:
            assert not any(start < row.end and row.start < end for start, end, _ in others)
        else:
            assert (row.other_start, row.other_end, row.other_type) in map(tuple, others)


def test_changes_and_leaks_can_be_shown_in_their_sentences():
    found = changes(old=tags("O B-X"), new=tags("B-X O"), references=tags("B-X B-X"), texts=["Ada Bo"])
    assert {name: [row.reference_text for row in rows] for name, rows in found.analyses.items()} == {
        "old": ["Ada"],
        "new": ["Bo"],
    }
    references = Corpus(tags("B-PER I-PER"), ["Ada Lovelace"], [["Ada", "Lovelace"]])
    predictions = Corpus([[(0, 6, "NAME")]], ["Ada Lovelace"])
    leaks = errors(predictions=predictions, references=references, mode="token", entity_types=["PER"]).leaks
    assert leaks.analysis.item_content(0)[leaks[0].start : leaks[0].end] == "Ada Lovelace"
    assert leaks.analysis[0].prediction_text == "Ada Lo"


@pytest.mark.parametrize("rows_at_once", [1, 7, 10_000])
def test_disagreements_in_pieces_equal_the_whole_list(rows_at_once):
    rng = random.Random(0)
    work = {}
    for name in "abc":
        ids = rng.sample(range(30), 25)
        work[name] = Corpus(random_spans(rng, len(ids))[0], ids=ids)
    result = agreement(work)
    pieces = list(result.disagreements_in_pieces(rows_at_once))
    assert [row for piece in pieces for row in piece] == result.disagreements
    assert sum(len({row.id for row in piece}) for piece in pieces) == len({row.id for row in result.disagreements})
    assert {piece.note for piece in pieces} == {result.disagreements.note}
    assert (len(pieces) > 1) == (rows_at_once < len(result.disagreements))
    assert list(agreement({"a": work["a"], "b": work["a"]}).disagreements_in_pieces(rows_at_once)) == [[]]


def test_a_result_from_json_never_pretends_to_have_no_rows():
    found = changes(old=tags("O"), new=tags("B-X"), references=tags("B-X"))
    loaded = Changes(json.loads(json.dumps(found)))
    with pytest.raises(InputError, match="format_report"):
        loaded.to_pandas()
    assert "fixed 1" in format_report(loaded)
    assert Changes(json.loads(format_report(found, format="json"))).rows == found.rows

    result = agreement({"a": tags("O"), "b": tags("B-X")})
    with pytest.raises(InputError, match="loaded from JSON"):
        Agreement(json.loads(json.dumps(result))).disagreements  # noqa: B018
    assert pickle.loads(pickle.dumps(result)).disagreements == result.disagreements
    assert pickle.loads(pickle.dumps(found)).rows == found.rows
