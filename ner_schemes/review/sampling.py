"""Draws sentences for people to judge."""

import hashlib
import os
from collections.abc import Iterable, Sequence

import numpy as np

from ner_schemes.checks import are_names, invalid, whole_number
from ner_schemes.formats.interface import PathLike
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.review.extractions import Row
from ner_schemes.review.judgements import as_rows, cell, folded, place_of
from ner_schemes.review.sheets import write_sheet

DEFAULT_SENTENCES = 100
MAX_RATERS = 1000


def sample(
    rows: Iterable[Row],
    path: PathLike | None = None,
    sentences: int | None = None,
    per_group: int | bool | None = None,
    raters: int | Sequence[str] = 1,
    seed: int = 0,
) -> list[Row]:
    """Draws sentences uniformly, in all or from each group.

    Args:
        rows: as `extractions` returns, or any with `extraction_id` and `sentence_id`.
        path: a new file, to write the sheet as CSV or, if its name ends in .xlsx, as a workbook.
        sentences: how many to draw in all (100 by default).
        per_group: how many to draw from each group instead. True takes that number from `sentences`.
        raters: how many people will judge, or their names.
        seed: fixes the draw.

    Returns:
        The sheet: a row for each extraction and rater, and one for each sentence with no extraction.

    Raises:
        InputError: for a bad option, a missing or repeated id, or a file that exists.
        ImportError: for a workbook, without the excel extra.
        OSError: where the file cannot be written.
    """
    wanted, is_by_group = _size(sentences, per_group)
    if not isinstance(path, str | os.PathLike | None):
        raise invalid("path", "a file's name", path, " The number to draw goes in ", Setting("sentences"), ".")
    random = np.random.default_rng(whole_number("seed", seed, 0))
    names = _rater_names(raters)
    strata: dict[str, dict[tuple[str, str], list[Row]]] = {}
    seen = set()
    for index, row in enumerate(as_rows(rows)):
        group, extraction = cell(row, "group"), cell(row, "extraction_id")
        if extraction and (group, extraction) in seen:
            raise InputError(
                f"the extraction_id {quoted(extraction)} is used twice. Rename one.", place=place_of(row, index)
            )
        seen.add((group, extraction))
        if not (sentence := cell(row, "sentence_id")):
            raise InputError(
                "there is no sentence_id, and it is sentences that are drawn. Add one.", place=place_of(row, index)
            )
        strata.setdefault(group if is_by_group else "", {}).setdefault((group, sentence), []).append(row)
    if not strata:
        raise InputError("There are no sentences to draw from.")
    if is_by_group and list(strata) == [""]:
        raise InputError(
            "No sentence has a group. Give each one with ",
            Setting("groups"),
            ", or leave out ",
            Setting("per_group"),
            ".",
        )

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


def _size(sentences: int | None, per_group: int | bool | None) -> tuple[int, bool]:
    """How many to draw, and whether from each group."""
    if per_group is None or isinstance(per_group, bool | np.bool_):
        return whole_number("sentences", DEFAULT_SENTENCES if sentences is None else sentences, 1), bool(per_group)
    if sentences is not None:
        raise InputError("Give ", Setting("sentences"), " or ", Setting("per_group"), ", not both.")
    return whole_number("per_group", per_group, 1), True


def _fingerprint(stratum: dict[tuple[str, str], list[Row]]) -> str:
    """Lets an audit tell a second draw from these sentences from any other. The letter keeps it text in Excel."""
    ids = sorted((*key, cell(row, "extraction_id")) for key, rows in stratum.items() for row in rows)
    return "c" + hashlib.blake2b(ascii(ids).encode(), digest_size=4).hexdigest()


def _rater_names(raters: int | Sequence[str]) -> list[str]:
    if isinstance(raters, str) or not isinstance(raters, Sequence):
        return [f"rater{number + 1}" for number in range(whole_number("raters", raters, 1, MAX_RATERS))]
    # An audit reads names without their case and outer spaces, so those cannot tell raters apart.
    if not raters or not are_names(raters) or len({folded(name.strip()) for name in raters} - {""}) < len(raters):
        raise invalid("raters", "a number or a list of different names", raters)
    return list(raters)
