"""Whether one system really beats another, on one test set or in the mean over several."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations, islice
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

from typing_extensions import Unpack

from ner_schemes.analysis.differences import (
    MAX_TRIALS,
    TIE,
    Draws,
    Measured,
    difference_of,
    filled_clusters,
    least_p_value,
    matched_runs,
    trials_for,
)
from ner_schemes.analysis.gates import GateEntry, fallen_types
from ner_schemes.analysis.systems import COVERAGE, Counted, Systems, Tested, count_systems, named_runs
from ner_schemes.checks import one_of, share, switch, whole_number
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import as_corpus
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, label_messages, progress_bar, quoted, warn
from ner_schemes.options import DEFAULTS, DOCUMENT, SENTENCE, ScoringKeywords
from ner_schemes.result_types import ResultDict
from ner_schemes.scoring.result import Result, SchemeScores
from ner_schemes.scoring.schemes import SCORES, scheme_number

if TYPE_CHECKING:
    from typing_extensions import NotRequired, Unpack

AVERAGES = ("micro", "macro")
USUAL_TRIALS = 10_000
USUAL_MAX_DROP = 0.05
_AVERAGED = (*SCORES, "fbeta", *(f"{score}_macro" for score in (*SCORES, "fbeta")))
_TYPES_NAMED = 3  # in a gate's reason


class SystemScores(SchemeScores):
    """Of several runs, every number is their mean, and there are no intervals. With `coverage`, the keys are its."""

    covered: "NotRequired[int]"
    partly: "NotRequired[int]"
    exposed: "NotRequired[int]"
    sd: "NotRequired[dict[str, float]]"
    runs: "NotRequired[list[SchemeScores]]"


class SystemMeans(TypedDict):
    """Each score is the unweighted mean over the sets, and `sd` has that mean's deviation over the runs."""

    sets: dict[str, SystemScores]
    precision: float
    recall: float
    f1: float
    fbeta: "NotRequired[float]"
    precision_macro: "NotRequired[float]"
    recall_macro: "NotRequired[float]"
    f1_macro: "NotRequired[float]"
    fbeta_macro: "NotRequired[float]"
    sd: "NotRequired[dict[str, float]]"


class SetSettings(TypedDict):
    resample: str
    signature: str


class SystemPair(TypedDict):
    a: str
    b: str
    difference: float
    interval: list[float]
    p_value: float
    p_holm: float
    significant: bool


class Comparison(ResultDict):
    """What `compare` returns."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["systems"]) -> dict[str, SystemScores]: ...
        @overload
        def __getitem__(self, key: Literal["pairs"]) -> list[SystemPair]: ...
        @overload
        def __getitem__(self, key: Literal["worse"]) -> list[str]: ...
        @overload
        def __getitem__(self, key: Literal["gate"]) -> list[GateEntry]: ...
        @overload
        def __getitem__(self, key: Literal["scheme", "average", "resample", "signature"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["entity_type"]) -> str | None: ...


class Benchmark(ResultDict):
    """What `benchmark` returns."""

    if TYPE_CHECKING:

        @overload  # type: ignore[override, no-overload-impl]
        def __getitem__(self) -> Any: ...
        @overload
        def __getitem__(self, key: Literal["systems"]) -> dict[str, SystemMeans]: ...
        @overload
        def __getitem__(self, key: Literal["sets"]) -> dict[str, SetSettings]: ...
        @overload
        def __getitem__(self, key: Literal["pairs"]) -> list[SystemPair]: ...
        @overload
        def __getitem__(self, key: Literal["worse"]) -> list[str]: ...
        @overload
        def __getitem__(self, key: Literal["gate"]) -> list[GateEntry]: ...
        @overload
        def __getitem__(self, key: Literal["scheme", "average", "signature"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["entity_type"]) -> str | None: ...


def compare(
    systems: Systems,
    references: Annotations,
    scheme: str = "strict",
    n_trials: int | None = None,
    *,
    average: str = "micro",
    entity_type: str | None = None,
    against_first: bool = False,
    max_drop: float | None = None,
    seed: int = 0,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: Unpack[ScoringKeywords],
) -> Comparison:
    """Tests whether systems really differ in F1 or, with `coverage=True`, in coverage recall.

    Args:
        systems: each system's name, and its predictions or its `Runs`.
        references, texts, tokens, documents, options: as for `score`.
        scheme: the scheme whose F1 is tested.
        n_trials: how many random swaps the test makes: 10,000 by default, or more where many pairs need it.
        average: "micro" or "macro".
        entity_type: test this type's F1 instead.
        against_first: for a gate: compare only the first system with each later one. "worse" lists those that fail,
            and "gate" has each one's verdict and reason.
        max_drop: a system also fails the gate if its score falls by more than this, which is 0.05 by default, or if
            one type's does so significantly.
        seed: fixes the trials.

    Returns:
        Each system's scores under "systems" and, under "pairs", each difference with its interval and p-value.

    Raises:
        InputError: as `score` does, naming the system; if `n_trials` is too few for any pair to be significant; and
            rather than pass a gate, if the sentences or documents are.

    >>> tags = [["B-PER", "O"]] * 10
    >>> pair = compare({"a": tags, "b": tags}, tags)["pairs"][0]
    >>> pair["difference"], pair["interval"], pair["p_value"]
    (0.0, [0.0, 0.0], 1.0)
    """
    if not isinstance(systems, Mapping) or len(systems) < 2:
        raise InputError('systems must map two or more names to predictions, as in {"a": ..., "b": ...}.')
    plan = _Plan(list(systems), Tested(scheme, average, entity_type), n_trials, against_first, max_drop, seed, options)
    expected = as_corpus(references, REFERENCES).with_words(texts, tokens, documents)
    counted = count_systems(systems, expected, plan.options, plan.tested)
    return Comparison(
        plan.tested._asdict(),
        resample=counted.first.resampled,
        systems={name: counted.summary(name) for name in systems},
        **plan.tests({"": counted}, progress=False),
        signature=counted.first.signature + plan.signature,
    )


def benchmark(
    systems: Mapping[str, Systems],
    references: Mapping[str, Annotations],
    scheme: str = "strict",
    n_trials: int | None = None,
    *,
    average: str = "micro",
    entity_type: str | None = None,
    against_first: bool = False,
    max_drop: float | None = None,
    seed: int = 0,
    reference_types_only: bool = False,
    progress: bool = True,
    **options: Unpack[ScoringKeywords],
) -> Benchmark:
    """Scores systems on several test sets, and tests whether they really differ in the unweighted mean.

    Args:
        systems: each system's name, and for each set its predictions or its `Runs`.
        references: each set's name and its references. A `Corpus` brings texts, tokens and documents.
        scheme, n_trials, average, entity_type, against_first, max_drop, seed, options: as for `compare`.
        reference_types_only: score each set on the types that its references use.
        progress: False for no progress bar.

    Returns:
        Under "systems", each one's mean scores and its scores on each of the "sets"; and "pairs", as `compare` has.

    Raises:
        InputError: as `compare` does, naming the set, and if a system lacks a set.

    >>> right, half = [["B-PER"]] * 10, [["B-PER"], ["O"]] * 5
    >>> result = benchmark({"a": {"news": right, "web": half}}, {"news": right, "web": right}, progress=False)
    >>> result["systems"]["a"]["recall"]
    0.75
    """
    check_sets(systems, references)
    plan = _Plan(list(systems), Tested(scheme, average, entity_type), n_trials, against_first, max_drop, seed, options)
    is_narrowed, sets = switch("reference_types_only", reference_types_only), {}
    with progress_bar(references, "Scoring", "sets", switch("progress", progress)) as names:
        for name in names:
            own = {system: by_set[name] for system, by_set in systems.items()}
            sides = [REFERENCES, *(side for system, given in own.items() for side in named_runs(system, given))]
            with label_messages(f"set {name!r}", {side: f"set {name!r}, {side}" for side in sides}):
                expected = as_corpus(references[name], REFERENCES)
                sets[name] = count_systems(own, expected, plan.options, plan.tested, is_narrowed)
    resampled = ",".join(sorted({str(own.first.resampled) for own in sets.values()}))
    signature = plan.options.signature(resample=resampled, reference_types_only="yes" if is_narrowed else None)
    return Benchmark(
        plan.tested._asdict(),
        sets={name: {"resample": own.first.resampled, "signature": own.first.signature} for name, own in sets.items()},
        systems={system: _means({name: own.summary(system) for name, own in sets.items()}) for system in systems},
        **plan.tests(sets, progress),
        signature=signature + plan.signature,
    )


class _Plan:
    """The checked arguments of a comparison, and the tests that they ask for."""

    def __init__(
        self,
        names: Sequence[str],
        tested: Tested,
        n_trials: int | None,
        against_first: bool,
        max_drop: float | None,
        seed: int,
        options: Mapping[str, Any],
    ) -> None:
        given = DEFAULTS.updated(**options).nested()
        self.level = given.confidence_level or 0.95
        self.options = given.updated(confidence_level=self.level)
        self.names, self.tested = names, _checked(tested, given.coverage)
        self.pairs, self.max_drop = list(combinations(names, 2)), None
        allowed = USUAL_MAX_DROP if max_drop is None else share("max_drop", max_drop)
        if switch("against_first", against_first):
            if len(names) < 2:
                raise InputError(Setting("against_first", True), " needs two or more systems.")
            self.pairs, self.max_drop = self.pairs[: len(names) - 1], allowed
        elif max_drop is not None:
            raise InputError(Setting("max_drop"), " is a rule of the gate. Add ", Setting("against_first", True), ".")
        self.needed_p = (1 - self.level + TIE) / max(len(self.pairs), 1)  # Holm's bar for the smallest p-value
        self.draws = Draws(_enough_trials(n_trials, self.needed_p, len(self.pairs)), whole_number("seed", seed, 0))

    @property
    def signature(self) -> str:
        gate = {} if self.max_drop is None else {"against_first": "yes", "max_drop": self.max_drop}
        signed = {**self.tested._asdict(), **gate, "n_trials": self.draws.trials, "seed": self.draws.seed}
        return "".join(f"|{name}:{value}" for name, value in signed.items() if value is not None)

    def tests(self, sets: Mapping[str, Counted], progress: bool) -> Result:
        """The result's "pairs" and, for a gate, its "worse" and "gate"."""
        _, average, entity_type = self.tested
        measured = {name: [own.measures(name, average, entity_type) for own in sets.values()] for name in self.names}
        result: Result = {"pairs": self._tested_pairs(measured, progress)}
        if self.max_drop is not None:
            gate = [self._gate_entry(pair, sets, self.max_drop) for pair in result["pairs"]]
            result |= {"worse": [entry["system"] for entry in gate if not entry["is_met"]], "gate": gate}
        clusters = filled_clusters(*measured.values())
        if self.pairs and least_p_value(clusters) > self.needed_p:
            problem = _too_few(clusters, {own.first.resampled for own in sets.values()}, self.needed_p)
            if self.max_drop is not None and not result["worse"]:
                raise InputError(*problem)
            warn(*problem)
        return result

    def _tested_pairs(self, measured: Mapping[str, Measured], progress: bool) -> list[Result]:
        with progress_bar(self.pairs, "Testing", "pairs", progress) as named:
            pairs = [
                {"a": a, "b": b, **difference_of(measured[a], measured[b], self.level, self.draws)._asdict()}
                for a, b in named
            ]
        corrected = 0.0
        for rank, pair in enumerate(sorted(pairs, key=lambda pair: pair["p_value"])):
            pair["p_holm"] = corrected = min(1.0, max(corrected, (len(pairs) - rank) * pair["p_value"]))
            pair["significant"] = pair["p_holm"] <= 1 - self.level + TIE
        return pairs

    def _gate_entry(self, pair: Result, sets: Mapping[str, Counted], max_drop: float) -> GateEntry:
        baseline, system, drop = pair["a"], pair["b"], pair["difference"]
        faults = []
        if pair["significant"] and drop > 0:
            faults.append("it is significantly worse")
        if drop > max_drop + TIE:
            faults.append(f"the fall is more than the {100 * max_drop:g} points allowed")
        if self.tested.entity_type is None:
            faults += islice(fallen_types(sets, baseline, system, max_drop, self.level, self.draws), _TYPES_NAMED)
        change = f"{self.tested} {'fell' if drop > 0 else 'rose'} by {100 * abs(drop):.2f} points"
        evidence = f"{change} (corrected p = {pair['p_holm']:.2g})" if drop else f"{self.tested} is unchanged"
        reason = f"{evidence}: {'; '.join(faults)}" if faults else evidence
        return GateEntry(
            rule=f"{system} must be no worse than {baseline}", is_met=not faults, reason=reason, system=system
        )


def _checked(tested: Tested, coverage: bool) -> Tested:
    scheme_number(tested.scheme)
    if one_of("average", tested.average, AVERAGES) == "macro" and tested.entity_type is not None:
        raise InputError("Give either ", Setting("average", "macro"), " or ", Setting("entity_type"), ".")
    if coverage and tested.scheme != "strict":
        raise InputError("Give either ", Setting("coverage", True), " or ", Setting("scheme", tested.scheme), ".")
    return tested._replace(scheme=COVERAGE) if coverage else tested


def _enough_trials(given: int | None, needed_p: float, pairs: int) -> int:
    fewest = math.ceil(1 / needed_p) - 1  # no p-value is below 1 / (1 + trials)
    if fewest > MAX_TRIALS:
        problem = f"No test of {pairs:,} pairs can reach this level. Compare fewer systems, or lower "
        raise InputError(problem, Setting("confidence_level"), ".")
    if given is None:
        return max(USUAL_TRIALS, trials_for(needed_p))
    if (given := whole_number("n_trials", given, 20, MAX_TRIALS)) < fewest:
        problem = f" is too few for any of {pairs:,} pairs to be significant. Leave it out, or give {fewest:,} or more."
        raise InputError(Setting("n_trials", given), problem)
    return given


def _too_few(clusters: int, resampled: set[str | None], needed_p: float) -> list[Part]:
    units = " or ".join(f"{each}s" for each in (DOCUMENT, SENTENCE) if each in resampled)
    problem = (
        f"No difference can be significant: that takes entities in {math.ceil(1 - math.log2(needed_p))} {units}, "
        f"and they are in {clusters}. Score more {units}"
    )
    if DOCUMENT in resampled:
        return [problem, " or, if mistakes do not cluster in them, use ", Setting("resample", SENTENCE), "."]
    return [problem, "."]


def check_sets(systems: Mapping[str, Mapping[str, object]], references: Mapping[str, object]) -> None:
    if not isinstance(references, Mapping) or not references:
        raise InputError('references must map names of test sets to references, as in {"news": ..., "web": ...}.')
    if not isinstance(systems, Mapping) or not systems or not all(isinstance(own, Mapping) for own in systems.values()):
        raise InputError('systems must map names to predictions for each set, as in {"a": {"news": ..., "web": ...}}.')
    for system, own in systems.items():
        if lacking := [name for name in references if name not in own]:
            raise InputError(
                f"system {system!r} lacks the sets {quoted(lacking)}, and has {quoted(list(own))}. A mean over other "
                "sets cannot be compared: add its predictions, or leave those sets out of the references."
            )
        if unknown := [name for name in own if name not in references]:
            warn(f"system {system!r}: the sets {quoted(unknown)} have no references, and are left out.")


def _means(rows: Mapping[str, Result]) -> Result:
    """From a system's row on each set."""
    means: Result = {"sets": rows}
    for key in (key for key in _AVERAGED if key in next(iter(rows.values()))):
        means[key] = math.fsum(row[key] for row in rows.values()) / len(rows)
        values = [[run[key] for run in row.get("runs", [row])] for row in rows.values()]
        if variances := [own.var(ddof=1) for _, own in matched_runs(values)]:
            means.setdefault("sd", {})[key] = math.sqrt(sum(variances))
    return means
