"""The commands that work without references: sample, audit, calibrate and filter."""

from argparse import Namespace
from typing import Any

from ner_schemes.cli.options import options_of
from ner_schemes.cli.output import check_outputs, say, show, write
from ner_schemes.formats.reading import open_side
from ner_schemes.messages import REFERENCES, InputError, Setting
from ner_schemes.render import views
from ner_schemes.render.plots import calibration_figure, save_figure
from ner_schemes.review.calibration import cross_validate
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.filtering import describe_kept, kept_text
from ner_schemes.review.loading import load_extractions, load_for_raters, load_judged, type_options
from ner_schemes.review.precision import audit
from ner_schemes.review.sampling import count_sentences, sample
from ner_schemes.review.sheets import review_text


def run_sample(arguments: Namespace) -> None:
    if arguments.sentences is not None and arguments.per_group is not None:
        raise InputError("Give ", Setting("sentences"), " or ", Setting("per_group"), ", not both.")
    check_outputs(arguments, [arguments.output], [arguments.predictions])
    rows = load_for_raters(arguments.predictions, arguments.group_by, _reading_options(arguments))
    path = None if arguments.output == "-" else arguments.output
    sheet = sample(rows, path, arguments.sentences, arguments.per_group, arguments.raters, arguments.seed or 0)
    if path is None:
        write(review_text(sheet), None)
        return
    sentences = count_sentences(sheet)
    say(f"Wrote {sentences:,} sentences to {path}. Write good or bad under judgement in each row with an extraction.")


def run_audit(arguments: Namespace) -> None:
    level = 0.95 if arguments.confidence_level is None else arguments.confidence_level
    sheets = [_sheet(arguments, path) for path in arguments.sheets]
    result = audit(sheets, arguments.interval, level, _sheet(arguments, arguments.key), arguments.min_accuracy)
    show(views.audit_view(result), arguments.format)


def run_calibrate(arguments: Namespace) -> None:
    check_outputs(arguments, [arguments.save, arguments.plot], arguments.files)
    options = _reading_options(arguments)
    rows = load_judged(arguments.files, arguments.scheme, options)
    features = arguments.features, arguments.categorical
    report, estimator, *_ = cross_validate(
        rows,
        *features,
        arguments.precision,
        arguments.seed or 0,
        _sheet(arguments, arguments.key),
        arguments.min_accuracy,
    )
    if arguments.save:
        estimator.options = type_options(options)
        estimator.save(arguments.save)
        say(f"Wrote {arguments.save}.")
    if arguments.plot:
        save_figure(calibration_figure(report), arguments.plot)
        say(f"Wrote {arguments.plot}.")
    show(views.calibration_view(report), arguments.format)


def run_filter(arguments: Namespace) -> None:
    check_outputs(arguments, [arguments.output], [arguments.estimator, arguments.predictions])
    estimator = Estimator.load(arguments.estimator)
    loaded = load_extractions(arguments.predictions, None, _reading_options(arguments), estimator.options)
    kept = estimator.filter(loaded.table, arguments.threshold)
    write(kept_text(loaded, kept), arguments.output)
    say(describe_kept(loaded, kept))


def _reading_options(arguments: Namespace) -> dict[str, Any]:
    return {name: value for name, value in options_of(arguments).items() if name != "seed"}


def _sheet(arguments: Namespace, path: str | None) -> Any:
    return path and open_side(path, REFERENCES, vars(arguments))
