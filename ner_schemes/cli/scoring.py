"""The commands that need references: score, errors, compare, report and sweep."""

from argparse import Namespace
from itertools import islice
from pathlib import Path
from typing import Any

from ner_schemes.align.joining import Sides, join
from ner_schemes.analysis.agreement import agreement
from ner_schemes.analysis.comparison import compare
from ner_schemes.analysis.gates import check_rules, options_for
from ner_schemes.analysis.mistakes import errors
from ner_schemes.analysis.slices import breakdown
from ner_schemes.analysis.systems import Runs
from ner_schemes.analysis.thresholds import sweep
from ner_schemes.checks import whole_number
from ner_schemes.cli.options import options_of
from ner_schemes.cli.output import check_outputs, say, show, write
from ner_schemes.escaping import printable
from ner_schemes.findings import view_of
from ner_schemes.formats.interface import as_input_file
from ner_schemes.formats.reading import read_annotators, read_side, read_sides, read_systems, told_apart
from ner_schemes.messages import InputError, Setting, notify
from ner_schemes.options import split_options
from ner_schemes.render import views
from ner_schemes.render.pages import report_page, slices_of
from ner_schemes.scoring.evaluation import score
from ner_schemes.scoring.result import flattened

GATE_MISSED = 3


def run_score(arguments: Namespace) -> int:
    if arguments.flat and arguments.format != "json":
        raise InputError("--flat shapes the JSON. Add --format json.")
    read = options_for(arguments.require) | _read(arguments)
    result = score(**read)
    verdicts = check_rules(result, arguments.require) if arguments.require else []
    if unparsed := result.get("unparsed"):
        notify(f"Answers that could not be read ({unparsed:,}) predict nothing. List them with errors --unparsed.")
    view = views.score_view(result)
    if arguments.format == "table":
        print(*map(printable, views.reading_lines(read["references"], read["predictions"])), "", sep="\n")
        if not arguments.full:
            view = views.short_score_view(result)
            view = view._replace(notes=[*view.notes, "Add --full for the averages, and each type's counts."])
    show(view._replace(data=flattened(result) if arguments.flat else result), arguments.format)
    for verdict in verdicts:
        say(f"{'met' if verdict.is_met else 'MISSED'}: {verdict.rule}, and it is {verdict.value:.12g}")
    return 0 if all(verdict.is_met for verdict in verdicts) else GATE_MISSED


def run_errors(arguments: Namespace) -> None:
    other = next((name for name in ("confusion", "fixes", "leaks", "unparsed") if getattr(arguments, name)), None)
    if other and (arguments.types or arguments.kinds or arguments.top is not None):
        raise InputError(f"--types, --kinds and --top narrow the list of mistakes. Leave them out with --{other}.")
    if arguments.unparsed:
        _show_unparsed(arguments)
        return
    top = None if arguments.top is None else whole_number("top", arguments.top, 1)
    analysis = errors(**_read(arguments), scheme=arguments.scheme)
    if arguments.confusion:
        view = views.confusion_view(analysis.confusion)
    elif arguments.leaks:
        view = view_of(analysis.leaks)
    elif arguments.fixes:
        view = view_of(analysis.fixes)
    else:
        mistakes = analysis.filter(arguments.types, arguments.kinds)
        view = view_of(mistakes if top is None else mistakes.most_common(top))
        if arguments.format not in ("json", "csv"):  # those hold one table
            view = views.with_fixes(view, analysis)
    show(view, arguments.format)


def run_breakdown(arguments: Namespace) -> None:
    by, train = _slicing(arguments)
    if by is None:
        raise InputError("Say how to slice, as in ", Setting("by", "entity_length"), ".")
    show(
        views.breakdown_view(breakdown(**_read(arguments, keeps_fields=True), by=by, train=train), arguments.scheme),
        arguments.format,
    )


def _slicing(arguments: Namespace) -> tuple[str | None, Any]:
    """What to slice by, and the training data."""
    options = {
        name: value for name, value in options_of(arguments).items() if name in ("tag_format", "suffix", "id2label")
    }
    try:
        train = arguments.train and read_side(arguments.train, None, options | {"tag_column": arguments.train_column})
    except InputError as error:
        error.args = tuple(
            Setting("train_column", part.value) if getattr(part, "name", "") == "tag_column" else part
            for part in error.args
        )
        raise
    return arguments.by or ("seen" if train else None), train


def run_agree(arguments: Namespace) -> None:
    for_files, for_scoring = split_options(options_of(arguments))
    corpora = read_annotators(arguments.files, for_files)
    show(views.agreement_view(agreement(corpora, arguments.scheme, **for_scoring)), arguments.format)


def run_compare(arguments: Namespace) -> int:
    given = arguments.systems or []
    if len(given) < 2:
        raise InputError("Name the references and then two or more systems, each a file or --runs NAME FILE FILE.")
    if any(name is not None and (len(paths) < 2 or Path(name).is_file()) for name, paths in given):
        raise InputError("--runs takes a name that is no file's, and then two or more files: --runs NAME FILE FILE.")
    for_files, for_scoring = split_options(options_of(arguments))
    references, corpora = read_systems(arguments.references, [path for _, paths in given for path in paths], for_files)
    read, names, systems = iter(corpora.items()), [], []
    for name, paths in given:
        file_names, runs = zip(*islice(read, len(paths)))
        names.append(file_names[0] if name is None else name)
        systems.append(runs[0] if name is None else Runs(runs))
    comparison = compare(
        dict(zip(told_apart(names), systems)),
        references,
        arguments.scheme,
        arguments.n_trials,
        average=arguments.average,
        entity_type=arguments.entity_type,
        against_first=arguments.fail_if_worse,
        n_resamples=arguments.n_resamples or 1000,
        seed=arguments.seed or 0,
        **for_scoring,
    )
    show(views.comparison_view(comparison), arguments.format)
    for name in comparison.get("worse", ()):
        say(f"MISSED: {name} is significantly worse than {comparison['pairs'][0]['a']}")
    return GATE_MISSED if comparison.get("worse") else 0


def run_report(arguments: Namespace) -> None:
    check_outputs(arguments, [arguments.output], [arguments.references, arguments.predictions, arguments.train])
    by, train = _slicing(arguments)
    analysis = errors(**{"confidence_level": 0.95, **_read(arguments, keeps_fields=bool(by))}, scheme=arguments.scheme)
    names = [Path(as_input_file(path).name).name for path in (arguments.predictions, arguments.references) if path]
    breakdowns = [slices_of(analysis, by, train)] if by else None
    write(report_page(analysis, " against ".join(names), breakdowns), arguments.output)


def run_sweep(arguments: Namespace) -> None:
    result = sweep(**_read(arguments), thresholds=arguments.thresholds, score_key=arguments.score_key)
    show(views.sweep_view(result), arguments.format)


def _show_unparsed(arguments: Namespace) -> None:
    read = _read(arguments)
    answers = join({side: read[side] for side in ("references", "predictions")})["predictions"]
    if answers.unread_answers is None:
        raise InputError(
            "The predictions are no raw answers. Name the key of the answers with ", Setting("tag_column"), "."
        )
    show(views.unparsed_view(answers), arguments.format)


def _read(arguments: Namespace, keeps_fields: bool = False) -> dict[str, Any]:
    """The two corpora and the scoring options, as keywords."""
    for_files, for_scoring = split_options(options_of(arguments))
    sides = Sides(*read_sides(arguments.references, arguments.predictions, for_files)).sides
    return {side: corpus if keeps_fields else corpus.without_records() for side, corpus in sides.items()} | for_scoring
