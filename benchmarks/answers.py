"""Times `read_answers` and `score` on JSON answers, beside a short script: python benchmarks/answers.py

The script parses each answer with `json.loads` and compares `Counter`s of (text, type). It gives only the strict F1.
"""

import json
import math
import random
import warnings
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import corpora
from timing import against, header, milliseconds, row, seconds

import ner_schemes

Entities = list[tuple[str, str]]  # the text and the type of each entity in one sentence

LAYOUTS: dict[str, tuple[Callable[[Entities], Any], Callable[[Any], Any]]] = {
    # For each layout: how a model writes the entities, and how the script gets them back.
    "Objects": (
        lambda entities: [{"text": text, "type": name} for text, name in entities],
        lambda value: ((entity["text"], entity["type"]) for entity in value),
    ),
    "Objects under a key": (
        lambda entities: {"entities": [{"text": text, "label": name} for text, name in entities]},
        lambda value: ((entity["text"], entity["label"]) for entity in value["entities"]),
    ),
    "Pairs": (list, partial(map, tuple)),
    "Lists by type": (
        lambda entities: {name: [text for text, other in entities if other == name] for _, name in entities},
        lambda value: ((text, name) for name, texts in value.items() for text in texts),
    ),
}


def make_data(sentences: int, layout: str, seed: int = 0) -> tuple[list[str], list[Entities], list[str]]:
    """Return the answers, the references and the texts. Half of the answers are in a code fence."""
    predicted_tags, reference_tags = corpora.tagged(sentences, seed=seed)
    words = corpora.words_for(reference_tags, seed)
    predictions = corpora.as_mentions(ner_schemes.spans_from_tags(predicted_tags), words)
    references = corpora.as_mentions(ner_schemes.spans_from_tags(reference_tags), words)
    write, _ = LAYOUTS[layout]
    rng = random.Random(seed)
    answers = [rng.choice(["{}", "```json\n{}\n```"]).format(json.dumps(write(entities))) for entities in predictions]
    return answers, references, [" ".join(sentence) for sentence in words]


def f1_by_script(answers: list[str], references: list[Entities], layout: str) -> float:
    """Compute the strict F1 as a user would without this library."""
    _, read = LAYOUTS[layout]
    correct = total = 0
    for answer, expected in zip(answers, references):
        predicted = Counter(read(json.loads(answer.removeprefix("```json").removesuffix("```"))))
        correct += (predicted & Counter(expected)).total()
        total += predicted.total() + len(expected)
    return 2 * correct / total


def f1_by_library(answers: list[str], references: list[Entities], texts: list[str] | None) -> float:
    """Compute all four schemes and return the strict F1. With texts, this also counts the entities not in the text."""
    predictions = ner_schemes.read_answers(answers, texts)
    return ner_schemes.score(predictions=predictions, references=references, texts=texts)["overall_f1"]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Answers", "Sentences", "Script, ms", "Our time over the script's", "The same, with texts")
    for layout in LAYOUTS:
        for size in (3500, 35_000):
            answers, references, texts = make_data(size, layout)
            calls = (
                partial(f1_by_script, answers, references, layout),
                partial(f1_by_library, answers, references, None),
                partial(f1_by_library, answers, references, texts),
            )
            if not all(math.isclose(call(), calls[0]()) for call in calls[1:]):
                raise SystemExit("The script gives another F1, so the times cannot be compared.")
            script, *ours = seconds(*calls, rounds=5)
            row(layout, f"{size:,}", milliseconds(script), *(against(time / script, ceiling=2) for time in ours))
