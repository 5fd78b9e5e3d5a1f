"""Times the functions that list rows, beside `score` on the same tags and tokens: python benchmarks/lists.py"""

from collections.abc import Callable
from functools import partial

import corpora
from corpora import Tags
from timing import against, header, milliseconds, row, seconds

import ner_schemes


def three_systems(sentences: int) -> tuple[dict[str, Tags], Tags]:
    """Return three systems that make their errors in different sentences, and the references."""
    poor, references = corpora.tagged(sentences, seed=7, wrong=0.45)
    systems = {
        name: [both[index % 3 != number] for index, both in enumerate(zip(poor, references))]
        for number, name in enumerate("abc")
    }
    return systems, references


def calls_to_time(sentences: int) -> dict[str, tuple[Callable[[], object], float | None]]:
    """Return each call with the most that it may take, as a multiple of the time of `score`, which comes first."""
    systems, references = three_systems(sentences)
    tokens = corpora.words_for(references)
    a, b = systems["a"], systems["b"]
    return {
        "score": (partial(ner_schemes.score, predictions=a, references=references, tokens=tokens), None),
        "errors": (partial(ner_schemes.errors, predictions=a, references=references, tokens=tokens), None),
        "changes, with its rows": (
            lambda: ner_schemes.changes(old=a, new=b, references=references, tokens=tokens).rows,
            3,
        ),
        "vote of three": (partial(ner_schemes.vote, systems, tokens=tokens), 5),
        "agreement of three, with its disagreements": (
            lambda: ner_schemes.agreement(systems, tokens=tokens).disagreements,
            5,
        ),
    }


if __name__ == "__main__":
    for size in (3_500, 35_000):
        header(f"{size:,} sentences", "ms", "Times the time of score")
        calls = calls_to_time(size)
        times = seconds(*(call for call, _ in calls.values()))
        for (name, (_, ceiling)), duration in zip(calls.items(), times):
            row(name, milliseconds(duration), against(duration / times[0], ceiling=ceiling))
