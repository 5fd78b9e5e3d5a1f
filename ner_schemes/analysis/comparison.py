"""Whether one system really beats another in F1."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any, Literal, TypedDict, overload

import numpy as np

from ner_schemes.analysis.differences import TIE, Draws, Measures, observed_f1, swap_p_value, uncertainty_of
from ner_schemes.analysis.systems import Runs, System, counted_systems
from ner_schemes.checks import one_of, switch, whole_number
from ner_schemes.corpus.corpus import as_corpus
from ner_schemes.findings import Findings
from ner_schemes.inputs import Annotations, Keys, Texts, Tokens
from ner_schemes.messages import REFERENCES, InputError, Part, Setting, notify, quoted
from ner_schemes.options import DEFAULTS, ScoringKeywords
from ner_schemes.scoring.clusters import DOCUMENT, SENTENCE
from ner_schemes.scoring.result import Result, SchemeScores
from ner_schemes.scoring.schemes import scheme_number

if TYPE_CHECKING:
    from typing_extensions import NotRequired, Unpack

AVERAGES = ("micro", "macro")
USUAL_TRIALS, MAX_TRIALS = 10_000, 10_000_000
USUAL_RESAMPLES, MAX_RESAMPLES = 1000, 1_000_000
_SPARE_TRIALS = 4  # times the fewest that could reach significance, so that one unlucky trial does not decide


class SystemScores(SchemeScores):
    """Of several runs, every number is their mean, and there are no intervals."""

    sd: "NotRequired[dict[str, float]]"
    runs: "NotRequired[list[SchemeScores]]"


class SystemPair(TypedDict):
    a: str
    b: str
    difference: float
    interval: list[float]
    p_value: float
    p_holm: float
    significant: bool


class Comparison(Findings):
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
        def __getitem__(self, key: Literal["scheme", "average", "resample", "signature"]) -> str: ...
        @overload
        def __getitem__(self, key: Literal["entity_type"]) -> str | None: ...


def compare(
    systems: Mapping[str, Annotations | Runs],
    references: Annotations,
    scheme: str = "strict",
    n_trials: int | None = None,
    *,
    average: str = "micro",
    entity_type: str | None = None,
    against_first: bool = False,
    n_resamples: int = USUAL_RESAMPLES,
    seed: int = 0,
    texts: Texts | None = None,
    tokens: Tokens | None = None,
    documents: Keys | None = None,
    **options: "Unpack[ScoringKeywords]",
) -> Comparison:
    """Tests whether systems really differ in F1.

    Args:
        systems: each system's name, and its predictions or its `Runs`.
        references, texts, tokens, documents, options: as for `score`.
        scheme: the scheme whose F1 is tested.
        n_trials: how many random swaps the test makes: 10,000 by default, or more where many pairs need it.
        average: "micro" or "macro".
        entity_type: test this type's F1 instead.
        against_first: for a gate: compare only the first system with each later one, and list under "worse" those
            that are significantly worse.
        n_resamples: how many random weightings give the variance of a difference.
        seed: fixes the trials and the resamples.

    Returns:
        Each system's scores under "systems" and, under "pairs", each difference with its interval and p-value.

    Raises:
        InputError: as `score` does, naming the system; if `n_trials` is too few for any pair to be significant; and
            with `against_first`, if the sentences or documents are.

    >>> tags = [["B-PER", "O"]] * 10
    >>> pair = compare({"a": tags, "b": tags}, tags)["pairs"][0]
    >>> pair["difference"], pair["interval"], pair["p_value"]
    (0.0, [0.0, 0.0], 1.0)
    """
    settings = DEFAULTS.updated(**options).nested()
    level = settings.confidence_level or 0.95
    settings = settings.updated(confidence_level=level)
    scheme_number(scheme)
    is_macro, against_first = one_of("average", average, AVERAGES) == "macro", switch("against_first", against_first)
    if is_macro and entity_type is not None:
        raise InputError("Give either ", Setting("average", "macro"), " or ", Setting("entity_type"), ".")
    if not isinstance(systems, Mapping) or len(systems) < 2:
        raise InputError('systems must map two or more names to predictions, as in {"a": ..., "b": ...}.')
    named_pairs = list(combinations(systems, 2))[: len(systems) - 1 if against_first else None]
    needed_p = (1 - level + TIE) / len(named_pairs)  # Holm's bar for the smallest p-value
    draws = Draws(
        _enough_trials(n_trials, needed_p, len(named_pairs)),
        whole_number("n_resamples", n_resamples, 20, MAX_RESAMPLES),
        whole_number("seed", seed, 0),
    )

    expected = as_corpus(references, REFERENCES).with_words(texts, tokens, documents)
    counted = counted_systems(systems, expected, settings)
    types = sorted({name for system in counted.values() for name in system.types})
    if entity_type is not None and entity_type not in types:
        problem = f" is {quoted(entity_type)}, which does not occur. Choose from {quoted(types)}."
        raise InputError(Setting("entity_type"), problem)
    groups = {name: number * is_macro for number, name in enumerate(types) if entity_type in (None, name)}
    measures = {name: system.measures(scheme, groups) for name, system in counted.items()}
    first = next(iter(counted.values())).runs[0]
    clusters = _filled_clusters(run for runs in measures.values() for run in runs)
    least_p = min(1.0, 2.0 ** (1 - clusters))  # only no swap and all swaps give as large a difference
    if least_p > needed_p:
        problem_parts = _too_few(clusters, first.resampled or SENTENCE, needed_p)
        if against_first:
            raise InputError(*problem_parts)
        notify(*problem_parts)

    pairs = [{"a": a, "b": b, **_tested(measures[a], measures[b], draws, least_p, level)} for a, b in named_pairs]
    corrected = 0.0
    for rank, pair in enumerate(sorted(pairs, key=lambda pair: pair["p_value"])):
        pair["p_holm"] = corrected = min(1.0, max(corrected, (len(pairs) - rank) * pair["p_value"]))
        pair["significant"] = pair["p_holm"] <= 1 - level + TIE
    tested = {"scheme": scheme, "average": average, "entity_type": entity_type}
    result: Result = {
        **tested,
        "resample": first.resampled,
        "systems": {name: _summary(system, scheme, entity_type) for name, system in counted.items()},
        "pairs": pairs,
    }
    if against_first:
        result["worse"] = [pair["b"] for pair in pairs if pair["significant"] and pair["difference"] > 0]
    tested |= {"against_first": "yes" if against_first else None, "n_trials": str(draws.trials)}
    signed = "".join(f"|{name}:{value}" for name, value in tested.items() if value is not None)
    signed += f"|n_resamples:{draws.resamples}|seed:{draws.seed}"
    return Comparison(result, signature=first.signature + signed)


def _enough_trials(given: int | None, needed_p: float, pairs: int) -> int:
    fewest = math.ceil(1 / needed_p) - 1  # no p-value is below 1 / (1 + trials)
    if fewest > MAX_TRIALS:
        problem = f"No test of {pairs:,} pairs can reach this level. Compare fewer systems, or lower "
        raise InputError(problem, Setting("confidence_level"), ".")
    if given is None:
        return min(MAX_TRIALS, max(USUAL_TRIALS, _SPARE_TRIALS * (fewest + 1)))
    if (given := whole_number("n_trials", given, 20, MAX_TRIALS)) < fewest:
        problem = f" is too few for any of {pairs:,} pairs to be significant. Leave it out, or give {fewest:,} or more."
        raise InputError(Setting("n_trials", given), problem)
    return given


def _filled_clusters(runs: Iterable[Measures]) -> int:
    return int(np.count_nonzero(sum(np.diff(run.indptr) for run in runs)))


def _too_few(clusters: int, resampled: str, needed_p: float) -> list[Part]:
    problem = (
        f"No difference can be significant: that takes entities in {math.ceil(1 - math.log2(needed_p))} {resampled}s, "
        f"and they are in {clusters}. Score more {resampled}s"
    )
    if resampled == DOCUMENT:
        return [problem, " or, if mistakes do not cluster in them, use ", Setting("resample", SENTENCE), "."]
    return [problem, "."]


def _tested(a: Sequence[Measures], b: Sequence[Measures], draws: Draws, least_p: float, level: float) -> Result:
    difference = math.fsum(map(observed_f1, a)) / len(a) - math.fsum(map(observed_f1, b)) / len(b)
    uncertainty = uncertainty_of(a, b, draws)
    are_single = len(a) == len(b) == 1
    p_value = swap_p_value(a[0], b[0], draws.trials, draws.seed) if are_single else uncertainty.p_value(difference)
    interval = uncertainty.interval(difference, level)
    return {"difference": difference, "interval": interval, "p_value": max(p_value, least_p)}


def _summary(system: System, scheme: str, entity_type: str | None) -> Result:
    """A single run's scores or, of several, the means with the deviations and each run's scores."""
    rows = [run.row(entity_type)[scheme] for run in system.runs]
    if len(rows) == 1:
        return rows[0]  # type: ignore[no-any-return]
    values = {key: [row[key] for row in rows] for key in rows[0] if not key.endswith("_ci")}
    deviations = {key: float(np.std(each, ddof=1)) for key, each in values.items()}
    return {key: float(np.mean(each)) for key, each in values.items()} | {"sd": deviations, "runs": rows}
