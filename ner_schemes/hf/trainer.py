"""The `compute_metrics` hook for a transformers Trainer."""

from typing import Any

from ner_schemes.align.batches import read_batch
from ner_schemes.corpus.containers import NAN_ID
from ner_schemes.messages import InputError
from ner_schemes.options import Options
from ner_schemes.scoring.counts import Counts
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.result import flattened
from ner_schemes.scoring.schemes import COUNTS


class TrainerHook:
    """Scores an evaluation that arrives whole or, with `batch_eval_metrics=True`, a batch at a time."""

    def __init__(self, options: Options, per_type: bool) -> None:
        if options.id2label is None:
            raise InputError("The hook needs id2label, such as model.config.id2label.")
        self._options = options.nested()
        self._per_type = per_type
        self._so_far: Counts | None = None

    def __call__(self, evaluation: Any, compute_result: bool = True) -> dict[str, float]:
        # Taken out first, so that an evaluation that fails here leaves nothing for the next one.
        earlier, self._so_far = self._so_far, None
        predictions, labels = evaluation[0], evaluation[1]
        if isinstance(labels, tuple):
            raise InputError('The Trainer passed several label tensors. Set label_names=["labels"] in its arguments.')
        is_per_batch = isinstance(labels, list) and bool(labels) and getattr(labels[0], "ndim", 1) == 2
        pairs = zip(predictions, labels, strict=True) if is_per_batch else [(predictions, labels)]
        counts = count_batches([read_batch(_logits_of(outputs), ids) for outputs, ids in pairs], self._options)
        if earlier is not None:
            counts = earlier + counts
        if not compute_result:
            self._so_far = counts
            return {}
        result = counts.scores()
        if not self._per_type:
            result["per_type"] = {}
        return {key: value for key, value in flattened(result).items() if key.rpartition("_")[2] not in COUNTS}

    def reset(self) -> None:
        """Forgets the batches of an evaluation that was interrupted."""
        self._so_far = None


def preprocess_logits_for_metrics(logits: Any, labels: Any = None) -> Any:
    """Reduces logits to label ids on their device, so that the Trainer gathers one number for each token."""
    logits = _logits_of(logits)
    if logits.ndim == 2:  # the model has decoded already, as a CRF does
        return logits
    best, ids = logits.max(dim=-1)
    return ids.masked_fill(best.isnan(), NAN_ID)


def _logits_of(outputs: Any) -> Any:
    is_bundle = isinstance(outputs, tuple | list) and bool(outputs) and getattr(outputs[0], "ndim", 0) >= 2
    return outputs[0] if is_bundle and (isinstance(outputs, tuple) or outputs[0].ndim == 3) else outputs
