"""Defines the four SemEval-2013 schemes, and computes precision, recall and F1 from counts.

Pairing leaves each entity in one of 24 states: 12 outcomes for a reference, and the same 12 for a prediction. A scheme
is a table that says what an entity in each state adds to each measure. The measures are the seven counts of a result,
and the credit that the references and the predictions have earned.
"""

from typing import Literal

import numpy as np

from ner_schemes.arrays import Array, ratio
from ner_schemes.checks import one_of
from ner_schemes.scoring.pairing import (
    BY_BOUNDS,
    BY_TYPE,
    IDENTICAL,
    OTHER_BOUNDS,
    OTHER_TYPE,
    OUTCOMES,
    SAME_BOUNDS,
    SAME_TYPE,
    UNPAIRED_BY_BOUNDS,
)

Scheme = Literal["strict", "exact", "partial", "ent_type"]

# For each scheme: which of the two pairings it uses, and how it counts each kind of pair.
_RULES: dict[Scheme, tuple[int, dict[int, str]]] = {
    "strict": (BY_BOUNDS, {IDENTICAL: "correct", SAME_BOUNDS: "incorrect", OTHER_BOUNDS: "incorrect"}),
    "exact": (BY_BOUNDS, {IDENTICAL: "correct", SAME_BOUNDS: "correct", OTHER_BOUNDS: "incorrect"}),
    "partial": (BY_BOUNDS, {IDENTICAL: "correct", SAME_BOUNDS: "correct", OTHER_BOUNDS: "partial"}),
    "ent_type": (BY_TYPE, {SAME_TYPE: "correct", OTHER_TYPE: "incorrect"}),
}
_CREDIT: dict[str | None, float] = {"correct": 1.0, "partial": 0.5}

SCHEMES = tuple(_RULES)
COUNTS = ("correct", "incorrect", "partial", "missed", "spurious", "possible", "actual")
SCORES = ("precision", "recall", "f1")
MEASURES = (*COUNTS, "reference_credit", "prediction_credit")
# The scores need only the last four measures. These indexes count from the end, so they also work on those four alone.
POSSIBLE, ACTUAL, REFERENCE_CREDIT, PREDICTION_CREDIT = range(-4, 0)
SCORED = slice(POSSIBLE, None)
STATES = 2 * OUTCOMES  # a reference's state is its outcome, and a prediction's state is its outcome plus OUTCOMES


def scheme_number(scheme: str) -> int:
    """Return a scheme's index in `SCHEMES`, or raise an error for an unknown name."""
    return SCHEMES.index(one_of("scheme", scheme, SCHEMES))


def pairing_of(scheme: str) -> int:
    """Return the pairing that a scheme uses: `BY_BOUNDS` or `BY_TYPE`."""
    return _RULES[SCHEMES[scheme_number(scheme)]][0]


def _measures_of_states() -> Array:
    """Expand `_RULES` into a table of the shape [state, scheme, measure]."""
    table = np.zeros((STATES, len(SCHEMES), len(MEASURES)))
    for outcome in range(OUTCOMES):
        # An outcome is the sum of a result by boundaries (0, 3, 6 or 9) and a result by type (0, 1 or 2).
        by_type = outcome % (UNPAIRED_BY_BOUNDS - OTHER_BOUNDS)
        by_bounds = outcome - by_type
        for scheme, (pairing, verdicts) in enumerate(_RULES.values()):
            verdict = verdicts.get(by_type if pairing == BY_TYPE else by_bounds)  # None if unpaired
            reference, prediction = table[outcome, scheme], table[OUTCOMES + outcome, scheme]
            reference[POSSIBLE] = prediction[ACTUAL] = 1
            if verdict is None:
                reference[COUNTS.index("missed")] = prediction[COUNTS.index("spurious")] = 1
            else:  # a pair is counted once, on its reference
                reference[COUNTS.index(verdict)] = 1
            reference[REFERENCE_CREDIT] = prediction[PREDICTION_CREDIT] = _CREDIT.get(verdict, 0.0)
    return table


MEASURES_OF_STATE = _measures_of_states()  # [state, scheme, measure]: what one entity adds


def measures_of(tally: Array) -> Array:
    """Turn a tally of the shape [..., state] into measures of the shape [..., scheme, measure]."""
    measures: Array = tally @ MEASURES_OF_STATE.reshape(STATES, -1)
    return measures.reshape(*tally.shape[:-1], len(SCHEMES), len(MEASURES))


def credit_of(states: Array, scheme: str) -> Array:
    """Return the credit that each entity earns under a scheme: 1, 0.5 or 0."""
    # The last two measures are a reference's credit and a prediction's credit. Only one of the two applies to a state.
    credit: Array = MEASURES_OF_STATE[:, scheme_number(scheme), REFERENCE_CREDIT:].sum(axis=1)[states]
    return credit


def score_names(beta: float | None) -> tuple[str, ...]:
    return SCORES if beta is None else (*SCORES, "fbeta")


def scores_of(measures: Array, beta: float | None = None) -> Array:
    """Turn measures of the shape [..., measure] into scores of the shape [score, ...], as `score_names` lists them."""
    # Divide (reference credit, prediction credit) by (possible, actual), which gives (recall, precision).
    credit_per_entity = ratio(measures[..., REFERENCE_CREDIT:], measures[..., POSSIBLE:REFERENCE_CREDIT])
    recall, precision = credit_per_entity[..., 0], credit_per_entity[..., 1]
    squared_betas = (1,) if beta is None else (1, beta**2)  # F1 is the F-score with beta = 1
    f_scores = [ratio((1 + squared) * precision * recall, squared * precision + recall) for squared in squared_betas]
    return np.array([precision, recall, *f_scores])
