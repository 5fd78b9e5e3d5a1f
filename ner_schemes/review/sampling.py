"""Draws sentences for people to judge."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from ner_schemes.formats.source import PathLike
from ner_schemes.messages import quoted
from ner_schemes.review.extractions import Row
from ner_schemes.review.judgements import cell, place_of
from ner_schemes.review.sheets import write_sheet
from ner_schemes.scoring.options import whole_number

MAX_RATERS = 1000


def sample(
    rows: Iterable[Row],
    path: PathLike | None = None,
    sentences: int = 100,
    per_group: bool = False,
    raters: int | Sequence[str] = 1,
    seed: int = 0,
) -> list[Row]:
    """Draws sentences uniformly, in all or from each group, and returns the sheet; `path` also writes it as CSV.

    The sheet has a row for each extraction and rater, and one for each sentence with no extraction.
    """
    wanted, random = whole_number("sentences", sentences, 1), np.random.default_rng(whole_number("seed", seed, 0))
    names = _rater_names(raters)
    strata: dict[str, dict[tuple[str, str], list[Row]]] = {}
    seen = set()
    for index, row in enumerate(rows):
        group, extraction = cell(row, "group"), cell(row, "extraction_id")
        if extraction and (group, extraction) in seen:
            raise ValueError(
                f"{place_of(row, index)}: the extraction_id {quoted(extraction)} is used twice. Rename one."
            )
        seen.add((group, extraction))
        if not (sentence := cell(row, "sentence_id")):
            raise ValueError(f"{place_of(row, index)} has no sentence_id, and it is sentences that are drawn. Add one.")
        strata.setdefault(group if per_group else "", {}).setdefault((group, sentence), []).append(row)
    if not strata:
        raise ValueError("There are no sentences to draw from.")
    if per_group and list(strata) == [""]:
        raise ValueError("No sentence has a group. Name the key that holds it with --group-by, or pass groups.")

    sheet = []
    for _, stratum in sorted(strata.items()):
        population = list(stratum.values())
        drawn = random.permutation(len(population))[:wanted]  # in random order, so that stopping early stays fair
        blank = {"judgement": "", "sampled": f"{len(drawn)} of {len(population)}", "corpus": _fingerprint(stratum)}
        for row in (row for index in drawn for row in population[index]):
            sheet += [row | blank | {"rater": name} for name in (names if cell(row, "extraction_id") else [""])]
    if path is not None:
        write_sheet(sheet, path)
    return sheet


def _fingerprint(stratum: dict[tuple[str, str], list[Row]]) -> str:
    """Lets an audit tell a second draw from these sentences from any other. The letter keeps it text in Excel."""
    ids = sorted((*key, cell(row, "extraction_id")) for key, rows in stratum.items() for row in rows)
    return "c" + hashlib.blake2b(ascii(ids).encode(), digest_size=4).hexdigest()


def _rater_names(raters: int | Sequence[str]) -> list[str]:
    if isinstance(raters, str) or not isinstance(raters, Sequence):
        return [f"rater{number + 1}" for number in range(whole_number("raters", raters, 1, MAX_RATERS))]
    if not raters or not all(raters) or len(set(raters)) < len(raters):
        raise ValueError(f"raters must be a number or a list of different names, not {quoted(raters)}.")
    return list(raters)
