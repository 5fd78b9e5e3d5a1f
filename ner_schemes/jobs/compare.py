"""Defines the `compare` command, which tests the differences between systems and can gate a release."""

from argparse import Action, Namespace
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from ner_schemes.analysis.changes import Changes, changes
from ner_schemes.analysis.comparison import AVERAGES, USUAL_MAX_DROP, USUAL_TRIALS, Comparison, compare
from ner_schemes.analysis.systems import Runs
from ner_schemes.formats.interface import Source
from ner_schemes.formats.read_file import read_against, told_apart
from ner_schemes.jobs.command import FORMAT, REFERENCES_FILE, Argument, Command, Outcome
from ner_schemes.jobs.files import CorporaRead, short_names
from ner_schemes.jobs.settings import (
    INTERVAL_SETTINGS,
    PAIRING_SETTINGS,
    SCHEME,
    SEED,
    Settings,
    job_setting,
    library_options,
    number_setting,
)
from ner_schemes.messages import InputError, Setting
from ner_schemes.options import split_options
from ner_schemes.result_types import view_of

CHANGE_SETTINGS = PAIRING_SETTINGS | {"scheme": SCHEME}
COMPARISON_SETTINGS = {
    **CHANGE_SETTINGS,
    **library_options("coverage"),
    **INTERVAL_SETTINGS,
    "average": job_setting("Average", "Whether to test micro F1 or macro F1.", "micro", choices=AVERAGES),
    "entity_type": job_setting("Test one type", "Test only the F1 of this entity type.", unset="all types"),
    "n_trials": number_setting(
        "Trials", "The number of trials of the significance test. Many systems need more trials.", USUAL_TRIALS
    ),
    "seed": SEED,
}
MAX_DROP = number_setting(
    "Largest allowed fall",
    "With --fail-if-worse, a larger fall fails even if it is not significant. 0.05 means 5 points.",
    USUAL_MAX_DROP,
)
FAIL_IF_WORSE = Argument(
    "--fail-if-worse",
    action="store_true",
    help="Take the first system as the baseline, and exit with status 3 if another system is worse.",
)


class System(NamedTuple):
    """Holds the files of one system."""

    files: Sequence[Source]  # one for each training run
    name: str | None = None  # None for a single file, which is named after the file


class _AppendSystems(Action):
    """Collects plain files and groups of --runs in one list, in the order in which they were typed."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: str | None = None) -> None:
        added = [System(values[1:], values[0])] if option_string else [System([path]) for path in values]
        namespace.systems = [*(namespace.systems or ()), *added]


def compare_files(references: Source, systems: Sequence[System], settings: Settings) -> tuple[Comparison, CorporaRead]:
    for_files, keywords = split_options(settings)
    files = [file for system in systems for file in system.files]
    expected, *corpora = read_against(references, files, for_files)
    named, names, entries = zip(short_names(files), corpora), [], []
    for system in systems:
        file_names, runs = zip(*islice(named, len(system.files)))
        names.append(file_names[0] if system.name is None else system.name)
        entries.append(runs[0] if system.name is None else Runs(runs))
    comparison = compare(dict(zip(told_apart(names), entries)), expected, **keywords)
    return comparison, [("References", expected), *(("System", corpus) for corpus in corpora)]


def find_changes(references: Source, old: Source, new: Source, settings: Settings) -> tuple[Changes, CorporaRead]:
    for_files, keywords = split_options(settings)
    expected, before, after = read_against(references, [old, new], for_files)
    found = changes(old=before, new=after, references=expected, **keywords)
    return found, [("References", expected), ("Old", before), ("New", after)]


def _show_changes(arguments: Namespace, settings: Settings) -> Outcome:
    files = [system.files[0] for system in arguments.systems or () if system.name is None]
    if len(files) != 2 or len(arguments.systems) != 2:
        raise InputError("--changes takes the references and two files, the old system's and then the new one's.")
    unused = [name for name in (*settings, "fail_if_worse") if name not in CHANGE_SETTINGS and getattr(arguments, name)]
    if unused:
        raise InputError("--changes tests nothing. Leave out ", Setting(unused[0]), ", or run compare once for each.")
    result, _ = find_changes(arguments.references, files[0], files[1], settings)
    return Outcome(view_of(result))


def run(arguments: Namespace, settings: Settings) -> Outcome:
    if arguments.changes:
        return _show_changes(arguments, settings)
    systems = arguments.systems or []
    if len(systems) < 2:
        raise InputError("Name the references and then two or more systems, each a file or --runs NAME FILE FILE.")
    if any(name is not None and (len(files) < 2 or Path(name).is_file()) for files, name in systems):
        raise InputError("--runs takes a name that is no file's, and then two or more files: --runs NAME FILE FILE.")
    result, _ = compare_files(arguments.references, systems, {**settings, "against_first": arguments.fail_if_worse})
    return Outcome(view_of(result), gate=result.get("gate", ()))


COMMAND = Command(
    summary="Test whether systems differ, or gate a release.",
    details="It ranks the systems by F1, and tests whether each difference is significant.",
    examples=["compare gold.conll old.conll new.conll"],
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
        Argument("--changes", action="store_true", help="Show what the second of two systems fixed and broke."),
        FORMAT,
    ],
    settings=COMPARISON_SETTINGS | {"max_drop": MAX_DROP},
    run=run,
)
