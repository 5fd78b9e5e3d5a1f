"""The commands that need references: score, errors, compare, report and sweep."""

from argparse import Namespace
from pathlib import Path
from typing import Any

from ner_schemes.analysis.comparison import compare
from ner_schemes.analysis.mistakes import errors
from ner_schemes.analysis.thresholds import sweep
from ner_schemes.checks import whole_number
from ner_schemes.cli.options import options_of
from ner_schemes.cli.output import check_outputs, show, write
from ner_schemes.corpus.joining import Sides, join
from ner_schemes.formats.interface import as_input_file
from ner_schemes.formats.reading import read_sides, read_systems, split_options
from ner_schemes.messages import PREDICTIONS, InputError, Setting, notify
from ner_schemes.render import views
from ner_schemes.render.pages import report_page
from ner_schemes.render.text import Table
from ner_schemes.scoring.evaluation import score
from ner_schemes.scoring.result import flattened


def run_score(arguments: Namespace) -> None:
    if arguments.flat and arguments.format != "json":
        raise InputError("--flat shapes the JSON. Add --format json.")
    result = score(**_read(arguments))
    if unparsed := result.get("unparsed"):
        notify(f"Answers that could not be read ({unparsed:,}) predict nothing. List them with errors --unparsed.")
    show(views.score_view(result)._replace(data=flattened(result) if arguments.flat else result), arguments.format)


def run_errors(arguments: Namespace) -> None:
    if arguments.unparsed:
        _show_unparsed(arguments)
        return
    if arguments.confusion and (arguments.types or arguments.kinds or arguments.top):
        raise InputError("--confusion shows every pair. Leave out --types, --kinds and --top.")
    top = None if arguments.top is None else whole_number("top", arguments.top, 1)
    analysis = errors(**_read(arguments), scheme=arguments.scheme)
    if arguments.confusion:
        show(views.confusion_view(analysis.confusion), arguments.format)
    else:
        show(views.mistakes_view(analysis.filter(arguments.types, arguments.kinds), top), arguments.format)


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
    if arguments.confusion or arguments.types or arguments.kinds or arguments.top:
        raise InputError("--unparsed lists whole answers. Leave out --confusion, --types, --kinds and --top.")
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
