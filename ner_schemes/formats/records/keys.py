"""Detects what each key of a file's records holds, and chooses the keys of the references and of the predictions."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ner_schemes.corpus.labels import tokens_and_tags
from ner_schemes.corpus.span_keys import ANY_TYPE_KEYS, LOOSE_TEXT_KEYS, SpanOptions, rows_for, spans_in_dict
from ner_schemes.corpus.tags import parse_tag
from ner_schemes.corpus.values import Values
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.interface import Wanted
from ner_schemes.formats.names import ANNOTATION_NAMES, OTHER_LAYER_NAMES, plain_name, side_named
from ner_schemes.messages import PREDICTIONS, InputError, Part, Setting, quoted
from ner_schemes.options import IGNORED_ID, OUTSIDE, Options

# The form of a key says what its values are. A key that cannot hold annotations, such as a title, has the form None.
TAGS = "tags"
SPANS = "spans"  # or text-only entities
EMPTY = "empty"  # only nulls and empty lists
UNCLEAR = "unclear"  # anything else that may be meant as annotations
Forms = Mapping[str, str | None]  # by key

# Signs of an LLM's answer: the start of a list or dict, a closing inline tag such as </PER>, or two tags in a row.
_RAW_ANSWER = re.compile(r"""[\[{]\s*[\[\]{("']|</\w+>|\b(?:O|[BI]-\w+)[ ,]+(?:O\b|[BI]-\w)""")


def is_annotation_key(key: str) -> bool:
    """Return whether the key is one of the documented names for annotations, such as "ner_tags" or "pred"."""
    return plain_name(key) in ANNOTATION_NAMES or side_named(key) is not None


def is_triple(item: Any) -> bool:
    """Return whether a value is a span such as [3, 7, "LOC"]."""
    return isinstance(item, list) and len(item) == 3 and isinstance(item[0], int | float) and isinstance(item[2], str)


def find_start_key(values: Values, options: Options) -> str | None:
    """Return the key or path of the start offset, if the dicts have the keys of a span with a type."""
    rows = rows_for(values.keys, SpanOptions.of(options, None).rows)
    has_type = "entity" in values.keys or any(row.type for row in rows)
    return next((row.start for row in rows if row.start and has_type), None)


def detect_form(values: Values, options: Options, is_expected: bool) -> str | None:
    """Return the form of one key's values: TAGS, SPANS, EMPTY, UNCLEAR or None.

    `is_expected` says that the key should hold annotations, because it has a documented name or the user named it.
    Less evidence is then needed. For example, one valid tag is enough, so that a typo in another tag gets a precise
    error later.
    """
    if dict in values.kinds:
        start_key = find_start_key(values, options)
        if start_key and list in values.at(start_key).kinds:  # {"start": [3], "end": [7], "label": ["LOC"]}
            return SPANS
        if is_expected and _are_lists_by_type(values):
            return SPANS
        if is_expected and are_dicts_of_strings(values):
            return UNCLEAR
    if list in values.kinds:
        return _detect_form_of_lists(values.elements, options, is_expected)
    return None if values.kinds else EMPTY


def _detect_form_of_lists(items: Values, options: Options, is_expected: bool) -> str:
    if not items.kinds:
        return EMPTY
    if dict in items.kinds and (find_start_key(items, options) or _are_text_only(items, options, is_expected)):
        return SPANS
    if list in items.kinds and any(map(is_triple, items.to_list())):
        return SPANS
    if is_expected and _are_string_pairs(items):
        return TAGS if are_paired_tags(items) else SPANS
    if is_expected:
        has_tags = any(_is_label(label, options, True) for label in items.distinct())
    else:
        is_one_kind = items.kinds == {str} or items.kinds == {float}
        has_tags = is_one_kind and all(_is_label(label, options, False) for label in items.distinct())
    return TAGS if has_tags else UNCLEAR


def are_paired_tags(items: Values) -> bool:
    """Return whether the values are pairs of a token and its tag, such as ["York", "B-LOC"]."""
    return _are_string_pairs(items) and tokens_and_tags([items.to_list()]) is not None


def are_dicts_of_strings(values: Values) -> bool:
    """Return whether the values are dicts such as {"York": "LOC"}."""
    return values.kinds == {dict} and all(child.kinds <= {str} for child in values.children.values())


def find_annotations(key: str, values: Values, options: Options) -> Iterator[tuple[str, str | None]]:
    """Yield each path at or below a key that holds annotations, such as "model.entities", with its form.

    The form is None if the value only looks like entities, as an LLM's raw answer does. It is also None if the
    annotations are inside a list, where no path can name them. The path of that list is then given.
    """
    waiting = [(key, key, values, True)]  # each has a path, its last key, its values, and whether the path names them
    while waiting:
        path, name, values, is_named_by_path = waiting.pop()
        if plain_name(name) in OTHER_LAYER_NAMES:
            continue
        form = detect_form(values, options, is_annotation_key(name))
        are_empty_annotations = form == EMPTY and list in values.kinds and is_annotation_key(name)
        if form in (TAGS, SPANS) or are_empty_annotations:
            yield path, form if is_named_by_path else None
        elif _look_like_entities(values):
            yield path, None
        else:
            for name, child in values.children.items():
                waiting.append((f"{path}.{name}" if is_named_by_path else path, name, child, is_named_by_path))
            if values.elements.kinds & {dict, list}:
                waiting.append((path, "", values.elements, False))


def choose_keys(
    wanted: Sequence[Wanted],
    forms: Forms,
    are_same: Callable[[str, str], bool],
    advise: Callable[[str | None, list[str]], list[Part]] | None = None,
) -> list[list[str]]:
    """Choose the keys to read for each wanted corpus.

    Args:
        wanted: One corpus, or the references and the predictions of a file that holds both.
        forms: The form of each key that may be chosen.
        are_same: Says whether two keys hold the same annotations, so that either can be read.
        advise: Returns the advice for a corpus that could be under several keys. By default, each key is offered.

    Returns:
        A list for each corpus. It has one key, or a key of tags and then a key of spans, which the caller must
        compare. It is empty if no key holds annotations.
    """
    if needs_two_keys(wanted, forms):
        raise ask_for_two_keys(list(forms), _with_annotations(forms, forms)[:2])
    preferred = [[each.field] if each.field else _keys_named_after(each.side, forms) for each in wanted]
    chosen = []
    for index, (side, field) in enumerate(wanted):
        if field:
            chosen.append([field])
            continue
        taken = {each.field for each in wanted}.union(*preferred[:index], *preferred[index + 1 :])
        free = {key: form for key, form in forms.items() if key not in taken}
        candidates = [key for key in preferred[index] if key in free] or _other_keys(side, free, len(wanted) == 1)
        keys = _without_identical(candidates, forms, are_same)
        if len(keys) > 1 and not _are_tags_and_spans(keys, forms):
            advice = advise(side, keys) if advise else [" Name one with ", *suggest_values(side, keys), "."]
            raise InputError(f"the keys {quoted(keys)} may each hold the entities.", *advice)
        chosen.append(sorted(keys, key=lambda key: forms[key] != TAGS))
    return chosen


def needs_two_keys(wanted: Sequence[Wanted], forms: Forms) -> bool:
    """Return whether one file must hold both corpora, and nothing says which key is which."""
    return len(wanted) > 1 and not any(each.field or _keys_named_after(each.side, forms) for each in wanted)


def ask_for_two_keys(all_keys: Sequence[str], pair: Sequence[str]) -> InputError:
    """Return the error for a file that `needs_two_keys`. `pair` has the two keys to suggest, if there are two."""
    problem = f'only one file was given, and its keys {quoted(all_keys)} do not include "references" and "predictions".'
    if len(pair) < 2:
        return InputError(problem, " Name a second file, which holds the predictions.")
    advice = " Name the key of the references and then the key of the predictions, as in "
    return InputError(problem, advice, Setting("tag_column", tuple(pair)), ".")


def _keys_named_after(side: str | None, forms: Forms) -> list[str]:
    """Return the keys with a name such as "gold" for the references, or "pred" for the predictions.

    A key such as "pred" is chosen whatever it holds, because the next choice could be a copy of the references.
    """
    keys = [key for key in forms if side is not None and side_named(key) == side]
    return _most_promising(keys, forms) or (keys if side == PREDICTIONS else [])


def _other_keys(side: str | None, forms: Forms, may_use_other_side: bool) -> list[str]:
    """Return the candidates for a corpus that has no key named after it.

    A general name such as "ner_tags" comes first, and then any key that holds tags or spans. The last choice is a key
    that is named after the other corpus, as when a file with only the key "gold" is scored as predictions.
    """
    general_keys = [key for key in forms if is_annotation_key(key) and not (side and side_named(key))]
    if with_annotations := _with_annotations(general_keys, forms):
        return with_annotations
    undocumented_keys = [key for key in _with_annotations(forms, forms) if not is_annotation_key(key)]
    candidates = _most_promising(general_keys, forms) + undocumented_keys
    if candidates or not may_use_other_side:
        return candidates
    return _most_promising([key for key in forms if side_named(key)], forms)


def _with_annotations(keys: Collection[str], forms: Forms) -> list[str]:
    return [key for key in keys if forms[key] in (TAGS, SPANS)]


def _most_promising(keys: Collection[str], forms: Forms) -> list[str]:
    """Return the keys that hold tags or spans. If there are none, return the keys that are EMPTY or UNCLEAR."""
    return _with_annotations(keys, forms) or [key for key in keys if forms[key] is not None]


def _without_identical(keys: list[str], forms: Forms, are_same: Callable[[str, str], bool]) -> list[str]:
    distinct: list[str] = []
    for key in keys:
        if not any(forms[key] == forms[other] and are_same(key, other) for other in distinct):
            distinct.append(key)
    return distinct


def _are_tags_and_spans(keys: list[str], forms: Forms) -> bool:
    """Return whether two keys may be the same corpus in both forms, as "ner_tags" and "spans" often are."""
    return len(keys) == 2 and {forms[key] for key in keys} == {TAGS, SPANS} and len(set(map(side_named, keys))) == 1


def _look_like_entities(values: Values) -> bool:
    if not values.elements.keys.isdisjoint(ANY_TYPE_KEYS):
        return True
    return str in values.kinds and any(_RAW_ANSWER.search(str(value)) for value in values.distinct())


def _are_text_only(items: Values, options: Options, is_expected: bool) -> bool:
    """Return whether the dicts are entities with a text and no offsets."""
    rows = rows_for(items.keys, SpanOptions.of(options, None).rows)
    text_keys = items.keys.intersection((*LOOSE_TEXT_KEYS, "fragments")) or {row.text for row in rows if row.text}
    if not text_keys:
        return False
    has_type = any(row.type for row in rows)
    is_class_of_sentence = text_keys == {"value"}  # as flair writes it
    return has_type or (is_expected and not is_class_of_sentence)


def _are_string_pairs(items: Values) -> bool:
    """Return whether the values are pairs such as ["York", "LOC"]. Two tags are a short sentence, and not a pair."""
    if not items.are_all(list) or items.elements.kinds != {str} or (items.lengths() != 2).any():
        return False
    return not all(isinstance(first, str) and parse_tag(first) for first, _ in items.to_list())


def _are_lists_by_type(values: Values) -> bool:
    """Return whether the values are dicts such as {"LOC": ["York"]}."""
    if spans_in_dict(dict.fromkeys(values.children, ())) is None:
        return False
    return all(child.kinds <= {list} for child in values.children.values())


def _is_label(label: Any, options: Options, is_expected: bool) -> bool:
    """Return whether a string is a tag, or a number is a label id."""
    if isinstance(label, str):
        is_renamed_to_outside = options.new_names.get(label) == OUTSIDE
        return is_renamed_to_outside or parse_tag(label, options.suffix, options.has_no_prefixes) is not None
    is_integer = not isinstance(label, bool) and label % 1 == 0
    has_name = label == IGNORED_ID or 0 <= label < len(options.id2label or ())
    return is_integer and (is_expected or has_name)
