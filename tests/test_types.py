"""What mypy tells a user about results is true of real ones."""

import re
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest
from support import SIMULATED

pytest.importorskip("mypy")

RESULTS = f"""
import ner_schemes as ner

gold = [["B-X", "I-X", "O", "B-Y"]] * 8
good = [["B-X", "O", "O", "I-Y"]] * 8
spans = [[{{"start": 0, "end": 2, "label": "X", "score": 0.9}}]]
sheet = {str(SIMULATED / "judged.csv")!r}
answers = ner.read_answers(["?"], ["a b c d"])
runs = ner.Runs([good, gold])

scores = ner.score(predictions=good, references=gold, beta=2, coverage=True, confidence_level=0.9, tag_format="IOB2")
of_answers = ner.score(predictions=answers, references=gold[:1], texts=["a b c d"])
comparison = ner.compare({{"a": gold, "b": runs}}, gold, against_first=True)
table = ner.benchmark({{"a": {{"x": gold}}, "b": {{"x": runs}}}}, {{"x": gold}}, against_first=True, beta=2)
agreement = ner.agreement({{"a": gold, "b": good}}, confidence_level=0.9)
changes = ner.changes(old=gold, new=good, references=gold)
breakdown = ner.breakdown(predictions=good, references=gold, by="entity_length")
sweep = ner.sweep(predictions=spans, references=[[(0, 2, "X")]], beta=2)
inspection = ner.inspect(b"a I-X\\nb O\\n", tag_format="IOB2")
audit = ner.audit(sheet, key=sheet, min_accuracy=0.1)
calibration = ner.calibrate(sheet, precision=0.8).report
"""
AS_DICTS = """
import json
import numpy
import ner_schemes as ner

def log(values: dict[str, object], **more: object) -> None: ...

files = ner.read_files("references.conll", "predictions.conll")
result = ner.score(**files.sides)
log(result, **result)
log({**result, "step": 1})
json.dumps(dict(result))
flat: dict[str, float] = ner.score(**files.sides, flat=True)
ner.score(predictions=numpy.zeros((1, 2)), references=[[0, 0]], texts=files.texts, tokens=files.tokens)
ner.score(predictions=[], references=[], texts=[1])  # wrong
frame = result.to_pandas()
best: float = max(result[scheme]["f1"] for scheme in ("strict", "exact"))
result["stricter"]  # wrong
result["strict"]["f2"]  # wrong
signature: float = result["signature"]  # wrong
description: str = ner.create_dataset([["O"]], ["a"]).entities[0].description
ner.create_datasets  # wrong
ner.compare({}, [])["pairs"][0]["p"]  # wrong
ner.errors(**files.sides).leaks[0].shown  # wrong
"""


def readings(expression, value, numbers):
    """Statements that read every key of a value, each into a variable of the type that it really has."""
    name = f"value_{next(numbers)}"
    if not isinstance(value, dict | list):
        yield f"{name} = {expression}" if value is None else f"{name}: {type(value).__name__} | None = {expression}"
        return
    yield from (f"{name} = {expression}", f"assert {name} is not None")
    for key, part in value.items() if isinstance(value, dict) else enumerate(value[:1]):
        yield from readings(f"{name}[{key!r}]", part, numbers)


def test_mypy_knows_every_key_and_refuses_others(tmp_path):
    results, numbers = {}, count()
    exec(RESULTS, results)
    found = {name: value for name, value in results.items() if isinstance(value, dict) and not name.startswith("__")}
    lines = [line for name, value in found.items() for line in readings(name, value, numbers)]
    (tmp_path / "made.py").write_text(RESULTS)
    (tmp_path / "keys.py").write_text("\n".join(["# mypy: disallow-any-expr", "from made import *", *lines]))
    (tmp_path / "dicts.py").write_text(AS_DICTS)
    command = [sys.executable, "-m", "mypy", *tmp_path.glob("*.py")]
    output = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True).stdout
    wrong = [f"dicts.py:{number}" for number, line in enumerate(AS_DICTS.split("\n"), 1) if line.endswith("# wrong")]
    assert len(found) == 11
    assert re.findall(r"(\w+\.py:\d+): error", output) == wrong, output
