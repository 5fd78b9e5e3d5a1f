"""evaluate_model against evaluate's own evaluator: python benchmarks/model.py WIKIGOLD_FILE [SENTENCES]"""

import sys
import time
from collections.abc import Callable
from typing import Any

import evaluate
from timing import against, header, row
from transformers import AutoModelForTokenClassification, AutoTokenizer

from ner_schemes import read_file
from ner_schemes_metric import NerSchemesMetric, create_dataset, evaluate_model

MODEL = "dslim/bert-base-NER"


def timed(run: Callable[[Any], Any], dataset: Any) -> tuple[float, float, float]:
    """Return the wall-clock seconds, the CPU seconds and the F1 of one run, after a few sentences to warm up."""
    run(dataset.select(range(4)))
    start, cpu_start = time.perf_counter(), time.process_time()
    f1 = run(dataset)["overall_f1"]
    return time.perf_counter() - start, time.process_time() - cpu_start, f1


def main(path: str, sentences: str = "400") -> None:
    dataset = create_dataset(read_file(path)[: int(sentences)])
    model, tokenizer = AutoModelForTokenClassification.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
    evaluator, metric = evaluate.evaluator("token-classification"), NerSchemesMetric()
    theirs = timed(lambda data: evaluator.compute(model, data, metric=metric, tokenizer=tokenizer, device=-1), dataset)
    ours = timed(lambda data: evaluate_model(model, data, tokenizer=tokenizer, progress=False), dataset)
    model = model.bfloat16()
    halved = timed(lambda data: evaluate_model(model, data, tokenizer=tokenizer, progress=False), dataset)
    header(f"{MODEL}, {len(dataset)} sentences", "Seconds", "CPU seconds", "F1")
    for name, (clock, cpu, f1) in (("evaluate's evaluator", theirs), ("evaluate_model", ours), ("In bfloat16", halved)):
        row(name, f"{clock:.1f}", f"{cpu:.1f}", f"{f1:.4f}")
    row("evaluate_model's speed-up", against(theirs[0] / ours[0], floor=2), against(theirs[1] / ours[1]), "")
    if ours[2] != theirs[2]:
        sys.exit("The two F1 scores differ.")


if __name__ == "__main__":
    main(*sys.argv[1:])
