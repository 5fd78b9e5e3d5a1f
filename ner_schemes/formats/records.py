"""Reads JSON and JSON Lines, as written by Dataset.to_json, transformers pipelines, Prodigy and doccano."""

import json
import re
from collections.abc import Sequence
from itertools import islice
from typing import Any

from ner_schemes.arrays import flatten
from ner_schemes.corpus.spans import TYPE_KEYS
from ner_schemes.formats.columns import looks_like_tag
from ner_schemes.formats.source import Annotated, side_named
from ner_schemes.messages import PREDICTIONS, REFERENCES, quoted

Record = dict[str, Any]

_SPAN_KEYS = ("spans", "entities", "ents", "annotations")
_USUAL_KEYS = re.compile(r"(ner_)?(tags|labels?)|ner|" + "|".join(_SPAN_KEYS))
_OUTPUT_KEY = re.compile(r"pred(?!icate)|output|response|completion|generat", re.IGNORECASE)
_OTHER_LAYERS = re.compile(
    r"tokens|words|relations|(.*_)?([ux]?pos|chunk|lemma|dep|head|mask|input|offset|unfiltered)s?(_.*)?"
)
_OFFSETS = {"start_offset": "start", "end_offset": "end", "start_char": "start", "end_char": "end"}
_SPACE = re.compile(r"\s*")
_BARE = "annotations"  # the key given to a record that is only a list


class RecordFile:
    def __init__(self, text: str, name: str) -> None:
        self._name = name
        values, self._lines = _parse(text, name)
        if len(values) == 1 and (inner := _inner_records(values[0])) is not None:
            values, self._lines = inner, []
        self.records = [self._as_record(value, index) for index, value in enumerate(values)]
        keys = [key for key in dict.fromkeys(flatten(self.records)) if not _OTHER_LAYERS.fullmatch(key.lower())]
        self._forms = {key: form for key in keys if (form := self._form_of(key))}
        self._candidates = tuple(key for key in keys if key in self._forms or self._may_hold_entities(key))

    def read(self, key: str | int | None, side: str | None) -> Annotated:
        """Predictions are often saved beside the references they were made for, so the side helps to choose the key."""
        if key is not None:
            return self._read({self._named_form(str(key)): str(key)})
        own = [key for key in self._forms if (side_named(key) == PREDICTIONS) == (side == PREDICTIONS)]
        usable = own if own and side else list(self._forms)
        keys = {self._forms[key]: key for key in usable}
        if not keys or len(keys) < len(usable):
            found = f"the keys {quoted(usable)} all hold" if keys else f"none of {self._all_keys()} holds"
            raise ValueError(f"{self._name}: {found} tags or spans. Name the one to score with --tag-column.")
        return self._read(keys, self._candidates)

    def read_both(self, keys: Sequence[str | int] | None) -> list[Annotated]:
        if not keys:
            predicted, expected, others = (
                [key for key in self._forms if side_named(key) == side] for side in (PREDICTIONS, REFERENCES, None)
            )
            expected = expected or [key for key in others if self._forms[key] in map(self._forms.get, predicted)]
            if len(predicted) != 1 or len(expected) != 1:
                raise ValueError(
                    f"{self._name}: a file on its own needs the keys references and predictions, but has "
                    f"{self._all_keys()}. Name a second file, or the two keys as in --tag-column gold,output."
                )
            keys = expected + predicted
        return [self.read(key, None) for key in keys]

    def place(self, index: int, position: int | None = None) -> str:
        record = f"line {self._lines[index]}" if self._lines else f"record {index + 1}"
        return f"{self._name}, {record}" + ("" if position is None else f", item {position + 1}")

    def _all_keys(self) -> str:
        return quoted(list(self.records[0]) if self.records else [])

    def _as_record(self, value: Any, index: int) -> Record:
        if isinstance(value, list):
            return {_BARE: value}
        if not isinstance(value, dict):
            raise ValueError(
                f"{self.place(index)}: {quoted(value)} is not a record. Write an object for each sentence."
            )
        return value

    def _named_form(self, key: str) -> str:
        if not any(key in record for record in self.records):
            raise ValueError(
                f"{self._name} has no key {quoted(key)}. For --tag-column, give one of {self._all_keys()}."
            )
        return self._form_of(key, is_named=True) or "tags"

    def _form_of(self, key: str, is_named: bool = False) -> str | None:
        """By content, not by name alone: predictions under an odd key must not lose to the references beside them."""
        items, is_named = self._some_items(key), is_named or key == _BARE or side_named(key) is not None
        is_usual = is_named or bool(_USUAL_KEYS.fullmatch(key.lower()))
        if not items:
            return "spans" if is_usual and any(_as_items(record.get(key)) == [] for record in self.records) else None
        if isinstance(items[0], list | dict):
            return "spans" if _is_span(items[0]) or is_named else None
        tags = sum(isinstance(item, str) and looks_like_tag(item) for item in items)
        return (
            "tags" if (is_usual and key not in _SPAN_KEYS and _may_be_labels(items)) or tags >= len(items) / 2 else None
        )

    def _may_hold_entities(self, key: str) -> bool:
        """Also in a form that cannot be read, such as a language model's raw answer."""
        is_raw = bool(_OUTPUT_KEY.search(key)) and any(isinstance(each.get(key), str | dict) for each in self.records)
        return is_raw or _may_be_labels(self._some_items(key))

    def _some_items(self, key: str) -> list[Any]:
        values = (_as_items(record.get(key)) for record in self.records)
        return flatten(value[:100] for value in islice((each for each in values if each and type(each) is list), 50))

    def _read(self, keys: dict[str, str], candidates: tuple[str, ...] = ()) -> Annotated:
        records = self.records
        annotations: dict[str, Any] = {}
        for form, key in keys.items():
            # Prodigy leaves the key out where a text has no spans.
            annotations[form] = [_as_items(record.get(key, [] if form == "spans" else None)) for record in records]
            for index, items in enumerate(annotations[form]):
                if not isinstance(items, list):
                    raise ValueError(f"{self.place(index)}: {key!r} must be a list of {form}, not {quoted(items)}.")
        ids = self._shared(("id",), str | int)
        tokens = self._shared(("tokens", "words"), list)
        return Annotated(
            self._name,
            self.place,
            tokens=tokens and [[t.get("text", "") if isinstance(t, dict) else t for t in row] for row in tokens],
            texts=self._shared(("text", "sentence", "data"), str),
            ids=ids and list(map(str, ids)),
            records=records,
            keys=keys,
            candidates=candidates,
            **annotations,
        )

    def _shared(self, keys: tuple[str, ...], kind: Any) -> list[Any] | None:
        """The values under the first of the keys that every record has."""
        for key in keys:
            has = [isinstance(record.get(key), kind) for record in self.records]
            if all(has):
                return [record[key] for record in self.records]
            if key == "id" and any(has):
                raise ValueError(f"{self.place(has.index(False))}: this record has no id, but others do. Give it one.")
        return None


def parse_records(text: str, name: str) -> list[Record]:
    """The records of a file as they are, whatever their keys, each with its place."""
    file = RecordFile(text, name)
    return [record | {"_place": file.place(index)} for index, record in enumerate(file.records)]


def is_set_aside(record: Record) -> bool:
    """Whether Prodigy's annotator turned down this record or span."""
    return record.get("answer") in ("reject", "ignore")


def _parse(text: str, name: str) -> tuple[list[Any], list[int]]:
    """Every top-level value, and the line on which it starts."""
    decoder = json.JSONDecoder()
    values, lines = [], []
    line, counted, end = 1, 0, 0
    while (start := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise ValueError(
                f"{name}, line {error.lineno}, column {error.colno}: not valid JSON. {error.msg}."
            ) from None
        except RecursionError:
            raise ValueError(
                f"{name}, line {line}: the JSON is nested too deeply. Records need a few levels."
            ) from None
        values.append(value)
        lines.append(line)
    if not values:
        raise ValueError(f"{name} holds no records. Write an object for each sentence.")
    return values, lines


def _inner_records(value: Any) -> list[Any] | None:
    """The records in a file's only value, unless that value is itself one sentence."""
    if isinstance(value, dict):
        rows = _rows_of_columns(value)
        is_by_column = rows and any(map(_holds_lists, value.values())) and not any(map(_holds_tags, value.values()))
        return rows if is_by_column else None
    if not isinstance(value, list) or not value:
        return None
    items = _as_items(value[:1])
    is_sentence = items and (_is_span(items[0]) or not isinstance(items[0], list | dict))
    return None if is_sentence else value


def _rows_of_columns(columns: Record) -> list[Record] | None:
    """None unless every value is a list, and all are equally long."""
    values = columns.values()
    is_table = all(isinstance(column, list) for column in values) and len(set(map(len, values))) == 1
    return [dict(zip(columns, row)) for row in zip(*values)] if is_table else None


def _holds_tags(column: list[Any]) -> bool:
    return bool(column) and all(isinstance(item, str) and looks_like_tag(item) for item in column)


def _holds_lists(column: list[Any]) -> bool:
    return bool(column) and isinstance(column[0], list) and not _is_span(column[0])


def _may_be_labels(items: list[Any]) -> bool:
    """Not scores, which often stand beside the labels."""
    return any(item is not None for item in items) and not any(isinstance(item, float) and item % 1 for item in items)


def _is_span(item: Any) -> bool:
    if isinstance(item, dict):
        return "start" in item and any(key in item for key in (*TYPE_KEYS, "entity"))
    return isinstance(item, list) and len(item) == 3 and isinstance(item[0], int | float) and isinstance(item[2], str)


def _as_items(value: Any) -> Any:
    """Undoes three dialects: spans as a dict of lists, other names for the offsets, and Prodigy's rejected spans."""
    if isinstance(value, dict) and "start" in value:
        return value if (rows := _rows_of_columns(value)) is None else rows
    if not isinstance(value, list) or not value or not isinstance(value[0], dict):
        return value
    if "start" not in value[0]:
        value = [{_OFFSETS.get(k, k): v for k, v in span.items()} if isinstance(span, dict) else span for span in value]
    return [span for span in value if not (isinstance(span, dict) and is_set_aside(span))]
