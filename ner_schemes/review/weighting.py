"""How much of the corpus each judged extraction stands for."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ner_schemes.review.judgements import Judged
from ner_schemes.review.tables import Row, cell

_SAMPLED = re.compile(r"([1-9]\d*) of ([1-9]\d*)", re.IGNORECASE)


class Stratum(NamedTuple):
    """Sentences that were drawn from together: a corpus, or one group of it."""

    corpus: str
    size: int


def stratum_of(row: Row) -> Stratum | None:
    match = _SAMPLED.fullmatch(cell(row, "sampled"))
    return Stratum(cell(row, "corpus"), int(match[2])) if match and cell(row, "corpus") else None


def corpus_weights(extractions: Sequence[Judged], drawn: Counter[Stratum | None]) -> tuple[list[float], str]:
    """A weight for each extraction with votes, and what a mean with those weights is: see `basis` in the manual.

    `drawn` counts the sentences in the sheets, which after a second draw are more than any one sheet states.
    """
    found = Counter(judged.group for judged in extractions)
    voted = [judged.group for judged in extractions if judged.votes]
    parts = {(judged.group, stratum_of(judged.row)): judged.row for judged in extractions}
    judged_in, equal = Counter(voted), [1.0] * len(voted)
    if len(parts) <= 1:
        return equal, "sample"
    if not len(judged_in) == len(found) == len(parts):  # a group is unjudged, or was drawn in ways that may overlap
        return equal, "pooled"
    is_one_draw, weights = len({stratum for _, stratum in parts}) == 1, {}
    for (group, stratum), row in parts.items():
        if stratum is None:
            return equal, "pooled"
        has_lost_rows = drawn[stratum] < int(cell(row, "sampled").split()[0])
        if has_lost_rows and not is_one_draw:
            return equal, "pooled"
        weights[group] = (1 if is_one_draw else stratum.size / drawn[stratum]) * (found[group] / judged_in[group])
    return (equal, "sample") if len(set(weights.values())) == 1 else ([weights[group] for group in voted], "weighted")
