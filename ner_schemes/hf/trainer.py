"""Scores a model during training, as the `compute_metrics` hook of a transformers Trainer."""

from typing import Any

import numpy as np

from ner_schemes.align.batches import read_batch
from ner_schemes.corpus.containers import NAN_ID
from ner_schemes.corpus.decoding import read_tag
from ner_schemes.hf.processes import torch_world_size
from ner_schemes.messages import InputError, Setting, collect_warnings
from ner_schemes.options import IGNORED_ID, Options
from ner_schemes.scoring.counts import Counts
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.failures import warn_about_failures
from ner_schemes.scoring.flat_keys import SHORT_KEYS, check_keys
from ner_schemes.scoring.result import flatten_result
from ner_schemes.scoring.schemes import COUNTS
from ner_schemes.scoring.type_checks import check_named_types

_GENERATION_ADVICE = (
    "If your model generates its answers, as with Seq2SeqTrainer, decode the token ids and pass the strings to "
    "read_answers instead of using this hook. docs/guides/training.md has the recipe."
)


class TrainerHook:
    """Scores a Trainer's evaluation, which arrives whole or, with `batch_eval_metrics=True`, one batch at a time."""

    def __init__(self, options: Options, per_type: bool) -> None:
        if options.id2label is None:
            raise InputError(f"The hook needs id2label, such as model.config.id2label. {_GENERATION_ADVICE}")
        if per_type and options.keys:
            raise InputError(
                "The hook returns only what ",
                Setting("keys"),
                " lists, so ",
                Setting("per_type"),
                " would do nothing. Leave out per_type, and add keys such as 'PER_strict_f1'.",
            )
        self._options = options if options.keys else options.nested()
        self._per_type = per_type
        self._earlier_batches: Counts | None = None
        # Fail now and not after the first epoch, if the options cannot work with these labels.
        types = {tag.type for name in options.id2label if (tag := read_tag(name, options)) and tag.type}
        check_named_types(types, options)
        check_keys(options, set(filter(None, options.final_types(types))))
        # Scoring one ignored token runs the remaining checks of the options and the labels.
        self._count([[0]], [[IGNORED_ID]]).scores()

    def __call__(self, evaluation: Any, compute_result: bool = True) -> dict[str, float]:
        """Score an `EvalPrediction`, or a pair of predictions and labels.

        With `compute_result=False`, only count the batch and return an empty dict.
        """
        # Clear the state first, so that a failure here leaves nothing behind for the next evaluation.
        earlier_batches, self._earlier_batches = self._earlier_batches, None
        predictions, labels = evaluation[0], evaluation[1]
        if isinstance(labels, tuple):
            raise InputError('The Trainer passed several label tensors. Set label_names=["labels"] in its arguments.')
        if _has_merged_rows(evaluation):
            raise InputError(
                "With several processes, eval_use_gather_object=True makes the Trainer join unrelated sentences into "
                "one row, so the scores would be wrong. Leave it out of the TrainingArguments."
            )
        with collect_warnings():  # one warning for the whole evaluation follows below
            counts = self._count(predictions, labels)
        if earlier_batches is not None:
            counts = earlier_batches + counts
        if not compute_result:
            self._earlier_batches = counts
            return {}
        warn_about_failures(counts.extra_counts)
        return counts.scores() if self._options.keys else self._default_scores(counts)

    def reset(self) -> None:
        """Forget the batches of an evaluation that was interrupted."""
        self._earlier_batches = None

    def _count(self, predictions: Any, labels: Any) -> Counts:
        """Count the entities in the Trainer's predictions and labels.

        Each argument is one array, or with `eval_do_concat_batches=False` a list with an array for each batch.
        """
        is_list_of_batches = isinstance(labels, list) and bool(labels) and getattr(labels[0], "ndim", 1) == 2
        batches = list(zip(predictions, labels, strict=True)) if is_list_of_batches else [(predictions, labels)]
        try:
            return count_batches([read_batch(_take_logits(outputs), ids) for outputs, ids in batches], self._options)
        except InputError as error:
            label_count = len(self._options.id2label or ())
            label_arrays = [ids for _, ids in batches if hasattr(ids, "max")]  # arrays and tensors, but not lists
            if any((ids >= label_count).any() for ids in label_arrays):
                problem = "The labels hold ids that are not in ", Setting("id2label"), ", so they may be token ids. "
                advice = f"{_GENERATION_ADVICE} Otherwise, make id2label list all of the model's labels."
                raise InputError(*problem, advice) from error
            raise

    def _default_scores(self, counts: Counts) -> dict[str, float]:
        """Return `precision`, `recall`, `f1` and `accuracy`, followed by every other score under its flat key.

        Counts such as `strict_missed` are left out, because they would clutter the Trainer's log.
        """
        result = counts.scores()
        if not self._per_type:
            result["per_type"] = {}
        scores = {key: value for key, value in flatten_result(result).items() if key.rpartition("_")[2] not in COUNTS}
        return {short: scores[full] for short, full in SHORT_KEYS.items() if full in scores} | scores


def _has_merged_rows(evaluation: Any) -> bool:
    """Tell whether `eval_use_gather_object=True` has made the Trainer join different sentences into one row.

    With that setting and several processes, each batch is a list of rows, and the Trainer concatenates the nth rows of
    all batches. The labels then arrive as a list of 1-D NumPy arrays. With `batch_eval_metrics=True` the rows are torch
    tensors, and they are not joined.
    """
    labels = getattr(evaluation, "label_ids", None)
    first_row = labels[0] if isinstance(labels, list) and labels else None
    is_list_of_numpy_rows = isinstance(first_row, np.ndarray) and first_row.ndim == 1
    return is_list_of_numpy_rows and torch_world_size() > 1


def preprocess_logits_for_metrics(logits: Any, labels: Any = None) -> Any:
    """Reduce logits to label ids on their device, so that the Trainer keeps only one number for each token.

    Pass this function to the `Trainer` as `preprocess_logits_for_metrics`.

    Args:
        logits: A tensor of the shape [sentence, position, label], or a tuple that starts with one. A tensor of label
            ids, as a model with a CRF gives, is returned unchanged.
        labels: Not used. The Trainer passes it.

    Returns:
        A tensor of label ids. A position whose logits hold NaN gets a special id, for which the hook raises an error.

    See Also:
        `NerSchemesMetric.for_trainer` makes the hook that scores these ids.
    """
    logits = _take_logits(logits)
    if logits.ndim == 2:
        return logits
    highest, ids = logits.max(dim=-1)
    return ids.masked_fill(highest.isnan(), NAN_ID)


def _take_logits(outputs: Any) -> Any:
    """Return the logits from a model's output. If the output is a tuple such as (logits, hidden states), take the
    first.
    """
    if not isinstance(outputs, tuple | list) or not outputs:
        return outputs
    # A list of 2-D arrays is not several outputs: each array holds the logits of one sentence.
    fewest_dimensions = 2 if isinstance(outputs, tuple) else 3
    return outputs[0] if getattr(outputs[0], "ndim", 0) >= fewest_dimensions else outputs
