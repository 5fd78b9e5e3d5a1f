"""The rules for all records: from a record for each item to corpora, whatever file the records came from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.labels import as_labels
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_keys import POSITION_AND_TYPE_KEYS, TEXT_KEYS, SpanOptions, spans_in_dict
from ner_schemes.corpus.span_reading import read_spans, span_table
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.status import Status
from ner_schemes.corpus.tagging import unit_of_twin
from ner_schemes.corpus.values import Values
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.answers.values import mentions_in_dict, place_of_words
from ner_schemes.formats.interface import WORDS_ONLY, Request, Wanted
from ner_schemes.formats.names import OTHER_LAYER_NAMES, plain_name, side_named
from ner_schemes.formats.records.answers import answers_under, naming_envelopes, texts_for, with_answers_in
from ner_schemes.formats.records.keys import (
    A_LAYOUT,
    EMPTY,
    SPANS,
    TAGS,
    UNCLEAR,
    are_paired_tags,
    are_strings_by_string,
    choose_keys,
    detect_form,
    find_annotations,
    is_annotation_key,
)
from ner_schemes.formats.records.table import (
    ID_KEYS,
    RecordTable,
    choose_item_keys,
    filled,
    first_filled_rows,
    read_items,
)
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, quoted
from ner_schemes.options import CHARACTER, UTF16

_TURNED_DOWN = ("reject", "ignore")  # Prodigy's answers, besides "accept"
_ERROR = "error"  # the key that says why a prediction failed
_BROWSER_KEYS = ("label", "labels")  # where doccano and Label Studio put their spans


def read_by_keys(table: RecordTable, request: Request) -> list[Corpus]:
    """A corpus for each that is wanted."""
    return _Reader(table, naming_envelopes(table, request)).corpora()


class _Reader:
    def __init__(self, table: RecordTable, request: Request) -> None:
        self._table, self._request = table, request
        self._item_keys = choose_item_keys(table, request)
        self._keys = [key for key in table.values.children if key not in self._item_keys]
        self._read: dict[tuple[str, SpanOptions], CodedRows | SpanTable] = {}
        self._paired_tokens: dict[str, Any] = {}  # for keys that hold (token, tag) pairs

    def corpora(self) -> list[Corpus]:
        table, wanted = self._table, self._request.wanted
        if wanted[0].field == WORDS_ONLY:
            return [corpus_of(read_items(table, self._item_keys, self._request), [[]] * len(table.values))]
        for field in filter(None, (each.field for each in wanted)):
            table.check_key(field, "tag_column")
        keys = [] if all(each.field for each in wanted) else self._keys
        forms = {
            key: self._form(key, is_annotation_key(key)) for key in keys if plain_name(key) not in OTHER_LAYER_NAMES
        }
        chosen = choose_keys(wanted, forms, lambda key, other: self._are_same(key, other, wanted[0].side))
        all_read = {key for own in chosen for key in own}
        unread = tuple(key for key in self._keys if key not in all_read)
        if chosen == [[]] and wanted[0].side == PREDICTIONS and self._have_all_failed():
            return [self._unanswered()]
        for each, own in zip(wanted, chosen):
            if not own:
                raise self._no_annotations(each.side, unread)
        items = read_items(table, self._item_keys, self._request, self._failed(chosen[0][0], wanted[0].side))
        return [self._corpus(items, each, own, unread) for each, own in zip(wanted, chosen)]

    def _corpus(self, items: Corpus, wanted: Wanted, keys: list[str], unread: tuple[str, ...]) -> Corpus:
        table, key, side = self._table, keys[0], wanted.side
        raw = answers_under(key, wanted, table, self._request)
        annotations = [read_spans([()] * len(raw), key)] if raw else [self._annotation(each, side) for each in keys]
        is_settled = side != REFERENCES and (wanted.field or side_named(key) == PREDICTIONS)
        answers = self._prodigy_answers()
        items = items.with_origin(
            field=key,
            units=self._units(keys[-1], answers is not None) if isinstance(annotations[-1], SpanTable) else (),
            other_fields=() if is_settled else unread if side == REFERENCES else self._suspects(unread, items),
            rival_fields=() if is_settled or side == REFERENCES else self._rivals(keys, unread, side),
        )
        items = items.replaced(meta=table.other_fields({*keys, self._item_keys.text, self._item_keys.tokens}))
        if answers is not None:
            items = items.with_status(Status.REJECTED, _are_turned_down(answers))
        elif side != REFERENCES and table.column(key).has_missing:  # Prodigy leaves out an empty list
            items = items.with_status(Status.UNANSWERED, table.column(key).is_missing())
        corpus = corpus_of(items, annotations[0], tokens=self._paired_tokens.get(key) if items.tokens is None else None)
        if raw:
            return with_answers_in(table.column(key), corpus, raw)
        if isinstance(annotations[-1], SpanTable) and len(keys) > 1:
            return self._one_of_twins(corpus, annotations[-1], keys, side)
        return corpus

    def _one_of_twins(self, tagged: Corpus, spans: SpanTable, keys: list[str], side: str | None) -> Corpus:
        """Tags and spans must hold the same entities. The tags are kept, unless the spans say more, such as scores."""
        options = self._request.options
        as_spans = tagged.replaced(annotations=spans, unit=None).with_origin(field=keys[1], twin_field=keys[0])
        tags = tagged.with_label_names(self._table.label_names.get(keys[0]) or options.id2label).tags
        if tags is None or tags.strings is None:
            return as_spans
        if (unit := unit_of_twin(tags, spans, tagged, options)) is None:
            problem = f"{quoted(keys[0])} and {quoted(keys[1])} hold different entities. Name the one to score, with "
            raise InputError(problem, *suggest_values(side, keys), ".")
        if spans.written and set(spans.written.keys) - {*POSITION_AND_TYPE_KEYS, *TEXT_KEYS}:
            return as_spans.replaced(unit=unit)
        return tagged.with_origin(twin_field=keys[1])

    def _no_annotations(self, side: str | None, unread: Sequence[str]) -> InputError:
        """Offers only the keys that could be read if they were named."""
        children, options = self._table.values.children, self._request.options
        found = [(path, form) for key in unread for path, form in find_annotations(key, children[key], options)]
        paths = [path for path, form in found if form or (side != REFERENCES and str in self._table.column(path).kinds)]
        paths += [key for key in unread if self._form(key, True) in (TAGS, SPANS, UNCLEAR)]
        problem = f"none of the keys {quoted(list(children))} holds tags or spans."
        if not paths and sum(children[key].kinds == {float} for key in unread) > 1:
            advice = " If each record is one entity, say which keys hold its start, end and type with "
            return InputError(f"{problem} {A_LAYOUT}", advice, Setting("span_keys"), ".")
        if not paths:
            return InputError(f"{problem} {A_LAYOUT}")
        return InputError(
            problem, " Name the one to score, as in ", *suggest_values(side, list(dict.fromkeys(paths))), "."
        )

    def _have_all_failed(self) -> bool:
        """Whether each record is null or has an error. One with only an id or a text may as well be a model's input."""
        return all(
            all(each is None for each in record.values()) or record.get(_ERROR) for record in self._table.records
        )

    def _unanswered(self) -> Corpus:
        has_failed = np.ones(len(self._table.values), bool)
        items = read_items(self._table, self._item_keys, self._request, has_failed)
        return corpus_of(items.with_status(Status.UNANSWERED, has_failed), read_spans([()] * len(items), _ERROR))

    def _failed(self, key: str, side: str | None) -> Array | None:
        """The records of predictions that have none. They need no words, tags or ids either."""
        are_predictions = (side or side_named(key)) == PREDICTIONS
        return self._table.column(key).is_missing() if are_predictions else None

    def _form(self, key: str, is_expected: bool) -> str | None:
        values = self._table.values.children.get(key)
        if values is None or (is_expected and str in values.kinds):
            values = self._table.lists(key)
        return detect_form(values, self._request.options, is_expected)

    def _annotation(self, key: str, side: str | None) -> CodedRows | SpanTable:
        options = SpanOptions.of(self._request.options, side)
        if (key, options) not in self._read:
            form, values = self._form(key, True), self._table.lists(key)
            if form is None:
                advice = f". {A_LAYOUT} If another key holds them, name it with ", Setting("tag_column")
                self._table.require(
                    key, filled(values, values.is_missing(), []), [list], "a list of tags or spans", *advice
                )
            are_tags = form == TAGS or (
                form == UNCLEAR and values.items.kinds and not values.items.kinds & {list, dict}
            )
            self._read[key, options] = self._tags(key, values, side) if are_tags else self._spans(key, values, options)
        return self._read[key, options]

    def _tags(self, key: str, values: Values, side: str | None) -> CodedRows:
        values = filled(values, self._failed(key, side), [])
        self._table.require(key, values, [list], "a list with a tag for each token")
        if are_paired_tags(values.items):
            self._paired_tokens[key] = [[token for token, _ in row] for row in values.to_list()]
            values = Values([[tag for _, tag in row] for row in values.to_list()])
        return as_labels(values.rows(), REFERENCES)  # the side that takes no logits

    def _spans(self, key: str, values: Values, options: SpanOptions) -> SpanTable:
        """A record with no value has no spans: Prodigy leaves the key out, and Dataset.to_json writes null."""
        if not values.kinds <= {list}:
            written = self._table.column(key, as_written=True) if dict in values.kinds else values
            if are_strings_by_string(written) and written.keys:
                items = read_items(self._table, self._item_keys, self._request, written.is_missing())
                values = Values(_mentions_in_dicts(key, written.to_list(), texts_for(items, self._request)))
            else:
                values = Values(list(map(_as_list_of_spans, written.to_list())))
            self._table.require(key, values, [list], "a list of spans")
        spans = span_table(values.items, values.lengths(), key, options)
        return spans.where(~_are_turned_down(spans.column("answer"))) if "answer" in values.items.keys else spans

    def _are_same(self, key: str, other: str, side: str | None) -> bool:
        try:
            one, two = self._annotation(key, side), self._annotation(other, side)
        except InputError:
            return False
        return type(one) is type(two) and all(map(np.array_equal, _essence(one), _essence(two)))

    def _suspects(self, unread: Sequence[str], items: Corpus) -> tuple[str, ...]:
        """The keys that hold no clear annotations, and yet may be what a model wrote, even one that failed."""
        keys = (key for key in unread if plain_name(key) not in (*OTHER_LAYER_NAMES, *ID_KEYS, _ERROR))
        children, options = self._table.values.children, self._request.options
        unclear = (
            key for key in keys if detect_form(children[key], options, is_annotation_key(key)) not in (TAGS, SPANS)
        )
        return tuple(key for key in unclear if _may_be_predictions(self._table.column(key), items, self._request))

    def _rivals(self, keys: list[str], unread: Sequence[str], side: str | None) -> tuple[str, ...]:
        children, options = self._table.values.children, self._request.options
        found = (each for key in unread for each in find_annotations(key, children[key], options))
        rivals = (path for path, form in found if not (form and any(self._are_same(path, key, side) for key in keys)))
        return tuple(dict.fromkeys(rivals))

    def _prodigy_answers(self) -> list[Any] | None:
        answers = self._table.values.children.get("answer")
        if answers is None or {"accept", *_TURNED_DOWN}.isdisjoint(answers.distinct()):
            return None
        return self._table.column("answer").to_list()

    def _units(self, key: str, has_answers: bool) -> tuple[str, ...]:
        text, tokens = self._item_keys.text, self._item_keys.tokens
        if text is None:
            return ()
        has_token_offsets = tokens and "start" in self._table.column(tokens).items.keys
        if has_answers or has_token_offsets or "_input_hash" in self._table.values.children:
            return (CHARACTER,)
        return (CHARACTER, UTF16) if key in _BROWSER_KEYS and tokens is None else ()


def _may_be_predictions(values: Values, items: Corpus, request: Request) -> bool:
    """By the first values. Names, counts, flags and lists of keywords or scores are none."""
    rows = first_filled_rows(values)
    first = values.take(rows)
    if str in first.kinds:  # raw answers, unless each is one word
        return any(len(str(each).split()) != 1 for each in first.distinct())
    if are_strings_by_string(first) and first.keys:
        texts = texts_for(items, request) or [""] * len(values)
        return any(place_of_words(each, texts[row]) is not None for each, row in zip(first.copies(), rows))
    if first.kinds == {list} and first.items.kinds == {str} and items.tokens is not None:
        return (
            np.array_equal(first.lengths(), items.tokens.lengths[rows])
            or detect_form(first, request.options, True) == TAGS
        )
    is_nested = bool(first.items.kinds & {list, dict})  # such as spans under keys that `span_keys` could name
    return is_nested or detect_form(first, request.options, True) in (TAGS, SPANS, EMPTY)


def _as_list_of_spans(value: Any) -> Any:
    spans = spans_in_dict(value) if isinstance(value, dict) else None
    return spans if spans is not None else [] if value is None else value


def _mentions_in_dicts(key: str, dicts: list[Any], texts: Sequence[str] | None) -> list[list[dict[str, str]]]:
    """The texts must show which strings are the words, and none may show otherwise."""
    rows = [{name: value for name, value in (each or {}).items() if value is not None} for each in dicts]
    shown = set(map(place_of_words, rows, texts or ())) - {None}
    if len(shown) != 1:
        example = next(filter(None, rows))
        problem = f"{quoted(key)} holds dicts such as {quoted(example)}, and no text shows which strings are the words."
        raise InputError(problem, ' Write each mention as {"text": "York", "label": "LOC"}.')
    return [mentions_in_dict(row, 1 if 1 in shown else 0) for row in rows]


def _are_turned_down(answers: Any) -> Array:
    return np.array([answer in _TURNED_DOWN for answer in answers], bool)


def _essence(annotation: CodedRows | SpanTable) -> list[Array]:
    """Arrays that are equal for equal annotations, since names are numbered in the order in which they occur."""
    if isinstance(annotation, SpanTable):
        words = annotation.words[annotation.piece_counts == 0] if annotation.words is not None else np.zeros(0)
        bounds = annotation.piece_counts, annotation.start, annotation.end
        return [annotation.lengths, *bounds, words, np.array(annotation.types), annotation.type]
    return [annotation.lengths, np.array(annotation.strings or ()), annotation.values]
