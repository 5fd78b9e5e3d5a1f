"""Generates seeded corpora that are shaped like CoNLL-2003's test set."""

import random
from typing import Any

import numpy as np

Tags = list[list[str]]
Spans = list[list[dict[str, Any]]]


def type_names(count: int) -> list[str]:
    return ["PER", "LOC", "ORG", "MISC", *(f"TYPE{number}" for number in range(4, count))][:count]


def tag_names(types: int) -> list[str]:
    return ["O", *(f"{prefix}-{name}" for name in type_names(types) for prefix in "BI")]


def tagged(sentences: int = 3500, types: int = 4, seed: int = 0, wrong: float = 0.15) -> tuple[Tags, Tags]:
    """Return predictions and references with about 14 tokens and 1.6 entities a sentence, and errors of every kind."""
    rng, names = random.Random(seed), tag_names(types)
    predictions, references = [], []
    for _ in range(sentences):
        length = 1 + int(rng.gammavariate(2, 6.9))
        expected, predicted = [0] * length, [0] * length
        start = 0
        while start < length:
            if rng.random() > 0.133:
                start += 1
                continue
            end, kind = min(length, start + rng.choice((1, 1, 1, 2, 2, 3))), rng.randrange(types)
            _write(expected, start, end, kind)
            error = rng.choice(("type", "type", "bounds", "missed", "moved")) if rng.random() < wrong else None
            if error == "type":
                _write(predicted, start, end, (kind + rng.randrange(1, types)) % types)
            elif error == "bounds":
                _write(predicted, start, end - 1 if end - start > 1 else min(length, end + 1), kind)
            elif error == "moved":
                _write(predicted, place := rng.randrange(length), place + 1, kind)
            elif error is None:
                _write(predicted, start, end, kind)
            start = end + (rng.random() < 0.95)
        references.append([names[code] for code in expected])
        predictions.append([names[code] for code in predicted])
    return predictions, references


def random_tags(references: Tags, types: int = 4, seed: int = 0) -> Tags:
    rng, names = random.Random(seed), tag_names(types)
    return [rng.choices(names, k=len(sentence)) for sentence in references]


def padded_ids(predictions: Tags, references: Tags, names: list[str], width: int = 128) -> tuple[Any, Any]:
    """Return label ids as a Trainer gives them. Only the labels are padded with -100."""
    ids = {name: number for number, name in enumerate(names)}
    predicted, labels = np.zeros((len(references), width), np.int64), np.full((len(references), width), -100)
    for array, side in ((predicted, predictions), (labels, references)):
        for row, sentence in zip(array, side):
            row[1 : 1 + len(sentence)] = [ids[tag] for tag in sentence[: width - 1]]
    return predicted, labels


def with_nesting(spans: Spans, seed: int) -> Spans:
    """Wrap a third of the entities in a longer entity. With one seed, equal entities get equal wrappers."""

    def outer(index: int, span: dict[str, Any]) -> list[dict[str, Any]]:
        rng = random.Random(f"{seed} {index} {span['start']}")
        wider = {"start": max(0, span["start"] - rng.randrange(3)), "end": span["end"] + rng.randrange(1, 4)}
        return [wider | {"label": "ORG"}] if rng.random() < 1 / 3 else []

    return [own + [wide for span in own for wide in outer(index, span)] for index, own in enumerate(spans)]


def words_for(references: Tags, seed: int = 0) -> Tags:
    """Return random words with a Zipf-like distribution over a vocabulary of 100,000."""
    rng = random.Random(seed)
    return [[f"w{int(100_000 ** rng.random()):x}" for _ in sentence] for sentence in references]


def as_conll(words: Tags, tags: Tags) -> str:
    return "".join("".join(f"{word} {tag}\n" for word, tag in zip(*sentence)) + "\n" for sentence in zip(words, tags))


def _write(codes: list[int], start: int, end: int, kind: int) -> None:
    codes[start:end] = [1 + 2 * kind] + [2 + 2 * kind] * (end - start - 1)


def as_mentions(spans: Spans, words: Tags) -> list[list[tuple[str, str]]]:
    """Turn spans of tokens into text-only entities."""
    return [
        [(" ".join(tokens[span["start"] : span["end"]]), span["label"]) for span in own]
        for own, tokens in zip(spans, words)
    ]


def in_fragments(spans: Spans) -> Spans:
    """Make entities discontinuous: double all offsets, and put a gap after the first token of each longer entity."""

    def broken(span: dict[str, Any]) -> dict[str, Any]:
        start, end = 2 * span["start"], 2 * span["end"]
        pieces = [(start, start + 1), (start + 2, end)] if end - start > 2 else [(start, end)]
        return {"fragments": pieces, "label": span["label"]}

    return [list(map(broken, own)) for own in spans]


def as_one_document(sentences: Tags) -> Tags:
    return [[each for sentence in sentences for each in sentence]]
