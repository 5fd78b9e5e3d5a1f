"""The plots of a calibration. They use matplotlib's objects and never pyplot, which has global state."""

import io
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ner_schemes.messages import InputError
from ner_schemes.review.calibration import CalibrationReport
from ner_schemes.writing import write_file

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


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
    try:
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install the confidence extra.") from error

    figure = Figure(figsize=(5 * len(panels), 3.8), layout="constrained")
    for axes, draw in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels):
        draw(axes, report)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
        axes.legend()
    return figure


def save_figure(figure: "Figure", path: str | os.PathLike[str]) -> None:
    """Writes a figure whole or not at all.

    Args:
        figure: as `calibration_figure` returns.
        path: its ending names the format, and with none it is PNG.

    Raises:
        InputError: for an ending that matplotlib does not write.
        OSError: where the file cannot be written.
    """
    image, ending = io.BytesIO(), Path(path).suffix[1:].lower() or "png"
    if ending not in figure.canvas.get_supported_filetypes():
        raise InputError("this is no name for a plot. End it in .png, .svg or .pdf.", place=os.fspath(path))
    figure.savefig(image, format=ending, dpi=150)
    write_file(path, image.getvalue())
