"""Recognises and reads the key of a file's records that holds a language model's raw answers."""

from collections.abc import Mapping, Sequence
from typing import Any

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.span_keys import LOOSE_TEXT_KEYS, OFFSET_KEYS, TEXT_KEYS
from ner_schemes.corpus.span_reading import read_spans
from ner_schemes.corpus.tags import parse_tag
from ner_schemes.corpus.values import Values
from ner_schemes.formats.answers.api_responses import (
    RESPONSE_KEYS,
    add_unusable_note,
    find_fault,
    has_failed,
    is_api_response,
)
from ner_schemes.formats.answers.read_answers import convert_to_strings, read_entities, with_answers
from ner_schemes.formats.answers.values import Entities
from ner_schemes.formats.interface import Request, RequestedCorpus
from ner_schemes.formats.names import corpus_named_by
from ner_schemes.formats.records.keys import SPANS, TAGS, detect_form, is_annotation_key, is_triple
from ner_schemes.formats.records.table import RecordTable, first_filled_rows
from ner_schemes.messages import PREDICTIONS, REFERENCES
from ner_schemes.options import CHARACTER

CONFIDENCE = "calibrated_confidence"  # what `filter` adds; not "confidence", which many models write themselves


def default_to_response_key(table: RecordTable, request: Request) -> Request:
    """Return a request that reads the predictions from the column of API responses, if that choice is clear.

    The output file of an LLM's batch API then needs no `tag_column`. The choice is clear if exactly one column holds
    responses, and no other column could hold annotations. Otherwise the request is returned unchanged.
    """
    requested = request.corpora[0]
    may_be_only_predictions = len(request.corpora) == 1 and requested.name != REFERENCES
    if requested.tag_column or not may_be_only_predictions:
        return request
    columns = table.values.children
    response_keys = [
        key for key, values in columns.items() if _holds_responses(values) or _was_written_by_filter(values)
    ]
    if len(response_keys) != 1:
        return request
    for key in columns.keys() - response_keys:
        if is_annotation_key(key) or detect_form(columns[key], request.options, is_expected=False) in (TAGS, SPANS):
            return request
    return request._replace(corpora=(requested._replace(tag_column=response_keys[0]),))


def find_answers(
    key: str, requested: RequestedCorpus, table: RecordTable, request: Request
) -> Sequence[str | None] | None:
    """Return the raw answers that a key holds, or None if it holds something else.

    The key must be given as `tag_column`, or have a name such as "pred". Its values must be API responses or strings.
    Strings that are only saved lists of tags or offsets, such as "['O', 'B-LOC']", are not answers.
    """
    is_chosen_explicitly = bool(requested.tag_column) or corpus_named_by(key) == PREDICTIONS
    if requested.name == REFERENCES or not is_chosen_explicitly:
        return None
    column = table.column(key)
    if _holds_responses(column):
        # An empty list is a response with no content. It does not say that there are no entities.
        responses = ["" if value == [] else value for value in table.column(key, as_written=True).to_list()]
        return _mark_failed_responses(convert_to_strings(responses), key, table.records)
    if str not in column.kinds or not _holds_raw_strings(key, requested, table, request):
        return None
    answers = convert_to_strings(column.to_list())
    # The string may be one part of a response, as in choices.0.text, or each record may itself be a response.
    has_response_keys = not (RESPONSE_KEYS | {"response_metadata"}).isdisjoint(table.values.keys - {key})
    is_in_response = "." in key or has_response_keys
    return _mark_failed_responses(answers, key, table.records) if is_in_response else answers


def _holds_raw_strings(key: str, requested: RequestedCorpus, table: RecordTable, request: Request) -> bool:
    """Tell whether a column with strings holds a model's answers, and not a tool's lists that were saved as strings."""
    lists = table.lists(key)
    holds_tags_or_offsets = _holds_tags_or_offsets(key, lists, request)
    if holds_tags_or_offsets and set(lists.kinds) == {list}:
        return False
    answers = list(filter(None, convert_to_strings(table.column(key).to_list())))
    entities_by_answer = map(_read_one_answer, answers)  # lazy, so reading stops at the first answer that decides
    if holds_tags_or_offsets or any(_is_list_of_tags(each) for each in lists.distinct() if isinstance(each, str)):
        # These may be saved lists with a damaged row, or tags in one string such as "O B-LOC". The reader of tags and
        # spans has better errors for both, so they count as answers only if some answer gives an entity.
        return any(entities.texts for entities in entities_by_answer)
    # A dict such as {"Oslo": "LOC"} can be read only later, when its text is known.
    if requested.tag_column or any("{" in answer for answer in answers):
        return True
    return any(not entities.is_unparsed[0] for entities in entities_by_answer)


def _read_one_answer(answer: str) -> Entities:
    _answers, entities = read_entities([answer], texts=[""])
    return entities


def _mark_failed_responses(
    answers: Sequence[str | None], key: str, records: Sequence[Mapping[str, Any]]
) -> list[str | None]:
    """Check the response around each answer for an error or an abnormal stop reason.

    An answer whose request failed becomes None. An answer that was cut off gets a note that keeps it unparsed. For the
    key `choices.0.message`, the objects that are checked are the record, `choices` and `choices.0`.
    """
    path_keys = key.split(".")
    record_column = Values(list(records))
    outer_columns = [
        record_column,
        *(record_column.at(".".join(path_keys[:length])) for length in range(1, len(path_keys))),
    ]
    checked_answers = list(answers)
    for column, inner_key in zip(outer_columns, path_keys):
        for index, (answer, outer) in enumerate(zip(checked_answers, column.to_list())):
            if isinstance(outer, dict) and has_failed(outer):
                checked_answers[index] = None
            elif fault := find_fault(outer, inner_key):
                checked_answers[index] = add_unusable_note(answer or "", fault)
    return checked_answers


def annotate_from_column(values: Values, corpus: Corpus, answers: Sequence[str | None]) -> Corpus:
    """Return the corpus with the entities in the answers. `values` is the column that the answers came from.

    In a file that the command `filter` wrote, each parsed answer has been replaced by a list of entities. Such a list
    is read as ordinary spans, so that its offsets and scores are kept.
    """
    annotated = with_answers(corpus, answers)
    if not _was_written_by_filter(values):
        return annotated
    rows = values.to_list()
    entities = [row if isinstance(row, list) else parsed for row, parsed in zip(rows, annotated)]
    unparsed = [
        None if isinstance(row, list) else answer for row, answer in zip(rows, annotated.unparsed_answers or ())
    ]
    return annotated.replaced(
        annotations=read_spans(entities, PREDICTIONS), unit=CHARACTER, answers=None, unparsed_answers=tuple(unparsed)
    )


def _was_written_by_filter(values: Values) -> bool:
    """Tell whether a column has what `filter` writes: lists of entities with a confidence, and unparsed strings."""
    return values.kinds == {list, str} and CONFIDENCE in values.elements.keys


def _holds_responses(values: Values) -> bool:
    """Tell from its first few values whether a column holds API responses.

    If a response occurs only further down the column, scoring raises an error for it.
    """
    if {dict, list}.isdisjoint(values.kinds):
        return False
    return any(map(is_api_response, values.take(first_filled_rows(values)).to_list()))


def _holds_tags_or_offsets(key: str, lists: Values, request: Request) -> bool:
    """Tell whether saved lists hold tags, or offsets that a tool wrote.

    An LLM cannot count characters. So if the entities have both offsets and a text, the offsets are trusted only if the
    keys are those that a tool would write.
    """
    elements = lists.elements
    if elements.kinds != {dict}:
        return any(map(is_triple, elements.to_list())) or detect_form(lists, request.options, is_expected=True) == TAGS
    text_keys = set(LOOSE_TEXT_KEYS).intersection(elements.keys)
    is_from_pipeline = "entity_group" in elements.keys
    has_standard_keys = is_annotation_key(key) and text_keys <= set(TEXT_KEYS)
    is_from_tool = not text_keys or is_from_pipeline or has_standard_keys
    has_offsets = not {*OFFSET_KEYS, "fragments"}.isdisjoint(elements.keys)
    return is_from_tool and has_offsets


def _is_list_of_tags(answer: str) -> bool:
    """Tell whether a string is several tags, such as "O B-LOC" or "O, B-LOC"."""
    words = answer.replace(",", " ").split()
    return len(words) > 1 and all(map(parse_tag, words))


def find_texts(items: Corpus, request: Request) -> Sequence[str] | None:
    """Return the records' texts, or else the texts of the references that the records will be joined to."""
    if items.has_text:
        return items.plain_texts
    references = request.references()
    if references is None or (texts := references.plain_texts) is None:
        return None
    if items.ids is None or references.ids is None or _as_strings(items.ids) == _as_strings(references.ids):
        # The records will be joined by position.
        return texts if len(texts) == len(items) else None
    text_of = dict(zip(map(str, references.ids), texts))
    return [text_of.get(str(each), "") for each in items.ids]


def _as_strings(ids: Sequence[Any]) -> list[str]:
    return list(map(str, ids))
