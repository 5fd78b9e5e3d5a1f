"""A key of strings that holds a language model's raw answers, and the texts that they answer."""

from collections.abc import Sequence

from ner_schemes.corpus.corpus import Corpus
from ner_schemes.corpus.span_keys import MENTION_KEYS, OFFSET_KEYS, TEXT_KEYS
from ner_schemes.corpus.tags import parse_tag
from ner_schemes.corpus.values import Values
from ner_schemes.formats.answers.reading import Answers, parsed_answers
from ner_schemes.formats.interface import Request, Wanted
from ner_schemes.formats.names import side_named
from ner_schemes.formats.records.keys import TAGS, form_under, is_listed, is_triple
from ner_schemes.formats.records.table import RecordTable
from ner_schemes.messages import PREDICTIONS, REFERENCES


def answers_under(key: str, wanted: Wanted, table: RecordTable, items: Corpus, request: Request) -> Answers | None:
    """None unless the key is named or is the predictions', and holds strings that are not tags or spans saved so."""
    may_be_answers = wanted.side != REFERENCES and (wanted.field or side_named(key) == PREDICTIONS)
    if not may_be_answers or str not in table.column(key).kinds:
        return None
    lists = table.lists(key)
    is_saved = _holds_positions(key, lists, request)
    if is_saved and set(lists.kinds) == {list}:
        return None
    is_saved = is_saved or any(_are_tags(each) for each in lists.distinct() if isinstance(each, str))
    answers = parsed_answers(table.column(key).to_list(), texts_for(items, request))
    if is_saved and not len(answers.spans.type):
        return None  # a damaged row among saved lists, or tags in one string, gets its own error
    return answers if wanted.field or None in answers.unread else None


def _holds_positions(key: str, lists: Values, request: Request) -> bool:
    """Offsets beside words are a tool's only under the keys that tools write. A model cannot count characters."""
    items = lists.items
    if items.kinds == {dict}:
        words = set(MENTION_KEYS).intersection(items.keys)
        is_tools = not words or "entity_group" in items.keys or (is_listed(key) and words <= set(TEXT_KEYS))
        return is_tools and not {*OFFSET_KEYS, "fragments"}.isdisjoint(items.keys)
    return any(map(is_triple, items.to_list())) or form_under(lists, request.options, True) == TAGS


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
