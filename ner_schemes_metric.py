"""Named-entity scoring under the four SemEval-2013 schemes, as a Hugging Face `evaluate` metric."""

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
from ner_schemes.formats.answers.read_answers import read_answers
from ner_schemes.hf.dataset import DatasetWithEntities, Entity, create_dataset
from ner_schemes.hf.processes import check_process_options, gather_for, score_together
from ner_schemes.hf.trainer import TrainerHook, align_labels, preprocess_logits_for_metrics
from ner_schemes.messages import InputError
from ner_schemes.models.running import evaluate_model, predict
from ner_schemes.options import DEFAULTS, OPTIONS, SCORE_OPTIONS, Options, ScoringKeywords, describe
from ner_schemes.render.text import format_report
from ner_schemes.scoring.evaluation import count_batches
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.store import Store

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

_DESCRIPTION = """Precision, recall and F1 for named entities under four schemes: strict (boundaries and type), exact
(boundaries), partial (half credit for an overlap) and ent_type (type, with any overlap), by span or by token."""

_CITATION = """@inproceedings{segura-bedmar-etal-2013-semeval,
    title = "{S}em{E}val-2013 Task 9: Extraction of Drug-Drug Interactions from Biomedical Texts
        ({DDIE}xtraction 2013)",
    author = "Segura-Bedmar, Isabel and Mart{\\'i}nez, Paloma and Herrero-Zazo, Mar{\\'i}a",
    booktitle = "Proceedings of the Seventh International Workshop on Semantic Evaluation (SemEval 2013)",
    year = "2013",
}"""

_INPUTS = """
Args:
    predictions, references: one item for each sentence, in one of these forms.
        Tags: ["B-LOC", "I-LOC", "O"], in IOB1, IOB2, IOE1, IOE2, IOBES, BILOU or BMES.
        Label ids: [1, 2, 0, -100], with id2label. Predictions may be logits. A reference of -100 is ignored.
        Spans: [(0, 8, "LOC")] or [{"start": 0, "end": 8, "label": "LOC"}]. The end is exclusive; spans may nest.
        Discontinuous spans: [{"fragments": [(0, 7), (17, 21)], "label": "ADR"}].
        Mentions, compared by their words: [("York", "LOC")], [{"text": "York", "label": "LOC"}] or {"LOC": ["York"]}.
        Or a Corpus, as ner_schemes.read_file returns, and read_answers for a language model's raw answers.
    texts, tokens, documents: each sentence's string, tokens and document. With texts, tags may face character spans.
<options>
    Each option is also a keyword of evaluate.load, which sets its default.
Returns:
    overall_precision, overall_recall, overall_f1: strict micro averages; also with _macro.
    overall_accuracy: the share of right tags (not for spans).
    strict, exact, partial, ent_type: each with correct, incorrect, partial, missed, spurious, possible, actual,
        precision, recall and f1, and the last three also with _macro and _weighted.
    per_type: those counts and scores for each type and scheme.
    coverage: with that option: covered, partly, exposed, recall and precision, and the first four for each type.
    discarded: with tag_format, the number of ill-formed predictions.
    unanswered: items whose prediction is null, failed or, with missing, is absent.
    unparsed, not_in_text: raw answers that could not be read, and predicted mentions that the text lacks.
    resample: with intervals, whether they rest on each "sentence" or "document".
    signature: the settings and the version, to quote beside a score.
Example:
    >>> result = metric.compute(predictions=[["O", "B-LOC"]], references=[["B-LOC", "I-LOC"]])
    >>> result["overall_f1"], result["partial"]["f1"]
    (0.0, 0.5)
""".replace("<options>", "\n".join(f"    {name}: {describe(OPTIONS[name])}" for name in SCORE_OPTIONS))

# The public functions that take the options of `compute`.
_SCORERS = (
    *("agreement", "benchmark", "breakdown", "changes", "compare"),
    *("count", "errors", "extractions", "score", "score_each", "sweep", "vote"),
)
_EVALUATE_KEYWORDS = frozenset(inspect.signature(evaluate.Metric.__init__).parameters) - {"self", "kwargs"}


class NerSchemesMetric(evaluate.Metric):  # type: ignore[misc]
    """Keeps batches in memory as small arrays; the base class's Arrow files are slow and coerce bad input."""

    # Someone who loads the metric from the Hub has only this object. The rest of the library is added below.
    Entity = Entity
    DatasetWithEntities = DatasetWithEntities
    align_labels = staticmethod(align_labels)
    create_dataset = staticmethod(create_dataset)
    preprocess_logits_for_metrics = staticmethod(preprocess_logits_for_metrics)

    def __init__(self, config_name: str | None = None, **keywords: Any) -> None:
        if config_name not in (None, "default"):
            raise InputError(f'There is no configuration {config_name!r}. Pass options by keyword, as in mode="token".')
        for_evaluate = {name: keywords.pop(name) for name in _EVALUATE_KEYWORDS.intersection(keywords)}
        self._options = DEFAULTS.updated(**keywords)
        check_process_options(**for_evaluate)
        super().__init__(config_name, **for_evaluate)
        self._given_seed = for_evaluate.get("seed")  # without one, the base class makes up its own
        self._store = Store(self._options)
        self._lock = threading.RLock()
        self._gather = None
        if self.num_process > 1:
            folder = Path(self.data_dir, f"{self.experiment_id}-{self.num_process}")
            self._gather = gather_for(folder, self.process_id, self.num_process, self.timeout)

    def _info(self) -> Any:
        tags = datasets.List(datasets.Value("string"))
        features = datasets.Features(predictions=tags, references=tags)
        return evaluate.MetricInfo(_DESCRIPTION, _CITATION, features, inputs_description=_INPUTS, license="Apache-2.0")

    def _feature_names(self) -> list[str]:
        """evaluate.combine passes on only these inputs, and fails on one that it was not given.

        It tells a metric nothing of what it was given, so the only way to lose none is to look at its arguments.
        """
        caller = sys._getframe(1).f_locals
        is_combined = isinstance(caller.get("self"), evaluate.CombinedEvaluations)
        given = caller["kwargs"] if is_combined else ()
        return ["predictions", "references", *(name for name in ("texts", "tokens", "documents") if name in given)]

    def _build_data_dir(self) -> str:
        # Only several processes need the folder, so a read-only cache must not stop one.
        return str(Path(self._data_dir_root, self.name, self.config_name))

    def __len__(self) -> int:
        return self._store.sentences

    def __getstate__(self) -> dict[str, Any]:
        rebuilt = ("_lock", "add", "add_batch", "compute")  # the base class copies these methods onto the instance
        return {name: value for name, value in self.__dict__.items() if name not in rebuilt}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.RLock())

    def add(self, *, prediction: Any = None, reference: Any = None, **plurals: Any) -> None:
        """Adds one sentence, and takes its `texts`, `tokens` and `documents` as single values too."""
        # evaluate.combine passes one sentence under the plural names.
        prediction, reference = plurals.pop("predictions", prediction), plurals.pop("references", reference)
        words = {name: [value] for name, value in plurals.items() if value is not None}
        if words:
            self.add_batch(predictions=[prediction], references=[reference], **words)
            return
        with self._lock:
            self._store.add_sentence(prediction, reference)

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
        """Adds sentences for the next `compute`. A batch that is refused adds nothing."""
        if others:
            raise InputError(f"Unknown input {', '.join(others)}. Options go to compute or to evaluate.load.")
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
        **options: Unpack[ScoringKeywords],
    ) -> Result | None:
        """Scores what was added and what is passed here, then starts afresh. A call that fails keeps what was added.

        With several processes, each calls this; process 0 gets the result and the others get None.
        """

        def passed() -> Batch | None:
            if predictions is not None or references is not None:
                return read_batch(predictions, references, texts, tokens, documents)
            if any(each is not None for each in (texts, tokens, documents)):
                raise InputError("texts, tokens and documents go with their predictions, to add_batch.")
            return None

        def rows() -> tuple[list[Batch], Options]:
            return self._store.batches(passed()), self._options.updated(**options)

        with self._lock:
            if self._gather:
                result = score_together(rows, self.process_id, self._gather)
                self.reset()
                return result
            if self._store.sentences:
                result = count_batches(*rows()).scores()
                self.reset()
                return result
        last = passed()  # with nothing stored, threads need not wait for each other
        return count_batches([] if last is None else [last], self._options.updated(**options)).scores()

    def reset(self) -> None:
        """Forgets what was added."""
        with self._lock:
            self._store = Store(self._options)

    def for_trainer(self, id2label: Any = None, *, per_type: bool = False, **options: Any) -> TrainerHook:
        """A `compute_metrics` function for a Trainer. It returns `strict_f1` and the like; `per_type` adds types."""
        if id2label is not None:
            options["id2label"] = id2label
        return TrainerHook(self._options.updated(**options), per_type)

    def evaluate_model(
        self, model: Any, dataset: Any, mode: str | None = None, batch_size: int | None = None, **options: Any
    ) -> Result:
        """Runs a model over a dataset and scores it, with this metric's options as the defaults."""
        options = self._options.as_keywords() | options | {"mode": mode or self._options.mode}
        return evaluate_model(model, dataset, batch_size=batch_size, **options)


def _with_own_options(shared: Callable[..., Any]) -> Any:
    """As a method that starts from the metric's options, so that it agrees with `compute`."""
    signature = inspect.signature(shared)

    @wraps(shared)
    def method(self: NerSchemesMetric, /, *arguments: Any, **keywords: Any) -> Any:
        if "seed" in signature.parameters and self._given_seed is not None:
            keywords.setdefault("seed", self._given_seed)
        return shared(*arguments, **self._options.as_keywords() | keywords)

    first = inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)
    vars(method)["__signature__"] = signature.replace(parameters=[first, *signature.parameters.values()])
    return method


for _name in ner_schemes.__all__:
    _shared = getattr(ner_schemes, _name)
    setattr(NerSchemesMetric, _name, _with_own_options(_shared) if _name in _SCORERS else staticmethod(_shared))
