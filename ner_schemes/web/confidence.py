"""The Confidence tab."""

import dataclasses
import io
from collections.abc import Sequence
from typing import Any

from ner_schemes.formats.reading import told_apart
from ner_schemes.messages import InputError
from ner_schemes.render.markup import Html, data_url, element, image
from ner_schemes.render.pages import messages, panel, view_html
from ner_schemes.render.plots import calibration_figure, draw_curve, draw_reliability
from ner_schemes.render.views import audit_view, calibration_view, describe_point
from ner_schemes.review.calibration import calibrate
from ner_schemes.review.loading import load_judged
from ner_schemes.review.precision import audit
from ner_schemes.scoring.result import Result
from ner_schemes.web.inputs import Choices, uploaded
from ner_schemes.web.wording import hearing


def calibrate_uploads(paths: Sequence[str | None], settings: Choices) -> tuple[Result, Html]:
    """The report, and its tables."""
    sources = [uploaded(path) for path in paths if path]
    if not sources:
        raise InputError("Upload references and predictions, or a judged sheet.")
    with hearing() as notices:
        report = calibrate(load_judged(sources, "strict", settings.options)).report
    return report, panel(messages(notices), view_html(calibration_view(report)))


def curve_at(report: Result, threshold: float) -> Html:
    """The plots, marked at the first point of the curve that reaches the threshold."""
    point = next((point for point in report["curve"] if point["threshold"] >= threshold), None)
    statement = describe_point(point).capitalize() if point else "No extraction reaches this threshold."
    marked = report | {"operating_point": point}
    plots = [
        _plot(marked, draw_curve, "Precision against the share kept"),
        _plot(marked, draw_reliability, "Reliability diagram"),
    ]
    return panel(messages([statement]), element("div", plots, class_="plots"))


def audit_uploads(sheets: Sequence[str] | None, interval: str) -> Html:
    if not sheets:
        raise InputError("Upload one or more judged sheets.")
    texts = [uploaded(path) for path in sheets]
    # Raters often send their sheets back under one name.
    texts = [
        dataclasses.replace(text, name=name) for text, name in zip(texts, told_apart([text.name for text in texts]))
    ]
    return panel(view_html(audit_view(audit(texts, interval))))


def _plot(report: Result, draw: Any, description: str) -> Html:
    png = io.BytesIO()
    calibration_figure(report, [draw]).savefig(png, format="png", dpi=130)
    return image(data_url(png.getvalue(), "image/png"), description)
