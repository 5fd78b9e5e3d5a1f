"""Tests inter-annotator agreement."""

import random
import statistics
from itertools import combinations

import pytest
from support import ROOT, SIMULATED, follow, random_spans, tags

from ner_schemes import (
    Corpus,
    InputError,
    agreement,
    read_file,
    score,
)

FILES = [ROOT / "examples" / name for name in ("references.conll", "predictions.conll")]


def test_agreement(cli):
    rng = random.Random(4)
    expected = random_spans(rng, 60)[0]
    work = {
        name: [[span for span in own if rng.random() < 0.8] + extra for own in expected]
        for name, extra in (("a", []), ("b", []), ("c", [(20, 21, "W")]))
    }
    result = agreement(work, "partial")
    scores = [score(predictions=work[a], references=work[b]) for a, b in combinations(work, 2)]
    for row, values in (
        (result, [each["partial"]["f1"] for each in scores]),
        (result["per_type"]["X"], [each["per_type"]["X"]["partial"]["f1"] for each in scores]),
    ):
        assert [pair["f1"] for pair in row["pairs"]] == pytest.approx(values)
        assert (row["mean"], row["sd"]) == pytest.approx((statistics.mean(values), statistics.pstdev(values)))
    assert [(pair["a"], pair["b"]) for pair in result["per_type"]["W"]["pairs"]] == [("a", "c"), ("b", "c")]
    files = sorted(SIMULATED.glob("system_*"))
    assert cli("agree", *files, "--format", "json")[0] == agreement({path.name: read_file(path) for path in files})
    assert "(all)" in cli("agree", *files)[0]


def test_annotators_are_compared_on_the_items_they_share():
    one, other = Corpus([[(0, 1, "X")], [(0, 2, "X")]], ids=["a", "b"]), Corpus([[(0, 2, "X")], []], ids=["b", "c"])
    with pytest.warns(UserWarning, match="the 1 item that both have"):
        assert agreement({"one": one, "other": other})["mean"] == 1
    with pytest.raises(InputError, match="annotator 'b', sentence 0"):
        agreement({"a": tags("O"), "b": tags("?")})


def test_annotators_in_one_file_and_on_other_tokens(cli, write):
    path = write("a.txt", "Ann B-X B-X O\nBo B-X O O\n")
    pairs = cli("agree", path, "--tag-column", "2,3,4", "--format", "json")[0]["pairs"]
    assert [round(pair["f1"], 2) for pair in pairs] == [0.67, 0, 0]
    assert "named twice" in cli("agree", path, path, "--tag-column", "2", status=1)[1]
    assert "--train-column 2" in cli("breakdown", *FILES, "--train", path, status=1)[1]
    assert "unseen" in cli("breakdown", *FILES, "--train", path, "--train-column", 2)[0]
    work = {"a": Corpus(tags("B-X"), tokens=tags("a-b")), "b": Corpus(tags("B-X I-X I-X"), tokens=tags("a - b"))}
    assert follow(agreement, annotations=work, mode="token")["mean"] == 1
