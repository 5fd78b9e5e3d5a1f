"""Finds the JSON or Python values in a language model's answer, and the mentions that they hold."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ner_schemes.corpus.span_keys import ANY_TYPE_KEYS, MENTION_KEYS, are_fields_of_mentions
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.corpus.word_splitting import words_of
from ner_schemes.formats.answers.api_responses import MAX_DEPTH, UnreadableError, arguments_of, is_envelope
from ner_schemes.formats.literals import whole_value
from ner_schemes.formats.names import ANNOTATION_NAMES, TEXT_NAMES, plain_name

Entity = dict[str, Any]

_WORDS_KEYS = (*(key for key in MENTION_KEYS if key != "entity"), "entity_text", "entity_name", "entity")
_FIELDS = frozenset((*_WORDS_KEYS, *ANY_TYPE_KEYS))
_WRAPPERS = frozenset({*ANNOTATION_NAMES, "named_entities"})
_OPENER = re.compile(r"[\[{]")
# A quote opens a string only where a value may start, so an apostrophe in prose opens none.
_MARK = re.compile(r"""([\[\]{}(,:])(?:(?<![\]}])\s*("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'))?""")
_EMPTY = re.compile(r"\[\s*\]|\{\s*\}")
_OPENS_FENCE, _CLOSES_FENCE = re.compile(r"```\w*\s*\Z"), re.compile(r"\s*```")
_FENCE_LENGTH = 80  # with its language and the space after it
_PREFIXED = re.compile(r"[BI]-[A-Z]")


class Listed(NamedTuple):
    values: list[list[Entity]]  # the mentions of each
    prose: str  # all that is around them
    has_loose_empty: bool  # a [] or {} that has no code fence to itself


def listed_mentions(answer: str, source: str) -> Listed:
    """Single objects together are one value. `source` is the text that was answered, or "".

    >>> listed_mentions('See [1]: [["Ann", "PER"]].', "")[:2]
    ([[{'text': 'Ann', 'label': 'PER'}]], 'See [1]: .')
    """
    values: list[list[Entity]] = []
    singles, prose, position, has_other, has_loose_empty = [], [], 0, False, False
    for start, end, has_strings in _outer_brackets(answer):
        if not has_strings and not _EMPTY.fullmatch(answer, start, end):
            continue
        prose.append(answer[position:start])
        if not has_strings and not (
            _OPENS_FENCE.search(prose[-1][-_FENCE_LENGTH:]) and _CLOSES_FENCE.match(answer, end)
        ):
            has_loose_empty = True
        position, value = end, _with_mentions(arguments_of(whole_value(answer[start:end])), source)
        if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
            has_other = True  # such as the types that were asked for
        elif isinstance(value, dict) and (single := _of_object(value)):
            singles.append(single)
        else:
            values.append(mentions_in(value))
    if singles:
        values.append(singles)
    if has_other and not any(values):
        raise UnreadableError
    return Listed(values, "".join(prose) + answer[position:], has_loose_empty)


def mentions_in(value: Any, entity_type: str | None = None, depth: int = 0) -> list[Entity]:
    """Raises UnreadableError if any part of the value is something else, so that no prediction is lost."""
    if depth > MAX_DEPTH or not isinstance(value, list | tuple | dict):
        raise UnreadableError
    if not isinstance(value, dict):
        found = [mention for item in value for mention in _of_item(item, entity_type, depth + 1)]
        labels = {mention["label"] for mention in found} - {OUTSIDE}
        if labels and all(_PREFIXED.match(label or "") for label in labels):
            raise UnreadableError  # tags on words, which would be scored as types
        return found
    if are_fields_of_mentions(value.keys()):
        columns = list(value.values())
        if all(isinstance(column, list) for column in columns) and len(set(map(len, columns))) == 1:
            return mentions_in([dict(zip(value, row)) for row in zip(*columns)], None, depth + 1)
    if single := _of_object(value, entity_type):
        return [single]
    # Beside other keys, one in capitals such as LABEL is a type.
    keys = [key for key in value if plain_name(key) in _WRAPPERS and not (key.isupper() and len(value) > 1)]
    wrapped = [value[key] for key in keys if isinstance(value[key], list | dict)]
    if len(wrapped) == 1:
        others = (each for each in value.values() if each is not wrapped[0] and isinstance(each, list))
        if all(map(_is_words, wrapped[0])) and isinstance(wrapped[0], list) and any(others):
            raise UnreadableError  # the key may as well be one type among the others
        return mentions_in(wrapped[0], None, depth + 1)
    by_type = {
        str(key): each
        for key, each in value.items()
        if each not in (None, "") and not (isinstance(each, str) and plain_name(str(key)) in TEXT_NAMES)
    }
    return [mention for name, each in by_type.items() for mention in mentions_in(each, name, depth + 1)]


def _with_mentions(value: Any, source: str) -> Any:
    """With each dict of strings as mentions, where the text shows which are the words."""
    if isinstance(value, list):
        return [_with_mentions(each, source) for each in value]
    if not isinstance(value, dict) or not source:
        return value
    if not all(isinstance(each, str) for each in value.values()):
        return {key: _with_mentions(each, source) for key, each in value.items()}
    place = place_of_words(value, source)
    return value if place is None else {"entities": mentions_in_dict(value, place)}


def place_of_words(written: dict[Any, str], source: str) -> int | None:
    """0 where the text shows that the keys are words, as in {"York": "LOC"}, and 1 for {"LOC": "York"}."""
    fields = {plain_name(str(key)) for key in written}
    if len(fields & _FIELDS) > 1 or fields <= _FIELDS:
        return None  # one mention, even if the text has words such as "name" and "type"
    keys, values = ([_spaced(str(each)) in _spaced_text(source) for each in own] for own in (written, written.values()))
    # A model may make up some words, and a type such as "person" may stand in the text.
    if (all(keys) and not all(values)) or (any(keys) and not any(values)):
        return 0
    # Any object may quote the text in some field, as the arguments of a search do, so here every value must.
    are_words = any(values) and all(is_in_text or not each for is_in_text, each in zip(values, written.values()))
    return 1 if are_words and not all(keys) and fields.isdisjoint((*_FIELDS, *TEXT_NAMES)) else None


def mentions_in_dict(written: dict[Any, str], place: int) -> list[Entity]:
    return [_mention(pair[place], str(pair[1 - place])) for pair in written.items() if pair[place]]


def _spaced(text: str) -> str:
    return f" {' '.join(words_of(text))} "


_spaced_text = lru_cache(maxsize=1)(_spaced)


def _outer_brackets(answer: str) -> Iterator[tuple[int, int, bool]]:
    """Each outermost pair of brackets, and whether it holds a quote where a string may start. One pass."""
    end = 0
    while opener := _OPENER.search(answer, end):
        depth, has_strings = 0, False
        for mark in _MARK.finditer(answer, opener.start()):
            depth += (mark[1] in "[{") - (mark[1] in "]}")
            has_strings = has_strings or mark[2] is not None
            if not 0 < depth <= MAX_DEPTH:
                break
        if depth:
            raise UnreadableError
        end = mark.end()
        yield opener.start(), end, has_strings


def _of_item(item: Any, entity_type: str | None, depth: int) -> list[Entity]:
    if _is_words(item) and entity_type is not None:
        return [_mention(item, entity_type)]
    if isinstance(item, list | tuple):
        strings = [each for each in item if isinstance(each, str)]
        if len(strings) == 2 and all(map(_is_words, item)):
            return [_mention(*strings)]
        raise UnreadableError
    return mentions_in(arguments_of(item), entity_type, depth)


def _of_object(written: dict[Any, Any], entity_type: str | None = None) -> Entity | None:
    """The one mention that an object is, if it is one. Its offsets are not read."""
    if is_envelope(written):
        raise UnreadableError  # out of place, and no entity
    fields = {plain_name(str(key)): each for key, each in written.items()}
    words_key = _first_key(fields, _WORDS_KEYS)
    type_key = _first_key(fields, [key for key in ANY_TYPE_KEYS if key != words_key])
    if any(isinstance(fields[key], list | dict) for key in _WRAPPERS.intersection(fields) - {"span"}):
        return None
    if type_key is None and (words_key is None or any(isinstance(each, dict) for each in fields.values())):
        return None
    if type_key is None and entity_type is None and any(isinstance(each, list) for each in fields.values()):
        return None
    if type_key is None and entity_type is None and sum(isinstance(each, str) for each in fields.values()) > 1:
        raise UnreadableError  # the other strings may be its type under an unknown key, or more mentions
    if words_key is None and fields.keys().isdisjoint(_WORDS_KEYS) and len(fields) > 1:
        raise UnreadableError  # offsets alone, or words under an unknown key
    if words_key is None and any(isinstance(each, list | dict) for each in fields.values()):
        raise UnreadableError
    mention = _mention(fields[words_key] if words_key else "", str(fields[type_key]) if type_key else entity_type)
    return mention | {"score": fields["score"]} if isinstance(fields.get("score"), int | float) else mention


def _first_key(fields: dict[str, Any], keys: Sequence[str]) -> str | None:
    return next((key for key in keys if key in fields and _is_words(fields[key])), None)


def _is_words(value: Any) -> bool:
    return isinstance(value, str | int | float) and not isinstance(value, bool)


def _mention(words: Any, entity_type: str | None) -> Entity:
    return {"text": str(words), "label": entity_type and entity_type.strip()}
