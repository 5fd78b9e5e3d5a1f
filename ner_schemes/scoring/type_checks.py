"""Detects type names, thresholds and span ends that the user cannot have meant.

Without these checks, such input would silently score 0, or an option would silently do nothing. In this module,
`written_types` are the entity types as the input spells them, before `type_map` renames them.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.messages import SIDES, InputError, Part, Setting, quoted, warn
from ner_schemes.options import INCLUSIVE, Options
from ner_schemes.scoring.pairing import BY_BOUNDS, OTHER_BOUNDS, UNPAIRED_BY_BOUNDS, Pairing, pair

ScoreRange = tuple[float, float]  # the lowest and the highest score of the predictions

_FEWEST_SHORT_ENDS = 2  # one entity that ends a position early is an ordinary error, and no sign of inclusive ends
_MOST_SUGGESTED_TYPES = 30


def check_named_types(written_types: Collection[str], options: Options) -> None:
    """Raise an error if `type_map`, `entity_types` or `min_score` names types that do not fit the input."""
    if options.type_map or options.entity_types or options.min_scores:
        check_for_typos(written_types, options)
        check_entity_types(written_types, options)
        check_min_score_types(written_types, options)


def check_for_typos(written_types: Collection[str], options: Options) -> None:
    """Raise an error if an option names a type that does not occur, while a type with nearly that name does."""
    renamed_types, type_map = _renamed_types(written_types, options), options.new_names
    _check_option_for_typos("type_map", type_map, set(written_types), options)
    _check_option_for_typos("entity_types", options.entity_types or (), renamed_types, options)
    _check_option_for_typos("min_score", options.min_scores, renamed_types, options)
    for name in options.min_scores:
        is_only_an_old_name = name in type_map and name not in renamed_types and name not in type_map.values()
        if is_only_an_old_name:
            raise InputError(
                Setting("min_score"),
                f" names the type {quoted(name)}, which ",
                Setting("type_map"),
                f" renames to {quoted(type_map[name])}. Thresholds apply after renaming, so use the new names.",
            )


def _check_option_for_typos(option: str, value: Collection[str], types: set[str], options: Options) -> None:
    """Raise an error if a type name in one option does not occur, and looks like a typo of one of `types`.

    `value` is the option's value: a list of type names, or a dict with type names as keys.
    """
    is_type_map = option == "type_map"
    types_not_named = types.difference(value, options.new_names.values() if is_type_map else ())
    for name in value:
        if name in types:
            continue
        # type_map may turn a whole tag into O. Anywhere else, a tag such as B-ORG is a typo for its type.
        is_mapped_to_outside = is_type_map and options.new_names[name] == OUTSIDE
        tag = None if is_mapped_to_outside else parse_tag(name, options.suffix)
        for intended in sorted(types_not_named):
            if is_typo_of(name, intended) or (tag is not None and tag.type == intended):
                raise InputError(
                    f"No entity has the type {quoted(name)}, but some have the type {quoted(intended)}. "
                    "If you meant that type, use ",
                    Setting(option, _replace_name(value, name, intended)),
                    ".",
                )


def _replace_name(value: Collection[str], old: str, new: str) -> Collection[str]:
    """Return an option's value with one type name corrected. The value is a list of names or a dict keyed by name."""
    names = [new if name == old else name for name in value]
    return dict(zip(names, value.values())) if isinstance(value, dict) else names


def is_typo_of(name: str, other: str) -> bool:
    """Tell whether one type name looks like a typo of another.

    The names may differ in letter case and punctuation, and by one edit: two letters swapped, a letter added or lost,
    or a wrong letter inside a long name. So DNA and RNA are different types, and so are TYPE1 and TYPE2.
    """
    shorter, longer = sorted((re.sub(r"[\W_]", "", each.casefold()) for each in (name, other)), key=len)
    if shorter == longer:
        return bool(shorter)  # two names that consist only of punctuation are not typos of each other
    if len(longer) - len(shorter) > 1 or len(shorter) < 3:
        return False
    first_difference = next((index for index, (a, b) in enumerate(zip(shorter, longer)) if a != b), len(shorter))
    if not longer[first_difference].isalpha():  # a different digit means a different type
        return False
    if len(longer) > len(shorter):
        return shorter[first_difference:] == longer[first_difference + 1 :]
    rest, other_rest = shorter[first_difference:], longer[first_difference:]
    is_swap = rest[:2] == other_rest[:2][::-1] and rest[2:] == other_rest[2:]
    is_inside_long_name = len(longer) > 5 and first_difference < len(longer) - 1
    return is_swap or (is_inside_long_name and rest[1:] == other_rest[1:])


def check_entity_types(written_types: Collection[str], options: Options) -> None:
    """Raise an error if there are entities, but `entity_types` would keep none of them."""
    types = _renamed_types(written_types, options)
    if options.entity_types and types and types.isdisjoint(options.entity_types):
        raise InputError(
            "No entity has a type in ",
            Setting("entity_types", list(options.entity_types)),
            f". Choose from the types that occur: {quoted(sorted(types))}.",
        )


def check_min_score_types(written_types: Collection[str], options: Options) -> None:
    """Raise an error if `min_score` gives thresholds by type, and none of those types occurs.

    If only some of the named types are absent, the input may simply be small, so this only warns. If every type in the
    input has a threshold, no name can be misspelled, and nothing is reported.
    """
    types = _renamed_types(written_types, options)
    absent = sorted(options.min_scores.keys() - types)
    unfiltered = sorted(types - options.min_scores.keys())
    if not absent or not unfiltered:
        return
    message = (
        Setting("min_score"),
        f" has a threshold for {quoted(absent)}, which is not a type in the data, so the threshold filters nothing. "
        f"Check the spelling. These types occur and have no threshold: {quoted(unfiltered)}.",
    )
    if len(absent) == len(options.min_scores):
        raise InputError(*message)
    warn(*message)


def check_min_score_range(score_range: ScoreRange | None, options: Options) -> None:
    """Raise an error if all scores lie between 0 and 1, and `min_score` is above 1, as a percentage would be."""
    if score_range is None or options.min_score is None:
        return
    lowest, highest = score_range
    threshold = options.min_score if isinstance(options.min_score, float) else max(options.min_scores.values())
    are_probabilities = lowest >= 0 and highest <= 1
    if are_probabilities and threshold > 1:
        raise InputError(
            Setting("min_score"),
            f" has the threshold {threshold:g}, but all scores lie between 0 and 1, so no prediction can reach it. "
            "Give the threshold as a fraction, such as 0.9 for 90%.",
        )


def _renamed_types(written_types: Collection[str], options: Options) -> set[str]:
    return set(options.renamed(written_types)) - {OUTSIDE}


def suggest_type_map(entities: EntityTable, written_types: Collection[str], options: Options) -> dict[str, str] | None:
    """Suggest a `type_map` for the predicted types that the references never use.

    For example, if PERSON predictions mostly overlap PER references, the map renames PERSON to PER. If they mostly
    overlap nothing, the map drops PERSON. With `coverage` no type is dropped, since its predictions may hide PII.

    Returns:
        The user's own `type_map` together with the suggestions, or None if there is nothing to suggest.
    """
    if not entities.reference_count:
        return None
    reference_counts, prediction_counts = (
        np.bincount(types, minlength=len(entities.types))
        for types in np.split(entities.type, [entities.reference_count])
    )
    unknown = np.flatnonzero((reference_counts == 0) & (prediction_counts > 0)).tolist()
    unknown = [number for number in unknown if "," not in entities.types[number]]  # --type-map could not name these
    most_frequent = sorted(unknown, key=lambda number: -prediction_counts[number])[:_MOST_SUGGESTED_TYPES]
    targets = {entities.types[number]: _most_overlapped_type(entities, number) for number in most_frequent}
    if options.coverage:
        targets = {name: target for name, target in targets.items() if target != OUTSIDE}
    if not targets:
        return None
    # A type is renamed only once. So if the user maps A to B, and B should become C, the new map must send A to C.
    type_map = {old: targets.get(new, new) for old, new in options.new_names.items()}
    for name, target in targets.items():
        if name in written_types or not options.type_map:
            type_map.setdefault(name, target)
    return type_map


def _most_overlapped_type(entities: EntityTable, predicted_type: int) -> str:
    """Return the reference type that the predictions of one type pair with most often, or O if most stay unpaired.

    The predictions of this type are paired alone. Otherwise FIRSTNAME and LASTNAME would compete for one reference.
    """
    sentences = entities.sentences()
    predictions = np.flatnonzero(entities.type == predicted_type)
    references = np.flatnonzero(np.isin(sentences[: entities.reference_count], sentences[predictions]))
    subset = entities.take(np.append(references, predictions))
    partners = pair(subset, min_overlap=0).partner[BY_BOUNDS, subset.reference_count :]
    # Each prediction votes for the type of its reference. An unpaired prediction votes for O, which comes last.
    votes = np.bincount(np.where(partners < 0, len(entities.types), subset.type[partners]))
    return (*entities.types, OUTSIDE)[int(votes.argmax())]


def warn_about_unmatched_types(
    reference_types: Sequence[str],
    predicted_types: Sequence[str],
    suggested_map: dict[str, str] | None,
    options: Options,
) -> None:
    """Warn about predicted types that the references never use, and about types that differ only in letter case."""
    known = set(reference_types)
    unknown = [name for name in predicted_types if name not in known]
    type_map: list[Part] = [Setting("type_map", suggested_map)]
    if suggested_map:
        type_map.append(" (guessed from overlapping entities)")
    are_all_unknown = 0 < len(unknown) == len(predicted_types)
    if reference_types and are_all_unknown:
        corpora = f"The references ({quoted(reference_types)}) and the predictions ({quoted(predicted_types)})"
        warn(f"{corpora} share no type. If they name the same types differently, use ", *type_map, ".")
        return
    # The suggested map renames only predicted types, so it helps only if a predicted type is one of the variants.
    is_predicted_variant = not known.issuperset(_case_variants([*reference_types, *unknown]))
    variants = warn_about_letter_case([*reference_types, *unknown], type_map if is_predicted_variant else ())
    unknown = [name for name in unknown if name not in variants]
    if not reference_types or not unknown:
        return
    problem = f"The references never use the predicted types {quoted(unknown)}"
    if options.coverage:
        problem += ". Those predictions lower precision and F1, but they still count as hiding text. "
        advice = ["If they are other names for reference types, rename them with ", *type_map]
    else:
        problem += ", so those predictions count as wrong. "
        advice = ["Rename or drop them with ", *type_map, ", or choose the types with ", Setting("entity_types")]
    warn(problem, *advice, ".")


def warn_about_letter_case(types: Collection[str], advice: Sequence[Part] = ()) -> list[str]:
    """Warn about types that differ only in letter case, and return them. `advice` may suggest a `type_map`."""
    if variants := _case_variants(types):
        problem = f"The types {quoted(variants)} differ only in letter case. To score them as one, use "
        warn(problem, *(advice or [Setting("type_map")]), ".")
    return variants


def _case_variants(types: Collection[str]) -> list[str]:
    """Return the types that differ from another type only in letter case, such as "PER" and "per"."""
    spellings = Counter(map(str.casefold, set(types)))
    return sorted(name for name in set(types) if spellings[name.casefold()] > 1)


def warn_about_inclusive_ends(alignment: Alignment, entities: EntityTable, pairing: Pairing) -> None:
    """Warn if the references or the predictions seem to have inclusive ends that were read as exclusive."""
    corpus = find_inclusive_ends(alignment, entities, pairing)
    if corpus is not None:
        warn(
            f"Most of the {SIDES[corpus]} end one short of the {SIDES[1 - corpus]} that they overlap. "
            "If an end offset is the entity's last position, and not the position after it, use ",
            Setting("ends", (INCLUSIVE, None) if corpus == 0 else (None, INCLUSIVE)),
            ".",
        )


def find_inclusive_ends(alignment: Alignment, entities: EntityTable, pairing: Pairing) -> int | None:
    """Return which of two corpora (0 or 1) seems to have inclusive ends that were read as exclusive, or None.

    The sign is that most pairs have the same start, and ends that are one position apart.
    """
    if alignment.spans is None:
        return None
    outcome = pairing.outcome[: entities.reference_count]
    pair_count = np.count_nonzero(outcome < UNPAIRED_BY_BOUNDS)
    # With wrongly read ends, few entities match exactly, so stop early if many do. The limit is lower for text-only
    # entities, because comparing their texts below is slow.
    most_exact_share = 0.5 if entities.normalized_texts is None else 0.1
    smaller_size = min(entities.reference_count, len(entities.start) - entities.reference_count)
    if np.count_nonzero(outcome < OTHER_BOUNDS) >= most_exact_share * smaller_size:
        return None
    for corpus, spans in enumerate(alignment.spans):
        may_have_wrong_ends = spans.options is not None and spans.options.ends is None  # the user did not set `ends`
        if not may_have_wrong_ends or not len(spans.start):
            continue
        if entities.normalized_texts is None:
            short_count = _count_short_spans(entities, pairing, corpus)
        else:
            short_count = _count_short_texts(entities, corpus)
        if short_count >= _FEWEST_SHORT_ENDS and short_count > pair_count / 2:
            return corpus
    return None


def _count_short_spans(entities: EntityTable, pairing: Pairing, corpus: int) -> int:
    """Count the entities of one corpus whose partner has the same start and ends one position later."""
    rows = entities.rows_of(corpus)
    rows = rows[pairing.partner[BY_BOUNDS, rows] >= 0]
    partners = pairing.partner[BY_BOUNDS, rows]
    is_short = (entities.start[partners] == entities.start[rows]) & (entities.end[partners] == entities.end[rows] + 1)
    return int(np.count_nonzero(is_short))


def _count_short_texts(entities: EntityTable, corpus: int) -> int:
    """Count the entities of one corpus whose text is one character or one word short of a text in the other corpus.

    For example, the references may be "Osl" and "New" where an LLM answered "Oslo" and "New York".
    """
    rows, other_rows = entities.rows_of(corpus), entities.rows_of(1 - corpus)
    shortened = set()
    for item, words in zip(entities.sentences(other_rows).tolist(), entities.normalized_texts_of(other_rows)):
        without_last_character, without_last_word = "".join(words)[:-1], "".join(words[:-1])
        shortened.update([(item, without_last_character), (item, without_last_word)])
    texts = zip(entities.sentences(rows).tolist(), map("".join, entities.normalized_texts_of(rows)))
    return sum((item, text) in shortened for item, text in texts if text)
