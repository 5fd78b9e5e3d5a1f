"""Scores named entities under the four SemEval-2013 schemes.

Importing this package loads only NumPy. The names that need `datasets` or `evaluate`, such as `create_dataset` and
`NerSchemesMetric`, are imported when you first use them. They are not in `__all__`, so `import *` stays light too.
"""

from typing import TYPE_CHECKING

from ner_schemes.align.files import read_files
from ner_schemes.analysis.annotators import Agreement, agreement
from ner_schemes.analysis.changes import Changes, changes
from ner_schemes.analysis.comparison import Benchmark, Comparison, benchmark, compare
from ner_schemes.analysis.error_analysis import ErrorAnalysis, errors
from ner_schemes.analysis.gates import check_rules
from ner_schemes.analysis.inspection import Inspection, inspect
from ner_schemes.analysis.rewards import ItemScores, score_each
from ner_schemes.analysis.slices import Breakdown, breakdown
from ner_schemes.analysis.systems import Runs
from ner_schemes.analysis.thresholds import Sweep, sweep
from ner_schemes.analysis.voting import vote
from ner_schemes.conversion import convert
from ner_schemes.corpus.converters import spans_from_mentions, spans_from_tags
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.answers.read_answers import read_answers
from ner_schemes.formats.read_file import read_file
from ner_schemes.formats.records.memory_tables import corpus_of_table
from ner_schemes.messages import InputError, Notice
from ner_schemes.models.running import evaluate_model, predict
from ner_schemes.render.pages import report_page
from ner_schemes.render.plots import calibration_figure
from ner_schemes.render.text import format_report
from ner_schemes.result_types import Listing
from ner_schemes.review.calibration import Calibration, CalibrationReport, calibrate
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.extractions import extractions
from ner_schemes.review.precision import Audit, audit
from ner_schemes.review.sampling import sample
from ner_schemes.scoring.counts import Counts
from ner_schemes.scoring.evaluation import count, score
from ner_schemes.scoring.result import Scores
from ner_schemes.scoring.schemes import Scheme
from ner_schemes.version import VERSION

if TYPE_CHECKING:
    from ner_schemes_metric import DatasetWithEntities as DatasetWithEntities
    from ner_schemes_metric import Entity as Entity
    from ner_schemes_metric import NerSchemesMetric as NerSchemesMetric
    from ner_schemes_metric import align_labels as align_labels
    from ner_schemes_metric import create_dataset as create_dataset
    from ner_schemes_metric import preprocess_logits_for_metrics as preprocess_logits_for_metrics

__version__ = VERSION
__all__ = [
    "Agreement",
    "Audit",
    "Benchmark",
    "Breakdown",
    "Calibration",
    "CalibrationReport",
    "Changes",
    "Comparison",
    "Corpus",
    "Counts",
    "ErrorAnalysis",
    "Estimator",
    "InputError",
    "Inspection",
    "ItemScores",
    "Listing",
    "Notice",
    "Runs",
    "Scheme",
    "Scores",
    "Sweep",
    "agreement",
    "audit",
    "benchmark",
    "breakdown",
    "calibrate",
    "calibration_figure",
    "changes",
    "check_rules",
    "compare",
    "convert",
    "corpus_of_table",
    "count",
    "errors",
    "evaluate_model",
    "extractions",
    "format_report",
    "inspect",
    "predict",
    "read_answers",
    "read_file",
    "read_files",
    "report_page",
    "sample",
    "score",
    "score_each",
    "spans_from_mentions",
    "spans_from_tags",
    "sweep",
    "vote",
]

_MODULE_OF_LAZY_NAME = {
    "DatasetWithEntities": "ner_schemes.hf.dataset",
    "Entity": "ner_schemes.hf.dataset",
    "NerSchemesMetric": "ner_schemes_metric",
    "align_labels": "ner_schemes.hf.training_data",
    "create_dataset": "ner_schemes.hf.dataset",
    "preprocess_logits_for_metrics": "ner_schemes.hf.trainer",
}

if not TYPE_CHECKING:  # otherwise type checkers would accept any misspelled name

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF_LAZY_NAME:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # The copy on the Hub replaces `__import__` to find its own modules, so importlib would load the wrong ones.
        return getattr(__import__(_MODULE_OF_LAZY_NAME[name], globals(), None, [name]), name)
