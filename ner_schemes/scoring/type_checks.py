"""Catches type names and ends that cannot have been meant, which would otherwise just score 0."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from ner_schemes.align.alignment import Alignment
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.tags import OUTSIDE, parse_tag
from ner_schemes.messages import SIDES, InputError, Part, Setting, quoted, warn
from ner_schemes.options import Options
from ner_schemes.scoring.pairing import BY_BOUNDS, OTHER_BOUNDS, SAME_BOUNDS, UNPAIRED_BY_BOUNDS, Pairing, pair

_FEWEST_SHORT_ENDS = 2
_MOST_SUGGESTED_TYPES = 30


def check_named_types(written: Collection[str], options: Options) -> None:
    """`written` are the types that occur, before `type_map`."""
    if not (options.type_map or options.entity_types or options.min_scores):
        return
    check_for_slips(written, options)
    renamed = set(options.renamed(written)) - {OUTSIDE}
    if options.entity_types and renamed and renamed.isdisjoint(options.entity_types):
        raise InputError(
            "No entity has a type in ",
            Setting("entity_types", list(options.entity_types)),
            f". The types that occur are {quoted(sorted(renamed))}.",
        )


def check_for_slips(written: Collection[str], options: Options) -> None:
    """Refuses a name in the options that does not occur, if one that is nearly the same does."""
    renamed = set(options.renamed(written)) - {OUTSIDE}
    new_names = options.new_names
    for option, names, occurring, mentioned in (
        ("type_map", new_names, written, {*new_names, *new_names.values()}),
        ("entity_types", options.entity_types or (), renamed, set(options.entity_types or ())),
        ("min_score", options.min_scores, renamed, set(options.min_scores)),
    ):
        candidates = sorted(set(occurring) - mentioned)
        for name in (name for name in names if name not in occurring):
            # A whole tag may be mapped to O; any other use of one is a slip for its type.
            tag = None if option == "type_map" and new_names[name] == OUTSIDE else parse_tag(name, options.suffix)
            if meant := next((each for each in candidates if _is_near(name, each) or (tag and tag.type == each)), None):
                mended = (
                    {meant if old == name else old: new for old, new in names.items()}
                    if isinstance(names, dict)
                    else [meant if old == name else old for old in names]
                )
                problem = f"No entity has a type in {quoted([name])}, only in {quoted([meant])}. If that is meant, use "
                raise InputError(problem, Setting(option, mended), ".")
    for name in options.min_scores.keys() & new_names.keys() - renamed - set(new_names.values()):
        problem = f" goes by the new names, and {quoted(name)} is now {quoted(new_names[name])}. Use that."
        raise InputError(Setting("min_score"), problem)


def suggested_type_map(entities: EntityTable, written: Collection[str], options: Options) -> dict[str, str] | None:
    """A whole `type_map` that also renames each type the references lack, after what its predictions overlap most.

    That is O where most overlap nothing. None if there is no such type. `written` is as for `check_named_types`.
    """
    split, size = entities.references, len(entities.types)
    expected, predicted = (np.bincount(own, minlength=size) for own in np.split(entities.type, [split]))
    unknown = np.flatnonzero((expected == 0) & (predicted > 0)).tolist()
    unknown = [number for number in unknown if "," not in entities.types[number]]  # which no flag could name
    if not split or not unknown:
        return None
    sentence, targets = entities.sentences(), {}
    for number in sorted(unknown, key=lambda number: -predicted[number])[:_MOST_SUGGESTED_TYPES]:
        # Each type pairs by itself, or a first and a last name would compete for one reference.
        rows = np.flatnonzero(entities.type == number)
        alone = entities.take(np.append(np.flatnonzero(np.isin(sentence[:split], sentence[rows])), rows))
        partner = pair(alone, 0).partner[BY_BOUNDS, alone.references :]
        votes = np.bincount(np.where(partner < 0, size, alone.type[partner]))
        targets[entities.types[number]] = (*entities.types, OUTSIDE)[votes.argmax()]
    # A type is renamed only once, so what the given map sends to an unknown type must go straight to its target.
    given = {old: targets.get(new, new) for old, new in options.new_names.items()}
    return given | {old: new for old, new in targets.items() if old not in given and (old in written or not given)}


def notice_unmatched_types(
    expected: Sequence[str], predicted: Sequence[str], suggested_map: dict[str, str] | None
) -> None:
    known = set(expected)
    unused = [name for name in predicted if name not in known]
    type_map: list[Part] = [Setting("type_map", suggested_map)]
    if suggested_map:
        type_map.append(" (a guess from what they overlap)")
    if expected and unused and len(unused) == len(predicted):
        problem = f"The references ({quoted(expected)}) and the predictions ({quoted(predicted)}) share no type. "
        warn(problem + "If they name the same types differently, use ", *type_map, ".")
        return
    uses = Counter(map(str.casefold, (*expected, *unused)))
    if len(uses) < len(expected) + len(unused):
        alike = sorted(name for name in (*expected, *unused) if uses[name.casefold()] > 1)
        advice = [Setting("type_map")] if known.issuperset(alike) else type_map
        warn(f"The types {quoted(alike)} differ only in letter case. To score them as one, use ", *advice, ".")
        unused = [name for name in unused if uses[name.casefold()] == 1]
    if expected and unused:
        problem = f"The references never use the predicted types {quoted(unused)}, so those count as wrong. "
        warn(
            problem + "Rename or drop them with ",
            *type_map,
            ", or choose the types with ",
            Setting("entity_types"),
            ".",
        )


def notice_short_ends(alignment: Alignment, entities: EntityTable, pairing: Pairing) -> None:
    """Inclusive ends, read as exclusive, leave most pairs with one start and with ends that are one apart."""
    if alignment.spans is None or entities.wordings is not None:
        return
    outcome = pairing.outcome[: entities.references]
    rows = (outcome // SAME_BOUNDS == OTHER_BOUNDS // SAME_BOUNDS).nonzero()[0]
    if len(rows) < _FEWEST_SHORT_ENDS or len(rows) <= np.count_nonzero(outcome < OTHER_BOUNDS):
        return
    partners = pairing.partner[BY_BOUNDS, rows]
    gaps = (entities.end[partners] - entities.end[rows])[entities.start[partners] == entities.start[rows]]
    for side, spans, gap, ends in zip(SIDES, alignment.spans, (1, -1), (("inclusive", None), (None, "inclusive"))):
        is_unstated = spans.options is not None and spans.options.ends is None
        if is_unstated and 2 * np.count_nonzero(gaps == gap) > np.count_nonzero(outcome < UNPAIRED_BY_BOUNDS):
            problem = f"Most of the {side} end one short of the other side's entities. If an end is the last position, "
            warn(problem, "use ", Setting("ends", ends), ".")


def _is_near(name: str, other: str) -> bool:
    """Letter case or punctuation, two letters swapped, one added or lost, or in a long name one mistyped.

    DNA and RNA, or TYPE1 and TYPE2, are no slips for each other.
    """
    shorter, longer = sorted((re.sub(r"[\W_]", "", each.casefold()) for each in (name, other)), key=len)
    if shorter == longer:
        return bool(shorter)
    if len(longer) - len(shorter) > 1 or len(shorter) < 3:
        return False
    at = next((index for index, (a, b) in enumerate(zip(shorter, longer)) if a != b), len(shorter))
    if not longer[at].isalpha():
        return False
    if len(longer) > len(shorter):
        return shorter[at:] == longer[at + 1 :]
    is_swap = shorter[at : at + 2] == longer[at : at + 2][::-1] and shorter[at + 2 :] == longer[at + 2 :]
    return is_swap or (len(longer) > 5 and at < len(longer) - 1 and shorter[at + 1 :] == longer[at + 1 :])
