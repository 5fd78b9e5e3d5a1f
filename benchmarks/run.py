"""Times the metric beside its peers, against the targets: python benchmarks/run.py [--corpora FOLDER]"""

import argparse
import json
import math
import sys
import tempfile
import tracemalloc
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import corpora
import evaluate
import peers
from corpora import Tags
from timing import against, header, milliseconds, process_seconds, row, run_command, run_process, seconds

import ner_schemes

metric = evaluate.load(str(Path(__file__).resolve().parent.parent / "ner_schemes_metric.py"))
TYPES = corpora.type_names(4)


def compute(predictions: Any, references: Any, **options: Any) -> float:
    return float(metric.compute(predictions=predictions, references=references, **options)["overall_f1"])


def in_batches(predictions: Tags, references: Tags, repeats: int = 1) -> float:
    for start in [*range(0, len(references), 32)] * repeats:
        metric.add_batch(predictions=predictions[start : start + 32], references=references[start : start + 32])
    return float(metric.compute()["overall_f1"])


def one_at_a_time(predictions: Tags, references: Tags) -> float:
    for predicted, expected in zip(predictions, references):
        metric.add(prediction=predicted, reference=expected)
    return float(metric.compute()["overall_f1"])


def tag_row(name: str, predictions: Tags, references: Tags, floors: Sequence[float | None] = (None,) * 3) -> None:
    types = sorted({tag[2:] for sentence in predictions + references for tag in sentence} - {""})
    others: list[Callable[..., float]] = [
        partial(peers.nervaluate, types=types),
        peers.hub_seqeval,
        peers.seqeval_f1,
        peers.seqscore,
    ]
    for other in others:
        if not math.isclose(other(predictions, references), compute(predictions, references)):
            raise SystemExit(f"{name}: {other} gives another F1, so the times cannot be compared.")
    ours, *theirs = seconds(*(partial(scorer, predictions, references) for scorer in (compute, *others)))
    ratios = [each / ours for each in theirs]
    row(name, milliseconds(ours), *map(against, ratios, [*floors, None]))


def tags_table(wnut: list[Any]) -> None:
    header("Input", "compute, ms", "nervaluate", "HF seqeval", "seqeval `f1_score`", "seqscore")
    predictions, references = corpora.tagged()
    tag_row("Usual corpus, 4 types", predictions, references, (100, 60, 12))
    tag_row("The same with 18 types", *corpora.tagged(types=18), (120, 60, 12))
    tag_row("Random predictions", corpora.random_tags(references), references, (20, 20, 4))
    tag_row("10 sentences", predictions[:10], references[:10], (2, 10, None))
    tag_row("Strings fresh from JSON", *json.loads(json.dumps([predictions, references])))
    if wnut:
        tag_row("WNUT-17, one entry", wnut[1], wnut[0])


def versus(name: str, ours: Callable[[], object], peer: str, theirs: Callable[[], object], floor: float) -> None:
    own, other = seconds(ours, theirs, rounds=5)
    row(name, milliseconds(own), peer, against(other / own, floor))


def features_table(wnut: list[Any], folder: Path | None) -> None:
    header("Task", "ms", "Against", "Times as fast")
    predictions, references = corpora.tagged()
    flat = [ner_schemes.spans_from_tags(side) for side in (predictions, references)]
    for name, spans in (("Flat spans", flat), ("Nested spans", [corpora.with_nesting(side, 0) for side in flat])):
        versus(name, partial(compute, *spans), "nervaluate", peers.nervaluate_on_spans(spans[0], spans[1], TYPES), 10)

    names = corpora.tag_names(4)
    ids = corpora.padded_ids(predictions, references, names)
    hook = partial(metric.for_trainer(names), ids)
    versus("Trainer hook, 3,500 x 128 ids", hook, "the usual recipe", partial(peers.trainer_recipe, *ids, names), 150)
    bootstrap = partial(compute, predictions, references, confidence_level=0.95)
    versus("Intervals", bootstrap, "one nervaluate run", partial(peers.nervaluate, predictions, references, TYPES), 5)
    if folder:
        types = sorted({tag[2:] for sentence in wnut[0] for tag in sentence} - {""})
        comparison = partial(ner_schemes.compare, {"a": wnut[1], "b": wnut[2]}, wnut[0])
        versus(
            "10,000 trials on WNUT-17",
            comparison,
            "one nervaluate run",
            partial(peers.nervaluate, wnut[1], wnut[0], types),
            1,
        )
        bert = ner_schemes.read_files(folder / "bert_on_pud/gold.jsonl", folder / "bert_on_pud/predicted.jsonl")
        labelled = [[span | {"label": span["entity_group"]} for span in sentence] for sentence in bert.predictions]
        once = peers.nervaluate_on_spans(labelled, list(bert.references), TYPES[:3])
        sweep = partial(ner_schemes.sweep, **bert.sides, entity_types=TYPES[:3])
        versus("100 thresholds on BERT's output", sweep, "two nervaluate runs", lambda: (once(), once()), 1)

    with tempfile.TemporaryDirectory() as scratch:
        predictions, references = corpora.tagged(70_000)
        words, expected, predicted = corpora.words_for(references), Path(scratch, "a.txt"), Path(scratch, "b.txt")
        expected.write_text(corpora.as_conll(words, references))
        predicted.write_text(corpora.as_conll(words, predictions))
        flags = ["--labels", "BIO", "--repair-method", "conlleval", "--quiet", "--reference"]
        scoring, seqscore, reporting = process_seconds(
            partial(run_command, "score", expected, predicted),
            partial(run_process, Path(sys.executable).parent / "seqscore", "score", *flags, expected, predicted),
            partial(run_command, "report", expected, predicted),
        )
        row(
            "Command line, a million tokens", milliseconds(scoring), "`seqscore score`", against(seqscore / scoring, 15)
        )
        ratio = against(reporting / scoring, ceiling=2.5, unit="x as long")
        row("`report`, a million tokens", milliseconds(reporting), "our `score`", ratio)


def growth_table() -> None:
    header("Growth", "Measured")
    small, large = corpora.tagged(), corpora.tagged(35_000)
    texts = list(map(" ".join, corpora.words_for(small[1])))
    mixed = partial(compute, ner_schemes.spans_from_tags(small[0], texts), small[1], texts=texts)
    for name, task, ceiling in (
        ("`add_batch` by 32, over one `compute`", partial(in_batches, *small), 3),
        ("`add`, one at a time, over one `compute`", partial(one_at_a_time, *small), 15),
        ("Character spans against tags, over tags alone", mixed, 4),
    ):
        own, at_once = seconds(task, partial(compute, *small))
        row(name, against(own / at_once, ceiling=ceiling))
    documents = [
        [[[tag for sentence in side for tag in sentence]] for side in corpora.tagged(size)] for size in (7000, 70_000)
    ]
    for name, inputs in {
        "Ten times the usual corpus": (small, large),
        "The same with random predictions": [(corpora.random_tags(side), side) for _, side in (small, large)],
        "One document, 100,000 to a million tokens": documents,
    }.items():
        times = seconds(*(partial(compute, *sides) for sides in inputs))
        row(name, against(times[1] / times[0], ceiling=15))
    tracemalloc.start()
    in_batches(*small, repeats=200)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    row("Peak memory, ten million tokens in batches", against(peak / 1e6, ceiling=200, unit=" MB"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument(
        "--corpora", type=Path, help="a folder with wnut17/ and bert_on_pud/, for the rows on real data"
    )
    folder = parser.parse_args().corpora
    entries = ["emerging.test.annotated", "submissions/uh_ritual", "submissions/arcada"] if folder else []
    wnut = [
        json.loads(json.dumps(list(ner_schemes.read_file(folder / "wnut17" / name).tags or ()))) for name in entries
    ]
    tags_table(wnut)
    features_table(wnut, folder)
    growth_table()
