"""Label Studio's exports: JSON, with a record for each task, and JSON-MIN and CSV, with one for each annotation.

Each side is the work of one annotator or model on each task.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.status import Status
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.interface import WORDS_ONLY, Request, Wanted
from ner_schemes.formats.names import OTHER_LAYER_NAMES
from ner_schemes.formats.records.keys import SPANS, TAGS, choose_keys, find_annotations
from ner_schemes.formats.records.table import RecordTable, choose_item_keys, read_items
from ner_schemes.formats.records.to_corpus import read_by_keys
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, quoted
from ner_schemes.options import CHARACTER, UTF16

LABEL_STUDIO = "label_studio"
_TASK_ID = "task_id"
_AUTHOR_KEYS = {"annotations": "completed_by", "completions": "completed_by", PREDICTIONS: "model_version"}
_ADDRESS = re.compile(r"(?:[a-z][a-z\d+-]*://|/data/(?:upload|local-files)/)\S+")

Spans = list[dict[str, Any]]


class _Work(NamedTuple):
    """One annotation or prediction."""

    author: str
    regions: list[dict[str, Any]] | None  # None where the export has only its id
    is_ground_truth: bool = False


class _Task(NamedTuple):
    row: int
    fields: dict[str, Any]
    works: dict[str, list[_Work]]  # by key, without those that were cancelled


def holds_tasks(table: RecordTable, request: Request) -> bool:
    if _is_full(table):
        found = [table.column(key).items for key in _AUTHOR_KEYS if key in table.values.children]
        return any("result" in each.keys for each in found) or not any(each.kinds for each in found)
    return bool(_region_keys(table))


def read_tasks(table: RecordTable, request: Request) -> list[Corpus]:
    tasks = _full_tasks(table) if _is_full(table) else _min_tasks(table)
    data = RecordTable.of([task.fields for task in tasks], table.items.take([task.row for task in tasks]))
    text_name = _text_name(tasks, request)
    is_text = text_name in data.values.keys and str in data.column(text_name).kinds
    request = request.with_default("text_column", text_name if is_text else None)
    shared = choose_item_keys(data, request)
    if _TASK_ID in data.values.keys and not request.named("id_column"):
        shared = shared._replace(ids=[*shared.ids, _TASK_ID])
    items = read_items(data, shared, request).replaced(records=None)
    if items.origin and items.origin.id_field == _TASK_ID and "id" in shared.ids:  # the references have no other
        items = items.with_origin(is_id_named=True)
    if items.texts and all(map(_ADDRESS.fullmatch, items.texts)):
        items = items.replaced(texts=None)
    if request.wanted[0].field == WORDS_ONLY:
        return [corpus_of(items, [[]] * len(items))]
    keys = list(dict.fromkeys(key for task in tasks for key, works in task.works.items() if works))
    if not keys:
        raise InputError("no task has an annotation or a prediction. Export the tasks once they are labelled.")

    # A task's data may hold annotations in another layout, such as a model's.
    others = {key: values for key, values in data.values.children.items() if key not in shared}
    found = dict(each for key in others for each in find_annotations(key, others[key], request.options))
    forms = {key: form for key, form in found.items() if form in (TAGS, SPANS)} | dict.fromkeys(keys, SPANS)
    named = [(each.field or "").partition(":") for each in request.wanted]
    wanted = [Wanted(each.side, key or None) for each, (key, _, _) in zip(request.wanted, named)]
    if len(wanted) > 1 and len(forms) == 1 and not any(each.field for each in wanted):
        _ask_for_two_annotators(tasks, keys[0])

    corpora = []
    for (side, field), chosen, (_, colon, author) in zip(wanted, choose_keys(wanted, forms, lambda *_: False), named):
        key = chosen[-1] if chosen else ""
        if key not in keys:
            if key.partition(".")[0] not in others:
                raise InputError(f"no task has {quoted(key or side)}. Use ", *suggest_values(side, list(forms)), ".")
            corpora.append(read_by_keys(data, request._replace(wanted=[Wanted(side, key)]))[0].replaced(ids=items.ids))
            continue
        if key == PREDICTIONS and not field:
            _refuse_own_annotations(tasks, items, request.references(), text_name)
        rows = _spans_of(tasks, key, author if colon else None, side, text_name)
        is_settled = field or key == PREDICTIONS or side == REFERENCES
        own = items.with_origin(
            field=key + colon + author,
            units=(CHARACTER, UTF16),
            annotators=tuple(f"{key}:{each}" for each in _authors(tasks, key)),
            unlisted_status=None if _is_full(table) else Status.SKIPPED,
            rival_fields=() if is_settled else tuple(each for each in (*keys, *found) if each != key),
        )
        is_absent = np.array([row is None for row in rows])
        own = own.with_status(Status.UNANSWERED if key == PREDICTIONS else Status.SKIPPED, is_absent)
        corpora.append(corpus_of(own, [row or [] for row in rows]))
    return corpora


def _is_full(table: RecordTable) -> bool:
    children = table.values.children
    return "data" in children and dict in children["data"].kinds and not children.keys().isdisjoint(_AUTHOR_KEYS)


def _region_keys(table: RecordTable) -> list[str]:
    """In CSV, which always has the column annotation_id, the regions are JSON in a cell."""
    children = table.values.children
    is_csv = "annotation_id" in children
    found = {key: (table.lists(key) if is_csv else children[key]).items.keys for key in children}
    return [
        key
        for key, own in found.items()
        if {"start", "labels"} <= own and "label" not in own and key not in OTHER_LAYER_NAMES
    ]


def _full_tasks(table: RecordTable) -> list[_Task]:
    table.require("data", table.column("data"), [dict], "an object in every task")
    tasks = []
    for row, record in enumerate(table.records):
        works: dict[str, list[_Work]] = defaultdict(list)
        for key, author_key in _AUTHOR_KEYS.items():
            if key == PREDICTIONS and isinstance(held := record.get(key), list) and set(map(type, held)) == {int}:
                works[key].append(_Work("", None))
                continue
            for work in filter(_is_live, _objects(key, record.get(key), row)):
                if "result" not in work:
                    raise InputError(f"{quoted(work)} has no result. Export the tasks again.", sentence=row)
                results = [each for each in _objects("result", work["result"], row) if type(each.get("value")) is dict]
                regions = [{"score": each.get("score"), "to": each.get("to_name"), **each["value"]} for each in results]
                works[key].append(_Work(_author(work.get(author_key)), regions, _is_set(work, "ground_truth")))
        own = {name: record[key] for key, name in (("id", _TASK_ID), ("meta", "meta")) if key in record}
        tasks.append(_Task(row, own | record["data"], works))
    return tasks


def _min_tasks(table: RecordTable) -> list[_Task]:
    """Here `id` is the task's, and has overwritten any that the data had."""
    regions = {key: table.lists(key).to_list() for key in _region_keys(table)}
    tasks: dict[object, _Task] = {}
    for row, record in enumerate(table.records):
        fields = {_TASK_ID if key == "id" else key: value for key, value in record.items() if key not in regions}
        name = repr(record["id"]) if "id" in record and "annotator" in record else row
        task = tasks.setdefault(name, _Task(row, fields, defaultdict(list)))
        if _is_live(record) and record.get("annotation_id", True) not in (None, ""):
            for key, column in regions.items():
                own = _objects(key, column[row], row)
                task.works[key].append(_Work(_author(record.get("annotator")), own, _is_set(record, "ground_truth")))
    return list(tasks.values())


def _objects(key: str, held: Any, row: int) -> list[dict[str, Any]]:
    if held and not (isinstance(held, list) and all(isinstance(each, dict) for each in held)):
        raise InputError(f"{quoted(key)} is {quoted(held)}, but must be a list of objects.", sentence=row)
    return held or []


def _is_set(work: Mapping[str, Any], key: str) -> bool:
    return work.get(key) in (True, "True", "true", "TRUE")


def _is_live(work: Mapping[str, Any]) -> bool:
    return not (_is_set(work, "was_cancelled") or _is_set(work, "skipped"))


def _author(written: Any) -> str:
    name = written.get("id", written.get("email")) if isinstance(written, dict) else written
    return "" if name is None else str(name)


def _authors(tasks: list[_Task], key: str) -> list[str]:
    return sorted({work.author for task in tasks for work in task.works[key]})


def _text_name(tasks: list[_Task], request: Request) -> str:
    """The text that the regions lie on, as the labelling interface names it."""
    works = (work for task in tasks for own in task.works.values() for work in own)
    regions = (region for work in works for region in work.regions or ())
    names = sorted({str(each["to"]) for each in regions if "start" in each and each.get("to")})
    if len(names) <= 1:
        return "".join(names)
    if (named := request.named("text_column")) is None or named not in names:
        problem = f"the regions lie on several texts, {quoted(names)}. Name one, as in "
        raise InputError(problem, Setting("text_column", names[0]), ".")
    return named


def _ask_for_two_annotators(tasks: list[_Task], key: str) -> None:
    if len(authors := _authors(tasks, key)) > 1:
        problem = f"the file has {key} by each of {quoted(authors)}. Name a second file, or two of them, as in "
        raise InputError(problem, Setting("tag_column", tuple(f"{key}:{each}" for each in authors[:2])), ".")


def _refuse_own_annotations(tasks: list[_Task], items: Corpus, references: Corpus | None, text_name: str) -> None:
    """A second annotator's export may keep the predictions that it started from."""
    if references is None or references.origin is None or references.origin.format != LABEL_STUDIO:
        return
    theirs = dict(zip(map(str, references.ids or range(len(references))), map(_essence, references)))
    for task, name in zip(tasks, map(str, items.ids or range(len(items)))):
        for key in task.works.keys() - {PREDICTIONS}:
            own = {_essence(_spans_in(work, text_name, task.row)) for work in task.works[key]}
            if own and theirs.get(name) not in own:
                problem = f"this export has predictions, and also {key} that are not the references. Use "
                raise InputError(problem, *suggest_values(PREDICTIONS, [key, PREDICTIONS]), ".")


def _spans_of(tasks: list[_Task], key: str, author: str | None, side: str | None, text_name: str) -> list[Spans | None]:
    """For each task, its spans, or None if it has no work by the author."""
    everyone = _authors(tasks, key)
    choices = suggest_values(side, [f"{key}:{each}" for each in everyone], most=len(everyone))
    if author is not None and author not in everyone:
        raise InputError(f"no {key} are by {quoted(author)}, only by {quoted(everyone)}. Use ", *choices, ".")
    rows: list[Spans | None] = []
    for task in tasks:
        works = [work for work in task.works[key] if author in (None, work.author)]
        works = [work for work in works if work.is_ground_truth] or works
        if any(work.regions is None for work in works):
            problem = "the export has only the predictions' ids. Export them whole or, to score the annotations, use "
            raise InputError(problem, *suggest_values(side, ["annotations"]), ".", sentence=task.row)
        readings = [_spans_in(work, text_name, task.row) for work in works]
        if len(works) > 1 and len(set(map(_essence, readings))) > 1:
            if len({work.author for work in works}) == 1:
                problem = f"the task has differing {key} by {quoted(works[0].author)}. Delete all but one."
                raise InputError(problem, sentence=task.row)
            problem = f"the task has differing {key}, and the file has some by each of {quoted(everyone)}. Use "
            raise InputError(problem, *choices, ".", sentence=task.row)
        rows.append(readings[0] if readings else None)
    return rows


def _spans_in(work: _Work, text_name: str, row: int) -> Spans:
    """A choice or a note about a region repeats its offsets, and has no `labels`."""
    regions = [each for each in work.regions or () if "start" in each and each.get("to") in (None, text_name)]
    labelled = {repr((each["start"], each.get("end"))) for each in regions if "labels" in each}
    spans = []
    for region in regions:
        labels, words = region.get("labels", []), region.get("text")
        is_known = "labels" in region or repr((region["start"], region.get("end"))) in labelled
        if not is_known or not isinstance(labels, list) or "startOffset" in region:
            problem = f"cannot read the region {quoted(region)}. Only those of Labels on a Text can be scored."
            raise InputError(problem, sentence=row)
        span = {"start": region["start"], "end": region.get("end")}
        if isinstance(words, str) and "\\n" not in words:  # which may stand for a line break
            span["text"] = words
        if region.get("score") is not None:
            span["score"] = region["score"]
        spans += [{**span, "label": label} for label in labels]
    return spans


def _essence(spans: Iterable[Any]) -> tuple[str, ...]:
    return tuple(
        sorted(repr([span.get(key) for key in ("start", "end", "label")]) for span in spans if type(span) is dict)
    )
