"""How much of the corpus each judged extraction stands for."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ner_schemes.trust.extractions import Row
from ner_schemes.trust.judgements import Judged, cell

IN_GROUP = " in group"
_SAMPLED = re.compile(rf"(?P<drawn>[1-9]\d*) of (?P<size>[1-9]\d*)(?P<in_group>{IN_GROUP})?", re.IGNORECASE)


class Stratum(NamedTuple):
    """Sentences that were drawn from together: a corpus, or one group of it."""

    corpus: str
    group: str | None
    size: int


def stratum_of(row: Row) -> Stratum | None:
    match = _SAMPLED.fullmatch(cell(row, "sampled"))
    return match and Stratum(cell(row, "corpus"), cell(row, "group") if match["in_group"] else None, int(match["size"]))


def corpus_weights(extractions: Sequence[Judged], drawn: Counter[Stratum | None]) -> tuple[list[float], str]:
    """A weight for each extraction with votes, and what a mean with those weights is: see `basis` in the manual.

    `drawn` counts the sentences in the sheets, which after a second draw are more than any one sheet states.
    """
    parts = [(judged.group, stratum_of(judged.row)) for judged in extractions]
    voted = [part for part, judged in zip(parts, extractions) if judged.votes]
    found, judged_in, equal = Counter(parts), Counter(voted), [1.0] * len(voted)
    if len(found) <= 1:
        return equal, "sample"
    strata = {stratum for _, stratum in found}
    if len(judged_in) < len(found) or None in strata or (len(strata) > 1 and _rates_are_unknown(extractions, drawn)):
        return equal, "pooled"
    rates = {stratum: stratum.size / drawn[stratum] if stratum and len(strata) > 1 else 1 for stratum in strata}
    weights = {part: rates[part[1]] * (found[part] / judged_in[part]) for part in found}
    return (equal, "sample") if len(set(weights.values())) == 1 else ([weights[part] for part in voted], "weighted")


def _rates_are_unknown(extractions: Sequence[Judged], drawn: Counter[Stratum | None]) -> bool:
    """Rows were deleted from a sheet, or a corpus was drawn from both whole and by group."""
    strata = {stratum_of(judged.row): int(cell(judged.row, "sampled").split()[0]) for judged in extractions}
    whole, by_group = (
        {each.corpus for each in strata if each and (each.group is None) == kind} for kind in (True, False)
    )
    return bool(whole & by_group) or any(drawn[stratum] < stated for stratum, stated in strata.items())
