"""Defines the `benchmark` command, which compares systems on several test sets that are kept in folders."""

from argparse import Namespace
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from ner_schemes.analysis.comparison import Benchmark, benchmark, check_sets
from ner_schemes.analysis.systems import Runs
from ner_schemes.formats.interface import PathLike, as_input_file
from ner_schemes.formats.read_file import FORMATS, number_repeated_names, read_references_and_systems
from ner_schemes.jobs.command import FORMAT, PLOT, Argument, Command, Outcome
from ner_schemes.jobs.compare import COMPARISON_SETTINGS, FAIL_IF_WORSE, MAX_DROP
from ner_schemes.jobs.progress import report_step
from ner_schemes.jobs.settings import Settings, job_setting
from ner_schemes.messages import InputError
from ner_schemes.options import split_options
from ner_schemes.render.plots import benchmark_figure, save_figure
from ner_schemes.result_types import view_of


def benchmark_folders(references: PathLike, systems: Sequence[PathLike], settings: Settings) -> Benchmark:
    """Read a folder of references and a folder for each system, and compare the systems on all the test sets."""
    file_options, keywords = split_options(settings)
    reference_paths = _find_test_sets(Path(references))
    names = [Path(folder).resolve().name for folder in systems]
    if len(set(names)) < len(names):  # Two folders have the same name, so use their paths.
        names = number_repeated_names(list(map(str, systems)))
    system_paths = {name: _find_test_sets(Path(folder)) for name, folder in zip(names, systems)}
    check_sets(system_paths, reference_paths)

    references_by_set = {}
    predictions_by_system: dict[str, dict[str, Runs]] = {name: {} for name in names}
    for number, test_set in enumerate(reference_paths, 1):
        report_step(f"Reading test set {number} of {len(reference_paths)}")
        runs = {name: _find_runs(paths[test_set]) for name, paths in system_paths.items()}
        all_runs = [path for paths in runs.values() for path in paths]
        # The corpora come in this order: the references, and then the runs of each system.
        corpora = iter(read_references_and_systems(reference_paths[test_set], all_runs, file_options))
        references_by_set[test_set] = next(corpora).without_records()
        for name, paths in runs.items():
            predictions_by_system[name][test_set] = Runs(
                [corpus.without_records() for corpus in islice(corpora, len(paths))]
            )
    report_step("Comparing the systems")
    return benchmark(predictions_by_system, references_by_set, progress=False, **keywords)


def _find_test_sets(folder: Path) -> dict[str, Path]:
    """Return the file or sub-folder of each test set. A set is named after its file, without the suffix."""
    test_sets: dict[str, Path] = {}
    for path in _list_folder(folder):
        name = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
        if test_sets.setdefault(name, path) != path:
            problem = f"{test_sets[name].name} and {path.name} are both the set {name!r}. Move or rename one of them."
            raise InputError(problem, place=str(folder))
    return test_sets


def _find_runs(path: Path) -> list[Path]:
    """Return the path of each run of one system on one test set. A folder of brat files or a dataset is one run."""
    is_one_run = not path.is_dir() or any(path.glob("*.ann")) or FORMATS["datasets"].claims(as_input_file(path))
    return [path] if is_one_run else _list_folder(path)


def _list_folder(folder: Path) -> list[Path]:
    """Return what a folder holds, sorted by name and without hidden files."""
    if folder.is_file():
        raise InputError("this must be a folder, with a file for each test set.", place=str(folder))
    paths = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    if not paths:
        raise InputError("this folder is empty. Add its files, or remove it.", place=str(folder))
    return paths


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Compare the systems, and draw the plot if --plot asks for one."""
    settings = {**settings, "against_first": arguments.fail_if_worse}
    result = benchmark_folders(arguments.references, arguments.systems, settings)
    messages = []
    if arguments.plot:
        save_figure(benchmark_figure(result), arguments.plot)
        messages.append(f"Wrote {arguments.plot}.")
    return Outcome(view_of(result), messages=messages, gate=result.get("gate", ()))


COMMAND = Command(
    summary="Compare systems on several test sets.",
    details="It prints a table of systems by test sets, and tests the differences in their mean. Files in different "
    "folders belong to the same test set if their names are the same before the suffix.",
    examples=["benchmark references/ bert/ roberta/ --format latex"],
    arguments=[
        Argument("references", help="A folder with one file for each test set."),
        Argument(
            "systems",
            nargs="+",
            metavar="system",
            help="A folder for each system. For each test set it holds a file, or a sub-folder of runs.",
        ),
        FAIL_IF_WORSE,
        FORMAT,
        PLOT,
    ],
    settings={
        **COMPARISON_SETTINGS,
        "max_drop": MAX_DROP,
        "reference_types_only": job_setting(
            "Only the references' types", "Score each test set only on the types that its references use.", False
        ),
    },
    run=run,
)
