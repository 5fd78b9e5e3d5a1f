"""Evaluates several systems on one test set. Each system has one training run or several."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.analysis.differences import RunCounts
from ner_schemes.corpus.containers import Annotations
from ner_schemes.corpus.copies import adopt_corpus
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, label_messages, pluralize, quoted
from ner_schemes.options import Options
from ner_schemes.scoring.counts import Counts
from ner_schemes.scoring.evaluation import Evaluation, align_for_scoring, check_options_fit, evaluate_alignment
from ner_schemes.scoring.failures import failures_in, total_failures
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import MEASURES_OF_STATE, POSSIBLE, REFERENCE_CREDIT, SCORED, scheme_number

COVERAGE = "coverage"  # takes the place of a scheme's name when coverage recall is tested
# Coverage is counted like strict recall. If the references also stand in for the predictions, F1 equals that recall.
_RECALL_AS_F1 = [POSSIBLE, POSSIBLE, REFERENCE_CREDIT, REFERENCE_CREDIT]


class Runs:
    """Holds several training runs of one recipe, which `compare` and `benchmark` treat as one system.

    Two checkpoints can differ just because of their random seeds. With runs, the test allows for that variance.

    Args:
        runs: A list with the predictions of each run.

    Raises:
        InputError: If `runs` is not a list, or is empty.

    Examples:
        >>> Runs([[["B-PER", "O"]], [["B-PER", "B-LOC"]]])
        <2 runs>
    """

    def __init__(self, runs: Iterable[Annotations]) -> None:
        is_list = isinstance(runs, Iterable) and not isinstance(adopt_corpus(runs), str | Mapping | Corpus)
        self.runs = tuple(runs) if is_list else ()
        if not self.runs:
            raise InputError("Runs takes a list with each run's predictions, as in Runs([first, second, third]).")

    def __repr__(self) -> str:
        return f"<{pluralize(len(self.runs), 'run')}>"


Systems = Mapping[str, Annotations | Runs]


class Tested(NamedTuple):
    """Says which score is used to compare the systems. As a string, it reads like "macro F1" or "F1 of PER"."""

    scheme: str  # or COVERAGE
    average: str
    entity_type: str | None

    @classmethod
    def of(cls, result: Mapping[str, Any]) -> "Tested":
        """Return the score that a result of `compare` or `benchmark` has tested."""
        return cls(*(result[key] for key in cls._fields))

    @property
    def score(self) -> str:
        """The score's key before any averaging: "f1" or "recall"."""
        return "recall" if self.scheme == COVERAGE else "f1"

    @property
    def key(self) -> str:
        """The score's key in a system's row, such as "f1_macro"."""
        return f"{self.score}_macro" if self.average == "macro" else self.score

    @property
    def title(self) -> str:
        """The score's name with its scheme, such as "strict macro F1"."""
        return str(self) if self.scheme == COVERAGE else f"{self.scheme} {self}"

    def __str__(self) -> str:
        score = "coverage recall" if self.scheme == COVERAGE else "F1"
        if self.average == "macro":
            return f"macro {score}"
        return score if self.entity_type is None else f"{score} of {self.entity_type}"


class SetCounts:
    """Holds the counts of every run of every system on one test set.

    Attributes:
        resample: Whether the tests treat each "sentence" or each "document" as one unit.
        signature: The settings that the set was scored with.
        types: The entity types that occur in the references or in any run.
    """

    def __init__(self, runs_of_systems: Mapping[str, Sequence[Counts]], tested: Tested) -> None:
        self._runs_of_systems = runs_of_systems
        self._tested = tested
        all_runs = [run for runs in runs_of_systems.values() for run in runs]
        self.resample = all_runs[0].resampled
        self.signature = all_runs[0].signature
        counts = map(_counts_to_test, all_runs)
        self.types = sorted({name for run in counts for name in compress(run.types, run.tally.sum(axis=1).tolist())})
        if tested.entity_type not in (None, *self.types):
            problem = f" is {quoted(tested.entity_type)}, which does not occur. Choose from {quoted(self.types)}."
            raise InputError(Setting("entity_type"), problem)

    def counts_by_cluster(self, system: str, average: str, entity_type: str | None) -> list[RunCounts]:
        """Return the counts of each run of a system, summed for each document or sentence, as the tests need them.

        For the macro average, each of the `types` is counted in a separate group. Otherwise there is a single group.
        With `entity_type`, only the entities of that type are counted.
        """
        if self._tested.scheme == COVERAGE:
            measures_of_state = MEASURES_OF_STATE[:, scheme_number("strict"), _RECALL_AS_F1]
        else:
            measures_of_state = MEASURES_OF_STATE[:, scheme_number(self._tested.scheme), SCORED]
        kept_types = self.types if entity_type is None else [entity_type]
        group_of_type = {name: number if average == "macro" else 0 for number, name in enumerate(kept_types)}
        group_count = max(group_of_type.values(), default=0) + 1
        runs = []
        for run in map(_counts_to_test, self._runs_of_systems[system]):
            entities = run.by_sentence
            assert entities is not None
            # The group -1 is for the entities whose type is not counted.
            group = np.array([group_of_type.get(name, -1) for name in run.types], np.int64)[entities.type]
            rows = np.flatnonzero(group >= 0)
            cluster = entities.clusters(run.options.resample)
            measures = measures_of_state.T.take(entities.state[rows], axis=1)  # [measure, entity]
            runs.append(RunCounts(cluster[rows], group[rows], measures, run.sentences, group_count))
        return runs

    def summarize(self, system: str) -> Result:
        """Return a system's row: the scores of its only run, or the means and deviations of its several runs."""
        runs = self._runs_of_systems[system]
        scores = list(map(self._scores_of, runs))
        rows = [row | failures_in(run.extra_counts) for row, run in zip(scores, runs)]
        if len(rows) == 1:
            return rows[0]
        keys = [key for key in scores[0] if not key.endswith("_ci")]  # confidence intervals cannot be averaged
        values = np.array([[row[key] for key in keys] for row in scores])  # [run, key]
        means = dict(zip(keys, values.mean(axis=0).tolist()))
        deviations = dict(zip(keys, values.std(axis=0, ddof=1).tolist()))
        return {**means, **total_failures(rows), "sd": deviations, "runs": rows}

    def count_failures(self, system: str) -> dict[str, int]:
        """Return a system's failed predictions, added up over its runs."""
        return total_failures(run.extra_counts for run in self._runs_of_systems[system])

    def _scores_of(self, run: Counts) -> Result:
        """Return one run's counts and scores for the tested scheme, or for coverage."""
        scheme, _, entity_type = self._tested
        if run.coverage is None:
            return dict(run.row(entity_type)[scheme])
        scores = run.unchecked_scores()
        if entity_type is not None:
            return dict(scores["per_type"][entity_type][COVERAGE])
        return {**scores[COVERAGE], "recall_macro": run.coverage.row()["strict"]["recall_macro"]}


def _counts_to_test(run: Counts) -> Counts:
    """Return the run's counts of coverage if coverage was scored, and otherwise its usual counts."""
    return run if run.coverage is None else run.coverage


def label_runs(system: str, given: Annotations | Runs) -> dict[str, Annotations]:
    """Return a system's runs, each under the label that errors and warnings use for it."""
    runs = given.runs if isinstance(given, Runs) else [given]
    if len(runs) == 1:
        return {f"system {system!r}": runs[0]}
    return {f"run {number} of system {system!r}": run for number, run in enumerate(runs, 1)}


def align_systems(references: Corpus, predictions: Mapping[str, Annotations], options: Options) -> Alignment:
    """Align the predictions of several systems with the references in one step, so that all are read alike.

    Each key of `predictions` is the label that errors and warnings use for that system.
    """
    corpora = {REFERENCES: references}
    for label, given in predictions.items():
        with label_messages(label, {PREDICTIONS: label}):
            corpora[label] = as_corpus(given, PREDICTIONS)
    return align_for_scoring(corpora, options)


def evaluate_systems(
    alignment: Alignment, options: Options, reference_types_only: bool = False
) -> Iterator[tuple[str, Evaluation]]:
    """Evaluate and check each system that `align_systems` aligned, and yield its label with its evaluation."""
    scoring_options = _keep_reference_types(alignment, options) if reference_types_only else options
    _, *system_labels = alignment.corpora  # corpus 0 is the references
    for number, label in enumerate(system_labels, start=1):
        with label_messages(label, {PREDICTIONS: label}):
            evaluation = evaluate_alignment(alignment.select_two(0, number), scoring_options)
            evaluation.check()
            if reference_types_only and not len(evaluation.entities.rows_of(corpus_number=1)):
                # Every prediction was dropped. The system may name its types differently, which deserves a warning.
                unfiltered = evaluate_alignment(evaluation.alignment, options)
                unfiltered.counts.check(unfiltered.suggested_type_map)
        yield label, evaluation


def count_systems(
    systems: Systems, references: Corpus, options: Options, tested: Tested, reference_types_only: bool = False
) -> SetCounts:
    """Count every run of every system on one test set."""
    runs_of_systems = {name: label_runs(name, given) for name, given in systems.items()}
    all_runs = {label: run for runs in runs_of_systems.values() for label, run in runs.items()}
    evaluations = evaluate_systems(align_systems(references, all_runs, options), options, reference_types_only)
    counts = {label: evaluation.counts for label, evaluation in evaluations}
    return SetCounts({name: [counts[label] for label in runs] for name, runs in runs_of_systems.items()}, tested)


def _keep_reference_types(alignment: Alignment, options: Options) -> Options:
    """Return the options with `entity_types` limited to the types that the references use."""
    entities = alignment.entities
    check_options_fit([alignment], options)
    used = options.final_types(entities.types[number] for number in np.unique(entities.type[entities.rows_of(0)]))
    if not any(used):  # a type that `type_map` drops has no name
        raise InputError(Setting("reference_types_only"), " leaves nothing to score, since the references are empty.")
    return options.updated(entity_types=sorted(set(filter(None, used))))
