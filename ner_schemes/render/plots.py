"""The plots of a calibration. They use matplotlib's objects and never pyplot, which has global state."""

from collections.abc import Callable, Sequence
from typing import Any

from ner_schemes.scoring.result import Result


def draw_curve(axes: Any, report: Result) -> None:
    axes.plot([point["kept"] for point in report["curve"]], [point["precision"] for point in report["curve"]])
    axes.axhline(report["precision"], color="grey", linestyle=":", label="keeping everything")
    if point := report.get("operating_point"):
        axes.plot(point["kept"], point["precision"], "D", color="black", label=f"threshold {point['threshold']:.3f}")
    axes.set(title="Precision and yield", xlabel="share of extractions kept", ylabel="precision", xlim=(0, 1.02))


def draw_reliability(axes: Any, report: Result) -> None:
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":", label="perfect")
    for suffix, name, style in (("", "estimator", "o-"), ("_raw", "model's own score", "s--")):
        if bins := report[f"reliability{suffix}"]:
            label = f"{name} (error {report[f'ece{suffix}']:.3f})"
            axes.plot([each["confidence"] for each in bins], [each["precision"] for each in bins], style, label=label)
    axes.set(title="Reliability", xlabel="confidence", ylabel="precision")


def calibration_figure(
    report: Result, panels: Sequence[Callable[[Any, Result], None]] = (draw_curve, draw_reliability)
) -> Any:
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
