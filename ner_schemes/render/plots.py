"""Draws the plots of calibrations, threshold sweeps and benchmarks.

The plots use matplotlib's objects and never pyplot, which has global state. In each plot the answer, such as the
threshold that was found, is a large red dot. Legends stand below the axes, where they cover no curve.
"""

import io
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ner_schemes.analysis.systems import Tested
from ner_schemes.escaping import printable
from ner_schemes.messages import InputError
from ner_schemes.render.summaries import heading
from ner_schemes.review.calibration import CalibrationReport
from ner_schemes.scoring.result import Result
from ner_schemes.writing import write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:  # matplotlib is optional and slow to import, but `typing.get_type_hints` needs these names
    Axes = Figure = Any

_PANELS_IN_A_ROW = 4
_PANEL_INCHES = (4.2, 4.0)  # small enough that one panel's text is readable at the width of a phone
_ANSWER_STYLE: dict[str, Any] = {
    "marker": "o",
    "markersize": 12,
    "color": "#dc2626",
    "markeredgecolor": "white",
    "linestyle": "none",
    "zorder": 5,
    "clip_on": False,
}
_GUIDE_STYLE: dict[str, Any] = {"color": "grey", "linestyle": ":"}
_CURVE_STYLES = (("C0", "--"), ("C2", "-."), ("C4", "-"), ("C9", ":"))  # none is close to the answer's red


def draw_curve(axes: Axes, report: CalibrationReport) -> None:
    """Draw precision against the share of the predictions that is kept."""
    axes.plot([point["kept"] for point in report["curve"]], [point["precision"] for point in report["curve"]])
    axes.axhline(report["precision"], label="precision with no threshold", **_GUIDE_STYLE)
    if point := report.get("operating_point"):
        axes.plot(point["kept"], point["precision"], label=f"threshold {point['threshold']:.3f}", **_ANSWER_STYLE)
    axes.set(title="Precision against the share kept", xlabel="predictions kept", ylabel="precision", xlim=(0, 1.02))
    _add_legend(axes)


def draw_reliability(axes: Axes, report: CalibrationReport) -> None:
    """Draw a reliability diagram: the real precision of the predictions at each level of confidence."""
    axes.plot([0, 1], [0, 1], label="perfect calibration", **_GUIDE_STYLE)
    for name, bins, error, style in (
        ("estimator", report["reliability"], report["ece"], "o-"),
        ("model's own score", report["reliability_raw"], report["ece_raw"], "s--"),
    ):
        if bins:
            confidences = [each["confidence"] for each in bins]
            precisions = [each["precision"] for each in bins]
            axes.plot(confidences, precisions, style, markersize=4, label=f"{name} (error {error:.3f})")
    axes.set(title="Reliability diagram", xlabel="confidence", ylabel="precision")
    _add_legend(axes)


def calibration_figure(
    report: CalibrationReport,
    panels: Sequence[Callable[[Axes, CalibrationReport], None]] = (draw_curve, draw_reliability),
) -> Figure:
    """Plot precision against the share of predictions kept, beside a reliability diagram.

    Args:
        report: The report that `calibrate` returns.
        panels: Functions that each draw one panel, given matplotlib axes and the report. The default draws both plots.

    Returns:
        A matplotlib `Figure`. Save it with its method `savefig`.

    Raises:
        ImportError: If matplotlib is not installed.

    Examples:
        ```python
        report, estimator, out_of_fold = calibrate(judged_rows, precision=0.9)
        calibration_figure(report).savefig("curve.svg")
        ```

    See Also:
        `calibrate`, which makes the report.
    """
    figure, all_axes = _new_figure(len(panels))
    for axes, draw in zip(all_axes, panels):
        draw(axes, report)
    return figure


def draw_scores_by_threshold(axes: Axes, sweep: Result, scheme: str) -> None:
    """Draw the scores of a scheme, or of "coverage", against the threshold."""
    points = sweep["points"]
    has_target_recall = "highest" in sweep  # "highest" holds the highest thresholds that reach the target
    curves = [(scheme, score) for score in ("precision", "recall")]
    if not has_target_recall:
        curves.append((scheme, _maximised_score(sweep)))
        if "coverage" in points[0]:
            curves.append(("coverage", "recall"))
    thresholds = [point["threshold"] for point in points]
    for (name, score), (color, line) in zip(curves, _CURVE_STYLES):
        values = [point[name][score] for point in points]
        axes.plot(thresholds, values, color=color, linestyle=line, label=f"{name} {_score_label(sweep, score)}")
    if has_target_recall:
        axes.axhline(sweep["recall"], label="target recall", **_GUIDE_STYLE)
    y_key = "recall" if has_target_recall else _maximised_score(sweep)
    _mark_threshold(axes, sweep, scheme, x_key="threshold", y_key=y_key)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(title="Scores by threshold", xlabel="threshold", ylim=(0, 1.03))
    _add_legend(axes)


def draw_precision_against_recall(axes: Axes, sweep: Result, scheme: str) -> None:
    """Draw the precision-recall curve of a scheme, or of "coverage"."""
    scores = [point[scheme] for point in sweep["points"]]
    axes.plot([each["recall"] for each in scores], [each["precision"] for each in scores], label="every threshold")
    has_target_recall = "highest" in sweep
    if has_target_recall:
        axes.axvline(sweep["recall"], label="target recall", **_GUIDE_STYLE)
    _mark_threshold(axes, sweep, scheme, x_key="recall", y_key="precision")
    axes.set(title="Precision against recall", xlabel=f"{scheme} recall", ylabel=f"{scheme} precision")
    _add_legend(axes)


def sweep_figure(
    sweep: Result,
    scheme: str | None = None,
    panels: Sequence[Callable[[Axes, Result, str], None]] = (draw_scores_by_threshold, draw_precision_against_recall),
) -> Figure:
    """Plot a sweep. A red dot shows the threshold for the target recall, or the best F-score if there is no target.

    By default the plot shows coverage if the sweep has a target for coverage, and otherwise the strict scheme.
    """
    if scheme is None:
        scheme = "coverage" if "coverage" in sweep.get("highest", ()) else "strict"
    figure, all_axes = _new_figure(len(panels))
    for axes, draw in zip(all_axes, panels):
        draw(axes, sweep, scheme)
    return figure


def _maximised_score(sweep: Result) -> str:
    return "fbeta" if "fbeta" in sweep["best"]["strict"] else "f1"


def _score_label(sweep: Result, score: str) -> str:
    return f"F{sweep['beta']:g}" if score == "fbeta" and "beta" in sweep else heading(score)


def _mark_threshold(axes: Axes, sweep: Result, scheme: str, x_key: str, y_key: str) -> None:
    """Draw a dot at the threshold that the sweep found. Draw nothing if no threshold gives the target recall."""
    has_target_recall = "highest" in sweep
    if has_target_recall:
        point, label = sweep["highest"][scheme], "threshold found"
    else:
        point, label = sweep["best"][scheme], f"best {_score_label(sweep, _maximised_score(sweep))}"
    if point:
        axes.plot(point[x_key], point[y_key], label=f"{label}: {point['threshold']:.6g}", **_ANSWER_STYLE)


def benchmark_figure(benchmark: Result) -> Figure:
    """Plot each system's score and confidence interval, in a panel for each test set and a panel for their mean."""
    systems, tested = benchmark["systems"], Tested.of(benchmark)
    panels = [(name, [row["sets"][name] for row in systems.values()]) for name in benchmark["sets"]]
    panels.append(("mean of the sets", list(systems.values())))
    panel_inches = (3.4, 1.3 + 0.35 * len(systems))  # The height leaves room for the title and a row for each system.
    figure, all_axes = _new_figure(len(panels), panel_inches, shares_axes=True)
    for axes, (name, rows) in zip(all_axes, panels):
        for height, row in enumerate(rows):
            if interval := row.get(f"{tested.key}_ci"):
                axes.plot(interval, [height, height], "|-", color="C0")
            axes.plot(row[tested.key], height, "o", color="C0")
        # Without parse_math=False, matplotlib would read a name that holds $ signs as a formula.
        axes.set_title(printable(str(name)), parse_math=False)
        axes.set_yticks(range(len(systems)), [printable(str(system)) for system in systems], parse_math=False)
        axes.set_ylim(len(systems) - 0.5, -0.5)  # reversed, so that the first system is at the top
        axes.tick_params(labelbottom=True)
    caption = f"{printable(tested.title)}, with each set's confidence interval"
    figure.supxlabel(caption, parse_math=False, fontsize="medium")
    return figure


def _add_legend(axes: Axes) -> None:
    """Put the legend below the axes, in two columns if it has more than three entries."""
    _, labels = axes.get_legend_handles_labels()
    columns = 2 if len(labels) > 3 else 1
    axes.legend(loc="upper center", bbox_to_anchor=(0.45, -0.2), ncols=columns, frameon=False, columnspacing=0.8)


def _new_figure(
    count: int, inches: tuple[float, float] = _PANEL_INCHES, shares_axes: bool = False
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `count` empty panels. Each has the size `inches`, and axes in percent."""
    try:
        import matplotlib.figure
        from matplotlib.ticker import PercentFormatter
    except ImportError as error:
        raise ImportError("Plots need the confidence extra: pip install matplotlib") from error

    rows = math.ceil(count / _PANELS_IN_A_ROW)
    columns = min(count, _PANELS_IN_A_ROW)
    figure = matplotlib.figure.Figure(figsize=(inches[0] * columns, inches[1] * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, sharex=shares_axes, sharey=shares_axes, squeeze=False).flat)
    for axes in panels[count:]:
        axes.remove()
    for axes in panels[:count]:
        axes.xaxis.set_major_formatter(PercentFormatter(xmax=1))
        axes.yaxis.set_major_formatter(PercentFormatter(xmax=1))
        axes.grid(alpha=0.25)
    return figure, panels[:count]


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write a figure to a file, completely or not at all. The extension gives the format; with none, it is PNG."""
    extension = Path(path).suffix[1:].lower() or "png"
    if extension not in figure.canvas.get_supported_filetypes():
        problem = f"a plot cannot be saved as .{extension}. End its name in .png, .svg or .pdf."
        raise InputError(problem, place=os.fspath(path))
    image = io.BytesIO()
    figure.savefig(image, format=extension, dpi=150)
    write_file(path, image.getvalue())
