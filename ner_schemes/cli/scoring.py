"""The commands that need references: score, errors, compare, report and sweep."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ner_schemes.analysis.agreement import agreement
from ner_schemes.analysis.comparison import compare
from ner_schemes.analysis.gates import check_rules, options_for
from ner_schemes.analysis.mistakes import errors
from ner_schemes.analysis.slices import breakdown
from ner_schemes.analysis.thresholds import sweep
from ner_schemes.checks import whole_number
from ner_schemes.cli.options import options_of
from ner_schemes.cli.output import check_outputs, say, show, write
from ner_schemes.corpus.joining import Sides, join
from ner_schemes.formats.interface import as_input_file
from ner_schemes.formats.reading import read_side, read_sides, read_systems, short_names, split_options
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, notify
from ner_schemes.render import views
from ner_schemes.render.pages import report_page
from ner_schemes.render.text import Table
from ner_schemes.scoring.evaluation import score
from ner_schemes.scoring.result import flattened

GATE_MISSED = 3


def run_score(arguments: Namespace) -> int:
    if arguments.flat and arguments.format != "json":
        raise InputError("--flat shapes the JSON. Add --format json.")
    result = score(**options_for(arguments.require) | _read(arguments))
    verdicts = check_rules(result, arguments.require) if arguments.require else []
    if unparsed := result.get("unparsed"):
        notify(f"Answers that could not be read ({unparsed:,}) predict nothing. List them with errors --unparsed.")
    show(views.score_view(result)._replace(data=flattened(result) if arguments.flat else result), arguments.format)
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
        view = views.leaks_view(analysis.leaks)
    elif arguments.fixes:
        view = views.fixes_view(analysis)
    else:
        view = views.mistakes_view(analysis.filter(arguments.types, arguments.kinds), top)
        if analysis.rows and arguments.format not in ("json", "csv"):  # those hold one table
            view = view._replace(tables=[*views.fixes_view(analysis).tables, *view.tables])
    show(view, arguments.format)


def run_breakdown(arguments: Namespace) -> None:
    for_files = {name: value for name, value in split_options(options_of(arguments))[0].items() if name != "unit"}
    train = arguments.train and read_side(arguments.train, REFERENCES, for_files)
    by = arguments.by or (train and "seen")
    if by is None:
        raise InputError("Say how to slice, as in ", Setting("by", "entity_length"), ".")
    show(views.breakdown_view(breakdown(**_read(arguments), by=by, train=train), arguments.scheme), arguments.format)


def run_agree(arguments: Namespace) -> None:
    if len(arguments.files) < 2:
        raise InputError("Name a file for each of two or more annotators.")
    for_files, for_scoring = split_options(options_of(arguments))
    if any(isinstance(value, list) and len(value) > 1 for name, value in for_files.items() if name != "id2label"):
        raise InputError("The annotators' files are all read alike. Give each option one value.")
    files = [as_input_file(path) for path in arguments.files]
    corpora = {name: read_side(file, None, for_files) for name, file in zip(short_names(files), files)}
    show(views.agreement_view(agreement(corpora, arguments.scheme, **for_scoring)), arguments.format)


def run_compare(arguments: Namespace) -> None:
    if len(arguments.systems) < 2:
        raise InputError("Name the references and then two or more files of predictions.")
    for_files, for_scoring = split_options(options_of(arguments))
    references, systems = read_systems(arguments.references, arguments.systems, for_files)
    comparison = compare(systems, references, arguments.scheme, arguments.n_trials, **for_scoring)
    show(views.comparison_view(comparison), arguments.format)


def run_report(arguments: Namespace) -> None:
    check_outputs(arguments, [arguments.output], [arguments.references, arguments.predictions])
    analysis = errors(**{"confidence_level": 0.95, **_read(arguments)}, scheme=arguments.scheme)
    names = [Path(as_input_file(path).name).name for path in (arguments.predictions, arguments.references) if path]
    write(report_page(analysis, " against ".join(names)), arguments.output)


def run_sweep(arguments: Namespace) -> None:
    result = sweep(**_read(arguments), thresholds=arguments.thresholds, score_key=arguments.score_key)
    show(views.sweep_view(result), arguments.format)


def _show_unparsed(arguments: Namespace) -> None:
    read = _read(arguments)
    answers = join(Sides(read["predictions"], read["references"])).predictions
    if answers.unread_answers is None:
        raise InputError(
            "The predictions are no raw answers. Name the key of the answers with ", Setting("tag_column"), "."
        )
    rows = [(answers.place(PREDICTIONS, index), answer) for index, answer in answers.unparsed.items()]
    table = Table("Answers that could not be read", ["place", "answer"], rows)
    data = [dict(zip(table.header, row)) for row in rows]
    show(views.View(data, table, [table], [f"{len(rows):,} of {len(answers):,} answers."]), arguments.format)


def _read(arguments: Namespace) -> dict[str, Any]:
    """The two corpora and the scoring options, as keywords."""
    for_files, for_scoring = split_options(options_of(arguments))
    return read_sides(arguments.references, arguments.predictions, for_files).sides | for_scoring
