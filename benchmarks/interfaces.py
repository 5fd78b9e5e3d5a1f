"""Times every feature through every interface, at three sizes: python benchmarks/interfaces.py

The corpus differs from the one that run.py uses in its seed, its types and its error rate.
"""

import json
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import corpora
import datasets
from timing import header, milliseconds, row, seconds

import ner_schemes
from ner_schemes.review.sheets import write_sheet
from ner_schemes.web import running, tools
from ner_schemes_metric import NerSchemesMetric, create_dataset, evaluate_model

SIZES = (10, 3500, 35_000)
Tasks = dict[str, Callable[[], object]]
metric = NerSchemesMetric()


def added(predictions: Any, references: Any, size: int) -> object:
    for start in range(0, len(references), size):
        if size == 1:
            metric.add(prediction=predictions[start], reference=references[start])
        else:
            metric.add_batch(predictions=predictions[start : start + size], references=references[start : start + size])
    return metric.compute()


def tasks(size: int, folder: Path) -> Tasks:
    predictions, references = json.loads(json.dumps(corpora.tagged(size, types=7, seed=11, wrong=0.3)))
    words, rng = corpora.words_for(references), random.Random(0)
    texts = [" ".join(sentence) for sentence in words]
    expected = ner_schemes.spans_from_tags(references, texts)
    predicted = [
        [span | {"score": rng.random()} for span in own] for own in ner_schemes.spans_from_tags(predictions, texts)
    ]
    tags: dict[str, Any] = {"predictions": predictions, "references": references}
    spans: dict[str, Any] = {"predictions": predicted, "references": expected}
    table, dataset = datasets.Dataset.from_dict(tags), create_dataset(references, texts)
    names = corpora.tag_names(7)
    answers = [
        json.dumps([[text[span["start"] : span["end"]], span["label"]] for span in own])
        for text, own in zip(texts, predicted)
    ]

    for name, side, own_spans in (("a", references, expected), ("b", predictions, predicted)):
        (folder / f"{name}.txt").write_text(corpora.as_conll(words, side))
        (folder / f"{name}.jsonl").write_text(
            "".join(json.dumps({"text": t, "spans": s}) + "\n" for t, s in zip(texts, own_spans))
        )
    for name, side in (("sets", "a"), ("first", "a"), ("second", "b")):
        (folder / name).mkdir()
        shutil.copy(folder / f"{side}.txt", folder / name / "news.txt")
    write_sheet(ner_schemes.extractions(**spans, texts=texts), folder / "sheet.csv")

    def command(line: str) -> object:
        return subprocess.run(
            [sys.executable, "-m", "ner_schemes", *line.split()], cwd=folder, check=True, capture_output=True
        )

    lines = [
        "score a.txt b.txt",
        "score a.jsonl b.jsonl",
        "errors a.txt b.txt",
        "compare a.txt a.txt b.txt",
        "report a.txt b.txt",
    ]
    lines += ["breakdown a.txt b.txt --by entity_length", "agree a.txt b.txt", "inspect a.txt", "convert a.txt"]
    lines += ["compare a.txt a.txt b.txt --changes", "agree a.txt b.txt --disagreements", "vote a.txt b.txt"]
    lines += ["benchmark sets first second", "filter b.jsonl --min-score 0.5"]
    lines += ["sweep a.jsonl b.jsonl", "sample b.jsonl -o -", "audit sheet.csv"]
    if size > 10:
        lines += ["calibrate a.jsonl b.jsonl --save e.json", "filter e.json b.jsonl --threshold 0.5"]

    def press(tool: tools.Tool, **uploads: str) -> object:
        """Do what the server does when a tool's button is pressed."""
        paths = {box: [folder / name for name in names.split()] for box, names in uploads.items()}
        outcome = running.run_tool(tool, running.Form({}, paths, tool.main_controls))
        assert outcome.result, outcome.html
        return running.sections_html(tool, outcome.result, {})

    scored = {"references": "a.jsonl", "predictions": "b.jsonl"}
    in_app = {
        "Score": partial(press, tools.SCORE, references="a.txt", predictions="b.txt"),
        "Compare": partial(press, tools.COMPARE, references="a.txt", systems="a.txt b.txt"),
        "Agreement": partial(press, tools.AGREEMENT, annotators="a.txt b.txt"),
    }
    for title, uploads in {
        "Threshold for precision": scored,
        "Threshold for recall": scored,
        "Draw a review sheet": {"predictions": "b.jsonl"},
        "Audit judged sheets": {"sheets": "sheet.csv"},
    }.items():
        if size > 10 or title != "Threshold for precision":  # ten sentences are too few to learn from
            in_app[title] = partial(press, tools.CONFIDENCE[title], **uploads)

    return {
        "`compute`, tags": partial(metric.compute, **tags),
        "`compute`, tags, token mode": partial(metric.compute, **tags, mode="token"),
        "`compute`, tags, `tag_format`": partial(metric.compute, **tags, tag_format="IOB2"),
        "`compute`, tags, intervals": partial(metric.compute, **tags, confidence_level=0.95),
        "`compute`, spans": partial(metric.compute, **spans),
        "`compute`, tags against spans": partial(metric.compute, **spans | {"references": references}, texts=texts),
        "`compute`, coverage": partial(metric.compute, **spans, texts=texts, coverage=True),
        "`compute`, `min_score`": partial(metric.compute, **spans, min_score=0.5),
        "`compute`, `join_adjacent`": partial(metric.compute, **spans, texts=texts, join_adjacent=True),
        "`compute`, by words": partial(metric.compute, **spans, texts=texts, match="words"),
        "`compute`, `datasets` tag columns": partial(metric.compute, **{side: table[side] for side in tags}),
        "`compute`, `datasets` span columns": partial(metric.compute, **dict.fromkeys(tags, dataset["spans"])),
        "`add`, one at a time": partial(added, predictions, references, 1),
        "`add_batch` by 32": partial(added, predictions, references, 32),
        "Trainer hook": partial(metric.for_trainer(names), corpora.padded_ids(predictions, references, names)),
        "`create_dataset`, tags": partial(create_dataset, references, texts),
        "`create_dataset`, spans": partial(create_dataset, expected, texts),
        "`evaluate_model`, without the model": partial(
            evaluate_model, dict(zip(texts, predicted)).get, dataset, progress=False
        ),
        "`errors`": partial(ner_schemes.errors, **tags, tokens=words),
        "`compare`": partial(ner_schemes.compare, tags, references),
        "`errors`, what to fix first": lambda: ner_schemes.errors(**tags, tokens=words).fixes,
        "`breakdown`": partial(ner_schemes.breakdown, **tags, by="entity_length"),
        "`agreement`": partial(ner_schemes.agreement, tags),
        "`agreement`, the disagreements": lambda: ner_schemes.agreement(tags, tokens=words).disagreements,
        "`vote`": partial(ner_schemes.vote, tags, tokens=words),
        "`changes`": partial(ner_schemes.changes, old=references, new=predictions, references=references, tokens=words),
        "`score_each`": partial(ner_schemes.score_each, **tags),
        "`read_answers`": partial(ner_schemes.read_answers, answers, texts),
        "`sweep`": partial(ner_schemes.sweep, **spans),
        "`sweep`, coverage": partial(ner_schemes.sweep, **spans, texts=texts, coverage=True),
        **{f"The app's {title}, on the server": task for title, task in in_app.items()},
        **{f"`ner-schemes {line}`": partial(command, line) for line in lines},
    }


if __name__ == "__main__":
    datasets.disable_progress_bars()
    columns = []
    for sentences in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            timed = {
                name: seconds(task, rounds=1, turn=0.1, warms_up="ner-schemes" not in name)
                for name, task in tasks(sentences, Path(scratch)).items()
            }
            columns.append({name: milliseconds(*times) for name, times in timed.items()})
    header("Milliseconds for", *(f"{size:,} sentences" for size in SIZES))
    for name in columns[-1]:
        row(name, *(column.get(name, "too few") for column in columns))
