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


class Entities(NamedTuple):
    """Holds the entities of several answers, end to end. An unparsed answer has none."""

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
        values, types, scores = (list(map(column.__getitem__, rows)) for column in self[1:])
        return _Entries(self.parents[rows], values, types, scores)

    def column(self, key: str | int) -> list[Any]:
        """Return what each value holds under a key or an index."""
        return list(map(itemgetter(key), self.values))


# A rule is a function followed by its further arguments. The function takes entries and yields simpler entries.
_Rule = tuple[Any, ...]
_SourceOf = Callable[[int], str]  # gives the text that the model was asked about, for a value of `parents`


def read_values(values: list[Any], sources: Sequence[str]) -> Entities:
    """Read the entities in each answer's value. `sources` are the texts that the model was asked about, or "".

    Examples:
        >>> entities = read_values([{"PER": ["Ann", "Bo"]}, [["Oslo", "LOC"], 7]], ["", ""])
        >>> entities.texts, entities.lengths.tolist(), entities.is_unparsed.tolist()
        (['Ann', 'Bo'], [2, 0], [False, True])
    """
    entries = _open_lists(np.arange(len(values)), values, [None] * len(values))
    answers = entries.parents  # for each entry: the answer that it is part of
    for _ in range(MAX_DEPTH):
        if set(map(type, entries.values)) <= {str, NoneType}:
            break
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
    """Tell whether a value is one entity or one tool call. Several such values in an answer add up."""
    if not isinstance(value, dict):
        return False
    return _choose_object_rule((False, *value, *map(type, value.values())))[0] in (_read_entity, _read_tool_call)


def find_text_position(strings: dict[Any, str], source: str) -> int | None:
    """Find out from the source whether the keys or the values of a dict of strings are the entities' texts.

    Returns:
        0 for the keys, as in {"York": "LOC"}. 1 for the values, as in {"LOC": "York"}. None if the source does not
        show it, or if the dict is a single entity.
    """
    names = {plain_name(str(key)) for key in strings}
    if _is_single_entity(names):
        return None
    source_words = _pad_source_words(source)
    keys_in_source = [_pad_words(str(key)) in source_words for key in strings]
    values_in_source = [_pad_words(str(value)) in source_words for value in strings.values()]
    # Some entities may not be in the text, and a type such as "person" may be.
    if (all(keys_in_source) and not all(values_in_source)) or (any(keys_in_source) and not any(values_in_source)):
        return 0
    # Any object may quote the text in one field, as the arguments of a search do. So here every value must be found.
    are_all_values_found = all(found or not value for found, value in zip(values_in_source, strings.values()))
    could_keys_be_types = not all(keys_in_source) and names.isdisjoint((*_ENTITY_KEYS, *TEXT_NAMES))
    return 1 if any(values_in_source) and are_all_values_found and could_keys_be_types else None


def read_dict_of_strings(strings: dict[Any, str], text_position: int) -> list[dict[str, str]]:
    """Return the entities in a dict of strings. `text_position` is what `find_text_position` returned."""
    pairs = (pair for pair in strings.items() if pair[text_position])
    return [{"text": str(pair[text_position]), "label": str(pair[1 - text_position]).strip()} for pair in pairs]


def _is_single_entity(names: set[str]) -> bool:
    """Tell whether these are the keys of one entity, even if the source has words such as "name" and "type"."""
    return len(names & _ENTITY_KEYS) > 1 or names <= _ENTITY_KEYS


def _pad_words(text: str) -> str:
    return f" {' '.join(words_of(text))} "


_pad_source_words = lru_cache(maxsize=1)(_pad_words)


def _find_unparsed_answers(entries: _Entries, answers: Array) -> list[int]:
    """Return the answers with an entry that did not become an entity, and those that put tags like B-PER on words."""
    unparsed = []
    types = set(entries.types)
    if None in types or set(map(type, entries.values)) != {str}:
        is_unread = [type(value) is not str or name is None for value, name in zip(entries.values, entries.types)]
        unparsed = answers[np.array(is_unread, bool)].tolist()
    if tags := {name for name in types if name and _PREFIXED_TYPE.match(name.strip())}:
        tagged_answers = set(compress(answers.tolist(), map(tags.__contains__, entries.types)))
        other_types = types - tags - {OUTSIDE}
        unparsed += tagged_answers.difference(compress(answers.tolist(), map(other_types.__contains__, entries.types)))
    return unparsed


# One round


def _simplify(entries: _Entries, source_of: _SourceOf) -> Iterator[_Entries]:
    """Replace each entry by the simpler entries that it holds. The results are yielded in groups, out of order."""
    for kind, group in _group(entries, list(map(type, entries.values))):
        if kind is dict:
            yield from _simplify_objects(group, source_of)
        elif kind is list:
            layouts = [tuple(map(type, pair)) for pair in group.values]
            for (read, *arguments), pairs in _group(group, layouts, _choose_pair_rule):
                yield from read(pairs, *arguments)
        elif kind in _SCALARS:
            yield group._replace(values=list(map(str, group.values)))
        else:
            yield from _reject(group)


def _simplify_objects(entries: _Entries, source_of: _SourceOf) -> Iterator[_Entries]:
    """Apply to each dict the rule for its layout."""
    if may_hold_responses(entries.values):  # A block such as {"type": "text", "text": "Hi"} would pass for an entity.
        is_response = np.array(list(map(is_api_response, entries.values)))
        yield from _reject(entries.take(np.flatnonzero(is_response).tolist()))
        entries = entries.take(np.flatnonzero(~is_response).tolist())
    layouts = [
        (entity_type is not None, *fields, *map(type, fields.values()))
        for fields, entity_type in zip(entries.values, entries.types)
    ]
    for (read, *arguments), objects in _group(entries, layouts, _choose_object_rule):
        if read is _read_strings:  # the only rule that needs the source texts
            yield from _read_strings(objects, source_of, *arguments)
        else:
            yield from read(objects, *arguments)


def _group(
    entries: _Entries, keys: Sequence[Hashable], choose: Callable[[Any], Any] = lambda key: key
) -> list[tuple[Any, _Entries]]:
    """Group the entries by what `choose` returns for their keys. It is called once for each distinct key."""
    choices = {key: choose(key) for key in set(keys)}
    if len(distinct_choices := set(choices.values())) == 1:
        return [(distinct_choices.pop(), entries)]
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[choices[key]].append(row)
    return [(choice, entries.take(chosen)) for choice, chosen in rows.items()]


def _merge(groups: list[_Entries]) -> _Entries:
    """Put the groups of one round back into the order in which the model wrote their entries."""
    if len(groups) == 1:
        return groups[0]
    parents, *columns = zip(*groups)
    merged = _Entries(np.concatenate(parents), *map(flatten, columns))
    return merged.take(merged.parents.argsort(kind="stable").tolist())


def _open_lists(parents: Array, values: list[Any], types: list[Any]) -> _Entries:
    """Make an entry of each item of each list. A dict is one entry, and any other value cannot be read."""
    if set(map(type, values)) != {list}:
        values = [value if type(value) is list else [value if type(value) is dict else None] for value in values]
    lengths = lengths_of(values)
    items = flatten(values)
    item_types = np.array(types, object).repeat(lengths).tolist()
    return _Entries(parents.repeat(lengths), items, item_types, [None] * len(items))


# Choosing the rule for a layout


@lru_cache(maxsize=256)
def _choose_pair_rule(kinds: tuple[type, ...]) -> _Rule:
    """Choose how to read a list inside a list. It must hold a text and then a type, and may also hold numbers."""
    strings = [index for index, kind in enumerate(kinds) if kind is str]
    return (_read_entity, *strings, None) if len(strings) == 2 and _SCALARS.issuperset(kinds) else (_reject,)


@lru_cache(maxsize=4096)
def _choose_object_rule(layout: tuple[Any, ...]) -> _Rule:
    """Choose how to read an object. A layout is (whether an outer key gave a type, *keys, *types of the values)."""
    has_type, *rest = layout
    kinds = dict(zip(rest[: len(rest) // 2], rest[len(rest) // 2 :]))
    filled_keys = [key for key, kind in kinds.items() if kind is not NoneType and key not in ("name", "type", "id")]
    if kinds.get("name") is str and len(filled_keys) == 1 and filled_keys[0] in _ARGUMENT_KEYS:
        return (_read_tool_call, filled_keys[0])
    if set(kinds.values()) == {list} and are_keys_of_text_only_entity(kinds):
        return (_read_columns,)
    rule = _choose_entity_rule(kinds, has_type) or _choose_container_rule(kinds)
    if set(kinds.values()) == {str} and not _is_single_entity(set(map(plain_name, kinds))):
        return (_read_strings, *rule)
    return rule


def _choose_entity_rule(kinds: dict[str, type], has_type: bool) -> _Rule | None:
    """Choose the keys of an object that is one entity. Return None if the object holds other entities instead."""
    keys = {plain_name(key): key for key in kinds}
    scalar_keys = {name: key for name, key in keys.items() if kinds[key] in _SCALARS}
    text_key = next((scalar_keys[name] for name in _TEXT_KEYS if name in scalar_keys), None)
    type_key = next((scalar_keys[name] for name in ANY_TYPE_KEYS if scalar_keys.get(name, text_key) != text_key), None)
    score_key = keys["score"] if "score" in keys and kinds[keys["score"]] in (int, float) else None
    all_kinds = list(kinds.values())

    if any(kinds[keys[name]] in _CONTAINERS for name in _LIST_KEYS.intersection(keys) - {"span"}):
        return None
    if type_key is None:
        if text_key is None or dict in all_kinds or (list in all_kinds and not has_type):
            return None
        if not has_type and all_kinds.count(str) > 1:
            return (_reject,)  # The other strings may be the type under an unknown key, or more entities.
    if text_key is None:
        may_have_unknown_text_key = len(keys) > 1 and keys.keys().isdisjoint(_TEXT_KEYS)
        if may_have_unknown_text_key or not _CONTAINERS.isdisjoint(all_kinds):
            return (_reject,)
    return (_read_entity, text_key, type_key, score_key)


def _choose_container_rule(kinds: dict[str, type]) -> _Rule:
    """Choose how to read an object that has its entities under a key such as `entities`, or under their types."""
    source_keys = tuple(key for key, kind in kinds.items() if kind is str and plain_name(key) in TEXT_NAMES)
    # Beside other keys, a key in capitals is always a type, even LABEL.
    capital_keys = {key for key in kinds if key.isupper() and len(kinds) > 1}
    other_containers = [key for key, kind in kinds.items() if kind in _CONTAINERS and key not in capital_keys]
    list_keys = tuple(key for key in other_containers if plain_name(key) in _LIST_KEYS)
    if not list_keys:
        return (_reject,) if kinds and len(source_keys) == len(kinds) else (_read_by_type, source_keys)
    type_keys = tuple(
        key for key in kinds if key in capital_keys and key not in source_keys and kinds[key] in (str, list, dict)
    )
    unknown_keys = tuple(key for key in other_containers if plain_name(key) not in _KNOWN_KEYS)
    return (_read_listed, list_keys, type_keys, unknown_keys)


# The rules


def _reject(entries: _Entries) -> Iterator[_Entries]:
    yield entries._replace(values=[None] * len(entries.values))


def _read_entity(entries: _Entries, text_key: Any, type_key: Any, score_key: Any) -> Iterator[_Entries]:
    """Read {"text": "Ann", "label": "PER"} or ["Ann", "PER"]. An entity with no text or no type still counts."""
    texts = repeat("", len(entries.values)) if text_key is None else entries.column(text_key)
    types = [name or "" for name in entries.types] if type_key is None else entries.column(type_key)
    scores = entries.scores if score_key is None else entries.column(score_key)
    yield _Entries(entries.parents, list(map(str, texts)), list(map(str, types)), scores)


def _read_tool_call(entries: _Entries, arguments_key: str) -> Iterator[_Entries]:
    """Read {"name": "extract", "arguments": {...}}, which a model writes when no API parses its tool calls."""
    yield _open_lists(entries.parents, entries.column(arguments_key), entries.types)


def _read_columns(entries: _Entries) -> Iterator[_Entries]:
    """Read {"text": ["Ann", "Oslo"], "label": ["PER", "LOC"]}. The lists must be equally long."""
    tables = [
        [dict(zip(columns, row)) for row in zip(*columns.values())]
        if len(set(map(len, columns.values()))) == 1
        else None
        for columns in entries.values
    ]
    yield _open_lists(entries.parents, tables, [None] * len(tables))


def _read_strings(entries: _Entries, source_of: _SourceOf, read_otherwise: Any, *arguments: Any) -> Iterator[_Entries]:
    """Read {"Ann": "PER"} or {"PER": "Ann"} where the source shows which it is. Otherwise apply another rule."""
    sources = map(source_of, entries.parents.tolist())
    positions = [find_text_position(each, source) if source else None for each, source in zip(entries.values, sources)]
    for position, group in _group(entries, positions):
        if position is None:
            yield from read_otherwise(group, *arguments)
        else:
            yield _open_lists(
                group.parents, [read_dict_of_strings(each, position) for each in group.values], group.types
            )


def _read_by_type(entries: _Entries, skipped_keys: tuple[str, ...]) -> Iterator[_Entries]:
    """Read {"PER": ["Ann"], "LOC": ["Oslo"]}. A type with null or "" has no entities."""
    parents = entries.parents.repeat(lengths_of(entries.values))
    types = flatten(entries.values)
    lists = flatten(map(dict.values, entries.values))
    if set(map(type, lists)) != {list}:
        lists = [[] if value in (None, "") or key in skipped_keys else value for key, value in zip(types, lists)]
    yield _open_lists(parents, lists, types)


def _read_listed(
    entries: _Entries, list_keys: tuple[str, ...], type_keys: tuple[str, ...], unknown_keys: tuple[str, ...]
) -> Iterator[_Entries]:
    """Read {"entities": [...], "LOC": ["Oslo"]}. A list under an unknown key may hold entities, so it must be empty."""
    count = len(entries.values)
    for key in list_keys:
        yield _open_lists(entries.parents, entries.column(key), [None] * count)
    for key in type_keys:
        yield _open_lists(entries.parents, [value or [] for value in entries.column(key)], [key] * count)
    for key in unknown_keys:
        yield from _reject(entries.take(list(compress(range(count), entries.column(key)))))
