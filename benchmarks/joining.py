"""Checks that joining, and the check of the order against the text, take linear time: python benchmarks/joining.py"""

import random
from collections.abc import Callable
from functools import partial

from timing import against, header, milliseconds, row, seconds

from ner_schemes import Corpus, InputError, score

SIZES = (10_000, 100_000)
TARGET = 15  # times as long for ten times the items


def refuse(call: Callable[[], object]) -> None:
    try:
        call()
    except InputError:
        return
    raise SystemExit("Shuffled predictions were scored.")


def make_calls(size: int) -> dict[str, Callable[[], object]]:
    texts = [f"Ada{item} met Bo{item} in town today" for item in range(size)]
    entities = [[(f"Ada{item}", "PER"), (f"Bo{item}", "PER")] for item in range(size)]
    order = random.Random(0).sample(range(size), size)
    shuffled = [entities[item] for item in order]
    score_against = partial(score, references=Corpus(entities, texts, ids=range(size)))
    return {
        "Text-only entities in order": partial(score_against, predictions=Corpus(entities)),
        "Shuffled, and joined by ids": partial(score_against, predictions=Corpus(shuffled, ids=order)),
        "Shuffled with no ids, and refused": partial(refuse, partial(score_against, predictions=Corpus(shuffled))),
    }


if __name__ == "__main__":
    small, large = map(make_calls, SIZES)
    header("Predictions", *(f"{size:,} items, ms" for size in SIZES), "Times as long")
    for name in small:
        short, long = seconds(small[name], large[name], rounds=3)
        row(name, milliseconds(short), milliseconds(long), against(long / short, ceiling=TARGET))
