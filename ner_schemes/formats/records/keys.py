"""Detects what each key of a file's records holds, and chooses the keys of the references and of the predictions."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

from ner_schemes.corpus.labels import tokens_and_tags
from ner_schemes.corpus.span_keys import ANY_TYPE_KEYS, LOOSE_TEXT_KEYS, SpanOptions, rows_for, spans_in_dict
from ner_schemes.corpus.tags import parse_tag
from ner_schemes.corpus.values import Values
from ner_schemes.formats.advice import suggest_values
from ner_schemes.formats.interface import RequestedCorpus
from ner_schemes.formats.names import ANNOTATION_NAMES, OTHER_LAYER_NAMES, corpus_named_by, plain_name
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
    return plain_name(key) in ANNOTATION_NAMES or corpus_named_by(key) is not None


def is_triple(value: Any) -> bool:
    """Return whether a value is a span such as [3, 7, "LOC"]."""
    has_three_elements = isinstance(value, list) and len(value) == 3
    return has_three_elements and isinstance(value[0], int | float) and isinstance(value[2], str)


def find_start_key(values: Values, options: Options) -> str | None:
    """If the values are dicts with offsets and a type, return the key or path of the start offset. Otherwise None."""
    layouts = rows_for(values.keys, SpanOptions.of(options, None).rows)
    has_type = "entity" in values.keys or any(layout.type for layout in layouts)
    return next((layout.start for layout in layouts if layout.start and has_type), None)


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


def _detect_form_of_lists(elements: Values, options: Options, is_expected: bool) -> str:
    """Return the form of a key that holds lists. `elements` has the elements of all those lists."""
    if not elements.kinds:
        return EMPTY
    if dict in elements.kinds:
        has_offsets = find_start_key(elements, options) is not None
        if has_offsets or _are_text_only(elements, options, is_expected):
            return SPANS
    if list in elements.kinds and any(map(is_triple, elements.to_list())):
        return SPANS
    if is_expected and _are_two_strings_each(elements):
        return TAGS if are_tokens_with_tags(elements) else SPANS
    if is_expected:
        has_tags = any(_is_label(label, options, is_expected) for label in elements.distinct())
    else:
        is_one_kind = elements.kinds == {str} or elements.kinds == {float}
        has_tags = is_one_kind and all(_is_label(label, options, is_expected) for label in elements.distinct())
    return TAGS if has_tags else UNCLEAR


def are_tokens_with_tags(elements: Values) -> bool:
    """Return whether each value is a token with its tag, such as ["York", "B-LOC"]."""
    return _are_two_strings_each(elements) and tokens_and_tags([elements.to_list()]) is not None


def are_dicts_of_strings(values: Values) -> bool:
    """Return whether the values are dicts such as {"York": "LOC"}."""
    return values.kinds == {dict} and all(child.kinds <= {str} for child in values.children.values())


def find_annotations(key: str, values: Values, options: Options) -> Iterator[tuple[str, str | None]]:
    """Yield each path at or below a key that holds annotations, such as "model.entities", with its form.

    The form is None for values that look like entities but cannot be read from that path. That is so for an LLM's raw
    answers, and for annotations that are nested inside a list, as in {"runs": [{"entities": [...]}]}. No path can name
    those annotations, so the path of the list ("runs") is yielded.
    """
    is_named_by_path = True  # false for anything inside a list
    waiting = [(key, key, values, is_named_by_path)]  # (path, last key of the path, values, is_named_by_path)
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
                is_named_by_path = False
                waiting.append((path, "", values.elements, is_named_by_path))


def choose_keys(
    requested_corpora: Sequence[RequestedCorpus],
    forms: Forms,
    are_same: Callable[[str, str], bool],
    advise: Callable[[str | None, list[str]], list[Part]] | None = None,
) -> list[list[str]]:
    """Choose the keys to read for each requested corpus.

    Args:
        requested_corpora: One corpus, or the references and the predictions of a file that holds both.
        forms: The form of each key that may be chosen.
        are_same: Says whether two keys hold the same annotations, so that either can be read.
        advise: Returns the advice for a corpus that could be under several keys. By default, each key is offered.

    Returns:
        A list for each corpus. It has one key, or a key of tags and then a key of spans, which the caller must
        compare. It is empty if no key holds annotations.
    """
    if needs_two_keys(requested_corpora, forms):
        raise ask_for_two_keys(list(forms), suggested_keys=_keys_with_annotations(forms, forms)[:2])
    preferred = [
        [each.tag_column] if each.tag_column else _keys_named_after(each.name, forms) for each in requested_corpora
    ]
    chosen = []
    for index, (corpus_name, named_key) in enumerate(requested_corpora):
        if named_key:
            chosen.append([named_key])
            continue
        # A key that the user named, or that the other corpus prefers, is not available for this corpus.
        taken = {each.tag_column for each in requested_corpora}.union(*preferred[:index], *preferred[index + 1 :])
        free = {key: form for key, form in forms.items() if key not in taken}
        candidates = [key for key in preferred[index] if key in free]
        if not candidates:
            candidates = _list_fallback_keys(corpus_name, free, may_use_other_corpus=len(requested_corpora) == 1)
        keys = _drop_identical_keys(candidates, forms, are_same)
        if len(keys) > 1 and not _are_tags_and_spans(keys, forms):
            advice = (
                advise(corpus_name, keys) if advise else [" Name one with ", *suggest_values(corpus_name, keys), "."]
            )
            raise InputError(f"the keys {quoted(keys)} may each hold the entities.", *advice)
        chosen.append(sorted(keys, key=lambda key: forms[key] != TAGS))  # the key of the tags comes first
    return chosen


def needs_two_keys(requested_corpora: Sequence[RequestedCorpus], forms: Forms) -> bool:
    """Return whether the user must name the keys of the references and the predictions in a file that holds both.

    That is so if neither `tag_column` nor a name such as "gold" or "pred" identifies either key.
    """
    return len(requested_corpora) > 1 and not any(
        each.tag_column or _keys_named_after(each.name, forms) for each in requested_corpora
    )


def ask_for_two_keys(all_keys: Sequence[str], suggested_keys: Sequence[str]) -> InputError:
    """Return the error that asks for the keys of the references and the predictions, or else for a second file."""
    problem = f'only one file was given, and its keys {quoted(all_keys)} do not include "references" and "predictions".'
    if len(suggested_keys) < 2:
        return InputError(problem, " Name a second file, which holds the predictions.")
    advice = " Name the key of the references and then the key of the predictions, as in "
    return InputError(problem, advice, Setting("tag_column", tuple(suggested_keys)), ".")


def _keys_named_after(corpus_name: str | None, forms: Forms) -> list[str]:
    """Return the keys with a name such as "gold" for the references, or "pred" for the predictions.

    A key such as "pred" is returned even if it holds no valid annotations. Otherwise another key would be chosen, and
    that key could be a copy of the references, which would score as perfect.
    """
    keys = [key for key in forms if corpus_name is not None and corpus_named_by(key) == corpus_name]
    if promising := _most_promising(keys, forms):
        return promising
    return keys if corpus_name == PREDICTIONS else []


def _list_fallback_keys(corpus_name: str | None, forms: Forms, may_use_other_corpus: bool) -> list[str]:
    """Return the candidate keys for a corpus when no key has a name such as "gold" or "pred" for it.

    A general name such as "ner_tags" comes first, and then any key that holds tags or spans. The last choice is a key
    that is named after the other corpus, as when a file with only the key "gold" is scored as predictions.
    """
    # If the corpus is neither the references nor the predictions, "gold" and "pred" count as general names too.
    general_keys = [key for key in forms if is_annotation_key(key) and not (corpus_name and corpus_named_by(key))]
    if with_annotations := _keys_with_annotations(general_keys, forms):
        return with_annotations
    undocumented_keys = [key for key in _keys_with_annotations(forms, forms) if not is_annotation_key(key)]
    candidates = _most_promising(general_keys, forms) + undocumented_keys
    if candidates or not may_use_other_corpus:
        return candidates
    return _most_promising([key for key in forms if corpus_named_by(key)], forms)


def _keys_with_annotations(keys: Collection[str], forms: Forms) -> list[str]:
    return [key for key in keys if forms[key] in (TAGS, SPANS)]


def _most_promising(keys: Collection[str], forms: Forms) -> list[str]:
    """Return the keys that hold tags or spans. If there are none, return the keys that are EMPTY or UNCLEAR."""
    return _keys_with_annotations(keys, forms) or [key for key in keys if forms[key] is not None]


def _drop_identical_keys(keys: list[str], forms: Forms, are_same: Callable[[str, str], bool]) -> list[str]:
    """Keep only the first of several keys that hold the same annotations."""
    distinct: list[str] = []
    for key in keys:
        if not any(forms[key] == forms[other] and are_same(key, other) for other in distinct):
            distinct.append(key)
    return distinct


def _are_tags_and_spans(keys: list[str], forms: Forms) -> bool:
    """Return whether there are two keys that may hold one corpus as tags and as spans, like "ner_tags" and "spans"."""
    has_one_of_each = len(keys) == 2 and {forms[key] for key in keys} == {TAGS, SPANS}
    name_the_same_corpus = len(set(map(corpus_named_by, keys))) == 1  # unlike "gold_tags" and "pred_spans"
    return has_one_of_each and name_the_same_corpus


def _look_like_entities(values: Values) -> bool:
    """Return whether the values are lists of dicts with a key such as "label", or strings like an LLM's answers."""
    if not values.elements.keys.isdisjoint(ANY_TYPE_KEYS):
        return True
    return str in values.kinds and any(_RAW_ANSWER.search(str(value)) for value in values.distinct())


def _are_text_only(elements: Values, options: Options, is_expected: bool) -> bool:
    """Return whether the dicts are entities with a text and no offsets."""
    layouts = rows_for(elements.keys, SpanOptions.of(options, None).rows)
    text_keys = elements.keys.intersection((*LOOSE_TEXT_KEYS, "fragments")) or {
        layout.text for layout in layouts if layout.text
    }
    if not text_keys:
        return False
    has_type = any(layout.type for layout in layouts)
    is_class_of_sentence = text_keys == {"value"}  # flair writes a whole sentence's class as {"value": "POSITIVE"}
    return has_type or (is_expected and not is_class_of_sentence)


def _are_two_strings_each(values: Values) -> bool:
    """Return whether each value is a list of two strings, such as ["York", "LOC"].

    Lists such as ["O", "B-LOC"] do not count, because they are the tags of a sentence with two tokens.
    """
    are_lists_of_strings = values.are_all(list) and values.elements.kinds == {str}
    if not are_lists_of_strings or (values.lengths() != 2).any():
        return False
    return not all(isinstance(first, str) and parse_tag(first) for first, _ in values.to_list())


def _are_lists_by_type(values: Values) -> bool:
    """Return whether the values are dicts such as {"LOC": ["York"]}."""
    # First test the keys alone, with an empty list under each.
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
