"""The systems of a comparison, each of one run or several, counted under the same rules."""

from collections.abc import Iterable, Mapping
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.analysis.differences import Measures
from ner_schemes.corpus.copies import adopted
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.inputs import Annotations
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, speaking_of
from ner_schemes.options import Options
from ner_schemes.scoring.counts import Counts
from ner_schemes.scoring.evaluation import evaluated, line_up_for
from ner_schemes.scoring.schemes import MEASURES_OF_STATE, SCORED, scheme_number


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


class System(NamedTuple):
    runs: list[Counts]

    @property
    def types(self) -> set[str]:
        """Those that occur."""
        return {name for run in self.runs for name in compress(run.types, run.tally.sum(axis=1).tolist())}

    def measures(self, scheme: str, groups: Mapping[str, int]) -> list[Measures]:
        """For each run. `groups` numbers the group of each type that counts."""
        from scipy import sparse

        width, of_state = max(groups.values(), default=0) + 1, MEASURES_OF_STATE[:, scheme_number(scheme), SCORED]
        matrices = []
        for run in self.runs:
            entities = run.by_sentence
            assert entities is not None
            group = np.array([groups.get(name, -1) for name in run.types], np.int64)[entities.type]
            values = of_state[entities.state] * (group >= 0)[:, None]  # [entity, SCORED]
            entity, measure = values.nonzero()
            cells = entities.clusters(run.options.resample)[entity], measure * width + group[entity]
            matrices.append(sparse.csr_matrix((values[entity, measure], cells), (run.sentences, 4 * width)))
        return matrices


def counted_systems(systems: Mapping[str, Any], references: Corpus, options: Options) -> dict[str, System]:
    """All runs stand on one line with the references, and so are held to the same rules."""
    runs = {name: _corpora(name, given) for name, given in systems.items()}
    corpora = {REFERENCES: references} | {side: corpus for own in runs.values() for side, corpus in own.items()}
    lined_up, counts = line_up_for(corpora, options), {}
    for number, side in enumerate(list(corpora)[1:], 1):
        with speaking_of(side, {PREDICTIONS: side}):
            counts[side] = evaluated(lined_up.facing(0, number), options).counts
            counts[side].check()
    return {name: System([counts[side] for side in own]) for name, own in runs.items()}


def _corpora(name: str, given: Any) -> dict[str, Corpus]:
    """Each run, under the name that errors and notices give it."""
    runs = {f"system {name!r}": given}
    if isinstance(given, Runs):
        runs = {f"run {number} of system {name!r}": run for number, run in enumerate(given.runs, 1)}
    corpora = {}
    for side, run in runs.items():
        with speaking_of(side, {PREDICTIONS: side}):
            corpora[side] = as_corpus(run, PREDICTIONS)
    return corpora
