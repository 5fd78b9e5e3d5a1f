"""Implements the option `keys`, which picks numbers from the flat result."""

import difflib
from collections.abc import Collection
from functools import cache

import numpy as np

from ner_schemes.messages import InputError, Setting, quoted
from ner_schemes.options import Options
from ner_schemes.scoring.result import Result, add_coverage, build_result, flatten_result
from ner_schemes.scoring.schemes import SCHEMES, SCORES, STATES, score_names
from ner_schemes.scoring.type_checks import is_typo_of

# These are the names that transformers' examples use, and the only ones that its model cards list.
SHORT_KEYS = {name: f"overall_{name}" for name in (*SCORES, "accuracy")}

# A key that contains one of these words exists only if the option is set.
_OPTION_OF_WORD = {"fbeta": "beta", "ci": "confidence_level", "coverage": "coverage", "discarded": "tag_format"}
# These keys exist only for some inputs. If one is requested but absent, returning 0 would mislead, so it is an error.
_INPUT_NEEDED = {
    "overall_accuracy": "tags are compared with tags",
    "not_in_text": "the predictions are text-only entities and the texts are known",
}
_PLACEHOLDER_TYPE = "TYPE"


def select_keys(result: Result, types: Collection[str], options: Options) -> Result:
    """Return the numbers that `options.keys` names, from a nested result. `types` are the input's entity types."""
    flat = flatten_result(result)
    selected = {}
    for key in options.keys or ():
        full_key = SHORT_KEYS.get(key, key)
        if full_key in flat:
            selected[key] = flat[full_key]
        elif full_key in _INPUT_NEEDED:
            problem = f"The key {quoted(key)} exists only when {_INPUT_NEEDED[full_key]}. Remove it from "
            raise InputError(problem, Setting("keys"), ".")
        else:
            selected[key] = _value_of_absent_key(key, types, options)
    return selected


def check_keys(options: Options, all_types: Collection[str] | None = None) -> None:
    """Raise an error for a key that no result can have. Call this before slow work, such as training.

    Args:
        options: The options, whose `keys` are checked.
        all_types: Every entity type that can occur, if that is known. A key for any other type is then an error.
    """
    for key in options.keys or ():
        entity_type, _ = _parse_key(key, all_types or (), options)
        if all_types is not None and entity_type not in (None, *all_types):
            raise _unknown_key_error(key, all_types)


def _value_of_absent_key(key: str, types: Collection[str], options: Options) -> float:
    """Return 0 for a valid key that the result lacks, such as a key of an entity type that does not occur."""
    entity_type, zero = _parse_key(key, types, options)
    if entity_type is not None and entity_type not in types:
        # In overall_strict_f1 or eval_strict_f1, the first word is a wrong prefix and not an entity type.
        is_typo = entity_type in ("overall", "eval") or any(is_typo_of(entity_type, name) for name in types)
        if is_typo:
            raise _unknown_key_error(key, types)
    return zero


def _parse_key(key: str, types: Collection[str], options: Options) -> tuple[str | None, float]:
    """Return the entity type that a key names, and the key's value when there are no entities (0 or 0.0).

    For example, "PER_strict_f1" gives ("PER", 0.0), and "strict_missed" gives (None, 0).

    Raises:
        InputError: If the key is unknown, or needs an option that is not set. The message lists `types`.
    """
    keys_without_type, type_suffixes = _possible_keys()
    if key in keys_without_type:
        entity_type, name, zero = None, key, keys_without_type[key]
    else:
        name = next((suffix for suffix in type_suffixes if key.endswith(suffix) and key != suffix), "")
        if not name:
            raise _unknown_key_error(key, types)
        entity_type, zero = key.removesuffix(name), type_suffixes[name]
    for word, option in _OPTION_OF_WORD.items():
        if word in name.split("_") and not getattr(options, option):
            raise InputError(f"The key {quoted(key)} exists only with ", Setting(option), ". Set that option too.")
    return entity_type, zero


@cache
def _possible_keys() -> tuple[Result, Result]:
    """Return the keys that name no entity type (`strict_f1`), and the suffixes that can follow a type (`_strict_f1`).

    Both are dicts, whose values are 0 for a count and 0.0 for a score. The keys are read from a dummy result that has
    every optional part, so they cannot differ from the keys of real results.
    """
    intervals = np.zeros((2, len(SCHEMES), len(score_names(beta=1)), 2))  # [one type and the total, scheme, score, end]
    result = build_result(
        (_PLACEHOLDER_TYPE,), np.ones((1, STATES), np.int64), accuracy=0.0, intervals=intervals, beta=1
    )
    add_coverage(result, result | {"in_references": 0, "predicted": 0})
    result.update(discarded=0, unanswered=0, unparsed=0, not_in_text=0)
    zeros = {key: 0 if isinstance(value, int) else 0.0 for key, value in flatten_result(result).items()}
    keys_without_type = {key: zero for key, zero in zeros.items() if not key.startswith(_PLACEHOLDER_TYPE)}
    type_suffixes = {
        key.removeprefix(_PLACEHOLDER_TYPE): zero for key, zero in zeros.items() if key.startswith(_PLACEHOLDER_TYPE)
    }
    return dict.fromkeys(SHORT_KEYS, 0.0) | keys_without_type, type_suffixes


def suggest_key(key: str, known: Collection[str]) -> str:
    """Return a sentence that suggests the known key most like `key`. If `key` names no scheme, prefer strict.

    >>> suggest_key("LOC_f1", ["LOC_exact_f1", "LOC_strict_f1"])
    "The nearest key is 'LOC_strict_f1'."
    """
    by_spelling = {name.lower().replace("strict_", ""): name for name in known} | {name.lower(): name for name in known}
    typed = key.lower().removeprefix("eval_")  # the Trainer adds this prefix in its logs
    nearest = difflib.get_close_matches(typed, by_spelling, n=1, cutoff=0)
    return f"The nearest key is {quoted(by_spelling[nearest[0]])}." if nearest else "There are no keys."


def _unknown_key_error(key: str, types: Collection[str]) -> InputError:
    """Make the error for an unknown key. It suggests the nearest valid key, and lists the entity types."""
    keys_without_type, type_suffixes = _possible_keys()
    known = [*keys_without_type, *(name + suffix for name in types for suffix in type_suffixes)]
    advice = suggest_key(key, known)
    if types:
        advice += f" The entity types are {quoted(sorted(types))}."
    return InputError(Setting("keys"), f" has the unknown key {quoted(key)}. {advice}")
