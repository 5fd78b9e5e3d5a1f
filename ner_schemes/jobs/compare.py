"""Defines the `compare` command, which tests the differences between systems and can gate a release."""

from argparse import Action, Namespace
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.analysis.changes import Changes, changes
from ner_schemes.analysis.comparison import AVERAGES, DEFAULT_MAX_DROP, DEFAULT_TRIALS, Comparison, compare
from ner_schemes.analysis.gates import GateEntry, check_rules, options_needed_by
from ner_schemes.analysis.systems import Runs
from ner_schemes.checks import whole_number
from ner_schemes.corpus.corpus import Corpus
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import number_repeated_names, read_references_and_systems
from ner_schemes.jobs.command import FORMAT, REFERENCES_FILE, Argument, Command, Outcome
from ner_schemes.jobs.files import CorporaRead, short_names
from ner_schemes.jobs.progress import READING, report_step
from ner_schemes.jobs.settings import (
    INTERVAL_SETTINGS,
    PAIRING_SETTINGS,
    SCHEME,
    SEED,
    Settings,
    check_used_with,
    job_setting,
    library_options,
    number_setting,
    without,
)
from ner_schemes.messages import InputError, Setting, collect_warnings
from ner_schemes.options import SCORE_OPTIONS, only, split_options
from ner_schemes.render import views
from ner_schemes.scoring.evaluation import score

RunsByName = Mapping[str, Sequence[Corpus]]  # by the system's name, the predictions of each of its training runs

CHANGE_SETTINGS = PAIRING_SETTINGS | {"scheme": SCHEME}
COMPARISON_SETTINGS = {
    **CHANGE_SETTINGS,
    **library_options("coverage"),
    **INTERVAL_SETTINGS,
    "average": job_setting("Average", "Whether to test micro F1 or macro F1.", "micro", choices=AVERAGES),
    "entity_type": job_setting("Test one type", "Test only the F1 of this entity type.", unset="all types"),
    "n_trials": number_setting(
        "Trials", "The number of trials of the significance test. Many systems need more trials.", DEFAULT_TRIALS
    ),
    "seed": SEED,
}
MAX_DROP = number_setting(
    "Largest allowed fall",
    "With --fail-if-worse, a larger fall fails even if it is not significant. 0.05 means 5 points.",
    DEFAULT_MAX_DROP,
)
FAIL_IF_WORSE = Argument(
    "--fail-if-worse",
    action="store_true",
    help="Take the first system as the baseline, and exit with status 3 if another system is worse.",
)


class System(NamedTuple):
    """Holds the files of one system."""

    files: Sequence[Source]  # one for each training run
    name: str | None = None  # None for a system with a single file, which takes the file's name


class _AppendSystems(Action):
    """Collects plain files and groups of --runs in one list, in the order in which they were typed."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        """Add one system for --runs NAME FILE FILE, or a system for each plain file."""
        is_runs_flag = option_string is not None
        added = [System(files=values[1:], name=values[0])] if is_runs_flag else [System([path]) for path in values]
        namespace.systems = [*(namespace.systems or ()), *added]


def compare_files(references: Source, systems: Sequence[System], settings: Settings) -> tuple[Comparison, CorporaRead]:
    """Read the files, and test the difference between each pair of systems."""
    reference_corpus, runs = _read_systems(references, systems, settings)
    corpora = [("System", corpus) for system_runs in runs.values() for corpus in system_runs]
    return _test_differences(reference_corpus, runs, settings), [("References", reference_corpus), *corpora]


def find_changes(references: Corpus, old: Corpus, new: Corpus, settings: Settings) -> Changes:
    """Find what the new system fixed and broke. The settings of the significance test are ignored."""
    _, keywords = split_options(only(CHANGE_SETTINGS, settings))
    return changes(old=old, new=new, references=references, **keywords)


def _read_systems(references: Source, systems: Sequence[System], settings: Settings) -> tuple[Corpus, RunsByName]:
    """Read the references, and each run of each system."""
    report_step(READING)
    file_options, _ = split_options(settings)
    files = [file for system in systems for file in system.files]
    reference_corpus, *corpora = read_references_and_systems(references, files, file_options)
    named_corpora = zip(short_names(files), corpora)
    names, runs = [], []
    for system in systems:
        file_names, system_runs = zip(*islice(named_corpora, len(system.files)))
        names.append(file_names[0] if system.name is None else system.name)
        runs.append(system_runs)
    report_step("Comparing the systems")
    return reference_corpus, dict(zip(number_repeated_names(names), runs))


def _test_differences(references: Corpus, runs: RunsByName, settings: Settings) -> Comparison:
    _, keywords = split_options(settings)
    return compare({name: Runs(system_runs) for name, system_runs in runs.items()}, references, **keywords)


def _check_rules(references: Corpus, runs: RunsByName, rules: Sequence[str], settings: Settings) -> list[GateEntry]:
    """Check the rules of --require on every run of every system but the first, which is the baseline."""
    if not rules:
        return []
    options = {**options_needed_by(rules), **only(SCORE_OPTIONS, settings)}
    gate: list[GateEntry] = []
    for name, system_runs in list(runs.items())[1:]:
        for predictions in system_runs:
            with collect_warnings():  # The comparison has issued the same warnings.
                result = score(predictions=predictions, references=references, **options)
            gate += [{**verdict.entry(), "system": name} for verdict in check_rules(result, rules)]
    return gate


def _check_arguments(arguments: Namespace, settings: Settings) -> None:
    """Refuse too few systems, and flags that would have no effect."""
    systems = arguments.systems or []
    if len(systems) < 2:
        raise InputError("Name the references and then two or more systems, each a file or --runs NAME FILE FILE.")
    for files, name in systems:
        # A name that is a file means that the user forgot the name.
        if name is not None and (len(files) < 2 or Path(name).is_file()):
            raise InputError("--runs needs a name for the system, and then two or more files: --runs NAME FILE FILE.")
    options_needed_by(arguments.require)  # refuses a rule that cannot be read
    check_used_with("top", settings, needed=Setting("changes"), has_needed=arguments.changes)
    if not arguments.changes:
        return
    if len(systems) != 2 or any(system.name is not None for system in systems):
        raise InputError("--changes needs the references and exactly two files: the old system's and the new one's.")
    if not arguments.fail_if_worse:
        for name in without({**COMPARISON_SETTINGS, "max_drop": MAX_DROP}, *CHANGE_SETTINGS):
            is_used_by_rules = arguments.require and name in INTERVAL_SETTINGS
            if name in settings and not is_used_by_rules:
                raise InputError(
                    Setting(name),
                    " applies to the significance test, which --changes runs only with --fail-if-worse. Add "
                    "--fail-if-worse, or leave out ",
                    Setting(name),
                    ".",
                )


def run(arguments: Namespace, settings: Settings) -> Outcome:
    """Compare the systems. With --changes, the outcome is a summary for a pull request."""
    _check_arguments(arguments, settings)
    references, runs = _read_systems(arguments.references, arguments.systems, settings)
    comparison = None
    if arguments.fail_if_worse or not arguments.changes:
        test_settings = {name: value for name, value in settings.items() if name != "top"}
        comparison = _test_differences(references, runs, {**test_settings, "against_first": arguments.fail_if_worse})
    gate = [] if comparison is None else list(comparison.get("gate", ()))
    gate += _check_rules(references, runs, arguments.require, settings)
    if not arguments.changes:
        assert comparison is not None
        return Outcome(views.comparison_view(Comparison(comparison, gate=gate) if gate else comparison), gate=gate)

    (old,), (new,) = runs.values()
    with nullcontext() if comparison is None else collect_warnings():  # The comparison has issued the same warnings.
        result = find_changes(references, old, new, settings)
    return Outcome(views.changes_view(result, list(runs), settings.get("top"), gate, comparison), gate=gate)


COMMAND = Command(
    summary="Test whether systems differ, or gate a release.",
    details="It ranks the systems by F1, and tests whether each difference is significant. "
    "The second example writes a summary for a pull request.",
    examples=[
        "compare gold.conll old.conll new.conll",
        "compare gold.conll old.conll new.conll --fail-if-worse --changes --top 10 --format markdown",
    ],
    arguments=[
        REFERENCES_FILE,
        Argument(
            "systems",
            nargs="+",
            action=_AppendSystems,
            is_required=False,  # --runs may name every system
            metavar="predictions",
            help="One file of predictions for each system. Name the old system (the baseline) first.",
        ),
        Argument(
            "--runs",
            nargs="+",
            action=_AppendSystems,
            dest="systems",
            metavar=("NAME FILE", "FILE"),
            help="Add one system that has several training runs, with one file for each run. You may repeat it.",
        ),
        FAIL_IF_WORSE,
        Argument(
            "--require",
            action="append",
            default=[],
            metavar="RULE",
            help="Exit with status 3 unless every system after the first meets this rule, such as 'strict_f1>=0.9'. "
            "You may repeat it.",
        ),
        Argument(
            "--changes",
            action="store_true",
            help="Show the scores by type of two systems, and what the new one fixed and broke, in the sentences.",
        ),
        FORMAT,
    ],
    settings={
        "top": number_setting(
            "First regressions",
            "With --changes, show only this many regressions: broken entities first, then new wrong predictions.",
            check=partial(whole_number, low=1),
        ),
        "max_drop": MAX_DROP,
        **COMPARISON_SETTINGS,
    },
    run=run,
)
