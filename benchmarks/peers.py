"""The other scorers, called as their users call them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import datasets
import evaluate
from corpora import Spans, Tags
from nervaluate import Evaluator
from seqeval.metrics import accuracy_score, classification_report, f1_score
from seqscore.scoring import score_label_sequences


class HubSeqeval(evaluate.Metric):  # type: ignore[misc]
    """Does the work of the Hub's seqeval metric: one classification report and the accuracy."""

    def _info(self) -> Any:
        tags = datasets.List(datasets.Value("string"))
        return evaluate.MetricInfo("", "", datasets.Features(predictions=tags, references=tags))

    def _compute(self, predictions: Tags, references: Tags) -> dict[str, Any]:
        report = classification_report(references, predictions, output_dict=True, zero_division=0)
        return {
            "overall_f1": report["micro avg"]["f1-score"],
            "overall_accuracy": accuracy_score(references, predictions),
        }


_hub_seqeval = HubSeqeval()


def hub_seqeval(predictions: Tags, references: Tags) -> float:
    return float(_hub_seqeval.compute(predictions=predictions, references=references)["overall_f1"])


def seqeval_f1(predictions: Tags, references: Tags) -> float:
    return float(f1_score(references, predictions))


def seqscore(predictions: Tags, references: Tags) -> float:
    return float(score_label_sequences(predictions, references, "BIO", repair="conlleval")[0].f1)


def nervaluate(predictions: Any, references: Any, types: list[str], loader: str = "list") -> float:
    return float(Evaluator(references, predictions, types, loader=loader).evaluate()["overall"]["strict"].f1)


def nervaluate_on_spans(predictions: Spans, references: Spans, types: list[str]) -> Callable[[], float]:
    """A call to time. Its span ends are inclusive, and converting them is not its work."""
    predictions, references = (
        [[span | {"end": span["end"] - 1} for span in sentence] for sentence in side]
        for side in (predictions, references)
    )
    return partial(nervaluate, predictions, references, types, "dict")


def trainer_recipe(predicted_ids: Any, label_ids: Any, names: list[str]) -> float:
    """The usual `compute_metrics`: drop the ignored positions in Python, then call the Hub's seqeval."""
    predictions = [[names[p] for p, label in zip(*rows) if label != -100] for rows in zip(predicted_ids, label_ids)]
    references = [[names[label] for _, label in zip(*rows) if label != -100] for rows in zip(predicted_ids, label_ids)]
    return hub_seqeval(predictions, references)
