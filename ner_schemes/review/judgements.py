"""Gathers the raters' judgements of each extraction."""

import dataclasses
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import groupby, product
from typing import Any, TypedDict

from ner_schemes.checks import share
from ner_schemes.formats.interface import InputFile, Source
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.review.sheets import read_sheets
from ner_schemes.review.tables import Row, RowTable, cell, items_of, place_of

# A sheet, several sheets, or rows. A DataFrame serves as rows.
Sheets = Source | Iterable[Source] | Iterable[Row] | RowTable
Key = Sheets | Mapping[Any, str | bool]

_ID_COLUMNS = ("extraction_id", "sentence_id", "corpus")
_WORDS = {
    **dict.fromkeys(("good", "yes", "y", "1", "1.0", "1.00", "1,0", "1,00", "true", "correct"), True),
    **dict.fromkeys(("bad", "no", "n", "0", "0.0", "0.00", "0,0", "0,00", "false", "incorrect"), False),
}


@dataclasses.dataclass
class Judged:
    """One extraction, with its first row and each rater's vote."""

    row: Row
    group: str
    sentence: str
    votes: dict[str, bool] = dataclasses.field(default_factory=dict)

    @property
    def is_good(self) -> bool:
        return 2 * sum(self.votes.values()) > len(self.votes)

    @property
    def is_tie(self) -> bool:
        return bool(self.votes) and 2 * sum(self.votes.values()) == len(self.votes)


class Qualification(TypedDict):
    """How a rater did on the key."""

    answered: int
    accuracy: float | None
    excluded: bool


@dataclasses.dataclass
class Judgements:
    extractions: list[Judged]
    sentences: list[Row]  # the first row of each, also of those with no extraction
    blanks: Counter[str]  # by group: the judgements that no copy of the sheet gives
    rater_names: list[str]  # of all who judged anything
    raters: dict[str, Qualification]
    is_split: bool  # whether several raters' rows came back apart, and not mixed as they were drawn


def gather(sheets: Sheets, key: Key | None = None, min_accuracy: float = 0.8) -> Judgements:
    """Each extraction with its votes. The arguments and errors are those of `audit`."""
    min_accuracy = share("min_accuracy", min_accuracy)
    extractions: dict[tuple[str, str], Judged] = {}
    sentences: dict[tuple[str, ...], Row] = {}
    is_given: dict[tuple[str, str, str | int], bool] = {}  # each judgement asked for, in however many copies
    unnamed: Counter[tuple[str, ...]] = Counter()
    rows = _spelled_alike(_judged_rows(sheets))
    for index, row in enumerate(rows):
        name, group, sentence = cell(row, "extraction_id"), cell(row, "group"), cell(row, "sentence_id")
        vote = _vote(row, index)
        if sentence:
            sentences.setdefault((cell(row, "corpus"), group, sentence), row)
        if not name:
            if vote is not None:
                raise InputError(
                    "there is a judgement but no extraction_id. Clear it or add the id.", place=place_of(row, index)
                )
            continue
        judged = extractions.get((group, name)) or extractions.setdefault((group, name), Judged(row, group, sentence))
        if judged.sentence != sentence:
            raise InputError(
                f"the extraction {quoted(name)} is in sentence {quoted(sentence)} here but in "
                f"{quoted(judged.sentence)} above. Give each extraction an id of its own.",
                place=place_of(row, index),
            )
        rater, sheet = cell(row, "rater"), cell(row, "_sheet") or "unnamed"
        if not rater:
            unnamed[sheet, group, name] += 1
        repeat = unnamed[sheet, group, name]
        asked = (group, name, rater or repeat)
        is_given[asked] = is_given.get(asked, False) or vote is not None
        if vote is None:
            continue
        rater = rater or (sheet if repeat == 1 else f"{sheet} ({repeat})")
        if judged.votes.setdefault(rater, vote) != vote:
            raise InputError(
                f"the rater {quoted(rater)} judges {quoted(name)} both good and bad. "
                "Correct one, or give different people different names in the rater column.",
                place=place_of(row, index),
            )
    found = list(extractions.values())
    names = sorted({rater for judged in found for rater in judged.votes})
    raters = {} if key is None else _qualify(found, _answers(key), min_accuracy)
    blanks = Counter(group for (group, _, _), given in is_given.items() if not given)
    return Judgements(found, list(sentences.values()), blanks, names, raters, _is_split(rows))


def _is_split(rows: list[Row]) -> bool:
    runs = [owner for owner, _ in groupby((cell(row, "_sheet"), cell(row, "rater")) for row in rows)]
    return len(set(runs)) == len(runs) and len({rater for _, rater in runs}) > 1


def _judged_rows(sheets: Sheets) -> list[Row]:
    items = items_of(sheets)
    if all(isinstance(item, Mapping) for item in items):
        return items
    if not all(isinstance(item, str | bytes | os.PathLike | InputFile) for item in items):
        raise InputError(f"Expected a sheet's path, a list of paths or a list of rows, not {quoted(sheets)}.")
    return read_sheets(*items)


def _spelled_alike(rows: list[Row]) -> list[Row]:
    """Sheets pass through many hands, so each name takes the spelling that it first had."""
    for column in ("group", "rater", *_ID_COLUMNS):
        first: dict[str, str] = {}
        usual = {name: first.setdefault(folded(name), name) for name in dict.fromkeys(cell(r, column) for r in rows)}
        if len(first) < len(usual) and not (column in _ID_COLUMNS and _is_case_sensitive(rows, column)):
            rows = [row | {column: usual[cell(row, column)]} for row in rows]
    return rows


def _is_case_sensitive(rows: list[Row], column: str) -> bool:
    """Whether one rater's sheet holds two ids that differ only in case."""
    names = {(cell(row, "_sheet"), cell(row, "rater"), cell(row, column)) for row in rows}
    return len({(sheet, rater, folded(name)) for sheet, rater, name in names}) < len(names)


def folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _vote(row: Row, index: int) -> bool | None:
    word = cell(row, "judgement").lower()
    if word and word not in _WORDS:
        raise InputError(
            f"cannot read the judgement {quoted(cell(row, 'judgement'))}. "
            "Write good or bad, yes or no, 1 or 0, true or false, or leave it blank.",
            place=place_of(row, index),
        )
    return _WORDS.get(word)


def _answers(key: Key) -> dict[tuple[str, str], bool]:
    """By group and id. An answer with no group holds for every group."""
    if isinstance(key, Mapping):
        key = [{"extraction_id": name, "judgement": answer} for name, answer in key.items()]
    known = [judged for judged in gather(key).extractions if judged.votes]
    if tied := next((judged for judged in known if judged.is_tie), None):
        raise InputError(
            Setting("key"), f" calls {quoted(cell(tied.row, 'extraction_id'))} both good and bad. Keep one answer."
        )
    return {(folded(judged.group), cell(judged.row, "extraction_id")): judged.is_good for judged in known}


def _qualify(
    extractions: Iterable[Judged], answers: dict[tuple[str, str], bool], min_accuracy: float
) -> dict[str, Qualification]:
    """Removes the votes of raters who do badly on the key. One who met none of its items stays, with no accuracy."""
    marks: dict[str, list[bool]] = {}
    in_sheets = {cell(judged.row, "extraction_id") for judged in extractions}
    spellings = {folded(name): name for _, name in answers if name not in in_sheets}
    for judged in extractions:
        name = cell(judged.row, "extraction_id")
        keys = product((folded(judged.group), ""), (name, spellings.get(folded(name), name)))
        answer = next((answers[key] for key in keys if key in answers), None)
        for rater, vote in judged.votes.items():
            marks.setdefault(rater, []).extend([] if answer is None else [vote == answer])
    if not any(marks.values()):
        raise InputError(
            "No rater judged any extraction of ", Setting("key"), ". Check that its ids and groups match the sheets."
        )
    raters: dict[str, Qualification] = {}
    for rater, right in sorted(marks.items()):
        accuracy = sum(right) / len(right) if right else None
        raters[rater] = {
            "answered": len(right),
            "accuracy": accuracy,
            "excluded": accuracy is not None and accuracy < min_accuracy,
        }
    for judged in extractions:
        judged.votes = {rater: vote for rater, vote in judged.votes.items() if not raters[rater]["excluded"]}
    return raters
