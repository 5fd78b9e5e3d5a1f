"""A threshold that cannot have been meant is an error, whichever function gets it."""

import warnings

import pytest

import ner_schemes
from ner_schemes import InputError, Notice, count, score


def scored(*pairs):
    return [[{"start": n, "end": n + 1, "label": name, "score": value} for n, (name, value) in enumerate(pairs)]]


PREDICTIONS, REFERENCES = scored(("PER", 0.95), ("LOC", 0.5)), [[(0, 1, "PER"), (1, 2, "LOC")]]
SIDES = {"predictions": PREDICTIONS, "references": REFERENCES}
SYSTEMS = {"a": PREDICTIONS, "b": scored(("PER", 0.7))}
CALLS = {
    "score": SIDES,
    "errors": SIDES,
    "sweep": SIDES,
    "breakdown": SIDES | {"by": "shape"},
    "extractions": SIDES,
    "extractions without references": {"predictions": PREDICTIONS},
    "changes": {"old": SYSTEMS["a"], "new": SYSTEMS["b"], "references": REFERENCES},
    "compare": {"systems": SYSTEMS, "references": REFERENCES},
    "benchmark": {"systems": {name: {"x": run} for name, run in SYSTEMS.items()}, "references": {"x": REFERENCES}},
    "agreement": {"annotations": SYSTEMS},
    "vote": {"annotations": SYSTEMS},
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(
    ("min_score", "message"),
    [(90, "between 0 and 1"), ({"PER": 90}, "between 0 and 1"), ({"PERSON": 0.99}, r"\['PERSON'\].*'PER'")],
)
def test_every_function_refuses_it(call, min_score, message):
    function = getattr(ner_schemes, call.split()[0])
    with pytest.raises(InputError, match=message):
        function(**CALLS[call], min_score=min_score)
    function(**CALLS[call], min_score=0.9)


def test_the_command_line_refuses_it(cli, write):
    path = write("both.jsonl", [{"text": "ab", "predictions": PREDICTIONS[0], "references": REFERENCES[0]}])
    assert "between 0 and 1" in cli("score", path, "--min-score", "90", status=1)[1]
    assert "between 0 and 1" in cli("filter", path, "--threshold", "90", "-o", "-", status=1)[1]


def test_other_scales_are_fine_however_they_are_split_into_shards():
    shards = [scored(("PER", value)) for value in (1, 95)]
    counts = sum(count(predictions=shard, references=REFERENCES, min_score=90) for shard in shards)
    assert counts.scores()["strict"]["actual"] == 1
    assert score(predictions=scored(("PER", -3), ("LOC", 0.5)), references=REFERENCES, min_score=2)["overall_f1"] == 0


def test_a_threshold_may_remove_every_entity_of_its_type():
    predictions = scored(("PER", 0.9), ("MISC", 0.2))
    assert score(predictions=predictions, references=[[(0, 1, "PER")]], min_score={"MISC": 0.5})["overall_f1"] == 1


def test_one_absent_type_among_others_warns_unless_every_type_has_a_threshold():
    with pytest.warns(Notice, match=r"\['PERSON'\].*\['PER'\]"):
        assert score(**SIDES, min_score={"PERSON": 0.99, "LOC": 0.9})["strict"]["actual"] == 1
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        score(**SIDES, min_score={"PER": 0.9, "LOC": 0.1, "ORG": 0.9})
