"""Reads the entities in the JSON values of many answers at once.

The reader keeps one flat list of entries for all answers, and simplifies it in rounds until every entry is the text of
an entity. Each entry carries the type that was found for it so far:

    at the start    {"PER": ["Ann"], "found": [{"text": "Oslo", "label": "LOC"}]}
    after round 1   "Ann" (PER)     {"text": "Oslo", "label": "LOC"} (found)
    after round 2   "Ann" (PER)     "Oslo" (LOC)

How an object is read depends on its layout, which is its keys and the Python types of their values. So the decision is
made once for each layout, and all objects of that layout are read together. An entry that is not understood makes its
whole answer unparsed, so that no prediction is silently lost. Offsets are not read, because a model cannot count them.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from itertools import compress, repeat
from operator import itemgetter
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from ner_schemes.arrays import Array, flatten, lengths_of
from ner_schemes.corpus.span_keys import ANY_TYPE_KEYS, LOOSE_TEXT_KEYS, are_keys_of_text_only_entity
from ner_schemes.corpus.tags import OUTSIDE
from ner_schemes.corpus.word_splitting import words_of
from ner_schemes.formats.answers.api_responses import MAX_DEPTH, is_api_response, may_hold_responses
from ner_schemes.formats.names import ANNOTATION_NAMES, OTHER_LAYER_NAMES, TEXT_NAMES, TOKEN_NAMES, plain_name

# `entity` comes last, because it holds the type whenever another key holds the text.
_TEXT_KEYS = (*(key for key in LOOSE_TEXT_KEYS if key != "entity"), "entity_text", "entity_name", "entity")
_ENTITY_KEYS = frozenset((*_TEXT_KEYS, *ANY_TYPE_KEYS))
_LIST_KEYS = frozenset((*ANNOTATION_NAMES, "named_entities"))  # keys that hold all the entities of an answer
_KEYS_WITHOUT_ENTITIES = frozenset((*TEXT_NAMES, *TOKEN_NAMES, *OTHER_LAYER_NAMES, "meta", "metadata"))
_KNOWN_KEYS = _LIST_KEYS | _KEYS_WITHOUT_ENTITIES
_ARGUMENT_KEYS = ("arguments", "input", "parameters")
_SCALARS = frozenset((str, int, float))
_CONTAINERS = frozenset((list, dict))
_PREFIXED_TYPE = re.compile(r"[BI]-[A-Z]")

# Where a dict of strings has the entities' texts.
TEXT_IN_KEYS = 0  # as in {"York": "LOC"}
TEXT_IN_VALUES = 1  # as in {"LOC": "York"}


class Entities(NamedTuple):
    """Holds the entities of several answers in flat lists, in order. An unparsed answer has no entities."""

    lengths: Array  # for each answer: its number of entities
    is_unparsed: Array  # for each answer
    texts: list[str]  # for each entity
    types: list[str]  # for each entity; "" if it has no type
    scores: list[Any]  # for each entity; None if it has no score


class _Entries(NamedTuple):
    """Holds JSON values that are still being simplified, in equally long columns."""

    parents: Array  # the index of the entry of the previous round that each entry came from
    values: list[Any]  # None stands for something that cannot be read
    types: list[Any]  # the entity type, or None while it is not known
    scores: list[Any]

    def take(self, rows: Sequence[int]) -> "_Entries":
        """Return the entries at these indexes."""
        columns = (self.values, self.types, self.scores)
        values, types, scores = (list(map(column.__getitem__, rows)) for column in columns)
        return _Entries(self.parents[rows], values, types, scores)

    def column(self, key: str | int) -> list[Any]:
        """Return what each value holds under a key or an index."""
        return list(map(itemgetter(key), self.values))


# A rule is a function followed by its further arguments. The function takes entries and yields simpler entries.
_Rule = tuple[Any, ...]
_GetSource = Callable[[int], str]  # takes an entry's parent index, and returns the text that the model was asked about


def read_values(values: list[Any], sources: Sequence[str]) -> Entities:
    """Read the entities in each answer's value. `sources` are the texts that the model was asked about, or "".

    Examples:
        >>> entities = read_values([{"PER": ["Ann", "Bo"]}, [["Oslo", "LOC"], 7]], ["", ""])
        >>> entities.texts, entities.lengths.tolist(), entities.is_unparsed.tolist()
        (['Ann', 'Bo'], [2, 0], [False, True])
    """
    entries = _expand_lists(np.arange(len(values)), values, types=[None] * len(values))
    answers = entries.parents  # for each entry: the answer that it is part of
    for _ in range(MAX_DEPTH):
        if set(map(type, entries.values)) <= {str, NoneType}:  # every entry is an entity's text, or cannot be read
            break
        # Make each entry its own parent, so that the new entries of this round point back to it.
        entries = entries._replace(parents=np.arange(len(answers)))
        entries = _merge(list(_simplify(entries, lambda entry: sources[answers[entry]])))  # noqa: B023
        answers = answers[entries.parents]

    is_unparsed = np.zeros(len(values), bool)
    is_unparsed[_find_unparsed_answers(entries, answers)] = True
    if is_unparsed.any():
        kept = (~is_unparsed[answers]).nonzero()[0]
        entries, answers = entries.take(kept.tolist()), answers[kept]
    lengths = np.bincount(answers, minlength=len(values))
    return Entities(lengths, is_unparsed, entries.values, list(map(str.strip, entries.types)), entries.scores)


def is_part_of_answer(value: Any) -> bool:
    """Tell whether a value is a single entity or a single tool call. An answer may consist of several of these."""
    if not isinstance(value, dict):
        return False
    has_outer_type = False
    read, *_arguments = _choose_object_rule((has_outer_type, *value, *map(type, value.values())))
    return read in (_read_entity, _read_tool_call)


def find_text_position(strings: dict[Any, str], source: str) -> int | None:
    """Find out whether the keys or the values of a dict of strings are the entities' texts.

    `source` is the text that the model was asked about. The entities' texts are the strings that occur in it.

    Returns:
        TEXT_IN_KEYS for {"York": "LOC"}, or TEXT_IN_VALUES for {"LOC": "York"}. None if the source does not decide it,
        or if the dict is a single entity such as {"text": "York", "label": "LOC"}.
    """
    names = {plain_name(str(key)) for key in strings}
    if _is_single_entity(names):
        return None
    source_words = _pad_source_words(source)
    keys_in_source = [_pad_words(str(key)) in source_words for key in strings]
    values_in_source = [_pad_words(str(value)) in source_words for value in strings.values()]
    # Some entities may not be in the text, and a type such as "person" may be.
    are_all_keys_found = all(keys_in_source) and not all(values_in_source)
    are_only_keys_found = any(keys_in_source) and not any(values_in_source)
    if are_all_keys_found or are_only_keys_found:
        return TEXT_IN_KEYS
    # An unrelated object, such as the arguments of a search tool, may quote the source in one value. So the values are
    # taken as entities only if all of them are in the source.
    are_all_values_found = all(found or not value for found, value in zip(values_in_source, strings.values()))
    could_keys_be_types = not all(keys_in_source) and names.isdisjoint((*_ENTITY_KEYS, *TEXT_NAMES))
    if any(values_in_source) and are_all_values_found and could_keys_be_types:
        return TEXT_IN_VALUES
    return None


def read_dict_of_strings(strings: dict[Any, str], text_position: int) -> list[dict[str, str]]:
    """Return the entities in a dict of strings. `text_position` is what `find_text_position` returned."""
    texts, types = (
        (strings.keys(), strings.values()) if text_position == TEXT_IN_KEYS else (strings.values(), strings.keys())
    )
    return [{"text": str(text), "label": str(name).strip()} for text, name in zip(texts, types) if text]


def _is_single_entity(names: set[str]) -> bool:
    """Tell whether these key names describe one entity, as "text" and "label" do."""
    return len(names & _ENTITY_KEYS) > 1 or names <= _ENTITY_KEYS


def _pad_words(text: str) -> str:
    """Return the normalized text with a space around each word, so that `in` matches only whole words."""
    return f" {' '.join(words_of(text))} "


_pad_source_words = lru_cache(maxsize=1)(_pad_words)  # the same source is asked for several times in a row


def _find_unparsed_answers(entries: _Entries, answers: Array) -> list[int]:
    """Return the indexes of the unparsed answers. `answers` has the index of each entry's answer.

    An answer is unparsed if one of its entries did not become a text with a type. It is also unparsed if all its types
    are tags such as B-PER and O, because it then lists tokens and not entities.
    """
    unparsed = []
    types = set(entries.types)
    if None in types or set(map(type, entries.values)) != {str}:
        is_invalid = [type(value) is not str or name is None for value, name in zip(entries.values, entries.types)]
        unparsed = answers[np.array(is_invalid, bool)].tolist()
    if tags := {name for name in types if name and _PREFIXED_TYPE.match(name.strip())}:
        tagged_answers = set(compress(answers.tolist(), map(tags.__contains__, entries.types)))
        other_types = types - tags - {OUTSIDE}
        answers_with_other_types = compress(answers.tolist(), map(other_types.__contains__, entries.types))
        unparsed += tagged_answers.difference(answers_with_other_types)
    return unparsed


# One round


def _simplify(entries: _Entries, get_source: _GetSource) -> Iterator[_Entries]:
    """Replace each entry by the simpler entries that it holds. The results are yielded in groups, out of order."""
    for kind, group in _group(entries, list(map(type, entries.values))):
        if kind is dict:
            yield from _simplify_objects(group, get_source)
        elif kind is list:
            layouts = [tuple(map(type, value)) for value in group.values]
            for (read, *arguments), lists in _group(group, layouts, _choose_list_rule):
                yield from read(lists, *arguments)
        elif kind in _SCALARS:
            yield group._replace(values=list(map(str, group.values)))
        else:
            yield from _reject(group)


def _simplify_objects(entries: _Entries, get_source: _GetSource) -> Iterator[_Entries]:
    """Apply to each dict the rule for its layout."""
    # Reject the parts of API responses first, or {"type": "text", "text": "Hi"} would be read as an entity.
    if may_hold_responses(entries.values):
        is_response = np.array(list(map(is_api_response, entries.values)))
        yield from _reject(entries.take(np.flatnonzero(is_response).tolist()))
        entries = entries.take(np.flatnonzero(~is_response).tolist())
    layouts = [
        (entity_type is not None, *fields, *map(type, fields.values()))
        for fields, entity_type in zip(entries.values, entries.types)
    ]
    for (read, *arguments), objects in _group(entries, layouts, _choose_object_rule):
        if read is _read_string_dicts:  # the only rule that needs the source texts
            yield from _read_string_dicts(objects, get_source, *arguments)
        else:
            yield from read(objects, *arguments)


def _group(
    entries: _Entries, layouts: Sequence[Hashable], choose: Callable[[Any], Any] = lambda layout: layout
) -> list[tuple[Any, _Entries]]:
    """Group the entries by `choose(layout)`, and return a (choice, entries) tuple for each group.

    `layouts` has one layout for each entry. `choose` is called only once for each distinct layout.
    """
    choices = {layout: choose(layout) for layout in set(layouts)}
    if len(distinct_choices := set(choices.values())) == 1:
        return [(distinct_choices.pop(), entries)]
    rows = defaultdict(list)
    for row, layout in enumerate(layouts):
        rows[choices[layout]].append(row)
    return [(choice, entries.take(group_rows)) for choice, group_rows in rows.items()]


def _merge(groups: list[_Entries]) -> _Entries:
    """Put the groups of one round back into the order in which the model wrote their entries."""
    if len(groups) == 1:
        return groups[0]
    parents, *columns = zip(*groups)
    merged = _Entries(np.concatenate(parents), *map(flatten, columns))
    return merged.take(merged.parents.argsort(kind="stable").tolist())


def _expand_lists(parents: Array, values: list[Any], types: list[Any]) -> _Entries:
    """Make an entry of each element of each list, with the parent and the type of its list.

    A dict counts as a list of one element. Any other value gives an entry with None, which cannot be read.
    """
    if set(map(type, values)) != {list}:
        values = [value if type(value) is list else [value if type(value) is dict else None] for value in values]
    lengths = lengths_of(values)
    elements = flatten(values)
    element_types = np.array(types, object).repeat(lengths).tolist()
    return _Entries(parents.repeat(lengths), elements, element_types, scores=[None] * len(elements))


# Choosing the rule for a layout


@lru_cache(maxsize=256)
def _choose_list_rule(kinds: tuple[type, ...]) -> _Rule:
    """Choose how to read a list such as ["Ann", "PER"]. It must hold a text and then a type. Numbers are ignored."""
    string_indexes = [index for index, kind in enumerate(kinds) if kind is str]
    if len(string_indexes) != 2 or not _SCALARS.issuperset(kinds):
        return (_reject,)
    text_index, type_index = string_indexes
    score_index = None
    return (_read_entity, text_index, type_index, score_index)


@lru_cache(maxsize=4096)
def _choose_object_rule(layout: tuple[Any, ...]) -> _Rule:
    """Choose how to read an object, given its layout.

    The layout is a flat tuple: whether an outer key gave the entity type, then the object's keys, and then the Python
    types of its values. For {"text": "Ann", "start": 0} under the key "PER", it is (True, "text", "start", str, int).
    """
    has_outer_type, *keys_and_kinds = layout
    key_count = len(keys_and_kinds) // 2
    kinds = dict(zip(keys_and_kinds[:key_count], keys_and_kinds[key_count:]))  # the Python type under each key
    # A tool call is {"name": "extract", "arguments": ...}, perhaps with a "type" and an "id".
    other_keys = [key for key, kind in kinds.items() if kind is not NoneType and key not in ("name", "type", "id")]
    has_only_arguments = len(other_keys) == 1 and other_keys[0] in _ARGUMENT_KEYS
    if kinds.get("name") is str and has_only_arguments:
        return (_read_tool_call, other_keys[0])
    if set(kinds.values()) == {list} and are_keys_of_text_only_entity(kinds):
        return (_read_columns,)
    rule = _choose_entity_rule(kinds, has_outer_type) or _choose_container_rule(kinds)
    if set(kinds.values()) == {str} and not _is_single_entity(set(map(plain_name, kinds))):
        return (_read_string_dicts, *rule)  # `rule` is the fallback
    return rule


def _choose_entity_rule(kinds: dict[str, type], has_outer_type: bool) -> _Rule | None:
    """Choose the keys of the text, type and score of an object that is one entity.

    Return None if the object is a container of entities. `kinds` has the Python type under each key, and
    `has_outer_type` says whether an outer key, as in {"PER": [...]}, already gave the entity type.
    """
    keys = {plain_name(key): key for key in kinds}
    scalar_keys = {name: key for name, key in keys.items() if kinds[key] in _SCALARS}
    text_key = next((scalar_keys[name] for name in _TEXT_KEYS if name in scalar_keys), None)
    type_keys = (scalar_keys[name] for name in ANY_TYPE_KEYS if name in scalar_keys)
    type_key = next((key for key in type_keys if key != text_key), None)
    score_key = keys["score"] if "score" in keys and kinds[keys["score"]] in (int, float) else None
    all_kinds = list(kinds.values())

    # A key such as "entities" makes the object a container. "span" does not, because it may hold the offsets.
    if any(kinds[keys[name]] in _CONTAINERS for name in _LIST_KEYS.intersection(keys) - {"span"}):
        return None
    if type_key is None:
        may_hold_entities = dict in all_kinds or (list in all_kinds and not has_outer_type)
        if text_key is None or may_hold_entities:
            return None
        if not has_outer_type and all_kinds.count(str) > 1:
            return (_reject,)  # The other strings may be the type under an unknown key, or more entities.
    if text_key is None:
        may_have_unknown_text_key = len(keys) > 1 and keys.keys().isdisjoint(_TEXT_KEYS)
        if may_have_unknown_text_key or not _CONTAINERS.isdisjoint(all_kinds):
            return (_reject,)
    return (_read_entity, text_key, type_key, score_key)


def _choose_container_rule(kinds: dict[str, type]) -> _Rule:
    """Choose how to read an object that has its entities under a key such as `entities`, or under their types."""
    source_keys = tuple(key for key, kind in kinds.items() if kind is str and plain_name(key) in TEXT_NAMES)
    # In an object with several keys, a key in capitals is always an entity type, even if it is LABEL or ENTITIES.
    capital_keys = {key for key in kinds if key.isupper() and len(kinds) > 1}
    other_containers = [key for key, kind in kinds.items() if kind in _CONTAINERS and key not in capital_keys]
    list_keys = tuple(key for key in other_containers if plain_name(key) in _LIST_KEYS)
    if not list_keys:
        has_only_source_text = bool(kinds) and len(source_keys) == len(kinds)  # as in {"sentence": "Ann left"}
        return (_reject,) if has_only_source_text else (_read_by_type, source_keys)
    possible_type_keys = capital_keys.difference(source_keys)
    type_keys = tuple(key for key in kinds if key in possible_type_keys and kinds[key] in (str, list, dict))
    unknown_keys = tuple(key for key in other_containers if plain_name(key) not in _KNOWN_KEYS)
    return (_read_entity_lists, list_keys, type_keys, unknown_keys)


# The rules


def _reject(entries: _Entries) -> Iterator[_Entries]:
    """Mark the entries as unreadable, which makes their answers unparsed."""
    yield entries._replace(values=[None] * len(entries.values))


def _read_entity(entries: _Entries, text_key: Any, type_key: Any, score_key: Any) -> Iterator[_Entries]:
    """Read {"text": "Ann", "label": "PER"} or ["Ann", "PER"]. An entity with no text or no type still counts."""
    texts = repeat("", len(entries.values)) if text_key is None else entries.column(text_key)
    types = [name or "" for name in entries.types] if type_key is None else entries.column(type_key)
    scores = entries.scores if score_key is None else entries.column(score_key)
    yield _Entries(entries.parents, list(map(str, texts)), list(map(str, types)), scores)


def _read_tool_call(entries: _Entries, arguments_key: str) -> Iterator[_Entries]:
    """Read {"name": "extract", "arguments": {...}}, which a model writes when no API parses its tool calls."""
    yield _expand_lists(entries.parents, entries.column(arguments_key), entries.types)


def _read_columns(entries: _Entries) -> Iterator[_Entries]:
    """Read {"text": ["Ann", "Oslo"], "label": ["PER", "LOC"]}. The lists must be equally long."""
    tables = [
        [dict(zip(columns, row)) for row in zip(*columns.values())]
        if len(set(map(len, columns.values()))) == 1
        else None
        for columns in entries.values
    ]
    yield _expand_lists(entries.parents, tables, types=[None] * len(tables))


def _read_string_dicts(
    entries: _Entries, get_source: _GetSource, fallback_rule: Any, *arguments: Any
) -> Iterator[_Entries]:
    """Read {"Ann": "PER"} or {"PER": "Ann"}, using the source text to tell the entity's text from its type.

    Where the source does not decide it, apply `fallback_rule` with `arguments`.
    """
    sources = map(get_source, entries.parents.tolist())
    positions = [find_text_position(each, source) if source else None for each, source in zip(entries.values, sources)]
    for position, group in _group(entries, positions):
        if position is None:
            yield from fallback_rule(group, *arguments)
        else:
            yield _expand_lists(
                group.parents, [read_dict_of_strings(each, position) for each in group.values], group.types
            )


def _read_by_type(entries: _Entries, skipped_keys: tuple[str, ...]) -> Iterator[_Entries]:
    """Read {"PER": ["Ann"], "LOC": ["Oslo"]}. A type with null or "" has no entities."""
    parents = entries.parents.repeat(lengths_of(entries.values))
    types = flatten(entries.values)
    lists = flatten(map(dict.values, entries.values))
    if set(map(type, lists)) != {list}:
        lists = [[] if value in (None, "") or key in skipped_keys else value for key, value in zip(types, lists)]
    yield _expand_lists(parents, lists, types)


def _read_entity_lists(
    entries: _Entries, list_keys: tuple[str, ...], type_keys: tuple[str, ...], unknown_keys: tuple[str, ...]
) -> Iterator[_Entries]:
    """Read an object such as {"entities": [...], "LOC": ["Oslo"]}, in which "entities" is one of `list_keys`.

    "LOC" is one of `type_keys`. A value under one of `unknown_keys` must be empty, or its entities could be lost.
    """
    count = len(entries.values)
    for key in list_keys:
        yield _expand_lists(entries.parents, entries.column(key), types=[None] * count)
    for key in type_keys:
        yield _expand_lists(entries.parents, [value or [] for value in entries.column(key)], types=[key] * count)
    for key in unknown_keys:
        non_empty_rows = list(compress(range(count), entries.column(key)))
        yield from _reject(entries.take(non_empty_rows))
