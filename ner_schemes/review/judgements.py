"""Gathers the raters' judgements of each extraction."""

import dataclasses
import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from ner_schemes.checks import invalid, share
from ner_schemes.formats.interface import InputFile, Source
from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.review.extractions import Row
from ner_schemes.review.sheets import read_sheets

# A sheet, several sheets, or rows. A DataFrame serves as rows.
Sheets = Source | Iterable[Source] | Iterable[Row]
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


@dataclasses.dataclass
class Judgements:
    extractions: list[Judged]
    sentences: list[Row]  # the first row of each, also of those with no extraction
    blanks: Counter[str]  # by group
    raters: dict[str, Row]  # how each did on the qualification key


def gather(sheets: Sheets, key: Key | None = None, min_accuracy: float = 0.8) -> Judgements:
    """Each extraction with its votes. The arguments and errors are those of `audit`."""
    min_accuracy = share("min_accuracy", min_accuracy)
    extractions: dict[tuple[str, str], Judged] = {}
    sentences: dict[tuple[str, ...], Row] = {}
    blanks: Counter[str] = Counter()
    unnamed: Counter[tuple[str, ...]] = Counter()
    for index, row in enumerate(_spelled_alike(_judged_rows(sheets))):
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
        if vote is None:
            blanks[group] += 1
            continue
        if not (rater := cell(row, "rater")):
            sheet = cell(row, "_sheet") or "unnamed"
            unnamed[sheet, group, name] += 1
            rater = sheet if unnamed[sheet, group, name] == 1 else f"{sheet} ({unnamed[sheet, group, name]})"
        if judged.votes.setdefault(rater, vote) != vote:
            raise InputError(
                f"the rater {quoted(rater)} judges {quoted(name)} both good and bad. "
                "Correct one, or give different people different names in the rater column.",
                place=place_of(row, index),
            )
    found = list(extractions.values())
    raters = {} if key is None else _qualify(found, _answers(key), min_accuracy)
    return Judgements(found, list(sentences.values()), blanks, raters)


def as_rows(rows: Any) -> list[Row]:
    """From dicts or a DataFrame."""
    items = _items(rows)
    if not all(isinstance(item, Mapping) for item in items):
        raise invalid("rows", "a list of dicts, such as extractions returns", rows)
    return items


def cell(row: Row, column: str) -> str:
    value = row.get(column)
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value).strip()


def place_of(row: Row, index: int) -> str:
    return cell(row, "_place") or f"row {index}"


def _items(given: Any) -> list[Any]:
    if hasattr(given, "to_dict") and hasattr(given, "columns"):
        return list(given.to_dict("records"))
    if isinstance(given, Mapping):  # one row, or a dict of columns: neither is a list of names
        return [list(given)]
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes) else [given]


def _judged_rows(sheets: Sheets) -> list[Row]:
    items = _items(sheets)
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
) -> dict[str, Row]:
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
    raters = {}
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
