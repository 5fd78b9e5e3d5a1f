"""The benchmark job: finds each test set's files in folders, and reads them."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from ner_schemes.analysis.comparison import Benchmark, benchmark, check_sets
from ner_schemes.analysis.systems import Runs
from ner_schemes.formats.interface import PathLike, as_input_file
from ner_schemes.formats.known import FORMATS
from ner_schemes.formats.reading import read_against, told_apart
from ner_schemes.jobs.settings import Settings
from ner_schemes.messages import InputError, progress_bar
from ner_schemes.options import split_options


def benchmark_folders(references: PathLike, systems: Sequence[PathLike], settings: Settings) -> Benchmark:
    for_files, keywords = split_options(settings)
    sets, names = _sets_in(Path(references)), [Path(folder).resolve().name for folder in systems]
    if len(set(names)) < len(names):
        names = told_apart(list(map(str, systems)))
    paths = {name: _sets_in(Path(folder)) for name, folder in zip(names, systems)}
    check_sets(paths, sets)
    expected, predicted = {}, {name: dict[str, Runs]() for name in names}
    with progress_bar(sets, "Reading", "sets") as named:
        for each in named:
            runs = {name: _runs_in(own[each]) for name, own in paths.items()}
            corpora = iter(read_against(sets[each], [run for own in runs.values() for run in own], for_files))
            expected[each] = next(corpora).without_records()
            for name, own in runs.items():
                predicted[name][each] = Runs([corpus.without_records() for corpus in islice(corpora, len(own))])
    return benchmark(predicted, expected, **keywords)


def _sets_in(folder: Path) -> dict[str, Path]:
    sets: dict[str, Path] = {}
    for path in _entries(folder):
        name = path.name if path.is_dir() else Path(path.name.removesuffix(".gz")).stem
        if sets.setdefault(name, path) != path:
            problem = f"{sets[name].name} and {path.name} are both the set {name!r}. Move or rename one."
            raise InputError(problem, place=str(folder))
    return sets


def _runs_in(path: Path) -> list[Path]:
    """A folder of brat's or of a saved dataset is one run."""
    if not path.is_dir() or any(path.glob("*.ann")) or FORMATS["datasets"].claims(as_input_file(path)):
        return [path]
    return _entries(path)


def _entries(folder: Path) -> list[Path]:
    """In the order of their names, without hidden ones."""
    if folder.is_file():
        raise InputError("this must be a folder, with a file for each test set.", place=str(folder))
    entries = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    if not entries:
        raise InputError("this folder is empty. Add its files, or remove it.", place=str(folder))
    return entries
