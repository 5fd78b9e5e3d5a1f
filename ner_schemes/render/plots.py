"""The plots that are saved as files. They use matplotlib's objects and never pyplot, which has global state."""

import io
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ner_schemes.analysis.systems import Tested
from ner_schemes.escaping import printable
from ner_schemes.messages import InputError
from ner_schemes.render.summaries import heading
from ner_schemes.review.calibration import CalibrationReport
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import SCORES
from ner_schemes.writing import write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_ACROSS = 4  # panels in a row


def draw_curve(axes: "Axes", report: CalibrationReport) -> None:
    axes.plot([point["kept"] for point in report["curve"]], [point["precision"] for point in report["curve"]])
    axes.axhline(report["precision"], color="grey", linestyle=":", label="keeping everything")
    if point := report.get("operating_point"):
        axes.plot(point["kept"], point["precision"], "D", color="black", label=f"threshold {point['threshold']:.3f}")
    axes.set(title="Precision and yield", xlabel="share of extractions kept", ylabel="precision", xlim=(0, 1.02))


def draw_reliability(axes: "Axes", report: CalibrationReport) -> None:
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":", label="perfect")
    for name, bins, error, style in (
        ("estimator", report["reliability"], report["ece"], "o-"),
        ("model's own score", report["reliability_raw"], report["ece_raw"], "s--"),
    ):
        if bins:
            label = f"{name} (error {error:.3f})"
            axes.plot([each["confidence"] for each in bins], [each["precision"] for each in bins], style, label=label)
    axes.set(title="Reliability", xlabel="confidence", ylabel="precision")


def calibration_figure(
    report: CalibrationReport,
    panels: Sequence[Callable[["Axes", CalibrationReport], None]] = (draw_curve, draw_reliability),
) -> "Figure":
    """A matplotlib figure of precision against the share kept, beside the reliability diagram."""
    figure, all_axes = _figure(len(panels))
    for axes, draw in zip(all_axes, panels):
        draw(axes, report)
        axes.legend()
    return figure


def sweep_figure(sweep: Result) -> "Figure":
    """The scores against the threshold, beside precision against recall, where thresholds near 1 do not crowd."""
    figure, (left, right) = _figure(2)
    points, best = sweep["points"], sweep["best"]["strict"]
    curves = {f"strict {heading(score)}": [point["strict"][score] for point in points] for score in SCORES}
    if "recall" in points[0].get("coverage", ()):
        curves["coverage"] = [point["coverage"]["recall"] for point in points]
    for (label, values), style in zip(curves.items(), ("--", "-.", "-", ":")):
        left.plot([point["threshold"] for point in points], values, style, label=label)
    right.plot(curves["strict recall"], curves["strict precision"], ".-")
    for axes, across, up in ((left, "threshold", "f1"), (right, "recall", "precision")):
        axes.plot(best[across], best[up], "D", color="black", label=f"best F1, at {best['threshold']:.6g}")
        axes.legend()
    left.xaxis.set_major_formatter("{x:g}")
    left.set(title="Scores by threshold", xlabel="threshold")
    right.set(title="Precision against recall", xlabel="strict recall", ylabel="strict precision")
    return figure


def benchmark_figure(benchmark: Result) -> "Figure":
    """A panel for each test set and one for their mean, on one scale, with each system's score and interval."""
    systems, tested = benchmark["systems"], Tested.of(benchmark)
    panels = [(name, [row["sets"][name] for row in systems.values()]) for name in benchmark["sets"]]
    panels.append(("mean of the sets", list(systems.values())))
    figure, all_axes = _figure(len(panels), (3.4, 1.3 + 0.35 * len(systems)), sharex=True, sharey=True)
    for axes, (name, rows) in zip(all_axes, panels):
        for place, row in enumerate(rows):
            if ends := row.get(f"{tested.key}_ci"):
                axes.plot(ends, [place, place], "|-", color="C0")
            axes.plot(row[tested.key], place, "o", color="C0")
        axes.set_title(printable(str(name)), parse_math=False)
        axes.set_yticks(range(len(systems)), [printable(str(system)) for system in systems], parse_math=False)
        axes.set_ylim(len(systems) - 0.5, -0.5)
        axes.tick_params(labelbottom=True)
    figure.supxlabel(
        f"{printable(tested.title)}, with each set's confidence interval", parse_math=False, fontsize="medium"
    )
    return figure


def _figure(
    count: int, size: tuple[float, float] = (5, 3.8), sharex: bool = False, sharey: bool = False
) -> tuple["Figure", list["Axes"]]:
    """With so many panels of a size in inches, whose axes are in percent."""
    try:
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter
    except ImportError as error:
        raise ImportError("Plots need the confidence extra: pip install matplotlib") from error

    rows, columns = math.ceil(count / _ACROSS), min(count, _ACROSS)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    panels = list(figure.subplots(rows, columns, sharex=sharex, sharey=sharey, squeeze=False).flat)
    for axes in panels[count:]:
        axes.remove()
    for axes in panels[:count]:
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
    return figure, panels[:count]


def save_figure(figure: "Figure", path: str | os.PathLike[str]) -> None:
    """Whole or not at all. The ending names the format, and with none it is PNG."""
    image, ending = io.BytesIO(), Path(path).suffix[1:].lower() or "png"
    if ending not in figure.canvas.get_supported_filetypes():
        raise InputError("this is no name for a plot. End it in .png, .svg or .pdf.", place=os.fspath(path))
    figure.savefig(image, format=ending, dpi=150)
    write_file(path, image.getvalue())
