"""What the plots mark, and where their legends stand."""

import pytest

from ner_schemes import sweep
from ner_schemes.render.plots import sweep_figure

pytest.importorskip("matplotlib")

REFERENCES = [[(0, 1, "X"), (1, 2, "X"), (4, 5, "X")]]
PREDICTIONS = [[{"start": at, "end": at + 1, "label": "X", "score": 1 - at / 4} for at in range(4)]]


def panels(**options):
    figure = sweep_figure(sweep(references=REFERENCES, predictions=PREDICTIONS, **options))
    figure.draw_without_rendering()
    return figure.axes


def marks(axes):
    return {line.get_label(): line.get_xydata()[0].tolist() for line in axes.lines if line.get_marker() != "None"}


def test_the_only_mark_is_the_answer():
    assert marks(panels()[0]) == {"best F1: 0.75": [0.75, pytest.approx(0.8)]}
    assert marks(panels(recall=0.3)[0]) == {"threshold found: 1": [1, pytest.approx(1 / 3)]}
    assert list(marks(panels(beta=2)[0])) == ["best F2: 0.75"]
    assert marks(panels(recall=0.9)[0]) == {}


def test_the_legend_covers_no_curve():
    for axes in panels(recall=0.3):
        legend = axes.get_legend().get_window_extent()
        assert 0 <= legend.y0 < legend.y1 < axes.get_window_extent().y0
