"""Label Studio's exports. Each side is the work of one annotator or model on each task."""

import re
from typing import Any

import numpy as np

from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.values import Values
from ner_schemes.formats.interface import Request, Wanted
from ner_schemes.formats.records.keys import SPANS, TAGS, annotations_within, chosen_keys, key_choices
from ner_schemes.formats.records.label_studio_tasks import Task, holds_tasks, spans_of_regions, tasks_of
from ner_schemes.formats.records.reading import read_records
from ner_schemes.formats.records.table import RecordTable, context_of
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, notify, quoted
from ner_schemes.options import CHARACTER, UTF16

_ADDRESS = re.compile(r"(?:[a-z][a-z\d+-]*://|/data/(?:upload|local-files)/)\S+")


def claims(table: RecordTable, request: Request) -> bool:
    return holds_tasks(table)


def read(table: RecordTable, request: Request) -> list[Corpus]:
    tasks = tasks_of(table)
    keys = list(dict.fromkeys(key for task in tasks for key, works in task.works.items() if works))
    if not keys:
        raise InputError("no task has an annotation or a prediction. Export the tasks once they are labelled.")
    records = [task.fields for task in tasks]
    items = table.items.take([task.row for task in tasks]).replaced(records=records)
    fields, text_name = RecordTable(Values(records), items), _text_name(tasks, request)
    request = request._replace(text_column=request.text_column or _text_key(fields, text_name))
    context = context_of(fields, request)
    texts = None if all(map(_ADDRESS.fullmatch, context.texts or ())) else context.texts

    # A task's data may hold annotations in another layout, such as a model's.
    others = {key: values for key, values in fields.values.children.items() if key not in context.keys}
    found = dict(each for key in others for each in annotations_within(key, others[key], request.options))
    forms = {key: form for key, form in found.items() if form in (TAGS, SPANS)} | dict.fromkeys(keys, SPANS)
    named = [(each.field or "").partition(":") for each in request.wanted]
    wanted = [Wanted(each.side, key or None) for each, (key, _, _) in zip(request.wanted, named)]
    chosen = chosen_keys(wanted, forms, lambda one, other: False)

    corpora = []
    for (side, field), (*_, key), (_, colon, author) in zip(wanted, chosen, named):
        if key not in keys:
            if key.partition(".")[0] not in others:
                raise InputError(f"no task has {quoted(key)}. Use ", *key_choices(side, list(forms)), ".")
            corpora += read_records(fields, request._replace(wanted=[Wanted(side, key)]))
            continue
        rows = _spans_of(tasks, key, author if colon else None, side, text_name)
        is_absent = np.array([row is None for row in rows])
        if key == PREDICTIONS and is_absent.any():
            place = fields.place(int(is_absent.argmax()))
            notify(f"{place}: the task has no prediction. Such tasks ({is_absent.sum():,}) predict nothing.")
        is_settled = field or key == PREDICTIONS or side == REFERENCES
        own = items.noting(
            field=key + colon + author,
            id_field=context.id_key or "",
            units=(CHARACTER, UTF16),
            sets_aside_both=True,
            rival_fields=() if is_settled else tuple(each for each in (*keys, *found) if each != key),
        )
        meta = fields.other_fields({context.text_key, context.token_key})
        own = own.replaced(meta=meta, records=None, is_set_aside=None if key == PREDICTIONS else is_absent)
        corpora.append(corpus_of(own, [row or [] for row in rows], **context._replace(texts=texts).columns))
    return corpora


def _text_key(fields: RecordTable, text_name: str | None) -> str | None:
    """The key that the regions point to, or None to leave it to the rules for records."""
    strings = [key for key, values in fields.values.children.items() if str in values.kinds]
    return text_name if text_name in strings else None


def _text_name(tasks: list[Task], request: Request) -> str | None:
    """The text that the regions lie on, as the labelling interface names it."""
    works = (work for task in tasks for own in task.works.values() for work in own)
    regions = (region for work in works for region in work.regions or ())
    names = sorted({str(each["to"]) for each in regions if "start" in each and each.get("to")})
    if len(names) > 1 and request.text_column not in names:
        problem = f"the regions lie on several texts, {quoted(names)}. Name one, as in "
        raise InputError(problem, Setting("text_column", names[0]), ".")
    return request.text_column if len(names) > 1 else next(iter(names), None)


def _spans_of(
    tasks: list[Task], key: str, author: str | None, side: str | None, text_name: str | None
) -> list[list[dict[str, Any]] | None]:
    """For each task, its spans, or None if it has no work by the author."""
    everyone = sorted({work.author for task in tasks for work in task.works[key]})
    choices = key_choices(side, [f"{key}:{each}" for each in everyone])
    if author is not None and author not in everyone:
        raise InputError(f"no {key} are by {quoted(author)}. Use ", *choices, ".")
    rows: list[list[dict[str, Any]] | None] = []
    for task in tasks:
        works = [work for work in task.works[key] if author in (None, work.author)]
        if any(work.regions is None for work in works):
            problem = "the export has only the predictions' ids. Export them whole or, to score the annotations, use "
            raise InputError(problem, *key_choices(side, ["annotations"]), ".", sentence=task.row)
        readings = [spans_of_regions(work.regions or [], text_name, task.row) for work in works]
        if len(works) > 1 and len({_essence(spans) for spans in readings}) > 1:
            if len({work.author for work in works}) == 1:
                problem = f"the task has differing {key} by {quoted(works[0].author)}. Delete all but one."
                raise InputError(problem, sentence=task.row)
            problem = f"the task has differing {key}, and the file has some by each of {quoted(everyone)}. Use "
            raise InputError(problem, *choices, ".", sentence=task.row)
        rows.append(readings[0] if readings else None)
    return rows


def _essence(spans: list[dict[str, Any]]) -> tuple[str, ...]:
    return tuple(sorted(repr((span["start"], span["end"], span["label"])) for span in spans))
