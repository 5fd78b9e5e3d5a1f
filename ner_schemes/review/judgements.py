"""Collects the raters' judgements of each extraction from sheets or rows."""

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
from ner_schemes.review.tables import Row, RowTable, as_list, cell, column_cells, place_of

# A sheet, several sheets, or rows. A DataFrame serves as rows.
Sheets = Source | Iterable[Source] | Iterable[Row] | RowTable
Key = Sheets | Mapping[Any, str | bool]

_ID_COLUMNS = ("extraction_id", "sentence_id", "corpus")
_JUDGEMENT_WORDS = {
    **dict.fromkeys(("good", "yes", "y", "1", "1.0", "1.00", "1,0", "1,00", "true", "correct"), True),
    **dict.fromkeys(("bad", "no", "n", "0", "0.0", "0.00", "0,0", "0,00", "false", "incorrect"), False),
}


@dataclasses.dataclass(slots=True)
class Judged:
    """Holds one extraction: its first row, and each rater's vote, which is true for good."""

    row: Row
    group: str
    sentence: str
    votes: dict[str, bool] = dataclasses.field(default_factory=dict)

    @property
    def is_good(self) -> bool:
        """Whether more than half of the votes are good. A tie therefore counts as bad."""
        return 2 * sum(self.votes.values()) > len(self.votes)

    @property
    def is_tie(self) -> bool:
        return bool(self.votes) and 2 * sum(self.votes.values()) == len(self.votes)


class Qualification(TypedDict):
    """Reports how well a rater did on the known answers."""

    answered: int
    accuracy: float | None
    excluded: bool


@dataclasses.dataclass
class Judgements:
    """Holds everything that was found in the judged sheets."""

    extractions: list[Judged]
    sentences: list[Row]  # the first row of each sentence, including sentences with no extraction
    blanks: Counter[str]  # for each group, how many judgements are blank in every copy of the sheet
    rater_names: list[str]  # everyone who judged anything, even if the known answers exclude them
    raters: dict[str, Qualification]
    is_split: bool  # whether each rater returned only their own rows, instead of the whole sheet


def gather_judgements(sheets: Sheets, key: Key | None = None, min_accuracy: float = 0.8) -> Judgements:
    """Read the sheets, and collect the votes on each extraction. `audit` describes the arguments."""
    min_accuracy = share("min_accuracy", min_accuracy)
    rows = _unify_spellings(_judged_rows(sheets))
    sentences: dict[tuple[str, ...], Row] = {}
    collector = _VoteCollector()
    columns = (column_cells(rows, name) for name in ("corpus", "group", "sentence_id"))
    for index, (row, corpus, group, sentence) in enumerate(zip(rows, *columns)):
        if sentence:
            sentences.setdefault((corpus, group, sentence), row)
        collector.add(row, index, group, sentence)
    extractions = list(collector.extractions.values())
    rater_names = sorted({rater for judged in extractions for rater in judged.votes})
    raters = {} if key is None else _exclude_poor_raters(extractions, _known_answers(key), min_accuracy)
    return Judgements(extractions, list(sentences.values()), collector.blanks(), rater_names, raters, _is_split(rows))


class _VoteCollector:
    """Collects votes row by row. The same row may come back several times, in different copies of a sheet."""

    def __init__(self) -> None:
        self.extractions: dict[tuple[str, str], Judged] = {}  # by group and extraction_id
        self._is_request_answered: dict[tuple[str, str, str | int], bool] = {}  # by group, extraction_id and rater
        self._rows_without_rater: dict[tuple[str, str, str], int] = {}  # by sheet, group and extraction_id

    def add(self, row: Row, index: int, group: str, sentence: str) -> None:
        """Record the vote in one row, or record that the row's judgement is blank."""
        vote = _read_vote(row, index)
        extraction_id = cell(row, "extraction_id")
        if not extraction_id:
            if vote is not None:
                problem = "there is a judgement but no extraction_id. Clear the judgement, or add the id."
                raise InputError(problem, place=place_of(row, index))
            return
        judged = self._extraction_of(row, index, group, sentence, extraction_id)

        # If no rater is named, the sheet is the rater, and each repeat of an extraction in it is another rater.
        rater = cell(row, "rater")
        # A request is one judgement that was asked for. It counts as blank only if no copy of the sheet answers it.
        request: tuple[str, str, str | int] = (group, extraction_id, rater)
        if not rater:
            sheet = cell(row, "_sheet") or "unnamed"
            repeat = self._rows_without_rater.get((sheet, group, extraction_id), 0) + 1
            self._rows_without_rater[sheet, group, extraction_id] = repeat
            rater = sheet if repeat == 1 else f"{sheet} ({repeat})"
            request = (group, extraction_id, repeat)

        if vote is None:
            self._is_request_answered.setdefault(request, False)
            return
        self._is_request_answered[request] = True
        if judged.votes.setdefault(rater, vote) != vote:
            raise InputError(
                f"the rater {quoted(rater)} judges {quoted(extraction_id)} both good and bad. "
                "Correct one judgement, or give different people different names in the rater column.",
                place=place_of(row, index),
            )

    def blanks(self) -> Counter[str]:
        """Count, for each group, the judgements that were asked for and never given."""
        return Counter(group for (group, _, _), is_answered in self._is_request_answered.items() if not is_answered)

    def _extraction_of(self, row: Row, index: int, group: str, sentence: str, extraction_id: str) -> Judged:
        """Return the extraction that a row is about. Add the extraction first if no earlier row was about it."""
        judged = self.extractions.get((group, extraction_id))
        if judged is None:
            judged = self.extractions[group, extraction_id] = Judged(row, group, sentence)
        if judged.sentence != sentence:
            raise InputError(
                f"the extraction {quoted(extraction_id)} is in sentence {quoted(sentence)} here but in "
                f"{quoted(judged.sentence)} above. Give each extraction a different extraction_id.",
                place=place_of(row, index),
            )
        return judged


def _is_split(rows: list[Row]) -> bool:
    """Tell whether there are several raters, and each rater's rows stand together in one block."""
    blocks = [
        sheet_and_rater
        for sheet_and_rater, _ in groupby(zip(column_cells(rows, "_sheet"), column_cells(rows, "rater")))
    ]
    return len(set(blocks)) == len(blocks) and len({rater for _, rater in blocks}) > 1


def _judged_rows(sheets: Sheets) -> list[Row]:
    """Return the rows that were given, or read them from the sheets that were given."""
    elements = as_list(sheets)
    if all(isinstance(element, Mapping) for element in elements):
        return elements
    if not all(isinstance(element, str | bytes | os.PathLike | InputFile) for element in elements):
        raise InputError(f"Expected a sheet's path, a list of paths or a list of rows, not {quoted(sheets)}.")
    return read_sheets(*elements)


def _unify_spellings(rows: list[Row]) -> list[Row]:
    """Make names that differ only in letter case equal, so that "Ann" and "ann" are the same rater.

    The first spelling wins. This applies to groups, raters and ids, unless a single sheet has ids that differ only in
    letter case, since those are really different ids.
    """
    for column in ("group", "rater", *_ID_COLUMNS):
        spellings = dict.fromkeys(column_cells(rows, column))
        first_by_folded: dict[str, str] = {}
        first_spelling = {name: first_by_folded.setdefault(fold_case(name), name) for name in spellings}
        has_variants = len(first_by_folded) < len(spellings)
        if not has_variants:
            continue
        are_different_ids = column in _ID_COLUMNS and _is_case_sensitive(rows, column)
        if not are_different_ids:
            rows = [row | {column: first_spelling[cell(row, column)]} for row in rows]
    return rows


def _is_case_sensitive(rows: list[Row], column: str) -> bool:
    """Tell whether one rater's sheet holds two ids that differ only in letter case."""
    names = {(cell(row, "_sheet"), cell(row, "rater"), cell(row, column)) for row in rows}
    return len({(sheet, rater, fold_case(name)) for sheet, rater, name in names}) < len(names)


def fold_case(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _read_vote(row: Row, index: int) -> bool | None:
    """Return True for a good judgement, False for a bad one, and None for a blank."""
    word = cell(row, "judgement").lower()
    if word and word not in _JUDGEMENT_WORDS:
        raise InputError(
            f"cannot read the judgement {quoted(cell(row, 'judgement'))}. "
            "Write good or bad, yes or no, 1 or 0, true or false, or leave it blank.",
            place=place_of(row, index),
        )
    return _JUDGEMENT_WORDS.get(word)


def _known_answers(key: Key) -> dict[tuple[str, str], bool]:
    """Read the known answers, by group and `extraction_id`. An answer with no group applies to every group."""
    if isinstance(key, Mapping):
        key = [{"extraction_id": name, "judgement": answer} for name, answer in key.items()]
    known = [judged for judged in gather_judgements(key).extractions if judged.votes]
    if tied := next((judged for judged in known if judged.is_tie), None):
        raise InputError(
            Setting("key"), f" calls {quoted(cell(tied.row, 'extraction_id'))} both good and bad. Keep one answer."
        )
    return {(fold_case(judged.group), cell(judged.row, "extraction_id")): judged.is_good for judged in known}


def _exclude_poor_raters(
    extractions: Iterable[Judged], answers: dict[tuple[str, str], bool], min_accuracy: float
) -> dict[str, Qualification]:
    """Measure each rater on the known answers, and remove the votes of those below `min_accuracy`.

    A rater who judged none of the known extractions is kept, and has no accuracy.
    """
    is_right_by_rater: dict[str, list[bool]] = {}
    in_sheets = {cell(judged.row, "extraction_id") for judged in extractions}
    # An id in the key that no sheet has may differ from a sheet's id only in letter case.
    id_in_key_by_folded_id = {
        fold_case(extraction_id): extraction_id for _, extraction_id in answers if extraction_id not in in_sheets
    }
    for judged in extractions:
        extraction_id = cell(judged.row, "extraction_id")
        # Look for the answer under this group, and then under no group. Try the exact id before the other spelling.
        keys = product(
            (fold_case(judged.group), ""),
            (extraction_id, id_in_key_by_folded_id.get(fold_case(extraction_id), extraction_id)),
        )
        answer = next((answers[key] for key in keys if key in answers), None)
        for rater, vote in judged.votes.items():
            results = is_right_by_rater.setdefault(rater, [])
            if answer is not None:
                results.append(vote == answer)
    if not any(is_right_by_rater.values()):
        raise InputError(
            "No rater judged any of the extractions in ",
            Setting("key"),
            ". Check that its ids and groups match the sheets.",
        )
    raters: dict[str, Qualification] = {}
    for rater, are_right in sorted(is_right_by_rater.items()):
        accuracy = sum(are_right) / len(are_right) if are_right else None
        raters[rater] = {
            "answered": len(are_right),
            "accuracy": accuracy,
            "excluded": accuracy is not None and accuracy < min_accuracy,
        }
    for judged in extractions:
        judged.votes = {rater: vote for rater, vote in judged.votes.items() if not raters[rater]["excluded"]}
    return raters
