"""Tells what the keys of records hold, and chooses those of each side."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ner_schemes.corpus.labels import tokens_and_tags
from ner_schemes.corpus.span_keys import MENTION_KEYS, START_KEYS, TYPE_KEYS, spans_in_dict
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.corpus.values import Values
from ner_schemes.formats.interface import Wanted
from ner_schemes.formats.names import ANNOTATION_NAMES, OTHER_LAYER_NAMES, plain_name, side_named
from ner_schemes.messages import PREDICTIONS, REFERENCES, InputError, Part, Setting, quoted
from ner_schemes.options import IGNORED_ID, Options

# What a key holds. EMPTY is only nulls and empty lists, and UNCLEAR is lists of anything else.
TAGS, SPANS, EMPTY, UNCLEAR = "tags", "spans", "empty", "unclear"
_TYPE_KEYS = frozenset({*TYPE_KEYS, "entity"})
# The start of a list or dict with something in it, a closing mark such as </PER>, or two tags in a row.
_RAW_ANSWER = re.compile(r"""[\[{]\s*[\[\]{("']|</\w+>|\b(?:O|[BI]-\w+)[ ,]+(?:O\b|[BI]-\w)""")

Forms = Mapping[str, str | None]


def is_listed(key: str) -> bool:
    return plain_name(key) in ANNOTATION_NAMES or side_named(key) is not None


def is_span(item: Any) -> bool:
    if isinstance(item, dict):
        holds_annotations = any(isinstance(value, list) and is_listed(key) for key, value in item.items())
        return _are_span_keys(item.keys()) and not holds_annotations
    return isinstance(item, list) and len(item) == 3 and isinstance(item[0], int | float) and isinstance(item[2], str)


def form_of(values: Values, options: Options, is_expected: bool) -> str | None:
    """Where annotations are expected, one tag is enough, so that a faulty one gets its own error later."""
    if _are_span_keys(values.keys) and list in values.under(next(k for k in START_KEYS if k in values.keys)).kinds:
        return SPANS  # as a dict of lists
    if is_expected and _are_lists_by_type(values):
        return SPANS
    if list not in values.kinds:
        return None if values.kinds else EMPTY
    items = values.items
    if not items.kinds:
        return EMPTY
    if _are_span_keys(items.keys) or (list in items.kinds and any(map(is_span, items.to_list()))):
        return SPANS
    if _are_mention_keys(items.keys, is_expected):
        return SPANS
    if is_expected and _are_pairs(items):
        return TAGS if are_paired_tags(items) else SPANS
    if not is_expected and set(items.kinds) not in ({str}, {float}):
        return UNCLEAR
    labels = items.distinct()
    verdicts = (_is_label(label, options, is_expected) for label in labels)
    return TAGS if (any(verdicts) if is_expected else all(verdicts)) else UNCLEAR


def are_paired_tags(items: Values) -> bool:
    """Whether they are pairs such as ["York", "B-LOC"]."""
    return _are_pairs(items) and tokens_and_tags([items.to_list()]) is not None


def annotations_within(key: str, values: Values, options: Options) -> Iterator[tuple[str, str | None]]:
    """The paths, such as model.entities, at or below a key that hold some annotation, each with its form.

    The form is None for one that cannot be read, such as a language model's raw answer.
    """
    waiting = [(key, key, values, True)]
    while waiting:
        path, name, values, is_reachable = waiting.pop()
        if plain_name(name) in OTHER_LAYER_NAMES:
            continue
        form = form_of(values, options, is_listed(name))
        if form in (TAGS, SPANS) or (form == EMPTY and list in values.kinds and is_listed(name)):
            yield path, form if is_reachable else None
        elif not _TYPE_KEYS.isdisjoint(values.items.keys) or (
            str in values.kinds and any(_RAW_ANSWER.search(str(each)) for each in values.distinct())
        ):
            yield path, None
        else:
            for name, child in values.children.items():
                waiting.append((f"{path}.{name}" if is_reachable else path, name, child, is_reachable))
            if values.items.kinds and not {dict, list}.isdisjoint(values.items.kinds):
                waiting.append((path, "", values.items, False))


def chosen_keys(wanted: Sequence[Wanted], forms: Forms, are_same: Callable[[str, str], bool]) -> list[list[str]]:
    """For each that is wanted: one key, or one of tags and then one of spans."""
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


def key_choices(side: str | None, keys: Sequence[str]) -> list[Part]:
    """The settings that name the first few, for a message."""
    choices: list[Part] = []
    for key in keys[:4]:
        choices += [" or ", _key_setting(side, key)]
    return choices[1:]


def _key_setting(side: str | None, key: str) -> Setting:
    return Setting("tag_column", key if side is None else (key, None) if side == REFERENCES else (None, key))


def _named_for(side: str | None, forms: Forms) -> list[str]:
    """Whatever a key of the predictions holds, it is theirs: the next choice would be a copy of the references."""
    keys = [key for key in forms if side is not None and side_named(key) == side]
    return _fullest(keys, forms) or (keys if side == PREDICTIONS else [])


def _unnamed(side: str | None, forms: Forms, may_be_other_side: bool) -> list[str]:
    listed = _fullest([key for key in forms if is_listed(key) and not (side and side_named(key))], forms)
    if any(forms[key] in (TAGS, SPANS) for key in listed):
        return listed
    unlisted = [key for key, form in forms.items() if form in (TAGS, SPANS) and not is_listed(key)]
    return listed + unlisted or _fullest([key for key in forms if may_be_other_side and side_named(key)], forms)


def _fullest(keys: Collection[str], forms: Forms) -> list[str]:
    holding = [key for key in keys if forms[key] in (TAGS, SPANS)]
    return holding or [key for key in keys if forms[key] is not None]


def _one_of_each_form(
    side: str | None, keys: list[str], forms: Forms, are_same: Callable[[str, str], bool]
) -> list[str]:
    if not keys:
        problem = f"none of the keys {quoted(list(forms))} holds tags or spans. Name the one to score with "
        raise InputError(problem, Setting("tag_column"), ".")
    unlike: list[str] = []
    for key in keys:
        if not any(forms[key] == forms[other] and are_same(key, other) for other in unlike):
            unlike.append(key)
    is_pair = sorted(str(forms[key]) for key in unlike) == [SPANS, TAGS] and len(set(map(side_named, unlike))) == 1
    if len(unlike) == 1 or is_pair:
        return sorted(unlike, key=lambda key: forms[key] != TAGS)
    choices = key_choices(side, unlike)
    raise InputError(f"the keys {quoted(unlike)} may each hold the entities. Name one, as in ", *choices, ".")


def _are_span_keys(keys: Collection[str]) -> bool:
    return any(key in keys for key in START_KEYS) and any(key in keys for key in _TYPE_KEYS)


def _are_mention_keys(keys: Collection[str], is_expected: bool) -> bool:
    has_words = any(key in keys for key in (*MENTION_KEYS, "fragments"))
    return has_words and (is_expected or any(key in keys for key in TYPE_KEYS))


def _are_pairs(items: Values) -> bool:
    """Of words and a name. Two tags are no pair, but a sentence."""
    if items.kinds != {list} or items.items.kinds != {str} or items.is_missing().any() or (items.lengths() != 2).any():
        return False
    return not all(isinstance(words, str) and parse_tag(words) for words, _ in items.to_list())


def _are_lists_by_type(values: Values) -> bool:
    if dict not in values.kinds or spans_in_dict(dict.fromkeys(values.children, ())) is None:
        return False
    return all(set(child.kinds) <= {list} for child in values.children.values())


def _is_label(label: Any, options: Options, is_expected: bool) -> bool:
    if isinstance(label, str):
        is_dropped = options.new_names.get(label) == OUTSIDE
        return is_dropped or parse_tag(label, options.suffix, options.has_no_prefixes) is not None
    is_named = label == IGNORED_ID or 0 <= label < len(options.id2label or ())
    return not isinstance(label, bool) and label % 1 == 0 and (is_expected or is_named)
