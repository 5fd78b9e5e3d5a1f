"""The systems of a comparison, each of one run or several, counted on one test set under the same rules."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.analysis.differences import Measures
from ner_schemes.corpus.containers import Annotations
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, label_messages, quoted
from ner_schemes.options import Options
from ner_schemes.scoring.counts import Counts
from ner_schemes.scoring.evaluation import align_for_scoring, evaluated, written_types
from ner_schemes.scoring.pairing import OUTCOMES
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import MEASURES_OF_STATE, POSSIBLE, REFERENCE_CREDIT, SCORED, scheme_number
from ner_schemes.scoring.type_checks import check_named_types

COVERAGE = "coverage"  # stands where a scheme does
# Coverage is counted as strict recall is. With the references on both sides, F1 is that recall.
_RECALL_AS_F1 = [POSSIBLE, POSSIBLE, REFERENCE_CREDIT, REFERENCE_CREDIT]


class Runs:
    """Several training runs of one recipe, which `compare` takes as one system.

    Args:
        runs: each run's predictions.

    Raises:
        InputError: unless it is given a list of one or more.
    """

    def __init__(self, runs: Iterable[Annotations]) -> None:
        is_list = isinstance(runs, Iterable) and not isinstance(adopted(runs), str | Mapping | Corpus)
        self.runs = tuple(runs) if is_list else ()
        if not self.runs:
            raise InputError("Runs takes a list with each run's predictions, as in Runs([first, second, third]).")

    def __repr__(self) -> str:
        return f"<{len(self.runs)} runs>"


Systems = Mapping[str, Annotations | Runs]


class Tested(NamedTuple):
    """The score that systems are compared by."""

    scheme: str
    average: str
    entity_type: str | None

    @classmethod
    def of(cls, result: Mapping[str, Any]) -> "Tested":
        return cls(*(result[key] for key in cls._fields))

    @property
    def score(self) -> str:
        return "recall" if self.scheme == COVERAGE else "f1"

    @property
    def key(self) -> str:
        """In a system's row."""
        return f"{self.score}_macro" if self.average == "macro" else self.score

    @property
    def title(self) -> str:
        return str(self) if self.scheme == COVERAGE else f"{self.scheme} {self}"

    def __str__(self) -> str:
        score = "coverage recall" if self.scheme == COVERAGE else "F1"
        if self.average == "macro":
            return f"macro {score}"
        return score if self.entity_type is None else f"{score} of {self.entity_type}"


class Counted:
    """All systems on one test set."""

    def __init__(self, runs: Mapping[str, Sequence[Counts]], tested: Tested) -> None:
        self.runs, self.tested = runs, tested
        self.first = next(iter(runs.values()))[0]
        counts = [run.coverage or run for own in runs.values() for run in own]
        self.types = sorted({name for run in counts for name in compress(run.types, run.tally.sum(axis=1).tolist())})
        if tested.entity_type not in (None, *self.types):
            problem = f" is {quoted(tested.entity_type)}, which does not occur. Choose from {quoted(self.types)}."
            raise InputError(Setting("entity_type"), problem)

    def measures(self, system: str, average: str, entity_type: str | None) -> list[Measures]:
        """For each run. For the macro average, the groups are the `types`."""
        if self.tested.scheme == COVERAGE:
            of_state = MEASURES_OF_STATE[:, scheme_number("strict"), _RECALL_AS_F1]
        else:
            of_state = MEASURES_OF_STATE[:, scheme_number(self.tested.scheme), SCORED]
        kept = self.types if entity_type is None else [entity_type]
        groups = {name: number for number, name in enumerate(kept)} if average == "macro" else dict.fromkeys(kept, 0)
        runs = []
        for run in (run.coverage or run for run in self.runs[system]):
            entities = run.by_sentence
            assert entities is not None
            group = np.array([groups.get(name, -1) for name in run.types], np.int64)[entities.type]
            rows, shape = (group >= 0).nonzero()[0], (run.sentences, max(groups.values(), default=0) + 1)
            clusters = entities.clusters(run.options.resample)
            runs.append(Measures(clusters[rows], group[rows], of_state.T[:, entities.state[rows]], shape))
        return runs

    def summary(self, system: str) -> Result:
        """A single run's scores or, of several, the means with the deviations and each run's scores."""
        rows = list(map(self._row, self.runs[system]))
        if len(rows) == 1:
            return rows[0]
        keys = [key for key in rows[0] if not key.endswith("_ci")]
        values = np.array([[row[key] for key in keys] for row in rows])
        means, deviations = (dict(zip(keys, each.tolist())) for each in (values.mean(0), values.std(0, ddof=1)))
        return means | {"sd": deviations, "runs": rows}

    def _row(self, run: Counts) -> Result:
        scheme, _, entity_type = self.tested
        if run.coverage is None:
            return dict(run.row(entity_type)[scheme])
        scores = run.unchecked_scores()
        if entity_type is not None:
            return dict(scores["per_type"][entity_type][COVERAGE])
        return {**scores[COVERAGE], "recall_macro": run.coverage.row()["strict"]["recall_macro"]}


def named_runs(system: str, given: Annotations | Runs) -> dict[str, Annotations]:
    """Each run, under the name that errors and notices give it."""
    runs = given.runs if isinstance(given, Runs) else [given]
    if len(runs) == 1:
        return {f"system {system!r}": runs[0]}
    return {f"run {number} of system {system!r}": run for number, run in enumerate(runs, 1)}


def count_systems(
    systems: Systems, references: Corpus, options: Options, tested: Tested, reference_types_only: bool = False
) -> Counted:
    """All runs stand on one line with the references, and so are held to the same rules."""
    sides = {name: named_runs(name, given) for name, given in systems.items()}
    corpora = {REFERENCES: references}
    for side, run in (item for own in sides.values() for item in own.items()):
        with label_messages(side, {PREDICTIONS: side}):
            corpora[side] = as_corpus(run, PREDICTIONS)
    alignment, counts = align_for_scoring(corpora, options), {}
    narrowed = _with_reference_types(alignment, options) if reference_types_only else options
    for number, side in enumerate(list(corpora)[1:], 1):
        with label_messages(side, {PREDICTIONS: side}):
            evaluation = evaluated(alignment.select_two(0, number), narrowed)
            evaluation.check()
            counts[side] = evaluation.counts
            if reference_types_only and not counts[side].tally[:, OUTCOMES:].any():
                evaluated(alignment.select_two(0, number), options).check()  # it may only name its types otherwise
    return Counted({name: [counts[side] for side in own] for name, own in sides.items()}, tested)


def _with_reference_types(alignment: Alignment, options: Options) -> Options:
    entities = alignment.entities
    check_named_types(written_types(entities, options), options)
    used = options.final_types(entities.types[number] for number in np.unique(entities.type[entities.rows_of(0)]))
    if not any(used):
        raise InputError(Setting("reference_types_only"), " leaves nothing to score, since the references are empty.")
    return options.updated(entity_types=sorted(set(filter(None, used))))
