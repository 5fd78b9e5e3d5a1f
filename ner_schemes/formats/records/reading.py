"""From a set of records to corpora, whatever file the records came from."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ner_schemes.arrays import Array
from ner_schemes.corpus.corpus import Corpus, corpus_of
from ner_schemes.corpus.labels import as_labels
from ner_schemes.corpus.rows import CodedRows
from ner_schemes.corpus.span_keys import POSITION_AND_TYPE_KEYS, TEXT_KEYS, SpanOptions, spans_in_dict
from ner_schemes.corpus.span_reading import span_table
from ner_schemes.corpus.spans import SpanTable
from ner_schemes.corpus.tagging import unit_of_twin
from ner_schemes.corpus.values import Values
from ner_schemes.formats.interface import WORDS_ONLY, Request, Wanted
from ner_schemes.formats.names import OTHER_LAYER_NAMES, plain_name, side_named
from ner_schemes.formats.records.answers import answers_under
from ner_schemes.formats.records.keys import (
    TAGS,
    UNCLEAR,
    annotations_within,
    are_paired_tags,
    chosen_keys,
    form_of,
    is_listed,
    key_choices,
)
from ner_schemes.formats.records.table import RecordTable, context_of
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Setting, notify, quoted
from ner_schemes.options import CHARACTER, UTF16

_TURNED_DOWN = ("reject", "ignore")  # Prodigy's answers, besides "accept"
_BROWSER_KEYS = ("label", "labels")  # where doccano and Label Studio put their spans


def read_records(table: RecordTable, request: Request) -> list[Corpus]:
    """A corpus for each that is wanted."""
    try:
        return _Reader(table, request).corpora()
    except InputError as error:
        raise error.moved(place=error.place or table.place(error.sentence, error.position)) from None


class _Reader:
    def __init__(self, table: RecordTable, request: Request) -> None:
        self._table, self._request = table, request
        self._context = context_of(table, request)
        self._keys = [key for key in table.values.children if key not in self._context.keys]
        self._side: str | None = None
        self._read: dict[str, CodedRows | SpanTable] = {}
        self._paired_tokens: dict[str, Any] = {}  # for keys that hold (token, tag) pairs

    def corpora(self) -> list[Corpus]:
        wanted = self._request.wanted
        if wanted[0].field == WORDS_ONLY:
            context, records = self._context, self._table.records
            meta = self._table.other_fields({context.text_key, context.token_key})
            return [corpus_of(self._table.items, [[]] * len(records), meta=meta, **context.columns)]
        for field in filter(None, (each.field for each in wanted)):
            self._table.named(field, "tag_column")
        keys = [] if all(each.field for each in wanted) else self._keys
        forms = {key: self._form(key, is_listed(key)) for key in keys if plain_name(key) not in OTHER_LAYER_NAMES}
        chosen = chosen_keys(wanted, forms, self._are_same)
        all_read = {key for own in chosen for key in own}
        unread = tuple(key for key in self._keys if key not in all_read)
        return [self._corpus(each, own, unread) for each, own in zip(wanted, chosen)]

    def _corpus(self, wanted: Wanted, keys: list[str], unread: tuple[str, ...]) -> Corpus:
        context, table = self._context, self._table
        self._side = wanted.side
        if self._request.options.ends:
            self._read.clear()
        raw = answers_under(keys[0], wanted, table, context, self._request)
        annotations = [raw.spans] if raw else [self._annotation(key) for key in keys]
        if side_named(keys[0]) == PREDICTIONS and (is_missing := table.column(keys[0]).is_missing()).any():
            place = table.place(int(is_missing.argmax()))
            notify(
                f"{place}: {quoted(keys[0])} is missing or null. Such records ({is_missing.sum():,}) predict nothing."
            )
        is_settled = wanted.side != REFERENCES and (wanted.field or side_named(keys[0]) == PREDICTIONS)
        answers = self._prodigy_answers()
        items = table.items.noting(
            field=keys[0],
            id_field=context.id_key or "",
            units=self._units(keys[-1], answers is not None) if isinstance(annotations[-1], SpanTable) else (),
            other_fields=() if is_settled else unread,
            rival_fields=() if is_settled or wanted.side == REFERENCES else self._rivals(keys, unread),
        )
        meta = table.other_fields({*keys, context.text_key, context.token_key})
        items = items.replaced(meta=meta, is_set_aside=None if answers is None else _are_turned_down(answers))
        tokens = self._paired_tokens.get(keys[0]) if context.tokens is None else context.tokens
        corpus = corpus_of(items, annotations[0], **context._replace(tokens=tokens).columns)
        if raw:
            return corpus.replaced(texts=corpus.plain_texts, unit=CHARACTER, unread_answers=raw.unread)
        if len(keys) == 1:
            return corpus
        assert isinstance(annotations[1], SpanTable)
        return self._one_of_twins(corpus, annotations[1], keys, wanted.side)

    def _one_of_twins(self, tagged: Corpus, spans: SpanTable, keys: list[str], side: str | None) -> Corpus:
        """Tags and spans must hold the same entities. The tags are kept, unless the spans say more, such as scores."""
        options = self._request.options
        as_spans = tagged.replaced(annotations=spans, unit=None).noting(field=keys[1], twin_field=keys[0])
        tags = tagged.with_label_names(self._table.label_names.get(keys[0]) or options.id2label).tags
        if tags is None or tags.strings is None:
            return as_spans
        if (unit := unit_of_twin(tags, spans, tagged, options)) is None:
            problem = f"{quoted(keys[0])} and {quoted(keys[1])} hold different entities. Name the one to score, with "
            raise InputError(problem, *key_choices(side, keys), ".")
        if spans.written and set(spans.written.keys) - {*POSITION_AND_TYPE_KEYS, *TEXT_KEYS}:
            return as_spans.replaced(unit=unit)
        return tagged.noting(twin_field=keys[1])

    def _form(self, key: str, is_expected: bool) -> str | None:
        values = self._table.values.children.get(key)
        if values is None or (is_expected and str in values.kinds):
            values = self._table.lists(key)
        return form_of(values, self._request.options, is_expected)

    def _annotation(self, key: str) -> CodedRows | SpanTable:
        if key not in self._read:
            form, values = self._form(key, True), self._table.lists(key)
            if form is None:
                advice = ". If another key holds them, name it with ", Setting("tag_column")
                self._table.require(key, values, [list], "a list of tags or spans", *advice)
            if form == TAGS or (form == UNCLEAR and {list, dict}.isdisjoint(values.items.kinds)):
                self._table.require(key, values, [list], "a list with a tag for each token")
                if are_paired_tags(values.items):
                    self._paired_tokens[key] = [[token for token, _ in row] for row in values.to_list()]
                    values = Values([[tag for _, tag in row] for row in values.to_list()])
                self._read[key] = as_labels(values.rows(), REFERENCES)  # the side that takes no logits
            else:
                self._read[key] = self._spans(key, values)
        return self._read[key]

    def _spans(self, key: str, values: Values) -> SpanTable:
        """A record with no value has no spans: Prodigy leaves the key out, and Dataset.to_json writes null."""
        if not set(values.kinds) <= {list}:
            written = self._table.column(key, as_written=True) if dict in values.kinds else values
            values = Values(list(map(_as_list_of_spans, written.to_list())))
            self._table.require(key, values, [list], "a list of spans")
        side = self._side or self._request.wanted[0].side
        spans = span_table(values.items, values.lengths(), key, SpanOptions.of(self._request.options, side))
        return spans.where(~_are_turned_down(spans.column("answer"))) if "answer" in values.items.keys else spans

    def _are_same(self, key: str, other: str) -> bool:
        try:
            one, two = self._annotation(key), self._annotation(other)
        except InputError:
            return False
        return type(one) is type(two) and all(map(np.array_equal, _essence(one), _essence(two)))

    def _rivals(self, keys: list[str], unread: Sequence[str]) -> tuple[str, ...]:
        children, options = self._table.values.children, self._request.options
        found = (each for key in unread for each in annotations_within(key, children[key], options))
        rivals = (path for path, form in found if form is None or not any(self._are_same(path, key) for key in keys))
        return tuple(dict.fromkeys(rivals))

    def _prodigy_answers(self) -> list[Any] | None:
        answers = self._table.values.children.get("answer")
        if answers is None or {"accept", *_TURNED_DOWN}.isdisjoint(answers.distinct()):
            return None
        return self._table.column("answer").to_list()

    def _units(self, key: str, has_answers: bool) -> tuple[str, ...]:
        context, children = self._context, self._table.values.children
        if context.texts is None:
            return ()
        has_token_offsets = context.token_key and "start" in self._table.column(context.token_key).items.keys
        if has_answers or has_token_offsets or "_input_hash" in children:
            return (CHARACTER,)
        return (CHARACTER, UTF16) if key in _BROWSER_KEYS and context.tokens is None else ()


def _as_list_of_spans(value: Any) -> Any:
    spans = spans_in_dict(value) if isinstance(value, dict) else None
    return spans if spans is not None else [] if value is None else value


def _are_turned_down(answers: Any) -> Array:
    return np.array([answer in _TURNED_DOWN for answer in answers], bool)


def _essence(annotation: CodedRows | SpanTable) -> list[Array]:
    """Arrays that are equal for equal annotations, since names are numbered in the order in which they occur."""
    if isinstance(annotation, SpanTable):
        words = annotation.words[annotation.piece_counts == 0] if annotation.words is not None else np.zeros(0)
        bounds = annotation.piece_counts, annotation.start, annotation.end
        return [annotation.lengths, *bounds, words, np.array(annotation.types), annotation.type]
    return [annotation.lengths, np.array(annotation.strings or ()), annotation.values]
