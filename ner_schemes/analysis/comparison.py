"""Tests whether one system is significantly better than another, on one test set or in the mean over several."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, overload

from typing_extensions import NotRequired, TypedDict, Unpack

from ner_schemes.analysis.differences import (
    MAX_TRIALS,
    TIE,
    SystemCounts,
    Trials,
    compute_run_shares,
    count_clusters,
    estimate_difference,
    smallest_p_value,
    trials_needed,
)
from ner_schemes.analysis.gates import GateEntry
from ner_schemes.analysis.regression_gate import RegressionGate
from ner_schemes.analysis.systems import COVERAGE, SetCounts, Systems, Tested, count_systems, label_runs
from ner_schemes.checks import one_of, share, switch, whole_number
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import as_corpus
from ner_schemes.docstrings import document_arguments
from ner_schemes.messages import (
    REFERENCES,
    InputError,
    Notice,
    Part,
    Setting,
    label_messages,
    pluralize,
    progress_bar,
    quoted,
    warn,
)
from ner_schemes.options import DEFAULT_CONFIDENCE_LEVEL, DEFAULTS, DOCUMENT, SCORE_OPTIONS, SENTENCE, ScoringKeywords
from ner_schemes.result_types import ResultDict
from ner_schemes.scoring.failures import FailureCounts, total_failures
from ner_schemes.scoring.result import Result, SchemeScores
from ner_schemes.scoring.schemes import SCORES, scheme_number

AVERAGES = ("micro", "macro")
DEFAULT_TRIALS = 10_000
DEFAULT_MAX_DROP = 0.05
FEW_DOCUMENTS = 20  # a result says so if fewer documents than this hold the entities of a test set
_ONLY_SET = ""  # the name under which `compare` passes its single test set to the tests
_SCORES_TO_AVERAGE = (*SCORES, "fbeta", *(f"{score}_macro" for score in (*SCORES, "fbeta")))
_RESAMPLE_ADVICE = ("If errors do not cluster within documents, use ", Setting("resample", SENTENCE), ".")


class SystemScores(SchemeScores, FailureCounts):
    """Holds one system's row for one test set. With `coverage`, it has the keys of coverage instead of a scheme's.

    For a system with several runs, the counts and scores are means, the failure counts are totals, and there are no
    intervals. `sd` then has the standard deviations, and `runs` has each run's row.
    """

    covered: NotRequired[int]
    partly: NotRequired[int]
    exposed: NotRequired[int]
    sd: NotRequired[dict[str, float]]
    runs: NotRequired[list[SchemeScores]]


class SystemMeans(FailureCounts):
    """Holds one system's unweighted mean scores over the test sets. `sd` has their deviations over the runs."""

    sets: dict[str, SystemScores]
    precision: float
    recall: float
    f1: float
    fbeta: NotRequired[float]
    precision_macro: NotRequired[float]
    recall_macro: NotRequired[float]
    f1_macro: NotRequired[float]
    fbeta_macro: NotRequired[float]
    sd: NotRequired[dict[str, float]]


class SetSettings(TypedDict):
    """Says how one test set was scored and resampled."""

    resample: str
    signature: str
    few_documents: NotRequired[int]


class SystemPair(TypedDict):
    """Holds the test of the difference between the systems `a` and `b`."""

    a: str
    b: str
    difference: float
    interval: list[float]
    p_value: float
    p_holm: float
    significant: bool


class Comparison(ResultDict):
    """Holds what `compare` returns: a dict with each system's scores and a significance test for each pair.

    `compare` describes the keys. To restore a result that you saved as JSON, use `Comparison(json.loads(text))`.
    """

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
        @overload
        def __getitem__(self, key: Literal["few_documents"]) -> int: ...


class Benchmark(ResultDict):
    """Holds what `benchmark` returns: a dict with each system's scores on each test set, and tests of their means.

    `benchmark` describes the keys. To restore a result that you saved as JSON, use `Benchmark(json.loads(text))`.
    """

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


@document_arguments(SCORE_OPTIONS)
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
    """Test whether systems differ significantly in F1 or, with `coverage=True`, in coverage recall.

    Single runs are compared by a paired randomisation test, and `Runs` by a t test. If the data has documents, each
    document is one unit of the test, and otherwise each item is. The default `confidence_level` is 0.95.

    Args:
        systems: A dict from each system's name to its predictions, or to its `Runs`. Predictions have one entry for
            each item: a list of tags, label ids, spans or text-only entities. They may also be a `Corpus`.
        scheme: The scheme whose F1 is tested: "strict", "exact", "partial" or "ent_type".
        seed: The seed of the trials. The global random state is not used.

    Returns:
        A dict with these keys.

        - `systems`: For each system, the counts, scores and confidence intervals of the tested scheme, and the
          counts of failed predictions that apply: `unanswered`, `unparsed`, `not_in_text` and `discarded`. For
          `Runs`, the scores are means, the failures are totals, and `sd` and `runs` are added.
        - `pairs`: For each pair of systems `a` and `b`, the `difference` (a's score minus b's), its confidence
          `interval`, the `p_value`, the p-value after Holm's correction for the number of pairs (`p_holm`), and
          whether that is `significant`.
        - `worse`, `gate`: With `against_first`, the names of the systems that fail, and for each system an entry
          with `is_met` and the `reason`.
        - `resample`: Whether each "sentence" or each "document" was one unit of the test.
        - `few_documents`: The number of documents that hold entities, if there are fewer than 20. The test can
          then miss a real difference.
        - `scheme`, `average`, `entity_type`, `signature`: The settings.

    Raises:
        InputError: If the input is invalid or ambiguous, or `n_trials` is too small for any pair to be significant.
            It is also raised instead of passing a gate when there is too little data for a significant difference.

    Examples:
        >>> references = [["B-PER", "O"]] * 10
        >>> pair = compare({"good": references, "bad": [["O", "O"]] * 10}, references)["pairs"][0]
        >>> pair["difference"], pair["significant"]
        (1.0, True)

    See Also:
        `changes` lists the entities that differ, and `benchmark` compares systems on several test sets.
    """
    if not isinstance(systems, Mapping) or len(systems) < 2:
        raise InputError('systems must map two or more names to predictions, as in {"a": ..., "b": ...}.')
    tested = Tested(scheme, average, entity_type)
    plan = _TestPlan(list(systems), tested, n_trials, against_first, max_drop, seed, options)
    reference_corpus = as_corpus(references, REFERENCES).with_columns(texts, tokens, documents)
    counts = count_systems(systems, reference_corpus, plan.options, plan.tested)
    tests, few_documents_keys = plan.run_tests({_ONLY_SET: counts}, progress=False)
    return Comparison(
        plan.tested._asdict(),
        resample=counts.resample,
        **few_documents_keys[_ONLY_SET],
        systems={name: counts.summarize(name) for name in systems},
        **tests,
        signature=counts.signature + plan.signature,
    )


@document_arguments(SCORE_OPTIONS)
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
    """Score systems on several test sets, and test whether their unweighted mean scores differ significantly.

    Sentences or documents are swapped only within their own test set. The default `confidence_level` is 0.95.

    Args:
        systems: A dict from each system's name to another dict, which has its predictions or its `Runs` for each
            test set. Runs are matched across the sets by their order.
        references: A dict from each test set's name to its references. To give texts, tokens or documents, pass the
            references as a `Corpus`.
        scheme: The scheme whose F1 is tested: "strict", "exact", "partial" or "ent_type".
        seed: The seed of the trials. The global random state is not used.
        reference_types_only: Score each test set only on the entity types that its references use.
        progress: Whether to show a progress bar.

    Returns:
        A dict with these keys.

        - `systems`: For each system, the mean `precision`, `recall` and `f1` and their `_macro` forms, and the
          total counts of failed predictions that apply: `unanswered`, `unparsed`, `not_in_text` and `discarded`.
          Its key `sets` has the same for each test set, with counts and confidence intervals. For `Runs`, `sd`
          has the standard deviations.
        - `pairs`: For each pair of systems `a` and `b`, the `difference` of the means (a's minus b's), its
          confidence `interval`, the `p_value`, the p-value after Holm's correction for the number of pairs
          (`p_holm`), and whether that is `significant`.
        - `worse`, `gate`: With `against_first`, the names of the systems that fail, and for each system an entry
          with `is_met` and the `reason`.
        - `sets`: For each test set, its `resample` and `signature`. If fewer than 20 documents hold its entities,
          `few_documents` has their number. The test can then miss a real difference.
        - `scheme`, `average`, `entity_type`, `signature`: The settings.

    Raises:
        InputError: If a system lacks a test set, the input is invalid or ambiguous, or `n_trials` is too small for
            any pair to be significant. It is also raised instead of passing a gate when there is too little data.

    Examples:
        >>> right, half = [["B-PER"]] * 10, [["B-PER"], ["O"]] * 5
        >>> result = benchmark({"a": {"news": right, "web": half}}, {"news": right, "web": right}, progress=False)
        >>> result["systems"]["a"]["recall"]
        0.75

    See Also:
        `compare` tests systems on a single set, and `format_report` writes the table as Markdown or LaTeX.
    """
    check_sets(systems, references)
    tested = Tested(scheme, average, entity_type)
    plan = _TestPlan(list(systems), tested, n_trials, against_first, max_drop, seed, options)
    reference_types_only = switch("reference_types_only", reference_types_only)
    sets = {}
    with progress_bar(references, "Scoring", "sets", switch("progress", progress)) as names:
        for name in names:
            systems_on_set = {system: by_set[name] for system, by_set in systems.items()}
            # Make every error and warning name the test set that it is about.
            labels = [
                REFERENCES,
                *(label for system, given in systems_on_set.items() for label in label_runs(system, given)),
            ]
            with label_messages(f"set {name!r}", {label: f"set {name!r}, {label}" for label in labels}):
                reference_corpus = as_corpus(references[name], REFERENCES)
                sets[name] = count_systems(
                    systems_on_set, reference_corpus, plan.options, plan.tested, reference_types_only
                )
    tests, few_documents_keys = plan.run_tests(sets, progress)
    signature = plan.options.signature(
        resample=",".join(sorted({str(counts.resample) for counts in sets.values()})),
        reference_types_only="yes" if reference_types_only else None,
    )
    return Benchmark(
        plan.tested._asdict(),
        sets={
            name: {"resample": counts.resample, "signature": counts.signature, **few_documents_keys[name]}
            for name, counts in sets.items()
        },
        systems={
            system: _average_over_sets({name: counts.summarize(system) for name, counts in sets.items()})
            for system in systems
        },
        **tests,
        signature=signature + plan.signature,
    )


def few_documents_notes(result: Mapping[str, Any]) -> list[Notice]:
    """Return the notes to show beside a comparison or a benchmark whose tests are limited by having few documents."""
    named_sets = {f"the set {quoted(name)}": row for name, row in result.get("sets", {}).items()}
    notes = [
        f"Few documents limit this test, so it may miss a real difference: {name} has entities in only "
        f"{pluralize(row['few_documents'], 'document')}. "
        for name, row in (named_sets or {"the test set": result}).items()
        if "few_documents" in row
    ]
    notes += [
        f"The scores of {quoted(entry['untested_types'])} fell in {quoted(entry['system'])}, but these types occur "
        "in too few documents for the fall to be significant. "
        for entry in result.get("gate", ())
        if "untested_types" in entry
    ]
    return [Notice(note, *_RESAMPLE_ADVICE) for note in notes]


def check_sets(systems: Mapping[str, Mapping[str, object]], references: Mapping[str, object]) -> None:
    """Check that every system has predictions for every test set, and warn of predictions that have no references."""
    if not isinstance(references, Mapping) or not references:
        raise InputError('references must map names of test sets to references, as in {"news": ..., "web": ...}.')
    is_dict_of_dicts = isinstance(systems, Mapping) and all(isinstance(sets, Mapping) for sets in systems.values())
    if not is_dict_of_dicts or not systems:
        raise InputError('systems must map names to predictions for each set, as in {"a": {"news": ..., "web": ...}}.')
    for system, sets in systems.items():
        if lacking := [name for name in references if name not in sets]:
            raise InputError(
                f"The system {system!r} lacks the sets {quoted(lacking)}, and has {quoted(list(sets))}. Means over "
                "different sets cannot be compared. Add the missing predictions, or remove the sets that the system "
                "lacks from the references."
            )
        if unknown := [name for name in sets if name not in references]:
            warn(f"system {system!r}: the sets {quoted(unknown)} have no references, and are left out.")


class _TestPlan:
    """Checks the arguments of a comparison before anything is scored, and later runs the tests that they ask for."""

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
        user_options = DEFAULTS.updated(**options).nested()
        self._level = user_options.confidence_level or DEFAULT_CONFIDENCE_LEVEL
        self.options = user_options.updated(confidence_level=self._level)
        self.tested = _check_tested(tested, user_options.coverage)
        self._names = names
        self._max_drop = _check_gate_arguments(names, against_first, max_drop)  # None if there is no gate
        if self._max_drop is None:
            self._pairs = list(combinations(names, 2))
        else:
            self._pairs = [(names[0], name) for name in names[1:]]
        # After Holm's correction, no pair is significant unless the smallest p-value is at most this.
        self._needed_p = (1 - self._level + TIE) / max(len(self._pairs), 1)
        self._trials = Trials(
            _choose_trials(n_trials, self._needed_p, len(self._pairs)), whole_number("seed", seed, low=0)
        )

    @property
    def signature(self) -> str:
        """The settings of the tests, to append to the signature of the scores."""
        gate = {} if self._max_drop is None else {"against_first": "yes", "max_drop": self._max_drop}
        settings = {**self.tested._asdict(), **gate, "n_trials": self._trials.number, "seed": self._trials.seed}
        return "".join(f"|{name}:{value}" for name, value in settings.items() if value is not None)

    def run_tests(self, sets: Mapping[str, SetCounts], progress: bool) -> tuple[Result, dict[str, Result]]:
        """Test each pair of systems. If there is a gate, also decide which systems pass it.

        Returns:
            Two dicts. The first has the result's keys "pairs", "worse" and "gate". The second has, for each test set,
            {"few_documents": count} if few documents hold the set's entities, and otherwise an empty dict.
        """
        _, average, entity_type = self.tested
        systems = {
            name: [counts.counts_by_cluster(name, average, entity_type) for counts in sets.values()]
            for name in self._names
        }
        result: Result = {"pairs": self._test_pairs(systems, progress)}
        if self._max_drop is not None:
            gate = RegressionGate(sets, self.tested, self._max_drop, self._level, self._trials)
            entries = list(map(gate.judge, result["pairs"]))
            result |= {"worse": [entry["system"] for entry in entries if not entry["is_met"]], "gate": entries}

        clusters = count_clusters(*systems.values())
        if self._pairs and smallest_p_value(clusters) > self._needed_p:
            problem = _describe_too_little_data(clusters, {counts.resample for counts in sets.values()}, self._needed_p)
            would_pass_gate = self._max_drop is not None and not result["worse"]
            if would_pass_gate:  # A gate must not pass just because there is too little data for a test.
                raise InputError(*problem)
            warn(*problem)

        few_documents_keys: dict[str, Result] = {}
        for index, (name, counts) in enumerate(sets.items()):
            clusters = count_clusters(*([system[index]] for system in systems.values()))
            has_few_documents = counts.resample == DOCUMENT and 0 < clusters < FEW_DOCUMENTS
            is_limited = has_few_documents and bool(self._pairs)  # a single system has no test to limit
            few_documents_keys[name] = {"few_documents": clusters} if is_limited else {}
        return result, few_documents_keys

    def _test_pairs(self, systems: Mapping[str, SystemCounts], progress: bool) -> list[Result]:
        """Test each pair, and apply Holm's correction for the number of pairs."""
        with progress_bar(self._pairs, "Testing", "pairs", progress) as names:
            pairs = [
                {"a": a, "b": b, **estimate_difference(systems[a], systems[b], self._level, self._trials)._asdict()}
                for a, b in names
            ]
        # Of n p-values, the smallest is multiplied by n, the next by n - 1, and so on. The results may never decrease.
        corrected = 0.0
        for rank, pair in enumerate(sorted(pairs, key=lambda pair: pair["p_value"])):
            corrected = min(1.0, max(corrected, (len(pairs) - rank) * pair["p_value"]))
            pair["p_holm"] = corrected
            pair["significant"] = corrected <= 1 - self._level + TIE
        return pairs


def _check_tested(tested: Tested, coverage: bool) -> Tested:
    """Check the choice of the score to test, and return it. With `coverage`, coverage replaces the scheme."""
    scheme_number(tested.scheme)  # raises an error for an unknown scheme
    advice = " each choose the score to test. Give only one of them."
    if one_of("average", tested.average, AVERAGES) == "macro" and tested.entity_type is not None:
        raise InputError(Setting("average", "macro"), " and ", Setting("entity_type"), advice)
    if coverage and tested.scheme != "strict":
        raise InputError(Setting("coverage", True), " and ", Setting("scheme", tested.scheme), advice)
    return tested._replace(scheme=COVERAGE) if coverage else tested


def _check_gate_arguments(names: Sequence[str], against_first: bool, max_drop: float | None) -> float | None:
    """Return the largest fall that the gate allows, or None if no gate is asked for."""
    allowed = DEFAULT_MAX_DROP if max_drop is None else share("max_drop", max_drop)
    if switch("against_first", against_first):
        if len(names) < 2:
            raise InputError(Setting("against_first", True), " needs two or more systems, with the baseline first.")
        return allowed
    if max_drop is not None:
        raise InputError(Setting("max_drop"), " applies only to a gate. Add ", Setting("against_first", True), ".")
    return None


def _choose_trials(requested_trials: int | None, needed_p: float, pair_count: int) -> int:
    """Return the number of trials, and refuse a number with which no pair could be significant."""
    fewest = math.ceil(1 / needed_p) - 1  # no p-value is below 1 / (1 + trials)
    pairs = pluralize(pair_count, "pair")
    if fewest > MAX_TRIALS:
        problem = f"No test of {pairs} can reach this level of confidence. Compare fewer systems, or lower "
        raise InputError(problem, Setting("confidence_level"), ".")
    if requested_trials is None:
        return max(DEFAULT_TRIALS, trials_needed(needed_p))
    requested_trials = whole_number("n_trials", requested_trials, low=20, high=MAX_TRIALS)
    if requested_trials < fewest:
        problem = f" is too few for a test of {pairs} to be significant. Leave it out, or give {fewest:,} or more."
        raise InputError(Setting("n_trials", requested_trials), problem)
    return requested_trials


def _describe_too_little_data(clusters: int, resampled: set[str | None], needed_p: float) -> list[Part]:
    """Return the message that says that too few documents or sentences hold entities for a significant difference."""
    needed_clusters = math.ceil(1 - math.log2(needed_p))  # the inverse of `smallest_p_value`
    units = " or ".join(f"{unit}s" for unit in (DOCUMENT, SENTENCE) if unit in resampled)
    problem = (
        f"No difference can be significant, because the test needs entities in {needed_clusters} "
        f"{units}, but there are entities in only {clusters}. Score more {units}."
    )
    return [problem, " ", *_RESAMPLE_ADVICE] if DOCUMENT in resampled else [problem]


def _average_over_sets(rows: Mapping[str, Result]) -> Result:
    """Combine a system's row on each test set into its unweighted mean scores and its total failures."""
    means: Result = {"sets": rows}
    first_row = next(iter(rows.values()))
    for key in _SCORES_TO_AVERAGE:
        if key not in first_row:
            continue
        means[key] = math.fsum(row[key] for row in rows.values()) / len(rows)
        scores_of_runs = [[run[key] for run in row.get("runs", [row])] for row in rows.values()]
        if variances := [scores.var(ddof=1) for _, scores in compute_run_shares(scores_of_runs)]:
            means.setdefault("sd", {})[key] = math.sqrt(sum(variances))
    return means | total_failures(rows.values())
