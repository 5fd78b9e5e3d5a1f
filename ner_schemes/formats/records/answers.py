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
from ner_schemes.formats.interface import Request, Wanted
from ner_schemes.formats.names import side_named
from ner_schemes.formats.records.keys import SPANS, TAGS, detect_form, is_annotation_key, is_triple
from ner_schemes.formats.records.table import RecordTable, first_filled_rows
from ner_schemes.messages import PREDICTIONS, REFERENCES
from ner_schemes.options import CHARACTER

CONFIDENCE = "calibrated_confidence"  # what `filter` adds; not "confidence", which many models write themselves


def default_to_response_key(table: RecordTable, request: Request) -> Request:
    """Choose the key that holds API responses as the predictions' key, if no other key could hold predictions.

    So the output file of a batch needs no option. In any other case the request is returned unchanged.
    """
    wanted, columns = request.wanted[0], table.values.children
    if len(request.wanted) > 1 or wanted.field or wanted.side == REFERENCES:
        return request
    keys = [key for key, values in columns.items() if _holds_responses(values) or _was_written_by_filter(values)]
    if len(keys) != 1:
        return request
    for key in columns.keys() - keys:
        if is_annotation_key(key) or detect_form(columns[key], request.options, False) in (TAGS, SPANS):
            return request
    return request._replace(wanted=(wanted._replace(field=keys[0]),))


def find_answers(key: str, wanted: Wanted, table: RecordTable, request: Request) -> Sequence[str | None] | None:
    """Return the raw answers that a key holds, or None if it holds something else.

    Only a key that the user named, or that has a documented name for predictions, can hold answers. Its values must be
    API responses, or strings other than saved lists of tags or offsets.
    """
    if wanted.side == REFERENCES or not (wanted.field or side_named(key) == PREDICTIONS):
        return None
    column = table.column(key)
    if _holds_responses(column):
        # An empty list is a response with no content. It does not say that there are no entities.
        responses = ["" if value == [] else value for value in table.column(key, as_written=True).to_list()]
        return _apply_outer_response(convert_to_strings(responses), key, table.records)
    if str not in column.kinds or not _holds_raw_strings(key, wanted, table, request):
        return None
    answers = convert_to_strings(column.to_list())
    is_in_response = "." in key or not (RESPONSE_KEYS | {"response_metadata"}).isdisjoint(table.values.keys - {key})
    return _apply_outer_response(answers, key, table.records) if is_in_response else answers


def _holds_raw_strings(key: str, wanted: Wanted, table: RecordTable, request: Request) -> bool:
    """Tell whether a column with strings holds a model's answers, and not a tool's lists that were saved as strings."""
    lists = table.lists(key)
    holds_positions = _holds_positions(key, lists, request)
    if holds_positions and set(lists.kinds) == {list}:
        return False
    answers = list(filter(None, convert_to_strings(table.column(key).to_list())))
    entities_by_answer = (read_entities([answer], [""])[1] for answer in answers)
    if holds_positions or any(_is_list_of_tags(each) for each in lists.distinct() if isinstance(each, str)):
        # A damaged row among saved lists, or tags in one string, gets a better error from the reader of those.
        return any(entities.texts for entities in entities_by_answer)
    # A dict such as {"Oslo": "LOC"} can be read only later, when its text is known.
    if wanted.field or any("{" in answer for answer in answers):
        return True
    return any(not entities.is_unparsed[0] for entities in entities_by_answer)


def _apply_outer_response(
    answers: Sequence[str | None], key: str, records: Sequence[Mapping[str, Any]]
) -> list[str | None]:
    """Apply the errors and stop reasons that stand outside the answers' key, where each record is a whole response.

    For the key `choices.0.message`, this looks at the record, at `choices` and at `choices.0`.
    """
    parts, whole = key.split("."), Values(list(records))
    outer_columns = [whole, *(whole.at(".".join(parts[:length])) for length in range(1, len(parts)))]
    checked = list(answers)
    for column, inner_key in zip(outer_columns, parts):
        for index, (answer, outer) in enumerate(zip(checked, column.to_list())):
            if isinstance(outer, dict) and has_failed(outer):
                checked[index] = None
            elif fault := find_fault(outer, inner_key):
                checked[index] = add_unusable_note(answer or "", fault)
    return checked


def annotate_from_column(values: Values, corpus: Corpus, answers: Sequence[str | None]) -> Corpus:
    """Annotate the corpus with the answers of a column, which may be one that `filter` wrote.

    `filter` replaces each answer that it could read by a list of entities. Those lists are read with all their keys.
    """
    annotated = with_answers(corpus, answers)
    if not _was_written_by_filter(values):
        return annotated
    rows = values.to_list()
    entities = [row if isinstance(row, list) else read for row, read in zip(rows, annotated)]
    unparsed = [
        None if isinstance(row, list) else answer for row, answer in zip(rows, annotated.unparsed_answers or ())
    ]
    return annotated.replaced(
        annotations=read_spans(entities, PREDICTIONS), unit=CHARACTER, answers=None, unparsed_answers=tuple(unparsed)
    )


def _was_written_by_filter(values: Values) -> bool:
    return values.kinds == {list, str} and CONFIDENCE in values.elements.keys


def _holds_responses(values: Values) -> bool:
    """Tell from its first values whether a column holds API responses. A later one is refused during scoring."""
    if {dict, list}.isdisjoint(values.kinds):
        return False
    return any(map(is_api_response, values.take(first_filled_rows(values)).to_list()))


def _holds_positions(key: str, lists: Values, request: Request) -> bool:
    """Tell whether saved lists hold tags, or offsets that a tool wrote.

    A model cannot count characters. So offsets beside an entity's text are trusted only under the keys that tools use.
    """
    items = lists.elements
    if items.kinds != {dict}:
        return any(map(is_triple, items.to_list())) or detect_form(lists, request.options, True) == TAGS
    text_keys = set(LOOSE_TEXT_KEYS).intersection(items.keys)
    is_from_pipeline = "entity_group" in items.keys
    is_from_tool = not text_keys or is_from_pipeline or (is_annotation_key(key) and text_keys <= set(TEXT_KEYS))
    return is_from_tool and not {*OFFSET_KEYS, "fragments"}.isdisjoint(items.keys)


def _is_list_of_tags(answer: str) -> bool:
    words = answer.replace(",", " ").split()
    return len(words) > 1 and all(map(parse_tag, words))


def find_texts(items: Corpus, request: Request) -> Sequence[str] | None:
    """Return the records' texts, or else the texts of the references that the records will be joined to."""
    if items.has_text:
        return items.plain_texts
    references = request.references()
    if references is None or (texts := references.plain_texts) is None:
        return None
    if items.ids is None or references.ids is None or list(map(str, items.ids)) == list(map(str, references.ids)):
        return texts if len(texts) == len(items) else None
    text_of = dict(zip(map(str, references.ids), texts))
    return [text_of.get(str(each), "") for each in items.ids]
