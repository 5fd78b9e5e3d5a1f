"""Holds the views of the results about confidence: a sweep of thresholds, a calibration and an audit."""

import math
from collections.abc import Callable, Sequence
from itertools import product

from ner_schemes.analysis.thresholds import Sweep
from ner_schemes.messages import pluralize
from ner_schemes.render import summaries
from ner_schemes.render.views.shared import SCORE_COLUMNS, with_failures_of_one_system
from ner_schemes.result_types import Table, View, view_of
from ner_schemes.review.calibration import Calibration, CalibrationReport
from ner_schemes.review.precision import Audit
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCHEMES, SCORES

_MAX_SHORT_THRESHOLDS = 12
_KEPT_SHARES_SHOWN = (1, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2, 0.1)
_MAX_RATERS_NAMED = 20
_INTERVAL_METHODS = {"wilson": "Wilson", "t": "Student's t"}
# For each way in which an audit's overall precision is computed: the label of its row, and a note on it.
_OVERALL_ROWS = {
    "sample": ("overall", None),
    "weighted": (
        "overall (weighted)",
        "The groups were sampled or judged at different rates, so the overall precision weights each by its size.",
    ),
    "pooled": (
        "pooled sample",
        "The pooled precision describes only this sample, and is not the corpus's precision. Either the groups' "
        "sampling rates are unknown, or a group has no judgements.",
    ),
}


@view_of.register(Sweep)
def sweep_view(sweep: Result) -> View:
    """Show the chosen thresholds first, and then the scores at every threshold. The short output has only a dozen."""
    scores = [score for score in (*SCORES, "fbeta") if score in sweep["best"]["strict"]]
    answers = [_thresholds_table(f"Threshold with the best {summaries.name_f_score(sweep)}", sweep["best"], scores)]
    if "highest" in sweep:
        title = f"Highest threshold that keeps recall at {sweep['recall']:.2%} or more"
        answers.insert(0, _thresholds_table(title, sweep["highest"], scores))
    points = sweep["points"]
    some_points = points[:: math.ceil(len(points) / _MAX_SHORT_THRESHOLDS)]
    short_title = f"Scores at {len(some_points)} of {pluralize(len(points), 'threshold')}"
    f_score_only = scores[-1:]  # F-beta if the sweep has it, and otherwise F1
    short_table = _points_table(short_title, some_points, f_score_only, write_threshold=repr)
    # A threshold is written with all its digits, because scores crowd near 1, where rounding would change the result.
    view = View(
        data=sweep,
        csv_table=_points_table("Sweep", points, scores, write_threshold=float),
        tables=[*answers, _points_table("Scores by threshold", points, f_score_only, write_threshold=repr)],
        notes=[f"F-beta is {summaries.name_f_score(sweep)}."] if "fbeta" in scores else [],
        short_tables=[*answers, short_table] if some_points != points else (),
        opening_sentences=summaries.summarize_sweep(sweep),
        signature=sweep["signature"],
    )
    return with_failures_of_one_system(view, sweep)


def _thresholds_table(title: str, points: Result, scores: Sequence[str]) -> Table:
    """Tabulate one threshold for each scheme. A scheme's point is None if no threshold reaches the target."""
    columns = ["kept", *scores]
    rows = [
        [scheme, repr(point["threshold"]) if point else "none", *map((point or {}).get, columns)]
        for scheme, point in points.items()
    ]
    return Table(title, ["scheme", "threshold", *columns], rows, percent_columns=columns)


def _points_table(
    title: str, points: Sequence[Result], scores: Sequence[str], write_threshold: Callable[[float], object]
) -> Table:
    """Tabulate some scores of every scheme, and the coverage if there is any, at each threshold."""
    columns = [*product(SCHEMES, scores), *product(["coverage"], points[0].get("coverage", ()))]
    rows = [
        [write_threshold(point["threshold"]), point["kept"], *(point[scheme][score] for scheme, score in columns)]
        for point in points
    ]
    percent_columns = ["kept", *map("_".join, columns)]
    return Table(title, ["threshold", *percent_columns], rows, percent_columns)


@view_of.register(Calibration)
def _fitted_calibration_view(calibration: Calibration) -> View:
    return calibration_view(calibration.report)


@view_of.register(CalibrationReport)
def calibration_view(report: CalibrationReport) -> View:
    """Show the precision when 100%, 95%, 90% and so on of the extractions are kept. The CSV has the whole curve."""
    curve = report["curve"]
    columns = ["kept", "precision", "threshold"]
    rows = [list(map(point.get, columns)) for point in curve]
    # For each share, show the last point of the curve that still keeps that share.
    shown = {max(index for index, point in enumerate(curve) if point["kept"] >= share) for share in _KEPT_SHARES_SHOWN}
    shown_rows = [rows[index] for index in sorted(shown)]
    table = Table("Precision against the share kept", columns, shown_rows, percent_columns=["kept", "precision"])
    errors = f"{report['ece']:.1%} for the estimator"
    if report["ece_raw"] is not None:
        errors = f"{report['ece_raw']:.1%} for the model's own score, and {errors}"
    notes = [
        f"The estimator learned from {pluralize(report['extractions'], 'extraction')}, with the features "
        f"{', '.join(report['features'])}. All figures are cross-validated.",
        f"The expected calibration error is {errors}.",
    ]
    return View(
        report, table._replace(rows=rows), [table], notes, opening_sentences=summaries.summarize_calibration(report)
    )


@view_of.register(Audit)
def audit_view(audit: Result) -> View:
    """Show the precision of each group and overall, and how well the raters did."""
    label, overall_note = _OVERALL_ROWS[audit["overall"]["basis"]]
    columns = ["sentences", "extractions", "judged", "good", "ties", "blank_judgements", "precision", "interval"]
    rows = [[name, *map(row.get, columns)] for name, row in [*audit["groups"].items(), (label, audit["overall"])]]
    method = _INTERVAL_METHODS[audit["interval"]]
    title = f"Precision, with {100 * audit['confidence_level']:.4g}% {method} intervals by {audit['unit']}"
    tables = [
        Table(
            title, ["group", *columns[:-1], "precision_ci"], rows, percent_columns=SCORE_COLUMNS, bar_column="precision"
        )
    ]
    if "raters" in audit:
        header = ["rater", "answered", "accuracy", "excluded"]
        raters = [
            [name, row["answered"], row["accuracy"], "yes" if row["excluded"] else "no"]
            for name, row in audit["raters"].items()
        ]
        tables.append(Table("Raters on the answer key", header, raters, percent_columns=["accuracy"]))

    notes = ["Blank judgements are left out. A tie between raters counts as not good."]
    if names := audit.get("rater_names"):  # A result that release 0.2 stored lacks this key.
        notes.append(f"Raters ({len(names):,}): {summaries.join_names(names, _MAX_RATERS_NAMED)}.")
    if overall_note:
        notes.append(overall_note)
    if agreement := audit["agreement"]:
        alpha = agreement["krippendorff_alpha"]
        notes.append(
            f"Two raters agree in {agreement['observed']:.1%} of the cases, over "
            f"{pluralize(agreement['extractions'], 'extraction')}. "
            f"Krippendorff's alpha is {'undefined' if alpha is None else f'{alpha:.3f}'}."
        )
    return View(
        audit,
        Table(title, ["group", *columns], rows),
        tables,
        notes,
        opening_sentences=summaries.summarize_audit(audit),
    )
