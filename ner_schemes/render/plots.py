"""The plots of a calibration. They use matplotlib's objects and never pyplot, which has global state."""

from typing import Any

from ner_schemes.core.result import Result


def calibration_figure(report: Result, marked: Result | None = None) -> Any:
    """Precision against the share kept, beside the reliability diagram. `marked` is a point of the curve."""
    try:
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter
    except ImportError as error:
        raise ImportError("Plots need matplotlib: install the confidence extra.") from error

    figure = Figure(figsize=(10, 4), layout="constrained")
    curve, reliability = figure.subplots(1, 2)
    curve.plot([point["kept"] for point in report["curve"]], [point["precision"] for point in report["curve"]])
    curve.axhline(report["precision"], color="grey", linestyle=":", label="keeping everything")
    if marked := marked or report.get("operating_point"):
        curve.plot(
            marked["kept"], marked["precision"], "D", color="black", label=f"threshold {marked['threshold']:.3f}"
        )
    curve.set(title="Precision and yield", xlabel="share of extractions kept", ylabel="precision", xlim=(0, 1.02))

    reliability.plot([0, 1], [0, 1], color="grey", linestyle=":", label="perfect")
    for suffix, name, style in (("", "estimator", "o-"), ("_raw", "model's own score", "s--")):
        if bins := report[f"reliability{suffix}"]:
            label = f"{name} (error {report[f'ece{suffix}']:.3f})"
            reliability.plot(
                [each["confidence"] for each in bins], [each["precision"] for each in bins], style, label=label
            )
    reliability.set(title="Reliability", xlabel="confidence", ylabel="precision")
    for axes in (curve, reliability):
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid(alpha=0.25)
        axes.legend()
    return figure
