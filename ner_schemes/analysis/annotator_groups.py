"""Reads and aligns the work of several annotators, none of whom is the reference.

Annotators may have done different items. An `AnnotatorGroup` holds the items that the same annotators all did.
"""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ner_schemes.align.corpora import CorpusPair
from ner_schemes.align.id_matching import are_in_same_order
from ner_schemes.align.missing_items import omits_empty_items
from ner_schemes.align.text_comparison import are_same_tokens, have_same_characters
from ner_schemes.arrays import Array
from ner_schemes.corpus.containers import Annotations, Keys, Texts, Tokens
from ner_schemes.corpus.corpus import Corpus, as_corpus, locate_errors
from ner_schemes.corpus.entities import EntityTable
from ner_schemes.corpus.ids import ids_as_strings
from ner_schemes.messages import InputError, Setting, label_messages, warn
from ner_schemes.options import INCLUSIVE, POSITION, Options
from ner_schemes.scoring.evaluation import align_for_scoring, check_options_fit, pair_selected
from ner_schemes.scoring.failures import count_failures, find_entities_not_in_text, total_failures, warn_about_failures
from ner_schemes.scoring.selection import in_scoring_units, select_entities
from ner_schemes.scoring.type_checks import find_inclusive_ends, warn_about_letter_case


class PairedAnnotators(NamedTuple):
    """Holds the entities of two annotators after pairing. An entity's state says how it matches its partner."""

    names: tuple[str, str]
    entities: EntityTable
    states: Array


class AnnotatorGroup:
    """Holds the aligned entities of some annotators, on items that all of them did.

    Attributes:
        names: The annotators, in the order of the corpora in `alignment` and `entities`.
        entities: The entities as they are scored.
        item_numbers: For each of the group's items, its number among the items of all annotators, in ascending order.
        failures: Each annotator's counts of failed predictions on these items.
    """

    def __init__(
        self, corpora: Mapping[str, Corpus], options: Options, item_numbers: Sequence[int] | None = None
    ) -> None:
        self.names = tuple(corpora)
        self.options = options
        alignment = align_for_scoring({label_of(name): corpus for name, corpus in corpora.items()}, options)
        self.alignment = alignment
        tokens = [corpus.tokens for corpus in alignment.corpora.values() if corpus.tokens is not None]
        # `before_expansion` is set only if token mode has converted character spans to tokens.
        if alignment.before_expansion and not all(are_same_tokens(tokens[0], other) for other in tokens[1:]):
            problem = "The annotators have different tokens, so they cannot be compared token by token. Use "
            raise InputError(problem, Setting("mode", "span"), ".")
        with locate_errors(alignment.corpora):
            selected = select_entities(alignment, options)
            self.entities = in_scoring_units(selected, options)
        item_count = len(self.entities.item_bounds) - 1
        self.item_numbers = np.arange(item_count) if item_numbers is None else np.array(item_numbers)
        not_in_text = find_entities_not_in_text(alignment, selected, options)
        self.failures = {
            name: count_failures(alignment, not_in_text, options, number) for number, name in enumerate(self.names)
        }

    def pair_annotators(self) -> Iterator[PairedAnnotators]:
        """Pair the entities of every two annotators, and warn if one of the two seems to have inclusive ends."""
        # Entities are selected for all annotators before two annotators are taken. The first of those two takes the
        # place of the references, whose entities `join_adjacent` would never join.
        selected = dataclasses.replace(self.alignment, entities=self.entities)
        for one, other in combinations(range(len(self.names)), 2):
            names = self.names[one], self.names[other]
            alignment_of_two = selected.select_two(one, other)
            with locate_errors(alignment_of_two.corpora):
                entities, pairing, states = pair_selected(alignment_of_two.entities, self.options)
            if (suspect := find_inclusive_ends(alignment_of_two, entities, pairing)) is not None:
                warn(
                    f"Most entities of {label_of(names[suspect])} end one short of another annotator's. If their end "
                    "offset is the last position of the entity, read that annotator's work by itself with ",
                    Setting("ends", INCLUSIVE),
                    ".",
                )
            yield PairedAnnotators(names, entities, states)


def label_of(name: object) -> str:
    """Return what errors and warnings call an annotator."""
    return f"annotator {name!r}"


def read_annotations(
    annotations: Mapping[str, Annotations],
    texts: Texts | None,
    tokens: Tokens | None,
    documents: Keys | None,
    options: Options,
) -> dict[str, Corpus]:
    """Return each annotator's corpus, in an order that does not depend on the order they were given in.

    All other corpora will be aligned with the first corpus. So a corpus with tokens or texts comes first. Among
    such corpora, the longest comes first.
    """
    if not isinstance(annotations, Mapping) or len(annotations) < 2:
        raise InputError('annotations must map two or more names to annotations, as in {"a": ..., "b": ...}.')
    corpora = {name: as_corpus(given, label_of(name)) for name, given in annotations.items()}
    is_by_position = POSITION in (options.join_by, *(corpus.join_by for corpus in corpora.values()))
    if is_by_position:  # Any corpus may be sorted first below, so every corpus must be joined by position.
        corpora = {name: corpus.replaced(join_by=POSITION) for name, corpus in corpora.items()}
    if any(given is not None for given in (texts, tokens, documents)):
        pairs = (CorpusPair(*one, *other) for one, other in combinations(corpora.items(), 2))
        if not is_by_position and not all(map(are_in_same_order, pairs)):
            raise InputError(
                "The annotators have different ids, or ids in different orders, so it is unclear which items the "
                "texts, tokens or documents belong to. Put the texts, tokens and documents in each annotator's Corpus."
            )
        for name, corpus in corpora.items():
            corpora[name] = corpus.with_columns(texts, tokens, documents)
            if corpus.tokens is None:
                tokens = corpora[name].tokens  # now encoded, which is slow and need not be repeated for the others

    def sort_key(name: str) -> tuple[bool, bool, int, str]:
        corpus = corpora[name]
        return corpus.tokens is None, not corpus.has_text, -len(corpus), str(name)

    return {name: corpora[name] for name in sorted(corpora, key=sort_key)}


def find_partly_shared_items(corpora: Mapping[str, Corpus]) -> list[dict[str, int]] | None:
    """Find who did which item, if the ids show that some annotators did only some of the items.

    Returns:
        For each item, the annotators who did it and its index in their corpus. None means that the corpora should be
        joined as usual, with every annotator doing every item.
    """
    if any(corpus.join_by == POSITION for corpus in corpora.values()):
        return None
    if any(map(omits_empty_items, corpora.values())):  # in these formats, an absent item was done and had no entities
        return None
    items: dict[str, dict[str, int]] = defaultdict(dict)
    for name, corpus in corpora.items():
        for index, item_id in enumerate(ids_as_strings(corpus.ids or ())):
            items[item_id][name] = index
    has_unique_ids = sum(map(len, items.values())) == sum(map(len, corpora.values()))
    everyone_shares_an_item = len({name for item in items.values() if len(item) > 1 for name in item}) == len(corpora)
    everyone_did_everything = all(len(corpus) == len(items) for corpus in corpora.values())
    if not has_unique_ids or not everyone_shares_an_item or everyone_did_everything:
        return None
    # Each tool numbers its records in its own way, so the ids may differ although the texts are the same.
    first, *others = corpora.values()
    return None if all(have_same_characters(first, other) for other in others) else list(items.values())


def group_by_annotators(
    corpora: Mapping[str, Corpus], items: Sequence[Mapping[str, int]], options: Options
) -> list[AnnotatorGroup]:
    """Make a group for each set of annotators who did the same items. Items with a single annotator are skipped."""
    item_numbers_of = defaultdict(list)
    for number, item in enumerate(items):
        if len(item) > 1:
            item_numbers_of[tuple(item)].append(number)
    groups = []
    for names, numbers in item_numbers_of.items():
        shared = {name: corpora[name].take([items[number][name] for number in numbers]) for name in names}
        groups.append(AnnotatorGroup(shared, options, numbers))
    return groups


def check_annotators(groups: Sequence[AnnotatorGroup], options: Options) -> dict[str, dict[str, int]]:
    """Check the options and the type names against all the data, and warn of failed predictions.

    Returns:
        Each annotator's counts of failed predictions.
    """
    check_options_fit([group.alignment for group in groups], options)
    tables = [group.entities for group in groups]
    used_types = {table.types[code] for table in tables for code in np.bincount(table.type).nonzero()[0]}
    warn_about_letter_case(used_types)
    failures = {}
    for name in dict.fromkeys(name for group in groups for name in group.names):
        failures[name] = total_failures(group.failures.get(name, {}) for group in groups)
        # A warning can point to a place in a corpus only if the corpus was not divided among several groups.
        corpus_to_cite = groups[0].alignment.corpora[label_of(name)] if len(groups) == 1 else None
        with label_messages(label_of(name), corpus_names={}):
            warn_about_failures(failures[name], corpus_to_cite)
    return failures
