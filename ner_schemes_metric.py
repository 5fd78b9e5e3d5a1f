"""Scores named entities under the four SemEval-2013 schemes, as a Hugging Face `evaluate` metric."""

import inspect
import sys
import threading
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import datasets
import evaluate
from typing_extensions import Unpack

import ner_schemes
from ner_schemes.align.batches import Batch, read_batch
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.converters import spans_from_mentions, spans_from_tags
from ner_schemes.docstrings import document_arguments, shared_entry
from ner_schemes.formats.answers.read_answers import read_answers
from ner_schemes.hf.dataset import DatasetWithEntities, Entity, create_dataset
from ner_schemes.hf.processes import check_process_options, choose_gather, score_together
from ner_schemes.hf.trainer import TrainerHook, preprocess_logits_for_metrics
from ner_schemes.hf.training_data import align_labels
from ner_schemes.messages import InputError, Setting, warn
from ner_schemes.models.running import evaluate_model, predict
from ner_schemes.options import COMPUTE_OPTIONS, DEFAULTS, SCORE_OPTIONS, ComputeKeywords, Options
from ner_schemes.render.text import format_report
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.store import BatchStore

__all__ = [
    "DatasetWithEntities",
    "Entity",
    "NerSchemesMetric",
    "align_labels",
    "create_dataset",
    "evaluate_model",
    "format_report",
    "predict",
    "preprocess_logits_for_metrics",
    "read_answers",
    "spans_from_mentions",
    "spans_from_tags",
]

_DESCRIPTION = """\
Computes precision, recall and F1 for named entity recognition (NER) under the four schemes of SemEval-2013:

- strict: a prediction must have the right boundaries and the right type. This is what seqeval measures.
- exact: a prediction must have the right boundaries, and its type is ignored.
- partial: like exact, but a prediction that only overlaps a reference gets half credit.
- ent_type: a prediction must have the right type, and must overlap the reference.
"""

_CITATION = """@inproceedings{segura-bedmar-etal-2013-semeval,
    title = "{S}em{E}val-2013 Task 9: Extraction of Drug-Drug Interactions from Biomedical Texts
        ({DDIE}xtraction 2013)",
    author = "Segura-Bedmar, Isabel and Mart{\\'i}nez, Paloma and Herrero-Zazo, Mar{\\'i}a",
    booktitle = "Proceedings of the Seventh International Workshop on Semantic Evaluation (SemEval 2013)",
    year = "2013",
}"""

_ITEM_INPUTS = ("texts", "tokens", "documents")
_INPUTS = """
Args:
    predictions: What the system predicted, with one entry for each item (a sentence or a document). An entry has one
        of these forms.
        - Tags: ["B-LOC", "I-LOC", "O"], in IOB1, IOB2, IOE1, IOE2, IOBES, BILOU or BMES.
        - Label ids: [1, 2, 0, -100], with the option id2label. Predictions may also be logits. A position whose
          reference is -100 is ignored.
        - Spans: [(0, 8, "LOC")] or [{"start": 0, "end": 8, "label": "LOC"}]. The end is exclusive. Spans may nest.
        - Discontinuous spans: [{"fragments": [(0, 7), (17, 21)], "label": "ADR"}].
        - Text-only entities, which are compared by their text: [("York", "LOC")], [{"text": "York", "label": "LOC"}]
          or {"LOC": ["York"]}.
        You can also pass the Corpus that metric.read_file returns, or that metric.read_answers returns for an LLM's
        raw answers.
<arguments>
    You can also pass each option to evaluate.load, which sets its default.
Returns:
    overall_precision, overall_recall, overall_f1: The strict micro averages. Each also exists with the suffix _macro.
    overall_accuracy: The share of correct tags. It is present only when tags are compared with tags.
    strict, exact, partial, ent_type: For each scheme, the counts correct, incorrect, partial, missed, spurious,
        possible and actual, and the scores precision, recall and f1. The scores also exist with the suffixes _macro
        and _weighted.
    per_type: The same counts and scores for each entity type and scheme.
    coverage: With the option coverage, how many references are covered, partly covered and exposed, with a recall
        and a precision. Each type's row has these too, except the precision.
    unanswered: The number of items that have no prediction, for example because a request failed.
    unparsed: The number of raw LLM answers that could not be parsed.
    not_in_text: The number of predicted entities whose text is not in their item (hallucinated entities).
    discarded: With the option tag_format, the number of predicted entities that were dropped for invalid tags.
    resample: With confidence intervals, whether each "sentence" or each "document" was one independent unit.
    signature: The settings and the version, to quote beside a score.
Examples:
    >>> result = metric.compute(predictions=[["O", "B-LOC"]], references=[["B-LOC", "I-LOC"]])
    >>> result["overall_f1"], result["partial"]["f1"]
    (0.0, 0.5)
""".replace("<arguments>\n", "".join(map(shared_entry, ("references", *_ITEM_INPUTS, *COMPUTE_OPTIONS))))

_EVALUATE_KEYWORDS = frozenset(inspect.signature(evaluate.Metric.__init__).parameters) - {"self", "kwargs"}
# These options add figures to a result or change its layout, but change no score.
_PRESENTATION_OPTIONS = ("beta", "coverage", "confidence_level", "resample", "flat", "keys")


class NerSchemesMetric(evaluate.Metric):  # type: ignore[misc]
    """Scores named entities under the four SemEval-2013 schemes, as an `evaluate` metric.

    Every public name of `ner_schemes` is also an attribute of the metric, because someone who loads it from the Hub has
    only this object. Functions that score, such as `metric.errors`, start from the options that the metric was loaded
    with, as far as they use them.

    Unlike other metrics, this one keeps batches in memory. The base class writes them to Arrow files, which is slow and
    silently converts invalid input.

    Args:
        config_name: Must be left out, since the metric has no configurations.
        **keywords: Defaults for the options of `compute`, and evaluate's own keywords, such as `num_process`.

    Examples:
        >>> metric = NerSchemesMetric(keys=["f1", "partial_f1"])
        >>> metric.compute(predictions=[["O", "B-LOC"]], references=[["B-LOC", "I-LOC"]])
        {'f1': 0.0, 'partial_f1': 0.5}
    """

    def __init__(self, config_name: str | None = None, **keywords: Any) -> None:
        if config_name not in (None, "default"):
            raise InputError(f'There is no configuration {config_name!r}. Pass options by keyword, as in mode="token".')
        for_evaluate = {name: keywords.pop(name) for name in _EVALUATE_KEYWORDS.intersection(keywords)}
        self._options = DEFAULTS.checked(keywords, COMPUTE_OPTIONS)
        check_process_options(**for_evaluate)
        super().__init__(config_name, **for_evaluate)
        self._given_seed = for_evaluate.get("seed")  # `self.seed` is random if the user gave none
        self._store = BatchStore(self._options)
        self._lock = threading.RLock()
        self._gather = None
        if self.num_process > 1:
            folder = Path(self.data_dir, f"{self.experiment_id}-{self.num_process}")
            self._gather = choose_gather(folder, self.process_id, self.num_process, self.timeout)

    def _info(self) -> Any:
        """Describe the metric and its inputs to `evaluate`."""
        tags = datasets.List(datasets.Value("string"))
        features = datasets.Features(predictions=tags, references=tags)
        return evaluate.MetricInfo(_DESCRIPTION, _CITATION, features, inputs_description=_INPUTS, license="Apache-2.0")

    def _feature_names(self) -> list[str]:
        """Name the inputs that `evaluate.combine` should pass on to this metric.

        `combine` drops any input that is not named here, and fails if a named input is missing. It does not tell the
        metric what the user passed, so the only way to keep the optional inputs is to look at the caller's arguments.
        """
        caller = sys._getframe(1).f_locals
        is_combined = isinstance(caller.get("self"), evaluate.CombinedEvaluations)
        given = caller["kwargs"] if is_combined else ()  # the inputs that the user passed to the combined metric
        return ["predictions", "references", *(name for name in _ITEM_INPUTS if name in given)]

    def _build_data_dir(self) -> str:
        """Name the cache folder without creating it, so that a single process works with a read-only cache."""
        return str(Path(self._data_dir_root, self.name, self.config_name))

    def __len__(self) -> int:
        """Return the number of sentences that were added since the last `compute`."""
        return self._store.sentences

    def __getstate__(self) -> dict[str, Any]:
        not_picklable = ("_lock", "add", "add_batch", "compute")  # the base class binds these methods to the instance
        return {name: value for name, value in self.__dict__.items() if name not in not_picklable}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())

    def add(self, *, prediction: Any = None, reference: Any = None, **inputs: Any) -> None:
        """Add one sentence for the next `compute`.

        Args:
            prediction: The sentence's predicted tags, label ids or spans.
            reference: The sentence's ground truth.
            **inputs: `texts`, `tokens` and `documents`, each with the value for this one sentence.

        Raises:
            InputError: If the sentence is invalid. Nothing is added then.
        """
        # evaluate.combine passes one sentence under the plural names.
        prediction = inputs.pop("predictions", prediction)
        reference = inputs.pop("references", reference)
        as_batch = {name: [value] for name, value in inputs.items() if value is not None}
        if as_batch:
            self.add_batch(predictions=[prediction], references=[reference], **as_batch)
            return
        with self._lock:
            self._store.add_sentence(prediction, reference)

    @document_arguments()
    def add_batch(
        self,
        *,
        predictions: Annotations | None = None,
        references: Annotations | None = None,
        texts: Texts | None = None,
        tokens: Tokens | None = None,
        documents: Keys | None = None,
        **others: Any,
    ) -> None:
        """Add several sentences for the next `compute`.

        Raises:
            InputError: If the batch is invalid, or has another form than earlier batches. Nothing is added then.
        """
        if others:
            raise InputError(f"Unknown input {', '.join(others)}. Pass any options to compute or to evaluate.load.")
        batch = read_batch(predictions, references, texts, tokens, documents)
        with self._lock:
            self._store.add(batch)

    def compute(
        self,
        *,
        predictions: Annotations | None = None,
        references: Annotations | None = None,
        texts: Texts | None = None,
        tokens: Tokens | None = None,
        documents: Keys | None = None,
        **options: Unpack[ComputeKeywords],
    ) -> Result | None:
        """Score the sentences that were added and those that are passed here, and then forget them.

        If the call fails, the sentences that were added are kept, so you can correct an option and call it again.

        With `num_process` above 1, every process must call this with the same options, even if it has no sentences.
        Process 0 gets the result for all the sentences, and the other processes get None.
        """  # evaluate appends the arguments, the result's keys and an example from `_INPUTS`

        def read_arguments() -> Batch | None:
            if predictions is not None or references is not None:
                return read_batch(predictions, references, texts, tokens, documents)
            if any(each is not None for each in (texts, tokens, documents)):
                raise InputError(
                    "compute got texts, tokens or documents, but no predictions. Pass them to add_batch, "
                    "together with their predictions and references."
                )
            return None

        def read_all() -> tuple[list[Batch], Options]:
            return self._store.batches(read_arguments()), self._options.checked(options, COMPUTE_OPTIONS)

        with self._lock:
            if self._gather is not None:
                result = score_together(read_all, self.process_id, self._gather)
                self.reset()
                return result
            if self._store.sentences:
                result = count_batches(*read_all()).scores()
                self.reset()
                return result
        # Nothing was added, so threads that share the metric need not wait for each other.
        batch = read_arguments()
        return count_batches([] if batch is None else [batch], self._options.checked(options, COMPUTE_OPTIONS)).scores()

    def reset(self) -> None:
        """Forget the sentences that were added."""
        with self._lock:
            self._store = BatchStore(self._options)

    @document_arguments(COMPUTE_OPTIONS)
    def for_trainer(self, id2label: Any = None, *, per_type: bool = False, **options: Any) -> TrainerHook:
        """Make the `compute_metrics` function for a transformers `Trainer`.

        The function accepts logits, label ids, tuples that start with logits, and lists of batches. It supports
        `batch_eval_metrics=True`. If you interrupt such an evaluation, call its `reset()` before the next one.

        Args:
            id2label: The tag of each label id, such as `model.config.id2label`.
            per_type: Also return each entity type's scores, such as `PER_strict_f1`. Do not combine it with `keys`.

        Returns:
            A function that returns a flat dict of numbers: those that `keys` names, or else `precision`, `recall`, `f1`
            and `accuracy`, followed by every score of every scheme, such as `partial_f1` and `strict_f1_macro`.

        Raises:
            InputError: If `id2label` is missing, or `keys` has a misspelled key or a type that the labels lack.

        Examples:
            >>> hook = NerSchemesMetric().for_trainer(["O", "B-LOC", "I-LOC"], keys=["f1", "partial_f1"])
            >>> hook(([[0, 1, 0]], [[1, 2, -100]]))
            {'f1': 0.0, 'partial_f1': 0.5}

        See Also:
            `align_labels` prepares the dataset, and `preprocess_logits_for_metrics` saves memory during evaluation.
        """
        if id2label is not None:
            options["id2label"] = id2label
        return TrainerHook(self._options.checked(options, COMPUTE_OPTIONS), per_type)


def _as_method(function: Callable[..., Any]) -> Any:
    """Turn a function such as `errors` into a method of the metric, with the metric's options and seed as defaults."""
    signature = inspect.signature(function)

    @wraps(function)
    def method(self: NerSchemesMetric, /, *arguments: Any, **keywords: Any) -> Any:
        defaults = _loaded_options_for(function, self._options)
        if "seed" in signature.parameters and self._given_seed is not None:
            defaults["seed"] = self._given_seed
        for name in list(signature.parameters)[: len(arguments)]:  # these were passed by position
            defaults.pop(name, None)
        return function(*arguments, **defaults | keywords)

    # Show the function's own parameters in `help`, after `self`.
    self_parameter = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    vars(method)["__signature__"] = signature.replace(parameters=[self_parameter, *signature.parameters.values()])
    return method


def _loaded_options_for(function: Callable[..., Any], loaded: Options) -> dict[str, Any]:
    """Return those options given to `evaluate.load` that the function accepts.

    Warn about each loaded option that changes scores but that the function does not accept.
    """
    changed = [name for name in COMPUTE_OPTIONS if getattr(loaded, name) != getattr(DEFAULTS, name)]
    used = [name for name in changed if name in vars(function).get("option_names", SCORE_OPTIONS)]
    for name in changed:
        if name not in used and name not in _PRESENTATION_OPTIONS:
            problem = ", which the metric was loaded with, so its results may differ from those of compute."
            warn(f"{function.__name__} does not use ", Setting(name), problem)
    return loaded.as_keywords(used)


_FUNCTIONS_THAT_SCORE = (
    *("agreement", "benchmark", "breakdown", "changes", "compare", "count", "errors"),
    *("evaluate_model", "extractions", "score", "score_each", "sweep", "vote"),
)
# Make every public name of the library an attribute of the metric.
for _name in {*ner_schemes.__all__, *__all__} - {"NerSchemesMetric"}:
    _value = globals()[_name] if _name in __all__ else getattr(ner_schemes, _name)
    setattr(NerSchemesMetric, _name, _as_method(_value) if _name in _FUNCTIONS_THAT_SCORE else staticmethod(_value))
