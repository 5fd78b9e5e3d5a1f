"""Turns a table with a record for each item into corpora. The same rules hold for JSON, CSV, Parquet and DataFrames."""

from collections.abc import Sequence
from functools import partial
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
from ner_schemes.corpus.tagging import find_unit_matching_tags
from ner_schemes.corpus.values import Values
from ner_schemes.formats.advice import CONVERT_THE_FILE, suggest_values
from ner_schemes.formats.answers.values import TEXT_IN_KEYS, TEXT_IN_VALUES, find_text_position, read_dict_of_strings
from ner_schemes.formats.interface import NO_ANNOTATIONS, Request, RequestedCorpus
from ner_schemes.formats.names import OTHER_LAYER_NAMES, corpus_named_by, plain_name
from ner_schemes.formats.records.answers import annotate_from_column, default_to_response_key, find_answers, find_texts
from ner_schemes.formats.records.key_advice import KeyAdvisor
from ner_schemes.formats.records.keys import (
    EMPTY,
    SPANS,
    TAGS,
    UNCLEAR,
    are_dicts_of_strings,
    are_tokens_with_tags,
    choose_keys,
    detect_form,
    find_annotations,
    is_annotation_key,
    needs_two_keys,
)
from ner_schemes.formats.records.table import (
    ID_KEYS,
    RecordTable,
    choose_item_keys,
    fill_missing,
    first_filled_rows,
    read_items,
)
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, quoted
from ner_schemes.options import CHARACTER, UTF16

_PRODIGY_REJECTIONS = ("reject", "ignore")  # the values of Prodigy's key "answer", besides "accept"
_ERROR_KEY = "error"  # the key that says why a prediction failed
_WEB_TOOL_KEYS = ("label", "labels")  # where doccano and Label Studio put their spans


def read_by_keys(table: RecordTable, request: Request) -> list[Corpus]:
    """Choose the key of each requested corpus, read it, and return the corpora. Errors get their file and line."""
    try:
        return _RecordReader(table, default_to_response_key(table, request)).read()
    except InputError as error:
        raise table.locate(error) from None


class _RecordReader:
    """Chooses the keys of the annotations and reads them. A key that is compared with another is read only once."""

    def __init__(self, table: RecordTable, request: Request) -> None:
        self._table = table
        self._request = request
        self._item_keys = choose_item_keys(table, request)
        self._other_keys = [key for key in table.values.children if key not in self._item_keys]
        self._advisor = KeyAdvisor(table, request, partial(read_by_keys, table))
        self._annotations: dict[tuple[str, SpanOptions], CodedRows | SpanTable] = {}
        self._tokens_by_key: dict[str, Any] = {}  # for each key whose lists hold [token, tag] elements

    def read(self) -> list[Corpus]:
        """Return each requested corpus, or raise an error that says how to find its annotations."""
        table, requested_corpora = self._table, self._request.corpora
        if requested_corpora[0].tag_column == NO_ANNOTATIONS:
            return [corpus_of(self._read_items(), [[]] * len(table.values))]
        keys_by_corpus = self._choose_keys()
        unused_keys = tuple(key for key in self._other_keys if not any(key in keys for keys in keys_by_corpus))
        are_predictions_missing = keys_by_corpus == [[]] and requested_corpora[0].name == PREDICTIONS
        if are_predictions_missing and self._have_all_failed():
            has_failed = np.ones(len(table.values), bool)
            items = self._read_items(has_failed).with_status(Status.UNANSWERED, has_failed)
            return [corpus_of(items, read_spans([()] * len(items), _ERROR_KEY))]
        for each, keys in zip(requested_corpora, keys_by_corpus):
            if not keys:
                raise self._advisor.explain_no_annotations(each.name, unused_keys)
        first_key = keys_by_corpus[0][0]  # of the first corpus
        items = self._read_items(has_failed=self._find_failed(first_key, requested_corpora[0].name))
        return [
            self._read_corpus(items, each, keys, unused_keys) for each, keys in zip(requested_corpora, keys_by_corpus)
        ]

    def _choose_keys(self) -> list[list[str]]:
        """Return a list of keys for each requested corpus: one key, a key of tags and a key of spans, or no key."""
        requested_corpora = self._request.corpora
        named_keys = [
            self._table.check_key(each.tag_column, "tag_column") for each in requested_corpora if each.tag_column
        ]
        if len(named_keys) == len(requested_corpora):
            return [[key] for key in named_keys]
        candidates = [key for key in self._other_keys if plain_name(key) not in OTHER_LAYER_NAMES]
        forms = {key: self._detect_form(key, is_annotation_key(key)) for key in candidates}
        if needs_two_keys(requested_corpora, forms):
            raise self._advisor.explain_one_file(candidates)
        return choose_keys(
            requested_corpora,
            forms,
            partial(self._are_same, corpus_name=requested_corpora[0].name),
            self._advisor.advise_among,
        )

    def _read_items(self, has_failed: Array | None = None) -> Corpus:
        return read_items(self._table, self._item_keys, self._request, has_failed)

    def _read_corpus(
        self, items: Corpus, requested: RequestedCorpus, keys: list[str], unused_keys: tuple[str, ...]
    ) -> Corpus:
        """Add the annotations to the items. `keys` has one key, or a key of tags and then a key of spans."""
        table = self._table
        key = keys[0]
        corpus_name = requested.name
        raw_answers = find_answers(key, requested, table, self._request)
        if raw_answers:
            # Start with no entities. `annotate_from_column` adds them below, once the texts are known.
            annotations: list[CodedRows | SpanTable] = [read_spans([()] * len(raw_answers), key)]
        else:
            annotations = [self._read_annotations(each, corpus_name) for each in keys]
        spans = annotations[-1] if isinstance(annotations[-1], SpanTable) else None

        decisions = self._read_prodigy_decisions()
        if decisions is not None:  # Prodigy leaves out an empty list of spans, so a missing key is not a failure
            items = items.with_status(Status.REJECTED, _are_rejections(decisions))
        elif corpus_name != REFERENCES and table.column(key).has_missing:
            items = items.with_status(Status.UNANSWERED, table.column(key).is_missing())
        units = () if spans is None else self._list_units(keys[-1], has_prodigy_decisions=decisions is not None)
        items = self._note_unused_keys(items.with_origin(field=key, units=units), requested, keys, unused_keys)
        items = items.replaced(meta=table.other_fields({*keys, self._item_keys.text, self._item_keys.tokens}))

        corpus = corpus_of(items, annotations[0], tokens=self._tokens_by_key.get(key) if items.tokens is None else None)
        if raw_answers:
            return annotate_from_column(table.column(key), corpus, raw_answers)
        if spans is not None and len(keys) > 1:
            return self._keep_tags_or_spans(corpus, spans, keys, corpus_name)
        return corpus

    def _note_unused_keys(
        self, items: Corpus, requested: RequestedCorpus, keys: list[str], unused: tuple[str, ...]
    ) -> Corpus:
        """Record which unused keys might hold the real predictions.

        Predictions are often saved next to a copy of the references. If the chosen key turns out to be such a copy,
        the alignment with the references raises an error that suggests the unused keys.
        """
        if requested.name == REFERENCES:
            return items.with_origin(other_fields=unused, conflicting_fields=())
        if requested.tag_column or corpus_named_by(keys[0]) == PREDICTIONS:
            return items.with_origin(other_fields=(), conflicting_fields=())
        return items.with_origin(
            other_fields=self._list_possible_predictions(unused, items),
            conflicting_fields=self._list_other_annotations(keys, unused, requested.name),
        )

    def _keep_tags_or_spans(
        self, with_tags: Corpus, spans: SpanTable, keys: list[str], corpus_name: str | None
    ) -> Corpus:
        """Check that the tags and the spans hold the same entities, and keep one of them.

        The tags are kept, unless they are label ids without names, or the spans have more fields, such as scores.
        """
        tag_key, span_key = keys
        options = self._request.options
        with_spans = with_tags.replaced(annotations=spans, unit=None).with_origin(
            field=span_key, duplicate_field=tag_key
        )
        tags = with_tags.with_label_names(self._table.label_names.get(tag_key) or options.id2label).tags
        if tags is None or tags.strings is None:
            return with_spans
        unit = find_unit_matching_tags(tags, spans, with_tags, options)
        if unit is None:
            problem = f"{quoted(tag_key)} and {quoted(span_key)} hold different entities. Name the one to score with "
            raise InputError(problem, *suggest_values(corpus_name, keys), ".")
        span_fields = set(spans.written.keys) if spans.written else set()
        has_extra_fields = not span_fields <= {*POSITION_AND_TYPE_KEYS, *TEXT_KEYS}
        if has_extra_fields:
            return with_spans.replaced(unit=unit)
        return with_tags.with_origin(duplicate_field=span_key)

    def _have_all_failed(self) -> bool:
        """Return whether every record is null or has an error.

        A record with only an id or a text does not count, because the file may be the model's input.
        """
        records = self._table.records
        return all(record.get(_ERROR_KEY) or all(value is None for value in record.values()) for record in records)

    def _find_failed(self, key: str, corpus_name: str | None) -> Array | None:
        """Return a boolean for each record: whether its prediction is missing. Return None if these are not
        predictions.
        """
        are_predictions = (corpus_name or corpus_named_by(key)) == PREDICTIONS
        return self._table.column(key).is_missing() if are_predictions else None

    def _detect_form(self, key: str, is_expected: bool) -> str | None:
        """Return what a key holds. If annotations are expected there, lists that were saved as strings are parsed."""
        values = self._table.values.children.get(key)
        if values is None or (is_expected and str in values.kinds):
            values = self._table.lists(key)
        return detect_form(values, self._request.options, is_expected)

    def _read_annotations(self, key: str, corpus_name: str | None) -> CodedRows | SpanTable:
        """Read a key as tags or as spans, whichever it holds."""
        options = SpanOptions.of(self._request.options, corpus_name)
        if (key, options) not in self._annotations:
            form, values = self._detect_form(key, is_expected=True), self._table.lists(key)
            if form is None:  # Raise an error for the first value that is neither a list nor missing.
                present = fill_missing(values, values.is_missing(), [])
                self._table.require(key, present, [list], "a list of tags or spans", f" {CONVERT_THE_FILE}")
            are_scalars = bool(values.elements.kinds) and not values.elements.kinds & {list, dict}
            if form == TAGS or (form == UNCLEAR and are_scalars):
                self._annotations[key, options] = self._read_tags(key, values, corpus_name)
            else:
                self._annotations[key, options] = self._read_spans(key, values, options)
        return self._annotations[key, options]

    def _read_tags(self, key: str, values: Values, corpus_name: str | None) -> CodedRows:
        """Read a key whose lists hold a tag, a label id or a [token, tag] for each token."""
        values = fill_missing(values, self._find_failed(key, corpus_name), blank=[])
        self._table.require(key, values, [list], "a list with a tag for each token")
        if are_tokens_with_tags(values.elements):
            self._tokens_by_key[key] = [[token for token, _ in row] for row in values.to_list()]
            values = Values([[tag for _, tag in row] for row in values.to_list()])
        return as_labels(values.as_lists(), REFERENCES)  # as references, because a file holds no logits

    def _read_spans(self, key: str, values: Values, options: SpanOptions) -> SpanTable:
        """Read a key's spans. A missing value means no spans: Prodigy omits the key, and `to_json` writes null."""
        # Some values are not lists of spans. They may be dicts such as {"York": "LOC"} or {"LOC": ["York"]}.
        if not values.kinds <= {list}:
            original_values = self._table.column(key, as_written=True) if dict in values.kinds else values
            if are_dicts_of_strings(original_values) and original_values.keys:
                texts = find_texts(self._read_items(original_values.is_missing()), self._request)
                values = Values(_read_dicts_of_strings(key, original_values.to_list(), texts))
            else:
                values = Values(list(map(_as_list_of_spans, original_values.to_list())))
            self._table.require(key, values, [list], "a list of spans", f" {CONVERT_THE_FILE}")
        spans = span_table(values.elements, values.lengths(), key, options)
        # Prodigy can also reject a single span.
        return spans.where(~_are_rejections(spans.column("answer"))) if "answer" in values.elements.keys else spans

    def _are_same(self, key: str, other_key: str, corpus_name: str | None) -> bool:
        """Tell whether two keys hold the same annotations. A key that cannot be read equals no other key."""
        try:
            first, second = self._read_annotations(key, corpus_name), self._read_annotations(other_key, corpus_name)
        except InputError:
            return False
        return type(first) is type(second) and all(map(np.array_equal, _as_arrays(first), _as_arrays(second)))

    def _list_possible_predictions(self, unused_keys: Sequence[str], items: Corpus) -> tuple[str, ...]:
        """List the keys that hold no clear annotations, but may still be a model's output."""
        return tuple(
            key
            for key in unused_keys
            if plain_name(key) not in (*OTHER_LAYER_NAMES, *ID_KEYS, _ERROR_KEY)
            and not self._holds_tags_or_spans(key)
            and _may_be_predictions(self._table.column(key), items, self._request)
        )

    def _holds_tags_or_spans(self, key: str) -> bool:
        values = self._table.values.children[key]
        return detect_form(values, self._request.options, is_annotation_key(key)) in (TAGS, SPANS)

    def _list_other_annotations(
        self, keys: list[str], unused_keys: Sequence[str], corpus_name: str | None
    ) -> tuple[str, ...]:
        """List the unused keys and paths whose annotations differ from those under the chosen `keys`."""
        paths = []
        for unused_key in unused_keys:
            values = self._table.values.children[unused_key]
            for path, form in find_annotations(unused_key, values, self._request.options):
                if form is None or not any(self._are_same(path, key, corpus_name) for key in keys):
                    paths.append(path)
        return tuple(dict.fromkeys(paths))

    def _read_prodigy_decisions(self) -> list[Any] | None:
        """Return each record's "accept", "reject" or "ignore", or None if the file is not from Prodigy."""
        decisions = self._table.values.children.get("answer")
        if decisions is None or {"accept", *_PRODIGY_REJECTIONS}.isdisjoint(decisions.distinct()):
            return None
        return self._table.column("answer").to_list()

    def _list_units(self, key: str, has_prodigy_decisions: bool) -> tuple[str, ...]:
        """List the units that the spans' offsets may count, if the keys show which tool wrote the file."""
        tokens = self._item_keys.tokens
        if self._item_keys.text is None:
            return ()
        is_from_prodigy = has_prodigy_decisions or "_input_hash" in self._table.values.children
        has_token_offsets = tokens is not None and "start" in self._table.column(tokens).elements.keys
        if is_from_prodigy or has_token_offsets:
            return (CHARACTER,)
        # A tool that runs in a browser may count UTF-16 code units, as JavaScript does.
        is_from_web_tool = key in _WEB_TOOL_KEYS and tokens is None
        return (CHARACTER, UTF16) if is_from_web_tool else ()


def _may_be_predictions(column: Values, items: Corpus, request: Request) -> bool:
    """Judge by the first values whether a column may be a model's output.

    Single words, numbers, booleans and lists of keywords or scores are not a model's output.
    """
    rows = first_filled_rows(column)
    sample = column.take(rows)
    if str in sample.kinds:  # raw answers, unless each is one word
        return any(len(str(value).split()) != 1 for value in sample.distinct())
    if are_dicts_of_strings(sample) and sample.keys:
        texts = find_texts(items, request) or [""] * len(column)
        return any(find_text_position(value, texts[row]) is not None for value, row in zip(sample.copies(), rows))
    form = detect_form(sample, request.options, is_expected=True)
    are_lists_of_strings = sample.kinds == {list} and sample.elements.kinds == {str}
    if are_lists_of_strings and items.tokens is not None:
        has_string_for_each_token = np.array_equal(sample.lengths(), items.tokens.lengths[rows])
        return has_string_for_each_token or form == TAGS
    is_nested = bool(sample.elements.kinds & {list, dict})  # such as spans under keys that `span_keys` could name
    return is_nested or form in (TAGS, SPANS, EMPTY)


def _as_list_of_spans(value: Any) -> Any:
    """Turn null or a dict of lists into a list of spans. Anything else is returned for the caller to refuse."""
    if value is None:
        return []
    spans = spans_in_dict(value) if isinstance(value, dict) else None
    return value if spans is None else spans


def _read_dicts_of_strings(key: str, dicts: list[Any], texts: Sequence[str] | None) -> list[list[dict[str, str]]]:
    """Read dicts such as {"York": "LOC"} or {"LOC": "York"} as text-only entities.

    The entities' texts are the strings that occur in the sentences. They must be the keys in all dicts, or the values
    in all dicts.
    """
    rows = [{name: value for name, value in (each or {}).items() if value is not None} for each in dicts]
    text_positions = set(map(find_text_position, rows, texts or ())) - {None}
    if len(text_positions) != 1:
        raise InputError(
            f"{quoted(key)} holds dicts such as {quoted(next(filter(None, rows)))}, but the sentences do not show "
            "whether the keys or the values are the entities' texts. "
            'Write each entity as {"text": "York", "label": "LOC"}, in a list.'
        )
    text_position = TEXT_IN_VALUES if TEXT_IN_VALUES in text_positions else TEXT_IN_KEYS
    return [read_dict_of_strings(row, text_position) for row in rows]


def _are_rejections(decisions: Any) -> Array:
    """Return a boolean for each of Prodigy's decisions: whether it is "reject" or "ignore"."""
    return np.array([decision in _PRODIGY_REJECTIONS for decision in decisions], bool)


def _as_arrays(annotations: CodedRows | SpanTable) -> list[Array]:
    """Return arrays that are equal for equal annotations.

    Codes can be compared directly, because tags and types are numbered in the order in which they first occur.
    """
    if isinstance(annotations, CodedRows):
        return [annotations.lengths, np.array(annotations.strings or ()), annotations.values]
    # Texts are compared only for text-only entities, which have no pieces with offsets.
    texts = np.zeros(0) if annotations.texts is None else annotations.texts[annotations.piece_counts == 0]
    offsets = annotations.piece_counts, annotations.start, annotations.end
    return [annotations.lengths, *offsets, texts, np.array(annotations.types), annotations.type]
