"""Shows errors, changes, leaks and disagreements in their sentences.

Each function here turns rows into `Passage`s, one for each sentence or for each part of a long document. The passages
are made only as they are needed. `passage_text.py` writes them for a terminal, and `passage_html.py` as HTML.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, groupby, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from ner_schemes.analysis.changes import Change, Changes
from ner_schemes.analysis.disagreements import Disagreement, Disagreements
from ner_schemes.analysis.entity_rows import ItemContent, item_columns
from ner_schemes.analysis.error_analysis import ErrorAnalysis, ErrorRow, JudgedEntity, Leaks
from ner_schemes.analysis.leaks import Leak
from ner_schemes.messages import REFERENCES
from ner_schemes.render.passage_cutting import Caption, HighlightedItem, join_neighbouring_rows
from ner_schemes.render.summaries import KIND_LABELS, join_names
from ner_schemes.result_types import Highlight, Passage

ItemRows = tuple[int, list[Any]]  # the number of an item, and the rows to show in it
Lines = list[tuple[str, list[Highlight]]]  # the name of each line, with all its entities in one item

_SENTENCE = attrgetter("sentence")
_REFERENCES, _PREDICTIONS = 0, 1  # as `ErrorAnalysis.entities_in_passages` numbers them
# These labels are shown on a reference. The error is in the prediction, so they say how the reference was predicted.
_REFERENCE_LABELS = KIND_LABELS | {
    "wrong_type": "predicted as another type",
    "too_short": "predicted too short",
    "too_long": "predicted too long",
    "shifted": "predicted shifted",
    "both": "predicted with another type and span",
}
_LEAK_LABELS = {"exposed": "exposed", "partly": "partly covered"}
_GAP = " … "  # what the text of a discontinuous entity has between its fragments
# Entities are looked up for many items at once. The first batch is small, because often only one page is shown.
_FIRST_BATCH, _LATER_BATCHES = 50, 5000


def error_passages(analysis: ErrorAnalysis, rows: Iterable[ErrorRow], with_correct: bool = False) -> Iterator[Passage]:
    """Show errors in the order of the rows, with the reference above the prediction.

    With `with_correct`, the items that have no error follow. Of a long item, only the first passage is shown.
    """

    def make_lines(items: Sequence[ItemRows]) -> Iterator[Lines]:
        references = _find_entities(analysis, _REFERENCES, items)
        for item_references, predicted in zip(references, _find_entities(analysis, _PREDICTIONS, items)):
            yield [
                ("Reference", _highlight_errors(item_references, _REFERENCE_LABELS)),
                ("Prediction", _highlight_errors(predicted, KIND_LABELS)),
            ]

    def items_without_errors() -> Iterator[ItemRows]:
        with_errors = set(map(_SENTENCE, analysis))
        return ((item, []) for item in range(analysis.sentences) if item not in with_errors)

    items = chain(_group_by_item(rows), items_without_errors() if with_correct else ())
    answers = {"the answer": analysis}
    return _make_passages(analysis, items, make_lines, _describe_error, answers, labels_replace_captions=True)


def change_passages(changes: Changes, rows: Iterable[Change]) -> Iterator[Passage]:
    """Show changes in the order of the rows, with the reference first and then the old system above the new."""
    assert changes.analyses is not None
    old, new = changes.analyses["old"], changes.analyses["new"]

    def make_lines(items: Sequence[ItemRows]) -> Iterator[Lines]:
        entities = (
            _find_entities(new, _REFERENCES, items),
            _find_entities(old, _PREDICTIONS, items),
            _find_entities(new, _PREDICTIONS, items),
        )
        for item_references, before, after in zip(*entities):
            yield [
                ("Reference", _highlight_plainly(item_references)),
                ("Old", _highlight_errors(before, KIND_LABELS)),
                ("New", _highlight_errors(after, KIND_LABELS)),
            ]

    answers = {"the old answer": old, "the new answer": new}
    return _make_passages(new, _group_by_item(rows), make_lines, _describe_change, answers)


def leak_passages(leaks: Leaks, rows: Iterable[Leak]) -> Iterator[Passage]:
    """Show the selected rows of `leaks`. Each passage has the leaked references above the predictions of all types."""
    analysis = leaks.analysis

    def make_lines(items: Sequence[ItemRows]) -> Iterator[Lines]:
        for (_, item_rows), predicted in zip(items, _find_entities(analysis, _PREDICTIONS, items)):
            leaked = [
                Highlight(row.start, row.end, row.type, row.text, "wrong", _LEAK_LABELS[row.status], _has_gaps(row))
                for row in item_rows
            ]
            yield [("Reference", leaked), ("Prediction", _highlight_plainly(predicted))]

    return _make_passages(analysis, _group_by_item(rows), make_lines, _describe_leak, {"the answer": analysis})


def disagreement_passages(disagreements: Disagreements, rows: Iterable[Disagreement]) -> Iterator[Passage]:
    """Show disagreements with a line for each annotator. Entities that all annotators gave are not highlighted."""
    for item, item_rows in _group_by_item(rows):
        content = disagreements.item_content(item)
        if disagreements.mode == "token":
            item_rows = join_neighbouring_rows(item_rows, content)
        first = item_rows[0]  # Every row names all the annotators, and has the item's id and place.
        lines: dict[str, list[Highlight]] = {
            name: [] for name in sorted({*first.given_by, *first.not_given_by}, key=str)
        }
        for row in item_rows:
            highlight = Highlight(row.start, row.end, row.type, row.text, "disputed", has_gaps=_has_gaps(row))
            for name in row.given_by:
                lines[name].append(highlight)
        highlighted = HighlightedItem(content, list(lines.items()))
        place = f" · {_file_name(first.file)}, line {first.line}" if first.file and first.line else ""
        for start, end, captions in highlighted.cut(list(map(_describe_disagreement, item_rows))):
            heading = _name_passage("Item", item, first.id, content, start) + place
            yield Passage(heading, content, start, end, highlighted.lines(start, end), captions)


def _group_by_item(rows: Iterable[Any]) -> Iterator[ItemRows]:
    return ((item, list(item_rows)) for item, item_rows in groupby(rows, _SENTENCE))


def _make_passages(
    analysis: ErrorAnalysis,
    items: Iterator[ItemRows],
    make_lines: Callable[[Sequence[ItemRows]], Iterable[Lines]],
    describe: Callable[[Any], Caption],
    answers: Mapping[str, ErrorAnalysis],
    labels_replace_captions: bool = False,
) -> Iterator[Passage]:
    """Yield the passages of the given items, each with its heading, its lines and its captions.

    Args:
        analysis: The analysis that has the items' texts, their ids and their places in the file.
        items: The items to show, each with its rows, such as its errors. An item with no rows is shown from its start.
        make_lines: A function that takes a batch of items, and returns the lines of each item.
        describe: A function that turns a row into a caption.
        answers: Each system's analysis, under a name such as "the old answer". If an item's answer failed, its
            heading then ends in "the old answer is missing".
        are_findings_in_labels: Whether the labels of the highlights already say what the captions say.
    """
    corpora = analysis.evaluation.alignment.sides
    references = None if corpora is None else corpora.references
    # Tags come in sentences, but spans and text-only entities may belong to a whole document.
    has_sentences = references is None or references.tags is not None or bool(references.layers)
    noun = "Sentence" if has_sentences else "Item"
    failed_answers = _describe_failed_answers(answers)
    is_token_mode = analysis.evaluation.options.mode == "token"
    size = _FIRST_BATCH
    while batch := list(islice(items, size)):
        size = _LATER_BATCHES
        item_numbers = np.array([item for item, _ in batch], np.int64)
        ids, *_ = item_columns(analysis.evaluation.alignment.corpora, item_numbers)
        distinct = list(dict(batch).items())  # Errors that are sorted by score return to one item many times.
        highlighted_items = {
            item: HighlightedItem(analysis.item_content(item), lines, joins_neighbours=is_token_mode)
            for (item, _), lines in zip(distinct, make_lines(distinct))
        }
        for (item, rows), item_id in zip(batch, ids):
            highlighted = highlighted_items[item]
            content = highlighted.content
            described = list(map(describe, join_neighbouring_rows(rows, content) if is_token_mode else rows))
            for start, end, captions in highlighted.cut(described or [Caption(position=0, description="no errors")]):
                heading = _name_passage(noun, item, item_id, content, start)
                if references is not None and references.origin is not None:
                    heading += f" · {_place_in_file(references, item, content, start)}"
                heading += failed_answers.get(item, "")
                yield Passage(
                    heading, content, start, end, highlighted.lines(start, end), captions, labels_replace_captions
                )


def _describe_failed_answers(answers: Mapping[str, ErrorAnalysis]) -> dict[int, str]:
    """Return the ending of the heading for each item that has a missing or unparsed answer."""
    endings: dict[int, str] = defaultdict(str)
    for name, analysis in answers.items():
        if corpora := analysis.evaluation.alignment.sides:
            predictions = corpora.predictions
            for item in predictions.unparsed:
                endings[item] += f" · {name} could not be parsed"
            if predictions.is_unanswered is not None:
                for item in np.flatnonzero(predictions.is_unanswered).tolist():
                    endings[item] += f" · {name} is missing"
    return endings


def _find_entities(analysis: ErrorAnalysis, corpus: int, items: Sequence[ItemRows]) -> list[list[JudgedEntity]]:
    """Return all the entities of each item. `corpus` is `_REFERENCES` or `_PREDICTIONS`."""
    numbers = np.array([item for item, _ in items], np.int64)
    lengths = np.diff(analysis.evaluation.entities.item_bounds)[numbers]
    # The range is the whole item. With the "+ 1", even an empty item includes its entities that have no position.
    return analysis.entities_in_passages(numbers, np.zeros_like(numbers), lengths + 1, corpus)


def _highlight_errors(entities: Iterable[JudgedEntity], labels: Mapping[str, str]) -> list[Highlight]:
    """Highlight entities as correct or wrong. `labels` maps each kind of error to its label, such as "too short"."""
    return [
        Highlight(start, end, name, text, "wrong", labels[kind], has_gaps, bool(is_not_in_text))
        if kind in labels
        else Highlight(start, end, name, text, "correct", "", has_gaps, bool(is_not_in_text))
        for start, end, name, kind, text, has_gaps, is_not_in_text in entities
    ]


def _highlight_plainly(entities: Iterable[JudgedEntity]) -> list[Highlight]:
    """Highlight entities without saying whether they are correct."""
    return [
        Highlight(start, end, name, text, "plain", "", has_gaps) for start, end, name, _, text, has_gaps, _ in entities
    ]


def _has_gaps(row: Leak | Disagreement) -> bool:
    return _GAP in (row.text or "")


def _name_passage(noun: str, item: int, item_id: object, content: ItemContent, start: int) -> str:
    """Name an item by its id, or else by its number counted from 1.

    A passage that starts inside the item also says where it starts, as in "Item 3, from token 81".
    """
    name = f"{noun} {item + 1:,}" if item_id is None else f"{noun} with id {item_id}"
    if not start:
        return name
    if not content:
        return f"{name}, from position {start + 1:,}"
    if not isinstance(content, str):
        return f"{name}, from token {start + 1:,}"
    line_breaks = content.count("\n", 0, start)
    return (
        f"{name}, from line {line_breaks + 1:,} of its text" if line_breaks else f"{name}, from character {start + 1:,}"
    )


def _place_in_file(references: Any, item: int, content: ItemContent, start: int) -> str:
    """Name the file of the references, without its folder, and the line at which a passage starts."""
    origin = references.origin
    token_lines: Any = None
    if references.layers:
        token_lines = references.layers.lines
    elif references.tags:
        token_lines = references.element_lines
    has_line_for_each_token = token_lines is not None and not isinstance(content, str)
    if start and has_line_for_each_token and token_lines.lengths[item] == len(content):
        place = f"{origin.name}, {origin.counted} {token_lines[item][start]}"
    else:
        place = references.place(REFERENCES, item)
    return place.replace(origin.name, _file_name(origin.name), 1)


@lru_cache(maxsize=256)  # Every passage names a file.
def _file_name(path: str) -> str:
    return Path(path).name or path


def _name_entity(text: str | None, entity_type: str | None, start: int | None, end: int | None) -> str:
    """Write an entity as “Oslo” (LOC), or with its offsets if its text is not known."""
    if text is None and start is not None:
        return f"{entity_type} at {start}:{end}"
    return f"“{text or ''}” ({entity_type})"


def _describe_error(row: ErrorRow) -> Caption:
    """Describe an error, as in: too short: “York” (LOC) instead of “New York” (LOC)."""
    reference = _name_entity(row.reference_text, row.reference_type, row.reference_start, row.reference_end)
    if row.prediction_type is None:
        return Caption(row.reference_start, f"missed: {reference}")
    prediction = _name_entity(row.prediction_text, row.prediction_type, row.prediction_start, row.prediction_end)
    description = f"{KIND_LABELS[row.kind]}: {prediction}"
    if row.reference_type is not None:
        description += f" instead of {reference}"
    if row.made_up:
        description += ", not in the text"
    if row.score is not None:
        description += f", score {row.score:.4g}"
    return Caption(row.prediction_start if row.reference_type is None else row.reference_start, description)


def _describe_change(row: Change) -> Caption:
    """Describe a change from the old system to the new system, as in: fixed: “Oslo” (LOC) was missed."""
    entity = _name_entity(row.text, row.type, row.start, row.end)
    if row.change in ("added", "removed"):
        return Caption(row.start, f"{row.change} a wrong prediction: {entity}, {KIND_LABELS[row.kind]}")
    verb = "was" if row.change == "fixed" else "is now"
    if row.other_type is None:
        return Caption(row.start, f"{row.change}: {entity} {verb} missed")
    other = _name_entity(row.other_text, row.other_type, row.other_start, row.other_end)
    return Caption(row.start, f"{row.change}: {entity} {verb} predicted as {other}")


def _describe_leak(row: Leak) -> Caption:
    """Describe a leak, as in: partly covered: “Ada Byron” (PER) still shows “Byron”."""
    description = f"{_LEAK_LABELS[row.status]}: {_name_entity(row.text, row.type, row.start, row.end)}"
    if row.status == "partly" and row.showing is not None:
        description += f" still shows “{row.showing}”"
    return Caption(row.start, description)


def _describe_disagreement(row: Disagreement) -> Caption:
    entity = _name_entity(row.text, row.type, row.start, row.end)
    return Caption(row.start, f"{entity}: given by {join_names(row.given_by)}, not by {join_names(row.not_given_by)}")
