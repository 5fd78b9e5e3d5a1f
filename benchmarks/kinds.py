"""Times text-only and discontinuous entities, and items in which a model loops: python benchmarks/kinds.py

nervaluate cannot score these kinds of entity, so it is timed on the same entities as plain spans.
"""

import random
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import corpora
import peers
from timing import against, header, milliseconds, row, seconds

import ner_schemes

SENTENCES_FOR_20_000_ENTITIES = 12_800


def tasks(
    sentences: int, is_one_document: bool = False
) -> tuple[dict[str, Callable[[], object]], Callable[[], object]]:
    """Return our call for each kind of entity, and nervaluate's call."""
    predictions, references = corpora.tagged(sentences)
    words = corpora.words_for(references)
    if is_one_document:
        predictions, references, words = map(corpora.as_one_document, (predictions, references, words))
    spans = [ner_schemes.spans_from_tags(tags) for tags in (predictions, references)]
    text_only = [corpora.as_mentions(corpus, words) for corpus in spans]
    fragments = list(map(corpora.in_fragments, spans))
    texts = list(map(" ".join, words))

    def scoring(predicted: Any, expected: Any, **options: Any) -> Callable[[], object]:
        return partial(ner_schemes.score, predictions=predicted, references=expected, **options)

    return {
        "Text-only entities": scoring(*text_only),
        "Text-only entities against spans": scoring(
            text_only[0], ner_schemes.spans_from_tags(references, texts), texts=texts
        ),
        "Fragments": scoring(*fragments),
    }, peers.nervaluate_on_spans(spans[0], spans[1], corpora.type_names(4))


def loops(repeats: int) -> dict[str, Callable[[], object]]:
    """Return calls that each score one item, as a model that loops would write it."""
    rng = random.Random(0)
    types = corpora.type_names(4)
    text = "Ada Lind " * (repeats // 2)
    part = [("Lind", "PER")] * repeats
    names = [(start, start + 8, "PER") for start in range(0, len(text), 9)]
    tokens = [f"name{number}" for number in range(repeats)]

    def scoring(predicted: Any, expected: Any, **options: Any) -> Callable[[], object]:
        return partial(ner_schemes.score, predictions=[predicted], references=[expected], **options)

    def draw(*entities: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        return [(*entity, rng.choice(types)) for entity in rng.choices(entities, k=repeats)]

    return {
        "Entities that are not among the tokens": scoring(
            [(f"{token}x", "PER") for token in tokens], [(0, 1, "PER")], tokens=[tokens]
        ),
        "A word listed too often: `spans_from_mentions`": partial(ner_schemes.spans_from_mentions, text, part),
        "The same, by position": scoring(part, names, texts=[text], match="position"),
        "The same, by text": scoring(part, names, texts=[text]),
        "Lind against Ada Lind": scoring(part, [("Ada Lind", "PER")] * repeats),
        "A chain of overlapping texts, in four types": scoring(
            draw(("Ada",), ("Lind",), ("Berg",)), draw(("Ada Lind",), ("Lind Berg",))
        ),
        "Copies of one span, in four types": scoring(draw((4, 8)), draw((0, 8))),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    header("Input", "Form", "ms", "Times as fast as nervaluate", "Over a tenth of the input")
    for name, size, is_one_document in (
        ("Usual corpus", 3500, False),
        ("Ten times that", 35_000, False),
        ("One document of 20,000 entities", SENTENCES_FOR_20_000_ENTITIES, True),
    ):
        (ours, theirs), (smaller, _) = tasks(size, is_one_document), tasks(size // 10, is_one_document)
        (peer,) = seconds(theirs, rounds=1 if size > 3500 else 5, warms_up=size == 3500)
        for form, task in ours.items():
            whole, tenth = seconds(task, smaller[form], rounds=5)
            row(name, form, milliseconds(whole), against(peer / whole, 5), against(whole / tenth, ceiling=15))

    header("One item of 20,000 repeats", "ms", "Over a tenth of the input")
    for (name, task), small in zip(loops(20_000).items(), loops(2000).values()):
        whole, tenth = seconds(task, small, rounds=5)
        row(name, milliseconds(whole), against(whole / tenth, ceiling=15))
