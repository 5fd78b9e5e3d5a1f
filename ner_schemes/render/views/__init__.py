"""Decides what to show of each result. The same view is then written as text, HTML or any other format.

Importing this package registers a view for every type of result with `view_of`.
"""

from ner_schemes.render.views.comparisons import agreement_view, benchmark_view, comparison_view
from ner_schemes.render.views.confidence import audit_view, calibration_view, sweep_view
from ner_schemes.render.views.lists import (
    MAX_CONFUSED_TYPES,
    changes_view,
    disagreements_view,
    errors_view,
    first_regressions,
)
from ner_schemes.render.views.scores import (
    breakdown_view,
    coverage_table,
    footnotes,
    score_view,
    short_score_view,
    types_table,
)
from ner_schemes.render.views.shared import describe_verdict, with_failures, with_gate

__all__ = [
    "MAX_CONFUSED_TYPES",
    "agreement_view",
    "audit_view",
    "benchmark_view",
    "breakdown_view",
    "calibration_view",
    "changes_view",
    "comparison_view",
    "coverage_table",
    "describe_verdict",
    "disagreements_view",
    "errors_view",
    "first_regressions",
    "footnotes",
    "score_view",
    "short_score_view",
    "sweep_view",
    "types_table",
    "with_failures",
    "with_gate",
]
