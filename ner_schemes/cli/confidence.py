"""The commands that work without references: sample, audit, calibrate and filter."""

from argparse import Namespace
from typing import Any

from ner_schemes.cli.output import check_outputs, notify, show, write
from ner_schemes.cli.scoring import options_of
from ner_schemes.render import views
from ner_schemes.render.plots import calibration_figure
from ner_schemes.review.calibration import calibrate
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.filtering import kept_text
from ner_schemes.review.judgements import cell
from ner_schemes.review.loading import Loaded, load_extractions, load_judged
from ner_schemes.review.precision import audit
from ner_schemes.review.sampling import sample
from ner_schemes.review.sheets import review_text

_TYPE_OPTIONS = ("entity_types", "type_map")


def run_sample(arguments: Namespace) -> None:
    sizes = [size for size in (arguments.sentences, arguments.per_group) if size is not None]
    if len(sizes) > 1:
        raise ValueError("Give --sentences or --per-group, not both.")
    rows, file, *_ = _load(arguments, arguments.group_by, {})
    if file is not None and not (file.texts or file.tokens):
        raise ValueError(
            f"{arguments.predictions} holds no text for raters to read. Add text or tokens to its records."
        )
    path = None if arguments.output == "-" else arguments.output
    sheet = sample(
        rows, path, sizes[0] if sizes else 100, arguments.per_group is not None, arguments.raters, arguments.seed or 0
    )
    if path is None:
        write(review_text(sheet), None)
        return
    sentences = len({(cell(row, "group"), cell(row, "sentence_id")) for row in sheet})
    notify(
        f"Wrote {sentences:,} sentences to {path}. Write good or bad under judgement in each row with an extraction."
    )


def run_audit(arguments: Namespace) -> None:
    level = 0.95 if arguments.confidence_level is None else arguments.confidence_level
    result = audit(arguments.sheets, arguments.interval, level, arguments.key, arguments.min_accuracy)
    show(views.audit_view(result), arguments.format)


def run_calibrate(arguments: Namespace) -> None:
    check_outputs([arguments.save, arguments.plot], [*arguments.files, arguments.key])
    options = _reading_options(arguments)
    rows = load_judged(arguments.files, arguments.scheme, arguments.tag_column, options, notify)
    features = arguments.features, arguments.categorical
    report, estimator, _ = calibrate(
        rows, *features, arguments.precision, arguments.seed or 0, arguments.key, arguments.min_accuracy
    )
    if arguments.save:
        estimator.options = {name: options[name] for name in _TYPE_OPTIONS if name in options}
        estimator.save(arguments.save)
        notify(f"Wrote {arguments.save}.")
    if arguments.plot:
        calibration_figure(report).savefig(arguments.plot, dpi=150)
        notify(f"Wrote {arguments.plot}.")
    show(views.calibration_view(report), arguments.format)


def run_filter(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.estimator, arguments.predictions])
    estimator = Estimator.load(arguments.estimator)
    loaded = _load(arguments, None, estimator.options)
    kept = estimator.filter(loaded.rows, arguments.threshold, notify)
    write(kept_text(loaded, kept), arguments.output)
    types = loaded.options.entity_types
    only = f" Types other than {', '.join(types)} were left out." if types else ""
    notify(f"Kept {len(kept):,} of {sum(bool(cell(row, 'extraction_id')) for row in loaded.rows):,} extractions.{only}")


def _reading_options(arguments: Namespace) -> dict[str, Any]:
    return {name: value for name, value in options_of(arguments).items() if name != "seed"}


def _load(arguments: Namespace, group_by: str | None, defaults: dict[str, Any]) -> Loaded:
    column = arguments.tag_column[-1] if arguments.tag_column else None
    return load_extractions(arguments.predictions, group_by, column, _reading_options(arguments), notify, defaults)
