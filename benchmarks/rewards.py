"""Times `score_each` on a corpus, and on what a trainer passes: python benchmarks/rewards.py [CHECKOUT]

If you name a checkout of version 0.3.0, the time for 8 raw answers is also compared with that version's.
"""

import math
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import corpora
import peers
from timing import against, header, milliseconds, row, seconds

import ner_schemes

TEXT = "Ibsen left the Bank of Norway in Oslo for New York."
SPANS = [(0, 5, "PER"), (15, 29, "ORG"), (33, 37, "LOC"), (42, 50, "LOC")]
ANSWERS = [
    'Sure: [["Ibsen", "PER"], ["Norway", "LOC"], ["York", "LOC"]]',
    '{"PER": ["Ibsen"], "ORG": ["Bank of Norway"], "LOC": ["Oslo", "New York"]}',
    '```json\n[{"text": "Oslo", "label": "ORG"}, {"text": "Bergen", "label": "LOC"}]\n```',
    "<PER>Ibsen</PER> left the <ORG>Bank of Norway</ORG> in <LOC>Oslo</LOC> for New York.",
    '{"LOC": ["Oslo", "Oslo"]}',
    "[]",
    '{"PER": ["Ibs',
    "I cannot say.",
]


def scores(**given: Any) -> list[float]:
    return ner_schemes.score_each(**given).scores


def feedback(**given: Any) -> list[str]:
    return ner_schemes.score_each(**given).feedback


def on_answers(scorer: Callable[..., object], answers: list[str]) -> Callable[[], object]:
    return partial(scorer, predictions=answers, references=[SPANS] * len(answers), texts=[TEXT] * len(answers))


def score_one_by_one(predictions: list[str], references: list[Any], texts: list[str]) -> None:
    """Compute a reward as a user would with `score` alone."""
    for answer, spans, text in zip(predictions, references, texts):
        ner_schemes.score(predictions=ner_schemes.read_answers([answer], [text]), references=[spans], texts=[text])


def nervaluate_on_each(predictions: corpora.Tags, references: corpora.Tags) -> list[float]:
    types = corpora.type_names(4)
    return [peers.nervaluate([predicted], [expected], types) for predicted, expected in zip(predictions, references)]


def seconds_in_checkout(checkout: Path) -> float:
    """Time `score_each` on the raw answers, in a new process that imports the library from a checkout."""
    code = "import rewards as r; print(r.seconds(r.on_answers(r.scores, r.ANSWERS), rounds=3)[0])"
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return float(subprocess.check_output([sys.executable, "-c", code], cwd=Path(__file__).parent, env=environment))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    predictions, references = corpora.tagged()
    sides = {"predictions": predictions, "references": references}
    for own, other, tags in zip(scores(**sides), nervaluate_on_each(**sides), zip(predictions, references)):
        if set(tags[0] + tags[1]) != {"O"} and not math.isclose(own, other):
            raise SystemExit("nervaluate gives another F1, so the times cannot be compared.")
    header("Input", "Scores, ms", "With feedback, ms", "Against", "Times as fast")
    times = seconds(*(partial(each, **sides) for each in (scores, feedback, nervaluate_on_each)), rounds=5)
    row(
        "3,500 sentences of tags", *map(milliseconds, times[:2]), "nervaluate on each", against(times[2] / times[0], 50)
    )
    for name, answers in (("8 raw answers", ANSWERS), ("1 raw answer", ANSWERS[:1])):
        times = seconds(*(on_answers(each, answers) for each in (scores, feedback, score_one_by_one)), rounds=5)
        row(name, *map(milliseconds, times[:2]), "`score` on each", against(times[2] / times[0]))
    if len(sys.argv) > 1:
        checkouts = (Path(__file__).parents[1], Path(sys.argv[1]))
        turns = [[seconds_in_checkout(checkout) for checkout in checkouts] for _ in range(5)]
        new, old = map(min, zip(*turns))
        header("Input", "ms", "Version 0.3.0, ms", "Share of that time")
        row("8 raw answers", milliseconds(new), milliseconds(old), against(100 * new / old, ceiling=67, unit="%"))
