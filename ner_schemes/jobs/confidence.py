"""The jobs that need no references: draw a sheet, audit it, and learn which predictions to keep."""

from collections.abc import Sequence
from pathlib import Path

from ner_schemes.formats.interface import InputFile, Source
from ner_schemes.formats.reading import open_side
from ner_schemes.jobs.settings import Settings
from ner_schemes.messages import REFERENCES, InputError, Setting
from ner_schemes.options import OPTIONS, only
from ner_schemes.review.calibration import CalibrationReport, cross_validate
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.filtering import describe_kept, kept_text
from ner_schemes.review.loading import Loaded, load_extractions, load_for_raters, load_judged, type_options
from ner_schemes.review.precision import Audit, audit
from ner_schemes.review.sampling import sample
from ner_schemes.review.tables import Row


def draw_sheet(predictions: Source, path: str | Path | None, settings: Settings) -> list[Row]:
    rows = load_for_raters(predictions, settings.get("group_by"), only(OPTIONS, settings))
    return sample(rows, path, **only(("sentences", "per_group", "raters", "seed"), settings))


def audit_sheets(sheets: Sequence[Source], key: Source | None, settings: Settings) -> Audit:
    files = [open_side(sheet, REFERENCES, settings) for sheet in sheets]
    keywords = only(("interval", "confidence_level", "min_accuracy"), settings)
    return audit(files, key=_key(key, settings), **keywords)


def learn_confidence(
    judged: Sequence[Source], key: Source | None, settings: Settings
) -> tuple[CalibrationReport, Estimator]:
    """From judged sheets, or from the references and the predictions."""
    rows = load_judged(judged, settings.get("scheme", "strict"), only(OPTIONS, settings))
    keywords = only(("features", "categorical", "precision", "seed", "min_accuracy"), settings)
    report, estimator, *_ = cross_validate(rows, key=_key(key, settings), **keywords)
    estimator.options = type_options(settings)
    return report, estimator


def filter_file(estimator: Estimator | None, predictions: Source, settings: Settings) -> tuple[str, str, Loaded]:
    """The text of the kept predictions, how many they are in words, and the file as it was read."""
    options = only(OPTIONS, settings)
    if estimator is not None:
        loaded = load_extractions(predictions, None, options, estimator.options)
        kept = estimator.filter(loaded.table, settings.get("threshold"))
    elif ("threshold" in settings) == ("min_score" in options):
        raise InputError("Give an estimator, or one of ", Setting("threshold"), " and ", Setting("min_score"), ".")
    else:
        loaded = load_extractions(predictions, None, {"min_score": settings.get("threshold"), **options}, {})
        kept = loaded.table.take(loaded.table.is_extraction().nonzero()[0]).rows()
    return kept_text(loaded, kept), describe_kept(loaded, kept), loaded


def _key(source: Source | None, settings: Settings) -> InputFile | None:
    return open_side(source, REFERENCES, settings) if source else None
