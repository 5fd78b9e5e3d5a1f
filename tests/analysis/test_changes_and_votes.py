"""Changes, disagreements and votes beside plain counting, and the columns that all lists share."""

import json
import random
from collections import Counter
from itertools import combinations, permutations

import pytest
from support import SCHEMES, SIMULATED, follow, random_spans, random_tags, read_leniently, tags

from ner_schemes import (
    Changes,
    Corpus,
    InputError,
    agreement,
    changes,
    convert,
    errors,
    format_report,
    read_answers,
    read_file,
    score,
    vote,
)

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
SYSTEMS = sorted(SIMULATED.glob("system_*"))
REFERENCES = SIMULATED / "references.jsonl"
WORDS = "ab cd ef gh ij kl mn op qr st uv"


def bag(side):
    return Counter((number, *span) for number, spans in enumerate(side) for span in spans)


def copies(side):
    """A set, in which a span that is given twice is two."""
    return {(*span, copy) for span, times in bag(side).items() for copy in range(times)}


def versions(rng, how_many, sentences=8):
    """Sides that share many spans, some of them nested or repeated."""
    pool = random_spans(rng, sentences, most=7)[0]
    return [[rng.choices(own, k=rng.randint(0, len(own))) for own in pool] for _ in range(how_many)]


def as_mentions(side):
    return [[(" ".join(WORDS.split()[start:end]), name) for start, end, name in own] for own in side]


@pytest.mark.parametrize("seed", range(30))
def test_changes_equal_plain_counting(seed):
    expected, old, new = versions(random.Random(seed), 3)
    right, before, after = map(copies, (expected, old, new))
    naive = {
        "fixed": right & after - before,
        "broken": right & before - after,
        "added": after - before - right,
        "removed": before - after - right,
    }
    found = changes(old=old, new=new, references=expected)
    in_words = changes(old=as_mentions(old), new=as_mentions(new), references=as_mentions(expected))
    assert found["per_type"] == in_words["per_type"]
    for change, entities in naive.items():
        listed = [(row.sentence, row.start, row.end, row.type) for row in found.rows if row.change == change]
        assert sorted(listed) == sorted(entity[:-1] for entity in entities)
        assert found[change] == sum(row[change] for row in found["per_type"].values()) == len(entities)


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("mode", ["span", "token"])
@pytest.mark.parametrize("form", [list, as_mentions])
def test_changes_account_for_the_gain(scheme, mode, form):
    expected, old, new = map(form, versions(random.Random(1), 3, 60))
    given = {"references": expected, "mode": mode, "unit": "token"}
    found, back = (changes(old=a, new=b, scheme=scheme, **given) for a, b in ((old, new), (new, old)))
    before, after = (score(predictions=side, **given)[scheme]["correct"] for side in (old, new))
    assert found["fixed"] - found["broken"] == after - before
    assert (found["fixed"], found["added"]) == (back["broken"], back["removed"])
    assert not changes(old=old, new=old, scheme=scheme, **given).rows


def test_a_change_says_what_was_wrong_and_how_sure_the_system_was():
    def span(start, end, label, sure):
        return {"start": start, "end": end, "label": label, "score": sure}

    lost = {"start": 0, "end": 1, "label": "X", "text": "Zed", "found": False}
    old, new = [span(0, 3, "LOC", 0.5), span(4, 6, "PER", 0.6), lost], [lost, span(0, 3, "PER", 0.9)]
    found = changes(old=[old], new=[new], references=[[(0, 3, "PER"), (4, 6, "PER")]], texts=["Ada Bo"])
    assert [(row.change, row.kind, row.text, row.score) for row in found.rows] == [
        ("fixed", "wrong_type", "Ada", 0.9),
        ("removed", "wrong_type", "Ada", 0.5),
        ("broken", "missed", "Bo", 0.6),
    ]
    assert Changes(json.loads(format_report(found, format="json"))).rows == found.rows
    with pytest.raises(InputError, match="new, sentence 0"):
        changes(old=tags("O"), new=tags("?"), references=tags("O"))


def test_the_command_for_changes(cli):
    old, new = SYSTEMS[1], SYSTEMS[0]
    printed = cli("compare", REFERENCES, old, new, "--changes", "--format", "json")[0]
    found = changes(old=read_file(old), new=read_file(new), references=read_file(REFERENCES))
    assert printed == {**found, "rows": [row._asdict() for row in found.rows]}
    assert found["fixed"] > found["broken"] > 0
    assert "two files" in cli("compare", REFERENCES, *SYSTEMS, "--changes", status=1)[1]
    assert "--fail-if-worse" in cli("compare", REFERENCES, old, new, "--changes", "--max-drop", "0.1", status=1)[1]


@pytest.mark.parametrize("seed", range(20))
def test_disagreements_equal_plain_counting_where_each_did_some_items(seed):
    rng = random.Random(seed)
    sides = dict(zip("abc", versions(rng, 3, 10)))
    did = {name: [0, *rng.sample(range(1, 10), rng.choice([5, 9]))] for name in sides}
    work = {name: Corpus([sides[name][item] for item in own], ids=own) for name, own in did.items()}
    naive = []
    for entity in set().union(*map(copies, sides.values())):
        present = [name for name in sides if entity[0] in did[name]]
        givers = tuple(name for name in present if entity in copies(sides[name]))
        if 0 < len(givers) < len(present):
            naive.append((*entity[:-1], givers, tuple(name for name in present if name not in givers)))
    result = agreement(work)
    rows = result.disagreements
    assert sorted((r.id, r.start, r.end, r.type, r.given_by, r.not_given_by) for r in rows) == sorted(naive)
    for pair in result["pairs"]:
        one, other = ([sides[pair[key]][item] for item in did[pair["a"]] if item in did[pair["b"]]] for key in "ab")
        assert pair["f1"] == pytest.approx(score(predictions=one, references=other)["strict"]["f1"])
    assert [row.group for row in rows] == sorted(row.group for row in rows)
    for row, later in combinations(rows, 2):
        assert row.group == later.group or row.id != later.id or row.end <= later.start
    for at, row in enumerate(rows):
        earlier = [each for each in rows[:at] if each.group == row.group]
        assert not earlier or any(each.id == row.id and each.end > row.start for each in earlier)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("options", [{}, {"tag_format": "IOB2"}, {"mode": "token"}, {"confidence_level": 0.9}])
@pytest.mark.parametrize("skipped", [0, 3])
def test_the_annotators_order_changes_nothing(seed, options, skipped):
    rng = random.Random(seed)
    one, other = random_tags(rng, sentences=12)
    sides = {"a": one, "b": other, "c": [own[::-1] for own in one]}
    did = {name: rng.sample(range(12), 12 - skipped) for name in sides}
    work = {name: Corpus([sides[name][item] for item in own], ids=own) for name, own in did.items()}
    seen = []
    for order in permutations(work):
        given = {name: work[name] for name in order}
        result = agreement(given, "partial", **options)
        figures = {
            (name, *sorted([pair["a"], pair["b"]])): (pair["f1"], pair.get("f1_ci"))
            for name, row in [("", result), *result["per_type"].items()]
            for pair in row["pairs"]
        }
        seen.append((figures, result["mean"], list(result.disagreements), skipped or vote(given, **options)))
    assert all(each == seen[0] for each in seen)


def test_mentions_that_hold_each_other_stand_together():
    work = {"a": [[("York", "X"), ("Oslo", "X")]], "b": [[("New York", "X"), ("New Delhi", "X")]]}
    found = agreement(work, texts=["New York, New Delhi, Oslo"]).disagreements
    assert [(row.group, row.text) for row in found] == [(0, "New Delhi"), (1, "New York"), (1, "York"), (2, "Oslo")]
    assert found.item_content(0) == "New York, New Delhi, Oslo"


def test_disagreements_are_printed_side_by_side(cli, write):
    path = write("a.txt", "Ann B-X B-X B-Y\nBo I-X O O\n")
    lines = cli("agree", path, "--tag-column", "2,3,4", "--disagreements")[0].splitlines()
    assert [line.split() for line in lines[5:8]] == [
        ["2", "[Ann", "Bo]X"],
        ["3", "[Ann]X", "Bo"],
        ["4", "[Ann]Y", "Bo"],
    ]
    assert '"3, 4"' in cli("agree", path, "--tag-column", "2,3,4", "--disagreements", "--format", "csv")[0]


def test_annotators_with_no_item_in_common_have_no_pair():
    spans = [[(0, 1, "X")]]
    work = {"a": Corpus(spans, ids=[1]), "b": Corpus(spans, ids=[2]), "c": Corpus(spans * 2, ids=[1, 2])}
    with pytest.warns(UserWarning, match="no item in common"):
        assert [(pair["a"], pair["b"]) for pair in agreement(work)["pairs"]] == [("a", "c"), ("b", "c")]
    with pytest.warns(UserWarning, match="Only annotator 'b' uses the types .'PERSON'"):
        agreement({"a": tags("B-PER"), "b": tags("B-PERSON"), "c": tags("B-PER")})


@pytest.mark.parametrize("seed", range(20))
def test_a_vote_equals_plain_counting(seed):
    rng = random.Random(seed)
    sides = [[list(set(own)) for own in side] for side in versions(rng, 4)]
    scores = [{entity: rng.choice([None, rng.random()]) for entity in bag(side)} for side in sides]
    work = {
        name: [
            [{"start": s, "end": e, "label": t, "score": scores[name][number, s, e, t]} for s, e, t in own]
            for number, own in enumerate(side)
        ]
        for name, side in enumerate(sides)
    }
    votes = sum(map(bag, sides), Counter())
    for min_votes, needed in ((1, 1), (2, 2), (None, 3)):
        naive = {
            entity: sum(1 if own.get(entity, 0) is None else own.get(entity, 0) for own in scores) / 4
            for entity, times in votes.items()
            if times >= needed
        }
        elected = vote(work, min_votes)
        found = {(at, s["start"], s["end"], s["label"]): s["score"] for at, own in enumerate(elected) for s in own}
        assert found == pytest.approx(naive)
        in_words = vote(dict(enumerate(map(as_mentions, sides))), min_votes)
        assert bag([(span["text"], span["label"]) for span in own] for own in in_words) == bag(
            as_mentions([(span["start"], span["end"], span["label"]) for span in own] for own in elected)
        )


@pytest.mark.parametrize("seed", range(10))
def test_a_vote_of_tags_and_spans_survives_being_written(seed):
    one, other = random_tags(random.Random(seed))
    tokens = [WORDS.split()[: len(own)] for own in one]
    known = {"ids": list("uvwxyz"), "documents": list("111222"), "texts": list(map(" ".join, tokens))}
    in_characters = [[(3 * start, 3 * end - 1, name) for start, end, name in read_leniently(own)] for own in other]
    tagged = Corpus(one, tokens=tokens, meta={"by": ["a"] * 6, "domain": ["news"] * 6}, **known)
    either = bag(map(read_leniently, one)) | bag(map(read_leniently, other))
    meta = {"by": ["b"] * 6, "domain": ["news"] * 6}
    for second in (Corpus(other, meta=meta), Corpus(in_characters, meta=meta, **known)):
        elected = vote({"b": second, "a": tagged}, 1)
        for corpus in (elected, read_file(convert(elected).encode())):
            assert {name: list(getattr(corpus, name)) for name in known} == known
            assert (corpus.meta[0].get("by"), corpus.meta[0]["domain"]) == (None, "news")
            strict = score(predictions=corpus, references=tagged)["strict"]
            assert (strict["correct"], strict["actual"]) == (strict["possible"], len(either))


def test_a_vote_keeps_fragments_and_what_has_no_place():
    broken = {"fragments": [[0, 2], [6, 8]], "label": "X"}
    lost = {"start": 0, "end": 1, "label": "X", "text": "zz", "found": False}
    elected = vote({"a": [[broken, lost]], "b": [[lost, broken, (0, 8, "X")]]}, texts=[WORDS])
    for corpus in (elected, read_file(convert(elected).encode())):
        strict = score(predictions=corpus, references=[[broken]])["strict"]
        assert (strict["correct"], strict["spurious"]) == (1, 1)


def test_a_vote_of_raw_answers_is_mentions():
    answers = {"a": '{"PER": ["Ada"]}', "b": "<PER>Ada</PER> met <PER>Bo</PER>", "c": "?"}
    elected = vote({name: read_answers([own], ["Ada met Bo"]) for name, own in answers.items()})
    assert read_file(convert(elected).encode())[0] == [{"text": "Ada", "label": "PER", "score": 2 / 3}]


def test_options_are_not_applied_to_a_vote_twice():
    options = {"ends": "inclusive", "unit": "token"}
    elected = vote({"a": [[(0, 1, "X")]], "b": [[(0, 1, "X")]]}, **options)
    assert score(predictions=elected, references=[[(0, 1, "X")]], **options)["strict"]["f1"] == 1


def test_what_a_vote_refuses():
    assert follow(vote, annotations={"a": tags("B-X"), "b": tags("B-X")}, min_votes=3)[0][0]["score"] == 1
    with pytest.raises(InputError, match="marked to be ignored"):
        vote({"a": [[-100, 1]], "b": [[-100, 1]]}, id2label=["O", "B-X"])
    with pytest.raises(InputError, match="two or more"):
        vote({"a": tags("O")})


def test_a_vote_finds_mistakes_in_the_references(cli, tmp_path):
    elected = tmp_path / "vote.jsonl"
    cli("vote", *SYSTEMS, "-o", elected, "--min-votes", 2)
    rows = cli("errors", REFERENCES, elected, "--sort", "score", "--format", "json")[0]
    sides = {"predictions": vote({path.name: read_file(path) for path in SYSTEMS}), "references": read_file(REFERENCES)}
    found = errors(**sides, sort="score")
    assert rows == [row._asdict() for row in found]
    scores = [row.score or 0 for row in found]
    assert scores == sorted(scores, reverse=True) != [row.score or 0 for row in errors(**sides)]
    assert Counter(found) == Counter(errors(**sides))
    assert "also an input" in cli("vote", elected, *SYSTEMS, "-o", elected, status=1)[1]
    with pytest.raises(InputError, match="No prediction has a score"):
        errors(predictions=tags("B-X"), references=tags("O"), sort="score")


def test_rows_say_where_they_are_after_tasks_were_dropped(cli, write):
    def task(key, **works):
        region = {"type": "labels", "value": {"start": 0, "end": 3, "labels": ["PER"]}}
        listed = [{"completed_by": int(by[1:]), "result": [region] * has} for by, has in works.items()]
        return {"id": key, "data": {"text": "Ada left"}, "annotations": listed}

    path = write("export.json", json.dumps([task(71), task(72, a1=1, a2=0)]))
    columns = ("--tag-column", "annotations:1,annotations:2")
    for command in (["errors"], ["errors", "--leaks"], ["agree", "--disagreements"]):
        (row,) = cli(command[0], path, *command[1:], *columns, "--format", "json")[0]
        assert [row[key] for key in ("id", "document", "file", "line")] == [72, None, str(path), 2]
        printed = cli(command[0], path, *command[1:], *columns)[0]
        assert "\nItem with id 72 " in printed
        assert not {"document", "score", "None"} & set(printed.split())
    assert "Item with id 72" in cli("report", path, *columns)[0]
    assert " ".join(columns) in cli("agree", path, status=1)[1]
    for has in ([1] * 6, [1, 0] * 3):  # whether or not they differ
        path = write("six.json", json.dumps([task(7, **{f"a{n}": each for n, each in enumerate(has)})]))
        assert ",".join(f"annotations:{n}" for n in range(6)) in cli("agree", path, status=1)[1]


def test_every_list_has_a_frame():
    pytest.importorskip("pandas")
    texts = ["Ada left", "Bo left"]
    references = Corpus([[(0, 3, "PER")], [(0, 2, "PER")]], texts, ids=["x", "y"], documents=["d", "e"])
    found = errors(predictions=read_answers(["<PER>Ada</PER> left", "?"], texts), references=references)
    spans = [[(0, 3, "PER")], []]
    for rows in (
        found,
        found.unparsed,
        errors(predictions=spans, references=references).leaks,
        changes(old=spans, new=references, references=references),
        agreement({"a": references, "b": spans}).disagreements,
    ):
        assert rows.to_pandas()[["sentence", "id", "document"]].to_numpy().tolist() == [[1, "y", "e"]]


@pytest.mark.parametrize("mode", ["span", "token"])
def test_made_up_mentions_are_told_from_other_mistakes(mode):
    answers = ['{"LOC": ["Rome", "Monday", "Oslo Fjord"]}', "<PER>Ada</PER> left <LOC>Bergen</LOC>"]
    texts = ["Oslo on Monday", "Ada left"]
    references = Corpus([[(0, 4, "LOC")], [(0, 3, "PER")]], texts, ids=["x", "y"])
    found = errors(predictions=read_answers(answers, texts), references=references, mode=mode)
    assert [(row.id, row.text) for row in found.made_up] == [("x", "Rome"), ("x", "Oslo Fjord"), ("y", "Bergen")]
    assert len(found.made_up) == found.result["not_in_text"]
    flags = {row.prediction_text: row.made_up for row in found}
    assert flags == {"Rome": True, "Monday": False, "Oslo Fjord": True, "Bergen": True}


def test_the_command_for_made_up_mentions(cli):
    answers = (SIMULATED.parent / "answers.jsonl", "--tag-column", "references,answer", "--format", "json")
    assert len(cli("errors", *answers, "--made-up")[0]) == cli("score", *answers)[0]["not_in_text"] > 0
    assert "text-only entities" in cli("errors", REFERENCES, SYSTEMS[0], "--made-up", status=1)[1]


def test_a_table_of_entities_did_the_items_that_it_lacks(write):
    rows = {"a": "x,0,3,PER\ny,0,2,PER\n", "b": "x,0,3,PER\nz,0,2,PER\n"}
    work = {name: read_file(write(f"{name}.csv", f"id,start,end,label\n{own}")) for name, own in rows.items()}
    result = agreement(work)
    assert result["mean"] == 0.5
    assert [(row.id, row.given_by) for row in result.disagreements] == [("y", ("a",)), ("z", ("b",))]
    assert list(map(len, vote(work))) == [1, 0, 0]


def test_a_voter_may_lack_items_if_that_is_said():
    work = {"a": Corpus([[(0, 1, "X")]], ids=["y"]), "b": Corpus([[(0, 1, "X")]] * 2, ids=["x", "y"])}
    assert list(map(len, follow(vote, annotations=work))) == [0, 1]


def test_answers_are_compared_by_position_on_request():
    texts = ["Ada met Ada"]
    work = {"a": read_answers(["Ada met <PER>Ada</PER>"], texts), "b": Corpus([[(0, 3, "PER")]], texts)}
    assert agreement(work)["mean"] == 1
    assert [row.start for row in agreement(work, match="position").disagreements] == [0, 8]
    assert [span["start"] for span in vote(work, 1, match="position")[0]] == [0, 8]


def test_joining_treats_all_annotators_alike():
    parted, whole = tags("B-X B-X O"), tags("B-X I-X O")
    for work in ({"a": parted, "b": whole}, {"a": whole, "b": parted}, {"a": parted, "b": parted}):
        result = agreement(work, join_adjacent=True)
        assert (result["mean"], len(result.disagreements)) == (1, 0)


def test_one_annotators_documents_hold_for_every_pair():
    rows = [["B-X"], ["O"], ["B-X"], ["B-X"]]
    work = {"a": rows, "b": rows[::-1], "c": Corpus(rows, documents=list("ddee"))}
    assert [pair["resample"] for pair in agreement(work, confidence_level=0.9)["pairs"]] == ["document"] * 3


@pytest.mark.parametrize("function", [agreement, vote])
def test_words_are_not_lent_to_annotators_whose_orders_differ(function):
    work = {"a": Corpus([[(0, 3, "X")], []], ids=["x", "y"]), "b": Corpus([[], [(0, 3, "X")]], ids=["y", "x"])}
    with pytest.raises(InputError, match="each annotator's Corpus"):
        function(work, documents=["d", "e"])


def test_it_is_no_change_that_another_copy_of_a_reference_is_the_correct_one():
    rng = random.Random(0)
    for _ in range(30):
        expected, old, new = versions(rng, 3, sentences=40)
        rows = changes(old=old, new=new, references=expected, scheme="ent_type").rows
        fixed, broken = (
            {(row.sentence, row.start, row.end, row.type) for row in rows if row.change == change}
            for change in ("fixed", "broken")
        )
        assert not fixed & broken
