"""A key that holds a language model's raw answers."""

from collections.abc import Sequence

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.span_keys import MENTION_KEYS, OFFSET_KEYS, TEXT_KEYS
from ner_schemes.corpus.span_reading import read_spans
from ner_schemes.corpus.tags import parse_tag
from ner_schemes.corpus.values import Values
from ner_schemes.formats.answers.api_responses import has_failed, is_envelope
from ner_schemes.formats.answers.read_answers import read_answer, unwrapped, with_answers
from ner_schemes.formats.interface import Request, Wanted
from ner_schemes.formats.names import side_named
from ner_schemes.formats.records.keys import SPANS, TAGS, detect_form, is_annotation_key, is_triple
from ner_schemes.formats.records.table import RecordTable, first_filled_rows
from ner_schemes.messages import PREDICTIONS, REFERENCES
from ner_schemes.options import CHARACTER

CONFIDENCE = "calibrated_confidence"  # what `filter` adds; not "confidence", which many models write themselves


def naming_envelopes(table: RecordTable, request: Request) -> Request:
    """A chat API's own file needs no option: its key of envelopes is the predictions' where no other could be."""
    wanted, children = request.wanted[0], table.values.children
    if len(request.wanted) > 1 or wanted.field or wanted.side == REFERENCES:
        return request
    keys = [key for key, values in children.items() if _holds_envelopes(values) or _were_filtered(values)]
    others = (key for key in children if key not in keys)
    if len(keys) != 1 or any(
        is_annotation_key(key) or detect_form(children[key], request.options, False) in (TAGS, SPANS) for key in others
    ):
        return request
    return request._replace(wanted=(wanted._replace(field=keys[0]),))


def answers_under(key: str, wanted: Wanted, table: RecordTable, request: Request) -> Sequence[str | None] | None:
    """None unless the key is named or is the predictions', and holds envelopes, or strings that are no saved lists."""
    if wanted.side == REFERENCES or not (wanted.field or side_named(key) == PREDICTIONS):
        return None
    if _holds_envelopes(table.column(key)):
        # The record may be the envelope's outer layer. A list with no blocks is no list of entities.
        rows = zip(table.records, table.column(key, as_written=True).to_list())
        return unwrapped([None if has_failed(record) else "" if own == [] else own for record, own in rows])
    if str not in table.column(key).kinds:
        return None
    lists = table.lists(key)
    is_saved = _holds_positions(key, lists, request)
    if is_saved and set(lists.kinds) == {list}:
        return None
    answers = unwrapped(table.column(key).to_list())
    read = (read_answer(each, "") for each in answers if each)
    if is_saved or any(_are_tags(each) for each in lists.distinct() if isinstance(each, str)):
        # A damaged row among saved lists, or tags in one string, gets its own error.
        return answers if any(each and each.mentions for each in read) else None
    # A dict from words to types is read only once its text is known.
    return answers if wanted.field or any("{" in (each or "") for each in answers) or any(read) else None


def with_answers_in(values: Values, corpus: Corpus, answers: Sequence[str | None]) -> Corpus:
    """`filter` writes entities in place of the answers that it could read. Those are no model's, and are read whole."""
    read = with_answers(corpus, answers)
    if not _were_filtered(values):
        return read
    kept = [row if isinstance(row, list) else None for row in values.to_list()]
    return read.replaced(
        annotations=read_spans([mentions if own is None else own for own, mentions in zip(kept, read)], PREDICTIONS),
        unit=CHARACTER,
        answers=None,
        unread_answers=tuple(answer if own is None else None for own, answer in zip(kept, read.unread_answers or ())),
    )


def _were_filtered(values: Values) -> bool:
    return values.kinds == {list, str} and CONFIDENCE in values.items.keys


def _holds_envelopes(values: Values) -> bool:
    """By its first values. An envelope further on is refused where it would be taken for a mention."""
    if {dict, list}.isdisjoint(values.kinds):
        return False
    return any(map(is_envelope, values.take(first_filled_rows(values)).to_list()))


def _holds_positions(key: str, lists: Values, request: Request) -> bool:
    """Offsets beside words are a tool's only under the keys that tools write. A model cannot count characters."""
    items = lists.items
    if items.kinds == {dict}:
        words = set(MENTION_KEYS).intersection(items.keys)
        is_tools = not words or "entity_group" in items.keys or (is_annotation_key(key) and words <= set(TEXT_KEYS))
        return is_tools and not {*OFFSET_KEYS, "fragments"}.isdisjoint(items.keys)
    return any(map(is_triple, items.to_list())) or detect_form(lists, request.options, True) == TAGS


def _are_tags(answer: str) -> bool:
    words = answer.replace(",", " ").split()
    return len(words) > 1 and all(map(parse_tag, words))


def texts_for(items: Corpus, request: Request) -> Sequence[str] | None:
    """The records' own, or else those of the references that they will be joined to."""
    if items.has_words:
        return items.plain_texts
    references = request.references()
    if references is None or (texts := references.plain_texts) is None:
        return None
    if items.ids is None or references.ids is None or list(map(str, items.ids)) == list(map(str, references.ids)):
        return texts if len(texts) == len(items) else None
    text_of = dict(zip(map(str, references.ids), texts))
    return [text_of.get(str(each), "") for each in items.ids]
