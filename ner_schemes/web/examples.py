"""Holds the examples that the app's tools open with."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ner_schemes.messages import PREDICTIONS, REFERENCES
from ner_schemes.web.llm_answers import LLM_ANSWERS


class Example(NamedTuple):
    """Holds what a visitor would enter to see an example. Texts and files are listed by the name of their box."""

    caption: str
    texts: Mapping[str, str] = {}
    files: Mapping[str, Sequence[str]] = {}  # names of files in examples/simulated
    typed: Mapping[str, str] = {}  # the text of each control that differs from its default


def _pasted(caption: str, references: str, predictions: str, **typed: str) -> Example:
    return Example(caption, texts={REFERENCES: references, PREDICTIONS: predictions}, typed=typed)


def _conll(tokens: str, tags: str) -> str:
    return "\n".join(f"{token} {tag}" for token, tag in zip(tokens.split(), tags.split(), strict=True))


def _record(text: str, *entities: tuple[str, str]) -> str:
    """Return a JSON line with a text and its spans. Each entity is given as (its text, its type)."""
    spans = [(text.index(name), text.index(name) + len(name), label) for name, label in entities]
    return json.dumps({"text": text, "spans": spans})


_YORK = "New New York is beautiful"
_YORK_TAGS = _conll(_YORK, "B-LOC I-LOC I-LOC O O"), _conll(_YORK, "O O B-LOC O O")
_MATCH = "Liverpool won in Madrid"
_LAUNCH = "The European Space Agency launched it"
_BANK = "She joined the Bank of England in London."
_NOTE = "Call Mara Lindqvist on 555 0142 or write to mara@example.org."
_PROMPTED = [
    _record("Ibsen returned to Oslo.", ("Ibsen", "PER"), ("Oslo", "LOC")),
    _record("Lego comes from Billund.", ("Lego", "ORG"), ("Billund", "LOC")),
    _record("Galileo taught in Padua.", ("Galileo", "PER"), ("Padua", "LOC")),
]
_ANSWERS = ['Sure: {"PER": ["Ibsen"], "LOC": ["Bergen"]}', "<ORG>Lego</ORG> comes from <LOC>Billund</LOC>.", '[["Gal']

_REFERENCES = ["references.jsonl"]
_SYSTEMS = ["system_a.jsonl", "system_b.jsonl", "system_c.jsonl"]
_ONE_SYSTEM = {REFERENCES: _REFERENCES, PREDICTIONS: ["system_b.jsonl"]}

SCORE = {
    "A test set": Example("A simulated tagger on synthetic news and forum posts.", files=_ONE_SYSTEM),
    "By span": _pasted(
        "Only “York” is predicted. That earns nothing under strict and exact, half under partial, and full credit "
        "under ent_type.",
        *_YORK_TAGS,
    ),
    "By token": _pasted(
        "Each token is scored separately. One of the three is predicted, so precision is 100% and recall is 33%.",
        *_YORK_TAGS,
        mode="token",
    ),
    "A wrong type": _pasted(
        "The football club is predicted as a city. That is an error under strict and ent_type, but exact and partial "
        "ignore types.",
        _conll(_MATCH, "B-ORG O O B-LOC"),
        _conll(_MATCH, "B-LOC O O B-LOC"),
    ),
    "A split entity": _pasted(
        "A reference is paired with only one prediction, so the other piece is spurious under every scheme.",
        _conll(_LAUNCH, "O B-ORG I-ORG I-ORG O O"),
        _conll(_LAUNCH, "O B-ORG B-ORG I-ORG O O"),
    ),
    "Nested spans": _pasted(
        "Spans may be nested. The identical spans for “England” are paired first, and then the two outer spans.",
        _record(_BANK, ("Bank of England", "ORG"), ("England", "LOC"), ("London", "LOC")),
        _record(_BANK, ("the Bank of England", "ORG"), ("England", "LOC"), ("London", "LOC")),
    ),
    "An LLM's answers": _pasted(
        "Three invented answers: JSON that names a city which is not in the text, inline tags, and an answer that was "
        "cut off.",
        "\n".join(_PROMPTED),
        "\n".join(_ANSWERS),
        prediction_format=LLM_ANSWERS,
    ),
    "PII redaction": _pasted(
        "A redactor must hide every character. The phone number is hidden, but the surname and the email address leak.",
        _record(_NOTE, ("Mara Lindqvist", "NAME"), ("555 0142", "PHONE"), ("mara@example.org", "EMAIL")),
        _record(_NOTE, ("Mara", "NAME"), ("555 0142", "PHONE")),
        coverage="yes",
    ),
}
COMPARE = {"Three systems": Example("Three simulated taggers.", files={REFERENCES: _REFERENCES, "systems": _SYSTEMS})}
AGREEMENT = {
    "Three annotators": Example("Three simulated taggers stand in for annotators.", files={"annotators": _SYSTEMS})
}
PRECISION = {
    "A tagger": Example(
        "A simulated tagger, whose kept predictions should be correct 9 times in 10.",
        files=_ONE_SYSTEM,
        typed={"precision": "90%"},
    )
}
RECALL = {
    "A PII redactor": Example(
        "A simulated redactor, which must fully cover 80% of the entities.",
        files=_ONE_SYSTEM,
        typed={"recall": "80%", "coverage": "yes"},
    )
}
REVIEW_SHEET = {
    "A tagger": Example("A sample of a simulated tagger's predictions.", files={PREDICTIONS: _ONE_SYSTEM[PREDICTIONS]})
}
AUDIT = {"A judged sheet": Example("A sheet with simulated judgements.", files={"sheets": ["judged.csv"]})}
