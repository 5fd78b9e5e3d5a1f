"""The app's one-click examples, each of which shows one difference between the schemes."""

import json
from typing import NamedTuple


class Lesson(NamedTuple):
    references: str
    predictions: str
    mode: str
    point: str


def _columns(words: str, tags: str) -> str:
    return "\n".join(f"{word} {tag}" for word, tag in zip(words.split(), tags.split(), strict=True))


def _tagged(words: str, expected: str, predicted: str, point: str, mode: str = "span") -> Lesson:
    return Lesson(_columns(words, expected), _columns(words, predicted), mode, point)


def _spans(*spans: tuple[int, int, str]) -> str:
    return json.dumps({"text": "She joined the Bank of England in London.", "spans": spans})


_YORK = ("New New York is beautiful", "B-LOC I-LOC I-LOC O O", "O O B-LOC O O")

LESSONS = {
    "New New York, by span": _tagged(
        *_YORK, "The model finds only York. strict and exact give nothing, partial gives half, and ent_type gives all."
    ),
    "New New York, by token": _tagged(
        *_YORK, "By token, York is one right answer out of three: precision is 100% and recall 33%.", "token"
    ),
    "A wrong type": _tagged(
        "Liverpool won in Madrid",
        "B-ORG O O B-LOC",
        "B-LOC O O B-LOC",
        "The club is taken for the city. exact and partial see only boundaries; strict and ent_type count an error.",
    ),
    "A split entity": _tagged(
        "The European Space Agency launched it",
        "O B-ORG I-ORG I-ORG O O",
        "O B-ORG B-ORG I-ORG O O",
        "A reference pairs with one prediction only, so the other piece is spurious under every scheme.",
    ),
    "Nested spans": Lesson(
        _spans((15, 30, "ORG"), (23, 30, "LOC"), (34, 40, "LOC")),
        _spans((11, 30, "ORG"), (23, 30, "LOC"), (34, 40, "LOC")),
        "span",
        "Spans may nest. The inner England pairs with its twin, which leaves the two outer spans to each other.",
    ),
}
