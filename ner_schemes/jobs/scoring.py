"""The jobs that score files against each other. Each reads them once, and gives its result with what it read."""

from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.align.files import read_joined
from ner_schemes.align.joining import Sides
from ner_schemes.analysis.annotators import Agreement, agreement, vote
from ner_schemes.analysis.changes import Changes, changes
from ner_schemes.analysis.comparison import Benchmark, Comparison, benchmark, check_sets, compare
from ner_schemes.analysis.error_analysis import ErrorAnalysis, errors
from ner_schemes.analysis.slices import Breakdown, breakdown, breakdown_of
from ner_schemes.analysis.systems import Runs
from ner_schemes.analysis.thresholds import Sweep, sweep
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import PathLike, Source, as_input_file
from ner_schemes.formats.read_file import FORMATS, read_against, read_side, told_apart
from ner_schemes.jobs.settings import Settings, as_flag
from ner_schemes.messages import REFERENCES, InputError, Setting, defer_warnings, progress_bar
from ner_schemes.options import DEFAULTS, OPTIONS, READ_FILE_OPTIONS, SCORE_OPTIONS, TAG_OPTIONS, only, split_options
from ner_schemes.render.pages import report_page
from ner_schemes.result_types import View, view_of
from ner_schemes.scoring.evaluation import evaluation_of
from ner_schemes.scoring.result import Scores

REPORT_DEFAULTS = {"confidence_level": 0.95}
Read = Sequence[tuple[str, Corpus]]  # each corpus after its role, such as "References"


class System(NamedTuple):
    files: Sequence[Source]  # one for each run
    name: str | None = None  # None for a single file, which gives its own


def score_files(references: Source, predictions: Source | None, settings: Settings) -> tuple[Scores, Read]:
    sides = _sides(references, predictions, settings)
    # Unlike `score`, which keeps only counts, an evaluation can suggest a map for unknown types.
    evaluation = evaluation_of(Sides(**sides), DEFAULTS.updated(**only(SCORE_OPTIONS, settings)))
    return Scores(evaluation.counts.unchecked_scores()), _roles(sides)


def find_mistakes(references: Source, predictions: Source | None, settings: Settings) -> tuple[ErrorAnalysis, Read]:
    sides = _sides(references, predictions, settings)
    return errors(**sides, **only((*SCORE_OPTIONS, "scheme", "sort"), settings)), _roles(sides)


def sweep_files(references: Source, predictions: Source | None, settings: Settings) -> tuple[Sweep, Read]:
    sides = _sides(references, predictions, settings)
    return sweep(**sides, **split_options(settings)[1]), _roles(sides)


def break_down(
    references: Source, predictions: Source | None, train: Source | None, settings: Settings
) -> tuple[Breakdown, Read]:
    by, known = _slicing(train, settings)
    if by is None:
        raise InputError("Say how to slice, as in ", Setting("by", "entity_length"), ".")
    sides = _sides(references, predictions, settings)
    return breakdown(**sides, by=by, train=known, **only(SCORE_OPTIONS, settings)), _roles(sides)


def slice_mistakes(analysis: ErrorAnalysis, train: Source | None, settings: Settings) -> tuple[Breakdown | None, Read]:
    """The slices of what has been scored already, if any are asked for."""
    by, known = _slicing(train, settings)
    slices = None if by is None else breakdown_of(analysis.evaluation, by, known)
    return slices, [] if known is None else [("Training data", known)]


def write_report(references: Source, predictions: Source | None, train: Source | None, settings: Settings) -> str:
    with defer_warnings() as notices:
        analysis, _ = find_mistakes(references, predictions, {**REPORT_DEFAULTS, **settings})
        slices, _ = slice_mistakes(analysis, train, settings)
    worded = [notice.worded(as_flag) for notice in notices]
    names = [Path(as_input_file(source).name).name for source in (predictions, references) if source]
    return report_page(analysis, " against ".join(names), None if slices is None else [slices], worded)


def unparsed_answers(analysis: ErrorAnalysis) -> View:
    sides = analysis.evaluation.alignment.sides
    if sides is None or sides.predictions.unread_answers is None:
        raise InputError(
            "The predictions are no raw answers. Name the key of the answers with ", Setting("tag_column"), "."
        )
    return view_of(analysis.unparsed)


def made_up_mentions(analysis: ErrorAnalysis) -> View:
    if "not_in_text" not in analysis.result:
        raise InputError("Only mentions and raw answers can be made up, and that shows only where the texts are given.")
    return view_of(analysis.made_up)


def compare_files(references: Source, systems: Sequence[System], settings: Settings) -> tuple[Comparison, Read]:
    for_files, keywords = split_options(settings)
    files = [file for system in systems for file in system.files]
    expected, *corpora = read_against(references, files, for_files)
    named, names, entries = zip(_short_names(files), corpora), [], []
    for system in systems:
        file_names, runs = zip(*islice(named, len(system.files)))
        names.append(file_names[0] if system.name is None else system.name)
        entries.append(runs[0] if system.name is None else Runs(runs))
    comparison = compare(dict(zip(told_apart(names), entries)), expected, **keywords)
    return comparison, [("References", expected), *(("System", corpus) for corpus in corpora)]


def find_changes(references: Source, old: Source, new: Source, settings: Settings) -> tuple[Changes, Read]:
    for_files, keywords = split_options(settings)
    expected, before, after = read_against(references, [old, new], for_files)
    found = changes(old=before, new=after, references=expected, **keywords)
    return found, [("References", expected), ("Old", before), ("New", after)]


def take_vote(sources: Sequence[Source], settings: Settings) -> tuple[Corpus, Read]:
    """The result is ready for `convert`, which must be given no option again but `to`."""
    corpora = read_annotators(sources, settings)
    elected = vote(corpora, **only((*SCORE_OPTIONS, "min_votes"), settings))
    return elected, [("Voter", corpus) for corpus in corpora.values()]


def measure_agreement(sources: Sequence[Source], settings: Settings) -> tuple[Agreement, Read]:
    corpora = read_annotators(sources, settings)
    return agreement(corpora, **split_options(settings)[1]), [("Annotator", corpus) for corpus in corpora.values()]


def read_annotators(sources: Sequence[Source], settings: Settings) -> dict[str, Corpus]:
    """Each annotator's work, from a file each or from the columns that `tag_column` lists."""
    options = only(READ_FILE_OPTIONS, settings)
    files, columns = list(map(as_input_file, sources)), options.pop("tag_column", [None])
    size = max(len(files), len(columns))
    if size < 2 or not {len(files), len(columns)} <= {1, size}:
        example = Setting("tag_column", _annotators_in(files[0], options) or ("first", "second"))
        raise InputError(
            "Give a file for each of two or more annotators, or each one's column or key with ", example, "."
        )
    if any(OPTIONS[name].is_sided and len(value) > 1 for name, value in options.items()):
        raise InputError("The annotators' files are all read alike. Give each option but the column one value.")
    work = list(zip(files * (size // len(files)), columns * (size // len(columns))))
    if len({(file.path.resolve() if file.path else file.name, column) for file, column in work}) < size:
        raise InputError(
            "One annotator is named twice. For several in one file, list them in ", Setting("tag_column"), "."
        )
    names = told_apart(list(map(str, columns))) if len(files) == 1 else _short_names(files)
    return {name: read_side(file, None, {**options, "tag_column": column}) for name, (file, column) in zip(names, work)}


def _annotators_in(file: Source, options: Settings) -> tuple[str, ...]:
    """Those that the file names, or the columns or keys that a reader offers when it is asked for one."""
    try:
        origin = read_side(file, None, options).origin
        names = origin.annotators if origin else ()
    except InputError as error:
        offered = (setting.value for setting in error.settings if setting.name == "tag_column" and setting.value)
        names = tuple(dict.fromkeys(str(value) for value in offered if isinstance(value, str | int)))
    return names if len(names) > 1 else ()


def _sides(references: Source, predictions: Source | None, settings: Settings) -> dict[str, Any]:
    """The two corpora, as keywords."""
    joined = read_joined(references, predictions, only(READ_FILE_OPTIONS, settings))
    return {side: corpus.without_records() for side, corpus in joined.sides.items()}


def _roles(sides: dict[str, Corpus]) -> Read:
    return [(side.title(), corpus) for side, corpus in sides.items()]


def _slicing(train: Source | None, settings: Settings) -> tuple[str | None, Corpus | None]:
    """What to slice by, and the training data."""
    if train is None:
        return settings.get("by"), None
    options = only(TAG_OPTIONS, settings) | {"tag_column": settings.get("train_column")}
    try:
        return settings.get("by", "seen"), read_side(train, REFERENCES, options)
    except InputError as error:
        error.args = tuple(
            Setting("train_column", part.value) if isinstance(part, Setting) and part.name == "tag_column" else part
            for part in error.args
        )
        raise


def _short_names(sources: Iterable[Source]) -> list[str]:
    """The files' own names or, where two are alike, their whole paths."""
    paths = [as_input_file(source).name for source in sources]
    names = [Path(path).name or path for path in paths]
    return names if len(set(names)) == len(names) else told_apart(paths)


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
