"""The app's one-click examples, each of which shows one difference between the schemes or one job."""

import json
from typing import Any, NamedTuple


class Lesson(NamedTuple):
    references: str
    predictions: str
    point: str
    settings: tuple[tuple[str, str], ...] = ()  # as they would be typed into the controls


def _columns(words: str, tags: str) -> str:
    return "\n".join(f"{word} {tag}" for word, tag in zip(words.split(), tags.split(), strict=True))


def _tagged(words: str, expected: str, predicted: str, point: str, **settings: str) -> Lesson:
    return Lesson(_columns(words, expected), _columns(words, predicted), point, tuple(settings.items()))


def _spans(text: str, *entities: tuple[str, str]) -> str:
    spans = [(text.index(words), text.index(words) + len(words), label) for words, label in entities]
    return json.dumps({"text": text, "spans": spans})


def _answers(*answers: Any) -> str:
    return "\n".join(json.dumps({"prediction": answer}) for answer in answers)


_YORK = ("New New York is beautiful", "B-LOC I-LOC I-LOC O O", "O O B-LOC O O")
_BANK = "She joined the Bank of England in London."
_NOTE = "Call Mara Lindqvist on 555 0142 or write to mara@example.org."

LESSONS = {
    "New New York, by span": _tagged(
        *_YORK, "The model finds only York. strict and exact give nothing, partial gives half, and ent_type gives all."
    ),
    "New New York, by token": _tagged(
        *_YORK, "By token, York is one right answer out of three: precision is 100% and recall 33%.", mode="token"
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
        _spans(_BANK, ("Bank of England", "ORG"), ("England", "LOC"), ("London", "LOC")),
        _spans(_BANK, ("the Bank of England", "ORG"), ("England", "LOC"), ("London", "LOC")),
        "Spans may nest. The inner England pairs with its twin, which leaves the two outer spans to each other.",
    ),
    "A language model's answer": Lesson(
        "\n".join(
            [
                _spans("Ibsen returned to Oslo.", ("Ibsen", "PER"), ("Oslo", "LOC")),
                _spans("Lego comes from Billund.", ("Lego", "ORG"), ("Billund", "LOC")),
                _spans("Galileo taught in Padua.", ("Galileo", "PER"), ("Padua", "LOC")),
            ]
        ),
        _answers(
            'Sure: {"PER": ["Ibsen"], "LOC": ["Bergen"]}', "<ORG>Lego</ORG> comes from <LOC>Billund</LOC>.", '[["Gal'
        ),
        "Made-up raw answers: JSON amid prose that names a city which the text lacks, marks, and one that breaks off.",
    ),
    "Redaction": Lesson(
        _spans(_NOTE, ("Mara Lindqvist", "NAME"), ("555 0142", "PHONE"), ("mara@example.org", "EMAIL")),
        _spans(_NOTE, ("Mara", "NAME"), ("555 0142", "PHONE")),
        "A redactor must hide every character. The number is hidden, but the surname and the address still show.",
        (("coverage", "yes"),),
    ),
}
