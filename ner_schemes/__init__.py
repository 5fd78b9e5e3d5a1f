"""Named-entity scoring under the four SemEval-2013 schemes. It needs NumPy, and loads nothing heavier unasked."""

from ner_schemes.align.files import read_files
from ner_schemes.analysis.annotators import Agreement, agreement, vote
from ner_schemes.analysis.changes import Changes, changes
from ner_schemes.analysis.comparison import Benchmark, Comparison, benchmark, compare
from ner_schemes.analysis.error_analysis import ErrorAnalysis, errors
from ner_schemes.analysis.gates import check_rules
from ner_schemes.analysis.inspection import Inspection, inspect
from ner_schemes.analysis.rewards import ItemScores, score_each
from ner_schemes.analysis.slices import Breakdown, breakdown
from ner_schemes.analysis.systems import Runs
from ner_schemes.analysis.thresholds import Sweep, sweep
from ner_schemes.conversion import convert
from ner_schemes.corpus.converters import spans_from_mentions, spans_from_tags
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.answers.read_answers import read_answers
from ner_schemes.formats.read_file import read_file
from ner_schemes.formats.records.memory_tables import corpus_of_table
from ner_schemes.messages import InputError, Notice
from ner_schemes.models.running import predict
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
