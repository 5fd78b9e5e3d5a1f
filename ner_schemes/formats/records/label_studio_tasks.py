"""The tasks in Label Studio's exports: JSON, with a record for each, and JSON-MIN, with one for each annotation."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

from ner_schemes.formats.names import OTHER_LAYER_NAMES
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import PREDICTIONS, InputError, quoted

_AUTHOR_KEYS = {"annotations": "completed_by", "completions": "completed_by", PREDICTIONS: "model_version"}


class _Work(NamedTuple):
    """One annotation or prediction."""

    author: str
    regions: list[dict[str, Any]] | None  # None where the export has only its id


class Task(NamedTuple):
    row: int
    fields: dict[str, Any]
    works: dict[str, list[_Work]]  # by key, without those that were cancelled


def holds_tasks(table: RecordTable) -> bool:
    children = table.values.children
    if _is_full(table):
        found = [children[key].items for key in _AUTHOR_KEYS if key in children]
        return any("result" in each.keys for each in found) or not any(each.kinds for each in found)
    return bool(_region_keys(table))


def tasks_of(table: RecordTable) -> list[Task]:
    return _full_tasks(table) if _is_full(table) else _min_tasks(table)


def _is_full(table: RecordTable) -> bool:
    children = table.values.children
    return "data" in children and dict in children["data"].kinds and not children.keys().isdisjoint(_AUTHOR_KEYS)


def _region_keys(table: RecordTable) -> list[str]:
    found = {key: values.items.keys for key, values in table.values.children.items() if key not in OTHER_LAYER_NAMES}
    return [key for key, own in found.items() if "start" in own and "labels" in own and "label" not in own]


def _full_tasks(table: RecordTable) -> list[Task]:
    table.require("data", table.column("data"), [dict], "an object in every task")
    tasks = []
    for row, record in enumerate(table.records):
        works: dict[str, list[_Work]] = defaultdict(list)
        for key, author_key in _AUTHOR_KEYS.items():
            if key == PREDICTIONS and isinstance(held := record.get(key), list) and set(map(type, held)) == {int}:
                works[key].append(_Work("", None))
                continue
            for work in filter(_is_live, _objects(record, key, row)):
                if "result" not in work:
                    raise InputError(f"{quoted(work)} has no result. Export the tasks again.", sentence=row)
                results = [each for each in _objects(work, "result", row) if isinstance(each.get("value"), dict)]
                regions = [{"score": each.get("score"), "to": each.get("to_name"), **each["value"]} for each in results]
                works[key].append(_Work(_author(work.get(author_key)), regions))
        tasks.append(Task(row, {key: record[key] for key in ("id", "meta") if key in record} | record["data"], works))
    return tasks


def _min_tasks(table: RecordTable) -> list[Task]:
    keys = _region_keys(table)
    tasks: dict[object, Task] = {}
    for row, record in enumerate(table.records):
        fields = {key: value for key, value in record.items() if key not in keys}
        name = repr(record["id"]) if "id" in record and "annotator" in record else row
        task = tasks.setdefault(name, Task(row, fields, defaultdict(list)))
        if _is_live(record) and record.get("annotation_id", True) not in (None, ""):
            for key in keys:
                task.works[key].append(_Work(_author(record.get("annotator")), _objects(record, key, row)))
    return list(tasks.values())


def _objects(holder: Mapping[str, Any], key: str, row: int) -> list[dict[str, Any]]:
    held = holder.get(key) or []
    if not isinstance(held, list) or not all(isinstance(each, dict) for each in held):
        raise InputError(f"{quoted(key)} is {quoted(held)}, but must be a list of objects.", sentence=row)
    return held


def _is_live(work: Mapping[str, Any]) -> bool:
    return not (work.get("was_cancelled") or work.get("skipped"))


def _author(written: Any) -> str:
    name = written.get("id", written.get("email")) if isinstance(written, dict) else written
    return "" if name is None else str(name)


def spans_of_regions(regions: list[dict[str, Any]], text_name: str | None, row: int) -> list[dict[str, Any]]:
    """A choice or a note about a region repeats its offsets, and has no `labels`."""
    regions = [each for each in regions if "start" in each and each.get("to") in (None, text_name)]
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
