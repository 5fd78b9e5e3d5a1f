"""The library's public names."""

from ner_schemes.analysis.agreement import agreement
from ner_schemes.analysis.comparison import compare
from ner_schemes.analysis.gates import check_rules
from ner_schemes.analysis.inspection import inspect
from ner_schemes.analysis.mistakes import errors
from ner_schemes.analysis.slices import breakdown
from ner_schemes.analysis.systems import Runs
from ner_schemes.analysis.thresholds import sweep
from ner_schemes.conversion import convert
from ner_schemes.corpus.converters import spans_from_mentions, spans_from_tags
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.answers.reading import read_answers
from ner_schemes.formats.reading import read_file, read_files
from ner_schemes.formats.records.memory_tables import corpus_of_table
from ner_schemes.messages import InputError, Notice
from ner_schemes.models.running import predict
from ner_schemes.render.dispatch import format_report
from ner_schemes.render.pages import report_page
from ner_schemes.render.plots import calibration_figure
from ner_schemes.review.calibration import calibrate
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.extractions import extractions
from ner_schemes.review.precision import audit
from ner_schemes.review.sampling import sample
from ner_schemes.scoring.counts import Counts
from ner_schemes.scoring.evaluation import count, score

__all__ = [
    "Corpus",
    "Counts",
    "Estimator",
    "InputError",
    "Notice",
    "Runs",
    "agreement",
    "audit",
    "breakdown",
    "calibrate",
    "calibration_figure",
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
    "spans_from_mentions",
    "spans_from_tags",
    "sweep",
]
