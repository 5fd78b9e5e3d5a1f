"""Draws sentences for people to judge."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.checks import are_names, invalid, whole_number
from ner_schemes.formats.interface import PathLike
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.review.judgements import folded
from ner_schemes.review.sheets import write_sheet
from ner_schemes.review.tables import Row, RowTable, as_table, cell, place_of

DEFAULT_SENTENCES = 100
MAX_RATERS = 1000
_IDS_AT_ONCE = 4096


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
    ids = np.array([table.cells(name) for name in ("group", "sentence_id", "extraction_id")], object)  # [name, row]
    _check_ids(table, ids)
    if is_by_group and not any(ids[0]):
        advice = "Give each one with ", Setting("groups"), ", or leave out ", Setting("per_group")
        raise InputError("No sentence has a group. ", *advice, ".")

    sheet = []
    for stratum in _rows_by_group(ids[0]) if is_by_group else [np.arange(len(table))]:
        own = ids[:, stratum]
        chosen, sampled = _drawn(own, wanted, random)
        blank = {"judgement": "", "sampled": sampled, "corpus": _fingerprint(own)}
        sheet += [row | blank | {"rater": name} for row in table.take(stratum[chosen]).rows() for name in names]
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


def _check_ids(table: RowTable, ids: Array) -> None:
    seen: dict[str, set[str]] = defaultdict(set)
    for index, (group, sentence, name) in enumerate(zip(*ids)):
        if not sentence:
            problem = "there is no sentence_id, and it is sentences that are drawn. Add one."
            raise InputError(problem, place=place_of(table.row(index), index))
        if name and name in seen[group]:
            problem = f"the extraction_id {quoted(name)} is used twice. Rename one."
            raise InputError(problem, place=place_of(table.row(index), index))
        seen[group].add(name)


def _rows_by_group(groups: Array) -> list[Array]:
    rank = np.unique(groups, return_inverse=True)[1]
    return np.split(rank.argsort(kind="stable"), np.bincount(rank).cumsum()[:-1])


def _drawn(ids: Array, wanted: int, random: np.random.Generator) -> tuple[Array, str]:
    """The rows of the sentences drawn, and how many of how many those are.

    The sentences come in random order, so that stopping early stays fair.
    """
    group, name = (encode(column.tolist(), new_vocabulary()).astype(np.int64) for column in ids[:2])
    _, first, sentence = np.unique(group * len(name) + name, return_index=True, return_inverse=True)
    turn = first.argsort()[random.permutation(len(first))].argsort()[sentence]  # when each row's sentence is drawn
    rows = np.flatnonzero(turn < wanted)
    return rows[turn[rows].argsort(kind="stable")], f"{min(wanted, len(first))} of {len(first)}"


def _fingerprint(ids: Array) -> str:
    """Lets an audit tell a second draw from these sentences from any other. The letter keeps it text in Excel."""
    # The digest of the sorted list of every row's ids as `ascii` writes it, which is too long to write at once.
    rows, digest = sorted(zip(*ids)), hashlib.blake2b(b"[", digest_size=4)
    for first in range(0, len(rows), _IDS_AT_ONCE):
        written = ascii(rows[first : first + _IDS_AT_ONCE])[1:-1]
        digest.update(f", {written}".encode() if first else written.encode())
    digest.update(b"]")
    return "c" + digest.hexdigest()


def _rater_names(raters: int | Sequence[str]) -> list[str]:
    if isinstance(raters, str) or not isinstance(raters, Sequence):
        return [f"rater{number + 1}" for number in range(whole_number("raters", raters, 1, MAX_RATERS))]
    # An audit reads names without their case and outer spaces, so those cannot tell raters apart.
    if not raters or not are_names(raters) or len({folded(name.strip()) for name in raters} - {""}) < len(raters):
        raise invalid("raters", "a number or a list of different names", raters)
    return list(raters)
