"""Gathers the raters' judgements of each extraction."""

import dataclasses
import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

from ner_schemes.formats.reading import Text
from ner_schemes.messages import quoted
from ner_schemes.review.extractions import Row
from ner_schemes.review.sheets import read_sheets
from ner_schemes.scoring.options import share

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


def gather(sheets: Any, key: Any = None, min_accuracy: float = 0.8) -> Judgements:
    """`sheets` and `key` are each a path, a list of paths or a list of rows. `key` may also map ids to answers."""
    extractions: dict[tuple[str, str], Judged] = {}
    sentences: dict[tuple[str, ...], Row] = {}
    blanks: Counter[str] = Counter()
    unnamed: Counter[tuple[str, ...]] = Counter()
    for index, row in enumerate(_spelled_alike(as_rows(sheets))):
        name, group, sentence = cell(row, "extraction_id"), cell(row, "group"), cell(row, "sentence_id")
        vote = _vote(row, index)
        if sentence:
            sentences.setdefault((cell(row, "corpus"), group, sentence), row)
        if not name:
            if vote is not None:
                raise ValueError(
                    f"{place_of(row, index)} has a judgement but no extraction_id. Clear it or add the id."
                )
            continue
        judged = extractions.get((group, name)) or extractions.setdefault((group, name), Judged(row, group, sentence))
        if judged.sentence != sentence:
            raise ValueError(
                f"{place_of(row, index)}: the extraction {quoted(name)} is in sentence {quoted(sentence)} here but in "
                f"{quoted(judged.sentence)} above. Give each extraction an id of its own."
            )
        if vote is None:
            blanks[group] += 1
            continue
        if not (rater := cell(row, "rater")):
            sheet = cell(row, "_sheet") or "unnamed"
            unnamed[sheet, group, name] += 1
            rater = sheet if unnamed[sheet, group, name] == 1 else f"{sheet} ({unnamed[sheet, group, name]})"
        if judged.votes.setdefault(rater, vote) != vote:
            raise ValueError(
                f"{place_of(row, index)}: the rater {quoted(rater)} judges {quoted(name)} both good and bad. "
                "Correct one, or give different people different names in the rater column."
            )
    found = list(extractions.values())
    raters = {} if key is None else _qualify(found, _answers(key), share("min_accuracy", min_accuracy))
    return Judgements(found, list(sentences.values()), blanks, raters)


def as_rows(sheets: Any) -> list[Row]:
    if hasattr(sheets, "to_dict") and hasattr(sheets, "columns"):
        return list(sheets.to_dict("records"))
    items: list[Any] = [sheets] if isinstance(sheets, str | os.PathLike | Text) else list(sheets)
    return items if all(isinstance(item, Mapping) for item in items) else read_sheets(*items)


def cell(row: Row, column: str) -> str:
    value = row.get(column)
    return "" if value is None or (isinstance(value, float) and math.isnan(value)) else str(value).strip()


def place_of(row: Row, index: int) -> str:
    return cell(row, "_place") or f"row {index}"


def _spelled_alike(rows: list[Row]) -> list[Row]:
    """Sheets pass through many hands, so each name takes the spelling that it first had."""
    for column in ("group", "rater", *_ID_COLUMNS):
        first: dict[str, str] = {}
        usual = {name: first.setdefault(_folded(name), name) for name in dict.fromkeys(cell(r, column) for r in rows)}
        if len(first) < len(usual) and not (column in _ID_COLUMNS and _is_case_sensitive(rows, column)):
            rows = [row | {column: usual[cell(row, column)]} for row in rows]
    return rows


def _is_case_sensitive(rows: list[Row], column: str) -> bool:
    """Whether one rater's sheet holds two ids that differ only in case."""
    names = {(cell(row, "_sheet"), cell(row, "rater"), cell(row, column)) for row in rows}
    return len({(sheet, rater, _folded(name)) for sheet, rater, name in names}) < len(names)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _vote(row: Row, index: int) -> bool | None:
    word = cell(row, "judgement").lower()
    if word and word not in _WORDS:
        raise ValueError(
            f"{place_of(row, index)}: cannot read the judgement {quoted(cell(row, 'judgement'))}. "
            "Write good or bad, yes or no, 1 or 0, true or false, or leave it blank."
        )
    return _WORDS.get(word)


def _answers(key: Any) -> dict[tuple[str, str], bool]:
    """By group and id. An answer with no group holds for every group."""
    if isinstance(key, Mapping):
        key = [{"extraction_id": name, "judgement": answer} for name, answer in key.items()]
    known = [judged for judged in gather(key).extractions if judged.votes]
    if tied := next((judged for judged in known if judged.is_tie), None):
        raise ValueError(f"The key calls {quoted(cell(tied.row, 'extraction_id'))} both good and bad. Keep one answer.")
    return {(_folded(judged.group), cell(judged.row, "extraction_id")): judged.is_good for judged in known}


def _qualify(
    extractions: Iterable[Judged], answers: dict[tuple[str, str], bool], min_accuracy: float
) -> dict[str, Row]:
    """Removes the votes of raters who do badly on the key. One who met none of its items stays, with no accuracy."""
    marks: dict[str, list[bool]] = {}
    in_sheets = {cell(judged.row, "extraction_id") for judged in extractions}
    spellings = {_folded(name): name for _, name in answers if name not in in_sheets}
    for judged in extractions:
        name = cell(judged.row, "extraction_id")
        keys = product((_folded(judged.group), ""), (name, spellings.get(_folded(name), name)))
        answer = next((answers[key] for key in keys if key in answers), None)
        for rater, vote in judged.votes.items():
            marks.setdefault(rater, []).extend([] if answer is None else [vote == answer])
    if not any(marks.values()):
        raise ValueError("No rater judged any extraction of the key. Check that its ids and groups match the sheets.")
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
