"""Draws sentences for people to judge."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from ner_schemes.arrays import Array, encode, indexes_of_runs, new_vocabulary, offsets_of
from ner_schemes.checks import are_names, invalid, whole_number
from ner_schemes.formats.interface import PathLike
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.review.judgements import folded
from ner_schemes.review.sheets import write_sheet
from ner_schemes.review.tables import Row, RowTable, as_table, cell, place_of

DEFAULT_SENTENCES = 100
MAX_RATERS = 1000
_IDS_AT_ONCE = 4096


class _Ids(NamedTuple):
    """A string for each row."""

    group: Array
    sentence: Array
    extraction: Array


def sample(
    rows: Iterable[Row] | RowTable,
    path: PathLike | None = None,
    sentences: int | None = None,
    per_group: int | None = None,
    raters: int | Sequence[str] = 1,
    seed: int = 0,
) -> list[Row]:
    """Draws sentences uniformly, in all or from each group.

    Args:
        rows: as `extractions` returns, or any with `extraction_id` and `sentence_id`.
        path: a new file, to write the sheet as CSV or, if its name ends in .xlsx, as a workbook.
        sentences: how many to draw in all (100 by default).
        per_group: how many to draw from each group instead.
        raters: how many people will judge, or their names.
        seed: fixes the draw.

    Returns:
        The sheet: for each rater, a row for each extraction and one for each sentence with no extraction.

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
    table = as_table(rows)
    if not len(table):
        raise InputError("There are no sentences to draw from.")
    ids = _Ids(*(np.array(table.cells(name), object) for name in ("group", "sentence_id", "extraction_id")))
    group, sentence = (_ranks(column) for column in ids[:2])
    _check_ids(table, ids, group)
    if is_by_group and not any(ids.group):
        raise InputError(
            "No sentence has a group. Give each one with ",
            Setting("groups"),
            ", or leave out ",
            Setting("per_group"),
            ".",
        )

    item = group * len(table) + sentence  # a number for each sentence, in the order of its group and id
    chosen, blanks = [], []
    for stratum in _runs(group) if is_by_group else [np.arange(len(table))]:
        _, first, sizes = np.unique(item[stratum], return_index=True, return_counts=True)
        by_item = stratum[item[stratum].argsort(kind="stable")]
        # In random order, so that stopping early stays fair.
        drawn = first.argsort()[random.permutation(len(first))[:wanted]]
        chosen.append(by_item[indexes_of_runs(offsets_of(sizes)[drawn], sizes[drawn])])
        blank = {
            "judgement": "",
            "sampled": f"{len(drawn)} of {len(first)}",
            "corpus": _fingerprint(ids, by_item, sizes),
        }
        blanks += [blank] * len(chosen[-1])
    sheet = [
        row | blank | {"rater": name}
        for row, blank in zip(table.take(np.concatenate(chosen)).rows(), blanks)
        for name in names
    ]
    if path is not None:
        write_sheet(sheet, path)
    return sheet


def count_sentences(sheet: Iterable[Row]) -> int:
    return len({(cell(row, "group"), cell(row, "sentence_id")) for row in sheet})


def _size(sentences: int | None, per_group: int | None) -> tuple[int, bool]:
    """How many to draw, and whether from each group."""
    if per_group is None:
        return whole_number("sentences", DEFAULT_SENTENCES if sentences is None else sentences, 1), False
    if sentences is not None:
        raise InputError("Give ", Setting("sentences"), " or ", Setting("per_group"), ", not both.")
    return whole_number("per_group", per_group, 1), True


def _ranks(names: Array) -> Array:
    """Each name's place among the different ones, sorted."""
    vocabulary = new_vocabulary()
    codes = encode(names.tolist(), vocabulary)
    return encode(sorted(vocabulary), vocabulary).argsort()[codes]


def _runs(ranks: Array) -> list[Array]:
    """The rows of each rank."""
    return np.split(ranks.argsort(kind="stable"), np.bincount(ranks).cumsum()[:-1])


def _check_ids(table: RowTable, ids: _Ids, group: Array) -> None:
    if not all(ids.sentence):
        index = ids.sentence.tolist().index("")
        problem = "there is no sentence_id, and it is sentences that are drawn. Add one."
        raise InputError(problem, place=place_of(table.row(index), index))
    for rows in _runs(group):
        seen = set()
        for index, name in enumerate(ids.extraction[rows]):
            if name and name in seen:
                place = place_of(table.row(rows[index]), rows[index])
                raise InputError(f"the extraction_id {quoted(name)} is used twice. Rename one.", place=place)
            seen.add(name)


def _fingerprint(ids: _Ids, by_item: Array, sizes: Array) -> str:
    """Lets an audit tell a second draw from these sentences from any other. The letter keeps it text in Excel.

    It is the digest of the sorted list of every row's ids, as `ascii` writes it, made a few sentences at a time.
    """
    digest = hashlib.blake2b(digest_size=4)
    for number, rows in enumerate(np.split(by_item, offsets_of(sizes)[_IDS_AT_ONCE:-1:_IDS_AT_ONCE])):
        written = ascii(sorted(zip(*(column[rows] for column in ids))))
        digest.update(f"{', ' if number else '['}{written[1:-1]}".encode())
    digest.update(b"]")
    return "c" + digest.hexdigest()


def _rater_names(raters: int | Sequence[str]) -> list[str]:
    if isinstance(raters, str) or not isinstance(raters, Sequence):
        return [f"rater{number + 1}" for number in range(whole_number("raters", raters, 1, MAX_RATERS))]
    # An audit reads names without their case and outer spaces, so those cannot tell raters apart.
    if not raters or not are_names(raters) or len({folded(name.strip()) for name in raters} - {""}) < len(raters):
        raise invalid("raters", "a number or a list of different names", raters)
    return list(raters)
