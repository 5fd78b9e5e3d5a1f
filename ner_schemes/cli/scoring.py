"""The commands that need references: score, errors, compare, report and sweep."""

import dataclasses
from argparse import Namespace
from pathlib import Path
from typing import Any

from ner_schemes.analysis.mistakes import errors
from ner_schemes.analysis.thresholds import sweep
from ner_schemes.cli.output import check_outputs, notify, show, write
from ner_schemes.formats.alignment import Aligned
from ner_schemes.formats.reading import compare_files, read_files
from ner_schemes.formats.source import located, name_of
from ner_schemes.render import views
from ner_schemes.render.pages import report_page
from ner_schemes.scoring.evaluation import score
from ner_schemes.scoring.options import DEFAULTS, Options, whole_number
from ner_schemes.scoring.result import flattened


def options_of(arguments: Namespace) -> dict[str, Any]:
    """The scoring options that were given, checked before any file is read."""
    given = {field.name: getattr(arguments, field.name, None) for field in dataclasses.fields(Options)}
    options = {name: value for name, value in given.items() if value is not None and name != "flat"}
    DEFAULTS.updated(**options)
    return options


def run_score(arguments: Namespace) -> None:
    if arguments.flat and arguments.format != "json":
        raise ValueError("--flat shapes the JSON. Add --format json.")
    options, aligned = _read(arguments)
    with located(aligned.files):
        result = score(**aligned.sides, **options)
    show(views.score_view(result)._replace(data=flattened(result) if arguments.flat else result), arguments.format)


def run_errors(arguments: Namespace) -> None:
    if arguments.confusion and (arguments.types or arguments.kinds or arguments.top):
        raise ValueError("--confusion shows every pair. Leave out --types, --kinds and --top.")
    top = None if arguments.top is None else whole_number("--top", arguments.top, 1)
    options, aligned = _read(arguments)
    with located(aligned.files):
        analysis = errors(**aligned.sides, **aligned.words, scheme=arguments.scheme, **options)
    if arguments.confusion:
        show(views.confusion_view(analysis.confusion), arguments.format)
    else:
        show(views.mistakes_view(analysis.filter(arguments.types, arguments.kinds), top), arguments.format)


def run_compare(arguments: Namespace) -> None:
    if len(arguments.systems) < 2:
        raise ValueError("Name the references and then two or more files of predictions.")
    settings = {"scheme": arguments.scheme, "n_trials": arguments.n_trials, **options_of(arguments)}
    comparison = compare_files(arguments.references, arguments.systems, arguments.tag_column, notify, **settings)
    show(views.comparison_view(comparison), arguments.format)


def run_report(arguments: Namespace) -> None:
    check_outputs([arguments.output], [arguments.references, arguments.predictions])
    options, aligned = _read(arguments)
    with located(aligned.files):
        analysis = errors(
            **aligned.sides, **aligned.words, scheme=arguments.scheme, **{"confidence_level": 0.95, **options}
        )
        names = [Path(name_of(path)).name for path in (arguments.predictions, arguments.references) if path]
        write(report_page(analysis, " against ".join(names)), arguments.output)


def run_sweep(arguments: Namespace) -> None:
    options, aligned = _read(arguments)
    with located(aligned.files):
        result = sweep(**aligned.sides, thresholds=arguments.thresholds, score_key=arguments.score_key, **options)
    show(views.sweep_view(result), arguments.format)


def _read(arguments: Namespace) -> tuple[dict[str, Any], Aligned]:
    options = options_of(arguments)
    aligned = read_files(arguments.references, arguments.predictions, arguments.tag_column, arguments.id2label, notify)
    for notice in aligned.mode_notices(arguments.mode):
        notify(notice)
    return options, aligned
