"""The commands work by column, and must give what the rows give."""

import hashlib
import random

import pytest
from large_review import write_inputs
from support import SCHEMES, random_spans

from ner_schemes import Corpus, InputError, calibrate, extractions, read_files, sample, score, sweep
from ner_schemes.analysis import thresholds
from ner_schemes.review import sampling
from ner_schemes.review.sheets import review_text


def test_the_commands_agree_with_the_rows(cli, tmp_path, write):
    write_inputs(tmp_path, 400)
    paths = tmp_path / "references.jsonl", tmp_path / "predictions.jsonl"
    write(paths[1].name, "".join(paths[1].read_text().splitlines(keepends=True)[::-1]))
    files = read_files(*paths)
    report = calibrate(extractions(**files.sides), precision=0.9).report
    assert cli("calibrate", *paths, "--precision", 0.9, "--format", "json")[0] == report
    reversed_again = files.predictions[::-1]
    sheet = sample(extractions(predictions=reversed_again, ids=reversed_again.ids), sentences=5)
    assert cli("sample", paths[1], "-n", 5, "-o", "-")[0].splitlines() == review_text(sheet).splitlines()


def test_nested_features_are_columns_too(cli, write):
    span = {"start": 0, "end": 1, "label": "X"}
    predicted = [{"text": "a", "spans": [span | {"odd": 7, "features": {"odd": n % 2}}]} for n in range(60)]
    expected = [{"text": "a", "spans": [span] * (n % 2)} for n in range(60)]
    files = write("r.jsonl", expected), write("p.jsonl", predicted)
    report = cli("calibrate", *files, "--features", "odd", "--precision", 1, "--format", "json")[0]
    assert report["operating_point"]["kept"] == 0.5


def test_the_fingerprint_is_that_of_stored_sheets(monkeypatch):
    monkeypatch.setattr(sampling, "_IDS_AT_ONCE", 3)
    ids = [("gé"[n % 2], f"s'{n % 11}", f"{-n}") for n in range(50)]
    rows = [dict(zip(("group", "sentence_id", "extraction_id"), each)) for each in ids]
    assert sample(rows)[0]["corpus"] == "c" + hashlib.blake2b(ascii(sorted(ids)).encode(), digest_size=4).hexdigest()


@pytest.mark.parametrize("mode", ["span", "token"])
@pytest.mark.parametrize("options", [{}, {"repeats": "once"}, {"match": "words"}, {"type_map": {"X": "Y"}}], ids=str)
def test_a_sweep_equals_the_score_however_entities_meet(mode, options, monkeypatch):
    monkeypatch.setattr(thresholds, "_GROUPS_AT_ONCE", 7)
    rng = random.Random(2)
    predicted, expected = random_spans(rng, 80)
    predicted = [
        [{"start": s, "end": e, "label": t, "score": round(rng.random(), 1)} for s, e, t in row + row[: n % 3 == 0]]
        for n, row in enumerate(predicted)
    ]
    given = {"references": expected, "tokens": [rng.choices("abcd", k=60) for _ in expected], "mode": mode, **options}
    chosen = [0.5, 2, 0, 0.9, 0.5, 0.25]
    points = sweep(predictions=predicted, thresholds=chosen, **given)["points"]
    for threshold, point in zip(chosen, points, strict=True):
        kept = [[span for span in row if span["score"] >= threshold] for row in predicted]
        direct = score(predictions=kept, **given)
        assert all(point[scheme].items() <= direct[scheme].items() for scheme in SCHEMES)
        assert point["kept"] == sum(map(len, kept)) / sum(map(len, predicted))


def test_ids_are_never_given_to_the_wrong_sentences():
    sides = {"references": Corpus([[], []], ["a", "b"], ids=["x", "y"]), "missing": "empty"}
    with pytest.raises(InputError, match="`ids` do not cover every item"):
        extractions(predictions=Corpus([[]], ["b"], ids=["y"]), ids=["only"], **sides)
    rows = extractions(predictions=Corpus([[], []], ["b", "a"], ids=["y", "x"]), ids=["of b", "of a"], **sides)
    assert [(row["sentence"], row["sentence_id"]) for row in rows] == [("a", "of a"), ("b", "of b")]
