"""Times mentions and fragments beside nervaluate on spans, and items that loop: python benchmarks/kinds.py"""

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
    predictions, references = corpora.tagged(sentences)
    words = corpora.words_for(references)
    if is_one_document:
        predictions, references, words = map(corpora.as_one_document, (predictions, references, words))
    spans = [ner_schemes.spans_from_tags(side) for side in (predictions, references)]
    mentions, fragments = [corpora.as_mentions(side, words) for side in spans], list(map(corpora.in_fragments, spans))
    texts = list(map(" ".join, words))

    def scoring(predicted: Any, expected: Any, **options: Any) -> Callable[[], object]:
        return partial(ner_schemes.score, predictions=predicted, references=expected, **options)

    return {
        "Mentions": scoring(*mentions),
        "Mentions against spans in texts": scoring(
            mentions[0], ner_schemes.spans_from_tags(references, texts), texts=texts
        ),
        "Fragments": scoring(*fragments),
    }, peers.nervaluate_on_spans(spans[0], spans[1], corpora.type_names(4))


def loops(repeats: int) -> dict[str, Callable[[], object]]:
    """One item, as a model that loops would write it."""
    rng, text, types = random.Random(0), "Ada Lind " * (repeats // 2), corpora.type_names(4)
    part, names = [("Lind", "PER")] * repeats, [(start, start + 8, "PER") for start in range(0, len(text), 9)]
    tokens = [f"name{number}" for number in range(repeats)]

    def scoring(predicted: Any, expected: Any, **options: Any) -> Callable[[], object]:
        return partial(ner_schemes.score, predictions=[predicted], references=[expected], **options)

    def drawn(*entities: tuple[Any, ...]) -> list[tuple[Any, ...]]:
        return [(*entity, rng.choice(types)) for entity in rng.choices(entities, k=repeats)]

    return {
        "Mentions that the tokens lack": scoring(
            [(f"{token}x", "PER") for token in tokens], [(0, 1, "PER")], tokens=[tokens]
        ),
        "A word listed too often: `spans_from_mentions`": partial(ner_schemes.spans_from_mentions, text, part),
        "The same, by position": scoring(part, names, texts=[text], match="position"),
        "The same, by words": scoring(part, names, texts=[text]),
        "Lind against Ada Lind": scoring(part, [("Ada Lind", "PER")] * repeats),
        "A chain of wordings, in four types": scoring(
            drawn(("Ada",), ("Lind",), ("Berg",)), drawn(("Ada Lind",), ("Lind Berg",))
        ),
        "Copies of one span, in four types": scoring(drawn((4, 8)), drawn((0, 8))),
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
            own, tenth = seconds(task, smaller[form], rounds=5)
            row(name, form, milliseconds(own), against(peer / own, 5), against(own / tenth, ceiling=15))

    header("One item of 20,000 repeats", "ms", "Over a tenth of the input")
    for (name, task), small in zip(loops(20_000).items(), loops(2000).values()):
        own, tenth = seconds(task, small, rounds=5)
        row(name, milliseconds(own), against(own / tenth, ceiling=15))
