"""Draws a random sample of sentences for people to judge."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from ner_schemes.arrays import Array, encode, new_vocabulary
from ner_schemes.checks import are_names, invalid, whole_number
from ner_schemes.formats.interface import PathLike
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.review.judgements import fold_case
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
    """Draw sentences at random, and make a sheet in which people can judge their extractions.

    Args:
        rows: The rows that `extractions` returns, or any rows with an `extraction_id` and a `sentence_id`.
        path: A new file to write the sheet to. It is an Excel workbook if the name ends in .xlsx, and otherwise CSV.
        sentences: How many sentences to draw in total. The default is 100.
        per_group: How many sentences to draw from each group, instead of `sentences`.
        raters: How many people will judge, or their names.
        seed: The seed for the draw.

    Returns:
        The rows of the sheet. Each rater has a row for each extraction, and a row for each sentence with no extraction.

    Raises:
        InputError: If an option is invalid, an id is missing or repeated, or the file already exists.
        ImportError: If you ask for a workbook and the `excel` extra is not installed.
        OSError: If the file cannot be written.

    Examples:
        >>> rows = [{"sentence_id": n, "extraction_id": f"e{n}"} for n in range(10)]
        >>> len(sample(rows, sentences=3, raters=2))
        6

    See Also:
        `extractions` makes the rows, and `audit` reads the judged sheet.
    """
    sample_size, is_by_group = _read_sample_size(sentences, per_group)
    if not isinstance(path, str | os.PathLike | None):
        raise invalid("path", "a file's name", path, " The number to draw goes in ", Setting("sentences"), ".")
    random = np.random.default_rng(whole_number("seed", seed, low=0))
    rater_names = _rater_names(raters)
    table = as_table(rows)
    if not len(table):
        raise InputError("There are no sentences to draw from.")
    # `ids` has the shape [3, row]: each row's group, sentence_id and extraction_id.
    ids = np.array([table.cells(name) for name in ("group", "sentence_id", "extraction_id")], object)
    groups = ids[0]
    _check_ids(table, ids)
    if is_by_group and not any(groups):
        advice = "Give each sentence a group with ", Setting("groups"), ", or leave out ", Setting("per_group")
        raise InputError("No sentence has a group. ", *advice, ".")

    sheet = []
    # A stratum is a set of rows from which one sample is drawn: one group, or the whole table.
    for stratum in _rows_by_group(groups) if is_by_group else [np.arange(len(table))]:
        stratum_ids = ids[:, stratum]
        chosen, sampled = _draw(stratum_ids, sample_size, random)
        added_columns = {"judgement": "", "sampled": sampled, "corpus": _fingerprint(stratum_ids)}
        sheet += [
            row | added_columns | {"rater": name} for row in table.take(stratum[chosen]).rows() for name in rater_names
        ]
    if path is not None:
        write_sheet(sheet, path)
    return sheet


def count_sentences(sheet: Iterable[Row]) -> int:
    return len({(cell(row, "group"), cell(row, "sentence_id")) for row in sheet})


def _read_sample_size(sentences: int | None, per_group: int | None) -> tuple[int, bool]:
    """Return how many sentences to draw, and whether that number is for each group."""
    if per_group is None:
        return whole_number("sentences", DEFAULT_SENTENCES if sentences is None else sentences, low=1), False
    if sentences is not None:
        raise InputError("Give ", Setting("sentences"), " or ", Setting("per_group"), ", not both.")
    return whole_number("per_group", per_group, low=1), True


def _check_ids(table: RowTable, ids: Array) -> None:
    """Check that every row has a `sentence_id`, and that no group uses an `extraction_id` twice."""
    seen: dict[str, set[str]] = defaultdict(set)
    for index, (group, sentence, extraction_id) in enumerate(zip(*ids)):
        if not sentence:
            problem = "there is no sentence_id. Add one to every row, because the sample is drawn by sentence."
            raise InputError(problem, place=place_of(table.row(index), index))
        if extraction_id and extraction_id in seen[group]:
            problem = f"the extraction_id {quoted(extraction_id)} is used twice. Give each extraction a different id."
            raise InputError(problem, place=place_of(table.row(index), index))
        seen[group].add(extraction_id)


def _rows_by_group(groups: Array) -> list[Array]:
    """Return the indexes of each group's rows, with the groups in sorted order."""
    _, group_of_row = np.unique(groups, return_inverse=True)
    group_ends = np.bincount(group_of_row).cumsum()
    return np.split(group_of_row.argsort(kind="stable"), group_ends[:-1])  # the last group needs no cut after it


def _draw(ids: Array, sample_size: int, random: "np.random.Generator") -> tuple[Array, str]:
    """Draw sentences, and return the indexes of their rows and a text such as "25 of 400".

    The sentences come in random order, so the sample is still random if the raters stop early.
    """
    group, sentence_id = (encode(column.tolist(), new_vocabulary()).astype(np.int64) for column in ids[:2])
    _, first_rows, sentence = np.unique(group * len(sentence_id) + sentence_id, return_index=True, return_inverse=True)
    in_order_of_appearance = first_rows.argsort()
    in_order_of_drawing = in_order_of_appearance[random.permutation(len(first_rows))]
    turn_of_row = in_order_of_drawing.argsort()[sentence]  # 0 for the rows of the first sentence drawn, and so on
    rows = np.flatnonzero(turn_of_row < sample_size)
    return rows[turn_of_row[rows].argsort(kind="stable")], f"{min(sample_size, len(first_rows))} of {len(first_rows)}"


def _fingerprint(ids: Array) -> str:
    """Return a short hash of a set of sentences, by which an audit recognises a second draw from the same set.

    It starts with a letter, so that Excel does not turn it into a number.
    """
    # This hashes `ascii(rows)`, but piece by piece, since the whole string can be very long.
    rows, digest = sorted(zip(*ids)), hashlib.blake2b(b"[", digest_size=4)
    for first in range(0, len(rows), _IDS_AT_ONCE):
        rows_as_text = ascii(rows[first : first + _IDS_AT_ONCE])[1:-1]  # without the list's brackets
        digest.update(f", {rows_as_text}".encode() if first else rows_as_text.encode())
    digest.update(b"]")
    return "c" + digest.hexdigest()


def _rater_names(raters: int | Sequence[str]) -> list[str]:
    """Return the raters' names. A number such as 2 gives the names "rater1" and "rater2"."""
    if isinstance(raters, str) or not isinstance(raters, Sequence):
        return [f"rater{number + 1}" for number in range(whole_number("raters", raters, low=1, high=MAX_RATERS))]
    # An audit ignores letter case and surrounding spaces in names, so the names must differ in more than that.
    distinct_names = {fold_case(name.strip()) for name in raters} - {""} if are_names(raters) else set()
    if not raters or len(distinct_names) < len(raters):
        raise invalid("raters", "a number or a list of different names", raters)
    return list(raters)
