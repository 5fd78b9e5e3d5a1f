"""What each command does with its job's result. A command returns its exit status, or None for 0."""

import gc
from argparse import Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from ner_schemes.analysis.error_analysis import ErrorAnalysis
from ner_schemes.analysis.gates import GateEntry, check_rules, options_for
from ner_schemes.analysis.inspection import inspect
from ner_schemes.cli.output import check_outputs, named_file, say, show, write
from ner_schemes.conversion import convert
from ner_schemes.escaping import printable
from ner_schemes.jobs import scoring
from ner_schemes.jobs.confidence import audit_sheets, draw_sheet, filter_file, learn_confidence
from ner_schemes.jobs.scoring import benchmark_folders
from ner_schemes.jobs.settings import TAKES, Settings
from ner_schemes.messages import InputError, Setting, warn
from ner_schemes.models.running import predict
from ner_schemes.options import READ_FILE_OPTIONS, only, reading_options
from ner_schemes.render import views
from ner_schemes.render.plots import benchmark_figure, calibration_figure, save_figure, sweep_figure
from ner_schemes.render.summaries import how_read
from ner_schemes.result_types import View, view_of
from ner_schemes.review.estimator import Estimator
from ner_schemes.review.sampling import count_sentences
from ner_schemes.review.sheets import review_text
from ner_schemes.scoring.result import flattened

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Plotted = TypeVar("Plotted")
GATE_MISSED = 3
INSTEAD_OF_MISTAKES: dict[str, tuple[str, Callable[[ErrorAnalysis], View]]] = {
    "fixes": ("show only what to fix first", lambda found: view_of(found.fixes)),
    "confusion": ("show the confusion matrix instead", lambda found: view_of(found.confusion)),
    "leaks": ("list the references that are left showing instead", lambda found: view_of(found.leaks)),
    "unparsed": ("list the raw answers that could not be read instead", scoring.unparsed_answers),
    "made-up": ("list the predicted mentions that the text lacks instead", scoring.made_up_mentions),
}


def run_score(arguments: Namespace, settings: Settings) -> int:
    if arguments.flat and arguments.format != "json":
        raise InputError("--flat shapes the JSON. Add --format json.")
    settings = {**options_for(arguments.require), **settings}
    result, read = scoring.score_files(arguments.references, arguments.predictions, settings)
    view = view_of(result)
    gate = [verdict.entry() for verdict in check_rules(result, arguments.require)] if arguments.require else []
    if unparsed := result.get("unparsed"):
        warn(f"Answers that could not be read ({unparsed:,}) predict nothing. List them with errors --unparsed.")
    if arguments.format == "table":
        lines = (printable(how_read(role, None, corpus)) for role, corpus in read)
        write("\n".join(lines) + "\n\n")
        if not arguments.full:
            view = views.short_score_view(result)
            view = view._replace(notes=[*view.notes, "Add --full for the averages, and each type's counts."])
    if arguments.flat:
        data = flattened(result) | {f"gate:{entry['rule']}": int(entry["is_met"]) for entry in gate}
    else:
        data = {**result, "gate": gate} if gate else result
    show(views.with_gate(view._replace(data=data), gate), arguments.format)
    return _status(gate)


def _status(gate: Sequence[GateEntry]) -> int:
    """Also tells standard error, for a log whose result has gone to a file."""
    for entry in gate:
        say(views.gate_line(entry))
    return 0 if all(entry["is_met"] for entry in gate) else GATE_MISSED


def run_errors(arguments: Namespace, settings: Settings) -> None:
    instead = arguments.instead
    if instead and only(("types", "kinds", "top", "sort"), settings):
        raise InputError(
            f"--types, --kinds, --top and --sort shape the list of mistakes. Leave them out with --{instead}."
        )
    if "top" in settings and "sort" in settings:
        raise InputError("--top ranks the mistakes by how often they occur. Leave out either it or --sort.")
    analysis, _ = scoring.find_mistakes(arguments.references, arguments.predictions, settings)
    if instead:
        view = INSTEAD_OF_MISTAKES[instead][1](analysis)
    else:
        mistakes = analysis.filter(settings.get("types"), settings.get("kinds"))
        view = view_of(mistakes.most_common(settings["top"]) if "top" in settings else mistakes)
        if arguments.format not in ("json", "csv"):  # those hold one table
            view = views.with_fixes(view, analysis)
    show(view, arguments.format)


def run_breakdown(arguments: Namespace, settings: Settings) -> None:
    result, _ = scoring.break_down(arguments.references, arguments.predictions, arguments.train, settings)
    show(views.breakdown_view(result, settings.get("scheme", "strict")), arguments.format)


def run_agree(arguments: Namespace, settings: Settings) -> None:
    result, _ = scoring.measure_agreement(arguments.files, settings)
    show(view_of(result.disagreements if arguments.disagreements else result), arguments.format)


def run_vote(arguments: Namespace, settings: Settings) -> None:
    check_outputs(arguments, [arguments.output], arguments.files)
    elected, _ = scoring.take_vote(arguments.files, settings)
    try:
        _converted(convert(elected, named_file(arguments.output), settings.get("to")), arguments.output)
    except InputError as error:
        if error.side is None:
            raise
        item = "" if error.sentence is None else f", item {error.sentence + 1:,}"
        raise error.moved(place=f"the vote{item}") from None  # it is in no file yet, and is nobody's predictions


def _show_changes(arguments: Namespace, settings: Settings) -> int:
    files = [system.files[0] for system in arguments.systems or () if system.name is None]
    if len(files) != 2 or len(arguments.systems) != 2:
        raise InputError("--changes takes the references and two files, the old system's and then the new one's.")
    taken = TAKES["errors"]  # changes are made of mistakes
    unused = [name for name in (*settings, "fail_if_worse") if name not in taken and getattr(arguments, name)]
    if unused:
        raise InputError("--changes tests nothing. Leave out ", Setting(unused[0]), ", or run compare once for each.")
    result, _ = scoring.find_changes(arguments.references, files[0], files[1], settings)
    show(view_of(result), arguments.format)
    return 0


def run_compare(arguments: Namespace, settings: Settings) -> int:
    if arguments.changes:
        return _show_changes(arguments, settings)
    systems = arguments.systems or []
    if len(systems) < 2:
        raise InputError("Name the references and then two or more systems, each a file or --runs NAME FILE FILE.")
    if any(name is not None and (len(files) < 2 or Path(name).is_file()) for files, name in systems):
        raise InputError("--runs takes a name that is no file's, and then two or more files: --runs NAME FILE FILE.")
    settings = {**settings, "against_first": arguments.fail_if_worse}
    result, _ = scoring.compare_files(arguments.references, systems, settings)
    show(view_of(result), arguments.format)
    return _status(result.get("gate", ()))


def run_benchmark(arguments: Namespace, settings: Settings) -> int:
    settings = {**settings, "against_first": arguments.fail_if_worse}
    check_outputs(arguments, [arguments.plot], ())
    result = benchmark_folders(arguments.references, arguments.systems, settings)
    _show_and_plot(result, benchmark_figure, arguments)
    return _status(result.get("gate", ()))


def run_report(arguments: Namespace, settings: Settings) -> None:
    files = arguments.references, arguments.predictions, arguments.train
    check_outputs(arguments, [arguments.output], files)
    write(scoring.write_report(*files, settings), arguments.output)


def run_sweep(arguments: Namespace, settings: Settings) -> None:
    check_outputs(arguments, [arguments.plot], [arguments.references, arguments.predictions])
    result, _ = scoring.sweep_files(arguments.references, arguments.predictions, settings)
    _show_and_plot(result, sweep_figure, arguments)


def _show_and_plot(result: Plotted, figure_of: Callable[[Plotted], "Figure"], arguments: Namespace) -> None:
    if arguments.plot:
        save_figure(figure_of(result), arguments.plot)
        say(f"Wrote {arguments.plot}.")
    show(view_of(result), arguments.format)


def run_inspect(arguments: Namespace, settings: Settings) -> None:
    show(view_of(inspect(arguments.file, **settings)), arguments.format)


def run_convert(arguments: Namespace, settings: Settings) -> None:
    check_outputs(arguments, [arguments.output], [arguments.file])
    try:
        _converted(convert(arguments.file, named_file(arguments.output), **settings), arguments.output)
    except InputError as error:
        if arguments.tag_format and not arguments.to and any(each.name == "tag_format" for each in error.settings):
            error.args += (" The tags that are written are chosen with ", Setting("to", arguments.tag_format), ".")
        raise


def run_predict(arguments: Namespace, settings: Settings) -> None:
    gc.enable()  # a model, unlike a reader, leaves cycles behind
    folders = [Path(name) for name in (arguments.model, arguments.tokenizer) if name and Path(name).is_dir()]
    loaded = [
        str(file) for folder in folders for file in folder.iterdir() if file.suffix != ".jsonl" and file.is_file()
    ]
    check_outputs(arguments, [arguments.output], [arguments.file, *loaded])
    path = named_file(arguments.output)
    if path is not None and not Path(path).parent.is_dir():  # now, and not after the model has run
        raise FileNotFoundError(2, "No such folder", str(Path(path).parent))
    reading = reading_options(only(READ_FILE_OPTIONS, settings))
    spans = predict(arguments.model, arguments.file, **settings).with_scored_spans(reading)
    _converted(convert(spans, path, type_map=settings.get("type_map")), path)


def _converted(text: str, output: str | None) -> None:
    """`convert` writes a named file itself."""
    if named_file(output):
        say(f"Wrote {output}.")
    else:
        write(text)


def run_sample(arguments: Namespace, settings: Settings) -> None:
    check_outputs(arguments, [arguments.output], [arguments.predictions])
    path = named_file(arguments.output)
    sheet = draw_sheet(arguments.predictions, path, settings)
    if path is None:
        write(review_text(sheet))
        return
    sentences = count_sentences(sheet)
    say(f"Wrote {sentences:,} sentences to {path}. Write good or bad under judgement in each row with an extraction.")


def run_audit(arguments: Namespace, settings: Settings) -> None:
    show(view_of(audit_sheets(arguments.sheets, arguments.key, settings)), arguments.format)


def run_calibrate(arguments: Namespace, settings: Settings) -> None:
    check_outputs(arguments, [arguments.save, arguments.plot], [*arguments.files, arguments.key])
    report, estimator = learn_confidence(arguments.files, arguments.key, settings)
    if arguments.save:
        estimator.save(arguments.save)
        say(f"Wrote {arguments.save}.")
    _show_and_plot(report, calibration_figure, arguments)


def run_filter(arguments: Namespace, settings: Settings) -> None:
    check_outputs(arguments, [arguments.output], [arguments.estimator, arguments.predictions])
    estimator = Estimator.load(arguments.estimator) if arguments.predictions else None
    text, description, _ = filter_file(estimator, arguments.predictions or arguments.estimator, settings)
    write(text, arguments.output)
    say(description)
