"""Whether one system really beats another: a paired randomisation test on micro F1."""

from collections.abc import Mapping
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np

from ner_schemes.arrays import Array, ratio
from ner_schemes.checks import whole_number
from ner_schemes.corpus.batches import read_batch
from ner_schemes.corpus.corpus import Corpus, as_corpus
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, speaking_of
from ner_schemes.scoring.evaluation import Evaluation, evaluation_of
from ner_schemes.scoring.intervals import chunk_sizes, interval_around, resampled_sums, smoothed_scores
from ner_schemes.scoring.options import DEFAULTS, Options, ScoringKeywords
from ner_schemes.scoring.result import Result
from ner_schemes.scoring.schemes import ACTUAL, MEASURES_OF_STATE, POSSIBLE, REFERENCE_CREDIT, SCORED, scheme_number

if TYPE_CHECKING:
    from typing_extensions import Unpack

MAX_TRIALS = 10_000_000
_TIE = 1e-12  # differences this close are one difference, rounded two ways


def compare(
    systems: Mapping[str, Any],
    references: Any,
    scheme: str = "strict",
    n_trials: int = 10_000,
    *,
    texts: Any = None,
    tokens: Any = None,
    documents: Any = None,
    **options: "Unpack[ScoringKeywords]",
) -> Result:
    """Tests whether systems really differ in F1.

    Args:
        systems: each system's name and predictions.
        references, texts, tokens, documents, options: as for `score`.
        scheme: the scheme whose F1 is tested.
        n_trials: how many random swaps the test makes.

    Returns:
        Each system's scores under "systems" and, under "pairs", each difference with its interval and p-value.

    Raises:
        InputError: as `score` does, naming the system.

    >>> tags = [["B-PER", "O"]] * 10
    >>> pair = compare({"a": tags, "b": tags}, tags)["pairs"][0]
    >>> pair["difference"], pair["p_value"]
    (0.0, 1.0)
    """
    settings = DEFAULTS.updated(**options).nested()
    settings = settings.updated(confidence_level=settings.confidence_level or 0.95)
    number, n_trials = scheme_number(scheme), whole_number("n_trials", n_trials, 20, MAX_TRIALS)
    if not isinstance(systems, Mapping) or len(systems) < 2:
        raise InputError('systems must map two or more names to predictions, as in {"a": ..., "b": ...}.')
    expected = as_corpus(references, REFERENCES).with_words(texts, tokens, documents)
    systems = {name: _as_system(name, predictions) for name, predictions in systems.items()}
    if any(predictions.has_mentions for predictions in systems.values()):
        settings = settings.updated(match="words")  # or the systems would be held to different rules
    evaluations = {name: _evaluated(name, predictions, expected, settings) for name, predictions in systems.items()}
    signatures = {evaluation.counts.signature for evaluation in evaluations.values()}
    if len(signatures) > 1:
        raise InputError(
            "The systems would be scored in different units. Give all the same form, or use ",
            Setting("mode", "span"),
            " with no ",
            Setting("min_overlap"),
            ".",
        )
    scores = {name: evaluation.counts.unchecked_scores()[scheme] for name, evaluation in evaluations.items()}
    measures = {name: _measures_by_sentence(evaluation, number) for name, evaluation in evaluations.items()}

    pairs: list[Result] = []
    for a, b in combinations(systems, 2):
        difference = scores[a]["f1"] - scores[b]["f1"]
        interval = _difference_interval(measures[a], measures[b], difference, settings)
        p_value = _p_value(measures[a], measures[b], n_trials, settings.seed)
        pairs.append({"a": a, "b": b, "difference": difference, "interval": interval, "p_value": p_value})
    corrected = 0.0
    for rank, pair in enumerate(sorted(pairs, key=lambda pair: pair["p_value"])):
        pair["p_holm"] = corrected = min(1.0, max(corrected, (len(pairs) - rank) * pair["p_value"]))
    for pair in pairs:
        pair["significant"] = pair["p_holm"] <= 1 - (settings.confidence_level or 0) + _TIE
    signature = f"{signatures.pop()}|scheme:{scheme}|n_trials:{n_trials}"
    return {"scheme": scheme, "systems": scores, "pairs": pairs, "signature": signature}


def _as_system(name: str, predictions: Any) -> Corpus:
    return as_corpus(predictions, f"system {name!r}")


def _evaluated(name: str, predictions: Any, references: Corpus, options: Options) -> Evaluation:
    """Errors and notices name the system."""
    system = f"system {name!r}"
    with speaking_of(system, {PREDICTIONS: system}):
        return evaluation_of(read_batch(predictions, references), options)


def _measures_by_sentence(evaluation: Evaluation, scheme: int) -> Array:
    """[sentence, SCORED]"""
    sentences = evaluation.entities.sentences()
    of_entity = MEASURES_OF_STATE[:, scheme, SCORED][evaluation.states]
    return np.stack([np.bincount(sentences, column, evaluation.counts.sentences) for column in of_entity.T], axis=1)


def _p_value(a: Array, b: Array, trials: int, seed: int) -> float:
    """Each trial swaps the two systems' outputs on a random half of the sentences."""
    needed = [REFERENCE_CREDIT, ACTUAL]
    possible, total_a, total_b = a[:, POSSIBLE].sum(), a[:, needed].sum(axis=0), b[:, needed].sum(axis=0)

    def gap(moved: Array) -> Array:
        f1_a, f1_b = (ratio(2 * t[..., 0], possible + t[..., 1]) for t in (total_a + moved, total_b - moved))
        return abs(f1_a - f1_b)

    # Sentences whose swap has the same effect differ only in how many of them are swapped: one binomial draw.
    effects, copies = _distinct_rows((b - a)[:, needed])
    random, observed = np.random.default_rng(seed), gap(np.zeros(2))
    draws = (
        random.binomial(copies[:, None], 0.5, (len(copies), n)).T @ effects for n in chunk_sizes(trials, len(copies))
    )
    return (1 + sum(int((gap(moved) >= observed - _TIE).sum()) for moved in draws)) / (1 + trials)


def _difference_interval(a: Array, b: Array, difference: float, options: Options) -> list[float]:
    both, copies = _distinct_rows(np.hstack([a, b]))
    random = np.random.default_rng(options.seed)
    sums = resampled_sums(both.T, both.sum(axis=1), copies, options, random)
    f1_a, f1_b = (smoothed_scores(half, random)[-1] for half in np.split(sums, 2))
    ends: list[float] = interval_around(np.array(difference), f1_a - f1_b, options).tolist()
    return ends


def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    """The distinct rows that are not all zero, sorted, and how often each occurs."""
    rows = rows[rows.any(axis=1)]
    rows = rows[np.lexsort(rows.T)]  # several times faster than np.unique(axis=0)
    first = np.flatnonzero(np.diff(rows, axis=0, prepend=np.inf).any(axis=1))
    return rows[first], np.diff(first, append=len(rows))
