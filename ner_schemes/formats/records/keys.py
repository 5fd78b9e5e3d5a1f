"""Tells what the keys of records hold, and chooses those of each side."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ner_schemes.corpus.labels import tokens_and_tags
from ner_schemes.corpus.span_keys import ANY_TYPE_KEYS, MENTION_KEYS, SpanOptions, rows_for, spans_in_dict
from ner_schemes.corpus.tags import parse_tag
from ner_schemes.corpus.values import Values
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.interface import Wanted
from ner_schemes.formats.names import (
    ANNOTATION_NAMES,
    OTHER_LAYER_NAMES,
    plain_name,
    side_named,
)
from ner_schemes.messages import PREDICTIONS, InputError, Part, Setting, quoted
from ner_schemes.options import IGNORED_ID, OUTSIDE, Options

# What a key holds. EMPTY is only nulls and empty lists, and UNCLEAR is anything else that may be meant as annotations.
TAGS, SPANS, EMPTY, UNCLEAR = "tags", "spans", "empty", "unclear"
A_LAYOUT = 'One layout that is read: {"text": "in Oslo", "entities": [{"start": 3, "end": 7, "label": "LOC"}]}.'
# The start of a list or dict with something in it, a closing mark such as </PER>, or two tags in a row.
_RAW_ANSWER = re.compile(r"""[\[{]\s*[\[\]{("']|</\w+>|\b(?:O|[BI]-\w+)[ ,]+(?:O\b|[BI]-\w)""")

Forms = Mapping[str, str | None]


def is_annotation_key(key: str) -> bool:
    return plain_name(key) in ANNOTATION_NAMES or side_named(key) is not None


def is_triple(item: Any) -> bool:
    return isinstance(item, list) and len(item) == 3 and isinstance(item[0], int | float) and isinstance(item[2], str)


def find_start_key(values: Values, options: Options) -> str | None:
    """The path of their starts, if the dicts have the keys of spans."""
    rows = rows_for(values.keys, SpanOptions.of(options, None).rows)
    has_type = "entity" in values.keys or any(row.type for row in rows)
    return next((row.start for row in rows if row.start and has_type), None)


def detect_form(values: Values, options: Options, is_expected: bool) -> str | None:
    """Where annotations are expected, one tag is enough, so that a faulty one gets its own error later."""
    if dict in values.kinds:
        if (start := find_start_key(values, options)) and list in values.at(start).kinds:
            return SPANS  # as a dict of lists
        if is_expected and _are_lists_by_type(values):
            return SPANS
        if is_expected and are_strings_by_string(values):
            return UNCLEAR
    if list not in values.kinds:
        return None if values.kinds else EMPTY
    items = values.items
    if not items.kinds:
        return EMPTY
    if dict in items.kinds and (find_start_key(items, options) or _are_mentions(items, options, is_expected)):
        return SPANS
    if list in items.kinds and any(map(is_triple, items.to_list())):
        return SPANS
    if is_expected and _are_pairs(items):
        return TAGS if are_paired_tags(items) else SPANS
    if not is_expected and not (len(items.kinds) == 1 and items.kinds & {str, float}):
        return UNCLEAR
    verdicts = (_is_label(label, options, is_expected) for label in items.distinct())
    return TAGS if (any(verdicts) if is_expected else all(verdicts)) else UNCLEAR


def are_paired_tags(items: Values) -> bool:
    """Whether they are pairs such as ["York", "B-LOC"]."""
    return _are_pairs(items) and tokens_and_tags([items.to_list()]) is not None


def are_strings_by_string(values: Values) -> bool:
    """As mentions are in {"York": "LOC"}."""
    return values.kinds == {dict} and all(child.kinds <= {str} for child in values.children.values())


def find_annotations(key: str, values: Values, options: Options) -> Iterator[tuple[str, str | None]]:
    """The paths, such as model.entities, at or below a key that hold some annotation, each with its form.

    The form is None for one that cannot be read, such as a language model's raw answer.
    """
    waiting = [(key, key, values, True)]
    while waiting:
        path, name, values, is_reachable = waiting.pop()
        if plain_name(name) in OTHER_LAYER_NAMES:
            continue
        form = detect_form(values, options, is_annotation_key(name))
        if form in (TAGS, SPANS) or (form == EMPTY and list in values.kinds and is_annotation_key(name)):
            yield path, form if is_reachable else None
        elif _may_hide_entities(values):
            yield path, None
        else:
            for name, child in values.children.items():
                waiting.append((f"{path}.{name}" if is_reachable else path, name, child, is_reachable))
            if values.items.kinds & {dict, list}:
                waiting.append((path, "", values.items, False))


def choose_keys(wanted: Sequence[Wanted], forms: Forms, are_same: Callable[[str, str], bool]) -> list[list[str]]:
    """For each that is wanted: one key, or one of tags and then one of spans, or none if none holds annotations."""
    named = [[each.field] if each.field else _named_for(each.side, forms) for each in wanted]
    if len(wanted) > 1 and not any(named):
        holding = [key for key, form in forms.items() if form in (TAGS, SPANS)]
        advice: list[Part] = ["."]
        if len(holding) > 1:
            advice = [", or the two keys in that order, as in ", Setting("tag_column", tuple(holding[:2])), "."]
        problem = f"a file on its own needs the keys references and predictions, but has {quoted(list(forms))}."
        raise InputError(problem, " Name a second file", *advice)
    chosen = []
    for index, (side, field) in enumerate(wanted):
        taken = {each.field for each in wanted}.union(*named[:index], *named[index + 1 :] if not named[index] else ())
        free = {key: form for key, form in forms.items() if key not in taken}
        keys = [key for key in named[index] if key in free] or _unnamed(side, free, len(wanted) == 1)
        chosen.append([field] if field else _one_of_each_form(side, keys, free, are_same))
    return chosen


def _named_for(side: str | None, forms: Forms) -> list[str]:
    """Whatever a key of the predictions holds, it is theirs: the next choice would be a copy of the references."""
    keys = [key for key in forms if side is not None and side_named(key) == side]
    return _fullest(keys, forms) or (keys if side == PREDICTIONS else [])


def _unnamed(side: str | None, forms: Forms, may_be_other_side: bool) -> list[str]:
    listed = _fullest([key for key in forms if is_annotation_key(key) and not (side and side_named(key))], forms)
    if any(forms[key] in (TAGS, SPANS) for key in listed):
        return listed
    unlisted = [key for key, form in forms.items() if form in (TAGS, SPANS) and not is_annotation_key(key)]
    return listed + unlisted or _fullest([key for key in forms if may_be_other_side and side_named(key)], forms)


def _fullest(keys: Collection[str], forms: Forms) -> list[str]:
    holding = [key for key in keys if forms[key] in (TAGS, SPANS)]
    return holding or [key for key in keys if forms[key] is not None]


def _one_of_each_form(
    side: str | None, keys: list[str], forms: Forms, are_same: Callable[[str, str], bool]
) -> list[str]:
    unlike: list[str] = []
    for key in keys:
        if not any(forms[key] == forms[other] and are_same(key, other) for other in unlike):
            unlike.append(key)
    is_pair = sorted(str(forms[key]) for key in unlike) == [SPANS, TAGS] and len(set(map(side_named, unlike))) == 1
    if len(unlike) <= 1 or is_pair:
        return sorted(unlike, key=lambda key: forms[key] != TAGS)
    choices = suggest_values(side, unlike)
    raise InputError(f"the keys {quoted(unlike)} may each hold the entities. Name one, as in ", *choices, ".")


def _may_hide_entities(values: Values) -> bool:
    if not values.items.keys.isdisjoint(ANY_TYPE_KEYS):
        return True
    return str in values.kinds and any(_RAW_ANSWER.search(str(each)) for each in values.distinct())


def _are_mentions(items: Values, options: Options, is_expected: bool) -> bool:
    """A `value` with no type is a class, such as flair gives a sentence."""
    rows = rows_for(items.keys, SpanOptions.of(options, None).rows)
    has_type = any(row.type for row in rows)
    words = items.keys.intersection((*MENTION_KEYS, "fragments")) or {row.text for row in rows if row.text}
    return bool(words) and (has_type or (is_expected and words != {"value"}))


def _are_pairs(items: Values) -> bool:
    """Of words and a name. Two tags are no pair, but a sentence."""
    if not items.are_all(list) or items.items.kinds != {str} or (items.lengths() != 2).any():
        return False
    return not all(isinstance(words, str) and parse_tag(words) for words, _ in items.to_list())


def _are_lists_by_type(values: Values) -> bool:
    if spans_in_dict(dict.fromkeys(values.children, ())) is None:
        return False
    return all(child.kinds <= {list} for child in values.children.values())


def _is_label(label: Any, options: Options, is_expected: bool) -> bool:
    if isinstance(label, str):
        is_dropped = options.new_names.get(label) == OUTSIDE
        return is_dropped or parse_tag(label, options.suffix, options.has_no_prefixes) is not None
    is_named = label == IGNORED_ID or 0 <= label < len(options.id2label or ())
    return not isinstance(label, bool) and label % 1 == 0 and (is_expected or is_named)
