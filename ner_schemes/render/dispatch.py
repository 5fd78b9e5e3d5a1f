"""Finds the view of any result, also of one that has been through JSON."""

from collections.abc import Callable, Mapping
from typing import Any

from ner_schemes.analysis.confusion import Confusion
from ner_schemes.analysis.inspection import inspect
from ner_schemes.analysis.mistakes import ErrorAnalysis, Mistakes
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.render import views
from ner_schemes.render.styles import render
from ner_schemes.render.views import View

_VIEWS_BY_KEY: dict[str, Callable[[Any], View]] = {
    "strict": views.score_view,
    "systems": views.comparison_view,
    "slices": views.breakdown_view,
    "sd": views.agreement_view,
    "groups": views.audit_view,
    "curve": views.calibration_view,
    "points": views.sweep_view,
    "ill_formed": views.inspection_view,
}


def view_of(result: Any) -> View:
    if isinstance(result, Mistakes):
        view = views.mistakes_view(result)
        return views.with_fixes(view, result) if isinstance(result, ErrorAnalysis) else view
    if isinstance(result, Confusion):
        return views.confusion_view(result)
    if isinstance(result, Corpus):
        return views.inspection_view(inspect(result))
    result = getattr(result, "report", result)
    if not isinstance(result, Mapping):
        raise InputError(f"{quoted(result)} is no result of this library.")
    if key := next((key for key in _VIEWS_BY_KEY if key in result), None):
        return _VIEWS_BY_KEY[key](result)
    raise InputError("A report needs the nested result. Leave out ", Setting("flat", True), ".")


def format_report(result: Any, full: bool = True) -> str:
    """Lays a result out as text.

    Args:
        result: scores that are not flat, mistakes, a comparison, a breakdown, an agreement, an audit, a calibration,
            a sweep or a corpus.
        full: False leaves out the scores of each type.

    Returns:
        Aligned tables with their notes, as the command line prints them.

    Raises:
        InputError: for anything else.
    """
    is_scores = isinstance(result, Mapping) and "strict" in result
    view = views.score_view(dict(result), full) if is_scores else view_of(result)
    return render(view.tables, view.notes, "table")
