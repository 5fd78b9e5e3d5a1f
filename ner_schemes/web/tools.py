"""What the app offers: each tool's boxes, settings and examples."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.jobs.settings import COMPARING, TAKES
from ner_schemes.messages import PREDICTIONS, REFERENCES
from ner_schemes.web import comparing, confidence, scoring
from ner_schemes.web.results import Shown


class Box(NamedTuple):
    name: str
    label: str
    holds_many: bool = False  # otherwise a new upload replaces the old
    is_needed: bool = True
    hint: str = ""  # a box that has one takes pasted text too


class Example(NamedTuple):
    point: str
    files: Mapping[str, str | Sequence[str]]  # for each box a text, or the names of simulated files
    settings: Mapping[str, str] = {}  # as they would be typed into the controls

    def paths(self, box: str, folder: Path) -> list[Path]:
        names = self.files.get(box, ())
        return [] if isinstance(names, str) else [folder / name for name in names]


class Tool(NamedTuple):
    name: str
    action: str  # on its button
    about: str  # shown until it has its files
    job: Callable[..., Shown]  # takes the settings, and then each box's files
    boxes: Sequence[Box]
    shown: Mapping[str, str]  # the controls that are not folded away, each with its starting text
    settings: Sequence[str]
    examples: Mapping[str, Example]


def _columns(words: str, tags: str) -> str:
    return "\n".join(f"{word} {tag}" for word, tag in zip(words.split(), tags.split(), strict=True))


def _typed(references: str, predictions: str, point: str, **settings: str) -> Example:
    return Example(point, {REFERENCES: references, PREDICTIONS: predictions}, settings)


def _tagged(words: str, expected: str, predicted: str, point: str, **settings: str) -> Example:
    return _typed(_columns(words, expected), _columns(words, predicted), point, **settings)


def _spans(text: str, *entities: tuple[str, str]) -> str:
    spans = [(text.index(words), text.index(words) + len(words), label) for words, label in entities]
    return json.dumps({"text": text, "spans": spans})


def _answers(*answers: Any) -> str:
    return "\n".join(json.dumps({"prediction": answer}) for answer in answers)


_YORK = ("New New York is beautiful", "B-LOC I-LOC I-LOC O O", "O O B-LOC O O")
_BANK = "She joined the Bank of England in London."
_NOTE = "Call Mara Lindqvist on 555 0142 or write to mara@example.org."

_SYSTEMS = ["system_a.jsonl", "system_b.jsonl", "system_c.jsonl"]
_PAIR = {REFERENCES: ["references.jsonl"], PREDICTIONS: ["system_b.jsonl"]}

_LESSONS = {
    "A test set": Example("A simulated tagger on made-up news and forum posts.", _PAIR),
    "By span": _tagged(
        *_YORK, "Of New New York, only York is found. Strict and exact give nothing, partial half, and ent_type all."
    ),
    "By token": _tagged(
        *_YORK, "York is one right token of the three in New New York: precision is 100% and recall 33%.", mode="token"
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
    "Nested spans": _typed(
        _spans(_BANK, ("Bank of England", "ORG"), ("England", "LOC"), ("London", "LOC")),
        _spans(_BANK, ("the Bank of England", "ORG"), ("England", "LOC"), ("London", "LOC")),
        "Spans may nest. The inner England pairs with its twin, which leaves the two outer spans to each other.",
    ),
    "A language model's answer": _typed(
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
    "Redaction": _typed(
        _spans(_NOTE, ("Mara Lindqvist", "NAME"), ("555 0142", "PHONE"), ("mara@example.org", "EMAIL")),
        _spans(_NOTE, ("Mara", "NAME"), ("555 0142", "PHONE")),
        "A redactor must hide every character. The number is hidden, but the surname and the address still show.",
        coverage="yes",
    ),
}
_REFERENCES, _PREDICTIONS = Box(REFERENCES, "References"), Box(PREDICTIONS, "Predictions")
_USUAL = {"mode": "", "entity_types": ""}

SCORE = Tool(
    "score",
    "Score",
    "The references are the right answers, and the predictions are what your model found. Each may be CoNLL, JSON, "
    "a table, brat, spaCy or lists from a notebook, and the predictions may be a language model's raw answers.",
    scoring.score,
    [
        _REFERENCES._replace(hint="The right answers:\nAda B-PER\nwrote O"),
        _PREDICTIONS._replace(hint="What the model found, or its raw answers", is_needed=False),
        Box("train", "Training data, to slice by seen names", is_needed=False),
    ],
    _USUAL,
    ["scheme", *TAKES["score"], "train_column"],
    _LESSONS,
)
COMPARE = Tool(
    "compare",
    "Compare",
    "Ranks systems, tests whether their differences could be chance, and lists what one fixed and broke.",
    comparing.compare,
    [_REFERENCES, Box("systems", "Predictions, a file for each system", holds_many=True)],
    _USUAL,
    COMPARING,
    {"Example": Example("Three simulated taggers.", {REFERENCES: _PAIR[REFERENCES], "systems": _SYSTEMS})},
)
AGREEMENT = Tool(
    "agreement",
    "Measure agreement",
    "Shows how well annotators agree and where they do not, and takes their vote. If one file holds them all, list "
    "their columns under “More options”.",
    comparing.agree,
    [Box("annotators", "Annotations, a file for each annotator", holds_many=True)],
    _USUAL,
    [*TAKES["agree"], "min_votes"],
    {"Example": Example("Three simulated taggers stand in for annotators.", {"annotators": _SYSTEMS})},
)
CONFIDENCE = {
    "Keep the surest": Tool(
        "curve",
        "Find the threshold",
        "Learns a confidence for each prediction, and keeps those that give the precision you want.",
        confidence.learn,
        [
            Box(REFERENCES, "References, or judged sheets", holds_many=True),
            _PREDICTIONS._replace(is_needed=False),
            Box("unseen", "Other predictions to filter", is_needed=False),
        ],
        {"precision": "0.9"},
        ["scheme", *confidence.READING],
        {"Example": Example("A simulated tagger, which should be right 9 times in 10.", _PAIR, {"precision": "0.9"})},
    ),
    "Miss few": Tool(
        "threshold",
        "Find the threshold",
        "Finds the highest threshold on the model's own scores that keeps the recall you want or, for redaction, "
        "the share of references that are wholly covered.",
        confidence.threshold,
        [_REFERENCES, _PREDICTIONS],
        {"recall": "0.8", "coverage": "yes"},
        ["scheme", *(name for name in TAKES["sweep"] if name != "alignment_mode")],
        {
            "Example": Example(
                "A simulated redactor, which must hide 80% of the names.", _PAIR, {"recall": "0.8", "coverage": "yes"}
            )
        },
    ),
    "Draw a sheet": Tool(
        "sample",
        "Draw the sheet",
        "With no references, have people judge a random sample of the predictions.",
        confidence.draw,
        [_PREDICTIONS],
        {"sentences": "", "raters": ""},
        ["sheet_format", "per_group", "group_by", "seed", *confidence.READING],
        {"Example": Example("A sample of a simulated tagger's work.", _PAIR)},
    ),
    "Audit a sheet": Tool(
        "audit",
        "Audit",
        "Estimates precision from judged sheets, by one rater or several.",
        confidence.audit,
        [Box("sheets", "Judged sheets", holds_many=True)],
        {},
        ["interval", "confidence_level", "encoding"],
        {"Example": Example("A sheet with simulated judgements.", {"sheets": ["judged.csv"]})},
    ),
}
