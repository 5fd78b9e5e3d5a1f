"""Reads Label Studio's exports.

The full JSON export has a record for each task. The short exports, JSON-MIN and CSV, have one for each annotation.
A task is one item. It may have annotations by several annotators and predictions by several models, each with a list of
regions. A corpus takes the regions of one annotator or model from each task.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.status import Status
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.interface import NO_ANNOTATIONS, Request, RequestedCorpus
from ner_schemes.formats.names import OTHER_LAYER_NAMES
from ner_schemes.formats.records.keys import SPANS, TAGS, choose_keys, find_annotations
from ner_schemes.formats.records.table import RecordTable, choose_item_keys, read_items
from ner_schemes.formats.records.to_corpus import read_by_keys
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, quoted
from ner_schemes.options import CHARACTER, UTF16

LABEL_STUDIO = "label_studio"
_TASK_ID = "task_id"
# For each key under which a task lists its annotations, the key that names an annotation's author.
_AUTHOR_KEYS = {"annotations": "completed_by", "completions": "completed_by", PREDICTIONS: "model_version"}
_URL = re.compile(r"(?:[a-z][a-z\d+-]*://|/data/(?:upload|local-files)/)\S+")

Spans = list[dict[str, Any]]


class _Annotation(NamedTuple):
    """Holds what one annotator or model labelled in one task."""

    author: str
    regions: list[dict[str, Any]] | None  # None for a prediction that was exported only as an id
    is_ground_truth: bool = False


class _Task(NamedTuple):
    """Holds one task. `annotations` lists them under keys such as "predictions", without the cancelled ones."""

    row: int
    data: dict[str, Any]
    annotations: dict[str, list[_Annotation]]


def holds_tasks(table: RecordTable, request: Request) -> bool:
    """Tell whether the records are one of Label Studio's exports."""
    if not _is_full_export(table):
        return bool(_find_region_keys(table))
    columns = [table.column(key).elements for key in _AUTHOR_KEYS if key in table.values.children]
    are_all_empty = not any(annotations.kinds for annotations in columns)
    return are_all_empty or any("result" in annotations.keys for annotations in columns)


def read_tasks(table: RecordTable, request: Request) -> list[Corpus]:
    """Read a Label Studio export, and return each requested corpus."""
    return _ExportReader(table, request).read()


class _ExportReader:
    """Reads the tasks of one export once, and makes corpora of them."""

    def __init__(self, table: RecordTable, request: Request) -> None:
        self._is_full = _is_full_export(table)
        tasks = _read_full_tasks(table) if self._is_full else _read_short_tasks(table)
        self._tasks = tasks
        # Each task's "data" is read as an ordinary record, to get the texts, ids and metadata.
        data = RecordTable.of([task.data for task in tasks], table.items.take([task.row for task in tasks]))
        self._data = data
        self._text_name = _find_text_name(tasks, request)
        is_text_in_data = self._text_name in data.values.keys and str in data.column(self._text_name).kinds
        self._request = request.with_default("text_column", self._text_name if is_text_in_data else None)
        self._item_keys = choose_item_keys(data, self._request)
        if _TASK_ID in data.values.keys and not request.named("id_column"):
            self._item_keys = self._item_keys._replace(ids=[*self._item_keys.ids, _TASK_ID])
        self._items = self._read_items()

    def read(self) -> list[Corpus]:
        """Choose a key for each requested corpus, and read it.

        `tag_column` may name an author after the key, as in "annotations:3".
        """
        request = self._request
        if request.corpora[0].tag_column == NO_ANNOTATIONS:
            return [corpus_of(self._items, [[]] * len(self._items))]
        region_keys = list(
            dict.fromkeys(key for task in self._tasks for key, listed in task.annotations.items() if listed)
        )
        if not region_keys:
            raise InputError("no task has an annotation or a prediction. Export the tasks once they are labelled.")

        # A task's data may hold annotations in another layout, such as a model's output.
        data_columns = {key: values for key, values in self._data.values.children.items() if key not in self._item_keys}
        data_forms = dict(
            found for key in data_columns for found in find_annotations(key, data_columns[key], request.options)
        )
        forms = {key: form for key, form in data_forms.items() if form in (TAGS, SPANS)} | dict.fromkeys(
            region_keys, SPANS
        )
        without_authors = [
            RequestedCorpus(corpus_name, (named_key or "").partition(":")[0] or None)
            for corpus_name, named_key in request.corpora
        ]
        is_one_key_for_two_corpora = len(request.corpora) > 1 and len(forms) == 1
        if is_one_key_for_two_corpora and not any(requested.tag_column for requested in without_authors):
            _ask_for_two_annotators(self._tasks, region_keys[0])

        corpora = []
        keys_by_corpus = choose_keys(without_authors, forms, are_same=lambda *_: False)
        for requested, chosen in zip(request.corpora, keys_by_corpus):
            key = chosen[-1] if chosen else ""  # if there are both tags and spans, the key of the spans is last
            if key in region_keys:
                corpora.append(
                    self._read_regions(requested, key, [other for other in (*region_keys, *data_forms) if other != key])
                )
            elif key.partition(".")[0] in data_columns:
                [corpus] = read_by_keys(self._data, request._replace(corpora=[RequestedCorpus(requested.name, key)]))
                corpora.append(corpus.replaced(ids=self._items.ids))
            else:
                choices = suggest_values(requested.name, list(forms))
                raise InputError(f"no task has the key {quoted(key or requested.name)}. Use ", *choices, ".")
        return corpora

    def _read_items(self) -> Corpus:
        """Read the tasks' texts and ids."""
        # The records hold only each task's "data", so writing them back would not give a Label Studio export.
        items = read_items(self._data, self._item_keys, self._request).replaced(records=None)
        uses_task_ids = items.origin is not None and items.origin.id_field == _TASK_ID
        if uses_task_ids and "id" in self._item_keys.ids:
            # In {"id": 7, "data": {"id": "a"}}, the task id is 7. The references have only task ids, so join by 7.
            # Without this flag, joining could choose the other key that is called "id".
            items = items.with_origin(must_join_by_id_field=True)
        if items.texts and all(map(_URL.fullmatch, items.texts)):  # These are links to the texts, not the texts.
            items = items.replaced(texts=None)
        return items

    def _read_regions(self, requested: RequestedCorpus, key: str, other_keys: list[str]) -> Corpus:
        """Make a corpus of the regions under one key. `other_keys` are the export's other keys with annotations."""
        _, colon, author = (requested.tag_column or "").partition(":")
        if key == PREDICTIONS and not requested.tag_column:
            self._refuse_second_annotator()
        spans = self._read_spans(key, author if colon else None, requested.name)
        # Unless the choice is certain, the key may be a copy of the references, and another key the real predictions.
        is_choice_certain = bool(requested.tag_column) or key == PREDICTIONS or requested.name == REFERENCES
        items = self._items.with_origin(
            field=key + colon + author,
            units=(CHARACTER, UTF16),
            annotators=tuple(f"{key}:{name}" for name in _list_authors(self._tasks, key)),
            unlisted_status=None if self._is_full else Status.SKIPPED,
            conflicting_fields=() if is_choice_certain else tuple(other_keys),
        )
        has_no_annotation = np.array([row is None for row in spans])
        items = items.with_status(Status.UNANSWERED if key == PREDICTIONS else Status.SKIPPED, has_no_annotation)
        return corpus_of(items, [row or [] for row in spans])

    def _read_spans(self, key: str, author: str | None, corpus_name: str | None) -> list[Spans | None]:
        """Return the spans of each task, or None for a task that has no annotation by the author.

        With no author, all of a task's annotations must agree, unless one is marked as the ground truth.
        """
        authors = _list_authors(self._tasks, key)
        choices = suggest_values(corpus_name, [f"{key}:{name}" for name in authors], limit=len(authors))
        if author is not None and author not in authors:
            problem = f"the file has no {key} by {quoted(author)}. Their authors are {quoted(authors)}. Use "
            raise InputError(problem, *choices, ".")
        rows: list[Spans | None] = []
        for task in self._tasks:
            by_author = [annotation for annotation in task.annotations[key] if author in (None, annotation.author)]
            annotations = [annotation for annotation in by_author if annotation.is_ground_truth] or by_author
            if any(annotation.regions is None for annotation in annotations):
                problem = (
                    "the export has only the predictions' ids, and not their spans. Export the tasks again with "
                    "the full predictions. To score the human annotations instead, use "
                )
                raise InputError(problem, *suggest_values(corpus_name, ["annotations"]), ".", sentence=task.row)
            versions = [_convert_regions(annotation, self._text_name, task.row) for annotation in annotations]
            if len(versions) > 1 and len(set(map(_comparison_key, versions))) > 1:
                if len({annotation.author for annotation in annotations}) == 1:
                    problem = (
                        f"the task has several {key} by {quoted(annotations[0].author)}, and they disagree. "
                        "Delete all but one."
                    )
                    raise InputError(problem, sentence=task.row)
                problem = f"the task has {key} that disagree. The authors are {quoted(authors)}. Choose an author with "
                raise InputError(problem, *choices, ".", sentence=task.row)
            rows.append(versions[0] if versions else None)
        return rows

    def _refuse_second_annotator(self) -> None:
        """Raise an error if it is unclear whether to score this export's predictions or its human annotations.

        That is so if the annotations differ from the references. The file may then be a second annotator's export,
        which still has the model's predictions that the annotator started from.
        """
        references = self._request.references()
        if references is None or self._request.origin_of_references().format != LABEL_STUDIO:
            return
        reference_keys = dict(zip(_list_ids(references), map(_comparison_key, references)))
        for task, task_id in zip(self._tasks, _list_ids(self._items)):
            for key in task.annotations.keys() - {PREDICTIONS}:
                versions = (
                    _convert_regions(annotation, self._text_name, task.row) for annotation in task.annotations[key]
                )
                comparison_keys = set(map(_comparison_key, versions))
                if comparison_keys and reference_keys.get(task_id) not in comparison_keys:
                    problem = (
                        f"this export has predictions, and also {key} that differ from the references. "
                        "Choose which to score with "
                    )
                    raise InputError(problem, *suggest_values(PREDICTIONS, [key, PREDICTIONS]), ".")


def _is_full_export(table: RecordTable) -> bool:
    """Tell whether each record is a task, with a "data" object and a key such as "annotations"."""
    columns = table.values.children
    has_data = "data" in columns and dict in columns["data"].kinds
    return has_data and not columns.keys().isdisjoint(_AUTHOR_KEYS)


def _find_region_keys(table: RecordTable) -> list[str]:
    """Return the keys of a short export that hold regions. Their names differ from project to project."""
    columns = table.values.children
    is_csv = "annotation_id" in columns  # The CSV export always has this column, and its regions are JSON in a cell.
    found = []
    for key, values in columns.items():
        region_keys = (table.lists(key) if is_csv else values).elements.keys
        are_regions = {"start", "labels"} <= region_keys and "label" not in region_keys  # other tools write "label"
        if are_regions and key not in OTHER_LAYER_NAMES:
            found.append(key)
    return found


def _read_full_tasks(table: RecordTable) -> list[_Task]:
    """Read the tasks of the full JSON export."""
    table.require("data", table.column("data"), [dict], "an object in every task")
    tasks = []
    for row, record in enumerate(table.records):
        annotations: dict[str, list[_Annotation]] = defaultdict(list)
        for key, author_key in _AUTHOR_KEYS.items():
            listed = record.get(key)
            are_only_ids = isinstance(listed, list) and set(map(type, listed)) == {int}
            if key == PREDICTIONS and are_only_ids:
                annotations[key].append(_Annotation("", regions=None))
                continue
            for written in _check_objects(key, listed, row):
                if not _is_cancelled(written):
                    annotations[key].append(_read_annotation(written, author_key, row))
        task_fields = {name: record[key] for key, name in (("id", _TASK_ID), ("meta", "meta")) if key in record}
        tasks.append(_Task(row, task_fields | record["data"], annotations))
    return tasks


def _read_annotation(written: dict[str, Any], author_key: str, row: int) -> _Annotation:
    """Read one annotation or prediction of the full export. Each element of its "result" is a region."""
    if "result" not in written:
        raise InputError(f"{quoted(written)} has no result key. Export the tasks again as JSON.", sentence=row)
    regions = [
        {"score": result.get("score"), "to": result.get("to_name"), **result["value"]}
        for result in _check_objects("result", written["result"], row)
        if type(result.get("value")) is dict
    ]
    return _Annotation(_read_author(written.get(author_key)), regions, _is_true(written, "ground_truth"))


def _read_short_tasks(table: RecordTable) -> list[_Task]:
    """Group the records of a JSON-MIN or CSV export into tasks. Each record is one annotation.

    In these exports, "id" is the task's id. Label Studio overwrites any "id" that the task's data had.
    """
    regions = {key: table.lists(key).to_list() for key in _find_region_keys(table)}
    tasks: dict[object, _Task] = {}
    for row, record in enumerate(table.records):
        data = {_TASK_ID if key == "id" else key: value for key, value in record.items() if key not in regions}
        task_key = repr(record["id"]) if "id" in record and "annotator" in record else row
        task = tasks.setdefault(task_key, _Task(row, data, defaultdict(list)))
        is_unannotated = "annotation_id" in record and record["annotation_id"] in (None, "")
        if _is_cancelled(record) or is_unannotated:
            continue
        author, is_ground_truth = _read_author(record.get("annotator")), _is_true(record, "ground_truth")
        for key, column in regions.items():
            task.annotations[key].append(_Annotation(author, _check_objects(key, column[row], row), is_ground_truth))
    return list(tasks.values())


def _check_objects(key: str, value: Any, row: int) -> list[dict[str, Any]]:
    """Return a value that must be a list of JSON objects. A null gives an empty list."""
    is_list_of_objects = isinstance(value, list) and all(isinstance(element, dict) for element in value)
    if value and not is_list_of_objects:
        raise InputError(f"{quoted(key)} is {quoted(value)}, but must be a list of objects.", sentence=row)
    return value or []


def _is_true(annotation: Mapping[str, Any], key: str) -> bool:
    """Tell whether a flag is set. The CSV export writes flags as strings."""
    return annotation.get(key) in (True, "True", "true", "TRUE")


def _is_cancelled(annotation: Mapping[str, Any]) -> bool:
    return _is_true(annotation, "was_cancelled") or _is_true(annotation, "skipped")


def _read_author(written: Any) -> str:
    """Return an author's name, or "". The export has an id, a name, or an object with an id or an email address."""
    name = written.get("id", written.get("email")) if isinstance(written, dict) else written
    return "" if name is None else str(name)


def _list_authors(tasks: list[_Task], key: str) -> list[str]:
    return sorted({annotation.author for task in tasks for annotation in task.annotations[key]})


def _list_ids(corpus: Corpus) -> list[str]:
    """Return the items' ids as strings, or their indexes if they have no ids."""
    return list(map(str, corpus.ids or range(len(corpus))))


def _find_text_name(tasks: list[_Task], request: Request) -> str:
    """Return the name of the text field that the regions annotate (their "to_name"), or "" if the export omits it."""
    annotations = (annotation for task in tasks for listed in task.annotations.values() for annotation in listed)
    regions = (region for annotation in annotations for region in annotation.regions or ())
    names = sorted({str(region["to"]) for region in regions if "start" in region and region.get("to")})
    if len(names) <= 1:
        return names[0] if names else ""
    named = request.named("text_column")
    if named is None or named not in names:
        problem = f"the tasks have spans on several texts, {quoted(names)}. Name the text to score, as in "
        raise InputError(problem, Setting("text_column", names[0]), ".")
    return named


def _ask_for_two_annotators(tasks: list[_Task], key: str) -> None:
    """If a single export has several annotators, raise an error that suggests comparing the first two."""
    authors = _list_authors(tasks, key)
    if len(authors) > 1:
        problem = (
            f"only one file was given, and it has {key} by several authors, {quoted(authors)}. "
            "Name a second file, or name two authors to compare, as in "
        )
        raise InputError(problem, Setting("tag_column", tuple(f"{key}:{name}" for name in authors[:2])), ".")


def _convert_regions(annotation: _Annotation, text_name: str, row: int) -> Spans:
    """Return a span for each label of each region on the named text.

    A choice or a note about a region repeats the region's offsets, but has no "labels". It is skipped.
    """
    regions = [
        region for region in annotation.regions or () if "start" in region and region.get("to") in (None, text_name)
    ]
    # `repr` makes the offsets hashable, even if a damaged file has lists there.
    labelled_offsets = {repr((region["start"], region.get("end"))) for region in regions if "labels" in region}
    spans = []
    for region in regions:
        labels, text = region.get("labels", []), region.get("text")
        is_labelled = "labels" in region or repr((region["start"], region.get("end"))) in labelled_offsets
        is_in_html = "startOffset" in region
        if not is_labelled or not isinstance(labels, list) or is_in_html:
            problem = (
                f"cannot read the region {quoted(region)}. "
                "Only regions that were made with Label Studio's <Labels> tag on a <Text> can be scored."
            )
            raise InputError(problem, sentence=row)
        span = {"start": region["start"], "end": region.get("end")}
        # Label Studio may write a line break as a backslash and an n. That text would not match the offsets.
        if isinstance(text, str) and "\\n" not in text:
            span["text"] = text
        if region.get("score") is not None:
            span["score"] = region["score"]
        spans += [{**span, "label": label} for label in labels]
    return spans


def _comparison_key(spans: Iterable[Any]) -> tuple[str, ...]:
    """Return a value that is equal for lists with the same offsets and labels, in any order."""
    keys = ("start", "end", "label")
    return tuple(sorted(repr([span.get(key) for key in keys]) for span in spans if type(span) is dict))
